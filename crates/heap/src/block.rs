//! A block: [`BLOCK_SIZE`] aligned bytes that hold a header with the mark bitmap, and then cells of one size.
//!
//! The alignment lets a cell's address be masked to find its block. Unmarked cells are not swept eagerly: the allocator
//! finds each run of them (a gap) in the bitmap.

use std::cell::Cell;
use std::ops::{Deref, Range};

use crate::{CellPointer, Gc, Heap, SizeClass};

pub(crate) const BLOCK_SIZE: usize = 32 << 10;
const FIRST_CELL: usize = size_of::<BlockHeader>().next_multiple_of(64);
const MARK_WORDS: usize = BLOCK_SIZE / 8 / 64;

#[repr(C)]
pub(crate) struct BlockHeader {
    heap: *const Heap,
    pub class: SizeClass,
    cell_size: u32,
    capacity: u32,
    /// In a block of compact cells, the id of the block's own address.
    pub compact_id: u32,
    pub marked_count: Cell<u32>,
    /// The allocator has filled every gap below this address since the last collection, so each cell there is
    /// initialized.
    pub allocated_end: Cell<usize>,
    /// One bit for each 8 bytes. The bit of an old cell's first word is set. During major marking, the bit of its
    /// second word is set too once that marking has reached the cell.
    marks: [Cell<u64>; MARK_WORDS],
}

/// Points at an initialized block that a heap owns.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Block(usize);

impl Deref for Block {
    type Target = BlockHeader;

    #[inline(always)]
    fn deref(&self) -> &BlockHeader {
        // SAFETY: `self.0` is the address of an initialized `BlockHeader`, which is only borrowed immutably.
        unsafe { &*(self.0 as *const BlockHeader) }
    }
}

impl Block {
    /// # Safety
    /// `address` is that of a block from the pool that holds no live cell, and that no heap uses.
    pub unsafe fn initialize(address: usize, heap: &Heap, class: SizeClass, compact_id: u32) -> Block {
        let header = BlockHeader {
            heap,
            class,
            cell_size: class.cell_size() as u32,
            capacity: ((BLOCK_SIZE - FIRST_CELL) / class.cell_size()) as u32,
            compact_id,
            marked_count: Cell::new(0),
            allocated_end: Cell::new(0),
            marks: [const { Cell::new(0) }; MARK_WORDS],
        };
        // SAFETY: the caller guarantees that the block at `address` is unused. It is aligned and writable.
        unsafe { (address as *mut BlockHeader).write(header) };
        Block(address)
    }

    /// The block that contains the small cell at `address`.
    #[inline(always)]
    pub fn containing(address: usize) -> Block {
        Block(address & !(BLOCK_SIZE - 1))
    }

    /// The address of the bitmap word for the cell at `address`, if that cell is small. It reads no memory.
    #[inline(always)]
    pub fn mark_word_address(address: usize) -> usize {
        Block::containing(address).0 + std::mem::offset_of!(BlockHeader, marks) + address % BLOCK_SIZE / 8 / 64 * 8
    }

    pub fn address(self) -> usize {
        self.0
    }

    pub fn heap(&self) -> &Heap {
        // SAFETY: `self.heap` is the heap that owns this block. A heap never moves, and outlives its blocks.
        unsafe { &*self.heap }
    }

    #[inline]
    pub fn cells(self) -> Range<usize> {
        self.0 + FIRST_CELL..self.0 + FIRST_CELL + (self.capacity * self.cell_size) as usize
    }

    pub fn marked_bytes(self) -> usize {
        (self.marked_count.get() * self.cell_size) as usize
    }

    /// Whether at least half of the cells are free. Short gaps would cost more to find than they save.
    pub fn should_refill(self) -> bool {
        self.marked_count.get() * 2 <= self.capacity
    }

    #[inline(always)]
    fn set_bit(self, address: usize) {
        let bit = address % BLOCK_SIZE / 8;
        self.marks[bit / 64].update(|word| word | 1 << (bit % 64));
    }

    #[inline(always)]
    pub fn mark(self, address: usize) {
        self.set_bit(address);
        self.marked_count.update(|count| count + 1);
    }

    /// Records that major marking has reached the cell at `address`. [`Self::mark`] has been called for the cell.
    #[inline(always)]
    pub fn mark_for_major_gc(self, address: usize) {
        self.set_bit(address + 8);
    }

    #[inline]
    fn is_marked(self, address: usize) -> bool {
        let bit = address % BLOCK_SIZE / 8;
        self.marks[bit / 64].get() >> (bit % 64) & 1 != 0
    }

    /// Unmarks the cells that major marking did not reach, clears the second bits, and recounts the marked cells.
    pub fn finish_major_marking(self) {
        // A cell survives if both of its bits are set. Only with 16-byte cells can a second bit be followed by the next
        // cell's first bit, so only those need a mask.
        let first_bits_mask = if self.cell_size == 16 { 0x5555_5555_5555_5555 } else { u64::MAX };
        let (mut next_word, mut count) = (0, 0);
        for word in self.marks.iter().rev() {
            let bits = word.get();
            word.set(bits & (bits >> 1 | next_word << 63) & first_bits_mask);
            (next_word, count) = (bits, count + word.get().count_ones());
        }
        self.marked_count.set(count);
    }

    pub fn marked_cells(self) -> impl Iterator<Item = CellPointer> {
        let starts = self.cells().step_by(self.cell_size as usize);
        starts.filter(move |&start| self.is_marked(start)).filter_map(move |start| self.find_containing_cell(start))
    }

    /// The first run of unmarked cells at or after the cell at `from`.
    #[inline]
    pub fn next_gap(self, mut from: usize) -> Option<Range<usize>> {
        let end = self.cells().end;
        if self.marked_count.get() == 0 {
            return (from < end).then_some(from..end);
        }
        while from < end && self.is_marked(from) {
            from += self.cell_size as usize;
        }
        if from >= end {
            return None;
        }
        let bit = from % BLOCK_SIZE / 8;
        let (mut index, mut word) = (bit / 64, self.marks[bit / 64].get() & !0 << (bit % 64));
        while word == 0 {
            index += 1;
            let Some(next) = self.marks.get(index) else { return Some(from..end) };
            word = next.get();
        }
        Some(from..self.0 + (index * 64 + word.trailing_zeros() as usize) * 8)
    }

    /// The cell that contains `address`, or `None` if `address` is in the header or in free space.
    pub fn find_containing_cell(self, address: usize) -> Option<CellPointer> {
        let cells = self.cells();
        if !cells.contains(&address) {
            return None;
        }
        let start = address - ((address - cells.start) as u32 % self.cell_size) as usize;
        // SAFETY: the cell at `start` is initialized: it is marked, so it survived the last collection, or it is below
        // `allocated_end`, so it was allocated since.
        (start < self.allocated_end.get() || self.is_marked(start)).then(|| unsafe { Gc::from_raw(start as *const _) })
    }

    /// Overwrites the unmarked cells below the address `below`, so that a use after free fails at once.
    pub fn poison_gaps(self, below: usize) {
        let mut from = self.cells().start;
        while let Some(gap) = self.next_gap(from).filter(|gap| gap.start < below) {
            // SAFETY: `gap` lies in this block, and covers only unmarked cells, which are dead after marking.
            unsafe { (gap.start as *mut u8).write_bytes(0xdd, gap.end.min(below) - gap.start) };
            from = gap.end;
        }
    }
}
