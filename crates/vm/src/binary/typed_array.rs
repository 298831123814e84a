//! The data of a typed array. Its [`TypedView`] caches the address and length of the elements that are in bounds, and
//! the buffer keeps that current. The buffer of a new array is created only when it is requested.

use std::cell::Cell;

use super::exotic::TypedArrayMethods;
use super::storage::Storage;
use crate::{
    ArrayBuffer, Completion, Context, ElementType, Exotic, Field, Intrinsic, Lane, Lanes, Managed, Native, NativeData,
    Object, Trace, TypedView, Value, with_lane,
};

#[derive(Trace)]
#[repr(C)]
pub struct TypedArray {
    #[unsafe_untraced("`backing` keeps the elements alive")]
    view: TypedView,
    /// The buffer; or, until the buffer is materialized, the owner of the bytes.
    backing: Field<Value>,
    offset: usize,
    /// In elements, whether or not they are in bounds.
    declared_length: usize,
    element: ElementType,
    tracks_length: bool,
    out_of_bounds: Cell<bool>,
    /// The buffer is a SharedArrayBuffer.
    is_shared: bool,
}

impl Managed for TypedArray {}

impl NativeData for TypedArray {
    const NAME: &'static str = "TypedArray";
    const IS_VIEW: bool = true;
    const EXOTIC: Option<&'static dyn Exotic> = Some(&TypedArrayMethods);
}

impl TypedArray {
    #[inline]
    fn without_elements(element: ElementType, backing: Value, offset: usize, length: Option<usize>) -> TypedArray {
        TypedArray {
            view: TypedView { data: Cell::new(Storage::EMPTY.data), length: Cell::new(0) },
            backing: Field::new(backing),
            offset,
            declared_length: length.unwrap_or(0),
            element,
            tracks_length: length.is_none(),
            out_of_bounds: Cell::new(false),
            is_shared: false,
        }
    }

    #[inline(always)]
    fn into_object(self, cx: &Context, prototype: Object) -> Native<TypedArray> {
        Native::with_shape(
            cx,
            Native::<Self>::root_shape_in(cx, self.element.intrinsic(), prototype),
            self.element.elements_kind(),
            self,
        )
    }

    /// An array of zeros.
    pub fn new(cx: &Context, prototype: Object, element: ElementType, length: usize) -> Completion<Native<TypedArray>> {
        if length > ArrayBuffer::MAX_LENGTH / element.size() {
            return cx.throw_range_error(format_args!("Invalid typed array length: {length}"));
        }
        let storage = Storage::zeroed(cx, length * element.size())?;
        let data = TypedArray::without_elements(element, storage.owner, 0, Some(length));
        data.view.data.set(storage.data);
        data.view.length.set(length);
        let array = data.into_object(cx, prototype);
        if cx.realm() != cx.main_realm() {
            array.materialize_buffer(cx, cx.prototype(Intrinsic::ArrayBuffer));
        }
        Ok(array)
    }

    /// Creates a view of `length` elements of `buffer`, or of all up to its end. `offset` is in bytes, and must be a
    /// multiple of the element size.
    pub fn from_buffer(
        cx: &Context,
        prototype: Object,
        element: ElementType,
        buffer: Native<ArrayBuffer>,
        offset: usize,
        length: Option<usize>,
    ) -> Native<TypedArray> {
        assert!(offset.is_multiple_of(element.size()));
        let array = TypedArray {
            is_shared: buffer.is_shared(),
            ..TypedArray::without_elements(element, buffer.into(), offset, length)
        }
        .into_object(cx, prototype);
        array.update_view(&buffer);
        buffer.add_view(cx, array);
        array
    }

    /// Recomputes `view` and `out_of_bounds` from the current storage and length of `buffer`.
    pub(super) fn update_view(&self, buffer: &ArrayBuffer) {
        let size = self.element.size();
        let window = buffer.get_byte_range(self.offset, self.fixed_length().map(|length| length.saturating_mul(size)));
        self.out_of_bounds.set(window.is_none());
        self.view.data.set(window.map_or(Storage::EMPTY.data, Lanes::as_ptr));
        self.view.length.set(window.map_or(0, |bytes| bytes.len() >> size.trailing_zeros()).min(TypedView::MAX_LENGTH));
    }

    #[inline(always)]
    pub fn element_type(&self) -> ElementType {
        self.element
    }

    /// The number of elements, or zero if the array is out of bounds.
    #[inline(always)]
    pub fn length(&self) -> usize {
        self.view.length.get()
    }

    /// The length that the array was created with, or `None` if it tracks the length of its buffer.
    pub fn fixed_length(&self) -> Option<usize> {
        (!self.tracks_length).then_some(self.declared_length)
    }

    /// The byte offset that the array was created with, even if it is now out of bounds.
    pub fn byte_offset(&self) -> usize {
        self.offset
    }

    /// Whether the buffer is detached, or has become too short.
    #[inline]
    pub fn is_out_of_bounds(&self) -> bool {
        self.out_of_bounds.get()
    }

    /// The buffer, or `None` if it is not yet materialized. No other view can then share these bytes.
    #[inline]
    pub fn existing_buffer(&self) -> Option<Native<ArrayBuffer>> {
        self.backing.get().downcast()
    }

    /// The bytes of the elements.
    #[inline]
    pub fn bytes(&self) -> Lanes<'_, u8> {
        // SAFETY: `view` always describes the elements that are in bounds, and `backing` keeps them alive.
        unsafe { Lanes::from_raw_parts(self.view.data.get(), self.length() * self.element.size(), self.is_shared) }
    }

    /// The bits of the elements. It panics unless `L` has the size of an element.
    #[inline(always)]
    pub fn lanes<L: Lane>(&self) -> Lanes<'_, L> {
        assert!(size_of::<L>() == self.element.size());
        // SAFETY: `view` describes the elements that are in bounds, and `backing` keeps them alive. All storage is
        // aligned to 8, and `offset` is a multiple of the element size, which is the size of `L`.
        unsafe { Lanes::from_raw_parts(self.view.data.get(), self.length(), self.is_shared) }
    }

    /// The bits of the element at `index`, or `None` if that is out of bounds.
    #[inline]
    #[allow(clippy::useless_conversion, reason = "only the widest of the four lane types is `u64`")]
    pub fn load(&self, index: usize) -> Option<u64> {
        with_lane!(self.element, L => self.lanes::<L>().load(index).map(Into::<u64>::into))
    }

    /// Sets the bits of the element at `index`, or does nothing if that is out of bounds.
    #[inline]
    pub fn store(&self, index: usize, bits: u64) {
        with_lane!(self.element, L => self.lanes::<L>().store(index, L::from_low_bits(bits)))
    }

    /// The element at `index`, or `None` if that is out of bounds.
    #[inline]
    pub fn get(&self, cx: &Context, index: usize) -> Completion<Option<Value>> {
        self.load(index).map(|bits| self.element.decode(cx, bits)).transpose()
    }

    /// Converts the value, which may run a script, and stores it if the index is then in bounds.
    #[inline]
    pub fn set(&self, cx: &Context, index: usize, value: Value) -> Completion<()> {
        self.element.encode(cx, value).map(|bits| self.store(index, bits))
    }
}

impl Native<TypedArray> {
    /// The buffer, which is materialized on first use.
    pub fn buffer(self, cx: &Context) -> Native<ArrayBuffer> {
        self.existing_buffer()
            .unwrap_or_else(|| self.materialize_buffer(cx, cx.main_realm().prototype(cx, Intrinsic::ArrayBuffer)))
    }

    fn materialize_buffer(self, cx: &Context, prototype: Object) -> Native<ArrayBuffer> {
        let storage = Storage { data: self.view.data.get(), capacity: self.bytes().len(), owner: self.backing.get() };
        let buffer = Native::new(cx, prototype, ArrayBuffer::with_storage(storage, storage.capacity, None));
        self.backing.set(self, buffer.into());
        buffer.add_view(cx, self);
        buffer
    }
}
