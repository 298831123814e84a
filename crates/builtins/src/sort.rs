//! A stable merge sort that tolerates a comparison that throws, runs a script or is inconsistent.

use propfan_vm::{Completion, Context, Object, Value};

/// Shorter runs are extended by binary insertion.
const MIN_RUN: usize = 32;

/// Whether a script's comparator puts `a` before `b`.
#[inline]
pub(crate) fn is_ordered_before(cx: &Context, comparator: Object, a: Value, b: Value) -> Completion<bool> {
    let order = comparator.call_entry(cx, Value::UNDEFINED, &[a, b], Value::UNDEFINED)?;
    order.as_int().map_or_else(|| Ok(order.to_number(cx)? < 0.0), |order| Ok(order < 0))
}

/// Validates `value`, the comparator argument of a `sort` method.
pub(crate) fn validate_comparator(cx: &Context, value: Value) -> Completion<Option<Object>> {
    if value.is_undefined() || value.is_callable() {
        return Ok(value.as_object());
    }
    cx.throw_type_error("The comparison function must be either a function or undefined")
}

/// Sorts `items` by `less`. After an error, `items` may lack some items and contain others twice. The caller must keep
/// any cells in `items` alive, because the scratch buffer is not traced.
pub(crate) fn sort<T: Copy>(
    cx: &Context,
    items: &mut [T],
    mut less: impl FnMut(T, T) -> Completion<bool>,
) -> Completion<()> {
    cx.allocator().ensure_available(size_of_val(items))?;
    let (mut starts, mut end, mut scratch) = (Vec::new(), 0, Vec::new());
    while end < items.len() {
        starts.push(end);
        end += make_run(&mut items[end..], &mut less)?;
        // Each pending run stays at least twice as long as the next, so an item takes part in O(log n) merges.
        while let [.., left, right] = starts[..]
            && (end == items.len() || right - left < 2 * (end - right))
        {
            cx.poll()?;
            merge_runs(&mut items[left..end], right - left, &mut scratch, &mut less)?;
            starts.pop();
        }
    }
    Ok(())
}

/// Sorts a prefix of `items`, and returns its length.
fn make_run<T: Copy>(items: &mut [T], less: &mut impl FnMut(T, T) -> Completion<bool>) -> Completion<usize> {
    let [first, second, ..] = *items else { return Ok(items.len()) };
    let (descending, mut length) = (less(second, first)?, 2);
    while length < items.len() && less(items[length], items[length - 1])? == descending {
        length += 1;
    }
    if descending {
        items[..length].reverse();
    }
    while length < MIN_RUN.min(items.len()) {
        let item = items[length];
        let index = find_insertion_index(&items[..length], item, less)?;
        items.copy_within(index..length, index + 1);
        items[index] = item;
        length += 1;
    }
    Ok(length)
}

/// Returns the index in `sorted` after all items that are not greater than `item`.
#[inline]
fn find_insertion_index<T: Copy>(
    sorted: &[T],
    item: T,
    less: &mut impl FnMut(T, T) -> Completion<bool>,
) -> Completion<usize> {
    let (mut low, mut high) = (0, sorted.len());
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = std::hint::select_unpredictable(less(item, sorted[middle])?, (low, middle), (middle + 1, high));
    }
    Ok(low)
}

/// Merges the sorted runs `items[..middle]` and `items[middle..]`.
fn merge_runs<T: Copy>(
    items: &mut [T],
    middle: usize,
    scratch: &mut Vec<T>,
    less: &mut impl FnMut(T, T) -> Completion<bool>,
) -> Completion<()> {
    let start = find_insertion_index(&items[..middle], items[middle], less)?;
    scratch.clear();
    scratch.extend_from_slice(&items[start..middle]);
    let (mut left, mut right, mut out) = (0, middle, start);
    while left < scratch.len() && right < items.len() {
        let from_right = less(items[right], scratch[left])?;
        items[out] = std::hint::select_unpredictable(from_right, items[right], scratch[left]);
        (left, right, out) = (left + usize::from(!from_right), right + usize::from(from_right), out + 1);
    }
    items[out..right].copy_from_slice(&scratch[left..]);
    Ok(())
}
