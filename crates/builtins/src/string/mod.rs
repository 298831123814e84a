//! `String` and its prototype: <https://tc39.es/ecma262/#sec-string-objects>.

mod case;
mod code_points;
mod collate;
mod iterator;
mod normalize;
mod patterns;
pub(crate) mod search;
pub(crate) mod substitution;

use propfan_vm::number::is_white_space;
use propfan_vm::{
    Args, Builtin, BuiltinId, Class, Completion, Context, Intrinsic, JsString, Member, Native, StringBuilder, Units,
    Value, Wrapper, names,
};

use self::case::Case;
use self::code_points::has_lone_surrogate;
pub(crate) use self::code_points::{after_code_point, code_point_at, code_points, is_surrogate};
pub(crate) use self::iterator::{STRING_ITERATOR, code_point_substring_helper, split_into_code_points};
pub(crate) use self::patterns::to_split_limit;
use crate::array::search::resolve_relative_index;
use crate::regexp;

pub(crate) static STRING: Class = Class {
    constructor: Some(
        Builtin::with_own_entry("String", 1, construct).into_constructor().with_id(BuiltinId::StringConstructor),
    ),
    statics: &[
        Member::method_with_id(BuiltinId::StringFromCharCode, "fromCharCode", 1, from_char_code),
        Member::method_with_own_entry("fromCodePoint", 1, from_code_point),
        Member::method("raw", 1, raw),
    ],
    members: &[
        Member::method_with_own_entry("at", 1, at),
        Member::method_with_id(BuiltinId::StringCharAt, "charAt", 1, char_at),
        Member::method_with_id(BuiltinId::StringCharCodeAt, "charCodeAt", 1, char_code_at),
        Member::method_with_id(BuiltinId::StringCodePointAt, "codePointAt", 1, code_point_at_index),
        Member::method_with_own_entry("concat", 1, concat),
        Member::method_with_id(BuiltinId::StringEndsWith, "endsWith", 1, ends_with),
        Member::method_with_own_entry("includes", 1, includes),
        Member::method_with_own_entry("indexOf", 1, index_of),
        Member::method("isWellFormed", 0, is_well_formed),
        Member::method_with_own_entry("lastIndexOf", 1, last_index_of),
        Member::method_with_own_entry("localeCompare", 1, locale_compare),
        Member::method_with_own_entry("match", 1, patterns::match_),
        Member::method("matchAll", 1, patterns::match_all),
        Member::method("normalize", 0, normalize),
        Member::method("padEnd", 1, |cx, args| pad_string(cx, args, Side::End)),
        Member::method("padStart", 1, |cx, args| pad_string(cx, args, Side::Start)),
        Member::method("repeat", 1, repeat),
        Member::method_with_own_entry("replace", 2, patterns::replace),
        Member::method("replaceAll", 2, patterns::replace_all),
        Member::method("search", 1, patterns::search),
        Member::method_with_own_entry("slice", 2, slice),
        Member::method_with_own_entry("split", 2, patterns::split),
        Member::method_with_id(BuiltinId::StringStartsWith, "startsWith", 1, starts_with),
        Member::method_with_own_entry("substr", 2, substr),
        Member::method_with_own_entry("substring", 2, substring),
        Member::method("toLocaleLowerCase", 0, |cx, args| change_case(cx, args, Case::Lower)),
        Member::method("toLocaleUpperCase", 0, |cx, args| change_case(cx, args, Case::Upper)),
        Member::method_with_own_entry("toLowerCase", 0, |cx, args| change_case(cx, args, Case::Lower)),
        Member::method_with_own_entry("toUpperCase", 0, |cx, args| change_case(cx, args, Case::Upper)),
        Member::method_with_own_entry("toString", 0, value_of),
        Member::method("toWellFormed", 0, to_well_formed),
        Member::method_with_own_entry("trim", 0, |cx, args| trim(cx, args, Side::Both)),
        Member::method("trimEnd", 0, |cx, args| trim(cx, args, Side::End)),
        Member::method("trimStart", 0, |cx, args| trim(cx, args, Side::Start)),
        Member::Alias { name: "trimLeft", of: "trimStart" },
        Member::Alias { name: "trimRight", of: "trimEnd" },
        Member::method("valueOf", 0, value_of),
        Member::method("anchor", 1, |cx, args| create_html(cx, args, "a", Some("name"))),
        Member::method("big", 0, |cx, args| create_html(cx, args, "big", None)),
        Member::method("blink", 0, |cx, args| create_html(cx, args, "blink", None)),
        Member::method("bold", 0, |cx, args| create_html(cx, args, "b", None)),
        Member::method("fixed", 0, |cx, args| create_html(cx, args, "tt", None)),
        Member::method("fontcolor", 1, |cx, args| create_html(cx, args, "font", Some("color"))),
        Member::method("fontsize", 1, |cx, args| create_html(cx, args, "font", Some("size"))),
        Member::method("italics", 0, |cx, args| create_html(cx, args, "i", None)),
        Member::method("link", 1, |cx, args| create_html(cx, args, "a", Some("href"))),
        Member::method("small", 0, |cx, args| create_html(cx, args, "small", None)),
        Member::method("strike", 0, |cx, args| create_html(cx, args, "strike", None)),
        Member::method("sub", 0, |cx, args| create_html(cx, args, "sub", None)),
        Member::method("sup", 0, |cx, args| create_html(cx, args, "sup", None)),
        Member::method("[Symbol.iterator]", 0, iterator::create_string_iterator),
    ],
    make_prototype: Some(|cx, _, parent| Native::new(cx, parent, Wrapper(JsString::empty().into())).object()),
    ..Class::EMPTY
};

#[inline]
fn require_coercible_this(cx: &Context, args: &Args) -> Completion {
    if args.this.is_nullish() {
        return cx.throw_type_error(format_args!(
            "String.prototype.{} called on null or undefined",
            args.callee.function_name()
        ));
    }
    Ok(args.this)
}

#[inline(always)]
fn this_string(cx: &Context, args: &Args) -> Completion<JsString> {
    #[cold]
    fn convert_this(cx: &Context, args: &Args) -> Completion<JsString> {
        require_coercible_this(cx, args)?.to_js_string(cx)
    }
    args.this.as_string().map_or_else(|| convert_this(cx, args), Ok)
}

/// Converts `position` to an integer in `0..=length`. Returns `default` for undefined.
#[inline(always)]
fn clamp_position(cx: &Context, position: Value, length: usize, default: usize) -> Completion<usize> {
    match position.as_int() {
        Some(int) => Ok((int.max(0) as usize).min(length)),
        None if position.is_undefined() => Ok(default),
        None => Ok((position.to_integer_or_infinity(cx)? as usize).min(length)),
    }
}

/// Returns the receiver's code units, and the first argument as an index. A negative index wraps to a value past the
/// end of any string.
#[inline(always)]
fn get_text_and_index<'a>(cx: &'a Context, args: &Args) -> Completion<(Units<'a>, usize)> {
    let string = this_string(cx, args)?;
    let index = match args.get(0).as_int() {
        Some(int) => int as u32,
        None => args.get(0).to_integer_or_infinity(cx)? as i32 as u32,
    };
    Ok((string.units(cx), index as usize))
}

/// <https://tc39.es/ecma262/#sec-string-constructor-string-value>
fn construct(cx: &Context, args: &Args) -> Completion {
    let string = match args.as_slice().first() {
        None => JsString::empty(),
        Some(value) => match value.as_symbol() {
            Some(symbol) if args.new_target.is_undefined() => {
                let prefix =
                    JsString::new(cx, "Symbol(").concat(cx, symbol.description().unwrap_or_else(JsString::empty))?;
                prefix.concat(cx, names::single_unit(b')'))?
            }
            _ => value.to_js_string(cx)?,
        },
    };
    if args.new_target.is_undefined() {
        return Ok(string.into());
    }
    Ok(Wrapper::wrap(
        cx,
        string.into(),
        propfan_vm::Object::get_prototype_from_constructor(cx, args.new_target, Intrinsic::String)?,
    )
    .into())
}

/// <https://tc39.es/ecma262/#sec-string.fromcharcode>
fn from_char_code(cx: &Context, args: &Args) -> Completion {
    if let [code] = args.as_slice() {
        return Ok(JsString::from_unit(cx, code.to_int32(cx)? as u16).into());
    }
    if args.as_slice().iter().fold(true, |all, code| all & code.is_int()) {
        let units: smallvec::SmallVec<[u16; 32]> = args.as_slice().iter().map(|code| code.bits() as u16).collect();
        return Ok(JsString::from_utf16(cx, &units).into());
    }
    let units = args.as_slice().iter().map(|code| Ok(code.to_int32(cx)? as u16));
    Ok(JsString::from_utf16(cx, &units.collect::<Completion<smallvec::SmallVec<[u16; 32]>>>()?).into())
}

/// <https://tc39.es/ecma262/#sec-string.fromcodepoint>
fn from_code_point(cx: &Context, args: &Args) -> Completion {
    if let [code] = args.as_slice()
        && let Some(c) = code.as_int().and_then(|code| char::from_u32(code as u32))
    {
        return Ok(JsString::from_units(cx, Units::Utf16(c.encode_utf16(&mut [0; 2]))).into());
    }
    let mut units = smallvec::SmallVec::<[u16; 32]>::new();
    for value in args.as_slice() {
        let number = value.to_number(cx)?;
        match char::from_u32(number as u32) {
            _ if f64::from((number as u32).min(char::MAX.into())) != number => {
                return cx.throw_range_error(format_args!("Invalid code point {}", Value::from(number).describe()));
            }
            Some(c) => units.extend_from_slice(c.encode_utf16(&mut [0; 2])),
            None => units.push(number as u16),
        }
    }
    Ok(JsString::from_utf16(cx, &units).into())
}

/// <https://tc39.es/ecma262/#sec-string.raw>
fn raw(cx: &Context, args: &Args) -> Completion {
    let literals = args.get(0).to_object(cx)?.get(cx, names::raw)?.to_object(cx)?;
    let mut result = StringBuilder::new(cx);
    for index in 0..literals.length(cx)? {
        cx.poll()?;
        if index > 0
            && let Some(substitution) = args.as_slice().get(index as usize)
        {
            result.push_string(substitution.to_js_string(cx)?)?;
        }
        result.push_string(literals.get_at(cx, index)?.to_js_string(cx)?)?;
    }
    Ok(result.finish()?.into())
}

fn value_of(cx: &Context, args: &Args) -> Completion {
    let value = Wrapper::unwrap(args.this);
    if value.is_string() { Ok(value) } else { args.throw_bad_receiver(cx, "String") }
}

/// <https://tc39.es/ecma262/#sec-string.prototype.at>
fn at(cx: &Context, args: &Args) -> Completion {
    let string = this_string(cx, args)?;
    let unit = resolve_relative_index(cx, args.get(0), string.len() as u64)?
        .and_then(|index| string.units(cx).get(index as usize));
    Ok(unit.map_or(Value::UNDEFINED, |unit| JsString::from_unit(cx, unit).into()))
}

/// <https://tc39.es/ecma262/#sec-string.prototype.charat>
fn char_at(cx: &Context, args: &Args) -> Completion {
    let (text, index) = get_text_and_index(cx, args)?;
    Ok(text.get(index).map_or_else(JsString::empty, |unit| JsString::from_unit(cx, unit)).into())
}

/// <https://tc39.es/ecma262/#sec-string.prototype.charcodeat>
pub(crate) fn char_code_at(cx: &Context, args: &Args) -> Completion {
    let (text, index) = get_text_and_index(cx, args)?;
    Ok(text.get(index).map_or(Value::NAN, |unit| Value::int(unit.into())))
}

fn code_point_at_index(cx: &Context, args: &Args) -> Completion {
    let (text, index) = get_text_and_index(cx, args)?;
    Ok(code_point_at(text, index).map_or(Value::UNDEFINED, Value::from))
}

/// <https://tc39.es/ecma262/#sec-string.prototype.concat>
fn concat(cx: &Context, args: &Args) -> Completion {
    let first = this_string(cx, args)?;
    Ok(args.as_slice().iter().try_fold(first, |result, next| result.concat(cx, next.to_js_string(cx)?))?.into())
}

/// Converts the operands of `includes`, `startsWith` and `endsWith`: the receiver, the search string and the position.
#[inline(always)]
fn get_search_operands<'a>(cx: &'a Context, args: &Args, from_end: bool) -> Completion<(Units<'a>, Units<'a>, usize)> {
    let string = this_string(cx, args)?;
    if args.get(0).is_object() && regexp::is_regexp(cx, args.get(0))? {
        return cx.throw_type_error("The text to search for must not be a regular expression");
    }
    let needle = args.get(0).to_js_string(cx)?;
    let position = clamp_position(cx, args.get(1), string.len(), if from_end { string.len() } else { 0 })?;
    Ok((string.units(cx), needle.units(cx), position))
}

/// <https://tc39.es/ecma262/#sec-string.prototype.includes>
#[inline]
fn includes(cx: &Context, args: &Args) -> Completion {
    let (text, needle, start) = get_search_operands(cx, args, false)?;
    Ok(search::index_of(text, needle, start).is_some().into())
}

/// <https://tc39.es/ecma262/#sec-string.prototype.startswith>
#[inline]
fn starts_with(cx: &Context, args: &Args) -> Completion {
    let (text, needle, start) = get_search_operands(cx, args, false)?;
    Ok(search::matches_at(text, needle, start).into())
}

/// <https://tc39.es/ecma262/#sec-string.prototype.endswith>
#[inline]
fn ends_with(cx: &Context, args: &Args) -> Completion {
    let (text, needle, end) = get_search_operands(cx, args, true)?;
    Ok(end.checked_sub(needle.len()).is_some_and(|start| search::matches_at(text, needle, start)).into())
}

/// <https://tc39.es/ecma262/#sec-string.prototype.indexof>
#[inline]
fn index_of(cx: &Context, args: &Args) -> Completion {
    let (string, needle) = (this_string(cx, args)?, args.get(0).to_js_string(cx)?);
    let start = clamp_position(cx, args.get(1), string.len(), 0)?;
    Ok(search::index_of(string.units(cx), needle.units(cx), start).map_or(Value::int(-1), Value::from))
}

/// <https://tc39.es/ecma262/#sec-string.prototype.lastindexof>
fn last_index_of(cx: &Context, args: &Args) -> Completion {
    let (string, needle) = (this_string(cx, args)?, args.get(0).to_js_string(cx)?);
    let position = args.get(1).to_number(cx)?;
    let start = if position.is_nan() { usize::MAX } else { position as usize };
    Ok(search::last_index_of(string.units(cx), needle.units(cx), start).map_or(Value::int(-1), Value::from))
}

/// <https://tc39.es/ecma262/#sec-string.prototype.iswellformed>
fn is_well_formed(cx: &Context, args: &Args) -> Completion {
    Ok((!has_lone_surrogate(this_string(cx, args)?.units(cx))).into())
}

/// <https://tc39.es/ecma262/#sec-string.prototype.towellformed>
fn to_well_formed(cx: &Context, args: &Args) -> Completion {
    let string = this_string(cx, args)?;
    if !has_lone_surrogate(string.units(cx)) {
        return Ok(string.into());
    }
    let mut result = StringBuilder::new(cx);
    code_points(string.units(cx))
        .try_for_each(|(_, c)| result.push_code_point(if is_surrogate(c) { 0xFFFD } else { c }))?;
    Ok(result.finish()?.into())
}

/// <https://tc39.es/ecma262/#sec-string.prototype.localecompare>
fn locale_compare(cx: &Context, args: &Args) -> Completion {
    let (string, other) = (this_string(cx, args)?, args.get(0).to_js_string(cx)?);
    let options = collate::CollatorOptions::from_value(cx, args.get(2))?;
    Ok(Value::int(collate::compare(cx, string.units(cx), other.units(cx), options)? as i32))
}

/// <https://tc39.es/ecma262/#sec-string.prototype.normalize>
fn normalize(cx: &Context, args: &Args) -> Completion {
    let string = this_string(cx, args)?;
    let name = args.get(0).defined().map(|name| name.to_js_string(cx)).transpose()?;
    match name.map_or(Some(normalize::Form::Nfc), |name| normalize::Form::from_name(&name.to_string_lossy())) {
        Some(form) => Ok(normalize::normalize(cx, string, form)?.into()),
        None => cx.throw_range_error("The normalization form should be one of NFC, NFD, NFKC, NFKD."),
    }
}

fn change_case(cx: &Context, args: &Args, case: Case) -> Completion {
    Ok(case::convert_case(cx, this_string(cx, args)?, case)?.into())
}

/// Repeats `string` and truncates the result to `length` code units. `string` may be empty only if `length` is 0.
fn repeat_to_length(cx: &Context, string: JsString, length: usize) -> Completion<JsString> {
    const MAX_STACK_LENGTH: usize = 32;
    fn repeat_units<T: Copy>(piece: &[T], length: usize) -> Vec<T> {
        let mut units = piece.repeat(length.div_ceil(piece.len()));
        units.truncate(length);
        units
    }
    JsString::check_length(cx, length)?;
    cx.allocator().ensure_available(length << u8::from(string.is_wide()))?;
    Ok(match string.units(cx) {
        _ if length <= string.len() => string.slice(cx, 0..length),
        Units::Latin1(piece) if length <= MAX_STACK_LENGTH => {
            let mut units = [0; MAX_STACK_LENGTH];
            units[..length].iter_mut().zip(piece.iter().cycle()).for_each(|(slot, &unit)| *slot = unit);
            JsString::from_latin1(cx, &units[..length])
        }
        Units::Latin1(piece) => JsString::from_latin1(cx, &repeat_units(piece, length)),
        Units::Utf16(piece) => JsString::from_utf16(cx, &repeat_units(piece, length)),
    })
}

/// <https://tc39.es/ecma262/#sec-string.prototype.repeat>
fn repeat(cx: &Context, args: &Args) -> Completion {
    let (string, count) = (this_string(cx, args)?, args.get(0).to_integer_or_infinity(cx)?);
    if count < 0.0 || count.is_infinite() {
        return cx.throw_range_error(format_args!("Invalid count value: {}", args.get(0).describe()));
    }
    Ok(repeat_to_length(cx, string, string.len().saturating_mul(count as usize))?.into())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Start,
    End,
    Both,
}

/// <https://tc39.es/ecma262/#sec-stringpaddingbuiltinsimpl>
fn pad_string(cx: &Context, args: &Args, side: Side) -> Completion {
    let string = this_string(cx, args)?;
    let missing = (args.get(0).to_length(cx)? as usize).saturating_sub(string.len());
    if missing == 0 {
        return Ok(string.into());
    }
    let filler = args.get(1).defined().map_or(Ok(names::single_unit(b' ')), |filler| filler.to_js_string(cx))?;
    let padding = repeat_to_length(cx, filler, if filler.is_empty() { 0 } else { missing })?;
    Ok(if side == Side::Start { padding.concat(cx, string) } else { string.concat(cx, padding) }?.into())
}

fn trim(cx: &Context, args: &Args, side: Side) -> Completion {
    let string = this_string(cx, args)?;
    let text = string.units(cx);
    let start = text.iter().take_while(|&unit| side != Side::End && is_white_space(unit)).count();
    let trailing =
        text.slice(start..text.len()).iter().rev().take_while(|&unit| side != Side::Start && is_white_space(unit));
    Ok(string.slice(cx, start..text.len() - trailing.count()).into())
}

/// <https://tc39.es/ecma262/#sec-string.prototype.slice>
#[inline]
fn slice(cx: &Context, args: &Args) -> Completion {
    let string = this_string(cx, args)?;
    let length = string.len() as u64;
    let start = args.get(0).to_relative_index(cx, length, 0)? as usize;
    let end = args.get(1).to_relative_index(cx, length, length)? as usize;
    Ok(string.slice(cx, start..end.max(start)).into())
}

/// <https://tc39.es/ecma262/#sec-string.prototype.substring>
#[inline]
fn substring(cx: &Context, args: &Args) -> Completion {
    let string = this_string(cx, args)?;
    let (a, b) = (
        clamp_position(cx, args.get(0), string.len(), 0)?,
        clamp_position(cx, args.get(1), string.len(), string.len())?,
    );
    Ok(string.slice(cx, a.min(b)..a.max(b)).into())
}

/// <https://tc39.es/ecma262/#sec-string.prototype.substr>
fn substr(cx: &Context, args: &Args) -> Completion {
    let string = this_string(cx, args)?;
    let start = args.get(0).to_relative_index(cx, string.len() as u64, 0)? as usize;
    let rest = string.len() - start;
    Ok(string.slice(cx, start..start + clamp_position(cx, args.get(1), rest, rest)?).into())
}

/// <https://tc39.es/ecma262/#sec-createhtml>
fn create_html(cx: &Context, args: &Args, tag: &str, attribute: Option<&str>) -> Completion {
    let (string, mut result) = (this_string(cx, args)?, StringBuilder::new(cx));
    result.push_str(&format!("<{tag}"))?;
    if let Some(attribute) = attribute {
        result.push_str(&format!(" {attribute}=\""))?;
        for unit in args.get(0).to_js_string(cx)?.units(cx).iter() {
            if unit == b'"'.into() { result.push_str("&quot;") } else { result.push(unit) }?;
        }
        result.push_str("\"")?;
    }
    result.push_str(">")?;
    result.push_string(string)?;
    result.push_str(&format!("</{tag}>"))?;
    Ok(result.finish()?.into())
}
