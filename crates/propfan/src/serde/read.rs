//! The serde `Deserializer` for JavaScript values.

use propfan_vm::language::IteratorRecord;
use propfan_vm::number::MAX_SAFE_INTEGER;
use propfan_vm::{self as vm, ArrayBuffer, Unpacked, Value};
use serde::de::{self, DeserializeSeed, Deserializer, Error as _, Unexpected, Visitor};

use super::{Converter, Failure};
use crate::{FromJs, IntoJs};

type ReadResult<T> = Result<T, Failure>;

impl Converter<'_> {
    pub fn read<'de, S: DeserializeSeed<'de>>(&self, value: Value, seed: S) -> ReadResult<S::Value> {
        self.read_as(value, false, seed)
    }

    fn read_as<'de, S: DeserializeSeed<'de>>(&self, value: Value, is_key: bool, seed: S) -> ReadResult<S::Value> {
        self.cx.count_converted_bytes(size_of::<S::Value>())?;
        self.with_nested_level(|| seed.deserialize(Reader { converter: self, value: self.add_root(value)?, is_key }))
    }

    /// Returns the keys and values of an object or a `Map` as one alternating sequence.
    fn read_entries(&self, object: vm::Object) -> ReadResult<Items<'_>> {
        let (cx, list) = (self.cx, vm::Array::new(self.cx));
        if object.native_name() == Some("Map") {
            for &entry in self.collect_iterable(object)?.to_list(cx)?.iter() {
                entry.to_list(cx)?.iter().take(2).try_for_each(|&item| list.push(cx, item))?;
            }
        } else {
            for &key in cx.enumerable_keys(object)?.iter() {
                if let Some(value) = object.get(cx, key)?.defined() {
                    [key.to_value(cx), value].into_iter().try_for_each(|item| list.push(cx, item))?;
                }
            }
        }
        self.read_items(list.into())
    }

    fn collect_iterable(&self, object: vm::Object) -> ReadResult<Value> {
        let (list, iterator) = (vm::Array::new(self.cx), IteratorRecord::from_iterable(self.cx, object.into())?);
        while let Some(item) = iterator.step(self.cx)? {
            list.push(self.cx, item)?;
        }
        Ok(list.into())
    }

    fn read_items(&self, array: Value) -> ReadResult<Items<'_>> {
        let (object, length) = self.cx.require_sequence(self.add_root(array)?)?;
        Ok(Items { converter: self, object, remaining: 0..length })
    }
}

struct Reader<'w> {
    converter: &'w Converter<'w>,
    value: Value,
    /// Whether `value` is a property key, which is a string even if it represents an integer.
    is_key: bool,
}

impl Reader<'_> {
    fn deserialize_integer<'de, V: Visitor<'de>>(self, visitor: V) -> ReadResult<V::Value> {
        match self.value.as_string() {
            Some(key)
                if self.is_key
                    && let Ok(integer) = key.to_string_lossy().parse() =>
            {
                visit_integer(integer, visitor)
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_object<'de, V: Visitor<'de>>(self, object: vm::Object, visitor: V) -> ReadResult<V::Value> {
        let (converter, cx) = (self.converter, self.converter.cx);
        let is_set = object.native_name() == Some("Set");
        if is_set || object.typed_view().is_some() || object.is_array(cx)? {
            let mut items =
                converter.read_items(if is_set { converter.collect_iterable(object)? } else { self.value })?;
            let read = visitor.visit_seq(&mut items)?;
            return if items.remaining.is_empty() {
                Ok(read)
            } else {
                Err(Failure::invalid_length(items.remaining.end as usize, &"fewer elements"))
            };
        }
        if let Some(to_json) = object.get(cx, "toJSON".into_key(cx)?)?.as_callable() {
            let value = converter.add_root(to_json.call(cx, self.value, &[])?)?;
            return converter.with_nested_level(|| Reader { value, ..self }.deserialize_any(visitor));
        }
        if object.native_name().is_some_and(|name| !["Map", "Proxy", "Object", "Error"].contains(&name))
            && object.exotic().is_none()
        {
            return Err(Failure::invalid_type(Unexpected::Other(&self.value.describe()), &visitor));
        }
        visitor.visit_map(converter.read_entries(object)?)
    }
}

fn visit_integer<'de, V: Visitor<'de>>(integer: i128, visitor: V) -> ReadResult<V::Value> {
    match (u64::try_from(integer), i64::try_from(integer)) {
        (Ok(unsigned), _) => visitor.visit_u64(unsigned),
        (_, Ok(signed)) => visitor.visit_i64(signed),
        _ => visitor.visit_i128(integer),
    }
}

macro_rules! forward {
    ($target:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> ReadResult<V::Value> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Failure;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> ReadResult<V::Value> {
        let is_integer = |number: f64| {
            (number as i64 as f64).to_bits() == number.to_bits() && number.abs() <= MAX_SAFE_INTEGER as f64
        };
        match self.value.unpack() {
            Unpacked::Undefined | Unpacked::Null => visitor.visit_unit(),
            Unpacked::Boolean(boolean) => visitor.visit_bool(boolean),
            Unpacked::Number(number) if is_integer(number) => visit_integer(number as i128, visitor),
            Unpacked::Number(number) => visitor.visit_f64(number),
            Unpacked::String(_) => visitor.visit_string(String::from_raw(self.converter.cx, self.value)?),
            Unpacked::BigInt(bigint) => match i128::try_from(bigint.value()) {
                Ok(integer) => visit_integer(integer, visitor),
                Err(_) => visitor.visit_u128(u128::from_raw(self.converter.cx, self.value)?),
            },
            Unpacked::Object(object) if !object.is_callable() => self.deserialize_object(object, visitor),
            _ => Err(Failure::invalid_type(Unexpected::Other(&self.value.describe()), &visitor)),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> ReadResult<V::Value> {
        if self.value.is_nullish() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> ReadResult<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> ReadResult<V::Value> {
        let Some(bytes) = ArrayBuffer::bytes_of(&self.value) else { return self.deserialize_any(visitor) };
        self.converter.cx.count_converted_bytes(bytes.len())?;
        visitor.visit_byte_buf(bytes.to_vec())
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> ReadResult<V::Value> {
        if self.value.is_string() {
            return visitor
                .visit_enum(de::value::StringDeserializer::new(String::from_raw(self.converter.cx, self.value)?));
        }
        match self.value.as_object().map(|object| self.converter.read_entries(object)).transpose()? {
            Some(entries) if entries.remaining.end == 2 => {
                visitor.visit_enum(de::value::MapAccessDeserializer::new(entries))
            }
            _ => Err(Failure::invalid_type(
                Unexpected::Other(&self.value.describe()),
                &"a string, or an object with one key",
            )),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> ReadResult<V::Value> {
        visitor.visit_unit()
    }

    forward!(deserialize_byte_buf: deserialize_bytes);
    forward!(deserialize_integer: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 deserialize_u8
        deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128);
    serde::forward_to_deserialize_any! {
        bool f32 f64 char str string unit unit_struct seq tuple tuple_struct map struct identifier
    }
}

struct Items<'w> {
    converter: &'w Converter<'w>,
    object: vm::Object,
    remaining: std::ops::Range<u64>,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Failure;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> ReadResult<Option<S::Value>> {
        let Some(index) = self.remaining.next() else { return Ok(None) };
        let element = self.converter.read(self.object.get_at(self.converter.cx, index)?, seed);
        element.map(Some).map_err(|failure| failure.prepend_path(format_args!("[{index}]")))
    }
}

impl<'de> de::MapAccess<'de> for Items<'_> {
    type Error = Failure;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> ReadResult<Option<S::Value>> {
        let Some(index) = self.remaining.next() else { return Ok(None) };
        self.converter.read_as(self.object.get_at(self.converter.cx, index)?, true, seed).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> ReadResult<S::Value> {
        let (cx, index) = (self.converter.cx, self.remaining.next().unwrap_or(0));
        let key = self.object.get_at(cx, index.saturating_sub(1))?;
        let name = || key.as_string().map_or_else(|| key.describe(), vm::JsString::to_string_lossy);
        self.converter
            .read(self.object.get_at(cx, index)?, seed)
            .map_err(|failure| failure.prepend_path(format_args!(".{}", name())))
    }
}
