//! The typed array methods that copy and fill.

use std::ops::Range;

use propfan_vm::{Args, Completion, Context, Lanes, TypedArray, Value, with_cells};

use super::convert::{copy_from_array_like, copy_from_typed_array, create_with_element_type, fill_range};
use super::create::{create_from_buffer, species_create, species_create_with_length};
use super::{require_in_bounds, require_typed_array, this_typed_array, validate_this};
use crate::array::ArrayLike;

/// Converts the arguments at `first` and `first + 1`, a relative start and end, to a range within `length`.
#[inline]
fn get_range_arguments(cx: &Context, args: &Args, first: usize, length: usize) -> Completion<Range<usize>> {
    let start = args.get(first).to_relative_index(cx, length as u64, 0)?;
    let end = args.get(first + 1).to_relative_index(cx, length as u64, length as u64)?;
    Ok(start as usize..end.max(start) as usize)
}

/// Returns the bytes of the elements in `range` that are still in bounds.
#[inline]
fn get_bytes_in_range(array: &TypedArray, range: Range<usize>) -> Lanes<'_, u8> {
    let size = array.element_type().size();
    array.bytes().get(range.start * size..range.end.min(array.length()) * size).unwrap_or_default()
}

/// <https://tc39.es/ecma262/#sec-%25typedarray%25.prototype.fill>
pub(super) fn fill(cx: &Context, args: &Args) -> Completion {
    let array = validate_this(cx, args)?;
    let (length, bits) = (array.length(), array.element_type().encode(cx, args.get(0))?);
    let range = get_range_arguments(cx, args, 1, length)?;
    fill_range(require_in_bounds(cx, args, array)?, range, bits);
    Ok(array.into())
}

/// <https://tc39.es/ecma262/#sec-%25typedarray%25.prototype.copywithin>
pub(super) fn copy_within(cx: &Context, args: &Args) -> Completion {
    let array = validate_this(cx, args)?;
    let length = array.length();
    let to = args.get(0).to_relative_index(cx, length as u64, 0)? as usize;
    let from = get_range_arguments(cx, args, 1, length)?;
    if !from.is_empty() && to < length {
        require_in_bounds(cx, args, array)?;
        get_bytes_in_range(&array, to..length).copy_from(get_bytes_in_range(&array, from));
    }
    Ok(array.into())
}

/// <https://tc39.es/ecma262/#sec-%25typedarray%25.prototype.set>
pub(super) fn set(cx: &Context, args: &Args) -> Completion {
    let (target, offset) = (this_typed_array(cx, args)?, args.get(1).to_integer_or_infinity(cx)?);
    let throw_out_of_bounds = || cx.throw_range_error("offset is out of bounds");
    if offset < 0.0 {
        return throw_out_of_bounds().map(|()| Value::UNDEFINED);
    }
    let available_length = require_in_bounds(cx, args, target)?.length() as f64 - offset;
    let check_fits = |length: u64| if length as f64 > available_length { throw_out_of_bounds() } else { Ok(()) };
    let source = args.get(0).to_object(cx)?;
    if source.is::<TypedArray>() {
        let source = require_in_bounds(cx, args, require_typed_array(cx, source.into())?)?;
        check_fits(source.length() as u64)?;
        copy_from_typed_array(cx, target, offset as usize, source)?;
    } else {
        let items = ArrayLike::new(cx, source)?;
        check_fits(items.length)?;
        copy_from_array_like(cx, target, offset as usize, items)?;
    }
    Ok(Value::UNDEFINED)
}

/// <https://tc39.es/ecma262/#sec-%25typedarray%25.prototype.slice>
pub(super) fn slice(cx: &Context, args: &Args) -> Completion {
    let array = validate_this(cx, args)?;
    let range = get_range_arguments(cx, args, 0, array.length())?;
    let result = species_create_with_length(cx, args, array, range.len())?;
    if range.is_empty() {
        return Ok(result.into());
    }
    let end = range.end.min(require_in_bounds(cx, args, array)?.length());
    if result.element_type() != array.element_type() {
        for (to, from) in (range.start..end).enumerate() {
            cx.poll()?;
            result.set(cx, to, array.get(cx, from)?.unwrap_or_default())?;
        }
    } else if result.existing_buffer().is_none() && result != array {
        result.bytes().copy_from(get_bytes_in_range(&array, range));
    } else {
        // The specification copies in ascending order, even if the source and the target overlap.
        with_cells!(result.bytes(), targets => with_cells!(get_bytes_in_range(&array, range), sources => {
            targets.iter().zip(sources).for_each(|(to, from)| to.set(from.get()));
        }));
    }
    Ok(result.into())
}

/// <https://tc39.es/ecma262/#sec-%25typedarray%25.prototype.subarray>
pub(super) fn subarray(cx: &Context, args: &Args) -> Completion {
    let array = this_typed_array(cx, args)?;
    let (element, buffer, range) =
        (array.element_type(), array.buffer(cx), get_range_arguments(cx, args, 0, array.length())?);
    let offset = Value::from(array.byte_offset() + range.start * element.size());
    let is_length_tracking = array.fixed_length().is_none() && args.get(1).is_undefined();
    let length = if is_length_tracking { Value::UNDEFINED } else { range.len().into() };
    let arguments = &[buffer.into(), offset, length][..if is_length_tracking { 2 } else { 3 }];
    let create_fast = |prototype| create_from_buffer(cx, args, prototype, element, buffer, [offset, length]);
    species_create(cx, args, array, arguments, create_fast).map(Value::from)
}

/// <https://tc39.es/ecma262/#sec-%25typedarray%25.prototype.with>
pub(super) fn with(cx: &Context, args: &Args) -> Completion {
    let array = validate_this(cx, args)?;
    let (element, length) = (array.element_type(), array.length());
    let relative = args.get(0).to_integer_or_infinity(cx)?;
    let index = if relative < 0.0 { length as f64 + relative } else { relative };
    let bits = element.encode(cx, args.get(1))?;
    if !(0.0..array.length() as f64).contains(&index) {
        return cx.throw_range_error("Invalid typed array index");
    }
    let result = create_with_element_type(cx, element, length)?;
    result.bytes().copy_from(array.bytes());
    if array.length() < length {
        fill_range(result, array.length()..length, element.encode(cx, Value::UNDEFINED)?);
    }
    result.store(index as usize, bits);
    Ok(result.into())
}
