//! The `String.prototype` methods that take a regular expression or a search string: `match`, `replace`, `search` and
//! `split`.

use propfan_vm::{
    Args, Array, Completion, Context, ElementsKind, JsString, PropertyKey, StringBuilder, Units, Value, names, symbols,
};

use super::search::index_of;
use super::substitution::{Replacement, Template};
use super::{require_coercible_this, this_string};
use crate::regexp::{self, FastRegExp};

/// If the first argument is an object with the method `key`, calls that method with the receiver and `extra_arguments`
/// (at most one). Otherwise returns `None`.
#[inline]
fn try_call_pattern_method(
    cx: &Context,
    args: &Args,
    key: PropertyKey,
    extra_arguments: &[Value],
) -> Completion<Option<Value>> {
    let (this, pattern) = (require_coercible_this(cx, args)?, args.get(0));
    let method = if pattern.is_object() { pattern.get_method(cx, key)? } else { None };
    let arguments = [this, extra_arguments.first().copied().unwrap_or_default()];
    method.map(|method| Value::from(method).call(cx, pattern, &arguments[..=extra_arguments.len()])).transpose()
}

/// Returns the receiver and the pattern if they are a string and an unmodified RegExp, whose use cannot run a script.
#[inline(always)]
fn get_fast_operands<'cx>(cx: &'cx Context, args: &Args) -> Option<(JsString, FastRegExp<'cx>)> {
    Some((args.this.as_string()?, FastRegExp::new_unmodified(cx, args.get(0))?))
}

fn require_global(cx: &Context, args: &Args) -> Completion<()> {
    require_coercible_this(cx, args)?;
    if !FastRegExp::new_unmodified(cx, args.get(0)).is_some_and(FastRegExp::is_global)
        && regexp::is_regexp(cx, args.get(0))?
    {
        let flags = args.get(0).get(cx, names::flags)?;
        if flags.is_nullish() || !flags.to_js_string(cx)?.units(cx).iter().any(|flag| flag == b'g'.into()) {
            return cx.throw_type_error("matchAll and replaceAll must be called with a global RegExp");
        }
    }
    Ok(())
}

/// Calls the method `key` of the first argument, or else of a RegExp created from that argument and `flags`.
fn invoke_on_regexp(cx: &Context, args: &Args, key: PropertyKey, flags: Value) -> Completion {
    if let Some(result) = try_call_pattern_method(cx, args, key, &[])? {
        return Ok(result);
    }
    let string = this_string(cx, args)?;
    regexp::regexp_create(cx, args.get(0), flags)?.invoke(cx, key, &[string.into()])
}

/// <https://tc39.es/ecma262/#sec-string.prototype.match>
pub(super) fn match_(cx: &Context, args: &Args) -> Completion {
    match get_fast_operands(cx, args) {
        Some((string, regexp)) => regexp.match_(string),
        None => invoke_on_regexp(cx, args, symbols::match_, Value::UNDEFINED),
    }
}

/// <https://tc39.es/ecma262/#sec-string.prototype.matchall>
pub(super) fn match_all(cx: &Context, args: &Args) -> Completion {
    require_global(cx, args)?;
    invoke_on_regexp(cx, args, symbols::matchAll, names::single_unit(b'g').into())
}

/// <https://tc39.es/ecma262/#sec-string.prototype.search>
pub(super) fn search(cx: &Context, args: &Args) -> Completion {
    match get_fast_operands(cx, args) {
        Some((string, regexp)) => regexp.search(string),
        None => invoke_on_regexp(cx, args, symbols::search, Value::UNDEFINED),
    }
}

/// <https://tc39.es/ecma262/#sec-string.prototype.replace>
pub(super) fn replace(cx: &Context, args: &Args) -> Completion {
    replace_up_to(cx, args, 1)
}

/// <https://tc39.es/ecma262/#sec-string.prototype.replaceall>
pub(super) fn replace_all(cx: &Context, args: &Args) -> Completion {
    require_global(cx, args)?;
    replace_up_to(cx, args, usize::MAX)
}

/// `limit` is the maximum number of replacements of a search string. For a RegExp, the `g` flag decides instead.
fn replace_up_to(cx: &Context, args: &Args, limit: usize) -> Completion {
    if let Some((string, regexp)) = get_fast_operands(cx, args)
        && (args.get(1).is_callable() || !args.get(1).is_object())
    {
        return regexp.replace(string, Replacement::new(cx, args.get(1))?);
    }
    if let Some(result) = try_call_pattern_method(cx, args, symbols::replace, &[args.get(1)])? {
        return Ok(result);
    }
    let (string, search_string) = (this_string(cx, args)?, args.get(0).to_js_string(cx)?);
    let replacement = Replacement::new(cx, args.get(1))?;
    let (text, needle) = (string.units(cx), search_string.units(cx));
    let Some(mut position) = index_of(text, needle, 0) else { return Ok(string.into()) };
    let template = match replacement {
        Replacement::Text(template) => Some(Template::new(cx, template, 1, false)?),
        Replacement::Function(_) => None,
    };
    let (mut result, mut copied) = (StringBuilder::new(cx), 0);
    result.reserve(text.len())?;
    for count in 1.. {
        result.push_units(text.slice(copied..position))?;
        copied = position + needle.len();
        if let Some(template) = &template {
            template.expand(cx, &mut result, text, position..copied, |result, _| result.push_units(needle))?;
        } else {
            let arguments = [search_string.into(), position.into(), string.into()];
            result.push_string(args.get(1).call(cx, Value::UNDEFINED, &arguments)?.to_js_string(cx)?)?;
        }
        let from = copied.max(position + 1);
        let Some(next) = (count < limit && from <= text.len()).then(|| index_of(text, needle, from)).flatten() else {
            break;
        };
        position = next;
        cx.poll()?;
    }
    result.push_units(text.slice(copied..text.len()))?;
    Ok(result.finish()?.into())
}

pub(crate) fn to_split_limit(cx: &Context, limit: Value) -> Completion<usize> {
    Ok(limit.defined().map_or(Ok(u32::MAX), |limit| limit.to_uint32(cx))? as usize)
}

/// Returns an array with a string for each of the first `count` code units.
pub(super) fn split_into_units(cx: &Context, string: JsString, count: usize) -> Completion<Array> {
    if count > Array::MAX_DENSE_LENGTH {
        return cx.throw_range_error("Invalid array length");
    }
    // A string for a code unit beyond Latin-1 needs its own cell.
    cx.allocator().ensure_available(count * size_of::<Value>() * if string.is_wide() { 5 } else { 1 })?;
    Ok(match string.units(cx) {
        Units::Latin1(text) => Array::from_fn(cx, count, |index| names::single_unit(text[index]).into()),
        Units::Utf16(text) => {
            let piece = |index: usize| JsString::from_unit(cx, text[index]).into();
            Array::with_fields(cx, cx.realm().array_shape(cx), [], count, piece)
        }
    })
}

/// <https://tc39.es/ecma262/#sec-string.prototype.split>
pub(super) fn split(cx: &Context, args: &Args) -> Completion {
    if let Some((string, regexp)) = get_fast_operands(cx, args)
        && !args.get(1).is_object()
        && regexp.can_split()
    {
        return regexp.split(string, to_split_limit(cx, args.get(1))?);
    }
    if let Some(result) = try_call_pattern_method(cx, args, symbols::split, &[args.get(1)])? {
        return Ok(result);
    }
    let (string, limit) = (this_string(cx, args)?, to_split_limit(cx, args.get(1))?);
    let separator = args.get(0).to_js_string(cx)?.units(cx);
    if separator.is_empty() {
        return split_into_units(cx, string, string.len().min(limit)).map(Value::from);
    }
    let (text, pieces, mut start) = (string.units(cx), Array::new(cx), 0);
    pieces.generalize(ElementsKind::VALUES);
    while pieces.len() < limit {
        let end = if args.get(0).is_undefined() { None } else { index_of(text, separator, start) };
        pieces.push(cx, string.slice(cx, start..end.unwrap_or(text.len())).into())?;
        let Some(end) = end else { break };
        start = end + separator.len();
        cx.poll()?;
    }
    Ok(pieces.into())
}
