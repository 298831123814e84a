//! Random programs from a small grammar. Every program that the preparse accepts must compile to code that verifies.

use propfan_bytecode::{Limits, Source, compile_script};

use crate::{STACK_SIZE, compile_all};

#[rustfmt::skip]
const STATEMENTS: &[&str] = &[
    "E;", "var V = E;", "let V = E;", "const [V, V = E, ...V] = E;", "var { V, k: V = E, ...V } = E;", "{ S S }",
    "if (E) { S } else { S }", "for (let V = E; E; E) { S S }", "for (const V of E) { S S }", "for (V in E) { S }",
    "for await (V of E) { S }", "do { S } while (E);", "l: while (E) { S S }", "break;", "continue;", "continue l;",
    "return E;", "throw E;", "try { S } catch (V) { S }", "try { S S } finally { S }", "with (E) { S }",
    "switch (E) { case 1: S default: S case E: S }", "function V(V, V) { S S }", "{ using V = E; S }",
    "{ await using V = E; S }", "class V extends E { #p = E; [E] = E; static { S } constructor(V) { super(E); S } }",
];

#[rustfmt::skip]
const EXPRESSIONS: &[&str] = &[
    "V", "V", "V", "1", "this", "arguments", "(V = E)", "(V += E)", "V++", "(E + E)", "(E && E)", "(E ? E : E)",
    "(E)[E]", "(E)?.k(E)", "V(E, ...E)", "eval(E)", "[E, E]", "({ k: E, m() { super.k; S } })", "([V, V = E] = E)",
    "(V => E)", "((V = E, { V }) => { S })", "(async (V) => { S S })", "(function* V() { S S })", "(yield E)",
    "(yield* E)", "(await E)", "`${E}`", "typeof V", "(V ??= E)", "new.target",
];

struct Generator {
    state: u64,
    text: String,
}

impl Generator {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        choices[(self.state >> 33) as usize % choices.len()]
    }

    fn expand(&mut self, pattern: &str, depth: u32) {
        for character in pattern.chars() {
            let choices = match character {
                'V' => &["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"],
                'E' => &EXPRESSIONS[..if depth == 0 { 6 } else { EXPRESSIONS.len() }],
                'S' => &STATEMENTS[..if depth == 0 { 2 } else { STATEMENTS.len() }],
                _ => {
                    self.text.push(character);
                    continue;
                }
            };
            let choice = self.pick(choices);
            self.expand(choice, depth.saturating_sub(1));
        }
    }
}

#[test]
fn every_program_that_the_preparse_accepts_compiles() {
    let (mut generator, mut accepted) = (Generator { state: 1, text: String::new() }, 0);
    for _ in 0..6000 {
        generator.text.clear();
        generator.expand("async function* main(a) { l: for (;;) { S S } }", 3);
        if compile_script(&Source::new("test.js", &*generator.text), &Limits::with_stack(STACK_SIZE)).is_ok() {
            assert_eq!(compile_all(&generator.text).err(), None, "{}", generator.text);
            accepted += 1;
        }
    }
    assert!(accepted > 1000, "only {accepted} programs were valid");
}
