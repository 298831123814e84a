//! Runs a `.wasm` or `.wat` file as a WASI program.

use std::path::Path;

use propfan::{Error, Result, Runtime, Wasi, WasmModule};

use crate::options::Options;
use crate::output::{ExitStatus, fail_usage};

pub fn is_module(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["wasm", "wat"].iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

pub fn run(runtime: &Runtime, path: &Path, options: &Options) -> Result<ExitStatus> {
    let mut bytes = crate::program::read_or_exit(runtime, path)?;
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wat")) {
        let text = crate::source::decode(bytes);
        bytes = wat::Parser::new().parse_str(Some(path), text).map_err(|error| Error::named("SyntaxError", error))?;
    }
    let name = path.to_string_lossy().into_owned();
    let mut wasi = Wasi::default().inherit_streams().arguments([name]).arguments(options.arguments.clone());
    for variable in &options.environment {
        let (name, value) = variable
            .split_once('=')
            .unwrap_or_else(|| fail_usage(format_args!("--env {variable}: expected NAME=VALUE")));
        wasi = wasi.variable(name, value);
    }
    for directory in &options.directories {
        let (host, guest) = directory.split_once("::").unwrap_or((directory, directory));
        wasi =
            wasi.directory(host, guest).unwrap_or_else(|error| fail_usage(format_args!("cannot open {host}: {error}")));
    }
    WasmModule::new(runtime, bytes)?.run(runtime, wasi).map(ExitStatus)
}
