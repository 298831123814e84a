//! Blocks, loops and branches, and SSA construction for them.
//!
//! A forward merge gets a phi only for values that differ between its edges. A loop header gets a phi for each local
//! that the loop assigns, which [`scan_loops`] finds in advance.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::{Label, Op};
use wasmparser::{BlockType, BrTable, Operator, OperatorsReader};

use super::Translator;
use super::call::inlines_only_when_optimized;
use super::exception::TryState;
use super::loops::{DispatchLoop, opens_block, scan_loops};
use crate::trap::Trap;

/// A branch target. `values` holds the merged locals and then the operands; for a loop, only the phis.
pub(crate) struct BranchTarget {
    /// Created by the first branch to the target.
    label: Option<Label>,
    first_local: usize,
    local_count: usize,
    arity: usize,
    values: Vec<Node>,
    is_phi: Vec<bool>,
    /// For a loop, the index of each phi among the locals and operands. All other values are loop-invariant.
    loop_phis: Option<Vec<usize>>,
}

impl BranchTarget {
    pub(crate) fn is_used(&self) -> bool {
        self.label.is_some()
    }
}

/// The saved locals and operands with which translation resumes at a label that has one predecessor.
pub(crate) struct SavedEdge {
    label: Label,
    locals: Vec<Node>,
    operands: Vec<Node>,
}

pub(crate) enum FrameKind {
    Block,
    Loop(Option<Box<DispatchLoop>>),
    /// An `if` before its `else`, with the state of the false edge unless that is unreachable.
    If(Option<SavedEdge>),
    Try(Box<TryState>),
}

/// An entry of the control stack.
pub(crate) struct Frame {
    pub kind: FrameKind,
    pub target: BranchTarget,
    /// The size of the operand stack below the frame's own values.
    pub height: usize,
}

impl<'a> Translator<'a> {
    pub(super) fn translate_control(&mut self, op: &Operator<'a>, rest: &OperatorsReader<'a>) -> bool {
        match *op {
            Operator::Unreachable => self.trap(Trap::Unreachable),
            Operator::Block { blockty } => self.begin_block(FrameKind::Block, blockty),
            Operator::Loop { blockty } => self.begin_loop(blockty, rest),
            Operator::If { blockty } => {
                let condition = self.pop();
                let otherwise = self.branch_and_save_false_edge(condition, self.block_arity(blockty).0);
                self.begin_block(FrameKind::If(otherwise), blockty);
            }
            Operator::Else => self.begin_else(),
            Operator::End => self.end_block(),
            Operator::Br { relative_depth } => self.branch(self.frame_at(relative_depth)),
            Operator::BrIf { relative_depth } => {
                let condition = self.pop();
                self.branch_if(condition, relative_depth);
            }
            Operator::BrTable { ref targets } => self.branch_table(targets),
            Operator::Return => self.branch(self.activation.first_frame),
            _ => return false,
        }
        true
    }

    /// Returns whether `op` ends a run of unreachable code. `depth` counts the blocks that were opened within the run.
    pub(super) fn ends_dead_code(&mut self, op: &Operator, depth: &mut u32) -> bool {
        match op {
            Operator::Else | Operator::Catch { .. } | Operator::CatchAll => return *depth == 0,
            Operator::End | Operator::Delegate { .. } if *depth == 0 => return true,
            Operator::End | Operator::Delegate { .. } => *depth -= 1,
            Operator::Loop { .. } => {
                self.pending_loops.pop();
                *depth += 1;
            }
            _ => *depth += u32::from(opens_block(op)),
        }
        false
    }

    /// Returns the parameter count and the result count of `ty`.
    fn block_arity(&self, ty: BlockType) -> (usize, usize) {
        match ty {
            BlockType::Empty => (0, 0),
            BlockType::Type(_) => (0, 1),
            BlockType::FuncType(index) => {
                let signature = self.module.types[index as usize].signature();
                (signature.parameters.len(), signature.results.len())
            }
        }
    }

    pub(super) fn frame_at(&self, relative_depth: u32) -> usize {
        self.frames.len() - 1 - relative_depth as usize
    }

    pub(super) fn new_target(&self, arity: usize) -> BranchTarget {
        let first_local = self.activation.first_local;
        let local_count = self.locals.len() - first_local;
        BranchTarget {
            label: None,
            first_local,
            local_count,
            arity,
            values: Vec::new(),
            is_phi: Vec::new(),
            loop_phis: None,
        }
    }

    pub(super) fn begin_function(&mut self, results: usize) {
        self.frames.push(Frame { kind: FrameKind::Block, target: self.new_target(results), height: self.stack.len() });
    }

    pub(super) fn begin_block(&mut self, kind: FrameKind, ty: BlockType) {
        self.begin_block_at(kind, ty, self.stack.len() - self.block_arity(ty).0);
    }

    pub(super) fn begin_block_at(&mut self, kind: FrameKind, ty: BlockType, height: usize) {
        self.frames.push(Frame { kind, target: self.new_target(self.block_arity(ty).1), height });
    }

    fn begin_loop(&mut self, ty: BlockType, rest: &OperatorsReader<'a>) {
        let (mut benefits_from_tier_up, is_outermost) = (false, self.pending_loops.is_empty());
        if is_outermost {
            let record_call = |callee| benefits_from_tier_up |= inlines_only_when_optimized(self.module, callee);
            self.pending_loops = scan_loops(rest.clone(), self.locals.len(), &mut self.merge_work, record_call);
            benefits_from_tier_up |= self.pending_loops.iter().any(|summary| summary.may_vectorize);
            self.benefits_from_tier_up |= benefits_from_tier_up;
        }
        let summary = self.pending_loops.pop().unwrap_or_default();
        if summary.may_vectorize && !is_outermost {
            self.count_inner_loop();
        }
        let mut target = self.new_target(self.block_arity(ty).0);
        let (height, header) = (self.stack.len() - target.arity, self.b.label(&[]));
        let assigned = summary.assigned.into_iter().map(|local| local as usize);
        let positions: Vec<usize> = assigned.chain(target.local_count..target.local_count + target.arity).collect();
        for &position in &positions {
            let value = match position.checked_sub(target.local_count) {
                Some(operand) => &mut self.stack[height + operand],
                None => &mut self.locals[target.first_local + position],
            };
            let op = Op::Phi(self.b.repr(*value));
            *value = self.b.graph_mut().add_phi(header.block(), op, &[*value]);
            target.values.push(*value);
        }
        self.b.terminate(Op::Jump, &[], &[header.block()]);
        self.b.switch_to(header);
        (target.label, target.loop_phis) = (Some(header), Some(positions));
        let dispatch = if target.arity == 0 { DispatchLoop::recognize(rest.clone()).map(Box::new) } else { None };
        self.dispatch_loops.extend(dispatch.is_some().then_some(self.frames.len()));
        self.frames.push(Frame { kind: FrameKind::Loop(dispatch), target, height });
        self.loop_depth += 1;
        self.emit_stack_check();
        if benefits_from_tier_up {
            self.emit_osr_check(rest.original_position() as u32);
        }
    }

    /// Branches on `condition` and continues on the true edge. Returns the state of the false edge, with the top
    /// `operands` values, unless that edge is unreachable.
    pub(super) fn branch_and_save_false_edge(&mut self, condition: Node, operands: usize) -> Option<SavedEdge> {
        let [if_true, if_false] = [(); 2].map(|()| self.b.label(&[]));
        self.b.branch(condition, if_true, if_false, propfan_codegen::machine::Likelihood::Even);
        self.b.switch_to(if_true);
        self.merge_work += self.locals.len();
        (!self.b.graph().predecessors(if_false.block()).is_empty()).then(|| SavedEdge {
            label: if_false,
            locals: self.locals[self.activation.first_local..].to_vec(),
            operands: self.stack[self.stack.len() - operands..].to_vec(),
        })
    }

    pub(super) fn resume_edge(&mut self, edge: SavedEdge) {
        self.b.switch_to(edge.label);
        self.locals[self.activation.first_local..].copy_from_slice(&edge.locals);
        self.stack.extend(edge.operands);
    }

    /// Ends one arm of the innermost frame.
    pub(super) fn end_arm(&mut self) {
        let frame = self.frame_at(0);
        self.jump(frame);
        self.stack.truncate(self.frames[frame].height);
    }

    fn begin_else(&mut self) {
        self.end_arm();
        let frame = self.frame_at(0);
        if let FrameKind::If(Some(otherwise)) = std::mem::replace(&mut self.frames[frame].kind, FrameKind::Block) {
            self.resume_edge(otherwise);
        }
    }

    pub(super) fn end_block(&mut self) {
        let frame = self.frame_at(0);
        match self.frames[frame].kind {
            FrameKind::If(Some(_)) => self.begin_else(),
            FrameKind::Try(_) => self.end_try(None),
            FrameKind::Loop(_) => self.loop_depth -= 1,
            _ => {}
        }
        self.dispatch_loops.pop_if(|head| *head == frame);
        if let Some(&head) = self.dispatch_loops.last()
            && let FrameKind::Loop(Some(dispatch)) = &mut self.frames[head].kind
        {
            dispatch.open_blocks = dispatch.open_blocks.min(frame - head - 1);
        }
        let merges = self.frames[frame].target.is_used() && !matches!(self.frames[frame].kind, FrameKind::Loop(_));
        if merges {
            self.end_arm();
        }
        let Frame { target, height, .. } = self.frames.pop().expect("the function was validated");
        if merges {
            self.bind_target(&target);
        } else if !self.b.is_reachable() {
            self.stack.truncate(height);
        }
    }

    /// Continues at `target`, which must have a predecessor, with its merged values.
    pub(super) fn bind_target(&mut self, target: &BranchTarget) {
        self.b.switch_to(target.label.expect("the target is used"));
        let (locals, operands) = target.values.split_at(target.local_count);
        self.locals[target.first_local..][..locals.len()].copy_from_slice(locals);
        self.stack.extend_from_slice(operands);
    }

    /// Records the current values for an edge that the caller is about to add.
    pub(super) fn add_edge(&mut self, select: impl FnOnce(&mut [Frame]) -> &mut BranchTarget) -> Label {
        let target = select(&mut self.frames);
        let locals = &self.locals[target.first_local..][..target.local_count];
        let operands = &self.stack[self.stack.len() - target.arity..];
        let Some(label) = target.label else {
            target.values = [locals, operands].concat();
            target.is_phi = vec![false; target.values.len()];
            self.merge_work += target.values.len();
            return *target.label.insert(self.b.label(&[]));
        };
        let graph = self.b.graph_mut();
        self.merge_work += target.values.len();
        if let Some(positions) = &target.loop_phis {
            for (&phi, &position) in target.values.iter().zip(positions) {
                graph.push_input(
                    phi,
                    locals.get(position).copied().unwrap_or_else(|| operands[position - locals.len()]),
                );
            }
            self.phi_inputs += positions.len();
            return label;
        }
        let edges = graph.predecessors(label.block()).len();
        for ((merged, is_phi), &value) in
            target.values.iter_mut().zip(&mut target.is_phi).zip(locals.iter().chain(operands))
        {
            if !*is_phi && *merged != value {
                let previous_inputs: super::Nodes = smallvec::smallvec![*merged; edges];
                (*merged, *is_phi) = (graph.add_phi(label.block(), Op::Phi(graph.repr(value)), &previous_inputs), true);
                self.phi_inputs += edges;
            }
            if *is_phi {
                graph.push_input(*merged, value);
                self.phi_inputs += 1;
            }
        }
        label
    }

    /// Returns the frame that a branch to `frame` really targets. A branch to a dispatch loop with a constant selector
    /// is threaded to the selected block, if the end of that block lies ahead.
    fn thread_branch_target(&self, frame: usize) -> usize {
        let FrameKind::Loop(Some(dispatch)) = &self.frames[frame].kind else { return frame };
        let value = self.b.graph().as_constant(self.locals[self.activation.first_local + dispatch.local as usize]);
        frame + value.and_then(|value| dispatch.forward_target(value)).unwrap_or(0)
    }

    fn jump(&mut self, frame: usize) {
        if self.b.is_reachable() {
            let label = self.add_edge(|frames| &mut frames[frame].target);
            self.b.terminate(Op::Jump, &[], &[label.block()]);
        }
    }

    pub(super) fn branch(&mut self, frame: usize) {
        if frame == 0 { self.return_results() } else { self.jump(self.thread_branch_target(frame)) }
    }

    pub(super) fn branch_if(&mut self, condition: Node, relative_depth: u32) {
        let frame = self.thread_branch_target(self.frame_at(relative_depth));
        match self.b.graph().as_constant(condition) {
            Some(0) => {}
            Some(_) => self.branch(frame),
            None => {
                let (taken, next) = (self.add_edge(|frames| &mut frames[frame].target), self.b.label(&[]));
                self.b.terminate(Op::Branch, &[condition], &[taken.block(), next.block()]);
                self.b.switch_to(next);
            }
        }
    }

    fn branch_table(&mut self, table: &BrTable) {
        let index = self.pop();
        let cases: Vec<u32> = table.targets().map_while(Result::ok).collect();
        if let Some(constant) = self.b.graph().as_constant(index).or(cases.is_empty().then_some(0)) {
            return self.branch(self.frame_at(cases.get(constant as usize).copied().unwrap_or(table.default())));
        }
        let mut labels = rustc_hash::FxHashMap::default();
        let mut label = |depth| {
            let frame = self.frame_at(depth);
            *labels.entry(depth).or_insert_with(|| self.add_edge(|frames| &mut frames[frame].target))
        };
        let (cases, default): (Vec<Label>, _) = (cases.into_iter().map(&mut label).collect(), label(table.default()));
        self.b.switch(index, &cases, default);
    }
}
