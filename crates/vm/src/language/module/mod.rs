//! ECMAScript modules: a graph is loaded, then linked, then evaluated. <https://tc39.es/ecma262/#sec-modules>
//!
//! Every exported variable lives in a cell, which the importers share.

mod deferred;
mod evaluate;
mod link;
mod load;
mod namespace;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

pub(super) use load::dynamic_import;
pub use load::{Loaded, ModuleLoader, ModuleRegistry, ModuleType};
use propfan_bytecode::{CellIndex, Export, ModuleInfo, Source, Text, compile_module};
use rustc_hash::FxHashMap;

use self::deferred::DeferredExports;
use self::evaluate::Evaluation;
use super::downcast_operand;
use crate::{Boxed, Code, Completion, Context, Field, Managed, Object, PropertyCell, Slots, Trace, Value};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Unlinked,
    Linked,
    Evaluating,
    EvaluatingAsync,
    Evaluated,
}

/// A module record.
#[derive(Trace)]
pub struct Module {
    name: String,
    info: ModuleInfo,
    /// Positions in `info.exports`.
    exports_by_name: FxHashMap<Text, usize>,
    /// `None` if the host supplied the exports.
    code: Option<Code>,
    /// The module of each request, or undefined until it is loaded.
    dependencies: Slots,
    /// The cell of each import, which linking fills in, and then of each exported variable.
    cells: Slots,
    /// The suspended function, from linking on.
    frame: Field<Option<Slots>>,
    namespace: Field<Option<PropertyCell>>,
    meta: Field<Option<Object>>,
    status: Cell<Status>,
    evaluation: Evaluation,
    deferred: DeferredExports,
    /// Linking could not check all the imported names, because some depend on a deferred module.
    has_unchecked_imports: Cell<bool>,
    async_parents: RefCell<Vec<Boxed<Module>>>,
    _reservation: crate::ExternalMemoryReservation,
}

impl Managed for Module {}

impl Module {
    fn create(cx: &Context, name: &str, info: ModuleInfo, code: Option<Code>) -> Boxed<Module> {
        let cells = Slots::new(cx, info.cell_count as usize, Value::UNDEFINED);
        (info.imports.len()..cells.len()).for_each(|index| cells.set(index, PropertyCell::new(cx, Value::HOLE).into()));
        let module = Module {
            // The registry and the source have copies of the name.
            _reservation: cx.allocator().reserve_external_unchecked(3 * name.len()),
            name: name.to_owned(),
            exports_by_name: info.exports.iter().enumerate().map(|(index, (name, _))| (name.clone(), index)).collect(),
            dependencies: Slots::new(cx, info.requests.len(), Value::UNDEFINED),
            info,
            code,
            cells,
            frame: Field::new(None),
            namespace: Field::new(None),
            meta: Field::new(None),
            status: Cell::new(if code.is_some() { Status::Unlinked } else { Status::Evaluated }),
            evaluation: Evaluation::default(),
            deferred: DeferredExports::default(),
            has_unchecked_imports: Cell::new(false),
            async_parents: RefCell::default(),
        };
        Boxed::new(cx, module)
    }

    fn from_source(cx: &Context, name: &str, source: &Arc<Source>) -> Completion<Boxed<Module>> {
        let (template, info) = crate::compile_with_limits(cx, source, |limits| compile_module(source, limits))?;
        Ok(Module::create(cx, name, info, Some(Code::from_source(cx, template)?)))
    }

    /// A module that exports the current values of the own enumerable properties of `exports`.
    fn from_exports(cx: &Context, name: &str, exports: Object) -> Completion<Boxed<Module>> {
        let (mut info, mut values) = (ModuleInfo::default(), crate::List::new());
        for &key in exports.own_keys(cx)?.iter().filter(|key| !key.is_symbol()) {
            if exports.get_own_property(cx, key)?.is_some_and(|property| property.is_enumerable()) {
                values.push(cx, exports.get(cx, key)?)?;
                let name =
                    Text::from_utf16(downcast_operand::<crate::JsString>(key.to_value(cx)).units(cx).iter().collect());
                info.exports.push((name, Export::Local(CellIndex(info.cell_count))));
                info.cell_count += 1;
            }
        }
        let module = Module::create(cx, name, info, None);
        values.iter().enumerate().for_each(|(index, &value)| module.cell_at(index).set(cx, value));
        Ok(module)
    }

    pub(super) fn cell_at(&self, index: usize) -> PropertyCell {
        downcast_operand(self.cells.get(index))
    }

    /// The dependencies that have been loaded, in source order.
    fn loaded_dependencies(&self) -> impl DoubleEndedIterator<Item = Boxed<Module>> + use<> {
        let dependencies = self.dependencies;
        (0..dependencies.len()).filter_map(move |index| dependencies.get(index).downcast())
    }
}

impl Boxed<Module> {
    pub(in crate::language) fn get_import_meta(self, cx: &Context) -> Completion<Object> {
        if let Some(meta) = self.meta.get() {
            return Ok(meta);
        }
        let meta = Object::with_prototype(cx, None);
        if let Some(loader) = load::get_loader(cx) {
            loader.initialize_meta(cx, &self.name, meta)?;
        }
        self.meta.set(self, Some(meta));
        Ok(meta)
    }
}
