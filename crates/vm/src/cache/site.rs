//! The inline cache of one property instruction: its cases, and for a keyed access the kinds of access that it has
//! made.

use std::cell::{Cell, UnsafeCell};

use super::AccessCase;
use crate::{ElementsKind, Marker, PropertyKey, ShapeId, Trace};

/// The kinds of access that a keyed site has made, as a set.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[repr(transparent)]
pub struct AccessFlags(pub u16);

impl AccessFlags {
    /// To the elements of an array, an arguments object or a typed array.
    pub const ELEMENTS: Self = Self(1);
    /// To the elements of an ordinary object.
    pub const OBJECT_ELEMENTS: Self = Self(2);
    pub const STRING_UNITS: Self = Self(4);
    /// By a name. If the name was always the same, it is the site's `key`.
    pub const NAMED: Self = Self(8);
    pub const MANY_NAMES: Self = Self(16);
    /// By an index that was represented as a double.
    pub const DOUBLE_INDEX: Self = Self(32);
    /// To a hole, or a store into one.
    pub const HOLE: Self = Self(64);
    pub const OUT_OF_BOUNDS: Self = Self(128);
    /// A store just past the end of an array.
    pub const APPEND: Self = Self(256);
    /// Anything else.
    pub const GENERIC: Self = Self(512);
    /// A store of a double; or a read from a Uint32Array of more than an int32 holds.
    pub const DOUBLE_VALUE: Self = Self(1024);
    /// A store of a value that is not a number.
    pub const OTHER_VALUE: Self = Self(2048);

    pub const fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// The cases of a site after its first. No borrow of the list outlives a method of [`PropertySite`].
#[derive(Default)]
#[expect(clippy::box_collection, reason = "most sites have at most one case, and should stay small")]
struct ExtraCases(UnsafeCell<Option<Box<Vec<AccessCase>>>>);

// SAFETY: `trace` traces every case in the list.
unsafe impl Trace for ExtraCases {
    fn trace(&self, marker: &mut Marker) {
        // SAFETY: `PropertySite` never allocates a cell while it borrows the list.
        unsafe { &*self.0.get() }.trace(marker);
    }
}

/// The inline cache and feedback of one property access.
#[derive(Trace)]
#[repr(C)]
pub struct PropertySite {
    /// Generated code may read this one.
    pub first: Cell<AccessCase>,
    pub key: Cell<Option<PropertyKey>>,
    extra_cases: ExtraCases,
    accesses: Cell<AccessFlags>,
    /// The elements kind that was last recorded.
    pub last_kind: Cell<ElementsKind>,
    /// The union and the intersection of the bits of the recorded dense kinds.
    any_kind_bits: Cell<u8>,
    all_kind_bits: Cell<u8>,
    megamorphic: Cell<bool>,
    /// One bit for each [`ElementType`](crate::ElementType).
    element_types: Cell<u16>,
}

impl PropertySite {
    pub(crate) const MAX_CASES: usize = 8;

    pub(crate) fn new(key: Option<PropertyKey>) -> PropertySite {
        PropertySite {
            first: Cell::new(AccessCase::EMPTY),
            key: Cell::new(key),
            extra_cases: ExtraCases::default(),
            accesses: Cell::default(),
            last_kind: Cell::new(ElementsKind(u8::MAX)),
            any_kind_bits: Cell::new(0),
            all_kind_bits: Cell::new(u8::MAX),
            megamorphic: Cell::new(false),
            element_types: Cell::new(0),
        }
    }

    #[inline(always)]
    fn get_extra_case(&self, index: usize) -> Option<AccessCase> {
        // SAFETY: no borrow of the list outlives a method, and this one ends when the case is copied.
        unsafe { &*self.extra_cases.0.get() }.as_ref()?.get(index).copied()
    }

    pub fn cases(&self) -> impl Iterator<Item = AccessCase> {
        let first = Some(self.first.get()).filter(|case| case.shape != ShapeId::NONE);
        first.into_iter().chain((0..).map_while(|index| self.get_extra_case(index)))
    }

    /// Whether the site has seen more shapes than it has cases for.
    #[inline(always)]
    pub fn is_megamorphic(&self) -> bool {
        self.megamorphic.get()
    }

    /// Whether the site has recorded any access.
    pub fn has_run(&self) -> bool {
        self.first.get().shape != ShapeId::NONE || self.accesses().0 != 0
    }

    #[inline(always)]
    pub(crate) fn find_case(&self, shape: ShapeId) -> Option<AccessCase> {
        if self.first.get().shape == shape {
            return Some(self.first.get());
        }
        // SAFETY: no borrow of the list outlives a method, and this one ends when the case is copied.
        unsafe { &*self.extra_cases.0.get() }.as_ref()?.iter().find(|case| case.shape == shape).copied()
    }

    /// Adds `case`, or replaces the case for the same shape. If the site is full, it becomes megamorphic instead.
    pub(crate) fn add_case(&self, case: AccessCase) {
        if [ShapeId::NONE, case.shape].contains(&self.first.get().shape) {
            return self.first.set(case);
        }
        // SAFETY: no borrow of the list outlives a method, so this one is exclusive. Nothing below can collect.
        let more = unsafe { &mut *self.extra_cases.0.get() }.get_or_insert_default();
        if let Some(old) = more.iter_mut().find(|old| old.shape == case.shape) {
            *old = case;
        } else if more.len() + 1 < Self::MAX_CASES {
            more.push(case);
        } else {
            self.megamorphic.set(true);
        }
    }

    /// Records that the names vary. From then on, the cases only list the receivers' shapes.
    pub(super) fn clear_key(&self) {
        self.key.set(None);
        self.record_access(AccessFlags::MANY_NAMES);
    }

    #[inline(always)]
    pub fn accesses(&self) -> AccessFlags {
        self.accesses.get()
    }

    #[inline(always)]
    pub(crate) fn record_access(&self, access: AccessFlags) {
        self.accesses.update(|recorded| recorded.or(access));
    }

    #[inline(always)]
    pub(super) fn record_elements_kind(&self, kind: ElementsKind) {
        if self.last_kind.replace(kind) == kind {
            return;
        }
        match crate::ElementType::of(kind) {
            Some(element) => self.element_types.update(|types| types | 1 << element as u8),
            None => {
                self.any_kind_bits.update(|bits| bits | kind.0);
                self.all_kind_bits.update(|bits| bits & kind.0);
            }
        }
    }

    /// The union and the intersection of the bits of the recorded dense elements kinds, or `None` if there was none.
    pub fn kind_bits(&self) -> Option<(u8, u8)> {
        (self.any_kind_bits.get() != 0).then(|| (self.any_kind_bits.get(), self.all_kind_bits.get()))
    }

    /// The element types of the typed arrays that the site has accessed.
    pub fn element_types(&self) -> impl Iterator<Item = crate::ElementType> {
        crate::ElementType::ALL.into_iter().filter(|&element| self.element_types.get() >> element as u8 & 1 != 0)
    }
}
