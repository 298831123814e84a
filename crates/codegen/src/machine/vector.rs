//! The SIMD operators.
//!
//! A vector has no lane type of its own: each operator says how it reads the bits, so a bit cast is no operator. A
//! mask is a vector whose lanes are all ones or all zeros. Loads and stores are the ordinary ones.

use super::{Condition, FloatUnaryOp, Repr};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Lane {
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl Lane {
    pub const fn bytes(self) -> u32 {
        match self {
            Lane::I8 => 1,
            Lane::I16 => 2,
            Lane::I32 | Lane::F32 => 4,
            Lane::I64 | Lane::F64 => 8,
        }
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Lane::F32 | Lane::F64)
    }

    /// The representation of one lane as a scalar.
    pub const fn scalar(self) -> Repr {
        match self {
            Lane::I8 | Lane::I16 | Lane::I32 => Repr::I32,
            Lane::I64 => Repr::I64,
            Lane::F32 => Repr::F32,
            Lane::F64 => Repr::F64,
        }
    }
}

/// A lane type and a vector representation. [`Repr::V256`] is allowed only if
/// [`Features::widest_vector`](crate::Features::widest_vector) returns it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Shape {
    pub lane: Lane,
    pub repr: Repr,
}

impl Shape {
    pub const fn v128(lane: Lane) -> Self {
        Self { lane, repr: Repr::V128 }
    }

    pub const fn lanes(self) -> u32 {
        self.repr.bytes() / self.lane.bytes()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Sign {
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum VectorUnary {
    /// Integer lanes.
    Neg,
    /// Integer lanes.
    Abs,
    /// `I8` lanes.
    CountOnes,
    Float(FloatUnaryOp),
    /// Sums neighbouring lanes of half the size into `I16` or `I32` lanes.
    AddPairs(Sign),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum VectorBinary {
    And,
    Or,
    Xor,
    /// `left & !right`
    AndNot,
    Add,
    Sub,
    Mul,
    /// Float lanes.
    Div,
    /// Signed, or as [`FloatOp::Min`](super::FloatOp::Min).
    Min,
    Max,
    MinUnsigned,
    MaxUnsigned,
    /// Float lanes: `if right < left { right } else { left }`.
    PseudoMin,
    /// Float lanes: `if left < right { right } else { left }`.
    PseudoMax,
    /// `I8` and `I16` lanes.
    AddSaturating(Sign),
    /// `I8` and `I16` lanes.
    SubSaturating(Sign),
    /// `I8` and `I16` lanes: the unsigned mean, rounded up.
    Average,
    /// `I16` lanes: the rounded and saturated product of Q15 fractions.
    MulQ15,
    /// `I16` lanes: the upper half of the product.
    MulHigh(Sign),
    /// `I32` lanes: sums of the products of neighbouring signed 16-bit lanes. `I16` lanes: saturated sums of the
    /// products of neighbouring bytes, signed on the left and unsigned on the right.
    DotPairs,
    /// `I64` lanes: the full product of the lanes' lower halves.
    MulLowHalves(Sign),
    /// `I64` lanes: the sum of the absolute differences of their eight unsigned bytes.
    SumAbsoluteDifferences,
    /// `I8` or `I16` lanes, from the signed lanes of twice the size in `left` and then `right`, saturated to the
    /// given range.
    Narrow(Sign),
    /// Each byte of `right` picks a byte from the same 128-bit half of `left`, or zero if it is above 15.
    Swizzle,
    /// Gives a mask.
    Compare(Condition),
}

/// The count is one `I32`, taken modulo the lane width.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum VectorShift {
    Left,
    Right(Sign),
}

/// Reductions of a vector to an `I32`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum VectorTest {
    /// Whether any bit is set.
    AnyTrue,
    /// Whether no lane is zero.
    AllTrue,
    /// The lanes' top bits.
    Bitmask,
}

/// A conversion between lane types. The operator's shape describes the side with the larger lanes, or the result if the
/// lanes are the same size. The side with the smaller lanes is a `V128`: as an input, only its low lanes are read; as a
/// result, its unused lanes are zero.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum VectorConversion {
    /// From these integer lanes to larger ones.
    Extend(Lane, Sign),
    /// From `I32` lanes to the shape's float lanes.
    IntToFloat(Sign),
    /// From the shape's float lanes to `I32` lanes, as [`Conversion::FloatToInt`](super::Conversion::FloatToInt).
    FloatToInt,
    /// From the shape's float lanes to `I32` lanes, rounding toward zero and saturating; NaN gives zero.
    FloatToIntSaturating(Sign),
    /// From `F32` to `F64` lanes.
    Promote,
    /// From `F64` to `F32` lanes.
    Demote,
}

/// A SIMD operator. A variant's comment starts with its inputs.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum VectorOp {
    /// `scalar`: in every lane.
    Splat(Shape),
    /// `scalar`: in the first lane of a `V128` whose other lanes are zero. For lanes of 32 and 64 bits.
    FromScalar(Lane),
    /// `vector`, a `V128`. Narrow lanes are zero-extended.
    ExtractLane(Lane, u8),
    /// `vector, scalar`, a `V128`.
    ReplaceLane(Lane, u8),
    Unary(VectorUnary, Shape),
    /// `left, right`
    Binary(VectorBinary, Shape),
    /// `vector, count`
    Shift(VectorShift, Shape),
    Test(VectorTest, Shape),
    Convert(VectorConversion, Shape),
    /// `selector, if_set, if_clear`: bit by bit.
    Select(Repr),
    /// `left, right`: each byte picks one of the 32 bytes of both inputs; at 256 bits, within each half.
    Shuffle(Repr, [u8; 16]),
    /// `vector`: the lower half of a `V256`.
    LowHalf,
    /// `vector`: the upper half of a `V256`.
    HighHalf,
    /// `low, high`: a `V256` of two `V128`s.
    Concat,
    /// `vector`: each of the eight 32-bit lanes of a `V256` picks any lane.
    Permute([u8; 8]),
}

impl VectorOp {
    pub fn result(self) -> Repr {
        use VectorConversion::{Demote, FloatToInt, FloatToIntSaturating};
        match self {
            VectorOp::Convert(Demote | FloatToInt | FloatToIntSaturating(_), Shape { lane: Lane::F64, .. }) => {
                Repr::V128
            }
            VectorOp::Splat(shape) | VectorOp::Unary(_, shape) | VectorOp::Binary(_, shape) => shape.repr,
            VectorOp::Shift(_, shape) | VectorOp::Convert(_, shape) => shape.repr,
            VectorOp::FromScalar(_) | VectorOp::ReplaceLane(..) | VectorOp::LowHalf | VectorOp::HighHalf => Repr::V128,
            VectorOp::ExtractLane(lane, _) => lane.scalar(),
            VectorOp::Test(..) => Repr::I32,
            VectorOp::Select(repr) | VectorOp::Shuffle(repr, _) => repr,
            VectorOp::Concat | VectorOp::Permute(_) => Repr::V256,
        }
    }

    /// The representations of the operator's inputs.
    pub fn inputs(self) -> smallvec::SmallVec<[Repr; 3]> {
        use VectorConversion::{Extend, IntToFloat, Promote};
        let list = smallvec::SmallVec::from_slice;
        match self {
            VectorOp::Splat(Shape { lane, .. }) | VectorOp::FromScalar(lane) => list(&[lane.scalar()]),
            VectorOp::ExtractLane(..) | VectorOp::Convert(Extend(..) | Promote, _) => list(&[Repr::V128]),
            VectorOp::Convert(IntToFloat(_), Shape { lane: Lane::F64, .. }) => list(&[Repr::V128]),
            VectorOp::ReplaceLane(lane, _) => list(&[Repr::V128, lane.scalar()]),
            VectorOp::Unary(_, shape) | VectorOp::Test(_, shape) | VectorOp::Convert(_, shape) => list(&[shape.repr]),
            VectorOp::Binary(_, Shape { repr, .. }) | VectorOp::Shuffle(repr, _) => list(&[repr, repr]),
            VectorOp::Shift(_, shape) => list(&[shape.repr, Repr::I32]),
            VectorOp::Select(repr) => list(&[repr; 3]),
            VectorOp::LowHalf | VectorOp::HighHalf | VectorOp::Permute(_) => list(&[Repr::V256]),
            VectorOp::Concat => list(&[Repr::V128; 2]),
        }
    }
}
