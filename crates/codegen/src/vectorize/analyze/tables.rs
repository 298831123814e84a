//! Lookups in small tables: all entries are loaded before the loop, and a tree of selects picks one in each lane.

use super::super::body::PreheaderStep;
use super::super::range::{Range, RangeAnalysis};
use super::super::{BailoutReason, Result, speculation};
use super::{Analyzer, GuardedRegion};
use crate::graph::Node;
use crate::machine::{Access, Address, Condition, Conversion, Op, Repr};

const TABLE_INDICES: Range = Range { min: 0, max: 15 };

impl Analyzer<'_, '_> {
    /// The maximum of the varying `I32` `index`, if all its values index a small table.
    fn max_table_index(&mut self, index: Node) -> Option<i64> {
        let range = RangeAnalysis::default().range_of(self.terms.graph(), index);
        (range.is_within(TABLE_INDICES) && !self.terms.is_invariant(index)).then_some(range.max as i64)
    }

    /// If `holds` is the bounds check of a small varying index, replaces it with one check of the index's maximum
    /// before the loop.
    pub(super) fn hoist_table_bounds_check(&mut self, holds: Node) -> Option<()> {
        let Op::Compare(Condition::Below, Repr::I32) = self.terms.op(holds) else { return None };
        let [index, length] = self.terms.graph().input_array(holds);
        let last = self.max_table_index(index)?;
        if !self.terms.is_invariant(length) {
            return None;
        }
        let is_short = self.terms.b.compare_immediate(Condition::BelowOrEqual, length, last);
        self.body.preheader.push(PreheaderStep::SkipIf(is_short));
        self.checked_tables.push((index, length));
        Some(())
    }

    /// The table index of `address` and its maximum, if every entry up to that maximum is safe to load.
    pub(super) fn table_index(&mut self, address: Address, region: Option<GuardedRegion>) -> Option<(Node, i64)> {
        let Op::Convert(Conversion::ZeroExtend, ..) = self.terms.op(address.index?) else { return None };
        let graph = self.terms.graph();
        let index = graph.input(address.index?, 0);
        let covers = |&(checked, length): &(Node, Node)| {
            checked == index && speculation::is_loaded_from_same_object(graph, length, address.base)
        };
        let is_safe = region.is_some() || self.checked_tables.iter().any(covers);
        let last = self.max_table_index(index)?;
        is_safe.then_some((index, last))
    }

    pub(super) fn lower_table_lookup(
        &mut self,
        (access, table): (Access, Address),
        region: Option<GuardedRegion>,
        (index, last): (Node, i64),
    ) -> Result<Node> {
        let mut choices = Vec::new();
        for entry in 0..=last {
            self.consume_budget()?;
            let entry = Address { index: Some(self.terms.b.i64(entry)), ..table };
            choices.push(self.hoist_load(access, entry, region)?);
        }
        for bit in (0..i64::BITS - last.leading_zeros()).map(|position| 1 << position) {
            let masked = self.terms.b.and_immediate(index, bit);
            let is_set = self.terms.b.compare_immediate(Condition::Equal, masked, bit);
            choices =
                choices.chunks(2).map(|pair| self.terms.b.select(is_set, pair[pair.len() - 1], pair[0])).collect();
        }
        choices.pop().ok_or(BailoutReason::Address)
    }
}
