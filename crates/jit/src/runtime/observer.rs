//! The interface through which the compilers report events to a profiler.

use std::sync::{Arc, Mutex, PoisonError};

use propfan_codegen::graph::{Origin, SourceFrame, SourceFrameId};
use propfan_codegen::inspect::{Replay, SourceMap};
use propfan_codegen::machine::DeoptExitId;
use propfan_vm::bytecode::{Pc, Reg};
use propfan_vm::{Code, CompilationDependency, Context, Frame, Handle};

use super::pipeline::{self, Listing};
use super::{Jit, OptimizedCode, code_at};
use crate::ir::JsGraph;

/// Receives compiler events on the runtime's thread. No method may allocate on the JavaScript heap.
pub trait Observer {
    /// Baseline or optimized code has been installed.
    fn installed(&self, installed: InstalledCode);

    /// The optimizer has bailed out on `code`, and will never compile it.
    fn bailed_out(&self, code: Code);

    /// Valid optimized code has deoptimized, and the interpreter frames have been rebuilt.
    fn deoptimized(&self, exit: DeoptInfo);

    /// The optimized code of `code` is invalidated. This is called in the middle of the heap change that violates
    /// `dependency`.
    fn invalidated(&self, cx: &Context, code: Code, dependency: CompilationDependency);
}

/// Newly installed machine code.
pub struct InstalledCode<'a> {
    /// The code. It has a source map, whose instruction indices are [`Pc`]s.
    pub machine: &'a propfan_codegen::Code,
    /// The function of each frame in the source map.
    pub frames: Vec<Code>,
    /// The loop header at which the code is entered, if it is OSR code.
    pub entry: Option<Pc>,
    /// Compiles the graph again, to produce a view of each pass. `None` for baseline code.
    pub replay: Option<Replay>,
}

/// The reason for a deopt, as it is reported to an [`Observer`].
#[derive(Clone, Copy)]
pub enum DeoptCause {
    /// A check failed. The text describes the failure.
    CheckFailed(&'static str),
    /// Execution reached code that had never run, and so was not compiled.
    InsufficientFeedback,
    /// A call threw an exception whose handler was not compiled.
    Threw,
}

/// A deopt from valid optimized code to the interpreter.
pub struct DeoptInfo<'a> {
    /// The start address of the machine code.
    pub address: usize,
    pub id: DeoptExitId,
    pub cause: DeoptCause,
    /// The instruction at which the interpreter resumes.
    pub resumes_at: Origin,
    /// The innermost rebuilt frame.
    pub frame: &'a Frame,
    /// The registers of `frame` that hold valid values.
    pub live: &'a [Reg],
    /// The deopt has invalidated the code, which will not be entered again.
    pub invalidates_code: bool,
}

/// The source map of baseline code. `starts` has the code offset of each instruction, followed by the end offset of the
/// last.
pub(super) fn baseline_source_map(code: Code, starts: impl Iterator<Item = usize>) -> Arc<SourceMap> {
    let (frame, count) = (SourceFrameId::new(0), code.code_block().ops.len() as u32);
    let span = |(start, instruction)| (start as u32, (instruction < count).then_some(Origin { frame, instruction }));
    let frames = [SourceFrame { function: code.address(), call: None }].into_iter().collect();
    Arc::new(SourceMap { frames, spans: starts.zip(0..).map(span).collect(), ..SourceMap::default() })
}

impl Jit {
    pub(super) fn notify_observer(&self, notify: impl FnOnce(&dyn Observer)) {
        if let Some(observer) = self.observer.as_deref() {
            notify(observer);
        }
    }

    /// Returns a closure that compiles a copy of `js_graph` again, and records each pass. Recording during the real
    /// compilation would slow it down, and so change the program's behavior.
    pub(super) fn create_replay(&self, js_graph: &JsGraph, token: u64) -> Replay {
        let (js_graph, options) = (Mutex::new(js_graph.clone()), self.options.clone());
        Box::new(move || {
            let (js_graph, mut views) = (js_graph.lock().unwrap_or_else(PoisonError::into_inner).clone(), Vec::new());
            pipeline::compile(js_graph, &options, token, Listing::Views(&mut views));
            views
        })
    }

    pub(super) fn report_installed(&self, optimized: &OptimizedCode) {
        self.notify_observer(|observer| {
            let super::optimized::InstalledData { machine, deopt_data, .. } = optimized.installed();
            let frames = deopt_data.frames.values().iter().map(|frame| code_at(frame.code)).collect();
            observer.installed(InstalledCode {
                machine,
                frames,
                entry: optimized.osr_pc,
                replay: optimized.replay.take(),
            });
        });
    }
}
