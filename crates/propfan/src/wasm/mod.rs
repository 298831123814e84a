//! The Rust API for WebAssembly modules.

mod wasi;

use propfan_vm as vm;
pub use wasi::Wasi;

use crate::{Context, ErrorKind, FromJs, IntoJs, Object, Result, Value};

/// A validated WebAssembly module. Its instances share its machine code. In scripts it is a `WebAssembly.Module`.
///
/// ```
/// // (func (export "add") (param i32 i32) (result i32) (i32.add (local.get 0) (local.get 1)))
/// let bytes = b"\0asm\x01\0\0\0\x01\x07\x01\x60\x02\x7f\x7f\x01\x7f\x03\x02\x01\0\x07\x07\x01\x03add\0\0\
///               \x0a\x09\x01\x07\0\x20\0\x20\x01\x6a\x0b";
/// let runtime = propfan::Runtime::new();
/// let exports = propfan::WasmModule::new(&runtime, bytes)?.instantiate(&runtime, ())?;
/// assert_eq!(exports.invoke::<i32>(&runtime, "add", (40, 2))?, 42);
/// # Ok::<(), propfan::Error>(())
/// ```
#[derive(Clone)]
pub struct WasmModule(Value);

impl WasmModule {
    /// Validates a module in the binary format. Each function is compiled when it is first called.
    pub fn new(cx: &Context, bytes: impl Into<Vec<u8>>) -> Result<WasmModule> {
        cx.enter(|cx| Ok(WasmModule(cx.root(propfan_wasm::create_module_object(cx, bytes.into())?))))
    }

    /// Creates an instance and returns its exports. `imports` is an import object as in JavaScript, or `()`.
    pub fn instantiate(&self, cx: &Context, imports: impl IntoJs) -> Result<Object> {
        cx.enter(|cx| {
            let exports = propfan_wasm::instantiate_module(cx, cx.raw(&self.0)?, imports.into_raw(cx)?)?;
            Object::from_raw(cx, exports.into())
        })
    }

    /// Runs a WASI preview 1 command, and returns its exit status.
    pub fn run(&self, cx: &Context, wasi: Wasi) -> Result<i32> {
        let finished = cx.enter(|cx| {
            let (module, process) = (cx.raw(&self.0)?, wasi::Process::new(cx, wasi));
            let start = || {
                let imports = wasi::import_object(cx, process, &propfan_wasm::unwrap_module(cx, module)?)?;
                let exports = propfan_wasm::instantiate_module(cx, module, imports.into())?;
                let export = |name| exports.get(cx, vm::PropertyKey::new(cx, name));
                process.memory.set(process, propfan_wasm::unwrap_memory(export("memory")?));
                match export("_start")?.as_callable() {
                    Some(start) => start.call(cx, vm::Value::UNDEFINED, &[]).map(|_| 0),
                    None => cx.throw_type_error("the module is not a WASI command: it exports no function '_start'"),
                }
            };
            let outcome = start();
            process.close_descriptors();
            outcome
        });
        finished.or_else(|error| if let ErrorKind::Exit(status) = error.kind() { Ok(status) } else { Err(error) })
    }
}

impl From<WasmModule> for Value {
    fn from(module: WasmModule) -> Value {
        module.0
    }
}
