//! The microtask queue. A promise reaction is a job that is stored in the promise until that settles.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use super::{Promise, Settlement};
use crate::{Boxed, Completion, Context, Field, Managed, Native, Trace, Value};

/// The code of a job. It takes the values that the job was created with, and the outcome that it waited for.
pub type JobCallback = fn(&Context, [Value; 3], Settlement) -> Completion<()>;

#[derive(Trace)]
pub(super) struct Job {
    pub next: Field<Option<Boxed<Job>>>,
    callback: JobCallback,
    data: [Value; 3],
    argument: Field<Value>,
    rejected: Cell<bool>,
}

impl Managed for Job {}

impl Job {
    #[inline(always)]
    pub fn new(cx: &Context, callback: JobCallback, data: [Value; 3]) -> Boxed<Job> {
        Boxed::new(
            cx,
            Job { next: Field::new(None), callback, data, argument: Field::default(), rejected: Cell::new(false) },
        )
    }
}

/// The microtask queue. Jobs are linked through the heap, so they count against its limit, and a long queue adds only
/// two roots.
#[derive(Default, Trace)]
pub struct Jobs {
    first: Cell<Option<Boxed<Job>>>,
    last: Cell<Option<Boxed<Job>>>,
    /// Promises that had no handler when they were rejected.
    rejected: RefCell<VecDeque<Native<Promise>>>,
    /// The number of unhandled rejections that `trim_rejections` has removed from `rejected`.
    trimmed_count: Cell<usize>,
    ignores_rejections: Cell<bool>,
    /// The callbacks that the collector has queued, to run once the queue is empty.
    cleanups: RefCell<Vec<Cleanup>>,
    /// The targets that weak references have returned since the queue was last empty.
    kept_objects: RefCell<Vec<Value>>,
    checkpoint_count: Cell<u64>,
}

#[derive(Trace)]
struct Cleanup(JobCallback, Value);

impl Jobs {
    #[inline(always)]
    pub(super) fn push(&self, job: Boxed<Job>, outcome: Settlement) {
        job.rejected.set(outcome.is_err());
        job.argument.set(job, outcome.unwrap_or_else(|reason| reason));
        match self.last.replace(Some(job)) {
            Some(last) => last.next.set(last, Some(job)),
            None => self.first.set(Some(job)),
        }
    }

    #[inline]
    fn pop(&self) -> Option<Boxed<Job>> {
        let job = self.first.get()?;
        self.first.set(job.next.get());
        // A dead job in the old generation would otherwise keep the rest of the queue alive.
        job.next.set(job, None);
        self.last.update(|last| last.filter(|&last| last != job));
        Some(job)
    }

    fn trim_rejections(&self, cx: &Context) {
        const MIN_RETAINED: usize = 64;
        const MAX_RETAINED: usize = 1 << 14;
        let mut rejected = self.rejected.borrow_mut();
        let is_heap_filling = || cx.heap.footprint() > cx.heap_limit.get_upper_bound() / 2;
        if rejected.len() > 2 * MAX_RETAINED || rejected.len() > 2 * MIN_RETAINED && is_heap_filling() {
            rejected.retain(|promise| !promise.is_handled());
            let retained_count = rejected.len().min(if is_heap_filling() { MIN_RETAINED } else { MAX_RETAINED });
            self.trimmed_count.update(|count| count + rejected.len() - retained_count);
            rejected.truncate(retained_count);
        }
    }

    /// The next job. If the queue is empty, it clears the kept objects and returns a pending cleanup, if any.
    #[inline]
    fn next_job(&self, cx: &Context) -> Option<Boxed<Job>> {
        self.pop().or_else(|| {
            self.kept_objects.take();
            self.checkpoint_count.update(|count| count + 1);
            let Cleanup(callback, data) = self.cleanups.borrow_mut().pop()?;
            Some(Job::new(cx, callback, [data; 3]))
        })
    }

    pub(super) fn record_rejection(&self, promise: Native<Promise>) {
        if self.ignores_rejections.get() {
            return;
        }
        let mut rejected = self.rejected.borrow_mut();
        if rejected.len() == rejected.capacity() {
            rejected.retain(|promise| !promise.is_handled());
            let retained_count = rejected.len();
            rejected.reserve(retained_count);
        }
        rejected.push_back(promise);
    }

    /// Queues `callback`, which gets `data` and an outcome of undefined.
    pub fn enqueue_callback(&self, cx: &Context, callback: JobCallback, data: [Value; 3]) {
        self.push(Job::new(cx, callback, data), Ok(Value::UNDEFINED));
    }

    /// Queues a call without arguments, as `queueMicrotask` does.
    pub fn enqueue_call(&self, cx: &Context, function: Value) {
        self.enqueue_callback(
            cx,
            |cx, [function, ..], _| function.call(cx, Value::UNDEFINED, &[]).map(drop),
            [function; 3],
        );
    }

    /// Queues `callback` without allocating a cell, so it may be called during a collection. `data` must be marked.
    pub fn enqueue_from_collector(&self, callback: JobCallback, data: Value) {
        self.cleanups.borrow_mut().push(Cleanup(callback, data));
    }

    /// The number of times that the job queue has been drained.
    pub fn checkpoint_count(&self) -> u64 {
        self.checkpoint_count.get()
    }

    /// <https://tc39.es/ecma262/#sec-addtokeptobjects>
    pub fn add_to_kept_objects(&self, target: Value) {
        self.kept_objects.borrow_mut().push(target);
    }

    /// Runs jobs until there are none, or one throws; the others then stay queued.
    pub fn run_all(&self, cx: &Context) -> Completion<()> {
        while let Some(job) = cx.poll().map(|()| self.next_job(cx))? {
            (job.callback)(
                cx,
                job.data,
                if job.rejected.get() { Err(job.argument.get()) } else { Ok(job.argument.get()) },
            )?;
        }
        self.trim_rejections(cx);
        Ok(())
    }

    /// Drops the jobs and rejections that a terminated script has left.
    pub fn discard_all(&self) {
        self.first.take();
        self.last.take();
        self.rejected.take();
        self.trimmed_count.take();
    }

    /// For a host that never asks for [`Self::take_unhandled_rejection`], so that no promise is kept for it.
    pub fn ignore_unhandled_rejections(&self) {
        self.ignores_rejections.set(true);
    }

    pub fn take_unhandled_rejection(&self, cx: &Context) -> Option<Value> {
        let oldest =
            std::iter::from_fn(|| self.rejected.borrow_mut().pop_front()).find(|promise| !promise.is_handled());
        match (oldest, self.trimmed_count.get()) {
            (Some(promise), _) => promise.settlement()?.err(),
            (None, 0) => None,
            (None, count) => {
                self.trimmed_count.set(0);
                Some(
                    cx.new_error(
                        crate::Intrinsic::Error,
                        &format!("{count} more promises were rejected without a handler"),
                    )
                    .into(),
                )
            }
        }
    }
}
