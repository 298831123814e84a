//! The slow paths of the `RegExp.prototype` methods, which accept any object and follow the specification step by step.

use std::cell::Cell;

use propfan_regexp::Flags;
use propfan_vm::{
    Args, Array, Completion, Context, Intrinsic, JsString, List, Managed, Native, NativeData, Object, PropertyKey,
    StringBuilder, Trace, Value, names,
};

use super::exec::builtin_exec;
use super::{FastRegExp, advance_string_index};
use crate::string::substitution::{GroupReference, Replacement, Template};
use crate::string::to_split_limit;

/// The value of the `flags` property, which a script can make any string, and the flags that it contains.
#[derive(Clone, Copy)]
struct FlagsString {
    text: JsString,
    global: bool,
    unicode: bool,
    sticky: bool,
}

impl FlagsString {
    fn read(cx: &Context, regexp: Object) -> Completion<FlagsString> {
        let text = Value::from(regexp).get(cx, names::flags)?.to_js_string(cx)?;
        let has = |letter: u8| text.units(cx).iter().any(|unit| unit == letter.into());
        Ok(FlagsString { text, global: has(b'g'), unicode: has(b'u') || has(b'v'), sticky: has(b'y') })
    }
}

fn get_last_index(cx: &Context, regexp: Object) -> Completion<usize> {
    Ok(regexp.get(cx, names::lastIndex)?.to_length(cx)? as usize)
}

fn set_last_index(cx: &Context, regexp: Object, index: usize) -> Completion<()> {
    regexp.set(cx, names::lastIndex, index.into())
}

/// Returns the matched substring of the result `found`. If that is empty, advances `lastIndex`.
fn advance_past_match(
    cx: &Context,
    regexp: Object,
    input: JsString,
    found: Object,
    unicode: bool,
) -> Completion<JsString> {
    let matched = found.get_at(cx, 0)?.to_js_string(cx)?;
    if matched.is_empty() {
        let index = get_last_index(cx, regexp)?;
        set_last_index(cx, regexp, advance_string_index(input.units(cx), index, unicode))?;
    }
    Ok(matched)
}

fn get_species_constructor(cx: &Context, regexp: Object) -> Completion<Object> {
    regexp.species_constructor(cx, cx.constructor(Intrinsic::RegExp))
}

fn construct(cx: &Context, constructor: Object, regexp: Object, flags: JsString) -> Completion<Object> {
    constructor.construct(cx, &[regexp.into(), flags.into()])
}

/// <https://tc39.es/ecma262/#sec-regexp.prototype-%25symbol.match%25>
pub(super) fn match_(cx: &Context, regexp: Object, input: JsString) -> Completion {
    let flags = FlagsString::read(cx, regexp)?;
    if !flags.global {
        return Ok(regexp_exec(cx, regexp, input)?.map_or(Value::NULL, Value::from));
    }
    set_last_index(cx, regexp, 0)?;
    let matches = Array::new(cx);
    while let Some(found) = regexp_exec(cx, regexp, input)? {
        matches.push(cx, advance_past_match(cx, regexp, input, found, flags.unicode)?.into())?;
    }
    Ok(if matches.is_empty() { Value::NULL } else { matches.into() })
}

/// <https://tc39.es/ecma262/#sec-regexp.prototype-%25symbol.search%25>
pub(super) fn search(cx: &Context, regexp: Object, input: JsString) -> Completion {
    let exchange = |new_value: Value| {
        let current = regexp.get(cx, names::lastIndex)?;
        if !current.same_value(cx, new_value) {
            regexp.set(cx, names::lastIndex, new_value)?;
        }
        Ok(current)
    };
    let previous = exchange(Value::int(0))?;
    let found = regexp_exec(cx, regexp, input)?;
    exchange(previous)?;
    found.map_or(Ok(Value::int(-1)), |found| found.get(cx, names::index))
}

/// <https://tc39.es/ecma262/#sec-regexp.prototype-%25symbol.replace%25>
pub(super) fn replace(cx: &Context, regexp: Object, input: JsString, replacement: Replacement) -> Completion {
    let (flags, mut matches) = (FlagsString::read(cx, regexp)?, List::<Object>::new());
    if flags.global {
        set_last_index(cx, regexp, 0)?;
    }
    while let Some(found) = regexp_exec(cx, regexp, input)? {
        matches.push(cx, found)?;
        if !flags.global {
            break;
        }
        advance_past_match(cx, regexp, input, found, flags.unicode)?;
    }
    let (text, mut result, mut copied) = (input.units(cx), StringBuilder::new(cx), 0);
    for &found in matches.iter() {
        let count = found.length(cx)?;
        let matched = found.get_at(cx, 0)?.to_js_string(cx)?;
        let position = (found.get(cx, names::index)?.to_integer_or_infinity(cx)? as usize).min(text.len());
        let mut captures = List::new();
        captures.push(cx, matched.into())?;
        for group in 1..count {
            cx.poll()?;
            let capture = found.get_at(cx, group)?.defined().map(|capture| capture.to_js_string(cx)).transpose()?;
            captures.push(cx, capture.map_or(Value::UNDEFINED, Value::from))?;
        }
        let replaced = compute_replacement(
            cx,
            replacement,
            input,
            position..position + matched.len(),
            captures,
            found.get(cx, names::groups)?,
        )?;
        if position >= copied {
            result.push_units(text.slice(copied..position))?;
            result.push_string(replaced)?;
            copied = position + matched.len();
        }
        cx.poll()?;
    }
    result.push_units(text.slice(copied.min(text.len())..text.len()))?;
    Ok(result.finish()?.into())
}

fn compute_replacement(
    cx: &Context,
    replacement: Replacement,
    input: JsString,
    matched: std::ops::Range<usize>,
    mut captures: List,
    groups: Value,
) -> Completion<JsString> {
    let template = match replacement {
        Replacement::Text(template) => template,
        Replacement::Function(function) => {
            captures.extend(cx, [matched.start.into(), input.into()].into_iter().chain(groups.defined()))?;
            return function.call(cx, Value::UNDEFINED, &captures)?.to_js_string(cx);
        }
    };
    let groups = groups.defined().map(|groups| groups.to_object(cx)).transpose()?;
    let mut result = StringBuilder::new(cx);
    Template::new(cx, template, captures.len(), groups.is_some())?.expand(
        cx,
        &mut result,
        input.units(cx),
        matched,
        |result, reference| {
            let capture = match (reference, groups) {
                (GroupReference::Numbered(number), _) => captures[number],
                (GroupReference::Named(name), Some(groups)) => groups.get(cx, PropertyKey::from_units(cx, name))?,
                (GroupReference::Named(_), None) => Value::UNDEFINED,
            };
            capture.defined().map_or(Ok(()), |capture| result.push_string(capture.to_js_string(cx)?))
        },
    )?;
    result.finish()
}

/// <https://tc39.es/ecma262/#sec-regexp.prototype-%25symbol.split%25>
pub(super) fn split(cx: &Context, regexp: Object, input: JsString, limit: Value) -> Completion {
    let (constructor, flags) = (get_species_constructor(cx, regexp)?, FlagsString::read(cx, regexp)?);
    let sticky_flags = if flags.sticky { flags.text } else { flags.text.concat(cx, names::single_unit(b'y'))? };
    let splitter = construct(cx, constructor, regexp, sticky_flags)?;
    let (pieces, limit) = (Array::new(cx), to_split_limit(cx, limit)?);
    if limit == 0 || input.is_empty() && regexp_exec(cx, splitter, input)?.is_some() {
        return Ok(pieces.into());
    }
    let push_reaches_limit =
        |piece: Value| cx.poll().and_then(|()| pieces.push(cx, piece)).map(|()| pieces.len() == limit);
    let (mut piece_start, mut from) = (0, 0);
    while from < input.len() {
        set_last_index(cx, splitter, from)?;
        let found = regexp_exec(cx, splitter, input)?;
        let end = found.map_or(Ok(piece_start), |_| get_last_index(cx, splitter))?.min(input.len());
        let found = match found {
            Some(found) if end != piece_start => found,
            _ => {
                from = advance_string_index(input.units(cx), from, flags.unicode);
                continue;
            }
        };
        if push_reaches_limit(input.slice(cx, piece_start..from).into())? {
            return Ok(pieces.into());
        }
        for group in 1..found.length(cx)? {
            if push_reaches_limit(found.get_at(cx, group)?)? {
                return Ok(pieces.into());
            }
        }
        (piece_start, from) = (end, end);
    }
    pieces.push(cx, input.slice(cx, piece_start..input.len()).into())?;
    Ok(pieces.into())
}

/// <https://tc39.es/ecma262/#sec-regexp-string-iterator-objects>
#[derive(Trace)]
struct RegExpStringIterator {
    regexp: Object,
    input: JsString,
    global: bool,
    unicode: bool,
    done: Cell<bool>,
}

impl Managed for RegExpStringIterator {}

impl NativeData for RegExpStringIterator {
    const NAME: &'static str = "RegExp String Iterator";
}

/// <https://tc39.es/ecma262/#sec-regexp-prototype-%25symbol.matchall%25>
pub(super) fn match_all(cx: &Context, original: Object, input: JsString) -> Completion {
    let (regexp, global, unicode) = match FastRegExp::new_unmodified(cx, original.into()).map(FastRegExp::clone_regexp)
    {
        Some(copy) => (copy.object(), copy.flags().has(Flags::GLOBAL), copy.flags().is_unicode()),
        None => {
            let (constructor, flags) = (get_species_constructor(cx, original)?, FlagsString::read(cx, original)?);
            let regexp = construct(cx, constructor, original, flags.text)?;
            set_last_index(cx, regexp, get_last_index(cx, original)?)?;
            (regexp, flags.global, flags.unicode)
        }
    };
    let iterator = RegExpStringIterator { regexp, input, global, unicode, done: Cell::new(false) };
    Ok(Native::new(cx, cx.prototype(Intrinsic::RegExpStringIterator), iterator).into())
}

pub(super) fn next_match(cx: &Context, args: &Args) -> Completion {
    let iterator = args.this_as::<RegExpStringIterator>(cx)?;
    let found = if iterator.done.get() { None } else { regexp_exec(cx, iterator.regexp, iterator.input)? };
    match found {
        Some(found) if iterator.global => {
            _ = advance_past_match(cx, iterator.regexp, iterator.input, found, iterator.unicode)?
        }
        _ => iterator.done.set(true),
    }
    Ok(Object::iterator_result(cx, found.map_or(Value::UNDEFINED, Value::from), found.is_none()).into())
}

/// <https://tc39.es/ecma262/#sec-regexpexec>
pub(super) fn regexp_exec(cx: &Context, regexp: Object, input: JsString) -> Completion<Option<Object>> {
    cx.poll()?;
    if let Some(fast) = FastRegExp::new_unmodified(cx, regexp.into()) {
        return Ok(fast.exec(input)?.as_object());
    }
    let exec = Value::from(regexp).get(cx, names::exec)?;
    let result = match regexp.downcast() {
        _ if exec.is_callable() => exec.call(cx, regexp.into(), &[input.into()])?,
        Some(regexp) => builtin_exec(cx, regexp, input)?,
        None => return cx.throw_type_error("The receiver is not a RegExp, and has no exec method"),
    };
    if result.is_null() { Ok(None) } else { result.require_object(cx).map(Some) }
}
