//! Compiles a module's functions, either on the runtime's thread or on the process-wide compiler thread.
//!
//! When a function is first called, its direct callees are likely to be called next, so the compiler thread compiles
//! them speculatively, and then their callees at low priority. It also runs the optimizing tier. It reads only
//! immutable data that the [`Compiler`] owns, and the runtime's thread installs the results.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

use propfan_codegen::compiler_thread::{self, Job, Priority};
use propfan_codegen::{CompiledCode, Options};
use rustc_hash::FxHashMap;

use crate::abi::{Environment, InstanceLayout};
use crate::decode::{FunctionIndex, ModuleInfo};
use crate::translate::{ModuleEnvironment, Tier, translate};

/// The minimum module size for background compilation. A smaller module compiles faster than a thread starts.
const MIN_BACKGROUND_BYTES: usize = 24 << 10;

pub(crate) struct CompileOutput {
    pub code: CompiledCode,
    pub tier: Tier,
    callees: Vec<FunctionIndex>,
}

pub(crate) type CompileResult = Result<CompileOutput, String>;
type Task = (FunctionIndex, Tier);

enum TaskState {
    Queued(Priority),
    Running,
    Done(Box<CompileResult>),
    /// The runtime's thread has taken the result, or compiles the function itself.
    Taken,
}

/// The compilation state of one module, shared with the compiler thread.
pub(crate) struct Compiler {
    pub info: ModuleInfo,
    pub layout: InstanceLayout,
    environment: Environment,
    /// The address of the module's array of function slots.
    slots_address: usize,
    options: Options,
    /// The name of the function whose passes are printed.
    print_graph: Option<String>,
    task_states: Mutex<FxHashMap<Task, TaskState>>,
    finished: Condvar,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn has_second_processor() -> bool {
    static RESULT: OnceLock<bool> = OnceLock::new();
    *RESULT.get_or_init(|| std::thread::available_parallelism().is_ok_and(|count| count.get() > 1))
}

impl Compiler {
    pub(crate) fn new(
        info: ModuleInfo,
        environment: Environment,
        slots: usize,
        options: Options,
        print_graph: Option<String>,
    ) -> Arc<Self> {
        let (layout, progress, finished) = (InstanceLayout::new(&info), Mutex::default(), Condvar::new());
        Arc::new(Self {
            info,
            layout,
            environment,
            slots_address: slots,
            options,
            print_graph,
            task_states: progress,
            finished,
        })
    }

    pub(crate) fn compile(&self, function: FunctionIndex, tier: Tier) -> CompileResult {
        self.compile_reporting_callees(function, tier, false, |_| {})
    }

    /// Recompiles `function` and returns its graph after each pass, or nothing if compilation fails.
    pub(crate) fn collect_pass_views(
        &self,
        function: FunctionIndex,
        tier: Tier,
    ) -> Vec<propfan_codegen::inspect::PassView> {
        self.compile_reporting_callees(function, tier, true, |_| {}).map_or(Vec::new(), |compiled| compiled.code.views)
    }

    /// Calls `on_callees` with the direct callees after graph building, before the back end runs.
    fn compile_reporting_callees(
        &self,
        function: FunctionIndex,
        tier: Tier,
        inspect: bool,
        on_callees: impl FnOnce(&[FunctionIndex]),
    ) -> CompileResult {
        let unit = ModuleEnvironment {
            module: &self.info,
            layout: &self.layout,
            environment: &self.environment,
            slots_address: self.slots_address,
            tracks_origins: self.options.host_call_record.is_some(),
        };
        let (graph, callees) = translate(unit, function, tier).map_err(|_| "it is too complex")?;
        on_callees(&callees);
        let is_named = |name: &&str| {
            self.info.function_name(function) == Some(name) || *name == format!("wasm-function[{}]", function.index())
        };
        let printed = self.print_graph.as_deref().filter(is_named);
        let options =
            Options { baseline: tier == Tier::Baseline, dump: printed.is_some(), inspect, ..self.options.clone() };
        let code = propfan_codegen::compile(graph, &options).map_err(|error| error.to_string())?;
        for (name, pass) in printed.into_iter().flat_map(|name| code.passes.iter().map(move |pass| (name, pass))) {
            eprintln!("== {name} ({tier:?}) after {}\n{}", pass.name, pass.dump);
        }
        Ok(CompileOutput { code, tier, callees })
    }

    fn run_queued(self: &Arc<Self>, task: Task, priority: Priority) {
        match lock(&self.task_states).get_mut(&task) {
            Some(progress @ TaskState::Queued(_)) => *progress = TaskState::Running,
            _ => return,
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| self.compile(task.0, task.1)));
        let outcome = outcome.unwrap_or_else(|_| Err("the compiler panicked".to_owned()));
        if let (Ok(compiled), Tier::Baseline, Priority::High) = (&outcome, task.1, priority) {
            self.enqueue(&compiled.callees, Tier::Baseline, Priority::Low);
        }
        lock(&self.task_states).insert(task, TaskState::Done(Box::new(outcome)));
        self.finished.notify_all();
    }

    /// Estimates the maximum size of code that is compiled speculatively and never installed.
    pub(crate) fn max_speculative_code_bytes(info: &ModuleInfo) -> usize {
        if info.bytes.len() >= MIN_BACKGROUND_BYTES { 2 * info.bytes.len() } else { 0 }
    }

    fn uses_thread(&self) -> bool {
        self.info.bytes.len() >= MIN_BACKGROUND_BYTES && self.print_graph.is_none() && has_second_processor()
    }

    /// Queues the functions that have not been queued at this priority or a higher one. Each is compiled only once.
    /// Returns false if there is no compiler thread.
    fn enqueue(self: &Arc<Self>, functions: &[FunctionIndex], tier: Tier, priority: Priority) -> bool {
        let mut progress = lock(&self.task_states);
        let jobs = functions.iter().rev().filter_map(|&function| {
            let task = (function, tier);
            let is_needed = matches!(
                (progress.get(&task), priority),
                (None, _) | (Some(TaskState::Queued(Priority::Low)), Priority::High)
            );
            is_needed.then(|| {
                progress.insert(task, TaskState::Queued(priority));
                let compiler = Arc::downgrade(self);
                Box::new(move || {
                    if let Some(compiler) = compiler.upgrade() {
                        compiler.run_queued(task, priority)
                    }
                }) as Job
            })
        });
        compiler_thread::submit(priority, jobs).is_ok()
    }

    /// Returns the baseline code for the first call of `function`. Blocks only if the compiler thread is already
    /// compiling it.
    pub(crate) fn take_baseline_code(self: &Arc<Self>, function: FunctionIndex) -> CompileResult {
        if !self.uses_thread() {
            return self.compile(function, Tier::Baseline);
        }
        let task = (function, Tier::Baseline);
        let is_running =
            |progress: &mut FxHashMap<Task, TaskState>| matches!(progress.get(&task), Some(TaskState::Running));
        let previous_state = self
            .finished
            .wait_while(lock(&self.task_states), is_running)
            .unwrap_or_else(PoisonError::into_inner)
            .insert(task, TaskState::Taken);
        let queue_callees = |callees: &[FunctionIndex]| _ = self.enqueue(callees, Tier::Baseline, Priority::High);
        match previous_state {
            Some(TaskState::Done(outcome)) => outcome.inspect(|compiled| queue_callees(&compiled.callees)),
            _ => self.compile_reporting_callees(function, Tier::Baseline, false, queue_callees),
        }
    }

    /// Returns the optimized code of a hot function, or `None` if the caller should poll again later. A background
    /// result is returned only once.
    pub(crate) fn poll_optimized_code(self: &Arc<Self>, function: FunctionIndex, tier: Tier) -> Option<CompileResult> {
        if !self.uses_thread() || !self.enqueue(&[function], tier, Priority::High) {
            return Some(self.compile(function, tier));
        }
        let task = (function, tier);
        let mut progress = lock(&self.task_states);
        let finished = progress.get_mut(&task).filter(|progress| matches!(progress, TaskState::Done(_)))?;
        if let TaskState::Done(outcome) = std::mem::replace(finished, TaskState::Taken) { Some(*outcome) } else { None }
    }
}
