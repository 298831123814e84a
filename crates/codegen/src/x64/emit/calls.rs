//! Emits calls, and the trampoline from the deopt exits to the deopt handler.

use crate::buffer::Label;
use crate::emit::Emitter;
use crate::inst::Arg;
use crate::lir::{Reg, RegSet};
use crate::machine::{Call, Convention, Repr};
use crate::regalloc::{Location, Move};
use crate::x64::encode::{Fields, IntoRegister, Rm, Size};
use crate::x64::{FLOAT_SCRATCH, PINNED, R10, R11, RAX, RBP, RSP, simd, stubs};

impl Emitter<'_> {
    /// An exit frame records the stack pointer, which is the frame's size below the frame pointer.
    pub(crate) fn recorded_frame_size(&self) -> u32 {
        self.frame.size
    }

    pub(crate) fn set_pinned(&mut self, value: Arg) {
        let value = self.rm(value);
        self.asm.mov(Size::B64, PINNED, value);
    }

    /// Stores a word `offset` bytes above the stack pointer.
    pub(crate) fn store_argument(&mut self, offset: i32, from: Location) {
        // Addressed from the frame pointer, because storing a slot's address temporarily moves the stack pointer.
        self.spill(Rm::at(RBP, offset - self.frame.size as i32), from, Repr::I64);
    }

    /// Moves the arguments into their registers and emits the call. Returns a label at the return address.
    pub(crate) fn call_with_arguments(&mut self, call: Call, target: Arg) -> Label {
        let preserves = call.convention == Convention::HostPreserving;
        let mut target = self.rm(target);
        if preserves {
            self.asm.simd(simd::MOVD.sized(Repr::I64), Fields::new(FLOAT_SCRATCH, target));
        } else {
            // The argument moves must not overwrite the registers that `target` uses.
            let mut moves = self.fixed_moves(true);
            let mut protect = |reg, spare| {
                let is_overwritten = |step: &Move| step.to == Location::Register(reg) && step.from != step.to;
                if !moves.iter().any(is_overwritten) {
                    return reg;
                }
                moves.push(Move { from: Location::Register(reg), to: Location::Register(spare), repr: Repr::I64 });
                spare
            };
            target = match target {
                Rm::Reg(reg) => Rm::Reg(protect(reg, R11)),
                Rm::Mem { base, index, shift, offset } => {
                    let spare = if index == Some(R11) { RAX } else { R11 };
                    let base = protect(base, spare);
                    let spare = if base == R10 { RAX } else { R10 };
                    Rm::Mem { base, index: index.map(|index| protect(index, spare)), shift, offset }
                }
                Rm::Label(_) => target,
            };
            self.move_to_registers(moves);
            self.zero_upper_if_needed();
        }
        if let Some(offset) = call.exit_frame_offset {
            self.asm.store_int(Size::B64, Rm::at(PINNED, offset), RSP);
        }
        if preserves {
            self.asm.call_address(self.preserving_stub() as usize)
        } else {
            self.asm.call(target)
        }
        self.asm.bind_new_label()
    }

    pub(crate) fn load_preserved_result(&mut self, to: Reg) {
        self.asm.mov(Size::B64, to, Rm::at(RSP, 0));
    }

    fn preserving_stub(&self) -> unsafe extern "C" fn() {
        match (self.allocation.used_registers & RegSet::FLOATS).is_empty() {
            true => stubs::call_preserving_ints,
            false if self.asm.uses_256_bits => stubs::call_preserving_256,
            false => stubs::call_preserving_128,
        }
    }

    /// Emits the trampoline that the deopt exits call. It pushes the operands of [`stubs::call_deopt_handler`].
    pub(crate) fn emit_deopt_trampoline(
        &mut self,
        exit_frame_offset: Option<i32>,
        descriptor: Label,
        first_exit: Label,
    ) {
        self.zero_upper_if_needed();
        self.asm.push(RAX);
        if let Some(offset) = exit_frame_offset {
            self.asm.int(IntoRegister::Lea, Size::B64, RAX, Rm::at(RSP, 16));
            self.asm.store_int(Size::B64, Rm::at(PINNED, offset), RAX);
        }
        for label in [first_exit, descriptor] {
            self.asm.int(IntoRegister::Lea, Size::B64, RAX, Rm::Label(label));
            self.asm.push(RAX);
        }
        self.asm.call_address(stubs::call_deopt_handler as unsafe extern "C" fn() as usize);
        self.leave_frame();
        self.asm.ret();
    }
}
