//! Encodes register-allocated instructions as machine code with its metadata.
//!
//! This module has the target-independent part: the frame layout, the walk over the blocks, jumps and deopt exits. The
//! target adds the `Emitter` methods that encode all other instructions.
//!
//! The frame, from the frame pointer down: spill slots, saved registers, stack slots, and outgoing arguments.

mod control;
mod deopt;
mod layout;

use smallvec::SmallVec;

use self::deopt::DeoptExits;
use self::layout::BlockLayout;
use crate::buffer::Label;
use crate::code::{CompiledCode, Site, Statistics};
use crate::graph::{Block, Cfg};
use crate::index::Table;
use crate::inst::{Arg, Instruction};
use crate::lir::{Inst, Lir, Reg, RegSet};
use crate::machine::{Convention, Function, Repr, StackSlot};
use crate::options::{CompileError, Options};
use crate::regalloc::{Allocation, Location, Move, Step, resolve_parallel_moves};
use crate::target::{CALLEE_SAVED, CALLEE_SAVED_UNUSED, Encoder};

/// The frame layout. Offsets are relative to the frame pointer.
pub(crate) struct Frame {
    pub(crate) size: u32,
    pub(crate) saved: SmallVec<[(Reg, i32); 4]>,
    pub(crate) slots: Table<StackSlot, i32>,
}

impl Frame {
    /// Returns `None` if the frame would be larger than `limit` bytes.
    fn new(function: &Function, lir: &Lir<Instruction>, allocation: &Allocation, limit: u32) -> Option<Self> {
        let mut size = u64::from(allocation.spill_bytes);
        let mut reserve = |bytes: u32, alignment: u64| {
            size = (size + u64::from(bytes)).next_multiple_of(alignment);
            (size as i32).wrapping_neg()
        };
        let to_save = if function.convention == Convention::Host {
            clobbered_callee_saved(lir, allocation)
        } else {
            RegSet::EMPTY
        };
        let saved = to_save.iter().map(|reg| (reg, reserve(8, 8))).collect();
        let slots = function.stack_slots.values().iter().map(|&bytes| reserve(bytes, 16)).collect();
        reserve(lir.outgoing_bytes, 16);
        (size <= u64::from(limit)).then_some(Self { size: size as u32, saved, slots })
    }
}

/// The callee-saved registers that may change while the function runs.
fn clobbered_callee_saved(lir: &Lir<Instruction>, allocation: &Allocation) -> RegSet {
    let by_calls = lir.insts.values().iter().fold(RegSet::EMPTY, |set, inst| set | inst.clobbers) & CALLEE_SAVED;
    // A generated callee may end by `return_from_frame`, which discards Rust frames without restoring the registers
    // that they saved.
    let by_unwinding = if by_calls.is_empty() { RegSet::EMPTY } else { CALLEE_SAVED_UNUSED };
    (allocation.used_registers & CALLEE_SAVED) | by_calls | by_unwinding
}

pub(crate) struct Emitter<'a> {
    pub(crate) asm: Encoder,
    function: &'a Function,
    pub(crate) lir: &'a Lir<'a, Instruction>,
    pub(crate) allocation: &'a Allocation,
    pub(crate) frame: Frame,
    layout: &'a BlockLayout,
    labels: Table<Block, Label>,
    code_word: Option<Label>,
    sites: Vec<(Label, Site)>,
    out_of_line_calls: Vec<control::OutOfLineCall>,
    deopt_exits: DeoptExits,

    block: Block,
    next_block: Option<Block>,
    pub(crate) inst: Inst,
}

pub(crate) fn emit(
    function: &Function,
    cfg: &Cfg,
    lir: &Lir<Instruction>,
    allocation: &Allocation,
    options: &Options,
) -> Result<CompiledCode, CompileError> {
    let frame = Frame::new(function, lir, allocation, options.max_frame_bytes).ok_or(CompileError::FrameTooLarge)?;
    let layout = &BlockLayout::new(cfg, lir, allocation);
    let mut asm = Encoder::new(options.features);
    asm.bytes.reserve(lir.insts.len() * 6);
    let mut emitter = Emitter {
        labels: lir.blocks.indices().map(|_| asm.new_label()).collect(),
        asm,
        function,
        lir,
        allocation,
        frame,
        layout,
        code_word: None,
        sites: Vec::new(),
        out_of_line_calls: Vec::new(),
        deopt_exits: DeoptExits::new(lir),
        block: lir.graph.entry(),
        next_block: None,
        inst: Inst::new(0),
    };
    let mut statistics = Statistics::default();
    let mut starts = Vec::new();
    emitter.emit_prologue();
    for (index, &block) in layout.order.iter().enumerate() {
        (emitter.block, emitter.next_block) = (block, layout.order.get(index + 1).copied());
        if let Some(bytes) = layout.alignment[block] {
            emitter.asm.align(bytes.into());
        }
        emitter.asm.bind(emitter.labels[block]);
        for inst in lir.block_insts(block) {
            emitter.inst = inst;
            starts.extend(lir.graph.tracks_origins().then(|| (Some(inst), emitter.asm.bind_new_label())));
            let Instruction { opcode, args } = lir.insts[inst].op;
            for &step in &allocation.steps[inst] {
                emitter.emit_step(step);
                if !cfg.is_deferred(block) {
                    count_move(&mut statistics, step);
                }
            }
            emitter.emit_instruction(opcode, args);
        }
    }
    starts.extend(lir.graph.tracks_origins().then(|| (None, emitter.asm.bind_new_label())));
    emitter.emit_out_of_line_calls();
    let mut metadata = emitter.emit_deopt_exits(options);
    metadata.frame_size = emitter.recorded_frame_size();
    metadata.stack_bytes = emitter.frame.size;
    let code = emitter.asm.buffer.finish(emitter.code_word);
    metadata.code_word = emitter.code_word.map(|label| code.label_offset(label));
    metadata.sites = emitter.sites.iter().map(|&(label, site)| (code.label_offset(label), site)).collect();
    let instruction_starts = starts.into_iter().map(|(inst, label)| (inst, code.label_offset(label))).collect();
    Ok(CompiledCode {
        statistics,
        instruction_starts,
        ..CompiledCode::new(code.bytes, code.instruction_bytes, metadata)
    })
}

fn count_move(statistics: &mut Statistics, step: Step) {
    match step {
        Step::Move(Move { from: Location::Constant(_), .. }) => {}
        Step::Move(Move { to: Location::Stack(_), .. }) => statistics.hot_spills += 1,
        Step::Move(Move { from: Location::Stack(_), .. }) => statistics.hot_reloads += 1,
        _ => statistics.hot_moves += 1,
    }
}

impl Emitter<'_> {
    pub(crate) fn operand_location(&self, index: u8) -> (Location, Repr) {
        let index = self.lir.insts[self.inst].operands.start as usize + usize::from(index);
        (self.allocation.operands[index], self.lir.values[self.lir.operands[index].value].repr)
    }

    pub(crate) fn register(&self, arg: Arg) -> Reg {
        match arg {
            Arg::Operand(index) if let (Location::Register(reg), _) = self.operand_location(index) => reg,
            _ => unreachable!("{arg:?} is not in a register"),
        }
    }

    pub(crate) fn code_word_label(&mut self) -> Label {
        *self.code_word.get_or_insert_with(|| self.asm.new_label())
    }

    /// The moves of the current instruction's inputs into their fixed registers, or of its results out of theirs.
    pub(crate) fn fixed_moves(&self, for_inputs: bool) -> SmallVec<[Move; 8]> {
        let operands = self.lir.inst_operands(self.inst).iter().zip(0..);
        let moves = operands.filter(|(operand, _)| operand.is_read() == for_inputs).filter_map(|(operand, index)| {
            let (fixed, (location, repr)) = (Location::Register(operand.fixed?), self.operand_location(index));
            Some(if for_inputs {
                Move { from: location, to: fixed, repr }
            } else {
                Move { from: fixed, to: location, repr }
            })
        });
        moves.collect()
    }

    /// Emits a parallel move whose destinations are all registers.
    pub(crate) fn move_to_registers(&mut self, mut moves: SmallVec<[Move; 8]>) {
        resolve_parallel_moves(
            &mut moves,
            || unreachable!("a cycle of moves into registers needs no temporary"),
            |step| self.emit_step(step),
        );
    }
}
