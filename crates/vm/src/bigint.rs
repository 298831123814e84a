//! BigInt values and their operators.

use std::cmp::Ordering;
use std::io::Write;

use dashu_int::ops::{BitTest, UnsignedAbs};
pub use dashu_int::{IBig, UBig};

use crate::memory::{ExternalMemoryReservation, handle};
use crate::{BinaryOperator, CellKind, Completion, Context, Header, JsString, ShapeId, Units};

#[repr(C)]
pub struct BigIntCell {
    header: Header,
    /// The value modulo 2^64, which generated code reads.
    pub(crate) low_word: u64,
    value: IBig,
    reservation: Option<ExternalMemoryReservation>,
}

handle! {
    /// `==` compares identity.
    BigInt(BigIntCell) if BigInt
}

/// `dashu` stores this many bits inline, and needs no destructor for them.
const INLINE_BITS: usize = 127;

impl BigInt {
    /// The maximum size. An operation cannot be interrupted, so this bounds how long one takes.
    pub(crate) const MAX_BITS: usize = 1 << 22;

    /// Allocates a BigInt whose digits fit its cell, so it cannot fail.
    #[inline]
    pub fn from_i128(cx: &Context, value: i128) -> BigInt {
        let header = Self::header(i64::try_from(value).is_ok());
        let cell = || BigIntCell { header, low_word: value as u64, value: value.into(), reservation: None };
        BigInt(cx.allocator().allocate_with(size_of::<BigIntCell>(), cell))
    }

    /// The header's flag is set only if `low_word`, read as signed, is the whole value.
    #[inline(always)]
    fn header(is_one_word: bool) -> Header {
        CellKind::BigInt.header(ShapeId::BIGINT.0, 0, is_one_word.into())
    }

    #[inline(always)]
    fn as_i64(self) -> Option<i64> {
        (self.0.header.flags.get() != 0).then_some(self.0.low_word as i64)
    }

    #[inline]
    pub fn as_i128(self) -> Option<i128> {
        if let Some(word) = self.as_i64() {
            return Some(word.into());
        }
        let (sign, words) = self.value().as_sign_words();
        let magnitude = match *words {
            [] => 0,
            [low] => low.into(),
            [low, high] => i128::from(i64::try_from(high).ok()?) << 64 | i128::from(low),
            _ => return None,
        };
        Some(if sign == dashu_int::Sign::Negative { -magnitude } else { magnitude })
    }

    /// Allocates a BigInt, or throws a RangeError if `value` is too large.
    pub fn new(cx: &Context, value: impl Into<IBig>) -> Completion<BigInt> {
        let value: IBig = value.into();
        let bits = value.bit_len();
        Self::check_bits(cx, bits)?;
        let reservation = if bits > INLINE_BITS { Some(cx.allocator().reserve_external(bits / 8)?) } else { None };
        let header = Self::header(bits < 63);
        let (sign, words) = value.as_sign_words();
        let low = words.first().copied().unwrap_or(0);
        let low_word = if sign == dashu_int::Sign::Negative { low.wrapping_neg() } else { low };
        let bigint = BigInt(cx.allocator().allocate(BigIntCell { header, low_word, value, reservation }));
        if bigint.0.reservation.is_some() {
            cx.gc.register_finalizer(bigint.0.erase());
            cx.poll()?;
        }
        Ok(bigint)
    }

    /// Throws a RangeError if a BigInt of `bits` bits would be too large.
    pub fn check_bits(cx: &Context, bits: usize) -> Completion<()> {
        if bits > Self::MAX_BITS { cx.throw_range_error("Maximum BigInt size exceeded") } else { Ok(()) }
    }

    #[inline]
    pub fn value(&self) -> &IBig {
        &self.0.value
    }

    /// The value modulo 2^64.
    #[inline]
    pub fn to_u64_wrapping(self) -> u64 {
        self.0.low_word
    }

    /// The decimal text of the value.
    pub fn to_js_string(self, cx: &Context) -> JsString {
        let mut digits = std::io::Cursor::new([0; 40]);
        match self.as_i128().map(|small| write!(digits, "{small}")) {
            Some(Ok(())) => JsString::from_latin1(cx, &digits.get_ref()[..digits.position() as usize]),
            _ => JsString::new(cx, &self.value().to_string()),
        }
    }

    pub fn to_f64(self) -> f64 {
        self.value().to_f64().value()
    }

    /// <https://tc39.es/ecma262/#sec-stringtobigint>
    pub fn parse(cx: &Context, text: Units) -> Completion<Option<BigInt>> {
        cx.poll()?;
        let text = crate::number::trim(text).to_string_lossy();
        let (radix, digits) = crate::number::split_radix(&text).unwrap_or((10, &text));
        let unsigned = if radix == 10 { digits.strip_prefix(['+', '-']).unwrap_or(digits) } else { digits };
        if text.is_empty() {
            return BigInt::new(cx, 0).map(Some);
        }
        if !unsigned.chars().all(|digit| digit.is_digit(radix)) {
            return Ok(None);
        }
        Self::check_bits(cx, unsigned.trim_start_matches('0').len().saturating_sub(1) * radix.ilog2() as usize)?;
        IBig::from_str_radix(digits, radix).ok().map(|value| BigInt::new(cx, value)).transpose()
    }

    /// Compares exactly with `number`. Returns `None` if `number` is NaN.
    pub(crate) fn compare_with_number(self, number: f64) -> Option<Ordering> {
        match IBig::try_from(number.trunc()) {
            Ok(integer) => Some(self.value().cmp(&integer).then(0.0.partial_cmp(&number.fract())?)),
            Err(_) => 0.0.partial_cmp(&number),
        }
    }

    #[inline]
    pub fn compare(self, other: BigInt) -> Ordering {
        match (self.as_i128(), other.as_i128()) {
            (Some(a), Some(b)) => a.cmp(&b),
            _ => self.value().cmp(other.value()),
        }
    }

    /// Computes `self operator other`.
    #[inline]
    pub fn apply_binary(self, cx: &Context, operator: BinaryOperator, other: BigInt) -> Completion<BigInt> {
        use BinaryOperator::*;
        // Multiplication and division are slow on `i128`, so try 64-bit operands first.
        let in_words = self.as_i64().zip(other.as_i64()).and_then(|(a, b)| match operator {
            Multiply => Some(i128::from(a) * i128::from(b)),
            Divide => a.checked_div(b).map(i128::from),
            Remainder => a.checked_rem(b).map(i128::from),
            _ => None,
        });
        let operands = || self.as_i128().zip(other.as_i128());
        let small = in_words.or_else(|| {
            operands().and_then(|(a, b)| match operator {
                Add => a.checked_add(b),
                Subtract => a.checked_sub(b),
                Multiply => a.checked_mul(b),
                Divide => a.checked_div(b),
                Remainder => a.checked_rem(b),
                BitAnd => Some(a & b),
                BitOr => Some(a | b),
                BitXor => Some(a ^ b),
                ShiftLeft if (0..128).contains(&b) => Some(a << b).filter(|shifted| shifted >> b == a),
                ShiftRight if (0..128).contains(&b) => Some(a >> b),
                _ => None,
            })
        });
        small.map_or_else(|| self.apply_binary_slow(cx, operator, other), |result| Ok(BigInt::from_i128(cx, result)))
    }

    #[inline(never)]
    fn apply_binary_slow(self, cx: &Context, operator: BinaryOperator, other: BigInt) -> Completion<BigInt> {
        use BinaryOperator::*;
        let (a, b) = (self.value(), other.value());
        let amount = || usize::try_from(b.unsigned_abs()).unwrap_or(usize::MAX);
        let result = match operator {
            Add => a + b,
            Subtract => a - b,
            Multiply => {
                Self::check_bits(cx, (a.bit_len() + b.bit_len()).saturating_sub(2))?;
                a * b
            }
            Divide | Remainder if b.is_zero() => return cx.throw_range_error("Division by zero"),
            Divide => a / b,
            Remainder => a % b,
            Power if *b < IBig::ZERO => return cx.throw_range_error("Exponent must be non-negative"),
            Power if a.unsigned_abs() <= UBig::ONE && !b.is_zero() => a.pow(2 - usize::from(b.bit(0))),
            Power => {
                Self::check_bits(cx, a.unsigned_abs().bit_len().saturating_sub(1).saturating_mul(amount()))?;
                a.pow(amount())
            }
            BitAnd => a & b,
            BitOr => a | b,
            BitXor => a ^ b,
            ShiftLeft | ShiftRight if a.is_zero() => IBig::ZERO,
            ShiftLeft | ShiftRight if (operator == ShiftLeft) == (*b >= IBig::ZERO) => {
                Self::check_bits(cx, amount())?;
                a << amount()
            }
            ShiftLeft | ShiftRight => a >> amount().min(Self::MAX_BITS + 1),
            ShiftRightUnsigned => return cx.throw_type_error("BigInts have no unsigned right shift, use >> instead"),
        };
        BigInt::new(cx, result)
    }
}
