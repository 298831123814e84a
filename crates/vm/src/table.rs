//! The hash table behind Map and Set, which keeps insertion order.
//!
//! The entries lie in an array that no script sees, from position 1 on, so that iterating is ordinary array access for
//! the optimizer. A deleted entry keeps its position until the array is compacted. The entries then move to a new
//! array; if an iterator may refer to the old one, that keeps a forwarding record at position 0: see
//! [`follow_forwarding`].

use std::cell::Cell;
use std::hash::BuildHasher;
use std::mem::offset_of;

use crate::{
    Array, CellKind, Completion, Context, ElementsKind, Field, Handle, Managed, Native, NativeData, Object,
    PropertyKey, RawWords, Trace, Value, symbols,
};

/// A table with up to this many entries has no index, and is searched linearly.
const MAX_UNINDEXED: usize = 8;
/// The position of the first entry.
pub const FIRST: usize = 1;

/// The offsets of the fields in the cell of a map or a set, for generated code.
pub const ENTRIES_OFFSET: usize = Native::<Map>::DATA_OFFSET + offset_of!(Map, entries);
pub const INDEX_OFFSET: usize = Native::<Map>::DATA_OFFSET + offset_of!(Map, index);
pub const FIRST_LIVE_OFFSET: usize = Native::<Map>::DATA_OFFSET + offset_of!(Map, first_live);
pub const SIZE_OFFSET: usize = Native::<Map>::DATA_OFFSET + offset_of!(Map, size);

/// The positions that an entry takes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Width {
    Set = 1,
    Map = 2,
}

/// The methods that the optimizer inlines.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Method {
    Get,
    Has,
    /// `set` or `add`.
    Insert,
    Delete,
    Size,
    Iterate(crate::IterationKind),
}

/// An entry takes `WIDTH` positions: the key, and in a map the value.
#[derive(Trace)]
#[repr(C)]
pub struct Table<const WIDTH: usize> {
    entries: Field<Option<Array>>,
    /// Open addressing, at most half full. A word is zero, or has a hash in its high half and an entry's position in
    /// its low half.
    index: Field<Option<RawWords>>,
    size: Cell<usize>,
    /// All entries before this position are deleted.
    first_live: Cell<usize>,
    may_have_iterators: Cell<bool>,
}

pub type Set = Table<1>;
pub type Map = Table<2>;

impl<const WIDTH: usize> Managed for Table<WIDTH> {}

impl<const WIDTH: usize> NativeData for Table<WIDTH> {
    const NAME: &'static str = if WIDTH == 1 { "Set" } else { "Map" };
}

/// A key in canonical form, with its hash. Optimized code computes the same hash.
#[derive(Clone, Copy)]
pub struct Key {
    pub value: Value,
    hash: u32,
    /// The key is a string or a BigInt, so a different cell may equal it.
    by_content: bool,
}

impl Key {
    #[inline(always)]
    pub fn new(cx: &Context, mut value: Value) -> Key {
        let (bits, by_content) = match value.as_cell().map(CellKind::of) {
            Some(CellKind::String) => (value.as_string().map_or(0, |string| string.hash(cx).into()), true),
            Some(CellKind::BigInt) => {
                (rustc_hash::FxBuildHasher.hash_one(value.as_bigint().as_ref().map(crate::BigInt::value)), true)
            }
            _ => {
                if !value.is_int() {
                    value = match value.as_number() {
                        Some(number) if number.is_nan() => Value::NAN,
                        Some(number) => Value::number(number + 0.0),
                        None => value,
                    };
                }
                (value.bits() ^ value.bits() >> 32, false)
            }
        };
        Key { value, hash: (bits.wrapping_mul(PropertyKey::HASH_FACTOR) >> 32) as u32, by_content }
    }

    #[inline(always)]
    fn matches(self, cx: &Context, stored: Value) -> bool {
        stored == self.value || self.by_content && self.value.strictly_equals(cx, stored)
    }
}

/// The marker that replaces the key of a deleted entry.
#[inline(always)]
pub fn deleted_key(cx: &Context) -> Value {
    symbols::deleted_entry.to_value(cx)
}

/// The first bucket to probe for `word`. The high bits of the hash choose it, as they are the best mixed.
#[inline(always)]
fn home_bucket(index: &[Cell<u64>], word: u64) -> usize {
    (((word >> 32) * index.len() as u64) >> 32) as usize
}

#[inline(always)]
fn probe_sequence(index: &[Cell<u64>], start: usize) -> impl Iterator<Item = usize> {
    let mask = index.len() - 1;
    (start..).map(move |bucket| bucket & mask)
}

#[inline]
fn insert_into_index(index: &[Cell<u64>], word: u64) {
    if let Some(bucket) = probe_sequence(index, home_bucket(index, word)).find(|&bucket| index[bucket].get() == 0) {
        index[bucket].set(word);
    }
}

/// Empties the bucket `gap` by backward-shift deletion, so that searches never pass over tombstones.
fn remove_from_index(index: &[Cell<u64>], mut gap: usize) {
    let distance = |from: usize, to: usize| to.wrapping_sub(from) & (index.len() - 1);
    for bucket in probe_sequence(index, gap + 1).take_while(|&bucket| index[bucket].get() != 0) {
        let word = index[bucket].get();
        if distance(home_bucket(index, word), bucket) >= distance(gap, bucket) {
            index[std::mem::replace(&mut gap, bucket)].set(word);
        }
    }
    index[gap].set(0);
}

fn new_entries(cx: &Context, capacity: usize) -> Completion<Array> {
    let entries = Array::new(cx);
    entries.generalize(ElementsKind::VALUES);
    entries.reserve(cx, capacity)?;
    entries.extend(cx, &[Value::UNDEFINED]).map(|()| entries)
}

/// The array and position at which an iterator continues once it is past the end of `entries`, or `None` if the
/// iteration is complete. Position 0 of a replaced array holds its successor, followed by the positions that were
/// dropped, or by nothing if all were.
pub fn follow_forwarding<const WIDTH: usize>(entries: Array, position: usize) -> Option<(Array, usize)> {
    let forwarding = entries.element(0)?.as_array()?;
    let (successor, dropped) = forwarding.values()?.split_first()?;
    let earlier = dropped.partition_point(|dropped| dropped.as_int() < Some(position as i32));
    Some((successor.as_array()?, if dropped.is_empty() { FIRST } else { position - earlier * WIDTH }))
}

impl<const WIDTH: usize> Table<WIDTH> {
    pub fn new(cx: &Context, prototype: impl Into<Option<Object>>) -> Native<Self> {
        let (entries, index, may_have_iterators) = Default::default();
        Native::new(
            cx,
            prototype,
            Table { entries, index, size: Cell::new(0), first_live: Cell::new(FIRST), may_have_iterators },
        )
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.size.get()
    }

    #[inline(always)]
    fn stored_values<'cx>(&self, cx: &'cx Context) -> &'cx [Value] {
        self.entries.get().and_then(|entries| entries.values_in(cx)).unwrap_or_default()
    }

    /// The array of entries, and the position of the first.
    pub fn entries_and_first_position(&self) -> Option<(Array, usize)> {
        Some((self.entries.get()?, self.first_live.get()))
    }

    /// The entries in order, each a key and in a map its value. No script may run while this is in use.
    pub(crate) fn entries<'cx>(&self, cx: &'cx Context) -> impl Iterator<Item = &'cx [Value; WIDTH]> {
        let (live, deleted) =
            (self.stored_values(cx).get(self.first_live.get()..).unwrap_or_default(), deleted_key(cx));
        live.as_chunks().0.iter().filter(move |entry| entry[0] != deleted)
    }

    /// The position of the entry for `key`, and its bucket in the index.
    #[inline(always)]
    fn find(&self, cx: &Context, key: Key) -> Option<(usize, usize)> {
        let stored = self.stored_values(cx);
        let index = self.index.get();
        let Some(index) = index.as_ref().map(RawWords::words) else {
            let entry =
                stored.get(FIRST..)?.as_chunks::<WIDTH>().0.iter().position(|entry| key.matches(cx, entry[0]))?;
            return Some((FIRST + entry * WIDTH, 0));
        };
        for bucket in probe_sequence(index, home_bucket(index, u64::from(key.hash) << 32)) {
            let word = Some(index[bucket].get()).filter(|&word| word != 0)?;
            let position = word as u32 as usize;
            if (word >> 32) as u32 == key.hash && key.matches(cx, stored[position]) {
                return Some((position, bucket));
            }
        }
        None
    }

    #[inline(always)]
    pub fn position(&self, cx: &Context, key: Key) -> Option<usize> {
        self.find(cx, key).map(|(position, _)| position)
    }

    /// The value; or in a set, the key.
    #[inline(always)]
    pub fn get(&self, cx: &Context, key: Key) -> Option<Value> {
        self.position(cx, key).map(|position| self.stored_values(cx)[position + WIDTH - 1])
    }

    #[inline]
    pub fn has(&self, cx: &Context, key: Value) -> bool {
        self.find(cx, Key::new(cx, key)).is_some()
    }
}

/// The methods that modify a table. They need its handle, for the write barrier.
pub trait TableMut<const WIDTH: usize>: Handle + std::ops::Deref<Target = Table<WIDTH>> {
    fn get_or_create_entries(self, cx: &Context) -> Completion<Array> {
        let entries = self.entries.get().map_or_else(|| new_entries(cx, FIRST + 4 * WIDTH), Ok)?;
        self.entries.set(self, Some(entries));
        Ok(entries)
    }

    /// The array and the position that an iteration starts from.
    fn start_iteration(self, cx: &Context) -> Completion<(Array, usize)> {
        self.may_have_iterators.set(true);
        Ok((self.get_or_create_entries(cx)?, self.first_live.get()))
    }

    /// Visits each key as an iterator would, until `visit` returns false. Returns whether it reached the end.
    fn all_keys(self, cx: &Context, mut visit: impl FnMut(Value) -> Completion<bool>) -> Completion<bool> {
        let mut next = Some(self.start_iteration(cx)?);
        while let Some((entries, position)) = next {
            cx.poll()?;
            next = match entries.element(position) {
                Some(key) if key != deleted_key(cx) && !visit(key)? => return Ok(false),
                Some(_) => Some((entries, position + WIDTH)),
                None => follow_forwarding::<WIDTH>(entries, position),
            };
        }
        Ok(true)
    }

    /// Adds or updates the entry for `key`. A set ignores `value`.
    #[inline]
    fn insert(self, cx: &Context, key: Key, value: Value) -> Completion<()> {
        match self.find(cx, key).zip(self.entries.get()) {
            Some(((position, _), entries)) if WIDTH == 2 => entries.set_element(position + 1, value),
            Some(_) => {}
            None => self.append(cx, key, value)?,
        }
        Ok(())
    }

    /// Adds a key that is absent.
    #[inline]
    fn append(self, cx: &Context, key: Key, value: Value) -> Completion<()> {
        let capacity = self.index.get().map_or(MAX_UNINDEXED, |index| index.words().len() / 2);
        if self.stored_values(cx).len() >= FIRST + capacity * WIDTH {
            self.rebuild(cx)?;
        }
        let entries = self.entries.get().map_or_else(|| self.get_or_create_entries(cx), Ok)?;
        let position = entries.len();
        entries.extend(cx, &[key.value, value][..WIDTH])?;
        if let Some(index) = self.index.get() {
            insert_into_index(index.words(), u64::from(key.hash) << 32 | position as u64);
        }
        self.size.update(|size| size + 1);
        Ok(())
    }

    fn remove(self, cx: &Context, key: Value) -> Completion<bool> {
        let Some(((position, bucket), entries)) = self.find(cx, Key::new(cx, key)).zip(self.entries.get()) else {
            return Ok(false);
        };
        (position..position + WIDTH).for_each(|at| entries.set_element(at, deleted_key(cx)));
        if let Some(index) = self.index.get() {
            remove_from_index(index.words(), bucket);
        }
        self.size.update(|size| size - 1);
        while entries.element(self.first_live.get()) == Some(deleted_key(cx)) {
            self.first_live.update(|first| first + WIDTH);
        }
        if self.size() * 4 + 4 * MAX_UNINDEXED < entries.len() / WIDTH {
            self.rebuild(cx)?;
        }
        Ok(true)
    }

    /// Drops the deleted entries, and builds an index with capacity for 1.5 times the remaining entries.
    #[inline(never)]
    fn rebuild(self, cx: &Context) -> Completion<()> {
        let capacity = (self.size() + self.size() / 2 + 1).next_power_of_two();
        let index = (capacity > MAX_UNINDEXED).then(|| RawWords::zeroed(cx, capacity * 2)).transpose()?;
        let has_gaps = self.stored_values(cx).len() != FIRST + self.size() * WIDTH;
        if has_gaps {
            self.compact(cx, capacity)?;
        } else {
            self.get_or_create_entries(cx)?.reserve(cx, FIRST + capacity * WIDTH)?;
        }
        let reusable_index = if has_gaps { None } else { self.index.get() };
        match (index.as_ref().map(RawWords::words), reusable_index) {
            (Some(new), Some(old)) => {
                old.words().iter().filter(|word| word.get() != 0).for_each(|word| insert_into_index(new, word.get()))
            }
            (Some(new), None) => (FIRST as u64..).step_by(WIDTH).zip(self.entries(cx)).for_each(|(position, entry)| {
                insert_into_index(new, u64::from(Key::new(cx, entry[0]).hash) << 32 | position);
            }),
            _ => {}
        }
        self.index.set(self, index);
        Ok(())
    }

    fn compact(self, cx: &Context, capacity: usize) -> Completion<()> {
        let entries = new_entries(cx, FIRST + capacity * WIDTH)?;
        self.entries(cx).try_for_each(|entry| entries.extend(cx, entry))?;
        let end = self.stored_values(cx).len();
        self.replace_entries(
            cx,
            entries,
            (FIRST..end).step_by(WIDTH).filter(|&at| self.stored_values(cx)[at] == deleted_key(cx)),
        )
    }

    fn replace_entries(self, cx: &Context, new: Array, mut dropped: impl Iterator<Item = usize>) -> Completion<()> {
        if let Some(old) = self.entries.get()
            && self.may_have_iterators.get()
        {
            let forwarding = Array::from_slice(cx, &[new.into()]);
            dropped.try_for_each(|position| forwarding.push(cx, position.into()))?;
            old.resize(cx, FIRST)?;
            old.set_element(0, forwarding.into());
        }
        self.entries.set(self, Some(new));
        self.first_live.set(FIRST);
        Ok(())
    }

    fn clear(self, cx: &Context) -> Completion<()> {
        if self.stored_values(cx).len() > FIRST {
            self.replace_entries(cx, new_entries(cx, FIRST + 4 * WIDTH)?, std::iter::empty())?;
            self.index.set(self, None);
            self.size.set(0);
        }
        Ok(())
    }

    /// Copies the entries of `source` into this new table.
    fn copy_from(self, cx: &Context, source: &Table<WIDTH>) -> Completion<()> {
        let Some(old) = source.entries.get() else { return Ok(()) };
        let (entries, index) = (old.copy_range(cx, 0..old.len())?, source.index.get());
        self.index.set(self, index.map(|index| index.duplicate(cx)).transpose()?);
        self.entries.set(self, Some(entries));
        self.size.set(source.size());
        self.first_live.set(source.first_live.get());
        Ok(())
    }
}

impl<const WIDTH: usize> TableMut<WIDTH> for Native<Table<WIDTH>> {}
