//! Frame states, exception edges, and the calls and deopt exits that need them.

use propfan_codegen::graph::{Inputs, Node};
use propfan_vm::bytecode::{Pc, Reg};

use super::{BuildResult, Builder, Edge, Frame, Unreachable};
use crate::ir::{
    CallInfo, FrameStateInfo, GenericKind, Guard, Op, Parameter, ResumeMode, Site, StateArguments, StateId, TypeBitset,
};

impl Frame<'_> {
    fn exception_handler(&self) -> Option<Pc> {
        self.code_block.body.handler_for(self.pc)
    }

    /// The registers that the interpreter may read after resuming with `resume`, excluding the callee.
    fn needed_registers(&self, resume: ResumeMode) -> Box<[Reg]> {
        let instruction = self.op().instruction;
        let successors = [instruction.falls_through().then_some(Pc(self.pc.0 + 1)), instruction.target()];
        let handler = self.exception_handler();
        let is_live_at = |pc: Option<Pc>, register| pc.is_some_and(|pc| self.liveness.live_in(pc).contains(register));
        let is_needed = |&register: &Reg| {
            let survives =
                || Some(register) != instruction.output() && successors.iter().any(|&pc| is_live_at(pc, register));
            register != Reg::CALLEE && (resume == ResumeMode::At || survives() || is_live_at(handler, register))
        };
        self.liveness.live_in(self.pc).iter().filter(is_needed).collect()
    }
}

impl<'a> Builder<'a> {
    /// Interns the [`FrameStateInfo`] of the current instruction for `resume`.
    fn state_id(&mut self, resume: ResumeMode) -> StateId {
        let frame = &self.frame;
        *self.state_ids.entry((frame.id, frame.pc, resume)).or_insert_with(|| {
            let arguments = match &frame.inlined {
                _ if frame.last_argument_use.is_none_or(|last| last < frame.pc) => StateArguments::Unneeded,
                Some((_, arguments)) => StateArguments::Inline(arguments.len() as u16),
                None if self.js_graph.is_osr => StateArguments::Unneeded,
                None => StateArguments::OnStack,
            };
            self.js_graph.states.push(FrameStateInfo {
                frame: frame.id,
                pc: frame.pc,
                resume,
                registers: frame.needed_registers(resume),
                arguments,
                has_handler: self.callers.iter().chain([frame]).any(|frame| frame.exception_handler().is_some()),
                deopt_count: frame.profile.deopt_count(frame.pc),
            })
        })
    }

    /// The frame state at or after the current instruction. `this` is the constructed object for
    /// [`ResumeMode::AfterConstruct`].
    pub(super) fn build_frame_state(&mut self, resume: ResumeMode, this: Option<Node>) -> Node {
        let id = self.state_id(resume);
        let mut inputs: Inputs = self.frame.inlined.iter().map(|&(caller, _)| caller).collect();
        inputs.push(self.get_register(Reg::CALLEE));
        inputs.extend(self.js_graph.states[id].registers.iter().map(|&register| self.get_register(register)));
        match self.js_graph.states[id].arguments {
            StateArguments::Unneeded => {}
            StateArguments::Inline(_) => {
                inputs.extend(self.frame.inlined.iter().flat_map(|(_, arguments)| arguments).copied())
            }
            StateArguments::OnStack => inputs.extend(self.stack_arguments()),
        }
        inputs.extend(this);
        self.copied_registers += inputs.len();
        self.js_graph.pure(Op::FrameState(id), &inputs)
    }

    /// The address and the count of the arguments that the outermost function's caller passed.
    pub(super) fn stack_arguments(&mut self) -> [Node; 2] {
        [Parameter::Arguments, Parameter::ArgumentCount].map(|parameter| self.pure(Op::Parameter(parameter), &[]))
    }

    /// The inlining depth and the handler of the innermost frame that would catch an exception at the current
    /// instruction.
    fn find_catching_frame(&self) -> Option<(usize, Pc)> {
        let frames = self.callers.iter().chain([&self.frame]).enumerate();
        frames.filter_map(|(depth, frame)| Some((depth, frame.exception_handler()?))).last()
    }

    /// The frame at the inlining `depth`, where 0 is the outermost frame.
    fn frame_at(&mut self, depth: usize) -> &mut Frame<'a> {
        self.callers.get_mut(depth).unwrap_or(&mut self.frame)
    }

    /// Whether an exception at the current instruction reaches a handler that is compiled: one that has run, or any
    /// handler if pruning is off.
    fn needs_catch_edge(&mut self) -> bool {
        let is_pruning = self.prunes_unexecuted;
        self.find_catching_frame().is_some_and(|(depth, pc)| {
            !is_pruning || self.frame_at(depth).code_block.ops[pc.index()].branch_count(true) > 0
        })
    }

    /// Ends the control path by propagating the pending exception, to the innermost handler or to the caller.
    pub(super) fn rethrow(&mut self) -> Unreachable {
        match self.find_catching_frame() {
            None => _ = self.js_graph.graph.terminate(self.block, Op::Rethrow, &[], &[]),
            Some((depth, handler)) => {
                let block = self.block;
                self.copied_registers += self.frame_at(depth).registers.len();
                let frame = self.frame_at(depth);
                frame
                    .pending_edges
                    .entry(handler)
                    .or_default()
                    .push(Edge { block, registers: frame.registers.clone() });
            }
        }
        Unreachable
    }

    /// Registers the current instruction as a call site.
    pub(super) fn call_info(&mut self) -> CallInfo {
        let site =
            Site { frame: self.frame.id, pc: self.frame.pc, op: self.frame.op() as *const propfan_vm::Op as usize };
        CallInfo { site: self.js_graph.sites.push(site), has_catch_edge: self.needs_catch_edge() }
    }

    /// Emits a call whose result is the result of the current instruction, with an edge to the exception handler if
    /// needed. `this` is the object being constructed.
    pub(super) fn emit_call(&mut self, op: impl FnOnce(CallInfo) -> Op, inputs: &[Node], this: Option<Node>) -> Node {
        let info = self.call_info();
        let mut inputs = Inputs::from_slice(inputs);
        inputs.push(
            self.build_frame_state(if this.is_some() { ResumeMode::AfterConstruct } else { ResumeMode::After }, this),
        );
        let result = self.append(op(info), &inputs);
        if !info.has_catch_edge {
            return result;
        }
        let thrown = self.append(Op::IsException, &[result]);
        let returned = self.pure(Op::Not, &[thrown]);
        let (failed, normal) = (self.split_on(returned, Some(true)), self.block);
        self.block = failed;
        self.rethrow();
        self.block = normal;
        self.append(Op::TypeGuard(Guard::ControlDependency), &[result])
    }

    /// Emits the slow path of the current instruction on `inputs`. `bitset` is the type of its result.
    pub(super) fn emit_generic_with(&mut self, generic_kind: GenericKind, inputs: &[Node], bitset: TypeBitset) -> Node {
        if matches!(
            generic_kind,
            GenericKind::MegamorphicLoad
                | GenericKind::MegamorphicPrivateLoad
                | GenericKind::MegamorphicStore
                | GenericKind::MegamorphicHas
        ) {
            self.js_graph.megamorphic_table = self.cx.stub_cache.table_address();
        }
        let result = self.emit_call(|info| Op::Generic(info, generic_kind), inputs, None);
        self.emit(Op::TypeGuard(Guard::Type(bitset)), &[result])
    }

    fn instruction_inputs(&self) -> Inputs {
        let mut inputs = Inputs::new();
        self.frame.op().instruction.for_each_input(|register| inputs.push(self.get_register(register)));
        inputs
    }

    /// Emits the slow path of the current instruction on the instruction's own operands. `bitset` is the type of its
    /// result.
    pub(super) fn emit_generic(&mut self, bitset: TypeBitset) -> Node {
        let has_list = matches!(self.frame.op().instruction, propfan_vm::bytecode::Instruction::Call { .. });
        self.emit_generic_with(
            if has_list { GenericKind::ValueList } else { GenericKind::None },
            &self.instruction_inputs(),
            bitset,
        )
    }

    /// Like [`Self::emit_generic_with`], for an instruction that only allocates.
    pub(super) fn emit_side_effect_free_call(
        &mut self,
        generic_kind: GenericKind,
        inputs: &[Node],
        bitset: TypeBitset,
    ) -> Node {
        let result = self.emit_call(|info| Op::CallRuntimeNoSideEffects(info, generic_kind), inputs, None);
        self.emit(Op::TypeGuard(Guard::Type(bitset)), &[result])
    }

    /// Ends the control path with a deopt exit, unless the current instruction `has_run` or pruning is off.
    pub(super) fn prune_unless(&mut self, has_run: bool) -> BuildResult<()> {
        if has_run || !self.prunes_unexecuted { Ok(()) } else { Err(self.emit_deoptimize()) }
    }

    /// Ends the control path with an unconditional deopt exit at the current instruction.
    pub(super) fn emit_deoptimize(&mut self) -> Unreachable {
        let state = self.build_frame_state(ResumeMode::At, None);
        self.js_graph.graph.terminate(self.block, Op::Deoptimize, &[state], &[]);
        self.js_graph.graph.set_deferred(self.block, true);
        Unreachable
    }
}
