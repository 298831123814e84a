//! AArch64 instructions as 32-bit words with zeroed operand fields, and the methods that fill in those fields.
//!
//! A constant's name is the mnemonic, with a suffix where several encodings share it.

use std::fmt;

use crate::lir::Reg;
use crate::machine::{FloatOp, FloatUnaryOp, IntOp, Lane, Repr, Sign};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Word(pub u32);

impl fmt::Debug for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        cfg_select! {
            feature = "disassembler" => f.write_str(super::decode(self.0).split(' ').next().unwrap_or_default()),
            _ => write!(f, "{:#010x}", self.0),
        }
    }
}

macro_rules! words {
    ($($(#[$comment:meta])* $group:ident { $($name:ident = $bits:literal,)* })*) => {$(
        $(pub(crate) const $name: Word = Word($bits);)*
        $(#[$comment])*
        #[cfg(test)]
        pub(crate) const $group: &[(&str, Word)] = &[$((stringify!($name), $name)),*];
    )*};
}

words! {
    /// 32-bit operations, unless changed by [`Word::sized`].
    INTEGER {
        ADD = 0x0b00_0000, SUB = 0x4b00_0000, AND = 0x0a00_0000, ORR = 0x2a00_0000, EOR = 0x4a00_0000,
        ADD_IMMEDIATE = 0x1100_0000, SUB_IMMEDIATE = 0x5100_0000, ADD_EXTENDED = 0x0b20_0000,
        CMP = 0x6b00_001f, CMP_EXTENDED = 0x6b20_001f, TST = 0x6a00_001f, TST_IMMEDIATE = 0x7200_001f,
        AND_IMMEDIATE = 0x1200_0000, ORR_IMMEDIATE = 0x3200_0000, EOR_IMMEDIATE = 0x5200_0000,
        MOV_INVERTED = 0x1280_0000, MOV_IMMEDIATE = 0x5280_0000, MOVK = 0x7280_0000,
        SBFX = 0x1300_0000, UBFX = 0x5300_0000, ROR_PAIR = 0x1380_0000,
        LSL = 0x1ac0_2000, LSR = 0x1ac0_2400, ASR = 0x1ac0_2800, ROR = 0x1ac0_2c00,
        MUL = 0x1b00_7c00, MADD = 0x1b00_0000, MSUB = 0x1b00_8000, UDIV = 0x1ac0_0800, SDIV = 0x1ac0_0c00,
        RBIT = 0x5ac0_0000, CLZ = 0x5ac0_1000, CSEL = 0x1a80_0000, CSET = 0x1a9f_07e0,
        CBZ = 0x3400_0000,
    }
    /// Instructions with a fixed operand size.
    FIXED {
        SMULL = 0x9b20_7c00, UMULL = 0x9ba0_7c00, SMULH = 0x9b40_7c00, UMULH = 0x9bc0_7c00,
        REV_32 = 0x5ac0_0800, REV_64 = 0xdac0_0c00,
        B = 0x1400_0000, BL = 0x9400_0000, B_IF = 0x5400_0000, TBZ = 0x3600_0000,
        BR = 0xd61f_0000, BLR = 0xd63f_0000, RET = 0xd65f_03c0, NOP = 0xd503_201f, UDF = 0,
        ADR = 0x1000_0000, STP_PUSH = 0xa9bf_03e0, LDP_POP = 0xa8c1_03e0,
        LDR_LITERAL_X = 0x5800_0000, LDR_LITERAL_D = 0x5c00_0000, LDR_LITERAL_Q = 0x9c00_0000,
        FCVT_WIDEN = 0x1e22_c000, FCVT_NARROW = 0x1e62_4000, FCVTL = 0x0e61_7800, FCVTN = 0x0e61_6800,
        AND_BYTES = 0x4e20_1c00, BIC_BYTES = 0x4e60_1c00, ORR_BYTES = 0x4ea0_1c00, EOR_BYTES = 0x6e20_1c00,
        BSL = 0x6e60_1c00, BIT = 0x6ea0_1c00, MVN_BYTES = 0x6e20_5800, CNT = 0x4e20_5800,
        EXT = 0x6e00_0000, TBL = 0x4e00_0000, TBX = 0x4e00_1000, MOVI = 0x4f00_e400, ADDP_SCALAR = 0x5ef1_b800,
    }
    /// `F32` operations, unless changed by [`Word::float`].
    FLOAT {
        FADD = 0x1e20_2800, FSUB = 0x1e20_3800, FMUL = 0x1e20_0800, FDIV = 0x1e20_1800,
        FMIN = 0x1e20_5800, FMAX = 0x1e20_4800, FNEG = 0x1e21_4000, FABS = 0x1e20_c000, FSQRT = 0x1e21_c000,
        FRINTM = 0x1e25_4000, FRINTP = 0x1e24_c000, FRINTZ = 0x1e25_c000, FRINTN = 0x1e24_4000,
        FCMP = 0x1e20_2000, FCMP_ZERO = 0x1e20_2008, FCSEL = 0x1e20_0c00, SCVTF = 0x1e22_0000, FCVTZS = 0x1e38_0000,
        FMOV = 0x1e20_4000, FMOV_IMMEDIATE = 0x1e20_1000, FMOV_TO_INT = 0x1e26_0000, FMOV_FROM_INT = 0x1e27_0000,
    }
    /// These require [`Word::lanes`]; for a widening or narrowing instruction, pass the smaller lane. [`Word::signed`]
    /// selects the unsigned form.
    INTEGER_LANES {
        ADD_LANES = 0x4e20_8400, SUB_LANES = 0x6e20_8400, MUL_LANES = 0x4e20_9c00,
        NEG_LANES = 0x6e20_b800, ABS = 0x4e20_b800, SMIN = 0x4e20_6c00, SMAX = 0x4e20_6400,
        SQADD = 0x4e20_0c00, SQSUB = 0x4e20_2c00, URHADD = 0x6e20_1400, SQRDMULH = 0x6e20_b400, UABD = 0x6e20_7400,
        CMEQ = 0x6e20_8c00, CMGT = 0x4e20_3400, CMGE = 0x4e20_3c00, CMHI = 0x6e20_3400, CMHS = 0x6e20_3c00,
        CMEQ_ZERO = 0x4e20_9800, CMLT_ZERO = 0x4e20_a800, SSHL = 0x4e20_4400,
        ADDP = 0x4e20_bc00, UMAXP = 0x6e20_a400, SADDLP = 0x4e20_2800, ADDV = 0x4e31_b800, SMULL_LANES = 0x0e20_c000,
        XTN = 0x0e21_2800, SQXTN = 0x0e21_4800, SQXTUN = 0x2e21_2800, REV64 = 0x4e20_0800,
        UZP1 = 0x4e00_1800, UZP2 = 0x4e00_5800, ZIP1 = 0x4e00_3800, ZIP2 = 0x4e00_7800,
        TRN1 = 0x4e00_2800, TRN2 = 0x4e00_6800,
    }
    /// Operations on `F32` lanes, unless changed by [`Word::float`].
    FLOAT_LANES {
        FADD_LANES = 0x4e20_d400, FSUB_LANES = 0x4ea0_d400, FMUL_LANES = 0x6e20_dc00, FDIV_LANES = 0x6e20_fc00,
        FMIN_LANES = 0x4ea0_f400, FMAX_LANES = 0x4e20_f400,
        FCMEQ = 0x4e20_e400, FCMGE = 0x6e20_e400, FCMGT = 0x6ea0_e400,
        FNEG_LANES = 0x6ea0_f800, FABS_LANES = 0x4ea0_f800, FSQRT_LANES = 0x6ea1_f800,
        FRINTM_LANES = 0x4e21_9800, FRINTP_LANES = 0x4ea1_8800, FRINTZ_LANES = 0x4ea1_9800, FRINTN_LANES = 0x4e21_8800,
        SCVTF_LANES = 0x4e21_d800, FCVTZS_LANES = 0x4ea1_b800,
    }
    /// These require [`Word::left_by`] or [`Word::right_by`].
    LANE_SHIFTS {
        SHL = 0x4f00_5400, SSHR = 0x4f00_0400, SSHLL = 0x0f00_a400,
    }
    /// These require [`Word::lane`].
    LANE_COPIES {
        DUP_INT = 0x4e00_0c00, DUP_LANE = 0x4e00_0400, MOV_TO_FLOAT = 0x5e00_0400, UMOV = 0x0e00_3c00,
        MOV_INT_TO_LANE = 0x4e00_1c00, MOV_FLOAT_TO_LANE = 0x6e00_0400,
    }
}

/// How an extended-register addition extends its second source.
#[derive(Clone, Copy)]
pub(crate) enum Extension {
    None = 3,
    Signed32 = 6,
}

impl Word {
    pub(crate) fn accesses_memory(self) -> bool {
        self.0 & 0x0a00_0000 == 0x0800_0000
    }

    /// Whether this is a 64-bit or widening `madd` or `msub` whose addend is not the zero register.
    pub(crate) fn accumulates_wide_product(self) -> bool {
        self.0 >> 24 == 0x9b && self.0 >> 10 & 31 != 31
    }

    pub(crate) fn with_field(self, field: u32, position: u32) -> Self {
        Self(self.0 | field << position)
    }

    /// Fills in the destination, and the first, second and third source.
    pub(crate) fn with_registers<const N: usize>(self, registers: [Reg; N]) -> Self {
        registers.into_iter().enumerate().fold(self, |word, (position, reg)| word.with_register(position, reg))
    }

    /// Fills in one of the registers of [`Word::with_registers`].
    pub(crate) fn with_register(self, position: usize, reg: Reg) -> Self {
        self.with_field(reg.number().into(), [0, 5, 16, 10][position])
    }

    /// Sets the size of the integer registers.
    pub(crate) fn sized(self, repr: Repr) -> Self {
        self.with_field((repr.bytes() == 8).into(), 31)
    }

    pub(crate) fn float(self, repr: Repr) -> Self {
        self.with_field((repr.bytes() == 8).into(), 22)
    }

    /// Sets both size bits, for a bit field instruction or a move between register classes.
    pub(crate) fn both_sized(self, repr: Repr) -> Self {
        self.sized(repr).float(repr)
    }

    /// The flag-setting form of an addition or subtraction.
    pub(crate) fn setting_flags(self) -> Self {
        self.with_field(1, 29)
    }

    /// Turns an addition into a subtraction, and the reverse.
    pub(crate) fn inverse(self) -> Self {
        Self(self.0 ^ 1 << 30)
    }

    /// For a logical instruction: complements its second source.
    pub(crate) fn complementing(self) -> Self {
        self.with_field(1, 21)
    }

    /// For a sum, a difference or a logical instruction: shifts its second source first.
    pub(crate) fn shifting(self, shift: IntOp, count: u32) -> Self {
        self.with_field(u32::from(shift == IntOp::Shr) | u32::from(shift == IntOp::Sar) << 1, 22).with_field(count, 10)
    }

    pub(crate) fn extending(self, extension: Extension, shift: u8) -> Self {
        self.with_field(extension as u32, 13).with_field(shift.into(), 10)
    }

    pub(crate) fn lanes(self, lane: Lane) -> Self {
        self.with_field(lane.bytes().ilog2(), 22)
    }

    pub(crate) fn lane(self, lane: Lane, index: u8) -> Self {
        self.with_field((u32::from(index) * 2 + 1) * lane.bytes(), 16)
    }

    pub(crate) fn signed(self, sign: Sign) -> Self {
        self.with_field((sign == Sign::Unsigned).into(), 29)
    }

    /// Selects the upper half, for an instruction that reads or writes half a vector.
    pub(crate) fn upper(self, is_upper: bool) -> Self {
        self.with_field(is_upper.into(), 30)
    }

    pub(crate) fn left_by(self, lane: Lane, count: u32) -> Self {
        self.with_field(lane.bytes() * 8 + count, 16)
    }

    /// `count` must not be zero.
    pub(crate) fn right_by(self, lane: Lane, count: u32) -> Self {
        self.with_field(lane.bytes() * 16 - count, 16)
    }
}

/// The instruction for `op` on two registers, if there is one.
pub(crate) fn register_form(op: IntOp, repr: Repr) -> Option<Word> {
    let word = match op {
        IntOp::Add => ADD,
        IntOp::Sub => SUB,
        IntOp::Mul => MUL,
        IntOp::And => AND,
        IntOp::Or => ORR,
        IntOp::Xor => EOR,
        IntOp::Shl => LSL,
        IntOp::Shr => LSR,
        IntOp::Sar => ASR,
        IntOp::RotateRight => ROR,
        IntOp::MulHighSigned if repr == Repr::I64 => SMULH,
        IntOp::MulHighUnsigned if repr == Repr::I64 => UMULH,
        IntOp::MulHighSigned | IntOp::MulHighUnsigned | IntOp::RotateLeft => return None,
    };
    Some(word.sized(repr))
}

/// The instruction for `op` on a register and the immediate `bits`, if that is encodable.
pub(crate) fn immediate_form(op: IntOp, repr: Repr, bits: u64) -> Option<Word> {
    let (width, value) = (repr.bits(), repr.signed(bits));
    let count = bits as u32 % width;
    match op {
        IntOp::Add | IntOp::Sub => {
            let word = if (op == IntOp::Sub) == (value < 0) { ADD_IMMEDIATE } else { SUB_IMMEDIATE }.sized(repr);
            match value.unsigned_abs() {
                small @ ..0x1000 => Some(word.with_field(small as u32, 10)),
                large @ ..0x100_0000 if large % 0x1000 == 0 => {
                    Some(word.with_field(1, 22).with_field(large as u32 >> 12, 10))
                }
                _ => None,
            }
        }
        IntOp::And => with_logical_immediate(AND_IMMEDIATE, repr, bits),
        IntOp::Or => with_logical_immediate(ORR_IMMEDIATE, repr, bits),
        IntOp::Xor => with_logical_immediate(EOR_IMMEDIATE, repr, bits),
        IntOp::Shl => Some(bit_field(Sign::Unsigned, repr, (width - count) % width, width - 1 - count)),
        IntOp::Shr => Some(bit_field(Sign::Unsigned, repr, count, width - 1)),
        IntOp::Sar => Some(bit_field(Sign::Signed, repr, count, width - 1)),
        _ => None,
    }
}

/// Compares the first source with `bits`.
pub(crate) fn compare_immediate(repr: Repr, bits: u64) -> Option<Word> {
    immediate_form(IntOp::Sub, repr, bits).map(|word| word.setting_flags().with_registers([super::ZERO]))
}

/// A bit field move: extracts and extends the bits `low..=high`. If `low > high`, it instead shifts the bits `0..=high`
/// left by `width - low`.
pub(crate) fn bit_field(sign: Sign, repr: Repr, low: u32, high: u32) -> Word {
    if sign == Sign::Signed { SBFX } else { UBFX }.both_sized(repr).with_field(low, 16).with_field(high, 10)
}

/// Encodes `bits` as a logical immediate, which must be a repeating pattern of one rotated run of ones.
pub(crate) fn with_logical_immediate(word: Word, repr: Repr, bits: u64) -> Option<Word> {
    let bits = if repr == Repr::I32 { repr.wrap(bits) * 0x1_0000_0001 } else { bits };
    let run_starts = std::num::NonZero::new(bits & !bits.rotate_left(1))?;
    let rotation = run_starts.trailing_zeros();
    let aligned = bits.rotate_right(rotation);
    let ones = aligned.trailing_ones();
    let period = (ones + (aligned >> ones).trailing_zeros()).min(64);
    (period.is_power_of_two() && aligned.rotate_right(period) == aligned).then(|| {
        let length = (!(period * 2 - 1) | (ones - 1)) & 63;
        word.sized(repr)
            .with_field((period == 64).into(), 22)
            .with_field(rotation.wrapping_neg() % period, 16)
            .with_field(length, 10)
    })
}

/// Encodes `bits` as an `fmov` immediate, which has a sign, three exponent bits and four fraction bits.
pub(crate) fn float_immediate(repr: Repr, bits: u64) -> Option<Word> {
    let dropped = if repr == Repr::F32 { 19 } else { 48 };
    let (sign, upper_exponent) = (bits >> (repr.bits() - 1), repr.wrap(bits << 1) >> (dropped + 7));
    let middle = 1 << (repr.bits() - dropped - 8);
    (bits.trailing_zeros() >= dropped && (middle - 1..=middle).contains(&upper_exponent))
        .then(|| FMOV_IMMEDIATE.float(repr).with_field((sign << 7 | bits >> dropped & 0x7f) as u32, 13))
}

pub(crate) fn float_binary(op: FloatOp) -> Option<Word> {
    match op {
        FloatOp::Add => Some(FADD),
        FloatOp::Sub => Some(FSUB),
        FloatOp::Mul => Some(FMUL),
        FloatOp::Div => Some(FDIV),
        FloatOp::Min => Some(FMIN),
        FloatOp::Max => Some(FMAX),
        FloatOp::CopySign => None,
    }
}

/// The scalar and the vector instruction for `op`.
pub(crate) fn float_unary(op: FloatUnaryOp) -> (Word, Word) {
    match op {
        FloatUnaryOp::Neg => (FNEG, FNEG_LANES),
        FloatUnaryOp::Abs => (FABS, FABS_LANES),
        FloatUnaryOp::Sqrt => (FSQRT, FSQRT_LANES),
        FloatUnaryOp::Floor => (FRINTM, FRINTM_LANES),
        FloatUnaryOp::Ceil => (FRINTP, FRINTP_LANES),
        FloatUnaryOp::Trunc => (FRINTZ, FRINTZ_LANES),
        FloatUnaryOp::Nearest => (FRINTN, FRINTN_LANES),
    }
}
