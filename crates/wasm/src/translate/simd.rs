//! The 128-bit vector instructions. Each relaxed instruction has one fixed behaviour among those that the specification
//! allows.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::Lane::*;
use propfan_codegen::machine::Sign::{Signed, Unsigned};
use propfan_codegen::machine::*;
use wasmparser::{MemArg, Operator};

use super::Translator;

#[derive(Clone, Copy, PartialEq)]
enum Half {
    Low,
    High,
}

/// The instructions without immediates that follow a common pattern, with the lanes of their shape.
enum SimdPattern {
    Unary(VectorUnary, Lane),
    Float(FloatUnaryOp, Lane),
    Binary(VectorBinary, Lane),
    /// A comparison with its operands swapped.
    SwappedCompare(Condition, Lane),
    Shift(VectorShift, Lane),
    Test(VectorTest, Lane),
    Splat(Lane),
    Convert(VectorConversion, Lane),
    Extend(Half, Sign, Lane),
    ExtendedProduct(Half, Sign, Lane),
}

fn classify_operator(op: &Operator) -> Option<SimdPattern> {
    use SimdPattern::{Binary, Convert, Extend, ExtendedProduct, Float, Shift, Splat, SwappedCompare, Test, Unary};
    use VectorConversion::{Demote, FloatToIntSaturating, IntToFloat, Promote};
    use {Condition::*, Operator::*, VectorBinary::*};
    Some(match op {
        V128And => Binary(And, I32),
        V128Or => Binary(Or, I32),
        V128Xor => Binary(Xor, I32),
        V128AndNot => Binary(AndNot, I32),
        V128AnyTrue => Test(VectorTest::AnyTrue, I32),
        I8x16Add => Binary(Add, I8),
        I16x8Add => Binary(Add, I16),
        I32x4Add => Binary(Add, I32),
        I64x2Add => Binary(Add, I64),
        F32x4Add => Binary(Add, F32),
        F64x2Add => Binary(Add, F64),
        I8x16Sub => Binary(Sub, I8),
        I16x8Sub => Binary(Sub, I16),
        I32x4Sub => Binary(Sub, I32),
        I64x2Sub => Binary(Sub, I64),
        F32x4Sub => Binary(Sub, F32),
        F64x2Sub => Binary(Sub, F64),
        I16x8Mul => Binary(Mul, I16),
        I32x4Mul => Binary(Mul, I32),
        I64x2Mul => Binary(Mul, I64),
        F32x4Mul => Binary(Mul, F32),
        F64x2Mul => Binary(Mul, F64),
        F32x4Div => Binary(Div, F32),
        F64x2Div => Binary(Div, F64),
        I8x16MinS => Binary(Min, I8),
        I16x8MinS => Binary(Min, I16),
        I32x4MinS => Binary(Min, I32),
        F32x4Min => Binary(Min, F32),
        F64x2Min => Binary(Min, F64),
        I8x16MaxS => Binary(Max, I8),
        I16x8MaxS => Binary(Max, I16),
        I32x4MaxS => Binary(Max, I32),
        F32x4Max => Binary(Max, F32),
        F64x2Max => Binary(Max, F64),
        I8x16MinU => Binary(MinUnsigned, I8),
        I16x8MinU => Binary(MinUnsigned, I16),
        I32x4MinU => Binary(MinUnsigned, I32),
        I8x16MaxU => Binary(MaxUnsigned, I8),
        I16x8MaxU => Binary(MaxUnsigned, I16),
        I32x4MaxU => Binary(MaxUnsigned, I32),
        F32x4PMin | F32x4RelaxedMin => Binary(PseudoMin, F32),
        F64x2PMin | F64x2RelaxedMin => Binary(PseudoMin, F64),
        F32x4PMax | F32x4RelaxedMax => Binary(PseudoMax, F32),
        F64x2PMax | F64x2RelaxedMax => Binary(PseudoMax, F64),
        I8x16AddSatS => Binary(AddSaturating(Signed), I8),
        I16x8AddSatS => Binary(AddSaturating(Signed), I16),
        I8x16AddSatU => Binary(AddSaturating(Unsigned), I8),
        I16x8AddSatU => Binary(AddSaturating(Unsigned), I16),
        I8x16SubSatS => Binary(SubSaturating(Signed), I8),
        I16x8SubSatS => Binary(SubSaturating(Signed), I16),
        I8x16SubSatU => Binary(SubSaturating(Unsigned), I8),
        I16x8SubSatU => Binary(SubSaturating(Unsigned), I16),
        I8x16AvgrU => Binary(Average, I8),
        I16x8AvgrU => Binary(Average, I16),
        I16x8Q15MulrSatS | I16x8RelaxedQ15mulrS => Binary(MulQ15, I16),
        I16x8RelaxedDotI8x16I7x16S => Binary(DotPairs, I16),
        I32x4DotI16x8S => Binary(DotPairs, I32),
        I8x16NarrowI16x8S => Binary(Narrow(Signed), I8),
        I16x8NarrowI32x4S => Binary(Narrow(Signed), I16),
        I8x16NarrowI16x8U => Binary(Narrow(Unsigned), I8),
        I16x8NarrowI32x4U => Binary(Narrow(Unsigned), I16),
        I8x16Swizzle | I8x16RelaxedSwizzle => Binary(Swizzle, I8),
        I8x16Eq => Binary(Compare(Equal), I8),
        I16x8Eq => Binary(Compare(Equal), I16),
        I32x4Eq => Binary(Compare(Equal), I32),
        I64x2Eq => Binary(Compare(Equal), I64),
        F32x4Eq => Binary(Compare(Equal), F32),
        F64x2Eq => Binary(Compare(Equal), F64),
        I8x16Ne => Binary(Compare(NotEqual), I8),
        I16x8Ne => Binary(Compare(NotEqual), I16),
        I32x4Ne => Binary(Compare(NotEqual), I32),
        I64x2Ne => Binary(Compare(NotEqual), I64),
        F32x4Ne => Binary(Compare(NotEqual), F32),
        F64x2Ne => Binary(Compare(NotEqual), F64),
        I8x16LtS => Binary(Compare(Less), I8),
        I16x8LtS => Binary(Compare(Less), I16),
        I32x4LtS => Binary(Compare(Less), I32),
        I64x2LtS => Binary(Compare(Less), I64),
        F32x4Lt => Binary(Compare(Less), F32),
        F64x2Lt => Binary(Compare(Less), F64),
        I8x16LeS => Binary(Compare(LessOrEqual), I8),
        I16x8LeS => Binary(Compare(LessOrEqual), I16),
        I32x4LeS => Binary(Compare(LessOrEqual), I32),
        I64x2LeS => Binary(Compare(LessOrEqual), I64),
        F32x4Le => Binary(Compare(LessOrEqual), F32),
        F64x2Le => Binary(Compare(LessOrEqual), F64),
        I8x16LtU => Binary(Compare(Below), I8),
        I16x8LtU => Binary(Compare(Below), I16),
        I32x4LtU => Binary(Compare(Below), I32),
        I8x16LeU => Binary(Compare(BelowOrEqual), I8),
        I16x8LeU => Binary(Compare(BelowOrEqual), I16),
        I32x4LeU => Binary(Compare(BelowOrEqual), I32),
        I8x16GtS => SwappedCompare(Less, I8),
        I16x8GtS => SwappedCompare(Less, I16),
        I32x4GtS => SwappedCompare(Less, I32),
        I64x2GtS => SwappedCompare(Less, I64),
        F32x4Gt => SwappedCompare(Less, F32),
        F64x2Gt => SwappedCompare(Less, F64),
        I8x16GeS => SwappedCompare(LessOrEqual, I8),
        I16x8GeS => SwappedCompare(LessOrEqual, I16),
        I32x4GeS => SwappedCompare(LessOrEqual, I32),
        I64x2GeS => SwappedCompare(LessOrEqual, I64),
        F32x4Ge => SwappedCompare(LessOrEqual, F32),
        F64x2Ge => SwappedCompare(LessOrEqual, F64),
        I8x16GtU => SwappedCompare(Below, I8),
        I16x8GtU => SwappedCompare(Below, I16),
        I32x4GtU => SwappedCompare(Below, I32),
        I8x16GeU => SwappedCompare(BelowOrEqual, I8),
        I16x8GeU => SwappedCompare(BelowOrEqual, I16),
        I32x4GeU => SwappedCompare(BelowOrEqual, I32),
        I8x16Neg => Unary(VectorUnary::Neg, I8),
        I16x8Neg => Unary(VectorUnary::Neg, I16),
        I32x4Neg => Unary(VectorUnary::Neg, I32),
        I64x2Neg => Unary(VectorUnary::Neg, I64),
        I8x16Abs => Unary(VectorUnary::Abs, I8),
        I16x8Abs => Unary(VectorUnary::Abs, I16),
        I32x4Abs => Unary(VectorUnary::Abs, I32),
        I64x2Abs => Unary(VectorUnary::Abs, I64),
        I8x16Popcnt => Unary(VectorUnary::CountOnes, I8),
        I16x8ExtAddPairwiseI8x16S => Unary(VectorUnary::AddPairs(Signed), I16),
        I32x4ExtAddPairwiseI16x8S => Unary(VectorUnary::AddPairs(Signed), I32),
        I16x8ExtAddPairwiseI8x16U => Unary(VectorUnary::AddPairs(Unsigned), I16),
        I32x4ExtAddPairwiseI16x8U => Unary(VectorUnary::AddPairs(Unsigned), I32),
        F32x4Neg => Float(FloatUnaryOp::Neg, F32),
        F64x2Neg => Float(FloatUnaryOp::Neg, F64),
        F32x4Abs => Float(FloatUnaryOp::Abs, F32),
        F64x2Abs => Float(FloatUnaryOp::Abs, F64),
        F32x4Sqrt => Float(FloatUnaryOp::Sqrt, F32),
        F64x2Sqrt => Float(FloatUnaryOp::Sqrt, F64),
        F32x4Ceil => Float(FloatUnaryOp::Ceil, F32),
        F64x2Ceil => Float(FloatUnaryOp::Ceil, F64),
        F32x4Floor => Float(FloatUnaryOp::Floor, F32),
        F64x2Floor => Float(FloatUnaryOp::Floor, F64),
        F32x4Trunc => Float(FloatUnaryOp::Trunc, F32),
        F64x2Trunc => Float(FloatUnaryOp::Trunc, F64),
        F32x4Nearest => Float(FloatUnaryOp::Nearest, F32),
        F64x2Nearest => Float(FloatUnaryOp::Nearest, F64),
        I8x16Shl => Shift(VectorShift::Left, I8),
        I16x8Shl => Shift(VectorShift::Left, I16),
        I32x4Shl => Shift(VectorShift::Left, I32),
        I64x2Shl => Shift(VectorShift::Left, I64),
        I8x16ShrS => Shift(VectorShift::Right(Signed), I8),
        I16x8ShrS => Shift(VectorShift::Right(Signed), I16),
        I32x4ShrS => Shift(VectorShift::Right(Signed), I32),
        I64x2ShrS => Shift(VectorShift::Right(Signed), I64),
        I8x16ShrU => Shift(VectorShift::Right(Unsigned), I8),
        I16x8ShrU => Shift(VectorShift::Right(Unsigned), I16),
        I32x4ShrU => Shift(VectorShift::Right(Unsigned), I32),
        I64x2ShrU => Shift(VectorShift::Right(Unsigned), I64),
        I8x16AllTrue => Test(VectorTest::AllTrue, I8),
        I16x8AllTrue => Test(VectorTest::AllTrue, I16),
        I32x4AllTrue => Test(VectorTest::AllTrue, I32),
        I64x2AllTrue => Test(VectorTest::AllTrue, I64),
        I8x16Bitmask => Test(VectorTest::Bitmask, I8),
        I16x8Bitmask => Test(VectorTest::Bitmask, I16),
        I32x4Bitmask => Test(VectorTest::Bitmask, I32),
        I64x2Bitmask => Test(VectorTest::Bitmask, I64),
        I8x16Splat => Splat(I8),
        I16x8Splat => Splat(I16),
        I32x4Splat => Splat(I32),
        I64x2Splat => Splat(I64),
        F32x4Splat => Splat(F32),
        F64x2Splat => Splat(F64),
        I16x8ExtendLowI8x16S => Extend(Half::Low, Signed, I16),
        I32x4ExtendLowI16x8S => Extend(Half::Low, Signed, I32),
        I64x2ExtendLowI32x4S => Extend(Half::Low, Signed, I64),
        I16x8ExtendLowI8x16U => Extend(Half::Low, Unsigned, I16),
        I32x4ExtendLowI16x8U => Extend(Half::Low, Unsigned, I32),
        I64x2ExtendLowI32x4U => Extend(Half::Low, Unsigned, I64),
        I16x8ExtendHighI8x16S => Extend(Half::High, Signed, I16),
        I32x4ExtendHighI16x8S => Extend(Half::High, Signed, I32),
        I64x2ExtendHighI32x4S => Extend(Half::High, Signed, I64),
        I16x8ExtendHighI8x16U => Extend(Half::High, Unsigned, I16),
        I32x4ExtendHighI16x8U => Extend(Half::High, Unsigned, I32),
        I64x2ExtendHighI32x4U => Extend(Half::High, Unsigned, I64),
        I16x8ExtMulLowI8x16S => ExtendedProduct(Half::Low, Signed, I16),
        I32x4ExtMulLowI16x8S => ExtendedProduct(Half::Low, Signed, I32),
        I64x2ExtMulLowI32x4S => ExtendedProduct(Half::Low, Signed, I64),
        I16x8ExtMulLowI8x16U => ExtendedProduct(Half::Low, Unsigned, I16),
        I32x4ExtMulLowI16x8U => ExtendedProduct(Half::Low, Unsigned, I32),
        I64x2ExtMulLowI32x4U => ExtendedProduct(Half::Low, Unsigned, I64),
        I16x8ExtMulHighI8x16S => ExtendedProduct(Half::High, Signed, I16),
        I32x4ExtMulHighI16x8S => ExtendedProduct(Half::High, Signed, I32),
        I64x2ExtMulHighI32x4S => ExtendedProduct(Half::High, Signed, I64),
        I16x8ExtMulHighI8x16U => ExtendedProduct(Half::High, Unsigned, I16),
        I32x4ExtMulHighI16x8U => ExtendedProduct(Half::High, Unsigned, I32),
        I64x2ExtMulHighI32x4U => ExtendedProduct(Half::High, Unsigned, I64),
        I32x4TruncSatF32x4S | I32x4RelaxedTruncF32x4S => Convert(FloatToIntSaturating(Signed), F32),
        I32x4TruncSatF32x4U | I32x4RelaxedTruncF32x4U => Convert(FloatToIntSaturating(Unsigned), F32),
        I32x4TruncSatF64x2SZero | I32x4RelaxedTruncF64x2SZero => Convert(FloatToIntSaturating(Signed), F64),
        I32x4TruncSatF64x2UZero | I32x4RelaxedTruncF64x2UZero => Convert(FloatToIntSaturating(Unsigned), F64),
        F32x4ConvertI32x4S => Convert(IntToFloat(Signed), F32),
        F32x4ConvertI32x4U => Convert(IntToFloat(Unsigned), F32),
        F64x2ConvertLowI32x4S => Convert(IntToFloat(Signed), F64),
        F64x2ConvertLowI32x4U => Convert(IntToFloat(Unsigned), F64),
        F32x4DemoteF64x2Zero => Convert(Demote, F64),
        F64x2PromoteLowF32x4 => Convert(Promote, F64),
        _ => return None,
    })
}

fn vector_binary(b: &mut Builder, op: VectorBinary, lane: Lane, left: Node, right: Node) -> Node {
    b.vector(VectorOp::Binary(op, Shape::v128(lane)), &[left, right])
}

fn shuffle(b: &mut Builder, vector: Node, pick: impl Fn(usize) -> usize) -> Node {
    b.vector(VectorOp::Shuffle(Repr::V128, std::array::from_fn(|byte| pick(byte) as u8)), &[vector, vector])
}

/// Extends one `half` of the lanes of `vector` to lanes of type `to`, which are twice as wide.
fn extend(b: &mut Builder, half: Half, sign: Sign, to: Lane, vector: Node) -> Node {
    let low = if half == Half::High { shuffle(b, vector, |byte| 8 + byte % 8) } else { vector };
    let from = [I8, I16, I32][to.bytes().ilog2() as usize - 1];
    b.vector(VectorOp::Convert(VectorConversion::Extend(from, sign), Shape::v128(to)), &[low])
}

fn extended_product(b: &mut Builder, half: Half, sign: Sign, lane: Lane, inputs: [Node; 2]) -> Node {
    if lane == I64 {
        let first = if half == Half::High { 8 } else { 0 };
        let [left, right] = inputs.map(|input| shuffle(b, input, |byte| first + byte / 8 * 4 + byte % 4));
        return vector_binary(b, VectorBinary::MulLowHalves(sign), lane, left, right);
    }
    if lane == I32 {
        let halves =
            [VectorBinary::Mul, VectorBinary::MulHigh(sign)].map(|op| vector_binary(b, op, I16, inputs[0], inputs[1]));
        let first = if half == Half::High { 8 } else { 0 };
        let interleaved = std::array::from_fn(|byte| (first + byte / 4 * 2 + byte % 2 + byte / 2 % 2 * 16) as u8);
        return b.vector(VectorOp::Shuffle(Repr::V128, interleaved), &halves);
    }
    let [left, right] = inputs.map(|input| extend(b, half, sign, lane, input));
    vector_binary(b, VectorBinary::Mul, lane, left, right)
}

fn lane_type(lane: Lane) -> MemType {
    match lane {
        I8 => MemType::U8,
        I16 => MemType::U16,
        _ => lane.scalar().into(),
    }
}

impl Translator<'_> {
    fn emit_vector_op<const N: usize>(&mut self, op: VectorOp) {
        let inputs = self.pop_array::<N>();
        self.push_with(|b| b.vector(op, &inputs));
    }

    fn emit_pattern(&mut self, form: SimdPattern) {
        match form {
            SimdPattern::Unary(op, lane) => self.emit_vector_op::<1>(VectorOp::Unary(op, Shape::v128(lane))),
            SimdPattern::Float(op, lane) => self.emit_pattern(SimdPattern::Unary(VectorUnary::Float(op), lane)),
            SimdPattern::Binary(op, lane) => self.emit_vector_op::<2>(VectorOp::Binary(op, Shape::v128(lane))),
            SimdPattern::SwappedCompare(condition, lane) => {
                self.binary(|b, left, right| vector_binary(b, VectorBinary::Compare(condition), lane, right, left))
            }
            SimdPattern::Shift(op, lane) => self.emit_vector_op::<2>(VectorOp::Shift(op, Shape::v128(lane))),
            SimdPattern::Test(op, lane) => self.emit_vector_op::<1>(VectorOp::Test(op, Shape::v128(lane))),
            SimdPattern::Splat(lane) => self.emit_vector_op::<1>(VectorOp::Splat(Shape::v128(lane))),
            SimdPattern::Convert(op, lane) => self.emit_vector_op::<1>(VectorOp::Convert(op, Shape::v128(lane))),
            SimdPattern::Extend(half, sign, lane) => self.unary(|b, input| extend(b, half, sign, lane, input)),
            SimdPattern::ExtendedProduct(half, sign, lane) => {
                self.binary(|b, left, right| extended_product(b, half, sign, lane, [left, right]))
            }
        }
    }

    pub(super) fn translate_simd(&mut self, op: &Operator) -> bool {
        use Operator::*;
        match *op {
            V128Const { value } => self.push_with(|b| b.pure(Op::VectorConst(Repr::V128, *value.bytes()), &[])),
            V128Not => {
                self.push_with(|b| b.pure(Op::VectorConst(Repr::V128, [0xff; 16]), &[]));
                self.emit_pattern(SimdPattern::Binary(VectorBinary::Xor, I32));
            }
            V128Bitselect
            | I8x16RelaxedLaneselect
            | I16x8RelaxedLaneselect
            | I32x4RelaxedLaneselect
            | I64x2RelaxedLaneselect => {
                let [if_set, if_clear, selector] = self.pop_array();
                self.push_with(|b| b.vector(VectorOp::Select(Repr::V128), &[selector, if_set, if_clear]));
            }
            I8x16Shuffle { lanes } => self.emit_vector_op::<2>(VectorOp::Shuffle(Repr::V128, lanes)),
            F32x4RelaxedMadd => self.emit_multiply_add(VectorBinary::Add, F32),
            F64x2RelaxedMadd => self.emit_multiply_add(VectorBinary::Add, F64),
            F32x4RelaxedNmadd => self.emit_multiply_add(VectorBinary::Sub, F32),
            F64x2RelaxedNmadd => self.emit_multiply_add(VectorBinary::Sub, F64),
            I32x4RelaxedDotI8x16I7x16AddS => {
                let addend = self.pop();
                self.emit_pattern(SimdPattern::Binary(VectorBinary::DotPairs, I16));
                self.emit_pattern(SimdPattern::Unary(VectorUnary::AddPairs(Signed), I32));
                self.unary(|b, sums| vector_binary(b, VectorBinary::Add, I32, sums, addend));
            }

            I8x16ExtractLaneS { lane } => self.extract_signed(I8, lane, IntUnaryOp::SignExtend8),
            I16x8ExtractLaneS { lane } => self.extract_signed(I16, lane, IntUnaryOp::SignExtend16),
            I8x16ExtractLaneU { lane } => self.emit_vector_op::<1>(VectorOp::ExtractLane(I8, lane)),
            I16x8ExtractLaneU { lane } => self.emit_vector_op::<1>(VectorOp::ExtractLane(I16, lane)),
            I32x4ExtractLane { lane } => self.emit_vector_op::<1>(VectorOp::ExtractLane(I32, lane)),
            I64x2ExtractLane { lane } => self.emit_vector_op::<1>(VectorOp::ExtractLane(I64, lane)),
            F32x4ExtractLane { lane } => self.emit_vector_op::<1>(VectorOp::ExtractLane(F32, lane)),
            F64x2ExtractLane { lane } => self.emit_vector_op::<1>(VectorOp::ExtractLane(F64, lane)),
            I8x16ReplaceLane { lane } => self.emit_vector_op::<2>(VectorOp::ReplaceLane(I8, lane)),
            I16x8ReplaceLane { lane } => self.emit_vector_op::<2>(VectorOp::ReplaceLane(I16, lane)),
            I32x4ReplaceLane { lane } => self.emit_vector_op::<2>(VectorOp::ReplaceLane(I32, lane)),
            I64x2ReplaceLane { lane } => self.emit_vector_op::<2>(VectorOp::ReplaceLane(I64, lane)),
            F32x4ReplaceLane { lane } => self.emit_vector_op::<2>(VectorOp::ReplaceLane(F32, lane)),
            F64x2ReplaceLane { lane } => self.emit_vector_op::<2>(VectorOp::ReplaceLane(F64, lane)),

            V128Load8x8S { memarg } => self.load_extended(Signed, I16, memarg),
            V128Load8x8U { memarg } => self.load_extended(Unsigned, I16, memarg),
            V128Load16x4S { memarg } => self.load_extended(Signed, I32, memarg),
            V128Load16x4U { memarg } => self.load_extended(Unsigned, I32, memarg),
            V128Load32x2S { memarg } => self.load_extended(Signed, I64, memarg),
            V128Load32x2U { memarg } => self.load_extended(Unsigned, I64, memarg),
            V128Load8Splat { memarg } => self.load_lane_as(I8, memarg, VectorOp::Splat(Shape::v128(I8))),
            V128Load16Splat { memarg } => self.load_lane_as(I16, memarg, VectorOp::Splat(Shape::v128(I16))),
            V128Load32Splat { memarg } => self.load_lane_as(I32, memarg, VectorOp::Splat(Shape::v128(I32))),
            V128Load64Splat { memarg } => self.load_lane_as(I64, memarg, VectorOp::Splat(Shape::v128(I64))),
            V128Load32Zero { memarg } => self.load_lane_as(I32, memarg, VectorOp::FromScalar(I32)),
            V128Load64Zero { memarg } => self.load_lane_as(I64, memarg, VectorOp::FromScalar(I64)),
            V128Load8Lane { memarg, lane } => self.load_into_lane(I8, lane, memarg),
            V128Load16Lane { memarg, lane } => self.load_into_lane(I16, lane, memarg),
            V128Load32Lane { memarg, lane } => self.load_into_lane(I32, lane, memarg),
            V128Load64Lane { memarg, lane } => self.load_into_lane(I64, lane, memarg),
            V128Store8Lane { memarg, lane } => self.store_lane(I8, lane, memarg),
            V128Store16Lane { memarg, lane } => self.store_lane(I16, lane, memarg),
            V128Store32Lane { memarg, lane } => self.store_lane(I32, lane, memarg),
            V128Store64Lane { memarg, lane } => self.store_lane(I64, lane, memarg),
            _ => return classify_operator(op).map(|form| self.emit_pattern(form)).is_some(),
        }
        true
    }

    /// Translates a relaxed multiply-add without fusing: `op(third, first * second)`.
    fn emit_multiply_add(&mut self, op: VectorBinary, lane: Lane) {
        let third = self.pop();
        self.emit_pattern(SimdPattern::Binary(VectorBinary::Mul, lane));
        self.unary(|b, product| vector_binary(b, op, lane, third, product));
    }

    fn extract_signed(&mut self, lane: Lane, index: u8, extension: IntUnaryOp) {
        self.emit_vector_op::<1>(VectorOp::ExtractLane(lane, index));
        self.unary(|b, bits| b.int_unary(extension, bits));
    }

    fn load_lane_as(&mut self, lane: Lane, memarg: MemArg, op: VectorOp) {
        self.load_and_convert(lane_type(lane), memarg, |b, scalar| b.vector(op, &[scalar]));
    }

    fn load_extended(&mut self, sign: Sign, lane: Lane, memarg: MemArg) {
        self.load_lane_as(I64, memarg, VectorOp::FromScalar(I64));
        self.emit_pattern(SimdPattern::Extend(Half::Low, sign, lane));
    }

    fn load_into_lane(&mut self, lane: Lane, index: u8, memarg: MemArg) {
        let vector = self.pop();
        self.load_and_convert(lane_type(lane), memarg, |b, scalar| {
            b.vector(VectorOp::ReplaceLane(lane, index), &[vector, scalar])
        });
    }

    fn store_lane(&mut self, lane: Lane, index: u8, memarg: MemArg) {
        self.emit_vector_op::<1>(VectorOp::ExtractLane(lane, index));
        self.store(lane_type(lane), memarg);
    }
}
