//! Iterator helper objects, which the lazy methods return. Each behaves like a generator whose body is a [`Step`]
//! function.

use std::cell::Cell;

use propfan_vm::language::IteratorRecord;
use propfan_vm::{
    Args, BuiltinFunction, Class, Completion, Context, Field, Intrinsic, Managed, Member, Native, NativeData, Object,
    Slots, Trace, Value,
};

pub(crate) static ITERATOR_HELPER: Class = Class {
    parent: Some(Intrinsic::Iterator),
    members: &[
        Member::method("next", 0, next),
        Member::method("return", 0, return_),
        Member::ToStringTag("Iterator Helper"),
    ],
    ..Class::EMPTY
};

/// The underlying iterators that a helper must close if it ends early, by index. An index may be empty.
#[derive(Clone, Copy, Trace)]
pub(super) struct OpenIterators(Slots);

impl OpenIterators {
    pub fn new(cx: &Context, count: usize) -> Completion<OpenIterators> {
        Slots::try_new(cx, count * 2, Value::UNDEFINED).map(OpenIterators)
    }

    /// `pairs` holds an iterator and its `next` method for each index.
    pub fn from_pairs(cx: &Context, pairs: &[Value]) -> OpenIterators {
        OpenIterators(Slots::from_slice(cx, pairs))
    }

    pub fn iterator_count(self) -> usize {
        self.0.len() / 2
    }

    #[inline]
    pub fn get(self, index: usize) -> Option<IteratorRecord> {
        Some(IteratorRecord { iterator: self.0.get(index * 2).as_object()?, next: self.0.get(index * 2 + 1) })
    }

    pub fn set(self, index: usize, record: Option<IteratorRecord>) {
        self.0.set(index * 2, record.map(|record| record.iterator.into()).unwrap_or_default());
        self.0.set(index * 2 + 1, record.map(|record| record.next).unwrap_or_default());
    }

    /// Returns the next value of the iterator at `index`. An iterator that finishes or throws is removed.
    #[inline]
    pub fn step(self, cx: &Context, index: usize) -> Completion<Option<Value>> {
        self.advance_iterator(index, |record| step(cx, record))
    }

    /// Like [`Self::step`], but does not read the value. Returns whether there was one.
    pub fn skip(self, cx: &Context, index: usize) -> Completion<bool> {
        Ok(self.advance_iterator(index, |record| record.step_result(cx))?.is_some())
    }

    #[inline]
    fn advance_iterator(
        self,
        index: usize,
        step: impl FnOnce(IteratorRecord) -> Completion<Option<Value>>,
    ) -> Completion<Option<Value>> {
        let result = self.get(index).map_or(Ok(None), step);
        if !matches!(result, Ok(Some(_))) {
            self.set(index, None);
        }
        result
    }

    /// <https://tc39.es/ecma262/#sec-iteratorcloseall>
    pub fn close<T>(self, cx: &Context, completion: Completion<T>) -> Completion<T> {
        (0..self.iterator_count()).rev().filter_map(|index| self.get(index)).fold(completion, |completion, record| {
            match completion {
                Ok(value) => record.close(cx).map(|()| value),
                abrupt => record.close_if_abrupt(cx, abrupt),
            }
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    SuspendedStart,
    SuspendedYield,
    Executing,
    Completed,
}

/// Returns the helper's next value. After `None` or a throw, the iterators that are still open are closed.
pub(super) type Step = fn(&Context, Native<IteratorHelper>) -> Completion<Option<Value>>;

#[derive(Trace)]
pub(super) struct IteratorHelper {
    step: Step,
    state: Cell<State>,
    pub open: OpenIterators,
    /// The meaning of this field and the following ones is defined by `step`.
    pub argument: Value,
    pub counter: Cell<f64>,
    pub step_state: Field<Value>,
}

impl Managed for IteratorHelper {}

impl NativeData for IteratorHelper {
    const NAME: &'static str = "Iterator Helper";
}

impl IteratorHelper {
    pub fn create(cx: &Context, open: OpenIterators, argument: Value, step_state: Value, step: Step) -> Value {
        let (state, counter, step_state) = (Cell::new(State::SuspendedStart), Cell::new(0.0), Field::new(step_state));
        Native::new(
            cx,
            cx.prototype(Intrinsic::IteratorHelper),
            IteratorHelper { step, state, open, argument, counter, step_state },
        )
        .into()
    }

    /// Increments `counter`, and returns its previous value.
    pub fn increment_counter(&self) -> f64 {
        self.counter.replace(self.counter.get() + 1.0)
    }

    /// Throws if the helper is running. Otherwise returns whether it can be resumed.
    fn check_resumable(&self, cx: &Context) -> Completion<bool> {
        match self.state.get() {
            State::Executing => cx.throw_type_error("Generator is already running"),
            state => Ok(state != State::Completed),
        }
    }

    fn complete(&self, cx: &Context, completion: Completion<Option<Value>>) -> Completion<Option<Value>> {
        let completion = self.open.close(cx, completion);
        self.state.set(State::Completed);
        completion
    }
}

fn resume(cx: &Context, helper: Native<IteratorHelper>) -> Completion<Option<Value>> {
    if !helper.check_resumable(cx)? {
        return Ok(None);
    }
    helper.state.set(State::Executing);
    let result = (helper.step)(cx, helper);
    if !matches!(result, Ok(Some(_))) {
        return helper.complete(cx, result);
    }
    helper.state.set(State::SuspendedYield);
    result
}

/// IteratorStepValue. If `record` is a helper with the original `next`, resumes it directly and allocates no result
/// object.
#[inline]
pub(super) fn step(cx: &Context, record: IteratorRecord) -> Completion<Option<Value>> {
    let is_original = |_: &Native<IteratorHelper>| {
        let Member::Method(original) = &ITERATOR_HELPER.members[0] else { return false };
        record.next.downcast().is_some_and(|next: BuiltinFunction| std::ptr::eq(next.builtin(), original))
    };
    match record.iterator.downcast().filter(is_original) {
        Some(helper) => cx.check_stack().and_then(|()| resume(cx, helper)),
        None => record.step(cx),
    }
}

fn next(cx: &Context, args: &Args) -> Completion {
    let value = resume(cx, args.this_as(cx)?)?;
    Ok(Object::iterator_result(cx, value.unwrap_or_default(), value.is_none()).into())
}

fn return_(cx: &Context, args: &Args) -> Completion {
    let helper = args.this_as::<IteratorHelper>(cx)?;
    if helper.check_resumable(cx)? {
        helper.state.update(|state| if state == State::SuspendedStart { State::Completed } else { State::Executing });
        helper.complete(cx, Ok(None))?;
    }
    Ok(Object::iterator_result(cx, Value::UNDEFINED, true).into())
}
