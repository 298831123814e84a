//! An SSA graph of nodes and blocks, generic over its operator set.
//!
//! A block holds phis, a chain of nodes with effects, and a terminator. Pure nodes are in no block: they are
//! value-numbered on creation, and float until [`Schedule`] assigns them to blocks.
//!
//! There are no use lists. [`Graph::replace`] leaves a forwarding pointer that every read of an input follows, so a
//! pass visits definitions before uses ([`Cfg::order`], [`Graph::live_nodes`]) and rewrites in one traversal.

mod blocks;
mod cfg;
mod chain;
mod cleanup;
mod origins;
mod print;
mod schedule;
mod verify;

use std::cell::Cell;
use std::fmt::Debug;
use std::hash::{Hash, Hasher};

use hashbrown::HashTable;
use rustc_hash::FxHasher;
use smallvec::SmallVec;

pub use self::cfg::{Cfg, Loop, LoopInfo};
pub use self::origins::{Origin, SourceFrame, SourceFrameId};
pub use self::schedule::Schedule;
use crate::define_index;
use crate::index::Table;

define_index!(pub Node, "v");
define_index!(pub Block, "b");

/// A copy of a node's inputs, which does not borrow the graph.
pub type Inputs = SmallVec<[Node; 6]>;

/// How the nodes of an operator are scheduled, and whether they may be removed.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    /// Has no inputs and is available everywhere: constants and parameters.
    Leaf,
    /// Floats. It may run anywhere below its inputs, even on a path that does not use it.
    Pure,
    /// Has one input for each predecessor of its block.
    Phi,
    /// On the effect chain, but dropped if its value is unused.
    Read,
    /// On the effect chain, and always kept.
    Effect,
    /// Ends a block.
    Terminator,
}

impl Kind {
    /// Whether nodes of this kind belong to no block until they are scheduled.
    pub fn floats(self) -> bool {
        matches!(self, Kind::Leaf | Kind::Pure)
    }
}

/// An operator set for a [`Graph`].
pub trait Operator: Copy + Eq + Hash + Debug {
    /// The terminator with one successor and no inputs.
    const JUMP: Self;

    fn kind(self) -> Kind;

    /// Whether a pure node adds no instruction of its own, so that hoisting it out of a loop gains nothing.
    fn is_free(self) -> bool {
        false
    }
}

#[derive(Clone, Hash)]
struct NodeData<O> {
    op: O,
    first_input: u32,
    input_count: u32,
    input_capacity: u32,
    block: Option<Block>,
    previous: Option<Node>,
    next: Option<Node>,
}

#[derive(Clone, Default, Hash)]
struct BlockData {
    phis: Vec<Node>,
    first: Option<Node>,
    last: Option<Node>,
    terminator: Option<Node>,
    /// For parallel edges, the n-th occurrence of a successor here matches the n-th occurrence of this block among that
    /// successor's predecessors.
    successors: SmallVec<[Block; 2]>,
    predecessors: SmallVec<[Block; 2]>,
    deferred: bool,
}

/// A function's nodes and blocks, over the operator set `O`.
#[derive(Clone)]
pub struct Graph<O> {
    nodes: Table<Node, NodeData<O>>,
    replacements: Table<Node, Cell<Option<Node>>>,
    inputs: Vec<Node>,
    blocks: Table<Block, BlockData>,
    /// The value numbering table: floating nodes, with their hash at insertion. A stale entry only fails to match.
    numbering: HashTable<(Node, u32)>,
    pub(crate) origins: Option<Box<origins::Origins>>,
}

impl<O: Operator> Default for Graph<O> {
    fn default() -> Self {
        Self::new()
    }
}

impl<O: Operator> Graph<O> {
    /// A graph with an empty entry block.
    pub fn new() -> Self {
        let mut graph = Self {
            nodes: Table::with_capacity(128),
            replacements: Table::with_capacity(128),
            inputs: Vec::with_capacity(256),
            blocks: Table::with_capacity(16),
            numbering: HashTable::with_capacity(64),
            origins: None,
        };
        graph.add_block();
        graph
    }

    /// A hash of the nodes, inputs, blocks and replacements, to detect whether a pass changed the graph.
    pub(crate) fn fingerprint(&self) -> u64 {
        let mut hasher = FxHasher::default();
        (self.nodes.values(), &self.inputs, self.blocks.values()).hash(&mut hasher);
        self.replacements.values().iter().for_each(|replacement| replacement.get().is_some().hash(&mut hasher));
        hasher.finish()
    }

    /// The size of a table that covers every node ever made.
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    #[inline]
    pub fn op(&self, node: Node) -> O {
        self.nodes[node].op
    }

    #[inline]
    pub fn input_count(&self, node: Node) -> usize {
        self.nodes[node].input_count as usize
    }

    #[inline]
    pub fn input(&self, node: Node, index: usize) -> Node {
        self.resolve(self.stored_inputs(node)[index])
    }

    /// The inputs of `node`, with replacements resolved.
    #[inline]
    pub fn inputs(&self, node: Node) -> impl DoubleEndedIterator<Item = Node> + ExactSizeIterator + Clone + '_ {
        self.stored_inputs(node).iter().map(|&input| self.resolve(input))
    }

    /// The first `N` inputs, for `let [left, right] = graph.input_array(node)`.
    #[inline]
    pub fn input_array<const N: usize>(&self, node: Node) -> [Node; N] {
        std::array::from_fn(|index| self.input(node, index))
    }

    pub fn copy_inputs(&self, node: Node) -> Inputs {
        self.inputs(node).collect()
    }

    #[inline]
    fn stored_inputs(&self, node: Node) -> &[Node] {
        let data = &self.nodes[node];
        &self.inputs[data.first_input as usize..][..data.input_count as usize]
    }

    /// The replacement of `node`, or `node` itself. Needed only for nodes that were obtained before a replacement.
    #[inline]
    pub fn resolve(&self, node: Node) -> Node {
        if self.replacements[node].get().is_none() { node } else { self.resolve_and_compress(node) }
    }

    fn resolve_and_compress(&self, mut node: Node) -> Node {
        let mut end = node;
        while let Some(next) = self.replacements[end].get() {
            end = next;
        }
        while node != end {
            node = self.replacements[node].replace(Some(end)).unwrap_or(end);
        }
        end
    }

    /// The block of a phi, chained node or terminator; `None` if the node floats or has been removed.
    #[inline]
    pub fn block_of(&self, node: Node) -> Option<Block> {
        self.nodes[node].block
    }

    /// Makes a node that is neither value-numbered nor in a block.
    #[inline]
    pub(crate) fn add_detached(&mut self, op: O, inputs: &[Node]) -> Node {
        let (first_input, count) = (self.inputs.len() as u32, inputs.len() as u32);
        self.inputs.extend(inputs.iter().copied());
        self.replacements.push(Cell::new(None));
        let (block, previous, next) = (None, None, None);
        self.nodes.push(NodeData { op, first_input, input_count: count, input_capacity: count, block, previous, next })
    }

    /// Finds or makes the floating node with this operator and these inputs.
    pub fn pure(&mut self, op: O, inputs: &[Node]) -> Node {
        debug_assert!(op.kind().floats(), "{op:?} does not float");
        let hash = self.hash_node(op, inputs);
        self.find_numbered(hash, op, inputs).unwrap_or_else(|| {
            let node = self.add_detached(op, inputs);
            self.insert_numbered(hash, node);
            node
        })
    }

    #[inline]
    fn hash_node(&self, op: O, inputs: &[Node]) -> u32 {
        let mut hasher = FxHasher::default();
        op.hash(&mut hasher);
        inputs.iter().for_each(|&input| self.resolve(input).hash(&mut hasher));
        hasher.finish() as u32
    }

    #[inline]
    fn find_numbered(&self, hash: u32, op: O, inputs: &[Node]) -> Option<Node> {
        let matches = |&(node, entry_hash): &(Node, u32)| {
            entry_hash == hash
                && self.op(node) == op
                && self.replacements[node].get().is_none()
                && self.inputs(node).eq(inputs.iter().map(|&input| self.resolve(input)))
        };
        self.numbering.find(widen_hash(hash), matches).map(|&(node, _)| node)
    }

    fn insert_numbered(&mut self, hash: u32, node: Node) {
        self.numbering.insert_unique(widen_hash(hash), (node, hash), |&(_, hash)| widen_hash(hash));
    }

    /// Value-numbers a floating node again after its inputs changed. Returns the canonical node.
    pub fn renumber(&mut self, node: Node) -> Node {
        let (op, inputs) = (self.op(node), self.stored_inputs(node));
        let hash = self.hash_node(op, inputs);
        match self.find_numbered(hash, op, inputs) {
            Some(equal) => self.replace(node, equal),
            None => self.insert_numbered(hash, node),
        }
        self.resolve(node)
    }

    /// Makes every use of `node` a use of `with`, and takes `node` out of its block.
    /// `with` must not depend on `node`.
    pub fn replace(&mut self, node: Node, with: Node) {
        let with = self.resolve(with);
        if node != with {
            self.remove(node);
            self.replacements[node].set(Some(with));
        }
    }

    /// Changes the operator of `node` in place. A chained node that becomes pure leaves its chain; a floating one stays
    /// floating.
    pub fn set_op(&mut self, node: Node, op: O) {
        if op.kind().floats() {
            self.remove(node);
        }
        self.nodes[node].op = op;
    }

    /// Changes an input in place. A floating node is shared, so all its users see the change.
    pub fn set_input(&mut self, node: Node, index: usize, input: Node) {
        let data = &self.nodes[node];
        assert!(index < data.input_count as usize);
        self.inputs[data.first_input as usize + index] = input;
    }

    pub fn set_inputs(&mut self, node: Node, inputs: &[Node]) {
        self.nodes[node].input_count = 0;
        inputs.iter().for_each(|&input| self.push_input(node, input));
    }

    pub fn push_input(&mut self, node: Node, input: Node) {
        let data = &mut self.nodes[node];
        if data.input_count == data.input_capacity {
            let (old, new) = (data.first_input as usize, self.inputs.len());
            data.first_input = new as u32;
            data.input_capacity = (data.input_capacity * 2).max(2);
            self.inputs.extend_from_within(old..old + data.input_count as usize);
            self.inputs.resize(new + data.input_capacity as usize, input);
        }
        self.inputs[(data.first_input + data.input_count) as usize] = input;
        data.input_count += 1;
    }

    fn retain_inputs(&mut self, node: Node, keep: impl Fn(usize) -> bool) {
        let data = &mut self.nodes[node];
        let inputs = &mut self.inputs[data.first_input as usize..][..data.input_count as usize];
        let mut kept = 0;
        for index in (0..inputs.len()).filter(|&index| keep(index)) {
            inputs[kept] = inputs[index];
            kept += 1;
        }
        data.input_count = kept as u32;
    }
}

/// Copies `hash` into both halves of a word, since `HashTable` takes its control bytes from the top bits.
fn widen_hash(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
