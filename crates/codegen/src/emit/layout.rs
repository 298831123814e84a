//! Orders the blocks for emission: hot blocks before deferred ones, with innermost loops rotated and aligned, and empty
//! blocks omitted.

use crate::graph::{Block, Cfg, Loop};
use crate::index::Table;
use crate::inst::{Control, Instruction};
use crate::lir::Lir;
use crate::regalloc::Allocation;

/// Loops up to this many instructions are aligned to the processor's fetch width, larger ones to half of it.
const TIGHT_LOOP_INSTS: usize = 48;

pub(crate) struct BlockLayout {
    pub(crate) order: Vec<Block>,
    pub(crate) position: Table<Block, u32>,
    /// The target of a jump to each block, after skipping empty blocks.
    pub(crate) destination: Table<Block, Block>,
    pub(crate) alignment: Table<Block, Option<u8>>,
}

impl BlockLayout {
    pub(crate) fn new(cfg: &Cfg, lir: &Lir<Instruction>, allocation: &Allocation) -> Self {
        let mut destination: Table<Block, Block> = lir.blocks.indices().collect();
        for &block in cfg.order()[1..].iter().rev() {
            let jump = lir.last_inst(block);
            let is_empty = lir.blocks[block].insts.range().len() == 1 && allocation.steps[jump].is_empty();
            // Loop headers are kept, so that every cycle has at least one block.
            if is_empty && lir.insts[jump].op.opcode == Control::Jump.into() && cfg.loop_headed_by(block).is_none() {
                destination[block] = destination[lir.graph.successors(block)[0]];
            }
        }
        let kept = cfg.order().iter().copied().filter(|&block| destination[block] == block);
        let (mut order, deferred): (Vec<_>, Vec<_>) = kept.partition(|&block| !cfg.is_deferred(block));
        let hot_count = order.len();
        order.extend(deferred);
        let (position, alignment) = (Table::filled(lir.blocks.len(), 0), Table::filled(lir.blocks.len(), None));
        let mut layout = Self { order, position, destination, alignment };
        layout.update_positions();
        for id in cfg.loops() {
            let info = cfg.loop_info(id);
            if info.is_innermost && !cfg.is_deferred(info.header) {
                layout.rotate_and_align_loop(id, hot_count, cfg, lir);
            }
        }
        layout.update_positions();
        layout
    }

    fn update_positions(&mut self) {
        self.order.iter().zip(0..).for_each(|(&block, position)| self.position[block] = position);
    }

    /// Aligns the loop. If it ends in a jump back to its exit test, rotates the test to the end, which saves a jump in
    /// each iteration.
    fn rotate_and_align_loop(&mut self, id: Loop, hot_count: usize, cfg: &Cfg, lir: &Lir<Instruction>) {
        let header = cfg.loop_info(id).header;
        let from_header = &mut self.order[self.position[header] as usize..hot_count];
        let count = from_header.iter().take_while(|&&block| cfg.loop_contains(id, block)).count();
        let blocks = &mut from_header[..count];
        let targets = |block| lir.graph.successors(block).iter().map(|&next| self.destination[next]);
        let exits_loop = |next: Block| !cfg.loop_contains(id, next) && !cfg.is_deferred(next);
        let last = blocks[count - 1];
        if targets(last).any(|next| next == header)
            && !targets(last).any(exits_loop)
            && let Some(test) = blocks.iter().position(|&block| targets(block).any(exits_loop))
        {
            blocks.rotate_left(test + 1);
        }
        let size: usize = blocks.iter().map(|&block| lir.blocks[block].insts.range().len()).sum();
        self.alignment[blocks[0]] = Some(if size <= TIGHT_LOOP_INSTS { 32 } else { 16 });
    }
}
