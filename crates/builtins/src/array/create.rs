//! Array creation: the constructor, `Array.of`, ArraySpeciesCreate, and the helpers of the self-hosted methods.

use propfan_vm::{Args, Array, Completion, Context, Intrinsic, Object, Protector, Value, names, symbols};

use super::{define_element, set_length};
use crate::collect::try_collect_fast;

/// Sets the length of `array`. Throws a `RangeError` unless `length` is a uint32.
fn initialize_length(cx: &Context, array: Array, length: f64) -> Completion<Object> {
    if f64::from(length as u32) != length {
        return cx.throw_range_error("Invalid array length");
    }
    array.set_length(cx, length as u32).map(|_| array.object())
}

/// Creates an empty array with capacity for `length` elements, up to [`Array::MAX_PREALLOCATED`].
#[inline]
pub(super) fn create_with_capacity(cx: &Context, length: u64) -> Completion<Array> {
    if length > u32::MAX.into() {
        return cx.throw_range_error("Invalid array length");
    }
    let array = Array::new(cx);
    array.reserve(cx, (length as usize).min(Array::MAX_PREALLOCATED)).map(|()| array)
}

pub(super) fn construct(cx: &Context, args: &Args) -> Completion {
    let has_default_new_target = args.new_target.is_undefined() || args.new_target == args.callee.into();
    if let ([length], true) = (args.as_slice(), has_default_new_target)
        && let Some(length) = length.as_int().filter(|&length| length as u32 as usize <= Array::MAX_PREALLOCATED)
    {
        return Array::with_holes(cx, cx.realm(), propfan_vm::ElementsKind::INTS, length as usize).map(Value::from);
    }
    let array = if has_default_new_target {
        Array::new(cx)
    } else {
        Array::with_prototype(cx, Some(args.prototype_for_new(cx, Intrinsic::Array)?))
    };
    if let (1, Some(length)) = (args.len(), args.get(0).as_number()) {
        return initialize_length(cx, array, length).map(Value::from);
    }
    array.extend(cx, args.as_slice()).map(|()| array.into())
}

/// Whether ArraySpeciesCreate on `object` is known to create an ordinary array without a property lookup.
#[inline(always)]
fn has_default_species(cx: &Context, object: Object) -> bool {
    object.as_array().is_none() && object.exotic().is_none()
        || object.shape() == cx.main_realm().array_shape(cx) && Protector::ArraySpecies.is_intact(cx)
}

/// Returns the constructor that <https://tc39.es/ecma262/#sec-arrayspeciescreate> uses, or `None` for this realm's
/// `Array`.
#[inline(always)]
pub(super) fn get_species_constructor(cx: &Context, original: Object) -> Completion<Option<Object>> {
    if has_default_species(cx, original) { Ok(None) } else { look_up_species(cx, original) }
}

fn look_up_species(cx: &Context, original: Object) -> Completion<Option<Object>> {
    if !original.is_array(cx)? {
        return Ok(None);
    }
    let mut species = Value::from(original).get(cx, names::constructor)?;
    if let Some(constructor) = species.as_object() {
        if constructor.is_constructor() {
            let realm = constructor.function_realm(cx)?;
            if realm != cx.realm() && realm.existing_constructor(Intrinsic::Array) == Some(constructor) {
                return Ok(None);
            }
        }
        species = Some(species.get(cx, symbols::species)?).filter(|value| !value.is_null()).unwrap_or_default();
    }
    if !species.is_undefined() && !species.is_constructor() {
        return cx.throw_type_error("object.constructor[Symbol.species] is not a constructor");
    }
    Ok(species.as_object().filter(|&species| species != cx.constructor(Intrinsic::Array)))
}

/// Constructs `constructor` with the argument `length`, or creates an array of that length if `constructor` is `None`.
pub(super) fn construct_or_create(cx: &Context, constructor: Option<Object>, length: u64) -> Completion<Object> {
    match constructor {
        Some(constructor) => constructor.construct(cx, &[length.into()]),
        None => initialize_length(cx, Array::new(cx), length as f64),
    }
}

/// Returns `this` if it is a constructor other than this realm's `Array`.
fn as_custom_constructor(cx: &Context, this: Value) -> Option<Object> {
    this.as_object().filter(|&this| this.is_constructor() && this != cx.constructor(Intrinsic::Array))
}

/// <https://tc39.es/ecma262/#sec-array.of>
pub(super) fn of(cx: &Context, args: &Args) -> Completion {
    let Some(constructor) = as_custom_constructor(cx, args.this) else {
        return Ok(Array::from_slice(cx, args.as_slice()).into());
    };
    let result = construct_or_create(cx, Some(constructor), args.len() as u64)?;
    (0..).zip(args.as_slice()).try_for_each(|(index, &item)| define_element(cx, result, index, item))?;
    set_length(cx, result, args.len() as u64).map(|()| result.into())
}

/// `$tryCreateArray(original, length)`: an empty array with capacity for `length` elements, or undefined if the species
/// of `original` must be looked up.
pub(crate) fn try_create_array_helper(cx: &Context, args: &Args) -> Completion {
    if !has_default_species(cx, args.get(0).require_object(cx)?) {
        return Ok(Value::UNDEFINED);
    }
    create_with_capacity(cx, args.get(1).to_length(cx)?).map(Value::from)
}

/// `$speciesCreate(original, length)`.
pub(crate) fn species_create_helper(cx: &Context, args: &Args) -> Completion {
    construct_or_create(cx, get_species_constructor(cx, args.get(0).require_object(cx)?)?, args.get(1).to_length(cx)?)
        .map(Value::from)
}

/// `$constructOrCreate(this, length)`: creates the object that `Array.from` fills from index 0. `length` is optional.
pub(crate) fn construct_or_create_helper(cx: &Context, args: &Args) -> Completion {
    match as_custom_constructor(cx, args.get(0)) {
        Some(constructor) => constructor.construct(cx, args.rest(1)).map(Value::from),
        None => create_with_capacity(cx, args.get(1).to_length(cx)?).map(Value::from),
    }
}

/// `$tryFromFast(this, items)`: the result of `Array.from(items)` if no script can observe the iteration, otherwise
/// undefined.
pub(crate) fn try_from_fast(cx: &Context, args: &Args) -> Completion {
    let items = as_custom_constructor(cx, args.get(0)).map_or(args.get(1), |_| Value::UNDEFINED);
    Ok(try_collect_fast(cx, items)?.map(Value::from).unwrap_or_default())
}
