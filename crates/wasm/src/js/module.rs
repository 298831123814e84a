//! `WebAssembly.Module`.

use propfan_vm::{
    Args, Array, ArrayBuffer, Builtin, Class, Completion, Context, Intrinsic, JsString, Managed, Member, Native,
    NativeData, Object, PropertyKey, Trace, Value,
};

use super::idl;
use super::strings::CompileOptions;
use crate::runtime::Module;

#[derive(Clone, Trace)]
pub struct ModuleSlot {
    pub module: Module,
    pub options: CompileOptions,
}

impl Managed for ModuleSlot {}

impl NativeData for ModuleSlot {
    const NAME: &'static str = "WebAssembly.Module";
}

pub type ModuleObject = Native<ModuleSlot>;

pub static CLASS: Class = Class {
    constructor: Some(Builtin::constructor("Module", 1, construct)),
    statics: &[
        Member::method("imports", 1, imports),
        Member::method("exports", 1, exports),
        Member::method("customSections", 2, custom_sections),
    ],
    members: &[Member::ToStringTag(ModuleSlot::NAME)],
    after_install: Some(|cx, realm| idl::make_members_enumerable(cx, realm, Intrinsic::WasmModule)),
    ..Class::EMPTY
};

impl ModuleSlot {
    fn new(cx: &Context, bytes: Vec<u8>, options: CompileOptions) -> Completion<Self> {
        let module = Module::new(cx, bytes)?;
        options.validate(cx, module.info()).map(|()| Self { module, options })
    }

    fn into_object(self, cx: &Context) -> Value {
        Native::new(cx, cx.prototype(Intrinsic::WasmModule), self).into()
    }
}

pub(crate) fn validate(cx: &Context, args: &Args) -> Completion {
    let (bytes, options) = (copy_buffer_source(cx, args.get(0))?, CompileOptions::read(cx, args.get(1))?);
    ModuleSlot::new(cx, bytes, options).map_or_else(|_| cx.catch().map(|_| Value::FALSE), |_| Ok(Value::TRUE))
}

fn copy_buffer_source(cx: &Context, source: Value) -> Completion<Vec<u8>> {
    let Some(length) = ArrayBuffer::bytes_of(&source).map(|bytes| bytes.len()) else {
        return cx.throw_type_error(format!("{} is not a buffer or a view of one", source.describe()));
    };
    cx.allocator().ensure_available(length)?;
    Ok(ArrayBuffer::bytes_of(&source).unwrap_or_default().to_vec())
}

/// Validates `bytes` and returns a new `WebAssembly.Module`.
pub fn create_module_object(cx: &Context, bytes: Vec<u8>) -> Completion {
    if !cx.options().allow_generated_code {
        return cx.throw_type_error("WebAssembly needs generated code, which is turned off");
    }
    Ok(ModuleSlot::new(cx, bytes, CompileOptions::default())?.into_object(cx))
}

pub(crate) fn compile(cx: &Context, source: Value, options: Value) -> Completion {
    Ok(ModuleSlot::new(cx, copy_buffer_source(cx, source)?, CompileOptions::read(cx, options)?)?.into_object(cx))
}

fn construct(cx: &Context, args: &Args) -> Completion {
    args.require_new(cx)?;
    let slot = ModuleSlot::new(cx, copy_buffer_source(cx, args.get(0))?, CompileOptions::read(cx, args.get(1))?)?;
    Ok(Native::new(cx, args.prototype_for_new(cx, Intrinsic::WasmModule)?, slot).into())
}

pub(crate) fn require_module(cx: &Context, value: Value) -> Completion<ModuleSlot> {
    match value.downcast::<ModuleObject>() {
        Some(object) => Ok(object.data().clone()),
        None => cx.throw_type_error(format!("{} is not a WebAssembly.Module", value.describe())),
    }
}

/// Returns the module that `value` wraps. Throws a `TypeError` unless `value` is a `WebAssembly.Module`.
pub fn unwrap_module(cx: &Context, value: Value) -> Completion<Module> {
    require_module(cx, value).map(|slot| slot.module)
}

fn create_descriptor_array<'a, const N: usize>(
    cx: &Context,
    keys: [&str; N],
    rows: impl Iterator<Item = [&'a str; N]>,
) -> Completion {
    let (array, keys) = (Array::new(cx), keys.map(|key| PropertyKey::new(cx, key)));
    for row in rows {
        let entries: [_; N] = std::array::from_fn(|column| (keys[column], JsString::new(cx, row[column]).into()));
        array.push(cx, Object::from_entries(cx, entries).into())?;
    }
    Ok(array.into())
}

fn imports(cx: &Context, args: &Args) -> Completion {
    let ModuleSlot { module, options } = require_module(cx, args.get(0))?;
    let rows = module
        .info()
        .imports
        .iter()
        .filter(|import| !options.provides_import(import))
        .map(|import| [&*import.module, &import.name, import.entity.kind_name()]);
    create_descriptor_array(cx, ["module", "name", "kind"], rows)
}

fn exports(cx: &Context, args: &Args) -> Completion {
    let module = unwrap_module(cx, args.get(0))?;
    create_descriptor_array(
        cx,
        ["name", "kind"],
        module.info().exports.iter().map(|export| [&*export.name, export.entity.kind_name()]),
    )
}

fn custom_sections(cx: &Context, args: &Args) -> Completion {
    let module = unwrap_module(cx, args.get(0))?;
    if args.len() < 2 {
        return cx.throw_type_error("customSections needs the name of a section");
    }
    let (section_name, sections) = (args.get(1).to_js_string(cx)?, Array::new(cx));
    for (name, span) in &module.info().custom_sections {
        if JsString::new(cx, name).equals(cx, section_name) {
            sections.push(cx, ArrayBuffer::copy_of(cx, &module.info().bytes[span.clone()])?.into())?;
        }
    }
    Ok(sections.into())
}
