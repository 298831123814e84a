//! Loop rerolling: undoes the unrolling that compilers to WebAssembly apply to most loops.
//!
//! If every statement has copies that differ only in their offset within each stream's stride, only the first copy is
//! kept, and the other copies become additional lanes of it. The loop still performs the same loads, checks and stores.

use rustc_hash::FxHashMap;

use super::body::{Body, SideExit};
use super::reduction::Reduction;
use super::streams::{SlotId, StreamLocation, Streams};
use super::terms::Terms;
use crate::graph::Node;

const MAX_COPIES: i64 = 16;
const MAX_OPERANDS: usize = 64;

/// Maps the slots and terms of the first unrolled copy to those of a later copy.
struct CopyMapping {
    slots: FxHashMap<SlotId, SlotId>,
    terms: FxHashMap<Node, Node>,
}

impl CopyMapping {
    fn new(terms: &mut Terms, body: &Body, copy: i64) -> Self {
        let (memory, mut mapping) = (&body.memory, Self { slots: FxHashMap::default(), terms: FxHashMap::default() });
        for (id, slot) in memory.slots.iter() {
            let StreamLocation { stream, offset, ty } = slot.location;
            let offset = offset + copy * memory.streams[stream].stride.signum() * i64::from(ty.bytes());
            let shifted = memory.slot_at(StreamLocation { stream, offset, ty });
            mapping.slots.extend(shifted.map(|shifted| (id, shifted)));
            let term =
                shifted.map_or_else(|| terms.new_placeholder(ty.repr()), |shifted| memory.slots[shifted].initial);
            mapping.terms.insert(slot.initial, term);
        }
        for counter in &body.induction.variables {
            mapping.terms.insert(counter.phi, terms.new_placeholder(terms.b.repr(counter.phi)));
        }
        mapping
    }

    fn map_term(&mut self, terms: &mut Terms, term: Node) -> Node {
        terms.substitute(term, &mut self.terms)
    }

    fn map_side_exit(&mut self, terms: &mut Terms, side_exit: SideExit) -> SideExit {
        match side_exit {
            SideExit::If(condition) => SideExit::If(self.map_term(terms, condition)),
            SideExit::Overflow { predicate, op, left, right } => {
                let [predicate, left, right] = [predicate, left, right].map(|term| self.map_term(terms, term));
                SideExit::Overflow { predicate, op, left, right }
            }
        }
    }
}

/// The number of elements per stride, if it is the same supported power of two for all slots.
fn unroll_factor(memory: &Streams) -> Option<i64> {
    let mut strides = memory
        .slots
        .values()
        .iter()
        .map(|slot| slot.location)
        .map(|location| (memory.streams[location.stream].stride.abs(), i64::from(location.ty.bytes())));
    let count = strides.clone().next().map(|(stride, size)| stride / size)?;
    let is_uniform = strides.all(|(stride, size)| stride == count * size);
    (is_uniform && (2..=MAX_COPIES).contains(&count) && count.count_ones() == 1).then_some(count)
}

/// The items of the first copy, if all other items in `rest` are their shifted copies.
fn first_copies<T: Copy + PartialEq>(
    mut rest: Vec<T>,
    mappings: &mut [CopyMapping],
    mut shifted: impl FnMut(&mut CopyMapping, T) -> Option<T>,
) -> Option<Vec<T>> {
    let mut firsts = Vec::new();
    while !rest.is_empty() {
        let without_group = |&first: &T| {
            let mut others = rest.clone();
            for member in std::iter::once(Some(first)).chain(mappings.iter_mut().map(|mapping| shifted(mapping, first)))
            {
                others.remove(others.iter().position(|&item| Some(item) == member)?);
            }
            Some((first, others))
        };
        let first;
        (first, rest) = rest.iter().find_map(without_group)?;
        firsts.push(first);
    }
    Some(firsts)
}

fn first_term(terms: &mut Terms, reduction: &Reduction, mappings: &mut [CopyMapping]) -> Option<Node> {
    let (mut pending, mut operands) = (vec![reduction.term], Vec::new());
    while let Some(term) = pending.pop() {
        match reduction.combine.operands(terms, term) {
            _ if operands.len() > MAX_OPERANDS || reduction.checks_lane_overflow => return None,
            Some(both) => pending.extend(both),
            None => operands.push(term),
        }
    }
    let firsts = first_copies(operands, mappings, |mapping, term| Some(mapping.map_term(terms, term)))?;
    firsts.into_iter().reduce(|all, term| reduction.combine.apply(terms, all, term))
}

/// Rerolls `body`, given the final value of each stored slot. On failure, returns `None` and leaves `body` unchanged.
pub(crate) fn reroll(terms: &mut Terms, body: &mut Body, stores: &[(SlotId, Node)]) -> Option<()> {
    if !body.conditional_reductions.is_empty() {
        return None;
    }
    let count = unroll_factor(&body.memory)?;
    let mappings = &mut (1..count).map(|copy| CopyMapping::new(terms, body, copy)).collect::<Vec<_>>();
    let stores = first_copies(stores.to_vec(), mappings, |mapping, (slot, value)| {
        Some((*mapping.slots.get(&slot)?, mapping.map_term(terms, value)))
    })?;
    let side_exits = first_copies(body.side_exits.clone(), mappings, |mapping, side_exit| {
        Some(mapping.map_side_exit(terms, side_exit))
    })?;
    let reduced: Vec<_> =
        body.reductions.iter().map(|reduction| first_term(terms, reduction, mappings)).collect::<Option<_>>()?;

    body.reductions.iter_mut().zip(reduced).for_each(|(reduction, term)| reduction.term = term);
    body.memory.stores = stores.into_iter().map(|(slot, value)| (body.memory.slots[slot].location, value)).collect();
    (body.side_exits, body.memory.unroll_log2) = (side_exits, count.ilog2());
    Some(())
}
