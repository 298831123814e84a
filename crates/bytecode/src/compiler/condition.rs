//! Expressions in a test context, which compile to jumps without materializing a boolean.

use propfan_syntax::{Atom, BinaryOperator, ExprId, ExprKind, LogicalOperator, UnaryOperator};

use super::Compiler;
use super::assembler::Label;
use super::scope::Location;
use crate::{Comparison, Reg, TypeTest};

/// Returns the comparison that `operator` performs, and the result of it for which the operator is true.
pub(super) fn get_comparison(operator: BinaryOperator) -> Option<(Comparison, bool)> {
    Some(match operator {
        BinaryOperator::Less => (Comparison::Less, true),
        BinaryOperator::LessOrEqual => (Comparison::LessOrEqual, true),
        BinaryOperator::Greater => (Comparison::Greater, true),
        BinaryOperator::GreaterOrEqual => (Comparison::GreaterOrEqual, true),
        BinaryOperator::Equal => (Comparison::Equal, true),
        BinaryOperator::NotEqual => (Comparison::Equal, false),
        BinaryOperator::StrictEqual => (Comparison::StrictEqual, true),
        BinaryOperator::StrictNotEqual => (Comparison::StrictEqual, false),
        _ => return None,
    })
}

impl Compiler<'_> {
    /// Compiles `consequent` so that it runs and then jumps to `done` if `test` is true. Otherwise the code continues.
    pub(super) fn compile_guarded(&mut self, test: ExprId, done: Label, consequent: impl FnOnce(&mut Self)) {
        let otherwise = self.code.new_label();
        self.compile_branch(test, false, otherwise);
        consequent(self);
        self.code.emit_jump(done);
        self.code.bind_label(otherwise);
    }

    /// Jumps to `label` if ToBoolean of the expression is `expect`, and otherwise falls through.
    pub(super) fn compile_branch(&mut self, id: ExprId, expect: bool, label: Label) {
        if self.should_abort() {
            return;
        }
        let top = self.code.next_register;
        match self.tree[id].kind {
            ExprKind::Boolean(truth) => self.emit_constant_branch(truth == expect, label),
            ExprKind::Number(number) => self.emit_constant_branch((number != 0.0) == expect, label),
            ExprKind::Unary(UnaryOperator::Not, operand) => self.compile_branch(operand, !expect, label),
            ExprKind::Sequence(items) if let Some((&last, others)) = self.tree[items].split_last() => {
                others.iter().for_each(|&item| self.compile_for_effect(item));
                self.compile_branch(last, expect, label);
            }
            ExprKind::Logical(operator @ (LogicalOperator::And | LogicalOperator::Or), left, right) => {
                let (short_circuits_on, skip) = (operator == LogicalOperator::Or, self.code.new_label());
                for operand in self.collect_logical_operands(operator, left) {
                    self.compile_branch(
                        operand,
                        short_circuits_on,
                        if short_circuits_on == expect { label } else { skip },
                    );
                }
                self.compile_branch(right, expect, label);
                self.code.bind_label(skip);
            }
            _ if let Some((value, test, result_if_true)) = self.try_compile_type_test(id) => {
                self.code.emit_jump_if_test(value, test, result_if_true == expect, label);
            }
            ExprKind::Binary(operator, left, right)
                if let Some((comparison, result_if_true)) = get_comparison(operator) =>
            {
                let (lhs, rhs) = (self.compile_operand(left, id), self.compile_value(right));
                self.code.position = self.tree[id].position;
                self.code.emit_jump_if_compare(comparison, lhs, rhs, result_if_true == expect, label);
            }
            _ => {
                let value = self.compile_value(id);
                self.code.emit_jump_if(value, expect, label);
            }
        }
        self.code.next_register = top;
    }

    fn emit_constant_branch(&mut self, taken: bool, label: Label) {
        if taken {
            self.code.emit_jump(label);
        }
    }

    /// If the expression is a type test, evaluates its operand. Returns that register, the test, and the result of the
    /// test for which the expression is true.
    pub(super) fn try_compile_type_test(&mut self, id: ExprId) -> Option<(Reg, TypeTest, bool)> {
        let (left, right, strict, expect) = match self.tree[id].kind {
            ExprKind::Intrinsic { name, arguments } => return self.try_compile_intrinsic_test(name, arguments),
            ExprKind::Binary(operator, left, right) => match get_comparison(operator)? {
                (it @ (Comparison::Equal | Comparison::StrictEqual), expect) => {
                    (left, right, it == Comparison::StrictEqual, expect)
                }
                _ => return None,
            },
            _ => return None,
        };
        for (tested, other) in [(left, right), (right, left)] {
            if let (ExprKind::Unary(UnaryOperator::TypeOf, operand), ExprKind::String(name)) =
                (self.tree[tested].kind, self.tree[other].kind)
                && let Some(test) = get_typeof_test(self.source_bytes(name))
            {
                return Some((self.compile_typeof_operand(operand), test, expect));
            }
            let test = match self.tree[other].kind {
                ExprKind::Null => TypeTest::Null,
                _ if self.is_undefined(other) => TypeTest::Undefined,
                _ => continue,
            };
            return Some((self.compile_value(tested), if strict { test } else { TypeTest::Nullish }, expect));
        }
        None
    }

    /// Whether the expression is `void 0` or the global `undefined`.
    pub(super) fn is_undefined(&mut self, id: ExprId) -> bool {
        match self.tree[id].kind {
            ExprKind::Unary(UnaryOperator::Void, operand) => matches!(self.tree[operand].kind, ExprKind::Number(_)),
            ExprKind::Identifier(Atom::UNDEFINED) => {
                let (binding, objects) = self.resolve_name(Atom::UNDEFINED);
                matches!(binding.location, Location::Global) && objects.is_empty()
            }
            _ => false,
        }
    }
}

fn get_typeof_test(name: &[u8]) -> Option<TypeTest> {
    Some(match name {
        b"undefined" => TypeTest::Undefined,
        b"object" => TypeTest::TypeofObject,
        b"function" => TypeTest::Callable,
        b"number" => TypeTest::Number,
        b"string" => TypeTest::String,
        b"boolean" => TypeTest::Boolean,
        b"symbol" => TypeTest::Symbol,
        b"bigint" => TypeTest::BigInt,
        _ => return None,
    })
}
