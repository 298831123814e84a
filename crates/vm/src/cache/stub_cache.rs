//! The megamorphic stub cache: a direct-mapped table of cases by shape and key, which all megamorphic sites and all
//! built-ins share.
//!
//! Its entries are not traced. That is sound because shapes, keys and property cells die only in a major collection,
//! which clears the table.

use std::cell::Cell;

use propfan_bytecode::StoreMode;

use super::AccessCase;
use crate::object::DictionaryAccess;
use crate::{
    Completion, Context, Native, Object, Property, PropertyKey, Shape, ShapeFlags, ShapeId, TypedArray, Value,
};

/// One entry of the stub cache: a case, and the bits of the key that it is for.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct StubCacheEntry {
    pub case: AccessCase,
    pub key: u64,
}

impl StubCacheEntry {
    /// The number of entries for reads. As many entries for writes follow them.
    pub const COUNT: usize = 4096;
    /// The table is allocated only after this many misses, so that a small program does not pay for its pages.
    const MISSES_BEFORE_USE: u32 = 400;
    const EMPTY: Self = Self { case: AccessCase::EMPTY, key: 0 };

    /// The index of the entry for `shape` and `key`. Generated code computes it too. Shapes and keys are both allocated
    /// at regular strides, so each is hashed before they are combined, or many pairs would collide.
    #[inline(always)]
    pub(crate) fn index(shape: ShapeId, key: u64) -> usize {
        let scattered = shape.0.wrapping_mul(Self::HASH_FACTOR) ^ (key as u32).wrapping_mul(Self::KEY_FACTOR);
        (scattered >> Self::HASH_SHIFT) as usize
    }

    pub const HASH_FACTOR: u32 = 0x9e37_79b9;
    pub const KEY_FACTOR: u32 = 0x6a09_e667;
    pub const HASH_SHIFT: u32 = 32 - Self::COUNT.ilog2();
}

type Table = [Cell<StubCacheEntry>; StubCacheEntry::COUNT * 2];

/// The stub cache of one runtime. Its references are weak, and a major collection clears it.
#[derive(Default)]
#[repr(C)]
pub struct StubCache {
    table: std::cell::OnceCell<Box<Table>>,
    miss_count: Cell<u32>,
}

impl StubCache {
    /// The address of the table, which is allocated by this call if necessary and never moves.
    pub fn table_address(&self) -> usize {
        self.table().as_ptr() as usize
    }

    #[inline(always)]
    pub(super) fn get_read_case(&self, cx: &Context, receiver: Value, key: PropertyKey) -> AccessCase {
        let found = self.find(receiver, key, false).filter(|case| !case.is_stale());
        found.unwrap_or_else(|| self.handle_miss(receiver, key, false, || AccessCase::for_read(cx, receiver, key)))
    }

    pub(crate) fn clear(&self) {
        if let Some(table) = self.table.get() {
            table.iter().for_each(|entry| entry.set(StubCacheEntry::EMPTY));
        }
    }

    fn table(&self) -> &Table {
        self.table.get_or_init(|| {
            let entries = vec![Cell::new(StubCacheEntry::EMPTY); StubCacheEntry::COUNT * 2];
            entries.into_boxed_slice().try_into().unwrap_or_else(|_| unreachable!("it has that length"))
        })
    }

    /// The entry for the shape of `receiver` and `key`, or `None` if the table is not yet allocated.
    #[inline(always)]
    fn get_entry(&self, receiver: Value, key: PropertyKey, write: bool) -> Option<&Cell<StubCacheEntry>> {
        let index =
            StubCacheEntry::index(ShapeId::of(receiver), key.bits()) + usize::from(write) * StubCacheEntry::COUNT;
        self.table.get().map(|table| &table[index])
    }

    #[inline(always)]
    fn find(&self, receiver: Value, key: PropertyKey, write: bool) -> Option<AccessCase> {
        let entry = self.get_entry(receiver, key, write)?.get();
        (entry.key == key.bits() && entry.case.shape == ShapeId::of(receiver)).then_some(entry.case)
    }

    /// Builds a case by `make` and caches it. Indices, dictionaries and the first misses get an uncached case instead.
    #[inline(never)]
    fn handle_miss(
        &self,
        receiver: Value,
        key: PropertyKey,
        write: bool,
        make: impl FnOnce() -> AccessCase,
    ) -> AccessCase {
        let generic = AccessCase::new(ShapeId::of(receiver), super::AccessKind::Generic);
        if key.as_index().is_some() {
            return generic;
        }
        if receiver.as_object().map(Object::shape).is_some_and(is_unwatched_dictionary) && key != crate::names::length {
            let is_special =
                receiver.as_object().is_some_and(|object| object.exotic().is_some() || object.is_callable());
            return if is_special { generic } else { AccessCase { kind: super::AccessKind::Dictionary, ..generic } };
        }
        if self.table.get().is_none()
            && self.miss_count.replace(self.miss_count.get() + 1) < StubCacheEntry::MISSES_BEFORE_USE
        {
            return generic;
        }
        let case = make();
        self.table();
        if let Some(entry) = self.get_entry(receiver, key, write) {
            entry.set(StubCacheEntry { case, key: key.bits() });
        }
        case
    }
}

fn is_unwatched_dictionary(shape: Shape) -> bool {
    shape.has(ShapeFlags::DICTIONARY) && !shape.has(ShapeFlags::WATCHED)
}

/// Reads `key` from `receiver` through the stub cache.
#[inline]
pub fn get_cached(cx: &Context, receiver: Value, key: PropertyKey) -> Completion {
    get_cached_from(cx, receiver, key, receiver)
}

/// Looks in `holder`, and calls any getter on `receiver`.
#[inline]
pub fn get_cached_from(cx: &Context, holder: Value, key: PropertyKey, receiver: Value) -> Completion {
    let fast_result = cx.stub_cache.find(holder, key, false).and_then(|case| case.try_read_fast(holder));
    fast_result.map_or_else(|| get_cached_slow(cx, holder, key, receiver), Ok)
}

#[inline(never)]
fn get_cached_slow(cx: &Context, holder: Value, key: PropertyKey, receiver: Value) -> Completion {
    if let Some(object) = holder.as_object()
        && holder == receiver
        && let Some(index) = key.as_index()
    {
        return object.get_at(cx, index.into());
    }
    match DictionaryAccess::of(holder, key) {
        Some(table) => table.get(cx, receiver),
        None => cx.stub_cache.get_read_case(cx, holder, key).read(cx, holder, key, receiver),
    }
}

/// `[[HasProperty]]`, through the stub cache.
#[inline]
pub fn has_cached(cx: &Context, object: Object, key: PropertyKey) -> Completion<bool> {
    if let Some(table) = DictionaryAccess::of(object.into(), key) {
        return table.has(cx);
    }
    cx.stub_cache
        .get_read_case(cx, object.into(), key)
        .finds_property()
        .map_or_else(|| object.has_property(cx, key), Ok)
}

/// Assigns or defines `key` on `receiver` through the stub cache.
#[inline(always)]
pub fn set_cached(cx: &Context, receiver: Value, key: PropertyKey, value: Value, mode: StoreMode) -> Completion<()> {
    let case = if mode == StoreMode::Define { None } else { cx.stub_cache.find(receiver, key, true) };
    let fast_result = case.and_then(|case| case.try_write_fast(cx, receiver, value));
    fast_result.map_or_else(|| set_cached_slow(cx, receiver, key, value, mode), Ok)
}

#[inline(never)]
fn set_cached_slow(cx: &Context, receiver: Value, key: PropertyKey, value: Value, mode: StoreMode) -> Completion<()> {
    if let Some(table) = DictionaryAccess::of(receiver, key)
        && table.store(cx, value, mode == StoreMode::Define)?
    {
        return Ok(());
    }
    if let Some((array, index)) = receiver.downcast::<Native<TypedArray>>().zip(key.as_index())
        && mode != StoreMode::Define
    {
        return array.set(cx, index as usize, value);
    }
    if let Some((array, index)) = receiver.as_array().zip(key.as_index())
        && array.has_fast_elements(cx)
    {
        return array.store_element(cx, index, Property::data(value, crate::Attributes::ALL));
    }
    if mode == StoreMode::Define {
        let extensible_object = receiver
            .as_object()
            .filter(|object| !object.shape().has(ShapeFlags::EXOTIC.with(ShapeFlags::NOT_EXTENSIBLE)));
        return match extensible_object
            .and_then(|object| Some((object, object.shape().existing_transition(key, crate::Attributes::ALL)?)))
        {
            Some((object, child)) => {
                object.take_transition(cx, child, value);
                Ok(())
            }
            None => receiver.set_uncached(cx, key, value, mode),
        };
    }
    let found = cx.stub_cache.find(receiver, key, true).filter(|case| !case.rejects_value(value));
    let make = || AccessCase::for_write(cx, receiver, key, value, false);
    found.unwrap_or_else(|| cx.stub_cache.handle_miss(receiver, key, true, make)).write(cx, receiver, key, value, mode)
}
