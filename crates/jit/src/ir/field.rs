//! Descriptions of the heap fields that the graph loads and stores, and their alias classes.

use std::fmt;

use propfan_codegen::machine::{Alias, AliasSet};
use propfan_vm::for_in::EnumCache;
use propfan_vm::{CellKind, Object, PropertyKey, Representation, Slot, Slots, layout, table};

use super::TypeBitset;

/// Alias classes. Memory of one class never overlaps memory of another. The machine graph uses the same classes.
pub(crate) mod class {
    use super::Alias;

    pub(crate) const SHAPE: Alias = Alias::Class(0);
    /// The elements kind in a cell's header.
    pub(crate) const KIND: Alias = Alias::Class(1);
    pub(crate) const ARRAY_LENGTH: Alias = Alias::Class(2);
    /// An array's data pointer, capacity and backing store.
    pub(crate) const ARRAY_STORAGE: Alias = Alias::Class(3);
    pub(crate) const ELEMENTS: Alias = Alias::Class(4);
    /// The bytes of array buffers.
    pub(crate) const TYPED_DATA: Alias = Alias::Class(5);
    /// An object's pointer to its overflow slots.
    pub(crate) const OVERFLOW: Alias = Alias::Class(6);
    /// A string's data pointer and flags, which flattening changes.
    pub(crate) const STRING_FORM: Alias = Alias::Class(7);
    /// Runtime state, which only calls write.
    pub(crate) const RUNTIME: Alias = Alias::Class(8);
    /// The allocator's cursors and the collector's state bytes.
    pub(crate) const COLLECTOR: Alias = Alias::Class(9);
    /// The incoming and outgoing argument arrays.
    pub(crate) const ARGUMENTS: Alias = Alias::Class(10);
    /// The set of keys in a Map or a Set, and their positions.
    pub(crate) const TABLE: Alias = Alias::Class(11);

    /// The class of a variable or property. The remaining 20 classes are assigned by the hash `name`.
    pub(super) const fn for_name(name: u32) -> Alias {
        Alias::Class(12 + (name % 20) as u8)
    }
}

/// How a value is encoded in memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum MemoryRepresentation {
    /// Any NaN-boxed value.
    Tagged,
    /// A NaN-boxed value that is known to be an int32.
    TaggedInt32,
    /// A NaN-boxed value that is known to be a double.
    TaggedDouble,
    Int32,
    Byte,
    Float64,
    /// An address, or a pointer to a cell that may be null.
    Word,
}

/// A location at a constant offset in a cell.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Field {
    pub offset: u32,
    /// Distinguishes fields that have the same `offset` and `class`.
    pub name: u32,
    pub class: Alias,
    pub memory_repr: MemoryRepresentation,
    /// The type of a value loaded from the field.
    pub bitset: TypeBitset,
    /// The field is never written after its initialization.
    pub is_constant: bool,
}

macro_rules! fields {
    ($($(#[$doc:meta])* $name:ident: $offset:expr, $class:ident, $memory_repr:ident, $bitset:expr, $constant:literal;)*) => {
        impl Field {
            $($(#[$doc])* pub(crate) const $name: Field = Field {
                offset: $offset as u32,
                name: 0,
                class: class::$class,
                memory_repr: MemoryRepresentation::$memory_repr,
                bitset: $bitset,
                is_constant: $constant,
            };)*
            const NAMES: &[(Field, &str)] = &[$((Self::$name, stringify!($name))),*];
        }
    };
}

fields! {
    SHAPE: layout::CELL_WORD, SHAPE, Int32, TypeBitset::INTEGER, false;
    /// The header's kind, variant, flags and state bytes.
    KIND_BYTES: layout::CELL_KIND, KIND, Int32, TypeBitset::INTEGER, false;
    SLOT_COUNT: layout::CELL_WORD, RUNTIME, Int32, TypeBitset::INTEGER, true;
    OVERFLOW: layout::OBJECT_OVERFLOW, OVERFLOW, Word, TypeBitset::INTERNAL, false;
    ARRAY_DATA: layout::ARRAY_DATA, ARRAY_STORAGE, Word, TypeBitset::INTERNAL, false;
    /// The length of a sparse array may be negative when read as an int32.
    ARRAY_LENGTH: layout::ARRAY_LENGTH, ARRAY_LENGTH, Int32, TypeBitset::INTEGER, false;
    ARRAY_CAPACITY: layout::ARRAY_CAPACITY, ARRAY_STORAGE, Int32, TypeBitset::INTEGER, false;
    ARRAY_STORE: layout::ARRAY_STORE, ARRAY_STORAGE, Word, TypeBitset::INTERNAL, false;
    TYPED_DATA: layout::TYPED_DATA, RUNTIME, Word, TypeBitset::INTERNAL, false;
    TYPED_LENGTH: layout::TYPED_LENGTH, RUNTIME, Word, TypeBitset::INTERNAL, false;
    FUNCTION_CODE: layout::FUNCTION_CODE, RUNTIME, Tagged, TypeBitset::INTERNAL, true;
    FUNCTION_SCOPE: layout::FUNCTION_SCOPE, RUNTIME, Tagged, TypeBitset::INTERNAL.or(TypeBitset::UNDEFINED), true;
    INSTANCE_SHAPE: layout::FUNCTION_INSTANCE_SHAPE, RUNTIME, Word, TypeBitset::INTERNAL, false;
    GETTER: layout::ACCESSOR_GETTER, RUNTIME, Tagged, TypeBitset::CALLABLE.or(TypeBitset::UNDEFINED), true;
    SETTER: layout::ACCESSOR_SETTER, RUNTIME, Tagged, TypeBitset::CALLABLE.or(TypeBitset::UNDEFINED), true;
    SCOPE_PARENT: Slots::DATA_OFFSET, RUNTIME, Tagged, TypeBitset::INTERNAL.or(TypeBitset::UNDEFINED), true;
    KEY_COUNT: Slots::DATA_OFFSET + EnumCache::LENGTH * 8, RUNTIME, TaggedInt32, TypeBitset::NUMBER, true;
    TABLE_ENTRIES: table::ENTRIES_OFFSET, TABLE, Word, TypeBitset::INTERNAL, false;
    TABLE_FIRST_LIVE: table::FIRST_LIVE_OFFSET, TABLE, Int32, TypeBitset::INTEGER, false;
    TABLE_SIZE: table::SIZE_OFFSET, TABLE, Int32, TypeBitset::INTEGER, false;
    BIGINT_LOW_WORD: layout::BIGINT_LOW_WORD, RUNTIME, Word, TypeBitset::INTERNAL, true;
    STRING_LENGTH: layout::STRING_LENGTH, RUNTIME, Int32, TypeBitset::INTEGER, true;
    STRING_DATA: layout::STRING_DATA, STRING_FORM, Word, TypeBitset::INTERNAL, false;
    STRING_FLAGS: layout::CELL_FLAGS, STRING_FORM, Byte, TypeBitset::INTEGER, false;
}

impl Field {
    fn tagged(offset: usize, name: u32, representation: Representation) -> Field {
        let memory_repr = match representation {
            Representation::INT => MemoryRepresentation::TaggedInt32,
            Representation::DOUBLE => MemoryRepresentation::TaggedDouble,
            _ => MemoryRepresentation::Tagged,
        };
        let bitset = TypeBitset::from_representation(representation);
        Field { offset: offset as u32, name, class: class::for_name(name), memory_repr, bitset, is_constant: false }
    }

    /// The property `key` at `slot`, in an object or in its overflow slots.
    pub(crate) fn property(key: PropertyKey, slot: Slot, representation: Representation) -> Field {
        Field::tagged(slot.byte_offset(), key.hash_code() as u32 | 1 << 31, representation)
    }

    /// The value in the property cell at `address`.
    pub(crate) fn property_cell(address: usize, representation: Representation) -> Field {
        Field::tagged(layout::PROPERTY_CELL_VALUE, (address / 8) as u32 | 1 << 31, representation)
    }

    /// The variable at `index` among a scope's slots.
    pub(crate) fn scope_slot(index: usize) -> Field {
        Field {
            bitset: TypeBitset::ANY_OR_HOLE,
            ..Field::tagged(Slots::DATA_OFFSET + index * 8, index as u32, Representation::ANY)
        }
    }

    /// A field that is written only by its initialization.
    pub(crate) fn immutable(offset: usize, memory_repr: MemoryRepresentation, bitset: TypeBitset) -> Field {
        Field { offset: offset as u32, name: 0, class: class::RUNTIME, memory_repr, bitset, is_constant: true }
    }

    /// The inline slot at `index` of an object of `kind`, which holds no property.
    pub(crate) fn unused_slot(kind: CellKind, index: usize) -> Field {
        Field::immutable((Object::fixed_words(kind) + index) * 8, MemoryRepresentation::Tagged, TypeBitset::ANY)
    }

    /// The element at the constant `index` of a backing store.
    pub(crate) fn element(index: usize, memory_repr: MemoryRepresentation, bitset: TypeBitset) -> Field {
        Field {
            offset: (Slots::DATA_OFFSET + index * 8) as u32,
            name: 0,
            class: class::ELEMENTS,
            memory_repr,
            bitset,
            is_constant: false,
        }
    }

    /// Whether `self` and `other` name the same location when applied to the same cell.
    pub(crate) fn is_same_location(self, other: Field) -> bool {
        (self.offset, self.name, self.class) == (other.offset, other.name, other.class)
    }

    /// The alias classes that a load of the field depends on.
    pub(crate) fn reads(self) -> AliasSet {
        if self.is_constant { AliasSet::NONE } else { self.class.into() }
    }
}

impl fmt::Debug for Field {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match Field::NAMES.iter().find(|(field, _)| field == self) {
            Some((_, name)) => f.write_str(&name.to_lowercase()),
            None => {
                write!(f, "+{} {:?}{}", self.offset, self.memory_repr, if self.is_constant { " constant" } else { "" })
            }
        }
    }
}
