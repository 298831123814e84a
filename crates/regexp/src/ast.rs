//! The syntax tree of a pattern. Sets stay symbolic, so that validation does not compute their members.

use crate::Flags;
use crate::property::{Property, StringProperty};
use crate::text::Direction;

/// The `max` of a quantifier that has none. Larger counts saturate to it: no input is that long.
pub const UNBOUNDED: u32 = i32::MAX as u32;

pub(crate) struct Pattern {
    pub root: Node,
    pub flags: Flags,
    pub length: usize,
    pub group_count: u32,
    pub names: Vec<NamedGroup>,
    pub has_back_references: bool,
}

/// A group name. Several groups share one if they lie in different alternatives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedGroup {
    pub name: Box<[u16]>,
    pub groups: Vec<usize>,
}

/// The number of a capture group.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Group(pub u32);

pub(crate) enum Node {
    Char(u32),
    Dot,
    Set(Set),
    LineStart,
    LineEnd,
    WordBoundary { expected: bool },
    BackReference(Group),
    NamedReference(Box<[u16]>),
    Sequence(Vec<Node>),
    Alternatives(Vec<Node>),
    Capture(Group, Box<Node>),
    Modified { add: Flags, remove: Flags, body: Box<Node> },
    Lookaround { direction: Direction, expected: bool, body: Box<Node> },
    Repeat { min: u32, max: u32, greedy: bool, body: Box<Node> },
}

pub(crate) enum Set {
    Range(u32, u32),
    /// A class escape such as `\d` or `\p{…}`; `negated` if its letter is upper case.
    Escape {
        property: Property,
        negated: bool,
    },
    StringProperty(StringProperty),
    Strings(Vec<Vec<u32>>),
    Union(Vec<Set>),
    Intersection(Vec<Set>),
    Difference(Vec<Set>),
    /// `[^…]`
    Complement(Box<Set>),
}

impl Set {
    /// <https://tc39.es/ecma262/#sec-static-semantics-maycontainstrings>
    pub fn may_contain_strings(&self) -> bool {
        match self {
            Set::Range(..) | Set::Escape { .. } | Set::Complement(_) => false,
            Set::StringProperty(_) => true,
            Set::Strings(strings) => strings.iter().any(|string| string.len() != 1),
            Set::Union(operands) => operands.iter().any(Set::may_contain_strings),
            Set::Intersection(operands) => operands.iter().all(Set::may_contain_strings),
            Set::Difference(operands) => operands[0].may_contain_strings(),
        }
    }
}
