//! Widens float terms. Each lane performs exactly the scalar operation, so results are bit-identical.

use super::super::extremum::{Extremum, match_extremum};
use super::super::{BailoutReason, Result};
use super::{Part, Widener, int_lane};
use crate::graph::Node;
use crate::machine::{
    Conversion, FloatOp, Lane, Op, Repr, Sign, VectorBinary, VectorConversion, VectorOp, VectorUnary,
};

impl Widener<'_, '_> {
    pub(super) fn widen_float(&mut self, node: Node, part: Part) -> Result<Node> {
        let (op, lane) = (self.terms.op(node), part.lane);
        let inputs = self.terms.graph().copy_inputs(node);
        match op {
            Op::Float(FloatOp::Add, _) => self.widen_binary(VectorBinary::Add, inputs[0], inputs[1], part),
            Op::Float(FloatOp::Sub, _) => self.widen_binary(VectorBinary::Sub, inputs[0], inputs[1], part),
            Op::Float(FloatOp::Mul, _) => self.widen_binary(VectorBinary::Mul, inputs[0], inputs[1], part),
            Op::Float(FloatOp::Div, _) => self.widen_binary(VectorBinary::Div, inputs[0], inputs[1], part),
            Op::Float(op @ (FloatOp::Min | FloatOp::Max), _) => self.widen_min_max(op, inputs[0], inputs[1], part),
            Op::FloatUnary(op, _) => {
                let vector = self.widen_term(inputs[0], part)?;
                Ok(self.emit_op(VectorOp::Unary(VectorUnary::Float(op), self.shape(lane)), &[vector]))
            }
            Op::Select(_) => match match_extremum(self.terms.graph(), node) {
                Some(Extremum { is_max, kept, candidate }) => {
                    self.widen_binary(pseudo_min_max(is_max), kept, candidate, part)
                }
                None => self.widen_select(node, part),
            },
            Op::Convert(Conversion::BitCast, ..) => self.widen_term(inputs[0], part.with_lane(int_lane(lane.bytes()))),
            Op::Convert(Conversion::FloatToFloat, Repr::F64, Repr::F32) => {
                self.narrow_doubles(VectorConversion::Demote, inputs[0], part)
            }
            Op::Convert(Conversion::FloatToFloat, Repr::F32, Repr::F64) => {
                let singles = self.widen_half(inputs[0], Lane::F32, part)?;
                Ok(self.convert(VectorConversion::Promote, lane, singles))
            }
            Op::Convert(Conversion::IntToFloat, ..) => {
                let sign = self.range_of(inputs[0]).sign_in(4).ok_or(BailoutReason::Operator(op))?;
                let ints = match lane {
                    Lane::F32 => self.widen_term(inputs[0], part.with_lane(Lane::I32))?,
                    _ => self.widen_half(inputs[0], Lane::I32, part)?,
                };
                self.cost += if sign == Sign::Unsigned { 2 } else { 0 };
                Ok(self.convert(VectorConversion::IntToFloat(sign), lane, ints))
            }
            _ => Err(BailoutReason::Operator(op)),
        }
    }

    /// A conversion from doubles to lanes of 32 bits.
    pub(super) fn narrow_doubles(&mut self, conversion: VectorConversion, doubles: Node, part: Part) -> Result<Node> {
        let [low, high] = part.wider(Lane::F64).map(|half| {
            let vector = self.widen_term(doubles, half)?;
            Ok(self.convert(conversion, Lane::F64, vector))
        });
        Ok(self.concat_halves(low?, high?))
    }

    fn widen_min_max(&mut self, op: FloatOp, left: Node, right: Node, part: Part) -> Result<Node> {
        let is_max = op == FloatOp::Max;
        for (value, bound) in [(left, right), (right, left)] {
            let constant = match self.terms.op(bound) {
                Op::Const(Repr::F32, bits) => f32::from_bits(bits as u32).into(),
                Op::Const(_, bits) => f64::from_bits(bits),
                _ => continue,
            };
            if self.terms.observes_nans || constant.is_nan() || constant.to_bits() == (-0f64).to_bits() {
                continue;
            }
            // A pseudo-minimum or pseudo-maximum returns `value` if that is a NaN or ties with `bound`. That is wrong
            // only for `max(-0, 0)`, which adding zero corrects.
            let picked = self.widen_binary(pseudo_min_max(is_max), value, bound, part)?;
            if !is_max || constant != 0.0 {
                return Ok(picked);
            }
            let zero = self.constant(part.lane, 0);
            return Ok(self.emit_binary(VectorBinary::Add, part.lane, picked, zero));
        }
        self.widen_binary(if is_max { VectorBinary::Max } else { VectorBinary::Min }, left, right, part)
    }
}

pub(super) fn pseudo_min_max(is_max: bool) -> VectorBinary {
    if is_max { VectorBinary::PseudoMax } else { VectorBinary::PseudoMin }
}
