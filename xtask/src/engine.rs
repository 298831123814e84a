//! Builds and starts the `propfan` command, for this machine or for another target.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};

use crate::batch::Batch;

#[derive(clap::Args)]
pub struct EngineOptions {
    /// Use this propfan command instead of building one
    #[arg(long)]
    engine: Option<PathBuf>,
    /// The engine is for this target, and starts through CARGO_TARGET_<TRIPLE>_RUNNER if that is set
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
}

pub struct Engine {
    path: PathBuf,
    /// The program and arguments that start the engine, such as an emulator. Empty for a native engine.
    runner: String,
    idle_batches: Mutex<Vec<Batch>>,
}

pub struct Outcome {
    pub status: ExitStatus,
    /// Standard output and standard error together.
    pub output: String,
}

impl EngineOptions {
    /// Builds the engine unless `--engine` names one. It uses `profile`, or `emulated` if the target has a runner.
    pub fn prepare(&self, profile: &str) -> Result<Engine> {
        let runner_of =
            |target: &String| env::var(format!("CARGO_TARGET_{}_RUNNER", target.to_uppercase().replace('-', "_"))).ok();
        let runner = self.target.as_ref().and_then(runner_of).unwrap_or_default();
        let profile = if runner.is_empty() { profile } else { "emulated" };
        let path = self.engine.clone().map_or_else(|| build(profile, self.target.as_deref()), Ok)?;
        Ok(Engine { runner, ..Engine::native(&path)? })
    }
}

impl Engine {
    pub fn native(path: &Path) -> Result<Engine> {
        let path = path.canonicalize().with_context(|| format!("cannot find {}", path.display()))?;
        Ok(Engine { path, runner: String::new(), idle_batches: Mutex::default() })
    }

    pub fn is_emulated(&self) -> bool {
        !self.runner.is_empty()
    }

    /// Scales a timeout of `native_seconds` for the slowdown of an emulator, if there is one.
    pub fn scale_timeout(&self, native_seconds: u64) -> u64 {
        if self.is_emulated() { native_seconds * 30 } else { native_seconds }
    }

    /// Runs `arguments` in a fresh runtime of a reused process, whose code the emulator has already translated.
    pub fn run_in_batch(&self, directory: &Path, arguments: &[&str]) -> Result<Outcome> {
        let idle = || self.idle_batches.lock().expect("no worker panics");
        let batch = idle().pop();
        let batch = batch.map_or_else(|| Batch::start(self.command()), Ok)?;
        let (outcome, batch) = batch.run(&[&[&*directory.to_string_lossy()], arguments].concat())?;
        idle().extend(batch);
        Ok(outcome)
    }

    pub fn command(&self) -> Command {
        let mut words = self.runner.split_whitespace().map(Path::new).chain([&*self.path]);
        let mut command = Command::new(words.next().unwrap_or(&self.path));
        command.args(words);
        command
    }
}

/// Builds the `propfan` command, and returns its path.
pub fn build(profile: &str, target: Option<&str>) -> Result<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let status = Command::new(env!("CARGO"))
        .args(["build", "--package", "propfan-cli", "--profile", profile])
        .args(target.map(|target| format!("--target={target}")))
        .current_dir(&root)
        .status()?;
    ensure!(status.success(), "the engine does not build");
    let output = root.join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into())).join(target.unwrap_or_default());
    // Cargo names each output directory after its profile, except for `dev`.
    let directory = if profile == "dev" { "debug" } else { profile };
    Ok(output.join(directory).join(format!("propfan{}", env::consts::EXE_SUFFIX)))
}
