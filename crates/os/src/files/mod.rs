//! File, directory and standard stream operations for WASI programs.

mod directory;
mod status;
mod stream;

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use rustix::fs::{OFlags, Timespec, Timestamps};

pub use self::directory::{Directory, DirectoryEntry, OpenRequest, OpenedEntry, SymlinkPolicy};
pub use self::status::{FileKind, FileStatus};
pub use self::stream::{Direction, PollSet, StandardStream};
/// The `errno` of an [`io::Error`], which is more specific than its [`io::ErrorKind`].
pub use rustix::io::Errno as ErrorCode;

/// The access mode and status flags of an open file.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct AccessMode {
    pub reads: bool,
    pub writes: bool,
    pub appends: bool,
    /// Each write waits until its data is stored (`O_DSYNC`).
    pub syncs_data: bool,
    /// Each write waits for the metadata too (`O_SYNC`).
    pub syncs_all: bool,
}

/// A borrowed file descriptor: a file, a directory or a standard stream.
#[derive(Clone, Copy)]
pub struct FileHandle<'a>(BorrowedFd<'a>);

impl<'a> From<&'a File> for FileHandle<'a> {
    fn from(file: &'a File) -> Self {
        FileHandle(file.as_fd())
    }
}

impl FileHandle<'_> {
    /// Duplicates the descriptor. The result shares its file offset.
    pub fn to_file(self) -> io::Result<File> {
        self.0.try_clone_to_owned().map(File::from)
    }

    pub fn stat(self) -> io::Result<FileStatus> {
        cap_std::fs::Metadata::from_file(&self.to_file()?).map(FileStatus::from_metadata)
    }

    pub fn access_mode(self) -> io::Result<AccessMode> {
        let flags = rustix::fs::fcntl_getfl(self.0)?;
        let access = flags & OFlags::ACCMODE;
        let appends = flags.contains(OFlags::APPEND);
        let has_flag = |flag: i32| flags.bits() as i32 & flag == flag;
        Ok(AccessMode {
            reads: access != OFlags::WRONLY,
            writes: access != OFlags::RDONLY,
            appends,
            syncs_data: has_flag(libc::O_DSYNC),
            syncs_all: has_flag(libc::O_SYNC),
        })
    }

    /// The number of bytes that a read would return without blocking, if the system knows it.
    pub fn get_readable_bytes(self) -> Option<u64> {
        rustix::io::ioctl_fionread(self.0).ok()
    }

    /// Reads into `bytes`. It does not block if a poll has reported the descriptor as ready.
    pub fn read(self, bytes: &mut [u8]) -> io::Result<usize> {
        Ok(rustix::io::read(self.0, bytes)?)
    }

    /// Writes a prefix of `bytes` that is short enough not to block on a ready pipe. Returns its length.
    pub fn write_when_ready(self, bytes: &[u8]) -> io::Result<usize> {
        /// `PIPE_BUF` in pipe(7).
        const PIPE_BYTES: usize = 4096;
        Ok(rustix::io::write(self.0, &bytes[..bytes.len().min(PIPE_BYTES)])?)
    }
}

/// The new value of one file timestamp.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TimestampUpdate {
    Unchanged,
    Now,
    /// A time since the Unix epoch.
    At(Duration),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct TimestampUpdates {
    pub accessed: TimestampUpdate,
    pub modified: TimestampUpdate,
}

fn encode_times(times: TimestampUpdates) -> Timestamps {
    let encode = |time| match time {
        TimestampUpdate::Unchanged => Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_OMIT },
        TimestampUpdate::Now => Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW },
        TimestampUpdate::At(time) => Timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() },
    };
    Timestamps { last_access: encode(times.accessed), last_modification: encode(times.modified) }
}

pub fn set_times(file: &File, times: TimestampUpdates) -> io::Result<()> {
    Ok(rustix::fs::futimens(file, &encode_times(times))?)
}

pub fn set_appending(file: &File, appends: bool) -> io::Result<()> {
    let mut flags = rustix::fs::fcntl_getfl(file)?;
    flags.set(OFlags::APPEND, appends);
    Ok(rustix::fs::fcntl_setfl(file, flags)?)
}

/// Reads at `offset` without changing the file offset.
pub fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(bytes, offset)
}

/// Writes at `offset` without changing the file offset.
pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    file.write_at(bytes, offset)
}
