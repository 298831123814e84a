//! The eager methods of `Iterator.prototype`, such as `reduce` and `find`, which consume the iterator.

use propfan_vm::language::IteratorRecord;
use propfan_vm::{Args, Array, Completion, Context, Value};

use super::helper::step;
use super::{check_count, require_integer, this_iterator};

/// Returns the first value for which `predicate(value, index)` is true, and then closes `source`.
fn find_and_close(
    cx: &Context,
    source: IteratorRecord,
    mut predicate: impl FnMut(Value, u64) -> Completion<bool>,
) -> Completion<Option<Value>> {
    let mut index = 0;
    while let Some(value) = step(cx, source)? {
        if source.close_if_abrupt(cx, predicate(value, index))? {
            return source.close(cx).map(|()| Some(value));
        }
        index += 1;
    }
    Ok(None)
}

/// Returns the first value for which `should_stop` accepts the callback's result, converted to a boolean.
pub(super) fn find_by_callback(cx: &Context, args: &Args, should_stop: fn(bool) -> bool) -> Completion<Option<Value>> {
    let (source, callback) = this_iterator(cx, args, || args.get(0).require_callable(cx))?;
    find_and_close(cx, source, |value, index| {
        Ok(should_stop(callback.call(cx, Value::UNDEFINED, &[value, index.into()])?.to_boolean()))
    })
}

pub(super) fn includes(cx: &Context, args: &Args) -> Completion {
    let validate = || args.get(1).defined().map_or(Ok(0.0), |count| check_count(cx, require_integer(cx, count)?));
    let (source, skipped) = this_iterator(cx, args, validate)?;
    Ok(find_and_close(
        cx,
        source,
        |value, index| Ok(index as f64 >= skipped && value.same_value_zero(cx, args.get(0))),
    )?
    .is_some()
    .into())
}

pub(super) fn to_array(cx: &Context, args: &Args) -> Completion {
    let ((source, ()), array) = (this_iterator(cx, args, || Ok(()))?, Array::new(cx));
    find_and_close(cx, source, |value, _| array.push(cx, value).map(|()| false)).map(|_| array.into())
}

pub(super) fn reduce(cx: &Context, args: &Args) -> Completion {
    let (source, callback) = this_iterator(cx, args, || args.get(0).require_callable(cx))?;
    let mut accumulator = args.as_slice().get(1).copied();
    find_and_close(cx, source, |value, index| {
        accumulator = Some(accumulator.map_or(Ok(value), |accumulator| {
            callback.call(cx, Value::UNDEFINED, &[accumulator, value, index.into()])
        })?);
        Ok(false)
    })?;
    accumulator.map_or_else(|| cx.throw_type_error("Reduce of a done iterator with no initial value"), Ok)
}
