//! Range analysis of integer terms, which determines how narrow their lanes can be.

use rustc_hash::FxHashMap;

use super::extremum::{Extremum, match_extremum};
use crate::graph::{Graph, Node};
use crate::machine::{Conversion, IntOp, IntUnaryOp, MemType, Op, Repr, Sign};

/// The inclusive range of a value that is read as signed. `i128` bounds hold any product.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Range {
    pub(crate) min: i128,
    pub(crate) max: i128,
}

impl Range {
    pub(crate) fn new(min: i128, max: i128) -> Self {
        Self { min, max }
    }

    pub(crate) fn of_bytes(bytes: u32, sign: Sign) -> Self {
        let half = 1 << (bytes * 8 - 1);
        if sign == Sign::Signed { Self::new(-half, half - 1) } else { Self::new(0, half * 2 - 1) }
    }

    pub(crate) fn of_repr(repr: Repr) -> Self {
        Self::of_bytes(repr.bytes(), Sign::Signed)
    }

    pub(crate) fn is_within(self, other: Self) -> bool {
        other.min <= self.min && self.max <= other.max
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self::new(self.min.min(other.min), self.max.max(other.max))
    }

    pub(crate) fn magnitude(self) -> i128 {
        self.max.max(-self.min)
    }

    /// The signedness with which lanes of `bytes` bytes represent every value in the range, if there is one.
    pub(crate) fn sign_in(self, bytes: u32) -> Option<Sign> {
        [Sign::Signed, Sign::Unsigned].into_iter().find(|&sign| self.is_within(Self::of_bytes(bytes, sign)))
    }

    /// The result of `Add`, `Sub` or `Mul` before it wraps.
    pub(crate) fn exact_result(op: IntOp, a: Self, b: Self) -> Self {
        match op {
            IntOp::Add => Self::new(a.min + b.min, a.max + b.max),
            IntOp::Sub => Self::new(a.min - b.max, a.max - b.min),
            _ => {
                let corners = [a.min * b.max, a.max * b.min, a.max * b.max];
                let first = Self::new(a.min * b.min, a.min * b.min);
                corners.into_iter().fold(first, |all, corner| all.union(Self::new(corner, corner)))
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct RangeAnalysis(FxHashMap<Node, Range>);

impl RangeAnalysis {
    pub(crate) fn with_assumptions(assumptions: &[(Node, Range)]) -> Self {
        Self(assumptions.iter().copied().collect())
    }

    pub(crate) fn range_of(&mut self, graph: &Graph<Op>, node: Node) -> Range {
        if let Some(&cached) = self.0.get(&node) {
            return cached;
        }
        let full = Range::of_repr(graph.repr(node));
        let range = self.compute_range(graph, node).filter(|range| range.is_within(full)).unwrap_or(full);
        self.0.insert(node, range);
        range
    }

    fn compute_range(&mut self, graph: &Graph<Op>, node: Node) -> Option<Range> {
        let mut input = |index| self.range_of(graph, graph.input(node, index));
        Some(match graph.op(node) {
            Op::Const(repr, bits) => Range::new(repr.signed(bits).into(), repr.signed(bits).into()),
            Op::Compare(..) => Range::new(0, 1),
            Op::Load(access) if access.ty.bytes() < 4 => {
                let is_signed = matches!(access.ty, MemType::I8 | MemType::I16);
                Range::of_bytes(access.ty.bytes(), if is_signed { Sign::Signed } else { Sign::Unsigned })
            }
            Op::IntUnary(IntUnaryOp::SignExtend8, _) => Range::of_bytes(1, Sign::Signed),
            Op::IntUnary(IntUnaryOp::SignExtend16, _) => Range::of_bytes(2, Sign::Signed),
            Op::Convert(Conversion::ZeroExtend, ..) if input(0).min < 0 => Range::of_bytes(4, Sign::Unsigned),
            Op::Convert(Conversion::ZeroExtend | Conversion::SignExtend | Conversion::Truncate, ..) => input(0),
            Op::Select(_) => match (match_extremum(graph, node), input(1), input(2)) {
                (Some(Extremum { is_max: true, .. }), a, b) => Range::new(a.min.max(b.min), a.max.max(b.max)),
                (Some(_), a, b) => Range::new(a.min.min(b.min), a.max.min(b.max)),
                (None, a, b) => a.union(b),
            },
            Op::Int(op, repr) => return operation_range(op, repr, input(0), input(1)),
            _ => return None,
        })
    }
}

fn operation_range(op: IntOp, repr: Repr, a: Range, b: Range) -> Option<Range> {
    let count = (b.min == b.max).then_some(b.min as u32 % repr.bits());
    Some(match (op, count) {
        (IntOp::Add | IntOp::Sub | IntOp::Mul, _) => Range::exact_result(op, a, b),
        (IntOp::And, _) if a.min >= 0 || b.min >= 0 => {
            Range::new(0, [a, b].into_iter().filter(|range| range.min >= 0).map(|range| range.max).min()?)
        }
        (IntOp::And | IntOp::Or | IntOp::Xor, _) => {
            let both = a.union(b);
            let power = ((both.max + 1).max(-both.min) as u128).next_power_of_two() as i128;
            Range::new(if both.min < 0 { -power } else { 0 }, power - 1)
        }
        (IntOp::Shl, Some(count)) => Range::new(a.min << count, a.max << count),
        (IntOp::Shr, Some(count)) if a.min < 0 => Range::new(0, (1 << (repr.bits() - count)) - 1),
        (IntOp::Shr | IntOp::Sar, Some(count)) => Range::new(a.min >> count, a.max >> count),
        (IntOp::Shr | IntOp::Sar, None) if op == IntOp::Sar || a.min >= 0 => a.union(Range::new(0, 0)),
        _ => return None,
    })
}
