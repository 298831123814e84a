//! The heap: bump allocation from the gaps of blocks, allocation of large cells, and the counts of bytes in use.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::block::{BLOCK_SIZE, Block};
use crate::cell::LARGE;
use crate::large::LargeCellPrefix;
use crate::marker::Worklist;
use crate::policy::Policy;
use crate::{CellPointer, CollectionKind, SizeClass, pool};

/// The free run that a size class allocates from. Generated code bumps it inline.
#[derive(Default)]
#[repr(C)]
pub struct Region {
    pub cursor: Cell<usize>,
    pub limit: Cell<usize>,
}

#[derive(Default)]
pub(crate) struct Spaces {
    pub blocks: FxHashSet<Block>,
    /// The block that each region lies in.
    pub current: [Option<Block>; SizeClass::COUNT],
    /// Blocks with survivors and gaps.
    pub refillable: [Vec<Block>; SizeClass::COUNT],
    /// Blocks allocated from since the last collection.
    pub young_blocks: Vec<Block>,
    pub empty: Vec<usize>,
    /// The address and size of each large cell.
    pub large: BTreeMap<usize, usize>,
    pub young_large: Vec<usize>,
}

/// A heap must stay at one address from its first allocation on: its blocks point back at it.
#[repr(C)]
pub struct Heap {
    pub(crate) regions: [Region; SizeClass::COUNT],
    pub(crate) color: Cell<u8>,
    pub(crate) spaces: RefCell<Spaces>,
    pub(crate) remembered_set: RefCell<Vec<CellPointer>>,
    /// The addresses of the large cells that have dirty cards.
    pub(crate) cells_with_dirty_cards: RefCell<Vec<usize>>,
    /// The cells that incremental marking has yet to trace, or `None` if it is not in progress.
    pub(crate) major_worklist: RefCell<Option<Worklist>>,
    pub(crate) policy: Policy,
    /// Bytes in blocks and in large cells, plus `external_bytes`.
    pub(crate) footprint: Cell<usize>,
    pub(crate) external_bytes: Cell<usize>,
    /// Bytes in marked cells.
    pub(crate) old_bytes: Cell<usize>,
    pub(crate) young_bytes: Cell<usize>,
}

impl Heap {
    /// The offset in a heap of the current mark color. Storing a cell whose state has that bit needs no write barrier.
    pub const COLOR_OFFSET: usize = std::mem::offset_of!(Heap, color);

    /// Creates an empty heap. With `stress`, a collection is due every few allocations, and freed cells are poisoned.
    pub fn new(stress: bool) -> Heap {
        Heap {
            regions: Default::default(),
            spaces: RefCell::default(),
            remembered_set: RefCell::default(),
            cells_with_dirty_cards: RefCell::default(),
            color: Cell::new(1),
            major_worklist: RefCell::default(),
            policy: Policy::new(stress),
            footprint: Cell::new(0),
            external_bytes: Cell::new(0),
            old_bytes: Cell::new(0),
            young_bytes: Cell::new(0),
        }
    }

    /// The offset in a heap of the [`Region`] of `class`.
    pub const fn region_offset(class: SizeClass) -> usize {
        std::mem::offset_of!(Heap, regions) + class.index() * size_of::<Region>()
    }

    /// Returns the address of an uninitialized cell of `class`, or `None` if its region is exhausted. The cell must be
    /// initialized before the next collection.
    #[inline(always)]
    pub fn try_allocate(&self, class: SizeClass) -> Option<usize> {
        let region = &self.regions[class.index()];
        let cell = region.cursor.get();
        let next = cell + class.cell_size();
        (next <= region.limit.get()).then(|| {
            region.cursor.set(next);
            cell
        })
    }

    /// As [`Self::try_allocate`], but first moves the region to the next gap of the same block. Returns `None` if there
    /// is no such gap, or under stress.
    #[inline]
    pub fn allocate_in_next_gap(&self, class: SizeClass) -> Option<usize> {
        let limit = self.regions[class.index()].limit.get();
        let last_byte = limit.checked_sub(1)?;
        if self.policy.stress {
            return None;
        }
        let gap = Block::containing(last_byte).next_gap(limit)?;
        Some(self.allocate_in_gap(class, gap))
    }

    #[inline]
    fn allocate_in_gap(&self, class: SizeClass, gap: std::ops::Range<usize>) -> usize {
        let region = &self.regions[class.index()];
        self.young_bytes.update(|bytes| bytes + gap.len());
        region.cursor.set(gap.start + class.cell_size());
        region.limit.set(gap.end);
        gap.start
    }

    /// As [`Self::try_allocate`], but finds a new region first. It fails only if the system has no memory.
    pub fn refill_and_allocate(&self, class: SizeClass) -> Option<usize> {
        let spaces = &mut *self.spaces.borrow_mut();
        let region = &self.regions[class.index()];
        let mut gap = loop {
            if let Some(block) = spaces.current[class.index()] {
                if let Some(gap) = block.next_gap(region.cursor.get()) {
                    break gap;
                }
                block.allocated_end.set(usize::MAX);
            }
            let block = spaces.refillable[class.index()].pop().or_else(|| self.new_block(spaces, class))?;
            spaces.young_blocks.push(block);
            spaces.current[class.index()] = Some(block);
            region.cursor.set(block.cells().start);
        };
        if self.policy.stress {
            gap.end = gap.start + class.cell_size();
        }
        Some(self.allocate_in_gap(class, gap))
    }

    fn new_block(&self, spaces: &mut Spaces, class: SizeClass) -> Option<Block> {
        let (address, compact_id) = if class == SizeClass::COMPACT {
            pool::take_compact_block()?
        } else {
            (spaces.empty.pop().or_else(pool::take_ordinary_block)?, 0)
        };
        // SAFETY: `address` was just taken from the pool or from `spaces.empty`, so it is an unused block.
        let block = unsafe { Block::initialize(address, self, class, compact_id) };
        spaces.blocks.insert(block);
        self.footprint.update(|bytes| bytes + BLOCK_SIZE);
        Some(block)
    }

    /// Allocates a cell of `size` bytes, above [`MAX_SMALL_SIZE`](crate::MAX_SMALL_SIZE). `initialize` takes its
    /// address, and must write its header. Returns `None` if the system has no memory.
    pub fn allocate_large(&self, size: usize, initialize: impl FnOnce(usize) -> CellPointer) -> Option<CellPointer> {
        let address = LargeCellPrefix::allocate(self, size)?;
        let cell = initialize(address);
        cell.state.set(LARGE);
        let mut spaces = self.spaces.borrow_mut();
        spaces.large.insert(address, size);
        spaces.young_large.push(address);
        self.footprint.update(|bytes| bytes + size);
        self.young_bytes.update(|bytes| bytes + size);
        Some(cell)
    }

    /// Counts `size` bytes that a cell owns outside the heap.
    pub fn add_external_bytes(&self, size: usize) {
        for counter in [&self.footprint, &self.external_bytes, &self.young_bytes] {
            counter.update(|bytes| bytes + size);
        }
    }

    /// Subtracts `size` bytes that [`Self::add_external_bytes`] has counted.
    pub fn release_external_bytes(&self, size: usize) {
        for counter in [&self.footprint, &self.external_bytes] {
            counter.update(|bytes| bytes - size);
        }
    }

    /// The bytes in use, garbage and gaps included.
    #[inline]
    pub fn footprint(&self) -> usize {
        self.footprint.get()
    }

    #[inline]
    pub fn collection_count(&self) -> u64 {
        self.policy.collection_count.get()
    }

    /// The bytes that a major collection might free.
    pub(crate) fn old_and_external_bytes(&self) -> usize {
        self.old_bytes.get() + self.external_bytes.get()
    }

    /// Whether incremental marking is in progress.
    pub fn is_major_marking(&self) -> bool {
        self.major_worklist.borrow().is_some()
    }

    /// The collection that is due, if any.
    #[inline]
    pub fn due_collection(&self) -> Option<CollectionKind> {
        let worklist = self.major_worklist.borrow();
        let is_due = self.young_bytes.get() >= self.policy.nursery_size(worklist.is_some());
        is_due.then(|| {
            if worklist.as_ref().is_some_and(Worklist::is_empty) {
                CollectionKind::Major
            } else {
                CollectionKind::Minor
            }
        })
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        let mut spaces = self.spaces.take();
        let (compact, ordinary): (Vec<Block>, _) = spaces.blocks.iter().partition(|b| b.class == SizeClass::COMPACT);
        spaces.empty.extend(ordinary.iter().map(|block| block.address()));
        // SAFETY: this heap owns every block and large cell in `spaces`, and no cell may be used after its heap is
        // dropped.
        unsafe {
            pool::release_blocks(spaces.empty, false);
            pool::release_blocks(compact.iter().map(|block| block.address()).collect(), true);
            spaces.large.keys().for_each(|&cell| LargeCellPrefix::free(cell));
        }
    }
}
