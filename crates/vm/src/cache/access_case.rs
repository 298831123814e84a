//! Inline cache handlers: how to read or write one key on one shape, computed once and run many times.
//!
//! A case is valid for any value whose shape id equals its `shape`, so callers compare the ids first. Whatever depends
//! on a prototype is checked through a [`PropertyCell`].

use crate::object::dictionary::Entry;
use crate::{
    Accessor, Array, Attributes, Completion, Context, JsString, Marker, Object, PropertyCell, PropertyKey,
    Representation, Shape, ShapeFlags, ShapeId, Slot, Trace, Value, names,
};

/// What an [`AccessCase`] does once the shape has matched.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(u8)]
pub enum AccessKind {
    /// Read or overwrite the slot.
    Field,
    /// Read or write the cell, if it is valid: an inherited, absent or watched property.
    Cell,
    /// Add the property by a shape transition. Valid while `cell` shows that no prototype has a setter or a read-only
    /// property for the key.
    Transition,
    ArrayLength,
    StringLength,
    /// Call the accessor in the slot.
    FieldAccessor,
    /// Call the accessor in the cell, if that is valid.
    CellAccessor,
    /// Look in the object's dictionary, first at the entry that the slot names.
    Dictionary,
    /// Run the specification's algorithm.
    Generic,
}

/// One inline cache handler: a shape to match, and the access to perform.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(C)]
pub struct AccessCase {
    pub shape: ShapeId,
    pub kind: AccessKind,
    /// The values that a store may put in the field. In a case that reads a cell, it is empty if the property is
    /// absent.
    pub representation: Representation,
    pub slot: Slot,
    pub cell: Option<PropertyCell>,
    /// The shape that adds the field.
    pub field: Option<Shape>,
}

// SAFETY: `trace` marks `cell`, `field`, and the shape that the id in `shape` refers to.
unsafe impl Trace for AccessCase {
    fn trace(&self, marker: &mut Marker) {
        let AccessCase { shape: _, kind: _, representation: _, slot: _, cell, field } = self;
        self.receiver_shape().trace(marker);
        cell.trace(marker);
        field.trace(marker);
    }
}

impl AccessCase {
    pub const EMPTY: AccessCase = AccessCase::new(ShapeId::NONE, AccessKind::Generic);

    pub(super) const fn new(shape: ShapeId, kind: AccessKind) -> AccessCase {
        AccessCase { shape, kind, representation: Representation(0), slot: Slot(0), cell: None, field: None }
    }

    /// The shape that this case matches, or `None` if it matches a primitive.
    pub fn receiver_shape(&self) -> Option<Shape> {
        // SAFETY: `self.shape` is the id of a live shape: a site traces its cases, and the stub cache is cleared before
        // any shape is freed.
        (!self.shape.is_primitive()).then(|| unsafe { Shape::from_id(self.shape) })
    }

    fn for_field(shape: Shape, field: Shape, kind: AccessKind) -> AccessCase {
        AccessCase {
            slot: field.slot(),
            field: Some(field),
            representation: field.representation(),
            ..AccessCase::new(shape.id(), kind)
        }
    }

    pub(super) fn for_cell(shape: ShapeId, cell: Option<PropertyCell>) -> AccessCase {
        let is_accessor =
            cell.and_then(PropertyCell::property).is_some_and(|property| property.attributes.has(Attributes::ACCESSOR));
        match cell {
            None => AccessCase::new(shape, AccessKind::Generic),
            Some(property_cell) => {
                let admits = property_cell.property().map_or(Representation(0), |_| Representation::ANY);
                AccessCase {
                    cell,
                    representation: admits,
                    ..AccessCase::new(shape, if is_accessor { AccessKind::CellAccessor } else { AccessKind::Cell })
                }
            }
        }
    }

    fn for_dictionary(object: Object, key: PropertyKey) -> AccessCase {
        let hint = object.dictionary().find(key).and_then(|entry| i16::try_from(entry.0).ok());
        AccessCase { slot: Slot(hint.unwrap_or(0)), ..AccessCase::new(object.shape_id(), AccessKind::Dictionary) }
    }

    /// The case that reads `key`, which is not an index, from any object of `shape`. The optimizer uses it too.
    pub fn for_shape(cx: &Context, shape: Shape, key: PropertyKey) -> AccessCase {
        let lazy = shape.has(ShapeFlags::LAZY) && [names::length, names::name, names::prototype].contains(&key);
        if lazy || shape.has(ShapeFlags::EXOTIC.with(ShapeFlags::DICTIONARY)) {
            return AccessCase::new(shape.id(), AccessKind::Generic);
        }
        AccessCase::for_ordinary_shape(cx, shape, key)
    }

    fn for_ordinary_shape(cx: &Context, shape: Shape, key: PropertyKey) -> AccessCase {
        match shape.find_field(key) {
            Some(field) if field.attributes().has(Attributes::ACCESSOR) => {
                AccessCase::for_field(shape, field, AccessKind::FieldAccessor)
            }
            Some(field) => AccessCase::for_field(shape, field, AccessKind::Field),
            None if key == names::length && shape.kind() == crate::CellKind::Array => {
                AccessCase::new(shape.id(), AccessKind::ArrayLength)
            }
            None if key.is_private() => AccessCase::for_cell(shape.id(), Some(PropertyCell::absent(cx))),
            None => AccessCase::for_cell(shape.id(), shape.inherited_cell(cx, key)),
        }
    }

    /// The case that reads `key`, which is not an index, from values with the shape of `receiver`.
    pub fn for_read(cx: &Context, receiver: Value, key: PropertyKey) -> AccessCase {
        let Some(object) = receiver.as_object() else {
            let id = ShapeId::of(receiver);
            if id == ShapeId::STRING && key == names::length {
                return AccessCase::new(id, AccessKind::StringLength);
            }
            let prototype =
                (!receiver.is_nullish() && !cx.realms.has_others()).then(|| receiver.primitive_prototype(cx));
            return AccessCase::for_cell(id, prototype.and_then(|prototype| prototype.ok()?.lookup_cell(cx, key)));
        };
        object.materialize_for(cx, key);
        let shape = object.shape();
        if object.exotic_for(cx, key).is_some() {
            AccessCase::new(shape.id(), AccessKind::Generic)
        } else if !shape.has(ShapeFlags::DICTIONARY) || key == names::length && object.as_array().is_some() {
            AccessCase::for_ordinary_shape(cx, shape, key)
        } else if shape.has(ShapeFlags::WATCHED) {
            AccessCase::for_cell(shape.id(), object.lookup_cell(cx, key))
        } else {
            AccessCase::for_dictionary(object, key)
        }
    }

    /// The case that assigns `key`, or with `define` creates it, on objects with the shape of `receiver`. `key` is not
    /// an index. It records `value` in the field's representation, so the store must follow.
    pub(crate) fn for_write(cx: &Context, receiver: Value, key: PropertyKey, value: Value, define: bool) -> AccessCase {
        let generic = AccessCase::new(ShapeId::of(receiver), AccessKind::Generic);
        let Some(object) = receiver.as_object() else { return generic };
        let shape = object.shape();
        let special =
            key == names::prototype && object.is_callable() || key == names::length && object.as_array().is_some();
        if special || shape.has(ShapeFlags::LAZY) || object.exotic_for(cx, key).is_some() {
            return generic;
        }
        if shape.has(ShapeFlags::WATCHED) {
            let assignable = |cell: &PropertyCell| {
                cell.property().is_some_and(|property| property.is_writable() || property.accessor().is_some())
            };
            return AccessCase::for_cell(
                shape.id(),
                (!define).then(|| object.own_cell(cx, key).filter(assignable)).flatten(),
            );
        }
        if shape.has(ShapeFlags::DICTIONARY) {
            return if define { generic } else { AccessCase::for_dictionary(object, key) };
        }
        let case = AccessCase::for_shape_write(cx, shape, key, define);
        let Some(field) = case.field else { return case };
        if case.kind == AccessKind::FieldAccessor {
            return case;
        }
        field.record_value(cx, value);
        AccessCase { representation: field.representation(), ..case }
    }

    /// The case that assigns `key`, or with `define` creates it, on objects of `shape`, which is neither exotic, lazy
    /// nor a dictionary. It marks an existing field as not constant, but records no value.
    pub fn for_shape_write(cx: &Context, shape: Shape, key: PropertyKey, define: bool) -> AccessCase {
        let generic = AccessCase::new(shape.id(), AccessKind::Generic);
        if let Some(field) = shape.find_field(key) {
            let attributes = field.attributes();
            if attributes.has(Attributes::ACCESSOR) && !define {
                return AccessCase::for_field(shape, field, AccessKind::FieldAccessor);
            }
            if !attributes.has(if define { Attributes::ALL } else { Attributes::WRITABLE }) {
                return generic;
            }
            field.record_overwrite(cx);
            return AccessCase::for_field(shape, field, AccessKind::Field);
        }
        let cell =
            if define || key.is_private() { Some(PropertyCell::absent(cx)) } else { shape.inherited_cell(cx, key) };
        let can_add = || {
            (!shape.has(ShapeFlags::NOT_EXTENSIBLE) || key.is_private())
                && (shape.can_add_transition() || shape.existing_transition(key, Attributes::ALL).is_some())
        };
        match cell.map(PropertyCell::property) {
            Some(Some(inherited)) if inherited.accessor().is_some() => AccessCase::for_cell(shape.id(), cell),
            Some(inherited) if inherited.is_none_or(|property| property.is_writable()) && can_add() => AccessCase {
                cell,
                ..AccessCase::for_field(shape, shape.with_property(cx, key, Attributes::ALL), AccessKind::Transition)
            },
            _ => generic,
        }
    }

    /// Whether the property cell that this case depends on has been invalidated.
    #[inline(always)]
    pub fn is_stale(&self) -> bool {
        self.cell.is_some_and(|cell| !cell.is_valid())
    }

    /// Reads from `holder`, which has this case's shape. Returns `None` if that needs a call or a lookup, or the case
    /// is stale.
    #[inline(always)]
    pub(crate) fn try_read_fast(&self, holder: Value) -> Option<Value> {
        debug_assert!(ShapeId::of(holder) == self.shape);
        // SAFETY: `holder` has the shape `self.shape`, for which this case was built. So it is an object with a field
        // at `self.slot`, an array or a string, as `self.kind` says.
        unsafe {
            if self.kind == AccessKind::Field {
                return Some(holder.downcast_unchecked::<Object>().read_slot(self.slot));
            }
            match self.kind {
                AccessKind::Cell => self.cell?.get().non_hole(),
                AccessKind::ArrayLength => Some(holder.downcast_unchecked::<Array>().len().into()),
                AccessKind::StringLength => Some(Value::int(holder.downcast_unchecked::<JsString>().len() as i32)),
                _ => None,
            }
        }
    }

    fn get_accessor(&self, holder: Value) -> Option<Accessor> {
        match self.kind {
            AccessKind::FieldAccessor => {
                // SAFETY: `holder` has the shape `self.shape`, so it is an object with a field at `self.slot`.
                unsafe { holder.downcast_unchecked::<Object>().read_slot(self.slot) }.downcast()
            }
            AccessKind::CellAccessor => self.cell?.get().downcast(),
            _ => None,
        }
    }

    #[inline]
    fn find_dictionary_entry(&self, holder: Value, key: PropertyKey) -> Option<(Object, Entry)> {
        if self.kind != AccessKind::Dictionary {
            return None;
        }
        let object = holder.as_object()?;
        let hint = Entry(self.slot.0 as u32);
        // `hint` may come from another table, but cannot point at a value: keys and values have different indices
        // modulo three.
        let hinted = hint.0 != 0 && object.dictionary().has_key_at(hint, key);
        Some((object, if hinted { hint } else { object.dictionary().find(key)? }))
    }

    /// Reads from `holder`, which has this case's shape, and calls any getter on `receiver`. The case must not be
    /// stale.
    #[inline]
    pub(super) fn read(&self, cx: &Context, holder: Value, key: PropertyKey, receiver: Value) -> Completion {
        if let Some(value) = self.try_read_fast(holder) {
            Ok(value)
        } else if let Some(accessor) = self.get_accessor(holder) {
            accessor.get(cx, receiver)
        } else if let Some((object, entry)) = self.find_dictionary_entry(holder, key) {
            object.dictionary_property(cx, entry).read(cx, receiver)
        } else if let Some(object) = holder.as_object() {
            object.get_with_receiver(cx, key, receiver)
        } else {
            holder.get_uncached(cx, key)
        }
    }

    /// Whether an object of this case's shape has or inherits the property, if the case can tell.
    #[inline]
    pub fn finds_property(&self) -> Option<bool> {
        match self.kind {
            AccessKind::Field | AccessKind::FieldAccessor | AccessKind::ArrayLength => Some(true),
            AccessKind::Cell | AccessKind::CellAccessor => {
                Some(self.cell.filter(|cell| cell.is_valid())?.property().is_some())
            }
            _ => None,
        }
    }

    /// Writes to `receiver`, which has this case's shape. Returns `None` if that needs a call or a lookup, or the case
    /// rejects `value`.
    #[inline(always)]
    pub(crate) fn try_write_fast(&self, cx: &Context, receiver: Value, value: Value) -> Option<()> {
        debug_assert!(ShapeId::of(receiver) == self.shape);
        // SAFETY: `receiver` has the shape `self.shape`, so it is an object with a field at `self.slot`, or the parent
        // of `self.field`. The guards check that the field admits `value`, and `for_shape_write` has marked an existing
        // field as not constant.
        unsafe {
            match self.kind {
                AccessKind::Field if self.representation.admits(value) => {
                    receiver.downcast_unchecked::<Object>().write_slot(self.slot, value)
                }
                AccessKind::Transition if self.representation.admits(value) && !self.is_stale() => {
                    receiver.downcast_unchecked::<Object>().take_transition_unchecked(cx, self.field?, value);
                }
                AccessKind::Cell => self.cell.filter(|cell| cell.is_valid())?.set(cx, value),
                _ => return None,
            }
        }
        Some(())
    }

    /// Whether [`Self::write`] would need a new case to store `value`.
    #[inline]
    pub(super) fn rejects_value(&self, value: Value) -> bool {
        self.is_stale()
            || matches!(self.kind, AccessKind::Field | AccessKind::Transition) && !self.representation.admits(value)
    }

    /// Writes to `receiver`, which has this case's shape. The case must not reject `value`.
    #[inline]
    pub(super) fn write(
        &self,
        cx: &Context,
        receiver: Value,
        key: PropertyKey,
        value: Value,
        mode: propfan_bytecode::StoreMode,
    ) -> Completion<()> {
        if self.try_write_fast(cx, receiver, value).is_some() {
            return Ok(());
        }
        if let Some(setter) = self.get_accessor(receiver).and_then(|accessor| accessor.setter().defined()) {
            return setter.call(cx, receiver, &[value]).map(drop);
        }
        if let Some((object, entry)) = self.find_dictionary_entry(receiver, key)
            && object.dictionary().attributes(entry) == Attributes::ALL
        {
            object.dictionary().set_value(entry, value);
            return Ok(());
        }
        receiver.set_uncached(cx, key, value, mode)
    }
}
