//! Arguments objects. They are laid out as arrays, with `length` as an ordinary property.

use super::ArrayCell;
use crate::{
    Array, Attributes, CellKind, Context, ElementsKind, Intrinsic, Property, Realm, Shape, Slots, Value, names, symbols,
};

/// The properties are `length`, `callee` and the iterator. Two more inline slots hold the parameters' scope, and the
/// index in it of each parameter that is still mapped.
const SCOPE: usize = 3;
const MAP: usize = 4;

impl Realm {
    pub(crate) fn make_arguments_shape(self, cx: &Context, sloppy: bool) -> Shape {
        Shape::root(cx, Some(self.prototype(cx, Intrinsic::Object)), CellKind::Arguments, SCOPE as u8)
            .with_property(cx, names::length, Attributes::NON_ENUMERABLE)
            .with_property(cx, names::callee, if sloppy { Attributes::NON_ENUMERABLE } else { Attributes::ACCESSOR })
            .with_property(cx, symbols::iterator, Attributes::NON_ENUMERABLE)
    }

    /// The shape of a new arguments object, and its three properties.
    pub fn arguments_template(self, cx: &Context, count: usize, sloppy_callee: Option<Value>) -> (Shape, [Value; 3]) {
        let callee = sloppy_callee.unwrap_or_else(|| self.restricted_accessor(cx).into());
        let shape = self.arguments_shape(cx, sloppy_callee.is_some());
        let fields = [count.into(), callee, self.array_values(cx)];
        shape.record_values(cx, &fields);
        (shape, fields)
    }
}

impl Array {
    pub const SCOPE_SLOT: usize = SCOPE;
    pub const MAP_SLOT: usize = MAP;
    pub const ARGUMENTS_INLINE_SLOTS: usize = MAP + 1;

    pub(crate) fn new_arguments(cx: &Context, realm: Realm, values: &[Value], sloppy_callee: Option<Value>) -> Array {
        let (shape, fields) = realm.arguments_template(cx, values.len(), sloppy_callee);
        let cell = ArrayCell::empty(CellKind::Arguments, shape, ElementsKind::VALUES);
        cell.object.header.flags.set(Self::ARGUMENTS_INLINE_SLOTS as u8);
        let arguments = Array(cx.allocator().allocate_with_tail(Self::ARGUMENTS_INLINE_SLOTS * 8, cell));
        let contents = fields.into_iter().chain([Value::UNDEFINED; 2]);
        arguments.inline_slots().iter().zip(contents).for_each(|(slot, value)| slot.set(value));
        arguments.fill_new(cx, values);
        arguments
    }

    /// Maps the elements of a new arguments object to parameters. `map` has, for each, an int32 index in `scope` or
    /// else undefined. `map` is never modified, so it may be shared.
    pub(crate) fn map_parameters(self, cx: &Context, scope: Slots, map: Slots) {
        assert_eq!(self.kind(), CellKind::Arguments);
        let map = if map.len() > self.len() { Slots::from_slice(cx, &map.values()[..self.len()]) } else { map };
        if !map.is_empty() {
            self.set_internal_slot(SCOPE, scope);
            self.set_internal_slot(MAP, map);
            self.set_kind(ElementsKind(self.elements_kind().0 | ElementsKind::MAPPED));
        }
    }

    /// Whether the `length` of this arguments object is still a data property that counts its elements.
    #[inline]
    pub(crate) fn has_stored_length(self) -> bool {
        let is_first_field = |field: Shape| field.attributes() == Attributes::NON_ENUMERABLE;
        self.shape().find_field(names::length).is_some_and(is_first_field)
            && self.inline_slots()[0].get() == self.len().into()
    }

    fn set_internal_slot(self, index: usize, slots: Slots) {
        self.inline_slots()[index].set(slots.into());
        crate::Handle::write_barrier(self);
    }

    fn get_internal_slot(self, index: usize) -> Option<Slots> {
        self.elements_kind().has(ElementsKind::MAPPED).then(|| self.inline_slots()[index].get().downcast())?
    }

    #[inline]
    pub(super) fn mapped_parameter(self, index: u32) -> Option<(Slots, usize)> {
        let slot = self.get_internal_slot(MAP)?.values().get(index as usize)?.as_int()?;
        Some((self.get_internal_slot(SCOPE)?, slot as usize))
    }

    pub(super) fn write_mapped_parameter(self, cx: &Context, index: u32, property: Property) {
        if let Some((scope, slot)) = self.mapped_parameter(index) {
            if property.accessor().is_none() {
                scope.set(slot, property.value);
            }
            if !property.is_writable() {
                self.unmap_parameter(cx, index);
            }
        }
    }

    pub(super) fn unmap_parameter(self, cx: &Context, index: u32) {
        if let Some(map) = self.mapped_parameter(index).and(self.get_internal_slot(MAP)) {
            let copy = Slots::from_slice(cx, map.values());
            copy.set(index as usize, Value::UNDEFINED);
            self.set_internal_slot(MAP, copy);
        }
    }
}
