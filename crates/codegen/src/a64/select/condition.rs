//! Selects comparisons, flag tests and conditional selects.

use crate::a64::ZERO;
use crate::a64::inst::{Flags, Opcode, ZeroTest};
use crate::a64::words::*;
use crate::graph::Node;
use crate::lir::{Role, Value};
use crate::machine::{CheckedOp, Condition, IntOp, Op, Repr};
use crate::select::Selector;

impl Selector<'_> {
    /// Sets the flags for the comparison `node`. No instruction folds a load, so `is_exclusive` has no effect on this
    /// target.
    pub(crate) fn select_compare(&mut self, node: Node, is_exclusive: bool) -> Flags {
        let [left, right] = self.graph.input_array(node);
        match self.graph.op(node) {
            Op::Compare(test @ (Condition::Equal | Condition::NotEqual), repr)
                if repr.is_int() && self.graph.as_constant(right) == Some(0) =>
            {
                let nonzero = self.test_nonzero(left, is_exclusive);
                if test == Condition::Equal { nonzero.negated() } else { nonzero }
            }
            Op::Compare(condition, repr) if repr.is_int() => self.compare_ints(condition, repr, left, right),
            Op::Compare(condition, repr) => {
                let left = self.value(left);
                if self.graph.as_constant(right) == Some(0) {
                    self.set_flags(FCMP_ZERO.float(repr), [left]);
                } else {
                    let right = self.value(right);
                    self.set_flags(FCMP.float(repr), [left, right]);
                }
                Flags::after_float_compare(condition)
            }
            Op::Overflows(CheckedOp::Mul, repr) => {
                let factors = self.input_values(node);
                self.multiply_for_flags(repr, None, factors);
                Flags::NotEqual
            }
            Op::Overflows(op, repr) => {
                match (self.value(left), self.sum_for_flags(op, repr, right)) {
                    (left, (word, None)) => self.set_flags(word.with_registers([ZERO]), [left]),
                    (left, (word, Some(right))) => self.set_flags(word.with_registers([ZERO]), [left, right]),
                }
                Flags::Overflow
            }
            op => unreachable!("{op:?} is not a comparison"),
        }
    }

    fn compare_ints(&mut self, condition: Condition, repr: Repr, left: Node, right: Node) -> Flags {
        if condition == Condition::Less && self.graph.as_constant(right) == Some(0) {
            let left = self.value(left);
            return self.emit_zero_test(ZeroTest::Bit(repr.bits() - 1), left);
        }
        for (first, second, swapped) in [(left, right, false), (right, left, true)] {
            if let Some(word) = self.graph.as_constant(second).and_then(|bits| compare_immediate(repr, bits)) {
                let first = self.value(first);
                self.set_flags(word, [first]);
                return Flags::after_compare(condition, swapped);
            }
        }
        let sources = [left, right].map(|input| self.value(input));
        self.set_flags(CMP.sized(repr), sources);
        Flags::after_compare(condition, false)
    }

    /// Emits `test`, and returns the condition for "not zero".
    pub(super) fn emit_zero_test(&mut self, test: ZeroTest, value: Value) -> Flags {
        let value = self.use_value(value, Role::Register);
        self.emit(Opcode::Test(test), [value]);
        Flags::NotEqual
    }

    pub(crate) fn test_nonzero(&mut self, node: Node, _is_exclusive: bool) -> Flags {
        let repr = self.graph.repr(node);
        if self.graph.op(node) != Op::Int(IntOp::And, repr) || self.node_info[node].uses > 1 {
            let value = self.value(node);
            return self.emit_zero_test(ZeroTest::Register(repr), value);
        }
        let [left, right] = self.graph.input_array(node);
        let left = self.value(left);
        match self.graph.as_constant(right) {
            Some(mask) if mask.is_power_of_two() => return self.emit_zero_test(ZeroTest::Bit(mask.ilog2()), left),
            Some(mask) if let Some(word) = with_logical_immediate(TST_IMMEDIATE, repr, mask) => {
                self.set_flags(word, [left])
            }
            _ => {
                let right = self.value(right);
                self.set_flags(TST.sized(repr), [left, right]);
            }
        }
        Flags::NotEqual
    }

    /// Materializes `flags` as 1 or 0.
    pub(super) fn materialize_flags(&mut self, flags: Flags) -> Value {
        self.emit_op::<0>(CSET.with_field(flags.negated() as u32, 12), Repr::I32, [None; 0])
    }

    pub(crate) fn materialize_condition(&mut self, node: Node) {
        let flags = self.select_compare(node, false);
        let result = self.materialize_flags(flags);
        self.bind_result(node, result);
    }

    pub(crate) fn select_conditional(&mut self, node: Node, repr: Repr) {
        let [condition, if_true, if_false] = self.graph.input_array(node);
        let (flags, result) = (self.select_flags(condition), self.value(node));
        let opcode = match repr {
            Repr::I32 | Repr::I64 => Opcode::Word(CSEL.sized(repr).with_field(flags as u32, 12)),
            Repr::F32 | Repr::F64 => Opcode::Word(FCSEL.float(repr).with_field(flags as u32, 12)),
            Repr::V128 | Repr::V256 => Opcode::SelectVector(flags),
        };
        let sources =
            [if_true, if_false].map(|input| if repr.is_int() { self.source(input) } else { Some(self.value(input)) });
        self.emit_with_sources(opcode, Some(result), &sources);
    }
}
