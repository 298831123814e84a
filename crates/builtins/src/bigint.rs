//! `BigInt`: <https://tc39.es/ecma262/#sec-bigint-objects>.

use dashu_int::ops::BitTest;
use propfan_vm::{Args, BigInt, Builtin, BuiltinId, Class, Completion, Context, Hint, IBig, JsString, Member, Wrapper};

use crate::number::{group_thousands, to_radix};

pub(crate) static BIGINT: Class = Class {
    constructor: Some(Builtin::constructor("BigInt", 1, construct)),
    statics: &[
        Member::method_with_id(BuiltinId::BigIntAsIntN, "asIntN", 2, |cx, args| truncate_to_bits(cx, args, true)),
        Member::method_with_id(BuiltinId::BigIntAsUintN, "asUintN", 2, |cx, args| truncate_to_bits(cx, args, false)),
    ],
    members: &[
        Member::method("toLocaleString", 0, to_locale_string),
        Member::method("toString", 0, to_string),
        Member::method("valueOf", 0, |cx, args| Ok(this_bigint(cx, args)?.into())),
        Member::ToStringTag("BigInt"),
    ],
    ..Class::EMPTY
};

/// <https://tc39.es/ecma262/#sec-bigint-constructor-number-value>
fn construct(cx: &Context, args: &Args) -> Completion {
    if !args.new_target.is_undefined() {
        return cx.throw_type_error("BigInt is not a constructor");
    }
    let primitive = args.get(0).to_primitive(cx, Hint::Number)?;
    let bigint = match primitive.as_number() {
        None => primitive.to_bigint(cx),
        Some(number) if f64::from(number as i32) == number => Ok(BigInt::from_i128(cx, (number as i32).into())),
        Some(number) => match IBig::try_from(number) {
            Ok(integer) if number.fract() == 0.0 => BigInt::new(cx, integer),
            _ => cx.throw_range_error(format_args!(
                "The number {} cannot be converted to a BigInt because it is not an integer",
                primitive.describe()
            )),
        },
    };
    Ok(bigint?.into())
}

/// `BigInt.asIntN` and `BigInt.asUintN`.
#[inline]
fn truncate_to_bits(cx: &Context, args: &Args, signed: bool) -> Completion {
    let (bits, bigint) = (args.get(0).to_index(cx, "number of bits")? as usize, args.get(1).to_bigint(cx)?);
    let value = bigint.value();
    if let Some(unused_bits) = 64usize.checked_sub(bits).filter(|&unused_bits| unused_bits < 64) {
        let high = bigint.to_u64_wrapping() << unused_bits;
        return Ok(BigInt::from_i128(
            cx,
            if signed { (high as i64 >> unused_bits).into() } else { (high >> unused_bits).into() },
        )
        .into());
    }
    if bits > value.bit_len() + 1 && (signed || *value >= IBig::ZERO) {
        return Ok(bigint.into());
    }
    BigInt::check_bits(cx, bits.saturating_sub(1))?;
    let modulus = IBig::ONE << bits;
    let low = value & (&modulus - 1u8);
    Ok(BigInt::new(cx, if signed && bits > 0 && low.bit(bits - 1) { low - modulus } else { low })?.into())
}

fn this_bigint(cx: &Context, args: &Args) -> Completion<BigInt> {
    let bigint = Wrapper::unwrap(args.this).as_bigint();
    bigint.map_or_else(|| args.throw_bad_receiver(cx, "BigInt"), Ok)
}

fn to_string(cx: &Context, args: &Args) -> Completion {
    let (bigint, radix) = (this_bigint(cx, args)?, to_radix(cx, args.get(0))?);
    Ok(if radix == 10 {
        bigint.to_js_string(cx)
    } else {
        JsString::new(cx, &bigint.value().in_radix(radix).to_string())
    }
    .into())
}

fn to_locale_string(cx: &Context, args: &Args) -> Completion {
    Ok(JsString::new(cx, &group_thousands(&this_bigint(cx, args)?.value().to_string())).into())
}
