//! Chooses the register assignment at the start of each block, and resolves the differences across each edge with
//! moves.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::ranges::{Interval, Position, early_position};
use super::scan::{Definition, EdgeMove, FAR_USE_PENALTY, LinearScan, Occupant, ValueRegister};
use crate::graph::{Block, Loop};
use crate::lir::{RegSet, Role, Span, SpillLocation, Value};

/// The number of registers in each class that a loop header leaves free for the loop's instructions.
const WORKING_REGISTERS: usize = 2;

/// If calls run in at least this fraction of its iterations, a loop keeps in registers only the values that it reads
/// before its first call.
const FREQUENT_CALL_RATIO: f32 = 0.4;

impl<T> LinearScan<'_, T> {
    pub(crate) fn begin_block(&mut self) {
        let (lir, block) = (self.lir, self.block);
        let predecessors = lir.graph.predecessors(block);
        let weight = |from: Block| self.frequencies.frequency[from] * (4 + self.end_state(from).len()) as f32;
        let allocated = predecessors.iter().copied().filter(|&from| self.at_end[from].is_some());
        if let Some(primary) = allocated.max_by(|&a, &b| weight(a).total_cmp(&weight(b))) {
            match self.cfg.loop_headed_by(block) {
                Some(id) => self.begin_loop(id, primary),
                None if predecessors.len() > 1 => self.begin_merge(primary),
                None => {
                    self.inherit_registers(primary, |_, _| true);
                    self.assign_phis(primary);
                }
            }
        }
        for &phi in lir.block_phis(block) {
            self.out.definitions[phi] =
                self.value_registers[phi].map(|reg| Definition { before: self.inst, block, reg });
        }
        if predecessors.len() > 1 || !lir.block_phis(block).is_empty() {
            self.at_start[block] = self.snapshot_registers();
        }
        if self.frequencies.is_cold[block] {
            let ranges = self.occupied.iter().map(|reg| self.occupants[reg.index()]);
            self.out.splinters.extend(ranges.filter(|&value| lir.is_variable(value)).map(|value| (block, value)));
        }
    }

    pub(crate) fn end_block(&mut self) {
        self.at_end[self.block] = Some(self.snapshot_registers());
        self.occupied.iter().for_each(|reg| self.release_register(reg));
    }

    fn snapshot_registers(&mut self) -> Span {
        let start = self.saved_occupants.len();
        let entry = |reg: crate::lir::Reg| Occupant {
            value: self.occupants[reg.index()],
            reg,
            dirty: self.dirty.contains(reg),
        };
        self.saved_occupants.extend(self.occupied.iter().map(entry));
        Span::new(start, self.saved_occupants.len())
    }

    fn end_state(&self, block: Block) -> &[Occupant] {
        &self.saved_occupants[self.at_end[block].unwrap_or_default().range()]
    }

    fn occupant_at_end(&self, block: Block, value: Value) -> Option<Occupant> {
        self.end_state(block).iter().copied().find(|entry| entry.value == value)
    }

    /// Whether `value` is live into the block that begins at `start`. The previous iteration's value of a loop phi is
    /// not.
    fn is_live_in(&self, value: Value, start: Position) -> bool {
        match self.ranges.intervals[value] {
            [only] => only.start < start && start < only.end,
            [first, ..] => first.start < start && self.ranges.live_until(value, start).is_some(),
            [] => false,
        }
    }

    /// Assigns each live value that `keep` accepts the register that it has at the end of `from`.
    fn inherit_registers(&mut self, from: Block, keep: impl Fn(&Self, &mut Occupant) -> bool) {
        let start = early_position(self.inst);
        for index in self.at_end[from].unwrap_or_default().range() {
            let mut entry = self.saved_occupants[index];
            let needed = if self.lir.is_variable(entry.value) {
                self.is_live_in(entry.value, start)
            } else {
                self.next_use_distance(entry.value, start) < FAR_USE_PENALTY
            };
            if needed && keep(self, &mut entry) {
                self.assign_register(entry, start);
            }
        }
    }

    fn begin_merge(&mut self, primary: Block) {
        let (predecessors, start) = (self.lir.graph.predecessors(self.block), early_position(self.inst));
        self.inherit_registers(primary, |scan, entry| {
            let mut is_in_all_predecessors = true;
            for &other in predecessors.iter().filter(|&&from| from != primary && scan.at_end[from].is_some()) {
                let other_entry = scan.occupant_at_end(other, entry.value);
                is_in_all_predecessors &= other_entry.is_some();
                entry.dirty |= other_entry.is_some_and(|other_entry| other_entry.dirty);
            }
            is_in_all_predecessors || scan.lir.is_variable(entry.value) && scan.is_used_before_call(entry.value, start)
        });
        self.assign_phis(primary);
    }

    /// Assigns each phi the register of its input from `primary` if that is free, or else another free register if that
    /// is profitable.
    fn assign_phis(&mut self, primary: Block) {
        let start = early_position(self.inst);
        let edges = self.lir.block_phi_inputs(primary);
        edges.iter().for_each(|edge| self.inherit_input_register(edge.phi, edge.input, primary));
        for edge in edges {
            let stays_spilled = self.groups[edge.phi] == self.groups[edge.input]
                && self.occupant_at_end(primary, edge.input).is_none()
                && !self.is_used_before_call(edge.phi, start);
            if self.value_registers[edge.phi].is_none() && !stays_spilled {
                self.assign_free_register(edge.phi, true);
            }
        }
    }

    /// Assigns `phi` the register that `input` has at the end of `from`, if that is free.
    fn inherit_input_register(&mut self, phi: Value, input: Value, from: Block) {
        if let Some(entry) = self.occupant_at_end(from, input).filter(|entry| !self.occupied.contains(entry.reg)) {
            self.assign_register(Occupant { value: phi, reg: entry.reg, dirty: true }, early_position(self.inst));
        }
    }

    fn assign_free_register(&mut self, value: Value, dirty: bool) {
        if let Some(reg) = self.choose_free_register(value, RegSet::EMPTY, None) {
            self.assign_register(Occupant { value, reg, dirty }, early_position(self.inst));
        }
    }

    /// Chooses the registers at a loop header. The back edge must restore this assignment, so a value gets a register
    /// only if it is likely to keep it; the other live ranges are split before the loop.
    fn begin_loop(&mut self, id: Loop, primary: Block) {
        let (lir, liveness) = (self.lir, &self.ranges.loops[id]);
        let first_call = self.ranges.next_call[self.inst].filter(|&call| early_position(call) < liveness.interval.end);
        let has_frequent_calls =
            liveness.call_frequency >= FREQUENT_CALL_RATIO * self.frequencies.frequency[self.block];
        let frequent_call = if has_frequent_calls { first_call } else { None };
        let window_end = frequent_call.map_or(liveness.interval.end, |call| early_position(call) + 1);
        let window = Interval { start: liveness.interval.start, end: window_end };

        // Values are ranked by their uses in the loop. A phi's uses count double, since a spilled phi is stored as well
        // as loaded.
        let mut ranked: Vec<(usize, Value, bool)> = Vec::new();
        ranked
            .extend(lir.block_phis(self.block).iter().map(|&phi| (self.count_uses_within(phi, window) * 4, phi, true)));
        let invariants = self.ranges.live_sets[liveness.live_in.range()].iter();
        ranked.extend(invariants.map(|&value| (self.count_uses_within(value, window) * 2, value, false)));
        if first_call.is_none() {
            ranked.extend(self.loop_constants(id).into_iter().map(|constant| (1, constant, false)));
        }
        ranked.retain(|&(rank, value, is_phi)| {
            rank > 0 || frequent_call.is_none() && (is_phi || self.occupant_at_end(primary, value).is_some())
        });
        ranked.sort_by_key(|&(rank, ..)| Reverse(rank));

        let totals = [RegSet::INTS, RegSet::FLOATS].map(|class| (self.registers.allocatable & class).len());
        let spare = [0, 1].map(|class| totals[class].saturating_sub(liveness.pressure[class]));
        let (mut chosen, mut invariants) = ([0; 2], [0; 2]);
        ranked.retain(|&(rank, value, is_phi)| {
            let class = usize::from(!lir.values[value].repr.is_int());
            let allowance = if rank > 2 { spare[class].max(WORKING_REGISTERS) } else { spare[class] };
            let fits = (is_phi || invariants[class] < allowance)
                && (chosen[class] + WORKING_REGISTERS < totals[class] || !is_phi && invariants[class] < spare[class]);
            chosen[class] += usize::from(fits);
            invariants[class] += usize::from(fits && !is_phi);
            fits
        });

        let is_chosen = |value| ranked.iter().any(|&(_, other, _)| other == value);
        let survives_calls = |reg| frequent_call.is_some_and(|call| !lir.insts[call].clobbers.contains(reg));
        self.inherit_registers(primary, |scan, entry| {
            is_chosen(entry.value)
                || survives_calls(entry.reg) && scan.count_uses_within(entry.value, liveness.interval) > 0
        });
        for edge in lir.block_phi_inputs(primary).iter().filter(|edge| is_chosen(edge.phi)) {
            self.inherit_input_register(edge.phi, edge.input, primary);
        }
        for &(_, value, is_phi) in &ranked {
            if self.value_registers[value].is_none() {
                self.assign_free_register(value, is_phi);
            }
        }
        self.loop_registers[id] = self.occupied;
        for reg in self.occupied.iter() {
            self.group_registers[self.groups[self.occupants[reg.index()]]] = Some(reg);
        }
    }

    fn count_uses_within(&self, value: Value, window: Interval) -> usize {
        let uses = if self.frequencies.is_cold[self.block] { &self.ranges.cold_uses } else { &self.ranges.hot_uses };
        let before = |position| uses[value].partition_point(|&used| used < position);
        before(window.end) - before(window.start)
    }

    /// Constants that an innermost loop needs in registers.
    fn loop_constants(&self, id: Loop) -> SmallVec<[Value; 16]> {
        let lir = self.lir;
        let mut constants = SmallVec::new();
        let blocks = if self.cfg.loop_info(id).is_innermost { self.cfg.loop_blocks(id) } else { &[] };
        let insts =
            blocks.iter().filter(|&&block| !self.frequencies.is_cold[block]).flat_map(|&block| lir.block_insts(block));
        for operand in insts.flat_map(|inst| lir.inst_operands(inst)).filter(|operand| operand.role == Role::Register) {
            let is_constant = matches!(lir.values[operand.value].spill_location, SpillLocation::Constant(_));
            if is_constant && constants.len() < constants.inline_size() && !constants.contains(&operand.value) {
                constants.push(operand.value);
            }
        }
        constants
    }

    /// Adds the resolution moves before the closing jump of `block`. A successor with no other predecessor and no phis
    /// needs none.
    pub(crate) fn resolve_edge(&mut self, block: Block) {
        let lir = self.lir;
        let &[next] = lir.graph.successors(block) else { return };
        if lir.graph.predecessors(next).len() == 1 && lir.block_phis(next).is_empty() {
            return;
        }
        let start = lir.block_interval(next).start;
        let (exit_state, entry_state) = (
            &self.saved_occupants[self.at_end[block].unwrap_or_default().range()],
            &self.saved_occupants[self.at_start[next].range()],
        );
        let find = |state: &[Occupant], value| state.iter().copied().find(|entry| entry.value == value);
        let register_of = |state, value| -> ValueRegister { find(state, value).map(|entry| entry.reg) };
        let mut moves: SmallVec<[EdgeMove; 16]> = SmallVec::new();
        let mut add = |source, target, to| {
            moves.push(EdgeMove { block, source, from: register_of(exit_state, source), target, to })
        };

        for entry in
            entry_state.iter().filter(|entry| !lir.is_variable(entry.value) || self.is_live_in(entry.value, start))
        {
            if register_of(exit_state, entry.value) != Some(entry.reg) {
                add(entry.value, entry.value, Some(entry.reg));
            }
        }
        for entry in exit_state.iter().filter(|entry| entry.dirty && self.is_live_in(entry.value, start)) {
            if find(entry_state, entry.value).is_none_or(|other_entry| !other_entry.dirty) {
                add(entry.value, entry.value, None);
            }
        }
        for edge in lir.block_phi_inputs(block) {
            match self.out.definitions[edge.phi] {
                Some(definition) => add(edge.input, edge.phi, Some(definition.reg)),
                None if self.groups[edge.input] != self.groups[edge.phi] => add(edge.input, edge.phi, None),
                // The phi and its input share a spill slot, so this is an ordinary spill of the input.
                None if find(exit_state, edge.input).is_some_and(|entry| entry.dirty) => {
                    add(edge.input, edge.input, None)
                }
                None => {}
            }
        }
        self.out.edge_moves.extend(moves);
    }
}
