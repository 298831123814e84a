//! The interface through which a profiler observes WebAssembly compilation.

use std::sync::Arc;

use propfan_codegen::Code;
use propfan_codegen::inspect::Replay;

use crate::compiler::Compiler;
use crate::decode::{FunctionIndex, ModuleInfo};
use crate::translate::Tier;

/// Is notified of each piece of WebAssembly code that the runtime installs.
pub trait Observer {
    /// `code` has a source map whose functions are function indices and whose instructions are byte offsets in the
    /// module.
    fn function_installed(&self, code: &Code, function: CompiledFunction);

    /// `code` is an adapter that passes arguments between Rust and WebAssembly.
    fn wrapper_installed(&self, code: &Code);
}

/// Identifies one compilation of a function. It keeps the decoded module alive.
#[derive(Clone)]
pub struct CompiledFunction {
    pub(super) compiler: Arc<Compiler>,
    pub index: FunctionIndex,
    pub(super) tier: Tier,
}

impl CompiledFunction {
    pub fn module(&self) -> &ModuleInfo {
        &self.compiler.info
    }

    pub fn is_optimized(&self) -> bool {
        self.tier != Tier::Baseline
    }

    /// Returns the offset of the loop body at which this code is entered, if it is OSR code.
    pub fn osr_entry(&self) -> Option<u32> {
        if let Tier::Osr(offset) = self.tier { Some(offset) } else { None }
    }

    /// Returns a closure that recompiles the function and yields its graph after each pass.
    pub fn replay(&self) -> Replay {
        let Self { compiler, index, tier } = self.clone();
        Box::new(move || compiler.collect_pass_views(index, tier))
    }
}
