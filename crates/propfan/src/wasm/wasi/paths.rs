//! The `path_*` functions, which resolve a path within a directory descriptor, and `fd_readdir`.

use std::io;

use propfan_os::files::{
    AccessMode, Directory, DirectoryEntry, FileHandle, FileKind, FileStatus, OpenRequest, OpenedEntry, SymlinkPolicy,
};

use super::abi::{Call, Errno, Failure};
use super::files::{
    self, APPEND, Descriptor, DirectoryEntries, NONBLOCKING, OpenFile, RIGHT_TO_READ, RIGHT_TO_WRITE, SYNC_ALL,
    SYNC_DATA, SYNC_READS,
};
use super::system;

const FOLLOW_LINKS: u64 = 1;
const CREATE: u64 = 1;
const DIRECTORY: u64 = 2;
const EXCLUSIVE: u64 = 4;
const TRUNCATE: u64 = 8;
const MAX_DESCRIPTORS: usize = 1024;

impl Call<'_> {
    /// Calls `work` with the directory descriptor in `arguments[directory]` and the path that starts at
    /// `arguments[path]`.
    pub(super) fn with_path<T>(
        &self,
        directory: usize,
        path: usize,
        work: impl FnOnce(&Directory, &str) -> io::Result<T>,
    ) -> Result<T, Failure> {
        let path = self.read_string(path)?;
        self.with_descriptor(self.arguments[directory], |descriptor| match descriptor {
            Descriptor::Directory { dir, .. } => Ok(work(dir, &path)?),
            _ => Err(Errno::NotDirectory.into()),
        })
    }

    /// Returns the destination directory and path. The directory is duplicated, so the descriptor table is not left
    /// borrowed.
    fn read_destination(&self, directory: usize) -> Result<(Directory, String), Failure> {
        self.with_path(directory, directory + 1, |dir, path| Ok((dir.try_clone()?, path.to_owned())))
    }
}

fn symlink_policy(lookup: u64) -> SymlinkPolicy {
    if lookup & FOLLOW_LINKS == 0 { SymlinkPolicy::NoFollow } else { SymlinkPolicy::Follow }
}

pub(super) fn path_open(call: &Call) -> Result<(), Failure> {
    let [_, lookup, _, _, flags, rights, _, descriptor_flags, _] = call.arguments;
    let [reads, writes] = [RIGHT_TO_READ, RIGHT_TO_WRITE].map(|right| rights & right != 0);
    let [appends, syncs_data, syncs_all, is_nonblocking] =
        [APPEND, SYNC_DATA, SYNC_ALL | SYNC_READS, NONBLOCKING].map(|flag| descriptor_flags & flag != 0);
    let mode = AccessMode { reads: reads || !writes, writes, appends, syncs_data, syncs_all };
    let request = OpenRequest {
        mode,
        needs_directory: flags & DIRECTORY != 0,
        creates: flags & CREATE != 0,
        is_exclusive: flags & EXCLUSIVE != 0,
        truncates: flags & TRUNCATE != 0,
    };
    let is_pipe = |dir: &Directory, path: &str| Ok(dir.stat(path, SymlinkPolicy::Follow)?.kind == FileKind::Pipe);
    let entry = loop {
        match call.with_path(0, 2, |dir, path| dir.open(path, symlink_policy(lookup), request)) {
            // Opening a named pipe for writing waits for a reader.
            Err(Failure::Errno(Errno::NoSuchAddress)) if !is_nonblocking && call.with_path(0, 2, is_pipe)? => {
                system::sleep_one_interval(call)?
            }
            entry => break entry?,
        }
    };
    let opened = match entry {
        OpenedEntry::File(file) => {
            let is_stream = FileHandle::from(&file).stat()?.kind != FileKind::File;
            Descriptor::File(OpenFile { file, mode, is_stream, is_nonblocking })
        }
        OpenedEntry::Directory(dir) => Descriptor::directory(dir, None),
    };
    let mut descriptors = call.process.descriptors.borrow_mut();
    let number = descriptors.iter().position(Option::is_none).unwrap_or(descriptors.len());
    if number == descriptors.len() {
        (number < MAX_DESCRIPTORS).then(|| descriptors.push(None)).ok_or(Errno::TooManyFiles)?;
    }
    call.write_size(8, number)?;
    descriptors[number] = Some(opened);
    Ok(())
}

pub(super) fn path_filestat_get(call: &Call) -> Result<(), Failure> {
    let status = call.with_path(0, 2, |dir, path| dir.stat(path, symlink_policy(call.arguments[1])))?;
    call.write_words(4, &files::encode_filestat(status))
}

pub(super) fn path_filestat_set_times(call: &Call) -> Result<(), Failure> {
    let times = files::decode_times(&call.arguments[4..])?;
    call.with_path(0, 2, |dir, path| dir.set_times(path, symlink_policy(call.arguments[1]), times))
}

pub(super) fn path_link(call: &Call) -> Result<(), Failure> {
    if symlink_policy(call.arguments[1]) == SymlinkPolicy::Follow {
        return Err(Errno::Invalid.into());
    }
    let (to, new_path) = call.read_destination(4)?;
    call.with_path(0, 2, |dir, path| dir.create_hard_link(path, &to, &new_path))
}

pub(super) fn path_rename(call: &Call) -> Result<(), Failure> {
    let (to, new_path) = call.read_destination(3)?;
    call.with_path(0, 1, |dir, path| dir.rename(path, &to, &new_path))
}

pub(super) fn path_symlink(call: &Call) -> Result<(), Failure> {
    let target = call.read_string(0)?;
    call.with_path(2, 3, |dir, path| dir.create_symlink(path, &target))
}

/// Writes the prefix of `bytes` that fits in the buffer whose address and length are at `index` and `index + 1`, and
/// stores its length through the argument at `count_index`.
fn write_truncated(call: &Call, index: usize, count_index: usize, bytes: &[u8]) -> Result<(), Failure> {
    let bytes = &bytes[..bytes.len().min(call.arguments[index + 1] as usize)];
    call.write_bytes(index, bytes)?;
    call.write_size(count_index, bytes.len())
}

pub(super) fn path_readlink(call: &Call) -> Result<(), Failure> {
    write_truncated(call, 3, 5, &call.with_path(0, 1, Directory::read_link)?)
}

fn list_directory(call: &Call, dir: &Directory) -> Result<DirectoryEntries, Failure> {
    let (directory_status, mut records) = (dir.handle().stat()?, Vec::new());
    let mut add = |name: &[u8], status: FileStatus| {
        let header = [records.len() as u64 + 1, status.inode, name.len() as u64 | files::file_type(status.kind) << 32];
        records.push([header.map(u64::to_le_bytes).as_flattened(), name].concat());
    };
    [".", ".."].into_iter().for_each(|name| add(name.as_bytes(), directory_status));
    for entry in dir.entries()? {
        match entry {
            // Another process removed the entry during the listing.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            entry => entry.map(|DirectoryEntry { name, status }| add(&name, status))?,
        }
        call.cx.poll()?;
    }
    Ok(DirectoryEntries(records))
}

pub(super) fn fd_readdir(call: &Call) -> Result<(), Failure> {
    let [number, _, buffer_length, cookie, ..] = call.arguments;
    call.with_descriptor(number, |descriptor| {
        let Descriptor::Directory { dir, entries, .. } = descriptor else { return Err(Errno::NotDirectory.into()) };
        if cookie == 0 || entries.0.is_empty() {
            *entries = list_directory(call, dir)?;
        }
        let bytes: Vec<u8> =
            entries.0.iter().skip(cookie as usize).flatten().copied().take(buffer_length as usize).collect();
        write_truncated(call, 1, 4, &bytes)
    })
}
