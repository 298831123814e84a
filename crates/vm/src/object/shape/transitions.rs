//! From a shape to its children, each of which adds a property or changes the flags.

use super::{Shape, ShapeCell, ShapeFlags, Slot, TransitionKey};
use crate::{Attributes, Context, Object, PropertyKey};

impl Shape {
    /// A shape with more transitions belongs to objects that are used as hash tables, which become dictionaries
    /// instead.
    const MAX_TRANSITIONS: usize = 1024;

    #[inline]
    fn transition_key(self) -> TransitionKey {
        (self.0.key, if self.0.key.is_some() { self.0.attributes.0 } else { self.flags().0 })
    }

    #[inline(always)]
    fn find_transition(self, transition_key: TransitionKey) -> Option<Shape> {
        self.0
            .first_transition
            .get()
            .filter(|child| child.transition_key() == transition_key)
            .or_else(|| self.find_transition_in_table(transition_key))
    }

    fn find_transition_in_table(self, transition_key: TransitionKey) -> Option<Shape> {
        self.0.tables.borrow().as_ref()?.transitions.get(&transition_key).copied()
    }

    fn add_child(self, cx: &Context, cell: ShapeCell) -> Shape {
        let child = Shape::allocate(cx, cell);
        if self.0.first_transition.get().is_none() {
            self.0.first_transition.set(Some(child));
        } else {
            self.tables().transitions.insert(child.transition_key(), child);
        }
        self.mark_unstable(cx);
        child
    }

    fn child_cell(self, flags: ShapeFlags) -> ShapeCell {
        ShapeCell {
            parent: Some(self),
            root: self.0.root.clone(),
            property_count: self.0.property_count,
            overflow_count: self.0.overflow_count,
            ..Shape::new_cell(self.prototype(), self.kind(), self.inline_capacity(), flags)
        }
    }

    /// The child that adds this property, if any object has needed it yet.
    #[inline]
    pub fn existing_transition(self, key: PropertyKey, attributes: Attributes) -> Option<Shape> {
        self.find_transition((Some(key), attributes.0))
    }

    /// Whether an object of this shape should take a new property by a transition, not by becoming a dictionary.
    pub fn can_add_transition(self) -> bool {
        let transitions = self.0.tables.borrow().as_ref().map_or(0, |tables| tables.transitions.len());
        self.property_count() < Self::MAX_PROPERTIES && transitions < Self::MAX_TRANSITIONS
    }

    /// The child that adds `key`, which is absent and not an index. There must be fewer than [`Self::MAX_PROPERTIES`].
    #[inline]
    pub fn with_property(self, cx: &Context, key: PropertyKey, attributes: Attributes) -> Shape {
        self.existing_transition(key, attributes).unwrap_or_else(|| self.add_property_child(cx, key, attributes))
    }

    /// Adds each of `keys` as a data property with the default attributes.
    #[inline]
    pub fn with_keys(self, cx: &Context, keys: impl IntoIterator<Item = PropertyKey>) -> Shape {
        keys.into_iter().fold(self, |shape, key| shape.with_property(cx, key, Attributes::ALL))
    }

    fn add_property_child(self, cx: &Context, key: PropertyKey, attributes: Attributes) -> Shape {
        let special = attributes != Attributes::ALL || key.is_private();
        let mut cell =
            self.child_cell(if special { self.flags().with(ShapeFlags::SPECIAL_PROPERTIES) } else { self.flags() });
        (cell.key, cell.attributes) = (Some(key), attributes);
        if cell.overflow_count == 0 && cell.property_count < self.inline_capacity().into() {
            cell.slot = Slot((Object::fixed_words(self.kind()) + self.property_count()) as i16);
        } else {
            cell.overflow_count += 1;
            cell.slot = Slot(-(cell.overflow_count as i16));
        }
        cell.property_count += 1;
        let child = self.add_child(cx, cell);
        let is_only_child = self.0.first_transition.get() == Some(child);
        if let Some(tables) = self.0.tables.borrow_mut().as_mut().filter(|t| is_only_child && !t.fields.is_empty()) {
            let mut fields = std::mem::take(&mut tables.fields);
            fields.insert(key, child);
            child.tables().fields = fields;
        }
        child
    }

    /// The same properties with exactly these flags.
    #[inline]
    pub(crate) fn with_flags(self, cx: &Context, flags: ShapeFlags) -> Shape {
        if flags == self.flags() {
            return self;
        }
        self.find_transition((None, flags.0)).unwrap_or_else(|| self.add_child(cx, self.child_cell(flags)))
    }
}
