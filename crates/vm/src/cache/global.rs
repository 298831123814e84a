//! Inline caches for global variables. A site's first case holds the variable's cell, if it is a data property.

use super::{AccessCase, AccessKind, PropertySite};
use crate::{Completion, Context, PropertyCell, Realm, ShapeId, Value};

impl PropertySite {
    /// The variable's cell, if the site has cached one that is still valid.
    #[inline(always)]
    pub fn global_cell(&self) -> Option<PropertyCell> {
        self.first.get().cell.filter(|cell| cell.is_valid())
    }

    /// Finds the variable's own cell, lexical bindings first, and caches it if it is `usable`.
    fn find_global(
        &self,
        cx: &Context,
        realm: Realm,
        usable: fn(crate::Property) -> bool,
    ) -> Completion<Option<PropertyCell>> {
        self.first.set(AccessCase::new(ShapeId::NULLISH, AccessKind::Generic));
        let lexical = realm.global_lexicals(cx).own_cell(cx, self.name());
        if lexical.is_some_and(|cell| !cell.is_valid()) {
            return cx.throw_reference_error(format_args!("Cannot access '{}' before initialization", self.name()));
        }
        let cell = lexical.or_else(|| realm.global(cx).own_cell(cx, self.name()));
        let cell = cell.filter(|cell| cell.property().is_some_and(usable));
        if lexical.is_some() && cell.is_none() {
            return cx.throw_type_error("Assignment to constant variable.");
        }
        self.first.set(AccessCase::for_cell(ShapeId::NULLISH, cell));
        Ok(cell)
    }

    fn throw_not_defined<T>(&self, cx: &Context) -> Completion<T> {
        cx.throw_reference_error(format_args!("{} is not defined", self.name()))
    }

    /// The slow path of a global load. With `or_undefined`, as for `typeof`, a missing variable does not throw.
    #[inline(never)]
    pub(crate) fn get_global(&self, cx: &Context, realm: Realm, or_undefined: bool) -> Completion {
        if let Some(cell) = self.find_global(cx, realm, |property| property.accessor().is_none())? {
            return Ok(cell.get());
        }
        match realm.global(cx).has_property(cx, self.name())? {
            true => realm.global(cx).get(cx, self.name()),
            false if or_undefined => Ok(Value::UNDEFINED),
            false => self.throw_not_defined(cx),
        }
    }

    /// The slow path of a global store.
    #[inline(never)]
    pub(crate) fn set_global(&self, cx: &Context, realm: Realm, value: Value, strict: bool) -> Completion<()> {
        if let Some(cell) = self.find_global(cx, realm, crate::Property::is_writable)? {
            cell.set(cx, value);
            return Ok(());
        }
        let global = realm.global(cx);
        match strict {
            true if !global.has_property(cx, self.name())? => self.throw_not_defined(cx),
            true => global.set(cx, self.name(), value),
            false => global.try_set(cx, self.name(), value, global.into()).map(drop),
        }
    }
}
