//! Arrays and their dense elements.
//!
//! Invariant: `data` points to `capacity` initialized words in `store`, encoded as the [`ElementsKind`] says. A dense
//! array's length is at most its capacity, and a sparse array's capacity is zero.

use std::cell::Cell;
use std::ops::Range;

use super::ObjectCell;
use crate::memory::handle;
use crate::{CellKind, Completion, Context, Handle, Object, Shape, ShapeFlags, Slots, Value};

/// How an object's elements are kept. It is a byte of the header, apart from the shape, and changes in place.
/// Related kinds differ in single bits, so generated code tests for a family of them with one mask.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(transparent)]
pub struct ElementsKind(pub u8);

impl ElementsKind {
    /// Not an array, an arguments object or a typed array.
    pub const NONE: Self = Self(0);
    pub const HOLEY: u8 = 1;
    /// The elements are raw doubles rather than values.
    pub const DOUBLE: u8 = 2;
    /// Values that need not be int32s.
    pub const TAGGED: u8 = 4;
    pub const DENSE: u8 = 8;
    /// Nothing may be written directly. Unless it is sealed, the length is read-only, and so are dense elements.
    pub const LOCKED: u8 = 16;
    /// The elements are in a dictionary, unless [`Self::DENSE`] is set too.
    pub const SPARSE: u8 = 32;
    /// Dense elements that may be overwritten, but neither added nor deleted.
    pub(super) const SEALED: u8 = Self::DENSE | Self::LOCKED | Self::SPARSE;
    /// Some elements of an arguments object alias parameters.
    pub const MAPPED: u8 = 64;
    /// A typed array. The low bits are then the element type.
    pub const TYPED: u8 = 128;

    pub const INTS: Self = Self(Self::DENSE);
    pub const DOUBLES: Self = Self(Self::DENSE | Self::DOUBLE);
    pub const VALUES: Self = Self(Self::DENSE | Self::TAGGED);

    /// A missing element among raw doubles: a NaN that no arithmetic produces.
    pub const DOUBLE_HOLE: u64 = 0x7ff7_ffff_fff7_ffff;

    #[inline(always)]
    pub const fn has(self, bits: u8) -> bool {
        self.0 & bits != 0
    }

    /// Dense, so that the data can be read directly.
    #[inline(always)]
    pub const fn is_readable(self) -> bool {
        self.0 & (Self::DENSE | Self::MAPPED | Self::TYPED) == Self::DENSE
    }

    #[inline(always)]
    pub const fn is_writable(self) -> bool {
        self.0 & (Self::DENSE | Self::MAPPED | Self::TYPED | Self::LOCKED) == Self::DENSE
    }

    #[inline(always)]
    pub const fn is_sparse(self) -> bool {
        self.0 & (Self::DENSE | Self::SPARSE) == Self::SPARSE
    }

    #[inline(always)]
    pub(super) const fn is_frozen(self) -> bool {
        self.has(Self::LOCKED) && self.0 & Self::SEALED != Self::SEALED
    }

    /// The kind of a copy of these dense elements.
    #[inline(always)]
    pub(super) const fn unlocked(self) -> Self {
        Self(self.0 & !(Self::LOCKED | Self::SPARSE))
    }

    /// The least dense kind that holds all that either does.
    #[inline(always)]
    pub(crate) const fn join(self, other: Self) -> Self {
        let bits = self.0 | other.0;
        Self(if bits & Self::TAGGED != 0 { bits & !Self::DOUBLE } else { bits })
    }

    #[inline(always)]
    pub(crate) fn for_value(value: Value) -> Self {
        if value.is_number() {
            if value.is_int() { Self::INTS } else { Self::DOUBLES }
        } else if value.is_hole() {
            Self(Self::DENSE | Self::HOLEY)
        } else {
            Self::VALUES
        }
    }

    #[inline(always)]
    fn for_values(values: impl Iterator<Item = Value>) -> Self {
        Self(values.fold(0, |bits, value| bits | Self::for_value(value).0)).join(Self::INTS)
    }

    /// The word that encodes `value`, which may be a hole, in dense data of this kind.
    #[inline(always)]
    fn encode(self, value: Value) -> u64 {
        if self.has(Self::DOUBLE) { value.as_number().map_or(Self::DOUBLE_HOLE, f64::to_bits) } else { value.bits() }
    }

    /// # Safety
    /// `word` comes from live dense data of this kind.
    #[inline(always)]
    unsafe fn decode(self, word: u64) -> Value {
        match word {
            // SAFETY: the caller guarantees that `word` comes from dense data, which without `DOUBLE` holds the bits of
            // values.
            _ if !self.has(Self::DOUBLE) => unsafe { Value::from_bits(word) },
            Self::DOUBLE_HOLE => Value::HOLE,
            _ => Value::number(f64::from_bits(word)),
        }
    }
}

#[repr(C)]
pub struct ArrayCell {
    pub(crate) object: ObjectCell,
    /// The first element, inside the store. From the length to the capacity there are holes.
    pub(crate) data: Cell<*const Cell<u64>>,
    pub(crate) length: Cell<u32>,
    pub(crate) capacity: Cell<u32>,
    /// The dense data, or the dictionary of a sparse array.
    pub(crate) store: Cell<Option<Slots>>,
}

handle! {
    /// An array, or the elements of an arguments object. The methods here are for dense elements and skip all
    /// checks of the specification: use them on a new array, or on one that [`Array::has_fast_elements`].
    Array(ArrayCell) if Array | Arguments
}

impl std::ops::Deref for Array {
    type Target = Object;

    #[inline(always)]
    fn deref(&self) -> &Object {
        // SAFETY: `Array` and `Object` are both transparent pointers to a cell, and an `ArrayCell` starts with an
        // `ObjectCell`.
        unsafe { &*(self as *const Array).cast() }
    }
}

impl ArrayCell {
    #[inline(always)]
    pub(super) fn empty(kind: CellKind, shape: Shape, elements: ElementsKind) -> ArrayCell {
        ArrayCell {
            object: ObjectCell::new(kind, shape, elements.0),
            data: Cell::new(std::ptr::dangling()),
            length: Cell::new(0),
            capacity: Cell::new(0),
            store: Cell::new(None),
        }
    }
}

impl Array {
    /// A longer array is sparse.
    pub const MAX_DENSE_LENGTH: usize = 1 << 28;
    /// `new Array(n)` and `length = n` allocate no more than this in advance.
    pub const MAX_PREALLOCATED: usize = 1 << 25;
    /// Fewer elements need no check against the heap limit.
    const MAX_UNCHECKED_LENGTH: usize = 256;

    #[inline(always)]
    pub fn new(cx: &Context) -> Array {
        Array::with_shape(cx, cx.realm().array_shape(cx), ElementsKind::INTS)
    }

    pub fn with_prototype(cx: &Context, prototype: Option<Object>) -> Array {
        Array::with_shape(cx, Shape::root(cx, prototype, CellKind::Array, 0), ElementsKind::INTS)
    }

    /// An empty array. `shape` is an array shape; the caller fills in any fields that it has.
    #[inline(always)]
    pub(crate) fn with_shape(cx: &Context, shape: Shape, kind: ElementsKind) -> Array {
        Array(cx.allocator().allocate(ArrayCell::empty(CellKind::Array, shape, kind)))
    }

    /// The values may be holes.
    #[inline]
    pub fn from_slice(cx: &Context, values: &[Value]) -> Array {
        let array = Array::new(cx);
        array.fill_new(cx, values);
        array
    }

    /// Makes an array whose named properties are those of `shape`, with a value for each in `fields`.
    /// `element` may allocate, but must not return a hole.
    #[inline(always)]
    pub fn with_fields<const N: usize>(
        cx: &Context,
        shape: Shape,
        fields: [Value; N],
        length: usize,
        element: impl Fn(usize) -> Value,
    ) -> Array {
        assert!(shape.kind() == CellKind::Array && shape.property_count() == N);
        shape.record_values(cx, &fields);
        let object = ObjectCell::with_fields(cx, CellKind::Array, shape, ElementsKind::VALUES, fields);
        let array = Array(
            cx.allocator()
                .allocate(ArrayCell { object, ..ArrayCell::empty(CellKind::Array, shape, ElementsKind::VALUES) }),
        );
        array.fill_new_with(cx, length, |_| Value::UNDEFINED.bits());
        if let Some(store) = array.0.store.get() {
            store.cells()[..length].iter().enumerate().for_each(|(index, slot)| store.store(slot, element(index)));
        }
        array
    }

    /// The result of `new Array(length)`, for a length up to [`Self::MAX_PREALLOCATED`].
    #[inline]
    pub fn with_holes(cx: &Context, realm: crate::Realm, kind: ElementsKind, length: usize) -> Completion<Array> {
        Slots::reserve(cx, length)?;
        let kind = if length == 0 { kind } else { kind.join(ElementsKind::for_value(Value::HOLE)) };
        let (array, hole) = (Array::with_shape(cx, realm.array_shape(cx), kind), kind.encode(Value::HOLE));
        array.fill_new_with(cx, length, |_| hole);
        Ok(array)
    }

    /// A new array of `length` elements of this kind. `word` returns each in that encoding, and allocates no cell.
    #[inline(always)]
    fn from_words(cx: &Context, kind: ElementsKind, length: usize, word: impl Fn(usize) -> u64) -> Array {
        let array = Array::with_shape(cx, cx.realm().array_shape(cx), kind);
        array.fill_new_with(cx, length, word);
        array
    }

    #[inline(always)]
    fn fill_new_with(self, cx: &Context, length: usize, word: impl Fn(usize) -> u64) {
        if length == 0 {
            return;
        }
        let (kind, capacity) = (self.elements_kind(), Slots::rounded_length(length));
        let header = Self::store_kind(kind).header(capacity as u32, 0, 0);
        let store = Slots(cx.allocator().allocate_with_tail(capacity * 8, crate::memory::SlotsCell { header }));
        // SAFETY: `store` was just allocated with `capacity` words, and nothing else refers to it.
        let (used, spare) =
            unsafe { std::slice::from_raw_parts_mut(store.data() as *mut u64, capacity) }.split_at_mut(length);
        used.iter_mut().enumerate().for_each(|(index, slot)| *slot = word(index));
        spare.fill(kind.encode(Value::HOLE));
        self.0.data.set(store.data().cast());
        self.0.length.set(length as u32);
        self.0.capacity.set(capacity as u32);
        self.0.store.set(Some(store));
        self.write_barrier();
    }

    /// A new array of values that exist already, such as a shape's keys. `value` returns no hole and allocates no cell.
    #[inline]
    pub fn from_fn(cx: &Context, length: usize, value: impl Fn(usize) -> Value) -> Array {
        Array::from_words(cx, ElementsKind::VALUES, length, |index| value(index).bits())
    }

    /// A new array of the value at `column` in each row, in the most specific kind that holds them. No value may be a
    /// hole.
    #[inline]
    pub fn from_column<const N: usize>(cx: &Context, rows: &[[Value; N]], column: usize) -> Completion<Array> {
        Slots::reserve(cx, rows.len())?;
        let values = || rows.iter().map(|row| row[column]);
        let kind =
            if values().all(Value::is_number) { ElementsKind::for_values(values()) } else { ElementsKind::VALUES };
        Ok(Array::from_words(cx, kind, rows.len(), |index| kind.encode(rows[index][column])))
    }

    /// A new array with a range of these dense elements, holes included.
    #[inline]
    pub fn copy_range(self, cx: &Context, range: Range<usize>) -> Completion<Array> {
        Slots::reserve(cx, range.len())?;
        let (kind, words) = (self.elements_kind().unlocked(), &self.words()[range]);
        Ok(Array::from_words(cx, kind, words.len(), |index| words[index].get()))
    }

    /// Sets the elements of an array that has no store yet.
    #[inline]
    pub(crate) fn fill_new(self, cx: &Context, values: &[Value]) {
        if !values.is_empty() {
            self.set_kind(self.elements_kind().join(ElementsKind::for_values(values.iter().copied())));
            let kind = self.elements_kind();
            self.fill_new_with(cx, values.len(), |index| kind.encode(values[index]));
        }
    }

    #[inline(always)]
    pub fn object(self) -> Object {
        *self
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.0.length.get() as usize
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub(super) fn set_kind(self, kind: ElementsKind) {
        self.0.object.header.variant.set(kind.0);
    }

    /// Dense and without holes.
    #[inline(always)]
    pub fn is_packed(self) -> bool {
        self.elements_kind().is_readable() && !self.elements_kind().has(ElementsKind::HOLEY)
    }

    /// Dense, writable and extensible, and a hole reads as undefined: no access to an element can run a script.
    #[inline(always)]
    pub fn has_fast_elements(self, cx: &Context) -> bool {
        let shape = self.shape();
        self.elements_kind().is_writable()
            && !shape.has(ShapeFlags::WATCHED)
            && shape.no_inherited_elements(cx).is_some()
    }

    /// The dense data up to the capacity, which is zero for a sparse array.
    #[inline(always)]
    fn words(&self) -> &[Cell<u64>] {
        // SAFETY: `data` points to `capacity` initialized words of the store, which the slice keeps alive.
        unsafe { std::slice::from_raw_parts(self.0.data.get(), self.0.capacity.get() as usize) }
    }

    /// The element, unless it is a hole or not dense.
    #[inline(always)]
    pub fn element(self, index: usize) -> Option<Value> {
        if self.elements_kind().has(ElementsKind::MAPPED) { None } else { self.stored_element(index) }
    }

    #[inline(always)]
    pub(super) fn stored_element(self, index: usize) -> Option<Value> {
        // SAFETY: the word comes from this array's dense data, which is encoded for its elements kind.
        unsafe { self.elements_kind().decode(self.words().get(index)?.get()) }.non_hole()
    }

    /// The elements with their holes, unless they are raw doubles or not dense. No script may run while it is used.
    #[inline]
    pub fn values(&self) -> Option<&[Value]> {
        let kind = self.elements_kind();
        // SAFETY: in a readable kind without `DOUBLE`, `data` points to at least `len()` values.
        (kind.is_readable() && !kind.has(ElementsKind::DOUBLE))
            .then(|| unsafe { std::slice::from_raw_parts(self.0.data.get().cast(), self.len()) })
    }

    /// As [`Self::values`], but borrowed for as long as the context is, instead of for as long as this handle is.
    #[inline(always)]
    pub fn values_in(self, _cx: &Context) -> Option<&[Value]> {
        // SAFETY: the slice points into the store of elements, which it keeps alive, and which the context owns.
        self.values().map(|values| unsafe { &*std::ptr::from_ref(values) })
    }

    /// The elements, if they are raw doubles. A hole is a NaN. No script may run while it is used.
    #[inline]
    pub fn doubles(&self) -> Option<&[f64]> {
        // SAFETY: in a kind with `DOUBLE`, `data` points to at least `len()` raw doubles.
        (self.elements_kind().has(ElementsKind::DOUBLE))
            .then(|| unsafe { std::slice::from_raw_parts(self.0.data.get().cast(), self.len()) })
    }

    /// Reverses the dense elements, holes included.
    #[inline(always)]
    pub fn reverse(self) {
        let words = &self.words()[..self.len()];
        words.iter().zip(words.iter().rev()).take(words.len() / 2).for_each(|(a, b)| a.swap(b));
        self.write_barrier_range(words);
    }

    /// Sets a range of the dense elements.
    pub fn fill(self, range: Range<usize>, value: Value) {
        // `new Array(n).fill(x)` is the idiom for an array without holes, so filling all of it makes it packed.
        if range.len() == self.len() {
            self.set_kind(ElementsKind(self.elements_kind().0 & !ElementsKind::HOLEY));
        }
        self.generalize(ElementsKind::for_value(value));
        let (kind, words) = (self.elements_kind(), &self.words()[range]);
        words.iter().for_each(|word| word.set(kind.encode(value)));
        self.write_barrier_range(words);
    }

    #[inline]
    fn write_barrier_range(self, words: &[Cell<u64>]) {
        if let Some(store) = self.0.store.get()
            && self.elements_kind().has(ElementsKind::TAGGED)
        {
            store.write_barrier_range(words.as_ptr() as usize..words.as_ptr_range().end as usize);
        }
    }

    /// Sets a dense element below the capacity. The value may be a hole.
    #[inline(always)]
    pub fn set_element(self, index: usize, value: Value) {
        self.generalize(ElementsKind::for_value(value));
        let word = &self.words()[index];
        word.set(self.elements_kind().encode(value));
        if let Some(store) = self.0.store.get()
            && value.is_cell()
        {
            store.0.write_barrier_at(word.as_ptr() as usize);
        }
    }

    /// Transitions dense elements to a kind that also holds all that `required` does.
    #[inline(always)]
    pub fn generalize(self, required: ElementsKind) {
        let (old, new) = (self.elements_kind(), self.elements_kind().join(required));
        if old != new {
            self.transition_elements(old, new);
        }
    }

    fn transition_elements(self, old: ElementsKind, new: ElementsKind) {
        if old.has(ElementsKind::DOUBLE) != new.has(ElementsKind::DOUBLE)
            && let Some(store) = self.0.store.get()
        {
            // SAFETY: `store` has `store.len()` initialized words. Those before `data` are holes too.
            let words = unsafe { std::slice::from_raw_parts(store.data().cast::<Cell<u64>>(), store.len()) };
            // SAFETY: each `word` is in this array's store, which is still encoded for `old`.
            words.iter().for_each(|word| word.set(new.encode(unsafe { old.decode(word.get()) })));
            store.0.header.kind.set(Self::store_kind(new) as u8);
        }
        self.set_kind(new);
    }

    /// The kind of the cell that stores dense elements of `kind`.
    pub fn store_kind(kind: ElementsKind) -> CellKind {
        if kind.has(ElementsKind::DOUBLE) { CellKind::Doubles } else { CellKind::Values }
    }

    /// Moves dense elements to a new store.
    #[inline]
    fn reallocate(self, cx: &Context, capacity: usize) {
        self.reallocate_with_gap(cx, 0, capacity);
    }

    #[inline]
    fn reallocate_with_gap(self, cx: &Context, gap: usize, capacity: usize) {
        let (kind, total) = (self.elements_kind(), Slots::rounded_length(gap + capacity));
        let header = Self::store_kind(kind).header(total as u32, 0, 0);
        let store = Slots(cx.allocator().allocate_with_tail(total * 8, crate::memory::SlotsCell { header }));
        let kept = self.len().min(self.0.capacity.get() as usize).min(capacity);
        // SAFETY: the new `store` has `total` words, at least `gap + kept`. The old `data` has at least `kept`, in
        // another cell.
        unsafe {
            let words = std::slice::from_raw_parts_mut(store.data() as *mut u64, total);
            words[..gap].fill(kind.encode(Value::HOLE));
            if kept > 0 {
                words[gap..].as_mut_ptr().copy_from_nonoverlapping(self.0.data.get().cast(), kept);
            }
            words[gap + kept..].fill(kind.encode(Value::HOLE));
            self.0.data.set(words.as_ptr().add(gap).cast());
        }
        self.0.capacity.set((total - gap) as u32);
        self.0.store.set(Some(store));
        self.write_barrier();
    }

    /// Ensures capacity for `length` dense elements. Growth is geometric.
    #[inline]
    pub fn reserve(self, cx: &Context, length: usize) -> Completion<()> {
        if length <= self.0.capacity.get() as usize { Ok(()) } else { self.grow(cx, length) }
    }

    fn grow(self, cx: &Context, length: usize) -> Completion<()> {
        if length > Self::MAX_DENSE_LENGTH {
            return cx.throw_range_error("Invalid array length");
        }
        let spare = if self.len() < 4096 { self.len() * 2 + 4 } else { self.len() / 2 };
        let capacity = length.max(self.len() + spare).min(Self::MAX_DENSE_LENGTH);
        Slots::reserve(cx, capacity)?;
        self.reallocate(cx, capacity);
        Ok(())
    }

    /// Appends a dense element, which may be a hole.
    #[inline(always)]
    pub fn push(self, cx: &Context, value: Value) -> Completion<()> {
        let length = self.len();
        if length >= self.0.capacity.get() as usize {
            self.generalize(ElementsKind::for_value(value));
            self.grow(cx, length + 1)?;
        }
        self.set_element(length, value);
        self.0.length.set(length as u32 + 1);
        Ok(())
    }

    /// Appends dense elements: all of them, or none.
    #[inline(always)]
    pub fn extend(self, cx: &Context, values: &[Value]) -> Completion<()> {
        if let &[value] = values {
            return self.push(cx, value);
        }
        let length = self.len();
        self.generalize(ElementsKind::for_values(values.iter().copied()));
        self.reserve(cx, length + values.len())?;
        let (kind, words) = (self.elements_kind(), &self.words()[length..length + values.len()]);
        words.iter().zip(values).for_each(|(word, &value)| word.set(kind.encode(value)));
        self.write_barrier_range(words);
        self.0.length.set((length + values.len()) as u32);
        Ok(())
    }

    /// Removes the first dense element, which must exist, by advancing `data`. The others do not move.
    #[inline]
    pub fn remove_first(self) {
        self.clear(0..1);
        self.0.length.update(|length| length - 1);
        let (data, capacity) = match self.0.store.get() {
            Some(store) if self.is_empty() => (store.data().cast(), store.len() as u32),
            _ => (self.0.data.get().wrapping_add(1), self.0.capacity.get() - 1),
        };
        self.0.data.set(data);
        self.0.capacity.set(capacity);
    }

    /// Moves the dense elements to a smaller store, if removals have left most of theirs unused.
    #[inline]
    pub fn shrink_if_mostly_unused(self, cx: &Context) {
        if self.0.store.get().is_some_and(|store| self.len() * 8 + 4096 < store.len()) {
            self.reallocate(cx, self.len() * 2);
        }
    }

    /// Truncates dense elements to `length`, or extends them with holes.
    pub fn resize(self, cx: &Context, length: usize) -> Completion<()> {
        if length > self.len() {
            self.reserve(cx, length)?;
            self.generalize(ElementsKind::for_value(Value::HOLE));
        } else if length * 4 + 1024 < self.0.capacity.get() as usize {
            self.reallocate(cx, length * 2);
            self.clear(length..self.len().min(self.0.capacity.get() as usize));
        } else {
            self.clear(length..self.len());
        }
        self.0.length.set(length as u32);
        Ok(())
    }

    #[inline]
    fn clear(self, range: Range<usize>) {
        let hole = self.elements_kind().encode(Value::HOLE);
        self.words()[range].iter().for_each(|word| word.set(hole));
    }

    /// Replaces the dense elements in `range` with `count` holes, without marking the array holey: the caller sets
    /// them. It moves the shorter side, so working at either end takes amortized constant time.
    pub fn splice_holes(self, cx: &Context, range: Range<usize>, count: usize) -> Completion<()> {
        let (length, new_length) = (self.len(), self.len() - range.len() + count);
        let shift = range.len() as isize - count as isize;
        if range.start < length - range.end && length > 16 {
            let gap = self.0.store.get().map_or(0, |store| (self.0.data.get() as usize - store.data() as usize) / 8);
            if -shift > gap as isize {
                Slots::reserve(cx, new_length * 2)?;
                self.reallocate_with_gap(cx, count + length / 2, length + length / 2);
            }
            if shift > 0 {
                self.move_words(self, 0..range.start, shift as usize);
                self.clear(0..shift as usize);
            }
            self.0.data.update(|data| data.wrapping_offset(shift));
            self.0.capacity.update(|capacity| (capacity as isize - shift) as u32);
            if shift < 0 {
                self.move_words(self, shift.unsigned_abs()..shift.unsigned_abs() + range.start, 0);
            }
        } else if shift != 0 {
            self.reserve(cx, new_length)?;
            self.move_words(self, range.end..length, range.start + count);
            self.clear(new_length.min(length)..length);
        }
        self.clear(range.start..range.start + count);
        self.0.length.set(new_length as u32);
        Ok(())
    }

    /// Copies raw words from an array of the same encoding.
    #[inline]
    fn move_words(self, source: Array, range: Range<usize>, to: usize) {
        let (from, to) = (&source.words()[range.clone()], &self.words()[to..to + range.len()]);
        // SAFETY: `from` and `to` are slices of equal length, and `Cell`s may be written through a shared reference.
        unsafe { std::ptr::copy(from.as_ptr(), to.as_ptr().cast_mut(), from.len()) };
        self.write_barrier_range(to);
    }

    /// Copies dense elements, holes included, over those from `to` on. The source may be this array.
    pub fn copy_from(self, source: Array, range: Range<usize>, to: usize) {
        self.generalize(source.elements_kind().unlocked());
        if self.elements_kind().has(ElementsKind::DOUBLE) == source.elements_kind().has(ElementsKind::DOUBLE) {
            self.move_words(source, range, to);
        } else {
            range
                .enumerate()
                .for_each(|(at, index)| self.set_element(to + at, source.element(index).unwrap_or(Value::HOLE)));
        }
    }

    /// Moves the dense elements of `source`, which is left empty, into this array, which has no store.
    pub(crate) fn take_elements_from(self, source: Array) {
        assert!(self.0.store.get().is_none() && source.elements_kind().is_writable());
        source.generalize(self.elements_kind());
        self.set_kind(source.elements_kind());
        self.0.data.set(source.0.data.replace(std::ptr::dangling()));
        self.0.length.set(source.0.length.take());
        self.0.capacity.set(source.0.capacity.take());
        self.0.store.set(source.0.store.take());
        self.write_barrier();
    }

    /// Appends a range of another array's dense elements, holes included.
    #[inline]
    pub fn append(self, cx: &Context, source: Array, range: Range<usize>) -> Completion<()> {
        let length = self.len();
        self.generalize(source.elements_kind().unlocked());
        let is_alike = (self.elements_kind().0 ^ source.elements_kind().0) & ElementsKind::DOUBLE == 0;
        if is_alike && self.0.store.get().is_none() && range.len() < Self::MAX_UNCHECKED_LENGTH {
            let words = &source.words()[range];
            self.fill_new_with(cx, words.len(), |index| words[index].get());
            return Ok(());
        }
        self.reserve(cx, length + range.len())?;
        self.0.length.set((length + range.len()) as u32);
        self.copy_from(source, range, length);
        Ok(())
    }
}
