//! Locale-independent case conversion. All non-ASCII mappings come from ICU4X, because the tables of `std` may be of
//! another Unicode version than the one that regular expressions use.

use std::fmt;
use std::sync::OnceLock;

use icu_casemap::CaseMapper;
use icu_locale_core::LanguageIdentifier;
use icu_properties::{CodePointSetData, props};
use propfan_vm::{Completion, Context, JsString, StringBuilder, Units};
use smallvec::SmallVec;
use writeable::Writeable;

use super::code_points::{code_point_at, code_points};

/// The lookup tables cover the Latin, Greek and Cyrillic blocks below this code point.
const TABLE_LENGTH: usize = 0x530;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Case {
    Lower,
    Upper,
}

impl Case {
    /// Returns a function from a byte to its XOR mask: 0x20 for an ASCII letter of the other case, otherwise zero.
    #[inline(always)]
    fn ascii_flip_mask(self) -> impl Fn(u8) -> u8 + Copy {
        let first = if self == Case::Lower { b'A' } else { b'a' };
        move |byte| u8::from(byte.wrapping_sub(first) < 26) << 5
    }

    /// Returns the one-to-one mapping of `c` from UnicodeData.txt.
    #[inline]
    fn map_simple(self, c: char) -> char {
        match self {
            Case::Lower => CaseMapper::new().simple_lowercase(c),
            Case::Upper => CaseMapper::new().simple_uppercase(c),
        }
    }

    /// Returns the mapping of `c` in isolation, including the unconditional rules of SpecialCasing.txt.
    fn map_full(self, c: char) -> SmallVec<[char; 3]> {
        let (mut buffer, mut mapped) = ([0; 4], CharBuffer::default());
        let (source, root_locale) = (c.encode_utf8(&mut buffer), &LanguageIdentifier::UNKNOWN);
        match self {
            Case::Lower => CaseMapper::new().lowercase(source, root_locale).write_to(&mut mapped),
            Case::Upper => CaseMapper::new().uppercase(source, root_locale).write_to(&mut mapped),
        }
        .expect("writing to a `CharBuffer` cannot fail");
        mapped.0
    }

    /// Whether [`Self::map_full`] may differ from the faster [`Self::map_simple`] for `c`.
    #[inline]
    fn may_have_special_casing(self, c: char) -> bool {
        match self {
            Case::Lower => c == '\u{130}',
            Case::Upper => matches!(
                u32::from(c),
                0xDF | 0x149 | 0x1F0 | 0x390 | 0x3B0 | 0x587 | 0x1E96..=0x1E9A | 0x1F50..=0x1FFC | 0xFB00..=0xFB17
            ),
        }
    }

    /// Returns the mappings of the code units below [`TABLE_LENGTH`], computed on first use. An entry is zero if the
    /// mapping is not a single code unit or depends on the context.
    fn get_table(self) -> &'static [u16; TABLE_LENGTH] {
        static TABLES: [OnceLock<[u16; TABLE_LENGTH]>; 2] = [const { OnceLock::new() }; 2];
        let map_unit = |unit: usize| match char::from_u32(unit as u32)? {
            'Σ' if self == Case::Lower => None,
            c if self.may_have_special_casing(c) => None,
            c => u16::try_from(self.map_simple(c)).ok(),
        };
        TABLES[self as usize].get_or_init(|| std::array::from_fn(|unit| map_unit(unit).unwrap_or(0)))
    }
}

/// Receives ICU's mapping of one character without allocating.
#[derive(Default)]
struct CharBuffer(SmallVec<[char; 3]>);

impl fmt::Write for CharBuffer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.extend(text.chars());
        Ok(())
    }
}

/// Converts `string` to `case`. Lone surrogates are preserved.
#[inline]
pub(super) fn convert_case(cx: &Context, string: JsString, case: Case) -> Completion<JsString> {
    let Units::Latin1(bytes) = string.units(cx) else { return convert_unicode(cx, string.units(cx), case) };
    let flip = case.ascii_flip_mask();
    if !bytes.is_ascii() {
        return convert_unicode(cx, Units::Latin1(bytes), case);
    } else if bytes.iter().fold(0, |flips, &byte| flips | flip(byte)) == 0 {
        return Ok(string);
    }
    cx.allocator().ensure_available(bytes.len())?;
    let mut converted = SmallVec::<[u8; 128]>::from_slice(bytes);
    converted.iter_mut().for_each(|byte| *byte ^= flip(*byte));
    Ok(JsString::from_latin1(cx, &converted))
}

fn convert_unicode(cx: &Context, text: Units, case: Case) -> Completion<JsString> {
    let (mut result, mut index, table) = (StringBuilder::new(cx), 0, case.get_table());
    let look_up = |unit: u16| table.get(usize::from(unit)).copied().filter(|&converted| converted != 0);
    let mut run = [0; 128];
    result.reserve(text.len())?;
    while let Some(unit) = text.get(index) {
        cx.poll()?;
        if look_up(unit).is_some() {
            let mut count = 0;
            while let Some((slot, converted)) = run.get_mut(count).zip(text.get(index + count).and_then(look_up)) {
                *slot = converted;
                count += 1;
            }
            result.push_units(Units::Utf16(&run[..count]))?;
            index += count;
            continue;
        }
        let c = code_point_at(text, index).and_then(char::from_u32);
        let mut push =
            |c: char| if c.len_utf16() == 1 { result.push(c as u16) } else { result.push_code_point(c.into()) };
        match (c, case) {
            (Some('Σ'), Case::Lower) if is_final_sigma(text, index) => push('ς')?,
            (Some(c), _) if case.may_have_special_casing(c) => case.map_full(c).into_iter().try_for_each(push)?,
            (Some(c), _) => push(case.map_simple(c))?,
            (None, _) => result.push(unit)?,
        }
        index += c.map_or(1, char::len_utf16);
    }
    result.finish()
}

/// The condition `Final_Sigma` of Unicode's SpecialCasing.txt.
fn is_final_sigma(text: Units, index: usize) -> bool {
    fn reaches_cased(mut code_points: impl Iterator<Item = u32>) -> bool {
        let found = code_points.find(|&c| !CodePointSetData::new::<props::CaseIgnorable>().contains32(c));
        found.is_some_and(|c| CodePointSetData::new::<props::Cased>().contains32(c))
    }
    let starts = (0..index).rev().filter(|&at| at == 0 || code_point_at(text, at - 1) <= Some(0xFFFF));
    reaches_cased(starts.filter_map(|at| code_point_at(text, at)))
        && !reaches_cased(code_points(text.slice(index + 1..text.len())).map(|(_, c)| c))
}

#[cfg(test)]
mod tests {
    use propfan_vm::Options;

    use super::*;

    fn check_against_icu(cx: &Context, text: &str) {
        let (mapper, root_locale) = (CaseMapper::new(), &LanguageIdentifier::UNKNOWN);
        for (case, expected) in [
            (Case::Lower, mapper.lowercase_to_string(text, root_locale)),
            (Case::Upper, mapper.uppercase_to_string(text, root_locale)),
        ] {
            assert_eq!(
                convert_case(cx, JsString::new(cx, text), case).unwrap().to_string_lossy(),
                expected,
                "{text:?}"
            );
        }
    }

    #[test]
    fn case_conversion_matches_icu_for_all_code_points() {
        let cx = &*Context::new(Options::new(crate::library));
        cx.run(|| {
            for c in char::MIN..=char::MAX {
                check_against_icu(cx, &c.to_string());
                check_against_icu(cx, &format!("{c}Σ aΣ{c} a{c}Σ"));
            }
        });
    }

    #[test]
    fn case_conversion_preserves_lone_surrogates() {
        let cx = &*Context::new(Options::new(crate::library));
        cx.run(|| {
            let upper = convert_case(cx, JsString::from_utf16(cx, &[0xDC00, 0x61, 0xD800]), Case::Upper).unwrap();
            assert!(upper.units(cx) == Units::Utf16(&[0xDC00, 0x41, 0xD800]));
        });
    }
}
