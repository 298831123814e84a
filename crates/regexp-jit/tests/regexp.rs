//! Tests of the matcher through its public API. Every case runs interpreted and as machine code, on UTF-16 input and,
//! where it is representable, on Latin-1.

use propfan_regexp::{Flags, MatchError, Regex, Scratch, SyntaxError, Text};

fn compile(pattern: &str, flags: &str) -> Result<Regex, SyntaxError> {
    Regex::new(Text::Utf16(&pattern.encode_utf16().collect::<Vec<_>>()), Flags::parse(flags.bytes())?)
}

fn create_scratch_per_tier(scratch: impl Fn() -> Scratch) -> [Scratch; 2] {
    let mut tiers = [scratch(), scratch()];
    tiers[1].enable_jit(propfan_regexp_jit::create_compiler(), true);
    tiers
}

/// For each encoding and tier: the start of the match, then each group; `~` is a group that did not match.
fn run_all_tiers(regex: &Regex, input: &str, tiers: &mut [Scratch; 2]) -> Vec<String> {
    let units: Vec<u16> = input.encode_utf16().collect();
    let bytes: Option<Vec<u8>> = units.iter().map(|&unit| u8::try_from(unit).ok()).collect();
    let describe = |text, scratch: &mut Scratch| {
        let Some(captures) = regex.exec(text, 0, scratch, &mut || true).unwrap() else { return "none".into() };
        let group = |index| captures.get(index).map_or("~".into(), |range| String::from_utf16_lossy(&units[range]));
        format!("{}:{}", captures.whole().start, (0..captures.count()).map(group).collect::<Vec<_>>().join(","))
    };
    let texts = bytes.as_deref().map(Text::Latin1).into_iter().chain([Text::Utf16(&units)]);
    texts.flat_map(|text| tiers.each_mut().map(|scratch| describe(text, scratch))).collect()
}

#[track_caller]
fn check(cases: &[(&str, &str, &str, &str)]) {
    let mut tiers = create_scratch_per_tier(Scratch::default);
    for &(pattern, flags, input, expected) in cases {
        let regex = compile(pattern, flags).unwrap_or_else(|error| panic!("/{pattern}/{flags}: {error}"));
        for outcome in run_all_tiers(&regex, input, &mut tiers) {
            assert_eq!(outcome, expected, "/{pattern}/{flags} on {input:?}");
        }
    }
}

fn generate_pattern(rng: &mut fastrand::Rng, depth: u32) -> String {
    let atoms = ["a", "b", "ab", "bac", ".", "\\w", "\\S", "[^a]", "é", "😀", "\\p{L}", "(a?)\\1"];
    let quantifiers = ["", "", "", "*", "+", "?", "*?", "+?", "{2}", "{0,2}", "{1,30}?"];
    let mut pick = |choices: &[&'static str]| choices[rng.usize(..choices.len())];
    let (atom, quantifier, assertion) = (pick(&atoms), pick(&quantifiers), pick(&["^", "$", "\\b", "\\B"]));
    let (group, look, separator) = (pick(&["(", "(?:"]), pick(&["(?=", "(?!", "(?<=", "(?<!"]), pick(&["", "", "|"]));
    match rng.u32(..if depth == 0 { 5 } else { 16 }) {
        0 => assertion.into(),
        1..5 => format!("{atom}{quantifier}"),
        5 => format!("{look}{})", generate_pattern(rng, depth - 1)),
        6..9 => format!("{group}{}){quantifier}", generate_pattern(rng, depth - 1)),
        _ => format!("{}{separator}{}", generate_pattern(rng, depth - 1), generate_pattern(rng, depth - 1)),
    }
}

/// In a lookahead after a lazy `[^]*?`, a pattern loses its search optimizations, and must find the same match.
#[test]
fn tiers_encodings_and_optimizations_agree_on_random_patterns() {
    let (mut rng, mut tiers, mut matched) = (fastrand::Rng::with_seed(1), create_scratch_per_tier(Scratch::default), 0);
    for _ in 0..1500 {
        let (pattern, flags) = (generate_pattern(&mut rng, 4), ["", "i", "m", "su"][rng.usize(..4)]);
        let Ok(regex) = compile(&pattern, flags) else { continue };
        let unoptimized = compile(&format!("^(?<![^])[^]*?(?=(?:{pattern})(?<end>))"), flags).unwrap();
        for _ in 0..4 {
            let input: String =
                (0..rng.usize(..8)).map(|_| rng.choice("aaabbcA \né😀".chars().collect::<Vec<_>>()).unwrap()).collect();
            let found = run_all_tiers(&regex, &input, &mut tiers);
            assert!(found.iter().all(|outcome| *outcome == found[0]), "/{pattern}/{flags} on {input:?}: {found:?}");
            let units: Vec<u16> = input.encode_utf16().collect();
            let mut exec = |regex: &Regex| {
                Some(regex.exec(Text::Utf16(&units), 0, &mut tiers[0], &mut || true).unwrap()?.offsets().to_vec())
            };
            let expected = exec(&unoptimized)
                .map(|offsets| [&[offsets[1], offsets[offsets.len() - 1]], &offsets[2..offsets.len() - 2]].concat());
            assert_eq!(exec(&regex), expected, "/{pattern}/{flags} on {input:?}");
            matched += usize::from(expected.is_some());
        }
    }
    assert!(matched > 1000);
}

#[test]
fn backtracking_order_and_captures() {
    check(&[
        ("a|ab", "", "abc", "0:a"),
        ("((a)|(ab))((c)|(bc))", "", "abc", "0:abc,a,a,~,bc,~,bc"),
        ("a[a-z]{2,4}", "", "abcdefghi", "0:abcde"),
        ("a[a-z]{2,4}?", "", "abcdefghi", "0:abc"),
        ("(aa|aabaac|ba|b|c)*", "", "aabaac", "0:aaba,ba"),
        ("(z)((a+)?(b+)?(c))*", "", "zaacbbbcac", "0:zaacbbbcac,z,ac,a,~,c"),
        ("(a*)*", "", "b", "0:,~"),
        ("(a*)+", "", "b", "0:,"),
        ("(a*)b\\1+", "", "baaaac", "0:b,"),
        ("(?:a?){40}b", "", "aab", "0:aab"),
        ("(?:ab){2,40}?c", "", "abc abababc", "4:abababc"),
        ("<.*?>", "", "a<b><c>", "1:<b>"),
        ("(.*)\\.(.*)", "", "a.b.c", "0:a.b.c,a.b,c"),
        ("^(a+)\\1*,\\1+$", "", "aaaaaaaaaa,aaaaaaaaaaaaaaa", "0:aaaaaaaaaa,aaaaaaaaaaaaaaa,aaaaa"),
    ]);
}

#[test]
fn searches_skip_no_match() {
    check(&[
        ("\\w+@", "", "one two@", "4:two@"),
        ("\\s+$", "", "a  b  ", "4:  "),
        ("(a+)b\\1$", "", "aaaba", "2:aba,a"),
        ("\\.js$", "", "a.js.js", "4:.js"),
        ("needle\\d", "", "needle needle7", "7:needle7"),
        ("ag[gt]t|tta", "i", "aggatTAagtt", "4:tTA"),
        ("[a-z]?[#$]", "", "a long line with no mark until now$", "33:w$"),
        ("b", "y", "ab", "none"),
        ("^b$", "m", "a\nb\r", "2:b"),
        ("ÿ", "", "Āÿ", "1:ÿ"),
    ]);
}

#[test]
fn a_match_is_found_at_every_distance_from_both_ends() {
    for (pattern, flags, expected) in
        [("fox|dog", "i", "DOG"), ("[<>&'\"]", "", "&"), ("#\\d", "", "#1"), ("πa|éb", "", "πa"), ("dog", "", "dog")]
    {
        for filler in ["d", "é", "\u{2326}", "\u{ff23}"] {
            for (before, after) in
                (0..40).chain(122..132).flat_map(|before| [0, 1, 15, 16].map(|after| (before, after)))
            {
                let input = filler.repeat(before) + expected + &filler.repeat(after);
                check(&[(pattern, flags, &input, &format!("{before}:{expected}"))]);
            }
        }
    }
}

#[test]
fn lookarounds() {
    check(&[
        ("(?=(a+))a*b\\1", "", "baaabac", "3:aba,a"),
        ("(.*?)a(?!(a+)b\\2c)\\2(.*)", "", "baaabaac", "0:baaabaac,ba,~,abaac"),
        ("(?<=(\\d+)(\\d+))$", "", "1053", "4:,1,053"),
        ("(?<=\\1(a))b", "", "ab aab", "5:b,a"),
        ("(?<!^|\\$)\\b\\d", "", "1 $2 3", "5:3"),
        ("(?:(?=(a))b|a)", "", "a", "0:a,~"),
    ]);
}

#[test]
fn case_and_unicode() {
    check(&[
        ("k", "i", "\u{212A}", "none"),
        ("k", "iu", "\u{212A}", "0:\u{212A}"),
        ("\\W", "iu", "sſ!", "2:!"),
        ("\u{39C}", "i", "µ", "0:µ"),
        ("\u{1F80}", "i", "\u{1F88}", "none"),
        ("\u{1FB0}", "i", "\u{1FB8}", "0:\u{1FB8}"),
        ("ß", "i", "ẞ", "none"),
        ("(𐐀)\\1", "iu", "𐐀𐐨", "0:𐐀𐐨,𐐀"),
        ("^.$", "u", "😀", "0:😀"),
        ("^.$", "", "😀", "none"),
        ("\\ude00", "u", "😀", "none"),
        ("(.*)(.)", "u", "a😀", "0:a😀,a,😀"),
        ("\\P{Lu}", "iu", "A", "0:A"),
        ("\\P{Lu}", "iv", "Aa", "none"),
        ("\\p{sc=Greek}+", "u", "abγδ", "2:γδ"),
        ("[\\p{L}--[a-z]]", "v", "abC", "2:C"),
        ("[\\q{ab|abc|}x]", "v", "abc", "0:abc"),
        ("[\\q{AB}&&\\q{ab}]", "iv", "aB", "0:aB"),
        ("\\p{RGI_Emoji}", "v", "a🇫🇷", "1:🇫🇷"),
        ("(?i:a)b(?-i:c)", "", "AB Abc", "3:Abc"),
        ("(?:(?<x>a)|(?<x>b))\\k<x>", "", "abb", "1:bb,~,b"),
    ]);
}

#[test]
fn annex_b_syntax() {
    check(&[
        ("a{,2}]}", "", "a{,2}]}", "0:a{,2}]}"),
        ("\\8\\101\\k", "", "8Ak", "0:8Ak"),
        ("\\c[\\c1]", "", "\\c\u{11}", "0:\\c\u{11}"),
        ("[\\d-x]+", "", "a1-x", "1:1-x"),
        ("\\u{2}\\xg", "", "uuxg", "0:uuxg"),
        ("(?=a)*b", "", "b", "0:b"),
    ]);
}

#[test]
fn early_errors() {
    for (pattern, flags, message) in [
        ("a", "gg", "Invalid regular expression flags"),
        ("a", "uv", "Invalid regular expression flags"),
        ("a**", "", "Nothing to repeat"),
        ("(?<=a)*", "", "Nothing to repeat"),
        ("(a", "", "Unterminated group"),
        ("a)", "", "Unmatched ')'"),
        ("[b-a]", "", "Range out of order in character class"),
        ("a{2,1}", "", "numbers out of order in {} quantifier"),
        ("\\a", "u", "Invalid escape"),
        ("\\p{Nope}", "u", "Invalid property name"),
        ("(?<a>.)(?:x|(?<a>.))", "", "Duplicate capture group name"),
        ("(?<a>.)\\k<b>", "", "Invalid named capture referenced"),
        ("(?i-i:a)", "", "Repeated flag in flag group"),
        ("[^\\q{ab}]", "v", "Negated character class may contain strings"),
        ("[ab--c]", "v", "Invalid set operation in character class"),
        (&"\\p{L}".repeat(5000), "u", "Regular expression too large"),
        (&"(".repeat(100_000), "", "Regular expression is nested too deeply"),
    ] {
        assert_eq!(compile(pattern, flags).err().map(SyntaxError::message), Some(message));
    }
}

fn get_match_error(
    pattern: &str,
    flags: &str,
    input: &[u8],
    stack_bytes: usize,
    should_continue: bool,
) -> Option<MatchError> {
    let regex = compile(pattern, flags).unwrap();
    _ = regex.exec(Text::Latin1(b""), 0, &mut Scratch::default(), &mut || true);
    let [interpreted, native] = create_scratch_per_tier(|| Scratch::with_stack_limit(stack_bytes))
        .map(|mut scratch| regex.exec(Text::Latin1(input), 0, &mut scratch, &mut || should_continue).err());
    assert_eq!(interpreted, native);
    native
}

#[test]
fn limits_end_a_match() {
    let long = [b'a'; 10_000];
    assert_eq!(get_match_error("^(a+a?)*b", "", &long, 1 << 20, false), Some(MatchError::Interrupted));
    assert_eq!(get_match_error("a.*?[bc]", "", &long, 1 << 20, false), Some(MatchError::Interrupted));
    assert_eq!(get_match_error(&("a".repeat(1000) + "b"), "", &long, 1024, false), Some(MatchError::Interrupted));
    assert_eq!(get_match_error("(?:a|aa)*b", "", &long, 1024, true), Some(MatchError::StackOverflow));
    assert_eq!(get_match_error("(?:a|aa)*", "", &long, 1 << 20, true), None);
    assert_eq!(get_match_error("^.*ab", "", &long, 1024, true), None, "a span needs no entry for each character");
    assert_eq!(get_match_error(&"\\p{RGI_Emoji}".repeat(500), "v", b"", 1024, true), Some(MatchError::TooLarge));
}

#[test]
fn an_interrupted_compilation_can_be_repeated() {
    let (regex, mut scratch) = (compile(&("(a|b".repeat(200) + &")".repeat(200)), "").unwrap(), Scratch::default());
    let mut groups = |should_continue| {
        Ok(regex.exec(Text::Latin1(b"bba"), 0, &mut scratch, &mut || should_continue)?.map(|found| found.get(3)))
    };
    assert_eq!(groups(false), Err(MatchError::Interrupted));
    assert_eq!(groups(true), Ok(Some(Some(2..3))));
}
