//! Protectors: each tells whether the built-ins that a fast path skips are unmodified.
//!
//! A protector watches the property cells of its lookups. A change to any watched cell, or a major collection, makes
//! every intact protector check its cells again on its next use.

use std::cell::Cell;

use crate::{Context, Intrinsic, PropertyCell, PropertyKey, names, symbols};

#[derive(Clone, Copy)]
enum Holder {
    Prototype(Intrinsic),
    Constructor(Intrinsic),
}

macro_rules! protectors {
    ($($(#[$doc:meta])* $name:ident: $($holder:ident($intrinsic:ident) [$($key:expr),*]),*;)*) => {
        /// A set of lookups that must still find the original built-in, or still find nothing.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum Protector {
            $($(#[$doc])* $name,)*
        }

        const LOOKUPS: &[&[(Holder, PropertyKey)]] =
            &[$(&[$($((Holder::$holder(Intrinsic::$intrinsic), $key)),*),*]),*];
    };
}

protectors! {
    ArrayIteration: Prototype(Array) [symbols::iterator], Prototype(ArrayIterator) [names::next, names::return_];
    StringIteration: Prototype(String) [symbols::iterator], Prototype(StringIterator) [names::next, names::return_];
    ArraySpecies: Prototype(Array) [names::constructor], Constructor(Array) [symbols::species];
    ArrayConcat: Prototype(Array) [symbols::isConcatSpreadable];
    Map: Prototype(Map) [symbols::iterator, names::set],
        Prototype(Iterator) [symbols::iterator], Prototype(MapIterator) [names::next, names::return_];
    Set: Prototype(Set) [symbols::iterator, names::add, names::has, names::keys, names::size],
        Prototype(Iterator) [symbols::iterator], Prototype(SetIterator) [names::next, names::return_];
    Promise: Prototype(Promise) [names::constructor, names::then],
        Constructor(Promise) [symbols::species, names::resolve];
    RegExp: Constructor(RegExp) [symbols::species], Prototype(RegExp) [
        names::constructor, names::exec, names::flags, names::hasIndices, names::global, names::ignoreCase,
        names::multiline, names::dotAll, names::unicode, names::unicodeSets, names::sticky, symbols::match_,
        symbols::matchAll, symbols::replace, symbols::search, symbols::split
    ];
}

#[derive(Clone, Copy, PartialEq, Default)]
enum State {
    #[default]
    Unknown,
    Intact,
    Invalidated,
}

#[derive(Default)]
pub(crate) struct ProtectorStates([Cell<State>; LOOKUPS.len()]);

impl ProtectorStates {
    pub fn require_recheck(&self) {
        self.0.iter().filter(|state| state.get() == State::Intact).for_each(|state| state.set(State::Unknown));
    }
}

impl Protector {
    /// Whether the lookups are unmodified in the main realm. It is false while another realm runs.
    #[inline(always)]
    pub fn is_intact(self, cx: &Context) -> bool {
        let intact = match cx.protectors.0[self as usize].get() {
            State::Unknown => self.check_cells(cx),
            state => state == State::Intact,
        };
        intact && (!cx.realms.has_others() || cx.realm() == cx.main_realm())
    }

    #[cold]
    fn check_cells(self, cx: &Context) -> bool {
        let intact =
            self.cells(cx).all(|cell| cell.inspect(|cell| cell.0.watched.set(true)).is_some_and(|it| it.is_original()));
        cx.protectors.0[self as usize].set(if intact { State::Intact } else { State::Invalidated });
        intact
    }

    /// The cells of the lookups. The protector is intact while each is `Some` and
    /// [original](PropertyCell::is_original).
    pub fn cells(self, cx: &Context) -> impl Iterator<Item = Option<PropertyCell>> {
        LOOKUPS[self as usize].iter().map(|&(holder, key)| {
            let object = match holder {
                Holder::Prototype(intrinsic) => cx.main_realm().prototype(cx, intrinsic),
                Holder::Constructor(intrinsic) => cx.main_realm().constructor_or_namespace(cx, intrinsic),
            };
            // A deleted built-in must not count as one that never existed, and an inherited property must not
            // substitute for it.
            let never_existed = key == names::return_ || key == symbols::isConcatSpreadable;
            if never_existed {
                object.lookup_cell(cx, key).filter(|cell| cell.property().is_none())
            } else {
                object.own_cell(cx, key)
            }
        })
    }
}

impl crate::Value {
    /// Whether iterating this would only read its `length` and its indices.
    #[inline]
    pub fn iterates_by_index(self, cx: &Context) -> bool {
        self.as_array().is_some_and(|array| array.shape() == cx.main_realm().array_shape(cx))
            && Protector::ArrayIteration.is_intact(cx)
    }
}
