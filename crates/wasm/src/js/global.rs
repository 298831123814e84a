//! `WebAssembly.Global`.

use propfan_vm::{Args, Builtin, Class, Completion, Context, Intrinsic, Member, Value};

use super::convert::{from_javascript, from_javascript_or_default, to_javascript};
use super::idl::{self, Wrapped};
use crate::runtime::Global;
use crate::types::GlobalType;

pub static CLASS: Class = Class {
    constructor: Some(Builtin::constructor("Global", 1, construct)),
    members: &[
        Member::method("valueOf", 0, get_value),
        Member::Accessor {
            get: Builtin::new("get value", 0, get_value),
            set: Some(Builtin::new("set value", 1, set_value)),
        },
        Member::ToStringTag(Global::NAME),
    ],
    after_install: Some(|cx, realm| idl::make_members_enumerable(cx, realm, Intrinsic::WasmGlobal)),
    ..Class::EMPTY
};

fn construct(cx: &Context, args: &Args) -> Completion {
    args.require_new(cx)?;
    let mutable = idl::get_member(cx, args.get(0), "mutable")?.is_some_and(Value::to_boolean);
    let ty = idl::to_value_type(cx, idl::get_required_member(cx, args.get(0), "value")?)?;
    let value = from_javascript_or_default(cx, ty, args.get(1).defined())?;
    // SAFETY: `value` was converted to `ty`.
    let global = unsafe { Global::new(cx, GlobalType { ty, mutable }, value) };
    Ok(global.wrap(cx, args.prototype_for_new(cx, Intrinsic::WasmGlobal)?).into())
}

fn get_value(cx: &Context, args: &Args) -> Completion {
    let global = Global::from_this(cx, args)?;
    // SAFETY: a global always holds a valid value of its declared type.
    unsafe { to_javascript(cx, global.ty.ty, global.get()) }
}

fn set_value(cx: &Context, args: &Args) -> Completion {
    let global = Global::from_this(cx, args)?;
    if !global.ty.mutable {
        return cx.throw_type_error("the global is immutable");
    }
    let value = from_javascript(cx, global.ty.ty, args.get(0))?;
    // SAFETY: `value` was converted to the type of `global`.
    unsafe { global.set(value) };
    Ok(Value::UNDEFINED)
}
