//! `Error` and its subclasses: <https://tc39.es/ecma262/#sec-error-objects>.

pub(crate) mod call_site;

use propfan_vm::{
    Args, Array, Attributes, Builtin, Class, Completion, Context, ErrorData, Intrinsic, JsString, Member, Object,
    Value, names,
};

macro_rules! string_property {
    ($key:literal, $text:expr) => {
        Member::Data {
            name: $key,
            make: |cx, _| JsString::new(cx, $text).into(),
            attributes: Attributes::NON_ENUMERABLE,
        }
    };
}

pub(crate) static ERROR: Class = Class {
    constructor: Some(Builtin::constructor("Error", 1, |cx, args| construct(cx, args, Intrinsic::Error))),
    statics: &[
        Member::method("captureStackTrace", 2, capture_stack_trace),
        Member::method("isError", 1, |_, args| Ok(args.get(0).as_object().is_some_and(Object::is::<ErrorData>).into())),
        Member::Data { name: "stackTraceLimit", make: |_, _| Value::int(10), attributes: Attributes::ALL },
    ],
    members: &[
        string_property!("name", "Error"),
        string_property!("message", ""),
        Member::method("toString", 0, to_string),
    ],
    ..Class::EMPTY
};

macro_rules! subclass {
    ($name:ident) => {
        subclass!($name, 1, |cx, args| construct(cx, args, Intrinsic::$name))
    };
    ($name:ident, $length:literal, $construct:expr) => {
        Class {
            constructor: Some(Builtin::constructor(stringify!($name), $length, $construct)),
            parent: Some(Intrinsic::Error),
            members: &[string_property!("name", stringify!($name)), string_property!("message", "")],
            ..Class::EMPTY
        }
    };
}

pub(crate) static EVAL_ERROR: Class = subclass!(EvalError);
pub(crate) static RANGE_ERROR: Class = subclass!(RangeError);
pub(crate) static REFERENCE_ERROR: Class = subclass!(ReferenceError);
pub(crate) static SYNTAX_ERROR: Class = subclass!(SyntaxError);
pub(crate) static TYPE_ERROR: Class = subclass!(TypeError);
pub(crate) static URI_ERROR: Class = subclass!(URIError);
pub(crate) static AGGREGATE_ERROR: Class = subclass!(AggregateError, 2, construct_aggregate);
pub(crate) static SUPPRESSED_ERROR: Class = subclass!(SuppressedError, 3, construct_suppressed);

fn construct(cx: &Context, args: &Args, kind: Intrinsic) -> Completion {
    Object::construct_error(cx, args, kind, args.get(0), args.get(1)).map(Value::from)
}

fn construct_aggregate(cx: &Context, args: &Args) -> Completion {
    let error = Object::construct_error(cx, args, Intrinsic::AggregateError, args.get(1), args.get(2))?;
    let errors = Array::new(cx);
    args.get(0).for_each_iterated(cx, |item| errors.push(cx, item))?;
    error.initialize_property(cx, names::errors, errors.into(), Attributes::NON_ENUMERABLE);
    Ok(error.into())
}

fn construct_suppressed(cx: &Context, args: &Args) -> Completion {
    let error = Object::construct_error(cx, args, Intrinsic::SuppressedError, args.get(2), Value::UNDEFINED)?;
    error.initialize_property(cx, names::error, args.get(0), Attributes::NON_ENUMERABLE);
    error.initialize_property(cx, names::suppressed, args.get(1), Attributes::NON_ENUMERABLE);
    Ok(error.into())
}

fn capture_stack_trace(cx: &Context, args: &Args) -> Completion {
    let object = args.get(0).require_object(cx)?;
    let is_configurable = |own: propfan_vm::Property| own.is_configurable();
    if !object.ordinary_get_own_property(cx, names::stack).map_or(object.ordinary_is_extensible(), is_configurable) {
        return cx.throw_type_error("Cannot define property stack, object is not extensible");
    }
    object.capture_stack(cx, args.get(1).as_callable().or(Some(args.callee)));
    Ok(Value::UNDEFINED)
}

fn to_string(cx: &Context, args: &Args) -> Completion {
    if !args.this.is_object() {
        return args.throw_bad_receiver(cx, "Error");
    }
    let get_string = |key, default| match args.this.get(cx, key)?.defined() {
        Some(value) => value.to_js_string(cx),
        None => Ok(JsString::new(cx, default)),
    };
    let (name, message) = (get_string(names::name, "Error")?, get_string(names::message, "")?);
    let separator = JsString::new(cx, if name.is_empty() || message.is_empty() { "" } else { ": " });
    Ok(name.concat(cx, separator)?.concat(cx, message)?.into())
}
