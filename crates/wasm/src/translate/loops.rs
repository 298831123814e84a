//! Scans a loop nest before it is translated, for assigned locals, vectorization candidates and dispatch loops.

use wasmparser::{BlockType, Operator, OperatorsReader};

use crate::decode::FunctionIndex;

/// The vectorizer bails out on loops much larger than this.
const MAX_VECTOR_LOOP_BYTES: u64 = 1000;

#[derive(Default)]
pub(crate) struct LoopSummary {
    /// The locals that the loop assigns.
    pub assigned: Vec<u32>,
    /// Whether the loop is small, increments a local by a constant, and has no inner loop, call, switch or SIMD.
    pub may_vectorize: bool,
}

/// A loop that begins with nested blocks and a `br_table` on a local, which is how compilers write `goto`.
pub(crate) struct DispatchLoop {
    pub local: u32,
    /// For each value of `local`, the depth of its target, counted from the innermost block.
    cases: Vec<u32>,
    blocks: usize,
    /// The number of those blocks whose `end` has not been reached.
    pub open_blocks: usize,
}

impl DispatchLoop {
    /// Matches the pattern at the start of a loop body, where `reader` must be positioned.
    pub(crate) fn recognize(mut reader: OperatorsReader) -> Option<Self> {
        let mut blocks = 0;
        loop {
            match reader.read().ok()? {
                Operator::Block { blockty: BlockType::Empty } => blocks += 1,
                Operator::LocalGet { local_index: local } => {
                    let Operator::BrTable { targets } = reader.read().ok()? else { return None };
                    let cases = targets.targets().map_while(Result::ok).collect();
                    return Some(Self { local, cases, blocks, open_blocks: blocks });
                }
                _ => return None,
            }
        }
    }

    /// Returns the nesting depth, relative to the loop, of the block that `value` selects, if its end is still ahead.
    pub(crate) fn forward_target(&self, value: u64) -> Option<usize> {
        let depth = *self.cases.get(value as usize)? as usize;
        self.blocks.checked_sub(depth).filter(|nesting| (1..=self.open_blocks).contains(nesting))
    }
}

pub(crate) fn opens_block(op: &Operator) -> bool {
    use Operator::{Block, If, Loop, Try, TryTable};
    matches!(op, Block { .. } | Loop { .. } | If { .. } | Try { .. } | TryTable { .. })
}

/// Analyzes the loop whose body starts at `reader` and all loops nested in it, and returns them in reverse order. Adds
/// the cost to `work`, and calls `record_call` for each direct call.
pub(crate) fn scan_loops(
    mut reader: OperatorsReader,
    local_count: usize,
    work: &mut usize,
    mut record_call: impl FnMut(FunctionIndex),
) -> Vec<LoopSummary> {
    let mut loops = vec![LoopSummary::default()];
    // The open loops, each with the number of blocks that are open in it.
    let mut open = vec![(0, 0u32)];
    // For each local, the number of loops that had begun at its last assignment. Those that are still open already list
    // it.
    let mut recorded_loop_counts = vec![0; local_count];
    // The start offset of the latest loop, while nothing in it rules out vectorization.
    let mut candidate_start = Some(reader.original_position());
    // The local that the preceding operators read, and how many steps of "get, constant, add" they matched.
    let mut increment = (0, 0);
    *work += local_count;
    while let (Some((id, blocks)), Ok(op)) = (open.last_mut(), reader.read()) {
        let previous = std::mem::take(&mut increment);
        match op {
            Operator::LocalGet { local_index } => increment = (local_index, 1),
            Operator::I32Const { .. } if previous.1 == 1 => increment = (previous.0, 2),
            Operator::I32Add | Operator::I32Sub if previous.1 == 2 => increment = (previous.0, 3),
            Operator::LocalSet { local_index } | Operator::LocalTee { local_index } => {
                loops[*id].may_vectorize |= previous == (local_index, 3);
                let recorded_count = std::mem::replace(&mut recorded_loop_counts[local_index as usize], loops.len());
                for &(id, _) in
                    open.iter().rev().take_while(|&&(id, _)| id >= recorded_count && *work <= super::MAX_MERGE_WORK)
                {
                    loops[id].assigned.push(local_index);
                }
                *work += 64 * (open.len() - open.partition_point(|&(id, _)| id < recorded_count));
            }
            Operator::Call { function_index } => {
                record_call(FunctionIndex::new(function_index as usize));
                candidate_start = None;
            }
            Operator::CallIndirect { .. } | Operator::BrTable { .. } | Operator::V128Load { .. } => {
                candidate_start = None
            }
            Operator::Loop { .. } => {
                open.push((loops.len(), 0));
                loops.push(LoopSummary::default());
                candidate_start = Some(reader.original_position());
            }
            Operator::End | Operator::Delegate { .. } if *blocks == 0 => {
                let is_small = |start| reader.original_position() - start <= MAX_VECTOR_LOOP_BYTES;
                loops[*id].may_vectorize &= candidate_start.take().is_some_and(is_small);
                open.pop();
            }
            Operator::End | Operator::Delegate { .. } => *blocks -= 1,
            _ => *blocks += u32::from(opens_block(&op)),
        }
    }
    loops.reverse();
    loops
}
