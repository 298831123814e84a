//! Emits prologues, epilogues, moves and the selected instructions.

mod calls;

use super::encode::Address;
use super::inst::Opcode;
use super::words::Word;
use super::{FLOAT_SCRATCH, FRAME_POINTER, Flags, SCRATCH, STACK_POINTER, ZERO};
use crate::emit::Emitter;
use crate::inst::{Arg, Control};
use crate::lir::{ConstantData, Inst, Reg};
use crate::machine::{MemType, Repr};
use crate::regalloc::{Location, Move, Step};

/// An integer fills all 8 bytes of its slot, so a spill preserves its zero upper half.
fn slot_type(repr: Repr) -> MemType {
    if repr.is_int() { MemType::I64 } else { repr.into() }
}

/// The C ABI preserves only the lower 64 bits of a callee-saved vector register.
fn saved_type(reg: Reg) -> MemType {
    if reg.is_int() { MemType::I64 } else { MemType::F64 }
}

impl Emitter<'_> {
    pub(crate) fn emit_prologue(&mut self) {
        self.asm.enter_frame(self.frame.size);
        for &(reg, offset) in &self.frame.saved {
            self.asm.store(saved_type(reg), Address::at(FRAME_POINTER, offset), reg);
        }
    }

    pub(crate) fn emit_epilogue(&mut self) {
        for &(reg, offset) in &self.frame.saved {
            self.asm.load(saved_type(reg), reg, Address::at(FRAME_POINTER, offset));
        }
        self.asm.leave();
    }

    /// The address at `offset` from the frame pointer. Negative offsets encode only down to -256, so lower slots are
    /// addressed from the stack pointer.
    fn frame_address(&self, offset: i64) -> Address {
        let (base, offset) =
            if offset >= -256 { (FRAME_POINTER, offset) } else { (STACK_POINTER, offset + i64::from(self.frame.size)) };
        Address { base, index: None, shift: 0, offset }
    }

    /// The register from which an instruction reads `arg`.
    fn source_register(&mut self, arg: Arg) -> Reg {
        if arg == Arg::Immediate(0) { ZERO } else { self.asm.readable_register(self.register(arg), SCRATCH) }
    }

    fn address(&mut self, arg: Arg) -> Address {
        match arg {
            Arg::Memory { base, index, shift, offset } => {
                let index = index.map(|index| self.source_register(Arg::Operand(index)));
                Address { base: self.register(Arg::Operand(base)), index, shift, offset: offset.into() }
            }
            Arg::Slot(slot, offset) => self.frame_address(i64::from(self.frame.slots[slot]) + i64::from(offset)),
            Arg::Reserved(base, offset) => Address::at(base, offset),
            _ => unreachable!("{arg:?} is not an address"),
        }
    }

    /// Moves the operand `arg` into `to`.
    fn move_operand(&mut self, to: Reg, arg: Arg) {
        let Arg::Operand(index) = arg else { unreachable!("{arg:?} is not an operand") };
        let (from, repr) = self.operand_location(index);
        self.load(to, from, repr);
    }

    fn load(&mut self, to: Reg, from: Location, repr: Repr) {
        match from {
            Location::Register(from) => self.asm.mov(to, from),
            Location::Stack(offset) => self.asm.load(slot_type(repr), to, self.frame_address(offset.into())),
            Location::Constant(constant) => match self.lir.constants[constant] {
                ConstantData::Scalar(bits) if to.is_int() => self.asm.mov_immediate(to, bits),
                ConstantData::Scalar(bits) => self.asm.mov_float(repr, to, bits),
                ConstantData::Vector(bytes) => self.asm.mov_vector(to, bytes),
                ConstantData::SlotAddress(slot) => {
                    self.asm.address_of(to, Address::at(FRAME_POINTER, self.frame.slots[slot]));
                }
            },
        }
    }

    fn spill(&mut self, to: Address, from: Location, repr: Repr) {
        let from = match from {
            Location::Register(from) => self.asm.readable_register(from, SCRATCH),
            _ => {
                let scratch = if repr.is_int() { SCRATCH } else { FLOAT_SCRATCH };
                self.load(scratch, from, repr);
                scratch
            }
        };
        self.asm.store(slot_type(repr), to, from);
    }

    pub(crate) fn emit_step(&mut self, step: Step) {
        match step {
            Step::Move(Move { from, to: Location::Register(to), repr }) => self.load(to, from, repr),
            Step::Move(Move { from, to: Location::Stack(to), repr }) => {
                self.spill(self.frame_address(to.into()), from, repr)
            }
            Step::Move(Move { to: Location::Constant(_), .. }) => unreachable!("a constant is never written"),
            Step::Swap(a, b) => {
                let scratch = if a.is_int() { SCRATCH } else { FLOAT_SCRATCH };
                [(scratch, a), (a, b), (b, scratch)].into_iter().for_each(|(to, from)| self.asm.mov(to, from));
            }
        }
    }

    pub(crate) fn emit_instruction(&mut self, opcode: Opcode, args: [Arg; 4]) {
        let [first, second, third, fourth] = args;
        match opcode {
            Opcode::Word(word) => _ = self.emit_word(word, &args),
            Opcode::Merging(word) => {
                self.move_operand(self.register(first), fourth);
                self.emit_word(word, &args[..3]);
            }
            Opcode::Checked(word) => {
                let word = self.emit_word(word, &args);
                self.deopt_on_overflow((self.register(first) == self.register(second)).then_some(word.inverse()));
            }
            Opcode::Test(test) => {
                let (value, next) = (self.source_register(first), Inst::new(self.inst.index() + 1));
                let jumps = matches!(
                    self.lir.insts[next].op.opcode,
                    Opcode::Control(Control::Branch(_) | Control::DeoptIf(_) | Control::CallIf(..))
                );
                self.asm.test(test, value, jumps && self.allocation.steps[next].is_empty());
            }
            Opcode::SelectVector(flags) => self.select_vector(flags, self.register(first), second, third),
            Opcode::Load(ty) => match (self.register(first), second) {
                (to, Arg::Operand(_)) => self.move_operand(to, second),
                (to, Arg::CodeWord) => {
                    let label = self.code_word_label();
                    self.asm.load_literal(MemType::I64, to, label);
                }
                (to, _) => {
                    let from = self.address(second);
                    self.asm.load(ty, to, from);
                }
            },
            Opcode::Store { ty, may_fault } => {
                let (to, from) = (self.address(first), self.source_register(second));
                // A store that runs into a guard page may write its first bytes before it faults.
                if may_fault && ty.bytes() > 1 {
                    self.asm.load(MemType::U8, ZERO, Address { offset: to.offset + i64::from(ty.bytes() - 1), ..to });
                }
                self.asm.store(ty, to, from);
            }
            Opcode::Control(control) => self.emit_control(control, args),
        }
    }

    /// Emits `word` with the registers of `args`, and returns the completed word.
    fn emit_word(&mut self, mut word: Word, args: &[Arg]) -> Word {
        for (index, &arg) in args.iter().enumerate().filter(|&(_, &arg)| arg != Arg::None) {
            word = word.with_register(index, self.source_register(arg));
        }
        self.asm.emit(word, []);
        word
    }

    pub(crate) fn emit_undo(&mut self, word: Word) {
        self.asm.emit(word, []);
    }

    fn select_vector(&mut self, flags: Flags, to: Reg, if_true: Arg, if_false: Arg) {
        let (flags, first, otherwise) = if self.register(if_false) == to {
            (flags.negated(), if_false, if_true)
        } else {
            (flags, if_true, if_false)
        };
        let done = self.asm.new_label();
        self.move_operand(to, first);
        self.asm.jump_on(flags, done);
        self.move_operand(to, otherwise);
        self.asm.bind(done);
    }
}
