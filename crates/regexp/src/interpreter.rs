//! The bytecode interpreter: runs a [`Program`] on the input, and leaves the captures in the registers of the
//! [`Scratch`].

use crate::MatchError;
use crate::case::Folding;
use crate::program::{Class, Label, Op, Program, Source, Test};
use crate::scratch::{Scratch, StackEntry, UNSET};
use crate::text::{self, Direction, Unit};

/// The fuel between two interrupt polls. Each backtrack, loop iteration and scanned code unit consumes one.
pub(crate) const POLL_INTERVAL: isize = 1 << 16;

#[inline(never)]
pub(crate) fn run<U: Unit>(
    program: &Program,
    input: &[U],
    mut position: usize,
    scratch: &mut Scratch,
    poll: &mut dyn FnMut() -> bool,
) -> Result<bool, MatchError> {
    let Program { ops, classes, .. } = program;
    let mut next = Label::ENTRY.index();
    let mut height = 0;
    let mut fuel = POLL_INTERVAL;
    scratch.registers[program.capture_registers.start as usize..program.capture_registers.end as usize].fill(UNSET);

    macro_rules! push {
        ($position:expr, $label:expr) => {{
            let entry = StackEntry { position: $position as u32, label: $label };
            if height == scratch.stack.len() {
                scratch.grow_stack()?;
            }
            scratch.stack[height] = entry;
            height += 1;
        }};
    }
    macro_rules! consume_fuel {
        () => {{
            fuel -= 1;
            if fuel < 0 {
                fuel = POLL_INTERVAL;
                if !poll() {
                    return Err(MatchError::Interrupted);
                }
            }
        }};
    }
    macro_rules! backtrack {
        () => {{
            consume_fuel!();
            height -= 1;
            let entry = scratch.stack[height];
            (position, next) = (entry.position as usize, entry.label.index());
            continue;
        }};
    }
    macro_rules! fail {
        ($label:expr) => {{
            if $label == Label::BACKTRACK {
                backtrack!();
            }
            next = $label.index();
            continue;
        }};
    }
    let peek = |class: &Class, edge: bool, position: usize, direction: Direction| {
        text::unit_at(input, position, direction).map_or(edge, |unit| class.contains(unit))
    };

    loop {
        let op = &ops[next];
        next += 1;
        match *op {
            Op::Text { tests, direction, fail } => {
                let tests = &program.tests[tests.range()];
                let forward = direction == Direction::Forward;
                let start = if forward { Some(position) } else { position.checked_sub(tests.len()) };
                let Some(units) = start.and_then(|start| input.get(start..start + tests.len())) else { fail!(fail) };
                fuel -= tests.len() as isize;
                let passes = |(&test, &actual): (&Test, &U)| match test {
                    Test::Unit { unit, ignored } => actual.into() | u32::from(ignored) == unit.into(),
                    Test::Class(class) => classes[class].contains(actual.into()),
                };
                if !tests.iter().zip(units).all(passes) {
                    fail!(fail);
                }
                position = if forward { position + tests.len() } else { position - tests.len() };
            }
            Op::CodePoint { class, direction } => match match_code_point(&classes[class], input, position, direction) {
                Some(after) => position = after,
                None => backtrack!(),
            },
            Op::Peek { class, edge, direction, fail } => {
                if !peek(&classes[class], edge, position, direction) {
                    fail!(fail);
                }
            }
            Op::WordBoundary { word, expected } => {
                let is_word = |side| peek(&classes[word], false, position, side);
                if (is_word(Direction::Backward) != is_word(Direction::Forward)) != expected {
                    backtrack!();
                }
            }
            Op::CheckNotInSurrogatePair => {
                if text::splits_pair(input, position) {
                    backtrack!();
                }
            }
            Op::BackReference { start, folding, direction } => {
                let group = [scratch.registers[start.index()], scratch.registers[start.index() + 1]];
                match match_back_reference(input, position, group, folding, direction, &mut fuel) {
                    Some(after) => position = after,
                    None => backtrack!(),
                }
            }
            Op::Span { class, min, max } => {
                let (class, rest) = (&classes[class], &input[position..]);
                let rest = &rest[..rest.len().min(max as usize)];
                let length = rest.iter().position(|&unit| !class.contains(unit.into())).unwrap_or(rest.len());
                fuel -= length as isize;
                if length < min as usize {
                    backtrack!();
                }
                position += length;
            }
            Op::SpanCodePoints { class } => {
                while let Some(after) = match_code_point(&classes[class], input, position, Direction::Forward) {
                    position = after;
                    fuel -= 1;
                }
            }
            Op::BacktrackSpan { class, edge } => {
                let (class, min_position) = (&classes[class], scratch.stack[height - 1].position as usize);
                while position > min_position && !peek(class, edge, position, Direction::Forward) {
                    position -= 1;
                }
                if position > min_position {
                    push!(position - 1, Label(next as u32 - 1));
                } else {
                    height -= 1;
                }
            }
            Op::SkipToCandidate => {
                match program.prefilter.as_ref().and_then(|prefilter| prefilter.find(input, position)) {
                    Some(start) => position = start,
                    None => return Ok(false),
                }
            }
            Op::NextStart if position == input.len() => return Ok(false),
            Op::NextStart => position += 1,
            Op::Push { to, offset } => push!((position as u32).wrapping_add_signed(offset), to),
            Op::Jump(to) => next = to.index(),
            Op::Loop(to) => {
                consume_fuel!();
                next = to.index();
            }
            Op::Backtrack => backtrack!(),
            Op::Set { register, source, undo } => {
                let old = scratch.registers[register.index()];
                scratch.registers[register.index()] = match source {
                    Source::Position => position as u32,
                    Source::Unset => UNSET,
                    Source::Zero => 0,
                    Source::Increment => old + 1,
                    Source::StackHeight => height as u32,
                };
                if let Some(restore) = undo {
                    push!(old, restore);
                }
            }
            Op::Restore(register) => {
                scratch.registers[register.index()] = position as u32;
                backtrack!();
            }
            Op::LoadPosition(register) => position = scratch.registers[register.index()] as usize,
            Op::Cut(register) => height = scratch.registers[register.index()] as usize,
            Op::JumpIfBelow { register, limit, to } => {
                if scratch.registers[register.index()] < limit {
                    next = to.index();
                }
            }
            Op::CheckProgress(register) => {
                if scratch.registers[register.index()] as usize == position {
                    backtrack!();
                }
            }
            Op::Accept => return Ok(true),
            Op::Reject => return Ok(false),
        }
    }
}

/// Returns the position past the next code point, if that is in `class`.
#[inline]
fn match_code_point<U: Unit>(class: &Class, input: &[U], position: usize, direction: Direction) -> Option<usize> {
    text::code_point_at(input, position, direction).filter(|&(c, _)| class.contains(c)).map(|(_, after)| after)
}

/// Matches the captured text `input[start..end]` at `position`, and returns the position past it.
pub(crate) fn match_back_reference<U: Unit>(
    input: &[U],
    position: usize,
    [start, end]: [u32; 2],
    folding: Option<Folding>,
    direction: Direction,
    fuel: &mut isize,
) -> Option<usize> {
    if start == UNSET || end == UNSET {
        return Some(position);
    }
    let group = &input[start as usize..end as usize];
    *fuel -= group.len() as isize;
    let after =
        if direction == Direction::Forward { position + group.len() } else { position.checked_sub(group.len())? };
    let copy = input.get(position.min(after)..position.max(after))?;
    let Some(folding) = folding else { return (group == copy).then_some(after) };
    // No two cases of a character differ in their number of code units.
    let mut index = 0;
    while let Some((a, next)) = text::code_point_at(group, index, Direction::Forward) {
        let (b, copy_next) = text::code_point_at(copy, index, Direction::Forward)?;
        if next != copy_next || a != b && folding.canonicalize(a) != folding.canonicalize(b) {
            return None;
        }
        index = next;
    }
    Some(after)
}
