//! Prints uncaught errors and statistics to standard error.

use propfan::{Context, Error, ErrorKind, Location, Object, StackFrame, Value};

use crate::output::{ExitStatus, print_error};

/// The number of code units shown on each side of the error position. A bundle may be one long line.
const EXCERPT_MARGIN: usize = 100;

/// Prints `error`, and returns the exit status for it.
pub fn report_error(cx: &Context, error: &Error) -> ExitStatus {
    match error.kind() {
        ErrorKind::Exit(status) => return ExitStatus(status),
        ErrorKind::Exception => match format_exception(cx, error) {
            Ok(text) => print_error(text),
            Err(termination) => return self::report_error(cx, &termination),
        },
        _ => print_error(format_args!("propfan: {error}")),
    }
    if error.is_limit() { ExitStatus::LIMIT_REACHED } else { ExitStatus::UNCAUGHT_ERROR }
}

/// Returns `formatted`, or `fallback()` if formatting threw, as a getter can. A limit or `process.exit` is propagated,
/// and still ends the program.
fn or_fallback(formatted: Result<String, Error>, fallback: impl FnOnce() -> String) -> Result<String, Error> {
    let is_final = |error: &Error| error.is_limit() || matches!(error.kind(), ErrorKind::Exit(_));
    formatted.or_else(|error| if is_final(&error) { Err(error) } else { Ok(fallback()) })
}

/// Formats an uncaught exception. Fails if inspecting the thrown value reaches a limit or exits.
fn format_exception(cx: &Context, error: &Error) -> Result<String, Error> {
    if let Some(value) = error.value()
        && error.name().is_empty()
    {
        return Ok(format!("Uncaught {}", or_fallback(value.inspect(cx), || error.to_string())?));
    }
    let mut text = error.to_string();
    let is_internal = |location: &Location| location.file().starts_with("node:");
    if let Some(at) = error.stack().iter().filter_map(StackFrame::location).find(|location| !is_internal(location)) {
        text += &format_excerpt(at.file(), at.line() as usize, at.column() as usize, &at.source_line());
    }
    text.extend(error.stack().iter().map(|frame| format!("\n    at {frame}")));
    text += &or_fallback(format_causes(cx, error), String::new)?;
    let missing = error.message().strip_suffix(" is not defined");
    if error.name() == "ReferenceError" && matches!(missing, Some("module" | "exports" | "require")) {
        text += "\nTo run a file as a CommonJS module, name it .cjs, or pass --input-type commonjs.";
    }
    Ok(text)
}

/// Formats the errors that `error` wraps (`cause` and `errors`, or `error` and `suppressed`). Each line starts with a
/// newline.
fn format_causes(cx: &Context, error: &Error) -> Result<String, Error> {
    let Some(object) = error.value().map(|value| value.to::<Object>(cx)).transpose()? else { return Ok(String::new()) };
    let keys = if error.name() == "SuppressedError" { ["error", "suppressed"] } else { ["cause", "errors"] };
    let mut text = String::new();
    for key in keys {
        let reason: Value = object.get(cx, key)?;
        if !reason.is_undefined() {
            text += &format!("\n[{key}]: {}", reason.inspect(cx)?).replace('\n', "\n  ");
        }
    }
    Ok(text)
}

/// Formats the source line `text` with a caret at `column`. Each line starts with a newline.
pub fn format_excerpt(file: &str, line: usize, column: usize, text: &str) -> String {
    let units: Vec<u16> = text.encode_utf16().collect();
    let (before, after) = units.split_at(units.len().min(column - 1));
    let before = String::from_utf16_lossy(&before[before.len().saturating_sub(EXCERPT_MARGIN)..]);
    let after = String::from_utf16_lossy(&after[..after.len().min(EXCERPT_MARGIN)]);
    let indent: String = before.chars().map(|character| if character == '\t' { character } else { ' ' }).collect();
    let gutter = " ".repeat(line.to_string().len());
    format!("\n{gutter}--> {file}:{line}:{column}\n{line} | {before}{after}\n{gutter} | {indent}^")
}

pub fn print_statistics(cx: &Context) {
    let fields: Vec<_> = cx.statistics().iter().map(|(name, count)| format!("\"{name}\":{count}")).collect();
    print_error(format_args!("{{{}}}", fields.join(",")));
}
