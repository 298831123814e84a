//! The bitset part of the type lattice: one bit for each disjoint kind of value.

use std::fmt;

use propfan_vm::bytecode::TypeTest;
use propfan_vm::{CellKind, ElementType, Representation, ShapeFlags};

/// A union of disjoint kinds of value. The bitsets are ordered by inclusion.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct TypeBitset(u32);

macro_rules! bitsets {
    ($($(#[$doc:meta])* $name:ident $text:literal,)* ; $($union:ident $union_text:literal = $($part:ident)|*,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum BitIndex {
            $($name,)*
        }

        impl TypeBitset {
            pub(crate) const NONE: TypeBitset = TypeBitset(0);
            $($(#[$doc])* pub(crate) const $name: TypeBitset = TypeBitset(1 << BitIndex::$name as u32);)*
            $(pub(crate) const $union: TypeBitset = TypeBitset($(Self::$part.0)|*);)*
            const NAMES: &[(TypeBitset, &str)] = &[$((Self::$name, $text),)* $((Self::$union, $union_text),)*];
        }
    };
}

bitsets! {
    UNDEFINED "undefined",
    NULL "null",
    BOOLEAN "boolean",
    HOLE "hole",
    /// An integer of magnitude at most 2^53, excluding −0.
    INTEGER "integer",
    MINUS_ZERO "-0",
    NAN "NaN",
    OTHER_NUMBER "fraction",
    STRING "string",
    SYMBOL "symbol",
    BIGINT "bigint",
    /// A cell that is never exposed to scripts, such as a scope.
    INTERNAL "internal",
    ARRAY "array",
    CALLABLE "function",
    /// Any object that is not an array, a function or a typed array.
    ORDINARY "other object",
    /// The two results of one node. A tuple is not a JavaScript value, so `ANY` excludes it.
    TUPLE "tuple",
    // In the order of `ElementType`.
    INT8_ARRAY "Int8Array",
    UINT8_ARRAY "Uint8Array",
    UINT8_CLAMPED_ARRAY "Uint8ClampedArray",
    INT16_ARRAY "Int16Array",
    UINT16_ARRAY "Uint16Array",
    INT32_ARRAY "Int32Array",
    UINT32_ARRAY "Uint32Array",
    FLOAT32_ARRAY "Float32Array",
    FLOAT64_ARRAY "Float64Array",
    FLOAT16_ARRAY "Float16Array",
    BIGINT64_ARRAY "BigInt64Array",
    BIGUINT64_ARRAY "BigUint64Array",
    ;
    TYPED_ARRAY "typed array" = INT8_ARRAY | UINT8_ARRAY | UINT8_CLAMPED_ARRAY | INT16_ARRAY | UINT16_ARRAY | INT32_ARRAY
        | UINT32_ARRAY | FLOAT32_ARRAY | FLOAT64_ARRAY | FLOAT16_ARRAY | BIGINT64_ARRAY | BIGUINT64_ARRAY,
    OTHER_OBJECT "other object or typed array" = ORDINARY | TYPED_ARRAY,
    NULLISH "nullish" = UNDEFINED | NULL,
    NUMBER "number" = INTEGER | MINUS_ZERO | NAN | OTHER_NUMBER,
    OBJECT "object" = ARRAY | CALLABLE | OTHER_OBJECT,
    CELL "cell" = STRING | SYMBOL | BIGINT | INTERNAL | OBJECT,
    UNIQUE "unique" = NULLISH | BOOLEAN | HOLE | SYMBOL | INTERNAL | OBJECT,
    ANY "any" = NULLISH | BOOLEAN | NUMBER | CELL,
    ANY_OR_HOLE "any or hole" = ANY | HOLE,
}

impl TypeBitset {
    pub(crate) const fn or(self, other: TypeBitset) -> TypeBitset {
        TypeBitset(self.0 | other.0)
    }

    pub(crate) const fn and(self, other: TypeBitset) -> TypeBitset {
        TypeBitset(self.0 & other.0)
    }

    pub(crate) const fn without(self, other: TypeBitset) -> TypeBitset {
        TypeBitset(self.0 & !other.0)
    }

    /// Whether `self` is a subset of `other`.
    pub(crate) const fn is(self, other: TypeBitset) -> bool {
        self.0 & !other.0 == 0
    }

    /// Whether `self` and `other` overlap.
    pub(crate) const fn maybe(self, other: TypeBitset) -> bool {
        self.0 & other.0 != 0
    }

    /// `self` if `condition` holds, and otherwise the empty set.
    pub(super) fn only_if(self, condition: bool) -> TypeBitset {
        if condition { self } else { TypeBitset::NONE }
    }

    /// The least bitset that contains all cells of `kind`.
    pub(crate) fn from_cell_kind(kind: CellKind) -> TypeBitset {
        match kind {
            CellKind::String => TypeBitset::STRING,
            CellKind::Symbol => TypeBitset::SYMBOL,
            CellKind::BigInt => TypeBitset::BIGINT,
            CellKind::Array => TypeBitset::ARRAY,
            _ if kind >= CellKind::CallableNative => TypeBitset::CALLABLE,
            CellKind::Native => TypeBitset::OTHER_OBJECT,
            _ if kind >= CellKind::Object => TypeBitset::ORDINARY,
            _ => TypeBitset::INTERNAL,
        }
    }

    /// The bit of the typed arrays whose elements have type `element`.
    pub(crate) const fn from_element_type(element: ElementType) -> TypeBitset {
        TypeBitset(TypeBitset::INT8_ARRAY.0 << element as u32)
    }

    /// The least bitset that contains all objects with `shape`.
    pub(crate) fn from_shape(shape: propfan_vm::Shape) -> TypeBitset {
        if shape.has(ShapeFlags::EXOTIC) {
            TypeBitset::OBJECT.without(TypeBitset::ARRAY)
        } else {
            TypeBitset::from_cell_kind(shape.kind())
        }
    }

    /// The values for which `test` is true.
    pub(crate) fn from_type_test(test: TypeTest) -> TypeBitset {
        match test {
            TypeTest::Undefined => TypeBitset::UNDEFINED,
            TypeTest::Null => TypeBitset::NULL,
            TypeTest::Nullish => TypeBitset::NULLISH,
            TypeTest::Hole => TypeBitset::HOLE,
            TypeTest::Object => TypeBitset::OBJECT,
            TypeTest::Callable => TypeBitset::CALLABLE,
            TypeTest::TypeofObject => TypeBitset::OBJECT.without(TypeBitset::CALLABLE).or(TypeBitset::NULL),
            TypeTest::Number => TypeBitset::NUMBER,
            TypeTest::String => TypeBitset::STRING,
            TypeTest::Boolean => TypeBitset::BOOLEAN,
            TypeTest::Symbol => TypeBitset::SYMBOL,
            TypeTest::BigInt => TypeBitset::BIGINT,
        }
    }

    /// The values that a field with `representation` can hold.
    pub(crate) fn from_representation(representation: Representation) -> TypeBitset {
        match representation {
            Representation::INT | Representation::DOUBLE | Representation::NUMBER => TypeBitset::NUMBER,
            Representation::CELL => TypeBitset::CELL,
            _ => TypeBitset::ANY,
        }
    }
}

impl fmt::Debug for TypeBitset {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (mut rest, mut names) = (*self, Vec::new());
        for &(bitset, name) in TypeBitset::NAMES.iter().rev() {
            if bitset.is(rest) {
                rest = rest.without(bitset);
                names.push(name);
            }
        }
        f.write_str(&if names.is_empty() { "none".into() } else { names.join("|") })
    }
}
