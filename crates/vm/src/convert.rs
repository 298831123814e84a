//! The type conversions and value comparisons of the specification.

use crate::number::{self, MAX_SAFE_INTEGER};
use crate::{
    BigInt, CellKind, Completion, Context, Intrinsic, JsString, List, Object, PropertyKey, Unpacked, Value, Wrapper,
    names, symbols,
};

/// The preferred type of a conversion to a primitive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hint {
    Default,
    Number,
    String,
}

impl Value {
    /// <https://tc39.es/ecma262/#sec-toboolean>
    #[inline(always)]
    pub fn to_boolean(self) -> bool {
        match self.unpack() {
            Unpacked::Undefined | Unpacked::Null => false,
            Unpacked::Boolean(boolean) => boolean,
            Unpacked::Number(number) => number.abs() > 0.0,
            Unpacked::String(string) => !string.is_empty(),
            Unpacked::BigInt(bigint) => !bigint.value().is_zero(),
            Unpacked::Symbol(_) | Unpacked::Object(_) => true,
        }
    }

    /// <https://tc39.es/ecma262/#sec-toprimitive>
    #[inline]
    pub fn to_primitive(self, cx: &Context, hint: Hint) -> Completion {
        self.as_object().map_or(Ok(self), |object| object.to_primitive(cx, hint))
    }

    /// <https://tc39.es/ecma262/#sec-tonumber>
    #[inline]
    pub fn to_number(self, cx: &Context) -> Completion<f64> {
        self.as_number().map_or_else(|| self.convert_to_number(cx), Ok)
    }

    fn convert_to_number(self, cx: &Context) -> Completion<f64> {
        match self.unpack() {
            Unpacked::Undefined => Ok(f64::NAN),
            Unpacked::Null => Ok(0.0),
            Unpacked::Boolean(boolean) => Ok(u8::from(boolean).into()),
            Unpacked::Number(number) => Ok(number),
            Unpacked::String(string) => cx.poll().map(|()| number::string_to_number(string.units(cx))),
            Unpacked::Symbol(_) => cx.throw_type_error("Cannot convert a Symbol value to a number"),
            Unpacked::BigInt(_) => cx.throw_type_error("Cannot convert a BigInt value to a number"),
            Unpacked::Object(object) => object.to_primitive(cx, Hint::Number)?.to_number(cx),
        }
    }

    /// <https://tc39.es/ecma262/#sec-tonumeric>
    #[inline]
    pub fn to_numeric(self, cx: &Context) -> Completion {
        if self.is_number() {
            return Ok(self);
        }
        let primitive = self.to_primitive(cx, Hint::Number)?;
        if primitive.as_bigint().is_some() { Ok(primitive) } else { primitive.to_number(cx).map(Value::number) }
    }

    /// <https://tc39.es/ecma262/#sec-tointegerorinfinity>
    #[inline]
    pub fn to_integer_or_infinity(self, cx: &Context) -> Completion<f64> {
        if let Some(int) = self.as_int() {
            return Ok(int.into());
        }
        let number = self.to_number(cx)?;
        Ok(if number.is_nan() { 0.0 } else { number.trunc() + 0.0 })
    }

    #[inline]
    pub fn to_int32(self, cx: &Context) -> Completion<i32> {
        self.as_int().map_or_else(|| self.to_number(cx).map(|number| number::to_int32(number)), Ok)
    }

    #[inline]
    pub fn to_uint32(self, cx: &Context) -> Completion<u32> {
        Ok(self.to_int32(cx)? as u32)
    }

    /// <https://tc39.es/ecma262/#sec-tolength>
    #[inline]
    pub fn to_length(self, cx: &Context) -> Completion<u64> {
        if let Some(int) = self.as_int() {
            return Ok(int.max(0) as u64);
        }
        Ok((self.to_integer_or_infinity(cx)? as u64).min(MAX_SAFE_INTEGER))
    }

    /// <https://tc39.es/ecma262/#sec-toindex>; `what` names the argument in the RangeError.
    #[inline]
    pub fn to_index(self, cx: &Context, what: &str) -> Completion<u64> {
        match self.as_int() {
            Some(index @ 0..) => Ok(index as u64),
            _ => self.convert_to_index(cx, what),
        }
    }

    fn convert_to_index(self, cx: &Context, what: &str) -> Completion<u64> {
        let index = self.to_integer_or_infinity(cx)?;
        if !(0.0..=MAX_SAFE_INTEGER as f64).contains(&index) {
            return cx.throw_range_error(format_args!("Invalid {what}: {}", self.describe()));
        }
        Ok(index as u64)
    }

    /// A position as `slice` takes it: from the end if negative, clamped to `length`, and `default` if undefined.
    #[inline(always)]
    pub fn to_relative_index(self, cx: &Context, length: u64, default: u64) -> Completion<u64> {
        match self.as_int() {
            Some(index @ 0..) => Ok(length.min(index as u64)),
            Some(index) => Ok(length.saturating_sub(index.unsigned_abs().into())),
            None if self.is_undefined() => Ok(default),
            None => self.convert_to_relative_index(cx, length),
        }
    }

    fn convert_to_relative_index(self, cx: &Context, length: u64) -> Completion<u64> {
        let index = self.to_integer_or_infinity(cx)?;
        Ok((if index < 0.0 { length as f64 + index } else { index } as u64).min(length))
    }

    /// <https://tc39.es/ecma262/#sec-tobigint>
    #[inline]
    pub fn to_bigint(self, cx: &Context) -> Completion<BigInt> {
        self.as_bigint().map_or_else(|| self.convert_to_bigint(cx), Ok)
    }

    fn convert_to_bigint(self, cx: &Context) -> Completion<BigInt> {
        let primitive = self.to_primitive(cx, Hint::Number)?;
        let failure = || format!("Cannot convert {} to a BigInt", primitive.describe());
        match primitive.unpack() {
            Unpacked::BigInt(bigint) => Ok(bigint),
            Unpacked::Boolean(boolean) => BigInt::new(cx, u8::from(boolean)),
            Unpacked::String(string) => {
                BigInt::parse(cx, string.units(cx))?.map_or_else(|| cx.throw_syntax_error(failure()), Ok)
            }
            _ => cx.throw_type_error(failure()),
        }
    }

    /// <https://tc39.es/ecma262/#sec-tostring>
    #[inline]
    pub fn to_js_string(self, cx: &Context) -> Completion<JsString> {
        self.as_string().map_or_else(|| self.convert_to_string(cx), Ok)
    }

    fn convert_to_string(self, cx: &Context) -> Completion<JsString> {
        Ok(match self.unpack() {
            Unpacked::Undefined => names::undefined.static_string(),
            Unpacked::Null => names::null.static_string(),
            Unpacked::Boolean(boolean) => if boolean { names::true_ } else { names::false_ }.static_string(),
            Unpacked::Number(number) => number::number_to_string(cx, number),
            Unpacked::String(string) => string,
            Unpacked::Symbol(_) => return cx.throw_type_error("Cannot convert a Symbol value to a string"),
            Unpacked::BigInt(bigint) => cx.poll().map(|()| bigint.to_js_string(cx))?,
            Unpacked::Object(object) => return object.to_primitive(cx, Hint::String)?.to_js_string(cx),
        })
    }

    /// <https://tc39.es/ecma262/#sec-topropertykey>
    #[inline]
    pub fn to_property_key(self, cx: &Context) -> Completion<PropertyKey> {
        match self.as_int() {
            Some(index @ 0..) => Ok(PropertyKey::index(index as u32)),
            _ => PropertyKey::from_name(self).map_or_else(|| self.convert_to_key(cx), Ok),
        }
    }

    fn convert_to_key(self, cx: &Context) -> Completion<PropertyKey> {
        if let Some(string) = self.as_string() {
            return Ok(PropertyKey::from_string(cx, string));
        }
        let primitive = self.to_primitive(cx, Hint::String)?;
        Ok(match primitive.unpack() {
            Unpacked::Symbol(symbol) => symbol.into(),
            Unpacked::Number(number) if f64::from((number as u32).min(PropertyKey::MAX_INDEX)) == number => {
                PropertyKey::index(number as u32)
            }
            _ => PropertyKey::from_string(cx, primitive.to_js_string(cx)?),
        })
    }

    /// <https://tc39.es/ecma262/#sec-toobject>
    #[inline]
    pub fn to_object(self, cx: &Context) -> Completion<Object> {
        self.as_object().map_or_else(|| Ok(Wrapper::wrap(cx, self, self.primitive_prototype(cx)?)), Ok)
    }

    /// The prototype in which the properties of this primitive are looked up. Throws for undefined and null.
    pub(crate) fn primitive_prototype(self, cx: &Context) -> Completion<Object> {
        Ok(cx.prototype(match self.unpack() {
            Unpacked::String(_) => Intrinsic::String,
            Unpacked::Number(_) => Intrinsic::Number,
            Unpacked::Boolean(_) => Intrinsic::Boolean,
            Unpacked::Symbol(_) => Intrinsic::Symbol,
            Unpacked::BigInt(_) => Intrinsic::BigInt,
            _ => return cx.throw_type_error("Cannot convert undefined or null to object"),
        }))
    }

    /// Returns the object, or throws a TypeError.
    #[inline]
    pub fn require_object(self, cx: &Context) -> Completion<Object> {
        self.as_object().map_or_else(|| self.throw_type_error_with_value(cx, "is not an object"), Ok)
    }

    /// Returns the callable object, or throws a TypeError.
    #[inline]
    pub fn require_callable(self, cx: &Context) -> Completion<Object> {
        self.as_callable().map_or_else(|| self.throw_type_error_with_value(cx, "is not a function"), Ok)
    }

    /// Returns the constructor, or throws a TypeError.
    pub fn require_constructor(self, cx: &Context) -> Completion<Object> {
        let constructor = self.as_object().filter(|object| object.is_constructor());
        constructor.map_or_else(|| self.throw_type_error_with_value(cx, "is not a constructor"), Ok)
    }

    #[cold]
    #[inline(never)]
    fn throw_type_error_with_value(self, cx: &Context, description: &str) -> Completion<Object> {
        cx.throw_type_error(format_args!("{} {description}", self.describe()))
    }

    /// Calls `use_list` with a copy of this array-like's items, as `apply` needs one. A short copy stays on the stack.
    #[inline]
    pub fn with_list(self, cx: &Context, use_list: impl FnOnce(&[Value]) -> Completion) -> Completion {
        let (mut short, long) = ([Value::UNDEFINED; 8], &mut List::new());
        let has_own_length = |array: &crate::Array| array.as_array().is_some() || array.has_stored_length();
        let values = self.downcast().filter(has_own_length).and_then(|array: crate::Array| array.values_in(cx));
        let is_copied = |values: &&[Value]| {
            values.len() <= short.len()
                && short
                    .iter_mut()
                    .zip(*values)
                    .all(|(slot, value)| value.non_hole().map(|item| *slot = item).is_some())
        };
        use_list(match values.filter(is_copied) {
            Some(values) => &short[..values.len()],
            None => {
                *long = self.to_list(cx)?;
                long
            }
        })
    }

    /// <https://tc39.es/ecma262/#sec-createlistfromarraylike>
    pub fn to_list(self, cx: &Context) -> Completion<List> {
        let Some(object) = self.as_object() else {
            return cx.throw_type_error("CreateListFromArrayLike called on non-object");
        };
        let length = object.length(cx)?;
        if length > Context::MAX_ARGUMENTS as u64 {
            return cx.throw_range_error("Too many arguments in function call");
        }
        if let Some(values) = object
            .downcast()
            .and_then(|array: crate::Array| array.values_in(cx))
            .and_then(|all| all.get(..length as usize))
            && !values.contains(&Value::HOLE)
        {
            return Ok(List::from_slice(cx, values));
        }
        let mut list = List::with_capacity(cx, length as usize)?;
        (0..length).try_for_each(|index| list.push(cx, object.get_at(cx, index)?))?;
        Ok(list)
    }

    /// The result of the `typeof` operator.
    #[inline]
    pub fn type_of(self) -> JsString {
        let name = match self.as_cell().map(CellKind::of) {
            Some(CellKind::String) => names::string,
            Some(_) if self.is_callable() => names::function,
            Some(_) if self.is_object() => names::object,
            Some(CellKind::Symbol) => names::symbol,
            Some(CellKind::BigInt) => names::bigint,
            None if self.is_number() => names::number,
            None if self.is_null() => names::object,
            None if self.as_boolean().is_some() => names::boolean,
            _ => names::undefined,
        };
        name.static_string()
    }

    /// <https://tc39.es/ecma262/#sec-isstrictlyequal>
    #[inline]
    pub fn strictly_equals(self, cx: &Context, other: Value) -> bool {
        if self.is_number() {
            return self.as_number() == other.as_number();
        }
        if self == other || !self.is_cell() || !other.is_cell() {
            return self == other;
        }
        match (self.as_string(), other.as_string()) {
            (Some(a), Some(b)) => a.equals(cx, b),
            _ => self.as_bigint().zip(other.as_bigint()).is_some_and(|(a, b)| a.value() == b.value()),
        }
    }

    #[inline]
    pub fn same_value_zero(self, cx: &Context, other: Value) -> bool {
        let is_nan = |value: Value| value.as_number().is_some_and(f64::is_nan);
        self.strictly_equals(cx, other) || is_nan(self) && is_nan(other)
    }

    #[inline]
    pub fn same_value(self, cx: &Context, other: Value) -> bool {
        let is_minus_zero = |value| value == Value::double(-0.0);
        self.same_value_zero(cx, other) && is_minus_zero(self) == is_minus_zero(other)
    }

    /// A short text for messages. It runs no script.
    pub fn describe(self) -> String {
        let clipped =
            |text: String| text.char_indices().nth(100).map_or(text.clone(), |(end, _)| format!("{}...", &text[..end]));
        match self.unpack() {
            Unpacked::Undefined => if self.is_undefined() {
                "undefined"
            } else if self.is_hole() {
                "hole"
            } else {
                "internal"
            }
            .into(),
            Unpacked::Null => "null".into(),
            Unpacked::Boolean(boolean) => boolean.to_string(),
            Unpacked::Number(number) => number::with_number_text(number, |text| String::from_utf8_lossy(text).into()),
            Unpacked::String(string) if string.len() > 1 << 16 => "a long string".into(),
            Unpacked::String(string) => format!("\"{}\"", clipped(string.to_string_lossy())),
            Unpacked::Symbol(symbol) => {
                format!("Symbol({})", symbol.description().map_or_else(String::new, JsString::to_string_lossy))
            }
            Unpacked::BigInt(bigint) => clipped(bigint.value().to_string()),
            Unpacked::Object(object) if object.is_callable() => format!("function {}", object.function_name()),
            Unpacked::Object(object) => format!("#<{}>", object.class_name()),
        }
    }
}

impl Object {
    fn to_primitive(self, cx: &Context, hint: Hint) -> Completion {
        let Some(method) = Value::from(self).get_method(cx, symbols::toPrimitive)? else {
            return self.ordinary_to_primitive(cx, hint);
        };
        let hint = match hint {
            Hint::Default => names::default,
            Hint::Number => names::number,
            Hint::String => names::string,
        };
        let result = method.call(cx, self.into(), &[hint.to_value(cx)])?;
        if result.is_object() { cx.throw_type_error("Cannot convert object to primitive value") } else { Ok(result) }
    }

    /// <https://tc39.es/ecma262/#sec-ordinarytoprimitive>
    pub fn ordinary_to_primitive(self, cx: &Context, hint: Hint) -> Completion {
        for key in
            if hint == Hint::String { [names::toString, names::valueOf] } else { [names::valueOf, names::toString] }
        {
            if let Some(method) = Value::from(self).get(cx, key)?.as_callable() {
                let result = method.call(cx, self.into(), &[])?;
                if !result.is_object() {
                    return Ok(result);
                }
            }
        }
        cx.throw_type_error("Cannot convert object to primitive value")
    }
}
