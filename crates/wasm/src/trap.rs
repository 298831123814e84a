//! Traps, and their encoding as the ids of deopt exits.

use propfan_codegen::machine::DeoptExitId;

macro_rules! traps {
    ($($name:ident => $message:literal,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum Trap {
            $($name,)*
        }

        impl Trap {
            const ALL: &[Trap] = &[$(Trap::$name,)*];

            pub fn message(self) -> &'static str {
                match self {
                    $(Trap::$name => $message,)*
                }
            }
        }
    };
}

traps! {
    Unreachable => "unreachable executed",
    MemoryOutOfBounds => "out of bounds memory access",
    TableOutOfBounds => "out of bounds table access",
    ArrayOutOfBounds => "out of bounds array access",
    DivideByZero => "integer divide by zero",
    IntegerOverflow => "integer overflow",
    InvalidConversion => "invalid conversion to integer",
    UndefinedElement => "undefined element: out of bounds table access",
    UninitializedElement => "uninitialized element",
    SignatureMismatch => "indirect call type mismatch",
    NullReference => "null reference",
    CastFailure => "cast failure",
    StringOutOfBounds => "out of bounds string access",
    InvalidCodePoint => "invalid code point",
    ArrayTooLarge => "array is too large",
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Exit {
    /// The frame state holds one value: the exception.
    Throw,
    Trap(Trap),
}

impl From<Exit> for DeoptExitId {
    fn from(exit: Exit) -> Self {
        DeoptExitId::new(if let Exit::Trap(trap) = exit { trap as usize } else { Trap::ALL.len() })
    }
}

impl From<DeoptExitId> for Exit {
    fn from(id: DeoptExitId) -> Self {
        Trap::ALL.get(id.index()).map_or(Exit::Throw, |&trap| Exit::Trap(trap))
    }
}
