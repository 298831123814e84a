//! Terms: one loop iteration as scalar expressions without control flow.
//!
//! Terms are ordinary pure nodes over the loop's phis and loads, so they are folded and value-numbered like any others.
//! Only the vectorizer reads the terms that vary, so those are dead afterwards.

use std::ops::BitOr;

use rustc_hash::FxHashMap;

use super::extremum::{Extremum, match_extremum};
use super::range::RangeAnalysis;
use crate::graph::{Graph, Inputs, Kind, Node, Operator};
use crate::machine::{Builder, Condition, Conversion, FloatOp, FloatUnaryOp, IntOp, Op, Repr};

/// The set of causes for which a term differs between iterations.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Variance(u8);

impl Variance {
    pub(crate) const INVARIANT: Self = Self(0);
    /// An induction variable, other than through an address.
    pub(crate) const INDUCTION: Self = Self(1);
    /// An element that is loaded from a stream.
    pub(crate) const ELEMENT: Self = Self(2);
    /// A phi that is not an induction variable.
    pub(crate) const CARRIED: Self = Self(4);
    /// A word that another thread may write.
    pub(crate) const VOLATILE: Self = Self(8);

    pub(crate) fn depends_on(self, cause: Self) -> bool {
        self.0 & cause.0 != 0
    }
}

impl BitOr for Variance {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

pub(crate) struct Terms<'a> {
    pub(crate) b: &'a mut Builder,
    /// If set, an operation that quiets a NaN must not be removed.
    pub(crate) observes_nans: bool,
    /// Whether the condition of any select so far depends only on induction variables.
    pub(crate) has_induction_select: bool,
    variances: FxHashMap<Node, Variance>,
    singles: FxHashMap<Node, Option<Node>>,
    rounded: FxHashMap<Node, Node>,
}

impl<'a> Terms<'a> {
    pub(crate) fn new(b: &'a mut Builder, observes_nans: bool) -> Self {
        let (variances, singles, rounded) = Default::default();
        Self { b, observes_nans, has_induction_select: false, variances, singles, rounded }
    }

    pub(crate) fn graph(&self) -> &Graph<Op> {
        self.b.graph()
    }

    pub(crate) fn op(&self, node: Node) -> Op {
        self.graph().op(node)
    }

    pub(crate) fn declare_leaf(&mut self, leaf: Node, variance: Variance) {
        self.variances.insert(leaf, variance);
    }

    pub(crate) fn variance(&mut self, node: Node) -> Variance {
        if let Some(&cached) = self.variances.get(&node) {
            return cached;
        }
        if self.op(node).kind() != Kind::Pure {
            return Variance::INVARIANT;
        }
        let variance = self
            .graph()
            .copy_inputs(node)
            .into_iter()
            .fold(Variance::INVARIANT, |all, input| all | self.variance(input));
        self.variances.insert(node, variance);
        variance
    }

    pub(crate) fn is_invariant(&mut self, node: Node) -> bool {
        self.variance(node) == Variance::INVARIANT
    }

    /// Creates a placeholder that is distinct from every other node.
    pub(crate) fn new_placeholder(&mut self, repr: Repr) -> Node {
        self.b.graph_mut().add_detached(Op::Phi(repr), &[])
    }

    /// Copies `term` with its leaves replaced. `substitutions` initially maps the leaves, and also memoizes the copied
    /// nodes.
    pub(crate) fn substitute(&mut self, term: Node, substitutions: &mut FxHashMap<Node, Node>) -> Node {
        if let Some(&copy) = substitutions.get(&term) {
            return copy;
        }
        if self.op(term).kind() != Kind::Pure || self.is_invariant(term) {
            return term;
        }
        let inputs: Inputs =
            self.graph().copy_inputs(term).into_iter().map(|input| self.substitute(input, substitutions)).collect();
        let copy = self.b.pure(self.op(term), &inputs);
        substitutions.insert(term, copy);
        copy
    }

    /// Whether the operators of `node` guarantee that it is 0 or 1.
    pub(crate) fn is_boolean(&self, node: Node) -> bool {
        self.b.repr(node) == Repr::I32 && self.graph().possible_bits(node) <= 1
    }

    pub(crate) fn normalize_boolean(&mut self, condition: Node) -> Node {
        if self.is_boolean(condition) { condition } else { self.b.is_nonzero(condition) }
    }

    /// If `condition` is the negation of a boolean, returns that boolean.
    pub(crate) fn negated_operand(&self, condition: Node) -> Option<Node> {
        let Op::Compare(Condition::Equal, Repr::I32) = self.op(condition) else { return None };
        let [inner, zero] = self.graph().input_array(condition);
        (self.graph().as_constant(zero) == Some(0) && self.is_boolean(inner)).then_some(inner)
    }

    /// Creates a pure node, rewritten into the form that vectorizes best.
    pub(crate) fn build_term(&mut self, op: Op, inputs: &[Node]) -> Node {
        match (op, inputs) {
            (Op::Select(_), &[condition, if_true, if_false]) => return self.select(condition, if_true, if_false),
            (Op::Convert(Conversion::FloatToFloat, _, Repr::F32), &[double]) if !self.observes_nans => {
                return self.round_to_single(double);
            }
            (Op::Compare(condition, Repr::F64), &[left, right]) => {
                if let (Some(left), Some(right)) = (self.narrow_exactly(left), self.narrow_exactly(right)) {
                    return self.b.compare(condition, left, right);
                }
            }
            (Op::Convert(Conversion::FloatToInt, Repr::F64, to), &[double]) => {
                if let Some(single) = self.narrow_exactly(double)
                    && !matches!(self.op(double), Op::Convert(Conversion::IntToFloat, ..))
                {
                    return self.b.convert(Conversion::FloatToInt, single, to);
                }
            }
            (Op::Int(high @ (IntOp::MulHighSigned | IntOp::MulHighUnsigned), Repr::I32), &[left, right]) => {
                let extend = if high == IntOp::MulHighSigned { Conversion::SignExtend } else { Conversion::ZeroExtend };
                let [left, right] = [left, right].map(|factor| self.b.convert(extend, factor, Repr::I64));
                let product = self.b.mul(left, right);
                let high = self.b.shr_immediate(product, 32);
                return self.b.truncate(high);
            }
            _ => {}
        }
        self.b.pure(op, inputs)
    }

    pub(crate) fn select(&mut self, condition: Node, if_true: Node, if_false: Node) -> Node {
        self.has_induction_select |= self.variance(condition) == Variance::INDUCTION;
        if let Some(opposite) = self.negated_operand(condition) {
            return self.select(opposite, if_false, if_true);
        }
        if self.b.repr(if_true) == Repr::I32 {
            match [if_true, if_false].map(|arm| self.graph().as_constant(arm)) {
                [Some(1), Some(0)] => return self.normalize_boolean(condition),
                [Some(0), Some(1)] => return self.b.is_zero(condition),
                _ => {}
            }
            if let Some(clamp) = self.try_build_clamp(condition, if_true, if_false) {
                return clamp;
            }
        }
        self.b.select(condition, if_true, if_false)
    }

    /// Turns `x > high ? high : max(x, low)` and its mirror images into a minimum of a maximum.
    fn try_build_clamp(&mut self, condition: Node, if_true: Node, if_false: Node) -> Option<Node> {
        let bound_is_first = self.graph().as_constant(if_true).is_some();
        let (bound, rest) = if bound_is_first { (if_true, if_false) } else { (if_false, if_true) };
        let (inner_is_max, value, inner_bound) = self.match_constant_extremum(rest)?;
        let [if_true, if_false] = if bound_is_first { [bound, value] } else { [value, bound] };
        let alone = self.b.select(condition, if_true, if_false);
        let (is_max, _, outer_bound) = self.match_constant_extremum(alone)?;
        let is_ordered = if is_max { outer_bound <= inner_bound } else { inner_bound <= outer_bound };
        (is_max != inner_is_max && is_ordered).then(|| self.build_extremum(is_max, rest, bound))
    }

    /// Matches an integer minimum or maximum with a constant. Returns whether it is a maximum, the other operand, and
    /// the constant.
    pub(crate) fn match_constant_extremum(&self, node: Node) -> Option<(bool, Node, i64)> {
        let Extremum { is_max, kept, candidate } = match_extremum(self.graph(), node)?;
        let with = |value, bound| Some((is_max, value, self.graph().as_signed(bound)?));
        with(kept, candidate).or_else(|| with(candidate, kept))
    }

    pub(crate) fn build_extremum(&mut self, is_max: bool, kept: Node, candidate: Node) -> Node {
        let takes_candidate = if is_max { self.b.less(kept, candidate) } else { self.b.less(candidate, kept) };
        self.b.select(takes_candidate, candidate, kept)
    }

    /// An `F32` term with exactly the value of the `F64` term `double`.
    fn narrow_exactly(&mut self, double: Node) -> Option<Node> {
        if let Some(&cached) = self.singles.get(&double) {
            return cached;
        }
        let inputs = self.graph().copy_inputs(double);
        let single = match self.op(double) {
            Op::Const(_, bits) => {
                let single = f64::from_bits(bits) as f32;
                (f64::from(single).to_bits() == bits).then(|| self.b.f32(single))
            }
            Op::Convert(Conversion::FloatToFloat, Repr::F32, _) => Some(inputs[0]),
            Op::Convert(Conversion::IntToFloat, Repr::I32, _) if self.fits_single(inputs[0]) => {
                Some(self.b.convert(Conversion::IntToFloat, inputs[0], Repr::F32))
            }
            Op::FloatUnary(op, _) if op != FloatUnaryOp::Sqrt => {
                self.narrow_exactly(inputs[0]).map(|single| self.b.float_unary(op, single))
            }
            Op::Float(op @ (FloatOp::Min | FloatOp::Max), _) => {
                self.narrow_both_exactly(&inputs).map(|(left, right)| self.b.float(op, left, right))
            }
            Op::Select(_) => self.narrow_both_exactly(&inputs[1..]).map(|(yes, no)| self.b.select(inputs[0], yes, no)),
            _ => None,
        };
        self.singles.insert(double, single);
        single
    }

    fn fits_single(&mut self, int: Node) -> bool {
        RangeAnalysis::default().range_of(self.graph(), int).magnitude() <= 1 << f32::MANTISSA_DIGITS
    }

    fn narrow_both_exactly(&mut self, doubles: &[Node]) -> Option<(Node, Node)> {
        self.narrow_exactly(doubles[0]).zip(self.narrow_exactly(doubles[1]))
    }

    /// Rounds `double` to `F32`, computing in `F32` where the result is identical.
    ///
    /// An `f64` has more than twice the precision of an `f32`, so one basic operation on `f32` inputs rounds the same
    /// whether or not it goes through `f64`. Rounding preserves order and sign, so it also commutes with selects,
    /// minima and maxima.
    fn round_to_single(&mut self, double: Node) -> Node {
        if let Some(cached) = self.narrow_exactly(double).or(self.rounded.get(&double).copied()) {
            return cached;
        }
        let inputs = self.graph().copy_inputs(double);
        let single = match self.op(double) {
            Op::Float(op @ (FloatOp::Min | FloatOp::Max), _) => {
                let [left, right] = [0, 1].map(|index| self.round_to_single(inputs[index]));
                Some(self.b.float(op, left, right))
            }
            Op::Float(op, _) => self.narrow_both_exactly(&inputs).map(|(left, right)| self.b.float(op, left, right)),
            Op::FloatUnary(op @ (FloatUnaryOp::Neg | FloatUnaryOp::Abs), _) => {
                let single = self.round_to_single(inputs[0]);
                Some(self.b.float_unary(op, single))
            }
            Op::FloatUnary(op, _) => self.narrow_exactly(inputs[0]).map(|single| self.b.float_unary(op, single)),
            Op::Select(_) if match_extremum(self.graph(), double).is_none() => {
                let [if_true, if_false] = [1, 2].map(|index| self.round_to_single(inputs[index]));
                Some(self.b.select(inputs[0], if_true, if_false))
            }
            _ => None,
        };
        let single = single.unwrap_or_else(|| self.b.convert(Conversion::FloatToFloat, double, Repr::F32));
        self.rounded.insert(double, single);
        single
    }
}
