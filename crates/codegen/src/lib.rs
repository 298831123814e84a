//! The graph library and the machine-code back end. It knows nothing of JavaScript.
//!
//! Write a [`machine::Function`] with a [`machine::Builder`], [`compile`] it on any thread, install the result in a
//! [`CodeSpace`], and [`enter`] it. Code that needs no optimizer is written with the [`assembler`].

#[cfg(target_arch = "aarch64")]
mod a64;
pub mod assembler;
mod buffer;
mod code;
pub mod compiler_thread;
mod convention;
mod emit;
pub mod graph;
pub mod index;
pub mod inspect;
mod inst;
mod lir;
pub mod machine;
mod options;
mod passes;
mod pipeline;
mod regalloc;
mod select;
mod vectorize;
#[cfg(target_arch = "x86_64")]
mod x64;

cfg_select! {
    target_arch = "x86_64" => { use self::x64 as target; }
    target_arch = "aarch64" => { use self::a64 as target; }
    _ => { compile_error!("there is no back end for this processor: build without the features `jit` and `wasm`"); }
}

pub use self::code::{
    Code, CodeSpace, CompiledCode, DeoptExit, DeoptHandler, Metadata, PassReport, SavedState, Site, Statistics,
};
pub use self::convention::caller_of_frame;
pub use self::options::{CompileError, Deoptimization, Options};
pub use self::pipeline::{compile, pass_names};
pub use self::target::{Features, enter, return_from_frame};
pub use self::vectorize::{BailoutReason, VectorizationResult};
