//! Loop-invariant code motion for loads and checks. The scheduler already hoists pure nodes.
//!
//! A load has a data dependency on every guard that makes it safe, so it can be hoisted once its inputs are invariant
//! and the loop does not write its location. The exception is an input in `JsGraph::unguarded_pointers`, whose uses
//! stay in the loop.
//!
//! A hoisted check takes the frame state of the `LoopEntry`, and may fail although the original would not have run.
//! That deopt is counted at the loop header: after one, only checks that run on every iteration are hoisted, and after
//! two, none. A loop is revisited only after an elements transition was hoisted out of it, so the pass terminates.

use propfan_codegen::graph::{Block, Cfg, Loop, Node, Operator};
use propfan_codegen::machine::AliasSet;
use propfan_vm::ElementsKind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::elements::{is_store_to_number_array, was_loaded_with_kind};
use crate::ir::{Field, Guard, JsGraph, MemoryRepresentation, Op, TypeBitset, class};

pub(super) fn hoist_invariants(js_graph: &mut JsGraph) {
    let cfg = Cfg::new(&js_graph.graph);
    let nodes = cfg.order().iter().flat_map(|&block| js_graph.graph.chain(block));
    let tests = nodes.filter(|&node| matches!(js_graph.op(node), Op::Test(Guard::Shape { .. })));
    let dispatched: FxHashSet<Node> =
        tests.map(|test| js_graph.skip_identities(js_graph.graph.input(test, 0))).collect();
    let unguarded: FxHashSet<Node> =
        js_graph.unguarded_pointers.iter().map(|&node| js_graph.graph.resolve(node)).collect();
    for id in cfg.loops() {
        let header = cfg.loop_info(id).header;
        let entry = js_graph.graph.predecessors(header)[0];
        let Some(loop_entry) = js_graph.graph.last_in_chain(entry).filter(|&node| js_graph.op(node) == Op::LoopEntry)
        else {
            continue;
        };
        let mut hoister = Hoister {
            js_graph,
            cfg: &cfg,
            loop_id: id,
            loop_entry,
            polymorphic_receivers: &dispatched,
            unguarded: &unguarded,
            invariant: FxHashMap::default(),
        };
        // Hoisting an elements transition removes a write from the loop, which may make more nodes invariant.
        while hoister.hoist_once() {
            hoister.invariant.clear();
        }
    }
}

/// Hoists nodes out of the loop `loop_id`, to just before its `loop_entry`.
struct Hoister<'a> {
    js_graph: &'a mut JsGraph,
    cfg: &'a Cfg,
    loop_id: Loop,
    loop_entry: Node,
    /// The objects whose shape is tested by a branch. A shape check on one may be just the last case of a polymorphic
    /// dispatch.
    polymorphic_receivers: &'a FxHashSet<Node>,
    unguarded: &'a FxHashSet<Node>,
    invariant: FxHashMap<Node, bool>,
}

impl Hoister<'_> {
    /// Whether `node` is defined outside the loop, or is a floating node whose inputs are invariant. The search depth
    /// is bounded.
    fn is_invariant(&mut self, node: Node, depth: usize) -> bool {
        if let Some(block) = self.js_graph.graph.block_of(node) {
            return !self.cfg.loop_contains(self.loop_id, block);
        }
        if let Some(&cached) = self.invariant.get(&node) {
            return cached;
        }
        let inputs = self.js_graph.graph.copy_inputs(node);
        let invariant = self.js_graph.op(node).kind().floats()
            && depth < 16
            && inputs.iter().all(|&input| self.is_invariant(input, depth + 1));
        self.invariant.insert(node, invariant);
        invariant
    }

    /// Whether `op` is safe to execute anywhere that its first input, `first`, is defined.
    fn is_safe_to_hoist(&self, op: Op, first: Node) -> bool {
        let needs_cell = match op {
            Op::Check(guard) | Op::Test(guard) => matches!(guard, Guard::Shape { .. } | Guard::Elements(_)),
            // Only the shape of the holder proves that the input is an accessor.
            Op::Load(Field::GETTER | Field::SETTER) => return false,
            _ => matches!(
                op,
                Op::TransitionElementsKind(_)
                    | Op::ElementsHolder
                    | Op::HasInPrototypeChain
                    | Op::CheckEnumCache
                    | Op::LoadFieldByIndex
            ),
        };
        // The builder may have relied on a field that holds only cells, while `first` was loaded where the field could
        // hold other values.
        !self.unguarded.contains(&first) && (!needs_cell || self.js_graph.ty(first).is(TypeBitset::CELL))
    }

    fn runs_every_iteration(&self, block: Block) -> bool {
        let latches = &self.js_graph.graph.predecessors(self.cfg.loop_info(self.loop_id).header)[1..];
        latches.iter().all(|&latch| self.cfg.dominates(block, latch))
    }

    /// Hoists every invariant node of the loop. Returns whether an elements transition was among them.
    fn hoist_once(&mut self) -> bool {
        let blocks = self.cfg.loop_blocks(self.loop_id);
        let nodes: Vec<_> =
            blocks.iter().flat_map(|&block| self.js_graph.graph.chain(block).map(move |node| (block, node))).collect();
        let (mut writes, mut transitions, mut stored_fields) = (AliasSet::NONE, Vec::new(), Vec::new());
        let mut stores_numbers = false;
        for &(_, node) in &nodes {
            match self.js_graph.op(node) {
                _ if is_store_to_number_array(self.js_graph, node) => stores_numbers = true,
                Op::TransitionElementsKind(kinds) => transitions.push(kinds),
                Op::Store(field) if stored_fields.len() < 64 => stored_fields.push(field),
                op => writes = writes.union(op.writes()),
            }
        }
        let state = self.js_graph.frame_state_input(self.loop_entry);
        let deopt_count = self.js_graph.state_info(state).deopt_count;
        let mut hoisted_transition = false;
        for (block, node) in nodes {
            let op = self.js_graph.op(node);
            let Some(first) = self.js_graph.graph.inputs(node).next() else { continue };
            let loads_tagged_element = matches!(op, Op::LoadElement(MemoryRepresentation::Tagged, _))
                && was_loaded_with_kind(self.js_graph, first, ElementsKind::TAGGED);
            let is_overwritten = match op {
                _ if stores_numbers && !loads_tagged_element && op.reads().overlaps(class::ELEMENTS) => true,
                Op::Load(field) if field.class != class::ELEMENTS => {
                    stored_fields.iter().any(|other| other.is_same_location(field))
                }
                _ => stored_fields.iter().any(|field| op.reads().overlaps(field.class)),
            };
            let is_transitioned = match op {
                Op::TransitionElementsKind(kinds) | Op::Check(Guard::Elements(kinds)) if !kinds.is_typed() => {
                    let is_tagged = kinds.pattern & ElementsKind::TAGGED != 0;
                    !is_tagged
                        && transitions.iter().any(|other| {
                            other.pattern & !kinds.pattern & (ElementsKind::TAGGED | ElementsKind::DOUBLE) != 0
                        })
                }
                _ if loads_tagged_element => false,
                Op::LoadElement(MemoryRepresentation::Float64, _)
                    if was_loaded_with_kind(self.js_graph, first, ElementsKind::DOUBLE) =>
                {
                    transitions.iter().any(|kinds| kinds.pattern & ElementsKind::TAGGED != 0)
                }
                _ => {
                    !transitions.is_empty() && op.reads().intersects(AliasSet::from(class::KIND).with(class::ELEMENTS))
                }
            };
            let may_move = op.is_idempotent()
                && self.is_safe_to_hoist(op, first)
                && !op.reads().intersects(writes)
                && !is_overwritten
                && !is_transitioned
                && !self.cfg.is_deferred(block);
            let is_dispatch_case = matches!(op, Op::Check(Guard::Shape { .. }))
                && self
                    .polymorphic_receivers
                    .contains(&self.js_graph.skip_identities(self.js_graph.graph.input(node, 0)));
            let may_deopt_early = !op.has_frame_state()
                || deopt_count == 0 && !is_dispatch_case
                || deopt_count < 2 && self.runs_every_iteration(block);
            let mut inputs = self.js_graph.graph.copy_inputs(node);
            inputs.truncate(inputs.len() - usize::from(op.has_frame_state()));
            if may_move && may_deopt_early && inputs.iter().all(|&input| self.is_invariant(input, 0)) {
                if op.has_frame_state() {
                    self.js_graph.graph.set_input(node, inputs.len(), state);
                }
                self.js_graph.graph.move_before(node, self.loop_entry);
                hoisted_transition |= matches!(op, Op::TransitionElementsKind(_));
            }
        }
        hoisted_transition
    }
}
