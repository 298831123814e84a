//! The `Array.prototype` methods that add, remove and overwrite elements in place.

use propfan_vm::{Args, Completion, Context, Value};

use super::copy::copy_range;
use super::{ArrayLike, check_length, get_splice_range, set_length};

/// Replaces `count` elements from `start` on with `inserted`. Returns the new length.
#[inline]
fn replace_range(cx: &Context, items: ArrayLike, start: u64, count: u64, inserted: &[Value]) -> Completion<u64> {
    let added = inserted.len() as u64;
    let length = check_length(cx, items.length - count + added)?;
    if let Some(array) = items.as_fast_array(cx) {
        array.splice_holes(cx, start as usize..(start + count) as usize, inserted.len())?;
        (start as usize..).zip(inserted).for_each(|(index, &value)| array.set_element(index, value));
        if added < count {
            array.shrink_if_mostly_unused(cx);
        }
        return Ok(length);
    }
    if added != count {
        items.move_range(cx, start + count, start + added, items.length - start - count, added > count)?;
    }
    (length..items.length).rev().try_for_each(|index| items.set_or_delete(cx, index, None))?;
    (start..).zip(inserted).try_for_each(|(index, &value)| items.set_or_delete(cx, index, Some(value)))?;
    set_length(cx, items.object, length).map(|()| length)
}

/// <https://tc39.es/ecma262/#sec-array.prototype.push>
pub(super) fn push(cx: &Context, args: &Args) -> Completion {
    if let Some(array) = args.this.as_array().filter(|array| array.has_fast_elements(cx)) {
        return array.extend(cx, args.as_slice()).map(|()| array.len().into());
    }
    let items = ArrayLike::from_this(cx, args)?;
    replace_range(cx, items, items.length, 0, args.as_slice()).map(Value::from)
}

/// Removes and returns the element at `index`. For an empty array-like, only sets `length` to 0.
fn remove_element(cx: &Context, items: ArrayLike, index: u64) -> Completion {
    if items.length == 0 {
        return replace_range(cx, items, 0, 0, &[]).map(|_| Value::UNDEFINED);
    }
    let value = items.get(cx, index)?;
    replace_range(cx, items, index, 1, &[]).map(|_| value)
}

/// <https://tc39.es/ecma262/#sec-array.prototype.pop>
pub(super) fn pop(cx: &Context, args: &Args) -> Completion {
    if let Some(array) = args.this.as_array().filter(|array| !array.is_empty() && array.has_fast_elements(cx)) {
        let last = array.element(array.len() - 1).unwrap_or_default();
        return array.resize(cx, array.len() - 1).map(|()| last);
    }
    let items = ArrayLike::from_this(cx, args)?;
    remove_element(cx, items, items.length.saturating_sub(1))
}

/// <https://tc39.es/ecma262/#sec-array.prototype.shift>
pub(super) fn shift(cx: &Context, args: &Args) -> Completion {
    if let Some(array) = args.this.as_array().filter(|array| !array.is_empty() && array.has_fast_elements(cx)) {
        let first = array.element(0).unwrap_or_default();
        array.remove_first();
        array.shrink_if_mostly_unused(cx);
        return Ok(first);
    }
    remove_element(cx, ArrayLike::from_this(cx, args)?, 0)
}

/// <https://tc39.es/ecma262/#sec-array.prototype.unshift>
pub(super) fn unshift(cx: &Context, args: &Args) -> Completion {
    replace_range(cx, ArrayLike::from_this(cx, args)?, 0, 0, args.as_slice()).map(Value::from)
}

/// <https://tc39.es/ecma262/#sec-array.prototype.splice>
pub(super) fn splice(cx: &Context, args: &Args) -> Completion {
    let items = ArrayLike::from_this(cx, args)?;
    let (start, count) = get_splice_range(cx, args, items.length)?;
    check_length(cx, items.length - count + args.rest(2).len() as u64)?;
    let removed = copy_range(cx, items, start..start + count)?;
    replace_range(cx, items, start, count, args.rest(2)).map(|_| removed.into())
}

/// <https://tc39.es/ecma262/#sec-array.prototype.fill>
pub(super) fn fill(cx: &Context, args: &Args) -> Completion {
    let items = ArrayLike::from_this(cx, args)?;
    let start = args.get(1).to_relative_index(cx, items.length, 0)?;
    let end = args.get(2).to_relative_index(cx, items.length, items.length)?.max(start);
    if let Some(array) = items.object.as_array().filter(|array| (end - start) * 2 > array.len() as u64) {
        array.prepare_to_fill(cx)?;
    }
    match items.as_fast_array(cx) {
        Some(array) => array.fill(start as usize..end as usize, args.get(0)),
        None => (start..end).try_for_each(|index| items.set_or_delete(cx, index, Some(args.get(0))))?,
    }
    Ok(items.object.into())
}

/// <https://tc39.es/ecma262/#sec-array.prototype.copywithin>
pub(super) fn copy_within(cx: &Context, args: &Args) -> Completion {
    let items = ArrayLike::from_this(cx, args)?;
    let to = args.get(0).to_relative_index(cx, items.length, 0)?;
    let from = args.get(1).to_relative_index(cx, items.length, 0)?;
    let end = args.get(2).to_relative_index(cx, items.length, items.length)?;
    let count = end.saturating_sub(from).min(items.length - to);
    match items.as_fast_array(cx) {
        Some(array) => array.copy_from(array, from as usize..(from + count) as usize, to as usize),
        None => items.move_range(cx, from, to, count, from < to && to < from + count)?,
    }
    Ok(items.object.into())
}
