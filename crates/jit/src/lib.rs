//! The baseline and optimizing JavaScript compilers, and deoptimization back to the interpreter when a speculation
//! fails.
//!
//! A function that reaches the first threshold gets [`baseline`] code. For a hot function, [`build`] makes a graph of
//! [`ir`] operators from bytecode and type feedback, the [`passes`] optimize the graph, and [`lower`] converts it to
//! the back end's machine graph. The [`runtime`] decides when to compile, and installs and invalidates the code.

mod baseline;
mod build;
mod ir;
mod lower;
mod passes;
mod runtime;

use std::rc::Rc;
use std::sync::Arc;

use propfan_vm::Context;

use self::runtime::Jit;
pub use self::runtime::observer::{DeoptCause, DeoptInfo, InstalledCode, Observer};

/// The configuration of one runtime's compilers.
#[derive(Default, Clone)]
pub struct Options {
    /// The passes and tiers to skip, from [`pass_names`].
    pub disabled: Vec<String>,
    /// Optimizes a function on its second call, and a loop on its second iteration.
    pub eager: bool,
    /// Deoptimizes at pseudo-random instructions, to stress the deoptimizer. Implies `eager`.
    pub force_deopts: bool,
    /// The name of the function whose graphs, machine code and deopts are printed. With `*`, the deopts and
    /// invalidations of all functions are printed.
    pub print_graph: Option<String>,
    /// Receives the printed text. The default is standard error.
    pub printer: Option<Arc<Printer>>,
    /// The instruction set extensions that optimized code may use. The default is all that the processor has.
    pub features: Option<propfan_codegen::Features>,
    /// Set for an [`Observer`]: the address at which every call into Rust records the stack pointer.
    host_call_record: Option<usize>,
}

/// A sink for the output of [`Options::print_graph`]. It may be called from the compiler thread.
pub type Printer = dyn Fn(&str) + Send + Sync;

impl Options {
    fn is_enabled(&self, name: &str) -> bool {
        !self.disabled.iter().any(|disabled| disabled == name)
    }

    fn is_observed(&self) -> bool {
        self.host_call_record.is_some()
    }

    fn print(&self, text: &str) {
        use std::io::Write;
        match &self.printer {
            Some(printer) => printer(text),
            None => _ = std::io::stderr().write_all(text.as_bytes()),
        }
    }
}

/// Registers the compilers with the runtime of `cx`. Must be called before any script runs, outside [`Context::run`].
pub fn install(cx: &Context, options: Options, observer: Option<Rc<dyn Observer>>) {
    let host_call_record = observer.as_ref().map(|_| cx.call_stack.exit_stack_pointer().as_ptr().addr());
    cx.set_compiler(Jit::new(
        cx,
        Options { eager: options.eager || options.force_deopts, host_call_record, ..options },
        observer,
    ));
}

/// The names of all tiers and passes that [`Options::disabled`] accepts.
pub fn pass_names() -> Vec<&'static str> {
    let mut names = vec![
        "baseline",
        "optimizer",
        "background",
        "on-stack-replacement",
        "specialization",
        "inlining",
        "inline-builtins",
        "constant-fields",
        "for-in-unrolling",
        "loop-peeling",
    ];
    for name in
        passes::PASSES.iter().filter(|pass| !pass.required).map(|pass| pass.name).chain(propfan_codegen::pass_names())
    {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

/// The compilers' counters by name. The list is empty if [`install`] was not called for `cx`.
pub fn statistics(cx: &Context) -> Vec<(&'static str, u64)> {
    let Some(Jit { statistics, .. }) = cx.layers.compiler.get() else { return Vec::new() };
    vec![
        ("baseline", statistics.baseline.get()),
        ("optimized", statistics.optimized.get()),
        ("deopts", statistics.deopts.get()),
        ("invalidated", statistics.invalidated.get()),
        ("refused", statistics.bailouts.get()),
        ("replaced_frames", statistics.osr_entries.get()),
        ("vectorized_loops", statistics.vectorized_loops.get()),
    ]
}
