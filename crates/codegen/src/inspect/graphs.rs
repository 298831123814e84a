//! Snapshots of a graph after each pass. Nodes and blocks keep their numbers, so a view holds only what the pass
//! changed.

use crate::graph::{Block, Cfg, Graph, Inputs, Kind, Node, Operator, Origin, Schedule};
use crate::index::SideTable;

pub struct NodeView {
    pub node: Node,
    pub kind: Kind,
    pub text: String,
    pub inputs: Inputs,
    pub origin: Option<Origin>,
}

#[derive(Clone, PartialEq)]
pub struct BlockView {
    pub block: Block,
    pub is_loop: bool,
    pub is_deferred: bool,
    pub successors: Vec<Block>,
    /// In schedule order. A node that is copied into several blocks is listed in each.
    pub nodes: Vec<Node>,
}

/// The changes that one pass made to a graph.
pub struct GraphView {
    /// Whether this is the first view of the graph.
    pub is_new: bool,
    /// The block order; `None` if the pass changed only annotations, such as types.
    pub order: Option<Vec<Block>>,
    pub changed_blocks: Vec<BlockView>,
    pub changed_nodes: Vec<NodeView>,
}

/// Computes the difference between successive states of a graph. `F` is the annotation, such as a type, on which a
/// node's text depends besides its operator.
pub struct GraphWatcher<O, F> {
    nodes: SideTable<Node, Option<(O, F, Inputs)>>,
    blocks: SideTable<Block, Option<BlockView>>,
    /// The previous graph's fingerprint and live nodes. Most passes change nothing in most graphs, and scheduling is
    /// costly.
    last: Option<(u64, Vec<Node>)>,
}

impl<O: Clone, F: Clone> Default for GraphWatcher<O, F> {
    fn default() -> Self {
        Self { nodes: SideTable::new(None), blocks: SideTable::new(None), last: None }
    }
}

impl<O: Operator, F: Clone + PartialEq> GraphWatcher<O, F> {
    /// Returns the changes since the previous call. `describe` is called only for changed nodes.
    pub fn view(
        &mut self,
        graph: &Graph<O>,
        annotation: impl Fn(Node) -> F,
        describe: impl Fn(Node, O) -> String,
    ) -> GraphView {
        let (fingerprint, last) = (graph.fingerprint(), self.last.take());
        let mut view =
            GraphView { is_new: last.is_none(), order: None, changed_blocks: Vec::new(), changed_nodes: Vec::new() };
        let live = match last {
            Some((old, live)) if old == fingerprint => live,
            _ => self.diff_blocks(graph, &mut view),
        };
        for &node in &live {
            let (op, annotation, inputs) = (graph.op(node), annotation(node), graph.inputs(node));
            if !self.nodes[node]
                .as_ref()
                .is_some_and(|old| old.0 == op && old.1 == annotation && inputs.eq(old.2.iter().copied()))
            {
                let (text, inputs, origin) = (describe(node, op), graph.copy_inputs(node), graph.origin(node));
                self.nodes[node] = Some((op, annotation, inputs.clone()));
                view.changed_nodes.push(NodeView { node, kind: op.kind(), text, inputs, origin });
            }
        }
        self.last = Some((fingerprint, live));
        view
    }

    /// Adds the block order and the changed blocks to `view`. Returns the live nodes.
    fn diff_blocks(&mut self, graph: &Graph<O>, view: &mut GraphView) -> Vec<Node> {
        let mut scheduled = graph.clone();
        scheduled.remove_unreachable_blocks();
        let cfg = Cfg::new(&scheduled);
        let schedule = Schedule::new(&mut scheduled, &cfg);
        let mut live = Vec::new();
        for &block in cfg.order() {
            let current = BlockView {
                block,
                is_loop: cfg.loop_headed_by(block).is_some(),
                is_deferred: cfg.is_deferred(block),
                successors: scheduled.successors(block).to_vec(),
                nodes: schedule.nodes(block).iter().map(|&node| schedule.original(node)).collect(),
            };
            live.extend(&current.nodes);
            if self.blocks[block].as_ref() != Some(&current) {
                view.changed_blocks.push(current.clone());
                self.blocks[block] = Some(current);
            }
        }
        view.order = Some(cfg.order().to_vec());
        live
    }
}
