//! Case-insensitive matching. A set is closed under case once, when it is compiled, so only back
//! references canonicalize while matching.

use std::sync::OnceLock;

use icu_casemap::CaseMapper;
use icu_locale_core::LanguageIdentifier;
use icu_properties::{CodePointSetData, props};

use crate::Flags;
use crate::charset::CharSet;

const LONG_S: u32 = 0x17F;
const KELVIN: u32 = 0x212A;
/// Contains every character that has both a simple uppercase mapping and a longer full one: Greek letters with
/// ypogegrammeni. Testing for it keeps the slower full mapping off the common path.
const MAY_EXPAND: std::ops::RangeInclusive<u32> = 0x1F80..=0x1FFF;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folding {
    /// Without `u` or `v`: by upper case, one code unit at a time.
    Legacy,
    /// Simple case folding.
    Unicode,
}

impl Folding {
    /// Returns `None` unless `flags` has `i`.
    pub(crate) fn from_flags(flags: Flags) -> Option<Folding> {
        flags.has(Flags::IGNORE_CASE).then_some(if flags.is_unicode() { Folding::Unicode } else { Folding::Legacy })
    }

    /// <https://tc39.es/ecma262/#sec-runtime-semantics-canonicalize-ch>
    pub(crate) fn canonicalize(self, code_point: u32) -> u32 {
        let Some(c) = char::from_u32(code_point) else { return code_point };
        match self {
            Folding::Unicode => CaseMapper::new().simple_fold(c).into(),
            Folding::Legacy => {
                let upper = CaseMapper::new().simple_uppercase(c);
                let expands = MAY_EXPAND.contains(&code_point) && full_uppercase_length(c) != 1;
                let is_unchanged = expands || code_point > 0xFFFF || upper.is_ascii() && !c.is_ascii();
                if is_unchanged { code_point } else { upper.into() }
            }
        }
    }

    /// Adds to `set` every character that has the same canonical form as a member.
    pub(crate) fn close_over_case(self, set: CharSet) -> CharSet {
        let mut added = Vec::new();
        // Fast path without the table: nearly every set contains either none or all of the non-ASCII cased letters.
        if !set.overlaps(0xB5, 0x1FFFF) || self == Folding::Legacy && set.covers(0xB5, 0xFFFF) {
            for &(first, last) in set.ranges() {
                for (a, z) in [(0x41, 0x5A), (0x61, 0x7A)] {
                    if first <= z && a <= last {
                        added.push((first.max(a) ^ 0x20, last.min(z) ^ 0x20));
                    }
                }
            }
            for (letter, other) in [(u32::from('s'), LONG_S), (u32::from('k'), KELVIN)] {
                if self == Folding::Unicode && (set.contains(letter) || set.contains(letter ^ 0x20)) {
                    added.push((other, other));
                }
            }
        } else {
            let pairs = self.equivalent_pairs();
            for &(first, last) in set.ranges() {
                let inside = pairs[pairs.partition_point(|pair| pair.0 < first)..].iter();
                let others = inside.take_while(|pair| pair.0 <= last).map(|pair| pair.1);
                added.extend(others.filter(|other| !(first..=last).contains(other)).map(|other| (other, other)));
            }
        }
        if added.is_empty() { set } else { CharSet::from_ranges(added.into_iter().chain(set.ranges().iter().copied())) }
    }

    /// Every ordered pair of different characters with one canonical form, sorted.
    fn equivalent_pairs(self) -> &'static [(u32, u32)] {
        static TABLES: [OnceLock<Vec<(u32, u32)>>; 2] = [const { OnceLock::new() }; 2];
        TABLES[self as usize].get_or_init(|| {
            let cased = CodePointSetData::new::<props::ChangesWhenCasemapped>().iter_ranges().flatten();
            let mut by_form: Vec<_> = cased.map(|c| (self.canonicalize(c), c)).collect();
            by_form.sort();
            let mut pairs = Vec::new();
            for class in by_form.chunk_by(|a, b| a.0 == b.0) {
                for a in class {
                    pairs.extend(class.iter().filter(|&b| a != b).map(|b| (a.1, b.1)));
                }
            }
            pairs.sort();
            pairs
        })
    }
}

fn full_uppercase_length(c: char) -> usize {
    CaseMapper::new().uppercase_to_string(c.encode_utf8(&mut [0; 4]), &LanguageIdentifier::UNKNOWN).chars().count()
}
