//! `ArrayBuffer` (<https://tc39.es/ecma262/#sec-arraybuffer-objects>) and `SharedArrayBuffer`, which share their code
//! through the `SHARED` parameter.

use propfan_vm::{
    Args, ArrayBuffer, Builtin, BuiltinId, Class, Completion, Context, Intrinsic, Member, Native, Object, SharedBytes,
    Value, names,
};

pub(crate) static ARRAY_BUFFER: Class = Class {
    constructor: Some(Builtin::constructor("ArrayBuffer", 1, construct::<false>)),
    statics: &[Member::method_with_id(BuiltinId::ArrayBufferIsView, "isView", 1, is_view), Member::SPECIES],
    members: &[
        Member::getter("get byteLength", byte_length::<false>),
        Member::method("slice", 2, slice::<false>),
        Member::getter("get maxByteLength", max_byte_length::<false>),
        Member::getter("get resizable", is_resizable::<false>),
        Member::method("resize", 1, resize::<false>),
        Member::method("transfer", 0, |cx, args| transfer(cx, args, true)),
        Member::method("transferToFixedLength", 0, |cx, args| transfer(cx, args, false)),
        Member::getter("get detached", |cx, args| Ok(this_buffer::<false>(cx, args)?.is_detached().into())),
        Member::ToStringTag("ArrayBuffer"),
    ],
    ..Class::EMPTY
};

pub(crate) static SHARED_ARRAY_BUFFER: Class = Class {
    constructor: Some(Builtin::constructor("SharedArrayBuffer", 1, construct::<true>)),
    statics: &[Member::SPECIES],
    members: &[
        Member::getter("get byteLength", byte_length::<true>),
        Member::method("slice", 2, slice::<true>),
        Member::getter("get maxByteLength", max_byte_length::<true>),
        Member::getter("get growable", is_resizable::<true>),
        Member::method("grow", 1, resize::<true>),
        Member::ToStringTag("SharedArrayBuffer"),
    ],
    ..Class::EMPTY
};

const fn get_intrinsic(shared: bool) -> Intrinsic {
    if shared { Intrinsic::SharedArrayBuffer } else { Intrinsic::ArrayBuffer }
}

/// Downcasts `value` to a buffer of the given kind, and picks up any growth by another agent.
fn as_buffer<const SHARED: bool>(cx: &Context, value: Value) -> Option<Native<ArrayBuffer>> {
    let buffer = value.downcast::<Native<ArrayBuffer>>().filter(|buffer| buffer.is_shared() == SHARED);
    buffer.inspect(|buffer| buffer.observe_growth(cx))
}

fn this_buffer<const SHARED: bool>(cx: &Context, args: &Args) -> Completion<Native<ArrayBuffer>> {
    as_buffer::<SHARED>(cx, args.this)
        .map_or_else(|| args.throw_bad_receiver(cx, &format!("{:?}", get_intrinsic(SHARED))), Ok)
}

fn require_attached(cx: &Context, args: &Args, buffer: Native<ArrayBuffer>) -> Completion<Native<ArrayBuffer>> {
    if buffer.is_detached() { throw_detached(cx, args) } else { Ok(buffer) }
}

fn to_byte_length(cx: &Context, value: Value) -> Completion<usize> {
    Ok(value.to_index(cx, "array buffer length")? as usize)
}

fn construct<const SHARED: bool>(cx: &Context, args: &Args) -> Completion {
    args.require_new(cx)?;
    let length = to_byte_length(cx, args.get(0))?;
    let max_length = if args.get(1).is_object() { args.get(1).get(cx, names::maxByteLength)?.defined() } else { None };
    let max_length = max_length.map(|max| to_byte_length(cx, max)).transpose()?;
    if max_length.is_some_and(|max| length > max) {
        return cx.throw_range_error("Invalid array buffer max length");
    }
    let prototype = args.prototype_for_new(cx, get_intrinsic(SHARED))?;
    Ok(if SHARED {
        ArrayBuffer::from_shared(cx, prototype, SharedBytes::new(cx, length, max_length)?).into()
    } else {
        ArrayBuffer::new(cx, prototype, length, max_length)?.into()
    })
}

fn is_view(_: &Context, args: &Args) -> Completion {
    Ok(args.get(0).as_object().is_some_and(Object::is_view).into())
}

fn byte_length<const SHARED: bool>(cx: &Context, args: &Args) -> Completion {
    Ok(this_buffer::<SHARED>(cx, args)?.byte_length().into())
}

fn max_byte_length<const SHARED: bool>(cx: &Context, args: &Args) -> Completion {
    let buffer = this_buffer::<SHARED>(cx, args)?;
    Ok(match buffer.max_byte_length() {
        Some(max_length) if !buffer.is_detached() => max_length,
        _ => buffer.byte_length(),
    }
    .into())
}

fn is_resizable<const SHARED: bool>(cx: &Context, args: &Args) -> Completion {
    Ok(this_buffer::<SHARED>(cx, args)?.max_byte_length().is_some().into())
}

fn resize<const SHARED: bool>(cx: &Context, args: &Args) -> Completion {
    let buffer = this_buffer::<SHARED>(cx, args)?;
    if buffer.max_byte_length().is_none() {
        return cx.throw_type_error("The buffer has a fixed length: it was made without maxByteLength");
    }
    let length = to_byte_length(cx, args.get(0))?;
    require_attached(cx, args, buffer)?.resize(cx, length).map(|()| Value::UNDEFINED)
}

fn slice<const SHARED: bool>(cx: &Context, args: &Args) -> Completion {
    let buffer = require_attached(cx, args, this_buffer::<SHARED>(cx, args)?)?;
    let length = buffer.byte_length() as u64;
    let start = args.get(0).to_relative_index(cx, length, 0)? as usize;
    let count = (args.get(1).to_relative_index(cx, length, length)? as usize).saturating_sub(start);
    let result = buffer
        .object()
        .species_constructor(cx, cx.constructor(get_intrinsic(SHARED)))?
        .construct(cx, &[count.into()])?;
    let is_distinct = |result: &Native<ArrayBuffer>| {
        *result != buffer && (!SHARED || result.bytes().as_ptr() != buffer.bytes().as_ptr())
    };
    let is_large_enough = |result: &Native<ArrayBuffer>| !result.is_detached() && result.byte_length() >= count;
    let Some(result) = as_buffer::<SHARED>(cx, result.into()).filter(is_distinct).filter(is_large_enough) else {
        return cx.throw_type_error("The species constructor must return a new buffer that is long enough");
    };
    result.bytes().get(0..count).unwrap_or_default().copy_from(require_attached(cx, args, buffer)?.bytes().skip(start));
    Ok(result.into())
}

/// <https://tc39.es/ecma262/#sec-arraybuffercopyanddetach>
fn transfer(cx: &Context, args: &Args, preserve_resizability: bool) -> Completion {
    let buffer = this_buffer::<false>(cx, args)?;
    let length = args.get(0).defined().map_or(Ok(buffer.byte_length()), |length| to_byte_length(cx, length))?;
    if !require_attached(cx, args, buffer)?.is_transferable() {
        return cx.throw_type_error("This ArrayBuffer cannot be detached");
    }
    let max_length = if preserve_resizability { buffer.max_byte_length() } else { None };
    if max_length.is_some_and(|max| length > max) {
        return cx.throw_range_error(format_args!("Invalid array buffer length: {length}"));
    }
    buffer.transfer(cx, length, max_length).map(Value::from)
}

/// Throws the `TypeError` for a detached buffer or an out-of-bounds view, naming the callee in `args`.
#[cold]
pub(crate) fn throw_detached<T>(cx: &Context, args: &Args) -> Completion<T> {
    let name = args.callee.function_name();
    cx.throw_type_error(format_args!("Cannot perform {name} on a detached or out-of-bounds ArrayBuffer"))
}
