//! Bounds the memory of the passes whose work can grow faster than the graph.

/// The estimated bytes for one unit of work: a node or an input, with the tables that later passes keep for it.
const BYTES_PER_UNIT: usize = 64;
const MAX_BYTES: usize = 64 << 20;

/// The units of work that remain. Once they run out, the graph may be invalid, and the compilation is abandoned.
#[derive(Clone, Copy)]
pub(crate) struct WorkBudget(usize);

impl Default for WorkBudget {
    fn default() -> Self {
        WorkBudget(MAX_BYTES / BYTES_PER_UNIT)
    }
}

impl WorkBudget {
    /// The budget for a runtime that is `available_bytes` below its heap limit.
    pub fn for_available_bytes(available_bytes: usize) -> Self {
        WorkBudget((available_bytes / 4).min(MAX_BYTES) / BYTES_PER_UNIT)
    }

    pub fn consume(&mut self, units: usize) {
        self.0 = self.0.saturating_sub(units);
    }

    pub fn is_exhausted(self) -> bool {
        self.0 == 0
    }
}
