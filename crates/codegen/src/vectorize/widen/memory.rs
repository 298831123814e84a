//! Widens loads and stores: one vector access where the lanes are contiguous in memory, and one access per lane
//! otherwise.

use std::cmp::Ordering;

use super::super::Result;
use super::super::streams::{Source, StreamLocation};
use super::{Part, PendingStore, Widener, int_lane, lane_of};
use crate::graph::Node;
use crate::machine::{Address, Lane, MemType, Repr, Shape, Sign, VectorConversion, VectorOp};

pub(super) fn lane_in_memory(ty: MemType) -> Lane {
    if ty.repr().is_float() { lane_of(ty.repr()) } else { int_lane(ty.bytes()) }
}

impl Widener<'_, '_> {
    fn lane_address(&mut self, location: StreamLocation, part: Part, lane: u32) -> Address {
        let offset =
            location.offset + self.iteration_of_lane(part, lane) * self.body.memory.lane_stride(location.stream);
        self.body.memory.address(self.terms, StreamLocation { offset, ..location }, self.completed)
    }

    fn emit_load(&mut self, ty: MemType, location: StreamLocation, part: Part, lane: u32) -> Node {
        let address = self.lane_address(location, part, lane);
        self.cost += 1;
        self.terms.b.load(ty, address, self.body.memory.streams[location.stream].alias)
    }

    /// Loads consecutive elements, starting with that of lane `first` of `part`, and extends them to the lanes of `to`.
    fn emit_extending_load(&mut self, location: StreamLocation, part: Part, first: u32, to: Shape) -> Node {
        let from = lane_in_memory(location.ty);
        let elements = match to.lanes() * from.bytes() {
            bytes @ (4 | 8) => {
                let word = self.emit_load(int_lane(bytes).scalar().into(), location, part, first);
                self.emit_op(VectorOp::FromScalar(int_lane(bytes)), &[word])
            }
            _ => self.emit_load(MemType::V128, location, part, first),
        };
        if from == to.lane {
            return elements;
        }
        let sign = if matches!(location.ty, MemType::I8 | MemType::I16) { Sign::Signed } else { Sign::Unsigned };
        self.terms.b.vector(VectorOp::Convert(VectorConversion::Extend(from, sign), to), &[elements])
    }

    pub(super) fn widen_load(&mut self, node: Node, part: Part) -> Result<Node> {
        let location = match self.body.memory.sources[&node] {
            Source::Term(field) => return self.widen_term(field, part),
            Source::Memory(location) => location,
        };
        let vector = match (part.lane.bytes().cmp(&location.ty.bytes()), self.lowest_lane(location, part)) {
            (Ordering::Less, _) => return self.widen_and_truncate(node, part),
            (_, None) => return Ok(self.gather(location, part)),
            (Ordering::Equal, Some(first)) => self.emit_load(self.stage.register.into(), location, part, first),
            (Ordering::Greater, Some(first)) => self.emit_extending_load(location, part, first, self.shape(part.lane)),
        };
        Ok(self.match_lane_order(location, part.lane, vector))
    }

    /// The lane with the lowest address, if the lanes are contiguous in memory.
    fn lowest_lane(&self, location: StreamLocation, part: Part) -> Option<u32> {
        let last = self.body.memory.is_reversed(location).then(|| self.shape(part.lane).lanes() - 1);
        last.or(self.body.memory.is_contiguous(location).then_some(0))
    }

    /// Reverses the lanes of `vector` if the stream at `location` runs opposite to the lane order.
    fn match_lane_order(&mut self, location: StreamLocation, lane: Lane, vector: Node) -> Node {
        if !self.body.memory.is_reversed(location) {
            return vector;
        }
        let (register, size) = (self.stage.register, lane.bytes() as u8);
        let permute = |flipped: u8| VectorOp::Permute(std::array::from_fn(|word| word as u8 ^ flipped));
        if register == Repr::V256 && size >= 4 {
            return self.emit_op(permute(8 - size / 4), &[vector]);
        }
        let halves = self.shuffle(register, vector, vector, |byte| byte ^ (16 - size));
        if register == Repr::V256 { self.emit_op(permute(4), &[halves]) } else { halves }
    }

    /// A `V128` whose low lanes are the 32-bit values of `node` for the iterations of `part`, which has 64-bit lanes.
    pub(super) fn widen_half(&mut self, node: Node, lane: Lane, part: Part) -> Result<Node> {
        if let Some(&Source::Memory(location)) = self.body.memory.sources.get(&node)
            && self.body.memory.is_contiguous(location)
            && (self.stage.register, location.ty.bytes() <= 4) == (Repr::V256, true)
        {
            return Ok(self.emit_extending_load(location, part, 0, Shape::v128(lane)));
        }
        let whole = self.widen_term(node, part.narrower(lane))?;
        Ok(self.extract_half(whole, part))
    }

    fn gather(&mut self, location: StreamLocation, part: Part) -> Node {
        let (count, register) = (Shape::v128(part.lane).lanes(), self.stage.register);
        let mut half = |first: u32| {
            (0..count).fold(self.terms.b.zero(Repr::V128), |vector, lane| {
                let element = self.emit_load(location.ty, location, part, first + lane);
                self.emit_op(VectorOp::ReplaceLane(part.lane, lane as u8), &[vector, element])
            })
        };
        let low = half(0);
        if register == Repr::V128 {
            return low;
        }
        let high = half(count);
        self.emit_op(VectorOp::Concat, &[low, high])
    }

    pub(crate) fn emit_stores(&mut self, stored: &[PendingStore]) {
        for &PendingStore { location, part, vector } in stored {
            if let Some(first) = self.lowest_lane(location, part) {
                let vector = self.match_lane_order(location, part.lane, vector);
                self.emit_store(self.stage.register.into(), location, part, first, vector);
                continue;
            }
            let count = Shape::v128(part.lane).lanes();
            for (half, first) in self.split_halves(vector).into_iter().zip([0, count]) {
                for lane in 0..count {
                    let element = self.emit_op(VectorOp::ExtractLane(part.lane, lane as u8), &[half]);
                    self.emit_store(location.ty, location, part, first + lane, element);
                }
            }
        }
    }

    /// Splits a register into one or two `V128`s.
    pub(super) fn split_halves(&mut self, vector: Node) -> Vec<Node> {
        match self.stage.register {
            Repr::V256 => vec![self.emit_op(VectorOp::LowHalf, &[vector]), self.emit_op(VectorOp::HighHalf, &[vector])],
            _ => vec![vector],
        }
    }

    fn emit_store(&mut self, ty: MemType, location: StreamLocation, part: Part, lane: u32, value: Node) {
        let address = self.lane_address(location, part, lane);
        self.cost += 1;
        self.terms.b.store(ty, address, value, self.body.memory.streams[location.stream].alias);
    }
}
