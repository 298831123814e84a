//! Reversing and sorting of typed arrays.

use propfan_vm::{Args, Completion, Context, ElementType, Lane, Lanes, Value, with_cells, with_lane};

use super::{TypedArrayObject, validate_this};
use crate::simd::with_wide_vectors;
use crate::sort::{self, is_ordered_before};

pub(super) fn reverse(array: TypedArrayObject) -> Value {
    with_lane!(array.element_type(), L => with_cells!(array.lanes::<L>(), cells => {
        let (low, high) = cells.split_at(array.length() / 2);
        with_wide_vectors(|| low.iter().zip(high.iter().rev()).for_each(|(a, b)| {
            let first = a.get();
            a.set(b.get());
            b.set(first);
        }));
    }));
    array.into()
}

/// Sorts the array that `get_target` returns for the receiver: the receiver itself, or a copy for `toSorted`.
pub(super) fn sort(
    cx: &Context,
    args: &Args,
    get_target: impl FnOnce(TypedArrayObject) -> Completion<TypedArrayObject>,
) -> Completion {
    let comparator = sort::validate_comparator(cx, args.get(0))?;
    let array = get_target(validate_this(cx, args)?)?;
    let element = array.element_type();
    let Some(comparator) = comparator else {
        cx.allocator().ensure_available(array.bytes().len())?;
        return with_lane!(element, L => sort_numerically(cx, element, array.lanes::<L>())).map(|()| array.into());
    };
    let _reservation = cx.allocator().reserve_external(array.length() * 8)?;
    if !element.is_bigint() {
        let decoded = (0..array.length()).map(|index| Ok(array.get(cx, index)?.unwrap_or_default()));
        let mut items = decoded.collect::<Completion<Vec<Value>>>()?;
        sort::sort(cx, &mut items, |a, b| is_ordered_before(cx, comparator, a, b))?;
        items.into_iter().enumerate().try_for_each(|(index, item)| array.set(cx, index, item))?;
        return Ok(array.into());
    }
    let mut items: Vec<u64> = (0..array.length()).filter_map(|index| array.load(index)).collect();
    sort::sort(cx, &mut items, |a, b| {
        is_ordered_before(cx, comparator, element.decode(cx, a)?, element.decode(cx, b)?)
    })?;
    items.into_iter().enumerate().for_each(|(index, bits)| array.store(index, bits));
    Ok(array.into())
}

/// Sorts `lanes` as unsigned keys that are ordered like the numbers. Works on a copy, because another agent may write
/// to `lanes`.
fn sort_numerically<L: Lane>(cx: &Context, element: ElementType, lanes: Lanes<L>) -> Completion<()> {
    use ElementType::*;
    let top_bit = 1u64 << (size_of::<L>() * 8 - 1);
    let sign = if matches!(element, Uint8 | Uint8Clamped | Uint16 | Uint32 | BigUint64) { 0 } else { top_bit };
    let (infinity, negative_flip) =
        if element.is_float() { (element.encode_number(f64::INFINITY), top_bit - 1) } else { (top_bit, 0) };
    let flip = |bits: u64| if bits & top_bit != 0 { bits ^ negative_flip } else { bits };
    let without_negative_nan = |bits: u64| if bits & !top_bit > infinity { bits & !top_bit } else { bits };
    let mut keys = lanes.to_vec();
    keys.iter_mut().for_each(|key| *key = L::from_low_bits(flip(without_negative_nan((*key).into())) ^ sign));
    sort_keys(cx, &mut keys)?;
    keys.iter_mut().for_each(|key| *key = L::from_low_bits(flip((*key).into() ^ sign)));
    lanes.copy_from_slice(&keys);
    Ok(())
}

/// Partitions `keys` at the median until each partition is small enough to sort between two interrupt polls.
fn sort_keys<L: Lane>(cx: &Context, keys: &mut [L]) -> Completion<()> {
    cx.poll()?;
    if keys.len() <= 1 << 22 {
        keys.sort_unstable();
        return Ok(());
    }
    let (low, _, high) = keys.select_nth_unstable(keys.len() / 2);
    sort_keys(cx, low).and_then(|()| sort_keys(cx, high))
}
