//! Promises, and the event loop that waits for them.

use std::sync::Arc;
use std::task::{Poll, Wake, Waker};

use propfan_vm::language::Promise as RawPromise;
use propfan_vm::{self as vm, Completion, Native, Termination};

use crate::context::ContextScope;
use crate::value::typed_handle;
use crate::watchdog::{Timestamp, WatchdogTimer};
use crate::{Context, Error, FromJs, IntoJs, Object, Result, Runtime, Value};

typed_handle! {
    /// A JavaScript promise. [`Runtime::wait`] awaits it, and [`Runtime::wait_blocking`] blocks on it.
    ///
    /// ```
    /// use propfan::{Promise, Runtime};
    ///
    /// let mut runtime = Runtime::new();
    /// runtime.set_function("fetchPrice", |item: String| async move { item.len() * 10 })?;
    /// let total: Promise = runtime.eval("(async () => await fetchPrice('tea') + await fetchPrice('cake'))()")?;
    /// assert!(total.result::<u32>(&runtime).is_none());
    /// assert_eq!(runtime.wait_blocking::<u32>(&total)?, 70);
    /// # Ok::<(), propfan::Error>(())
    /// ```
    Promise(Object), "a promise", |raw| raw.downcast::<Native<RawPromise>>().is_some()
}

impl Promise {
    /// Creates a promise of the output of `future`; an `Err` rejects it. The future is polled while the runtime waits.
    pub fn new(cx: &Context, future: impl Future<Output: IntoJs + Send + 'static> + Send + 'static) -> Result<Promise> {
        cx.enter(|cx| Promise::from_raw(cx, cx.spawn(future)?))
    }

    /// Returns the fulfillment value or the rejection error, or `None` while the promise is pending.
    pub fn result<T: FromJs>(&self, cx: &Context) -> Option<Result<T>> {
        cx.enter(|cx| cx.settled_value(self)).transpose()
    }
}

/// The result of one iteration of the event loop.
enum Iteration<T> {
    Done(T),
    /// A task or timer ran, and more may be ready.
    Continue,
    /// Nothing is ready before this time, unless the waker is woken.
    Sleep(Timestamp),
}

/// The exit condition of the event loop: it returns `Some` to stop. Its second argument is whether no timer or task
/// remains.
trait ExitCondition<T>: Fn(&ContextScope, bool) -> Completion<Option<T>> {}

impl<T, F: Fn(&ContextScope, bool) -> Completion<Option<T>>> ExitCondition<T> for F {}

fn until_settled<T: FromJs>(promise: &Value) -> impl ExitCondition<T> {
    |cx: &ContextScope, is_idle| match cx.settled_value(promise)? {
        None if is_idle => cx.rethrow(Err(Error::new("The promise will never settle: nothing is left to run"))),
        outcome => Ok(outcome),
    }
}

fn until_idle(cx: &ContextScope, is_idle: bool) -> Completion<Option<()>> {
    cx.jobs.take_unhandled_rejection(cx).map_or(Ok(is_idle.then_some(())), |reason| cx.throw(reason))
}

impl Runtime {
    /// Runs timers and host futures until `promise` settles, as `await` would. The returned future is `Send` and works
    /// on any executor. The time limit covers the whole wait. It is an error if `promise` is pending and no work
    /// remains.
    pub async fn wait<T: FromJs>(&mut self, promise: impl IntoJs) -> Result<T> {
        let deadline = self.call_deadline();
        let promise = self.enter_until(deadline, |cx| cx.coerce_to_handled_promise(promise.into_raw(cx)?))?;
        self.run_event_loop(deadline, until_settled(&promise)).await
    }

    /// Like [`Self::wait`], but blocks the thread.
    pub fn wait_blocking<T: FromJs>(&mut self, promise: impl IntoJs) -> Result<T> {
        let deadline = self.call_deadline();
        let promise = self.enter_until(deadline, |cx| cx.coerce_to_handled_promise(promise.into_raw(cx)?))?;
        self.run_event_loop_blocking(deadline, until_settled(&promise))
    }

    /// Runs global code, and [waits](Self::wait) for its value.
    pub async fn eval_async<T: FromJs>(&mut self, source: &str) -> Result<T> {
        let deadline = self.call_deadline();
        let promise = self.enter_until(deadline, |cx| cx.coerce_to_handled_promise(cx.evaluate_text(source)?))?;
        self.run_event_loop(deadline, until_settled(&promise)).await
    }

    /// Runs timers and host futures until none remain. Fails as soon as a timer throws or an unhandled rejection is
    /// found; call it again to continue.
    pub async fn finish(&mut self) -> Result<()> {
        self.run_event_loop(self.call_deadline(), until_idle).await
    }

    /// Like [`Self::finish`], but blocks the thread.
    pub fn finish_blocking(&mut self) -> Result<()> {
        self.run_event_loop_blocking(self.call_deadline(), until_idle)
    }

    fn run_event_loop<T>(
        &mut self,
        deadline: Timestamp,
        exit_condition: impl ExitCondition<T>,
    ) -> impl Future<Output = Result<T>> {
        let mut watchdog = None;
        std::future::poll_fn(move |task| {
            let runtime = &mut *self;
            match runtime.run_iteration(deadline, task.waker(), &exit_condition)? {
                Iteration::Done(result) => return Poll::Ready(Ok(result)),
                // Yield, so that the executor's other tasks can run.
                Iteration::Continue => task.waker().wake_by_ref(),
                Iteration::Sleep(until) => {
                    let signal = runtime.tasks.signal().clone();
                    if !watchdog.get_or_insert_with(|| WatchdogTimer::new(move || signal.raise())).set(until) {
                        return Poll::Ready(Err(Error::out_of_memory()));
                    }
                }
            }
            Poll::Pending
        })
    }

    fn run_event_loop_blocking<T>(&mut self, deadline: Timestamp, exit_condition: impl ExitCondition<T>) -> Result<T> {
        struct Unpark(std::thread::Thread);

        impl Wake for Unpark {
            fn wake(self: Arc<Self>) {
                self.0.unpark();
            }
        }

        let waker = Waker::from(Arc::new(Unpark(std::thread::current())));
        loop {
            match self.run_iteration(deadline, &waker, &exit_condition)? {
                Iteration::Done(result) => return Ok(result),
                Iteration::Continue => {}
                Iteration::Sleep(until) => std::thread::park_timeout(until.remaining()),
            }
        }
    }

    /// Runs one iteration of the event loop. `waker` is woken when a host future or an asynchronous wait becomes ready.
    fn run_iteration<T>(
        &self,
        deadline: Timestamp,
        waker: &Waker,
        exit_condition: &impl ExitCondition<T>,
    ) -> Result<Iteration<T>> {
        self.tasks.poll(waker);
        self.enter_until(deadline, |cx| {
            if deadline != Timestamp::NEVER && deadline <= Timestamp::now() {
                return cx.terminate(Termination::TimeLimit);
            }
            cx.jobs.run_all(cx)?;
            let next_wait = propfan_builtins::poll_async_waits(cx, waker)?.map(Timestamp::at);
            let next_timer = self.host.timers.next_deadline().into_iter().chain(next_wait).min();
            if let Some(result) = exit_condition(cx, next_timer.is_none() && self.tasks.is_empty())? {
                return Ok(Iteration::Done(result));
            }
            let mut ran = false;
            while cx.settle_finished_task()? {
                ran = true;
                cx.jobs.run_all(cx)?;
            }
            ran |= self.host.timers.run_next_expired(cx)?;
            Ok(if ran {
                Iteration::Continue
            } else {
                Iteration::Sleep(next_timer.unwrap_or(Timestamp::NEVER).min(deadline))
            })
        })
    }
}

impl ContextScope {
    /// Coerces `raw` to a promise and marks it as handled, as `await` does.
    fn coerce_to_handled_promise(&self, raw: vm::Value) -> Completion<Value> {
        let promise = RawPromise::coerce(self, raw)?;
        promise.mark_handled();
        Ok(self.root(promise.into()))
    }

    /// Returns the converted value of a fulfilled `promise`, throws the reason of a rejected one, and returns `None`
    /// for a pending one.
    fn settled_value<T: FromJs>(&self, promise: &Value) -> Completion<Option<T>> {
        let promise = self.raw(promise)?.downcast::<Native<RawPromise>>().expect("the handle is to a promise");
        let Some(settlement) = promise.settlement() else { return Ok(None) };
        promise.mark_handled();
        settlement.map_or_else(|reason| self.throw(reason), |value| T::from_raw(self, value).map(Some))
    }
}
