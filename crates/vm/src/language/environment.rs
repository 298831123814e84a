//! Variables that are properties: globals, the bindings of `with`, and what a sloppy `eval` declares.

use propfan_bytecode::{GlobalKind, Site};

use super::{SiteRef, downcast_operand};
use crate::cache::has_cached;
use crate::{Array, Attributes, Completion, Context, Descriptor, Object, Property, PropertyKey, Slots, Value, symbols};

fn is_global_lexical(cx: &Context, name: PropertyKey) -> bool {
    cx.realm().global_lexicals(cx).ordinary_get_own_property(cx, name).is_some()
}

fn variable_attributes(deletable: bool) -> Attributes {
    if deletable { Attributes::ALL } else { Attributes::ALL.without(Attributes::CONFIGURABLE) }
}

/// <https://tc39.es/ecma262/#sec-globaldeclarationinstantiation>: either every name is declared or none is.
pub(super) fn declare_globals(cx: &Context, site: SiteRef) -> Completion<()> {
    let Site::Globals(globals) = site.data() else { unreachable!("the compiler pairs sites with their functions") };
    let (global, lexicals) = (cx.global(), cx.realm().global_lexicals(cx));
    let names = || globals.names.iter().map(|(text, kind)| (PropertyKey::from_units(cx, text.into()), *kind));
    for (name, kind) in names().filter(|&(_, kind)| kind != GlobalKind::HoistedVar) {
        let is_lexical = matches!(kind, GlobalKind::Let | GlobalKind::Const);
        let is_restricted =
            is_lexical && global.get_own_property(cx, name)?.is_some_and(|property| !property.is_configurable());
        if is_restricted || is_global_lexical(cx, name) {
            return cx.throw_syntax_error(format_args!("Identifier '{name}' has already been declared"));
        }
    }
    for (name, kind) in names().filter(|(_, kind)| matches!(kind, GlobalKind::Var | GlobalKind::Function)) {
        let replaceable =
            |property: Property| property.is_configurable() || property.is_writable() && property.is_enumerable();
        let allowed = match global.get_own_property(cx, name)? {
            Some(existing) => kind == GlobalKind::Var || replaceable(existing),
            None => global.is_extensible(cx)?,
        };
        if !allowed {
            return cx.throw_type_error(format_args!("Cannot declare global binding '{name}'"));
        }
    }
    let variable = Descriptor::data(Value::UNDEFINED, variable_attributes(globals.deletable));
    for (name, kind) in names() {
        cx.poll()?;
        if matches!(kind, GlobalKind::Let | GlobalKind::Const) {
            let attributes = if kind == GlobalKind::Let { Attributes::WRITABLE } else { Attributes::NONE };
            lexicals.initialize_property(cx, name, Value::HOLE, attributes);
            global.invalidate_lookups(cx, name);
        } else if !is_global_lexical(cx, name) && !global.has_own_property(cx, name)? {
            global.define_own_property(cx, name, &variable)?;
        }
    }
    Ok(())
}

/// <https://tc39.es/ecma262/#sec-createglobalfunctionbinding>
pub(super) fn initialize_global_function(
    cx: &Context,
    name: PropertyKey,
    function: Value,
    deletable: bool,
) -> Completion<()> {
    let descriptor = match cx.global().get_own_property(cx, name)? {
        Some(existing) if !existing.is_configurable() => Descriptor { value: Some(function), ..Descriptor::default() },
        _ => Descriptor::data(function, variable_attributes(deletable)),
    };
    cx.global().define_property(cx, name, &descriptor)
}

pub(super) fn initialize_global_lexical(cx: &Context, name: PropertyKey, value: Value) {
    if let Some(cell) = cx.realm().global_lexicals(cx).own_cell(cx, name) {
        cell.set(cx, value);
    }
}

pub(super) fn set_hoisted_global(cx: &Context, name: PropertyKey, function: Value) -> Completion<()> {
    if !is_global_lexical(cx, name) {
        cx.global().try_set(cx, name, function, cx.global().into())?;
    }
    Ok(())
}

pub(super) fn delete_global(cx: &Context, name: PropertyKey) -> Completion<bool> {
    Ok(!is_global_lexical(cx, name) && cx.global().try_delete(cx, name)?)
}

pub(super) fn declare_variable(cx: &Context, variables: Object, name: PropertyKey) -> Completion<()> {
    if variables.has_own_property(cx, name)? {
        Ok(())
    } else {
        variables.create_data_property(cx, name, Value::UNDEFINED)
    }
}

/// <https://tc39.es/ecma262/#sec-object-environment-records-hasbinding-n>
pub(super) fn has_with_binding(cx: &Context, object: Object, name: PropertyKey) -> Completion<bool> {
    if !has_cached(cx, object, name)? {
        return Ok(false);
    }
    let unscopables = Value::from(object).get(cx, symbols::unscopables)?;
    Ok(!(unscopables.is_object() && unscopables.get(cx, name)?.to_boolean()))
}

/// Whether `object` still has `name`, which a script may have deleted since the binding was resolved. In `strict` code,
/// a missing property throws.
fn check_binding_exists(cx: &Context, object: Object, name: PropertyKey, strict: bool) -> Completion<bool> {
    let exists = has_cached(cx, object, name)?;
    if strict && !exists { cx.throw_reference_error(format_args!("{name} is not defined")) } else { Ok(exists) }
}

pub(super) fn get_with_binding(cx: &Context, object: Object, name: PropertyKey, strict: bool) -> Completion {
    if check_binding_exists(cx, object, name, strict)? {
        Value::from(object).get(cx, name)
    } else {
        Ok(Value::UNDEFINED)
    }
}

pub(super) fn set_with_binding(
    cx: &Context,
    object: Object,
    name: PropertyKey,
    value: Value,
    strict: bool,
) -> Completion<()> {
    check_binding_exists(cx, object, name, strict)?;
    if strict { object.set(cx, name, value) } else { object.try_set(cx, name, value, object.into()).map(drop) }
}

pub(super) fn map_arguments(cx: &Context, site: SiteRef, scope: Slots, arguments: Array) -> Completion {
    let Site::Parameters { slots, .. } = site.data() else {
        unreachable!("the compiler pairs sites with their functions")
    };
    let map = site.get_or_init(|| {
        let position = |slot: &Option<_>| slot.map_or(Value::UNDEFINED, |slot| Slots::scope_index(slot).into());
        Ok(Slots::from_slice(cx, &slots.iter().map(position).collect::<Vec<_>>()).into())
    })?;
    arguments.map_parameters(cx, scope, downcast_operand(map));
    Ok(arguments.into())
}
