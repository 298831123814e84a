//! Compiles the bytecode of a hot regular expression to machine code.
//!
//! `propfan-regexp` decides when to compile and runs the result. It reaches this crate only through
//! [`NativeCompiler`], so neither it nor its dependents depend on `propfan-codegen`.

mod classes;
mod registers;
mod top_entry;
mod translate;

use propfan_codegen::CodeSpace;
use propfan_regexp::native::{Encoding, Helpers, NativeCode, NativeCompiler, Program};

/// A larger program would take long to compile, and seldom fits the processor's caches.
const MAX_INSTRUCTIONS: usize = 1 << 16;

/// Creates a compiler with its own executable memory, for [`propfan_regexp::Scratch::enable_jit`].
pub fn create_compiler() -> Box<dyn NativeCompiler> {
    Box::new(Compiler { code_space: CodeSpace::new() })
}

struct Compiler {
    code_space: CodeSpace,
}

// SAFETY: the header of `translate` shows that the code for `program` follows the C ABI and stays within the buffers of
// its `MatchState`. `owner` is the installed `Code`, which keeps `addresses` executable until it is dropped.
unsafe impl NativeCompiler for Compiler {
    fn compile(&self, program: &Program, encoding: Encoding, helpers: Helpers) -> Option<NativeCode> {
        if program.ops.len() + program.tests.len() > MAX_INSTRUCTIONS {
            return None;
        }
        let (code, tables) = translate::translate(program, encoding, helpers);
        let code = self.code_space.install(code).ok()?;
        let addresses = code.address()..code.address() + code.size_in_bytes();
        Some(NativeCode { addresses, tables, owner: Box::new(code) })
    }
}
