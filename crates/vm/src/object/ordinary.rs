//! The internal methods of ordinary objects, arrays and arguments objects.
//! <https://tc39.es/ecma262/#sec-ordinary-object-internal-methods-and-internal-slots>

use crate::{
    Attributes, Completion, Context, Descriptor, ElementsKind, List, Object, Property, PropertyKey, ShapeFlags, Slots,
    Value, names,
};

impl Object {
    pub(crate) fn ordinary_set_prototype_of(self, cx: &Context, prototype: Option<Object>) -> bool {
        if prototype == self.prototype() {
            return true;
        }
        let is_prototype = self.shape().has(ShapeFlags::WATCHED);
        if !self.ordinary_is_extensible()
            || prototype == Some(self)
            || is_prototype && cx.realms.has_immutable_prototype(self)
        {
            return false;
        }
        if !is_prototype {
            self.rebuild_shape(cx, prototype, |_, attributes| attributes);
            return true;
        }
        let cycle = std::iter::successors(prototype, |object| object.prototype()).any(|object| object == self);
        if !cycle {
            self.set_watched_prototype(cx, prototype);
        }
        !cycle
    }

    #[inline]
    pub fn ordinary_is_extensible(self) -> bool {
        !self.shape().has(ShapeFlags::NOT_EXTENSIBLE)
    }

    pub(crate) fn ordinary_prevent_extensions(self, cx: &Context) -> Completion<bool> {
        // Code that appends to dense elements or fills their holes does not look at the shape.
        if let Some(array) = self.elements().filter(|array| !array.elements_kind().has(ElementsKind::LOCKED)) {
            array.make_sparse(cx)?;
        }
        self.add_flags(cx, ShapeFlags::NOT_EXTENSIBLE);
        Ok(true)
    }

    #[inline]
    pub fn ordinary_get_own_property(self, cx: &Context, key: PropertyKey) -> Option<Property> {
        match (key.as_index(), self.as_array()) {
            (Some(index), _) => self.elements()?.get_element_property(index),
            (_, Some(array)) if key == names::length => Some(array.length_property()),
            _ => self.named_property(cx, key),
        }
    }

    pub(crate) fn ordinary_define_own_property(
        self,
        cx: &Context,
        key: PropertyKey,
        new: &Descriptor,
    ) -> Completion<bool> {
        if let Some(array) = self.as_array()
            && key == names::length
        {
            return array.define_length(cx, *new);
        }
        let current = self.ordinary_get_own_property(cx, key);
        if !new.is_compatible(cx, self.can_add(key), current) {
            return Ok(false);
        }
        self.store_property(cx, key, new.apply_to(cx, current)).map(|()| true)
    }

    #[inline]
    pub(super) fn can_add(self, key: PropertyKey) -> bool {
        let past_fixed_length = (self.as_array().zip(key.as_index()))
            .is_some_and(|(array, index)| array.elements_kind().is_frozen() && index as usize >= array.len());
        self.ordinary_is_extensible() && !past_fixed_length || key.is_private()
    }

    #[inline]
    pub(super) fn store_property(self, cx: &Context, key: PropertyKey, property: Property) -> Completion<()> {
        if let Some(index) = key.as_index() {
            return self.store_element(cx, index, property);
        }
        if self.shape().has(ShapeFlags::DICTIONARY) {
            Slots::reserve(cx, self.dictionary().slots_needed_to_insert())?;
        }
        self.store_named(cx, key, property);
        Ok(())
    }

    /// Searches the prototype chain for `key`, and returns its holder and property. `Err` is the first exotic prototype
    /// that intercepts `key`.
    #[inline]
    pub(super) fn find_in_chain(
        mut self,
        cx: &Context,
        key: PropertyKey,
    ) -> Result<Option<(Object, Property)>, Object> {
        loop {
            if let Some(property) = self.ordinary_get_own_property(cx, key) {
                return Ok(Some((self, property)));
            }
            match self.prototype() {
                None => return Ok(None),
                Some(_) if key.is_private() => return Ok(None),
                Some(prototype) if prototype.exotic_for(cx, key).is_some() => return Err(prototype),
                Some(prototype) => self = prototype,
            }
        }
    }

    pub(crate) fn ordinary_has_property(self, cx: &Context, key: PropertyKey) -> Completion<bool> {
        self.find_in_chain(cx, key).map_or_else(|exotic| exotic.has_property(cx, key), |found| Ok(found.is_some()))
    }

    #[inline]
    pub(crate) fn ordinary_get(self, cx: &Context, key: PropertyKey, receiver: Value) -> Completion {
        match self.find_in_chain(cx, key) {
            Ok(found) => found.map_or(Ok(Value::UNDEFINED), |(_, property)| property.read(cx, receiver)),
            Err(exotic) => exotic.get_with_receiver(cx, key, receiver),
        }
    }

    pub(crate) fn ordinary_set(
        self,
        cx: &Context,
        key: PropertyKey,
        value: Value,
        receiver: Value,
    ) -> Completion<bool> {
        let found = match self.find_in_chain(cx, key) {
            Ok(found) => found,
            Err(exotic) => return exotic.try_set(cx, key, value, receiver),
        };
        let property = found.map(|(_, property)| property);
        let is_own_store = receiver == self.into() && self.exotic_for(cx, key).is_none() && key != names::length;
        if !is_own_store || property.is_some_and(|property| !property.is_writable()) {
            return Object::set_with_own_descriptor(cx, property, key, value, receiver);
        }
        match found {
            Some((holder, own)) if holder == self => {
                self.store_property(cx, key, Property::data(value, own.attributes))?
            }
            _ if self.can_add(key) => self.store_property(cx, key, Property::data(value, Attributes::ALL))?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// <https://tc39.es/ecma262/#sec-ordinarysetwithowndescriptor>, given the property that the lookup has `found`.
    pub(crate) fn set_with_own_descriptor(
        cx: &Context,
        found: Option<Property>,
        key: PropertyKey,
        value: Value,
        receiver: Value,
    ) -> Completion<bool> {
        if let Some(accessor) = found.and_then(Property::accessor) {
            let Some(setter) = accessor.setter().defined() else { return Ok(false) };
            return setter.call(cx, receiver, &[value]).map(|_| true);
        }
        let Some(receiver) = receiver.as_object() else { return Ok(false) };
        if found.is_some_and(|property| !property.is_writable()) {
            return Ok(false);
        }
        let descriptor = match receiver.get_own_property(cx, key)? {
            Some(existing) if !existing.is_writable() => return Ok(false),
            Some(_) => Descriptor { value: Some(value), ..Descriptor::default() },
            None => Descriptor::data(value, Attributes::ALL),
        };
        receiver.define_own_property(cx, key, &descriptor)
    }

    pub(crate) fn ordinary_delete(self, cx: &Context, key: PropertyKey) -> bool {
        match self.ordinary_get_own_property(cx, key) {
            None => {}
            Some(property) if !property.is_configurable() => return false,
            Some(_) => match key.as_index().zip(self.elements()) {
                Some((index, array)) => array.remove_element(cx, index),
                None => self.remove_named(cx, key),
            },
        }
        true
    }

    /// Appends the indices, then `length` if it is `virtual_length`, then the other strings, then the symbols.
    pub(crate) fn append_ordinary_keys(
        self,
        cx: &Context,
        keys: &mut List<PropertyKey>,
        virtual_length: bool,
    ) -> Completion<()> {
        self.elements().map_or(Ok(()), |array| array.append_keys(cx, keys))?;
        keys.extend(cx, virtual_length.then_some(names::length))?;
        self.append_named_keys(cx, keys)
    }

    /// Appends the string keys that are not indices, then the symbols.
    pub fn append_named_keys(self, cx: &Context, keys: &mut List<PropertyKey>) -> Completion<()> {
        let mut has_symbols = false;
        self.try_for_each_named(cx, |key, _| {
            has_symbols |= key.is_symbol();
            keys.extend(cx, Some(key).filter(|key| !key.is_symbol()))
        })?;
        if has_symbols {
            self.try_for_each_named(cx, |key, _| {
                keys.extend(cx, Some(key).filter(|key| key.is_symbol() && !key.is_private()))
            })?;
        }
        Ok(())
    }

    pub(crate) fn ordinary_own_keys(self, cx: &Context) -> Completion<List<PropertyKey>> {
        let mut keys = List::new();
        self.append_ordinary_keys(cx, &mut keys, self.as_array().is_some())?;
        Ok(keys)
    }

    /// Seals or freezes in one step, keeping the shape and the elements fast. Returns whether that was possible.
    pub(super) fn try_set_integrity_level_fast(self, cx: &Context, frozen: bool) -> bool {
        let lockable = |array: crate::Array| array.elements_kind().is_readable();
        if self.shape().has(ShapeFlags::EXOTIC.with(ShapeFlags::DICTIONARY)) || !self.elements().is_none_or(lockable) {
            return false;
        }
        if let Some(array) = self.elements().filter(|array| !array.elements_kind().is_frozen()) {
            let lock = if frozen { ElementsKind::LOCKED } else { ElementsKind::SEALED };
            array.set_kind(ElementsKind(array.elements_kind().unlocked().0 | lock));
        }
        let removed_attributes = if frozen { Attributes::NON_ENUMERABLE } else { Attributes::CONFIGURABLE };
        self.rebuild_shape(
            cx,
            self.prototype(),
            |key, old| if key.is_private() { old } else { old.without(removed_attributes) },
        );
        self.add_flags(cx, ShapeFlags::NOT_EXTENSIBLE);
        true
    }
}
