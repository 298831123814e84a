//! The runtime functions that generated code calls.
//!
//! Most take the instance and the caller's frame, then the instruction's immediates, then its operands widened to 64
//! bits.
//!
//! # Safety
//! Only code compiled from a validated module may call them, so indices are in range, operands have their declared
//! types, and `frame` is the frame of the calling function.

use std::sync::atomic::Ordering;

use propfan_heap::SizeClass;
use propfan_vm::{CellPointer, Value};

use super::unwind::Frame;
use super::{Aggregate, Exception, Failure, Function, Instance, MemoryHeader};
use crate::abi::RawValue;
use crate::decode::{FunctionIndex, MemoryIndex, TableIndex, TagIndex};
use crate::trap::Trap;

/// Defines helpers whose body returns a `Result`. On an error the helper unwinds instead of returning.
macro_rules! helpers {
    ($(fn $name:ident($instance:ident $(, $parameter:ident: $ty:ty)*) -> $result:ty $body:block)*) => {$(
        pub(crate) unsafe extern "C" fn $name($instance: Instance, frame: Frame $(, $parameter: $ty)*) -> $result {
            // SAFETY: `frame` is the caller's frame, and every parameter is `Copy`, so unwinding skips no destructor.
            // Unsafe calls in `$body` rely on the module-level contract.
            unsafe { $instance.store().run_or_unwind(frame, $instance.into(), || $body) }
        }
    )*};
}

/// The result of a failed `memory.grow` or `table.grow`.
const CANNOT_GROW: u64 = u64::MAX;

fn table_index(index: u32) -> TableIndex {
    TableIndex::new(index as usize)
}

fn require_array(reference: Value) -> Result<Aggregate, Trap> {
    reference.downcast().ok_or(Trap::NullReference)
}

/// Copies `count` elements into `target`: from an element segment if they are references, otherwise from a data
/// segment.
fn copy_segment(
    instance: Instance,
    segment: u32,
    target: Aggregate,
    to: u64,
    from: u64,
    count: u64,
) -> Result<(), Trap> {
    target.elements(to, count)?;
    // SAFETY: `with_elements` and `data_segment_bytes` check that the source has `count` elements, and validation
    // matched the segment with the element type of `target`.
    unsafe {
        if target.ty.fields()[0].ty.is_reference() {
            return instance.with_elements(segment as usize, from, count, |items| {
                target.copy_from(to, items.as_ptr().cast(), count)
            })?;
        }
        target.copy_from(
            to,
            instance.data_segment_bytes(segment as usize, from, count * target.element_bytes() as u64)?.as_ptr(),
            count,
        )
    }
}

helpers! {
    // Called when the stack pointer is below the limit: an interrupt is pending, or the stack has overflowed.
    fn handle_stack_check(instance) -> () {
        MemoryHeader::from_base(instance.pinned.get()).stack_limit.store(instance.cx().stack_guard.stack_limit(), Ordering::SeqCst);
        std::sync::atomic::fence(Ordering::SeqCst);
        Ok(instance.store().mark_uncatchable(instance.cx().check_stack())?)
    }

    fn compile_lazily(instance, function: u32) -> usize {
        Ok(instance.store().mark_uncatchable(instance.module.compile_lazily(FunctionIndex::new(function as usize)))?)
    }

    fn tier_up(instance, function: u32) -> () {
        Ok(instance.store().mark_uncatchable(instance.module.optimize(FunctionIndex::new(function as usize)))?)
    }

    // Returns the address of the OSR code for the loop at `offset`, or zero if it is not ready.
    fn request_osr_code(instance, function: u32, offset: u32) -> usize {
        Ok(instance.store().mark_uncatchable(instance.module.poll_osr_code(FunctionIndex::new(function as usize), offset))?.unwrap_or(0))
    }

    fn memory_grow(instance, memory: u32, pages: u64) -> u64 {
        Ok(instance.memory(MemoryIndex::new(memory as usize)).grow(instance.cx(), pages)?.unwrap_or(CANNOT_GROW))
    }

    fn memory_init(instance, memory: u32, segment: u32, to: u64, from: u64, count: u64) -> () {
        Ok(instance.memory(MemoryIndex::new(memory as usize)).write(to, instance.data_segment_bytes(segment as usize, from, count)?)?)
    }

    fn data_drop(instance, segment: u32) -> () {
        instance.drop_data(segment as usize);
        Ok(())
    }

    fn table_grow(instance, index: u32, value: Value, count: u64) -> u64 {
        Ok(instance.table(table_index(index)).grow(instance.cx(), count, value)?.unwrap_or(CANNOT_GROW))
    }

    fn table_fill(instance, index: u32, start: u64, value: Value, count: u64) -> () {
        Ok(instance.table(table_index(index)).fill(start, value, count)?)
    }

    fn table_copy(instance, target: u32, source: u32, to: u64, from: u64, count: u64) -> () {
        Ok(instance.table(table_index(target)).copy(to, instance.table(table_index(source)), from, count)?)
    }

    fn table_init(instance, index: u32, segment: u32, to: u64, from: u64, count: u64) -> () {
        Ok(instance.init_table(table_index(index), segment as usize, to, from, count)?)
    }

    fn element_drop(instance, segment: u32) -> () {
        instance.drop_elements(segment as usize);
        Ok(())
    }

    fn function_reference(instance, function: u32) -> Function {
        Ok(instance.function(FunctionIndex::new(function as usize)))
    }

    // The payload is in the transfer buffer.
    fn new_exception(instance, tag: u32) -> Exception {
        let tag = instance.tag(TagIndex::new(tag as usize));
        let payload = instance.store().transfer_buffer[..tag.ty.signature().parameters.len()].iter().map(std::cell::Cell::get);
        Ok(Exception::new(instance.cx(), tag, payload.collect()))
    }

    fn struct_new(instance, ty: u32) -> Aggregate {
        Ok(Aggregate::new_struct(instance.cx(), instance.defined_type(ty)))
    }

    fn array_new(instance, ty: u32, length: u64) -> Aggregate {
        Aggregate::new_array(instance.cx(), instance.defined_type(ty), length)
    }

    fn array_from_segment(instance, ty: u32, segment: u32, from: u64, count: u64) -> Aggregate {
        let (ty, index) = (instance.defined_type(ty), segment as usize);
        // The segment's bounds check precedes the check of the array's size.
        match ty.fields()[0] {
            element if element.ty.is_reference() => instance.with_elements(index, from, count, |_| ())?,
            element => _ = instance.data_segment_bytes(index, from, count * u64::from(element.storage.bytes()))?,
        }
        let array = Aggregate::new_array(instance.cx(), ty, count)?;
        copy_segment(instance, segment, array, 0, from, count)?;
        Ok(array)
    }

    fn array_init(instance, segment: u32, target: Value, to: u64, from: u64, count: u64) -> () {
        Ok(copy_segment(instance, segment, require_array(target)?, to, from, count)?)
    }

    // The value is in the transfer buffer.
    fn array_fill(instance, target: Value, start: u64, count: u64) -> () {
        Ok(require_array(target)?.fill(start, instance.store().transfer_buffer[0].get(), count)?)
    }

    fn array_copy(instance, target: Value, to: u64, source: Value, from: u64, count: u64) -> () {
        let (target, source) = (require_array(target)?, require_array(source)?);
        Ok(target.copy_from(to, source.elements(from, count)?.as_ptr().cast(), count)?)
    }
}

/// Called by the host wrapper, with its argument buffer `values`.
pub(crate) unsafe extern "C" fn call_host(function: Function, frame: Frame, values: *mut RawValue) {
    let store = function.store();
    // SAFETY: the host wrapper passes its own `function`, `frame` and `values`, and no local here has a destructor.
    unsafe {
        store.run_or_unwind(frame, function.into(), || function.run_host(store.cx(), values).map_err(Failure::from))
    }
}

/// The slow path of inline allocation. Returns the address of a cell of `size` bytes, which the caller must initialize.
pub(crate) unsafe extern "C" fn allocate_slow(instance: Instance, size: usize) -> usize {
    let cell = instance.cx().allocator().allocate_in(SizeClass::of(size).expect("inline allocation is of small cells"));
    propfan_vm::keep_alive(&instance);
    cell
}

/// The slow path of the write barrier.
pub(crate) unsafe extern "C" fn write_barrier_slow(cell: CellPointer) {
    cell.write_barrier();
}
