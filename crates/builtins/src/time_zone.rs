//! The host's clock and time zone, and offset lookups in any zone. Zone data is loaded on first use.

use std::sync::OnceLock;
use std::time::{SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use jiff::tz::TimeZone;

const SECONDS_PER_DAY: i64 = 86_400;
/// The Gregorian calendar repeats every 400 years, and so do a zone's rules after its last historical transition.
const GREGORIAN_CYCLE: i64 = 146_097 * SECONDS_PER_DAY;
/// Times from about the year 2770 on are shifted back by whole cycles, because `jiff` ends at the year 9999.
const REPEATS_FROM: i64 = 2 * GREGORIAN_CYCLE;
/// No zone has a transition before about the year 1170.
const EARLIEST: i64 = -2 * GREGORIAN_CYCLE;

pub(crate) fn now_in_nanoseconds() -> i128 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_nanos() as i128)
}

/// The rules of a time zone. All times and offsets are in seconds.
pub(crate) struct Zone(pub TimeZone);

impl Zone {
    /// The zone that `TZ` describes, else the system's, else UTC.
    pub fn host() -> &'static Zone {
        static HOST: OnceLock<Zone> = OnceLock::new();
        HOST.get_or_init(|| Zone(TimeZone::try_system().unwrap_or(TimeZone::UTC)))
    }

    /// Returns a timestamp in the range of `jiff` that has the same rules as `time`, and the seconds by which it was
    /// shifted back.
    fn shift_into_range(time: i64) -> (Timestamp, i64) {
        let shift = (time - REPEATS_FROM).max(0) / GREGORIAN_CYCLE * GREGORIAN_CYCLE;
        (Timestamp::from_second((time - shift).max(EARLIEST)).unwrap_or_default(), shift)
    }

    pub fn offset_at(&self, time: i64) -> i64 {
        self.0.to_offset(Zone::shift_into_range(time).0).seconds().into()
    }

    /// Whether the offset changes at `time`. The database also has transitions that change only the abbreviation.
    fn changes_offset(&self, time: i64) -> bool {
        self.offset_at(time) != self.offset_at(time - 1)
    }

    /// Returns the first offset transition after `time`.
    pub fn next_transition(&self, time: i64) -> Option<i64> {
        let (from, shift) = Zone::shift_into_range(time);
        let times = self.0.following(from).map(|transition| transition.timestamp().as_second());
        Some(
            shift
                + times
                    .take_while(|&time| time < REPEATS_FROM + 2 * GREGORIAN_CYCLE)
                    .find(|&time| self.changes_offset(time))?,
        )
    }

    /// Returns the last offset transition before `time`.
    pub fn previous_transition(&self, time: i64) -> Option<i64> {
        let (from, shift) = Zone::shift_into_range(time);
        let mut times = self.0.preceding(from).map(|transition| transition.timestamp().as_second());
        let change = times.find(|&time| time > EARLIEST && self.changes_offset(time))?;
        // A historical transition does not recur in later cycles.
        Some(if change > GREGORIAN_CYCLE { change + shift } else { change })
    }
}

/// The offsets that may apply to a local time.
pub(crate) struct OffsetCandidates {
    /// The offsets before and after the nearest transition, if there is one within a day. Otherwise both are equal.
    pub offsets: [i64; 2],
    /// Whether each offset yields the local time: neither if that time is skipped, both if it is repeated.
    pub is_valid: [bool; 2],
}

impl OffsetCandidates {
    #[inline]
    pub fn for_local_time(local: i64, offset_at: impl Fn(i64) -> i64) -> OffsetCandidates {
        let offsets = [offset_at(local - SECONDS_PER_DAY), offset_at(local + SECONDS_PER_DAY)];
        let is_valid = |offset: i64| offset_at(local - offset) == offset;
        OffsetCandidates {
            offsets,
            is_valid: if offsets[0] == offsets[1] { [true, false] } else { offsets.map(is_valid) },
        }
    }
}
