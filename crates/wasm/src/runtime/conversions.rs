//! The slow paths that the export and import stubs call.

use propfan_vm::{Completion, Context, Value};

use super::unwind::Frame;
use super::{Failure, Function, Store};
use crate::js;
use crate::types::ValType;

/// Runs `convert`, and reports an exception by setting `Store::has_unwound`, since every bit pattern is a valid result.
fn catch_conversion_failure(cx: &Context, convert: impl FnOnce() -> Completion<u64>) -> u64 {
    cx.catch_panic(convert).unwrap_or_else(|_| {
        Store::of(cx).has_unwound.set(true);
        0
    })
}

pub extern "C" fn from_javascript(cx: &Context, ty: &ValType, value: Value) -> u64 {
    // `valueOf` may be the exported function itself, and the stubs have no stack check, so this one bounds the
    // recursion.
    catch_conversion_failure(cx, || {
        cx.check_stack().and_then(|()| js::from_javascript(cx, *ty, value)).map(|bits| bits as u64)
    })
}

/// # Safety
/// `bits` must be a valid value of type `ty`.
pub(crate) unsafe extern "C" fn to_javascript(cx: &Context, ty: &ValType, bits: u64) -> u64 {
    // SAFETY: the caller guarantees that `bits` is a valid value of type `ty`.
    catch_conversion_failure(cx, || unsafe { js::to_javascript(cx, *ty, bits.into()) }.map(Value::bits))
}

/// Unwinds from an import stub after the JavaScript callee or a conversion has thrown.
///
/// # Safety
/// `frame` must be the frame of the calling stub, which belongs to `function`.
pub(crate) unsafe extern "C" fn unwind_from_import(function: Function, frame: Frame) {
    // SAFETY: `frame` is the caller's frame, and this function has no local with a destructor.
    unsafe { function.store().run_or_unwind(frame, function.into(), || Err(Failure::Pending)) }
}
