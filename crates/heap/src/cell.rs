//! The header that starts every cell, pointers to cells, and the write barrier.
//!
//! A [`Gc`] may be dereferenced without a handle because the collector never moves a cell, and scans the stacks
//! conservatively.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::ptr::NonNull;

use crate::Heap;
use crate::block::Block;
use crate::large::LargeCellPrefix;

/// The two mark colors. A marked cell has the heap's current color. Major marking starts by swapping the current color,
/// which unmarks all cells. A young cell has neither bit, and an immortal cell has both.
pub(crate) const COLORS: u8 = 0b11;
pub(crate) const LARGE: u8 = 0b1000;

/// The first word of a cell. All but the last byte belongs to the client.
#[repr(C, align(8))]
pub struct Header {
    pub word: Cell<u32>,
    pub kind: Cell<u8>,
    pub variant: Cell<u8>,
    pub flags: Cell<u8>,
    pub(crate) state: Cell<u8>,
}

impl Header {
    pub const STATE_OFFSET: usize = std::mem::offset_of!(Header, state);
    /// Set in the state of an old cell whose next write must add it to the remembered set.
    pub const NEEDS_BARRIER: u8 = 0b100;

    #[inline(always)]
    pub const fn new(kind: u8, word: u32, variant: u8, flags: u8) -> Header {
        let (word, kind, variant, flags) = (Cell::new(word), Cell::new(kind), Cell::new(variant), Cell::new(flags));
        Header { word, kind, variant, flags, state: Cell::new(0) }
    }

    /// The header of a cell outside any heap. It counts as marked, so the collector never writes to or traces it.
    pub const fn immortal(kind: u8, word: u32, variant: u8, flags: u8) -> Header {
        Header { state: Cell::new(COLORS), ..Header::new(kind, word, variant, flags) }
    }

    /// The header as one little-endian word, for generated code.
    pub fn to_bits(&self) -> u64 {
        let bytes = [self.kind.get(), self.variant.get(), self.flags.get(), self.state.get()];
        u64::from(self.word.get()) | u64::from(u32::from_le_bytes(bytes)) << 32
    }

    #[inline(always)]
    pub fn is_young(&self) -> bool {
        self.state.get() & COLORS == 0
    }

    #[inline(always)]
    pub fn is_immortal(&self) -> bool {
        self.state.get() & COLORS == COLORS
    }

    pub(crate) fn is_large(&self) -> bool {
        self.state.get() & LARGE != 0
    }
}

/// A type that can be the pointee of a [`Gc`].
///
/// # Safety
/// The type is `repr(C)` and starts with a [`Header`].
pub unsafe trait IsCell: 'static {}

// SAFETY: `Header` is `repr(C)`, and is its own header.
unsafe impl IsCell for Header {}

/// Keeps the cells that `value` points to alive up to this call.
///
/// The stack scan finds a pointer only until its last use. Call this after the last access to memory that a cell owns
/// outside the heap, or to values that were copied from the cell to where the collector does not look.
#[inline(always)]
pub fn keep_alive<T>(value: &T) {
    // SAFETY: the template is a comment. The compiler must assume that it reads `*value`, so it keeps those bytes in
    // memory, and cannot move the statement before an earlier call or store.
    unsafe { std::arch::asm!("/* {} */", in(reg) value, options(nostack, preserves_flags)) };
}

/// A pointer to a cell. It keeps the cell alive from a stack, a register, or a location that the client traces.
#[repr(transparent)]
pub struct Gc<T>(NonNull<T>);

pub type CellPointer = Gc<Header>;

impl<T: IsCell> Gc<T> {
    /// # Safety
    /// `pointer` points to a live, initialized cell of type `T`.
    #[inline(always)]
    pub const unsafe fn from_raw(pointer: *const T) -> Self {
        // SAFETY: the caller guarantees that `pointer` points to a cell, so it is not null.
        Gc(unsafe { NonNull::new_unchecked(pointer.cast_mut()) })
    }

    #[inline(always)]
    pub const fn as_ptr(self) -> *mut T {
        self.0.as_ptr()
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    /// # Safety
    /// The cell is a `U`.
    #[inline(always)]
    pub const unsafe fn cast<U: IsCell>(self) -> Gc<U> {
        Gc(self.0.cast())
    }

    #[inline(always)]
    pub const fn erase(self) -> CellPointer {
        Gc(self.0.cast())
    }

    /// Borrows the cell for as long as `_heap`, which must own it, is borrowed, instead of for as long as this pointer
    /// is. A reference into the cell keeps it alive as the pointer does, from a stack or a register.
    #[inline(always)]
    pub fn borrow_in(self, _heap: &Heap) -> &T {
        // SAFETY: the cell is live and never borrowed mutably, and the stack scan accepts interior pointers.
        unsafe { self.0.as_ref() }
    }

    /// The write barrier. Call it right after storing a pointer in this cell, or in memory that the cell owns.
    #[inline(always)]
    pub fn write_barrier(self) {
        if self.erase().state.get() & Header::NEEDS_BARRIER != 0 {
            self.erase().add_to_remembered_set();
        }
    }

    /// As [`Self::write_barrier`], for a store at `address`. In a large cell, only the card that contains `address` is
    /// traced again.
    #[inline(always)]
    pub fn write_barrier_at(self, address: usize) {
        if self.erase().state.get() & Header::NEEDS_BARRIER != 0 {
            self.erase().remember_slot(address);
        }
    }
}

impl CellPointer {
    #[inline(never)]
    fn add_to_remembered_set(self) {
        self.state.set(self.state.get() & !Header::NEEDS_BARRIER);
        let block = Block::containing(self.address());
        let heap = if self.is_large() { LargeCellPrefix::of(&self).heap() } else { block.heap() };
        heap.remembered_set.borrow_mut().push(self);
    }

    #[inline(never)]
    fn remember_slot(self, address: usize) {
        if self.is_large() { LargeCellPrefix::of(&self).mark_card(address) } else { self.add_to_remembered_set() }
    }
}

impl<T: IsCell> Deref for Gc<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: `self` keeps the cell alive, and a cell is never borrowed mutably.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Clone for Gc<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Gc<T> {}

impl<T> PartialEq for Gc<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Gc<T> {}

impl<T> Hash for Gc<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T> std::fmt::Debug for Gc<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.fmt(f)
    }
}
