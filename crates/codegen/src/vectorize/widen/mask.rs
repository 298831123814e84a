//! Widens conditions to lane masks, including the masks of side exits.

use super::super::Result;
use super::super::body::SideExit;
use super::super::range::Range;
use super::{Part, Widener, int_lane, lane_of};
use crate::graph::Node;
use crate::machine::{
    Condition, Conversion, FloatUnaryOp, IntOp, IntUnaryOp, Lane, Op, Repr, Sign, VectorBinary, VectorOp, VectorTest,
};

/// The range hint for an invariant addend. The sum of such an addend and a few bytes fits in 16 bits.
const LIKELY_ADDEND: Range = Range { min: -(1 << 14), max: 1 << 14 };
const LIKELY_FACTOR: Range = Range { min: 0, max: 256 };

impl Widener<'_, '_> {
    pub(super) fn widen_condition(&mut self, condition: Node, part: Part) -> Result<Node> {
        if let Some(&cached) = self.masks.get(&(condition, part)) {
            return Ok(cached);
        }
        let mask = self.compute_mask(condition, part)?;
        self.masks.insert((condition, part), mask);
        Ok(mask)
    }

    fn compute_mask(&mut self, node: Node, part: Part) -> Result<Node> {
        let (op, inputs) = (self.terms.op(node), self.terms.graph().copy_inputs(node));
        if self.terms.is_invariant(node) {
            let [ones, zeros] = [-1, 0].map(|bits| self.terms.b.i32(bits));
            let bits = self.terms.b.select(node, ones, zeros);
            return Ok(self.splat(Lane::I32, bits));
        }
        if let Some(opposite) = self.terms.negated_operand(node) {
            let (mask, ones) = (self.widen_condition(opposite, part)?, self.constant(part.lane, -1));
            return Ok(self.emit_binary(VectorBinary::Xor, part.lane, mask, ones));
        }
        match op {
            Op::Compare(condition, repr) => self.widen_comparison(node, condition, repr, part),
            Op::Int(op @ (IntOp::And | IntOp::Or), _) if self.has_boolean_inputs(node) => {
                let (left, right) = (self.widen_condition(inputs[0], part)?, self.widen_condition(inputs[1], part)?);
                let op = if op == IntOp::And { VectorBinary::And } else { VectorBinary::Or };
                Ok(self.emit_binary(op, part.lane, left, right))
            }
            Op::Select(_) if self.has_boolean_inputs(node) => {
                let masks = [
                    self.widen_condition(inputs[0], part)?,
                    self.widen_condition(inputs[1], part)?,
                    self.widen_condition(inputs[2], part)?,
                ];
                Ok(self.emit_op(VectorOp::Select(self.stage.register), &masks))
            }
            _ => {
                let zero = self.terms.b.i32(0);
                let is_nonzero =
                    self.terms.b.graph_mut().pure(Op::Compare(Condition::NotEqual, Repr::I32), &[node, zero]);
                self.widen_comparison(is_nonzero, Condition::NotEqual, Repr::I32, part)
            }
        }
    }

    fn has_boolean_inputs(&mut self, node: Node) -> bool {
        self.terms.graph().copy_inputs(node).into_iter().all(|input| self.range_of(input).is_within(Range::new(0, 1)))
    }

    /// The narrowest lane type of at least `min_bytes` in which the comparison `node` is exact, and the condition to
    /// use in it.
    fn comparison_lanes(&mut self, node: Node, condition: Condition, repr: Repr, min_bytes: u32) -> (Lane, Condition) {
        if repr.is_float() {
            return (lane_of(repr), condition);
        }
        let [left, right] = self.inputs(node);
        self.add_range_hint([left, right], |range| range);
        let both = self.range_of(left).union(self.range_of(right));
        let mut sizes = [1, 2, 4].into_iter().filter(|&size| min_bytes <= size && size < repr.bytes());
        match (sizes.find_map(|size| Some((size, both.sign_in(size)?))), condition) {
            (Some((size, Sign::Unsigned)), Condition::Less) => (int_lane(size), Condition::Below),
            (Some((size, Sign::Unsigned)), Condition::LessOrEqual) => (int_lane(size), Condition::BelowOrEqual),
            (Some((size, _)), _) => (int_lane(size), condition),
            (None, _) => (lane_of(repr), condition),
        }
    }

    fn widen_comparison(&mut self, node: Node, condition: Condition, repr: Repr, part: Part) -> Result<Node> {
        let size = part.lane.bytes();
        let (lane, condition) = self.comparison_lanes(node, condition, repr, size);
        if lane.bytes() > size {
            let [low, high] = part.wider(int_lane(size * 2)).map(|half| self.widen_condition(node, half));
            return Ok(self.pack(part.lane, Sign::Signed, low?, high?));
        }
        if lane.bytes() < size {
            let narrow = self.widen_condition(node, part.narrower(int_lane(size / 2)))?;
            return Ok(self.extend(narrow, Sign::Signed, part));
        }
        let [left, right] = self.inputs(node);
        self.widen_binary(VectorBinary::Compare(condition), left, right, part.with_lane(lane))
    }

    /// The lane size in which the last comparison of the condition `node` is performed.
    fn natural_lane_bytes(&mut self, node: Node) -> u32 {
        let (node, min_bytes) = (self.terms.negated_operand(node).unwrap_or(node), self.min_lane_bytes());
        match self.terms.op(node) {
            Op::Compare(condition, repr) => {
                self.comparison_lanes(node, condition, repr, min_bytes).0.bytes().max(min_bytes)
            }
            Op::Int(IntOp::And | IntOp::Or, _) => self.natural_lane_bytes(self.terms.graph().input(node, 1)),
            Op::Select(_) => self.natural_lane_bytes(self.terms.graph().input(node, 0)),
            _ => min_bytes,
        }
    }

    pub(super) fn add_side_exit(&mut self, side_exit: SideExit) -> Result<()> {
        let condition = match side_exit {
            SideExit::If(condition) => condition,
            SideExit::Overflow { predicate, op, left, right } => {
                self.add_range_hint([left, right], |_| if op == IntOp::Mul { LIKELY_FACTOR } else { LIKELY_ADDEND });
                if Range::exact_result(op, self.range_of(left), self.range_of(right))
                    .is_within(Range::of_repr(Repr::I32))
                {
                    return Ok(());
                }
                let overflows = self.may_overflow(op, left, right);
                self.terms.b.and(overflows, predicate)
            }
        };
        if !self.is_always_false(condition) {
            let masks = self.masks_of(condition)?;
            self.side_exit_masks.extend(masks);
        }
        Ok(())
    }

    pub(super) fn masks_of(&mut self, condition: Node) -> Result<Vec<(Part, Node)>> {
        let lane = int_lane(self.natural_lane_bytes(condition));
        self.parts(lane)?.map(|part| Ok((part, self.widen_condition(condition, part)?))).collect()
    }

    /// A condition that holds if any lane of `masks` is set; `None` if `masks` is empty.
    pub(super) fn any_lane_set(&mut self, masks: &[(Part, Node)]) -> Option<Node> {
        let all =
            masks.iter().map(|&(_, mask)| mask).reduce(|a, b| self.emit_binary(VectorBinary::Or, Lane::I8, a, b))?;
        Some(self.emit_op(VectorOp::Test(VectorTest::AnyTrue, self.shape(Lane::I8)), &[all]))
    }

    fn is_always_false(&mut self, node: Node) -> bool {
        match self.terms.op(node) {
            Op::Int(IntOp::And, _) => self.inputs::<2>(node).into_iter().any(|input| self.is_false_comparison(input)),
            _ => self.is_false_comparison(node),
        }
    }

    fn is_false_comparison(&mut self, node: Node) -> bool {
        let Op::Compare(condition, Repr::I32 | Repr::I64) = self.terms.op(node) else { return false };
        let [left, right] = self.inputs(node).map(|input| self.range_of(input));
        match condition {
            Condition::Equal => left.max < right.min || right.max < left.min,
            Condition::Less => left.min >= right.max,
            _ => false,
        }
    }

    /// A condition that holds whenever `op` overflows. For a product it may also hold close to overflow.
    fn may_overflow(&mut self, op: IntOp, left: Node, right: Node) -> Node {
        let b = &mut *self.terms.b;
        if op == IntOp::Mul {
            // Three roundings move the product by less than this margin.
            let limit = b.f32(i32::MAX as f32 * (1.0 - 4.0 * f32::EPSILON));
            let [left, right] = [left, right].map(|factor| b.convert(Conversion::IntToFloat, factor, Repr::F32));
            let product = b.mul(left, right);
            let magnitude = b.float_unary(FloatUnaryOp::Abs, product);
            return b.less(limit, magnitude);
        }
        let result = b.int(op, left, right);
        let (changed, other) = (b.xor(left, result), b.xor(right, if op == IntOp::Add { result } else { left }));
        let signs = b.and(changed, other);
        b.compare_immediate(Condition::Less, signs, 0)
    }

    /// For a loop without stores or loop-carried values: the number of iterations before the first lane that takes a
    /// side exit, as an `I64`.
    pub(crate) fn iterations_before_side_exit(&mut self) -> Option<Node> {
        if !self.body.memory.stores.is_empty() || self.body.carried_values().next().is_some() {
            return None;
        }
        let mut bits = self.terms.b.i64(0);
        for (part, mask) in self.side_exit_masks.clone() {
            let (shape, b) = (self.shape(part.lane), &mut *self.terms.b);
            let part_bits = b.vector(VectorOp::Test(VectorTest::Bitmask, shape), &[mask]);
            let part_bits = b.zero_extend(part_bits);
            let shifted = b.shl_immediate(part_bits, (part.index * shape.lanes()).into());
            bits = b.or(bits, shifted);
        }
        let lanes = if self.body.memory.direction() > 0 {
            self.terms.b.int_unary(IntUnaryOp::TrailingZeros, bits)
        } else {
            let above = self.terms.b.int_unary(IntUnaryOp::LeadingZeros, bits);
            self.terms.b.add_immediate(above, i64::from(self.stage.lanes) - 64)
        };
        Some(self.terms.b.shr_immediate(lanes, self.body.memory.unroll_log2.into()))
    }
}
