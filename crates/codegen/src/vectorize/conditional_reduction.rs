//! Conditional reductions: loop-carried values that rarely change, such as the maximum so far and its index.
//!
//! The vector loop only tests whether any lane would change one. If so, it replays those iterations in a scalar loop,
//! so the result is exact.

use rustc_hash::FxHashMap;

use super::terms::{Terms, Variance};
use crate::graph::Node;
use crate::machine::Op;

pub(crate) struct ConditionalReduction {
    pub(crate) phi: Node,
    pub(crate) start: Node,
    pub(crate) next: Node,
    /// A condition that holds whenever `next` differs from `phi`, and possibly at other times.
    update_condition: Node,
}

impl ConditionalReduction {
    /// Returns `None` unless the update condition depends on a loop-carried value, since only then are updates likely
    /// to be rare.
    pub(crate) fn recognize(terms: &mut Terms, phi: Node, start: Node, next: Node) -> Option<Self> {
        let update_condition = build_update_condition(terms, phi, next, &mut FxHashMap::default());
        terms.variance(update_condition).depends_on(Variance::CARRIED).then_some(Self {
            phi,
            start,
            next,
            update_condition,
        })
    }
}

/// A condition that holds whenever `value` differs from `phi`.
fn build_update_condition(terms: &mut Terms, phi: Node, value: Node, cache: &mut FxHashMap<Node, Node>) -> Node {
    if let Some(&condition) = cache.get(&value) {
        return condition;
    }
    let condition = if value == phi {
        terms.b.i32(0)
    } else if terms.is_invariant(value) && terms.b.repr(value).is_int() {
        terms.b.not_equal(value, phi)
    } else if let Op::Select(_) = terms.op(value) {
        let [condition, if_true, if_false] = terms.graph().input_array(value);
        let [if_true, if_false] = [if_true, if_false].map(|arm| build_update_condition(terms, phi, arm, cache));
        terms.select(condition, if_true, if_false)
    } else {
        terms.b.i32(1)
    };
    cache.insert(value, condition);
    condition
}

/// Maps the phi of each of `reductions` to its entry in `values`.
pub(crate) fn phi_substitutions(reductions: &[ConditionalReduction], values: &[Node]) -> FxHashMap<Node, Node> {
    reductions.iter().map(|reduction| reduction.phi).zip(values.iter().copied()).collect()
}

/// The conditions under which an iteration updates `reductions`, given their current `values`.
pub(crate) fn update_conditions(terms: &mut Terms, reductions: &[ConditionalReduction], values: &[Node]) -> Vec<Node> {
    let mut substitutions = phi_substitutions(reductions, values);
    let mut conditions: Vec<_> =
        reductions.iter().map(|reduction| terms.substitute(reduction.update_condition, &mut substitutions)).collect();
    conditions.sort();
    conditions.dedup();
    conditions
}
