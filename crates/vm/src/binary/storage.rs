//! The backing store of a buffer: a heap cell if it is small, or else an external allocation that a cell owns.

use std::alloc::{Layout, alloc_zeroed, dealloc};

use std::ptr::NonNull;

use propfan_heap::MAX_SMALL_SIZE;

use crate::{
    ArrayBuffer, Boxed, Completion, Context, ExternalMemoryReservation, Managed, RawWords, Slots, Trace, Value,
};

/// The alignment of large buffers, so that vector loads and stores do not straddle cache lines.
const CACHE_LINE: usize = 64;

/// Invariant: `start` is an allocation of the global allocator for `layout`, which only this value owns.
pub(super) struct ZeroedAllocation {
    pub start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: the value is the only owner of the allocation at `start`, and any thread may free that.
unsafe impl Send for ZeroedAllocation {}

impl ZeroedAllocation {
    /// Allocates `size` zero bytes, or fails as the heap limit does. Large sizes come from the system as untouched
    /// pages.
    pub fn new(cx: &Context, size: usize) -> Completion<ZeroedAllocation> {
        let Ok(layout) = Layout::array::<u64>(size.div_ceil(8).max(1)) else { return throw_allocation_failure(cx) };
        if !cx.heap_limit.system_has_memory(cx.heap.footprint(), size) {
            return cx.terminate_for_system_memory();
        }
        // SAFETY: `layout` has at least one word, so its size is not zero.
        let start = NonNull::new(unsafe { alloc_zeroed(layout) });
        start.map_or_else(|| cx.terminate_for_system_memory(), |start| Ok(ZeroedAllocation { start, layout }))
    }
}

impl Drop for ZeroedAllocation {
    fn drop(&mut self) {
        // SAFETY: by the type's invariant, `self.start` was allocated with `self.layout`, and is freed only here.
        unsafe { dealloc(self.start.as_ptr(), self.layout) }
    }
}

/// Owns a host's byte container through a raw pointer. A `Box` would assert exclusive access whenever it moves, and so
/// invalidate a pointer to bytes that the container holds inline.
///
/// Invariant: the pointer came from a leaked `Box`, which only `drop` frees.
pub(super) struct HostBytes(NonNull<dyn AsMut<[u8]> + Send>);

// SAFETY: the value is the only owner of the container, which is `Send`.
unsafe impl Send for HostBytes {}

impl HostBytes {
    pub fn new(container: impl AsMut<[u8]> + Send + 'static) -> HostBytes {
        HostBytes(NonNull::from(Box::leak(Box::new(container))))
    }

    /// A raw pointer to these bytes stays valid when `self` moves, until the next call or the drop.
    pub fn as_mut_slice(&mut self) -> &mut [u8] {
        // SAFETY: by the invariant, the container is alive and `self` is its only owner.
        unsafe { self.0.as_mut() }.as_mut()
    }
}

impl Drop for HostBytes {
    fn drop(&mut self) {
        // SAFETY: by the invariant, the pointer came from a `Box` that has not been freed.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

fn throw_allocation_failure<T>(cx: &Context) -> Completion<T> {
    cx.throw_range_error("Array buffer allocation failed")
}

pub(super) fn check_size(cx: &Context, size: usize) -> Completion<()> {
    if size > ArrayBuffer::MAX_LENGTH { throw_allocation_failure(cx) } else { Ok(()) }
}

/// Owns memory outside the heap, and frees it when this cell is collected.
#[derive(Trace)]
struct ExternalBackingStore {
    _memory: Box<dyn Send>,
    _reservation: ExternalMemoryReservation,
}

impl Managed for ExternalBackingStore {}

/// Invariant: `data` is aligned to 8, and has `capacity` bytes for as long as `owner` is alive.
#[derive(Clone, Copy, Trace)]
pub(super) struct Storage {
    #[unsafe_untraced("`owner` keeps the bytes alive")]
    pub data: *mut u8,
    pub capacity: usize,
    pub owner: Value,
}

impl Storage {
    pub const EMPTY: Storage =
        Storage { data: std::ptr::dangling_mut::<u64>().cast(), capacity: 0, owner: Value::UNDEFINED };

    /// Allocates `capacity` zero bytes. A small store is a cell, which needs no destructor.
    #[inline]
    pub fn zeroed(cx: &Context, capacity: usize) -> Completion<Storage> {
        if capacity > MAX_SMALL_SIZE - Slots::DATA_OFFSET {
            check_size(cx, capacity)?;
            let (reservation, memory) =
                (cx.allocator().reserve_external(capacity)?, ZeroedAllocation::new(cx, capacity + CACHE_LINE)?);
            let data = memory.start.as_ptr().map_addr(|address| address.next_multiple_of(CACHE_LINE));
            return Ok(Storage::from_external(cx, data, capacity, Box::new(memory), reservation));
        }
        let cell = RawWords::zeroed(cx, capacity.div_ceil(8))?;
        Ok(Storage { data: cell.words().as_ptr() as *mut u8, capacity, owner: cell.into() })
    }

    pub fn from_external(
        cx: &Context,
        data: *mut u8,
        capacity: usize,
        memory: Box<dyn Send>,
        reservation: ExternalMemoryReservation,
    ) -> Storage {
        Storage {
            data,
            capacity,
            owner: Boxed::new(cx, ExternalBackingStore { _memory: memory, _reservation: reservation }).into(),
        }
    }
}
