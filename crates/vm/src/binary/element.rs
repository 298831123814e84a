//! The element types of typed arrays: their loads and stores, and the conversions between values and the bits of an
//! element, which are the low bits of a `u64`.

use crate::number::to_int32;
use crate::{BigInt, Completion, Context, ElementsKind, Intrinsic, Lane, Value};

const F16_SIGN: u16 = 0x8000;
const F16_INFINITY: u16 = 0x7c00;
const F16_NAN: u16 = 0x7e00;

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// Rounds to the nearest binary16, ties to even.
pub fn f16_to_bits(number: f64) -> u16 {
    if number.is_nan() {
        return F16_NAN;
    }
    let exponent = ((number.abs().to_bits() >> 52) as i32 - 1023).clamp(-14, 16);
    // The leading one of the significand, and a carry out of it, add to the exponent's field.
    let significand = (number.abs() * power_of_two(10 - exponent)).round_ties_even() as u16;
    let magnitude = (((exponent + 14) as u16) << 10).saturating_add(significand).min(F16_INFINITY);
    magnitude | if number.is_sign_negative() { F16_SIGN } else { 0 }
}

pub fn f16_from_bits(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023));
    let magnitude = match exponent {
        0 => fraction * power_of_two(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (fraction + 1024.0) * power_of_two(exponent - 25),
    };
    if bits & F16_SIGN == 0 { magnitude } else { -magnitude }
}

/// The element type of a typed array.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(u8)]
pub enum ElementType {
    Int8,
    Uint8,
    Uint8Clamped,
    Int16,
    Uint16,
    Int32,
    Uint32,
    Float32,
    Float64,
    Float16,
    BigInt64,
    BigUint64,
}

impl ElementType {
    pub const ALL: [ElementType; 12] = {
        use ElementType::*;
        [Int8, Uint8, Uint8Clamped, Int16, Uint16, Int32, Uint32, Float32, Float64, Float16, BigInt64, BigUint64]
    };

    /// The element type of a typed array's elements `kind`, or `None` for any other kind.
    #[inline(always)]
    pub fn of(kind: ElementsKind) -> Option<ElementType> {
        Self::ALL.get(usize::from(kind.0 ^ ElementsKind::TYPED)).copied()
    }

    pub const fn elements_kind(self) -> ElementsKind {
        ElementsKind(ElementsKind::TYPED | self as u8)
    }

    /// The size of an element in bytes.
    #[inline]
    pub const fn size(self) -> usize {
        const SIZES: &[u8; 12] = &[1, 1, 1, 2, 2, 4, 4, 4, 8, 2, 8, 8];
        SIZES[self as usize] as usize
    }

    /// Whether [`Self::read`] and [`Self::write`] support this type.
    pub const fn has_fast_path(self) -> bool {
        self as u8 <= Self::Float64 as u8
    }

    /// Loads the element at `index`, or returns `None` unless [`Self::has_fast_path`]. The load is a relaxed atomic,
    /// since the memory may be shared.
    ///
    /// # Safety
    /// `data` is aligned for this type, and has an element at `index`.
    #[inline(always)]
    pub unsafe fn read(self, data: *mut u8, index: usize) -> Option<Value> {
        macro_rules! read {
            ($lane:ty) => {
                // SAFETY: the caller guarantees that `data` is aligned for `$lane`, and has an element at `index`.
                unsafe { <$lane>::load_relaxed(data.cast::<$lane>().add(index)) }
            };
        }
        Some(match self {
            Self::Int8 => Value::int((read!(u8) as i8).into()),
            Self::Uint8 | Self::Uint8Clamped => Value::int(read!(u8).into()),
            Self::Int16 => Value::int((read!(u16) as i16).into()),
            Self::Uint16 => Value::int(read!(u16).into()),
            Self::Int32 => Value::int(read!(u32) as i32),
            Self::Uint32 => read!(u32).into(),
            Self::Float32 => Value::number(f32::from_bits(read!(u32)).into()),
            Self::Float64 => Value::number(f64::from_bits(read!(u64))),
            _ => return None,
        })
    }

    /// Stores `number` at `index` with a relaxed atomic, or returns `None` unless [`Self::has_fast_path`].
    ///
    /// # Safety
    /// `data` is aligned for this type, and has a writable element at `index`.
    #[inline(always)]
    pub unsafe fn write(self, data: *mut u8, index: usize, number: f64) -> Option<()> {
        macro_rules! write {
            ($lane:ty, $element:expr) => {
                // SAFETY: the caller guarantees that `data` is aligned for `$lane`, and has an element at `index`.
                unsafe {
                    <$lane>::store_relaxed(data.cast::<$lane>().add(index), $element.encode_number(number) as $lane)
                }
            };
        }
        match self {
            Self::Int8 | Self::Uint8 => write!(u8, Self::Uint8),
            Self::Uint8Clamped => write!(u8, Self::Uint8Clamped),
            Self::Int16 | Self::Uint16 => write!(u16, Self::Uint16),
            Self::Int32 | Self::Uint32 => write!(u32, Self::Uint32),
            Self::Float32 => write!(u32, Self::Float32),
            Self::Float64 => write!(u64, Self::Float64),
            _ => return None,
        }
        Some(())
    }

    #[inline]
    pub const fn is_bigint(self) -> bool {
        matches!(self, Self::BigInt64 | Self::BigUint64)
    }

    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::Float16 | Self::Float32 | Self::Float64)
    }

    #[inline]
    pub const fn intrinsic(self) -> Intrinsic {
        use Intrinsic::*;
        const CLASSES: &[Intrinsic; 12] = &[
            Int8Array,
            Uint8Array,
            Uint8ClampedArray,
            Int16Array,
            Uint16Array,
            Int32Array,
            Uint32Array,
            Float32Array,
            Float64Array,
            Float16Array,
            BigInt64Array,
            BigUint64Array,
        ];
        CLASSES[self as usize]
    }

    /// The name of the constructor, such as "Uint8Array".
    pub const fn array_name(self) -> &'static str {
        Intrinsic::GLOBAL_NAMES[self.intrinsic() as usize]
    }

    /// The bits of `number` as an element. The type must not be a BigInt type.
    #[inline(always)]
    pub fn encode_number(self, number: f64) -> u64 {
        match self {
            Self::Int8 | Self::Uint8 => (to_int32(number) as u8).into(),
            Self::Uint8Clamped => (number.round_ties_even() as u8).into(),
            Self::Int16 | Self::Uint16 => (to_int32(number) as u16).into(),
            Self::Int32 | Self::Uint32 => (to_int32(number) as u32).into(),
            Self::Float16 => f16_to_bits(number).into(),
            Self::Float32 => (number as f32).to_bits().into(),
            Self::Float64 | Self::BigInt64 | Self::BigUint64 => number.to_bits(),
        }
    }

    /// The number that `bits` encode. The type must not be a BigInt type.
    #[inline(always)]
    pub fn decode_number(self, bits: u64) -> f64 {
        match self {
            Self::Int8 => (bits as i8).into(),
            Self::Uint8 | Self::Uint8Clamped => (bits as u8).into(),
            Self::Int16 => (bits as i16).into(),
            Self::Uint16 => (bits as u16).into(),
            Self::Int32 => (bits as i32).into(),
            Self::Uint32 => (bits as u32).into(),
            Self::Float16 => f16_from_bits(bits as u16),
            Self::Float32 => f32::from_bits(bits as u32).into(),
            Self::Float64 | Self::BigInt64 | Self::BigUint64 => f64::from_bits(bits),
        }
    }

    /// Converts `value` to the bits of an element. The conversion may run a script.
    #[inline]
    pub fn encode(self, cx: &Context, value: Value) -> Completion<u64> {
        Ok(if self.is_bigint() {
            value.to_bigint(cx)?.to_u64_wrapping()
        } else {
            self.encode_number(value.to_number(cx)?)
        })
    }

    /// The value of an element with these `bits`. It allocates for a BigInt type.
    #[inline]
    pub fn decode(self, cx: &Context, bits: u64) -> Completion {
        match self {
            Self::BigInt64 => Ok(BigInt::from_i128(cx, (bits as i64).into()).into()),
            Self::BigUint64 => Ok(BigInt::from_i128(cx, bits.into()).into()),
            _ => Ok(self.decode_number(bits).into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_survives_a_round_trip_and_ties_go_to_even() {
        assert_eq!([0x0001, 0x3c00, 0x7bff].map(f16_from_bits), [2f64.powi(-24), 1.0, 65504.0]);
        for bits in 0..F16_INFINITY {
            let (low, high) = (f16_from_bits(bits), f16_from_bits(bits + 1).min(65536.0));
            let tie = low.midpoint(high);
            let rounded = [low, -low, tie.next_down(), tie, tie.next_up()].map(f16_to_bits);
            assert_eq!(rounded, [bits, bits | F16_SIGN, bits, bits + bits % 2, bits + 1]);
        }
        assert_eq!([1e300, f64::INFINITY].map(f16_to_bits), [F16_INFINITY; 2]);
    }
}
