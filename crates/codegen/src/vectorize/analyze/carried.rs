//! Classifies the loop-carried values other than induction variables as reductions or conditional reductions.

use super::super::affine::Limit;
use super::super::body::{PreheaderStep, SideExit, overflow_headroom};
use super::super::conditional_reduction::ConditionalReduction;
use super::super::reduction::{Combine, INTEGRAL_SUM, Reduction, ReductionMatcher};
use super::super::speculation::leaf_inputs;
use super::super::{BailoutReason, Result};
use super::{Analyzer, Location};
use crate::graph::Node;
use crate::machine::{Condition, FloatUnaryOp, IntOp, Repr};

/// If one iteration changes a checked sum by at most this much, a limit on the iteration count rules out overflow and
/// still allows millions of iterations.
const MAX_UNCHECKED_DELTA: i128 = 512;

/// The bound on both the initial value of an integer-valued double sum and the total of its terms. Twice this is still
/// exact.
const MAX_INTEGRAL_SUM: i64 = 1 << 51;

#[derive(Clone, Copy, PartialEq)]
struct CarriedValue {
    phi: Node,
    start: Node,
    next: Node,
}

impl Analyzer<'_, '_> {
    pub(super) fn analyze_carried_values(&mut self, phis: &[Node]) -> Result<()> {
        let mut all = self.promoted_values()?;
        for &phi in phis {
            let [start, next] =
                [self.paths.entry, self.paths.back_edge].map(|index| self.terms.graph().input(phi, index));
            all.push(CarriedValue { phi, start, next: self.translate(next)? });
        }
        if all.iter().any(|value| self.terms.b.repr(value.phi).is_vector()) {
            return Err(BailoutReason::CarriedValue);
        }
        let is_irreducible =
            |value: &CarriedValue| ReductionMatcher::new(value.phi).decompose(self.terms, value.next).is_none();
        let mut conditional: Vec<_> = all.iter().copied().filter(is_irreducible).collect();
        // The inputs of a conditional reduction must be known in every iteration, and a reduction's value is not. So
        // such inputs become conditional reductions too.
        let needed: Vec<_> = conditional.iter().flat_map(|value| leaf_inputs(self.terms.graph(), value.next)).collect();
        conditional.extend(all.iter().filter(|value| needed.contains(&value.phi)));
        for carried @ CarriedValue { phi, start, next } in all {
            if conditional.contains(&carried) {
                let reduction =
                    ConditionalReduction::recognize(self.terms, phi, start, next).ok_or(BailoutReason::CarriedValue)?;
                self.body.conditional_reductions.push(reduction);
            } else {
                let reduction = self.analyze_reduction(carried).ok_or(BailoutReason::CarriedValue)?;
                self.body.reductions.push(reduction);
            }
        }
        Ok(())
    }

    /// The loop-carried values of the promoted locations. Also verifies those that were assumed to be induction
    /// variables.
    fn promoted_values(&mut self) -> Result<Vec<CarriedValue>> {
        let mut carried = Vec::new();
        for (id, promoted) in self.body.promoted.iter() {
            let next = self.stores.get(&Location::Promoted(id)).ok_or(BailoutReason::CarriedValue)?.value;
            match self.body.induction.variables.iter().find(|counter| counter.phi == promoted.phi) {
                Some(counter) if self.terms.b.add_immediate(promoted.phi, counter.step) == next => {}
                Some(_) => return Err(BailoutReason::CarriedValue),
                None => carried.push(CarriedValue { phi: promoted.phi, start: promoted.start, next }),
            }
        }
        Ok(carried)
    }

    fn analyze_reduction(&mut self, CarriedValue { phi, start, next }: CarriedValue) -> Option<Reduction> {
        let (mut matcher, repr) = (ReductionMatcher::new(phi), self.terms.b.repr(phi));
        let total = matcher.decompose(self.terms, next)?;
        let (combine, term) = (matcher.combine?, total.term?);
        let (mut max_delta, mut depth, mut is_checked) = (total.max_delta, total.depth, false);
        self.body.side_exits.retain(|side_exit| {
            let &SideExit::Overflow { op, left, right, .. } = side_exit else { return true };
            let result = self.terms.b.int(op, left, right);
            let partial = matcher.decompose(self.terms, result);
            if combine != Combine::Int(IntOp::Add) {
                return true;
            }
            let Some(partial) = partial.filter(|decomposition| decomposition.term.is_some()) else { return true };
            // Folding may have merged a constant of `left` with this operation's.
            let is_first = left == phi || right == phi;
            (max_delta, is_checked) = (max_delta.max(partial.max_delta), true);
            depth = depth.max(partial.depth + u32::from(!is_first));
            false
        });
        let checks_lane_overflow = is_checked && max_delta > MAX_UNCHECKED_DELTA;
        if is_checked && !checks_lane_overflow {
            let headroom = overflow_headroom(self.terms, start);
            let slack = self.terms.b.add_immediate(headroom, -max_delta as i64);
            self.body.induction.add_limit(self.terms, Limit { slack, slope: -max_delta as i64 });
        }
        if repr.is_float() && matches!(combine, Combine::Extremum { .. }) {
            let bits = self.terms.b.bit_cast(term, if repr == Repr::F32 { Repr::I32 } else { Repr::I64 });
            let is_minus_zero = self.terms.b.compare_immediate(Condition::Equal, bits, 1 << (repr.bits() - 1));
            self.body.side_exits.push(SideExit::If(is_minus_zero));
        }
        if combine == INTEGRAL_SUM {
            self.require_exact_sum(start, max_delta);
        }
        (!checks_lane_overflow || depth == 1).then_some(Reduction { phi, start, combine, term, checks_lane_overflow })
    }

    /// Adds checks and a limit so that every partial sum, in any order, is an integer that a double represents exactly.
    fn require_exact_sum(&mut self, start: Node, max_delta: i128) {
        let b = &mut *self.terms.b;
        let [truncated, magnitude] = [FloatUnaryOp::Trunc, FloatUnaryOp::Abs].map(|op| b.float_unary(op, start));
        let bound = b.f64(MAX_INTEGRAL_SUM as f64);
        self.body
            .preheader
            .extend([b.not_equal(truncated, start), b.less(bound, magnitude)].map(PreheaderStep::SkipIf));
        let limit = Limit { slack: b.i64(MAX_INTEGRAL_SUM), slope: -((max_delta as u64).next_power_of_two() as i64) };
        self.body.induction.add_limit(self.terms, limit);
    }
}
