//! Reads and decodes input files. A read stops just past the heap limit, so an unbounded file is safe.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use propfan::{Bytes, Context, Error, Result};

/// Decodes `bytes` as UTF-8, or as UTF-16 if a byte-order mark says so. An invalid sequence becomes U+FFFD.
pub fn decode(bytes: Vec<u8>) -> String {
    match encoding_rs::UTF_8.decode(&bytes).0 {
        Cow::Borrowed(text) if text.len() == bytes.len() => {
            String::from_utf8(bytes).expect("`bytes` was just validated as UTF-8")
        }
        text => text.into_owned(),
    }
}

/// The outer error is the heap limit, and the inner error is an I/O error.
type ReadResult = Result<io::Result<Vec<u8>>>;

pub fn read_path(cx: &Context, path: &Path) -> ReadResult {
    File::open(path).map_or_else(|error| Ok(Err(error)), |file| read_file(cx, file))
}

pub fn read_file(cx: &Context, file: File) -> ReadResult {
    let expected_size = file.metadata().map_or(0, |metadata| metadata.len());
    read_within_limit(cx, file, expected_size)
}

pub fn read_standard_input(cx: &Context) -> ReadResult {
    read_within_limit(cx, propfan::os::Blocking(io::stdin()), 0)
}

fn read_within_limit(cx: &Context, mut input: impl Read, expected_size: u64) -> ReadResult {
    /// Less than any heap limit. Asking for the default limit would read the system's, and slow start-up.
    const SMALL_INPUT_BYTES: u64 = 1 << 20;
    let mut bytes = Vec::with_capacity(expected_size.min(SMALL_INPUT_BYTES) as usize);
    match input.by_ref().take(SMALL_INPUT_BYTES).read_to_end(&mut bytes) {
        Ok(size) if size as u64 == SMALL_INPUT_BYTES => {}
        result => return Ok(result.map(|_| bytes)),
    }
    let read_limit = (cx.max_heap() as u64).saturating_add(1) - SMALL_INPUT_BYTES;
    let expected_rest = expected_size.saturating_sub(SMALL_INPUT_BYTES).min(read_limit);
    let reserved = bytes.try_reserve_exact(expected_rest as usize).map_err(io::Error::from);
    let result = reserved.and_then(|()| input.take(read_limit).read_to_end(&mut bytes));
    if bytes.len() > cx.max_heap() {
        // Only the heap can terminate a script for the heap limit. Allocating a buffer of `bytes` makes it do so.
        Bytes::new(cx, bytes)?;
        return Err(Error::named("RangeError", "The input is larger than the heap limit"));
    }
    Ok(result.map(|_| bytes))
}
