//! The type lattice. A type is a set of values, and says nothing about their machine representation.
//!
//! A type has a bitset of kinds (with one bit for each element type of typed arrays), a range for its integers, at most
//! one heap constant for its cells, a return type for its functions, and element types for its tuples.

use std::fmt;
use std::num::NonZeroU64;

use propfan_vm::{CellKind, Object, Unpacked, Value};

use super::{Range, TypeBitset};

/// The index of an element in a tuple.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum TupleIndex {
    First,
    Second,
}

/// A set of values. Each field after `bitset` is empty if the kind that the field describes is absent from `bitset`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Type {
    bitset: TypeBitset,
    range: Range,
    /// If set, the tagged word of the only cell in the set.
    constant: Option<NonZeroU64>,
    return_bitset: TypeBitset,
    tuple_elements: [TypeBitset; 2],
}

impl From<TypeBitset> for Type {
    #[inline]
    fn from(bitset: TypeBitset) -> Type {
        Type {
            bitset,
            range: if bitset.maybe(TypeBitset::INTEGER.or(TypeBitset::TUPLE)) { Range::SAFE } else { Range::EMPTY },
            constant: None,
            return_bitset: TypeBitset::ANY.only_if(bitset.maybe(TypeBitset::CALLABLE)),
            tuple_elements: [TypeBitset::ANY.only_if(bitset.maybe(TypeBitset::TUPLE)); 2],
        }
    }
}

impl From<Range> for Type {
    /// The part of `requested` outside the safe integers becomes `OTHER_NUMBER`.
    fn from(requested: Range) -> Type {
        let range = requested.intersection(Range::SAFE);
        let bitset = TypeBitset::INTEGER
            .only_if(!range.is_empty())
            .or(TypeBitset::OTHER_NUMBER.only_if(!requested.is_within(Range::SAFE)));
        Type { bitset, range, ..Type::NONE }
    }
}

impl Type {
    pub(crate) const NONE: Type = Type {
        bitset: TypeBitset::NONE,
        range: Range::EMPTY,
        constant: None,
        return_bitset: TypeBitset::NONE,
        tuple_elements: [TypeBitset::NONE; 2],
    };

    pub(crate) fn from_number(number: f64) -> Type {
        match number {
            _ if number.is_nan() => TypeBitset::NAN.into(),
            _ if number.to_bits() == (-0.0f64).to_bits() => TypeBitset::MINUS_ZERO.into(),
            _ if number.fract() == 0.0 => Range::singleton(number as i64).into(),
            _ => TypeBitset::OTHER_NUMBER.into(),
        }
    }

    /// The least type that contains `value`.
    pub(crate) fn from_value(value: Value) -> Type {
        match (value.as_cell(), value.unpack()) {
            (Some(cell), _) => {
                let typed = value
                    .as_object()
                    .as_ref()
                    .and_then(Object::typed_view)
                    .map(|(element, _)| TypeBitset::from_element_type(element));
                Type::constant(
                    value.bits(),
                    typed.unwrap_or(TypeBitset::from_cell_kind(CellKind::of(cell)).without(TypeBitset::TYPED_ARRAY)),
                )
            }
            (_, Unpacked::Number(number)) => Type::from_number(number),
            (_, Unpacked::Boolean(_)) => TypeBitset::BOOLEAN.into(),
            (_, Unpacked::Null) => TypeBitset::NULL.into(),
            _ => if value.is_hole() { TypeBitset::HOLE } else { TypeBitset::UNDEFINED }.into(),
        }
    }

    /// The type of the non-number constant whose tagged word is `word` and whose kind is `bitset`.
    pub(crate) fn constant(word: u64, bitset: TypeBitset) -> Type {
        Type { constant: if bitset.maybe(TypeBitset::CELL) { NonZeroU64::new(word) } else { None }, ..bitset.into() }
    }

    /// Restricts the return type of the functions in `self` to `results`.
    pub(crate) fn with_return_type(self, results: TypeBitset) -> Type {
        Type { return_bitset: self.return_bitset.and(results), ..self }
    }

    /// The type of the tuples with the element types `elements`, which share one integer range.
    pub(crate) fn tuple(elements: [Type; 2]) -> Type {
        let range = elements[0].range.union(elements[1].range);
        Type { bitset: TypeBitset::TUPLE, range, tuple_elements: elements.map(Type::bitset), ..Type::NONE }.normalized()
    }

    /// The type of the result of calling a function of this type.
    pub(crate) fn return_type(self) -> Type {
        self.return_bitset.into()
    }

    /// The type of the element at `index` of the tuples in this type.
    pub(crate) fn tuple_element(self, index: TupleIndex) -> Type {
        Type { range: self.range, ..self.tuple_elements[index as usize].into() }.normalized()
    }

    /// The least bitset that contains this type.
    pub(crate) fn bitset(self) -> TypeBitset {
        self.bitset
    }

    /// The integers in the type, or in its tuples.
    pub(crate) fn range(self) -> Range {
        self.range
    }

    /// The range, if the type contains only integers.
    pub(crate) fn as_integer_range(self) -> Option<Range> {
        self.bitset.is(TypeBitset::INTEGER).then_some(self.range)
    }

    /// The range, if the type contains only integers and −0, which counts as 0.
    pub(crate) fn as_range_identifying_zeros(self) -> Option<Range> {
        let zero = if self.maybe(TypeBitset::MINUS_ZERO) { Range::singleton(0) } else { Range::EMPTY };
        self.bitset.is(TypeBitset::INTEGER.or(TypeBitset::MINUS_ZERO)).then(|| self.range.union(zero))
    }

    pub(crate) fn is_int32(self) -> bool {
        self.is(Range::INT32)
    }

    /// Whether `self` is a subtype of `other`.
    #[inline]
    pub(crate) fn is(self, other: impl Into<Type>) -> bool {
        let other = other.into();
        let cells_fit =
            other.constant.is_none() || self.constant == other.constant || !self.bitset.maybe(TypeBitset::CELL);
        let components_fit = self.return_bitset.is(other.return_bitset)
            && [0, 1].iter().all(|&index| self.tuple_elements[index].is(other.tuple_elements[index]));
        self.bitset.is(other.bitset) && self.range.is_within(other.range) && cells_fit && components_fit
    }

    /// Whether `self` and `other` overlap.
    #[inline]
    pub(crate) fn maybe(self, other: impl Into<Type>) -> bool {
        let other = other.into();
        self.bitset.maybe(other.bitset) && self.intersection(other).bitset != TypeBitset::NONE
    }

    /// The least upper bound of `self` and `other`.
    pub(crate) fn union(self, other: impl Into<Type>) -> Type {
        let other = other.into();
        let constant = match (self.bitset.maybe(TypeBitset::CELL), other.bitset.maybe(TypeBitset::CELL)) {
            (true, true) => {
                if self.constant == other.constant {
                    self.constant
                } else {
                    None
                }
            }
            _ => self.constant.or(other.constant),
        };
        let (results, elements) = (
            self.return_bitset.or(other.return_bitset),
            [0, 1].map(|index| self.tuple_elements[index].or(other.tuple_elements[index])),
        );
        Type {
            bitset: self.bitset.or(other.bitset),
            range: self.range.union(other.range),
            constant,
            return_bitset: results,
            tuple_elements: elements,
        }
    }

    /// The greatest lower bound of `self` and `other`.
    #[inline]
    pub(crate) fn intersection(self, other: impl Into<Type>) -> Type {
        let other = other.into();
        let constants_differ = self.constant.zip(other.constant).is_some_and(|(a, b)| a != b);
        let common = Type {
            bitset: self.bitset.and(other.bitset).without(TypeBitset::CELL.only_if(constants_differ)),
            range: self.range.intersection(other.range),
            constant: self.constant.or(other.constant),
            return_bitset: self.return_bitset.and(other.return_bitset),
            tuple_elements: [0, 1].map(|index| self.tuple_elements[index].and(other.tuple_elements[index])),
        };
        common.normalized()
    }

    /// Removes the kinds that have no member, and clears the fields that describe an absent kind.
    #[inline]
    fn normalized(self) -> Type {
        let empty_kinds = TypeBitset::INTEGER.only_if(self.range.is_empty());
        let elements = self.tuple_elements.map(|element| element.without(empty_kinds));
        let bitset =
            self.bitset.without(empty_kinds.or(TypeBitset::TUPLE.only_if(elements.contains(&TypeBitset::NONE))));
        let elements = elements.map(|element| element.only_if(bitset.maybe(TypeBitset::TUPLE)));
        Type {
            bitset,
            range: if bitset.or(elements[0]).or(elements[1]).maybe(TypeBitset::INTEGER) {
                self.range
            } else {
                Range::EMPTY
            },
            constant: if bitset.maybe(TypeBitset::CELL) { self.constant } else { None },
            return_bitset: self.return_bitset.only_if(bitset.maybe(TypeBitset::CALLABLE)),
            tuple_elements: elements,
        }
    }

    pub(crate) fn union_if(self, extra: TypeBitset, condition: bool) -> Type {
        self.union(extra.only_if(condition))
    }

    /// Moves each bound that has grown since `previous` outward to one of a few limits, so that typing a loop reaches a
    /// fixed point.
    pub(crate) fn widened(self, previous: Type) -> Type {
        const LIMITS: [i64; 5] = [0, 1 << 30, 1 << 31, 1 << 32, (1 << 53) + 1];
        let (mut range, old) = (self.range, previous.range);
        if !old.is_empty() {
            if range.min < old.min {
                range.min = LIMITS.iter().map(|limit| -limit).find(|&limit| limit <= range.min).unwrap_or(range.min);
            }
            if range.max > old.max {
                range.max = LIMITS.iter().map(|limit| limit - 1).find(|&limit| limit >= range.max).unwrap_or(range.max);
            }
        }
        Type { range: range.intersection(Range::SAFE), ..self }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let has_range = self.bitset.maybe(TypeBitset::INTEGER) && self.range != Range::SAFE;
        let has_signature = self.bitset.maybe(TypeBitset::CALLABLE) && self.return_bitset != TypeBitset::ANY;
        let detailed = TypeBitset::TUPLE
            .or(TypeBitset::INTEGER.only_if(has_range))
            .or(TypeBitset::CALLABLE.only_if(has_signature));
        let (rest, constant) = (self.bitset.without(detailed), if self.constant.is_some() { "constant " } else { "" });
        let Range { min, max } = self.range;
        let pieces = [
            has_range.then(|| if self.range == Range::INT32 { "int32".into() } else { format!("{min}..{max}") }),
            (rest != TypeBitset::NONE || self.bitset == TypeBitset::NONE).then(|| format!("{constant}{rest:?}")),
            has_signature.then(|| format!("{constant}function -> ({:?})", self.return_bitset)),
            self.bitset.maybe(TypeBitset::TUPLE).then(|| {
                format!("({:?}, {:?})", self.tuple_element(TupleIndex::First), self.tuple_element(TupleIndex::Second))
            }),
        ];
        f.write_str(&pieces.into_iter().flatten().collect::<Vec<_>>().join("|"))
    }
}
