//! The syntax tree of one function. Inner functions are only indices into the [`PreparseData`](crate::PreparseData).
//!
//! Nodes live in flat arrays, each after its children. A pattern uses the nodes of the expression that it resembles: an
//! `Array` or an `Object`, with `Assign` for a default value and `Spread` for a rest element.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use crate::{Atom, FunctionIndex, ScopeId, Span};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct ExprId(pub(crate) u32);

impl ExprId {
    /// The exclusive bound just past this node, for [`Tree::may_assign`].
    pub fn successor(self) -> ExprId {
        ExprId(self.0 + 1)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct StmtId(pub(crate) u32);

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct ClassId(pub(crate) u32);

#[derive(Clone, Copy, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub start: u32,
    /// The source offset at which an error is reported: the operator, the property name, or the parenthesis of a call.
    /// For an array or object literal, the offset of its last comma.
    pub position: u32,
    pub parenthesized: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum ExprKind {
    Number(f64),
    /// The digits without the `n`.
    BigInt(Span),
    /// The text between the quotes.
    String(Span),
    RegExp {
        pattern: Span,
        flags_end: u32,
    },
    Boolean(bool),
    Null,
    /// An elision in an array.
    Hole,
    Identifier(Atom),
    This,
    NewTarget,
    ImportMeta,
    /// Only as the object of a member or the callee of a call.
    Super,
    /// `TemplateText` alternates with the substitutions, and comes first and last.
    Template(List<ExprId>),
    TaggedTemplate {
        tag: ExprId,
        parts: List<ExprId>,
    },
    TemplateText {
        raw: Span,
        /// False if the text has an invalid escape, which only a tagged template allows.
        valid: bool,
    },
    Array(List<ExprId>),
    Object(List<Property>),
    Function {
        function: FunctionIndex,
        name: Option<Atom>,
    },
    Class(ClassId),
    Unary(UnaryOperator, ExprId),
    Update {
        increment: bool,
        prefix: bool,
        target: ExprId,
    },
    Binary(BinaryOperator, ExprId, ExprId),
    Logical(LogicalOperator, ExprId, ExprId),
    /// `#name in object`.
    PrivateIn(Atom, ExprId),
    Conditional {
        test: ExprId,
        consequent: ExprId,
        alternate: ExprId,
    },
    Assign {
        target: ExprId,
        value: ExprId,
    },
    BinaryAssign(BinaryOperator, ExprId, ExprId),
    LogicalAssign(LogicalOperator, ExprId, ExprId),
    Sequence(List<ExprId>),
    Member {
        object: ExprId,
        name: Atom,
    },
    PrivateMember {
        object: ExprId,
        name: Atom,
    },
    Index {
        object: ExprId,
        key: ExprId,
    },
    Call {
        callee: ExprId,
        arguments: List<ExprId>,
    },
    New {
        callee: ExprId,
        arguments: List<ExprId>,
    },
    /// A whole optional chain, which contains `Optional` nodes.
    OptionalChain(ExprId),
    /// The operand of a `?.`. If it is nullish, the enclosing `OptionalChain` evaluates to undefined.
    Optional(ExprId),
    Spread(ExprId),
    Yield(Option<ExprId>),
    YieldStar(ExprId),
    Await(ExprId),
    Import {
        specifier: ExprId,
        options: Option<ExprId>,
    },
    /// `%Name(...)` in built-in code.
    Intrinsic {
        name: Atom,
        arguments: List<ExprId>,
    },
}

#[rustfmt::skip]
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum UnaryOperator { Not, Negate, Plus, BitNot, TypeOf, Void, Delete }

#[rustfmt::skip]
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum BinaryOperator {
    Add, Subtract, Multiply, Divide, Remainder, Power,
    BitAnd, BitOr, BitXor, ShiftLeft, ShiftRight, ShiftRightUnsigned,
    Less, LessOrEqual, Greater, GreaterOrEqual, Equal, NotEqual, StrictEqual, StrictNotEqual, In, InstanceOf,
}

#[rustfmt::skip]
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum LogicalOperator { And, Or, Coalesce }

#[derive(Clone, Copy, Debug)]
pub enum Key {
    Name(Atom),
    Private(Atom),
    /// A string, number or BigInt.
    Literal(ExprId),
    Computed(ExprId),
}

#[rustfmt::skip]
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum MethodKind { Method, Getter, Setter }

#[derive(Clone, Copy, Debug)]
pub enum Property {
    Value(Key, ExprId),
    /// `__proto__: value`. In a pattern it is an ordinary key.
    Prototype(ExprId),
    Method(MethodKind, Key, FunctionIndex),
    Spread(ExprId),
}

#[derive(Clone, Copy, Debug)]
pub struct Class {
    pub name: Option<Atom>,
    pub span: Span,
    /// Binds the class name. The heritage is evaluated in this scope.
    pub scope: ScopeId,
    /// Binds the private names.
    pub body_scope: ScopeId,
    pub heritage: Option<ExprId>,
    pub constructor: Option<FunctionIndex>,
    pub elements: List<ClassElement>,
}

#[derive(Clone, Copy, Debug)]
pub enum ClassElement {
    Method { kind: MethodKind, is_static: bool, key: Key, function: FunctionIndex },
    Field { is_static: bool, key: Key, initializer: Option<FunctionIndex> },
    StaticBlock(FunctionIndex),
}

#[derive(Clone, Copy, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub start: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum StmtKind {
    Empty,
    Expression(ExprId),
    Declaration(DeclarationKind, List<Declarator>),
    /// With `assigns_var`, Annex B also copies the function to a variable outside its block.
    Function {
        name: Atom,
        function: FunctionIndex,
        assigns_var: bool,
    },
    Block(ScopeId, List<StmtId>),
    If {
        test: ExprId,
        consequent: StmtId,
        alternate: Option<StmtId>,
    },
    /// A `for (;;)` loop, or a `while` loop, which has only `test` and `body`.
    For {
        scope: Option<ScopeId>,
        init: Option<StmtId>,
        test: Option<ExprId>,
        update: Option<ExprId>,
        body: StmtId,
    },
    DoWhile {
        body: StmtId,
        test: ExprId,
    },
    ForEach(ForEach),
    Switch {
        scope: ScopeId,
        discriminant: ExprId,
        cases: List<Case>,
    },
    Labelled(Atom, StmtId),
    Break(Option<Atom>),
    Continue(Option<Atom>),
    Return(Option<ExprId>),
    Throw(ExprId),
    Try {
        block: StmtId,
        catch: Option<Catch>,
        finally: Option<StmtId>,
    },
    With {
        scope: ScopeId,
        object: ExprId,
        body: StmtId,
    },
}

#[rustfmt::skip]
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum DeclarationKind { Var, Let, Const, Using, AwaitUsing }

#[derive(Clone, Copy, Debug)]
pub struct Declarator {
    pub target: ExprId,
    pub value: Option<ExprId>,
}

#[rustfmt::skip]
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum IterationKind { In, Of, AwaitOf }

/// A `for-in`, `for-of` or `for await` loop.
#[derive(Clone, Copy, Debug)]
pub struct ForEach {
    pub iteration: IterationKind,
    pub scope: Option<ScopeId>,
    pub declaration: Option<DeclarationKind>,
    /// Annex B lets `for (var x = 1 in o)` have an initializer.
    pub binding: Declarator,
    pub subject: ExprId,
    pub body: StmtId,
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub test: Option<ExprId>,
    pub body: List<StmtId>,
}

#[derive(Clone, Copy, Debug)]
pub struct Catch {
    pub scope: ScopeId,
    pub parameter: Option<ExprId>,
    pub body: StmtId,
}

/// A fully parsed function, or the top level of a source.
#[derive(Clone, Copy, Debug)]
pub struct FunctionLiteral {
    pub scope: ScopeId,
    /// The separate scope of the body's variables, if the parameter list is not simple.
    pub body_scope: Option<ScopeId>,
    pub parameters: List<ExprId>,
    pub body: List<StmtId>,
}

/// A list of nodes in a [`Tree`]. Indexing the tree with it gives a slice.
#[derive(Clone, Copy, Debug)]
pub struct List<T> {
    start: u32,
    length: u32,
    item: PhantomData<T>,
}

impl<T> List<T> {
    pub const EMPTY: List<T> = List { start: 0, length: 0, item: PhantomData };

    pub fn len(self) -> usize {
        self.length as usize
    }

    pub fn is_empty(self) -> bool {
        self.length == 0
    }
}

/// The items of all lists of one type. Lists nest, so the items of open lists are kept on the `unfinished` stack.
pub(crate) struct Pool<T> {
    items: Vec<T>,
    unfinished: Vec<T>,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Pool { items: Vec::new(), unfinished: Vec::new() }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct OpenList(usize);

impl<T: Copy> Pool<T> {
    pub fn open(&self) -> OpenList {
        OpenList(self.unfinished.len())
    }

    pub fn push(&mut self, item: T) {
        self.unfinished.push(item);
    }

    pub fn abandon(&mut self, list: OpenList) {
        self.unfinished.truncate(list.0);
    }

    #[inline]
    pub fn close(&mut self, list: OpenList) -> List<T> {
        let start = self.items.len();
        match self.unfinished[list.0..] {
            [] => {}
            [only] => self.items.push(only),
            ref several => self.items.extend_from_slice(several),
        }
        self.abandon(list);
        List { start: start as u32, length: (self.items.len() - start) as u32, item: PhantomData }
    }
}

macro_rules! tree {
    (nodes { $($nodes:ident: $id:ty => $node:ty,)* } lists { $($pool:ident: $item:ty,)* }) => {
        #[derive(Default)]
        pub struct Tree {
            $(pub(crate) $nodes: Vec<$node>,)*
            $(pub(crate) $pool: Pool<$item>,)*
            /// Each assignment to a variable, with the number of expressions that precede it.
            pub(crate) assignments: Vec<(ExprId, Atom)>,
        }

        /// The lengths of a tree's arrays, for discarding the nodes of a preparsed function.
        #[derive(Clone, Copy)]
        pub(crate) struct TreeSize {
            $($nodes: u32,)*
            $($pool: u32,)*
            assignments: u32,
        }

        impl Tree {
            pub(crate) fn size(&self) -> TreeSize {
                TreeSize {
                    $($nodes: self.$nodes.len() as u32,)*
                    $($pool: self.$pool.items.len() as u32,)*
                    assignments: self.assignments.len() as u32,
                }
            }

            pub(crate) fn truncate(&mut self, size: TreeSize) {
                $(self.$nodes.truncate(size.$nodes as usize);)*
                $(self.$pool.items.truncate(size.$pool as usize);)*
                self.assignments.truncate(size.assignments as usize);
            }

            pub fn size_in_bytes(&self) -> usize {
                size_of_val(&self.assignments[..])
                    $(+ size_of_val(&self.$nodes[..]))*
                    $(+ size_of_val(&self.$pool.items[..]) + size_of_val(&self.$pool.unfinished[..]))*
            }
        }

        $(impl Index<$id> for Tree {
            type Output = $node;

            fn index(&self, id: $id) -> &$node {
                &self.$nodes[id.0 as usize]
            }
        }

        impl IndexMut<$id> for Tree {
            fn index_mut(&mut self, id: $id) -> &mut $node {
                &mut self.$nodes[id.0 as usize]
            }
        })*

        $(impl Index<List<$item>> for Tree {
            type Output = [$item];

            fn index(&self, list: List<$item>) -> &[$item] {
                &self.$pool.items[list.start as usize..][..list.len()]
            }
        })*
    };
}

tree! {
    nodes {
        expressions: ExprId => Expr,
        statements: StmtId => Stmt,
        classes: ClassId => Class,
    }
    lists {
        expression_lists: ExprId,
        statement_lists: StmtId,
        properties: Property,
        elements: ClassElement,
        declarators: Declarator,
        cases: Case,
    }
}

impl Tree {
    pub fn expression_count(&self) -> usize {
        self.expressions.len()
    }

    /// Whether every occurrence of `name` is the operand of a spread, as for a rest parameter that is only forwarded.
    pub fn is_only_used_in_spread(&self, name: Atom) -> bool {
        let is_name = |it: &Expr| matches!(it.kind, ExprKind::Identifier(other) if other == name);
        let spreads = self
            .expressions
            .iter()
            .filter(|it| matches!(it.kind, ExprKind::Spread(operand) if is_name(&self[operand])));
        spreads.count() == self.expressions.iter().filter(|it| is_name(it)).count()
    }

    /// Whether an expression strictly between `after` and `before` may assign `name`, as in `x + (x = 1)`.
    pub fn may_assign(&self, name: Atom, after: ExprId, before: ExprId) -> bool {
        // Past this many assignments the answer is a conservative true, which costs one move and bounds the search.
        const MAX_SEARCHED_ASSIGNMENTS: usize = 24;
        let first = self.assignments.partition_point(|&(position, _)| position <= after);
        let between = self.assignments[first..].iter().take_while(|&&(position, _)| position < before);
        between.enumerate().any(|(index, &(_, assigned))| assigned == name || index == MAX_SEARCHED_ASSIGNMENTS)
    }
}
