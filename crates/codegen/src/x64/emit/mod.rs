//! Emits prologues, epilogues, and moves between registers, the stack and constants.

mod arithmetic;
mod calls;

pub(crate) use self::arithmetic::Undo;
use super::encode::{Fields, IntoRegister, Rm, Size};
use super::{FLOAT_SCRATCH, RAX, RBP, simd};
use crate::emit::Emitter;
use crate::inst::Arg;
use crate::lir::{ConstantData, Reg};
use crate::machine::{MemType, Repr};
use crate::regalloc::{Location, Move, Step};

impl Emitter<'_> {
    pub(crate) fn emit_prologue(&mut self) {
        self.asm.uses_256_bits = self.lir.values.values().iter().any(|value| value.repr == Repr::V256);
        self.asm.enter_frame(self.frame.size);
        self.frame.saved.iter().for_each(|&(reg, offset)| self.asm.store_int(Size::B64, Rm::at(RBP, offset), reg));
    }

    pub(crate) fn emit_epilogue(&mut self) {
        self.zero_upper_if_needed();
        self.leave_frame();
    }

    fn leave_frame(&mut self) {
        self.frame.saved.iter().for_each(|&(reg, offset)| self.asm.mov(Size::B64, reg, Rm::at(RBP, offset)));
        self.asm.leave();
    }

    /// Emits `vzeroupper` if needed: SSE-encoded code is slow while the upper halves of the `ymm` registers are dirty.
    fn zero_upper_if_needed(&mut self) {
        if self.asm.uses_256_bits {
            self.asm.zero_upper_halves();
        }
    }

    fn rm(&mut self, arg: Arg) -> Rm {
        match arg {
            Arg::Operand(position) => {
                let (location, repr) = self.operand_location(position);
                self.location_rm(location, repr)
            }
            Arg::Memory { base, index, shift, offset } => {
                let register = |position| self.register(Arg::Operand(position));
                Rm::Mem { base: register(base), index: index.map(register), shift, offset }
            }
            Arg::Slot(slot, offset) => Rm::at(RBP, self.frame.slots[slot] + offset),
            Arg::Reserved(base, offset) => Rm::at(base, offset),
            Arg::CodeWord => Rm::Label(self.code_word_label()),
            Arg::None | Arg::Immediate(_) => unreachable!("{arg:?} is neither a register nor memory"),
        }
    }

    fn location_rm(&mut self, location: Location, repr: Repr) -> Rm {
        match location {
            Location::Register(reg) => Rm::Reg(reg),
            Location::Stack(offset) => Rm::at(RBP, offset),
            Location::Constant(constant) => Rm::Label(match self.lir.constants[constant] {
                ConstantData::Scalar(bits) => self.asm.word_constant(bits),
                ConstantData::Vector(bytes) => self.asm.vector_constant(bytes, repr.bytes() as usize),
                ConstantData::SlotAddress(_) => unreachable!("a slot's address is selected into a register"),
            }),
        }
    }

    /// Moves the operand `arg` into `to`, without changing the flags.
    fn move_operand(&mut self, to: Reg, arg: Arg) {
        let Arg::Operand(position) = arg else { unreachable!("{arg:?} is not an operand") };
        let (from, repr) = self.operand_location(position);
        self.load(to, from, repr, true);
    }

    fn load(&mut self, to: Reg, from: Location, repr: Repr, keep_flags: bool) {
        let constant = if let Location::Constant(constant) = from { Some(self.lir.constants[constant]) } else { None };
        match constant {
            Some(ConstantData::Scalar(0)) if !keep_flags || !to.is_int() => self.asm.zero(to),
            Some(ConstantData::Scalar(bits)) if to.is_int() => self.asm.mov_immediate(to, bits),
            Some(ConstantData::Vector(bytes)) if bytes == [0; 32] => self.asm.zero(to),
            Some(ConstantData::Vector(bytes)) if bytes == [0xff; 32] => {
                self.asm.simd(simd::PCMPEQD, Fields::new(to, to).source(to).wide(repr == Repr::V256));
            }
            Some(ConstantData::SlotAddress(slot)) => {
                self.asm.int(IntoRegister::Lea, Size::B64, to, Rm::at(RBP, self.frame.slots[slot]));
            }
            _ => {
                let from = self.location_rm(from, repr);
                self.asm.copy(repr, to, from);
            }
        }
    }

    pub(crate) fn emit_step(&mut self, step: Step) {
        let keep_flags = self.lir.insts[self.inst].op.opcode.reads_flags();
        self.asm.zero_flag_source = None;
        match step {
            Step::Move(Move { from, to: Location::Register(to), repr }) => self.load(to, from, repr, keep_flags),
            Step::Move(Move { from, to, repr }) => {
                let to = self.location_rm(to, repr);
                self.spill(to, from, repr);
            }
            Step::Swap(a, b) if a.is_int() => self.asm.int(IntoRegister::Xchg, Size::B64, a, b),
            Step::Swap(a, b) => {
                let full_width = if self.asm.uses_256_bits { Repr::V256 } else { Repr::V128 };
                for (to, from) in [(FLOAT_SCRATCH, a), (a, b), (b, FLOAT_SCRATCH)] {
                    self.asm.copy(full_width, to, from.into());
                }
            }
        }
    }

    /// An integer fills all 8 bytes of its slot, so a spill preserves its zero upper half.
    fn spill(&mut self, to: Rm, from: Location, repr: Repr) {
        let through_scratch = if repr.is_int() { Repr::F64 } else { repr };
        match from {
            Location::Register(from) => {
                self.asm.store(if repr.is_int() { MemType::I64 } else { repr.into() }, to, from)
            }
            Location::Constant(constant)
                if let ConstantData::Scalar(bits) = self.lir.constants[constant]
                    && let Ok(small) = i32::try_from(bits as i64) =>
            {
                self.asm.store_immediate(Size::B64, to, small);
            }
            Location::Constant(constant) if matches!(self.lir.constants[constant], ConstantData::SlotAddress(_)) => {
                self.asm.push(RAX);
                self.load(RAX, from, repr, true);
                self.asm.store_int(Size::B64, to, RAX);
                self.asm.pop(RAX);
            }
            _ => {
                self.load(FLOAT_SCRATCH, from, through_scratch, true);
                self.asm.store(through_scratch.into(), to, FLOAT_SCRATCH);
            }
        }
    }
}
