//! Live ranges for a viewer: the intervals in which each value is live, and those in which it is in a register.

use std::ops::Range;

use super::ranges::{Position, Ranges, early_position, late_position};
use super::scan::{Assignment, Boundaries};
use crate::index::{Lists, Table};
use crate::lir::{Lir, Reg, Role, Value};

/// The live range of one value. Each instruction has two positions, one for its reads and one for its writes.
pub struct LiveRange {
    /// The number in the value's name.
    pub value: usize,
    pub intervals: Vec<Range<Position>>,
    /// Elsewhere in its intervals the value is on the stack.
    pub registers: Vec<RegisterSpan>,
}

/// A part of a live range in which the value is in `register`.
pub struct RegisterSpan {
    pub positions: Range<Position>,
    pub register: String,
    /// Whether the span is a splinter: cut off at a deferred block and allocated separately.
    pub is_splinter: bool,
}

/// Replays the register assignment, block by block.
struct RegisterTracker<'a> {
    ranges: &'a Ranges,
    /// The value in each register, and the position at which it was assigned.
    occupants: [Option<(Value, Position)>; Reg::COUNT],
    splinters: &'a [Value],
    spans: Table<Value, Vec<(Range<Position>, Reg, bool)>>,
}

impl RegisterTracker<'_> {
    fn set_occupant(&mut self, reg: Reg, value: Option<Value>, position: Position) {
        let Some((old, start)) =
            std::mem::replace(&mut self.occupants[reg.index()], value.map(|value| (value, position)))
        else {
            return;
        };
        let intervals = &self.ranges.intervals[old];
        let Some(interval) = intervals
            .get(intervals.partition_point(|interval| interval.end <= start))
            .filter(|interval| interval.start <= start)
        else {
            return;
        };
        let (end, is_splinter) = (position.min(interval.end), self.splinters.contains(&old));
        match self.spans[old].last_mut() {
            Some(last) if (last.0.end, last.1, last.2) == (start, reg, is_splinter) => last.0.end = end,
            _ if start < end => self.spans[old].push((start..end, reg, is_splinter)),
            _ => {}
        }
    }
}

pub(super) fn live_ranges<T>(lir: &Lir<T>, ranges: &Ranges, assignment: &Assignment) -> Vec<LiveRange> {
    let splits = Lists::group(lir.insts.len(), assignment.splits.iter().map(|&split| (split.before, split)));
    let splinters = Lists::group(lir.blocks.len(), assignment.splinters.iter().copied());
    let spans = Table::filled(lir.values.len(), Vec::new());
    let mut tracker = RegisterTracker { ranges, occupants: [None; Reg::COUNT], splinters: &[], spans };
    let Boundaries { saved_occupants, at_start, at_end } = &assignment.boundaries;
    for &block in lir.order {
        let interval = lir.block_interval(block);
        tracker.splinters = &splinters[block];
        let inherited = match lir.graph.predecessors(block) {
            &[only] if lir.block_phis(block).is_empty() => at_end[only],
            _ => None,
        };
        saved_occupants[inherited.unwrap_or(at_start[block]).range()]
            .iter()
            .for_each(|occupant| tracker.set_occupant(occupant.reg, Some(occupant.value), interval.start));
        for inst in lir.block_insts(block) {
            for split in &splits[inst] {
                if let Some(reg) = split.from {
                    tracker.set_occupant(reg, None, early_position(inst));
                }
                if let Some(reg) = split.to {
                    tracker.set_occupant(reg, Some(split.value), early_position(inst));
                }
            }
            lir.insts[inst].clobbers.iter().for_each(|reg| tracker.set_occupant(reg, None, late_position(inst)));
            let locations = &assignment.operands[lir.insts[inst].operands.range()];
            for (operand, location) in lir.inst_operands(inst).iter().zip(locations) {
                if let (Role::Result | Role::Temporary, &Some(reg)) = (operand.role, location) {
                    tracker.set_occupant(reg, Some(operand.value), late_position(inst));
                }
            }
        }
        assignment.used_registers.iter().for_each(|reg| tracker.set_occupant(reg, None, interval.end));
    }
    let span = |(positions, reg, is_splinter): &(Range<Position>, Reg, bool)| RegisterSpan {
        positions: positions.clone(),
        register: format!("{reg:?}"),
        is_splinter: *is_splinter,
    };
    let live = tracker.spans.iter().filter(|&(value, _)| !ranges.intervals[value].is_empty());
    live.map(|(value, spans)| LiveRange {
        value: value.index(),
        intervals: ranges.intervals[value].iter().map(|interval| interval.start..interval.end).collect(),
        registers: spans.iter().map(span).collect(),
    })
    .collect()
}
