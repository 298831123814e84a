//! The global functions that percent-encode and decode text.

use propfan_vm::{Completion, Context, Intrinsic, JsString, StringBuilder, Units};

use crate::string::code_points;
use crate::string::search::index_of;

const UNRESERVED_MARKS: &[u8] = b"-_.!~*'()";
/// The reserved characters of a URI, which `encodeURI` and `decodeURI` preserve.
pub(super) const DELIMITERS: &[u8] = b";/?:@&=+$,#";

fn throw_malformed_uri<T>(cx: &Context) -> Completion<T> {
    cx.throw_error(Intrinsic::URIError, &"URI malformed")
}

fn push_hex(result: &mut StringBuilder, prefix: &[u8], byte: u8) -> Completion<()> {
    result.push_latin1(prefix)?;
    result.push_latin1(&[byte >> 4, byte & 15].map(|digit| b"0123456789ABCDEF"[usize::from(digit)]))
}

/// Parses the `length` hexadecimal digits at `start`.
#[inline(always)]
fn parse_hex_at(text: Units, start: usize, length: usize) -> Option<u16> {
    (start..start + length).try_fold(0, |value, position| {
        Some(value * 16 + char::from_u32(text.get(position)?.into())?.to_digit(16)? as u16)
    })
}

/// <https://tc39.es/ecma262/#sec-encode>
pub(super) fn encode(cx: &Context, string: JsString, preserved: &[u8]) -> Completion {
    let marks = UNRESERVED_MARKS.iter().chain(preserved).fold(0u128, |marks, mark| marks | 1 << mark);
    let mut result = StringBuilder::new(cx);
    for (_, code_point) in code_points(string.units(cx)) {
        match char::from_u32(code_point) {
            Some(c) if c.is_ascii_alphanumeric() || c.is_ascii() && marks >> code_point & 1 != 0 => {
                result.push(c as u16)?
            }
            Some(c) => c.encode_utf8(&mut [0; 4]).bytes().try_for_each(|byte| push_hex(&mut result, b"%", byte))?,
            None => return throw_malformed_uri(cx),
        }
    }
    Ok(result.finish()?.into())
}

/// <https://tc39.es/ecma262/#sec-decode>
pub(super) fn decode(cx: &Context, string: JsString, preserved: &[u8]) -> Completion {
    let (text, mut result, mut position) = (string.units(cx), StringBuilder::new(cx), 0);
    let byte_at = |index: usize| {
        if text.get(index) == Some(b'%'.into()) {
            parse_hex_at(text, index + 1, 2).map(|byte| byte as u8)
        } else {
            None
        }
    };
    while let Some(percent) = index_of(text, Units::Latin1(b"%"), position) {
        result.push_units(text.slice(position..percent))?;
        position = percent;
        let Some(first) = byte_at(position) else { return throw_malformed_uri(cx) };
        if first.is_ascii() {
            if preserved.contains(&first) {
                result.push_units(text.slice(position..position + 3))
            } else {
                result.push(first.into())
            }?;
            position += 3;
            continue;
        }
        let length = first.leading_ones().clamp(1, 4) as usize;
        // A missing byte reads as zero, which is not a UTF-8 continuation byte.
        let bytes: [u8; 4] =
            std::array::from_fn(|index| if index < length { byte_at(position + index * 3).unwrap_or(0) } else { 0 });
        let decoded = str::from_utf8(&bytes[..length]).or_else(|_| throw_malformed_uri(cx))?;
        decoded.chars().try_for_each(|c| result.push_code_point(c.into()))?;
        position += length * 3;
    }
    if position == 0 {
        return Ok(string.into());
    }
    result.push_units(text.slice(position..text.len()))?;
    Ok(result.finish()?.into())
}

/// <https://tc39.es/ecma262/#sec-escape-string>
pub(super) fn escape(cx: &Context, string: JsString) -> Completion {
    let mut result = StringBuilder::new(cx);
    for unit in string.units(cx).iter() {
        match unit.to_be_bytes() {
            [0, byte] if byte.is_ascii_alphanumeric() || b"@*_+-./".contains(&byte) => result.push(unit)?,
            [0, byte] => push_hex(&mut result, b"%", byte)?,
            [high, low] => push_hex(&mut result, b"%u", high).and_then(|()| push_hex(&mut result, b"", low))?,
        }
    }
    Ok(result.finish()?.into())
}

/// <https://tc39.es/ecma262/#sec-unescape-string>
pub(super) fn unescape(cx: &Context, string: JsString) -> Completion {
    let (text, mut result, mut position) = (string.units(cx), StringBuilder::new(cx), 0);
    while let Some(unit) = text.get(position) {
        let (prefix, digits) = if text.get(position + 1) == Some(b'u'.into()) { (2, 4) } else { (1, 2) };
        let escaped = if unit == b'%'.into() { parse_hex_at(text, position + prefix, digits) } else { None };
        result.push(escaped.unwrap_or(unit))?;
        position += if escaped.is_some() { prefix + digits } else { 1 };
    }
    Ok(result.finish()?.into())
}
