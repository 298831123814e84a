//! Watchdog timers. One process-wide thread, started on first use, runs their callbacks: it interrupts scripts at their
//! deadline and wakes sleeping futures.
//!
//! Setting a timer that is already scheduled for an earlier time is one atomic store, so a call under a time limit
//! takes no lock. The thread reads the new deadline when the earlier time arrives, and reschedules the timer.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Condvar, LazyLock, PoisonError};
use std::time::{Duration, Instant};

use propfan_os::{ForkSafeMutex, ForkSide};

/// The thread runs only callbacks and wakers.
const STACK_BYTES: usize = 512 << 10;

/// Nanoseconds since `EPOCH`, the first use in this process.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Timestamp(u64);

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

impl Timestamp {
    pub const NEVER: Timestamp = Timestamp(u64::MAX);

    pub fn now() -> Timestamp {
        Timestamp(0).after(EPOCH.elapsed())
    }

    pub fn at(instant: Instant) -> Timestamp {
        Timestamp(0).after(instant.saturating_duration_since(*EPOCH))
    }

    pub fn after(self, duration: Duration) -> Timestamp {
        Timestamp(self.0.saturating_add(duration.as_nanos().try_into().unwrap_or(u64::MAX)))
    }

    pub fn remaining(self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(Timestamp::now().0))
    }
}

struct TimerState {
    /// The time at which to run `callback`, or `Timestamp::NEVER` if the timer is unset or has fired.
    deadline: AtomicU64,
    /// The time under which the timer is in the schedule, or `Timestamp::NEVER`. It changes only under the schedule's
    /// lock.
    scheduled_time: AtomicU64,
    /// Runs under the schedule's lock, so it must not set or drop a timer.
    callback: Box<dyn Fn() + Send + Sync>,
}

struct Schedule {
    /// The scheduled timers, keyed by time and then by address.
    timers: BTreeMap<(u64, usize), Arc<TimerState>>,
    has_thread: bool,
}

static SCHEDULE: ForkSafeMutex<Schedule> = ForkSafeMutex::with_hooks(
    Schedule { timers: BTreeMap::new(), has_thread: false },
    |guard| guard,
    restart_after_fork,
);
static SCHEDULE_CHANGED: Condvar = Condvar::new();

impl Schedule {
    /// Starts the thread unless it is running. Returns false if the system refused to create it.
    fn ensure_thread(&mut self) -> bool {
        let builder = || std::thread::Builder::new().name("propfan-timer".into()).stack_size(STACK_BYTES);
        self.has_thread = self.has_thread || builder().spawn(run_watchdog_thread).is_ok();
        self.has_thread
    }
}

/// The child of a fork has no watchdog thread. It gets one now if a timer is set, and otherwise when the first is.
fn restart_after_fork(schedule: &mut Schedule, side: ForkSide) {
    if side == ForkSide::Child {
        schedule.has_thread = false;
        let timers: Vec<_> = schedule.timers.values().cloned().collect();
        timers.iter().for_each(|timer| reschedule(schedule, timer, timer.deadline.load(SeqCst)));
        if !schedule.timers.is_empty() {
            schedule.ensure_thread();
        }
    }
}

/// Moves `timer` to `time` in the schedule, or removes it if `time` is `Timestamp::NEVER`.
fn reschedule(schedule: &mut Schedule, timer: &Arc<TimerState>, time: u64) {
    let address = Arc::as_ptr(timer).addr();
    schedule.timers.remove(&(timer.scheduled_time.swap(time, SeqCst), address));
    if time != Timestamp::NEVER.0 {
        schedule.timers.insert((time, address), timer.clone());
    }
}

/// A resettable one-shot timer whose callback runs on the watchdog thread.
pub(crate) struct WatchdogTimer(Arc<TimerState>);

impl WatchdogTimer {
    pub fn new(callback: impl Fn() + Send + Sync + 'static) -> WatchdogTimer {
        WatchdogTimer(Arc::new(TimerState {
            deadline: Timestamp::NEVER.0.into(),
            scheduled_time: Timestamp::NEVER.0.into(),
            callback: Box::new(callback),
        }))
    }

    /// Returns false, and leaves the timer unset, if the system refused to create the thread.
    #[must_use]
    pub fn set(&self, deadline: Timestamp) -> bool {
        self.0.deadline.store(deadline.0, SeqCst);
        if deadline.0 < self.0.scheduled_time.load(SeqCst) {
            let mut schedule = SCHEDULE.lock();
            if !schedule.ensure_thread() {
                self.0.deadline.store(Timestamp::NEVER.0, SeqCst);
                return false;
            }
            if schedule.timers.first_key_value().is_none_or(|(&(first, _), _)| deadline.0 < first) {
                SCHEDULE_CHANGED.notify_one();
            }
            reschedule(&mut schedule, &self.0, deadline.0);
        }
        true
    }

    /// Cancels the timer, and returns whether it has fired since it was set. The callback does not run after this
    /// returns.
    pub fn cancel(&self) -> bool {
        let has_fired = self.0.deadline.swap(Timestamp::NEVER.0, SeqCst) == Timestamp::NEVER.0;
        if has_fired {
            // Taking the lock waits for a callback that is still running.
            drop(SCHEDULE.lock());
        }
        has_fired
    }
}

impl Drop for WatchdogTimer {
    fn drop(&mut self) {
        reschedule(&mut SCHEDULE.lock(), &self.0, Timestamp::NEVER.0);
    }
}

fn run_watchdog_thread() {
    let mut schedule = SCHEDULE.lock();
    loop {
        let (now, first) =
            (Timestamp::now().0, schedule.timers.first_key_value().map(|(key, timer)| (key.0, timer.clone())));
        match first {
            Some((time, timer)) if time <= now => {
                // Unschedule first: a concurrent `set` that this read of `deadline` misses then schedules the timer
                // itself.
                reschedule(&mut schedule, &timer, Timestamp::NEVER.0);
                match timer
                    .deadline
                    .try_update(SeqCst, SeqCst, |deadline| (deadline <= now).then_some(Timestamp::NEVER.0))
                {
                    Ok(_) => (timer.callback)(),
                    Err(deadline) => reschedule(&mut schedule, &timer, deadline),
                }
            }
            first => {
                let timeout = first.map_or(Timestamp::NEVER, |(time, _)| Timestamp(time)).remaining();
                schedule = SCHEDULE_CHANGED.wait_timeout(schedule, timeout).unwrap_or_else(PoisonError::into_inner).0;
            }
        }
    }
}
