//! The host futures that settle a runtime's promises, and their wakers.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{self, Poll, Wake, Waker};

use propfan_vm::language::Promise;
use propfan_vm::{self as vm, Completion, ExternalMemoryReservation, Native};
use rustc_hash::FxHashMap;

use crate::context::ContextScope;
use crate::{IntoJs, Value};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
struct TaskId(u64);

/// Converts the output of a finished future to a JavaScript value, inside the runtime.
type OutputConverter = Box<dyn FnOnce(&ContextScope) -> Completion + Send>;

struct Task {
    future: Pin<Box<dyn Future<Output = OutputConverter> + Send>>,
    waker: Waker,
    promise: Value,
    _reservation: ExternalMemoryReservation,
}

/// Lets other threads wake the task or thread that is waiting on a runtime.
#[derive(Default)]
pub(crate) struct Signal(Mutex<SignalState>);

#[derive(Default)]
struct SignalState {
    woken: Vec<TaskId>,
    waiter: Option<Waker>,
}

impl Signal {
    fn lock(&self) -> MutexGuard<'_, SignalState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn raise(&self) {
        let waiter = self.lock().waiter.take();
        if let Some(waiter) = waiter {
            waiter.wake();
        }
    }
}

struct TaskWaker(TaskId, Arc<Signal>);

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.1.lock().woken.push(self.0);
        self.1.raise();
    }
}

#[derive(Default)]
pub(crate) struct Tasks {
    signal: OnceCell<Arc<Signal>>,
    last_id: Cell<TaskId>,
    running: RefCell<FxHashMap<TaskId, Task>>,
    finished: RefCell<VecDeque<(Value, OutputConverter)>>,
}

impl Tasks {
    pub fn signal(&self) -> &Arc<Signal> {
        self.signal.get_or_init(Arc::default)
    }

    pub fn is_empty(&self) -> bool {
        self.running.borrow().is_empty() && self.finished.borrow().is_empty()
    }

    pub fn cancel_all(&self) {
        drop((self.running.take(), self.finished.take()));
    }

    /// Polls the woken futures on the caller's stack, and registers `waiter` for the next wake-up.
    pub fn poll(&self, waiter: &Waker) {
        let woken = std::mem::replace(
            &mut *self.signal().lock(),
            SignalState { woken: Vec::new(), waiter: Some(waiter.clone()) },
        )
        .woken;
        for id in woken {
            let Some(mut task) = self.running.borrow_mut().remove(&id) else { continue };
            let poll = AssertUnwindSafe(|| task.future.as_mut().poll(&mut task::Context::from_waker(&task.waker)));
            // The panic continues inside the runtime, which reports it as it does that of any host function.
            let defer_panic = |payload| {
                Poll::Ready(
                    Box::new(move |_: &ContextScope| -> Completion { resume_unwind(payload) }) as OutputConverter
                )
            };
            match catch_unwind(poll).unwrap_or_else(defer_panic) {
                Poll::Ready(output) => self.finished.borrow_mut().push_back((task.promise, output)),
                Poll::Pending => drop(self.running.borrow_mut().insert(id, task)),
            }
        }
    }
}

impl ContextScope {
    /// Registers `future` as a task, and returns the promise that its output settles.
    pub(crate) fn spawn(&self, future: impl Future<Output: IntoJs + Send + 'static> + Send + 'static) -> Completion {
        const OVERHEAD_BYTES: usize = 320;
        let (tasks, _reservation) =
            (&self.context().tasks, self.allocator().reserve_external(size_of_val(&future) + OVERHEAD_BYTES)?);
        let future = Box::pin(async {
            let output = future.await;
            Box::new(|cx: &ContextScope| output.into_raw(cx)) as OutputConverter
        });
        tasks.last_id.update(|TaskId(last)| TaskId(last + 1));
        let (id, promise) = (tasks.last_id.get(), vm::Value::from(Promise::new(self)));
        let waker = Waker::from(Arc::new(TaskWaker(id, tasks.signal().clone())));
        waker.wake_by_ref();
        tasks.running.borrow_mut().insert(id, Task { future, waker, promise: self.root(promise), _reservation });
        Ok(promise)
    }

    /// Settles the promise of one finished future, and returns whether there was one.
    pub(crate) fn settle_finished_task(&self) -> Completion<bool> {
        let Some((promise, output)) = self.context().tasks.finished.borrow_mut().pop_front() else { return Ok(false) };
        let promise = self.raw(&promise)?.downcast::<Native<Promise>>().expect("a task has a promise");
        promise.complete(self, self.settlement_of(output(self))?).map(|()| true)
    }
}
