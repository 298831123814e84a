//! Induction variable analysis: recognizes terms that are affine in the iteration number, and turns conditions on them
//! into limits on the iteration count.
//!
//! The vector loop runs only iterations that satisfy every limit, so it can omit those conditions.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::boundary_peeling::holds_in_interior;
use super::range::Range;
use super::terms::{Terms, Variance};
use crate::graph::{Graph, Node};
use crate::machine::{CheckedOp, Condition, Conversion, DivideOp, IntOp, Op, Repr, Sign};

/// The largest step of an affine term. It keeps all products of steps, widths and iteration counts from overflowing.
const MAX_STEP: i64 = 1 << 16;

/// An `I32` phi that changes by the constant `step` in each iteration.
#[derive(Clone, Copy)]
pub(crate) struct InductionVariable {
    pub(crate) phi: Node,
    pub(crate) start: Node,
    pub(crate) step: i64,
}

impl InductionVariable {
    /// The variable's value after `iterations`, which is an `I64`.
    pub(crate) fn value_after(self, terms: &mut Terms, iterations: Node) -> Node {
        let iterations = terms.b.truncate(iterations);
        let distance = terms.b.mul_immediate(iterations, self.step);
        terms.b.add(self.start, distance)
    }

    /// Matches a phi whose back edge input `next` is the phi plus a nonzero constant.
    pub(crate) fn recognize(graph: &Graph<Op>, phi: Node, start: Node, next: Node) -> Option<Self> {
        const MAX_INCREMENTS: usize = 16;
        let (mut value, mut step) = (next, 0);
        for _ in 0..MAX_INCREMENTS {
            let sign = match graph.op(value) {
                Op::Int(IntOp::Add, Repr::I32) | Op::Checked(CheckedOp::Add, Repr::I32, _) => 1,
                Op::Checked(CheckedOp::Sub, Repr::I32, _) => -1,
                _ => break,
            };
            step += sign * graph.as_signed(graph.input(value, 1))?;
            value = graph.input(value, 0);
        }
        (value == phi && (1..=MAX_STEP).contains(&step.abs())).then_some(Self { phi, start, step })
    }
}

/// An `I32` term that is `start + step * iteration`, modulo 2^32.
#[derive(Clone)]
pub(crate) struct Affine {
    pub(crate) start: Node,
    pub(crate) step: i64,
    /// `start` equals this linear combination of nodes plus `constant`. Terms with the same `sum` differ by a constant.
    pub(crate) sum: SmallVec<[(Node, i32); 2]>,
    pub(crate) constant: i32,
}

impl Affine {
    fn add_multiple(&mut self, other: &Affine, factor: i32) {
        self.step += other.step * i64::from(factor);
        self.constant = self.constant.wrapping_add(other.constant.wrapping_mul(factor));
        for &(node, multiple) in &other.sum {
            let multiple = multiple.wrapping_mul(factor);
            match self.sum.binary_search_by_key(&node, |&(node, _)| node) {
                Ok(index) => self.sum[index].1 = self.sum[index].1.wrapping_add(multiple),
                Err(index) => self.sum.insert(index, (node, multiple)),
            }
        }
    }
}

/// A constraint that holds while `slack + slope * iteration >= 0`. `slack` is an `I64`.
#[derive(Clone, Copy)]
pub(crate) struct Limit {
    pub(crate) slack: Node,
    pub(crate) slope: i64,
}

impl Limit {
    /// The last iteration in which a limit with a negative slope holds; negative if there is none.
    pub(crate) fn last_iteration(self, terms: &mut Terms) -> Node {
        let (b, divisor) = (&mut *terms.b, self.slope.unsigned_abs());
        if divisor.is_power_of_two() {
            return b.sar_immediate(self.slack, divisor.trailing_zeros().into());
        }
        let (divisor, fails) = (b.u64(divisor), b.compare_immediate(Condition::Less, self.slack, 0));
        let quotient = b.divide(DivideOp::UnsignedQuotient, self.slack, divisor);
        b.select(fails, self.slack, quotient)
    }
}

#[derive(Default)]
pub(crate) struct InductionAnalysis {
    pub(crate) variables: Vec<InductionVariable>,
    pub(crate) limits: Vec<Limit>,
    /// Whether conditions on a counter become limits; see [`boundary_peeling`](super::boundary_peeling).
    pub(crate) peels_boundaries: bool,
    affine_forms: FxHashMap<Node, Option<Affine>>,
    /// The terms that a limit already keeps from wrapping, when read with the given sign.
    non_wrapping: FxHashSet<(Node, Sign)>,
}

impl InductionAnalysis {
    pub(crate) fn affine_form(&mut self, terms: &mut Terms, node: Node) -> Option<Affine> {
        if let Some(cached) = self.affine_forms.get(&node) {
            return cached.clone();
        }
        let form = self.compute_affine(terms, node).filter(|form| form.step.abs() <= MAX_STEP);
        self.affine_forms.insert(node, form.clone());
        form
    }

    fn compute_affine(&mut self, terms: &mut Terms, node: Node) -> Option<Affine> {
        let variance = terms.variance(node);
        if terms.b.repr(node) != Repr::I32 || !matches!(variance, Variance::INVARIANT | Variance::INDUCTION) {
            return None;
        }
        let atom = |start, step| Affine { start, step, sum: [(node, 1)].into_iter().collect(), constant: 0 };
        let empty = |start, constant| Affine { start, step: 0, sum: SmallVec::new(), constant };
        match terms.op(node) {
            Op::Const(_, bits) => return Some(empty(node, bits as i32)),
            Op::Int(op @ (IntOp::Add | IntOp::Sub | IntOp::Mul | IntOp::Shl), _) => {
                let [left, right] = terms.graph().input_array(node);
                let constants = [left, right].map(|input| terms.graph().as_signed(input).map(|value| value as i32));
                let factors = match (op, constants) {
                    (IntOp::Add, _) => Some([1, 1]),
                    (IntOp::Sub, _) => Some([1, -1]),
                    (IntOp::Mul, [_, Some(factor)]) => Some([factor, 0]),
                    (IntOp::Shl, [_, Some(count)]) => Some([1i32.wrapping_shl(count as u32), 0]),
                    _ => None,
                };
                if let Some(factors) = factors {
                    let (left, right) = (self.affine_form(terms, left)?, self.affine_form(terms, right)?);
                    let mut form = empty(terms.b.int(op, left.start, right.start), 0);
                    form.add_multiple(&left, factors[0]);
                    form.add_multiple(&right, factors[1]);
                    return Some(form);
                }
            }
            // A clamped index: keep the arm that the interior iterations take, and require its condition.
            Op::Select(_) if self.peels_boundaries && variance == Variance::INDUCTION => {
                let [condition, if_true, if_false] = terms.graph().input_array(node);
                let holds = terms.is_invariant(if_false)
                    || !terms.is_invariant(if_true) && holds_in_interior(terms, condition)?;
                let (condition, arm) =
                    if holds { (condition, if_true) } else { (terms.b.is_zero(condition), if_false) };
                self.require_condition(terms, condition)?;
                return self.affine_form(terms, arm);
            }
            // The step is a multiple of `1 << low_bits`, so the low bits are invariant and the high bits are affine.
            Op::Int(op @ (IntOp::Shr | IntOp::Sar | IntOp::And), _) if variance == Variance::INDUCTION => {
                let (_, left, constant) = terms.graph().as_int_immediate(node)?;
                let low_bits = if op == IntOp::And { u64::BITS - constant.leading_zeros() } else { constant as u32 };
                let inner = self
                    .affine_form(terms, left)
                    .filter(|value| low_bits < 32 && value.step.trailing_zeros() >= low_bits)?;
                let start = terms.b.int(op, inner.start, terms.graph().input(node, 1));
                if op == IntOp::And {
                    return Some(atom(start, 0));
                }
                self.require_no_wrap(terms, left, if op == IntOp::Sar { Sign::Signed } else { Sign::Unsigned })?;
                return Some(atom(start, inner.step >> low_bits));
            }
            _ => {}
        }
        match self.variables.iter().find(|counter| counter.phi == node) {
            Some(counter) => Some(atom(counter.start, counter.step)),
            None => (variance == Variance::INVARIANT).then(|| atom(node, 0)),
        }
    }

    /// Adds `limit`. Of two limits that differ only by a constant, only the tighter is kept.
    pub(crate) fn add_limit(&mut self, terms: &Terms, limit: Limit) {
        let split = |slack| match terms.graph().as_int_immediate(slack) {
            Some((IntOp::Add, base, constant)) => (base, constant as i64),
            _ => (slack, 0),
        };
        let (base, constant) = split(limit.slack);
        match self.limits.iter_mut().find(|other| other.slope == limit.slope && split(other.slack).0 == base) {
            Some(other) if split(other.slack).1 <= constant => {}
            Some(other) => *other = limit,
            None => self.limits.push(limit),
        }
    }

    /// Requires `start + step * iteration <= bound` if `is_upper`, and `>= bound` otherwise.
    fn require_bound(&mut self, terms: &mut Terms, start: Node, step: i64, bound: i64, is_upper: bool) -> Limit {
        let (start, step, bound) =
            if is_upper { (terms.b.mul_immediate(start, -1), -step, -bound) } else { (start, step, bound) };
        let limit = Limit { slack: terms.b.add_immediate(start, -bound), slope: step };
        self.add_limit(terms, limit);
        limit
    }

    /// Requires the `I64` `start + offset + step * iteration` to stay within the 32-bit range for `sign`. `start` must
    /// be within it.
    pub(crate) fn require_in_range(&mut self, terms: &mut Terms, start: Node, offset: i64, step: i64, sign: Sign) {
        let Range { min, max } = Range::of_bytes(4, sign);
        if step > 0 || offset > 0 {
            self.require_bound(terms, start, step, max as i64 - offset, true);
        }
        if step < 0 || offset < 0 {
            self.require_bound(terms, start, step, min as i64 - offset, false);
        }
    }

    /// If `node` is affine, adds limits that keep it from wrapping, and returns its start as an `I64` and its step.
    pub(crate) fn require_no_wrap(&mut self, terms: &mut Terms, node: Node, sign: Sign) -> Option<(Node, i64)> {
        let Affine { start, step, .. } = self.affine_form(terms, node)?;
        let extension = if sign == Sign::Signed { Conversion::SignExtend } else { Conversion::ZeroExtend };
        let start = terms.b.convert(extension, start, Repr::I64);
        if self.non_wrapping.insert((node, sign)) {
            self.require_in_range(terms, start, 0, step, sign);
        }
        Some((start, step))
    }

    /// If `condition` compares affine terms, adds limits under which it holds. Returns the limit for the comparison
    /// itself.
    pub(crate) fn require_condition(&mut self, terms: &mut Terms, condition: Node) -> Option<Limit> {
        if terms.op(condition) == Op::Compare(Condition::BelowOrEqual, Repr::I64) {
            return self.require_end_within_length(terms, terms.graph().input_array(condition));
        }
        let Op::Compare(comparison, Repr::I32) = terms.op(condition) else { return None };
        let [left, right] = terms.graph().input_array(condition);
        let (low, high) = (self.affine_form(terms, left)?, self.affine_form(terms, right)?);
        let slope = high.step - low.step;
        let (sign, min_distance) = match comparison {
            Condition::Less => (Sign::Signed, 1),
            Condition::LessOrEqual => (Sign::Signed, 0),
            Condition::Below => (Sign::Unsigned, 1),
            Condition::BelowOrEqual => (Sign::Unsigned, 0),
            Condition::NotEqual if slope != 0 => {
                let (behind, ahead) = if slope < 0 { (low, high) } else { (high, low) };
                let distance = terms.b.sub(ahead.start, behind.start);
                let distance = terms.b.zero_extend(distance);
                return Some(self.require_bound(terms, distance, -slope.abs(), 1, false));
            }
            Condition::Equal if slope == 0 => {
                let difference = terms.b.xor(low.start, high.start);
                let difference = terms.b.zero_extend(difference);
                return Some(self.require_bound(terms, difference, 0, 0, true));
            }
            Condition::Equal | Condition::NotEqual => return None,
        };
        // A term that moves toward the other operand fails the comparison before it can wrap, provided that the other
        // operand does not wrap.
        if low.step > 0 && high.step <= 0 {
            self.non_wrapping.insert((left, sign));
        }
        if high.step < 0 && low.step >= 0 {
            self.non_wrapping.insert((right, sign));
        }
        let (low, high) = (self.require_no_wrap(terms, left, sign)?.0, self.require_no_wrap(terms, right, sign)?.0);
        let distance = terms.b.sub(high, low);
        Some(self.require_bound(terms, distance, slope, min_distance, false))
    }

    /// Requires `end`, an extended index plus a constant, to stay at or below the invariant `length`. Both are `I64`.
    fn require_end_within_length(&mut self, terms: &mut Terms, [end, length]: [Node; 2]) -> Option<Limit> {
        let (IntOp::Add, index, access_end @ ..=0xffff_ffff) = terms.graph().as_int_immediate(end)? else {
            return None;
        };
        if !matches!(terms.op(index), Op::Convert(Conversion::ZeroExtend, ..)) || !terms.is_invariant(length) {
            return None;
        }
        let (start, step) = self.require_no_wrap(terms, terms.graph().input(index, 0), Sign::Unsigned)?;
        let remaining = terms.b.sub(length, start);
        Some(self.require_bound(terms, remaining, -step, access_end as i64, false))
    }

    /// If the result of `op` is affine, adds limits under which `op` does not overflow.
    pub(crate) fn require_no_overflow(&mut self, terms: &mut Terms, op: IntOp, left: Node, right: Node) -> Option<()> {
        let result = terms.b.int(op, left, right);
        let step = self.affine_form(terms, result)?.step;
        let (left, right) =
            (self.require_no_wrap(terms, left, Sign::Signed)?, self.require_no_wrap(terms, right, Sign::Signed)?);
        // A product advances by `step` itself, and not just modulo 2^32, only if a factor is a small constant.
        let constant = |(start, _)| terms.graph().as_signed(start).unwrap_or(0);
        if op == IntOp::Mul && (constant(left) * right.1 + constant(right) * left.1) != step {
            return None;
        }
        let start = terms.b.int(op, left.0, right.0);
        self.require_bound(terms, start, step, i32::MAX.into(), true);
        self.require_bound(terms, start, step, i32::MIN.into(), false);
        self.non_wrapping.insert((result, Sign::Signed));
        Some(())
    }
}
