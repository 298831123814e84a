//! Time values and the fields of the proleptic Gregorian calendar.
//!
//! <https://tc39.es/ecma262/#sec-overview-of-date-objects-and-definitions-of-abstract-operations>

use std::ops::{Index, IndexMut};

pub(super) const MS_PER_MINUTE: i64 = 60_000;
pub(super) const MS_PER_DAY: i64 = 86_400_000;
pub(super) const MAX_TIME: f64 = 8.64e15;

const DAYS_PER_ERA: i64 = 146_097;
/// The days from 1 March of year 0 to the epoch. Computing with years that start in March puts the leap day last.
const DAYS_TO_EPOCH: i64 = 719_468;

/// A component of a date, in the order of the `Date` constructor's arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Field {
    Year,
    /// Zero-based.
    Month,
    Day,
    Hour,
    Minute,
    Second,
    Millisecond,
}

/// A date and time. When a script supplies the fields, they may be out of range or not finite.
#[derive(Clone, Copy)]
pub(super) struct Fields(pub [f64; 7]);

impl Index<Field> for Fields {
    type Output = f64;

    fn index(&self, field: Field) -> &f64 {
        &self.0[field as usize]
    }
}

impl IndexMut<Field> for Fields {
    fn index_mut(&mut self, field: Field) -> &mut f64 {
        &mut self.0[field as usize]
    }
}

impl Fields {
    #[inline]
    pub fn from_time(time: i64) -> Fields {
        Fields(Fields::decompose_time(time).map(|field| field as f64))
    }

    #[inline]
    pub fn decompose_time(time: i64) -> [i64; 7] {
        let (days, ms) = (time.div_euclid(MS_PER_DAY) + DAYS_TO_EPOCH, time.rem_euclid(MS_PER_DAY));
        let (era, day_of_era) = (days.div_euclid(DAYS_PER_ERA), days.rem_euclid(DAYS_PER_ERA));
        let year = (day_of_era - day_of_era / 1460 + day_of_era / 36524 - day_of_era / 146_096) / 365;
        let day_of_year = day_of_era - days_before_year(year);
        let month = (5 * day_of_year + 2) / 153;
        let day = day_of_year - days_before_month(month) + 1;
        let (year, month) = (era * 400 + year + (month + 2) / 12, (month + 2) % 12);
        [year, month, day, ms / 3_600_000, ms / MS_PER_MINUTE % 60, ms / 1000 % 60, ms % 1000]
    }

    /// Returns MakeDate(MakeDay(..), MakeTime(..)), with the specification's floating-point rounding, which scripts can
    /// observe.
    pub fn to_time(self) -> f64 {
        let [year, month, day, hour, minute, second, ms] = self.0.map(f64::trunc);
        let year = year + (month / 12.0).floor();
        if !self.0.iter().all(|field| field.is_finite()) || year.abs() > 1e12 {
            return f64::NAN;
        }
        let from_march = year as i64 * 12 + month.rem_euclid(12.0) as i64 - 2;
        let (year, month) = (from_march.div_euclid(12), from_march.rem_euclid(12));
        let first =
            year.div_euclid(400) * DAYS_PER_ERA + days_before_year(year.rem_euclid(400)) + days_before_month(month);
        let time = hour * 3_600_000.0 + minute * 60_000.0 + second * 1000.0 + ms;
        ((first - DAYS_TO_EPOCH) as f64 + day - 1.0) * MS_PER_DAY as f64 + time
    }
}

fn days_before_year(year_of_era: i64) -> i64 {
    year_of_era * 365 + year_of_era / 4 - year_of_era / 100
}

fn days_before_month(months_from_march: i64) -> i64 {
    (153 * months_from_march + 2) / 5
}

/// Sunday is 0.
pub(super) fn get_weekday(time: i64) -> usize {
    (time.div_euclid(MS_PER_DAY) + 4).rem_euclid(7) as usize
}

/// <https://tc39.es/ecma262/#sec-timeclip>
pub(super) fn time_clip(time: f64) -> f64 {
    if time.abs() <= MAX_TIME { time.trunc() + 0.0 } else { f64::NAN }
}

/// <https://tc39.es/ecma262/#sec-makefullyear>
pub(super) fn make_full_year(year: f64) -> f64 {
    if (0.0..=99.0).contains(&year.trunc()) { 1900.0 + year.trunc() } else { year }
}
