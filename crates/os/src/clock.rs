//! Reads the system's clocks.

use std::ffi::c_int;
use std::time::Duration;

/// A clock of `clock_gettime`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Clock {
    /// Wall-clock time since the Unix epoch. It may jump.
    Realtime,
    /// Time since an unspecified start. It never decreases.
    Monotonic,
    /// The CPU time that this process has used.
    ProcessCpuTime,
    /// The CPU time that the calling thread has used.
    ThreadCpuTime,
}

impl Clock {
    /// Reads the clock. It is async-signal-safe.
    pub fn now(self) -> Duration {
        self.query(libc::clock_gettime)
    }

    pub fn resolution(self) -> Duration {
        self.query(libc::clock_getres)
    }

    fn query(self, function: unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> c_int) -> Duration {
        let id = match self {
            Clock::Realtime => libc::CLOCK_REALTIME,
            Clock::Monotonic => libc::CLOCK_MONOTONIC,
            Clock::ProcessCpuTime => libc::CLOCK_PROCESS_CPUTIME_ID,
            Clock::ThreadCpuTime => libc::CLOCK_THREAD_CPUTIME_ID,
        };
        // SAFETY: all zeros is a valid `timespec`. `function` is `clock_gettime` or `clock_getres`, which only write
        // `time`.
        unsafe {
            let mut time: libc::timespec = std::mem::zeroed();
            function(id, &mut time);
            Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
        }
    }
}
