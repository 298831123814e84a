//! The `Math` namespace: <https://tc39.es/ecma262/#sec-math-object>.

mod sum;

use std::cell::Cell;
use std::f64::consts;
use std::hash::{BuildHasher, RandomState};

use propfan_vm::math::{self, MathCode, MathFunction};
use propfan_vm::{Args, BuiltinId, Class, Completion, Context, Member, Trace, Value, number};
use smallvec::SmallVec;

use self::sum::ExactSum;
use crate::state::LibraryState;

macro_rules! unary {
    ($name:literal, $function:expr) => {
        Member::method($name, 1, |cx, args| Ok(Value::number($function(args.get(0).to_number(cx)?))))
    };
    ($id:ident, $name:literal, $function:expr) => {
        Member::method_with_id(BuiltinId::$id, $name, 1, |cx, args| {
            Ok(Value::number($function(args.get(0).to_number(cx)?)))
        })
    };
}

macro_rules! math_function {
    ($function:ident, $name:literal, $length:literal) => {
        Member::method_with_id(BuiltinId::Math(MathFunction::$function), $name, $length, |cx, args| {
            call_math_function(cx, args, MathFunction::$function)
        })
    };
}

pub(crate) static MATH: Class = Class {
    members: &[
        unary!(MathAbs, "abs", f64::abs),
        math_function!(Acos, "acos", 1),
        unary!("acosh", acosh),
        math_function!(Asin, "asin", 1),
        unary!("asinh", asinh),
        math_function!(Atan, "atan", 1),
        unary!("atanh", atanh),
        math_function!(Atan2, "atan2", 2),
        math_function!(Cbrt, "cbrt", 1),
        unary!(MathCeil, "ceil", f64::ceil),
        Member::method_with_id(BuiltinId::MathClz32, "clz32", 1, |cx, args| {
            Ok(args.get(0).to_int32(cx)?.leading_zeros().into())
        }),
        math_function!(Cos, "cos", 1),
        unary!("cosh", f64::cosh),
        math_function!(Exp, "exp", 1),
        unary!("expm1", f64::exp_m1),
        unary!("f16round", round_to_f16),
        unary!(MathFloor, "floor", f64::floor),
        unary!(MathFround, "fround", round_to_f32),
        Member::method_with_id(BuiltinId::Math(MathFunction::Hypot), "hypot", 2, hypot),
        Member::method_with_id(BuiltinId::MathImul, "imul", 2, imul),
        math_function!(Log, "log", 1),
        unary!("log1p", f64::ln_1p),
        math_function!(Log10, "log10", 1),
        math_function!(Log2, "log2", 1),
        Member::method_with_id(BuiltinId::MathMax, "max", 2, |cx, args| find_extremum(cx, args, 1.0)),
        Member::method_with_id(BuiltinId::MathMin, "min", 2, |cx, args| find_extremum(cx, args, -1.0)),
        math_function!(Power, "pow", 2),
        Member::method_with_own_entry("random", 0, |cx, _| {
            Ok(Value::double(LibraryState::of(cx).random.get_or_init(Random::default).next()))
        }),
        unary!(MathRound, "round", number::round),
        unary!(MathSign, "sign", sign),
        math_function!(Sin, "sin", 1),
        unary!("sinh", f64::sinh),
        unary!(MathSqrt, "sqrt", f64::sqrt),
        Member::method("sumPrecise", 1, sum_precise),
        math_function!(Tan, "tan", 1),
        math_function!(Tanh, "tanh", 1),
        unary!(MathTrunc, "trunc", f64::trunc),
        Member::Constant("E", consts::E),
        Member::Constant("LN10", consts::LN_10),
        Member::Constant("LN2", consts::LN_2),
        Member::Constant("LOG10E", consts::LOG10_E),
        Member::Constant("LOG2E", consts::LOG2_E),
        Member::Constant("PI", consts::PI),
        Member::Constant("SQRT1_2", consts::FRAC_1_SQRT_2),
        Member::Constant("SQRT2", consts::SQRT_2),
        Member::ToStringTag("Math"),
    ],
    ..Class::EMPTY
};

#[inline(always)]
fn call_math_function(cx: &Context, args: &Args, function: MathFunction) -> Completion {
    let first = args.get(0).to_number(cx)?;
    Ok(Value::number(match function.code() {
        MathCode::Unary(code) => code(first),
        MathCode::Binary(code) => code(first, args.get(1).to_number(cx)?),
    }))
}

fn imul(cx: &Context, args: &Args) -> Completion {
    Ok(args.get(0).to_int32(cx)?.wrapping_mul(args.get(1).to_int32(cx)?).into())
}

/// `max` for a `direction` of 1, and `min` for -1.
#[inline]
fn find_extremum(cx: &Context, args: &Args, direction: f64) -> Completion {
    if !args.as_slice().is_empty() && args.as_slice().iter().fold(true, |all, value| all & value.is_int()) {
        let ints = args.as_slice().iter().map(|value| value.bits() as i32);
        return Ok(Value::int(if direction > 0.0 { ints.max() } else { ints.min() }.unwrap_or(0)));
    }
    let mut greatest = f64::NEG_INFINITY;
    for value in args.as_slice() {
        let number = value.to_number(cx)? * direction;
        if number > greatest || number.is_nan() || number == greatest && number.is_sign_positive() {
            greatest = number;
        }
    }
    Ok((greatest * direction).into())
}

fn sign(x: f64) -> f64 {
    if x == 0.0 { x } else { x.signum() }
}

/// From this magnitude on, 1 is negligible compared with `x * x`. The formulas of `std` overflow for much larger `x`.
const LARGE_ARGUMENT: f64 = (1 << 28) as f64;

/// The formula of `std` overflows for large `x`, and loses half its precision near 1.
fn acosh(x: f64) -> f64 {
    let excess = x - 1.0;
    match x {
        LARGE_ARGUMENT.. => x.ln() + consts::LN_2,
        2.0.. => (x + (x * x - 1.0).sqrt()).ln(),
        1.0.. => (excess + (excess * (x + 1.0)).sqrt()).ln_1p(),
        _ => f64::NAN,
    }
}

fn asinh(x: f64) -> f64 {
    if x.abs() >= LARGE_ARGUMENT { acosh(x.abs()).copysign(x) } else { x.asinh() }
}

/// The formula of `std` is accurate only for positive `x`.
fn atanh(x: f64) -> f64 {
    x.abs().atanh().copysign(x)
}

fn round_to_f32(x: f64) -> f64 {
    (x as f32).into()
}

fn round_to_f16(x: f64) -> f64 {
    propfan_vm::f16_from_bits(propfan_vm::f16_to_bits(x))
}

/// Converts all arguments first. [`math::hypot`] scales them to avoid overflow, and uses compensated summation.
fn hypot(cx: &Context, args: &Args) -> Completion {
    let mut numbers = SmallVec::<[f64; 4]>::new();
    for value in args.as_slice() {
        numbers.push(value.to_number(cx)?);
    }
    Ok(math::hypot(&numbers).into())
}

/// <https://tc39.es/ecma262/#sec-math.sumprecise>
fn sum_precise(cx: &Context, args: &Args) -> Completion {
    let mut sum = ExactSum::new();
    args.get(0).for_each_iterated(cx, |value| match value.as_number() {
        Some(number) if sum.add(number) => Ok(()),
        Some(_) => cx.throw_range_error("Math.sumPrecise was given too many numbers"),
        None => cx.throw_type_error(format_args!("{} is not a number", value.describe())),
    })?;
    Ok(sum.round_to_f64().into())
}

/// The xorshift128+ generator of `Math.random`, seeded by the operating system for each runtime.
#[derive(Trace)]
pub(crate) struct Random(Cell<[u64; 2]>);

impl Default for Random {
    fn default() -> Random {
        Random(Cell::new([0, 1].map(|half| RandomState::new().hash_one(half) | 1)))
    }
}

impl Random {
    fn next(&self) -> f64 {
        let [mut s1, s0] = self.0.get();
        s1 ^= s1 << 23;
        s1 ^= s0 ^ (s1 >> 17) ^ (s0 >> 26);
        self.0.set([s0, s1]);
        (s1.wrapping_add(s0) >> 11) as f64 / (1u64 << 53) as f64
    }
}
