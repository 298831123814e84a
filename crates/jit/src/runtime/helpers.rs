//! The Rust functions that optimized code calls. Each takes the context as its first argument, and none unwinds.
//!
//! A helper that the code calls with a deopt exit returns `Err(Throw)` to request that deopt, possibly without setting
//! an exception.

use propfan_heap::SizeClass;
use propfan_vm::bytecode::Instruction;
use propfan_vm::cache::{get_cached, has_cached, set_cached};
use propfan_vm::interpreter::{call_runtime, construct_value, execute};
use propfan_vm::{
    Array, BigInt, BinaryOperator, CellPointer, Code, Completion, Context, ElementsKind, Function, JsString, Object,
    Op, PropertyKey, Realm, ShapeFlags, Slots, Throw, Value, number,
};

use super::Jit;
use crate::ir::ElementsKindSet;

/// The location from which a prologue loads a missing argument.
pub(crate) static UNDEFINED: u64 = Value::UNDEFINED.bits();

const SUCCESS: Completion = Ok(Value::TRUE);

pub(crate) extern "C" fn check_stack(cx: &Context) -> Completion {
    cx.catch_panic(|| cx.check_stack().and(SUCCESS))
}

pub(crate) extern "C" fn poll(cx: &Context) -> Completion {
    cx.catch_panic(|| cx.poll().and(SUCCESS))
}

pub(crate) extern "C" fn should_force_deopt(cx: &Context) -> u64 {
    Jit::of(cx).should_force_deopt().into()
}

pub(crate) extern "C" fn take_exception(cx: &Context) -> Completion {
    cx.catch()
}

/// The slow path of inline allocation: returns the address of an uninitialized cell of `size` bytes. It may collect
/// garbage.
pub(crate) extern "C" fn allocate(cx: &Context, size: usize) -> usize {
    // After a caught panic the code runs on until its next interrupt check, and needs writable memory until then.
    let scratch = || vec![0u64; size / 8].leak().as_ptr() as usize;
    cx.catch_panic(|| Ok(cx.allocator().allocate_in(SizeClass::of(size).ok_or(Throw)?))).unwrap_or_else(|_| scratch())
}

/// Allocates the first cell of a folded group, after running a collection if one is due. The later cells cannot
/// collect, and they may be the only ones that ever exhaust a block.
pub(crate) extern "C" fn allocate_first(cx: &Context, size: usize) -> usize {
    let _ = cx.catch_panic(|| {
        cx.allocator().collect_if_due();
        SUCCESS
    });
    allocate(cx, size)
}

/// Allocates a later cell of a folded group. It must not collect, because the earlier cells are still uninitialized.
pub(crate) extern "C" fn allocate_without_gc(cx: &Context, size: usize) -> usize {
    cx.allocator().without_collection(|| allocate(cx, size))
}

pub(crate) extern "C" fn write_barrier(_: &Context, cell: CellPointer) {
    cell.write_barrier();
}

pub(crate) extern "C" fn element_write_barrier(_: &Context, store: CellPointer, data: usize, index: usize) {
    store.write_barrier_at(data + index * 8);
}

pub(crate) extern "C" fn grow_overflow(cx: &Context, object: Object, index: usize) -> Slots {
    object.grow_overflow(cx, index)
}

/// Transitions the elements of `cell` to a kind that matches `pattern` under `mask`. Fails unless `cell` is an array
/// with writable elements that can be transitioned.
pub(crate) extern "C" fn transition_elements_kind(_: &Context, cell: Value, mask: u64, pattern: u64) -> Completion {
    let kinds = ElementsKindSet { mask: mask as u8, pattern: pattern as u8 };
    let array = cell.downcast::<Array>().filter(|array| array.elements_kind().is_writable()).ok_or(Throw)?;
    array.generalize(ElementsKind(kinds.pattern));
    if kinds.contains(array.elements_kind().0) { SUCCESS } else { Err(Throw) }
}

/// Grows the backing store of `array` so that it has capacity for one more element.
pub(crate) extern "C" fn grow_elements(cx: &Context, array: Array) -> Completion {
    cx.catch_panic(|| array.reserve(cx, array.len() + 1).and(SUCCESS))
}

/// Appends `value` to `array`, and returns the new length. Fails unless the elements are writable.
pub(crate) extern "C" fn array_push(cx: &Context, array: Array, value: Value) -> Completion {
    if !array.elements_kind().is_writable() {
        return Err(Throw);
    }
    cx.catch_panic(|| array.push(cx, value).map(|()| array.len().into()))
}

/// Allocates the receiver for `new_target`. Fails unless that is a function with a cached instance shape.
pub(crate) extern "C" fn create_this(cx: &Context, new_target: Value) -> Completion {
    let shape = new_target.downcast().and_then(Function::cached_instance_shape).ok_or(Throw)?;
    cx.catch_panic(|| Ok(shape.new_instance(cx).into()))
}

/// HasOwnProperty. Fails if `object` is not an object, is exotic, lazy or watched, or if `key` is an object.
pub(crate) extern "C" fn has_own(cx: &Context, object: Value, key: Value) -> Completion {
    let special = ShapeFlags::EXOTIC.with(ShapeFlags::LAZY).with(ShapeFlags::WATCHED);
    let object = object.as_object().filter(|object| !object.shape().has(special) && !key.is_object()).ok_or(Throw)?;
    cx.catch_panic(|| object.has_own_property(cx, key.to_property_key(cx)?).map(Value::from))
}

pub(crate) extern "C" fn flatten(cx: &Context, string: JsString) {
    string.units(cx);
}

pub(crate) extern "C" fn string_from_code_unit(cx: &Context, code_unit: u64) -> JsString {
    JsString::from_unit(cx, code_unit as u16)
}

pub(crate) extern "C" fn concatenate(cx: &Context, left: JsString, right: JsString) -> Completion {
    // Creating the RangeError could invalidate a compilation dependency, so this deoptimizes and the interpreter
    // throws.
    if left.len() + right.len() > JsString::MAX_LENGTH {
        return Err(Throw);
    }
    cx.catch_panic(|| left.concat(cx, right).map(Value::from))
}

pub(crate) extern "C" fn number_to_string(cx: &Context, value: Value) -> JsString {
    number::number_to_string(cx, value.as_number().unwrap_or(f64::NAN))
}

pub(crate) extern "C" fn bigint_binary(
    cx: &Context,
    left: BigInt,
    right: BigInt,
    operator: BinaryOperator,
) -> Completion {
    cx.catch_panic(|| left.apply_binary(cx, operator, right).map(Value::from))
}

pub(crate) extern "C" fn signed_bigint(cx: &Context, word: i64) -> BigInt {
    BigInt::from_i128(cx, word.into())
}

pub(crate) extern "C" fn unsigned_bigint(cx: &Context, word: u64) -> BigInt {
    BigInt::from_i128(cx, word.into())
}

pub(crate) extern "C" fn bigint_compare(_: &Context, left: BigInt, right: BigInt) -> i64 {
    left.compare(right) as i64
}

pub(crate) extern "C" fn new_holey_array(cx: &Context, realm: Realm, length: usize, kind: usize) -> Completion {
    cx.catch_panic(|| Array::with_holes(cx, realm, ElementsKind(kind as u8), length).map(Value::from))
}

pub(crate) extern "C" fn string_less(cx: &Context, left: JsString, right: JsString) -> u64 {
    (left.units(cx) < right.units(cx)).into()
}

pub(crate) extern "C" fn strict_equal(cx: &Context, left: Value, right: Value) -> u64 {
    left.strictly_equals(cx, right).into()
}

pub(crate) extern "C" fn to_boolean(_: &Context, value: Value) -> u64 {
    value.to_boolean().into()
}

pub(crate) extern "C" fn to_int32(_: &Context, bits: u64) -> i64 {
    number::to_int32(f64::from_bits(bits)).into()
}

/// The slow path of the instruction `op` of `code`, whose operands are `a`, `b` and `c`.
#[inline(never)]
pub(crate) extern "C" fn execute_generic(
    cx: &Context,
    code: Code,
    op: &Op,
    a: Value,
    b: Value,
    c: Value,
) -> Completion {
    cx.catch_panic(|| execute(cx, code, op, [a, b, c], &[]))
}

/// The slow path of the instruction `op` of `code`, whose operands are an array. For a call instruction, the array
/// starts with the callee and `this`.
///
/// # Safety
/// `values` must point to `count` initialized values that stay valid during the call.
pub(crate) unsafe extern "C" fn execute_generic_with_list(
    cx: &Context,
    code: Code,
    op: &Op,
    values: *const Value,
    count: usize,
    callee: Value,
) -> Completion {
    // SAFETY: by this function's contract, `values` points to `count` values.
    let (inputs, list) = match (op.instruction, unsafe { std::slice::from_raw_parts(values, count) }) {
        (Instruction::Call { .. }, &[callee, this, ref arguments @ ..]) => ([callee, this, this], arguments),
        (_, list) => ([callee; 3], list),
    };
    cx.catch_panic(|| execute(cx, code, op, inputs, list))
}

/// Calls the runtime function of the instruction `op` of `code`.
///
/// # Safety
/// `values` must point to `count` initialized values that stay valid during the call.
pub(crate) unsafe extern "C" fn execute_runtime_function(
    cx: &Context,
    code: Code,
    op: &Op,
    values: *const Value,
    count: usize,
) -> Completion {
    // SAFETY: by this function's contract, `values` points to `count` values.
    cx.catch_panic(|| call_runtime(cx, code, op, unsafe { std::slice::from_raw_parts(values, count) }))
}

/// Constructs `callee`, which may be any value.
///
/// # Safety
/// `arguments` must point to `count` initialized values that stay valid during the call.
pub(crate) unsafe extern "C" fn construct(
    cx: &Context,
    callee: Value,
    new_target: Value,
    arguments: *const Value,
    count: usize,
) -> Completion {
    // SAFETY: by this function's contract, `arguments` points to `count` values.
    cx.catch_panic(|| construct_value(cx, callee, new_target, unsafe { std::slice::from_raw_parts(arguments, count) }))
}

/// Loads the property `key` of `object` after a miss in the inline probe of the megamorphic stub cache.
pub(crate) extern "C" fn megamorphic_load_miss(
    cx: &Context,
    code: Code,
    op: &Op,
    object: Value,
    key: Value,
) -> Completion {
    match PropertyKey::from_name(key) {
        Some(key) => cx.catch_panic(|| get_cached(cx, object, key)),
        None => execute_generic(cx, code, op, object, key, key),
    }
}

pub(crate) extern "C" fn private_load_miss(cx: &Context, code: Code, op: &Op, object: Value, key: Value) -> Completion {
    execute_generic(cx, code, op, object, key, key)
}

pub(crate) extern "C" fn megamorphic_store_miss(
    cx: &Context,
    code: Code,
    op: &Op,
    object: Value,
    key: Value,
    value: Value,
) -> Completion {
    match (op.instruction, PropertyKey::from_name(key)) {
        (Instruction::SetNamed { mode, .. }, Some(key)) => {
            cx.catch_panic(|| set_cached(cx, object, key, value, mode).and(SUCCESS))
        }
        _ => execute_generic(cx, code, op, object, key, value),
    }
}

pub(crate) extern "C" fn megamorphic_has_miss(
    cx: &Context,
    code: Code,
    op: &Op,
    key: Value,
    object: Value,
) -> Completion {
    match PropertyKey::from_name(key).zip(object.as_object()) {
        Some((key, object)) => cx.catch_panic(|| has_cached(cx, object, key).map(Value::from)),
        None => execute_generic(cx, code, op, key, object, object),
    }
}

/// `ForInFilter`: returns `key`, or undefined if `object` no longer has that property.
pub(crate) extern "C" fn for_in_filter(cx: &Context, _: Code, _: &Op, object: Object, key: Value) -> Completion {
    cx.catch_panic(|| propfan_vm::for_in::filter_key(cx, object, key))
}
