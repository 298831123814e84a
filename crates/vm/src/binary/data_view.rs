//! The data of a DataView.

use crate::{ArrayBuffer, Lanes, Managed, Native, NativeData, Trace};

#[derive(Trace)]
pub struct DataView {
    pub buffer: Native<ArrayBuffer>,
    pub offset: usize,
    /// [`Self::TRACKING`] if the view tracks the length of a resizable buffer.
    pub(crate) length: usize,
}

impl Managed for DataView {}

impl NativeData for DataView {
    const NAME: &'static str = "DataView";
    const IS_VIEW: bool = true;
}

impl DataView {
    /// Longer than any buffer, yet no offset added to it can wrap.
    const TRACKING: usize = usize::MAX / 2;

    pub fn new(buffer: Native<ArrayBuffer>, offset: usize, length: Option<usize>) -> DataView {
        DataView { buffer, offset, length: length.unwrap_or(Self::TRACKING) }
    }

    /// The length in bytes, or `None` if the view tracks the length of a resizable buffer.
    #[inline]
    pub fn fixed_length(&self) -> Option<usize> {
        Some(self.length).filter(|&length| length != Self::TRACKING)
    }

    /// The bytes that the view covers, or `None` if it is out of bounds or detached.
    #[inline]
    pub fn bytes(&self) -> Option<Lanes<'_, u8>> {
        self.buffer.data().get_byte_range(self.offset, self.fixed_length())
    }
}
