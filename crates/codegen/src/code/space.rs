//! Allocates executable memory and installs code in it.
//!
//! A best-fit allocator divides chunks that are each mapped twice, once writable and once executable. A [`Code`] owns
//! its address range until it is dropped.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use propfan_os::CodeMapping;

use super::{CompiledCode, Metadata, Site};
use crate::target::MAX_CODE_BYTES;

/// A cache line. Loop alignment within the code depends on it.
const ALIGNMENT: usize = 64;
const MIN_CHUNK_BYTES: usize = 256 << 10;
const MAX_CHUNK_BYTES: usize = 8 << 20;

/// All addresses are in the executable mapping. A chunk is unmapped only when it contains no `Code`.
#[derive(Default)]
struct Chunks {
    by_address: BTreeMap<usize, CodeMapping>,
    /// The lengths of the free ranges, by address.
    free: BTreeMap<usize, usize>,
    /// The same ranges, as length and address.
    free_by_length: BTreeSet<(usize, usize)>,
    used: usize,
}

impl Chunks {
    fn chunk_of(&mut self, address: usize) -> &mut CodeMapping {
        self.by_address.range_mut(..=address).next_back().expect("code lies in a chunk").1
    }

    fn add_free(&mut self, address: usize, len: usize) {
        if len != 0 {
            self.free.insert(address, len);
            self.free_by_length.insert((len, address));
        }
    }

    /// Removes the free range that starts at `address`. Returns its length, or 0 if there is none.
    fn take_free(&mut self, address: usize) -> usize {
        self.free.remove(&address).inspect(|&len| _ = self.free_by_length.remove(&(len, address))).unwrap_or(0)
    }

    fn add_chunk(&mut self, at_least: usize) -> io::Result<usize> {
        let len = self.used.clamp(MIN_CHUNK_BYTES, MAX_CHUNK_BYTES).max(at_least).next_multiple_of(MIN_CHUNK_BYTES);
        let chunk = CodeMapping::new(len)?;
        let address = chunk.executable_range().start;
        self.by_address.insert(address, chunk);
        self.add_free(address, len);
        Ok(address)
    }

    fn allocate(&mut self, len: usize) -> io::Result<usize> {
        let address = match self.free_by_length.range((len, 0)..).next() {
            Some(&(_, address)) => address,
            None => self.add_chunk(len)?,
        };
        let available = self.take_free(address);
        self.add_free(address + len, available - len);
        self.used += len;
        Ok(address)
    }

    fn free(&mut self, mut address: usize, mut len: usize) {
        self.used -= len;
        let chunk = self.chunk_of(address).executable_range();
        if address + len != chunk.end {
            len += self.take_free(address + len);
        }
        if let Some((&before, &before_len)) = self.free.range(chunk.start..address).next_back()
            && before + before_len == address
        {
            (address, len) = (before, len + self.take_free(before));
        }
        if len == chunk.len() && self.by_address.len() > 1 {
            self.by_address.remove(&chunk.start);
        } else {
            self.add_free(address, len);
        }
    }
}

/// The executable memory of one runtime. Nothing is mapped before the first installation. Clones share it.
#[derive(Clone, Default)]
pub struct CodeSpace(Arc<Mutex<Chunks>>);

impl CodeSpace {
    pub fn new() -> Self {
        Self::default()
    }

    fn lock_chunks(&self) -> MutexGuard<'_, Chunks> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The total size of the installed code.
    pub fn size_in_bytes(&self) -> usize {
        self.lock_chunks().used
    }

    /// Copies `code` into executable memory. This thread may run it at once; any other thread must first call
    /// `propfan_os::instruction_barrier`.
    pub fn install(&self, code: CompiledCode) -> io::Result<Code> {
        if code.bytes.len() >= MAX_CODE_BYTES {
            return Err(io::Error::other("the code is longer than its jumps can reach"));
        }
        let len = code.bytes.len().max(1).next_multiple_of(ALIGNMENT);
        let mut chunks = self.lock_chunks();
        let address = chunks.allocate(len)?;

        // SAFETY: `address..address + len` was just allocated, so no other thread reads or executes
        // it, and `code.bytes` is at most `len` bytes long.
        unsafe { chunks.chunk_of(address).write(address, &code.bytes) }.inspect_err(|_| chunks.free(address, len))?;
        Ok(Code { space: self.clone(), address, len, metadata: code.metadata })
    }
}

/// Installed code. Dropping it frees its memory, so its owner must keep it until no stack has a frame of it.
pub struct Code {
    space: CodeSpace,
    address: usize,

    len: usize,
    metadata: Metadata,
}

impl Code {
    /// The entry point.
    pub fn address(&self) -> usize {
        self.address
    }

    pub fn size_in_bytes(&self) -> usize {
        self.len
    }

    pub fn contains(&self, address: usize) -> bool {
        (self.address..self.address + self.len).contains(&address)
    }

    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// The call or deopt exit that has this `return_address`, if it lies in this code.
    pub fn site_at(&self, return_address: usize) -> Option<Site> {
        self.metadata.site_at(return_address.checked_sub(self.address)?)
    }

    pub fn set_word(&self, word: u64) {
        if let Some(offset) = self.metadata.code_word {
            let address = self.address + offset as usize;
            // SAFETY: the emitter reserved an 8-byte aligned word at `offset` in the constant pool.
            unsafe { self.space.lock_chunks().chunk_of(address).store_word(address, word) }
                .expect("the memory reserve has space for the copy of a chunk after a fork");
        }
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        self.space.lock_chunks().free(self.address, self.len);
    }
}
