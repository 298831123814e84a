//! Register allocation: a linear scan over live ranges, with splintering. It takes a [`Lir`] in SSA form, and returns a
//! location for every operand and the moves to insert.
//!
//! 1. [`ranges`] builds each value's live range and use positions, and [`groups`] coalesces phis with their inputs.
//! 2. [`scan`] visits each instruction once. When no register is free it splits the range whose next use is farthest.
//!    At the start of a block ([`boundaries`]) it splits by control flow: ranges keep the registers that they had in
//!    the most frequent predecessor, and a loop keeps in registers only the values that are profitable inside it.
//! 3. **Splintering.** The scan first skips deferred blocks, and ignores their uses and calls. The parts of ranges that
//!    lie in deferred blocks, the splinters, are allocated afterwards. A splinter is cut at the block's start, in the
//!    location that the range has there, and cut again before the closing jump, where moves rejoin it with the hot
//!    part. A block without a successor needs no second cut. Only the ranges that are in registers at a cut are
//!    touched, so the time for a deferred block is independent of the ranges' lengths.
//! 4. [`spills`] puts each value's spill store at its definition or at its splits, whichever runs less often, and
//!    shares stack slots. [`moves`] sequentializes the parallel moves of each edge.
//!
//! [`check`] verifies the result by symbolic execution, and shares no code with the above.

mod boundaries;
mod check;
mod frequency;
mod groups;
mod moves;
mod print;
mod ranges;
mod scan;
mod spills;
mod view;

use std::fmt;

pub(crate) use self::check::verify_allocation;
pub(crate) use self::moves::{Move, Step, resolve_parallel_moves};
pub use self::view::{LiveRange, RegisterSpan};
use crate::graph::{Block, Cfg};
use crate::index::{Lists, Table};
use crate::lir::{Constant, Guard, Inst, Lir, Reg, RegSet, Span, Value};

pub(crate) struct Registers {
    pub(crate) allocatable: RegSet,
    /// Allocated first, to leave the callee-saved registers for values that live across calls.
    pub(crate) caller_saved: RegSet,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Location {
    Register(Reg),
    /// An offset from the frame pointer.
    Stack(i32),
    Constant(Constant),
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Location::Register(reg) => reg.fmt(f),
            Location::Stack(offset) => write!(f, "[{offset}]"),
            Location::Constant(constant) => constant.fmt(f),
        }
    }
}

pub(crate) struct Allocation {
    /// Parallel to [`Lir::operands`].
    pub(crate) operands: Vec<Location>,
    /// The moves to emit before each instruction.
    pub(crate) steps: Lists<Inst, Step>,
    /// Each guard's range of `state_locations`. Consecutive guards share a range if no value moved between them.
    pub(crate) guard_locations: Table<Guard, Span>,
    pub(crate) state_locations: Vec<Location>,
    /// The values that are in registers at the start of each deferred block.
    pub(crate) splinters: Lists<Block, Value>,
    /// The size of the spill area just below the frame pointer, including [`Lir::reserved_bytes`]. A multiple of 16.
    pub(crate) spill_bytes: u32,
    pub(crate) used_registers: RegSet,
}

/// Returns `None` if liveness analysis exceeds its work limit. If `view` is given, it receives the live ranges.
pub(crate) fn allocate<T>(
    lir: &Lir<T>,
    cfg: &Cfg,
    registers: &Registers,
    splinter: bool,
    view: Option<&mut Vec<LiveRange>>,
) -> Option<Allocation> {
    let frequencies = frequency::BlockFrequencies::estimate(lir.graph, cfg, splinter);
    let ranges = ranges::Ranges::build(lir, cfg, &frequencies)?;
    let groups = groups::coalesce(lir, &ranges, &frequencies);
    let assignment = scan::run_linear_scan(lir, cfg, registers, &frequencies, &ranges, &groups);
    if let Some(view) = view {
        *view = view::live_ranges(lir, &ranges, &assignment);
    }
    Some(spills::assign_spills(lir, &frequencies, &ranges, &groups, assignment))
}
