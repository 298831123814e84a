//! How Rust data reports the cells it holds.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{HashMap, VecDeque};

use crate::{Handle, Marker, Value};

/// Reports the cells that a value keeps alive.
///
/// Derive it. The derived implementation traces each field whose type implements `Trace`, and ignores each field whose
/// type is `Send`: no pointer to a cell is `Send`, not even [`Value`], so such a field holds none.
///
/// ```
/// use propfan_vm::{Trace, Value};
///
/// #[derive(Trace)]
/// struct Entry {
///     name: String,
///     values: Vec<Value>,
/// }
/// ```
///
/// Any other field is a compile error:
///
/// ```compile_fail,E0599
/// use propfan_vm::{Trace, Value};
///
/// #[derive(Trace)]
/// struct Entry {
///     name: String,
///     values: std::collections::LinkedList<Value>,
/// }
/// ```
///
/// `#[unsafe_untraced("reason")]` exempts a field. Its author then takes on the obligation below for that field.
///
/// # Safety
/// Each cell that can be reached through `self` after a collection must be marked by `trace`, or be kept alive by
/// another owner, or be removed from `self` by [`Managed::clear_dead`](crate::Managed::clear_dead). An implementation
/// that is not derived should destructure `self` without `..`, so that a new field fails to compile.
pub unsafe trait Trace {
    fn trace(&self, marker: &mut Marker);
}

/// What `#[derive(Trace)]` expands to. Method resolution prefers the inherent `trace_field` to the trait's.
#[doc(hidden)]
pub mod derive_support {
    use super::{Marker, Trace};

    pub struct FieldRef<'a, T: ?Sized>(pub &'a T);

    impl<T: Trace + ?Sized> FieldRef<'_, T> {
        #[inline(always)]
        pub fn trace_field(&self, marker: &mut Marker) {
            self.0.trace(marker);
        }
    }

    pub trait TraceSendField {
        #[inline(always)]
        fn trace_field(&self, _marker: &mut Marker) {}
    }

    impl<T: Send + ?Sized> TraceSendField for FieldRef<'_, T> {}
}

/// A mutable field of a cell. Setting it applies the write barrier to the cell that `owner` names.
#[derive(Default)]
#[repr(transparent)]
pub struct Field<T>(Cell<T>);

impl<T: Copy> Field<T> {
    #[inline(always)]
    pub const fn new(value: T) -> Self {
        Field(Cell::new(value))
    }

    #[inline(always)]
    pub fn get(&self) -> T {
        self.0.get()
    }

    #[inline(always)]
    pub fn set(&self, owner: impl Handle, value: T) {
        self.0.set(value);
        owner.write_barrier();
    }
}

// SAFETY: `trace` marks the cell that the value points to, if any.
unsafe impl Trace for Value {
    #[inline(always)]
    fn trace(&self, marker: &mut Marker) {
        if let Some(cell) = self.as_cell() {
            marker.mark(cell);
        }
    }
}

// SAFETY: `trace` traces the only value in the `Field`.
unsafe impl<T: Trace + Copy> Trace for Field<T> {
    #[inline(always)]
    fn trace(&self, marker: &mut Marker) {
        self.get().trace(marker);
    }
}

// SAFETY: `trace` traces the only value in the `Cell`.
unsafe impl<T: Trace> Trace for Cell<T> {
    #[inline(always)]
    fn trace(&self, marker: &mut Marker) {
        // SAFETY: tracing a value never stores into the `Cell` that holds it, so the reference stays valid.
        unsafe { &*self.as_ptr() }.trace(marker);
    }
}

// SAFETY: `trace` traces the only value in the `RefCell`.
unsafe impl<T: Trace> Trace for RefCell<T> {
    fn trace(&self, marker: &mut Marker) {
        // SAFETY: a collection starts only inside an allocation, and no mutable borrow of a traced `RefCell` is used
        // while it allocates, so the contents are valid and do not change during this call.
        unsafe { &*self.as_ptr() }.trace(marker);
    }
}

// SAFETY: `trace` traces the value in the `OnceCell`, if it is set.
unsafe impl<T: Trace> Trace for OnceCell<T> {
    fn trace(&self, marker: &mut Marker) {
        if let Some(item) = self.get() {
            item.trace(marker);
        }
    }
}

// SAFETY: `trace` traces the only value in the `Box`.
unsafe impl<T: Trace + ?Sized> Trace for Box<T> {
    fn trace(&self, marker: &mut Marker) {
        (**self).trace(marker);
    }
}

// SAFETY: `trace` traces both fields of the tuple.
unsafe impl<A: Trace, B: Trace> Trace for (A, B) {
    fn trace(&self, marker: &mut Marker) {
        self.0.trace(marker);
        self.1.trace(marker);
    }
}

// SAFETY: it traces the values, and a `Send` key holds no cell.
unsafe impl<K: Send, V: Trace, S> Trace for HashMap<K, V, S> {
    fn trace(&self, marker: &mut Marker) {
        self.values().for_each(|value| value.trace(marker));
    }
}

macro_rules! trace_items {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        // SAFETY: `trace` traces every item of the container.
        unsafe impl<T: Trace, $($generics)*> Trace for $type {
            #[inline(always)]
            fn trace(&self, marker: &mut Marker) {
                self.iter().for_each(|item| item.trace(marker));
            }
        }
    )*};
}

trace_items! {
    [] Option<T>;
    [] [T];
    [] Vec<T>;
    [] VecDeque<T>;
    [const N: usize] [T; N];
}

// SAFETY: `trace` traces every item of the vector.
unsafe impl<A: smallvec::Array<Item: Trace>> Trace for smallvec::SmallVec<A> {
    fn trace(&self, marker: &mut Marker) {
        self.as_slice().trace(marker);
    }
}
