//! Shufti: tests sixteen positions at a time for whether a match could start there, with the byte shuffle of SSE or
//! NEON.
//!
//! A shuffle looks sixteen nibbles up in a table of sixteen bytes. A set of bytes becomes a table indexed by the low
//! nibble, whose bits stand for the high nibble modulo 8: exact for ASCII, and a superset beyond it.

use crate::first_set::Bitmap;
use crate::text::Unit;

const LANES: usize = 16;
const BIT_OF_NIBBLE: u64 = 0x8040_2010_0804_0201;

/// An offset in the match, and the table of its set.
type Probes = [(usize, [u8; LANES]); 3];

/// Invariant: a value exists only if `simd::is_available()` returned true.
pub(crate) struct Shufti {
    probes: Probes,
}

impl Shufti {
    pub fn new(probes: [(usize, Bitmap); 3]) -> Option<Shufti> {
        let table_of = |set: Bitmap| {
            let mut table = [0; LANES];
            set.iter().for_each(|unit| table[usize::from(unit % 16)] |= 1 << (unit / 16 % 8));
            table
        };
        simd::is_available().then(|| Shufti { probes: probes.map(|(offset, set)| (offset, table_of(set))) })
    }

    /// Returns the first of the `count` leading positions that passes the probes and `verify`. `count` must be at least
    /// [`Shufti::MIN_COUNT`], and `input` must extend to every probe offset from those positions.
    #[inline]
    pub fn find<U: Unit>(&self, input: &[U], count: usize, verify: impl Fn(usize) -> bool) -> Option<usize> {
        // SAFETY: `self` exists, so `new` has detected the CPU feature that `find_with_simd` enables (SSE4.1 or NEON).
        unsafe { self.find_with_simd(input, count, verify) }
    }

    pub const MIN_COUNT: usize = LANES;

    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "sse4.1"))]
    #[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
    fn find_with_simd<U: Unit>(&self, input: &[U], count: usize, verify: impl Fn(usize) -> bool) -> Option<usize> {
        let mut next = 0;
        while next < count {
            // The last block overlaps the one before.
            let block = next.min(count - LANES);
            let mut hits = simd::hits(&self.probes, &input[block..]);
            while hits != 0 {
                let start = block + (hits.trailing_zeros() / simd::BITS_PER_LANE) as usize;
                if verify(start) {
                    return Some(start);
                }
                hits &= hits - 1;
            }
            next += LANES;
        }
        None
    }
}

#[cfg(target_arch = "x86_64")]
mod simd {
    use std::arch::x86_64::*;

    use super::{BIT_OF_NIBBLE, LANES, Probes, Unit};

    pub const BITS_PER_LANE: u32 = 1;

    pub fn is_available() -> bool {
        is_x86_feature_detected!("sse4.1")
    }

    /// Returns a bit for each of the first sixteen positions that passes all `probes`.
    #[inline]
    #[target_feature(enable = "sse4.1")]
    pub fn hits<U: Unit>(probes: &Probes, input: &[U]) -> u16 {
        let (nibble, bit_of_nibble) = (_mm_set1_epi8(0xF), _mm_set1_epi64x(BIT_OF_NIBBLE as i64));
        let mut misses = _mm_setzero_si128();
        for (offset, table) in probes {
            let units = buckets(&input[*offset..][..LANES]);
            let rows = _mm_shuffle_epi8(bytemuck::cast(*table), _mm_and_si128(units, nibble));
            let columns = _mm_shuffle_epi8(bit_of_nibble, _mm_and_si128(_mm_srli_epi16(units, 4), nibble));
            misses = _mm_or_si128(misses, _mm_cmpeq_epi8(_mm_and_si128(rows, columns), _mm_setzero_si128()));
        }
        !_mm_movemask_epi8(misses) as u16
    }

    /// [`FirstSet::bucket`](crate::first_set::FirstSet::bucket) of sixteen units.
    #[inline]
    #[target_feature(enable = "sse4.1")]
    fn buckets<U: Unit>(units: &[U]) -> __m128i {
        let bytes: &[u8] = bytemuck::cast_slice(units);
        if size_of::<U>() == 1 {
            return bytemuck::pod_read_unaligned(bytes);
        }
        let half = |bytes| _mm_min_epu16(bytemuck::pod_read_unaligned(bytes), _mm_set1_epi16(255));
        _mm_packus_epi16(half(&bytes[..LANES]), half(&bytes[LANES..]))
    }
}

#[cfg(target_arch = "aarch64")]
mod simd {
    use std::arch::aarch64::*;

    use super::{BIT_OF_NIBBLE, LANES, Probes, Unit};

    /// NEON cannot gather one bit from each byte, but a narrowing shift gathers four.
    pub const BITS_PER_LANE: u32 = 4;

    pub fn is_available() -> bool {
        std::arch::is_aarch64_feature_detected!("neon")
    }

    /// Returns a bit for each of the first sixteen positions that passes all `probes`.
    #[inline]
    #[target_feature(enable = "neon")]
    pub fn hits<U: Unit>(probes: &Probes, input: &[U]) -> u64 {
        let (mut hits, bit_of_nibble) = (vdupq_n_u8(0x11), bytemuck::cast([BIT_OF_NIBBLE; 2]));
        for (offset, table) in probes {
            let units = buckets(&input[*offset..][..LANES]);
            let rows = vqtbl1q_u8(bytemuck::cast(*table), vandq_u8(units, vdupq_n_u8(0xF)));
            hits = vandq_u8(hits, vtstq_u8(rows, vqtbl1q_u8(bit_of_nibble, vshrq_n_u8(units, 4))));
        }
        bytemuck::cast(vshrn_n_u16(vreinterpretq_u16_u8(hits), 4))
    }

    /// [`FirstSet::bucket`](crate::first_set::FirstSet::bucket) of sixteen units.
    #[inline]
    #[target_feature(enable = "neon")]
    fn buckets<U: Unit>(units: &[U]) -> uint8x16_t {
        let bytes: &[u8] = bytemuck::cast_slice(units);
        if size_of::<U>() == 1 {
            return bytemuck::pod_read_unaligned(bytes);
        }
        let [low, high]: [uint16x8_t; 2] = bytemuck::pod_read_unaligned(bytes);
        vqmovn_high_u16(vqmovn_u16(low), high)
    }
}
