//! A differential fuzzer. It compares the interpreter with the compilers on generated programs that become hot and then
//! violate the optimizer's speculations.

mod grammar;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use anyhow::{Context, Result, bail, ensure};

use self::grammar::{Grammar, Tree};
use crate::engine::{self, Engine, Outcome};

const HARNESS: &str = include_str!("harness.js");
const PROGRAMS_PER_SCRIPT: usize = 50;
const PROGRESS_STEP: usize = 10_000;
/// All modes but the last compile on the main thread, which makes failures reproducible.
const MODES: [&str; 4] = ["--stress=jit --stress=gc", "--stress=deopt", "--disable=background", ""];
/// The exit status of a script that reached a limit.
const LIMIT_REACHED: i32 = 3;

/// Runs generated programs in the interpreter and in each stress mode, and shrinks any that differ
#[derive(clap::Args)]
pub struct Options {
    /// The seed of the first program; the others count up from it
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many programs to run
    #[arg(long, default_value_t = 1000)]
    count: u64,
    #[command(flatten)]
    engine: engine::EngineOptions,
    /// Take the expected output from this command's interpreter, such as a native build when the engine is for another
    /// target
    #[arg(long, value_name = "ENGINE")]
    reference: Option<PathBuf>,
    /// Compare only these engine flags with the interpreter; may be repeated
    #[arg(long = "mode", value_name = "FLAGS", allow_hyphen_values = true)]
    modes: Vec<String>,
    /// How many engines to run at once [default: one for each core]
    #[arg(long)]
    jobs: Option<std::num::NonZeroUsize>,
    /// Stop after this many failures
    #[arg(long, default_value_t = 1)]
    max_failures: usize,
    /// Where to write the programs that fail
    #[arg(long, default_value = "target/fuzz")]
    output: PathBuf,
}

struct Fuzzer {
    engine: Engine,
    reference: Option<Engine>,
    grammar: Grammar,
}

pub fn run(options: Options) -> Result<()> {
    let reference = options.reference.as_deref().map(Engine::native).transpose()?;
    let fuzzer = Fuzzer { engine: options.engine.prepare("dev")?, reference, grammar: Grammar::load() };
    let modes = if options.modes.is_empty() { MODES.map(String::from).into() } else { options.modes };
    let (next, end) = (AtomicU64::new(options.seed), options.seed.saturating_add(options.count));
    let [compared, failures] = [0, 0].map(AtomicUsize::new);
    let work = || -> Result<()> {
        while let first = next.fetch_add(PROGRAMS_PER_SCRIPT as u64, Relaxed)
            && first < end
            && failures.load(Relaxed) < options.max_failures
        {
            let programs: Vec<Tree> =
                (first..end).take(PROGRAMS_PER_SCRIPT).map(|seed| fuzzer.grammar.generate(seed)).collect();
            let (count, failed_mode) =
                fuzzer.compare(&programs, &modes).with_context(|| format!("from seed {first}"))?;
            let before = compared.fetch_add(count, Relaxed);
            if before / PROGRESS_STEP < (before + count) / PROGRESS_STEP {
                println!("{} programs so far", before + count);
            }
            if let Some(mode) = failed_mode {
                println!("the programs from seed {first} differ with {mode}; shrinking");
                failures.fetch_add(1, Relaxed);
                fuzzer.shrink_and_save(programs, mode, &options.output.join(format!("{first}.js")))?;
            }
        }
        Ok(())
    };
    let jobs = options.jobs.map_or_else(std::thread::available_parallelism, Ok)?;
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..jobs.get()).map(|_| scope.spawn(work)).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("a fuzzing thread panicked"))
    })?;
    let [compared, failures] = [compared, failures].map(AtomicUsize::into_inner);
    println!("{compared} programs compared in {} modes", modes.len());
    ensure!(failures == 0, "{failures} failed");
    ensure!(compared > 0, "every program reached a limit in the interpreter");
    Ok(())
}

fn execute(engine: &Engine, script: &str, flags: &str, seconds: u64) -> Result<Outcome> {
    let timeout = format!("--timeout={}s", engine.scale_timeout(seconds));
    let arguments: Vec<_> = [&*timeout, "--max-heap=256MiB"].into_iter().chain(flags.split_whitespace()).collect();
    if engine.is_emulated() {
        return engine.run_in_batch(".".as_ref(), &[&arguments[..], &["--eval", script]].concat());
    }
    let mut child = engine
        .command()
        .args(arguments)
        .arg("-")
        .env("RUST_BACKTRACE", "0")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .context("cannot start the engine")?;
    // If the engine has already died, its exit status is more informative than the write error.
    _ = child.stdin.take().map(|mut input| input.write_all(script.as_bytes()));
    let output = child.wait_with_output()?;
    Ok(Outcome {
        status: output.status,
        output: String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
    })
}

/// The last 1,000 bytes of `output`, which contain the error message.
fn last_lines(output: &str) -> &str {
    &output[output.floor_char_boundary(output.len().saturating_sub(1000))..]
}

impl Fuzzer {
    fn build_script(&self, programs: &[Tree]) -> String {
        programs.iter().fold(HARNESS.to_owned(), |script, program| script + "\n" + &self.grammar.render(program) + "\n")
    }

    /// Returns the interpreter's output for `script`, or `None` if the script reaches the time or heap limit.
    fn expected_output(&self, script: &str) -> Result<Option<String>> {
        let engine = self.reference.as_ref().unwrap_or(&self.engine);
        let Outcome { status, output } = execute(engine, script, "--no-jit", 2)?;
        match status.code() {
            Some(0) => Ok(Some(output)),
            Some(LIMIT_REACHED) => Ok(None),
            _ => bail!("the interpreter fails ({status}): {}", last_lines(&output)),
        }
    }

    /// Runs `script` with the flags in `mode`, and describes the crash or the first line that differs from `expected`.
    fn find_difference(&self, script: &str, mode: &str, expected: &str) -> Result<Option<String>> {
        let Outcome { status, output: printed } = execute(&self.engine, script, mode, 30)?;
        if !status.success() {
            return Ok(Some(format!("{status}: {}", last_lines(&printed))));
        }
        let mut lines = printed.split('\n').zip(expected.split('\n'));
        let mismatch = lines.find(|(actual, expected)| actual != expected);
        Ok(mismatch.map(|(actual, expected)| format!("actual   {actual}\nexpected {expected}")))
    }

    /// Returns the number of programs that were compared, and the first mode whose output differs.
    fn compare<'m>(&self, programs: &[Tree], modes: &'m [String]) -> Result<(usize, Option<&'m str>)> {
        let script = self.build_script(programs);
        let Some(expected) = self.expected_output(&script)? else { return Ok((0, None)) };
        for mode in modes {
            if self.find_difference(&script, mode, &expected)?.is_some() {
                return Ok((programs.len(), Some(mode)));
            }
        }
        Ok((programs.len(), None))
    }

    fn find_failure(&self, programs: &[Tree], mode: &str) -> Option<String> {
        let script = self.build_script(programs);
        self.find_difference(&script, mode, &self.expected_output(&script).ok()??).ok()?
    }

    /// Shrinks the failing `programs`, and writes the result to `path`.
    fn shrink_and_save(&self, mut programs: Vec<Tree>, mode: &str, path: &Path) -> Result<()> {
        let fails = |programs: &[Tree]| self.find_failure(programs, mode).is_some();
        if let Some(single) = programs.chunks(1).find(|single| fails(single)) {
            programs = single.into();
        }
        for index in (0..programs.len()).rev() {
            let others = [&programs[..index], &programs[index + 1..]].concat();
            if fails(&others) {
                programs = others;
            }
        }
        for index in 0..programs.len() {
            self.shrink(&mut programs, &mut vec![index], &fails);
        }
        let failure = self.find_failure(&programs, mode).unwrap_or_else(|| "the failure is not reproducible".into());
        path.parent().map(std::fs::create_dir_all).transpose()?;
        std::fs::write(path, self.build_script(&programs))?;
        println!("FAIL propfan {mode} {}\n{failure}", path.display());
        Ok(())
    }

    /// Simplifies the subtree at `path`, and then its children, for as long as `fails` holds.
    fn shrink(&self, programs: &mut [Tree], path: &mut Vec<usize>, fails: &dyn Fn(&[Tree]) -> bool) {
        fn subtree_at<'a>(programs: &'a mut [Tree], path: &[usize]) -> &'a mut Tree {
            path[1..].iter().fold(&mut programs[path[0]], |tree, &index| &mut tree.children[index])
        }
        let mut candidates = self.grammar.simplifications(subtree_at(programs, path)).into_iter();
        while let Some(candidate) = candidates.next() {
            let original = std::mem::replace(subtree_at(programs, path), candidate);
            if fails(programs) {
                candidates = self.grammar.simplifications(subtree_at(programs, path)).into_iter();
            } else {
                *subtree_at(programs, path) = original;
            }
        }
        for index in 0..subtree_at(programs, path).children.len() {
            path.push(index);
            self.shrink(programs, path, fails);
            path.pop();
        }
    }
}
