//! Types, alias classes and addresses of memory accesses.

use super::Repr;
use crate::graph::Node;

/// A type in memory. Narrow integers load as `I32`, and are stored from the low bits of either integer.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum MemType {
    I8,
    U8,
    I16,
    U16,
    I32,
    I64,
    F32,
    F64,
    V128,
    V256,
}

impl MemType {
    pub const fn repr(self) -> Repr {
        match self {
            MemType::I8 | MemType::U8 | MemType::I16 | MemType::U16 | MemType::I32 => Repr::I32,
            MemType::I64 => Repr::I64,
            MemType::F32 => Repr::F32,
            MemType::F64 => Repr::F64,
            MemType::V128 => Repr::V128,
            MemType::V256 => Repr::V256,
        }
    }

    pub const fn bytes(self) -> u32 {
        match self {
            MemType::I8 | MemType::U8 => 1,
            MemType::I16 | MemType::U16 => 2,
            _ => self.repr().bytes(),
        }
    }
}

impl From<Repr> for MemType {
    fn from(repr: Repr) -> Self {
        match repr {
            Repr::I32 => MemType::I32,
            Repr::I64 => MemType::I64,
            Repr::F32 => MemType::F32,
            Repr::F64 => MemType::F64,
            Repr::V128 => MemType::V128,
            Repr::V256 => MemType::V256,
        }
    }
}

/// A class of memory, chosen by the producer. Accesses of different numbered classes never overlap.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Alias {
    /// May alias any access, and is never eliminated as redundant or reordered. For words that other threads write, and
    /// as the safe default.
    Any,
    /// Never written once it has been read.
    Immutable,
    /// A number below [`Alias::CLASSES`].
    Class(u8),
}

impl Alias {
    pub const CLASSES: u8 = 32;
}

/// A set of alias classes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct AliasSet(u32);

impl AliasSet {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u32::MAX);

    /// The set with `alias` added. `Any` adds every class, and `Immutable` none.
    #[inline]
    pub const fn with(self, alias: Alias) -> Self {
        match alias {
            Alias::Any => Self::ALL,
            Alias::Immutable => self,
            Alias::Class(class) => Self(self.0 | 1 << class),
        }
    }

    #[inline]
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether the two sets have a class in common.
    #[inline]
    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether an access of class `alias` may touch memory in this set.
    #[inline]
    pub const fn overlaps(self, alias: Alias) -> bool {
        self.0 & Self::NONE.with(alias).0 != 0
    }
}

impl From<Alias> for AliasSet {
    fn from(alias: Alias) -> Self {
        Self::NONE.with(alias)
    }
}

/// The fixed part of an access to `base + (index << shift) + offset`. No alignment is needed.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Access {
    pub ty: MemType,
    pub shift: u8,
    pub offset: i32,
    pub alias: Alias,
    /// The access may intentionally hit a guard page, so it is neither removed nor moved past another effect.
    pub may_fault: bool,
}

/// `base + (index << shift) + offset`. A pair `(base, offset)` converts to one.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Address {
    pub base: Node,
    /// An `I32` index is zero-extended.
    pub index: Option<Node>,
    pub shift: u8,
    pub offset: i32,
}

impl Address {
    pub fn indexed(base: Node, index: Node, shift: u8, offset: i32) -> Self {
        Self { base, index: Some(index), shift, offset }
    }
}

impl From<(Node, i32)> for Address {
    fn from((base, offset): (Node, i32)) -> Self {
        Self { base, index: None, shift: 0, offset }
    }
}
