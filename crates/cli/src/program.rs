//! Determines whether the main program is a script, an ES module or CommonJS, and runs it.

use std::path::Path;

use propfan::{Context, Error, Promise, Result, Runtime, Script, SourceText, Value};

use crate::options::InputType;
use crate::output::fail_usage;
use crate::{modules, node, source};

pub struct Program {
    pub name: String,
    text: String,
    is_file: bool,
}

pub enum Outcome {
    /// The completion value of a script.
    Value(Value),
    Module(Promise),
}

impl Program {
    pub fn from_file(cx: &Context, path: &Path) -> Result<Program> {
        let text = source::decode(read_or_exit(cx, path)?);
        let name = path.canonicalize().as_deref().unwrap_or(path).to_string_lossy().into();
        Ok(Program { name, text, is_file: true })
    }

    pub fn from_text(name: &str, text: String) -> Program {
        Program { name: name.into(), text, is_file: false }
    }

    pub fn run_as_include(self, cx: &Context) -> Result<()> {
        cx.run(&cx.compile(&self.name, modules::to_javascript(&self.name, self.text)?)?)
    }

    pub fn run(self, cx: &mut Runtime, input_type: Option<InputType>) -> Result<Outcome> {
        // A script that tests `typeof require` has a fallback, and would take `require` to imply all of node's API.
        let gets_require = !tests_for_require(&self.text);
        let (name, text) = (&self.name, modules::to_javascript(&self.name, self.text)?);
        let module = |cx: &mut Runtime, text: SourceText| modules::run_main(cx, name, text).map(Outcome::Module);
        let script = |cx: &Context, script: Script| {
            if gets_require {
                node::define_script_globals(cx, name)?;
            }
            cx.run(&script).map(Outcome::Value)
        };
        match if input_type.is_none() && self.is_file { modules::declared_type(cx, name)? } else { input_type } {
            Some(InputType::Module) => module(cx, text),
            Some(InputType::Script) => script(cx, cx.compile(name, text)?),
            Some(InputType::CommonJs) => {
                let body = modules::compile_commonjs(cx, name, text)?;
                node::load_commonjs_loader(cx)?.invoke(cx, "load", (name, body, true)).map(Outcome::Value)
            }
            None => match cx.compile(name, text.clone()) {
                Ok(compiled) => script(cx, compiled),
                Err(error) if error.name() == "SyntaxError" => {
                    module(cx, text).map_err(|other| select_later_error(error, other))
                }
                Err(error) => Err(error),
            },
        }
    }
}

/// Reads a file that the command line names. Exits with a usage error if it cannot be read.
pub fn read_or_exit(cx: &Context, path: &Path) -> Result<Vec<u8>> {
    let bytes = source::read_path(cx, path)?;
    Ok(bytes.unwrap_or_else(|error| fail_usage(format_args!("cannot read {}: {error}", path.display()))))
}

/// Whether `text` feature-tests `require`. Neither `typeof required` nor `typeof require("x")` is such a test.
fn tests_for_require(text: &str) -> bool {
    const FEATURE_TEST: &str = "typeof require";
    let continues_expression = |next: char| next.is_alphanumeric() || "_$(.[".contains(next);
    // `contains` is faster than `split`, and is sufficient for most scripts.
    text.contains(FEATURE_TEST) && text.split(FEATURE_TEST).skip(1).any(|rest| !rest.starts_with(continues_expression))
}

/// Of the errors from parsing one text as a script and as a module, returns the one at the later position. That parse
/// is the more likely to be the intended one.
pub fn select_later_error(as_script: Error, as_module: Error) -> Error {
    let progress =
        |error: &Error| error.location().map_or((u32::MAX, 0), |location| (location.line(), location.column()));
    if progress(&as_module) > progress(&as_script) { as_module } else { as_script }
}
