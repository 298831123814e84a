//! The AArch64 instructions that selection passes to emission. Each variant's comment lists its arguments.

use std::fmt;

use super::words::Word;
use crate::inst::Control;
use crate::machine::{Condition, MemType, Repr};

/// A condition code, numbered as in the encoding.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Flags {
    Equal,
    NotEqual,
    AboveOrEqual,
    Below,
    Negative,
    NotNegative,
    Overflow,
    NoOverflow,
    Above,
    BelowOrEqual,
    GreaterOrEqual,
    Less,
    Greater,
    LessOrEqual,
}

impl Flags {
    pub(crate) const OVERFLOW: Self = Flags::Overflow;

    pub(crate) fn negated(self) -> Self {
        use Flags::*;
        const PAIRS: [[Flags; 2]; 7] = [
            [NotEqual, Equal],
            [Below, AboveOrEqual],
            [NotNegative, Negative],
            [NoOverflow, Overflow],
            [BelowOrEqual, Above],
            [Less, GreaterOrEqual],
            [LessOrEqual, Greater],
        ];
        PAIRS.as_flattened()[self as usize]
    }

    /// After `cmp`, whose operands may have been swapped.
    pub(crate) fn after_compare(condition: Condition, swapped: bool) -> Self {
        let [straight, reversed] = match condition {
            Condition::Equal => [Flags::Equal; 2],
            Condition::NotEqual => [Flags::NotEqual; 2],
            Condition::Less => [Flags::Less, Flags::Greater],
            Condition::LessOrEqual => [Flags::LessOrEqual, Flags::GreaterOrEqual],
            Condition::Below => [Flags::Below, Flags::Above],
            Condition::BelowOrEqual => [Flags::BelowOrEqual, Flags::AboveOrEqual],
        };
        if swapped { reversed } else { straight }
    }

    /// After `fcmp`. A NaN sets the carry and overflow flags, so the signed "less" would hold for it.
    pub(crate) fn after_float_compare(condition: Condition) -> Self {
        match condition {
            Condition::Equal => Flags::Equal,
            Condition::NotEqual => Flags::NotEqual,
            Condition::Less | Condition::Below => Flags::Negative,
            Condition::LessOrEqual | Condition::BelowOrEqual => Flags::BelowOrEqual,
        }
    }
}

/// A zero test that can be fused into a branch.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum ZeroTest {
    Register(Repr),
    Bit(u32),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Opcode {
    /// `result?, sources...`: the registers of [`Word::with_registers`]. An immediate denotes the zero register.
    Word(Word),
    /// `result, first, second?, old`: an instruction that also reads its destination, which starts as `old`.
    Merging(Word),
    /// `result, left, right?`: an addition or subtraction that deoptimizes on overflow.
    Checked(Word),
    /// `value`: sets only the zero flag, for the next instruction.
    Test(ZeroTest),
    /// `result, if_true, if_false`
    SelectVector(Flags),
    /// `result, source`
    Load(MemType),
    /// `address, value`
    Store {
        ty: MemType,
        may_fault: bool,
    },
    Control(Control),
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Opcode::Word(word) | Opcode::Merging(word) | Opcode::Checked(word) => write!(f, "{word:?}"),
            Opcode::Store { ty, .. } => write!(f, "Store({ty:?})"),
            Opcode::Control(control) => control.fmt(f),
            opcode => write!(f, "{opcode:?}"),
        }
    }
}
