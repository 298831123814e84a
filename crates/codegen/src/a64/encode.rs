//! Encodes the operations that may need several instructions: constants, addresses, jumps and frames. Only the
//! comparisons change the flags.

use std::ops::{Deref, DerefMut};

use super::inst::{Flags, ZeroTest};
use super::reference::Reference;
use super::words::*;
use super::{ADDRESS_SCRATCH, FRAME_POINTER, Features, LINK, SCRATCH, STACK_POINTER, ZERO};
use crate::buffer::{Buffer, Label};
use crate::lir::Reg;
use crate::machine::Repr::{I32, I64};
use crate::machine::{IntOp, MemType, Repr};

/// `base + (index << shift) + offset`. The index is not the stack pointer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub(crate) base: Reg,
    pub(crate) index: Option<Reg>,
    pub(crate) shift: u8,
    pub(crate) offset: i64,
}

impl Address {
    pub(crate) fn at(base: Reg, offset: i32) -> Self {
        Self { base, index: None, shift: 0, offset: offset.into() }
    }
}

/// A load or a store, in the form that has a small signed offset.
#[derive(Clone, Copy)]
pub(crate) struct LoadStore {
    pub(crate) word: Word,
    bytes: u32,
}

impl LoadStore {
    pub(crate) fn store(ty: MemType) -> Self {
        let (bytes, is_float) = (ty.bytes(), !ty.repr().is_int());
        let word = Word(0x3800_0000)
            .with_field(bytes.ilog2() % 4, 30)
            .with_field(is_float.into(), 26)
            .with_field(bytes / 16, 23);
        Self { word, bytes }
    }

    pub(crate) fn load(ty: MemType) -> Self {
        let (Self { word, bytes }, extends_sign) = (Self::store(ty), matches!(ty, MemType::I8 | MemType::I16));
        Self { word: word.with_field(1, 22).with_field(extends_sign.into(), 23), bytes }
    }

    /// Loads an `I32` and extends its sign to 64 bits.
    fn load_signed_32() -> Self {
        Self { word: Self::store(MemType::I32).word.with_field(1, 23), bytes: 4 }
    }

    fn with_offset(self, offset: i64) -> Option<Word> {
        let bytes = i64::from(self.bytes);
        match offset {
            0.. if offset % bytes == 0 && offset / bytes < 0x1000 => {
                Some(self.word.with_field(1, 24).with_field((offset / bytes) as u32, 10))
            }
            -256..256 => Some(self.word.with_field(offset as u32 & 0x1ff, 12)),
            _ => None,
        }
    }

    /// The register-offset form. `shift` must be zero or match the access size.
    fn with_index(self, index: Reg, shift: u8) -> Option<Word> {
        (shift == 0 || 1 << shift == self.bytes)
            .then(|| self.word.with_field(0x20_6800, 0).with_field((shift != 0).into(), 12).with_register(2, index))
    }
}

pub(crate) struct Encoder {
    pub(crate) buffer: Buffer,
    /// A zero test that the next [`Encoder::jump_on`] fuses into a `cbz` or `tbz`.
    deferred_test: Option<(ZeroTest, Reg)>,
    /// Whether the last instruction may have been a load or a store.
    follows_access: bool,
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

/// Data movement.
impl Encoder {
    pub(crate) fn new(_: Features) -> Self {
        Self { buffer: Buffer::default(), deferred_test: None, follows_access: false }
    }

    #[inline]
    pub(crate) fn emit<const N: usize>(&mut self, word: Word, registers: [Reg; N]) {
        debug_assert!(self.deferred_test.is_none(), "a jump must follow a deferred test");
        let word = word.with_registers(registers);
        // Erratum 835769: a Cortex-A53 may compute a wrong 64-bit multiply-accumulate directly after a memory access.
        if std::mem::replace(&mut self.follows_access, word.accesses_memory()) && word.accumulates_wide_product() {
            self.bytes.extend(NOP.0.to_le_bytes());
        }
        self.bytes.extend(word.0.to_le_bytes());
    }

    pub(crate) fn load_literal(&mut self, ty: MemType, to: Reg, label: Label) {
        self.emit_reference(Reference::Literal(ty, to), label);
        self.follows_access = true;
    }

    /// Copies a whole register, which may be the stack pointer.
    pub(crate) fn mov(&mut self, to: Reg, from: Reg) {
        match to {
            _ if to == from => {}
            _ if !to.is_int() => self.emit(ORR_BYTES, [to, from, from]),
            _ if to == STACK_POINTER || from == STACK_POINTER => self.emit(ADD_IMMEDIATE.sized(I64), [to, from]),
            _ => self.emit(ORR.sized(I64), [to, ZERO, from]),
        }
    }

    /// Returns `reg`, or a copy in `scratch` if `reg` is the stack pointer: most instructions read register 31 as zero.
    pub(crate) fn readable_register(&mut self, reg: Reg, scratch: Reg) -> Reg {
        if reg != STACK_POINTER {
            return reg;
        }
        self.mov(scratch, reg);
        scratch
    }

    pub(crate) fn mov_immediate(&mut self, to: Reg, bits: u64) {
        let repr = if bits >> 32 == 0 { I32 } else { I64 };
        let other_than = |filler: u32| {
            let halfwords =
                (0..repr.bytes() / 2).map(move |position| (position, u32::from((bits >> (position * 16)) as u16)));
            halfwords.filter(move |&(_, halfword)| halfword != filler)
        };
        let (first_word, filler) = if other_than(0xffff).count() < other_than(0).count() {
            (MOV_INVERTED, 0xffff)
        } else {
            (MOV_IMMEDIATE, 0)
        };
        if other_than(filler).count() > 1
            && let Some(word) = with_logical_immediate(ORR_IMMEDIATE, repr, bits)
        {
            return self.emit(word, [to, ZERO]);
        }
        let mut halfwords = other_than(filler);
        let (position, halfword) = halfwords.next().unwrap_or((0, filler));
        self.emit(first_word.sized(repr).with_field(position, 21).with_field(halfword ^ filler, 5), [to]);
        halfwords.for_each(|(position, halfword)| {
            self.emit(MOVK.sized(repr).with_field(position, 21).with_field(halfword, 5), [to])
        });
    }

    pub(crate) fn mov_float(&mut self, repr: Repr, to: Reg, bits: u64) {
        match float_immediate(repr, bits) {
            Some(word) => self.emit(word, [to]),
            None if bits == 0 => self.emit(MOVI, [to]),
            None => {
                let label = self.word_constant(bits);
                self.load_literal(MemType::F64, to, label);
            }
        }
    }

    pub(crate) fn mov_vector(&mut self, to: Reg, bytes: [u8; 32]) {
        if bytes == [bytes[0]; 32] {
            return self
                .emit(MOVI.with_field(u32::from(bytes[0]) >> 5, 16).with_field(u32::from(bytes[0]) % 32, 5), [to]);
        }
        let label = self.vector_constant(bytes, 16);
        self.load_literal(MemType::V128, to, label);
    }

    pub(crate) fn label_address(&mut self, to: Reg, label: Label) {
        self.emit_reference(Reference::Address(to), label);
    }

    /// Computes an address into `to`. Both `to` and `base` may be the stack pointer.
    pub(crate) fn address_of(&mut self, to: Reg, Address { base, index, shift, offset }: Address) {
        let sum = |shift| ADD_EXTENDED.sized(I64).extending(Extension::None, shift);
        match (index, immediate_form(IntOp::Add, I64, offset as u64)) {
            (None, Some(word)) => self.emit(word, [to, base]),
            (Some(index), Some(word)) => {
                self.emit(sum(shift), [to, base, index]);
                if offset != 0 {
                    self.emit(word, [to, to]);
                }
            }
            (_, None) => {
                self.compute_displacement(index, shift, offset);
                self.emit(sum(0), [to, base, ADDRESS_SCRATCH]);
            }
        }
    }

    /// Computes `(index << shift) + offset` into [`ADDRESS_SCRATCH`].
    fn compute_displacement(&mut self, index: Option<Reg>, shift: u8, offset: i64) {
        self.mov_immediate(ADDRESS_SCRATCH, offset as u64);
        if let Some(index) = index {
            self.emit(ADD.sized(I64).shifting(IntOp::Shl, shift.into()), [ADDRESS_SCRATCH, ADDRESS_SCRATCH, index]);
        }
    }

    pub(crate) fn emit_load_store(&mut self, transfer: LoadStore, reg: Reg, address: Address) {
        let Address { base, index, shift, offset } = address;
        match (index, transfer.with_offset(offset)) {
            (None, Some(word)) => self.emit(word, [reg, base]),
            (Some(index), _) if let (0, Some(word)) = (offset, transfer.with_index(index, shift)) => {
                self.emit(word, [reg, base]);
            }
            (Some(_), Some(word)) => {
                self.address_of(ADDRESS_SCRATCH, Address { offset: 0, ..address });
                self.emit(word, [reg, ADDRESS_SCRATCH]);
            }
            (_, None) => {
                self.compute_displacement(index, shift, offset);
                self.emit(
                    transfer.with_index(ADDRESS_SCRATCH, 0).expect("an unshifted index is always encodable"),
                    [reg, base],
                );
            }
        }
    }

    pub(crate) fn load(&mut self, ty: MemType, to: Reg, from: Address) {
        self.emit_load_store(LoadStore::load(ty), to, from);
    }

    pub(crate) fn store(&mut self, ty: MemType, to: Address, from: Reg) {
        self.emit_load_store(LoadStore::store(ty), from, to);
    }
}

/// Comparisons and control flow.
impl Encoder {
    pub(crate) fn compare_immediate(&mut self, repr: Repr, left: Reg, bits: u64) {
        match compare_immediate(repr, bits) {
            Some(word) => self.emit(word.with_register(1, left), []),
            None => {
                self.mov_immediate(ADDRESS_SCRATCH, repr.wrap(bits));
                self.emit(CMP.sized(repr), [ZERO, left, ADDRESS_SCRATCH]);
            }
        }
    }

    /// Compares the unsigned `I32` in `value` with `bound`, and returns the condition for "below".
    pub(crate) fn compare_below(&mut self, value: Reg, bound: i32) -> Flags {
        self.compare_immediate(I32, value, bound as u64);
        Flags::Below
    }

    /// Sets the zero flag by `test`. With `jump_follows`, leaves the test to the [`Encoder::jump_on`] that must come
    /// next.
    pub(crate) fn test(&mut self, test: ZeroTest, value: Reg, jump_follows: bool) {
        match test {
            _ if jump_follows => self.deferred_test = Some((test, value)),
            ZeroTest::Register(repr) => self.compare_immediate(repr, value, 0),
            ZeroTest::Bit(bit) => {
                self.emit(
                    with_logical_immediate(TST_IMMEDIATE, I64, 1 << bit).expect("one bit is a mask"),
                    [ZERO, value],
                );
            }
        }
    }

    pub(crate) fn jump_on(&mut self, flags: Flags, target: Label) {
        let on = |word: Word, value| word.with_field((flags == Flags::NotEqual).into(), 24).with_registers([value]);
        let reference = match self.deferred_test.take() {
            None => Reference::OnFlags(B_IF.with_field(flags as u32, 0)),
            Some((ZeroTest::Register(repr), value)) => Reference::OnRegister(on(CBZ.sized(repr), value)),
            Some((ZeroTest::Bit(bit), value)) => {
                Reference::OnBit(on(TBZ.with_field(bit / 32, 31).with_field(bit % 32, 19), value))
            }
        };
        self.emit_reference(reference, target);
    }

    pub(crate) fn jump(&mut self, target: Label) {
        self.emit_reference(Reference::Always(B), target);
    }

    pub(crate) fn jump_to(&mut self, target: Reg) {
        self.emit(BR.with_register(1, target), []);
    }

    /// Jumps to `targets[index]` through a [`Buffer::jump_table`]. The scratch register `table` must differ from both
    /// `entry` and `index`.
    pub(crate) fn jump_through_table(&mut self, targets: Vec<Label>, index: Reg, [table, entry]: [Reg; 2]) {
        let label = self.jump_table(targets);
        self.label_address(table, label);
        self.emit_load_store(
            LoadStore::load_signed_32(),
            entry,
            Address { base: table, index: Some(index), shift: 2, offset: 0 },
        );
        self.emit(ADD.sized(I64), [table, table, entry]);
        self.jump_to(table);
    }

    pub(crate) fn call(&mut self, target: Reg) {
        self.emit(BLR.with_register(1, target), []);
    }

    pub(crate) fn call_label(&mut self, target: Label) {
        self.emit_reference(Reference::Always(BL), target);
    }

    /// Calls `stub` through [`SCRATCH`], which leaves [`ADDRESS_SCRATCH`] free to pass a value.
    pub(crate) fn call_stub(&mut self, stub: unsafe extern "C" fn()) {
        self.mov_immediate(SCRATCH, stub as usize as u64);
        self.call(SCRATCH);
    }

    /// `low` goes to the lower address.
    pub(crate) fn push(&mut self, low: Reg, high: Reg) {
        self.emit(STP_PUSH.with_register(3, high), [low]);
    }

    pub(crate) fn enter_frame(&mut self, bytes: u32) {
        self.push(FRAME_POINTER, LINK);
        self.mov(FRAME_POINTER, STACK_POINTER);
        if bytes != 0 {
            self.address_of(STACK_POINTER, Address { offset: -i64::from(bytes), ..Address::at(STACK_POINTER, 0) });
        }
    }

    pub(crate) fn leave(&mut self) {
        self.mov(STACK_POINTER, FRAME_POINTER);
        self.emit(LDP_POP.with_register(3, LINK), [FRAME_POINTER]);
    }

    pub(crate) fn ret(&mut self) {
        self.emit(RET, []);
    }

    pub(crate) fn trap(&mut self) {
        self.emit(UDF, []);
    }
}
