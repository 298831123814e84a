//! The result of analyzing a loop: its induction variables, memory streams and loop-carried values, and the conditions
//! that end the vector loop.

use super::affine::{InductionAnalysis, Limit};
use super::conditional_reduction::ConditionalReduction;
use super::reduction::Reduction;
use super::scalar_promotion::{PromotedId, PromotedLocation};
use super::streams::Streams;
use super::terms::Terms;
use crate::graph::Node;
use crate::index::Table;
use crate::machine::IntOp;

/// One step of the code that runs once, before the vector loops.
pub(crate) enum PreheaderStep {
    /// Skips the vector loops if the invariant condition holds.
    SkipIf(Node),
    /// Runs an invariant chained node, which is in no block yet.
    Hoist(Node),
}

/// A condition under which an iteration leaves the hot path. The vector loop tests it in every lane.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SideExit {
    If(Node),
    Overflow { predicate: Node, op: IntOp, left: Node, right: Node },
}

/// An interrupt poll: a comparison with a word that another thread writes. It runs once per vector iteration.
#[derive(Clone, Copy)]
pub(crate) struct Poll {
    /// A load that is in no block, and is an input of `is_pending`.
    pub(crate) load: Node,
    pub(crate) is_pending: Node,
}

#[derive(Default)]
pub(crate) struct Body {
    pub(crate) induction: InductionAnalysis,
    pub(crate) memory: Streams,
    pub(crate) preheader: Vec<PreheaderStep>,
    pub(crate) side_exits: Vec<SideExit>,
    /// Whether the loop has an exit that depends on loaded data, so that it may end long before its iteration count.
    pub(crate) is_search: bool,
    pub(crate) polls: Vec<Poll>,
    pub(crate) reductions: Vec<Reduction>,
    pub(crate) conditional_reductions: Vec<ConditionalReduction>,
    pub(crate) promoted: Table<PromotedId, PromotedLocation>,
    /// The limit from the loop's own exit condition, which is usually the tightest.
    pub(crate) exit_limit: Option<Limit>,
    pub(crate) scalar_cost: u32,
}

impl Body {
    /// The phi and initial value of each reduction, followed by those of each conditional reduction.
    pub(crate) fn carried_values(&self) -> impl Iterator<Item = (Node, Node)> {
        let reductions = self.reductions.iter().map(|reduction| (reduction.phi, reduction.start));
        reductions.chain(self.conditional_reductions.iter().map(|reduction| (reduction.phi, reduction.start)))
    }
}

/// The largest magnitude that can be added to or subtracted from the `I32` `value` without overflow, as an `I64`. It is
/// -1 for `i32::MIN`.
pub(crate) fn overflow_headroom(terms: &mut Terms, value: Node) -> Node {
    let (wide, maximum) = (terms.b.sign_extend(value), terms.b.i64(i32::MAX.into()));
    let negated = terms.b.mul_immediate(wide, -1);
    let magnitude = terms.build_extremum(true, wide, negated);
    terms.b.sub(maximum, magnitude)
}
