//! Conversions that all Temporal modules use: errors to exceptions, and values to integers.

use propfan_vm::{Completion, Context, Value};
use temporal_rs::TemporalResult;
use temporal_rs::error::ErrorKind;

pub(super) trait OrThrow<T> {
    fn or_throw(self, cx: &Context) -> Completion<T>;
}

impl<T> OrThrow<T> for TemporalResult<T> {
    fn or_throw(self, cx: &Context) -> Completion<T> {
        self.or_else(|error| match error.kind() {
            ErrorKind::Type => cx.throw_type_error(error.into_message()),
            _ => cx.throw_range_error(error.into_message()),
        })
    }
}

/// <https://tc39.es/proposal-temporal/#sec-tointegerwithtruncation>
pub(super) fn to_integer_with_truncation(cx: &Context, value: Value) -> Completion<f64> {
    let number = value.to_number(cx)?;
    if number.is_finite() { Ok(number.trunc()) } else { cx.throw_range_error("Expected a finite number") }
}
