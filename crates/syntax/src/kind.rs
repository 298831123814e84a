//! The kinds of code that compile to a function.

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum FunctionKind {
    /// Written with the `function` keyword.
    Normal,
    Arrow,
    Method,
    Getter,
    Setter,
    BaseConstructor,
    DerivedConstructor,
    /// The initializer of a class field. No script can reach such a function.
    FieldInitializer,
    StaticBlock,
    Script,
    Eval,
    Module,
}

impl FunctionKind {
    pub fn is_class_constructor(self) -> bool {
        matches!(self, Self::BaseConstructor | Self::DerivedConstructor)
    }
}

/// How a function can suspend. A module that awaits at its top level is `Async`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum SuspendKind {
    Normal,
    Generator,
    Async,
    AsyncGenerator,
}

impl SuspendKind {
    pub fn new(is_async: bool, is_generator: bool) -> SuspendKind {
        match (is_async, is_generator) {
            (false, false) => Self::Normal,
            (false, true) => Self::Generator,
            (true, false) => Self::Async,
            (true, true) => Self::AsyncGenerator,
        }
    }

    pub fn is_async(self) -> bool {
        matches!(self, Self::Async | Self::AsyncGenerator)
    }

    pub(crate) fn is_generator(self) -> bool {
        matches!(self, Self::Generator | Self::AsyncGenerator)
    }
}
