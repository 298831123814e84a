//! `WebAssembly.Memory`.

use propfan_vm::{
    Args, ArrayBuffer, Builtin, Class, Completion, Context, ExternalBytes, Intrinsic, Member, Native, Value,
};

use super::idl::{self, Wrapped};
use crate::abi::PAGE_BYTES;
use crate::runtime::Memory;

pub static CLASS: Class = Class {
    constructor: Some(Builtin::constructor("Memory", 1, construct)),
    members: &[
        Member::method("grow", 1, grow),
        Member::getter("get buffer", |cx, args| get_buffer(cx, Memory::from_this(cx, args)?, None)),
        Member::method("toFixedLengthBuffer", 0, |cx, args| get_buffer(cx, Memory::from_this(cx, args)?, Some(false))),
        Member::method("toResizableBuffer", 0, |cx, args| get_buffer(cx, Memory::from_this(cx, args)?, Some(true))),
        Member::ToStringTag(Memory::NAME),
    ],
    after_install: Some(|cx, realm| idl::make_members_enumerable(cx, realm, Intrinsic::WasmMemory)),
    ..Class::EMPTY
};

fn construct(cx: &Context, args: &Args) -> Completion {
    args.require_new(cx)?;
    let limits = idl::read_limits(cx, args.get(0), idl::read_is_64_bits(cx, args.get(0))?)?;
    if idl::get_member(cx, args.get(0), "shared")?.is_some_and(Value::to_boolean) {
        return cx.throw_type_error("shared memories need threads, which are not supported");
    }
    if limits.maximum.is_some_and(|pages| pages > if limits.is_64_bits { 1 << 48 } else { 1 << 16 }) {
        return cx.throw_range_error("the maximum is more pages than can be addressed");
    }
    Ok(Memory::new(cx, limits)?.wrap(cx, args.prototype_for_new(cx, Intrinsic::WasmMemory)?).into())
}

fn grow(cx: &Context, args: &Args) -> Completion {
    let memory = Memory::from_this(cx, args)?;
    let is_64_bits = memory.limits().is_64_bits;
    let pages = idl::to_address(cx, args.get(0), is_64_bits)?;
    match memory.grow(cx, pages)? {
        Some(old) => idl::address_to_value(cx, old, is_64_bits),
        None => cx.throw_range_error(format!("the memory cannot grow by {pages} pages")),
    }
}

fn current_buffer(memory: Memory) -> Option<Native<ArrayBuffer>> {
    memory.buffer.get()?.downcast()
}

/// Returns the memory's only `ArrayBuffer`. If `resizable` requests the other kind, the current buffer is detached and
/// replaced.
fn get_buffer(cx: &Context, memory: Memory, resizable: Option<bool>) -> Completion {
    if resizable == Some(true) && memory.limits().maximum.is_none() {
        return cx.throw_type_error("only a memory with a maximum can have a resizable buffer");
    }
    if let Some(buffer) = current_buffer(memory) {
        if resizable.is_none_or(|resizable| resizable == buffer.max_byte_length().is_some()) {
            return Ok(buffer.into());
        }
        buffer.detach();
    }
    let resizable = (resizable == Some(true)).then_some((memory.max_byte_length(), resize_buffer as _));
    let bytes = ExternalBytes { data: memory.base(), length: memory.byte_length(), owner: memory.into(), resizable };
    // SAFETY: `memory` never moves or shrinks, and the buffer keeps it alive through `owner`.
    let buffer = unsafe { ArrayBuffer::from_external(cx, bytes) };
    memory.buffer.set(memory, Some(buffer.object()));
    Ok(buffer.into())
}

fn resize_buffer(cx: &Context, owner: Value, length: usize) -> Completion<()> {
    let memory: Memory = owner.downcast().expect("the buffer's owner is its memory");
    let growth = length
        .checked_sub(memory.byte_length())
        .map(|bytes| bytes as u64)
        .filter(|bytes| bytes.is_multiple_of(PAGE_BYTES));
    match growth.map(|bytes| memory.grow(cx, bytes / PAGE_BYTES)).transpose()?.flatten() {
        Some(_) => Ok(()),
        None => cx.throw_range_error("a memory's buffer can only grow, by whole pages"),
    }
}

/// Updates the buffer after `memory` has grown: extends a resizable buffer, and detaches a fixed-length one.
pub(crate) fn refresh_buffer(memory: Memory) {
    match current_buffer(memory) {
        // SAFETY: `buffer` points to the base of `memory`, of which `byte_length()` bytes are accessible.
        Some(buffer) if buffer.max_byte_length().is_some() => unsafe {
            buffer.set_external_length(memory.byte_length())
        },
        Some(buffer) => {
            buffer.detach();
            memory.buffer.set(memory, None);
        }
        None => {}
    }
}
