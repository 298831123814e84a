//! Promises. <https://tc39.es/ecma262/#sec-promise-objects>
//!
//! Where no script can observe the difference, the engine's own reactions are jobs with no function objects and no
//! derived promise.

mod class;
mod combinators;

use std::cell::Cell;

pub(super) use class::CLASS;

use super::downcast_operand;
use super::jobs::{Job, JobCallback};
use crate::{Args, Boxed, Builtin, BuiltinFunction, BuiltinId, Completion, Context, Field, Intrinsic, Managed, Native};
use crate::{ElementsKind, NativeData, Object, Protector, Shape, Slots, Trace, Value, names};

/// A value or a reason for rejection.
pub type Settlement = Result<Value, Value>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Pending,
    Fulfilled,
    Rejected,
}

#[derive(Trace)]
pub struct Promise {
    /// The result once the promise is settled. Until then: its newest reaction, which links to the older ones, or
    /// undefined.
    value: Field<Value>,
    state: Cell<State>,
    handled: Cell<bool>,
}

impl Managed for Promise {}

impl NativeData for Promise {
    const NAME: &'static str = "Promise";
}

impl Context {
    /// Turns an exception into a value. It fails if the script is being terminated.
    #[inline]
    pub fn settlement_of(&self, completion: Completion) -> Completion<Settlement> {
        completion.map(Ok).or_else(|_| self.catch().map(Err))
    }
}

impl Promise {
    #[inline(always)]
    pub fn new(cx: &Context) -> Native<Promise> {
        Promise::with_shape(cx, cx.realm().promise_shape(cx))
    }

    #[inline(always)]
    fn with_shape(cx: &Context, shape: Shape) -> Native<Promise> {
        let promise = Promise { value: Field::default(), state: Cell::new(State::Pending), handled: Cell::new(false) };
        Native::with_shape(cx, shape, ElementsKind::NONE, promise)
    }

    /// A promise that is resolved with the completion's value, or rejected with its exception.
    pub fn from_completion(cx: &Context, completion: Completion) -> Completion<Native<Promise>> {
        let outcome = cx.settlement_of(completion)?;
        let promise = Promise::new(cx);
        promise.complete(cx, outcome)?;
        Ok(promise)
    }

    /// `value` as a promise, if reading its `constructor` and `then` would find the built-in ones.
    #[inline(always)]
    fn as_unmodified(cx: &Context, value: Value) -> Option<Native<Promise>> {
        let is_bare = |promise: &Native<Promise>| promise.object().shape() == cx.main_realm().promise_shape(cx);
        let promise = value.downcast().filter(is_bare)?;
        Protector::Promise.is_intact(cx).then_some(promise)
    }

    /// PromiseResolve for the built-in constructor.
    #[inline(always)]
    pub fn coerce(cx: &Context, value: Value) -> Completion<Native<Promise>> {
        match Promise::as_unmodified(cx, value) {
            Some(promise) => Ok(promise),
            None if !value.is_object() => Promise::from_completion(cx, Ok(value)),
            None => promise_resolve(cx, cx.constructor(Intrinsic::Promise), value).map(downcast_operand),
        }
    }

    /// Runs `callback` in a job, once `value` has settled as it would for `await`.
    #[inline(always)]
    pub(crate) fn when_settled(cx: &Context, value: Value, callback: JobCallback, data: [Value; 3]) -> Completion<()> {
        if value.is_object() {
            Promise::coerce(cx, value)?.add_reaction(cx, callback, data);
        } else {
            cx.jobs.push(Job::new(cx, callback, data), Ok(value));
        }
        Ok(())
    }

    /// The outcome, or `None` while the promise is pending.
    #[inline]
    pub fn settlement(&self) -> Option<Settlement> {
        match self.state.get() {
            State::Pending => None,
            State::Fulfilled => Some(Ok(self.value.get())),
            State::Rejected => Some(Err(self.value.get())),
        }
    }

    pub(crate) fn is_handled(&self) -> bool {
        self.handled.get()
    }

    /// Suppresses the report of an unhandled rejection, for a host that reads the outcome itself.
    pub fn mark_handled(&self) {
        self.handled.set(true);
    }
}

/// A caller may resolve or reject each promise only once. The resolving functions enforce that for scripts.
impl Native<Promise> {
    fn settle(self, cx: &Context, outcome: Settlement) {
        if self.state.get() != State::Pending {
            return;
        }
        let mut newest = self.value.get().downcast::<Boxed<Job>>();
        self.state.set(if outcome.is_ok() { State::Fulfilled } else { State::Rejected });
        self.value.set(self, outcome.unwrap_or_else(|reason| reason));
        if let Some(only) = newest.take_if(|job| job.next.get().is_none()) {
            cx.jobs.push(only, outcome);
        }
        let mut oldest = None;
        while let Some(job) = newest {
            newest = job.next.get();
            job.next.set(job, oldest.replace(job));
        }
        while let Some(job) = oldest {
            oldest = job.next.get();
            job.next.set(job, None);
            cx.jobs.push(job, outcome);
        }
        if outcome.is_err() && !self.handled.get() {
            cx.jobs.record_rejection(self);
        }
    }

    pub fn reject(self, cx: &Context, reason: Value) {
        self.settle(cx, Err(reason));
    }

    /// Adopts the state of a thenable `value`, or is fulfilled with any other. It fails only if the script is being
    /// terminated.
    #[inline]
    pub fn resolve(self, cx: &Context, value: Value) -> Completion<()> {
        if value.is_object() {
            return self.resolve_with_object(cx, value);
        }
        self.settle(cx, Ok(value));
        Ok(())
    }

    fn resolve_with_object(self, cx: &Context, value: Value) -> Completion<()> {
        let then = match value {
            _ if value == self.into() => cx.throw_type_error("Chaining cycle detected for promise #<Promise>"),
            _ => value.get(cx, names::then),
        };
        match cx.settlement_of(then)? {
            Ok(then) if then.is_callable() => {
                cx.jobs.enqueue_callback(cx, resolve_thenable_job, [self.into(), value, then])
            }
            Ok(_) => self.settle(cx, Ok(value)),
            Err(reason) => self.reject(cx, reason),
        }
        Ok(())
    }

    /// Resolves the promise with an `Ok` value, or rejects it with an `Err` reason.
    #[inline]
    pub fn complete(self, cx: &Context, outcome: Settlement) -> Completion<()> {
        match outcome {
            Ok(value) => self.resolve(cx, value)?,
            Err(reason) => self.reject(cx, reason),
        }
        Ok(())
    }

    /// Runs `callback` in a job once this promise is settled.
    #[inline(always)]
    pub(crate) fn add_reaction(self, cx: &Context, callback: JobCallback, data: [Value; 3]) {
        let job = Job::new(cx, callback, data);
        self.handled.set(true);
        match self.settlement() {
            Some(outcome) => cx.jobs.push(job, outcome),
            None => {
                job.next.set(job, self.value.get().downcast());
                self.value.set(self, job.into());
            }
        }
    }

    /// A `resolve` and a `reject` function, of which only the first call counts.
    pub(crate) fn resolving_functions(self, cx: &Context) -> [Value; 2] {
        static RESOLVE: Builtin = Builtin::new("", 1, |cx, args| complete_once(cx, args, Ok(args.get(0))));
        static REJECT: Builtin = Builtin::new("", 1, |cx, args| complete_once(cx, args, Err(args.get(0))));
        let shared = Slots::from_slice(cx, &[self.into()]).into();
        [&RESOLVE, &REJECT].map(|builtin| BuiltinFunction::new(cx, builtin, shared).into())
    }

    /// Calls `function` with new resolving functions, and rejects if it throws.
    fn call_executor(self, cx: &Context, function: Value, this: Value) -> Completion<()> {
        let [resolve, reject] = self.resolving_functions(cx);
        if let Err(reason) = cx.settlement_of(function.call(cx, this, &[resolve, reject]))? {
            reject.call(cx, Value::UNDEFINED, &[reason])?;
        }
        Ok(())
    }
}

fn complete_once(cx: &Context, args: &Args, outcome: Settlement) -> Completion {
    let shared: Slots = downcast_operand(args.data());
    if let Some(promise) = shared.get(0).downcast::<Native<Promise>>() {
        shared.set(0, Value::UNDEFINED);
        promise.complete(cx, outcome)?;
    }
    Ok(Value::UNDEFINED)
}

/// A [`JobCallback`] that completes the promise in its first value with `outcome`.
pub(super) fn forward_outcome(cx: &Context, [promise, ..]: [Value; 3], outcome: Settlement) -> Completion<()> {
    downcast_operand::<Native<Promise>>(promise).complete(cx, outcome)
}

/// <https://tc39.es/ecma262/#sec-newpromiseresolvethenablejob>
fn resolve_thenable_job(cx: &Context, [promise, thenable, then]: [Value; 3], _: Settlement) -> Completion<()> {
    if let Some(thenable) = Promise::as_unmodified(cx, thenable)
        && BuiltinId::of(then) == Some(BuiltinId::PromiseThen)
    {
        thenable.add_reaction(cx, forward_outcome, [promise; 3]);
        return Ok(());
    }
    downcast_operand::<Native<Promise>>(promise).call_executor(cx, then, thenable)
}

/// <https://tc39.es/ecma262/#sec-promise-resolve>
fn promise_resolve(cx: &Context, constructor: Object, value: Value) -> Completion {
    if value.downcast::<Native<Promise>>().is_some() && value.get(cx, names::constructor)? == constructor.into() {
        return Ok(value);
    }
    let derived = DerivedPromise::new(cx, constructor.into())?;
    derived.complete(cx, Ok(value))?;
    Ok(derived.promise())
}

/// <https://tc39.es/ecma262/#sec-promisecapability-records>
#[derive(Clone, Copy, Trace)]
pub struct Capability {
    pub promise: Value,
    pub resolve: Value,
    pub reject: Value,
}

impl Managed for Capability {}

impl Capability {
    /// <https://tc39.es/ecma262/#sec-newpromisecapability>
    pub(crate) fn new(cx: &Context, constructor: Value) -> Completion<Capability> {
        static EXECUTOR: Builtin = Builtin::new("", 2, |cx, args| {
            let functions: Slots = downcast_operand(args.data());
            if functions.values().iter().any(|function| !function.is_undefined()) {
                return cx.throw_type_error("Promise executor has already been invoked with non-undefined arguments");
            }
            (0..2).for_each(|index| functions.set(index, args.get(index)));
            Ok(Value::UNDEFINED)
        });
        if constructor == cx.constructor(Intrinsic::Promise).into() {
            let promise = Promise::new(cx);
            let [resolve, reject] = promise.resolving_functions(cx);
            return Ok(Capability { promise: promise.into(), resolve, reject });
        }
        let functions = Slots::new(cx, 2, Value::UNDEFINED);
        let executor = BuiltinFunction::new(cx, &EXECUTOR, functions.into());
        let promise = constructor.require_object(cx)?.construct(cx, &[executor.into()])?.into();
        if !functions.values().iter().all(|function| function.is_callable()) {
            return cx.throw_type_error("Promise resolve or reject function is not callable");
        }
        Ok(Capability { promise, resolve: functions.get(0), reject: functions.get(1) })
    }

    pub(crate) fn complete(&self, cx: &Context, outcome: Settlement) -> Completion {
        let function = if outcome.is_ok() { self.resolve } else { self.reject };
        function.call(cx, Value::UNDEFINED, &[outcome.unwrap_or_else(|reason| reason)])
    }
}

/// A promise that is completed exactly once: a built-in promise itself, or a boxed [`Capability`] for any other
/// constructor.
#[derive(Clone, Copy)]
struct DerivedPromise(Value);

impl DerivedPromise {
    #[inline]
    fn new(cx: &Context, constructor: Value) -> Completion<DerivedPromise> {
        if constructor == cx.constructor(Intrinsic::Promise).into() {
            return Ok(DerivedPromise(Promise::new(cx).into()));
        }
        Ok(DerivedPromise(Boxed::new(cx, Capability::new(cx, constructor)?).into()))
    }

    #[inline]
    fn promise(self) -> Value {
        if self.0.is_object() { self.0 } else { downcast_operand::<Boxed<Capability>>(self.0).promise }
    }

    #[inline]
    fn complete(self, cx: &Context, outcome: Settlement) -> Completion<()> {
        match self.0.downcast::<Native<Promise>>() {
            Some(promise) => promise.complete(cx, outcome),
            None => downcast_operand::<Boxed<Capability>>(self.0).complete(cx, outcome).map(drop),
        }
    }
}
