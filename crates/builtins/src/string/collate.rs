//! The collation of `localeCompare`. It follows the Unicode root collation for Latin text: base letters first, then
//! accents, then case. Punctuation precedes digits, and other scripts sort in code point order.

use std::cmp::Ordering;
use std::sync::OnceLock;

use icu_casemap::CaseMapper;
use icu_normalizer::properties::CanonicalCombiningClassMap;
use icu_properties::props::{Alphabetic, DefaultIgnorableCodePoint, GeneralCategory, GeneralCategoryGroup, WhiteSpace};
use icu_properties::{CodePointMapData, CodePointSetData};
use propfan_vm::{Completion, Context, PropertyKey, Units, Value};

use super::code_points::code_points;
use super::normalize::Form;

const ASCII_ORDER: &[u8] = b"\t\n\x0b\x0c\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz";
/// The common combining accents, in collation order.
const ACCENT_ORDER: &str =
    "\u{301}\u{300}\u{306}\u{302}\u{30c}\u{30a}\u{308}\u{30b}\u{303}\u{307}\u{338}\u{327}\u{328}\u{304}";

/// The base of the primary weights of non-ASCII symbols, which sort after ASCII symbols.
const SYMBOLS: u32 = 1 << 8;
/// The base of the primary weights of letters and digits, which sort after all symbols.
const ALPHANUMERICS: u32 = 1 << 24;

/// The rank of each ASCII character in [`ASCII_ORDER`]. Zero for the control characters that are ignored.
const ASCII_RANKS: [u8; 128] = {
    let (mut ranks, mut at) = ([0; 128], 0);
    while at < ASCII_ORDER.len() {
        ranks[ASCII_ORDER[at] as usize] = at as u8 + 1;
        ranks[ASCII_ORDER[at].to_ascii_uppercase() as usize] = at as u8 + 1;
        at += 1;
    }
    ranks
};

/// The primary, secondary and tertiary weights of a character. Zero means that it is ignored at that level.
type Weights = [u32; 3];

/// The options of `Intl.Collator` that programs pass to `localeCompare`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct CollatorOptions {
    /// A run of digits sorts by its value.
    numeric: bool,
    /// Whether base letters, accents and case, in that order, are significant.
    levels: [bool; 3],
}

impl CollatorOptions {
    const DEFAULT: CollatorOptions = CollatorOptions { numeric: false, levels: [true; 3] };

    #[inline]
    pub fn from_value(cx: &Context, options_object: Value) -> Completion<CollatorOptions> {
        let Some(options_object) = options_object.as_object() else { return Ok(CollatorOptions::DEFAULT) };
        let numeric = options_object.get(cx, PropertyKey::new(cx, "numeric"))?.to_boolean();
        let sensitivity =
            options_object.get(cx, PropertyKey::new(cx, "sensitivity"))?.defined().map(|name| name.to_js_string(cx));
        let levels = match sensitivity.transpose()?.map(|name| name.to_string_lossy()).as_deref() {
            Some("base") => [true, false, false],
            Some("accent") => [true, true, false],
            Some("case") => [true, false, true],
            Some("variant") | None => [true; 3],
            Some(_) => return cx.throw_range_error("sensitivity must be base, accent, case or variant"),
        };
        Ok(CollatorOptions { numeric, levels })
    }
}

pub(super) fn compare(cx: &Context, a: Units, b: Units, options: CollatorOptions) -> Completion<Ordering> {
    if let (Units::Latin1(a), Units::Latin1(b)) = (a, b)
        && options == CollatorOptions::DEFAULT
    {
        // Fast path for ASCII, by table lookup. It bails out at the first character without a rank.
        let weight_at = |text: &'_ [u8], index: usize| {
            text.get(index).map(|&byte| ASCII_RANKS.get(usize::from(byte)).copied().unwrap_or(0))
        };
        let (mut by_case, mut index) = (Ordering::Equal, 0);
        loop {
            match (weight_at(a, index), weight_at(b, index)) {
                (Some(0), _) | (_, Some(0)) => break,
                (None, None) => return Ok(by_case),
                (x, y) if x != y => return Ok(x.cmp(&y)),
                _ => by_case = by_case.then(b[index].cmp(&a[index])),
            }
            index += 1;
        }
    }
    if !options.numeric
        && let Some(order) = compare_latin_primary(cx, a, b)?
    {
        return Ok(order);
    }
    for level in (0..3).filter(|&level| options.levels[level]) {
        // If accents are not significant, their case weight is ignored too.
        let is_significant = |weights: &Weights| weights[level] != 0 && (weights[0] != 0 || options.levels[1]);
        let terminated_weights = |text| {
            compute_weights(cx, text, options.numeric).filter(is_significant).map(|weights| weights[level]).chain([0])
        };
        for (x, y) in terminated_weights(a).zip(terminated_weights(b)) {
            cx.poll()?;
            if x != y {
                return Ok(x.cmp(&y));
            }
        }
    }
    Ok(Ordering::Equal)
}

/// Returns the order of `a` and `b` if a difference in the primary weights of Latin characters decides it.
fn compare_latin_primary(cx: &Context, a: Units, b: Units) -> Completion<Option<Ordering>> {
    const LATIN_END: u16 = 0x180;
    const MAX_UNINTERRUPTED: usize = 1 << 16;
    /// The primary weight of each code unit that has exactly one, and zero for the others.
    static PRIMARY_WEIGHTS: OnceLock<Vec<u32>> = OnceLock::new();
    let letter = |unit: u16| {
        let units = [unit];
        let mut letters =
            compute_character_weights(cx, Units::Utf16(&units)).map(|weights| weights[0]).filter(|&weight| weight != 0);
        match (letters.next(), letters.next()) {
            (Some(weight), None) => weight,
            _ => 0,
        }
    };
    let letters = match PRIMARY_WEIGHTS.get() {
        Some(letters) => letters,
        None => {
            let letters = (0..LATIN_END).map(letter).collect();
            // A pending termination cuts the weights short. Propagate it instead of caching an incomplete table.
            cx.poll()?;
            PRIMARY_WEIGHTS.get_or_init(|| letters)
        }
    };
    let weight_at =
        |text: Units, index| text.get(index).map(|unit| letters.get(usize::from(unit)).copied().unwrap_or(0));
    for index in 0..MAX_UNINTERRUPTED {
        match (weight_at(a, index), weight_at(b, index)) {
            (Some(0), _) | (_, Some(0)) | (None, None) => break,
            (x, y) if x != y => return Ok(Some(x.cmp(&y))),
            _ => {}
        }
    }
    Ok(None)
}

fn compute_weights<'a>(cx: &'a Context, text: Units<'a>, numeric: bool) -> impl Iterator<Item = Weights> {
    let is_digit = move |index: usize| numeric && text.get(index).is_some_and(|unit| (0x30..=0x39).contains(&unit));
    let mut next = 0;
    // Runs of digits alternate with other text. A number sorts by its digit count, then its digits, ignoring leading
    // zeros.
    let runs = std::iter::from_fn(move || {
        let start = Some(next).filter(|&start| start < text.len())?;
        let end = numeric.then(|| (start..text.len()).find(|&index| is_digit(index) != is_digit(start))).flatten();
        next = end.unwrap_or(text.len());
        let first =
            (start..next - 1).find(|&index| !is_digit(index) || text.get(index) != Some(0x30)).unwrap_or(next - 1);
        Some((is_digit(start), text.slice(first..next)))
    });
    runs.flat_map(move |(is_number, run)| {
        let count = is_number.then(|| [get_weights('0', 1), [run.len() as u32, 0, 0]]);
        count.into_iter().flatten().chain(compute_character_weights(cx, run))
    })
}

fn compute_character_weights<'a>(cx: &'a Context, text: Units<'a>) -> impl Iterator<Item = Weights> {
    // A lone surrogate is mapped to a private-use character, so that it stays distinct.
    let chars = code_points(text).filter_map(|(_, c)| char::from_u32(c).or_else(|| char::from_u32(c + 0x100000)));
    Form::Nfd.normalize_iter(cx, chars).flat_map(|c| {
        let lower = CaseMapper::new().simple_lowercase(c);
        let case = 1 + u32::from(lower != c);
        let (base, rest) = match lower {
            'ß' => ('s', "\u{361}s"),
            'æ' => ('a', "\u{361}e"),
            'œ' => ('o', "\u{361}e"),
            'ø' => ('o', "\u{338}"),
            'ł' => ('l', "\u{335}"),
            'đ' | 'ð' => ('d', "\u{335}"),
            _ => (lower, ""),
        };
        std::iter::once(base).chain(rest.chars()).map(move |part| get_weights(part, case))
    })
}

fn get_weights(c: char, case: u32) -> Weights {
    if is_non_space_control(c) || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c) {
        return [0; 3];
    }
    if CanonicalCombiningClassMap::new().get_u8(c) != 0 {
        return [0, ACCENT_ORDER.chars().position(|accent| accent == c).map_or(c.into(), |rank| rank as u32 + 2), 1];
    }
    let rank = ASCII_RANKS.get(c as usize).map_or(SYMBOLS + u32::from(c), |&rank| rank.into());
    [if is_alphanumeric(c) { ALPHANUMERICS + rank } else { rank }, 1, case]
}

fn is_non_space_control(c: char) -> bool {
    CodePointMapData::<GeneralCategory>::new().get(c) == GeneralCategory::Control
        && !CodePointSetData::new::<WhiteSpace>().contains(c)
}

/// Like `char::is_alphanumeric`, but with the Unicode version of ICU4X.
fn is_alphanumeric(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_alphanumeric();
    }
    CodePointSetData::new::<Alphabetic>().contains(c)
        || GeneralCategoryGroup::Number.contains(CodePointMapData::<GeneralCategory>::new().get(c))
}
