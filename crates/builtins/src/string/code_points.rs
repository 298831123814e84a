//! Decodes strings into code points. A lone surrogate decodes to its own value.

use propfan_vm::Units;

#[inline]
pub(crate) fn is_surrogate(code_point: u32) -> bool {
    code_point & !0x7FF == 0xD800
}

pub(super) fn has_lone_surrogate(text: Units) -> bool {
    let Units::Utf16(units) = text else { return false };
    let first = crate::simd::find_index(units, |&unit| unit & 0xF800 == 0xD800);
    first.is_some_and(|first| char::decode_utf16(units[first..].iter().copied()).any(|c| c.is_err()))
}

/// <https://tc39.es/ecma262/#sec-codepointat>
#[inline]
pub(crate) fn code_point_at(text: Units, index: usize) -> Option<u32> {
    Some(match (text.get(index)?, text.get(index + 1)) {
        (lead @ 0xD800..0xDC00, Some(trail @ 0xDC00..0xE000)) => {
            0x10000 + (u32::from(lead & 0x3FF) << 10 | u32::from(trail & 0x3FF))
        }
        (unit, _) => unit.into(),
    })
}

/// Returns the index after the code point at `index`, or `index + 1` if `index` is past the end.
#[inline]
pub(crate) fn after_code_point(text: Units, index: usize) -> usize {
    index + 1 + usize::from(code_point_at(text, index) > Some(0xFFFF))
}

/// Each code point with its index.
pub(crate) fn code_points(text: Units<'_>) -> impl Iterator<Item = (usize, u32)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (index, code_point) = (next, code_point_at(text, next)?);
        next += 1 + usize::from(code_point > 0xFFFF);
        Some((index, code_point))
    })
}
