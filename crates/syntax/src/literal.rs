//! Decodes escape sequences, and evaluates the string and number literals that the lexer has validated.

use crate::Text;
use crate::text::{decode_wtf8, push_utf16};

pub(crate) enum Escape {
    CodePoint(u32),
    /// An octal escape, `\8` or `\9`: only sloppy strings may have them.
    Legacy(u32),
    LineContinuation,
}

pub(crate) fn starts_with_line_terminator(bytes: &[u8]) -> bool {
    matches!(bytes, [b'\n' | b'\r', ..] | [0xE2, 0x80, 0xA8 | 0xA9, ..])
}

/// Parses the escape sequence at the start of `bytes`, and returns it with its length including the backslash.
pub(crate) fn parse_escape(bytes: &[u8]) -> Option<(Escape, usize)> {
    let hex = |digits: &[u8]| {
        let add = |sum: u32, &digit: &u8| Some(sum * 16 + char::from(digit).to_digit(16)?).filter(|&it| it <= 0x10FFFF);
        if digits.is_empty() { None } else { digits.iter().try_fold(0, add) }
    };
    let (code_point, length) = match *bytes.get(1..)? {
        [] => return None,
        [b'b', ..] => (0x08, 2),
        [b't', ..] => (0x09, 2),
        [b'n', ..] => (0x0A, 2),
        [b'v', ..] => (0x0B, 2),
        [b'f', ..] => (0x0C, 2),
        [b'r', ..] => (0x0D, 2),
        [b'x', ..] => (hex(bytes.get(2..4)?)?, 4),
        [b'u', b'{', ref rest @ ..] => {
            let count = rest.iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
            if rest.get(count) != Some(&b'}') {
                return None;
            }
            (hex(&rest[..count])?, count + 4)
        }
        [b'u', ..] => (hex(bytes.get(2..6)?)?, 6),
        [b'0', ref rest @ ..] if !rest.first().is_some_and(u8::is_ascii_digit) => (0, 2),
        [digit @ (b'8' | b'9'), ..] => return Some((Escape::Legacy(digit.into()), 2)),
        [first @ b'0'..=b'7', ..] => {
            let digits = bytes[1..].iter().take(if first <= b'3' { 3 } else { 2 });
            let octal = digits.take_while(|digit| matches!(digit, b'0'..=b'7'));
            let (value, length) = octal.fold((0, 1), |(sum, n), digit| (sum * 8 + u32::from(digit - b'0'), n + 1));
            return Some((Escape::Legacy(value), length));
        }
        [b'\r', b'\n', ..] => return Some((Escape::LineContinuation, 3)),
        ref rest => {
            let (code_point, length) = decode_wtf8(rest);
            if starts_with_line_terminator(rest) {
                return Some((Escape::LineContinuation, length + 1));
            }
            (code_point, length + 1)
        }
    };
    Some((Escape::CodePoint(code_point), length))
}

/// Returns the cooked value of the text between the delimiters of a string or template span.
pub fn decode_cooked_string(raw: &[u8]) -> Text {
    decode_string(raw, true)
}

/// Returns the raw value of a template span, as `String.raw` sees it.
pub fn decode_raw_string(raw: &[u8]) -> Text {
    decode_string(raw, false)
}

fn decode_string(mut raw: &[u8], cook: bool) -> Text {
    if memchr::memchr2(b'\\', b'\r', raw).is_none() {
        return Text::from_wtf8(raw);
    }
    let mut units = Vec::with_capacity(raw.len());
    while !raw.is_empty() {
        let (piece, length) = match raw {
            [b'\r', b'\n', ..] => (Escape::CodePoint(0x0A), 2),
            [b'\r', ..] => (Escape::CodePoint(0x0A), 1),
            [b'\\', ..] if cook && let Some(escape) = parse_escape(raw) => escape,
            _ => {
                let (code_point, length) = decode_wtf8(raw);
                (Escape::CodePoint(code_point), length)
            }
        };
        if let Escape::CodePoint(code_point) | Escape::Legacy(code_point) = piece {
            push_utf16(&mut units, code_point);
        }
        raw = &raw[length..];
    }
    Text::from_utf16(units)
}

pub(crate) fn parse_radix_prefix(bytes: &[u8]) -> Option<u32> {
    match bytes {
        [b'0', b'x' | b'X', ..] => Some(16),
        [b'0', b'o' | b'O', ..] => Some(8),
        [b'0', b'b' | b'B', ..] => Some(2),
        _ => None,
    }
}

pub(crate) fn is_legacy_octal(digits: &[u8]) -> bool {
    digits.len() > 1 && digits[0] == b'0' && digits.iter().all(|digit| matches!(digit, b'0'..=b'7'))
}

pub(crate) fn parse_number(raw: &[u8]) -> f64 {
    if let Some(radix) = parse_radix_prefix(raw) {
        parse_power_of_two_radix(&raw[2..], radix)
    } else if is_legacy_octal(raw) {
        parse_power_of_two_radix(raw, 8)
    } else if raw.len() < 16 && raw.iter().all(u8::is_ascii_digit) {
        raw.iter().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0')) as f64
    } else {
        let digits: String = raw.iter().filter(|&&byte| byte != b'_').map(|&byte| char::from(byte)).collect();
        digits.parse().unwrap_or(f64::NAN)
    }
}

/// Parses a number whose `radix` is a power of two. Digits beyond 120 bits only set a sticky bit, so it rounds once.
fn parse_power_of_two_radix(digits: &[u8], radix: u32) -> f64 {
    let (mut leading, mut dropped_bits) = (0u128, 0i32);
    for digit in digits.iter().filter_map(|&digit| char::from(digit).to_digit(radix)) {
        if leading >> 120 == 0 {
            leading = leading * u128::from(radix) + u128::from(digit);
        } else {
            leading |= u128::from(digit != 0);
            dropped_bits = dropped_bits.saturating_add(radix.ilog2() as i32);
        }
    }
    (0..dropped_bits.min(1024)).fold(leading as f64, |value, _| value * 2.0)
}
