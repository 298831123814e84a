//! The `machine-redundancy` pass: removes loads, divisions, checked arithmetic, guards and branches whose outcome is
//! known from a dominating node.
//!
//! Each alias class has a version that changes wherever the class may be written. A load is keyed by its address and
//! that version, so it matches an earlier load or store only if no write to the class can lie between them.

use rustc_hash::FxHashMap;

use crate::graph::{Block, Cfg, Graph, Kind, Loop, Node, Operator};
use crate::index::{SideTable, Table};
use crate::machine::{Access, Alias, AliasSet, DeoptExitId, Function, MemType, Op};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
struct Version(u32);

type Versions = [Version; Alias::CLASSES as usize];

#[derive(PartialEq, Eq, Hash)]
struct Computation {
    op: Op,
    first: Node,
    second: Option<Node>,
    version: Version,
}

struct Eliminator<'a> {
    graph: &'a mut Graph<Op>,
    cfg: &'a Cfg,
    /// The result of each computation, and the block that defines it. It is available in the blocks that this block
    /// dominates.
    results: FxHashMap<Computation, (Node, Block)>,
    /// The known value of each condition, and the block that dominates the region in which that value holds.
    conditions: SideTable<Node, Option<(bool, Block)>>,
    versions: Versions,
    latest: Version,
    changed: bool,
}

pub(crate) fn eliminate_redundancy(function: &mut Function) {
    let graph = &mut function.graph;
    let cfg = &Cfg::new(graph);
    let loop_writes = loop_writes(graph, cfg);
    let mut at_end = Table::filled(graph.block_count(), Versions::default());
    let mut folded_branches = Vec::new();
    let (results, conditions, versions, latest) = Default::default();
    let mut pass = Eliminator { graph, cfg, results, conditions, versions, latest, changed: false };
    for &block in cfg.order() {
        pass.enter_block(block, &at_end);
        if let Some(id) = cfg.loop_headed_by(block) {
            pass.invalidate_classes(loop_writes[id]);
        }
        let mut cursor = pass.graph.first_in_chain(block);
        while let Some(node) = cursor {
            cursor = pass.graph.next_in_chain(node);
            pass.visit_node(node, block);
        }
        at_end[block] = pass.versions;
        if let Some(holds) = pass.branch_condition(block).and_then(|condition| pass.known_value(condition, block)) {
            folded_branches.push((block, usize::from(!holds)));
        }
    }
    if pass.changed || !folded_branches.is_empty() {
        folded_branches.into_iter().for_each(|(block, successor)| function.graph.fold_to_jump(block, successor));
        super::reduce(function);
    }
}

fn loop_writes(graph: &Graph<Op>, cfg: &Cfg) -> Table<Loop, AliasSet> {
    let mut writes = Table::filled(cfg.loop_count(), AliasSet::NONE);
    for &block in cfg.order() {
        if let Some(id) = cfg.innermost_loop(block) {
            writes[id] = graph.chain(block).fold(writes[id], |set, node| set.union(graph.op(node).writes()));
        }
    }
    for id in cfg.loops() {
        if let Some(parent) = cfg.loop_info(id).parent {
            writes[parent] = writes[parent].union(writes[id]);
        }
    }
    writes
}

impl Eliminator<'_> {
    fn enter_block(&mut self, block: Block, at_end: &Table<Block, Versions>) {
        let predecessors = self.graph.predecessors(block);
        let mut forward = predecessors.iter().filter(|&&from| !self.cfg.is_back_edge(from, block));
        let Some(&first) = forward.next() else { return };
        self.latest.0 += 1;
        self.versions = at_end[first];
        for &from in forward {
            for (version, other) in self.versions.iter_mut().zip(at_end[from]) {
                *version = if *version == other { other } else { self.latest };
            }
        }
        if self.graph.predecessors(block).len() == 1
            && let Some(condition) = self.branch_condition(first)
        {
            self.record_condition(condition, self.graph.successors(first)[0] == block, block);
        }
    }

    fn invalidate_classes(&mut self, writes: AliasSet) {
        self.latest.0 += 1;
        for class in (0..Alias::CLASSES).filter(|&class| writes.overlaps(Alias::Class(class))) {
            self.versions[usize::from(class)] = self.latest;
        }
    }

    fn branch_condition(&mut self, block: Block) -> Option<Node> {
        let branch = self.graph.terminator(block).filter(|&node| self.graph.op(node) == Op::Branch)?;
        Some(self.renumber_inputs(self.graph.input(branch, 0), 3))
    }

    /// Value-numbers the top `depth` levels of `node` again, since loads among its inputs may just have been replaced.
    fn renumber_inputs(&mut self, node: Node, depth: u8) -> Node {
        if !self.changed || depth == 0 || self.graph.op(node).kind() != Kind::Pure {
            return node;
        }
        for index in 0..self.graph.input_count(node) {
            self.renumber_inputs(self.graph.input(node, index), depth - 1);
        }
        self.graph.renumber(node)
    }

    fn known_value(&self, condition: Node, block: Block) -> Option<bool> {
        self.conditions[condition].filter(|&(_, from)| self.cfg.dominates(from, block)).map(|(holds, _)| holds)
    }

    fn record_condition(&mut self, condition: Node, holds: bool, block: Block) {
        if self.known_value(condition, block).is_none() {
            self.conditions[condition] = Some((holds, block));
        }
    }

    fn visit_node(&mut self, node: Node, block: Block) {
        match self.graph.op(node) {
            op @ (Op::DeoptIf(_) | Op::DeoptUnless(_)) => {
                let passing_value = matches!(op, Op::DeoptUnless(_));
                let condition = self.renumber_inputs(self.graph.input(node, 0), 3);
                if self.known_value(condition, block) == Some(passing_value) {
                    self.graph.remove(node);
                }
                self.record_condition(condition, passing_value, block);
            }
            Op::Checked(op, repr, _) => self.reuse_arithmetic(Op::Checked(op, repr, DeoptExitId::new(0)), node, block),
            op @ Op::Divide(..) => self.reuse_arithmetic(op, node, block),
            Op::Load(access) => {
                if let Some(key) = self.load_key(access, node) {
                    self.reuse_or_record(key, node, block);
                }
            }
            Op::Store(access) => {
                self.invalidate_classes(access.alias.into());
                let value = self.graph.input(node, 0);
                if MemType::from(self.graph.repr(value)) == access.ty
                    && let Some(key) = self.load_key(access, node)
                {
                    self.results.insert(key, (value, block));
                }
            }
            op if op.writes() != AliasSet::NONE => self.invalidate_classes(op.writes()),
            _ => {}
        }
    }

    fn load_key(&mut self, access: Access, node: Node) -> Option<Computation> {
        let version = match access.alias {
            Alias::Any => return None,
            Alias::Immutable => Version::default(),
            Alias::Class(class) => self.versions[usize::from(class)],
        };
        let address = self.graph.address(node);
        let (first, second) =
            (self.renumber_inputs(address.base, 2), address.index.map(|index| self.renumber_inputs(index, 2)));
        Some(Computation { op: Op::Load(access), first, second, version })
    }

    fn reuse_arithmetic(&mut self, op: Op, node: Node, block: Block) {
        let [first, second] = self.graph.input_array(node).map(|input| self.renumber_inputs(input, 2));
        self.reuse_or_record(Computation { op, first, second: Some(second), version: Version::default() }, node, block);
    }

    fn reuse_or_record(&mut self, key: Computation, node: Node, block: Block) {
        let entry = self.results.entry(key).or_insert((node, block));
        if entry.0 != node && self.cfg.dominates(entry.1, block) {
            self.graph.replace(node, entry.0);
            self.changed = true;
        } else {
            *entry = (node, block);
        }
    }
}
