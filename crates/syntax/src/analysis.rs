//! Scope analysis, done while parsing. The parser reports scopes, declarations and references; the analysis rejects
//! conflicting declarations and produces [`Scopes`] with each variable's [`Usage`].
//!
//! Each name has a stack of the variables that bind it in the open scopes, and a stack of its unresolved references.
//! Scopes get increasing serial numbers as they open, and a reference records the serial of its scope. So a closing
//! scope resolves, for each of its variables, the topmost references whose serial is at least the scope's. No reference
//! is ever moved, which keeps the work linear however deeply scopes nest.
//!
//! When a function is reparsed, its inner functions are skipped and their references are not seen. It declares the same
//! variables in the same order, though, so their usages are replayed from the preparse data.

use crate::{Atom, Disposal, MethodKind, Scope, ScopeId, ScopeKind, Scopes, StmtId};
use crate::{Usage, Variable, VariableId, VariableKind};

#[derive(Clone, Copy, Default)]
struct NameState {
    /// The innermost variable with this name.
    binding: Option<VariableId>,
    /// The top of the name's stack of unresolved references: an index into `references`, where 0 means empty.
    reference: u32,
}

#[derive(Clone, Copy)]
struct UnresolvedReference {
    /// The next entry down the name's stack, or the next entry of the free list.
    previous: u32,
    serial: u32,
    function_depth: u32,
    usage: Usage,
}

#[derive(Clone, Copy)]
struct OpenScope {
    id: ScopeId,
    serial: u32,
    /// References with a serial in `stale_from..serial` were recorded while an arrow function's parameters were parsed
    /// as an expression. They are discarded.
    stale_from: u32,
    outer_serial: u32,
    /// The index in `open` of the nearest scope that `var` declarations are hoisted to.
    var_scope: usize,
    first_block_function: usize,
    contains_eval: bool,
    /// A sloppy direct `eval` may declare variables in this scope.
    has_dynamic_vars: bool,
}

/// The error for a declaration that conflicts with an earlier one.
pub(crate) struct RedeclarationError;

/// The state at the start of an expression that may turn out to be the parameters of an arrow function.
#[derive(Clone, Copy)]
pub(crate) struct Speculation {
    serial: u32,
    outer_serial: u32,
    had_dynamic_vars: bool,
}

pub(crate) struct ScopeAnalysis<'s> {
    pub scopes: Scopes,
    /// The usages of the closed scopes of all open functions.
    pub usages: Vec<Usage>,
    /// During a reparse, the saved usages that have not been consumed yet.
    pub replay: Option<&'s [Usage]>,
    /// The function declarations in blocks that Annex B gives a `var`.
    pub hoisted: Vec<StmtId>,
    open_scopes: Vec<OpenScope>,
    names: Vec<NameState>,
    references: Vec<UnresolvedReference>,
    /// The head of the free list in `references`, or 0.
    free_reference: u32,
    /// The serial of the current scope or speculation.
    serial: u32,
    last_serial: u32,
    function_depth: u32,
    /// The block-level functions that Annex B may still hoist, each with the block that declares it.
    block_functions: Vec<(Atom, ScopeId, StmtId)>,
}

impl<'s> ScopeAnalysis<'s> {
    pub fn new() -> Self {
        ScopeAnalysis {
            scopes: Scopes { scopes: Vec::with_capacity(16), variables: Vec::with_capacity(32) },
            usages: Vec::new(),
            replay: None,
            hoisted: Vec::new(),
            open_scopes: Vec::with_capacity(16),
            names: vec![NameState::default(); 128],
            references: vec![UnresolvedReference { previous: 0, serial: 0, function_depth: 0, usage: Usage::NONE }],
            free_reference: 0,
            serial: 0,
            last_serial: 0,
            function_depth: 0,
            block_functions: Vec::new(),
        }
    }

    pub fn size_in_bytes(&self) -> usize {
        let Scopes { scopes, variables } = &self.scopes;
        size_of_val(&scopes[..]) + size_of_val(&variables[..]) + size_of_val(&self.references[..])
    }

    #[inline(always)]
    fn get_name_state(&mut self, name: Atom) -> &mut NameState {
        if name.index() >= self.names.len() {
            self.names.resize(name.index() * 2, NameState::default());
        }
        &mut self.names[name.index()]
    }

    fn innermost_scope(&self) -> &OpenScope {
        &self.open_scopes[self.open_scopes.len() - 1]
    }

    pub fn current_scope(&self) -> ScopeId {
        self.innermost_scope().id
    }

    pub fn current_scope_kind(&self) -> ScopeKind {
        self.scopes[self.current_scope()].kind
    }

    pub fn open_scope(&mut self, kind: ScopeKind, start: u32) -> ScopeId {
        let id = ScopeId(self.scopes.scopes.len() as u32);
        self.scopes.scopes.push(Scope { kind, start, disposal: None, first: None, last: None });
        self.last_serial += 1;
        let (serial, outer_serial) = (self.last_serial, self.serial);
        let var_scope =
            if kind.is_declaration_scope() { self.open_scopes.len() } else { self.innermost_scope().var_scope };
        let first_block_function = self.block_functions.len();
        self.open_scopes.push(OpenScope {
            id,
            serial,
            stale_from: serial,
            outer_serial,
            var_scope,
            first_block_function,
            contains_eval: false,
            has_dynamic_vars: false,
        });
        self.serial = serial;
        self.function_depth += u32::from(kind == ScopeKind::Function);
        id
    }

    pub fn begin_speculation(&mut self) -> Speculation {
        self.last_serial += 1;
        let outer_serial = std::mem::replace(&mut self.serial, self.last_serial);
        Speculation {
            serial: self.serial,
            outer_serial,
            had_dynamic_vars: self.open_scopes[self.innermost_scope().var_scope].has_dynamic_vars,
        }
    }

    pub fn end_speculation(&mut self, speculation: Speculation) {
        self.serial = speculation.outer_serial;
    }

    /// Undoes the effects of parsing an arrow function's parameters as an expression. The arrow's scope must be
    /// innermost.
    pub fn discard_speculation(&mut self, speculation: Speculation) {
        let arrow = self.open_scopes.len() - 1;
        let outer = self.open_scopes[arrow - 1].var_scope;
        self.open_scopes[arrow].stale_from = speculation.serial;
        self.open_scopes[outer].has_dynamic_vars = speculation.had_dynamic_vars;
    }

    #[inline]
    pub fn record_reference(&mut self, name: Atom, usage: Usage) {
        if self.replay.is_some() {
            return;
        }
        let (previous, serial, function_depth) =
            (self.get_name_state(name).reference, self.serial, self.function_depth);
        let top = &mut self.references[previous as usize];
        if top.serial >= serial {
            top.usage |= usage;
            top.function_depth = top.function_depth.max(function_depth);
            return;
        }
        let (reference, mut index) =
            (UnresolvedReference { previous, serial, function_depth, usage }, self.free_reference);
        if index == 0 {
            index = self.references.len() as u32;
            self.references.push(reference);
        } else {
            self.free_reference = std::mem::replace(&mut self.references[index as usize], reference).previous;
        }
        self.names[name.index()].reference = index;
    }

    /// Pops the references to `name` that were made in the innermost scope, and returns their combined usage.
    #[inline]
    pub fn resolve_references(&mut self, name: Atom) -> Usage {
        let OpenScope { serial, stale_from, contains_eval, .. } = *self.innermost_scope();
        let mut usage = if contains_eval { Usage::ANY } else { Usage::NONE };
        loop {
            let index = self.names[name.index()].reference;
            let reference = self.references[index as usize];
            if reference.serial < stale_from {
                return usage;
            }
            if reference.serial >= serial {
                usage |= reference.usage;
                if reference.function_depth > self.function_depth {
                    usage |= Usage::CAPTURED;
                }
            }
            self.names[name.index()].reference = reference.previous;
            self.references[index as usize].previous = std::mem::replace(&mut self.free_reference, index);
        }
    }

    pub fn record_direct_eval(&mut self, strict: bool) {
        let innermost = self.open_scopes.len() - 1;
        self.open_scopes[innermost].contains_eval = true;
        let var_scope = self.innermost_scope().var_scope;
        let in_function =
            matches!(self.scopes[self.open_scopes[var_scope].id].kind, ScopeKind::Function | ScopeKind::Body);
        self.open_scopes[var_scope].has_dynamic_vars |= in_function && !strict;
    }

    pub fn record_disposal(&mut self, disposal: Disposal) {
        let scope = self.current_scope();
        self.scopes[scope].disposal = self.scopes[scope].disposal.max(Some(disposal));
    }

    /// Returns the innermost binding of `name`, if it belongs to `scope`.
    pub fn find_in_scope(&mut self, scope: ScopeId, name: Atom) -> Option<VariableId> {
        self.get_name_state(name).binding.filter(|&variable| self.scopes[variable].scope == scope)
    }

    fn create_variable(
        &mut self,
        scope: ScopeId,
        name: Atom,
        kind: VariableKind,
        shadowed: Option<VariableId>,
    ) -> VariableId {
        let id = VariableId::new(self.scopes.variables.len());
        let (usage, next) = (Usage::NONE, None);
        self.scopes.variables.push(Variable {
            name,
            kind,
            usage,
            initialized_at: 0,
            scope,
            next,
            shadowed,
            last_var_serial: 0,
        });
        match self.scopes[scope].last.replace(id) {
            Some(last) => self.scopes[last].next = Some(id),
            None => self.scopes[scope].first = Some(id),
        }
        id
    }

    /// Adds a variable without checking for conflicts.
    pub fn add_variable(&mut self, scope: ScopeId, name: Atom, kind: VariableKind) -> VariableId {
        let shadowed = self.get_name_state(name).binding;
        let id = self.create_variable(scope, name, kind, shadowed);
        self.names[name.index()].binding = Some(id);
        id
    }

    /// Declares a `var` or a function that behaves like one.
    pub fn declare_var(&mut self, name: Atom, kind: VariableKind) -> Result<VariableId, RedeclarationError> {
        let var_scope = self.open_scopes[self.innermost_scope().var_scope].id;
        let (mut above, mut binding) = (None, self.get_name_state(name).binding);
        while let Some(id) = binding.filter(|&id| self.scopes[id].scope.0 >= var_scope.0) {
            let variable = &mut self.scopes[id];
            if variable.kind.conflicts_with_var() {
                return Err(RedeclarationError);
            }
            if variable.scope == var_scope {
                if kind == VariableKind::TopLevelFunction && variable.kind.is_var() {
                    variable.kind = kind;
                }
                variable.last_var_serial = variable.last_var_serial.max(self.serial);
                return Ok(id);
            }
            (above, binding) = (Some(id), variable.shadowed);
        }
        let id = self.create_variable(var_scope, name, kind, binding);
        self.scopes[id].last_var_serial = self.serial;
        match above {
            Some(catch_parameter) => self.scopes[catch_parameter].shadowed = Some(id),
            None => self.names[name.index()].binding = Some(id),
        }
        Ok(id)
    }

    pub fn declare_lexical(&mut self, name: Atom, kind: VariableKind) -> Result<VariableId, RedeclarationError> {
        let OpenScope { id: scope, serial, .. } = *self.innermost_scope();
        if let Some(id) = self.get_name_state(name).binding {
            let other = self.scopes[id];
            if other.scope == scope {
                let merged = merge_declarations(other.kind, kind).ok_or(RedeclarationError)?;
                self.scopes[id].kind = merged;
                return Ok(id);
            }
            let is_body = matches!(self.scopes[scope].kind, ScopeKind::Body | ScopeKind::CatchBody);
            let repeats_parameter = is_body && other.scope == self.open_scopes[self.open_scopes.len() - 2].id;
            let var = match other.shadowed {
                Some(id) if other.kind == VariableKind::CatchParameter => self.scopes[id],
                _ => other,
            };
            if repeats_parameter || var.last_var_serial >= serial {
                return Err(RedeclarationError);
            }
        }
        Ok(self.add_variable(scope, name, kind))
    }

    /// Records a write by a declaration. A second one marks `variable` as assigned.
    pub fn record_initialization(&mut self, variable: VariableId) {
        let usage = &mut self.scopes[variable].usage;
        *usage |= if usage.has(Usage::INITIALIZED) { Usage::ASSIGNED } else { Usage::INITIALIZED };
    }

    /// Returns the innermost binding of `name`. After a declaration, that is the variable that it declares or, in
    /// `catch (e) { var e = 1 }`, writes.
    pub fn lookup_variable(&mut self, name: Atom) -> Option<VariableId> {
        self.get_name_state(name).binding
    }

    pub fn record_block_function(&mut self, name: Atom, statement: StmtId) {
        self.block_functions.push((name, self.current_scope(), statement));
    }

    /// Annex B: a function in a block also gets a `var`, if replacing its declaration by a `var` would not be an error.
    fn hoist_block_functions(&mut self, open: OpenScope) {
        let kind = self.scopes[open.id].kind;
        let parameters =
            if kind == ScopeKind::Body { self.open_scopes[self.open_scopes.len() - 2].id } else { open.id };
        for (name, block, statement) in self.block_functions.split_off(open.first_block_function) {
            let other =
                if block == open.id { None } else { self.find_in_scope(open.id, name).map(|id| self.scopes[id].kind) };
            let is_parameter = kind.is_declaration_scope() && {
                let mut bindings =
                    std::iter::successors(self.get_name_state(name).binding, |&id| self.scopes[id].shadowed).take(2);
                bindings
                    .any(|id| self.scopes[id].scope == parameters && self.scopes[id].kind == VariableKind::Parameter)
            };
            let is_arguments = name == Atom::ARGUMENTS && self.scopes[parameters].kind == ScopeKind::Function;
            if other.is_some_and(VariableKind::conflicts_with_var) || is_parameter || is_arguments {
                continue;
            }
            if !kind.is_declaration_scope() {
                self.block_functions.push((name, block, statement));
            } else if let Ok(variable) = self.declare_var(name, VariableKind::HoistedVar) {
                self.scopes[variable].usage |= Usage::ASSIGNED;
                self.hoisted.push(statement);
            }
        }
    }

    /// Hoists the block-level functions of the innermost scope. A declaration scope needs this before its implicit
    /// variables are added.
    #[inline]
    pub fn finish_declarations(&mut self) {
        let open = *self.innermost_scope();
        if self.block_functions.len() > open.first_block_function {
            self.hoist_block_functions(open);
        }
    }

    pub fn close_scope(&mut self) {
        self.finish_declarations();
        let open = *self.innermost_scope();
        if open.has_dynamic_vars {
            self.add_variable(open.id, Atom::VARIABLE_OBJECT, VariableKind::Implicit);
        }
        let mut next = self.scopes[open.id].first;
        while let Some(id) = next {
            let Variable { name, shadowed, mut usage, .. } = self.scopes[id];
            match self.replay.as_mut().and_then(|replay| replay.split_off_first()) {
                Some(&saved) => usage = saved,
                None => {
                    usage |= self.resolve_references(name);
                    self.usages.push(usage);
                }
            }
            self.names[name.index()].binding = shadowed;
            self.scopes[id].usage = usage;
            next = self.scopes[id].next;
        }
        self.open_scopes.pop();
        self.serial = open.outer_serial;
        self.function_depth -= u32::from(self.scopes[open.id].kind == ScopeKind::Function);
        if let Some(parent) = self.open_scopes.last_mut() {
            parent.contains_eval |= open.contains_eval;
        }
    }
}

/// Returns the kind of a variable that one scope declares twice, or `None` if that is an error.
fn merge_declarations(first: VariableKind, second: VariableKind) -> Option<VariableKind> {
    use VariableKind::{LexicalFunction, PrivateMethod};
    match (first, second) {
        (LexicalFunction { redeclarable: true }, LexicalFunction { redeclarable: true }) => Some(first),
        (PrivateMethod { is_static, kind }, PrivateMethod { is_static: also_static, kind: other }) => {
            let complementary = kind != other && kind != MethodKind::Method && other != MethodKind::Method;
            (complementary && is_static == also_static).then_some(VariableKind::PrivateAccessorPair)
        }
        _ => None,
    }
}
