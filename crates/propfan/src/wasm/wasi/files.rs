//! The `fd_*` functions other than reads and writes. The descriptor is always the first argument.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::time::Duration;

use propfan_os::files::{
    self as host, AccessMode, Direction, Directory, FileHandle, FileKind, FileStatus, StandardStream, TimestampUpdate,
    TimestampUpdates,
};

use super::abi::{Call, Errno, Failure, nanoseconds};

pub const APPEND: u64 = 1;
pub const SYNC_DATA: u64 = 2;
pub const NONBLOCKING: u64 = 4;
pub const SYNC_READS: u64 = 8;
pub const SYNC_ALL: u64 = 16;
pub const RIGHT_TO_READ: u64 = 1 << 1;
pub const RIGHT_TO_WRITE: u64 = 1 << 6;
const RIGHTS_TO_SEEK: u64 = 1 << 2 | 1 << 5;
/// The rights to write, to allocate and to set the size.
const RIGHTS_TO_MODIFY: u64 = RIGHT_TO_WRITE | 1 << 8 | 1 << 22;
const ALL_RIGHTS: u64 = (1 << 30) - 1;

/// The encoded entries of a directory, cached so that a continued `fd_readdir` does not list the directory again.
#[derive(Default)]
pub struct DirectoryEntries(pub Vec<Vec<u8>>);

/// A file that the program has opened.
pub struct OpenFile {
    pub file: File,
    /// The access that the program asked for. `file` may have more, since creating or truncating it takes write access.
    pub mode: AccessMode,
    /// It is a pipe or a device, so a transfer may have to wait.
    pub is_stream: bool,
    pub is_nonblocking: bool,
}

pub enum Descriptor {
    /// `is_nonblocking` is the program's own view. The flag of the shared stream is left as it is.
    Inherited {
        stream: StandardStream,
        is_nonblocking: bool,
    },
    Input(Box<dyn Read + Send>),
    Output(Box<dyn Write + Send>),
    File(OpenFile),
    Directory {
        dir: Directory,
        preopened_as: Option<String>,
        entries: DirectoryEntries,
    },
}

impl Descriptor {
    pub(super) fn directory(dir: Directory, preopened_as: Option<String>) -> Self {
        Descriptor::Directory { dir, preopened_as, entries: DirectoryEntries::default() }
    }

    pub(super) fn is_nonblocking(&self) -> bool {
        matches!(
            self,
            Descriptor::Inherited { is_nonblocking: true, .. }
                | Descriptor::File(OpenFile { is_nonblocking: true, .. })
        )
    }

    /// Fails unless the program may transfer data in `direction`. The system checks an inherited stream.
    pub(super) fn require_access(&self, direction: Direction) -> Result<(), Errno> {
        match (self, direction) {
            (Descriptor::File(open), Direction::Read) if !open.mode.reads => Err(Errno::NotCapable),
            (Descriptor::File(open), Direction::Write) if !open.mode.writes => Err(Errno::NotCapable),
            (Descriptor::Directory { .. }, _)
            | (Descriptor::Input(_), Direction::Write)
            | (Descriptor::Output(_), Direction::Read) => Err(Errno::BadDescriptor),
            _ => Ok(()),
        }
    }

    pub(super) fn handle(&self) -> Option<FileHandle<'_>> {
        match self {
            Descriptor::Inherited { stream, .. } => Some(stream.handle()),
            Descriptor::File(open) => Some((&open.file).into()),
            Descriptor::Directory { dir, .. } => Some(dir.handle()),
            Descriptor::Input(_) | Descriptor::Output(_) => None,
        }
    }

    fn status(&self) -> Result<Option<FileStatus>, Failure> {
        Ok(self.handle().map(FileHandle::stat).transpose()?)
    }
}

impl Call<'_> {
    pub(super) fn with_descriptor<T>(
        &self,
        number: u64,
        work: impl FnOnce(&mut Descriptor) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        work(
            self.process
                .descriptors
                .borrow_mut()
                .get_mut(number as usize)
                .and_then(Option::as_mut)
                .ok_or(Errno::BadDescriptor)?,
        )
    }

    /// Calls `work` with the file or the inherited stream in the first argument, if that allows access in `direction`.
    pub(super) fn with_file<T>(
        &self,
        direction: Direction,
        work: impl FnOnce(&mut File) -> io::Result<T>,
    ) -> Result<T, Failure> {
        self.with_descriptor(self.arguments[0], |descriptor| Ok(descriptor.require_access(direction)?))?;
        self.with_any_file(work)
    }

    fn seek_file(&self, target: SeekFrom) -> Result<u64, Failure> {
        self.with_descriptor(self.arguments[0], |descriptor| match descriptor {
            Descriptor::Directory { .. } => Err(Errno::NotCapable.into()),
            _ => Ok(()),
        })?;
        self.with_any_file(|file| file.seek(target))
    }

    /// Like [`Self::with_file`], but also for directories, and without a check of the access mode. The
    /// operating system rejects an operation that the descriptor does not support.
    pub(super) fn with_any_file<T>(&self, work: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T, Failure> {
        self.with_descriptor(self.arguments[0], |descriptor| match descriptor {
            Descriptor::File(open) => Ok(work(&mut open.file)?),
            Descriptor::Inherited { stream, .. } => Ok(work(&mut stream.handle().to_file()?)?),
            Descriptor::Directory { dir, .. } => Ok(work(&mut dir.to_file()?)?),
            Descriptor::Input(_) | Descriptor::Output(_) => Err(Errno::NotSeekable.into()),
        })
    }
}

pub(super) fn fd_seek(call: &Call) -> Result<(), Failure> {
    let target = match call.arguments[1..3] {
        [offset, 0] => SeekFrom::Start(offset),
        [offset, 1] => SeekFrom::Current(offset as i64),
        [offset, 2] => SeekFrom::End(offset as i64),
        _ => return Err(Errno::Invalid.into()),
    };
    call.write_words(3, &[call.seek_file(target)?])
}

pub(super) fn fd_tell(call: &Call) -> Result<(), Failure> {
    call.write_words(1, &[call.seek_file(SeekFrom::Current(0))?])
}

pub(super) fn fd_allocate(call: &Call) -> Result<(), Failure> {
    let end = call.arguments[1].checked_add(call.arguments[2]).ok_or(Errno::FileTooLarge)?;
    call.with_file(Direction::Write, |file| file.set_len(end.max(file.metadata()?.len())))
}

/// The advice is only validated.
pub(super) fn fd_advise(call: &Call) -> Result<(), Failure> {
    const MAX_ADVICE: u64 = 5;
    call.with_descriptor(call.arguments[0], |descriptor| match descriptor {
        Descriptor::Directory { .. } => Err(Errno::BadDescriptor.into()),
        _ if call.arguments[3] > MAX_ADVICE => Err(Errno::Invalid.into()),
        _ => Ok(()),
    })
}

/// A `sock_*` function. No descriptor is a socket.
pub(super) fn reject_socket_call(call: &Call) -> Result<(), Failure> {
    call.with_descriptor(call.arguments[0], |_| Err(Errno::NotSocket.into()))
}

fn get_flags(descriptor: &Descriptor) -> Result<u64, Failure> {
    let mode = descriptor.handle().map(FileHandle::access_mode).transpose()?;
    let mode_flags = mode.into_iter().flat_map(|mode| {
        [(mode.appends, APPEND), (mode.syncs_data && !mode.syncs_all, SYNC_DATA), (mode.syncs_all, SYNC_ALL)]
    });
    Ok(mode_flags
        .chain([(descriptor.is_nonblocking(), NONBLOCKING)])
        .filter(|&(is_set, _)| is_set)
        .map(|(_, flag)| flag)
        .sum())
}

pub(super) fn fd_close(call: &Call) -> Result<(), Failure> {
    call.with_descriptor(call.arguments[0], |_| Ok(()))?;
    call.process.descriptors.borrow_mut()[call.arguments[0] as usize] = None;
    Ok(())
}

pub(super) fn fd_renumber(call: &Call) -> Result<(), Failure> {
    call.arguments[..2].iter().try_for_each(|&number| call.with_descriptor(number, |_| Ok(())))?;
    let mut descriptors = call.process.descriptors.borrow_mut();
    descriptors[call.arguments[1] as usize] = descriptors[call.arguments[0] as usize].take();
    Ok(())
}

pub(super) fn file_type(kind: FileKind) -> u64 {
    match kind {
        FileKind::Other | FileKind::Pipe => 0,
        FileKind::BlockDevice => 1,
        FileKind::CharacterDevice => 2,
        FileKind::Directory => 3,
        FileKind::File => 4,
        FileKind::Symlink => 7,
    }
}

pub(super) fn fd_fdstat_get(call: &Call) -> Result<(), Failure> {
    call.with_descriptor(call.arguments[0], |descriptor| {
        let kind = descriptor.status()?.map_or(FileKind::Other, |status| status.kind);
        // The guest's C library treats a character device without seek rights as a terminal.
        let missing_rights = match &descriptor {
            Descriptor::File(open) if !open.mode.writes => RIGHTS_TO_MODIFY,
            Descriptor::File(open) if !open.mode.reads => RIGHT_TO_READ,
            Descriptor::File(_) => 0,
            _ if kind == FileKind::File => 0,
            _ => RIGHTS_TO_SEEK,
        };
        call.write_words(1, &[file_type(kind) | get_flags(descriptor)? << 16, ALL_RIGHTS & !missing_rights, ALL_RIGHTS])
    })
}

pub(super) fn fd_fdstat_set_flags(call: &Call) -> Result<(), Failure> {
    let flags = call.arguments[1];
    call.with_descriptor(call.arguments[0], |descriptor| {
        let old_flags = get_flags(descriptor)?;
        // Linux cannot change the sync flags of an open file.
        let adds_sync = flags & !old_flags & (SYNC_DATA | SYNC_ALL) != 0 && old_flags & SYNC_ALL == 0;
        let (file, is_nonblocking) = match descriptor {
            Descriptor::Directory { .. } => return Err(Errno::BadDescriptor.into()),
            _ if adds_sync => return Err(Errno::NotSupported.into()),
            Descriptor::Inherited { stream, is_nonblocking } => (&stream.handle().to_file()?, is_nonblocking),
            Descriptor::File(open) => (&open.file, &mut open.is_nonblocking),
            _ if flags == 0 => return Ok(()),
            _ => return Err(Errno::NotSupported.into()),
        };
        host::set_appending(file, flags & APPEND != 0)?;
        *is_nonblocking = flags & NONBLOCKING != 0;
        Ok(())
    })
}

pub(super) fn encode_filestat(status: FileStatus) -> [u64; 8] {
    let [accessed, modified, changed] = [status.accessed, status.modified, status.changed].map(nanoseconds);
    [status.device, status.inode, file_type(status.kind), status.link_count, status.size, accessed, modified, changed]
}

pub(super) fn fd_filestat_get(call: &Call) -> Result<(), Failure> {
    let status = call.with_descriptor(call.arguments[0], |descriptor| descriptor.status())?;
    call.write_words(1, &status.map_or([0; 8], encode_filestat))
}

/// Decodes `arguments`: the access time, the modification time and their `fstflags`.
pub(super) fn decode_times(arguments: &[u64]) -> Result<TimestampUpdates, Errno> {
    let time = |nanoseconds: u64, flags: u64| match flags & 3 {
        0 => Ok(TimestampUpdate::Unchanged),
        1 => Ok(TimestampUpdate::At(Duration::from_nanos(nanoseconds))),
        2 => Ok(TimestampUpdate::Now),
        _ => Err(Errno::Invalid),
    };
    Ok(TimestampUpdates {
        accessed: time(arguments[0], arguments[2])?,
        modified: time(arguments[1], arguments[2] >> 2)?,
    })
}

pub(super) fn fd_filestat_set_times(call: &Call) -> Result<(), Failure> {
    let times = decode_times(&call.arguments[1..])?;
    call.with_descriptor(call.arguments[0], |descriptor| match descriptor {
        Descriptor::File(open) => Ok(host::set_times(&open.file, times)?),
        Descriptor::Directory { dir, .. } => Ok(host::set_times(&dir.to_file()?, times)?),
        _ => Err(Errno::NotCapable.into()),
    })
}

fn preopened_directory_name(call: &Call) -> Result<String, Failure> {
    call.with_descriptor(call.arguments[0], |descriptor| match descriptor {
        Descriptor::Directory { preopened_as: Some(name), .. } => Ok(name.clone()),
        _ => Err(Errno::BadDescriptor.into()),
    })
}

pub(super) fn fd_prestat_get(call: &Call) -> Result<(), Failure> {
    call.write_words(1, &[(preopened_directory_name(call)?.len() as u64) << 32])
}

pub(super) fn fd_prestat_dir_name(call: &Call) -> Result<(), Failure> {
    let name = Some(preopened_directory_name(call)?)
        .filter(|name| name.len() as u64 <= call.arguments[2])
        .ok_or(Errno::NameTooLong)?;
    call.write_bytes(1, name.as_bytes())
}
