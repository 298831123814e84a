//! Exception handling, in both the standard and the legacy form.
//!
//! A throw inside a `try` of the same function is a jump. Otherwise the unwinder returns to the nearest catching call
//! site, and the code after that call finds the pending exception. Calls outside a `try` have no overhead.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::{Alias, MemType, Op};
use wasmparser::{BlockType, Catch, Operator};

use super::Translator;
use super::call::{load_values, store_values};
use super::control::{BranchTarget, Frame, FrameKind, SavedEdge};
use crate::abi;
use crate::decode::TagIndex;
use crate::runtime::helpers;
use crate::trap::{Exit, Trap};

pub(crate) struct TryState {
    /// The landing pad. Its one operand is the exception.
    handler: BranchTarget,
    /// The catch clauses of a `try_table`.
    clauses: Vec<Catch>,
    /// The caught exception. It is set from the first legacy `catch` on, if the body can throw.
    caught: Option<Node>,
    /// The state in which none of the preceding legacy `catch` clauses has matched.
    unmatched: Option<SavedEdge>,
}

fn try_state(frames: &mut [Frame], frame: usize) -> &mut TryState {
    let FrameKind::Try(state) = &mut frames[frame].kind else { unreachable!("validated as a try") };
    state
}

impl Translator<'_> {
    pub(super) fn translate_exception(&mut self, op: &Operator) -> bool {
        match *op {
            Operator::TryTable { ref try_table } => self.begin_try(try_table.ty, try_table.catches.clone()),
            Operator::Try { blockty } => self.begin_try(blockty, Vec::new()),
            Operator::Catch { tag_index } => self.begin_legacy_catch(Some(tag_index)),
            Operator::CatchAll => self.begin_legacy_catch(None),
            Operator::Delegate { relative_depth } => {
                self.end_try(Some(self.frame_at(relative_depth + 1)));
                self.end_block();
            }
            Operator::Throw { tag_index } => {
                let payload =
                    self.pop_many(self.module.tags[TagIndex::new(tag_index as usize)].signature().parameters.len());
                let transfer = self.address_constant(self.module_environment.environment.transfer);
                store_values(&mut self.b, transfer, &payload);
                let exception = self.call_helper(helpers::new_exception as _, &[tag_index], &[]);
                self.emit_throw(exception, None);
            }
            Operator::ThrowRef => {
                let exception = self.pop();
                let is_null = self.is_null(exception);
                self.trap_if(is_null, Trap::NullReference);
                self.emit_throw(exception, None);
            }
            Operator::Rethrow { relative_depth } => {
                let frame = self.frame_at(relative_depth);
                let exception = try_state(&mut self.frames, frame).caught.expect("the catch is reachable");
                self.emit_throw(exception, None);
            }
            _ => return false,
        }
        true
    }

    fn begin_try(&mut self, ty: BlockType, clauses: Vec<Catch>) {
        let state = TryState { handler: self.new_target(1), clauses, caught: None, unmatched: None };
        self.handlers.push(self.frames.len());
        self.begin_block(FrameKind::Try(Box::new(state)), ty);
    }

    /// Throws to the innermost handler, or to the innermost at or outside the frame `within`.
    fn emit_throw(&mut self, exception: Node, within: Option<usize>) {
        let handler_count =
            within.map_or(self.handlers.len(), |within| self.handlers.partition_point(|&frame| frame <= within));
        let (Some(&frame), true) = (self.handlers[..handler_count].last(), self.b.is_reachable()) else {
            return self.emit_deopt_exit(Exit::Throw, &[exception]);
        };
        self.push(exception);
        let label = self.add_edge(|frames| &mut try_state(frames, frame).handler);
        self.pop();
        self.b.graph_mut().set_deferred(label.block(), true);
        self.b.terminate(Op::Jump, &[], &[label.block()]);
    }

    /// Emits the check for a pending exception that follows a catching call site.
    pub(super) fn check_for_exception(&mut self) {
        let (word, none) =
            (self.address_constant(self.module_environment.environment.pending_exception), self.b.i64(0));
        let (landing_pad, next) = (self.b.deferred_label(&[]), self.b.label(&[]));
        let pending = self.b.load(MemType::I64, (word, 0), Alias::Any);
        let threw = self.b.is_nonzero(pending);
        self.b.terminate(Op::Branch, &[threw], &[landing_pad.block(), next.block()]);
        self.b.switch_to(landing_pad);
        let exception = self.b.load(MemType::I64, (word, 0), Alias::Any);
        self.b.store(MemType::I64, (word, 0), none, Alias::Any);
        self.pin_own_memory();
        self.emit_throw(exception, None);
        self.b.switch_to(next);
    }

    /// Ends the current arm of the innermost frame, and continues on the path with an unmatched exception. Returns that
    /// exception, or `None` if there is no such path.
    fn resume_unmatched_exception(&mut self) -> Option<Node> {
        let frame = self.frame_at(0);
        let is_first = self.handlers.pop_if(|&mut handler| handler == frame).is_some();
        let (unused, state) = (self.new_target(1), try_state(&mut self.frames, frame));
        let (handler, unmatched) = (std::mem::replace(&mut state.handler, unused), state.unmatched.take());
        if is_first && handler.is_used() {
            self.end_arm();
            self.bind_target(&handler);
            try_state(&mut self.frames, frame).caught = Some(self.pop());
        } else {
            let unmatched = unmatched?;
            self.end_arm();
            self.resume_edge(unmatched);
        }
        try_state(&mut self.frames, frame).caught
    }

    /// Continues on the path where `exception` has `tag`, with its payload pushed. Returns the state of the other path.
    fn match_tag(&mut self, exception: Node, tag: u32) -> Option<SavedEdge> {
        let tag = TagIndex::new(tag as usize);
        let (actual, expected) = (
            self.b.load(MemType::I64, (exception, abi::exception::TAG), Alias::Immutable),
            self.load_instance_word(self.module_environment.layout.tag_offset(tag)),
        );
        let matches = self.b.equal(actual, expected);
        let otherwise = self.branch_and_save_false_edge(matches, 0);
        let payload = self.b.load(MemType::I64, (exception, abi::exception::PAYLOAD), Alias::Immutable);
        self.stack.extend(load_values(&mut self.b, payload, &self.module.tags[tag].signature().parameters));
        otherwise
    }

    fn begin_legacy_catch(&mut self, tag: Option<u32>) {
        let Some(exception) = self.resume_unmatched_exception() else { return self.end_arm() };
        let (unmatched, frame) = (tag.and_then(|tag| self.match_tag(exception, tag)), self.frame_at(0));
        try_state(&mut self.frames, frame).unmatched = unmatched;
    }

    /// Emits the catch clauses of the innermost frame and turns it into an ordinary block. An unmatched exception is
    /// rethrown to the handlers at or outside the frame `within`.
    pub(super) fn end_try(&mut self, within: Option<usize>) {
        let (exception, frame) = (self.resume_unmatched_exception(), self.frame_at(0));
        let clauses = std::mem::take(&mut try_state(&mut self.frames, frame).clauses);
        self.frames[frame].kind = FrameKind::Block;
        let Some(exception) = exception else { return };
        for clause in clauses {
            let (tag, label, takes_reference) = match clause {
                Catch::One { tag, label } => (Some(tag), label, false),
                Catch::OneRef { tag, label } => (Some(tag), label, true),
                Catch::All { label } => (None, label, false),
                Catch::AllRef { label } => (None, label, true),
            };
            let otherwise = tag.and_then(|tag| self.match_tag(exception, tag));
            self.stack.extend(takes_reference.then_some(exception));
            self.branch(self.frame_at(label + 1));
            self.stack.truncate(self.frames[frame].height);
            let Some(otherwise) = otherwise else { return };
            self.resume_edge(otherwise);
        }
        self.emit_throw(exception, within);
    }
}
