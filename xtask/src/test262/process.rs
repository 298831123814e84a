//! Runs the engine so that a crash or a hang fails only one test: one process per test, or batches under an emulator.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::engine::{Engine, Outcome};

const TIMEOUT_SECONDS: u64 = 60;

pub struct Runner {
    engine: Engine,
    flags: Vec<String>,
    /// The running processes and their deadlines, by process id.
    running: Mutex<HashMap<u32, (Child, Instant)>>,
}

impl Runner {
    pub fn new(engine: Engine, flags: Vec<String>) -> Runner {
        Runner { engine, flags, running: Mutex::default() }
    }

    fn running(&self) -> MutexGuard<'_, HashMap<u32, (Child, Instant)>> {
        self.running.lock().expect("no worker panics")
    }

    /// Runs the engine in `directory`. `input` is the program's source, if `arguments` name no file.
    pub fn run(&self, arguments: &[String], directory: &Path, input: Option<&str>) -> Result<Outcome> {
        if self.engine.is_emulated() {
            let timeout = format!("--timeout={}s", self.engine.scale_timeout(TIMEOUT_SECONDS));
            let mut words = vec!["--test262", &timeout];
            words.extend(self.flags.iter().chain(arguments).map(String::as_str));
            words.extend(input.into_iter().flat_map(|text| ["--eval", text]));
            return self.engine.run_in_batch(directory, &words);
        }
        let (mut reader, writer) = std::io::pipe()?;
        let mut child = self
            .engine
            .command()
            .arg("--test262")
            .args(&self.flags)
            .args(arguments)
            .args(input.map(|_| "-"))
            .current_dir(directory)
            .stdin(if input.is_some() { Stdio::piped() } else { Stdio::null() })
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;
        let (id, stdin) = (child.id(), child.stdin.take());
        self.running().insert(id, (child, Instant::now() + Duration::from_secs(TIMEOUT_SECONDS)));
        if let Some((mut stdin, input)) = stdin.zip(input) {
            // If the engine has already died, its exit status is more informative than the write error.
            _ = stdin.write_all(input.as_bytes());
        }
        let mut output = Vec::new();
        reader.read_to_end(&mut output)?;
        let (mut child, _) = self.running().remove(&id).context("the process was registered")?;
        Ok(Outcome { status: child.wait()?, output: String::from_utf8_lossy(&output).into_owned() })
    }

    /// Kills each process that passes its deadline, until `finished` returns true.
    pub fn enforce_deadlines_until(&self, finished: impl Fn() -> bool) {
        while !finished() {
            std::thread::sleep(Duration::from_millis(50));
            for (child, _) in self.running().values_mut().filter(|(_, deadline)| *deadline < Instant::now()) {
                _ = child.kill();
            }
        }
    }
}
