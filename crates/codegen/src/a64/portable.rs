//! The portable [`assembler`](crate::assembler) on AArch64. It reserves x16, x17 and v31.
//!
//! An operand that is not in a usable register is loaded into [`SCRATCH`] if it is the first, and then into
//! [`ADDRESS_SCRATCH`] if it is the second.

use super::encode::Address;
use super::inst::{Flags, ZeroTest};
use super::words::*;
use super::{ADDRESS_SCRATCH, SCRATCH, ZERO};
use crate::assembler::{Assembler, FloatRegister, Label, Memory, Operand, Register, Test};
use crate::lir::Reg;
use crate::machine::{CheckedOp, FloatOp, IntOp, MemType, Repr, Sign};

fn address(memory: impl Into<Memory>) -> Address {
    let Memory { base, index, shift, offset } = memory.into();
    Address { base: base.0, index: index.map(|index| index.0), shift, offset: offset.into() }
}

/// The register contents after loading `value` as `ty`.
fn as_loaded(ty: MemType, value: i64) -> u64 {
    match ty {
        MemType::I8 => (value as i8 as u32).into(),
        MemType::I16 => (value as i16 as u32).into(),
        _ => value as u64 & u64::MAX >> (64 - ty.bytes() * 8),
    }
}

/// Control flow.
impl Assembler {
    /// Jumps to the address that the operand holds.
    pub fn jump_indirect(&mut self, target: impl Into<Operand>) {
        // Under branch protection, a jump may go to the start of a Rust function only through x16 or x17.
        self.load(MemType::I64, Register(SCRATCH), target);
        self.asm.jump_to(SCRATCH);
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
        let flags = self.compare(test, ty.into(), left.into(), right.into());
        self.asm.jump_on(flags, target);
    }

    /// Emits the comparison, or defers it to the [`jump_on`](super::Encoder::jump_on) that must follow.
    fn compare(&mut self, test: Test, ty: MemType, left: Operand, right: Operand) -> Flags {
        let is_signed = matches!(test, Test::Less | Test::LessOrEqual | Test::Greater | Test::GreaterOrEqual);
        let ty = match (ty.bytes(), is_signed) {
            (1, true) => MemType::I8,
            (1, false) => MemType::U8,
            (2, true) => MemType::I16,
            (2, false) => MemType::U16,
            _ => ty,
        };
        let (repr, left) = (ty.repr(), self.ensure_register(ty, left, SCRATCH));
        let constant = if let Operand::Constant(value) = right { Some(as_loaded(ty, value)) } else { None };
        let is_bit_test = matches!(test, Test::AnyBits | Test::NoBits);
        match constant {
            Some(0) if matches!(test, Test::Equal | Test::NotEqual) => {
                self.asm.test(ZeroTest::Register(repr), left, true);
            }
            Some(bits) if !is_bit_test => self.asm.compare_immediate(repr, left, bits),
            Some(mask) if mask.is_power_of_two() => self.asm.test(ZeroTest::Bit(mask.ilog2()), left, true),
            Some(mask) if let Some(word) = with_logical_immediate(TST_IMMEDIATE, repr, mask) => {
                self.asm.emit(word, [ZERO, left])
            }
            _ => {
                let right = self.ensure_register(ty, right, ADDRESS_SCRATCH);
                self.asm.emit(if is_bit_test { TST } else { CMP }.sized(repr), [ZERO, left, right]);
            }
        }
        match test {
            Test::Equal | Test::NoBits => Flags::Equal,
            Test::NotEqual | Test::AnyBits => Flags::NotEqual,
            Test::Less => Flags::Less,
            Test::LessOrEqual => Flags::LessOrEqual,
            Test::Greater => Flags::Greater,
            Test::GreaterOrEqual => Flags::GreaterOrEqual,
            Test::Below => Flags::Below,
            Test::BelowOrEqual => Flags::BelowOrEqual,
            Test::Above => Flags::Above,
            Test::AboveOrEqual => Flags::AboveOrEqual,
        }
    }

    /// Calls the address in `target`. The caller must have entered a frame.
    pub fn call(&mut self, target: impl Into<Operand>) {
        let target = self.ensure_register(MemType::I64, target.into(), SCRATCH);
        self.asm.call(target);
    }
}

/// Integers.
impl Assembler {
    /// A register that holds `operand` as `ty`. Loads it into `scratch` if necessary.
    fn ensure_register(&mut self, ty: MemType, operand: Operand, scratch: Reg) -> Reg {
        match operand {
            Operand::Register(register) if ty.bytes() >= 4 => self.asm.readable_register(register.0, scratch),
            _ => {
                self.load(ty, Register(scratch), operand);
                scratch
            }
        }
    }

    /// Copies all 64 bits.
    pub fn mov(&mut self, to: Register, from: impl Into<Operand>) {
        self.load(MemType::I64, to, from);
    }

    /// Reads an integer of type `ty` from memory, or from the low bits of a register.
    pub fn load(&mut self, ty: MemType, to: Register, from: impl Into<Operand>) {
        match from.into() {
            Operand::Memory(memory) => self.asm.load(ty, to.0, address(memory)),
            Operand::Constant(value) => self.asm.mov_immediate(to.0, as_loaded(ty, value)),
            Operand::Register(from) if ty == MemType::I64 => self.asm.mov(to.0, from.0),
            Operand::Register(from) => {
                let sign = if matches!(ty, MemType::I8 | MemType::I16) { Sign::Signed } else { Sign::Unsigned };
                let from = self.asm.readable_register(from.0, to.0);
                self.asm.emit(bit_field(sign, Repr::I32, 0, ty.bytes() * 8 - 1), [to.0, from]);
            }
        }
    }

    /// Stores the low bits of `from` as the integer type `ty`.
    pub fn store(&mut self, ty: MemType, to: impl Into<Memory>, from: impl Into<Operand>) {
        let from = match from.into() {
            Operand::Constant(0) => ZERO,
            Operand::Register(from) => self.asm.readable_register(from.0, SCRATCH),
            from => self.ensure_register(ty, from, SCRATCH),
        };
        self.asm.store(ty, address(to), from);
    }

    /// Computes the address of `memory` into `to`.
    pub fn address_of(&mut self, to: Register, memory: impl Into<Memory>) {
        self.asm.address_of(to.0, address(memory));
    }

    /// The instruction for `op`, with its second source filled in.
    fn word_with_right_operand(&mut self, op: IntOp, ty: MemType, right: Operand) -> Word {
        let repr = ty.repr();
        if let Operand::Constant(value) = right
            && let Some(word) = immediate_form(op, repr, repr.wrap(value as u64))
        {
            return word;
        }
        let right = self.ensure_register(ty, right, ADDRESS_SCRATCH);
        match register_form(op, repr) {
            Some(word) => word.with_register(2, right),
            None if op == IntOp::RotateLeft => {
                self.asm.emit(SUB, [ADDRESS_SCRATCH, ZERO, right]);
                ROR.sized(repr).with_register(2, ADDRESS_SCRATCH)
            }
            None => unreachable!("the portable assembler has no {op:?}"),
        }
    }

    /// `to = to op right`, for all operators except `MulHighSigned` and `MulHighUnsigned`.
    pub fn int(&mut self, op: IntOp, repr: Repr, to: Register, right: impl Into<Operand>) {
        let word = self.word_with_right_operand(op, repr.into(), right.into());
        self.asm.emit(word, [to.0, to.0]);
    }

    /// `memory = memory op right`, for `Add`, `Sub`, `And`, `Or` and `Xor`.
    pub fn update(&mut self, op: IntOp, ty: MemType, memory: impl Into<Memory>, right: impl Into<Operand>) {
        self.update_with(op, ty, memory.into(), right.into(), |word| word);
    }

    fn update_with(&mut self, op: IntOp, ty: MemType, memory: Memory, right: Operand, adapt: fn(Word) -> Word) {
        self.asm.load(ty, SCRATCH, address(memory));
        let word = self.word_with_right_operand(op, ty, right);
        self.asm.emit(adapt(word), [SCRATCH, SCRATCH]);
        self.asm.store(ty, address(memory), SCRATCH);
    }

    /// Subtracts `amount` from the `I32` at `counter`, and jumps if the result is negative.
    pub fn count_down(&mut self, counter: impl Into<Memory>, amount: i32, if_negative: Label) {
        self.update_with(IntOp::Sub, MemType::I32, counter.into(), amount.into(), Word::setting_flags);
        self.asm.jump_on(Flags::Negative, if_negative);
    }

    /// As [`int`](Self::int), and jumps on signed overflow, with the wrapped result in `to`.
    pub fn checked(&mut self, op: CheckedOp, repr: Repr, to: Register, right: impl Into<Operand>, on_overflow: Label) {
        let to = to.0;
        if op != CheckedOp::Mul {
            let word = self.word_with_right_operand(op.wrapping(), repr.into(), right.into());
            self.asm.emit(word.setting_flags(), [to, to]);
            return self.asm.jump_on(Flags::Overflow, on_overflow);
        }
        let right = self.ensure_register(repr.into(), right.into(), ADDRESS_SCRATCH);
        self.asm.emit(if repr == Repr::I32 { SMULL } else { SMULH }, [SCRATCH, to, right]);
        self.asm.emit(MUL.sized(repr), [to, to, right]);
        let compare = match repr {
            Repr::I32 => CMP_EXTENDED.extending(Extension::Signed32, 0),
            _ => CMP.shifting(IntOp::Sar, 63),
        };
        self.asm.emit(compare.sized(Repr::I64), [ZERO, SCRATCH, to]);
        self.asm.jump_on(Flags::NotEqual, on_overflow);
    }

    pub fn negate(&mut self, repr: Repr, register: Register) {
        self.asm.emit(SUB.sized(repr), [register.0, ZERO, register.0]);
    }
}

/// Doubles.
impl Assembler {
    /// Loads a double from memory, or from the bits of a register or constant.
    pub fn load_f64(&mut self, to: FloatRegister, from: impl Into<Operand>) {
        match from.into() {
            Operand::Memory(memory) => self.asm.load(MemType::F64, to.0, address(memory)),
            Operand::Constant(bits) => self.asm.mov_float(Repr::F64, to.0, bits as u64),
            Operand::Register(from) => self.asm.emit(FMOV_FROM_INT.both_sized(Repr::F64), [to.0, from.0]),
        }
    }

    pub fn load_v128(&mut self, to: FloatRegister, from: impl Into<Memory>) {
        self.asm.load(MemType::V128, to.0, address(from));
    }

    pub fn store_v128(&mut self, to: impl Into<Memory>, from: FloatRegister) {
        self.asm.store(MemType::V128, address(to), from.0);
    }

    pub fn f64_to_bits(&mut self, to: Register, from: FloatRegister) {
        self.asm.emit(FMOV_TO_INT.both_sized(Repr::F64), [to.0, from.0]);
    }

    /// Converts a signed integer of representation `repr` to a double.
    pub fn int_to_f64(&mut self, repr: Repr, to: FloatRegister, from: Register) {
        self.asm.emit(SCVTF.sized(repr).float(Repr::F64), [to.0, from.0]);
    }

    /// `to = to op right`, for `Add`, `Sub`, `Mul` and `Div`.
    pub fn float(&mut self, op: FloatOp, to: FloatRegister, right: FloatRegister) {
        let word = float_binary(op).expect("the operator is one instruction");
        self.asm.emit(word.float(Repr::F64), [to.0, to.0, right.0]);
    }
}
