//! Checks that machine code agrees with the interpreter, Latin-1 input with UTF-16, and a search with a sticky match at
//! each position.

use fastrand::Rng;
use propfan_regexp::{Flags, MatchError, Regex, Scratch, Text, validate};

use super::{Dictionary, ParseResult, Target, corpus, fuzz, printable, utf16};

struct Patterns {
    interpreted: Scratch,
    native: Scratch,
}

impl Patterns {
    fn new() -> Patterns {
        let [interpreted, mut native] = [(); 2].map(|()| Scratch::with_stack_limit(1 << 20));
        native.enable_jit(propfan_regexp_jit::create_compiler(), true);
        Patterns { interpreted, native }
    }

    /// Returns an error if a limit prevents the comparison from completing.
    fn compare(&mut self, pattern: &[u16], regex: &Regex, rng: &mut Rng) -> Result<(), MatchError> {
        let flags = regex.flags();
        let sticky = Regex::new(Text::Utf16(pattern), flags | Flags::STICKY).unwrap();
        // Compiling polls far more often than matching does.
        for (regex, empty) in [(regex, Text::Latin1(&[])), (regex, Text::Utf16(&[])), (&sticky, Text::Utf16(&[]))] {
            exec(regex, empty, 0, &mut self.interpreted, 300)?;
        }
        for _ in 0..4 {
            let units = generate_subject(pattern, rng);
            let splits_pair =
                |at: usize| at > 0 && at < units.len() && [units[at - 1] >> 10, units[at] >> 10] == [0x36, 0x37];
            let positions: Vec<_> = (0..=units.len()).filter(|&at| !(flags.is_unicode() && splits_pair(at))).collect();
            let positions = &positions[if rng.bool() { 0 } else { rng.usize(..positions.len()) }..];
            let case = || format!("with flags '{flags}' on {:?} from {}", printable(&units), positions[0]);

            let mut expected = None;
            for &position in if flags.has(Flags::STICKY) { &positions[..1] } else { positions } {
                if expected.is_none() {
                    expected = exec(&sticky, Text::Utf16(&units), position, &mut self.interpreted, 2)?;
                }
            }
            let bytes: Option<Vec<u8>> = units.iter().map(|&unit| u8::try_from(unit).ok()).collect();
            for text in bytes.as_deref().map(Text::Latin1).into_iter().chain([Text::Utf16(&units)]) {
                assert_eq!(
                    exec(regex, text, positions[0], &mut self.interpreted, 2)?,
                    expected,
                    "interpreted {}",
                    case()
                );
                assert_eq!(exec(regex, text, positions[0], &mut self.native, 2)?, expected, "native {}", case());
                assert!(
                    expected.is_none() || !regex.fails_quick_check(text, positions[0]),
                    "rejected by the prefilter {}",
                    case()
                );
            }
        }
        Ok(())
    }
}

fn exec(
    regex: &Regex,
    text: Text,
    at: usize,
    scratch: &mut Scratch,
    polls: u32,
) -> Result<Option<Vec<u32>>, MatchError> {
    let mut polls = 0..polls;
    Ok(regex.exec(text, at, scratch, &mut || polls.next().is_some())?.map(|found| found.offsets().to_vec()))
}

/// Generates a subject string, mostly from the pattern's own characters so that it often matches.
fn generate_subject(pattern: &[u16], rng: &mut Rng) -> Vec<u16> {
    let (syntax, others) = (utf16("\\()[]{}?*+|^$"), utf16("aabbcAB01_ -\nkséÉ\u{17F}\u{212A}😀𐐨"));
    let (mut units, is_narrow) = (Vec::new(), rng.bool());
    for _ in 0..rng.usize(..12) {
        let from = if rng.bool() { pattern } else { &others };
        let run = from[rng.usize(..=from.len())..].iter().take(rng.usize(1..8));
        units.extend(run.filter(|&unit| !syntax.contains(unit) && (*unit < 0x100 || !is_narrow)));
    }
    units
}

impl Target for Patterns {
    const NAME: &str = "regexp";
    const DICTIONARY: Dictionary = Dictionary {
        words: r"a b ab A k s é ſ 😀 𐐀 . | a| ^ $ * + ? *? +? ?? {0} {2} {1,} {0,2} {2,40}? {4294967296} {,1} { } ( ) [ ] [^ -
            -- && () (a) (a*) (?:) (?<a>a) (?<\u{61}>) [] [^] [a-z] [^a] [\s\S] \ \1 \2 \10 \0 \08 \377 \k<a> \k \b \B \d \D
            \s \S \w \W \n \cA \c \x41 \xff \u0100 \ud83d \ude00 \ud83d\ude00 \u{10ffff} \u{0} \- \p{L} \P{Lu} \p{Ll} \p{ASCII}
            \p{sc=Greek} \p{Any} \P{Any} \p{Emoji_Keycap_Sequence} \p \q{ab|a|} [\q{ab|😀}]",
        brackets: r"(…) (?:…) (?:…)* (…)+ (…)*? (?:…){2} (…){0,3} (?:…|) (?:a|…) (?<a>…) (?=…) (?!…) (?<=…) (?<!…) (?i:…)
            (?-i:…) (?ms:…) (…)\1 […] [^…] [\w--[…]] [[…]&&\w] [\q{…}] ^…$",
    };

    fn check(&mut self, pattern: &[u16], mut rng: Rng) -> ParseResult {
        let mut result = ParseResult::Rejected;
        for mode in [Flags::NONE, Flags::UNICODE, Flags::UNICODE_SETS] {
            let flags = mode | Flags::parse("dgimsy".bytes().filter(|_| rng.u8(..3) == 0)).unwrap();
            let regex = Regex::new(Text::Utf16(pattern), flags);
            assert_eq!(validate(Text::Utf16(pattern), flags).err(), regex.as_ref().err().copied());
            if regex.is_ok_and(|regex| self.compare(pattern, &regex, &mut rng).is_ok()) {
                result = ParseResult::Accepted;
            }
        }
        result
    }
}

#[test]
fn mutated_inputs_pass_the_checks() {
    let scripts = corpus::scripts(&["built-ins/RegExp", "annexB/built-ins/RegExp", "language/literals/regexp"]);
    let literals = scripts.iter().flat_map(|script| script.lines()).filter_map(|line| {
        let (before, rest) = line.split_once('/')?;
        let (pattern, _) = rest.rsplit_once('/')?;
        (before.trim_end().ends_with(['(', '=', ',']) && !rest.starts_with(['/', '*'])).then_some(pattern)
    });
    fuzz(Patterns::new, literals.map(utf16).collect());
}
