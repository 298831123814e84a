//! The current time, and conversion between UTC and the host's local time. Time values are in milliseconds.

use std::cell::RefCell;

use propfan_vm::Trace;

use super::calendar::{MAX_TIME, MS_PER_DAY};
use crate::time_zone::{OffsetCandidates, Zone, now_in_nanoseconds};

pub(super) fn now() -> f64 {
    (now_in_nanoseconds() / 1_000_000) as f64
}

pub(super) fn host_zone_name() -> &'static str {
    let name = Zone::host().0.iana_name().unwrap_or("Local Time");
    if name.ends_with("UTC") { "Coordinated Universal Time" } else { name }
}

/// An interval, in seconds since the epoch, in which the host's time zone has a constant offset.
#[derive(Clone, Copy, Default)]
struct OffsetInterval {
    start: i64,
    end: i64,
    offset: i64,
}

/// A cache of the most recently computed offset intervals. Programs tend to convert times that are close together.
#[derive(Default, Trace)]
pub(crate) struct LocalTimeCache(RefCell<[OffsetInterval; 4]>);

impl LocalTimeCache {
    #[inline]
    fn offset_in_seconds(&self, second: i64) -> i64 {
        let mut periods = self.0.borrow_mut();
        if let Some(period) = periods.iter().find(|period| (period.start..period.end).contains(&second)) {
            return period.offset;
        }
        let zone = Zone::host();
        let (start, end) = (zone.previous_transition(second + 1), zone.next_transition(second));
        periods.rotate_right(1);
        periods[0] = OffsetInterval {
            start: start.unwrap_or(i64::MIN),
            end: end.unwrap_or(i64::MAX),
            offset: zone.offset_at(second),
        };
        periods[0].offset
    }

    /// Returns the offset to add to the time value `time` to get local time.
    #[inline]
    pub fn offset_at(&self, time: i64) -> i64 {
        self.offset_in_seconds(time.div_euclid(1000)) * 1000
    }

    /// <https://tc39.es/ecma262/#sec-utc-t>. A repeated or skipped `local` time uses the offset before the transition.
    pub fn to_utc(&self, local: f64) -> f64 {
        if local.is_nan() || local.abs() > MAX_TIME + MS_PER_DAY as f64 {
            return f64::NAN;
        }
        let candidates =
            OffsetCandidates::for_local_time((local as i64).div_euclid(1000), |second| self.offset_in_seconds(second));
        local - (candidates.offsets[usize::from(candidates.is_valid == [false, true])] * 1000) as f64
    }
}
