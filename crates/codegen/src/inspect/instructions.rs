//! A view of the selected instructions, with the locations and moves that the register allocator assigned.

use std::fmt::{Debug, Write};

use super::LiveRange;
use crate::graph::{Block, Cfg, Origin, Schedule};
use crate::lir::{Inst, Lir, Role};
use crate::regalloc::Allocation;

pub struct InstructionView {
    /// Each operand is a value, a colon and its location.
    pub text: String,
    /// The moves that the allocator inserted before the instruction.
    pub moves: Vec<String>,
    pub origin: Option<Origin>,
}

pub struct InstructionBlock {
    pub block: Block,
    pub is_deferred: bool,
    pub instructions: Vec<InstructionView>,
}

pub struct InstructionsView {
    pub blocks: Vec<InstructionBlock>,
    pub ranges: Vec<LiveRange>,
}

impl InstructionsView {
    pub(crate) fn new<T: Debug>(
        lir: &Lir<T>,
        cfg: &Cfg,
        schedule: &Schedule,
        allocation: &Allocation,
        ranges: Vec<LiveRange>,
    ) -> Self {
        let instruction = |inst: Inst| {
            let data = &lir.insts[inst];
            let mut text = format!("{:?}", data.op);
            for (operand, location) in lir.inst_operands(inst).iter().zip(&allocation.operands[data.operands.range()]) {
                let _ = write!(
                    text,
                    " {}{}:{location:?}",
                    if operand.role == Role::Result { "=" } else { "" },
                    operand.value
                );
            }
            let moves = allocation.steps[inst].iter().map(|step| format!("{step:?}")).collect();
            InstructionView { text, moves, origin: lir.graph.origin(schedule.original(data.node)) }
        };
        let block = |&block: &Block| InstructionBlock {
            block,
            is_deferred: cfg.is_deferred(block),
            instructions: lir.block_insts(block).map(instruction).collect(),
        };
        Self { blocks: lir.order.iter().map(block).collect(), ranges }
    }
}
