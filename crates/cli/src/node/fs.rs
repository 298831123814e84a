//! The native functions that `fs.js` calls.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::UNIX_EPOCH;

use propfan::os::{self, FileMode};
use propfan::{Bytes, Context, Error, Object, Result, Value};

use super::{error_object_with_code, with_bytes};
use crate::source;

/// The system rejects a path of this many bytes or more.
const PATH_MAX: usize = 4096;

/// Runs `call`, which operates on `paths`, and converts its error. An overlong path is first passed whole to the
/// system, so that it fails before `call` can iterate over its components.
fn call_with_paths<T>(cx: &Context, syscall: &str, paths: &[&str], call: impl FnOnce() -> io::Result<T>) -> Result<T> {
    let length_error =
        paths.iter().filter(|path| path.len() >= PATH_MAX).find_map(|path| fs::symlink_metadata(path).err());
    convert_error(cx, syscall, paths, length_error.map_or_else(call, Err))
}

/// Converts an I/O error in `result` to an error object like node's. `paths` are the source and the destination, if the
/// call has them.
pub(super) fn convert_error<T>(cx: &Context, syscall: &str, paths: &[&str], result: io::Result<T>) -> Result<T> {
    result.or_else(|error| {
        let (code, reason) = (os::errno_name(&error), error.to_string().to_lowercase());
        let reason = reason.split(" (os error").next().unwrap_or_default();
        let quoted_paths = paths.iter().map(|path| format!(" '{path}'")).collect::<Vec<_>>().join(" ->");
        let thrown = error_object_with_code(cx, code, format_args!("{code}: {reason}, {syscall}{quoted_paths}"))?;
        if let Some(number) = error.raw_os_error() {
            thrown.set(cx, "errno", -number)?;
        }
        thrown.set(cx, "syscall", syscall)?;
        ["path", "dest"].into_iter().zip(paths).try_for_each(|(key, &path)| thrown.set(cx, key, path))?;
        Err(Error::throw(thrown))
    })
}

/// Opens `path` with one of node's flags, such as `r+` or `wx`. The caller implements the `s` (synchronous) modifier.
fn open_file(cx: &Context, path: &str, flag: &str, mode: FileMode) -> Result<File> {
    let mut options = mode.open_options();
    let (access, updates) = flag.strip_suffix('+').map_or((flag, false), |access| (access, true));
    match access {
        "r" | "rs" | "sr" => options.read(true).write(updates),
        "w" => options.read(updates).write(true).create(true).truncate(true),
        "wx" | "xw" => options.read(updates).write(true).create_new(true),
        "a" | "as" | "sa" => options.read(updates).append(true).create(true),
        "ax" | "xa" => options.read(updates).append(true).create_new(true),
        _ => return Err(Error::named("TypeError", format_args!("The flag must be like 'r+' or 'wx', not {flag}"))),
    };
    call_with_paths(cx, "open", &[path], || options.open(path))
}

/// Reads the file at `path`, or standard input if `path` is `None`.
fn read_file(cx: &Context, path: Option<String>, flag: String) -> Result<Bytes> {
    let bytes = match &path {
        Some(path) => source::read_file(cx, open_file(cx, path, &flag, FileMode(0o666))?)?,
        None => source::read_standard_input(cx)?,
    };
    Bytes::new(cx, convert_error(cx, "read", path.as_deref().as_slice(), bytes)?)
}

fn write_file(cx: &Context, path: String, data: Value, flag: String, mode: u32, flushes: bool) -> Result<()> {
    // Invalid `data` must fail before the file is truncated.
    with_bytes(cx, &data, |_| ())?;
    let mut file = open_file(cx, &path, &flag, FileMode(mode))?;
    convert_error(cx, "write", &[&path], with_bytes(cx, &data, |bytes| file.write_all(bytes))?)?;
    if flushes || flag.contains('s') { convert_error(cx, "fsync", &[&path], file.sync_all()) } else { Ok(()) }
}

fn copy_file(from: &str, to: &str, is_exclusive: bool) -> io::Result<()> {
    let source = fs::metadata(from)?;
    if source.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    if is_exclusive {
        FileMode(0o600).open_options().write(true).create_new(true).open(to)?;
        return fs::copy(from, to).map(drop).inspect_err(|_| drop(fs::remove_file(to)));
    }
    // `fs::copy` first truncates the destination, which may be a link to the source.
    if fs::metadata(to).is_ok_and(|destination| os::is_same_file(&source, &destination)) {
        return Ok(());
    }
    fs::copy(from, to).map(drop)
}

/// Creates the directory `path`. If `is_recursive`, returns the outermost directory that was created.
fn create_directory(cx: &Context, path: String, mode: u32, is_recursive: bool) -> Result<Option<String>> {
    let is_missing = |directory: &&Path| is_recursive && !directory.as_os_str().is_empty() && !directory.exists();
    call_with_paths(cx, "mkdir", &[&path], || {
        let outermost = Path::new(&path).ancestors().take_while(is_missing).last();
        FileMode(mode).directory_builder().recursive(is_recursive).create(&path)?;
        Ok(outermost.map(|directory| directory.to_string_lossy().into()))
    })
}

fn file_type_name(file_type: fs::FileType) -> &'static str {
    let kinds = [(file_type.is_file(), "file"), (file_type.is_dir(), "directory"), (file_type.is_symlink(), "link")];
    kinds.into_iter().find(|&(holds, _)| holds).map_or("other", |(_, kind)| kind)
}

/// Returns the file type, the size in bytes and the modification time in milliseconds since the Unix epoch.
fn stat(cx: &Context, path: String, follows_links: bool) -> Result<(&'static str, u64, f64)> {
    let metadata = match follows_links {
        true => call_with_paths(cx, "stat", &[&path], || fs::metadata(&path))?,
        false => call_with_paths(cx, "lstat", &[&path], || fs::symlink_metadata(&path))?,
    };
    let modified = metadata.modified()?.duration_since(UNIX_EPOCH);
    let seconds = modified.map_or_else(|earlier| -earlier.duration().as_secs_f64(), |later| later.as_secs_f64());
    Ok((file_type_name(metadata.file_type()), metadata.len(), seconds * 1000.0))
}

fn read_directory(cx: &Context, path: String) -> Result<Vec<(String, &'static str)>> {
    let describe =
        |entry: fs::DirEntry| Ok((entry.file_name().to_string_lossy().into(), file_type_name(entry.file_type()?)));
    let entries = || fs::read_dir(&path).and_then(|entries| entries.map(|entry| describe(entry?)).collect());
    let mut entries: Vec<_> = call_with_paths(cx, "scandir", &[&path], entries)?;
    entries.sort();
    Ok(entries)
}

pub fn define_natives(cx: &Context, native: &Object) -> Result<()> {
    let unary = |name, syscall: &'static str, call: fn(String) -> io::Result<()>| {
        native.set_function(cx, name, move |cx: &Context, path: String| {
            call_with_paths(cx, syscall, &[&path], || call(path.clone()))
        })
    };
    unary("chdir", "chdir", std::env::set_current_dir)?;
    unary("removeFile", "unlink", fs::remove_file)?;
    unary("removeDirectory", "rmdir", fs::remove_dir)?;
    unary("removeTree", "rm", fs::remove_dir_all)?;
    native.set_function(cx, "makeDirectory", create_directory)?;
    native.set_function(cx, "readFile", read_file)?;
    native.set_function(cx, "writeFile", write_file)?;
    native.set_function(cx, "stat", stat)?;
    native.set_function(cx, "list", read_directory)?;
    native.set_function(cx, "rename", |cx: &Context, from: String, to: String| {
        call_with_paths(cx, "rename", &[&from, &to], || fs::rename(&from, &to))
    })?;
    native.set_function(cx, "copy", |cx: &Context, from: String, to: String, is_exclusive: bool| {
        call_with_paths(cx, "copyfile", &[&from, &to], || copy_file(&from, &to, is_exclusive))
    })?;
    native.set_function(cx, "realPath", |cx: &Context, path: String| {
        call_with_paths(cx, "realpath", &[&path], || {
            fs::canonicalize(&path).map(|real| real.to_string_lossy().into_owned())
        })
    })?;
    native.set_function(cx, "readInput", |cx: &Context, target: Bytes| {
        convert_error(cx, "read", &[], target.with_mut(cx, |bytes| os::Blocking(io::stdin()).read(bytes))?)
    })?;
    native.set_function(cx, "utf8Bytes", |cx: &Context, text: String| Bytes::new(cx, text.into_bytes()))?;
    native.set_function(cx, "utf8Text", |cx: &Context, bytes: Bytes| {
        bytes.with(cx, |bytes| String::from_utf8_lossy(bytes).into_owned())
    })
}
