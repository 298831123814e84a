//! Emits deopt exits, and records where each finds the values of its frame state.
//!
//! A deopt exit is one call to the function's deopt trampoline. Its return address both identifies the exit and keeps
//! the stack walkable.

use super::Emitter;
use crate::buffer::Label;
use crate::code::{Metadata, Site, ValueLocation, ValueSource};
use crate::index::Table;
use crate::inst::Instruction;
use crate::lir::{Constant, ConstantData, Guard, Lir, Span};
use crate::options::Options;
use crate::regalloc::Location;
use crate::target::{Flags, Undo};

pub(crate) struct DeoptExits {
    metadata: Metadata,
    labels: Vec<Label>,
    /// Undo stubs, which restore an overwritten input before a deopt exit: the stub's label, its operation and the
    /// exit's label.
    undo_stubs: Vec<(Label, Undo, Label)>,
    /// The range of `Allocation::state_locations` that the latest deopt exit uses.
    latest: Option<Span>,
    constants: Table<Constant, Option<i32>>,
}

impl DeoptExits {
    pub(crate) fn new(lir: &Lir<Instruction>) -> Self {
        let constants = Table::filled(lir.constants.len(), None);
        Self { metadata: Metadata::default(), labels: Vec::new(), undo_stubs: Vec::new(), latest: None, constants }
    }
}

impl Emitter<'_> {
    /// The label of the current instruction's deopt exit. The previous exit is reused if it has the same id and
    /// locations.
    pub(super) fn deopt_label(&mut self) -> Label {
        let guard = self.lir.insts[self.inst].guard.expect("the instruction has a guard");
        let (id, locations) = (self.lir.guards[guard].exit, self.allocation.guard_locations[guard]);
        let has_same_locations = self.deopt_exits.latest == Some(locations);
        let previous = if has_same_locations { self.deopt_exits.metadata.deopt_exits.last().copied() } else { None };
        if previous.is_none_or(|(previous, _)| previous != id) {
            let state_locations =
                previous.map_or_else(|| self.record_locations(guard), |(_, state_locations)| state_locations);
            self.deopt_exits.metadata.deopt_exits.push((id, state_locations));
            self.deopt_exits.labels.push(self.asm.new_label());
            self.deopt_exits.latest = Some(locations);
        }
        self.deopt_exits.labels[self.deopt_exits.labels.len() - 1]
    }

    fn record_locations(&mut self, guard: Guard) -> Span {
        let DeoptExits { metadata, constants, .. } = &mut self.deopt_exits;
        let start = metadata.locations.len();
        let locations = &self.allocation.state_locations[self.allocation.guard_locations[guard].range()];
        metadata.locations.extend(self.lir.guard_operands(guard).iter().zip(locations).map(
            |(state_operand, &location)| {
                let (source, operand) = match location {
                    Location::Register(reg) => (ValueSource::Register(reg), 0),
                    Location::Stack(offset) => (ValueSource::Stack, offset),
                    Location::Constant(constant) => match self.lir.constants[constant] {
                        ConstantData::SlotAddress(slot) => (ValueSource::FrameAddress, self.frame.slots[slot]),
                        ConstantData::Scalar(bits) => {
                            let index = constants[constant].get_or_insert_with(|| {
                                metadata.constants.push(bits);
                                metadata.constants.len() as i32 - 1
                            });
                            (ValueSource::Constant, *index)
                        }
                        ConstantData::Vector(_) => unreachable!("a frame state contains no vectors"),
                    },
                };
                ValueLocation { source, is_32_bits: state_operand.is_32_bits, operand }
            },
        ));
        Span::new(start, metadata.locations.len())
    }

    /// Jumps to the current instruction's deopt exit on overflow; does nothing if the instruction has no guard. `undo`
    /// restores the input that the result overwrote.
    pub(crate) fn deopt_on_overflow(&mut self, undo: Option<Undo>) {
        let Some(guard) = self.lir.insts[self.inst].guard else { return };
        let mut target = self.deopt_label();
        if let Some(undo) = undo
            && self.lir.guards[guard].restored.is_some()
        {
            let exit = std::mem::replace(&mut target, self.asm.new_label());
            self.deopt_exits.undo_stubs.push((target, undo, exit));
        }
        self.asm.jump_on(Flags::OVERFLOW, target);
    }

    pub(super) fn emit_deopt_exits(&mut self, options: &Options) -> Metadata {
        let mut metadata = std::mem::take(&mut self.deopt_exits.metadata);
        if metadata.deopt_exits.is_empty() {
            return metadata;
        }
        let deoptimization =
            options.deoptimization.expect("a function with deopt exits needs `Options::deoptimization`");
        for (label, undo, exit) in std::mem::take(&mut self.deopt_exits.undo_stubs) {
            self.asm.bind(label);
            self.emit_undo(undo);
            self.asm.jump(exit);
        }
        let (trampoline, first_exit) = (self.asm.bind_new_label(), self.deopt_exits.labels[0]);
        let descriptor = self.asm.word_pair_constant(deoptimization.handler as usize as u64, deoptimization.token);
        self.emit_deopt_trampoline(deoptimization.exit_frame_offset, descriptor, first_exit);
        for (&label, &(id, _)) in self.deopt_exits.labels.iter().zip(&metadata.deopt_exits) {
            self.asm.bind(label);
            self.asm.call_label(trampoline);
            self.sites.push((self.asm.bind_new_label(), Site::Deopt(id)));
        }
        metadata.locations.shrink_to_fit();
        metadata
    }
}
