//! The native functions that the host's JavaScript files use for what JavaScript cannot do. User scripts cannot reach
//! them.

use propfan_vm::language::Promise;
use propfan_vm::{
    self as vm, Args, ArrayBuffer, CellKind, Completion, JsString, Member, Native, Value, Wrapper, symbols,
};

use super::{HostScript, Stream, console};
use crate::context::ContextScope;
use crate::{Bytes, Error, FromJs, IntoJs};

pub(super) static NATIVES: &[Member] = &[
    Member::method("inspector", 0, |cx, _| {
        ContextScope::from_vm(cx).load_host_script(HostScript::Inspect).map(Value::from)
    }),
    Member::method("copyIterator", 1, copy_iterator),
    Member::method("kindOf", 1, kind_of),
    Member::method("isUrlObject", 1, is_url_object),
    Member::method("tracksLength", 1, tracks_length),
    Member::method("isOutOfBounds", 1, is_out_of_bounds),
    Member::method("isShared", 1, |_, args| {
        Ok(args.get(0).downcast::<Native<ArrayBuffer>>().is_some_and(|buffer| buffer.is_shared()).into())
    }),
    Member::method("isEnvironment", 1, |cx, args| {
        Ok((ContextScope::from_vm(cx).context().host.environment.get() == Some(args.get(0).require_object(cx)?)).into())
    }),
    Member::method("namedKeys", 1, named_keys),
    Member::method("primitiveOf", 1, |_, args| Ok(Wrapper::unwrap(args.get(0)))),
    Member::method("promiseState", 1, promise_state),
    Member::method("proxyTarget", 1, proxy_target),
    Member::method("log", 0, |cx, args| console::print(cx, Stream::Output, args)),
    Member::method("error", 0, |cx, args| console::print(cx, Stream::Error, args)),
    Member::method("indentConsole", 1, console::adjust_group_depth),
    Member::method("now", 0, super::now),
    Member::method("latin1Bytes", 1, latin1_bytes),
    Member::method("latin1Text", 1, latin1_text),
    Member::method("fillRandom", 1, fill_random),
];

/// Returns the object's class according to its internal slots, which a prototype cannot spoof.
fn kind_of(cx: &vm::Context, args: &Args) -> Completion {
    let object = args.get(0).require_object(cx)?;
    let kind = match object.kind() {
        CellKind::Array => "Array",
        CellKind::Arguments => "Arguments",
        CellKind::Function | CellKind::BuiltinFunction => "Function",
        _ if object.get_without_side_effects(symbols::iterated_map).is_some() => "Map Iterator",
        _ if object.get_without_side_effects(symbols::iterated_set).is_some() => "Set Iterator",
        _ => object.native_name().unwrap_or("Object"),
    };
    Ok(vm::PropertyKey::new(cx, kind).to_value(cx))
}

/// Returns whether the argument is a `URL` or a `URLSearchParams`, whose state is in private fields.
#[cfg_attr(not(feature = "web"), expect(unused_variables))]
fn is_url_object(cx: &vm::Context, args: &Args) -> Completion {
    #[cfg(feature = "web")]
    if ContextScope::from_vm(cx).context().host.script_exports[HostScript::Url as usize].get().is_some() {
        return ContextScope::from_vm(cx).call_host_script(HostScript::Url, "isInstance", args.as_slice());
    }
    Ok(false.into())
}

/// Returns whether the argument is a length-tracking typed array or `DataView`.
fn tracks_length(_: &vm::Context, args: &Args) -> Completion {
    let of_array = args.get(0).downcast::<Native<vm::TypedArray>>().map(|array| array.fixed_length());
    let of_view = || args.get(0).downcast::<Native<vm::DataView>>().map(|view| view.fixed_length());
    Ok((of_array.or_else(of_view) == Some(None)).into())
}

/// Whether a view's buffer is detached, or has become too short for it.
fn is_out_of_bounds(_: &vm::Context, args: &Args) -> Completion {
    let of_array = args.get(0).downcast::<Native<vm::TypedArray>>().map(|array| array.is_out_of_bounds());
    let of_view = || args.get(0).downcast::<Native<vm::DataView>>().map(|view| view.bytes().is_none());
    Ok((of_array.or_else(of_view) == Some(true)).into())
}

/// Returns a copy of a `Map` or `Set` iterator at its current position, and whether it yields entries.
fn copy_iterator(cx: &vm::Context, args: &Args) -> Completion {
    const ENTRIES: Value = Value::int(2);
    let iterator = args.get(0).require_object(cx)?;
    let copy = vm::Object::with_prototype(cx, iterator.prototype());
    for key in [symbols::iterated_map, symbols::iterated_set, symbols::iteration_index, symbols::iteration_kind] {
        if let Some(value) = iterator.get_without_side_effects(key) {
            copy.initialize_property(cx, key, value, vm::Attributes::NON_ENUMERABLE);
        }
    }
    Ok(vm::Array::from_slice(
        cx,
        &[copy.into(), (iterator.get_without_side_effects(symbols::iteration_kind) == Some(ENTRIES)).into()],
    )
    .into())
}

fn named_keys(cx: &vm::Context, args: &Args) -> Completion {
    let (mut keys, array) = (vm::List::new(), vm::Array::new(cx));
    args.get(0).require_object(cx)?.append_named_keys(cx, &mut keys)?;
    keys.iter().try_for_each(|key| array.push(cx, key.to_value(cx))).map(|()| array.into())
}

fn promise_state(cx: &vm::Context, args: &Args) -> Completion {
    let (state, value) = match args.get(0).downcast::<Native<Promise>>().and_then(|promise| promise.settlement()) {
        None => ("pending", Value::UNDEFINED),
        Some(Ok(value)) => ("fulfilled", value),
        Some(Err(reason)) => ("rejected", reason),
    };
    Ok(vm::Array::from_slice(cx, &[JsString::new(cx, state).into(), value]).into())
}

/// Returns the target of a proxy, or `null` if the proxy is revoked.
fn proxy_target(cx: &vm::Context, args: &Args) -> Completion {
    let proxy = args.get(0).require_object(cx)?;
    let target = proxy.exotic().map_or(Ok(None), |exotic| exotic.proxy_target(cx, proxy));
    Ok(target.or_else(|_| cx.catch().map(|_| None))?.map_or(Value::NULL, Value::from))
}

/// Returns the string's code units as a `Uint8Array`, or `undefined` if the string is not Latin-1.
fn latin1_bytes(cx: &vm::Context, args: &Args) -> Completion {
    let units = args.get(0).to_js_string(cx)?.units(cx);
    if !units.fits_latin1() {
        return Ok(Value::UNDEFINED);
    }
    cx.allocator().ensure_available(units.len())?;
    ContextScope::from_vm(cx).create_uint8_array(match units {
        vm::Units::Latin1(bytes) => bytes.to_vec(),
        vm::Units::Utf16(wide) => wide.iter().map(|&unit| unit as u8).collect(),
    })
}

fn latin1_text(cx: &vm::Context, args: &Args) -> Completion {
    let bytes = ArrayBuffer::bytes_of(&args.get(0)).unwrap_or_default().to_vec();
    JsString::check_length(cx, bytes.len()).map(|()| JsString::from_latin1(cx, &bytes).into())
}

fn fill_random(cx: &vm::Context, args: &Args) -> Completion {
    let cx = ContextScope::from_vm(cx);
    let filled = Bytes::from_raw(cx, args.get(0))?.with_mut(cx.context(), propfan_os::fill_random);
    filled.and_then(|result| result.map_err(Error::new)).into_raw(cx)
}
