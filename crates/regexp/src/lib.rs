//! ECMAScript regular expressions over Latin-1 and UTF-16 text.
//!
//! ```text
//! pattern ─ parser ─ ast ─ lower ─ tree ─ emit ─ program ─ interpreter, or native code when hot
//! ```
//!
//! Parsing finds every early error. The later stages run at the first match, separately for each encoding of the
//! input, so a Latin-1 program never tests for surrogates. `propfan-regexp-jit` generates the native code.

mod ast;
mod case;
mod charset;
mod emit;
mod error;
mod factor;
mod first_set;
mod flags;
mod interpreter;
mod lower;
pub mod native;
mod parser;
mod prefilter;
mod program;
mod property;
mod scratch;
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), path = "no_shufti.rs")]
mod shufti;
mod text;
mod tree;

use std::cell::{Cell, OnceCell};

pub use ast::NamedGroup;
pub use error::{MatchError, SyntaxError};
pub use flags::Flags;
pub use scratch::{Captures, Scratch};
pub use text::Text;

use program::Program;
use text::Unit;

/// Finds the early errors of a pattern without compiling it.
pub fn validate(pattern: Text<'_>, flags: Flags) -> Result<(), SyntaxError> {
    parser::parse(pattern, flags).map(drop)
}

/// A lazily compiled program. It holds `None` if the pattern is too large.
type Compiled = OnceCell<Option<Box<Program>>>;

/// A valid pattern, compiled on first use.
pub struct Regex {
    pattern: ast::Pattern,
    latin1: Compiled,
    utf16: Compiled,
    has_grown: Cell<bool>,
}

impl Regex {
    pub fn new(pattern: Text<'_>, flags: Flags) -> Result<Regex, SyntaxError> {
        Ok(Regex {
            pattern: parser::parse(pattern, flags)?,
            latin1: OnceCell::new(),
            utf16: OnceCell::new(),
            has_grown: Cell::new(false),
        })
    }

    #[inline]
    pub fn flags(&self) -> Flags {
        self.pattern.flags
    }

    /// The number of capture groups, counting the whole match as group 0.
    #[inline]
    pub fn group_count(&self) -> usize {
        self.pattern.group_count as usize
    }

    /// The group names, in the order of their first appearance.
    #[inline]
    pub fn named_groups(&self) -> &[NamedGroup] {
        &self.pattern.names
    }

    /// An estimate of the bytes that a pattern of this length takes before its first match.
    pub fn parsed_size(length: usize) -> usize {
        length.min(parser::MAX_LENGTH) * size_of::<ast::Node>()
    }

    /// An estimate of the bytes held, which grows when a match compiles the pattern.
    pub fn memory_use(&self) -> usize {
        let programs = [&self.latin1, &self.utf16].into_iter().filter_map(|cell| cell.get()?.as_ref());
        Regex::parsed_size(self.pattern.length) + programs.map(|program| program.memory_use()).sum::<usize>()
    }

    /// The address ranges of the native code that has been compiled so far.
    pub fn native_code_ranges(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let all = [&self.latin1, &self.utf16].into_iter().filter_map(|cell| cell.get()?.as_ref()?.tier.code());
        all.map(|code| code.addresses.clone())
    }

    /// Whether a match has compiled something since the last call.
    #[inline]
    pub fn take_has_grown(&self) -> bool {
        self.has_grown.take()
    }

    /// Whether the code unit at `start` proves that [`Self::exec`] would find nothing, as it does for most of the
    /// patterns that a lexer tries. A false result proves nothing.
    #[inline(always)]
    pub fn fails_quick_check(&self, input: Text<'_>, start: usize) -> bool {
        #[inline(always)]
        fn fails<U: Unit>(program: &Compiled, input: &[U], start: usize) -> bool {
            matches!(program.get(), Some(Some(program)) if program.fails_quick_check(input, start))
        }
        match input {
            Text::Latin1(units) => fails(&self.latin1, units, start),
            Text::Utf16(units) => fails(&self.utf16, units, start),
        }
    }

    /// Finds the first match at or after `start`, or only at `start` if the pattern is sticky.
    ///
    /// `poll` stops the match by returning `false`. It is called periodically during a long match, and at each level of
    /// nesting while the pattern is compiled, so that it can check the depth of the thread's stack.
    #[inline(always)]
    pub fn exec<'s>(
        &self,
        input: Text<'_>,
        start: usize,
        scratch: &'s mut Scratch,
        poll: &mut dyn FnMut() -> bool,
    ) -> Result<Option<Captures<'s>>, MatchError> {
        let found = match input {
            Text::Latin1(units) => self.run(&self.latin1, units, start, scratch, poll),
            Text::Utf16(units) => self.run(&self.utf16, units, start, scratch, poll),
        };
        scratch.release_large_stack();
        Ok(found?.then(|| scratch.commit_captures(self.group_count())))
    }

    #[cold]
    fn compile<'a>(
        &self,
        cell: &'a Compiled,
        encoding: text::Encoding,
        poll: &mut dyn FnMut() -> bool,
    ) -> Result<&'a Option<Box<Program>>, MatchError> {
        let program = match lower::lower(&self.pattern, encoding, poll) {
            Err(MatchError::Interrupted) => return Err(MatchError::Interrupted),
            tree => tree.ok().map(|tree| Box::new(emit::emit(&self.pattern, tree))),
        };
        self.has_grown.set(true);
        Ok(cell.get_or_init(|| program))
    }

    #[inline(always)]
    fn run<U: Unit>(
        &self,
        program: &Compiled,
        input: &[U],
        start: usize,
        scratch: &mut Scratch,
        poll: &mut dyn FnMut() -> bool,
    ) -> Result<bool, MatchError> {
        let program = match program.get() {
            Some(compiled) => compiled,
            None => self.compile(program, U::ENCODING, poll)?,
        };
        let program = program.as_deref().ok_or(MatchError::TooLarge)?;
        if input.len() > text::MAX_INPUT_LENGTH {
            return Err(MatchError::TooLarge);
        }
        let Some(start) = program.get_search_start(input, start) else { return Ok(false) };
        scratch.ensure_registers(program.register_count);
        if let Some(jit) = &scratch.jit
            && let Some(native) = program.tier.get_or_tier_up::<U>(program, input.len(), jit, &self.has_grown)
        {
            // SAFETY: `native` was compiled for `program`, which is only run with this `U`. `input` is at most
            // `MAX_INPUT_LENGTH` units long, `get_search_start` returns only a `start <= input.len()`, and `scratch` has
            // the program's registers.
            return unsafe { native.run(program, input, start, scratch, poll) };
        }
        interpreter::run(program, input, start, scratch, poll)
    }
}
