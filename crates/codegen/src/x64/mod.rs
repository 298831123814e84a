//! The x86-64 target: registers, instruction selection and encoding.

mod emit;
mod encode;
mod inst;
mod portable;
mod reference;
mod select;
mod simd;
mod stubs;
#[cfg(test)]
mod tests;

pub(crate) use self::emit::Undo;
pub(crate) use self::encode::Encoder;
pub(crate) use self::inst::{Flags, Opcode};
pub(crate) use self::reference::{Reference, pad_with_nops};
pub use self::stubs::{enter, return_from_frame};
use crate::lir::{Reg, RegSet};
use crate::machine::Repr;

/// Jumps and references to constants have signed 32-bit displacements.
pub(crate) const MAX_CODE_BYTES: usize = 1 << 31;
/// A call pushes its return address, so an exit frame needs no slot for it.
pub(crate) const RETURN_ADDRESS_SLOT_BYTES: u32 = 0;
/// The number of registers in each class.
pub(crate) const REGISTER_COUNT: usize = 16;

/// The optional instruction set extensions that code may use.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Features {
    avx2: bool,
}

impl Features {
    /// SSE4.2 and POPCNT.
    pub const BASELINE: Self = Self { avx2: false };

    /// The features of the current processor.
    pub fn detect() -> Self {
        let bit_manipulation =
            is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("bmi2") && is_x86_feature_detected!("lzcnt");
        Self { avx2: is_x86_feature_detected!("avx2") && bit_manipulation }
    }

    /// AVX2 with BMI1, BMI2 and LZCNT.
    fn avx2(self) -> bool {
        self.avx2
    }

    /// The widest vector representation that machine graphs may use.
    pub fn widest_vector(self) -> Repr {
        if self.avx2 { Repr::V256 } else { Repr::V128 }
    }

    pub(crate) fn is_supported(self) -> bool {
        is_x86_feature_detected!("sse4.2") && is_x86_feature_detected!("popcnt")
    }
}

const RAX: Reg = Reg::int(0);
const RCX: Reg = Reg::int(1);
const RDX: Reg = Reg::int(2);
const RBX: Reg = Reg::int(3);
const RSP: Reg = Reg::int(4);
const RBP: Reg = Reg::int(5);
const RSI: Reg = Reg::int(6);
const RDI: Reg = Reg::int(7);
const R8: Reg = Reg::int(8);
const R9: Reg = Reg::int(9);
const R10: Reg = Reg::int(10);
const R11: Reg = Reg::int(11);
const R12: Reg = Reg::int(12);
const R13: Reg = Reg::int(13);
const R14: Reg = Reg::int(14);

pub(crate) const PINNED: Reg = Reg::int(15);
pub(crate) const FRAME_POINTER: Reg = RBP;
pub(crate) const STACK_POINTER: Reg = RSP;
/// Never allocated: used for moves between stack slots, and within the code of one instruction.
const FLOAT_SCRATCH: Reg = Reg::float(15);

pub(crate) const CALLER_SAVED: RegSet =
    RegSet::of(&[RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11]).union(RegSet::floats(15));
pub(crate) const CALLEE_SAVED_IN_ORDER: [Reg; 4] = [RBX, R12, R13, R14];
pub(crate) const CALLEE_SAVED: RegSet = RegSet::of(&CALLEE_SAVED_IN_ORDER);
/// The callee-saved registers of the C ABI that generated code never uses.
pub(crate) const CALLEE_SAVED_UNUSED: RegSet = RegSet::EMPTY;

pub(crate) const INT_ARGUMENTS: [Reg; 6] = [RDI, RSI, RDX, RCX, R8, R9];
pub(crate) const INT_RESULT: Reg = RAX;
/// Caller-saved registers that are not argument registers.
pub(crate) const TEMPORARIES: [Reg; 2] = [RAX, R10];

#[cfg(feature = "disassembler")]
pub(crate) fn disassemble(bytes: &[u8]) -> String {
    use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_space_after_operand_separator(true);
    let mut text = String::new();
    for instruction in Decoder::new(64, bytes, DecoderOptions::NONE) {
        text += &format!("{:04x}  ", instruction.ip());
        formatter.format(&instruction, &mut text);
        text.push('\n');
    }
    text
}
