//! `Promise.all`, `allSettled`, `any` and `race`, which differ only in which outcomes they collect.

use std::cell::Cell;

use super::{Capability, Promise, Settlement};
use crate::language::{downcast_operand, operand_to_index};
use crate::{
    Args, Array, Attributes, Boxed, Builtin, BuiltinFunction, Completion, Context, Field, Intrinsic, Managed, Object,
};
use crate::{Slots, Trace, Value, names};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Combinator {
    All,
    AllSettled,
    Any,
    Race,
}

impl Combinator {
    /// Whether a fulfillment, or else a rejection, is collected in the list. Any other outcome settles the result at
    /// once.
    fn collects_outcome(self, fulfilled: bool) -> bool {
        self == Combinator::AllSettled || self == if fulfilled { Combinator::All } else { Combinator::Any }
    }
}

#[derive(Trace)]
struct CombinatorState {
    combinator: Combinator,
    /// `None` once the built-in promise is resolved, so that a pending input does not keep the outcome alive.
    result: Field<Option<Capability>>,
    /// The constructor is the built-in `Promise`, so completing `result` again would have no effect.
    is_built_in: bool,
    /// No script sees this array until every element is set.
    collected: Array,
    /// The number of pending outcomes, plus one until the iteration ends.
    remaining: Cell<usize>,
}

impl Managed for CombinatorState {}

impl CombinatorState {
    /// Decrements `remaining`, and returns the combined outcome if that reaches zero.
    fn decrement_remaining(&self, cx: &Context) -> Option<Settlement> {
        self.remaining.update(|count| count - 1);
        match self.combinator {
            _ if self.remaining.get() > 0 => None,
            Combinator::Race => None,
            Combinator::All | Combinator::AllSettled => Some(Ok(self.collected.into())),
            Combinator::Any => {
                let error = cx.new_error(Intrinsic::AggregateError, &"All promises were rejected");
                error.initialize_property(cx, names::errors, self.collected.into(), Attributes::NON_ENUMERABLE);
                Some(Err(error.into()))
            }
        }
    }
}

impl Boxed<CombinatorState> {
    fn complete(self, cx: &Context, outcome: Settlement) -> Completion {
        let Some(result) = self.result.get() else { return Ok(Value::UNDEFINED) };
        if self.is_built_in {
            self.result.set(self, None);
        }
        result.complete(cx, outcome)
    }

    fn record_outcome(self, cx: &Context, index: usize, outcome: Settlement) -> Completion {
        if !self.combinator.collects_outcome(outcome.is_ok()) {
            return self.complete(cx, outcome);
        }
        let report = |status: crate::PropertyKey, entry| {
            Object::from_entries(cx, [(names::status, status.to_value(cx)), entry]).into()
        };
        let element = match (self.combinator, outcome) {
            (Combinator::AllSettled, Ok(value)) => report(names::fulfilled, (names::value, value)),
            (Combinator::AllSettled, Err(reason)) => report(names::rejected, (names::reason, reason)),
            (_, Ok(value) | Err(value)) => value,
        };
        self.collected.set_element(index, element);
        self.decrement_remaining(cx).map_or(Ok(Value::UNDEFINED), |outcome| self.complete(cx, outcome))
    }
}

/// <https://tc39.es/ecma262/#sec-promise.all>
pub(super) fn run_combinator(cx: &Context, args: &Args, combinator: Combinator) -> Completion {
    let result = Capability::new(cx, args.this)?;
    let is_built_in = args.this == cx.constructor(Intrinsic::Promise).into();
    let combination = Boxed::new(
        cx,
        CombinatorState {
            combinator,
            result: Field::new(Some(result)),
            is_built_in,
            collected: Array::new(cx),
            remaining: Cell::new(1),
        },
    );
    let subscribe_all = || {
        let resolve = args.this.get(cx, names::resolve)?.require_callable(cx)?;
        args.get(0)
            .for_each_iterated(cx, |item| subscribe(cx, combination, resolve.call(cx, args.this, &[item])?, result))?;
        match combination.decrement_remaining(cx) {
            Some(Err(error)) => cx.throw(error),
            Some(outcome) => result.complete(cx, outcome),
            None => Ok(Value::UNDEFINED),
        }
    };
    if let Err(reason) = cx.settlement_of(subscribe_all())? {
        result.complete(cx, Err(reason))?;
    }
    Ok(result.promise)
}

fn subscribe(cx: &Context, combination: Boxed<CombinatorState>, promise: Value, result: Capability) -> Completion<()> {
    static FULFILLED: Builtin = Builtin::new("", 1, |cx, args| record_outcome_once(cx, args, Ok(args.get(0))));
    static REJECTED: Builtin = Builtin::new("", 1, |cx, args| record_outcome_once(cx, args, Err(args.get(0))));
    let data = [combination.into(), combination.collected.len().into(), Value::UNDEFINED];
    if combination.combinator != Combinator::Race {
        combination.collected.push(cx, Value::int(0))?;
        combination.remaining.update(|count| count + 1);
    }
    if let Some(promise) = Promise::as_unmodified(cx, promise)
        && combination.is_built_in
    {
        promise.add_reaction(
            cx,
            |cx, [of, index, _], outcome| {
                downcast_operand::<Boxed<CombinatorState>>(of)
                    .record_outcome(cx, operand_to_index(index), outcome)
                    .map(drop)
            },
            data,
        );
        return Ok(());
    }
    let shared = Slots::from_slice(cx, &data).into();
    let handler = |fulfilled, collect, complete| {
        if combination.combinator.collects_outcome(fulfilled) {
            BuiltinFunction::new(cx, collect, shared).into()
        } else {
            complete
        }
    };
    let handlers = [handler(true, &FULFILLED, result.resolve), handler(false, &REJECTED, result.reject)];
    promise.invoke(cx, names::then, &handlers).map(drop)
}

fn record_outcome_once(cx: &Context, args: &Args, outcome: Settlement) -> Completion {
    let shared: Slots = downcast_operand(args.data());
    let Some(combination) = shared.get(0).downcast::<Boxed<CombinatorState>>() else { return Ok(Value::UNDEFINED) };
    shared.set(0, Value::UNDEFINED);
    combination.record_outcome(cx, operand_to_index(shared.get(1)), outcome)
}
