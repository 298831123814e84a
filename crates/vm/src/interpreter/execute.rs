//! The slow path of each instruction, which also records its feedback. All tiers call it.

use propfan_bytecode::{Comparison, HoleError, Instruction, RuntimeFunction};

use crate::for_in::EnumCache;
use crate::operators::{compare, instance_of};
use crate::{
    Array, BinaryOperator, Code, Completion, Context, Function, Object, Op, PropertyCell, Slots, TypeFeedback,
    UnaryOperator, Value,
};

/// The most inputs that an instruction has, besides a list.
pub const MAX_INPUTS: usize = 3;

/// Executes `op`, an instruction of `code`, and returns its result: for a conditional jump, that of the comparison.
///
/// `inputs` are the values of its input registers, in order. `list` holds those of its register list; or the function's
/// arguments, for `NewArguments` and `NewRest`. `NewArguments` takes the callee as an input. It panics for moves, scope
/// accesses, tests and control flow, which every tier implements inline.
#[inline(always)]
pub fn execute(cx: &Context, code: Code, op: &Op, inputs: [Value; MAX_INPUTS], list: &[Value]) -> Completion {
    use Instruction::*;
    let [a, b, c] = inputs;
    let code_block = code.code_block();
    let (property, call) = (|| code_block.property_site(op), || code_block.call_site(op));
    let done = |()| Value::UNDEFINED;
    match op.instruction {
        Add { .. } => execute_binary(cx, op, BinaryOperator::Add, a, b),
        Subtract { .. } => execute_binary(cx, op, BinaryOperator::Subtract, a, b),
        Multiply { .. } => execute_binary(cx, op, BinaryOperator::Multiply, a, b),
        Divide { .. } => execute_binary(cx, op, BinaryOperator::Divide, a, b),
        Remainder { .. } => execute_binary(cx, op, BinaryOperator::Remainder, a, b),
        Power { .. } => execute_binary(cx, op, BinaryOperator::Power, a, b),
        BitAnd { .. } => execute_binary(cx, op, BinaryOperator::BitAnd, a, b),
        BitOr { .. } => execute_binary(cx, op, BinaryOperator::BitOr, a, b),
        BitXor { .. } => execute_binary(cx, op, BinaryOperator::BitXor, a, b),
        ShiftLeft { .. } => execute_binary(cx, op, BinaryOperator::ShiftLeft, a, b),
        ShiftRight { .. } => execute_binary(cx, op, BinaryOperator::ShiftRight, a, b),
        ShiftRightUnsigned { .. } => execute_binary(cx, op, BinaryOperator::ShiftRightUnsigned, a, b),
        Negate { .. } => execute_unary(cx, op, UnaryOperator::Negate, a),
        BitNot { .. } => execute_unary(cx, op, UnaryOperator::BitNot, a),
        Increment { .. } => execute_unary(cx, op, UnaryOperator::Increment, a),
        Decrement { .. } => execute_unary(cx, op, UnaryOperator::Decrement, a),
        ToNumber { .. } => execute_unary(cx, op, UnaryOperator::ToNumber, a),
        ToNumeric { .. } => execute_unary(cx, op, UnaryOperator::ToNumeric, a),
        Compare { comparison, expect, .. } => Ok((execute_comparison(cx, op, comparison, a, b)? == expect).into()),
        JumpIfLess { .. } => execute_comparison(cx, op, Comparison::Less, a, b).map(Value::from),
        JumpIfLessOrEqual { .. } => execute_comparison(cx, op, Comparison::LessOrEqual, a, b).map(Value::from),
        JumpIfGreater { .. } => execute_comparison(cx, op, Comparison::Greater, a, b).map(Value::from),
        JumpIfGreaterOrEqual { .. } => execute_comparison(cx, op, Comparison::GreaterOrEqual, a, b).map(Value::from),
        JumpIfEqual { .. } => execute_comparison(cx, op, Comparison::Equal, a, b).map(Value::from),
        JumpIfStrictEqual { .. } => execute_comparison(cx, op, Comparison::StrictEqual, a, b).map(Value::from),
        JumpIfFastArray { .. } => Ok(a.iterates_by_index(cx).into()),
        TypeOf { .. } => Ok(a.type_of().into()),
        ToString { .. } => record_operand(op, a).to_js_string(cx).map(Value::from),
        ToObject { .. } => record_operand(op, a).to_object(cx).map(Value::from),
        ToPropertyKey { .. } if record_operand(op, a).is_int() || a.is_string() => Ok(a),
        ToPropertyKey { .. } => Ok(a.to_property_key(cx)?.to_value(cx)),
        CoerceThis { .. } if record_operand(op, a).is_nullish() => Ok(code.realm().global(cx).into()),
        CoerceThis { .. } => a.to_object(cx).map(Value::from),
        CheckInitialized { .. } if !a.is_hole() => Ok(a),
        CheckInitialized { name, error, .. } => throw_uninitialized(cx, code_block.constant(name), error),

        NewScope { size, .. } => Ok(Slots::new_scope(cx, a, size).into()),
        CloneScope { .. } => Ok(Slots::from_slice(cx, downcast_operand::<Slots>(a).values()).into()),
        StoreCell { .. } => {
            downcast_operand::<PropertyCell>(a).set(cx, b);
            Ok(b)
        }
        GetGlobal { or_undefined, .. } => property().get_global(cx, code.realm(), or_undefined),
        SetGlobal { strict, .. } => property().set_global(cx, code.realm(), a, strict).map(done),

        GetNamed { .. } => property().get_named(cx, a),
        SetNamed { mode, .. } => property().set_named(cx, a, property().name(), b, mode).map(done),
        GetKeyed { .. } => property().get_keyed(cx, a, b),
        SetKeyed { mode, .. } => property().set_keyed(cx, a, b, c, mode).map(done),
        GetSuper { .. } => property().get_from(cx, a, property().name(), b),
        GetPrivate { .. } => property().get_private(cx, a, b),
        SetPrivate { define, .. } => property().set_private(cx, a, b, c, define).map(done),
        In { .. } => property().has(cx, a, b).map(Value::from),
        Delete { strict, .. } => a.delete(cx, b, strict).map(Value::from),
        InstanceOf { .. } => {
            call().record_call(cx, code, b);
            instance_of(cx, a, b).map(Value::from)
        }

        NewObject { keys, .. } => Ok(Object::with_shape(cx, code.literal_shape(cx, keys), list).into()),
        NewArray { .. } => Ok(code_block.array_site(op).new_array(cx, code.realm(), list).into()),
        AppendElement { .. } => downcast_operand::<Array>(a).push(cx, b).map(done),
        NewClosure { function, .. } => Ok(Function::new(cx, code.get_inner_function(cx, function), a).into()),
        NewArguments { sloppy, .. } => Ok(Array::new_arguments(cx, code.realm(), list, sloppy.then_some(a)).into()),
        NewRest { skip, .. } => Ok(Array::from_slice(cx, list.get(skip.into()..).unwrap_or_default()).into()),

        Call { .. } => call_value(cx, call().record_call(cx, code, a), b, list),
        Construct { .. } => construct_value(cx, call().record_call(cx, code, a), b, list),
        CallSpread { .. } => with_spread(cx, c, |list| call_value(cx, call().record_call(cx, code, a), b, list)),
        ConstructSpread { .. } => {
            with_spread(cx, c, |list| construct_value(cx, call().record_call(cx, code, a), b, list))
        }
        Runtime { .. } => call_runtime(cx, code, op, list),

        ForInPrepare { .. } => Ok(property().for_in_keys(cx, downcast_operand(a))?.0.into()),
        ForInNext { .. } => {
            let keys = EnumCache(downcast_operand(b));
            if downcast_operand::<Object>(a).shape_id() != keys.shape_id() {
                op.record_types(TypeFeedback::OTHER);
            }
            keys.next_key(cx, downcast_operand(a), c.bits() as u32 as usize)
        }
        other => unreachable!("{other:?} has no slow path"),
    }
}

/// Executes a `Runtime` instruction, and records its feedback.
#[inline(always)]
pub fn call_runtime(cx: &Context, code: Code, op: &Op, arguments: &[Value]) -> Completion {
    let Instruction::Runtime { function, .. } = op.instruction else { unreachable!("it is another instruction") };
    match function {
        RuntimeFunction::AppendSpread => op.record_types(TypeFeedback::of_spread(arguments[1])),
        RuntimeFunction::CloneObject => code.code_block().property_site(op).record_shape(arguments[0]),
        RuntimeFunction::CopyDataProperties => code.code_block().property_site(op).record_shape(arguments[1]),
        _ => {}
    }
    crate::language::call_runtime_function(cx, function, arguments)
}

#[inline(always)]
fn downcast_operand<T: crate::Handle>(value: Value) -> T {
    value.downcast().expect("the bytecode compiler made this operand")
}

/// Calls `call` with the elements of the spread `array`. No script can reach the array, so they need no copy.
fn with_spread(cx: &Context, array: Value, call: impl FnOnce(&[Value]) -> Completion) -> Completion {
    match array.as_array().and_then(|array| array.values_in(cx)).filter(|values| values.len() <= Context::MAX_ARGUMENTS)
    {
        Some(values) => call(values),
        None => call(&array.to_list(cx)?),
    }
}

#[inline(always)]
fn record_operand(op: &Op, value: Value) -> Value {
    op.record_types(TypeFeedback::of(value));
    value
}

/// The slow path of a binary operator.
#[inline(never)]
pub fn execute_binary(cx: &Context, op: &Op, operator: BinaryOperator, a: Value, b: Value) -> Completion {
    if let (BinaryOperator::Add, Some(left), Some(right)) = (operator, a.as_string(), b.as_string()) {
        op.record_types(TypeFeedback::STRING);
        return left.concat(cx, right).map(Value::from);
    }
    if let (Some(left), Some(right)) = (a.as_bigint(), b.as_bigint()) {
        op.record_types(TypeFeedback::OTHER.or(TypeFeedback::OVERFLOW));
        return left.apply_binary(cx, operator, right).map(Value::from);
    }
    let result = match (record_operand(op, a).as_number(), record_operand(op, b).as_number()) {
        (Some(a), Some(b)) => Value::number(operator.apply_to_numbers(a, b)),
        _ => operator.apply(cx, a, b)?,
    };
    if !result.is_int() {
        op.record_types(TypeFeedback::OVERFLOW);
    }
    Ok(result)
}

#[inline(never)]
fn execute_unary(cx: &Context, op: &Op, operator: UnaryOperator, value: Value) -> Completion {
    let result = operator.apply(cx, record_operand(op, value))?;
    if !result.is_int() {
        op.record_types(TypeFeedback::OVERFLOW);
    }
    Ok(result)
}

#[inline(never)]
fn execute_comparison(cx: &Context, op: &Op, comparison: Comparison, a: Value, b: Value) -> Completion<bool> {
    match (record_operand(op, a).as_number(), record_operand(op, b).as_number()) {
        (Some(a), Some(b)) => Ok(crate::operators::compare_numbers(comparison, a, b)),
        _ => compare(cx, comparison, a, b),
    }
}

#[cold]
fn throw_uninitialized(cx: &Context, name: Value, error: HoleError) -> Completion {
    match error {
        HoleError::Uninitialized => {
            let name = name.as_string().map(crate::JsString::to_string_lossy).unwrap_or_default();
            cx.throw_reference_error(format_args!("Cannot access '{name}' before initialization"))
        }
        HoleError::ThisBeforeSuper => cx.throw_reference_error(crate::language::THIS_BEFORE_SUPER),
    }
}

#[inline(always)]
pub(super) fn call_value(cx: &Context, callee: Value, this: Value, arguments: &[Value]) -> Completion {
    match callee.as_callable() {
        Some(callee) => callee.call_entry(cx, this, arguments, Value::UNDEFINED),
        None => callee.throw_not_a(cx, "a function"),
    }
}

/// The slow path of `new`. It throws a TypeError unless `callee` is a constructor.
pub fn construct_value(cx: &Context, callee: Value, new_target: Value, arguments: &[Value]) -> Completion {
    match callee.as_object().filter(|callee| callee.is_constructor()).zip(new_target.as_object()) {
        Some((callee, new_target)) => callee.construct_as(cx, arguments, new_target).map(Value::from),
        None => callee.throw_not_a(cx, "a constructor"),
    }
}
