//! Snapshots that put JavaScript beside its graph, for each pass where it fires and where it must not.
//!
//! `UPDATE_EXPECT=1 cargo test -p propfan-jit` rewrites them.

mod back_end;
mod builder;
mod for_in;
mod loops;
mod memory;
mod shapes;
#[cfg(target_arch = "x86_64")]
mod splintering;
mod support;
mod types;
