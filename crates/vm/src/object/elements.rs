//! Indexed properties in general: dense or sparse, with any attributes, on any object.

use super::dictionary::Dictionary;
use crate::{
    Array, Attributes, CellKind, Completion, Context, Descriptor, ElementsKind, Handle, List, Object, Property,
    PropertyKey, Shape, ShapeFlags, Slots, Value, symbols,
};

/// An index this far past the end may still be stored densely.
const MAX_GAP: usize = 1024;
/// Dense elements become sparse when they would have more slots than this for each element.
const MAX_SLOTS_PER_ELEMENT: usize = 32;
/// A store at an index below this stays dense at any density, because small lookup tables are filled in any order.
const MAX_ALWAYS_DENSE_INDEX: usize = 1024;
/// If its first element has a greater index, an object that is not an array starts sparse. Tables of ASCII do not.
const MAX_FIRST_DENSE_INDEX: u32 = 127;
/// Deletions make only longer arrays sparse.
const MIN_LENGTH_TO_COMPACT: usize = 1 << 16;

impl Object {
    /// The array that holds this object's elements, if it has had any.
    #[inline(always)]
    pub(crate) fn elements(self) -> Option<Array> {
        self.downcast().or_else(|| self.overflow()?.get(0).downcast())
    }

    pub(super) fn has_any_element(self) -> bool {
        self.elements().is_some_and(|array| !array.is_empty())
    }

    /// Adds or replaces an element. Only the heap limit can make it fail.
    pub(crate) fn store_element(self, cx: &Context, index: u32, property: Property) -> Completion<()> {
        let starts_sparse = index > MAX_FIRST_DENSE_INDEX && self.elements().is_none();
        let array = self.get_or_create_elements(cx);
        if starts_sparse {
            array.make_sparse(cx)?;
        }
        self.invalidate_inherited(cx, symbols::any_element);
        self.invalidate_inherited(cx, symbols::any_enumerable);
        array.store_element_property(cx, index, property)
    }

    /// Chooses the storage by density, for a new object that is about to get the elements at `indices`.
    pub fn prepare_for_elements(self, cx: &Context, indices: impl Iterator<Item = u32>) -> Completion<()> {
        let (count, length) =
            indices.fold((0, 0), |(count, length), index| (count + 1, length.max(index as usize + 1)));
        match count {
            0 => Ok(()),
            _ if length > count * MAX_SLOTS_PER_ELEMENT / 2 => {
                self.get_or_create_elements(cx).make_sparse(cx).map(drop)
            }
            _ => self.get_or_create_elements(cx).reserve(cx, length),
        }
    }

    fn get_or_create_elements(self, cx: &Context) -> Array {
        self.elements().unwrap_or_else(|| {
            self.add_flags(cx, ShapeFlags::HAS_ELEMENTS);
            let array = Array::with_shape(cx, Shape::root(cx, None, CellKind::Array, 0), ElementsKind::INTS);
            self.grow_overflow(cx, 0).set(0, array.into());
            array
        })
    }
}

impl Array {
    fn sparse_dictionary(self) -> Option<Dictionary> {
        if self.elements_kind().is_sparse() { self.0.store.get().map(Dictionary) } else { None }
    }

    fn set_sparse(self, dictionary: Dictionary) {
        self.0.store.set(Some(dictionary.0));
        self.write_barrier();
    }

    #[inline]
    pub(super) fn get_element_property(self, index: u32) -> Option<Property> {
        let mut property = match self.sparse_dictionary() {
            Some(sparse) => sparse
                .find(PropertyKey::index(index))
                .map(|entry| Property::data(sparse.value(entry), sparse.attributes(entry)))?,
            None => Property::data(self.stored_element(index as usize)?, self.dense_attributes()),
        };
        if let Some((scope, slot)) = self.mapped_parameter(index) {
            property.value = scope.get(slot);
        }
        Some(property)
    }

    /// The value of an own data element, whether it is dense, sparse or mapped.
    #[inline]
    pub fn data_element(self, index: u64) -> Option<Value> {
        self.element(index as usize).or_else(|| {
            let index = u32::try_from(index).ok().filter(|&index| index <= PropertyKey::MAX_INDEX)?;
            self.get_element_property(index)
                .filter(|property| property.accessor().is_none())
                .map(|property| property.value)
        })
    }

    fn dense_attributes(self) -> Attributes {
        match self.elements_kind() {
            kind if !kind.has(ElementsKind::LOCKED) => Attributes::ALL,
            kind if kind.is_frozen() => Attributes::ENUMERABLE,
            _ => Attributes::ALL.without(Attributes::CONFIGURABLE),
        }
    }

    pub(super) fn make_sparse(self, cx: &Context) -> Completion<Dictionary> {
        if let Some(dictionary) = self.sparse_dictionary() {
            return Ok(dictionary);
        }
        let present = || (0..self.len()).filter_map(|index| Some((index as u32, self.stored_element(index)?)));
        let count = present().count();
        Slots::reserve(cx, count * 8)?;
        let dictionary = present().fold(Dictionary::with_capacity(cx, count), |dictionary, (index, value)| {
            dictionary.insert(cx, PropertyKey::index(index), value, self.dense_attributes())
        });
        let read_only_length = if self.elements_kind().is_frozen() { ElementsKind::LOCKED } else { 0 };
        let kept = self.elements_kind().0 & ElementsKind::MAPPED | read_only_length;
        self.set_kind(ElementsKind(ElementsKind::SPARSE | kept));
        self.0.data.set(std::ptr::dangling());
        self.0.capacity.set(0);
        self.set_sparse(dictionary);
        Ok(dictionary)
    }

    /// Converts back to dense elements if at least one in 16 is present, as when an array is filled from its end.
    fn try_densify(self, cx: &Context, sparse: Dictionary) -> Completion<()> {
        if self.len() > sparse.len() * 16 { Ok(()) } else { self.densify(cx, sparse) }
    }

    fn densify(self, cx: &Context, sparse: Dictionary) -> Completion<()> {
        if self.elements_kind() != ElementsKind(ElementsKind::SPARSE)
            || self.len() > Self::MAX_DENSE_LENGTH
            || self.shape().has(ShapeFlags::NOT_EXTENSIBLE)
            || sparse.entries().any(|entry| sparse.attributes(entry) != Attributes::ALL)
        {
            return Ok(());
        }
        Slots::reserve(cx, self.len())?;
        let length = self.0.length.replace(0);
        self.0.store.set(None);
        self.set_kind(ElementsKind::INTS);
        self.resize(cx, length as usize)?;
        for entry in sparse.entries() {
            self.set_element(sparse.key(entry).as_index().unwrap_or(0) as usize, sparse.value(entry));
        }
        Ok(())
    }

    /// Makes a sparse array without any element dense, because the caller is about to fill it.
    pub fn prepare_to_fill(self, cx: &Context) -> Completion<()> {
        self.sparse_dictionary().filter(|sparse| sparse.len() == 0).map_or(Ok(()), |sparse| self.densify(cx, sparse))
    }

    /// Whether the dense elements are too few for `length` slots.
    fn is_too_sparse_for(self, length: usize) -> bool {
        let mut present = (0..self.len()).filter(|&index| self.stored_element(index).is_some());
        present.nth(length / MAX_SLOTS_PER_ELEMENT).is_none()
    }

    /// Whether a store at `index`, which is past the capacity, should grow the dense elements. The growth pays for the
    /// scan.
    fn should_grow_to(self, index: usize) -> bool {
        let keeps_density = index == self.len() || index < MAX_ALWAYS_DENSE_INDEX;
        index < (self.len() + MAX_GAP).min(Self::MAX_DENSE_LENGTH) && (keeps_density || !self.is_too_sparse_for(index))
    }

    /// Makes the elements sparse once deletions have left few, as in a queue whose indices only grow.
    fn compact_after_deletion(self, cx: &Context) {
        let deletion_count = &cx.caches.element_deletion_count;
        deletion_count.update(|count| count + 1);
        if deletion_count.get() > self.len() / 16 {
            deletion_count.set(0);
            if self.is_too_sparse_for(self.len()) {
                // A failure is a termination, which the next poll reports.
                let _ = self.make_sparse(cx);
            }
        }
    }

    fn store_element_property(self, cx: &Context, index: u32, property: Property) -> Completion<()> {
        self.write_mapped_parameter(cx, index, property);
        let at = index as usize;
        let fits_dense = || at < self.0.capacity.get() as usize || self.should_grow_to(at);
        if self.sparse_dictionary().is_none() && property.attributes == self.dense_attributes() && fits_dense() {
            if at > self.len() {
                self.reserve(cx, at + 1)?;
                self.resize(cx, at)?;
            }
            if at == self.len() {
                return self.push(cx, property.value);
            }
            self.set_element(at, property.value);
            return Ok(());
        }
        let (sparse, key) = (self.make_sparse(cx)?, PropertyKey::index(index));
        if let Some(entry) = sparse.find(key) {
            sparse.set(entry, property.value, property.attributes);
            return Ok(());
        }
        Slots::reserve(cx, sparse.slots_needed_to_insert())?;
        let grown = sparse.insert(cx, key, property.value, property.attributes);
        self.set_sparse(grown);
        self.0.length.update(|length| length.max(index + 1));
        if grown.0 != sparse.0 { self.try_densify(cx, grown) } else { Ok(()) }
    }

    pub(super) fn remove_element(self, cx: &Context, index: u32) {
        self.unmap_parameter(cx, index);
        match self.sparse_dictionary() {
            Some(sparse) => {
                if let Some(entry) = sparse.find(PropertyKey::index(index)) {
                    self.set_sparse(sparse.remove(cx, entry));
                }
            }
            None => {
                self.set_element(index as usize, Value::HOLE);
                if self.len() >= MIN_LENGTH_TO_COMPACT {
                    self.compact_after_deletion(cx);
                }
            }
        }
    }

    /// The indices present, in order.
    pub(crate) fn indices(self) -> impl Iterator<Item = u32> {
        let sparse = self
            .sparse_dictionary()
            .into_iter()
            .flat_map(|sparse| sparse.entries().filter_map(move |entry| sparse.key(entry).as_index()));
        let mut sorted: Vec<u32> = sparse.collect();
        sorted.sort_unstable();
        let dense = if self.sparse_dictionary().is_some() { 0 } else { self.len() as u32 };
        (0..dense).filter(move |&index| self.stored_element(index as usize).is_some()).chain(sorted)
    }

    pub(crate) fn append_keys(self, cx: &Context, keys: &mut List<PropertyKey>) -> Completion<()> {
        keys.extend(cx, self.indices().map(PropertyKey::index))
    }

    pub(super) fn length_property(self) -> Property {
        let frozen = self.elements_kind().is_frozen();
        Property::data(self.len().into(), if frozen { Attributes::NONE } else { Attributes::WRITABLE })
    }

    /// <https://tc39.es/ecma262/#sec-arraysetlength>
    pub(super) fn define_length(self, cx: &Context, mut descriptor: Descriptor) -> Completion<bool> {
        let mut length = self.len() as u32;
        if let Some(value) = descriptor.value {
            length = value.to_uint32(cx)?;
            if f64::from(length) != value.to_number(cx)? {
                return cx.throw_range_error("Invalid array length");
            }
            descriptor.value = Some(length.into());
        }
        if !descriptor.is_compatible(cx, false, Some(self.length_property())) {
            return Ok(false);
        }
        let succeeded = self.set_length(cx, length)?;
        if descriptor.writable == Some(false) && !self.elements_kind().is_frozen() {
            self.make_sparse(cx)?;
            self.set_kind(ElementsKind(self.elements_kind().0 | ElementsKind::LOCKED));
        }
        Ok(succeeded)
    }

    /// Sets a writable length. Returns false if a non-configurable element stopped the truncation.
    pub fn set_length(self, cx: &Context, length: u32) -> Completion<bool> {
        let old = self.len() as u32;
        if length == old {
            return Ok(true);
        }
        let may_resize = self.sparse_dictionary().is_none() && !self.elements_kind().has(ElementsKind::LOCKED);
        if may_resize && length as usize <= Self::MAX_PREALLOCATED.max(self.len() + MAX_GAP) {
            return self.resize(cx, length as usize).map(|()| true);
        }
        let sparse = self.make_sparse(cx)?;
        let is_range_shorter = old.saturating_sub(length) as usize <= sparse.len();
        let indices_to_delete: Vec<u32> =
            if is_range_shorter { (length..old).collect() } else { self.indices().filter(|&i| i >= length).collect() };
        for index in indices_to_delete.into_iter().rev() {
            if self.get_element_property(index).is_some_and(|property| !property.is_configurable()) {
                self.0.length.set(index + 1);
                return Ok(false);
            }
            self.remove_element(cx, index);
        }
        self.0.length.set(length);
        Ok(true)
    }
}
