//! Modules whose export names are known only once they have run, such as CommonJS files.
//!
//! Such a module runs at its position in the evaluation order, which is after linking. An import that depends on it is
//! linked to a placeholder cell, and gets its value when the module has run. The exports never change, so a copy is
//! exact. An importer checks that its names exist just before it runs.

use std::cell::RefCell;

use propfan_bytecode::ModuleInfo;

use super::link::Resolution;
use super::{Module, Status};
use crate::{Boxed, Completion, Context, Field, Object, PropertyCell, Trace, Value};

/// The import at an index of a module, which is linked to a placeholder.
#[derive(Trace)]
struct PendingImport(Boxed<Module>, usize);

#[derive(Default, Trace)]
pub(super) struct DeferredExports {
    /// Runs the module and returns an object of its exports. It is cleared once it has returned.
    function: Field<Option<Object>>,
    /// A module with the result of `function` as its exports.
    pub resolved: Field<Option<Boxed<Module>>>,
    pending_imports: RefCell<Vec<PendingImport>>,
}

impl Module {
    pub(super) fn from_deferred(cx: &Context, name: &str, function: Object) -> Boxed<Module> {
        let module = Module::create(cx, name, ModuleInfo::default(), None);
        module.deferred.function.set(module, Some(function));
        module.status.set(Status::Unlinked);
        module
    }

    /// Whether the module's export names are still unknown.
    pub(super) fn is_deferred(&self) -> bool {
        self.deferred.function.get().is_some()
    }
}

impl Boxed<Module> {
    /// Returns a placeholder for the import at `index` of `importer`, which is filled after `self` has run.
    pub(super) fn create_placeholder(self, cx: &Context, importer: Boxed<Module>, index: usize) -> PropertyCell {
        self.add_pending_import(PendingImport(importer, index));
        PropertyCell::new(cx, Value::HOLE)
    }

    fn add_pending_import(self, import: PendingImport) {
        self.update(|module| &module.deferred.pending_imports, |imports| imports.push(import));
    }

    /// Runs the module if it is deferred, and fills the placeholders that wait for it.
    pub(super) fn execute_deferred(self, cx: &Context) -> Completion<()> {
        let Some(function) = self.deferred.function.get() else { return Ok(()) };
        let exports = function.call(cx, Value::UNDEFINED, &[])?.require_object(cx)?;
        self.deferred.resolved.set(self, Some(Module::from_exports(cx, &self.name, exports)?));
        self.deferred.function.set(self, None);
        while let Some(PendingImport(importer, index)) = { self.deferred.pending_imports.borrow_mut().pop() } {
            match importer.resolve_import(cx, &importer.data_in(cx).info.imports[index], &mut Default::default())? {
                Resolution::Found(cell) => importer.cell_at(index).set(cx, cell.get()),
                Resolution::Deferred(other) => other.add_pending_import(PendingImport(importer, index)),
                Resolution::Missing | Resolution::Ambiguous => {}
            }
        }
        Ok(())
    }
}
