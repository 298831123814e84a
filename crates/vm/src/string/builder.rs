//! Builds a string piece by piece, within the string and heap limits.

use crate::{Completion, Context, JsString, Units};

/// A growable string outside the heap. Each method fails if the result would exceed a limit.
pub struct StringBuilder<'cx> {
    cx: &'cx Context,
    /// Holds the text until a unit above Latin-1 is pushed; from then on it has no capacity.
    narrow: Vec<u8>,
    wide: Vec<u16>,
}

/// A larger buffer is freed rather than kept for the next builder.
const MAX_SPARE_CAPACITY: usize = 1 << 16;

impl Drop for StringBuilder<'_> {
    #[inline]
    fn drop(&mut self) {
        self.release_narrow();
    }
}

impl<'cx> StringBuilder<'cx> {
    #[inline]
    pub fn new(cx: &'cx Context) -> Self {
        StringBuilder { cx, narrow: cx.caches.string_builder_buffer.take(), wide: Vec::new() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.narrow.len() + self.wide.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    fn is_wide(&self) -> bool {
        self.wide.capacity() != 0
    }

    #[inline]
    pub(crate) fn units(&self) -> Units<'_> {
        if self.is_wide() { Units::Utf16(&self.wide) } else { Units::Latin1(&self.narrow) }
    }

    #[inline]
    pub fn truncate(&mut self, length: usize) {
        self.narrow.truncate(length);
        self.wide.truncate(length);
    }

    /// Reserves capacity for `additional` units, or fails at once if the result would be too long.
    #[inline]
    pub fn reserve(&mut self, additional: usize) -> Completion<()> {
        if additional <= self.narrow.capacity() + self.wide.capacity() - self.len() {
            Ok(())
        } else {
            self.grow(additional)
        }
    }

    #[inline]
    fn release_narrow(&mut self) {
        let mut buffer = std::mem::take(&mut self.narrow);
        if (1..=MAX_SPARE_CAPACITY).contains(&buffer.capacity()) {
            buffer.clear();
            self.cx.caches.string_builder_buffer.set(buffer);
        }
    }

    #[cold]
    fn grow(&mut self, additional: usize) -> Completion<()> {
        let length = self.len();
        JsString::check_length(self.cx, length.saturating_add(additional))?;
        let capacity = (length + additional).max(length * 2).clamp(64, JsString::MAX_LENGTH);
        self.cx.poll()?;
        self.cx.allocator().ensure_available(capacity << u8::from(self.is_wide()))?;
        if self.is_wide() {
            self.wide.reserve_exact(capacity - length);
        } else {
            self.narrow.reserve_exact(capacity - length);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn push(&mut self, unit: u16) -> Completion<()> {
        if unit < 256 && self.narrow.len() < self.narrow.capacity() {
            self.narrow.push(unit as u8);
            return Ok(());
        }
        if self.wide.len() < self.wide.capacity() {
            self.wide.push(unit);
            return Ok(());
        }
        self.push_utf16(&[unit])
    }

    pub fn push_code_point(&mut self, code_point: u32) -> Completion<()> {
        match char::from_u32(code_point) {
            Some(character) => self.push_units(Units::Utf16(character.encode_utf16(&mut [0; 2]))),
            None => self.push(code_point as u16),
        }
    }

    #[inline(always)]
    pub fn push_latin1(&mut self, text: &[u8]) -> Completion<()> {
        let length = self.narrow.len();
        if text.len() > self.narrow.capacity() - length {
            return self.push_latin1_slow(text);
        }
        // SAFETY: `narrow` has spare capacity for `text`, which cannot overlap it while `self` is borrowed mutably. The
        // copy initializes the bytes up to the new length.
        unsafe {
            Units::Latin1(text).copy_to(self.narrow.as_mut_ptr().add(length), false);
            self.narrow.set_len(length + text.len());
        }
        Ok(())
    }

    fn push_latin1_slow(&mut self, text: &[u8]) -> Completion<()> {
        if text.len() < 8 && text.len() <= self.wide.capacity() - self.wide.len() {
            text.iter().for_each(|&unit| self.wide.push(unit.into()));
            return Ok(());
        }
        self.reserve(text.len())?;
        if self.is_wide() {
            self.wide.extend(text.iter().map(|&unit| u16::from(unit)));
        } else {
            self.narrow.extend_from_slice(text);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn push_units(&mut self, units: Units) -> Completion<()> {
        match units {
            Units::Latin1(text) => self.push_latin1(text),
            Units::Utf16(text) => self.push_utf16(text),
        }
    }

    fn push_utf16(&mut self, text: &[u16]) -> Completion<()> {
        self.reserve(text.len())?;
        if !self.is_wide() {
            if Units::Utf16(text).fits_latin1() {
                self.narrow.extend(text.iter().map(|&unit| unit as u8));
                return Ok(());
            }
            let capacity = (self.len() + text.len()).saturating_mul(2).max(64).min(self.narrow.capacity());
            self.cx.allocator().ensure_available(capacity * 2)?;
            self.wide.reserve_exact(capacity);
            self.wide.extend(self.narrow.iter().copied().map(u16::from));
            self.release_narrow();
        }
        self.wide.extend_from_slice(text);
        Ok(())
    }

    #[inline(always)]
    pub fn push_string(&mut self, string: JsString) -> Completion<()> {
        self.push_units(string.units(self.cx))
    }

    pub fn push_str(&mut self, text: &str) -> Completion<()> {
        if text.is_ascii() {
            self.push_latin1(text.as_bytes())
        } else {
            self.push_utf16(&text.encode_utf16().collect::<Vec<_>>())
        }
    }

    #[inline(always)]
    pub fn finish(self) -> Completion<JsString> {
        self.cx.allocator().ensure_available(self.narrow.len() + self.wide.len() * 2)?;
        Ok(JsString::from_units(self.cx, self.units()))
    }
}
