//! The resource limits and errors of the parser and the bytecode compiler.

use std::fmt;

#[derive(Clone, Copy)]
pub struct Limits<'a> {
    /// Recursion stops when the stack pointer falls below this address.
    pub stack_limit: usize,
    /// The bytes of working memory that one compilation may hold.
    pub memory: usize,
    /// Polled every few thousand nodes. Returning true aborts with [`CompileError::Interrupted`].
    /// It gets the bytes in use.
    pub interrupted: &'a dyn Fn(usize) -> bool,
}

impl Limits<'_> {
    /// Allows `bytes` more of the calling thread's stack, and limits nothing else.
    pub fn with_stack(bytes: usize) -> Limits<'static> {
        Limits { stack_limit: stack_pointer().saturating_sub(bytes), memory: usize::MAX, interrupted: &|_| false }
    }

    #[inline(always)]
    pub fn stack_exhausted(&self) -> bool {
        stack_pointer() < self.stack_limit
    }

    /// Checks `bytes_in_use` against the memory limit, and then checks for an interrupt.
    pub fn poll(&self, bytes_in_use: usize) -> Result<(), CompileError> {
        if bytes_in_use > self.memory {
            Err(CompileError::OutOfMemory)
        } else if (self.interrupted)(bytes_in_use) {
            Err(CompileError::Interrupted)
        } else {
            Ok(())
        }
    }
}

#[inline(always)]
fn stack_pointer() -> usize {
    let marker = 0u8;
    (&raw const marker).addr()
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum CompileError {
    /// A SyntaxError at a byte offset of the source.
    Syntax {
        message: String,
        offset: u32,
    },
    /// The source nests deeper than the stack allows: a RangeError.
    TooDeep,
    /// The source exceeds a fixed limit, which the message names: a RangeError.
    TooLarge(&'static str),
    OutOfMemory,
    Interrupted,
}

impl fmt::Display for CompileError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            CompileError::Syntax { message, .. } => message,
            CompileError::TooDeep => "Maximum call stack size exceeded",
            CompileError::TooLarge(message) => message,
            CompileError::OutOfMemory => "Out of memory while compiling",
            CompileError::Interrupted => "Interrupted while compiling",
        })
    }
}

impl std::error::Error for CompileError {}
