//! A hash table that keeps insertion order, for the properties of an object or the elements of a sparse array.
//!
//! Its [`Slots`] hold three fixed slots, then the entries, then a bucket for each entry. An entry is a key, a
//! value, and a raw word with its attributes and the next entry in its bucket.

use crate::{Attributes, Context, PropertyKey, Slots, Value};

/// The slots that count the used and the live entries. Slot 0 is left to the owner, for its hidden array.
const USED: usize = 1;
const LIVE: usize = 2;
pub const FIRST_ENTRY: usize = 3;
pub const ENTRY_SLOTS: usize = 3;

impl Attributes {
    /// The stored value is the [`PropertyCell`](crate::PropertyCell) that holds the real one.
    pub(crate) const IN_CELL: Self = Self(16);
    /// The stored value is the number of an [`Intrinsic`](crate::Intrinsic) that is not made yet.
    pub(crate) const LAZY: Self = Self(32);
    /// A built-in that no script has changed.
    pub(crate) const ORIGINAL: Self = Self(64);

    #[inline(always)]
    pub(crate) fn without_internal_flags(self) -> Self {
        Self(self.0 & 15)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Dictionary(pub Slots);

/// The index of the first slot of an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Entry(pub u32);

impl Dictionary {
    pub fn with_capacity(cx: &Context, count: usize) -> Dictionary {
        let capacity = count.max(4).next_power_of_two();
        let slots = Slots::new(cx, FIRST_ENTRY + capacity * (ENTRY_SLOTS + 1), Value::raw(0));
        slots.set(0, Value::UNDEFINED);
        Dictionary(slots)
    }

    #[inline(always)]
    fn capacity(self) -> usize {
        (self.0.len() - FIRST_ENTRY) / (ENTRY_SLOTS + 1)
    }

    #[inline(always)]
    fn get_raw(self, slot: usize) -> usize {
        self.0.get(slot).raw_payload() as usize
    }

    #[inline(always)]
    fn set_raw(self, slot: usize, number: usize) {
        self.0.set(slot, Value::raw(number as u64));
    }

    pub fn len(self) -> usize {
        self.get_raw(LIVE)
    }

    #[inline(always)]
    fn bucket_slot(self, key: PropertyKey) -> usize {
        self.0.len() - 1 - (key.hash_code() & (self.capacity() - 1))
    }

    #[inline]
    pub fn find(self, key: PropertyKey) -> Option<Entry> {
        let mut entry = self.get_raw(self.bucket_slot(key)) as u32;
        while entry != 0 {
            if self.0.get(entry as usize) == key.to_raw_value() {
                return Some(Entry(entry));
            }
            entry = self.get_raw(entry as usize + 2) as u32;
        }
        None
    }

    /// Whether `entry`, which may come from another table, holds `key` in this one.
    #[inline(always)]
    pub fn has_key_at(self, entry: Entry, key: PropertyKey) -> bool {
        self.0.values().get(entry.0 as usize) == Some(&key.to_raw_value())
    }

    #[inline(always)]
    pub fn key(self, entry: Entry) -> PropertyKey {
        PropertyKey::from_raw_value(self.0.get(entry.0 as usize))
    }

    #[inline(always)]
    pub fn value(self, entry: Entry) -> Value {
        self.0.get(entry.0 as usize + 1)
    }

    #[inline(always)]
    pub fn attributes(self, entry: Entry) -> Attributes {
        Attributes((self.get_raw(entry.0 as usize + 2) >> 32) as u8)
    }

    #[inline(always)]
    pub fn set_value(self, entry: Entry, value: Value) {
        self.0.set(entry.0 as usize + 1, value);
    }

    pub fn set(self, entry: Entry, value: Value, attributes: Attributes) {
        self.set_value(entry, value);
        let next = self.get_raw(entry.0 as usize + 2) as u32;
        self.set_raw(entry.0 as usize + 2, usize::from(attributes.0) << 32 | next as usize);
    }

    pub fn is_full(self) -> bool {
        self.get_raw(USED) == self.capacity()
    }

    /// Adds `key`, which must be absent, and returns the table that replaces this one.
    #[must_use]
    #[inline]
    pub fn insert(mut self, cx: &Context, key: PropertyKey, value: Value, attributes: Attributes) -> Dictionary {
        if self.is_full() {
            self = self.rehash(cx);
        }
        let (entry, bucket) = (FIRST_ENTRY + self.get_raw(USED) * ENTRY_SLOTS, self.bucket_slot(key));
        self.0.set(entry, key.to_raw_value());
        self.0.set(entry + 1, value);
        self.set_raw(entry + 2, usize::from(attributes.0) << 32 | self.get_raw(bucket));
        self.set_raw(bucket, entry);
        self.set_raw(USED, self.get_raw(USED) + 1);
        self.set_raw(LIVE, self.len() + 1);
        self
    }

    /// Removes `entry`, and returns the table that replaces this one.
    #[must_use]
    pub fn remove(self, cx: &Context, entry: Entry) -> Dictionary {
        let mut link = self.bucket_slot(self.key(entry));
        while self.get_raw(link) as u32 != entry.0 {
            link = self.get_raw(link) as u32 as usize + 2;
        }
        self.set_raw(
            link,
            self.get_raw(link) & !(u32::MAX as usize) | self.get_raw(entry.0 as usize + 2) as u32 as usize,
        );
        self.0.set(entry.0 as usize, Value::HOLE);
        self.set_value(entry, Value::HOLE);
        self.set_raw(LIVE, self.len() - 1);
        if self.len() * 8 < self.get_raw(USED) && self.get_raw(USED) > 64 { self.rehash(cx) } else { self }
    }

    #[cold]
    fn rehash(self, cx: &Context) -> Dictionary {
        let new = Dictionary::with_capacity(cx, self.len() + self.len() / 2 + 1);
        new.0.set(0, self.0.get(0));
        self.entries()
            .fold(new, |new, entry| new.insert(cx, self.key(entry), self.value(entry), self.attributes(entry)))
    }

    /// The slots that the next insertion may allocate.
    pub fn slots_needed_to_insert(self) -> usize {
        if self.is_full() { self.0.len() * 2 } else { 0 }
    }

    #[inline]
    pub fn entries(self) -> impl Iterator<Item = Entry> {
        let all = (0..self.get_raw(USED)).map(|index| Entry((FIRST_ENTRY + index * ENTRY_SLOTS) as u32));
        all.filter(move |entry| !self.0.get(entry.0 as usize).is_hole())
    }
}
