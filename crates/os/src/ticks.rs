//! A timer that interrupts a thread with `SIGPROF`, for a profiler.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::time::Duration;

use crate::Clock;

/// The registers of the interrupted thread at a tick.
#[derive(Clone, Copy, Debug)]
pub struct RegisterState {
    pub program_counter: usize,
    pub stack_pointer: usize,
    pub frame_pointer: usize,
    /// Candidates for the return address while the running function has no frame, the most likely first.
    pub return_addresses: [usize; 2],
}

impl RegisterState {
    /// Whether compiled Rust and C code always maintains the frame pointer chain on this architecture.
    pub const HAS_FRAME_POINTER_CHAIN: bool = cfg!(target_arch = "aarch64");

    /// # Safety
    /// Two words are readable at the stack pointer in `context`.
    #[cfg(target_arch = "x86_64")]
    unsafe fn from_context(context: &libc::mcontext_t) -> Self {
        let [program_counter, stack_pointer, frame_pointer] =
            [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|name| context.gregs[name as usize] as usize);
        // SAFETY: the caller guarantees that two words are readable at `stack_pointer`.
        let return_addresses = unsafe { (stack_pointer as *const [usize; 2]).read_unaligned() };
        Self { program_counter, stack_pointer, frame_pointer, return_addresses }
    }

    /// # Safety
    /// There is no requirement on AArch64. The function is `unsafe` to match the x86-64 version.
    #[cfg(target_arch = "aarch64")]
    unsafe fn from_context(context: &libc::mcontext_t) -> Self {
        let [program_counter, stack_pointer, frame_pointer, link] =
            [context.pc, context.sp, context.regs[29], context.regs[30]].map(|word| word as usize);
        Self { program_counter, stack_pointer, frame_pointer, return_addresses: [link; 2] }
    }
}

/// The callbacks of a tick. Both run in a signal handler: `take_sample` only if `should_sample` returns true.
#[derive(Clone, Copy)]
pub struct TickHandler {
    pub should_sample: fn() -> bool,
    pub take_sample: unsafe fn(RegisterState),
}

static HANDLER: OnceLock<TickHandler> = OnceLock::new();

/// # Safety
/// `context` is the `ucontext_t` that the kernel passes to an `SA_SIGINFO` handler.
unsafe extern "C" fn handle_sigprof(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    if let Some(handler) = HANDLER.get().filter(|handler| (handler.should_sample)()) {
        // SAFETY: the caller guarantees that `context` is valid. `should_sample` returned true, so by the contract of
        // `Ticker::start` two stack words are readable and `take_sample` may run here.
        unsafe {
            (handler.take_sample)(RegisterState::from_context(&(*context.cast::<libc::ucontext_t>()).uc_mcontext))
        }
    }
}

fn install_handler(handler: TickHandler) -> bool {
    static INSTALLED: OnceLock<bool> = OnceLock::new();
    // SAFETY: all zeros is a valid `sigaction`, and `handle_sigprof` has the signature that `SA_SIGINFO` requires.
    *INSTALLED.get_or_init(|| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) =
            (handle_sigprof as *const () as usize, libc::SA_SIGINFO | libc::SA_RESTART);
        HANDLER.set(handler).is_ok() && libc::sigaction(libc::SIGPROF, &action, null_mut()) == 0
    })
}

/// A POSIX timer that sends `SIGPROF` to the thread that created it.
///
/// Invariant: the field is the id of a live timer that this value owns.
pub struct Ticker(libc::timer_t);

impl Ticker {
    /// Starts a timer that fires every `interval` of wall time; CPU-time timers fire only at the scheduler's coarse
    /// ticks. The `handler` of the first call serves the whole process, and later ones are ignored.
    ///
    /// # Safety
    /// Both functions of `handler` are async-signal-safe. `should_sample` returns true only while the thread is at
    /// least two calls deep, so that two words are readable at its stack pointer.
    pub unsafe fn start(interval: Duration, handler: TickHandler) -> Option<Ticker> {
        // The first tick is aligned to a multiple of `interval`, so that many timers that each live for less than
        // `interval` still get a proportional number of ticks.
        let ticks = Clock::Monotonic.now().as_nanos() / interval.as_nanos() + 1;
        let first = Duration::from_nanos((ticks * interval.as_nanos()) as u64);
        // SAFETY: all zeros is a valid `sigevent` and `itimerspec`, and `id` is used only after `timer_create`
        // succeeds.
        unsafe {
            let (mut event, mut times): (libc::sigevent, libc::itimerspec) = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, libc::SIGPROF);
            event.sigev_notify_thread_id = libc::gettid();
            for (setting, time) in [(&mut times.it_interval, interval), (&mut times.it_value, first)] {
                (setting.tv_sec, setting.tv_nsec) = (time.as_secs() as _, time.subsec_nanos().into());
            }
            let mut id = null_mut();
            let exists =
                install_handler(handler) && libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut id) == 0;
            let ticker = exists.then(|| Ticker(id))?;
            (libc::timer_settime(id, libc::TIMER_ABSTIME, &times, null_mut()) == 0).then_some(ticker)
        }
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        // SAFETY: `self.0` is a live timer that `self` owns.
        unsafe { libc::timer_delete(self.0) };
    }
}
