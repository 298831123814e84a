//! Symbols. A private symbol names a private field or an internal slot, and is never exposed to scripts.

use super::StringCell;
use crate::memory::{Immortal, handle};
use crate::{CellKind, Context, Gc, Header, JsString, PropertyKey, ShapeId};

#[repr(C)]
pub struct SymbolCell {
    header: Header,
    description: *const StringCell,
}

handle! {
    Symbol(SymbolCell) if Symbol
}

const PRIVATE: u8 = 1;
const REGISTERED: u8 = 2;

impl Symbol {
    fn with_flags(cx: &Context, description: Option<JsString>, flags: u8) -> Symbol {
        let header = CellKind::Symbol.header(ShapeId::SYMBOL.0, 0, JsString::NAME | flags);
        let description = description.map_or(std::ptr::null(), |text| text.0.as_ptr());
        let symbol = Symbol(cx.allocator().allocate(SymbolCell { header, description }));
        cx.gc.tenure(symbol);
        symbol
    }

    pub fn new(cx: &Context, description: Option<JsString>) -> Symbol {
        Symbol::with_flags(cx, description, 0)
    }

    pub fn new_private(cx: &Context, description: JsString) -> Symbol {
        Symbol::with_flags(cx, Some(description), PRIVATE)
    }

    /// For `Symbol.for`, whose caller keeps the registry.
    pub fn new_registered(cx: &Context, description: JsString) -> Symbol {
        Symbol::with_flags(cx, Some(description), REGISTERED)
    }

    pub fn description(self) -> Option<JsString> {
        // SAFETY: a non-null `description` points to a string, which this symbol traces.
        (!self.0.description.is_null()).then(|| JsString(unsafe { Gc::from_raw(self.0.description) }))
    }

    #[inline]
    pub(crate) fn is_private(self) -> bool {
        self.0.header.flags.get() & PRIVATE != 0
    }

    pub fn is_registered(self) -> bool {
        self.0.header.flags.get() & REGISTERED != 0
    }
}

macro_rules! static_symbols {
    ($flags:expr, $prefix:literal: $($(#[$doc:meta])* $name:ident $(= $text:literal)?),*) => {$(
        $(#[$doc])*
        pub const $name: PropertyKey = {
            static DESCRIPTION: Immortal<StringCell> = crate::names::immortal_string(
                [$(concat!("sixteen padding:", $prefix, $text),)? concat!("sixteen padding:", $prefix, stringify!($name))][0],
            );
            static SYMBOL: Immortal<SymbolCell> = Immortal(SymbolCell {
                header: Header::immortal(CellKind::Symbol as u8, ShapeId::SYMBOL.0, 0, JsString::NAME | $flags),
                description: (&raw const DESCRIPTION).cast(),
            });
            PropertyKey::from_static(&raw const SYMBOL)
        };
    )*};
}

/// The well-known symbols and the engine's private ones, as property keys.
#[allow(non_upper_case_globals)]
pub mod symbols {
    use super::*;

    static_symbols!(0, "Symbol.": asyncDispose, asyncIterator, dispose, hasInstance, isConcatSpreadable, iterator,
        match_ = "match", matchAll, replace, search, species, split, toPrimitive, toStringTag, unscopables);

    pub const WELL_KNOWN: [(&str, PropertyKey); 15] = [
        ("asyncDispose", asyncDispose),
        ("asyncIterator", asyncIterator),
        ("dispose", dispose),
        ("hasInstance", hasInstance),
        ("isConcatSpreadable", isConcatSpreadable),
        ("iterator", iterator),
        ("match", match_),
        ("matchAll", matchAll),
        ("replace", replace),
        ("search", search),
        ("species", species),
        ("split", split),
        ("toPrimitive", toPrimitive),
        ("toStringTag", toStringTag),
        ("unscopables", unscopables),
    ];

    static_symbols!(PRIVATE, "":
        /// Holds the stack trace of an error.
        captured_stack,
        /// Holds the frame of a generator.
        generator_frame,
        /// The object that an array, map, set or string iterator iterates. Each key is also that iterator's brand.
        iterated_array = "[[IteratedArrayLike]]",
        iterated_map = "[[IteratedMap]]",
        iterated_set = "[[IteratedSet]]",
        iterated_string = "[[IteratedString]]",
        iteration_index,
        iteration_kind,
        /// The key of a deleted entry in a map or a set.
        deleted_entry,
        /// Never a property. Watching it tells when a prototype chain gains or loses an enumerable key.
        any_enumerable,
        /// Never a property. Watching it tells when a prototype chain gains an element.
        any_element
    );
}
