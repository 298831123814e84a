//! Samples the stack from a timer signal, at whichever instruction the thread is executing. Each sample is weighted by
//! the CPU time since the previous one. The signal handler writes only to preallocated memory.

mod tree;
mod walk;

use std::rc::Rc;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use propfan_os::Clock;
use propfan_os::ticks::{RegisterState, TickHandler, Ticker};
use propfan_vm::Context;

pub use self::tree::{CallId, CallTree, Frame, SampleId};
use crate::recorder::Recording;

const INTERVAL: Duration = Duration::from_millis(1);

type Target<'a> = (&'a Context, &'a Mutex<Recording>);

thread_local! {
    /// Invariant: null, or a pointer to the [`Target`] of a live [`Sampling`] on this thread. It is a single word, so
    /// that the signal handler never sees a partial write.
    static TARGET: AtomicPtr<()> = const { AtomicPtr::new(std::ptr::null_mut()) };
}

/// Calls `visit` with the runtime that this thread is sampling, if there is one.
fn with_current_target<R>(visit: impl FnOnce(Target) -> R) -> Option<R> {
    // SAFETY: a non-null `TARGET` points to the target of a live `Sampling`. Only the signal handler calls this
    // function, and it returns before the interrupted thread can drop that `Sampling`.
    unsafe { TARGET.with(|target| target.load(Ordering::SeqCst)).cast::<Target>().as_ref() }.copied().map(visit)
}

/// # Safety
/// The caller is the signal handler, which has interrupted the runtime in `TARGET` on the runtime's own stack.
/// `registers` are those of the interrupted code.
unsafe fn take_sample(registers: RegisterState) {
    with_current_target(|(cx, recording)| {
        let Ok(mut recording) = recording.try_lock() else { return };
        let mut stack = std::mem::take(&mut recording.tree.stack);
        // SAFETY: `cx` is the runtime in `TARGET`, so the contract of this function is that of `walk_stack`.
        unsafe { walk::walk_stack(cx, &recording, registers, &mut stack) };
        recording.tree.stack = stack;
        recording.tree.add_sample(Clock::ThreadCpuTime.now());
    });
}

/// A guard that samples a runtime on this thread until it is dropped. Guards must be dropped in reverse order of
/// creation, and must not be leaked.
pub struct Sampling<'a> {
    target: Rc<Target<'a>>,
    previous_target: *mut (),
    _ticker: Ticker,
}

impl<'a> Sampling<'a> {
    pub(crate) fn start(cx: &'a Context, recording: &'a Mutex<Recording>) -> Option<Self> {
        let tree = &mut recording.lock().unwrap_or_else(PoisonError::into_inner).tree;
        let handler = TickHandler {
            should_sample: || with_current_target(|(cx, _)| cx.stacks.is_on_own_stack()) == Some(true),
            take_sample,
        };
        // SAFETY: the functions of `handler` neither allocate nor block. `should_sample` is true only on the runtime's
        // own stack, which is entered through nested calls.
        let ticker = unsafe { Ticker::start(INTERVAL, handler) };
        tree.is_complete &= ticker.is_some();
        tree.resume(Clock::ThreadCpuTime.now());
        let (_ticker, target) = (ticker?, Rc::new((cx, recording)));
        let outer = TARGET.with(|current| current.swap(Rc::as_ptr(&target).cast_mut().cast(), Ordering::SeqCst));
        Some(Self { target, previous_target: outer, _ticker })
    }
}

impl Drop for Sampling<'_> {
    fn drop(&mut self) {
        TARGET.with(|current| current.swap(self.previous_target, Ordering::SeqCst));
        let (_, recording) = *self.target;
        recording.lock().unwrap_or_else(PoisonError::into_inner).tree.pause(Clock::ThreadCpuTime.now());
    }
}
