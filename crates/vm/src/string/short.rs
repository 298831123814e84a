//! Latin-1 strings of up to sixteen units, which are most strings. Copying them by their length would take branches
//! that cannot be predicted, so each copy moves the sixteen bytes that end where the text does.
//!
//! Invariant of every flat string: the sixteen bytes before its `data` are initialized and in the same allocation. They
//! are the fields of the cell that holds the units, earlier units of that cell for a slice, or the padding of static
//! text. The extra bytes that a copy writes before its target are overwritten afterwards.

use std::cell::Cell;

use propfan_heap::SizeClass;

use super::{INLINE_OFFSET, StringCell};
use crate::{CellKind, Context, Gc, JsString, ShapeId};

const _: () = assert!(INLINE_OFFSET >= Window::SIZE);

/// Sixteen bytes that end with some text. The bytes before the text are arbitrary.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Window(pub [u8; Window::SIZE]);

impl Window {
    pub const SIZE: usize = 16;

    /// # Safety
    /// The sixteen bytes before `end` must be valid for writes.
    #[inline(always)]
    pub(super) unsafe fn write_before(self, end: *mut u8) {
        // SAFETY: the caller guarantees that the sixteen bytes before `end` are writable, and a `Window` needs no
        // alignment.
        unsafe { end.sub(Window::SIZE).cast::<Window>().write(self) }
    }

    /// # Safety
    /// The sixteen UTF-16 units before `end` must be valid for writes.
    #[inline(always)]
    pub(super) unsafe fn widen_before(self, end: *mut u8) {
        // SAFETY: the caller guarantees that the sixteen UTF-16 units before `end` are writable.
        unsafe { end.cast::<[u16; Window::SIZE]>().sub(1).write_unaligned(self.0.map(u16::from)) }
    }
}

impl JsString {
    /// Returns the sixteen bytes that end at the unit index `end`.
    ///
    /// # Safety
    /// The string is flat Latin-1, and at least `end` units long.
    #[inline(always)]
    pub(super) unsafe fn window(self, end: usize) -> Window {
        // SAFETY: the caller guarantees that `end` is within the units, and by the invariant in the module's header
        // sixteen initialized bytes precede those.
        unsafe { self.0.data.get().add(end).sub(Window::SIZE).cast::<Window>().read() }
    }

    /// Creates a string from `pieces`, listed from the last to the first. Each has the index in the result at which it
    /// ends.
    ///
    /// # Safety
    /// The first index is the length of the result, and is at most [`Window::SIZE`]. The indices descend. Each window
    /// holds the text back to the next index, and the last holds it back to index 0.
    #[inline(always)]
    pub(crate) unsafe fn from_windows<const N: usize>(cx: &Context, pieces: [(Window, usize); N]) -> JsString {
        const CLASSES: [SizeClass; 2] =
            [SizeClass::of(INLINE_OFFSET + 8).unwrap(), SizeClass::of(INLINE_OFFSET + Window::SIZE).unwrap()];
        let length = pieces[0].1;
        let cell = cx.allocator().allocate_in(if length <= 8 { CLASSES[0] } else { CLASSES[1] }) as *mut StringCell;
        // SAFETY: `cell` is new, with space for `length` inline units. A window writes at most sixteen bytes before
        // `data`. Those are in the cell, since `INLINE_OFFSET >= Window::SIZE`, and are initialized afterwards.
        unsafe {
            let data = cell.cast::<u8>().add(INLINE_OFFSET);
            pieces.into_iter().for_each(|(window, end)| window.write_before(data.add(end)));
            (&raw mut (*cell).header).write(CellKind::String.header(ShapeId::STRING.0, 0, Self::INLINE));
            (&raw mut (*cell).length).write(length as u32);
            (&raw mut (*cell).hash).write(Cell::new(0));
            (&raw mut (*cell).data).write(Cell::new(data));
            JsString(Gc::from_raw(cell))
        }
    }
}
