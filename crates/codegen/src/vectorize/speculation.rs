//! Decides whether speculative loads are safe.
//!
//! The vector loop loads for iterations and branches that the scalar loop might not reach. That is safe unless the
//! graph's producer removed a bounds check because of a condition that the vector loop tests per lane. So a producer
//! must not remove a bounds check because of what a comparison with a loaded element implies about an invariant.

use rustc_hash::FxHashSet;

use super::paths::HotPaths;
use super::terms::{Terms, Variance};
use crate::graph::{Block, Graph, Kind, Node, Operator};
use crate::machine::Op;

/// Whether `predicate` depends on anything but loaded elements, so that the producer may have used it to prove an
/// access in bounds.
pub(crate) fn may_guard_address(terms: &mut Terms, predicate: Node) -> bool {
    let (mut pending, mut visited) = (vec![predicate], FxHashSet::default());
    while let Some(node) = pending.pop() {
        match (terms.op(node), terms.variance(node)) {
            (Op::Const(..), _) => {}
            (Op::Select(_), Variance::ELEMENT) => {
                pending.extend(terms.graph().inputs(node).filter(|&input| visited.insert(input)));
            }
            (_, Variance::ELEMENT) => {}
            _ => return true,
        }
    }
    false
}

/// Whether `invariant` is loaded from the same object as `base`, as an array's length is.
pub(crate) fn is_loaded_from_same_object(graph: &Graph<Op>, invariant: Node, base: Node) -> bool {
    let holder = |&node: &Node| matches!(graph.op(node), Op::Load(_)).then(|| graph.inputs(node).next()).flatten();
    let holders: FxHashSet<_> = leaf_inputs(graph, invariant).iter().filter_map(holder).collect();
    leaf_inputs(graph, base).iter().filter_map(holder).any(|object| holders.contains(&object))
}

/// The first block that branches between two hot successors on values defined outside the loop.
pub(crate) fn find_invariant_branch(graph: &Graph<Op>, paths: &HotPaths) -> Option<Block> {
    let is_outside = |&node: &Node| graph.block_of(node).is_none_or(|block| !paths.all_blocks.contains(&block));
    paths.blocks.iter().copied().find(|&block| {
        graph.terminator(block).is_some_and(|branch| {
            graph.op(branch) == Op::Branch
                && graph.successors(block).iter().all(|&next| paths.contains(next))
                && leaf_inputs(graph, graph.input(branch, 0)).iter().all(is_outside)
        })
    })
}

/// The non-constant, non-pure nodes that `term` is computed from.
pub(crate) fn leaf_inputs(graph: &Graph<Op>, term: Node) -> FxHashSet<Node> {
    let (mut pending, mut visited) = (vec![term], FxHashSet::from_iter([term]));
    while let Some(node) = pending.pop() {
        if graph.op(node).kind() == Kind::Pure {
            pending.extend(graph.inputs(node).filter(|&input| visited.insert(input)));
        }
    }
    visited.retain(|&node| graph.op(node).kind() != Kind::Pure && graph.as_constant(node).is_none());
    visited
}
