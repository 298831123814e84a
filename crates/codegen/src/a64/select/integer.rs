//! Selects integer arithmetic.

use crate::a64::inst::{Flags, Opcode};
use crate::a64::words::*;
use crate::graph::Node;
use crate::inst::Control;
use crate::lir::Value;
use crate::machine::Repr::{I32, I64, V128};
use crate::machine::{CheckedOp, DeoptExitId, DivideOp, IntOp, IntUnaryOp, Lane, Op, Repr, Sign};
use crate::select::Selector;

impl Selector<'_> {
    pub(crate) fn select_int(&mut self, node: Node, op: IntOp, repr: Repr) {
        let [left, right] = self.graph.input_array(node);
        let result = match self.graph.as_constant(right) {
            Some(bits) if let Some(result) = self.try_immediate_form(op, repr, left, bits) => result,
            _ if let Some(result) = self.try_fold_operand(op, repr, left, right) => result,
            _ if op.is_commutative()
                && let Some(result) = self.try_fold_operand(op, repr, right, left) =>
            {
                result
            }
            _ => self.select_register_form(op, repr, left, right),
        };
        self.bind_result(node, result);
    }

    fn try_immediate_form(&mut self, op: IntOp, repr: Repr, mut left: Node, bits: u64) -> Option<Value> {
        let width = repr.bits();
        let word = match op {
            IntOp::RotateLeft | IntOp::RotateRight => {
                let count = if op == IntOp::RotateLeft { bits.wrapping_neg() } else { bits } as u32 % width;
                let value = self.value(left);
                return Some(self.emit_op(ROR_PAIR.both_sized(repr).with_field(count, 10), repr, [value, value]));
            }
            IntOp::Mul if bits > 2 && (bits - 1).is_power_of_two() => {
                let value = self.value(left);
                return Some(self.emit_op(ADD.sized(repr).shifting(IntOp::Shl, bits.ilog2()), repr, [value, value]));
            }
            IntOp::Xor if bits == repr.wrap(u64::MAX) => {
                let value = self.value(left);
                return Some(self.emit_op(ORR.sized(repr).complementing(), repr, [None, Some(value)]));
            }
            IntOp::And
                if bits.wrapping_add(1).is_power_of_two()
                    && bits != 0
                    && let Some((IntOp::Shr, shifted, low)) = self.match_foldable_shift(left) =>
            {
                left = shifted;
                bit_field(Sign::Unsigned, repr, low, (low + bits.ilog2()).min(width - 1))
            }
            _ => immediate_form(op, repr, bits)?,
        };
        let left = self.value(left);
        Some(self.emit_op(word, repr, [left]))
    }

    /// The operator, input and count of `node`, if it is a shift by a constant that can be folded into its user.
    fn match_foldable_shift(&self, node: Node) -> Option<(IntOp, Node, u32)> {
        if !self.can_cover(node) {
            return None;
        }
        let (op, input, count) = self.graph.as_int_immediate(node)?;
        matches!(op, IntOp::Shl | IntOp::Shr | IntOp::Sar)
            .then(|| (op, input, count as u32 % self.graph.repr(node).bits()))
    }

    /// Tries to fold `right`, a shift, complement or product, into one instruction for `op`.
    fn try_fold_operand(&mut self, op: IntOp, repr: Repr, left: Node, right: Node) -> Option<Value> {
        let (is_sum, is_logical) =
            (matches!(op, IntOp::Add | IntOp::Sub), matches!(op, IntOp::And | IntOp::Or | IntOp::Xor));
        if !is_sum && !is_logical {
            return None;
        }
        let word = register_form(op, repr)?;
        let (word, right) = match self.graph.as_int_immediate(right) {
            _ if let Some((shift, input, count)) = self.match_foldable_shift(right) => {
                (word.shifting(shift, count), input)
            }
            Some((IntOp::Xor, input, mask)) if is_logical && mask == repr.wrap(u64::MAX) => {
                (word.complementing(), input)
            }
            _ if is_sum && self.graph.op(right) == Op::Int(IntOp::Mul, repr) && self.can_cover(right) => {
                let ([first, second], left) = (self.input_values(right), self.value(left));
                return Some(self.emit_op(
                    if op == IntOp::Add { MADD } else { MSUB }.sized(repr),
                    repr,
                    [first, second, left],
                ));
            }
            _ => return None,
        };
        let sources = [self.source(left), self.source(right)];
        Some(self.emit_op(word, repr, sources))
    }

    fn select_register_form(&mut self, op: IntOp, repr: Repr, left: Node, right: Node) -> Value {
        let [left, right] = [left, right].map(|input| self.source(input));
        match register_form(op, repr) {
            Some(word) => self.emit_op(word, repr, [left, right]),
            None if op == IntOp::RotateLeft => {
                let negated = self.emit_op(SUB, I32, [None, right]);
                self.emit_op(ROR.sized(repr), repr, [left, Some(negated)])
            }
            None => {
                let product = self.emit_op(if op == IntOp::MulHighSigned { SMULL } else { UMULL }, I64, [left, right]);
                self.emit_op(bit_field(Sign::Unsigned, I64, 32, 63), repr, [product])
            }
        }
    }

    pub(crate) fn select_divide(&mut self, node: Node, op: DivideOp, repr: Repr) {
        let [dividend, divisor] = self.input_values(node);
        let mut result = self.emit_op(if op.is_signed() { SDIV } else { UDIV }.sized(repr), repr, [dividend, divisor]);
        if op.is_remainder() {
            result = self.emit_op(MSUB.sized(repr), repr, [result, divisor, dividend]);
        }
        self.bind_result(node, result);
    }

    pub(crate) fn select_int_unary(&mut self, node: Node, op: IntUnaryOp, repr: Repr) {
        let [input] = self.input_values(node);
        let (word, input) = match op {
            IntUnaryOp::SignExtend8 => (bit_field(Sign::Signed, repr, 0, 7), input),
            IntUnaryOp::SignExtend16 => (bit_field(Sign::Signed, repr, 0, 15), input),
            IntUnaryOp::SwapBytes => (if repr == I32 { REV_32 } else { REV_64 }, input),
            IntUnaryOp::LeadingZeros => (CLZ.sized(repr), input),
            IntUnaryOp::TrailingZeros => (CLZ.sized(repr), self.emit_op(RBIT.sized(repr), repr, [input])),
            IntUnaryOp::CountOnes => {
                let bytes = self.emit_op(FMOV_FROM_INT.both_sized(repr), V128, [input]);
                let counts = self.emit_op(CNT, V128, [bytes]);
                (FMOV_TO_INT, self.emit_op(ADDV.lanes(Lane::I8), V128, [counts]))
            }
        };
        let result = self.emit_op(word, repr, [input]);
        self.bind_result(node, result);
    }

    /// Multiplies into `result`, and leaves "not equal" in the flags on overflow.
    pub(super) fn multiply_for_flags(&mut self, repr: Repr, result: Option<Value>, [left, right]: [Value; 2]) {
        if repr == I32 {
            let product = self.emit_op(SMULL, I64, [left, right]);
            self.set_flags(CMP_EXTENDED.sized(I64).extending(Extension::Signed32, 0), [product, product]);
            if result.is_some() {
                self.emit_with_sources(Opcode::Word(ORR), result, &[None, Some(product)]);
            }
        } else {
            let (high, low) =
                (self.emit_op(SMULH, I64, [left, right]), result.unwrap_or_else(|| self.new_temporary(I64)));
            self.emit_with_sources(Opcode::Word(MUL.sized(I64)), Some(low), &[Some(left), Some(right)]);
            self.set_flags(CMP.sized(I64).shifting(IntOp::Sar, 63), [high, low]);
        }
    }

    /// A flag-setting addition or subtraction, and its second source register unless `right` is an immediate.
    pub(super) fn sum_for_flags(&mut self, op: CheckedOp, repr: Repr, right: Node) -> (Word, Option<Value>) {
        match self.graph.as_constant(right).and_then(|bits| immediate_form(op.wrapping(), repr, bits)) {
            Some(word) => (word.setting_flags(), None),
            None => (if op == CheckedOp::Add { ADD } else { SUB }.sized(repr).setting_flags(), Some(self.value(right))),
        }
    }

    pub(crate) fn select_checked(&mut self, node: Node, op: CheckedOp, repr: Repr, exit: DeoptExitId) {
        let [left, right, state] = self.graph.input_array(node);
        let (result, left) = (self.value(node), self.value(left));
        if op == CheckedOp::Mul {
            let right = self.value(right);
            self.multiply_for_flags(repr, Some(result), [left, right]);
            self.emit(Control::DeoptIf(Flags::NotEqual), []);
            self.attach_guard(exit, state);
            return;
        }
        let (word, right) = self.sum_for_flags(op, repr, right);
        self.emit_with_sources(
            Opcode::Checked(word),
            Some(result),
            &[Some(left), right][..1 + usize::from(right.is_some())],
        );
        let guard = self.attach_guard(exit, state);
        self.allow_undo_on_deopt(guard, left, repr);
    }
}
