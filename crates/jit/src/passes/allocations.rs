//! Allocation folding and write barrier elimination.
//!
//! Each makes one pass over the blocks, and records its result in a side table of the graph for lowering. Both are
//! sound only between points at which a collection can happen, so they run after every pass that moves nodes.

use propfan_codegen::graph::{Block, Cfg, Node};
use propfan_codegen::index::SideTable;
use propfan_heap::SizeClass;
use propfan_vm::ShapeId;
use smallvec::SmallVec;

use crate::ir::{JsGraph, MemoryRepresentation, Op, TypeBitset};

/// Limits register pressure: all cells of a group are live at once.
const MAX_GROUP_SIZE: usize = 6;
const MAX_TRACKED_CELLS: usize = 16;

/// Groups consecutive allocations so that the first reserves memory for all, and cells of one size class share a
/// pointer bump and its limit check. No node within a group may trigger a collection or deoptimize, because each later
/// cell is uninitialized until its own region.
pub(super) fn fold_allocations(js_graph: &mut JsGraph) {
    for block in js_graph.graph.reverse_postorder() {
        let chain: Vec<Node> = js_graph.graph.chain(block).collect();
        let class =
            |node| if let Op::Allocate(size, _) = js_graph.op(node) { SizeClass::of(size as usize) } else { None };
        let ends_group = |&node: &Node| {
            class(node).is_none() && (js_graph.op(node).can_trigger_gc() || js_graph.op(node).has_frame_state())
        };
        let mut groups = Vec::new();
        for run in chain.split(ends_group) {
            let cells: Vec<Node> = run.iter().copied().filter(|&node| class(node).is_some()).collect();
            let shares_size_class = |group: &&[Node]| {
                (1..group.len()).any(|index| group[..index].iter().any(|&it| class(it) == class(group[index])))
            };
            groups.extend(cells.chunks(MAX_GROUP_SIZE).filter(shares_size_class).map(<[Node]>::to_vec));
        }
        for group in groups {
            js_graph.folded_allocations.extend(group[1..].iter().map(|&node| (node, Vec::new())));
            js_graph.folded_allocations.insert(group[0], group);
        }
    }
}

impl JsGraph {
    /// Whether storing `value` with `memory_repr` may create a pointer to a cell, and so needs a write barrier.
    pub(crate) fn may_point_to_cell(&self, memory_repr: MemoryRepresentation, value: Node) -> bool {
        matches!(memory_repr, MemoryRepresentation::Tagged | MemoryRepresentation::Word)
            && self.ty(value).maybe(TypeBitset::CELL)
    }
}

/// Removes the write barrier of a store into a cell that was allocated, or has passed a barrier, since the last point
/// at which a collection could happen.
pub(super) fn remove_barriers(js_graph: &mut JsGraph) {
    let cfg = Cfg::new(&js_graph.graph);
    let mut at_end = SideTable::<Block, SmallVec<[Node; 4]>>::default();
    for &block in cfg.order() {
        // A back edge has not been visited, so its set is empty, and so is the set at a loop header.
        let predecessors = js_graph.graph.predecessors(block);
        let mut barrier_free = predecessors.first().map(|&first| at_end[first].clone()).unwrap_or_default();
        barrier_free.retain(|cell| predecessors.iter().all(|&other| at_end[other].contains(cell)));
        for node in js_graph.graph.chain(block) {
            match js_graph.op(node) {
                Op::Store(field) if js_graph.may_point_to_cell(field.memory_repr, js_graph.graph.input(node, 1)) => {}
                Op::SetShape(from, _) if from != ShapeId::NONE => {}
                Op::FinishRegion => {}
                op => {
                    if op.can_trigger_gc() && !js_graph.folded_allocations.get(&node).is_some_and(Vec::is_empty) {
                        barrier_free.clear();
                    }
                    continue;
                }
            }
            let cell = js_graph.skip_identities(js_graph.graph.input(node, 0));
            if barrier_free.contains(&cell) {
                js_graph.barrier_free_stores.insert(node);
            } else if barrier_free.len() < MAX_TRACKED_CELLS {
                barrier_free.push(cell);
            }
        }
        at_end[block] = barrier_free;
    }
}
