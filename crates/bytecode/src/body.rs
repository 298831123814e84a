//! The bytecode and side tables of a compiled function. They contain no heap references, so runtimes can share them.

use std::sync::Arc;

use crate::{FunctionTemplate, Instruction, Pc, Site, Source, Span, Text};

pub struct Body {
    pub instructions: Box<[Instruction]>,
    pub constants: Box<[Constant]>,
    pub functions: Box<[Arc<FunctionTemplate>]>,
    pub switch_tables: Box<[SwitchTable]>,
    /// Sorted by `catch`, so inner ranges come before those that contain them.
    pub handlers: Box<[Handler]>,
    /// The static data of `Runtime` instructions.
    pub sites: Box<[Site]>,
    /// Includes the fixed registers and the parameters.
    pub register_count: u16,
    pub parameter_count: u16,
    pub(crate) source: Arc<Source>,
    /// A source offset for each instruction.
    pub(crate) positions: Box<[u32]>,
    /// The span of each call's callee expression, sorted by the call's `Pc`.
    pub(crate) callees: Box<[(Pc, Span)]>,
}

pub enum Constant {
    Number(f64),
    String(Text),
    /// Digits as in the source, with any radix prefix, without separators or the `n`.
    BigInt(Box<str>),
    Symbol(WellKnownSymbol),
    /// The distinct keys of an object literal: no array index, and not `__proto__`.
    Keys(Box<[Text]>),
    /// A helper value that the standard library provides to its JavaScript built-ins, by name.
    Helper(Box<str>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum WellKnownSymbol {
    Iterator,
    AsyncIterator,
    /// The engine's private name for the frame of a generator.
    GeneratorFrame,
}

/// `targets[n]` is the target for the value `first + n`. All targets come after the `Switch`.
pub struct SwitchTable {
    pub first: i32,
    pub targets: Box<[Pc]>,
}

/// A throw from `start..end` continues at `catch`, which is not before `end`.
#[derive(Clone, Copy)]
pub struct Handler {
    pub start: Pc,
    pub end: Pc,
    pub catch: Pc,
}

impl Body {
    /// The source offset that an error at `pc` is reported at.
    pub fn position(&self, pc: Pc) -> u32 {
        self.positions[pc.index()]
    }

    /// The expression that the instruction at `pc` calls, constructs or iterates, for error messages.
    pub fn callee_text(&self, pc: Pc) -> Option<String> {
        const MAX_LENGTH: u32 = 120;
        let (_, span) = self.callees[self.callees.binary_search_by_key(&pc, |&(pc, _)| pc).ok()?];
        if span.end - span.start > MAX_LENGTH {
            return None;
        }
        Some(self.source.single_line_slice(span))
    }

    /// Returns the `Catch` instruction of the innermost handler whose range contains `pc`.
    pub fn handler_for(&self, pc: Pc) -> Option<Pc> {
        let ahead = &self.handlers[self.handlers.partition_point(|handler| handler.catch <= pc)..];
        ahead.iter().find(|handler| (handler.start..handler.end).contains(&pc)).map(|handler| handler.catch)
    }
}
