//! Formats numbers with a given number of digits, or in another radix. Most functions require a finite number.
//!
//! Rust's formatting rounds ties to even and JavaScript rounds them up, so the digits are computed with exact integers.

use propfan_vm::{IBig, UBig};
use smallvec::SmallVec;

/// `magnitude` as `mantissa * 2^exponent`.
pub(crate) fn decompose_double(magnitude: f64) -> (u64, i32) {
    let (fraction, biased) = (magnitude.to_bits() & ((1 << 52) - 1), (magnitude.to_bits() >> 52 & 0x7ff) as i32);
    if biased == 0 { (fraction, -1074) } else { (fraction | 1 << 52, biased - 1075) }
}

/// The digits of the integer nearest to `magnitude * 10^scale`, the larger one in a tie.
fn compute_scaled_digits(magnitude: f64, scale: i32) -> String {
    let (mantissa, exponent) = decompose_double(magnitude);
    if (0..=22).contains(&scale) && (-127..0).contains(&exponent) {
        let doubled = (u128::from(mantissa) * 10u128.pow(scale as u32)) >> (-exponent - 1);
        return doubled.div_ceil(2).to_string();
    }
    let factor = |twos: i32, tens: i32| UBig::from(10u8).pow(tens.max(0) as usize) << twos.max(0) as usize;
    let doubled = UBig::from(mantissa * 2) * factor(exponent, scale) / factor(-exponent, -scale);
    ((doubled + 1u8) >> 1).to_string()
}

/// Returns the first `count` significant digits of `magnitude`, rounded, and the decimal exponent of the first digit.
fn compute_significant_digits(magnitude: f64, count: usize) -> (String, i32) {
    if magnitude == 0.0 {
        return ("0".repeat(count), 0);
    }
    // The estimate must never be too high.
    let mut exponent = (magnitude.log10() - 1e-9).floor() as i32;
    loop {
        let digits = compute_scaled_digits(magnitude, count as i32 - 1 - exponent);
        if digits.len() <= count {
            return (digits, exponent);
        }
        exponent += 1;
    }
}

/// Inserts a decimal point before the last `decimals` digits, and prepends the sign of `number`.
fn insert_decimal_point(number: f64, mut digits: String, decimals: usize) -> String {
    if digits.len() <= decimals {
        digits.insert_str(0, &"0".repeat(decimals + 1 - digits.len()));
    }
    if decimals > 0 {
        digits.insert(digits.len() - decimals, '.');
    }
    if number < 0.0 {
        digits.insert(0, '-');
    }
    digits
}

fn format_scientific(number: f64, digits: String, exponent: i32) -> String {
    let decimals = digits.len() - 1;
    format!("{}e{exponent:+}", insert_decimal_point(number, digits, decimals))
}

pub(super) fn to_fixed(number: f64, decimals: usize) -> String {
    insert_decimal_point(number, compute_scaled_digits(number.abs(), decimals as i32), decimals)
}

/// If `decimals` is `None`, uses the fewest digits that uniquely identify `number`.
pub(super) fn to_exponential(number: f64, decimals: Option<usize>) -> String {
    let Some(decimals) = decimals else {
        let shortest = format!("{:e}", number + 0.0);
        return if shortest.contains("e-") { shortest } else { shortest.replace('e', "e+") };
    };
    let (digits, exponent) = compute_significant_digits(number.abs(), decimals + 1);
    format_scientific(number, digits, exponent)
}

pub(super) fn to_precision(number: f64, count: usize) -> String {
    let (digits, exponent) = compute_significant_digits(number.abs(), count);
    if (-6..count as i32).contains(&exponent) {
        insert_decimal_point(number, digits, (count as i32 - 1 - exponent) as usize)
    } else {
        format_scientific(number, digits, exponent)
    }
}

/// The integer part is exact, and the fraction has as many digits as are needed to identify `number` uniquely.
pub(super) fn to_radix_string(number: f64, radix: u32) -> SmallVec<[u8; 64]> {
    let (magnitude, base) = (number.abs(), f64::from(radix));
    if magnitude >= u64::MAX as f64 {
        return IBig::try_from(number).unwrap_or_default().in_radix(radix as u8).to_string().into_bytes().into();
    }
    let (mut integer_part, mut fraction) = (magnitude.trunc(), magnitude.fract());
    // Another digit is needed while the remaining fraction is at least half the distance to the next `f64`.
    let mut half_ulp = ((magnitude.next_up() - magnitude) / 2.0).max(f64::from_bits(1));
    let mut decimals = Vec::new();
    while fraction >= half_ulp {
        (fraction, half_ulp) = (fraction * base, half_ulp * base);
        let digit = fraction as u32;
        decimals.push(digit);
        fraction = fraction.fract();
        if (fraction > 0.5 || fraction == 0.5 && digit % 2 == 1) && fraction + half_ulp > 1.0 {
            while decimals.pop_if(|digit| *digit == radix - 1).is_some() {}
            match decimals.last_mut() {
                Some(last) => *last += 1,
                None => integer_part += 1.0,
            }
            break;
        }
    }
    // `text` is built in reverse order.
    let character = |digit: u32| b"0123456789abcdefghijklmnopqrstuvwxyz"[digit as usize];
    let mut text: SmallVec<_> = decimals.iter().rev().map(|&digit| character(digit)).collect();
    text.extend((!decimals.is_empty()).then_some(b'.'));
    let mut rest = integer_part as u64;
    loop {
        let higher = if radix.is_power_of_two() { rest >> radix.ilog2() } else { rest / u64::from(radix) };
        text.push(character((rest - higher * u64::from(radix)) as u32));
        rest = higher;
        if rest == 0 {
            break;
        }
    }
    text.extend((number < 0.0).then_some(b'-'));
    text.reverse();
    text
}

/// Inserts commas as thousands separators into the decimal string `integer`.
pub(crate) fn group_thousands(integer: &str) -> String {
    let digits = integer.trim_start_matches('-');
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    integer[..integer.len() - digits.len()].to_owned() + &groups.join(",")
}

/// Formats any `number`, finite or not, as the locale `en-US` does: the shortest digits, rounded to at most three
/// decimals.
pub(super) fn to_locale_string(number: f64) -> String {
    let sign = if number.is_sign_negative() { "-" } else { "" };
    if !number.is_finite() {
        return if number.is_nan() { "NaN".into() } else { format!("{sign}∞") };
    }
    let shortest = number.abs().to_string();
    let (integer_part, decimals) = shortest.split_once('.').unwrap_or((&shortest, ""));
    let scaled: UBig = format!("{integer_part}{decimals:0<4.4}").parse().unwrap_or_default();
    let rounded = (scaled + 5u8) / 10u8;
    let text = format!("{sign}{}.{:03}", group_thousands(&(&rounded / 1000u16).to_string()), rounded % 1000u16);
    text.trim_end_matches('0').trim_end_matches('.').into()
}
