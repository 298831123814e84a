//! Source text. It is kept as WTF-8, that is UTF-8 which also admits lone surrogates, because `eval` takes any string.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use icu_properties::CodePointSetData;
use icu_properties::props::WhiteSpace;

use crate::text::{self, Text};

/// Zero bytes after the text, so that the lexer can look ahead and read whole words without testing for the end.
pub(crate) const PADDING: usize = 24;

/// The distance in bytes between two entries of `Source::unit_counts`.
const STRIDE: usize = 1024;

/// A range of byte offsets in a [`Source`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Both count from 1. Columns count UTF-16 code units, as stack traces do in other engines.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct LineColumn {
    pub line: u32,
    pub column: u32,
}

/// Pairs of a position in generated text and its original position, sorted by the first.
type SourceMap = Arc<[(LineColumn, LineColumn)]>;

/// Maps a text to the original file, to which all reported positions refer.
#[derive(Clone, Default)]
pub struct Origin {
    /// The number of lines that the host has prepended.
    pub added_lines: u32,
    /// For transpiled text, the original source and the source map.
    pub original: Option<(Arc<Source>, SourceMap)>,
}

pub struct Source {
    origin: Origin,
    name: Box<str>,
    padded: Arc<Vec<u8>>,
    line_starts: OnceLock<Box<[u32]>>,
    /// The number of UTF-16 code units before each multiple of `STRIDE`, for fast column lookup in a minified file.
    unit_counts: OnceLock<Box<[u32]>>,
}

impl Source {
    /// The longest text that is compiled, in bytes.
    pub const MAX_LENGTH: usize = 1 << 30;

    pub fn new(name: &str, text: impl Into<String>) -> Arc<Source> {
        Self::with_origin(name, text.into(), Origin::default())
    }

    pub fn with_origin(name: &str, text: String, origin: Origin) -> Arc<Source> {
        Self::from_wtf8(name, text.into_bytes(), origin)
    }

    pub fn from_latin1(name: &str, text: &[u8]) -> Arc<Source> {
        let mut bytes = Vec::with_capacity(text.len() + PADDING);
        if text.is_ascii() {
            bytes.extend_from_slice(text);
        } else {
            text.iter().for_each(|&unit| text::push_wtf8(&mut bytes, unit.into()));
        }
        Self::from_wtf8(name, bytes, Origin::default())
    }

    pub fn from_utf16(name: &str, text: &[u16]) -> Arc<Source> {
        Self::from_wtf8(name, text::utf16_to_wtf8(text), Origin::default())
    }

    fn from_wtf8(name: &str, mut padded: Vec<u8>, origin: Origin) -> Arc<Source> {
        padded.reserve_exact(PADDING);
        padded.extend_from_slice(&[0; PADDING]);
        Arc::new(Source {
            origin,
            name: name.into(),
            padded: padded.into(),
            line_starts: OnceLock::new(),
            unit_counts: OnceLock::new(),
        })
    }

    /// The same text under another name.
    pub fn renamed(&self, name: &str) -> Arc<Source> {
        let (origin, padded) = (self.origin.clone(), self.padded.clone());
        Arc::new(Source {
            origin,
            name: name.into(),
            padded,
            line_starts: OnceLock::new(),
            unit_counts: OnceLock::new(),
        })
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text as WTF-8.
    pub fn bytes(&self) -> &[u8] {
        &self.padded[..self.padded.len() - PADDING]
    }

    pub(crate) fn padded(&self) -> &[u8] {
        &self.padded
    }

    pub fn whole(&self) -> Span {
        Span { start: 0, end: self.bytes().len() as u32 }
    }

    pub fn slice(&self, span: Span) -> Text {
        Text::from_wtf8(&self.padded[span.range()])
    }

    /// A slice for messages: lone surrogates become U+FFFD.
    pub fn lossy_slice(&self, span: Span) -> String {
        String::from_utf8_lossy(&self.padded[span.range()]).into_owned()
    }

    /// Like [`Self::lossy_slice`], but trims each line and joins them.
    pub fn single_line_slice(&self, span: Span) -> String {
        let is_space = |c| CodePointSetData::new::<WhiteSpace>().contains(c);
        self.lossy_slice(span).lines().map(|line| line.trim_matches(is_space)).collect()
    }

    /// Converts a byte offset to a position in the original file.
    pub fn line_column(&self, offset: u32) -> LineColumn {
        let line = self.find_line_index(offset);
        let units = self.count_code_units(self.line_starts()[line] as usize..(offset as usize).min(self.bytes().len()));
        let position =
            LineColumn { line: (line as u32).saturating_sub(self.origin.added_lines) + 1, column: units + 1 };
        let Some((_, source_map)) = &self.origin.original else { return position };
        source_map[..source_map.partition_point(|&(generated, _)| generated <= position)]
            .last()
            .map_or(position, |&(_, from)| from)
    }

    fn count_code_units(&self, bytes: Range<usize>) -> u32 {
        // A continuation byte adds no code unit, and a four-byte sequence adds two.
        let count = |bytes: &[u8]| {
            bytes.iter().map(|&byte| u32::from(byte & 0xC0 != 0x80) + u32::from(byte >= 0xF0)).sum::<u32>()
        };
        if bytes.len() <= 2 * STRIDE {
            return count(&self.bytes()[bytes]);
        }
        let counts = self.unit_counts.get_or_init(|| {
            let sums = self.bytes().chunks(STRIDE).scan(0, |sum, chunk| {
                *sum += count(chunk);
                Some(*sum)
            });
            std::iter::once(0).chain(sums).collect()
        });
        let before = |end: usize| counts[end / STRIDE] + count(&self.bytes()[end - end % STRIDE..end]);
        before(bytes.end) - before(bytes.start)
    }

    /// Returns the line of the original file that contains `offset`, without its terminator.
    pub fn line_text(&self, offset: u32) -> String {
        match &self.origin.original {
            Some((original, _)) => original.get_line_text(self.line_column(offset).line as usize - 1),
            None => self.get_line_text(self.find_line_index(offset)),
        }
    }

    fn get_line_text(&self, line: usize) -> String {
        let starts = self.line_starts();
        let Some(&start) = starts.get(line) else { return String::new() };
        let end = starts.get(line + 1).copied().unwrap_or(self.whole().end);
        let text = self.lossy_slice(Span { start, end });
        text.trim_end_matches(['\n', '\r', '\u{2028}', '\u{2029}']).to_owned()
    }

    fn find_line_index(&self, offset: u32) -> usize {
        self.line_starts().partition_point(|&start| start <= offset) - 1
    }

    fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let ends = memchr::memchr3_iter(b'\n', b'\r', 0xE2, self.bytes()).filter_map(|position| {
                match self.padded[position..] {
                    [b'\r', b'\n', ..] => None,
                    [0xE2, 0x80, 0xA8 | 0xA9, ..] => Some(position as u32 + 3),
                    [0xE2, ..] => None,
                    _ => Some(position as u32 + 1),
                }
            });
            std::iter::once(0).chain(ends).collect()
        })
    }
}
