//! The parameters of one vector loop.

use super::range::Range;
use crate::graph::Node;
use crate::machine::Repr;

/// One vector loop.
#[derive(Clone)]
pub(crate) struct Stage {
    pub(crate) register: Repr,
    /// The number of scalar iterations in one vector iteration.
    pub(crate) width: u32,
    /// The number of lanes: `width`, times the unroll factor of a rerolled loop.
    pub(crate) lanes: u32,
    /// Ranges of invariants that allow narrower lanes. The stage is skipped unless they hold.
    pub(crate) assumptions: Vec<(Node, Range)>,
    /// The estimated cost of one vector iteration.
    pub(crate) cost: u32,
}

impl Stage {
    /// Whether the cost per scalar iteration is at most `percent` percent of `cost / width`.
    pub(crate) fn costs_less(&self, percent: u32, cost: u32, width: u32) -> bool {
        u64::from(self.cost * width) * 100 <= u64::from(cost * self.width) * u64::from(percent)
    }
}
