//! Exact floating-point summation for `Math.sumPrecise`.

use propfan_vm::{IBig, UBig};

use crate::number::decompose_double;

/// Every finite number is a multiple of `2^-SCALE`.
const SCALE: i32 = 1074;
const LIMB_BITS: usize = 32;

/// A fixed-point accumulator that covers the range of `f64`. Each limb has spare bits, so carries are propagated only
/// at the end.
pub(super) struct ExactSum {
    limbs: [i128; 2048 / LIMB_BITS],
    /// The sum of the terms that are not finite.
    non_finite_sum: f64,
    only_minus_zero: bool,
    term_count: u64,
}

impl ExactSum {
    /// A term adds at most 85 bits to a limb, so this many terms cannot overflow an `i128`.
    const MAX_TERMS: u64 = 1 << 42;

    pub fn new() -> ExactSum {
        ExactSum { limbs: [0; _], non_finite_sum: 0.0, only_minus_zero: true, term_count: 0 }
    }

    /// Adds `term`. Returns false once [`Self::MAX_TERMS`] is reached.
    pub fn add(&mut self, term: f64) -> bool {
        self.only_minus_zero &= term == 0.0 && term.is_sign_negative();
        if !term.is_finite() {
            self.non_finite_sum += term;
            return true;
        }
        let (mantissa, exponent) = decompose_double(term.abs());
        let shift = (exponent + SCALE) as usize;
        let part = i128::from(mantissa) << (shift % LIMB_BITS);
        self.limbs[shift / LIMB_BITS] += if term < 0.0 { -part } else { part };
        self.term_count += 1;
        self.term_count < Self::MAX_TERMS
    }

    pub fn round_to_f64(&self) -> f64 {
        if self.non_finite_sum != 0.0 || self.only_minus_zero {
            return if self.only_minus_zero { -0.0 } else { self.non_finite_sum };
        }
        let (sign, total) =
            self.limbs.iter().rev().fold(IBig::ZERO, |total, &limb| (total << LIMB_BITS) + limb).into_parts();
        // Keep more bits than an `f64` holds, with a sticky lowest bit that records whether any dropped bit was set.
        let dropped = (total.as_words().len() * 64).saturating_sub(128);
        let sticky = total.trailing_zeros().is_some_and(|zeros| zeros < dropped);
        let kept = (total >> dropped | UBig::from(sticky)).to_f64().value();
        // Scaling is exact, and takes two steps to keep each factor in range.
        let exponent = dropped as i32 - SCALE;
        sign * (kept * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
    }
}
