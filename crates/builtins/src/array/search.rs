//! `at`, `indexOf`, `lastIndexOf` and `includes`, for both arrays and typed arrays.

use std::ops::Range;

use propfan_vm::{Args, Completion, Context, ElementsKind, Lane, Native, TypedArray, Value, with_cells, with_lane};

use super::ArrayLike;

/// Resolves the relative `index` of `at` and `with` against `length`. Returns `None` if it is out of range.
#[inline]
pub(crate) fn resolve_relative_index(cx: &Context, index: Value, length: u64) -> Completion<Option<u64>> {
    if let Some(int) = index.as_int() {
        let index = if int < 0 { length.wrapping_add_signed(int.into()) } else { int as u64 };
        return Ok((index < length).then_some(index));
    }
    let relative = index.to_integer_or_infinity(cx)?;
    let index = if relative < 0.0 { length as f64 + relative } else { relative };
    Ok((0.0..length as f64).contains(&index).then_some(index as u64))
}

/// <https://tc39.es/ecma262/#sec-array.prototype.at>
pub(super) fn at(cx: &Context, args: &Args) -> Completion {
    get_relative_element(cx, args, ArrayLike::from_this(cx, args)?)
}

#[inline]
pub(crate) fn get_relative_element(cx: &Context, args: &Args, items: ArrayLike) -> Completion {
    resolve_relative_index(cx, args.get(0), items.length)?.map_or(Ok(Value::UNDEFINED), |index| items.get(cx, index))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Forward,
    Backward,
}

impl Direction {
    #[inline(always)]
    fn find<T>(self, items: &[T], matches: impl Fn(&T) -> bool) -> Option<usize> {
        match self {
            Direction::Forward => crate::simd::find_index(items, matches),
            Direction::Backward => items.iter().rposition(matches),
        }
    }

    /// Compares the NaN-boxed bits of each value with those of `needle`.
    #[inline(always)]
    fn find_by_bits(self, values: &[Value], needle: Value) -> Option<usize> {
        self.find(values, move |&item| item == needle)
    }
}

/// Searches `range` of a dense or typed array for an element strictly equal to `needle`, and returns its offset from
/// `range.start`. The outer `None` means that the slow path is needed.
#[inline(always)]
fn find_dense(
    cx: &Context,
    items: ArrayLike,
    range: Range<usize>,
    needle: Value,
    direction: Direction,
) -> Option<Option<usize>> {
    if let Some(array) = items.object.downcast() {
        return Some(find_in_typed_array(cx, array, range, needle, direction));
    }
    let array = items.as_readable_array(cx)?;
    if let Some(doubles) = array.doubles() {
        return Some(needle.as_number().and_then(|needle| direction.find(&doubles[range], |&item| item == needle)));
    }
    let values = &array.values()?[range];
    Some(match needle.as_number() {
        Some(number) if !array.elements_kind().has(ElementsKind::TAGGED) => {
            direction.find_by_bits(values, Value::number(number + 0.0))
        }
        Some(number) if direction == Direction::Forward && number.abs() > 0.0 => find_number(values, number),
        Some(number) => direction.find(values, |item| item.as_number() == Some(number)),
        None if needle.is_string() || needle.as_bigint().is_some() => find_by_content(cx, values, needle, direction),
        None => direction.find_by_bits(values, needle),
    })
}

/// An integer may be encoded as an int32 or as a double. Two bitwise searches are faster than one that tests for both.
fn find_number(values: &[Value], number: f64) -> Option<usize> {
    const CHUNK_LENGTH: usize = 1024;
    values.chunks(CHUNK_LENGTH).enumerate().find_map(|(index, chunk)| {
        let canonical = Direction::Forward.find_by_bits(chunk, Value::number(number));
        let double = Direction::Forward.find_by_bits(&chunk[..canonical.unwrap_or(chunk.len())], Value::double(number));
        Some(index * CHUNK_LENGTH + double.or(canonical)?)
    })
}

/// Searches for a string or a BigInt, which are compared by content.
fn find_by_content(cx: &Context, values: &[Value], needle: Value, direction: Direction) -> Option<usize> {
    #[inline(always)]
    fn find_in_direction(values: &[Value], direction: Direction, equal: impl Fn(&Value) -> bool) -> Option<usize> {
        if direction == Direction::Forward { values.iter().position(equal) } else { values.iter().rposition(equal) }
    }
    // A failed poll ends the search. The caller polls again and propagates the termination.
    let Some(text) = needle.as_string() else {
        return find_in_direction(values, direction, |item| cx.poll().is_err() || item.strictly_equals(cx, needle));
    };
    let length = text.len();
    find_in_direction(values, direction, |item| {
        item.as_string().is_some_and(|item| item.len() == length && (cx.poll().is_err() || item.equals(cx, text)))
    })
}

#[inline(always)]
fn find(
    cx: &Context,
    items: ArrayLike,
    range: Range<u64>,
    needle: Value,
    direction: Direction,
) -> Completion<Option<u64>> {
    if let Some(found) = find_dense(cx, items, range.start as usize..range.end as usize, needle, direction) {
        return cx.poll().map(|()| found.map(|offset| range.start + offset as u64));
    }
    find_slow(cx, items, range, needle, direction)
}

fn find_slow(
    cx: &Context,
    items: ArrayLike,
    range: Range<u64>,
    needle: Value,
    direction: Direction,
) -> Completion<Option<u64>> {
    for step in 0..range.end - range.start {
        let index = if direction == Direction::Forward { range.start + step } else { range.end - 1 - step };
        if items.get_if_present(cx, index)?.is_some_and(|item| item.strictly_equals(cx, needle)) {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

const NOT_FOUND: Value = Value::int(-1);

#[inline]
fn get_forward_range(cx: &Context, args: &Args, items: ArrayLike) -> Completion<Range<u64>> {
    let start = if items.length == 0 { 0 } else { args.get(1).to_relative_index(cx, items.length, 0)? };
    Ok(start..items.length)
}

/// <https://tc39.es/ecma262/#sec-array.prototype.indexof>
pub(crate) fn index_of(cx: &Context, args: &Args, items: ArrayLike) -> Completion {
    let range = get_forward_range(cx, args, items)?;
    Ok(find(cx, items, range, args.get(0), Direction::Forward)?.map_or(NOT_FOUND, Value::from))
}

/// <https://tc39.es/ecma262/#sec-array.prototype.lastindexof>
pub(crate) fn last_index_of(cx: &Context, args: &Args, items: ArrayLike) -> Completion {
    let mut end = items.length;
    if args.len() > 1 && end > 0 {
        let from = args.get(1).to_integer_or_infinity(cx)?;
        end = end.min((if from < 0.0 { end as f64 + from } else { from } + 1.0) as u64);
    }
    Ok(find(cx, items, 0..end, args.get(0), Direction::Backward)?.map_or(NOT_FOUND, Value::from))
}

/// <https://tc39.es/ecma262/#sec-array.prototype.includes>
pub(crate) fn includes(cx: &Context, args: &Args, items: ArrayLike) -> Completion {
    let (range, needle) = (get_forward_range(cx, args, items)?, args.get(0));
    let can_use_index_of = !needle.is_undefined() && needle.strictly_equals(cx, needle);
    if can_use_index_of && (items.as_readable_array(cx).is_some() || items.object.typed_view().is_some()) {
        return Ok(find(cx, items, range, needle, Direction::Forward)?.is_some().into());
    }
    for index in range {
        if items.get(cx, index)?.same_value_zero(cx, needle) {
            return Ok(Value::TRUE);
        }
    }
    Ok(Value::FALSE)
}

/// Returns the offset from `range.start` of an element that is strictly equal to `needle`.
fn find_in_typed_array(
    cx: &Context,
    array: Native<TypedArray>,
    range: Range<usize>,
    needle: Value,
    direction: Direction,
) -> Option<usize> {
    let element = array.element_type();
    let has_content_type = if element.is_bigint() { needle.as_bigint().is_some() } else { needle.is_number() };
    if !has_content_type {
        return None;
    }
    let round_trips = |&bits: &u64| element.decode(cx, bits).is_ok_and(|stored| stored.strictly_equals(cx, needle));
    let bits = element.encode(cx, needle).ok().filter(round_trips)?;
    // +0 and -0 are equal, so a search for zero ignores the sign bit.
    let ignored = if element.is_float() && needle.as_number() == Some(0.0) { element.encode_number(-0.0) } else { 0 };
    with_lane!(element, L => {
        let (bits, ignored) = (L::from_low_bits(bits | ignored), L::from_low_bits(ignored));
        let lanes = array.lanes::<L>().get(range.start..range.end.min(array.length()))?;
        with_cells!(lanes, cells => direction.find(cells, |cell| cell.get() | ignored == bits))
    })
}
