//! The memory of a SharedArrayBuffer, and the agents that wait on it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::Waker;

use super::storage::{ZeroedAllocation, check_size};
use crate::{Completion, Context};

/// Set by [`SharedBytes::clone_for_another_thread`]. Until then, no thread can reach another's arrays.
pub static THREADS_SHARE_BYTES: AtomicBool = AtomicBool::new(false);

/// Wakes one runtime, whether its thread sleeps or its event loop is a pending future.
#[derive(Default)]
pub struct Signal(Mutex<Option<Waker>>);

impl Signal {
    /// Sets the waker that the next notification of any of this runtime's waiters wakes.
    pub fn set_waker(&self, waker: &Waker) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(waker.clone());
    }

    fn wake(&self) {
        let waker = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

struct WaiterState {
    notified: AtomicBool,
    signal: Arc<Signal>,
}

/// An entry in the wait queue of one address. Dropping it removes the entry.
pub struct Waiter {
    memory: Weak<SharedBytes>,
    offset: usize,
    state: Arc<WaiterState>,
}

impl Waiter {
    pub fn is_notified(&self) -> bool {
        self.state.notified.load(Ordering::SeqCst)
    }

    /// False if the waiter is not notified, and only the buffer that it waits on refers to the memory.
    pub fn may_be_notified(&self) -> bool {
        self.is_notified() || self.memory.strong_count() > 1
    }

    /// Removes this waiter from its queue, and returns whether it was notified before that.
    pub fn dequeue(&self) -> bool {
        let Some(memory) = self.memory.upgrade() else { return self.is_notified() };
        let mut queues = memory.lock_queues();
        if let Some(queue) = queues.get_mut(&self.offset)
            && !self.is_notified()
        {
            if let Some(index) = queue.iter().position(|ticket| Arc::ptr_eq(ticket, &self.state)) {
                queue.remove(index);
            }
            if queue.is_empty() {
                queues.remove(&self.offset);
            }
        }
        self.is_notified()
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        self.dequeue();
    }
}

type Queues = BTreeMap<usize, VecDeque<Arc<WaiterState>>>;

/// Bytes that runtimes on several threads can share. They are allocated at the maximum length, and so never move.
pub struct SharedBytes {
    memory: ZeroedAllocation,
    pub(super) length: AtomicUsize,
    pub(super) max_length: Option<usize>,
    queues: Mutex<Queues>,
}

// SAFETY: Rust accesses the bytes only atomically, through `Lanes::Shared` or `ElementType::{read, write}`, and every
// bit pattern is valid. The other fields are atomic, locked or immutable.
unsafe impl Send for SharedBytes {}
// SAFETY: every access through `&SharedBytes` is atomic, holds the lock of `queues`, or reads an immutable field.
unsafe impl Sync for SharedBytes {}

impl SharedBytes {
    /// `max_length`, if the memory can grow, is at least `length`.
    pub fn new(cx: &Context, length: usize, max_length: Option<usize>) -> Completion<Arc<SharedBytes>> {
        let capacity = max_length.unwrap_or(0).max(length);
        check_size(cx, capacity)?;
        cx.allocator().ensure_available(length)?;
        let memory = ZeroedAllocation::new(cx, capacity)?;
        Ok(Arc::new(SharedBytes { memory, length: length.into(), max_length, queues: Mutex::default() }))
    }

    /// A runtime on another thread must get its reference from here.
    pub fn clone_for_another_thread(self: &Arc<Self>) -> Arc<Self> {
        THREADS_SHARE_BYTES.store(true, Ordering::SeqCst);
        self.clone()
    }

    pub(super) fn data(&self) -> *mut u8 {
        self.memory.start.as_ptr()
    }

    fn lock_queues(&self) -> MutexGuard<'_, Queues> {
        self.queues.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Enqueues a waiter at `offset` if `unchanged` returns true. The queue's lock is held for both, so no notification
    /// is lost.
    pub fn wait_if(
        self: Arc<Self>,
        offset: usize,
        signal: Arc<Signal>,
        unchanged: impl FnOnce() -> bool,
    ) -> Option<Waiter> {
        let (mut queues, state) = (self.lock_queues(), Arc::new(WaiterState { notified: false.into(), signal }));
        unchanged().then(|| queues.entry(offset).or_default().push_back(state.clone()))?;
        drop(queues);
        Some(Waiter { memory: Arc::downgrade(&self), offset, state })
    }

    /// Wakes at most `count` of the oldest waiters at `offset`, and returns how many it woke.
    pub fn notify(&self, offset: usize, count: usize) -> usize {
        let mut queues = self.lock_queues();
        let Some(queue) = queues.get_mut(&offset) else { return 0 };
        let count = count.min(queue.len());
        for state in queue.drain(..count) {
            state.notified.store(true, Ordering::SeqCst);
            state.signal.wake();
        }
        if queue.is_empty() {
            queues.remove(&offset);
        }
        count
    }
}
