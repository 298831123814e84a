//! The built-in iterators keep their state in three private fields, so that `next` can be JavaScript.

use crate::{Context, Intrinsic, Object, PropertyKey, Shape, Value, symbols};

/// What an iterator yields. The self-hosted built-ins test for these numbers.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum IterationKind {
    Values = 0,
    Keys = 1,
    Entries = 2,
}

/// The type of collection that a built-in iterator iterates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IterableKind {
    Array,
    String,
    Map,
    Set,
}

impl IterableKind {
    pub(crate) const fn class(self) -> Intrinsic {
        match self {
            IterableKind::Array => Intrinsic::ArrayIterator,
            IterableKind::String => Intrinsic::StringIterator,
            IterableKind::Map => Intrinsic::MapIterator,
            IterableKind::Set => Intrinsic::SetIterator,
        }
    }

    /// The key of the first field, which only such an iterator has.
    pub const fn brand(self) -> PropertyKey {
        match self {
            IterableKind::Array => symbols::iterated_array,
            IterableKind::String => symbols::iterated_string,
            IterableKind::Map => symbols::iterated_map,
            IterableKind::Set => symbols::iterated_set,
        }
    }

    /// The shape of such an iterator. Its fields are the iterated object, the position in it, and the
    /// [`IterationKind`].
    #[inline]
    pub fn iterator_shape(self, cx: &Context, realm: crate::Realm) -> Shape {
        realm.instance_shape(cx, self.class(), |prototype| {
            let keys = [self.brand(), symbols::iteration_index, symbols::iteration_kind];
            Object::empty_shape(cx, Some(prototype)).with_keys(cx, keys)
        })
    }

    #[inline]
    pub fn new_iterator(self, cx: &Context, fields: [Value; 3]) -> Value {
        Object::with_shape(cx, self.iterator_shape(cx, cx.realm()), &fields).into()
    }
}
