//! Module loading: fetches a graph of modules through the host's [`ModuleLoader`], and implements `import()`.

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::Arc;

use propfan_bytecode::{ModuleRequest, Source, Text};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Module, Status};
use crate::Trace;
use crate::language::{Promise, Settlement, downcast_operand, eval};
use crate::{
    Activation, Boxed, Code, Completion, Context, Handle, JsString, List, Managed, Native, Object, Value, names,
};

/// What the `type` attribute of an import asks for.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum ModuleType {
    JavaScript,
    Json,
}

/// The result of [`ModuleLoader::load`].
pub enum Loaded {
    /// Source text. Its name is the `referrer` of its `import()` calls.
    Source(Arc<Source>),
    /// An object whose properties are the exports. For JSON that is one, named `default`.
    Exports(Object),
    /// A function that runs the module and returns such an object. It is called in the order of evaluation.
    Deferred(Object),
    /// The module is not yet available: `load` is called again once this promise is fulfilled. Its rejection fails the
    /// import.
    Pending(Native<Promise>),
}

/// The host's hooks for resolving and loading modules.
pub trait ModuleLoader: Send {
    /// Returns the canonical name of the module that `specifier` refers to from `referrer`.
    fn resolve(&self, cx: &Context, specifier: &str, referrer: &str) -> Completion<String>;

    /// Supplies the module `name`. It is not called again for a name and type that it has supplied.
    fn load(&self, cx: &Context, name: &str, module_type: ModuleType) -> Completion<Loaded>;

    /// Adds the host's properties to a module's new `import.meta` object.
    fn initialize_meta(&self, _cx: &Context, _name: &str, _meta: Object) -> Completion<()> {
        Ok(())
    }
}

/// The module loader of a runtime, and the modules that it has loaded.
#[derive(Default, Trace)]
pub struct ModuleRegistry {
    /// Numbers the modules in the order in which they start to evaluate asynchronously.
    pub(super) async_order: Cell<u64>,
    loader: OnceCell<Box<dyn ModuleLoader>>,
    /// By realm, name and type. A module that is replaced here lives only as long as something uses it.
    modules: RefCell<FxHashMap<(usize, String, ModuleType), Boxed<Module>>>,
}

pub(super) fn get_loader(cx: &Context) -> Option<&dyn ModuleLoader> {
    cx.modules.loader.get().map(|loader| &**loader)
}

fn register_module(cx: &Context, module: Boxed<Module>, module_type: ModuleType) {
    cx.modules.modules.borrow_mut().insert((cx.realm().address(), module.name.clone(), module_type), module);
}

impl ModuleRegistry {
    /// Sets the loader; later calls are ignored. Without a loader, nothing can be imported.
    pub fn set_loader(&self, loader: Box<dyn ModuleLoader>) {
        self.loader.get_or_init(|| loader);
    }

    /// Runs a module, which others can then import by its source's name. A syntax error in it is thrown; any later
    /// error rejects the promise of its namespace object.
    pub fn run_module(cx: &Context, source: &Arc<Source>) -> Completion<Native<Promise>> {
        let module = Module::from_source(cx, source.name(), source)?;
        register_module(cx, module, ModuleType::JavaScript);
        Import::start(cx, Root::Module(module))
    }

    /// Does what `import(specifier)` does in a source named `referrer`.
    pub fn import(cx: &Context, specifier: &str, referrer: &str) -> Completion<Native<Promise>> {
        Import::start(
            cx,
            Root::Request(ModuleRequest { specifier: specifier.into(), attributes: Vec::new() }, referrer.to_owned()),
        )
    }
}

fn module_type(cx: &Context, request: &ModuleRequest) -> Completion<ModuleType> {
    if let Some((key, _)) = request.attributes.iter().find(|(key, _)| !key.is("type")) {
        return cx.throw_syntax_error(format_args!("Import attribute '{key}' is not supported"));
    }
    match request.attributes.first() {
        None => Ok(ModuleType::JavaScript),
        Some((_, value)) if value.is("json") => Ok(ModuleType::Json),
        Some((_, value)) => cx.throw_type_error(format_args!("Import attribute type '{value}' is not supported")),
    }
}

/// Returns the module for `request`. If it is not yet available, returns `None` and appends a promise to `pending`.
fn fetch_module(
    cx: &Context,
    request: &ModuleRequest,
    referrer: &str,
    pending: &mut List,
) -> Completion<Option<Boxed<Module>>> {
    let (specifier, module_type) = (request.specifier.to_string(), module_type(cx, request)?);
    let Some(loader) = get_loader(cx) else {
        return cx.throw_type_error(format_args!("Cannot import '{specifier}': this runtime has no module loader"));
    };
    let key = (cx.realm().address(), loader.resolve(cx, &specifier, referrer)?, module_type);
    if let Some(&module) = cx.modules.modules.borrow().get(&key) {
        return Ok(Some(module));
    }
    let module = match loader.load(cx, &key.1, module_type)? {
        Loaded::Source(source) => Module::from_source(cx, &key.1, &source)?,
        Loaded::Exports(exports) => Module::from_exports(cx, &key.1, exports)?,
        Loaded::Deferred(function) => Module::from_deferred(cx, &key.1, function),
        Loaded::Pending(promise) => return pending.push(cx, promise.into()).map(|()| None),
    };
    register_module(cx, module, module_type);
    Ok(Some(module))
}

#[derive(Trace)]
enum Root {
    Module(Boxed<Module>),
    /// A request, and the name of its referrer.
    Request(ModuleRequest, String),
}

/// An import in progress. Each round fetches the modules that are available, and waits for the others.
#[derive(Trace)]
struct Import {
    root: Root,
    promise: Native<Promise>,
    pending_count: Cell<usize>,
    _reservation: crate::ExternalMemoryReservation,
}

impl Managed for Import {}

impl Import {
    fn start(cx: &Context, root: Root) -> Completion<Native<Promise>> {
        let (is_request, promise) = (matches!(root, Root::Request(..)), Promise::new(cx));
        let _reservation = cx.allocator().reserve_external(match &root {
            Root::Module(_) => 0,
            Root::Request(request, referrer) => {
                let texts = request.attributes.iter().flat_map(|(key, value)| [key, value]).chain([&request.specifier]);
                texts.map(|text| crate::Units::from(text).len() * 2 + 32).sum::<usize>() + referrer.len()
            }
        })?;
        let data = [Boxed::new(cx, Import { root, promise, pending_count: Cell::new(1), _reservation }).into(); 3];
        // The module that calls `import()` may be half evaluated, and evaluations must not nest.
        if is_request {
            cx.jobs.enqueue_callback(cx, Import::resume, data);
        } else {
            Import::resume(cx, data, Ok(Value::UNDEFINED))?;
        }
        Ok(promise)
    }

    fn resume(cx: &Context, [import, ..]: [Value; 3], fetched: Settlement) -> Completion<()> {
        let import: Boxed<Import> = downcast_operand(import);
        import.pending_count.update(|count| count - 1);
        if let Err(reason) = fetched {
            import.promise.reject(cx, reason);
        } else if import.pending_count.get() == 0
            && import.promise.settlement().is_none()
            && Import::load_and_evaluate(cx, import).is_err()
        {
            import.promise.reject(cx, cx.catch()?);
        }
        Ok(())
    }

    fn load_and_evaluate(cx: &Context, import: Boxed<Import>) -> Completion<()> {
        let mut pending = List::new();
        let root = match &import.root {
            Root::Module(module) => Some(*module),
            Root::Request(request, referrer) => fetch_module(cx, request, referrer, &mut pending)?,
        };
        let unlinked = root.map_or(Ok(Vec::new()), |root| load_graph(cx, root, &mut pending))?;
        import.pending_count.set(pending.len());
        pending.iter().for_each(|&promise| {
            downcast_operand::<Native<Promise>>(promise).add_reaction(cx, Import::resume, [import.into(); 3])
        });
        if let Some(root) = root
            && pending.is_empty()
        {
            super::link::link_modules(cx, &unlinked)?;
            root.evaluate(cx)?.add_reaction(cx, Import::finish, [import.promise.into(), root.into(), Value::UNDEFINED]);
        }
        Ok(())
    }

    fn finish(cx: &Context, [promise, module, _]: [Value; 3], outcome: Settlement) -> Completion<()> {
        downcast_operand::<Native<Promise>>(promise)
            .complete(cx, outcome.map(|_| downcast_operand::<Boxed<Module>>(module).get_namespace_cell(cx).get()))
    }
}

/// Fetches the available modules of the graph below `root`, and returns the modules in it that are not linked.
/// `root` keeps them alive.
fn load_graph(cx: &Context, root: Boxed<Module>, pending: &mut List) -> Completion<Vec<Boxed<Module>>> {
    let (mut unvisited, mut visited, mut unlinked) = (vec![root], FxHashSet::default(), Vec::new());
    while let Some(module) = unvisited.pop() {
        if module.status.get() != Status::Unlinked || !visited.insert(module.address()) {
            continue;
        }
        for (index, request) in module.info.requests.iter().enumerate() {
            cx.poll()?;
            if module.dependencies.get(index).is_undefined()
                && let Some(dependency) = fetch_module(cx, request, &module.name, pending)?
            {
                module.dependencies.set(index, dependency.into());
            }
        }
        unvisited.extend(module.loaded_dependencies().rev());
        unlinked.push(module);
    }
    Ok(unlinked)
}

/// <https://tc39.es/ecma262/#sec-evaluate-import-call>
pub(in crate::language) fn dynamic_import(
    cx: &Context,
    caller: Code,
    specifier: Value,
    options: Value,
) -> Completion<Native<Promise>> {
    // Code from a string imports on behalf of the nearest code that has a file.
    let file_of = |code: Code| {
        Some(code.template_in(cx).source.name()).filter(|&name| name != eval::SOURCE_NAME && !code.is_builtin())
    };
    let running = |activation| if let Activation::Script { code, .. } = activation { file_of(code) } else { None };
    let referrer = file_of(caller).or_else(|| cx.find_activation(running)).unwrap_or_default();
    match import_request(cx, specifier, options) {
        Ok(request) => Import::start(cx, Root::Request(request, referrer.to_owned())),
        Err(thrown) => Promise::from_completion(cx, Err(thrown)),
    }
}

fn import_request(cx: &Context, specifier: Value, options: Value) -> Completion<ModuleRequest> {
    let text = |string: JsString| Text::from_utf16(string.units(cx).iter().collect());
    let mut request = ModuleRequest { specifier: text(specifier.to_js_string(cx)?), attributes: Vec::new() };
    let with = options.defined().map(|options| options.require_object(cx)?.get(cx, names::with)).transpose()?;
    let Some(attributes) = with.and_then(Value::defined).map(|with| with.require_object(cx)).transpose()? else {
        return Ok(request);
    };
    let mut copied_bytes = 0;
    for &key in attributes.own_keys(cx)?.iter().filter(|key| !key.is_symbol()) {
        if attributes.get_own_property(cx, key)?.is_some_and(|property| property.is_enumerable()) {
            let Some(value) = attributes.get(cx, key)?.as_string() else {
                return cx.throw_type_error(format_args!("Import attribute '{key}' must be a string"));
            };
            let key: JsString = downcast_operand(key.to_value(cx));
            copied_bytes += 2 * (key.len() + value.len());
            cx.allocator().ensure_available(copied_bytes)?;
            request.attributes.push((text(key), text(value)));
        }
    }
    Ok(request)
}
