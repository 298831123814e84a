//! The working memory of a match, and its result.

use std::ops::Range;

use crate::MatchError;
use crate::native::{Jit, NativeCompiler};
use crate::program::Label;

/// The value in the registers of a group that has not matched.
pub const UNSET: u32 = u32::MAX;

const INITIAL_ENTRIES: usize = 128;
/// A stack that grew past this is freed after its match.
const RETAINED_ENTRIES: usize = 1 << 16;

/// An entry of the backtrack stack.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct StackEntry {
    pub position: u32,
    pub label: Label,
}

/// Memory that matches share, one at a time, so that they need not allocate.
pub struct Scratch {
    pub(crate) registers: Vec<u32>,
    /// The registers of the last match that succeeded, and its number of groups.
    last_match: (Vec<u32>, usize),
    /// The backtrack stack. All of it is initialized; each match tracks the height itself.
    pub(crate) stack: Vec<StackEntry>,
    max_entries: usize,
    pub(crate) jit: Option<Jit>,
}

impl Default for Scratch {
    fn default() -> Scratch {
        Scratch::with_stack_limit(Scratch::DEFAULT_STACK_BYTES)
    }
}

impl Scratch {
    pub const DEFAULT_STACK_BYTES: usize = 128 << 20;

    /// A match that needs more than `bytes` of stack ends with [`MatchError::StackOverflow`].
    pub fn with_stack_limit(bytes: usize) -> Scratch {
        let max_entries = bytes.min(i32::MAX as usize) / size_of::<StackEntry>();
        Scratch { registers: Vec::new(), last_match: (Vec::new(), 0), stack: Vec::new(), max_entries, jit: None }
    }

    /// Compiles hot patterns with `compiler`; if `eager`, every pattern at its first match.
    pub fn enable_jit(&mut self, compiler: Box<dyn NativeCompiler>, eager: bool) {
        self.jit = Some(Jit { compiler, eager });
    }

    /// The result of the last match that succeeded.
    #[inline]
    pub fn last_captures(&self) -> Option<Captures<'_>> {
        let (registers, group_count) = &self.last_match;
        (*group_count > 0).then(|| Captures(&registers[..group_count * 2]))
    }

    /// Ensures that there are at least `count` registers. They keep stale values from earlier matches.
    #[inline]
    pub(crate) fn ensure_registers(&mut self, count: usize) {
        if self.registers.len() < count {
            self.registers.resize(count, UNSET);
        }
    }

    #[cold]
    pub(crate) fn grow_stack(&mut self) -> Result<(), MatchError> {
        let entries = (self.stack.len() * 8).max(INITIAL_ENTRIES).min(self.max_entries);
        if entries == self.stack.len() || self.stack.try_reserve_exact(entries - self.stack.len()).is_err() {
            return Err(MatchError::StackOverflow);
        }
        self.stack.resize(entries, StackEntry { position: 0, label: Label::BACKTRACK });
        Ok(())
    }

    #[inline]
    pub(crate) fn release_large_stack(&mut self) {
        if self.stack.len() > RETAINED_ENTRIES {
            self.stack = Vec::new();
        }
    }

    #[inline]
    pub(crate) fn commit_captures(&mut self, group_count: usize) -> Captures<'_> {
        std::mem::swap(&mut self.registers, &mut self.last_match.0);
        self.last_match.1 = group_count;
        Captures(&self.last_match.0[..group_count * 2])
    }
}

/// Where each group matched, in code units.
#[derive(Clone, Copy, Debug)]
pub struct Captures<'a>(&'a [u32]);

impl<'a> Captures<'a> {
    /// The inverse of [`Captures::offsets`].
    #[inline]
    pub fn from_offsets(offsets: &'a [u32]) -> Captures<'a> {
        Captures(offsets)
    }

    /// The start and end of each group, for a caller that keeps them past the next match.
    #[inline]
    pub fn offsets(self) -> &'a [u32] {
        self.0
    }

    /// The number of groups, counting the whole match.
    #[inline]
    pub fn count(self) -> usize {
        self.0.len() / 2
    }

    #[inline]
    pub fn whole(self) -> Range<usize> {
        self.0[0] as usize..self.0[1] as usize
    }

    /// `None` if there is no such group, or it took no part in the match.
    #[inline]
    pub fn get(self, group: usize) -> Option<Range<usize>> {
        let &[start, end] = self.0.as_chunks().0.get(group)?;
        (start != UNSET && end != UNSET).then_some(start as usize..end as usize)
    }
}
