//! Liveness analysis: builds live ranges, use positions and register hints in one backward pass (Wimmer and Franz,
//! 2010).
//!
//! A value that is live into a loop is live throughout it, so no fixed-point iteration is needed.

use std::collections::BTreeMap;

use super::frequency::BlockFrequencies;
use crate::graph::{Block, Cfg, Loop};
use crate::index::{Lists, Table};
use crate::lir::{Inst, Lir, Reg, Role, Span, Value};

/// Each instruction has two positions: early reads happen at the first, late reads and writes at the second.
pub(crate) type Position = u32;

pub(crate) fn early_position(inst: Inst) -> Position {
    inst.index() as Position * 2
}

pub(crate) fn late_position(inst: Inst) -> Position {
    early_position(inst) + 1
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(crate) struct Interval {
    pub(crate) start: Position,
    pub(crate) end: Position,
}

/// A set of disjoint intervals, as a map from start to end.
#[derive(Default)]
pub(crate) struct IntervalSet(BTreeMap<Position, Position>);

impl IntervalSet {
    /// The end of the last interval in the set that overlaps `interval`.
    pub(crate) fn find_overlap(&self, interval: Interval) -> Option<Position> {
        self.0.range(..interval.end).next_back().map(|(_, &end)| end).filter(|&end| end > interval.start)
    }

    pub(crate) fn extend(&mut self, intervals: impl Iterator<Item = Interval>) {
        self.0.extend(intervals.map(|interval| (interval.start, interval.end)));
    }

    pub(crate) fn intervals(&self) -> impl ExactSizeIterator<Item = Interval> + '_ {
        self.0.iter().map(|(&start, &end)| Interval { start, end })
    }
}

impl<T> Lir<'_, T> {
    pub(super) fn block_interval(&self, block: Block) -> Interval {
        let insts = self.blocks[block].insts;
        Interval { start: insts.start * 2, end: insts.end * 2 }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Hint {
    pub(crate) fixed: Option<Reg>,
    /// The last value in the chain of two-address instructions that starts at this value.
    pub(crate) tied_result: Option<Value>,
}

#[derive(Clone)]
pub(crate) struct LoopLiveness {
    pub(crate) interval: Interval,
    pub(crate) live_in: Span,
    /// The maximum numbers of simultaneously live integer and float values that are defined inside the loop.
    pub(crate) pressure: [usize; 2],
    /// The summed frequency of the calls in the loop's hot blocks.
    pub(crate) call_frequency: f32,
}

pub(crate) struct Ranges {
    /// Sorted and disjoint. Empty for constants.
    pub(crate) intervals: Lists<Value, Interval>,
    /// The sorted positions of the uses, outside deferred blocks, that benefit from a register.
    pub(crate) hot_uses: Lists<Value, Position>,
    pub(crate) cold_uses: Lists<Value, Position>,
    pub(crate) hints: Table<Value, Hint>,
    pub(crate) loops: Table<Loop, LoopLiveness>,
    pub(crate) live_sets: Vec<Value>,
    /// The next call at or after each instruction: in hot blocks for a hot instruction, and in deferred blocks for a
    /// deferred one.
    pub(crate) next_call: Table<Inst, Option<Inst>>,
}

/// An instruction that clobbers more registers than this counts as a call.
const MAX_NON_CALL_CLOBBERS: usize = 4;

/// The analysis takes time proportional to the number of blocks times the values live in each. These limits bound its
/// time and its memory.
const MAX_WORK: usize = 1 << 29;
const MAX_ENTRIES: usize = 1 << 23;

impl Ranges {
    /// `None` if too many values are live across too many blocks.
    pub(crate) fn build<T>(lir: &Lir<T>, cfg: &Cfg, frequencies: &BlockFrequencies) -> Option<Self> {
        let loop_liveness = |id| {
            let blocks = cfg.loop_blocks(id);
            let [first, last] = [0, blocks.len() - 1].map(|position| lir.block_interval(blocks[position]));
            let interval = Interval { start: first.start, end: last.end };
            LoopLiveness { interval, live_in: Span::default(), pressure: [0; 2], call_frequency: 0.0 }
        };
        let mut analysis = LivenessAnalysis {
            lir,
            states: Table::filled(lir.values.len(), ValueState::default()),
            live: Vec::new(),
            intervals: Vec::with_capacity(lir.values.len()),
            uses: [Vec::with_capacity(lir.operands.len()), Vec::new()],
            hints: Table::filled(lir.values.len(), Hint::default()),
            loops: cfg.loops().map(loop_liveness).collect(),
            live_sets: Vec::new(),
            live_in: Table::filled(lir.blocks.len(), Span::default()),
            next_call: Table::filled(lir.insts.len(), None),
            latest_call: [None; 2],
            loop_start: Position::MAX,
            pressure: [0; 2],
        };
        if cfg.loop_count() != 0 {
            analysis.record_definitions();
        }
        let mut work = 0;
        for &block in lir.order.iter().rev() {
            analysis.visit_block(block, cfg, frequencies);
            work += lir
                .graph
                .successors(block)
                .iter()
                .chain([&block])
                .map(|&next| analysis.live_in[next].range().len())
                .sum::<usize>();
            if analysis.live_sets.len() > 2 * MAX_ENTRIES {
                work += lir.order.len();
                analysis.compact_live_sets(cfg, cfg.position(block))?;
            }
            if work > MAX_WORK || analysis.intervals.len() > MAX_ENTRIES {
                return None;
            }
        }

        let count = lir.values.len();
        let [hot_uses, cold_uses] = analysis.uses.map(|uses| Lists::group(count, uses.iter().rev().copied()));
        let kept = analysis.intervals.iter().rev().filter(|entry| entry.interval.start != entry.interval.end);
        let intervals = Lists::group(count, kept.map(|entry| (entry.value, entry.interval)));
        let LivenessAnalysis { hints, loops, live_sets, next_call, .. } = analysis;
        Some(Self { intervals, hot_uses, cold_uses, hints, loops, live_sets, next_call })
    }

    /// The end of the interval that covers `position`, if the value is live there.
    #[inline]
    pub(crate) fn live_until(&self, value: Value, position: Position) -> Option<Position> {
        let intervals = &self.intervals[value];
        let interval = match intervals.first() {
            Some(first) if position < first.end => first,
            _ => intervals.get(intervals.partition_point(|interval| interval.end <= position))?,
        };
        (interval.start <= position).then_some(interval.end)
    }
}

#[derive(Clone, Copy, Default)]
struct ValueState {
    /// The end of the value's live interval in the current block; 0 while the value is not live.
    end: Position,
    defined: Position,
    /// The index in `intervals` of the value's earliest interval so far.
    earliest: Option<u32>,
}

struct IntervalEntry {
    value: Value,
    interval: Interval,
    later: Option<u32>,
}

struct LivenessAnalysis<'a, T> {
    lir: &'a Lir<'a, T>,
    states: Table<Value, ValueState>,
    /// The values that were live somewhere in the current block.
    live: Vec<Value>,
    intervals: Vec<IntervalEntry>,
    uses: [Vec<(Value, Position)>; 2],
    hints: Table<Value, Hint>,
    loops: Table<Loop, LoopLiveness>,
    live_sets: Vec<Value>,
    live_in: Table<Block, Span>,
    next_call: Table<Inst, Option<Inst>>,
    latest_call: [Option<Inst>; 2],
    loop_start: Position,
    pressure: [usize; 2],
}

impl<T> LivenessAnalysis<'_, T> {
    fn record_definitions(&mut self) {
        let lir = self.lir;
        for &block in lir.order {
            lir.block_phis(block).iter().for_each(|&phi| self.states[phi].defined = lir.block_interval(block).start);
            for inst in lir.block_insts(block) {
                for operand in lir.inst_operands(inst).iter().filter(|operand| !operand.is_read()) {
                    self.states[operand.value].defined = late_position(inst);
                }
            }
        }
    }

    /// Compacts `live_sets`, keeping the sets of loop headers and of blocks with a predecessor before `position`.
    /// Returns `None` if more than `MAX_ENTRIES` entries remain.
    fn compact_live_sets(&mut self, cfg: &Cfg, position: usize) -> Option<()> {
        let mut kept = Vec::new();
        for &block in &self.lir.order[position..] {
            let (header_of, start) = (cfg.loop_headed_by(block), kept.len());
            if header_of.is_some()
                || self.lir.graph.predecessors(block).iter().any(|&from| cfg.position(from) < position)
            {
                kept.extend_from_slice(&self.live_sets[self.live_in[block].range()]);
            }
            self.live_in[block] = Span::new(start, kept.len());
            if let Some(id) = header_of {
                self.loops[id].live_in = self.live_in[block];
            }
        }
        (kept.len() <= MAX_ENTRIES).then(|| self.live_sets = kept)
    }

    fn visit_block(&mut self, block: Block, cfg: &Cfg, frequencies: &BlockFrequencies) {
        let lir = self.lir;
        let (span, cold, enclosing_loop) =
            (lir.block_interval(block), frequencies.is_cold[block], cfg.innermost_loop(block));
        self.loop_start = enclosing_loop.map_or(Position::MAX, |id| self.loops[id].interval.start);
        self.pressure = [0; 2];
        for &next in lir.graph.successors(block) {
            self.live_in[next].range().for_each(|index| _ = self.make_live(self.live_sets[index], span.end));
        }
        for edge in lir.block_phi_inputs(block) {
            self.make_live(edge.input, span.end);
            if lir.is_variable(edge.input) {
                self.uses[usize::from(cold)].push((edge.input, span.end - 1));
            }
        }
        let (mut peak, mut calls, mut live_state) = (self.pressure, 0.0, None);
        for inst in lir.block_insts(block).rev() {
            if lir.insts[inst].clobbers.len() > MAX_NON_CALL_CLOBBERS {
                self.latest_call[usize::from(cold)] = Some(inst);
                calls += frequencies.frequency[block];
            }
            self.next_call[inst] = self.latest_call[usize::from(cold)];
            self.visit_inst(inst, cold, &mut live_state);
            peak = [0, 1].map(|class| peak[class].max(self.pressure[class]));
        }
        lir.block_phis(block).iter().for_each(|&phi| self.define(phi, span.start));

        let header_of = cfg.loop_headed_by(block);
        let first = self.live_sets.len();
        while let Some(value) = self.live.pop() {
            let end = std::mem::take(&mut self.states[value].end);
            if end != 0 {
                let end = header_of.map_or(end, |id| self.loops[id].interval.end);
                self.add_interval(value, span.start, end);
                self.live_sets.push(value);
            }
        }
        self.live_in[block] = Span::new(first, self.live_sets.len());

        if let Some(id) = enclosing_loop.filter(|&id| cold == frequencies.is_cold[cfg.loop_info(id).header]) {
            let liveness = &mut self.loops[id];
            liveness.pressure = [0, 1].map(|class| liveness.pressure[class].max(peak[class]));
            liveness.call_frequency += calls;
        }
        if let Some(id) = header_of {
            self.loops[id].live_in = self.live_in[block];
            if let Some(parent) =
                cfg.loop_info(id).parent.filter(|&parent| cold == frequencies.is_cold[cfg.loop_info(parent).header])
            {
                let (inner, outer) = (self.loops[id].clone(), &mut self.loops[parent]);
                outer.pressure = [0, 1].map(|class| outer.pressure[class].max(inner.pressure[class] + 2));
                outer.call_frequency += inner.call_frequency;
            }
        }
    }

    /// `live_state` is a range of frame state operands that are all live already, so that consecutive guards with the
    /// same frame state do not visit them again.
    fn visit_inst(&mut self, inst: Inst, cold: bool, live_state: &mut Option<Span>) {
        let lir = self.lir;
        let operands = lir.inst_operands(inst);
        let mut result = None;
        for operand in operands.iter().filter(|operand| !operand.is_read()) {
            self.define(operand.value, late_position(inst));
            if operand.role == Role::Result {
                result.get_or_insert(operand.value);
            }
        }
        if let Some(guard) = lir.insts[inst].guard
            && live_state.replace(lir.guards[guard].state_operands) != Some(lir.guards[guard].state_operands)
        {
            for state_operand in lir
                .guard_operands(guard)
                .iter()
                .filter(|state_operand| Some(state_operand.value) != lir.guards[guard].restored)
            {
                self.make_live(state_operand.value, late_position(inst) + 1);
            }
        }
        for operand in operands.iter().filter(|operand| operand.is_read() && operand.late) {
            self.make_live(operand.value, late_position(inst) + 1);
        }
        for operand in operands.iter().filter(|operand| operand.is_read()) {
            let value = operand.value;
            let dies = self.make_live(value, late_position(inst));
            if operand.role == Role::Register || operand.role != Role::KeepAlive && lir.is_variable(value) {
                self.uses[usize::from(cold)].push((value, early_position(inst)));
            }
            if cold {
                continue;
            }
            if operand.fixed.is_some() {
                self.hints[value].fixed = operand.fixed;
            } else if dies
                && operand.tied
                && let Some(result) = result
            {
                self.hints[value].tied_result = self.hints[result].tied_result.or(Some(result));
            }
        }
    }

    /// Marks `value` as live up to `end`. Returns whether it was dead before, which makes this its last use on the
    /// path.
    #[inline]
    fn make_live(&mut self, value: Value, end: Position) -> bool {
        let state = &mut self.states[value];
        let is_last = state.end == 0 && self.lir.is_variable(value);
        if is_last {
            state.end = end;
            self.live.push(value);
            if state.defined >= self.loop_start {
                self.pressure[usize::from(!self.lir.values[value].repr.is_int())] += 1;
            }
        }
        is_last
    }

    fn define(&mut self, value: Value, start: Position) {
        let end = std::mem::take(&mut self.states[value].end);
        if end != 0 && start >= self.loop_start {
            self.pressure[usize::from(!self.lir.values[value].repr.is_int())] -= 1;
        }
        self.add_interval(value, start, end.max(start + 1));
    }

    /// Adds an interval before all other intervals of `value`, and merges those that it overlaps or adjoins.
    fn add_interval(&mut self, value: Value, start: Position, mut end: Position) {
        let (mut later, mut reused) = (self.states[value].earliest, None);
        while let Some(index) = later.filter(|&index| self.intervals[index as usize].interval.start <= end) {
            let entry = &mut self.intervals[index as usize];
            end = end.max(entry.interval.end);
            entry.interval.end = entry.interval.start;
            (later, reused) = (entry.later, Some(index));
        }
        let entry = IntervalEntry { value, interval: Interval { start, end }, later };
        match reused {
            Some(index) => self.intervals[index as usize] = entry,
            None => self.intervals.push(entry),
        }
        self.states[value].earliest = reused.or(Some(self.intervals.len() as u32 - 1));
    }
}
