//! The encodings of the SSE, AVX and BMI instructions.

use std::fmt;

use crate::machine::{FloatOp, FloatUnaryOp, Lane, Repr};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Simd {
    /// None, 66, F3 or F2, as VEX numbers them.
    pub(crate) prefix: u8,
    /// 0F, 0F38 or 0F3A, as VEX numbers them.
    pub(crate) map: u8,
    pub(crate) opcode: u8,
    pub(crate) w: bool,
}

impl Simd {
    /// From the bytes as the manuals write them, such as `0x660f3800`.
    const fn new(bytes: u32) -> Self {
        let (map, prefix) = match (bytes >> 8) as u8 {
            0x38 => (2, bytes >> 24),
            0x3a => (3, bytes >> 24),
            _ => (1, bytes >> 16),
        };
        let prefix = match prefix {
            0x66 => 1,
            0xf3 => 2,
            0xf2 => 3,
            _ => 0,
        };
        Self { prefix, map, opcode: bytes as u8, w: false }
    }

    /// The form with a 64-bit integer operand, if `repr` is one.
    pub(crate) const fn sized(self, repr: Repr) -> Self {
        Self { w: repr.bytes() == 8, ..self }
    }

    /// The `ss` or `sd` form of a `ps` instruction.
    pub(crate) const fn scalar(self, repr: Repr) -> Self {
        Self { prefix: if repr.bytes() == 4 { 2 } else { 3 }, ..self }
    }

    /// The `pd` form of a `ps` instruction, if `repr` is a double.
    pub(crate) const fn packed(self, repr: Repr) -> Self {
        Self { prefix: if repr.bytes() == 4 { 0 } else { 1 }, ..self }
    }
}

macro_rules! instructions {
    ($($name:ident = $bytes:literal,)*) => {
        $(pub(crate) const $name: Simd = Simd::new($bytes);)*

        pub(crate) const ALL: &[(&str, Simd)] = &[$((stringify!($name), $name)),*];
    };
}

#[rustfmt::skip]
instructions! {
    MOVUPS = 0x0f10, MOVUPS_STORE = 0x0f11, MOVAPS = 0x0f28, MOVMSKPS = 0x0f50, UCOMISS = 0x0f2e,
    SQRTPS = 0x0f51, ANDPS = 0x0f54, ANDNPS = 0x0f55, ORPS = 0x0f56, XORPS = 0x0f57, ADDPS = 0x0f58,
    MULPS = 0x0f59, SUBPS = 0x0f5c, MINPS = 0x0f5d, DIVPS = 0x0f5e, MAXPS = 0x0f5f, CMPPS = 0x0fc2,
    SHUFPS = 0x0fc6, UNPCKLPS = 0x0f14, MOVLHPS = 0x0f16, MOVDDUP = 0xf20f12, INSERTPS = 0x660f3a21,
    ROUNDPS = 0x660f3a08, ROUNDPD = 0x660f3a09, ROUNDSS = 0x660f3a0a, ROUNDSD = 0x660f3a0b,
    CVTSI2SS = 0xf30f2a, CVTTSS2SI = 0xf30f2c, CVTPS2PD = 0x0f5a, CVTDQ2PS = 0x0f5b, CVTTPS2DQ = 0xf30f5b,
    CVTDQ2PD = 0xf30fe6, CVTTPD2DQ = 0x660fe6,
    MOVD = 0x660f6e, MOVD_STORE = 0x660f7e, MOVQ = 0xf30f7e, PMOVMSKB = 0x660fd7, PTEST = 0x660f3817,
    PAND = 0x660fdb, PANDN = 0x660fdf, POR = 0x660feb, PXOR = 0x660fef,
    PADDB = 0x660ffc, PADDW = 0x660ffd, PADDD = 0x660ffe, PADDQ = 0x660fd4,
    PSUBB = 0x660ff8, PSUBW = 0x660ff9, PSUBD = 0x660ffa, PSUBQ = 0x660ffb,
    PADDSB = 0x660fec, PADDSW = 0x660fed, PADDUSB = 0x660fdc, PADDUSW = 0x660fdd,
    PSUBSB = 0x660fe8, PSUBSW = 0x660fe9, PSUBUSB = 0x660fd8, PSUBUSW = 0x660fd9,
    PMULLW = 0x660fd5, PMULLD = 0x660f3840, PMULHW = 0x660fe5, PMULHUW = 0x660fe4, PMULDQ = 0x660f3828,
    PMULUDQ = 0x660ff4, PMULHRSW = 0x660f380b, PMADDWD = 0x660ff5, PMADDUBSW = 0x660f3804, PSADBW = 0x660ff6,
    PMINSB = 0x660f3838, PMINSW = 0x660fea, PMINSD = 0x660f3839,
    PMINUB = 0x660fda, PMINUW = 0x660f383a, PMINUD = 0x660f383b,
    PMAXSB = 0x660f383c, PMAXSW = 0x660fee, PMAXSD = 0x660f383d,
    PMAXUB = 0x660fde, PMAXUW = 0x660f383e, PMAXUD = 0x660f383f,
    PAVGB = 0x660fe0, PAVGW = 0x660fe3, PABSB = 0x660f381c, PABSW = 0x660f381d, PABSD = 0x660f381e,
    PCMPEQB = 0x660f74, PCMPEQW = 0x660f75, PCMPEQD = 0x660f76, PCMPEQQ = 0x660f3829,
    PCMPGTB = 0x660f64, PCMPGTW = 0x660f65, PCMPGTD = 0x660f66, PCMPGTQ = 0x660f3837,
    PSLLW = 0x660ff1, PSLLD = 0x660ff2, PSLLQ = 0x660ff3, PSRLW = 0x660fd1, PSRLD = 0x660fd2,
    PSRLQ = 0x660fd3, PSRAW = 0x660fe1, PSRAD = 0x660fe2,
    PACKSSWB = 0x660f63, PACKSSDW = 0x660f6b, PACKUSWB = 0x660f67, PACKUSDW = 0x660f382b,
    PUNPCKLBW = 0x660f60, PUNPCKLWD = 0x660f61, PUNPCKLDQ = 0x660f62, PUNPCKLQDQ = 0x660f6c,
    PUNPCKHBW = 0x660f68, PUNPCKHWD = 0x660f69, PUNPCKHDQ = 0x660f6a, PUNPCKHQDQ = 0x660f6d,
    PSHUFB = 0x660f3800, PSHUFD = 0x660f70, PSHUFLW = 0xf20f70, PALIGNR = 0x660f3a0f, PBLENDW = 0x660f3a0e,
    PMOVSXBW = 0x660f3820, PMOVSXBD = 0x660f3821, PMOVSXBQ = 0x660f3822, PMOVSXWD = 0x660f3823,
    PMOVSXWQ = 0x660f3824, PMOVSXDQ = 0x660f3825,
    PEXTRB = 0x660f3a14, PEXTRW = 0x660f3a15, PEXTRD = 0x660f3a16,
    PINSRB = 0x660f3a20, PINSRW = 0x660fc4, PINSRD = 0x660f3a22,
    VPBROADCASTB = 0x660f3878, VPBROADCASTW = 0x660f3879, VPBROADCASTD = 0x660f3858, VPBROADCASTQ = 0x660f3859,
    VPERMD = 0x660f3836, VPERMQ = 0x660f3a00, VINSERTI128 = 0x660f3a38, VEXTRACTI128 = 0x660f3a39,
    VPBLENDVB = 0x660f3a4c,
    ANDN = 0x0f38f2, SHLX = 0x660f38f7, SARX = 0xf30f38f7, SHRX = 0xf20f38f7, RORX = 0xf20f3af0,
}

impl fmt::Debug for Simd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = |target: Simd| ALL.iter().find(|&&(_, op)| op == target).map(|&(name, _)| name);
        match named(Simd { w: false, ..*self }) {
            Some(name) => f.write_str(name),
            None => write!(f, "{:02x}/{}", self.opcode, ["ps", "pd", "ss", "sd"][usize::from(self.prefix)]),
        }
    }
}

/// The predicates of `cmpps`.
pub(crate) mod predicate {
    pub(crate) const EQUAL: u8 = 0;
    pub(crate) const LESS: u8 = 1;
    pub(crate) const LESS_OR_EQUAL: u8 = 2;
    pub(crate) const UNORDERED: u8 = 3;
    pub(crate) const NOT_EQUAL: u8 = 4;
}

pub(crate) fn load(repr: Repr) -> Simd {
    if repr.is_vector() { MOVUPS } else { MOVUPS.scalar(repr) }
}

pub(crate) fn store(repr: Repr) -> Simd {
    if repr.is_vector() { MOVUPS_STORE } else { MOVUPS_STORE.scalar(repr) }
}

/// The `ps` instruction of an operator that has one.
pub(crate) fn arithmetic(op: FloatOp) -> Option<Simd> {
    match op {
        FloatOp::Add => Some(ADDPS),
        FloatOp::Sub => Some(SUBPS),
        FloatOp::Mul => Some(MULPS),
        FloatOp::Div => Some(DIVPS),
        FloatOp::Min | FloatOp::Max | FloatOp::CopySign => None,
    }
}

/// The immediate of `roundps`, with the inexact exception suppressed.
pub(crate) fn rounding(op: FloatUnaryOp) -> Option<u8> {
    use FloatUnaryOp::{Ceil, Floor, Nearest, Trunc};
    [Nearest, Floor, Ceil, Trunc].iter().position(|&mode| mode == op).map(|mode| mode as u8 | 8)
}

/// The form of a shift that takes an immediate, and its opcode extension.
pub(crate) fn shift_by_immediate(shift: Simd) -> (Simd, u8) {
    (Simd { opcode: 0x70 | shift.opcode & 3, ..shift }, (shift.opcode >> 4) * 2 - 24)
}

/// Selects from `instructions`, which are ordered by lane size, starting with bytes.
pub(crate) fn by_lane<const N: usize>(lane: Lane, instructions: [Simd; N]) -> Simd {
    instructions[lane.bytes().ilog2() as usize]
}

/// The `pmovzx` that goes with a `pmovsx`.
pub(crate) fn zero_extending(sign_extending: Simd) -> Simd {
    Simd { opcode: sign_extending.opcode + 0x10, ..sign_extending }
}
