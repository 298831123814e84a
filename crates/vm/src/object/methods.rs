//! The internal methods of any object, and the operations built on them.
//! <https://tc39.es/ecma262/#sec-operations-on-objects>

use propfan_bytecode::StoreMode;

use crate::{
    Attributes, Completion, Context, Descriptor, Exotic, List, Object, Property, PropertyKey, Value, cache, names,
};

/// Calls the method of `$exotic` if that is `Some`, and otherwise evaluates `$ordinary`. It checks the stack, since
/// proxies can nest.
macro_rules! dispatch {
    ($exotic:expr, $object:ident . $method:ident($cx:ident $(, $argument:expr)*), $ordinary:expr) => {
        match $exotic {
            Some(exotic) => $cx.check_stack().and_then(|()| exotic.$method($cx, $object $(, $argument)*)),
            None => $ordinary,
        }
    };
}

impl Object {
    #[inline(always)]
    pub(crate) fn exotic_for(self, cx: &Context, key: PropertyKey) -> Option<&'static dyn Exotic> {
        self.exotic().filter(|exotic| !key.is_private() && exotic.intercepts(cx, self, key))
    }

    #[inline]
    pub fn get_prototype_of(self, cx: &Context) -> Completion<Option<Object>> {
        dispatch!(self.exotic(), self.get_prototype_of(cx), Ok(self.prototype()))
    }

    pub fn set_prototype_of(self, cx: &Context, prototype: Option<Object>) -> Completion<bool> {
        dispatch!(
            self.exotic(),
            self.set_prototype_of(cx, prototype),
            Ok(self.ordinary_set_prototype_of(cx, prototype))
        )
    }

    pub fn is_extensible(self, cx: &Context) -> Completion<bool> {
        dispatch!(self.exotic(), self.is_extensible(cx), Ok(self.ordinary_is_extensible()))
    }

    pub fn prevent_extensions(self, cx: &Context) -> Completion<bool> {
        dispatch!(self.exotic(), self.prevent_extensions(cx), self.ordinary_prevent_extensions(cx))
    }

    #[inline]
    pub fn get_own_property(self, cx: &Context, key: PropertyKey) -> Completion<Option<Property>> {
        dispatch!(self.exotic_for(cx, key), self.get_own_property(cx, key), Ok(self.ordinary_get_own_property(cx, key)))
    }

    pub fn define_own_property(self, cx: &Context, key: PropertyKey, new: &Descriptor) -> Completion<bool> {
        dispatch!(
            self.exotic_for(cx, key),
            self.define_own_property(cx, key, new),
            self.ordinary_define_own_property(cx, key, new)
        )
    }

    pub fn has_property(self, cx: &Context, key: PropertyKey) -> Completion<bool> {
        dispatch!(self.exotic_for(cx, key), self.has_property(cx, key), self.ordinary_has_property(cx, key))
    }

    pub(crate) fn get_with_receiver(self, cx: &Context, key: PropertyKey, receiver: Value) -> Completion {
        dispatch!(self.exotic_for(cx, key), self.get(cx, key, receiver), self.ordinary_get(cx, key, receiver))
    }

    /// `[[Set]]`.
    pub fn try_set(self, cx: &Context, key: PropertyKey, value: Value, receiver: Value) -> Completion<bool> {
        dispatch!(
            self.exotic_for(cx, key),
            self.set(cx, key, value, receiver),
            self.ordinary_set(cx, key, value, receiver)
        )
    }

    /// `[[Delete]]`.
    pub fn try_delete(self, cx: &Context, key: PropertyKey) -> Completion<bool> {
        dispatch!(self.exotic_for(cx, key), self.delete(cx, key), Ok(self.ordinary_delete(cx, key)))
    }

    pub fn own_keys(self, cx: &Context) -> Completion<List<PropertyKey>> {
        dispatch!(self.exotic(), self.own_keys(cx), self.ordinary_own_keys(cx))
    }

    #[inline]
    pub fn get(self, cx: &Context, key: PropertyKey) -> Completion {
        self.get_with_receiver(cx, key, self.into())
    }

    /// Reads the element at `index` of an array-like.
    #[inline]
    pub fn get_at(self, cx: &Context, index: u64) -> Completion {
        let dense = self.elements().and_then(|array| array.element(index as usize));
        dense.map_or_else(|| self.get_at_slow(cx, index), Ok)
    }

    fn get_at_slow(self, cx: &Context, index: u64) -> Completion {
        match self.downcast::<crate::Native<crate::TypedArray>>() {
            Some(array) => Ok(array.get(cx, index as usize)?.unwrap_or_default()),
            None => match self.downcast::<crate::Array>().and_then(|array| array.data_element(index)) {
                Some(value) => Ok(value),
                None if self
                    .as_array()
                    .is_some_and(|array| index < array.len() as u64 && array.has_fast_elements(cx)) =>
                {
                    Ok(Value::UNDEFINED)
                }
                None => self.get(cx, PropertyKey::from_u64(cx, index)),
            },
        }
    }

    /// Throws if the property cannot be set.
    pub fn set(self, cx: &Context, key: PropertyKey, value: Value) -> Completion<()> {
        if self.try_set(cx, key, value, self.into())? { Ok(()) } else { Value::from(self).throw_set_failure(cx, key) }
    }

    /// Throws if the property cannot be deleted.
    pub fn delete(self, cx: &Context, key: PropertyKey) -> Completion<()> {
        if self.try_delete(cx, key)? {
            return Ok(());
        }
        cx.throw_type_error(format_args!("Cannot delete property '{key}' of {}", Value::from(self).describe()))
    }

    /// <https://tc39.es/ecma262/#sec-definepropertyorthrow>
    pub fn define_property(self, cx: &Context, key: PropertyKey, descriptor: &Descriptor) -> Completion<()> {
        if self.define_own_property(cx, key, descriptor)? {
            Ok(())
        } else if self.exotic().is_none() && self.ordinary_get_own_property(cx, key).is_none() {
            cx.throw_type_error(format_args!("Cannot define property {key}, object is not extensible"))
        } else {
            cx.throw_type_error(format_args!("Cannot redefine property: {key}"))
        }
    }

    /// <https://tc39.es/ecma262/#sec-createdatapropertyorthrow>
    pub fn create_data_property(self, cx: &Context, key: PropertyKey, value: Value) -> Completion<()> {
        let replaceable = || self.ordinary_get_own_property(cx, key).is_none_or(Property::is_configurable);
        if self.exotic().is_none() && self.can_add(key) && replaceable() {
            return self.store_property(cx, key, Property::data(value, Attributes::ALL));
        }
        self.define_property(cx, key, &Descriptor::data(value, Attributes::ALL))
    }

    #[inline]
    pub fn has_own_property(self, cx: &Context, key: PropertyKey) -> Completion<bool> {
        Ok(self.get_own_property(cx, key)?.is_some())
    }

    /// <https://tc39.es/ecma262/#sec-lengthofarraylike>
    #[inline]
    pub fn length(self, cx: &Context) -> Completion<u64> {
        self.as_array()
            .map_or_else(|| Value::from(self).get(cx, names::length)?.to_length(cx), |array| Ok(array.len() as u64))
    }

    /// <https://tc39.es/ecma262/#sec-isarray>
    pub fn is_array(mut self, cx: &Context) -> Completion<bool> {
        while let Some(target) = self.proxy_target(cx)? {
            self = target;
        }
        Ok(self.as_array().is_some())
    }

    pub(crate) fn proxy_target(self, cx: &Context) -> Completion<Option<Object>> {
        self.exotic().map_or(Ok(None), |exotic| exotic.proxy_target(cx, self))
    }

    /// <https://tc39.es/ecma262/#sec-setintegritylevel>: seals, or else freezes.
    pub fn set_integrity_level(self, cx: &Context, frozen: bool) -> Completion<bool> {
        if self.try_set_integrity_level_fast(cx, frozen) {
            return Ok(true);
        }
        if !self.prevent_extensions(cx)? {
            return Ok(false);
        }
        for &key in self.own_keys(cx)?.iter() {
            let mut descriptor = Descriptor { configurable: Some(false), ..Descriptor::default() };
            if frozen {
                let Some(property) = self.get_own_property(cx, key)? else { continue };
                descriptor.writable = property.accessor().is_none().then_some(false);
            }
            self.define_property(cx, key, &descriptor)?;
        }
        Ok(true)
    }

    /// <https://tc39.es/ecma262/#sec-speciesconstructor>
    pub fn species_constructor(self, cx: &Context, default: Object) -> Completion<Object> {
        let Some(constructor) = Value::from(self).get(cx, names::constructor)?.defined() else { return Ok(default) };
        if !constructor.is_object() {
            return cx.throw_type_error("The .constructor property is not an object");
        }
        match constructor.get(cx, crate::symbols::species)? {
            species if species == default.into() => Ok(default),
            species if species.is_nullish() => Ok(default),
            species if species.is_constructor() => species.require_object(cx),
            _ => cx.throw_type_error("object.constructor[Symbol.species] is not a constructor"),
        }
    }
}

impl Value {
    /// <https://tc39.es/ecma262/#sec-getv>, through the megamorphic stub cache.
    #[inline]
    pub fn get(self, cx: &Context, key: PropertyKey) -> Completion {
        cache::get_cached(cx, self, key)
    }

    pub(crate) fn get_uncached(self, cx: &Context, key: PropertyKey) -> Completion {
        if let Some(object) = self.as_object() {
            return object.get(cx, key);
        }
        if self.is_nullish() {
            return cx
                .throw_type_error(format_args!("Cannot read properties of {} (reading '{key}')", self.describe()));
        }
        match self.as_string().and_then(|string| string.own_property(cx, key)) {
            Some(property) => Ok(property.value),
            None => self.primitive_prototype(cx)?.get_with_receiver(cx, key, self),
        }
    }

    /// <https://tc39.es/ecma262/#sec-getmethod>
    pub fn get_method(self, cx: &Context, key: PropertyKey) -> Completion<Option<Object>> {
        let method = self.get(cx, key)?;
        if method.is_nullish() { Ok(None) } else { method.require_callable(cx).map(Some) }
    }

    /// <https://tc39.es/ecma262/#sec-invoke>
    pub fn invoke(self, cx: &Context, key: PropertyKey, arguments: &[Value]) -> Completion {
        self.get(cx, key)?.call(cx, self, arguments)
    }

    #[cold]
    pub(crate) fn throw_set_failure<T>(self, cx: &Context, key: PropertyKey) -> Completion<T> {
        let description = self.describe();
        let Some(object) = self.as_object() else {
            return cx.throw_type_error(format_args!(
                "Cannot create property '{key}' on {} {description}",
                self.type_of().to_string_lossy()
            ));
        };
        let mut chain = std::iter::successors(Some(object), |object| object.prototype());
        cx.throw_type_error(match chain.find_map(|object| object.ordinary_get_own_property(cx, key)) {
            Some(property) if property.accessor().is_some() => {
                format!("Cannot set property {key} of {description} which has only a getter")
            }
            None if object.exotic().is_none() => format!("Cannot add property {key}, object is not extensible"),
            _ => format!("Cannot assign to read only property '{key}' of object '{description}'"),
        })
    }
}

impl Value {
    /// An assignment to a property of this value, or its definition.
    pub(crate) fn set_uncached(self, cx: &Context, key: PropertyKey, value: Value, mode: StoreMode) -> Completion<()> {
        let done = match self.as_object() {
            Some(object) if mode == StoreMode::Define => return object.create_data_property(cx, key, value),
            Some(object) => object.try_set(cx, key, value, self)?,
            None if self.is_nullish() => {
                return cx
                    .throw_type_error(format_args!("Cannot set properties of {} (setting '{key}')", self.describe()));
            }
            None => self.to_object(cx)?.try_set(cx, key, value, self)?,
        };
        if done || mode == StoreMode::Sloppy { Ok(()) } else { self.throw_set_failure(cx, key) }
    }

    /// The `delete` operator.
    pub(crate) fn delete(self, cx: &Context, key: Value, strict: bool) -> Completion<bool> {
        let (object, key) = (self.to_object(cx)?, key.to_property_key(cx)?);
        if strict { object.delete(cx, key).map(|()| true) } else { object.try_delete(cx, key) }
    }
}
