//! A small portable assembler, for code that is written once and fast: baseline code, stubs and regular expressions.
//!
//! Registers have roles, not names; operands are in destination-first order; and nothing relies on flags, as every
//! branch does its own comparison. Writing an `I32` zeroes the upper half of its register.
//!
//! ```
//! use propfan_codegen::assembler::{Assembler, Register, Test};
//! use propfan_codegen::machine::{IntOp, Repr};
//!
//! // The sum of 1 to n.
//! let mut asm = Assembler::new();
//! let (n, sum) = (Register::ARGUMENTS[0], Register::TEMPORARIES[0]);
//! asm.mov(sum, 0);
//! let head = asm.label();
//! asm.bind(head);
//! asm.int(IntOp::Add, Repr::I64, sum, n);
//! asm.int(IntOp::Sub, Repr::I64, n, 1);
//! asm.branch(Test::NotEqual, Repr::I64, n, 0, head);
//! asm.mov(Register::RESULT, sum);
//! asm.ret();
//! let code = propfan_codegen::CodeSpace::new().install(asm.finish().code).unwrap();
//! assert_eq!(unsafe { propfan_codegen::enter(code.address(), std::ptr::null_mut(), [4, 0, 0, 0, 0, 0]) }, 10);
//! ```

pub use crate::buffer::Label;
use crate::buffer::Layout;
use crate::code::{CompiledCode, Metadata};
use crate::convention::FLOAT_ARGUMENTS;
use crate::lir::Reg;
use crate::target::{self, Encoder, Features};

/// A general-purpose register, identified by its role in the calling convention.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Register(pub(crate) Reg);

impl Register {
    /// The first six of [`Register::all_arguments`]. They are scratch registers between calls, and calls clobber them.
    pub const ARGUMENTS: [Self; 6] = Self::take_first(&target::INT_ARGUMENTS);
    /// The integer result of a call. It aliases either `ARGUMENTS[0]` or `TEMPORARIES[0]`.
    pub const RESULT: Self = Self(target::INT_RESULT);
    /// Scratch registers that calls clobber and that are not argument registers.
    pub const TEMPORARIES: [Self; 2] = Self::take_first(&target::TEMPORARIES);
    /// Preserved by `Host` functions, but not by `Generated` ones.
    pub const CALLEE_SAVED: [Self; 4] = Self::take_first(&target::CALLEE_SAVED_IN_ORDER);
    /// Holds the runtime's context in all generated code.
    pub const PINNED: Self = Self(target::PINNED);
    pub const FRAME_POINTER: Self = Self(target::FRAME_POINTER);
    /// Only [`Assembler::enter_frame`] and [`Assembler::leave_frame`] may change it.
    pub const STACK_POINTER: Self = Self(target::STACK_POINTER);

    /// Every register in which a call may pass an integer.
    pub fn all_arguments() -> impl Iterator<Item = Self> {
        target::INT_ARGUMENTS.into_iter().map(Self)
    }

    const fn take_first<const N: usize>(registers: &[Reg]) -> [Self; N] {
        let (mut first, mut index) = ([Self(registers[0]); N], 1);
        while index < N {
            first[index] = Self(registers[index]);
            index += 1;
        }
        first
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct FloatRegister(pub(crate) Reg);

impl FloatRegister {
    /// Scratch registers that calls clobber. They are also the float argument registers, and `ALL[0]` holds a float
    /// result.
    pub const ALL: [Self; FLOAT_ARGUMENTS as usize] = {
        let (mut all, mut number) = ([Self(Reg::float(0)); FLOAT_ARGUMENTS as usize], 0);
        while number < FLOAT_ARGUMENTS {
            all[number as usize] = Self(Reg::float(number));
            number += 1;
        }
        all
    };
}

/// Finished code, with the final offsets of its labels.
pub struct Assembled {
    pub code: CompiledCode,
    layout: Layout,
}

impl Assembled {
    /// The byte offset of the bound `label` from the start of the code.
    pub fn offset(&self, label: Label) -> usize {
        self.layout.label_offset(label) as usize
    }
}

/// Emits position-independent code for the current processor.
pub struct Assembler {
    pub(crate) asm: Encoder,
}

impl Default for Assembler {
    fn default() -> Self {
        Self::new()
    }
}

/// Labels and frames. The target's `portable.rs` adds the other instructions.
impl Assembler {
    pub fn new() -> Self {
        Self { asm: Encoder::new(Features::detect()) }
    }

    /// Every label that is used must have been bound.
    pub fn finish(self) -> Assembled {
        let mut layout = self.asm.buffer.finish(None);
        Assembled {
            code: CompiledCode::new(std::mem::take(&mut layout.bytes), layout.instruction_bytes, Metadata::default()),
            layout,
        }
    }

    /// Creates an unbound label.
    pub fn label(&mut self) -> Label {
        self.asm.new_label()
    }

    /// Binds `label` to the current position. A label is bound once.
    pub fn bind(&mut self, label: Label) {
        self.asm.bind(label);
    }

    /// Creates a label that is bound to the current position.
    pub fn bind_new_label(&mut self) -> Label {
        self.asm.bind_new_label()
    }

    /// Pads with no-ops to a multiple of `bytes`, which is a power of two of at most 64.
    pub fn align(&mut self, bytes: u32) {
        self.asm.align(bytes);
    }

    pub fn jump(&mut self, target: Label) {
        self.asm.jump(target);
    }

    /// Saves and sets the frame pointer, and reserves `bytes`, rounded up to a multiple of 16, below it.
    pub fn enter_frame(&mut self, bytes: u32) {
        self.asm.enter_frame(bytes.next_multiple_of(16));
    }

    /// Restores the stack pointer and the caller's frame pointer.
    pub fn leave_frame(&mut self) {
        self.asm.leave();
    }

    pub fn ret(&mut self) {
        self.asm.ret();
    }

    /// Emits an undefined instruction, which stops the process.
    pub fn trap(&mut self) {
        self.asm.trap();
    }

    /// Calls a label in the same code. The caller must have entered a frame. The callee must not move the stack
    /// pointer, unless it enters a frame too.
    pub fn call_label(&mut self, target: Label) {
        self.asm.call_label(target);
    }
}

/// `base + (index << shift) + offset`. A pair `(base, offset)` converts to one.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Memory {
    pub base: Register,
    /// Used as a 64-bit value. Must not be the stack pointer.
    pub index: Option<Register>,
    /// At most 3.
    pub shift: u8,
    pub offset: i32,
}

impl Memory {
    pub const fn at(base: Register, offset: i32) -> Self {
        Self { base, index: None, shift: 0, offset }
    }

    pub const fn indexed(base: Register, index: Register, shift: u8, offset: i32) -> Self {
        Self { base, index: Some(index), shift, offset }
    }
}

impl From<(Register, i32)> for Memory {
    fn from((base, offset): (Register, i32)) -> Self {
        Self::at(base, offset)
    }
}

/// A source operand. A constant need not fit the target's immediate fields.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Operand {
    Register(Register),
    Memory(Memory),
    Constant(i64),
}

macro_rules! operands_from {
    ($($name:ident: $source:ty => $operand:expr,)*) => {
        $(impl From<$source> for Operand {
            fn from($name: $source) -> Self {
                $operand
            }
        })*
    };
}

operands_from! {
    register: Register => Operand::Register(register),
    memory: Memory => Operand::Memory(memory),
    pair: (Register, i32) => Operand::Memory(pair.into()),
    value: i32 => Operand::Constant(value.into()),
    value: u32 => Operand::Constant(value.into()),
    value: i64 => Operand::Constant(value),
    bits: u64 => Operand::Constant(bits as i64),
    address: usize => Operand::Constant(address as i64),
}

/// The condition that a branch tests on its two operands.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Test {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    /// Unsigned, as are the next three.
    Below,
    BelowOrEqual,
    Above,
    AboveOrEqual,
    /// `left & right != 0`
    AnyBits,
    /// `left & right == 0`
    NoBits,
}
