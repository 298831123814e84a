//! Unwinds WebAssembly frames after a trap or a throw.
//!
//! These frames need no cleanup and have no callee-saved registers, so unwinding is a single jump: to the nearest
//! catching call site, or else to the wrapper or stub that entered WebAssembly. The only Rust frame that is skipped is
//! that of the failing helper.

use propfan_codegen::{SavedState, Site, caller_of_frame, return_from_frame};
use propfan_vm::{Completion, Intrinsic, Value};

use super::store::FunctionCode;
use super::{Exception, Failure, MemoryHeader, Store, reference_from_raw};
use crate::abi::CATCHING_SITE;
use crate::js;
use crate::trap::{Exit, Trap};

const MAX_TRACE_FRAMES: usize = 10;

/// The frame pointer of a generated function that is on the stack.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Frame(usize);

impl Frame {
    /// Returns the caller's frame and the return address.
    fn caller(self) -> (Frame, usize) {
        // SAFETY: a `Frame` comes only from generated code, whose frames are chained by frame pointer, and every walk
        // stops at the wrapper or stub that entered WebAssembly.
        let (frame, return_address) = unsafe { caller_of_frame(self.0) };
        (Frame(frame), return_address)
    }

    /// Returns from this frame to its caller, discarding all younger frames.
    ///
    /// # Safety
    /// The Rust frames younger than `self` must have no pending destructors.
    unsafe fn return_to_caller(self) -> ! {
        // SAFETY: `self` is a frame of the `Generated` convention, which has no callee-saved registers to restore, and
        // the caller guarantees that no destructor is skipped.
        unsafe { return_from_frame(self.0) }
    }
}

impl Store {
    /// Calls `read` with the function whose code contains `address`, if there is one.
    fn with_function<R>(&self, address: usize, read: impl FnOnce(&FunctionCode) -> R) -> Option<R> {
        let functions = self.functions.borrow();
        let (_, function) = functions.range(..=address).next_back()?;
        function.installed.code.contains(address).then(|| read(function))
    }

    /// Returns the frame to return from, and whether its caller is a catching call site rather than the entry wrapper
    /// or stub.
    fn find_unwind_target(&self, mut frame: Frame, may_catch: bool) -> (Frame, bool) {
        loop {
            let (caller, address) = frame.caller();
            match self.with_function(address, |function| {
                function.installed.code.site_at(address) == Some(Site::Call(CATCHING_SITE))
            }) {
                None => return (frame, false),
                Some(true) if may_catch => return (frame, true),
                Some(_) => frame = caller,
            }
        }
    }

    /// Returns the names of the functions on the stack, innermost first: the one at `address`, if given, then the
    /// callers of `frame`.
    fn capture_stack_trace(&self, frame: Frame, address: Option<usize>) -> Vec<String> {
        let callers = std::iter::successors(Some(frame.caller()), |(frame, address)| {
            self.with_function(*address, |_| frame.caller())
        });
        let describe = |code: &FunctionCode| {
            let (module, label) = (code.module.upgrade()?, format!("wasm-function[{}]", code.function.index()));
            Some(
                module
                    .compiler
                    .info
                    .function_name(code.function)
                    .map_or(label.clone(), |name| format!("{name} {label}")),
            )
        };
        let addresses = address.into_iter().chain(callers.map(|(_, address)| address)).take(MAX_TRACE_FRAMES);
        addresses.filter_map(|address| self.with_function(address, describe)?).collect()
    }

    /// Throws a trap's `RuntimeError`.
    fn throw_trap<T>(&self, trap: Trap, trace: Vec<String>) -> Completion<T> {
        let (cx, error) = (self.cx(), self.cx().new_error(Intrinsic::WasmRuntimeError, &trap.message()));
        error.set_wasm_frames(trace);
        self.uncatchable_error.set(error.into());
        cx.throw(error.into())
    }

    /// Throws the exception for a `failure` that occurred outside generated code.
    pub(crate) fn throw_failure<T>(&self, failure: Failure) -> Completion<T> {
        if let Failure::Trap(trap) = failure { self.throw_trap(trap, Vec::new()) } else { Err(propfan_vm::Throw) }
    }

    /// Records `failure` for the handler or the entry wrapper, and returns the frame to return from.
    fn prepare_failure_unwind(&self, failure: Failure, frame: Frame, address: Option<usize>) -> Frame {
        let cx = self.cx();
        if let Failure::Trap(trap) = failure {
            // Allocating the error may collect the module that these frames belong to, so walk them first.
            let ((entry, _), trace) = (self.find_unwind_target(frame, false), self.capture_stack_trace(frame, address));
            let _ = cx.catch_panic(|| self.throw_trap::<()>(trap, trace));
            self.has_unwound.set(true);
            return entry;
        }
        let thrown = cx.catch();
        let (target_frame, is_caught) =
            self.find_unwind_target(frame, thrown.is_ok_and(|thrown| thrown != self.uncatchable_error.get()));
        match thrown {
            Ok(thrown) if is_caught => self.pending_exception.set(Some(js::exception_from_value(cx, thrown))),
            _ => {
                let _ = thrown.and_then(|thrown| cx.throw::<()>(thrown));
                self.has_unwound.set(true);
            }
        }
        target_frame
    }

    /// Records a thrown `exception` for the handler or the entry wrapper, and returns the frame to return from.
    fn prepare_throw_unwind(&self, exception: Exception, frame: Frame) -> Frame {
        let (cx, (target_frame, is_caught)) = (self.cx(), self.find_unwind_target(frame, true));
        if is_caught {
            self.pending_exception.set(Some(exception));
        } else {
            let _ = cx.catch_panic(|| cx.throw::<()>(js::exception_to_value(cx, exception)?));
            self.has_unwound.set(true);
        }
        target_frame
    }

    /// Runs the `body` of a helper, and unwinds from `frame` if it fails. `owner` is kept alive during the call,
    /// because the running code may hold no other reference to its module.
    ///
    /// # Safety
    /// `frame` must be the frame of the generated function that called the helper, and the helper must have no locals
    /// with destructors.
    #[inline]
    pub(super) unsafe fn run_or_unwind<T>(
        &self,
        frame: Frame,
        owner: Value,
        body: impl FnOnce() -> Result<T, Failure>,
    ) -> T {
        let outcome = self.cx().catch_panic(|| Ok(body()));
        propfan_vm::keep_alive(&owner);
        let failure = match outcome {
            Ok(Ok(result)) => return result,
            Ok(Err(failure)) => failure,
            Err(_) => Failure::Pending,
        };
        // SAFETY: `body` has returned, so its locals are dropped, and the caller guarantees that the helper has none to
        // drop.
        unsafe { self.prepare_failure_unwind(failure, frame, None).return_to_caller() }
    }

    /// Marks the pending exception of a failed `result` as one that WebAssembly does not catch.
    pub(super) fn mark_uncatchable<T>(&self, result: Completion<T>) -> Completion<T> {
        result.or_else(|_| self.cx().throw(self.cx().catch().inspect(|&thrown| self.uncatchable_error.set(thrown))?))
    }
}

/// The handler of all deopt exits, which WebAssembly code uses for traps and throws. It unwinds and never returns.
///
/// # Safety
/// Must be called only by exit `number` of code that `store` compiled, with that exit's `state`.
pub(crate) unsafe extern "C" fn handle_deopt_exit(_: *mut (), store: u64, number: u32, state: &SavedState) -> u64 {
    // SAFETY: `store` is the token from `compiler_options`, `state` belongs to exit `number`, the only value of a
    // throw's frame state is an `Exception`, and no local needs dropping.
    unsafe {
        let (store, frame, address) = (&*(store as *const Store), Frame(state.frame_pointer()), state.deopt_address());
        let exit = store.with_function(address, |function| {
            let exit = function.installed.code.metadata().deopt_exit(number);
            (Exit::from(exit.id), exit.values(state).next())
        });
        match exit.expect("only a module's code has exits") {
            (Exit::Trap(trap), _) => store.prepare_failure_unwind(trap.into(), frame, Some(address)),
            (Exit::Throw, exception) => store.prepare_throw_unwind(
                reference_from_raw(exception.expect("a throw has an exception").into()).downcast_unchecked(),
                frame,
            ),
        }
        .return_to_caller()
    }
}

/// The function at which the signal handler resumes after a fault on a guard page.
///
/// # Safety
/// The arguments must be the pinned register, frame pointer and program counter of the faulting WebAssembly function on
/// this stack.
pub(crate) unsafe extern "C" fn handle_memory_fault(pinned: usize, frame: usize, address: usize) -> ! {
    // SAFETY: `pinned` is the base of a live reservation, `frame` is the faulting function's, and no local needs
    // dropping.
    unsafe {
        MemoryHeader::from_base(pinned)
            .store()
            .prepare_failure_unwind(Trap::MemoryOutOfBounds.into(), Frame(frame), Some(address))
            .return_to_caller()
    }
}
