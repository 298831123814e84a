//! The Temporal types for exact time: `Instant` and `ZonedDateTime`.

use propfan_vm::{Args, Completion, Context, Hint, Intrinsic, Member, Value};
use temporal_rs::options::OffsetDisambiguation;
use temporal_rs::parsed_intermediates::ParsedZonedDateTime;
use temporal_rs::partial::PartialZonedDateTime;
use temporal_rs::{Calendar, Instant, PlainTime, TimeZone, ZonedDateTime};

use super::class::{self, IntoCompletion, TemporalType};
use super::convert::OrThrow;
use super::fields::{FieldSet, Fields, require_string, to_calendar, to_calendar_argument, to_time_zone};
use super::options::Options;
use super::zone_provider::ZoneProvider;

pub(crate) static INSTANT: propfan_vm::Class = temporal_class!(Instant, 1,
    statics: [
        Member::method("fromEpochMilliseconds", 1, |cx, args| from_milliseconds(cx, args.get(0).to_number(cx)?)),
        Member::method("fromEpochNanoseconds", 1, |cx, args| Instant::from_arguments(cx, args)?.into_completion(cx)),
        Member::method("compare", 2, |cx, args| class::compare(cx, args, Instant::cmp)),
    ],
    getters: ["epochMilliseconds" => epoch_milliseconds, "epochNanoseconds" => epoch_nanoseconds,],
    methods: [
        Member::method("add", 1, |cx, args| class::add_duration_without_options(cx, args, Instant::add)),
        Member::method("subtract", 1, |cx, args| class::add_duration_without_options(cx, args, Instant::subtract)),
        Member::method("until", 1, |cx, args| class::difference(cx, args, Instant::until)),
        Member::method("since", 1, |cx, args| class::difference(cx, args, Instant::since)),
        Member::method("round", 1, |cx, args| class::round(cx, args, Instant::round)),
        Member::method("equals", 1, class::equals::<Instant>),
        Member::method("toZonedDateTimeISO", 1, |cx, args| {
            let this = Instant::this(cx, args)?;
            this.to_zoned_date_time_iso_with_provider(to_time_zone(cx, args.get(0))?, &ZoneProvider).into_completion(cx)
        }),
    ]
);

pub(super) fn from_milliseconds(cx: &Context, time: f64) -> Completion {
    if time.fract() != 0.0 {
        return cx.throw_range_error("The milliseconds since 1970 must be an integer");
    }
    Instant::from_epoch_milliseconds(time as i64).into_completion(cx)
}

impl TemporalType for Instant {
    const NAME: &'static str = "Temporal.Instant";
    const INTRINSIC: Intrinsic = Intrinsic::TemporalInstant;

    fn from_arguments(cx: &Context, args: &Args) -> Completion<Instant> {
        Instant::try_new(i128::try_from(args.get(0).to_bigint(cx)?.value()).unwrap_or(i128::MAX)).or_throw(cx)
    }

    fn convert_with_options(cx: &Context, value: Value, _: Value) -> Completion<Instant> {
        match Instant::downcast(value).or_else(|| ZonedDateTime::downcast(value).map(|zoned| zoned.to_instant())) {
            Some(instant) => Ok(instant),
            None => require_string(cx, value.to_primitive(cx, Hint::String)?, Self::NAME)?.parse().or_throw(cx),
        }
    }

    fn format(&self, cx: &Context, options: &Options) -> Completion<String> {
        let rounding = options.get_to_string_rounding(options.get_fractional_second_digits()?)?;
        let zone = options.get("timeZone")?.map(|zone| to_time_zone(cx, zone)).transpose()?;
        self.to_ixdtf_string_with_provider(zone, rounding, &ZoneProvider).or_throw(cx)
    }
}

pub(crate) static ZONED_DATE_TIME: propfan_vm::Class = temporal_class!(ZonedDateTime, 2,
    statics: [Member::method("compare", 2, |cx, args| class::compare(cx, args, ZonedDateTime::compare_instant))],
    getters: [
        "calendarId" => calendar.identifier, date, time,
        "epochMilliseconds" => epoch_milliseconds, "epochNanoseconds" => epoch_nanoseconds,
        "offsetNanoseconds" => offset_nanoseconds, "offset" => offset,
    ],
    methods: [
        Member::getter("get timeZoneId", |cx, args| {
            ZonedDateTime::this(cx, args)?.time_zone().identifier_with_provider(&ZoneProvider).into_completion(cx)
        }),
        Member::getter("get hoursInDay", |cx, args| {
            ZonedDateTime::this(cx, args)?.hours_in_day_with_provider(&ZoneProvider).into_completion(cx)
        }),
        Member::method("with", 1, with),
        Member::method("withPlainTime", 0, |cx, args| {
            let this = ZonedDateTime::this(cx, args)?;
            this.with_plain_time_and_provider(PlainTime::convert_optional(cx, args.get(0))?, &ZoneProvider)
                .into_completion(cx)
        }),
        Member::method("withTimeZone", 1, |cx, args| {
            let this = ZonedDateTime::this(cx, args)?;
            this.with_time_zone_with_provider(to_time_zone(cx, args.get(0))?, &ZoneProvider).into_completion(cx)
        }),
        Member::method("withCalendar", 1, |cx, args| {
            ZonedDateTime::this(cx, args)?.with_calendar(to_calendar(cx, args.get(0))?).into_completion(cx)
        }),
        Member::method("add", 1, |cx, args| {
            class::add_duration(cx, args, |this: &ZonedDateTime, duration, overflow| {
                this.add_with_provider(duration, overflow, &ZoneProvider)
            })
        }),
        Member::method("subtract", 1, |cx, args| {
            class::add_duration(cx, args, |this: &ZonedDateTime, duration, overflow| {
                this.subtract_with_provider(duration, overflow, &ZoneProvider)
            })
        }),
        Member::method("until", 1, |cx, args| {
            class::difference(cx, args, |this: &ZonedDateTime, other, settings| {
                this.until_with_provider(other, settings, &ZoneProvider)
            })
        }),
        Member::method("since", 1, |cx, args| {
            class::difference(cx, args, |this: &ZonedDateTime, other, settings| {
                this.since_with_provider(other, settings, &ZoneProvider)
            })
        }),
        Member::method("round", 1, |cx, args| {
            class::round(cx, args, |this: &ZonedDateTime, options| this.round_with_provider(options, &ZoneProvider))
        }),
        Member::method("equals", 1, |cx, args| {
            let this = ZonedDateTime::this(cx, args)?;
            this.equals_with_provider(&ZonedDateTime::convert(cx, args.get(0))?, &ZoneProvider).into_completion(cx)
        }),
        Member::method("startOfDay", 0, |cx, args| {
            ZonedDateTime::this(cx, args)?.start_of_day_with_provider(&ZoneProvider).into_completion(cx)
        }),
        Member::method("getTimeZoneTransition", 1, get_time_zone_transition),
        Member::method("toInstant", 0, |cx, args| ZonedDateTime::this(cx, args)?.to_instant().into_completion(cx)),
        Member::method("toPlainDate", 0, |cx, args| ZonedDateTime::this(cx, args)?.to_plain_date().into_completion(cx)),
        Member::method("toPlainTime", 0, |cx, args| ZonedDateTime::this(cx, args)?.to_plain_time().into_completion(cx)),
        Member::method("toPlainDateTime", 0, |cx, args| {
            ZonedDateTime::this(cx, args)?.to_plain_date_time().into_completion(cx)
        }),
    ]
);

impl TemporalType for ZonedDateTime {
    const NAME: &'static str = "Temporal.ZonedDateTime";
    const INTRINSIC: Intrinsic = Intrinsic::TemporalZonedDateTime;

    fn calendar_year(&self) -> Option<(&Calendar, i32)> {
        Some((self.calendar(), self.year()))
    }

    fn from_arguments(cx: &Context, args: &Args) -> Completion<ZonedDateTime> {
        let instant = Instant::from_arguments(cx, args)?;
        let zone = TimeZone::try_from_identifier_str_with_provider(
            &require_string(cx, args.get(1), "a time zone")?,
            &ZoneProvider,
        )
        .or_throw(cx)?;
        ZonedDateTime::try_new_from_instant_with_provider(
            instant,
            zone,
            to_calendar_argument(cx, args.get(2))?,
            &ZoneProvider,
        )
        .or_throw(cx)
    }

    fn convert_with_options(cx: &Context, value: Value, options: Value) -> Completion<ZonedDateTime> {
        let read_options = || Options::new(cx, options)?.get_zoned_options(OffsetDisambiguation::Reject);
        if let Some(zoned) = ZonedDateTime::downcast(value) {
            return read_options().map(|_| zoned);
        }
        let Some(bag) = value.as_object() else {
            let parsed = ParsedZonedDateTime::from_utf8_with_provider(
                require_string(cx, value, Self::NAME)?.as_bytes(),
                &ZoneProvider,
            )
            .or_throw(cx)?;
            let (disambiguation, offset, _) = read_options()?;
            return ZonedDateTime::from_parsed_with_provider(parsed, disambiguation, offset, &ZoneProvider)
                .or_throw(cx);
        };
        let fields = Fields::read_complete(cx, bag, FieldSet::WITH_OFFSET.union(FieldSet::REQUIRED_ZONE))?;
        let (disambiguation, offset, overflow) = read_options()?;
        let partial = PartialZonedDateTime {
            fields: fields.to_zoned_fields(cx, overflow)?,
            timezone: fields.zone,
            calendar: fields.calendar,
        };
        ZonedDateTime::from_partial_with_provider(
            partial,
            Some(overflow),
            Some(disambiguation),
            Some(offset),
            &ZoneProvider,
        )
        .or_throw(cx)
    }

    fn format(&self, cx: &Context, options: &Options) -> Completion<String> {
        let (calendar, digits) = (options.get_display_calendar()?, options.get_fractional_second_digits()?);
        let (offset, rounding) =
            (options.get_enum("offset")?.unwrap_or_default(), options.get_to_string_rounding(digits)?);
        self.to_ixdtf_string_with_provider(
            offset,
            options.get_enum("timeZoneName")?.unwrap_or_default(),
            calendar,
            rounding,
            &ZoneProvider,
        )
        .or_throw(cx)
    }
}

fn with(cx: &Context, args: &Args) -> Completion {
    let zoned = ZonedDateTime::this(cx, args)?;
    let changes = Fields::read_partial(cx, args.get(0), zoned.calendar(), FieldSet::WITH_OFFSET)?;
    let (disambiguation, offset, overflow) =
        Options::new(cx, args.get(1))?.get_zoned_options(OffsetDisambiguation::Prefer)?;
    zoned
        .with_with_provider(
            changes.to_zoned_fields(cx, overflow)?,
            Some(disambiguation),
            Some(offset),
            Some(overflow),
            &ZoneProvider,
        )
        .into_completion(cx)
}

fn get_time_zone_transition(cx: &Context, args: &Args) -> Completion {
    let zoned = ZonedDateTime::this(cx, args)?;
    let direction = Options::from_required_argument(cx, args.get(0), "direction")?.get_required_enum("direction")?;
    zoned
        .get_time_zone_transition_with_provider(direction, &ZoneProvider)
        .or_throw(cx)?
        .map_or(Ok(Value::NULL), |found| found.into_completion(cx))
}
