//! The compilers' state in one runtime: the tier-up policy, on-stack replacement, compilation dependencies, and the
//! walk over optimized stack frames.

pub(crate) mod collection_helpers;
mod deoptimize;
pub(crate) mod helpers;
mod jit_data;
pub(crate) mod observer;
mod optimized;
mod pipeline;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

pub(crate) use jit_data::DeoptProfile;
use jit_data::JitData;
use observer::Observer;
use optimized::{FinishedJob, OptimizedCode};
use pipeline::DeoptData;
use propfan_codegen::CodeSpace;
use propfan_vm::bytecode::{Liveness, Pc};
use propfan_vm::{
    Activation, Boxed, Code, CompilationDependency, Compiler, Completion, Context, Entry, Frame, Function, Handle,
    Managed, Marker, OsrOutcome, Trace, Value, VmState,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Options;
use crate::build::OsrEntry;
use crate::ir::SiteId;

/// The budget before baseline compilation. Budgets count loop iterations, and a call counts as [`Code::CALL_COST`].
const BASELINE_THRESHOLD: i32 = 250;
/// The further budget before optimization.
const OPTIMIZATION_THRESHOLD: i32 = 14_000;
/// The budget before the next tier-up check, once a function is due for optimization: while its code is compiling, or
/// after its OSR code has deoptimized.
const RETRY_BUDGET: i32 = 300;
const MAX_PENDING_JOBS: usize = 3;
/// A function with more bytecode instructions, or whose liveness table exceeds `MAX_LIVENESS_BYTES`, is only
/// interpreted.
const MAX_INSTRUCTIONS: usize = 60_000;
const MAX_LIVENESS_BYTES: usize = 16 << 20;

/// The counters that [`crate::statistics`] reports.
#[derive(Default)]
pub(crate) struct Statistics {
    pub baseline: Cell<u64>,
    pub optimized: Cell<u64>,
    pub deopts: Cell<u64>,
    pub invalidated: Cell<u64>,
    pub bailouts: Cell<u64>,
    pub osr_entries: Cell<u64>,
    pub vectorized_loops: Cell<u64>,
}

type Dependents = SmallVec<[(Boxed<OptimizedCode>, CompilationDependency); 2]>;

/// The [`Compiler`] of one runtime. The runtime's context owns it.
pub(crate) struct Jit {
    cx: *const Context,
    options: Arc<Options>,
    observer: Option<Rc<dyn Observer>>,
    code_space: CodeSpace,
    /// The code that has been requested and is not yet installed.
    pending: RefCell<Vec<Boxed<OptimizedCode>>>,
    /// The results of compilation jobs, which the main thread has yet to install.
    finished: Arc<Mutex<Vec<FinishedJob>>>,
    /// The installed optimized code, by its start address. The references are weak.
    by_address: RefCell<BTreeMap<usize, Boxed<OptimizedCode>>>,
    /// The code that depends on each watched cell, by the cell's address. The references are weak.
    dependents: RefCell<FxHashMap<usize, Dependents>>,
    /// `Some` only during tracing, when the stack walk collects the optimized code that has frames on the stack.
    on_stack: RefCell<Option<Vec<Boxed<OptimizedCode>>>>,
    /// The interpreter frame of the innermost active on-stack replacement, or null.
    osr_frame: Cell<*const Frame>,
    /// A deopt has just written its state to `osr_frame`, so the interpreter must resume that frame.
    osr_frame_resumed: Cell<bool>,
    forced_deopt_seed: Cell<u32>,
    pub statistics: Statistics,
}

// SAFETY: it marks pending code and the code of running frames. `clear_dead` sweeps `by_address` and `dependents`.
unsafe impl Trace for Jit {
    fn trace(&self, marker: &mut Marker) {
        for pending in self.pending.borrow().iter() {
            pending.trace(marker);
            // The graph builder adds dependencies without a write barrier.
            pending.dependencies.trace(marker);
        }
        if !self.by_address.borrow().is_empty() {
            self.on_stack.replace(Some(Vec::new()));
            // SAFETY: `self.cx` points to the context that owns `self`, and so outlives it.
            unsafe { &*self.cx }.find_activation(|_| None::<()>);
            self.on_stack.take().trace(marker);
        }
    }
}

impl Managed for Jit {
    fn clear_dead(&self, _: &Context, marker: &Marker) {
        let mut by_address = self.by_address.borrow_mut();
        let count = by_address.len();
        by_address.retain(|_, optimized| marker.is_marked(optimized.cell()));
        if by_address.len() < count {
            self.dependents.borrow_mut().retain(|_, dependents| {
                dependents.retain(|(optimized, _)| marker.is_marked(optimized.cell()));
                !dependents.is_empty()
            });
        }
    }
}

/// The `Code` at `address`, which must be the `FrameInfo::code` of live optimized code.
fn code_at(address: usize) -> Code {
    // SAFETY: `address` is that of a `Code` cell, which the dependencies of the optimized code keep alive.
    unsafe { Value::from_bits(address as u64).downcast_unchecked() }
}

impl Jit {
    pub(crate) fn new(cx: &Context, options: Options, observer: Option<Rc<dyn Observer>>) -> Jit {
        Jit {
            cx,
            options: Arc::new(options),
            observer,
            code_space: CodeSpace::new(),
            pending: RefCell::default(),
            finished: Arc::default(),
            by_address: RefCell::default(),
            dependents: RefCell::default(),
            on_stack: RefCell::default(),
            osr_frame: Cell::new(std::ptr::null()),
            osr_frame_resumed: Cell::new(false),
            forced_deopt_seed: Cell::new(1),
            statistics: Statistics::default(),
        }
    }

    /// The compiler of the runtime of `cx`. Panics if none is installed.
    pub(crate) fn of(cx: &Context) -> &Jit {
        cx.layers.compiler.get().expect("only its code asks for the compiler")
    }

    /// The budget before a function is optimized again. It grows with the number of `invalidations`, so that
    /// compilation stays a small share of the run time.
    fn budget_after_invalidation(&self, invalidations: u8) -> i32 {
        match invalidations {
            0..40 if self.options.eager => Code::CALL_COST / 2,
            0..8 => OPTIMIZATION_THRESHOLD / 2,
            _ => OPTIMIZATION_THRESHOLD << (invalidations / 4).min(18),
        }
    }

    /// Handles the exhaustion of the budget of `code`: compiles baseline code if it is due, and sets a new budget.
    /// Returns whether `code` should be optimized now.
    fn advance_tier(&self, cx: &Context, code: Code) -> bool {
        let size = code.code_block().ops.len();
        let liveness_bytes = Liveness::size_in_bytes(size, code.register_count());
        code.set_budget(i32::MAX);
        if cx.stack_guard.is_terminating() {
            return false;
        }
        if size > MAX_INSTRUCTIONS || liveness_bytes > MAX_LIVENESS_BYTES.min(cx.allocator().available_bytes() / 8) {
            self.notify_observer(|observer| observer.bailed_out(code));
            return false;
        }
        let jit_data = JitData::get_or_create(cx, code);
        if jit_data.baseline.get().is_none() && code.call_count() > 1 && self.options.is_enabled("baseline") {
            cx.observer.with_vm_state(VmState::Compiling, || self.compile_baseline(cx, code, jit_data));
        }
        if !self.options.is_enabled("optimizer") || jit_data.profile.is_optimization_disabled.get() {
            return false;
        }
        let reached_threshold = jit_data.reached_baseline_threshold.replace(true);
        code.set_budget(if self.options.eager {
            1
        } else if reached_threshold {
            RETRY_BUDGET
        } else {
            OPTIMIZATION_THRESHOLD
        });
        // While the queue is full, a function is reconsidered only after another budget, so the hottest functions are
        // compiled first.
        if reached_threshold && self.pending.borrow().len() >= MAX_PENDING_JOBS {
            code.set_budget(OPTIMIZATION_THRESHOLD / 2);
            return false;
        }
        reached_threshold
    }

    fn compile_baseline(&self, cx: &Context, code: Code, jit_data: Boxed<JitData>) {
        let (mut assembled, labels, constants) =
            crate::baseline::compile(cx, code, &jit_data.profile.liveness(cx, code));
        assembled.code.metadata.source_map = self
            .observer
            .as_ref()
            .map(|_| observer::baseline_source_map(code, labels.map(|label| assembled.offset(label))));
        let Ok(machine) = self.code_space.install(assembled.code) else { return };
        self.notify_observer(|it| {
            it.installed(observer::InstalledCode { machine: &machine, frames: vec![code], entry: None, replay: None })
        });
        jit_data.baseline.get_or_init(|| jit_data::BaselineCode {
            _reservation: cx.allocator().reserve_external_unchecked(machine.size_in_bytes()),
            machine,
            constants,
        });
        jit_data.write_barrier();
        self.statistics.baseline.update(|count| count + 1);
        if !code.is_compiled() {
            jit_data.install_unoptimized_entry(code);
        }
    }

    /// Returns the installed OSR code for the loop header `pc` of `frame`. If there is none, it may request OSR code or
    /// code for the function's entry.
    pub(crate) fn get_or_request_osr_code(&self, cx: &Context, frame: &Frame, pc: Pc) -> Option<Boxed<OptimizedCode>> {
        let code = frame.code();
        let jit_data = self.advance_tier(cx, code).then(|| JitData::get_or_create(cx, code))?;
        let is_compiling =
            || jit_data.optimized.borrow().iter().any(|it| it.is_valid.get() && it.installed.get().is_none());
        if jit_data.find_optimized(Some(pc)).is_none() && !is_compiling() {
            // A function that has been called repeatedly will probably be called again soon, and may never need OSR
            // code.
            let is_osr_enabled = self.options.is_enabled("on-stack-replacement");
            match jit_data.find_optimized(None) {
                None if code.call_count() > 1 && !self.options.eager || !is_osr_enabled => {
                    self.request_optimization(cx, frame.function(), None)
                }
                _ if is_osr_enabled => {
                    self.request_optimization(cx, frame.function(), Some(OsrEntry { header: pc, frame }))
                }
                _ => {}
            }
        } else if jit_data.find_optimized(None).is_none()
            && code.call_count() > 1
            && !self.options.eager
            && !is_compiling()
        {
            // The budget always runs out in this loop, so no call would request code for the function's entry.
            self.request_optimization(cx, frame.function(), None);
        }
        jit_data.find_optimized(Some(pc)).filter(|optimized| optimized.installed.get().is_some())
    }

    /// Returns true for about one call in 128, from a deterministic generator.
    fn should_force_deopt(&self) -> bool {
        self.forced_deopt_seed.update(|seed| seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
        self.forced_deopt_seed.get() >> 25 == 0
    }

    /// The interpreter frame of the innermost OSR code. Must be called only while that code is running.
    fn current_osr_frame(&self) -> &Frame {
        // SAFETY: `enter_osr` sets `osr_frame` to a live frame for as long as the OSR code runs, and the only caller is
        // a deopt of that code.
        unsafe { &*self.osr_frame.get() }
    }

    fn mark_osr_frame_resumed(&self) {
        self.osr_frame_resumed.set(true);
    }

    /// Runs the OSR code `optimized` in place of `frame`, until the call finishes or deoptimizes.
    fn enter_osr(&self, cx: &Context, frame: &Frame, optimized: Boxed<OptimizedCode>) -> OsrOutcome {
        self.statistics.osr_entries.update(|count| count + 1);
        let (outer, entry) = (self.osr_frame.replace(frame), optimized.installed().machine.address());
        let context = std::ptr::from_ref(cx).cast_mut().cast();
        // SAFETY: `entry` is installed OSR code for the function and current loop header of `frame`, and takes the
        // context and `frame` as its arguments. It returns a valid `Value`, or zero if it threw, which is the layout of
        // `Completion`.
        let result = frame.with_osr_replacement(|| unsafe {
            let arguments = [context as u64, std::ptr::from_ref(frame) as u64, 0, 0, 0, 0];
            std::mem::transmute::<u64, Completion>(
                cx.call_stack.enter_generated(|| propfan_codegen::enter(entry, context, arguments)),
            )
        });
        self.osr_frame.set(outer);
        if self.osr_frame_resumed.take() { OsrOutcome::Resumed(result.map(drop)) } else { OsrOutcome::Finished(result) }
    }

    /// The optimized code that contains the return address `address`.
    fn optimized_at(&self, address: usize) -> Option<Boxed<OptimizedCode>> {
        let (_, &optimized) = self.by_address.borrow().range(..address).next_back()?;
        optimized.installed().machine.contains(address).then_some(optimized)
    }
}

impl Compiler for Jit {
    fn initial_budget(&self) -> i32 {
        if self.options.eager { Code::CALL_COST + 1 } else { BASELINE_THRESHOLD }
    }

    fn on_hot_function(&self, cx: &Context, function: Function) {
        let code = function.code();
        if self.advance_tier(cx, code) && JitData::get_or_create(cx, code).find_optimized(None).is_none() {
            self.request_optimization(cx, function, None);
        }
    }

    fn on_hot_loop(&self, cx: &Context, frame: &Frame, pc: Pc) -> OsrOutcome {
        self.get_or_request_osr_code(cx, frame, pc)
            .map_or(OsrOutcome::NotEntered, |optimized| self.enter_osr(cx, frame, optimized))
    }

    fn on_watched_cell_changed(&self, watched_cell: usize) {
        let mut invalidated = Dependents::new();
        if let Some(dependents) = self.dependents.borrow_mut().get_mut(&watched_cell) {
            invalidated.extend(
                dependents
                    .iter()
                    .copied()
                    .filter(|(optimized, dependency)| optimized.is_valid.get() && !dependency.is_valid()),
            );
            dependents.retain(|(optimized, _)| optimized.is_valid.get());
        }
        for (optimized, dependency) in invalidated {
            if self.options.print_graph.as_deref() == Some("*") && optimized.is_valid.get() {
                self.options
                    .print(&format!("{} is invalidated by its dependency {dependency:?}\n", optimized.code.name()));
            }
            if optimized.is_valid.get() {
                // SAFETY: `self.cx` points to the context that owns `self`, which outlives `self` and does not move.
                self.notify_observer(|observer| observer.invalidated(unsafe { &*self.cx }, optimized.code, dependency));
            }
            self.invalidate(optimized);
        }
    }

    fn poll(&self, cx: &Context) {
        self.install_finished(cx);
    }

    fn trampoline(&self) -> unsafe fn(Entry, [u64; 6]) -> u64 {
        // SAFETY: the caller of the returned function guarantees that `entry` is a valid entry point, and that
        // `arguments` follow its calling convention, with the context first.
        |entry, arguments| unsafe { propfan_codegen::enter(entry as usize, arguments[0] as *mut (), arguments) }
    }

    fn walk_frames(
        &self,
        stack_pointer: usize,
        visit: &mut dyn FnMut(Activation) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        // SAFETY: `stack_pointer` was recorded at a call from generated code that has not returned, so the word below
        // it holds that call's return address.
        let (mut address, mut frame) = (unsafe { *((stack_pointer - 8) as *const usize) }, None);
        while let Some(optimized) = self.optimized_at(address) {
            let optimized::InstalledData { machine, deopt_data, .. } = optimized.installed();
            if let Some(on_stack) = &mut *self.on_stack.borrow_mut() {
                if on_stack.last() != Some(&optimized) {
                    on_stack.push(optimized);
                }
            } else if let Some(propfan_codegen::Site::Call(site)) = machine.site_at(address) {
                let site = deopt_data.sites[SiteId::new(site.index())];
                for (frame, pc) in
                    std::iter::successors(Some((site.frame, site.pc)), |&(frame, _)| deopt_data.frames[frame].caller)
                {
                    let frame = deopt_data.frames[frame];
                    visit(Activation::Script {
                        code: code_at(frame.code),
                        pc,
                        is_construct_call: frame.is_construct_call,
                    })?;
                }
            } else if machine.site_at(address).is_none() {
                // A helper that only allocates or polls has no site, so the start of the code stands for its position.
                let pc = optimized.osr_pc.unwrap_or(Pc(0));
                visit(Activation::Script { code: optimized.code, pc, is_construct_call: false })?;
            }
            // SAFETY: the argument is the frame pointer of the active optimized function that contains `address`. For
            // the innermost function it is `stack_pointer` plus the frame size, and after that the saved frame pointer.
            let (caller, return_address) = unsafe {
                propfan_codegen::caller_of_frame(frame.unwrap_or(stack_pointer + machine.metadata().frame_size()))
            };
            (frame, address) = (Some(caller), return_address);
        }
        ControlFlow::Continue(())
    }
}
