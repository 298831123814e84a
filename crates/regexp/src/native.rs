//! Tier-up from the interpreter to native code, and the interface to the code generator (`propfan-regexp-jit`).
//!
//! Once a [`Program`] is hot, the [`NativeCompiler`] of the [`Scratch`] turns it into a C function. Each match then
//! fills in a [`MatchState`] and calls that function directly. The contract of [`NativeCompiler`] makes the call sound.

use std::cell::{Cell, OnceCell};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

pub use crate::ast::UNBOUNDED;
pub use crate::charset::{CharSet, MAX_CODE_POINT};
pub use crate::first_set::{Bitmap, FirstSet};
pub use crate::prefilter::Prefilter;
pub use crate::program::{Class, ClassId, Label, Op, Program, Register, Source, Test};
pub use crate::scratch::{StackEntry, UNSET};
pub use crate::text::{Direction, Encoding};

use crate::MatchError;
use crate::interpreter::{self, POLL_INTERVAL};
use crate::scratch::Scratch;
use crate::text::Unit;

/// The number of matches against short input that cost about as much to interpret as one compilation.
const TIER_UP_THRESHOLD: usize = 64;
/// This many code units of input count as one more match toward [`TIER_UP_THRESHOLD`].
const UNITS_PER_MATCH: usize = 32;

/// A generator of native code for regular expressions.
///
/// # Safety
/// The code that `compile` returns must start with an [`EntryPoint`] that implements `program` for input in `encoding`,
/// and must stay executable until [`NativeCode::owner`] is dropped. It may access only the buffers that its
/// [`MatchState`] points to, within their bounds, and must call `helpers` as their contracts require.
pub unsafe trait NativeCompiler: Send {
    /// Returns `None` if `program` is too large or there is no executable memory. It is then always interpreted.
    fn compile(&self, program: &Program, encoding: Encoding, helpers: Helpers) -> Option<NativeCode>;
}

/// The signature of generated code. It searches from the position `start`, and returns an [`ExitStatus`].
pub type EntryPoint = unsafe extern "C" fn(state: *mut MatchState, start: usize) -> u64;

/// The installed code of one [`Program`].
pub struct NativeCode {
    /// The address range of the code. It starts with the [`EntryPoint`].
    pub addresses: Range<usize>,
    /// The lookup tables that the code reads through [`MatchState::tables`].
    pub tables: Vec<[u8; 256]>,
    /// Frees the executable memory when dropped.
    pub owner: Box<dyn Send>,
}

/// The addresses of the C functions that generated code calls.
pub struct Helpers {
    /// `(state, position, op_index) -> i64`: runs an [`Op::BackReference`] or [`Op::SkipToCandidate`], and returns the
    /// new position or [`FAILED`].
    pub execute_op: usize,
    /// `(state) -> u64`: resets [`MatchState::fuel`], and returns zero if the match must stop.
    pub poll_interrupt: usize,
}

/// The result of an [`EntryPoint`].
#[derive(Clone, Copy)]
pub enum ExitStatus {
    Rejected,
    Accepted,
    StackFull,
    Interrupted,
}

/// The result of [`Helpers::execute_op`] when the instruction fails.
pub const FAILED: i64 = -1;

/// The state of one call of generated code, which accesses the public fields by offset.
pub struct MatchState<'a> {
    pub input: *const (),
    /// The length of `input` in code units.
    pub length: usize,
    /// At least [`Program::register_count`] registers.
    pub registers: *mut u32,
    pub tables: *const [u8; 256],
    /// The backtrack stack is `stack..stack_end`.
    pub stack: *mut StackEntry,
    pub stack_end: *mut StackEntry,
    /// The work that remains before the next interrupt poll.
    pub fuel: isize,
    program: &'a Program,
    poll: &'a mut dyn FnMut() -> bool,
    /// The payload of a panic in `poll`. It cannot unwind through generated code, so it is resumed after the return.
    panic: ManuallyDrop<Option<Box<dyn std::any::Any + Send>>>,
}

/// The compiler and tier-up policy of a [`Scratch`].
pub(crate) struct Jit {
    pub compiler: Box<dyn NativeCompiler>,
    /// Compile each program at its first match.
    pub eager: bool,
}

/// The hotness counter and native code of one [`Program`].
#[derive(Default)]
pub(crate) struct TieringState {
    hotness: Cell<usize>,
    /// Holds `None` if compilation failed.
    code: OnceCell<Option<NativeCode>>,
}

impl TieringState {
    /// Returns the native code. Until there is any, counts a match against `length` code units toward tier-up.
    #[inline(always)]
    pub fn get_or_tier_up<U: Unit>(
        &self,
        program: &Program,
        length: usize,
        jit: &Jit,
        has_grown: &Cell<bool>,
    ) -> Option<&NativeCode> {
        match self.code.get() {
            Some(code) => code.as_ref(),
            None => self.count_match::<U>(program, length, jit, has_grown),
        }
    }

    #[inline(never)]
    fn count_match<U: Unit>(
        &self,
        program: &Program,
        length: usize,
        jit: &Jit,
        has_grown: &Cell<bool>,
    ) -> Option<&NativeCode> {
        self.hotness.update(|hotness| hotness + 1 + length / UNITS_PER_MATCH);
        if !jit.eager && self.hotness.get() < TIER_UP_THRESHOLD {
            return None;
        }
        has_grown.set(true);
        let helpers = Helpers {
            execute_op: execute_op::<U> as *const () as usize,
            poll_interrupt: poll_interrupt as *const () as usize,
        };
        self.code.get_or_init(|| jit.compiler.compile(program, U::ENCODING, helpers)).as_ref()
    }

    pub fn code(&self) -> Option<&NativeCode> {
        self.code.get()?.as_ref()
    }

    pub fn memory_use(&self) -> usize {
        self.code().map_or(0, |code| code.addresses.len() + size_of_val(&*code.tables))
    }
}

impl NativeCode {
    /// Searches `input` from `start`. If it returns true, the captures are in `scratch.registers`.
    ///
    /// # Safety
    /// A [`NativeCompiler`] produced `self` for `program` and `U::ENCODING`, `start <= input.len() <=
    /// MAX_INPUT_LENGTH`, and `scratch.registers` has at least `program.register_count` elements.
    #[inline(always)]
    pub(crate) unsafe fn run<U: Unit>(
        &self,
        program: &Program,
        input: &[U],
        start: usize,
        scratch: &mut Scratch,
        poll: &mut dyn FnMut() -> bool,
    ) -> Result<bool, MatchError> {
        loop {
            let stack = scratch.stack.as_mut_ptr_range();
            let mut state = MatchState {
                input: input.as_ptr().cast(),
                length: input.len(),
                registers: scratch.registers.as_mut_ptr(),
                tables: self.tables.as_ptr(),
                stack: stack.start,
                stack_end: stack.end,
                fuel: POLL_INTERVAL,
                program,
                poll,
                panic: ManuallyDrop::new(None),
            };
            // SAFETY: by the contract of `NativeCompiler`, `addresses.start` is an `EntryPoint` that `self.owner` keeps
            // executable and that stays within the buffers of `state`. They are borrowed for the whole call.
            let status =
                unsafe { std::mem::transmute::<usize, EntryPoint>(self.addresses.start)(&raw mut state, start) };
            if status <= ExitStatus::Accepted as u64 {
                return Ok(status == ExitStatus::Accepted as u64);
            }
            if status == ExitStatus::Interrupted as u64 {
                return state.panic.take().map_or(Err(MatchError::Interrupted), |panic| resume_unwind(panic));
            }
            // The stack grows eightfold, so restarting the match is cheap, and the code needs no resume points.
            scratch.grow_stack()?;
        }
    }
}

/// See [`Helpers::execute_op`].
///
/// # Safety
/// `state` belongs to a running call of [`NativeCode::run`] with the same `U`.
unsafe extern "C" fn execute_op<U: Unit>(state: &mut MatchState, position: usize, op_index: usize) -> i64 {
    // SAFETY: `NativeCode::run` took `state.input` from a slice of `state.length` units of type `U`, and
    // `state.registers` from one of at least `register_count` registers. Both outlive the match.
    let (input, registers) = unsafe {
        let input = std::slice::from_raw_parts(state.input.cast::<U>(), state.length);
        (input, std::slice::from_raw_parts(state.registers, state.program.register_count))
    };
    let new_position = match state.program.ops[op_index] {
        Op::BackReference { start, folding, direction } => {
            let group = [registers[start.index()], registers[start.index() + 1]];
            interpreter::match_back_reference(input, position, group, folding, direction, &mut state.fuel)
        }
        _ => state.program.prefilter.as_ref().and_then(|prefilter| prefilter.find(input, position)),
    };
    new_position.map_or(FAILED, |position| position as i64)
}

/// See [`Helpers::poll_interrupt`].
extern "C" fn poll_interrupt(state: &mut MatchState) -> u64 {
    state.fuel = POLL_INTERVAL;
    let outcome = catch_unwind(AssertUnwindSafe(&mut *state.poll));
    outcome.map_err(|panic| *state.panic = Some(panic)).unwrap_or(false).into()
}
