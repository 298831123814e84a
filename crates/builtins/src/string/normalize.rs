//! Unicode normalization for `String.prototype.normalize` and collation, with interrupt checks on long input.

use icu_normalizer::properties::CanonicalCombiningClassMap;
use icu_normalizer::{ComposingNormalizer, DecomposingNormalizer};
use propfan_vm::{Completion, Context, JsString, StringBuilder, Units};

use super::code_points::{code_points, has_lone_surrogate, is_surrogate};

/// Text up to this length is passed to ICU as one slice, which is faster than iterating but cannot be interrupted.
const MAX_UNINTERRUPTED: usize = 1 << 20;
/// The most code units that one code unit normalizes to, which is the expansion of U+FDFA.
const MAX_EXPANSION: usize = 18;

#[derive(Clone, Copy)]
pub(super) enum Form {
    Nfc,
    Nfd,
    Nfkc,
    Nfkd,
}

impl Form {
    pub fn from_name(name: &str) -> Option<Form> {
        Some(match name {
            "NFC" => Form::Nfc,
            "NFD" => Form::Nfd,
            "NFKC" => Form::Nfkc,
            "NFKD" => Form::Nfkd,
            _ => return None,
        })
    }

    /// A fast check for the common case that `text` is already in this form. May return false for normalized text.
    fn is_known_normalized(self, text: Units) -> bool {
        match (text, self) {
            (Units::Utf16(units), _) if units.len() > MAX_UNINTERRUPTED => false,
            (Units::Latin1(bytes), form) => matches!(form, Form::Nfc) || bytes.is_ascii(),
            (Units::Utf16(units), Form::Nfc) => ComposingNormalizer::new_nfc().is_normalized_utf16(units),
            (Units::Utf16(units), Form::Nfd) => DecomposingNormalizer::new_nfd().is_normalized_utf16(units),
            (Units::Utf16(units), Form::Nfkc) => ComposingNormalizer::new_nfkc().is_normalized_utf16(units),
            (Units::Utf16(units), Form::Nfkd) => DecomposingNormalizer::new_nfkd().is_normalized_utf16(units),
        }
    }

    /// Normalizes `chars` lazily. ICU buffers a whole run of combining marks before it yields any, so the input is cut
    /// short on termination, or if such a run would exceed the heap limit. The caller must poll after the last
    /// character.
    pub fn normalize_iter<'a>(
        self,
        cx: &'a Context,
        chars: impl Iterator<Item = char> + 'a,
    ) -> Box<dyn Iterator<Item = char> + 'a> {
        const BYTES_PER_MARK: usize = 16;
        let mut marks = 0;
        let chars = chars.take_while(move |&c| {
            // These characters have combining class zero, but decompose into combining marks.
            let decomposes_to_marks = matches!(c, '\u{f73}' | '\u{f75}' | '\u{f81}' | '\u{ff9e}' | '\u{ff9f}');
            marks = if decomposes_to_marks {
                marks + 2
            } else if CanonicalCombiningClassMap::new().get_u8(c) == 0 {
                0
            } else {
                marks + 1
            };
            cx.allocator().ensure_available(marks * BYTES_PER_MARK).and_then(|()| cx.poll()).is_ok()
        });
        match self {
            Form::Nfc => Box::new(ComposingNormalizer::new_nfc().normalize_iter(chars)),
            Form::Nfd => Box::new(DecomposingNormalizer::new_nfd().normalize_iter(chars)),
            Form::Nfkc => Box::new(ComposingNormalizer::new_nfkc().normalize_iter(chars)),
            Form::Nfkd => Box::new(DecomposingNormalizer::new_nfkd().normalize_iter(chars)),
        }
    }
}

pub(super) fn normalize(cx: &Context, string: JsString, form: Form) -> Completion<JsString> {
    let text = string.units(cx);
    if form.is_known_normalized(text) {
        return Ok(string);
    }
    if let Units::Utf16(units) = text
        && units.len() <= MAX_UNINTERRUPTED
        && units.len() * MAX_EXPANSION * 4 < cx.allocator().available_bytes()
        && !has_lone_surrogate(text)
    {
        let normalized = match form {
            Form::Nfc => ComposingNormalizer::new_nfc().normalize_utf16(units),
            Form::Nfd => DecomposingNormalizer::new_nfd().normalize_utf16(units),
            Form::Nfkc => ComposingNormalizer::new_nfkc().normalize_utf16(units),
            Form::Nfkd => DecomposingNormalizer::new_nfkd().normalize_utf16(units),
        };
        return Ok(JsString::from_utf16(cx, &normalized));
    }
    let mut result = StringBuilder::new(cx);
    let mut start = 0;
    // ICU would replace a lone surrogate. Nothing composes across one, so the runs between them are normalized
    // separately.
    let lone_surrogate_indices = code_points(text).filter(|&(_, c)| is_surrogate(c)).map(|(index, _)| index);
    for end in lone_surrogate_indices.chain([text.len()]) {
        for c in form.normalize_iter(cx, code_points(text.slice(start..end)).filter_map(|(_, c)| char::from_u32(c))) {
            result.push_code_point(c.into())?;
        }
        cx.poll()?;
        if let Some(surrogate) = text.get(end) {
            result.push(surrogate)?;
        }
        start = end + 1;
    }
    result.finish()
}
