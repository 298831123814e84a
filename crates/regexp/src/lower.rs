//! Lowers the syntax tree to a [`Tree`]: applies the flags, evaluates sets, and restricts them to the input's encoding.

use std::collections::BTreeSet;

use crate::ast::{Group, Node, Pattern, Set};
use crate::case::Folding;
use crate::charset::{CharSet, MAX_CODE_POINT};
use crate::program::{Class, ClassId, Classes, Test};
use crate::property::{self, Property};
use crate::text::{self, Direction, Encoding};
use crate::tree::{Quantifier, Term, Tree};
use crate::{Flags, MatchError};

/// A few characters can denote a huge set, so the work of compiling has its own limit. The unit is one character range;
/// a term costs `TERM_COST`, in proportion to its memory.
const BUDGET: usize = 1 << 23;
const TERM_COST: usize = 16;
const WORK_PER_POLL: usize = 1 << 10;

type Lowered<T> = Result<T, MatchError>;

/// No later pass uses more native stack than this one, which calls `poll` at each level of nesting.
pub(crate) fn lower(pattern: &Pattern, encoding: Encoding, poll: &mut dyn FnMut() -> bool) -> Lowered<Tree> {
    let (flags, direction, classes) = (pattern.flags, Direction::Forward, Classes::default());
    let mut lowering = Lowering { pattern, encoding, flags, direction, classes, budget: BUDGET, poll };
    let root = lowering.lower_node(&pattern.root)?;
    Ok(Tree { root, classes: lowering.classes, encoding })
}

struct Lowering<'a> {
    pattern: &'a Pattern,
    encoding: Encoding,
    flags: Flags,
    direction: Direction,
    classes: Classes,
    budget: usize,
    poll: &'a mut dyn FnMut() -> bool,
}

/// The value of a class. Strings of one character count as characters.
#[derive(Default)]
struct Members {
    chars: CharSet,
    strings: BTreeSet<Vec<u32>>,
}

impl From<CharSet> for Members {
    fn from(chars: CharSet) -> Members {
        Members { chars, strings: BTreeSet::new() }
    }
}

/// The terms of a sequence in source order, with neighbouring single-unit tests joined into texts.
#[derive(Default)]
struct SequenceBuilder {
    terms: Vec<Term>,
    pending: Vec<Test>,
}

impl Lowering<'_> {
    fn consume_budget(&mut self, cost: usize) -> Lowered<()> {
        let before = self.budget;
        self.budget = before.checked_sub(cost).ok_or(MatchError::TooLarge)?;
        if before / WORK_PER_POLL != self.budget / WORK_PER_POLL { self.poll_interrupt() } else { Ok(()) }
    }

    fn poll_interrupt(&mut self) -> Lowered<()> {
        if (self.poll)() { Ok(()) } else { Err(MatchError::Interrupted) }
    }

    fn lower_node(&mut self, node: &Node) -> Lowered<Term> {
        let mut sequence = SequenceBuilder::default();
        self.append(node, &mut sequence)?;
        Ok(self.finish_sequence(sequence))
    }

    fn finish_sequence(&self, mut sequence: SequenceBuilder) -> Term {
        if sequence.terms.is_empty() && !sequence.pending.is_empty() {
            return Term::text(sequence.pending, self.direction, &self.classes);
        }
        self.flush_pending_tests(&mut sequence);
        if self.direction == Direction::Backward {
            sequence.terms.reverse();
        }
        Term::sequence(sequence.terms)
    }

    fn flush_pending_tests(&self, sequence: &mut SequenceBuilder) {
        if !sequence.pending.is_empty() {
            sequence.terms.push(Term::text(std::mem::take(&mut sequence.pending), self.direction, &self.classes));
        }
    }

    fn push_term(&mut self, term: Term, sequence: &mut SequenceBuilder) -> Lowered<()> {
        self.flush_pending_tests(sequence);
        sequence.terms.push(term);
        self.consume_budget(TERM_COST)
    }

    fn append(&mut self, node: &Node, sequence: &mut SequenceBuilder) -> Lowered<()> {
        match node {
            Node::Sequence(nodes) => nodes.iter().try_for_each(|node| self.append(node, sequence)),
            Node::Modified { add, remove, body } => {
                let outer = self.flags;
                self.flags = (outer | *add).without(*remove);
                self.append(body, sequence)?;
                self.flags = outer;
                Ok(())
            }
            Node::Alternatives(_) | Node::Capture(..) | Node::Lookaround { .. } | Node::Repeat { .. } => {
                let term = self.lower_compound(node)?;
                self.push_term(term, sequence)
            }
            _ => self.append_leaf(node, sequence),
        }
    }

    fn lower_compound(&mut self, node: &Node) -> Lowered<Term> {
        self.poll_interrupt()?;
        let term = match *node {
            Node::Alternatives(ref nodes) => return self.lower_alternatives(nodes),
            Node::Capture(group, ref body) => return Ok(Term::capture(group, self.lower_node(body)?)),
            Node::Lookaround { direction, expected, ref body } => self.lower_lookaround(direction, expected, body)?,
            Node::Repeat { min, max, greedy, ref body } => {
                Term::repeat(Quantifier { min, max, greedy }, self.lower_node(body)?)
            }
            _ => return self.lower_node(node),
        };
        // A lookaround or a loop has instructions that clear the groups inside it.
        self.consume_budget(term.facts.groups.len() * 4)?;
        Ok(term)
    }

    /// Separate from `append`, so that its locals take no stack during the recursion.
    #[inline(never)]
    fn append_leaf(&mut self, node: &Node, sequence: &mut SequenceBuilder) -> Lowered<()> {
        let folding = Folding::from_flags(self.flags);
        let term = match node {
            Node::Char(c) => return self.append_char(*c, sequence),
            Node::Dot => {
                let excluded =
                    if self.flags.has(Flags::DOT_ALL) { CharSet::default() } else { property::line_terminators() };
                return self.append_chars(excluded.complement(), sequence);
            }
            Node::Set(set) => {
                let members = self.evaluate_set(set)?;
                if members.strings.is_empty() {
                    return self.append_chars(members.chars, sequence);
                }
                self.lower_strings(members)?
            }
            Node::LineStart => self.lower_line_assertion(Direction::Backward),
            Node::LineEnd => self.lower_line_assertion(Direction::Forward),
            Node::WordBoundary { expected } => {
                Term::word_boundary(self.intern_class(self.close_over_case(Property::Word.members())), *expected)
            }
            Node::BackReference(group) => Term::back_reference(*group, folding),
            // At most one group of the name has matched, and the others match the empty string.
            Node::NamedReference(name) => {
                self.consume_budget(self.pattern.names.len())?;
                for &group in
                    self.pattern.names.iter().filter(|named| named.name == *name).flat_map(|named| &named.groups)
                {
                    self.push_term(Term::back_reference(Group(group as u32), folding), sequence)?;
                }
                return Ok(());
            }
            _ => return self.append(node, sequence),
        };
        self.push_term(term, sequence)
    }

    fn lower_line_assertion(&mut self, side: Direction) -> Term {
        let class = if self.flags.has(Flags::MULTILINE) { property::line_terminators() } else { CharSet::default() };
        Term::peek(self.intern_class(class), true, side, side == self.direction, &self.classes)
    }

    fn lower_alternatives(&mut self, nodes: &[Node]) -> Lowered<Term> {
        let mut terms: Vec<Term> = Vec::with_capacity(nodes.len());
        for node in nodes {
            self.consume_budget(TERM_COST)?;
            let mut term = self.lower_node(node)?;
            // `a|b` is `[ab]`, which needs no choice point.
            if let Some((a, b)) = terms.last().and_then(Term::single_test).zip(term.single_test()) {
                let both = self.get_test_members(a).union(&self.get_test_members(b));
                self.consume_budget(both.ranges().len())?;
                term = Term::text(vec![self.create_test(both)], self.direction, &self.classes);
                terms.pop();
            }
            terms.push(term);
        }
        Ok(match self.direction {
            Direction::Forward => crate::factor::factor_alternatives(terms, &self.classes),
            Direction::Backward => Term::alternatives(terms),
        })
    }

    fn lower_lookaround(&mut self, direction: Direction, expected: bool, body: &Node) -> Lowered<Term> {
        let outer = std::mem::replace(&mut self.direction, direction);
        let body = self.lower_node(body)?;
        self.direction = outer;
        let Some(test) = body.single_test() else {
            return Ok(Term::lookaround(direction, direction == outer, expected, body));
        };
        let members = self.get_test_members(test);
        let class = self.intern_class(if expected { members } else { members.complement() });
        Ok(Term::peek(class, !expected, direction, direction == outer, &self.classes))
    }

    fn get_test_members(&self, test: Test) -> CharSet {
        let single = |unit: u32| (unit, unit);
        match test {
            Test::Unit { unit, ignored } => CharSet::from_ranges([unit, unit & !ignored].map(u32::from).map(single)),
            Test::Class(class) => {
                let Class { low, high } = &self.classes[class];
                CharSet::from_ranges(low.iter().map(u32::from).map(single).chain(high.ranges().iter().copied()))
            }
        }
    }

    /// The greatest character that the input can hold.
    fn max_char(&self) -> u32 {
        match self.encoding {
            Encoding::Latin1 => 0xFF,
            Encoding::Utf16 if self.flags.is_unicode() => MAX_CODE_POINT,
            Encoding::Utf16 => 0xFFFF,
        }
    }

    fn intern_class(&mut self, set: CharSet) -> ClassId {
        self.classes.intern(Class::new(&set.truncated(self.max_char())))
    }

    fn close_over_case(&self, set: CharSet) -> CharSet {
        match Folding::from_flags(self.flags) {
            Some(folding) => folding.close_over_case(set),
            None => set,
        }
    }

    fn append_char(&mut self, c: u32, sequence: &mut SequenceBuilder) -> Lowered<()> {
        let folding = Folding::from_flags(self.flags);
        if c < 0x80 && folding != Some(Folding::Unicode) {
            let ignored = if folding.is_some() && (c as u8).is_ascii_alphabetic() { 0x20 } else { 0 };
            sequence.pending.push(Test::Unit { unit: c as u16 | ignored, ignored });
            return Ok(());
        }
        self.append_chars(self.close_over_case(CharSet::range(c, c)), sequence)
    }

    fn append_chars(&mut self, set: CharSet, sequence: &mut SequenceBuilder) -> Lowered<()> {
        let set = set.truncated(self.max_char());
        match *set.ranges() {
            [(first, last)] if first == last && first > 0xFFFF => {
                sequence.pending.extend(text::encode(first).map(|unit| Test::Unit { unit, ignored: 0 }));
            }
            _ if self.flags.is_unicode() && (set.overlaps(0xD800, 0xDFFF) || set.overlaps(0x10000, MAX_CODE_POINT)) => {
                let term = Term::code_point(self.intern_class(set), &self.classes);
                self.push_term(term, sequence)?;
            }
            _ => sequence.pending.push(self.create_test(set)),
        }
        Ok(())
    }

    fn create_test(&mut self, units: CharSet) -> Test {
        let pair = match *units.ranges() {
            [(a, b)] if b - a <= 1 => Some((a, b)),
            [(a, a_last), (b, b_last)] if a == a_last && b == b_last => Some((a, b)),
            _ => None,
        };
        match pair {
            Some((a, b)) if (a ^ b).count_ones() <= 1 => Test::Unit { unit: b as u16, ignored: (a ^ b) as u16 },
            _ => Test::Class(self.intern_class(units)),
        }
    }

    /// Lowers a class that contains strings to a disjunction that tries the longest first.
    fn lower_strings(&mut self, members: Members) -> Lowered<Term> {
        let mut strings: Vec<_> = members.strings.into_iter().collect();
        strings.sort_by_key(|string| std::cmp::Reverse(string.len()));
        let empty = strings.pop_if(|string| string.is_empty());
        let mut terms = Vec::new();
        for string in strings {
            let mut sequence = SequenceBuilder::default();
            string.into_iter().try_for_each(|c| self.append_char(c, &mut sequence))?;
            terms.push(self.finish_sequence(sequence));
        }
        let mut sequence = SequenceBuilder::default();
        self.append_chars(members.chars, &mut sequence)?;
        terms.push(self.finish_sequence(sequence));
        terms.extend(empty.map(|_| Term::sequence(Vec::new())));
        Ok(Term::alternatives(terms))
    }

    /// The result is closed under case if case is ignored, and its strings are canonical.
    fn evaluate_set(&mut self, set: &Set) -> Lowered<Members> {
        let members: Members = match set {
            Set::Range(first, last) => self.close_over_case(CharSet::range(*first, *last)).into(),
            Set::Escape { property, negated } => self.evaluate_escape(*property, *negated)?.into(),
            Set::StringProperty(property) => self.evaluate_strings(property.members()),
            Set::Strings(strings) => self.evaluate_strings(strings.clone()),
            Set::Complement(inner) => self.evaluate_set(inner)?.chars.complement().into(),
            Set::Union(operands) => {
                let (mut written, mut evaluated, mut strings) = (Vec::new(), Vec::new(), BTreeSet::new());
                for operand in operands {
                    if let Set::Range(first, last) = *operand {
                        written.push((first, last));
                    } else {
                        let members = self.evaluate_set(operand)?;
                        evaluated.extend(members.chars.ranges());
                        strings.extend(members.strings);
                    }
                }
                evaluated.extend(self.close_over_case(CharSet::from_ranges(written)).ranges());
                Members { chars: CharSet::from_ranges(evaluated), strings }
            }
            Set::Intersection(operands) | Set::Difference(operands) => {
                let keep = matches!(set, Set::Intersection(_));
                let mut result = self.evaluate_set(&operands[0])?;
                for operand in &operands[1..] {
                    let Members { chars, strings } = self.evaluate_set(operand)?;
                    self.consume_budget(result.chars.ranges().len() + result.strings.len())?;
                    result.chars =
                        if keep { result.chars.intersection(&chars) } else { result.chars.difference(&chars) };
                    result.strings.retain(|string| strings.contains(string) == keep);
                }
                result
            }
        };
        self.consume_budget(members.chars.ranges().len() + members.strings.len() * TERM_COST)?;
        Ok(members)
    }

    fn evaluate_escape(&mut self, property: Property, negated: bool) -> Lowered<CharSet> {
        let members = property.members();
        let is_unicode_property = !matches!(property, Property::Digit | Property::Space | Property::Word);
        if is_unicode_property {
            // Computing even a small property iterates over all of Unicode.
            self.consume_budget(2000)?;
        }
        Ok(match negated {
            false => self.close_over_case(members),
            // `/\P{Lu}/iu` matches "A", as "a" is in the set. With `v` it matches neither.
            true if is_unicode_property && self.flags.has(Flags::UNICODE) => self.close_over_case(members.complement()),
            true => self.close_over_case(members).complement(),
        })
    }

    fn evaluate_strings(&self, strings: Vec<Vec<u32>>) -> Members {
        let (singles, mut strings): (Vec<_>, Vec<_>) = strings.into_iter().partition(|string| string.len() == 1);
        if let Some(folding) = Folding::from_flags(self.flags) {
            strings.iter_mut().flatten().for_each(|c| *c = folding.canonicalize(*c));
        }
        let chars = self.close_over_case(CharSet::from_ranges(singles.iter().map(|single| (single[0], single[0]))));
        Members { chars, strings: strings.into_iter().collect() }
    }
}
