//! Widens integer terms, each in the narrowest lanes that produce the bits that its user demands.

use super::super::extremum::{Extremum, match_extremum};
use super::super::range::Range;
use super::super::{BailoutReason, Result};
use super::{Part, Widener, int_lane, lane_of};
use crate::graph::Node;
use crate::machine::{
    Conversion, IntOp, IntUnaryOp, Lane, Op, Repr, Sign, VectorBinary, VectorConversion, VectorOp, VectorShift,
};

impl Widener<'_, '_> {
    pub(super) fn widen_integer(&mut self, node: Node, part: Part) -> Result<Node> {
        let (op, lane) = (self.terms.op(node), part.lane);
        let inputs = self.terms.graph().copy_inputs(node);
        match op {
            Op::Phi(_) => self.widen_induction(node, part),
            Op::Compare(..) => {
                let (mask, one) = (self.widen_condition(node, part)?, self.constant(lane, 1));
                Ok(self.emit_binary(VectorBinary::And, lane, mask, one))
            }
            Op::Int(op, _) if op.is_shift() => self.widen_shift(node, op, part),
            Op::Int(op, _) => self.widen_arithmetic(node, op, part),
            Op::IntUnary(extension @ (IntUnaryOp::SignExtend8 | IntUnaryOp::SignExtend16), _) => {
                let kept = if extension == IntUnaryOp::SignExtend8 { 1 } else { 2 };
                let value = self.widen_term(inputs[0], part)?;
                if lane.bytes() <= kept {
                    return Ok(value);
                }
                let count = self.terms.b.i32((lane.bytes() - kept) as i32 * 8);
                let raised = self.emit_shift(VectorShift::Left, lane, value, count);
                Ok(self.emit_shift(VectorShift::Right(Sign::Signed), lane, raised, count))
            }
            Op::Select(_) => match match_extremum(self.terms.graph(), node) {
                Some(extremum) => self.widen_extremum(node, extremum, part),
                None => self.widen_select(node, part),
            },
            Op::Convert(extension @ (Conversion::ZeroExtend | Conversion::SignExtend), ..) if lane == Lane::I64 => {
                let narrow = self.widen_term(inputs[0], part.narrower(Lane::I32))?;
                let sign = if extension == Conversion::SignExtend { Sign::Signed } else { Sign::Unsigned };
                Ok(self.extend(narrow, sign, part))
            }
            Op::Convert(Conversion::ZeroExtend | Conversion::SignExtend | Conversion::Truncate, ..) => {
                self.widen_term(inputs[0], part)
            }
            Op::Convert(_, _, to) if lane.bytes() < to.bytes() => self.widen_and_truncate(node, part),
            Op::Convert(Conversion::BitCast, from, _) => self.widen_term(inputs[0], part.with_lane(lane_of(from))),
            Op::Convert(Conversion::FloatToInt, Repr::F32, Repr::I32) => {
                let floats = self.widen_term(inputs[0], part.with_lane(Lane::F32))?;
                Ok(self.convert(VectorConversion::FloatToInt, Lane::F32, floats))
            }
            Op::Convert(Conversion::FloatToInt, Repr::F64, Repr::I32) => {
                self.narrow_doubles(VectorConversion::FloatToInt, inputs[0], part)
            }
            _ => Err(BailoutReason::Operator(op)),
        }
    }

    fn widen_induction(&mut self, phi: Node, part: Part) -> Result<Node> {
        let counters = &self.body.induction.variables;
        let counter = *counters.iter().find(|counter| counter.phi == phi).ok_or(BailoutReason::CarriedValue)?;
        let (size, first) = (part.lane.bytes(), counter.value_after(self.terms, self.completed));
        let [low, high] = [0, 16].map(|start| {
            let byte = |byte: u32| {
                let lane = byte % self.stage.register.bytes() / size;
                (self.iteration_of_lane(part, lane) * counter.step).to_le_bytes()[(byte % size) as usize]
            };
            let bytes = std::array::from_fn(|index| byte(start + index as u32));
            self.terms.b.pure(Op::VectorConst(Repr::V128, bytes), &[])
        });
        let steps = if self.stage.register == Repr::V256 { self.emit_op(VectorOp::Concat, &[low, high]) } else { low };
        let first = self.splat(part.lane, first);
        Ok(self.emit_binary(VectorBinary::Add, part.lane, first, steps))
    }

    /// Computes `node` in lanes of twice the size, and truncates those to the lanes of `part`.
    pub(super) fn widen_and_truncate(&mut self, node: Node, part: Part) -> Result<Node> {
        let (size, wide) = (part.lane.bytes(), int_lane(part.lane.bytes() * 2));
        let sign = self.range_of(node).sign_in(size);
        let [low, high] = part.wider(wide).map(|half| {
            let value = self.widen_term(node, half)?;
            if sign.is_some() || wide == Lane::I64 {
                return Ok(value);
            }
            let low_bits = self.constant(wide, (1 << (size * 8)) - 1);
            Ok(self.emit_binary(VectorBinary::And, wide, value, low_bits))
        });
        Ok(self.pack(part.lane, sign.unwrap_or(Sign::Unsigned), low?, high?))
    }

    /// If one of `operands` is a wide invariant and the other fits in 16 bits, records a range hint for the invariant.
    /// `hint_for` derives it from the other operand's range.
    pub(super) fn add_range_hint(&mut self, operands: [Node; 2], hint_for: impl Fn(Range) -> Range) {
        for [invariant, other] in [operands, [operands[1], operands[0]]] {
            let (invariant_range, range) = (self.range_of(invariant), self.range_of(other));
            if self.terms.is_invariant(invariant)
                && self.terms.b.repr(invariant) == Repr::I32
                && invariant_range.sign_in(2).is_none()
                && range.sign_in(2).is_some()
                && self.range_hints.iter().all(|&(hinted, _)| hinted != invariant)
            {
                self.range_hints.push((invariant, hint_for(range)));
            }
        }
    }

    fn widen_arithmetic(&mut self, node: Node, op: IntOp, part: Part) -> Result<Node> {
        let [left, right] = self.inputs(node);
        let both = self.range_of(left).union(self.range_of(right));
        let op = match (op, part.lane) {
            (IntOp::Add, _) => VectorBinary::Add,
            (IntOp::Sub, _) => VectorBinary::Sub,
            (IntOp::And, _) => VectorBinary::And,
            (IntOp::Or, _) => VectorBinary::Or,
            (IntOp::Xor, _) => VectorBinary::Xor,
            // The upper 16 bits of each lane are zero, so they add nothing to the sum of products.
            (IntOp::Mul, Lane::I32) if both.is_within(Range::new(0, i16::MAX.into())) => VectorBinary::DotPairs,
            (IntOp::Mul, Lane::I64) => both.sign_in(4).map_or(VectorBinary::Mul, VectorBinary::MulLowHalves),
            (IntOp::Mul, _) => VectorBinary::Mul,
            _ => return Err(BailoutReason::Operator(self.terms.op(node))),
        };
        self.widen_binary(op, left, right, part)
    }

    fn emit_shift(&mut self, shift: VectorShift, lane: Lane, vector: Node, count: Node) -> Node {
        self.emit_op(VectorOp::Shift(shift, self.shape(lane)), &[vector, count])
    }

    fn widen_shift(&mut self, node: Node, op: IntOp, part: Part) -> Result<Node> {
        let ([value, count], repr, lane) = (self.inputs(node), self.terms.b.repr(node), part.lane);
        if !self.terms.is_invariant(count) {
            return Err(BailoutReason::Operator(self.terms.op(node)));
        }
        let count = if self.terms.b.repr(count) == Repr::I64 { self.terms.b.truncate(count) } else { count };
        if matches!(op, IntOp::RotateLeft | IntOp::RotateRight) {
            if lane.bytes() < repr.bytes() {
                return self.widen_and_truncate(node, part);
            }
            let (vector, back) = (self.widen_term(value, part)?, self.terms.b.mul_immediate(count, -1));
            let (up, down) = if op == IntOp::RotateLeft { (count, back) } else { (back, count) };
            let high = self.emit_shift(VectorShift::Left, lane, vector, up);
            let low = self.emit_shift(VectorShift::Right(Sign::Unsigned), lane, vector, down);
            return Ok(self.emit_binary(VectorBinary::Or, lane, high, low));
        }
        let (range, constant_count) = (self.range_of(value), self.terms.graph().as_constant(count));
        let sign = if op == IntOp::Sar { Sign::Signed } else { Sign::Unsigned };
        let shift = match op {
            _ if lane.bytes() < repr.bytes()
                && constant_count.is_none_or(|count| count >= u64::from(lane.bytes() * 8)) =>
            {
                None
            }
            IntOp::Shl => Some(VectorShift::Left),
            _ if lane.bytes() == repr.bytes() => Some(VectorShift::Right(sign)),
            _ if range.is_within(Range::of_bytes(lane.bytes(), Sign::Unsigned)) => {
                Some(VectorShift::Right(Sign::Unsigned))
            }
            IntOp::Sar => range.sign_in(lane.bytes()).map(VectorShift::Right),
            _ => None,
        };
        let Some(shift) = shift else { return self.widen_and_truncate(node, part) };
        let vector = self.widen_term(value, part)?;
        Ok(self.emit_shift(shift, lane, vector, count))
    }

    fn widen_extremum(
        &mut self,
        node: Node,
        Extremum { is_max, kept, candidate }: Extremum,
        part: Part,
    ) -> Result<Node> {
        if let Some(saturated) = self.try_saturate(node, part)? {
            return Ok(saturated);
        }
        self.add_range_hint([kept, candidate], |range| range);
        let op = match (self.range_of(kept).union(self.range_of(candidate)).sign_in(part.lane.bytes()), is_max) {
            (Some(Sign::Signed), true) => VectorBinary::Max,
            (Some(Sign::Signed), false) => VectorBinary::Min,
            (Some(Sign::Unsigned), true) => VectorBinary::MaxUnsigned,
            (Some(Sign::Unsigned), false) => VectorBinary::MinUnsigned,
            (None, _) => return self.widen_and_truncate(node, part),
        };
        self.widen_binary(op, kept, candidate, part)
    }

    /// Matches a clamp to exactly the range of an 8-bit or 16-bit lane, and emits it as one saturating operator.
    fn try_saturate(&mut self, node: Node, part: Part) -> Result<Option<Node>> {
        let (size, clamped) = (part.lane.bytes(), self.range_of(node));
        if size > 2 {
            return Ok(None);
        }
        let Some(sign) = clamped.sign_in(size) else { return Ok(None) };
        let (lane_range, mut value) = (Range::of_bytes(size, sign), node);
        while let Some((is_max, inner, bound)) = self.terms.match_constant_extremum(value)
            && i128::from(bound) == if is_max { lane_range.min } else { lane_range.max }
        {
            value = inner;
        }
        if value == node {
            return Ok(None);
        }
        if let Op::Int(op @ (IntOp::Add | IntOp::Sub), _) = self.terms.op(value) {
            let [left, right] = self.inputs(value);
            if self.range_of(left).union(self.range_of(right)).is_within(lane_range) {
                let op = if op == IntOp::Add { VectorBinary::AddSaturating } else { VectorBinary::SubSaturating };
                return self.widen_binary(op(sign), left, right, part).map(Some);
            }
        }
        if !self.range_of(value).is_within(Range::of_bytes(size * 2, Sign::Signed)) {
            return Ok(None);
        }
        let [low, high] = part.wider(int_lane(size * 2)).map(|half| self.widen_term(value, half));
        Ok(Some(self.pack(part.lane, sign, low?, high?)))
    }
}
