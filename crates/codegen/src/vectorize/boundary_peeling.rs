//! Boundary peeling, for loops that treat their first and last iterations specially, as a stencil does at the ends of a
//! row.
//!
//! The vector loop covers the interior: each condition on a counter becomes a limit. Those limits fail in the first
//! iterations, so the scalar loop returns to the run-time checks after each of its first few iterations.

use super::terms::Terms;
use crate::graph::Node;
use crate::machine::{Condition, Op, Repr};

/// The maximum number of iterations that are peeled at the start of a loop.
pub(crate) const MAX_PEELED_ITERATIONS: i64 = 4;

/// Predicts the value of `condition`, a comparison of a counter with an invariant, in the interior iterations. The
/// counter is assumed to be above small constants and below all other bounds.
pub(crate) fn holds_in_interior(terms: &mut Terms, condition: Node) -> Option<bool> {
    let Op::Compare(comparison, Repr::I32) = terms.op(condition) else { return None };
    let [left, right] = terms.graph().input_array(condition);
    let bound = [left, right].into_iter().find(|&operand| terms.is_invariant(operand))?;
    let is_lower = terms.graph().as_signed(bound).is_some_and(|bound| bound <= MAX_PEELED_ITERATIONS);
    Some(match comparison {
        Condition::Equal | Condition::NotEqual => comparison == Condition::NotEqual,
        _ => is_lower == (bound == left),
    })
}
