//! Runs a checkout of test262 through the `propfan` command, and compares the failures with the committed list.

mod case;
mod process;

use std::collections::{BTreeMap, BTreeSet};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail};

use self::case::Case;
use self::process::Runner;
use crate::engine;

const SUITES: [&str; 3] = ["annexB", "built-ins", "language"];
const KNOWN_FAILURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/test262-known-failures.txt");

/// Runs test262 from TEST262_DIR, by default ~/.cache/propfan/test262
#[derive(clap::Args)]
pub struct Options {
    /// Files or directories below test/, such as built-ins/Map [default: annexB built-ins language]
    paths: Vec<String>,
    #[command(flatten)]
    engine: engine::EngineOptions,
    /// Pass --stress MODE to the engine
    #[arg(long)]
    stress: Option<String>,
    /// Pass --no-jit to the engine
    #[arg(long)]
    no_jit: bool,
    /// Run each test in only one of strict and sloppy mode
    #[arg(long)]
    one_mode: bool,
    /// Also show the failures that are known
    #[arg(long)]
    verbose: bool,
    /// Rewrite the list of known failures for the tests that ran
    #[arg(long)]
    update: bool,
}

enum TestResult {
    Passed,
    /// The test needs a feature that is still a proposal.
    Skipped,
    Failed(String),
}

pub fn run(options: Options) -> Result<()> {
    let default = || env::home_dir().unwrap_or_default().join(".cache/propfan/test262");
    let checkout = env::var_os("TEST262_DIR").map_or_else(default, PathBuf::from);
    let features = fs::read_to_string(checkout.join("features.txt")).with_context(|| {
        format!(
            "there is no test262 in {}: clone https://github.com/tc39/test262 there, or set TEST262_DIR",
            checkout.display()
        )
    })?;
    let checkout = checkout.canonicalize()?;
    let mut names = Vec::new();
    for path in if options.paths.is_empty() { SUITES.map(String::from).into() } else { options.paths.clone() } {
        list_tests(&checkout.join("test"), path.trim_end_matches('/'), &mut names)
            .with_context(|| format!("cannot list {path}"))?;
    }

    let mut flags = Vec::from_iter(options.no_jit.then(|| "--no-jit".to_owned()));
    flags.extend(options.stress.iter().map(|mode| format!("--stress={mode}")));
    let engine = options.engine.prepare("quick")?;
    let (runner, proposed) = (Runner::new(engine, flags), proposed_features(&features));
    let results = run_all(&names, &runner, |name| {
        let case = Case::read(&checkout, name)?;
        if case.features.iter().any(|feature| proposed.contains(feature.as_str())) {
            return Ok(TestResult::Skipped);
        }
        // Some of these would pass by chance, whenever optimized frames are small enough to fit on the stack.
        if case.features.iter().any(|feature| feature == "tail-call-optimization") {
            return Ok(TestResult::Failed("proper tail calls are not implemented".to_owned()));
        }
        Ok(case.first_failure(&runner, options.one_mode)?.map_or(TestResult::Passed, TestResult::Failed))
    });
    report_results(&results, &options)
}

fn list_tests(root: &Path, name: &str, names: &mut Vec<String>) -> Result<()> {
    if root.join(name).metadata()?.is_dir() {
        for entry in root.join(name).read_dir()? {
            list_tests(root, &format!("{name}/{}", entry?.file_name().to_string_lossy()), names)?;
        }
    } else if name.ends_with(".js") && !name.contains("_FIXTURE") {
        names.push(name.to_owned());
    }
    Ok(())
}

/// Returns the features in the first section of features.txt, which lists the proposals.
fn proposed_features(features: &str) -> BTreeSet<&str> {
    let section = features.lines().take_while(|line| !line.starts_with("## Standard language features"));
    section.filter_map(|line| line.split('#').next()).map(str::trim).filter(|name| !name.is_empty()).collect()
}

fn run_all<'a>(
    names: &'a [String],
    runner: &Runner,
    run_test: impl Fn(&str) -> Result<TestResult> + Sync,
) -> BTreeMap<&'a str, TestResult> {
    let (next, results) = (AtomicUsize::new(0), Mutex::new(BTreeMap::new()));
    let (step, line_end) = if std::io::stderr().is_terminal() { (100, "\r") } else { (5000, "\n") };
    let work = || {
        while let Some(name) = names.get(next.fetch_add(1, Ordering::Relaxed)) {
            let result = run_test(name).unwrap_or_else(|error| TestResult::Failed(format!("cannot run: {error:#}")));
            let mut results = results.lock().expect("no worker panics");
            results.insert(name.as_str(), result);
            if results.len().is_multiple_of(step) {
                eprint!("{} of {}{line_end}", results.len(), names.len());
            }
        }
    };
    thread::scope(|scope| {
        let workers: Vec<_> =
            (0..thread::available_parallelism().map_or(1, usize::from)).map(|_| scope.spawn(work)).collect();
        runner.enforce_deadlines_until(|| workers.iter().all(|worker| worker.is_finished()));
    });
    results.into_inner().expect("no worker panics")
}

fn report_results(results: &BTreeMap<&str, TestResult>, options: &Options) -> Result<()> {
    let list = fs::read_to_string(KNOWN_FAILURES).with_context(|| format!("cannot read {KNOWN_FAILURES}"))?;
    let mut known: BTreeSet<&str> = list.lines().collect();
    let (mut passed, mut failed, mut changes) = (0, 0, 0);
    for (&name, result) in results {
        match result {
            TestResult::Skipped => continue,
            TestResult::Passed => passed += 1,
            TestResult::Failed(_) => failed += 1,
        }
        let changed = if let TestResult::Failed(_) = result { known.insert(name) } else { known.remove(name) };
        changes += usize::from(changed);
        match result {
            TestResult::Failed(reason) if changed || options.verbose => println!("FAIL {name}: {reason}"),
            TestResult::Passed if changed => println!("PASS {name}: it is listed as a known failure"),
            _ => {}
        }
    }
    let (pass_rate, skipped) =
        (100.0 * passed as f64 / (passed + failed).max(1) as f64, results.len() - passed - failed);
    println!("{passed} passed, {failed} failed ({pass_rate:.2}% pass); {skipped} tests of proposed features skipped");
    if options.update {
        fs::write(KNOWN_FAILURES, known.into_iter().flat_map(|name| [name, "\n"]).collect::<String>())?;
    } else if changes > 0 {
        bail!("{changes} results differ from the list of known failures; if that is intended, run again with --update");
    }
    Ok(())
}
