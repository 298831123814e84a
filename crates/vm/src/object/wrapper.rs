//! The objects that wrap a primitive.

use crate::{
    Attributes, Completion, Context, Descriptor, Exotic, JsString, List, Managed, Native, NativeData, Object, Property,
    PropertyKey, Trace, Value, names,
};

/// The data of a Boolean, Number, String, Symbol or BigInt object.
#[derive(Trace)]
pub struct Wrapper(pub Value);

impl Managed for Wrapper {}

impl NativeData for Wrapper {
    const NAME: &'static str = "primitive wrapper";
    const EXOTIC: Option<&'static dyn Exotic> = Some(&StringMethods);
}

impl Wrapper {
    pub fn wrap(cx: &Context, primitive: Value, prototype: Object) -> Object {
        Native::new(cx, prototype, Wrapper(primitive)).object()
    }

    /// The primitive inside a wrapper, or else the value itself.
    #[inline]
    pub fn unwrap(value: Value) -> Value {
        value.downcast::<Native<Wrapper>>().map_or(value, |wrapper| wrapper.data().0)
    }
}

impl JsString {
    #[inline]
    pub(crate) fn own_property(self, cx: &Context, key: PropertyKey) -> Option<Property> {
        if key == names::length {
            return Some(Property::data(self.len().into(), Attributes::NONE));
        }
        let index = key.as_index()? as usize;
        Some(Property::data(JsString::from_unit(cx, self.units(cx).get(index)?).into(), Attributes::ENUMERABLE))
    }
}

/// <https://tc39.es/ecma262/#sec-string-exotic-objects>. The other wrappers have no text, and so are ordinary.
struct StringMethods;

fn wrapped_string(object: Object) -> Option<JsString> {
    Wrapper::unwrap(object.into()).as_string()
}

impl Exotic for StringMethods {
    fn intercepts(&self, _: &Context, object: Object, key: PropertyKey) -> bool {
        key == names::length
            || key.as_index().zip(wrapped_string(object)).is_some_and(|(at, text)| (at as usize) < text.len())
    }

    fn has_elements(&self, object: Object) -> bool {
        wrapped_string(object).is_some_and(|text| !text.is_empty())
    }

    fn get_own_property(&self, cx: &Context, object: Object, key: PropertyKey) -> Completion<Option<Property>> {
        Ok(wrapped_string(object)
            .map_or_else(|| object.ordinary_get_own_property(cx, key), |text| text.own_property(cx, key)))
    }

    fn define_own_property(
        &self,
        cx: &Context,
        object: Object,
        key: PropertyKey,
        new: &Descriptor,
    ) -> Completion<bool> {
        match wrapped_string(object) {
            Some(text) => Ok(new.is_compatible(cx, false, text.own_property(cx, key))),
            None => object.ordinary_define_own_property(cx, key, new),
        }
    }

    fn delete(&self, cx: &Context, object: Object, key: PropertyKey) -> Completion<bool> {
        Ok(wrapped_string(object).is_none() && object.ordinary_delete(cx, key))
    }

    fn own_keys(&self, cx: &Context, object: Object) -> Completion<List<PropertyKey>> {
        let mut keys = List::new();
        keys.extend(cx, (0..wrapped_string(object).map_or(0, JsString::len) as u32).map(PropertyKey::index))?;
        object.append_ordinary_keys(cx, &mut keys, wrapped_string(object).is_some())?;
        Ok(keys)
    }
}
