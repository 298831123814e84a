//! Escape analysis and allocation sinking.
//!
//! Every allocation starts out virtual: its fields are SSA values, and frame states describe it so that the deoptimizer
//! can materialize it. An allocation that never escapes stays virtual, with phis for its fields. Any other is
//! materialized before its first escaping use, or at the end of its block, with the field values at that point: a
//! constructor's stores become its initialization. No script can observe the difference, because every use that needs
//! the cell's identity counts as an escape.
//!
//! A cell that is loaded from another cell escapes in the current round. Load elimination then forwards that load, so
//! the next round may remove the cell. There are at most `MAX_ROUNDS` rounds.

use std::rc::Rc;

use propfan_codegen::graph::{Block, Cfg, Inputs, Node, Operator};
use propfan_codegen::index::SideTable;
use propfan_codegen::machine::Condition;
use propfan_vm::ShapeId;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{
    Field, Guard, JsGraph, LayoutId, MemoryRepresentation, ObjectLayout, Op, Repr, ShapeSetId, TypeBitset, VirtualId,
};

const MAX_ROUNDS: usize = 6;
/// In bytes. A larger cell is not tracked, because each frame state would have to list all its fields.
const MAX_TRACKED_SIZE: u32 = 640;

/// Runs phi scalar replacement, escape analysis and load elimination in rounds, until a round can remove nothing more.
pub(super) fn remove_allocations(js_graph: &mut JsGraph) {
    for round in 0..MAX_ROUNDS {
        js_graph.graph.clean_up();
        js_graph.graph.merge_blocks();
        let cfg = Cfg::new(&js_graph.graph);
        let has_merged_cells = super::phi_scalar_replacement::split_phis(js_graph, &cfg);
        let Some(uses) = EscapeInfo::analyze(js_graph, &cfg) else { return };
        if round > 0 && uses.non_escaping.is_empty() {
            return;
        }
        // A phi of constructed objects can be split only after sinking has turned their stores into initialization.
        let progress = !uses.non_escaping.is_empty() || has_merged_cells;
        Rewriter::new(js_graph, uses).run(&cfg);
        if !progress || js_graph.budget.is_exhausted() {
            return;
        }
        super::redundancy::eliminate_redundancy(js_graph);
    }
}

/// The cell that `node` aliases or points into.
pub(super) fn base_cell(js_graph: &JsGraph, node: Node) -> Node {
    let root = js_graph.skip_identities(node);
    if js_graph.op(root) == Op::SlotsAddress { js_graph.skip_identities(js_graph.graph.input(root, 0)) } else { root }
}

/// The `Allocate` node that `node` aliases or points into, if the cell is small enough to track.
pub(super) fn tracked_allocation(js_graph: &JsGraph, node: Node) -> Option<Node> {
    let root = base_cell(js_graph, node);
    matches!(js_graph.op(root), Op::Allocate(size, _) if size <= MAX_TRACKED_SIZE).then_some(root)
}

/// Whether `op` only inspects its first input, a cell of type `cell`, so that the cell can stay virtual.
pub(super) fn is_read_only_use(op: Op, cell: TypeBitset) -> bool {
    match op {
        Op::Check(guard) | Op::TypeGuard(guard) | Op::Test(guard) => match guard {
            Guard::Type(bitset) => cell.is(bitset) || !cell.maybe(bitset),
            _ => matches!(guard, Guard::Shape { .. } | Guard::Elements(_)),
        },
        _ => matches!(op, Op::Load(_) | Op::SlotsAddress),
    }
}

/// Whether `op` can be applied to the virtual `cell` as its first input.
fn is_non_escaping_use(js_graph: &JsGraph, op: Op, cell: Node) -> bool {
    matches!(op, Op::Store(_) | Op::Initialize(_) | Op::SetShape(..) | Op::FinishRegion)
        || is_read_only_use(op, js_graph.ty(cell).bitset())
}

struct EscapeInfo {
    /// The allocations that never escape.
    non_escaping: FxHashSet<Node>,
    /// The allocations that a floating node uses. That node may be scheduled right after the allocation, so the
    /// allocation cannot sink.
    pinned: FxHashSet<Node>,
    /// For each allocation, the offsets that are written after its region, with the blocks that write them.
    writes: FxHashMap<Node, Vec<(u32, Block)>>,
}

impl EscapeInfo {
    /// Classifies the uses of all tracked allocations. Returns `None` if the graph has none.
    fn analyze(js_graph: &JsGraph, cfg: &Cfg) -> Option<EscapeInfo> {
        let nodes = js_graph.graph.live_nodes(cfg.order());
        let mut non_escaping: FxHashSet<Node> =
            nodes.iter().copied().filter(|&node| tracked_allocation(js_graph, node) == Some(node)).collect();
        if non_escaping.is_empty() {
            return None;
        }
        let (mut escaping, mut stored_cells, mut read) =
            (Vec::new(), FxHashMap::<Node, Vec<(u32, Node)>>::default(), FxHashSet::default());
        let (mut writes, mut pinned) = (FxHashMap::<Node, Vec<_>>::default(), FxHashSet::default());
        for &node in &nodes {
            let op = js_graph.op(node);
            if op.is_state_value() {
                continue;
            }
            let holder = js_graph.graph.inputs(node).next().and_then(|input| tracked_allocation(js_graph, input));
            match (op, holder.zip(js_graph.graph.block_of(node))) {
                (Op::Load(field), Some((holder, _))) => _ = read.insert((holder, field.offset)),
                (Op::Store(field), Some((holder, block))) => {
                    writes.entry(holder).or_default().push((field.offset, block))
                }
                (Op::SetShape(from, _), Some((holder, block))) if from != ShapeId::NONE => {
                    writes.entry(holder).or_default().push((Field::SHAPE.offset, block));
                }
                _ => {}
            }
            for (position, input) in js_graph.graph.inputs(node).enumerate() {
                let Some(cell) = tracked_allocation(js_graph, input) else { continue };
                match (op, holder) {
                    _ if position == 0 && is_non_escaping_use(js_graph, op, cell) => {}
                    (Op::Store(field) | Op::Initialize(field), Some(holder)) => {
                        stored_cells.entry(holder).or_default().push((field.offset, cell))
                    }
                    _ => {
                        escaping.push(cell);
                        if op.kind().floats() {
                            pinned.insert(cell);
                        }
                    }
                }
            }
        }
        for (&holder, contents) in &stored_cells {
            // An overwritten field may need a phi, and the inputs of a phi must be materialized.
            let overwritten = |offset| {
                writes.get(&holder).is_some_and(|all| {
                    all.iter().any(|&(at, block)| at == offset && Some(block) != js_graph.graph.block_of(holder))
                })
            };
            escaping.extend(
                contents
                    .iter()
                    .filter(|&&(offset, _)| read.contains(&(holder, offset)) || overwritten(offset))
                    .map(|&(_, cell)| cell),
            );
        }
        while let Some(cell) = escaping.pop() {
            if non_escaping.remove(&cell) {
                escaping.extend(stored_cells.get(&cell).into_iter().flatten().map(|&(_, cell)| cell));
            }
        }
        Some(EscapeInfo { non_escaping, pinned, writes })
    }
}

/// The contents of a virtual allocation at one program point.
#[derive(Clone, PartialEq)]
struct VirtualCell {
    id: VirtualId,
    /// The shape id is one of the fields, as an int32.
    fields: Vec<(Field, Node)>,
    shape: Option<ShapeSetId>,
}

impl VirtualCell {
    fn get(&self, offset: u32) -> Option<Node> {
        self.fields.iter().find(|(field, _)| field.offset == offset).map(|&(_, value)| value)
    }

    fn set(&mut self, field: Field, value: Node) {
        match self.fields.iter_mut().find(|(other, _)| other.offset == field.offset) {
            Some(entry) => *entry = (field, value),
            None => self.fields.push((field, value)),
        }
    }
}

/// The cells that are virtual at one program point, by their `Allocate` node.
type Cells = FxHashMap<Node, Rc<VirtualCell>>;

/// Walks the blocks in reverse postorder, and tracks the contents of the virtual `cells`.
struct Rewriter<'a> {
    js_graph: &'a mut JsGraph,
    uses: EscapeInfo,
    cells: Cells,
    /// Caches the rewritten frame states. It is cleared whenever a virtual cell changes.
    states: FxHashMap<Node, Node>,
    layouts: FxHashMap<ObjectLayout, LayoutId>,
    /// Each field phi at a loop header, with its cell and offset. The back-edge inputs are added after the walk.
    loop_phis: Vec<(Node, Node, u32)>,
}

impl<'a> Rewriter<'a> {
    fn new(js_graph: &'a mut JsGraph, uses: EscapeInfo) -> Self {
        Rewriter {
            js_graph,
            uses,
            cells: Cells::default(),
            states: FxHashMap::default(),
            layouts: FxHashMap::default(),
            loop_phis: Vec::new(),
        }
    }

    fn run(mut self, cfg: &Cfg) {
        let mut at_end = SideTable::<Block, Cells>::default();
        for &block in cfg.order() {
            self.enter_block(block, cfg, &at_end);
            let nodes: Vec<_> = self.js_graph.graph.chain(block).chain(self.js_graph.graph.terminator(block)).collect();
            let leaves_function = self.js_graph.graph.successors(block).is_empty();
            let mut reached_end = false;
            for node in nodes {
                // `LoopEntry` must stay last in its block, and its frame state must refer to materialized cells.
                let is_loop_entry =
                    self.js_graph.op(node) == Op::LoopEntry && self.js_graph.graph.next_in_chain(node).is_none();
                let is_end = is_loop_entry || Some(node) == self.js_graph.graph.terminator(block);
                if is_end && !leaves_function && !std::mem::replace(&mut reached_end, true) {
                    let mut escaping: Vec<_> =
                        self.cells.keys().copied().filter(|cell| !self.uses.non_escaping.contains(cell)).collect();
                    escaping.sort_unstable();
                    for cell in escaping {
                        self.materialize(cell, node);
                    }
                }
                self.visit_node(node);
                if self.js_graph.budget.is_exhausted() {
                    return;
                }
            }
            self.js_graph.budget.consume(self.cells.len() / 2);
            at_end[block] = std::mem::take(&mut self.cells);
        }
        for (phi, cell, offset) in self.loop_phis {
            let latches = self
                .js_graph
                .graph
                .block_of(phi)
                .map_or_else(Vec::new, |header| self.js_graph.graph.predecessors(header)[1..].to_vec());
            for latch in latches {
                let value = at_end[latch].get(&cell).and_then(|cell| cell.get(offset)).unwrap_or(phi);
                self.js_graph.graph.push_input(phi, value);
            }
        }
        self.js_graph.graph.remove_redundant_phis();
    }

    fn add_phi(&mut self, block: Block, field: Field, inputs: &[Node]) -> (Field, Node) {
        let repr = if field.memory_repr == MemoryRepresentation::Word { Repr::Word } else { Repr::Tagged };
        let phi = self.js_graph.graph.add_phi(block, Op::Phi(repr), inputs);
        // The predecessors may have stored the field with different representations.
        let memory_repr =
            if matches!(field.memory_repr, MemoryRepresentation::TaggedInt32 | MemoryRepresentation::TaggedDouble) {
                MemoryRepresentation::Tagged
            } else {
                field.memory_repr
            };
        (Field { memory_repr, ..field }, self.js_graph.assign_type(phi))
    }

    /// Sets `cells` to the merged state of the predecessors of `block`, with a phi for each field that differs or that
    /// a loop writes.
    fn enter_block(&mut self, block: Block, cfg: &Cfg, at_end: &SideTable<Block, Cells>) {
        self.states.clear();
        let predecessors = self.js_graph.graph.predecessors(block).to_vec();
        self.cells = predecessors.first().map(|&first| at_end[first].clone()).unwrap_or_default();
        if predecessors.len() < 2 {
            return;
        }
        let enclosing = cfg.loop_headed_by(block);
        let mut cells: Vec<_> = self.cells.drain().collect();
        cells.sort_unstable_by_key(|&(node, _)| node);
        for (node, mut cell) in cells {
            if let Some(id) = enclosing {
                let writes =
                    self.uses.writes.get(&node).into_iter().flatten().filter(|&&(_, at)| cfg.loop_contains(id, at));
                let offsets: FxHashSet<u32> = writes.map(|&(offset, _)| offset).collect();
                for (field, value) in
                    cell.fields.clone().into_iter().filter(|(field, _)| offsets.contains(&field.offset))
                {
                    let (field, phi) = self.add_phi(block, field, &[value]);
                    self.js_graph.set_type(
                        phi,
                        if field.memory_repr == MemoryRepresentation::Int32 {
                            crate::ir::Range::INT32.into()
                        } else {
                            TypeBitset::ANY_OR_HOLE.into()
                        },
                    );
                    self.loop_phis.push((phi, node, field.offset));
                    Rc::make_mut(&mut cell).set(field, phi);
                }
            } else {
                let Some(all) = predecessors.iter().map(|&it| at_end[it].get(&node)).collect::<Option<Vec<_>>>() else {
                    continue;
                };
                if !all.iter().all(|other| Rc::ptr_eq(other, &cell)) {
                    for (field, first) in cell.fields.clone() {
                        let inputs: Inputs = all.iter().map(|other| other.get(field.offset).unwrap_or(first)).collect();
                        if inputs.iter().any(|&input| input != first) {
                            let (field, phi) = self.add_phi(block, field, &inputs);
                            Rc::make_mut(&mut cell).set(field, phi);
                        }
                    }
                }
            }
            self.cells.insert(node, cell);
        }
    }

    /// The allocation that `node` refers to, if that is still virtual.
    fn virtual_cell(&self, node: Node) -> Option<Node> {
        tracked_allocation(self.js_graph, node).filter(|cell| self.cells.contains_key(cell))
    }

    /// The contents of the virtual `cell`, for modification.
    fn cell_mut(&mut self, cell: Node) -> &mut VirtualCell {
        self.states.clear();
        Rc::make_mut(self.cells.get_mut(&cell).expect("the cell is virtual"))
    }

    /// Applies `node` to the virtual cells if possible. Otherwise materializes its inputs, and rewrites its frame
    /// state.
    fn visit_node(&mut self, node: Node) {
        let (op, inputs) = (self.js_graph.op(node), self.js_graph.graph.copy_inputs(node));
        if tracked_allocation(self.js_graph, node) == Some(node) {
            self.js_graph.virtual_count += 1;
            let id = VirtualId::new(self.js_graph.virtual_count);
            self.cells.insert(node, Rc::new(VirtualCell { id, fields: Vec::new(), shape: None }));
            if let Some(begin_region) = self.js_graph.graph.previous_in_chain(node) {
                self.js_graph.graph.remove(begin_region);
            }
            return self.js_graph.graph.remove(node);
        }
        if self.cells.is_empty() {
            return;
        }
        let receiver = inputs
            .first()
            .and_then(|&input| self.virtual_cell(input))
            .filter(|&cell| is_non_escaping_use(self.js_graph, op, cell));
        if receiver.is_some_and(|cell| self.try_virtualize(node, cell, &inputs).is_some()) {
            return;
        }
        for &input in &inputs {
            if let Some(cell) = self.virtual_cell(input) {
                self.materialize(cell, node);
            }
        }
        if op.has_frame_state() {
            let state = self.rewrite_frame_state(self.js_graph.frame_state_input(node));
            self.js_graph.graph.set_input(node, inputs.len() - 1, state);
        }
    }

    /// Applies `node` to the virtual `cell` and removes `node` from the graph. Returns `None` if `node` needs the cell
    /// to be materialized.
    fn try_virtualize(&mut self, node: Node, cell: Node, inputs: &Inputs) -> Option<()> {
        match self.js_graph.op(node) {
            Op::Load(field) => {
                // A load of an offset that the cell lacks is in unreachable code, so any value is correct.
                let value = self.cells[&cell].get(field.offset).unwrap_or_else(|| self.js_graph.int(0));
                let value = self.js_graph.record_forwarded_load(field, cell, value);
                self.js_graph.graph.replace(node, value);
            }
            Op::Store(field) | Op::Initialize(field) => {
                self.cell_mut(cell).set(field, inputs[1]);
                self.js_graph.graph.remove(node);
            }
            Op::SetShape(_, set) => {
                let id = self.js_graph.int(self.js_graph.shape_sets[set].shapes[0].0 as i32);
                self.cell_mut(cell).set(Field::SHAPE, id);
                self.cell_mut(cell).shape = Some(set);
                self.js_graph.graph.replace(node, cell);
            }
            op @ (Op::Check(guard) | Op::Test(guard)) => {
                let holds = self.evaluate_guard(guard, cell)?;
                if op == Op::Test(guard) {
                    self.js_graph.graph.replace(node, holds);
                    return Some(());
                }
                if self.js_graph.as_boolean(holds) != Some(true) {
                    let state = self.rewrite_frame_state(inputs[1]);
                    self.js_graph.insert_before(node, Op::Check(Guard::True), &[holds, state]);
                }
                self.js_graph.graph.replace(node, cell);
            }
            op => {
                if op == Op::FinishRegion && self.uses.pinned.contains(&cell) {
                    self.materialize(cell, node);
                }
                self.js_graph.graph.replace(node, cell);
            }
        }
        Some(())
    }

    /// A boolean node for whether `guard` holds for the virtual `cell`, or `None` if the fields do not determine that.
    fn evaluate_guard(&mut self, guard: Guard, cell: Node) -> Option<Node> {
        match guard {
            Guard::Type(bitset) => Some(self.js_graph.immediate(self.js_graph.ty(cell).is(bitset).into())),
            Guard::Elements(kinds) => {
                let bytes = self.js_graph.as_int(self.cells[&cell].get(Field::KIND_BYTES.offset)?)?;
                Some(self.js_graph.immediate(kinds.contains((bytes >> 8) as u8).into()))
            }
            Guard::Shape { set, .. } => {
                let (shape, mut holds) =
                    (self.cells[&cell].get(Field::SHAPE.offset)?, self.js_graph.immediate(false.into()));
                for id in self.js_graph.shape_sets[set].shapes.clone() {
                    let (id, yes) = (self.js_graph.int(id.0 as i32), self.js_graph.immediate(true.into()));
                    let same = self.simplify_or_add(Op::Int32Compare(Condition::Equal), &[shape, id]);
                    holds = self.simplify_or_add(Op::Select(Repr::Tagged), &[same, yes, holds]);
                }
                Some(holds)
            }
            _ => None,
        }
    }

    fn simplify_or_add(&mut self, op: Op, inputs: &[Node]) -> Node {
        super::simplify(self.js_graph, op, inputs).unwrap_or_else(|| self.js_graph.pure(op, inputs))
    }

    /// Emits the allocation of the virtual cell `node`, and of the virtual cells that it references, before `before`.
    fn materialize(&mut self, node: Node, before: Node) {
        let Some(cell) = self.cells.remove(&node) else { return };
        self.states.clear();
        // Referenced cells are allocated first. A reference that closes a cycle is stored afterwards.
        let mut cycles = Vec::new();
        self.emit_allocation(node, &cell, before, &mut vec![node], &mut cycles);
        for (holder, field, value) in cycles {
            if let Some(inner) = self.virtual_cell(value) {
                self.materialize(inner, before);
            }
            self.js_graph.insert_before(before, Op::Store(field), &[holder, value]);
        }
    }

    /// Whether `cell` is in `in_progress`, or reaches such a cell through fields that must be set at initialization.
    fn depends_on_any(&self, cell: Node, in_progress: &[Node]) -> bool {
        let fields = self.cells.get(&cell).into_iter().flat_map(|cell| &cell.fields);
        let fixed = fields.filter(|(field, _)| field.is_constant || field.memory_repr == MemoryRepresentation::Word);
        in_progress.contains(&cell)
            || fixed
                .filter_map(|&(_, value)| tracked_allocation(self.js_graph, value))
                .any(|inner| self.depends_on_any(inner, in_progress))
    }

    /// Emits the allocation region for `node` with the contents `cell`. `in_progress` holds the cells whose regions are
    /// waiting for this one. A field that depends on one of them is initialized to undefined and added to `cycles`.
    fn emit_allocation(
        &mut self,
        node: Node,
        cell: &VirtualCell,
        before: Node,
        in_progress: &mut Vec<Node>,
        cycles: &mut Vec<(Node, Field, Node)>,
    ) {
        let mut fields = cell.fields.clone();
        for (field, value) in &mut fields {
            let Some(inner) = tracked_allocation(self.js_graph, *value) else { continue };
            if self.depends_on_any(inner, in_progress) {
                cycles.push((node, *field, *value));
                *value = self.js_graph.immediate(propfan_vm::Value::UNDEFINED);
            } else if let Some(contents) = self.cells.remove(&inner) {
                in_progress.push(inner);
                self.emit_allocation(inner, &contents, before, in_progress, cycles);
                in_progress.pop();
            }
        }
        let js_graph = &mut *self.js_graph;
        js_graph.insert_before(before, Op::BeginRegion, &[]);
        let allocated = js_graph.insert_before(before, js_graph.op(node), &[]);
        for (field, value) in fields {
            match cell.shape {
                Some(set) if field == Field::SHAPE => {
                    js_graph.insert_before(before, Op::SetShape(ShapeId::NONE, set), &[allocated])
                }
                _ => js_graph.insert_before(before, Op::Initialize(field), &[allocated, value]),
            };
        }
        let finished = js_graph.insert_before(before, Op::FinishRegion, &[allocated]);
        js_graph.graph.replace(node, finished);
    }

    /// Returns `state` with each virtual cell replaced by a `VirtualObject`.
    fn rewrite_frame_state(&mut self, state: Node) -> Node {
        self.states.get(&state).copied().unwrap_or_else(|| {
            let rewritten = self.rewrite_state_inputs(state, &mut FxHashSet::default());
            *self.states.entry(state).or_insert(rewritten)
        })
    }

    fn rewrite_state_inputs(&mut self, node: Node, visited: &mut FxHashSet<Node>) -> Node {
        let old = self.js_graph.graph.copy_inputs(node);
        let new: Inputs = old.iter().map(|&input| self.rewrite_state_value(input, visited)).collect();
        if new == old { node } else { self.js_graph.pure(self.js_graph.op(node), &new) }
    }

    /// Rewrites one input of a frame state. The first occurrence of a virtual cell in a frame becomes a `VirtualObject`
    /// and is added to `visited`. Later occurrences become a `VirtualObjectReference`.
    fn rewrite_state_value(&mut self, node: Node, visited: &mut FxHashSet<Node>) -> Node {
        let node = self.js_graph.graph.resolve(node);
        match self.js_graph.op(node) {
            Op::FrameState(_) => return self.rewrite_frame_state(node),
            op if op.is_state_value() || op == Op::SlotsAddress => return self.rewrite_state_inputs(node, visited),
            _ => {}
        }
        let Some(root) = self.virtual_cell(node) else { return node };
        let cell = self.cells[&root].clone();
        if !visited.insert(root) {
            return self.js_graph.pure(Op::VirtualObjectReference(cell.id), &[]);
        }
        let Op::Allocate(size, _) = self.js_graph.op(root) else { return node };
        let layout = ObjectLayout {
            size,
            fields: cell.fields.iter().map(|(field, _)| (field.offset, field.memory_repr)).collect(),
        };
        let layout =
            *self.layouts.entry(layout).or_insert_with_key(|layout| self.js_graph.layouts.push(layout.clone()));
        self.js_graph.budget.consume(1 + cell.fields.len());
        let values: Inputs = cell.fields.iter().map(|&(_, value)| self.rewrite_state_value(value, visited)).collect();
        self.js_graph.pure(Op::VirtualObject(cell.id, layout), &values)
    }
}
