//! `Proxy` and its traps: <https://tc39.es/ecma262/#sec-proxy-object-internal-methods-and-internal-slots>.

use std::cell::Cell;

use propfan_vm::cache::{get_cached_from, has_cached};
use propfan_vm::{
    Args, Array, Builtin, BuiltinFunction, Class, Completion, Context, Descriptor, Exotic, List, Managed, Member,
    Native, NativeData, Object, Property, PropertyKey, Trace, Value, names,
};
use rustc_hash::FxHashSet;

pub(crate) static PROXY: Class = Class {
    constructor: Some(Builtin::constructor("Proxy", 2, |cx, args| {
        args.require_new(cx).and_then(|()| create_proxy(cx, args))
    })),
    statics: &[Member::method("revocable", 2, |cx, args| {
        let proxy = create_proxy(cx, args)?;
        let revoke = BuiltinFunction::new(cx, &REVOKE, proxy).into();
        Ok(Object::from_entries(cx, [(names::proxy, proxy), (names::revoke, revoke)]).into())
    })],
    ..Class::EMPTY
};

static REVOKE: Builtin = Builtin::new("", 0, |_, args| {
    if let Some(proxy) = args.data().downcast::<Native<Proxy>>() {
        proxy.target_and_handler.set(None);
    }
    Ok(Value::UNDEFINED)
});

#[derive(Trace)]
struct Proxy {
    /// The target and the handler, or `None` once the proxy is revoked.
    target_and_handler: Cell<Option<(Object, Object)>>,
    is_constructor: bool,
}

impl Managed for Proxy {}

impl NativeData for Proxy {
    const NAME: &'static str = "Proxy";
    const EXOTIC: Option<&'static dyn Exotic> = Some(&ProxyInternalMethods);
}

/// Returns the target and the handler of `proxy`, or `None` if it is revoked.
fn get_proxy_target_and_handler(proxy: Object) -> Option<(Object, Object)> {
    proxy.downcast::<Native<Proxy>>()?.target_and_handler.get()
}

fn create_proxy(cx: &Context, args: &Args) -> Completion {
    let Some((target, handler)) = args.get(0).as_object().zip(args.get(1).as_object()) else {
        return cx.throw_type_error("Cannot create proxy with a non-object as target or handler");
    };
    let proxy =
        Proxy { target_and_handler: Cell::new(Some((target, handler))), is_constructor: target.is_constructor() };
    Ok(if target.is_callable() { Native::new_callable(cx, proxy) } else { Native::new(cx, None, proxy) }.into())
}

/// The trap for one operation on a proxy. `function` is `None` if the handler does not define it.
#[derive(Clone, Copy)]
struct Trap {
    name: PropertyKey,
    target: Object,
    handler: Object,
    function: Option<Object>,
}

impl Trap {
    #[inline]
    fn look_up(cx: &Context, proxy: Object, name: PropertyKey) -> Completion<Trap> {
        let Some((target, handler)) = get_proxy_target_and_handler(proxy) else {
            return cx.throw_type_error(format_args!("Cannot perform '{name}' on a proxy that has been revoked"));
        };
        Ok(Trap { name, target, handler, function: Value::from(handler).get_method(cx, name)? })
    }

    /// Calls the trap with the target, followed by the values from `make_arguments`. Returns `None` if the handler has
    /// no such trap.
    #[inline]
    fn call<const N: usize>(
        self,
        cx: &Context,
        make_arguments: impl FnOnce() -> [Value; N],
    ) -> Completion<Option<Value>> {
        let Some(function) = self.function else { return Ok(None) };
        let mut arguments = [self.target.into(); 4];
        arguments[1..=N].copy_from_slice(&make_arguments());
        function.call(cx, self.handler.into(), &arguments[..=N]).map(Some)
    }

    /// Returns `result` if `is_allowed`. Otherwise the trap violated a proxy invariant, and this throws a `TypeError`
    /// with `message`.
    #[inline]
    fn check_invariant<T>(self, cx: &Context, is_allowed: bool, result: T, message: &str) -> Completion<T> {
        if is_allowed {
            Ok(result)
        } else {
            cx.throw_type_error(format_args!("'{}' on proxy: trap {message}", self.name))
        }
    }

    #[inline]
    fn get_non_configurable_property(self, cx: &Context, key: PropertyKey) -> Completion<Option<Property>> {
        Ok(self.target.get_own_property(cx, key)?.filter(|property| !property.is_configurable()))
    }

    /// Checks that the target's `property` may be reported as absent.
    fn check_can_report_absent(self, cx: &Context, property: Option<Property>) -> Completion<()> {
        let Some(property) = property else { return Ok(()) };
        let is_allowed = property.is_configurable() && self.target.is_extensible(cx)?;
        self.check_invariant(
            cx,
            is_allowed,
            (),
            "hid a property that is not configurable, or whose target is not extensible",
        )
    }
}

const WRONG_PROTOTYPE: &str = "gave another prototype than that of a target that is not extensible";
const WRONG_EXTENSIBILITY: &str = "result does not reflect the extensibility of the target";
const INCOMPATIBLE: &str = "gave a property that is incompatible with that of the target";

/// Whether `actual`, the target's property, is non-configurable and non-writable wherever `claimed` says so.
fn has_claimed_restrictions(claimed: &Descriptor, actual: Option<Property>) -> bool {
    match actual.filter(|actual| !actual.is_configurable()) {
        Some(actual) => claimed.writable != Some(false) || !actual.is_writable(),
        None => claimed.configurable != Some(false),
    }
}

struct ProxyInternalMethods;

impl Exotic for ProxyInternalMethods {
    fn intercepts(&self, _: &Context, _: Object, _: PropertyKey) -> bool {
        true
    }

    fn get_prototype_of(&self, cx: &Context, proxy: Object) -> Completion<Option<Object>> {
        let trap = Trap::look_up(cx, proxy, names::getPrototypeOf)?;
        let Some(result) = trap.call(cx, || [])? else { return trap.target.get_prototype_of(cx) };
        let prototype = result.as_object();
        trap.check_invariant(cx, prototype.is_some() || result.is_null(), (), "returned neither object nor null")?;
        let is_allowed = trap.target.is_extensible(cx)? || trap.target.get_prototype_of(cx)? == prototype;
        trap.check_invariant(cx, is_allowed, prototype, WRONG_PROTOTYPE)
    }

    fn set_prototype_of(&self, cx: &Context, proxy: Object, prototype: Option<Object>) -> Completion<bool> {
        let trap = Trap::look_up(cx, proxy, names::setPrototypeOf)?;
        let Some(succeeded) = trap.call(cx, || [prototype.map_or(Value::NULL, Value::from)])?.map(Value::to_boolean)
        else {
            return trap.target.set_prototype_of(cx, prototype);
        };
        let is_allowed = !succeeded || trap.target.is_extensible(cx)? || trap.target.get_prototype_of(cx)? == prototype;
        trap.check_invariant(cx, is_allowed, succeeded, WRONG_PROTOTYPE)
    }

    fn is_extensible(&self, cx: &Context, proxy: Object) -> Completion<bool> {
        let trap = Trap::look_up(cx, proxy, names::isExtensible)?;
        let (claimed, actual) = (trap.call(cx, || [])?, trap.target.is_extensible(cx)?);
        trap.check_invariant(
            cx,
            claimed.is_none_or(|claimed| claimed.to_boolean() == actual),
            actual,
            WRONG_EXTENSIBILITY,
        )
    }

    fn prevent_extensions(&self, cx: &Context, proxy: Object) -> Completion<bool> {
        let trap = Trap::look_up(cx, proxy, names::preventExtensions)?;
        let Some(succeeded) = trap.call(cx, || [])?.map(Value::to_boolean) else {
            return trap.target.prevent_extensions(cx);
        };
        trap.check_invariant(cx, !succeeded || !trap.target.is_extensible(cx)?, succeeded, WRONG_EXTENSIBILITY)
    }

    fn get_own_property(&self, cx: &Context, proxy: Object, key: PropertyKey) -> Completion<Option<Property>> {
        let trap = Trap::look_up(cx, proxy, names::getOwnPropertyDescriptor)?;
        let Some(result) = trap.call(cx, || [key.to_value(cx)])? else { return trap.target.get_own_property(cx, key) };
        trap.check_invariant(
            cx,
            result.is_object() || result.is_undefined(),
            (),
            "returned neither object nor undefined",
        )?;
        let actual = trap.target.get_own_property(cx, key)?;
        if result.is_undefined() {
            return trap.check_can_report_absent(cx, actual).map(|()| None);
        }
        let extensible = trap.target.is_extensible(cx)?;
        let property = Descriptor::from_value(cx, result)?.apply_to(cx, None);
        let claimed = Descriptor::from(property);
        let is_allowed = claimed.is_compatible(cx, extensible, actual) && has_claimed_restrictions(&claimed, actual);
        trap.check_invariant(cx, is_allowed, Some(property), INCOMPATIBLE)
    }

    fn define_own_property(&self, cx: &Context, proxy: Object, key: PropertyKey, new: &Descriptor) -> Completion<bool> {
        let trap = Trap::look_up(cx, proxy, names::defineProperty)?;
        match trap.call(cx, || [key.to_value(cx), new.to_object(cx).into()])?.map(Value::to_boolean) {
            None => trap.target.define_own_property(cx, key, new),
            Some(false) => Ok(false),
            Some(true) => {
                let (actual, extensible) = (trap.target.get_own_property(cx, key)?, trap.target.is_extensible(cx)?);
                trap.check_invariant(
                    cx,
                    new.is_compatible(cx, extensible, actual) && has_claimed_restrictions(new, actual),
                    true,
                    INCOMPATIBLE,
                )
            }
        }
    }

    fn has_property(&self, cx: &Context, proxy: Object, key: PropertyKey) -> Completion<bool> {
        let trap = Trap::look_up(cx, proxy, names::has)?;
        match trap.call(cx, || [key.to_value(cx)])?.map(Value::to_boolean) {
            None => has_cached(cx, trap.target, key),
            Some(true) => Ok(true),
            Some(false) => trap.check_can_report_absent(cx, trap.target.get_own_property(cx, key)?).map(|()| false),
        }
    }

    fn get(&self, cx: &Context, proxy: Object, key: PropertyKey, receiver: Value) -> Completion {
        let trap = Trap::look_up(cx, proxy, names::get)?;
        let Some(value) = trap.call(cx, || [key.to_value(cx), receiver])? else {
            return get_cached_from(cx, trap.target.into(), key, receiver);
        };
        let is_allowed =
            trap.get_non_configurable_property(cx, key)?.is_none_or(|property| match property.accessor() {
                Some(accessor) => value.is_undefined() || !accessor.getter().is_undefined(),
                None => property.is_writable() || value.same_value(cx, property.value),
            });
        trap.check_invariant(
            cx,
            is_allowed,
            value,
            "did not return the value of a read-only, non-configurable property",
        )
    }

    fn set(&self, cx: &Context, proxy: Object, key: PropertyKey, value: Value, receiver: Value) -> Completion<bool> {
        let trap = Trap::look_up(cx, proxy, names::set)?;
        let Some(succeeded) = trap.call(cx, || [key.to_value(cx), value, receiver])?.map(Value::to_boolean) else {
            return trap.target.try_set(cx, key, value, receiver);
        };
        let is_allowed = !succeeded
            || trap.get_non_configurable_property(cx, key)?.is_none_or(|property| match property.accessor() {
                Some(accessor) => !accessor.setter().is_undefined(),
                None => property.is_writable() || value.same_value(cx, property.value),
            });
        trap.check_invariant(cx, is_allowed, succeeded, "claimed to change a read-only, non-configurable property")
    }

    fn delete(&self, cx: &Context, proxy: Object, key: PropertyKey) -> Completion<bool> {
        let trap = Trap::look_up(cx, proxy, names::deleteProperty)?;
        match trap.call(cx, || [key.to_value(cx)])?.map(Value::to_boolean) {
            None => trap.target.try_delete(cx, key),
            Some(false) => Ok(false),
            Some(true) => trap.check_can_report_absent(cx, trap.target.get_own_property(cx, key)?).map(|()| true),
        }
    }

    fn own_keys(&self, cx: &Context, proxy: Object) -> Completion<List<PropertyKey>> {
        let trap = Trap::look_up(cx, proxy, names::ownKeys)?;
        let Some(result) = trap.call(cx, || [])? else { return trap.target.own_keys(cx) };
        let (result, mut keys) = (result.require_object(cx)?, List::new());
        for index in 0..result.length(cx)? {
            let key = cx.poll().and_then(|()| result.get_at(cx, index))?;
            trap.check_invariant(
                cx,
                key.is_string() || key.as_symbol().is_some(),
                (),
                "listed what is no string or symbol",
            )?;
            keys.push(cx, key.to_property_key(cx)?)?;
        }
        let _reservation = cx.allocator().reserve_external(keys.len() * 16)?;
        let listed: FxHashSet<PropertyKey> = keys.iter().copied().collect();
        trap.check_invariant(cx, listed.len() == keys.len(), (), "returned duplicate entries")?;
        let (extensible, actual) = (trap.target.is_extensible(cx)?, trap.target.own_keys(cx)?);
        let mut is_allowed = extensible || actual.len() == keys.len();
        for &key in actual.iter() {
            is_allowed &= trap.get_non_configurable_property(cx, key)?.is_none() && extensible || listed.contains(&key);
        }
        trap.check_invariant(cx, is_allowed, keys, "did not list the keys that the target cannot gain or lose")
    }

    fn call(&self, cx: &Context, args: &Args) -> Completion {
        let list = || Array::from_slice(cx, args.as_slice()).into();
        let Some(new_target) = args.new_target.as_object() else {
            let trap = Trap::look_up(cx, args.callee, names::apply)?;
            return trap
                .call(cx, || [args.this, list()])?
                .map_or_else(|| trap.target.call(cx, args.this, args.as_slice()), Ok);
        };
        let trap = Trap::look_up(cx, args.callee, names::construct)?;
        match trap.call(cx, || [list(), args.new_target])? {
            None => trap.target.construct_as(cx, args.as_slice(), new_target).map(Value::from),
            Some(result) => trap.check_invariant(cx, result.is_object(), result, "returned what is no object"),
        }
    }

    fn is_constructor(&self, proxy: Object) -> bool {
        proxy.downcast::<Native<Proxy>>().is_some_and(|proxy| proxy.is_constructor)
    }

    fn proxy_target(&self, cx: &Context, proxy: Object) -> Completion<Option<Object>> {
        match get_proxy_target_and_handler(proxy) {
            Some((target, _)) => Ok(Some(target)),
            None => cx.throw_type_error("Cannot use a proxy that has been revoked"),
        }
    }
}
