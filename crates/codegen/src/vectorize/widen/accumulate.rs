//! Vector reductions: each lane of an accumulator combines some of the terms, and the lanes are combined after the
//! loop.

use super::super::Result;
use super::super::body::overflow_headroom;
use super::super::range::Range;
use super::super::reduction::{Combine, Reduction};
use super::super::stage::Stage;
use super::float::pseudo_min_max;
use super::{Widener, lane_of};
use crate::graph::Node;
use crate::machine::{Condition, FloatOp, IntOp, Lane, Repr, Shape, Sign, VectorBinary, VectorOp, VectorUnary};

fn combine_operator(combine: Combine, lane: Lane) -> VectorBinary {
    match combine {
        Combine::Int(IntOp::Add) | Combine::Float(FloatOp::Add) => VectorBinary::Add,
        Combine::Int(IntOp::Mul) => VectorBinary::Mul,
        Combine::Int(IntOp::And) => VectorBinary::And,
        Combine::Int(IntOp::Or) => VectorBinary::Or,
        Combine::Int(_) => VectorBinary::Xor,
        Combine::Extremum { is_max } if lane.is_float() => pseudo_min_max(is_max),
        Combine::Float(FloatOp::Max) | Combine::Extremum { is_max: true } => VectorBinary::Max,
        Combine::Float(_) | Combine::Extremum { is_max: false } => VectorBinary::Min,
    }
}

impl Widener<'_, '_> {
    /// The number of accumulator registers. A sum with per-lane overflow checks needs one lane for each iteration.
    pub(crate) fn accumulator_count(reduction: &Reduction, stage: &Stage) -> usize {
        if reduction.checks_lane_overflow { (stage.lanes * 4).div_ceil(stage.register.bytes()) as usize } else { 1 }
    }

    fn lane_of_reduction(&self, reduction: &Reduction) -> Lane {
        lane_of(self.terms.b.repr(reduction.phi))
    }

    pub(crate) fn initial_accumulators(&mut self) -> Vec<Node> {
        let mut accumulators = Vec::new();
        for reduction in &self.body.reductions {
            let lane = self.lane_of_reduction(reduction);
            let identity = reduction.combine.identity(self.terms, lane.scalar());
            let vector = self.splat(lane, identity);
            accumulators.extend(std::iter::repeat_n(vector, Self::accumulator_count(reduction, self.stage)));
        }
        accumulators
    }

    pub(super) fn accumulate(&mut self, accumulators: &[Node], totals: &[Node]) -> Result<Vec<Node>> {
        let mut next = accumulators.to_vec();
        let mut rest = &mut next[..];
        for (reduction, &total) in self.body.reductions.iter().zip(totals) {
            let registers;
            (registers, rest) = rest.split_at_mut(Self::accumulator_count(reduction, self.stage));
            if reduction.checks_lane_overflow {
                self.add_with_overflow_check(reduction.term, registers, total)?;
                continue;
            }
            let lane = self.lane_of_reduction(reduction);
            let (op, mut vectors) = (combine_operator(reduction.combine, lane), self.contributions(reduction, lane)?);
            // Comparing each vector with the accumulator ignores NaN elements, as the scalar loop does.
            if !matches!(op, VectorBinary::PseudoMin | VectorBinary::PseudoMax) {
                vectors = vectors.into_iter().reduce(|a, b| self.emit_binary(op, lane, a, b)).into_iter().collect();
            }
            registers[0] =
                vectors.into_iter().fold(registers[0], |all, vector| self.emit_binary(op, lane, all, vector));
        }
        Ok(next)
    }

    /// Vectors whose lanes, when all combined, equal the contribution of this vector iteration.
    fn contributions(&mut self, reduction: &Reduction, lane: Lane) -> Result<Vec<Node>> {
        let term = reduction.term;
        let mut holds = |bytes, sign| {
            reduction.combine == Combine::Int(IntOp::Add)
                && (lane == Lane::I32 || bytes == 1)
                && self.min_lane_bytes() <= bytes
                && self.range_of(term).is_within(Range::of_bytes(bytes, sign))
        };
        let narrow = [(Lane::I8, Sign::Unsigned), (Lane::I16, Sign::Signed), (Lane::I16, Sign::Unsigned)];
        let narrow = narrow.into_iter().find(|&(lane, sign)| holds(lane.bytes(), sign));
        let parts = self.parts(narrow.map_or(lane, |(lane, _)| lane))?;
        let contribution = |part| {
            let vector = self.widen_term(term, part)?;
            Ok(match narrow {
                Some((Lane::I8, _)) => {
                    let zero = self.constant(Lane::I8, 0);
                    self.emit_binary(VectorBinary::SumAbsoluteDifferences, Lane::I64, vector, zero)
                }
                Some((_, sign)) => {
                    self.emit_op(VectorOp::Unary(VectorUnary::AddPairs(sign), self.shape(lane)), &[vector])
                }
                None => vector,
            })
        };
        parts.map(contribution).collect()
    }

    /// Adds `term` to `accumulators`, with a side exit if the scalar sum could overflow.
    ///
    /// Every partial sum of the scalar loop is `total` plus one past value of each lane. So no partial sum overflows
    /// while each lane stays within its share of the overflow headroom, and a lane that wraps ends up far outside its
    /// share.
    fn add_with_overflow_check(&mut self, term: Node, accumulators: &mut [Node], total: Node) -> Result<()> {
        let headroom = overflow_headroom(self.terms, total);
        let share = self.terms.b.shr_immediate(headroom, self.stage.lanes.ilog2().into());
        let span = self.terms.b.add(share, share);
        let (share, span) = (self.splat(Lane::I32, share), self.splat(Lane::I32, span));
        for (part, sums) in self.parts(Lane::I32)?.zip(accumulators) {
            let terms = self.widen_term(term, part)?;
            *sums = self.emit_binary(VectorBinary::Add, Lane::I32, *sums, terms);
            let raised = self.emit_binary(VectorBinary::Add, Lane::I32, *sums, share);
            let is_outside = self.emit_binary(VectorBinary::Compare(Condition::Below), Lane::I32, span, raised);
            self.side_exit_masks.push((part, is_outside));
        }
        Ok(())
    }

    /// The final value of each reduction, from its accumulators and its value `before` the loop.
    pub(crate) fn reduce_accumulators(&mut self, accumulators: &[Node], before: &[Node]) -> Vec<Node> {
        let (mut accumulators, mut totals) = (accumulators.iter(), Vec::new());
        for (reduction, &before) in self.body.reductions.iter().zip(before) {
            let lane = self.lane_of_reduction(reduction);
            let op = VectorOp::Binary(combine_operator(reduction.combine, lane), Shape::v128(lane));
            let registers = accumulators.by_ref().take(Self::accumulator_count(reduction, self.stage));
            let halves: Vec<_> = registers.flat_map(|&vector| self.split_halves(vector)).collect();
            let mut vector = halves[1..].iter().fold(halves[0], |all, &half| self.emit_op(op, &[all, half]));
            for distance in [8, 4].into_iter().filter(|&distance| u32::from(distance) >= lane.bytes()) {
                let swapped = self.shuffle(Repr::V128, vector, vector, |byte| byte ^ distance);
                vector = self.emit_op(op, &[vector, swapped]);
            }
            let combined = self.emit_op(VectorOp::ExtractLane(lane, 0), &[vector]);
            totals.push(reduction.combine.apply(self.terms, before, combined));
        }
        totals
    }
}
