//! `using` declarations, `DisposableStack` and `AsyncDisposableStack`.
//! <https://tc39.es/proposal-explicit-resource-management/>

use std::cell::Cell;

use super::{Promise, Settlement, downcast_operand};
use crate::{Args, Attributes, Boxed, Builtin, Class, Completion, Context, Field, Intrinsic, Managed, Member};
use crate::{Native, NativeData, Object, Trace, Value, names, symbols};

#[derive(Clone, Copy, PartialEq, Eq)]
enum DisposeHint {
    Sync,
    Async,
    /// An `await using` of a value that has only `Symbol.dispose`, whose result is ignored.
    SyncThenAwait,
}

#[derive(Trace)]
struct Resource {
    /// `None` for an `await using` of null or undefined, which still makes its scope await.
    method: Option<Object>,
    receiver: Value,
    argument: Option<Value>,
    hint: DisposeHint,
    previous: Option<Boxed<Resource>>,
}

impl Managed for Resource {}

#[derive(Default, Trace)]
pub(super) struct Resources {
    top: Field<Option<Boxed<Resource>>>,
    error: Field<Option<Value>>,
    needs_await: Cell<bool>,
    has_awaited: Cell<bool>,
}

impl Managed for Resources {}

impl Resources {
    pub fn new(cx: &Context) -> Boxed<Resources> {
        Boxed::new(cx, Resources::default())
    }
}

impl Boxed<Resources> {
    fn push(self, cx: &Context, method: Option<Object>, receiver: Value, argument: Option<Value>, hint: DisposeHint) {
        self.top
            .set(self, Some(Boxed::new(cx, Resource { method, receiver, argument, hint, previous: self.top.get() })));
    }

    /// AddDisposableResource.
    pub(super) fn add(self, cx: &Context, value: Value, is_async: bool) -> Completion<()> {
        if value.is_nullish() {
            if is_async {
                self.push(cx, None, value, None, DisposeHint::Async);
            }
            return Ok(());
        }
        value.require_object(cx)?;
        if is_async && let Some(method) = value.get_method(cx, symbols::asyncDispose)? {
            self.push(cx, Some(method), value, None, DisposeHint::Async);
        } else if let Some(method) = value.get_method(cx, symbols::dispose)? {
            self.push(
                cx,
                Some(method),
                value,
                None,
                if is_async { DisposeHint::SyncThenAwait } else { DisposeHint::Sync },
            );
        } else {
            return cx.throw_type_error(format_args!("{} is not disposable", value.describe()));
        }
        Ok(())
    }

    fn record_error(self, cx: &Context, error: Value) {
        let combined = self.error.get().map_or(error, |suppressed| {
            let combined = cx.new_error(Intrinsic::SuppressedError, &"An error was suppressed during disposal");
            combined.initialize_property(cx, names::error, error, Attributes::NON_ENUMERABLE);
            combined.initialize_property(cx, names::suppressed, suppressed, Attributes::NON_ENUMERABLE);
            combined.into()
        });
        self.error.set(self, Some(combined));
    }

    /// Runs DisposeResources up to the next value to await, and returns that value, or `None` when it is finished.
    /// `error` is an exception thrown since the last call.
    pub(super) fn dispose(self, cx: &Context, error: Option<Value>) -> Completion<Option<Value>> {
        if let Some(error) = error {
            self.record_error(cx, error);
        }
        loop {
            let resource = self.top.get();
            if resource.is_none_or(|it| it.hint == DisposeHint::Sync)
                && self.needs_await.take()
                && !self.has_awaited.get()
            {
                return Ok(Some(Value::UNDEFINED));
            }
            let Some(resource) = resource else { return self.error.get().map_or(Ok(None), |error| cx.throw(error)) };
            self.top.set(self, resource.previous);
            let Some(method) = resource.method else {
                self.needs_await.set(true);
                continue;
            };
            let mut result = method.call(cx, resource.receiver, resource.argument.as_slice());
            if resource.hint == DisposeHint::SyncThenAwait {
                result = Promise::from_completion(cx, result.map(|_| Value::UNDEFINED)).map(Value::from);
            }
            match cx.settlement_of(result)? {
                Ok(_) if resource.hint == DisposeHint::Sync => {}
                Ok(pending) => {
                    self.has_awaited.set(true);
                    return Ok(Some(pending));
                }
                Err(error) => self.record_error(cx, error),
            }
        }
    }
}

/// The data of a `DisposableStack` or an `AsyncDisposableStack`: its resources, or `None` once it is disposed.
#[derive(Trace)]
struct Stack<const ASYNC: bool>(Field<Option<Boxed<Resources>>>);

impl<const ASYNC: bool> Managed for Stack<ASYNC> {}

impl<const ASYNC: bool> NativeData for Stack<ASYNC> {
    const NAME: &'static str = if ASYNC { "AsyncDisposableStack" } else { "DisposableStack" };
}

impl<const ASYNC: bool> Stack<ASYNC> {
    const INTRINSIC: Intrinsic = if ASYNC { Intrinsic::AsyncDisposableStack } else { Intrinsic::DisposableStack };
    const HINT: DisposeHint = if ASYNC { DisposeHint::Async } else { DisposeHint::Sync };

    fn construct(cx: &Context, args: &Args) -> Completion {
        let prototype = args.prototype_for_new(cx, Self::INTRINSIC)?;
        Ok(Native::new(cx, prototype, Self(Field::new(Some(Resources::new(cx))))).into())
    }

    fn require_pending(cx: &Context, args: &Args) -> Completion<Boxed<Resources>> {
        let resources = args.this_as::<Self>(cx)?.0.get();
        resources.map_or_else(|| cx.throw_reference_error(format_args!("The {} is already disposed", Self::NAME)), Ok)
    }

    fn take_resources(cx: &Context, args: &Args) -> Completion<Option<Boxed<Resources>>> {
        let stack = args.this_as::<Self>(cx)?;
        let resources = stack.0.get();
        stack.0.set(stack, None);
        Ok(resources)
    }

    fn adopt(cx: &Context, args: &Args) -> Completion {
        let resources = Self::require_pending(cx, args)?;
        resources.push(cx, Some(args.get(1).require_callable(cx)?), Value::UNDEFINED, Some(args.get(0)), Self::HINT);
        Ok(args.get(0))
    }

    fn defer(cx: &Context, args: &Args) -> Completion {
        let resources = Self::require_pending(cx, args)?;
        resources.push(cx, Some(args.get(0).require_callable(cx)?), Value::UNDEFINED, None, Self::HINT);
        Ok(Value::UNDEFINED)
    }

    fn use_resource(cx: &Context, args: &Args) -> Completion {
        Self::require_pending(cx, args)?.add(cx, args.get(0), ASYNC).map(|()| args.get(0))
    }

    fn move_resources(cx: &Context, args: &Args) -> Completion {
        Self::require_pending(cx, args)?;
        Ok(Native::new(cx, cx.prototype(Self::INTRINSIC), Self(Field::new(Self::take_resources(cx, args)?))).into())
    }

    fn is_disposed(cx: &Context, args: &Args) -> Completion {
        Ok(args.this_as::<Self>(cx)?.0.get().is_none().into())
    }
}

fn dispose(cx: &Context, args: &Args) -> Completion {
    Stack::<false>::take_resources(cx, args)?.map(|resources| resources.dispose(cx, None)).transpose()?;
    Ok(Value::UNDEFINED)
}

fn dispose_async(cx: &Context, args: &Args) -> Completion {
    match Stack::<true>::take_resources(cx, args) {
        Ok(Some(resources)) => {
            let promise = Promise::new(cx).into();
            continue_disposal(cx, [promise, resources.into(), Value::UNDEFINED], Ok(Value::UNDEFINED))?;
            Ok(promise)
        }
        other => Promise::from_completion(cx, other.map(|_| Value::UNDEFINED)).map(Value::from),
    }
}

fn continue_disposal(cx: &Context, data: [Value; 3], outcome: Settlement) -> Completion<()> {
    let (promise, resources) =
        (downcast_operand::<Native<Promise>>(data[0]), downcast_operand::<Boxed<Resources>>(data[1]));
    let mut error = outcome.err();
    loop {
        match resources.dispose(cx, error) {
            Ok(Some(pending)) if Promise::when_settled(cx, pending, continue_disposal, data).is_ok() => return Ok(()),
            Ok(Some(_)) => error = Some(cx.catch()?),
            finished => return promise.complete(cx, cx.settlement_of(finished.map(|_| Value::UNDEFINED))?),
        }
    }
}

macro_rules! stack_class {
    ($stack:ty, $dispose_name:literal, $dispose:ident, $symbol:literal) => {
        Class {
            constructor: Some(Builtin::constructor(<$stack>::NAME, 0, <$stack>::construct)),
            members: &[
                Member::method("adopt", 2, <$stack>::adopt),
                Member::method("defer", 1, <$stack>::defer),
                Member::method($dispose_name, 0, $dispose),
                Member::getter("get disposed", <$stack>::is_disposed),
                Member::method("move", 0, <$stack>::move_resources),
                Member::method("use", 1, <$stack>::use_resource),
                Member::Alias { name: $symbol, of: $dispose_name },
                Member::ToStringTag(<$stack>::NAME),
            ],
            ..Class::EMPTY
        }
    };
}

pub static STACK_CLASS: Class = stack_class!(Stack<false>, "dispose", dispose, "[Symbol.dispose]");
pub static ASYNC_STACK_CLASS: Class = stack_class!(Stack<true>, "disposeAsync", dispose_async, "[Symbol.asyncDispose]");
