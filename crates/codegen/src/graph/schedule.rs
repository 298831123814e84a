//! Global code motion: assigns every floating node to a block, and orders the nodes of each block.
//!
//! A node goes to the latest block that dominates its uses, and is then hoisted out of the loops in which it is
//! invariant. That is sound because a pure node may run anywhere below its inputs.
//!
//! A node that only deferred blocks use is copied into each, so that the hot path does not compute it. So is a node
//! that only some arms of a switch use; otherwise an interpreter's dispatch block would compute everything that any two
//! of its cases share.
//!
//! Within a block, nodes keep their creation order, since the producer chose it with register pressure in mind.

use std::ops::Range;

use super::{Block, Cfg, Graph, Kind, Loop, Node, Operator};
use crate::index::{Lists, SideTable, Table};

/// The maximum depth of the expression that is copied for one use in a deferred block or a switch arm.
const MAX_COPY_DEPTH: u8 = 5;

/// In a loop of at most this many blocks, even a node on a conditional path is hoisted.
const SMALL_LOOP_BLOCKS: usize = 24;

/// The order of all live nodes, block by block.
pub struct Schedule {
    nodes: Vec<Node>,
    ranges: Table<Block, Range<u32>>,
    blocks: SideTable<Node, Option<Block>>,
    originals: SideTable<Node, Option<Node>>,
}

impl Schedule {
    /// `graph` must have no unreachable blocks. Its edges stay as they are; some pure nodes may be copied.
    pub fn new<O: Operator>(graph: &mut Graph<O>, cfg: &Cfg) -> Self {
        let live = graph.live_nodes(cfg.order());
        let placements = choose_blocks(graph, cfg, &live);
        let scheduled =
            placements.iter().filter(|&(node, placement)| !placement.copied && graph.block_of(node).is_none());
        let floating: Vec<_> = scheduled.filter_map(|(node, placement)| Some((placement.block?, node))).collect();
        let floating = Lists::group(graph.block_count(), floating.iter().copied());
        let phi_inputs = graph.phi_inputs_by_predecessor(cfg.order());
        let schedule = Schedule {
            nodes: Vec::with_capacity(live.len()),
            ranges: Table::filled(graph.block_count(), 0..0),
            blocks: SideTable::new(None),
            originals: SideTable::new(None),
        };
        let mut orderer =
            BlockScheduler { graph, cfg, placements, schedule, copies: SideTable::new(None), stack: Vec::new() };
        for &block in cfg.order() {
            orderer.order_block(block, &floating[block], &phi_inputs[block]);
        }
        orderer.schedule
    }

    /// A block's phis, then its chained and floating nodes, then its terminator. Leaves are in the entry block.
    pub fn nodes(&self, block: Block) -> &[Node] {
        let range = &self.ranges[block];
        &self.nodes[range.start as usize..range.end as usize]
    }

    /// The node that `node` is a copy of, or `node` itself. Side tables are keyed by the original.
    pub fn original(&self, node: Node) -> Node {
        self.originals[node].unwrap_or(node)
    }
}

#[derive(Clone, Copy, Default)]
struct Placement {
    /// The common dominator of the uses visited so far; finally, the chosen block.
    block: Option<Block>,
    has_hot_use: bool,
    /// Whether a use is in `block` itself.
    is_used_in_block: bool,
    /// The maximum loop depth of any use.
    use_depth: u32,
    /// How many copied nodes lie between this one and a fixed use.
    copy_depth: u8,
    copied: bool,
    /// All of the node's inputs are scheduled or ready, so it may be scheduled from here on.
    is_ready: bool,
}

fn choose_blocks<O: Operator>(graph: &Graph<O>, cfg: &Cfg, live: &[Node]) -> Table<Node, Placement> {
    let earliest = if cfg.loop_count() == 0 { Table::new() } else { earliest_blocks(graph, cfg, live) };
    let latch_dominators: Table<Loop, Block> = cfg.loops().map(|id| back_edge_dominator(graph, cfg, id)).collect();
    let mut placements = Table::filled(graph.node_count(), Placement::default());
    let fixed_in = |block| Placement {
        block: Some(block),
        has_hot_use: !cfg.is_deferred(block),
        is_used_in_block: true,
        use_depth: cfg.loop_depth(block),
        ..Placement::default()
    };
    let record_use = |placement: &mut Placement, input: Node, user: Placement| {
        if graph.op(input).kind() == Kind::Pure {
            let block = placement.block.into_iter().chain(user.block).reduce(|a, b| cfg.common_dominator(a, b));
            placement.is_used_in_block =
                [*placement, user].iter().any(|candidate| candidate.is_used_in_block && candidate.block == block);
            placement.block = block;
            placement.has_hot_use |= user.has_hot_use;
            placement.use_depth = placement.use_depth.max(user.use_depth);
            placement.copy_depth = placement.copy_depth.max(user.copy_depth);
        }
    };
    for &block in cfg.order() {
        for phi in graph.phis(block) {
            for (input, &from) in graph.inputs(phi).zip(graph.predecessors(block)) {
                record_use(&mut placements[input], input, fixed_in(from));
            }
        }
    }
    for &node in live.iter().rev() {
        let op = graph.op(node);
        let mut placement = placements[node];
        let mut block = match op.kind() {
            Kind::Phi => continue,
            Kind::Leaf => graph.entry(),
            Kind::Pure => placement.block.expect("a live node has a use"),
            _ => graph.block_of(node).expect("a fixed node is in a block"),
        };
        if op.kind() == Kind::Pure && !cfg.is_deferred(block) {
            let is_only_used_in_arms = !placement.is_used_in_block
                && graph.successors(block).len() > 2
                && placement.use_depth <= cfg.loop_depth(block);
            placement.copied =
                (is_only_used_in_arms || !placement.has_hot_use) && placement.copy_depth < MAX_COPY_DEPTH;
            while !placement.copied
                && !op.is_free()
                && let Some(id) = cfg.innermost_loop(block)
            {
                let info = cfg.loop_info(id);
                let is_profitable =
                    info.positions.len() <= SMALL_LOOP_BLOCKS || cfg.dominates(block, latch_dominators[id]);
                match cfg.dominator(info.header) {
                    Some(outside) if is_profitable && cfg.position(earliest[node]) < info.positions.start => {
                        block = outside
                    }
                    _ => break,
                }
            }
        }
        placement.block = Some(block);
        placements[node] = placement;
        let user = if placement.copied {
            Placement { copy_depth: placement.copy_depth + 1, ..placement }
        } else {
            fixed_in(block)
        };
        graph.inputs(node).for_each(|input| record_use(&mut placements[input], input, user));
    }
    placements
}

/// For each node, the first block in which all its inputs are available.
fn earliest_blocks<O: Operator>(graph: &Graph<O>, cfg: &Cfg, live: &[Node]) -> Table<Node, Block> {
    let mut earliest = Table::filled(graph.node_count(), graph.entry());
    for &node in live {
        let of_inputs = || graph.inputs(node).map(|input| earliest[input]).max_by_key(|&block| cfg.position(block));
        earliest[node] = graph.block_of(node).or_else(of_inputs).unwrap_or(graph.entry());
    }
    earliest
}

/// The last block that every iteration of a loop passes through.
fn back_edge_dominator<O: Operator>(graph: &Graph<O>, cfg: &Cfg, id: Loop) -> Block {
    let header = cfg.loop_info(id).header;
    let latches = graph.predecessors(header).iter().copied().filter(|&from| cfg.is_back_edge(from, header));
    latches.reduce(|a, b| cfg.common_dominator(a, b)).unwrap_or(header)
}

struct BlockScheduler<'a, O> {
    graph: &'a mut Graph<O>,
    cfg: &'a Cfg,
    placements: Table<Node, Placement>,
    schedule: Schedule,
    /// The latest copy of each copied node, and the block that contains the copy.
    copies: SideTable<Node, Option<(Block, Node)>>,
    stack: Vec<(Node, usize)>,
}

impl<O: Operator> BlockScheduler<'_, O> {
    fn order_block(&mut self, block: Block, floating: &[Node], phi_inputs: &[(Node, u32)]) {
        let start = self.schedule.nodes.len() as u32;
        for phi in self.graph.phis(block) {
            self.schedule.blocks[phi] = Some(block);
            self.schedule.nodes.push(phi);
        }
        let mut older = floating.iter().copied().peekable();
        let mut cursor = self.graph.first_in_chain(block);
        while let Some(node) = cursor {
            while let Some(earlier) = older.next_if(|&other| other < node) {
                self.schedule_if_ready(earlier, block);
            }
            self.schedule_node(node, block);
            cursor = self.graph.next_in_chain(node);
        }
        floating.iter().for_each(|&node| self.schedule_node(node, block));
        for &(phi, index) in phi_inputs {
            let input = self.local_input(phi, index as usize, block);
            self.schedule_node(input, block);
        }
        if let Some(terminator) = self.graph.terminator(block) {
            self.schedule_node(terminator, block);
        }
        self.schedule.ranges[block] = start..self.schedule.nodes.len() as u32;
    }

    /// Schedules `node` if its inputs are available. A node with at most one computed input frees no register by
    /// running early, so it is only marked ready and waits for its first use.
    fn schedule_if_ready(&mut self, node: Node, block: Block) {
        let is_available = |input| self.schedule.blocks[input].is_some() || self.placements[input].is_ready;
        if self.schedule.blocks[node].is_none() && self.graph.inputs(node).all(is_available) {
            self.placements[node].is_ready = true;
            if self.graph.inputs(node).filter(|&input| self.graph.op(input).kind() != Kind::Leaf).nth(1).is_some() {
                self.schedule_node(node, block);
            }
        }
    }

    /// Appends `root` to `block`, after those of its floating inputs that are not scheduled yet.
    fn schedule_node(&mut self, root: Node, block: Block) {
        if self.schedule.blocks[root].is_some() {
            return;
        }
        let (mut node, mut index) = (root, 0);
        loop {
            if index < self.graph.input_count(node) {
                let input = self.local_input(node, index, block);
                index += 1;
                if self.schedule.blocks[input].is_none() && self.graph.op(input).kind().floats() {
                    self.stack.push((node, index));
                    (node, index) = (input, 0);
                }
            } else {
                self.schedule.blocks[node] = Some(block);
                self.schedule.nodes.push(node);
                let Some(parent) = self.stack.pop() else { return };
                (node, index) = parent;
            }
        }
    }

    /// Returns an input of `user`. If that is a copied node, first redirects the input to a copy in `block` or, for a
    /// hot `block`, in a dominator.
    #[inline]
    fn local_input(&mut self, user: Node, index: usize, block: Block) -> Node {
        let input = self.graph.input(user, index);
        if !self.placements.get(input).is_some_and(|placement| placement.copied) {
            return input;
        }
        let can_share_copy = !self.graph.op(input).is_free() && !self.cfg.is_deferred(block);
        let (owner, copy) = self.copies[input]
            .filter(|&(owner, _)| owner == block || can_share_copy && self.cfg.dominates(owner, block))
            .unwrap_or_else(|| (block, self.graph.add_detached(self.graph.op(input), &self.graph.copy_inputs(input))));
        self.copies[input] = Some((owner, copy));
        self.schedule.originals[copy] = Some(input);
        self.graph.set_input(user, index, copy);
        copy
    }
}
