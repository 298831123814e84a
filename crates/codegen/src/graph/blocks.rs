//! Blocks and the edges between them. Every edit keeps both ends of an edge, and the inputs of phis, consistent.

use smallvec::SmallVec;

use super::{Block, BlockData, Graph, Inputs, Kind, Node, Operator};

impl<O: Operator> Graph<O> {
    pub fn entry(&self) -> Block {
        Block::new(0)
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// The size of a table that covers every block ever made.
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// Whether `block` itself is marked deferred. [`Cfg::is_deferred`](super::Cfg::is_deferred) also includes blocks
    /// that are reached only from deferred blocks.
    pub fn is_deferred(&self, block: Block) -> bool {
        self.blocks[block].deferred
    }

    pub fn set_deferred(&mut self, block: Block, deferred: bool) {
        self.blocks[block].deferred = deferred;
    }

    pub fn successors(&self, block: Block) -> &[Block] {
        &self.blocks[block].successors
    }

    /// The predecessors of `block`, in the order of its phis' inputs.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.blocks[block].predecessors
    }

    pub fn terminator(&self, block: Block) -> Option<Node> {
        self.blocks[block].terminator
    }

    /// Ends an open block. It becomes the last predecessor of each successor, whose phis the caller extends.
    pub fn terminate(&mut self, block: Block, op: O, inputs: &[Node], successors: &[Block]) -> Node {
        debug_assert!(op.kind() == Kind::Terminator && self.blocks[block].terminator.is_none());
        let node = self.add_detached(op, inputs);
        self.nodes[node].block = Some(block);
        self.blocks[block].terminator = Some(node);
        self.blocks[block].successors = SmallVec::from_slice(successors);
        successors.iter().for_each(|&successor| self.blocks[successor].predecessors.push(block));
        node
    }

    /// Removes a block's terminator and outgoing edges, so that it can be ended differently.
    pub(crate) fn remove_terminator(&mut self, block: Block) {
        for index in (0..self.successors(block).len()).rev() {
            self.remove_edge(block, index);
        }
        if let Some(terminator) = self.blocks[block].terminator.take() {
            self.nodes[terminator].block = None;
        }
    }

    /// The index of an outgoing edge of `block` among its target's predecessors, which is also its phi input index.
    pub fn predecessor_index(&self, block: Block, successor_index: usize) -> usize {
        let successors = self.successors(block);
        let target = successors[successor_index];
        let earlier = successors[..successor_index].iter().filter(|&&other| other == target).count();
        let mut occurrences = self.predecessors(target).iter().enumerate().filter(|&(_, &other)| other == block);
        occurrences.nth(earlier).expect("an edge is recorded at both ends").0
    }

    /// Removes one outgoing edge and the phi inputs that it carried. The caller adjusts the terminator.
    pub(crate) fn remove_edge(&mut self, block: Block, successor_index: usize) {
        let removed = self.predecessor_index(block, successor_index);
        let target = self.blocks[block].successors.remove(successor_index);
        self.retain_predecessors(target, |index| index != removed);
    }

    pub(super) fn retain_predecessors(&mut self, block: Block, keep: impl Fn(usize) -> bool) {
        for phi in self.phis(block).collect::<Inputs>() {
            self.retain_inputs(phi, &keep);
        }
        let mut indices = 0..;
        self.blocks[block].predecessors.retain(|_| indices.next().is_some_and(&keep));
    }

    /// Turns a block's terminator into a jump to one of its successors.
    pub fn fold_to_jump(&mut self, block: Block, successor_index: usize) {
        for index in (0..self.successors(block).len()).rev().filter(|&other| other != successor_index) {
            self.remove_edge(block, index);
        }
        let terminator = self.terminator(block).expect("a block with successors has a terminator");
        self.set_op(terminator, O::JUMP);
        self.set_inputs(terminator, &[]);
    }

    /// Inserts an empty block on an edge into `block`, and returns it. Phi inputs keep their indices.
    pub(crate) fn split_edge(&mut self, block: Block, predecessor_index: usize) -> Block {
        let predecessors = self.predecessors(block);
        let source = predecessors[predecessor_index];
        let mut occurrences = self.successors(source).iter().enumerate().filter(|&(_, &other)| other == block);
        let earlier = match occurrences.clone().count() {
            1 => 0,
            _ => predecessors[..predecessor_index].iter().filter(|&&other| other == source).count(),
        };
        let successor_index = occurrences.nth(earlier).expect("an edge is recorded at both ends").0;
        let middle = self.add_block();
        self.terminate(middle, O::JUMP, &[], &[]);
        self.blocks[middle].successors.push(block);
        self.blocks[middle].predecessors.push(source);
        self.blocks[middle].deferred = self.is_deferred(block);
        self.blocks[source].successors[successor_index] = middle;
        self.blocks[block].predecessors[predecessor_index] = middle;
        middle
    }

    /// [`split_edge`](Self::split_edge), for an edge out of `block`.
    pub(crate) fn split_outgoing_edge(&mut self, block: Block, successor_index: usize) -> Block {
        self.split_edge(self.successors(block)[successor_index], self.predecessor_index(block, successor_index))
    }

    /// Moves `node` (chained, or the terminator) and all that follows it to a new block, which takes over the
    /// outgoing edges. The old block is left open.
    pub fn split_block_before(&mut self, node: Node) -> Block {
        let head = self.block_of(node).expect("the node is in a block");
        let tail = self.add_block();
        self.blocks[tail].deferred = self.is_deferred(head);
        self.move_tail(head, (self.terminator(head) != Some(node)).then_some(node), tail);
        tail
    }

    /// Moves the chain from `first` on, the terminator and the outgoing edges of `from` to the end of `to`.
    pub(super) fn move_tail(&mut self, from: Block, first: Option<Node>, to: Block) {
        let mut cursor = first;
        while let Some(node) = cursor {
            cursor = self.next_in_chain(node);
            self.move_to_end(node, to);
        }
        let terminator = self.blocks[from].terminator.take();
        self.blocks[to].terminator = terminator;
        if let Some(terminator) = terminator {
            self.nodes[terminator].block = Some(to);
        }
        let successors = std::mem::take(&mut self.blocks[from].successors);
        for &successor in &successors {
            if let Some(occurrence) = self.blocks[successor].predecessors.iter_mut().find(|other| **other == from) {
                *occurrence = to;
            }
        }
        self.blocks[to].successors = successors;
    }
}
