//! Objects. Named properties are described by a [`Shape`] and kept in inline slots and overflow [`Slots`], or in a
//! dictionary. Indexed properties are the elements of an [`Array`]; any other object keeps a hidden array for them.

mod arguments;
mod array;
mod assignment;
pub(crate) mod dictionary;
mod dictionary_access;
mod elements;
mod function;
mod key;
mod methods;
pub(crate) mod native;
mod ordinary;
mod property;
mod shape;
mod storage;
mod watched;
mod wrapper;

use std::cell::Cell;

pub use array::{Array, ArrayCell, ElementsKind};
pub(crate) use dictionary_access::DictionaryAccess;
pub use function::{BoundFunction, BuiltinFunction, BuiltinFunctionCell, Function, FunctionCell};
pub use key::PropertyKey;
pub use native::{Exotic, Native, NativeData};
pub use property::{Accessor, AccessorCell, Attributes, Descriptor, Property};
pub use shape::{Shape, ShapeCell, ShapeFlags, ShapeId, Slot};
pub(crate) use watched::DependentCells;
pub use watched::{PropertyCell, PropertyCellData};
pub use wrapper::Wrapper;

use crate::memory::handle;
use crate::{CellKind, Context, Handle, Header, Intrinsic, Marker, Slots, Trace, Value};

#[repr(C)]
pub struct ObjectCell {
    /// The word is the shape, the variant is the [`ElementsKind`], and the flags count the inline slots.
    pub(crate) header: Header,
    /// Slot 0 is the hidden array or undefined. The rest are properties, or a dictionary.
    pub(crate) overflow: Cell<Option<Slots>>,
}

handle! {
    Object(ObjectCell) if Object | Array | Arguments | Native | CallableNative | BuiltinFunction | Function
}

impl ObjectCell {
    #[inline(always)]
    pub(crate) fn new(kind: CellKind, shape: Shape, variant: u8) -> ObjectCell {
        ObjectCell { header: kind.header(shape.id().0, variant, shape.inline_capacity()), overflow: Cell::new(None) }
    }

    /// The cell of an object with `fields` in overflow slots. `shape` has no inline slots, and has recorded those
    /// values.
    #[inline(always)]
    fn with_fields<const N: usize>(
        cx: &Context,
        kind: CellKind,
        shape: Shape,
        elements: ElementsKind,
        fields: [Value; N],
    ) -> ObjectCell {
        let overflow = (N > 0).then(|| {
            let length = Slots::rounded_length(Object::MIN_OVERFLOW_LENGTH.max(N + 1));
            let slots = Slots(
                cx.allocator().allocate_with_tail(length * 8, crate::SlotsCell { header: Slots::header(length) }),
            );
            let value = |index: usize| fields.get(index.wrapping_sub(1)).copied().unwrap_or_default();
            slots.cells()[..length].iter().enumerate().for_each(|(index, slot)| slot.set(value(index)));
            slots
        });
        ObjectCell { overflow: Cell::new(overflow), ..ObjectCell::new(kind, shape, elements.0) }
    }
}

impl Object {
    /// An empty object, as from `{}`.
    #[inline]
    pub fn new(cx: &Context) -> Object {
        Object::with_shape(cx, cx.realm().literal_shape(cx, 0), &[])
    }

    #[inline]
    pub fn with_prototype(cx: &Context, prototype: Option<Object>) -> Object {
        Object::with_shape(cx, Object::empty_shape(cx, prototype), &[])
    }

    /// The shape of the objects that [`Self::with_prototype`] creates.
    #[inline]
    pub fn empty_shape(cx: &Context, prototype: Option<Object>) -> Shape {
        Shape::root(cx, prototype, CellKind::Object, 4)
    }

    /// Creates an ordinary object from a value for each property of `shape`, in order.
    #[inline]
    pub fn with_shape(cx: &Context, shape: Shape, values: &[Value]) -> Object {
        debug_assert_eq!(values.len(), shape.property_count());
        let capacity = usize::from(shape.inline_capacity());
        let (inline, extra) = values.split_at(values.len().min(capacity));
        shape.record_values(cx, values);
        let object =
            Object(cx.allocator().allocate_with_tail(capacity * 8, ObjectCell::new(CellKind::Object, shape, 0)));
        // For so few slots, one loop is faster than the calls to `memcpy` and `memset` that two would become.
        for (index, slot) in object.inline_slots().iter().enumerate() {
            slot.set(inline.get(index).copied().unwrap_or_default());
        }
        if !extra.is_empty() {
            let overflow = object.grow_overflow(cx, extra.len());
            extra.iter().enumerate().for_each(|(index, &value)| overflow.set(index + 1, value));
        }
        object
    }

    /// Copies an ordinary object whose shape has no flags. The shape has already recorded these values.
    pub(crate) fn duplicate(self, cx: &Context) -> Object {
        assert!(self.kind() == CellKind::Object && self.shape().flags() == ShapeFlags::NONE);
        let (shape, overflow) = (self.shape(), self.overflow().map(|slots| Slots::from_slice(cx, slots.values())));
        let cell = ObjectCell::new(CellKind::Object, shape, 0);
        cell.overflow.set(overflow);
        let copy = Object(cx.allocator().allocate_with_tail(usize::from(shape.inline_capacity()) * 8, cell));
        copy.inline_slots().iter().zip(self.inline_slots()).for_each(|(slot, value)| slot.set(value.get()));
        copy
    }

    /// Creates an ordinary object with these distinct keys, none of which is an index.
    pub fn from_entries<const N: usize>(cx: &Context, entries: [(crate::PropertyKey, Value); N]) -> Object {
        let shape = cx.realm().literal_shape(cx, N).with_keys(cx, entries.map(|entry| entry.0));
        Object::with_shape(cx, shape, &entries.map(|entry| entry.1))
    }

    /// <https://tc39.es/ecma262/#sec-createiterresultobject>
    pub fn iterator_result(cx: &Context, value: Value, done: bool) -> Object {
        Object::from_entries(cx, [(crate::names::value, value), (crate::names::done, done.into())])
    }

    #[inline(always)]
    pub fn kind(self) -> CellKind {
        CellKind::of(self.cell())
    }

    #[inline(always)]
    pub fn shape_id(self) -> ShapeId {
        ShapeId(self.0.header.word.get())
    }

    #[inline(always)]
    pub fn shape(self) -> Shape {
        // SAFETY: the id in the header is that of a live shape, since tracing an object marks its shape.
        unsafe { Shape::from_id(self.shape_id()) }
    }

    #[inline(always)]
    pub fn elements_kind(self) -> ElementsKind {
        ElementsKind(self.0.header.variant.get())
    }

    #[inline(always)]
    pub fn is_callable(self) -> bool {
        self.kind() >= CellKind::CallableNative
    }

    #[inline(always)]
    pub fn downcast<T: Handle>(self) -> Option<T> {
        T::from_cell(self.cell())
    }

    #[inline(always)]
    pub fn as_array(self) -> Option<Array> {
        if self.kind() == CellKind::Array { self.downcast() } else { None }
    }

    /// The prototype in the shape. It runs no proxy trap.
    #[inline(always)]
    pub fn prototype(self) -> Option<Object> {
        self.shape().prototype()
    }

    /// The name of the nearest constructor, for messages. It runs no script.
    pub fn class_name(self) -> String {
        let constructor = self.get_without_side_effects(crate::names::constructor).and_then(Value::as_callable);
        constructor.map(Object::function_name).filter(|name| !name.is_empty()).unwrap_or_else(|| "Object".into())
    }

    /// The words of the cell before its inline slots.
    #[inline(always)]
    pub const fn fixed_words(kind: CellKind) -> usize {
        match kind {
            CellKind::Arguments => size_of::<ArrayCell>() / 8,
            _ => size_of::<ObjectCell>() / 8,
        }
    }

    /// The values of the first `N` properties, which the object's shape must store inline.
    #[inline(always)]
    pub fn first_values<const N: usize>(self) -> [Value; N] {
        std::array::from_fn(|index| self.inline_slots()[index].get())
    }

    #[inline(always)]
    pub(crate) fn inline_slots(&self) -> &[Cell<Value>] {
        let start = self.address() + Self::fixed_words(self.kind()) * 8;
        // SAFETY: the header's flags count the initialized slots at `start`. The count is zero except in ordinary and
        // arguments objects.
        unsafe { std::slice::from_raw_parts(start as *const Cell<Value>, self.0.header.flags.get().into()) }
    }

    #[inline(always)]
    pub(crate) fn trace_contents(self, marker: &mut Marker) {
        self.shape().trace(marker);
        self.0.overflow.trace(marker);
        Slots::trace_in_bulk(self.inline_slots().iter().map(Cell::get), marker);
        if self.kind() == CellKind::Object {
            return;
        }
        if let Some(array) = self.downcast::<Array>() {
            if let Some(store) = array.0.store.get() {
                marker.mark_long_with_prefetch(store.0);
            }
        } else if let Some(function) = self.downcast::<Function>() {
            function.0.trace(marker);
        } else if let Some(function) = self.downcast::<BuiltinFunction>() {
            function.0.trace(marker);
        }
    }
}

impl Object {
    /// <https://tc39.es/ecma262/#sec-getprototypefromconstructor>. An undefined `new_target` gives the default.
    #[inline]
    pub fn get_prototype_from_constructor(
        cx: &Context,
        new_target: Value,
        default: Intrinsic,
    ) -> crate::Completion<Object> {
        match new_target.as_object() {
            Some(constructor) if cx.realm().existing_constructor(default) != Some(constructor) => {
                Object::get_prototype_from_property(cx, constructor, default)
            }
            _ => Ok(cx.prototype(default)),
        }
    }

    fn get_prototype_from_property(cx: &Context, constructor: Object, default: Intrinsic) -> crate::Completion<Object> {
        match Value::from(constructor).get(cx, crate::names::prototype)?.as_object() {
            Some(prototype) => Ok(prototype),
            None => Ok(constructor.function_realm(cx)?.prototype(cx, default)),
        }
    }
}
