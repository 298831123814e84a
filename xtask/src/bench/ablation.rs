//! Measures the speedup of each optimizer pass: the time without the pass, divided by the time with it.

use anyhow::{Result, bail};

use super::measure::{Engine, measure};
use super::workloads::Script;
use super::{mean_speed_ratio, speed_ratio};

pub fn run<'a>(
    scripts: impl Iterator<Item = &'a Script>,
    engine: &Engine,
    passes: &[String],
    runs: usize,
) -> Result<()> {
    let variant = |flag: Option<String>| Engine {
        name: flag.clone().unwrap_or_default(),
        command: engine.command.iter().cloned().chain(flag.map(Into::into)).collect(),
        global_launcher: None,
    };
    let flags = passes.iter().map(|pass| Some(format!("--disable={pass}")));
    let engines: Vec<Engine> = [None].into_iter().chain(flags).map(variant).collect();
    let (mut names, mut rows) = (Vec::new(), Vec::new());
    for script in scripts {
        let row = measure(script, &engines, runs);
        if let Some((engine, Err(failure))) = engines.iter().zip(&row).find(|(_, outcome)| outcome.is_err()) {
            bail!("{} {}: {failure}", engine.name, script.name);
        }
        names.push(&script.name);
        rows.push(row);
    }
    println!("{:24}{:>6}  {:32}least", "pass", "mean", "most");
    for (pass, column) in passes.iter().zip(1..) {
        let mut gains: Vec<_> =
            rows.iter().zip(&names).filter_map(|(row, name)| Some((speed_ratio(row, column)?, name))).collect();
        gains.sort_by(|a, b| a.0.total_cmp(&b.0));
        let [most, least] = [gains.last(), gains.first()]
            .map(|it| it.map(|(gain, name)| format!("{gain:.2} {name}")).unwrap_or_default());
        println!("{pass:24}{:6.2}  {most:32}{least}", mean_speed_ratio(&rows, column).unwrap_or(1.0));
    }
    Ok(())
}
