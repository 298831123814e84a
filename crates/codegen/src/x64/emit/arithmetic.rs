//! Emits the instructions that compute or move data.

use smallvec::smallvec;

use crate::emit::Emitter;
use crate::inst::Arg;
use crate::lir::Reg;
use crate::machine::{MemType, Repr};
use crate::regalloc::{Location, Move};
use crate::x64::encode::{Alu, Cc, Fields, IntoRegister, Rm, Shift, Single, Size};
use crate::x64::inst::{Opcode, SimdInst};
use crate::x64::{RAX, RCX, RDX, RSP, simd};

/// An instruction that restores an overwritten input: the operator, size, register, and operand (`Ok`) or immediate
/// (`Err`).
pub(crate) type Undo = (Alu, Size, Reg, Result<Rm, i32>);

impl Emitter<'_> {
    pub(crate) fn emit_instruction(&mut self, opcode: Opcode, args: [Arg; 4]) {
        let [first, second, third, fourth] = args;
        let already_tested = self.asm.zero_flag_source.take();
        match opcode {
            Opcode::Int(op, size) => {
                let from = self.rm(second);
                self.asm.int(op, size, self.register(first), from);
            }
            Opcode::Load(ty) => {
                let (to, from) = (self.register(first), self.rm(second));
                if from != Rm::Reg(to) {
                    self.asm.load(ty, to, from);
                }
            }
            Opcode::Store(ty) => self.emit_store(ty, first, second),
            Opcode::Alu(op, size) => self.emit_alu(op, size, args, self.lir.insts[self.inst].guard.is_some()),
            Opcode::AluForFlags(op, size) => self.emit_alu(op, size, args, true),
            Opcode::AluInPlace(op, size) => match (self.rm(first), second) {
                (left, Arg::Immediate(right)) if op == Alu::Cmp => self.asm.compare_immediate(size, left, right),
                (left, Arg::Immediate(right)) => self.asm.alu_immediate(op, size, left, right),
                (Rm::Reg(left), _) => {
                    let right = self.rm(second);
                    self.asm.alu(op, size, left, right);
                }
                (left, _) => self.asm.alu_into(op, size, left, self.register(second)),
            },
            Opcode::Test(size) => match (self.rm(first), second) {
                (left, Arg::Immediate(mask)) => self.asm.test_immediate(size, left, mask),
                (left, _) => self.asm.test(size, left, self.register(second)),
            },
            Opcode::TestZero(size) => {
                let value = self.rm(first);
                if already_tested != Some((value, size)) {
                    self.asm.compare_immediate(size, value, 0);
                }
            }
            Opcode::Multiply(size) => {
                let to = self.register(first);
                if let Arg::Immediate(factor) = third {
                    let from = self.rm(second);
                    self.asm.multiply_immediate(size, to, from, factor);
                } else {
                    let other = self.prepare_two_address(to, second, third);
                    let other = self.rm(other);
                    self.asm.int(IntoRegister::Imul, size, to, other);
                }
                self.deopt_on_overflow(None);
            }
            Opcode::Single(op, size) => {
                self.move_operand(self.register(first), second);
                self.asm.unary(op, size, self.register(first));
            }
            Opcode::SwapBytes(size) => {
                self.move_operand(self.register(first), second);
                self.asm.swap_bytes(size, self.register(first));
            }
            Opcode::Shift(op, size) => self.emit_shift(op, size, args),
            Opcode::BitScan(op, size) => self.emit_bit_scan(op, size, self.register(first), second),
            Opcode::MultiplyHigh(op, size) => {
                self.move_operand(RAX, second);
                self.finish_in_rax(op, size, args, RDX);
            }
            Opcode::Divide(op, size) => {
                self.move_operand(RAX, second);
                if op.is_signed() {
                    self.asm.extend_into_rdx(size)
                } else {
                    self.asm.zero(RDX)
                }
                let instruction = if op.is_signed() { Single::Idiv } else { Single::Div };
                self.finish_in_rax(instruction, size, args, if op.is_remainder() { RDX } else { RAX });
            }
            Opcode::Set(condition) => self.asm.set(condition, self.register(first)),
            Opcode::Select(condition, repr) => self.emit_select(condition, repr, args),
            Opcode::SimdBinary { inst, commutes } => {
                let (to, mut source, mut other) = (self.register(first), self.register(second), third);
                if !self.asm.avx {
                    if commutes && self.rm(third) == Rm::Reg(to) {
                        other = second;
                    } else {
                        self.asm.copy(Repr::V128, to, source.into());
                    }
                    source = to;
                }
                let other = self.rm(other);
                self.emit_simd(inst, Fields::new(to, other).source(source));
            }
            Opcode::SimdUnary(inst) => {
                let from = self.rm(second);
                self.emit_simd(inst, Fields::new(self.register(first), from));
            }
            Opcode::SimdMerging(inst) => {
                let (to, from) = (self.register(first), self.rm(second));
                let source = match from {
                    Rm::Reg(from) if !from.is_int() && (self.asm.avx || from == to) => from,
                    _ => {
                        self.asm.zero(to);
                        to
                    }
                };
                self.emit_simd(inst, Fields::new(to, from).source(source));
            }
            Opcode::SimdExtract(inst) => {
                let to = self.rm(first);
                self.emit_simd(inst, Fields::new(self.register(second), to));
            }
            Opcode::SimdShift(inst) => {
                let (to, (op, extension)) = (self.register(first), simd::shift_by_immediate(inst.op));
                let from = if self.asm.avx { self.register(second) } else { to };
                self.move_operand(from, second);
                self.emit_simd(SimdInst { op, ..inst }, Fields { reg: extension, ..Fields::new(to, from).source(to) });
            }
            Opcode::SimdBlend { wide } => {
                let fields = Fields::new(self.register(first), self.rm(third)).source(self.register(second));
                self.asm.simd(simd::VPBLENDVB, fields.wide(wide).immediate(self.register(fourth).number() << 4));
            }
            Opcode::FloatMinMax { is_max, repr } => self.emit_float_min_max(is_max, repr, args),
            Opcode::Control(control) => self.emit_control(control, args),
        }
    }

    fn emit_simd(&mut self, inst: SimdInst, fields: Fields) {
        self.asm.simd(inst.op, fields.wide(inst.wide).immediate(inst.immediate));
    }

    fn emit_store(&mut self, ty: MemType, address: Arg, value: Arg) {
        match (self.rm(address), value) {
            (address, Arg::Immediate(bits)) => self.asm.store_immediate(Size::of(ty), address, bits),
            (address, _) => self.asm.store(ty, address, self.register(value)),
        }
    }

    /// Moves `left` into `to` and returns `right`. If `right` is in `to` already, which happens only for a commutative
    /// instruction, returns `left` instead.
    fn prepare_two_address(&mut self, to: Reg, left: Arg, right: Arg) -> Arg {
        if matches!(right, Arg::Operand(position) if self.operand_location(position).0 == Location::Register(to)) {
            return left;
        }
        self.move_operand(to, left);
        right
    }

    fn emit_alu_operand(&mut self, op: Alu, size: Size, to: Reg, right: Result<Rm, i32>) {
        match right {
            Ok(right) => self.asm.alu(op, size, to, right),
            Err(immediate) => self.asm.alu_immediate(op, size, to, immediate),
        }
    }

    fn emit_alu(&mut self, op: Alu, size: Size, [result, left, right, _]: [Arg; 4], needs_flags: bool) {
        let to = self.register(result);
        let resolve =
            |emitter: &mut Self, arg| if let Arg::Immediate(value) = arg { Err(value) } else { Ok(emitter.rm(arg)) };
        let left_register = match left {
            Arg::Operand(position) if let (Location::Register(reg), _) = self.operand_location(position) => Some(reg),
            _ => None,
        };
        if let Some(base) = left_register.filter(|&base| op == Alu::Add && !needs_flags && base != to) {
            match resolve(self, right) {
                Err(offset) => return self.asm.int(IntoRegister::Lea, size, to, Rm::at(base, offset)),
                Ok(Rm::Reg(index)) if index != to && index != RSP => {
                    return self.asm.int(
                        IntoRegister::Lea,
                        size,
                        to,
                        Rm::Mem { base, index: Some(index), shift: 0, offset: 0 },
                    );
                }
                Ok(_) => {}
            }
        }
        let other = self.prepare_two_address(to, left, right);
        let other = resolve(self, other);
        self.emit_alu_operand(op, size, to, other);
        self.asm.zero_flag_source = Some((Rm::Reg(to), size));
        let undo =
            (left_register == Some(to)).then_some((if op == Alu::Add { Alu::Sub } else { Alu::Add }, size, to, other));
        self.deopt_on_overflow(undo);
    }

    pub(crate) fn emit_undo(&mut self, (op, size, to, right): Undo) {
        self.emit_alu_operand(op, size, to, right);
    }

    fn emit_shift(&mut self, op: Shift, size: Size, [result, value, count, _]: [Arg; 4]) {
        let (to, repr) = (self.register(result), if size == Size::B64 { Repr::I64 } else { Repr::I32 });
        if let Arg::Immediate(count) = count {
            match self.rm(value) {
                from if op == Shift::Ror && self.asm.avx => {
                    self.asm.simd(simd::RORX.sized(repr), Fields::new(to, from).immediate(count as u8));
                }
                Rm::Reg(base) if op == Shift::Shl && count == 1 && base != RSP => {
                    self.asm.int(IntoRegister::Lea, size, to, Rm::Mem { base, index: Some(base), shift: 0, offset: 0 });
                }
                _ => {
                    self.move_operand(to, value);
                    self.asm.shift(op, size, to, Some(count as u8));
                }
            }
        } else if self.lir.insts[self.inst].clobbers.is_empty() {
            let inst = match op {
                Shift::Shl => simd::SHLX,
                Shift::Shr => simd::SHRX,
                _ => simd::SARX,
            };
            let fields = Fields::new(to, self.rm(value)).source(self.register(count));
            self.asm.simd(inst.sized(repr), fields);
        } else {
            let work = if to == RCX { self.register(Arg::Operand(3)) } else { to };
            let into =
                |reg, position| Move { from: self.operand_location(position).0, to: Location::Register(reg), repr };
            self.move_to_registers(smallvec![into(work, 1), into(RCX, 2)]);
            self.asm.shift(op, size, work, None);
            self.asm.copy(repr, to, work.into());
        }
    }

    /// Counts zeros with `bsr` or `bsf`, which yield a bit index and leave the result undefined for a zero input.
    fn emit_bit_scan(&mut self, op: IntoRegister, size: Size, to: Reg, input: Arg) {
        let (width, from, found) = (if size == Size::B64 { 64 } else { 32 }, self.rm(input), self.asm.new_label());
        self.asm.int(op, size, to, from);
        self.asm.jump_if(Cc::NotEqual, found);
        self.asm.mov_immediate(to, if op == IntoRegister::Bsr { 2 * width - 1 } else { width });
        self.asm.bind(found);
        if op == IntoRegister::Bsr {
            self.asm.alu_immediate(Alu::Xor, Size::B32, to, width as i32 - 1);
        }
    }

    fn finish_in_rax(&mut self, op: Single, size: Size, [result, _, right, _]: [Arg; 4], result_register: Reg) {
        let right = self.rm(right);
        self.asm.unary(op, size, right);
        self.asm.copy(Repr::I64, self.register(result), result_register.into());
    }

    fn emit_select(&mut self, condition: Cc, repr: Repr, [result, if_true, if_false, _]: [Arg; 4]) {
        let to = self.register(result);
        let other = self.prepare_two_address(to, if_false, if_true);
        let condition = if other == if_true { condition } else { condition.negated() };
        if repr.is_int() {
            let other = self.rm(other);
            return self.asm.int(IntoRegister::Cmov(condition), Size::of(repr), to, other);
        }
        let done = self.asm.new_label();
        self.asm.jump_if(condition.negated(), done);
        self.move_operand(to, other);
        self.asm.bind(done);
    }

    /// `minsd` and `maxsd` are correct only for unequal, ordered operands, so equal operands and NaNs take separate
    /// paths.
    fn emit_float_min_max(&mut self, is_max: bool, repr: Repr, [result, left, right, _]: [Arg; 4]) {
        let to = self.register(result);
        let fields = Fields::new(to, self.register(right));
        let [unequal, unordered, done] = [(); 3].map(|()| self.asm.new_label());
        self.move_operand(to, left);
        self.asm.simd(simd::UCOMISS.packed(repr), fields);
        self.asm.jump_if(Cc::NotEqual, unequal);
        self.asm.jump_if(Cc::Parity, unordered);
        self.asm.simd(if is_max { simd::ANDPS } else { simd::ORPS }, fields.source(to));
        self.asm.jump(done);
        self.asm.bind(unordered);
        self.asm.simd(simd::ADDPS.scalar(repr), fields.source(to));
        self.asm.jump(done);
        self.asm.bind(unequal);
        self.asm.simd(if is_max { simd::MAXPS } else { simd::MINPS }.scalar(repr), fields.source(to));
        self.asm.bind(done);
    }
}
