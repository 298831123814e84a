//! The `split-conditions` pass: turns a branch on `a | b` or `a & b`, where both are comparisons, into two branches.
//!
//! Compilers to WebAssembly emit these for `||` and `&&`. A materialized comparison takes three instructions, but one
//! that is branched on takes one fused pair. Comparisons are pure and yield 0 or 1, so short-circuiting preserves the
//! result.

use crate::graph::{Block, Graph, Node};
use crate::machine::{Condition, IntOp, Op, Repr};

/// Bounds compile time: finding an edge is linear in the number of its target's predecessors.
const MAX_PREDECESSORS: usize = 256;
/// Deeper expressions are not split, since each further branch may be mispredicted.
const MAX_DEPTH: u32 = 2;

pub(crate) fn split_conditions(graph: &mut Graph<Op>) {
    let mut pending: Vec<Block> = (0..graph.block_count()).map(Block::new).collect();
    while let Some(block) = pending.pop() {
        let Some(branch) = graph.terminator(block).filter(|&node| graph.op(node) == Op::Branch) else { continue };
        let (condition, is_negated) = strip_negation(graph, graph.input(branch, 0));
        let is_cheap =
            || graph.successors(block).iter().all(|&next| graph.predecessors(next).len() <= MAX_PREDECESSORS);
        let Op::Int(op @ (IntOp::And | IntOp::Or), Repr::I32) = graph.op(condition) else { continue };
        if !is_logical(graph, condition, MAX_DEPTH) || !is_cheap() {
            continue;
        }
        let [if_true, if_false] =
            [is_negated, !is_negated].map(|second| graph.split_outgoing_edge(block, second.into()));
        let ([first, second], middle) = (graph.input_array(condition), graph.add_block());
        graph.remove_terminator(block);
        graph.terminate(
            block,
            Op::Branch,
            &[first],
            &if op == IntOp::Or { [if_true, middle] } else { [middle, if_false] },
        );
        graph.terminate(middle, Op::Branch, &[second], &[if_true, if_false]);
        pending.extend([block, middle]);
    }
}

fn strip_negation(graph: &Graph<Op>, condition: Node) -> (Node, bool) {
    let negates = graph.op(condition) == Op::Compare(Condition::Equal, Repr::I32)
        && graph.as_constant(graph.input(condition, 1)) == Some(0);
    (if negates { graph.input(condition, 0) } else { condition }, negates)
}

/// Whether `node` is a comparison, or combines comparisons with at most `depth` levels of `And` and `Or`.
fn is_logical(graph: &Graph<Op>, node: Node, depth: u32) -> bool {
    match graph.op(node) {
        Op::Int(IntOp::And | IntOp::Or, _) => {
            depth > 0 && graph.inputs(node).all(|input| is_logical(graph, input, depth - 1))
        }
        op => matches!(op, Op::Compare(..)),
    }
}
