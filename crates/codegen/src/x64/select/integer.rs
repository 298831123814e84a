//! Selects integer arithmetic and stores.

use super::Selector;
use crate::graph::Node;
use crate::inst::Arg;
use crate::lir::{Reg, RegSet, Role};
use crate::machine::{CheckedOp, Conversion, DeoptExitId, DivideOp, IntOp, IntUnaryOp, MemType, Op, Repr};
use crate::x64::encode::{Alu, IntoRegister, Shift, Single, Size};
use crate::x64::inst::{Opcode, SimdInst};
use crate::x64::{RAX, RCX, RDX, simd};

impl Selector<'_> {
    pub(crate) fn select_int(&mut self, node: Node, op: IntOp, repr: Repr) {
        let ([left, right], size) = (self.graph.input_array(node), Size::of(repr));
        if let Some(shift) = Shift::of(op) {
            return self.select_shift(node, shift, size, left, right);
        }
        let constant = self.graph.as_constant(right);
        match (op, constant) {
            (IntOp::Add, _) if self.try_lea(node, size, left, right) => {}
            (IntOp::Mul, Some(factor @ (3 | 5 | 9))) if self.graph.op(left) != Op::StackPointer => {
                let args =
                    [self.define_node(node), self.memory_operand(left, Some(left), factor.ilog2() as u8, 0, false)];
                self.emit(Opcode::Int(IntoRegister::Lea, size), args);
            }
            (IntOp::And, Some(0xff)) => self.emit_extension(node, IntoRegister::Movzx8, Size::B32, left),
            (IntOp::And, Some(0xffff)) => self.emit_extension(node, IntoRegister::Movzx16, Size::B32, left),
            (IntOp::And, Some(0xffff_ffff)) => self.emit_extension(node, IntoRegister::Mov, Size::B32, left),
            (IntOp::And, None) if self.features.avx2() && self.try_and_not(node, repr, left, right) => {}
            (IntOp::Xor, _) if self.as_immediate(right) == Some(-1) => {
                self.emit_in_place(node, Opcode::Single(Single::Not, size), left)
            }
            (IntOp::Sub, _) if self.as_immediate(left) == Some(0) => {
                self.emit_in_place(node, Opcode::Single(Single::Neg, size), right)
            }
            (IntOp::MulHighSigned, _) => self.emit_rax_rdx(node, Opcode::MultiplyHigh(Single::Imul, size), RDX),
            (IntOp::MulHighUnsigned, _) => self.emit_rax_rdx(node, Opcode::MultiplyHigh(Single::Mul, size), RDX),
            _ => {
                let result = self.define_node(node);
                self.emit_two_address(op, size, result, left, right);
            }
        }
    }

    /// Emits a two-address ALU instruction or multiplication, and returns the input that it overwrites.
    pub(super) fn emit_two_address(
        &mut self,
        op: IntOp,
        size: Size,
        result: Arg,
        mut left: Node,
        mut right: Node,
    ) -> Node {
        let suits_right = |node| self.graph.as_constant(node).is_some() || self.is_foldable_full_load(node);
        if op.is_commutative() && suits_right(left) && !suits_right(right) {
            (left, right) = (right, left);
        }
        let args = match self.as_immediate(right) {
            Some(factor) if op == IntOp::Mul => [result, self.register_or_memory(left, false), Arg::Immediate(factor)],
            Some(immediate) => [result, self.use_tied(left), Arg::Immediate(immediate)],
            None if op.is_commutative() && !self.is_foldable_full_load(right) => {
                [result, self.use_tied(left), self.use_tied(right)]
            }
            None => [result, self.use_tied(left), self.register_or_memory(right, true)],
        };
        self.emit(Alu::of(op).map_or(Opcode::Multiply(size), |alu| Opcode::Alu(alu, size)), args);
        left
    }

    /// Uses `lea` for a sum with a small shift or a third, constant term.
    fn try_lea(&mut self, node: Node, size: Size, left: Node, right: Node) -> bool {
        let offset = self.as_immediate(right);
        let [first, second] = match offset {
            None => [left, right],
            Some(_) if self.graph.op(left) == self.graph.op(node) && self.can_cover(left) => {
                self.graph.input_array(left)
            }
            Some(_) => return false,
        };
        let scaled = |term| match self.graph.as_int_immediate(term) {
            Some((IntOp::Shl, index, count @ 1..=3)) if self.can_cover(term) => Some((index, count as u8)),
            _ => None,
        };
        let (base, (index, shift)) = match (scaled(first), scaled(second)) {
            (_, Some(index)) => (first, index),
            (Some(index), _) => (second, index),
            _ if offset.is_some() && !self.is_foldable_full_load(first) && !self.is_foldable_full_load(second) => {
                (first, (second, 0))
            }
            _ => return false,
        };
        if self.graph.as_constant(base).is_some() || self.graph.op(self.skip_aliases(index)) == Op::StackPointer {
            return false;
        }
        let args = [self.define_node(node), self.memory_operand(base, Some(index), shift, offset.unwrap_or(0), false)];
        self.emit(Opcode::Int(IntoRegister::Lea, size), args);
        true
    }

    fn try_and_not(&mut self, node: Node, repr: Repr, left: Node, right: Node) -> bool {
        let complemented = |term| match self.graph.as_int_immediate(term) {
            Some((IntOp::Xor, inner, mask)) if mask == repr.wrap(u64::MAX) => Some(inner),
            _ => None,
        };
        let Some((negated, other)) = complemented(left).zip(Some(right)).or(complemented(right).zip(Some(left))) else {
            return false;
        };
        let args =
            [self.define_node(node), self.use_node(negated, Role::Register), self.register_or_memory(other, false)];
        self.emit(Opcode::SimdBinary { inst: simd::ANDN.sized(repr).into(), commutes: false }, args);
        true
    }

    fn select_shift(&mut self, node: Node, shift: Shift, size: Size, value: Node, count: Node) {
        let (result, opcode) = (self.define_node(node), Opcode::Shift(shift, size));
        if let Some(count) = self.graph.as_constant(count) {
            let count = count as i32 & if size == Size::B64 { 63 } else { 31 };
            let value = self.use_tied(value);
            self.emit(opcode, [result, value, Arg::Immediate(count)]);
        } else if self.features.avx2() && !matches!(shift, Shift::Rol | Shift::Ror) {
            let args = [result, self.register_or_memory(value, false), self.use_node(count, Role::Register)];
            self.emit(opcode, args);
        } else {
            let args = [result, self.use_tied(value), self.use_fixed(count, RCX)];
            self.reserve_shift_temporary();
            self.emit(opcode, args).clobbers = RegSet::of(&[RCX]);
        }
    }

    /// Reserves a temporary to shift in, for the case that the result is allocated to `rcx`, which holds the count.
    fn reserve_shift_temporary(&mut self) {
        let temporary = self.new_temporary(Repr::I64);
        self.use_value(temporary, Role::Temporary);
    }

    fn emit_in_place(&mut self, node: Node, opcode: Opcode, input: Node) {
        let args = [self.define_node(node), self.use_tied(input)];
        self.emit(opcode, args);
    }

    /// Emits an instruction that implicitly uses `rax` and `rdx`, and leaves its result in `result`.
    fn emit_rax_rdx(&mut self, node: Node, opcode: Opcode, result: Reg) {
        let [left, right] = self.graph.input_array(node);
        let args = [self.define_fixed(node, result), self.use_fixed(left, RAX), self.register_or_memory(right, true)];
        self.emit(opcode, args).clobbers = RegSet::of(&[RAX, RDX]);
    }

    pub(crate) fn select_divide(&mut self, node: Node, op: DivideOp, repr: Repr) {
        self.emit_rax_rdx(node, Opcode::Divide(op, Size::of(repr)), if op.is_remainder() { RDX } else { RAX });
    }

    /// Emits an extension of the low bytes of `input`.
    pub(super) fn emit_extension(&mut self, node: Node, op: IntoRegister, size: Size, input: Node) {
        let bytes_read = match op {
            IntoRegister::Movzx8 | IntoRegister::Movsx8 => 1,
            IntoRegister::Movzx16 | IntoRegister::Movsx16 => 2,
            _ => 4,
        };
        let result = self.define_node(node);
        // A narrower read might miss a guard page that the full-width load would hit.
        let folds = self.foldable_load(input).is_some_and(|ty| ty.bytes() == bytes_read);
        let source = if folds { self.fold_load(input, false) } else { self.use_node(input, Role::Any) };
        self.emit(Opcode::Int(op, size), [result, source]);
    }

    pub(crate) fn select_int_unary(&mut self, node: Node, op: IntUnaryOp, repr: Repr) {
        let (input, size) = (self.graph.input(node, 0), Size::of(repr));
        let opcode = match op {
            IntUnaryOp::SignExtend8 => return self.emit_extension(node, IntoRegister::Movsx8, size, input),
            IntUnaryOp::SignExtend16 => return self.emit_extension(node, IntoRegister::Movsx16, size, input),
            IntUnaryOp::SwapBytes => Opcode::SwapBytes(size),
            IntUnaryOp::CountOnes => Opcode::Int(IntoRegister::Popcnt, size),
            IntUnaryOp::LeadingZeros if self.features.avx2() => Opcode::Int(IntoRegister::Lzcnt, size),
            IntUnaryOp::TrailingZeros if self.features.avx2() => Opcode::Int(IntoRegister::Tzcnt, size),
            IntUnaryOp::LeadingZeros => Opcode::BitScan(IntoRegister::Bsr, size),
            IntUnaryOp::TrailingZeros => Opcode::BitScan(IntoRegister::Bsf, size),
        };
        self.emit_in_place(node, opcode, input);
    }

    pub(crate) fn select_checked(&mut self, node: Node, op: CheckedOp, repr: Repr, exit: DeoptExitId) {
        let [left, right, state] = self.graph.input_array(node);
        let result = self.define_node(node);
        let overwritten = self.emit_two_address(op.wrapping(), Size::of(repr), result, left, right);
        let guard = self.attach_guard(exit, state);
        let overwritten = self.value(overwritten);
        if op != CheckedOp::Mul {
            self.allow_undo_on_deopt(guard, overwritten, repr);
        }
    }

    pub(crate) fn select_store(&mut self, node: Node, ty: MemType) {
        let mut value = self.graph.input(node, 0);
        if self.try_read_modify_write(node, ty, value) || self.try_store_lane(node, ty, value) {
            return;
        }
        // A narrow store ignores the bits that an extension adds.
        while let Op::Convert(Conversion::ZeroExtend | Conversion::SignExtend, ..) = self.graph.op(value)
            && ty.bytes() <= 4
        {
            value = self.graph.input(value, 0);
        }
        let address = self.address_operand(node, false);
        self.store_to(address, ty, value);
    }

    pub(crate) fn store_to(&mut self, address: Arg, ty: MemType, value: Node) {
        let value = self.immediate_or_register(value);
        self.emit(Opcode::Store(ty), [address, value]);
    }

    /// Tries to select a read-modify-write instruction, such as `add [address], value`.
    fn try_read_modify_write(&mut self, store: Node, ty: MemType, value: Node) -> bool {
        let Op::Int(op, _) = self.graph.op(value) else { return false };
        let Some(alu) = Alu::of(op) else { return false };
        if !self.can_cover(value) {
            return false;
        }
        let is_old_value = |load| {
            self.foldable_load(load).is_some_and(|loaded| loaded.bytes() == ty.bytes())
                && self.graph.op(load) != Op::CodeWord
                && self.graph.address(load) == self.graph.address(store)
        };
        let (load, other) = match self.graph.input_array(value) {
            [left, right] if is_old_value(left) => (left, right),
            [left, right] if op.is_commutative() && is_old_value(right) => (right, left),
            _ => return false,
        };
        let args = [self.fold_load(load, false), self.immediate_or_register(other)];
        self.emit(Opcode::AluInPlace(alu, Size::of(ty)), args);
        true
    }

    /// `movd` between the register classes.
    pub(super) fn select_bit_cast(&mut self, node: Node, input: Node, to: Repr) {
        let result = self.define_node(node);
        if self.is_foldable_full_load(input) {
            let source = self.fold_load(input, false);
            self.emit(Opcode::Load(to.into()), [result, source]);
        } else if to.is_int() {
            let source = self.use_node(input, Role::Register);
            self.emit(Opcode::SimdExtract(simd::MOVD_STORE.sized(to).into()), [result, source]);
        } else {
            let source = self.use_node(input, Role::Any);
            self.emit(Opcode::SimdUnary(SimdInst::from(simd::MOVD.sized(to))), [result, source]);
        }
    }
}
