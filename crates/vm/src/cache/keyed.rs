//! Inline caches for computed keys. An index goes to the receiver's elements, and the site records their kind. A name
//! uses the site's cases, for as long as it is always the same name.

use propfan_bytecode::StoreMode;

use super::{AccessCase, AccessFlags, AccessKind, PropertySite, get_cached, has_cached, set_cached};
use crate::binary::Lane;
use crate::{
    Array, Attributes, Completion, Context, ElementType, ElementsKind, JsString, PropertyKey, ShapeFlags, ShapeId,
    Value,
};

/// An object that a computed store would give more properties than this becomes a dictionary.
const MAX_COMPUTED_PROPERTIES: usize = 32;

/// Whether the optimizer has code for such elements.
fn is_optimizable(element: ElementType) -> bool {
    element != ElementType::Float16
}

impl PropertySite {
    /// Reads an element that is present, if the receiver has the elements kind that the site last recorded.
    #[inline(always)]
    pub fn try_get_element_fast(&self, receiver: Value, key: Value) -> Option<Value> {
        let (cell, index) = (receiver.as_cell()?, key.as_int()? as usize);
        let kind = ElementsKind(cell.variant.get());
        if kind != self.last_kind.get() {
            return None;
        }
        // SAFETY: `kind` equals `last_kind`, which is only ever the kind of a readable array or of a typed array, so
        // `receiver` is one of those. `index` is checked against the length, and a view's data is aligned.
        unsafe {
            match receiver.downcast_unchecked::<crate::Object>().typed_view() {
                None => receiver.downcast_unchecked::<Array>().element(index),
                Some((ElementType::Uint32, _)) => None,
                Some((element, view)) => (index < view.length.get()).then(|| element.read(view.data.get(), index))?,
            }
        }
    }

    /// Overwrites an element, if the receiver has the elements kind that the site last recorded and `value` needs no
    /// transition.
    #[inline(always)]
    pub fn try_set_element_fast(&self, receiver: Value, key: Value, value: Value) -> Option<()> {
        let (cell, index) = (receiver.as_cell()?, key.as_int()? as usize);
        let kind = ElementsKind(cell.variant.get());
        if kind != self.last_kind.get() {
            return None;
        }
        self.record_value(value);
        // SAFETY: `kind` equals `last_kind`, which in a store site is only ever the kind of a writable array or of a
        // typed array, so `receiver` is one of those. `index` is checked against the length, and a view's data is
        // aligned.
        unsafe {
            match receiver.downcast_unchecked::<crate::Object>().typed_view() {
                None if kind.join(ElementsKind::for_value(value)) == kind => {
                    let array = receiver.downcast_unchecked::<Array>();
                    array.element(index).map(|_| array.set_element(index, value))
                }
                Some((element, view)) if index < view.length.get() => {
                    element.write(view.data.get(), index, value.as_number()?)
                }
                _ => None,
            }
        }
    }

    #[inline(always)]
    fn record_value(&self, value: Value) {
        if !value.is_int() {
            self.record_access(if value.is_number() { AccessFlags::DOUBLE_VALUE } else { AccessFlags::OTHER_VALUE });
        }
    }

    /// The key as an int32, which may be negative.
    #[inline(always)]
    fn key_to_int32(&self, key: Value) -> Option<i32> {
        key.as_int().or_else(|| {
            let number = key.as_number().filter(|&number| f64::from(number as i32) == number)?;
            self.record_access(AccessFlags::DOUBLE_INDEX);
            Some(number as i32)
        })
    }

    /// The dense elements of `receiver`, if their kind is `usable`. It records the access.
    #[inline(always)]
    fn get_dense_elements(&self, receiver: Value, usable: fn(ElementsKind) -> bool) -> Option<Array> {
        let object = receiver.as_object()?;
        let array = object.elements().filter(|array| usable(array.elements_kind()) && object.exotic().is_none())?;
        self.record_access(if array.object() == object { AccessFlags::ELEMENTS } else { AccessFlags::OBJECT_ELEMENTS });
        self.record_elements_kind(array.elements_kind());
        Some(array)
    }

    /// Records an access by `key`, and returns whether the site's cases apply to that key.
    #[inline(always)]
    pub(super) fn record_key(&self, receiver: Value, key: PropertyKey) -> bool {
        if self.key.get() == Some(key) {
            return true;
        }
        if key.as_index().is_some() {
            self.record_access(AccessFlags::GENERIC);
            return false;
        }
        if !self.accesses().has(AccessFlags::NAMED) {
            self.record_access(AccessFlags::NAMED);
            self.key.set(Some(key));
            return true;
        }
        self.clear_key();
        self.record_shape(receiver);
        false
    }

    #[inline(always)]
    fn key_to_name(&self, cx: &Context, key: Value) -> Completion<PropertyKey> {
        if !key.is_cell() || key.is_object() {
            self.record_access(AccessFlags::GENERIC);
        }
        key.to_property_key(cx)
    }

    /// The element, or undefined, if the receiver has fast elements and nothing else can supply the index.
    #[inline(always)]
    fn get_element(&self, cx: &Context, receiver: Value, index: i32) -> Option<Value> {
        let offset = index as usize;
        if let Some(array) = self.get_dense_elements(receiver, ElementsKind::is_readable) {
            return array.element(offset).or_else(|| {
                let absent = index >= 0 && receiver.as_object()?.shape().no_inherited_elements(cx).is_some();
                self.record_access(if offset < array.len() { AccessFlags::HOLE } else { AccessFlags::OUT_OF_BOUNDS });
                self.record_shape(receiver);
                absent.then_some(Value::UNDEFINED)
            });
        }
        if let Some(string) = receiver.as_string() {
            self.record_access(AccessFlags::STRING_UNITS);
            let unit = string.units(cx).get(offset);
            if unit.is_none() {
                self.record_access(AccessFlags::OUT_OF_BOUNDS);
            }
            let absent =
                || cx.prototype(crate::Intrinsic::String).lookup_cell(cx, crate::symbols::any_element).is_some();
            return unit
                .map(|unit| JsString::from_unit(cx, unit).into())
                .or_else(|| (index >= 0 && absent()).then_some(Value::UNDEFINED));
        }
        let object = receiver.as_object()?;
        let (element, view) = object.typed_view().filter(|&(element, _)| is_optimizable(element))?;
        self.record_access(AccessFlags::ELEMENTS);
        self.record_elements_kind(element.elements_kind());
        if offset >= view.length.get() {
            self.record_access(AccessFlags::OUT_OF_BOUNDS);
            return Some(Value::UNDEFINED);
        }
        if element.is_bigint() {
            // SAFETY: `offset` is below `view.length`, and `view.data` is aligned for the 8-byte BigInt elements.
            let bits = unsafe { u64::load_relaxed(view.data.get().cast::<u64>().add(offset)) };
            return element.decode(cx, bits).ok();
        }
        // SAFETY: `offset` is below `view.length`, and `view.data` is aligned for `element`.
        unsafe { element.read(view.data.get(), offset) }.inspect(|&value| self.record_value(value))
    }

    /// Records the shape of `receiver` for the optimizer, when the names vary or the prototypes' elements mattered.
    #[inline]
    pub(crate) fn record_shape(&self, receiver: Value) {
        if !self.is_megamorphic() && self.find_case(ShapeId::of(receiver)).is_none() {
            self.add_case(AccessCase::new(ShapeId::of(receiver), AccessKind::Generic));
        }
    }

    /// The slow path of `receiver[key]`.
    #[inline(never)]
    pub fn get_keyed(&self, cx: &Context, receiver: Value, key: Value) -> Completion {
        if let Some(value) = self.key_to_int32(key).and_then(|index| self.get_element(cx, receiver, index)) {
            return Ok(value);
        }
        if receiver.is_nullish() {
            self.record_access(AccessFlags::GENERIC);
            let displayed_key =
                if key.is_object() { PropertyKey::new(cx, &key.describe()) } else { key.to_property_key(cx)? };
            return receiver.get_uncached(cx, displayed_key);
        }
        let key = self.key_to_name(cx, key)?;
        if self.record_key(receiver, key) {
            self.get_from(cx, receiver, key, receiver)
        } else {
            get_cached(cx, receiver, key)
        }
    }

    /// Stores an element, if the receiver has fast elements and no setter or watcher can observe the store. Returns
    /// whether it did.
    #[inline(always)]
    fn set_element(
        &self,
        cx: &Context,
        receiver: Value,
        index: i32,
        value: Value,
        mode: StoreMode,
    ) -> Completion<bool> {
        let (offset, Some(object)) = (index as usize, receiver.as_object()) else { return Ok(false) };
        self.record_value(value);
        if let Some(array) = self.get_dense_elements(receiver, ElementsKind::is_writable) {
            if array.element(offset).is_none() {
                let is_unobservable = mode == StoreMode::Define || object.shape().no_inherited_elements(cx).is_some();
                if offset > array.len() || !is_unobservable || object.shape().has(ShapeFlags::WATCHED) {
                    return Ok(false);
                }
                self.record_access(if offset == array.len() { AccessFlags::APPEND } else { AccessFlags::HOLE });
                self.record_shape(receiver);
            }
            if offset == array.len() {
                array.push(cx, value)?
            } else {
                array.set_element(offset, value)
            }
            self.record_elements_kind(array.elements_kind());
            return Ok(true);
        }
        let suits =
            |element: ElementType| if element.is_bigint() { value.as_bigint().is_some() } else { value.is_number() };
        let typed = object.typed_view().filter(|&(element, _)| is_optimizable(element) && suits(element));
        let Some((element, view)) = typed else { return Ok(false) };
        if mode == StoreMode::Define {
            return Ok(false);
        }
        self.record_access(AccessFlags::ELEMENTS);
        self.record_elements_kind(element.elements_kind());
        if offset < view.length.get() {
            // SAFETY: `offset` is below `view.length`, `view.data` is aligned, and `value` is a BigInt only if `element` is
            // a BigInt type.
            unsafe {
                match value.as_bigint() {
                    Some(bigint) => {
                        u64::store_relaxed(view.data.get().cast::<u64>().add(offset), bigint.to_u64_wrapping())
                    }
                    None => _ = value.as_number().and_then(|number| element.write(view.data.get(), offset, number)),
                }
            }
        } else {
            self.record_access(AccessFlags::OUT_OF_BOUNDS);
        }
        Ok(true)
    }

    /// The slow path of `receiver[key] = value`.
    #[inline(never)]
    pub fn set_keyed(
        &self,
        cx: &Context,
        receiver: Value,
        key: Value,
        value: Value,
        mode: StoreMode,
    ) -> Completion<()> {
        if let Some(index) = self.key_to_int32(key)
            && self.set_element(cx, receiver, index, value, mode)?
        {
            return Ok(());
        }
        let key = if receiver.is_nullish() && key.is_object() {
            PropertyKey::new(cx, &key.describe())
        } else {
            self.key_to_name(cx, key)?
        };
        if self.record_key(receiver, key) {
            return self.set_named(cx, receiver, key, value, mode);
        }
        if let Some(object) = receiver.as_object()
            && let shape = object.shape()
            && shape.property_count() >= MAX_COMPUTED_PROPERTIES
            && key.as_index().is_none()
            && shape.existing_transition(key, Attributes::ALL).is_none()
            && shape.find_field(key).is_none()
        {
            object.make_dictionary(cx, 1);
        }
        set_cached(cx, receiver, key, value, mode)
    }

    /// The `in` operator.
    #[inline(never)]
    pub(crate) fn has(&self, cx: &Context, key: Value, receiver: Value) -> Completion<bool> {
        let Some(object) = receiver.as_object() else {
            self.record_access(AccessFlags::GENERIC);
            let (key, receiver) = (key.describe().replace('"', ""), receiver.describe());
            return cx.throw_type_error(format_args!("Cannot use 'in' operator to search for '{key}' in {receiver}"));
        };
        if let Some(index) = key.as_int()
            && let Some(array) = self.get_dense_elements(receiver, ElementsKind::is_readable)
        {
            if array.element(index as usize).is_some() {
                return Ok(true);
            }
            self.record_access(AccessFlags::HOLE);
            if index >= 0 && object.shape().no_inherited_elements(cx).is_some() {
                self.record_access(AccessFlags::GENERIC);
                return Ok(false);
            }
        }
        let key = self.key_to_name(cx, key)?;
        if !self.record_key(receiver, key) {
            return has_cached(cx, object, key);
        }
        self.get_read_case(cx, receiver, key).finds_property().map_or_else(|| object.has_property(cx, key), Ok)
    }
}
