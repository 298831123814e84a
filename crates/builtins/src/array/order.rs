//! `reverse`, `toReversed`, `sort` and `toSorted` of `Array.prototype`.

use propfan_vm::{Args, Completion, Context, List, Object, Value};

use super::ArrayLike;
use super::create::create_with_capacity;
use crate::simd::with_wide_vectors;
use crate::sort::{self, is_ordered_before};

/// <https://tc39.es/ecma262/#sec-array.prototype.reverse>
pub(super) fn reverse(cx: &Context, args: &Args) -> Completion {
    let items = ArrayLike::from_this(cx, args)?;
    if let Some(array) = items.as_fast_array(cx) {
        with_wide_vectors(|| array.reverse());
        return Ok(array.into());
    }
    for (lower, upper) in (0..items.length / 2).zip((0..items.length).rev()) {
        let (low, high) = (items.get_if_present(cx, lower)?, items.get_if_present(cx, upper)?);
        if low.is_some() || high.is_some() {
            items.set_or_delete(cx, lower, high)?;
            items.set_or_delete(cx, upper, low)?;
        }
    }
    Ok(items.object.into())
}

/// <https://tc39.es/ecma262/#sec-array.prototype.toreversed>
pub(super) fn to_reversed(cx: &Context, args: &Args) -> Completion {
    let items = ArrayLike::from_this(cx, args)?;
    if let Some(source) = items.as_readable_array(cx).filter(|source| source.is_packed()) {
        let copy = source.copy_range(cx, 0..source.len())?;
        copy.reverse();
        return Ok(copy.into());
    }
    let result = create_with_capacity(cx, items.length)?;
    (0..items.length).rev().try_for_each(|index| result.push(cx, items.get(cx, index)?))?;
    Ok(result.into())
}

/// Sorts the values that `read` returns for the indices below `length`, with undefined last, and passes each to
/// `write`. Returns the number of values. See <https://tc39.es/ecma262/#sec-sortindexedproperties>.
fn sort_indexed_properties(
    cx: &Context,
    length: u64,
    comparator: Option<Object>,
    read: impl Fn(u64) -> Completion<Option<Value>>,
    mut write: impl FnMut(u64, Value) -> Completion<()>,
) -> Completion<u64> {
    let (mut values, mut undefined_count) = (List::with_capacity(cx, length.min(1 << 16) as usize)?, 0);
    for index in 0..length {
        match read(index)? {
            Some(Value::UNDEFINED) => undefined_count += 1,
            value => values.extend(cx, value)?,
        }
    }
    let sorted = match comparator {
        Some(comparator) => {
            let mut sorted = values.to_vec();
            sort::sort(cx, &mut sorted, |a, b| is_ordered_before(cx, comparator, a, b)).map(|()| sorted)?
        }
        None => sort_by_string(cx, &values)?,
    };
    let all = sorted.into_iter().chain(std::iter::repeat_n(Value::UNDEFINED, undefined_count));
    (0..).zip(all).try_for_each(|(index, value)| write(index, value))?;
    // `sorted` is not traced, so `values` must keep the cells alive until here.
    propfan_vm::keep_alive(&values);
    Ok((values.len() + undefined_count) as u64)
}

/// Sorts `values` by their string conversions, which is the order without a comparator.
fn sort_by_string(cx: &Context, values: &[Value]) -> Completion<Vec<Value>> {
    if values.len() < 2 {
        return Ok(values.to_vec());
    }
    let mut strings = List::with_capacity(cx, values.len())?;
    cx.allocator().ensure_available(values.len() * 16)?;
    let mut order = Vec::with_capacity(values.len());
    for (index, value) in values.iter().enumerate() {
        cx.poll()?;
        let text = value.to_js_string(cx)?;
        strings.push(cx, text)?;
        // The first four code units, packed into an integer, decide most comparisons.
        let units = text.units(cx);
        order.push(((0..4).fold(0, |start, offset| start << 16 | u64::from(units.get(offset).unwrap_or(0))), index));
    }
    sort::sort(cx, &mut order, |(a, left), (b, right)| {
        if a != b { Ok(a < b) } else { cx.poll().map(|()| strings[left].units(cx) < strings[right].units(cx)) }
    })?;
    Ok(order.into_iter().map(|(_, index)| values[index]).collect())
}

/// <https://tc39.es/ecma262/#sec-array.prototype.sort>
pub(super) fn sort(cx: &Context, args: &Args) -> Completion {
    let comparator = sort::validate_comparator(cx, args.get(0))?;
    let items = ArrayLike::from_this(cx, args)?;
    let mut fast_array = None;
    let write = |index, value| {
        if index == 0 {
            fast_array = items.as_fast_array(cx);
        }
        let Some(array) = fast_array else { return items.set_or_delete(cx, index, Some(value)) };
        array.set_element(index as usize, value);
        Ok(())
    };
    let count = sort_indexed_properties(cx, items.length, comparator, |index| items.get_if_present(cx, index), write)?;
    (count..items.length).try_for_each(|index| items.set_or_delete(cx, index, None))?;
    Ok(items.object.into())
}

/// <https://tc39.es/ecma262/#sec-array.prototype.tosorted>
pub(super) fn to_sorted(cx: &Context, args: &Args) -> Completion {
    let comparator = sort::validate_comparator(cx, args.get(0))?;
    let items = ArrayLike::from_this(cx, args)?;
    let result = create_with_capacity(cx, items.length)?;
    sort_indexed_properties(
        cx,
        items.length,
        comparator,
        |index| items.get(cx, index).map(Some),
        |_, value| result.push(cx, value),
    )?;
    Ok(result.into())
}
