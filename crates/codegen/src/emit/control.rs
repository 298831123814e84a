//! Emits calls, jumps and returns.

use super::Emitter;
use crate::buffer::Label;
use crate::code::Site;
use crate::graph::Block;
use crate::inst::{Arg, Control};
use crate::lir::Inst;
use crate::machine::{Call, Convention, JumpTable};
use crate::target::TEMPORARIES;

/// A switch with at most this many runs of equal cases uses comparisons instead of a jump table.
const MAX_COMPARED_RUNS: usize = 4;

/// The out-of-line part of a [`Control::CallIf`].
pub(crate) struct OutOfLineCall {
    inst: Inst,
    call: Call,
    start: Label,
    resume: Label,
}

impl Emitter<'_> {
    pub(super) fn emit_out_of_line_calls(&mut self) {
        for OutOfLineCall { inst, call, start, resume } in std::mem::take(&mut self.out_of_line_calls) {
            self.inst = inst;
            self.asm.bind(start);
            for index in 1..self.lir.inst_operands(inst).len() as u8 {
                self.store_argument(i32::from(index - 1) * 8, self.operand_location(index).0);
            }
            self.emit_call(call, Arg::Operand(0), Arg::None);
            self.asm.jump(resume);
        }
    }

    pub(crate) fn emit_control(&mut self, control: Control, args: [Arg; 4]) {
        match control {
            Control::Entry => self.move_to_registers(self.fixed_moves(false)),
            Control::KeepAlive => {}
            Control::Call(call) => self.emit_call(call, args[0], args[1]),
            Control::CallIf(flags, call) => {
                let start = self.asm.new_label();
                self.asm.jump_on(flags, start);
                self.out_of_line_calls.push(OutOfLineCall {
                    inst: self.inst,
                    call,
                    start,
                    resume: self.asm.bind_new_label(),
                });
            }
            Control::SetPinned => self.set_pinned(args[0]),
            Control::DeoptIf(flags) => {
                let exit = self.deopt_label();
                self.asm.jump_on(flags, exit);
            }
            Control::Deopt => {
                let exit = self.deopt_label();
                self.asm.jump(exit);
            }
            Control::Jump => self.jump_to_block(self.successor_block(0)),
            Control::Branch(flags) => {
                let (if_true, if_false) = (self.successor_block(0), self.successor_block(1));
                // If neither successor is the next block, the conditional jump takes the one that is earlier in the
                // layout: the back edge or the hot side.
                let is_inverted = self.next_block == Some(if_true)
                    || self.next_block != Some(if_false)
                        && self.layout.position[if_false] < self.layout.position[if_true];
                let (flags, taken, other) =
                    if is_inverted { (flags.negated(), if_false, if_true) } else { (flags, if_true, if_false) };
                self.asm.jump_on(flags, self.labels[taken]);
                self.jump_to_block(other);
            }
            Control::Switch(table) => self.emit_switch(table, args),
            Control::Return | Control::TailCall => {
                self.move_to_registers(self.fixed_moves(true));
                self.emit_epilogue();
                if control == Control::Return { self.asm.ret() } else { self.asm.jump_to(TEMPORARIES[0]) }
            }
            Control::Trap => self.asm.trap(),
        }
    }

    fn successor_block(&self, index: usize) -> Block {
        self.layout.destination[self.lir.graph.successors(self.block)[index]]
    }

    /// Jumps to `block`, unless control falls through to it.
    fn jump_to_block(&mut self, block: Block) {
        if self.next_block != Some(block) {
            self.asm.jump(self.labels[block]);
        }
    }

    fn emit_switch(&mut self, table: JumpTable, [index, first, second, _]: [Arg; 4]) {
        let (cases, index) = (&self.function.jump_tables[table], self.register(index));
        let default = self.successor_block(self.lir.graph.successors(self.block).len() - 1);
        if cases.chunk_by(|a, b| a == b).nth(MAX_COMPARED_RUNS).is_none() {
            let mut end = 0;
            for run in cases.chunk_by(|a, b| a == b) {
                end += run.len() as i32;
                let (is_below, target) = (self.asm.compare_below(index, end), self.successor_block(run[0] as usize));
                self.asm.jump_on(is_below, self.labels[target]);
            }
            return self.jump_to_block(default);
        }
        let is_in_table = self.asm.compare_below(index, cases.len() as i32);
        self.asm.jump_on(is_in_table.negated(), self.labels[default]);
        let targets = cases.iter().map(|&successor| self.labels[self.successor_block(successor as usize)]).collect();
        self.asm.jump_through_table(targets, index, [first, second].map(|scratch| self.register(scratch)));
    }

    fn emit_call(&mut self, call: Call, target: Arg, result: Arg) {
        let return_address = self.call_with_arguments(call, target);
        self.sites.extend(call.site.map(|site| (return_address, Site::Call(site))));
        match result {
            Arg::None => {}
            _ if call.convention == Convention::HostPreserving => self.load_preserved_result(self.register(result)),
            _ => self.move_to_registers(self.fixed_moves(false)),
        }
    }
}
