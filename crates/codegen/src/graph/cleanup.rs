//! Clean-up passes and traversals that work on a graph of any operator set.

use super::{Block, Graph, Inputs, Kind, Node, Operator};
use crate::index::{Lists, Table};

impl<O: Operator> Graph<O> {
    /// Removes unreachable blocks, redundant phis and dead nodes.
    pub fn clean_up(&mut self) {
        self.remove_unreachable_blocks();
        self.remove_redundant_phis();
        self.remove_dead_nodes();
    }

    /// Empties the blocks that the entry cannot reach, and drops their edges and phi inputs.
    pub fn remove_unreachable_blocks(&mut self) {
        let order = self.reverse_postorder();
        if order.len() == self.block_count() {
            return;
        }
        let mut reachable = Table::filled(self.block_count(), false);
        order.iter().for_each(|&block| reachable[block] = true);
        for block in self.blocks.indices() {
            if !reachable[block] {
                for node in self.fixed_nodes(block).collect::<Inputs>() {
                    let data = &mut self.nodes[node];
                    (data.block, data.previous, data.next) = (None, None, None);
                }
                self.blocks[block] = Default::default();
            } else if self.predecessors(block).iter().any(|&from| !reachable[from]) {
                let keep: Vec<bool> = self.predecessors(block).iter().map(|&from| reachable[from]).collect();
                self.retain_predecessors(block, |index| keep[index]);
            }
        }
    }

    /// Replaces each phi whose inputs are one value, and possibly the phi itself, with that value. Returns whether any
    /// phi was replaced.
    pub fn remove_redundant_phis(&mut self) -> bool {
        let mut pending: Vec<Node> = self.blocks.indices().rev().flat_map(|block| self.phis(block)).collect();
        // A phi with two distinct inputs is revisited only when one of those two is replaced. `watchers` holds a linked
        // list of such phis for each input.
        let mut first_watcher: Table<Node, Option<usize>> = Table::new();
        let mut watchers: Vec<(Node, Option<usize>)> = Vec::new();
        if !pending.is_empty() {
            first_watcher = Table::filled(self.node_count(), None);
        }
        let mut changed = false;
        while let Some(phi) = pending.pop() {
            if self.block_of(phi).is_none() {
                continue;
            }
            let mut others = self.inputs(phi).filter(|&input| input != phi);
            let Some(first) = others.next() else { continue };
            if let Some(second) = others.find(|&input| input != first) {
                for watched in [first, second].into_iter().filter(|&input| self.op(input).kind() == Kind::Phi) {
                    let next = first_watcher[watched].replace(watchers.len());
                    watchers.push((phi, next));
                }
                continue;
            }
            drop(others);
            self.replace(phi, first);
            changed = true;
            let watching = std::iter::successors(first_watcher[phi], |&link| watchers[link].1);
            pending.extend(watching.map(|link| watchers[link].0));
        }
        changed
    }

    /// Removes phis and reads on which no effect or terminator depends.
    pub(crate) fn remove_dead_nodes(&mut self) {
        let mut live = Table::filled(self.node_count(), false);
        let mut pending = Vec::new();
        for block in self.blocks.indices() {
            pending.extend(self.chain(block).filter(|&node| self.op(node).kind() != Kind::Read));
            pending.extend(self.terminator(block));
        }
        pending.iter().for_each(|&root| live[root] = true);
        while let Some(node) = pending.pop() {
            pending.extend(self.inputs(node).filter(|&input| !std::mem::replace(&mut live[input], true)));
        }
        for block in self.blocks.indices() {
            let mut cursor = self.first_in_chain(block);
            while let Some(node) = cursor {
                cursor = self.next_in_chain(node);
                if !live[node] {
                    self.remove(node);
                }
            }
            let nodes = &mut self.nodes;
            self.blocks[block].phis.retain(|&phi| {
                if !live[phi] {
                    nodes[phi].block = None;
                }
                nodes[phi].block.is_some()
            });
        }
    }

    /// Joins each block with a successor that has no other predecessor.
    pub fn merge_blocks(&mut self) {
        for block in self.reverse_postorder() {
            while let &[next] = self.successors(block)
                && self.predecessors(next).len() == 1
                && (self.is_deferred(block) || !self.is_deferred(next))
                && let Some(jump) = self.terminator(block).filter(|&jump| self.op(jump) == O::JUMP)
            {
                for phi in self.phis(next).collect::<Inputs>() {
                    self.replace(phi, self.input(phi, 0));
                }
                self.nodes[jump].block = None;
                self.move_tail(next, self.first_in_chain(next), block);
                self.blocks[next] = Default::default();
            }
        }
    }

    /// Splits every edge from a branch or switch into a merge or a block with phis, so that moves and hoisted nodes
    /// have a block to go in.
    pub fn split_critical_edges(&mut self) {
        for block in self.blocks.indices() {
            let count = self.predecessors(block).len();
            if count > 1 || self.phis(block).next().is_some() {
                for index in 0..count {
                    let terminator = self.terminator(self.predecessors(block)[index]);
                    if terminator.is_some_and(|node| self.op(node) != O::JUMP) {
                        self.split_edge(block, index);
                    }
                }
            }
        }
    }

    /// The nodes of `blocks` and the floating nodes that they use. Given blocks in reverse postorder, each node
    /// comes after its inputs, except that a phi comes before the values on its back edges.
    pub fn live_nodes(&self, blocks: &[Block]) -> Vec<Node> {
        let mut visited = Table::filled(self.node_count(), false);
        let mut order = Vec::with_capacity(self.node_count());
        let mut stack = Vec::new();
        let phi_inputs = self.phi_inputs_by_predecessor(blocks);
        for &block in blocks {
            for phi in self.phis(block) {
                visited[phi] = true;
                order.push(phi);
            }
            let carried = phi_inputs[block].iter().map(|&(phi, index)| self.input(phi, index as usize));
            let carried = carried.filter(|&input| self.op(input).kind().floats());
            for root in self.chain(block).chain(carried).chain(self.terminator(block)) {
                if !std::mem::replace(&mut visited[root], true) {
                    stack.push((root, self.stored_inputs(root).iter()));
                }
                while let Some((node, rest)) = stack.last_mut() {
                    match rest.next().map(|&input| self.resolve(input)) {
                        Some(input) if visited[input] || !self.op(input).kind().floats() => {}
                        Some(input) => {
                            visited[input] = true;
                            stack.push((input, self.stored_inputs(input).iter()));
                        }
                        None => {
                            order.push(*node);
                            stack.pop();
                        }
                    }
                }
            }
        }
        order
    }

    /// For each block, the phi inputs of its outgoing edges, as pairs of a phi and an input index.
    pub(crate) fn phi_inputs_by_predecessor(&self, blocks: &[Block]) -> Lists<Block, (Node, u32)> {
        let mut pairs = Vec::new();
        for &block in blocks {
            for phi in self.phis(block) {
                pairs.extend(self.predecessors(block).iter().zip(0..).map(|(&from, index)| (from, (phi, index))));
            }
        }
        Lists::group(self.block_count(), pairs.iter().copied())
    }
}
