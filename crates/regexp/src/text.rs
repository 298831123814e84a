//! The two encodings of patterns and input.

/// Positions are stored in 32 bits, and adding a pattern's length to one must not overflow.
pub(crate) const MAX_INPUT_LENGTH: usize = i32::MAX as usize;

/// Borrowed text. UTF-16 may hold lone surrogates.
#[derive(Clone, Copy, Debug)]
pub enum Text<'a> {
    Latin1(&'a [u8]),
    Utf16(&'a [u16]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Latin1,
    Utf16,
}

/// A lookbehind matches backward, from its last term to its first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

pub(crate) trait Unit: bytemuck::Pod + Eq + Into<u32> {
    const ENCODING: Encoding;
}

impl Unit for u8 {
    const ENCODING: Encoding = Encoding::Latin1;
}

impl Unit for u16 {
    const ENCODING: Encoding = Encoding::Utf16;
}

pub(crate) fn is_lead(unit: u32) -> bool {
    unit & !0x3FF == 0xD800
}

pub(crate) fn is_trail(unit: u32) -> bool {
    unit & !0x3FF == 0xDC00
}

pub(crate) fn combine(lead: u32, trail: u32) -> u32 {
    0x10000 + ((lead & 0x3FF) << 10 | trail & 0x3FF)
}

/// The code units of a code point, which may be a lone surrogate.
pub(crate) fn encode(code_point: u32) -> impl Iterator<Item = u16> {
    match code_point.checked_sub(0x10000) {
        Some(bits) => [0xD800 | (bits >> 10) as u16, 0xDC00 | (bits & 0x3FF) as u16].into_iter().take(2),
        None => [code_point as u16, 0].into_iter().take(1),
    }
}

/// The code unit next to `position`, or `None` at the edge of the input.
#[inline(always)]
pub(crate) fn unit_at<U: Unit>(input: &[U], position: usize, direction: Direction) -> Option<u32> {
    let index = if direction == Direction::Forward { position } else { position.wrapping_sub(1) };
    input.get(index).map(|&unit| unit.into())
}

#[inline]
pub(crate) fn splits_pair<U: Unit>(input: &[U], position: usize) -> bool {
    unit_at(input, position, Direction::Forward).is_some_and(is_trail)
        && unit_at(input, position, Direction::Backward).is_some_and(is_lead)
}

/// The code point next to `position`, and the position on its other side.
#[inline]
pub(crate) fn code_point_at<U: Unit>(input: &[U], position: usize, direction: Direction) -> Option<(u32, usize)> {
    let unit = unit_at(input, position, direction)?;
    let step = |position| if direction == Direction::Forward { position + 1 } else { position - 1 };
    let middle = step(position);
    Some(if splits_pair(input, middle) {
        (combine(input[middle - 1].into(), input[middle].into()), step(middle))
    } else {
        (unit, middle)
    })
}
