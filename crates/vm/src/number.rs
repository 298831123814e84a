//! Numbers: to and from text, and the arithmetic that every tier must agree on.

use crate::string::Window;
use crate::{Context, JsString, Slots, Units, Value};

pub const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// White space and line terminators.
#[inline]
pub fn is_white_space(unit: u16) -> bool {
    matches!(unit, 9..=13 | 32 | 0xa0 | 0x1680 | 0x2000..=0x200a | 0x2028 | 0x2029 | 0x202f | 0x205f | 0x3000 | 0xfeff)
}

/// `text` without leading and trailing white space and line terminators.
pub(crate) fn trim(text: Units) -> Units {
    let start = text.iter().position(|unit| !is_white_space(unit)).unwrap_or(text.len());
    text.slice(start..text.iter().rposition(|unit| !is_white_space(unit)).map_or(start, |last| last + 1))
}

pub(crate) fn split_radix(text: &str) -> Option<(u32, &str)> {
    let radix = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => return None,
    };
    Some((radix, &text[2..]))
}

/// <https://tc39.es/ecma262/#sec-stringtonumber>
pub(crate) fn string_to_number(text: Units) -> f64 {
    if let Some(index) = text.array_index() {
        return index.into();
    }
    let owned;
    let text = match trim(text) {
        Units::Latin1(bytes) => str::from_utf8(bytes).unwrap_or("?"),
        wide => {
            owned = wide.to_string_lossy();
            &owned
        }
    };
    if let Some((radix, digits)) = split_radix(text) {
        if !digits.chars().all(|digit| digit.is_digit(radix)) {
            return f64::NAN;
        }
        return dashu_int::UBig::from_str_radix(digits, radix).map_or(f64::NAN, |value| value.to_f64().value());
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    // Rust would also read "inf" and "nan".
    let is_decimal = unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.');
    if text.is_empty() {
        0.0
    } else if is_decimal || unsigned == "Infinity" {
        text.parse().unwrap_or(f64::NAN)
    } else {
        f64::NAN
    }
}

/// The eight decimal digits of `number`, which is below 10^8, one in each byte. Each step divides all lanes of the word
/// at once.
#[inline(always)]
fn eight_digits(number: u32) -> u64 {
    let fours = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x7f_0000_007f;
    let twos = hundreds | (fours - hundreds * 100) << 16;
    let tens = (twos * 103) >> 10 & 0x000f_000f_000f_000f;
    tens | (twos - tens * 10) << 8
}

/// The text of an integer at the end of sixteen bytes, and its length.
#[inline(always)]
fn int_text(int: i32) -> ([u8; Window::SIZE], usize) {
    const SPLIT: u32 = 100_000_000;
    let magnitude = int.unsigned_abs();
    let high = if magnitude < SPLIT { 0 } else { eight_digits(magnitude / SPLIT) };
    let digits = u128::from(high) | u128::from(eight_digits(magnitude % SPLIT)) << 64;
    let length = (Window::SIZE - digits.trailing_zeros() as usize / 8).max(1);
    let mut text = (digits | u128::from_le_bytes([b'0'; Window::SIZE])).to_le_bytes();
    if int < 0 {
        text[Window::SIZE - length - 1] = b'-';
    }
    (text, length + usize::from(int < 0))
}

/// Calls `use_text` with the ASCII text of <https://tc39.es/ecma262/#sec-numeric-types-number-tostring>.
#[inline(always)]
pub fn with_number_text<R>(number: f64, use_text: impl FnOnce(&[u8]) -> R) -> R {
    let (mut buffer, digits, length);
    use_text(if f64::from(number as i32) == number {
        (digits, length) = int_text(number as i32);
        &digits[Window::SIZE - length..]
    } else {
        buffer = ryu_js::Buffer::new();
        buffer.format(number).as_bytes()
    })
}

#[inline]
pub fn number_to_string(cx: &Context, number: f64) -> JsString {
    if f64::from(number as i32) == number { int_to_string(cx, number as i32) } else { double_to_string(cx, number) }
}

pub(crate) fn index_to_string(cx: &Context, index: u32) -> JsString {
    i32::try_from(index).map_or_else(|_| double_to_string(cx, index.into()), |int| int_to_string(cx, int))
}

#[inline(never)]
fn double_to_string(cx: &Context, number: f64) -> JsString {
    with_number_text(number, |text| JsString::from_latin1(cx, text))
}

/// The strings of the non-negative integers below this are cached.
const CACHED_INTEGER_COUNT: u32 = 1024;

#[inline]
fn int_to_string(cx: &Context, int: i32) -> JsString {
    if int as u32 >= CACHED_INTEGER_COUNT {
        let (text, length) = int_text(int);
        // SAFETY: `length` is at most `Window::SIZE`, and the last `length` bytes of `text` are the digits.
        return unsafe { JsString::from_windows(cx, [(Window(text), length)]) };
    }
    let cache = cx.caches.integer_strings.get().and_then(|cache| cache.values().get(int as usize)?.as_string());
    cache.unwrap_or_else(|| cache_integer_string(cx, int as usize))
}

#[cold]
fn cache_integer_string(cx: &Context, int: usize) -> JsString {
    let string = with_number_text(int as f64, |text| JsString::intern_units(cx, Units::Latin1(text)));
    let old = cx.caches.integer_strings.get();
    let cache = old.filter(|cache| int < cache.len()).unwrap_or_else(|| {
        Slots::from_slice_padded(
            cx,
            old.as_ref().map_or(&[], Slots::values),
            (int + 1).next_power_of_two(),
            Value::UNDEFINED,
        )
    });
    cache.set(int, string.into());
    cx.caches.integer_strings.set(Some(cache));
    string
}

/// <https://tc39.es/ecma262/#sec-toint32>
#[inline]
pub extern "C" fn to_int32(number: f64) -> i32 {
    if number.abs() < 9.2e18 {
        // SAFETY: `number` is finite, and its magnitude is below 2^63.
        return unsafe { number.to_int_unchecked::<i64>() } as i32;
    }
    let (bits, exponent) = (number.to_bits(), (number.to_bits() >> 52 & 0x7ff) as u32);
    let low = ((bits | 1 << 52).checked_shl(exponent - 1075).unwrap_or(0)) as i32;
    if number < 0.0 { low.wrapping_neg() } else { low }
}

/// <https://tc39.es/ecma262/#sec-numeric-types-number-exponentiate>
pub(crate) fn power(base: f64, exponent: f64) -> f64 {
    if exponent.is_nan() || base.abs() == 1.0 && exponent.is_infinite() {
        f64::NAN
    } else if exponent == 2.0 {
        base * base
    } else {
        base.powf(exponent)
    }
}

/// <https://tc39.es/ecma262/#sec-numeric-types-number-remainder>
pub(crate) fn remainder(dividend: f64, divisor: f64) -> f64 {
    // Integers are the usual case, and the processor divides them much faster than `fmod` does.
    let (integer_dividend, integer_divisor) = (dividend as u64, divisor as u64);
    let exact = integer_dividend as f64 == dividend && integer_divisor as f64 == divisor;
    if exact && (1..=MAX_SAFE_INTEGER).contains(&integer_dividend) && (1..=MAX_SAFE_INTEGER).contains(&integer_divisor)
    {
        (integer_dividend % integer_divisor) as f64
    } else {
        dividend % divisor
    }
}

/// <https://tc39.es/ecma262/#sec-math.round>
pub extern "C" fn round(number: f64) -> f64 {
    let ceiling = number.ceil();
    if ceiling - 0.5 > number { ceiling - 1.0 } else { ceiling }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_are_written_as_rust_writes_them() {
        let around_powers = (0..10).flat_map(|power| (-2..=2).map(move |offset| 10i32.pow(power) + offset));
        let strided = (i32::MIN..=i32::MAX).step_by(99_991);
        for int in around_powers.flat_map(|int| [int, -int]).chain(0..20_000).chain(strided).chain([i32::MAX]) {
            with_number_text(int.into(), |text| assert_eq!(text, int.to_string().as_bytes()));
        }
    }
}
