//! The `WebAssembly` namespace: <https://webassembly.github.io/spec/js-api/>.

mod convert;
mod exception;
mod function;
mod global;
mod idl;
mod instance;
mod memory;
mod module;
mod strings;
mod table;

use propfan_vm::language::Promise;
use propfan_vm::{Attributes, Builtin, Class, Completion, Context, Intrinsic, JsString, Member, Value};

pub(crate) use self::convert::{from_javascript, to_javascript};
pub(crate) use self::exception::{exception_from_value, exception_to_value};
pub use self::function::to_object as function_object;
use self::idl::Wrapped;
pub use self::instance::instantiate_module;
pub(crate) use self::memory::refresh_buffer;
pub use self::module::{create_module_object, unwrap_module};
use crate::runtime::Tag;

/// The description of each WebAssembly intrinsic, for [`Options::library`](propfan_vm::Options::library).
pub fn library(intrinsic: Intrinsic) -> Option<&'static Class> {
    Some(match intrinsic {
        Intrinsic::WebAssembly => &NAMESPACE,
        Intrinsic::WasmModule => &module::CLASS,
        Intrinsic::WasmInstance => &instance::CLASS,
        Intrinsic::WasmMemory => &memory::CLASS,
        Intrinsic::WasmTable => &table::CLASS,
        Intrinsic::WasmGlobal => &global::CLASS,
        Intrinsic::WasmTag => &exception::TAG,
        Intrinsic::WasmException => &exception::EXCEPTION,
        Intrinsic::WasmCompileError => &COMPILE_ERROR,
        Intrinsic::WasmLinkError => &LINK_ERROR,
        Intrinsic::WasmRuntimeError => &RUNTIME_ERROR,
        _ => return None,
    })
}

/// Returns the memory that `value` wraps, if `value` is a `WebAssembly.Memory`.
pub fn unwrap_memory(value: Value) -> Option<crate::Memory> {
    Wrapped::from_value(value)
}

static NAMESPACE: Class = Class {
    members: &[
        Member::method("compile", 1, compile),
        Member::method("validate", 1, module::validate),
        Member::method("instantiate", 1, instance::instantiate),
        Member::getter("get JSTag", |cx, _| Ok(Tag::js_tag(cx).to_object(cx).into())),
        Member::Intrinsic("Module", Intrinsic::WasmModule),
        Member::Intrinsic("Instance", Intrinsic::WasmInstance),
        Member::Intrinsic("Table", Intrinsic::WasmTable),
        Member::Intrinsic("Memory", Intrinsic::WasmMemory),
        Member::Intrinsic("Global", Intrinsic::WasmGlobal),
        Member::Intrinsic("Tag", Intrinsic::WasmTag),
        Member::Intrinsic("Exception", Intrinsic::WasmException),
        Member::Intrinsic("CompileError", Intrinsic::WasmCompileError),
        Member::Intrinsic("LinkError", Intrinsic::WasmLinkError),
        Member::Intrinsic("RuntimeError", Intrinsic::WasmRuntimeError),
        Member::ToStringTag("WebAssembly"),
    ],
    after_install: Some(|cx, realm| idl::make_members_enumerable(cx, realm, Intrinsic::WebAssembly)),
    ..Class::EMPTY
};

macro_rules! error_class {
    ($class:ident, $name:literal) => {
        static $class: Class = Class {
            constructor: Some(Builtin::constructor($name, 1, construct_error)),
            parent: Some(Intrinsic::Error),
            members: &[
                Member::Data {
                    name: "name",
                    make: |cx, _| JsString::new(cx, $name).into(),
                    attributes: Attributes::NON_ENUMERABLE,
                },
                Member::Data {
                    name: "message",
                    make: |_, _| JsString::empty().into(),
                    attributes: Attributes::NON_ENUMERABLE,
                },
            ],
            ..Class::EMPTY
        };
    };
}

error_class!(COMPILE_ERROR, "CompileError");
error_class!(LINK_ERROR, "LinkError");
error_class!(RUNTIME_ERROR, "RuntimeError");

/// Delegates to the `Error` constructor, with the callee as the default `new.target`.
fn construct_error(cx: &Context, args: &propfan_vm::Args) -> Completion {
    let new_target = args.new_target.as_object().unwrap_or(args.callee);
    let error = cx.constructor(Intrinsic::Error).construct_as(cx, args.as_slice(), new_target)?;
    error.capture_stack(cx, Some(args.callee));
    Ok(error.into())
}

fn compile(cx: &Context, args: &propfan_vm::Args) -> Completion {
    Promise::from_completion(cx, module::compile(cx, args.get(0), args.get(1))).map(Value::from)
}
