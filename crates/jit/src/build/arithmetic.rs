//! Unary, binary and comparison operators, specialized on the operands' types and type feedback.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::{Condition, FloatOp, FloatUnaryOp, IntOp};
use propfan_vm::bytecode::Comparison;
use propfan_vm::{BinaryOperator, JsString, PropertyKey, TypeFeedback, UnaryOperator, Value, names};

use super::bigints;
use super::property;
use super::{BuildResult, Builder};
use crate::ir::{Arithmetic, Guard, MathFunction, Op, Range, Repr, TypeBitset};

const NUMBERS: TypeFeedback = TypeFeedback::INT.or(TypeFeedback::DOUBLE).or(TypeFeedback::OVERFLOW);
const ODDBALLS: TypeFeedback = TypeFeedback::BOOLEAN.or(TypeFeedback::NULLISH);
/// The result of `typeof` for each type.
const TYPE_NAMES: [(TypeBitset, PropertyKey); 8] = [
    (TypeBitset::NUMBER, names::number),
    (TypeBitset::STRING, names::string),
    (TypeBitset::BOOLEAN, names::boolean),
    (TypeBitset::UNDEFINED, names::undefined),
    (TypeBitset::SYMBOL, names::symbol),
    (TypeBitset::BIGINT, names::bigint),
    (TypeBitset::CALLABLE, names::function),
    (TypeBitset::OBJECT.without(TypeBitset::CALLABLE).or(TypeBitset::NULL), names::object),
];

/// The speculation on the operands of a numeric operator.
#[derive(Clone, Copy, PartialEq)]
enum NumberHint {
    Int32,
    Number,
    NumberOrOddball,
}

/// The type feedback of the current instruction. The interpreter's int32 fast path records none, so int32 is added
/// after a deopt.
fn operand_feedback(builder: &Builder) -> TypeFeedback {
    builder.frame.op().type_feedback().or(if builder.deopt_count() > 0 { TypeFeedback::INT } else { TypeFeedback(0) })
}

/// Chooses the narrowest speculation that the types of `operands` and the feedback allow, or `None` if they may not
/// be numeric.
fn select_number_hint(builder: &Builder, operands: &[Node]) -> Option<NumberHint> {
    let all = |test: &dyn Fn(crate::ir::Type) -> bool| operands.iter().all(|&operand| test(builder.ty(operand)));
    let feedback = operand_feedback(builder);
    Some(match () {
        () if all(&|ty| ty.is_int32()) => NumberHint::Int32,
        () if !builder.may_speculate() => return all(&|ty| ty.is(TypeBitset::NUMBER)).then_some(NumberHint::Number),
        () if feedback.is_subset_of(TypeFeedback::INT.or(TypeFeedback::OVERFLOW))
            && builder.deopt_count() == 0
            && all(&|ty| ty.maybe(Range::INT32)) =>
        {
            NumberHint::Int32
        }
        () if all(&|ty| ty.is(TypeBitset::NUMBER)) => NumberHint::Number,
        () if feedback.is_subset_of(NUMBERS) && all(&|ty| ty.maybe(TypeBitset::NUMBER)) => NumberHint::Number,
        () if feedback.is_subset_of(NUMBERS.or(ODDBALLS))
            && all(&|ty| ty.maybe(TypeBitset::NUMBER.or(TypeBitset::BOOLEAN).or(TypeBitset::NULLISH))) =>
        {
            NumberHint::NumberOrOddball
        }
        () => return None,
    })
}

/// Guards `value` according to `operands`, and returns it as a number.
fn guard_number(builder: &mut Builder, value: Node, operands: NumberHint) -> Node {
    let guard = match operands {
        NumberHint::Int32 => Guard::Int32,
        NumberHint::Number => Guard::Number,
        NumberHint::NumberOrOddball => Guard::NumberOrOddball,
    };
    builder.guard(guard, &[value])
}

/// Guards `value` according to `operands`, and returns its ToInt32.
fn guard_truncated(builder: &mut Builder, value: Node, operands: NumberHint) -> Node {
    if operands == NumberHint::Number || builder.ty(value).is(TypeBitset::NUMBER) {
        return builder.guard(Guard::MixedTruncatable, &[value]);
    }
    let number = guard_number(builder, value, operands);
    builder.pure(Op::TruncateToInt32, &[number])
}

/// Guards that both `operands` are BigInts, if the feedback allows it.
fn guard_bigint_operands(builder: &mut Builder, operands: [Node; 2]) -> Option<[Node; 2]> {
    let feedback = operand_feedback(builder);
    (feedback.has(TypeFeedback::OTHER) && feedback.is_subset_of(TypeFeedback::OTHER.or(TypeFeedback::OVERFLOW)))
        .then(|| operands.map(|operand| builder.guard_type(operand, TypeBitset::BIGINT)))
}

/// Whether the current instruction has never overflowed int32 or deoptimized.
fn results_were_int32(builder: &Builder) -> bool {
    !operand_feedback(builder).has(TypeFeedback::OVERFLOW) && builder.deopt_count() == 0
}

/// Converts boolean operands to 0 or 1, as in `count += a < b`. Returns `None` unless one operand is a boolean and
/// the feedback has only int32s and oddballs.
fn convert_boolean_operands(builder: &mut Builder, operands: [Node; 2]) -> Option<[Node; 2]> {
    let is_boolean = |this: &Builder, operand| this.ty(operand).is(TypeBitset::BOOLEAN);
    let were_int32 = operand_feedback(builder).is_subset_of(TypeFeedback::INT.or(TypeFeedback::OVERFLOW).or(ODDBALLS))
        && builder.deopt_count() == 0;
    let applies = operands.iter().any(|&it| is_boolean(builder, it))
        && operands.iter().all(|&it| is_boolean(builder, it) || builder.ty(it).maybe(Range::INT32));
    (were_int32 && applies).then(|| {
        let [one, zero] = [1, 0].map(|int| builder.int(int));
        operands.map(
            |it| if is_boolean(builder, it) { builder.pure(Op::Select(Repr::Int32), &[it, one, zero]) } else { it },
        )
    })
}

pub(super) fn build_binary(builder: &mut Builder, operator: BinaryOperator, a: Node, b: Node) -> BuildResult {
    if let Some([a, b]) = convert_boolean_operands(builder, [a, b]) {
        return Ok(build_number_operation(builder, operator, a, b, NumberHint::Int32));
    }
    if let Some(operands) = select_number_hint(builder, &[a, b]) {
        return Ok(build_number_operation(builder, operator, a, b, operands));
    }
    if let Some(operands) = guard_bigint_operands(builder, [a, b]) {
        return Ok(bigints::build_bigint_binary(builder, operator, operands));
    }
    if operator != BinaryOperator::Add {
        return Ok(builder.emit_generic(TypeBitset::NUMBER.or(TypeBitset::BIGINT)));
    }
    let (feedback, is_string) =
        (operand_feedback(builder), [a, b].map(|operand| builder.ty(operand).is(TypeBitset::STRING)));
    if is_string == [true; 2]
        || builder.may_speculate()
            && (feedback.is_subset_of(TypeFeedback::STRING.or(TypeFeedback::OVERFLOW)) || is_string.contains(&true))
    {
        let feedback = TypeFeedback(feedback.0 & !TypeFeedback::OVERFLOW.0);
        let other = if feedback == TypeFeedback::STRING || builder.deopt_count() > 0 {
            feedback
        } else {
            TypeFeedback(feedback.0 & !TypeFeedback::STRING.0)
        };
        if let Some(left) = try_build_to_string(builder, a, other)
            && let Some(right) = try_build_to_string(builder, b, other)
        {
            let is_empty = |part| builder.as_constant(part).and_then(Value::as_string).is_some_and(JsString::is_empty);
            return Ok(match [left, right].map(is_empty) {
                [true, _] => right,
                [_, true] => left,
                _ => builder.emit(Op::Concatenate, &[left, right]),
            });
        }
    }
    let result = if is_string.contains(&true) {
        TypeBitset::STRING
    } else {
        TypeBitset::STRING.or(TypeBitset::NUMBER).or(TypeBitset::BIGINT)
    };
    if !feedback.has(TypeFeedback::STRING) {
        return Ok(builder.emit_generic(result));
    }
    let strings = |this: &mut Builder| {
        let operands = [a, b].map(|operand| this.guard_type(operand, TypeBitset::STRING));
        Ok(this.emit(Op::Concatenate, &operands))
    };
    if builder.may_speculate() {
        builder.with_slow_path(strings, |this| Ok(this.emit_generic(result)))
    } else {
        Ok(builder.emit_generic(result))
    }
}

/// Builds ToString of `value`, if its type or `feedback` shows a string or a number.
pub(super) fn try_build_to_string(builder: &mut Builder, value: Node, feedback: TypeFeedback) -> Option<Node> {
    let is = |bitset, expected_feedback: TypeFeedback| {
        builder.ty(value).is(bitset)
            || feedback.0 != 0
                && feedback.is_subset_of(expected_feedback)
                && builder.may_speculate()
                && builder.ty(value).maybe(bitset)
    };
    if is(TypeBitset::STRING, TypeFeedback::STRING) {
        Some(builder.guard_type(value, TypeBitset::STRING))
    } else if is(TypeBitset::NUMBER, NUMBERS) {
        let number = builder.guard(Guard::Number, &[value]);
        Some(builder.emit(Op::NumberToString, &[number]))
    } else {
        None
    }
}

/// Builds `operator` on numbers. It uses checked int32 arithmetic if the operands and all recorded results are
/// int32s.
fn build_number_operation(
    builder: &mut Builder,
    operator: BinaryOperator,
    a: Node,
    b: Node,
    operands: NumberHint,
) -> Node {
    use BinaryOperator::*;
    let (checked, float_op) = match operator {
        Add => (Some(Arithmetic::Add), Op::Float64(FloatOp::Add)),
        Subtract => (Some(Arithmetic::Subtract), Op::Float64(FloatOp::Sub)),
        Multiply => (Some(Arithmetic::Multiply), Op::Float64(FloatOp::Mul)),
        Divide => (Some(Arithmetic::Divide), Op::Float64(FloatOp::Div)),
        Remainder => (Some(Arithmetic::Remainder), Op::Math(MathFunction::Remainder)),
        Power => (None, Op::Math(MathFunction::Power)),
        BitAnd => return build_bitwise(builder, IntOp::And, a, b, operands),
        BitOr => return build_bitwise(builder, IntOp::Or, a, b, operands),
        BitXor => return build_bitwise(builder, IntOp::Xor, a, b, operands),
        ShiftLeft => return build_bitwise(builder, IntOp::Shl, a, b, operands),
        ShiftRight => return build_bitwise(builder, IntOp::Sar, a, b, operands),
        ShiftRightUnsigned => {
            let bits = build_bitwise(builder, IntOp::Shr, a, b, operands);
            return builder.pure(Op::Uint32ToFloat64, &[bits]);
        }
    };
    let inputs = [a, b].map(|operand| guard_number(builder, operand, operands));
    match checked {
        Some(op) if operands == NumberHint::Int32 && results_were_int32(builder) => {
            builder.emit(Op::CheckedInt32Op(op, true), &inputs)
        }
        _ if operator == Power && builder.js_graph.as_int(b) == Some(2) => {
            builder.pure(Op::Float64(FloatOp::Mul), &[inputs[0]; 2])
        }
        _ => {
            let result = builder.pure(float_op, &inputs);
            let expects_int32 = matches!(operator, Remainder | Power) && results_were_int32(builder);
            if expects_int32 { builder.guard(Guard::Int32, &[result]) } else { result }
        }
    }
}

fn build_bitwise(builder: &mut Builder, op: IntOp, a: Node, b: Node, operands: NumberHint) -> Node {
    let inputs = [a, b].map(|operand| guard_truncated(builder, operand, operands));
    builder.pure(Op::Int32(op), &inputs)
}

pub(super) fn build_unary(builder: &mut Builder, operator: UnaryOperator, value: Node) -> Node {
    let Some(operands) = select_number_hint(builder, &[value]) else {
        return builder.emit_generic(if operator == UnaryOperator::ToNumber {
            TypeBitset::NUMBER
        } else {
            TypeBitset::NUMBER.or(TypeBitset::BIGINT)
        });
    };
    let (one, minus_one) = (builder.int(1), builder.int(-1));
    match operator {
        UnaryOperator::Increment => build_number_operation(builder, BinaryOperator::Add, value, one, operands),
        UnaryOperator::Decrement => build_number_operation(builder, BinaryOperator::Subtract, value, one, operands),
        UnaryOperator::BitNot => build_bitwise(builder, IntOp::Xor, value, minus_one, operands),
        UnaryOperator::Negate if operands == NumberHint::Int32 && results_were_int32(builder) => {
            build_number_operation(builder, BinaryOperator::Multiply, value, minus_one, operands)
        }
        UnaryOperator::Negate => {
            let number = guard_number(builder, value, operands);
            builder.pure(Op::Float64Unary(FloatUnaryOp::Neg), &[number])
        }
        UnaryOperator::ToNumber | UnaryOperator::ToNumeric if builder.ty(value).is(TypeBitset::NUMBER) => value,
        UnaryOperator::ToNumber | UnaryOperator::ToNumeric => guard_number(builder, value, operands),
    }
}

/// The code unit of `string`, if `string` is known to have length 1.
fn as_single_code_unit(builder: &mut Builder, string: Node) -> Option<Node> {
    let root = builder.js_graph.skip_identities(string);
    if builder.js_graph.op(root) == Op::StringFromCodeUnit {
        return Some(builder.js_graph.graph.input(root, 0));
    }
    let constant = builder.as_constant(string)?.as_string().filter(|constant| constant.len() == 1)?;
    Some(builder.int(constant.units(builder.cx).get(0)?.into()))
}

/// Returns the boolean result, or `None` if the comparison needs the slow path.
pub(super) fn try_build_comparison(builder: &mut Builder, comparison: Comparison, a: Node, b: Node) -> Option<Node> {
    let (condition, a, b) = match comparison {
        Comparison::Less => (Condition::Less, a, b),
        Comparison::LessOrEqual => (Condition::LessOrEqual, a, b),
        Comparison::Greater => (Condition::Less, b, a),
        Comparison::GreaterOrEqual => (Condition::LessOrEqual, b, a),
        Comparison::Equal | Comparison::StrictEqual => (Condition::Equal, a, b),
    };
    if let Some((a, b)) = as_single_code_unit(builder, a).zip(as_single_code_unit(builder, b)) {
        return Some(builder.pure(Op::Int32Compare(condition), &[a, b]));
    }
    // A symbol records the same feedback as a BigInt, but is only ever compared for equality.
    let is_bigint = condition != Condition::Equal || [a, b].iter().any(|&it| builder.ty(it).is(TypeBitset::BIGINT));
    if is_bigint && let Some(operands) = guard_bigint_operands(builder, [a, b]) {
        let order = [builder.emit(Op::BigIntCompare, &operands), builder.int(0)];
        return Some(builder.pure(Op::Int32Compare(condition), &order));
    }
    let is_equality = condition == Condition::Equal;
    let (feedback, types) = (operand_feedback(builder), [builder.ty(a), builder.ty(b)]);
    if comparison == Comparison::StrictEqual
        && types.iter().any(|ty| ty.is(TypeBitset::UNIQUE) || !ty.maybe(TypeBitset::NUMBER))
    {
        return Some(build_strict_equal(builder, a, b));
    }
    if let Some(operands) =
        select_number_hint(builder, &[a, b]).filter(|&operands| operands != NumberHint::NumberOrOddball || !is_equality)
    {
        let inputs = [a, b].map(|operand| guard_number(builder, operand, operands));
        return Some(builder.pure(Op::Float64Compare(condition), &inputs));
    }
    let may_speculate = builder.may_speculate();
    let both = |bitset, expected_feedback: TypeFeedback| {
        types.iter().all(|ty| ty.is(bitset))
            || feedback.is_subset_of(expected_feedback) && may_speculate && types.iter().all(|ty| ty.maybe(bitset))
    };
    let mut guarded = |bitset| [a, b].map(|operand| builder.guard_type(operand, bitset));
    if both(TypeBitset::STRING, TypeFeedback::STRING) {
        let [a, b] = guarded(TypeBitset::STRING);
        return Some(match condition {
            Condition::Equal => build_strict_equal(builder, a, b),
            Condition::Less => builder.emit(Op::StringLess, &[a, b]),
            _ => {
                let greater = builder.emit(Op::StringLess, &[b, a]);
                builder.pure(Op::Not, &[greater])
            }
        });
    }
    if comparison == Comparison::StrictEqual {
        let unique = feedback.is_subset_of(TypeFeedback::OBJECT.or(ODDBALLS)) && builder.deopt_count() == 0;
        let bitset = if feedback == TypeFeedback::OBJECT { TypeBitset::OBJECT } else { TypeBitset::UNIQUE };
        let b = if unique { builder.guard_type(b, bitset) } else { b };
        return Some(build_strict_equal(builder, a, b));
    }
    for (bitset, expected_feedback) in
        [(TypeBitset::OBJECT, TypeFeedback::OBJECT), (TypeBitset::BOOLEAN, TypeFeedback::BOOLEAN)]
    {
        if is_equality && both(bitset, expected_feedback) {
            let inputs = guarded(bitset);
            return Some(builder.pure(Op::ReferenceEqual, &inputs));
        }
    }
    if is_equality && both(TypeBitset::OBJECT.or(TypeBitset::NULLISH), TypeFeedback::OBJECT.or(TypeFeedback::NULLISH)) {
        let [a, b] = guarded(TypeBitset::OBJECT.or(TypeBitset::NULLISH));
        let [a_nullish, b_nullish] =
            [a, b].map(|operand| builder.emit(Op::Test(Guard::Type(TypeBitset::NULLISH)), &[operand]));
        return builder
            .build_diamond(a_nullish, None, |this, nullish| {
                Ok(if nullish { b_nullish } else { this.pure(Op::ReferenceEqual, &[a, b]) })
            })
            .ok();
    }
    None
}

fn build_strict_equal(builder: &mut Builder, a: Node, b: Node) -> Node {
    match builder.as_constant(a).zip(builder.as_constant(b)) {
        Some((a, b)) => builder.constant(a.strictly_equals(builder.cx, b)),
        None => try_fold_typeof_comparison(builder, a, b)
            .or_else(|| try_fold_typeof_comparison(builder, b, a))
            .unwrap_or_else(|| builder.emit(Op::StrictEqual, &[a, b])),
    }
}

/// Folds `typeof x === name` to a type test of `x`, if `result` is a `TypeOf` node and `name` is one of its
/// possible results.
fn try_fold_typeof_comparison(builder: &mut Builder, result: Node, name: Node) -> Option<Node> {
    let result = builder.js_graph.skip_identities(result);
    if builder.js_graph.op(result) != Op::TypeOf {
        return None;
    }
    let (name, value) = (property::as_name(builder, name)?, builder.js_graph.graph.input(result, 0));
    let (bitset, _) = TYPE_NAMES.into_iter().find(|row| row.1 == name)?;
    Some(builder.emit(Op::Test(Guard::Type(bitset)), &[value]))
}

pub(super) fn build_same_value(builder: &mut Builder, values: [Node; 2]) -> BuildResult {
    let is_number = Guard::Type(TypeBitset::NUMBER);
    let first = builder.emit(Op::Test(is_number), &values[..1]);
    builder.build_diamond(first, None, |b, first| {
        if !first {
            return Ok(build_strict_equal(b, values[0], values[1]));
        }
        let second = b.emit(Op::Test(is_number), &values[1..]);
        b.build_diamond(second, None, |b, second| {
            if !second {
                return Ok(b.constant(false));
            }
            let numbers = values.map(|value| b.emit(Op::TypeGuard(is_number), &[value]));
            Ok(b.pure(Op::NumberSameValue, &numbers))
        })
    })
}

pub(super) fn build_to_boolean(builder: &mut Builder, value: Node) -> Node {
    if let Some(constant) = builder.as_constant(value) {
        return builder.constant(constant.to_boolean());
    }
    let feedback = builder.frame.op().type_feedback();
    let value = match feedback {
        _ if builder.deopt_count() > 0 => value,
        TypeFeedback::BOOLEAN if builder.ty(value).maybe(TypeBitset::BOOLEAN) => {
            builder.guard_type(value, TypeBitset::BOOLEAN)
        }
        TypeFeedback::INT if builder.ty(value).maybe(Range::INT32) => builder.guard(Guard::Int32, &[value]),
        _ => value,
    };
    builder.pure(Op::ToBoolean(feedback), &[value])
}

pub(super) fn build_typeof(builder: &mut Builder, value: Node) -> Node {
    match TYPE_NAMES.into_iter().find(|&(bitset, _)| builder.ty(value).is(bitset)) {
        Some((_, name)) => builder.constant(Value::from(name.static_string())),
        None => builder.emit(Op::TypeOf, &[value]),
    }
}
