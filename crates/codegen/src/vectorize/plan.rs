//! Chooses the vector loops to emit, and their widths, by comparing their estimated costs with that of the scalar loop.

use super::body::Body;
use super::range::Range;
use super::stage::Stage;
use super::terms::Terms;
use super::widen::Widener;
use super::{BailoutReason, Result, Target};
use crate::graph::Node;
use crate::machine::Repr;

/// The mask bits of all lanes of a search loop must fit in one word.
const MAX_LANES: u32 = 64;
/// The cost of a vector loop's counter, poll and back edge.
const LOOP_COST: u32 = 5;
/// A wider loop, or one with assumptions, must cost at most this percentage of the best so far, per iteration.
const MAX_WIDER_COST_PERCENT: u32 = 88;
/// A vector loop must cost at most this percentage of the scalar one.
const MAX_VECTOR_COST_PERCENT: u32 = 70;

/// Returns the main vector loop, followed by an epilogue loop of the minimum width if that differs and is profitable.
pub(crate) fn choose_stages(terms: &mut Terms, body: &Body, target: Target) -> Result<Vec<Stage>> {
    let mut range_hints = Vec::new();
    let (narrowest, mut best) =
        search_widths(terms, body, target.register, &[], &mut range_hints).or_else(|reason| match reason {
            BailoutReason::Dependence => search_widths(terms, body, Repr::V128, &[], &mut range_hints),
            _ => Err(reason),
        })?;
    if !range_hints.is_empty()
        && let Ok((_, narrow)) = search_widths(terms, body, best.register, &range_hints, &mut Vec::new())
        && narrow.costs_less(MAX_WIDER_COST_PERCENT, best.cost, best.width)
    {
        best = narrow;
    }
    let is_profitable = |stage: &Stage| stage.costs_less(MAX_VECTOR_COST_PERCENT, body.scalar_cost, 1);
    if !is_profitable(&best) {
        return Err(BailoutReason::Unprofitable);
    }
    let differs = best.width != narrowest.width || !best.assumptions.is_empty();
    Ok([Some(best), Some(narrowest).filter(|narrowest| differs && is_profitable(narrowest))]
        .into_iter()
        .flatten()
        .collect())
}

/// Doubles the width while that lowers the cost. Returns the narrowest feasible stage and the best one.
fn search_widths(
    terms: &mut Terms,
    body: &Body,
    register: Repr,
    assumptions: &[(Node, Range)],
    range_hints: &mut Vec<(Node, Range)>,
) -> Result<(Stage, Stage)> {
    let mut found: Option<(Stage, Stage)> = None;
    let unroll_log2 = body.memory.unroll_log2;
    let widths = std::iter::successors(Some(((register.bytes() / 8) >> unroll_log2).max(1)), |width| Some(width * 2));
    for width in widths.take_while(|&width| width << unroll_log2 <= MAX_LANES && body.memory.allows_width(width)) {
        let mut stage =
            Stage { register, width, lanes: width << unroll_log2, assumptions: assumptions.to_vec(), cost: 0 };
        match estimate_cost(terms, body, &stage) {
            Ok(estimate) => (stage.cost, *range_hints) = (estimate.cost + LOOP_COST, estimate.range_hints),
            Err(BailoutReason::TooFewLanes) => continue,
            Err(reason) => return Err(reason),
        }
        match &mut found {
            Some((_, best)) if stage.costs_less(MAX_WIDER_COST_PERCENT, best.cost, best.width) => *best = stage,
            Some(_) => break,
            None => found = Some((stage.clone(), stage)),
        }
    }
    found.ok_or(BailoutReason::Dependence)
}

struct CostEstimate {
    cost: u32,
    /// Ranges of invariants that would allow narrower lanes if they held.
    range_hints: Vec<(Node, Range)>,
}

/// Emits one vector iteration into an unreachable block, to find out whether `stage` is feasible and what it costs.
fn estimate_cost(terms: &mut Terms, body: &Body, stage: &Stage) -> Result<CostEstimate> {
    let unreachable = terms.b.label(&[]);
    terms.b.continue_at(unreachable.block());
    let count = body.reductions.iter().map(|reduction| Widener::accumulator_count(reduction, stage)).sum();
    let accumulators: Vec<_> = (0..count).map(|_| terms.new_placeholder(stage.register)).collect();
    let totals: Vec<_> = body.reductions.iter().map(|reduction| reduction.start).collect();
    let conditional_values: Vec<_> = body
        .conditional_reductions
        .iter()
        .map(|reduction| terms.new_placeholder(terms.b.repr(reduction.phi)))
        .collect();
    let completed = terms.new_placeholder(Repr::I64);
    let mut widener = Widener::new(terms, body, stage, completed);
    let iteration = widener.compute_iteration(&accumulators, &totals, &conditional_values)?;
    widener.emit_stores(&iteration.stored);
    Ok(CostEstimate { cost: widener.cost, range_hints: widener.range_hints })
}
