//! Encodes x86-64 instructions, with their prefixes and ModRM bytes, into a [`Buffer`].

use std::ops::{Deref, DerefMut};

use super::inst::Flags;
use super::reference::Reference;
use super::simd::{self, Simd};
use super::{Features, RBP, RSP};
use crate::buffer::{Buffer, Label};
use crate::lir::Reg;
use crate::machine::{Condition, IntOp, MemType, Repr};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Size {
    B8,
    B16,
    B32,
    B64,
}

impl Size {
    pub(crate) fn of(ty: impl Into<MemType>) -> Self {
        match ty.into().bytes() {
            1 => Size::B8,
            2 => Size::B16,
            4 => Size::B32,
            _ => Size::B64,
        }
    }
}

/// A condition on the flags, numbered as in the encoding.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Cc {
    Overflow,
    NoOverflow,
    Below,
    AboveOrEqual,
    Equal,
    NotEqual,
    BelowOrEqual,
    Above,
    Sign,
    NoSign,
    Parity,
    NoParity,
    Less,
    GreaterOrEqual,
    LessOrEqual,
    Greater,
}

impl Cc {
    pub(crate) fn negated(self) -> Self {
        use Cc::*;
        const PAIRS: [[Cc; 2]; 8] = [
            [NoOverflow, Overflow],
            [AboveOrEqual, Below],
            [NotEqual, Equal],
            [Above, BelowOrEqual],
            [NoSign, Sign],
            [NoParity, Parity],
            [GreaterOrEqual, Less],
            [Greater, LessOrEqual],
        ];
        PAIRS.as_flattened()[self as usize]
    }

    /// The condition after `cmp`, whose operands may have been swapped.
    pub(crate) fn after_compare(condition: Condition, swapped: bool) -> Self {
        let [straight, reversed] = match condition {
            Condition::Equal => [Cc::Equal; 2],
            Condition::NotEqual => [Cc::NotEqual; 2],
            Condition::Less => [Cc::Less, Cc::Greater],
            Condition::LessOrEqual => [Cc::LessOrEqual, Cc::GreaterOrEqual],
            Condition::Below => [Cc::Below, Cc::Above],
            Condition::BelowOrEqual => [Cc::BelowOrEqual, Cc::AboveOrEqual],
        };
        if swapped { reversed } else { straight }
    }
}

/// Numbered as in the encoding.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Alu {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
    Xor = 6,
    Cmp = 7,
}

impl Alu {
    pub(crate) fn of(op: IntOp) -> Option<Self> {
        match op {
            IntOp::Add => Some(Alu::Add),
            IntOp::Sub => Some(Alu::Sub),
            IntOp::And => Some(Alu::And),
            IntOp::Or => Some(Alu::Or),
            IntOp::Xor => Some(Alu::Xor),
            _ => None,
        }
    }
}

/// Numbered as in the encoding.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Shift {
    Rol = 0,
    Ror = 1,
    Shl = 4,
    Shr = 5,
    Sar = 7,
}

impl Shift {
    pub(crate) fn of(op: IntOp) -> Option<Self> {
        match op {
            IntOp::RotateLeft => Some(Shift::Rol),
            IntOp::RotateRight => Some(Shift::Ror),
            IntOp::Shl => Some(Shift::Shl),
            IntOp::Shr => Some(Shift::Shr),
            IntOp::Sar => Some(Shift::Sar),
            _ => None,
        }
    }
}

/// Instructions with one explicit operand, numbered as in the encoding.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Single {
    Not = 2,
    Neg = 3,
    Mul = 4,
    Imul = 5,
    Div = 6,
    Idiv = 7,
}

/// Instructions of the form `register, register or memory`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum IntoRegister {
    Mov,
    Lea,
    Movzx8,
    Movzx16,
    Movsx8,
    Movsx16,
    Movsx32,
    Imul,
    Popcnt,
    Lzcnt,
    Tzcnt,
    Bsr,
    Bsf,
    Xchg,
    Cmov(Cc),
}

impl IntoRegister {
    pub(crate) fn for_load(ty: MemType) -> Self {
        match ty {
            MemType::I8 => Self::Movsx8,
            MemType::U8 => Self::Movzx8,
            MemType::I16 => Self::Movsx16,
            MemType::U16 => Self::Movzx16,
            _ => Self::Mov,
        }
    }
}

/// A register or memory operand (r/m).
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Rm {
    Reg(Reg),
    Mem { base: Reg, index: Option<Reg>, shift: u8, offset: i32 },
    Label(Label),
}

impl Rm {
    pub(crate) fn at(base: Reg, offset: i32) -> Self {
        Rm::Mem { base, index: None, shift: 0, offset }
    }

    /// The X and B bits of a prefix.
    fn extension_bits(self) -> u8 {
        match self {
            Rm::Reg(reg) => reg.number() >> 3,
            Rm::Mem { base, index, .. } => index.map_or(0, |index| index.number() >> 3 << 1) | base.number() >> 3,
            Rm::Label(_) => 0,
        }
    }
}

impl From<Reg> for Rm {
    fn from(reg: Reg) -> Self {
        Rm::Reg(reg)
    }
}

/// The operands of a SIMD or BMI instruction, named by the fields that hold them.
#[derive(Clone, Copy)]
pub(crate) struct Fields {
    pub(crate) reg: u8,
    pub(crate) vvvv: u8,
    pub(crate) rm: Rm,
    pub(crate) wide: bool,
    pub(crate) immediate: Option<u8>,
}

impl Fields {
    pub(crate) fn new(reg: Reg, rm: impl Into<Rm>) -> Self {
        Self { reg: reg.number(), vvvv: 0, rm: rm.into(), wide: false, immediate: None }
    }

    /// Sets the first source, which only a VEX encoding has. Without VEX, `source` must be the destination.
    pub(crate) fn source(self, source: Reg) -> Self {
        Self { vvvv: source.number(), ..self }
    }

    pub(crate) fn wide(self, wide: bool) -> Self {
        Self { wide, ..self }
    }

    pub(crate) fn immediate(self, immediate: impl Into<Option<u8>>) -> Self {
        Self { immediate: immediate.into(), ..self }
    }
}

pub(crate) struct Encoder {
    pub(crate) buffer: Buffer,
    pub(crate) avx: bool,
    pub(crate) uses_256_bits: bool,
    /// The result that the zero flag reflects, if the previous instruction set the flag from it.
    pub(crate) zero_flag_source: Option<(Rm, Size)>,
}

impl Deref for Encoder {
    type Target = Buffer;

    fn deref(&self) -> &Buffer {
        &self.buffer
    }
}

impl DerefMut for Encoder {
    fn deref_mut(&mut self) -> &mut Buffer {
        &mut self.buffer
    }
}

/// Without a REX prefix, byte registers 4 to 7 are `ah` to `bh`.
fn needs_rex_as_byte(operand: impl Into<Rm>) -> bool {
    matches!(operand.into(), Rm::Reg(reg) if reg.number() >= 4)
}

impl Encoder {
    pub(crate) fn new(features: Features) -> Self {
        Self { buffer: Buffer::default(), avx: features.avx2(), uses_256_bits: false, zero_flag_source: None }
    }

    #[inline]
    fn emit_byte(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    #[inline]
    fn rex(&mut self, w: bool, reg: u8, rm: Rm, force: bool) {
        let bits = u8::from(w) << 3 | reg >> 3 << 2 | rm.extension_bits();
        if bits != 0 || force {
            self.emit_byte(0x40 | bits);
        }
    }

    fn modrm(&mut self, reg: u8, rm: Rm, trailing: u8) {
        let reg = (reg & 7) << 3;
        match rm {
            Rm::Reg(other) => self.emit_byte(0xc0 | reg | other.number() & 7),
            Rm::Label(label) => {
                self.emit_byte(reg | 5);
                self.emit_relative(label, trailing);
            }
            Rm::Mem { base, index, shift, offset } => {
                debug_assert!(index != Some(RSP));
                let base = base.number() & 7;
                let mode = match i8::try_from(offset) {
                    Ok(0) if base != 5 => 0,
                    Ok(_) => 0x40,
                    Err(_) => 0x80,
                };
                if index.is_some() || base == 4 {
                    self.emit_byte(mode | reg | 4);
                    self.emit_byte(shift << 6 | (index.unwrap_or(RSP).number() & 7) << 3 | base);
                } else {
                    self.emit_byte(mode | reg | base);
                }
                match mode {
                    0x40 => self.emit_byte(offset as u8),
                    0x80 => self.bytes.extend(offset.to_le_bytes()),
                    _ => {}
                }
            }
        }
    }

    /// Encodes an instruction whose byte form is `opcode` with the lowest bit clear. `reg` is a register (`Ok`) or an
    /// opcode extension (`Err`).
    #[inline]
    fn emit_sized(&mut self, size: Size, opcode: u8, reg: Result<Reg, u8>, rm: Rm, immediate: &[u8]) {
        if size == Size::B16 {
            self.emit_byte(0x66);
        }
        let is_byte = size == Size::B8;
        let field = reg.map_or_else(|extension| extension, Reg::number);
        self.rex(size == Size::B64, field, rm, is_byte && (needs_rex_as_byte(rm) || reg.is_ok_and(needs_rex_as_byte)));
        self.emit_byte(if is_byte { opcode & !1 } else { opcode });
        self.modrm(field, rm, immediate.len() as u8);
        immediate.iter().for_each(|&byte| self.emit_byte(byte));
    }

    fn emit_sized_immediate(&mut self, size: Size, opcode: u8, reg: Result<Reg, u8>, rm: Rm, immediate: i32) {
        self.emit_sized(size, opcode, reg, rm, &immediate.to_le_bytes()[..1 << (size as usize).min(2)]);
    }

    pub(crate) fn int(&mut self, op: IntoRegister, size: Size, to: Reg, from: impl Into<Rm>) {
        use IntoRegister::*;
        let from = from.into();
        let escaped = match op {
            Mov => return self.emit_sized(size, 0x8b, Ok(to), from, &[]),
            Lea => return self.emit_sized(size, 0x8d, Ok(to), from, &[]),
            Movsx32 => return self.emit_sized(size, 0x63, Ok(to), from, &[]),
            Xchg => return self.emit_sized(size, 0x87, Ok(to), from, &[]),
            Movzx8 => 0xb6,
            Movzx16 => 0xb7,
            Movsx8 => 0xbe,
            Movsx16 => 0xbf,
            Imul => 0xaf,
            Popcnt => 0xb8,
            Lzcnt | Bsr => 0xbd,
            Tzcnt | Bsf => 0xbc,
            Cmov(condition) => 0x40 | condition as u8,
        };
        if matches!(op, Popcnt | Lzcnt | Tzcnt) {
            self.emit_byte(0xf3);
        }
        self.rex(size == Size::B64, to.number(), from, matches!(op, Movzx8 | Movsx8) && needs_rex_as_byte(from));
        self.bytes.extend([0x0f, escaped]);
        self.modrm(to.number(), from, 0);
    }

    pub(crate) fn mov(&mut self, size: Size, to: Reg, from: impl Into<Rm>) {
        self.int(IntoRegister::Mov, size, to, from);
    }

    /// Does not change the flags.
    pub(crate) fn mov_immediate(&mut self, to: Reg, bits: u64) {
        let is_wide = u32::try_from(bits).is_err();
        if let (true, Ok(small)) = (is_wide, i32::try_from(bits as i64)) {
            return self.store_immediate(Size::B64, to.into(), small);
        }
        self.rex(is_wide, 0, to.into(), false);
        self.emit_byte(0xb8 | to.number() & 7);
        if is_wide { self.bytes.extend(bits.to_le_bytes()) } else { self.bytes.extend((bits as u32).to_le_bytes()) }
    }

    pub(crate) fn store_int(&mut self, size: Size, to: Rm, from: Reg) {
        self.emit_sized(size, 0x89, Ok(from), to, &[]);
    }

    pub(crate) fn store_immediate(&mut self, size: Size, to: Rm, immediate: i32) {
        self.emit_sized_immediate(size, 0xc7, Err(0), to, immediate);
    }

    pub(crate) fn alu(&mut self, op: Alu, size: Size, to: Reg, from: impl Into<Rm>) {
        self.emit_sized(size, (op as u8) << 3 | 3, Ok(to), from.into(), &[]);
    }

    pub(crate) fn alu_into(&mut self, op: Alu, size: Size, to: Rm, from: Reg) {
        self.emit_sized(size, (op as u8) << 3 | 1, Ok(from), to, &[]);
    }

    pub(crate) fn alu_immediate(&mut self, op: Alu, size: Size, to: impl Into<Rm>, immediate: i32) {
        match i8::try_from(immediate) {
            Ok(small) if size != Size::B8 => self.emit_sized(size, 0x83, Err(op as u8), to.into(), &[small as u8]),
            _ => self.emit_sized_immediate(size, 0x81, Err(op as u8), to.into(), immediate),
        }
    }

    pub(crate) fn test(&mut self, size: Size, left: impl Into<Rm>, right: Reg) {
        self.emit_sized(size, 0x85, Ok(right), left.into(), &[]);
    }

    pub(crate) fn test_immediate(&mut self, size: Size, left: Rm, immediate: i32) {
        // For a mask below bit 7, the byte form sets the same flags as the wider ones. On memory, a narrower read might
        // miss a guard page.
        let size = if (0..0x80).contains(&immediate) && matches!(left, Rm::Reg(_)) { Size::B8 } else { size };
        self.emit_sized_immediate(size, 0xf7, Err(0), left, immediate);
    }

    /// Sets the flags as `cmp` does.
    pub(crate) fn compare_immediate(&mut self, size: Size, left: Rm, immediate: i32) {
        match left {
            Rm::Reg(reg) if immediate == 0 => self.test(size, reg, reg),
            _ => self.alu_immediate(Alu::Cmp, size, left, immediate),
        }
    }

    pub(crate) fn multiply_immediate(&mut self, size: Size, to: Reg, from: Rm, immediate: i32) {
        match i8::try_from(immediate) {
            Ok(small) => self.emit_sized(size, 0x6b, Ok(to), from, &[small as u8]),
            Err(_) => self.emit_sized_immediate(size, 0x69, Ok(to), from, immediate),
        }
    }

    pub(crate) fn unary(&mut self, op: Single, size: Size, operand: impl Into<Rm>) {
        self.emit_sized(size, 0xf7, Err(op as u8), operand.into(), &[]);
    }

    /// Without a count, shifts by `cl`.
    pub(crate) fn shift(&mut self, op: Shift, size: Size, reg: Reg, count: Option<u8>) {
        match count {
            None => self.emit_sized(size, 0xd3, Err(op as u8), reg.into(), &[]),
            Some(1) => self.emit_sized(size, 0xd1, Err(op as u8), reg.into(), &[]),
            Some(count) => self.emit_sized(size, 0xc1, Err(op as u8), reg.into(), &[count]),
        }
    }

    pub(crate) fn swap_bytes(&mut self, size: Size, reg: Reg) {
        self.rex(size == Size::B64, 0, reg.into(), false);
        self.bytes.extend([0x0f, 0xc8 | reg.number() & 7]);
    }

    /// Sets the whole register `to` to 1 or 0.
    pub(crate) fn set(&mut self, condition: Cc, to: Reg) {
        self.rex(false, 0, to.into(), needs_rex_as_byte(to));
        self.bytes.extend([0x0f, 0x90 | condition as u8]);
        self.modrm(0, to.into(), 0);
        self.int(IntoRegister::Movzx8, Size::B32, to, to);
    }

    /// `cdq` or `cqo`.
    pub(crate) fn extend_into_rdx(&mut self, size: Size) {
        self.bytes.extend_from_slice(if size == Size::B64 { &[0x48, 0x99] } else { &[0x99] });
    }

    pub(crate) fn push(&mut self, reg: Reg) {
        self.rex(false, 0, reg.into(), false);
        self.emit_byte(0x50 | reg.number() & 7);
    }

    pub(crate) fn pop(&mut self, reg: Reg) {
        self.rex(false, 0, reg.into(), false);
        self.emit_byte(0x58 | reg.number() & 7);
    }

    pub(crate) fn call(&mut self, target: impl Into<Rm>) {
        self.emit_sized(Size::B32, 0xff, Err(2), target.into(), &[]);
    }

    /// Always five bytes.
    pub(crate) fn call_label(&mut self, target: Label) {
        self.emit_byte(0xe8);
        self.emit_relative(target, 0);
    }

    /// Emits the distance to `target` from the end of the instruction, which has `trailing` more bytes.
    fn emit_relative(&mut self, target: Label, trailing: u8) {
        self.emit_distance(target, 4 + i32::from(trailing));
    }

    pub(crate) fn jump(&mut self, target: Label) {
        self.emit_reference(Reference(None), target);
    }

    pub(crate) fn jump_if(&mut self, condition: Cc, target: Label) {
        self.emit_reference(Reference(Some(condition)), target);
    }

    pub(crate) fn jump_on(&mut self, flags: Flags, target: Label) {
        match flags {
            Flags::Single(condition) => self.jump_if(condition, target),
            Flags::FloatNotEqual => {
                [Cc::NotEqual, Cc::Parity].into_iter().for_each(|condition| self.jump_if(condition, target))
            }
            Flags::FloatEqual => {
                let unordered = self.new_label();
                self.jump_if(Cc::Parity, unordered);
                self.jump_if(Cc::Equal, target);
                self.bind(unordered);
            }
        }
    }

    pub(crate) fn call_address(&mut self, address: usize) {
        let word = self.word_constant(address as u64);
        self.call(Rm::Label(word));
    }

    /// Compares the unsigned `I32` in `value` with `bound`, and returns the condition for "below".
    pub(crate) fn compare_below(&mut self, value: Reg, bound: i32) -> Flags {
        self.alu_immediate(Alu::Cmp, Size::B32, value, bound);
        Flags::Single(Cc::Below)
    }

    pub(crate) fn jump_to(&mut self, target: impl Into<Rm>) {
        self.emit_sized(Size::B32, 0xff, Err(4), target.into(), &[]);
    }

    /// Jumps to `targets[index]` through a [`Buffer::jump_table`]. The scratch register `table` must differ from both
    /// `entry` and `index`.
    pub(crate) fn jump_through_table(&mut self, targets: Vec<Label>, index: Reg, [table, entry]: [Reg; 2]) {
        let label = self.jump_table(targets);
        self.int(IntoRegister::Lea, Size::B64, table, Rm::Label(label));
        self.int(
            IntoRegister::Movsx32,
            Size::B64,
            entry,
            Rm::Mem { base: table, index: Some(index), shift: 2, offset: 0 },
        );
        self.alu(Alu::Add, Size::B64, table, entry);
        self.jump_to(table);
    }

    pub(crate) fn enter_frame(&mut self, bytes: u32) {
        self.push(RBP);
        self.mov(Size::B64, RBP, RSP);
        if bytes != 0 {
            self.alu_immediate(Alu::Sub, Size::B64, RSP, bytes as i32);
        }
    }

    pub(crate) fn leave(&mut self) {
        self.emit_byte(0xc9);
    }

    pub(crate) fn ret(&mut self) {
        self.emit_byte(0xc3);
    }

    pub(crate) fn trap(&mut self) {
        self.bytes.extend([0x0f, 0x0b]);
    }

    pub(crate) fn zero_upper_halves(&mut self) {
        self.bytes.extend([0xc5, 0xf8, 0x77]);
    }

    /// Uses the VEX encoding if AVX is enabled, since mixing VEX and legacy SSE encodings is slow.
    pub(crate) fn simd(&mut self, op: Simd, fields: Fields) {
        let Fields { reg, vvvv, rm, wide, immediate } = fields;
        if self.avx {
            let tail = !vvvv << 3 & 0x78 | u8::from(wide) << 2 | op.prefix;
            let extensions = reg >> 3 << 2 | rm.extension_bits();
            if op.map == 1 && !op.w && extensions & 3 == 0 {
                self.bytes.extend([0xc5, !extensions << 5 & 0x80 | tail]);
            } else {
                self.bytes.extend([0xc4, !extensions << 5 | op.map, u8::from(op.w) << 7 | tail]);
            }
        } else {
            debug_assert!(!wide, "256 bits need AVX2");
            self.bytes.extend([None, Some(0x66), Some(0xf3), Some(0xf2)][usize::from(op.prefix)]);
            self.rex(op.w, reg, rm, false);
            self.emit_byte(0x0f);
            self.bytes.extend([None, None, Some(0x38), Some(0x3a)][usize::from(op.map)]);
        }
        self.emit_byte(op.opcode);
        self.modrm(reg, rm, immediate.is_some().into());
        self.bytes.extend(immediate);
    }

    /// Copies a register, or loads exactly the bytes of `ty`.
    pub(crate) fn load(&mut self, ty: MemType, to: Reg, from: Rm) {
        match from {
            _ if to.is_int() => self.int(IntoRegister::for_load(ty), Size::of(ty.repr()), to, from),
            Rm::Reg(_) => self.simd(simd::MOVAPS, Fields::new(to, from).wide(ty == MemType::V256)),
            _ => self.simd(simd::load(ty.repr()), Fields::new(to, from).wide(ty == MemType::V256)),
        }
    }

    pub(crate) fn store(&mut self, ty: MemType, to: Rm, from: Reg) {
        if from.is_int() {
            self.store_int(Size::of(ty), to, from);
        } else {
            self.simd(simd::store(ty.repr()), Fields::new(from, to).wide(ty == MemType::V256));
        }
    }

    /// Copies `from` to `to`, unless they are the same register. An integer keeps all 64 bits.
    pub(crate) fn copy(&mut self, repr: Repr, to: Reg, from: Rm) {
        if from != Rm::Reg(to) {
            self.load(if to.is_int() { MemType::I64 } else { repr.into() }, to, from);
        }
    }

    pub(crate) fn zero(&mut self, reg: Reg) {
        if reg.is_int() {
            self.alu(Alu::Xor, Size::B32, reg, reg);
        } else {
            self.simd(simd::XORPS, Fields::new(reg, reg).source(reg));
        }
    }
}
