//! The internal methods of typed arrays, which intercept every canonical numeric key.
//! <https://tc39.es/ecma262/#sec-typedarray-exotic-objects>

use crate::number::{string_to_number, with_number_text};
use crate::{
    Attributes, Completion, Context, Descriptor, Exotic, List, Native, Object, Property, PropertyKey, TypedArray,
    Units, Value,
};

pub(super) struct TypedArrayMethods;

/// An index that is out of bounds for every typed array.
const INVALID_INDEX: usize = usize::MAX;

/// The index that `key` names, if it is a canonical numeric string. A number that is not a valid integer index gives
/// [`INVALID_INDEX`].
#[inline]
fn canonical_numeric_index(cx: &Context, key: PropertyKey) -> Option<usize> {
    if let Some(index) = key.as_index() {
        return Some(index as usize);
    }
    let text = key.as_string()?.units(cx);
    u8::try_from(text.get(0)?).ok().filter(|first| matches!(first, b'0'..=b'9' | b'-' | b'I' | b'N'))?;
    let number = string_to_number(text);
    let canonical = text == Units::Latin1(b"-0") || with_number_text(number, |digits| Units::Latin1(digits) == text);
    canonical.then_some(if number > 0.0 && number.fract() == 0.0 { number as usize } else { INVALID_INDEX })
}

#[inline]
fn as_typed_array(object: Object) -> Native<TypedArray> {
    object.downcast().expect("only a typed array has these methods")
}

#[inline]
fn get_array_and_index(cx: &Context, object: Object, key: PropertyKey) -> (Native<TypedArray>, usize) {
    (as_typed_array(object), canonical_numeric_index(cx, key).unwrap_or(INVALID_INDEX))
}

impl Exotic for TypedArrayMethods {
    fn intercepts(&self, cx: &Context, _: Object, key: PropertyKey) -> bool {
        canonical_numeric_index(cx, key).is_some()
    }

    fn prevent_extensions(&self, cx: &Context, object: Object) -> Completion<bool> {
        let array = as_typed_array(object);
        let can_shrink = array.existing_buffer().is_some_and(|it| it.max_byte_length().is_some() && !it.is_shared());
        if can_shrink || array.fixed_length().is_none() { Ok(false) } else { object.ordinary_prevent_extensions(cx) }
    }

    fn get_own_property(&self, cx: &Context, object: Object, key: PropertyKey) -> Completion<Option<Property>> {
        let (array, index) = get_array_and_index(cx, object, key);
        Ok(array.get(cx, index)?.map(|value| Property::data(value, Attributes::ALL)))
    }

    fn define_own_property(
        &self,
        cx: &Context,
        object: Object,
        key: PropertyKey,
        new: &Descriptor,
    ) -> Completion<bool> {
        let (array, index) = get_array_and_index(cx, object, key);
        let restricts = [new.configurable, new.enumerable, new.writable].contains(&Some(false)) || new.is_accessor();
        if index >= array.length() || restricts {
            return Ok(false);
        }
        new.value.map_or(Ok(()), |value| array.set(cx, index, value)).map(|()| true)
    }

    fn has_property(&self, cx: &Context, object: Object, key: PropertyKey) -> Completion<bool> {
        let (array, index) = get_array_and_index(cx, object, key);
        Ok(index < array.length())
    }

    fn get(&self, cx: &Context, object: Object, key: PropertyKey, _: Value) -> Completion {
        let (array, index) = get_array_and_index(cx, object, key);
        Ok(array.get(cx, index)?.unwrap_or_default())
    }

    fn set(&self, cx: &Context, object: Object, key: PropertyKey, value: Value, receiver: Value) -> Completion<bool> {
        let (array, index) = get_array_and_index(cx, object, key);
        if receiver == object.into() {
            return array.set(cx, index, value).map(|()| true);
        }
        Ok(index >= array.length() || Object::set_with_own_descriptor(cx, None, key, value, receiver)?)
    }

    fn delete(&self, cx: &Context, object: Object, key: PropertyKey) -> Completion<bool> {
        self.has_property(cx, object, key).map(|present| !present)
    }

    fn own_keys(&self, cx: &Context, object: Object) -> Completion<List<PropertyKey>> {
        let length = as_typed_array(object).length();
        let mut keys = List::with_capacity(cx, length)?;
        keys.extend(cx, (0..length as u32).map(PropertyKey::index))?;
        object.append_ordinary_keys(cx, &mut keys, false).map(|()| keys)
    }
}
