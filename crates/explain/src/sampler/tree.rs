//! Stores the sampled stacks as a prefix tree. Adding a sample does not allocate.

use std::time::Duration;

use propfan_codegen::define_index;
use propfan_codegen::index::Table;
use propfan_vm::bytecode::Pc;
use propfan_vm::{Code, Object, Value, VmState};

use crate::recorder::CompilationId;
use crate::report::Tier;

define_index!(pub CallId, "call");
define_index!(pub SampleId, "sample");

/// A deeper stack loses its outermost frames.
const MAX_DEPTH: usize = 512;
/// The maximum number of calls, and of samples. The system commits the reserved memory only as it is written.
const CAPACITY: usize = 1 << 23;

#[derive(Clone, Copy, PartialEq)]
pub enum Frame {
    Root,
    /// Generated code, with an offset inside the executing instruction.
    GeneratedCode(CompilationId, u32),
    Bytecode(Code, Option<Pc>, Tier),
    Builtin(Object),
    VmState(VmState),
}

pub struct Call {
    pub frame: Frame,
    /// The parent node, which has a lower id.
    pub caller: Option<CallId>,
    first_callee: Option<CallId>,
    next_sibling: Option<CallId>,
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub call: CallId,
    pub microseconds: u32,
}

pub struct CallTree {
    pub calls: Table<CallId, Call>,
    pub samples: Table<SampleId, Sample>,
    /// True if no sample was lost.
    pub is_complete: bool,
    /// The stack being sampled, from the innermost frame out. It never grows past its capacity.
    pub(super) stack: Vec<Frame>,
    /// The thread's CPU time up to which `unsampled` has been accumulated.
    counted_until: Duration,
    /// The CPU time that the next sample will be weighted by.
    unsampled: Duration,
    /// The number of `calls` whose cells [`Self::take_new_cells`] has returned.
    reported_call_count: usize,
}

impl CallTree {
    pub fn new() -> Self {
        let mut calls = Table::with_capacity(CAPACITY);
        calls.push(Call { frame: Frame::Root, caller: None, first_callee: None, next_sibling: None });
        Self {
            calls,
            samples: Table::with_capacity(CAPACITY),
            is_complete: true,
            stack: Vec::with_capacity(MAX_DEPTH),
            counted_until: Duration::ZERO,
            unsampled: Duration::ZERO,
            reported_call_count: 0,
        }
    }

    pub(super) fn resume(&mut self, now: Duration) {
        self.counted_until = now;
    }

    pub(super) fn pause(&mut self, now: Duration) {
        self.unsampled += now.saturating_sub(std::mem::replace(&mut self.counted_until, now));
    }

    pub(super) fn add_sample(&mut self, now: Duration) {
        self.pause(now);
        if self.samples.len() == CAPACITY || self.calls.len() + self.stack.len() > CAPACITY {
            self.is_complete = false;
            return self.stack.clear();
        }
        let mut call = CallId::new(0);
        while let Some(frame) = self.stack.pop() {
            let (caller, first) = (call, self.calls[call].first_callee);
            let existing = std::iter::successors(first, |&id| self.calls[id].next_sibling)
                .find(|&id| self.calls[id].frame == frame);
            call = existing.unwrap_or_else(|| {
                let new =
                    self.calls.push(Call { frame, caller: Some(caller), first_callee: None, next_sibling: first });
                *self.calls[caller].first_callee.insert(new)
            });
        }
        let microseconds = std::mem::take(&mut self.unsampled).as_micros().try_into().unwrap_or(u32::MAX);
        self.samples.push(Sample { call, microseconds });
    }

    /// Returns the cells that were sampled since the previous call. Each was on the stack since then, so no collection
    /// has freed it.
    pub fn take_new_cells(&mut self) -> impl Iterator<Item = Value> {
        let first = std::mem::replace(&mut self.reported_call_count, self.calls.len());
        self.calls.values()[first..].iter().filter_map(|call| match call.frame {
            Frame::Bytecode(code, ..) => Some(code.into()),
            Frame::Builtin(function) => Some(function.into()),
            _ => None,
        })
    }
}
