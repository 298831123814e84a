//! Selects scalar float operators and conversions.

use crate::a64::inst::Flags;
use crate::a64::words::*;
use crate::graph::Node;
use crate::machine::{Conversion, FloatOp, FloatUnaryOp, Repr, Sign};
use crate::select::Selector;

/// The bits of the smallest `float` that exceeds the range of the signed `int`.
pub(super) fn overflow_threshold(float: Repr, int: Repr) -> u64 {
    let limit = 1u64 << (int.bits() - 1);
    if float == Repr::F32 { (limit as f32).to_bits().into() } else { (limit as f64).to_bits() }
}

impl Selector<'_> {
    pub(crate) fn select_float(&mut self, node: Node, op: FloatOp, repr: Repr) {
        let [left, right] = self.input_values(node);
        let result = match float_binary(op) {
            Some(word) => self.emit_op(word.float(repr), repr, [left, right]),
            None => {
                let sign = self.splat_constant(Repr::V128, repr.bytes(), 1 << (repr.bits() - 1));
                self.emit_merging(BIT, left, [right, sign])
            }
        };
        self.bind_result(node, result);
    }

    pub(crate) fn select_float_unary(&mut self, node: Node, op: FloatUnaryOp, repr: Repr) {
        let input = self.input_values::<1>(node);
        let result = self.emit_op(float_unary(op).0.float(repr), repr, input);
        self.bind_result(node, result);
    }

    pub(crate) fn select_conversion(&mut self, node: Node, conversion: Conversion, from: Repr, to: Repr) {
        let [input] = self.input_values(node);
        let result = match conversion {
            Conversion::Truncate | Conversion::ZeroExtend => self.emit_op(ORR, to, [None, Some(input)]),
            Conversion::SignExtend => self.emit_op(bit_field(Sign::Signed, to, 0, 31), to, [input]),
            Conversion::BitCast => {
                self.emit_op(if to.is_int() { FMOV_TO_INT } else { FMOV_FROM_INT }.both_sized(to), to, [input])
            }
            Conversion::IntToFloat => self.emit_op(SCVTF.sized(from).float(to), to, [input]),
            Conversion::FloatToFloat => {
                self.emit_op(if to == Repr::F64 { FCVT_WIDEN } else { FCVT_NARROW }, to, [input])
            }
            // `fcvtzs` saturates and converts NaN to zero. The operator requires the minimum integer for NaN and for
            // values above the range too.
            Conversion::FloatToInt => {
                let (limit, minimum) = (
                    self.scalar_constant(from, overflow_threshold(from, to)),
                    self.scalar_constant(to, 1 << (to.bits() - 1)),
                );
                let saturated = self.emit_op(FCVTZS.sized(to).float(from), to, [input]);
                self.set_flags(FCMP.float(from), [input, limit]);
                self.emit_op(CSEL.sized(to).with_field(Flags::Negative as u32, 12), to, [saturated, minimum])
            }
        };
        self.bind_result(node, result);
    }
}
