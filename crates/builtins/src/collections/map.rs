//! `Map` (<https://tc39.es/ecma262/#sec-map-objects>), and the methods that `Set` shares. `WIDTH` is the number of
//! values in an entry: 2 for a map, 1 for a set.

use propfan_vm::{
    Args, Array, Builtin, BuiltinId, Class, Completion, Context, Intrinsic, IterationKind, Member, Value,
};

use super::iteration::{MAP_FOR_EACH, as_copyable_table, new_iterator};
use crate::object::group_items;
use propfan_vm::table::{Key, Map, Method, Table, TableMut, Width};

pub(crate) static MAP: Class = Class {
    constructor: Some(Builtin::constructor("Map", 0, construct)),
    statics: &[Member::method("groupBy", 2, group_by), Member::SPECIES],
    members: &[
        Member::method_with_id(BuiltinId::Table(Width::Map, Method::Get), "get", 1, |cx, args| {
            Ok(args.this_as::<Map>(cx)?.get(cx, Key::new(cx, args.get(0))).unwrap_or_default())
        }),
        Member::method_with_id(BuiltinId::Table(Width::Map, Method::Insert), "set", 2, |cx, args| {
            args.this_as::<Map>(cx)?.insert(cx, Key::new(cx, args.get(0)), args.get(1)).map(|()| args.this)
        }),
        Member::method_with_id(BuiltinId::Table(Width::Map, Method::Has), "has", 1, has::<2>),
        Member::method_with_id(BuiltinId::Table(Width::Map, Method::Delete), "delete", 1, delete::<2>),
        Member::method("clear", 0, clear::<2>),
        Member::method_with_id(
            BuiltinId::Table(Width::Map, Method::Iterate(IterationKind::Entries)),
            "entries",
            0,
            |cx, args| new_iterator::<2>(cx, args, IterationKind::Entries),
        ),
        Member::script("forEach", MAP_FOR_EACH),
        Member::method_with_id(
            BuiltinId::Table(Width::Map, Method::Iterate(IterationKind::Keys)),
            "keys",
            0,
            |cx, args| new_iterator::<2>(cx, args, IterationKind::Keys),
        ),
        Member::getter_with_id(BuiltinId::Table(Width::Map, Method::Size), "get size", size::<2>),
        Member::method_with_id(
            BuiltinId::Table(Width::Map, Method::Iterate(IterationKind::Values)),
            "values",
            0,
            |cx, args| new_iterator::<2>(cx, args, IterationKind::Values),
        ),
        Member::method("getOrInsert", 2, get_or_insert),
        Member::method("getOrInsertComputed", 2, get_or_insert_computed),
        Member::ToStringTag("Map"),
        Member::Alias { name: "[Symbol.iterator]", of: "entries" },
    ],
    ..Class::EMPTY
};

fn construct(cx: &Context, args: &Args) -> Completion {
    let map = Map::new(cx, args.prototype_for_new(cx, Intrinsic::Map)?);
    if let Some(source) = as_copyable_table::<2>(cx, args.get(0), map) {
        return map.copy_from(cx, &source).map(|()| map.into());
    }
    super::add_entries(cx, args, map.object())
}

pub(super) fn has<const WIDTH: usize>(cx: &Context, args: &Args) -> Completion {
    Ok(args.this_as::<Table<WIDTH>>(cx)?.has(cx, args.get(0)).into())
}

pub(super) fn delete<const WIDTH: usize>(cx: &Context, args: &Args) -> Completion {
    args.this_as::<Table<WIDTH>>(cx)?.remove(cx, args.get(0)).map(Value::from)
}

pub(super) fn clear<const WIDTH: usize>(cx: &Context, args: &Args) -> Completion {
    args.this_as::<Table<WIDTH>>(cx)?.clear(cx).map(|()| Value::UNDEFINED)
}

pub(super) fn size<const WIDTH: usize>(cx: &Context, args: &Args) -> Completion {
    Ok(args.this_as::<Table<WIDTH>>(cx)?.size().into())
}

fn get_or_insert(cx: &Context, args: &Args) -> Completion {
    let (map, key) = (args.this_as::<Map>(cx)?, Key::new(cx, args.get(0)));
    map.get(cx, key).map_or_else(|| map.append(cx, key, args.get(1)).map(|()| args.get(1)), Ok)
}

fn get_or_insert_computed(cx: &Context, args: &Args) -> Completion {
    let (map, callback, key) = (args.this_as::<Map>(cx)?, args.get(1).require_callable(cx)?, Key::new(cx, args.get(0)));
    if let Some(value) = map.get(cx, key) {
        return Ok(value);
    }
    let value = callback.call(cx, Value::UNDEFINED, &[key.value])?;
    map.insert(cx, key, value).map(|()| value)
}

fn group_by(cx: &Context, args: &Args) -> Completion {
    let groups = Map::new(cx, cx.prototype(Intrinsic::Map));
    group_items(cx, args, |key| {
        let key = Key::new(cx, key);
        if let Some(group) = groups.get(cx, key).and_then(Value::as_array) {
            return Ok(group);
        }
        let group = Array::new(cx);
        groups.append(cx, key, group.into()).map(|()| group)
    })?;
    Ok(groups.into())
}
