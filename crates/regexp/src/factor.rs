//! Factors common prefixes out of long disjunctions: `if|in|else|import` becomes `i(?:f|n|mport)|else`.
//!
//! Alternatives that cannot start with the same code unit never both match, so they may be reordered. All others keep
//! their relative order.

use crate::program::{Classes, Test};
use crate::text::Direction;
use crate::tree::{Kind, Term};

/// Fewer alternatives are as fast to try one by one.
const MIN_ALTERNATIVES: usize = 6;
/// `MAX_SIZE` (of a term that is factored) and `MAX_LEVELS` bound how much deeper the tree gets.
const MAX_SIZE: u32 = 64;
const MAX_LEVELS: u32 = 4;

/// As [`Term::alternatives`], with factoring, for terms that match forward.
pub(crate) fn factor_alternatives(terms: Vec<Term>, classes: &Classes) -> Term {
    factor_recursively(terms, classes, MAX_LEVELS)
}

fn factor_recursively(terms: Vec<Term>, classes: &Classes, levels: u32) -> Term {
    if terms.len() < MIN_ALTERNATIVES || levels == 0 {
        return Term::alternatives(terms);
    }
    let (mut groups, mut first_open) = (Vec::<(Option<FirstUnit>, Vec<Term>)>::new(), 0);
    for term in terms {
        let first_unit = FirstUnit::from_term(&term);
        let overlapping = groups[first_open..].iter().rposition(|group| FirstUnit::may_overlap(group.0, first_unit));
        match overlapping.map(|index| &mut groups[first_open + index]) {
            Some(group) if first_unit.is_some() && group.0 == first_unit => group.1.push(term),
            _ => {
                // No alternative may move ahead of one that it overlaps, so the earlier groups are closed.
                first_open = if overlapping.is_some() { groups.len() } else { first_open };
                groups.push((first_unit, vec![term]));
            }
        }
    }
    Term::alternatives(groups.into_iter().map(|group| merge_group(group.1, classes, levels - 1)).collect())
}

/// A leading test for an ASCII code unit. There are few distinct ones, so the list of open groups stays short.
#[derive(Clone, Copy, PartialEq)]
struct FirstUnit {
    unit: u16,
    ignored: u16,
}

impl FirstUnit {
    fn from_term(term: &Term) -> Option<FirstUnit> {
        match *leading_text(term) {
            [Test::Unit { unit: unit @ ..128, ignored }, ..] if term.facts.size <= MAX_SIZE => {
                Some(FirstUnit { unit, ignored })
            }
            _ => None,
        }
    }

    fn may_overlap(a: Option<FirstUnit>, b: Option<FirstUnit>) -> bool {
        a.zip(b).is_none_or(|(a, b)| (a.unit ^ b.unit) & !(a.ignored | b.ignored) == 0)
    }
}

fn leading_text(term: &Term) -> &[Test] {
    match &term.kind {
        Kind::Text(tests) => tests,
        Kind::Sequence(terms) => terms.first().map_or(&[], leading_text),
        _ => &[],
    }
}

/// Merges a `group` of alternatives that all begin with the same test into one term.
fn merge_group(mut group: Vec<Term>, classes: &Classes, levels: u32) -> Term {
    if group.len() == 1 {
        return group.remove(0);
    }
    let first = leading_text(&group[0]);
    let shared_with = |term| first.iter().zip(leading_text(term)).take_while(|(a, b)| a == b).count();
    let length = group.iter().map(shared_with).min().unwrap_or(0);
    let prefix = Term::text(first[..length].to_vec(), Direction::Forward, classes);
    let suffixes = group.into_iter().map(|term| remove_prefix(term, length, classes)).collect();
    Term::sequence(vec![prefix, factor_recursively(suffixes, classes, levels)])
}

/// Removes the first `count` tests from `term`, which must begin with at least that many.
fn remove_prefix(term: Term, count: usize, classes: &Classes) -> Term {
    match term.kind {
        Kind::Text(tests) if tests.len() > count => Term::text(tests[count..].to_vec(), Direction::Forward, classes),
        Kind::Sequence(mut terms) => {
            let rest = remove_prefix(terms.remove(0), count, classes);
            let is_empty = matches!(&rest.kind, Kind::Sequence(inner) if inner.is_empty());
            Term::sequence((!is_empty).then_some(rest).into_iter().chain(terms).collect())
        }
        _ => Term::sequence(Vec::new()),
    }
}
