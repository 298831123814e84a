//! `Object` and its prototype: <https://tc39.es/ecma262/#sec-object-objects>.

use propfan_vm::bytecode::StoreMode;
use propfan_vm::cache::set_cached;
use propfan_vm::{
    Accessor, Args, Array, Builtin, BuiltinId, CellKind, Class, Completion, Context, Descriptor, Intrinsic, JsString,
    List, Member, Object, Property, PropertyKey, ShapeFlags, StringBuilder, Unpacked, Value, Wrapper, names, symbols,
};

pub(crate) static OBJECT: Class = Class {
    constructor: Some(
        Builtin::with_own_entry("Object", 1, construct).into_constructor().with_id(BuiltinId::ObjectConstructor),
    ),
    statics: &[
        Member::method_with_own_entry("assign", 2, assign),
        Member::method("getOwnPropertyDescriptor", 2, |cx, args| {
            get_own_descriptor(cx, args.get(0).to_object(cx)?, args.get(1))
        }),
        Member::method("getOwnPropertyDescriptors", 1, get_own_descriptors),
        Member::method("getOwnPropertyNames", 1, |cx, args| get_own_keys(cx, args.get(0).to_object(cx)?, true, false)),
        Member::method("getOwnPropertySymbols", 1, |cx, args| {
            get_own_keys(cx, args.get(0).to_object(cx)?, false, true)
        }),
        Member::method_with_id(BuiltinId::ObjectHasOwn, "hasOwn", 2, |cx, args| {
            args.get(0).to_object(cx)?.has_own_property(cx, args.get(1).to_property_key(cx)?).map(Value::from)
        }),
        Member::method_with_id(BuiltinId::ObjectIs, "is", 2, |cx, args| {
            Ok(args.get(0).same_value(cx, args.get(1)).into())
        }),
        Member::method("preventExtensions", 1, |cx, args| {
            restrict_object(cx, args, "prevent extensions", |object| object.prevent_extensions(cx))
        }),
        Member::method("seal", 1, |cx, args| {
            restrict_object(cx, args, "seal", |object| object.set_integrity_level(cx, false))
        }),
        Member::method_with_id(BuiltinId::ObjectCreate, "create", 2, create),
        Member::method("defineProperties", 2, |cx, args| {
            define_properties(cx, require_target(cx, args, "Object")?, args.get(1))
        }),
        Member::method("defineProperty", 3, define_property),
        Member::method("freeze", 1, |cx, args| {
            restrict_object(cx, args, "freeze", |object| object.set_integrity_level(cx, true))
        }),
        Member::method_with_own_entry("getPrototypeOf", 1, |cx, args| {
            get_prototype_value(cx, args.get(0).to_object(cx)?)
        }),
        Member::method("setPrototypeOf", 2, set_prototype_of),
        Member::method("isExtensible", 1, |cx, args| {
            args.get(0).as_object().map_or(Ok(false), |object| object.is_extensible(cx)).map(Value::from)
        }),
        Member::method("isFrozen", 1, |cx, args| {
            test_integrity_level(cx, args, |it| !it.is_configurable() && !it.is_writable())
        }),
        Member::method("isSealed", 1, |cx, args| test_integrity_level(cx, args, |it| !it.is_configurable())),
        Member::method_with_own_entry("keys", 1, keys),
        Member::method("entries", 1, |cx, args| collect_entries(cx, args, |key, value| create_entry(cx, key, value))),
        Member::method("fromEntries", 1, from_entries),
        Member::method("values", 1, |cx, args| collect_entries(cx, args, |_, value| value)),
        Member::method("groupBy", 2, group_by),
    ],
    members: &[
        Member::method("__defineGetter__", 2, |cx, args| {
            define_accessor(cx, args, Descriptor { get: Some(args.get(1)), ..Descriptor::default() })
        }),
        Member::method("__defineSetter__", 2, |cx, args| {
            define_accessor(cx, args, Descriptor { set: Some(args.get(1)), ..Descriptor::default() })
        }),
        Member::method_with_id(BuiltinId::HasOwnProperty, "hasOwnProperty", 1, |cx, args| {
            Ok(get_own_property_of_this(cx, args)?.is_some().into())
        }),
        Member::method("__lookupGetter__", 1, |cx, args| look_up_accessor(cx, args, Accessor::getter)),
        Member::method("__lookupSetter__", 1, |cx, args| look_up_accessor(cx, args, Accessor::setter)),
        Member::method_with_own_entry("isPrototypeOf", 1, |cx, args| {
            let Some(object) = args.get(0).as_object() else { return Ok(Value::FALSE) };
            object.inherits_from(cx, args.this.to_object(cx)?).map(Value::from)
        }),
        Member::method("propertyIsEnumerable", 1, |cx, args| {
            Ok(get_own_property_of_this(cx, args)?.is_some_and(Property::is_enumerable).into())
        }),
        Member::method_with_own_entry("toString", 0, |cx, args| to_string(cx, args.this)),
        Member::method("valueOf", 0, |cx, args| args.this.to_object(cx).map(Value::from)),
        Member::Accessor {
            get: Builtin::new("get __proto__", 0, |cx, args| get_prototype_value(cx, args.this.to_object(cx)?)),
            set: Some(Builtin::new("set __proto__", 1, set_proto)),
        },
        Member::method("toLocaleString", 0, |cx, args| args.this.invoke(cx, names::toString, &[])),
    ],
    ..Class::EMPTY
};

fn construct(cx: &Context, args: &Args) -> Completion {
    Ok(if !args.new_target.is_undefined() && args.new_target != args.callee.into() {
        Object::with_prototype(cx, Some(args.prototype_for_new(cx, Intrinsic::Object)?))
    } else if args.get(0).is_nullish() {
        Object::new(cx)
    } else {
        args.get(0).to_object(cx)?
    }
    .into())
}

/// Returns the first argument, and throws if it is not an object. `namespace` is part of the message.
#[inline]
pub(crate) fn require_target(cx: &Context, args: &Args, namespace: &str) -> Completion<Object> {
    let throw_non_object =
        || cx.throw_type_error(format_args!("{namespace}.{} called on non-object", args.callee.function_name()));
    args.get(0).as_object().map_or_else(throw_non_object, Ok)
}

#[inline]
pub(crate) fn as_prototype(cx: &Context, value: Value) -> Completion<Option<Object>> {
    if value.is_object() || value.is_null() {
        return Ok(value.as_object());
    }
    cx.throw_type_error(format_args!("Object prototype may only be an Object or null: {}", value.describe()))
}

pub(crate) fn get_prototype_value(cx: &Context, object: Object) -> Completion {
    Ok(object.get_prototype_of(cx)?.map_or(Value::NULL, Value::from))
}

pub(crate) fn get_own_descriptor(cx: &Context, object: Object, key: Value) -> Completion {
    let property = object.get_own_property(cx, key.to_property_key(cx)?)?;
    Ok(property.map(|property| Descriptor::from(property).to_object(cx).into()).unwrap_or_default())
}

fn create_key_array(cx: &Context, keys: &[PropertyKey], predicate: impl Fn(PropertyKey) -> bool) -> Completion {
    let array = Array::new(cx);
    array.reserve(cx, keys.iter().filter(|&&key| predicate(key)).count())?;
    keys.iter()
        .filter(|&&key| predicate(key))
        .try_for_each(|key| cx.poll().and_then(|()| array.push(cx, key.to_value(cx))))?;
    Ok(array.into())
}

/// Returns an array of the own keys of `object`. `strings` and `symbols` select which kinds to include.
pub(crate) fn get_own_keys(cx: &Context, object: Object, strings: bool, symbols: bool) -> Completion {
    match object.shape().own_keys_if_all_enumerable(cx)? {
        Some(keys) => Ok(Array::from_fn(cx, if strings { keys.len() } else { 0 }, |index| keys.key(index)).into()),
        None => create_key_array(cx, &object.own_keys(cx)?, |key| if key.is_symbol() { symbols } else { strings }),
    }
}

/// <https://tc39.es/ecma262/#sec-object.keys>
fn keys(cx: &Context, args: &Args) -> Completion {
    let object = args.get(0).to_object(cx)?;
    match object.shape().own_enumerable_keys(cx)? {
        Some(keys) => Ok(Array::from_fn(cx, keys.len(), |index| keys.key(index)).into()),
        None => create_key_array(cx, &object.enumerable_keys(cx)?, |_| true),
    }
}

/// `Object.entries` and `Object.values`: `make_item` maps each key and value to an element.
fn collect_entries(cx: &Context, args: &Args, make_item: impl Fn(Value, Value) -> Value) -> Completion {
    let object = args.get(0).to_object(cx)?;
    if !object.shape().has(ShapeFlags::SPECIAL_PROPERTIES)
        && let Some(keys) = object.shape().own_enumerable_keys(cx)?
    {
        let entry = |index| make_item(keys.key(index), keys.value(object, index).unwrap_or_default());
        return Ok(Array::with_fields(cx, cx.realm().array_shape(cx), [], keys.len(), entry).into());
    }
    let array = Array::new(cx);
    array.reserve(cx, object.shape().property_count())?;
    object.for_each_entry(cx, false, |key, value| array.push(cx, make_item(key.to_value(cx), value)))?;
    Ok(array.into())
}

/// <https://tc39.es/ecma262/#sec-object.assign>
fn assign(cx: &Context, args: &Args) -> Completion {
    let target = args.get(0).to_object(cx)?;
    for source in args.rest(1).iter().filter(|source| !source.is_nullish()) {
        let source = source.to_object(cx)?;
        if !target.assign_to_empty(cx, source) {
            source
                .for_each_entry(cx, true, |key, value| set_cached(cx, target.into(), key, value, StoreMode::Strict))?;
        }
    }
    Ok(target.into())
}

/// Creates the array `[key, value]`.
#[inline(always)]
pub(crate) fn create_entry(cx: &Context, key: Value, value: Value) -> Value {
    Array::from_fn(cx, 2, |index| [key, value][index]).into()
}

/// Reads the key and the value from `entry`, an item of an iterable of entries.
pub(crate) fn get_key_and_value(cx: &Context, entry: Value) -> Completion<(Value, Value)> {
    let Some(entry) = entry.as_object() else {
        return cx.throw_type_error(format_args!("Iterator value {} is not an entry object", entry.describe()));
    };
    Ok((entry.get_at(cx, 0)?, entry.get_at(cx, 1)?))
}

/// <https://tc39.es/ecma262/#sec-object.fromentries>
fn from_entries(cx: &Context, args: &Args) -> Completion {
    let object = Object::new(cx).into();
    args.get(0).for_each_iterated(cx, |entry| {
        let (key, value) = get_key_and_value(cx, entry)?;
        set_cached(cx, object, key.to_property_key(cx)?, value, StoreMode::Define)
    })?;
    Ok(object)
}

/// <https://tc39.es/ecma262/#sec-groupby>. `group_for` returns the group array for the callback's result, creating it
/// if needed.
pub(crate) fn group_items(
    cx: &Context,
    args: &Args,
    mut group_for: impl FnMut(Value) -> Completion<Array>,
) -> Completion<()> {
    let (callback, mut index) = (args.get(1).require_callable(cx)?, 0u64);
    args.get(0).for_each_iterated(cx, |item| {
        let key = callback.call(cx, Value::UNDEFINED, &[item, index.into()])?;
        index += 1;
        group_for(key)?.push(cx, item)
    })
}

fn group_by(cx: &Context, args: &Args) -> Completion {
    let groups = Object::with_prototype(cx, None);
    group_items(cx, args, |key| {
        let key = key.to_property_key(cx)?;
        if let Some(group) = groups.get(cx, key)?.as_array() {
            return Ok(group);
        }
        let group = Array::new(cx);
        groups.create_data_property(cx, key, group.into()).map(|()| group)
    })?;
    Ok(groups.into())
}

fn get_own_descriptors(cx: &Context, args: &Args) -> Completion {
    let (object, descriptors) = (args.get(0).to_object(cx)?, Object::new(cx));
    for &key in object.own_keys(cx)?.iter() {
        cx.poll()?;
        if let Some(property) = object.get_own_property(cx, key)? {
            descriptors.create_data_property(cx, key, Descriptor::from(property).to_object(cx).into())?;
        }
    }
    Ok(descriptors.into())
}

/// <https://tc39.es/ecma262/#sec-object.create>
fn create(cx: &Context, args: &Args) -> Completion {
    let object = Object::with_prototype(cx, as_prototype(cx, args.get(0))?);
    args.get(1).defined().map_or(Ok(object.into()), |properties| define_properties(cx, object, properties))
}

/// <https://tc39.es/ecma262/#sec-object.defineproperty>
fn define_property(cx: &Context, args: &Args) -> Completion {
    let (object, key) = (require_target(cx, args, "Object")?, args.get(1).to_property_key(cx)?);
    object.define_property(cx, key, &Descriptor::from_value(cx, args.get(2))?).map(|()| object.into())
}

fn define_properties(cx: &Context, object: Object, properties: Value) -> Completion {
    // `descriptors` is not traced, so `roots` keeps its keys, values and accessors alive.
    let (mut descriptors, mut roots) = (Vec::new(), List::new());
    properties.to_object(cx)?.for_each_entry(cx, true, |key, value| {
        let descriptor = Descriptor::from_value(cx, value)?;
        roots.extend(cx, [key.to_value(cx), descriptor.value.or(descriptor.get).unwrap_or_default()])?;
        roots.push(cx, descriptor.set.unwrap_or_default())?;
        descriptors.push(descriptor);
        Ok(())
    })?;
    for (index, descriptor) in descriptors.iter().enumerate() {
        object.define_property(cx, roots[index * 3].to_property_key(cx)?, descriptor)?;
    }
    propfan_vm::keep_alive(&roots);
    Ok(object.into())
}

/// Applies `restrict` to the first argument if that is an object, and throws "Cannot `verb`" if it returns false.
fn restrict_object(
    cx: &Context,
    args: &Args,
    verb: &str,
    restrict: impl FnOnce(Object) -> Completion<bool>,
) -> Completion {
    if args.get(0).as_object().map_or(Ok(true), restrict)? {
        return Ok(args.get(0));
    }
    cx.throw_type_error(format_args!("Cannot {verb}"))
}

/// <https://tc39.es/ecma262/#sec-testintegritylevel>. `has_level` tests one property.
fn test_integrity_level(cx: &Context, args: &Args, has_level: fn(Property) -> bool) -> Completion {
    let Some(object) = args.get(0).as_object() else { return Ok(Value::TRUE) };
    if object.is_extensible(cx)? {
        return Ok(Value::FALSE);
    }
    if !object.shape().has(ShapeFlags::DICTIONARY.with(ShapeFlags::HAS_ELEMENTS).with(ShapeFlags::EXOTIC)) {
        let mut fields = object
            .shape()
            .fields_backwards()
            .filter(|field| !field.key().is_some_and(|property| property.is_private()));
        return Ok(fields.all(|field| has_level(Property::data(Value::UNDEFINED, field.attributes()))).into());
    }
    for &key in object.own_keys(cx)?.iter() {
        if !object.get_own_property(cx, key)?.is_none_or(has_level) {
            return Ok(Value::FALSE);
        }
    }
    Ok(Value::TRUE)
}

fn change_prototype(cx: &Context, value: Value, prototype: Option<Object>) -> Completion<()> {
    match value.as_object() {
        None if value.is_nullish() => cx.throw_type_error("Cannot set the prototype of null or undefined"),
        Some(object) if !object.set_prototype_of(cx, prototype)? => {
            cx.throw_type_error(if object.exotic().is_some() || !object.ordinary_is_extensible() {
                format!("{} is not extensible", value.describe())
            } else {
                "Cyclic __proto__ value".into()
            })
        }
        _ => Ok(()),
    }
}

/// <https://tc39.es/ecma262/#sec-object.setprototypeof>
fn set_prototype_of(cx: &Context, args: &Args) -> Completion {
    change_prototype(cx, args.get(0), as_prototype(cx, args.get(1))?).map(|()| args.get(0))
}

fn set_proto(cx: &Context, args: &Args) -> Completion {
    if args.this.is_nullish() || args.get(0).is_object() || args.get(0).is_null() {
        change_prototype(cx, args.this, args.get(0).as_object())?;
    }
    Ok(Value::UNDEFINED)
}

fn define_accessor(cx: &Context, args: &Args, component: Descriptor) -> Completion {
    let object = args.this.to_object(cx)?;
    args.get(1).require_callable(cx)?;
    let descriptor = Descriptor { enumerable: Some(true), configurable: Some(true), ..component };
    object.define_property(cx, args.get(0).to_property_key(cx)?, &descriptor).map(|()| Value::UNDEFINED)
}

fn look_up_accessor(cx: &Context, args: &Args, component: fn(Accessor) -> Value) -> Completion {
    let (mut next, key) = (Some(args.this.to_object(cx)?), args.get(0).to_property_key(cx)?);
    while let Some(object) = next {
        if let Some(property) = object.get_own_property(cx, key)? {
            return Ok(property.accessor().map(component).unwrap_or_default());
        }
        next = object.get_prototype_of(cx)?;
    }
    Ok(Value::UNDEFINED)
}

#[inline(always)]
fn get_own_property_of_this(cx: &Context, args: &Args) -> Completion<Option<Property>> {
    let key = args.get(0).to_property_key(cx)?;
    args.this.to_object(cx)?.get_own_property(cx, key)
}

/// <https://tc39.es/ecma262/#sec-object.prototype.tostring>
pub(crate) fn to_string(cx: &Context, value: Value) -> Completion {
    let builtin_tag = match (value.as_object(), Wrapper::unwrap(value).unpack()) {
        (_, Unpacked::Undefined) => return Ok(names::tag_undefined.to_value(cx)),
        (_, Unpacked::Null) => return Ok(names::tag_null.to_value(cx)),
        (_, Unpacked::Boolean(_)) => names::tag_boolean,
        (_, Unpacked::Number(_)) => names::tag_number,
        (_, Unpacked::String(_)) => names::tag_string,
        (None, _) => names::tag_object,
        (Some(object), _) => match (object.kind(), object.native_name()) {
            _ if object.is_array(cx)? => names::tag_array,
            _ if object.is_callable() => names::tag_function,
            (CellKind::Arguments, _) => names::tag_arguments,
            (_, Some("Error")) => names::tag_error,
            (_, Some("Date")) => names::tag_date,
            (_, Some("RegExp")) => names::tag_regexp,
            _ => names::tag_object,
        },
    };
    value
        .get(cx, symbols::toStringTag)?
        .as_string()
        .map_or(Ok(builtin_tag.to_value(cx)), |tag| format_object_tag(cx, tag))
}

fn format_object_tag(cx: &Context, tag: JsString) -> Completion {
    let mut text = StringBuilder::new(cx);
    text.push_str("[object ")?;
    text.push_string(tag)?;
    text.push_str("]")?;
    text.finish().map(Value::from)
}
