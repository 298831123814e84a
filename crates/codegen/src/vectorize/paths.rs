//! Finds the blocks of a loop that the vector loop covers, and if-converts the control flow between them into selects.

use rustc_hash::{FxHashMap, FxHashSet};

use super::terms::Terms;
use super::{BailoutReason, Result};
use crate::graph::{Block, Graph, Node};
use crate::machine::{Builder, Op};

const MAX_BLOCKS: usize = 96;

pub(crate) struct HotPaths {
    /// The blocks on paths from the header to the back edge that avoid cold blocks, in order.
    pub(crate) blocks: Vec<Block>,
    /// All blocks of the loop, including the cold ones.
    pub(crate) all_blocks: Vec<Block>,
    /// The indices of the entry edge and the back edge among the header's predecessors.
    pub(crate) entry: usize,
    pub(crate) back_edge: usize,
}

fn has_call(graph: &Graph<Op>, block: Block) -> bool {
    graph.chain(block).any(|node| matches!(graph.op(node), Op::Call(_)))
}

impl HotPaths {
    pub(crate) fn new(graph: &Graph<Op>, all_blocks: &[Block], is_cold: impl Fn(Block) -> bool) -> Result<Self> {
        if all_blocks.len() > MAX_BLOCKS {
            return Err(BailoutReason::TooLarge);
        }
        let header = all_blocks[0];
        let &[first, _] = graph.predecessors(header) else { return Err(BailoutReason::ControlFlow) };
        let entry = usize::from(all_blocks.contains(&first));
        let mut reaches_latch = Vec::new();
        for &block in all_blocks.iter().rev().filter(|&&block| !is_cold(block)) {
            if graph.successors(block).iter().any(|next| *next == header || reaches_latch.contains(next)) {
                reaches_latch.push(block);
            }
        }
        let mut blocks = Vec::new();
        for &block in reaches_latch.iter().rev() {
            if block == header || graph.predecessors(block).iter().any(|from| blocks.contains(from)) {
                blocks.push(block);
            }
        }
        let has_parallel_edges = |&block: &Block| matches!(graph.successors(block), [one, other] if one == other);
        if blocks.is_empty() || blocks.iter().any(has_parallel_edges) {
            return Err(BailoutReason::ControlFlow);
        }
        Ok(Self { blocks, all_blocks: all_blocks.to_vec(), entry, back_edge: 1 - entry })
    }

    /// Like `new`, but includes the cold blocks that have no call. Returns `None` unless one of those has a store or
    /// checked arithmetic: a branch that was cold at compile time may become hot.
    pub(crate) fn with_cold_work(
        graph: &Graph<Op>,
        all_blocks: &[Block],
        is_cold: impl Fn(Block) -> bool,
    ) -> Option<Self> {
        let has_work = |block| graph.chain(block).any(|node| matches!(graph.op(node), Op::Store(_) | Op::Checked(..)));
        let paths = Self::new(graph, all_blocks, |block| is_cold(block) && has_call(graph, block)).ok()?;
        paths.blocks.iter().any(|&block| is_cold(block) && has_work(block)).then_some(paths)
    }

    pub(crate) fn header(&self) -> Block {
        self.blocks[0]
    }

    pub(crate) fn contains(&self, block: Block) -> bool {
        self.blocks.contains(&block)
    }

    /// Whether the hot path branches to a cold block that is inside the loop and has no call.
    pub(crate) fn has_cold_branch(&self, graph: &Graph<Op>) -> bool {
        let mut successors = self.blocks.iter().flat_map(|&block| graph.successors(block));
        successors.any(|&next| !self.contains(next) && self.all_blocks.contains(&next) && !has_call(graph, next))
    }

    /// Whether the header phi `phi` changes only on paths through cold blocks.
    pub(crate) fn is_invariant_on_hot_path(&self, graph: &Graph<Op>, phi: Node) -> bool {
        let (mut pending, mut visited) = (vec![graph.input(phi, self.back_edge)], FxHashSet::from_iter([phi]));
        while let Some(value) = pending.pop() {
            if !visited.insert(value) {
                continue;
            }
            let is_merge = |&block: &Block| matches!(graph.op(value), Op::Phi(_)) && self.blocks[1..].contains(&block);
            let Some(merge) = graph.block_of(value).filter(is_merge) else { return false };
            let edges = graph.predecessors(merge).iter().zip(graph.inputs(value));
            pending.extend(edges.filter(|&(&from, _)| self.contains(from)).map(|(_, input)| input));
        }
        true
    }

    /// Builds selects over the `conditions` of the preceding branches, to choose among the `incoming` values on the
    /// edges into `target`. A path that bypasses `target` yields `bypass_value`, or is ignored if that is `None`.
    pub(crate) fn select_incoming(
        &self,
        terms: &mut Terms,
        conditions: &FxHashMap<Block, Node>,
        target: Block,
        incoming: &[(Block, Node)],
        bypass_value: Option<Node>,
    ) -> Option<Node> {
        let mut values: FxHashMap<Block, Option<Node>> = FxHashMap::default();
        let before = self.blocks.iter().position(|&block| block == target)?;
        for &block in self.blocks[..before].iter().rev() {
            let value_via = |&next: &Block| match values.get(&next) {
                _ if next == target => incoming.iter().find(|(from, _)| *from == block).map(|&(_, value)| value),
                Some(&value) => value,
                None if self.contains(next) => bypass_value,
                None => None,
            };
            let mut arms = terms.graph().successors(block).iter().map(value_via);
            let value = match (arms.next().flatten(), arms.next().flatten()) {
                (Some(if_true), Some(if_false)) => Some(terms.select(conditions[&block], if_true, if_false)),
                (one, other) => one.or(other),
            };
            values.insert(block, value);
        }
        values.get(&self.header()).copied().flatten()
    }
}

/// Splits the incoming edge `predecessor_index` of `block`, and positions `b` on it. Returns the block that the
/// inserted code must jump to.
pub(crate) fn insert_on_edge(b: &mut Builder, block: Block, predecessor_index: usize) -> Block {
    let graph = b.graph_mut();
    let before = graph.split_edge(block, predecessor_index);
    let after = graph.split_block_before(graph.terminator(before).expect("a split edge ends in a jump"));
    b.continue_at(before);
    after
}
