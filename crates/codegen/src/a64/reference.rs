//! Label references and padding, whose size is known only after branch relaxation.

use super::encode::LoadStore;
use super::words::*;
use super::{ADDRESS_SCRATCH, SCRATCH};
use crate::lir::Reg;
use crate::machine::{MemType, Repr};

/// An instruction that encodes the distance from itself to a label. All variants but `Always` have a long form.
#[derive(Clone, Copy)]
pub(crate) enum Reference {
    /// `b` or `bl`
    Always(Word),
    /// `b.cond`
    OnFlags(Word),
    /// `cbz` or `cbnz`
    OnRegister(Word),
    /// `tbz` or `tbnz`
    OnBit(Word),
    Address(Reg),
    /// Loads an `I64`, an `F64` or a `V128`.
    Literal(MemType, Reg),
}

impl Reference {
    pub(crate) fn size(self, is_long: bool) -> u32 {
        match self {
            Reference::OnFlags(_) | Reference::OnRegister(_) | Reference::OnBit(_) if is_long => 8,
            Reference::Address(_) | Reference::Literal(..) if is_long => 20,
            _ => 4,
        }
    }

    /// Whether the short form can encode `distance`. Code that exceeds the range of `b` is never installed.
    pub(crate) fn is_in_range(self, distance: i32) -> bool {
        let range = match self {
            Reference::Always(_) => return true,
            Reference::OnBit(_) => 32 << 10,
            _ => 1 << 20,
        };
        (-range..range).contains(&distance)
    }

    pub(crate) fn write(self, bytes: &mut Vec<u8>, is_long: bool, distance: i32) {
        let mut put = |words: &[Word]| bytes.extend(words.iter().flat_map(|word| word.0.to_le_bytes()));
        match self {
            _ if self.size(is_long) == 4 => put(&[self.short_form(distance)]),
            // The inverted branch, which skips an unconditional jump.
            Reference::OnFlags(Word(bits)) => {
                put(&[Reference::OnFlags(Word(bits ^ 1)).short_form(8), unconditional_jump(distance - 4)])
            }
            Reference::OnRegister(Word(bits)) | Reference::OnBit(Word(bits)) => {
                put(&[Reference::OnBit(Word(bits ^ 1 << 24)).short_form(8), unconditional_jump(distance - 4)]);
            }
            // `adrp` is not usable, because the code is not installed at a page-aligned address.
            _ => put(&[
                ADR.with_registers([ADDRESS_SCRATCH]),
                MOV_IMMEDIATE.with_registers([SCRATCH]).with_field(distance as u32 & 0xffff, 5),
                MOVK.with_registers([SCRATCH]).with_field(1, 21).with_field(distance as u32 >> 16, 5),
                ADD_EXTENDED.sized(Repr::I64).extending(Extension::Signed32, 0).with_registers([
                    ADDRESS_SCRATCH,
                    ADDRESS_SCRATCH,
                    SCRATCH,
                ]),
                match self {
                    Reference::Literal(ty, to) => LoadStore::load(ty).word.with_registers([to, ADDRESS_SCRATCH]),
                    Reference::Address(to) => ADD_IMMEDIATE.sized(Repr::I64).with_registers([to, ADDRESS_SCRATCH]),
                    _ => unreachable!("a jump has its own long form"),
                },
            ]),
        }
    }

    fn short_form(self, distance: i32) -> Word {
        let words = |bits: u32| (distance >> 2) as u32 & ((1 << bits) - 1);
        match self {
            Reference::Always(word) => word.with_field(words(26), 0),
            Reference::OnFlags(word) | Reference::OnRegister(word) => word.with_field(words(19), 5),
            Reference::OnBit(word) => word.with_field(words(14), 5),
            Reference::Address(to) => ADR.with_registers([to]).with_field(words(19), 5),
            Reference::Literal(MemType::I64, to) => LDR_LITERAL_X.with_registers([to]).with_field(words(19), 5),
            Reference::Literal(MemType::F64, to) => LDR_LITERAL_D.with_registers([to]).with_field(words(19), 5),
            Reference::Literal(_, to) => LDR_LITERAL_Q.with_registers([to]).with_field(words(19), 5),
        }
    }
}

fn unconditional_jump(distance: i32) -> Word {
    Reference::Always(B).short_form(distance)
}

pub(crate) fn pad_with_nops(bytes: &mut Vec<u8>, count: usize) {
    (0..count / 4).for_each(|_| bytes.extend(NOP.0.to_le_bytes()));
}
