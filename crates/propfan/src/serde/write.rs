//! The serde `Serializer` that builds JavaScript values.

use propfan_vm::{self as vm, PropertyKey, Value};
use serde::ser::{self, Serialize};

use super::{Converter, Failure};
use crate::IntoJs;

type WriteResult<T = Value> = Result<T, Failure>;

impl Converter<'_> {
    pub fn write<T: Serialize + ?Sized>(&self, value: &T) -> WriteResult {
        self.with_nested_level(|| value.serialize(self))
    }

    fn write_primitive(&self, value: impl IntoJs) -> WriteResult {
        self.add_root(value.into_raw(self.cx)?)
    }

    /// Wraps `value` in an object with the single key `variant`, if there is a variant.
    fn wrap_in_variant(&self, variant: Option<&str>, value: Value) -> WriteResult {
        let tag = |name| vm::Object::from_entries(self.cx, [(PropertyKey::new(self.cx, name), value)]).into();
        self.add_root(variant.map_or(value, tag))
    }

    fn begin_compound(&self, object: vm::Object, variant: Option<&'static str>) -> WriteResult<Compound<'_>> {
        self.add_root(object.into()).map(|_| Compound { converter: self, object, variant, key: Value::UNDEFINED })
    }
}

pub(super) struct Compound<'w> {
    converter: &'w Converter<'w>,
    object: vm::Object,
    variant: Option<&'static str>,
    key: Value,
}

impl Compound<'_> {
    fn push<T: Serialize + ?Sized>(&mut self, value: &T) -> WriteResult<()> {
        let array = self.object.as_array().expect("a sequence is an array");
        Ok(array.push(self.converter.cx, self.converter.write(value)?)?)
    }

    fn define_property<T: Serialize + ?Sized>(&mut self, key: PropertyKey, value: &T) -> WriteResult<()> {
        let value = self.converter.write(value).map_err(|failure| failure.prepend_path(format_args!(".{key}")))?;
        Ok(self.object.create_data_property(self.converter.cx, key, value)?)
    }
}

macro_rules! compounds {
    ($($kind:ident::$method:ident($($name:ident)?)),*) => {$(
        impl ser::$kind for Compound<'_> {
            type Ok = Value;
            type Error = Failure;

            compounds!(@add $method $($name)?);

            fn end(self) -> WriteResult {
                self.converter.wrap_in_variant(self.variant, self.object.into())
            }
        }
    )*};
    (@add $method:ident) => {
        fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> WriteResult<()> {
            self.push(value)
        }
    };
    (@add $method:ident $name:ident) => {
        fn $method<T: Serialize + ?Sized>(&mut self, $name: &'static str, value: &T) -> WriteResult<()> {
            self.define_property(PropertyKey::new(self.converter.cx, $name), value)
        }
    };
}

compounds! {
    SerializeSeq::serialize_element(), SerializeTuple::serialize_element(), SerializeTupleStruct::serialize_field(),
    SerializeTupleVariant::serialize_field(), SerializeStruct::serialize_field(name),
    SerializeStructVariant::serialize_field(name)
}

impl ser::SerializeMap for Compound<'_> {
    type Ok = Value;
    type Error = Failure;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> WriteResult<()> {
        self.key = self.converter.add_root(self.converter.write(key)?)?;
        if self.key.is_object() { Err(ser::Error::custom("a key must be a string or a number")) } else { Ok(()) }
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> WriteResult<()> {
        self.define_property(self.key.to_property_key(self.converter.cx)?, value)
    }

    fn end(self) -> WriteResult {
        Ok(self.object.into())
    }
}

macro_rules! primitives {
    ($($method:ident($type:ty)),*) => {$(
        fn $method(self, value: $type) -> WriteResult {
            self.write_primitive(value)
        }
    )*};
}

impl<'w> ser::Serializer for &'w Converter<'_> {
    type Ok = Value;
    type Error = Failure;
    type SerializeSeq = Compound<'w>;
    type SerializeTuple = Compound<'w>;
    type SerializeTupleStruct = Compound<'w>;
    type SerializeTupleVariant = Compound<'w>;
    type SerializeMap = Compound<'w>;
    type SerializeStruct = Compound<'w>;
    type SerializeStructVariant = Compound<'w>;

    primitives! {
        serialize_bool(bool), serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64),
        serialize_i128(i128), serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64),
        serialize_u128(u128), serialize_f32(f32), serialize_f64(f64), serialize_char(char), serialize_str(&str)
    }

    fn serialize_bytes(self, bytes: &[u8]) -> WriteResult {
        self.add_root(self.cx.create_uint8_array(bytes.to_vec())?)
    }

    fn serialize_none(self) -> WriteResult {
        Ok(Value::NULL)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> WriteResult {
        value.serialize(self)
    }

    fn serialize_unit(self) -> WriteResult {
        Ok(Value::NULL)
    }

    fn serialize_unit_struct(self, _: &'static str) -> WriteResult {
        Ok(Value::NULL)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> WriteResult {
        self.write_primitive(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> WriteResult {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> WriteResult {
        self.wrap_in_variant(Some(variant), self.write(value)?)
    }

    fn serialize_seq(self, _: Option<usize>) -> WriteResult<Compound<'w>> {
        self.begin_compound(vm::Array::new(self.cx).object(), None)
    }

    fn serialize_tuple(self, _: usize) -> WriteResult<Compound<'w>> {
        self.serialize_seq(None)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> WriteResult<Compound<'w>> {
        self.serialize_seq(None)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> WriteResult<Compound<'w>> {
        self.begin_compound(vm::Array::new(self.cx).object(), Some(variant))
    }

    fn serialize_map(self, _: Option<usize>) -> WriteResult<Compound<'w>> {
        self.begin_compound(vm::Object::new(self.cx), None)
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> WriteResult<Compound<'w>> {
        self.serialize_map(None)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> WriteResult<Compound<'w>> {
        self.begin_compound(vm::Object::new(self.cx), Some(variant))
    }
}
