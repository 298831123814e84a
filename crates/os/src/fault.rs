//! The process-wide `SIGSEGV` handler. It redirects an expected fault in generated code to a recovery function, and
//! forwards every other signal to the previously installed handler.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use libc::{SA_ONSTACK, SA_SIGINFO, SIGSEGV};

/// The function in which a thread resumes after an expected fault. It receives the faulting code's pinned register
/// (`r15` or `x28`), its frame pointer, and the address of the faulting instruction.
pub type RecoveryFunction = unsafe extern "C" fn(pinned: usize, frame: usize, instruction: usize) -> !;

struct HandlerState {
    is_expected: fn(usize) -> bool,
    recover: RecoveryFunction,
    previous: libc::sigaction,
}

static HANDLER_STATE: OnceLock<HandlerState> = OnceLock::new();

/// Installs the handler. A thread that then faults at an address for which `is_expected` returns true calls `recover`
/// on its own stack. Only the first call has an effect. Returns whether the handler is installed.
///
/// # Safety
/// `is_expected` is async-signal-safe. `recover` is sound to call with the registers of any code that accesses an
/// address that `is_expected` accepts.
pub unsafe fn install_handler(is_expected: fn(usize) -> bool, recover: RecoveryFunction) -> bool {
    static INSTALLED: OnceLock<bool> = OnceLock::new();
    // SAFETY: all zeros is a valid `sigaction`, and `handle_sigsegv` has the signature that `SA_SIGINFO` requires.
    // `previous` is stored in `HANDLER_STATE` before `action` is installed.
    *INSTALLED.get_or_init(|| unsafe {
        let (mut previous, mut action): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handle_sigsegv as *const () as usize, SA_SIGINFO | SA_ONSTACK);
        // Blocks `SIGPROF` in the handler: the alternate signal stack may be too small for both signal frames.
        libc::sigaddset(&mut action.sa_mask, libc::SIGPROF);
        libc::sigaction(SIGSEGV, std::ptr::null(), &mut previous) == 0
            && HANDLER_STATE.set(HandlerState { is_expected, recover, previous }).is_ok()
            && libc::sigaction(SIGSEGV, &action, std::ptr::null_mut()) == 0
    })
}

/// Whether the handler is installed, and no other has replaced it. A later handler might not forward the signal.
pub fn is_handler_current() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and a null new action only reads the current one.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGSEGV, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == handle_sigsegv as *const () as usize
    }
}

thread_local! {
    static HAS_UNBLOCKED: Cell<bool> = const { Cell::new(false) };
}

/// Unblocks `SIGSEGV` on the calling thread. Linux kills a process that faults while the signal is blocked.
pub fn unblock_signal() {
    // SAFETY: all zeros is a valid `sigset_t`, and the calls access only `signals`.
    unsafe {
        let mut signals: libc::sigset_t = std::mem::zeroed();
        libc::sigemptyset(&mut signals);
        libc::sigaddset(&mut signals, SIGSEGV);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals, std::ptr::null_mut());
    }
    HAS_UNBLOCKED.set(true);
}

/// Calls [`unblock_signal`] unless the calling thread has done so before.
#[inline]
pub fn unblock_signal_once() {
    if !HAS_UNBLOCKED.get() {
        unblock_signal();
    }
}

/// Edits `context` so that the thread calls `recover` when the signal handler returns.
#[cfg(target_arch = "x86_64")]
fn redirect_to_recovery(context: &mut libc::mcontext_t, recover: RecoveryFunction) {
    use libc::{REG_R15, REG_RBP, REG_RDI, REG_RDX, REG_RIP, REG_RSI, REG_RSP};
    let registers = &mut context.gregs;
    for (argument, source) in [(REG_RDI, REG_R15), (REG_RSI, REG_RBP), (REG_RDX, REG_RIP)] {
        registers[argument as usize] = registers[source as usize];
    }
    registers[REG_RSP as usize] = (registers[REG_RSP as usize] & !15) - 8;
    registers[REG_RIP as usize] = recover as *const () as i64;
}

/// Edits `context` so that the thread calls `recover` when the signal handler returns.
#[cfg(target_arch = "aarch64")]
fn redirect_to_recovery(context: &mut libc::mcontext_t, recover: RecoveryFunction) {
    let arguments = [context.regs[28], context.regs[29], context.pc];
    context.regs[..3].copy_from_slice(&arguments);
    context.pc = recover as *const () as u64;
}

/// # Safety
/// `info` and `context` are the pointers that the kernel passes to an `SA_SIGINFO` handler. The caller is the kernel,
/// or a later handler that forwards the signal.
unsafe extern "C" fn handle_sigsegv(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(HandlerState { is_expected, recover, previous }) = HANDLER_STATE.get() else { return };
    // SAFETY: the caller guarantees that `info` and `context` are valid. `previous.sa_sigaction` is called with the
    // signature that `previous.sa_flags` declares.
    unsafe {
        // `si_code` is positive only if a memory access caused the signal, rather than `kill` or `raise`.
        if (*info).si_code > 0 && is_expected((*info).si_addr() as usize) {
            return redirect_to_recovery(&mut (*context.cast::<libc::ucontext_t>()).uc_mcontext, *recover);
        }
        match previous.sa_sigaction {
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::sigaction(signal, previous, std::ptr::null_mut());
                libc::raise(signal);
            }
            handler if previous.sa_flags & SA_SIGINFO != 0 => {
                std::mem::transmute::<usize, extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void)>(handler)(
                    signal, info, context,
                );
            }
            handler => std::mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}
