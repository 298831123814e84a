//! The data of an ArrayBuffer or a SharedArrayBuffer.
//!
//! Typed arrays cache the address and length of their elements. That is sound because every change of a buffer's
//! storage or length goes through `replace_storage`, which updates all of its views.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::storage::{HostBytes, Storage, check_size};
use super::views::Views;
use crate::{
    Boxed, Completion, Context, ExternalMemoryReservation, Field, Intrinsic, Lanes, Managed, Native, NativeData,
    Object, SharedBytes, Trace, TypedArray, TypedView, Value,
};

/// Invariant: `length` is at most `storage.capacity`.
#[derive(Trace)]
pub struct ArrayBuffer {
    storage: Field<Storage>,
    length: Cell<usize>,
    max_length: Option<usize>,
    backing_kind: BackingKind,
    detached: Cell<bool>,
    /// A strong reference. Most buffers have one view, so they need no weak list.
    first_view: Field<Option<Native<TypedArray>>>,
    more_views: Field<Option<Boxed<Views>>>,
}

impl Managed for ArrayBuffer {}

impl NativeData for ArrayBuffer {
    const NAME: &'static str = "ArrayBuffer";
}

/// Resizes external bytes. It takes their owner, and the length that a script requests.
type Resize = fn(&Context, Value, usize) -> Completion<()>;

#[derive(Clone, Copy)]
enum BackingKind {
    Owned,
    /// The storage's owner is a [`SharedBackingStore`].
    Shared,
    External(Option<Resize>),
}

/// Bytes that belong to something else, such as a WebAssembly memory. Scripts cannot detach or transfer their buffer.
pub struct ExternalBytes {
    pub data: *mut u8,
    pub length: usize,
    /// The buffer keeps this alive.
    pub owner: Value,
    /// For a resizable buffer: the maximum length, and the callback for `resize`, which should finish by calling
    /// [`Native::set_external_length`].
    pub resizable: Option<(usize, Resize)>,
}

/// As for page tables, where 8 bytes map a page of 4 KiB.
const ADDRESS_SPACE_PER_COUNTED_BYTE: usize = 512;

/// One runtime's reference to shared memory, which counts against that runtime's heap limit.
#[derive(Trace)]
struct SharedBackingStore {
    memory: Arc<SharedBytes>,
    reservation: Cell<Option<ExternalMemoryReservation>>,
    /// A share of the maximum length, which bounds the address space that one runtime can take.
    _address_space: ExternalMemoryReservation,
}

impl Managed for SharedBackingStore {}

impl ArrayBuffer {
    pub const MAX_LENGTH: usize = TypedView::MAX_LENGTH;
    pub(crate) const DATA_OFFSET: usize = std::mem::offset_of!(Self, storage) + std::mem::offset_of!(Storage, data);
    pub(crate) const LENGTH_OFFSET: usize = std::mem::offset_of!(Self, length);

    pub(super) fn with_storage(storage: Storage, length: usize, max_length: Option<usize>) -> ArrayBuffer {
        ArrayBuffer {
            storage: Field::new(storage),
            length: Cell::new(length),
            max_length,
            backing_kind: BackingKind::Owned,
            detached: Cell::new(false),
            first_view: Field::new(None),
            more_views: Field::new(None),
        }
    }

    fn into_object(self, cx: &Context) -> Native<ArrayBuffer> {
        Native::new(cx, cx.prototype(Intrinsic::ArrayBuffer), self)
    }

    /// A buffer of zeros. It is resizable if it has a `max_length`.
    pub fn new(cx: &Context, prototype: Object, length: usize, max_length: Option<usize>) -> Completion<Native<Self>> {
        check_size(cx, max_length.unwrap_or(0))?;
        Ok(Native::new(cx, prototype, ArrayBuffer::with_storage(Storage::zeroed(cx, length)?, length, max_length)))
    }

    /// Creates a fixed-length buffer with a copy of `bytes`.
    pub fn copy_of(cx: &Context, bytes: &[u8]) -> Completion<Native<ArrayBuffer>> {
        let buffer = ArrayBuffer::new(cx, cx.prototype(Intrinsic::ArrayBuffer), bytes.len(), None)?;
        buffer.bytes().copy_from_slice(bytes);
        Ok(buffer)
    }

    /// Takes ownership of a byte container such as a `Vec<u8>`. The bytes are copied only if they are not aligned to 8.
    pub fn from_owned(cx: &Context, bytes: impl AsMut<[u8]> + Send + 'static) -> Completion<Native<ArrayBuffer>> {
        let mut owner = HostBytes::new(bytes);
        let bytes = owner.as_mut_slice();
        let (data, length) = (bytes.as_mut_ptr(), bytes.len());
        if !data.cast::<u64>().is_aligned() {
            return ArrayBuffer::copy_of(cx, bytes);
        }
        check_size(cx, length)?;
        let storage =
            Storage::from_external(cx, data, length, Box::new(owner), cx.allocator().reserve_external(length)?);
        Ok(ArrayBuffer::with_storage(storage, length, None).into_object(cx))
    }

    /// Creates a buffer over memory that `bytes.owner` owns.
    ///
    /// # Safety
    /// `bytes.data` is aligned to 8, and stays valid for `bytes.length` bytes until the owner is collected or the
    /// buffer is detached.
    pub unsafe fn from_external(cx: &Context, bytes: ExternalBytes) -> Native<ArrayBuffer> {
        let (max_length, resize) = bytes.resizable.unzip();
        let storage = Storage { data: bytes.data, capacity: bytes.length, owner: bytes.owner };
        let buffer = ArrayBuffer::with_storage(storage, bytes.length, max_length);
        ArrayBuffer { backing_kind: BackingKind::External(resize), ..buffer }.into_object(cx)
    }

    /// Creates a SharedArrayBuffer over `memory`.
    pub fn from_shared(cx: &Context, prototype: Object, memory: Arc<SharedBytes>) -> Native<ArrayBuffer> {
        let (data, max_length) = (memory.data(), memory.max_length);
        let _address_space =
            cx.allocator().reserve_external_unchecked(max_length.unwrap_or(0) / ADDRESS_SPACE_PER_COUNTED_BYTE);
        let owner = Boxed::new(cx, SharedBackingStore { memory, reservation: Cell::new(None), _address_space }).into();
        let buffer = ArrayBuffer::with_storage(Storage { data, capacity: 0, owner }, 0, max_length);
        let buffer = Native::new(cx, prototype, ArrayBuffer { backing_kind: BackingKind::Shared, ..buffer });
        buffer.observe_growth(cx);
        buffer
    }

    #[inline]
    pub fn byte_length(&self) -> usize {
        self.length.get()
    }

    /// `None` if the length is fixed.
    pub fn max_byte_length(&self) -> Option<usize> {
        self.max_length
    }

    #[inline]
    pub fn is_detached(&self) -> bool {
        self.detached.get()
    }

    #[inline]
    pub fn is_shared(&self) -> bool {
        matches!(self.backing_kind, BackingKind::Shared)
    }

    /// Whether a script may detach it.
    pub fn is_transferable(&self) -> bool {
        matches!(self.backing_kind, BackingKind::Owned)
    }

    /// The shared memory, if this is a SharedArrayBuffer.
    pub fn shared_bytes(&self) -> Option<Arc<SharedBytes>> {
        Some(self.storage.get().owner.downcast::<Boxed<SharedBackingStore>>()?.memory.clone())
    }

    /// The bytes of the buffer, which are empty if it is detached.
    #[inline]
    pub fn bytes(&self) -> Lanes<'_, u8> {
        // SAFETY: `length` is at most the capacity of `storage`, which this buffer keeps alive.
        unsafe { Lanes::from_raw_parts(self.storage.get().data, self.length.get(), self.is_shared()) }
    }

    /// The bytes that `value` covers, if it is an ArrayBuffer, a SharedArrayBuffer, a typed array or a DataView.
    pub fn bytes_of(value: &Value) -> Option<Lanes<'_, u8>> {
        (value.native_data().map(ArrayBuffer::bytes))
            .or_else(|| value.native_data().map(TypedArray::bytes))
            .or_else(|| Some(value.native_data::<super::DataView>()?.bytes().unwrap_or_default()))
    }

    /// The `length` bytes from `offset` on, or all up to the end; or `None` if they are out of bounds or detached.
    #[inline]
    pub fn get_byte_range(&self, offset: usize, length: Option<usize>) -> Option<Lanes<'_, u8>> {
        let end = length.map_or(Some(self.length.get()), |length| offset.checked_add(length))?;
        if self.is_detached() { None } else { self.bytes().get(offset..end) }
    }
}

impl Native<ArrayBuffer> {
    pub(super) fn add_view(self, cx: &Context, view: Native<TypedArray>) {
        if self.first_view.get().is_none() {
            return self.first_view.set(self, Some(view));
        }
        let views = self.more_views.get().unwrap_or_else(|| Boxed::new(cx, Views::default()));
        self.more_views.set(self, Some(views));
        views.add_view(view);
    }

    fn replace_storage(self, storage: Storage, length: usize) {
        let is_in_place = storage.data == self.storage.get().data && !self.is_detached();
        let unchanged_length = is_in_place.then(|| length.min(self.length.get()));
        self.storage.set(self, Storage { capacity: storage.capacity.max(length), ..storage });
        self.length.set(length);
        if let Some(view) = self.first_view.get() {
            view.update_view(&self);
        }
        if let Some(views) = self.more_views.get() {
            views.update_views(&self, unchanged_length);
        }
    }

    /// Detaches the buffer and its views from the bytes. It does nothing to a shared buffer.
    pub fn detach(self) {
        if !self.is_shared() {
            self.detached.set(true);
            self.replace_storage(Storage::EMPTY, 0);
            self.first_view.set(self, None);
            self.more_views.set(self, None);
        }
    }

    /// Sets the length after the owner has resized the bytes in place.
    ///
    /// # Safety
    /// The buffer is over [`ExternalBytes`] and is not detached, and their `data` is now valid for `length` bytes.
    pub unsafe fn set_external_length(self, length: usize) {
        self.replace_storage(self.storage.get(), length);
    }

    /// Updates the length of a shared buffer and its views, if another agent has grown the memory.
    #[inline]
    pub fn observe_growth(self, cx: &Context) {
        let backing_store =
            self.is_shared().then(|| self.storage.get().owner.downcast::<Boxed<SharedBackingStore>>()).flatten();
        let Some(backing_store) = backing_store else { return };
        let length = backing_store.memory.length.load(Ordering::SeqCst);
        if length != self.length.get() {
            backing_store.reservation.set(Some(cx.allocator().reserve_external_unchecked(length)));
            self.replace_storage(self.storage.get(), length);
        }
    }

    /// Returns storage that starts with this buffer's bytes and has zeros up to `length`: the current storage if its
    /// size is suitable, or else a new one of `capacity` bytes.
    fn resize_storage(self, cx: &Context, length: usize, capacity: usize) -> Completion<Storage> {
        let (old, kept) = (self.storage.get(), self.length.get().min(length));
        let fits = (old.capacity / 4..=old.capacity).contains(&length);
        let new = if fits { old } else { Storage::zeroed(cx, capacity)? };
        // SAFETY: `old` has at least `kept` bytes, and `new` has at least `length`, which is at least `kept`.
        unsafe {
            if fits { new.data.add(kept).write_bytes(0, length - kept) } else { new.data.copy_from(old.data, kept) }
        };
        crate::keep_alive(&self);
        Ok(new)
    }

    /// Changes the length of a resizable buffer that is not detached. A shared one can only grow.
    pub fn resize(self, cx: &Context, length: usize) -> Completion<()> {
        let throw_invalid_length = || cx.throw_range_error(format_args!("Invalid array buffer length: {length}"));
        let Some(max_length) = self.max_length.filter(|&max| length <= max && !self.is_detached()) else {
            return throw_invalid_length();
        };
        match (self.backing_kind, self.shared_bytes()) {
            (BackingKind::External(Some(resize)), _) => resize(cx, self.storage.get().owner, length)?,
            (_, Some(memory)) => {
                cx.allocator().ensure_available(length.saturating_sub(self.byte_length()))?;
                let old = memory.length.fetch_max(length, Ordering::SeqCst);
                self.observe_growth(cx);
                if old > length {
                    return throw_invalid_length();
                }
            }
            _ => self.replace_storage(self.resize_storage(cx, length, max_length.min(length + length / 2))?, length),
        }
        if let Some(views) = self.more_views.get() {
            views.collect_if_profitable(cx);
        }
        Ok(())
    }

    /// Moves the bytes of a [transferable](ArrayBuffer::is_transferable) buffer to a new one, and detaches it.
    pub fn transfer(self, cx: &Context, length: usize, max_length: Option<usize>) -> Completion<Native<ArrayBuffer>> {
        assert!(self.is_transferable());
        // Growing by repeated transfers takes amortized constant time for each byte.
        let capacity = if length > self.byte_length() {
            length.max(self.byte_length() / 4 * 5).min(ArrayBuffer::MAX_LENGTH.max(length))
        } else {
            length
        };
        let storage = self.resize_storage(cx, length, capacity)?;
        self.detach();
        Ok(ArrayBuffer::with_storage(storage, length, max_length).into_object(cx))
    }
}
