//! What a profiler may see of a runtime, even from a signal handler that interrupts it at any instruction.

use std::cell::{Cell, OnceCell};
use std::ops::Range;

use propfan_bytecode::Pc;

use super::frame::{EntryFrame, FrameHeader, FrameKind};
use crate::{Args, CallStack, Code, Frame, Object, Op};

/// The work that the engine is doing instead of running the script.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum VmState {
    Parsing,
    Compiling,
    Collecting,
}

/// Takes the addresses of a regular expression's machine code, and its text.
type RegExpListener = Box<dyn Fn(Range<usize>, &str)>;

/// What a runtime tells a profiler.
#[derive(Default)]
pub struct Observer {
    vm_state: Cell<Option<VmState>>,
    regexp_listener: OnceCell<RegExpListener>,
}

/// One frame of the chain of running calls.
#[derive(Clone, Copy)]
pub enum CallRecord {
    /// Interpreted or baseline code, and the instruction that it last stored in its frame, if any.
    Script(Code, Option<Pc>),
    Builtin(Object),
    /// A sequence of generated frames lies below `address`. `outer_exit` is the exit stack pointer of the next outer
    /// sequence.
    Generated {
        address: usize,
        outer_exit: usize,
    },
}

impl CallStack {
    /// The running calls from the innermost out. It neither allocates nor locks.
    ///
    /// # Safety
    /// The caller runs on this runtime's stack, and drops the iterator before any of those calls continues.
    pub unsafe fn call_records(&self) -> impl Iterator<Item = CallRecord> + Clone {
        // SAFETY: `header` is null or in the chain. A header is written before it is pushed, and popped before its
        // frame ends.
        let header_at = |header: *const FrameHeader| Some((header, unsafe { header.as_ref() }?));
        let headers =
            std::iter::successors(header_at(self.top_frame.get()), move |(_, header)| header_at(header.caller));
        // SAFETY: `header.kind` gives the type of the live frame at `record`.
        headers.filter_map(|(record, header)| unsafe {
            Some(match header.kind.get() {
                FrameKind::ReplacedByOsr => return None,
                FrameKind::Builtin => CallRecord::Builtin((*record.cast::<Args>()).callee),
                FrameKind::Generated | FrameKind::Foreign => CallRecord::Generated {
                    address: record.addr(),
                    outer_exit: (*record.cast::<EntryFrame>()).outer_exit,
                },
                FrameKind::Interpreted => {
                    let Frame { code, op, .. } = &*record.cast::<Frame>();
                    // Until its first call, baseline code leaves a stale word from an earlier frame in `op`.
                    let index = op.get().addr().wrapping_sub(code.first_op().addr()) / size_of::<Op>();
                    CallRecord::Script(*code, (index < code.code_block().ops.len()).then_some(Pc(index as u32)))
                }
            })
        })
    }
}

impl Observer {
    /// The work that the engine is doing instead of running the script, if any.
    pub fn vm_state(&self) -> Option<VmState> {
        self.vm_state.get()
    }

    /// Runs `work` with the current state set to `state`.
    #[inline]
    pub fn with_vm_state<R>(&self, state: VmState, work: impl FnOnce() -> R) -> R {
        let outer = self.vm_state.replace(Some(state));
        let result = work();
        self.vm_state.set(outer);
        result
    }

    /// Only the first listener is kept.
    pub fn set_regexp_listener(&self, listener: RegExpListener) {
        let _ = self.regexp_listener.set(listener);
    }

    pub fn regexp_listener(&self) -> Option<&RegExpListener> {
        self.regexp_listener.get()
    }
}
