//! Aggregates the samples by function, by instruction, and into a call tree that includes inlined calls.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use propfan_codegen::define_index;
use propfan_codegen::index::{SideTable, Table};
use propfan_vm::VmState;
use rustc_hash::FxHashMap;

use crate::catalog::{Catalog, CodePosition, FunctionId};
use crate::recorder::{CompilationId, Recording};
use crate::report::Tier;
use crate::sampler::{CallId, Frame, SampleId};

define_index!(pub NodeId, "node");

/// A node of the call tree: a function together with one chain of callers.
pub struct Node {
    pub function: FunctionId,
    pub caller: Option<NodeId>,
}

/// The innermost frame of a sampled stack, resolved to a node of the call tree.
#[derive(Clone, Copy)]
pub struct TopFrame {
    pub node: NodeId,
    pub instruction: Option<u32>,
    pub tier: Tier,
    /// The innermost position that has source, and its tier. `None` if there is none, or while the VM is parsing, compiling or collecting.
    pub attributed_to: Option<(CodePosition, Tier)>,
}

#[derive(Default)]
pub struct Profile {
    /// The call tree. The first node is the root.
    pub nodes: Table<NodeId, Node>,
    pub samples: Table<SampleId, (TopFrame, Duration)>,
    pub is_complete: bool,
    pub self_times: SideTable<FunctionId, BTreeMap<Tier, Duration>>,
    pub total_times: SideTable<FunctionId, Duration>,
    /// The time at each position, including the built-ins that it calls.
    position_times: BTreeMap<CodePosition, Duration>,
    /// The time at each machine code offset, for samples whose innermost frame is generated code.
    pub code_times: SideTable<CompilationId, BTreeMap<u32, Duration>>,
    node_ids: FxHashMap<(NodeId, FunctionId), NodeId>,
}

impl Profile {
    pub fn new(recording: &Recording, catalog: &mut Catalog) -> Profile {
        let mut profile = Profile { is_complete: recording.tree.is_complete, ..Profile::default() };
        let node = profile.nodes.push(Node { function: catalog.intern_engine_function("(root)".into()), caller: None });
        let root = TopFrame { node, instruction: None, tier: Tier::Host, attributed_to: None };
        let mut tops: Table<CallId, TopFrame> = Table::new();
        for call in recording.tree.calls.values() {
            tops.push(profile.enter_frame(catalog, call.caller.map_or(root, |caller| tops[caller]), call.frame));
        }
        for sample in recording.tree.samples.values() {
            let (mut top, time) = (tops[sample.call], Duration::from_micros(sample.microseconds.into()));
            if top.node == root.node {
                top = profile.enter_engine(catalog, root, "(program)".into(), Tier::Host);
            }
            profile.add_sample(top, time);
            if let Frame::GeneratedCode(compilation, offset) = recording.tree.calls[sample.call].frame {
                *profile.code_times[compilation].entry(offset).or_default() += time;
            }
        }
        profile.compute_total_times();
        profile
    }

    fn enter_frame(&mut self, catalog: &mut Catalog, top: TopFrame, frame: Frame) -> TopFrame {
        match frame {
            Frame::Root => top,
            Frame::Bytecode(code, pc, tier) => {
                let position = CodePosition { function: catalog.intern_script(code), instruction: pc.map(|pc| pc.0) };
                self.enter_function(catalog, top, position, tier)
            }
            Frame::GeneratedCode(id, offset) => {
                let code = &catalog.compilations[id];
                let positions: Vec<CodePosition> = match code.map.origin_at(offset) {
                    Some(origin) => code.inlined_positions(origin).collect(),
                    None => code
                        .function()
                        .map(|function| CodePosition { function, instruction: None })
                        .into_iter()
                        .collect(),
                };
                positions.into_iter().rfold(top, |top, position| self.enter_function(catalog, top, position, code.tier))
            }
            Frame::Builtin(function) => match function.function_name() {
                // The wrapper of a WebAssembly export is named by its function index. The function's own frame follows
                // it.
                name if name.parse::<u32>().is_ok() => top,
                name if name.is_empty() => self.enter_engine(catalog, top, "(built-in)".into(), Tier::Builtin),
                name => self.enter_engine(catalog, top, name, Tier::Builtin),
            },
            Frame::VmState(state) => {
                let (name, tier) = match state {
                    VmState::Parsing => ("(parser)", Tier::Compiler),
                    VmState::Compiling => ("(compiler)", Tier::Compiler),
                    VmState::Collecting => ("(garbage collector)", Tier::Collector),
                };
                TopFrame { attributed_to: None, ..self.enter_engine(catalog, top, name.into(), tier) }
            }
        }
    }

    fn enter_engine(&mut self, catalog: &mut Catalog, top: TopFrame, name: String, tier: Tier) -> TopFrame {
        let function = catalog.intern_engine_function(name);
        self.enter_function(catalog, top, CodePosition { function, instruction: None }, tier)
    }

    fn enter_function(&mut self, catalog: &Catalog, top: TopFrame, position: CodePosition, tier: Tier) -> TopFrame {
        let add = || self.nodes.push(Node { function: position.function, caller: Some(top.node) });
        let node = *self.node_ids.entry((top.node, position.function)).or_insert_with(add);
        let blamed =
            if catalog.functions[position.function].has_source() { Some((position, tier)) } else { top.attributed_to };
        TopFrame { node, instruction: position.instruction, tier, attributed_to: blamed }
    }

    fn add_sample(&mut self, top: TopFrame, time: Duration) {
        self.samples.push((top, time));
        *self.self_times[self.nodes[top.node].function].entry(top.tier).or_default() += time;
        if let Some((position, _)) = top.attributed_to {
            *self.position_times.entry(position).or_default() += time;
        }
    }

    /// Computes `total_times`. A recursive function counts once per sample.
    fn compute_total_times(&mut self) {
        let mut counted: SideTable<FunctionId, Option<SampleId>> = SideTable::new(None);
        for (sample, &(top, time)) in self.samples.iter() {
            for node in std::iter::successors(Some(top.node), |&node| self.nodes[node].caller) {
                let Node { function, caller } = self.nodes[node];
                if counted[function].replace(sample) != Some(sample) && caller.is_some() {
                    self.total_times[function] += time;
                }
            }
        }
    }

    pub fn position_times_in(
        &self,
        function: FunctionId,
        instructions: Range<u32>,
    ) -> impl Iterator<Item = (CodePosition, Duration)> {
        let at = |instruction| CodePosition { function, instruction: Some(instruction) };
        self.position_times
            .range(at(instructions.start)..at(instructions.end))
            .map(|(&position, &time)| (position, time))
    }

    pub fn time_in(&self, function: FunctionId, instructions: Range<u32>) -> Duration {
        self.position_times_in(function, instructions).map(|(_, time)| time).sum()
    }
}
