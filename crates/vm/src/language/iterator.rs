//! The iterator protocol, for engine code. <https://tc39.es/ecma262/#sec-operations-on-iterator-objects>

use std::cell::Cell;

use super::downcast_operand;
use crate::{
    Array, Boxed, BuiltinId, Completion, Context, Managed, Native, Object, Protector, Trace, TypedArray, Value, names,
    symbols,
};

/// An iterator with its cached `next` method.
#[derive(Clone, Copy, Trace)]
pub struct IteratorRecord {
    pub iterator: Object,
    pub next: Value,
}

pub(super) fn start_typed_array_iteration(cx: &Context, iterable: Value, method: Value) -> Completion {
    let is_original = BuiltinId::of(method) == Some(BuiltinId::TypedArrayValues)
        && method.as_object().and_then(Object::own_realm) == Some(cx.main_realm())
        && Protector::ArrayIteration.is_intact(cx);
    match iterable.downcast() {
        Some(array) if is_original => get_iterated_length(cx, array),
        _ => Ok(Value::UNDEFINED),
    }
}

pub(super) fn get_iterated_length(cx: &Context, array: Native<TypedArray>) -> Completion {
    if array.is_out_of_bounds() {
        return cx.throw_type_error("Cannot iterate a typed array that is detached or out of bounds");
    }
    Ok(array.length().into())
}

pub(super) fn require_iterator_result(cx: &Context, result: Value) -> Completion<Object> {
    result
        .as_object()
        .map_or_else(|| cx.throw_type_error(format_args!("Iterator result {} is not an object", result.describe())), Ok)
}

impl IteratorRecord {
    /// GetIterator.
    pub fn from_iterable(cx: &Context, iterable: Value) -> Completion<IteratorRecord> {
        let method = if iterable.is_nullish() { iterable } else { iterable.get(cx, symbols::iterator)? };
        match method.as_callable() {
            Some(method) => IteratorRecord::from_method(cx, iterable, method),
            None => cx.throw_type_error(format_args!("{} is not iterable", iterable.describe())),
        }
    }

    /// GetIteratorFromMethod.
    pub fn from_method(cx: &Context, iterable: Value, method: Object) -> Completion<IteratorRecord> {
        match method.call(cx, iterable, &[])?.as_object() {
            Some(iterator) => IteratorRecord::from_iterator(cx, iterator),
            None => cx.throw_type_error("Result of the Symbol.iterator method is not an object"),
        }
    }

    /// GetIteratorDirect.
    pub fn from_iterator(cx: &Context, iterator: Object) -> Completion<IteratorRecord> {
        Ok(IteratorRecord { iterator, next: Value::from(iterator).get(cx, names::next)? })
    }

    /// IteratorStep: the next result object, or `None` if it is done.
    pub fn step_result(self, cx: &Context) -> Completion<Option<Value>> {
        cx.poll()?;
        let result = Value::from(require_iterator_result(cx, self.next.call(cx, self.iterator.into(), &[])?)?);
        Ok((!result.get(cx, names::done)?.to_boolean()).then_some(result))
    }

    /// IteratorStepValue.
    pub fn step(self, cx: &Context) -> Completion<Option<Value>> {
        self.step_result(cx)?.map(|result| result.get(cx, names::value)).transpose()
    }

    pub fn close(self, cx: &Context) -> Completion<()> {
        close(cx, self.iterator)
    }

    /// IfAbruptCloseIterator.
    pub fn close_if_abrupt<T>(self, cx: &Context, completion: Completion<T>) -> Completion<T> {
        completion.or_else(|_| {
            let exception = cx.catch()?;
            close_on_throw(cx, self.iterator)?;
            cx.throw(exception)
        })
    }

    /// Visits the remaining values, and closes the iterator if `visit` throws.
    pub fn for_each(self, cx: &Context, mut visit: impl FnMut(Value) -> Completion<()>) -> Completion<()> {
        while let Some(value) = self.step(cx)? {
            self.close_if_abrupt(cx, visit(value))?;
        }
        Ok(())
    }
}

impl Value {
    /// Like `for (const value of this) visit(value)`.
    pub fn for_each_iterated(self, cx: &Context, visit: impl FnMut(Value) -> Completion<()>) -> Completion<()> {
        if self.iterates_by_index(cx) {
            for_each_element(cx, downcast_operand(self), 0, visit)
        } else {
            IteratorRecord::from_iterable(cx, self)?.for_each(cx, visit)
        }
    }
}

fn for_each_element(
    cx: &Context,
    array: Array,
    first: usize,
    mut visit: impl FnMut(Value) -> Completion<()>,
) -> Completion<()> {
    (first..).take_while(|&index| index < array.len()).try_for_each(|index| {
        cx.poll()?;
        visit(array.get_at(cx, index as u64)?)
    })
}

pub(super) fn close(cx: &Context, iterator: Object) -> Completion<()> {
    if let Some(method) = Value::from(iterator).get_method(cx, names::return_)? {
        require_iterator_result(cx, method.call(cx, iterator.into(), &[])?)?;
    }
    Ok(())
}

/// Closes `iterator` and discards any exception, as IteratorClose does for a throw completion. It fails only by
/// termination.
pub(super) fn close_on_throw(cx: &Context, iterator: Object) -> Completion<()> {
    close(cx, iterator).or_else(|_| cx.catch().map(drop))
}

pub(super) fn append_spread(cx: &Context, array: Array, iterable: Value) -> Completion<()> {
    let elements = match iterable.as_array().filter(|source| source.is_packed() && iterable.iterates_by_index(cx)) {
        None => cx.realm().collect_helper(cx).map(|helper| helper.call(cx, helper, &[iterable])).transpose()?,
        Some(_) => Some(iterable),
    };
    match elements.and_then(Value::as_array) {
        Some(collected) if iterable != collected.into() && array.0.store.get().is_none() => {
            array.take_elements_from(collected);
            Ok(())
        }
        Some(source) => array.append(cx, source, 0..source.len()),
        None => iterable.for_each_iterated(cx, |value| array.push(cx, value)),
    }
}

/// The iterator of an array pattern.
#[derive(Trace)]
pub(super) struct PatternSource {
    record: IteratorRecord,
    finished: Cell<bool>,
}

impl Managed for PatternSource {}

impl PatternSource {
    pub fn open(cx: &Context, iterable: Value) -> Completion {
        Ok(Boxed::new(
            cx,
            PatternSource { record: IteratorRecord::from_iterable(cx, iterable)?, finished: Cell::new(false) },
        )
        .into())
    }

    /// An iterator that throws is not closed, so it counts as finished until a step has succeeded.
    pub fn advance(&self, step: impl FnOnce(IteratorRecord) -> Completion<Option<Value>>) -> Completion {
        let value = if self.finished.replace(true) { None } else { step(self.record)? };
        self.finished.set(value.is_none());
        Ok(value.unwrap_or_default())
    }

    pub fn rest(cx: &Context, source: Value, cursor: Value) -> Completion {
        if let Some((array, first)) = source.as_array().zip(cursor.as_int())
            && array.is_packed()
        {
            return array.copy_range(cx, array.len().min(first as u32 as usize)..array.len()).map(Value::from);
        }
        let rest = Array::new(cx);
        let push = |value| rest.push(cx, value);
        match cursor.as_number() {
            Some(first) => for_each_element(cx, downcast_operand(source), first as u32 as usize, push)?,
            None => {
                _ = downcast_operand::<Boxed<Self>>(source)
                    .advance(|record| record.for_each(cx, push).map(|()| None))?
            }
        }
        Ok(rest.into())
    }

    pub fn close(&self, cx: &Context, is_throwing: bool) -> Completion<()> {
        match (self.finished.get(), is_throwing) {
            (true, _) => Ok(()),
            (false, true) => close_on_throw(cx, self.record.iterator),
            (false, false) => self.record.close(cx),
        }
    }
}
