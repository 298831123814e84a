//! Keeps process-wide state consistent across `fork`.
//!
//! The child has only the thread that called `fork`, so a lock that another thread held would never be released. Each
//! [`ForkSafeMutex`] is therefore locked before the fork, and unlocked afterwards in both processes.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// One of the two processes in which `fork` returns.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ForkSide {
    Parent,
    Child,
}

/// Runs after the fork, and releases a lock.
type Unlock = Box<dyn FnOnce(ForkSide)>;

trait LockForFork: Sync {
    fn lock_for_fork(&'static self) -> Unlock;
}

/// The mutexes that have been used.
static REGISTRY: Mutex<Vec<&'static dyn LockForFork>> = Mutex::new(Vec::new());

thread_local! {
    /// The locks that this thread holds during its call of `fork`.
    static HELD_LOCKS: RefCell<Vec<Unlock>> = const { RefCell::new(Vec::new()) };
}

/// A mutex for a `static`, which ignores poisoning. A thread must not hold two of them at once, nor fork while it holds
/// one.
pub struct ForkSafeMutex<T: 'static> {
    mutex: Mutex<T>,
    is_registered: AtomicBool,
    before_fork: fn(MutexGuard<'static, T>) -> MutexGuard<'static, T>,
    after_fork: fn(&mut T, ForkSide),
}

impl<T: Send> ForkSafeMutex<T> {
    pub const fn new(value: T) -> Self {
        Self::with_hooks(value, |guard| guard, |_, _| {})
    }

    /// Both hooks run under the lock. `before_fork` may wait on a condition variable until the value is ready.
    pub const fn with_hooks(
        value: T,
        before_fork: fn(MutexGuard<'static, T>) -> MutexGuard<'static, T>,
        after_fork: fn(&mut T, ForkSide),
    ) -> Self {
        Self { mutex: Mutex::new(value), is_registered: AtomicBool::new(false), before_fork, after_fork }
    }

    #[inline]
    pub fn lock(&'static self) -> MutexGuard<'static, T> {
        if !self.is_registered.load(Ordering::Acquire) {
            register_mutex(self, &self.is_registered);
        }
        self.mutex.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: Send> LockForFork for ForkSafeMutex<T> {
    fn lock_for_fork(&'static self) -> Unlock {
        let mut guard = (self.before_fork)(self.lock());
        Box::new(move |side| (self.after_fork)(&mut guard, side))
    }
}

#[cold]
fn register_mutex(mutex: &'static dyn LockForFork, is_registered: &AtomicBool) {
    let mut registry = REGISTRY.lock().unwrap_or_else(PoisonError::into_inner);
    if registry.is_empty() {
        // SAFETY: the three handlers are functions without parameters, which stay valid for the life of the process.
        unsafe { libc::pthread_atfork(Some(lock_all), Some(unlock_in_parent), Some(unlock_in_child)) };
    }
    if !is_registered.swap(true, Ordering::Release) {
        registry.push(mutex);
    }
}

extern "C" fn lock_all() {
    let registry = REGISTRY.lock().unwrap_or_else(PoisonError::into_inner);
    let mut locks: Vec<Unlock> = registry.iter().map(|mutex| mutex.lock_for_fork()).collect();
    locks.push(Box::new(move |_| drop(registry)));
    HELD_LOCKS.set(locks);
}

fn unlock_all(side: ForkSide) {
    HELD_LOCKS.take().into_iter().for_each(|unlock| unlock(side));
}

extern "C" fn unlock_in_parent() {
    unlock_all(ForkSide::Parent);
}

extern "C" fn unlock_in_child() {
    unlock_all(ForkSide::Child);
}
