//! Converts values between JavaScript and WebAssembly.

use propfan_vm::{BigInt, Completion, Context, Managed, Native, NativeData, Object, Trace, Value};

use super::function;
use crate::abi::RawValue;
use crate::runtime::{Aggregate, Function, Store, reference_from_raw};
use crate::types::{self, Abstract, HeapType, RefType, ValType};

/// The opaque JavaScript wrapper of a struct or an array.
#[derive(Trace)]
struct AggregateWrapper(Aggregate);

impl Managed for AggregateWrapper {}

impl NativeData for AggregateWrapper {
    const NAME: &'static str = "WebAssembly object";
}

fn wrap_aggregate(cx: &Context, aggregate: Aggregate) -> Completion<Object> {
    if let Some(object) = aggregate.object.get() {
        return Ok(object);
    }
    let object = Native::new(cx, None, AggregateWrapper(aggregate)).object();
    object.prevent_extensions(cx)?;
    aggregate.object.set(aggregate, Some(object));
    Ok(object)
}

/// Throws a `TypeError` unless JavaScript can represent values of type `ty`.
#[inline]
pub(crate) fn require_representable(cx: &Context, ty: ValType) -> Completion<()> {
    if ty.is_representable() { Ok(()) } else { throw_unrepresentable(cx) }
}

pub(crate) fn throw_unrepresentable<T>(cx: &Context) -> Completion<T> {
    cx.throw_type_error("v128 and exnref values cannot pass to or from JavaScript")
}

/// <https://webassembly.github.io/spec/js-api/#tojsvalue>
///
/// # Safety
/// `bits` must be a valid value of type `ty`; a reference must be live.
#[inline(always)]
pub(crate) unsafe fn to_javascript(cx: &Context, ty: ValType, bits: RawValue) -> Completion {
    match ty {
        ValType::I32 => Ok(Value::int(bits as i32)),
        // SAFETY: the caller guarantees that `bits` is a valid value of type `ty`.
        _ => unsafe { to_javascript_slow(cx, ty, bits as u64) },
    }
}

/// # Safety
/// `bits` must be a valid value of type `ty`, and `ty` must not be `I32`.
unsafe fn to_javascript_slow(cx: &Context, ty: ValType, bits: u64) -> Completion {
    match ty {
        ValType::I64 => BigInt::new(cx, bits as i64).map(Value::from),
        ValType::F32 => Ok(Value::number(f32::from_bits(bits as u32).into())),
        ValType::F64 => Ok(Value::number(f64::from_bits(bits))),
        _ if !ty.is_representable() => throw_unrepresentable(cx),
        // SAFETY: every numeric type is excluded, so `ty` is a reference type and `bits` is a live reference.
        _ => reference_to_javascript(cx, unsafe { reference_from_raw(bits.into()) }),
    }
}

fn reference_to_javascript(cx: &Context, value: Value) -> Completion {
    match (value.downcast::<Function>(), value.downcast::<Aggregate>()) {
        (Some(function), _) => function::to_object(cx, function).map(Value::from),
        (_, Some(aggregate)) => wrap_aggregate(cx, aggregate).map(Value::from),
        _ => Ok(value),
    }
}

/// <https://webassembly.github.io/spec/js-api/#towebassemblyvalue>. A resulting reference is live while `value` is.
#[inline(always)]
pub(crate) fn from_javascript(cx: &Context, ty: ValType, value: Value) -> Completion<RawValue> {
    match (ty, value.as_int()) {
        (ValType::I32, Some(int)) => Ok((int as u32).into()),
        _ => from_javascript_slow(cx, ty, value).map(RawValue::from),
    }
}

fn from_javascript_slow(cx: &Context, ty: ValType, value: Value) -> Completion<u64> {
    Ok(match ty {
        ValType::I32 => value.to_uint32(cx)?.into(),
        ValType::I64 => value.to_bigint(cx)?.to_u64_wrapping(),
        ValType::F32 => (value.to_number(cx)? as f32).to_bits().into(),
        ValType::F64 => value.to_number(cx)?.to_bits(),
        ValType::V128 => require_representable(cx, ty).map(|()| 0)?,
        ValType::Ref(ty) => reference_from_javascript(cx, ty, value)?.bits(),
    })
}

pub(crate) fn reference_from_javascript(cx: &Context, ty: RefType, value: Value) -> Completion {
    require_representable(cx, ValType::Ref(ty))?;
    let types = Store::of(cx).types.borrow();
    let hierarchy = types::top_type(types.abstract_type(ty.heap));
    let is_i31 = |number: f64| Value::number(number).as_int().is_some_and(|int| int << 1 >> 1 == int);
    let (converted, actual) = match (value.as_number(), value.downcast::<Native<AggregateWrapper>>()) {
        _ if hierarchy == Abstract::Func => match function::from_value(value) {
            Some(function) => (function.into(), HeapType::Defined(function.ty.id)),
            None => (value, HeapType::Abstract(Abstract::Any)),
        },
        // Casts treat every int32 as an i31, so numbers outside the i31 range are boxed as doubles.
        (Some(number), _) if is_i31(number) => (Value::number(number), HeapType::Abstract(Abstract::I31)),
        (Some(number), _) => (Value::double(number), HeapType::Abstract(Abstract::Any)),
        (_, Some(opaque)) => (opaque.0.into(), HeapType::Defined(opaque.0.ty.id)),
        _ => (value, HeapType::Abstract(Abstract::Any)),
    };
    let is_subtype = ty.heap == HeapType::Abstract(Abstract::Extern) || types.is_heap_subtype(actual, ty.heap);
    drop(types);
    match if value.is_null() { ty.nullable } else { is_subtype } {
        true => Ok(converted),
        false if hierarchy == Abstract::Func => {
            cx.throw_type_error(format!("{} is not an exported function of the right type", value.describe()))
        }
        false => cx.throw_type_error(format!("{} does not have the reference type that is needed", value.describe())),
    }
}

/// Converts the optional `value` argument of a table or global operation. `None` gives the default value of `ty`.
pub(crate) fn from_javascript_or_default(cx: &Context, ty: ValType, value: Option<Value>) -> Completion<RawValue> {
    match (value, ty) {
        (Some(value), _) => from_javascript(cx, ty, value),
        (None, ValType::Ref(reference)) if reference == RefType::nullable(Abstract::Extern) => {
            Ok(Value::UNDEFINED.bits().into())
        }
        (None, ValType::Ref(_)) => from_javascript(cx, ty, Value::NULL),
        (None, _) => require_representable(cx, ty).map(|()| 0),
    }
}
