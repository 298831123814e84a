//! The Temporal types that have no time zone.

use propfan_vm::{Args, Completion, Context, Intrinsic, Member, Value};
use temporal_rs::fields::CalendarFields;
use temporal_rs::options::Overflow;
use temporal_rs::parsed_intermediates::{ParsedDate, ParsedDateTime};
use temporal_rs::partial::{PartialDateTime, PartialYearMonth};
use temporal_rs::{
    Calendar, PlainDate, PlainDateTime, PlainMonthDay, PlainTime, PlainYearMonth, TemporalResult, ZonedDateTime,
};

use super::class::{self, IntoCompletion, TemporalType, to_field_integer};
use super::convert::OrThrow;
use super::fields::{self, FieldSet, Fields, require_string, to_calendar, to_calendar_argument, to_time_zone};
use super::options::{Options, get_overflow_option};
use super::zone_provider::ZoneProvider;

/// Describes the conversion of a value to a `T`. Each path reads its input, then the options, and only then checks
/// ranges.
struct Conversion<T, Parsed> {
    /// The value, if it is a `T` or contains one.
    direct: Option<T>,
    requested: FieldSet,
    from_fields: fn(&Context, Fields, Overflow) -> Completion<T>,
    parse: fn(&[u8]) -> TemporalResult<Parsed>,
    from_parsed: fn(Parsed) -> TemporalResult<T>,
}

impl<T: TemporalType, Parsed> Conversion<T, Parsed> {
    fn run(self, cx: &Context, value: Value, options: Value) -> Completion<T> {
        if let Some(direct) = self.direct {
            return get_overflow_option(cx, options).map(|_| direct);
        }
        if let Some(bag) = value.as_object() {
            return (self.from_fields)(
                cx,
                Fields::read_complete(cx, bag, self.requested)?,
                get_overflow_option(cx, options)?,
            );
        }
        let parsed = (self.parse)(require_string(cx, value, T::NAME)?.as_bytes()).or_throw(cx)?;
        get_overflow_option(cx, options)?;
        (self.from_parsed)(parsed).or_throw(cx)
    }
}

/// Returns the date and time of a `PlainDateTime` or a `ZonedDateTime`.
fn extract_date_time(value: Value) -> Option<PlainDateTime> {
    PlainDateTime::downcast(value).or_else(|| ZonedDateTime::downcast(value).map(|zoned| zoned.to_plain_date_time()))
}

/// Reads the fields and the `overflow` option that are the arguments of a `with` method.
fn read_with_arguments(
    cx: &Context,
    args: &Args,
    calendar: &Calendar,
    requested: FieldSet,
) -> Completion<(Fields, Overflow)> {
    Ok((Fields::read_partial(cx, args.get(0), calendar, requested)?, get_overflow_option(cx, args.get(1))?))
}

/// Reads the argument of `toPlainDate`, which supplies the field that the receiver lacks.
fn read_missing_field(
    cx: &Context,
    args: &Args,
    calendar: &Calendar,
    requested: FieldSet,
) -> Completion<Option<CalendarFields>> {
    Ok(Some(Fields::read(cx, args.get(0).require_object(cx)?, calendar.clone(), requested)?.date))
}

fn read_date_arguments(cx: &Context, args: &Args) -> Completion<(i32, u8, u8)> {
    Ok((
        to_field_integer(cx, args.get(0), i32::MAX)?,
        to_field_integer(cx, args.get(1), u8::MAX)?,
        to_field_integer(cx, args.get(2), u8::MAX)?,
    ))
}

/// Reads six optional arguments. Their ranges are checked later.
fn read_time_arguments(cx: &Context, values: &[Value]) -> Completion<([u8; 3], [u16; 3])> {
    let mut parts = [0; 6];
    for (part, value) in parts.iter_mut().zip(values) {
        *part = value.defined().map_or(Ok(0), |value| to_field_integer(cx, value, u16::MAX))?;
    }
    let [hour, minute, second, fractions @ ..] = parts;
    Ok(([hour, minute, second].map(|part| u8::try_from(part).unwrap_or(u8::MAX)), fractions))
}

pub(crate) static DATE: propfan_vm::Class = temporal_class!(PlainDate, 3,
    statics: [Member::method("compare", 2, |cx, args| class::compare(cx, args, PlainDate::compare_iso))],
    getters: ["calendarId" => calendar.identifier, date,],
    methods: [
        Member::method("with", 1, |cx, args| {
            let date = PlainDate::this(cx, args)?;
            let (fields, overflow) = read_with_arguments(cx, args, date.calendar(), FieldSet::DATE)?;
            date.with(fields.date, Some(overflow)).into_completion(cx)
        }),
        Member::method("withCalendar", 1, |cx, args| {
            PlainDate::this(cx, args)?.with_calendar(to_calendar(cx, args.get(0))?).into_completion(cx)
        }),
        Member::method("add", 1, |cx, args| class::add_duration(cx, args, PlainDate::add)),
        Member::method("subtract", 1, |cx, args| class::add_duration(cx, args, PlainDate::subtract)),
        Member::method("until", 1, |cx, args| class::difference(cx, args, PlainDate::until)),
        Member::method("since", 1, |cx, args| class::difference(cx, args, PlainDate::since)),
        Member::method("equals", 1, class::equals::<PlainDate>),
        Member::method("toPlainYearMonth", 0, |cx, args| {
            PlainDate::this(cx, args)?.to_plain_year_month().into_completion(cx)
        }),
        Member::method("toPlainMonthDay", 0, |cx, args| {
            PlainDate::this(cx, args)?.to_plain_month_day().into_completion(cx)
        }),
        Member::method("toPlainDateTime", 0, |cx, args| {
            PlainDate::this(cx, args)?.to_plain_date_time(PlainTime::convert_optional(cx, args.get(0))?)
                .into_completion(cx)
        }),
        Member::method("toZonedDateTime", 1, date_to_zoned),
    ]
);

impl TemporalType for PlainDate {
    const NAME: &'static str = "Temporal.PlainDate";
    const INTRINSIC: Intrinsic = Intrinsic::TemporalPlainDate;

    fn calendar_year(&self) -> Option<(&Calendar, i32)> {
        Some((self.calendar(), self.year()))
    }

    fn from_arguments(cx: &Context, args: &Args) -> Completion<Self> {
        let (year, month, day) = read_date_arguments(cx, args)?;
        Self::try_new(year, month, day, to_calendar_argument(cx, args.get(3))?).or_throw(cx)
    }

    fn convert_with_options(cx: &Context, value: Value, options: Value) -> Completion<Self> {
        let conversion = Conversion {
            direct: Self::downcast(value).or_else(|| extract_date_time(value).map(Self::from)),
            requested: FieldSet::DATE,
            from_fields: |cx, fields, overflow| {
                Self::from_partial(fields.into_partial_date(), Some(overflow)).or_throw(cx)
            },
            parse: ParsedDate::from_utf8,
            from_parsed: Self::from_parsed,
        };
        conversion.run(cx, value, options)
    }

    fn format(&self, _: &Context, options: &Options) -> Completion<String> {
        Ok(self.to_ixdtf_string(options.get_display_calendar()?))
    }
}

/// The argument is a time zone, or a bag with `timeZone` and `plainTime`.
fn date_to_zoned(cx: &Context, args: &Args) -> Completion {
    let (date, bag) = (PlainDate::this(cx, args)?, args.get(0).as_object());
    let named_zone = bag.map_or(Ok(None), |bag| fields::get_defined_property(cx, bag, "timeZone"))?;
    let zone = to_time_zone(cx, named_zone.unwrap_or(args.get(0)))?;
    let time = match bag {
        Some(bag) if named_zone.is_some() => fields::get_defined_property(cx, bag, "plainTime")?,
        _ => None,
    };
    date.to_zoned_date_time_with_provider(
        zone,
        PlainTime::convert_optional(cx, time.unwrap_or_default())?,
        &ZoneProvider,
    )
    .into_completion(cx)
}

pub(crate) static TIME: propfan_vm::Class = temporal_class!(PlainTime, 0,
    statics: [Member::method("compare", 2, |cx, args| class::compare(cx, args, PlainTime::cmp))],
    getters: [time,],
    methods: [
        Member::method("with", 1, |cx, args| {
            let time = PlainTime::this(cx, args)?;
            let (fields, overflow) = read_with_arguments(cx, args, &Calendar::ISO, FieldSet::TIME)?;
            time.with(fields.to_partial_time(cx, overflow)?, Some(overflow)).into_completion(cx)
        }),
        Member::method("add", 1, |cx, args| class::add_duration_without_options(cx, args, PlainTime::add)),
        Member::method("subtract", 1, |cx, args| class::add_duration_without_options(cx, args, PlainTime::subtract)),
        Member::method("until", 1, |cx, args| class::difference(cx, args, PlainTime::until)),
        Member::method("since", 1, |cx, args| class::difference(cx, args, PlainTime::since)),
        Member::method("round", 1, |cx, args| class::round(cx, args, PlainTime::round)),
        Member::method("equals", 1, class::equals::<PlainTime>),
    ]
);

impl TemporalType for PlainTime {
    const NAME: &'static str = "Temporal.PlainTime";
    const INTRINSIC: Intrinsic = Intrinsic::TemporalPlainTime;

    fn from_arguments(cx: &Context, args: &Args) -> Completion<Self> {
        let ([hour, minute, second], [milli, micro, nano]) = read_time_arguments(cx, args.as_slice())?;
        Self::try_new(hour, minute, second, milli, micro, nano).or_throw(cx)
    }

    fn convert_with_options(cx: &Context, value: Value, options: Value) -> Completion<Self> {
        let time = match (Self::downcast(value).or_else(|| extract_date_time(value).map(Self::from)), value.as_object())
        {
            (Some(time), _) => time,
            (None, Some(bag)) => {
                let fields = Fields::read(cx, bag, Calendar::ISO, FieldSet::TIME)?.require_any(cx)?;
                let overflow = get_overflow_option(cx, options)?;
                return Self::from_partial(fields.to_partial_time(cx, overflow)?, Some(overflow)).or_throw(cx);
            }
            (None, None) => require_string(cx, value, Self::NAME)?.parse().or_throw(cx)?,
        };
        get_overflow_option(cx, options).map(|_| time)
    }

    fn format(&self, cx: &Context, options: &Options) -> Completion<String> {
        self.to_ixdtf_string(options.get_to_string_rounding(options.get_fractional_second_digits()?)?).or_throw(cx)
    }
}

pub(crate) static DATE_TIME: propfan_vm::Class = temporal_class!(PlainDateTime, 3,
    statics: [Member::method("compare", 2, |cx, args| class::compare(cx, args, PlainDateTime::compare_iso))],
    getters: ["calendarId" => calendar.identifier, date, time,],
    methods: [
        Member::method("with", 1, |cx, args| {
            let date_time = PlainDateTime::this(cx, args)?;
            let (fields, overflow) = read_with_arguments(cx, args, date_time.calendar(), FieldSet::DATE_TIME)?;
            date_time.with(fields.to_date_time_fields(cx, overflow)?, Some(overflow)).into_completion(cx)
        }),
        Member::method("withPlainTime", 0, |cx, args| {
            PlainDateTime::this(cx, args)?.with_time(PlainTime::convert_optional(cx, args.get(0))?).into_completion(cx)
        }),
        Member::method("withCalendar", 1, |cx, args| {
            PlainDateTime::this(cx, args)?.with_calendar(to_calendar(cx, args.get(0))?).into_completion(cx)
        }),
        Member::method("add", 1, |cx, args| class::add_duration(cx, args, PlainDateTime::add)),
        Member::method("subtract", 1, |cx, args| class::add_duration(cx, args, PlainDateTime::subtract)),
        Member::method("until", 1, |cx, args| class::difference(cx, args, PlainDateTime::until)),
        Member::method("since", 1, |cx, args| class::difference(cx, args, PlainDateTime::since)),
        Member::method("round", 1, |cx, args| class::round(cx, args, PlainDateTime::round)),
        Member::method("equals", 1, class::equals::<PlainDateTime>),
        Member::method("toPlainDate", 0, |cx, args| PlainDateTime::this(cx, args)?.to_plain_date().into_completion(cx)),
        Member::method("toPlainTime", 0, |cx, args| PlainDateTime::this(cx, args)?.to_plain_time().into_completion(cx)),
        Member::method("toZonedDateTime", 1, |cx, args| {
            let (date_time, zone) = (PlainDateTime::this(cx, args)?, to_time_zone(cx, args.get(0))?);
            let disambiguation = Options::new(cx, args.get(1))?.get_enum("disambiguation")?;
            date_time.to_zoned_date_time_with_provider(zone, disambiguation.unwrap_or_default(), &ZoneProvider)
                .into_completion(cx)
        }),
    ]
);

impl TemporalType for PlainDateTime {
    const NAME: &'static str = "Temporal.PlainDateTime";
    const INTRINSIC: Intrinsic = Intrinsic::TemporalPlainDateTime;

    fn calendar_year(&self) -> Option<(&Calendar, i32)> {
        Some((self.calendar(), self.year()))
    }

    fn from_arguments(cx: &Context, args: &Args) -> Completion<Self> {
        let (year, month, day) = read_date_arguments(cx, args)?;
        let ([hour, minute, second], [milli, micro, nano]) = read_time_arguments(cx, args.rest(3))?;
        let calendar = to_calendar_argument(cx, args.get(9))?;
        Self::try_new(year, month, day, hour, minute, second, milli, micro, nano, calendar).or_throw(cx)
    }

    fn convert_with_options(cx: &Context, value: Value, options: Value) -> Completion<Self> {
        if let Some(date) = PlainDate::downcast(value) {
            get_overflow_option(cx, options)?;
            return date.to_plain_date_time(None).or_throw(cx);
        }
        let conversion = Conversion {
            direct: extract_date_time(value),
            requested: FieldSet::DATE_TIME,
            from_fields: |cx, fields, overflow| {
                let partial =
                    PartialDateTime { fields: fields.to_date_time_fields(cx, overflow)?, calendar: fields.calendar };
                Self::from_partial(partial, Some(overflow)).or_throw(cx)
            },
            parse: ParsedDateTime::from_utf8,
            from_parsed: Self::from_parsed,
        };
        conversion.run(cx, value, options)
    }

    fn format(&self, cx: &Context, options: &Options) -> Completion<String> {
        let calendar = options.get_display_calendar()?;
        self.to_ixdtf_string(options.get_to_string_rounding(options.get_fractional_second_digits()?)?, calendar)
            .or_throw(cx)
    }
}

pub(crate) static YEAR_MONTH: propfan_vm::Class = temporal_class!(PlainYearMonth, 2,
    statics: [Member::method("compare", 2, |cx, args| class::compare(cx, args, PlainYearMonth::compare_iso))],
    getters: ["calendarId" => calendar_id, year_month,],
    methods: [
        Member::method("with", 1, |cx, args| {
            let month = PlainYearMonth::this(cx, args)?;
            let (fields, overflow) = read_with_arguments(cx, args, month.calendar(), FieldSet::YEAR_MONTH)?;
            month.with(fields.date.into(), Some(overflow)).into_completion(cx)
        }),
        Member::method("add", 1, |cx, args| class::add_duration(cx, args, PlainYearMonth::add)),
        Member::method("subtract", 1, |cx, args| class::add_duration(cx, args, PlainYearMonth::subtract)),
        Member::method("until", 1, |cx, args| class::difference(cx, args, PlainYearMonth::until)),
        Member::method("since", 1, |cx, args| class::difference(cx, args, PlainYearMonth::since)),
        Member::method("equals", 1, class::equals::<PlainYearMonth>),
        Member::method("toPlainDate", 1, |cx, args| {
            let month = PlainYearMonth::this(cx, args)?;
            month.to_plain_date(read_missing_field(cx, args, month.calendar(), FieldSet::DAY)?).into_completion(cx)
        }),
    ]
);

impl TemporalType for PlainYearMonth {
    const NAME: &'static str = "Temporal.PlainYearMonth";
    const INTRINSIC: Intrinsic = Intrinsic::TemporalPlainYearMonth;

    fn calendar_year(&self) -> Option<(&Calendar, i32)> {
        Some((self.calendar(), self.year()))
    }

    fn from_arguments(cx: &Context, args: &Args) -> Completion<Self> {
        let (year, month) = (to_field_integer(cx, args.get(0), i32::MAX)?, to_field_integer(cx, args.get(1), u8::MAX)?);
        let calendar = to_calendar_argument(cx, args.get(2))?;
        let day = args.get(3).defined().map(|day| to_field_integer(cx, day, u8::MAX)).transpose()?;
        Self::try_new(year, month, day, calendar).or_throw(cx)
    }

    fn convert_with_options(cx: &Context, value: Value, options: Value) -> Completion<Self> {
        let conversion = Conversion {
            direct: Self::downcast(value),
            requested: FieldSet::YEAR_MONTH,
            from_fields: |cx, fields, overflow| {
                let partial = PartialYearMonth { calendar_fields: fields.date.into(), calendar: fields.calendar };
                Self::from_partial(partial, Some(overflow)).or_throw(cx)
            },
            parse: ParsedDate::year_month_from_utf8,
            from_parsed: Self::from_parsed,
        };
        conversion.run(cx, value, options)
    }

    fn format(&self, _: &Context, options: &Options) -> Completion<String> {
        Ok(self.to_ixdtf_string(options.get_display_calendar()?))
    }
}

pub(crate) static MONTH_DAY: propfan_vm::Class = temporal_class!(PlainMonthDay, 2,
    statics: [],
    getters: ["calendarId" => calendar_id, "monthCode" => month_code, "day" => day,],
    methods: [
        Member::method("with", 1, |cx, args| {
            let day = PlainMonthDay::this(cx, args)?;
            let (fields, overflow) = read_with_arguments(cx, args, day.calendar(), FieldSet::DATE)?;
            day.with(fields.date, Some(overflow)).into_completion(cx)
        }),
        Member::method("equals", 1, class::equals::<PlainMonthDay>),
        Member::method("toPlainDate", 1, |cx, args| {
            let day = PlainMonthDay::this(cx, args)?;
            day.to_plain_date(read_missing_field(cx, args, day.calendar(), FieldSet::YEAR)?).into_completion(cx)
        }),
    ]
);

impl TemporalType for PlainMonthDay {
    const NAME: &'static str = "Temporal.PlainMonthDay";
    const INTRINSIC: Intrinsic = Intrinsic::TemporalPlainMonthDay;

    fn from_arguments(cx: &Context, args: &Args) -> Completion<Self> {
        let (month, day) = (to_field_integer(cx, args.get(0), u8::MAX)?, to_field_integer(cx, args.get(1), u8::MAX)?);
        let calendar = to_calendar_argument(cx, args.get(2))?;
        let year = args.get(3).defined().map(|year| to_field_integer(cx, year, i32::MAX)).transpose()?;
        Self::new_with_overflow(month, day, calendar, Overflow::Reject, year).or_throw(cx)
    }

    fn convert_with_options(cx: &Context, value: Value, options: Value) -> Completion<Self> {
        let conversion = Conversion {
            direct: Self::downcast(value),
            requested: FieldSet::DATE,
            from_fields: |cx, fields, overflow| {
                Self::from_partial(fields.into_partial_date(), Some(overflow)).or_throw(cx)
            },
            parse: ParsedDate::month_day_from_utf8,
            from_parsed: Self::from_parsed,
        };
        conversion.run(cx, value, options)
    }

    fn format(&self, _: &Context, options: &Options) -> Completion<String> {
        Ok(self.to_ixdtf_string(options.get_display_calendar()?))
    }
}
