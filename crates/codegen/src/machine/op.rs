//! The machine operators. Each variant's comment lists its inputs.

use super::memory::{Access, AliasSet};
use super::vector::VectorOp;
use crate::define_index;
use crate::graph::{Kind, Operator};

define_index!(
    /// The producer's identifier of a deopt exit. Several guards may share one.
    pub DeoptExitId, "exit"
);
define_index!(
    /// The producer's identifier of a call site, which it can look up from a return address.
    pub CallSiteId, "site"
);
define_index!(pub StackSlot, "slot");
define_index!(pub JumpTable, "table");

/// The machine representation of a value. A condition is an `I32` that is true unless it is zero.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Repr {
    I32,
    I64,
    F32,
    F64,
    V128,
    V256,
}

impl Repr {
    pub const fn bytes(self) -> u32 {
        match self {
            Repr::I32 | Repr::F32 => 4,
            Repr::I64 | Repr::F64 => 8,
            Repr::V128 => 16,
            Repr::V256 => 32,
        }
    }

    pub const fn bits(self) -> u32 {
        self.bytes() * 8
    }

    pub const fn is_int(self) -> bool {
        matches!(self, Repr::I32 | Repr::I64)
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Repr::F32 | Repr::F64)
    }

    pub const fn is_vector(self) -> bool {
        matches!(self, Repr::V128 | Repr::V256)
    }

    /// Truncates `bits` to the width of this scalar representation.
    pub const fn wrap(self, bits: u64) -> u64 {
        if self.bytes() == 4 { bits as u32 as u64 } else { bits }
    }

    /// Sign-extends `bits` from the width of this scalar representation.
    pub const fn signed(self, bits: u64) -> i64 {
        if self.bytes() == 4 { bits as i32 as i64 } else { bits as i64 }
    }
}

/// Arithmetic wraps. A shift count may be of either integer representation, and is taken modulo the width.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum IntOp {
    Add,
    Sub,
    Mul,
    MulHighSigned,
    MulHighUnsigned,
    And,
    Or,
    Xor,
    Shl,
    /// Shifts in zeros.
    Shr,
    /// Shifts in the sign.
    Sar,
    RotateLeft,
    RotateRight,
}

impl IntOp {
    pub(crate) fn is_commutative(self) -> bool {
        self != IntOp::Sub && !self.is_shift()
    }

    pub(crate) fn is_shift(self) -> bool {
        matches!(self, IntOp::Shl | IntOp::Shr | IntOp::Sar | IntOp::RotateLeft | IntOp::RotateRight)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum IntUnaryOp {
    /// For zero, the result is the bit width.
    LeadingZeros,
    /// For zero, the result is the bit width.
    TrailingZeros,
    CountOnes,
    SwapBytes,
    SignExtend8,
    SignExtend16,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum DivideOp {
    SignedQuotient,
    SignedRemainder,
    UnsignedQuotient,
    UnsignedRemainder,
}

impl DivideOp {
    pub(crate) fn is_signed(self) -> bool {
        matches!(self, DivideOp::SignedQuotient | DivideOp::SignedRemainder)
    }

    pub(crate) fn is_remainder(self) -> bool {
        matches!(self, DivideOp::SignedRemainder | DivideOp::UnsignedRemainder)
    }
}

/// Signed arithmetic whose overflow can be observed.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum CheckedOp {
    Add,
    Sub,
    Mul,
}

impl CheckedOp {
    /// The unchecked operator, which wraps on overflow.
    pub fn wrapping(self) -> IntOp {
        match self {
            CheckedOp::Add => IntOp::Add,
            CheckedOp::Sub => IntOp::Sub,
            CheckedOp::Mul => IntOp::Mul,
        }
    }
}

/// A NaN result is one of the input NaNs made quiet, or the default NaN with either sign.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    /// NaN if either input is; −0 is less than +0.
    Min,
    /// NaN if either input is; −0 is less than +0.
    Max,
    CopySign,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum FloatUnaryOp {
    Neg,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    /// Ties go to even.
    Nearest,
}

/// "Greater" is "less" with the inputs swapped. With a NaN, only `NotEqual` holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Condition {
    Equal,
    NotEqual,
    /// Signed, or float.
    Less,
    LessOrEqual,
    /// Unsigned.
    Below,
    BelowOrEqual,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Conversion {
    /// `I64` to `I32`.
    Truncate,
    /// `I32` to `I64`.
    ZeroExtend,
    /// `I32` to `I64`.
    SignExtend,
    /// From a signed integer.
    IntToFloat,
    /// Rounds toward zero. NaN and values out of range give the least signed integer.
    FloatToInt,
    FloatToFloat,
    /// Between an integer and a float of one size.
    BitCast,
}

/// A calling convention.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Convention {
    /// The platform's C convention.
    Host,
    /// Arguments and result as in C, so an `extern "C"` function is a valid callee; but only the frame pointer and the
    /// pinned register are preserved.
    Generated,
    /// A cold call to a C function with up to six integer arguments and an integer result. All registers are saved on
    /// the stack during the call, so it forces no spills in the surrounding code.
    HostPreserving,
}

/// The descriptor of a call.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Call {
    pub convention: Convention,
    pub result: Option<Repr>,
    /// If set, the call first records an exit frame: it stores an address in the frame at this offset from the pinned
    /// register. The return address is then the word below the stored address, and the frame pointer is
    /// [`Metadata::frame_size`](crate::Metadata::frame_size) bytes above it.
    pub exit_frame_offset: Option<i32>,
    pub site: Option<CallSiteId>,
    /// The alias classes that the callee may write.
    pub writes: AliasSet,
}

impl Call {
    /// A call that may write anything.
    pub const fn new(convention: Convention, result: Option<Repr>) -> Self {
        Self { convention, result, exit_frame_offset: None, site: None, writes: AliasSet::ALL }
    }

    /// Makes the call record an exit frame at `offset` from the pinned register.
    pub const fn with_exit_frame(self, offset: i32) -> Self {
        Self { exit_frame_offset: Some(offset), ..self }
    }

    /// Sets the site that [`Code::site_at`](crate::Code::site_at) reports for the call's return address.
    pub const fn with_site(self, site: CallSiteId) -> Self {
        Self { site: Some(site), ..self }
    }

    /// Restricts the alias classes that the callee may write.
    pub const fn with_writes(self, writes: AliasSet) -> Self {
        Self { writes, ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Op {
    /// The bits of a scalar, zero-extended.
    Const(Repr, u64),
    /// At 256 bits, both halves hold these bytes.
    VectorConst(Repr, [u8; 16]),
    Parameter(u16, Repr),
    /// The register that holds the runtime's context.
    Pinned,
    /// Points at the caller's frame pointer, above which is the return address.
    FramePointer,
    /// Constant after the prologue.
    StackPointer,
    /// The address of a stack slot.
    SlotAddress(StackSlot),
    Phi(Repr),

    /// `left, right`
    Int(IntOp, Repr),
    IntUnary(IntUnaryOp, Repr),
    /// `dividend, divisor`. Chained, to stay below the checks that rule out a zero divisor and signed `MIN / -1`.
    Divide(DivideOp, Repr),
    /// `left, right`: 1 if the operation overflows, else 0.
    Overflows(CheckedOp, Repr),
    /// `left, right`
    Float(FloatOp, Repr),
    FloatUnary(FloatUnaryOp, Repr),
    /// `left, right` of the given representation: 1 or 0.
    Compare(Condition, Repr),
    /// `condition, if_true, if_false`
    Select(Repr),
    /// From the first representation to the second.
    Convert(Conversion, Repr, Repr),
    Vector(VectorOp),

    /// `base, index?`
    Load(Access),
    /// `base, index?`: a load of memory that never changes and is readable wherever the inputs are available.
    FloatingLoad(Access),
    /// `value, base, index?`
    Store(Access),
    /// Reads the mutable word that is stored with the code.
    CodeWord,
    /// `value`: returns `value`, but its users cannot be scheduled above this node. Emits no code.
    Pin(Repr),
    /// `value`: keeps `value` in a register or stack slot up to this node, so that a conservative collector finds it.
    KeepAlive,
    /// `target, arguments...`
    Call(Call),
    /// `condition, target, arguments...`: a rare [`Convention::HostPreserving`] call without a result. It is out of
    /// line like a deferred block, but much cheaper to compile.
    CallIf(Call),
    /// `value`: changes the pinned register, which only chained nodes and calls may then read.
    SetPinned,

    /// `values...`, which may be nested frame states: the values that a deopt exit passes to the handler. Emits no
    /// code.
    StateValues,
    /// `condition, state`
    DeoptIf(DeoptExitId),
    /// `condition, state`
    DeoptUnless(DeoptExitId),
    /// `left, right, state`: returns the result, or deoptimizes on overflow.
    Checked(CheckedOp, Repr, DeoptExitId),

    Jump,
    /// `condition`; the first successor if it holds.
    Branch,
    /// `index`; the jump table gives a successor for each index in its range, and the last successor is the default.
    Switch(JumpTable),
    /// `value?`
    Return,
    /// `target, arguments...`, all of which must fit in registers. Caller and callee use [`Convention::Generated`].
    TailCall,
    /// `state`
    Deopt(DeoptExitId),
    /// Must not be reached; stops the process.
    Trap,
}

impl Op {
    /// The representation of the operator's value, if it has one.
    #[inline]
    pub fn result(self) -> Option<Repr> {
        match self {
            Op::Const(repr, _) | Op::VectorConst(repr, _) | Op::Parameter(_, repr) | Op::Phi(repr) => Some(repr),
            Op::Int(_, repr) | Op::IntUnary(_, repr) | Op::Divide(_, repr) | Op::Checked(_, repr, _) => Some(repr),
            Op::Float(_, repr) | Op::FloatUnary(_, repr) | Op::Select(repr) | Op::Pin(repr) => Some(repr),
            Op::Convert(_, _, to) => Some(to),
            Op::Pinned | Op::FramePointer | Op::StackPointer | Op::SlotAddress(_) | Op::CodeWord => Some(Repr::I64),
            Op::Overflows(..) | Op::Compare(..) => Some(Repr::I32),
            Op::Vector(op) => Some(op.result()),
            Op::Load(access) | Op::FloatingLoad(access) => Some(access.ty.repr()),
            Op::Call(call) => call.result,
            Op::CallIf(_) | Op::SetPinned => None,
            Op::Store(_) | Op::KeepAlive | Op::StateValues | Op::DeoptIf(_) | Op::DeoptUnless(_) => None,
            Op::Jump | Op::Branch | Op::Switch(_) | Op::Return | Op::TailCall | Op::Deopt(_) | Op::Trap => None,
        }
    }

    /// The alias classes that the operator may write.
    pub fn writes(self) -> AliasSet {
        match self {
            Op::Store(access) => access.alias.into(),
            Op::Call(call) | Op::CallIf(call) => call.writes,
            Op::SetPinned => AliasSet::ALL,
            _ => AliasSet::NONE,
        }
    }

    /// The operator's deopt exit. If it has one, its last input is a frame state.
    pub fn deopt_exit(self) -> Option<DeoptExitId> {
        match self {
            Op::DeoptIf(exit) | Op::DeoptUnless(exit) | Op::Checked(_, _, exit) | Op::Deopt(exit) => Some(exit),
            _ => None,
        }
    }
}

impl Operator for Op {
    const JUMP: Self = Op::Jump;

    #[inline]
    fn kind(self) -> Kind {
        match self {
            Op::Const(..) | Op::VectorConst(..) | Op::Parameter(..) => Kind::Leaf,
            Op::Pinned | Op::FramePointer | Op::StackPointer | Op::SlotAddress(_) => Kind::Leaf,
            Op::Phi(_) => Kind::Phi,
            Op::Int(..) | Op::IntUnary(..) | Op::Overflows(..) | Op::Float(..) | Op::FloatUnary(..) => Kind::Pure,
            Op::Compare(..) | Op::Select(_) | Op::Convert(..) | Op::Vector(_) => Kind::Pure,
            Op::FloatingLoad(_) | Op::StateValues => Kind::Pure,
            Op::Load(access) if access.may_fault => Kind::Effect,
            Op::Load(_) | Op::Divide(..) | Op::CodeWord | Op::Pin(_) => Kind::Read,
            Op::Store(_) | Op::KeepAlive | Op::Call(_) | Op::CallIf(_) | Op::SetPinned => Kind::Effect,
            Op::DeoptIf(_) | Op::DeoptUnless(_) | Op::Checked(..) => Kind::Effect,
            Op::Jump | Op::Branch | Op::Switch(_) | Op::Return | Op::TailCall | Op::Deopt(_) | Op::Trap => {
                Kind::Terminator
            }
        }
    }

    fn is_free(self) -> bool {
        matches!(self, Op::StateValues | Op::Compare(..) | Op::Overflows(..) | Op::Convert(Conversion::Truncate, ..))
    }
}
