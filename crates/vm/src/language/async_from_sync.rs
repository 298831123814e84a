//! Lets `for await` and `yield*` take a synchronous iterator.
//! <https://tc39.es/ecma262/#sec-async-from-sync-iterator-objects>

use propfan_bytecode::ResumeMode;

use super::iterator::{close_on_throw, require_iterator_result};
use super::{IteratorRecord, Promise, Settlement, downcast_operand};
use crate::{Args, Class, Completion, Context, Intrinsic, Managed, Member, Native, NativeData, Object, Value, names};
use crate::{Trace, symbols};

#[derive(Trace)]
struct AsyncFromSync(IteratorRecord);

impl Managed for AsyncFromSync {}

impl NativeData for AsyncFromSync {
    const NAME: &'static str = "AsyncFromSyncIterator";
}

pub(super) fn get_async_iterator(cx: &Context, iterable: Value) -> Completion<Object> {
    if let Some(method) = iterable.get_method(cx, symbols::asyncIterator)? {
        let iterator = method.call(cx, iterable, &[])?.as_object();
        return iterator
            .map_or_else(|| cx.throw_type_error("Result of the Symbol.asyncIterator method is not an object"), Ok);
    }
    let record = IteratorRecord::from_iterable(cx, iterable)?;
    Ok(Native::new(cx, cx.prototype(Intrinsic::AsyncFromSyncIterator), AsyncFromSync(record)).object())
}

pub static CLASS: Class = Class {
    parent: Some(Intrinsic::AsyncIterator),
    members: &[
        Member::method("next", 1, |cx, args| handle_request(cx, args, ResumeMode::Next)),
        Member::method("return", 1, |cx, args| handle_request(cx, args, ResumeMode::Return)),
        Member::method("throw", 1, |cx, args| handle_request(cx, args, ResumeMode::Throw)),
    ],
    ..Class::EMPTY
};

fn handle_request(cx: &Context, args: &Args, mode: ResumeMode) -> Completion {
    let (record, promise) = (args.this_as::<AsyncFromSync>(cx)?.0, Promise::new(cx));
    if forward_to_sync_iterator(cx, record, mode, args, promise).is_err() {
        promise.reject(cx, cx.catch()?);
    }
    Ok(promise.into())
}

fn forward_to_sync_iterator(
    cx: &Context,
    record: IteratorRecord,
    mode: ResumeMode,
    args: &Args,
    promise: Native<Promise>,
) -> Completion<()> {
    let iterator = Value::from(record.iterator);
    let method = match mode {
        ResumeMode::Next => Some(record.next),
        ResumeMode::Return => iterator.get_method(cx, names::return_)?.map(Value::from),
        ResumeMode::Throw => iterator.get_method(cx, names::throw)?.map(Value::from),
    };
    let Some(method) = method else {
        if mode == ResumeMode::Return {
            return promise.resolve(cx, Object::iterator_result(cx, args.get(0), true).into());
        }
        record.close(cx)?;
        return cx.throw_type_error("The iterator does not provide a 'throw' method");
    };
    let result = Value::from(require_iterator_result(cx, method.call(cx, iterator, args.as_slice())?)?);
    let (done, value) = (result.get(cx, names::done)?.to_boolean(), result.get(cx, names::value)?);
    // A rejected `value` ends the iteration, so the iterator is closed unless it is already finishing.
    let closes = !done && mode != ResumeMode::Return;
    let subscribed = Promise::when_settled(
        cx,
        value,
        unwrap_result,
        [promise.into(), done.into(), if closes { iterator } else { Value::UNDEFINED }],
    );
    if closes { record.close_if_abrupt(cx, subscribed) } else { subscribed }
}

fn unwrap_result(cx: &Context, [promise, done, to_close]: [Value; 3], outcome: Settlement) -> Completion<()> {
    if let (Err(_), Some(iterator)) = (outcome, to_close.as_object()) {
        close_on_throw(cx, iterator)?;
    }
    downcast_operand::<Native<Promise>>(promise)
        .complete(cx, outcome.map(|value| Object::iterator_result(cx, value, done.to_boolean()).into()))
}
