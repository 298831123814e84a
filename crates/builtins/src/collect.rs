//! A fast path that collects a built-in iterable into an array when no script can observe the iteration.

use propfan_vm::{
    Args, Array, Completion, Context, ElementsKind, Native, Object, Protector, TypedArray, Value, names, symbols,
};

use super::array::ArrayLike;
use super::array::copy::append_values;
use super::collections::iteration::collect_table;
use crate::typed_array;

/// Returns a new array of the values that `iterable` yields, or `None` if the iterator protocol is required.
pub(crate) fn try_collect_fast(cx: &Context, iterable: Value) -> Completion<Option<Array>> {
    if let Some(string) = iterable.as_string()
        && Protector::StringIteration.is_intact(cx)
    {
        return crate::string::split_into_code_points(cx, string).map(Some);
    }
    let Some(object) = iterable.as_object() else { return Ok(None) };
    if let Some(array) = object.as_array().filter(|array| array.is_packed() && iterable.iterates_by_index(cx)) {
        return array.copy_range(cx, 0..array.len()).map(Some);
    }
    let Some(length) = get_fast_iteration_length(cx, object) else {
        return collect_table::<1>(cx, object)?.map_or_else(|| collect_table::<2>(cx, object), |array| Ok(Some(array)));
    };
    let array = Array::new(cx);
    if object.typed_view().is_some_and(|(element, _)| element.is_float()) {
        array.generalize(ElementsKind::DOUBLES);
    }
    array.reserve(cx, length)?;
    append_values(cx, array, ArrayLike { object, length: length as u64 }, 0..length as u64).map(|()| Some(array))
}

/// Returns the length of `object` if the original array iterator iterates it and doing so cannot run a script.
fn get_fast_iteration_length(cx: &Context, object: Object) -> Option<usize> {
    if let Some(array) = object.downcast::<Native<TypedArray>>() {
        let is_original = typed_array::is_original_values(cx, object.get_without_side_effects(symbols::iterator)?)
            && Protector::ArrayIteration.is_intact(cx);
        return (is_original && !array.is_out_of_bounds()).then(|| array.length());
    }
    let array = object.downcast::<Array>()?;
    let is_original = Value::from(object).iterates_by_index(cx)
        || object.get_without_side_effects(symbols::iterator)? == cx.realm().array_values(cx)
            && Protector::ArrayIteration.is_intact(cx);
    let has_length =
        object.as_array().is_some() || object.get_without_side_effects(names::length)? == array.len().into();
    let array = ArrayLike { object, length: array.len() as u64 }.as_readable_array(cx)?;
    (is_original && has_length).then(|| array.len())
}

/// `$collect(iterable)`: the result of [`try_collect_fast`], or undefined.
pub(crate) fn collect_helper(cx: &Context, args: &Args) -> Completion {
    Ok(try_collect_fast(cx, args.get(0))?.map(Value::from).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use propfan_vm::Options;
    use propfan_vm::bytecode::Source;

    use super::*;

    /// Scripts cannot observe whether the fast path is taken, so only this test detects its loss.
    #[test]
    fn unmodified_iterables_take_the_fast_path() {
        let cx = &*Context::new(Options::new(crate::library));
        let length = |text: &str| {
            let iterable = propfan_vm::evaluate_script(cx, &Source::new("test", text)).unwrap();
            try_collect_fast(cx, iterable).unwrap().map(Array::len)
        };
        cx.run(|| {
            for text in
                ["'a😀c'", "[1, , 3]", "new Set([1, 2, 3])", "new Map([0, 0, 0].entries()).keys()", "new Int8Array(3)"]
            {
                assert_eq!(length(text), Some(3), "{text}");
            }
            assert_eq!(
                length("Object.getPrototypeOf(new Set().keys())[Symbol.iterator] = null; new Set().keys()"),
                None
            );
        });
    }
}
