//! The lazy methods of `Iterator.prototype`, such as `map` and `take`. Each returns an [`IteratorHelper`].

use propfan_vm::{Args, Array, Completion, Context, Native, Units, Value};

use super::helper::{IteratorHelper, OpenIterators, Step};
use super::{check_count, get_object_iterator_flattenable, require_integer, this_iterator};

/// The index of the receiver in the helper's open iterators.
const SOURCE: usize = 0;
/// The index of the inner iterator of `flatMap`.
const INNER: usize = 1;

/// Creates a helper over the receiver. `validate` checks the arguments, and returns the helper's `argument` and initial
/// `step_state`.
fn create_adapter(
    cx: &Context,
    args: &Args,
    validate: impl FnOnce() -> Completion<(Value, Value)>,
    step: Step,
) -> Completion {
    let ((source, (argument, step_state)), open) = (this_iterator(cx, args, validate)?, OpenIterators::new(cx, 2)?);
    open.set(SOURCE, Some(source));
    Ok(IteratorHelper::create(cx, open, argument, step_state, step))
}

fn create_callback_adapter(cx: &Context, args: &Args, step: Step) -> Completion {
    create_adapter(cx, args, || Ok((args.get(0).require_callable(cx)?.into(), Value::UNDEFINED)), step)
}

fn create_count_adapter(cx: &Context, args: &Args, step: Step) -> Completion {
    create_adapter(
        cx,
        args,
        || Ok((check_count(cx, args.get(0).to_number(cx)?.trunc())?.into(), Value::UNDEFINED)),
        step,
    )
}

fn call_callback(cx: &Context, helper: Native<IteratorHelper>, value: Value) -> Completion {
    helper.argument.call(cx, Value::UNDEFINED, &[value, helper.increment_counter().into()])
}

fn get_number_argument(helper: Native<IteratorHelper>) -> f64 {
    helper.argument.as_number().unwrap_or(0.0)
}

/// <https://tc39.es/ecma262/#sec-iterator.prototype.map>
pub(super) fn map(cx: &Context, args: &Args) -> Completion {
    create_callback_adapter(cx, args, |cx, helper| {
        helper.open.step(cx, SOURCE)?.map(|value| call_callback(cx, helper, value)).transpose()
    })
}

/// <https://tc39.es/ecma262/#sec-iterator.prototype.filter>
pub(super) fn filter(cx: &Context, args: &Args) -> Completion {
    create_callback_adapter(cx, args, |cx, helper| {
        while let Some(value) = helper.open.step(cx, SOURCE)? {
            if call_callback(cx, helper, value)?.to_boolean() {
                return Ok(Some(value));
            }
        }
        Ok(None)
    })
}

/// <https://tc39.es/ecma262/#sec-iterator.prototype.flatmap>
pub(super) fn flat_map(cx: &Context, args: &Args) -> Completion {
    create_callback_adapter(cx, args, |cx, helper| {
        loop {
            if let Some(value) = helper.open.step(cx, INNER)? {
                return Ok(Some(value));
            }
            let Some(value) = helper.open.step(cx, SOURCE)? else { return Ok(None) };
            helper.open.set(INNER, Some(get_object_iterator_flattenable(cx, call_callback(cx, helper, value)?)?));
        }
    })
}

/// <https://tc39.es/ecma262/#sec-iterator.prototype.take>
pub(super) fn take(cx: &Context, args: &Args) -> Completion {
    create_count_adapter(cx, args, |cx, helper| {
        if helper.increment_counter() < get_number_argument(helper) { helper.open.step(cx, SOURCE) } else { Ok(None) }
    })
}

/// <https://tc39.es/ecma262/#sec-iterator.prototype.drop>
pub(super) fn drop_first(cx: &Context, args: &Args) -> Completion {
    create_count_adapter(cx, args, |cx, helper| {
        while helper.increment_counter() < get_number_argument(helper) && helper.open.skip(cx, SOURCE)? {}
        helper.open.step(cx, SOURCE)
    })
}

fn validate_group_size(cx: &Context, value: Value) -> Completion {
    match require_integer(cx, value)? {
        size if size.is_infinite() => cx.throw_type_error(format_args!("{} is not an integer", value.describe())),
        1.0..=4294967295.0 => Ok(value),
        _ => cx.throw_range_error(format_args!("{} is not a valid size", value.describe())),
    }
}

/// Appends source values to `group` until its length is the helper's size argument. Returns false if the source ends
/// first.
fn fill_group(cx: &Context, helper: Native<IteratorHelper>, group: Array) -> Completion<bool> {
    while (group.len() as f64) < get_number_argument(helper) {
        let Some(value) = helper.open.step(cx, SOURCE)? else { return Ok(false) };
        group.push(cx, value)?;
    }
    Ok(true)
}

pub(super) fn chunks(cx: &Context, args: &Args) -> Completion {
    create_adapter(
        cx,
        args,
        || Ok((validate_group_size(cx, args.get(0))?, Value::UNDEFINED)),
        |cx, helper| {
            let chunk = Array::new(cx);
            fill_group(cx, helper, chunk).map(|_| (!chunk.is_empty()).then_some(chunk.into()))
        },
    )
}

/// The helper's `step_state` is initially a boolean that tells whether a partial window is allowed. After the first
/// step, it is the array with which the next window starts.
pub(super) fn windows(cx: &Context, args: &Args) -> Completion {
    let is_mode =
        |text: &str| args.get(1).as_string().is_some_and(|value| value.units(cx) == Units::Latin1(text.as_bytes()));
    let validate = || match validate_group_size(cx, args.get(0))? {
        size if args.get(1).is_undefined() || is_mode("only-full") || is_mode("allow-partial") => {
            Ok((size, is_mode("allow-partial").into()))
        }
        _ => cx.throw_type_error("undersized must be \"only-full\" or \"allow-partial\""),
    };
    create_adapter(cx, args, validate, |cx, helper| {
        let (step_state, rest) = (helper.step_state.get(), Array::new(cx));
        let window = step_state.as_array().unwrap_or_else(|| Array::new(cx));
        if !fill_group(cx, helper, window)? && (step_state != Value::TRUE || window.is_empty()) {
            return Ok(None);
        }
        rest.append(cx, window, 1..window.len())?;
        helper.step_state.set(helper, rest.into());
        Ok(Some(window.into()))
    })
}
