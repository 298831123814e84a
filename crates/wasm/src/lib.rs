//! WebAssembly 3.0 without threads: validation, translation to machine graphs, instances, and the JavaScript API.
//!
//! Instances and their functions, tables, memories and globals are cells in the heap of a
//! [`Context`](propfan_vm::Context), and count against its limits. Like any cell pointer, a handle is valid while it is
//! on the stack inside `Context::run`. Errors are reported as JavaScript exceptions.

mod abi;
mod compiler;
pub mod decode;
mod js;
mod runtime;
mod translate;
mod trap;
pub mod types;
mod validate;

pub use self::abi::RawValue;
pub use self::js::{create_module_object, function_object, instantiate_module, library, unwrap_memory, unwrap_module};
pub use self::runtime::observer::{CompiledFunction, Observer};
pub use self::runtime::{
    Aggregate, Extern, Function, Global, HostCall, Instance, Memory, Module, Settings, Store, Table, Tag, observe,
    reference_from_raw,
};
pub use self::trap::Trap;
