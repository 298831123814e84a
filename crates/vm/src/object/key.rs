//! Property keys. A key has the bits of a [`Value`]: a pointer to an atom or a symbol, or an array index with the
//! number tag.

use std::ptr::NonNull;

use crate::{Context, Handle, JsString, Marker, Symbol, Trace, Units, Value};

/// An atom, a symbol or an array index. Equal keys have equal bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct PropertyKey(NonNull<u8>);

// SAFETY: static tables share only keys of immortal cells, which are never written. Any other key is used only by the
// thread that runs its context.
unsafe impl Sync for PropertyKey {}

impl PropertyKey {
    pub const MAX_INDEX: u32 = u32::MAX - 1;

    pub(crate) const fn from_static<T>(cell: *const T) -> PropertyKey {
        // SAFETY: `cell` is the address of a cell or the bits of a `Value`, and neither is zero.
        PropertyKey(unsafe { NonNull::new_unchecked(cell.cast_mut().cast()) })
    }

    /// The key with the bits of `word`, which is an atom that is not an index, a symbol, or a [`Value::raw`] index.
    #[inline(always)]
    pub(crate) fn from_raw_value(word: Value) -> PropertyKey {
        PropertyKey::from_static(word.bits() as *const u8)
    }

    /// The key's bits as a value, for tracing and storage. An index above `i32::MAX` reads as a negative number in this
    /// form.
    #[inline(always)]
    pub(crate) fn to_raw_value(self) -> Value {
        // SAFETY: the key's bits are a pointer to a live cell, or have the number tag.
        unsafe { Value::from_bits(self.bits()) }
    }

    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.0.as_ptr() as u64
    }

    /// `index` is at most [`Self::MAX_INDEX`].
    #[inline(always)]
    pub(crate) fn index(index: u32) -> PropertyKey {
        debug_assert!(index <= Self::MAX_INDEX);
        PropertyKey::from_raw_value(Value::raw(index.into()))
    }

    /// For a position in an array-like, which may be past the last array index.
    #[inline]
    pub fn from_u64(cx: &Context, index: u64) -> PropertyKey {
        if index <= Self::MAX_INDEX.into() { Self::index(index as u32) } else { Self::new(cx, &index.to_string()) }
    }

    /// The key for `text`: an index if it is a canonical one, or else its atom.
    pub fn new(cx: &Context, text: &str) -> PropertyKey {
        if text.is_ascii() {
            Self::from_units(cx, Units::Latin1(text.as_bytes()))
        } else {
            Self::from_string(cx, JsString::new(cx, text))
        }
    }

    #[inline]
    pub fn from_units(cx: &Context, units: Units) -> PropertyKey {
        units.array_index().map_or_else(|| Self::from_raw_value(JsString::intern_units(cx, units).into()), Self::index)
    }

    #[inline]
    pub fn from_string(cx: &Context, string: JsString) -> PropertyKey {
        Self::from_name(string.into()).unwrap_or_else(|| match string.units(cx).array_index() {
            Some(index) => Self::index(index),
            None => Self::from_raw_value(string.intern(cx).into()),
        })
    }

    /// The key, if `value` is a symbol, or a string whose atom is cached and is not an index. It never searches or
    /// allocates.
    #[inline(always)]
    pub fn from_name(value: Value) -> Option<PropertyKey> {
        let from_name_cell =
            |value: Value| (value.as_cell()?.flags.get() & JsString::NAME != 0).then(|| Self::from_raw_value(value));
        from_name_cell(value).or_else(|| from_name_cell(value.as_string()?.cached_atom()?.into()))
    }

    #[inline(always)]
    pub fn as_index(self) -> Option<u32> {
        self.to_raw_value().as_int().map(|index| index as u32)
    }

    /// The text, unless this is an index or a symbol.
    #[inline(always)]
    pub fn as_string(self) -> Option<JsString> {
        self.to_raw_value().as_string()
    }

    #[inline(always)]
    pub(crate) fn as_symbol(self) -> Option<Symbol> {
        self.to_raw_value().as_symbol()
    }

    #[inline(always)]
    pub fn is_symbol(self) -> bool {
        self.as_symbol().is_some()
    }

    #[inline(always)]
    pub fn is_private(self) -> bool {
        self.as_symbol().is_some_and(Symbol::is_private)
    }

    /// The string of one of the [`names`](crate::names).
    #[inline(always)]
    pub fn static_string(self) -> JsString {
        self.as_string().expect("a name is a string")
    }

    /// The string or symbol that a script sees.
    #[inline]
    pub fn to_value(self, cx: &Context) -> Value {
        self.as_index().map_or(self.to_raw_value(), |index| crate::number::index_to_string(cx, index).into())
    }

    /// A hash of the key's bits, which are stable because cells never move.
    #[inline(always)]
    pub fn hash_code(self) -> usize {
        (self.bits().wrapping_mul(Self::HASH_FACTOR) >> 32) as usize
    }

    pub const HASH_FACTOR: u64 = 0x9e37_79b9_7f4a_7c15;
}

impl From<Symbol> for PropertyKey {
    fn from(symbol: Symbol) -> PropertyKey {
        PropertyKey::from_static(symbol.cell().as_ptr())
    }
}

// SAFETY: `trace` marks the atom or symbol. An index refers to no cell.
unsafe impl Trace for PropertyKey {
    fn trace(&self, marker: &mut Marker) {
        self.to_raw_value().trace(marker);
    }
}

impl std::fmt::Display for PropertyKey {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match (self.as_index(), self.as_symbol()) {
            (Some(index), _) => write!(f, "{index}"),
            (_, Some(symbol)) if symbol.is_private() => {
                f.write_str(&symbol.description().map_or_else(String::new, JsString::to_string_lossy))
            }
            (_, Some(_)) => f.write_str(&self.to_raw_value().describe()),
            _ => f.write_str(&self.static_string().to_string_lossy()),
        }
    }
}

impl std::fmt::Debug for PropertyKey {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}
