//! The parts that all Temporal types share: the wrapper object, generic methods, and the macro that declares a class.

use std::cmp::Ordering;

use propfan_vm::{Args, Completion, Context, Intrinsic, JsString, Managed, Native, NativeData, Trace, Value};
use temporal_rs::options::{DifferenceSettings, RoundingOptions};
use temporal_rs::{Calendar, Duration, MonthCode, TemporalResult, TinyAsciiStr};

use super::convert::{OrThrow, to_integer_with_truncation};
use super::options::Options;

/// The data of a Temporal object. `value` is boxed because some types need more alignment than a cell has.
#[derive(Trace)]
pub(super) struct Instance<T: TemporalType> {
    value: Box<T>,
    _reservation: propfan_vm::ExternalMemoryReservation,
}

impl<T: TemporalType> Managed for Instance<T> {}

impl<T: TemporalType> NativeData for Instance<T> {
    const NAME: &'static str = T::NAME;
}

/// A `temporal_rs` type that is exposed as a Temporal class.
pub(super) trait TemporalType: Send + Clone + 'static {
    const NAME: &'static str;
    const INTRINSIC: Intrinsic;

    /// The value that the constructor's arguments describe.
    fn from_arguments(cx: &Context, args: &Args) -> Completion<Self>;

    /// The specification's ToTemporalDate, ToTemporalTime and so on.
    fn convert_with_options(cx: &Context, value: Value, options: Value) -> Completion<Self>;

    /// Returns the result of `toString`.
    fn format(&self, cx: &Context, options: &Options) -> Completion<String>;

    /// Returns the calendar and the year, for a type that has both.
    fn calendar_year(&self) -> Option<(&Calendar, i32)> {
        None
    }

    fn convert(cx: &Context, value: Value) -> Completion<Self> {
        Self::convert_with_options(cx, value, Value::UNDEFINED)
    }

    fn convert_optional(cx: &Context, value: Value) -> Completion<Option<Self>> {
        value.defined().map(|value| Self::convert(cx, value)).transpose()
    }

    fn downcast(value: Value) -> Option<Self> {
        value.downcast::<Native<Instance<Self>>>().map(|instance| Self::clone(&instance.data().value))
    }

    /// Returns a copy of the receiver's value. The box is outside the GC heap, so a reference into it would not keep
    /// the object alive.
    fn this(cx: &Context, args: &Args) -> Completion<Self> {
        Ok(Self::clone(&args.this_as::<Instance<Self>>(cx)?.data().value))
    }
}

/// A result of `temporal_rs` that converts to a JavaScript value or an exception.
pub(super) trait IntoCompletion {
    fn into_completion(self, cx: &Context) -> Completion;
}

impl<T: TemporalType> IntoCompletion for T {
    fn into_completion(self, cx: &Context) -> Completion {
        create_instance(cx, Value::UNDEFINED, self)
    }
}

impl<T: IntoCompletion> IntoCompletion for TemporalResult<T> {
    fn into_completion(self, cx: &Context) -> Completion {
        self.or_throw(cx)?.into_completion(cx)
    }
}

impl<T: IntoCompletion> IntoCompletion for Option<T> {
    fn into_completion(self, cx: &Context) -> Completion {
        self.map_or(Ok(Value::UNDEFINED), |value| value.into_completion(cx))
    }
}

macro_rules! outputs {
    ($($($type:ty),+ => |$value:ident, $cx:pat_param| $convert:expr;)*) => {$($(
        impl IntoCompletion for $type {
            fn into_completion(self, $cx: &Context) -> Completion {
                let $value = self;
                Ok($convert.into())
            }
        }
    )+)*};
}

outputs! {
    temporal_rs::Sign => |sign, _| sign as i32;
    &temporal_rs::unix_time::EpochNanoseconds => |time, cx| propfan_vm::BigInt::new(cx, time.as_i128())?;
    bool, f64 => |value, _| value;
    u8, u16, i32, i64, i128 => |number, _| number as f64;
    Ordering => |order, _| order as i32;
    &str => |text, cx| JsString::new(cx, text);
    String, MonthCode, TinyAsciiStr<16> => |text, cx| JsString::new(cx, text.as_str());
}

fn create_instance<T: TemporalType>(cx: &Context, new_target: Value, value: T) -> Completion {
    Ok(Native::new(
        cx,
        propfan_vm::Object::get_prototype_from_constructor(cx, new_target, T::INTRINSIC)?,
        Instance { value: Box::new(value), _reservation: cx.allocator().reserve_external(size_of::<T>() + 32)? },
    )
    .into())
}

pub(super) fn construct<T: TemporalType>(cx: &Context, args: &Args) -> Completion {
    args.require_new(cx)?;
    create_instance(cx, args.new_target, T::from_arguments(cx, args)?)
}

/// Converts a constructor argument to the integer type of its field. A value that does not fit becomes `invalid`, which
/// fails the later range check.
pub(super) fn to_field_integer<T: TryFrom<i64>>(cx: &Context, value: Value, invalid: T) -> Completion<T> {
    Ok(T::try_from(to_integer_with_truncation(cx, value)? as i64).unwrap_or(invalid))
}

pub(super) fn from<T: TemporalType>(cx: &Context, args: &Args) -> Completion {
    T::convert_with_options(cx, args.get(0), args.get(1))?.into_completion(cx)
}

pub(super) fn compare<T: TemporalType>(cx: &Context, args: &Args, order: fn(&T, &T) -> Ordering) -> Completion {
    order(&T::convert(cx, args.get(0))?, &T::convert(cx, args.get(1))?).into_completion(cx)
}

pub(super) fn equals<T: TemporalType + PartialEq>(cx: &Context, args: &Args) -> Completion {
    (T::this(cx, args)? == T::convert(cx, args.get(0))?).into_completion(cx)
}

/// `add` and `subtract`, for a type that takes the `overflow` option.
pub(super) fn add_duration<T: TemporalType, O: From<temporal_rs::options::Overflow>>(
    cx: &Context,
    args: &Args,
    operation: fn(&T, &Duration, O) -> TemporalResult<T>,
) -> Completion {
    let (this, duration) = (T::this(cx, args)?, Duration::convert(cx, args.get(0))?);
    operation(&this, &duration, super::options::get_overflow_option(cx, args.get(1))?.into()).into_completion(cx)
}

/// `add` and `subtract`, for a type that takes no options.
pub(super) fn add_duration_without_options<T: TemporalType>(
    cx: &Context,
    args: &Args,
    operation: fn(&T, &Duration) -> TemporalResult<T>,
) -> Completion {
    operation(&T::this(cx, args)?, &Duration::convert(cx, args.get(0))?).into_completion(cx)
}

/// `until` and `since`.
pub(super) fn difference<T: TemporalType>(
    cx: &Context,
    args: &Args,
    operation: fn(&T, &T, DifferenceSettings) -> TemporalResult<Duration>,
) -> Completion {
    let (this, other) = (T::this(cx, args)?, T::convert(cx, args.get(0))?);
    let settings = Options::new(cx, args.get(1))?.get_difference_settings()?;
    if let Some(((calendar, from), (_, to))) = this.calendar_year().zip(other.calendar_year()) {
        check_span(cx, calendar, from.abs_diff(to).into())?;
    }
    operation(&this, &other, settings).into_completion(cx)
}

/// Throws if `years` is too long a span for the `chinese` or `dangi` calendar. ICU counts their months one by one, in
/// quadratic time, and cannot be interrupted.
pub(super) fn check_span(cx: &Context, calendar: &Calendar, years: f64) -> Completion<()> {
    const MAX_YEARS: f64 = 5000.0;
    if years > MAX_YEARS && matches!(calendar.identifier(), "chinese" | "dangi") {
        return cx.throw_range_error(format_args!("This calendar cannot measure more than {MAX_YEARS} years"));
    }
    Ok(())
}

pub(super) fn round<T: TemporalType>(
    cx: &Context,
    args: &Args,
    operation: fn(&T, RoundingOptions) -> TemporalResult<T>,
) -> Completion {
    operation(
        &T::this(cx, args)?,
        Options::from_required_argument(cx, args.get(0), "smallestUnit")?.get_rounding_options(None)?,
    )
    .into_completion(cx)
}

pub(super) fn to_string<T: TemporalType>(cx: &Context, args: &Args) -> Completion {
    T::this(cx, args)?.format(cx, &Options::new(cx, args.get(0))?)?.into_completion(cx)
}

/// `toJSON`, and without Intl also `toLocaleString`.
pub(super) fn to_default_string<T: TemporalType>(cx: &Context, args: &Args) -> Completion {
    T::this(cx, args)?.format(cx, &Options::new(cx, Value::UNDEFINED)?)?.into_completion(cx)
}

pub(super) fn value_of(cx: &Context, _: &Args) -> Completion {
    cx.throw_type_error("Temporal objects have no primitive value: use compare() or equals()")
}

/// Declares the `Class` of a Temporal type. `getters` lists groups of properties (`year_month`, `date`, `time`), or
/// single properties as `"name" => method`.
macro_rules! temporal_class {
    ($type:ident, $length:tt, statics: $statics:tt, getters: [$($getters:tt)*], methods: $methods:tt) => {
        temporal_class!(@ $type, $length, $statics, $methods, [] $($getters)*)
    };
    (@ $type:ident, $length:tt, $statics:tt, $methods:tt, $done:tt year_month, $($rest:tt)*) => {
        temporal_class!(@ $type, $length, $statics, $methods, $done "era" => era, "eraYear" => era_year, "year" => year,
            "month" => month, "monthCode" => month_code, "daysInMonth" => days_in_month, "daysInYear" => days_in_year,
            "monthsInYear" => months_in_year, "inLeapYear" => in_leap_year, $($rest)*)
    };
    (@ $type:ident, $length:tt, $statics:tt, $methods:tt, $done:tt date, $($rest:tt)*) => {
        temporal_class!(@ $type, $length, $statics, $methods, $done year_month, "day" => day,
            "dayOfWeek" => day_of_week, "dayOfYear" => day_of_year, "weekOfYear" => week_of_year,
            "yearOfWeek" => year_of_week, "daysInWeek" => days_in_week, $($rest)*)
    };
    (@ $type:ident, $length:tt, $statics:tt, $methods:tt, $done:tt time, $($rest:tt)*) => {
        temporal_class!(@ $type, $length, $statics, $methods, $done "hour" => hour, "minute" => minute,
            "second" => second, "millisecond" => millisecond, "microsecond" => microsecond,
            "nanosecond" => nanosecond, $($rest)*)
    };
    (@ $type:ident, $length:tt, $statics:tt, $methods:tt,
        [$($done:tt)*] $name:literal => $($get:ident).+, $($rest:tt)*) => {
        temporal_class!(@ $type, $length, $statics, $methods, [$($done)* ($name $($get)+)] $($rest)*)
    };
    (@ $type:ident, $length:tt, [$($static:expr),* $(,)?], [$($method:expr),* $(,)?],
        [$(($name:literal $($get:ident)+))*]) => {
        propfan_vm::Class {
            constructor: Some(propfan_vm::Builtin::constructor(stringify!($type), $length, class::construct::<$type>)),
            statics: &[Member::method("from", 1, class::from::<$type>), $($static),*],
            members: &[
                $(Member::getter(concat!("get ", $name), |cx, args| {
                    $type::this(cx, args)?$(.$get())+.into_completion(cx)
                }),)*
                $($method,)*
                Member::method("toString", 0, class::to_string::<$type>),
                Member::method("toLocaleString", 0, class::to_default_string::<$type>),
                Member::method("toJSON", 0, class::to_default_string::<$type>),
                Member::method("valueOf", 0, class::value_of),
                Member::ToStringTag($type::NAME),
            ],
            ..propfan_vm::Class::EMPTY
        }
    };
}
