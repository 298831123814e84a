//! Call instructions in baseline code.

use std::mem::offset_of;

use propfan_codegen::assembler::{Register, Test as When};
use propfan_codegen::machine::{IntOp, MemType, Repr};
use propfan_vm::bytecode::{Reg, Regs};
use propfan_vm::cache::{CallSite, CallTarget};
use propfan_vm::{CellKind, Value, layout};

use super::{A, B, BaselineCompiler, OP, at, slot};

impl BaselineCompiler<'_> {
    /// Emits a call instruction. The inline code checks the callee against the call site's feedback, counts the call,
    /// and calls the callee's entry point. A callee that would change the feedback takes the slow path.
    pub(super) fn emit_call(&mut self, dst: Reg, callee: Reg, this: Reg, arguments: Regs) {
        let (site, slow) = (self.code_block.call_site(self.op()), self.add_generic_slow_path());
        self.asm.mov(A, slot(callee));
        self.asm.mov(B, std::ptr::from_ref(site) as usize);
        let [is_target, ready] = [(); 2].map(|()| self.asm.label());
        self.asm.branch(When::Equal, Repr::I64, A, at(B, offset_of!(CallSite, target)), is_target);
        self.jump_unless_cell(A, slow);
        self.asm.branch(When::Below, MemType::U8, at(A, layout::CELL_KIND), CellKind::CallableNative as u32, slow);
        if site.target() != CallTarget::Megamorphic {
            // A megamorphic site accepts any callable. Otherwise the callee must be a closure of the code that the site
            // recorded.
            self.asm.branch(When::Equal, MemType::U8, at(B, offset_of!(CallSite, is_polymorphic)), 0, slow);
            self.asm.branch(When::Equal, Repr::I64, at(B, offset_of!(CallSite, target)), Value::HOLE.bits(), ready);
            self.asm.mov(OP, at(A, layout::FUNCTION_CODE));
            self.asm.branch(When::NotEqual, Repr::I64, OP, at(B, offset_of!(CallSite, target)), slow);
        }
        self.asm.jump(ready);
        self.asm.bind(is_target);
        self.asm.mov(A, at(B, offset_of!(CallSite, substitute)));
        self.asm.bind(ready);
        self.asm.update(IntOp::Add, MemType::I32, at(B, offset_of!(CallSite, count)), 1);

        self.asm.address_of(OP, self.op_field(0));
        self.prepare_call();
        let [_, function, receiver, values, count, new_target] = Register::ARGUMENTS;
        self.asm.mov(function, A);
        self.asm.mov(receiver, slot(this));
        self.asm.address_of(values, slot(arguments.first));
        self.asm.mov(count, u32::from(arguments.count));
        self.asm.mov(new_target, Value::UNDEFINED.bits());
        self.asm.mov(A, at(A, layout::FUNCTION_CODE));
        self.asm.call(at(A, layout::CODE_ENTRY));
        self.reload_frame_registers();
        self.asm.branch(When::Equal, Repr::I64, Register::RESULT, 0, self.exception_label);
        self.store_register(dst, Register::RESULT);
    }
}
