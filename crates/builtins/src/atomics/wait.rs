//! `Atomics.wait`, `waitAsync` and `notify`.

use std::cell::RefCell;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use propfan_vm::language::Promise;
use propfan_vm::{
    Args, Completion, Context, ElementType, ExternalMemoryReservation, JsString, Native, Object, PropertyKey, Signal,
    Trace, TypedArray, Value, Waiter, names,
};

use super::AtomicElement;
use crate::state::LibraryState;

/// The interval at which a blocked runtime checks for an interrupt.
const POLL_INTERVAL: Duration = Duration::from_millis(5);

struct Wait {
    waiter: Waiter,
    deadline: Option<Instant>,
}

impl Wait {
    /// Returns the result string and leaves the wait queue if the waiter was notified or timed out. Otherwise `None`.
    fn try_complete(&self, now: Instant) -> Option<&'static str> {
        let is_complete = self.waiter.is_notified() || self.deadline.is_some_and(|deadline| deadline <= now);
        is_complete.then(|| if self.waiter.dequeue() { "ok" } else { "timed-out" })
    }
}

#[derive(Trace)]
struct AsyncWait {
    wait: Wait,
    promise: Native<Promise>,
    /// Keeps this runtime's reference to the shared memory alive.
    array: Value,
    _reservation: ExternalMemoryReservation,
}

/// A runtime's wake-up signal and its pending `Atomics.waitAsync` calls.
#[derive(Default, Trace)]
pub(crate) struct Agent {
    signal: Arc<Signal>,
    waits: RefCell<Vec<AsyncWait>>,
}

impl Agent {
    /// Resolves the promises of the waits that were notified or timed out. Returns whether there were any.
    fn resolve_completed_waits(&self, cx: &Context) -> Completion<bool> {
        let (now, count) = (Instant::now(), self.waits.borrow().len());
        for index in 0..count {
            let (promise, outcome) =
                self.waits.borrow().get(index).map(|entry| (entry.promise, entry.wait.try_complete(now))).unzip();
            if let Some((promise, outcome)) = promise.zip(outcome.flatten()) {
                promise.resolve(cx, JsString::new(cx, outcome).into())?;
            }
        }
        self.waits.borrow_mut().retain(|wait| wait.promise.settlement().is_none());
        Ok(self.waits.borrow().len() < count)
    }
}

/// Resolves the promises of completed `Atomics.waitAsync` calls. The host calls this in each iteration of its event
/// loop.
///
/// If a wait has just completed or can still complete, returns the time at which to call again, unless `waker` is woken
/// earlier.
pub fn poll_async_waits(cx: &Context, waker: &Waker) -> Completion<Option<Instant>> {
    let Some(agent) = LibraryState::of(cx).agent.get() else { return Ok(None) };
    agent.signal.set_waker(waker);
    if agent.resolve_completed_waits(cx)? {
        return Ok(Some(Instant::now()));
    }
    // There is no notification when the last other runtime releases the shared memory, so poll for that.
    let recheck = Instant::now() + POLL_INTERVAL * 20;
    let next_poll_time =
        |entry: &AsyncWait| entry.wait.deadline.or(entry.wait.waiter.may_be_notified().then_some(recheck));
    Ok(agent.waits.borrow().iter().filter_map(next_poll_time).min())
}

/// Wakes a thread that is parked.
struct ThreadWaker(std::thread::Thread);

impl Wake for ThreadWaker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

fn block_until_complete(cx: &Context, wait: &Wait) -> Completion<&'static str> {
    let waker = Waker::from(Arc::new(ThreadWaker(std::thread::current())));
    loop {
        LibraryState::of(cx).agent.get_or_init(Agent::default).signal.set_waker(&waker);
        let now = Instant::now();
        if let Some(outcome) = wait.try_complete(now) {
            return Ok(outcome);
        }
        std::thread::park_timeout(wait.deadline.map_or(POLL_INTERVAL, |deadline| POLL_INTERVAL.min(deadline - now)));
        cx.poll()?;
    }
}

fn is_waitable(array: &TypedArray) -> bool {
    matches!(array.element_type(), ElementType::Int32 | ElementType::BigInt64)
}

/// Adds a waiter to the element's wait queue. The inner `Err` is the result string of a wait that completes
/// immediately.
fn begin_wait(cx: &Context, args: &Args) -> Completion<Result<Wait, &'static str>> {
    let element = AtomicElement::validate(cx, args, |array| {
        is_waitable(array) && array.existing_buffer().is_some_and(|entry| entry.is_shared())
    })?;
    let (expected, milliseconds) = (element.encode(cx, args.get(2))?, args.get(3).to_number(cx)?);
    let timeout = Duration::try_from_secs_f64(milliseconds.clamp(0.0, f64::INFINITY).abs() / 1000.0).ok();
    let memory = element.array.buffer(cx).shared_bytes().expect("the buffer is shared");
    let has_expected_value = || element.update_bits(|_| None) == Some(expected);
    Ok(
        match memory.wait_if(
            element.byte_offset(),
            LibraryState::of(cx).agent.get_or_init(Agent::default).signal.clone(),
            has_expected_value,
        ) {
            None => Err("not-equal"),
            Some(waiter) if milliseconds <= 0.0 => Err(if waiter.dequeue() { "ok" } else { "timed-out" }),
            Some(waiter) => {
                Ok(Wait { waiter, deadline: timeout.and_then(|timeout| Instant::now().checked_add(timeout)) })
            }
        },
    )
}

/// <https://tc39.es/ecma262/#sec-atomics.wait>
pub(super) fn wait(cx: &Context, args: &Args) -> Completion {
    let outcome = match begin_wait(cx, args)? {
        _ if !cx.options().can_block => return cx.throw_type_error("Atomics.wait cannot be called in this context"),
        Err(outcome) => outcome,
        Ok(wait) => block_until_complete(cx, &wait)?,
    };
    Ok(JsString::new(cx, outcome).into())
}

pub(super) fn wait_async(cx: &Context, args: &Args) -> Completion {
    let value: Value = match begin_wait(cx, args)? {
        Err(outcome) => JsString::new(cx, outcome).into(),
        Ok(wait) => {
            let wait = AsyncWait {
                wait,
                promise: Promise::new(cx),
                array: args.get(0),
                _reservation: cx.allocator().reserve_external_unchecked(256),
            };
            let promise = wait.promise;
            LibraryState::of(cx).agent.get_or_init(Agent::default).waits.borrow_mut().push(wait);
            promise.into()
        }
    };
    Ok(Object::from_entries(cx, [(PropertyKey::new(cx, "async"), value.is_object().into()), (names::value, value)])
        .into())
}

/// <https://tc39.es/ecma262/#sec-atomics.notify>
pub(super) fn notify(cx: &Context, args: &Args) -> Completion {
    let element = AtomicElement::validate(cx, args, is_waitable)?;
    let count = args.get(2).defined().map_or(Ok(f64::INFINITY), |count| count.to_integer_or_infinity(cx))?;
    let woken =
        element.array.buffer(cx).shared_bytes().map_or(0, |entry| entry.notify(element.byte_offset(), count as usize));
    if let Some(agent) = LibraryState::of(cx).agent.get()
        && woken > 0
    {
        agent.resolve_completed_waits(cx)?;
    }
    Ok(woken.into())
}
