//! Any Rust value as a cell that scripts never see: promise reactions, module records, tables.
//!
//! Each cell points to the [`ManagedClass`] of its data, whose `TypeId` makes downcasts sound.

use std::any::TypeId;
use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::Deref;

use propfan_heap::IsCell;

use crate::{CellKind, CellPointer, Context, Gc, Handle, Header, Marker, Trace};

/// Data that the collector owns. Its `Drop` runs during a collection, and must not touch any cell. A panic there, or in
/// its `trace`, poisons the runtime.
pub trait Managed: Trace + 'static {
    /// If true, each collection that traces this value calls [`Self::mark_ephemerons`] and [`Self::clear_dead`].
    const HAS_WEAK_REFERENCES: bool = false;

    /// Marks each value whose key is marked. It is called repeatedly, until no more cells get marked.
    fn mark_ephemerons(&self, _marker: &mut Marker) {}

    /// Removes the references to unmarked cells. It must not allocate a cell.
    fn clear_dead(&self, _cx: &Context, _marker: &Marker) {}
}

/// The vtable by which the collector handles one type of [`Managed`] data. Each function requires a pointer to live
/// data of that type.
pub struct ManagedClass {
    pub(crate) type_id: TypeId,
    pub(crate) has_weak_references: bool,
    pub(crate) trace: unsafe fn(*const (), &mut Marker),
    pub(crate) mark_ephemerons: unsafe fn(*const (), &mut Marker),
    pub(crate) clear_dead: unsafe fn(*const (), &Context, &Marker),
    pub(crate) drop: unsafe fn(*const ()),
}

impl ManagedClass {
    pub(crate) const fn of<T: Managed>() -> ManagedClass {
        assert!(align_of::<T>() <= 8, "cells are aligned to 8 bytes: box this data");
        // SAFETY: each closure becomes an `unsafe fn` whose callers guarantee that `data` points to a live `T`.
        unsafe {
            ManagedClass {
                type_id: TypeId::of::<T>(),
                has_weak_references: T::HAS_WEAK_REFERENCES,
                trace: |data, marker| (*data.cast::<T>()).trace(marker),
                mark_ephemerons: |data, marker| (*data.cast::<T>()).mark_ephemerons(marker),
                clear_dead: |data, cx, marker| (*data.cast::<T>()).clear_dead(cx, marker),
                drop: |data| data.cast::<T>().cast_mut().drop_in_place(),
            }
        }
    }
}

#[repr(C)]
pub(crate) struct BoxedCell<T> {
    header: Header,
    pub class: &'static ManagedClass,
    pub data: T,
}

// SAFETY: `BoxedCell` is `repr(C)` and starts with a `Header`.
unsafe impl<T: 'static> IsCell for BoxedCell<T> {}

/// A handle to a cell that holds a `T`. It converts to a [`Value`](crate::Value), and back by
/// [`Value::downcast`](crate::Value::downcast).
#[repr(transparent)]
pub struct Boxed<T>(Gc<BoxedCell<T>>);

struct ClassOf<T>(PhantomData<T>);

impl<T: Managed> ClassOf<T> {
    const CLASS: &'static ManagedClass = &ManagedClass::of::<T>();
}

impl<T: Managed> Boxed<T> {
    /// The offset of the data in the cell, for generated code.
    pub const DATA_OFFSET: usize = std::mem::offset_of!(BoxedCell<T>, data);

    #[inline(always)]
    pub fn new(cx: &Context, data: T) -> Self {
        let build = |data| BoxedCell { header: CellKind::Boxed.header(0, 0, 0), class: ClassOf::<T>::CLASS, data };
        Boxed(cx.allocator().allocate_managed(data, build))
    }

    /// The offset in the cell of the extra bytes of [`Self::with_tail`].
    pub const TAIL_OFFSET: usize = size_of::<BoxedCell<T>>();

    /// A cell with `tail` zero bytes after the data, and the given fields in its header.
    pub fn with_tail(cx: &Context, data: T, word: u32, variant: u8, tail: usize) -> Self {
        let build =
            |data| BoxedCell { header: CellKind::Boxed.header(word, variant, 0), class: ClassOf::<T>::CLASS, data };
        let cell = cx.allocator().allocate_managed_with_tail(tail.next_multiple_of(8), data, build);
        // SAFETY: `cell` was allocated with at least `tail` bytes after `TAIL_OFFSET`.
        unsafe { ((cell.address() + Self::TAIL_OFFSET) as *mut u8).write_bytes(0, tail) };
        Boxed(cell)
    }

    /// The word after the header, for generated code that allocates such a cell.
    pub fn class_address() -> usize {
        std::ptr::from_ref(ClassOf::<T>::CLASS) as usize
    }

    pub fn data(&self) -> &T {
        &self.0.data
    }

    /// As [`Self::data`], but borrowed for as long as `cx` is, instead of for as long as this handle is.
    #[inline(always)]
    pub(crate) fn data_in(self, cx: &Context) -> &T {
        &self.0.borrow_in(&cx.heap).data
    }

    /// Changes a `RefCell` in the data, and applies the write barrier. `change` must not allocate a cell.
    pub fn update<F, R>(self, field: impl FnOnce(&T) -> &RefCell<F>, change: impl FnOnce(&mut F) -> R) -> R {
        self.write_barrier();
        change(&mut field(self.data()).borrow_mut())
    }
}

impl<T: Managed> Handle for Boxed<T> {
    fn cell(self) -> CellPointer {
        self.0.erase()
    }

    #[inline]
    fn accepts(cell: CellPointer) -> bool {
        // SAFETY: a cell of kind `Boxed` is a `BoxedCell`, whose `class` has the same offset for every `T`.
        CellKind::of(cell) == CellKind::Boxed
            && unsafe { cell.cast::<BoxedCell<()>>() }.class.type_id == TypeId::of::<T>()
    }

    unsafe fn from_cell_unchecked(cell: CellPointer) -> Self {
        // SAFETY: the caller guarantees that `accepts(cell)` holds, so `cell` is a `BoxedCell<T>`.
        Boxed(unsafe { cell.cast() })
    }
}

impl<T: Managed> Deref for Boxed<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.data()
    }
}

// SAFETY: `trace` marks `self.0`, the only cell that the handle refers to.
unsafe impl<T: 'static> Trace for Boxed<T> {
    fn trace(&self, marker: &mut Marker) {
        marker.mark(self.0);
    }
}

impl<T> Clone for Boxed<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Boxed<T> {}

impl<T> PartialEq for Boxed<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Boxed<T> {}
