//! Stack overflow, interrupts and termination. One word serves all: an interrupt raises the stack limit to the
//! top of memory, so that the next stack check fails.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::stack::stack_pointer;
use crate::{Completion, Context, StackFrame, Throw};

/// Why a script is being ended. It cannot catch this, and its `finally` blocks do not run.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Termination {
    TimeLimit,
    HeapLimit,
    Interrupted,
    /// A host function asked for it, as `process.exit` does.
    Exit,
    /// The engine panicked. The runtime can only be dropped.
    Panic,
}

/// A request that the running script handles at its next stack check or poll. Each is one bit.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u8)]
pub enum Interrupt {
    /// Makes the next poll check for termination and call the compiler. It does not terminate the script.
    Poll = 1,
    TimeLimit = 2,
    Stop = 4,
}

/// The stack limit, the pending interrupts and the termination state of a runtime.
#[derive(Default)]
#[repr(C)]
pub struct StackGuard {
    /// `stack_limit`, or `usize::MAX` while an interrupt is pending.
    pub(crate) limit: AtomicUsize,
    requests: AtomicU8,
    stack_limit: Cell<usize>,
    termination: Cell<Option<Termination>>,
    /// The calls that were running when a limit terminated the script, the innermost first.
    termination_stack: RefCell<Vec<StackFrame>>,
    handle: OnceCell<InterruptHandle>,
    /// The message of the first panic.
    panic: OnceCell<String>,
    copies: OnceLock<Arc<StackLimitCopies>>,
}

/// The addresses of the copies of the stack limit, which an interrupt raises too.
type StackLimitCopies = Mutex<BTreeSet<usize>>;

/// Keeps a copy of the stack limit registered, so that each interrupt raises it, until this is dropped.
pub struct StackLimitCopy {
    copies: Arc<StackLimitCopies>,
    word: usize,
}

impl Drop for StackLimitCopy {
    fn drop(&mut self) {
        self.copies.lock().unwrap_or_else(PoisonError::into_inner).remove(&self.word);
    }
}

/// Lets any thread interrupt a runtime. It holds the address of the runtime's [`StackGuard`], or zero once that is
/// dropped.
#[derive(Clone)]
pub struct InterruptHandle(Arc<Mutex<usize>>);

impl InterruptHandle {
    /// May be called from any thread, and does nothing if the runtime is gone.
    pub fn request(&self, interrupt: Interrupt) {
        let address = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: `address` is zero or points to a live `StackGuard`, whose `drop` needs the lock that is held here.
        // `request` touches only its thread-safe fields.
        if let Some(stack_guard) = unsafe { (*address as *const StackGuard).as_ref() } {
            stack_guard.request(interrupt);
        }
    }
}

impl StackGuard {
    /// A handle by which other threads can interrupt this runtime.
    pub fn interrupt_handle(&self) -> InterruptHandle {
        let new = || InterruptHandle(Arc::new(Mutex::new(std::ptr::from_ref(self) as usize)));
        self.handle.get_or_init(new).clone()
    }

    /// Makes each interrupt raise `word` too, for generated code that cannot reach the context cheaply. When that code
    /// finds `word` raised, it stores [`Self::stack_limit`] there and then calls [`Context::check_stack`].
    ///
    /// # Safety
    /// `word` stays valid until the result is dropped.
    pub unsafe fn register_stack_limit_copy(&self, word: &AtomicUsize) -> StackLimitCopy {
        word.store(usize::MAX, Ordering::SeqCst);
        let (copies, word) = (self.copies.get_or_init(Arc::default).clone(), word.as_ptr() as usize);
        copies.lock().unwrap_or_else(PoisonError::into_inner).insert(word);
        StackLimitCopy { copies, word }
    }

    /// The address below which the stack counts as full.
    pub fn stack_limit(&self) -> usize {
        self.stack_limit.get()
    }

    #[inline]
    pub fn is_terminating(&self) -> bool {
        self.termination.get().is_some()
    }

    pub fn termination(&self) -> Option<Termination> {
        self.termination.get()
    }

    /// The calls that were running when a limit caused the current termination, the innermost first.
    pub fn termination_stack(&self) -> Vec<StackFrame> {
        self.termination_stack.borrow().clone()
    }

    /// Returns a function with which any thread can test whether a time limit or a stop request is pending.
    pub fn get_stop_test(&self) -> impl Fn() -> bool + Sync {
        let requests = &self.requests;
        move || requests.load(Ordering::Relaxed) & !(Interrupt::Poll as u8) != 0
    }

    pub fn panic_message(&self) -> Option<&str> {
        self.panic.get().map(|message| message.as_str())
    }

    pub(crate) fn request(&self, interrupt: Interrupt) {
        self.requests.fetch_or(interrupt as u8, Ordering::SeqCst);
        self.limit.store(usize::MAX, Ordering::SeqCst);
        if let Some(copies) = self.copies.get() {
            for &word in copies.lock().unwrap_or_else(PoisonError::into_inner).iter() {
                // SAFETY: `word` stays valid until its `StackLimitCopy` is dropped, which removes it from the set under
                // the lock that is held here.
                unsafe { &*(word as *const AtomicUsize) }.store(usize::MAX, Ordering::SeqCst);
            }
        }
    }

    pub(crate) fn set_stack_limit(&self, limit: usize) {
        let _ = self.limit.compare_exchange(self.stack_limit.replace(limit), limit, Ordering::SeqCst, Ordering::SeqCst);
    }

    pub(crate) fn has_stack_limit_copies(&self) -> bool {
        self.copies.get().is_some()
    }

    fn take_requests(&self) -> u8 {
        self.limit.store(self.stack_limit.get(), Ordering::SeqCst);
        self.requests.swap(0, Ordering::SeqCst)
    }
}

impl Drop for StackGuard {
    fn drop(&mut self) {
        if let Some(handle) = self.handle.get() {
            *handle.0.lock().unwrap_or_else(PoisonError::into_inner) = 0;
        }
    }
}

impl Context {
    /// Call this in every recursion that a script can deepen. It polls too.
    #[inline(always)]
    pub fn check_stack(&self) -> Completion<()> {
        if stack_pointer() < self.stack_guard.limit.load(Ordering::Relaxed) {
            self.handle_stack_check()
        } else {
            Ok(())
        }
    }

    /// Call this in every loop that a script can prolong. It runs no script, and fails only by termination.
    #[inline(always)]
    pub fn poll(&self) -> Completion<()> {
        if self.stack_guard.limit.load(Ordering::Relaxed) == usize::MAX { self.handle_interrupts() } else { Ok(()) }
    }

    #[cold]
    fn handle_stack_check(&self) -> Completion<()> {
        self.poll()?;
        if stack_pointer() < self.stack_guard.stack_limit.get() { self.throw_stack_overflow() } else { Ok(()) }
    }

    #[cold]
    pub(crate) fn throw_stack_overflow<T>(&self) -> Completion<T> {
        self.throw_range_error("Maximum call stack size exceeded")
    }

    #[cold]
    fn handle_interrupts(&self) -> Completion<()> {
        let requests = self.stack_guard.take_requests();
        let requested = [(Interrupt::TimeLimit, Termination::TimeLimit), (Interrupt::Stop, Termination::Interrupted)]
            .into_iter()
            .find_map(|(interrupt, reason)| (requests & interrupt as u8 != 0).then_some(reason));
        if let Some(reason) = self.stack_guard.termination.get().or(requested) {
            return self.terminate(reason);
        }
        if let Some(compiler) = self.compiler() {
            compiler.poll(self);
        }
        Ok(())
    }

    /// Ends the script. Every poll fails from now until [`Self::end_termination`].
    #[cold]
    pub fn terminate<T>(&self, reason: Termination) -> Completion<T> {
        let is_limit = !matches!(reason, Termination::Exit | Termination::Panic);
        if is_limit && !self.stack_guard.is_terminating() && self.stacks.is_on_own_stack() {
            self.stack_guard.termination_stack.replace(StackFrame::capture_running(self));
        }
        if reason == Termination::Panic || !self.stack_guard.is_terminating() {
            self.stack_guard.termination.set(Some(reason));
        }
        self.stack_guard.request(Interrupt::Poll);
        Err(Throw)
    }

    /// Ends the script as the heap limit does, because the system refused memory or address space.
    #[cold]
    pub fn terminate_for_system_memory<T>(&self) -> Completion<T> {
        self.heap_limit.record_system_exhaustion();
        self.terminate(Termination::HeapLimit)
    }

    /// Makes the runtime usable again once no script is running, unless it panicked, and returns the reason for the
    /// termination. It discards pending time-limit and stop requests.
    pub fn end_termination(&self) -> Option<Termination> {
        let reason = self.stack_guard.termination.get();
        if reason == Some(Termination::HeapLimit) {
            self.allocator().grant_heap_limit_headroom();
        }
        if reason != Some(Termination::Panic) {
            self.stack_guard.termination.set(None);
            self.stack_guard.termination_stack.take();
            self.heap_limit.clear_system_exhaustion();
            self.stack_guard.requests.fetch_and(Interrupt::Poll as u8, Ordering::SeqCst);
        }
        reason
    }

    /// Runs `work`, and turns a panic into a termination. Wrap all Rust code that generated code calls in it, since a
    /// panic cannot unwind through generated frames. A helper that only allocates need not: the collector catches its
    /// own panics.
    #[inline(always)]
    pub fn catch_panic<T>(&self, work: impl FnOnce() -> Completion<T>) -> Completion<T> {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| self.poison_runtime(payload))
    }

    /// As [`Self::catch_panic`], for `work` that pushes no frame. After a panic, the caller continues until its next
    /// poll.
    #[inline(always)]
    pub(crate) fn catch_panic_and_continue(&self, work: impl FnOnce()) {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(work)) {
            let top_frame = self.call_stack.top_frame.get();
            let _ = self.poison_runtime::<()>(payload);
            self.call_stack.top_frame.set(top_frame);
        }
    }

    #[cold]
    fn poison_runtime<T>(&self, payload: Box<dyn std::any::Any + Send>) -> Completion<T> {
        let text = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        let _ = self.stack_guard.panic.set(text.unwrap_or("panic").into());
        self.call_stack.top_frame.set(std::ptr::null());
        self.terminate(Termination::Panic)
    }
}
