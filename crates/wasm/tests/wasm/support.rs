//! Creates test runtimes for each WebAssembly compilation mode.

use propfan_codegen::Features;
use propfan_vm::{Class, Context, Intrinsic, Options, Value, names};
use propfan_wasm::Settings;

fn library(intrinsic: Intrinsic) -> Option<&'static Class> {
    propfan_wasm::library(intrinsic).or_else(|| propfan_builtins::library(intrinsic))
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Mode {
    /// The baseline tier, and the optimizing tier after a few calls.
    Tiered,
    /// The optimizing tier only, with the collector under stress.
    Optimized,
    /// Without AVX2 and without guard pages.
    Conservative,
}

pub fn options() -> Options {
    Options::new(library)
}

pub fn run<R>(mode: Mode, options: Options, work: impl FnOnce(&Context) -> R) -> R {
    let cx = Context::new(Options { stress_gc: mode == Mode::Optimized, ..options });
    let settings = match mode {
        Mode::Tiered => Settings { calls_before_optimizing: 5, ..Settings::default() },
        Mode::Optimized => Settings { calls_before_optimizing: 0, ..Settings::default() },
        Mode::Conservative => Settings { guard_pages: false, features: Features::BASELINE, ..Settings::default() },
    };
    settings.apply(&cx);
    cx.run(|| work(&cx))
}

/// Clears the pending exception or termination, and returns its description.
pub fn take_error(cx: &Context) -> String {
    let Ok(error) = cx.catch() else {
        return format!("{:?} {:?}", cx.end_termination(), cx.stack_guard.panic_message());
    };
    let text = |key| error.get(cx, key).ok().and_then(Value::as_string).map(|text| text.to_string_lossy());
    text(names::name)
        .zip(text(names::message))
        .map_or_else(|| error.describe(), |(name, message)| format!("{name}: {message}"))
}

pub fn assemble(text: &str) -> Vec<u8> {
    let buffer = wast::parser::ParseBuffer::new(text).unwrap();
    wast::parser::parse::<wast::Wat>(&buffer).and_then(|mut module| module.encode()).unwrap()
}
