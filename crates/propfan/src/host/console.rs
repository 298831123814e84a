//! `console`. Primitives are formatted in Rust, so a script that prints only those never compiles `inspect.js`.

use std::io::{self, Write};

use propfan_os::Blocking;
use propfan_vm::{self as vm, Args, Completion, JsString, Member, StringBuilder, Unpacked};

use super::{HostScript, Stream};
use crate::Error;
use crate::context::ContextScope;

macro_rules! members {
    ($($name:literal => $stream:ident),*; $($rare:literal),*) => {&[
        $(Member::method($name, 0, |cx, args| print(cx, Stream::$stream, args)),)*
        $(Member::method($rare, 0, call_scripted_method),)*
    ]};
}

pub(super) static MEMBERS: &[Member] = members! {
    "log" => Output, "info" => Output, "debug" => Output, "warn" => Error, "error" => Error;
    "assert", "count", "countReset", "dir", "group", "groupCollapsed", "groupEnd", "table", "time", "timeEnd", "timeLog",
    "trace"
};

fn call_scripted_method(cx: &vm::Context, args: &Args) -> Completion {
    let name = args.callee.downcast::<vm::BuiltinFunction>().map_or("", |function| function.builtin().name);
    ContextScope::from_vm(cx).call_host_script(HostScript::Console, name, args.as_slice())
}

fn format_values(cx: &ContextScope, values: &[vm::Value]) -> Completion<JsString> {
    let is_template = |text: JsString| values.len() > 1 && text.units(cx).iter().any(|unit| unit == u16::from(b'%'));
    if values.iter().any(|value| value.is_object())
        || values.first().and_then(|it| it.as_string()).is_some_and(is_template)
    {
        return cx.call_host_script(HostScript::Inspect, "format", values)?.to_js_string(cx);
    }
    let mut text = StringBuilder::new(cx);
    for (index, &value) in values.iter().enumerate() {
        text.push_str(if index == 0 { "" } else { " " })?;
        match value.unpack() {
            Unpacked::Number(number) if number == 0.0 && number.is_sign_negative() => text.push_str("-0")?,
            Unpacked::Symbol(_) => text.push_str(&value.describe())?,
            _ => text.push_string(value.to_js_string(cx)?)?,
        }
        text.push_str(if value.as_bigint().is_some() { "n" } else { "" })?;
    }
    text.finish()
}

pub(super) fn print(cx: &vm::Context, stream: Stream, args: &Args) -> Completion {
    let (cx, host) = (ContextScope::from_vm(cx), &ContextScope::from_vm(cx).context().host);
    let mut text = format_values(cx, args.as_slice())?.units(cx).to_string_lossy() + "\n";
    if host.console_depth.get() > 0 {
        let indentation = "  ".repeat(host.console_depth.get().into());
        cx.allocator().ensure_available(text.len() + indentation.len() * text.lines().count())?;
        text = text.split_inclusive('\n').flat_map(|line| [&indentation, line]).collect();
    }
    let written = match (&host.console, stream) {
        (Some(sink), _) => sink(stream, &text),
        (None, Stream::Output) => Blocking(io::stdout().lock()).write_all(text.as_bytes()),
        (None, Stream::Error) => Blocking(io::stderr().lock()).write_all(text.as_bytes()),
    };
    // A sink terminates the script by returning an `io::Error` that wraps an `Error::exit`.
    let unwrap = |error: io::Error| error.downcast::<Error>().unwrap_or_else(Error::from);
    cx.rethrow(written.map(|()| vm::Value::UNDEFINED).map_err(unwrap))
}

pub(super) fn adjust_group_depth(cx: &vm::Context, args: &Args) -> Completion {
    let change = args.get(0).to_int32(cx)? as i8;
    ContextScope::from_vm(cx).context().host.console_depth.update(|depth| depth.saturating_add_signed(change));
    Ok(vm::Value::UNDEFINED)
}
