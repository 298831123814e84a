//! Boxed globals: those that are imported, exported or of a reference type have their own cell.

use std::cell::Cell;

use propfan_vm::{Boxed, Context, Field, Handle, Marker, Object, Trace};

use super::{boxed_handle, trace_reference};
use crate::abi::RawValue;
use crate::types::GlobalType;

pub struct GlobalData {
    /// A byte array, because cells are only 8-byte aligned and `u128` needs 16.
    pub(crate) value: Cell<[u8; 16]>,
    pub ty: GlobalType,
    pub(crate) object: Field<Option<Object>>,
}

// SAFETY: it traces `object`, and `value` if `ty` is a reference type.
unsafe impl Trace for GlobalData {
    fn trace(&self, marker: &mut Marker) {
        let GlobalData { value: _, ty, object } = self;
        object.trace(marker);
        if ty.ty.is_reference() {
            // SAFETY: `ty` is a reference type, so `value` is a live reference, or zero before `Global::new` sets it.
            unsafe { trace_reference(self.get() as u64, marker) };
        }
    }
}

impl GlobalData {
    pub fn get(&self) -> RawValue {
        RawValue::from_le_bytes(self.value.get())
    }
}

boxed_handle!(Global(GlobalData));

impl Global {
    /// # Safety
    /// `value` must be a valid value of type `ty.ty`.
    pub(crate) unsafe fn new(cx: &Context, ty: GlobalType, value: RawValue) -> Self {
        let global = Self(Boxed::new(cx, GlobalData { value: Cell::default(), ty, object: Field::new(None) }));
        // SAFETY: the caller guarantees that `value` has type `ty.ty`, which is the type of `global`.
        unsafe { global.set(value) };
        global
    }

    /// # Safety
    /// `value` must be a valid value of the global's type.
    pub(crate) unsafe fn set(self, value: RawValue) {
        self.value.set(value.to_le_bytes());
        self.write_barrier();
    }
}
