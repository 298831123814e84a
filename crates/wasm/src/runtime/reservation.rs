//! The address space of linear memories. It is rationed, so that one runtime cannot take what the others need.

use std::cell::Cell;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};

use propfan_os::{self as os, MAX_PAGE_BYTES, Mapping};
use propfan_vm::{Completion, StackLimitCopy};

use super::{Store, fault};

/// The most memories that a runtime has at once. Each takes three of the process's mappings.
const MAX_MEMORIES: usize = 2048;
/// Once the process has this many memories, a runtime gets no more than its guaranteed few. Linux allows a process
/// 65,530 mappings by default.
const MAX_MEMORIES_IN_PROCESS: usize = 8192;
const GUARANTEED_MEMORIES: usize = 8;
/// The most memories with guard pages in a runtime, and in the process. Each takes 12 GiB of address space.
const MAX_GUARDED_MEMORIES: usize = 256;
const MAX_GUARDED_MEMORIES_IN_PROCESS: usize = 4096;

static MEMORIES_IN_PROCESS: AtomicUsize = AtomicUsize::new(0);
static GUARDED_MEMORIES_IN_PROCESS: AtomicUsize = AtomicUsize::new(0);

/// The live reservations of one runtime.
#[derive(Default)]
pub(super) struct MemoryCounts {
    total: Cell<usize>,
    guarded: Cell<usize>,
}

impl MemoryCounts {
    fn get_limit() -> usize {
        if MEMORIES_IN_PROCESS.load(Ordering::Relaxed) < MAX_MEMORIES_IN_PROCESS {
            MAX_MEMORIES
        } else {
            GUARANTEED_MEMORIES
        }
    }
}

pub(super) const HEADER_REGION_BYTES: usize = MAX_PAGE_BYTES;
const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Lies directly below a memory's base address, where generated code reaches it through the pinned register.
#[repr(C)]
pub struct MemoryHeader {
    store: *const Store,
    pub(crate) length: Cell<usize>,
    /// A copy of the context's stack limit. Requesting an interrupt raises both.
    pub(crate) stack_limit: AtomicUsize,
}

impl MemoryHeader {
    /// # Safety
    /// `base` must be the base address of a [`Reservation`] that outlives `'a`.
    pub(super) unsafe fn from_base<'a>(base: usize) -> &'a Self {
        // SAFETY: a live reservation has an initialized header directly below `base`.
        unsafe { &*(base as *const Self).sub(1) }
    }

    pub(super) fn store(&self) -> &Store {
        // SAFETY: the context owns the store, and a header is only read while the context is running.
        unsafe { &*self.store }
    }
}

/// The address space of a memory. Invariant: `mapping` has an initialized [`MemoryHeader`] directly below `base`, and
/// the header's `length` bytes from `base` are accessible.
pub(super) struct Reservation {
    mapping: Mapping,
    base: usize,
    /// The bytes from `base` that can be made accessible.
    capacity: usize,
    pub is_guarded: bool,
    stack_limit_copy: Option<StackLimitCopy>,
    counts: Rc<MemoryCounts>,
}

impl Reservation {
    /// Reserves a capacity in the range `capacities`, as large as the system allows. If `prefers_guard_pages`, it has
    /// guard pages unless those are used up or cannot work.
    pub(crate) fn new(store: &Store, capacities: RangeInclusive<usize>, prefers_guard_pages: bool) -> Completion<Self> {
        let (cx, counts, (min_capacity, max_capacity)) = (store.cx(), &store.memory_counts, capacities.into_inner());
        // Unreachable memories can hold much address space while counting little against the heap limit.
        if counts.total.get() >= MemoryCounts::get_limit() {
            cx.collector().collect_garbage();
            let limit = MemoryCounts::get_limit();
            if counts.total.get() >= limit {
                return cx
                    .throw_range_error(format_args!("this runtime can have at most {limit} WebAssembly memories"));
            }
        }
        if prefers_guard_pages
            && counts.guarded.get() < MAX_GUARDED_MEMORIES
            && GUARDED_MEMORIES_IN_PROCESS.load(Ordering::Relaxed) < MAX_GUARDED_MEMORIES_IN_PROCESS
            && os::fault::is_handler_current()
            && let Some(reservation) = Self::reserve(store, max_capacity, true)
        {
            os::fault::unblock_signal();
            return Ok(reservation);
        }
        // No memory can outgrow the heap limit. Under a limit on the address space, it gets a quarter of that.
        let share = os::get_address_space_limit().map_or(usize::MAX, |limit| limit / 4);
        let reserve = || {
            let first = max_capacity.min(cx.heap_limit.get()).min(share);
            let halves =
                std::iter::successors(Some(first), |&capacity| (capacity > min_capacity).then_some(capacity / 2));
            halves
                .map(|capacity| capacity.max(min_capacity).next_multiple_of(MAX_PAGE_BYTES))
                .find_map(|capacity| Self::reserve(store, capacity, false).filter(|_| os::has_memory_for(0)))
        };
        let reservation = reserve().or_else(|| {
            cx.collector().collect_garbage();
            reserve()
        });
        reservation.map_or_else(|| cx.terminate_for_system_memory(), Ok)
    }

    fn reserve(store: &Store, capacity: usize, is_guarded: bool) -> Option<Self> {
        let (capacity, alignment) =
            if is_guarded { (fault::GUARDED_BYTES, fault::GRANULE_BYTES) } else { (capacity, HEADER_REGION_BYTES) };
        let mapping = Mapping::reserve(HEADER_REGION_BYTES + alignment + capacity)?;
        let base = (mapping.start() + HEADER_REGION_BYTES).next_multiple_of(alignment);
        mapping.commit(base - HEADER_REGION_BYTES..base)?;
        if capacity > HUGE_PAGE_BYTES {
            // Huge pages start 2 MiB in, so small memories stay small while large ones avoid most page faults and TLB
            // misses.
            mapping.prefer_huge_pages(base + HUGE_PAGE_BYTES..base + capacity);
        }
        let counts = store.memory_counts.clone();
        let mut reservation = Self { mapping, base, capacity, is_guarded, stack_limit_copy: None, counts };
        reservation.counts.total.update(|count| count + 1);
        MEMORIES_IN_PROCESS.fetch_add(1, Ordering::Relaxed);
        if is_guarded {
            reservation.counts.guarded.update(|count| count + 1);
            GUARDED_MEMORIES_IN_PROCESS.fetch_add(1, Ordering::Relaxed);
            fault::set_guarded(base, true)?;
        }
        // SAFETY: the page below `base` was made accessible above. `Drop` unregisters the stack limit copy before the
        // mapping is released.
        unsafe {
            (base as *mut MemoryHeader).sub(1).write(MemoryHeader {
                store,
                length: Cell::new(0),
                stack_limit: AtomicUsize::new(0),
            });
            reservation.stack_limit_copy =
                Some(store.cx().stack_guard.register_stack_limit_copy(&MemoryHeader::from_base(base).stack_limit));
        }
        Some(reservation)
    }

    pub(crate) fn base(&self) -> usize {
        self.base
    }

    pub(super) fn header(&self) -> &MemoryHeader {
        // SAFETY: `self.base` is the base address of this reservation, which outlives the borrow.
        unsafe { MemoryHeader::from_base(self.base) }
    }

    pub(super) fn extend_to(&self, length: usize) -> Option<()> {
        if length > self.capacity {
            return None;
        }
        self.mapping.commit(self.base + self.header().length.get()..self.base + length)?;
        self.header().length.set(length);
        Some(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.stack_limit_copy = None;
        self.counts.total.update(|count| count - 1);
        MEMORIES_IN_PROCESS.fetch_sub(1, Ordering::Relaxed);
        if self.is_guarded {
            self.counts.guarded.update(|count| count - 1);
            GUARDED_MEMORIES_IN_PROCESS.fetch_sub(1, Ordering::Relaxed);
            fault::set_guarded(self.base, false);
        }
    }
}
