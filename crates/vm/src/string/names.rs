//! The property keys that engine code names. They are atoms in static memory, so they cost a runtime nothing.
#![allow(non_upper_case_globals)]

use super::{StringCell, Window};
use crate::memory::Immortal;
use crate::{Gc, JsString, PropertyKey, Units};

macro_rules! names {
    ($($name:ident $(= $text:literal)?),* $(,)?) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Position {
            $($name,)*
        }

        const TEXTS: &[&str] = &[$([$($text,)? stringify!($name)][0]),*];

        $(pub const $name: PropertyKey = PropertyKey::from_static(&raw const ATOMS[256 + Position::$name as usize]);)*
    };
}

// A one-letter name must not be listed here: every single Latin-1 unit is already an atom.
names! {
    EMPTY = "", proto = "__proto__", return_ = "return", true_ = "true", false_ = "false", type_ = "type",
    tag_undefined = "[object Undefined]", tag_null = "[object Null]", tag_boolean = "[object Boolean]",
    tag_number = "[object Number]", tag_string = "[object String]", tag_object = "[object Object]",
    tag_array = "[object Array]", tag_function = "[object Function]", tag_arguments = "[object Arguments]",
    tag_error = "[object Error]", tag_date = "[object Date]", tag_regexp = "[object RegExp]",
    bound = "bound ", collect,
    add, anonymous, apply, arguments, bigint, boolean, buffer, byteLength, byteOffset, call, callee, caller, cause,
    configurable, construct, constructor, default, defineProperty, deleteProperty, description, done, dotAll,
    enumerable, error, errors, eval, exec, flags, fulfilled, function, get, getOwnPropertyDescriptor, getPrototypeOf,
    global, globalThis, groups, has, hasIndices, hasOwnProperty, ignoreCase, index, indices, Infinity, input,
    isExtensible, join, keys, lastIndex, length, maxByteLength, message, multiline, name, NaN, next, null, number,
    object, ownKeys, prepareStackTrace, preventExtensions, promise, prototype, proxy, raw, rawJSON, reason, reject,
    rejected, resolve, revoke, set, setPrototypeOf, size, source, stack, stackTraceLimit, status, sticky, string,
    suppressed, symbol, then, throw, toISOString, toJSON, toLocaleString, toString, undefined, unicode, unicodeSets,
    url, value, valueOf, values, with, writable,
}

const COUNT: usize = 256 + TEXTS.len();

/// Where the text of an atom starts in [`BYTES`].
const fn start_of(position: usize) -> usize {
    if position <= 256 { Window::SIZE + position } else { NAME_ENDS[position - 257] }
}

const NAME_ENDS: [usize; TEXTS.len()] = {
    let (mut ends, mut end, mut at) = ([0; TEXTS.len()], Window::SIZE + 256, 0);
    while at < TEXTS.len() {
        end += TEXTS[at].len();
        ends[at] = end;
        at += 1;
    }
    ends
};

/// The padding that a [`Window`] needs, each Latin-1 unit, and the names.
static BYTES: [u8; start_of(COUNT)] = {
    let (mut bytes, mut at) = ([0; start_of(COUNT)], 0);
    while at < COUNT {
        let text = if at < 256 { &[at as u8] } else { TEXTS[at - 256].as_bytes() };
        bytes.split_at_mut(start_of(at)).1.split_at_mut(text.len()).0.copy_from_slice(text);
        at += 1;
    }
    bytes
};

const fn text_at(position: usize) -> &'static [u8] {
    BYTES.split_at(start_of(position + 1)).0.split_at(start_of(position)).1
}

static ATOMS: [Immortal<StringCell>; COUNT] = {
    let (mut atoms, mut at) = ([const { Immortal(StringCell::immortal(b"")) }; COUNT], 0);
    while at < COUNT {
        atoms[at] = Immortal(StringCell::immortal(text_at(at)));
        at += 1;
    }
    atoms
};

const TABLE_SIZE: usize = 2048;

/// Open addressing over [`ATOMS`], with positions counted from one.
static TABLE: [u16; TABLE_SIZE] = {
    let (mut table, mut at) = ([0; TABLE_SIZE], 0);
    while at < COUNT {
        assert!(at < 256 || text_at(at).len() != 1);
        let mut bucket = Units::Latin1(text_at(at)).hash() as usize % TABLE_SIZE;
        while table[bucket] != 0 {
            bucket = (bucket + 1) % TABLE_SIZE;
        }
        at += 1;
        table[bucket] = at as u16;
    }
    table
};

#[inline(always)]
fn atom_at(position: usize) -> JsString {
    // SAFETY: each item of `ATOMS` is an initialized, immortal `StringCell`.
    JsString(unsafe { Gc::from_raw(&ATOMS[position].0) })
}

/// The atom of one Latin-1 unit. These atoms are contiguous and in order, so generated code can compute the address.
#[inline(always)]
pub fn single_unit(unit: u8) -> JsString {
    atom_at(unit.into())
}

#[inline]
pub(super) fn find(units: Units, hash: u32) -> Option<JsString> {
    let mut bucket = hash as usize % TABLE_SIZE;
    loop {
        let atom = atom_at(usize::from(TABLE[bucket]).checked_sub(1)?);
        if atom.0.hash.get() == hash && atom.units_if_flat() == Some(units) {
            return Some(atom);
        }
        bucket = (bucket + 1) % TABLE_SIZE;
    }
}

/// A static string that is not an atom. `padded` is [`Window::SIZE`] bytes of padding followed by the text.
pub(crate) const fn immortal_string(padded: &'static str) -> Immortal<StringCell> {
    let cell = StringCell::immortal(padded.as_bytes().split_at(Window::SIZE).1);
    let header = crate::Header::immortal(crate::CellKind::String as u8, crate::ShapeId::STRING.0, 0, 0);
    Immortal(StringCell { header, ..cell })
}
