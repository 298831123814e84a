//! Shapes. Each adds one property or one flag to its parent, and the root fixes the prototype and the cell's layout.
//! The shape that adds a property records what is known of that field in all its descendants.

mod roots;
mod transitions;

use std::cell::{Cell, RefCell, RefMut};

use propfan_heap::{SizeClass, compact};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::for_in::EnumCache;
use crate::memory::handle;
use crate::{
    Attributes, CellKind, Context, Field, Gc, Handle, Header, ManagedClass, Marker, Object, PropertyCell, PropertyKey,
    Representation, Trace, Value, symbols,
};

/// A shape's [compact id](compact). Primitives have fixed ids, so one comparison checks any cell.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
#[repr(transparent)]
pub struct ShapeId(pub u32);

impl ShapeId {
    /// No value has it.
    pub const NONE: ShapeId = ShapeId(0);
    pub const STRING: ShapeId = ShapeId(1);
    pub const SYMBOL: ShapeId = ShapeId(2);
    pub const BIGINT: ShapeId = ShapeId(3);
    pub const NUMBER: ShapeId = ShapeId(4);
    pub const BOOLEAN: ShapeId = ShapeId(5);
    pub(crate) const NULLISH: ShapeId = ShapeId(6);

    #[inline(always)]
    pub fn of(value: Value) -> ShapeId {
        match value.as_cell() {
            Some(cell) => ShapeId(cell.word.get()),
            None if value.is_number() => ShapeId::NUMBER,
            None if value.as_boolean().is_some() => ShapeId::BOOLEAN,
            None => ShapeId::NULLISH,
        }
    }

    pub fn is_primitive(self) -> bool {
        self <= ShapeId::NULLISH
    }
}

/// The location of a property: a positive word index in the object's cell, or the negated index of an overflow slot.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
#[repr(transparent)]
pub struct Slot(pub i16);

impl Slot {
    #[inline(always)]
    pub fn is_inline(self) -> bool {
        self.0 > 0
    }

    /// From the start of the object, or of its overflow cell.
    #[inline(always)]
    pub fn byte_offset(self) -> usize {
        if self.is_inline() { self.0 as usize * 8 } else { (1 - self.0 as isize) as usize * 8 }
    }

    #[inline(always)]
    pub fn overflow_index(self) -> usize {
        -self.0 as usize
    }
}

/// Facts about all objects of a shape, as a set.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct ShapeFlags(pub u8);

impl ShapeFlags {
    pub const NONE: Self = Self(0);
    /// The properties are in the object's own dictionary.
    pub const DICTIONARY: Self = Self(1);
    /// A dictionary with a shape of its own, whose properties can be watched: a prototype or the global object.
    pub const WATCHED: Self = Self(2);
    pub(crate) const NOT_EXTENSIBLE: Self = Self(4);
    /// It may have indexed properties.
    pub const HAS_ELEMENTS: Self = Self(8);
    /// A function whose `length`, `name` and `prototype` are not yet stored.
    pub const LAZY: Self = Self(16);
    /// Some internal methods are those of an [`Exotic`](crate::Exotic).
    pub const EXOTIC: Self = Self(32);
    /// Some property is private, or is not a writable, enumerable and configurable data property.
    pub const SPECIAL_PROPERTIES: Self = Self(64);

    pub const fn with(self, more: Self) -> Self {
        Self(self.0 | more.0)
    }
}

/// What a transition adds: a property's key and attributes, or `None` and the new flags.
type TransitionKey = (Option<PropertyKey>, u8);

#[derive(Default, Trace)]
pub(super) struct ShapeTables {
    #[unsafe_untraced("weak: `Shape::clear_dead` removes dead children")]
    transitions: FxHashMap<TransitionKey, Shape>,
    /// The shape that adds each property. The first child takes the table over.
    #[unsafe_untraced("the shape keeps its ancestors, and so their keys, alive")]
    fields: FxHashMap<PropertyKey, Shape>,
    /// In the root shape of a [`Native`](crate::Native), the type of its data.
    native_class: Option<&'static ManagedClass>,
    /// In a watched shape, the root shapes of the objects that inherit from it.
    pub roots: SmallVec<[Shape; 2]>,
    /// In a watched shape, the results of looking up keys that the object does not have itself. Weak.
    #[unsafe_untraced("weak: `Shape::clear_dead` removes dead cells, and a live cell keeps its key alive")]
    pub inherited: FxHashMap<PropertyKey, PropertyCell>,
}

#[derive(Trace)]
#[repr(C)]
pub struct ShapeCell {
    /// Its word is the shape's id. Its variant counts the property lookups, for `should_use_table`.
    header: Header,
    pub(crate) prototype: Field<Option<Object>>,
    parent: Option<Shape>,
    root: Cell<Option<Shape>>,
    key: Option<PropertyKey>,
    attributes: Attributes,
    pub(crate) flags: Cell<ShapeFlags>,
    pub(crate) representation: Cell<Representation>,
    /// No object has had this field overwritten.
    pub(crate) constant: Cell<bool>,
    slot: Slot,
    property_count: u16,
    overflow_count: u16,
    kind: CellKind,
    inline_capacity: Cell<u8>,
    /// In a root during slack tracking, the objects left to construct before its inline capacity is reduced to fit.
    slack_tracking_count: Cell<u8>,
    is_instance_root: bool,
    /// No object has gone from this shape to another.
    stable: Cell<bool>,
    /// Optimized code may depend on this shape, so changes fire its watchpoint.
    pub(crate) watched: Cell<bool>,

    #[unsafe_untraced("weak: `Shape::clear_dead` clears it")]
    first_transition: Cell<Option<Shape>>,
    tables: RefCell<Option<Box<ShapeTables>>>,
    pub(crate) for_in_keys: Field<Option<EnumCache>>,
    pub(crate) cache: Field<Option<crate::Boxed<ShapeCache>>>,
}

/// The data that is derived from a shape on demand.
#[derive(Default, Trace)]
pub(crate) struct ShapeCache {
    pub own_keys: Field<Option<EnumCache>>,
    pub no_inherited_elements: Field<Option<PropertyCell>>,
    /// The shape of an empty object after these properties are assigned to it, while `assigned_validity_cell` is valid.
    pub assigned: Field<Option<Shape>>,
    pub assigned_validity_cell: Field<Option<PropertyCell>>,
}

impl crate::Managed for ShapeCache {}

const _: () = assert!(size_of::<ShapeCell>() <= SizeClass::COMPACT.cell_size());

handle! {
    Shape(ShapeCell) if Shape
}

impl Shape {
    /// An object with more properties becomes a dictionary.
    pub const MAX_PROPERTIES: usize = 900;
    pub(crate) const MAX_INLINE_CAPACITY: usize = 64;

    fn allocate(cx: &Context, cell: ShapeCell) -> Shape {
        let address = cx.allocator().allocate_in(SizeClass::COMPACT) as *mut ShapeCell;
        // SAFETY: `address` is a new compact cell, which is asserted above to be large enough for a `ShapeCell`.
        let shape = Shape(unsafe {
            cell.header.word.set(compact::address_to_id(address as usize));
            address.write(cell);
            Gc::from_raw(address)
        });
        shape.0.root.set(shape.0.root.get().or(Some(shape)));
        cx.gc.register_finalizer(shape.cell());
        cx.gc.tenure(shape);
        shape
    }

    fn new_cell(prototype: Option<Object>, kind: CellKind, inline_capacity: u8, flags: ShapeFlags) -> ShapeCell {
        ShapeCell {
            header: CellKind::Shape.header(0, 0, 0),
            prototype: Field::new(prototype),
            parent: None,
            root: Cell::new(None),
            key: None,
            attributes: Attributes::NONE,
            flags: Cell::new(flags),
            representation: Cell::default(),
            constant: Cell::new(true),
            slot: Slot::default(),
            property_count: 0,
            overflow_count: 0,
            kind,
            inline_capacity: Cell::new(inline_capacity),
            slack_tracking_count: Cell::new(0),
            is_instance_root: false,
            stable: Cell::new(true),
            watched: Cell::new(false),
            first_transition: Cell::new(None),
            tables: RefCell::new(None),
            for_in_keys: Field::new(None),
            cache: Field::new(None),
        }
    }

    /// A shape that no other object shares.
    pub(super) fn new_unique(cx: &Context, template: Shape, flags: ShapeFlags) -> Shape {
        Shape::allocate(cx, Shape::new_cell(template.prototype(), template.kind(), template.inline_capacity(), flags))
    }

    /// # Safety
    /// `id` is that of a live shape, and not of a primitive.
    #[inline(always)]
    pub unsafe fn from_id(id: ShapeId) -> Shape {
        // SAFETY: the caller guarantees that `id` is the id of a live `ShapeCell`.
        Shape(unsafe { Gc::from_raw(compact::id_to_address(id.0) as *const ShapeCell) })
    }

    #[inline(always)]
    pub fn id(self) -> ShapeId {
        ShapeId(self.0.header.word.get())
    }

    #[inline(always)]
    pub fn prototype(self) -> Option<Object> {
        self.0.prototype.get()
    }

    #[inline]
    pub fn parent(self) -> Option<Shape> {
        self.0.parent
    }

    #[inline]
    pub(crate) fn root_shape(self) -> Shape {
        self.0.root.get().unwrap_or(self)
    }

    #[inline(always)]
    pub fn kind(self) -> CellKind {
        self.0.kind
    }

    #[inline(always)]
    pub fn flags(self) -> ShapeFlags {
        self.0.flags.get()
    }

    /// Whether any of the flags is set.
    #[inline(always)]
    pub fn has(self, flags: ShapeFlags) -> bool {
        self.flags().0 & flags.0 != 0
    }

    #[inline(always)]
    pub fn inline_capacity(self) -> u8 {
        self.0.inline_capacity.get()
    }

    #[inline(always)]
    pub fn property_count(self) -> usize {
        self.0.property_count.into()
    }

    #[inline(always)]
    pub fn overflow_count(self) -> usize {
        self.0.overflow_count.into()
    }

    /// The key of the property that this shape adds. `attributes`, `slot`, `representation` and `is_constant` describe
    /// that property.
    #[inline(always)]
    pub fn key(self) -> Option<PropertyKey> {
        self.0.key
    }

    #[inline(always)]
    pub fn attributes(self) -> Attributes {
        self.0.attributes
    }

    #[inline(always)]
    pub fn slot(self) -> Slot {
        self.0.slot
    }

    #[inline(always)]
    pub fn representation(self) -> Representation {
        self.0.representation.get()
    }

    #[inline(always)]
    pub fn is_constant(self) -> bool {
        self.0.constant.get()
    }

    /// Whether no object has left this shape.
    pub fn is_stable(self) -> bool {
        self.0.stable.get()
    }

    pub(super) fn tables(&self) -> RefMut<'_, ShapeTables> {
        RefMut::map(self.0.tables.borrow_mut(), |tables| &mut **tables.get_or_insert_default())
    }

    /// The shapes that add each property, from the last property to the first.
    #[inline]
    pub fn fields_backwards(self) -> impl Iterator<Item = Shape> {
        std::iter::successors(Some(self), |shape| shape.0.parent).filter(|shape| shape.0.key.is_some())
    }

    /// The shapes that add each property, in the order of creation.
    pub fn fields(self) -> SmallVec<[Shape; 16]> {
        let mut fields: SmallVec<_> = self.fields_backwards().collect();
        fields.reverse();
        fields
    }

    /// The shape, this one or an ancestor, that adds `key`.
    #[inline]
    pub fn find_field(self, key: PropertyKey) -> Option<Shape> {
        if self.property_count() > 8 && self.should_use_table() {
            return self.find_in_table(key);
        }
        std::iter::successors(Some(self), |shape| shape.0.parent).find(|shape| shape.0.key == Some(key))
    }

    /// Counts a lookup, and returns whether a hash table would pay off. Most shapes are intermediate, and are searched
    /// only once or twice.
    #[inline]
    fn should_use_table(self) -> bool {
        let lookup_count = &self.0.header.variant;
        lookup_count.update(|count| count.saturating_add(1));
        lookup_count.get() > 8 || self.property_count() > 48
    }

    fn find_in_table(self, key: PropertyKey) -> Option<Shape> {
        let fields = &mut self.tables().fields;
        if fields.is_empty() {
            fields.reserve(self.property_count());
            fields.extend(self.fields_backwards().filter_map(|field| Some((field.key()?, field))));
        }
        fields.get(&key).copied()
    }

    #[inline]
    pub(crate) fn mark_unstable(self, cx: &Context) {
        if self.0.stable.replace(false) {
            self.fire_watchpoint(cx);
        }
    }

    pub(super) fn fire_watchpoint(self, cx: &Context) {
        if self.0.watched.get() {
            cx.fire_watchpoint(self.address());
        }
    }

    /// Records that this shape's field is about to hold `value`.
    #[inline(always)]
    pub fn record_value(self, cx: &Context, value: Value) {
        if !self.representation().admits(value) {
            self.0.representation.update(|representation| representation.including(value));
            self.fire_watchpoint(cx);
        }
    }

    #[inline]
    pub(super) fn record_values(self, cx: &Context, values: &[Value]) {
        values.iter().rev().zip(self.fields_backwards()).for_each(|(&value, field)| field.record_value(cx, value));
    }

    /// Records that this shape's field is about to be overwritten, so it is no longer constant.
    #[inline]
    pub fn record_overwrite(self, cx: &Context) {
        if self.0.constant.replace(false) {
            self.fire_watchpoint(cx);
        }
    }

    #[inline]
    pub(crate) fn cache(self, cx: &Context) -> crate::Boxed<ShapeCache> {
        self.0.cache.get().unwrap_or_else(|| {
            let cache = crate::Boxed::new(cx, ShapeCache::default());
            self.0.cache.set(self, Some(cache));
            cache
        })
    }

    /// A cell that stays valid for as long as no prototype has indexed properties, if none has now.
    #[inline(always)]
    pub fn no_inherited_elements(self, cx: &Context) -> Option<PropertyCell> {
        let cached = self.0.cache.get().and_then(|cache| cache.no_inherited_elements.get());
        cached.filter(|cell| cell.is_valid()).or_else(|| self.watch_inherited_elements(cx))
    }

    #[inline(never)]
    fn watch_inherited_elements(self, cx: &Context) -> Option<PropertyCell> {
        let (cache, cell) = (self.cache(cx), self.inherited_cell(cx, symbols::any_element));
        cache.no_inherited_elements.set(cache, cell);
        cell
    }

    pub(crate) fn clear_dead(self, marker: &Marker) {
        self.0.first_transition.update(|child| child.filter(|child| marker.is_marked(child.0)));
        if let Some(tables) = &mut *self.0.tables.borrow_mut() {
            tables.transitions.retain(|_, child| marker.is_marked(child.0));
            tables.inherited.retain(|_, cell| marker.is_marked(cell.0));
        }
    }
}

impl std::fmt::Display for Shape {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.kind() != CellKind::Object {
            write!(f, "{:?}", self.kind())?;
        }
        if self.has(ShapeFlags::DICTIONARY) {
            return f.write_str("{dictionary}");
        }
        let keys: Vec<_> = self.fields().iter().filter_map(|field| Some(field.key()?.to_string())).collect();
        write!(f, "{{{}}}", keys.join(", "))
    }
}
