//! Turns a fault on a memory's guard pages into a trap.
//!
//! One signal handler serves the process. It recognizes a guarded memory by the faulting address alone, from a bitmap
//! of atomics, which is async-signal-safe to read.

use std::sync::atomic::{AtomicU64, Ordering};

use super::unwind;

/// The alignment of a guarded memory's base address.
pub(crate) const GRANULE_BYTES: usize = 1 << 32;
/// The size of a guarded reservation. It covers any 32-bit index plus an offset below 2 GiB.
pub(crate) const GUARDED_BYTES: usize = 2 * GRANULE_BYTES;

/// A bit for each granule of the 48-bit address space.
static GUARDED: [AtomicU64; (1 << 48) / GRANULE_BYTES / 64] = [const { AtomicU64::new(0) }; _];

fn locate_bit(address: usize) -> Option<(&'static AtomicU64, u64)> {
    let granule = address / GRANULE_BYTES;
    Some((GUARDED.get(granule / 64)?, 1 << (granule % 64)))
}

/// Sets or clears the bits of the reservation at `base`. Returns `None` if it lies beyond the bitmap.
pub(crate) fn set_guarded(base: usize, is_guarded: bool) -> Option<()> {
    (base..base + GUARDED_BYTES).step_by(GRANULE_BYTES).try_for_each(|address| {
        let (word, bit) = locate_bit(address)?;
        let _ = if is_guarded { word.fetch_or(bit, Ordering::SeqCst) } else { word.fetch_and(!bit, Ordering::SeqCst) };
        Some(())
    })
}

fn is_guarded(address: usize) -> bool {
    locate_bit(address).is_some_and(|(word, bit)| word.load(Ordering::SeqCst) & bit != 0)
}

/// Installs the signal handler if necessary, and returns whether guard pages can be used. Under a limit on the
/// address space they cannot, since a few memories would take all of it.
pub(crate) fn install_handler() -> bool {
    if propfan_os::get_address_space_limit().is_some() {
        return false;
    }
    // SAFETY: Rust code bounds-checks its accesses to a memory, so a fault at a guarded address comes from a
    // WebAssembly function, whose registers satisfy the contract of `unwind::handle_memory_fault`.
    unsafe { propfan_os::fault::install_handler(is_guarded, unwind::handle_memory_fault) }
}
