//! Emits calls, and the trampoline from the deopt exits to the deopt handler.

use crate::a64::encode::Address;
use crate::a64::words::SUB;
use crate::a64::{
    ADDRESS_SCRATCH, FRAME_POINTER, LINK, PINNED, RETURN_ADDRESS_SLOT_BYTES, SCRATCH, STACK_POINTER, stubs,
};
use crate::buffer::Label;
use crate::emit::Emitter;
use crate::inst::Arg;
use crate::lir::{Reg, RegSet};
use crate::machine::{Call, Convention, MemType, Repr};
use crate::regalloc::Location;

impl Emitter<'_> {
    /// An exit frame records the frame pointer itself, so the distance to it is zero.
    pub(crate) fn recorded_frame_size(&self) -> u32 {
        0
    }

    fn record_exit_frame(&mut self, offset: i32, return_address: Reg) {
        self.asm.store(MemType::I64, Address::at(FRAME_POINTER, -(RETURN_ADDRESS_SLOT_BYTES as i32)), return_address);
        self.asm.store(MemType::I64, Address::at(PINNED, offset), FRAME_POINTER);
    }

    pub(crate) fn set_pinned(&mut self, value: Arg) {
        self.move_operand(PINNED, value);
    }

    /// Stores a word `offset` bytes above the stack pointer.
    pub(crate) fn store_argument(&mut self, offset: i32, from: Location) {
        self.spill(Address::at(STACK_POINTER, offset), from, Repr::I64);
    }

    /// Moves the arguments into their registers and emits the call. Returns a label at the return address.
    pub(crate) fn call_with_arguments(&mut self, call: Call, target: Arg) -> Label {
        let return_address = self.asm.new_label();
        if let Some(offset) = call.exit_frame_offset {
            self.asm.label_address(SCRATCH, return_address);
            self.record_exit_frame(offset, SCRATCH);
        }
        if call.convention == Convention::HostPreserving {
            self.move_operand(ADDRESS_SCRATCH, target);
            let has_vectors = !(self.allocation.used_registers & RegSet::FLOATS).is_empty();
            self.asm.call_stub(if has_vectors { stubs::call_preserving_vectors } else { stubs::call_preserving_ints });
        } else {
            let moves = self.fixed_moves(true);
            let target = match target {
                Arg::Operand(index)
                    if let (location @ Location::Register(reg), _) = self.operand_location(index)
                        && moves.iter().all(|step| step.to != location) =>
                {
                    reg
                }
                // The call overwrites the link register anyway, and no move touches it.
                _ => {
                    self.move_operand(LINK, target);
                    LINK
                }
            };
            self.move_to_registers(moves);
            self.asm.call(target);
        }
        self.asm.bind(return_address);
        return_address
    }

    pub(crate) fn load_preserved_result(&mut self, to: Reg) {
        self.asm.load(MemType::I64, to, Address::at(STACK_POINTER, 0));
    }

    /// Emits the trampoline that the deopt exits call. It pushes the operands of [`stubs::call_deopt_handler`].
    pub(crate) fn emit_deopt_trampoline(
        &mut self,
        exit_frame_offset: Option<i32>,
        descriptor: Label,
        first_exit: Label,
    ) {
        if let Some(offset) = exit_frame_offset {
            self.record_exit_frame(offset, LINK);
        }
        self.asm.label_address(SCRATCH, first_exit);
        self.asm.emit(SUB.sized(Repr::I64), [SCRATCH, LINK, SCRATCH]);
        self.asm.push(SCRATCH, LINK);
        self.asm.label_address(ADDRESS_SCRATCH, descriptor);
        self.asm.call_stub(stubs::call_deopt_handler);
        self.emit_epilogue();
        self.asm.ret();
    }
}
