//! `WebAssembly.Tag` and `WebAssembly.Exception`.

use propfan_vm::{Args, Builtin, Class, Completion, Context, Intrinsic, Member, Value};

use super::convert::{from_javascript, reference_from_javascript, to_javascript};
use super::idl::{self, Wrapped};
use crate::runtime::{Exception, Store, Tag};
use crate::types::{Abstract, RefType, Signature, ValType};

const EXTERNREF: RefType = RefType::nullable(Abstract::Extern);

pub static TAG: Class = Class {
    constructor: Some(Builtin::constructor("Tag", 1, construct_tag)),
    members: &[Member::ToStringTag(Tag::NAME)],
    ..Class::EMPTY
};

pub static EXCEPTION: Class = Class {
    constructor: Some(Builtin::constructor("Exception", 1, construct_exception)),
    members: &[
        Member::method("getArg", 2, get_argument),
        Member::method("is", 1, |cx, args| {
            Ok(Value::boolean(Exception::from_this(cx, args)?.tag == require_tag(cx, args.get(0))?))
        }),
        // An exception that was created with `traceStack` has an own `stack` property, which shadows this getter.
        Member::getter("get stack", |cx, args| Exception::from_this(cx, args).map(|_| Value::UNDEFINED)),
        Member::ToStringTag(Exception::NAME),
    ],
    after_install: Some(|cx, realm| idl::make_members_enumerable(cx, realm, Intrinsic::WasmException)),
    ..Class::EMPTY
};

/// Converts a value that JavaScript threw into the exception that WebAssembly catches.
pub(crate) fn exception_from_value(cx: &Context, thrown: Value) -> Exception {
    Exception::from_value(thrown).unwrap_or_else(|| {
        let (tag, payload) = (Tag::js_tag(cx), reference_from_javascript(cx, EXTERNREF, thrown).unwrap_or(thrown));
        // SAFETY: the JavaScript tag has one `externref` parameter, and `payload` is an `externref`.
        unsafe { Exception::new(cx, tag, vec![payload.bits().into()]) }
    })
}

/// Converts an exception that WebAssembly threw into the value that JavaScript catches.
pub(crate) fn exception_to_value(cx: &Context, exception: Exception) -> Completion {
    if exception.tag != Tag::js_tag(cx) {
        return Ok(exception.to_object(cx).into());
    }
    // SAFETY: `exception` has the JavaScript tag, so `payload[0]` is an `externref`, which `exception` keeps alive.
    unsafe { to_javascript(cx, ValType::Ref(EXTERNREF), exception.payload[0]) }
}

fn require_tag(cx: &Context, value: Value) -> Completion<Tag> {
    Tag::from_value(value)
        .map_or_else(|| cx.throw_type_error(format!("{} is not a WebAssembly.Tag", value.describe())), Ok)
}

fn construct_tag(cx: &Context, args: &Args) -> Completion {
    args.require_new(cx)?;
    let names = idl::to_sequence(cx, idl::get_required_member(cx, args.get(0), "parameters")?)?;
    if names.len() > Signature::MAX_VALUES {
        return cx.throw_type_error(format!("a tag has at most {} parameters", Signature::MAX_VALUES));
    }
    let parameters = names.iter().map(|&name| idl::to_value_type(cx, name)).collect::<Completion<_>>()?;
    let tag = Tag::new(cx, Store::of(cx).intern_function_type(Signature { parameters, results: [].into() }));
    Ok(tag.wrap(cx, args.prototype_for_new(cx, Intrinsic::WasmTag)?).into())
}

fn construct_exception(cx: &Context, args: &Args) -> Completion {
    args.require_new(cx)?;
    let (tag, values) = (require_tag(cx, args.get(0))?, idl::to_sequence(cx, args.get(1))?);
    let trace_stack = idl::get_member(cx, args.get(2), "traceStack")?.is_some_and(Value::to_boolean);
    let types = &tag.ty.signature().parameters;
    if tag == Tag::js_tag(cx) || values.len() != types.len() {
        return cx
            .throw_type_error("an exception needs a tag other than JSTag, and one value for each of its parameters");
    }
    let payload = types
        .iter()
        .zip(values.iter())
        .map(|(&ty, &value)| from_javascript(cx, ty, value))
        .collect::<Completion<_>>()?;
    // SAFETY: `payload` was converted to the parameter types of `tag`, and `values` keeps its references alive.
    let exception = unsafe { Exception::new(cx, tag, payload) };
    propfan_vm::keep_alive(&values);
    let object = exception.wrap(cx, args.prototype_for_new(cx, Intrinsic::WasmException)?);
    if trace_stack {
        object.capture_stack(cx, Some(args.callee));
    }
    Ok(object.into())
}

fn get_argument(cx: &Context, args: &Args) -> Completion {
    let (exception, tag, index) =
        (Exception::from_this(cx, args)?, require_tag(cx, args.get(0))?, idl::to_address(cx, args.get(1), false)?);
    if exception.tag != tag {
        return cx.throw_type_error("the exception has another tag");
    }
    match tag.ty.signature().parameters.get(index as usize) {
        // SAFETY: `exception` has `tag`, so `payload[index]` has the tag's parameter type `ty`.
        Some(&ty) => unsafe { to_javascript(cx, ty, exception.payload[index as usize]) },
        None => cx.throw_range_error(format!("the exception has no argument {index}")),
    }
}
