//! ES modules, and how the host supplies them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};

use propfan_vm::bytecode::compile_module;
use propfan_vm::language::{self, Loaded, ModuleType};
use propfan_vm::{self as vm, Completion};

use crate::context::ContextScope;
use crate::{Context, Error, FromJs, Function, IntoJs, Object, Promise, Result, Runtime, SourceText, Value};

/// The result of [`ModuleLoader::load`].
pub enum ModuleSource {
    /// The text of an ES module.
    JavaScript(SourceText),
    /// JSON text, whose value is the default export.
    Json(String),
    /// An already parsed JSON value as the default export, so that the host can share the value.
    ParsedJson(Value),
    /// An object whose properties are the exports.
    Exports(Object),
    /// A function that runs the module, and returns an object whose properties are the exports. It is called at the
    /// module's position in the order of evaluation, so it suits a format such as CommonJS.
    Deferred(Function),
    /// A future of one of the other variants. The imports of a module are fetched concurrently.
    Later(Pin<Box<dyn Future<Output = Result<ModuleSource>> + Send>>),
}

impl ModuleSource {
    /// Creates a [`Self::JavaScript`].
    pub fn javascript(text: impl Into<SourceText>) -> ModuleSource {
        ModuleSource::JavaScript(text.into())
    }

    /// Creates a [`Self::Later`].
    pub fn later(future: impl Future<Output = Result<ModuleSource>> + Send + 'static) -> ModuleSource {
        ModuleSource::Later(Box::pin(future))
    }
}

/// Supplies the modules that scripts import. Without one, they can import nothing.
///
/// ```
/// use propfan::{Context, Error, ModuleLoader, ModuleSource, Object, Result, Runtime};
///
/// struct Library;
///
/// impl ModuleLoader for Library {
///     fn load(&self, _: &Context, name: &str) -> Result<ModuleSource> {
///         match name {
///             "math/index.js" => Ok(ModuleSource::javascript("export { square } from './square.js'")),
///             "math/square.js" => Ok(ModuleSource::later(async { Ok(ModuleSource::javascript("export const square = x => x * x")) })),
///             _ => Err(Error::new(format!("There is no module {name}"))),
///         }
///     }
/// }
///
/// let mut runtime = Runtime::new();
/// runtime.set_module_loader(Library);
/// let math: Object = runtime.wait_blocking(runtime.import("math/index.js")?)?;
/// assert_eq!(math.invoke::<i32>(&runtime, "square", (7,))?, 49);
/// # Ok::<(), propfan::Error>(())
/// ```
pub trait ModuleLoader: Send + 'static {
    /// Resolves `specifier` to the canonical name of a module. `referrer` is the name of the importing code.
    ///
    /// By default, a specifier that starts with `./` or `../` is joined to the referrer's directory, and any other is
    /// used unchanged. A name that would still contain a `..` segment is rejected.
    fn resolve(&self, _cx: &Context, specifier: &str, referrer: &str) -> Result<String> {
        let is_relative = specifier.starts_with("./") || specifier.starts_with("../");
        let mut segments = match referrer.rsplit_once('/') {
            Some((directory, _)) if is_relative => directory.split('/').collect(),
            _ => Vec::new(),
        };
        for segment in specifier.split('/').filter(|&segment| segment != ".") {
            if segment != ".." {
                segments.push(segment);
            } else if segments.pop().is_none_or(str::is_empty) {
                return Err(Error::named("TypeError", format_args!("Cannot import '{specifier}': it leaves the root")));
            }
        }
        Ok(segments.join("/"))
    }

    /// Loads the module with the resolved `name`. It is not called again for a module that has compiled.
    fn load(&self, cx: &Context, name: &str) -> Result<ModuleSource>;

    /// Initializes a module's `import.meta` object.
    fn initialize_meta(&self, _cx: &Context, _name: &str, _meta: &Object) -> Result<()> {
        Ok(())
    }
}

/// An asynchronous module load. `promise` settles when the future completes, and `source` then holds its result.
struct Fetch {
    promise: Value,
    source: Arc<Mutex<Option<ModuleSource>>>,
}

/// The host's module loader, and its pending asynchronous loads.
#[derive(Default)]
pub(crate) struct Modules {
    loader: RefCell<Option<Box<dyn ModuleLoader>>>,
    fetches: RefCell<HashMap<String, Fetch, rustc_hash::FxBuildHasher>>,
}

impl Modules {
    pub fn cancel_fetches(&self) {
        self.fetches.take();
    }

    fn with_loader<T>(&self, cx: &ContextScope, call: impl FnOnce(&dyn ModuleLoader) -> Result<T>) -> Completion<T> {
        cx.rethrow(call(self.loader.borrow().as_deref().expect("`set_module_loader` stores the loader first")))
    }

    fn load(&self, cx: &ContextScope, name: &str, requested_type: ModuleType) -> Completion<Loaded> {
        let promise_of = |fetch: &Fetch| -> Completion<vm::Native<language::Promise>> {
            Ok(cx.raw(&fetch.promise)?.downcast().expect("a task has a promise"))
        };
        if let Some(fetch) = self.fetches.borrow().get(name) {
            let promise = promise_of(fetch)?;
            if promise.settlement().is_none() {
                return Ok(Loaded::Pending(promise));
            }
        }
        let fetch = self.fetches.borrow_mut().remove(name);
        let arrived = fetch.and_then(|fetch| fetch.source.lock().unwrap_or_else(PoisonError::into_inner).take());
        let json = |value: Value| {
            let value = cx.raw(&value)?;
            Ok(Loaded::Exports(vm::Object::from_entries(cx, [("default".into_key(cx)?, value)])))
        };
        match arrived.map_or_else(|| self.with_loader(cx, |loader| loader.load(cx.context(), name)), Ok)? {
            ModuleSource::Later(future) => {
                let arrived = Arc::new(Mutex::new(None));
                let result_slot = arrived.clone();
                let promise = cx.spawn(async move {
                    future
                        .await
                        .map(|source| *result_slot.lock().unwrap_or_else(PoisonError::into_inner) = Some(source))
                })?;
                let fetch = Fetch { promise: cx.root(promise), source: arrived };
                let pending = promise_of(&fetch).map(Loaded::Pending);
                let mut fetches = self.fetches.borrow_mut();
                // Nothing asks again for a module whose load has failed, so those entries are removed when the table is
                // full.
                if fetches.len() == fetches.capacity() {
                    fetches.retain(|_, fetch| {
                        promise_of(fetch).is_ok_and(|promise| !matches!(promise.settlement(), Some(Err(_))))
                    });
                    let retained_count = fetches.len();
                    fetches.reserve(retained_count);
                }
                fetches.insert(name.into(), fetch);
                pending
            }
            ModuleSource::Json(text) => json(cx.rethrow(cx.context().parse_json(name, &text))?),
            ModuleSource::ParsedJson(value) => json(value),
            _ if requested_type == ModuleType::Json => {
                cx.throw_type_error(format_args!("The module '{name}' is not JSON"))
            }
            ModuleSource::JavaScript(text) => Ok(Loaded::Source(text.into_named_source(name))),
            ModuleSource::Exports(exports) => exports.raw(cx).map(Loaded::Exports),
            ModuleSource::Deferred(function) => function.raw(cx).map(Loaded::Deferred),
        }
    }
}

/// Implements the VM's loader interface with the host's [`ModuleLoader`].
struct LoaderAdapter;

impl language::ModuleLoader for LoaderAdapter {
    fn resolve(&self, cx: &vm::Context, specifier: &str, referrer: &str) -> Completion<String> {
        let cx = ContextScope::from_vm(cx);
        cx.context().modules.with_loader(cx, |loader| loader.resolve(cx.context(), specifier, referrer))
    }

    fn load(&self, cx: &vm::Context, name: &str, requested_type: ModuleType) -> Completion<Loaded> {
        let cx = ContextScope::from_vm(cx);
        cx.context().modules.load(cx, name, requested_type)
    }

    fn initialize_meta(&self, cx: &vm::Context, name: &str, meta: vm::Object) -> Completion<()> {
        let cx = ContextScope::from_vm(cx);
        cx.context()
            .modules
            .with_loader(cx, |loader| loader.initialize_meta(cx.context(), name, &Object(cx.root(meta.into()))))
    }
}

impl Runtime {
    /// Lets scripts import modules.
    pub fn set_module_loader(&mut self, loader: impl ModuleLoader) {
        self.modules.loader.replace(Some(Box::new(loader)));
        self.vm.modules.set_loader(Box::new(LoaderAdapter));
    }
}

impl Context {
    /// Imports a module as `import(specifier)` does, and returns a promise of its exports.
    pub fn import(&self, specifier: &str) -> Result<Promise> {
        self.enter(|cx| Promise::from_raw(cx, vm::language::ModuleRegistry::import(cx, specifier, "")?.into()))
    }

    /// Checks the syntax of a module, without loading its imports or running it.
    pub fn check_module(&self, name: &str, source: impl Into<SourceText>) -> Result<()> {
        let source = source.into().into_named_source(name);
        self.enter(|cx| vm::compile_with_limits(cx, &source, |limits| compile_module(&source, limits)).map(drop))
    }

    /// Runs a module that other modules can then import as `name`. A syntax error in `source` is returned directly; any
    /// later error rejects the returned promise of its exports.
    pub fn run_module(&self, name: &str, source: impl Into<SourceText>) -> Result<Promise> {
        let source = source.into().into_named_source(name);
        self.enter(|cx| Promise::from_raw(cx, vm::language::ModuleRegistry::run_module(cx, &source)?.into()))
    }
}
