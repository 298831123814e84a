//! The fixed nodes of a block: its phis, and its effect chain, which is a doubly linked list.

use super::{Block, Graph, Kind, Node, Operator};

impl<O: Operator> Graph<O> {
    /// Adds a phi. Inputs for predecessors that come later are added with [`push_input`](Self::push_input).
    pub fn add_phi(&mut self, block: Block, op: O, inputs: &[Node]) -> Node {
        debug_assert_eq!(op.kind(), Kind::Phi);
        let phi = self.add_detached(op, inputs);
        self.nodes[phi].block = Some(block);
        self.blocks[block].phis.push(phi);
        phi
    }

    pub fn phis(&self, block: Block) -> impl DoubleEndedIterator<Item = Node> + Clone + '_ {
        // Removed phis stay in the list until `remove_dead_nodes` runs, which keeps removal constant-time.
        self.blocks[block].phis.iter().copied().filter(|&phi| self.nodes[phi].block.is_some())
    }

    /// Adds a node to the end of a block's chain, before its terminator.
    #[inline]
    pub fn append(&mut self, block: Block, op: O, inputs: &[Node]) -> Node {
        let node = self.add_detached(op, inputs);
        self.link(node, block, None);
        node
    }

    /// Adds a node before a chained node or terminator.
    pub fn insert_before(&mut self, next: Node, op: O, inputs: &[Node]) -> Node {
        let node = self.add_detached(op, inputs);
        self.move_before(node, next);
        node
    }

    /// Moves a chained, removed or detached node to just before a chained node or terminator.
    pub fn move_before(&mut self, node: Node, next: Node) {
        self.remove(node);
        let block = self.block_of(next).expect("the next node is in a block");
        self.link(node, block, (self.blocks[block].terminator != Some(next)).then_some(next));
    }

    /// Moves a chained, removed or detached node to the end of a block's chain.
    pub(crate) fn move_to_end(&mut self, node: Node, block: Block) {
        self.remove(node);
        self.link(node, block, None);
    }

    #[inline]
    fn link(&mut self, node: Node, block: Block, next: Option<Node>) {
        debug_assert!(matches!(self.op(node).kind(), Kind::Read | Kind::Effect), "{:?} is not chained", self.op(node));
        let previous = match next {
            Some(next) => self.nodes[next].previous.replace(node),
            None => self.blocks[block].last.replace(node),
        };
        match previous {
            Some(previous) => self.nodes[previous].next = Some(node),
            None => self.blocks[block].first = Some(node),
        }
        let data = &mut self.nodes[node];
        (data.block, data.previous, data.next) = (Some(block), previous, next);
    }

    /// Removes a phi or chained node from its block. Does nothing if `node` is in no block.
    pub fn remove(&mut self, node: Node) {
        let data = &mut self.nodes[node];
        let Some(block) = data.block.take() else { return };
        let (previous, next) = (data.previous.take(), data.next.take());
        if previous.is_none() && self.blocks[block].first != Some(node) {
            return;
        }
        match previous {
            Some(previous) => self.nodes[previous].next = next,
            None => self.blocks[block].first = next,
        }
        match next {
            Some(next) => self.nodes[next].previous = previous,
            None => self.blocks[block].last = previous,
        }
    }

    pub fn first_in_chain(&self, block: Block) -> Option<Node> {
        self.blocks[block].first
    }

    pub fn last_in_chain(&self, block: Block) -> Option<Node> {
        self.blocks[block].last
    }

    /// The next chained node of the same block. Read it before removing `node`.
    pub fn next_in_chain(&self, node: Node) -> Option<Node> {
        self.nodes[node].next
    }

    /// The chained node before a chained node of the same block.
    pub fn previous_in_chain(&self, node: Node) -> Option<Node> {
        self.nodes[node].previous
    }

    /// A block's chain in order, without phis and terminator.
    pub fn chain(&self, block: Block) -> impl Iterator<Item = Node> + Clone + '_ {
        std::iter::successors(self.blocks[block].first, |&node| self.nodes[node].next)
    }

    /// A block's phis, chain and terminator.
    pub fn fixed_nodes(&self, block: Block) -> impl Iterator<Item = Node> + '_ {
        self.phis(block).chain(self.chain(block)).chain(self.terminator(block))
    }
}
