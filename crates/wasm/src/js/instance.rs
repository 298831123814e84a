//! `WebAssembly.Instance` and `WebAssembly.instantiate`.

use propfan_vm::language::{Promise, Settlement};
use propfan_vm::{
    Args, Boxed, Builtin, Class, Completion, Context, Intrinsic, Managed, Member, Native, NativeData, Object,
    PropertyKey, Throw, Trace, Value,
};

use super::idl::{self, Wrapped};
use super::module::{self, ModuleObject, ModuleSlot};
use super::{convert, function};
use crate::decode::{Entity, Import};
use crate::runtime::{Extern, Global, Instance, Memory, Module, Table, Tag};
use crate::types::{TypePointer, ValType};

#[derive(Trace)]
struct InstanceSlot {
    exports: Object,
}

impl Managed for InstanceSlot {}

impl NativeData for InstanceSlot {
    const NAME: &'static str = "WebAssembly.Instance";
}

/// The resolved imports, in a cell so that the collector traces them.
#[derive(Default, Trace)]
struct Imports(std::cell::RefCell<Vec<Extern>>);

impl Managed for Imports {}

pub static CLASS: Class = Class {
    constructor: Some(Builtin::constructor("Instance", 1, construct)),
    members: &[
        Member::getter("get exports", |cx, args| Ok(args.this_as::<InstanceSlot>(cx)?.exports.into())),
        Member::ToStringTag(InstanceSlot::NAME),
    ],
    after_install: Some(|cx, realm| idl::make_members_enumerable(cx, realm, Intrinsic::WasmInstance)),
    ..Class::EMPTY
};

fn construct(cx: &Context, args: &Args) -> Completion {
    args.require_new(cx)?;
    let exports = instantiate_module(cx, args.get(0), args.get(1))?;
    Ok(Native::new(cx, args.prototype_for_new(cx, Intrinsic::WasmInstance)?, InstanceSlot { exports }).into())
}

/// Instantiates a `WebAssembly.Module` with an import object.
pub fn instantiate_module(cx: &Context, module: Value, import_object: Value) -> Completion<Object> {
    let module = module::require_module(cx, module)?;
    instantiate_with_imports(cx, &module.module, read_imports(cx, &module, import_object)?)
}

/// `WebAssembly.instantiate`. Instantiation is queued as a job, so the start function runs after this call returns.
pub(crate) fn instantiate(cx: &Context, args: &Args) -> Completion {
    let promise = Promise::new(cx);
    let queue = || {
        args.get(1).defined().map(|imports| imports.require_object(cx)).transpose()?;
        let (module, imports) = match args.get(0).downcast::<ModuleObject>() {
            Some(module) => (module.into(), read_imports(cx, &module, args.get(1))?.into()),
            None => (module::compile(cx, args.get(0), args.get(2))?, args.get(1)),
        };
        cx.jobs.enqueue_callback(cx, finish_instantiating, [promise.into(), module, imports]);
        Ok(())
    };
    queue().or_else(|_: Throw| cx.catch().map(|reason| promise.reject(cx, reason)))?;
    Ok(promise.into())
}

/// `imports` is a resolved [`Imports`] cell if the caller passed a module, and the import object if it passed bytes.
fn finish_instantiating(cx: &Context, [promise, module, imports]: [Value; 3], _: Settlement) -> Completion<()> {
    let instance =
        |exports| Value::from(Native::new(cx, cx.prototype(Intrinsic::WasmInstance), InstanceSlot { exports }));
    let result = match imports.downcast() {
        Some(imports) => module::unwrap_module(cx, module)
            .and_then(|module| instantiate_with_imports(cx, &module, imports))
            .map(instance),
        None => instantiate_module(cx, module, imports).map(|exports| {
            let instance = instance(exports);
            Object::from_entries(
                cx,
                [(PropertyKey::new(cx, "module"), module), (PropertyKey::new(cx, "instance"), instance)],
            )
            .into()
        }),
    };
    promise.downcast::<Native<Promise>>().expect("the job has its promise").complete(cx, cx.settlement_of(result)?)
}

fn read_imports(
    cx: &Context,
    ModuleSlot { module, options }: &ModuleSlot,
    import_object: Value,
) -> Completion<Boxed<Imports>> {
    let import_object = import_object.defined().map(|value| value.require_object(cx)).transpose()?;
    let imports = Boxed::new(cx, Imports::default());
    for import in &module.info().imports {
        if let Some(supplied) = options.provide_import(cx, module.info(), import)? {
            imports.update(|imports| &imports.0, |imports| imports.push(supplied));
            continue;
        }
        let Some(import_object) = import_object else {
            return cx.throw_type_error("the module needs an import object");
        };
        let Some(namespace) = import_object.get(cx, PropertyKey::new(cx, &import.module))?.as_object() else {
            return cx.throw_type_error(format!("{import}: the import object has no object {:?}", import.module));
        };
        let external = read_import(cx, module, import, namespace.get(cx, PropertyKey::new(cx, &import.name))?)?;
        imports.update(|imports| &imports.0, |imports| imports.push(external));
    }
    Ok(imports)
}

/// Instantiates `module` and returns its frozen exports object.
fn instantiate_with_imports(cx: &Context, module: &Module, imports: Boxed<Imports>) -> Completion<Object> {
    let instance = Instance::new(cx, module, &imports.0.borrow())?;
    let exports = Object::with_prototype(cx, None);
    for (name, external) in instance.exports() {
        let object = match external {
            Extern::Function(function) => function::to_object(cx, function)?,
            Extern::Table(table) => table.to_object(cx),
            Extern::Memory(memory) => memory.to_object(cx),
            Extern::Global(global) => global.to_object(cx),
            Extern::Tag(tag) => tag.to_object(cx),
        };
        exports.create_data_property(cx, PropertyKey::new(cx, name), object.into())?;
    }
    exports.set_integrity_level(cx, true)?;
    Ok(exports)
}

/// <https://webassembly.github.io/spec/js-api/#read-the-imports>
fn read_import(cx: &Context, module: &Module, import: &Import, value: Value) -> Completion<Extern> {
    let info = module.info();
    let external = match import.entity {
        Entity::Function(index) => match (function::from_value(value), value.as_callable()) {
            (None, Some(callable)) => {
                Some(function::import_callable(cx, TypePointer::new(&info.functions[index].ty), index, callable)?)
            }
            (exported, _) => exported,
        }
        .map(Extern::Function),
        Entity::Table(_) => Table::from_value(value).map(Extern::Table),
        Entity::Memory(_) => Memory::from_value(value).map(Extern::Memory),
        Entity::Tag(_) => Tag::from_value(value).map(Extern::Tag),
        Entity::Global(index) => {
            let ty = info.globals[index].ty;
            let has_matching_type = match ty.ty {
                ValType::I64 => value.as_bigint().is_some(),
                ValType::I32 | ValType::F32 | ValType::F64 => value.is_number(),
                ValType::V128 | ValType::Ref(_) => true,
            };
            match Global::from_value(value) {
                None if has_matching_type && !ty.mutable => match convert::from_javascript(cx, ty.ty, value) {
                    // SAFETY: `bits` was converted to `ty.ty`.
                    Ok(bits) => Some(unsafe { Global::new(cx, ty, bits) }),
                    Err(_) => cx.catch().map(|_| None)?,
                },
                global => global,
            }
            .map(Extern::Global)
        }
    };
    let mismatch =
        || format!("{import}: {} is not a {} of the declared type", value.describe(), import.entity.kind_name());
    external.map_or_else(|| cx.throw_error(Intrinsic::WasmLinkError, &mismatch()), Ok)
}
