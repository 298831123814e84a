//! The `Array.prototype` methods that copy elements to a new array: `slice`, `concat`, `flat`, `toSpliced` and `with`.

use std::ops::Range;

use propfan_vm::{Args, Array, Completion, Context, Object, Protector, Value, symbols};

use super::create::{construct_or_create, create_with_capacity, get_species_constructor};
use super::{ArrayLike, check_length, define_element, get_splice_range, set_length};

/// Copies the elements and holes of `items` in `range` to a new object of the same species.
#[inline]
pub(super) fn copy_range(cx: &Context, items: ArrayLike, range: Range<u64>) -> Completion<Object> {
    let constructor = get_species_constructor(cx, items.object)?;
    if let Some(source) = items.as_readable_array(cx)
        && constructor.is_none()
    {
        return source.copy_range(cx, range.start as usize..range.end as usize).map(Array::object);
    }
    copy_range_slow(cx, constructor, items, range)
}

fn copy_range_slow(
    cx: &Context,
    constructor: Option<Object>,
    items: ArrayLike,
    range: Range<u64>,
) -> Completion<Object> {
    let count = range.end - range.start;
    let result = if constructor.is_some() {
        construct_or_create(cx, constructor, count)?
    } else {
        create_with_capacity(cx, count)?.object()
    };
    define_range(cx, result, 0, items, range)?;
    set_length(cx, result, count).map(|()| result)
}

/// Defines the elements of `items` in `range` on `target`, from `target_index` on. Skips holes.
fn define_range(
    cx: &Context,
    target: Object,
    target_index: u64,
    items: ArrayLike,
    range: Range<u64>,
) -> Completion<()> {
    (target_index..).zip(range).try_for_each(|(to, from)| {
        items.get_if_present(cx, from)?.map_or(Ok(()), |value| define_element(cx, target, to, value))
    })
}

/// Appends the elements of `items` in `range` to `target`, a new array. Holes are read with `[[Get]]`, so none remain.
pub(crate) fn append_values(cx: &Context, target: Array, items: ArrayLike, mut range: Range<u64>) -> Completion<()> {
    match items.as_readable_array(cx).filter(|source| source.is_packed()) {
        Some(source) => target.append(cx, source, range.start as usize..range.end as usize),
        None => range.try_for_each(|index| target.push(cx, items.get(cx, index)?)),
    }
}

/// <https://tc39.es/ecma262/#sec-array.prototype.slice>
pub(super) fn slice(cx: &Context, args: &Args) -> Completion {
    let items = ArrayLike::from_this(cx, args)?;
    let start = args.get(0).to_relative_index(cx, items.length, 0)?;
    let end = args.get(1).to_relative_index(cx, items.length, items.length)?;
    copy_range(cx, items, start..end.max(start)).map(Value::from)
}

/// Returns `value` as an array-like if <https://tc39.es/ecma262/#sec-isconcatspreadable> holds.
fn to_spreadable(cx: &Context, value: Value) -> Completion<Option<ArrayLike>> {
    let Some(object) = value.as_object() else { return Ok(None) };
    let is_spreadable = object.shape() == cx.main_realm().array_shape(cx) && Protector::ArrayConcat.is_intact(cx)
        || match value.get(cx, symbols::isConcatSpreadable)?.defined() {
            Some(flag) => flag.to_boolean(),
            None => object.is_array(cx)?,
        };
    is_spreadable.then(|| ArrayLike::new(cx, object)).transpose()
}

/// <https://tc39.es/ecma262/#sec-array.prototype.concat>
pub(super) fn concat(cx: &Context, args: &Args) -> Completion {
    let this = args.this.to_object(cx)?;
    let constructor = get_species_constructor(cx, this)?;
    let parts = || std::iter::once(Value::from(this)).chain(args.as_slice().iter().copied());
    let result = match constructor {
        Some(_) => construct_or_create(cx, constructor, 0)?,
        None => {
            let as_dense = |part: Value| part.as_array().filter(|part| part.elements_kind().is_readable());
            create_with_capacity(cx, parts().map(|part| as_dense(part).map_or(1, Array::len) as u64).sum())?.object()
        }
    };
    // No script can reach a result that was created without a species constructor, so only holes from `concat` itself
    // can have made that array sparse.
    let is_appendable = |array: &Array, length| array.len() as u64 == length && array.elements_kind().is_writable();
    let appendable_result =
        |length| result.as_array().filter(|array| constructor.is_none() && is_appendable(array, length));
    let mut length = 0;
    for part in parts() {
        let Some(items) = to_spreadable(cx, part)? else {
            check_length(cx, length + 1)?;
            define_element(cx, result, length, part)?;
            length += 1;
            continue;
        };
        check_length(cx, length + items.length)?;
        match appendable_result(length).zip(items.as_readable_array(cx)) {
            Some((array, source)) => array.append(cx, source, 0..source.len())?,
            None => define_range(cx, result, length, items, 0..items.length)?,
        }
        length += items.length;
    }
    set_length(cx, result, length).map(|()| result.into())
}

/// Defines `value` on `target` at `target_index`, or its flattened elements if `value` is an array and `depth` is
/// positive. Returns the next target index.
fn flatten_value(cx: &Context, target: Object, target_index: u64, value: Value, depth: f64) -> Completion<u64> {
    if let Some(object) = value.as_object()
        && depth > 0.0
        && object.is_array(cx)?
    {
        return flatten_into_array(cx, target, target_index, ArrayLike::new(cx, object)?, depth - 1.0);
    }
    check_length(cx, target_index + 1)?;
    define_element(cx, target, target_index, value).map(|()| target_index + 1)
}

/// <https://tc39.es/ecma262/#sec-flattenintoarray>
fn flatten_into_array(
    cx: &Context,
    target: Object,
    target_index: u64,
    items: ArrayLike,
    depth: f64,
) -> Completion<u64> {
    cx.check_stack()?;
    (0..items.length).try_fold(target_index, |target_index, index| {
        items
            .get_if_present(cx, index)?
            .map_or(Ok(target_index), |value| flatten_value(cx, target, target_index, value, depth))
    })
}

/// <https://tc39.es/ecma262/#sec-array.prototype.flat>
pub(super) fn flat(cx: &Context, args: &Args) -> Completion {
    let items = ArrayLike::from_this(cx, args)?;
    let depth = args.get(0).defined().map_or(Ok(1.0), |depth| depth.to_integer_or_infinity(cx))?;
    let result = construct_or_create(cx, get_species_constructor(cx, items.object)?, 0)?;
    flatten_into_array(cx, result, 0, items, depth).map(|_| result.into())
}

/// `$appendFlattened(target, index, value)`: one step of `flatMap`. Returns the next target index.
pub(crate) fn append_flattened(cx: &Context, args: &Args) -> Completion {
    flatten_value(cx, args.get(0).require_object(cx)?, args.get(1).to_length(cx)?, args.get(2), 1.0).map(Value::from)
}

/// Returns a new array with the elements of `items`, in which `inserted` replaces the range `removed`.
fn create_spliced(cx: &Context, items: ArrayLike, removed: Range<u64>, inserted: &[Value]) -> Completion {
    let length = check_length(cx, items.length - (removed.end - removed.start) + inserted.len() as u64)?;
    let result = create_with_capacity(cx, length)?;
    append_values(cx, result, items, 0..removed.start)?;
    result.extend(cx, inserted)?;
    append_values(cx, result, items, removed.end..items.length).map(|()| result.into())
}

/// <https://tc39.es/ecma262/#sec-array.prototype.tospliced>
pub(super) fn to_spliced(cx: &Context, args: &Args) -> Completion {
    let items = ArrayLike::from_this(cx, args)?;
    let (start, count) = get_splice_range(cx, args, items.length)?;
    create_spliced(cx, items, start..start + count, args.rest(2))
}

/// <https://tc39.es/ecma262/#sec-array.prototype.with>
pub(super) fn with(cx: &Context, args: &Args) -> Completion {
    let items = ArrayLike::from_this(cx, args)?;
    match super::search::resolve_relative_index(cx, args.get(0), items.length)? {
        Some(index) if let Some(source) = items.as_readable_array(cx).filter(|source| source.is_packed()) => {
            let copy = source.copy_range(cx, 0..source.len())?;
            copy.set_element(index as usize, args.get(1));
            Ok(copy.into())
        }
        Some(index) => create_spliced(cx, items, index..index + 1, &[args.get(1)]),
        None => cx.throw_range_error(format_args!("Invalid index : {}", args.get(0).describe())),
    }
}
