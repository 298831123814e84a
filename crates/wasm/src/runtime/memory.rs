//! Linear memories. Each reserves the address space that it can grow into, so it never moves.

use std::cell::{Cell, RefCell};

use propfan_vm::{Boxed, Completion, Context, ExternalMemoryReservation, Field, Object, Trace};

use super::reservation::{HEADER_REGION_BYTES, Reservation};
use super::{Store, boxed_handle, checked_range};
use crate::abi::PAGE_BYTES;
use crate::trap::Trap;
use crate::types::Limits;

/// The maximum page count of a 32-bit memory (4 GiB) and of a 64-bit memory (16 GiB, as in the JavaScript API).
const MAX_PAGES: [u64; 2] = [1 << 16, 1 << 18];

#[derive(Trace)]
pub struct MemoryData {
    #[unsafe_untraced("it holds no cell")]
    reservation: Reservation,
    declared_limits: Limits,
    reservations: RefCell<Vec<ExternalMemoryReservation>>,
    pub(crate) object: Field<Option<Object>>,
    /// The memory's current `ArrayBuffer`, if JavaScript has requested one.
    pub(crate) buffer: Field<Option<Object>>,
}

boxed_handle!(Memory(MemoryData));

fn max_pages(limits: Limits) -> u64 {
    limits.maximum.unwrap_or(u64::MAX).min(MAX_PAGES[usize::from(limits.is_64_bits)])
}

impl Memory {
    pub(crate) fn new(cx: &Context, limits: Limits) -> Completion<Self> {
        let store = Store::of(cx);
        let [min_capacity, max_capacity] =
            [limits.minimum.min(max_pages(limits)), max_pages(limits)].map(|pages| (pages * PAGE_BYTES) as usize);
        let reservation =
            Reservation::new(store, min_capacity..=max_capacity, store.settings.guard_pages && !limits.is_64_bits)?;
        let (reservations, object, buffer) = (
            RefCell::new(vec![cx.allocator().reserve_external(HEADER_REGION_BYTES)?]),
            Field::new(None),
            Field::new(None),
        );
        let memory =
            Self(Boxed::new(cx, MemoryData { reservation, declared_limits: limits, reservations, object, buffer }));
        memory
            .grow(cx, limits.minimum)?
            .map_or_else(|| cx.throw_range_error("the WebAssembly memory is too large"), |_| Ok(memory))
    }

    pub(crate) fn base(self) -> *mut u8 {
        self.reservation.base() as *mut u8
    }

    /// Whether code that relies on guard pages would access this memory without a check, although it has none.
    pub(super) fn lacks_guard_pages(self) -> bool {
        !self.reservation.is_guarded && !self.declared_limits.is_64_bits
    }

    pub fn byte_length(self) -> usize {
        self.reservation.header().length.get()
    }

    /// Returns the declared limits, with the current size as the minimum.
    pub(crate) fn limits(self) -> Limits {
        Limits { minimum: self.byte_length() as u64 / PAGE_BYTES, ..self.declared_limits }
    }

    pub(crate) fn max_byte_length(self) -> usize {
        (max_pages(self.declared_limits) * PAGE_BYTES) as usize
    }

    /// Grows the memory by `pages`. Returns the previous page count, or `None` if it cannot grow that far.
    pub(crate) fn grow(self, cx: &Context, pages: u64) -> Completion<Option<u64>> {
        let old = self.limits().minimum;
        let Some(new) = old.checked_add(pages).filter(|&new| new <= max_pages(self.declared_limits)) else {
            return Ok(None);
        };
        if pages != 0 {
            let reservation = cx.allocator().reserve_external((pages * PAGE_BYTES) as usize)?;
            let Some(()) = self.reservation.extend_to((new * PAGE_BYTES) as usize) else { return Ok(None) };
            self.reservations.borrow_mut().push(reservation);
        }
        crate::js::refresh_buffer(self);
        Ok(Some(old))
    }

    /// Returns the bytes `start..start + count`. The slice does not keep the memory alive, so the caller must.
    pub fn bytes(&self, start: u64, count: u64) -> Result<&[Cell<u8>], Trap> {
        let range = checked_range(start, count, self.byte_length(), Trap::MemoryOutOfBounds)?;
        // SAFETY: `range` is within the accessible length, and only the runtime's current thread accesses the memory.
        Ok(unsafe { std::slice::from_raw_parts(self.base().add(range.start).cast(), range.len()) })
    }

    pub fn write(self, start: u64, bytes: &[u8]) -> Result<(), Trap> {
        self.bytes(start, bytes.len() as u64).map(|to| to.iter().zip(bytes).for_each(|(to, &byte)| to.set(byte)))
    }

    pub fn read(self, start: u64, count: u64) -> Result<Vec<u8>, Trap> {
        self.bytes(start, count).map(|bytes| bytes.iter().map(Cell::get).collect())
    }
}
