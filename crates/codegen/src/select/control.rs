//! Selects instructions for calls, deopt exits and terminators.

use super::Selector;
use crate::convention::{ArgumentAssigner, LINKAGE_BYTES, clobbered_registers, result_register};
use crate::graph::Node;
use crate::inst::{Arg, Control};
use crate::lir::{FrameStateOperand, Guard, GuardData, Operand, Role, Span, Value};
use crate::machine::{Call, Condition, Convention, DeoptExitId, Op, Repr};
use crate::target::{FRAME_POINTER, Flags, Opcode, RETURN_ADDRESS_SLOT_BYTES, STACK_POINTER, TEMPORARIES};

impl Selector<'_> {
    pub(super) fn select_control(&mut self, node: Node, op: Op) {
        let graph = self.graph;
        if let Op::Call(Call { exit_frame_offset: Some(_), .. }) | Op::CallIf(Call { exit_frame_offset: Some(_), .. }) =
            op
        {
            self.lir.reserved_bytes = RETURN_ADDRESS_SLOT_BYTES;
        }
        match op {
            Op::Call(call) => self.select_call(node, call),
            Op::CallIf(call) => {
                let flags = self.select_flags(graph.input(node, 0));
                graph.inputs(node).skip(1).for_each(|input| _ = self.use_node(input, Role::KeepAlive));
                self.lir.outgoing_bytes = self.lir.outgoing_bytes.max(8 * graph.input_count(node).max(3) as u32 - 16);
                self.emit(Control::CallIf(flags, call), []);
            }
            Op::SetPinned => {
                let value = self.word_operand(graph.input(node, 0));
                self.emit(Control::SetPinned, [value]);
            }
            Op::DeoptIf(exit) | Op::DeoptUnless(exit) => {
                let flags = self.select_flags(graph.input(node, 0));
                self.emit(Control::DeoptIf(if op == Op::DeoptIf(exit) { flags } else { flags.negated() }), []);
                self.attach_guard(exit, graph.input(node, 1));
            }
            Op::Deopt(exit) => {
                self.emit(Control::Deopt, []);
                self.attach_guard(exit, graph.input(node, 0));
            }
            Op::Jump => _ = self.emit(Control::Jump, []),
            Op::Trap => _ = self.emit(Control::Trap, []),
            Op::Branch => {
                let flags = self.select_flags(graph.input(node, 0));
                self.emit(Control::Branch(flags), []);
            }
            Op::Switch(table) => {
                let index = self.zero_extended_value(graph.input(node, 0));
                let [first, second] = [(); 2].map(|()| self.new_temporary(Repr::I64));
                let args = [(index, Role::Register), (first, Role::Temporary), (second, Role::Temporary)];
                let args = args.map(|(value, role)| self.use_value(value, role));
                self.emit(Control::Switch(table), args);
            }
            Op::Return => {
                graph.inputs(node).for_each(|value| _ = self.use_fixed(value, result_register(graph.repr(value))));
                self.emit(Control::Return, []);
            }
            Op::TailCall => {
                self.use_fixed(graph.input(node, 0), TEMPORARIES[0]);
                let mut assigner = ArgumentAssigner::default();
                for argument in graph.inputs(node).skip(1) {
                    self.use_fixed(
                        argument,
                        assigner.assign(graph.repr(argument)).expect("a tail call has only register arguments"),
                    );
                }
                self.emit(Control::TailCall, []);
            }
            _ => unreachable!("{op:?} has no instruction"),
        }
    }

    /// Emits the instruction that sets the flags for `condition`, and returns the condition code to test. A comparison
    /// is repeated right before each of its users, so flags are never live across other nodes.
    pub(crate) fn select_flags(&mut self, mut condition: Node) -> Flags {
        let (mut negated, mut exclusive) = (false, true);
        while let Op::Compare(test @ (Condition::Equal | Condition::NotEqual), Repr::I32) = self.graph.op(condition)
            && self.graph.as_constant(self.graph.input(condition, 1)) == Some(0)
        {
            exclusive &= self.node_info[condition].uses == 1;
            negated ^= test == Condition::Equal;
            condition = self.graph.input(condition, 0);
        }
        let flags = match self.graph.op(condition) {
            Op::Compare(..) | Op::Overflows(..) => {
                self.select_compare(condition, exclusive && self.node_info[condition].uses == 1)
            }
            _ => self.vector_flags(condition).unwrap_or_else(|| self.test_nonzero(condition, exclusive)),
        };
        if negated { flags.negated() } else { flags }
    }

    /// Defines the parameters that are used, from their argument registers or stack slots.
    pub(super) fn select_entry(&mut self) {
        let mut assigner = ArgumentAssigner::default();
        let locations: Vec<_> = self.function.parameters.iter().map(|&repr| assigner.assign(repr)).collect();
        let parameters = std::mem::take(&mut self.parameters);
        let assigned = || parameters.iter().map(|&(index, value)| (locations[usize::from(index)], value));
        for (location, value) in assigned().filter(|(location, _)| location.is_ok()) {
            self.add_operand(Operand { fixed: location.ok(), ..Operand::new(value, Role::Result) });
        }
        self.emit(Control::Entry, []);
        for (offset, value) in assigned().filter_map(|(location, value)| Some((location.err()?, value))) {
            let args = [self.define(value), Arg::Reserved(FRAME_POINTER, LINKAGE_BYTES + offset)];
            self.emit(Opcode::Load(self.lir.values[value].repr.into()), args);
        }
    }

    fn select_call(&mut self, node: Node, call: Call) {
        let graph = self.graph;
        let preserves = call.convention == Convention::HostPreserving;
        let mut assigner = ArgumentAssigner::default();
        let mut in_registers = smallvec::SmallVec::<[_; 8]>::new();
        for argument in graph.inputs(node).skip(1) {
            let repr = graph.repr(argument);
            match if preserves { Err(assigner.assign_stack_offset(repr)) } else { assigner.assign(repr) } {
                Ok(reg) => in_registers.push((argument, reg)),
                Err(offset) => self.store_to(Arg::Reserved(STACK_POINTER, offset), repr.into(), argument),
            }
        }
        self.lir.outgoing_bytes = self.lir.outgoing_bytes.max(assigner.stack_bytes).max(if preserves { 8 } else { 0 });
        in_registers.into_iter().for_each(|(argument, reg)| _ = self.use_fixed(argument, reg));
        let target = self.word_operand(graph.input(node, 0));
        let result = match call.result {
            Some(_) if self.node_info[node].value.is_none() => Arg::None,
            Some(_) if preserves => self.define_node(node),
            Some(repr) => self.define_fixed(node, result_register(repr)),
            None => Arg::None,
        };
        self.emit(Control::Call(call), [target, result]).clobbers = clobbered_registers(call.convention);
    }

    /// Attaches the deopt exit `exit`, with the frame state `state`, to the last instruction.
    pub(crate) fn attach_guard(&mut self, exit: DeoptExitId, state: Node) -> Guard {
        let operands = match self.last_state {
            Some((last, operands)) if last == state => operands,
            _ => self.flatten_frame_state(state),
        };
        self.last_state = Some((state, operands));
        let guard = self.lir.guards.push(GuardData { exit, state_operands: operands, restored: None });
        self.reversed.last_mut().expect("an instruction was just made").guard = Some(guard);
        guard
    }

    /// Lets the last instruction, a checked addition or subtraction, overwrite its input `value`. If only the deopt
    /// exit needs the old value, the exit undoes the operation, and the hot path needs no copy.
    pub(crate) fn allow_undo_on_deopt(&mut self, guard: Guard, value: Value, repr: Repr) {
        let operands = self.reversed.last().expect("an instruction was just made").operands.range();
        let reads = self.lir.operands[operands.clone()].iter().filter(|operand| operand.value == value).count();
        // A constant is excluded: later deopt exits still need it after its last read.
        let can_restore = self.lir.values[value].repr == repr && self.lir.is_variable(value);
        if reads == 1
            && can_restore
            && self.lir.guard_operands(guard).iter().any(|state_operand| state_operand.value == value)
        {
            self.lir.guards[guard].restored = Some(value);
            for other in self.lir.operands[operands].iter_mut().filter(|other| other.is_read() && other.value != value)
            {
                (other.late, other.tied) = (true, false);
            }
        }
    }

    fn flatten_frame_state(&mut self, state: Node) -> Span {
        let start = self.lir.state_operands.len();
        self.pending_states.push(state);
        while let Some(node) = self.pending_states.pop() {
            match self.graph.op(node).result() {
                None => self.pending_states.extend(self.graph.inputs(node).rev()),
                Some(repr) => {
                    let state_operand = FrameStateOperand { value: self.value(node), is_32_bits: repr.bytes() == 4 };
                    self.lir.state_operands.push(state_operand);
                }
            }
        }
        Span::new(start, self.lir.state_operands.len())
    }
}
