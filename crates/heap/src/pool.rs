//! The free blocks of the whole process. Most of their memory is released to the system, and their address space too
//! when the system runs out of it.

use std::ops::Range;
use std::sync::MutexGuard;

use propfan_os::{self as os, ForkSafeMutex, Mapping};

use crate::block::BLOCK_SIZE;
use crate::compact::{self, CHUNK_SIZE};

/// The number of free blocks that stay resident, so that a short-lived heap starts without a page fault.
const MAX_RESIDENT_BLOCKS: usize = 128;

static ORDINARY: ForkSafeMutex<Pool> = ForkSafeMutex::new(Pool::EMPTY);
static COMPACT: ForkSafeMutex<Pool> = ForkSafeMutex::new(Pool::EMPTY);

struct Pool {
    resident: Vec<usize>,
    discarded: Vec<usize>,
    untouched: Range<usize>,
    /// The start of each chunk that was mapped and its position in the order of mapping, sorted by start.
    chunks: Vec<(usize, usize)>,
}

impl Pool {
    const EMPTY: Pool = Pool { resident: Vec::new(), discarded: Vec::new(), untouched: 0..0, chunks: Vec::new() };

    fn lock(compact: bool) -> MutexGuard<'static, Pool> {
        if compact { &COMPACT } else { &ORDINARY }.lock()
    }

    /// Takes a free block. If there is none, it maps a chunk, and passes its start to `on_new_chunk`.
    fn take_block(&mut self, on_new_chunk: impl FnOnce(&mut Pool, usize) -> Option<()>) -> Option<usize> {
        if let Some(block) = self.resident.pop().or_else(|| self.discarded.pop()) {
            return Some(block);
        }
        if self.untouched.is_empty() {
            let mapping = Mapping::new(CHUNK_SIZE + BLOCK_SIZE)?;
            on_new_chunk(self, mapping.start().next_multiple_of(BLOCK_SIZE))?;
            // Many small heaps can fill the system before any of them checks it. The first chunk is part of start-up.
            if self.untouched.end != 0 {
                os::has_memory_for(0);
            }
            let start = mapping.leak_aligned(BLOCK_SIZE);
            self.untouched = start..start + CHUNK_SIZE;
        }
        self.untouched.start += BLOCK_SIZE;
        Some(self.untouched.start - BLOCK_SIZE)
    }
}

/// Returns the address of a block for compact cells, and the compact id of that address.
pub(crate) fn take_compact_block() -> Option<(usize, u32)> {
    let mut pool = Pool::lock(true);
    let block = pool.take_block(|pool, start| {
        let index = pool.chunks.len();
        compact::register_chunk(index, start)?;
        pool.chunks.insert(pool.chunks.partition_point(|&(other, _)| other < start), (start, index));
        Some(())
    })?;
    let (start, index) = pool.chunks[pool.chunks.partition_point(|&(start, _)| start <= block) - 1];
    Some((block, compact::encode_id(index, block - start)))
}

pub(crate) fn take_ordinary_block() -> Option<usize> {
    Pool::lock(false).take_block(|_, _| Some(()))
}

/// Sorts `blocks`, and returns the address ranges that they cover.
fn merge_blocks(blocks: &mut [usize]) -> impl Iterator<Item = Range<usize>> {
    blocks.sort_unstable();
    blocks.chunk_by(|a, b| a + BLOCK_SIZE == *b).map(|run| run[0]..run[0] + run.len() * BLOCK_SIZE)
}

/// Returns `blocks` to the compact or the ordinary pool.
///
/// # Safety
/// Each of `blocks` came from that pool, and nothing refers to its memory.
pub(crate) unsafe fn release_blocks(mut blocks: Vec<usize>, compact: bool) {
    let mut pool = Pool::lock(compact);
    let resident_count = blocks.len().min(MAX_RESIDENT_BLOCKS.saturating_sub(pool.resident.len()));
    pool.resident.extend(blocks.drain(..resident_count));
    for range in merge_blocks(&mut blocks) {
        // SAFETY: `range` consists of pool blocks, and the caller guarantees that their contents are dead.
        unsafe { os::discard_pages(range.start, range.len()) };
    }
    pool.discarded.extend(blocks.iter().rev());
}

/// Returns the address space of the free ordinary blocks to the system. Compact blocks keep theirs, for their ids.
pub fn unmap_free_blocks() {
    let mut blocks = std::mem::take(&mut Pool::lock(false).discarded);
    for range in merge_blocks(&mut blocks) {
        // SAFETY: `range` consists of free blocks of leaked mappings, which the pool no longer lists.
        unsafe { os::unmap_pages(range.start, range.len()) };
    }
}
