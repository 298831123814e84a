//! Removes a merge that only computes a condition and branches on it, as `if (a && b)` and inlined predicates make.
//!
//! ```text
//! b1: jump b3(1)    b2: jump b3(c)            b1: jump yes    b2: branch c, yes, no
//! b3(p): branch p, yes, no              =>
//! ```
//!
//! The merge must have no other phi and no effect, and the phi no other use, so nothing defined there is needed later.

use crate::graph::{Block, Cfg, Graph, Node};
use crate::index::Table;
use crate::machine::{Op, evaluate};

/// Bounds compile time: removing a predecessor is linear in the number of predecessors.
const MAX_PREDECESSORS: usize = 16;

pub(crate) fn thread_jumps(graph: &mut Graph<Op>) {
    graph.merge_blocks();
    let mut merges = graph.reverse_postorder();
    if !merges.iter().any(|&block| match_branch_on_phi(graph, block).is_some()) {
        return;
    }
    graph.remove_dead_nodes();
    let mut uses = Table::filled(graph.node_count(), 0u32);
    for node in graph.live_nodes(&merges) {
        graph.inputs(node).for_each(|input| uses[input] += 1);
    }
    let cfg = Cfg::new(graph);
    merges.retain(|&block| cfg.loop_headed_by(block).is_none());
    for block in merges.into_iter().rev() {
        let is_used_once = |node| uses.get(node) == Some(&1);
        if let Some((phi, condition)) = match_branch_on_phi(graph, block)
            && is_used_once(phi)
            && is_used_once(condition)
        {
            thread_predecessors(graph, block, phi, condition);
        }
    }
    graph.remove_unreachable_blocks();
    graph.remove_redundant_phis();
}

/// Matches a block that has one phi, an empty chain, and a branch on the phi or on its comparison with a constant.
/// Returns the phi and the branch condition, if at least one input of the phi is a constant.
fn match_branch_on_phi(graph: &Graph<Op>, block: Block) -> Option<(Node, Node)> {
    let mut phis = graph.phis(block);
    let phi = phis.next()?;
    if phis.next().is_some() || graph.first_in_chain(block).is_some() {
        return None;
    }
    let branch = graph.terminator(block).filter(|&node| graph.op(node) == Op::Branch)?;
    let condition = graph.input(branch, 0);
    let tests_phi = matches!(graph.op(condition), Op::Compare(..))
        && graph.input(condition, 0) == phi
        && graph.as_constant(graph.input(condition, 1)).is_some();
    let is_profitable =
        graph.input_count(phi) <= MAX_PREDECESSORS && graph.inputs(phi).any(|input| graph.as_constant(input).is_some());
    ((condition == phi || tests_phi) && is_profitable).then_some((phi, condition))
}

fn thread_predecessors(graph: &mut Graph<Op>, block: Block, phi: Node, condition: Node) {
    // Splitting every edge first preserves the successors' phi inputs and deferred marks.
    let targets = [0, 1].map(|index| graph.split_outgoing_edge(block, index));
    for index in (0..graph.input_count(phi)).rev() {
        let (value, source) = (graph.input(phi, index), graph.split_edge(block, index));
        let outcome = match graph.as_constant(value) {
            Some(bits) if condition != phi => graph
                .as_constant(graph.input(condition, 1))
                .and_then(|right| evaluate(graph.op(condition), &[bits, right])),
            constant => constant,
        };
        graph.remove_terminator(source);
        if let Some(outcome) = outcome {
            graph.terminate(source, Op::Jump, &[], &[targets[usize::from(outcome == 0)]]);
        } else {
            let test = if condition == phi {
                value
            } else {
                graph.fold(graph.op(condition), &[value, graph.input(condition, 1)])
            };
            graph.terminate(source, Op::Branch, &[test], &targets);
        }
    }
}
