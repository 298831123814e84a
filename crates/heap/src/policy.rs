//! When to collect, and how many cells to trace in each step of incremental marking.

use std::cell::Cell;

use crate::CollectionKind;

const MIN_NURSERY: usize = 4 << 20;
const MAX_NURSERY: usize = 32 << 20;
const MIN_MAJOR_THRESHOLD: usize = 12 << 20;
/// Between major collections a heap grows by half its live size plus this many bytes, but at most doubles.
const GROWTH_ALLOWANCE: usize = 64 << 20;
/// The usual number of cells in one incremental step. Tracing them takes a few milliseconds.
const STEP_CELLS: std::ops::RangeInclusive<usize> = 150_000..=300_000;

pub(crate) struct Policy {
    /// Collect every few allocations.
    pub stress: bool,
    nursery_size: Cell<usize>,
    major_threshold: Cell<usize>,
    /// The old bytes at the first step of incremental marking, and at its latest step.
    old_bytes_during_marking: Cell<Option<(usize, usize)>>,
    pub collection_count: Cell<u64>,
}

impl Policy {
    pub fn new(stress: bool) -> Policy {
        Policy {
            stress,
            nursery_size: Cell::new(if stress { 512 } else { MIN_NURSERY }),
            major_threshold: Cell::new(MIN_MAJOR_THRESHOLD),
            old_bytes_during_marking: Cell::new(None),
            collection_count: Cell::new(0),
        }
    }

    /// The bytes to allocate between collections. Incremental marking advances only in collections, so it gets the
    /// smallest nursery.
    #[inline]
    pub fn nursery_size(&self, is_major_marking: bool) -> usize {
        if is_major_marking { self.nursery_size.get().min(MIN_NURSERY) } else { self.nursery_size.get() }
    }

    pub fn should_start_marking(&self, old_bytes: usize) -> bool {
        old_bytes > self.major_threshold.get() || self.stress && self.collection_count.get().is_multiple_of(16)
    }

    /// The number of cells to trace in one step. Pauses stay short, unless the heap grows faster than marking advances.
    pub fn step_size(&self, old_bytes: usize, young_bytes: usize) -> usize {
        match () {
            () if self.stress => (old_bytes + young_bytes) / 256 + 1,
            () if old_bytes > self.major_threshold.get() / 2 * 3 => young_bytes / 4 + STEP_CELLS.end(),
            () => (young_bytes / 16).clamp(*STEP_CELLS.start(), *STEP_CELLS.end()),
        }
    }

    pub fn record_step(&self, old_bytes: usize) {
        self.old_bytes_during_marking.update(|span| Some((span.map_or(old_bytes, |(start, _)| start), old_bytes)));
    }

    /// Sets the nursery size from `traced_bytes`, and after a major collection the threshold from `old_bytes`, so that
    /// collecting stays a small share of the time.
    pub fn update_thresholds(&self, kind: CollectionKind, old_bytes: usize, traced_bytes: usize) {
        self.collection_count.update(|count| count + 1);
        if kind == CollectionKind::Major {
            // Objects promoted during incremental marking were not proved live, so they are excluded from the live size
            // that sets `major_threshold`.
            let promoted_bytes =
                self.old_bytes_during_marking.take().map_or(0, |(start, end)| end.saturating_sub(start));
            let live_bytes = old_bytes.saturating_sub(promoted_bytes);
            let growth = live_bytes.min(live_bytes / 2 + GROWTH_ALLOWANCE);
            self.major_threshold.set((live_bytes + growth).max(old_bytes + growth / 2).max(MIN_MAJOR_THRESHOLD));
        }
        if self.stress {
            let by_age = self.collection_count.get() as usize * 4;
            self.nursery_size.set((old_bytes / 16).max(traced_bytes / 4).max(by_age).max(512));
        } else if kind == CollectionKind::Minor {
            // A small program should stay small, so only a large heap gets a large nursery.
            let max_size = (self.major_threshold.get() / 2).clamp(2 * MIN_NURSERY, MAX_NURSERY);
            let target_size = (traced_bytes * 32).clamp(MIN_NURSERY, max_size);
            self.nursery_size.update(|size| {
                if target_size > size { target_size.min(size * 2) } else { (size * 7 + target_size) / 8 }
            });
        }
    }

    /// The free bytes that will be needed again before the next major collection.
    pub fn spare_bytes(&self, old_bytes: usize) -> usize {
        self.nursery_size.get() + self.major_threshold.get().saturating_sub(old_bytes)
    }
}
