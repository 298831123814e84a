//! Binary data, shared between Rust and scripts without a copy.

use propfan_vm::{ArrayBuffer, Completion, ElementType, Intrinsic, Lanes, TypedArray};

use crate::context::ContextScope;
use crate::value::typed_handle;
use crate::{Context, FromJs, Object, Result};

typed_handle! {
    /// An `ArrayBuffer`, a typed array or a `DataView`, accessed as the range of bytes that it covers.
    ///
    /// ```
    /// use propfan::{Bytes, Runtime};
    ///
    /// let runtime = Runtime::new();
    /// runtime.set("pixels", Bytes::new(&runtime, vec![10, 20, 30])?)?;
    /// let brighter: Bytes = runtime.eval("pixels.map(level => level * 2)")?;
    /// assert!(brighter.with(&runtime, |bytes| bytes == [20, 40, 60])?);
    /// # Ok::<(), propfan::Error>(())
    /// ```
    Bytes(Object), "an ArrayBuffer, a typed array or a DataView", |raw| ArrayBuffer::bytes_of(&raw).is_some()
}

impl Bytes {
    /// Creates a `Uint8Array` that takes ownership of `bytes`, such as a `Vec<u8>`, and counts against the heap limit.
    /// The bytes are copied only if they are not 8-byte aligned; the system allocator's always are.
    pub fn new(cx: &Context, bytes: impl AsMut<[u8]> + Send + 'static) -> Result<Bytes> {
        cx.enter(|cx| Bytes::from_raw(cx, cx.create_uint8_array(bytes)?))
    }

    /// Returns the byte length, which is zero if the buffer is detached.
    pub fn len(&self, cx: &Context) -> Result<usize> {
        cx.enter(|cx| Ok(ArrayBuffer::bytes_of(&cx.raw(self)?).map_or(0, Lanes::len)))
    }

    /// Returns a copy of the bytes.
    pub fn to_vec(&self, cx: &Context) -> Result<Vec<u8>> {
        self.with(cx, <[u8]>::to_vec)
    }

    /// Borrows the bytes for the duration of `read`, with the same restrictions as [`Self::with_mut`].
    pub fn with<R>(&self, cx: &Context, read: impl FnOnce(&[u8]) -> R) -> Result<R> {
        self.with_mut(cx, |bytes| read(bytes))
    }

    /// Mutably borrows the bytes for the duration of `change`. Any use of the runtime during the call is an error. The
    /// bytes of a `SharedArrayBuffer` are copied, and those that `change` modifies are written back.
    pub fn with_mut<R>(&self, cx: &Context, change: impl FnOnce(&mut [u8]) -> R) -> Result<R> {
        cx.enter(|cx| {
            let raw = cx.raw(self)?;
            let bytes = ArrayBuffer::bytes_of(&raw).unwrap_or_default();
            Ok(cx.with_buffer_borrowed(|| {
                let Lanes::Shared(cells) = bytes else {
                    // SAFETY: `self` keeps the buffer alive. The buffer is not shared, and `with_buffer_borrowed`
                    // prevents `change` from entering the runtime, so the slice is the only access to `bytes` during
                    // the call.
                    return change(unsafe { std::slice::from_raw_parts_mut(bytes.as_ptr(), bytes.len()) });
                };
                let before = bytes.to_vec();
                let mut after = before.clone();
                let result = change(&mut after);
                let changes = cells.iter().zip(after.into_iter().zip(before)).filter(|(_, (new, old))| new != old);
                changes.for_each(|(cell, (new, _))| cell.set(new));
                result
            }))
        })
    }
}

impl ContextScope {
    pub(crate) fn create_uint8_array(&self, bytes: impl AsMut<[u8]> + Send + 'static) -> Completion {
        let (prototype, buffer) = (self.prototype(Intrinsic::Uint8Array), ArrayBuffer::from_owned(self, bytes)?);
        Ok(TypedArray::from_buffer(self, prototype, ElementType::Uint8, buffer, 0, Some(buffer.byte_length())).into())
    }
}
