//! Scalar promotion of loop-carried values that live in memory at an invariant address: a field, a captured variable,
//! or an element such as a row's total.
//!
//! Each value is loaded before the vector loops, treated as a phi in them, and stored after them. Run-time overlap
//! checks ensure that no other access of the loop touches its address.

use super::streams::{Streams, span_of_load, spans_overlap};
use super::terms::Terms;
use crate::graph::{Graph, Node};
use crate::machine::{Access, Address, AliasSet, Conversion, IntOp, Op};

crate::define_index!(pub(crate) PromotedId, "promoted");

pub(crate) struct PromotedLocation {
    /// A placeholder for the value at the start of an iteration. It is in no block.
    pub(crate) phi: Node,
    /// The load before the loop.
    pub(crate) start: Node,
    pub(crate) access: Access,
    pub(crate) address: Address,
}

/// Matches `zero_extend(value) | tag << 32`, and returns `value` and `tag`.
pub(crate) fn match_tagged_int(graph: &Graph<Op>, word: Node) -> Option<(Node, u64)> {
    let (IntOp::Or, wide, tag) = graph.as_int_immediate(word)? else { return None };
    let is_extended = matches!(graph.op(wide), Op::Convert(Conversion::ZeroExtend, ..));
    (is_extended && tag as u32 == 0).then(|| (graph.input(wide, 0), tag >> 32))
}

impl PromotedLocation {
    pub(crate) fn store(&self, terms: &mut Terms, value: Node) {
        terms.b.store(self.access.ty, self.address, value, self.access.alias);
    }

    /// The conditions under which this location overlaps another of the `invariant_loads`, or a stream during `count`
    /// iterations.
    pub(crate) fn overlap_conditions(
        &self,
        terms: &mut Terms,
        memory: &Streams,
        invariant_loads: &[Node],
        count: Node,
    ) -> Vec<Node> {
        let (class, own_span) = (AliasSet::from(self.access.alias), span_of_load(terms, self.start));
        let mut others = memory.address_spans(terms, class, count);
        for &load in invariant_loads.iter().filter(|&&load| load != self.start) {
            if matches!(terms.op(load), Op::Load(access) if class.overlaps(access.alias)) {
                others.push(span_of_load(terms, load));
            }
        }
        others.into_iter().map(|other| spans_overlap(terms, own_span, other)).collect()
    }
}
