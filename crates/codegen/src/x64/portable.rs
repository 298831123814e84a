//! The portable [`assembler`](crate::assembler) on x86-64. It reserves r11 and xmm15.

use super::encode::{Alu, Cc, Fields, IntoRegister, Rm, Shift, Single, Size};
use super::{R11, RCX, simd};
use crate::assembler::{Assembler, FloatRegister, Label, Memory, Operand, Register, Test};
use crate::lir::Reg;
use crate::machine::{CheckedOp, FloatOp, IntOp, MemType, Repr};

const SCRATCH: Reg = R11;

fn address(memory: impl Into<Memory>) -> Rm {
    let Memory { base, index, shift, offset } = memory.into();
    Rm::Mem { base: base.0, index: index.map(|index| index.0), shift, offset }
}

/// Control flow.
impl Assembler {
    /// Jumps to the address that the operand holds.
    pub fn jump_indirect(&mut self, target: impl Into<Operand>) {
        let target = self.rm(target.into());
        self.asm.jump_to(target);
    }

    /// Jumps to `targets[index]`, and clobbers `index`, which must be in range.
    pub fn jump_table(&mut self, index: Register, targets: Vec<Label>) {
        self.asm.jump_through_table(targets, index.0, [SCRATCH, index.0]);
    }

    /// Compares the operands as `ty`, and jumps if the test holds.
    pub fn branch(
        &mut self,
        test: Test,
        ty: impl Into<MemType>,
        left: impl Into<Operand>,
        right: impl Into<Operand>,
        target: Label,
    ) {
        let condition = self.compare(test, Size::of(ty), left.into(), right.into());
        self.asm.jump_if(condition, target);
    }

    fn compare(&mut self, test: Test, size: Size, left: Operand, right: Operand) -> Cc {
        let is_bit_test = matches!(test, Test::AnyBits | Test::NoBits);
        match (self.rm(left), self.immediate_or_rm(size, right)) {
            (left, Err(mask)) if is_bit_test => self.asm.test_immediate(size, left, mask),
            (left, Err(immediate)) => self.asm.compare_immediate(size, left, immediate),
            (Rm::Reg(left), Ok(right)) if is_bit_test => self.asm.test(size, right, left),
            (Rm::Reg(left), Ok(right)) => self.asm.alu(Alu::Cmp, size, left, right),
            (left, Ok(right)) => {
                let right = self.ensure_register(size, right);
                if is_bit_test {
                    self.asm.test(size, left, right)
                } else {
                    self.asm.alu_into(Alu::Cmp, size, left, right)
                }
            }
        }
        match test {
            Test::Equal | Test::NoBits => Cc::Equal,
            Test::NotEqual | Test::AnyBits => Cc::NotEqual,
            Test::Less => Cc::Less,
            Test::LessOrEqual => Cc::LessOrEqual,
            Test::Greater => Cc::Greater,
            Test::GreaterOrEqual => Cc::GreaterOrEqual,
            Test::Below => Cc::Below,
            Test::BelowOrEqual => Cc::BelowOrEqual,
            Test::Above => Cc::Above,
            Test::AboveOrEqual => Cc::AboveOrEqual,
        }
    }

    /// Calls the address in `target`. The caller must have entered a frame.
    pub fn call(&mut self, target: impl Into<Operand>) {
        let target = self.rm(target.into());
        self.asm.call(target);
    }
}

/// Integers.
impl Assembler {
    fn rm(&mut self, operand: Operand) -> Rm {
        match operand {
            Operand::Register(register) => Rm::Reg(register.0),
            Operand::Memory(memory) => address(memory),
            Operand::Constant(value) => Rm::Label(self.asm.word_constant(value as u64)),
        }
    }

    fn immediate_or_rm(&mut self, size: Size, operand: Operand) -> Result<Rm, i32> {
        match operand {
            Operand::Constant(value) if size != Size::B64 || i32::try_from(value).is_ok() => Err(value as i32),
            _ => Ok(self.rm(operand)),
        }
    }

    fn ensure_register(&mut self, size: Size, operand: Rm) -> Reg {
        let Rm::Reg(reg) = operand else {
            self.asm.mov(size, SCRATCH, operand);
            return SCRATCH;
        };
        reg
    }

    /// Copies all 64 bits.
    pub fn mov(&mut self, to: Register, from: impl Into<Operand>) {
        match from.into() {
            Operand::Constant(0) => self.asm.zero(to.0),
            Operand::Constant(value) => self.asm.mov_immediate(to.0, value as u64),
            from => {
                let from = self.rm(from);
                self.asm.copy(Repr::I64, to.0, from);
            }
        }
    }

    /// Reads an integer of type `ty` from memory, or from the low bits of a register.
    pub fn load(&mut self, ty: MemType, to: Register, from: impl Into<Operand>) {
        let from = self.rm(from.into());
        self.asm.load(ty, to.0, from);
    }

    /// Stores the low bits of `from` as the integer type `ty`.
    pub fn store(&mut self, ty: MemType, to: impl Into<Memory>, from: impl Into<Operand>) {
        let size = Size::of(ty);
        match self.immediate_or_rm(size, from.into()) {
            Err(immediate) => self.asm.store_immediate(size, address(to), immediate),
            Ok(from) => {
                let from = self.ensure_register(size, from);
                self.asm.store_int(size, address(to), from);
            }
        }
    }

    /// Computes the address of `memory` into `to`.
    pub fn address_of(&mut self, to: Register, memory: impl Into<Memory>) {
        self.asm.int(IntoRegister::Lea, Size::B64, to.0, address(memory));
    }

    /// `to = to op right`, for all operators except `MulHighSigned` and `MulHighUnsigned`.
    pub fn int(&mut self, op: IntOp, repr: Repr, to: Register, right: impl Into<Operand>) {
        let (size, to) = (Size::of(repr), to.0);
        match (Alu::of(op), Shift::of(op), self.immediate_or_rm(size, right.into())) {
            (Some(op), _, Ok(right)) => self.asm.alu(op, size, to, right),
            (Some(op), _, Err(immediate)) => self.asm.alu_immediate(op, size, to, immediate),
            (_, Some(op), Err(count)) => self.asm.shift(op, size, to, Some(count as u8 % repr.bits() as u8)),
            (_, Some(op), Ok(count)) => {
                self.asm.mov(Size::B32, SCRATCH, count);
                self.asm.int(IntoRegister::Xchg, Size::B64, SCRATCH, RCX);
                self.asm.shift(op, size, if to == RCX { SCRATCH } else { to }, None);
                self.asm.mov(Size::B64, RCX, SCRATCH);
            }
            _ if op != IntOp::Mul => unreachable!("the portable assembler has no {op:?}"),
            (.., Ok(right)) => self.asm.int(IntoRegister::Imul, size, to, right),
            (.., Err(factor)) => self.asm.multiply_immediate(size, to, to.into(), factor),
        }
    }

    /// `memory = memory op right`, for `Add`, `Sub`, `And`, `Or` and `Xor`.
    pub fn update(&mut self, op: IntOp, ty: MemType, memory: impl Into<Memory>, right: impl Into<Operand>) {
        let (op, size) = (Alu::of(op).expect("the operator works on memory"), Size::of(ty));
        match self.immediate_or_rm(size, right.into()) {
            Err(immediate) => self.asm.alu_immediate(op, size, address(memory), immediate),
            Ok(right) => {
                let right = self.ensure_register(size, right);
                self.asm.alu_into(op, size, address(memory), right);
            }
        }
    }

    /// Subtracts `amount` from the `I32` at `counter`, and jumps if the result is negative.
    pub fn count_down(&mut self, counter: impl Into<Memory>, amount: i32, if_negative: Label) {
        self.update(IntOp::Sub, MemType::I32, counter, amount);
        self.asm.jump_if(Cc::Sign, if_negative);
    }

    /// As [`int`](Self::int), and jumps on signed overflow, with the wrapped result in `to`.
    pub fn checked(&mut self, op: CheckedOp, repr: Repr, to: Register, right: impl Into<Operand>, on_overflow: Label) {
        self.int(op.wrapping(), repr, to, right);
        self.asm.jump_if(Cc::Overflow, on_overflow);
    }

    pub fn negate(&mut self, repr: Repr, register: Register) {
        self.asm.unary(Single::Neg, Size::of(repr), register.0);
    }
}

/// Doubles.
impl Assembler {
    /// Loads a double from memory, or from the bits of a register or constant.
    pub fn load_f64(&mut self, to: FloatRegister, from: impl Into<Operand>) {
        let from = self.rm(from.into());
        self.asm.simd(simd::MOVD.sized(Repr::I64), Fields::new(to.0, from));
    }

    pub fn load_v128(&mut self, to: FloatRegister, from: impl Into<Memory>) {
        self.asm.load(MemType::V128, to.0, address(from));
    }

    pub fn store_v128(&mut self, to: impl Into<Memory>, from: FloatRegister) {
        self.asm.store(MemType::V128, address(to), from.0);
    }

    pub fn f64_to_bits(&mut self, to: Register, from: FloatRegister) {
        self.asm.simd(simd::MOVD_STORE.sized(Repr::I64), Fields::new(from.0, to.0));
    }

    /// Converts a signed integer of representation `repr` to a double.
    pub fn int_to_f64(&mut self, repr: Repr, to: FloatRegister, from: Register) {
        self.asm.zero(to.0);
        self.asm.simd(simd::CVTSI2SS.scalar(Repr::F64).sized(repr), Fields::new(to.0, from.0).source(to.0));
    }

    /// `to = to op right`, for `Add`, `Sub`, `Mul` and `Div`.
    pub fn float(&mut self, op: FloatOp, to: FloatRegister, right: FloatRegister) {
        let op = simd::arithmetic(op).expect("the operator is one instruction");
        self.asm.simd(op.scalar(Repr::F64), Fields::new(to.0, right.0).source(to.0));
    }
}
