//! Value numbering of checks and loads, and load elimination, in one pass in reverse postorder.
//!
//! A node that reads no mutable memory is redundant if an equal node dominates it. Other values are tracked in a
//! bounded list for each block: a write kills the entries that it may alias, a merge keeps the entries that all
//! predecessors have, and a loop header kills the entries that the loop may write. Branches on constants are folded
//! during the walk, because the phis that one folded branch simplifies often decide the next branch.

use propfan_codegen::graph::{Block, Cfg, Node, Operator};
use propfan_codegen::index::SideTable;
use propfan_codegen::machine::AliasSet;
use propfan_vm::{ElementsKind, ShapeId};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::elements::{convert_element_access_to_field, is_store_to_number_array, was_loaded_with_kind};
use crate::ir::{Field, Guard, JsGraph, MemoryRepresentation, Op, TypeBitset};

const MAX_AVAILABLE_VALUES: usize = 96;

/// The value number of a computation.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    op: Op,
    /// The inputs after [`JsGraph::skip_identities`], without the frame state.
    inputs: [Option<Node>; 3],
}

/// A node whose result is the current value of the computation `key`.
#[derive(Clone, Copy, PartialEq)]
struct AvailableValue {
    key: Key,
    value: Node,
}

impl Key {
    fn new(js_graph: &JsGraph, op: Op, inputs: impl IntoIterator<Item = Node>) -> Key {
        let mut roots = inputs
            .into_iter()
            .filter(|&input| !matches!(js_graph.op(input), Op::FrameState(_)))
            .map(|input| js_graph.skip_identities(input));
        let count = if matches!(op, Op::LoadTyped(_)) { 2 } else { 3 };
        Key { op, inputs: std::array::from_fn(|position| if position < count { roots.next() } else { None }) }
    }
}

pub(super) fn eliminate_redundancy(js_graph: &mut JsGraph) {
    let cfg = Cfg::new(&js_graph.graph);
    let loop_writes = super::loop_writes(js_graph, &cfg);
    let mut pass = LoadElimination {
        js_graph,
        cfg: &cfg,
        immutable_values: FxHashMap::default(),
        available: Vec::new(),
        taken_successors: FxHashMap::default(),
        dead_blocks: FxHashSet::default(),
    };
    let mut at_end = SideTable::<Block, Vec<AvailableValue>>::default();
    let mut current = None;
    for node in pass.js_graph.graph.live_nodes(cfg.order()) {
        if pass.js_graph.graph.resolve(node) != node {
            continue;
        }
        if let Some(block) = pass.js_graph.graph.block_of(node).filter(|&block| current != Some(block)) {
            if let Some(previous) = current.replace(block) {
                at_end[previous] = std::mem::take(&mut pass.available);
            }
            match cfg.loop_headed_by(block) {
                Some(id) => {
                    pass.available = at_end[pass.js_graph.graph.predecessors(block)[0]].clone();
                    pass.kill_clobbered(loop_writes[id], |_, _| true);
                }
                None => pass.merge_predecessors(block, &at_end),
            }
        }
        match (pass.js_graph.op(node), current) {
            (Op::Branch, Some(block)) => pass.try_fold_branch(node, block),
            (op, _) if op.is_state_value() => {}
            (op, _) if op.kind().floats() => _ = pass.js_graph.graph.renumber(node),
            (_, Some(block)) => pass.visit_node(node, block),
            _ => {}
        }
    }
    let taken = pass.taken_successors;
    for &block in cfg.order() {
        if let Some(&successor) = taken.get(&block) {
            js_graph.graph.fold_to_jump(block, successor);
        }
    }
    if !taken.is_empty() {
        js_graph.graph.remove_unreachable_blocks();
    }
    js_graph.graph.remove_redundant_phis();
}

struct LoadElimination<'a> {
    js_graph: &'a mut JsGraph,
    cfg: &'a Cfg,
    /// The values that depend on no mutable memory, each with its defining block.
    immutable_values: FxHashMap<Key, SmallVec<[(Node, Block); 2]>>,
    /// The values that depend on mutable memory and are valid at the current node.
    available: Vec<AvailableValue>,
    /// For each block whose branch is folded, the position of the remaining successor.
    taken_successors: FxHashMap<Block, usize>,
    dead_blocks: FxHashSet<Block>,
}

impl LoadElimination<'_> {
    /// Sets `available` to the intersection over the reachable predecessors of `block`. With one such predecessor, the
    /// phis are removed; with none, `block` is marked dead.
    fn merge_predecessors(&mut self, block: Block, at_end: &SideTable<Block, Vec<AvailableValue>>) {
        let graph = &mut self.js_graph.graph;
        let is_reachable = |from: &Block| {
            !self.dead_blocks.contains(from)
                && self.taken_successors.get(from).is_none_or(|&it| graph.successors(*from)[it] == block)
        };
        let reachable: SmallVec<[_; 4]> =
            graph.predecessors(block).iter().copied().enumerate().filter(|it| is_reachable(&it.1)).collect();
        let Some((&(position, first), others)) = reachable.split_first() else {
            if block != graph.entry() {
                self.dead_blocks.insert(block);
            }
            return;
        };
        let redundant_phis: Vec<_> = if others.is_empty() { graph.phis(block).collect() } else { Vec::new() };
        for phi in redundant_phis {
            graph.replace(phi, graph.input(phi, position));
        }
        self.available = at_end[first].clone();
        for &(_, other) in others {
            self.available
                .retain(|known| at_end[other].iter().any(|it| it.value == known.value && it.key == known.key));
        }
    }

    fn try_fold_branch(&mut self, branch: Node, block: Block) {
        let condition = self.js_graph.graph.input(branch, 0);
        let (op, inputs) = (self.js_graph.op(condition), self.js_graph.graph.copy_inputs(condition));
        let simplified = op.kind().floats().then(|| super::simplify(self.js_graph, op, &inputs)).flatten();
        self.taken_successors.extend(
            self.js_graph.as_boolean(simplified.unwrap_or(condition)).map(|holds| (block, usize::from(!holds))),
        );
    }

    /// Removes the available values that read one of `writes` and satisfy `may_change`.
    fn kill_clobbered(&mut self, writes: AliasSet, may_change: impl Fn(&JsGraph, &Key) -> bool) {
        if writes != AliasSet::NONE {
            self.available
                .retain(|known| !(known.key.op.reads().intersects(writes) && may_change(self.js_graph, &known.key)));
        }
    }

    fn record_available(&mut self, key: Key, value: Node, block: Block) {
        if key.op.reads() == AliasSet::NONE {
            return self.immutable_values.entry(key).or_default().push((value, block));
        }
        if self.available.len() == MAX_AVAILABLE_VALUES {
            self.available.remove(0);
        }
        self.available.push(AvailableValue { key, value });
    }

    /// A node that is available in `block` and can replace the computation `key`.
    fn find_available(&self, key: Key, block: Block) -> Option<Node> {
        let find_immutable = || {
            let mut candidates = self.immutable_values.get(&key)?.iter().rev().take(8);
            candidates
                .find(|&&(_, definition_block)| self.cfg.dominates(definition_block, block))
                .map(|&(value, _)| value)
        };
        let find_mutable = || {
            let mut same_inputs = self.available.iter().rev().filter(|known| known.key.inputs == key.inputs);
            same_inputs.find(|known| self.implies(known.key.op, key.op)).map(|known| known.value)
        };
        let found = if key.op.reads() == AliasSet::NONE { find_immutable() } else { None };
        found.or_else(find_mutable).map(|value| self.js_graph.graph.resolve(value))
    }

    /// Whether the result of `known` can replace an `expected` operator that has the same inputs.
    fn implies(&self, known: Op, expected: Op) -> bool {
        match (known, expected) {
            // Raw doubles encode the hole differently from tagged values.
            (Op::Load(a), Op::Load(b)) => {
                a.is_same_location(b)
                    && (a.memory_repr == MemoryRepresentation::Float64)
                        == (b.memory_repr == MemoryRepresentation::Float64)
            }
            (Op::LoadElement(a, _), Op::LoadElement(b, _)) => a == b,
            (Op::Check(Guard::Shape { set: a, .. }), Op::Check(Guard::Shape { set: b, .. })) => {
                self.js_graph.shape_sets[a]
                    .shapes
                    .iter()
                    .all(|shape| self.js_graph.shape_sets[b].shapes.contains(shape))
            }
            (
                Op::Check(Guard::Elements(a)) | Op::TransitionElementsKind(a),
                Op::Check(Guard::Elements(b)) | Op::TransitionElementsKind(b),
            ) => a.is_within(b),
            _ => known == expected,
        }
    }

    /// The outcome of the elements kind guard `node`, if the array's kind bytes are a known constant.
    fn fold_elements_kind_test(&self, node: Node, block: Block) -> Option<bool> {
        let (Op::Check(Guard::Elements(kinds)) | Op::Test(Guard::Elements(kinds)) | Op::TransitionElementsKind(kinds)) =
            self.js_graph.op(node)
        else {
            return None;
        };
        let bytes = self.find_available(
            Key::new(self.js_graph, Op::Load(Field::KIND_BYTES), [self.js_graph.graph.input(node, 0)]),
            block,
        )?;
        Some(kinds.contains((self.js_graph.as_int(bytes)? >> 8) as u8))
    }

    /// Replaces `node` if it is redundant. Otherwise applies its writes to the available values, and records what it
    /// establishes.
    fn visit_node(&mut self, node: Node, block: Block) {
        convert_element_access_to_field(self.js_graph, node);
        let (op, inputs) = (self.js_graph.op(node), self.js_graph.graph.copy_inputs(node));
        let key = |js_graph: &JsGraph, op, count: usize| Key::new(js_graph, op, inputs[..count].iter().copied());
        if op.is_idempotent() {
            let simplified = match (op, self.fold_elements_kind_test(node, block)) {
                (Op::Test(_), Some(answer)) => Some(self.js_graph.immediate(answer.into())),
                (_, Some(true)) => Some(inputs[0]),
                _ => super::simplify(self.js_graph, op, &inputs),
            };
            let key = key(self.js_graph, op, inputs.len());
            if let Some(value) = simplified.or_else(|| self.find_available(key, block)) {
                if let Op::Load(field) = op
                    && !(self.js_graph.op(value) == op && self.js_graph.graph.input(value, 0) == inputs[0])
                {
                    self.js_graph.record_forwarded_load(field, inputs[0], value);
                }
                return self.js_graph.graph.replace(node, value);
            }
            if let Op::TransitionElementsKind(target) = op {
                let survives = |op| match op {
                    Op::Check(Guard::Elements(kinds)) | Op::TransitionElementsKind(kinds) => {
                        kinds.pattern & (ElementsKind::TAGGED | target.pattern & ElementsKind::DOUBLE) != 0
                    }
                    // The transition preserves the element's value, and only a load with the same representation reuses
                    // this entry.
                    Op::LoadElement(..) => true,
                    _ => false,
                };
                self.kill_clobbered(op.writes(), |_, key| !survives(key.op));
            }
            return self.record_available(key, node, block);
        }
        let aliases = |js_graph: &JsGraph, key: &Key| {
            key.inputs[0].is_none_or(|other| js_graph.may_alias(other, js_graph.skip_identities(inputs[0])))
        };
        match op {
            Op::TypeGuard(guard @ (Guard::Shape { .. } | Guard::Type(_) | Guard::Elements(_) | Guard::Int32)) => {
                self.record_available(key(self.js_graph, Op::Check(guard), 1), node, block);
            }
            Op::Initialize(field) | Op::Store(field) => {
                self.kill_clobbered(op.writes(), |js_graph, key| match key.op {
                    Op::Load(other) => other.is_same_location(field) && aliases(js_graph, key),
                    _ => true,
                });
                self.record_available(key(self.js_graph, Op::Load(field), 1), inputs[1], block);
            }
            Op::StoreElement(memory_repr) => {
                let (index, stores_to_number_array) =
                    (self.js_graph.as_int(inputs[1]), is_store_to_number_array(self.js_graph, node));
                self.kill_clobbered(op.writes(), |js_graph, key| {
                    let loads_tagged_element =
                        || key.inputs[0].is_some_and(|data| was_loaded_with_kind(js_graph, data, ElementsKind::TAGGED));
                    match (index, key.inputs[1].and_then(|other| js_graph.as_int(other))) {
                        _ if stores_to_number_array && loads_tagged_element() => false,
                        (Some(index), Some(other)) => index == other || key.inputs[0] != Some(inputs[0]),
                        _ => true,
                    }
                });
                self.record_available(
                    key(self.js_graph, Op::LoadElement(memory_repr, TypeBitset::ANY), 2),
                    inputs[2],
                    block,
                );
            }
            Op::SetShape(from, set) => {
                self.kill_clobbered(op.writes(), |js_graph, key| match key.op {
                    Op::Check(Guard::Shape { set, .. }) => {
                        aliases(js_graph, key) && js_graph.shape_sets[set].shapes.contains(&from)
                    }
                    _ => aliases(js_graph, key),
                });
                if from != ShapeId::NONE {
                    let stable = self.js_graph.shape_sets[set].is_stable;
                    self.record_available(key(self.js_graph, Op::Check(Guard::Shape { set, stable }), 1), node, block);
                }
            }
            Op::FinishRegion => {
                let shape = std::iter::successors(Some(node), |&node| self.js_graph.graph.previous_in_chain(node))
                    .map(|node| self.js_graph.op(node))
                    .take_while(|&op| op != Op::BeginRegion)
                    .find_map(|op| if let Op::SetShape(_, set) = op { Some(set) } else { None });
                if let Some(set) = shape {
                    let stable = self.js_graph.shape_sets[set].is_stable;
                    self.record_available(key(self.js_graph, Op::Check(Guard::Shape { set, stable }), 1), node, block);
                }
            }
            Op::GrowOverflow(_) => {
                self.kill_clobbered(op.writes(), aliases);
                self.record_available(key(self.js_graph, Op::Load(Field::OVERFLOW), 1), node, block);
            }
            _ => self.kill_clobbered(op.writes(), |_, _| true),
        }
    }
}
