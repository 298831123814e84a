//! Measures the wall time and peak memory of engine processes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use super::workloads::Script;

const GNU_TIME: &str = "/usr/bin/time";

pub struct Engine {
    pub name: String,
    pub command: Vec<OsString>,
    /// A script that runs its argument as global code, for an engine that would otherwise wrap it in a module.
    pub global_launcher: Option<PathBuf>,
}

pub struct Measurement {
    pub seconds: f64,
    /// `None` without GNU time.
    pub peak_mib: Option<f64>,
}

/// A result whose error describes how the engine failed.
pub type Outcome<T = Measurement> = Result<T, String>;

struct Run {
    seconds: f64,
    output: String,
    last_error_line: String,
}

impl Engine {
    fn run(&self, wrapper: &[&str], script: &Script) -> Outcome<Run> {
        let mut words = wrapper.iter().map(OsString::from).chain(self.command.iter().cloned());
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words);
        if script.is_global {
            command.args(&self.global_launcher);
        }
        command.arg(&script.path);
        let start = Instant::now();
        let result = command.stdin(Stdio::null()).output().map_err(|error| error.to_string())?;
        let (seconds, errors) = (start.elapsed().as_secs_f64(), String::from_utf8_lossy(&result.stderr));
        if !result.status.success() {
            return Err(format!("{}: {:.90}", result.status, errors.lines().next().unwrap_or_default()));
        }
        let last_error_line = errors.lines().next_back().unwrap_or_default().into();
        Ok(Run { seconds, output: String::from_utf8_lossy(&result.stdout).into(), last_error_line })
    }
}

/// Returns each engine's median time over `runs` interleaved runs, after one untimed run that measures peak memory.
/// `engines[0]` is propfan. Every run must print the same output as the first peer.
pub fn measure(script: &Script, engines: &[Engine], runs: usize) -> Vec<Outcome> {
    let wrapper: &[&str] =
        if cfg!(target_os = "linux") && Path::new(GNU_TIME).exists() { &[GNU_TIME, "-f", "%M"] } else { &[] };
    let first: Vec<_> = engines.iter().map(|engine| engine.run(wrapper, script)).collect();
    let expected = first[1..].iter().chain(&first).flatten().next().map(|run| run.output.clone()).unwrap_or_default();
    let mut samples: Vec<Outcome<Vec<f64>>> =
        first.iter().map(|run| run.as_ref().map(|_| Vec::new()).map_err(String::clone)).collect();
    for _ in 0..runs {
        for (engine, outcome) in engines.iter().zip(&mut samples) {
            let Ok(times) = outcome else { continue };
            match engine.run(&[], script) {
                Ok(run) if run.output == expected => times.push(run.seconds),
                Ok(run) => *outcome = Err(format!("printed {:.40}, not {:.40}", run.output.trim(), expected.trim())),
                Err(failure) => *outcome = Err(failure),
            }
        }
    }
    let summarize = |(times, first): (Outcome<Vec<f64>>, Outcome<Run>)| {
        let mut times = times?;
        times.sort_by(f64::total_cmp);
        let last_error_line = first?.last_error_line;
        let peak_kib = if wrapper.is_empty() { None } else { last_error_line.parse::<f64>().ok() };
        Ok(Measurement { seconds: times[times.len() / 2], peak_mib: peak_kib.map(|kib| kib / 1024.0) })
    };
    samples.into_iter().zip(first).map(summarize).collect()
}
