//! `Iterator` and its prototype: <https://tc39.es/ecma262/#sec-iterator-objects>.

mod adapters;
mod combine;
mod consumers;
pub(crate) mod helper;

use propfan_vm::language::IteratorRecord;
use propfan_vm::{
    Args, Builtin, Class, Completion, Context, Intrinsic, JsString, Managed, Member, Native, NativeData, Object,
    PropertyKey, Trace, Value, names, self_hosted, symbols,
};

pub(crate) static ITERATOR: Class = Class {
    constructor: Some(Builtin::constructor("Iterator", 0, construct)),
    statics: &[
        Member::method("from", 1, from),
        Member::method("concat", 0, combine::concat),
        Member::method("zip", 1, combine::zip),
        Member::method("zipKeyed", 1, combine::zip_keyed),
    ],
    members: &[
        Member::Accessor {
            get: Builtin::new("get constructor", 0, |cx, _| Ok(cx.constructor(Intrinsic::Iterator).into())),
            set: Some(Builtin::new("set constructor", 1, |cx, args| {
                set_ignoring_prototype(cx, args, names::constructor)
            })),
        },
        Member::method("reduce", 1, consumers::reduce),
        Member::method("toArray", 0, consumers::to_array),
        Member::method("forEach", 1, |cx, args| {
            consumers::find_by_callback(cx, args, |_| false).map(|_| Value::UNDEFINED)
        }),
        Member::method("some", 1, |cx, args| {
            Ok(consumers::find_by_callback(cx, args, |truth| truth)?.is_some().into())
        }),
        Member::method("every", 1, |cx, args| {
            Ok(consumers::find_by_callback(cx, args, |truth| !truth)?.is_none().into())
        }),
        Member::method("find", 1, |cx, args| {
            Ok(consumers::find_by_callback(cx, args, |truth| truth)?.unwrap_or_default())
        }),
        Member::method("includes", 1, consumers::includes),
        Member::method("map", 1, adapters::map),
        Member::method("filter", 1, adapters::filter),
        Member::method("take", 1, adapters::take),
        Member::method("drop", 1, adapters::drop_first),
        Member::method("flatMap", 1, adapters::flat_map),
        Member::method("chunks", 1, adapters::chunks),
        Member::method("windows", 1, adapters::windows),
        Member::script("[Symbol.iterator]", self_hosted!("iterator.js", iterator)),
        Member::method("[Symbol.dispose]", 0, |cx, args| {
            let method = args.this.get_method(cx, names::return_)?;
            method.map(|method| method.call(cx, args.this, &[])).transpose().map(|_| Value::UNDEFINED)
        }),
        Member::Accessor {
            get: Builtin::new("get [Symbol.toStringTag]", 0, |cx, _| Ok(JsString::new(cx, "Iterator").into())),
            set: Some(Builtin::new("set [Symbol.toStringTag]", 1, |cx, args| {
                set_ignoring_prototype(cx, args, symbols::toStringTag)
            })),
        },
    ],
    ..Class::EMPTY
};

fn construct(cx: &Context, args: &Args) -> Completion {
    if args.new_target == args.callee.into() {
        return cx.throw_type_error("Abstract class Iterator not directly constructable");
    }
    Ok(Object::with_prototype(cx, Some(args.prototype_for_new(cx, Intrinsic::Iterator)?)).into())
}

/// <https://tc39.es/ecma262/#sec-SetterThatIgnoresPrototypeProperties>
fn set_ignoring_prototype(cx: &Context, args: &Args, key: PropertyKey) -> Completion {
    let object = args.this.require_object(cx)?;
    if object == cx.prototype(Intrinsic::Iterator) {
        return cx.throw_type_error(format_args!("Cannot assign to read only property '{key}' of Iterator.prototype"));
    } else if object.has_own_property(cx, key)? {
        object.set(cx, key, args.get(0))?;
    } else {
        object.create_data_property(cx, key, args.get(0))?;
    }
    Ok(Value::UNDEFINED)
}

/// Returns the receiver's iterator record and the result of `validate`, which runs first. If `validate` throws, the
/// receiver is closed.
fn this_iterator<T>(
    cx: &Context,
    args: &Args,
    validate: impl FnOnce() -> Completion<T>,
) -> Completion<(IteratorRecord, T)> {
    let iterator = args.this.require_object(cx)?;
    let validated = IteratorRecord { iterator, next: Value::UNDEFINED }.close_if_abrupt(cx, validate())?;
    Ok((IteratorRecord::from_iterator(cx, iterator)?, validated))
}

/// <https://tc39.es/ecma262/#sec-getiteratorflattenable>, for an object or a string.
fn get_iterator_flattenable(cx: &Context, value: Value) -> Completion<IteratorRecord> {
    match value.get_method(cx, symbols::iterator)? {
        Some(method) => IteratorRecord::from_method(cx, value, method),
        None => IteratorRecord::from_iterator(cx, value.require_object(cx)?),
    }
}

fn get_object_iterator_flattenable(cx: &Context, value: Value) -> Completion<IteratorRecord> {
    get_iterator_flattenable(cx, value.require_object(cx)?.into())
}

/// Throws unless `value` is an integral or infinite Number. Performs no conversion.
fn require_integer(cx: &Context, value: Value) -> Completion<f64> {
    let integer = value.as_number().filter(|&number| number == number.trunc());
    integer.map_or_else(|| cx.throw_type_error(format_args!("{} is not an integer", value.describe())), Ok)
}

/// Throws unless `count`, a number of values to take or skip, is a non-negative safe integer or infinity.
fn check_count(cx: &Context, count: f64) -> Completion<f64> {
    if count == f64::INFINITY || (0.0..=propfan_vm::number::MAX_SAFE_INTEGER as f64).contains(&count) {
        return Ok(count);
    }
    cx.throw_range_error(format_args!("{} is not a valid count", Value::from(count).describe()))
}

#[derive(Trace)]
struct WrappedIterator(IteratorRecord);

impl Managed for WrappedIterator {}

impl NativeData for WrappedIterator {
    const NAME: &'static str = "%WrapForValidIteratorPrototype%";
}

pub(crate) static WRAP_FOR_VALID_ITERATOR: Class = Class {
    parent: Some(Intrinsic::Iterator),
    members: &[
        Member::method("next", 0, |cx, args| {
            let IteratorRecord { iterator, next } = args.this_as::<WrappedIterator>(cx)?.data().0;
            next.call(cx, iterator.into(), &[])
        }),
        Member::method("return", 0, |cx, args| {
            let iterator = Value::from(args.this_as::<WrappedIterator>(cx)?.data().0.iterator);
            match iterator.get_method(cx, names::return_)? {
                Some(method) => method.call(cx, iterator, &[]),
                None => Ok(Object::iterator_result(cx, Value::UNDEFINED, true).into()),
            }
        }),
    ],
    ..Class::EMPTY
};

fn from(cx: &Context, args: &Args) -> Completion {
    let record = if args.get(0).is_string() {
        get_iterator_flattenable(cx, args.get(0))
    } else {
        get_object_iterator_flattenable(cx, args.get(0))
    }?;
    if record.iterator.inherits_from(cx, cx.prototype(Intrinsic::Iterator))? {
        return Ok(record.iterator.into());
    }
    Ok(Native::new(cx, cx.prototype(Intrinsic::WrapForValidIterator), WrappedIterator(record)).into())
}
