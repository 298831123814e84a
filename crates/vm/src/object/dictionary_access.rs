//! A fast path for ordinary objects that a script uses as hash tables. Their keys are too many to cache, so each access
//! is one dictionary lookup.

use super::dictionary::Dictionary;
use crate::{Attributes, CellKind, Completion, Context, Object, PropertyKey, ShapeFlags, Slots, Value};

/// A key that is neither an index nor private, and the ordinary, unwatched dictionary object to look it up in.
#[derive(Clone, Copy)]
pub(crate) struct DictionaryAccess {
    object: Object,
    dictionary: Dictionary,
    key: PropertyKey,
}

impl DictionaryAccess {
    #[inline(always)]
    pub fn of(receiver: Value, key: PropertyKey) -> Option<DictionaryAccess> {
        let object = receiver.as_object().filter(|object| object.kind() == CellKind::Object)?;
        let flags = object.shape().flags().0 & ShapeFlags::DICTIONARY.with(ShapeFlags::WATCHED).0;
        let is_table = flags == ShapeFlags::DICTIONARY.0 && key.as_index().is_none() && !key.is_private();
        is_table.then(|| DictionaryAccess { object, dictionary: object.dictionary(), key })
    }

    #[inline]
    pub fn get(self, cx: &Context, receiver: Value) -> Completion {
        match (self.dictionary.find(self.key), self.object.prototype()) {
            (Some(entry), _) if self.dictionary.attributes(entry) == Attributes::ALL => {
                Ok(self.dictionary.value(entry))
            }
            (Some(entry), _) => self.object.dictionary_property(cx, entry).read(cx, receiver),
            (None, Some(prototype)) => prototype.get_with_receiver(cx, self.key, receiver),
            (None, None) => Ok(Value::UNDEFINED),
        }
    }

    #[inline]
    pub fn has(self, cx: &Context) -> Completion<bool> {
        Ok(self.dictionary.find(self.key).is_some()
            || self.object.prototype().map_or(Ok(false), |prototype| prototype.has_property(cx, self.key))?)
    }

    /// Assigns, or with `define` creates, a data property with the default attributes. In any other case it does
    /// nothing and returns false.
    #[inline]
    pub fn store(self, cx: &Context, value: Value, define: bool) -> Completion<bool> {
        let DictionaryAccess { object, dictionary, key } = self;
        if let Some(entry) = dictionary.find(key) {
            let has_default_attributes = dictionary.attributes(entry) == Attributes::ALL;
            if has_default_attributes {
                dictionary.set_value(entry, value);
            }
            return Ok(has_default_attributes);
        }
        let lacks_key =
            |prototype: Object| prototype.exotic().is_none() && matches!(prototype.find_in_chain(cx, key), Ok(None));
        let can_add = object.ordinary_is_extensible() && (define || object.prototype().is_none_or(lacks_key));
        if can_add {
            Slots::reserve(cx, dictionary.slots_needed_to_insert())?;
            object.set_overflow(dictionary.insert(cx, key, value, Attributes::ALL).0);
        }
        Ok(can_add)
    }
}
