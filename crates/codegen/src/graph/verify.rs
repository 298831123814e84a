//! Verifies the invariants of every graph, whatever its operators: edges are recorded at both ends, loops are
//! reducible, and definitions dominate their uses.

use super::{Block, Cfg, Graph, Kind, Node, Operator};
use crate::index::Table;

/// A block, and an index into the list of live nodes. A floating node has the point of its latest input.
type Point = (Block, usize);

impl<O: Operator> Graph<O> {
    /// Returns a description of the first violation in the reachable part of the graph.
    pub fn verify(&self) -> Result<(), String> {
        let cfg = Cfg::new(self);
        cfg.order().iter().try_for_each(|&block| self.verify_block(&cfg, block))?;
        let dominates =
            |from: Point, to: Point| if from.0 == to.0 { from.1 <= to.1 } else { cfg.dominates(from.0, to.0) };
        let mut points: Table<Node, Option<Point>> = Table::filled(self.node_count(), None);
        let describe_error = |node: Node, input: Node| {
            format!("{node} = {:?} uses {input} = {:?} where it is not available", self.op(node), self.op(input))
        };
        let live = self.live_nodes(cfg.order());
        for (index, &node) in live.iter().enumerate() {
            let fixed = self.block_of(node).map(|block| (block, index));
            let mut point = fixed.unwrap_or((self.entry(), 0));
            // Phi inputs are checked below, at the ends of the predecessors.
            let checked_inputs = if self.op(node).kind() == Kind::Phi { 0 } else { self.input_count(node) };
            for input in self.inputs(node).take(checked_inputs) {
                match points[input] {
                    Some(defined) if dominates(defined, point) => {}
                    Some(defined) if fixed.is_none() && dominates(point, defined) => point = defined,
                    _ => return Err(describe_error(node, input)),
                }
            }
            points[node] = Some(point);
        }
        for &block in cfg.order() {
            for phi in self.phis(block) {
                for (input, &from) in self.inputs(phi).zip(self.predecessors(block)) {
                    let available = || points[input].is_some_and(|defined| dominates(defined, (from, usize::MAX)));
                    if cfg.is_reachable(from) && !available() {
                        return Err(describe_error(phi, input));
                    }
                }
            }
        }
        Ok(())
    }

    fn verify_block(&self, cfg: &Cfg, block: Block) -> Result<(), String> {
        let require = |holds: bool, message: &str| if holds { Ok(()) } else { Err(format!("{block} {message}")) };
        let terminator = self.terminator(block).map(|node| self.op(node));
        require(terminator.is_some_and(|op| op.kind() == Kind::Terminator), "has no terminator")?;
        require(terminator != Some(O::JUMP) || self.successors(block).len() == 1, "jumps to other than one block")?;
        require(block != self.entry() || self.predecessors(block).is_empty(), "is the entry but has predecessors")?;
        for &next in self.successors(block) {
            require(self.predecessors(next).contains(&block), "is missing from a successor's predecessors")?;
            require(!cfg.is_back_edge(block, next) || cfg.dominates(next, block), "closes an irreducible loop")?;
        }
        for &from in self.predecessors(block) {
            require(self.successors(from).contains(&block), "is missing from a predecessor's successors")?;
        }
        for phi in self.phis(block) {
            require(self.op(phi).kind() == Kind::Phi, "has another operator among its phis")?;
            require(self.input_count(phi) == self.predecessors(block).len(), "has a phi with the wrong input count")?;
        }
        let is_chained = |node| matches!(self.op(node).kind(), Kind::Read | Kind::Effect);
        require(self.chain(block).all(is_chained), "has a node on its chain that does not belong there")
    }
}
