//! The `propfan` command: parses the command line, builds a runtime and runs the program.

#![forbid(unsafe_code)]

mod batch;
mod diagnostics;
#[cfg(feature = "explain")]
mod explain;
mod expression;
mod modules;
mod node;
mod options;
mod output;
mod program;
#[cfg(feature = "repl")]
mod repl;
mod source;
#[cfg(feature = "typescript")]
mod typescript;
mod wasm;

#[cfg(not(feature = "typescript"))]
mod typescript {
    pub fn to_javascript(file: &str, _: String) -> propfan::Result<propfan::SourceText> {
        Err(propfan::Error::new(format!("Cannot run {file}: this command was built without the `typescript` feature")))
    }
}

use std::ffi::OsString;
use std::io::IsTerminal;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use options::{Action, InputType, Options};
use output::{ExitStatus, fail_usage, print, print_error};
use program::{Outcome, Program};
use propfan::{Error, Object, Result, Runtime, Value};

fn main() {
    #[cfg(feature = "typescript")]
    typescript::serve_if_worker().unwrap_or_else(|error| fail_usage(error));
    batch::serve_if_requested().unwrap_or_else(|error| fail_usage(error));
    let (status, _runtime) = execute_command_line(std::env::args_os().skip(1));
    status.exit()
}

/// Executes one command line. It returns the runtime, so that a process that is about to exit can skip dropping it.
fn execute_command_line(arguments: impl IntoIterator<Item = OsString>) -> (ExitStatus, Runtime) {
    let (options, builder) =
        options::parse(arguments).unwrap_or_else(|error| fail_usage(format_args!("{error} (see --help)")));
    let builder = builder.console(|stream, text| output::write_to_console(stream, text.as_bytes()));
    let built = if options.test262 { builder.build_with_test262_host() } else { Ok(builder.build()) };
    let mut runtime = built.unwrap_or_else(|error| fail_usage(error));
    #[cfg(feature = "explain")]
    let reports = explain::ReportFiles::validate(&options.reports);
    let (finished_sender, finished) = mpsc::channel();
    let status = run_action(&mut runtime, &options, finished)
        .unwrap_or_else(|error| diagnostics::report_error(&runtime, &error));
    // Stops the watchdog thread: the timeout applies to the program, not to writing its reports.
    drop(finished_sender);
    #[cfg(feature = "explain")]
    reports.write_reports(&runtime);
    if options.statistics {
        diagnostics::print_statistics(&runtime);
    }
    (status, runtime)
}

fn run_action(runtime: &mut Runtime, options: &Options, finished: Receiver<()>) -> Result<ExitStatus> {
    let interactive = matches!(options.action, Action::ReplOrStandardInput) && std::io::stdin().is_terminal();
    if !interactive && let Some(timeout) = options.timeout {
        enforce_timeout(runtime, timeout, finished)?;
    }
    let program = match &options.action {
        Action::Help => return print(options::HELP).map(|()| ExitStatus::SUCCESS),
        Action::Version => {
            return print(concat!("propfan ", env!("CARGO_PKG_VERSION"), "\n")).map(|()| ExitStatus::SUCCESS);
        }
        Action::File(path) if wasm::is_module(path) => return wasm::run(runtime, path, options),
        Action::File(path) => Some(Program::from_file(runtime, path)?),
        Action::ReplOrStandardInput if interactive => None,
        Action::StandardInput | Action::ReplOrStandardInput => {
            Some(Program::from_text("[stdin]", source::decode(source::read_standard_input(runtime)??)))
        }
        Action::Evaluate { code, .. } => Some(Program::from_text("[eval]", code.clone())),
    };

    let script_name = match options.action {
        Action::File(_) => program.as_ref().map(|program| program.name.clone()),
        Action::StandardInput => Some("-".into()),
        _ => None,
    };
    node::install_globals(runtime, script_name.into_iter().chain(options.arguments.iter().cloned()).collect())?;
    let default_type = if options.test262 { InputType::Module } else { InputType::CommonJs };
    runtime.set_module_loader(modules::Loader { default_type });
    options.includes.iter().try_for_each(|path| Program::from_file(runtime, path)?.run_as_include(runtime))?;
    let Some(program) = program else { return run_repl(runtime, options) };

    let outcome = match &options.action {
        Action::Evaluate { code, print: true } => {
            let value = evaluate_for_print(runtime, program, code, options.input_type)?;
            print(&(value.to::<String>(runtime).or_else(|_| value.inspect(runtime))? + "\n"))?;
            Outcome::Value(value)
        }
        _ => program.run(runtime, options.input_type)?,
    };
    runtime.finish_blocking()?;
    if let Outcome::Module(promise) = outcome
        && promise.result::<()>(runtime).transpose()?.is_none()
    {
        return Err(Error::new("A top-level await never settled: nothing is left to run"));
    }
    node::exit_status(runtime)
}

/// Evaluates `program`, whose source is `code`, to the value that `--print` shows.
fn evaluate_for_print(
    runtime: &mut Runtime,
    program: Program,
    code: &str,
    input_type: Option<InputType>,
) -> Result<Value> {
    if input_type.map_or_else(|| runtime.compile(&program.name, code).is_err(), |it| it == InputType::Module) {
        match expression::run_as_module(runtime, &program.name, "", code) {
            Err(error) if error.name() == "SyntaxError" => {}
            started => return runtime.wait_blocking::<Object>(started?)?.get(runtime, "default"),
        }
    }
    match program.run(runtime, input_type)? {
        Outcome::Value(value) => Ok(value),
        Outcome::Module(promise) => {
            runtime.wait_blocking::<()>(promise)?;
            Err(Error::new("--print has no value to show: with await or import, the code must be one expression"))
        }
    }
}

#[cfg(feature = "repl")]
fn run_repl(runtime: &mut Runtime, options: &Options) -> Result<ExitStatus> {
    repl::run(runtime, options.timeout)
}

#[cfg(not(feature = "repl"))]
fn run_repl(_: &mut Runtime, _: &Options) -> Result<ExitStatus> {
    fail_usage("give a FILE: this command was built without the `repl` feature")
}

/// Enforces `timeout`. The runtime's deadline stops a running script. A watchdog thread exits the process if the script
/// is blocked on a pipe or a child process, unless the `finished` channel closes first.
fn enforce_timeout(runtime: &Runtime, timeout: Duration, finished: Receiver<()>) -> Result<()> {
    const GRACE_PERIOD: Duration = Duration::from_secs(2);
    runtime.set_deadline(Instant::now().checked_add(timeout));
    std::thread::Builder::new().spawn(move || {
        if finished.recv_timeout(timeout.saturating_add(GRACE_PERIOD)) == Err(RecvTimeoutError::Timeout) {
            print_error("propfan: timed out while blocked");
            ExitStatus::LIMIT_REACHED.exit()
        }
    })?;
    Ok(())
}
