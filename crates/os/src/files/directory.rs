//! File operations that are confined to one directory tree.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use rustix::fs::AtFlags;

use super::{AccessMode, ErrorCode, FileHandle, FileStatus, TimestampUpdates};

/// An open directory, against which `cap-std` resolves paths. A path that would escape it, by `..` or a symbolic link,
/// fails with [`io::ErrorKind::PermissionDenied`] and no [`ErrorCode`].
pub struct Directory(Dir);

/// Whether a symbolic link at the end of a path is followed.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum SymlinkPolicy {
    Follow,
    NoFollow,
}

/// The options of [`Directory::open`].
#[derive(Clone, Copy, Debug)]
pub struct OpenRequest {
    pub mode: AccessMode,
    pub needs_directory: bool,
    pub creates: bool,
    /// With `creates`, fails if the file exists (`O_EXCL`).
    pub is_exclusive: bool,
    pub truncates: bool,
}

/// The result of [`Directory::open`].
pub enum OpenedEntry {
    File(File),
    Directory(Directory),
}

pub struct DirectoryEntry {
    pub name: Vec<u8>,
    pub status: FileStatus,
}

/// Options with `flags` and `O_NONBLOCK`, so that opening a named pipe does not wait for its other end.
fn nonblocking_options(flags: i32) -> OpenOptions {
    OpenOptions::new().custom_flags(libc::O_NONBLOCK | flags).clone()
}

impl Directory {
    /// Opens `path` with the ambient authority of this process, without confinement.
    pub fn open_ambient(path: &Path) -> io::Result<Self> {
        Dir::open_ambient_dir(path, cap_std::ambient_authority()).map(Self)
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    pub fn handle(&self) -> FileHandle<'_> {
        FileHandle(self.0.as_fd())
    }

    /// Reopens the directory as a `File`. The handle in `self` may be valid only for path lookup (`O_PATH`).
    pub fn to_file(&self) -> io::Result<File> {
        Ok(self.0.open(".")?.into_std())
    }

    /// Fails with `ELOOP` if `path` is a symbolic link that `links` forbids following.
    fn reject_symlink(&self, path: &str, links: SymlinkPolicy) -> io::Result<()> {
        let is_link = links == SymlinkPolicy::NoFollow
            && self.0.symlink_metadata(path).is_ok_and(|metadata| metadata.is_symlink());
        if is_link { Err(ErrorCode::LOOP.into()) } else { Ok(()) }
    }

    pub fn open(&self, path: &str, links: SymlinkPolicy, request: OpenRequest) -> io::Result<OpenedEntry> {
        let OpenRequest { mode, needs_directory, creates, is_exclusive, truncates } = request;
        if needs_directory && (creates || truncates) {
            return Err(ErrorCode::INVAL.into());
        }
        // An exclusive creation never follows a link, and reports that it exists.
        if !(creates && is_exclusive) {
            self.reject_symlink(path, links)?;
        }
        let writes = mode.writes || creates || truncates;
        if needs_directory || !writes && self.0.is_dir(path) {
            return Ok(OpenedEntry::Directory(Self(self.0.open_dir(path)?)));
        }
        let sync_flags = if mode.syncs_all {
            libc::O_SYNC
        } else if mode.syncs_data {
            libc::O_DSYNC
        } else {
            0
        };
        let mut options = nonblocking_options(sync_flags);
        options.read(mode.reads || !writes).write(writes).truncate(truncates);
        let file = self.0.open_with(path, options.create(creates).create_new(creates && is_exclusive))?.into_std();
        // `OpenOptions` rejects `append` together with `truncate`.
        if mode.appends {
            super::set_appending(&file, true)?;
        }
        Ok(OpenedEntry::File(file))
    }

    pub fn stat(&self, path: &str, links: SymlinkPolicy) -> io::Result<FileStatus> {
        if links == SymlinkPolicy::Follow { self.0.metadata(path) } else { self.0.symlink_metadata(path) }
            .map(FileStatus::from_metadata)
    }

    pub fn set_times(&self, path: &str, links: SymlinkPolicy, times: TimestampUpdates) -> io::Result<()> {
        let (parent, name) = path.rsplit_once('/').map_or((".", path), |(parent, name)| (&path[..=parent.len()], name));
        // `name` is one component and is not followed, so it cannot leave the confined `parent`.
        if links == SymlinkPolicy::NoFollow && !["", ".", ".."].contains(&name) {
            let parent = self.0.open_dir(parent)?;
            return Ok(rustix::fs::utimensat(parent, name, &super::encode_times(times), AtFlags::SYMLINK_NOFOLLOW)?);
        }
        super::set_times(&self.0.open_with(path, nonblocking_options(0).read(true))?.into_std(), times)
    }

    /// Lists the directory, without `.` and `..`.
    pub fn entries(&self) -> io::Result<impl Iterator<Item = io::Result<DirectoryEntry>>> {
        Ok(self.0.entries()?.map(|entry| {
            let entry = entry?;
            Ok(DirectoryEntry {
                name: entry.file_name().into_vec(),
                status: FileStatus::from_metadata(entry.metadata()?),
            })
        }))
    }

    pub fn create_directory(&self, path: &str) -> io::Result<()> {
        self.0.create_dir(path)
    }

    pub fn remove_directory(&self, path: &str) -> io::Result<()> {
        // `cap-std` would treat `name/` as `name/.`, which cannot be removed.
        self.0.remove_dir(path.trim_end_matches('/'))
    }

    pub fn remove_file(&self, path: &str) -> io::Result<()> {
        self.0.remove_file(path)
    }

    pub fn rename(&self, path: &str, to: &Self, new_path: &str) -> io::Result<()> {
        self.0.rename(path, &to.0, new_path)
    }

    pub fn create_hard_link(&self, path: &str, to: &Self, new_path: &str) -> io::Result<()> {
        self.0.hard_link(path, &to.0, new_path)
    }

    /// Creates a symbolic link at `path` that points to `target`.
    pub fn create_symlink(&self, path: &str, target: &str) -> io::Result<()> {
        self.0.symlink(target, path)
    }

    pub fn read_link(&self, path: &str) -> io::Result<Vec<u8>> {
        Ok(self.0.read_link(path)?.into_os_string().into_vec())
    }
}
