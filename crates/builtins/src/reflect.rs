//! The `Reflect` namespace: <https://tc39.es/ecma262/#sec-reflect-object>.

use propfan_vm::cache::{get_cached_from, has_cached};
use propfan_vm::{Args, BuiltinId, Class, Completion, Context, Descriptor, Member, Object, PropertyKey, Value};

use super::object::{self, as_prototype, get_own_descriptor, get_own_keys, get_prototype_value};

pub(crate) static REFLECT: Class = Class {
    members: &[
        Member::method("defineProperty", 3, |cx, args| {
            let (object, key) = get_target_and_key(cx, args)?;
            object.define_own_property(cx, key, &Descriptor::from_value(cx, args.get(2))?).map(Value::from)
        }),
        Member::method("deleteProperty", 2, |cx, args| {
            get_target_and_key(cx, args).and_then(|(object, key)| object.try_delete(cx, key)).map(Value::from)
        }),
        Member::method_with_id(BuiltinId::ReflectApply, "apply", 3, |cx, args| {
            let function = args.get(0).require_callable(cx)?;
            args.get(2).with_list(cx, |list| function.call(cx, args.get(1), list))
        }),
        Member::method("construct", 2, |cx, args| {
            let (target, new_target) =
                (args.get(0).require_constructor(cx)?, get_argument_or_target(args, 2).require_constructor(cx)?);
            args.get(1).with_list(cx, |list| target.construct_as(cx, list, new_target).map(Value::from))
        }),
        Member::method_with_own_entry("get", 2, |cx, args| {
            get_target_and_key(cx, args)
                .and_then(|(object, key)| get_cached_from(cx, object.into(), key, get_argument_or_target(args, 2)))
        }),
        Member::method("getOwnPropertyDescriptor", 2, |cx, args| {
            get_own_descriptor(cx, require_target(cx, args)?, args.get(1))
        }),
        Member::method("getPrototypeOf", 1, |cx, args| get_prototype_value(cx, require_target(cx, args)?)),
        Member::method_with_own_entry("has", 2, |cx, args| {
            get_target_and_key(cx, args).and_then(|(object, key)| has_cached(cx, object, key)).map(Value::from)
        }),
        Member::method("isExtensible", 1, |cx, args| require_target(cx, args)?.is_extensible(cx).map(Value::from)),
        Member::method("ownKeys", 1, |cx, args| get_own_keys(cx, require_target(cx, args)?, true, true)),
        Member::method("preventExtensions", 1, |cx, args| {
            require_target(cx, args)?.prevent_extensions(cx).map(Value::from)
        }),
        Member::method("set", 3, |cx, args| {
            let (object, key) = get_target_and_key(cx, args)?;
            object.try_set(cx, key, args.get(2), get_argument_or_target(args, 3)).map(Value::from)
        }),
        Member::method("setPrototypeOf", 2, |cx, args| {
            require_target(cx, args)?.set_prototype_of(cx, as_prototype(cx, args.get(1))?).map(Value::from)
        }),
        Member::ToStringTag("Reflect"),
    ],
    ..Class::EMPTY
};

fn require_target(cx: &Context, args: &Args) -> Completion<Object> {
    object::require_target(cx, args, "Reflect")
}

#[inline]
fn get_target_and_key(cx: &Context, args: &Args) -> Completion<(Object, PropertyKey)> {
    Ok((require_target(cx, args)?, args.get(1).to_property_key(cx)?))
}

/// Returns the argument at `index`, or the target (the first argument) if it was omitted.
fn get_argument_or_target(args: &Args, index: usize) -> Value {
    args.get(if args.len() > index { index } else { 0 })
}
