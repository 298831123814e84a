//! Inlining of the functions of `Math` and `Number`.

use crate::build::Builder;
use crate::ir::{Guard, MathFunction, Op, Range, Repr, TypeBitset};
use propfan_codegen::graph::Node;
use propfan_codegen::machine::{Condition, FloatOp, FloatUnaryOp, IntOp};
use propfan_vm::BuiltinId;
use propfan_vm::math::MathCode;
use propfan_vm::number::MAX_SAFE_INTEGER;

/// Inlines a `Math` or `Number` function. `arguments` must not be empty.
pub(super) fn inline_numeric_builtin(builder: &mut Builder, builtin: BuiltinId, arguments: &[Node]) -> Option<Node> {
    let optimistic = builder.deopt_count() == 0;
    let as_ints = optimistic
        && arguments.iter().all(|&it| {
            builder.ty(it).is_int32() || !builder.ty(it).is(TypeBitset::NUMBER) && builder.ty(it).maybe(Range::INT32)
        });
    let numbers = |b: &mut Builder, guard| arguments.iter().map(|&it| b.guard(guard, &[it])).collect::<Vec<_>>();
    let (op, arity) = match builtin {
        BuiltinId::MathImul if arguments.len() == 2 => {
            let inputs = numbers(builder, Guard::Truncatable);
            return Some(builder.pure(Op::Int32(IntOp::Mul), &inputs));
        }
        BuiltinId::MathClz32 => {
            let inputs = numbers(builder, Guard::Truncatable);
            return Some(builder.pure(Op::LeadingZeros, &inputs[..1]));
        }
        BuiltinId::MathMin | BuiltinId::MathMax => {
            let op = Op::Float64(if builtin == BuiltinId::MathMin { FloatOp::Min } else { FloatOp::Max });
            return numbers(builder, if as_ints { Guard::Int32 } else { Guard::Number })
                .into_iter()
                .reduce(|a, b| builder.pure(op, &[a, b]));
        }
        BuiltinId::MathAbs if as_ints => {
            let (value, zero) = (builder.guard(Guard::Int32, &arguments[..1]), builder.int(0));
            let negated = builder.pure(Op::Int32(IntOp::Sub), &[zero, value]);
            let magnitude = builder.pure(Op::Int32Max, &[value, negated]);
            return Some(builder.guard(Guard::NonNegative, &[magnitude]));
        }
        BuiltinId::NumberConstructor if optimistic => {
            return Some(builder.guard_type(arguments[0], TypeBitset::NUMBER));
        }
        BuiltinId::GlobalIsNaN | BuiltinId::NumberIsNaN if optimistic => {
            let number = builder.guard(Guard::Number, &arguments[..1]);
            return Some(builder.pure(Op::Float64Compare(Condition::NotEqual), &[number; 2]));
        }
        BuiltinId::IsFinite | BuiltinId::NumberIsInteger | BuiltinId::NumberIsSafeInteger if optimistic => {
            let limit = if builtin == BuiltinId::NumberIsSafeInteger { MAX_SAFE_INTEGER as f64 } else { f64::MAX };
            let (number, limit) = (builder.guard(Guard::Number, &arguments[..1]), builder.constant(limit));
            let absolute_value = builder.pure(Op::Float64Unary(FloatUnaryOp::Abs), &[number]);
            if builtin == BuiltinId::IsFinite {
                return Some(builder.pure(Op::Float64Compare(Condition::LessOrEqual), &[absolute_value, limit]));
            }
            // For an infinity the difference is NaN, so the comparison is false.
            let truncated = builder.pure(Op::Float64Unary(FloatUnaryOp::Trunc), &[absolute_value]);
            let inputs = [builder.pure(Op::Float64(FloatOp::Sub), &[absolute_value, truncated]), builder.int(0)];
            let is_integer = builder.pure(Op::Float64Compare(Condition::Equal), &inputs);
            if builtin == BuiltinId::NumberIsInteger {
                return Some(is_integer);
            }
            let (is_safe, no) = (
                builder.pure(Op::Float64Compare(Condition::LessOrEqual), &[absolute_value, limit]),
                builder.constant(false),
            );
            return Some(builder.pure(Op::Select(Repr::Bit), &[is_safe, is_integer, no]));
        }
        BuiltinId::MathSign => {
            let (number, zero) = (builder.guard(Guard::Number, &arguments[..1]), builder.int(0));
            let sign =
                [([zero, number], 1), ([number, zero], -1)].into_iter().fold(number, |otherwise, (order, sign)| {
                    let inputs =
                        [builder.pure(Op::Float64Compare(Condition::Less), &order), builder.int(sign), otherwise];
                    builder.pure(Op::Select(Repr::Float64), &inputs)
                });
            return Some(if optimistic { builder.guard(Guard::Int32, &[sign]) } else { sign });
        }
        BuiltinId::MathAbs => (Op::Float64Unary(FloatUnaryOp::Abs), 1),
        BuiltinId::MathSqrt => (Op::Float64Unary(FloatUnaryOp::Sqrt), 1),
        BuiltinId::MathFloor => (Op::Float64Unary(FloatUnaryOp::Floor), 1),
        BuiltinId::MathCeil => (Op::Float64Unary(FloatUnaryOp::Ceil), 1),
        BuiltinId::MathTrunc => (Op::Float64Unary(FloatUnaryOp::Trunc), 1),
        BuiltinId::MathRound => (Op::Round, 1),
        BuiltinId::MathFround => (Op::RoundToFloat32, 1),
        BuiltinId::Math(MathFunction::Hypot) if arguments.len() != 2 => return None,
        BuiltinId::Math(function) => (Op::Math(function), if let MathCode::Unary(_) = function.code() { 1 } else { 2 }),
        _ => return None,
    };
    let inputs: Vec<_> = arguments.get(..arity)?.iter().map(|&it| builder.guard(Guard::Number, &[it])).collect();
    let result = builder.pure(op, &inputs);
    let rounds =
        matches!(builtin, BuiltinId::MathFloor | BuiltinId::MathCeil | BuiltinId::MathTrunc | BuiltinId::MathRound);
    Some(if rounds && optimistic { builder.guard(Guard::Int32, &[result]) } else { result })
}
