//! All operating system services that the engine and its hosts need beyond the portable part of Rust's standard
//! library. The crate supports Linux, with pages of up to 64 KiB.

mod blocking;
mod capacity;
mod clock;
mod code;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub mod fault;
#[cfg(feature = "files")]
pub mod files;
mod float;
mod fork;
mod memory;
mod process;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub mod ticks;
pub mod unix;

/// The C library's functions, for generated code to call.
pub use libc::{memmove, memset};

pub use self::blocking::Blocking;
pub use self::capacity::{
    MEMORY_RESERVE_BYTES, can_map, get_address_space_limit, get_memory_limit, has_memory_for, is_memory_low,
};
pub use self::clock::Clock;
pub use self::code::{CodeMapping, instruction_barrier};
pub use self::float::DefaultFloatMode;
pub use self::fork::{ForkSafeMutex, ForkSide};
pub use self::memory::{MAX_PAGE_BYTES, Mapping, discard_pages, raise_malloc_trim_threshold, unmap_pages};
pub use self::process::limit_process_memory;

/// Fills `bytes` from the system's cryptographically secure random source.
pub fn fill_random(bytes: &mut [u8]) -> std::io::Result<()> {
    Ok(getrandom::fill(bytes)?)
}
