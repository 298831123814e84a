//! Arrays in the heap: [`Slots`] of values, untraced [`RawWords`], and the growable [`List`].
//!
//! The header's word is the number of 8-byte items that follow it. All are initialized before the next allocation.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::{Deref, Range};

use propfan_heap::SizeClass;

use super::handle;
use crate::{CellKind, Completion, Context, Handle, Header, Marker, Trace, Value};

#[repr(C)]
pub struct SlotsCell {
    /// Its word is the number of slots that follow.
    pub(crate) header: Header,
}

handle! {
    /// A fixed number of values: a scope, an object's extra properties, an array's elements, a table.
    /// Stores mark cards, so a big one is cheap for minor collections.
    Slots(SlotsCell) if Values | Doubles
}

impl Slots {
    pub const DATA_OFFSET: usize = size_of::<SlotsCell>();
    pub const MAX_LENGTH: usize = 1 << 30;

    /// Allocates `length` slots that hold `fill`. The source text or an existing cell must bound `length`, since this
    /// may exceed the heap limit.
    #[inline]
    pub fn new(cx: &Context, length: usize, fill: Value) -> Slots {
        let slots = Slots(cx.allocator().allocate_with_tail(length * 8, SlotsCell { header: Self::header(length) }));
        slots.cells().iter().for_each(|slot| slot.set(fill));
        slots
    }

    /// As [`Self::new`], for a `length` that a script chooses. It checks the maximum length and the heap limit.
    #[inline]
    pub fn try_new(cx: &Context, length: usize, fill: Value) -> Completion<Slots> {
        Self::reserve(cx, length)?;
        Ok(Slots::new(cx, length, fill))
    }

    #[inline]
    pub(crate) fn reserve(cx: &Context, length: usize) -> Completion<()> {
        if length > Self::MAX_LENGTH {
            return cx.throw_range_error("Invalid array length");
        }
        cx.allocator().ensure_available(length * 8)
    }

    /// Copies `values` and pads them to `length`.
    #[inline]
    pub(crate) fn from_slice_padded(cx: &Context, values: &[Value], length: usize, fill: Value) -> Slots {
        let slots = Slots(cx.allocator().allocate_with_tail(length * 8, SlotsCell { header: Self::header(length) }));
        let (head, tail) = slots.cells().split_at(values.len());
        head.iter().zip(values).for_each(|(slot, &value)| slot.set(value));
        tail.iter().for_each(|slot| slot.set(fill));
        slots
    }

    /// Allocates a copy of `values`. This may exceed the heap limit.
    pub fn from_slice(cx: &Context, values: &[Value]) -> Slots {
        Slots::from_slice_padded(cx, values, values.len(), Value::UNDEFINED)
    }

    /// The header of a cell with `length` slots.
    #[inline]
    pub(crate) fn header(length: usize) -> Header {
        CellKind::Values.header(length as u32, 0, 0)
    }

    /// The most slots that fit the size class that `length` slots need.
    #[inline]
    pub fn rounded_length(length: usize) -> usize {
        SizeClass::of(Self::DATA_OFFSET + length * 8)
            .map_or(length, |class| (class.cell_size() - Self::DATA_OFFSET) / 8)
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.0.header.word.get() as usize
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub(crate) fn data(self) -> *const Cell<Value> {
        (self.address() + Self::DATA_OFFSET) as *const Cell<Value>
    }

    #[inline(always)]
    pub(crate) fn cells(&self) -> &[Cell<Value>] {
        // SAFETY: `len()` initialized slots follow the header, and the slice keeps the cell alive as an interior
        // pointer.
        unsafe { std::slice::from_raw_parts(self.data(), self.len()) }
    }

    /// The values, which must not be set while the slice is in use.
    #[inline(always)]
    pub fn values(&self) -> &[Value] {
        // SAFETY: `len()` initialized slots follow the header, and `Cell<Value>` has the layout of `Value`.
        unsafe { std::slice::from_raw_parts(self.data().cast(), self.len()) }
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> Value {
        self.cells()[index].get()
    }

    #[inline(always)]
    pub fn set(self, index: usize, value: Value) {
        self.store(&self.cells()[index], value);
    }

    #[inline(always)]
    pub(crate) fn store(self, slot: &Cell<Value>, value: Value) {
        slot.set(value);
        if value.is_cell() {
            self.0.write_barrier_at(slot.as_ptr() as usize);
        }
    }

    /// Marks `values` with prefetching, since memory latency is most of the cost of tracing them.
    #[inline(always)]
    pub(crate) fn trace_in_bulk(values: impl Iterator<Item = Value>, marker: &mut Marker) {
        for value in values {
            if let Some(cell) = value.as_cell() {
                marker.mark_with_prefetch(cell);
            }
        }
    }

    /// The write barrier for a bulk write to the slots at `addresses`.
    pub(crate) fn write_barrier_range(self, addresses: Range<usize>) {
        if !addresses.is_empty() && !self.0.header.is_young() {
            addresses
                .clone()
                .step_by(512)
                .chain([addresses.end - 8])
                .for_each(|address| self.0.write_barrier_at(address));
        }
    }

    /// The index in a scope of the variable `slot`.
    pub(crate) const fn scope_index(slot: propfan_bytecode::ScopeSlot) -> usize {
        slot.index() + 1
    }

    /// Makes a scope: slot 0 is the parent, and the variables follow.
    #[inline]
    pub(crate) fn new_scope(cx: &Context, parent: Value, size: u32) -> Slots {
        Slots::from_slice_padded(cx, &[parent], size as usize + 1, Value::HOLE)
    }
}

handle! {
    /// A fixed number of words that the collector does not look at.
    RawWords(RawWordsCell) if Doubles
}

#[repr(transparent)]
pub struct RawWordsCell(SlotsCell);

impl RawWords {
    #[inline]
    pub(crate) fn zeroed(cx: &Context, length: usize) -> Completion<RawWords> {
        Slots::reserve(cx, length)?;
        let header = CellKind::Doubles.header(length as u32, 0, 0);
        let raw = RawWords(cx.allocator().allocate_with_tail(length * 8, RawWordsCell(SlotsCell { header })));
        raw.words().iter().for_each(|word| word.set(0));
        Ok(raw)
    }

    pub(crate) fn duplicate(self, cx: &Context) -> Completion<RawWords> {
        let copy = RawWords::zeroed(cx, self.words().len())?;
        copy.words().iter().zip(self.words()).for_each(|(to, from)| to.set(from.get()));
        Ok(copy)
    }

    #[inline(always)]
    pub(crate) fn words(&self) -> &[Cell<u64>] {
        let length = self.0.0.header.word.get() as usize;
        // SAFETY: `length` initialized words follow the header, and the slice keeps the cell alive as an interior
        // pointer.
        unsafe { std::slice::from_raw_parts((self.address() + Slots::DATA_OFFSET) as *const Cell<u64>, length) }
    }
}

/// A type whose bits the collector can read as a [`Value`].
///
/// # Safety
/// The type has the size of a `Value`, and the bits of each instance are a valid `Value` that refers to the same cell,
/// if any.
pub unsafe trait Word: Copy {}

// SAFETY: a `Value` is its own representation.
unsafe impl Word for Value {}
// SAFETY: a `PropertyKey` is a pointer to a cell, or an index with the number tag.
unsafe impl Word for crate::PropertyKey {}
// SAFETY: an `Object` is a pointer to a cell, which is how a `Value` encodes that cell.
unsafe impl Word for crate::Object {}
// SAFETY: a `JsString` is a pointer to a cell, which is how a `Value` encodes that cell.
unsafe impl Word for crate::JsString {}

/// A growable list that the collector can see into. It counts against the heap limit, and derefs to a slice.
/// If it lies in a cell rather than on the stack, a push needs that cell's write barrier.
pub struct List<T: Word = Value> {
    slots: Option<Slots>,
    length: usize,
    item: PhantomData<T>,
}

impl<T: Word> Default for List<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Word> List<T> {
    pub const fn new() -> Self {
        List { slots: None, length: 0, item: PhantomData }
    }

    pub fn with_capacity(cx: &Context, capacity: usize) -> Completion<Self> {
        Ok(List { slots: Some(Slots::try_new(cx, capacity, Value::HOLE)?), ..List::new() })
    }

    #[inline]
    pub fn push(&mut self, cx: &Context, item: T) -> Completion<()> {
        let slots = match self.slots {
            Some(slots) if self.length < slots.len() => slots,
            _ => self.grow(cx)?,
        };
        // SAFETY: `T: Word`, so the bits of `item` are a valid `Value`.
        slots.set(self.length, unsafe { std::mem::transmute_copy(&item) });
        self.length += 1;
        Ok(())
    }

    pub fn extend(&mut self, cx: &Context, items: impl IntoIterator<Item = T>) -> Completion<()> {
        items.into_iter().try_for_each(|item| self.push(cx, item))
    }

    pub fn set(&mut self, index: usize, item: T) {
        assert!(index < self.length, "the index is in the list");
        let slots = self.slots.expect("a list with items has slots");
        // SAFETY: `T: Word`, so the bits of `item` are a valid `Value`.
        slots.set(index, unsafe { std::mem::transmute_copy(&item) });
    }

    pub fn pop(&mut self) -> Option<T> {
        let last = *self.last()?;
        self.length -= 1;
        Some(last)
    }

    pub fn truncate(&mut self, length: usize) {
        self.length = self.length.min(length);
    }

    /// Lets `reorder` permute the items. It must not allocate a cell, nor bring in other items.
    pub(crate) fn reorder(&mut self, reorder: impl FnOnce(&mut [T])) {
        let Some(slots) = self.slots else { return };
        // SAFETY: only this list refers to `slots`, and the first `self.length` of them were stored from a `T`.
        reorder(unsafe { std::slice::from_raw_parts_mut(slots.data() as *mut T, self.length) });
        slots.write_barrier();
    }

    #[cold]
    fn grow(&mut self, cx: &Context) -> Completion<Slots> {
        let capacity = Slots::rounded_length(self.length * 2 + 7);
        Slots::reserve(cx, capacity)?;
        let grown = Slots::from_slice_padded(cx, self.slots.as_ref().map_or(&[], Slots::values), capacity, Value::HOLE);
        Ok(*self.slots.insert(grown))
    }
}

impl List {
    /// Copies `values`. An existing cell must bound their number, since this may exceed the heap limit.
    #[inline]
    pub(crate) fn from_slice(cx: &Context, values: &[Value]) -> List {
        List { slots: Some(Slots::from_slice(cx, values)), length: values.len(), item: PhantomData }
    }
}

impl<T: Word> Deref for List<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the first `self.length` slots were stored from a `T`, and changing them takes `&mut self`.
        self.slots.map_or(&[], |slots| unsafe { std::slice::from_raw_parts(slots.data().cast(), self.length) })
    }
}

// SAFETY: `trace` marks `slots`, which holds every item.
unsafe impl<T: Word> Trace for List<T> {
    fn trace(&self, marker: &mut Marker) {
        let List { slots, length: _, item: _ } = self;
        slots.trace(marker);
    }
}
