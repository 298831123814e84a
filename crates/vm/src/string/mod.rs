//! Strings: Latin-1 or UTF-16; flat, a slice of another, or a rope that is flattened when it is first read.
//!
//! Invariant: the `data` of a string that is not a rope points to `length` immutable units. They are static, inline, or
//! in a cell that tracing the string marks.

mod atoms;
mod builder;
pub mod names;
mod short;
mod symbol;
mod units;

use std::cell::Cell;

pub(crate) use atoms::Atoms;
pub use builder::StringBuilder;
pub(crate) use short::Window;
pub use symbol::{Symbol, symbols};
pub use units::Units;

use crate::memory::handle;
use crate::{CellKind, CellPointer, Completion, Context, Gc, Handle, Header, Marker, ShapeId, Termination};

#[repr(C)]
pub struct StringCell {
    header: Header,
    pub(crate) length: u32,
    /// Zero until it is needed.
    pub(crate) hash: Cell<u32>,
    /// The code units; in a rope, the left half.
    pub(crate) data: Cell<*const u8>,
    /// The cell that holds the code units, or a rope's right half. Inline code units start here instead.
    pub(crate) link: Cell<*const Header>,
}

const INLINE_OFFSET: usize = std::mem::offset_of!(StringCell, link);

/// The code units of flattened ropes. Its spare capacity lets `text += more` and reading alternate in linear time.
#[repr(C)]
struct TextBuffer {
    /// Its word is the capacity in bytes.
    header: Header,
    used: Cell<usize>,
}

// SAFETY: `TextBuffer` is `repr(C)` and starts with a `Header`.
unsafe impl propfan_heap::IsCell for TextBuffer {}

handle! {
    /// `==` compares identity, which is equality only between atoms.
    JsString(StringCell) if String
}

impl StringCell {
    const fn immortal(text: &'static [u8]) -> StringCell {
        let name = if Units::latin1_index(text).is_none() { JsString::NAME } else { 0 };
        StringCell {
            header: Header::immortal(CellKind::String as u8, ShapeId::STRING.0, 0, JsString::ATOM | name),
            length: text.len() as u32,
            hash: Cell::new(Units::Latin1(text).hash()),
            data: Cell::new(text.as_ptr()),
            link: Cell::new(std::ptr::null()),
        }
    }
}

impl JsString {
    /// In code units.
    pub const MAX_LENGTH: usize = (1 << 29) - 24;
    /// A shorter result of concatenating or slicing is copied: that is cheaper than sharing.
    pub const MIN_SHARED_LENGTH: usize = Window::SIZE + 1;

    // The header's flags.
    pub const WIDE: u8 = 1;
    pub const ROPE: u8 = 2;
    const INLINE: u8 = 4;
    /// The one string with this text in the atom table.
    pub const ATOM: u8 = 8;
    /// `data` points to the units of the atom with the same text. `link` is that atom, unless the string's own inline
    /// units lie there.
    const FORWARDED: u8 = 16;
    /// The cell is a property key without conversion: a symbol, or an atom that is not an array index. No other cell
    /// has this flag.
    pub(crate) const NAME: u8 = 128;

    #[inline(always)]
    fn flags(self) -> u8 {
        self.0.header.flags.get()
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.0.length as usize
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Whether it is kept as UTF-16. A slice of such a string may still hold only Latin-1.
    #[inline(always)]
    pub fn is_wide(self) -> bool {
        self.flags() & Self::WIDE != 0
    }

    #[inline(always)]
    pub fn is_atom(self) -> bool {
        self.flags() & Self::ATOM != 0
    }

    #[inline(always)]
    pub fn empty() -> JsString {
        names::EMPTY.static_string()
    }

    #[inline(always)]
    fn with_parts(cx: &Context, flags: u8, length: usize, data: *const u8, link: *const Header) -> JsString {
        let header = CellKind::String.header(ShapeId::STRING.0, 0, flags);
        let (data, link) = (Cell::new(data), Cell::new(link));
        JsString(cx.allocator().allocate(StringCell { header, length: length as u32, hash: Cell::new(0), data, link }))
    }

    /// Makes a flat string whose code units the caller must write at once.
    #[inline(always)]
    fn uninitialized(cx: &Context, length: usize, wide: bool) -> JsString {
        debug_assert!(length <= Self::MAX_LENGTH);
        let header = CellKind::String.header(ShapeId::STRING.0, 0, Self::INLINE | u8::from(wide));
        let (data, link) = (Cell::new(std::ptr::null()), Cell::new(std::ptr::null()));
        let cell = StringCell { header, length: length as u32, hash: Cell::new(0), data, link };
        let string = JsString(cx.allocator().allocate_with_tail((length << u8::from(wide)).saturating_sub(8), cell));
        string.0.data.set((string.address() + INLINE_OFFSET) as *const u8);
        string
    }

    /// Copies text whose length is bounded, as by another string. For any other, use a [`StringBuilder`].
    #[inline(always)]
    pub fn from_units(cx: &Context, units: Units) -> JsString {
        match units {
            Units::Latin1([]) | Units::Utf16([]) => JsString::empty(),
            Units::Latin1(&[unit]) => names::single_unit(unit),
            Units::Utf16(&[unit]) if unit < 256 => names::single_unit(unit as u8),
            Units::Latin1(text) => JsString::copy_of_latin1(cx, text),
            _ => JsString::copy_of(cx, units),
        }
    }

    fn copy_of_latin1(cx: &Context, text: &[u8]) -> JsString {
        JsString::copy_at_width(cx, Units::Latin1(text), false)
    }

    fn copy_of(cx: &Context, units: Units) -> JsString {
        JsString::copy_at_width(cx, units, !units.fits_latin1())
    }

    #[inline(always)]
    fn copy_at_width(cx: &Context, units: Units, wide: bool) -> JsString {
        let string = JsString::uninitialized(cx, units.len(), wide);
        // SAFETY: `string` is new, and has space for `units.len()` units. `wide` is false only if they all fit Latin-1.
        unsafe { units.copy_to(string.0.data.get().cast_mut(), wide) };
        string
    }

    #[inline]
    pub fn from_latin1(cx: &Context, text: &[u8]) -> JsString {
        JsString::from_units(cx, Units::Latin1(text))
    }

    pub fn from_utf16(cx: &Context, text: &[u16]) -> JsString {
        JsString::from_units(cx, Units::Utf16(text))
    }

    #[inline]
    pub fn from_unit(cx: &Context, unit: u16) -> JsString {
        JsString::from_units(cx, Units::Utf16(&[unit]))
    }

    pub fn new(cx: &Context, text: &str) -> JsString {
        if text.is_ascii() {
            return JsString::from_latin1(cx, text.as_bytes());
        }
        // Such text is usually mostly ASCII, and ASCII chunks are fast to widen.
        let (mut units, mut rest) = (Vec::with_capacity(text.len()), text);
        while !rest.is_empty() {
            let chunk;
            (chunk, rest) = rest.split_at(rest.floor_char_boundary(64));
            if chunk.is_ascii() {
                units.extend(chunk.as_bytes().iter().map(|&byte| u16::from(byte)))
            } else {
                units.extend(chunk.encode_utf16())
            }
        }
        JsString::from_utf16(cx, &units)
    }

    /// Copies an error message, truncated to the maximum string length, since it may quote strings of that length.
    pub fn from_message(cx: &Context, text: &str) -> JsString {
        JsString::new(cx, &text[..text.floor_char_boundary(Self::MAX_LENGTH.min(cx.heap_limit.get_upper_bound() / 2))])
    }

    pub fn check_length(cx: &Context, length: usize) -> Completion<()> {
        if length <= cx.checked_string_length.get() { Ok(()) } else { Self::raise_checked_length(cx, length) }
    }

    #[cold]
    fn raise_checked_length(cx: &Context, length: usize) -> Completion<()> {
        let max_length = Self::MAX_LENGTH.min(cx.heap_limit.get() / 2);
        if length > Self::MAX_LENGTH {
            return cx.throw_range_error("Invalid string length");
        }
        let checked_length = max_length.min(length + length / 4);
        // Flattening or copying a string cannot fail. The check before one may already be too late to stop it, so
        // the system must have space for two, in UTF-16.
        if length > max_length || !cx.heap_limit.try_raise_standby(cx.heap.footprint(), 2 * 2 * checked_length) {
            return cx.terminate(Termination::HeapLimit);
        }
        cx.checked_string_length.set(checked_length);
        Ok(())
    }

    /// Concatenates by copying if the result is short, and otherwise by creating a rope.
    #[inline(always)]
    pub fn concat(self, cx: &Context, right: JsString) -> Completion<JsString> {
        if self.is_empty() || right.is_empty() {
            return Ok(if self.is_empty() { right } else { self });
        }
        let length = self.len() + right.len();
        let wide = (self.flags() | right.flags()) & Self::WIDE;
        if length >= Self::MIN_SHARED_LENGTH {
            Self::check_length(cx, length)?;
            let (left, right) = (self.0.as_ptr().cast(), right.cell().as_ptr());
            return Ok(JsString::with_parts(cx, Self::ROPE | wide, length, left, right));
        }
        if wide != 0 {
            return Ok(self.concat_short_and_wide(cx, right));
        }
        // SAFETY: `length` is at most `Window::SIZE`, so neither string is a rope, and neither is wide.
        Ok(unsafe {
            JsString::from_windows(cx, [(right.window(right.len()), length), (self.window(self.len()), self.len())])
        })
    }

    #[inline(never)]
    fn concat_short_and_wide(self, cx: &Context, right: JsString) -> JsString {
        let (halves, wide) = ([self.units(cx), right.units(cx)], true);
        let result = JsString::uninitialized(cx, self.len() + right.len(), wide);
        let data = result.0.data.get().cast_mut();
        // SAFETY: `result` is new and wide, and has space for the units of both strings.
        unsafe {
            halves[0].copy_to(data, wide);
            halves[1].copy_to(data.add(self.len() * 2), wide);
        }
        result
    }

    /// The substring at `range`, which shares the units unless it is short.
    #[inline(always)]
    pub fn slice(self, cx: &Context, range: std::ops::Range<usize>) -> JsString {
        if range.len() == self.len() {
            return self;
        }
        let (end, units) = (range.end, self.units(cx).slice(range));
        match units {
            Units::Latin1([]) => JsString::empty(),
            Units::Latin1(&[unit]) => names::single_unit(unit),
            _ if units.len() >= Self::MIN_SHARED_LENGTH => {
                let owner = if self.flags() & Self::INLINE != 0 { self.cell().as_ptr() } else { self.0.link.get() };
                JsString::with_parts(cx, self.flags() & Self::WIDE, units.len(), units.as_ptr(), owner)
            }
            // SAFETY: `units` flattened `self`, which is Latin-1. `text` ends at `end`, and is at most `Window::SIZE`
            // long.
            Units::Latin1(text) => unsafe { JsString::from_windows(cx, [(self.window(end), text.len())]) },
            Units::Utf16(text) => JsString::from_utf16(cx, text),
        }
    }

    /// The code units. The slice keeps them alive for as long as it is on the stack.
    #[inline(always)]
    pub fn units<'a>(self, cx: &'a Context) -> Units<'a> {
        if self.flags() & Self::ROPE != 0 {
            self.flatten(cx);
        }
        // SAFETY: `self` was not a rope, or was just flattened. The result is an interior pointer that keeps the units
        // alive.
        unsafe { self.flat_units() }
    }

    /// The code units, unless this is a rope. An atom never is.
    #[inline(always)]
    pub(crate) fn units_if_flat(&self) -> Option<Units<'_>> {
        // SAFETY: the closure runs only if `self` is not a rope.
        (self.flags() & Self::ROPE == 0).then(|| unsafe { self.flat_units() })
    }

    /// # Safety
    /// `self` is not a rope, and its heap outlives `'a`.
    #[inline(always)]
    unsafe fn flat_units<'a>(self) -> Units<'a> {
        let data = self.0.data.get();
        // SAFETY: by the module's invariant, `data` points to `len()` immutable units, whose width `is_wide` gives.
        unsafe {
            if self.is_wide() {
                Units::Utf16(std::slice::from_raw_parts(data.cast(), self.len()))
            } else {
                Units::Latin1(std::slice::from_raw_parts(data, self.len()))
            }
        }
    }

    #[inline(always)]
    fn rope_children(self) -> Option<(JsString, JsString)> {
        // SAFETY: the closure is called only for a rope, whose `data` and `link` point to strings that it traces.
        let half = |pointer: *const u8| JsString(unsafe { Gc::from_raw(pointer.cast()) });
        (self.flags() & Self::ROPE != 0).then(|| (half(self.0.data.get()), half(self.0.link.get().cast())))
    }

    #[inline]
    fn owner(self) -> Option<CellPointer> {
        let owner = match self.flags() & (Self::INLINE | Self::ROPE | Self::FORWARDED) {
            0 | Self::FORWARDED => self.0.link.get(),
            flags if flags & Self::FORWARDED != 0 => self.0.data.get().wrapping_sub(INLINE_OFFSET).cast(),
            _ => return None,
        };
        // SAFETY: a non-null `owner` is the cell in `link`, or the inline atom that an inline string is forwarded to.
        (!owner.is_null()).then(|| unsafe { Gc::from_raw(owner) })
    }

    /// Visits the flat pieces from the last to the first, until `visit` returns false.
    #[inline(always)]
    fn for_each_piece_backwards(self, mut visit: impl FnMut(JsString) -> bool) {
        let (mut pending, mut next) = (smallvec::SmallVec::<[JsString; 32]>::new(), Some(self));
        while let Some(mut piece) = next.take().or_else(|| pending.pop()) {
            while let Some((left, right)) = piece.rope_children() {
                if let Some(earlier) = next.replace(left) {
                    pending.push(earlier);
                }
                piece = right;
            }
            if !visit(piece) {
                return;
            }
        }
    }

    #[inline(never)]
    fn flatten(self, cx: &Context) {
        let shift = self.flags() & Self::WIDE;
        let size = self.len() << shift;
        // Bounds the search for the first piece: with more pieces, copying the first again costs no more than the
        // others do.
        let starts = std::iter::successors(Some(self), |rope| Some(rope.rope_children()?.0)).take(size / 128 + 4);
        let first = starts.last().unwrap_or(self);
        let first_size = first.len() << shift;
        let start_of = |buffer: Gc<TextBuffer>| buffer.address() + size_of::<TextBuffer>();
        // The buffer whose used part ends with the first piece.
        let extended = (first.owner().filter(|&owner| CellKind::of(owner) == CellKind::TextBuffer))
            // SAFETY: the filter has checked that `owner` is a `TextBuffer`.
            .map(|owner| unsafe { owner.cast::<TextBuffer>() })
            .filter(|&buffer| {
                first.0.data.get() as usize + first_size == start_of(buffer) + buffer.used.get()
                    && first.is_wide() == self.is_wide()
            });
        let (buffer, data, kept) = match extended {
            Some(buffer) if buffer.used.get() + size - first_size <= buffer.header.word.get() as usize => {
                (buffer, first.0.data.get().cast_mut(), first_size)
            }
            _ => {
                let grows = extended.is_some() && first_size > size / 2 && size * 2 < cx.allocator().available_bytes();
                let capacity = if grows { size + size / 2 } else { size };
                let header = CellKind::TextBuffer.header(capacity as u32, 0, 0);
                let buffer = cx.allocator().allocate_with_tail(capacity, TextBuffer { header, used: Cell::new(0) });
                (buffer, start_of(buffer) as *mut u8, 0)
            }
        };
        buffer.used.update(|used| used + size - kept);
        let mut end = size;
        self.for_each_piece_backwards(|piece| {
            let start = end - (piece.len() << shift);
            // SAFETY: `piece` is flat, and the bytes of `data` from `kept` to `end` are allocated and not yet written.
            // A window is used only for a short Latin-1 piece, and only if it stays above `kept`.
            unsafe {
                if piece.is_wide() || piece.len() > Window::SIZE || end < kept + (Window::SIZE << shift) {
                    piece.flat_units().copy_to(data.add(start), shift != 0);
                } else if shift == 0 {
                    piece.window(piece.len()).write_before(data.add(end));
                } else {
                    piece.window(piece.len()).widen_before(data.add(end));
                }
            }
            end = start;
            end > kept
        });
        self.set_flat_data(shift, data, buffer.erase());
    }

    fn set_flat_data(self, flags: u8, data: *const u8, owner: CellPointer) {
        debug_assert!(!self.0.header.is_immortal());
        self.0.header.flags.set(flags);
        self.0.data.set(data);
        self.0.link.set(owner.as_ptr());
        self.write_barrier();
    }

    #[inline]
    pub(crate) fn hash(self, cx: &Context) -> u32 {
        if self.0.hash.get() == 0 {
            self.0.hash.set(self.units(cx).hash());
        }
        self.0.hash.get()
    }

    #[inline]
    pub fn equals(self, cx: &Context, other: JsString) -> bool {
        self == other
            || self.len() == other.len()
                && self.flags() & other.flags() & Self::ATOM == 0
                && self.units(cx) == other.units(cx)
    }

    /// The text, with U+FFFD for lone surrogates.
    pub fn to_string_lossy(self) -> String {
        match self.units_if_flat() {
            Some(units) => units.to_string_lossy(),
            None if self.is_wide() => Units::Utf16(&self.copy_rope_units()).to_string_lossy(),
            None => Units::Latin1(&self.copy_rope_units()).to_string_lossy(),
        }
    }

    /// Copies the units of a rope without flattening it. `U` must have the rope's width.
    fn copy_rope_units<U: Copy + Default>(self) -> Vec<U> {
        assert_eq!(size_of::<U>(), 1 << u8::from(self.is_wide()));
        let (mut units, mut end) = (vec![U::default(); self.len()], self.len());
        self.for_each_piece_backwards(|piece| {
            end -= piece.len();
            // SAFETY: `piece` is flat, and `units[end..]` has space for it at the rope's width.
            unsafe { piece.flat_units().copy_to(units[end..].as_mut_ptr().cast(), self.is_wide()) };
            true
        });
        units
    }

    #[inline(always)]
    pub(crate) fn trace_contents(self, marker: &mut Marker) {
        if let Some((left, right)) = self.rope_children() {
            marker.mark(left.0);
            marker.mark(right.0);
        } else if let Some(owner) = self.owner() {
            marker.mark(owner);
        }
    }
}
