//! The SIMD operators. Those that NEON lacks become short sequences of whole-vector instructions.

use super::float::overflow_threshold;
use crate::a64::inst::{Flags, ZeroTest};
use crate::a64::words::*;
use crate::graph::Node;
use crate::lir::Value;
use crate::machine::Lane::{F64, I8, I16, I32, I64};
use crate::machine::Sign::{Signed, Unsigned};
use crate::machine::*;
use crate::select::{Selector, repeat_halves};

fn half_width(lane: Lane) -> Lane {
    match lane.bytes() {
        8 => I32,
        4 => I16,
        _ => I8,
    }
}

fn double_width(lane: Lane) -> Lane {
    match lane.bytes() {
        1 => I16,
        2 => I32,
        _ => I64,
    }
}

impl Selector<'_> {
    /// Emits an instruction with a vector result.
    fn emit_neon<const N: usize>(&mut self, word: Word, sources: [Value; N]) -> Value {
        self.emit_op(word, Repr::V128, sources)
    }

    fn lane_constant(&mut self, lane: Lane, bits: u64) -> Value {
        self.splat_constant(Repr::V128, lane.bytes(), bits)
    }

    fn blend(&mut self, selector: Value, if_set: Value, if_clear: Value) -> Value {
        self.emit_merging(BSL, selector, [if_set, if_clear])
    }

    pub(crate) fn select_vector(&mut self, node: Node, op: VectorOp) {
        assert!(op.result().bytes() <= self.features.widest_vector().bytes(), "{op:?} is too wide");
        let first = self.value(self.graph.input(node, 0));
        let result = match op {
            VectorOp::Splat(Shape { lane, .. }) => {
                self.emit_neon(if lane.is_float() { DUP_LANE } else { DUP_INT }.lane(lane, 0), [first])
            }
            VectorOp::FromScalar(lane) if lane.is_float() => self.emit_neon(FMOV.float(lane.scalar()), [first]),
            VectorOp::FromScalar(lane) => self.emit_neon(FMOV_FROM_INT.both_sized(lane.scalar()), [first]),
            VectorOp::ExtractLane(lane, index) => {
                let word = if lane.is_float() { MOV_TO_FLOAT } else { UMOV.upper(lane == I64) };
                self.emit_op(word.lane(lane, index), lane.scalar(), [first])
            }
            VectorOp::ReplaceLane(lane, index) => {
                let [_, scalar] = self.input_values(node);
                let word = if lane.is_float() { MOV_FLOAT_TO_LANE } else { MOV_INT_TO_LANE };
                self.emit_merging(word.lane(lane, index), first, [scalar])
            }
            VectorOp::Unary(op, Shape { lane, .. }) => {
                let word = match op {
                    VectorUnary::Neg => NEG_LANES.lanes(lane),
                    VectorUnary::Abs => ABS.lanes(lane),
                    VectorUnary::CountOnes => CNT,
                    VectorUnary::Float(op) => float_unary(op).1.float(lane.scalar()),
                    VectorUnary::AddPairs(sign) => SADDLP.signed(sign).lanes(half_width(lane)),
                };
                self.emit_neon(word, [first])
            }
            VectorOp::Binary(op, Shape { lane, .. }) => {
                let inputs = self.input_values(node);
                if lane.is_float() {
                    self.select_float_binary(op, lane, inputs)
                } else {
                    self.select_int_binary(op, lane, inputs)
                }
            }
            VectorOp::Shift(op, shape) => self.vector_shift(op, shape.lane, first, self.graph.input(node, 1)),
            VectorOp::Test(VectorTest::Bitmask, shape) => self.bitmask(shape.lane, first),
            VectorOp::Test(..) => {
                let flags = self.vector_flags(node).expect("the other tests set the flags");
                self.materialize_flags(flags)
            }
            VectorOp::Convert(op, shape) => self.vector_convert(op, shape.lane, first),
            VectorOp::Select(_) => {
                let [selector, if_set, if_clear] = self.input_values(node);
                self.blend(selector, if_set, if_clear)
            }
            VectorOp::Shuffle(_, indices) => {
                let inputs = self.input_values(node);
                self.select_shuffle(indices, inputs)
            }
            VectorOp::LowHalf | VectorOp::HighHalf | VectorOp::Concat | VectorOp::Permute(_) => {
                unreachable!("{op:?} is for 256 bits")
            }
        };
        self.bind_result(node, result);
    }

    fn select_float_binary(&mut self, op: VectorBinary, lane: Lane, [left, right]: [Value; 2]) -> Value {
        let word = match op {
            VectorBinary::Add => FADD_LANES,
            VectorBinary::Sub => FSUB_LANES,
            VectorBinary::Mul => FMUL_LANES,
            VectorBinary::Div => FDIV_LANES,
            VectorBinary::Min => FMIN_LANES,
            VectorBinary::Max => FMAX_LANES,
            VectorBinary::PseudoMin | VectorBinary::PseudoMax => {
                let order = if op == VectorBinary::PseudoMin { [right, left] } else { [left, right] };
                let takes_right = self.compare_lanes(Condition::Less, lane, order);
                return self.blend(takes_right, right, left);
            }
            _ => return self.select_int_binary(op, lane, [left, right]),
        };
        self.emit_neon(word.float(lane.scalar()), [left, right])
    }

    fn select_int_binary(&mut self, op: VectorBinary, lane: Lane, inputs: [Value; 2]) -> Value {
        use VectorBinary::*;
        let word = match op {
            And => AND_BYTES,
            Or => ORR_BYTES,
            Xor => EOR_BYTES,
            AndNot => BIC_BYTES,
            Swizzle => TBL,
            Add => ADD_LANES.lanes(lane),
            Sub => SUB_LANES.lanes(lane),
            Mul if lane != I64 => MUL_LANES.lanes(lane),
            Min if lane != I64 => SMIN.lanes(lane),
            Max if lane != I64 => SMAX.lanes(lane),
            MinUnsigned if lane != I64 => SMIN.signed(Unsigned).lanes(lane),
            MaxUnsigned if lane != I64 => SMAX.signed(Unsigned).lanes(lane),
            AddSaturating(sign) => SQADD.signed(sign).lanes(lane),
            SubSaturating(sign) => SQSUB.signed(sign).lanes(lane),
            Average => URHADD.lanes(lane),
            MulQ15 => SQRDMULH.lanes(lane),
            Compare(condition) => return self.compare_lanes(condition, lane, inputs),
            _ => return self.select_composite(op, lane, inputs),
        };
        self.emit_neon(word, inputs)
    }

    fn select_composite(&mut self, op: VectorBinary, lane: Lane, inputs @ [left, right]: [Value; 2]) -> Value {
        use VectorBinary::*;
        let mut long_products =
            |sign| [false, true].map(|upper| self.emit_neon(SMULL_LANES.signed(sign).lanes(I16).upper(upper), inputs));
        match op {
            MulHigh(sign) => {
                let products = long_products(sign);
                self.emit_neon(UZP2.lanes(I16), products)
            }
            DotPairs if lane == I32 => {
                let products = long_products(Signed);
                self.emit_neon(ADDP.lanes(I32), products)
            }
            // Each product fits in 16 bits; only their sum may not.
            DotPairs => {
                let products = [false, true].map(|upper| {
                    let factors = [(left, Signed), (right, Unsigned)]
                        .map(|(bytes, sign)| self.emit_neon(SSHLL.signed(sign).left_by(I8, 0).upper(upper), [bytes]));
                    self.emit_neon(MUL_LANES.lanes(I16), factors)
                });
                let pairs = [UZP1, UZP2].map(|word| self.emit_neon(word.lanes(I16), products));
                self.emit_neon(SQADD.lanes(I16), pairs)
            }
            Min | Max | MinUnsigned | MaxUnsigned => {
                let condition = if matches!(op, Min | Max) { Condition::Less } else { Condition::Below };
                let order = if matches!(op, Min | MinUnsigned) { inputs } else { [right, left] };
                let takes_left = self.compare_lanes(condition, lane, order);
                self.blend(takes_left, left, right)
            }
            Mul => {
                let swapped_halves = self.emit_neon(REV64.lanes(I32), [right]);
                let crossed = self.emit_neon(MUL_LANES.lanes(I32), [left, swapped_halves]);
                let crossed = self.emit_neon(SADDLP.lanes(I32), [crossed]);
                let high = self.emit_neon(SHL.left_by(I64, 32), [crossed]);
                let low = self.select_composite(MulLowHalves(Unsigned), lane, inputs);
                self.emit_neon(ADD_LANES.lanes(I64), [high, low])
            }
            MulLowHalves(sign) => {
                let halves = inputs.map(|input| self.emit_neon(XTN.lanes(I32), [input]));
                self.emit_neon(SMULL_LANES.signed(sign).lanes(I32), halves)
            }
            SumAbsoluteDifferences => {
                let differences = self.emit_neon(UABD.lanes(I8), inputs);
                let add_pairs = |sums, lane| self.emit_neon(SADDLP.signed(Unsigned).lanes(lane), [sums]);
                [I8, I16, I32].into_iter().fold(differences, add_pairs)
            }
            Narrow(sign) => {
                let word = if sign == Signed { SQXTN } else { SQXTUN }.lanes(lane);
                let low = self.emit_neon(word, [left]);
                self.emit_merging(word.upper(true), low, [right])
            }
            _ => unreachable!("there is no {op:?} of {lane:?} lanes"),
        }
    }

    /// The NEON comparisons test for "greater", so the operands are swapped.
    fn compare_lanes(&mut self, condition: Condition, lane: Lane, [left, right]: [Value; 2]) -> Value {
        let (on_ints, on_floats) = match condition {
            Condition::Equal | Condition::NotEqual => (CMEQ, FCMEQ),
            Condition::Less => (CMGT, FCMGT),
            Condition::LessOrEqual => (CMGE, FCMGE),
            Condition::Below => (CMHI, FCMGT),
            Condition::BelowOrEqual => (CMHS, FCMGE),
        };
        let word = if lane.is_float() { on_floats.float(lane.scalar()) } else { on_ints.lanes(lane) };
        let mask = self.emit_neon(word, [right, left]);
        if condition == Condition::NotEqual { self.emit_neon(MVN_BYTES, [mask]) } else { mask }
    }

    fn vector_shift(&mut self, op: VectorShift, lane: Lane, vector: Value, count: Node) -> Value {
        let width = lane.bytes() * 8;
        match (self.graph.as_constant(count).map(|count| count as u32 % width), op) {
            (Some(0), _) => vector,
            (Some(count), VectorShift::Left) => self.emit_neon(SHL.left_by(lane, count), [vector]),
            (Some(count), VectorShift::Right(sign)) => {
                self.emit_neon(SSHR.signed(sign).right_by(lane, count), [vector])
            }
            // NEON shifts by a register only to the left; a negative count shifts right.
            (None, _) => {
                let count = self.value(count);
                let count = self.emit_op(bit_field(Unsigned, Repr::I32, 0, width.ilog2() - 1), Repr::I32, [count]);
                let (count, sign) = match op {
                    VectorShift::Left => (count, Signed),
                    VectorShift::Right(sign) => (self.emit_op(SUB, Repr::I32, [None, Some(count)]), sign),
                };
                let counts = self.emit_neon(DUP_INT.lane(I8, 0), [count]);
                self.emit_neon(SSHL.signed(sign).lanes(lane), [vector, counts])
            }
        }
    }

    /// Masks each negative lane to its own bit, and sums the lanes.
    fn bitmask(&mut self, lane: Lane, vector: Value) -> Value {
        let size = lane.bytes() as usize;
        let weights = repeat_halves(std::array::from_fn(|byte| u8::from(byte % size == 0) << (byte / size % 8)));
        let (weights, signs) = (self.constant(weights, Repr::V128), self.emit_neon(CMLT_ZERO.lanes(lane), [vector]));
        let bits = self.emit_neon(AND_BYTES, [signs, weights]);
        let sum = match size {
            1 => {
                let upper = self.emit_neon(EXT.with_field(8, 11), [bits, bits]);
                let pairs = self.emit_neon(ZIP1.lanes(I8), [bits, upper]);
                self.emit_neon(ADDV.lanes(I16), [pairs])
            }
            8 => self.emit_neon(ADDP_SCALAR, [bits]),
            _ => self.emit_neon(ADDV.lanes(lane), [bits]),
        };
        self.emit_op(FMOV_TO_INT, Repr::I32, [sum])
    }

    pub(crate) fn vector_flags(&mut self, node: Node) -> Option<Flags> {
        let Op::Vector(VectorOp::Test(test @ (VectorTest::AnyTrue | VectorTest::AllTrue), shape)) = self.graph.op(node)
        else {
            return None;
        };
        let [mut vector] = self.input_values(node);
        if test == VectorTest::AllTrue {
            vector = self.emit_neon(CMEQ_ZERO.lanes(shape.lane), [vector]);
        }
        let folded = self.emit_neon(UMAXP.lanes(I32), [vector, vector]);
        let bits = self.emit_op(FMOV_TO_INT.both_sized(Repr::I64), Repr::I64, [folded]);
        let any = self.emit_zero_test(ZeroTest::Register(Repr::I64), bits);
        Some(if test == VectorTest::AllTrue { any.negated() } else { any })
    }

    fn extend(&mut self, from: Lane, to: Lane, sign: Sign, vector: Value) -> Value {
        let steps = std::iter::successors(Some(from), |&lane| Some(double_width(lane)));
        steps
            .take_while(|lane| lane.bytes() < to.bytes())
            .fold(vector, |vector, lane| self.emit_neon(SSHLL.signed(sign).left_by(lane, 0), [vector]))
    }

    fn vector_convert(&mut self, op: VectorConversion, lane: Lane, vector: Value) -> Value {
        let float = lane.scalar();
        let (integers, sign) = match op {
            VectorConversion::Extend(from, sign) => return self.extend(from, lane, sign, vector),
            VectorConversion::Promote => return self.emit_neon(FCVTL, [vector]),
            VectorConversion::Demote => return self.emit_neon(FCVTN, [vector]),
            VectorConversion::IntToFloat(sign) => {
                let ints = self.extend(I32, lane, sign, vector);
                return self.emit_neon(SCVTF_LANES.signed(sign).float(float), [ints]);
            }
            VectorConversion::FloatToIntSaturating(sign) => {
                (self.emit_neon(FCVTZS_LANES.signed(sign).float(float), [vector]), sign)
            }
            VectorConversion::FloatToInt => {
                let limit = self.lane_constant(lane, overflow_threshold(float, Repr::I32));
                let minimum = self.lane_constant(lane, i64::from(i32::MIN) as u64);
                let saturated = self.emit_neon(FCVTZS_LANES.float(float), [vector]);
                let is_in_range = self.compare_lanes(Condition::Less, lane, [vector, limit]);
                (self.blend(is_in_range, saturated, minimum), Signed)
            }
        };
        if lane == F64 { self.emit_neon(SQXTN.signed(sign).lanes(I32), [integers]) } else { integers }
    }
}
