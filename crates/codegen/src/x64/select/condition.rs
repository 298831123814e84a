//! Selects comparisons, flag tests and conditional moves.

use super::Selector;
use crate::graph::Node;
use crate::inst::Arg;
use crate::lir::{Operand, Role};
use crate::machine::{CheckedOp, Condition, IntOp, MemType, Op, Repr};
use crate::x64::encode::{Alu, Cc, Size};
use crate::x64::inst::{Flags, Opcode, SimdInst};
use crate::x64::simd::{self, predicate};

impl Selector<'_> {
    /// Sets the flags for the comparison `node`. `exclusive` means that it is emitted only here, so it may fold loads.
    pub(crate) fn select_compare(&mut self, node: Node, exclusive: bool) -> Flags {
        let [left, right] = self.graph.input_array(node);
        match self.graph.op(node) {
            Op::Compare(condition, repr) if repr.is_int() => self.compare_ints(condition, left, right, exclusive),
            Op::Compare(condition, repr) => {
                let flags = Flags::after_reversed_float_compare(condition);
                let (first, second) = if matches!(flags, Flags::Single(_)) { (right, left) } else { (left, right) };
                let args = [self.use_node(first, Role::Register), self.comparison_operand(second, exclusive)];
                self.emit(Opcode::SimdUnary(simd::UCOMISS.packed(repr).into()), args);
                match flags {
                    Flags::FloatEqual if left == right => Flags::Single(Cc::NoParity),
                    Flags::FloatNotEqual if left == right => Flags::Single(Cc::Parity),
                    _ => flags,
                }
            }
            Op::Overflows(op, repr) => {
                let unused = self.new_temporary(repr);
                let right = Operand { late: true, ..Operand::new(self.value(right), Role::Any) };
                let args = [self.define(unused), self.use_tied(left), Arg::Operand(self.add_operand(right))];
                let opcode = match op {
                    CheckedOp::Add => Opcode::AluForFlags(Alu::Add, Size::of(repr)),
                    CheckedOp::Sub => Opcode::AluForFlags(Alu::Sub, Size::of(repr)),
                    CheckedOp::Mul => Opcode::Multiply(Size::of(repr)),
                };
                self.emit(opcode, args);
                Flags::Single(Cc::Overflow)
            }
            op => unreachable!("{op:?} is not a comparison"),
        }
    }

    fn comparison_operand(&mut self, node: Node, exclusive: bool) -> Arg {
        if exclusive { self.register_or_memory(node, false) } else { self.use_node(node, Role::Any) }
    }

    fn compare_ints(&mut self, mut condition: Condition, left: Node, right: Node, exclusive: bool) -> Flags {
        let is_equality = matches!(condition, Condition::Equal | Condition::NotEqual);
        if is_equality && self.graph.as_constant(right) == Some(0) {
            let nonzero = self.test_nonzero(left, exclusive);
            return if condition == Condition::Equal { nonzero.negated() } else { nonzero };
        }
        let rank = |node| match self.as_immediate(node) {
            Some(_) => 2,
            None => u8::from(self.graph.as_constant(node).is_some() || exclusive && self.is_foldable_full_load(node)),
        };
        let swapped = rank(left) > rank(right);
        let (first, second) = if swapped { (right, left) } else { (left, right) };
        let mut size = Size::of(self.graph.repr(first));
        let first_load = if exclusive { self.foldable_load(first) } else { None };
        let args = match (self.as_immediate(second), first_load) {
            (Some(immediate @ 0..=0xff), Some(MemType::U8)) => {
                size = Size::B8;
                condition = match condition {
                    Condition::Less => Condition::Below,
                    Condition::LessOrEqual => Condition::BelowOrEqual,
                    _ => condition,
                };
                [self.fold_load(first, false), Arg::Immediate(immediate)]
            }
            (Some(immediate), _) => [self.comparison_operand(first, exclusive), Arg::Immediate(immediate)],
            (None, _) => [self.use_node(first, Role::Register), self.comparison_operand(second, exclusive)],
        };
        self.emit(Opcode::AluInPlace(Alu::Cmp, size), args);
        Flags::Single(Cc::after_compare(condition, swapped))
    }

    pub(crate) fn test_nonzero(&mut self, node: Node, exclusive: bool) -> Flags {
        let size = Size::of(self.graph.repr(node));
        let narrow_load = |load| self.foldable_load(load).filter(|ty| exclusive && ty.bytes() < 4);
        if matches!(self.graph.op(node), Op::Int(IntOp::And, _)) && self.node_info[node].uses == 1 {
            let [left, right] = self.graph.input_array(node);
            let (size, args) = match (self.as_immediate(right), narrow_load(left)) {
                (Some(mask @ 0..=0xff), Some(MemType::U8 | MemType::I8)) => {
                    (Size::B8, [self.fold_load(left, false), Arg::Immediate(mask)])
                }
                (Some(mask), _) => (size, [self.comparison_operand(left, exclusive), Arg::Immediate(mask)]),
                (None, _) => (size, [self.comparison_operand(right, exclusive), self.use_node(left, Role::Register)]),
            };
            self.emit(Opcode::Test(size), args);
        } else {
            let (size, tested) = match narrow_load(node) {
                Some(ty) => (Size::of(ty), self.fold_load(node, false)),
                None => (size, self.comparison_operand(node, exclusive)),
            };
            self.emit(Opcode::TestZero(size), [tested]);
        }
        Flags::Single(Cc::NotEqual)
    }

    /// The `cmpps` predicate and the representation of a float equality test, which needs two flags.
    fn float_equality(&self, node: Node) -> Option<(u8, Repr)> {
        match self.graph.op(node) {
            Op::Compare(Condition::Equal, repr) if repr.is_float() => Some((predicate::EQUAL, repr)),
            Op::Compare(Condition::NotEqual, repr) if repr.is_float() => Some((predicate::NOT_EQUAL, repr)),
            _ => None,
        }
    }

    pub(crate) fn materialize_condition(&mut self, node: Node) {
        let Some((predicate, repr)) = self.float_equality(node) else {
            let Flags::Single(condition) = self.select_compare(node, self.node_info[node].uses == 1) else {
                unreachable!("only float equality needs two flags")
            };
            let result = self.define_node(node);
            self.emit(Opcode::Set(condition), [result]);
            return;
        };
        let [left, right] = self.graph.input_array(node).map(|input| self.value(input));
        let mask = self.simd_binary(SimdInst::from(simd::CMPPS.scalar(repr)).with_immediate(predicate), left, right);
        let bits = self.new_temporary(Repr::I32);
        let args = [self.define(bits), self.use_value(mask, Role::Register)];
        self.emit(Opcode::SimdExtract(simd::MOVD_STORE.into()), args);
        let args = [self.define_node(node), self.use_value(bits, Role::Any), Arg::Immediate(1)];
        self.emit(Opcode::Alu(Alu::And, Size::B32), args);
    }

    pub(crate) fn select_conditional(&mut self, node: Node, repr: Repr) {
        let [condition, if_true, if_false] = self.graph.input_array(node);
        let [mut if_true, mut if_false] = [if_true, if_false].map(|input| self.value(input));
        let mut flags = self.select_flags(condition);
        if flags == Flags::FloatEqual {
            (flags, if_true, if_false) = (flags.negated(), if_false, if_true);
        }
        let select = |selector: &mut Self, condition, result, if_false| {
            let mut input =
                |value| Arg::Operand(selector.add_operand(Operand { tied: true, ..Operand::new(value, Role::Any) }));
            let args = [input(if_true), input(if_false)];
            let result = selector.define(result);
            selector.emit(Opcode::Select(condition, repr), [result, args[0], args[1]]);
        };
        let result = self.value(node);
        if let Flags::Single(condition) = flags {
            return select(self, condition, result, if_false);
        }
        let ordered = self.new_temporary(repr);
        select(self, Cc::NotEqual, ordered, if_false);
        select(self, Cc::Parity, result, ordered);
    }
}
