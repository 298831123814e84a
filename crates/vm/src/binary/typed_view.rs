//! The part of a typed array that every tier reads directly.

use std::cell::Cell;

use crate::{ElementType, Handle, Object};

/// The first field of the `repr(C)` data of any [`Native`](crate::Native) whose elements kind is typed.
///
/// Both fields are always current: a buffer that is detached, resized or moved updates its views, and a view that is
/// out of bounds has no elements. That happens only inside a call, and the view keeps its buffer alive.
#[repr(C)]
pub struct TypedView {
    pub data: Cell<*mut u8>,
    /// In elements. It is at most [`Self::MAX_LENGTH`].
    pub length: Cell<usize>,
}

impl TypedView {
    pub const MAX_LENGTH: usize = 1 << 33;
}

impl Object {
    /// The element type and the view, if this is a typed array.
    #[inline(always)]
    pub fn typed_view(&self) -> Option<(ElementType, &TypedView)> {
        let element = ElementType::of(self.elements_kind())?;
        // SAFETY: only a native object whose data starts with a `TypedView` has a typed elements kind.
        Some((element, unsafe { &*((self.address() + crate::layout::NATIVE_DATA) as *const TypedView) }))
    }
}
