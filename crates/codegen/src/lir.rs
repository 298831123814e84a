//! The low-level IR: selected instructions over virtual registers, still in SSA form. It is the register allocator's
//! input.
//!
//! An operand never requires a particular register. An instruction that needs one lists it as clobbered, sets it as the
//! operand's `fixed` hint, and emits a move itself if the hint was not met. Two-address instructions do the same with
//! `tied`.

use std::fmt::{self, Debug};
use std::ops::{BitAnd, BitOr, Range, Sub};

use crate::define_index;
use crate::graph::Block;
use crate::index::Table;
use crate::machine::{DeoptExitId, Repr, StackSlot};

define_index!(pub(crate) Value, "v");
define_index!(pub(crate) Inst, "i");
define_index!(pub(crate) Constant, "c");
define_index!(pub(crate) Guard, "guard");

/// Integer registers are numbered from 0, float and vector registers from 32.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Reg(u8);

impl Reg {
    pub(crate) const COUNT: usize = 64;

    pub(crate) const fn int(number: u8) -> Self {
        Self(number)
    }

    pub(crate) const fn float(number: u8) -> Self {
        Self(32 + number)
    }

    /// The hardware encoding within the register's class.
    pub(crate) const fn number(self) -> u8 {
        self.0 % 32
    }

    pub(crate) const fn is_int(self) -> bool {
        self.0 < 32
    }

    pub(crate) const fn index(self) -> usize {
        self.0 as usize % Self::COUNT
    }
}

impl Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_int() { "r" } else { "x" }, self.number())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(crate) struct RegSet(u64);

impl RegSet {
    pub(crate) const EMPTY: Self = Self(0);
    pub(crate) const INTS: Self = Self(u32::MAX as u64);
    pub(crate) const FLOATS: Self = Self(!Self::INTS.0);

    pub(crate) const fn of(mut registers: &[Reg]) -> Self {
        let mut bits = 0;
        while let [first, rest @ ..] = registers {
            bits |= 1 << first.0;
            registers = rest;
        }
        Self(bits)
    }

    /// The first `count` float registers.
    pub(crate) const fn floats(count: u8) -> Self {
        Self(((1 << count) - 1) << 32)
    }

    pub(crate) const fn class_of(repr: Repr) -> Self {
        if repr.is_int() { Self::INTS } else { Self::FLOATS }
    }

    pub(crate) const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) fn contains(self, reg: Reg) -> bool {
        self.0 >> reg.0 & 1 != 0
    }

    pub(crate) fn insert(&mut self, reg: Reg) {
        self.0 |= 1 << reg.0;
    }

    pub(crate) fn remove(&mut self, reg: Reg) {
        self.0 &= !(1 << reg.0);
    }

    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub(crate) fn first(self) -> Option<Reg> {
        (!self.is_empty()).then(|| Reg(self.0.trailing_zeros() as u8))
    }

    pub(crate) fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || self.first().inspect(|_| self.0 &= self.0 - 1))
    }

    /// The intersection with `preferred`, or `self` if that is empty.
    pub(crate) fn prefer(self, preferred: Self) -> Self {
        if (self & preferred).is_empty() { self } else { self & preferred }
    }
}

impl BitOr for RegSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.union(other)
    }
}

impl BitAnd for RegSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for RegSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Role {
    /// Read from a register.
    Register,
    /// Read from a register or from memory.
    Any,
    /// Read from its current location, and never reloaded for this use.
    Argument,
    /// Kept alive, and read only on a cold path.
    KeepAlive,
    /// Written to a register, which may be that of an early read.
    Result,
    /// A scratch register, distinct from those of all other operands.
    Temporary,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    pub(crate) value: Value,
    pub(crate) role: Role,
    /// Still read after results and clobbered registers are written.
    pub(crate) late: bool,
    /// A hint to allocate the result to this operand's register.
    pub(crate) tied: bool,
    pub(crate) fixed: Option<Reg>,
}

impl Operand {
    pub(crate) fn new(value: Value, role: Role) -> Self {
        Self { value, role, late: false, tied: false, fixed: None }
    }

    pub(crate) fn is_read(self) -> bool {
        !matches!(self.role, Role::Result | Role::Temporary)
    }
}

/// Where a value is when no allocatable register holds it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum SpillLocation {
    Stack,
    /// The value has no definition, and is rematerialized at each use.
    Constant(Constant),
    /// A register that is never allocated.
    Reserved(Reg),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ValueInfo {
    pub(crate) repr: Repr,
    pub(crate) spill_location: SpillLocation,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum ConstantData {
    Scalar(u64),
    Vector([u8; 32]),
    SlotAddress(StackSlot),
}

/// A range of one of the pools in [`Lir`].
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    pub(crate) fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct InstData<T> {
    pub(crate) op: T,
    /// The graph node that the instruction was selected for.
    pub(crate) node: crate::graph::Node,
    pub(crate) operands: Span,
    pub(crate) clobbers: RegSet,
    pub(crate) guard: Option<Guard>,
}

/// An instruction's deopt exit. The frame state's operands are read late, from any location.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GuardData {
    pub(crate) exit: DeoptExitId,
    pub(crate) state_operands: Span,
    /// An input that the result may overwrite, because the deopt exit undoes the instruction.
    pub(crate) restored: Option<Value>,
}

/// One value of a flattened frame state.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameStateOperand {
    pub(crate) value: Value,
    pub(crate) is_32_bits: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct PhiInput {
    pub(crate) phi: Value,
    pub(crate) input: Value,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct BlockData {
    pub(crate) insts: Span,
    pub(crate) phis: Span,
    /// The inputs that the closing jump passes to the phis of the only successor, in phi order.
    pub(crate) phi_inputs: Span,
}

/// Instructions are numbered along the block order. There are no critical edges.
pub(crate) struct Lir<'a, T> {
    pub(crate) graph: &'a crate::graph::Graph<crate::machine::Op>,
    pub(crate) order: &'a [Block],
    pub(crate) blocks: Table<Block, BlockData>,
    pub(crate) insts: Table<Inst, InstData<T>>,
    pub(crate) values: Table<Value, ValueInfo>,
    pub(crate) constants: Table<Constant, ConstantData>,
    pub(crate) guards: Table<Guard, GuardData>,
    pub(crate) operands: Vec<Operand>,
    pub(crate) state_operands: Vec<FrameStateOperand>,
    pub(crate) phis: Vec<Value>,
    pub(crate) phi_inputs: Vec<PhiInput>,
    /// The size of the outgoing argument area at the bottom of the frame.
    pub(crate) outgoing_bytes: u32,
    /// The size of the area that the target reserves just below the frame pointer.
    pub(crate) reserved_bytes: u32,
}

impl<T> Lir<'_, T> {
    pub(crate) fn block_insts(&self, block: Block) -> impl DoubleEndedIterator<Item = Inst> + use<T> {
        self.blocks[block].insts.range().map(Inst::new)
    }

    pub(crate) fn last_inst(&self, block: Block) -> Inst {
        Inst::new(self.blocks[block].insts.end as usize - 1)
    }

    pub(crate) fn block_phis(&self, block: Block) -> &[Value] {
        &self.phis[self.blocks[block].phis.range()]
    }

    pub(crate) fn block_phi_inputs(&self, block: Block) -> &[PhiInput] {
        &self.phi_inputs[self.blocks[block].phi_inputs.range()]
    }

    pub(crate) fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.operands[self.insts[inst].operands.range()]
    }

    pub(crate) fn guard_operands(&self, guard: Guard) -> &[FrameStateOperand] {
        &self.state_operands[self.guards[guard].state_operands.range()]
    }

    /// Whether the value has a definition and a live range.
    pub(crate) fn is_variable(&self, value: Value) -> bool {
        self.values[value].spill_location == SpillLocation::Stack
    }
}
