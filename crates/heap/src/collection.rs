//! One collection, in steps that the client drives: find roots, trace, clear weak references, sweep.
//!
//! A stack word becomes a root only if the heap's own tables show that it points into an initialized cell, so stale
//! words and integers are harmless. Sweeping is sound if the client has traced until no cell is pending.

use crate::block::{BLOCK_SIZE, Block};
use crate::cell::COLORS;
use crate::heap::Spaces;
use crate::large::LargeCellPrefix;
use crate::marker::Worklist;
use crate::{CellPointer, Gc, Header, Heap, Marker, SizeClass, pool};

/// Releasing memory to the system is slow, so a collection releases at most this many ordinary blocks, unless it is a
/// non-incremental major one.
const MAX_RELEASED_BLOCKS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum CollectionKind {
    /// Frees only cells allocated since the last collection.
    Minor,
    /// Finishes incremental marking, which keeps each cell that was alive at any of its steps. If none is in progress,
    /// marks the whole heap in one pause.
    Major,
}

/// A collection in progress. The client marks its roots and traces through `marker`, then calls [`Self::sweep`].
pub struct Collection<'heap> {
    heap: &'heap Heap,
    kind: CollectionKind,
    pub marker: Marker,
    /// Whether this collection starts major marking.
    pub starts_marking: bool,
    /// Marked bytes in the young blocks before this collection.
    initial_marked_bytes: usize,
    scanned_bytes: usize,
}

impl Heap {
    /// Starts a collection and marks the cells that words in `stacks` point into. Nothing may be allocated until
    /// [`Collection::sweep`] returns.
    ///
    /// A pointer just past a cell is a root too if `has_tail` returns true for the cell's header. In a major
    /// collection, so is the 32-bit id of a compact cell: code may hold only that id while it allocates.
    pub fn begin_collection(
        &self,
        kind: CollectionKind,
        stacks: &[&[usize]],
        has_tail: fn(&Header) -> bool,
    ) -> Collection<'_> {
        propfan_os::raise_malloc_trim_threshold();
        let spaces = &mut *self.spaces.borrow_mut();
        for (block, region) in spaces.current.iter_mut().zip(&self.regions) {
            if let Some(block) = block.take() {
                block.allocated_end.set(region.cursor.take());
                region.limit.set(0);
            }
        }
        let mut roots = Vec::new();
        for word in stacks.iter().copied().flatten() {
            // SAFETY: the slice is readable. The read is volatile because a stack holds padding and dead frames.
            let word = unsafe { std::ptr::read_volatile(word) };
            if word >> 48 == 0 && word >= BLOCK_SIZE {
                roots.extend(spaces.find_containing_cell(word));
                roots.extend(spaces.find_containing_cell(word - 1).filter(|cell| has_tail(cell)));
            }
            if kind == CollectionKind::Major {
                roots.extend(
                    [word as u32, (word >> 32) as u32].into_iter().filter_map(|id| spaces.find_compact_cell(id)),
                );
            }
        }
        let starts_marking = !self.is_major_marking()
            && (kind == CollectionKind::Major || self.policy.should_start_marking(self.old_and_external_bytes()));
        if starts_marking {
            self.color.update(|color| color ^ COLORS);
            self.major_worklist.replace(Some(Worklist::default()));
        }
        let mut marker = Marker::new(kind, self.color.get(), self.major_worklist.take());
        let remembered_count = self.remembered_set.borrow().len();
        self.push_remembered_set(&mut marker);
        roots.into_iter().for_each(|cell| marker.mark(cell));
        Collection {
            heap: self,
            kind,
            marker,
            starts_marking,
            initial_marked_bytes: spaces.young_blocks.iter().map(|block| block.marked_bytes()).sum(),
            scanned_bytes: stacks.iter().map(|stack| size_of_val(*stack)).sum::<usize>() + remembered_count * 32,
        }
    }

    /// Pushes the remembered cells and the dirty cards onto the worklist of `marker`, and rearms their barriers.
    fn push_remembered_set(&self, marker: &mut Marker) {
        for cell in self.remembered_set.borrow_mut().drain(..) {
            cell.state.update(|state| state | Header::NEEDS_BARRIER);
            marker.retrace(cell);
        }
        for address in self.cells_with_dirty_cards.take() {
            // SAFETY: `address` was listed by `mark_card` for a live large cell, and nothing has been swept since.
            let cell = unsafe { Gc::from_raw(address as *const Header) };
            let cards = LargeCellPrefix::of(&cell).take_dirty_ranges();
            if marker.is_marked(cell) {
                marker.pending.segments.extend(cards.map(|offsets| (cell, offsets)));
            }
        }
    }
}

impl Spaces {
    fn find_compact_cell(&self, id: u32) -> Option<CellPointer> {
        let address = crate::compact::id_to_address(id);
        let block = self.blocks.get(&Block::containing(address)).filter(|block| block.class == SizeClass::COMPACT)?;
        block.find_containing_cell(address).filter(|cell| cell.address() == address)
    }

    fn find_containing_cell(&self, address: usize) -> Option<CellPointer> {
        if let Some(block) = self.blocks.get(&Block::containing(address)) {
            return block.find_containing_cell(address);
        }
        let (&start, &size) = self.large.range(..=address).next_back()?;
        // SAFETY: `start` is a key of `self.large`, which lists only initialized cells.
        (address < start + size).then(|| unsafe { Gc::from_raw(start as *const Header) })
    }
}

impl Collection<'_> {
    /// Switches the marker to the major worklist, and returns the number of cells that the client should trace. Returns
    /// `None` unless this is a minor collection during incremental marking. Call it after clearing weak references.
    pub fn begin_incremental_step(&mut self) -> Option<usize> {
        (self.kind == CollectionKind::Minor && self.marker.is_major_marking()).then(|| {
            self.marker.switch_to_major_worklist();
            self.heap.policy.record_step(self.heap.old_and_external_bytes());
            self.heap.policy.step_size(self.heap.old_and_external_bytes(), self.heap.young_bytes.get())
        })
    }

    /// All cells that are marked so far, for heap verification.
    pub fn marked_cells(&self) -> Vec<CellPointer> {
        let spaces = self.heap.spaces.borrow();
        let large = spaces.large.keys().filter_map(|&address| spaces.find_containing_cell(address));
        let cells = spaces.blocks.iter().flat_map(|block| block.marked_cells()).chain(large);
        cells.filter(|&cell| self.marker.is_marked(cell)).collect()
    }

    /// Frees all unmarked cells. Blocks are only classified here; the allocator finds their gaps later.
    ///
    /// # Safety
    /// Every cell that is still reachable is marked.
    pub unsafe fn sweep(mut self) {
        let (heap, is_major) = (self.heap, self.kind == CollectionKind::Major);
        let spaces = &mut *heap.spaces.borrow_mut();
        if is_major {
            spaces.refillable.iter_mut().for_each(Vec::clear);
            spaces.young_blocks = spaces.blocks.iter().copied().collect();
            spaces.young_blocks.sort_unstable_by_key(|block| std::cmp::Reverse(block.address()));
            spaces.young_large = spaces.large.keys().copied().collect();
            self.initial_marked_bytes = 0;
            heap.old_bytes.set(0);
        }
        let (mut marked, mut freed, mut empty_compact) = (0, 0, Vec::new());
        for block in spaces.young_blocks.drain(..).rev() {
            let filled_to = block.allocated_end.take();
            if is_major {
                block.finish_major_marking();
            }
            if heap.policy.stress {
                block.poison_gaps(if is_major { usize::MAX } else { filled_to });
            }
            marked += block.marked_bytes();
            if block.marked_count.get() == 0 {
                spaces.blocks.remove(&block);
                freed += BLOCK_SIZE;
                if block.class == SizeClass::COMPACT { &mut empty_compact } else { &mut spaces.empty }
                    .push(block.address());
            } else if block.should_refill() {
                spaces.refillable[block.class.index()].push(block);
            }
        }
        for address in spaces.young_large.drain(..) {
            // SAFETY: `address` comes from `young_large`, which lists each cell once and only until it is freed.
            let cell = unsafe { Gc::from_raw(address as *const Header) };
            if self.marker.is_marked(cell) {
                marked += LargeCellPrefix::of(&cell).size;
            } else {
                freed += spaces.large.remove(&address).unwrap_or(0);
                // SAFETY: the cell at `address` is unmarked, so the caller guarantees that it is unreachable.
                unsafe { LargeCellPrefix::free(address) };
            }
        }
        let promoted = marked - self.initial_marked_bytes;
        heap.old_bytes.update(|bytes| bytes + promoted);
        heap.footprint.update(|bytes| bytes - freed);
        heap.young_bytes.set(0);
        heap.policy.update_thresholds(self.kind, heap.old_and_external_bytes(), promoted + self.scanned_bytes);
        let major_worklist = self.marker.into_major_worklist();
        heap.major_worklist.replace(if is_major { None } else { major_worklist });
        let mut surplus = spaces.empty.len().saturating_sub(heap.policy.spare_bytes(heap.old_bytes.get()) / BLOCK_SIZE);
        // A non-incremental major collection means that the heap is near its limit, so it releases every surplus block.
        if !(is_major && self.starts_marking) {
            surplus = surplus.min(MAX_RELEASED_BLOCKS);
        }
        if surplus > 0 || !empty_compact.is_empty() {
            // SAFETY: the blocks came from the pool and have no marked cell, and `spaces.blocks` no longer lists them.
            unsafe {
                pool::release_blocks(spaces.empty.drain(..surplus).collect(), false);
                pool::release_blocks(empty_compact, true);
            }
        }
    }
}

/// Calls `scan` with the lowest address of a stack that holds every caller's frame and registers.
#[inline(never)]
pub fn with_registers_on_stack<R>(scan: impl FnOnce(usize) -> R) -> R {
    let mut saved = [0usize; 20];
    // SAFETY: the assembly only stores the callee-saved registers into `saved`, which is large enough. A register that
    // this function has reused was saved in its frame by the prologue.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "mov [rax], rbx", "mov [rax+8], rbp", "mov [rax+16], r12", "mov [rax+24], r13", "mov [rax+32], r14",
            "mov [rax+40], r15", in("rax") saved.as_mut_ptr(), options(nostack, preserves_flags),
        );
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            "stp x19, x20, [x0]", "stp x21, x22, [x0, 16]", "stp x23, x24, [x0, 32]", "stp x25, x26, [x0, 48]",
            "stp x27, x28, [x0, 64]", "str x29, [x0, 80]", "stp d8, d9, [x0, 96]", "stp d10, d11, [x0, 112]",
            "stp d12, d13, [x0, 128]", "stp d14, d15, [x0, 144]",
            in("x0") saved.as_mut_ptr(), options(nostack, preserves_flags),
        );
    }
    let result = scan(saved.as_ptr() as usize);
    crate::keep_alive(&saved);
    result
}
