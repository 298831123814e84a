//! Marks cells, and keeps the worklists of the cells that are marked but not yet traced.
//!
//! A cell enters a worklist when it takes the current color, so marking terminates. A minor collection traces young
//! cells, and defers the old cells that it marks to the incremental steps.

use std::collections::HashMap;
use std::ops::Range;

use crate::block::Block;
use crate::cell::{COLORS, LARGE};
use crate::{CellPointer, CollectionKind, Gc, Header, IsCell};

const PREFETCH_QUEUE_SIZE: usize = 32;
const CACHE_LINE: usize = 64;
/// The bytes of a large cell that are traced as one work item.
const SEGMENT_SIZE: usize = 64 << 10;

/// What is marked but not yet traced.
#[derive(Default)]
pub(crate) struct Worklist {
    pub cells: Vec<CellPointer>,
    /// Ranges of byte offsets in large cells.
    pub segments: Vec<(CellPointer, Range<usize>)>,
}

impl Worklist {
    pub fn is_empty(&self) -> bool {
        self.cells.is_empty() && self.segments.is_empty()
    }
}

/// The marking state of one collection.
pub struct Marker {
    kind: CollectionKind,
    color: u8,
    is_major_marking: bool,
    pub(crate) pending: Worklist,
    /// The old cells that a minor collection leaves to incremental marking.
    deferred: Worklist,
    /// A ring of cells that are being prefetched, and are marked when they leave it.
    prefetch_queue: [Option<CellPointer>; PREFETCH_QUEUE_SIZE],
    /// The number of cells that have ever entered `prefetch_queue`. It holds the latest of those after the first
    /// `dequeued_count`.
    enqueued_count: usize,
    dequeued_count: usize,
    /// By the address of an unmarked ephemeron key, the values to mark when that key is traced.
    ephemeron_values: Option<HashMap<usize, Vec<CellPointer>>>,
}

impl Marker {
    /// `major_worklist` is `Some` while major marking is in progress.
    pub(crate) fn new(kind: CollectionKind, color: u8, major_worklist: Option<Worklist>) -> Marker {
        let (is_major_marking, deferred, prefetch_queue) =
            (major_worklist.is_some(), major_worklist.unwrap_or_default(), [None; PREFETCH_QUEUE_SIZE]);
        let pending = Worklist::default();
        let mut marker = Marker {
            kind: CollectionKind::Minor,
            color,
            is_major_marking,
            pending,
            deferred,
            prefetch_queue,
            enqueued_count: 0,
            dequeued_count: 0,
            ephemeron_values: None,
        };
        if kind == CollectionKind::Major {
            marker.switch_to_major_worklist();
        }
        marker
    }

    pub(crate) fn switch_to_major_worklist(&mut self) {
        debug_assert!(self.pending.is_empty());
        (self.kind, self.pending) = (CollectionKind::Major, std::mem::take(&mut self.deferred));
    }

    /// The worklist for the next incremental step, or `None` if major marking is not in progress.
    pub(crate) fn into_major_worklist(mut self) -> Option<Worklist> {
        while let Some(cell) = self.dequeue_prefetched() {
            self.mark(cell);
        }
        self.is_major_marking.then_some(if self.kind == CollectionKind::Major { self.pending } else { self.deferred })
    }

    #[inline(always)]
    pub fn mark<T: IsCell>(&mut self, cell: Gc<T>) {
        let cell = cell.erase();
        if cell.state.get() & self.color == 0 {
            self.mark_unmarked(cell);
        }
    }

    #[inline]
    fn mark_unmarked(&mut self, cell: CellPointer) {
        let state = cell.state.get();
        cell.state.set(state & LARGE | self.color | Header::NEEDS_BARRIER);
        let (block, is_young) = (Block::containing(cell.address()), state & COLORS == 0);
        if state & LARGE == 0 {
            if is_young {
                block.mark(cell.address());
            }
            if self.is_major_marking {
                block.mark_for_major_gc(cell.address());
            }
        }
        if is_young || self.kind == CollectionKind::Major { &mut self.pending } else { &mut self.deferred }
            .cells
            .push(cell);
    }

    /// As [`Self::mark`], but marking may be delayed until [`Self::next_to_trace`] has no other cell, to hide a cache
    /// miss.
    #[inline(always)]
    pub fn mark_with_prefetch<T: IsCell>(&mut self, cell: Gc<T>) {
        prefetch(cell.address());
        prefetch(Block::mark_word_address(cell.address()));
        let index = self.enqueued_count % PREFETCH_QUEUE_SIZE;
        self.enqueued_count += 1;
        if let Some(evicted) = self.prefetch_queue[index].replace(cell.erase()) {
            self.mark(evicted);
        }
    }

    /// As [`Self::mark_with_prefetch`], for a cell that is likely to be longer than a cache line.
    #[inline(always)]
    pub fn mark_long_with_prefetch<T: IsCell>(&mut self, cell: Gc<T>) {
        prefetch(cell.address() + CACHE_LINE);
        self.mark_with_prefetch(cell);
    }

    #[inline(always)]
    fn dequeue_prefetched(&mut self) -> Option<CellPointer> {
        let oldest = self.dequeued_count.max(self.enqueued_count.saturating_sub(PREFETCH_QUEUE_SIZE));
        let cell = self.prefetch_queue[oldest % PREFETCH_QUEUE_SIZE].take()?;
        self.dequeued_count = oldest + 1;
        Some(cell)
    }

    /// Whether `cell` is marked. Once tracing is complete, that is whether it survives this collection.
    #[inline(always)]
    pub fn is_marked<T: IsCell>(&self, cell: Gc<T>) -> bool {
        cell.erase().state.get() & if self.kind == CollectionKind::Major { self.color } else { COLORS } != 0
    }

    /// Marks `value` if `key` is marked. While ephemeron tracking is on, `value` is also marked if `key` is traced
    /// later.
    #[inline]
    pub fn mark_ephemeron(&mut self, key: CellPointer, value: CellPointer) {
        if self.is_marked(key) {
            self.mark(value);
        } else if let Some(dependents) = &mut self.ephemeron_values {
            dependents.entry(key.address()).or_default().push(value);
        }
    }

    /// Turns ephemeron tracking on or off. It slows tracing down, but no ephemeron needs to be visited twice.
    pub fn set_ephemeron_tracking(&mut self, is_enabled: bool) {
        self.ephemeron_values = is_enabled.then(HashMap::new);
    }

    #[cold]
    fn mark_ephemeron_values(&mut self, key: CellPointer) {
        let values = self.ephemeron_values.as_mut().and_then(|dependents| dependents.remove(&key.address()));
        values.into_iter().flatten().for_each(|value| self.mark(value));
    }

    /// Whether old cells are being traced too.
    pub fn is_major(&self) -> bool {
        self.kind == CollectionKind::Major
    }

    /// Whether the cells traced now count towards a major collection.
    #[inline(always)]
    pub fn is_major_marking(&self) -> bool {
        self.is_major_marking
    }

    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Pushes `cell` onto the worklist again, if it is marked.
    pub fn retrace(&mut self, cell: CellPointer) {
        if self.is_marked(cell) {
            self.pending.cells.push(cell);
        }
    }

    /// If `size` exceeds one segment, queues the first `size` bytes of `cell` for [`Self::next_segment`], and returns
    /// true.
    #[inline(always)]
    pub fn split_into_segments(&mut self, cell: CellPointer, size: usize) -> bool {
        if size > SEGMENT_SIZE {
            let starts = (0..size).step_by(SEGMENT_SIZE).rev();
            self.pending.segments.extend(starts.map(|start| (cell, start..size.min(start + SEGMENT_SIZE))));
        }
        size > SEGMENT_SIZE
    }

    #[inline(always)]
    pub fn next_to_trace(&mut self) -> Option<CellPointer> {
        while self.pending.cells.is_empty() {
            let cell = self.dequeue_prefetched()?;
            self.mark(cell);
        }
        let cell = self.pending.cells.pop()?;
        if self.ephemeron_values.is_some() {
            self.mark_ephemeron_values(cell);
        }
        Some(cell)
    }

    /// The next range of byte offsets to trace in a large cell: a segment, or a dirty card.
    pub fn next_segment(&mut self) -> Option<(CellPointer, Range<usize>)> {
        self.pending.segments.pop()
    }
}

#[inline(always)]
fn prefetch(address: usize) {
    cfg_select! {
        target_arch = "x86_64" => {
            // SAFETY: a prefetch never faults, whatever `address` is, and affects only the cache.
            unsafe { std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address as *const i8) };
        }
        target_arch = "aarch64" => {
            // SAFETY: a prefetch never faults, whatever `address` is, and affects only the cache.
            unsafe {
                std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
            }
        }
        _ => {
            let _ = address;
        }
    }
}
