//! Tags, and the exceptions that carry them.

use propfan_vm::{Boxed, Context, Field, Marker, Object, Trace};

use super::{Store, boxed_handle, trace_reference};
use crate::abi::RawValue;
use crate::types::{Abstract, RefType, Signature, TypePointer, ValType};

#[derive(Trace)]
pub struct TagData {
    pub ty: TypePointer,
    pub(crate) object: Field<Option<Object>>,
}

boxed_handle!(Tag(TagData));

impl Tag {
    pub(crate) fn new(cx: &Context, ty: TypePointer) -> Self {
        Self(Boxed::new(cx, TagData { ty, object: Field::new(None) }))
    }

    /// Returns `WebAssembly.JSTag`, the tag of values that JavaScript throws. Its payload is the thrown value.
    pub(crate) fn js_tag(cx: &Context) -> Self {
        let store = Store::of(cx);
        *store.javascript_tag.get_or_init(|| {
            let parameters = [ValType::Ref(RefType::nullable(Abstract::Extern))].into();
            Self::new(cx, store.intern_function_type(Signature { parameters, results: [].into() }))
        })
    }
}

pub struct ExceptionData {
    pub tag: Tag,
    /// `payload.as_ptr()`, for generated code.
    pub(crate) first_value: *const RawValue,
    pub(crate) payload: Vec<RawValue>,
    _reservation: propfan_vm::ExternalMemoryReservation,
    /// The cached JavaScript wrapper.
    pub(crate) object: Field<Option<Object>>,
}

// SAFETY: it traces both handles, and each value of `payload` that the tag declares as a reference.
unsafe impl Trace for ExceptionData {
    fn trace(&self, marker: &mut Marker) {
        let ExceptionData { tag, first_value: _, payload, _reservation, object } = self;
        tag.trace(marker);
        object.trace(marker);
        for (_, &bits) in tag.ty.signature().parameters.iter().zip(payload).filter(|(ty, _)| ty.is_reference()) {
            // SAFETY: `tag` declares a reference type for `bits`, and `Exception::new` requires the payload to match
            // the tag.
            unsafe { trace_reference(bits as u64, marker) };
        }
    }
}

boxed_handle!(Exception(ExceptionData));

impl Exception {
    /// # Safety
    /// `payload` must hold one valid value for each parameter type of `tag`.
    pub(crate) unsafe fn new(cx: &Context, tag: Tag, payload: Vec<RawValue>) -> Self {
        let _reservation = cx.allocator().reserve_external_unchecked(size_of_val(&*payload));
        Self(Boxed::new(
            cx,
            ExceptionData { tag, first_value: payload.as_ptr(), payload, _reservation, object: Field::new(None) },
        ))
    }
}
