//! `RegExp`: <https://tc39.es/ecma262/#sec-regexp-regular-expression-objects>. Each method dispatches to [`fast`] or
//! [`generic`].

mod escape;
mod exec;
mod fast;
mod generic;
mod legacy_statics;
mod object;
mod state;

use propfan_regexp::Flags;
use propfan_vm::{
    Args, Builtin, Class, Completion, Context, Intrinsic, JsString, Member, Native, Object, PropertyKey, Units, Value,
    names, symbols,
};

pub(crate) use self::fast::FastRegExp;
use self::legacy_statics::LegacyProperty;
use self::object::RegExp;
pub(crate) use self::object::regexp_create;
pub(crate) use self::state::RegExpState;
use crate::string::substitution::Replacement;
use crate::string::{after_code_point, to_split_limit};

/// The flag properties, in the order in which the `flags` getter reads them.
const FLAG_PROPERTIES: [(PropertyKey, Flags); 8] = [
    (names::hasIndices, Flags::HAS_INDICES),
    (names::global, Flags::GLOBAL),
    (names::ignoreCase, Flags::IGNORE_CASE),
    (names::multiline, Flags::MULTILINE),
    (names::dotAll, Flags::DOT_ALL),
    (names::unicode, Flags::UNICODE),
    (names::unicodeSets, Flags::UNICODE_SETS),
    (names::sticky, Flags::STICKY),
];

pub(crate) static REGEXP: Class = Class {
    constructor: Some(Builtin::constructor("RegExp", 2, construct)),
    statics: &[
        Member::method("escape", 1, escape::escape),
        Member::SPECIES,
        Member::Accessor {
            get: Builtin::new("get input", 0, |cx, args| legacy_statics::get_property(cx, args, LegacyProperty::Input)),
            set: Some(Builtin::new("set input", 1, legacy_statics::set_input)),
        },
        Member::Accessor {
            get: Builtin::new("get $_", 0, |cx, args| legacy_statics::get_property(cx, args, LegacyProperty::Input)),
            set: Some(Builtin::new("set $_", 1, legacy_statics::set_input)),
        },
        Member::getter("get lastMatch", |cx, args| legacy_statics::get_property(cx, args, LegacyProperty::Group(0))),
        Member::getter("get $&", |cx, args| legacy_statics::get_property(cx, args, LegacyProperty::Group(0))),
        Member::getter("get lastParen", |cx, args| legacy_statics::get_property(cx, args, LegacyProperty::LastGroup)),
        Member::getter("get $+", |cx, args| legacy_statics::get_property(cx, args, LegacyProperty::LastGroup)),
        Member::getter("get leftContext", |cx, args| {
            legacy_statics::get_property(cx, args, LegacyProperty::LeftContext)
        }),
        Member::getter("get $`", |cx, args| legacy_statics::get_property(cx, args, LegacyProperty::LeftContext)),
        Member::getter("get rightContext", |cx, args| {
            legacy_statics::get_property(cx, args, LegacyProperty::RightContext)
        }),
        Member::getter("get $'", |cx, args| legacy_statics::get_property(cx, args, LegacyProperty::RightContext)),
        Member::getter("get $1", |cx, args| legacy_statics::get_property(cx, args, LegacyProperty::Group(1))),
        Member::getter("get $2", |cx, args| legacy_statics::get_property(cx, args, LegacyProperty::Group(2))),
        Member::getter("get $3", |cx, args| legacy_statics::get_property(cx, args, LegacyProperty::Group(3))),
        Member::getter("get $4", |cx, args| legacy_statics::get_property(cx, args, LegacyProperty::Group(4))),
        Member::getter("get $5", |cx, args| legacy_statics::get_property(cx, args, LegacyProperty::Group(5))),
        Member::getter("get $6", |cx, args| legacy_statics::get_property(cx, args, LegacyProperty::Group(6))),
        Member::getter("get $7", |cx, args| legacy_statics::get_property(cx, args, LegacyProperty::Group(7))),
        Member::getter("get $8", |cx, args| legacy_statics::get_property(cx, args, LegacyProperty::Group(8))),
        Member::getter("get $9", |cx, args| legacy_statics::get_property(cx, args, LegacyProperty::Group(9))),
    ],
    members: &[
        Member::method_with_own_entry("exec", 1, exec),
        Member::method_with_own_entry("test", 1, test),
        Member::method("compile", 2, compile),
        Member::method("toString", 0, to_string),
        Member::getter("get source", get_source),
        Member::getter("get flags", get_flags),
        Member::getter("get hasIndices", |cx, args| has_flag(cx, args, Flags::HAS_INDICES)),
        Member::getter("get global", |cx, args| has_flag(cx, args, Flags::GLOBAL)),
        Member::getter("get ignoreCase", |cx, args| has_flag(cx, args, Flags::IGNORE_CASE)),
        Member::getter("get multiline", |cx, args| has_flag(cx, args, Flags::MULTILINE)),
        Member::getter("get dotAll", |cx, args| has_flag(cx, args, Flags::DOT_ALL)),
        Member::getter("get unicode", |cx, args| has_flag(cx, args, Flags::UNICODE)),
        Member::getter("get unicodeSets", |cx, args| has_flag(cx, args, Flags::UNICODE_SETS)),
        Member::getter("get sticky", |cx, args| has_flag(cx, args, Flags::STICKY)),
        Member::method("[Symbol.match]", 1, match_),
        Member::method("[Symbol.matchAll]", 1, match_all),
        Member::method("[Symbol.replace]", 2, replace),
        Member::method("[Symbol.search]", 1, search),
        Member::method("[Symbol.split]", 2, split),
    ],
    ..Class::EMPTY
};

pub(crate) static REGEXP_STRING_ITERATOR: Class = Class {
    members: &[Member::method("next", 0, generic::next_match), Member::ToStringTag("RegExp String Iterator")],
    parent: Some(Intrinsic::Iterator),
    ..Class::EMPTY
};

/// <https://tc39.es/ecma262/#sec-isregexp>
pub(crate) fn is_regexp(cx: &Context, value: Value) -> Completion<bool> {
    let Some(object) = value.as_object() else { return Ok(false) };
    Ok(value.get(cx, symbols::match_)?.defined().map_or(object.is::<RegExp>(), Value::to_boolean))
}

/// <https://tc39.es/ecma262/#sec-advancestringindex>
fn advance_string_index(text: Units, index: usize, unicode: bool) -> usize {
    if unicode { after_code_point(text, index) } else { index + 1 }
}

/// <https://tc39.es/ecma262/#sec-regexp-pattern-flags>
fn construct(cx: &Context, args: &Args) -> Completion {
    let (argument, flags, intrinsic_constructor) =
        (args.get(0), args.get(1).defined(), Value::from(cx.constructor(Intrinsic::RegExp)));
    let is_like_regexp = is_regexp(cx, argument)?;
    if args.new_target.is_undefined()
        && is_like_regexp
        && flags.is_none()
        && argument.get(cx, names::constructor)? == intrinsic_constructor
    {
        return Ok(argument);
    }
    let copied = argument.downcast::<Native<RegExp>>().map(|regexp| regexp.pattern.get());
    let (source, flags) = match copied {
        Some(pattern) => (pattern.source.into(), flags),
        None if is_like_regexp => {
            (argument.get(cx, names::source)?, Some(flags.map_or_else(|| argument.get(cx, names::flags), Ok)?))
        }
        None => (argument, flags),
    };
    let prototype = Object::get_prototype_from_constructor(cx, args.new_target, Intrinsic::RegExp)?;
    let pattern = match (copied, flags) {
        (Some(pattern), None) => pattern,
        _ => object::to_pattern(cx, source, flags.unwrap_or_default())?,
    };
    Ok(RegExp::allocate(
        cx,
        pattern,
        prototype,
        args.new_target.defined().is_none_or(|target| target == intrinsic_constructor),
    )
    .into())
}

/// <https://tc39.es/ecma262/#sec-regexp.prototype.compile>
fn compile(cx: &Context, args: &Args) -> Completion {
    let regexp = args.this_as::<RegExp>(cx)?;
    if regexp.realm != cx.realm() || !regexp.has_legacy_features {
        return cx.throw_type_error("compile() cannot be used on an instance of a subclass, or of another realm");
    }
    let pattern = match args.get(0).downcast::<Native<RegExp>>() {
        Some(_) if !args.get(1).is_undefined() => {
            return cx.throw_type_error("Cannot supply flags when compiling from another RegExp");
        }
        Some(other) => other.pattern.get(),
        None => object::to_pattern(cx, args.get(0), args.get(1))?,
    };
    regexp.pattern.set(regexp, pattern);
    regexp.object().set(cx, names::lastIndex, Value::int(0))?;
    Ok(regexp.into())
}

/// Returns the receiver of a getter, or `None` for `RegExp.prototype`, which the getters also accept.
fn this_or_prototype(cx: &Context, args: &Args) -> Completion<Option<Native<RegExp>>> {
    if args.this == cx.prototype(Intrinsic::RegExp).into() { Ok(None) } else { args.this_as::<RegExp>(cx).map(Some) }
}

fn has_flag(cx: &Context, args: &Args, flag: Flags) -> Completion {
    Ok(this_or_prototype(cx, args)?.map_or(Value::UNDEFINED, |regexp| regexp.flags().has(flag).into()))
}

fn get_source(cx: &Context, args: &Args) -> Completion {
    let source = this_or_prototype(cx, args)?.map_or_else(JsString::empty, |regexp| regexp.original_source());
    Ok(escape::escape_pattern(cx, source)?.into())
}

/// <https://tc39.es/ecma262/#sec-get-regexp.prototype.flags>
fn get_flags(cx: &Context, args: &Args) -> Completion {
    args.this.require_object(cx)?;
    let flags = match FastRegExp::new_unmodified(cx, args.this) {
        Some(_) => args.this_as::<RegExp>(cx)?.flags(),
        None => FLAG_PROPERTIES.iter().try_fold(Flags::NONE, |flags, &(key, flag)| {
            Ok(if args.this.get(cx, key)?.to_boolean() { flags | flag } else { flags })
        })?,
    };
    Ok(JsString::new(cx, &flags.to_string()).into())
}

fn to_string(cx: &Context, args: &Args) -> Completion {
    let regexp = args.this.require_object(cx)?;
    let after_slash = |key| names::single_unit(b'/').concat(cx, regexp.get(cx, key)?.to_js_string(cx)?);
    Ok(after_slash(names::source)?.concat(cx, after_slash(names::flags)?)?.into())
}

/// The receiver, and the first argument as a string.
#[inline(always)]
fn get_operands(cx: &Context, args: &Args) -> Completion<(Object, JsString)> {
    Ok((args.this.require_object(cx)?, args.get(0).to_js_string(cx)?))
}

fn exec(cx: &Context, args: &Args) -> Completion {
    let (regexp, input) = (args.this_as::<RegExp>(cx)?, args.get(0).to_js_string(cx)?);
    match FastRegExp::new(cx, regexp.into()) {
        Some(fast) => fast.exec(input),
        None => exec::builtin_exec(cx, regexp, input),
    }
}

fn test(cx: &Context, args: &Args) -> Completion {
    let (regexp, input) = get_operands(cx, args)?;
    match FastRegExp::new_unmodified(cx, regexp.into()) {
        Some(fast) => fast.test(input),
        None => Ok(generic::regexp_exec(cx, regexp, input)?.is_some().into()),
    }
}

fn match_(cx: &Context, args: &Args) -> Completion {
    let (regexp, input) = get_operands(cx, args)?;
    match FastRegExp::new_unmodified(cx, regexp.into()) {
        Some(fast) => fast.match_(input),
        None => generic::match_(cx, regexp, input),
    }
}

fn match_all(cx: &Context, args: &Args) -> Completion {
    let (regexp, input) = get_operands(cx, args)?;
    generic::match_all(cx, regexp, input)
}

fn search(cx: &Context, args: &Args) -> Completion {
    let (regexp, input) = get_operands(cx, args)?;
    match FastRegExp::new_unmodified(cx, regexp.into()) {
        Some(fast) => fast.search(input),
        None => generic::search(cx, regexp, input),
    }
}

fn replace(cx: &Context, args: &Args) -> Completion {
    let ((regexp, input), replacement) = (get_operands(cx, args)?, Replacement::new(cx, args.get(1))?);
    match FastRegExp::new_unmodified(cx, regexp.into()) {
        Some(fast) => fast.replace(input, replacement),
        None => generic::replace(cx, regexp, input, replacement),
    }
}

fn split(cx: &Context, args: &Args) -> Completion {
    let ((regexp, input), limit) = (get_operands(cx, args)?, args.get(1));
    match FastRegExp::new_unmodified(cx, regexp.into()) {
        Some(fast) if fast.can_split() && !limit.is_object() => fast.split(input, to_split_limit(cx, limit)?),
        _ => generic::split(cx, regexp, input, limit),
    }
}
