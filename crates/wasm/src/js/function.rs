//! Exported functions, and JavaScript functions as imports. The calls here are the generic path, for signatures that
//! have no generated stub.

use propfan_vm::{
    Args, Array, Attributes, Builtin, BuiltinFunction, Completion, Context, Descriptor, JsString, List, Object, Value,
    names,
};

use super::convert::{from_javascript, throw_unrepresentable, to_javascript};
use super::idl;
use crate::abi::RawValue;
use crate::decode::FunctionIndex;
use crate::runtime::{Function, Store};
use crate::types::{Signature, TypePointer};

/// Calls with at most this many arguments and results use a small stack buffer.
const SMALL_BUFFER_LENGTH: usize = 8;

static EXPORTED: Builtin = generic_export_builtin();

const fn generic_export_builtin() -> Builtin {
    Builtin::new("", 0, call_exported)
}

/// Returns the exported function object of `function`. If that is imported again, calls to it need no conversion.
pub fn to_object(cx: &Context, function: Function) -> Completion<Object> {
    if let Some(object) = function.object.get() {
        return Ok(object);
    }
    let object = BuiltinFunction::new(cx, &EXPORTED, function.into()).object();
    let (length, name) =
        (function.signature().parameters.len(), JsString::new(cx, &function.index.index().to_string()));
    for (key, value) in [(names::length, Value::int(length as i32)), (names::name, name.into())] {
        object.define_property(cx, key, &Descriptor::data(value, Attributes::CONFIGURABLE))?;
    }
    function.object.set(function, Some(object));
    Ok(object)
}

pub(crate) fn from_value(value: Value) -> Option<Function> {
    let function: Function = value.downcast::<BuiltinFunction>()?.data().downcast()?;
    (function.object.get() == value.as_object()).then_some(function)
}

/// Handles the first call of an exported function, which installs its stub, and every call if the signature has no
/// stub.
fn call_exported(cx: &Context, args: &Args) -> Completion {
    let function: Function = args.data().downcast().expect("`to_object` put it there");
    if function.store().has_stubs(function.signature())
        && let Some(callee) = args.callee.downcast::<BuiltinFunction>()
    {
        // SAFETY: the data of `callee` is `function`, which has type `function.ty`. `callee` is a cell of the store's
        // context, so the built-in is not used after the store is dropped.
        callee.replace_builtin(unsafe { function.store().export_builtin(function.ty, generic_export_builtin()) }?);
    }
    if function.value_count() <= SMALL_BUFFER_LENGTH {
        return call_with_buffer(cx, function, args, &mut [0; SMALL_BUFFER_LENGTH]);
    }
    call_with_large_buffer(cx, function, args)
}

#[inline(never)]
fn call_with_large_buffer(cx: &Context, function: Function, args: &Args) -> Completion {
    call_with_buffer(cx, function, args, &mut [0; Signature::MAX_VALUES])
}

/// `values` must be on the stack, where the collector scans it conservatively.
#[inline(always)]
fn call_with_buffer(cx: &Context, function: Function, args: &Args, values: &mut [RawValue]) -> Completion {
    let signature = function.signature();
    if !signature.is_representable() {
        return throw_unrepresentable(cx);
    }
    for (position, (value, &ty)) in values.iter_mut().zip(&signature.parameters).enumerate() {
        *value = from_javascript(cx, ty, args.get(position))?;
    }
    // SAFETY: `values` is on the stack. Before the call it holds arguments converted to `signature.parameters`, and
    // afterwards values of `signature.results`.
    unsafe {
        function.call(cx, values)?;
        match *signature.results {
            [] => Ok(Value::UNDEFINED),
            [ty] => to_javascript(cx, ty, values[0]),
            _ => {
                let results = Array::new(cx);
                signature
                    .results
                    .iter()
                    .zip(values)
                    .try_for_each(|(&ty, bits)| results.push(cx, to_javascript(cx, ty, *bits)?))?;
                Ok(results.into())
            }
        }
    }
}

/// Wraps the JavaScript function `callable` as a WebAssembly function of type `ty`.
pub(crate) fn import_callable(
    cx: &Context,
    ty: TypePointer,
    index: FunctionIndex,
    callable: Object,
) -> Completion<Function> {
    if Store::of(cx).has_stubs(ty.signature()) {
        return Function::new_import(cx, ty, index, callable);
    }
    Function::new_host(cx, ty, index, call_imported, callable.into())
}

/// Calls an imported JavaScript function whose signature has no stub.
///
/// # Safety
/// `values` must be on the stack, and start with valid arguments for the signature of `function`.
unsafe fn call_imported(cx: &Context, function: Function, values: &mut [RawValue]) -> Completion<()> {
    let (signature, mut arguments) = (function.signature(), List::new());
    if !signature.is_representable() {
        return throw_unrepresentable(cx);
    }
    for (&ty, &bits) in signature.parameters.iter().zip(&*values) {
        // SAFETY: the caller guarantees that `bits` is a valid argument of the parameter type `ty`.
        arguments.push(cx, unsafe { to_javascript(cx, ty, bits) }?)?;
    }
    let result = function.host_data().call(cx, Value::UNDEFINED, &arguments)?;
    match *signature.results {
        [] => return Ok(()),
        [ty] => return from_javascript(cx, ty, result).map(|bits| values[0] = bits),
        _ => {}
    }
    let results = idl::to_sequence(cx, result)?;
    if results.len() != signature.results.len() {
        return cx.throw_type_error(format!("the import must return {} values", signature.results.len()));
    }
    for ((value, &ty), &result) in values.iter_mut().zip(&signature.results).zip(results.iter()) {
        *value = from_javascript(cx, ty, result)?;
    }
    Ok(())
}
