//! Case-insensitive matching against the full case mappings of ICU4X. The other tests of the matcher also run machine
//! code, so they are in `propfan-regexp-jit`.

use icu_casemap::CaseMapper;
use icu_locale_core::LanguageIdentifier;
use propfan_regexp::{Flags, Regex, Scratch, Text};

/// Without `u` or `v`, Canonicalize leaves a character unchanged if its full uppercase form has several characters.
#[test]
fn a_character_with_a_longer_uppercase_form_does_not_match_its_simple_uppercase() {
    let (mapper, mut scratch, mut checked_count) = (CaseMapper::new(), Scratch::default(), 0);
    for c in '\0'..='\u{FFFF}' {
        let upper = mapper.simple_uppercase(c);
        if upper == c || mapper.uppercase_to_string(&c.to_string(), &LanguageIdentifier::UNKNOWN).chars().count() == 1 {
            continue;
        }
        let regex = Regex::new(Text::Utf16(&[c as u16]), Flags::IGNORE_CASE).unwrap();
        let found = regex.exec(Text::Utf16(&[upper as u16]), 0, &mut scratch, &mut || true).unwrap();
        assert!(found.is_none(), "/{c}/i matches {upper}");
        checked_count += 1;
    }
    assert_eq!(checked_count, 27);
}
