//! The feedback that is stored beside each instruction: its operand types and branch counts, or the index of its site.

use std::cell::Cell;

use propfan_bytecode::Instruction;

use crate::{Unpacked, Value};

/// The set of operand types that an instruction has seen outside its int32 fast path.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct TypeFeedback(pub u8);

impl TypeFeedback {
    pub const INT: TypeFeedback = TypeFeedback(1);
    pub const DOUBLE: TypeFeedback = TypeFeedback(2);
    pub const STRING: TypeFeedback = TypeFeedback(4);
    pub const BOOLEAN: TypeFeedback = TypeFeedback(8);
    pub const NULLISH: TypeFeedback = TypeFeedback(16);
    pub const OBJECT: TypeFeedback = TypeFeedback(32);
    /// A symbol or a BigInt.
    pub const OTHER: TypeFeedback = TypeFeedback(64);
    /// A result was not an int32.
    pub const OVERFLOW: TypeFeedback = TypeFeedback(128);

    /// The feedback of a spread: bit `n` for an array of length `n` below 7, and bit 7 for any other iterable.
    pub(crate) fn of_spread(iterable: Value) -> TypeFeedback {
        TypeFeedback(1 << iterable.as_array().map_or(usize::MAX, crate::Array::len).min(7))
    }

    /// The array lengths that a spread has recorded. It yields none unless all iterables were short arrays.
    pub fn spread_lengths(self) -> impl Iterator<Item = u32> {
        (0..7).filter(move |length| self.0 >> length & 1 != 0 && self.0 >> 7 == 0)
    }

    #[inline]
    pub fn of(value: Value) -> TypeFeedback {
        match value.unpack() {
            Unpacked::Number(_) if value.is_int() => TypeFeedback::INT,
            Unpacked::Number(_) => TypeFeedback::DOUBLE,
            Unpacked::String(_) => TypeFeedback::STRING,
            Unpacked::Boolean(_) => TypeFeedback::BOOLEAN,
            Unpacked::Undefined | Unpacked::Null => TypeFeedback::NULLISH,
            Unpacked::Object(_) => TypeFeedback::OBJECT,
            Unpacked::Symbol(_) | Unpacked::BigInt(_) => TypeFeedback::OTHER,
        }
    }

    pub const fn or(self, other: TypeFeedback) -> TypeFeedback {
        TypeFeedback(self.0 | other.0)
    }

    pub const fn is_subset_of(self, other: TypeFeedback) -> bool {
        self.0 & !other.0 == 0
    }

    pub const fn has(self, other: TypeFeedback) -> bool {
        self.0 & other.0 != 0
    }
}

/// An instruction with its feedback: the index of its site if it has one, and otherwise its [`TypeFeedback`] and branch
/// counts.
#[repr(C, align(4))]
pub struct Op {
    pub instruction: Instruction,
    feedback: [Cell<u8>; 4],
}

impl Op {
    pub(crate) const TYPE_FEEDBACK_OFFSET: usize = std::mem::offset_of!(Op, feedback);
    /// The offset of two bytes: how often the branch was not taken, and then how often it was. Both saturate at 255.
    pub const COUNTS_OFFSET: usize = Self::TYPE_FEEDBACK_OFFSET + 2;

    pub(super) fn new(instruction: Instruction, site_index: usize) -> Op {
        Op { instruction, feedback: (site_index as u32).to_le_bytes().map(Cell::new) }
    }

    #[inline(always)]
    pub(super) fn site_index(&self) -> usize {
        let [a, b, c, d] = &self.feedback;
        u32::from_le_bytes([a.get(), b.get(), c.get(), d.get()]) as usize
    }

    #[inline(always)]
    pub fn type_feedback(&self) -> TypeFeedback {
        TypeFeedback(self.feedback[0].get())
    }

    #[inline(always)]
    pub fn record_types(&self, types: TypeFeedback) {
        self.feedback[0].update(|bits| bits | types.0);
    }

    /// How often this branch was taken if `jumped`, or else not taken, saturating at 255.
    pub fn branch_count(&self, jumped: bool) -> u8 {
        self.feedback[2 + usize::from(jumped)].get()
    }

    #[inline(always)]
    pub(crate) fn record_branch(&self, jumped: bool) {
        self.feedback[2 + usize::from(jumped)].update(|count| count.saturating_add(1));
    }
}
