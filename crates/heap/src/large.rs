//! Cells too large for a block. Each is a separate allocation, with a prefix that holds its size and its card table.

use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::ops::Range;

use crate::{CellPointer, Heap};

const CARD_SIZE: usize = 1024;
/// Puts the data after a one-word header on a 32-byte boundary.
const PREFIX_SIZE: usize = 56;

#[repr(C)]
pub(crate) struct LargeCellPrefix {
    heap: *const Heap,
    pub size: usize,
    /// Which cards were written since the last collection. Empty if none was.
    cards: RefCell<Vec<bool>>,
}

const _: () = assert!(size_of::<LargeCellPrefix>() <= PREFIX_SIZE);

impl LargeCellPrefix {
    fn layout(size: usize) -> Option<Layout> {
        Layout::from_size_align(size.checked_add(PREFIX_SIZE)?, 32).ok()
    }

    /// Returns the address of an uninitialized cell of `size` bytes, or `None` if the system has no memory.
    pub fn allocate(heap: &Heap, size: usize) -> Option<usize> {
        // SAFETY: the layout includes the prefix, so its size is not zero.
        let prefix = std::ptr::NonNull::new(unsafe { alloc::alloc(Self::layout(size)?) })?;
        // SAFETY: `prefix` is a new, aligned allocation of at least `PREFIX_SIZE` bytes, which holds a `Self`.
        unsafe { prefix.cast().write(LargeCellPrefix { heap, size, cards: RefCell::default() }) };
        Some(prefix.as_ptr() as usize + PREFIX_SIZE)
    }

    /// # Safety
    /// `cell` came from [`Self::allocate`], and is not used again.
    pub unsafe fn free(cell: usize) {
        let prefix = (cell - PREFIX_SIZE) as *mut LargeCellPrefix;
        // SAFETY: the caller guarantees that `cell` came from `allocate`, so `prefix` starts that allocation and
        // records its size.
        unsafe {
            let layout = Self::layout(prefix.read().size).expect("it was allocated with this layout");
            alloc::dealloc(prefix.cast(), layout);
        }
    }

    /// The prefix of `cell`, which must be large.
    pub fn of(cell: &CellPointer) -> &LargeCellPrefix {
        debug_assert!(cell.is_large());
        // SAFETY: `allocate` wrote a prefix `PREFIX_SIZE` bytes before each large cell, and `cell` keeps both alive.
        unsafe { &*((cell.address() - PREFIX_SIZE) as *const LargeCellPrefix) }
    }

    pub fn heap(&self) -> &Heap {
        // SAFETY: `self.heap` is the heap that owns this cell. A heap never moves, and outlives its cells.
        unsafe { &*self.heap }
    }

    fn cell_address(&self) -> usize {
        self as *const LargeCellPrefix as usize + PREFIX_SIZE
    }

    pub fn mark_card(&self, address: usize) {
        let mut cards = self.cards.borrow_mut();
        if cards.is_empty() {
            *cards = vec![false; self.size.div_ceil(CARD_SIZE)];
            self.heap().cells_with_dirty_cards.borrow_mut().push(self.cell_address());
        }
        cards[(address - self.cell_address()) / CARD_SIZE] = true;
    }

    /// Clears the cards, and returns the range of byte offsets that each dirty card covers.
    pub fn take_dirty_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        let size = self.size;
        let marked = self.cards.take().into_iter().enumerate().filter(|&(_, marked)| marked);
        marked.map(move |(card, _)| card * CARD_SIZE..size.min((card + 1) * CARD_SIZE))
    }
}
