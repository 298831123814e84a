//! Completes an allocation: chooses where spill stores go, assigns stack slots, and converts the scan's output to
//! locations and moves.

use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};

use super::frequency::BlockFrequencies;
use super::groups::Groups;
use super::ranges::{Interval, IntervalSet, Position, Ranges};
use super::scan::{Assignment, ValueRegister};
use super::{Allocation, Location, Move, Step, resolve_parallel_moves};
use crate::index::{Lists, Table};
use crate::lir::{Inst, Lir, SpillLocation, Value};

/// Holds one value while a cycle of moves through memory is broken.
const CYCLE_SLOT_BYTES: u32 = 32;

#[derive(Clone, Copy, Default)]
struct SpillStores {
    frequency: f32,
    in_hot_code: bool,
    count: u32,
}

pub(crate) fn assign_spills<T>(
    lir: &Lir<T>,
    frequencies: &BlockFrequencies,
    ranges: &Ranges,
    groups: &Groups,
    assignment: Assignment,
) -> Allocation {
    let split_stores =
        assignment.splits.iter().filter(|split| split.to.is_none()).map(|split| (split.value, split.block));
    let edge_stores = assignment.edge_moves.iter().filter(|edge| edge.to.is_none() && edge.source == edge.target);
    let mut stores = Table::filled(lir.values.len(), SpillStores::default());
    let mut spilled: Vec<Value> =
        lir.phis.iter().copied().filter(|&phi| assignment.definitions[phi].is_none()).collect();
    for (value, block) in split_stores.chain(edge_stores.map(|edge| (edge.source, edge.block))) {
        let entry = &mut stores[value];
        entry.count += 1;
        if entry.count == 1 {
            spilled.push(value);
        }
        entry.frequency += frequencies.frequency[block];
        entry.in_hot_code |= !frequencies.is_cold[block];
    }
    // An SSA value never changes, so one store at its definition can replace all its other spill stores.
    let early_store = |value: Value| {
        assignment.definitions[value].filter(|definition| {
            let may_move = stores[value].in_hot_code || frequencies.is_cold[definition.block];
            // Frequencies are estimates, and one store is less code than several.
            let split_cost = stores[value].frequency * stores[value].count.min(3) as f32 * 1.01;
            stores[value].count > 0 && may_move && frequencies.frequency[definition.block] <= split_cost
        })
    };
    let (offsets, mut spill_bytes) = assign_slots(lir, ranges, groups, &spilled);
    let locate = |value: Value, register: ValueRegister| match (register, lir.values[value].spill_location) {
        (Some(reg), _) | (None, SpillLocation::Reserved(reg)) => Location::Register(reg),
        (None, SpillLocation::Constant(constant)) => Location::Constant(constant),
        (None, SpillLocation::Stack) => Location::Stack(offsets[groups[value]]),
    };
    let make_move = |source, from, target, to| Move {
        from: locate(source, from),
        to: locate(target, to),
        repr: lir.values[target].repr,
    };

    let mut steps: Vec<(Inst, Step)> = Vec::with_capacity(assignment.splits.len() + assignment.edge_moves.len());
    for &value in &spilled {
        if let Some(definition) = early_store(value) {
            steps.push((definition.before, Step::Move(make_move(value, Some(definition.reg), value, None))));
        }
    }
    for split in assignment.splits.iter().filter(|split| split.to.is_some() || early_store(split.value).is_none()) {
        steps.push((split.before, Step::Move(make_move(split.value, split.from, split.value, split.to))));
    }
    let (cycle_slot, mut needs_cycle_slot) = (Location::Stack(-((spill_bytes + CYCLE_SLOT_BYTES) as i32)), false);
    let mut parallel = Vec::new();
    for edge in assignment.edge_moves.chunk_by(|a, b| a.block == b.block) {
        let needed = edge.iter().filter(|m| m.to.is_some() || m.source != m.target || early_store(m.source).is_none());
        parallel.clear();
        parallel.extend(needed.map(|m| make_move(m.source, m.from, m.target, m.to)));
        let jump = lir.last_inst(edge[0].block);
        let temporary = || {
            needs_cycle_slot = true;
            cycle_slot
        };
        resolve_parallel_moves(&mut parallel, temporary, |step| steps.push((jump, step)));
    }
    spill_bytes += if needs_cycle_slot { CYCLE_SLOT_BYTES } else { 0 };

    Allocation {
        operands: lir
            .operands
            .iter()
            .zip(&assignment.operands)
            .map(|(operand, &register)| locate(operand.value, register))
            .collect(),
        steps: Lists::group(lir.insts.len(), steps.iter().copied()),
        state_locations: assignment.state_locations.iter().map(|&(value, register)| locate(value, register)).collect(),
        guard_locations: assignment.guard_locations,
        splinters: Lists::group(lir.blocks.len(), assignment.splinters.iter().copied()),
        spill_bytes,
        used_registers: assignment.used_registers,
    }
}

struct Slot {
    /// The distance below the frame pointer.
    depth: u32,
    coverage: IntervalSet,
}

/// The number of existing slots that a group tries before it gets a new one, which bounds the time.
const MAX_SLOT_PROBES: usize = 12;

/// Gives each spilled group an offset, sharing slots between groups that are never live together.
fn assign_slots<T>(lir: &Lir<T>, ranges: &Ranges, groups: &Groups, spilled: &[Value]) -> (Table<Value, i32>, u32) {
    let of_value = |&value: &Value| ranges.intervals[value].iter().map(move |&interval| (groups[value], interval));
    let mut intervals: Vec<(Value, Interval)> = spilled.iter().flat_map(of_value).collect();
    intervals.sort_unstable();
    let mut by_group: Vec<_> = intervals.chunk_by(|a, b| a.0 == b.0).collect();
    by_group.sort_by_key(|group| group[0].1.start);

    let mut offsets = Table::filled(lir.values.len(), 0);
    let mut slots: Vec<Slot> = Vec::new();
    // For each size, the slots by the position until which they are known to be busy.
    let mut queues: [BinaryHeap<Reverse<(Position, usize)>>; 3] = Default::default();
    let mut total = lir.reserved_bytes;
    for members in by_group {
        let (group, first) = members[0];
        let bytes = lir.values[group].repr.bytes().max(8);
        let queue = &mut queues[bytes.ilog2() as usize - 3];
        let mut free = None;
        for _ in 0..MAX_SLOT_PROBES {
            let Some(Reverse((_, slot))) = queue.peek_mut().filter(|top| top.0.0 <= first.start).map(PeekMut::pop)
            else {
                break;
            };
            let coverage = &slots[slot].coverage;
            if members.iter().all(|&(_, interval)| coverage.find_overlap(interval).is_none()) {
                free = Some(slot);
                break;
            }
            queue.push(Reverse((coverage.find_overlap(first).unwrap_or(first.start + 1), slot)));
        }
        let slot = free.unwrap_or_else(|| {
            total = (total + bytes).next_multiple_of(bytes.min(16));
            slots.push(Slot { depth: total, coverage: IntervalSet::default() });
            slots.len() - 1
        });
        slots[slot].coverage.extend(members.iter().map(|&(_, interval)| interval));
        queue.push(Reverse((first.end, slot)));
        offsets[group] = -(slots[slot].depth as i32);
    }
    (offsets, total.next_multiple_of(16))
}
