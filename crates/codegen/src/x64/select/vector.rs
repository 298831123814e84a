//! The SIMD operators. Those that x86-64 lacks become short sequences of whole-vector instructions.

use super::{Selector, repeat_halves};
use crate::graph::Node;
use crate::inst::Arg;
use crate::lir::{ConstantData, Operand, Role, Value};
use crate::machine::Sign::{Signed, Unsigned};
use crate::machine::*;
use crate::x64::encode::{Alu, Cc, Size};
use crate::x64::inst::{Flags, Opcode, SimdInst};
use crate::x64::simd::*;

/// `op` at the width of `repr`.
pub(super) fn with_width(op: Simd, repr: Repr) -> SimdInst {
    SimdInst { op, wide: repr == Repr::V256, immediate: None }
}

/// The `ps` or `pd` form of `op` for a shape with float lanes.
pub(super) fn packed(op: Simd, shape: Shape) -> SimdInst {
    with_width(op.packed(shape.lane.scalar()), shape.repr)
}

const ADD: [Simd; 4] = [PADDB, PADDW, PADDD, PADDQ];
const SUB: [Simd; 4] = [PSUBB, PSUBW, PSUBD, PSUBQ];
const EQUAL: [Simd; 4] = [PCMPEQB, PCMPEQW, PCMPEQD, PCMPEQQ];
const GREATER: [Simd; 4] = [PCMPGTB, PCMPGTW, PCMPGTD, PCMPGTQ];

impl Selector<'_> {
    pub(crate) fn select_vector(&mut self, node: Node, op: VectorOp) {
        let graph = self.graph;
        let (first, input) = (graph.input(node, 0), |position| graph.input(node, position));
        let result = match op {
            VectorOp::Splat(shape) => self.splat(shape, first),
            VectorOp::FromScalar(lane) => self.widen_scalar(lane, first),
            VectorOp::ExtractLane(lane, index) => self.extract_lane(lane, index, first),
            VectorOp::ReplaceLane(lane, index) => self.replace_lane(lane, index, first, input(1)),
            VectorOp::Unary(op, shape) => self.vector_unary(op, shape, first),
            VectorOp::Binary(op, shape) if shape.lane.is_float() => {
                self.select_float_binary(op, shape, first, input(1))
            }
            VectorOp::Binary(op, shape) => self.select_int_binary(op, shape, first, input(1)),
            VectorOp::Shift(op, shape) => self.vector_shift(op, shape, first, input(1)),
            VectorOp::Test(VectorTest::Bitmask, shape) => self.bitmask(shape, first),
            VectorOp::Test(..) => {
                let (condition, result) = (self.test_vector(node), self.define_node(node));
                self.emit(Opcode::Set(condition), [result]);
                return;
            }
            VectorOp::Convert(op, shape) => self.vector_convert(op, shape, first),
            VectorOp::Select(repr) => {
                let is_mask = matches!(graph.op(first), Op::Vector(VectorOp::Binary(VectorBinary::Compare(_), _)));
                let [selector, if_set, if_clear] = graph.input_array(node).map(|input| self.value(input));
                self.blend(repr, is_mask, selector, if_set, if_clear)
            }
            VectorOp::Shuffle(repr, bytes) => self.select_shuffle(repr, bytes, first, input(1)),
            VectorOp::LowHalf => self.value(first),
            VectorOp::HighHalf => {
                let vector = self.value(first);
                self.emit_extract(with_width(VEXTRACTI128, Repr::V256).with_immediate(1), Repr::V128, vector)
            }
            VectorOp::Concat => {
                self.simd_binary(with_width(VINSERTI128, Repr::V256).with_immediate(1), first, input(1))
            }
            VectorOp::Permute(lanes) => {
                let bytes = std::array::from_fn(|byte| if byte % 4 == 0 { lanes[byte / 4] } else { 0 });
                let indices = self.constant(ConstantData::Vector(bytes), Repr::V256);
                self.simd_binary(with_width(VPERMD, Repr::V256), indices, first)
            }
        };
        self.bind_result(node, result);
    }

    pub(super) fn lane_constant(&mut self, shape: Shape, bits: u64) -> Value {
        self.splat_constant(shape.repr, shape.lane.bytes(), bits)
    }

    fn not(&mut self, repr: Repr, vector: Value) -> Value {
        let ones = self.splat_constant(repr, 8, u64::MAX);
        self.simd_commutative(with_width(PXOR, repr), vector, ones)
    }

    /// Emits an instruction whose result is its r/m operand.
    pub(super) fn emit_extract(&mut self, inst: SimdInst, repr: Repr, vector: Value) -> Value {
        let result = self.new_temporary(repr);
        let args = [self.define(result), self.use_value(vector, Role::Register)];
        self.emit(Opcode::SimdExtract(inst), args);
        result
    }

    /// Emits an instruction whose input must be a register.
    pub(super) fn unary_on_register(&mut self, inst: SimdInst, repr: Repr, input: Value) -> Value {
        let result = self.new_temporary(repr);
        let args = [self.define(result), self.use_value(input, Role::Register)];
        self.emit(Opcode::SimdUnary(inst), args);
        result
    }

    /// Emits an instruction that reads only the low `bytes` of `source`, and folds `source` if it is a load of that
    /// size.
    pub(super) fn unary_on_low_bytes(&mut self, inst: SimdInst, bytes: u32, source: Node) -> Value {
        let scalar = match self.graph.op(source) {
            Op::Vector(VectorOp::FromScalar(_)) if self.can_cover(source) => self.graph.input(source, 0),
            _ => source,
        };
        if self.foldable_load(scalar).is_none_or(|ty| ty.bytes() != bytes) {
            let value = self.value(source);
            return self.simd_unary(inst, value);
        }
        let result = self.new_temporary(if inst.wide { Repr::V256 } else { Repr::V128 });
        let args = [self.define(result), self.fold_load(scalar, false)];
        self.emit(Opcode::SimdUnary(inst), args);
        result
    }

    pub(super) fn shift_by(&mut self, op: Simd, repr: Repr, vector: Value, count: u8) -> Value {
        let result = self.new_temporary(repr);
        let args = [
            self.define(result),
            Arg::Operand(self.add_operand(Operand { tied: true, ..Operand::new(vector, Role::Register) })),
        ];
        self.emit(Opcode::SimdShift(with_width(op, repr).with_immediate(count)), args);
        result
    }

    fn blend(&mut self, repr: Repr, is_mask: bool, selector: Value, if_set: Value, if_clear: Value) -> Value {
        if is_mask && self.features.avx2() {
            let result = self.new_temporary(repr);
            let args =
                [(result, Role::Result), (if_clear, Role::Register), (if_set, Role::Any), (selector, Role::Register)];
            let args = args.map(|(value, role)| self.use_value(value, role));
            self.emit(Opcode::SimdBlend { wide: repr == Repr::V256 }, args);
            return result;
        }
        let set = self.simd_commutative(with_width(PAND, repr), if_set, selector);
        let clear = self.simd_binary(with_width(PANDN, repr), selector, if_clear);
        self.simd_commutative(with_width(POR, repr), set, clear)
    }

    fn vector_unary(&mut self, op: VectorUnary, shape: Shape, input: Node) -> Value {
        let Shape { lane, repr } = shape;
        let vector = self.value(input);
        match op {
            VectorUnary::Neg => {
                let zero = self.lane_constant(shape, 0);
                self.simd_binary(with_width(by_lane(lane, SUB), repr), zero, vector)
            }
            VectorUnary::Abs if lane == Lane::I64 => {
                let zero = self.lane_constant(shape, 0);
                let sign = self.simd_binary(with_width(PCMPGTQ, repr), zero, vector);
                let flipped = self.simd_commutative(with_width(PXOR, repr), vector, sign);
                self.simd_binary(with_width(PSUBQ, repr), flipped, sign)
            }
            VectorUnary::Abs => self.simd_unary(with_width(by_lane(lane, [PABSB, PABSW, PABSD]), repr), vector),
            VectorUnary::CountOnes => {
                let counts =
                    self.constant(repeat_halves(std::array::from_fn(|nibble| nibble.count_ones() as u8)), repr);
                let (mask, high) = (self.lane_constant(shape, 0x0f), self.shift_by(PSRLW, repr, vector, 4));
                let [low, high] = [vector, high].map(|bits| {
                    let nibbles = self.simd_commutative(with_width(PAND, repr), bits, mask);
                    self.simd_binary(with_width(PSHUFB, repr), counts, nibbles)
                });
                self.simd_commutative(with_width(PADDB, repr), low, high)
            }
            VectorUnary::AddPairs(sign) if lane == Lane::I16 => {
                // The instruction's left bytes are unsigned and its right ones signed.
                let ones = self.splat_constant(repr, 1, 1);
                let (left, right) = if sign == Signed { (ones, vector) } else { (vector, ones) };
                self.simd_binary(with_width(PMADDUBSW, repr), left, right)
            }
            VectorUnary::AddPairs(Signed) => {
                let ones = self.splat_constant(repr, 2, 1);
                self.simd_commutative(with_width(PMADDWD, repr), vector, ones)
            }
            VectorUnary::AddPairs(Unsigned) => {
                let (mask, high) = (self.lane_constant(shape, 0xffff), self.shift_by(PSRLD, repr, vector, 16));
                let low = self.simd_commutative(with_width(PAND, repr), vector, mask);
                self.simd_commutative(with_width(PADDD, repr), low, high)
            }
            VectorUnary::Float(FloatUnaryOp::Sqrt) => self.simd_unary(packed(SQRTPS, shape), vector),
            VectorUnary::Float(op @ (FloatUnaryOp::Neg | FloatUnaryOp::Abs)) => {
                let is_abs = op == FloatUnaryOp::Abs;
                let mask = self.sign_mask(repr, lane.scalar(), is_abs);
                self.simd_commutative(with_width(if is_abs { ANDPS } else { XORPS }, repr), vector, mask)
            }
            VectorUnary::Float(op) => self.simd_unary(
                with_width(if lane == Lane::F32 { ROUNDPS } else { ROUNDPD }, repr).with_immediate(rounding(op)),
                vector,
            ),
        }
    }

    fn select_float_binary(&mut self, op: VectorBinary, shape: Shape, left: Node, right: Node) -> Value {
        let compare = |predicate| packed(CMPPS, shape).with_immediate(predicate);
        match op {
            VectorBinary::Add => self.simd_commutative(packed(ADDPS, shape), left, right),
            VectorBinary::Mul => self.simd_commutative(packed(MULPS, shape), left, right),
            VectorBinary::Sub => self.simd_binary(packed(SUBPS, shape), left, right),
            VectorBinary::Div => self.simd_binary(packed(DIVPS, shape), left, right),
            // `minps` and `maxps` return their second operand unless the first is strictly less or greater.
            VectorBinary::PseudoMin => self.simd_binary(packed(MINPS, shape), right, left),
            VectorBinary::PseudoMax => self.simd_binary(packed(MAXPS, shape), right, left),
            VectorBinary::Min | VectorBinary::Max => {
                let (left, right) = (self.value(left), self.value(right));
                let (pick, join) = if op == VectorBinary::Min { (MINPS, ORPS) } else { (MAXPS, ANDPS) };
                // The two operand orders differ only for +0 and -0, and for NaNs.
                let [one, other] =
                    [(left, right), (right, left)].map(|(a, b)| self.simd_binary(packed(pick, shape), a, b));
                let ordered = self.simd_commutative(with_width(join, shape.repr), one, other);
                let unordered = self.simd_commutative(compare(predicate::UNORDERED), left, right);
                let nan = self.lane_constant(shape, if shape.lane == Lane::F32 { 0x7fc << 20 } else { 0x7ff8 << 48 });
                self.blend(shape.repr, true, unordered, nan, ordered)
            }
            VectorBinary::Compare(Condition::Equal) => self.simd_commutative(compare(predicate::EQUAL), left, right),
            VectorBinary::Compare(Condition::NotEqual) => {
                self.simd_commutative(compare(predicate::NOT_EQUAL), left, right)
            }
            VectorBinary::Compare(Condition::Less) => self.simd_binary(compare(predicate::LESS), left, right),
            VectorBinary::Compare(_) => self.simd_binary(compare(predicate::LESS_OR_EQUAL), left, right),
            _ => self.select_int_binary(op, shape, left, right),
        }
    }

    fn select_int_binary(&mut self, op: VectorBinary, shape: Shape, left: Node, right: Node) -> Value {
        use VectorBinary::*;
        let Shape { lane, repr } = shape;
        let commutative = match op {
            And => PAND,
            Or => POR,
            Xor => PXOR,
            Add => by_lane(lane, ADD),
            Mul if lane == Lane::I16 => PMULLW,
            Mul if lane == Lane::I32 => PMULLD,
            Min if lane != Lane::I64 => by_lane(lane, [PMINSB, PMINSW, PMINSD]),
            Max if lane != Lane::I64 => by_lane(lane, [PMAXSB, PMAXSW, PMAXSD]),
            MinUnsigned if lane != Lane::I64 => by_lane(lane, [PMINUB, PMINUW, PMINUD]),
            MaxUnsigned if lane != Lane::I64 => by_lane(lane, [PMAXUB, PMAXUW, PMAXUD]),
            AddSaturating(Signed) => by_lane(lane, [PADDSB, PADDSW]),
            AddSaturating(Unsigned) => by_lane(lane, [PADDUSB, PADDUSW]),
            Average => by_lane(lane, [PAVGB, PAVGW]),
            MulHigh(Signed) => PMULHW,
            MulHigh(Unsigned) => PMULHUW,
            DotPairs if lane == Lane::I32 => PMADDWD,
            MulLowHalves(Signed) => PMULDQ,
            MulLowHalves(Unsigned) => PMULUDQ,
            SumAbsoluteDifferences => PSADBW,
            AndNot => return self.simd_binary(with_width(PANDN, repr), right, left),
            DotPairs => return self.simd_binary(with_width(PMADDUBSW, repr), right, left),
            Sub => return self.simd_binary(with_width(by_lane(lane, SUB), repr), left, right),
            SubSaturating(Signed) => {
                return self.simd_binary(with_width(by_lane(lane, [PSUBSB, PSUBSW]), repr), left, right);
            }
            SubSaturating(Unsigned) => {
                return self.simd_binary(with_width(by_lane(lane, [PSUBUSB, PSUBUSW]), repr), left, right);
            }
            Narrow(sign) => {
                let pack = by_lane(lane, if sign == Signed { [PACKSSWB, PACKSSDW] } else { [PACKUSWB, PACKUSDW] });
                let halves = self.simd_binary(with_width(pack, repr), left, right);
                // At 256 bits the instruction packs each 128-bit half separately.
                return if repr == Repr::V128 {
                    halves
                } else {
                    self.simd_unary(with_width(VPERMQ.sized(Repr::I64), repr).with_immediate(0xd8), halves)
                };
            }
            Swizzle => return self.swizzle(repr, left, right),
            _ => {
                let (left, right) = (self.value(left), self.value(right));
                return self.select_composite(op, shape, left, right);
            }
        };
        self.simd_commutative(with_width(commutative, repr), left, right)
    }

    /// Integer operators that take several instructions.
    fn select_composite(&mut self, op: VectorBinary, shape: Shape, left: Value, right: Value) -> Value {
        use VectorBinary::*;
        let repr = shape.repr;
        match op {
            Compare(condition) => self.compare_lanes(condition, shape, left, right),
            Min | Max | MinUnsigned | MaxUnsigned => {
                let less = if matches!(op, Min | Max) { Condition::Less } else { Condition::Below };
                let mask = self.compare_lanes(less, shape, left, right);
                let (if_less, otherwise) = if matches!(op, Min | MinUnsigned) { (left, right) } else { (right, left) };
                self.blend(repr, true, mask, if_less, otherwise)
            }
            Mul if shape.lane == Lane::I64 => {
                let [one, other] = [(left, right), (right, left)].map(|(a, b)| {
                    let high = self.shift_by(PSRLQ, repr, a, 32);
                    self.simd_commutative(with_width(PMULUDQ, repr), high, b)
                });
                let cross = self.simd_commutative(with_width(PADDQ, repr), one, other);
                let cross = self.shift_by(PSLLQ, repr, cross, 32);
                let low = self.simd_commutative(with_width(PMULUDQ, repr), left, right);
                self.simd_commutative(with_width(PADDQ, repr), low, cross)
            }
            Mul => {
                let mask = self.splat_constant(repr, 2, 0xff);
                let (high_left, high_right) =
                    (self.shift_by(PSRLW, repr, left, 8), self.simd_binary(with_width(PANDN, repr), mask, right));
                let odd = self.simd_commutative(with_width(PMULLW, repr), high_left, high_right);
                let even = self.simd_commutative(with_width(PMULLW, repr), left, right);
                let even = self.simd_commutative(with_width(PAND, repr), even, mask);
                self.simd_commutative(with_width(POR, repr), even, odd)
            }
            MulQ15 => {
                // Only -1 * -1 overflows, and it is the only product that comes out as -1.
                let (product, minimum) =
                    (self.simd_commutative(with_width(PMULHRSW, repr), left, right), self.lane_constant(shape, 0x8000));
                let overflowed = self.simd_commutative(with_width(PCMPEQW, repr), product, minimum);
                self.simd_commutative(with_width(PXOR, repr), product, overflowed)
            }
            _ => unreachable!("{op:?} does not apply to {shape:?}"),
        }
    }

    fn compare_lanes(&mut self, condition: Condition, shape: Shape, left: Value, right: Value) -> Value {
        let Shape { lane, repr } = shape;
        let (negation, left, right) = match condition {
            Condition::Equal => return self.simd_commutative(with_width(by_lane(lane, EQUAL), repr), left, right),
            Condition::Less => return self.simd_binary(with_width(by_lane(lane, GREATER), repr), right, left),
            Condition::Below => {
                let sign = self.lane_constant(shape, 1 << (lane.bytes() * 8 - 1));
                let [left, right] =
                    [left, right].map(|vector| self.simd_commutative(with_width(PXOR, repr), vector, sign));
                return self.compare_lanes(Condition::Less, shape, left, right);
            }
            Condition::BelowOrEqual if lane != Lane::I64 => {
                let minimum =
                    self.simd_commutative(with_width(by_lane(lane, [PMINUB, PMINUW, PMINUD]), repr), left, right);
                return self.compare_lanes(Condition::Equal, shape, minimum, left);
            }
            Condition::NotEqual => (Condition::Equal, left, right),
            Condition::LessOrEqual => (Condition::Less, right, left),
            Condition::BelowOrEqual => (Condition::Below, right, left),
        };
        let opposite = self.compare_lanes(negation, shape, left, right);
        self.not(repr, opposite)
    }

    fn vector_shift(&mut self, op: VectorShift, shape: Shape, vector: Node, count: Node) -> Value {
        let (Shape { lane, repr }, vector) = (shape, self.value(vector));
        let width = lane.bytes() * 8;
        let constant = self.graph.as_constant(count).map(|count| (count as u32 % width) as u8);
        let variable = constant.is_none().then(|| {
            let masked = self.new_temporary(Repr::I32);
            let args = [self.define(masked), self.use_tied(count), Arg::Immediate(width as i32 - 1)];
            self.emit(Opcode::Alu(Alu::And, Size::B32), args);
            self.simd_unary(MOVD, masked)
        });
        let shift = |selector: &mut Self, op: Simd, vector: Value| match variable {
            Some(count) => selector.simd_binary(with_width(op, repr), vector, count),
            None => selector.shift_by(op, repr, vector, constant.unwrap_or(0)),
        };
        let logical = if op == VectorShift::Left { [PSLLW, PSLLW, PSLLD, PSLLQ] } else { [PSRLW, PSRLW, PSRLD, PSRLQ] };
        let is_signed = op == VectorShift::Right(Signed);
        match lane {
            Lane::I16 | Lane::I32 if is_signed => return shift(self, by_lane(lane, [PSRAW, PSRAW, PSRAD]), vector),
            Lane::I8 => {}
            _ if is_signed => {}
            _ => return shift(self, by_lane(lane, logical), vector),
        }
        // The logical shift of `bits`, in every lane.
        let shifted_bits = |selector: &mut Self, bits: u64| match (constant, lane) {
            (Some(count), _) => {
                selector.lane_constant(shape, if op == VectorShift::Left { bits << count } else { bits >> count })
            }
            (None, Lane::I8) => {
                let (words, first_byte) = (selector.splat_constant(repr, 2, bits), selector.lane_constant(shape, 0));
                let words = shift(selector, logical[0], words);
                selector.simd_binary(with_width(PSHUFB, repr), words, first_byte)
            }
            (None, _) => {
                let lanes = selector.lane_constant(shape, bits);
                shift(selector, logical[3], lanes)
            }
        };
        let mut result = shift(self, by_lane(lane, logical), vector);
        if lane == Lane::I8 {
            let own_bits = shifted_bits(self, 0xff);
            result = self.simd_commutative(with_width(PAND, repr), result, own_bits);
        }
        if is_signed {
            let sign = shifted_bits(self, 1 << (width - 1));
            let flipped = self.simd_commutative(with_width(PXOR, repr), result, sign);
            result = self.simd_binary(with_width(by_lane(lane, SUB), repr), flipped, sign);
        }
        result
    }

    fn bitmask(&mut self, Shape { lane, repr }: Shape, vector: Node) -> Value {
        let vector = self.value(vector);
        match lane.bytes() {
            1 => self.unary_on_register(with_width(PMOVMSKB, repr), Repr::I32, vector),
            2 => {
                let upper = match repr {
                    Repr::V256 => {
                        self.emit_extract(with_width(VEXTRACTI128, repr).with_immediate(1), Repr::V128, vector)
                    }
                    _ => self.splat_constant(repr, 1, 0),
                };
                let bytes = self.simd_binary(PACKSSWB, vector, upper);
                self.unary_on_register(PMOVMSKB.into(), Repr::I32, bytes)
            }
            _ => self.unary_on_register(with_width(MOVMSKPS.packed(lane.scalar()), repr), Repr::I32, vector),
        }
    }

    /// The flags for a test of any or all lanes, if `node` is one.
    pub(crate) fn vector_flags(&mut self, node: Node) -> Option<Flags> {
        let is_test =
            matches!(self.graph.op(node), Op::Vector(VectorOp::Test(VectorTest::AnyTrue | VectorTest::AllTrue, _)));
        is_test.then(|| Flags::Single(self.test_vector(node)))
    }

    fn test_vector(&mut self, node: Node) -> Cc {
        let Op::Vector(VectorOp::Test(test, shape)) = self.graph.op(node) else { unreachable!("not a test") };
        let mut vector = self.value(self.graph.input(node, 0));
        if test == VectorTest::AllTrue {
            let zero = self.lane_constant(shape, 0);
            vector = self.compare_lanes(Condition::Equal, shape, vector, zero);
        }
        let args = [(); 2].map(|()| self.use_value(vector, Role::Register));
        self.emit(Opcode::SimdUnary(with_width(PTEST, shape.repr)), args);
        if test == VectorTest::AllTrue { Cc::Equal } else { Cc::NotEqual }
    }
}
