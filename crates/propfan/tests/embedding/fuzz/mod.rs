//! A seeded mutation fuzzer for the parsers of JavaScript, regular expressions and JSON.
//!
//! As a test it tries a fixed number of inputs. With `PROPFAN_FUZZ_SECONDS` it gives each parser that much processor
//! time, adds test262 to the corpus, and also reports inputs whose cost grows faster than their length.

mod corpus;
mod javascript;
mod json;
mod mutate;
mod regexp;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use fastrand::Rng;
use propfan_os::Clock;

use self::mutate::Mutator;

const INPUTS_IN_A_TEST: u64 = 3000;
const INPUTS_PER_PUMP: u64 = 1000;
const REPEATS: usize = 2000;
const GROWTH: usize = 8;

/// The fuzzer's dictionary for a language. Spaces separate the entries, and `␣` is a space within an entry.
struct Dictionary {
    words: &'static str,
    /// Constructs that nest, with `…` for their contents.
    brackets: &'static str,
}

#[derive(Clone, Copy, PartialEq, Debug)]
enum ParseResult {
    Accepted,
    Rejected,
}

trait Target {
    const NAME: &str;
    const DICTIONARY: Dictionary;

    /// Panics on a failure. All randomness comes from `rng`.
    fn check(&mut self, text: &[u16], rng: Rng) -> ParseResult;
}

fn read_env_number(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

fn time_budget() -> Option<Duration> {
    read_env_number("PROPFAN_FUZZ_SECONDS").map(Duration::from_secs)
}

fn utf16(text: &str) -> Vec<u16> {
    text.encode_utf16().collect()
}

/// Lone surrogates are written as escapes.
fn printable(text: &[u16]) -> String {
    let mut result = String::with_capacity(text.len());
    for character in char::decode_utf16(text.iter().copied()) {
        match character {
            Ok(character) => result.push(character),
            Err(lone) => result += &format!("\\u{:x}", lone.unpaired_surrogate()),
        }
    }
    result
}

struct Run<T> {
    target: T,
    new_target: fn() -> T,
    directory: PathBuf,
    /// Holds the current input, so that it can be recovered after an abort or a hang.
    current: File,
    current_length: usize,
    failures: BTreeMap<PathBuf, &'static str>,
}

impl<T: Target> Run<T> {
    /// Checks `text`, and returns the result and the CPU time, or `None` if the check panicked.
    fn check_input(&mut self, text: &[u16], rng: &Rng, name: &str) -> Option<(ParseResult, Duration)> {
        let mut shown = printable(text).into_bytes();
        // Spaces overwrite the previous input, because truncating a file takes longer than most checks.
        let length = shown.len();
        shown.resize(length.max(std::mem::replace(&mut self.current_length, length)), b' ');
        self.current.write_all_at(&shown, 0).unwrap();
        let start = Clock::ThreadCpuTime.now();
        let result = catch_unwind(AssertUnwindSafe(|| self.target.check(text, rng.clone())));
        if result.is_err() {
            self.target = (self.new_target)();
            self.report_failure(text, name, "panic");
        }
        Some((result.ok()?, Clock::ThreadCpuTime.now() - start))
    }

    fn report_failure(&mut self, text: &[u16], name: &str, failure: &'static str) {
        let path = self.directory.join(name);
        fs::write(&path, printable(text)).unwrap();
        println!("{failure}: {}", path.display());
        self.failures.insert(path, failure);
    }
}

fn fuzz<T: Target>(new_target: fn() -> T, corpus: Vec<Vec<u16>>) {
    let (budget, seed) = (time_budget(), read_env_number("PROPFAN_FUZZ_SEED").unwrap_or(1));
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fuzz");
    fs::create_dir_all(&directory).unwrap();
    let current = File::create(directory.join(format!("{}-{seed}-current", T::NAME))).unwrap();
    let mut run =
        Run { target: new_target(), new_target, directory, current, current_length: 0, failures: BTreeMap::new() };
    let (mut mutator, mut rng) = (Mutator::new(corpus, &T::DICTIONARY, seed), Rng::with_seed(!seed));
    let (mut inputs, mut accepted) = (0, 0);
    while budget.map_or(inputs < INPUTS_IN_A_TEST, |budget| Clock::ThreadCpuTime.now() < budget) {
        inputs += 1;
        let (name, rng) = (format!("{}-{seed}-{inputs}", T::NAME), rng.fork());
        if inputs % INPUTS_PER_PUMP != 0 {
            let text = mutator.next_mutant();
            if let Some((ParseResult::Accepted, _)) = run.check_input(&text, &rng, &name) {
                accepted += 1;
                mutator.add_to_corpus(text);
            }
            continue;
        }
        let pump = mutator.next_pump();
        let (short, long) = (pump.text(REPEATS), pump.text(REPEATS * GROWTH));
        let mut check_superlinear = || {
            let (short, long) = (run.check_input(&short, &rng, &name)?.1, run.check_input(&long, &rng, &name)?.1);
            (long > Duration::from_millis(100) && long > short * 3 * GROWTH as u32).then_some(())
        };
        // A single slow measurement may be noise, so measure twice.
        if check_superlinear().is_some() && budget.is_some() && check_superlinear().is_some() {
            run.report_failure(&long, &name, "cost grows faster than the input");
        }
    }
    println!(
        "{}: {inputs} inputs, {accepted} accepted, in {:.0?} of processor time",
        T::NAME,
        Clock::ThreadCpuTime.now()
    );
    assert_eq!(run.failures, BTreeMap::new());
    assert!((inputs / 20..inputs - inputs / 20).contains(&accepted), "{accepted} of {inputs} inputs were accepted");
}
