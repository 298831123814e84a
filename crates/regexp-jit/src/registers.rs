//! The fixed register assignment of generated code.

use propfan_codegen::assembler::Register;

pub(crate) const POSITION: Register = Register::CALLEE_SAVED[0];
pub(crate) const INPUT: Register = Register::CALLEE_SAVED[1];
pub(crate) const LENGTH: Register = Register::CALLEE_SAVED[2];
/// The address above the top entry of the backtrack stack.
pub(crate) const TOP: Register = Register::CALLEE_SAVED[3];

// The next three are caller-saved, and are reloaded from the `MatchState` after a call.
pub(crate) const REGISTERS: Register = Register::ARGUMENTS[3];
pub(crate) const TABLES: Register = Register::ARGUMENTS[4];
pub(crate) const FUEL: Register = Register::ARGUMENTS[5];

// The next four are temporaries that are live only within one bytecode instruction.
pub(crate) const CHAR: Register = Register::TEMPORARIES[0];
pub(crate) const TEMPORARY: Register = Register::TEMPORARIES[1];
pub(crate) const LIMIT: Register = Register::ARGUMENTS[1];
pub(crate) const START: Register = Register::ARGUMENTS[2];

/// The registers that the code writes and that the C ABI requires it to preserve.
pub(crate) const SAVED_REGISTERS: [Register; 5] = [Register::PINNED, POSITION, INPUT, LENGTH, TOP];
