//! The AArch64 target: registers, instruction selection and encoding. It uses only Armv8.0 instructions.

mod emit;
mod encode;
mod inst;
mod portable;
mod reference;
mod select;
mod stubs;
#[cfg(test)]
mod tests;
mod words;

pub(crate) use self::encode::Encoder;
pub(crate) use self::inst::{Flags, Opcode};
pub(crate) use self::reference::{Reference, pad_with_nops};
pub use self::stubs::{enter, return_from_frame};
pub(crate) use self::words::Word as Undo;
use crate::lir::{Reg, RegSet};
use crate::machine::Repr;

/// The range of `b` and `bl`.
pub(crate) const MAX_CODE_BYTES: usize = 1 << 27;
/// A call leaves its return address in a register, so a call that records an exit frame stores it in a slot of this
/// size below the frame pointer.
pub(crate) const RETURN_ADDRESS_SLOT_BYTES: u32 = 8;
/// The number of registers in each class.
pub(crate) const REGISTER_COUNT: usize = 32;

/// The optional instruction set extensions that code may use. This target has none.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Features;

impl Features {
    /// Armv8.0 with NEON.
    pub const BASELINE: Self = Self;

    pub fn detect() -> Self {
        Self
    }

    /// The widest vector representation that machine graphs may use.
    pub fn widest_vector(self) -> Repr {
        Repr::V128
    }

    pub(crate) fn is_supported(self) -> bool {
        cfg!(target_feature = "neon")
    }
}

/// `N` consecutive registers of the class of `class`, starting at number `first`.
const fn register_range<const N: usize>(class: Reg, first: u8) -> [Reg; N] {
    let (mut registers, mut index) = ([class; N], 0);
    while index < N {
        let number = first + index as u8;
        registers[index] = if class.is_int() { Reg::int(number) } else { Reg::float(number) };
        index += 1;
    }
    registers
}

const X0: Reg = Reg::int(0);
const V0: Reg = Reg::float(0);

/// Never allocated. Any instruction with a large offset or a distant label may overwrite it.
const ADDRESS_SCRATCH: Reg = Reg::int(16);
/// Never allocated. Loads and stores preserve it, but a reference to a distant label does not.
const SCRATCH: Reg = Reg::int(17);
const FLOAT_SCRATCH: Reg = Reg::float(31);
pub(crate) const PINNED: Reg = Reg::int(28);
pub(crate) const FRAME_POINTER: Reg = Reg::int(29);
const LINK: Reg = Reg::int(30);
/// Register 31 is the stack pointer as the base of an address, and in an addition with an immediate or an extended
/// register.
pub(crate) const STACK_POINTER: Reg = Reg::int(31);
/// Register 31 is the zero register in all other operand positions.
const ZERO: Reg = Reg::int(31);

/// Excludes x18, the platform register, and v8 to v15, of which the C ABI preserves only the lower halves.
pub(crate) const CALLER_SAVED: RegSet =
    RegSet::of(&register_range::<16>(X0, 0)).union(RegSet::floats(8)).union(RegSet::of(&register_range::<15>(V0, 16)));
pub(crate) const CALLEE_SAVED_IN_ORDER: [Reg; 9] = register_range(X0, 19);
pub(crate) const CALLEE_SAVED: RegSet = RegSet::of(&CALLEE_SAVED_IN_ORDER);
/// The callee-saved registers of the C ABI that generated code never uses.
pub(crate) const CALLEE_SAVED_UNUSED: RegSet = RegSet::of(&register_range::<8>(V0, 8));

pub(crate) const INT_ARGUMENTS: [Reg; 8] = register_range(X0, 0);
pub(crate) const INT_RESULT: Reg = X0;
/// Caller-saved registers that are not argument registers.
pub(crate) const TEMPORARIES: [Reg; 2] = register_range(X0, 9);

#[cfg(feature = "disassembler")]
fn decode(word: u32) -> String {
    use yaxpeax_arch::{Decoder, U8Reader};
    let decoded = yaxpeax_arm::armv8::a64::InstDecoder::default().decode(&mut U8Reader::new(&word.to_le_bytes()));
    decoded.map_or_else(|_| format!("{word:#010x}"), |instruction| instruction.to_string())
}

#[cfg(feature = "disassembler")]
pub(crate) fn disassemble(bytes: &[u8]) -> String {
    let line = |(index, &word)| format!("{:04x}  {}\n", index * 4, decode(u32::from_le_bytes(word)));
    bytes.as_chunks().0.iter().enumerate().map(line).collect()
}
