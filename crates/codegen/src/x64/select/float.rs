//! Selects scalar float operators and conversions, and has the helpers that emit SIMD instructions.

use super::Selector;
use crate::graph::Node;
use crate::inst::Arg;
use crate::lir::{Operand, Role, Value};
use crate::machine::{Conversion, FloatOp, FloatUnaryOp, Repr};
use crate::x64::encode::{IntoRegister, Size};
use crate::x64::inst::{Opcode, SimdInst};
use crate::x64::simd;

/// A value, or a node that may be a load to fold.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    Value(Value),
    Node(Node),
}

impl From<Value> for Source {
    fn from(value: Value) -> Self {
        Source::Value(value)
    }
}

impl From<Node> for Source {
    fn from(node: Node) -> Self {
        Source::Node(node)
    }
}

impl Selector<'_> {
    pub(super) fn source_value(&mut self, source: impl Into<Source>) -> Value {
        match source.into() {
            Source::Value(value) => value,
            Source::Node(node) => self.value(node),
        }
    }

    fn source_operand(&mut self, source: Source, late: bool, tied: bool) -> Arg {
        match source {
            Source::Node(node) if self.is_foldable_full_load(node) => self.fold_load(node, late),
            _ => {
                let value = self.source_value(source);
                Arg::Operand(self.add_operand(Operand { late, tied, ..Operand::new(value, Role::Any) }))
            }
        }
    }

    /// A new value for the result of `inst`.
    fn simd_result(&mut self, inst: SimdInst) -> Value {
        self.new_temporary(if inst.wide { Repr::V256 } else { Repr::V128 })
    }

    pub(super) fn simd_binary(
        &mut self,
        inst: impl Into<SimdInst>,
        left: impl Into<Source>,
        right: impl Into<Source>,
    ) -> Value {
        self.simd_two_inputs(inst.into(), false, left.into(), right.into())
    }

    pub(super) fn simd_commutative(
        &mut self,
        inst: impl Into<SimdInst>,
        left: impl Into<Source>,
        right: impl Into<Source>,
    ) -> Value {
        let (left, right) = (left.into(), right.into());
        let swaps = matches!(left, Source::Node(node) if self.is_foldable_full_load(node));
        let (left, right) = if swaps { (right, left) } else { (left, right) };
        self.simd_two_inputs(inst.into(), true, left, right)
    }

    fn simd_two_inputs(&mut self, inst: SimdInst, commutes: bool, left: Source, right: Source) -> Value {
        let (result, left) = (self.simd_result(inst), self.source_value(left));
        let left = Arg::Operand(self.add_operand(Operand { tied: true, ..Operand::new(left, Role::Register) }));
        let args =
            [self.define(result), left, self.source_operand(right, !self.features.avx2() && !commutes, commutes)];
        self.emit(Opcode::SimdBinary { inst, commutes }, args);
        result
    }

    pub(super) fn simd_unary(&mut self, inst: impl Into<SimdInst>, source: impl Into<Source>) -> Value {
        let inst = inst.into();
        let result = self.simd_result(inst);
        let args = [self.define(result), self.source_operand(source.into(), false, true)];
        self.emit(Opcode::SimdUnary(inst), args);
        result
    }

    /// A vector with the sign bit of each float lane set, or with all the other bits set.
    pub(super) fn sign_mask(&mut self, vector: Repr, float: Repr, inverted: bool) -> Value {
        self.splat_constant(vector, float.bytes(), (1 << (float.bits() - 1)) - u64::from(inverted))
    }

    pub(crate) fn select_float(&mut self, node: Node, op: FloatOp, repr: Repr) {
        let [left, right] = self.graph.input_array(node);
        let result = match (simd::arithmetic(op), op) {
            (Some(inst), FloatOp::Add | FloatOp::Mul) => self.simd_commutative(inst.scalar(repr), left, right),
            (Some(inst), _) => self.simd_binary(inst.scalar(repr), left, right),
            (None, FloatOp::CopySign) => {
                let [magnitude, sign] = [(left, true), (right, false)].map(|(input, inverted)| {
                    let (input, mask) = (self.value(input), self.sign_mask(Repr::V128, repr, inverted));
                    self.simd_binary(simd::ANDPS, input, mask)
                });
                self.simd_commutative(simd::ORPS, magnitude, sign)
            }
            (None, _) => {
                let right = Operand { late: true, ..Operand::new(self.value(right), Role::Register) };
                let args = [self.define_node(node), self.use_tied(left), Arg::Operand(self.add_operand(right))];
                self.emit(Opcode::FloatMinMax { is_max: op == FloatOp::Max, repr }, args);
                return;
            }
        };
        self.bind_result(node, result);
    }

    pub(crate) fn select_float_unary(&mut self, node: Node, op: FloatUnaryOp, repr: Repr) {
        let input = self.graph.input(node, 0);
        let inst = match simd::rounding(op) {
            Some(mode) => {
                SimdInst::from(if repr == Repr::F32 { simd::ROUNDSS } else { simd::ROUNDSD }).with_immediate(mode)
            }
            None if op == FloatUnaryOp::Sqrt => simd::SQRTPS.scalar(repr).into(),
            None => {
                let is_abs = op == FloatUnaryOp::Abs;
                let mask = self.sign_mask(Repr::V128, repr, is_abs);
                let result = self.simd_binary(if is_abs { simd::ANDPS } else { simd::XORPS }, input, mask);
                return self.bind_result(node, result);
            }
        };
        self.emit_merging(node, inst, input);
    }

    fn emit_merging(&mut self, node: Node, inst: SimdInst, input: Node) {
        let args = [self.define_node(node), self.source_operand(input.into(), false, !self.graph.repr(input).is_int())];
        self.emit(Opcode::SimdMerging(inst), args);
    }

    pub(crate) fn select_conversion(&mut self, node: Node, conversion: Conversion, from: Repr, to: Repr) {
        let input = self.graph.input(node, 0);
        match conversion {
            Conversion::Truncate | Conversion::ZeroExtend => {
                self.emit_extension(node, IntoRegister::Mov, Size::B32, input)
            }
            Conversion::SignExtend => self.emit_extension(node, IntoRegister::Movsx32, Size::B64, input),
            Conversion::BitCast => self.select_bit_cast(node, input, to),
            Conversion::IntToFloat => self.emit_merging(node, simd::CVTSI2SS.scalar(to).sized(from).into(), input),
            Conversion::FloatToFloat => self.emit_merging(node, simd::CVTPS2PD.scalar(from).into(), input),
            Conversion::FloatToInt => {
                let args = [self.define_node(node), self.register_or_memory(input, false)];
                self.emit(Opcode::SimdUnary(simd::CVTTSS2SI.scalar(from).sized(to).into()), args);
            }
        }
    }
}
