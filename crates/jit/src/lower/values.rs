//! Conversions between representations, and tests of NaN-boxing tags. A conversion checks nothing: it relies on the
//! type of its input.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::{self, Condition, Conversion, Likelihood};
use propfan_vm::Value;

use super::{Lowering, MachineNode};
use crate::ir::{Op, Repr, TypeBitset};

impl Lowering<'_> {
    /// The machine value of `node`, in the representation of its operator.
    pub(super) fn lowered_value(&self, node: Node) -> MachineNode {
        self.values[node].unwrap_or_else(|| panic!("{:?} has no value yet", self.js_graph.op(node)))
    }

    pub(super) fn repr(&self, node: Node) -> Repr {
        self.js_graph.op(node).repr()
    }

    /// The value of `node`, converted to `repr`.
    pub(super) fn use_as(&mut self, node: Node, repr: Repr) -> MachineNode {
        match repr {
            Repr::Int32 => self.use_int32(node),
            Repr::Float64 => self.use_float64(node),
            Repr::Bit => self.use_bit(node),
            Repr::None | Repr::Tagged | Repr::Word => self.use_tagged(node),
        }
    }

    pub(super) fn is_int(&mut self, value: MachineNode) -> MachineNode {
        let tag = self.m.u64(Value::NUMBER_TAG);
        self.m.below_or_equal(tag, value)
    }

    pub(super) fn has_bits(&mut self, value: MachineNode, mask: u64) -> MachineNode {
        let masked = self.m.and_immediate(value, mask as i64);
        self.m.is_nonzero(masked)
    }

    pub(super) fn is_cell(&mut self, value: MachineNode) -> MachineNode {
        let masked = self.m.and_immediate(value, Value::NOT_CELL_MASK as i64);
        self.m.is_zero(masked)
    }

    pub(super) fn is_value(&mut self, value: MachineNode, constant: Value) -> MachineNode {
        self.m.compare_immediate(Condition::Equal, value, constant.bits() as i64)
    }

    pub(super) fn box_int(&mut self, int: MachineNode) -> MachineNode {
        let wide = self.m.zero_extend(int);
        self.m.or_immediate(wide, Value::NUMBER_TAG as i64)
    }

    /// The float64 bits of the number `node`. A NaN that may come from a buffer is canonicalized, so that the bits can
    /// be boxed.
    pub(super) fn double_bits(&mut self, node: Node) -> MachineNode {
        let double = self.use_float64(node);
        let bits = self.m.bit_cast(double, machine::Repr::I64);
        if !self.may_be_impure_nan(node) {
            return bits;
        }
        let (is_number, nan) = (self.m.equal(double, double), self.m.u64(f64::NAN.to_bits()));
        self.m.select(is_number, bits, nan)
    }

    /// Whether `node` may be a NaN whose bits would be mistaken for a NaN-boxing tag.
    pub(super) fn may_be_impure_nan(&self, node: Node) -> bool {
        self.js_graph.may_have_impure_nan
            && self.ty(node).maybe(TypeBitset::NAN)
            && !matches!(self.js_graph.op(node), Op::Float(_) | Op::CanonicalizeNaN)
    }

    pub(super) fn box_double(&mut self, node: Node) -> MachineNode {
        let bits = self.double_bits(node);
        self.m.add_immediate(bits, Value::DOUBLE_OFFSET as i64)
    }

    pub(super) fn unbox_double(&mut self, value: MachineNode) -> MachineNode {
        let bits = self.m.add_immediate(value, -(Value::DOUBLE_OFFSET as i64));
        self.m.bit_cast(bits, machine::Repr::F64)
    }

    pub(super) fn int_to_double(&mut self, int: MachineNode) -> MachineNode {
        self.m.convert(Conversion::IntToFloat, int, machine::Repr::F64)
    }

    pub(super) fn double_to_int(&mut self, double: MachineNode) -> MachineNode {
        self.m.convert(Conversion::FloatToInt, double, machine::Repr::I32)
    }

    /// Converts `double` to an int32. Returns that, and whether converting it back gives the same bits, which is false
    /// for −0.
    pub(super) fn try_convert_to_int32(&mut self, double: MachineNode) -> (MachineNode, MachineNode) {
        let int = self.double_to_int(double);
        let round_trip = self.int_to_double(int);
        let [round_trip, bits] = [round_trip, double].map(|it| self.m.bit_cast(it, machine::Repr::I64));
        (int, self.m.equal(round_trip, bits))
    }

    /// The value of `node`, NaN-boxed. A raw word is returned unchanged.
    pub(super) fn use_tagged(&mut self, node: Node) -> MachineNode {
        let value = self.lowered_value(node);
        match self.repr(node) {
            Repr::Int32 => self.box_int(value),
            Repr::Bit => {
                let wide = self.m.zero_extend(value);
                self.m.or_immediate(wide, Value::FALSE.bits() as i64)
            }
            Repr::Float64 if let Some(bits) = self.unsigned_bits(node) => {
                let is_large = self.m.compare_immediate(Condition::Less, bits, 0);
                let (int, double) = (self.box_int(bits), self.box_double(node));
                self.m.select(is_large, double, int)
            }
            // An integer that is boxed as a double would pollute the type feedback of all code that receives it.
            Repr::Float64 if self.is_likely_integer(node) => {
                let (int, is_exact) = self.try_convert_to_int32(value);
                let (int, double) = (self.box_int(int), self.box_double(node));
                self.m.select(is_exact, int, double)
            }
            Repr::Float64 => self.box_double(node),
            Repr::None | Repr::Tagged | Repr::Word => value,
        }
    }

    /// If `node` is a `Uint32ToFloat64`, returns its int32 input.
    pub(super) fn unsigned_bits(&mut self, node: Node) -> Option<MachineNode> {
        (self.js_graph.op(node) == Op::Uint32ToFloat64).then(|| self.use_int32(self.js_graph.graph.input(node, 0)))
    }

    fn is_likely_integer(&self, node: Node) -> bool {
        use machine::FloatUnaryOp::{Ceil, Floor, Trunc};
        let is_integer = |node| self.ty(node).as_range_identifying_zeros().is_some();
        match self.js_graph.op(node) {
            Op::Round | Op::Float64Unary(Floor | Ceil | Trunc) | Op::Math(_) | Op::Float64(machine::FloatOp::Div) => {
                true
            }
            Op::Check(_) | Op::TypeGuard(_) | Op::CanonicalizeNaN | Op::LoadElement(..) | Op::LoadTyped(_) => true,
            Op::Phi(_) | Op::Select(_) => self.js_graph.graph.inputs(node).any(is_integer),
            _ => is_integer(node),
        }
    }

    /// The value of `node`, whose type must be int32, as an unboxed int32.
    pub(super) fn use_int32(&mut self, node: Node) -> MachineNode {
        match self.repr(node) {
            Repr::Int32 | Repr::Bit => self.lowered_value(node),
            _ => {
                let double = self.use_float64(node);
                self.double_to_int(double)
            }
        }
    }

    /// The value of `node`, whose type must be a number, as an unboxed double.
    pub(super) fn use_float64(&mut self, node: Node) -> MachineNode {
        let value = self.lowered_value(node);
        match self.repr(node) {
            Repr::Float64 => value,
            Repr::Int32 | Repr::Bit => self.int_to_double(value),
            _ => self.number_to_double(value, |_| {}),
        }
    }

    /// Unboxes the tagged number `value`. `if_not_int` runs if `value` is not an int32, and may check that it is a
    /// number.
    pub(super) fn number_to_double(&mut self, value: MachineNode, if_not_int: impl FnOnce(&mut Self)) -> MachineNode {
        self.branch_on_number_tag(value, Self::int_to_double, if_not_int, |_, double| double)
    }

    /// Branches on whether the tagged number `value` is an int32 or a double, and passes the unboxed value to `of_int`
    /// or `of_double`. `if_not_int` runs before a double is unboxed.
    pub(super) fn branch_on_number_tag(
        &mut self,
        value: MachineNode,
        of_int: impl FnOnce(&mut Self, MachineNode) -> MachineNode,
        if_not_int: impl FnOnce(&mut Self),
        of_double: impl FnOnce(&mut Self, MachineNode) -> MachineNode,
    ) -> MachineNode {
        let is_int = self.is_int(value);
        self.build_diamond(
            is_int,
            Likelihood::Even,
            |this| {
                let int = this.m.truncate(value);
                of_int(this, int)
            },
            |this| {
                if_not_int(this);
                let double = this.unbox_double(value);
                of_double(this, double)
            },
        )
    }

    /// The value of `node`, whose type must be boolean, as 0 or 1.
    pub(super) fn use_bit(&mut self, node: Node) -> MachineNode {
        let value = self.lowered_value(node);
        match self.repr(node) {
            Repr::Bit | Repr::Int32 => value,
            _ => {
                let value = self.use_tagged(node);
                self.is_value(value, Value::TRUE)
            }
        }
    }

    /// Emits `if_true` and `if_false` as the arms of a branch, and returns the phi of their results. `likelihood` is
    /// that of `condition` being true.
    pub(super) fn build_diamond(
        &mut self,
        condition: MachineNode,
        likelihood: Likelihood,
        if_true: impl FnOnce(&mut Self) -> MachineNode,
        if_false: impl FnOnce(&mut Self) -> MachineNode,
    ) -> MachineNode {
        if let Some(constant) = self.m.graph().as_constant(condition) {
            return if constant != 0 { if_true(self) } else { if_false(self) };
        }
        let (yes, no) = (self.m.label(&[]), self.m.label(&[]));
        self.m.graph_mut().set_deferred(yes.block(), likelihood == Likelihood::Unlikely);
        self.m.graph_mut().set_deferred(no.block(), likelihood == Likelihood::Likely);
        self.m.branch(condition, yes, no, Likelihood::Even);
        self.m.switch_to(yes);
        let value = if_true(self);
        let done = self.m.label(&[self.m.repr(value)]);
        self.m.jump(done, &[value]);
        self.m.switch_to(no);
        let value = if_false(self);
        self.m.jump(done, &[value]);
        self.m.bind::<1>(done)[0]
    }
}
