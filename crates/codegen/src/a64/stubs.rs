//! Assembly stubs that all generated functions share. Each starts with `hint 34`, which is the landing pad that a
//! program built with branch protection needs, and a no-op otherwise.

use std::arch::{asm, naked_asm};

/// Calls a function of the `Generated` convention with `pinned` in the pinned register.
///
/// # Safety
/// `code` must be the entry point of such a function, and its [`Code`](crate::Code) must stay alive until the call
/// returns. `pinned` and `arguments` must meet that function's own preconditions.
#[inline]
pub unsafe fn enter(code: usize, pinned: *mut (), arguments: [u64; 6]) -> u64 {
    let result;
    // SAFETY: the caller guarantees that `code` follows the `Generated` convention, which preserves x29. The other
    // callee-saved registers are declared clobbered, except x19, which cannot be an `asm!` operand and is pushed
    // instead. `clobber_abi` includes v8 to v15, which a Rust frame discarded by `return_from_frame` may not have
    // restored.
    unsafe {
        asm!(
            "str x19, [sp, -16]!", "blr x16", "ldr x19, [sp], 16",
            in("x16") code, inlateout("x28") pinned => _,
            inlateout("x0") arguments[0] => result, in("x1") arguments[1], in("x2") arguments[2],
            in("x3") arguments[3], in("x4") arguments[4], in("x5") arguments[5],
            lateout("x20") _, lateout("x21") _, lateout("x22") _, lateout("x23") _, lateout("x24") _,
            lateout("x25") _, lateout("x26") _, lateout("x27") _, clobber_abi("C"),
        );
    }
    result
}

/// Returns from the generated function whose frame pointer is `frame`, and discards all frames below it. The function's
/// caller sees an arbitrary result and pinned register.
///
/// # Safety
/// `frame` must be the frame pointer of a live frame on the current stack, which generated code called with the
/// `Generated` convention. No discarded frame may have a pending destructor.
pub unsafe fn return_from_frame(frame: usize) -> ! {
    // SAFETY: `frame` is a live frame pointer, so the two words there are the saved x29 and the return address. After a
    // `Generated` call, the caller relies on no other allocatable register.
    unsafe { asm!("mov sp, {frame}", "ldp x29, x30, [sp], 16", "ret", frame = in(reg) frame, options(noreturn)) }
}

/// Stores or loads pairs of registers, from the stack pointer plus `offset` upwards.
#[rustfmt::skip]
macro_rules! pairs {
    ($transfer:literal, $offset:literal, $class:literal, $bytes:literal: $($low:literal $high:literal),*) => {
        concat!(
            ".set propfan_offset, ", $offset, "\n",
            $(
                $transfer, " ", $class, $low, ", ", $class, $high, ", [sp, propfan_offset]\n",
                ".set propfan_offset, propfan_offset + 2 * ", $bytes, "\n",
            )*
        )
    };
}

macro_rules! caller_saved_ints {
    ($transfer:literal) => {
        pairs!($transfer, 0, "x", 8: 0 1, 2 3, 4 5, 6 7, 8 9, 10 11, 12 13, 14 15)
    };
}

macro_rules! vectors {
    ($transfer:literal) => {
        pairs!($transfer, 224, "q", 16: 0 1, 2 3, 4 5, 6 7, 16 17, 18 19, 20 21, 22 23, 24 25, 26 27, 28 29, 30 31)
    };
}

/// Defines the callee of a `HostPreserving` call. The target is in x16. The arguments are at the stack pointer, and the
/// result overwrites the first. Callee-saved registers are stored too, so that the conservative collector scans them.
/// The stub links a frame, without which a profiler would miss its caller.
macro_rules! preserving_stub {
    ($name:ident, $vector_bytes:literal, $save:expr, $restore:expr) => {
        #[unsafe(naked)]
        pub(crate) unsafe extern "C" fn $name() {
            naked_asm!(
                "hint 34",
                "mov x17, sp",
                "sub sp, sp, {bytes}",
                caller_saved_ints!("stp"),
                pairs!("stp", 128, "x", 8: 19 20, 21 22, 23 24, 25 26, 27 28, 29 30),
                "add x29, sp, 208",
                $save,
                "ldp x0, x1, [x17]", "ldp x2, x3, [x17, 16]", "ldp x4, x5, [x17, 32]",
                "blr x16",
                "str x0, [sp, {bytes}]",
                $restore,
                caller_saved_ints!("ldp"),
                "ldp x29, x30, [sp, 208]",
                "add sp, sp, {bytes}",
                "ret",
                bytes = const 224 + $vector_bytes,
            )
        }
    };
}

preserving_stub!(call_preserving_ints, 0, "", "");
preserving_stub!(call_preserving_vectors, 384, vectors!("stp"), vectors!("ldp"));

/// Fills a `SavedState` on the stack and calls the deopt handler.
///
/// # Safety
/// Only a deopt trampoline may call this. x16 must point to the handler's address and its token. The two words at the
/// stack pointer must be the distance from the first deopt exit to the taken exit's return address, and that return
/// address. Each deopt exit must be one instruction.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn call_deopt_handler() {
    naked_asm!(
        "hint 34",
        "add x17, sp, 16",
        "sub sp, sp, 512",
        caller_saved_ints!("stp"),
        pairs!("stp", 128, "x", 8: 16 17, 18 19, 20 21, 22 23, 24 25, 26 27, 28 29, 30 17),
        pairs!("stp", 256, "d", 8: 0 1, 2 3, 4 5, 6 7, 8 9, 10 11, 12 13, 14 15),
        pairs!("stp", 384, "d", 8: 16 17, 18 19, 20 21, 22 23, 24 25, 26 27, 28 29, 30 31),
        "mov x0, x28",
        "ldp x16, x1, [x16]",
        "ldr x2, [sp, 512]",
        "lsr x2, x2, 2",
        "sub x2, x2, 1",
        "mov x3, sp",
        "blr x16",
        "ldr x30, [sp, 240]",
        "add sp, sp, 512",
        "ret",
    )
}
