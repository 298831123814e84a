//! Rust types as JavaScript classes.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::ops::Deref;
use std::rc::Rc;

use propfan_vm::{
    self as vm, Args, Attributes, Completion, Descriptor, ExternalMemoryReservation, Managed, Marker, Native,
    NativeData, Trace, names,
};

use crate::context::ContextScope;
use crate::convert::{from_js, into_js};
use crate::function::{HostReturn, for_each_arity};
use crate::roots::RuntimeId;
use crate::{Context, FromJs, Function, HostFunction, IntoJs, Object, Parameter, Result, Value};

/// A Rust type that is exposed to scripts as a class. A value converts to an instance, which the collector then owns.
///
/// ```
/// use propfan::{Class, ClassBuilder, Context, Function, Result, Runtime, Tracer};
///
/// struct Counter {
///     count: u32,
///     on_change: Function,
/// }
///
/// impl Class for Counter {
///     const NAME: &str = "Counter";
///
///     fn define(class: &mut ClassBuilder<Self>) -> Result<()> {
///         class.constructor(|on_change: Function| Counter { count: 0, on_change })?;
///         class.getter("count", |counter: &Counter| counter.count)?;
///         class.method("add", |counter: &mut Counter, cx: &Context, step: u32| {
///             counter.count += step;
///             counter.on_change.call::<()>(cx, (counter.count,))
///         })
///     }
///
///     fn trace(&self, tracer: &mut Tracer) {
///         tracer.visit(&self.on_change);
///     }
/// }
///
/// let runtime = Runtime::new();
/// runtime.set_class::<Counter>()?;
/// let seen: Vec<u32> = runtime.eval("let seen = [], c = new Counter(n => seen.push(n)); c.add(2); c.add(3); seen")?;
/// assert_eq!(seen, [2, 5]);
/// # Ok::<(), propfan::Error>(())
/// ```
pub trait Class: Send + Sized + 'static {
    /// The name of the constructor.
    const NAME: &'static str;

    /// Defines the members of the class. It is called once for each runtime that uses the class.
    fn define(class: &mut ClassBuilder<Self>) -> Result<()>;

    /// Visits each handle that this value owns exactly once, so that a cycle through the value can be collected. A
    /// handle that is not visited remains a root for as long as it exists.
    fn trace(&self, _tracer: &mut Tracer) {}
}

/// The visitor that [`Class::trace`] reports handles to.
pub struct Tracer<'a> {
    runtime: RuntimeId,
    /// `None` in the first pass of a major collection, which only counts the handles.
    marker: Option<&'a mut Marker>,
}

impl Tracer<'_> {
    /// Reports a handle of any type.
    pub fn visit(&mut self, handle: &Value) {
        match (handle.root().filter(|root| root.belongs_to(self.runtime)), &mut self.marker) {
            (Some(root), Some(marker)) => root.mark(marker),
            (Some(root), None) => root.count_reported_handle(),
            (None, _) => {}
        }
    }
}

trait AnyInstance: Any {
    fn trace(&self, tracer: &mut Tracer);
}

impl<T: Class> AnyInstance for RefCell<T> {
    // A mutably borrowed instance reports nothing, so its handles are treated as roots.
    fn trace(&self, tracer: &mut Tracer) {
        if let Ok(data) = self.try_borrow() {
            data.trace(tracer);
        }
    }
}

struct InstanceData {
    /// A borrower holds a clone of the `Rc`, so the borrow stays valid even if the object is collected.
    data: Rc<dyn AnyInstance>,
    runtime: RuntimeId,
    _reservation: ExternalMemoryReservation,
}

// SAFETY: host data holds cells only through handles, and `Roots::clear_dead` invalidates a handle whose value died.
unsafe impl Trace for InstanceData {
    // A minor collection treats every handle as a root, so mutating an instance needs no write barrier.
    fn trace(&self, marker: &mut Marker) {
        let InstanceData { data, runtime, _reservation } = self;
        if marker.is_major() {
            data.trace(&mut Tracer { runtime: *runtime, marker: Some(marker) });
        }
    }
}

impl Managed for InstanceData {}

impl NativeData for InstanceData {
    const NAME: &'static str = "Object";
}

/// The classes of one runtime.
#[derive(Default)]
pub(crate) struct Classes {
    /// The constructor and the prototype of each class.
    defined: RefCell<HashMap<TypeId, [vm::Object; 2], rustc_hash::FxBuildHasher>>,
    /// Weak references to all instances. Those from index `survivor_count` on were created since the last collection.
    instances: RefCell<Vec<Native<InstanceData>>>,
    survivor_count: std::cell::Cell<usize>,
}

impl Classes {
    pub fn trace(&self, marker: &mut Marker) {
        self.defined.trace(marker);
        if !marker.is_major() {
            return;
        }
        for instance in self.instances.borrow().iter() {
            instance.data.trace(&mut Tracer { runtime: instance.runtime, marker: None });
            // An earlier incremental step may have traced the instance, and it has no write barrier, so trace it again.
            if marker.is_marked(vm::Handle::cell(*instance)) {
                instance.data().trace(marker);
            }
        }
    }

    pub fn clear_dead(&self, marker: &Marker) {
        let (mut instances, first) =
            (self.instances.borrow_mut(), if marker.is_major() { 0 } else { self.survivor_count.get() });
        instances.extract_if(first.., |instance| !marker.is_marked(vm::Handle::cell(*instance))).for_each(drop);
        self.survivor_count.set(instances.len());
    }
}

/// A handle to an instance of a [`Class`].
///
/// ```
/// # use propfan::{Class, ClassBuilder, Instance, Result, Runtime};
/// struct Tally(u32);
///
/// impl Class for Tally {
///     const NAME: &str = "Tally";
///
///     fn define(class: &mut ClassBuilder<Self>) -> Result<()> {
///         class.method("bump", |tally: &mut Tally| tally.0 += 1)
///     }
/// }
///
/// let runtime = Runtime::new();
/// runtime.set("tally", Tally(1))?;
/// let tally: Instance<Tally> = runtime.eval("tally.bump(); tally")?;
/// assert_eq!(tally.with(&runtime, |tally| tally.0)?, 2);
/// # Ok::<(), propfan::Error>(())
/// ```
pub struct Instance<T>(Object, PhantomData<fn() -> T>);

impl<T: Class> Instance<T> {
    /// Moves `data` into the runtime as a new instance.
    pub fn new(cx: &Context, data: T) -> Result<Self> {
        cx.enter(|cx| Self::from_raw(cx, data.into_raw(cx)?))
    }

    /// Borrows the Rust value for the duration of `read`. Fails if the value is mutably borrowed.
    pub fn with<R>(&self, cx: &Context, read: impl FnOnce(&T) -> R) -> Result<R> {
        cx.enter(|cx| cx.borrow_instance(cx.raw(self)?, read))
    }

    /// Mutably borrows the Rust value for the duration of `change`. Fails if the value is already borrowed.
    pub fn with_mut<R>(&self, cx: &Context, change: impl FnOnce(&mut T) -> R) -> Result<R> {
        cx.enter(|cx| cx.borrow_instance_mut(cx.raw(self)?, change))
    }
}

impl<T> Clone for Instance<T> {
    fn clone(&self) -> Self {
        Instance(self.0.clone(), PhantomData)
    }
}

impl<T> Deref for Instance<T> {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.0
    }
}

impl<T> From<Instance<T>> for Value {
    fn from(instance: Instance<T>) -> Value {
        instance.0.into()
    }
}

from_js!([T: Class] Instance<T>, |cx, raw| {
    cx.instance_data::<T>(raw).map(|_| Instance(Object(cx.root(raw)), PhantomData))
});
into_js!([T: Class] Instance<T>, |instance, cx| cx.raw(&instance));
into_js!([T: Class] &Instance<T>, |instance, cx| cx.raw(instance));
into_js!([T: Class] T, |data, cx| {
    let ([_, prototype], _reservation) = (cx.get_or_define_class::<T>()?, cx.allocator().reserve_external(size_of::<T>() + 64)?);
    let data = InstanceData { data: Rc::new(RefCell::new(data)), runtime: cx.context().roots.id, _reservation };
    let instance = Native::new(cx, prototype, data);
    cx.context().classes.instances.borrow_mut().push(instance);
    Ok(instance.into())
});

/// A closure or function that takes `&T` or `&mut T`, followed by the parameters of a [`HostFunction`].
///
/// The instance is borrowed during the call. If the method calls a script that makes a conflicting borrow, the script
/// gets a `TypeError`.
pub trait Method<T, Marker>: Send + 'static {
    #[doc(hidden)]
    const LENGTH: u8;

    #[doc(hidden)]
    fn invoke(&self, cx: &ContextScope, args: &Args) -> Completion;
}

macro_rules! method {
    ([$($parameter:ty),*] $access:ident |$data:ident, $cx:ident| ($($argument:expr),*) $($type:ident $index:tt)*) => {
        impl<T: Class, Fun, K, R: HostReturn<K>, $($type: Parameter),*> Method<T, (K, R, ($($type,)*), fn($($parameter),*))> for Fun
        where
            Fun: Fn($($parameter,)* $($type),*) -> R + Send + 'static,
        {
            const LENGTH: u8 = 0 $(+ $type::ARITY)*;

            fn invoke(&self, $cx: &ContextScope, args: &Args) -> Completion {
                let _next = &mut 0;
                let _taken = ($($type::take($cx, args, _next)?,)*);
                $cx.$access(args.this, |$data| self($($argument,)* $(_taken.$index),*))?.into_completion($cx)
            }
        }
    };
}

macro_rules! methods {
    ($(($($type:ident $index:tt),*))*) => {$(
        method!([&T] borrow_instance |data, cx| (data) $($type $index)*);
        method!([&mut T] borrow_instance_mut |data, cx| (data) $($type $index)*);
        method!([&T, &Context] borrow_instance |data, cx| (data, cx.context()) $($type $index)*);
        method!([&mut T, &Context] borrow_instance_mut |data, cx| (data, cx.context()) $($type $index)*);
    )*};
}
for_each_arity!(methods);

/// Defines the constructor and members of a [`Class`].
pub struct ClassBuilder<'a, T> {
    cx: &'a Context,
    prototype: Object,
    statics: Object,
    construct: Option<Function>,
    class: PhantomData<fn(T)>,
}

impl<T: Class> ClassBuilder<'_, T> {
    /// Lets scripts use `new`, and extend the class. The closure returns `T` or a `Result` of it.
    pub fn constructor<M>(&mut self, construct: impl HostFunction<M>) -> Result<()> {
        self.construct = Some(Function::new(self.cx, T::NAME, construct)?);
        Ok(())
    }

    /// Adds a method.
    pub fn method<M>(&mut self, name: &str, method: impl Method<T, M>) -> Result<()> {
        self.define_member(name, method, |function| Descriptor::data(function, Attributes::NON_ENUMERABLE))
    }

    /// Adds a getter for the property `name`.
    pub fn getter<M>(&mut self, name: &str, get: impl Method<T, M>) -> Result<()> {
        self.define_member(name, get, |get| Descriptor {
            get: Some(get),
            configurable: Some(true),
            ..Descriptor::default()
        })
    }

    /// Adds a setter for the property `name`.
    pub fn setter<M>(&mut self, name: &str, set: impl Method<T, M>) -> Result<()> {
        self.define_member(name, set, |set| Descriptor {
            set: Some(set),
            configurable: Some(true),
            ..Descriptor::default()
        })
    }

    /// Adds a static method.
    pub fn function<M>(&mut self, name: &str, function: impl HostFunction<M>) -> Result<()> {
        self.statics.set_function(self.cx, name, function)
    }

    fn define_member<M, F: Method<T, M>>(
        &self,
        name: &str,
        method: F,
        describe: fn(vm::Value) -> Descriptor,
    ) -> Result<()> {
        self.cx.enter(|cx| {
            let function = cx.create_closure(false, Box::new(move |cx, args| method.invoke(cx, args)));
            let descriptor = describe(cx.define_name_and_length(function, name, F::LENGTH)?.into());
            self.prototype.raw(cx)?.define_property(cx, name.into_key(cx)?, &descriptor)
        })
    }
}

impl Context {
    /// Returns the constructor of the class `T`, defining the class on first use.
    pub fn class<T: Class>(&self) -> Result<Function> {
        self.enter(|cx| Function::from_raw(cx, cx.get_or_define_class::<T>()?[0].into()))
    }

    /// Defines a global named [`Class::NAME`] that holds the constructor of `T`.
    pub fn set_class<T: Class>(&self) -> Result<()> {
        self.set(T::NAME, self.class::<T>()?)
    }
}

impl ContextScope {
    /// Returns the constructor and the prototype of `T`, defining the class on first use.
    fn get_or_define_class<T: Class>(&self) -> Completion<[vm::Object; 2]> {
        let defined = &self.context().classes.defined;
        if let Some(&class) = defined.borrow().get(&TypeId::of::<T>()) {
            return Ok(class);
        }
        let [prototype, statics] = [(); 2].map(|()| vm::Object::new(self));
        let handle = |object: vm::Object| Object(self.root(object.into()));
        let (cx, class) = (self.context(), PhantomData);
        let mut builder =
            ClassBuilder { cx, prototype: handle(prototype), statics: handle(statics), construct: None, class };
        self.rethrow(T::define(&mut builder))?;
        let constructor = self.create_constructor(T::NAME, builder.construct)?;
        constructor.define_property(self, names::prototype, &Descriptor::data(prototype.into(), Attributes::NONE))?;
        prototype.define_property(
            self,
            names::constructor,
            &Descriptor::data(constructor.into(), Attributes::NON_ENUMERABLE),
        )?;
        for &key in self.enumerable_keys(statics)?.iter() {
            constructor.define_property(
                self,
                key,
                &Descriptor::data(statics.get(self, key)?, Attributes::NON_ENUMERABLE),
            )?;
        }
        defined.borrow_mut().insert(TypeId::of::<T>(), [constructor, prototype]);
        Ok([constructor, prototype])
    }

    fn create_constructor(&self, name: &'static str, construct: Option<Function>) -> Completion<vm::Object> {
        let length = construct.as_ref().map_or(Ok(0), |construct| construct.raw(self)?.length(self))?;
        let behavior = move |cx: &ContextScope, args: &Args| {
            args.require_new(cx)?;
            let Some(construct) = &construct else {
                return cx.throw_type_error(format_args!("{name} has no constructor"));
            };
            let instance = cx.raw(construct)?.call(cx, vm::Value::UNDEFINED, args.as_slice())?.require_object(cx)?;
            if args.new_target != args.callee.into() {
                instance.set_prototype_of(cx, Some(args.prototype_for_new(cx, vm::Intrinsic::Object)?))?;
            }
            Ok(instance.into())
        };
        self.define_name_and_length(self.create_closure(true, Box::new(behavior)), name, length as u8)
    }

    fn instance_data<T: Class>(&self, raw: vm::Value) -> Completion<Rc<RefCell<T>>> {
        let data = raw.downcast::<Native<InstanceData>>().map(|instance| instance.data.clone() as Rc<dyn Any>);
        let typed = data.and_then(|data| data.downcast().ok());
        typed.map_or_else(|| self.throw_expected(&format!("an instance of {}", T::NAME), raw), Ok)
    }

    fn borrow_instance<T: Class, R>(&self, raw: vm::Value, read: impl FnOnce(&T) -> R) -> Completion<R> {
        self.instance_data(raw)?.try_borrow().map_or_else(|_| self.throw_in_use(T::NAME), |data| Ok(read(&data)))
    }

    fn borrow_instance_mut<T: Class, R>(&self, raw: vm::Value, change: impl FnOnce(&mut T) -> R) -> Completion<R> {
        let data = self.instance_data(raw)?;
        data.try_borrow_mut().map_or_else(|_| self.throw_in_use(T::NAME), |mut data| Ok(change(&mut data)))
    }

    fn throw_in_use<T>(&self, class: &str) -> Completion<T> {
        self.throw_type_error(format_args!("This {class} is in use by a call that has not returned"))
    }
}
