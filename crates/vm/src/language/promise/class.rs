//! The `Promise` constructor and prototype.

use super::combinators::{Combinator, run_combinator};
use super::{Capability, DerivedPromise, Promise, Settlement, promise_resolve};
use crate::language::downcast_operand;
use crate::{
    Args, Builtin, BuiltinFunction, BuiltinId, Class, Completion, Context, Intrinsic, Member, Object, Slots, Value,
    names,
};

pub static CLASS: Class = Class {
    constructor: Some(Builtin::constructor("Promise", 1, construct)),
    statics: &[
        Member::method("all", 1, |cx, args| run_combinator(cx, args, Combinator::All)),
        Member::method("allSettled", 1, |cx, args| run_combinator(cx, args, Combinator::AllSettled)),
        Member::method("any", 1, |cx, args| run_combinator(cx, args, Combinator::Any)),
        Member::method_with_own_entry("resolve", 1, |cx, args| {
            promise_resolve(cx, args.this.require_object(cx)?, args.get(0))
        }),
        Member::method("withResolvers", 0, with_resolvers),
        Member::method("race", 1, |cx, args| run_combinator(cx, args, Combinator::Race)),
        Member::method("reject", 1, |cx, args| new_completed_promise(cx, args.this, || Ok(Err(args.get(0))))),
        Member::method("try", 1, |cx, args| {
            new_completed_promise(cx, args.this, || {
                cx.settlement_of(args.get(0).call(cx, Value::UNDEFINED, args.rest(1)))
            })
        }),
        Member::SPECIES,
    ],
    members: &[
        Member::method_with_id(BuiltinId::PromiseThen, "then", 2, then),
        Member::method("catch", 1, |cx, args| args.this.invoke(cx, names::then, &[Value::UNDEFINED, args.get(0)])),
        Member::method("finally", 1, finally),
        Member::ToStringTag("Promise"),
    ],
    ..Class::EMPTY
};

/// <https://tc39.es/ecma262/#sec-promise-executor>
fn construct(cx: &Context, args: &Args) -> Completion {
    args.require_new(cx)?;
    if !args.get(0).is_callable() {
        return cx.throw_type_error(format_args!("Promise resolver {} is not a function", args.get(0).describe()));
    }
    let promise = match args.prototype_for_new(cx, Intrinsic::Promise)? {
        prototype if prototype == cx.prototype(Intrinsic::Promise) => Promise::new(cx),
        prototype => Promise::with_shape(cx, crate::Native::<Promise>::root_shape(cx, Some(prototype))),
    };
    promise.call_executor(cx, args.get(0), Value::UNDEFINED)?;
    Ok(promise.into())
}

fn new_completed_promise(
    cx: &Context,
    constructor: Value,
    outcome: impl FnOnce() -> Completion<Settlement>,
) -> Completion {
    let derived = DerivedPromise::new(cx, constructor)?;
    derived.complete(cx, outcome()?)?;
    Ok(derived.promise())
}

fn with_resolvers(cx: &Context, args: &Args) -> Completion {
    let Capability { promise, resolve, reject } = Capability::new(cx, args.this)?;
    Ok(Object::from_entries(cx, [(names::promise, promise), (names::resolve, resolve), (names::reject, reject)]).into())
}

fn get_species_constructor(cx: &Context, promise: Object) -> Completion<Object> {
    let default = cx.constructor(Intrinsic::Promise);
    if Promise::as_unmodified(cx, promise.into()).is_some() {
        Ok(default)
    } else {
        promise.species_constructor(cx, default)
    }
}

/// <https://tc39.es/ecma262/#sec-promise.prototype.then>
fn then(cx: &Context, args: &Args) -> Completion {
    let promise = args.this_as::<Promise>(cx)?;
    let derived = DerivedPromise::new(cx, get_species_constructor(cx, promise.object())?.into())?;
    promise.add_reaction(cx, run_handler, [derived.0, args.get(0), args.get(1)]);
    Ok(derived.promise())
}

/// <https://tc39.es/ecma262/#sec-newpromisereactionjob>
fn run_handler(cx: &Context, [derived, on_fulfilled, on_rejected]: [Value; 3], outcome: Settlement) -> Completion<()> {
    let (handler, argument) = outcome.map_or_else(|reason| (on_rejected, reason), |value| (on_fulfilled, value));
    let outcome = match handler.as_callable() {
        Some(handler) => cx.settlement_of(handler.call(cx, Value::UNDEFINED, &[argument]))?,
        None => outcome,
    };
    DerivedPromise(derived).complete(cx, outcome)
}

/// <https://tc39.es/ecma262/#sec-promise.prototype.finally>
fn finally(cx: &Context, args: &Args) -> Completion {
    static RETURN: Builtin = Builtin::new("", 0, |_, args| Ok(args.data()));
    static THROW: Builtin = Builtin::new("", 0, |cx, args| cx.throw(args.data()));
    static THEN_FINALLY: Builtin = Builtin::new("", 1, |cx, args| run_finalizer(cx, args, &RETURN));
    static CATCH_FINALLY: Builtin = Builtin::new("", 1, |cx, args| run_finalizer(cx, args, &THROW));
    let (constructor, mut handlers) = (get_species_constructor(cx, args.this.require_object(cx)?)?, [args.get(0); 2]);
    if args.get(0).is_callable() {
        let shared = Slots::from_slice(cx, &[args.get(0), constructor.into()]).into();
        handlers = [&THEN_FINALLY, &CATCH_FINALLY].map(|builtin| BuiltinFunction::new(cx, builtin, shared).into());
    }
    args.this.invoke(cx, names::then, &handlers)
}

/// Calls the `finally` callback. Once its result is fulfilled, `restore` returns or throws the original outcome.
fn run_finalizer(cx: &Context, args: &Args, restore: &'static Builtin) -> Completion {
    let shared: Slots = downcast_operand(args.data());
    let promise = promise_resolve(cx, downcast_operand(shared.get(1)), shared.get(0).call(cx, Value::UNDEFINED, &[])?)?;
    promise.invoke(cx, names::then, &[BuiltinFunction::new(cx, restore, args.get(0)).into()])
}
