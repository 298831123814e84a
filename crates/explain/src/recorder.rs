//! Records compilations, deoptimizations and invalidations for the lifetime of a runtime.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use propfan_codegen::index::Table;
use propfan_codegen::inspect::{Replay, SourceMap};
use propfan_codegen::{Metadata, define_index};
use propfan_jit::{DeoptInfo, InstalledCode};
use propfan_vm::bytecode::Pc;
use propfan_vm::{Activation, Code, CompilationDependency, Context, Managed, Marker, Trace, Value};
use propfan_wasm::CompiledFunction;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Settings;
use crate::catalog::display_name;
use crate::findings::{FindingText, describe_deoptimization};
use crate::perf_map::PerfMap;
use crate::report::Tier;
use crate::sampler::{CallTree, SampleId};
use crate::wasm_text::Module;

define_index!(pub CompilationId, "compilation");

/// What a compilation was compiled from.
pub enum CodeOwner {
    /// The function of each frame in the source map.
    Script(Vec<Code>),
    Wasm(Arc<Module>),
    WasmWrapper,
    RegExp(String),
}

/// One piece of machine code.
pub struct Compilation {
    pub owner: CodeOwner,
    pub tier: Tier,
    pub addresses: Range<usize>,
    pub metadata: Metadata,
    /// The loop header instruction, for an OSR compilation.
    pub osr_entry: Option<u32>,
    pub replay: Option<Arc<Replay>>,
}

impl Compilation {
    fn new(owner: CodeOwner, tier: Tier, machine: &propfan_codegen::Code) -> Self {
        let addresses = machine.address()..machine.address() + machine.size_in_bytes();
        Self { owner, tier, addresses, metadata: machine.metadata().clone(), osr_entry: None, replay: None }
    }

    pub fn source_map(&self) -> Option<&SourceMap> {
        self.metadata.source_map.as_deref()
    }

    fn perf_name(&self) -> String {
        let name = match (&self.owner, self.source_map()) {
            (CodeOwner::Script(frames), _) => {
                let template = frames[0].template();
                let line = template.source.line_column(template.span.start).line;
                format!("{} {}:{line}", display_name(template), template.source.name())
            }
            (CodeOwner::Wasm(module), Some(map)) => module.function_name(map.frames.values()[0].function),
            (CodeOwner::RegExp(text), _) => text.clone(),
            _ => "wrapper".into(),
        };
        format!("{name} [{}]", self.tier.name())
    }
}

pub enum DeoptCause {
    FailedCheck(FindingText),
    /// The message is formatted later, because the heap is in the middle of a mutation when a dependency is
    /// invalidated.
    InvalidatedDependency(CompilationDependency),
}

/// A deoptimization or an invalidation of optimized code.
pub struct DeoptEvent {
    pub compiled: Code,
    /// The instruction in user code that caused the event.
    pub culprit: Option<(Code, Pc)>,
    pub cause: DeoptCause,
    /// The id of the first sample after the event.
    pub next_sample: SampleId,
}

impl DeoptEvent {
    /// Whether both events are invalidations of the same dependency by the same instruction.
    pub fn is_same_change(&self, other: &DeoptEvent) -> bool {
        matches!((&self.cause, &other.cause), (DeoptCause::InvalidatedDependency(a), DeoptCause::InvalidatedDependency(b)) if a == b)
            && self.culprit == other.culprit
    }
}

pub struct Recording {
    pub compilations: Table<CompilationId, Compilation>,
    /// Indexed by start address. The entry of freed code remains until other code reuses its addresses.
    by_address: BTreeMap<usize, CompilationId>,
    pub deopt_events: Vec<DeoptEvent>,
    /// The functions that the optimizer rejected as too large.
    pub rejected: Vec<Code>,
    pub tree: CallTree,
    /// GC roots for the cells that the fields above refer to, except the cells of compilation dependencies.
    cells: FxHashMap<u64, Value>,
    dependencies: FxHashSet<CompilationDependency>,
}

impl Recording {
    /// Finds the compilation that contains `address`. It neither allocates nor locks, so the signal handler may call
    /// it.
    pub fn compilation_at(&self, address: usize) -> Option<CompilationId> {
        let (_, &id) = self.by_address.range(..=address).next_back()?;
        self.compilations[id].addresses.contains(&address).then_some(id)
    }

    fn add(&mut self, compilation: Compilation) {
        let Range { start, end } = compilation.addresses;
        while let Some((&old, &id)) = self.by_address.range(..end).next_back()
            && self.compilations[id].addresses.end > start
        {
            self.by_address.remove(&old);
        }
        if let CodeOwner::Script(frames) = &compilation.owner {
            frames.iter().for_each(|&code| self.add_root(code));
        }
        self.by_address.insert(start, self.compilations.push(compilation));
    }

    fn add_root(&mut self, code: Code) {
        self.cells.insert(Value::from(code).bits(), code.into());
    }

    fn add_deopt_event(&mut self, compiled: Code, at: Option<(Code, Pc)>, cause: DeoptCause) {
        if let Some((code, _)) = at {
            self.add_root(code);
        }
        self.deopt_events.push(DeoptEvent {
            compiled,
            culprit: at,
            cause,
            next_sample: SampleId::new(self.tree.samples.len()),
        });
    }
}

pub struct Recorder {
    /// Only the runtime's thread locks it. The signal handler skips its sample while the lock is held.
    pub recording: Option<Mutex<Recording>>,
    perf_map: Option<PerfMap>,
    /// Indexed by the address of the decoded module, which the entry keeps alive.
    modules: RefCell<FxHashMap<usize, Arc<Module>>>,
}

struct Roots(Rc<Recorder>);

impl Managed for Roots {}

// SAFETY: every cell that the recording refers to is in `cells` or `dependencies`, or is new in `tree`.
unsafe impl Trace for Roots {
    fn trace(&self, marker: &mut Marker) {
        if let Some(Recording { tree, cells, dependencies, .. }) = self.0.lock().as_deref_mut() {
            cells.extend(tree.take_new_cells().map(|cell| (cell.bits(), cell)));
            cells.trace(marker);
            dependencies.iter().for_each(|dependency| dependency.trace(marker));
        }
    }
}

impl Recorder {
    pub fn attach(cx: &Context, settings: &Settings) -> Rc<Recorder> {
        let recording = settings.explains.then(|| Recording {
            compilations: Table::new(),
            by_address: BTreeMap::new(),
            deopt_events: Vec::new(),
            rejected: Vec::new(),
            tree: CallTree::new(),
            cells: FxHashMap::default(),
            dependencies: FxHashSet::default(),
        });
        let (recording, perf_map) = (recording.map(Mutex::new), settings.perf_map.clone());
        let recorder = Rc::new(Recorder { recording, perf_map, modules: RefCell::default() });
        cx.layers.profiler.insert(Rc::new(Roots(recorder.clone())));
        propfan_wasm::observe(cx, recorder.clone());
        let listener = recorder.clone();
        cx.observer.set_regexp_listener(Box::new(move |addresses, text| {
            let (owner, metadata) = (CodeOwner::RegExp(text.into()), Metadata::default());
            listener.add(Compilation { owner, tier: Tier::Regexp, addresses, metadata, osr_entry: None, replay: None });
        }));
        recorder
    }

    pub fn lock(&self) -> Option<MutexGuard<'_, Recording>> {
        Some(self.recording.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn add(&self, compilation: Compilation) {
        if let Some(map) = &self.perf_map {
            map.add(&compilation.addresses, &compilation.perf_name());
        }
        if let Some(mut recording) = self.lock() {
            recording.add(compilation);
        }
    }
}

impl propfan_jit::Observer for Recorder {
    fn installed(&self, InstalledCode { machine, frames, entry, replay }: InstalledCode) {
        let tier = if replay.is_some() { Tier::Optimized } else { Tier::Baseline };
        let (entry, replay) = (entry.map(|pc| pc.0), replay.map(Arc::new));
        self.add(Compilation {
            osr_entry: entry,
            replay,
            ..Compilation::new(CodeOwner::Script(frames), tier, machine)
        });
    }

    fn bailed_out(&self, code: Code) {
        if let Some(mut recording) = self.lock() {
            recording.add_root(code);
            recording.rejected.push(code);
        }
    }

    fn deoptimized(&self, exit: DeoptInfo) {
        let Some(mut recording) = self.lock() else { return };
        let Some(compilation) = recording.compilation_at(exit.address).map(|id| &recording.compilations[id]) else {
            return;
        };
        let (CodeOwner::Script(frames), Some(map)) = (&compilation.owner, compilation.source_map()) else { return };
        let (compiled, (at, text)) = (frames[0], describe_deoptimization(&exit, map, frames));
        recording.add_deopt_event(compiled, at, DeoptCause::FailedCheck(text));
    }

    fn invalidated(&self, cx: &Context, code: Code, dependency: CompilationDependency) {
        let Some(mut recording) = self.lock() else { return };
        let at = cx.find_activation(|activation| match activation {
            Activation::Script { code, pc, .. } if !code.is_builtin() => Some((code, pc)),
            _ => None,
        });
        recording.dependencies.insert(dependency);
        recording.add_deopt_event(code, at, DeoptCause::InvalidatedDependency(dependency));
    }
}

impl propfan_wasm::Observer for Recorder {
    fn function_installed(&self, machine: &propfan_codegen::Code, function: CompiledFunction) {
        let key = std::ptr::from_ref(function.module()).addr();
        let module =
            self.modules.borrow_mut().entry(key).or_insert_with(|| Module::from_function(&function).into()).clone();
        let tier = if function.is_optimized() { Tier::WasmOptimized } else { Tier::Wasm };
        let (entry, replay) = (function.osr_entry().map(|body| body - 1), Some(function.replay().into()));
        self.add(Compilation { osr_entry: entry, replay, ..Compilation::new(CodeOwner::Wasm(module), tier, machine) });
    }

    fn wrapper_installed(&self, machine: &propfan_codegen::Code) {
        self.add(Compilation::new(CodeOwner::WasmWrapper, Tier::Wasm, machine));
    }
}
