//! Watched objects: prototypes and the global object.
//!
//! Looking a key up from a watched object gives a [`PropertyCell`] that holds the result for as long as it is true. For
//! an own property, the cell stores the value. For any other key, it is a dependent cell that copies the cell of the
//! next prototype, or it records absence at the end of the chain. A write propagates to the dependent cells; adding,
//! deleting or reconfiguring the property invalidates them. So a cache checks one cell, and optimized code checks
//! nothing.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;

use super::dictionary::{Dictionary, Entry};
use crate::memory::handle;
use crate::{
    Attributes, CellKind, Context, Field, Handle, Header, Marker, Object, Property, PropertyKey, Representation, Shape,
    ShapeFlags, Trace, Value, names, symbols,
};

#[derive(Trace)]
#[repr(C)]
pub struct PropertyCellData {
    header: Header,
    /// A hole if the cell is invalid, or a binding is not yet initialized.
    pub(crate) value: Field<Value>,
    /// The values that can be stored with only a write barrier.
    pub(crate) fast_stores: Cell<Representation>,
    representation: Cell<Representation>,
    constant: Cell<bool>,
    has_dependents: Cell<bool>,
    pub(crate) watched: Cell<bool>,
    original: Cell<bool>,
    /// `None` if the property is absent.
    attributes: Option<Attributes>,
    /// The cell that this one depends on. It and `key`, under which this cell is listed, are kept alive.
    source: Option<PropertyCell>,
    key: Option<PropertyKey>,
}

handle! {
    /// The result of a lookup from a watched object, or the storage of a global or module variable.
    PropertyCell(PropertyCellData) if PropertyCell
}

/// The dependent cells of each property cell that has any. All references are weak.
#[derive(Default)]
pub(crate) struct DependentCells(RefCell<FxHashMap<PropertyCell, Vec<PropertyCell>>>);

impl DependentCells {
    pub fn clear_dead(&self, marker: &Marker) {
        self.0.borrow_mut().retain(|source, dependents| {
            dependents.retain(|dependent| marker.is_marked(dependent.0) && dependent.is_valid());
            marker.is_marked(source.0)
        });
    }
}

impl PropertyCell {
    /// Creates a cell for a variable. A hole as `value` means that it is not yet initialized.
    pub(crate) fn new(cx: &Context, value: Value) -> PropertyCell {
        PropertyCell::create(cx, None, value, Some(Attributes::WRITABLE), None)
    }

    /// The lookup result for a property that no prototype can have. It never becomes invalid.
    pub(crate) fn absent(cx: &Context) -> PropertyCell {
        *cx.caches.absent_cell.get_or_init(|| PropertyCell::create(cx, None, Value::UNDEFINED, None, None))
    }

    fn create(
        cx: &Context,
        key: Option<PropertyKey>,
        value: Value,
        attributes: Option<Attributes>,
        source: Option<PropertyCell>,
    ) -> PropertyCell {
        let original = source.map_or(attributes.is_none_or(|a| a.has(Attributes::ORIGINAL)), PropertyCell::is_original);
        let cell = PropertyCell(cx.allocator().allocate(PropertyCellData {
            header: CellKind::PropertyCell.header(0, 0, 0),
            value: Field::new(value),
            fast_stores: Cell::default(),
            representation: Cell::new(source.map_or(Representation::of(value), PropertyCell::representation)),
            constant: Cell::new(source.is_none_or(PropertyCell::is_constant)),
            has_dependents: Cell::new(false),
            watched: Cell::new(false),
            original: Cell::new(original),
            attributes: attributes.map(Attributes::without_internal_flags),
            source,
            key,
        }));
        cx.gc.tenure(cell);
        if let Some(source) = source {
            cx.dependent_cells.0.borrow_mut().entry(source).or_default().push(cell);
            source.0.has_dependents.set(true);
            source.0.fast_stores.take();
            source.fire_watchpoint(cx);
        }
        cell
    }

    /// The value, an [`Accessor`](crate::Accessor), undefined if absent, or a hole if invalid.
    #[inline(always)]
    pub fn get(self) -> Value {
        self.0.value.get()
    }

    #[inline(always)]
    pub fn is_valid(self) -> bool {
        !self.get().is_hole()
    }

    /// `None` if the property is absent.
    #[inline]
    pub fn property(self) -> Option<Property> {
        Some(Property::data(self.get(), self.0.attributes?))
    }

    /// Whether the cell has held only its current value, apart from an initial undefined or hole.
    pub fn is_constant(self) -> bool {
        self.0.constant.get()
    }

    /// The property is absent, or a built-in that no script has changed.
    pub fn is_original(self) -> bool {
        self.0.original.get()
    }

    pub fn representation(self) -> Representation {
        self.0.representation.get()
    }

    /// The values that may be stored with nothing but a write barrier.
    pub fn fast_stores(self) -> Representation {
        self.0.fast_stores.get()
    }

    /// Whether the next store fires the watchpoint. A store to a dependent cell always does, as it propagates from the
    /// source.
    pub fn reports_stores(self) -> bool {
        self.0.source.is_some() || self.fast_stores() == Representation::default()
    }

    /// Stores `value`, and updates the dependent cells and the watchpoint if necessary.
    #[inline(always)]
    pub(crate) fn set(self, cx: &Context, value: Value) {
        if self.fast_stores().admits(value) { self.0.value.set(self, value) } else { self.set_slow(cx, value) }
    }

    #[inline(never)]
    fn set_slow(self, cx: &Context, value: Value) {
        /// Past this many dependent cells, a store drops them, so that its cost does not grow with the number of
        /// inheriting prototypes.
        const MAX_UPDATED_CELLS: usize = 1024;
        let visited_count = self.for_self_and_dependents(cx, |cell| {
            let old = cell.get();
            if old == value || old.is_hole() && cell.0.source.is_some() {
                return;
            }
            if cell.is_constant() && (old.is_undefined() || old.is_hole()) {
                cell.0.representation.set(Representation::default().including(value));
            } else {
                cell.0.constant.set(false);
                cell.0.representation.update(|representation| representation.including(value));
                if !cell.0.has_dependents.get() {
                    cell.0.fast_stores.set(cell.representation());
                }
            }
            cell.0.original.set(false);
            cell.0.value.set(cell, value);
            cell.fire_watchpoint(cx);
        });
        if visited_count > MAX_UPDATED_CELLS {
            let dependents = cx.dependent_cells.0.borrow_mut().remove(&self);
            self.0.has_dependents.set(false);
            dependents.into_iter().flatten().for_each(|dependent| dependent.invalidate(cx));
        }
    }

    fn invalidate(self, cx: &Context) {
        self.for_self_and_dependents(cx, |cell| {
            cell.0.value.set(cell, Value::HOLE);
            cell.0.fast_stores.take();
            cell.0.original.set(false);
            cell.fire_watchpoint(cx);
        });
    }

    /// Returns the number of cells visited.
    fn for_self_and_dependents(self, cx: &Context, visit: impl Fn(PropertyCell)) -> usize {
        let mut visited_count = 0;
        let mut pending = smallvec::SmallVec::<[PropertyCell; 8]>::from_slice(&[self]);
        while let Some(cell) = pending.pop() {
            visit(cell);
            visited_count += 1;
            if cell.0.has_dependents.get() {
                pending.extend(cx.dependent_cells.0.borrow().get(&cell).into_iter().flatten().copied());
            }
        }
        visited_count
    }

    fn fire_watchpoint(self, cx: &Context) {
        if self.0.watched.get() {
            cx.fire_watchpoint(self.address());
        }
    }
}

impl Shape {
    /// Looks a key up in the prototypes. `None` if one of them cannot be watched for it.
    pub fn inherited_cell(self, cx: &Context, key: PropertyKey) -> Option<PropertyCell> {
        self.prototype().map_or_else(|| Some(PropertyCell::absent(cx)), |prototype| prototype.lookup_cell(cx, key))
    }
}

impl Object {
    /// Makes this a watched object, and returns its shape.
    #[inline]
    pub(crate) fn make_watched(self, cx: &Context) -> Shape {
        if !self.shape().has(ShapeFlags::WATCHED) {
            self.make_dictionary(cx, 0);
            self.set_shape(cx, Shape::new_unique(cx, self.shape(), self.shape().flags().with(ShapeFlags::WATCHED)));
        }
        self.shape()
    }

    /// Looks up `key`, which is not an index, from this watched object along its prototypes. `None` if one of them
    /// cannot be watched for `key`.
    pub fn lookup_cell(self, cx: &Context, key: PropertyKey) -> Option<PropertyCell> {
        let mut shapes_without_key = smallvec::SmallVec::<[Shape; 8]>::new();
        let mut object = Some(self);
        let mut cell = loop {
            let Some(current) = object else { break None };
            let shape = current.shape();
            debug_assert!(shape.has(ShapeFlags::WATCHED));
            let cached = shape.tables().inherited.get(&key).copied().filter(|cell| cell.is_valid());
            if let Some(cell) = cached.or_else(|| current.own_cell(cx, key)) {
                break Some(cell);
            }
            if !current.can_watch_absence(cx, key) {
                return None;
            }
            shapes_without_key.push(shape);
            object = if !key.is_private() || is_pseudo_key(key) { shape.prototype() } else { None };
        };
        for shape in shapes_without_key.into_iter().rev() {
            let (value, attributes) = cell.map_or((Value::UNDEFINED, None), |cell| (cell.get(), cell.0.attributes));
            let dependent = PropertyCell::create(cx, Some(key), value, attributes, cell);
            shape.tables().inherited.insert(key, dependent);
            cell = Some(dependent);
        }
        cell
    }

    fn can_watch_absence(self, cx: &Context, key: PropertyKey) -> bool {
        let intercepted = |key| self.exotic().is_some_and(|exotic| exotic.intercepts(cx, self, key));
        if is_pseudo_key(key) {
            !self.has_any_element() && self.exotic().is_none_or(|exotic| !exotic.has_elements(self))
        } else {
            !(intercepted(key) || key == names::length && self.kind() == CellKind::Array)
        }
    }

    /// The cell of an own property of this watched object.
    pub(crate) fn own_cell(self, cx: &Context, key: PropertyKey) -> Option<PropertyCell> {
        let entry = self.dictionary().find(key)?;
        if self.dictionary().attributes(entry).has(Attributes::LAZY) {
            self.dictionary_property(cx, entry);
            return self.own_cell(cx, key);
        }
        let dictionary = self.dictionary();
        let (value, attributes) = (dictionary.value(entry), dictionary.attributes(entry));
        if attributes.has(Attributes::IN_CELL) {
            return value.downcast();
        }
        let cell = PropertyCell::create(cx, Some(key), value, Some(attributes), None);
        dictionary.set(entry, cell.into(), attributes.without_internal_flags().with(Attributes::IN_CELL));
        Some(cell)
    }

    /// Invalidates the cached lookups of `key` on this object, as when a new global `let` shadows a property.
    pub(crate) fn invalidate_lookups(self, cx: &Context, key: PropertyKey) {
        if !self.shape().has(ShapeFlags::WATCHED) {
            return;
        }
        let dictionary = self.dictionary();
        if let Some(entry) = dictionary.find(key) {
            Object::invalidate_own_cell(cx, dictionary, entry);
        }
        self.invalidate_inherited(cx, key);
    }

    pub(super) fn invalidate_own_cell(cx: &Context, dictionary: Dictionary, entry: Entry) {
        if let Some(cell) = dictionary.value(entry).downcast::<PropertyCell>() {
            dictionary.set(entry, cell.get(), dictionary.attributes(entry).without_internal_flags());
            cell.invalidate(cx);
        }
    }

    pub(super) fn invalidate_inherited(self, cx: &Context, key: PropertyKey) {
        if self.shape().has(ShapeFlags::WATCHED) {
            let cell = self.shape().tables().inherited.remove(&key);
            if let Some(cell) = cell {
                cell.invalidate(cx);
            }
        }
    }

    pub(super) fn set_watched_prototype(self, cx: &Context, prototype: Option<Object>) {
        let shape = self.shape();
        if let Some(prototype) = prototype {
            prototype.make_watched(cx);
        }
        shape.0.prototype.set(shape, prototype);
        shape.0.cache.set(shape, None);
        let cells = std::mem::take(&mut shape.tables().inherited);
        cells.into_values().for_each(|cell| cell.invalidate(cx));
        shape.fire_watchpoint(cx);
    }
}

fn is_pseudo_key(key: PropertyKey) -> bool {
    key == symbols::any_element || key == symbols::any_enumerable
}
