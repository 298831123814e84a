//! The `Temporal` namespace: <https://tc39.es/proposal-temporal/>. These modules convert arguments and results, and
//! `temporal_rs` does the calendar arithmetic.

#[macro_use]
mod class;
mod convert;
pub(crate) mod duration;
pub(crate) mod exact;
mod fields;
mod options;
pub(crate) mod plain;
mod zone_provider;

use propfan_vm::{Args, Class, Completion, Context, Intrinsic, Member};
use temporal_rs::{Instant, ZonedDateTime};

use self::class::IntoCompletion;
use self::convert::OrThrow;
use self::zone_provider::{ZoneProvider, host_zone};
use crate::time_zone::now_in_nanoseconds;

pub(crate) static TEMPORAL: Class = Class {
    members: &[
        Member::Intrinsic("Now", Intrinsic::TemporalNow),
        Member::Intrinsic("Duration", Intrinsic::TemporalDuration),
        Member::Intrinsic("Instant", Intrinsic::TemporalInstant),
        Member::Intrinsic("PlainDate", Intrinsic::TemporalPlainDate),
        Member::Intrinsic("PlainDateTime", Intrinsic::TemporalPlainDateTime),
        Member::Intrinsic("PlainMonthDay", Intrinsic::TemporalPlainMonthDay),
        Member::Intrinsic("PlainTime", Intrinsic::TemporalPlainTime),
        Member::Intrinsic("PlainYearMonth", Intrinsic::TemporalPlainYearMonth),
        Member::Intrinsic("ZonedDateTime", Intrinsic::TemporalZonedDateTime),
        Member::ToStringTag("Temporal"),
    ],
    ..Class::EMPTY
};

pub(crate) static NOW: Class = Class {
    members: &[
        Member::method("instant", 0, |cx, _| Instant::try_new(now_in_nanoseconds()).into_completion(cx)),
        Member::method("timeZoneId", 0, |cx, _| {
            host_zone().identifier_with_provider(&ZoneProvider).into_completion(cx)
        }),
        Member::method("zonedDateTimeISO", 0, |cx, args| now(cx, args)?.into_completion(cx)),
        Member::method("plainDateTimeISO", 0, |cx, args| now(cx, args)?.to_plain_date_time().into_completion(cx)),
        Member::method("plainDateISO", 0, |cx, args| now(cx, args)?.to_plain_date().into_completion(cx)),
        Member::method("plainTimeISO", 0, |cx, args| now(cx, args)?.to_plain_time().into_completion(cx)),
        Member::ToStringTag("Temporal.Now"),
    ],
    ..Class::EMPTY
};

fn now(cx: &Context, args: &Args) -> Completion<ZonedDateTime> {
    let zone = args.get(0).defined().map_or_else(|| Ok(host_zone()), |zone| fields::to_time_zone(cx, zone))?;
    ZonedDateTime::try_new_iso_with_provider(now_in_nanoseconds(), zone, &ZoneProvider).or_throw(cx)
}

/// `Date.prototype.toTemporalInstant`
pub(crate) fn date_to_instant(cx: &Context, args: &Args) -> Completion {
    exact::from_milliseconds(cx, args.this_as::<crate::date::Date>(cx)?.time())
}
