//! Serializes the passes of one compilation for `page/passes.js`. Rows are JSON arrays rather than objects, because
//! there can be millions of them.

use std::collections::BTreeMap;
use std::time::Duration;

use propfan_codegen::graph::{Kind, Origin};
use propfan_codegen::inspect::{GraphView, InstructionsView, PassView, View};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::catalog::{Catalog, CompiledCode};
use crate::report::{Location, milliseconds};

/// An index into [`CompilationData::origins`].
type OriginIndex = Option<usize>;

#[derive(Serialize)]
pub struct CompilationData<'a> {
    /// For each origin: the function, the source location, and the origin of the call that inlined the function.
    origins: Vec<(usize, Option<Location>, OriginIndex)>,
    passes: Vec<(&'static str, Pass<'a>)>,
    /// The machine code offset at which the code of each origin starts.
    spans: Vec<(u32, OriginIndex)>,
    /// The sampled milliseconds at each machine code offset.
    times: Vec<(u32, f64)>,
}

/// A node's id, kind, text, inputs and origin.
type NodeRow<'a> = (usize, &'static str, &'a str, Vec<usize>, OriginIndex);
/// A block's id, whether it is a loop header, whether it is deferred, its successors and its nodes.
type BlockRow = (usize, bool, bool, Vec<usize>, Vec<usize>);
/// An instruction's text, the moves before it, and its origin.
type InstructionRow<'a> = (&'a str, &'a [String], OriginIndex);
/// A live range's value, its intervals, and its register assignments, each with whether it is a splinter.
type RangeRow<'a> = (usize, Vec<(u32, u32)>, Vec<(u32, u32, &'a str, bool)>);

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
enum Pass<'a> {
    Graph { is_new: bool, order: Option<Vec<usize>>, blocks: Vec<BlockRow>, nodes: Vec<NodeRow<'a>> },
    Instructions { blocks: Vec<(usize, bool, Vec<InstructionRow<'a>>)>, ranges: Vec<RangeRow<'a>> },
    MachineCode { text: &'a str },
}

struct OriginTable<'a> {
    catalog: &'a Catalog,
    code: &'a CompiledCode,
    rows: Vec<(usize, Option<Location>, OriginIndex)>,
    indices: FxHashMap<Origin, usize>,
}

impl OriginTable<'_> {
    fn intern(&mut self, origin: Option<Origin>) -> OriginIndex {
        let origin = origin?;
        if let Some(&index) = self.indices.get(&origin) {
            return Some(index);
        }
        let (position, call) = (self.code.position_of(origin), self.intern(self.code.map.frames[origin.frame].call));
        self.indices.insert(origin, self.rows.len());
        self.rows.push((position.function.index(), self.catalog.location(position), call));
        Some(self.rows.len() - 1)
    }

    fn convert_graph<'v>(&mut self, view: &'v GraphView) -> Pass<'v> {
        let blocks = view.changed_blocks.iter().map(|it| {
            let successors = it.successors.iter().map(|block| block.index()).collect();
            (
                it.block.index(),
                it.is_loop,
                it.is_deferred,
                successors,
                it.nodes.iter().map(|node| node.index()).collect(),
            )
        });
        let nodes = view.changed_nodes.iter().map(|it| {
            let kind = match it.kind {
                Kind::Leaf => "leaf",
                Kind::Pure => "pure",
                Kind::Phi => "phi",
                Kind::Read => "read",
                Kind::Effect => "effect",
                Kind::Terminator => "end",
            };
            (
                it.node.index(),
                kind,
                &*it.text,
                it.inputs.iter().map(|node| node.index()).collect(),
                self.intern(it.origin),
            )
        });
        let order = view.order.as_ref().map(|order| order.iter().map(|block| block.index()).collect());
        Pass::Graph { is_new: view.is_new, order, blocks: blocks.collect(), nodes: nodes.collect() }
    }

    fn convert_instructions<'v>(&mut self, view: &'v InstructionsView) -> Pass<'v> {
        let blocks = view.blocks.iter().map(|block| {
            let rows = block.instructions.iter().map(|it| (&*it.text, &*it.moves, self.intern(it.origin)));
            (block.block.index(), block.is_deferred, rows.collect())
        });
        let ranges = view.ranges.iter().map(|range| {
            let spans =
                range.registers.iter().map(|it| (it.positions.start, it.positions.end, &*it.register, it.is_splinter));
            (range.value, range.intervals.iter().map(|it| (it.start, it.end)).collect(), spans.collect())
        });
        Pass::Instructions { blocks: blocks.collect(), ranges: ranges.collect() }
    }
}

impl<'a> CompilationData<'a> {
    pub fn new(
        catalog: &Catalog,
        code: &CompiledCode,
        passes: &'a [PassView],
        times: &BTreeMap<u32, Duration>,
    ) -> Self {
        let mut origins = OriginTable { catalog, code, rows: Vec::new(), indices: FxHashMap::default() };
        let pass = |PassView { name, view }: &'a PassView| match view {
            View::Graph(view) => (*name, origins.convert_graph(view)),
            View::Instructions(view) => (*name, origins.convert_instructions(view)),
            View::MachineCode(text) => (*name, Pass::MachineCode { text }),
        };
        let passes = passes.iter().map(pass).collect();
        let spans = code.map.spans.iter().map(|&(offset, origin)| (offset, origins.intern(origin))).collect();
        let times = times.iter().map(|(&offset, &time)| (offset, milliseconds(time))).collect();
        CompilationData { origins: origins.rows, passes, spans, times }
    }
}
