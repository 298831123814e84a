//! Widening: turns the scalar terms of a loop body into vector nodes that compute several iterations at once.
//!
//! A term occupies as many registers, called parts, as its lanes need. Each use requests a lane type; an integer in
//! lanes narrower than its representation is truncated to its low bits. Parts are emitted on demand, one whole
//! expression at a time, which keeps few registers live.

mod accumulate;
mod float;
mod integer;
mod mask;
mod memory;

use rustc_hash::FxHashMap;

use super::body::Body;
use super::cost::vector_cost;
use super::range::{Range, RangeAnalysis};
use super::stage::Stage;
use super::streams::StreamLocation;
use super::terms::{Terms, Variance};
use super::{BailoutReason, Result, conditional_reduction};
use crate::graph::Node;
use crate::machine::{Lane, Op, Repr, Shape, Sign, VectorBinary, VectorConversion, VectorOp};

/// One register of a widened term.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Part {
    lane: Lane,
    index: u32,
}

impl Part {
    fn with_lane(self, lane: Lane) -> Self {
        Self { lane, ..self }
    }

    /// The two parts, with lanes of twice the size, that cover the same iterations.
    fn wider(self, lane: Lane) -> [Self; 2] {
        [0, 1].map(|half| Self { lane, index: self.index * 2 + half })
    }

    /// The part, with lanes of half the size, that includes these iterations.
    fn narrower(self, lane: Lane) -> Self {
        Self { lane, index: self.index / 2 }
    }
}

fn int_lane(bytes: u32) -> Lane {
    match bytes {
        1 => Lane::I8,
        2 => Lane::I16,
        4 => Lane::I32,
        _ => Lane::I64,
    }
}

fn lane_of(repr: Repr) -> Lane {
    match repr {
        Repr::F32 => Lane::F32,
        Repr::F64 => Lane::F64,
        _ => int_lane(repr.bytes()),
    }
}

/// The values that a vector iteration computes before it stores anything.
pub(crate) struct VectorIteration {
    /// Whether any lane would leave the hot path.
    pub(crate) has_side_exit: Option<Node>,
    /// Whether any lane would update a conditional reduction.
    pub(crate) needs_replay: Option<Node>,
    pub(crate) stored: Vec<PendingStore>,
    pub(crate) accumulators: Vec<Node>,
}

pub(crate) struct PendingStore {
    location: StreamLocation,
    part: Part,
    vector: Node,
}

pub(crate) struct Widener<'a, 'b> {
    pub(crate) terms: &'a mut Terms<'b>,
    pub(crate) cost: u32,
    pub(crate) range_hints: Vec<(Node, Range)>,
    body: &'a Body,
    stage: &'a Stage,
    /// The number of iterations before this vector iteration, as an `I64`.
    completed: Node,
    ranges: RangeAnalysis,
    values: FxHashMap<(Node, Part), Node>,
    masks: FxHashMap<(Node, Part), Node>,
    /// The masks of the side exits.
    side_exit_masks: Vec<(Part, Node)>,
}

impl<'a, 'b> Widener<'a, 'b> {
    pub(crate) fn new(terms: &'a mut Terms<'b>, body: &'a Body, stage: &'a Stage, completed: Node) -> Self {
        let (range_hints, values, masks, side_exit_masks) = Default::default();
        let ranges = RangeAnalysis::with_assumptions(&stage.assumptions);
        Self { terms, cost: 0, range_hints, body, stage, completed, ranges, values, masks, side_exit_masks }
    }

    /// Emits the loads, arithmetic and tests of one vector iteration. `totals` are the reductions' values before the
    /// loop, and `conditional_values` are the current values of the conditional reductions.
    pub(crate) fn compute_iteration(
        &mut self,
        accumulators: &[Node],
        totals: &[Node],
        conditional_values: &[Node],
    ) -> Result<VectorIteration> {
        let mut stored = Vec::new();
        for &(location, term) in &self.body.memory.stores {
            for part in self.parts(memory::lane_in_memory(location.ty))? {
                stored.push(PendingStore { location, part, vector: self.widen_term(term, part)? });
            }
        }
        for &side_exit in &self.body.side_exits {
            self.add_side_exit(side_exit)?;
        }
        let accumulators = self.accumulate(accumulators, totals)?;
        let has_side_exit = self.any_lane_set(&self.side_exit_masks.clone());
        let (mut masks, hint_count) = (Vec::new(), self.range_hints.len());
        for condition in
            conditional_reduction::update_conditions(self.terms, &self.body.conditional_reductions, conditional_values)
        {
            masks.extend(self.masks_of(condition)?);
        }
        // A conditional reduction's value looks invariant here, but its range cannot be checked before the loop, so its
        // hints are dropped.
        self.range_hints.truncate(hint_count);
        Ok(VectorIteration { has_side_exit, needs_replay: self.any_lane_set(&masks), stored, accumulators })
    }

    fn shape(&self, lane: Lane) -> Shape {
        Shape { lane, repr: self.stage.register }
    }

    /// The size of the narrowest lanes that fill a register.
    fn min_lane_bytes(&self) -> u32 {
        (self.stage.register.bytes() / self.stage.lanes).max(1)
    }

    fn parts(&self, lane: Lane) -> Result<impl Iterator<Item = Part> + use<>> {
        match self.stage.lanes / self.shape(lane).lanes() {
            0 => Err(BailoutReason::TooFewLanes),
            count => Ok((0..count).map(move |index| Part { lane, index })),
        }
    }

    /// The iteration, or unrolled statement, that `lane` of `part` computes, counted from the start of the vector
    /// iteration.
    fn iteration_of_lane(&self, part: Part, lane: u32) -> i64 {
        let position = part.index * self.shape(part.lane).lanes() + lane;
        i64::from(if self.body.memory.direction() > 0 { position } else { self.stage.lanes - 1 - position })
    }

    fn range_of(&mut self, node: Node) -> Range {
        self.ranges.range_of(self.terms.graph(), node)
    }

    fn inputs<const N: usize>(&self, node: Node) -> [Node; N] {
        self.terms.graph().input_array(node)
    }

    fn emit_op(&mut self, op: VectorOp, inputs: &[Node]) -> Node {
        self.cost += vector_cost(op);
        self.terms.b.vector(op, inputs)
    }

    fn emit_binary(&mut self, op: VectorBinary, lane: Lane, left: Node, right: Node) -> Node {
        self.emit_op(VectorOp::Binary(op, self.shape(lane)), &[left, right])
    }

    fn widen_binary(&mut self, op: VectorBinary, left: Node, right: Node, part: Part) -> Result<Node> {
        let (left, right) = (self.widen_term(left, part)?, self.widen_term(right, part)?);
        Ok(self.emit_binary(op, part.lane, left, right))
    }

    fn convert(&mut self, conversion: VectorConversion, lane: Lane, vector: Node) -> Node {
        self.emit_op(VectorOp::Convert(conversion, self.shape(lane)), &[vector])
    }

    /// Adds no cost, since the splat is hoisted out of the loop.
    fn splat(&mut self, lane: Lane, scalar: Node) -> Node {
        let is_too_wide = self.terms.b.repr(scalar) != lane.scalar();
        let scalar = if is_too_wide { self.terms.b.truncate(scalar) } else { scalar };
        self.terms.b.vector(VectorOp::Splat(self.shape(lane)), &[scalar])
    }

    fn constant(&mut self, lane: Lane, bits: i64) -> Node {
        let scalar = self.terms.b.constant(lane.scalar(), bits as u64);
        self.splat(lane, scalar)
    }

    fn shuffle(&mut self, repr: Repr, left: Node, right: Node, pick: impl Fn(u8) -> u8) -> Node {
        self.emit_op(VectorOp::Shuffle(repr, std::array::from_fn(|byte| pick(byte as u8))), &[left, right])
    }

    /// A `V128` whose low lanes are the half of `vector` that corresponds to the wider `part`.
    fn extract_half(&mut self, vector: Node, part: Part) -> Node {
        match (self.stage.register, part.index % 2) {
            (Repr::V256, 0) => self.emit_op(VectorOp::LowHalf, &[vector]),
            (Repr::V256, _) => self.emit_op(VectorOp::HighHalf, &[vector]),
            (_, 0) => vector,
            _ => self.shuffle(Repr::V128, vector, vector, |byte| byte | 8),
        }
    }

    /// Concatenates `low` and `high`, whose low lanes each hold half a register of data.
    fn concat_halves(&mut self, low: Node, high: Node) -> Node {
        match self.stage.register {
            Repr::V256 => self.emit_op(VectorOp::Concat, &[low, high]),
            _ => self.shuffle(Repr::V128, low, high, |byte| byte + (byte & 8)),
        }
    }

    fn extend(&mut self, narrow: Node, sign: Sign, part: Part) -> Node {
        let half = self.extract_half(narrow, part);
        self.convert(VectorConversion::Extend(int_lane(part.lane.bytes() / 2), sign), part.lane, half)
    }

    /// Narrows `low` and `high` to lanes of half the size. The values must fit `lane` with `sign`, except that 64-bit
    /// lanes are truncated.
    fn pack(&mut self, lane: Lane, sign: Sign, low: Node, high: Node) -> Node {
        if lane != Lane::I32 {
            return self.emit_binary(VectorBinary::Narrow(sign), lane, low, high);
        }
        let evens = self.shuffle(self.stage.register, low, high, |byte| byte / 4 * 8 + byte % 4);
        match self.stage.register {
            Repr::V256 => self.emit_op(VectorOp::Permute([0, 1, 4, 5, 2, 3, 6, 7]), &[evens]),
            _ => evens,
        }
    }

    fn widen_term(&mut self, node: Node, part: Part) -> Result<Node> {
        if let Some(&cached) = self.values.get(&(node, part)) {
            return Ok(cached);
        }
        let variance = self.terms.variance(node);
        let vector = match self.terms.op(node) {
            _ if part.lane.bytes() < self.min_lane_bytes() => return Err(BailoutReason::TooFewLanes),
            _ if variance.depends_on(Variance::CARRIED | Variance::VOLATILE) => {
                return Err(BailoutReason::CarriedValue);
            }
            _ if variance == Variance::INVARIANT => self.splat(part.lane, node),
            Op::Load(_) => self.widen_load(node, part)?,
            _ if part.lane.is_float() => self.widen_float(node, part)?,
            _ => self.widen_integer(node, part)?,
        };
        self.values.insert((node, part), vector);
        Ok(vector)
    }

    fn widen_select(&mut self, select: Node, part: Part) -> Result<Node> {
        let [condition, if_true, if_false] = self.inputs(select);
        let mask = self.widen_condition(condition, part.with_lane(int_lane(part.lane.bytes())))?;
        let zeros = [if_true, if_false].map(|arm| self.terms.graph().as_constant(arm) == Some(0));
        let (if_true, if_false) = (self.widen_term(if_true, part)?, self.widen_term(if_false, part)?);
        Ok(match zeros {
            [_, true] => self.emit_binary(VectorBinary::And, Lane::I8, if_true, mask),
            [true, _] => self.emit_binary(VectorBinary::AndNot, Lane::I8, if_false, mask),
            _ => self.emit_op(VectorOp::Select(self.stage.register), &[mask, if_true, if_false]),
        })
    }
}
