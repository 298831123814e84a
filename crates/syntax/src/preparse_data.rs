//! The result of preparsing a source: enough to parse any one function later while skipping its inner functions.

use std::ops::{BitAnd, BitOr, Index, Not};

use crate::{FunctionKind, Span, SuspendKind, Usage};

/// Functions are numbered in the order in which their parameters start.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct FunctionIndex(pub(crate) u32);

#[derive(Default)]
pub struct PreparseData {
    pub(crate) functions: Vec<PreparsedFunction>,
    /// How each variable is used, function by function, in the order in which their scopes close.
    pub(crate) usages: Vec<Usage>,
}

impl PreparseData {
    pub fn first(&self) -> Option<FunctionIndex> {
        (!self.functions.is_empty()).then_some(FunctionIndex(0))
    }

    pub fn size_in_bytes(&self) -> usize {
        size_of_val(&self.functions[..]) + size_of_val(&self.usages[..])
    }
}

impl Index<FunctionIndex> for PreparseData {
    type Output = PreparsedFunction;

    fn index(&self, index: FunctionIndex) -> &PreparsedFunction {
        &self.functions[index.0 as usize]
    }
}

/// What the preparse saves about one function.
#[derive(Clone, Copy)]
pub struct PreparsedFunction {
    pub span: Span,
    pub kind: FunctionKind,
    pub suspend_kind: SuspendKind,
    pub context: ParseContext,
    pub length: u16,
    /// The function, or an arrow or `eval` in it, may use `super.name`.
    pub uses_home_object: bool,
    /// The function is an arrow in the head of a `for`, so its expression body ends before an `in`.
    pub(crate) stops_at_in: bool,
    pub(crate) parameters_start: u32,
    /// The source offset of the name of a named function expression.
    pub(crate) function_name: Option<std::num::NonZeroU32>,
    /// The index of the function's first entry in [`PreparseData::usages`].
    pub(crate) first_usage: u32,
    /// The first function that is not inside this one.
    pub(crate) next: FunctionIndex,
}

/// The grammar parameters at some point of the source: flags that determine which constructs are allowed.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct ParseContext(u16);

impl ParseContext {
    pub const NONE: ParseContext = ParseContext(0);
    pub const STRICT: ParseContext = ParseContext(1);
    pub const MODULE: ParseContext = ParseContext(1 << 1);
    /// `%Name(...)` is an expression.
    pub const BUILTIN: ParseContext = ParseContext(1 << 2);
    pub(crate) const YIELD: ParseContext = ParseContext(1 << 3);
    pub(crate) const AWAIT: ParseContext = ParseContext(1 << 4);
    /// `await` is neither an operator nor a name.
    pub(crate) const STATIC_BLOCK: ParseContext = ParseContext(1 << 5);
    pub(crate) const PARAMETERS: ParseContext = ParseContext(1 << 6);
    pub(crate) const RETURN: ParseContext = ParseContext(1 << 7);
    pub(crate) const NEW_TARGET: ParseContext = ParseContext(1 << 8);
    pub(crate) const SUPER_PROPERTY: ParseContext = ParseContext(1 << 9);
    pub(crate) const SUPER_CALL: ParseContext = ParseContext(1 << 10);
    pub(crate) const NO_ARGUMENTS: ParseContext = ParseContext(1 << 11);

    /// Whether any of the flags is set.
    pub fn has(self, flags: ParseContext) -> bool {
        self.0 & flags.0 != 0
    }

    pub(crate) fn only_if(self, condition: bool) -> ParseContext {
        if condition { self } else { ParseContext::NONE }
    }

    /// The flags that an arrow function or a direct `eval` inherits from the enclosing code.
    pub(crate) fn inherited_flags(self) -> ParseContext {
        self & !(ParseContext::YIELD
            | ParseContext::AWAIT
            | ParseContext::STATIC_BLOCK
            | ParseContext::PARAMETERS
            | ParseContext::RETURN)
    }
}

impl BitOr for ParseContext {
    type Output = ParseContext;

    fn bitor(self, other: ParseContext) -> ParseContext {
        ParseContext(self.0 | other.0)
    }
}

impl BitAnd for ParseContext {
    type Output = ParseContext;

    fn bitand(self, other: ParseContext) -> ParseContext {
        ParseContext(self.0 & other.0)
    }
}

impl Not for ParseContext {
    type Output = ParseContext;

    fn not(self) -> ParseContext {
        ParseContext(!self.0)
    }
}
