//! `join`, `toString` and `toLocaleString`, for both arrays and typed arrays.

use std::cell::RefCell;

use propfan_vm::number::with_number_text;
use propfan_vm::{Args, Completion, Context, JsString, Object, StringBuilder, Trace, Value, names};

use super::ArrayLike;
use crate::state::LibraryState;

/// The objects whose `join` is in progress. A cyclic reference joins as the empty string, as in other engines.
#[derive(Default, Trace)]
pub(crate) struct JoinStack(RefCell<Vec<Object>>);

/// Joins the results of `convert` for each element. Null and undefined elements contribute the empty string.
fn join_with(cx: &Context, items: ArrayLike, separator: JsString, convert: impl Fn(Value) -> Completion) -> Completion {
    let stack = &LibraryState::of(cx).join_stack.0;
    if stack.borrow().contains(&items.object) {
        return Ok(JsString::empty().into());
    }
    JsString::check_length(cx, (items.length.saturating_sub(1) as usize).saturating_mul(separator.len()))?;
    stack.borrow_mut().push(items.object);
    let (mut text, separator) = (StringBuilder::new(cx), separator.units(cx));
    let result = (0..items.length).try_for_each(|index| {
        if index > 0 {
            text.push_units(separator)?;
        }
        let item = items.get(cx, index)?;
        if item.is_nullish() {
            return Ok(());
        }
        let item = convert(item)?;
        match item.as_number() {
            Some(number) => with_number_text(number, |digits| text.push_latin1(digits)),
            None => text.push_string(item.to_js_string(cx)?),
        }
    });
    stack.borrow_mut().pop();
    result.and_then(|()| text.finish()).map(Value::from)
}

fn default_separator() -> JsString {
    names::single_unit(b',')
}

/// <https://tc39.es/ecma262/#sec-array.prototype.join>
pub(crate) fn join(cx: &Context, args: &Args, items: ArrayLike) -> Completion {
    join_with(
        cx,
        items,
        args.get(0).defined().map_or(Ok(default_separator()), |separator| separator.to_js_string(cx))?,
        Ok,
    )
}

/// <https://tc39.es/ecma262/#sec-array.prototype.tolocalestring>
pub(crate) fn to_locale_string(cx: &Context, items: ArrayLike) -> Completion {
    join_with(cx, items, default_separator(), |item| item.invoke(cx, names::toLocaleString, &[]))
}

/// <https://tc39.es/ecma262/#sec-array.prototype.tostring>
pub(super) fn to_string(cx: &Context, args: &Args) -> Completion {
    let this = Value::from(args.this.to_object(cx)?);
    match this.get(cx, names::join)?.as_callable() {
        Some(join) => join.call(cx, this, &[]),
        None => crate::object::to_string(cx, this),
    }
}
