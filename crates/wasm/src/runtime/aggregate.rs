//! GC structs and arrays. The fields or elements follow [`AggregateData`] in the cell, and an array's length is in the
//! cell header.

use std::cell::Cell;

use propfan_vm::{Boxed, Context, Field, Handle, Header, Marker, Object, Trace};

use super::{Failure, boxed_handle, checked_range, trace_reference};
use crate::abi::{self, RawValue};
use crate::trap::Trap;
use crate::types::{Composite, TypePointer};

const MAX_ARRAY_BYTES: u64 = 1 << 30;

#[repr(C)]
pub struct AggregateData {
    pub ty: TypePointer,
    /// The cached JavaScript wrapper.
    pub(crate) object: Field<Option<Object>>,
}

// Data with a destructor is also traced before it is moved into its cell, where `trace` would read fields that do not
// exist.
const _: () = assert!(!std::mem::needs_drop::<AggregateData>());

// SAFETY: it traces `object`, and each field or element that `ty` declares as a reference.
unsafe impl Trace for AggregateData {
    fn trace(&self, marker: &mut Marker) {
        let AggregateData { ty, object } = self;
        object.trace(marker);
        let cell = std::ptr::from_ref(self) as usize - Boxed::<Self>::DATA_OFFSET;
        // SAFETY: `self` is only traced inside its cell (see the assertion above), so `cell` is the cell's address.
        // `ty` and the length in the header give the offsets of the references, each of which is live or zero.
        unsafe {
            let mut trace_at = |offset: usize| {
                trace_reference(((cell + abi::aggregate::FIELDS as usize + offset) as *const u64).read(), marker)
            };
            match &ty.composite {
                Composite::Array(element) if element.ty.is_reference() => {
                    (0..(*(cell as *const Header)).word.get() as usize).for_each(|index| trace_at(index * 8));
                }
                Composite::Struct(fields) => {
                    fields
                        .iter()
                        .filter(|field| field.ty.is_reference())
                        .for_each(|field| trace_at(field.offset as usize));
                }
                _ => {}
            }
        }
    }
}

boxed_handle!(
    /// A struct or an array. Invariant: each field holds a value of its declared type.
    Aggregate(AggregateData)
);

impl Aggregate {
    fn allocate(cx: &Context, ty: TypePointer, length: u32, bytes: usize) -> Self {
        let data = AggregateData { ty, object: Field::new(None) };
        Self(Boxed::with_tail(cx, data, length, abi::aggregate::variant(ty.kind()), bytes))
    }

    /// Allocates a zeroed struct. The caller must initialize every field of a reference type.
    pub(super) fn new_struct(cx: &Context, ty: TypePointer) -> Self {
        Self::allocate(cx, ty, 0, ty.field_bytes())
    }

    /// Allocates an array whose elements are zero or null.
    pub(super) fn new_array(cx: &Context, ty: TypePointer, length: u64) -> Result<Self, Failure> {
        let element = ty.fields()[0];
        let bytes = Some(length * u64::from(element.storage.bytes()))
            .filter(|&bytes| bytes <= MAX_ARRAY_BYTES)
            .ok_or(Trap::ArrayTooLarge)?;
        cx.allocator().ensure_available(bytes as usize)?;
        let array = Self::allocate(cx, ty, length as u32, bytes as usize);
        if element.ty.is_reference() {
            array.fill(0, abi::NULL.into(), length)?;
        }
        Ok(array)
    }

    pub(super) fn element_bytes(self) -> usize {
        self.ty.fields()[0].storage.bytes() as usize
    }

    fn bytes(&self, offset: usize, count: usize) -> &[Cell<u8>] {
        // SAFETY: every caller derives `offset` and `count` from `ty` or bounds-checks them, so the range is inside the
        // cell. An interior pointer keeps the cell alive.
        unsafe {
            std::slice::from_raw_parts((self.address() + abi::aggregate::FIELDS as usize + offset) as *const _, count)
        }
    }

    /// Returns the bytes of the elements `start..start + count`, or a trap if they are out of bounds.
    pub(crate) fn elements(&self, start: u64, count: u64) -> Result<&[Cell<u8>], Trap> {
        let range = checked_range(start, count, self.cell().word.get() as usize, Trap::ArrayOutOfBounds)?;
        Ok(self.bytes(range.start * self.element_bytes(), range.len() * self.element_bytes()))
    }

    pub(super) fn set_field(self, index: usize, value: RawValue) {
        let field = self.ty.fields()[index];
        write_bytes(self.bytes(field.offset as usize, field.storage.bytes() as usize), value.to_le_bytes());
        self.write_barrier();
    }

    pub(super) fn fill(self, start: u64, value: RawValue, count: u64) -> Result<(), Trap> {
        let (elements, size) = (self.elements(start, count)?, self.element_bytes());
        let pattern: [u8; 16] = std::array::from_fn(|byte| value.to_le_bytes()[byte & (size - 1)]);
        let (chunks, rest) = elements.as_chunks::<16>();
        chunks.iter().for_each(|destination| write_bytes(destination, pattern));
        write_bytes(rest, pattern);
        self.element_write_barrier();
        Ok(())
    }

    /// Copies `count` elements from `source` into the array at index `start`.
    ///
    /// # Safety
    /// `source` must be readable for `count` valid values of the element type. It may overlap the array.
    pub(super) unsafe fn copy_from(self, start: u64, source: *const u8, count: u64) -> Result<(), Trap> {
        let to = self.elements(start, count)?;
        // SAFETY: `to` is a slice of `Cell`s, so it is writable, and the caller guarantees that `source` is readable
        // for as many bytes.
        unsafe { source.copy_to(to.as_ptr().cast_mut().cast(), to.len()) };
        self.element_write_barrier();
        Ok(())
    }

    fn element_write_barrier(self) {
        if self.ty.fields()[0].ty.is_reference() {
            self.write_barrier();
        }
    }
}

#[inline]
fn write_bytes(destination: &[Cell<u8>], bytes: [u8; 16]) {
    destination.iter().zip(bytes).for_each(|(to, byte)| to.set(byte));
}
