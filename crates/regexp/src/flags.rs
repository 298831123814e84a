//! The flags of a pattern.

use std::fmt::{self, Write};
use std::ops::BitOr;

use crate::SyntaxError;

/// A set of the flags `dgimsuvy`. It prints them in that order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags(u8);

/// Letter `n` is bit `n`.
const LETTERS: [u8; 8] = *b"dgimsuvy";

impl Flags {
    pub const NONE: Flags = Flags(0);
    pub const HAS_INDICES: Flags = Flags(1 << 0);
    pub const GLOBAL: Flags = Flags(1 << 1);
    pub const IGNORE_CASE: Flags = Flags(1 << 2);
    pub const MULTILINE: Flags = Flags(1 << 3);
    pub const DOT_ALL: Flags = Flags(1 << 4);
    pub const UNICODE: Flags = Flags(1 << 5);
    pub const UNICODE_SETS: Flags = Flags(1 << 6);
    pub const STICKY: Flags = Flags(1 << 7);

    /// Reads flags from bytes, code units or characters.
    pub fn parse(letters: impl IntoIterator<Item: Into<u32>>) -> Result<Flags, SyntaxError> {
        const INVALID: SyntaxError = SyntaxError("Invalid regular expression flags");
        let mut flags = Flags::NONE;
        for letter in letters {
            flags = flags | Flags::from_letter(letter.into()).filter(|&flag| !flags.has(flag)).ok_or(INVALID)?;
        }
        if flags.has(Flags::UNICODE) && flags.has(Flags::UNICODE_SETS) { Err(INVALID) } else { Ok(flags) }
    }

    pub(crate) fn from_letter(letter: u32) -> Option<Flags> {
        LETTERS.iter().position(|&known| u32::from(known) == letter).map(|bit| Flags(1 << bit))
    }

    /// Whether any flag of `other` is set.
    #[inline]
    pub fn has(self, other: Flags) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether pattern and input are read as code points: `u` or `v`.
    #[inline]
    pub fn is_unicode(self) -> bool {
        self.has(Flags::UNICODE | Flags::UNICODE_SETS)
    }

    pub(crate) fn without(self, other: Flags) -> Flags {
        Flags(self.0 & !other.0)
    }
}

impl BitOr for Flags {
    type Output = Flags;

    #[inline]
    fn bitor(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }
}

impl fmt::Display for Flags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (0..8).filter(|bit| self.0 >> bit & 1 != 0).try_for_each(|bit| f.write_char(LETTERS[bit].into()))
    }
}
