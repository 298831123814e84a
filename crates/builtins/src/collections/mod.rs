//! Keyed collections and weak references.

pub(crate) mod iteration;
pub(crate) mod map;
pub(crate) mod set;
pub(crate) mod weak;
mod weak_entries;
pub(crate) mod weak_ref;

use propfan_vm::{Args, Completion, Context, Object, PropertyKey, Value, names};

use super::object::get_key_and_value;

fn add_entries(cx: &Context, args: &Args, target: Object) -> Completion {
    add_from_iterable(cx, args, target, names::set, |adder, entry| {
        let (key, value) = get_key_and_value(cx, entry)?;
        adder.call(cx, target.into(), &[key, value]).map(drop)
    })
}

fn add_values(cx: &Context, args: &Args, target: Object) -> Completion {
    add_from_iterable(cx, args, target, names::add, |adder, item| adder.call(cx, target.into(), &[item]).map(drop))
}

/// Looks up the method `adder` on the new collection `target`, and calls `add` with it for each value that the
/// constructor's argument yields.
fn add_from_iterable(
    cx: &Context,
    args: &Args,
    target: Object,
    adder: PropertyKey,
    add: impl Fn(Object, Value) -> Completion<()>,
) -> Completion {
    if !args.get(0).is_nullish() {
        let adder = Value::from(target).get(cx, adder)?.require_callable(cx)?;
        args.get(0).for_each_iterated(cx, |item| add(adder, item))?;
    }
    Ok(target.into())
}
