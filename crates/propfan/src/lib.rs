//! A JavaScript and WebAssembly engine with an optimizing compiler, and with limits that a script cannot escape.
//!
//! ```
//! let runtime = propfan::Runtime::new();
//! let answer: i32 = runtime.eval("6 * 7")?;
//! assert_eq!(answer, 42);
//! # Ok::<(), propfan::Error>(())
//! ```
//!
//! A [`Runtime`] owns a heap and a global object, and is operated through its [`Context`]. A [`Value`] is an owned
//! handle without a lifetime: it is used together with the context that it came from. A script can access nothing
//! outside its runtime except the [`Function`]s and [`Feature`]s that the host provides.

#![warn(missing_docs)]

mod builder;
mod bytes;
mod class;
mod context;
mod convert;
mod error;
#[cfg(feature = "explain")]
mod explain;
mod function;
mod host;
mod module;
mod object;
pub mod os;
mod promise;
mod roots;
mod script;
#[cfg(feature = "serde")]
mod serde;
mod tasks;
mod test262;
mod value;
#[cfg(feature = "wasm")]
mod wasm;
mod watchdog;

pub use builder::{Builder, Stress};
pub use bytes::Bytes;
pub use class::{Class, ClassBuilder, Instance, Method, Tracer};
pub use context::{Context, InterruptHandle, Runtime};
pub use convert::{FromJs, IntoJs};
pub use error::{Error, ErrorKind, Location, Result, StackFrame};
pub use function::{Function, HostFunction, IntoArgs, Parameter, Rest, This};
pub use host::{Feature, Stream};
pub use module::{ModuleLoader, ModuleSource};
pub use object::Object;
pub use promise::Promise;
#[cfg(feature = "explain")]
pub use propfan_explain::{Explanation, report};
pub use script::{Mapping, Script, SourceText};
pub use value::Value;
#[cfg(feature = "wasm")]
pub use wasm::{Wasi, WasmModule};

#[cfg(feature = "serde")]
pub use self::serde::Serde;
