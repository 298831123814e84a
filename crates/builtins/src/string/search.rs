//! Substring search in linear time, for any combination of Latin-1 and UTF-16.

use memchr::memmem;
use propfan_vm::Units;

/// Up to this needle length, comparing at each candidate position is faster than preprocessing the needle.
const SHORT_NEEDLE: usize = 8;
const SHORT_HAYSTACK: usize = 64;

/// Most searches, such as those of a loop that splits lines, end within this many positions, which are scanned without
/// the setup cost of `memchr`.
const BYTE_SCAN_LENGTH: usize = 32;
const TEXT_SCAN_LENGTH: usize = 256;

/// The first occurrence at or after `from`, which is at most the haystack's length.
#[inline(always)]
pub(crate) fn index_of(haystack: Units, needle: Units, from: usize) -> Option<usize> {
    let found = match (haystack.slice(from..haystack.len()), needle) {
        (_, needle) if needle.is_empty() => Some(0),
        (Units::Latin1(bytes), Units::Latin1(&[byte])) => find_byte(bytes, byte),
        (Units::Latin1(bytes), Units::Latin1(needle)) => find_bytes(bytes, needle),
        (Units::Latin1(bytes), wide) => to_latin1(wide).and_then(|needle| find_bytes(bytes, &needle)),
        (Units::Utf16(units), needle) => find_in_utf16(units, needle),
    };
    Some(from + found?)
}

/// The last occurrence that starts at or before `from`.
pub(super) fn last_index_of(haystack: Units, needle: Units, from: usize) -> Option<usize> {
    match (haystack.slice(0..haystack.len().min(from.saturating_add(needle.len()))), needle) {
        (Units::Latin1(bytes), Units::Latin1(&[byte])) => memchr::memrchr(byte, bytes),
        (Units::Latin1(bytes), Units::Latin1(needle)) => memmem::rfind(bytes, needle),
        (Units::Latin1(bytes), wide) => memmem::rfind(bytes, &to_latin1(wide)?),
        (text, _) if needle.len() <= SHORT_NEEDLE => {
            (0..=text.len().checked_sub(needle.len())?).rfind(|&start| matches_at(text, needle, start))
        }
        (text, _) => {
            Some(text.len() - needle.len().min(text.len()) - find_kmp(text.iter().rev(), needle.iter().rev())?)
        }
    }
}

#[inline(always)]
pub(super) fn matches_at(haystack: Units, needle: Units, start: usize) -> bool {
    start + needle.len() <= haystack.len() && haystack.slice(start..start + needle.len()) == needle
}

fn to_latin1(units: Units) -> Option<Vec<u8>> {
    units.iter().map(|unit| u8::try_from(unit).ok()).collect()
}

fn find_byte(haystack: &[u8], byte: u8) -> Option<usize> {
    let (head, tail) = haystack.split_at(haystack.len().min(BYTE_SCAN_LENGTH));
    find_swar(head, &[byte])
        .or_else(|| Some(BYTE_SCAN_LENGTH + (!tail.is_empty()).then(|| memchr::memchr(byte, tail))??))
}

fn find_bytes(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    let head = &haystack[..haystack.len().min(TEXT_SCAN_LENGTH + needle.len() - 1)];
    let tail = || Some(TEXT_SCAN_LENGTH + memmem::Finder::new(needle).find(&haystack[TEXT_SCAN_LENGTH..])?);
    find_swar(head, needle).or_else(|| (head.len() < haystack.len()).then(tail)?)
}

/// Tests eight positions at a time for the first and last bytes of `needle`, then compares at each candidate.
#[inline(always)]
fn find_swar(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    let (position_count, last) = (haystack.len().checked_sub(needle.len())? + 1, needle.len() - 1);
    let is_match_at = |start: usize| Units::Latin1(&haystack[start..][..needle.len()]) == Units::Latin1(needle);
    let Some(last_block) = position_count.checked_sub(8) else {
        return (0..position_count).find(|&start| haystack[start] == needle[0] && is_match_at(start));
    };
    #[inline(always)]
    fn xor_with_byte(bytes: &[u8], byte: u8) -> u64 {
        bytes.first_chunk().map_or(0, |&word| u64::from_le_bytes(word)) ^ (ONES * u64::from(byte))
    }
    let mut block = 0;
    loop {
        let either =
            xor_with_byte(&haystack[block..], needle[0]) | xor_with_byte(&haystack[block + last..], needle[last]);
        // A borrow can cause a false positive, but never a false negative.
        let mut hits = either.wrapping_sub(ONES) & !either & ONES << 7;
        while hits != 0 {
            let start = block + hits.trailing_zeros() as usize / 8;
            if is_match_at(start) {
                return Some(start);
            }
            hits &= hits - 1;
        }
        if block == last_block {
            return None;
        }
        block = last_block.min(block + 8);
    }
}

/// Compares at each occurrence of the needle's first code unit, and switches to KMP once the comparisons exceed a
/// linear budget.
fn find_in_utf16(haystack: &[u16], needle: Units) -> Option<usize> {
    let (first, last_start) = (needle.get(0)?, haystack.len().checked_sub(needle.len())?);
    let (mut start, mut compared) = (0, 0);
    loop {
        start += find_unit(&haystack[start..last_start + 1], first)?;
        if matches_at(Units::Utf16(haystack), needle, start) {
            return Some(start);
        }
        start += 1;
        compared += needle.len();
        if compared > (start + SHORT_HAYSTACK) * SHORT_NEEDLE {
            return Some(start + find_kmp(haystack[start..].iter().copied(), needle.iter())?);
        }
    }
}

/// After a short scalar scan, searches with `memchr` for the greater byte of `needle`. The other byte is often zero, as
/// half of all bytes in typical text are.
fn find_unit(haystack: &[u16], needle: u16) -> Option<usize> {
    let ((head, tail), [low, high]) = (haystack.split_at(haystack.len().min(SHORT_NEEDLE)), needle.to_le_bytes());
    head.iter().position(|&unit| unit == needle).or_else(|| {
        let mut candidates = memchr::memchr_iter(low.max(high), bytemuck::cast_slice(tail)).map(|index| index / 2);
        Some(head.len() + candidates.find(|&index| tail[index] == needle)?)
    })
}

/// Knuth-Morris-Pratt search: slow, but never quadratic. `needle` must not be empty.
fn find_kmp(mut haystack: impl Iterator<Item = u16>, needle: impl Iterator<Item = u16>) -> Option<usize> {
    let needle: Vec<u16> = needle.collect();
    let extend = |borders: &[u32], mut matched: usize, unit: u16| {
        while matched > 0 && needle[matched] != unit {
            matched = borders[matched - 1] as usize;
        }
        matched + usize::from(needle[matched] == unit)
    };
    let mut borders = vec![0];
    for (index, &unit) in needle[1..].iter().enumerate() {
        borders.push(extend(&borders, borders[index] as usize, unit) as u32);
    }
    let mut matched = 0;
    let last = haystack.position(|unit| {
        matched = extend(&borders, matched, unit);
        matched == needle.len()
    })?;
    Some(last + 1 - needle.len())
}
