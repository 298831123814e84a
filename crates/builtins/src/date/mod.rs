//! `Date`: <https://tc39.es/ecma262/#sec-date-objects>.

mod calendar;
mod field_cache;
mod format;
mod local_time;
mod parse;

use std::cell::Cell;

use propfan_vm::{
    Args, Attributes, Builtin, BuiltinId, Class, Completion, Context, Hint, Intrinsic, JsString, Managed, Member,
    Native, NativeData, Trace, Value, names,
};

use self::calendar::{Field, Fields, MS_PER_MINUTE, make_full_year, time_clip};
use self::field_cache::{CachedField, FieldCache};
pub(crate) use self::local_time::LocalTimeCache;
use crate::state::LibraryState;

/// The data of a `Date` object. Optimized code reads its fields directly, as [`Known::DateTime`] and
/// [`Known::DateField`] describe.
#[derive(Trace)]
#[repr(C)]
pub(crate) struct Date {
    /// Milliseconds since 1970, or NaN.
    time: Cell<f64>,
    /// The cached fields for each [`TimeBasis`]. Scripts typically call several getters in a row.
    field_caches: [FieldCache; 2],
}

impl Managed for Date {}

impl NativeData for Date {
    const NAME: &'static str = "Date";
}

impl Date {
    pub fn new(time: f64) -> Date {
        Date { time: Cell::new(time_clip(time)), field_caches: Default::default() }
    }

    pub fn time(&self) -> f64 {
        self.time.get()
    }

    fn valid_time(&self) -> Option<i64> {
        (!self.time().is_nan()).then(|| self.time() as i64)
    }

    #[inline(always)]
    fn get_field(&self, cx: &Context, basis: TimeBasis, part: CachedField) -> Option<i32> {
        self.field_caches[basis as usize].get(part).or_else(|| self.get_field_slow(cx, basis, part))
    }

    #[inline(never)]
    fn get_field_slow(&self, cx: &Context, basis: TimeBasis, part: CachedField) -> Option<i32> {
        let cache = &self.field_caches[basis as usize];
        cache.set(basis.convert_from_utc(cx, self.valid_time()?));
        cache.get(part)
    }

    fn set_time(&self, time: f64) -> Completion {
        self.time.set(time_clip(time));
        self.field_caches.iter().for_each(FieldCache::clear);
        Ok(self.time().into())
    }

    /// Returns the result of `toISOString`, or `None` if the date is invalid.
    pub fn to_iso_string(&self, cx: &Context) -> Option<JsString> {
        Some(format::with_iso_string(self.valid_time()?, |text| JsString::from_latin1(cx, text)))
    }
}

/// Whether a method reads and sets fields in local time or in UTC.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TimeBasis {
    Local,
    Utc,
}

impl TimeBasis {
    #[inline]
    fn convert_from_utc(self, cx: &Context, time: i64) -> i64 {
        if self == TimeBasis::Utc { time } else { time + LibraryState::of(cx).local_time.offset_at(time) }
    }

    fn make_time_value(self, cx: &Context, fields: Fields) -> f64 {
        time_clip(if self == TimeBasis::Utc {
            fields.to_time()
        } else {
            LibraryState::of(cx).local_time.to_utc(fields.to_time())
        })
    }
}

macro_rules! getter {
    ($name:literal, $clock:expr, $part:expr) => {{
        let offset = std::mem::offset_of!(Date, field_caches) + $clock as usize * size_of::<FieldCache>();
        Member::method_with_id(BuiltinId::DateField(FieldCache::locate_field(offset, $part)), $name, 0, |cx, args| {
            get_date_field(cx, args, $clock, $part)
        })
    }};
}

static TO_PRIMITIVE: Builtin = Builtin::new("[Symbol.toPrimitive]", 1, to_primitive);

pub(crate) static DATE: Class = Class {
    constructor: Some(Builtin::constructor("Date", 7, construct)),
    statics: &[
        Member::method_with_own_entry("now", 0, |_, _| Ok(local_time::now().into())),
        Member::method("parse", 1, |cx, args| Ok(parse(cx, args.get(0).to_js_string(cx)?).into())),
        Member::method("UTC", 7, |cx, args| Ok(make_time_from_arguments(cx, args, TimeBasis::Utc)?.into())),
    ],
    members: &[
        getter!("getFullYear", TimeBasis::Local, Some(Field::Year)),
        getter!("getMonth", TimeBasis::Local, Some(Field::Month)),
        getter!("getDate", TimeBasis::Local, Some(Field::Day)),
        getter!("getHours", TimeBasis::Local, Some(Field::Hour)),
        getter!("getMinutes", TimeBasis::Local, Some(Field::Minute)),
        getter!("getSeconds", TimeBasis::Local, Some(Field::Second)),
        getter!("getMilliseconds", TimeBasis::Local, Some(Field::Millisecond)),
        getter!("getDay", TimeBasis::Local, None),
        Member::method("setFullYear", 3, |cx, args| set_date_fields(cx, args, TimeBasis::Local, Field::Year)),
        Member::method("setMonth", 2, |cx, args| set_date_fields(cx, args, TimeBasis::Local, Field::Month)),
        Member::method("setDate", 1, |cx, args| set_date_fields(cx, args, TimeBasis::Local, Field::Day)),
        Member::method("setHours", 4, |cx, args| set_date_fields(cx, args, TimeBasis::Local, Field::Hour)),
        Member::method("setMinutes", 3, |cx, args| set_date_fields(cx, args, TimeBasis::Local, Field::Minute)),
        Member::method("setSeconds", 2, |cx, args| set_date_fields(cx, args, TimeBasis::Local, Field::Second)),
        Member::method("setMilliseconds", 1, |cx, args| {
            set_date_fields(cx, args, TimeBasis::Local, Field::Millisecond)
        }),
        getter!("getUTCFullYear", TimeBasis::Utc, Some(Field::Year)),
        getter!("getUTCMonth", TimeBasis::Utc, Some(Field::Month)),
        getter!("getUTCDate", TimeBasis::Utc, Some(Field::Day)),
        getter!("getUTCHours", TimeBasis::Utc, Some(Field::Hour)),
        getter!("getUTCMinutes", TimeBasis::Utc, Some(Field::Minute)),
        getter!("getUTCSeconds", TimeBasis::Utc, Some(Field::Second)),
        getter!("getUTCMilliseconds", TimeBasis::Utc, Some(Field::Millisecond)),
        getter!("getUTCDay", TimeBasis::Utc, None),
        Member::method("setUTCFullYear", 3, |cx, args| set_date_fields(cx, args, TimeBasis::Utc, Field::Year)),
        Member::method("setUTCMonth", 2, |cx, args| set_date_fields(cx, args, TimeBasis::Utc, Field::Month)),
        Member::method("setUTCDate", 1, |cx, args| set_date_fields(cx, args, TimeBasis::Utc, Field::Day)),
        Member::method("setUTCHours", 4, |cx, args| set_date_fields(cx, args, TimeBasis::Utc, Field::Hour)),
        Member::method("setUTCMinutes", 3, |cx, args| set_date_fields(cx, args, TimeBasis::Utc, Field::Minute)),
        Member::method("setUTCSeconds", 2, |cx, args| set_date_fields(cx, args, TimeBasis::Utc, Field::Second)),
        Member::method("setUTCMilliseconds", 1, |cx, args| {
            set_date_fields(cx, args, TimeBasis::Utc, Field::Millisecond)
        }),
        Member::method_with_id(BuiltinId::DateTime, "getTime", 0, get_time),
        Member::method_with_id(BuiltinId::DateTime, "valueOf", 0, get_time),
        Member::method("setTime", 1, |cx, args| args.this_as::<Date>(cx)?.set_time(args.get(0).to_number(cx)?)),
        Member::method("getTimezoneOffset", 0, get_timezone_offset),
        Member::method("getYear", 0, get_year),
        Member::method("setYear", 1, set_year),
        Member::method("toString", 0, |cx, args| format_this(cx, args, |time| format_date_and_time(cx, time))),
        Member::method("toDateString", 0, |cx, args| format_this_as_local(cx, args, format::to_date_string)),
        Member::method("toTimeString", 0, |cx, args| format_this(cx, args, |time| format_time_and_zone(cx, time))),
        Member::method("toUTCString", 0, |cx, args| format_this(cx, args, format::to_utc_string)),
        Member::Alias { name: "toGMTString", of: "toUTCString" },
        Member::method("toLocaleString", 0, |cx, args| format_this_as_local(cx, args, format::to_locale_string)),
        Member::method("toLocaleDateString", 0, |cx, args| {
            format_this_as_local(cx, args, format::to_locale_date_string)
        }),
        Member::method("toLocaleTimeString", 0, |cx, args| {
            format_this_as_local(cx, args, format::to_locale_time_string)
        }),
        Member::method("toISOString", 0, to_iso_string),
        Member::method("toJSON", 1, to_json),
        #[cfg(feature = "temporal")]
        Member::method("toTemporalInstant", 0, crate::temporal::date_to_instant),
        Member::Data {
            name: "[Symbol.toPrimitive]",
            make: |cx, realm| realm.builtin_function(cx, &TO_PRIMITIVE).into(),
            attributes: Attributes::CONFIGURABLE,
        },
    ],
    ..Class::EMPTY
};

/// <https://tc39.es/ecma262/#sec-date>
fn construct(cx: &Context, args: &Args) -> Completion {
    if args.new_target.is_undefined() {
        return Ok(JsString::new(cx, &format_date_and_time(cx, local_time::now() as i64)).into());
    }
    let time = match *args.as_slice() {
        [] => local_time::now(),
        [value] => match value.downcast::<Native<Date>>() {
            Some(date) => date.time(),
            None => {
                let primitive = value.to_primitive(cx, Hint::Default)?;
                primitive.as_string().map_or_else(|| primitive.to_number(cx), |text| Ok(parse(cx, text)))?
            }
        },
        _ => make_time_from_arguments(cx, args, TimeBasis::Local)?,
    };
    let prototype = propfan_vm::Object::get_prototype_from_constructor(cx, args.new_target, Intrinsic::Date)?;
    Ok(Native::new_in(cx, Intrinsic::Date, prototype, Date::new(time)).into())
}

fn make_time_from_arguments(cx: &Context, args: &Args, basis: TimeBasis) -> Completion<f64> {
    let mut fields = Fields([f64::NAN, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0]);
    for (field, value) in fields.0.iter_mut().zip(args.as_slice()) {
        *field = value.to_number(cx)?;
    }
    fields[Field::Year] = make_full_year(fields[Field::Year]);
    Ok(basis.make_time_value(cx, fields))
}

fn parse(cx: &Context, text: JsString) -> f64 {
    parse::parse(text.units(cx)).map_or(f64::NAN, |parsed| match parsed.offset {
        Some(minutes) => time_clip(parsed.fields.to_time() - (minutes * MS_PER_MINUTE) as f64),
        None => TimeBasis::Local.make_time_value(cx, parsed.fields),
    })
}

#[inline(always)]
fn get_date_field(cx: &Context, args: &Args, basis: TimeBasis, part: CachedField) -> Completion {
    Ok(args.this_as::<Date>(cx)?.get_field(cx, basis, part).map_or(Value::NAN, Value::int))
}

fn get_time(cx: &Context, args: &Args) -> Completion {
    Ok(args.this_as::<Date>(cx)?.time().into())
}

fn get_timezone_offset(cx: &Context, args: &Args) -> Completion {
    let offset = |time| (time - TimeBasis::Local.convert_from_utc(cx, time)) as f64 / MS_PER_MINUTE as f64;
    Ok(args.this_as::<Date>(cx)?.valid_time().map_or(Value::NAN, |time| offset(time).into()))
}

fn get_year(cx: &Context, args: &Args) -> Completion {
    let year = args.this_as::<Date>(cx)?.get_field(cx, TimeBasis::Local, Some(Field::Year));
    Ok(year.map_or(Value::NAN, |year| Value::int(year - 1900)))
}

/// Sets the field `first` from the first argument, and the following date fields or time fields from any further
/// arguments.
fn set_date_fields(cx: &Context, args: &Args, basis: TimeBasis, first: Field) -> Completion {
    let last = if first as usize <= Field::Day as usize { Field::Day } else { Field::Millisecond };
    update_fields(cx, args, basis, first, |fields| {
        for (index, field) in
            fields.0[first as usize..=last as usize].iter_mut().enumerate().take(args.as_slice().len().max(1))
        {
            *field = args.get(index).to_number(cx)?;
        }
        Ok(())
    })
}

fn set_year(cx: &Context, args: &Args) -> Completion {
    update_fields(cx, args, TimeBasis::Local, Field::Year, |fields| {
        fields[Field::Year] = make_full_year(args.get(0).to_number(cx)?);
        Ok(())
    })
}

/// Applies `change` to the receiver's fields. The time value is read first, because converting the arguments in
/// `change` may modify the date.
fn update_fields(
    cx: &Context,
    args: &Args,
    basis: TimeBasis,
    first: Field,
    change: impl FnOnce(&mut Fields) -> Completion<()>,
) -> Completion {
    let date = args.this_as::<Date>(cx)?;
    let time = date.valid_time();
    let mut fields = Fields::from_time(time.map_or(0, |time| basis.convert_from_utc(cx, time)));
    change(&mut fields)?;
    // Only setting the year makes an invalid date valid.
    if time.is_none() && first != Field::Year {
        Ok(Value::NAN)
    } else {
        date.set_time(basis.make_time_value(cx, fields))
    }
}

fn format_this(cx: &Context, args: &Args, format: impl FnOnce(i64) -> String) -> Completion {
    Ok(JsString::new(cx, &args.this_as::<Date>(cx)?.valid_time().map_or_else(|| "Invalid Date".into(), format)).into())
}

fn format_this_as_local(cx: &Context, args: &Args, format: fn(i64) -> String) -> Completion {
    format_this(cx, args, |time| format(TimeBasis::Local.convert_from_utc(cx, time)))
}

fn format_time_and_zone(cx: &Context, time: i64) -> String {
    let local = TimeBasis::Local.convert_from_utc(cx, time);
    format::to_time_string(local, local - time, local_time::host_zone_name())
}

fn format_date_and_time(cx: &Context, time: i64) -> String {
    format!(
        "{} {}",
        format::to_date_string(TimeBasis::Local.convert_from_utc(cx, time)),
        format_time_and_zone(cx, time)
    )
}

fn to_iso_string(cx: &Context, args: &Args) -> Completion {
    let text = args.this_as::<Date>(cx)?.to_iso_string(cx);
    text.map_or_else(|| cx.throw_range_error("Invalid time value"), |text| Ok(text.into()))
}

/// <https://tc39.es/ecma262/#sec-date.prototype.tojson>
fn to_json(cx: &Context, args: &Args) -> Completion {
    let object = Value::from(args.this.to_object(cx)?);
    if object.to_primitive(cx, Hint::Number)?.as_number().is_some_and(|time| !time.is_finite()) {
        return Ok(Value::NULL);
    }
    object.invoke(cx, names::toISOString, &[])
}

/// <https://tc39.es/ecma262/#sec-date.prototype-%25symbol.toprimitive%25>
fn to_primitive(cx: &Context, args: &Args) -> Completion {
    let object = args.this.require_object(cx)?;
    let is_hint = |name: propfan_vm::PropertyKey| args.get(0).strictly_equals(cx, name.to_value(cx));
    if is_hint(names::number) {
        object.ordinary_to_primitive(cx, Hint::Number)
    } else if is_hint(names::string) || is_hint(names::default) {
        object.ordinary_to_primitive(cx, Hint::String)
    } else {
        cx.throw_type_error(format_args!("Invalid hint: {}", args.get(0).describe()))
    }
}
