//! Vectored reads and writes. They proceed in chunks, and poll for interrupts between chunks.

use std::io::{self, ErrorKind, Read, Write};

use propfan_os::files::{self as host, Direction, FileHandle};

use super::abi::{Call, Errno, Failure, MAX_TRANSFER_BYTES, read_field};
use super::files::Descriptor;
use super::system;

/// The maximum bytes per call, so that the returned count is positive as a 32-bit `ssize_t`.
const MAX_TOTAL_BYTES: u64 = i32::MAX as u64;

/// The guest address and length of each buffer in a chunk.
type Chunk = Vec<(u64, u64)>;

/// Returns the next chunk of the call's I/O vectors, after the first `done` bytes.
fn next_chunk(call: &Call, done: u64) -> Result<Chunk, Failure> {
    let (memory, mut skip, mut remaining) = (call.memory()?, done, MAX_TRANSFER_BYTES.min(MAX_TOTAL_BYTES - done));
    let buffer = |record: &[u8]| {
        let skipped = skip.min(read_field(record, 4..8));
        let (start, length) = (read_field(record, 0..4) + skipped, (read_field(record, 4..8) - skipped).min(remaining));
        (skip, remaining) = (skip - skipped, remaining - length);
        Ok(memory.bytes(start, length).map(|_| (start, length))?)
    };
    call.read_records(1, 2, 8)?.chunks(8).map(buffer).collect()
}

/// Repeats `step`, which receives a chunk and the bytes done so far, while it transfers a whole chunk. Stores the total
/// through the argument at `count_index`.
fn transfer_chunks(
    call: &Call,
    count_index: usize,
    mut step: impl FnMut(Chunk, u64) -> Result<usize, Failure>,
) -> Result<(), Failure> {
    let mut done = 0;
    loop {
        let count = match next_chunk(call, done).and_then(|slice| step(slice, done)) {
            Err(Failure::Errno(_)) if done > 0 => 0,
            count => count? as u64,
        };
        done += count;
        if count < MAX_TRANSFER_BYTES {
            return call.write_size(count_index, done as usize);
        }
        call.cx.poll()?;
    }
}

fn scatter(
    call: &Call,
    count_index: usize,
    read: impl Fn(&mut [u8], u64) -> Result<usize, Failure>,
) -> Result<(), Failure> {
    transfer_chunks(call, count_index, |slice, done| {
        let mut bytes = vec![0; slice.iter().map(|&(_, length)| length as usize).sum()];
        let count = read(&mut bytes, done)?;
        let mut rest = &bytes[..count];
        for (start, length) in slice {
            call.memory()?.write(start, rest.split_off(..rest.len().min(length as usize)).unwrap_or_default())?;
        }
        Ok(count)
    })
}

fn gather(
    call: &Call,
    count_index: usize,
    write: impl Fn(&[u8], u64) -> Result<usize, Failure>,
) -> Result<(), Failure> {
    transfer_chunks(call, count_index, |slice, done| {
        let memory = call.memory()?;
        let parts: Vec<_> =
            slice.into_iter().map(|(start, length)| memory.read(start, length)).collect::<Result<_, _>>()?;
        write(&parts.concat(), done)
    })
}

/// Repeats `transfer` on a pipe or a device, each time that it is ready, until it does not report that it would block.
/// With `may_wait` false, it fails with `Again` instead of waiting.
fn transfer_when_ready(
    call: &Call,
    stream: FileHandle,
    direction: Direction,
    may_wait: bool,
    mut transfer: impl FnMut() -> io::Result<usize>,
) -> Result<usize, Failure> {
    loop {
        system::wait_until_ready(call, stream, direction, may_wait)?;
        match transfer() {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            count => return Ok(count?),
        }
    }
}

pub(super) fn fd_read(call: &Call) -> Result<(), Failure> {
    scatter(call, 3, |bytes, done| {
        call.with_descriptor(call.arguments[0], |descriptor| {
            descriptor.require_access(Direction::Read)?;
            match descriptor {
                Descriptor::File(open) if !open.is_stream => Ok(open.file.read(bytes)?),
                // The bytes that have already been read are returned instead of waiting for more.
                Descriptor::Input(_) if done > 0 => Ok(0),
                Descriptor::Input(input) => Ok(input.read(bytes)?),
                _ if bytes.is_empty() => Ok(0),
                _ => {
                    let stream = descriptor.handle().ok_or(Errno::BadDescriptor)?;
                    let may_wait = done == 0 && !descriptor.is_nonblocking();
                    transfer_when_ready(call, stream, Direction::Read, may_wait, || stream.read(bytes))
                }
            }
        })
    })
}

pub(super) fn fd_write(call: &Call) -> Result<(), Failure> {
    gather(call, 3, |bytes, _| {
        call.with_descriptor(call.arguments[0], |descriptor| {
            descriptor.require_access(Direction::Write)?;
            match descriptor {
                Descriptor::File(open) if !open.is_stream => Ok(open.file.write(bytes)?),
                Descriptor::Output(output) => Ok(output.write_all(bytes).map(|()| bytes.len())?),
                _ => write_to_stream(call, descriptor, bytes),
            }
        })
    })
}

/// Writes `bytes`, and returns how many were written. An error after the first of them is left for the next call.
fn write_to_stream(call: &Call, descriptor: &Descriptor, bytes: &[u8]) -> Result<usize, Failure> {
    let (stream, mut written) = (descriptor.handle().ok_or(Errno::BadDescriptor)?, 0);
    while written < bytes.len() {
        let write = || stream.write_when_ready(&bytes[written..]);
        match transfer_when_ready(call, stream, Direction::Write, !descriptor.is_nonblocking(), write) {
            Err(Failure::Errno(_)) if written > 0 => break,
            count => written += count?,
        }
    }
    Ok(written)
}

pub(super) fn fd_pread(call: &Call) -> Result<(), Failure> {
    scatter(call, 4, |bytes, done| {
        call.with_file(Direction::Read, |file| host::read_at(file, bytes, call.arguments[3] + done))
    })
}

pub(super) fn fd_pwrite(call: &Call) -> Result<(), Failure> {
    gather(call, 4, |bytes, done| {
        call.with_file(Direction::Write, |file| host::write_at(file, bytes, call.arguments[3] + done))
    })
}
