//! Verifies a register allocation by symbolic execution.
//!
//! The abstract state maps each location to the values that it holds. Moves copy those sets, results and clobbers
//! overwrite them, an edge gives each phi the locations of its input, and a merge intersects the states of its
//! predecessors. At the fixed point, every instruction operand and frame state operand must find its value in its
//! assigned location.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{Allocation, Location, Step};
use crate::graph::Block;
use crate::index::Table;
use crate::lir::{Inst, Lir, Role, SpillLocation, Value};

type Contents = SmallVec<[Value; 2]>;
type State = FxHashMap<Location, Contents>;

struct Checker<'a, T> {
    lir: &'a Lir<'a, T>,
    allocation: &'a Allocation,
    /// The contents of constants and reserved registers, which never change.
    permanent: State,
}

pub(crate) fn verify_allocation<T>(lir: &Lir<T>, allocation: &Allocation) -> Result<(), String> {
    let mut permanent = State::default();
    for (value, info) in lir.values.iter() {
        match info.spill_location {
            SpillLocation::Constant(constant) => permanent.entry(Location::Constant(constant)).or_default().push(value),
            SpillLocation::Reserved(reg) => permanent.entry(Location::Register(reg)).or_default().push(value),
            SpillLocation::Stack => {}
        }
    }
    let checker = Checker { lir, allocation, permanent };
    let mut at_start: Table<Block, Option<State>> = Table::filled(lir.blocks.len(), None);
    let mut changed = Table::filled(lir.blocks.len(), true);
    at_start[lir.graph.entry()] = Some(State::default());
    // States only shrink, so an error found in an intermediate state is also an error at the fixed point.
    while lir.order.iter().any(|&block| changed[block]) {
        for &block in lir.order {
            if !std::mem::take(&mut changed[block]) {
                continue;
            }
            let mut state = at_start[block].clone().unwrap_or_default();
            lir.block_insts(block).try_for_each(|inst| checker.execute_inst(inst, &mut state))?;
            checker.assign_phis(block, &mut state);
            for &next in lir.graph.successors(block) {
                let successor_state = at_start[next].get_or_insert_with(|| state.clone());
                successor_state.retain(|location, values| {
                    let count = values.len();
                    values.retain(|value| state.get(location).is_some_and(|contents| contents.contains(value)));
                    changed[next] |= values.len() != count;
                    !values.is_empty()
                });
            }
        }
    }
    Ok(())
}

impl<T> Checker<'_, T> {
    fn contents(&self, state: &State, location: Location) -> Contents {
        state.get(&location).or(self.permanent.get(&location)).cloned().unwrap_or_default()
    }

    fn execute_inst(&self, inst: Inst, state: &mut State) -> Result<(), String> {
        let (lir, allocation) = (self.lir, self.allocation);
        for &step in &allocation.steps[inst] {
            match step {
                Step::Move(step) => _ = state.insert(step.to, self.contents(state, step.from)),
                Step::Swap(a, b) => {
                    let [a, b] = [a, b].map(Location::Register);
                    let swapped = [(a, self.contents(state, b)), (b, self.contents(state, a))];
                    state.extend(swapped);
                }
            }
        }
        let expect = |state: &State, value: Value, location: Location| {
            let holds = self.contents(state, location).contains(&value);
            if holds { Ok(()) } else { Err(format!("{inst} does not find {value} in {location:?}")) }
        };
        let data = &lir.insts[inst];
        let operands =
            || lir.inst_operands(inst).iter().zip(allocation.operands[data.operands.range()].iter().copied());
        let state_operands = data.guard.into_iter().flat_map(|guard| {
            let locations = allocation.state_locations[allocation.guard_locations[guard].range()].iter().copied();
            lir.guard_operands(guard).iter().map(|state_operand| state_operand.value).zip(locations)
        });
        let restored = data.guard.and_then(|guard| lir.guards[guard].restored);

        for (operand, location) in operands() {
            let needs_register = matches!(operand.role, Role::Register | Role::Result | Role::Temporary);
            let is_invalid = match location {
                Location::Register(reg) => reg.is_int() != lir.values[operand.value].repr.is_int(),
                _ => needs_register,
            };
            let operand_count = operands().filter(|&(_, other)| other == location).count();
            if is_invalid || operand.role == Role::Temporary && operand_count > 1 {
                return Err(format!("{inst} cannot have {} in {location:?}", operand.value));
            }
            if operand.is_read() {
                expect(state, operand.value, location)?;
            }
        }
        state_operands.clone().try_for_each(|(value, location)| expect(state, value, location))?;
        data.clobbers.iter().for_each(|reg| _ = state.remove(&Location::Register(reg)));
        state.extend(
            operands()
                .filter(|(operand, _)| !operand.is_read())
                .map(|(operand, assigned)| (assigned, smallvec![operand.value])),
        );
        let late_reads =
            operands().filter(|(operand, _)| operand.late).map(|(operand, assigned)| (operand.value, assigned));
        late_reads
            .chain(state_operands.filter(|&(value, _)| Some(value) != restored))
            .try_for_each(|(value, assigned)| expect(state, value, assigned))
    }

    fn assign_phis(&self, block: Block, state: &mut State) {
        let edges = self.lir.block_phi_inputs(block);
        if edges.is_empty() {
            return;
        }
        let mut phis_of: FxHashMap<Value, Contents> = FxHashMap::default();
        edges.iter().for_each(|edge| phis_of.entry(edge.input).or_default().push(edge.phi));
        for values in state.values_mut() {
            let gained: Contents = values.iter().filter_map(|value| phis_of.get(value)).flatten().copied().collect();
            values.retain(|value| edges.iter().all(|edge| edge.phi != *value));
            values.extend(gained);
        }
    }
}
