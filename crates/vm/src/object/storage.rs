//! How named properties are stored. Nothing here checks attributes, runs a script or can fail.
//!
//! Invariant: an object has an initialized inline or overflow slot for every field of its shape.

use std::cell::Cell;

use smallvec::SmallVec;

use super::dictionary::{Dictionary, Entry};
use crate::{
    Attributes, Context, Handle, Intrinsic, Object, Property, PropertyCell, PropertyKey, Shape, ShapeFlags, Slot,
    Slots, Value, names, symbols,
};

impl Object {
    /// The minimum length of overflow slots that hold fields. Optimized code fills that many without a capacity check.
    pub const MIN_OVERFLOW_LENGTH: usize = 4;

    #[inline(always)]
    pub(crate) fn overflow(self) -> Option<Slots> {
        self.0.overflow.get()
    }

    #[inline]
    pub(super) fn set_overflow(self, overflow: Slots) {
        self.0.overflow.set(Some(overflow));
        self.write_barrier();
    }

    /// The cell that holds `slot`, and the slot itself.
    ///
    /// # Safety
    /// `slot` is that of a field of this object's shape.
    #[inline(always)]
    unsafe fn locate_slot(&self, slot: Slot) -> (crate::CellPointer, &Cell<Value>) {
        // SAFETY: `slot` belongs to a field of the shape, so by the module's invariant `holder` exists and contains it.
        unsafe {
            let holder = if slot.is_inline() { self.cell() } else { self.overflow().unwrap_unchecked().cell() };
            (holder, &*((holder.address() + slot.byte_offset()) as *const Cell<Value>))
        }
    }

    /// # Safety
    /// `slot` is that of a field of this object's shape.
    #[inline(always)]
    pub unsafe fn read_slot(self, slot: Slot) -> Value {
        // SAFETY: the caller guarantees that `slot` is that of a field of this object's shape.
        unsafe { self.locate_slot(slot) }.1.get()
    }

    /// # Safety
    /// `slot` is that of a field of this object's shape. The field's representation admits `value`, and the field is
    /// new or not constant.
    #[inline(always)]
    pub unsafe fn write_slot(self, slot: Slot, value: Value) {
        // SAFETY: the caller guarantees that `slot` is that of a field of this object's shape.
        let (holder, location) = unsafe { self.locate_slot(slot) };
        location.set(value);
        if value.is_cell() {
            holder.write_barrier();
        }
    }

    /// Grows the overflow slots, if necessary, to include `index`.
    #[inline(always)]
    pub fn grow_overflow(self, cx: &Context, index: usize) -> Slots {
        self.overflow().filter(|overflow| index < overflow.len()).unwrap_or_else(|| self.replace_overflow(cx, index))
    }

    fn replace_overflow(self, cx: &Context, index: usize) -> Slots {
        let overflow = match self.overflow().as_ref().map_or(&[][..], Slots::values) {
            [] if index < Self::MIN_OVERFLOW_LENGTH => Slots::new(cx, Self::MIN_OVERFLOW_LENGTH, Value::UNDEFINED),
            old => Slots::from_slice_padded(
                cx,
                old,
                Slots::rounded_length((index + 1).max(old.len() * 2)),
                Value::UNDEFINED,
            ),
        };
        self.set_overflow(overflow);
        overflow
    }

    /// Moves to a shape that is not a child of the current one.
    #[inline]
    pub(crate) fn set_shape(self, cx: &Context, shape: Shape) {
        self.shape().mark_unstable(cx);
        self.0.header.word.set(shape.id().0);
        self.write_barrier();
    }

    /// Adds the property that `child` adds to this object's shape.
    #[inline]
    pub(crate) fn take_transition(self, cx: &Context, child: Shape, value: Value) {
        assert!(child.parent() == Some(self.shape()) && child.key().is_some());
        child.record_value(cx, value);
        // SAFETY: the assertion shows that `child` adds a property to this object's shape, and `child` has recorded
        // `value`.
        unsafe { self.take_transition_unchecked(cx, child, value) }
    }

    /// # Safety
    /// `child` adds a property to this object's shape, and its representation admits `value`.
    #[inline(always)]
    pub(crate) unsafe fn take_transition_unchecked(self, cx: &Context, child: Shape, value: Value) {
        if !child.slot().is_inline() {
            self.grow_overflow(cx, child.slot().overflow_index());
        }
        self.0.header.word.set(child.id().0);
        self.write_barrier();
        // SAFETY: `child` is now the object's shape, and its new field's slot is inline or was just allocated. The
        // caller guarantees that it admits `value`.
        unsafe { self.write_slot(child.slot(), value) };
    }

    pub(crate) fn add_flags(self, cx: &Context, flags: ShapeFlags) {
        let shape = self.shape();
        if shape.has(ShapeFlags::WATCHED) {
            shape.0.flags.set(shape.flags().with(flags));
        } else if !shape.has(flags) {
            self.materialize(cx);
            self.set_shape(cx, self.shape().with_flags(cx, self.shape().flags().with(flags)));
        }
    }

    #[inline(always)]
    pub(crate) fn dictionary(self) -> Dictionary {
        debug_assert!(self.shape().has(ShapeFlags::DICTIONARY));
        Dictionary(self.overflow().expect("a dictionary object has a table"))
    }

    /// Moves the properties to a dictionary with capacity for `additional` more.
    pub fn make_dictionary(self, cx: &Context, additional: usize) {
        self.materialize(cx);
        let shape = self.shape();
        if shape.has(ShapeFlags::DICTIONARY) {
            return;
        }
        let mut dictionary = Dictionary::with_capacity(cx, shape.property_count() + additional);
        dictionary.0.set(0, self.overflow().map_or(Value::UNDEFINED, |overflow| overflow.get(0)));
        for (key, property) in self.field_properties() {
            dictionary = dictionary.insert(cx, key, property.value, property.attributes);
        }
        let flags = shape.flags().with(ShapeFlags::DICTIONARY).with(ShapeFlags::SPECIAL_PROPERTIES);
        let dictionary_shape = shape.root_shape().with_flags(cx, flags);
        // An arguments object keeps its parameter map in the inline slots after the fields.
        let inline_fields = shape.property_count() - shape.overflow_count();
        self.inline_slots().iter().take(inline_fields).for_each(|slot| slot.set(Value::UNDEFINED));
        self.set_overflow(dictionary.0);
        self.set_shape(cx, dictionary_shape);
    }

    /// The key and property of each field. The object must keep its shape while the iterator is in use.
    fn field_properties(self) -> impl Iterator<Item = (PropertyKey, Property)> {
        self.shape().fields().into_iter().filter_map(move |field| {
            // SAFETY: `field` belongs to the shape of `self`, which does not change during the iteration.
            Some((field.key()?, Property::data(unsafe { self.read_slot(field.slot()) }, field.attributes())))
        })
    }

    /// Rebuilds the shape on `prototype`, with the attributes that `change` returns for each property.
    pub(crate) fn rebuild_shape(
        self,
        cx: &Context,
        prototype: Option<Object>,
        change: impl Fn(PropertyKey, Attributes) -> Attributes,
    ) {
        self.materialize(cx);
        let old = self.shape();
        old.root_shape().complete_slack_tracking();
        let mut shape = old.root_with_prototype(cx, prototype);
        for ancestor in
            std::iter::successors(Some(old), |ancestor| ancestor.parent()).collect::<SmallVec<[_; 16]>>().iter().rev()
        {
            let special = ShapeFlags(shape.flags().0 & ShapeFlags::SPECIAL_PROPERTIES.0);
            shape = match ancestor.key() {
                Some(key) => shape.with_property(cx, key, change(key, ancestor.attributes())),
                None => shape.with_flags(cx, ancestor.flags().with(special)),
            };
        }
        for (from, to) in old.fields_backwards().zip(shape.fields_backwards()) {
            debug_assert_eq!(from.slot(), to.slot());
            // SAFETY: `from` is a field of `old`, which is still the shape of `self`.
            to.record_value(cx, unsafe { self.read_slot(from.slot()) });
            if from != to {
                // The field could be overwritten under the new shape, and the object then return to the old one.
                from.record_overwrite(cx);
            }
        }
        self.set_shape(cx, shape);
    }

    #[inline]
    pub(crate) fn dictionary_property(self, cx: &Context, entry: Entry) -> Property {
        let dictionary = self.dictionary();
        let (mut value, attributes) = (dictionary.value(entry), dictionary.attributes(entry));
        if attributes.has(Attributes::IN_CELL) {
            value = value.downcast().map_or(value, PropertyCell::get);
        } else if attributes.has(Attributes::LAZY) {
            let key = dictionary.key(entry);
            value = cx
                .realms
                .find_by_global(self)
                .unwrap_or_else(|| cx.realm())
                .constructor_or_namespace(cx, Intrinsic::from_value(value))
                .into();
            let dictionary = self.dictionary();
            if let Some(entry) = dictionary.find(key) {
                dictionary.set(entry, value, attributes.without(Attributes::LAZY));
            }
        }
        Property::data(value, attributes.without_internal_flags())
    }

    /// The own property `key`, which is not an index.
    #[inline]
    pub(crate) fn named_property(self, cx: &Context, key: PropertyKey) -> Option<Property> {
        self.materialize_for(cx, key);
        let shape = self.shape();
        if shape.has(ShapeFlags::DICTIONARY) {
            return Some(self.dictionary_property(cx, self.dictionary().find(key)?));
        }
        let field = shape.find_field(key)?;
        // SAFETY: `field` was found in the shape of `self`.
        Some(Property::data(unsafe { self.read_slot(field.slot()) }, field.attributes()))
    }

    /// The value of a data property that is stored in this object or a prototype. It allocates nothing and runs no
    /// script.
    pub fn get_without_side_effects(self, key: PropertyKey) -> Option<Value> {
        let own = |object: Object| {
            if !object.shape().has(ShapeFlags::DICTIONARY) {
                // SAFETY: the slot is that of a field found in the shape of `object`.
                return Some(unsafe { object.read_slot(object.shape().find_field(key)?.slot()) });
            }
            let value = object.dictionary().value(object.dictionary().find(key)?);
            Some(value.downcast().map_or(value, PropertyCell::get))
        };
        let value = std::iter::successors(Some(self), |object| object.prototype()).find_map(own)?;
        value.downcast::<crate::Accessor>().is_none().then_some(value)
    }

    /// Adds or replaces a named data property without any check. For objects that engine code is setting up.
    #[inline]
    pub fn initialize_property(self, cx: &Context, key: PropertyKey, value: Value, attributes: Attributes) {
        self.store_named(cx, key, Property::data(value, attributes));
    }

    /// Adds or replaces the property `key`, which is not an index.
    pub fn store_named(self, cx: &Context, key: PropertyKey, property: Property) {
        debug_assert!(key.as_index().is_none());
        self.materialize(cx);
        if key == names::prototype {
            self.invalidate_instance_shape(cx);
        }
        let shape = self.shape();
        if shape.has(ShapeFlags::DICTIONARY) {
            return self.store_in_dictionary(cx, key, property);
        }
        if let Some(child) = shape.existing_transition(key, property.attributes) {
            return self.take_transition(cx, child, property.value);
        }
        match shape.find_field(key) {
            Some(field) if field.attributes() == property.attributes => {
                field.record_value(cx, property.value);
                field.record_overwrite(cx);
                // SAFETY: `field` was found in the shape of `self`, and has just recorded the value and the overwrite.
                unsafe { self.write_slot(field.slot(), property.value) };
            }
            Some(_) if shape.property_count() <= 16 => {
                self.rebuild_shape(
                    cx,
                    shape.prototype(),
                    |other, old| if other == key { property.attributes } else { old },
                );
                self.store_named(cx, key, property);
            }
            None if shape.can_add_transition() => {
                self.take_transition(cx, shape.with_property(cx, key, property.attributes), property.value);
            }
            _ => {
                self.make_dictionary(cx, 1);
                self.store_in_dictionary(cx, key, property);
            }
        }
    }

    fn store_in_dictionary(self, cx: &Context, key: PropertyKey, Property { value, attributes }: Property) {
        let dictionary = self.dictionary();
        match dictionary.find(key) {
            Some(entry) if dictionary.attributes(entry).without_internal_flags() == attributes => {
                match dictionary.value(entry).downcast::<PropertyCell>() {
                    Some(cell) => cell.set(cx, value),
                    None => dictionary.set(entry, value, attributes),
                }
                return;
            }
            Some(entry) => {
                Object::invalidate_own_cell(cx, dictionary, entry);
                dictionary.set(entry, value, attributes);
            }
            None => {
                self.set_overflow(dictionary.insert(cx, key, value, attributes).0);
                self.invalidate_inherited(cx, key);
            }
        }
        self.invalidate_inherited(cx, symbols::any_enumerable);
    }

    pub(crate) fn remove_named(self, cx: &Context, key: PropertyKey) {
        self.make_dictionary(cx, 0);
        let dictionary = self.dictionary();
        if let Some(entry) = dictionary.find(key) {
            Object::invalidate_own_cell(cx, dictionary, entry);
            self.set_overflow(dictionary.remove(cx, entry).0);
            self.invalidate_inherited(cx, symbols::any_enumerable);
        }
    }

    /// Visits the named properties in the order of their creation, private ones included.
    pub(crate) fn try_for_each_named(
        self,
        cx: &Context,
        mut visit: impl FnMut(PropertyKey, Attributes) -> crate::Completion<()>,
    ) -> crate::Completion<()> {
        self.materialize(cx);
        if self.shape().has(ShapeFlags::DICTIONARY) {
            let dictionary = self.dictionary();
            dictionary.entries().try_for_each(|entry| {
                visit(dictionary.key(entry), dictionary.attributes(entry).without_internal_flags())
            })
        } else {
            self.field_properties().try_for_each(|(key, property)| visit(key, property.attributes))
        }
    }
}
