//! First sets: conservative approximations of the next code unit of input, used for quick checks.

use std::ops::{BitAnd, BitOr};

use crate::charset::CharSet;

/// One bit for each of the 256 lowest code units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bitmap([u64; 4]);

impl Bitmap {
    pub const EMPTY: Bitmap = Bitmap([0; 4]);
    pub const FULL: Bitmap = Bitmap([u64::MAX; 4]);

    /// Returns the members of `set` below 256.
    pub(crate) fn of(set: &CharSet) -> Bitmap {
        let mut bitmap = Bitmap::EMPTY;
        for &(first, last) in set.ranges().iter().take_while(|range| range.0 < 256) {
            for word in first / 64..=last.min(255) / 64 {
                let (low, high) = (first.saturating_sub(word * 64), (last - word * 64).min(63));
                bitmap.0[word as usize] |= (u64::MAX << low) & (u64::MAX >> (63 - high));
            }
        }
        bitmap
    }

    #[inline(always)]
    pub(crate) fn contains(&self, unit: u8) -> bool {
        self.0[usize::from(unit / 64)] >> (unit % 64) & 1 != 0
    }

    pub(crate) fn insert(&mut self, unit: u8) {
        self.0[usize::from(unit / 64)] |= 1 << (unit % 64);
    }

    #[expect(clippy::len_without_is_empty, reason = "callers compare with `Bitmap::EMPTY`")]
    pub fn len(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    pub fn without(self, other: Bitmap) -> Bitmap {
        Bitmap(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }

    pub fn iter(mut self) -> impl Iterator<Item = u8> {
        std::iter::from_fn(move || {
            let word = self.0.iter().position(|&word| word != 0)?;
            let bit = self.0[word].trailing_zeros();
            self.0[word] &= self.0[word] - 1;
            Some(word as u8 * 64 + bit as u8)
        })
    }
}

/// A superset of what a match can see next: code units, and the start or end of the input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FirstSet {
    /// Bit 255 represents every code unit from 255 up.
    pub units: Bitmap,
    /// Whether the set includes the edge of the input in the direction of matching.
    pub edge: bool,
}

impl FirstSet {
    pub(crate) const NOTHING: FirstSet = FirstSet { units: Bitmap::EMPTY, edge: false };
    pub(crate) const ANYTHING: FirstSet = FirstSet { units: Bitmap::FULL, edge: true };

    /// Returns the index of the bit in `units` that represents `unit`.
    #[inline(always)]
    pub fn bucket(unit: u32) -> u8 {
        unit.min(255) as u8
    }

    pub(crate) fn from_unit(unit: u32) -> FirstSet {
        let mut first_set = FirstSet::NOTHING;
        first_set.units.insert(FirstSet::bucket(unit));
        first_set
    }

    pub(crate) fn overlaps(self, other: FirstSet) -> bool {
        self & other != FirstSet::NOTHING
    }
}

impl BitOr for FirstSet {
    type Output = FirstSet;

    fn bitor(self, other: FirstSet) -> FirstSet {
        let units = Bitmap(std::array::from_fn(|word| self.units.0[word] | other.units.0[word]));
        FirstSet { units, edge: self.edge | other.edge }
    }
}

impl BitAnd for FirstSet {
    type Output = FirstSet;

    fn bitand(self, other: FirstSet) -> FirstSet {
        let units = Bitmap(std::array::from_fn(|word| self.units.0[word] & other.units.0[word]));
        FirstSet { units, edge: self.edge & other.edge }
    }
}
