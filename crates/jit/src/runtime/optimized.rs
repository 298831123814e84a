//! The life cycle of optimized code: request, installation, deopts and invalidation.
//!
//! The heap may change while the compiler thread works, so the compilation dependencies are checked again on
//! installation. From then on, a change that violates one invalidates the code.

use std::cell::{Cell, OnceCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::PoisonError;

use propfan_codegen::CompiledCode;
use propfan_codegen::compiler_thread::{self, Job, Priority};
use propfan_codegen::inspect::Replay;
use propfan_vm::bytecode::Pc;
use propfan_vm::{
    Boxed, Code, Context, ExternalMemoryReservation, Function, Handle, Interrupt, Managed, Trace, Value, VmState,
};

use super::jit_data::JitData;
use super::pipeline::Listing;
use super::{DeoptData, Jit, pipeline};
use crate::build::{Dependencies, OsrEntry, build_graph};
use crate::ir::FrameStateInfo;
use crate::ir::WorkBudget;
use crate::lower::DeoptReason;

/// The number of deopts for reaching pruned code that are tolerated before invalidation. Such a deopt costs far less
/// than a recompilation.
const MAX_SOFT_DEOPTS: u8 = 6;

/// One optimizing compilation of `code`, from its request until it is garbage collected.
#[derive(Trace)]
pub(crate) struct OptimizedCode {
    pub code: Code,
    /// The loop header at which the code is entered, if it is OSR code.
    pub osr_pc: Option<Pc>,
    pub dependencies: Dependencies,
    pub is_valid: Cell<bool>,
    soft_deopt_count: Cell<u8>,
    /// The replay for the observer, until the code is installed.
    pub(super) replay: Cell<Option<Replay>>,
    pub(super) installed: OnceCell<Box<InstalledData>>,
}

/// The machine code of an [`OptimizedCode`], and its deopt data.
#[derive(Trace)]
pub(crate) struct InstalledData {
    pub machine: propfan_codegen::Code,
    pub deopt_data: DeoptData,
    _reservation: ExternalMemoryReservation,
}

impl Managed for OptimizedCode {}

impl OptimizedCode {
    /// The machine code and deopt data. Panics if the code is not installed.
    pub(super) fn installed(&self) -> &InstalledData {
        self.installed.get().expect("code that runs is installed")
    }
}

/// The address of an [`OptimizedCode`] cell and the result of its compilation job: a panic, `None` for a bailout, or
/// the code.
pub(super) type FinishedJob = (usize, std::thread::Result<Option<(CompiledCode, DeoptData)>>);

impl Jit {
    /// Builds the graph of `function` on this thread, and submits the rest of the compilation to the compiler thread.
    pub(super) fn request_optimization(&self, cx: &Context, function: Function, osr_entry: Option<OsrEntry>) {
        cx.observer.with_vm_state(VmState::Compiling, || self.start_compiling(cx, function, osr_entry));
    }

    fn start_compiling(&self, cx: &Context, function: Function, osr_entry: Option<OsrEntry>) {
        let osr_pc = osr_entry.map(|it| it.header);
        let (code, dependencies, replay) = (function.code(), Dependencies::default(), Cell::new(None));
        let (is_valid, soft_deopt_count, installed) = (Cell::new(true), Cell::new(0), OnceCell::new());
        let optimized =
            Boxed::new(cx, OptimizedCode { code, osr_pc, dependencies, is_valid, soft_deopt_count, replay, installed });
        JitData::get_or_create(cx, code).update(
            |jit_data| &jit_data.optimized,
            |all| {
                all.retain(|old| old.is_valid.get());
                all.push(optimized);
            },
        );
        self.pending.borrow_mut().push(optimized);
        let mut js_graph = build_graph(cx, &self.options, &optimized.dependencies, function, osr_entry);
        js_graph.budget = WorkBudget::for_available_bytes(cx.allocator().available_bytes());
        let (options, address) = (self.options.clone(), optimized.address());
        let mut log = (options.print_graph.as_ref() == Some(&code.name()))
            .then(|| format!("=== {} from {osr_pc:?}\n", code.name()));
        let is_synchronous = options.eager || log.is_some() || !options.is_enabled("background");
        let (finished, interrupts, token) =
            (self.finished.clone(), cx.stack_guard.interrupt_handle(), Value::from(optimized).bits());
        optimized.replay.set(self.observer.as_ref().map(|_| self.create_replay(&js_graph, token)));
        let job = move || {
            let listing = log.as_mut().map_or(Listing::None, Listing::Text);
            let result = catch_unwind(AssertUnwindSafe(|| pipeline::compile(js_graph, &options, token, listing)));
            if let Some(log) = log {
                options.print(&log);
            }
            finished.lock().unwrap_or_else(PoisonError::into_inner).push((address, result));
        };
        if is_synchronous {
            job();
            self.install_finished(cx);
        } else {
            let job: Job = Box::new(move || {
                job();
                interrupts.request(Interrupt::Poll);
            });
            if let Err([job]) = compiler_thread::submit(Priority::Normal, [job]) {
                job();
            }
        }
    }

    /// Installs the code of all finished compilation jobs.
    pub(super) fn install_finished(&self, cx: &Context) {
        let finished = std::mem::take(&mut *self.finished.lock().unwrap_or_else(PoisonError::into_inner));
        for (address, result) in finished {
            let position = self.pending.borrow().iter().position(|pending| pending.address() == address);
            let Some(optimized) = position.map(|position| self.pending.borrow_mut().swap_remove(position)) else {
                continue;
            };
            optimized.write_barrier();
            // A compiler panic fails a debug build. A release build treats it as a bailout, since the interpreter can
            // still run the function.
            let compiled =
                result.unwrap_or_else(|panic| if cfg!(debug_assertions) { resume_unwind(panic) } else { None });
            let loops = compiled.iter().flat_map(|(code, _)| &code.loops).filter(|report| report.width.is_ok());
            self.statistics.vectorized_loops.set(self.statistics.vectorized_loops.get() + loops.count() as u64);
            // Optimization is optional, so its result must not bring a script to the heap limit.
            let max_bytes = cx.allocator().available_bytes() / 4;
            let compiled = compiled.filter(|(_, deopt_data)| deopt_data.size_in_bytes() <= max_bytes);
            match compiled.and_then(|(code, deopt_data)| Some((self.code_space.install(code).ok()?, deopt_data))) {
                Some((machine, deopt_data)) => self.install_code(cx, optimized, machine, deopt_data),
                None => {
                    if let Some(jit_data) = JitData::get(optimized.code) {
                        jit_data.profile.is_optimization_disabled.set(true);
                    }
                    optimized.is_valid.set(false);
                    self.notify_observer(|observer| observer.bailed_out(optimized.code));
                    self.statistics.bailouts.update(|count| count + 1);
                }
            }
        }
    }

    /// Installs `machine` as the code of `optimized`, or invalidates `optimized` if a dependency was violated during
    /// compilation.
    fn install_code(
        &self,
        cx: &Context,
        optimized: Boxed<OptimizedCode>,
        machine: propfan_codegen::Code,
        deopt_data: DeoptData,
    ) {
        let dependencies = optimized.dependencies.list.borrow();
        if !dependencies.iter().all(|dependency| dependency.is_valid()) {
            return self.invalidate(optimized);
        }
        for &dependency in dependencies.iter() {
            self.dependents.borrow_mut().entry(dependency.watch()).or_default().push((optimized, dependency));
        }
        let address = machine.address();
        let size = machine.size_in_bytes() + machine.metadata().size_in_bytes() + deopt_data.size_in_bytes();
        optimized.installed.get_or_init(|| {
            Box::new(InstalledData {
                machine,
                deopt_data,
                _reservation: cx.allocator().reserve_external_unchecked(size),
            })
        });
        self.by_address.borrow_mut().insert(address, optimized);
        self.report_installed(&optimized);
        self.statistics.optimized.update(|count| count + 1);
        match optimized.osr_pc {
            // SAFETY: `address` is the entry of code compiled from `optimized.code` with the `Entry` calling
            // convention. The function's `JitData` keeps that code alive until `invalidate` has reset the entry point.
            None => unsafe { optimized.code.set_entry(Some(std::mem::transmute::<usize, propfan_vm::Entry>(address))) },
            Some(_) => optimized.code.set_budget(0),
        }
    }

    /// Stops new calls from entering `optimized`. Its active frames deoptimize lazily, when their current calls return.
    pub(super) fn invalidate(&self, optimized: Boxed<OptimizedCode>) {
        let Some(jit_data) = JitData::get(optimized.code) else { return };
        if !optimized.is_valid.replace(false) {
            return;
        }
        self.statistics.invalidated.update(|count| count + 1);
        jit_data.profile.invalidations.update(|count| count.saturating_add(1));
        optimized.code.set_budget(self.budget_after_invalidation(jit_data.profile.invalidations.get()));
        if let Some(installed) = optimized.installed.get() {
            installed.machine.set_word(u64::MAX);
            if optimized.osr_pc.is_none() {
                jit_data.install_unoptimized_entry(optimized.code);
            }
        }
    }

    /// Records a deopt of `optimized` at `state` in the profile, so that the next compilation does not repeat the
    /// speculation, and invalidates the code if necessary.
    pub(super) fn record_deopt(
        &self,
        optimized: Boxed<OptimizedCode>,
        reason: DeoptReason,
        state: &FrameStateInfo,
        threw: bool,
    ) {
        self.statistics.deopts.update(|count| count + 1);
        let code = super::code_at(optimized.installed().deopt_data.frames[state.frame].code);
        if self.options.print_graph.as_ref().is_some_and(|name| name == "*" || *name == optimized.code.name())
            && reason != DeoptReason::Forced
        {
            let position = code.template().source.line_column(code.code_block().body.position(state.pc));
            let (outer, inner, instruction) =
                (optimized.code.name(), code.name(), code.code_block().ops[state.pc.index()].instruction);
            self.options.print(&format!(
                "deopt of {outer} in {inner} at {}:{}: {reason:?} {instruction:?}\n",
                position.line, position.column
            ));
        }
        match reason {
            _ if !optimized.is_valid.get() => {}
            DeoptReason::CheckFailed(_) => {
                if let Some(jit_data) = JitData::get(code) {
                    jit_data.profile.record_deopt(state.pc);
                }
                self.invalidate(optimized);
            }
            DeoptReason::InsufficientFeedback | DeoptReason::AfterCall
                if reason == DeoptReason::InsufficientFeedback || threw =>
            {
                optimized.soft_deopt_count.update(|count| count + 1);
                if optimized.soft_deopt_count.get() > MAX_SOFT_DEOPTS || self.options.eager {
                    if let Some(jit_data) = JitData::get(optimized.code) {
                        jit_data.profile.pruning_failures.update(|count| count.saturating_add(1));
                    }
                    self.invalidate(optimized);
                }
            }
            _ => {}
        }
    }
}
