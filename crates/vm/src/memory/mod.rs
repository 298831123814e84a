//! The kinds of cell, and how they are allocated, traced and freed.
//!
//! A value or handle in a local variable is safe: the collector scans the stack. It cannot see into a `Vec` or a
//! boxed closure, so values there need a [`List`], or an owner whose [`Trace`] reports them.
//!
//! No type enforces that, nor that a handle stays with its context: the `propfan` crate is the boundary that is safe
//! whatever its caller does. A variable counts only up to its last use, so [`keep_alive`] extends the life of a cell
//! whose memory outside the heap is still being read.

mod allocate;
mod boxed;
mod collect;
mod limit;
pub use limit::{HeapLimit, MIN_HEAP_LIMIT};
mod list;
mod trace;

pub use allocate::{Allocator, ExternalMemoryReservation};
pub use boxed::{Boxed, Managed, ManagedClass};
pub use collect::Collector;
pub(crate) use collect::GcState;
pub use list::{List, RawWords, Slots, SlotsCell, Word};
pub use propfan_heap::{CellPointer, Gc, Header, Marker, keep_alive};
pub use propfan_macros::Trace;
pub use trace::{Field, Trace, derive_support};

/// Objects come last, and the callable ones last of those, so one comparison tests for either.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
#[repr(u8)]
pub enum CellKind {
    String,
    Symbol,
    BigInt,
    /// [`Slots`] that hold values.
    Values,
    /// [`Slots`] that hold raw doubles.
    Doubles,
    TextBuffer,
    Shape,
    Accessor,
    PropertyCell,
    Code,
    Boxed,
    Object,
    Array,
    Arguments,
    Native,
    CallableNative,
    BuiltinFunction,
    Function,
}

impl CellKind {
    pub const ALL: [CellKind; CellKind::Function as usize + 1] = {
        let (mut all, mut kind) = ([CellKind::String; CellKind::Function as usize + 1], 0);
        while kind < all.len() {
            // SAFETY: `CellKind` is `repr(u8)` and numbered from zero without gaps, and `kind` is at most the last.
            all[kind] = unsafe { std::mem::transmute::<u8, CellKind>(kind as u8) };
            kind += 1;
        }
        all
    };

    #[inline(always)]
    pub fn of(cell: CellPointer) -> CellKind {
        // SAFETY: the `kind` byte of a header is only ever written from a `CellKind`.
        unsafe { std::mem::transmute(cell.kind.get()) }
    }

    #[inline(always)]
    pub const fn header(self, word: u32, variant: u8, flags: u8) -> Header {
        Header::new(self as u8, word, variant, flags)
    }
}

/// A typed pointer to a cell.
pub trait Handle: Copy + 'static {
    fn cell(self) -> CellPointer;

    /// Whether `cell` has the type that this handle points to.
    fn accepts(cell: CellPointer) -> bool;

    /// # Safety
    /// `Self::accepts(cell)` is true.
    unsafe fn from_cell_unchecked(cell: CellPointer) -> Self;

    #[inline(always)]
    fn from_cell(cell: CellPointer) -> Option<Self> {
        // SAFETY: the closure runs only if `accepts(cell)` is true.
        Self::accepts(cell).then(|| unsafe { Self::from_cell_unchecked(cell) })
    }

    #[inline(always)]
    fn address(self) -> usize {
        self.cell().address()
    }

    /// Call this right after storing a pointer in the cell by any way but a [`Field`], with no allocation between.
    #[inline(always)]
    fn write_barrier(self) {
        self.cell().write_barrier();
    }
}

/// Declares a handle to cells of the given kinds. `$layout` must be `repr(C)` and start with a header.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident($layout:ty) if $kinds:pat) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[repr(transparent)]
        pub struct $name(pub(crate) $crate::Gc<$layout>);

        // SAFETY: the macro requires `$layout` to be `repr(C)` and to start with a `Header`.
        unsafe impl propfan_heap::IsCell for $layout {}

        impl $crate::Handle for $name {
            #[inline(always)]
            fn cell(self) -> $crate::CellPointer {
                self.0.erase()
            }

            #[inline(always)]
            fn accepts(cell: $crate::CellPointer) -> bool {
                use $crate::CellKind::*;
                matches!($crate::CellKind::of(cell), $kinds)
            }

            #[inline(always)]
            unsafe fn from_cell_unchecked(cell: $crate::CellPointer) -> Self {
                // SAFETY: the caller guarantees that `cell` has one of `$kinds`, all of which have `$layout`.
                Self(unsafe { cell.cast() })
            }
        }

        // SAFETY: `trace` marks `self.0`, the only cell that the handle refers to.
        unsafe impl $crate::Trace for $name {
            #[inline(always)]
            fn trace(&self, marker: &mut $crate::Marker) {
                marker.mark(self.0);
            }
        }
    };
}
pub(crate) use handle;

/// A cell in a `static`, which all runtimes share.
#[repr(transparent)]
pub(crate) struct Immortal<T>(pub T);

// SAFETY: an immortal cell is complete when it is built, hash included, and nothing writes to it: it counts as marked,
// and a string of that kind is never forwarded.
unsafe impl<T> Sync for Immortal<T> {}
