//! Reserves, protects and releases virtual memory.

use std::io;
use std::ops::Range;
use std::ptr::{NonNull, null_mut};

use rustix::mm::{self, Advice, MapFlags, MprotectFlags, MremapFlags, ProtFlags};

/// The largest supported page size. A range whose protection changes must start and end at a multiple of it.
pub const MAX_PAGE_BYTES: usize = 64 << 10;

/// An owned range of zero-initialized pages, unmapped on drop. A page uses no physical memory until it is touched.
pub struct Mapping {
    start: NonNull<u8>,
    size: usize,
}

// SAFETY: a `Mapping` is the only owner of the pages at `start`, and they are not tied to a thread.
unsafe impl Send for Mapping {}

impl Mapping {
    /// Maps `size` readable and writable bytes.
    pub fn new(size: usize) -> Option<Self> {
        Self::map_anonymous(size, ProtFlags::READ | ProtFlags::WRITE)
    }

    /// Reserves `size` bytes of address space. An access faults until [`Self::commit`] is called for its page.
    pub fn reserve(size: usize) -> Option<Self> {
        Self::map_anonymous(size, ProtFlags::empty())
    }

    fn map_anonymous(size: usize, access: ProtFlags) -> Option<Self> {
        // SAFETY: the address hint is null, so the kernel replaces no existing mapping.
        let start = unsafe { mm::mmap_anonymous(null_mut(), size, access, MapFlags::PRIVATE | MapFlags::NORESERVE) };
        Some(Self { start: NonNull::new(start.ok()?.cast())?, size })
    }

    /// Returns an executable and a writable view of the same new pages. No file backs them, so neither a ban on
    /// `memfd_create` nor `RLIMIT_FSIZE` applies, and Linux `perf` reads `/tmp/perf-PID.map` for them.
    pub(crate) fn map_twice(size: usize) -> io::Result<(Self, Self)> {
        Self::map_and_duplicate(size).or_else(|_| Self::map_shared_segment(size))
    }

    /// The executable view is mapped first, because a sandbox may forbid adding that permission to a mapping.
    fn map_and_duplicate(size: usize) -> io::Result<(Self, Self)> {
        let (access, flags) = (ProtFlags::READ | ProtFlags::EXEC, MapFlags::SHARED | MapFlags::NORESERVE);
        // SAFETY: no call names a new address, so none replaces a mapping. With an old size of zero, `mremap`
        // duplicates a shared mapping and keeps the original. `mprotect` changes only the duplicate.
        unsafe {
            let executable = Self::from_raw(mm::mmap_anonymous(null_mut(), size, access, flags)?, size)?;
            let duplicate = mm::mremap(executable.start.as_ptr().cast(), 0, size, MremapFlags::MAYMOVE)?;
            let writable = Self::from_raw(duplicate, size)?;
            mm::mprotect(duplicate, size, MprotectFlags::READ | MprotectFlags::WRITE)?;
            Ok((executable, writable))
        }
    }

    /// Atomically replaces the pages of `self` with those of `replacement`, which has the same size.
    pub(crate) fn replace_pages(&self, replacement: Self) -> io::Result<()> {
        assert!(replacement.size == self.size);
        let [from, to] = [&replacement, self].map(|mapping| mapping.start.as_ptr().cast());
        // SAFETY: both ranges are whole mappings that the two values own. The call unmaps `from`, so `replacement` is
        // then forgotten.
        unsafe { mm::mremap_fixed(from, self.size, self.size, MremapFlags::MAYMOVE, to) }?;
        std::mem::forget(replacement);
        Ok(())
    }

    /// Uses a System V segment, for emulators such as qemu that cannot duplicate a mapping.
    fn map_shared_segment(size: usize) -> io::Result<(Self, Self)> {
        // SAFETY: `shmget` creates a private segment and accesses no memory.
        let segment = unsafe { libc::shmget(libc::IPC_PRIVATE, size, libc::SHM_NORESERVE | 0o700) };
        if segment == -1 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the address hint is null, so the kernel replaces no existing mapping.
        let attach = |flags| match unsafe { libc::shmat(segment, null_mut(), flags) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Self::from_raw(start, size),
        };
        let (executable, writable) = (attach(libc::SHM_RDONLY | libc::SHM_EXEC), attach(0));
        // SAFETY: `IPC_RMID` ignores the null buffer. It only marks `segment` for removal after its last view is
        // unmapped.
        unsafe { libc::shmctl(segment, libc::IPC_RMID, null_mut()) };
        Ok((executable?, writable?))
    }

    fn from_raw(start: *mut std::ffi::c_void, size: usize) -> io::Result<Self> {
        Ok(Self { start: NonNull::new(start.cast()).ok_or(io::ErrorKind::OutOfMemory)?, size })
    }

    pub fn start(&self) -> usize {
        self.start.as_ptr() as usize
    }

    pub fn end(&self) -> usize {
        self.start() + self.size
    }

    /// Turns the first `size` bytes into guard pages, which fault on any access.
    pub fn protect_guard_pages(&mut self, size: usize) -> Option<()> {
        assert!(size <= self.size);
        // SAFETY: the assertion keeps the first `size` bytes inside the pages that `self` owns.
        unsafe { mm::mprotect(self.start.as_ptr().cast(), size, MprotectFlags::empty()) }.ok()
    }

    /// Makes the addresses in `range` readable and writable.
    pub fn commit(&self, range: Range<usize>) -> Option<()> {
        assert!(self.start() <= range.start && range.end <= self.end());
        // SAFETY: the assertion keeps `range` inside the pages that `self` owns.
        unsafe { mm::mprotect(range.start as *mut _, range.len(), MprotectFlags::READ | MprotectFlags::WRITE) }.ok()
    }

    pub fn prefer_huge_pages(&self, range: Range<usize>) {
        assert!(self.start() <= range.start && range.end <= self.end());
        // SAFETY: the assertion keeps `range` inside the pages that `self` owns, and `MADV_HUGEPAGE` preserves their
        // contents.
        let _ = unsafe { mm::madvise(range.start as *mut _, range.len(), Advice::LinuxHugepage) };
    }

    /// Leaks the pages, and returns their first address that is a multiple of `alignment`.
    pub fn leak_aligned(self, alignment: usize) -> usize {
        std::mem::ManuallyDrop::new(self).start().next_multiple_of(alignment)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: `self` owns the `size` bytes at `start`, and they are not used after the drop.
        let _ = unsafe { mm::munmap(self.start.as_ptr().cast(), self.size) };
    }
}

fn page_bytes() -> usize {
    // SAFETY: `sysconf` has no preconditions, and `_SC_PAGESIZE` is always supported.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The pages that lie entirely within `start..start + size`. Linux would round a size up, and so include the rest of
/// the last page.
fn get_whole_pages(start: usize, size: usize) -> Range<usize> {
    let page = page_bytes();
    start.next_multiple_of(page)..(start + size) / page * page
}

/// Unmaps the pages that lie entirely within `start..start + size`.
///
/// # Safety
/// The caller owns `start..start + size`, which is part of a leaked [`Mapping`] and is never used again.
pub unsafe fn unmap_pages(start: usize, size: usize) {
    let pages = get_whole_pages(start, size);
    if !pages.is_empty() {
        // SAFETY: `pages` lies within `start..start + size`, which the caller has given up.
        let _ = unsafe { mm::munmap(pages.start as *mut _, pages.len()) };
    }
}

/// Releases the physical memory of the pages that lie entirely within `start..start + size`. They stay mapped, and read
/// as zero.
///
/// # Safety
/// The caller owns `start..start + size` and no longer needs its contents.
pub unsafe fn discard_pages(start: usize, size: usize) {
    let pages = get_whole_pages(start, size);
    if !pages.is_empty() {
        // SAFETY: `pages` lies within `start..start + size`, whose contents the caller has given up.
        let _ = unsafe { mm::madvise(pages.start as *mut _, pages.len(), Advice::LinuxDontNeed) };
    }
}

/// Stops glibc from returning the memory that each minor collection frees to the kernel, only to fault it in again.
/// Freeing a block that was allocated with `mmap` raises the trim threshold to twice the block's size: see mallopt(3).
pub fn raise_malloc_trim_threshold() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        let mut block = Vec::<u8>::new();
        _ = block.try_reserve_exact(4 << 20);
        std::hint::black_box(block);
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discarding_clears_whole_pages_and_nothing_around_them() {
        let (page, half) = (page_bytes(), page_bytes() / 2);
        for (start, size, cleared) in [(0, half, 0..0), (0, page + half, 0..page), (half, 2 * page, page..2 * page)] {
            let mapping = Mapping::new(3 * page).unwrap();
            // SAFETY: every access lies within the `3 * page` bytes of `mapping`, which outlives `bytes`.
            let bytes = unsafe {
                mapping.start.write_bytes(1, 3 * page);
                discard_pages(mapping.start() + start, size);
                std::slice::from_raw_parts(mapping.start.as_ptr(), 3 * page)
            };
            assert!(
                bytes.iter().enumerate().all(|(index, &byte)| (byte == 0) == cleared.contains(&index)),
                "{start} {size}"
            );
        }
    }
}
