//! Handles to objects.

use propfan_vm::{
    self as vm, Accessor, Args, Attributes, Builtin, BuiltinFunction, Completion, Descriptor, Property, PropertyKey,
    Slots,
};

use crate::context::ContextScope;
use crate::value::typed_handle;
use crate::{Context, FromJs, Function, HostFunction, IntoArgs, IntoJs, Result, Value};

typed_handle! {
    /// A JavaScript object. A key is anything that converts to a string, a number or a symbol.
    ///
    /// ```
    /// let runtime = propfan::Runtime::new();
    /// let point = propfan::Object::new(&runtime)?;
    /// point.set(&runtime, "x", 3)?;
    /// runtime.set("point", &point)?;
    /// runtime.eval::<()>("point.y = point.x + 1")?;
    /// assert_eq!(point.get::<i32>(&runtime, "y")?, 4);
    /// # Ok::<(), propfan::Error>(())
    /// ```
    Object(Value), "an object", vm::Value::is_object
}

impl Object {
    /// Creates an empty object.
    pub fn new(cx: &Context) -> Result<Object> {
        cx.enter(|cx| Ok(Object(cx.root(vm::Object::new(cx).into()))))
    }

    #[inline]
    pub(crate) fn raw(&self, cx: &ContextScope) -> Completion<vm::Object> {
        cx.raw(self)?.require_object(cx)
    }

    /// Reads a property.
    pub fn get<T: FromJs>(&self, cx: &Context, key: impl IntoJs) -> Result<T> {
        cx.enter(|cx| T::from_raw(cx, self.raw(cx)?.get(cx, key.into_key(cx)?)?))
    }

    /// Assigns a property with strict mode semantics.
    pub fn set(&self, cx: &Context, key: impl IntoJs, value: impl IntoJs) -> Result<()> {
        cx.enter(|cx| self.raw(cx)?.set(cx, key.into_key(cx)?, value.into_raw(cx)?))
    }

    /// Returns the result of `key in object`.
    pub fn has(&self, cx: &Context, key: impl IntoJs) -> Result<bool> {
        cx.enter(|cx| self.raw(cx)?.has_property(cx, key.into_key(cx)?))
    }

    /// Deletes a property with strict mode semantics.
    pub fn delete(&self, cx: &Context, key: impl IntoJs) -> Result<()> {
        cx.enter(|cx| self.raw(cx)?.delete(cx, key.into_key(cx)?))
    }

    /// Returns the own enumerable string keys, as `Object.keys` does.
    pub fn keys(&self, cx: &Context) -> Result<Vec<String>> {
        cx.enter(|cx| Ok(cx.enumerable_keys(self.raw(cx)?)?.iter().map(ToString::to_string).collect()))
    }

    /// Calls a method.
    pub fn invoke<T: FromJs>(&self, cx: &Context, key: impl IntoJs, arguments: impl IntoArgs) -> Result<T> {
        cx.enter(|cx| {
            let (this, key) = (cx.raw(self)?, key.into_key(cx)?);
            T::from_raw(cx, arguments.with_raw(cx, |arguments| this.invoke(cx, key, arguments))?)
        })
    }

    /// Sets the property `name` to a [`Function`] that wraps the closure `function`.
    pub fn set_function<M>(&self, cx: &Context, name: &str, function: impl HostFunction<M>) -> Result<()> {
        self.set(cx, name, Function::new(cx, name, function)?)
    }

    /// Defines a lazy property. `make` computes its value on the first read, so an unused property costs almost
    /// nothing.
    pub fn set_lazy<M>(&self, cx: &Context, name: &str, make: impl HostFunction<M>) -> Result<()> {
        cx.enter(|cx| cx.define_lazy(self.raw(cx)?, name, cx.anonymous_function(make).into()))
    }
}

/// Replaces a lazy accessor with a data property that holds `assigned`, or else the initializer's result. The callee's
/// data is the object, the key and the initializer.
fn materialize_lazy_property(cx: &vm::Context, args: &Args, assigned: Option<vm::Value>) -> Completion {
    let slots = args.data().downcast();
    let Some(&[object, key, make]) = slots.as_ref().map(Slots::values) else { return Ok(vm::Value::UNDEFINED) };
    let value = assigned.map_or_else(|| make.call(cx, object, &[key]), Ok)?;
    let descriptor = Descriptor::data(value, Attributes::NON_ENUMERABLE);
    object.require_object(cx)?.define_own_property(cx, key.to_property_key(cx)?, &descriptor)?;
    Ok(value)
}

impl ContextScope {
    /// Defines a lazy property. `make` is the initializer function, which receives `name`.
    pub(crate) fn define_lazy(&self, object: vm::Object, name: &str, make: vm::Value) -> Completion<()> {
        static GET: Builtin = Builtin::new("get", 0, |cx, args| materialize_lazy_property(cx, args, None));
        static SET: Builtin = Builtin::new("set", 1, |cx, args| materialize_lazy_property(cx, args, Some(args.get(0))));
        let key = PropertyKey::new(self, name);
        let data = Slots::from_slice(self, &[object.into(), key.to_value(self), make]).into();
        let [get, set] = [&GET, &SET].map(|builtin| BuiltinFunction::new(self, builtin, data).into());
        let property = Property::from_accessor(Accessor::new(self, get, set), Attributes::CONFIGURABLE);
        object.define_property(self, key, &property.into())
    }

    pub(crate) fn enumerable_keys(&self, object: vm::Object) -> Completion<vm::List<PropertyKey>> {
        let mut keys = vm::List::new();
        for &key in object.own_keys(self)?.iter() {
            self.poll()?;
            if !key.is_symbol() && object.get_own_property(self, key)?.is_some_and(Property::is_enumerable) {
                keys.push(self, key)?;
            }
        }
        Ok(keys)
    }
}
