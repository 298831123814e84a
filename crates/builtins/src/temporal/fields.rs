//! Reads dates, times, calendars and time zones from property bags.

use propfan_vm::{Completion, Context, Hint, Object, PropertyKey, Value};
use temporal_rs::fields::{CalendarFields, DateTimeFields, ZonedDateTimeFields};
use temporal_rs::options::Overflow;
use temporal_rs::partial::{PartialDate, PartialTime};
use temporal_rs::{
    Calendar, MonthCode, PlainDate, PlainDateTime, PlainMonthDay, PlainTime, PlainYearMonth, TimeZone, TinyAsciiStr,
    UtcOffset, ZonedDateTime,
};

use super::class::TemporalType;
use super::convert::{OrThrow, to_integer_with_truncation};
use super::zone_provider::ZoneProvider;

/// The set of fields to read from a property bag.
#[derive(Clone, Copy)]
pub(super) struct FieldSet(u8);

impl FieldSet {
    pub const YEAR: FieldSet = FieldSet(1);
    pub const MONTH: FieldSet = FieldSet(2);
    pub const DAY: FieldSet = FieldSet(4);
    pub const TIME: FieldSet = FieldSet(8);
    pub const OFFSET: FieldSet = FieldSet(16);
    pub const ZONE: FieldSet = FieldSet(32);
    /// Like `ZONE`, but a missing `timeZone` throws a `TypeError` before the next field is read.
    pub const REQUIRED_ZONE: FieldSet = FieldSet::ZONE.union(FieldSet(64));
    pub const YEAR_MONTH: FieldSet = FieldSet::YEAR.union(FieldSet::MONTH);
    pub const DATE: FieldSet = FieldSet::YEAR_MONTH.union(FieldSet::DAY);
    pub const DATE_TIME: FieldSet = FieldSet::DATE.union(FieldSet::TIME);
    pub const WITH_OFFSET: FieldSet = FieldSet::DATE_TIME.union(FieldSet::OFFSET);

    pub const fn union(self, other: FieldSet) -> FieldSet {
        FieldSet(self.0 | other.0)
    }

    fn contains(self, other: FieldSet) -> bool {
        self.0 & other.0 == other.0
    }
}

/// The fields of a property bag. Numbers saturate to their field's type, so an out-of-range value stays out of range.
#[derive(Default)]
pub(super) struct Fields {
    pub calendar: Calendar,
    pub date: CalendarFields,
    time: PartialTime,
    /// Whether a negative time field was clamped to zero, which is correct unless `overflow` is `"reject"`.
    has_negative_time: bool,
    offset: Option<UtcOffset>,
    pub zone: Option<TimeZone>,
}

impl Fields {
    /// Reads a property bag that describes a complete value, including its calendar.
    pub fn read_complete(cx: &Context, bag: Object, requested: FieldSet) -> Completion<Fields> {
        let calendar = match get_calendar_slot(bag.into()) {
            Some(calendar) => calendar,
            None => {
                get_defined_property(cx, bag, "calendar")?.map_or(Ok(Calendar::ISO), |name| to_calendar(cx, name))?
            }
        };
        Fields::read(cx, bag, calendar, requested)
    }

    /// Reads the argument of a `with` method.
    pub fn read_partial(cx: &Context, changes: Value, calendar: &Calendar, requested: FieldSet) -> Completion<Fields> {
        let bag = changes.require_object(cx)?;
        let is_temporal = get_calendar_slot(changes).is_some() || PlainTime::downcast(changes).is_some();
        if is_temporal
            || get_defined_property(cx, bag, "calendar")?.is_some()
            || get_defined_property(cx, bag, "timeZone")?.is_some()
        {
            return cx.throw_type_error("with() takes a plain object that has no calendar or timeZone");
        }
        Fields::read(cx, bag, calendar.clone(), requested)?.require_any(cx)
    }

    pub fn require_any(self, cx: &Context) -> Completion<Fields> {
        if self.date.is_empty() && self.time.is_empty() && self.offset.is_none() {
            return cx.throw_type_error("The object has none of the expected date or time fields");
        }
        Ok(self)
    }

    /// <https://tc39.es/proposal-temporal/#sec-temporal-preparecalendarfields>
    pub fn read(cx: &Context, bag: Object, calendar: Calendar, requested: FieldSet) -> Completion<Fields> {
        let has_eras = !matches!(calendar.identifier(), "iso8601" | "chinese" | "dangi");
        let mut fields = Fields { calendar, ..Fields::default() };
        let (date, time) = (&mut fields.date, &mut fields.time);
        let field = |group: FieldSet, name: &str| {
            if requested.contains(group) { get_defined_property(cx, bag, name) } else { Ok(None) }
        };
        let integer = |group: FieldSet, name: &str| {
            field(group, name)?.map(|value| to_integer_with_truncation(cx, value)).transpose()
        };
        let positive = |group: FieldSet, name: &str| match integer(group, name)? {
            Some(..1.0) => cx.throw_range_error(format_args!("{name} must be positive")),
            number => Ok(number.map(|number| number as u8)),
        };
        let text = |group: FieldSet, name: &str| {
            field(group, name)?.map(|value| require_string(cx, value.to_primitive(cx, Hint::String)?, name)).transpose()
        };
        let mut time_field = |name: &str| {
            let number = integer(FieldSet::TIME, name)?;
            fields.has_negative_time |= number.is_some_and(|number| number < 0.0);
            Ok(number)
        };

        date.day = positive(FieldSet::DAY, "day")?;
        if has_eras {
            if let Some(era) = field(FieldSet::YEAR, "era")? {
                let era = TinyAsciiStr::try_from_str(&era.to_js_string(cx)?.to_string_lossy());
                date.era = Some(era.or_else(|_| cx.throw_range_error("Unknown era"))?);
            }
            date.era_year = integer(FieldSet::YEAR, "eraYear")?.map(|year| year as i32);
        }
        time.hour = time_field("hour")?.map(|number| number as u8);
        time.microsecond = time_field("microsecond")?.map(|number| number as u16);
        time.millisecond = time_field("millisecond")?.map(|number| number as u16);
        time.minute = time_field("minute")?.map(|number| number as u8);
        date.month = positive(FieldSet::MONTH, "month")?;
        date.month_code =
            text(FieldSet::MONTH, "monthCode")?.map(|code| code.parse::<MonthCode>().or_throw(cx)).transpose()?;
        time.nanosecond = time_field("nanosecond")?.map(|number| number as u16);
        fields.offset = text(FieldSet::OFFSET, "offset")?.map(|offset| offset.parse().or_throw(cx)).transpose()?;
        time.second = time_field("second")?.map(|number| number as u8);
        fields.zone = field(FieldSet::ZONE, "timeZone")?.map(|zone| to_time_zone(cx, zone)).transpose()?;
        if fields.zone.is_none() && requested.contains(FieldSet::REQUIRED_ZONE) {
            return cx.throw_type_error("timeZone is required");
        }
        date.year = integer(FieldSet::YEAR, "year")?.map(|year| year as i32);
        Ok(fields)
    }

    pub fn into_partial_date(self) -> PartialDate {
        PartialDate { calendar_fields: self.date, calendar: self.calendar }
    }

    pub fn to_partial_time(&self, cx: &Context, overflow: Overflow) -> Completion<PartialTime> {
        if self.has_negative_time && overflow == Overflow::Reject {
            return cx.throw_range_error("A time field is negative");
        }
        Ok(self.time)
    }

    pub fn to_date_time_fields(&self, cx: &Context, overflow: Overflow) -> Completion<DateTimeFields> {
        Ok(DateTimeFields { calendar_fields: self.date.clone(), time: self.to_partial_time(cx, overflow)? })
    }

    pub fn to_zoned_fields(&self, cx: &Context, overflow: Overflow) -> Completion<ZonedDateTimeFields> {
        Ok(ZonedDateTimeFields {
            calendar_fields: self.date.clone(),
            time: self.to_partial_time(cx, overflow)?,
            offset: self.offset,
        })
    }
}

pub(super) fn get_defined_property(cx: &Context, bag: Object, name: &str) -> Completion<Option<Value>> {
    Ok(bag.get(cx, PropertyKey::new(cx, name))?.defined())
}

/// Returns the text of `value`, which must be a string. `expected` describes the target type in the `TypeError`.
pub(super) fn require_string(cx: &Context, value: Value, expected: &str) -> Completion<String> {
    match value.as_string() {
        Some(string) => Ok(string.to_string_lossy()),
        None => cx.throw_type_error(format_args!("Cannot convert {} to {expected}", value.describe())),
    }
}

fn get_calendar_slot(value: Value) -> Option<Calendar> {
    (PlainDate::downcast(value).map(Calendar::from))
        .or_else(|| PlainDateTime::downcast(value).map(Calendar::from))
        .or_else(|| PlainMonthDay::downcast(value).map(Calendar::from))
        .or_else(|| PlainYearMonth::downcast(value).map(Calendar::from))
        .or_else(|| ZonedDateTime::downcast(value).map(Calendar::from))
}

/// <https://tc39.es/proposal-temporal/#sec-temporal-totemporalcalendaridentifier>
pub(super) fn to_calendar(cx: &Context, value: Value) -> Completion<Calendar> {
    get_calendar_slot(value).map_or_else(|| require_string(cx, value, "a calendar")?.parse().or_throw(cx), Ok)
}

/// Converts the calendar argument of a constructor, which accepts only an identifier or undefined.
pub(super) fn to_calendar_argument(cx: &Context, value: Value) -> Completion<Calendar> {
    let Some(name) = value.defined() else { return Ok(Calendar::ISO) };
    Calendar::try_from_utf8(require_string(cx, name, "a calendar")?.as_bytes()).or_throw(cx)
}

/// <https://tc39.es/proposal-temporal/#sec-temporal-totemporaltimezoneidentifier>
pub(super) fn to_time_zone(cx: &Context, value: Value) -> Completion<TimeZone> {
    match ZonedDateTime::downcast(value) {
        Some(zoned) => Ok(*zoned.time_zone()),
        None => {
            TimeZone::try_from_str_with_provider(&require_string(cx, value, "a time zone")?, &ZoneProvider).or_throw(cx)
        }
    }
}
