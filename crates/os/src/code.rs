//! Maps memory for generated code, and keeps the instruction cache coherent with writes to it.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{ForkSafeMutex, Mapping};

/// The number of forks in the history of this process. Its lock is held during every write of code, so that no fork
/// falls between the check of this number and the write.
static FORK_COUNT: ForkSafeMutex<u64> = ForkSafeMutex::with_hooks(0, |guard| guard, |count, _| *count += 1);

/// Memory for generated code, mapped twice: writable at one address and executable at another. No address is ever both,
/// and writing code changes no page protection.
///
/// A fork leaves the pages shared between the two processes, so each copies them before its next write.
pub struct CodeMapping {
    executable: Mapping,
    writable: Mapping,
    /// The value of `FORK_COUNT` at which only this process had the pages.
    fork_count: u64,
}

impl CodeMapping {
    pub fn new(size: usize) -> io::Result<Self> {
        let fork_count = FORK_COUNT.lock();
        Mapping::map_twice(size).map(|(executable, writable)| Self { executable, writable, fork_count: *fork_count })
    }

    /// Calls `write` with the writable alias of the `size` bytes at the executable `address`.
    fn with_writable(&mut self, address: usize, size: usize, write: impl FnOnce(*mut u8)) -> io::Result<()> {
        assert!(self.executable.start() <= address && address + size <= self.executable.end());
        let fork_count = FORK_COUNT.lock();
        if self.fork_count != *fork_count {
            self.copy_to_private_pages()?;
            self.fork_count = *fork_count;
        }
        write((self.writable.start() + (address - self.executable.start())) as *mut u8);
        Ok(())
    }

    #[cold]
    fn copy_to_private_pages(&mut self) -> io::Result<()> {
        let size = self.executable_range().len();
        let (executable, writable) = Mapping::map_twice(size)?;
        // SAFETY: the two mappings are distinct and have `size` bytes, and no process writes the old one any more.
        unsafe { (writable.start() as *mut u8).copy_from_nonoverlapping(self.executable.start() as *const u8, size) };
        self.executable.replace_pages(executable)?;
        self.writable = writable;
        // SAFETY: the range is the executable view, which is readable.
        #[cfg(target_arch = "aarch64")]
        unsafe {
            flush_instruction_cache(self.executable_range())
        };
        Ok(())
    }

    /// The address range of the executable view.
    pub fn executable_range(&self) -> std::ops::Range<usize> {
        self.executable.start()..self.executable.end()
    }

    /// Copies `code` to the executable `address`, ready for the calling thread to run. Any other thread must call
    /// [`instruction_barrier`] before it runs the code.
    ///
    /// # Safety
    /// No other thread reads or executes `address..address + code.len()` during the call.
    pub unsafe fn write(&mut self, address: usize, code: &[u8]) -> io::Result<()> {
        // SAFETY: `to` has `code.len()` writable bytes, and the caller guarantees exclusive access to them.
        self.with_writable(address, code.len(), |to| unsafe {
            to.copy_from_nonoverlapping(code.as_ptr(), code.len());
            #[cfg(target_arch = "aarch64")]
            flush_instruction_cache(address..address + code.len());
        })?;
        instruction_barrier();
        Ok(())
    }

    /// Atomically stores a `word` of data at the executable `address`.
    ///
    /// # Safety
    /// `address` is aligned to 8, and its word is never executed.
    pub unsafe fn store_word(&mut self, address: usize, word: u64) -> io::Result<()> {
        // SAFETY: `to` has 8 writable bytes, and is aligned as `address` is.
        self.with_writable(address, 8, |to| unsafe { AtomicU64::from_ptr(to.cast()) }.store(word, Ordering::Release))
    }
}

/// Makes writes to `range`, through either view, visible to the instruction cache of every core. Data caches are
/// indexed by physical address, but instruction caches may not be, so `range` must be in the executable view.
///
/// # Safety
/// `range` is mapped and readable.
#[cfg(target_arch = "aarch64")]
unsafe fn flush_instruction_cache(range: std::ops::Range<usize>) {
    use std::arch::asm;

    /// The IDC and DIC bits of `CTR_EL0`: cleaning the data cache, or invalidating the instruction cache, is not
    /// needed.
    const DATA_IS_COHERENT: usize = 1 << 28;
    const INSTRUCTIONS_ARE_COHERENT: usize = 1 << 29;
    let lines = |log_words: usize| {
        let bytes = 4 << (log_words % 16);
        (range.start / bytes * bytes..range.end).step_by(bytes)
    };
    let cache_type: usize;
    // SAFETY: cache maintenance does not change memory, and the caller guarantees that `range` is readable. Linux
    // allows these instructions in user mode. If the cores differ, it emulates `CTR_EL0` with values that are safe for
    // all of them.
    unsafe {
        asm!("mrs {}, ctr_el0", out(reg) cache_type, options(nomem, nostack, preserves_flags));
        if cache_type & DATA_IS_COHERENT == 0 {
            lines(cache_type >> 16)
                .for_each(|line| asm!("dc cvau, {}", in(reg) line, options(nostack, preserves_flags)));
        }
        asm!("dsb ish", options(nostack, preserves_flags));
        if cache_type & INSTRUCTIONS_ARE_COHERENT == 0 {
            lines(cache_type).for_each(|line| asm!("ic ivau, {}", in(reg) line, options(nostack, preserves_flags)));
            asm!("dsb ish", options(nostack, preserves_flags));
        }
    }
}

/// Discards the instructions that this core has prefetched. A lock or a channel orders only data accesses, so a thread
/// must call this before it runs code that another thread wrote. It does nothing on x86-64.
#[inline]
pub fn instruction_barrier() {
    #[cfg(target_arch = "aarch64")]
    // SAFETY: `isb` accesses no memory and changes no register.
    unsafe {
        std::arch::asm!("isb", options(nostack, preserves_flags));
    }
}
