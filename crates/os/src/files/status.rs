//! File metadata, as `stat` returns it.

use std::time::Duration;

use cap_std::fs::{FileTypeExt, Metadata, MetadataExt};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum FileKind {
    BlockDevice,
    CharacterDevice,
    Directory,
    File,
    Pipe,
    Symlink,
    Other,
}

/// The metadata of a file. Times count from the Unix epoch; earlier times are clamped to zero.
#[derive(Clone, Copy, Debug)]
pub struct FileStatus {
    pub device: u64,
    pub inode: u64,
    pub kind: FileKind,
    pub link_count: u64,
    pub size: u64,
    pub accessed: Duration,
    pub modified: Duration,
    pub changed: Duration,
}

impl FileStatus {
    pub(super) fn from_metadata(metadata: Metadata) -> Self {
        let time = |seconds: i64, nanoseconds: i64| {
            u64::try_from(seconds).map_or(Duration::ZERO, |seconds| Duration::new(seconds, nanoseconds as u32))
        };
        let kind = match metadata.file_type() {
            kind if kind.is_block_device() => FileKind::BlockDevice,
            kind if kind.is_char_device() => FileKind::CharacterDevice,
            kind if kind.is_dir() => FileKind::Directory,
            kind if kind.is_file() => FileKind::File,
            kind if kind.is_symlink() => FileKind::Symlink,
            kind if kind.is_fifo() => FileKind::Pipe,
            _ => FileKind::Other,
        };
        FileStatus {
            device: metadata.dev(),
            inode: metadata.ino(),
            kind,
            link_count: metadata.nlink(),
            size: metadata.len(),
            accessed: time(metadata.atime(), metadata.atime_nsec()),
            modified: time(metadata.mtime(), metadata.mtime_nsec()),
            changed: time(metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}
