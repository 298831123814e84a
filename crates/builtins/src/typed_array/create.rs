//! Typed array creation: the constructors, species creation, `of`, and the helpers of the self-hosted methods.

use propfan_vm::language::IteratorRecord;
use propfan_vm::{
    Args, Array, ArrayBuffer, Completion, Context, ElementType, ElementsKind, Native, Object, TypedArray, Value,
    symbols,
};

use super::convert::{check_content_type, copy_from_array_like, copy_from_typed_array};
use super::{TypedArrayObject, require_in_bounds, require_typed_array};
use crate::array::ArrayLike;
use crate::array_buffer::throw_detached;
use crate::collect::try_collect_fast;

pub(super) fn construct(cx: &Context, args: &Args, element: ElementType) -> Completion {
    args.require_new(cx)?;
    let prototype = || args.prototype_for_new(cx, element.intrinsic());
    let Some(source) = args.get(0).as_object() else {
        let length = args.get(0).to_index(cx, "typed array length")? as usize;
        return TypedArray::new(cx, prototype()?, element, length).map(Value::from);
    };
    let prototype = prototype()?;
    if let Some(buffer) = source.downcast() {
        return create_from_buffer(cx, args, prototype, element, buffer, [args.get(1), args.get(2)]).map(Value::from);
    }
    if source.is::<TypedArray>() {
        let source = require_in_bounds(cx, args, require_typed_array(cx, source.into())?)?;
        let array = TypedArray::new(cx, prototype, element, source.length())?;
        return copy_from_typed_array(cx, array, 0, source).map(|()| array.into());
    }
    let items = ArrayLike::new(cx, to_array_like_source(cx, source.into(), true)?)?;
    let array = TypedArray::new(cx, prototype, element, items.length as usize)?;
    copy_from_array_like(cx, array, 0, items).map(|()| array.into())
}

/// <https://tc39.es/ecma262/#sec-initializetypedarrayfromarraybuffer>
pub(super) fn create_from_buffer(
    cx: &Context,
    args: &Args,
    prototype: Object,
    element: ElementType,
    buffer: Native<ArrayBuffer>,
    [offset, length]: [Value; 2],
) -> Completion<TypedArrayObject> {
    let (size, name) = (element.size(), std::fmt::from_fn(|f| f.write_str(element.array_name())));
    let offset = offset.to_index(cx, "typed array offset")? as usize;
    if !offset.is_multiple_of(size) {
        return cx.throw_range_error(format_args!("start offset of {name} should be a multiple of {size}"));
    }
    let mut length =
        length.defined().map(|value| value.to_index(cx, "typed array length")).transpose()?.map(|value| value as usize);
    if buffer.is_detached() {
        return throw_detached(cx, args);
    }
    buffer.observe_growth(cx);
    let Some(bytes) = buffer.get_byte_range(offset, length.map(|length| length * size)).map(|bytes| bytes.len()) else {
        return cx.throw_range_error(format_args!("The {name} would reach outside the bounds of the buffer"));
    };
    if buffer.max_byte_length().is_none() {
        if !bytes.is_multiple_of(size) {
            return cx.throw_range_error(format_args!("byte length of {name} should be a multiple of {size}"));
        }
        length = Some(bytes / size);
    }
    Ok(TypedArray::from_buffer(cx, prototype, element, buffer, offset, length))
}

/// Returns the values that `source` yields as an array if it is iterable, otherwise `source` as an object. An array of
/// numbers is returned without a copy if `is_read_atomically`, which means that no script runs while the caller reads
/// it.
fn to_array_like_source(cx: &Context, source: Value, is_read_atomically: bool) -> Completion<Object> {
    let only_numbers = |array: &Array| !array.elements_kind().has(ElementsKind::TAGGED) && array.has_fast_elements(cx);
    if let Some(array) = source.as_array().filter(only_numbers)
        && is_read_atomically
        && source.iterates_by_index(cx)
    {
        return Ok(array.object());
    } else if let Some(list) = try_collect_fast(cx, source)? {
        return Ok(list.object());
    }
    let Some(method) = source.get_method(cx, symbols::iterator)? else { return source.to_object(cx) };
    let list = Array::new(cx);
    IteratorRecord::from_method(cx, source, method)?.for_each(cx, |item| list.push(cx, item))?;
    Ok(list.object())
}

/// <https://tc39.es/ecma262/#sec-typedarraycreatefromctor>
fn create_from_constructor(
    cx: &Context,
    args: &Args,
    constructor: Object,
    arguments: &[Value],
) -> Completion<TypedArrayObject> {
    let array = require_in_bounds(cx, args, require_typed_array(cx, constructor.construct(cx, arguments)?.into())?)?;
    match arguments {
        [length] if length.as_number() > Some(array.length() as f64) => {
            cx.throw_type_error("Derived TypedArray constructor created an array which was too small")
        }
        _ => Ok(array),
    }
}

/// <https://tc39.es/ecma262/#typedarray-species-create>. If the species is the built-in constructor, calls
/// `create_fast` with its prototype instead of constructing.
pub(super) fn species_create(
    cx: &Context,
    args: &Args,
    exemplar: TypedArrayObject,
    arguments: &[Value],
    create_fast: impl FnOnce(Object) -> Completion<TypedArrayObject>,
) -> Completion<TypedArrayObject> {
    let intrinsic = exemplar.element_type().intrinsic();
    let constructor = exemplar.object().species_constructor(cx, cx.constructor(intrinsic))?;
    if constructor == cx.constructor(intrinsic) {
        return create_fast(cx.prototype(intrinsic));
    }
    let array = create_from_constructor(cx, args, constructor, arguments)?;
    check_content_type(cx, array, exemplar).map(|()| array)
}

pub(super) fn species_create_with_length(
    cx: &Context,
    args: &Args,
    exemplar: TypedArrayObject,
    length: usize,
) -> Completion<TypedArrayObject> {
    let create_fast = |prototype| TypedArray::new(cx, prototype, exemplar.element_type(), length);
    species_create(cx, args, exemplar, &[length.into()], create_fast)
}

pub(super) fn of(cx: &Context, args: &Args) -> Completion {
    let array = create_from_constructor(cx, args, args.this.require_constructor(cx)?, &[args.len().into()])?;
    args.as_slice().iter().enumerate().try_for_each(|(index, &item)| array.set(cx, index, item))?;
    Ok(array.into())
}

/// `$typedSource(constructor, source, callback)`: validates the arguments of `from`, and returns the array-like to
/// copy.
pub(crate) fn get_source_helper(cx: &Context, args: &Args) -> Completion {
    let constructor = args.get(0).require_constructor(cx)?;
    let callback = args.get(2).defined().map(|callback| callback.require_callable(cx)).transpose()?;
    let is_builtin =
        constructor.downcast::<propfan_vm::BuiltinFunction>().is_some() && constructor.as_bound_function().is_none();
    to_array_like_source(cx, args.get(1), is_builtin && callback.is_none()).map(Value::from)
}

/// `$typedCreate(constructor, length)`.
pub(crate) fn create_helper(cx: &Context, args: &Args) -> Completion {
    create_from_constructor(cx, args, args.get(0).require_object(cx)?, args.rest(1)).map(Value::from)
}

/// `$typedSpeciesCreate(exemplar, length)`.
pub(crate) fn species_create_helper(cx: &Context, args: &Args) -> Completion {
    species_create_with_length(cx, args, require_typed_array(cx, args.get(0))?, args.get(1).to_length(cx)? as usize)
        .map(Value::from)
}

/// `$typedFill(array, source, length)`.
pub(crate) fn fill_helper(cx: &Context, args: &Args) -> Completion {
    let items = ArrayLike { object: args.get(1).require_object(cx)?, length: args.get(2).to_length(cx)? };
    copy_from_array_like(cx, require_typed_array(cx, args.get(0))?, 0, items).map(|()| Value::UNDEFINED)
}
