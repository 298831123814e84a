//! A borrowed run of code units, at either width.

use std::cmp::Ordering;
use std::ops::Range;

use propfan_bytecode::Text;

#[derive(Clone, Copy, Debug)]
pub enum Units<'a> {
    Latin1(&'a [u8]),
    Utf16(&'a [u16]),
}

/// Evaluates `$body` with `$slice` bound to the `&[u8]` or the `&[u16]` of some [`Units`].
#[macro_export]
macro_rules! with_units {
    ($units:expr, $slice:ident => $body:expr) => {
        match $units {
            $crate::Units::Latin1($slice) => $body,
            $crate::Units::Utf16($slice) => $body,
        }
    };
}

impl<'a> Units<'a> {
    #[inline(always)]
    pub const fn len(self) -> usize {
        with_units!(self, units => units.len())
    }

    #[inline(always)]
    pub const fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> Option<u16> {
        match self {
            Units::Latin1(units) => units.get(index).map(|&unit| unit.into()),
            Units::Utf16(units) => units.get(index).copied(),
        }
    }

    #[inline(always)]
    pub fn slice(self, range: Range<usize>) -> Units<'a> {
        match self {
            Units::Latin1(units) => Units::Latin1(&units[range]),
            Units::Utf16(units) => Units::Utf16(&units[range]),
        }
    }

    #[inline(always)]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = u16> + ExactSizeIterator + Clone + 'a {
        (0..self.len()).map(move |index| self.get(index).unwrap_or(0))
    }

    #[inline]
    pub fn fits_latin1(self) -> bool {
        match self {
            Units::Latin1(_) => true,
            Units::Utf16(units) => units.chunks(64).all(|chunk| chunk.iter().fold(0, |all, unit| all | unit) < 256),
        }
    }

    #[inline(always)]
    pub(super) fn as_ptr(self) -> *const u8 {
        with_units!(self, units => units.as_ptr().cast())
    }

    /// Copies the units to `target`, as UTF-16 if `wide` and otherwise as Latin-1.
    ///
    /// # Safety
    /// `target` is aligned and writable for `len()` units of that width, and does not overlap them. Unless `wide`,
    /// every unit fits Latin-1.
    #[inline(always)]
    pub(super) unsafe fn copy_to(self, target: *mut u8, wide: bool) {
        // SAFETY: each arm writes `len()` units of the requested width, for which the caller guarantees `target`.
        unsafe {
            match (self, wide) {
                (Units::Latin1(units), false) => copy_bytes(units.as_ptr(), target, units.len()),
                (Units::Utf16(units), true) => copy_bytes(units.as_ptr().cast(), target, units.len() * 2),
                (Units::Latin1(units), true) => {
                    units.iter().enumerate().for_each(|(at, &unit)| target.cast::<u16>().add(at).write(unit.into()));
                }
                (Units::Utf16(units), false) => {
                    units.iter().enumerate().for_each(|(at, &unit)| target.add(at).write(unit as u8));
                }
            }
        }
    }

    /// The text, with U+FFFD for lone surrogates.
    pub fn to_string_lossy(self) -> String {
        match self {
            Units::Latin1(units) => units.chunks(256).fold(String::with_capacity(units.len()), |mut text, chunk| {
                match str::from_utf8(chunk).ok().filter(|chunk| chunk.is_ascii()) {
                    Some(ascii) => text.push_str(ascii),
                    None => text.extend(chunk.iter().copied().map(char::from)),
                }
                text
            }),
            Units::Utf16(units) => String::from_utf16_lossy(units),
        }
    }

    /// Never zero, and the same at either width.
    pub(crate) const fn hash(self) -> u32 {
        const fn mix(state: u64, word: u64) -> u64 {
            let product = (state ^ word) as u128 * 0x9e37_79b9_7f4a_7c15;
            product as u64 ^ (product >> 64) as u64
        }
        // Two states alternate, or four in a long text, so that a multiplication need not wait for the previous one.
        let (mut state, mut other, mut at) = (0x243f_6a88_85a3_08d3 ^ self.len() as u64, 0x1319_8a2e_0370_7344, 0);
        if self.len() >= 64 {
            let mut lanes = [state, other, 0xa409_3822_299f_31d0, 0x082e_fa98_ec4e_6c89];
            while self.len() - at >= 32 {
                let [a, b, c, d] = lanes;
                let words = match self {
                    Units::Latin1(units) => match units.split_at(at).1.as_chunks::<8>().0 {
                        &[a, b, c, d, ..] => {
                            [u64::from_le_bytes(a), u64::from_le_bytes(b), u64::from_le_bytes(c), u64::from_le_bytes(d)]
                        }
                        _ => unreachable!(),
                    },
                    Units::Utf16(_) => {
                        [self.hash_word(at), self.hash_word(at + 8), self.hash_word(at + 16), self.hash_word(at + 24)]
                    }
                };
                lanes = [mix(a, words[0]), mix(b, words[1]), mix(c, words[2]), mix(d, words[3])];
                at += 32;
            }
            (state, other) = (mix(mix(lanes[0], 1), lanes[1]), mix(mix(lanes[2], 1), lanes[3]));
        }
        while at < self.len() {
            (state, other) = (other, mix(state, self.hash_word(at)));
            at += 8;
        }
        let hash = (other ^ state.rotate_left(23)) as u32;
        if hash == 0 { 1 } else { hash }
    }

    /// Up to eight units from `at` on, folded into a word that is the same at either width.
    #[inline(always)]
    const fn hash_word(self, at: usize) -> u64 {
        match self {
            Units::Latin1(units) => match units.split_at(at).1.first_chunk() {
                Some(chunk) => u64::from_le_bytes(*chunk),
                None => short_word(units.split_at(at).1),
            },
            Units::Utf16(units) => {
                let (mut word, mut offset) = (0, 0);
                while offset < 8 && at + offset < units.len() {
                    let unit = units[at + offset] as u64;
                    word ^= ((unit & 0xff) ^ ((unit >> 8) * 0x1_0000_0101)).rotate_left(offset as u32 * 8);
                    offset += 1;
                }
                word
            }
        }
    }

    /// The array index that this text is the canonical form of.
    #[inline(always)]
    pub fn array_index(self) -> Option<u32> {
        match self {
            Units::Latin1(units) => Self::latin1_index(units),
            Units::Utf16(units) if units.len() <= 10 && self.fits_latin1() => {
                Self::latin1_index(&units.iter().map(|&unit| unit as u8).collect::<smallvec::SmallVec<[u8; 10]>>())
            }
            Units::Utf16(_) => None,
        }
    }

    #[inline(always)]
    pub(super) const fn latin1_index(text: &[u8]) -> Option<u32> {
        if text.is_empty() || text.len() > 10 || text[0] == b'0' && text.len() > 1 {
            return None;
        }
        let (mut index, mut at) = (0, 0);
        while at < text.len() {
            if !text[at].is_ascii_digit() {
                return None;
            }
            index = index * 10 + (text[at] - b'0') as u64;
            at += 1;
        }
        if index < u32::MAX as u64 { Some(index as u32) } else { None }
    }
}

/// One to eight bytes as a little-endian number, without a loop.
#[inline(always)]
const fn short_word(bytes: &[u8]) -> u64 {
    let last = bytes.len() - 1;
    match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(&low), Some(&high)) => {
            u32::from_le_bytes(low) as u64 | (u32::from_le_bytes(high) as u64) << ((last - 3) * 8)
        }
        _ => bytes[0] as u64 | (bytes[last / 2] as u64) << (last / 2 * 8) | (bytes[last] as u64) << (last * 8),
    }
}

/// Most texts are so short that a call to `memcmp` would cost more than the comparison.
#[inline(always)]
fn bytes_equal(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends_equal<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    a.len() == b.len()
        && match a.len() {
            0 => true,
            length @ 1..4 => (a[0] == b[0]) & (a[length / 2] == b[length / 2]) & (a[length - 1] == b[length - 1]),
            4..8 => ends_equal::<4>(a, b),
            8..=16 => ends_equal::<8>(a, b),
            _ => a == b,
        }
}

/// Most pieces are so short that a call to `memcpy` would cost more than the copy.
///
/// # Safety
/// `source` is readable and `target` is writable for `count` bytes, and the two do not overlap.
#[inline(always)]
unsafe fn copy_bytes(source: *const u8, target: *mut u8, count: usize) {
    // SAFETY: `width` is at most `count`, so every copy stays in the ranges that the caller guarantees. The two ends
    // together cover the range.
    unsafe {
        let both_ends = |width: usize| {
            target.copy_from_nonoverlapping(source, width);
            target.add(count - width).copy_from_nonoverlapping(source.add(count - width), width);
        };
        match count {
            0 => {}
            1 => both_ends(1),
            2..4 => both_ends(2),
            4..8 => both_ends(4),
            8..=16 => both_ends(8),
            _ => target.copy_from_nonoverlapping(source, count),
        }
    }
}

impl<'a> From<&'a Text> for Units<'a> {
    fn from(text: &'a Text) -> Self {
        match text {
            Text::Latin1(units) => Units::Latin1(units),
            Text::Utf16(units) => Units::Utf16(units),
        }
    }
}

impl PartialEq for Units<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Units::Latin1(a), Units::Latin1(b)) => bytes_equal(a, b),
            (Units::Utf16(a), Units::Utf16(b)) => a == b,
            (Units::Latin1(narrow), Units::Utf16(wide)) | (Units::Utf16(wide), Units::Latin1(narrow)) => {
                narrow.len() == wide.len() && narrow.iter().zip(wide).all(|(&a, &b)| u16::from(a) == b)
            }
        }
    }
}

impl Eq for Units<'_> {}

impl PartialOrd for Units<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Units<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (*self, *other) {
            (Units::Latin1([a, ..]), Units::Latin1([b, ..])) if a != b => a.cmp(b),
            (Units::Latin1(a), Units::Latin1(b)) => a.cmp(b),
            (Units::Utf16(a), Units::Utf16(b)) => a.cmp(b),
            (a, b) => a.iter().cmp(b.iter()),
        }
    }
}
