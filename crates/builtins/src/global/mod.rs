//! The function properties of the global object.

mod parse_number;
mod uri;

use std::cell::RefCell;

use propfan_vm::{Args, BuiltinId, Class, Completion, Context, Member, PropertyKey, Realm, Trace, Value};

pub(crate) use self::parse_number::parse_decimal;
use crate::state::LibraryState;

/// <https://tc39.es/ecma262/#sec-function-properties-of-the-global-object>
pub(crate) static GLOBAL: Class = Class {
    members: &[
        Member::method_with_id(BuiltinId::IsFinite, "isFinite", 1, |cx, args| {
            Ok(args.get(0).to_number(cx)?.is_finite().into())
        }),
        Member::method_with_id(BuiltinId::GlobalIsNaN, "isNaN", 1, |cx, args| {
            Ok(args.get(0).to_number(cx)?.is_nan().into())
        }),
        Member::method("parseFloat", 1, parse_float),
        Member::method_with_own_entry("parseInt", 2, parse_int),
        Member::method("decodeURI", 1, |cx, args| uri::decode(cx, args.get(0).to_js_string(cx)?, uri::DELIMITERS)),
        Member::method("decodeURIComponent", 1, |cx, args| uri::decode(cx, args.get(0).to_js_string(cx)?, b"")),
        Member::method("encodeURI", 1, |cx, args| uri::encode(cx, args.get(0).to_js_string(cx)?, uri::DELIMITERS)),
        Member::method("encodeURIComponent", 1, |cx, args| uri::encode(cx, args.get(0).to_js_string(cx)?, b"")),
        Member::method("escape", 1, |cx, args| uri::escape(cx, args.get(0).to_js_string(cx)?)),
        Member::method("unescape", 1, |cx, args| uri::unescape(cx, args.get(0).to_js_string(cx)?)),
    ],
    after_install: Some(|cx, realm| {
        let global = realm.global(cx);
        let functions = SHARED_WITH_NUMBER
            .map(|name| global.get_without_side_effects(PropertyKey::new(cx, name)).unwrap_or_default());
        LibraryState::of(cx).original_globals.0.borrow_mut().push((realm, functions));
    }),
    ..Class::EMPTY
};

const SHARED_WITH_NUMBER: [&str; 2] = ["parseFloat", "parseInt"];

/// Each realm's initial values of [`SHARED_WITH_NUMBER`]. A script may overwrite them before `Number` is created.
#[derive(Default, Trace)]
pub(crate) struct OriginalGlobals(RefCell<Vec<(Realm, [Value; 2])>>);

/// Returns the initial value in `realm` of `name`, one of [`SHARED_WITH_NUMBER`]. Creates the global object if needed.
pub(crate) fn get_original_global(cx: &Context, realm: Realm, name: &str) -> Value {
    realm.global(cx);
    let originals = LibraryState::of(cx).original_globals.0.borrow();
    let functions = originals.iter().filter(|entry| entry.0 == realm).flat_map(|entry| entry.1);
    functions.zip(SHARED_WITH_NUMBER).find(|entry| entry.1 == name).map(|entry| entry.0).unwrap_or_default()
}

fn parse_int(cx: &Context, args: &Args) -> Completion {
    let (value, radix) = (args.get(0), args.get(1));
    // Fast path: legacy code calls `parseInt` to truncate a number.
    if let Some(number) = value.as_number().filter(|number| value.is_int() || (1e-6..1e21).contains(&number.abs()))
        && (radix.is_undefined() || radix == Value::int(10))
    {
        return Ok(if (1.0..2e9).contains(&number) { Value::int(number as i32) } else { number.trunc().into() });
    }
    let string = value.to_js_string(cx)?;
    let radix = radix.to_int32(cx)?;
    if let Some(index) = string.units(cx).array_index()
        && (radix == 0 || radix == 10)
    {
        return Ok(index.into());
    }
    Ok(parse_number::parse_int(string.units(cx), radix).into())
}

fn parse_float(cx: &Context, args: &Args) -> Completion {
    match args.get(0).as_number() {
        Some(number) => Ok((number + 0.0).into()),
        None => Ok(parse_number::parse_float(args.get(0).to_js_string(cx)?.units(cx)).into()),
    }
}
