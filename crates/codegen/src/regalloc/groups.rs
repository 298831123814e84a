//! Coalesces each phi with those of its inputs whose live ranges do not overlap its own, starting with the most
//! frequent edges.
//!
//! The members of a group share a spill slot and prefer the same register, which usually eliminates the move on the
//! edge.

use rustc_hash::FxHashMap;

use super::frequency::BlockFrequencies;
use super::ranges::{IntervalSet, Ranges};
use crate::index::Table;
use crate::lir::{Lir, PhiInput, Value};

/// A union-find forest that maps each value to the representative of its group.
pub(crate) type Groups = Table<Value, Value>;

pub(crate) fn coalesce<T>(lir: &Lir<T>, ranges: &Ranges, frequencies: &BlockFrequencies) -> Groups {
    let mut groups: Groups = lir.values.indices().collect();
    let mut edges: Vec<_> = lir.order.iter().filter(|&&block| !lir.block_phi_inputs(block).is_empty()).collect();
    edges.sort_by(|&&a, &&b| frequencies.frequency[b].total_cmp(&frequencies.frequency[a]));
    let mut merged: FxHashMap<Value, IntervalSet> = FxHashMap::default();
    let intervals_of = |value: Value| ranges.intervals[value].iter().copied();
    for &PhiInput { phi, input } in edges.into_iter().flat_map(|&block| lir.block_phi_inputs(block)) {
        let pair = [phi, input].map(|value| find_representative(&mut groups, value));
        if pair[0] == pair[1]
            || !lir.is_variable(input)
            || lir.values[phi].repr.bytes().max(8) != lir.values[input].repr.bytes().max(8)
        {
            continue;
        }
        // The smaller group is checked against the larger and merged into it, which keeps the total time near-linear.
        let size = |group| merged.get(&group).map_or(ranges.intervals[group].len(), |all| all.intervals().len() + 1);
        let [small, large] = if size(pair[0]) < size(pair[1]) { pair } else { [pair[1], pair[0]] };
        let moved = merged.remove(&small);
        let unmerged = moved.is_none().then_some(small);
        let intervals =
            || moved.iter().flat_map(IntervalSet::intervals).chain(unmerged.into_iter().flat_map(intervals_of));
        let coverage = merged.entry(large).or_insert_with(|| {
            let mut coverage = IntervalSet::default();
            coverage.extend(intervals_of(large));
            coverage
        });
        if intervals().any(|interval| coverage.find_overlap(interval).is_some()) {
            merged.extend(moved.map(|moved| (small, moved)));
        } else {
            coverage.extend(intervals());
            groups[small] = large;
        }
    }
    for value in lir.phis.iter().copied().chain(lir.phi_inputs.iter().map(|edge| edge.input)) {
        groups[value] = find_representative(&mut groups, value);
    }
    groups
}

fn find_representative(groups: &mut Groups, mut value: Value) -> Value {
    while groups[value] != value {
        groups[value] = groups[groups[value]];
        value = groups[value];
    }
    value
}
