//! Async generators: a queue of requests in front of a state machine.
//! <https://tc39.es/ecma262/#sec-asyncgenerator-objects>

use std::cell::Cell;

use propfan_bytecode::{ResumeMode, SuspendKind};

use super::generator::{intrinsic_property, resume};
use super::{Promise, Settlement, create_dynamic_function, downcast_operand};
use crate::{Args, Attributes, Boxed, Builtin, Class, Completion, Context, Field, Intrinsic, Managed, Member, Native};
use crate::{NativeData, Object, Slots, Trace, Value, names};

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    NotStarted,
    Suspended,
    /// Running, awaiting, or draining the requests that remain after its completion.
    Executing,
    Completed,
}

#[derive(Trace)]
struct Request {
    mode: ResumeMode,
    value: Value,
    promise: Native<Promise>,
    next: Field<Option<Boxed<Request>>>,
}

impl Managed for Request {}

#[derive(Trace)]
pub(super) struct AsyncGenerator {
    /// `None` once the body has finished, so that its variables can be collected.
    frame: Field<Option<Slots>>,
    state: Cell<State>,
    first: Field<Option<Boxed<Request>>>,
    last: Field<Option<Boxed<Request>>>,
}

impl Managed for AsyncGenerator {}

impl NativeData for AsyncGenerator {
    const NAME: &'static str = "AsyncGenerator";
}

impl AsyncGenerator {
    pub fn create(cx: &Context, function: Value, frame: Slots) -> Completion {
        let prototype = Object::get_prototype_from_constructor(cx, function, Intrinsic::AsyncGenerator)?;
        let generator = AsyncGenerator {
            frame: Field::new(Some(frame)),
            state: Cell::new(State::NotStarted),
            first: Field::new(None),
            last: Field::new(None),
        };
        Ok(Native::new(cx, prototype, generator).into())
    }

    pub fn sent_value(&self) -> Value {
        self.first.get().map_or(Value::UNDEFINED, |request| request.value)
    }
}

impl Native<AsyncGenerator> {
    /// AsyncGeneratorCompleteStep.
    fn complete_step(self, cx: &Context, outcome: Settlement, done: bool) -> Completion<()> {
        let Some(request) = self.first.get() else { return Ok(()) };
        self.first.set(self, request.next.get());
        self.last.set(self, self.last.get().filter(|&last| last != request));
        request.promise.complete(cx, outcome.map(|value| Object::iterator_result(cx, value, done).into()))
    }

    pub(super) fn yield_value(self, cx: &Context, value: Value) -> Completion {
        self.complete_step(cx, Ok(value), false)?;
        let mode = self.first.get().map(|request| Value::int(request.mode as i32));
        if mode.is_none() {
            self.state.set(State::Suspended);
        }
        Ok(mode.unwrap_or_default())
    }

    pub(super) fn finish(self, cx: &Context, outcome: Settlement) -> Completion<()> {
        self.complete_step(cx, outcome, true)?;
        self.drain_queue(cx)
    }

    /// AsyncGeneratorDrainQueue.
    fn drain_queue(self, cx: &Context) -> Completion<()> {
        self.frame.set(self, None);
        while let Some(request) = self.first.get() {
            cx.poll()?;
            let outcome = match request.mode {
                ResumeMode::Next => Ok(Value::UNDEFINED),
                ResumeMode::Throw => Err(request.value),
                ResumeMode::Return => {
                    let finish = |cx: &Context, [generator, ..]: [Value; 3], outcome| {
                        downcast_operand::<Self>(generator).finish(cx, outcome)
                    };
                    match Promise::when_settled(cx, request.value, finish, [self.into(); 3]) {
                        Ok(()) => return Ok(()),
                        Err(_) => Err(cx.catch()?),
                    }
                }
            };
            self.complete_step(cx, outcome, true)?;
        }
        self.state.set(State::Completed);
        Ok(())
    }
}

fn enqueue_request(cx: &Context, args: &Args, mode: ResumeMode) -> Completion {
    let (promise, value) = (Promise::new(cx), args.get(0));
    let Ok(generator) = args.this_as::<AsyncGenerator>(cx) else {
        promise.reject(cx, cx.catch()?);
        return Ok(promise.into());
    };
    let request = Some(Boxed::new(cx, Request { mode, value, promise, next: Field::new(None) }));
    match generator.last.get() {
        Some(last) => last.next.set(last, request),
        None => generator.first.set(generator, request),
    }
    generator.last.set(generator, request);
    match (generator.state.replace(State::Executing), mode) {
        (State::Executing, _) => {}
        (State::Suspended, _) | (State::NotStarted, ResumeMode::Next) => {
            let frame = generator.frame.get().expect("a generator has its frame until it completes");
            // The body catches its own exceptions, so this one is a stack overflow on entry.
            if let Err(overflow) = cx.settlement_of(resume(cx, frame, value, mode))? {
                generator.finish(cx, Err(overflow))?;
            }
        }
        (State::NotStarted | State::Completed, _) => generator.drain_queue(cx)?,
    }
    Ok(promise.into())
}

pub static CLASS: Class = Class {
    parent: Some(Intrinsic::AsyncIterator),
    members: &[
        intrinsic_property!("constructor", prototype, AsyncGeneratorFunction),
        Member::method("next", 1, |cx, args| enqueue_request(cx, args, ResumeMode::Next)),
        Member::method("return", 1, |cx, args| enqueue_request(cx, args, ResumeMode::Return)),
        Member::method("throw", 1, |cx, args| enqueue_request(cx, args, ResumeMode::Throw)),
        Member::ToStringTag("AsyncGenerator"),
    ],
    ..Class::EMPTY
};

pub static FUNCTION_CLASS: Class = Class {
    constructor: Some(Builtin::constructor("AsyncGeneratorFunction", 1, |cx, args| {
        create_dynamic_function(cx, args, SuspendKind::AsyncGenerator)
    })),
    parent: Some(Intrinsic::Function),
    members: &[
        intrinsic_property!("prototype", prototype, AsyncGenerator),
        intrinsic_property!("constructor", constructor_or_namespace, AsyncGeneratorFunction),
        Member::ToStringTag("AsyncGeneratorFunction"),
    ],
    ..Class::EMPTY
};

pub static ITERATOR_CLASS: Class = Class {
    members: &[
        Member::method("[Symbol.asyncIterator]", 0, |_, args| Ok(args.this)),
        Member::method("[Symbol.asyncDispose]", 0, dispose_iterator),
    ],
    ..Class::EMPTY
};

/// <https://tc39.es/proposal-explicit-resource-management/#sec-%asynciteratorprototype%-@@asyncdispose>
fn dispose_iterator(cx: &Context, args: &Args) -> Completion {
    let promise = Promise::new(cx);
    let close = || match args.this.get_method(cx, names::return_)? {
        None => promise.resolve(cx, Value::UNDEFINED),
        Some(method) => {
            let discard_value = |cx: &Context, data, outcome: Settlement| {
                super::promise::forward_outcome(cx, data, outcome.map(|_| Value::UNDEFINED))
            };
            Promise::when_settled(cx, method.call(cx, args.this, &[])?, discard_value, [promise.into(); 3])
        }
    };
    if close().is_err() {
        promise.reject(cx, cx.catch()?);
    }
    Ok(promise.into())
}
