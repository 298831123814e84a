//! The parts of the calling conventions that all targets share. Each target defines its own registers.

use crate::lir::{Reg, RegSet};
use crate::machine::{Convention, Repr};
use crate::regalloc::Registers;
use crate::target::{CALLEE_SAVED, CALLER_SAVED, INT_ARGUMENTS, INT_RESULT};

pub(crate) const REGISTERS: Registers =
    Registers { allocatable: CALLER_SAVED.union(CALLEE_SAVED), caller_saved: CALLER_SAVED };

pub(crate) const FLOAT_ARGUMENTS: u8 = 8;

/// The size of the saved frame pointer and the return address, at which the frame pointer points.
pub(crate) const LINKAGE_BYTES: i32 = 16;

pub(crate) fn clobbered_registers(convention: Convention) -> RegSet {
    match convention {
        Convention::Host => CALLER_SAVED,
        Convention::Generated => REGISTERS.allocatable,
        Convention::HostPreserving => RegSet::EMPTY,
    }
}

pub(crate) fn result_register(repr: Repr) -> Reg {
    if repr.is_int() { INT_RESULT } else { Reg::float(0) }
}

/// Assigns locations to arguments in order, as the C conventions of both targets do.
#[derive(Default)]
pub(crate) struct ArgumentAssigner {
    ints: usize,
    floats: u8,
    pub(crate) stack_bytes: u32,
}

impl ArgumentAssigner {
    /// The location of the next argument: `Ok` with a register, or `Err` with an offset from the caller's stack
    /// pointer.
    pub(crate) fn assign(&mut self, repr: Repr) -> Result<Reg, i32> {
        if repr.is_int() && self.ints < INT_ARGUMENTS.len() {
            self.ints += 1;
            return Ok(INT_ARGUMENTS[self.ints - 1]);
        }
        if !repr.is_int() && self.floats < FLOAT_ARGUMENTS {
            self.floats += 1;
            return Ok(Reg::float(self.floats - 1));
        }
        Err(self.assign_stack_offset(repr))
    }

    pub(crate) fn assign_stack_offset(&mut self, repr: Repr) -> i32 {
        let bytes = repr.bytes().max(8);
        self.stack_bytes = self.stack_bytes.next_multiple_of(bytes) + bytes;
        (self.stack_bytes - bytes) as i32
    }
}

/// Returns the frame pointer of a generated function's caller, and the return address into that caller.
///
/// # Safety
/// `frame` must be the frame pointer of a generated function whose frame is still on the stack.
pub unsafe fn caller_of_frame(frame: usize) -> (usize, usize) {
    // SAFETY: `frame` is a live frame pointer, and every prologue leaves the caller's frame pointer and the return
    // address in the two words at that address.
    unsafe { (frame as *const [usize; 2]).read() }.into()
}
