//! The bytecode of the backtracking matcher, which both the interpreter and the native code generator consume.
//!
//! The matcher has a position in the input, registers, and a stack of (position, label) entries. To *backtrack* is to
//! pop an entry, restore its position and jump to its label. An undo record is an entry too: its "position" is a
//! register's old value, and its label leads to [`Op::Restore`].
//!
//! Every cycle passes through [`Op::Loop`] or a backtrack, and both poll for interrupts.

use std::ops::{Index, Range};

use rustc_hash::FxHashMap;

use crate::ast::Group;
use crate::case::Folding;
use crate::charset::{CharSet, MAX_CODE_POINT};
use crate::first_set::{Bitmap, FirstSet};
use crate::native::TieringState;
use crate::prefilter::Prefilter;
use crate::text::{self, Direction, Unit};

/// The index of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

impl Label {
    /// Every program begins with [`Op::Backtrack`], for failing tests to jump to.
    pub const BACKTRACK: Label = Label(0);
    pub const ENTRY: Label = Label(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Group `n` is kept in registers `2n` and `2n + 1`; loops and lookarounds use the later ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(pub u32);

impl Register {
    pub(crate) fn start_of(group: Group) -> Register {
        Register(group.0 * 2)
    }

    pub(crate) fn end_of(group: Group) -> Register {
        Register(group.0 * 2 + 1)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClassId(u32);

/// A test of one code unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    /// Passes if `input | ignored == unit`. One ignored bit covers both cases of most letters.
    Unit {
        unit: u16,
        ignored: u16,
    },
    Class(ClassId),
}

/// A range of [`Program::tests`], in input order.
#[derive(Clone, Copy, Debug)]
pub struct Tests {
    pub start: u32,
    pub len: u32,
}

impl Tests {
    pub fn range(self) -> Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }
}

/// What [`Op::Set`] writes.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    Position,
    Unset,
    Zero,
    Increment,
    StackHeight,
}

/// An instruction. One that fails leaves the position unchanged and jumps to `fail`; without that field it backtracks.
#[derive(Clone, Copy, Debug)]
pub enum Op {
    /// Consumes one code unit for each test.
    Text {
        tests: Tests,
        direction: Direction,
        fail: Label,
    },
    /// Consumes one code point.
    CodePoint {
        class: ClassId,
        direction: Direction,
    },
    /// Tests the next code unit without consuming it. `edge` is the result at the edge of the input.
    Peek {
        class: ClassId,
        edge: bool,
        direction: Direction,
        fail: Label,
    },
    WordBoundary {
        word: ClassId,
        expected: bool,
    },
    /// Fails between the halves of a surrogate pair.
    CheckNotInSurrogatePair,
    BackReference {
        start: Register,
        folding: Option<Folding>,
        direction: Direction,
    },
    /// Consumes as many code units of `class` as it can, up to `max`. Fails if there are fewer than `min`.
    Span {
        class: ClassId,
        min: u32,
        max: u32,
    },
    /// Consumes as many code points of `class` as it can.
    SpanCodePoints {
        class: ClassId,
    },
    /// Backtracks into a greedy span, whose minimum end is the position in the top entry. Moves back to the nearest
    /// position where `Peek { class, edge }` holds, and pushes an entry that returns here one code unit earlier. So a
    /// span of any length needs two entries.
    BacktrackSpan {
        class: ClassId,
        edge: bool,
    },
    /// Advances to the next position that passes [`Program::prefilter`], or ends the search.
    SkipToCandidate,
    /// Advances one code unit, or ends the search.
    NextStart,
    /// Pushes an entry with the label `to` and the position plus `offset`.
    Push {
        to: Label,
        offset: i32,
    },
    Jump(Label),
    /// A jump backward.
    Loop(Label),
    Backtrack,
    /// With `undo`, first pushes the old value and that label.
    Set {
        register: Register,
        source: Source,
        undo: Option<Label>,
    },
    /// Writes the position to the register, and backtracks.
    Restore(Register),
    LoadPosition(Register),
    /// Drops the entries above the height in the register.
    Cut(Register),
    JumpIfBelow {
        register: Register,
        limit: u32,
        to: Label,
    },
    /// The empty check of a loop: fails if the position equals the register.
    CheckProgress(Register),
    Accept,
    Reject,
}

impl Op {
    pub fn label_mut(&mut self) -> Option<&mut Label> {
        match self {
            Op::Text { fail, .. } | Op::Peek { fail, .. } => Some(fail),
            Op::Push { to, .. } | Op::Jump(to) | Op::Loop(to) | Op::JumpIfBelow { to, .. } => Some(to),
            Op::Set { undo, .. } => undo.as_mut(),
            _ => None,
        }
    }
}

/// A set of code units or code points, split for fast membership tests.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Class {
    pub low: Bitmap,
    /// The members from 256 up.
    pub high: CharSet,
}

impl Class {
    pub(crate) fn new(set: &CharSet) -> Class {
        let high = set.ranges().iter().filter(|range| range.1 > 255).map(|&(first, last)| (first.max(256), last));
        Class { low: Bitmap::of(set), high: CharSet::from_ranges(high) }
    }

    /// Returns exactly the characters that `first_set` represents.
    pub(crate) fn from_first_set(first_set: FirstSet) -> Class {
        let high = if first_set.units.contains(255) { CharSet::range(256, MAX_CODE_POINT) } else { CharSet::default() };
        Class { low: first_set.units, high }
    }

    pub(crate) fn first_set(&self) -> FirstSet {
        let low = FirstSet { units: self.low, edge: false };
        if self.high.is_empty() { low } else { low | FirstSet::from_unit(256) }
    }

    pub(crate) fn without(&self, other: &Class) -> Class {
        Class { low: self.low.without(other.low), high: self.high.difference(&other.high) }
    }

    #[inline(always)]
    pub(crate) fn contains(&self, c: u32) -> bool {
        match u8::try_from(c) {
            Ok(low) => self.low.contains(low),
            Err(_) => self.high.contains(c),
        }
    }
}

/// The classes of a program, each stored once.
#[derive(Default)]
pub struct Classes {
    list: Vec<Class>,
    ids: FxHashMap<Class, ClassId>,
}

impl Classes {
    pub(crate) fn intern(&mut self, class: Class) -> ClassId {
        *self.ids.entry(class).or_insert_with_key(|class| {
            self.list.push(class.clone());
            ClassId(self.list.len() as u32 - 1)
        })
    }

    /// Frees the hash map that only `intern` needs.
    pub(crate) fn freeze(self) -> Classes {
        Classes { list: self.list, ids: FxHashMap::default() }
    }

    pub(crate) fn first_set(&self, test: Test) -> FirstSet {
        match test {
            Test::Unit { unit, ignored } => {
                FirstSet::from_unit(unit.into()) | FirstSet::from_unit((unit & !ignored).into())
            }
            Test::Class(class) => self[class].first_set(),
        }
    }
}

impl Index<ClassId> for Classes {
    type Output = Class;

    #[inline(always)]
    fn index(&self, id: ClassId) -> &Class {
        &self.list[id.0 as usize]
    }
}

/// A pattern compiled for one input encoding.
pub struct Program {
    pub ops: Vec<Op>,
    pub tests: Vec<Test>,
    pub classes: Classes,
    pub prefilter: Option<Prefilter>,
    pub register_count: usize,
    /// The capture registers except those of group 0. They start as unset; all other registers are written before they
    /// are read.
    pub capture_registers: Range<u32>,
    /// Whether surrogate pairs are single characters.
    pub(crate) decodes_surrogate_pairs: bool,
    /// For a pattern such as `/\.js$/`, the greatest distance from the end of the input at which a match can start.
    pub(crate) max_distance_from_end: Option<u32>,
    /// What must come next at the start position. It is `ANYTHING` unless the pattern is anchored or sticky.
    pub(crate) start_first_set: FirstSet,
    pub(crate) tier: TieringState,
}

impl Program {
    #[inline(always)]
    pub(crate) fn fails_quick_check<U: Unit>(&self, input: &[U], start: usize) -> bool {
        let is_rejected = |&unit: &U| !self.start_first_set.units.contains(FirstSet::bucket(unit.into()));
        input.get(start).map_or(!self.start_first_set.edge, is_rejected)
    }

    /// Returns the first position at which a search from `start` must try to match, if there is one.
    #[inline]
    pub(crate) fn get_search_start<U: Unit>(&self, input: &[U], start: usize) -> Option<usize> {
        let start =
            start.max(self.max_distance_from_end.map_or(0, |distance| input.len().saturating_sub(distance as usize)));
        (start <= input.len())
            .then(|| start - usize::from(self.decodes_surrogate_pairs && text::splits_pair(input, start)))
    }

    pub(crate) fn memory_use(&self) -> usize {
        let classes = self.classes.list.iter().map(|class| size_of::<Class>() + size_of_val(class.high.ranges()));
        let bytecode_size = size_of_val(&*self.ops) + size_of_val(&*self.tests) + classes.sum::<usize>();
        size_of::<Program>() + bytecode_size + self.tier.memory_use()
    }
}
