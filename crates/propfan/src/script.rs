//! Source text, source maps, and the compilation and evaluation of scripts.

use std::sync::Arc;

use propfan_vm::bytecode::{
    FunctionTemplate, Limits, LineColumn, Origin, Source, compile_dynamic_function, compile_script,
};
use propfan_vm::{Completion, Value};

use crate::context::ContextScope;
use crate::{Context, Error, ErrorKind, FromJs, Function, Result};

/// A script that is parsed once and can run in any number of runtimes, which share its bytecode.
///
/// ```
/// let script = propfan::Runtime::new().compile("count.js", "var count = (count ?? 0) + 1; count")?;
/// let (first, second) = (propfan::Runtime::new(), propfan::Runtime::new());
/// assert_eq!([first.run::<i32>(&script)?, first.run(&script)?, second.run(&script)?], [1, 2, 1]);
/// # Ok::<(), propfan::Error>(())
/// ```
#[derive(Clone)]
pub struct Script(Arc<FunctionTemplate>);

/// JavaScript text. Any string converts to it, and it is cheap to clone.
#[derive(Clone)]
pub struct SourceText(Arc<Source>);

/// One entry of a source map. Each position is a 0-based line and column, with columns in UTF-16 code units.
#[derive(Clone, Copy, Debug)]
pub struct Mapping {
    /// The position in the generated JavaScript.
    pub generated: (u32, u32),
    /// The corresponding position in the original source.
    pub original: (u32, u32),
}

impl SourceText {
    /// Wraps `javascript` that a compiler generated from `original`. Errors and stack traces then refer to `original`.
    pub fn generated(javascript: String, original: String, mappings: impl IntoIterator<Item = Mapping>) -> SourceText {
        let to_line_column =
            |(line, column): (u32, u32)| LineColumn { line: line.saturating_add(1), column: column.saturating_add(1) };
        let mut positions: Vec<_> = mappings
            .into_iter()
            .map(|mapping| (to_line_column(mapping.generated), to_line_column(mapping.original)))
            .collect();
        positions.sort_by_key(|&(generated, _)| generated);
        let origin = Origin { added_lines: 0, original: Some((Source::new("", original), positions.into())) };
        SourceText(Source::with_origin("", javascript, origin))
    }

    pub(crate) fn into_named_source(self, name: &str) -> Arc<Source> {
        self.0.renamed(name)
    }
}

impl<T: Into<String>> From<T> for SourceText {
    fn from(text: T) -> SourceText {
        SourceText(Source::new("", text))
    }
}

impl Context {
    /// Runs global code, and converts the value of its last statement.
    pub fn eval<T: FromJs>(&self, source: &str) -> Result<T> {
        self.enter(|cx| T::from_raw(cx, cx.evaluate_text(source)?))
    }

    /// Compiles global code without running it. `name` is the file name in stack traces.
    pub fn compile(&self, name: &str, source: impl Into<SourceText>) -> Result<Script> {
        let source = source.into().into_named_source(name);
        self.enter(|cx| {
            propfan_vm::compile_with_limits(cx, &source, |limits| compile_script(&source, limits)).map(Script)
        })
    }

    /// Runs a script, and converts the value of its last statement.
    pub fn run<T: FromJs>(&self, script: &Script) -> Result<T> {
        self.enter(|cx| T::from_raw(cx, propfan_vm::run_script(cx, cx.realm(), script.0.clone())?))
    }

    /// Parses JSON, even if a script has replaced `JSON.parse`. The message of an error starts with `name`.
    ///
    /// ```
    /// let runtime = propfan::Runtime::new();
    /// assert_eq!(runtime.parse_json::<Vec<i32>>("sizes.json", "[1, 2]")?, [1, 2]);
    /// # Ok::<(), propfan::Error>(())
    /// ```
    pub fn parse_json<T: FromJs>(&self, name: &str, text: &str) -> Result<T> {
        let parse = |cx: &ContextScope| {
            T::from_raw(cx, propfan_builtins::parse_json(cx, cx.create_string(text)?.to_js_string(cx)?)?)
        };
        self.enter(parse).map_err(|error| match error.kind() {
            ErrorKind::Exception => Error::named(error.name(), format_args!("{name}: {}", error.message())),
            _ => error,
        })
    }

    /// Compiles `body` as a function body, as CommonJS does with a file. Line numbers count from the start of `body`.
    ///
    /// ```
    /// let runtime = propfan::Runtime::new();
    /// let area = runtime.compile_function("area.js", &["width", "height"], "return width * height")?;
    /// assert_eq!(area.call::<i32>(&runtime, (3, 4))?, 12);
    /// # Ok::<(), propfan::Error>(())
    /// ```
    pub fn compile_function(&self, name: &str, parameters: &[&str], body: impl Into<SourceText>) -> Result<Function> {
        let (SourceText(body), head) = (body.into(), format!("function anonymous({}) {{\n", parameters.join(", ")));
        let (text, origin) = (body.lossy_slice(body.whole()), body.origin().clone());
        let (comment, body) = text.strip_prefix("#!").map_or(("", text.as_str()), |rest| ("//", rest));
        let source =
            Source::with_origin(name, [&head, comment, body, "\n}"].concat(), Origin { added_lines: 1, ..origin });
        self.enter(|cx| {
            let only_function = |limits: &Limits| compile_dynamic_function(&source, head.len() as u32 - 2, limits);
            let code = propfan_vm::Code::from_source(cx, propfan_vm::compile_with_limits(cx, &source, only_function)?)?;
            Function::from_raw(cx, propfan_vm::Function::new(cx, code, Value::UNDEFINED).into())
        })
    }
}

impl ContextScope {
    pub(crate) fn evaluate_text(&self, source: &str) -> Completion {
        propfan_vm::evaluate_script(self, &Source::new("<eval>", source))
    }
}
