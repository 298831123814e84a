//! Parses the command line into [`Options`] and a runtime [`Builder`].

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use lexopt::prelude::*;
use propfan::{Builder, Runtime, Stress};

#[cfg(feature = "explain")]
use crate::explain::ReportRequest;

pub const HELP: &str = "\
Runs JavaScript, TypeScript and WebAssembly.

Usage: propfan [OPTIONS] [FILE] [ARGS]...

FILE is a .js, .mjs, .cjs, .ts, .wasm or .wat file, or - for standard input. With none, the REPL starts.

Options:
  -e, --eval CODE             run CODE
  -p, --print CODE            run CODE and print its value
      --include FILE          run this script first; may be repeated
      --input-type TYPE       script, module or commonjs; by default a .js file is a global script, unless it
                              uses import or export, or its package says otherwise
      --timeout TIME          stop after this long, such as 500ms, 1s or 2m
      --max-heap SIZE         stop if the heap outgrows this, such as 128MiB (default: 4GiB)
      --stack-size SIZE       the size of the stack (default: 2MiB)
      --dir DIR[::NAME]       let a WASI program use the files under DIR, which it knows as NAME; may be repeated
      --env NAME=VALUE        give a WASI program this variable; may be repeated
  -h, --help                  print this
  -v, --version               print the version

Finding what is slow:
      --explain FILE          write the hottest functions and what slows them to a .html page or a .json file;
                              may be repeated
      --cpu-prof [FILE]       write a .cpuprofile for Chrome's DevTools or speedscope (default: propfan-PID.cpuprofile)
      --perf-map              name generated code in /tmp/perf-PID.map, for Linux perf

Debugging the engine:
      --no-jit                generate no machine code: only interpret, without WebAssembly
      --disable NAME,...      skip passes or tiers by name
      --no-blocking           make Atomics.wait throw instead of sleeping
      --stress jit|deopt|gc   optimize immediately | deoptimize often | collect garbage very often
      --stats                 print a line of JSON on standard error at exit
      --print-graph FUNCTION  print its graph after each pass, and its machine code
      --test262               define print and $262

Exit status: 0 done, 1 uncaught error, 2 bad usage, 3 limit reached.
";

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum InputType {
    Script,
    Module,
    CommonJs,
}

#[derive(Default)]
pub enum Action {
    /// The REPL on a terminal, and otherwise the script on standard input.
    #[default]
    ReplOrStandardInput,
    File(PathBuf),
    StandardInput,
    Evaluate {
        code: String,
        print: bool,
    },
    Help,
    Version,
}

#[derive(Default)]
pub struct Options {
    pub action: Action,
    pub arguments: Vec<String>,
    pub includes: Vec<PathBuf>,
    pub directories: Vec<String>,
    pub environment: Vec<String>,
    pub input_type: Option<InputType>,
    pub timeout: Option<Duration>,
    #[cfg(feature = "explain")]
    pub reports: Vec<ReportRequest>,
    pub statistics: bool,
    pub test262: bool,
}

pub fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<(Options, Builder), lexopt::Error> {
    let (mut options, mut builder) = (Options::default(), Runtime::builder().all_features());
    let mut parser = lexopt::Parser::from_args(arguments);
    while let Some(argument) = parser.next()? {
        match argument {
            Short('e') | Long("eval") => options.action = parse_evaluate(&mut parser, false)?,
            Short('p') | Long("print") => options.action = parse_evaluate(&mut parser, true)?,
            Long("include") => options.includes.push(parser.value()?.into()),
            Long("dir") => options.directories.push(parser.value()?.string()?),
            Long("env") => options.environment.push(parser.value()?.string()?),
            Long("input-type") => options.input_type = Some(parser.value()?.parse_with(parse_input_type)?),
            Long("timeout") => options.timeout = Some(parser.value()?.parse_with(parse_duration)?),
            Long("max-heap") => builder = builder.max_heap(parser.value()?.parse_with(parse_size)?),
            Long("stack-size") => builder = builder.stack_size(parser.value()?.parse_with(parse_size)?),
            Long("no-jit") => builder = builder.jit(false),
            Long("disable") => {
                let names = parser.value()?.string()?;
                builder = names.split(',').try_fold(builder, Builder::disable).map_err(|error| error.to_string())?;
            }
            Long("stress") => builder = builder.stress(parser.value()?.parse_with(parse_stress)?),
            Long("no-blocking") => builder = builder.without_blocking(),
            Long("stats") => options.statistics = true,
            Long("print-graph") => builder = builder.print_graph(&parser.value()?.string()?),
            #[cfg(feature = "explain")]
            Long("explain") => options.reports.push(ReportRequest::for_explain(parser.value()?.into())?),
            #[cfg(feature = "explain")]
            Long("cpu-prof") => options.reports.push(ReportRequest::for_cpu_profile(&mut parser)),
            #[cfg(feature = "explain")]
            Long("perf-map") => builder = builder.perf_map().map_err(|error| error.to_string())?,
            #[cfg(not(feature = "explain"))]
            Long("explain" | "cpu-prof" | "perf-map") => {
                return Err("this command was built without the `explain` feature".into());
            }
            Long("test262") => options.test262 = true,
            Short('h') | Long("help") => return Ok((Options { action: Action::Help, ..options }, builder)),
            Short('v' | 'V') | Long("version") => return Ok((Options { action: Action::Version, ..options }, builder)),
            Value(first) => {
                match options.action {
                    Action::ReplOrStandardInput if first == "-" => options.action = Action::StandardInput,
                    Action::ReplOrStandardInput => options.action = Action::File(first.into()),
                    _ => options.arguments.push(first.to_string_lossy().into()),
                }
                options.arguments.extend(parser.raw_args()?.map(|argument| argument.to_string_lossy().into()));
            }
            _ => return Err(argument.unexpected()),
        }
    }
    #[cfg(feature = "explain")]
    let builder = if options.reports.is_empty() { builder } else { builder.explain() };
    Ok((options, builder))
}

fn parse_evaluate(parser: &mut lexopt::Parser, print: bool) -> Result<Action, lexopt::Error> {
    Ok(Action::Evaluate { code: parser.value()?.to_string_lossy().into(), print })
}

fn parse_input_type(text: &str) -> Result<InputType, &'static str> {
    match text {
        "script" => Ok(InputType::Script),
        "module" => Ok(InputType::Module),
        "commonjs" => Ok(InputType::CommonJs),
        _ => Err("expected script, module or commonjs"),
    }
}

fn parse_stress(text: &str) -> Result<Stress, &'static str> {
    match text {
        "jit" => Ok(Stress::Jit),
        "deopt" => Ok(Stress::Deopt),
        "gc" => Ok(Stress::Gc),
        _ => Err("expected jit, deopt or gc"),
    }
}

/// Parses a positive number followed by one of `units`, case-insensitively, and scales it by that unit.
fn parse_quantity(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let (number, unit) = text.split_at(text.find(|character: char| character.is_ascii_alphabetic())?);
    let (_, scale) = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit))?;
    Some(number.trim().parse::<f64>().ok().filter(|&number| number > 0.0)? * scale)
}

fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = parse_quantity(text, &[("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("min", 60.0), ("h", 3600.0)]);
    seconds
        .and_then(|it| Duration::try_from_secs_f64(it).ok())
        .ok_or("expected a time with its unit, such as 500ms or 2s")
}

fn parse_size(text: &str) -> Result<usize, &'static str> {
    let [k, m, g] = [1 << 10, 1 << 20, 1 << 30].map(f64::from);
    let units = [("b", 1.0), ("kb", 1e3), ("mb", 1e6), ("gb", 1e9), ("kib", k), ("mib", m), ("gib", g)];
    let bytes = parse_quantity(text, &units).or_else(|| parse_quantity(text, &[("k", k), ("m", m), ("g", g)]));
    bytes.map(|bytes| bytes as usize).ok_or("expected a size with its unit, such as 128MiB")
}
