//! Assembly stubs that all generated functions share.

use std::arch::{asm, naked_asm};

/// Calls a function of the `Generated` convention with `pinned` in the pinned register.
///
/// # Safety
/// `code` must be the entry point of such a function, and its [`Code`](crate::Code) must stay alive until the call
/// returns. `pinned` and `arguments` must meet that function's own preconditions.
#[inline]
pub unsafe fn enter(code: usize, pinned: *mut (), arguments: [u64; 6]) -> u64 {
    let result;
    // SAFETY: the caller guarantees that `code` follows the `Generated` convention, which preserves rbp. The other
    // callee-saved registers are declared clobbered, except rbx, which cannot be an `asm!` operand and is pushed
    // instead, twice to keep the stack aligned.
    unsafe {
        asm!(
            "push rbx", "push rbx", "call rax", "pop rbx", "pop rbx",
            inlateout("rax") code => result, inlateout("r15") pinned => _,
            in("rdi") arguments[0], in("rsi") arguments[1], in("rdx") arguments[2],
            in("rcx") arguments[3], in("r8") arguments[4], in("r9") arguments[5],
            lateout("r12") _, lateout("r13") _, lateout("r14") _, clobber_abi("C"),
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
    // SAFETY: `frame` is a live frame pointer, so the two words there are the saved rbp and the return address. After a
    // `Generated` call, the caller relies on no other allocatable register.
    unsafe { asm!("mov rsp, {frame}", "pop rbp", "ret", frame = in(reg) frame, options(noreturn)) }
}

/// Defines the callee of a `HostPreserving` call. The target is in xmm15. The arguments are above the return address,
/// and the result overwrites the first. Callee-saved registers are pushed too, so that the conservative collector scans
/// them.
macro_rules! preserving_stub {
    ($name:ident, $float_bytes:literal, $save:literal, $after_saving:literal, $restore:literal) => {
        #[unsafe(naked)]
        pub(crate) unsafe extern "C" fn $name() {
            naked_asm!(
                ".irp r, rax,rcx,rdx,rsi,rdi,r8,r9,r10,r11,rbx,r12,r13,r14", "push \\r", ".endr",
                "movq rax, xmm15",
                ".set propfan_offset, 112",
                ".irp r, rdi,rsi,rdx,rcx,r8,r9",
                "mov \\r, [rsp + propfan_offset]", ".set propfan_offset, propfan_offset + 8",
                ".endr",
                "sub rsp, {floats}",
                ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14", $save, ".endr",
                $after_saving,
                "call rax",
                ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14", $restore, ".endr",
                "add rsp, {floats} + 32",
                "mov [rsp + 80], rax",
                ".irp r, r11,r10,r9,r8,rdi,rsi,rdx,rcx,rax", "pop \\r", ".endr",
                "ret",
                floats = const 15 * $float_bytes,
            )
        }
    };
}

preserving_stub!(call_preserving_ints, 0, "", "", "");
preserving_stub!(call_preserving_128, 16, "movups [rsp + 16*\\n], xmm\\n", "", "movups xmm\\n, [rsp + 16*\\n]");
preserving_stub!(
    call_preserving_256,
    32,
    "vmovups [rsp + 32*\\n], ymm\\n",
    "vzeroupper",
    "vmovups ymm\\n, [rsp + 32*\\n]"
);

/// The size of a deopt exit, which is one `call`.
const DEOPT_EXIT_BYTES: u32 = 5;

/// Fills a `SavedState` on the stack and calls the deopt handler.
///
/// # Safety
/// Only a deopt trampoline may call this. The stack above the return address must hold, in order: a pointer to the
/// handler's address and its token, the address of the first deopt exit, the original `rax`, and the return address of
/// the taken exit.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn call_deopt_handler() {
    naked_asm!(
        "sub rsp, 264",
        ".set propfan_offset, 0",
        ".irp r, rax,rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15",
        "mov [rsp + propfan_offset], \\r", ".set propfan_offset, propfan_offset + 8",
        ".endr",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14", "movq [rsp + 128 + 8*\\n], xmm\\n", ".endr",
        "mov r8, [rsp + 272]",
        "mov rax, [rsp + 288]", "mov [rsp], rax",
        "lea rax, [rsp + 304]", "mov [rsp + 32], rax",
        "mov rax, [rsp + 296]", "sub rax, [rsp + 280]", "sub eax, {exit_bytes}",
        "xor edx, edx", "mov ecx, {exit_bytes}", "div ecx",
        "mov rdi, r15", "mov rsi, [r8 + 8]", "mov edx, eax", "mov rcx, rsp",
        "call [r8]",
        "add rsp, 264",
        "ret",
        exit_bytes = const DEOPT_EXIT_BYTES,
    )
}
