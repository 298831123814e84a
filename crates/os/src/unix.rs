//! Unix extensions to `std::fs`: permission bits, file identity and `errno` names.

use std::fs::{DirBuilder, Metadata, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};

/// Permission bits for a new file or directory, such as `0o644`. The system clears the bits of the process's umask.
#[derive(Clone, Copy, Debug)]
pub struct FileMode(pub u32);

impl FileMode {
    /// Returns options that give a newly created file these permission bits.
    pub fn open_options(self) -> OpenOptions {
        let mut options = OpenOptions::new();
        options.mode(self.0);
        options
    }

    /// Returns a builder that gives each new directory these permission bits.
    pub fn directory_builder(self) -> DirBuilder {
        let mut builder = DirBuilder::new();
        builder.mode(self.0);
        builder
    }
}

/// Whether `first` and `second` describe the same file: the same inode on the same device.
pub fn is_same_file(first: &Metadata, second: &Metadata) -> bool {
    (first.dev(), first.ino()) == (second.dev(), second.ino())
}

/// Returns the symbolic `errno` name of `error`, such as `ENOENT`. It is `UNKNOWN` for an error that file operations
/// are not documented to return.
pub fn errno_name(error: &io::Error) -> &'static str {
    macro_rules! named {
        ($($name:ident)*) => { &[$((libc::$name, stringify!($name))),*] };
    }
    const NAMES: &[(i32, &str)] = named![
        EACCES EAGAIN EBADF EBUSY EDQUOT EEXIST EFBIG EINTR EINVAL EIO EISDIR ELOOP EMFILE EMLINK ENAMETOOLONG ENFILE
        ENODEV ENOENT ENOMEM ENOSPC ENOSYS ENOTDIR ENOTEMPTY ENOTSUP ENXIO EOVERFLOW EPERM EPIPE EROFS ESPIPE ESTALE
        ETXTBSY EXDEV
    ];
    match (error.raw_os_error(), error.kind()) {
        (Some(number), _) => NAMES.iter().find(|&&(known, _)| known == number).map_or("UNKNOWN", |&(_, name)| name),
        (None, ErrorKind::InvalidInput) => "EINVAL",
        (None, ErrorKind::IsADirectory) => "EISDIR",
        (None, ErrorKind::OutOfMemory) => "ENOMEM",
        (None, _) => "UNKNOWN",
    }
}
