//! 32-bit ids for the cells of [`SizeClass::COMPACT`](crate::SizeClass::COMPACT).
//!
//! An id is the index of a chunk, followed by the cell's offset in that chunk in units of 32 bytes. Chunks are mapped
//! on demand, anywhere in the address space, so nothing is reserved in advance and ids cover 128 GiB of cells.

use std::sync::atomic::{AtomicUsize, Ordering};

pub(crate) const CHUNK_SIZE: usize = 4 << 20;

/// The base-2 logarithm of the unit of an offset.
pub const UNIT_SHIFT: u32 = 5;
/// The number of low bits of an id that are the offset.
pub const OFFSET_BITS: u32 = CHUNK_SIZE.ilog2() - UNIT_SHIFT;

/// For each chunk, its start minus its first id in bytes, wrapping. An entry is written once, under the pool's lock and
/// before any of its ids exists.
pub static CHUNK_BASES: [AtomicUsize; 1 << (32 - OFFSET_BITS)] = [const { AtomicUsize::new(0) }; _];

/// Records that chunk `index` begins at `start`. Returns `None` if no id is left for it.
pub(crate) fn register_chunk(index: usize, start: usize) -> Option<()> {
    CHUNK_BASES.get(index).map(|base| base.store(start.wrapping_sub(index * CHUNK_SIZE), Ordering::Relaxed))
}

pub(crate) fn encode_id(chunk_index: usize, byte_offset: usize) -> u32 {
    ((chunk_index * CHUNK_SIZE + byte_offset) >> UNIT_SHIFT) as u32
}

/// The address of the compact cell with `id`. For any other `id`, the result is arbitrary.
#[inline(always)]
pub fn id_to_address(id: u32) -> usize {
    CHUNK_BASES[(id >> OFFSET_BITS) as usize].load(Ordering::Relaxed).wrapping_add((id as usize) << UNIT_SHIFT)
}

/// The id of the compact cell at `address`.
///
/// # Safety
/// A live heap allocated `address` in the compact class.
pub unsafe fn address_to_id(address: usize) -> u32 {
    let block = crate::block::Block::containing(address);
    block.compact_id + encode_id(0, address - block.address())
}
