//! The prefilter, which skips the positions where no match can start.
//!
//! The first few code units of any match each lie in a known set. A shift-and automaton tests all of these sets, one
//! code unit at a time. If they rarely match together, a SIMD search (shufti) is faster; and in long input, if one set
//! is tiny or several form a literal, so is `memchr`. The sets are supersets, so no match is ever skipped.

use std::ops::Range;

use memchr::memmem::Finder;

use crate::first_set::{Bitmap, FirstSet};
use crate::program::Classes;
use crate::shufti::Shufti;
use crate::text::{Encoding, Unit};
use crate::tree::{Kind, Term};

/// The greatest number of leading code units that are tested: one bit of a table entry for each.
const WINDOW: usize = u8::BITS as usize;

pub struct Prefilter {
    /// Bit `n` of an entry tells whether the code unit may be at offset `n`. It is indexed by [`FirstSet::bucket`].
    pub table: [u8; 256],
    /// The number of leading code units that are tested.
    pub width: usize,
    shufti: Option<Shufti>,
    /// An offset in a match, and the bytes that must occur there.
    literal_prefilter: Option<(usize, LiteralPrefilter)>,
}

enum LiteralPrefilter {
    One(u8),
    Two(u8, u8),
    Three(u8, u8, u8),
    Literal(Box<Finder<'static>>),
}

/// For this many candidate positions, shufti finishes before `memchr` has amortized its setup.
const LONG_INPUT: usize = 128;

impl Prefilter {
    pub(crate) fn new(root: &Term, classes: &Classes, encoding: Encoding) -> Option<Prefilter> {
        let width = WINDOW.min(root.facts.min_length as usize);
        let mut prefix = Prefix { sets: [FirstSet::NOTHING; WINDOW], width, classes };
        prefix.add_term(root, 1);
        // The first set also includes the constraints of lookaheads.
        prefix.sets[0] = prefix.sets[0] & root.facts.first_set;
        let width = prefix.sets[..prefix.width].iter().rposition(|set| set.units != Bitmap::FULL)? + 1;
        let sets = &prefix.sets.map(|set| set.units)[..width];
        let mut table = [0; 256];
        for (offset, set) in sets.iter().enumerate() {
            set.iter().for_each(|unit| table[usize::from(unit)] |= 1 << offset);
        }
        let mut probes: Vec<_> = sets
            .iter()
            .enumerate()
            .map(|(offset, &set)| Probe { offset, set, density: estimate_density(set) })
            .collect();
        probes.sort_by(|a, b| a.density.total_cmp(&b.density));
        let shufti = choose_shufti(&probes);
        let literal_prefilter =
            choose_literal(sets, encoding).or_else(|| choose_rare_bytes(&probes, encoding, shufti.is_some()));
        Some(Prefilter { table, width, shufti, literal_prefilter })
    }

    /// The input length from which `find` is faster than an inline shift-and automaton, if it ever is.
    pub fn min_accelerated_length(&self) -> Option<usize> {
        (self.shufti.is_some() || self.literal_prefilter.is_some()).then_some(Shufti::MIN_COUNT + self.width - 1)
    }

    #[inline]
    pub(crate) fn find<U: Unit>(&self, input: &[U], from: usize) -> Option<usize> {
        let input = &input[from..];
        let count = input.len().checked_sub(self.width)? + 1;
        let verify = |start: usize| {
            let window = &input[start..start + self.width];
            window.iter().enumerate().all(|(offset, &unit)| self.get_offset_mask(unit) >> offset & 1 != 0)
        };
        let start = match (&self.shufti, &self.literal_prefilter) {
            _ if count < Shufti::MIN_COUNT => self.find_with_shift_and(input),
            (None, None) => self.find_with_shift_and(input),
            (Some(shufti), None) => shufti.find(input, count, verify),
            (shufti, Some((offset, literal_prefilter))) => {
                let shufti_count = shufti.as_ref().map_or(0, |_| count.min(LONG_INPUT));
                let found = shufti.as_ref().and_then(|shufti| shufti.find(input, shufti_count, verify));
                found.or_else(|| literal_prefilter.find_start(&input[*offset..], shufti_count..count, verify))
            }
        };
        Some(from + start?)
    }

    #[inline(always)]
    fn get_offset_mask<U: Unit>(&self, unit: U) -> u32 {
        self.table[usize::from(FirstSet::bucket(unit.into()))].into()
    }

    fn find_with_shift_and<U: Unit>(&self, input: &[U]) -> Option<usize> {
        let complete = 1 << (self.width - 1);
        let mut matched = 0;
        let last = input.iter().position(|&unit| {
            matched = (matched * 2 + 1) & self.get_offset_mask(unit);
            matched >= complete
        })?;
        Some(last + 1 - self.width)
    }
}

impl LiteralPrefilter {
    /// Returns the first position in `starts` where the literal occurs in `input` and `verify` passes.
    fn find_start<U: Unit>(
        &self,
        input: &[U],
        mut starts: Range<usize>,
        verify: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        while !starts.is_empty() {
            // In UTF-16 the byte found may be half of some other unit.
            let start = starts.start + self.find(bytemuck::cast_slice(&input[starts.start..]))? / size_of::<U>();
            if start < starts.end && verify(start) {
                return Some(start);
            }
            starts.start = start + 1;
        }
        None
    }

    #[inline]
    fn find(&self, bytes: &[u8]) -> Option<usize> {
        match *self {
            LiteralPrefilter::One(a) => memchr::memchr(a, bytes),
            LiteralPrefilter::Two(a, b) => memchr::memchr2(a, b, bytes),
            LiteralPrefilter::Three(a, b, c) => memchr::memchr3(a, b, c, bytes),
            LiteralPrefilter::Literal(ref finder) => finder.find(bytes),
        }
    }
}

/// Estimates the fraction of typical text that is in `set`.
fn estimate_density(set: Bitmap) -> f32 {
    let share = |unit: u8| match unit {
        b' ' => 0.15,
        b'a'..=b'z' | u8::MAX => 0.03,
        b'!'..=b'~' | b'\n' => 0.003,
        _ => 0.0001,
    };
    set.iter().map(share).sum::<f32>().min(1.0)
}

/// A search that stops every few units is slower than the automaton.
const MAX_DENSITY: f32 = 0.05;

struct Probe {
    offset: usize,
    set: Bitmap,
    density: f32,
}

/// `probes` is sorted by ascending density.
fn choose_shufti(probes: &[Probe]) -> Option<Shufti> {
    let density: f32 = probes.iter().take(3).map(|probe| probe.density).product();
    let chosen = std::array::from_fn(|rank| &probes[rank % probes.len()]).map(|probe| (probe.offset, probe.set));
    (density < MAX_DENSITY).then(|| Shufti::new(chosen))?
}

fn choose_literal(sets: &[Bitmap], encoding: Encoding) -> Option<(usize, LiteralPrefilter)> {
    let literal_at =
        |offset: usize| sets[offset..].iter().take_while(|set| set.len() == 1 && !set.contains(u8::MAX)).count();
    let (offset, length) = (0..sets.len()).rev().map(|offset| (offset, literal_at(offset))).max_by_key(|run| run.1)?;
    (length > 1).then(|| {
        let units = sets[offset..offset + length].iter().flat_map(|set| set.iter());
        let bytes: Vec<u8> = match encoding {
            Encoding::Latin1 => units.collect(),
            Encoding::Utf16 => units.flat_map(|unit| u16::from(unit).to_ne_bytes()).collect(),
        };
        (offset, LiteralPrefilter::Literal(Box::new(Finder::new(&bytes).into_owned())))
    })
}

fn choose_rare_bytes(probes: &[Probe], encoding: Encoding, has_shufti: bool) -> Option<(usize, LiteralPrefilter)> {
    // In UTF-16 no single byte identifies the last bucket, and zero is the high byte of all Latin-1 text.
    let is_bytes = |set: Bitmap| encoding == Encoding::Latin1 || !set.contains(0) && !set.contains(u8::MAX);
    let max_density = if has_shufti && probes.len() > 1 { MAX_DENSITY / 10.0 } else { MAX_DENSITY };
    let probe =
        probes.iter().find(|probe| probe.density < max_density && probe.set.len() <= 3 && is_bytes(probe.set))?;
    let mut units = probe.set.iter();
    let literal_prefilter = match (units.next()?, units.next(), units.next()) {
        (a, None, _) => LiteralPrefilter::One(a),
        (a, Some(b), None) => LiteralPrefilter::Two(a, b),
        (a, Some(b), Some(c)) => LiteralPrefilter::Three(a, b, c),
    };
    Some((probe.offset, literal_prefilter))
}

/// The code units that a match can have at each of its first `width` offsets.
struct Prefix<'a> {
    sets: [FirstSet; WINDOW],
    width: usize,
    classes: &'a Classes,
}

/// Bit `n` tells whether matching can have reached offset `n`.
type Offsets = u8;

impl Prefix<'_> {
    fn add_unit(&mut self, units: FirstSet, offsets: Offsets) -> Offsets {
        for offset in (0..WINDOW).filter(|offset| offsets >> offset & 1 != 0) {
            self.sets[offset] = self.sets[offset] | units;
        }
        offsets << 1
    }

    /// Reduces `width` so that nothing at or after the lowest of `offsets` is tested.
    fn truncate_at(&mut self, offsets: Offsets) -> Offsets {
        self.width = self.width.min(offsets.trailing_zeros() as usize);
        0
    }

    /// Adds `term` as starting at `offsets`, and returns the offsets at which it can end.
    fn add_term(&mut self, term: &Term, offsets: Offsets) -> Offsets {
        if offsets == 0 {
            return 0;
        }
        match &term.kind {
            Kind::Text(tests) => tests
                .iter()
                .take(WINDOW)
                .fold(offsets, |offsets, &test| self.add_unit(self.classes.first_set(test), offsets)),
            Kind::CodePoint(_) => {
                let after_one = self.add_unit(term.facts.first_set, offsets);
                after_one | self.add_unit(FirstSet::from_unit(0xDC00), after_one)
            }
            Kind::Peek { .. } | Kind::WordBoundary { .. } | Kind::Lookaround { .. } => offsets,
            Kind::BackReference(..) => self.truncate_at(offsets),
            Kind::Sequence(terms) => terms.iter().fold(offsets, |offsets, term| self.add_term(term, offsets)),
            Kind::Alternatives(terms) => terms.iter().fold(0, |ends, term| ends | self.add_term(term, offsets)),
            Kind::Capture(_, body) => self.add_term(body, offsets),
            Kind::Repeat(quantifier, body) => {
                // Only a leaf is visited again, or nested loops would take exponential time.
                let is_leaf = matches!(body.kind, Kind::Text(_) | Kind::CodePoint(_));
                let visits = quantifier.max.min(if is_leaf { WINDOW as u32 } else { 1 });
                let (mut ends, mut reached) = (0, offsets);
                for count in 0..visits {
                    ends |= if count >= quantifier.min { reached } else { 0 };
                    reached = self.add_term(body, reached);
                }
                ends | if visits < quantifier.max { self.truncate_at(reached) } else { reached }
            }
        }
    }
}
