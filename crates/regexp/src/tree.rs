//! The intermediate tree of a pattern for one encoding, with flags and Unicode resolved. Each term carries the analysis
//! results ([`Facts`]) that let the emitter omit choice points. The constructors here compute them once, bottom up.

use std::ops::Range;

use crate::ast::{Group, UNBOUNDED};
use crate::case::Folding;
use crate::first_set::FirstSet;
use crate::program::{ClassId, Classes, Test};
use crate::text::{Direction, Encoding};

pub(crate) struct Tree {
    pub root: Term,
    pub classes: Classes,
    pub encoding: Encoding,
}

pub(crate) struct Term {
    pub kind: Kind,
    pub facts: Facts,
}

pub(crate) enum Kind {
    /// In the order of the input.
    Text(Vec<Test>),
    CodePoint(ClassId),
    Peek {
        class: ClassId,
        edge: bool,
        direction: Direction,
    },
    WordBoundary {
        word: ClassId,
        expected: bool,
    },
    BackReference(Group, Option<Folding>),
    /// In the order of matching.
    Sequence(Vec<Term>),
    Alternatives(Vec<Term>),
    Capture(Group, Box<Term>),
    Lookaround {
        direction: Direction,
        expected: bool,
        body: Box<Term>,
    },
    Repeat(Quantifier, Box<Term>),
}

#[derive(Clone, Copy)]
pub(crate) struct Quantifier {
    pub min: u32,
    pub max: u32,
    pub greedy: bool,
}

#[derive(Clone)]
pub(crate) struct Facts {
    /// The first set of the term's non-empty matches.
    pub first_set: FirstSet,
    /// What can come next in the input when the term matches the empty string.
    pub empty_match_set: FirstSet,
    pub min_length: u32,
    pub max_length: u32,
    /// It matches everywhere, as `a*` does.
    pub infallible: bool,
    /// The capture groups inside the term.
    pub groups: Range<u32>,
    /// Some group inside may take no part in a match.
    pub has_optional_groups: bool,
    /// An estimate of the number of instructions that the term compiles to.
    pub size: u32,
}

impl Facts {
    const EMPTY: Facts = Facts {
        first_set: FirstSet::NOTHING,
        empty_match_set: FirstSet::ANYTHING,
        min_length: 0,
        max_length: 0,
        infallible: true,
        groups: 0..0,
        has_optional_groups: false,
        size: 0,
    };
    const ASSERTION: Facts = Facts { infallible: false, size: 1, ..Facts::EMPTY };

    fn consuming(consumes: FirstSet, min_length: u32, max_length: u32) -> Facts {
        Facts { first_set: consumes, empty_match_set: FirstSet::NOTHING, min_length, max_length, ..Facts::ASSERTION }
    }

    /// Returns the first set of the term followed by a continuation whose first set is `follow`.
    pub fn first_set_with(&self, follow: FirstSet) -> FirstSet {
        self.first_set | self.empty_match_set & follow
    }
}

fn join_groups(a: &Range<u32>, b: &Range<u32>) -> Range<u32> {
    match (a.is_empty(), b.is_empty()) {
        (true, _) => b.clone(),
        (_, true) => a.clone(),
        _ => a.start.min(b.start)..a.end.max(b.end),
    }
}

fn saturate(length: u64) -> u32 {
    length.min(UNBOUNDED.into()) as u32
}

impl Quantifier {
    /// Whether to unroll the loop instead of counting iterations. The size of a term includes its unrolled copies, so
    /// nesting cannot multiply them.
    pub fn should_unroll(self, body: &Facts) -> bool {
        self.max <= 1 || u64::from(self.max) * u64::from(body.size + 1) <= 24
    }
}

impl Term {
    /// `tests` is not empty.
    pub fn text(tests: Vec<Test>, direction: Direction, classes: &Classes) -> Term {
        let next = tests[if direction == Direction::Forward { 0 } else { tests.len() - 1 }];
        let length = tests.len() as u32;
        let facts = Facts { size: length, ..Facts::consuming(classes.first_set(next), length, length) };
        Term { kind: Kind::Text(tests), facts }
    }

    pub fn code_point(class: ClassId, classes: &Classes) -> Term {
        Term { kind: Kind::CodePoint(class), facts: Facts::consuming(classes[class].first_set(), 1, 2) }
    }

    /// `same_direction` tells whether `direction` is the direction of matching.
    pub fn peek(class: ClassId, edge: bool, direction: Direction, same_direction: bool, classes: &Classes) -> Term {
        let passes = if same_direction { FirstSet { edge, ..classes[class].first_set() } } else { FirstSet::ANYTHING };
        Term {
            kind: Kind::Peek { class, edge, direction },
            facts: Facts { empty_match_set: passes, ..Facts::ASSERTION },
        }
    }

    pub fn word_boundary(word: ClassId, expected: bool) -> Term {
        Term { kind: Kind::WordBoundary { word, expected }, facts: Facts::ASSERTION }
    }

    pub fn back_reference(group: Group, folding: Option<Folding>) -> Term {
        let facts = Facts { first_set: FirstSet::ANYTHING, max_length: UNBOUNDED, ..Facts::ASSERTION };
        Term { kind: Kind::BackReference(group, folding), facts }
    }

    pub fn sequence(mut terms: Vec<Term>) -> Term {
        if terms.len() == 1 {
            return terms.remove(0);
        }
        let facts = terms.iter().map(|term| &term.facts).fold(Facts::EMPTY, |a, b| Facts {
            first_set: a.first_set_with(b.first_set),
            empty_match_set: a.empty_match_set & b.empty_match_set,
            min_length: saturate((a.min_length + b.min_length).into()),
            max_length: saturate((a.max_length + b.max_length).into()),
            infallible: a.infallible && b.infallible,
            groups: join_groups(&a.groups, &b.groups),
            has_optional_groups: a.has_optional_groups || b.has_optional_groups,
            size: a.size + b.size,
        });
        Term { kind: Kind::Sequence(terms), facts }
    }

    /// `terms` is not empty.
    pub fn alternatives(mut terms: Vec<Term>) -> Term {
        if terms.len() == 1 {
            return terms.remove(0);
        }
        let facts = terms[1..].iter().map(|term| &term.facts).fold(terms[0].facts.clone(), |a, b| Facts {
            first_set: a.first_set | b.first_set,
            empty_match_set: a.empty_match_set | b.empty_match_set,
            min_length: a.min_length.min(b.min_length),
            max_length: a.max_length.max(b.max_length),
            infallible: a.infallible || b.infallible,
            groups: join_groups(&a.groups, &b.groups),
            has_optional_groups: !(a.groups.is_empty() && b.groups.is_empty()),
            size: a.size + b.size + 2,
        });
        Term { kind: Kind::Alternatives(terms), facts }
    }

    pub fn capture(group: Group, body: Term) -> Term {
        let groups = join_groups(&(group.0..group.0 + 1), &body.facts.groups);
        let facts = Facts { groups, size: body.facts.size + 2, ..body.facts };
        Term { kind: Kind::Capture(group, Box::new(body)), facts }
    }

    pub fn lookaround(direction: Direction, same_direction: bool, expected: bool, body: Term) -> Term {
        let facts = Facts {
            empty_match_set: if same_direction && expected {
                body.facts.first_set_with(FirstSet::ANYTHING)
            } else {
                FirstSet::ANYTHING
            },
            groups: body.facts.groups.clone(),
            has_optional_groups: body.facts.has_optional_groups,
            size: body.facts.size + 4 + 2 * body.facts.groups.len() as u32,
            ..Facts::ASSERTION
        };
        Term { kind: Kind::Lookaround { direction, expected, body: Box::new(body) }, facts }
    }

    pub fn repeat(mut quantifier: Quantifier, body: Term) -> Term {
        let inner = &body.facts;
        if inner.max_length == 0 {
            // An optional iteration must not be empty, and a second required one would repeat the first.
            quantifier.min = quantifier.min.min(1);
            quantifier.max = quantifier.min;
        }
        let Quantifier { min, max, .. } = quantifier;
        if max == 0 {
            return Term::sequence(Vec::new());
        }
        let cleared = if inner.has_optional_groups { 2 * inner.groups.len() as u32 } else { 0 };
        let facts = Facts {
            first_set: inner.first_set,
            empty_match_set: if min == 0 { FirstSet::ANYTHING } else { inner.empty_match_set },
            min_length: saturate(u64::from(inner.min_length) * u64::from(min)),
            max_length: saturate(u64::from(inner.max_length) * u64::from(max)),
            infallible: min == 0,
            groups: inner.groups.clone(),
            has_optional_groups: inner.has_optional_groups || min == 0 && !inner.groups.is_empty(),
            size: (inner.size + 1) * if quantifier.should_unroll(inner) { max } else { 1 } + cleared,
        };
        Term { kind: Kind::Repeat(quantifier, Box::new(body)), facts }
    }

    /// Returns the test if the term matches exactly one code unit.
    pub fn single_test(&self) -> Option<Test> {
        match &self.kind {
            Kind::Text(tests) if tests.len() == 1 => Some(tests[0]),
            _ => None,
        }
    }

    /// Whether every match touches the start of the input (`Backward`) or its end (`Forward`).
    pub fn is_anchored(&self, side: Direction, classes: &Classes) -> bool {
        match &self.kind {
            Kind::Peek { class, direction, .. } => {
                *direction == side && classes[*class].first_set() == FirstSet::NOTHING
            }
            Kind::Sequence(terms) => {
                let outermost = if side == Direction::Backward { terms.first() } else { terms.last() };
                outermost.is_some_and(|term| term.is_anchored(side, classes))
            }
            Kind::Alternatives(terms) => terms.iter().all(|term| term.is_anchored(side, classes)),
            Kind::Capture(_, body) => body.is_anchored(side, classes),
            _ => false,
        }
    }
}
