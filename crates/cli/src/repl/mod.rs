//! The REPL. The line editor runs on its own thread, so that timers fire while it waits for input.

mod editor;

use std::time::Duration;

use propfan::{Context, Error, ErrorKind, Object, Promise, Result, Runtime, Value};

use self::editor::{Editor, Event, Prompt};
use crate::output::{ExitStatus, print};
use crate::{diagnostics, expression, node, program};

const NAME: &str = "[repl]";
const HELP: &str = "Tab completes a name. Ctrl-C discards the input or stops the running code. Ctrl-D or .exit exits.\n\
                    The last result is in _. Input that uses await or import runs as strict code.\n";

pub fn run(runtime: &mut Runtime, time_limit: Option<Duration>) -> Result<ExitStatus> {
    let interrupt = runtime.interrupt_handle();
    ctrlc::set_handler(move || interrupt.interrupt()).map_err(Error::from_host)?;
    node::define_script_globals(runtime, NAME)?;
    let helpers: Object = runtime
        .compile_function("node:internal/repl", &["builtIns"], include_str!("helpers.js"))?
        .call(runtime, (runtime.builtins()?,))?;
    print(concat!("propfan ", env!("CARGO_PKG_VERSION"), ". Type .help for help.\n"))?;
    let (editor, mut input) = (Editor::start(runtime.interrupt_handle())?, String::new());
    editor.prompt(Prompt::First { history_entry: None });
    loop {
        let event_ready = Promise::new(runtime, editor.wait_for_event())
            .and_then(|event_ready| runtime.wait_blocking::<()>(event_ready));
        match event_ready.map(|()| editor.take_event()) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => report_or_propagate(runtime, error)?,
            Ok(None) => {}
            Ok(Some(Event::End)) => return Ok(ExitStatus::SUCCESS),
            Ok(Some(Event::Complete(text, reply))) => {
                let _ = reply.send(helpers.invoke(runtime, "complete", (text,)).unwrap_or_default());
            }
            Ok(Some(Event::Cancel)) => {
                input.clear();
                editor.prompt(Prompt::First { history_entry: None });
            }
            Ok(Some(Event::Line(line))) => {
                input = if input.is_empty() { line } else { format!("{input}\n{line}") };
                runtime.set_time_limit(time_limit);
                let result = match input.trim() {
                    "" => Ok(()),
                    ".exit" => return Ok(ExitStatus::SUCCESS),
                    ".help" => print(HELP),
                    _ => evaluate_input(runtime, &helpers, &input)
                        .and_then(|value| print_result(runtime, &helpers, &value, &input)),
                };
                runtime.set_time_limit(None);
                if result.as_ref().is_err_and(is_incomplete) {
                    editor.prompt(Prompt::Continuation);
                    continue;
                }
                result.or_else(|error| report_or_propagate(runtime, error))?;
                editor.prompt(Prompt::First { history_entry: Some(std::mem::take(&mut input)) });
            }
        }
    }
}

/// Prints `error`, unless it must end the REPL, in which case it is returned.
fn report_or_propagate(cx: &Context, error: Error) -> Result<()> {
    if matches!(error.kind(), ErrorKind::Exit(_) | ErrorKind::Panic) {
        return Err(error);
    }
    diagnostics::report_error(cx, &error);
    Ok(())
}

fn print_result(cx: &Context, helpers: &Object, value: &Value, input: &str) -> Result<()> {
    helpers.invoke::<()>(cx, "remember", (value, input))?;
    print(&(value.inspect(cx)? + "\n"))
}

/// Whether `error` reports the end of the REPL input itself, rather than of source that the input passed to `eval` or a
/// similar function.
fn is_incomplete(error: &Error) -> bool {
    const ENDINGS: [&str; 3] = ["Unexpected end of input", "Unterminated template", "Unterminated comment"];
    let is_own = matches!(error.stack(), [only] if only.location().is_some_and(|location| location.file() == NAME));
    error.name() == "SyntaxError" && is_own && ENDINGS.iter().any(|ending| error.message().starts_with(ending))
}

fn evaluate_input(runtime: &mut Runtime, helpers: &Object, input: &str) -> Result<Value> {
    let object =
        input.trim_start().starts_with('{').then(|| runtime.compile(NAME, format!("({input}\n)")).ok()).flatten();
    let script = object.map_or_else(|| runtime.compile(NAME, input), Ok);
    // A script would parse `await (x)` as a call.
    let awaits = input.split(|character: char| !character.is_alphanumeric()).any(|word| word == "await");
    match script {
        Ok(script) if !awaits => runtime.run(&script),
        Err(error) if !awaits && !input.contains("import") => Err(error),
        script => match run_as_module(runtime, input) {
            Ok(promise) => {
                let exports: Object = runtime.wait_blocking(promise)?;
                helpers.invoke(runtime, "publish", (exports, input))
            }
            Err(error) => runtime.run(&script.map_err(|as_script| program::select_later_error(as_script, error))?),
        },
    }
}

/// Runs `input` as a module. The module exports the input's value if it is an expression, and `__reach`, which
/// evaluates code in the module's scope.
fn run_as_module(cx: &Context, input: &str) -> Result<Promise> {
    const SCOPE_ACCESSOR: &str = "export function __reach() { return eval(arguments[0]) } ";
    let is_declaration =
        ["async function", "function", "class"].iter().any(|start| input.trim_start().starts_with(start));
    let as_expression =
        (!is_declaration).then(|| expression::run_as_module(cx, NAME, SCOPE_ACCESSOR, input).ok()).flatten();
    as_expression.map_or_else(
        || cx.run_module(NAME, expression::with_source_map(format!("{SCOPE_ACCESSOR}\n{input}"), input)),
        Ok,
    )
}
