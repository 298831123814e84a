//! Writes the symbol map by which Linux `perf` names generated code.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

/// The process's `/tmp/perf-PID.map`.
#[derive(Clone)]
pub struct PerfMap(Arc<File>);

impl PerfMap {
    /// Creates the file on the first call; later calls share it.
    pub fn open() -> io::Result<PerfMap> {
        static OPENED: Mutex<Option<PerfMap>> = Mutex::new(None);
        let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(map) = &*opened {
            return Ok(map.clone());
        }
        // `/tmp` is world-writable, so the file is removed and created exclusively, which never follows a symbolic
        // link.
        let path = format!("/tmp/perf-{}.map", std::process::id());
        let _ = std::fs::remove_file(&path);
        let file = File::options().append(true).create_new(true).open(&path);
        let file = file.map_err(|error| io::Error::new(error.kind(), format!("cannot write {path}: {error}")))?;
        Ok(opened.insert(PerfMap(file.into())).clone())
    }

    pub(crate) fn add(&self, addresses: &Range<usize>, name: &str) {
        let line = format!("{:x} {:x} {}\n", addresses.start, addresses.len(), name.replace(char::is_control, " "));
        // A full disk must not stop the program.
        let _ = (&*self.0).write_all(line.as_bytes());
    }
}
