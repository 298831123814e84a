//! Module linking: binds each import to the cell of the exported variable.

use propfan_bytecode::{Export, ImportedBinding, RequestIndex, Text};
use rustc_hash::FxHashSet;

use super::{Module, Status};
use crate::language::downcast_operand;
use crate::{Boxed, Completion, Context, Function, Handle, PropertyCell, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Resolution {
    Found(PropertyCell),
    Missing,
    Ambiguous,
    /// The result depends on the exports of this module, which has not run.
    Deferred(Boxed<Module>),
}

/// The specification's resolve set: the module address and name of each export whose resolution has started.
type ResolveSet<'a> = FxHashSet<(usize, &'a Text)>;

impl Boxed<Module> {
    fn get_dependency(self, request: RequestIndex) -> Boxed<Module> {
        downcast_operand(self.dependencies.get(request.0 as usize))
    }

    pub(super) fn resolve_import<'a>(
        self,
        cx: &'a Context,
        binding: &'a ImportedBinding,
        resolve_set: &mut ResolveSet<'a>,
    ) -> Completion<Resolution> {
        let dependency = self.get_dependency(binding.request);
        match &binding.name {
            Some(name) => dependency.resolve_export(cx, name, resolve_set),
            None => Ok(Resolution::Found(dependency.get_namespace_cell(cx))),
        }
    }

    /// <https://tc39.es/ecma262/#sec-resolveexport>
    pub(super) fn resolve_export<'a>(
        self,
        cx: &'a Context,
        name: &'a Text,
        resolve_set: &mut ResolveSet<'a>,
    ) -> Completion<Resolution> {
        cx.check_stack()?;
        if self.is_deferred() {
            return Ok(Resolution::Deferred(self));
        }
        if let Some(resolved) = self.deferred.resolved.get() {
            return resolved.resolve_export(cx, name, resolve_set);
        }
        if !resolve_set.insert((self.address(), name)) {
            return Ok(Resolution::Missing);
        }
        match self.exports_by_name.get(name).map(|&index| &self.data_in(cx).info.exports[index].1) {
            Some(Export::Local(cell)) => return Ok(Resolution::Found(self.cell_at(cell.0 as usize))),
            Some(Export::Indirect(binding)) => return self.resolve_import(cx, binding, resolve_set),
            None if name.is("default") => return Ok(Resolution::Missing),
            None => {}
        }
        let (mut found, mut deferred) = (Resolution::Missing, None);
        for &request in &self.info.star_exports {
            match self.get_dependency(request).resolve_export(cx, name, resolve_set)? {
                Resolution::Missing => {}
                resolution @ Resolution::Deferred(_) => deferred = deferred.or(Some(resolution)),
                resolution @ Resolution::Found(_) if found == Resolution::Missing || found == resolution => {
                    found = resolution
                }
                _ => return Ok(Resolution::Ambiguous),
            }
        }
        Ok(deferred.filter(|_| found == Resolution::Missing).unwrap_or(found))
    }

    /// The names that this module and those it re-exports with `*` export. Some may not resolve.
    pub(super) fn exported_names(self, cx: &Context) -> Completion<FxHashSet<&Text>> {
        let (mut names, mut visited, mut unvisited) = (FxHashSet::default(), FxHashSet::default(), vec![self]);
        while let Some(module) = unvisited.pop() {
            if module.is_deferred() {
                return cx.throw_reference_error(format_args!(
                    "Cannot access the exports of '{}' before initialization",
                    module.name
                ));
            }
            if visited.insert(module.address()) {
                unvisited.extend(module.deferred.resolved.get());
                names.extend(module.data_in(cx).info.exports.iter().map(|(name, _)| name));
                unvisited.extend(module.info.star_exports.iter().map(|&request| module.get_dependency(request)));
            }
        }
        Ok(names)
    }

    /// Throws a SyntaxError if a name that this module imports or re-exports does not resolve. Calls `link` with the
    /// index and the resolution of each import.
    pub(super) fn check_imports(self, cx: &Context, mut link: impl FnMut(usize, Resolution)) -> Completion<()> {
        for (_, export) in &self.info.exports {
            if let Export::Indirect(binding) = export {
                self.require_import(cx, binding)?;
            }
        }
        for (index, import) in self.info.imports.iter().enumerate() {
            link(index, self.require_import(cx, import)?);
        }
        Ok(())
    }

    /// Returns a resolution that is `Found` or `Deferred`.
    fn require_import(self, cx: &Context, binding: &ImportedBinding) -> Completion<Resolution> {
        let problem = match self.resolve_import(cx, binding, &mut ResolveSet::default())? {
            found @ Resolution::Found(_) => return Ok(found),
            deferred @ Resolution::Deferred(_) => {
                self.has_unchecked_imports.set(true);
                return Ok(deferred);
            }
            Resolution::Missing => "does not provide an export named",
            Resolution::Ambiguous => "contains conflicting star exports for name",
        };
        let (specifier, name) =
            (&self.info.requests[binding.request.0 as usize].specifier, binding.name.clone().unwrap_or_default());
        let message = format!("The requested module '{specifier}' {problem} '{name}'");
        match self.code {
            Some(code) => cx.throw_syntax_error_at(&message, &code.template().source, binding.offset),
            None => cx.throw_syntax_error(message),
        }
    }
}

/// Links modules whose dependencies are all loaded. If this fails, none of them counts as linked.
pub(super) fn link_modules(cx: &Context, modules: &[Boxed<Module>]) -> Completion<()> {
    for &module in modules.iter().rev() {
        module.check_imports(cx, |index, resolution| match resolution {
            Resolution::Found(cell) => module.cells.set(index, cell.into()),
            Resolution::Deferred(source) => {
                module.cells.set(index, source.create_placeholder(cx, module, index).into())
            }
            Resolution::Missing | Resolution::Ambiguous => {}
        })?;
    }
    for (module, code) in modules.iter().filter_map(|&module| Some((module, module.code?))) {
        let frame = Function::new(cx, code, Value::UNDEFINED).object().call(cx, Value::UNDEFINED, &[module.into()])?;
        module.frame.set(module, Some(downcast_operand(frame)));
    }
    modules.iter().for_each(|module| module.status.set(Status::Linked));
    Ok(())
}
