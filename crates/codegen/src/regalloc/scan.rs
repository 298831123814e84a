//! The linear scan: assigns registers to the operands of each instruction, first in the hot blocks and then in the
//! deferred ones. It records the splits and edge moves that `spills` turns into code.

use super::Registers;
use super::frequency::BlockFrequencies;
use super::groups::Groups;
use super::ranges::{Position, Ranges, early_position, late_position};
use crate::graph::{Block, Cfg, Loop};
use crate::index::Table;
use crate::lir::{FrameStateOperand, Guard, Inst, Lir, Operand, Reg, RegSet, Role, Span, SpillLocation, Value};

/// The register that holds a value, or `None` if the value is in its [`SpillLocation`].
pub(crate) type ValueRegister = Option<Reg>;

/// A move of one value between two locations. A move to `None` is a spill store.
#[derive(Clone, Copy)]
pub(crate) struct Split {
    pub(crate) before: Inst,
    pub(crate) block: Block,
    pub(crate) value: Value,
    pub(crate) from: ValueRegister,
    pub(crate) to: ValueRegister,
}

/// One part of the parallel move on the edge out of `block`. `source` and `target` differ for a phi.
#[derive(Clone, Copy)]
pub(crate) struct EdgeMove {
    pub(crate) block: Block,
    pub(crate) source: Value,
    pub(crate) from: ValueRegister,
    pub(crate) target: Value,
    pub(crate) to: ValueRegister,
}

/// A value that a register holds at the start or end of a block.
#[derive(Clone, Copy)]
pub(crate) struct Occupant {
    pub(crate) value: Value,
    pub(crate) reg: Reg,
    /// The value is not in its spill location yet.
    pub(crate) dirty: bool,
}

/// The earliest point at which a value that is defined in a register can be spilled.
#[derive(Clone, Copy)]
pub(crate) struct Definition {
    pub(crate) before: Inst,
    pub(crate) block: Block,
    pub(crate) reg: Reg,
}

pub(crate) struct Assignment {
    pub(crate) operands: Vec<ValueRegister>,
    pub(crate) splits: Vec<Split>,
    /// The moves of one block are contiguous.
    pub(crate) edge_moves: Vec<EdgeMove>,
    pub(crate) definitions: Table<Value, Option<Definition>>,
    pub(crate) guard_locations: Table<Guard, Span>,
    pub(crate) state_locations: Vec<(Value, ValueRegister)>,
    pub(crate) splinters: Vec<(Block, Value)>,
    pub(crate) used_registers: RegSet,
    pub(crate) boundaries: Boundaries,
}

/// The register contents at the start of each merge block and at the end of each block.
#[derive(Default)]
pub(crate) struct Boundaries {
    pub(crate) saved_occupants: Vec<Occupant>,
    pub(crate) at_start: Table<Block, Span>,
    pub(crate) at_end: Table<Block, Option<Span>>,
}

/// The penalty that is added to a use distance for leaving a loop, or for returning from deferred code.
pub(crate) const FAR_USE_PENALTY: u64 = 1 << 32;

pub(crate) struct LinearScan<'a, T> {
    pub(crate) lir: &'a Lir<'a, T>,
    pub(crate) cfg: &'a Cfg,
    pub(crate) registers: &'a Registers,
    pub(crate) frequencies: &'a BlockFrequencies,
    pub(crate) ranges: &'a Ranges,
    pub(crate) groups: &'a Groups,
    pub(crate) out: Assignment,

    pub(crate) block: Block,
    pub(crate) inst: Inst,
    pub(crate) value_registers: Table<Value, ValueRegister>,
    pub(crate) occupants: [Value; Reg::COUNT],
    /// The end of the current live interval of each register's occupant.
    ends: [Position; Reg::COUNT],
    pub(crate) occupied: RegSet,
    pub(crate) dirty: RegSet,
    /// The register that each group had at the latest loop header, or else the first that it was assigned.
    pub(crate) group_registers: Table<Value, Option<Reg>>,
    /// The registers that are occupied at each loop's header, which its back edge must restore.
    pub(crate) loop_registers: Table<Loop, RegSet>,
    /// The last recorded range of frame state operands and the range of their locations. Cleared when a value moves.
    recorded_state: Option<(Span, Span)>,

    pub(crate) saved_occupants: Vec<Occupant>,
    pub(crate) at_start: Table<Block, Span>,
    pub(crate) at_end: Table<Block, Option<Span>>,
}

pub(crate) fn run_linear_scan<T>(
    lir: &Lir<T>,
    cfg: &Cfg,
    registers: &Registers,
    frequencies: &BlockFrequencies,
    ranges: &Ranges,
    groups: &Groups,
) -> Assignment {
    let out = Assignment {
        operands: vec![None; lir.operands.len()],
        splits: Vec::new(),
        edge_moves: Vec::new(),
        definitions: Table::filled(lir.values.len(), None),
        guard_locations: Table::filled(lir.guards.len(), Span::default()),
        state_locations: Vec::with_capacity(lir.state_operands.len()),
        splinters: Vec::new(),
        used_registers: RegSet::EMPTY,
        boundaries: Default::default(),
    };
    let mut scan = LinearScan {
        lir,
        cfg,
        registers,
        frequencies,
        ranges,
        groups,
        out,
        block: lir.graph.entry(),
        inst: Inst::new(0),
        value_registers: Table::filled(lir.values.len(), None),
        occupants: [Value::new(0); Reg::COUNT],
        ends: [0; Reg::COUNT],
        occupied: RegSet::EMPTY,
        dirty: RegSet::EMPTY,
        group_registers: Table::filled(lir.values.len(), None),
        loop_registers: Table::filled(cfg.loop_count(), RegSet::EMPTY),
        recorded_state: None,
        saved_occupants: Vec::with_capacity(lir.order.len() * 8),
        at_start: Table::filled(lir.blocks.len(), Span::default()),
        at_end: Table::filled(lir.blocks.len(), None),
    };
    for cold in [false, true] {
        for &block in lir.order.iter().filter(|&&block| frequencies.is_cold[block] == cold) {
            (scan.block, scan.inst) = (block, Inst::new(lir.blocks[block].insts.start as usize));
            scan.recorded_state = None;
            scan.begin_block();
            lir.block_insts(block).for_each(|inst| scan.allocate_inst(inst));
            scan.end_block();
        }
    }
    lir.order.iter().for_each(|&block| scan.resolve_edge(block));
    Assignment {
        boundaries: Boundaries { saved_occupants: scan.saved_occupants, at_start: scan.at_start, at_end: scan.at_end },
        ..scan.out
    }
}

impl<T> LinearScan<'_, T> {
    fn allocate_inst(&mut self, inst: Inst) {
        self.inst = inst;
        let lir = self.lir;
        let data = &lir.insts[inst];
        let operands = || data.operands.range().zip(lir.inst_operands(inst).iter().copied());

        // A reload must not evict another operand of the instruction.
        let mut locked = RegSet::EMPTY;
        operands().filter_map(|(_, operand)| self.value_registers[operand.value]).for_each(|reg| locked.insert(reg));
        for (index, operand) in operands().filter(|(_, operand)| operand.is_read() && !operand.late) {
            self.out.operands[index] = self.allocate_use(operand, &mut locked, RegSet::EMPTY);
        }
        for reg in (data.clobbers & self.occupied).iter() {
            self.evacuate_clobbered(reg, locked | data.clobbers);
        }
        let mut taken = RegSet::EMPTY;
        for (index, operand) in operands().filter(|(_, operand)| operand.late || operand.role == Role::Temporary) {
            let location = if operand.late {
                self.allocate_use(operand, &mut locked, data.clobbers)
            } else {
                let reg = self.allocate_register(operand.value, locked | data.clobbers, None);
                locked.insert(reg);
                Some(reg)
            };
            self.out.operands[index] = location;
            if let Some(reg) = location {
                taken.insert(reg);
            }
        }

        let restored = data.guard.and_then(|guard| lir.guards[guard].restored);
        let restored = restored.filter(|&value| self.ranges.live_until(value, late_position(inst)).is_none());
        let restored = restored.map(|value| (value, self.value_registers[value]));
        self.release_dead_values(locked, late_position(inst));
        for (index, operand) in operands().filter(|(_, operand)| operand.role == Role::Result) {
            let ties = operands().filter(|(_, other)| other.tied).filter_map(|(other, _)| self.out.operands[other]);
            let tie = ties
                .filter(|&reg| !(self.occupied | taken).contains(reg))
                .min_by_key(|&reg| !self.is_hinted(operand.value, reg));
            let reg = self.allocate_register(operand.value, taken, operand.fixed.or(tie));
            self.out.operands[index] = Some(reg);
            self.assign_register(Occupant { value: operand.value, reg, dirty: true }, late_position(inst));
            self.out.definitions[operand.value] =
                Some(Definition { before: Inst::new(inst.index() + 1), block: self.block, reg });
            taken.insert(reg);
        }
        if let Some(guard) = data.guard {
            self.record_frame_state(guard, restored);
            taken = self.occupied;
        }
        self.release_dead_values(taken, late_position(inst) + 1);
    }

    fn allocate_use(&mut self, operand: Operand, locked: &mut RegSet, forbidden: RegSet) -> ValueRegister {
        let value = operand.value;
        if self.value_registers[value].is_none()
            && !matches!(self.lir.values[value].spill_location, SpillLocation::Reserved(_))
        {
            let excluded = *locked | forbidden;
            let has_free_register = || !self.free_registers(value, excluded).is_empty();
            let is_profitable = || {
                self.lir.is_variable(value)
                    && has_free_register()
                    && self.is_used_before_call(value, late_position(self.inst))
            };
            if operand.role == Role::Register || operand.role == Role::Any && is_profitable() {
                let reg = self.allocate_register(value, excluded, None);
                self.record_split(value, None, Some(reg));
                self.assign_register(Occupant { value, reg, dirty: false }, early_position(self.inst));
            }
        }
        self.value_registers[value].inspect(|&reg| locked.insert(reg))
    }

    /// Frees `reg`, which the instruction clobbers. If its value is still live, moves it to a free register or spills
    /// it.
    fn evacuate_clobbered(&mut self, reg: Reg, excluded: RegSet) {
        let value = self.occupants[reg.index()];
        let free_register = self.free_registers(value, excluded).first();
        match free_register {
            _ if self.ends[reg.index()] <= late_position(self.inst) || !self.lir.is_variable(value) => {
                self.release_register(reg)
            }
            Some(free_register) => {
                let dirty = self.dirty.contains(reg);
                self.release_register(reg);
                self.record_split(value, Some(reg), Some(free_register));
                self.assign_register(Occupant { value, reg: free_register, dirty }, early_position(self.inst));
            }
            None => self.evict(reg),
        }
    }

    /// Records the locations of the guard's frame state operands. `restored` is an input whose live range ended at this
    /// instruction, with the location in which the deopt exit restores it.
    fn record_frame_state(&mut self, guard: Guard, restored: Option<(Value, ValueRegister)>) {
        let data = self.lir.guards[guard];
        if self.recorded_state.is_none_or(|(operands, _)| operands != data.state_operands) {
            let start = self.out.state_locations.len();
            self.out.state_locations.extend(self.lir.guard_operands(guard).iter().map(
                |&FrameStateOperand { value, .. }| match restored {
                    Some((restored, location)) if restored == value => (value, location),
                    _ if self.lir.is_variable(value) => (value, self.value_registers[value]),
                    _ => (value, None),
                },
            ));
            self.recorded_state = Some((data.state_operands, Span::new(start, self.out.state_locations.len())));
        }
        self.out.guard_locations[guard] = self.recorded_state.unwrap_or_default().1;
    }

    fn record_split(&mut self, value: Value, from: ValueRegister, to: ValueRegister) {
        self.recorded_state = None;
        self.out.splits.push(Split { before: self.inst, block: self.block, value, from, to });
    }

    pub(crate) fn assign_register(&mut self, Occupant { value, reg, dirty }: Occupant, position: Position) {
        self.value_registers[value] = Some(reg);
        self.occupants[reg.index()] = value;
        self.ends[reg.index()] = self.ranges.live_until(value, position).unwrap_or(Position::MAX);
        self.occupied.insert(reg);
        if dirty {
            self.dirty.insert(reg);
        }
        self.group_registers[self.groups[value]].get_or_insert(reg);
        self.out.used_registers.insert(reg);
    }

    pub(crate) fn release_register(&mut self, reg: Reg) {
        self.value_registers[self.occupants[reg.index()]] = None;
        self.occupied.remove(reg);
        self.dirty.remove(reg);
    }

    /// Frees the registers in `among` whose values are not needed from `position` on.
    fn release_dead_values(&mut self, among: RegSet, position: Position) {
        for reg in (among & self.occupied).iter() {
            let end = self.ends[reg.index()];
            if end <= position
                || end == Position::MAX
                    && self.next_use_distance(self.occupants[reg.index()], position) >= FAR_USE_PENALTY
            {
                self.release_register(reg);
            }
        }
    }

    fn evict(&mut self, reg: Reg) {
        if self.dirty.contains(reg) {
            self.record_split(self.occupants[reg.index()], Some(reg), None);
        }
        self.recorded_state = None;
        self.release_register(reg);
    }

    pub(crate) fn free_registers(&self, value: Value, excluded: RegSet) -> RegSet {
        (self.registers.allocatable & RegSet::class_of(self.lir.values[value].repr)) - self.occupied - excluded
    }

    /// Allocates a register for `value` outside `excluded`. If none is free, evicts the value with the farthest next
    /// use.
    fn allocate_register(&mut self, value: Value, excluded: RegSet, suggestion: Option<Reg>) -> Reg {
        if let Some(reg) = self.choose_free_register(value, excluded, suggestion) {
            self.out.used_registers.insert(reg);
            return reg;
        }
        let candidates = (self.occupied & RegSet::class_of(self.lir.values[value].repr)) - excluded;
        let eviction_score = |reg: &Reg| {
            let distance = self.next_use_distance(self.occupants[reg.index()], early_position(self.inst));
            // A value that is already spilled is cheaper to evict.
            if self.dirty.contains(*reg) { distance } else { distance.saturating_add(distance / 2) }
        };
        let victim = candidates
            .iter()
            .max_by_key(eviction_score)
            .expect("an instruction has fewer operands than there are registers");
        self.evict(victim);
        victim
    }

    fn is_hinted(&self, value: Value, reg: Reg) -> bool {
        self.register_hints(value)
            .chain(self.ranges.hints[value].tied_result.into_iter().flat_map(|next| self.register_hints(next)))
            .any(|preferred| preferred == reg)
    }

    fn register_hints(&self, value: Value) -> impl Iterator<Item = Reg> + use<T> {
        self.group_registers[self.groups[value]].into_iter().chain(self.ranges.hints[value].fixed)
    }

    pub(crate) fn choose_free_register(&self, value: Value, excluded: RegSet, suggestion: Option<Reg>) -> Option<Reg> {
        let mut free = self.free_registers(value, excluded);
        if free.len() <= 1 {
            return free.first();
        }
        if let Some(group_register) = self.group_registers[self.groups[value]].filter(|&reg| free.contains(reg)) {
            return Some(group_register);
        }
        if let Some(call) = self.ranges.next_call.get(Inst::new(self.inst.index() + 1)).copied().flatten()
            && self.ranges.live_until(value, late_position(call)).is_some()
        {
            free = free.prefer(free - self.lir.insts[call].clobbers);
        }
        let hint = self.ranges.hints[value];
        let tied_hints = hint.tied_result.into_iter().flat_map(|next| self.register_hints(next));
        let preferred = suggestion.into_iter().chain(hint.fixed).chain(tied_hints).find(|&reg| free.contains(reg));
        let loop_registers = self.cfg.innermost_loop(self.block).map_or(RegSet::EMPTY, |id| self.loop_registers[id]);
        preferred.or_else(|| free.prefer(free - loop_registers).prefer(self.registers.caller_saved).first())
    }

    /// Whether the next use of `value` after `position` comes before the next call.
    pub(crate) fn is_used_before_call(&self, value: Value, position: Position) -> bool {
        let call = self.ranges.next_call[self.inst];
        self.next_use_distance(value, position)
            < call.map_or(FAR_USE_PENALTY, |call| u64::from(early_position(call).saturating_sub(position)))
    }

    /// The distance from `position` to the next use of `value`, following the back edges of the enclosing loops.
    pub(crate) fn next_use_distance(&self, value: Value, position: Position) -> u64 {
        if !self.frequencies.is_cold[self.block] {
            return self.next_use_distance_in(&self.ranges.hot_uses[value], value, position);
        }
        let in_hot_code =
            self.next_use_distance_in(&self.ranges.hot_uses[value], value, position).saturating_add(FAR_USE_PENALTY);
        self.next_use_distance_in(&self.ranges.cold_uses[value], value, position).min(in_hot_code)
    }

    fn next_use_distance_in(&self, uses: &[Position], value: Value, position: Position) -> u64 {
        /// Uses outside this many enclosing loops all get the same penalty.
        const MAX_LOOPS: usize = 6;
        let (past, upcoming) = uses.split_at(uses.partition_point(|&used| used < position));
        let mut penalty = 0;
        let loops = std::iter::successors(self.cfg.innermost_loop(self.block), |&id| self.cfg.loop_info(id).parent);
        for loop_interval in loops.take(MAX_LOOPS).map(|id| self.ranges.loops[id].interval) {
            if upcoming.first().is_some_and(|&next| next < loop_interval.end) {
                break;
            }
            if past.last().is_some_and(|&last| last >= loop_interval.start)
                && self.ranges.intervals[value].first().is_none_or(|first| first.start < loop_interval.start)
            {
                let first = past[past.partition_point(|&used| used < loop_interval.start)];
                return penalty + u64::from(loop_interval.end.saturating_sub(position) + first - loop_interval.start);
            }
            penalty += FAR_USE_PENALTY;
        }
        upcoming.first().map_or(u64::MAX, |&next| penalty + u64::from(next - position))
    }
}
