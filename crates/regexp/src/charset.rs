//! Exact sets of code points.

pub const MAX_CODE_POINT: u32 = 0x10FFFF;

/// Inclusive ranges: sorted, and neither overlapping nor adjacent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CharSet(Vec<(u32, u32)>);

impl CharSet {
    pub(crate) fn from_ranges(ranges: impl IntoIterator<Item = (u32, u32)>) -> CharSet {
        let mut ranges: Vec<_> = ranges.into_iter().collect();
        ranges.sort();
        ranges.dedup_by(|next, kept| {
            let joins = next.0 <= kept.1 + 1;
            if joins {
                kept.1 = kept.1.max(next.1);
            }
            joins
        });
        CharSet(ranges)
    }

    pub(crate) fn range(first: u32, last: u32) -> CharSet {
        CharSet(vec![(first, last)])
    }

    pub fn ranges(&self) -> &[(u32, u32)] {
        &self.0
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn contains(&self, c: u32) -> bool {
        self.overlaps(c, c)
    }

    pub fn overlaps(&self, first: u32, last: u32) -> bool {
        self.0.get(self.0.partition_point(|range| range.1 < first)).is_some_and(|range| range.0 <= last)
    }

    pub fn covers(&self, first: u32, last: u32) -> bool {
        self.0.iter().any(|range| range.0 <= first && last <= range.1)
    }

    pub(crate) fn union(&self, other: &CharSet) -> CharSet {
        CharSet::from_ranges(self.0.iter().chain(&other.0).copied())
    }

    pub(crate) fn complement(&self) -> CharSet {
        let mut gaps = Vec::with_capacity(self.0.len() + 1);
        let mut next = 0;
        for &(first, last) in &self.0 {
            if first > next {
                gaps.push((next, first - 1));
            }
            next = last + 1;
        }
        if next <= MAX_CODE_POINT {
            gaps.push((next, MAX_CODE_POINT));
        }
        CharSet(gaps)
    }

    pub(crate) fn difference(&self, other: &CharSet) -> CharSet {
        self.complement().union(other).complement()
    }

    pub(crate) fn intersection(&self, other: &CharSet) -> CharSet {
        self.difference(&other.complement())
    }

    /// Drops the members above `max`.
    pub fn truncated(mut self, max: u32) -> CharSet {
        self.0.truncate(self.0.partition_point(|range| range.0 <= max));
        if let Some(last) = self.0.last_mut() {
            last.1 = last.1.min(max);
        }
        self
    }
}
