//! Scopes and variables, as the bytecode compiler sees them.

use std::ops::{BitOr, BitOrAssign, Index, IndexMut};

use crate::{Atom, MethodKind};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct ScopeId(pub(crate) u32);

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct VariableId(std::num::NonZeroU32);

impl VariableId {
    pub(crate) fn new(index: usize) -> VariableId {
        VariableId(std::num::NonZeroU32::MIN.saturating_add(index as u32))
    }

    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ScopeKind {
    Script,
    Eval,
    Module,
    /// A function's parameters and, if the parameter list is simple, the variables of its body.
    Function,
    /// The body of a function whose parameter list is not simple.
    Body,
    Block,
    /// The cases of a `switch`, where a jump can skip a declaration.
    Switch,
    CatchParameter,
    CatchBody,
    With,
}

impl ScopeKind {
    /// Whether `var` declarations are hoisted to this scope.
    pub fn is_declaration_scope(self) -> bool {
        matches!(self, Self::Script | Self::Eval | Self::Module | Self::Function | Self::Body)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Disposal {
    Sync,
    Async,
}

#[derive(Clone, Copy)]
pub struct Scope {
    pub kind: ScopeKind,
    pub start: u32,
    /// How the scope disposes its `using` declarations, if it has any.
    pub disposal: Option<Disposal>,
    pub(crate) first: Option<VariableId>,
    pub(crate) last: Option<VariableId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum VariableKind {
    Var,
    /// A function declared at the top of a function or script, which behaves like a `var`.
    TopLevelFunction,
    /// A `var` that only Annex B declares, for a function in a block.
    HoistedVar,
    Parameter,
    /// A catch parameter that is a single identifier, which a `var` may redeclare.
    CatchParameter,
    Let,
    Const,
    /// A function declared in a block or module. A sloppy block may redeclare one that is `redeclarable`.
    LexicalFunction {
        redeclarable: bool,
    },
    Import,
    Arguments,
    /// The name that a named function expression binds in its own scope.
    FunctionName,
    /// `this`, `new.target` and other values that the compiler provides.
    Implicit,
    PrivateField,
    PrivateMethod {
        is_static: bool,
        kind: MethodKind,
    },
    PrivateAccessorPair,
}

impl VariableKind {
    pub fn is_var(self) -> bool {
        matches!(self, Self::Var | Self::TopLevelFunction | Self::HoistedVar)
    }

    /// Whether a `var` of the same name is an error in this variable's scope or a nested block.
    pub fn conflicts_with_var(self) -> bool {
        matches!(self, Self::Let | Self::Const | Self::LexicalFunction { .. } | Self::Import)
    }
}

/// Flags for how a variable is used, inner functions included.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Usage(u8);

impl Usage {
    pub const NONE: Usage = Usage(0);
    pub const USED: Usage = Usage(1);
    /// An inner function or a direct `eval` can access it.
    pub const CAPTURED: Usage = Usage(1 << 1);
    /// It may be written again after its one initialization.
    pub const ASSIGNED: Usage = Usage(1 << 2);
    pub(crate) const INITIALIZED: Usage = Usage(1 << 3);
    /// For `arguments`: the object is used for more than reading its properties.
    pub const ESCAPES: Usage = Usage(1 << 4);
    pub(crate) const ANY: Usage = Usage(0x1F);

    /// Whether any of the flags is set.
    pub fn has(self, flags: Usage) -> bool {
        self.0 & flags.0 != 0
    }
}

impl BitOr for Usage {
    type Output = Usage;

    fn bitor(self, other: Usage) -> Usage {
        Usage(self.0 | other.0)
    }
}

impl BitOrAssign for Usage {
    fn bitor_assign(&mut self, other: Usage) {
        self.0 |= other.0;
    }
}

#[derive(Clone, Copy)]
pub struct Variable {
    pub name: Atom,
    pub kind: VariableKind,
    pub usage: Usage,
    /// A closure that is created at or after this source offset never sees the variable uninitialized.
    pub initialized_at: u32,
    pub(crate) scope: ScopeId,
    /// The next variable of the same scope.
    pub(crate) next: Option<VariableId>,
    /// The variable of the same name in an enclosing scope, while this one's scope is open.
    pub(crate) shadowed: Option<VariableId>,
    /// The serial number of the newest scope that contains a `var` declaration of this variable.
    pub(crate) last_var_serial: u32,
}

#[derive(Default)]
pub struct Scopes {
    pub(crate) scopes: Vec<Scope>,
    pub(crate) variables: Vec<Variable>,
}

impl Scopes {
    /// Iterates over the variables of `scope` in declaration order.
    pub fn iter_variables(&self, scope: ScopeId) -> impl Iterator<Item = VariableId> {
        std::iter::successors(self[scope].first, |&variable| self[variable].next)
    }
}

impl Index<ScopeId> for Scopes {
    type Output = Scope;

    fn index(&self, id: ScopeId) -> &Scope {
        &self.scopes[id.0 as usize]
    }
}

impl IndexMut<ScopeId> for Scopes {
    fn index_mut(&mut self, id: ScopeId) -> &mut Scope {
        &mut self.scopes[id.0 as usize]
    }
}

impl Index<VariableId> for Scopes {
    type Output = Variable;

    fn index(&self, id: VariableId) -> &Variable {
        &self.variables[id.index()]
    }
}

impl IndexMut<VariableId> for Scopes {
    fn index_mut(&mut self, id: VariableId) -> &mut Variable {
        &mut self.variables[id.index()]
    }
}
