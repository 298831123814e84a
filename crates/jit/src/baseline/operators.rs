//! Arithmetic, comparisons and branches in baseline code.

use propfan_codegen::assembler::{FloatRegister, Label, Register, Test as When};
use propfan_codegen::machine::{CheckedOp, FloatOp, IntOp, MemType, Repr};
use propfan_vm::bytecode::{Comparison, Instruction, Pc, Reg, TypeTest};
use propfan_vm::{BinaryOperator, CellKind, JsString, Op, TypeFeedback, Value, layout};

use super::{A, B, BaselineCompiler, C, at, slot};

impl BaselineCompiler<'_> {
    /// Emits an arithmetic, comparison or conditional jump instruction. Returns `None`, having emitted nothing, if
    /// `instruction` has no inline code here.
    pub(super) fn try_emit_operator(&mut self, instruction: Instruction) -> Option<()> {
        use Instruction::*;
        if let Some((operator, dst, lhs, rhs)) = BinaryOperator::of(instruction) {
            return self.try_emit_binary(operator, dst, lhs, rhs);
        }
        let mut compare = |comparison, lhs, rhs, expect, target| {
            self.emit_conditional_jump(expect, target, |this, outcomes| {
                this.emit_comparison(comparison, [lhs, rhs], outcomes)
            })
        };
        match instruction {
            JumpIfLess { lhs, rhs, expect, target } => compare(Comparison::Less, lhs, rhs, expect, target),
            JumpIfLessOrEqual { lhs, rhs, expect, target } => {
                compare(Comparison::LessOrEqual, lhs, rhs, expect, target)
            }
            JumpIfGreater { lhs, rhs, expect, target } => compare(Comparison::Greater, lhs, rhs, expect, target),
            JumpIfGreaterOrEqual { lhs, rhs, expect, target } => {
                compare(Comparison::GreaterOrEqual, lhs, rhs, expect, target)
            }
            JumpIfEqual { lhs, rhs, expect, target } => compare(Comparison::Equal, lhs, rhs, expect, target),
            JumpIfStrictEqual { lhs, rhs, expect, target } => {
                compare(Comparison::StrictEqual, lhs, rhs, expect, target)
            }
            JumpIf { value, expect, target } => {
                self.emit_conditional_jump(expect, target, |this, outcomes| this.emit_to_boolean(value, outcomes))
            }
            JumpIfTest { value, test, expect, target } => {
                self.emit_conditional_jump(expect, target, |this, outcomes| this.emit_type_test(value, test, outcomes))
            }
            Compare { dst, lhs, rhs, comparison, expect } => self.emit_boolean_result(dst, expect, |this, outcomes| {
                this.emit_comparison(comparison, [lhs, rhs], outcomes)
            }),
            Not { dst, src } => {
                self.emit_boolean_result(dst, false, |this, outcomes| this.emit_to_boolean(src, outcomes))
            }
            Test { dst, value, test, expect } => {
                self.emit_boolean_result(dst, expect, |this, outcomes| this.emit_type_test(value, test, outcomes))
            }
            Increment { dst, src } | Decrement { dst, src } | ToNumeric { dst, src } | ToNumber { dst, src } => {
                let slow = self.add_generic_slow_path();
                self.asm.mov(A, slot(src));
                self.jump_unless_int(A, slow);
                let step = i32::from(matches!(instruction, Increment { .. }))
                    - i32::from(matches!(instruction, Decrement { .. }));
                self.asm.checked(CheckedOp::Add, Repr::I32, A, step, slow);
                self.store_int(dst);
            }
            _ => return None,
        }
        Some(())
    }

    /// Tags the int32 in `A`, and stores it to `dst`.
    pub(super) fn store_int(&mut self, dst: Reg) {
        self.asm.int(IntOp::Or, Repr::I64, A, Value::NUMBER_TAG);
        self.store_register(dst, A);
    }

    /// Loads the operands into `A` and `B`, and jumps to `otherwise` unless both are int32s.
    fn load_ints(&mut self, [lhs, rhs]: [Reg; 2], otherwise: Label) {
        self.asm.mov(A, slot(lhs));
        self.asm.mov(B, slot(rhs));
        self.asm.mov(C, A);
        self.asm.int(IntOp::And, Repr::I64, C, B);
        self.jump_unless_int(C, otherwise);
    }

    /// Loads the number in the bytecode register `from` into `to` as a double, or jumps to `otherwise` if it is not a
    /// number.
    fn load_double(&mut self, to: FloatRegister, from: Reg, otherwise: Label) {
        let [double, done] = [(); 2].map(|()| self.asm.label());
        self.asm.mov(A, slot(from));
        self.jump_unless_int(A, double);
        self.asm.int_to_f64(Repr::I32, to, A);
        self.asm.jump(done);
        self.asm.bind(double);
        self.asm.branch(When::NoBits, Repr::I64, A, Value::NUMBER_TAG, otherwise);
        self.asm.int(IntOp::Sub, Repr::I64, A, Value::DOUBLE_OFFSET);
        self.asm.load_f64(to, A);
        self.asm.bind(done);
    }

    /// Emits an int32 fast path, and a float64 one if the feedback has doubles and overflow. Returns `None` for an
    /// operator that has no inline code.
    fn try_emit_binary(&mut self, operator: BinaryOperator, dst: Reg, lhs: Reg, rhs: Reg) -> Option<()> {
        use BinaryOperator::*;
        let feedback = self.op().type_feedback();
        let float = [(Add, FloatOp::Add), (Subtract, FloatOp::Sub), (Multiply, FloatOp::Mul)]
            .into_iter()
            .find(|row| row.0 == operator);
        let float = if feedback.has(TypeFeedback::DOUBLE) && feedback.has(TypeFeedback::OVERFLOW) {
            float.map(|row| row.1)
        } else {
            None
        };
        if matches!(operator, Divide | Remainder | Power) {
            return None;
        }
        let slow = if operator == Add {
            self.add_slow_path(super::helpers::add as *const ())
        } else {
            self.add_generic_slow_path()
        };
        let not_ints = if float.is_some() { self.asm.label() } else { slow };
        self.load_ints([lhs, rhs], not_ints);
        match operator {
            Add => self.asm.checked(CheckedOp::Add, Repr::I32, A, B, slow),
            Subtract => self.asm.checked(CheckedOp::Sub, Repr::I32, A, B, slow),
            Multiply => {
                self.asm.checked(CheckedOp::Mul, Repr::I32, A, B, slow);
                self.asm.branch(When::Equal, Repr::I32, A, 0, slow);
            }
            BitAnd => self.asm.int(IntOp::And, Repr::I32, A, B),
            BitOr => self.asm.int(IntOp::Or, Repr::I32, A, B),
            BitXor => self.asm.int(IntOp::Xor, Repr::I32, A, B),
            ShiftLeft => self.asm.int(IntOp::Shl, Repr::I32, A, B),
            ShiftRight => self.asm.int(IntOp::Sar, Repr::I32, A, B),
            _ => {
                self.asm.int(IntOp::Shr, Repr::I32, A, B);
                self.asm.branch(When::Less, Repr::I32, A, 0, slow);
            }
        }
        self.store_int(dst);
        if let Some(op) = float {
            let [x, y, ..] = FloatRegister::ALL;
            self.asm.jump(self.next_label());
            self.asm.bind(not_ints);
            self.load_double(x, lhs, slow);
            self.load_double(y, rhs, slow);
            self.asm.float(op, x, y);
            self.asm.f64_to_bits(A, x);
            self.asm.int(IntOp::Add, Repr::I64, A, Value::DOUBLE_OFFSET);
            self.store_register(dst, A);
        }
        Some(())
    }

    /// Emits a jump to `target` that is taken if the condition equals `expect`, with branch counters. `emit_condition`
    /// jumps to its first label if the condition is false, and to its second if it is true.
    fn emit_conditional_jump(&mut self, expect: bool, target: Pc, emit_condition: impl FnOnce(&mut Self, [Label; 2])) {
        let successors = [self.next_label(), self.labels[target.index()]];
        // Once neither direction is cold, further counts would not affect the optimizer.
        let needs_counters =
            [false, true].iter().any(|&jumped| self.op().branch_count(jumped) <= crate::build::MAX_COLD_BRANCH_COUNT);
        let counter_labels = [false, true]
            .map(|jumped| (needs_counters && self.op().branch_count(jumped) < u8::MAX).then(|| self.asm.label()));
        let [fall_through, taken] = [0, 1].map(|direction| counter_labels[direction].unwrap_or(successors[direction]));
        emit_condition(self, if expect { [fall_through, taken] } else { [taken, fall_through] });
        for direction in [1, 0] {
            let (Some(label), count) = (counter_labels[direction], self.op_field(Op::COUNTS_OFFSET + direction)) else {
                continue;
            };
            self.asm.bind(label);
            self.asm.branch(When::Equal, MemType::U8, count, u32::from(u8::MAX), successors[direction]);
            self.asm.update(IntOp::Add, MemType::U8, count, 1);
            if direction == 1 {
                self.asm.jump(successors[direction]);
            }
        }
    }

    /// Stores to `dst` whether the condition equals `expect`. `emit_condition` is as for
    /// [`Self::emit_conditional_jump`].
    fn emit_boolean_result(&mut self, dst: Reg, expect: bool, emit_condition: impl FnOnce(&mut Self, [Label; 2])) {
        let [no, yes] = [(); 2].map(|()| self.asm.label());
        emit_condition(self, [no, yes]);
        self.asm.bind(no);
        self.asm.store(MemType::I64, slot(dst), Value::boolean(!expect).bits());
        self.asm.jump(self.next_label());
        self.asm.bind(yes);
        self.asm.store(MemType::I64, slot(dst), Value::boolean(expect).bits());
    }

    /// Jumps to `yes` if `test` holds for `left` and `right`, and otherwise to `no`.
    fn emit_two_way_branch(
        &mut self,
        test: When,
        ty: impl Into<MemType>,
        left: impl Into<propfan_codegen::assembler::Operand>,
        right: impl Into<propfan_codegen::assembler::Operand>,
        [no, yes]: [Label; 2],
    ) {
        self.asm.branch(test, ty, left, right, yes);
        self.asm.jump(no);
    }

    pub(super) fn jump_unless_object(&mut self, value: Register, otherwise: Label) {
        self.jump_unless_cell(value, otherwise);
        self.asm.branch(When::Below, MemType::U8, at(value, layout::CELL_KIND), CellKind::Object as u32, otherwise);
    }

    fn jump_unless_string(&mut self, value: Register, otherwise: Label) {
        self.jump_unless_cell(value, otherwise);
        self.asm.branch(When::NotEqual, MemType::U8, at(value, layout::CELL_KIND), CellKind::String as u32, otherwise);
    }

    /// Calls `build` if the instruction's feedback includes `feedback`. The built code may jump to the given label to
    /// continue with the next case.
    fn emit_if_observed(&mut self, feedback: TypeFeedback, build: impl FnOnce(&mut Self, Label)) {
        if self.op().type_feedback().has(feedback) {
            let otherwise = self.asm.label();
            build(self, otherwise);
            self.asm.bind(otherwise);
        }
    }

    /// Jumps to the false or the true label of `outcomes`. Operands that the feedback does not include take the slow
    /// path.
    fn emit_comparison(&mut self, comparison: Comparison, operands: [Reg; 2], outcomes: [Label; 2]) {
        let test = match comparison {
            Comparison::Less => When::Less,
            Comparison::LessOrEqual => When::LessOrEqual,
            Comparison::Greater => When::Greater,
            Comparison::GreaterOrEqual => When::GreaterOrEqual,
            Comparison::Equal | Comparison::StrictEqual => When::Equal,
        };
        let slow = self.add_generic_slow_path();
        self.emit_if_observed(TypeFeedback::INT, |this, otherwise| {
            this.load_ints(operands, otherwise);
            this.emit_two_way_branch(test, Repr::I32, A, B, outcomes);
        });
        if test == When::Equal && self.op().type_feedback().has(TypeFeedback::OBJECT.or(TypeFeedback::STRING)) {
            self.asm.mov(A, slot(operands[0]));
            self.asm.mov(B, slot(operands[1]));
            self.emit_if_observed(TypeFeedback::OBJECT, |this, otherwise| {
                [A, B].into_iter().for_each(|operand| this.jump_unless_object(operand, otherwise));
                this.emit_two_way_branch(test, Repr::I64, A, B, outcomes);
            });
            self.emit_if_observed(TypeFeedback::STRING, |this, otherwise| {
                for operand in [A, B] {
                    this.jump_unless_string(operand, otherwise);
                    this.asm.branch(
                        When::NoBits,
                        MemType::U8,
                        at(operand, layout::CELL_FLAGS),
                        u32::from(JsString::ATOM),
                        otherwise,
                    );
                }
                this.emit_two_way_branch(test, Repr::I64, A, B, outcomes);
            });
        }
        self.asm.jump(slow);
    }

    fn emit_to_boolean(&mut self, value: Reg, [no, yes]: [Label; 2]) {
        let slow = self.add_generic_slow_path();
        self.asm.mov(A, slot(value));
        let constants = [
            (TypeFeedback::BOOLEAN, Value::TRUE, yes),
            (TypeFeedback::BOOLEAN, Value::FALSE, no),
            (TypeFeedback::NULLISH, Value::UNDEFINED, no),
            (TypeFeedback::NULLISH, Value::NULL, no),
        ];
        for (feedback, constant, outcome) in constants {
            if self.op().type_feedback().has(feedback) {
                self.asm.branch(When::Equal, Repr::I64, A, constant.bits(), outcome);
            }
        }
        self.emit_if_observed(TypeFeedback::INT, |this, otherwise| {
            this.jump_unless_int(A, otherwise);
            this.emit_two_way_branch(When::NotEqual, Repr::I32, A, 0, [no, yes]);
        });
        self.emit_if_observed(TypeFeedback::OBJECT, |this, otherwise| {
            this.jump_unless_object(A, otherwise);
            this.asm.jump(yes);
        });
        self.emit_if_observed(TypeFeedback::STRING, |this, otherwise| {
            this.jump_unless_string(A, otherwise);
            this.emit_two_way_branch(When::NotEqual, Repr::I32, at(A, layout::STRING_LENGTH), 0, [no, yes]);
        });
        self.asm.jump(slow);
    }

    fn emit_type_test(&mut self, value: Reg, test: TypeTest, outcomes: [Label; 2]) {
        self.asm.mov(A, slot(value));
        let (ignored, constant) = match test {
            TypeTest::Undefined => (0, Value::UNDEFINED),
            TypeTest::Null => (0, Value::NULL),
            TypeTest::Hole => (0, Value::HOLE),
            TypeTest::Nullish => (Value::UNDEFINED_BIT, Value::NULL),
            TypeTest::Boolean => (1, Value::FALSE),
            TypeTest::Number => {
                return self.emit_two_way_branch(When::AnyBits, Repr::I64, A, Value::NUMBER_TAG, outcomes);
            }
            _ => return self.emit_cell_kind_test(test, outcomes),
        };
        if ignored != 0 {
            self.asm.int(IntOp::And, Repr::I64, A, !ignored);
        }
        self.emit_two_way_branch(When::Equal, Repr::I64, A, constant.bits(), outcomes);
    }

    /// Emits `test` on the value in `A`, for the tests that depend on the cell kind.
    fn emit_cell_kind_test(&mut self, test: TypeTest, [no, yes]: [Label; 2]) {
        if test == TypeTest::TypeofObject {
            self.asm.branch(When::Equal, Repr::I64, A, Value::NULL.bits(), yes);
            self.jump_unless_object(A, no);
        } else {
            self.jump_unless_cell(A, no);
        }
        let (comparison, kind) = match test {
            TypeTest::Object => (When::AboveOrEqual, CellKind::Object),
            TypeTest::Callable => (When::AboveOrEqual, CellKind::CallableNative),
            TypeTest::TypeofObject => (When::Below, CellKind::CallableNative),
            TypeTest::String => (When::Equal, CellKind::String),
            TypeTest::Symbol => (When::Equal, CellKind::Symbol),
            _ => (When::Equal, CellKind::BigInt),
        };
        self.emit_two_way_branch(comparison, MemType::U8, at(A, layout::CELL_KIND), kind as u32, [no, yes]);
    }
}
