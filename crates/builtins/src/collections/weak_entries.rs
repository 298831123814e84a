//! The storage of a weak table. Many tables are short-lived and nearly empty, so two entries are stored inline.

use propfan_vm::Value;
use rustc_hash::FxHashMap;

/// Cells never move, so keys are hashed by address.
#[derive(Default)]
pub(super) struct WeakEntries {
    inline: [Option<(Value, Value)>; 2],
    overflow: FxHashMap<Value, Value>,
}

impl WeakEntries {
    #[inline]
    pub fn get(&self, key: Value) -> Option<Value> {
        let inline_entry = self.inline.iter().flatten().find(|entry| entry.0 == key);
        inline_entry.map(|entry| entry.1).or_else(|| self.overflow.get(&key).copied())
    }

    /// Returns the previous value for `key`.
    #[inline]
    pub fn insert(&mut self, key: Value, value: Value) -> Option<Value> {
        if let Some(entry) = self.inline.iter_mut().flatten().find(|entry| entry.0 == key) {
            return Some(std::mem::replace(&mut entry.1, value));
        }
        match self.inline.iter_mut().find(|slot| slot.is_none()) {
            Some(slot) if !self.overflow.contains_key(&key) => slot.replace((key, value)).map(|old| old.1),
            _ => self.overflow.insert(key, value),
        }
    }

    pub fn remove(&mut self, key: Value) -> Option<Value> {
        let inline_entry = self.inline.iter_mut().find_map(|slot| slot.take_if(|entry| entry.0 == key));
        inline_entry.map(|entry| entry.1).or_else(|| self.overflow.remove(&key))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Value, Value)> {
        self.inline.iter().flatten().copied().chain(self.overflow.iter().map(|(&key, &value)| (key, value)))
    }

    /// Removes the entries whose key fails `predicate`, and releases most of the unused capacity.
    pub fn retain(&mut self, predicate: impl Fn(Value) -> bool) {
        self.inline.iter_mut().for_each(|slot| _ = slot.take_if(|entry| !predicate(entry.0)));
        self.overflow.retain(|&key, _| predicate(key));
        self.overflow.shrink_to(self.overflow.len() * 4);
    }

    /// The number of entries for which out-of-line memory is allocated.
    pub fn capacity(&self) -> usize {
        self.overflow.capacity()
    }

    pub fn is_full(&self) -> bool {
        self.inline.iter().all(Option::is_some) && self.overflow.len() == self.overflow.capacity()
    }
}
