//! WASI error numbers, and access to a call's arguments and to guest memory.

use std::io;
use std::ops::Range;
use std::time::Duration;

use propfan_os::files::ErrorCode;
use propfan_vm as vm;
use propfan_wasm::{Memory, Trap};

use super::Process;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Errno {
    Access = 2,
    Again = 6,
    BadDescriptor = 8,
    Busy = 10,
    Quota = 19,
    Exists = 20,
    Fault = 21,
    FileTooLarge = 22,
    IllegalSequence = 25,
    Interrupted = 27,
    Invalid = 28,
    Io = 29,
    IsDirectory = 31,
    Loop = 32,
    TooManyFiles = 33,
    TooManyLinks = 34,
    NameTooLong = 37,
    TooManyFilesInSystem = 41,
    NoDevice = 43,
    NotFound = 44,
    NoMemory = 48,
    NoSpace = 51,
    NotImplemented = 52,
    NotDirectory = 54,
    NotEmpty = 55,
    NotSocket = 57,
    NotSupported = 58,
    NoSuchAddress = 60,
    Overflow = 61,
    NotPermitted = 63,
    BrokenPipe = 64,
    ReadOnly = 69,
    NotSeekable = 70,
    Stale = 72,
    TextBusy = 74,
    CrossDevice = 75,
    NotCapable = 76,
}

pub enum Failure {
    Errno(Errno),
    /// The program exited, or reached a limit.
    Terminated,
}

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Self {
        Failure::Errno(errno)
    }
}

impl From<vm::Throw> for Failure {
    fn from(_: vm::Throw) -> Self {
        Failure::Terminated
    }
}

impl From<Trap> for Failure {
    fn from(_: Trap) -> Self {
        Errno::Fault.into()
    }
}

impl From<ErrorCode> for Errno {
    fn from(code: ErrorCode) -> Self {
        match code {
            ErrorCode::ACCESS => Errno::Access,
            ErrorCode::AGAIN => Errno::Again,
            ErrorCode::BADF => Errno::BadDescriptor,
            ErrorCode::BUSY => Errno::Busy,
            ErrorCode::EXIST => Errno::Exists,
            ErrorCode::FBIG => Errno::FileTooLarge,
            ErrorCode::INVAL => Errno::Invalid,
            ErrorCode::ISDIR => Errno::IsDirectory,
            ErrorCode::LOOP => Errno::Loop,
            ErrorCode::MFILE => Errno::TooManyFiles,
            ErrorCode::NFILE => Errno::TooManyFilesInSystem,
            ErrorCode::DQUOT => Errno::Quota,
            ErrorCode::INTR => Errno::Interrupted,
            ErrorCode::MLINK => Errno::TooManyLinks,
            ErrorCode::NODEV => Errno::NoDevice,
            ErrorCode::NOMEM => Errno::NoMemory,
            ErrorCode::NOSYS => Errno::NotImplemented,
            ErrorCode::NXIO => Errno::NoSuchAddress,
            ErrorCode::OVERFLOW => Errno::Overflow,
            ErrorCode::STALE => Errno::Stale,
            ErrorCode::TXTBSY => Errno::TextBusy,
            ErrorCode::ILSEQ => Errno::IllegalSequence,

            ErrorCode::NAMETOOLONG => Errno::NameTooLong,
            ErrorCode::NOENT => Errno::NotFound,
            ErrorCode::NOSPC => Errno::NoSpace,
            ErrorCode::NOTDIR => Errno::NotDirectory,
            ErrorCode::NOTEMPTY => Errno::NotEmpty,
            ErrorCode::NOTSUP => Errno::NotSupported,
            ErrorCode::PERM => Errno::NotPermitted,
            ErrorCode::PIPE => Errno::BrokenPipe,
            ErrorCode::ROFS => Errno::ReadOnly,
            ErrorCode::SPIPE => Errno::NotSeekable,
            ErrorCode::XDEV => Errno::CrossDevice,
            _ => Errno::Io,
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Failure::Errno(match (ErrorCode::from_io_error(&error), error.kind()) {
            (Some(code), _) => code.into(),
            // `Directory` reports a path that escapes it with this error kind and no OS error code.
            (None, io::ErrorKind::PermissionDenied) => Errno::NotCapable,
            (None, io::ErrorKind::InvalidInput) => Errno::Invalid,
            (None, _) => Errno::Io,
        })
    }
}

/// The maximum number of buffers, subscriptions or path bytes in one call.
pub const MAX_ITEMS: u64 = 4096;
/// A read or a write polls for interrupts after every this many bytes.
pub const MAX_TRANSFER_BYTES: u64 = 1 << 20;

/// One call of a WASI function. `arguments` holds its parameters, zero-extended and in order.
pub struct Call<'a> {
    pub cx: &'a vm::Context,
    pub process: &'a Process,
    pub arguments: [u64; 9],
}

/// Reads the little-endian integer in the range `bytes` of `record`.
pub(super) fn read_field(record: &[u8], bytes: Range<usize>) -> u64 {
    record[bytes].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

pub(super) fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

impl Call<'_> {
    pub(super) fn memory(&self) -> Result<Memory, Failure> {
        Ok(self.process.memory.get().ok_or(Errno::Fault)?)
    }

    /// Writes `bytes` to the guest address in `arguments[index]`.
    pub(super) fn write_bytes(&self, index: usize, bytes: &[u8]) -> Result<(), Failure> {
        Ok(self.memory()?.write(self.arguments[index], bytes)?)
    }

    pub(super) fn write_size(&self, index: usize, size: usize) -> Result<(), Failure> {
        self.write_bytes(index, &(size as u32).to_le_bytes())
    }

    /// Writes a record whose fields are all aligned to 8 bytes.
    pub(super) fn write_words(&self, index: usize, words: &[u64]) -> Result<(), Failure> {
        self.write_bytes(index, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>())
    }

    /// Reads `arguments[count]` records of `size` bytes from the guest address in `arguments[pointer]`.
    pub(super) fn read_records(&self, pointer: usize, count: usize, size: u64) -> Result<Vec<u8>, Failure> {
        let count = Some(self.arguments[count]).filter(|&count| count <= MAX_ITEMS).ok_or(Errno::Invalid)?;
        Ok(self.memory()?.read(self.arguments[pointer], count * size)?)
    }

    /// Reads the string whose guest address is `arguments[index]` and whose length is `arguments[index + 1]`.
    pub(super) fn read_string(&self, index: usize) -> Result<String, Failure> {
        if self.arguments[index + 1] > MAX_ITEMS {
            return Err(Errno::NameTooLong.into());
        }
        Ok(String::from_utf8(self.read_records(index, index + 1, 1)?).or(Err(Errno::IllegalSequence))?)
    }
}
