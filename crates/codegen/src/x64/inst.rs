//! The x86-64 instructions that selection passes to emission. Each variant's comment lists its arguments.

use std::fmt;

use super::encode::{Alu, Cc, IntoRegister, Shift, Single, Size};
use super::simd::Simd;
use crate::inst::Control;
use crate::machine::{Condition, DivideOp, MemType, Repr};

/// A condition on the flags. After `ucomisd`, equality also depends on the parity flag.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Flags {
    Single(Cc),
    FloatEqual,
    FloatNotEqual,
}

impl Flags {
    pub(crate) const OVERFLOW: Self = Flags::Single(Cc::Overflow);

    /// After `ucomisd right, left`: "above" is false for a NaN, where "below" would be true.
    pub(crate) fn after_reversed_float_compare(condition: Condition) -> Self {
        match condition {
            Condition::Equal => Flags::FloatEqual,
            Condition::NotEqual => Flags::FloatNotEqual,
            Condition::Less | Condition::Below => Flags::Single(Cc::Above),
            Condition::LessOrEqual | Condition::BelowOrEqual => Flags::Single(Cc::AboveOrEqual),
        }
    }

    pub(crate) fn negated(self) -> Self {
        match self {
            Flags::Single(condition) => Flags::Single(condition.negated()),
            Flags::FloatEqual => Flags::FloatNotEqual,
            Flags::FloatNotEqual => Flags::FloatEqual,
        }
    }
}

/// A SIMD instruction with its width and immediate.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct SimdInst {
    pub(crate) op: Simd,
    pub(crate) wide: bool,
    pub(crate) immediate: Option<u8>,
}

impl From<Simd> for SimdInst {
    fn from(op: Simd) -> Self {
        Self { op, wide: false, immediate: None }
    }
}

impl SimdInst {
    pub(crate) fn with_immediate(self, immediate: impl Into<Option<u8>>) -> Self {
        Self { immediate: immediate.into(), ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Opcode {
    /// `result, source`
    Int(IntoRegister, Size),
    /// `result, source`
    Load(MemType),
    /// `address, value`
    Store(MemType),
    /// `result, left, right`. With a guard, it deoptimizes on overflow.
    Alu(Alu, Size),
    /// `result, left, right`: as `Alu`, but never emitted as `lea`, which sets no flags.
    AluForFlags(Alu, Size),
    /// `left, right`: changes memory in place, or compares.
    AluInPlace(Alu, Size),
    /// `left, right`
    Test(Size),
    /// `value`: sets only the zero flag.
    TestZero(Size),
    /// `result, left, right`. With a guard, it deoptimizes on overflow.
    Multiply(Size),
    /// `result, source`
    Single(Single, Size),
    /// `result, value, count`
    Shift(Shift, Size),
    /// `result, source`
    SwapBytes(Size),
    /// `result, source`: counts zeros with `bsr` or `bsf`.
    BitScan(IntoRegister, Size),
    /// `result, left, right`
    MultiplyHigh(Single, Size),
    /// `result, dividend, divisor`
    Divide(DivideOp, Size),
    /// `result`
    Set(Cc),
    /// `result, if_true, if_false`
    Select(Cc, Repr),

    /// `result, left, right`
    SimdBinary {
        inst: SimdInst,
        commutes: bool,
    },
    /// `result, source`; or `left, right` for an instruction that only sets flags.
    SimdUnary(SimdInst),
    /// `result, source`, for a scalar instruction that would otherwise have a false dependency on its destination.
    SimdMerging(SimdInst),
    /// `result, source`, where the result is the r/m operand and may be memory.
    SimdExtract(SimdInst),
    /// `result, source`
    SimdShift(SimdInst),
    /// `result, if_clear, if_set, mask`
    SimdBlend {
        wide: bool,
    },
    /// `result, left, right`
    FloatMinMax {
        is_max: bool,
        repr: Repr,
    },

    Control(Control),
}

impl Opcode {
    pub(crate) fn reads_flags(self) -> bool {
        matches!(
            self,
            Opcode::Set(_)
                | Opcode::Select(..)
                | Opcode::Control(Control::CallIf(..) | Control::DeoptIf(_) | Control::Branch(_))
        )
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Opcode::SimdBinary { inst, .. } | Opcode::SimdUnary(inst) | Opcode::SimdMerging(inst) => {
                write!(f, "{:?}", inst.op)
            }
            Opcode::SimdExtract(inst) | Opcode::SimdShift(inst) => write!(f, "{:?}", inst.op),
            Opcode::Control(control) => control.fmt(f),
            opcode => write!(f, "{opcode:?}"),
        }
    }
}
