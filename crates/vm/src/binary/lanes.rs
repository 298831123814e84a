//! Borrowed views of the memory of an array buffer.
//!
//! Another thread may access a `SharedArrayBuffer` at any time, and a non-atomic access that races is undefined
//! behaviour in Rust. So [`Lanes`] gives shared memory only as [`SharedCell`]s, whose accesses are relaxed atomics,
//! and other memory as `Cell`s, over which loops can be vectorized.

use std::cell::{Cell, UnsafeCell};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

/// An unsigned integer that holds the bits of a typed array's element of the same size.
///
/// # Safety
/// Every bit pattern is a valid `Self`, and its size is a power of two of at most 8 bytes.
pub unsafe trait Lane: Copy + Ord + Into<u64> + 'static {
    /// Truncates `bits` to this type.
    fn from_low_bits(bits: u64) -> Self;

    /// A relaxed atomic load.
    ///
    /// # Safety
    /// `pointer` is valid for reads and writes, and aligned to the size of `Self`.
    unsafe fn load_relaxed(pointer: *mut Self) -> Self;

    /// # Safety
    /// `pointer` is valid for reads and writes, and aligned to the size of `Self`.
    unsafe fn store_relaxed(pointer: *mut Self, value: Self);
}

macro_rules! impl_lane {
    ($($type:ty: $atomic:ty),*) => {$(
        // SAFETY: `$type` is an unsigned integer of 1, 2, 4 or 8 bytes.
        unsafe impl Lane for $type {
            #[inline(always)]
            fn from_low_bits(bits: u64) -> Self {
                bits as Self
            }

            #[inline(always)]
            unsafe fn load_relaxed(pointer: *mut Self) -> Self {
                // SAFETY: the caller guarantees that `pointer` is valid and aligned.
                unsafe { <$atomic>::from_ptr(pointer) }.load(Relaxed)
            }

            #[inline(always)]
            unsafe fn store_relaxed(pointer: *mut Self, value: Self) {
                // SAFETY: the caller guarantees that `pointer` is valid and aligned.
                unsafe { <$atomic>::from_ptr(pointer) }.store(value, Relaxed);
            }
        }
    )*};
}

impl_lane!(u8: AtomicU8, u16: AtomicU16, u32: AtomicU32, u64: AtomicU64);

/// Evaluates `$body` with the type `$lane` bound to the [`Lane`] of the element type `$element`.
#[macro_export]
macro_rules! with_lane {
    ($element:expr, $lane:ident => $body:expr) => {
        match $element.size() {
            1 => {
                type $lane = u8;
                $body
            }
            2 => {
                type $lane = u16;
                $body
            }
            4 => {
                type $lane = u32;
                $body
            }
            _ => {
                type $lane = u64;
                $body
            }
        }
    };
}

/// Evaluates `$body` with `$cells` bound to the slice in the [`Lanes`] `$lanes`, whose items have `get` and `set`.
#[macro_export]
macro_rules! with_cells {
    ($lanes:expr, $cells:ident => $body:expr) => {
        match $lanes {
            $crate::Lanes::Local($cells) => $body,
            $crate::Lanes::Shared($cells) => $body,
        }
    };
}

/// Like `Cell<L>`, for memory that other threads access too.
#[repr(transparent)]
pub struct SharedCell<L>(UnsafeCell<L>);

impl<L: Lane> SharedCell<L> {
    #[inline(always)]
    pub fn get(&self) -> L {
        // SAFETY: the pointer comes from a reference, and a `Lane` is aligned to its size on 64-bit targets.
        unsafe { L::load_relaxed(self.0.get()) }
    }

    #[inline(always)]
    pub fn set(&self, value: L) {
        // SAFETY: the pointer comes from a reference, and a `Lane` is aligned to its size on 64-bit targets.
        unsafe { L::store_relaxed(self.0.get(), value) }
    }
}

/// A range of a buffer, as integers of type `L`. No script may run while it is in use: that could detach the buffer.
#[derive(Clone, Copy)]
pub enum Lanes<'a, L> {
    /// Memory that only this runtime can reach.
    Local(&'a [Cell<L>]),
    Shared(&'a [SharedCell<L>]),
}

impl<L> Default for Lanes<'_, L> {
    fn default() -> Self {
        Lanes::Local(&[])
    }
}

impl<L: Lane> Lanes<'_, L> {
    /// # Safety
    /// `data` is aligned, and valid for reads and writes of `length` lanes for the lifetime of the result. Unless
    /// `is_shared`, no other thread accesses them.
    #[inline(always)]
    pub(crate) unsafe fn from_raw_parts(data: *mut u8, length: usize, is_shared: bool) -> Self {
        // SAFETY: the caller guarantees the range, and both kinds of cell have the layout of `L`.
        unsafe {
            if is_shared {
                Lanes::Shared(std::slice::from_raw_parts(data.cast(), length))
            } else {
                Lanes::Local(std::slice::from_raw_parts(data.cast(), length))
            }
        }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        with_cells!(self, cells => cells.len())
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn as_ptr(self) -> *mut L {
        with_cells!(self, cells => cells.as_ptr() as *mut L)
    }

    /// The lanes in `range`, or `None` if it is out of bounds.
    #[inline(always)]
    pub fn get(self, range: Range<usize>) -> Option<Self> {
        match self {
            Lanes::Local(cells) => cells.get(range).map(Lanes::Local),
            Lanes::Shared(cells) => cells.get(range).map(Lanes::Shared),
        }
    }

    /// The lanes from index `start` on. There are none if `start` is out of bounds.
    #[inline(always)]
    pub fn skip(self, start: usize) -> Self {
        self.get(start..self.len()).unwrap_or_default()
    }

    /// The lane at `index`, or `None` if that is out of bounds. It is atomic for both variants, which saves a branch.
    #[inline(always)]
    pub(crate) fn load(self, index: usize) -> Option<L> {
        // SAFETY: `index` is below the length of the borrowed slice, whose lanes are aligned.
        (index < self.len()).then(|| unsafe { L::load_relaxed(self.as_ptr().add(index)) })
    }

    /// Sets the lane at `index`, or does nothing if that is out of bounds.
    #[inline(always)]
    pub(crate) fn store(self, index: usize, value: L) {
        if index < self.len() {
            // SAFETY: `index` is below the length of the borrowed slice, whose lanes are aligned and interior-mutable.
            unsafe { L::store_relaxed(self.as_ptr().add(index), value) }
        }
    }

    pub fn to_vec(self) -> Vec<L> {
        with_cells!(self, cells => cells.iter().map(|cell| cell.get()).collect())
    }

    /// Copies as many lanes as both `self` and `source` have.
    #[inline]
    pub fn copy_from_slice(self, source: &[L]) {
        with_cells!(self, cells => cells.iter().zip(source).for_each(|(cell, &lane)| cell.set(lane)));
    }
}

impl Lanes<'_, u8> {
    /// Copies as many bytes as both `self` and `source` have. The two may overlap.
    #[inline]
    pub fn copy_from(self, source: Lanes<u8>) {
        let (to, from, count) = (self.as_ptr(), source.as_ptr(), self.len().min(source.len()));
        // SAFETY: both ranges have `count` bytes, and cells may be written through a shared reference.
        unsafe {
            match (self, source) {
                (Lanes::Local(_), Lanes::Local(_)) => std::ptr::copy(from, to, count),
                _ => copy_relaxed(from, to, count),
            }
        }
    }
}

/// Like `ptr::copy`, with relaxed atomic accesses that are as wide as the alignment of both pointers allows.
///
/// # Safety
/// `from` and `to` are valid for reads and writes of `count` bytes.
unsafe fn copy_relaxed(from: *mut u8, to: *mut u8, count: usize) {
    /// Copies the whole lanes in the byte range `offsets`.
    ///
    /// # Safety
    /// `offsets` is in bounds for `from` and `to`, and both are aligned for `L` at its start.
    unsafe fn copy_range<L: Lane>(from: *mut u8, to: *mut u8, offsets: Range<usize>) {
        let indices = 0..offsets.len() / size_of::<L>();
        // SAFETY: the caller guarantees that `offsets` is in bounds and aligned.
        let copy_lane = |index| unsafe {
            let [from, to] = [from, to].map(|block| block.add(offsets.start).cast::<L>().add(index));
            L::store_relaxed(to, L::load_relaxed(from));
        };
        if to < from { indices.for_each(copy_lane) } else { indices.rev().for_each(copy_lane) }
    }

    let width = 1 << ((from.addr() ^ to.addr()) | 8).trailing_zeros();
    let start = (to.addr().wrapping_neg() % width).min(count);
    let end = count - (count - start) % width;
    let mut parts = [(0..start, 1), (start..end, width), (end..count, 1)];
    if to >= from {
        parts.reverse();
    }
    for (offsets, width) in parts {
        // SAFETY: each part lies in `0..count`, and both pointers are aligned to its `width` at its start.
        unsafe {
            match width {
                1 => copy_range::<u8>(from, to, offsets),
                2 => copy_range::<u16>(from, to, offsets),
                4 => copy_range::<u32>(from, to, offsets),
                _ => copy_range::<u64>(from, to, offsets),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_copy_equals_memmove_at_every_alignment_and_overlap() {
        for (from, to, count) in (0..20 * 20 * 40).map(|case| (case % 20, case / 20 % 20, case / 400)) {
            let mut expected: Vec<u8> = (0..64).collect();
            let mut memory = expected.clone();
            // SAFETY: `memory` has 64 bytes, and is accessed only through `bytes` from here on.
            let bytes = unsafe { Lanes::<u8>::from_raw_parts(memory.as_mut_ptr(), 64, true) };
            bytes.skip(to).copy_from(bytes.get(from..from + count).unwrap());
            expected.copy_within(from..from + count, to);
            assert_eq!(bytes.to_vec(), expected, "{count} bytes from {from} to {to}");
        }
    }
}
