//! `Temporal.Duration`: <https://tc39.es/proposal-temporal/#sec-temporal-duration-objects>.

use propfan_vm::{Args, Completion, Context, Intrinsic, Member, Value};
use temporal_rs::options::{Overflow, RelativeTo};
use temporal_rs::partial::PartialZonedDateTime;
use temporal_rs::{Duration, PlainDate, PlainDateTime, ZonedDateTime};

use super::class::{self, IntoCompletion, TemporalType};
use super::convert::OrThrow;
use super::fields::{self, FieldSet, Fields, require_string};
use super::options::Options;
use super::zone_provider::ZoneProvider;

/// The fields of a duration, in the order of the constructor's arguments.
const UNITS: [&str; 10] =
    ["years", "months", "weeks", "days", "hours", "minutes", "seconds", "milliseconds", "microseconds", "nanoseconds"];

/// One for each of [`UNITS`].
type FieldValues = [i128; 10];

pub(crate) static DURATION: propfan_vm::Class = temporal_class!(Duration, 0,
    statics: [Member::method("compare", 2, compare)],
    getters: [
        "years" => years, "months" => months, "weeks" => weeks, "days" => days, "hours" => hours, "minutes" => minutes,
        "seconds" => seconds, "milliseconds" => milliseconds, "microseconds" => microseconds,
        "nanoseconds" => nanoseconds, "sign" => sign, "blank" => is_zero,
    ],
    methods: [
        Member::method("with", 1, |cx, args| with(cx, &Duration::this(cx, args)?, args.get(0))?.into_completion(cx)),
        Member::method("negated", 0, |cx, args| Duration::this(cx, args)?.negated().into_completion(cx)),
        Member::method("abs", 0, |cx, args| Duration::this(cx, args)?.abs().into_completion(cx)),
        Member::method("add", 1, |cx, args| class::add_duration_without_options(cx, args, Duration::add)),
        Member::method("subtract", 1, |cx, args| class::add_duration_without_options(cx, args, Duration::subtract)),
        Member::method("round", 1, round),
        Member::method("total", 1, total),
    ]
);

impl TemporalType for Duration {
    const NAME: &'static str = "Temporal.Duration";
    const INTRINSIC: Intrinsic = Intrinsic::TemporalDuration;

    fn from_arguments(cx: &Context, args: &Args) -> Completion<Duration> {
        let mut amounts = FieldValues::default();
        for (amount, value) in amounts.iter_mut().zip(args.as_slice()) {
            *amount = value.defined().map_or(Ok(0), |value| to_integer_if_integral(cx, value))?;
        }
        create_duration(cx, amounts)
    }

    fn convert_with_options(cx: &Context, value: Value, _: Value) -> Completion<Duration> {
        match Duration::downcast(value) {
            Some(duration) => Ok(duration),
            None if value.is_object() => with(cx, &Duration::default(), value),
            None => require_string(cx, value, Self::NAME)?.parse().or_throw(cx),
        }
    }

    fn format(&self, cx: &Context, options: &Options) -> Completion<String> {
        self.as_temporal_string(options.get_to_string_rounding(options.get_fractional_second_digits()?)?).or_throw(cx)
    }
}

/// <https://tc39.es/proposal-temporal/#sec-tointegerifintegral>, saturating far beyond any valid amount.
fn to_integer_if_integral(cx: &Context, value: Value) -> Completion<i128> {
    let number = value.to_number(cx)?;
    if number.fract() == 0.0 {
        Ok(number.clamp(-1e30, 1e30) as i128)
    } else {
        cx.throw_range_error("Expected an integer")
    }
}

fn create_duration(cx: &Context, amounts: FieldValues) -> Completion<Duration> {
    let [years, months, weeks, days, hours, minutes, seconds, milliseconds, ..] =
        amounts.map(|amount| amount.clamp((-i64::MAX).into(), i64::MAX.into()) as i64);
    Duration::new(years, months, weeks, days, hours, minutes, seconds, milliseconds, amounts[8], amounts[9])
        .or_throw(cx)
}

fn get_field_values(duration: &Duration) -> FieldValues {
    let getters = [
        Duration::years,
        Duration::months,
        Duration::weeks,
        Duration::days,
        Duration::hours,
        Duration::minutes,
        Duration::seconds,
        Duration::milliseconds,
    ];
    let mut amounts = [0, 0, 0, 0, 0, 0, 0, 0, duration.microseconds(), duration.nanoseconds()];
    amounts.iter_mut().zip(getters).for_each(|(amount, get)| *amount = get(duration).into());
    amounts
}

/// Returns `base` with the fields that the property bag `bag` defines replaced. The fields are read in alphabetical
/// order.
fn with(cx: &Context, base: &Duration, bag: Value) -> Completion<Duration> {
    let bag = bag.require_object(cx)?;
    let mut amounts = get_field_values(base);
    let mut alphabetical: [usize; 10] = std::array::from_fn(|unit| unit);
    alphabetical.sort_by_key(|&unit| UNITS[unit]);
    let mut has_any = false;
    for unit in alphabetical {
        if let Some(value) = fields::get_defined_property(cx, bag, UNITS[unit])? {
            (amounts[unit], has_any) = (to_integer_if_integral(cx, value)?, true);
        }
    }
    if has_any {
        create_duration(cx, amounts)
    } else {
        cx.throw_type_error("The object has none of the fields of a duration")
    }
}

/// <https://tc39.es/proposal-temporal/#sec-temporal-gettemporalrelativetooption>
fn get_relative_to_option(cx: &Context, options: &Options) -> Completion<Option<RelativeTo>> {
    let Some(value) = options.get("relativeTo")? else { return Ok(None) };
    if let Some(zoned) = ZonedDateTime::downcast(value) {
        return Ok(Some(zoned.into()));
    }
    if let Some(date) = PlainDate::downcast(value).or_else(|| PlainDateTime::downcast(value).map(PlainDate::from)) {
        return Ok(Some(date.into()));
    }
    let Some(bag) = value.as_object() else {
        return RelativeTo::try_from_str_with_provider(&require_string(cx, value, "a date")?, &ZoneProvider)
            .or_throw(cx)
            .map(Some);
    };
    let fields = Fields::read_complete(cx, bag, FieldSet::WITH_OFFSET.union(FieldSet::ZONE))?;
    let reference = if fields.zone.is_some() {
        let partial = PartialZonedDateTime {
            fields: fields.to_zoned_fields(cx, Overflow::Constrain)?,
            timezone: fields.zone,
            calendar: fields.calendar,
        };
        ZonedDateTime::from_partial_with_provider(partial, None, None, None, &ZoneProvider).map(RelativeTo::from)
    } else {
        PlainDate::from_partial(fields.into_partial_date(), None).map(RelativeTo::from)
    };
    reference.or_throw(cx).map(Some)
}

fn check_span(cx: &Context, duration: &Duration, reference: Option<&RelativeTo>) -> Completion<()> {
    let calendar = match reference {
        Some(RelativeTo::PlainDate(date)) => date.calendar(),
        Some(RelativeTo::ZonedDateTime(zoned)) => zoned.calendar(),
        None => return Ok(()),
    };
    const PER_YEAR: [f64; 10] = [1.0, 12.0, 52.0, 365.0, 8760.0, 5.2e5, 3.1e7, 3.1e10, 3.1e13, 3.1e16];
    class::check_span(
        cx,
        calendar,
        get_field_values(duration).iter().zip(PER_YEAR).map(|(amount, per_year)| amount.abs() as f64 / per_year).sum(),
    )
}

fn compare(cx: &Context, args: &Args) -> Completion {
    let (a, b) = (Duration::convert(cx, args.get(0))?, Duration::convert(cx, args.get(1))?);
    a.compare_with_provider(&b, get_relative_to_option(cx, &Options::new(cx, args.get(2))?)?, &ZoneProvider)
        .into_completion(cx)
}

fn round(cx: &Context, args: &Args) -> Completion {
    let (duration, options) =
        (Duration::this(cx, args)?, Options::from_required_argument(cx, args.get(0), "smallestUnit")?);
    let (largest_unit, reference) = (options.get_enum("largestUnit")?, get_relative_to_option(cx, &options)?);
    check_span(cx, &duration, reference.as_ref())?;
    duration
        .round_with_provider(options.get_rounding_options(largest_unit)?, reference, &ZoneProvider)
        .into_completion(cx)
}

fn total(cx: &Context, args: &Args) -> Completion {
    let (duration, options) = (Duration::this(cx, args)?, Options::from_required_argument(cx, args.get(0), "unit")?);
    let reference = get_relative_to_option(cx, &options)?;
    check_span(cx, &duration, reference.as_ref())?;
    duration
        .total_with_provider(options.get_required_enum("unit")?, reference, &ZoneProvider)
        .map(|total| total.as_inner())
        .into_completion(cx)
}
