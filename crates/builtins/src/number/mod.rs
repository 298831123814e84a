//! `Number`: <https://tc39.es/ecma262/#sec-number-objects>.

mod format;

use std::ops::RangeInclusive;

use propfan_vm::number::{MAX_SAFE_INTEGER, number_to_string};
use propfan_vm::{
    Args, BigInt, Builtin, BuiltinId, Class, Completion, Context, Intrinsic, JsString, Member, Native, Value, Wrapper,
};

pub(crate) use self::format::{decompose_double, group_thousands};

macro_rules! global_function {
    ($name:literal) => {
        Member::Data {
            name: $name,
            make: |cx, realm| crate::global::get_original_global(cx, realm, $name),
            attributes: propfan_vm::Attributes::NON_ENUMERABLE,
        }
    };
}

pub(crate) static NUMBER: Class = Class {
    constructor: Some(Builtin::constructor("Number", 1, construct).with_id(BuiltinId::NumberConstructor)),
    statics: &[
        Member::method_with_id(BuiltinId::IsFinite, "isFinite", 1, |_, args| test_number(args, f64::is_finite)),
        Member::method_with_id(BuiltinId::NumberIsInteger, "isInteger", 1, |_, args| test_number(args, is_integer)),
        Member::method_with_id(BuiltinId::NumberIsNaN, "isNaN", 1, |_, args| test_number(args, f64::is_nan)),
        Member::method_with_id(BuiltinId::NumberIsSafeInteger, "isSafeInteger", 1, |_, args| {
            test_number(args, |n| is_integer(n) && n.abs() <= MAX_SAFE_INTEGER as f64)
        }),
        Member::Constant("EPSILON", f64::EPSILON),
        Member::Constant("MAX_SAFE_INTEGER", MAX_SAFE_INTEGER as f64),
        Member::Constant("MAX_VALUE", f64::MAX),
        Member::Constant("MIN_SAFE_INTEGER", -(MAX_SAFE_INTEGER as f64)),
        Member::Constant("MIN_VALUE", f64::from_bits(1)),
        Member::Constant("NaN", f64::NAN),
        Member::Constant("NEGATIVE_INFINITY", f64::NEG_INFINITY),
        Member::Constant("POSITIVE_INFINITY", f64::INFINITY),
        global_function!("parseFloat"),
        global_function!("parseInt"),
    ],
    members: &[
        Member::method("toExponential", 1, to_exponential),
        Member::method("toFixed", 1, to_fixed),
        Member::method("toLocaleString", 0, to_locale_string),
        Member::method("toPrecision", 1, to_precision),
        Member::method_with_own_entry("toString", 1, to_string),
        Member::method("valueOf", 0, |cx, args| Ok(this_number(cx, args)?.into())),
    ],
    make_prototype: Some(|cx, _, parent| Native::new(cx, parent, Wrapper(Value::int(0))).object()),
    ..Class::EMPTY
};

/// <https://tc39.es/ecma262/#sec-number-constructor-number-value>
fn construct(cx: &Context, args: &Args) -> Completion {
    let numeric = args.as_slice().first().map_or(Ok(Value::int(0)), |value| value.to_numeric(cx))?;
    let number = numeric.as_bigint().map(BigInt::to_f64).map_or(numeric, Value::from);
    if args.new_target.is_undefined() {
        return Ok(number);
    }
    Ok(Wrapper::wrap(
        cx,
        number,
        propfan_vm::Object::get_prototype_from_constructor(cx, args.new_target, Intrinsic::Number)?,
    )
    .into())
}

fn test_number(args: &Args, predicate: impl FnOnce(f64) -> bool) -> Completion {
    Ok(args.get(0).as_number().is_some_and(predicate).into())
}

fn is_integer(number: f64) -> bool {
    if number.abs() < 9e15 { number as i64 as f64 == number } else { number.is_finite() }
}

fn this_number(cx: &Context, args: &Args) -> Completion<f64> {
    let number = Wrapper::unwrap(args.this).as_number();
    number.map_or_else(|| args.throw_bad_receiver(cx, "Number"), Ok)
}

/// Throws a `RangeError` that names `argument_name` unless `integer` is in `range`.
fn require_in_range(cx: &Context, integer: f64, range: RangeInclusive<u8>, argument_name: &str) -> Completion<u8> {
    let (min, max) = range.into_inner();
    if integer < min.into() || integer > max.into() {
        return cx.throw_range_error(format_args!("{argument_name} must be between {min} and {max}"));
    }
    Ok(integer as u8)
}

pub(crate) fn to_radix(cx: &Context, radix: Value) -> Completion<u8> {
    radix
        .defined()
        .map_or(Ok(10), |radix| require_in_range(cx, radix.to_integer_or_infinity(cx)?, 2..=36, "toString() radix"))
}

/// <https://tc39.es/ecma262/#sec-number.prototype.tostring>
fn to_string(cx: &Context, args: &Args) -> Completion {
    let (number, radix) = (this_number(cx, args)?, to_radix(cx, args.get(0))?);
    if radix == 10 || !number.is_finite() {
        return Ok(number_to_string(cx, number).into());
    }
    Ok(JsString::from_latin1(cx, &format::to_radix_string(number, radix.into())).into())
}

/// <https://tc39.es/ecma262/#sec-number.prototype.tofixed>
fn to_fixed(cx: &Context, args: &Args) -> Completion {
    let number = this_number(cx, args)?;
    let decimals = require_in_range(cx, args.get(0).to_integer_or_infinity(cx)?, 0..=100, "toFixed() digits argument")?;
    Ok(if number.abs() < 1e21 {
        JsString::new(cx, &format::to_fixed(number, decimals.into()))
    } else {
        number_to_string(cx, number)
    }
    .into())
}

/// <https://tc39.es/ecma262/#sec-number.prototype.toexponential>
fn to_exponential(cx: &Context, args: &Args) -> Completion {
    let (number, decimals) = (this_number(cx, args)?, args.get(0).to_integer_or_infinity(cx)?);
    if !number.is_finite() {
        return Ok(number_to_string(cx, number).into());
    }
    let decimals = require_in_range(cx, decimals, 0..=100, "toExponential() argument")?;
    Ok(JsString::new(cx, &format::to_exponential(number, args.get(0).defined().map(|_| decimals.into()))).into())
}

/// <https://tc39.es/ecma262/#sec-number.prototype.toprecision>
fn to_precision(cx: &Context, args: &Args) -> Completion {
    let (number, digits) = (this_number(cx, args)?, args.get(0).to_integer_or_infinity(cx)?);
    if !number.is_finite() || args.get(0).is_undefined() {
        return Ok(number_to_string(cx, number).into());
    }
    Ok(JsString::new(
        cx,
        &format::to_precision(number, require_in_range(cx, digits, 1..=100, "toPrecision() argument")?.into()),
    )
    .into())
}

fn to_locale_string(cx: &Context, args: &Args) -> Completion {
    Ok(JsString::new(cx, &format::to_locale_string(this_number(cx, args)?)).into())
}
