//! The runtime functions that evaluate literals, and define methods and classes.

use propfan_bytecode::{ArrayElement, Site, Text};

use super::{SiteRef, downcast_operand};
use crate::{Array, Attributes, CellKind, Completion, Context, Descriptor, Intrinsic, JsString, Object, PropertyKey};
use crate::{ShapeFlags, StringBuilder, Symbol, Value, names};

pub(crate) const THIS_BEFORE_SUPER: &str =
    "Must call super constructor in derived class before accessing 'this' or returning from derived constructor";

pub(super) fn new_constant_array(cx: &Context, site: SiteRef) -> Completion {
    let Site::Array(elements) = site.data() else { unreachable!("the compiler pairs sites with their functions") };
    let original: Array = downcast_operand(site.get_or_init(|| {
        let array = Array::new(cx);
        for element in elements {
            let value = match element {
                ArrayElement::Number(number) => Value::number(*number),
                ArrayElement::String(text) => JsString::intern_units(cx, text.into()).into(),
                ArrayElement::Literal(literal) => Value::literal(*literal),
            };
            array.push(cx, value)?;
        }
        Ok(array.into())
    })?);
    let copy = Array::new(cx);
    copy.append(cx, original, 0..original.len())?;
    Ok(copy.into())
}

/// <https://tc39.es/ecma262/#sec-gettemplateobject>
pub(super) fn get_template_object(cx: &Context, site: SiteRef) -> Completion {
    let Site::Template(pieces) = site.data() else { unreachable!("the compiler pairs sites with their functions") };
    site.get_or_init(|| {
        let (cooked, raw) = (Array::new(cx), Array::new(cx));
        let string = |text: &Text| Value::from(JsString::from_units(cx, text.into()));
        for piece in pieces {
            cooked.push(cx, piece.cooked.as_ref().map(string).unwrap_or_default())?;
            raw.push(cx, string(&piece.raw))?;
        }
        raw.set_integrity_level(cx, true)?;
        cooked.initialize_property(cx, names::raw, raw.into(), Attributes::NONE);
        cooked.set_integrity_level(cx, true)?;
        Ok(cooked.into())
    })
}

/// Whether `object` is ordinary and has only data fields with the default attributes, so that reading them runs no
/// script.
fn has_only_default_data_fields(object: Object) -> bool {
    object.kind() == CellKind::Object && object.shape().flags() == ShapeFlags::NONE
}

pub(super) fn clone_object(cx: &Context, source: Value) -> Completion<Object> {
    let is_like_literal =
        |&it: &Object| has_only_default_data_fields(it) && it.prototype() == Some(cx.prototype(Intrinsic::Object));
    if let Some(source) = source.as_object().filter(is_like_literal) {
        return Ok(source.duplicate(cx));
    }
    let clone = Object::new(cx);
    copy_data_properties(cx, clone, source, None).map(|()| clone)
}

/// <https://tc39.es/ecma262/#sec-copydataproperties>. No script has seen `target` yet.
pub(super) fn copy_data_properties(
    cx: &Context,
    target: Object,
    source: Value,
    excluded: Option<Array>,
) -> Completion<()> {
    if source.is_nullish() {
        return Ok(());
    }
    let source = source.to_object(cx)?;
    let mut skipped = crate::List::new();
    for index in 0..excluded.map_or(0, Array::len) {
        skipped.push(cx, excluded.and_then(|keys| keys.element(index)).unwrap_or_default().to_property_key(cx)?)?;
    }
    skipped.reorder(|keys| keys.sort_unstable_by_key(|key| key.bits()));
    let is_included = |key: &PropertyKey| skipped.binary_search_by_key(&key.bits(), |key| key.bits()).is_err();
    if has_only_default_data_fields(source) {
        for field in source.shape().fields() {
            if let Some(key) = field.key().filter(is_included) {
                // SAFETY: `field` belongs to the shape of `source`, which no script can change during this loop.
                target.initialize_property(cx, key, unsafe { source.read_slot(field.slot()) }, Attributes::ALL);
            }
        }
        return Ok(());
    }
    for &key in source.own_keys(cx)?.iter().filter(|key| is_included(key)) {
        cx.poll()?;
        if source.get_own_property(cx, key)?.is_some_and(|property| property.is_enumerable()) {
            target.create_data_property(cx, key, source.get(cx, key)?)?;
        }
    }
    Ok(())
}

/// <https://tc39.es/ecma262/#sec-setfunctionname>
pub(super) fn set_function_name(
    cx: &Context,
    function: Object,
    key: PropertyKey,
    prefix: Option<JsString>,
) -> Completion<()> {
    let mut name = StringBuilder::new(cx);
    if let Some(prefix) = prefix {
        name.push_string(prefix)?;
    }
    match key.as_symbol().map(Symbol::description) {
        None => name.push_string(downcast_operand(key.to_value(cx)))?,
        Some(None) => {}
        Some(Some(description)) => {
            name.push_str("[")?;
            name.push_string(description)?;
            name.push_str("]")?;
        }
    }
    function.initialize_property(cx, names::name, name.finish()?.into(), Attributes::CONFIGURABLE);
    Ok(())
}

pub(super) fn define_method(cx: &Context, object: Object, key: PropertyKey, function: Value) -> Completion<()> {
    object.define_property(cx, key, &Descriptor::data(function, Attributes::NON_ENUMERABLE))
}

pub(super) fn define_accessor(
    cx: &Context,
    object: Object,
    key: PropertyKey,
    get: Option<Value>,
    set: Option<Value>,
    enumerable: Value,
) -> Completion<()> {
    let descriptor =
        Descriptor { get, set, enumerable: enumerable.as_boolean(), configurable: Some(true), ..Descriptor::default() };
    object.define_property(cx, key, &descriptor)
}

/// <https://tc39.es/ecma262/#sec-runtime-semantics-classdefinitionevaluation>
pub(super) fn define_class(cx: &Context, constructor: Object, heritage: Value) -> Completion<Object> {
    let parent = if heritage.is_hole() {
        Some(cx.prototype(Intrinsic::Object))
    } else if heritage.is_null() {
        None
    } else if !heritage.is_constructor() {
        return cx.throw_type_error(format_args!(
            "Class extends value {} is not a constructor or null",
            heritage.describe()
        ));
    } else {
        let parent = heritage.get(cx, names::prototype)?;
        if !parent.is_object() && !parent.is_null() {
            return cx.throw_type_error(format_args!(
                "Class extends value does not have valid prototype property {}",
                parent.describe()
            ));
        }
        constructor.ordinary_set_prototype_of(cx, heritage.as_object());
        parent.as_object()
    };
    let prototype = Object::with_prototype(cx, parent);
    // The prototype would become a dictionary with its first instance, so its methods need no shapes.
    prototype.make_dictionary(cx, 4);
    prototype.initialize_property(cx, names::constructor, constructor.into(), Attributes::NON_ENUMERABLE);
    constructor.initialize_property(cx, names::prototype, prototype.into(), Attributes::NONE);
    Ok(prototype)
}

/// Throws for a derived constructor's invalid result. In the specification the constructor has already returned, so the
/// error belongs to its caller's realm.
pub(super) fn throw_bad_derived_result(cx: &Context, result: Value) -> Completion {
    let (kind, message) = if result.is_hole() {
        (Intrinsic::ReferenceError, THIS_BEFORE_SUPER)
    } else {
        (Intrinsic::TypeError, "Derived constructors may only return object or undefined")
    };
    let mut is_caller = false;
    let realm = cx.find_activation(|activation| {
        let realm = activation.realm()?;
        std::mem::replace(&mut is_caller, true).then_some(realm)
    });
    let prototype = realm.unwrap_or_else(|| cx.realm()).prototype(cx, kind);
    let error = Object::new_error(cx, prototype, Some(JsString::new(cx, message)));
    error.capture_stack(cx, None);
    cx.throw(error.into())
}

pub(super) fn has_private(cx: &Context, object: Value, name: Symbol) -> Completion<bool> {
    let key = PropertyKey::from(name);
    match object.as_object() {
        Some(object) => Ok(object.ordinary_get_own_property(cx, key).is_some()),
        None => {
            cx.throw_type_error(format_args!("Cannot use 'in' operator to search for '{key}' in {}", object.describe()))
        }
    }
}
