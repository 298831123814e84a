//! The pass pipeline, from a machine graph to machine code, with its dumps and verification.

use std::time::Instant;

use crate::code::{CompiledCode, PassReport};
use crate::convention::REGISTERS;
use crate::graph::{Cfg, Schedule};
use crate::inspect::{self, GraphWatcher, InstructionsView, PassView, SourceMap, View};
use crate::machine::{self, Function, Repr};
use crate::options::{CompileError, Options};
use crate::{emit, passes, regalloc, select, vectorize};

struct GraphPass {
    name: &'static str,
    run: fn(&mut Function, &Options),
}

/// The passes that simplify the graph, in order. [`Options::baseline`] skips them.
const GRAPH_PASSES: &[GraphPass] = &[
    GraphPass { name: "machine-reduce", run: |function, _| passes::reduce(function) },
    GraphPass { name: "thread-jumps", run: |function, _| passes::thread_jumps(&mut function.graph) },
    GraphPass { name: "machine-redundancy", run: |function, _| passes::eliminate_redundancy(function) },
];

const VECTORIZE: &str = "vectorize";
const WIDE_VECTORS: &str = "wide-vectors";
const SPLIT_CONDITIONS: &str = "split-conditions";
const SPLINTER: &str = "splinter";

/// The names that [`Options::disabled`] accepts.
pub fn pass_names() -> impl Iterator<Item = &'static str> {
    GRAPH_PASSES.iter().map(|pass| pass.name).chain([VECTORIZE, WIDE_VECTORS, SPLIT_CONDITIONS, SPLINTER])
}

/// Optimizes `function` and generates its machine code. May be called on any thread.
pub fn compile(mut function: Function, options: &Options) -> Result<CompiledCode, CompileError> {
    if !options.features.is_supported() {
        return Err(CompileError::UnsupportedProcessor);
    }
    let mut log = PassLog {
        options,
        started: Instant::now(),
        passes: Vec::new(),
        views: Vec::new(),
        watcher: GraphWatcher::default(),
    };
    function.graph.set_origin(None);
    function.graph.remove_unreachable_blocks();
    function.graph.remove_redundant_phis();
    log.record_graph_pass("machine-graph", &function);
    for pass in GRAPH_PASSES.iter().filter(|pass| !options.baseline && options.is_enabled(pass.name)) {
        (pass.run)(&mut function, options);
        log.record_graph_pass(pass.name, &function);
    }
    let mut loops = Vec::new();
    if !options.baseline && options.is_enabled(VECTORIZE) {
        let register = if options.is_enabled(WIDE_VECTORS) { options.features.widest_vector() } else { Repr::V128 };
        let Options { memory_is_shared, guarded_length, observes_nans, .. } = *options;
        let target = vectorize::Target { register, memory_is_shared, guarded_length, observes_nans };
        (function, loops) = vectorize::vectorize(function, target);
        log.record_pass("loops", || {
            loops.iter().zip(1..).map(|(result, number)| format!("loop {number}: {result}\n")).collect()
        });
        log.record_graph_pass(VECTORIZE, &function);
    }
    if options.is_enabled(SPLIT_CONDITIONS) {
        passes::split_conditions(&mut function.graph);
        log.record_graph_pass(SPLIT_CONDITIONS, &function);
    }

    function.graph.set_origin(None);
    if let Some(address) = options.host_call_record {
        inspect::record_host_calls(&mut function.graph, address);
    }
    function.graph.remove_dead_nodes();
    function.graph.merge_blocks();
    function.graph.split_critical_edges();
    let cfg = Cfg::new(&function.graph);
    let schedule = Schedule::new(&mut function.graph, &cfg);
    log.record_graph_pass("schedule", &function);

    let lir = select::select(&function, &cfg, &schedule, options);
    log.record_pass("select", || lir.print(None));

    let mut ranges = options.inspect.then(Vec::new);
    let allocation = regalloc::allocate(&lir, &cfg, &REGISTERS, options.is_enabled(SPLINTER), ranges.as_mut())
        .ok_or(CompileError::TooComplex)?;
    if options.verify
        && let Err(error) = regalloc::verify_allocation(&lir, &allocation)
    {
        panic!("invalid register allocation: {error}\n{}", lir.print(Some(&allocation)));
    }
    log.record_pass("allocate-registers", || lir.print(Some(&allocation)));

    let mut code = emit::emit(&function, &cfg, &lir, &allocation, options)?;
    log.record_pass("emit", || code.disassemble());
    if let Some(ranges) = ranges {
        let view = View::Instructions(InstructionsView::new(&lir, &cfg, &schedule, &allocation, ranges));
        log.views.push(PassView { name: "allocate-registers", view });
        log.views.push(PassView { name: "emit", view: View::MachineCode(code.disassemble()) });
    }
    (code.passes, code.views, code.loops) = (log.passes, log.views, loops);
    code.metadata.source_map = SourceMap::new(&lir, &schedule, &code).map(Into::into);
    Ok(code)
}

struct PassLog<'a> {
    options: &'a Options,
    started: Instant,
    passes: Vec<PassReport>,
    views: Vec<PassView>,
    watcher: GraphWatcher<machine::Op, ()>,
}

impl PassLog<'_> {
    fn record_pass(&mut self, name: &'static str, dump: impl FnOnce() -> String) {
        if self.options.time || self.options.dump {
            let time = self.started.elapsed();
            self.passes.push(PassReport { name, time, dump: if self.options.dump { dump() } else { String::new() } });
            self.started = Instant::now();
        }
    }

    fn record_graph_pass(&mut self, name: &'static str, function: &Function) {
        if self.options.verify
            && let Err(error) = function.verify()
        {
            panic!("invalid machine graph after {name}: {error}");
        }
        self.record_pass(name, || function.to_string());
        if self.options.inspect {
            let view = self.watcher.view(&function.graph, |_| (), |_, op| machine::describe(op));
            self.views.push(PassView { name, view: View::Graph(view) });
        }
    }
}
