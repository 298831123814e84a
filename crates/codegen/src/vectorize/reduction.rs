//! Recognizes reductions: loop-carried values whose result does not depend on the order in which their terms are
//! combined.

use rustc_hash::FxHashMap;

use super::extremum::match_extremum;
use super::range::RangeAnalysis;
use super::terms::{Terms, Variance};
use crate::graph::Node;
use crate::machine::{Conversion, FloatOp, FloatUnaryOp, IntOp, Op, Repr};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Combine {
    /// `Add`, `Mul`, `And`, `Or` or `Xor`.
    Int(IntOp),
    /// `Min` or `Max`; or `Add` of integer values whose partial sums are all exactly representable.
    Float(FloatOp),
    /// A comparison and a select. For floats, order matters only between +0 and -0.
    Extremum { is_max: bool },
}

pub(crate) const INTEGRAL_SUM: Combine = Combine::Float(FloatOp::Add);

/// The largest term of an integer-valued double sum. Tens of thousands of such terms still sum exactly.
const MAX_INTEGRAL_TERM: i128 = 1 << 36;

pub(crate) struct Reduction {
    pub(crate) phi: Node,
    pub(crate) start: Node,
    pub(crate) combine: Combine,
    /// The contribution of one iteration.
    pub(crate) term: Node,
    /// Whether this is a checked sum whose terms are too large for a limit on the iteration count to rule out overflow.
    pub(crate) checks_lane_overflow: bool,
}

/// A value, expressed as the loop-carried value combined with `term`.
#[derive(Clone, Copy)]
pub(crate) struct Decomposition {
    /// `None` for the carried value itself.
    pub(crate) term: Option<Node>,
    /// For sums: the maximum distance of the value, and of its partial sums, from the loop-carried value.
    pub(crate) max_delta: i128,
    /// The maximum number of operations on a path from the loop-carried value.
    pub(crate) depth: u32,
}

pub(crate) struct ReductionMatcher {
    phi: Node,
    pub(crate) combine: Option<Combine>,
    cache: FxHashMap<Node, Option<Decomposition>>,
    ranges: RangeAnalysis,
    magnitudes: FxHashMap<Node, Option<i128>>,
}

impl ReductionMatcher {
    pub(crate) fn new(phi: Node) -> Self {
        let (cache, ranges, magnitudes) = Default::default();
        Self { phi, combine: None, cache, ranges, magnitudes }
    }

    /// The maximum magnitude of the double `node`, if it is always an integer of at most [`MAX_INTEGRAL_TERM`].
    fn integral_magnitude(&mut self, terms: &Terms, node: Node) -> Option<i128> {
        if let Some(&cached) = self.magnitudes.get(&node) {
            return cached;
        }
        let mut input = |index| self.integral_magnitude(terms, terms.graph().input(node, index));
        let magnitude = match terms.op(node) {
            Op::Const(_, bits) => {
                Some(f64::from_bits(bits).abs()).filter(|value| value.fract() == 0.0).map(|value| value as i128)
            }
            Op::FloatUnary(FloatUnaryOp::Abs | FloatUnaryOp::Neg, _) => input(0),
            Op::Float(FloatOp::Add | FloatOp::Sub, _) => input(0).zip(input(1)).map(|(a, b)| a + b),
            Op::Float(FloatOp::Mul, _) => input(0).zip(input(1)).map(|(a, b)| a * b),
            Op::Select(_) => input(1).zip(input(2)).map(|(a, b)| a.max(b)),
            Op::Convert(Conversion::IntToFloat, ..) => {
                Some(self.ranges.range_of(terms.graph(), terms.graph().input(node, 0)).magnitude())
            }
            _ => None,
        };
        let magnitude = magnitude.filter(|&value| value <= MAX_INTEGRAL_TERM);
        self.magnitudes.insert(node, magnitude);
        magnitude
    }

    pub(crate) fn decompose(&mut self, terms: &mut Terms, node: Node) -> Option<Decomposition> {
        if let Some(&cached) = self.cache.get(&node) {
            return cached;
        }
        let decomposition = self.compute_decomposition(terms, node);
        self.cache.insert(node, decomposition);
        decomposition
    }

    fn compute_decomposition(&mut self, terms: &mut Terms, node: Node) -> Option<Decomposition> {
        use IntOp::*;
        if node == self.phi {
            return Some(Decomposition { term: None, max_delta: 0, depth: 0 });
        }
        let (op, inputs) = (terms.op(node), terms.graph().copy_inputs(node));
        let (combine, left, right, commutes) = match (op, match_extremum(terms.graph(), node)) {
            (Op::Select(repr), Some(found)) => {
                (Combine::Extremum { is_max: found.is_max }, found.kept, found.candidate, repr.is_int())
            }
            (Op::Select(_), None) if !terms.variance(inputs[0]).depends_on(Variance::CARRIED) => {
                let (one, other) = (self.decompose(terms, inputs[1])?, self.decompose(terms, inputs[2])?);
                let identity = self.combine?.identity(terms, terms.b.repr(node));
                let term = terms.select(inputs[0], one.term.unwrap_or(identity), other.term.unwrap_or(identity));
                let (max_delta, depth) = (one.max_delta.max(other.max_delta), one.depth.max(other.depth));
                return Some(Decomposition { term: Some(term), max_delta, depth });
            }
            (Op::Int(Sub, _), _) => (Combine::Int(Add), inputs[0], terms.b.mul_immediate(inputs[1], -1), false),
            (Op::Int(op @ (Add | Mul | And | Or | Xor), _), _) => (Combine::Int(op), inputs[0], inputs[1], true),
            (Op::Float(op @ (FloatOp::Min | FloatOp::Max), _), _) if !terms.observes_nans => {
                (Combine::Float(op), inputs[0], inputs[1], true)
            }
            (Op::Float(FloatOp::Add, Repr::F64), _) => (INTEGRAL_SUM, inputs[0], inputs[1], true),
            (Op::Float(FloatOp::Sub, Repr::F64), _) => {
                (INTEGRAL_SUM, inputs[0], terms.b.float_unary(FloatUnaryOp::Neg, inputs[1]), false)
            }
            _ => return None,
        };
        let swaps = commutes && !terms.variance(left).depends_on(Variance::CARRIED);
        let (carried, operand) = if swaps { (right, left) } else { (left, right) };
        if *self.combine.get_or_insert(combine) != combine || terms.variance(operand).depends_on(Variance::CARRIED) {
            return None;
        }
        let Decomposition { term, mut max_delta, depth } = self.decompose(terms, carried)?;
        if combine == Combine::Int(Add) {
            max_delta += self.ranges.range_of(terms.graph(), operand).magnitude();
        } else if combine == INTEGRAL_SUM {
            max_delta += self.integral_magnitude(terms, operand)?;
        }
        let term = match term {
            None => operand,
            // A NaN in the first term would hide the second.
            Some(_) if !commutes && combine != INTEGRAL_SUM && terms.b.repr(node).is_float() => return None,
            Some(term) => combine.apply(terms, term, operand),
        };
        Some(Decomposition { term: Some(term), max_delta, depth: depth + 1 })
    }
}

impl Combine {
    pub(crate) fn apply(self, terms: &mut Terms, left: Node, right: Node) -> Node {
        match self {
            Combine::Int(op) => terms.b.int(op, left, right),
            Combine::Float(op) => terms.b.float(op, left, right),
            Combine::Extremum { is_max } => terms.build_extremum(is_max, left, right),
        }
    }

    /// The two operands of `node`, if its operator is `self`.
    pub(crate) fn operands(self, terms: &Terms, node: Node) -> Option<[Node; 2]> {
        match (self, terms.op(node)) {
            (Combine::Int(combine_op), Op::Int(op, _)) if op == combine_op => Some(terms.graph().input_array(node)),
            (Combine::Float(combine_op), Op::Float(op, _)) if op == combine_op => Some(terms.graph().input_array(node)),
            (Combine::Extremum { is_max }, Op::Select(repr)) if repr.is_int() => match_extremum(terms.graph(), node)
                .filter(|found| found.is_max == is_max)
                .map(|found| [found.kept, found.candidate]),
            _ => None,
        }
    }

    pub(crate) fn identity(self, terms: &mut Terms, repr: Repr) -> Node {
        let is_max = match self {
            Combine::Int(IntOp::And) => return terms.b.constant(repr, u64::MAX),
            Combine::Int(op) => return terms.b.constant(repr, (op == IntOp::Mul).into()),
            INTEGRAL_SUM => return terms.b.f64(-0.0),
            Combine::Float(op) => op == FloatOp::Max,
            Combine::Extremum { is_max } => is_max,
        };
        match repr {
            Repr::I32 => terms.b.i32(if is_max { i32::MIN } else { i32::MAX }),
            Repr::I64 => terms.b.i64(if is_max { i64::MIN } else { i64::MAX }),
            Repr::F32 => terms.b.f32(if is_max { f32::NEG_INFINITY } else { f32::INFINITY }),
            _ => terms.b.f64(if is_max { f64::NEG_INFINITY } else { f64::INFINITY }),
        }
    }
}
