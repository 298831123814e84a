//! Selects splats, and moves of scalars into and out of vector lanes.

use super::Selector;
use super::vector::with_width;
use crate::graph::Node;
use crate::inst::Arg;
use crate::lir::{Operand, Role, Value};
use crate::machine::*;
use crate::x64::inst::{Opcode, SimdInst};
use crate::x64::simd::*;

impl Selector<'_> {
    pub(super) fn widen_scalar(&mut self, lane: Lane, scalar: Node) -> Value {
        if !lane.is_float() || self.is_foldable_full_load(scalar) {
            return self.simd_unary(MOVD.sized(lane.scalar()), scalar);
        }
        let value = self.value(scalar);
        if lane == Lane::F64 {
            self.simd_unary(MOVQ, value)
        } else {
            self.simd_binary(SimdInst::from(INSERTPS).with_immediate(0x0e), value, value)
        }
    }

    pub(super) fn splat(&mut self, Shape { lane, repr }: Shape, scalar: Node) -> Value {
        let broadcast = with_width(by_lane(lane, [VPBROADCASTB, VPBROADCASTW, VPBROADCASTD, VPBROADCASTQ]), repr);
        if self.features.avx2()
            && (lane.is_float() || self.foldable_load(scalar).is_some_and(|ty| ty.bytes() == lane.bytes()))
        {
            return self.unary_on_low_bytes(broadcast, lane.bytes(), scalar);
        }
        let low = if lane.is_float() { self.value(scalar) } else { self.simd_unary(MOVD.sized(lane.scalar()), scalar) };
        match lane.bytes() {
            _ if self.features.avx2() => self.simd_unary(broadcast, low),
            8 => self.simd_unary(MOVDDUP, low),
            4 => self.unary_on_register(SimdInst::from(PSHUFD).with_immediate(0), repr, low),
            bytes => {
                let indices = self.splat_constant(repr, bytes, 0x0100);
                self.simd_binary(PSHUFB, low, indices)
            }
        }
    }

    fn extract_instruction(lane: Lane, index: u8) -> SimdInst {
        SimdInst::from(by_lane(lane, [PEXTRB, PEXTRW, PEXTRD, PEXTRD.sized(Repr::I64)])).with_immediate(index)
    }

    pub(super) fn extract_lane(&mut self, lane: Lane, index: u8, vector: Node) -> Value {
        let vector = self.value(vector);
        match (lane, index) {
            (Lane::F32 | Lane::F64, 0) => vector,
            (Lane::F32, _) => self.simd_unary(SimdInst::from(PSHUFD).with_immediate(index), vector),
            (Lane::F64, _) => self.simd_unary(SimdInst::from(PSHUFD).with_immediate(0xee), vector),
            (Lane::I32 | Lane::I64, 0) => {
                self.emit_extract(MOVD_STORE.sized(lane.scalar()).into(), lane.scalar(), vector)
            }
            _ => self.emit_extract(Self::extract_instruction(lane, index), lane.scalar(), vector),
        }
    }

    /// Tries to store `value`, an extracted lane, directly from its vector.
    pub(super) fn try_store_lane(&mut self, store: Node, ty: MemType, value: Node) -> bool {
        let Op::Vector(VectorOp::ExtractLane(lane, index)) = self.graph.op(value) else { return false };
        if lane.bytes() != ty.bytes() || self.node_info[value].uses != 1 {
            return false;
        }
        let args = [self.address_operand(store, false), self.use_node(self.graph.input(value, 0), Role::Register)];
        let is_low_word = index == 0 && lane.bytes() >= 4;
        let inst =
            if is_low_word { MOVD_STORE.sized(lane.scalar()).into() } else { Self::extract_instruction(lane, index) };
        self.emit(Opcode::SimdExtract(inst), args);
        true
    }

    pub(super) fn replace_lane(&mut self, lane: Lane, index: u8, vector: Node, scalar: Node) -> Value {
        let from_memory = self.foldable_load(scalar).is_some_and(|ty| ty.bytes() == lane.bytes());
        let inst = match (lane, index) {
            (Lane::F32, _) if !from_memory => SimdInst::from(INSERTPS).with_immediate(index << 4),
            (Lane::F64, 0) if !from_memory => SimdInst::from(PBLENDW).with_immediate(0x0f),
            (Lane::F64, _) if !from_memory => MOVLHPS.into(),
            _ => SimdInst::from(by_lane(lane, [PINSRB, PINSRW, PINSRD, PINSRD.sized(Repr::I64)])).with_immediate(index),
        };
        let (result, vector) = (self.new_temporary(Repr::V128), self.value(vector));
        let scalar = if from_memory {
            self.fold_load(scalar, false)
        } else {
            let scalar = self.value(scalar);
            Arg::Operand(
                self.add_operand(Operand { late: !self.features.avx2(), ..Operand::new(scalar, Role::Register) }),
            )
        };
        let args = [
            self.define(result),
            Arg::Operand(self.add_operand(Operand { tied: true, ..Operand::new(vector, Role::Register) })),
            scalar,
        ];
        self.emit(Opcode::SimdBinary { inst, commutes: false }, args);
        result
    }
}
