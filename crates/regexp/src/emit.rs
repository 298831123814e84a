//! Compiles a [`Tree`] to the bytecode of a [`Program`].
//!
//! Each term is emitted with a conservative summary of what must match after it (its [`Follow`]). Where the next code
//! unit of input decides between two alternatives, a test replaces the choice point, so most real patterns rarely use
//! the backtrack stack.

use std::ops::Range;

use crate::Flags;
use crate::ast::{Group, Pattern, UNBOUNDED};
use crate::charset::CharSet;
use crate::first_set::FirstSet;
use crate::prefilter::Prefilter;
use crate::program::{Class, ClassId, Classes, Label, Op, Program, Register, Source, Test, Tests};
use crate::text::{Direction, Encoding};
use crate::tree::{Facts, Kind, Quantifier, Term, Tree};

pub(crate) fn emit(pattern: &Pattern, tree: Tree) -> Program {
    let Tree { root, classes, encoding } = tree;
    let is_unanchored = !pattern.flags.has(Flags::STICKY) && !root.is_anchored(Direction::Backward, &classes);
    let ends_at_edge = is_unanchored && root.is_anchored(Direction::Forward, &classes);
    let prefilter = if is_unanchored { Prefilter::new(&root, &classes, encoding) } else { None };
    let mut emitter = Emitter {
        ops: vec![Op::Backtrack],
        tests: Vec::new(),
        classes,
        addresses: vec![Label::BACKTRACK],
        undo_labels: vec![None; pattern.group_count as usize * 2],
        direction: Direction::Forward,
        decodes_surrogate_pairs: pattern.flags.is_unicode() && encoding == Encoding::Utf16,
        has_back_references: pattern.has_back_references,
        undoes_captures: pattern.has_back_references,
        leading_span_end: None,
    };
    emitter.emit_search(&root, is_unanchored, prefilter.is_some());
    let start_first_set =
        if is_unanchored { FirstSet::ANYTHING } else { root.facts.first_set_with(FirstSet::ANYTHING) };
    emitter.finish(pattern, prefilter, ends_at_edge.then_some(root.facts.max_length), start_first_set)
}

/// A summary of the continuation: what must match after a term.
#[derive(Clone, Copy)]
struct Follow {
    next: FirstSet,
    /// The continuation cannot fail, so nothing will backtrack into the term.
    is_infallible: bool,
}

impl Follow {
    const ACCEPT: Follow = Follow { next: FirstSet::ANYTHING, is_infallible: true };

    /// Returns the continuation that consists of a term with `facts`, followed by `self`.
    fn preceded_by(self, facts: &Facts) -> Follow {
        Follow { next: facts.first_set_with(self.next), is_infallible: self.is_infallible && facts.infallible }
    }
}

struct Emitter {
    ops: Vec<Op>,
    tests: Vec<Test>,
    classes: Classes,
    /// Until `finish`, a label in `ops` is an index into this table.
    addresses: Vec<Label>,
    /// For each register, the label of its `Restore`.
    undo_labels: Vec<Option<Label>>,
    direction: Direction,
    decodes_surrogate_pairs: bool,
    has_back_references: bool,
    /// Whether captures need undo records. A group that every match passes exactly once needs none, since it is written
    /// again before it is read.
    undoes_captures: bool,
    /// The register in which the span at the start of the pattern must record its end.
    leading_span_end: Option<Register>,
}

impl Emitter {
    fn new_label(&mut self) -> Label {
        self.addresses.push(Label::BACKTRACK);
        Label(self.addresses.len() as u32 - 1)
    }

    fn bind_label(&mut self, label: Label) {
        self.addresses[label.index()] = Label(self.ops.len() as u32);
    }

    fn bind_new_label(&mut self) -> Label {
        let label = self.new_label();
        self.bind_label(label);
        label
    }

    fn allocate_register(&mut self) -> Register {
        self.undo_labels.push(None);
        Register(self.undo_labels.len() as u32 - 1)
    }

    fn emit_set_register(&mut self, register: Register, source: Source, undoable: bool) {
        if undoable && self.undo_labels[register.index()].is_none() {
            self.undo_labels[register.index()] = Some(self.new_label());
        }
        let undo = if undoable { self.undo_labels[register.index()] } else { None };
        self.ops.push(Op::Set { register, source, undo });
    }

    fn finish(
        mut self,
        pattern: &Pattern,
        prefilter: Option<Prefilter>,
        max_distance_from_end: Option<u32>,
        start_first_set: FirstSet,
    ) -> Program {
        for index in 0..self.undo_labels.len() {
            if let Some(label) = self.undo_labels[index] {
                self.bind_label(label);
                self.ops.push(Op::Restore(Register(index as u32)));
            }
        }
        let Emitter { mut ops, tests, classes, addresses, undo_labels, decodes_surrogate_pairs, .. } = self;
        ops.iter_mut().filter_map(Op::label_mut).for_each(|label| *label = addresses[label.index()]);
        Program {
            ops,
            tests,
            classes: classes.freeze(),
            prefilter,
            register_count: undo_labels.len(),
            capture_registers: 2..pattern.group_count * 2,
            decodes_surrogate_pairs,
            max_distance_from_end,
            start_first_set,
            tier: Default::default(),
        }
    }

    /// Emits the loop that tries `root` at each start position. The bottom entry of the stack leads to the next
    /// attempt.
    fn emit_search(&mut self, root: &Term, is_unanchored: bool, has_prefilter: bool) {
        let (attempt, failed) = (self.bind_new_label(), self.new_label());
        if has_prefilter {
            self.ops.push(Op::SkipToCandidate);
        }
        self.ops.push(Op::Push { to: failed, offset: 0 });
        if is_unanchored && self.decodes_surrogate_pairs {
            self.ops.push(Op::CheckNotInSurrogatePair);
        }
        // If `/\w+@/` fails at the start of a word, it fails inside the word too: skip all of it.
        let skips =
            is_unanchored && !self.has_back_references && !self.decodes_surrogate_pairs && begins_with_span(root);
        let span_end = skips.then(|| self.allocate_register());
        if let Some(register) = span_end {
            self.emit_set_register(register, Source::Position, false);
        }
        self.leading_span_end = span_end;
        self.emit_capture(Group(0), root, Follow::ACCEPT);
        self.ops.push(Op::Accept);
        self.bind_label(failed);
        self.ops.extend(span_end.map(Op::LoadPosition));
        if is_unanchored {
            self.ops.extend([Op::NextStart, Op::Jump(attempt)]);
        } else {
            self.ops.push(Op::Reject);
        }
    }

    fn emit_term(&mut self, term: &Term, follow: Follow) {
        let direction = self.direction;
        match term.kind {
            Kind::Text(ref tests) => self.emit_text(tests, Label::BACKTRACK),
            Kind::CodePoint(class) => self.ops.push(Op::CodePoint { class, direction }),
            Kind::Peek { class, edge, direction } => {
                self.ops.push(Op::Peek { class, edge, direction, fail: Label::BACKTRACK })
            }
            Kind::WordBoundary { word, expected } => self.ops.push(Op::WordBoundary { word, expected }),
            Kind::BackReference(group, folding) => {
                self.ops.push(Op::BackReference { start: Register::start_of(group), folding, direction });
                self.ops.extend(self.decodes_surrogate_pairs.then_some(Op::CheckNotInSurrogatePair));
            }
            Kind::Sequence(ref terms) => self.emit_sequence(terms, follow),
            Kind::Alternatives(ref terms) => self.with_capture_undo(|this| this.emit_alternatives(terms, follow)),
            Kind::Capture(group, ref body) => self.emit_capture(group, body, follow),
            Kind::Lookaround { direction, expected, ref body } => {
                self.with_capture_undo(|this| this.emit_lookaround(direction, expected, body))
            }
            Kind::Repeat(quantifier, ref body) => {
                self.with_capture_undo(|this| this.emit_repeat(quantifier, body, follow))
            }
        }
    }

    /// Runs `emit` with undo records enabled, for code that a match may pass any number of times.
    fn with_capture_undo(&mut self, emit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.undoes_captures, true);
        emit(self);
        self.undoes_captures = outer;
    }

    fn emit_text(&mut self, tests: &[Test], fail: Label) {
        let run = Tests { start: self.tests.len() as u32, len: tests.len() as u32 };
        self.tests.extend(tests);
        self.ops.push(Op::Text { tests: run, direction: self.direction, fail });
    }

    fn emit_sequence(&mut self, terms: &[Term], mut follow: Follow) {
        let mut follows = Vec::with_capacity(terms.len());
        for term in terms.iter().rev() {
            follows.push(follow);
            follow = follow.preceded_by(&term.facts);
        }
        for (term, follow) in terms.iter().zip(follows.into_iter().rev()) {
            self.emit_term(term, follow);
        }
    }

    fn emit_capture(&mut self, group: Group, body: &Term, follow: Follow) {
        let mut registers = [Register::start_of(group), Register::end_of(group)];
        if self.direction == Direction::Backward {
            registers.reverse();
        }
        let undoable = self.undoes_captures && group != Group(0);
        self.emit_set_register(registers[0], Source::Position, undoable);
        self.emit_term(body, follow);
        self.emit_set_register(registers[1], Source::Position, undoable);
    }

    fn clear_captures(&mut self, groups: &Range<u32>) {
        for register in groups.start * 2..groups.end * 2 {
            self.emit_set_register(Register(register), Source::Unset, true);
        }
    }

    /// Jumps to `other` unless the next input is in `expected`. If it is, and `expected` overlaps `other_first`, pushes
    /// a choice point for `other`.
    fn emit_choice(&mut self, expected: FirstSet, other: Label, other_first: FirstSet) {
        if expected != FirstSet::ANYTHING {
            let class = self.classes.intern(Class::from_first_set(expected));
            self.ops.push(Op::Peek { class, edge: expected.edge, direction: self.direction, fail: other });
        }
        if expected.overlaps(other_first) {
            self.ops.push(Op::Push { to: other, offset: 0 });
        }
    }

    /// Emits `term`, continuing at `other` if it or its continuation fails. `other_first` is the first set of `other`.
    fn emit_attempt(&mut self, term: &Term, follow: Follow, other: Label, other_first: FirstSet) {
        let expected = term.facts.first_set_with(follow.next);
        let terms = if let Kind::Sequence(terms) = &term.kind { terms } else { std::slice::from_ref(term) };
        // Leading text serves as the quick check, and the choice point is pushed only after it has matched.
        if let [Term { kind: Kind::Text(tests), .. }, rest @ ..] = terms {
            self.emit_text(tests, other);
            let cannot_fail = follow.is_infallible && rest.iter().all(|term| term.facts.infallible);
            if !cannot_fail && expected.overlaps(other_first) {
                let length = tests.len() as i32;
                let offset = if self.direction == Direction::Forward { -length } else { length };
                self.ops.push(Op::Push { to: other, offset });
            }
            self.emit_sequence(rest, follow);
        } else if let [Term { kind: Kind::Peek { class, edge, direction }, .. }, rest @ ..] = terms {
            self.ops.push(Op::Peek { class: *class, edge: *edge, direction: *direction, fail: other });
            self.emit_choice(expected, other, other_first);
            self.emit_sequence(rest, follow);
        } else {
            self.emit_choice(expected, other, other_first);
            self.emit_term(term, follow);
        }
    }

    fn emit_alternatives(&mut self, terms: &[Term], follow: Follow) {
        let mut later = vec![FirstSet::NOTHING; terms.len()];
        for index in (1..terms.len()).rev() {
            later[index - 1] = later[index] | terms[index].facts.first_set_with(follow.next);
        }
        let end = self.new_label();
        for (term, later_first) in terms[..terms.len() - 1].iter().zip(later) {
            // Skip an alternative that cannot match, such as one that needs a non-Latin-1 character in Latin-1 input.
            if term.facts.first_set_with(follow.next) == FirstSet::NOTHING {
                continue;
            }
            let next = self.new_label();
            self.emit_attempt(term, follow, next, later_first);
            self.ops.push(Op::Jump(end));
            self.bind_label(next);
        }
        self.emit_term(&terms[terms.len() - 1], follow);
        self.bind_label(end);
    }

    fn emit_lookaround(&mut self, direction: Direction, expected: bool, body: &Term) {
        let outer = std::mem::replace(&mut self.direction, direction);
        // `Cut` drops the body's own undo records, so push ones here that restore its groups.
        self.clear_captures(&body.facts.groups);
        if expected {
            let (height, position) = (self.allocate_register(), self.allocate_register());
            self.emit_set_register(height, Source::StackHeight, false);
            self.emit_set_register(position, Source::Position, false);
            self.emit_term(body, Follow::ACCEPT);
            self.ops.extend([Op::Cut(height), Op::LoadPosition(position)]);
        } else {
            let no_match = self.new_label();
            let height = (!matches!(body.kind, Kind::Text(_))).then(|| self.allocate_register());
            if let Some(height) = height {
                self.emit_set_register(height, Source::StackHeight, false);
            }
            self.emit_attempt(body, Follow::ACCEPT, no_match, FirstSet::ANYTHING);
            self.ops.extend(height.map(Op::Cut));
            self.ops.push(Op::Backtrack);
            self.bind_label(no_match);
        }
        self.direction = outer;
    }

    fn emit_repeat(&mut self, quantifier: Quantifier, body: &Term, follow: Follow) {
        let Quantifier { min, max, greedy } = quantifier;
        if self.direction == Direction::Forward && max > 1 {
            match (body.single_test(), &body.kind) {
                (Some(test), _) if greedy || min == max => return self.emit_greedy_span(quantifier, test, follow),
                (Some(test), _) if max == UNBOUNDED => return self.emit_lazy_span(min, test, follow),
                (_, &Kind::CodePoint(class)) if greedy && min <= 1 && max == UNBOUNDED => {
                    return self.emit_code_point_span(min, class, follow);
                }
                _ => {}
            }
        }
        let may_be_empty = body.facts.min_length == 0;
        // After an iteration comes another one, or the rest of the pattern.
        let again = if max == 1 { FirstSet::NOTHING } else { body.facts.first_set };
        let inner =
            Follow { next: again | follow.next, is_infallible: follow.is_infallible && !may_be_empty && min <= 1 };
        let iteration = Iteration { body, greedy, follow: inner, exit: self.new_label(), exit_first: follow.next };
        if quantifier.should_unroll(&body.facts) {
            for count in 0..max {
                let clears = count > 0;
                if count < min {
                    self.emit_required_iteration(&iteration, clears)
                } else {
                    self.emit_optional_iteration(&iteration, clears)
                }
            }
        } else if min == 0 && max == UNBOUNDED {
            let head = self.bind_new_label();
            self.emit_optional_iteration(&iteration, true);
            self.ops.push(Op::Loop(head));
        } else if min == 1 && max == UNBOUNDED && !may_be_empty {
            let head = self.bind_new_label();
            self.emit_required_iteration(&iteration, true);
            self.emit_iteration_choice(&iteration);
            self.ops.push(Op::Loop(head));
        } else {
            self.emit_counted_loop(min, max, &iteration);
        }
        self.bind_label(iteration.exit);
    }

    fn needs_clearing(&self, body: &Term) -> bool {
        body.facts.has_optional_groups || self.has_back_references
    }

    fn emit_required_iteration(&mut self, iteration: &Iteration<'_>, clears: bool) {
        if clears && self.needs_clearing(iteration.body) {
            self.clear_captures(&iteration.body.facts.groups);
        }
        self.emit_term(iteration.body, iteration.follow);
    }

    fn emit_optional_iteration(&mut self, iteration: &Iteration<'_>, clears: bool) {
        let facts = &iteration.body.facts;
        let clears = clears && !facts.groups.is_empty() && self.needs_clearing(iteration.body);
        if iteration.greedy && facts.min_length > 0 && !clears {
            return self.emit_attempt(iteration.body, iteration.follow, iteration.exit, iteration.exit_first);
        }
        self.emit_iteration_choice(iteration);
        let start = self.save_position_for_empty_check(iteration.body);
        self.emit_required_iteration(iteration, clears);
        self.ops.extend(start.map(Op::CheckProgress));
    }

    /// If `body` can match the empty string, saves the position for the empty check: such an optional iteration fails.
    fn save_position_for_empty_check(&mut self, body: &Term) -> Option<Register> {
        let start = (body.facts.min_length == 0).then(|| self.allocate_register())?;
        self.emit_set_register(start, Source::Position, true);
        Some(start)
    }

    /// Emits the choice before an optional iteration. Falls through to enter it.
    fn emit_iteration_choice(&mut self, iteration: &Iteration<'_>) {
        let body_first = iteration.body.facts.first_set;
        if iteration.greedy {
            self.emit_choice(body_first, iteration.exit, iteration.exit_first);
        } else {
            let enter = self.new_label();
            self.emit_choice(iteration.exit_first, enter, body_first);
            self.ops.push(Op::Jump(iteration.exit));
            self.bind_label(enter);
        }
    }

    fn emit_counted_loop(&mut self, min: u32, max: u32, iteration: &Iteration<'_>) {
        let count = self.allocate_register();
        let (choice, enter, progressed) = (self.new_label(), self.new_label(), self.new_label());
        self.emit_set_register(count, Source::Zero, true);
        let head = self.bind_new_label();
        self.ops.push(Op::JumpIfBelow { register: count, limit: min, to: enter });
        if max != UNBOUNDED {
            self.ops.extend([Op::JumpIfBelow { register: count, limit: max, to: choice }, Op::Jump(iteration.exit)]);
        }
        self.bind_label(choice);
        self.emit_iteration_choice(iteration);
        self.bind_label(enter);
        let start = self.save_position_for_empty_check(iteration.body);
        self.emit_required_iteration(iteration, true);
        if let Some(start) = start {
            self.ops
                .extend([Op::JumpIfBelow { register: count, limit: min, to: progressed }, Op::CheckProgress(start)]);
        }
        self.bind_label(progressed);
        self.emit_set_register(count, Source::Increment, true);
        self.ops.push(Op::Loop(head));
    }

    fn intern_test_class(&mut self, test: Test) -> ClassId {
        match test {
            Test::Class(class) => class,
            Test::Unit { unit, ignored } => {
                let units = [unit, unit & !ignored].map(|unit| (unit.into(), unit.into()));
                self.classes.intern(Class::new(&CharSet::from_ranges(units)))
            }
        }
    }

    fn emit_greedy_span(&mut self, Quantifier { min, max, .. }: Quantifier, test: Test, follow: Follow) {
        let class = self.intern_test_class(test);
        let backtracks = min != max && self.may_backtrack_into(class, follow);
        if backtracks {
            self.ops.push(Op::Push { to: Label::BACKTRACK, offset: min as i32 });
        }
        self.ops.push(Op::Span { class, min, max });
        if let Some(register) = self.leading_span_end.take() {
            self.emit_set_register(register, Source::Position, false);
        }
        if backtracks {
            self.emit_backtrack_span(follow);
        }
    }

    fn emit_code_point_span(&mut self, min: u32, class: ClassId, follow: Follow) {
        self.ops.extend((min == 1).then_some(Op::CodePoint { class, direction: Direction::Forward }));
        let backtracks = self.may_backtrack_into(class, follow);
        self.ops.extend(backtracks.then_some(Op::Push { to: Label::BACKTRACK, offset: 0 }));
        self.ops.push(Op::SpanCodePoints { class });
        if backtracks {
            self.emit_backtrack_span(follow);
            self.ops.push(Op::CheckNotInSurrogatePair);
        }
    }

    /// Whether a shorter span could let the match succeed. In `/\d+,/` it would leave a digit where the comma must be.
    fn may_backtrack_into(&self, class: ClassId, follow: Follow) -> bool {
        !follow.is_infallible && self.classes[class].first_set().overlaps(follow.next)
    }

    fn emit_backtrack_span(&mut self, follow: Follow) {
        let class = self.classes.intern(Class::from_first_set(follow.next));
        self.ops.push(Op::BacktrackSpan { class, edge: follow.next.edge });
    }

    /// For `/.*?>/`, skips in one span all code units that cannot be `>`, and pushes a choice point only where it
    /// stops.
    fn emit_lazy_span(&mut self, min: u32, test: Test, follow: Follow) {
        let class = self.intern_test_class(test);
        self.ops.extend((min > 0).then_some(Op::Span { class, min, max: min }));
        let skipped = self.classes.intern(self.classes[class].without(&Class::from_first_set(follow.next)));
        let (head, exit) = (self.bind_new_label(), self.new_label());
        self.ops.push(Op::Span { class: skipped, min: 0, max: UNBOUNDED });
        if self.may_backtrack_into(class, follow) {
            let longer = self.new_label();
            self.ops.extend([Op::Push { to: longer, offset: 0 }, Op::Jump(exit)]);
            self.bind_label(longer);
            self.emit_text(&[test], Label::BACKTRACK);
            self.ops.push(Op::Jump(head));
        }
        self.bind_label(exit);
    }
}

/// The parameters that all iterations of a loop share.
struct Iteration<'a> {
    body: &'a Term,
    greedy: bool,
    follow: Follow,
    exit: Label,
    exit_first: FirstSet,
}

fn begins_with_span(term: &Term) -> bool {
    match &term.kind {
        Kind::Sequence(terms) => terms.first().is_some_and(begins_with_span),
        Kind::Capture(_, body) => begins_with_span(body),
        Kind::Repeat(quantifier, body) => {
            quantifier.greedy && quantifier.max == UNBOUNDED && body.single_test().is_some()
        }
        _ => false,
    }
}
