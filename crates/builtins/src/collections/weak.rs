//! `WeakMap` and `WeakSet`, which are ephemeron tables: <https://tc39.es/ecma262/#sec-weakmap-objects>.

use std::cell::{Cell, RefCell};

use propfan_vm::{
    Args, Builtin, Class, Completion, Context, ExternalMemoryReservation, Handle, Intrinsic, Managed, Marker, Member,
    Native, NativeData, Trace, Value,
};
use smallvec::SmallVec;

use super::weak_entries::WeakEntries;

pub(crate) static WEAK_MAP: Class = Class {
    constructor: Some(Builtin::constructor("WeakMap", 0, |cx, args| {
        let prototype = args.prototype_for_new(cx, Intrinsic::WeakMap)?;
        let map = Native::new_in(cx, Intrinsic::WeakMap, prototype, WeakMap::default());
        super::add_entries(cx, args, map.object())
    })),
    members: &[
        Member::method("delete", 1, delete::<true>),
        Member::method_with_own_entry("get", 1, |cx, args| {
            Ok(args.this_as::<WeakMap>(cx)?.get(args.get(0)).unwrap_or_default())
        }),
        Member::method_with_own_entry("set", 2, |cx, args| insert::<true>(cx, args, args.get(1)).map(|_| args.this)),
        Member::method_with_own_entry("has", 1, has::<true>),
        Member::method("getOrInsert", 2, |cx, args| {
            args.this_as::<WeakMap>(cx)?.get(args.get(0)).map_or_else(|| insert::<true>(cx, args, args.get(1)), Ok)
        }),
        Member::method("getOrInsertComputed", 2, get_or_insert_computed),
        Member::ToStringTag("WeakMap"),
    ],
    ..Class::EMPTY
};

pub(crate) static WEAK_SET: Class = Class {
    constructor: Some(Builtin::constructor("WeakSet", 0, |cx, args| {
        let prototype = args.prototype_for_new(cx, Intrinsic::WeakSet)?;
        let set = Native::new_in(cx, Intrinsic::WeakSet, prototype, WeakTable::<false>::default());
        super::add_values(cx, args, set.object())
    })),
    members: &[
        Member::method("delete", 1, delete::<false>),
        Member::method_with_own_entry("has", 1, has::<false>),
        Member::method("add", 1, |cx, args| insert::<false>(cx, args, Value::TRUE).map(|_| args.this)),
        Member::ToStringTag("WeakSet"),
    ],
    ..Class::EMPTY
};

/// Throws unless <https://tc39.es/ecma262/#sec-canbeheldweakly> holds for `value`. `role` is part of the message.
pub(super) fn require_weakly_holdable(cx: &Context, value: Value, role: &str) -> Completion {
    if value.is_object() || value.as_symbol().is_some_and(|symbol| !symbol.is_registered()) {
        return Ok(value);
    }
    cx.throw_type_error(format_args!("Invalid value used {role}: {}", value.describe()))
}

pub(super) fn is_alive(marker: &Marker, value: Value) -> bool {
    value.as_cell().is_none_or(|cell| marker.is_marked(cell))
}

#[derive(Default, Trace)]
pub(super) struct WeakTable<const IS_MAP: bool> {
    #[unsafe_untraced(
        "ephemerons: `mark_ephemerons` marks the values of live keys, and `clear_dead` removes the rest"
    )]
    entries: RefCell<WeakEntries>,
    /// The keys set since the last collection. In all other entries, both the key and the value are in the old
    /// generation.
    #[unsafe_untraced("weak: `clear_dead` empties it")]
    recent_keys: RefCell<SmallVec<[Value; 2]>>,
    reservation: Cell<Option<ExternalMemoryReservation>>,
}

pub(super) type WeakMap = WeakTable<true>;

impl<const IS_MAP: bool> NativeData for WeakTable<IS_MAP> {
    const NAME: &'static str = if IS_MAP { "WeakMap" } else { "WeakSet" };
}

impl<const IS_MAP: bool> Managed for WeakTable<IS_MAP> {
    const HAS_WEAK_REFERENCES: bool = true;

    fn mark_ephemerons(&self, marker: &mut Marker) {
        if !IS_MAP {
            return;
        }
        let (entries, is_full) = (self.entries.borrow(), marker.is_major());
        let mark = |(key, value): (Value, Value)| {
            if let (Some(key), Some(value)) = (key.as_cell(), value.as_cell()) {
                marker.mark_ephemeron(key, value);
            }
        };
        if is_full {
            entries.iter().for_each(mark);
        } else {
            self.recent_keys.borrow().iter().filter_map(|&key| Some((key, entries.get(key)?))).for_each(mark);
        }
    }

    fn clear_dead(&self, cx: &Context, marker: &Marker) {
        let (mut entries, recent) = (self.entries.borrow_mut(), self.recent_keys.take());
        if marker.is_major() {
            entries.retain(|key| is_alive(marker, key));
            self.reservation.set(Some(cx.allocator().reserve_external_unchecked(entries.capacity() * ENTRY_BYTES)));
        } else {
            recent.iter().filter(|&&key| !is_alive(marker, key)).for_each(|&key| _ = entries.remove(key));
        }
    }
}

/// The estimated size of an entry, including its share of the table's spare capacity and of the list of recent keys.
const ENTRY_BYTES: usize = 28;

impl<const IS_MAP: bool> WeakTable<IS_MAP> {
    pub fn get(&self, key: Value) -> Option<Value> {
        self.entries.borrow().get(key)
    }

    pub fn remove(&self, key: Value) -> Option<Value> {
        self.entries.borrow_mut().remove(key)
    }
}

/// Sets the entry whose key is the first argument to `value`, and returns `value`.
fn insert<const IS_MAP: bool>(cx: &Context, args: &Args, value: Value) -> Completion {
    let table = args.this_as::<WeakTable<IS_MAP>>(cx)?;
    let key = require_weakly_holdable(cx, args.get(0), if IS_MAP { "as weak map key" } else { "in weak set" })?;
    set_entry(cx, table, key, value)
}

/// Sets the entry for `key`, and records it for the next minor collection if `key` or `value` is young. Returns
/// `value`.
pub(super) fn set_entry<const IS_MAP: bool>(
    cx: &Context,
    table: Native<WeakTable<IS_MAP>>,
    key: Value,
    value: Value,
) -> Completion {
    let (is_full, capacity) = (table.entries.borrow().is_full(), table.entries.borrow().capacity());
    if is_full {
        table.reservation.set(Some(cx.allocator().reserve_external((capacity * 2 + 4) * ENTRY_BYTES)?));
    }
    table.write_barrier();
    let is_young = |value: Value| value.as_cell().is_some_and(|cell| cell.is_young());
    let old = table.entries.borrow_mut().insert(key, value);
    let is_listed = old.is_some_and(|old| is_young(key) || is_young(old));
    if !is_listed && (is_young(key) || is_young(value)) {
        let mut recent = table.recent_keys.borrow_mut();
        // Repeated `set` and `delete` calls allocate no cells, so no collection would empty `recent`. Bound its length
        // here.
        if recent.len() > capacity * 2 + 64 {
            *recent = table.entries.borrow().iter().map(|entry| entry.0).collect();
        }
        recent.push(key);
    }
    Ok(value)
}

fn has<const IS_MAP: bool>(cx: &Context, args: &Args) -> Completion {
    Ok(args.this_as::<WeakTable<IS_MAP>>(cx)?.get(args.get(0)).is_some().into())
}

fn delete<const IS_MAP: bool>(cx: &Context, args: &Args) -> Completion {
    Ok(args.this_as::<WeakTable<IS_MAP>>(cx)?.remove(args.get(0)).is_some().into())
}

fn get_or_insert_computed(cx: &Context, args: &Args) -> Completion {
    let (map, key) = (args.this_as::<WeakMap>(cx)?, require_weakly_holdable(cx, args.get(0), "as weak map key")?);
    let callback = args.get(1).require_callable(cx)?;
    map.get(key).map_or_else(|| insert::<true>(cx, args, callback.call(cx, Value::UNDEFINED, &[key])?), Ok)
}
