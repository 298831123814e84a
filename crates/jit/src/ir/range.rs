//! Ranges of integers.

/// The integers from `min` to `max`, inclusive. The range is empty if `min > max`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Range {
    pub min: i64,
    pub max: i64,
}

impl Range {
    pub(crate) const EMPTY: Range = Range::new(i64::MAX, i64::MIN);
    /// The integers that a double represents without gaps.
    pub(crate) const SAFE: Range = Range::new(-(1 << 53), 1 << 53);
    pub(crate) const INT32: Range = Range::new(i32::MIN as i64, i32::MAX as i64);
    pub(crate) const NON_NEGATIVE_INT32: Range = Range::new(0, i32::MAX as i64);
    pub(crate) const UINT32: Range = Range::new(0, u32::MAX as i64);

    pub(crate) const fn new(min: i64, max: i64) -> Range {
        Range { min, max }
    }

    pub(crate) const fn singleton(value: i64) -> Range {
        Range::new(value, value)
    }

    pub(crate) fn is_empty(self) -> bool {
        self.min > self.max
    }

    pub(crate) fn contains(self, value: i64) -> bool {
        (self.min..=self.max).contains(&value)
    }

    pub(crate) fn is_within(self, other: Range) -> bool {
        self.is_empty() || other.min <= self.min && self.max <= other.max
    }

    pub(crate) fn union(self, other: Range) -> Range {
        Range::new(self.min.min(other.min), self.max.max(other.max))
    }

    pub(crate) fn intersection(self, other: Range) -> Range {
        let overlap = Range::new(self.min.max(other.min), self.max.min(other.max));
        if overlap.is_empty() { Range::EMPTY } else { overlap }
    }

    /// The smallest range that contains `operation` of the four pairs of bounds. It contains all results of an
    /// `operation` that is monotonic in each operand.
    pub(crate) fn map_corners(self, other: Range, operation: fn(i64, i64) -> i64) -> Range {
        if self.is_empty() || other.is_empty() {
            return Range::EMPTY;
        }
        let corners = [(self.min, other.min), (self.min, other.max), (self.max, other.min), (self.max, other.max)];
        corners.into_iter().fold(Range::EMPTY, |hull, (a, b)| hull.union(Range::singleton(operation(a, b))))
    }

    /// The largest absolute value in the range.
    pub(crate) fn max_magnitude(self) -> i64 {
        self.max.max(self.min.saturating_neg())
    }
}
