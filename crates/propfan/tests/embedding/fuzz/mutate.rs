//! Mutates texts by code unit, by token and by splicing. It is independent of the language.

use std::ops::Range;

use fastrand::Rng;

use super::{Dictionary, utf16};

const MAX_KEPT: usize = 4000;
const MAX_KEPT_LENGTH: usize = 1500;

/// Line terminators, unusual white space, lone surrogates, joiners, and letters with irregular case mappings.
const SPECIAL_CODE_UNITS: [u16; 20] = [
    0, 0x9, 0xA, 0xD, 0x20, 0x7F, 0xA0, 0xB5, 0xFF, 0x17F, 0x200D, 0x2028, 0x212A, 0xD800, 0xD83D, 0xDC00, 0xDE00,
    0xDFFF, 0xFEFF, 0xFFFF,
];

type Text = Vec<u16>;

pub struct Mutator {
    rng: Rng,
    corpus: Vec<Text>,
    /// Mutants that the parser accepted, so that mutations accumulate.
    kept: Vec<Text>,
    words: Vec<Text>,
    brackets: Vec<(Text, Text)>,
}

impl Mutator {
    pub fn new(mut corpus: Vec<Text>, vocabulary: &Dictionary, seed: u64) -> Mutator {
        corpus.sort();
        corpus.dedup();
        let entry = |text: &str| utf16(&text.replace('␣', " "));
        let pairs = vocabulary.brackets.split_whitespace().map(|pair| pair.split_once('…').unwrap());
        Mutator {
            rng: Rng::with_seed(seed),
            corpus,
            kept: Vec::new(),
            words: vocabulary.words.split_whitespace().map(entry).collect(),
            brackets: pairs.map(|(open, close)| (entry(open), entry(close))).collect(),
        }
    }

    pub(super) fn add_to_corpus(&mut self, text: Text) {
        if text.len() <= MAX_KEPT_LENGTH {
            if self.kept.len() == MAX_KEPT {
                self.kept.swap_remove(self.rng.usize(..MAX_KEPT));
            }
            self.kept.push(text);
        }
    }

    fn sample(&mut self) -> Text {
        let texts = if self.kept.is_empty() || self.rng.u8(..3) == 0 { &self.corpus } else { &self.kept };
        self.rng.choice(texts).unwrap().clone()
    }

    /// Selects a few tokens, a line, or the contents of a pair of brackets.
    fn choose_range(&mut self, text: &[u16]) -> Range<usize> {
        let byte = |at: usize| text.get(at).map_or(0, |&unit| unit.min(0xFF) as u8);
        let is_boundary = |at: &usize| !(byte(*at - 1).is_ascii_alphanumeric() && byte(*at).is_ascii_alphanumeric());
        let position = self.rng.usize(..=text.len());
        let after_last = |marks: &[u8]| (1..=position).rfind(|&at| marks.contains(&byte(at - 1))).unwrap_or(0);
        let (start, end) = match self.rng.u8(..6) {
            0 => (after_last(b"\n;"), (position + 1..text.len()).find(|&at| b"\n;".contains(&byte(at - 1)))),
            1 | 2 => {
                let (start, mut depth) = (after_last(b"([{"), 1);
                let closes = |at: &usize| {
                    depth += i32::from(b"([{".contains(&byte(*at))) - i32::from(b")]}".contains(&byte(*at)));
                    depth == 0
                };
                (start, (start..text.len()).find(closes))
            }
            _ => {
                let start = (1..=position).rfind(is_boundary).unwrap_or(0);
                (start, (start + 1..text.len()).filter(is_boundary).nth(self.rng.usize(..8).saturating_sub(4)))
            }
        };
        start..end.unwrap_or(text.len())
    }

    fn sample_fragment(&mut self) -> Text {
        let other = self.sample();
        other[self.choose_range(&other)].to_vec()
    }

    pub fn next_mutant(&mut self) -> Text {
        let mut text = self.sample();
        for _ in 0..self.rng.usize(..6).saturating_sub(2).max(1) {
            let (piece, position) = (self.choose_range(&text), self.rng.usize(..=text.len()));
            let (before, unit) = (piece.start..piece.start, position..text.len().min(position + self.rng.usize(..2)));
            let (old, new) = match self.rng.u8(..13) {
                0 => (unit, vec![self.rng.u16(0x20..0x7F)]),
                1 => (unit, vec![self.rng.choice(SPECIAL_CODE_UNITS).unwrap()]),
                2 if self.rng.u8(..4) == 0 => (position..text.len(), Vec::new()),
                2 | 3 => (piece, Vec::new()),
                4 => (before, text[self.choose_range(&text)].to_vec()),
                5 => (piece, text[self.choose_range(&text)].to_vec()),
                6 => (before, self.sample_fragment()),
                7 => (piece, self.sample_fragment()),
                8 | 9 => (before, self.rng.choice(&self.words).unwrap().clone()),
                10 => (piece, self.rng.choice(&self.words).unwrap().clone()),
                _ => {
                    let (open, close) = self.rng.choice(&self.brackets).unwrap();
                    (piece.clone(), [open, &text[piece], close].concat())
                }
            };
            text.splice(old, new);
        }
        text
    }

    pub fn next_pump(&mut self) -> Pump {
        let text = self.sample();
        let piece = self.choose_range(&text);
        let short = |text: &[u16]| text[..text.len().min(40)].to_vec();
        let (mut open, close) = match self.rng.u8(..4) {
            0 => self.rng.choice(&self.brackets).unwrap().clone(),
            1 => (self.rng.choice(&self.words).unwrap().clone(), Vec::new()),
            _ => (short(&text[piece.clone()]), Vec::new()),
        };
        if self.rng.u8(..4) == 0 {
            open.extend(self.rng.choice(&self.words).unwrap());
        }
        let is_letter = |at: usize| open.get(at).is_some_and(|&unit| matches!(unit, 0x61..=0x7A));
        let word_ends: Vec<_> = (1..=open.len()).filter(|&at| is_letter(at - 1) && !is_letter(at)).collect();
        let numbered_at = self.rng.choice(word_ends);
        let numbered_at = if numbered_at.is_some() && self.rng.bool() { numbered_at } else { None };
        Pump { text, piece, open, close, numbered_at }
    }
}

/// A text that can be made arbitrarily long or deeply nested, by repeating `open` and `close` around `piece`.
pub struct Pump {
    text: Text,
    piece: Range<usize>,
    open: Text,
    close: Text,
    /// The offset in `open` at which each copy gets a serial number, to produce many distinct names.
    numbered_at: Option<usize>,
}

impl Pump {
    pub fn text(&self, repeats: usize) -> Text {
        let mut text = self.text[..self.piece.start].to_vec();
        let (head, tail) = self.open.split_at(self.numbered_at.unwrap_or(0));
        for number in 0..repeats {
            text.extend(head);
            text.extend(self.numbered_at.map(|_| utf16(&format!("{number:05}"))).unwrap_or_default());
            text.extend(tail);
        }
        text.extend(&self.text[self.piece.clone()]);
        text.extend(self.close.repeat(repeats));
        text.extend(&self.text[self.piece.end..]);
        text
    }
}
