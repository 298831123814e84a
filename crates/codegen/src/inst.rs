//! The instructions that selection passes to emission: a target opcode, with arguments that refer to the instruction's
//! operands.

use std::fmt;

use crate::lir::Reg;
use crate::machine::{Call, JumpTable, StackSlot};
use crate::target::{Flags, Opcode};

/// An index into an instruction's operands.
pub(crate) type OperandIndex = u8;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Arg {
    None,
    Operand(OperandIndex),
    Immediate(i32),
    Memory {
        base: OperandIndex,
        index: Option<OperandIndex>,
        shift: u8,
        offset: i32,
    },
    Slot(StackSlot, i32),
    /// Memory at an offset from a register that is never allocated.
    Reserved(Reg, i32),
    CodeWord,
}

/// The instructions that every target has. Each variant's comment lists its arguments.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Control {
    /// Defines each operand from its fixed register.
    Entry,
    /// Only keeps its operand alive.
    KeepAlive,
    /// `target, result?`; other operands go to their fixed registers.
    Call(Call),
    /// The operands are the target and the arguments.
    CallIf(Flags, Call),
    /// `value`
    SetPinned,
    DeoptIf(Flags),
    Deopt,
    Jump,
    Branch(Flags),
    /// `index, temporary, temporary`
    Switch(JumpTable),
    /// Its operand goes to its fixed register.
    Return,
    /// All operands go to their fixed registers, the target first.
    TailCall,
    Trap,
}

impl From<Control> for Opcode {
    fn from(control: Control) -> Self {
        Opcode::Control(control)
    }
}

impl fmt::Display for Control {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Control::Call(call) => write!(f, "Call({:?})", call.convention),
            Control::CallIf(flags, _) => write!(f, "CallIf({flags:?})"),
            control => write!(f, "{control:?}"),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Instruction {
    pub(crate) opcode: Opcode,
    pub(crate) args: [Arg; 4],
}

impl fmt::Debug for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.opcode)?;
        self.args.iter().try_for_each(|arg| match arg {
            Arg::None | Arg::Operand(_) => Ok(()),
            Arg::Immediate(immediate) => write!(f, " #{immediate}"),
            Arg::Memory { offset, .. } => write!(f, " [{offset:+}]"),
            _ => write!(f, " {arg:?}"),
        })
    }
}
