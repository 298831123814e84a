//! Division by a constant, as multiplication by its reciprocal (Granlund and Montgomery, 1994).

use super::{Conversion, DivideOp, IntOp, Op, Repr};
use crate::graph::{Graph, Node};

impl Graph<Op> {
    pub(super) fn divide_by_constant(&mut self, op: DivideOp, repr: Repr, value: Node, divisor: u64) -> Option<Node> {
        if divisor == 0 {
            return None;
        }
        if op == DivideOp::UnsignedRemainder && divisor.is_power_of_two() {
            return Some(self.int_immediate(IntOp::And, value, divisor - 1));
        }
        let quotient = if op.is_signed() {
            let magnitude = self.signed_quotient(repr, value, repr.signed(divisor).unsigned_abs());
            self.int_immediate(IntOp::Mul, magnitude, repr.signed(divisor).signum() as u64)
        } else {
            self.unsigned_quotient(repr, value, divisor)
        };
        if !op.is_remainder() {
            return Some(quotient);
        }
        let multiple = self.int_immediate(IntOp::Mul, quotient, divisor);
        Some(self.int(IntOp::Sub, value, multiple))
    }

    fn unsigned_quotient(&mut self, repr: Repr, value: Node, divisor: u64) -> Node {
        let (width, log) = (repr.bits(), divisor.ilog2());
        if divisor.is_power_of_two() {
            return self.int_immediate(IntOp::Shr, value, log.into());
        }
        let (scale, divisor) = (1u128 << (width + log), u128::from(divisor));
        let reciprocal = scale.div_ceil(divisor);
        let unshifted = if reciprocal * divisor - scale <= 1 << log {
            if repr == Repr::I32 {
                return self.widening_quotient(Conversion::ZeroExtend, value, reciprocal as u64, width + log);
            }
            self.int_immediate(IntOp::MulHighUnsigned, value, reciprocal as u64)
        } else {
            // The reciprocal needs `width + 1` bits. Adding the dividend accounts for its top bit.
            let low_bits = (((2 << log) - divisor) << width) / divisor + 1;
            let high = self.int_immediate(IntOp::MulHighUnsigned, value, low_bits as u64);
            let difference = self.int(IntOp::Sub, value, high);
            let half = self.int_immediate(IntOp::Shr, difference, 1);
            self.int(IntOp::Add, half, high)
        };
        self.int_immediate(IntOp::Shr, unshifted, log.into())
    }

    fn signed_quotient(&mut self, repr: Repr, value: Node, divisor: u64) -> Node {
        if divisor == 1 {
            return value;
        }
        let (width, log) = (repr.bits(), divisor.ilog2());
        let sign = self.int_immediate(IntOp::Sar, value, (width - 1).into());
        if divisor.is_power_of_two() {
            let bias = self.int_immediate(IntOp::Shr, sign, (width - log).into());
            let biased = self.int(IntOp::Add, value, bias);
            return self.int_immediate(IntOp::Sar, biased, log.into());
        }
        let reciprocal = ((1u128 << (width + log)) / u128::from(divisor) + 1) as u64;
        let floor = if repr == Repr::I32 {
            self.widening_quotient(Conversion::SignExtend, value, reciprocal, width + log)
        } else {
            let high = self.int_immediate(IntOp::MulHighSigned, value, reciprocal);
            let corrected = self.int(IntOp::Add, high, value);
            self.int_immediate(IntOp::Sar, corrected, log.into())
        };
        self.int(IntOp::Sub, floor, sign)
    }

    /// `value * reciprocal >> shift` for an `I32`, computed in 64 bits.
    fn widening_quotient(&mut self, extension: Conversion, value: Node, reciprocal: u64, shift: u32) -> Node {
        let wide = self.fold(Op::Convert(extension, Repr::I32, Repr::I64), &[value]);
        let product = self.int_immediate(IntOp::Mul, wide, reciprocal);
        let down = if extension == Conversion::SignExtend { IntOp::Sar } else { IntOp::Shr };
        let quotient = self.int_immediate(down, product, shift.into());
        self.fold(Op::Convert(Conversion::Truncate, Repr::I64, Repr::I32), &[quotient])
    }
}
