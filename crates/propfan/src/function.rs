//! Calls from Rust to JavaScript functions, and from JavaScript to Rust closures.

use std::ops::Deref;

use propfan_vm::{
    self as vm, Args, Attributes, Boxed, Builtin, BuiltinFunction, Completion, Descriptor, Managed, Throw, names,
};

use crate::context::ContextScope;
use crate::value::typed_handle;
use crate::{Context, FromJs, IntoJs, Object, Result};

typed_handle! {
    /// A JavaScript function, or a Rust closure that scripts can call.
    ///
    /// ```
    /// use propfan::{Function, Runtime};
    ///
    /// let runtime = Runtime::new();
    /// let double = Function::new(&runtime, "double", |n: f64| n * 2.0)?;
    /// let twice: Function = runtime.eval("(f, x) => f(f(x))")?;
    /// assert_eq!(twice.call::<f64>(&runtime, (double, 5))?, 20.0);
    /// # Ok::<(), propfan::Error>(())
    /// ```
    Function(Object), "a function", vm::Value::is_callable
}

impl Function {
    /// Wraps a closure. See [`HostFunction`] for what it may take and return.
    pub fn new<M>(cx: &Context, name: &str, function: impl HostFunction<M>) -> Result<Function> {
        cx.enter(|cx| Function::from_raw(cx, cx.named_function(name, function)?.into()))
    }

    /// Calls the function with `arguments`, and `undefined` as `this`.
    #[inline]
    pub fn call<T: FromJs>(&self, cx: &Context, arguments: impl IntoArgs) -> Result<T> {
        self.call_on(cx, (), arguments)
    }

    /// Calls the function with `this` as its receiver.
    #[inline]
    pub fn call_on<T: FromJs>(&self, cx: &Context, this: impl IntoJs, arguments: impl IntoArgs) -> Result<T> {
        cx.enter(|cx| {
            let (function, this) = (cx.raw(self)?, this.into_raw(cx)?);
            T::from_raw(cx, arguments.with_raw(cx, |arguments| function.call(cx, this, arguments))?)
        })
    }

    /// Calls the function as a constructor, as `new` does.
    pub fn construct<T: FromJs>(&self, cx: &Context, arguments: impl IntoArgs) -> Result<T> {
        cx.enter(|cx| {
            let function = self.raw(cx)?;
            T::from_raw(cx, arguments.with_raw(cx, |arguments| Ok(function.construct(cx, arguments)?.into()))?)
        })
    }
}

/// As a parameter of a [`HostFunction`], the receiver of the call.
#[derive(Debug)]
pub struct This<T>(pub T);

/// As a parameter of a [`HostFunction`], all remaining arguments. As [`IntoArgs`], a list of any length.
#[derive(Debug)]
pub struct Rest<T>(pub Vec<T>);

impl<T> Deref for Rest<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

/// The arguments of a call: `()`, a tuple of up to eight [`IntoJs`] values such as `(1,)`, or a [`Rest`].
pub trait IntoArgs {
    #[doc(hidden)]
    fn with_raw(self, cx: &ContextScope, call: impl FnOnce(&[vm::Value]) -> Completion) -> Completion;
}

impl<T: IntoJs> IntoArgs for Rest<T> {
    fn with_raw(self, cx: &ContextScope, call: impl FnOnce(&[vm::Value]) -> Completion) -> Completion {
        call(&cx.create_array(self.0)?.to_list(cx)?)
    }
}

/// A parameter type of a [`HostFunction`]: any [`FromJs`] type, [`This`] or [`Rest`]. A missing argument is
/// `undefined`.
pub trait Parameter: Sized {
    #[doc(hidden)]
    const ARITY: u8 = 0;

    #[doc(hidden)]
    fn take(cx: &ContextScope, args: &Args, next: &mut usize) -> Completion<Self>;
}

impl<T: FromJs> Parameter for T {
    const ARITY: u8 = 1;

    #[inline]
    fn take(cx: &ContextScope, args: &Args, next: &mut usize) -> Completion<Self> {
        *next += 1;
        T::from_raw(cx, args.get(*next - 1))
    }
}

impl<T: FromJs> Parameter for This<T> {
    fn take(cx: &ContextScope, args: &Args, _: &mut usize) -> Completion<Self> {
        T::from_raw(cx, args.this).map(This)
    }
}

impl<T: FromJs> Parameter for Rest<T> {
    fn take(cx: &ContextScope, args: &Args, next: &mut usize) -> Completion<Self> {
        let rest = args.rest(std::mem::replace(next, args.len()));
        cx.with_conversion_limit(|| rest.iter().map(|&raw| T::from_raw(cx, raw)).collect::<Completion<_>>().map(Rest))
    }
}

/// A closure that scripts can call. It takes an optional `&Context` and up to eight [`Parameter`]s, and returns any
/// [`IntoJs`] type. An `Err` is thrown in the script, and so is an argument of the wrong type. If it returns a future,
/// the script gets a [`Promise`](crate::Promise).
///
/// It runs on the runtime's stack, with at least 256 KiB available. If it panics, the script ends with
/// [`ErrorKind::Panic`](crate::ErrorKind::Panic). Handles that it captures are roots while it lives, so a cycle through
/// them leaks until the runtime is dropped; handles that [`Class::trace`](crate::Class::trace) reports do not leak.
///
/// ```
/// use propfan::{Context, Function, Rest, Runtime};
///
/// let runtime = Runtime::new();
/// runtime.set_function("sum", |numbers: Rest<f64>| numbers.iter().sum::<f64>())?;
/// runtime.set_function("parse", |text: String| text.parse::<u32>())?;
/// runtime.set_function("apply", |cx: &Context, f: Function| f.call::<f64>(cx, (20,)))?;
/// assert_eq!(runtime.eval::<f64>("apply(n => sum(n, n, parse('2')))")?, 42.0);
/// assert_eq!(runtime.eval::<String>("try { parse('x') } catch (e) { e.message }")?, "invalid digit found in string");
/// # Ok::<(), propfan::Error>(())
/// ```
pub trait HostFunction<Marker>: Send + 'static {
    #[doc(hidden)]
    const LENGTH: u8;

    #[doc(hidden)]
    fn invoke(&self, cx: &ContextScope, args: &Args) -> Completion;
}

/// The return type of a host function: a value or a future. `Kind` keeps the two blanket implementations from
/// overlapping.
pub trait HostReturn<Kind> {
    fn into_completion(self, cx: &ContextScope) -> Completion;
}

pub struct ReturnsValue;
pub struct ReturnsFuture;

impl<T: IntoJs> HostReturn<ReturnsValue> for T {
    #[inline]
    fn into_completion(self, cx: &ContextScope) -> Completion {
        self.into_raw(cx)
    }
}

impl<T: Future<Output: IntoJs + Send + 'static> + Send + 'static> HostReturn<ReturnsFuture> for T {
    fn into_completion(self, cx: &ContextScope) -> Completion {
        cx.spawn(self)
    }
}

macro_rules! arities {
    ($(($($type:ident $index:tt),*))*) => {$(
        impl<$($type: IntoJs),*> IntoArgs for ($($type,)*) {
            #[inline]
            fn with_raw(self, _cx: &ContextScope, call: impl FnOnce(&[vm::Value]) -> Completion) -> Completion {
                call(&[$(self.$index.into_raw(_cx)?),*])
            }
        }

        impl<Fun, K, R: HostReturn<K>, $($type: Parameter),*> HostFunction<(K, fn($($type),*) -> R)> for Fun
        where
            Fun: Fn($($type),*) -> R + Send + 'static,
        {
            const LENGTH: u8 = 0 $(+ $type::ARITY)*;

            #[inline]
            fn invoke(&self, cx: &ContextScope, _args: &Args) -> Completion {
                let _next = &mut 0;
                self($($type::take(cx, _args, _next)?),*).into_completion(cx)
            }
        }

        impl<Fun, K, R: HostReturn<K>, $($type: Parameter),*> HostFunction<(K, Context, fn($($type),*) -> R)> for Fun
        where
            Fun: Fn(&Context, $($type),*) -> R + Send + 'static,
        {
            const LENGTH: u8 = 0 $(+ $type::ARITY)*;

            #[inline]
            fn invoke(&self, cx: &ContextScope, _args: &Args) -> Completion {
                let _next = &mut 0;
                self(cx.context(), $($type::take(cx, _args, _next)?),*).into_completion(cx)
            }
        }
    )*};
}

macro_rules! for_each_arity {
    ($define:ident) => {
        $define! {
            () (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4)
            (A 0, B 1, C 2, D 3, E 4, F 5) (A 0, B 1, C 2, D 3, E 4, F 5, G 6) (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
        }
    };
}
pub(crate) use for_each_arity;
for_each_arity!(arities);

type Callback = Box<dyn Fn(&ContextScope, &Args) -> Completion + Send>;

/// The internal data of a function that wraps a Rust closure.
#[derive(propfan_vm::Trace)]
struct Closure {
    /// The context that owns the heap in which this cell is allocated.
    #[unsafe_untraced("points to the context, not to a cell")]
    cx: *const ContextScope,
    callback: Callback,
}

impl Managed for Closure {}

fn call_closure(_: &vm::Context, args: &Args) -> Completion {
    let Some(closure) = args.data().downcast::<Boxed<Closure>>() else { return Ok(vm::Value::UNDEFINED) };
    // SAFETY: `closure.cx` owns the heap of `closure`, so it is alive, and a built-in always runs on that context's
    // stack.
    let cx = unsafe { &*closure.cx };
    let result = (closure.callback)(cx, args);
    // The closure may have ignored the error of a termination, which must still propagate.
    if cx.stack_guard.is_terminating() { Err(Throw) } else { result }
}

impl ContextScope {
    pub(crate) fn create_closure(&self, is_constructor: bool, callback: Callback) -> vm::Object {
        static FUNCTION: Builtin = Builtin::new("", 0, call_closure);
        static CONSTRUCTOR: Builtin = Builtin::constructor("", 0, call_closure);
        let data = Boxed::new(self, Closure { cx: self, callback }).into();
        BuiltinFunction::new(self, if is_constructor { &CONSTRUCTOR } else { &FUNCTION }, data).object()
    }

    pub(crate) fn anonymous_function<M>(&self, function: impl HostFunction<M>) -> vm::Object {
        self.create_closure(false, Box::new(move |cx, args| function.invoke(cx, args)))
    }

    pub(crate) fn named_function<M, F: HostFunction<M>>(&self, name: &str, function: F) -> Completion<vm::Object> {
        self.define_name_and_length(self.anonymous_function(function), name, F::LENGTH)
    }

    /// Defines the `length` and `name` properties of `function`.
    pub(crate) fn define_name_and_length(
        &self,
        function: vm::Object,
        name: &str,
        length: u8,
    ) -> Completion<vm::Object> {
        for (key, value) in [(names::length, vm::Value::int(length.into())), (names::name, self.create_string(name)?)] {
            function.define_property(self, key, &Descriptor::data(value, Attributes::CONFIGURABLE))?;
        }
        Ok(function)
    }
}
