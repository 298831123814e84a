//! Module namespace objects. <https://tc39.es/ecma262/#sec-module-namespace-exotic-objects>

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use super::Module;
use super::link::Resolution;
use crate::language::downcast_operand;
use crate::{Attributes, Boxed, Completion, Context, Descriptor, Exotic, Handle, JsString, List, Managed, Native};
use crate::{NativeData, Object, Property, PropertyCell, PropertyKey, Trace, Units, Value, symbols};

#[derive(Trace)]
struct Exports {
    /// In the order of their code units.
    keys: List<PropertyKey>,
    /// The modules keep the cells alive.
    #[unsafe_untraced("`keys` keeps the keys alive, and the modules their cells")]
    cells: FxHashMap<PropertyKey, PropertyCell>,
}

#[derive(Trace)]
struct Namespace {
    module: Boxed<Module>,
    /// Resolved on first use, since namespaces can export each other.
    exports: OnceCell<Exports>,
}

impl Managed for Namespace {}

impl NativeData for Namespace {
    const NAME: &'static str = "Module";
    const EXOTIC: Option<&'static dyn Exotic> = Some(&NamespaceMethods);
}

impl Boxed<Module> {
    /// The cell that holds the module's namespace object.
    pub(super) fn get_namespace_cell(self, cx: &Context) -> PropertyCell {
        self.namespace.get().unwrap_or_else(|| {
            let object = Native::new(cx, None, Namespace { module: self, exports: OnceCell::new() }).object();
            object.initialize_property(
                cx,
                symbols::toStringTag,
                JsString::new(cx, Namespace::NAME).into(),
                Attributes::NONE,
            );
            object.add_flags(cx, crate::ShapeFlags::NOT_EXTENSIBLE);
            let cell = PropertyCell::new(cx, object.into());
            self.namespace.set(self, Some(cell));
            cell
        })
    }
}

fn get_exports(cx: &Context, object: Object) -> Completion<&Exports> {
    let namespace: Native<Namespace> = downcast_operand(object.into());
    if let Some(exports) = namespace.data_in(cx).exports.get() {
        return Ok(exports);
    }
    let mut names: Vec<_> = namespace.module.exported_names(cx)?.into_iter().collect();
    names.sort_unstable_by_key(|&name| Units::from(name));
    let mut exports = Exports { keys: List::new(), cells: FxHashMap::default() };
    for name in names {
        if let Resolution::Found(cell) = namespace.module.resolve_export(cx, name, &mut Default::default())? {
            let key = PropertyKey::from_units(cx, name.into());
            exports.keys.push(cx, key)?;
            exports.cells.insert(key, cell);
        }
    }
    namespace.write_barrier();
    Ok(namespace.data_in(cx).exports.get_or_init(|| exports))
}

struct NamespaceMethods;

impl Exotic for NamespaceMethods {
    fn intercepts(&self, _: &Context, _: Object, key: PropertyKey) -> bool {
        !key.is_symbol()
    }

    fn get_own_property(&self, cx: &Context, object: Object, key: PropertyKey) -> Completion<Option<Property>> {
        let Some(cell) = get_exports(cx, object)?.cells.get(&key) else { return Ok(None) };
        match cell.get().non_hole() {
            Some(value) => Ok(Some(Property::data(value, Attributes::ALL.without(Attributes::CONFIGURABLE)))),
            None => cx.throw_reference_error(format_args!("Cannot access '{key}' before initialization")),
        }
    }

    fn define_own_property(
        &self,
        cx: &Context,
        object: Object,
        key: PropertyKey,
        new: &Descriptor,
    ) -> Completion<bool> {
        let Some(current) = self.get_own_property(cx, object, key)? else { return Ok(false) };
        let keeps_value = new.value.is_none_or(|value| value.same_value(cx, current.value));
        Ok(keeps_value && new.writable != Some(false) && new.is_compatible(cx, false, Some(current)))
    }

    fn has_property(&self, cx: &Context, object: Object, key: PropertyKey) -> Completion<bool> {
        Ok(get_exports(cx, object)?.cells.contains_key(&key))
    }

    fn set(&self, _: &Context, _: Object, _: PropertyKey, _: Value, _: Value) -> Completion<bool> {
        Ok(false)
    }

    fn delete(&self, cx: &Context, object: Object, key: PropertyKey) -> Completion<bool> {
        Ok(!self.has_property(cx, object, key)?)
    }

    fn own_keys(&self, cx: &Context, object: Object) -> Completion<List<PropertyKey>> {
        let mut keys = List::new();
        keys.extend(cx, get_exports(cx, object)?.keys.iter().copied().chain([symbols::toStringTag]))?;
        Ok(keys)
    }
}
