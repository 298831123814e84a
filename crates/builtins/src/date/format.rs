//! Formats time values as the strings of `Date.prototype`. A `local` parameter is a time value with the zone's offset
//! added.

use super::calendar::{Fields, MS_PER_MINUTE, get_weekday};

const WEEKDAY_NAMES: [&str; 7] = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];
pub(super) const MONTH_NAMES: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

fn get_integer_fields(time: i64) -> [i32; 7] {
    Fields::from_time(time).0.map(|field| field as i32)
}

fn format_year(year: i32) -> String {
    if year < 0 { format!("{year:05}") } else { format!("{year:04}") }
}

fn format_time_of_day(time: i64) -> String {
    let [.., hour, minute, second, _] = get_integer_fields(time);
    format!("{hour:02}:{minute:02}:{second:02}")
}

/// `Wed Aug 07 2019`
pub(super) fn to_date_string(local: i64) -> String {
    let [year, month, day, ..] = get_integer_fields(local);
    format!("{} {} {day:02} {}", WEEKDAY_NAMES[get_weekday(local)], MONTH_NAMES[month as usize], format_year(year))
}

/// `08:05:04 GMT+0200 (Europe/Paris)`
pub(super) fn to_time_string(local: i64, offset: i64, zone: &str) -> String {
    let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / MS_PER_MINUTE);
    format!("{} GMT{sign}{:02}{:02} ({zone})", format_time_of_day(local), minutes / 60, minutes % 60)
}

/// `Wed, 07 Aug 2019 06:05:04 GMT`
pub(super) fn to_utc_string(time: i64) -> String {
    let [year, month, day, ..] = get_integer_fields(time);
    format!(
        "{}, {day:02} {} {} {} GMT",
        WEEKDAY_NAMES[get_weekday(time)],
        MONTH_NAMES[month as usize],
        format_year(year),
        format_time_of_day(time)
    )
}

/// `8/7/2019, 8:05:04 AM`
pub(super) fn to_locale_string(local: i64) -> String {
    format!("{}, {}", to_locale_date_string(local), to_locale_time_string(local))
}

/// `8/7/2019`
pub(super) fn to_locale_date_string(local: i64) -> String {
    let [year, month, day, ..] = get_integer_fields(local);
    format!("{}/{day}/{year}", month + 1)
}

/// `8:05:04 AM`
pub(super) fn to_locale_time_string(local: i64) -> String {
    let [.., hour, minute, second, _] = get_integer_fields(local);
    format!("{}:{minute:02}:{second:02} {}", (hour + 11) % 12 + 1, if hour < 12 { "AM" } else { "PM" })
}

/// Calls `use_text` with a string such as `2019-08-07T06:05:04.321Z`. It does not allocate, because dates are common in
/// JSON.
pub(super) fn with_iso_string<R>(time: i64, use_text: impl FnOnce(&[u8]) -> R) -> R {
    let [year, month, day, hour, minute, second, ms] = get_integer_fields(time);
    let mut text = *b"+000000-00-00T00:00:00.000Z";
    for (mut end, mut rest) in
        [(7, year.abs()), (10, month + 1), (13, day), (16, hour), (19, minute), (22, second), (26, ms)]
    {
        while rest > 0 {
            end -= 1;
            text[end] = b'0' + (rest % 10) as u8;
            rest /= 10;
        }
    }
    if year < 0 {
        text[0] = b'-';
    }
    use_text(&text[if (0..=9999).contains(&year) { 3 } else { 0 }..])
}
