//! The enumerable keys of objects, for `for-in`, `Object.keys` and similar built-ins. A shape caches them in an
//! [`EnumCache`], which also records the slot of each own data property.

use rustc_hash::FxHashSet;

use crate::cache::{AccessCase, AccessKind, PropertySite};
use crate::object::DictionaryAccess;
use crate::{
    Attributes, Completion, Context, List, Object, PropertyCell, PropertyKey, Shape, ShapeFlags, ShapeId, Slot, Slots,
    Trace, Value, symbols,
};

/// An immutable list of enumerable keys: a few fixed slots, then for each key its string and the slot of its value.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Trace)]
#[repr(transparent)]
pub struct EnumCache(pub Slots);

impl EnumCache {
    /// The id, as an int32, of a shape for which all the keys are own properties; or else zero.
    pub const SHAPE_ID: usize = 0;
    /// The number of keys, as an int32.
    pub const LENGTH: usize = 1;
    /// A property cell that is valid while the enumerable keys of the prototypes are unchanged.
    pub const VALIDITY_CELL: usize = 2;
    /// Keeps the shape, and so its id, alive.
    const SHAPE: usize = 3;
    /// Each key takes two slots. The second is, as an int32, the [`Slot`] of an own data field or else zero.
    pub const FIRST_KEY: usize = 4;

    fn new(
        cx: &Context,
        keys: &[PropertyKey],
        own_shape: Option<Shape>,
        validity_cell: Option<PropertyCell>,
    ) -> Completion<EnumCache> {
        let slots = Slots::try_new(cx, Self::FIRST_KEY + keys.len() * 2, Value::int(0))?;
        slots.set(Self::LENGTH, keys.len().into());
        slots.set(Self::VALIDITY_CELL, validity_cell.map_or(Value::UNDEFINED, Value::from));
        if let Some(shape) = own_shape {
            slots.set(Self::SHAPE_ID, Value::int(shape.id().0 as i32));
            slots.set(Self::SHAPE, shape.into());
        }
        for (index, &key) in keys.iter().enumerate() {
            slots.set(Self::FIRST_KEY + index * 2, key.to_value(cx));
            let field = own_shape
                .and_then(|shape| shape.find_field(key))
                .filter(|it| !it.attributes().has(Attributes::ACCESSOR));
            slots.set(Self::FIRST_KEY + index * 2 + 1, Value::int(field.map_or(0, |field| field.slot().0.into())));
        }
        Ok(EnumCache(slots))
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        (self.0.len() - Self::FIRST_KEY) / 2
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The key at `index`, as a string.
    #[inline(always)]
    pub fn key(self, index: usize) -> Value {
        self.0.get(Self::FIRST_KEY + index * 2)
    }

    /// The shape for which all the keys are own properties, or [`ShapeId::NONE`].
    #[inline(always)]
    pub fn shape_id(self) -> ShapeId {
        ShapeId(self.0.get(Self::SHAPE_ID).bits() as u32)
    }

    /// The value of the key at `index`, if `object` still has the cache's shape and the property is not an accessor.
    #[inline(always)]
    pub fn value(self, object: Object, index: usize) -> Option<Value> {
        let slot = Slot(self.0.get(Self::FIRST_KEY + index * 2 + 1).bits() as i16);
        // SAFETY: `object` has the shape that this cache was built for, and a nonzero `slot` is a field of that shape.
        (object.shape_id() == self.shape_id() && slot.0 != 0).then(|| unsafe { object.read_slot(slot) })
    }

    #[inline(always)]
    pub fn validity_cell(self) -> Option<PropertyCell> {
        self.0.get(Self::VALIDITY_CELL).downcast()
    }

    /// `ForInNext`: the key at `index`, or undefined if `object` no longer has that property.
    #[inline]
    pub fn next_key(self, cx: &Context, object: Object, index: usize) -> Completion {
        let key = self.key(index);
        if object.shape_id() == self.shape_id() { Ok(key) } else { filter_key(cx, object, key) }
    }
}

impl Shape {
    #[inline]
    fn describes_all_own_keys(self) -> bool {
        !self.has(ShapeFlags::DICTIONARY.with(ShapeFlags::HAS_ELEMENTS).with(ShapeFlags::EXOTIC))
    }

    fn enumerable_keys(self) -> impl Iterator<Item = PropertyKey> {
        let enumerable = self.fields().into_iter().filter(|field| field.attributes().has(Attributes::ENUMERABLE));
        enumerable.filter_map(Shape::key).filter(|key| !key.is_symbol())
    }

    /// The enumerable string keys of any object of this shape, if the shape alone determines them.
    #[inline]
    pub fn own_enumerable_keys(self, cx: &Context) -> Completion<Option<EnumCache>> {
        if !self.describes_all_own_keys() {
            return Ok(None);
        }
        let cache = self.cache(cx);
        if cache.own_keys.get().is_none() {
            let keys: Vec<_> = self.enumerable_keys().collect();
            cache.own_keys.set(cache, Some(EnumCache::new(cx, &keys, Some(self), None)?));
        }
        Ok(cache.own_keys.get())
    }

    /// As [`Self::own_enumerable_keys`], but `None` if the shape has any other own key.
    #[inline]
    pub fn own_keys_if_all_enumerable(self, cx: &Context) -> Completion<Option<EnumCache>> {
        let complete = |keys: &EnumCache| keys.len() == self.property_count() && !self.has(ShapeFlags::LAZY);
        Ok(self.own_enumerable_keys(cx)?.filter(complete))
    }

    /// The keys that `for-in` visits on any object of this shape, if they are cached and still valid.
    #[inline(always)]
    pub fn for_in_keys(self) -> Option<EnumCache> {
        self.0.for_in_keys.get().filter(|keys| keys.validity_cell().is_some_and(PropertyCell::is_valid))
    }
}

impl Object {
    /// Appends the enumerable own string keys for which `is_shadowed` is false, and returns all own keys.
    fn append_enumerable_keys(
        self,
        cx: &Context,
        keys: &mut List<PropertyKey>,
        mut is_shadowed: impl FnMut(PropertyKey) -> bool,
    ) -> Completion<List<PropertyKey>> {
        let own = self.own_keys(cx)?;
        for &key in own.iter().filter(|key| !key.is_symbol()) {
            cx.poll()?;
            if !is_shadowed(key) && self.get_own_property(cx, key)?.is_some_and(|property| property.is_enumerable()) {
                keys.push(cx, key)?;
            }
        }
        Ok(own)
    }

    /// The enumerable own string keys, in order.
    pub fn enumerable_keys(self, cx: &Context) -> Completion<List<PropertyKey>> {
        let mut keys = List::new();
        let elements = self.elements();
        if self.shape().has(ShapeFlags::EXOTIC) || elements.is_some_and(|array| !array.elements_kind().is_readable()) {
            self.append_enumerable_keys(cx, &mut keys, |_| false)?;
        } else {
            elements.map_or(Ok(()), |array| array.append_keys(cx, &mut keys))?;
            self.try_for_each_named(cx, |key, attributes| {
                keys.extend(cx, Some(key).filter(|key| attributes.has(Attributes::ENUMERABLE) && !key.is_symbol()))
            })?;
        }
        Ok(keys)
    }

    /// Reads each enumerable own property in order, as `Object.entries` does; or `with_symbols`, as `Object.assign`.
    #[inline]
    pub fn for_each_entry(
        self,
        cx: &Context,
        with_symbols: bool,
        mut visit: impl FnMut(PropertyKey, Value) -> Completion<()>,
    ) -> Completion<()> {
        let look_up = |key| match self.get_own_property(cx, key)?.filter(|property| property.is_enumerable()) {
            Some(_) if self.exotic().is_some() => self.get(cx, key).map(Some),
            property => property.map(|property| property.read(cx, self.into())).transpose(),
        };
        if let Some(keys) = self.shape().own_keys_if_all_enumerable(cx)? {
            for index in 0..keys.len() {
                let key = PropertyKey::from_raw_value(keys.key(index));
                let value = keys.value(self, index).map_or_else(|| look_up(key), |value| Ok(Some(value)))?;
                value.map_or(Ok(()), |value| visit(key, value))?;
            }
            return Ok(());
        }
        for &key in self.own_keys(cx)?.iter().filter(|key| with_symbols || !key.is_symbol()) {
            cx.poll()?;
            look_up(key)?.map_or(Ok(()), |value| visit(key, value))?;
        }
        Ok(())
    }

    fn has_enumerable_key(self, cx: &Context) -> bool {
        let stop_at_enumerable =
            |_, attributes: Attributes| if attributes.has(Attributes::ENUMERABLE) { Err(crate::Throw) } else { Ok(()) };
        self.try_for_each_named(cx, stop_at_enumerable).is_err()
    }

    /// `ForInPrepare`.
    #[inline]
    pub(crate) fn for_in_keys(self, cx: &Context) -> Completion<EnumCache> {
        self.shape().for_in_keys().map_or_else(|| self.collect_for_in_keys(cx), Ok)
    }

    /// <https://tc39.es/ecma262/#sec-enumerate-object-properties>
    #[inline(never)]
    fn collect_for_in_keys(self, cx: &Context) -> Completion<EnumCache> {
        let shape = self.shape();
        let validity_cell =
            self.exotic().is_none().then(|| shape.inherited_cell(cx, symbols::any_enumerable)).flatten();
        let mut prototypes = std::iter::successors(self.prototype(), |object| object.prototype());
        let inherits = validity_cell.is_none() || prototypes.any(|prototype| prototype.has_enumerable_key(cx));
        let mut keys = List::new();
        if inherits {
            // `retained_keys` keeps the keys in `visited` alive, since the collector cannot see into a hash set.
            let (mut visited, mut retained_keys, mut next) = (FxHashSet::default(), List::new(), Some(self));
            while let Some(object) = next {
                cx.poll()?;
                let own = object.append_enumerable_keys(cx, &mut keys, |key| !visited.insert(key))?;
                retained_keys.extend(cx, own.iter().copied())?;
                next = object.get_prototype_of(cx)?;
            }
        } else {
            keys = self.enumerable_keys(cx)?;
        }
        let cacheable = validity_cell.is_some() && shape.describes_all_own_keys() && self.shape() == shape;
        let list = EnumCache::new(cx, &keys, (cacheable && !inherits).then_some(shape), validity_cell)?;
        if cacheable {
            shape.0.for_in_keys.set(shape, Some(list));
        }
        Ok(list)
    }
}

impl PropertySite {
    /// `ForInPrepare`, which also records the shape for the optimizer.
    #[inline]
    pub(crate) fn for_in_keys(&self, cx: &Context, object: Object) -> Completion<EnumCache> {
        let keys = object.for_in_keys(cx)?;
        if !self.is_megamorphic() && self.find_case(object.shape_id()).is_none() {
            self.add_case(AccessCase { shape: object.shape_id(), kind: AccessKind::Generic, ..AccessCase::EMPTY });
        }
        Ok(keys)
    }
}

/// Whether `object` or a prototype has the own property `key`. Unlike `in`, it never calls the `has` trap of a proxy,
/// which need not agree with the keys that the proxy lists.
fn has_property_by_descriptor(cx: &Context, object: Object, key: PropertyKey) -> Completion<bool> {
    let mut next = Some(object);
    while let Some(holder) = next {
        if holder.get_own_property(cx, key)?.is_some() {
            return Ok(true);
        }
        cx.poll()?;
        next = holder.get_prototype_of(cx)?;
    }
    Ok(false)
}

/// `ForInFilter`: returns the string `key`, or undefined if `object` no longer has that property.
#[inline]
pub fn filter_key(cx: &Context, object: Object, key: Value) -> Completion {
    let property_key = key.to_property_key(cx)?;
    let element = property_key.as_index().and_then(|index| object.as_array()?.element(index as usize));
    let is_present = match DictionaryAccess::of(object.into(), property_key) {
        Some(table) => table.has(cx)?,
        None => element.is_some() || has_property_by_descriptor(cx, object, property_key)?,
    };
    Ok(if is_present { key } else { Value::UNDEFINED })
}
