//! Emits the run-time checks and the vector loops into the graph, on the entry edge of the scalar loop.
//!
//! Every failed check and every exit from a vector loop jumps to the scalar loop, with the values that its phis would
//! have after the completed iterations.

use rustc_hash::FxHashMap;

use super::Result;
use super::body::{Body, Poll, PreheaderStep, overflow_headroom};
use super::conditional_reduction::phi_substitutions;
use super::paths::{HotPaths, insert_on_edge};
use super::range::{Range, RangeAnalysis};
use super::retry::Retry;
use super::stage::Stage;
use super::terms::Terms;
use super::widen::{VectorIteration, Widener};
use crate::graph::Node;
use crate::machine::{Builder, Condition, Label, Likelihood, Op};

/// A vector loop ends once it has replayed more than half of its vector iterations, after an allowance of this many.
const REPLAY_ALLOWANCE: i64 = 8;

/// The number of completed iterations, as an `I64`, followed by the values in the order of [`Body::carried_values`].
type Progress = Vec<Node>;

/// Inserts the checks and the `stages`. Their costs were estimated by emitting them, so this does not fail. Returns the
/// delay to pass to [`Retry::close`].
pub(crate) fn insert_vector_loops(
    terms: &mut Terms,
    paths: &HotPaths,
    body: &Body,
    stages: &[Stage],
    retry: Option<&Retry>,
) -> Result<Node> {
    let after = insert_on_edge(terms.b, paths.header(), paths.entry);
    let phis: Vec<_> = terms.graph().phis(paths.header()).collect();
    let starts: Vec<_> = phis.iter().map(|&phi| terms.graph().input(phi, paths.entry)).collect();
    // The label's parameters are the scalar loop's initial phi values, and the delay before the next retry.
    let no_retry = terms.b.i32(0);
    let failure_delay = retry.map_or(no_retry, |retry| retry.delay_after_failure(terms.b));
    let scalar = terms.b.label_for(&[&starts[..], &[no_retry]].concat());
    if body.is_search
        && let Some(retry) = retry
    {
        let (is_first_attempt, delay) = retry.search_prologue(terms.b);
        terms.b.jump_if(is_first_attempt, scalar, &[&starts[..], &[delay]].concat(), Likelihood::Even);
    }
    let count = emit_runtime_checks(terms, body, stages, |b, fails, failure| {
        let retry_delay = if failure == CheckFailure::TooShort { no_retry } else { failure_delay };
        b.jump_if(fails, scalar, &[&starts[..], &[retry_delay]].concat(), Likelihood::Even);
    });
    let mut progress: Progress =
        std::iter::once(terms.b.i64(0)).chain(body.carried_values().map(|(_, start)| start)).collect();
    let done = terms.b.label_for(&progress);
    for stage in stages {
        progress = emit_stage(terms, body, stage, count, progress, done)?;
    }
    terms.b.jump(done, &progress);

    let progress = terms.b.bind_all(done);
    let mut reached: FxHashMap<_, _> =
        body.carried_values().map(|(phi, _)| phi).zip(progress[1..].iter().copied()).collect();
    reached
        .extend(body.induction.variables.iter().map(|counter| (counter.phi, counter.value_after(terms, progress[0]))));
    body.promoted.values().iter().for_each(|location| location.store(terms, reached[&location.phi]));
    let width = stages[stages.len() - 1].width;
    let delay =
        if retry.is_some() { Retry::delay_after_side_exit(terms.b, [progress[0], count], width) } else { no_retry };
    let values: Vec<_> =
        phis.iter().zip(&starts).map(|(phi, start)| *reached.get(phi).unwrap_or(start)).chain([delay]).collect();
    terms.b.jump(scalar, &values);
    let values = terms.b.bind_all(scalar);
    for (&phi, &value) in phis.iter().zip(&values) {
        terms.b.graph_mut().set_input(phi, paths.entry, value);
    }
    terms.b.terminate(Op::Jump, &[], &[after]);
    Ok(values[phis.len()])
}

#[derive(Clone, Copy, PartialEq)]
enum CheckFailure {
    TooShort,
    /// The check may pass a few iterations later.
    Other,
}

/// Emits the checks that run once before the vector loops. Returns the number of iterations that satisfy every limit.
fn emit_runtime_checks(
    terms: &mut Terms,
    body: &Body,
    stages: &[Stage],
    mut skip_if: impl FnMut(&mut Builder, Node, CheckFailure),
) -> Node {
    let mut hoisted = Vec::new();
    for step in &body.preheader {
        match *step {
            PreheaderStep::SkipIf(condition) => skip_if(terms.b, condition, CheckFailure::Other),
            PreheaderStep::Hoist(node) => {
                let block = terms.b.current_block();
                terms.b.graph_mut().move_to_end(node, block);
                hoisted.push(node);
            }
        }
    }
    let widths = stages.iter().map(|stage| stage.width);
    let (min_width, max_width) = (widths.clone().min().unwrap_or(0), widths.max().unwrap_or(0));
    let beyond_last = i64::from(!body.memory.extends_past_iteration);
    let mut skip_if_short = |b: &mut Builder, last: Node, failure| {
        let is_short = b.compare_immediate(Condition::Less, last, i64::from(min_width) - beyond_last);
        skip_if(b, is_short, failure);
    };
    let (mut last_iterations, mut signs) = (Vec::new(), terms.b.i64(0));
    for limit in &body.induction.limits {
        match limit.slope {
            0.. => signs = terms.b.or(signs, limit.slack),
            _ => last_iterations.push(limit.last_iteration(terms)),
        }
    }
    // The loop's own limit is tested first, so that a short loop skips the computation of the others.
    let exit_limit_last = body.exit_limit.map_or(last_iterations[0], |limit| limit.last_iteration(terms));
    skip_if_short(terms.b, exit_limit_last, CheckFailure::TooShort);
    let last = emit_minimum(terms, last_iterations);
    let all_ones_if_failed = terms.b.sar_immediate(signs, 63);
    let last = terms.b.or(last, all_ones_if_failed);
    skip_if_short(terms.b, last, CheckFailure::Other);
    let count = terms.b.add_immediate(last, beyond_last);
    let mut overlaps = body.memory.overlap_conditions(terms, &hoisted, max_width, count);
    overlaps.extend(
        body.promoted
            .values()
            .iter()
            .flat_map(|location| location.overlap_conditions(terms, &body.memory, &hoisted, count)),
    );
    overlaps.into_iter().for_each(|overlap| skip_if(terms.b, overlap, CheckFailure::Other));
    count
}

/// The minimum of `values`, omitting those whose range shows that they cannot be the minimum.
fn emit_minimum(terms: &mut Terms, mut values: Vec<Node>) -> Node {
    let mut ranges = RangeAnalysis::default();
    values.sort_by_key(|&value| ranges.range_of(terms.graph(), value).max);
    let ceiling = ranges.range_of(terms.graph(), values[0]).max;
    let mut others: Vec<_> =
        values[1..].iter().copied().filter(|&other| ranges.range_of(terms.graph(), other).min < ceiling).collect();
    others.sort();
    others.dedup();
    others.into_iter().fold(values[0], |minimum, value| terms.build_extremum(false, minimum, value))
}

/// The phis of a vector loop.
struct LoopState {
    completed: Node,
    /// Grows with each replay. The vector loop ends if it exceeds `completed`.
    replay_cost: Node,
    accumulators: Vec<Node>,
    conditional_values: Vec<Node>,
}

impl LoopState {
    fn to_values(&self) -> Vec<Node> {
        [&[self.completed, self.replay_cost][..], &self.accumulators, &self.conditional_values].concat()
    }

    /// Binds `label`, whose parameters have the layout of `self.to_values()`, and returns them as a state.
    fn bind(&self, b: &mut Builder, label: Label) -> Self {
        let values = b.bind_all(label);
        let (accumulators, conditional_values) = values[2..].split_at(self.accumulators.len());
        Self {
            completed: values[0],
            replay_cost: values[1],
            accumulators: accumulators.to_vec(),
            conditional_values: conditional_values.to_vec(),
        }
    }
}

/// The conditions under which `stage` must be skipped.
fn skip_conditions(terms: &mut Terms, body: &Body, stage: &Stage, totals: &[Node]) -> Vec<Node> {
    let mut conditions = Vec::new();
    for &(invariant, Range { min, max }) in &stage.assumptions {
        let (above_min, span) = (terms.b.add_immediate(invariant, -min as i64), terms.b.i32((max - min) as i32));
        conditions.push(terms.b.below(span, above_min));
    }
    for (_, &sum) in body.reductions.iter().zip(totals).filter(|(reduction, _)| reduction.checks_lane_overflow) {
        let headroom = overflow_headroom(terms, sum);
        conditions.push(terms.b.compare_immediate(Condition::Less, headroom, 0));
    }
    conditions
}

fn emit_stage(
    terms: &mut Terms,
    body: &Body,
    stage: &Stage,
    count: Node,
    progress: Progress,
    done: Label,
) -> Result<Progress> {
    let (next, width) = (terms.b.label_for(&progress), i64::from(stage.width));
    let (totals, conditional_values) = progress[1..].split_at(body.reductions.len());
    let last_start = terms.b.add_immediate(count, -width);
    for skip_condition in
        [vec![terms.b.less(last_start, progress[0])], skip_conditions(terms, body, stage, totals)].concat()
    {
        terms.b.jump_if(skip_condition, next, &progress, Likelihood::Even);
    }

    let first = LoopState {
        completed: progress[0],
        replay_cost: terms.b.add_immediate(progress[0], -2 * REPLAY_ALLOWANCE * width),
        accumulators: Widener::new(terms, body, stage, progress[0]).initial_accumulators(),
        conditional_values: conditional_values.to_vec(),
    };
    let [head, finish] = [(); 2].map(|()| terms.b.label_for(&first.to_values()));
    terms.b.jump(head, &first.to_values());
    let mut state = first.bind(terms.b, head);
    for &Poll { load, is_pending } in &body.polls {
        let fresh = terms.b.effect(terms.op(load), &terms.graph().copy_inputs(load));
        let is_pending = terms.substitute(is_pending, &mut FxHashMap::from_iter([(load, fresh)]));
        terms.b.jump_if(is_pending, finish, &state.to_values(), Likelihood::Unlikely);
    }

    let mut widener = Widener::new(terms, body, stage, state.completed);
    let VectorIteration { has_side_exit, needs_replay, stored, accumulators } =
        widener.compute_iteration(&state.accumulators, totals, &state.conditional_values)?;
    if let Some(has_side_exit) = has_side_exit {
        let (side_exit, proceed) = (widener.terms.b.label(&[]), widener.terms.b.label(&[]));
        widener.terms.b.branch(has_side_exit, side_exit, proceed, Likelihood::Even);
        widener.terms.b.switch_to(side_exit);
        match widener.iterations_before_side_exit() {
            Some(skipped) => {
                let reached = widener.terms.b.add(state.completed, skipped);
                widener.terms.b.jump(done, &[reached]);
            }
            None => widener.terms.b.jump(finish, &state.to_values()),
        }
        widener.terms.b.switch_to(proceed);
    }
    let end = widener.terms.b.add_immediate(state.completed, width);
    if let Some(needs_replay) = needs_replay {
        let (terms, kept) = (&mut *widener.terms, [&[state.replay_cost][..], &state.conditional_values].concat());
        let merge = terms.b.label_for(&kept);
        terms.b.jump_unless(needs_replay, merge, &kept, Likelihood::Even);
        let (exceeds_allowance, replay_cost) =
            (terms.b.less(state.completed, state.replay_cost), terms.b.add_immediate(state.replay_cost, 2 * width));
        terms.b.jump_if(exceeds_allowance, finish, &state.to_values(), Likelihood::Unlikely);
        let conditional_values = emit_replay(terms, body, [state.completed, end], &state.conditional_values);
        terms.b.jump(merge, &[vec![replay_cost], conditional_values].concat());
        state.conditional_values = terms.b.bind_all(merge);
        state.replay_cost = state.conditional_values.remove(0);
    }
    widener.emit_stores(&stored);
    let (is_finished, state) = (terms.b.less(last_start, end), LoopState { completed: end, accumulators, ..state });
    terms.b.jump_if(is_finished, finish, &state.to_values(), Likelihood::Even);
    terms.b.jump(head, &state.to_values());

    let state = first.bind(terms.b, finish);
    let totals = Widener::new(terms, body, stage, state.completed).reduce_accumulators(&state.accumulators, totals);
    terms.b.jump(next, &[vec![state.completed], totals, state.conditional_values].concat());
    Ok(terms.b.bind_all(next))
}

/// Emits a scalar loop that computes the conditional reductions over the iterations `first..end`, whose stores have not
/// run yet.
fn emit_replay(terms: &mut Terms, body: &Body, [first, end]: [Node; 2], values: &[Node]) -> Vec<Node> {
    let state: Vec<_> = std::iter::once(first).chain(values.iter().copied()).collect();
    let (head, exit) = (terms.b.label_for(&state), terms.b.label(&[]));
    terms.b.jump(head, &state);
    let state = terms.b.bind_all(head);
    let mut substitutions = phi_substitutions(&body.conditional_reductions, &state[1..]);
    for counter in &body.induction.variables {
        substitutions.insert(counter.phi, counter.value_after(terms, state[0]));
    }
    for slot in body.memory.slots.values() {
        let (address, stream) = (body.memory.address(terms, slot.location, state[0]), slot.location.stream);
        substitutions.insert(slot.initial, terms.b.load(slot.location.ty, address, body.memory.streams[stream].alias));
    }
    let mut next = vec![terms.b.add_immediate(state[0], 1)];
    next.extend(
        body.conditional_reductions.iter().map(|reduction| terms.substitute(reduction.next, &mut substitutions)),
    );
    let is_finished = terms.b.equal(next[0], end);
    terms.b.jump_if(is_finished, exit, &[], Likelihood::Even);
    terms.b.jump(head, &next);
    terms.b.switch_to(exit);
    next.split_off(1)
}
