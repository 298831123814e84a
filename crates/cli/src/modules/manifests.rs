//! The file system that the package resolver uses. The resolver follows the targets in a `package.json` without limits,
//! and recurses for each path component, so each manifest is validated when it is read.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use oxc_resolver::{FileMetadata, FileSystem, FileSystemOs, ResolveError};
use serde_json::Value;

const MAX_MANIFEST_MIB: usize = 16;
const MAX_TARGET_BYTES: usize = 1024;
/// The maximum number of path components in a target, and in a package specifier, part of which replaces each `*` of a
/// target.
pub const MAX_COMPONENTS: usize = 32;
const MAX_STARS: usize = 3;

#[derive(Clone)]
pub struct ValidatingFileSystem {
    disk: FileSystemOs,
    validation_error: Arc<OnceLock<String>>,
}

impl ValidatingFileSystem {
    /// The first validation error. The resolver treats an unreadable manifest as missing, so its results are invalid
    /// once this is set.
    pub fn validation_error(&self) -> Option<&String> {
        self.validation_error.get()
    }
}

fn validate_manifest(manifest: &[u8]) -> Result<(), String> {
    if manifest.len() > MAX_MANIFEST_MIB << 20 {
        return Err(format!("is larger than {MAX_MANIFEST_MIB} MiB"));
    }
    let text = manifest.strip_prefix("\u{feff}".as_bytes()).unwrap_or(manifest);
    let package: Value = serde_json::from_slice(text).map_err(|error| format!("is not JSON in UTF-8: {error}"))?;
    match ["main", "exports", "imports"].into_iter().find(|&field| !is_within_limits(&package[field])) {
        None => Ok(()),
        Some(field) => Err(format!(
            "has a path in \"{field}\" of over {MAX_TARGET_BYTES} bytes, {MAX_COMPONENTS} components or {MAX_STARS} stars"
        )),
    }
}

/// The recursion depth is bounded by the nesting limit of the JSON parser.
fn is_within_limits(targets: &Value) -> bool {
    match targets {
        Value::String(path) => {
            path.len() <= MAX_TARGET_BYTES
                && path.split('/').count() <= MAX_COMPONENTS
                && path.matches('*').count() <= MAX_STARS
        }
        Value::Array(choices) => choices.iter().all(is_within_limits),
        Value::Object(conditions) => conditions.values().all(is_within_limits),
        _ => true,
    }
}

impl FileSystem for ValidatingFileSystem {
    fn new() -> Self {
        ValidatingFileSystem { disk: FileSystemOs::new(), validation_error: Arc::default() }
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        File::open(path)?.take((MAX_MANIFEST_MIB << 20) as u64 + 1).read_to_end(&mut bytes)?;
        validate_manifest(&bytes).map(|()| bytes).map_err(|reason| {
            self.validation_error.get_or_init(|| format!("{} {reason}", path.display()));
            io::ErrorKind::InvalidData.into()
        })
    }

    fn read_to_string(&self, path: &Path) -> io::Result<String> {
        self.disk.read_to_string(path)
    }

    fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.disk.metadata(path)
    }

    fn symlink_metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.disk.symlink_metadata(path)
    }

    fn read_link(&self, path: &Path) -> Result<PathBuf, ResolveError> {
        self.disk.read_link(path)
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        self.disk.canonicalize(path)
    }
}
