//! Source positions of nodes. Nodes are numbered in creation order, so consecutive nodes with the same origin share one
//! entry, and creating a node has no extra cost.

use super::{Block, Graph, Node, Operator};
use crate::define_index;
use crate::index::Table;

define_index!(pub SourceFrameId, "frame");

/// The source position of a node.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Origin {
    pub frame: SourceFrameId,
    /// An instruction of the frame's function, in the producer's numbering.
    pub instruction: u32,
}

/// The function being compiled, which is the first frame, or one inlined call.
#[derive(Clone, Copy, Debug)]
pub struct SourceFrame {
    /// An identifier that the producer chooses.
    pub function: usize,
    /// The call site at which the function was inlined.
    pub call: Option<Origin>,
}

#[derive(Clone, Default)]
pub(crate) struct Origins {
    pub(crate) frames: Table<SourceFrameId, SourceFrame>,
    /// The first node and the origin of each run of nodes, sorted by node.
    runs: Vec<(Node, Option<Origin>)>,
}

impl<O: Operator> Graph<O> {
    /// Enables origin tracking. Until then, no origins or source frames are recorded.
    pub fn track_origins(&mut self) {
        self.origins.get_or_insert_default();
    }

    pub fn tracks_origins(&self) -> bool {
        self.origins.is_some()
    }

    /// Adds a source frame for `function`, whose call site is the current origin.
    pub fn add_source_frame(&mut self, function: usize) -> SourceFrameId {
        let call = self.origin(Node::new(self.node_count()));
        self.origins
            .as_mut()
            .map_or(SourceFrameId::new(0), |origins| origins.frames.push(SourceFrame { function, call }))
    }

    /// Sets the origin of the nodes that are made from now on.
    #[inline]
    pub fn set_origin(&mut self, origin: Option<Origin>) {
        let next = Node::new(self.node_count());
        if let Some(origins) = &mut self.origins {
            origins.runs.pop_if(|(first, _)| *first == next);
            origins.runs.push((next, origin));
        }
    }

    #[inline]
    pub fn origin(&self, node: Node) -> Option<Origin> {
        let runs = &self.origins.as_ref()?.runs;
        runs[..runs.partition_point(|&(first, _)| first <= node)].last()?.1
    }

    /// The first origin among the fixed nodes of `block`.
    #[inline]
    pub fn block_origin(&self, block: Block) -> Option<Origin> {
        self.origins.as_ref()?;
        self.fixed_nodes(block).find_map(|node| self.origin(node))
    }
}
