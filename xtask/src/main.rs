//! The development tasks of the repository: `cargo xtask --help` lists them.

#![forbid(unsafe_code)]

mod batch;
mod bench;
mod engine;
mod fuzz;
mod test262;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    Bench(bench::Options),
    Fuzz(fuzz::Options),
    Test262(test262::Options),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Bench(options) => bench::run(options, || engine::build("release", None)),
        Task::Fuzz(options) => fuzz::run(options),
        Task::Test262(options) => test262::run(options),
    }
}
