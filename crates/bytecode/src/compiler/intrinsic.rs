//! `%Name(...)` in built-in code: a core instruction if it is listed here, and otherwise a runtime function.
//! A name in lower case is a [`Constant::Helper`]: `%name()` is its value, and with arguments it is called.

use propfan_syntax::{Atom, ExprId, List};
use smallvec::SmallVec;

use super::Compiler;
use super::scope::Slot;
use crate::{
    Comparison, CompileError, Constant, Instruction, Literal, Reg, RuntimeFunction, StoreMode, TypeTest,
    WellKnownSymbol, frame,
};

impl Compiler<'_> {
    pub(super) fn try_compile_intrinsic_test(
        &mut self,
        name: Atom,
        arguments: List<ExprId>,
    ) -> Option<(Reg, TypeTest, bool)> {
        let test = match self.parsed.atoms.bytes(name) {
            b"IsCallable" => TypeTest::Callable,
            b"IsObject" => TypeTest::Object,
            b"IsHole" => TypeTest::Hole,
            _ => return None,
        };
        let &[value] = &self.tree[arguments] else { return None };
        Some((self.compile_value(value), test, true))
    }

    pub(super) fn compile_intrinsic(&mut self, dst: Reg, id: ExprId, atom: Atom, list: List<ExprId>) {
        if let Some((value, test, expect)) = self.try_compile_intrinsic_test(atom, list) {
            return self.emit(Instruction::Test { dst, value, test, expect });
        }
        let (name, list) = (self.parsed.atoms.text(atom), &self.tree[list]);
        if let ("Call" | "Construct", [callee, second, rest @ ..]) = (&*name, list) {
            let (callee, second) = (self.compile_operand(*callee, id), self.compile_operand(*second, id));
            let arguments = self.compile_arguments(rest);
            return if name == "Call" {
                self.emit_call(dst, callee, second, arguments)
            } else {
                self.emit_construct(dst, callee, second, arguments)
            };
        }
        if name.starts_with(|c: char| c.is_ascii_lowercase()) {
            if list.is_empty() {
                return self.load_helper(dst, &name);
            }
            let callee = self.allocate_temporary();
            self.load_helper(callee, &name);
            let arguments = self.compile_arguments(list);
            return self.emit_call(dst, callee, callee, arguments);
        }
        if let Some(function) = RuntimeFunction::named(&name).filter(|function| function.arity() == list.len()) {
            let arguments = self.compile_values(list);
            return self.emit(Instruction::Runtime { dst, arguments, function });
        }
        let operands: SmallVec<[Reg; 3]> = list.iter().map(|&argument| self.compile_operand(argument, id)).collect();
        let instruction = match (&*name, &operands[..]) {
            ("LengthOfArrayLike", &[object]) => return self.emit_length_of_array_like(dst, object),
            ("RequireCallable", &[value]) => return self.emit_require_callable(value),
            ("ToObject", &[src]) => Instruction::ToObject { dst, src },
            ("ToString", &[src]) => Instruction::ToString { dst, src },
            ("ToNumber", &[src]) => Instruction::ToNumber { dst, src },
            ("ToNumeric", &[src]) => Instruction::ToNumeric { dst, src },
            ("ToPropertyKey", &[src]) => Instruction::ToPropertyKey { dst, src },
            ("Hole", []) => Instruction::LoadLiteral { dst, literal: Literal::Hole },
            ("SymbolIterator", []) => {
                Instruction::LoadConstant { dst, constant: self.code.add_symbol_constant(WellKnownSymbol::Iterator) }
            }
            ("SymbolAsyncIterator", []) => Instruction::LoadConstant {
                dst,
                constant: self.code.add_symbol_constant(WellKnownSymbol::AsyncIterator),
            },
            // `arguments` must be an array that has not escaped to a script.
            ("Apply", &[callee, this, arguments]) => Instruction::CallSpread { dst, callee, this, arguments },
            ("AppendElement", &[array, value]) => Instruction::AppendElement { array, value },
            ("DefineElement", &[object, key, value]) => {
                Instruction::SetKeyed { object, key, value, mode: StoreMode::Define }
            }
            ("GetPrivate", &[object, key]) => Instruction::GetPrivate { dst, object, key },
            ("SetPrivate", &[object, key, value]) => Instruction::SetPrivate { object, key, value, define: false },
            ("DefinePrivate", &[object, key, value]) => Instruction::SetPrivate { object, key, value, define: true },
            ("GeneratorFrame", &[object]) => {
                let name = self.code.add_symbol_constant(WellKnownSymbol::GeneratorFrame);
                Instruction::GetPrivate { dst, object, key: self.load_consecutive(&[name.into()]).first }
            }
            ("FrameState", &[scope]) => {
                Instruction::LoadScope { dst, scope, depth: 0, slot: frame::STATE, fixed: false }
            }
            ("Resume", &[frame, value, mode]) => {
                let (function, hole) =
                    (self.allocate_temporary(), self.load_consecutive(&[Literal::Hole.into()]).first);
                self.load_slot(function, Slot::fixed(frame, frame::FUNCTION));
                return self.emit_call_with(dst, function, hole, &[frame.into(), value.into(), mode.into()]);
            }
            _ => {
                let message = format!("There is no intrinsic %{name} with {} arguments", list.len());
                return self.report_error(CompileError::Syntax { message, offset: self.tree[id].start });
            }
        };
        self.emit(instruction);
        if instruction.output().is_none() {
            self.code.load_literal(dst, Literal::Undefined);
        }
    }

    fn load_helper(&mut self, dst: Reg, name: &str) {
        let constant = self.code.add_constant(Constant::Helper(name.into()));
        self.emit(Instruction::LoadConstant { dst, constant });
    }

    /// <https://tc39.es/ecma262/#sec-lengthofarraylike>. Only a length that is not a non-negative int32 makes a call.
    fn emit_length_of_array_like(&mut self, dst: Reg, object: Reg) {
        let (slow_path, done, scratch) = (self.code.new_label(), self.code.new_label(), self.allocate_temporary());
        self.emit_get_named(dst, object, "length");
        self.code.emit_jump_if_test(dst, TypeTest::Number, false, slow_path);
        self.code.load_int(scratch, i32::MAX);
        self.emit(Instruction::BitAnd { dst: scratch, lhs: dst, rhs: scratch });
        self.code.emit_jump_if_compare(Comparison::StrictEqual, scratch, dst, true, done);
        self.code.bind_label(slow_path);
        self.load_helper(scratch, "toLength");
        self.emit_call_with(dst, scratch, scratch, &[dst.into()]);
        self.code.bind_label(done);
    }

    /// Throws a TypeError unless `value` is callable. It has no result, so it may only be used as a statement.
    fn emit_require_callable(&mut self, value: Reg) {
        let (done, dst) = (self.code.new_label(), self.allocate_temporary());
        self.code.emit_jump_if_test(value, TypeTest::Callable, true, done);
        let message = self.intern_string("is not a function");
        let arguments = self.load_consecutive(&[value.into(), message.into()]);
        self.emit(Instruction::Runtime { dst, arguments, function: RuntimeFunction::ThrowTypeErrorWithValue });
        self.code.bind_label(done);
    }
}
