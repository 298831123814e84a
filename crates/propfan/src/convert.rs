//! Conversions between Rust and JavaScript values.
//!
//! The hidden trait methods operate on unrooted values, so the implementations here allocate no handle per conversion.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;

use propfan_vm::number::MAX_SAFE_INTEGER;
use propfan_vm::{self as vm, Completion, JsString, PropertyKey};

use crate::context::ContextScope;
use crate::{Context, Error, Result, Value};

/// A Rust value that can be converted to a JavaScript value.
///
/// | Rust | JavaScript |
/// | --- | --- |
/// | `()`, `None` | `undefined` |
/// | integers | a number, or a BigInt beyond 2⁵³ − 1 |
/// | `Vec<T>`, `&[T]`, `[T; N]`, tuples | an array |
/// | `HashMap`, `BTreeMap` | an object |
/// | `Result` | the value, or a thrown error |
///
/// ```
/// use propfan::{Context, IntoJs, Result, Runtime, Value};
///
/// struct Meters(f64);
///
/// impl IntoJs for Meters {
///     fn into_js(self, cx: &Context) -> Result<Value> {
///         format!("{} m", self.0).into_js(cx)
///     }
/// }
///
/// let runtime = Runtime::new();
/// runtime.set("height", Meters(1.5))?;
/// assert_eq!(runtime.eval::<String>("height")?, "1.5 m");
/// # Ok::<(), propfan::Error>(())
/// ```
pub trait IntoJs: Sized {
    /// Converts `self` to a JavaScript value.
    fn into_js(self, cx: &Context) -> Result<Value>;

    #[doc(hidden)]
    fn into_raw(self, cx: &ContextScope) -> Completion {
        cx.raw(&cx.rethrow(self.into_js(cx.context()))?)
    }

    #[doc(hidden)]
    fn into_key(self, cx: &ContextScope) -> Completion<PropertyKey> {
        self.into_raw(cx)?.to_property_key(cx)
    }
}

/// A Rust value that can be converted from a JavaScript value.
///
/// Nothing is coerced: `"1"` and `1.5` are not an `i32`, and `0` is not a `bool`. An `Option` is `None` for `null` and
/// `undefined`, and `()` accepts any value. A lone surrogate in a string becomes U+FFFD.
///
/// ```
/// let runtime = propfan::Runtime::new();
/// let (name, scores): (String, Vec<Option<u8>>) = runtime.eval("['ada', [1, null]]")?;
/// assert_eq!((name.as_str(), scores), ("ada", vec![Some(1), None]));
/// assert_eq!(runtime.eval::<u8>("256").unwrap_err().to_string(), "TypeError: Expected an integer in the range of u8, got 256");
/// # Ok::<(), propfan::Error>(())
/// ```
pub trait FromJs: Sized {
    /// Converts `value` to `Self`.
    fn from_js(cx: &Context, value: Value) -> Result<Self>;

    #[doc(hidden)]
    fn from_raw(cx: &ContextScope, raw: vm::Value) -> Completion<Self> {
        cx.rethrow(Self::from_js(cx.context(), cx.root(raw)))
    }
}

macro_rules! into_js {
    ([$($generics:tt)*] $type:ty, |$value:pat_param, $cx:ident| $raw:expr) => {
        impl<$($generics)*> $crate::IntoJs for $type {
            fn into_js(self, cx: &$crate::Context) -> $crate::Result<$crate::Value> {
                cx.enter(|cx| Ok(cx.root(self.into_raw(cx)?)))
            }

            #[inline]
            fn into_raw(self, $cx: &$crate::context::ContextScope) -> propfan_vm::Completion {
                let $value = self;
                $raw
            }
        }
    };
}

macro_rules! from_js {
    ([$($generics:tt)*] $type:ty, |$cx:ident, $raw:ident| $value:expr) => {
        impl<$($generics)*> $crate::FromJs for $type {
            fn from_js(cx: &$crate::Context, value: $crate::Value) -> $crate::Result<Self> {
                value.to(cx)
            }

            #[inline]
            fn from_raw($cx: &$crate::context::ContextScope, $raw: propfan_vm::Value) -> propfan_vm::Completion<Self> {
                $value
            }
        }
    };
}
pub(crate) use {from_js, into_js};

impl ContextScope {
    #[cold]
    pub(crate) fn throw_expected<T>(&self, expected: &str, actual: vm::Value) -> Completion<T> {
        self.throw_type_error(format_args!("Expected {expected}, got {}", actual.describe()))
    }

    /// Creates a string, or throws a `RangeError` if `text` exceeds the maximum string length.
    pub(crate) fn create_string(&self, text: &str) -> Completion {
        if text.len() > self.allocator().available_bytes().min(JsString::MAX_LENGTH) / 2 {
            let units = if text.is_ascii() { text.len() } else { text.encode_utf16().count() };
            JsString::check_length(self, units)?;
        }
        self.allocator().ensure_available(text.len())?;
        Ok(JsString::new(self, text).into())
    }

    pub(crate) fn create_array(&self, items: impl IntoIterator<Item: IntoJs>) -> Completion {
        let array = vm::Array::new(self);
        items.into_iter().try_for_each(|item| self.poll().and_then(|()| array.push(self, item.into_raw(self)?)))?;
        Ok(array.into())
    }

    pub(crate) fn create_object(&self, entries: impl IntoIterator<Item = (impl IntoJs, impl IntoJs)>) -> Completion {
        let object = vm::Object::new(self);
        for (key, value) in entries {
            self.poll()?;
            object.create_data_property(self, key.into_key(self)?, value.into_raw(self)?)?;
        }
        Ok(object.into())
    }

    /// Returns `raw` and its length if it is an array or a typed array, and throws a `TypeError` otherwise.
    pub(crate) fn require_sequence(&self, raw: vm::Value) -> Completion<(vm::Object, u64)> {
        match raw.as_object() {
            Some(object) if object.typed_view().is_some() || object.is_array(self)? => {
                Ok((object, object.length(self)?))
            }
            _ => self.throw_expected("an array", raw),
        }
    }

    fn collect_entries<T: FromJs, C: FromIterator<(String, T)>>(&self, raw: vm::Value) -> Completion<C> {
        let Some(object) = raw.as_object() else { return self.throw_expected("an object", raw) };
        let entry = |&key: &PropertyKey| {
            let name = key.to_string();
            self.count_converted_bytes(size_of::<(String, T)>() + name.len())?;
            Ok((name, T::from_raw(self, object.get(self, key)?)?))
        };
        self.with_conversion_limit(|| self.enumerable_keys(object)?.iter().map(entry).collect())
    }
}

into_js!([] Value, |value, cx| cx.raw(&value));
into_js!([] & Value, |value, cx| cx.raw(value));
from_js!([] Value, |cx, raw| Ok(cx.root(raw)));

into_js!([](), |(), _cx| Ok(vm::Value::UNDEFINED));
from_js!([](), |_cx, _raw| Ok(()));

into_js!([] bool, |value, _cx| Ok(value.into()));
from_js!([] bool, |cx, raw| raw.as_boolean().map_or_else(|| cx.throw_expected("a boolean", raw), Ok));

into_js!([] f64, |value, _cx| Ok(vm::Value::number(value)));
into_js!([] f32, |value, _cx| Ok(vm::Value::number(value.into())));
from_js!([] f64, |cx, raw| raw.as_number().map_or_else(|| cx.throw_expected("a number", raw), Ok));
from_js!([] f32, |cx, raw| Ok(f64::from_raw(cx, raw)? as f32));

macro_rules! integers {
    ($($type:ty),*) => {$(
        into_js!([] $type, |value, cx| match i128::try_from(value) {
            Ok(wide) if i128::from(wide as i32) == wide => Ok(vm::Value::int(wide as i32)),
            Ok(wide) if wide.unsigned_abs() <= MAX_SAFE_INTEGER.into() => Ok(vm::Value::number(wide as f64)),
            _ => Ok(vm::BigInt::new(cx, value)?.into()),
        });
        from_js!([] $type, |cx, raw| {
            let integer = match raw.as_int() {
                Some(int) => <$type>::try_from(i128::from(int)).ok(),
                None => to_big_integer(raw).and_then(|integer| <$type>::try_from(integer).ok()),
            };
            let expected = concat!("an integer in the range of ", stringify!($type));
            integer.map_or_else(|| cx.throw_expected(expected, raw), Ok)
        });
    )*};
}
integers!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);

fn to_big_integer(raw: vm::Value) -> Option<vm::IBig> {
    match raw.as_number() {
        Some(number) => (number.fract() == 0.0 && number.abs() < i128::MAX as f64).then(|| (number as i128).into()),
        None => Some(raw.as_bigint()?.value().clone()),
    }
}

impl IntoJs for &str {
    fn into_js(self, cx: &Context) -> Result<Value> {
        cx.enter(|cx| Ok(cx.root(cx.create_string(self)?)))
    }

    fn into_raw(self, cx: &ContextScope) -> Completion {
        cx.create_string(self)
    }

    fn into_key(self, cx: &ContextScope) -> Completion<PropertyKey> {
        Ok(PropertyKey::new(cx, self))
    }
}

into_js!([] String, |text, cx| cx.create_string(&text));
into_js!([] & String, |text, cx| cx.create_string(text));
into_js!([] char, |letter, cx| cx.create_string(letter.encode_utf8(&mut [0; 4])));
from_js!([] String, |cx, raw| {
    let Some(string) = raw.as_string() else { return cx.throw_expected("a string", raw) };
    cx.count_converted_bytes(string.len())?;
    Ok(string.units(cx).to_string_lossy())
});

into_js!([T: IntoJs] Option<T>, |option, cx| option.map_or(Ok(vm::Value::UNDEFINED), |value| value.into_raw(cx)));
from_js!([T: FromJs] Option<T>, |cx, raw| if raw.is_nullish() { Ok(None) } else { T::from_raw(cx, raw).map(Some) });

into_js!([T: IntoJs, E: Into<Box<dyn std::error::Error + Send + Sync>>] std::result::Result<T, E>, |result, cx| {
    cx.rethrow(result.map_err(Error::from_host))?.into_raw(cx)
});

into_js!([T: IntoJs] Vec<T>, |items, cx| cx.create_array(items));
into_js!([T: IntoJs, const N: usize] [T; N], |items, cx| cx.create_array(items));
into_js!([T: IntoJs + Clone] &[T], |items, cx| cx.create_array(items.iter().cloned()));
from_js!([T: FromJs] Vec<T>, |cx, raw| cx.with_conversion_limit(|| {
    let (object, length) = cx.require_sequence(raw)?;
    cx.count_converted_bytes((length as usize).saturating_mul(size_of::<T>()))?;
    (0..length).map(|index| cx.poll().and_then(|()| T::from_raw(cx, object.get_at(cx, index)?))).collect()
}));

into_js!([K: IntoJs, T: IntoJs, S] HashMap<K, T, S>, |map, cx| cx.create_object(map));
into_js!([K: IntoJs, T: IntoJs] BTreeMap<K, T>, |map, cx| cx.create_object(map));
from_js!([T: FromJs, S: BuildHasher + Default] HashMap<String, T, S>, |cx, raw| cx.collect_entries(raw));
from_js!([T: FromJs] BTreeMap<String, T>, |cx, raw| cx.collect_entries(raw));

macro_rules! tuples {
    ($(($($type:ident $index:tt),+))*) => {$(
        into_js!([$($type: IntoJs),+] ($($type,)+), |tuple, cx| {
            Ok(vm::Array::from_slice(cx, &[$(tuple.$index.into_raw(cx)?),+]).into())
        });
        from_js!([$($type: FromJs),+] ($($type,)+), |cx, raw| {
            let (object, _) = cx.require_sequence(raw)?;
            Ok(($($type::from_raw(cx, object.get_at(cx, $index)?)?,)+))
        });
    )*};
}
tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
