//! The floating-point control register of the calling thread.

/// Sets IEEE 754 arithmetic until it is dropped: round to nearest, with subnormal numbers and without traps. A library
/// that was built with fast math may have left the thread flushing subnormal numbers to zero.
pub struct DefaultFloatMode {
    /// The register's value to restore, if it was not the default.
    previous: Option<Control>,
}

impl DefaultFloatMode {
    #[inline(always)]
    pub fn enter() -> Self {
        let previous = Some(read_control()).filter(|control| control & !STATUS_BITS != DEFAULT_CONTROL);
        if previous.is_some() {
            write_control(DEFAULT_CONTROL);
        }
        DefaultFloatMode { previous }
    }
}

impl Drop for DefaultFloatMode {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(control) = self.previous {
            write_control(control);
        }
    }
}

#[cfg(target_arch = "x86_64")]
use self::mxcsr::{Control, DEFAULT_CONTROL, STATUS_BITS, read_control, write_control};

#[cfg(target_arch = "x86_64")]
mod mxcsr {
    use std::arch::asm;

    pub type Control = u32;
    pub const DEFAULT_CONTROL: Control = 0x1f80;
    pub const STATUS_BITS: Control = 0x3f;

    #[inline(always)]
    pub fn read_control() -> Control {
        let mut control = 0;
        // SAFETY: `stmxcsr` writes only the four bytes of `control`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut control, options(nostack, preserves_flags)) };
        control
    }

    #[cold]
    pub fn write_control(control: Control) {
        // SAFETY: `control` is the mode that Rust assumes, or the one that the thread had before.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const control, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
use self::fpcr::{Control, DEFAULT_CONTROL, STATUS_BITS, read_control, write_control};

#[cfg(target_arch = "aarch64")]
mod fpcr {
    use std::arch::asm;

    pub type Control = u64;
    pub const DEFAULT_CONTROL: Control = 0;
    /// The status is in another register, FPSR.
    pub const STATUS_BITS: Control = 0;

    #[inline(always)]
    pub fn read_control() -> Control {
        let control;
        // SAFETY: reading FPCR has no side effect.
        unsafe { asm!("mrs {}, fpcr", out(reg) control, options(nomem, nostack, preserves_flags)) };
        control
    }

    #[cold]
    pub fn write_control(control: Control) {
        // SAFETY: `control` is the mode that Rust assumes, or the one that the thread had before.
        unsafe { asm!("msr fpcr, {}", in(reg) control, options(nostack)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
use self::unchanged::{Control, DEFAULT_CONTROL, STATUS_BITS, read_control, write_control};

/// On other processors, the thread's mode is left as it is.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod unchanged {
    pub type Control = u8;
    pub const DEFAULT_CONTROL: Control = 0;
    pub const STATUS_BITS: Control = 0;

    pub fn read_control() -> Control {
        DEFAULT_CONTROL
    }

    pub fn write_control(_: Control) {}
}
