//! The cached calendar fields of a `Date`, bit-packed so that optimized code can read them.

use std::cell::Cell;

use propfan_vm::DateField;

use super::calendar::{Field, Fields, get_weekday};

/// A [`Field`], or `None` for the weekday.
pub(super) type CachedField = Option<Field>;

/// The date fields in the first word, and the time fields in the second. The day of the month is never zero, so a first
/// word of zero means that the cache is empty.
#[derive(Default)]
#[repr(C)]
pub(super) struct FieldCache([Cell<i32>; 2]);

impl FieldCache {
    const FIELDS: [Field; 7] =
        [Field::Year, Field::Month, Field::Day, Field::Hour, Field::Minute, Field::Second, Field::Millisecond];

    /// Returns the location of `part` in a cache that is `offset` bytes into a `Date`.
    pub const fn locate_field(offset: usize, part: CachedField) -> DateField {
        let (word, shift, width) = match part {
            Some(Field::Year) => (0, 12, 20),
            Some(Field::Month) => (0, 8, 4),
            Some(Field::Day) => (0, 3, 5),
            None => (0, 0, 3),
            Some(Field::Hour) => (4, 22, 5),
            Some(Field::Minute) => (4, 16, 6),
            Some(Field::Second) => (4, 10, 6),
            Some(Field::Millisecond) => (4, 0, 10),
        };
        DateField {
            validity_offset: offset as u8,
            word_offset: offset as u8 + word,
            shift,
            unused_high_bits: 32 - shift - width,
        }
    }

    #[inline(always)]
    pub fn get(&self, part: CachedField) -> Option<i32> {
        let location = FieldCache::locate_field(0, part);
        (self.0[0].get() != 0)
            .then(|| self.0[usize::from(location.word_offset / 4)].get() >> location.shift & location.mask())
    }

    pub fn clear(&self) {
        self.0[0].set(0);
    }

    pub fn set(&self, time: i64) {
        let mut words = [get_weekday(time) as i32, 0];
        for (field, value) in FieldCache::FIELDS.into_iter().zip(Fields::decompose_time(time)) {
            let location = FieldCache::locate_field(0, Some(field));
            words[usize::from(location.word_offset / 4)] |= (value as i32) << location.shift;
        }
        self.0.iter().zip(words).for_each(|(cell, word)| cell.set(word));
    }
}
