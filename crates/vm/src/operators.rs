//! The operators, for any operands. Every tier calls these when its fast path does not apply.

use std::cmp::Ordering;

use propfan_bytecode::{Comparison, Instruction, Reg};

use crate::number::{self, to_int32};
use crate::{BigInt, BuiltinId, Completion, Context, Hint, Object, Unpacked, Value, names, symbols};

macro_rules! operators {
    ($($binary:ident),*; $($unary:ident),*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[repr(u8)]
        pub enum BinaryOperator {
            $($binary,)*
        }

        impl BinaryOperator {
            /// The operator of an instruction, with its destination and operands.
            pub fn of(instruction: Instruction) -> Option<(Self, Reg, Reg, Reg)> {
                match instruction {
                    $(Instruction::$binary { dst, lhs, rhs } => Some((Self::$binary, dst, lhs, rhs)),)*
                    _ => None,
                }
            }
        }

        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[repr(u8)]
        pub enum UnaryOperator {
            $($unary,)*
        }

        impl UnaryOperator {
            /// The operator of an instruction, with its destination and operand.
            pub fn of(instruction: Instruction) -> Option<(Self, Reg, Reg)> {
                match instruction {
                    $(Instruction::$unary { dst, src } => Some((Self::$unary, dst, src)),)*
                    _ => None,
                }
            }
        }
    };
}

operators! {
    Add, Subtract, Multiply, Divide, Remainder, Power, BitAnd, BitOr, BitXor, ShiftLeft, ShiftRight, ShiftRightUnsigned;
    Negate, BitNot, Increment, Decrement, ToNumber, ToNumeric
}

impl BinaryOperator {
    #[inline(always)]
    pub fn apply_to_numbers(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Remainder => number::remainder(a, b),
            Self::Power => number::power(a, b),
            Self::BitAnd => (to_int32(a) & to_int32(b)).into(),
            Self::BitOr => (to_int32(a) | to_int32(b)).into(),
            Self::BitXor => (to_int32(a) ^ to_int32(b)).into(),
            Self::ShiftLeft => to_int32(a).wrapping_shl(to_int32(b) as u32).into(),
            Self::ShiftRight => to_int32(a).wrapping_shr(to_int32(b) as u32).into(),
            Self::ShiftRightUnsigned => (to_int32(a) as u32).wrapping_shr(to_int32(b) as u32).into(),
        }
    }

    /// The result, if it is an int32 that is cheap to compute. `None` means that the caller must use doubles.
    #[inline(always)]
    pub(crate) fn try_apply_to_int32s(self, a: i32, b: i32) -> Option<i32> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b).filter(|&product| product != 0 || (a | b) >= 0),
            Self::Remainder if a >= 0 && b > 0 => Some(a % b),
            Self::Divide | Self::Remainder | Self::Power => None,
            Self::BitAnd => Some(a & b),
            Self::BitOr => Some(a | b),
            Self::BitXor => Some(a ^ b),
            Self::ShiftLeft => Some(a.wrapping_shl(b as u32)),
            Self::ShiftRight => Some(a.wrapping_shr(b as u32)),
            Self::ShiftRightUnsigned => (a as u32).wrapping_shr(b as u32).try_into().ok(),
        }
    }

    /// <https://tc39.es/ecma262/#sec-applystringornumericbinaryoperator>
    pub(crate) fn apply(self, cx: &Context, mut a: Value, mut b: Value) -> Completion {
        if self == Self::Add {
            (a, b) = (a.to_primitive(cx, Hint::Default)?, b.to_primitive(cx, Hint::Default)?);
            if a.is_string() || b.is_string() {
                return Ok(a.to_js_string(cx)?.concat(cx, b.to_js_string(cx)?)?.into());
            }
        }
        let (a, b) = (a.to_numeric(cx)?, b.to_numeric(cx)?);
        match (a.unpack(), b.unpack()) {
            (Unpacked::Number(a), Unpacked::Number(b)) => Ok(Value::number(self.apply_to_numbers(a, b))),
            (Unpacked::BigInt(a), Unpacked::BigInt(b)) => Ok(a.apply_binary(cx, self, b)?.into()),
            _ => cx.throw_type_error("Cannot mix BigInt and other types, use explicit conversions"),
        }
    }
}

impl UnaryOperator {
    #[inline]
    pub(crate) fn apply(self, cx: &Context, value: Value) -> Completion {
        if self == Self::ToNumber
            && let Some(text) = value.as_string()
            && let Some(index) = text.units(cx).array_index()
        {
            return Ok(index.into());
        }
        self.apply_slow(cx, value)
    }

    fn apply_slow(self, cx: &Context, value: Value) -> Completion {
        let value = if self == Self::ToNumber { value.to_number(cx)?.into() } else { value.to_numeric(cx)? };
        if let Some(bigint) = value.as_bigint() {
            let (operator, operand) = match self {
                Self::Negate => (BinaryOperator::Multiply, -1),
                Self::BitNot => (BinaryOperator::BitXor, -1),
                Self::Increment => (BinaryOperator::Add, 1),
                Self::Decrement => (BinaryOperator::Add, -1),
                Self::ToNumber | Self::ToNumeric => return Ok(value),
            };
            return Ok(bigint.apply_binary(cx, operator, BigInt::from_i128(cx, operand))?.into());
        }
        let number = value.to_number(cx)?;
        Ok(Value::number(match self {
            Self::Negate => -number,
            Self::BitNot => (!to_int32(number)).into(),
            Self::Increment => number + 1.0,
            Self::Decrement => number - 1.0,
            Self::ToNumber | Self::ToNumeric => number,
        }))
    }
}

#[inline(always)]
pub(crate) fn compare_numbers<T: PartialOrd>(comparison: Comparison, a: T, b: T) -> bool {
    match comparison {
        Comparison::Less => a < b,
        Comparison::LessOrEqual => a <= b,
        Comparison::Greater => a > b,
        Comparison::GreaterOrEqual => a >= b,
        Comparison::Equal | Comparison::StrictEqual => a == b,
    }
}

/// Evaluates `a comparison b` for any operands. It may run a script.
#[inline]
pub(crate) fn compare(cx: &Context, comparison: Comparison, a: Value, b: Value) -> Completion<bool> {
    if let (Some(a), Some(b)) = (a.as_bigint(), b.as_bigint()) {
        return Ok(compare_numbers(comparison, a.compare(b), Ordering::Equal));
    }
    match comparison {
        Comparison::StrictEqual => Ok(a.strictly_equals(cx, b)),
        Comparison::Equal => loosely_equal(cx, a, b),
        _ => {
            let order = compare_primitives(cx, a.to_primitive(cx, Hint::Number)?, b.to_primitive(cx, Hint::Number)?)?;
            Ok(order.is_some_and(|order| compare_numbers(comparison, order, Ordering::Equal)))
        }
    }
}

/// <https://tc39.es/ecma262/#sec-islessthan>, for primitives.
fn compare_primitives(cx: &Context, a: Value, b: Value) -> Completion<Option<Ordering>> {
    Ok(match (a.unpack(), b.unpack()) {
        (Unpacked::String(a), Unpacked::String(b)) => Some(a.units(cx).cmp(&b.units(cx))),
        (Unpacked::BigInt(a), Unpacked::BigInt(b)) => Some(a.compare(b)),
        (Unpacked::BigInt(a), Unpacked::String(b)) => BigInt::parse(cx, b.units(cx))?.map(|b| a.value().cmp(b.value())),
        (Unpacked::BigInt(a), _) => a.compare_with_number(b.to_number(cx)?),
        (_, Unpacked::BigInt(_)) => compare_primitives(cx, b, a)?.map(Ordering::reverse),
        _ => a.to_number(cx)?.partial_cmp(&b.to_number(cx)?),
    })
}

/// <https://tc39.es/ecma262/#sec-islooselyequal>
fn loosely_equal(cx: &Context, a: Value, b: Value) -> Completion<bool> {
    if a.is_nullish() || b.is_nullish() {
        return Ok(a.is_nullish() && b.is_nullish());
    }
    match (a.unpack(), b.unpack()) {
        (Unpacked::Object(_), Unpacked::Object(_)) => Ok(a == b),
        (Unpacked::Object(_), _) => loosely_equal(cx, a.to_primitive(cx, Hint::Default)?, b),
        (_, Unpacked::Object(_)) => loosely_equal(cx, a, b.to_primitive(cx, Hint::Default)?),
        (Unpacked::Symbol(_), _) | (_, Unpacked::Symbol(_)) => Ok(a == b),
        (Unpacked::String(a), Unpacked::String(b)) => Ok(a.equals(cx, b)),
        _ => Ok(compare_primitives(cx, a, b)? == Some(Ordering::Equal)),
    }
}

/// <https://tc39.es/ecma262/#sec-instanceofoperator>
pub(crate) fn instance_of(cx: &Context, value: Value, target: Value) -> Completion<bool> {
    let Some(constructor) = target.as_object() else {
        return cx.throw_type_error("Right-hand side of 'instanceof' is not an object");
    };
    match crate::cache::get_cached(cx, target, symbols::hasInstance)? {
        method if method.is_nullish() && !constructor.is_callable() => {
            cx.throw_type_error("Right-hand side of 'instanceof' is not callable")
        }
        method if method.is_nullish() || BuiltinId::of(method) == Some(BuiltinId::HasInstance) => {
            constructor.ordinary_has_instance(cx, value)
        }
        method => Ok(method.call(cx, target, &[value])?.to_boolean()),
    }
}

impl Object {
    /// <https://tc39.es/ecma262/#sec-ordinaryhasinstance>
    #[inline]
    pub fn ordinary_has_instance(self, cx: &Context, value: Value) -> Completion<bool> {
        if let Some(bound) = self.as_bound_function() {
            cx.check_stack()?;
            return instance_of(cx, value, bound.target().into());
        }
        let Some(object) = value.as_object() else { return Ok(false) };
        if !self.is_callable() {
            return Ok(false);
        }
        let cached_prototype =
            self.downcast().and_then(crate::Function::cached_instance_shape).and_then(crate::Shape::prototype);
        let prototype = cached_prototype.map_or_else(
            || crate::cache::get_cached(cx, self.into(), names::prototype),
            |prototype_object| Ok(prototype_object.into()),
        )?;
        let Some(prototype) = prototype.as_object() else {
            let description = prototype.describe();
            return cx.throw_type_error(format_args!(
                "Function has non-object prototype '{description}' in instanceof check"
            ));
        };
        object.inherits_from(cx, prototype)
    }

    /// Whether `prototype` is in this object's prototype chain. It runs proxy traps.
    #[inline]
    pub fn inherits_from(mut self, cx: &Context, prototype: Object) -> Completion<bool> {
        while let Some(next) = self.get_prototype_of(cx)? {
            if next == prototype {
                return Ok(true);
            }
            self = next;
        }
        Ok(false)
    }
}
