//! Times each built-in and each construct of the language against one peer, with the harness in benchmarks/sweep.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use super::measure::Engine;
use super::workloads::list_files;

/// The growth in time per unit of input that cache effects and logarithmic factors can explain.
const TOLERATED_GROWTH: f64 = 2.5;
const SLOW_SPEED: f64 = 1.0 / 3.0;

struct Timing {
    case: String,
    size: u32,
    nanoseconds: f64,
    checksum: String,
}

/// The timings of one case at one input size.
struct Row {
    ours: Timing,
    peer: Timing,
}

impl Row {
    fn speed(&self) -> f64 {
        self.peer.nanoseconds / self.ours.nanoseconds
    }
}

pub fn run(directory: &Path, filter: &str, propfan: &Engine, peer: &Engine) -> Result<()> {
    let mut rows = Vec::new();
    for file in list_files(&directory.join("families"))? {
        let family = file.file_stem().unwrap_or_default().to_string_lossy();
        let (ours, theirs) =
            (time_family(propfan, directory, filter, &family)?, time_family(peer, directory, filter, &family)?);
        ensure!(ours.len() == theirs.len(), "the engines ran different cases of {family}");
        rows.extend(ours.into_iter().zip(theirs).map(|(ours, peer)| Row { ours, peer }));
    }
    ensure!(!rows.is_empty(), "no case has {filter} in its name");
    print_speeds(&rows, &peer.name);
    print_growth(&rows, &peer.name);
    let wrong = rows.iter().filter(|row| row.ours.checksum != row.peer.checksum);
    let wrong: Vec<_> = wrong.map(|row| format!("{} at size {}", row.ours.case, row.ours.size)).collect();
    ensure!(wrong.is_empty(), "results differ from {}'s: {}", peer.name, wrong.join(", "));
    Ok(())
}

fn time_family(engine: &Engine, directory: &Path, filter: &str, family: &str) -> Result<Vec<Timing>> {
    let mut command = Command::new(&engine.command[0]);
    command.args(&engine.command[1..]).arg(directory.join("harness.js")).args([filter, family]);
    let result = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {}", engine.name))?;
    ensure!(result.status.success(), "{} failed in {family}: {}", engine.name, result.status);
    let timing = |line: &str| {
        let [case, size, nanoseconds, checksum] = line.split('\t').collect::<Vec<_>>()[..] else {
            bail!("{} printed {line}", engine.name);
        };
        Ok(Timing {
            case: case.into(),
            size: size.parse()?,
            nanoseconds: nanoseconds.parse()?,
            checksum: checksum.into(),
        })
    };
    String::from_utf8_lossy(&result.stdout).lines().map(timing).collect()
}

fn print_speeds(rows: &[Row], peer: &str) {
    let mut sorted: Vec<_> = rows.iter().collect();
    sorted.sort_by(|a, b| a.speed().total_cmp(&b.speed()));
    println!("{:40}{:>7}{:>14}{:>14}{:>8}", "nanoseconds for one operation", "size", "propfan", peer, "speed");
    for row @ Row { ours, peer } in sorted {
        let (case, size) = (&ours.case, ours.size);
        println!("{case:40}{size:7}{:14.1}{:14.1}{:8.2}", ours.nanoseconds, peer.nanoseconds, row.speed());
    }
    let mean = (rows.iter().map(|row| row.speed().ln()).sum::<f64>() / rows.len() as f64).exp();
    let below = |limit| rows.iter().filter(|row| row.speed() < limit).count();
    let (count, slower, slow) = (rows.len(), below(1.0), below(SLOW_SPEED));
    println!("The geometric mean of {count} speeds is {mean:.2}; {slower} are below 1, and {slow} below a third.");
}

/// Prints the cases whose time grows superlinearly. It compares the two largest sizes, because fixed costs hide the
/// growth at smaller ones.
fn print_growth(rows: &[Row], peer: &str) {
    for sizes in rows.chunk_by(|a, b| a.ours.case == b.ours.case) {
        let [.., small, large] = sizes else { continue };
        let size_ratio = f64::from(large.ours.size) / f64::from(small.ours.size);
        let ours = large.ours.nanoseconds / small.ours.nanoseconds;
        if ours > size_ratio * TOLERATED_GROWTH {
            let (case, theirs) = (&large.ours.case, large.peer.nanoseconds / small.peer.nanoseconds);
            println!("{case} takes {ours:.0} times as long at {size_ratio} times the size ({peer}: {theirs:.0})");
        }
    }
}
