//! The options of a compilation, and the ways in which it can fail.

use std::fmt;
use std::sync::atomic::AtomicBool;

use crate::code::DeoptHandler;
use crate::target::Features;

/// What a function's deopt exits call.
#[derive(Clone, Copy, Debug)]
pub struct Deoptimization {
    pub handler: DeoptHandler,
    /// Passed to `handler` unchanged.
    pub token: u64,
    /// As [`Call::exit_frame_offset`](crate::machine::Call::exit_frame_offset), for the call of `handler`.
    pub exit_frame_offset: Option<i32>,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub features: Features,
    /// Required if the function has a deopt exit.
    pub deoptimization: Option<Deoptimization>,
    /// Compiles for a baseline tier: skips the graph optimizations and the vectorizer.
    pub baseline: bool,
    /// Names from [`pass_names`](crate::pass_names) to skip. Other names are ignored.
    pub disabled: Vec<String>,
    /// Verifies the graph after each pass, and the register allocation; a violation panics. On in debug builds.
    pub verify: bool,
    /// Puts each pass's time in [`CompiledCode::passes`](crate::CompiledCode::passes).
    pub time: bool,
    /// Puts each pass's output, as text, in [`CompiledCode::passes`](crate::CompiledCode::passes).
    pub dump: bool,
    /// Puts each pass's output, as data, in [`CompiledCode::views`](crate::CompiledCode::views).
    pub inspect: bool,
    /// For a profiler: each host call that records no exit frame stores the stack pointer at this address.
    pub host_call_record: Option<usize>,
    /// The largest frame allowed. A frame is written before any stack check, so this many bytes beyond the stack limit
    /// must be usable.
    pub max_frame_bytes: u32,
    /// Vector loops are skipped at run time once this flag is set, because they may rewrite bytes that the scalar loop
    /// would not store to, and may tear elements. `None` means that no other thread ever accesses the code's memory.
    pub memory_is_shared: Option<&'static AtomicBool>,
    /// For accesses that may fault: the offset, from their base address, of a word that holds the accessible length in
    /// bytes. Only calls may change that word. With `None`, loops with such accesses are not vectorized.
    pub guarded_length: Option<i32>,
    /// Whether the code can distinguish a signalling NaN from the quiet NaN that arithmetic turns it into.
    pub observes_nans: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            features: Features::detect(),
            deoptimization: None,
            baseline: false,
            disabled: Vec::new(),
            verify: cfg!(debug_assertions),
            time: false,
            dump: false,
            inspect: false,
            host_call_record: None,
            max_frame_bytes: 64 << 10,
            memory_is_shared: None,
            guarded_length: None,
            observes_nans: false,
        }
    }
}

impl Options {
    pub(crate) fn is_enabled(&self, name: &str) -> bool {
        !self.disabled.iter().any(|disabled| disabled == name)
    }
}

/// Why a valid function could not be compiled.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum CompileError {
    FrameTooLarge,
    TooComplex,
    UnsupportedProcessor,
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            CompileError::FrameTooLarge => "the function needs too large a stack frame",
            CompileError::TooComplex => "the function has too many values live across too many blocks",
            CompileError::UnsupportedProcessor => "compiling needs a processor with SSE4.2 and POPCNT, or NEON",
        })
    }
}

impl std::error::Error for CompileError {}
