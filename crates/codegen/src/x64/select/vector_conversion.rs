//! Selects conversions between vector lane types.

use super::float::Source;
use super::vector::{packed, with_width};
use super::{Selector, repeat_halves};
use crate::graph::Node;
use crate::lir::Value;
use crate::machine::Sign::{Signed, Unsigned};
use crate::machine::*;
use crate::x64::simd::*;

const TWO_TO_31: f32 = (1u32 << 31) as f32;
const TWO_TO_52: f64 = (1u64 << 52) as f64;

impl Selector<'_> {
    pub(super) fn vector_convert(&mut self, op: VectorConversion, shape: Shape, input: Node) -> Value {
        use VectorConversion::*;
        let Shape { lane, repr } = shape;
        let narrowing = |selector: &mut Self, op: Simd, source: Source| {
            let result = selector.simd_unary(with_width(op, repr), source);
            selector.lir.values[result].repr = Repr::V128;
            result
        };
        match (op, lane) {
            (Extend(from, sign), _) => {
                let signed = match from {
                    Lane::I8 => by_lane(lane, [PMOVSXBW, PMOVSXBW, PMOVSXBD, PMOVSXBQ]),
                    Lane::I16 if lane == Lane::I32 => PMOVSXWD,
                    Lane::I16 => PMOVSXWQ,
                    _ => PMOVSXDQ,
                };
                let op = if sign == Signed { signed } else { zero_extending(signed) };
                self.unary_on_low_bytes(with_width(op, repr), from.bytes() * shape.lanes(), input)
            }
            (Promote, _) => self.unary_on_low_bytes(with_width(CVTPS2PD, repr), repr.bytes() / 2, input),
            (Demote, _) => narrowing(self, CVTPS2PD.packed(Repr::F64), input.into()),
            (IntToFloat(Signed), Lane::F32) => self.simd_unary(with_width(CVTDQ2PS, repr), input),
            (IntToFloat(Signed), _) => self.unary_on_low_bytes(with_width(CVTDQ2PD, repr), repr.bytes() / 2, input),
            (IntToFloat(Unsigned), Lane::F32) => {
                // Both halves convert exactly, so their sum rounds once.
                let (vector, mask, scale) = (self.value(input), self.lane_constant(shape, 0xffff), 65536f32.to_bits());
                let halves = [
                    self.simd_commutative(with_width(PAND, repr), vector, mask),
                    self.shift_by(PSRLD, repr, vector, 16),
                ];
                let [low, high] = halves.map(|half| self.simd_unary(with_width(CVTDQ2PS, repr), half));
                let scale = self.lane_constant(shape, scale.into());
                let high = self.simd_commutative(with_width(MULPS, repr), high, scale);
                self.simd_commutative(with_width(ADDPS, repr), high, low)
            }
            (IntToFloat(Unsigned), _) => {
                // In a double with the exponent of 2^52, the low bits are an integer to be added to it.
                let wide = self.unary_on_low_bytes(with_width(zero_extending(PMOVSXDQ), repr), repr.bytes() / 2, input);
                let bias = self.lane_constant(shape, TWO_TO_52.to_bits());
                let biased = self.simd_commutative(with_width(POR, repr), wide, bias);
                self.simd_binary(packed(SUBPS, shape), biased, bias)
            }
            (FloatToInt, Lane::F32) => self.simd_unary(with_width(CVTTPS2DQ, repr), input),
            (FloatToInt, _) => narrowing(self, CVTTPD2DQ, input.into()),
            (FloatToIntSaturating(Signed), _) => {
                let vector = self.value(input);
                let is_number =
                    self.simd_commutative(packed(CMPPS, shape).with_immediate(predicate::EQUAL), vector, vector);
                let number = self.simd_commutative(with_width(ANDPS, repr), vector, is_number);
                if lane == Lane::F32 {
                    return self.truncate_saturating_above(shape, number);
                }
                let maximum = self.lane_constant(shape, f64::from(i32::MAX).to_bits());
                let clamped = self.simd_binary(packed(MINPS, shape), number, maximum);
                narrowing(self, CVTTPD2DQ, clamped.into())
            }
            (FloatToIntSaturating(Unsigned), _) => {
                let zero = self.lane_constant(shape, 0);
                let positive = self.simd_binary(packed(MAXPS, shape), input, zero);
                if lane == Lane::F32 {
                    // From 2^31 up, `cvttps2dq` yields 2^31, and the converted excess is added to that.
                    let limit = self.lane_constant(shape, TWO_TO_31.to_bits().into());
                    let excess = self.simd_binary(with_width(SUBPS, repr), positive, limit);
                    let excess = self.simd_binary(with_width(MAXPS, repr), excess, zero);
                    let excess = self.truncate_saturating_above(shape, excess);
                    let base = self.simd_unary(with_width(CVTTPS2DQ, repr), positive);
                    return self.simd_commutative(with_width(PADDD, repr), base, excess);
                }
                let [maximum, middle] =
                    [f64::from(u32::MAX), TWO_TO_31.into()].map(|float| self.lane_constant(shape, float.to_bits()));
                let clamped = self.simd_binary(packed(MINPS, shape), positive, maximum);
                let truncated =
                    self.simd_unary(with_width(ROUNDPD, repr).with_immediate(rounding(FloatUnaryOp::Trunc)), clamped);
                let centred = self.simd_binary(packed(SUBPS, shape), truncated, middle);
                let signed = narrowing(self, CVTTPD2DQ, centred.into());
                let signs = repeat_halves(std::array::from_fn(|byte| {
                    if byte % 4 == 3 && byte < repr.bytes() as usize / 2 { 0x80 } else { 0 }
                }));
                let signs = self.constant(signs, Repr::V128);
                self.simd_commutative(PXOR, signed, signs)
            }
        }
    }

    /// Converts `F32` lanes without NaNs, with saturation. `cvttps2dq` yields `i32::MIN` on overflow in either
    /// direction, so lanes that are too large are inverted.
    fn truncate_saturating_above(&mut self, shape: Shape, floats: Value) -> Value {
        let limit = self.lane_constant(shape, TWO_TO_31.to_bits().into());
        let too_large =
            self.simd_binary(with_width(CMPPS, shape.repr).with_immediate(predicate::LESS_OR_EQUAL), limit, floats);
        let truncated = self.simd_unary(with_width(CVTTPS2DQ, shape.repr), floats);
        self.simd_commutative(with_width(PXOR, shape.repr), truncated, too_large)
    }
}
