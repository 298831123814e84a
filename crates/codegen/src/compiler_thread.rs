//! The one background thread on which all runtimes of the process compile JavaScript and WebAssembly.
//!
//! It starts with the first job. A job works on data that it owns, catches its own panics, and leaves its result for
//! the runtime's thread to install.

use std::collections::VecDeque;
use std::sync::{Condvar, MutexGuard, PoisonError};

use propfan_os::{ForkSafeMutex, ForkSide};

/// The optimizer recurses over graphs whose depth only the size of a function bounds.
const STACK_BYTES: usize = 16 << 20;

pub type Job = Box<dyn FnOnce() + Send>;

/// A job runs only when no job of a higher priority is queued.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Priority {
    /// Code that is about to run. The newest job runs first, since it is nearest to the running code.
    High,
    /// Faster code for a function that already has some. Jobs run in the order of submission.
    Normal,
    /// Code that may never run. Jobs run in the order of submission.
    Low,
}

/// The pending jobs, in one list for each [`Priority`].
struct JobQueue([VecDeque<Job>; 3]);

impl JobQueue {
    const EMPTY: JobQueue = JobQueue([const { VecDeque::new() }; 3]);

    fn push(&mut self, priority: Priority, job: Job) {
        let jobs = &mut self.0[priority as usize];
        if priority == Priority::High { jobs.push_front(job) } else { jobs.push_back(job) }
    }

    fn pop(&mut self) -> Option<Job> {
        self.0.iter_mut().find_map(VecDeque::pop_front)
    }

    fn is_empty(&self) -> bool {
        self.0.iter().all(VecDeque::is_empty)
    }
}

struct ThreadState {
    queue: JobQueue,
    is_started: bool,
    is_running_job: bool,
    /// A fork is waiting for the running job, so no other may start.
    is_paused: bool,
}

static STATE: ForkSafeMutex<ThreadState> = ForkSafeMutex::with_hooks(
    ThreadState { queue: JobQueue::EMPTY, is_started: false, is_running_job: false, is_paused: false },
    wait_for_running_job,
    resume_after_fork,
);
static STATE_CHANGED: Condvar = Condvar::new();

/// A job that was running during a fork would never finish in the child.
fn wait_for_running_job(mut state: MutexGuard<'static, ThreadState>) -> MutexGuard<'static, ThreadState> {
    state.is_paused = true;
    STATE_CHANGED.wait_while(state, |state| state.is_running_job).unwrap_or_else(PoisonError::into_inner)
}

fn resume_after_fork(state: &mut ThreadState, side: ForkSide) {
    state.is_paused = false;
    state.is_started &= side == ForkSide::Parent;
    if !state.queue.is_empty() && state.ensure_started() {
        STATE_CHANGED.notify_all();
    }
}

impl ThreadState {
    /// Starts the thread unless it is running. Returns false if the system refused to create it.
    fn ensure_started(&mut self) -> bool {
        let builder = || std::thread::Builder::new().name("propfan compiler".into()).stack_size(STACK_BYTES);
        self.is_started =
            self.is_started || propfan_os::has_memory_for(STACK_BYTES) && builder().spawn(run_jobs).is_ok();
        self.is_started
    }
}

fn run_jobs() {
    let mut state = STATE.lock();
    loop {
        let waited = STATE_CHANGED.wait_while(state, |state| state.is_paused || state.queue.is_empty());
        state = waited.unwrap_or_else(PoisonError::into_inner);
        let Some(job) = state.queue.pop() else { continue };
        state.is_running_job = true;
        drop(state);
        job();
        state = STATE.lock();
        state.is_running_job = false;
        if state.is_paused {
            STATE_CHANGED.notify_all();
        }
    }
}

/// Queues `jobs` for the thread. If there can be no thread, it queues none and returns them.
pub fn submit<I: IntoIterator<Item = Job>>(priority: Priority, jobs: I) -> Result<(), I> {
    let mut state = STATE.lock();
    if !state.ensure_started() {
        return Err(jobs);
    }
    let was_empty = state.queue.is_empty();
    jobs.into_iter().for_each(|job| state.queue.push(priority, job));
    if was_empty && !state.queue.is_empty() {
        STATE_CHANGED.notify_all();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::Priority::{High, Low, Normal};
    use super::*;

    #[test]
    fn jobs_run_by_priority_and_only_high_ones_newest_first() {
        let (mut queue, (sender, receiver)) = (JobQueue::EMPTY, std::sync::mpsc::channel());
        for (index, priority) in [Low, Normal, High, Low, Normal, High].into_iter().enumerate() {
            let sender = sender.clone();
            queue.push(priority, Box::new(move || sender.send(index).unwrap()));
        }
        std::iter::from_fn(|| queue.pop()).for_each(|job| job());
        assert_eq!(Vec::from_iter(receiver.try_iter()), [5, 2, 1, 4, 0, 3]);
    }
}
