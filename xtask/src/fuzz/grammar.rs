//! Generates programs from `grammar.txt`, as derivation trees that can be shrunk.

use std::collections::HashMap;

#[derive(Clone, Copy, PartialEq)]
struct RuleId(usize);

#[derive(Clone, Copy)]
enum Nesting {
    Expression,
    Statement,
}

/// One alternative of a rule: literal `pieces`, with one of `nonterminals` after each piece but the last.
struct Production {
    pieces: Vec<&'static str>,
    nonterminals: Vec<RuleId>,
}

struct Rule {
    nesting: Option<Nesting>,
    productions: Vec<Production>,
}

pub struct Grammar {
    rules: Vec<Rule>,
}

#[derive(Clone, PartialEq)]
pub struct Tree {
    rule: RuleId,
    production: usize,
    pub children: Vec<Tree>,
}

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % limit as u64) as usize
    }
}

impl Grammar {
    pub fn load() -> Grammar {
        let lines = || include_str!("grammar.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        let names = lines().filter_map(|line| line.split(' ').next()).filter(|name| !name.is_empty());
        let ids: HashMap<_, _> = names.enumerate().map(|(index, name)| (name, RuleId(index))).collect();
        let production = |text: &'static str| {
            let mut remaining = text.split('@');
            let mut production = Production { pieces: Vec::from_iter(remaining.next()), nonterminals: Vec::new() };
            for part in remaining {
                let (name, piece) = part.split_at(part.find(|c: char| !c.is_alphanumeric()).unwrap_or(part.len()));
                production
                    .nonterminals
                    .push(*ids.get(name).unwrap_or_else(|| panic!("the grammar has no rule {name}")));
                production.pieces.push(piece);
            }
            production
        };
        let mut rules: Vec<Rule> = Vec::new();
        for line in lines() {
            match (line.strip_prefix("    "), rules.last_mut()) {
                (Some(productions), Some(rule)) => rule.productions.extend(productions.split(" ¦ ").map(production)),
                _ => {
                    let nesting =
                        |(_, word)| if word == "statement" { Nesting::Statement } else { Nesting::Expression };
                    rules.push(Rule { nesting: line.split_once(' ').map(nesting), productions: Vec::new() });
                }
            }
        }
        Grammar { rules }
    }

    /// Generates the program for `seed`. It favours a random subset of each rule's productions, so that the same
    /// features interact repeatedly.
    pub fn generate(&self, seed: u64) -> Tree {
        let mut random = Random(seed);
        let mut favour = |rule: &Rule| {
            let count = 2 + random.below(rule.productions.len() / 2 + 1);
            (0..count).map(|_| random.below(rule.productions.len())).collect()
        };
        let favourites: Vec<Vec<usize>> = self.rules.iter().map(&mut favour).collect();
        self.expand(RuleId(0), [0; 2], &favourites, &mut random)
    }

    fn expand(&self, id: RuleId, mut depths: [usize; 2], favourites: &[Vec<usize>], random: &mut Random) -> Tree {
        const MAX_DEPTH: usize = 3;
        let (rule, favoured) = (&self.rules[id.0], &favourites[id.0]);
        let mut production = match random.below(5) {
            0 => random.below(rule.productions.len()),
            _ => favoured[random.below(favoured.len())],
        };
        if let Some(nesting) = rule.nesting {
            let depth = &mut depths[nesting as usize];
            if random.below(MAX_DEPTH * 2) <= *depth * 2 {
                production = 0;
            }
            *depth += 1;
        }
        let nonterminals = rule.productions[production].nonterminals.iter();
        Tree {
            rule: id,
            production,
            children: nonterminals.map(|&nonterminal| self.expand(nonterminal, depths, favourites, random)).collect(),
        }
    }

    fn simplest_tree(&self, rule: RuleId) -> Tree {
        let nonterminals = self.rules[rule.0].productions[0].nonterminals.iter();
        Tree {
            rule,
            production: 0,
            children: nonterminals.map(|&nonterminal| self.simplest_tree(nonterminal)).collect(),
        }
    }

    /// Returns simpler replacements for `tree`: the simplest tree of its rule, and its outermost subtrees of the same
    /// rule.
    pub fn simplifications(&self, tree: &Tree) -> Vec<Tree> {
        let mut candidates = Vec::from_iter(Some(self.simplest_tree(tree.rule)).filter(|simplest| simplest != tree));
        let mut remaining: Vec<&Tree> = tree.children.iter().collect();
        while let Some(part) = remaining.pop() {
            if part.rule == tree.rule { candidates.push(part.clone()) } else { remaining.extend(&part.children) }
        }
        candidates
    }

    pub fn render(&self, tree: &Tree) -> String {
        let pieces = self.rules[tree.rule.0].productions[tree.production].pieces.iter();
        let nonterminals = tree.children.iter().map(|child| self.render(child)).chain([String::new()]);
        pieces.zip(nonterminals).map(|(piece, nonterminal)| format!("{piece}{nonterminal}")).collect()
    }
}
