//! The subset of node's globals and modules that ordinary scripts need.

mod fs;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::path::Path;

use propfan::{Bytes, Context, Error, Function, Object, Result, Runtime, Stream, Value};

use crate::modules::{self, RequestKind};
use crate::output::{self, ExitStatus};

/// The name and source of each module. A source is the body of a function that takes `native` and `builtIns`, and
/// returns the module.
const PUBLIC_MODULES: [(&str, &str); 3] = [
    ("node:fs", include_str!("fs.js")),
    ("node:path", include_str!("path.js")),
    ("node:process", include_str!("process.js")),
];
const COMMONJS: (&str, &str) = ("node:internal/commonjs", include_str!("commonjs.js"));
const BUFFER: (&str, &str) = ("node:internal/buffer", include_str!("buffer.js"));

struct NodeState {
    arguments: Vec<String>,
    loaded: RefCell<BTreeMap<&'static str, Object>>,
}

fn get_state(cx: &Context) -> &NodeState {
    cx.state().expect("`node::install` has set the state")
}

/// Defines node's globals. `arguments` follow the path of the command in `process.argv`.
pub fn install_globals(runtime: &mut Runtime, arguments: Vec<String>) -> Result<()> {
    runtime.set_state(NodeState { arguments, loaded: RefCell::default() });
    let global = runtime.global()?;
    global.set_lazy(runtime, "process", |cx: &Context| load_public_module(cx, "node:process"))?;
    global.set_lazy(runtime, "global", Context::global)?;
    ["clearImmediate", "setImmediate"]
        .into_iter()
        .try_for_each(|name| global.set_lazy(runtime, name, move |cx: &Context| cx.builtins()?.get::<Value>(cx, name)))
}

/// Defines `require`, `__filename` and `__dirname` for the global script `file`.
pub fn define_script_globals(cx: &Context, file: &str) -> Result<()> {
    let (global, [file, name]) = (cx.global()?, [file, file].map(String::from));
    let directory = parent_directory(&file);
    global.set_lazy(cx, "__dirname", move || directory.clone())?;
    global.set_lazy(cx, "__filename", move || name.clone())?;
    global.set_lazy(cx, "require", move |cx: &Context| {
        load_commonjs_loader(cx)?.invoke::<Value>(cx, "requireFor", (&file,))
    })
}

/// Returns the parent directory of `file`, or `.` if it has none.
pub fn parent_directory(file: &str) -> String {
    Path::new(file)
        .parent()
        .filter(|directory| !directory.as_os_str().is_empty())
        .unwrap_or(".".as_ref())
        .to_string_lossy()
        .into()
}

/// Returns `specifier` with the `node:` prefix, if it is the bare name of a supported module.
pub fn module_name(specifier: &str) -> Option<&'static str> {
    PUBLIC_MODULES.iter().map(|&(name, _)| name).find(|name| name["node:".len()..] == *specifier)
}

pub fn load_public_module(cx: &Context, name: &str) -> Result<Object> {
    let missing = || {
        Error::new(format!("The module {name} is not available: propfan has only node:fs, node:path and node:process"))
    };
    load_module(cx, PUBLIC_MODULES.into_iter().find(|&(known, _)| known == name).ok_or_else(missing)?)
}

pub fn load_commonjs_loader(cx: &Context) -> Result<Object> {
    load_module(cx, COMMONJS)
}

fn load_module(cx: &Context, (name, text): (&'static str, &str)) -> Result<Object> {
    if let Some(module) = get_state(cx).loaded.borrow().get(name) {
        return Ok(module.clone());
    }
    let module: Object =
        cx.compile_function(name, &["native", "builtIns"], text)?.call(cx, (create_natives(cx)?, cx.builtins()?))?;
    get_state(cx).loaded.borrow_mut().insert(name, module.clone());
    Ok(module)
}

/// Returns `process.exitCode`, or success if the script has not set it.
pub fn exit_status(cx: &Context) -> Result<ExitStatus> {
    let process = get_state(cx).loaded.borrow().get("node:process").cloned();
    let code = process.map_or(Ok(None), |process| process.get::<Option<i32>>(cx, "exitCode"))?;
    Ok(code.map_or(ExitStatus::SUCCESS, ExitStatus))
}

/// Creates an error with a `code` property, which scripts test for.
pub fn error_with_code(cx: &Context, code: &str, message: impl std::fmt::Display) -> Error {
    error_object_with_code(cx, code, message).map_or_else(|error| error, Error::throw)
}

fn error_object_with_code(cx: &Context, code: &str, message: impl std::fmt::Display) -> Result<Object> {
    let error: Object = cx.builtins()?.get::<Function>(cx, "Error")?.construct(cx, (message.to_string(),))?;
    error.set(cx, "code", code).map(|()| error)
}

/// Calls `use_bytes` with the bytes of `data`, which is a string or a buffer.
fn with_bytes<R>(cx: &Context, data: &Value, use_bytes: impl FnOnce(&[u8]) -> R) -> Result<R> {
    match data.type_of(cx)?.as_str() {
        "string" => Ok(use_bytes(data.to::<String>(cx)?.as_bytes())),
        _ => data.to::<Bytes>(cx)?.with(cx, use_bytes),
    }
}

/// Creates the `native` object that the modules' JavaScript receives.
fn create_natives(cx: &Context) -> Result<Object> {
    let native = Object::new(cx)?;
    let text = |text: &std::ffi::OsStr| text.to_string_lossy().into_owned();
    native.set_function(cx, "module", |cx: &Context, name: String| load_public_module(cx, &name))?;
    native.set_function(cx, "exit", |status: i32| Err::<(), _>(Error::exit(status)))?;
    native.set_function(cx, "cwd", move || std::env::current_dir().map(|path| text(path.as_ref())))?;
    native.set_function(cx, "buffers", |cx: &Context| load_module(cx, BUFFER))?;
    native.set_function(cx, "heapSize", Context::heap_size)?;
    native.set_function(cx, "environment", move || {
        std::env::vars_os().map(|(name, value)| (text(&name), text(&value))).collect::<Vec<_>>()
    })?;
    native.set_function(cx, "arguments", move |cx: &Context| {
        let command = std::env::current_exe().map_or("propfan".into(), |path| text(path.as_ref()));
        [&[command], get_state(cx).arguments.as_slice()].concat()
    })?;
    native.set_function(cx, "system", || {
        (std::env::consts::OS, std::env::consts::ARCH, std::process::id(), env!("CARGO_PKG_VERSION"))
    })?;
    native.set_function(cx, "terminals", || {
        [std::io::stdin().is_terminal(), std::io::stdout().is_terminal(), std::io::stderr().is_terminal()]
    })?;
    native.set_function(cx, "write", |cx: &Context, descriptor: u8, data: Value| -> Result<usize> {
        let stream = if descriptor == 2 { Stream::Error } else { Stream::Output };
        let written = with_bytes(cx, &data, |bytes| output::write(stream, bytes).map(|()| bytes.len()))?;
        fs::convert_error(cx, "write", &[], written)
    })?;
    native.set_function(cx, "resolve", |cx: &Context, specifier: String, referrer: String| {
        modules::resolve(cx, &specifier, &referrer, RequestKind::Require)
    })?;
    native.set_function(cx, "parentDirectory", |file: String| parent_directory(&file))?;
    native.set_function(cx, "compile", |cx: &Context, file: String| modules::compile_required(cx, &file))?;
    native.set_function(cx, "readJson", |cx: &Context, file: String| modules::read_json::<Value>(cx, &file))?;
    fs::define_natives(cx, &native).map(|()| native)
}
