//! Benchmarks the `propfan` command against the other installed engines.

mod ablation;
mod measure;
mod sweep;
mod workloads;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use self::measure::{Engine, Outcome, measure};
use self::workloads::{Workloads, run_checked};

const KNOWN_PEERS: [&str; 4] = ["node", "bun", "qjs", "boa"];
const GLOBAL_LAUNCHER: &str = r#"require("vm").runInThisContext(require("fs").readFileSync(process.argv[2], "utf8"));"#;
const STARTUP_RUNS: usize = 41;

/// Times propfan and other engines on the same scripts, as whole processes. It needs npm
#[derive(clap::Args)]
pub struct Options {
    /// SUITE or SUITE/PREFIX. The suites: startup, classic, octane, libs, libs-cold, optimizer, vector, wasm,
    /// wasm-cold, and embedding, which compares the
    /// library with rquickjs. Or `sweep [FILTER]...`, which times each built-in and construct whose name contains a
    /// FILTER against the first peer
    #[arg(default_values = ["startup", "classic"])]
    suites: Vec<String>,
    /// Commands or paths to compare with [default: those of node, bun, qjs and boa that are on the PATH]
    #[arg(long, value_delimiter = ',')]
    peers: Vec<PathBuf>,
    /// Use this propfan command, with any flags, instead of building one
    #[arg(long)]
    engine: Option<String>,
    /// The number of timed runs of each script; the median is reported
    #[arg(long, default_value = "3")]
    runs: NonZeroUsize,
    /// Instead of peers, compare propfan with itself without each of these passes, and print each pass's speedup
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    without: Vec<String>,
    /// Print the paths of the scripts, for profiling, and run nothing
    #[arg(long)]
    paths: bool,
}

pub fn run(options: Options, build_engine: impl FnOnce() -> Result<PathBuf>) -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("xtask is in the repository")?;
    let workloads = Workloads { sources: root.join("benchmarks"), build_directory: root.join("target/bench") };
    fs::create_dir_all(&workloads.build_directory)?;
    if let [suite, filters @ ..] = &options.suites[..]
        && suite == "sweep"
    {
        let engines = list_engines(&options, &workloads.build_directory, build_engine)?;
        let peer = engines.get(1).context("the sweep needs a peer, such as node")?;
        return sweep::run(&workloads.sources.join("sweep"), &filters.join(","), &engines[0], peer);
    }
    let (embedding, suites): (Vec<_>, Vec<_>) = options.suites.iter().partition(|&suite| suite == "embedding");
    if !embedding.is_empty() {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["run", "--release", "--target-dir"]).arg(workloads.build_directory.join("embedding"));
        run_checked(cargo.current_dir(workloads.sources.join("embedding")))?;
    }
    let selections = suites.iter().map(|suite| workloads.select(suite)).collect::<Result<Vec<_>>>()?;
    if options.paths || selections.is_empty() {
        selections.iter().flatten().for_each(|script| println!("{}", script.path.display()));
        return Ok(());
    }

    let engines = list_engines(&options, &workloads.build_directory, build_engine)?;
    if !options.without.is_empty() {
        return ablation::run(selections.iter().flatten(), &engines[0], &options.without, options.runs.get());
    }
    let mut failures = 0;
    for (suite, scripts) in suites.iter().zip(selections) {
        let runs = if *suite == "startup" { STARTUP_RUNS } else { options.runs.get() };
        let heading: String = engines[1..].iter().map(|peer| format!("{:>21}{:>7}", peer.name, "speed")).collect();
        println!("{suite:24}{:>21}{heading}", "propfan");
        let rows = scripts.iter().map(|script| print_row(&script.name, measure(script, &engines, runs)));
        let rows: Vec<_> = rows.collect();
        print_means(&rows, engines.len());
        failures += rows.iter().filter(|row| row[0].is_err()).count();
    }
    println!("A speed is the peer's median time over propfan's: above 1, propfan is faster.");
    ensure!(failures == 0, "propfan failed {failures} workloads");
    Ok(())
}

/// Returns propfan, followed by its peers.
fn list_engines(
    options: &Options,
    scratch: &Path,
    build_engine: impl FnOnce() -> Result<PathBuf>,
) -> Result<Vec<Engine>> {
    let command = match &options.engine {
        Some(words) => words.split_whitespace().map(Into::into).collect(),
        None => vec![build_engine()?.into()],
    };
    let mut engines = vec![Engine { name: "propfan".into(), command, global_launcher: None }];
    engines.extend(list_peers(&options.peers, scratch)?);
    Ok(engines)
}

fn list_peers(requested: &[PathBuf], scratch: &Path) -> Result<Vec<Engine>> {
    let search_path = env::var_os("PATH").unwrap_or_default();
    let is_installed = |name: &&str| env::split_paths(&search_path).any(|directory| directory.join(name).is_file());
    let found: Vec<_> = KNOWN_PEERS.into_iter().filter(is_installed).map(PathBuf::from).collect();
    let launcher = scratch.join("global.cjs");
    fs::write(&launcher, GLOBAL_LAUNCHER)?;
    let engine = |program: &PathBuf| {
        let name = program.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let version = Command::new(program).arg("--version").output().with_context(|| format!("cannot run {name}"))?;
        println!("{name}: {}", String::from_utf8_lossy(&version.stdout).lines().next().unwrap_or_default());
        let global_launcher = ["node", "bun"].contains(&name.as_str()).then(|| launcher.clone());
        Ok(Engine { name, command: vec![program.into()], global_launcher })
    };
    if requested.is_empty() { &found } else { requested }.iter().map(engine).collect()
}

/// The time of the engine at index `peer`, divided by propfan's.
fn speed_ratio(row: &[Outcome], peer: usize) -> Option<f64> {
    Some(row[peer].as_ref().ok()?.seconds / row[0].as_ref().ok()?.seconds)
}

/// The geometric mean of the speed ratios against the engine at index `peer`.
fn mean_speed_ratio(rows: &[Vec<Outcome>], peer: usize) -> Option<f64> {
    let logarithms: Vec<f64> = rows.iter().filter_map(|row| speed_ratio(row, peer)).map(f64::ln).collect();
    (!logarithms.is_empty()).then(|| (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
}

fn format_speed_ratio(speed: Option<f64>) -> String {
    format!("{:>7}", speed.map(|speed| format!("{speed:.2}")).unwrap_or_default())
}

fn print_row(name: &str, row: Vec<Outcome>) -> Vec<Outcome> {
    let cell = |outcome: &Outcome| {
        let text = outcome.as_ref().map_or("failed".into(), |measurement| {
            let memory = measurement.peak_mib.map(|mib| format!(" {mib:4.0} MiB")).unwrap_or_default();
            format!("{:.1} ms{memory}", measurement.seconds * 1000.0)
        });
        format!("{text:>21}")
    };
    let peers: String =
        (1..row.len()).map(|peer| cell(&row[peer]) + &format_speed_ratio(speed_ratio(&row, peer))).collect();
    println!("  {name:22}{}{peers}  {}", cell(&row[0]), row[0].as_ref().err().map_or("", String::as_str));
    row
}

fn print_means(rows: &[Vec<Outcome>], engine_count: usize) {
    let cells: String = (1..engine_count)
        .map(|peer| format!("{:21}{}", "", format_speed_ratio(mean_speed_ratio(rows, peer))))
        .collect();
    println!("  {:43}{cells}", "geometric mean");
}
