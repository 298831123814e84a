//! The two bounds on a runtime's memory: its heap limit, and what the system has left.
//!
//! Most allocations cannot fail, so a script is terminated while the system still has a reserve. A runtime checks that
//! reserve each time its footprint has grown by a step.

use std::cell::Cell;

use propfan_os::{self as os, MEMORY_RESERVE_BYTES};

use crate::Options;

/// The least heap limit. A smaller heap checks nothing, so start-up makes no system call for it.
pub const MIN_HEAP_LIMIT: usize = 2 << 20;
/// The growth of the footprint between two checks of the system's memory.
const CHECK_INTERVAL_BYTES: usize = 2 << 20;
/// The bytes that a script may allocate after a termination, to drop the references that fill the heap.
const HEADROOM_BYTES: usize = 512 << 10;

/// A temporary increase of the heap limit: the footprint that is allowed now, and the most that will be.
#[derive(Clone, Copy)]
struct Headroom {
    current_limit: usize,
    max_limit: usize,
}

pub struct HeapLimit {
    limit: Cell<usize>,
    /// `limit` is the default, and has not yet been lowered to fit the system's limits.
    is_provisional: Cell<bool>,
    headroom: Cell<Option<Headroom>>,
    /// The footprint up to which the system is known to have memory.
    checked_footprint: Cell<usize>,
    /// The bytes that the system must have besides its reserve, for large allocations that cannot fail.
    standby_bytes: Cell<usize>,
    /// The last check of the system's memory failed.
    is_system_exhausted: Cell<bool>,
}

impl HeapLimit {
    pub(crate) fn new(max_heap: Option<usize>) -> HeapLimit {
        HeapLimit {
            limit: Cell::new(max_heap.unwrap_or(Options::DEFAULT_MAX_HEAP)),
            is_provisional: Cell::new(max_heap.is_none()),
            headroom: Cell::new(None),
            checked_footprint: Cell::new(MIN_HEAP_LIMIT),
            standby_bytes: Cell::new(0),
            is_system_exhausted: Cell::new(false),
        }
    }

    /// The heap limit, in bytes. The default is at most half of the process's memory limit, because resident memory
    /// can reach twice the heap limit.
    pub fn get(&self) -> usize {
        if self.is_provisional.take()
            && let Some(system_limit) = os::get_memory_limit()
        {
            self.limit.update(|limit| limit.min(system_limit / 2).max(MIN_HEAP_LIMIT));
        }
        self.limit.get()
    }

    /// As [`Self::get`], without reading the system's limits. It may be too high while the heap is small.
    #[inline]
    pub fn get_upper_bound(&self) -> usize {
        self.limit.get()
    }

    /// Whether the last termination for memory came from the system rather than from the heap limit.
    pub fn is_system_exhausted(&self) -> bool {
        self.is_system_exhausted.get()
    }

    /// The heap limit, with any headroom.
    #[inline]
    pub(super) fn get_effective(&self) -> usize {
        self.headroom.get().map_or(self.limit.get(), |headroom| headroom.current_limit)
    }

    pub(crate) fn has_headroom(&self) -> bool {
        self.headroom.get().is_some()
    }

    /// Raises the limit enough for a small script that drops the references that fill the heap. Repeated calls add at
    /// most a quarter of the limit, until a collection leaves the heap no longer near its limit.
    pub(super) fn grant_headroom(&self, footprint: usize) {
        let requested_limit = footprint.max(self.get()).saturating_add(HEADROOM_BYTES);
        let initial_max_limit = requested_limit.saturating_add(self.get() / 4);
        let max_limit = self.headroom.get().map_or(initial_max_limit, |earlier| earlier.max_limit);
        self.headroom.set(Some(Headroom { current_limit: requested_limit.min(max_limit), max_limit }));
        self.checked_footprint.set(footprint + HEADROOM_BYTES);
    }

    /// Whether `footprint` exceeds 15/16 of the limit. A script would then spend most of its time in collections.
    pub(super) fn is_near(&self, footprint: usize) -> bool {
        footprint > self.limit.get() / 16 * 15
    }

    pub(super) fn update_after_collection(&self, footprint: usize, is_major: bool) {
        if !self.is_near(footprint) {
            self.headroom.set(None);
        }
        // Others may take the memory that was freed.
        if is_major {
            self.checked_footprint.update(|checked| checked.min(footprint + CHECK_INTERVAL_BYTES));
        }
    }

    /// Whether the system has memory for `size` more bytes than `footprint`.
    #[inline]
    pub fn system_has_memory(&self, footprint: usize, size: usize) -> bool {
        footprint.saturating_add(size) <= self.checked_footprint.get() && !os::is_memory_low()
            || self.check_system_memory(footprint, size)
    }

    #[cold]
    fn check_system_memory(&self, footprint: usize, size: usize) -> bool {
        self.get();
        let is_step = footprint.saturating_add(size) > self.checked_footprint.get();
        // Growth within a step may use half of the reserve, so that small scripts still run beside a full heap.
        let check = || {
            os::has_memory_for(size.saturating_add(self.standby_bytes.get()))
                || !is_step && os::can_map(MEMORY_RESERVE_BYTES / 2)
        };
        let has_memory = check() || {
            propfan_heap::unmap_free_blocks();
            check()
        };
        if has_memory && is_step {
            self.checked_footprint.set(footprint + CHECK_INTERVAL_BYTES);
        }
        self.is_system_exhausted.set(!has_memory);
        has_memory
    }

    /// Makes every later check require `bytes` of standby memory, if the system has them now.
    pub(crate) fn try_raise_standby(&self, footprint: usize, bytes: usize) -> bool {
        let has_memory = self.system_has_memory(footprint, bytes.saturating_sub(self.standby_bytes.get()));
        if has_memory {
            self.standby_bytes.set(bytes);
        }
        has_memory
    }

    pub(crate) fn clear_system_exhaustion(&self) {
        self.is_system_exhausted.set(false);
    }

    pub(crate) fn record_system_exhaustion(&self) {
        self.is_system_exhausted.set(true);
    }
}
