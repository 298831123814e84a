//! A time zone provider that gives `temporal_rs` the same rules that `Date` uses.
//!
//! The provider of `temporal_rs` is wrong near some transitions: it treats 01:30 on 14 March 2021 in New York as
//! daylight saving time, and in some zones its next transition does not advance.

use temporal_rs::{TimeZone, UtcOffset};
use timezone_provider::epoch_nanoseconds::EpochNanoseconds;
use timezone_provider::provider::{
    CandidateEpochNanoseconds, EpochNanosecondsAndOffset, GapEntryOffsets, IsoDateTime, ResolvedId, TimeZoneId,
    TimeZoneNormalizer, TimeZoneProvider, TransitionDirection, UtcOffsetSeconds,
};
use timezone_provider::{CompiledNormalizer, TimeZoneProviderError};

use crate::time_zone::{OffsetCandidates, Zone, now_in_nanoseconds};

const NANOSECONDS_PER_SECOND: i128 = 1_000_000_000;

type ProviderResult<T> = Result<T, TimeZoneProviderError>;

pub(super) struct ZoneProvider;

/// Returns the host's time zone. A zone without an IANA name, such as a rule in `TZ`, is represented by its current
/// offset.
pub(super) fn host_zone() -> TimeZone {
    let named = Zone::host().0.iana_name().and_then(|name| ZoneProvider.get(name.as_bytes()).ok());
    let offset = || Zone::host().offset_at(to_epoch_seconds(now_in_nanoseconds())) / 60;
    named.map_or_else(|| UtcOffset::from_minutes(offset() as i16).into(), TimeZone::IanaIdentifier)
}

fn to_epoch_seconds(nanoseconds: i128) -> i64 {
    nanoseconds.div_euclid(NANOSECONDS_PER_SECOND) as i64
}

fn to_epoch_nanoseconds(second: i64) -> EpochNanoseconds {
    (i128::from(second) * NANOSECONDS_PER_SECOND).into()
}

fn get_zone_rules(id: TimeZoneId) -> ProviderResult<Zone> {
    let zone = jiff::tz::TimeZone::get(CompiledNormalizer.identifier(id.normalized)?);
    zone.map(Zone).map_err(|_| TimeZoneProviderError::Range("Unknown time zone identifier"))
}

impl TimeZoneProvider for ZoneProvider {
    fn get(&self, name: &[u8]) -> ProviderResult<TimeZoneId> {
        Ok(TimeZoneId { normalized: CompiledNormalizer.normalized(name)?, resolved: ResolvedId::default() })
    }

    fn identifier(&self, id: TimeZoneId) -> ProviderResult<std::borrow::Cow<'_, str>> {
        Ok(CompiledNormalizer.identifier(id.normalized)?.into())
    }

    fn canonicalized(&self, id: TimeZoneId) -> ProviderResult<TimeZoneId> {
        Ok(TimeZoneId { normalized: CompiledNormalizer.canonicalized(id.normalized)?, ..id })
    }

    fn candidate_nanoseconds_for_local_epoch_nanoseconds(
        &self,
        id: TimeZoneId,
        local: IsoDateTime,
    ) -> ProviderResult<CandidateEpochNanoseconds> {
        let (zone, local) = (get_zone_rules(id)?, local.as_nanoseconds().as_i128());
        let OffsetCandidates { offsets, is_valid } =
            OffsetCandidates::for_local_time(to_epoch_seconds(local), |time| zone.offset_at(time));
        let [before, after] = offsets.map(|offset| EpochNanosecondsAndOffset {
            ns: (local - i128::from(offset) * NANOSECONDS_PER_SECOND).into(),
            offset: UtcOffsetSeconds(offset),
        });
        Ok(match is_valid {
            [true, true] => CandidateEpochNanoseconds::Two([before, after]),
            [true, false] => CandidateEpochNanoseconds::One(before),
            [false, true] => CandidateEpochNanoseconds::One(after),
            [false, false] => CandidateEpochNanoseconds::Zero(GapEntryOffsets {
                offset_before: before.offset,
                offset_after: after.offset,
                transition_epoch: zone
                    .next_transition(to_epoch_seconds(after.ns.as_i128()))
                    .map_or(before.ns, to_epoch_nanoseconds),
            }),
        })
    }

    fn transition_nanoseconds_for_utc_epoch_nanoseconds(
        &self,
        id: TimeZoneId,
        time: i128,
    ) -> ProviderResult<UtcOffsetSeconds> {
        Ok(UtcOffsetSeconds(get_zone_rules(id)?.offset_at(to_epoch_seconds(time))))
    }

    fn get_time_zone_transition(
        &self,
        id: TimeZoneId,
        time: i128,
        direction: TransitionDirection,
    ) -> ProviderResult<Option<EpochNanoseconds>> {
        let transition = match direction {
            TransitionDirection::Next => get_zone_rules(id)?.next_transition(to_epoch_seconds(time)),
            TransitionDirection::Previous => {
                get_zone_rules(id)?.previous_transition(to_epoch_seconds(time + NANOSECONDS_PER_SECOND - 1))
            }
        };
        Ok(transition.map(to_epoch_nanoseconds))
    }
}
