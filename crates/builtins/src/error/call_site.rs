//! The call site objects that `Error.prepareStackTrace` receives, with V8's methods. A frame records neither its
//! receiver nor its closure, so the methods that need them return constants.

use propfan_vm::bytecode::LineColumn;
use propfan_vm::{Args, Class, Completion, Context, JsString, Member, StackFrame, Value};

macro_rules! constant_method {
    ($name:literal, $result:ident) => {
        Member::method($name, 0, |cx, args| args.this_as::<StackFrame>(cx).map(|_| Value::$result))
    };
}

pub(crate) static CALL_SITE: Class = Class {
    members: &[
        Member::method("getColumnNumber", 0, |cx, args| get_position(cx, args, |position| position.column)),
        constant_method!("getEvalOrigin", UNDEFINED),
        Member::method("getFileName", 0, get_file_name),
        constant_method!("getFunction", UNDEFINED),
        Member::method("getFunctionName", 0, |cx, args| {
            get_string_field(cx, args, |frame| Some(frame.function.clone()).filter(|name| !name.is_empty()))
        }),
        Member::method("getLineNumber", 0, |cx, args| get_position(cx, args, |position| position.line)),
        constant_method!("getMethodName", NULL),
        constant_method!("getPromiseIndex", NULL),
        Member::method("getScriptNameOrSourceURL", 0, get_file_name),
        constant_method!("getThis", UNDEFINED),
        constant_method!("getTypeName", NULL),
        constant_method!("isAsync", FALSE),
        Member::method("isConstructor", 0, |cx, args| Ok(args.this_as::<StackFrame>(cx)?.is_construct_call.into())),
        constant_method!("isEval", FALSE),
        constant_method!("isNative", FALSE),
        constant_method!("isPromiseAll", FALSE),
        Member::method("isToplevel", 0, |cx, args| Ok((!args.this_as::<StackFrame>(cx)?.is_construct_call).into())),
        Member::method("toString", 0, |cx, args| get_string_field(cx, args, |frame| Some(frame.to_string()))),
    ],
    ..Class::EMPTY
};

fn get_string_field(cx: &Context, args: &Args, read: fn(&StackFrame) -> Option<String>) -> Completion {
    Ok(read(args.this_as::<StackFrame>(cx)?.data()).map_or(Value::NULL, |text| JsString::new(cx, &text).into()))
}

fn get_file_name(cx: &Context, args: &Args) -> Completion {
    get_string_field(cx, args, |frame| Some(frame.location.as_ref()?.0.name().into()))
}

fn get_position(cx: &Context, args: &Args, get_component: fn(LineColumn) -> u32) -> Completion {
    let location = &args.this_as::<StackFrame>(cx)?.data_in(cx).location;
    Ok(location.as_ref().map_or(Value::NULL, |(source, offset)| get_component(source.line_column(*offset)).into()))
}
