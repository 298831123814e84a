//! Runs the `propfan` command in temporary directories, and captures its output and peak memory.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

/// Long enough that only a hang reaches it.
const HANG_TIMEOUT: Duration = Duration::from_secs(180);
const EMULATOR_SLOWDOWN: u32 = 10;

#[derive(Debug)]
pub struct Outcome {
    /// `None` if it crashed or hung.
    pub status: Option<i32>,
    pub output: String,
    pub errors: String,
    /// The peak resident size, polled during the run. Zero if the system does not report it.
    pub peak_mib: usize,
}

/// The emulator that Cargo started these tests with. The command needs it too.
fn runner() -> Option<String> {
    std::env::var(format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_RUNNER", std::env::consts::ARCH.to_uppercase())).ok()
}

pub fn command(directory: &Path) -> Command {
    let runner = runner().unwrap_or_default();
    let mut words = runner.split_whitespace().chain([env!("CARGO_BIN_EXE_propfan")]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    command.current_dir(directory).env("TZ", "UTC").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub fn run(directory: &Path, arguments: &[&str], input: &[u8]) -> Outcome {
    fn drain(mut stream: impl Read + Send + 'static) -> thread::JoinHandle<String> {
        let mut bytes = Vec::new();
        thread::spawn(move || stream.read_to_end(&mut bytes).map(|_| String::from_utf8_lossy(&bytes).into()).unwrap())
    }

    let mut child = command(directory).args(arguments).spawn().unwrap();
    let (output, errors) = (drain(child.stdout.take().unwrap()), drain(child.stderr.take().unwrap()));
    child.stdin.take().unwrap().write_all(input).unwrap();
    let timeout = HANG_TIMEOUT * runner().map_or(1, |_| EMULATOR_SLOWDOWN);
    let (start, mut peak_mib) = (Instant::now(), 0);
    while child.try_wait().unwrap().is_none() {
        peak_mib = peak_mib.max(peak_kib(child.id()).unwrap_or(0) / 1024);
        if start.elapsed() > timeout || peak_mib > 8192 {
            child.kill().unwrap();
        }
        thread::sleep(Duration::from_millis(2));
    }
    let status = child.wait().unwrap().code();
    Outcome { status, output: output.join().unwrap(), errors: errors.join().unwrap(), peak_mib }
}

fn peak_kib(process: u32) -> Option<usize> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}

/// A fresh directory of files to run the command in.
pub struct Project(PathBuf);

impl Project {
    pub fn new(name: &str, files: &[(&str, &str)]) -> Project {
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        let _ = std::fs::remove_dir_all(&directory);
        std::fs::create_dir_all(&directory).unwrap();
        let project = Project(directory.canonicalize().unwrap());
        files.iter().for_each(|(name, text)| project.write(name, text.as_bytes()));
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        std::fs::create_dir_all(self.0.join(name).parent().unwrap()).unwrap();
        std::fs::write(self.0.join(name), bytes).unwrap();
    }

    /// Runs the command, and makes the paths in its standard error relative to the project directory.
    pub fn run(&self, arguments: &[&str], input: &[u8]) -> Outcome {
        let outcome = run(&self.0, arguments, input);
        Outcome { errors: outcome.errors.replace(&format!("{}/", self.0.display()), ""), ..outcome }
    }

    #[track_caller]
    pub fn assert_prints(&self, arguments: &[&str], expected: &str) {
        let outcome = self.run(arguments, b"");
        assert_eq!((outcome.status, outcome.output.as_str()), (Some(0), expected), "{}", outcome.errors);
    }

    #[track_caller]
    pub fn assert_fails(&self, arguments: &[&str], status: i32, message: &str) {
        let Outcome { status: actual, errors, .. } = self.run(arguments, b"");
        assert!(actual == Some(status) && errors.contains(message), "status {actual:?}:\n{errors}");
    }
}
