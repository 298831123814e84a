//! Translates a [`Program`], one instruction at a time, to a C function of type [`bytecode::EntryPoint`].
//!
//! The function saves and restores the callee-saved registers that it uses, and keeps the address of its
//! [`MatchState`] in the pinned register. Its backtrack stack entries hold an index into one jump table instead of a
//! bytecode label.
//!
//! Every memory access is in bounds: the code checks the position before each read of the input and `stack_end` before
//! each push, the bytecode uses only registers below `register_count`, and the bottom entry of the backtrack stack
//! leads to an exit, so the stack never underflows.

use std::mem::offset_of;

use propfan_codegen::CompiledCode;
use propfan_codegen::assembler::{Assembler, Label, Memory, Operand, Register, Test};
use propfan_codegen::machine::{IntOp, MemType, Repr};
use propfan_regexp::native::{
    self as bytecode, Bitmap, ClassId, Direction, Encoding, ExitStatus, FAILED, FirstSet, Helpers, MAX_CODE_POINT,
    MatchState, Op, Prefilter, Program, Source, StackEntry, UNBOUNDED, UNSET,
};
use rustc_hash::FxHashMap;

use super::classes::{ClassTests, branch_on_range};
use super::registers::{
    CHAR, FUEL, INPUT, LENGTH, LIMIT, POSITION, REGISTERS, SAVED_REGISTERS, START, TABLES, TEMPORARY, TOP,
};
use super::top_entry::{TopEntry, analyze_top_entries};

/// A class that has at least this many of the 256 lowest code units, such as `[^"]`, tends to match long runs.
const MIN_LONG_SPAN_MEMBERS: usize = 252;

/// Text of up to this many code units consumes no fuel.
const MAX_UNMETERED_TEXT: i32 = 32;

const ENTRY_SIZE: i32 = size_of::<StackEntry>() as i32;
const ENTRY_POSITION: i32 = offset_of!(StackEntry, position) as i32;
const ENTRY_LABEL: i32 = offset_of!(StackEntry, label) as i32;

macro_rules! state_field {
    ($field:ident) => {
        Memory::at(Register::PINNED, offset_of!(MatchState, $field) as i32)
    };
}

pub(super) fn translate(program: &Program, encoding: Encoding, helpers: Helpers) -> (CompiledCode, Vec<[u8; 256]>) {
    let mut asm = Assembler::new();
    let mut translator = Translator {
        labels: program.ops.iter().map(|_| asm.label()).collect(),
        exits: std::array::from_fn(|_| asm.label()),
        asm,
        program,
        encoding,
        helpers,
        class_tests: ClassTests::default(),
        top_entries: analyze_top_entries(&program.ops),
        current: bytecode::Label::ENTRY,
        jump_table: Vec::new(),
        table_indices: FxHashMap::default(),
        direct_pops: FxHashMap::default(),
        polls: Vec::new(),
    };
    translator.emit_body();
    translator.finish()
}

struct Translator<'a> {
    asm: Assembler,
    program: &'a Program,
    encoding: Encoding,
    helpers: Helpers,
    class_tests: ClassTests<'a>,
    /// The machine code label of each instruction.
    labels: Vec<Label>,
    /// The epilogue for each [`ExitStatus`].
    exits: [Label; 4],
    top_entries: Vec<TopEntry>,
    current: bytecode::Label,
    jump_table: Vec<Label>,
    table_indices: FxHashMap<bytecode::Label, u32>,
    /// The stub that pops an entry and jumps to its statically known label.
    direct_pops: FxHashMap<bytecode::Label, Label>,
    /// For each fuel check, the label of its slow path and the label at which it resumes.
    polls: Vec<(Label, Label)>,
}

/// Pairs each of [`SAVED_REGISTERS`] with its slot in the frame.
fn save_slots() -> impl Iterator<Item = (Register, Memory)> {
    let slots = (1..).map(|index| Memory::at(Register::FRAME_POINTER, -index * size_of::<u64>() as i32));
    SAVED_REGISTERS.into_iter().zip(slots)
}

fn register_slot(register: bytecode::Register) -> Memory {
    Memory::at(REGISTERS, register.0 as i32 * size_of::<u32>() as i32)
}

impl Translator<'_> {
    fn emit_body(&mut self) {
        self.asm.enter_frame((SAVED_REGISTERS.len() * size_of::<u64>()) as u32);
        for (register, slot) in save_slots() {
            self.asm.store(MemType::I64, slot, register);
        }
        self.asm.mov(Register::PINNED, Register::ARGUMENTS[0]);
        self.asm.mov(POSITION, Register::ARGUMENTS[1]);
        self.asm.mov(INPUT, state_field!(input));
        self.asm.mov(LENGTH, state_field!(length));
        self.asm.mov(TOP, state_field!(stack));
        self.reload_registers();
        for start in self.program.capture_registers.clone().step_by(2) {
            self.asm.store(MemType::I64, register_slot(bytecode::Register(start)), i64::from(UNSET as i32));
        }
        for (index, &op) in self.program.ops.iter().enumerate().skip(bytecode::Label::ENTRY.index()) {
            self.current = bytecode::Label(index as u32);
            self.asm.bind(self.labels[index]);
            if self.top_entries[index] != TopEntry::Unreached {
                self.emit_instruction(op);
            }
        }
    }

    fn finish(mut self) -> (CompiledCode, Vec<[u8; 256]>) {
        for (target, label) in std::mem::take(&mut self.direct_pops) {
            self.asm.bind(label);
            self.emit_pop();
            self.asm.jump(self.labels[target.index()]);
        }
        self.asm.bind(self.labels[bytecode::Label::BACKTRACK.index()]);
        self.consume_fuel();
        self.emit_pop();
        self.asm.load(MemType::I32, CHAR, (TOP, ENTRY_LABEL));
        self.asm.jump_table(CHAR, std::mem::take(&mut self.jump_table));
        for (label, resume) in std::mem::take(&mut self.polls) {
            self.asm.bind(label);
            self.call_helper(self.helpers.poll_interrupt);
            self.asm.branch(Test::NotEqual, Repr::I64, Register::RESULT, 0, resume);
            self.asm.jump(self.exits[ExitStatus::Interrupted as usize]);
        }
        for exit in [ExitStatus::Rejected, ExitStatus::Accepted, ExitStatus::StackFull, ExitStatus::Interrupted] {
            self.asm.bind(self.exits[exit as usize]);
            self.emit_exit(exit);
        }
        let tables = self.class_tests.finish(&mut self.asm);
        (self.asm.finish().code, tables)
    }

    fn emit_instruction(&mut self, op: Op) {
        let rejected = self.exits[ExitStatus::Rejected as usize];
        match op {
            Op::Text { tests, direction, fail } => {
                let fail = self.get_failure_label(fail);
                self.emit_text(&self.program.tests[tests.range()], direction, fail);
            }
            Op::CodePoint { class, direction } => {
                let fail = self.get_backtrack_label();
                self.emit_code_point(class, direction, fail);
            }
            Op::Peek { class, edge, direction, fail } => {
                let fail = self.get_failure_label(fail);
                self.emit_peek(class, edge, direction, false, fail);
            }
            Op::WordBoundary { word, expected } => {
                let (fail, after_word, done) = (self.get_backtrack_label(), self.asm.label(), self.asm.label());
                self.emit_peek(word, false, Direction::Backward, true, after_word);
                self.emit_peek(word, false, Direction::Forward, !expected, fail);
                self.asm.jump(done);
                self.asm.bind(after_word);
                self.emit_peek(word, false, Direction::Forward, expected, fail);
                self.asm.bind(done);
            }
            Op::CheckNotInSurrogatePair => {
                let (fail, outside) = (self.get_backtrack_label(), self.asm.label());
                self.branch_unless_in_pair(outside);
                self.asm.jump(fail);
                self.asm.bind(outside);
            }
            Op::BackReference { start, folding: None, direction: Direction::Forward } => {
                self.emit_back_reference(start)
            }
            Op::BackReference { .. } => {
                let fail = self.get_backtrack_label();
                self.call_execute_op(fail);
            }
            Op::Span { class, min, max } => self.emit_span(class, min, max),
            Op::SpanCodePoints { class } => {
                let (loop_start, done) = (self.asm.bind_new_label(), self.asm.label());
                self.asm.mov(START, POSITION);
                self.emit_code_point(class, Direction::Forward, done);
                self.asm.int(IntOp::Sub, Repr::I64, FUEL, 1);
                self.asm.jump(loop_start);
                self.asm.bind(done);
                self.asm.mov(POSITION, START);
            }
            Op::BacktrackSpan { class, edge } => self.emit_backtrack_span(class, edge),
            Op::SkipToCandidate => {
                if let Some(prefilter) = &self.program.prefilter {
                    self.emit_prefilter(prefilter);
                }
            }
            Op::NextStart => {
                self.asm.branch(Test::AboveOrEqual, Repr::I64, POSITION, LENGTH, rejected);
                self.advance(1);
            }
            Op::Push { to, offset } => self.emit_push_position(offset, to),
            Op::Jump(to) | Op::Loop(to) => {
                if to.0 <= self.current.0 {
                    self.consume_fuel();
                }
                self.asm.jump(self.labels[to.index()]);
            }
            Op::Backtrack => self.emit_backtrack(),
            Op::Set { register: target, source, undo } => self.emit_set(register_slot(target), source, undo),
            Op::Restore(target) => {
                self.asm.store(MemType::I32, register_slot(target), POSITION);
                self.emit_backtrack();
            }
            Op::LoadPosition(source) => self.asm.load(MemType::I32, POSITION, register_slot(source)),
            Op::Cut(height) => {
                self.asm.load(MemType::I32, TOP, register_slot(height));
                self.asm.int(IntOp::Add, Repr::I64, TOP, state_field!(stack));
            }
            Op::JumpIfBelow { register: count, limit, to } => {
                self.asm.branch(Test::Below, Repr::I32, register_slot(count), limit, self.labels[to.index()]);
            }
            Op::CheckProgress(start) => {
                let fail = self.get_backtrack_label();
                self.asm.branch(Test::Equal, Repr::I32, POSITION, register_slot(start), fail);
            }
            Op::Accept => self.emit_exit(ExitStatus::Accepted),
            Op::Reject => self.emit_exit(ExitStatus::Rejected),
        }
    }

    fn emit_back_reference(&mut self, start: bytecode::Register) {
        let (fail, done) = (self.get_backtrack_label(), self.asm.label());
        for (target, offset) in [(START, 0), (LIMIT, 1)] {
            self.asm.load(MemType::I32, target, register_slot(bytecode::Register(start.0 + offset)));
            self.asm.branch(Test::Equal, Repr::I32, target, UNSET as i32, done);
        }
        let loop_start = self.asm.bind_new_label();
        self.asm.branch(Test::AboveOrEqual, Repr::I64, START, LIMIT, done);
        self.emit_bounds_check(1, Direction::Forward, fail);
        self.load_unit(0);
        let (unit, shift) = if self.is_wide() { (MemType::U16, 1) } else { (MemType::U8, 0) };
        self.asm.load(unit, TEMPORARY, Memory::indexed(INPUT, START, shift, 0));
        self.asm.branch(Test::NotEqual, Repr::I32, CHAR, TEMPORARY, fail);
        self.advance(1);
        self.asm.int(IntOp::Add, Repr::I64, START, 1);
        self.asm.int(IntOp::Sub, Repr::I64, FUEL, 1);
        self.asm.jump(loop_start);
        self.asm.bind(done);
    }

    fn emit_exit(&mut self, exit: ExitStatus) {
        self.asm.mov(Register::RESULT, exit as u32);
        for (register, slot) in save_slots() {
            self.asm.load(MemType::I64, register, slot);
        }
        self.asm.leave_frame();
        self.asm.ret();
    }

    fn reload_registers(&mut self) {
        self.asm.mov(REGISTERS, state_field!(registers));
        self.asm.mov(TABLES, state_field!(tables));
        self.asm.mov(FUEL, state_field!(fuel));
    }

    /// Calls `helper` with the [`MatchState`] as its first argument.
    fn call_helper(&mut self, helper: usize) {
        self.asm.store(MemType::I64, state_field!(fuel), FUEL);
        self.asm.mov(Register::ARGUMENTS[0], Register::PINNED);
        self.asm.call(helper);
        self.reload_registers();
    }

    fn call_execute_op(&mut self, fail: Label) {
        self.asm.mov(Register::ARGUMENTS[1], POSITION);
        self.asm.mov(Register::ARGUMENTS[2], self.current.0);
        self.call_helper(self.helpers.execute_op);
        self.asm.branch(Test::Equal, Repr::I64, Register::RESULT, FAILED, fail);
        self.asm.mov(POSITION, Register::RESULT);
    }

    fn consume_fuel(&mut self) {
        let empty = self.asm.label();
        self.asm.int(IntOp::Sub, Repr::I64, FUEL, 1);
        self.asm.branch(Test::Less, Repr::I64, FUEL, 0, empty);
        self.polls.push((empty, self.asm.bind_new_label()));
    }

    fn emit_push(&mut self, position: Register, label: bytecode::Label) {
        let index = *self.table_indices.entry(label).or_insert_with(|| {
            self.jump_table.push(self.labels[label.index()]);
            self.jump_table.len() as u32 - 1
        });
        self.asm.branch(
            Test::AboveOrEqual,
            Repr::I64,
            TOP,
            state_field!(stack_end),
            self.exits[ExitStatus::StackFull as usize],
        );
        self.asm.store(MemType::I32, (TOP, ENTRY_POSITION), position);
        self.asm.store(MemType::I32, (TOP, ENTRY_LABEL), index);
        self.asm.int(IntOp::Add, Repr::I64, TOP, ENTRY_SIZE);
    }

    fn emit_push_position(&mut self, offset: i32, label: bytecode::Label) {
        if offset != 0 {
            self.asm.address_of(TEMPORARY, (POSITION, offset));
        }
        self.emit_push(if offset == 0 { POSITION } else { TEMPORARY }, label);
    }

    fn emit_pop(&mut self) {
        self.asm.int(IntOp::Sub, Repr::I64, TOP, ENTRY_SIZE);
        self.asm.load(MemType::I32, POSITION, (TOP, ENTRY_POSITION));
    }

    /// Returns the label to jump to for backtracking. Only the generic path checks the fuel, so a direct pop must lead
    /// forward.
    fn get_backtrack_label(&mut self) -> Label {
        match self.top_entries[self.current.index()] {
            TopEntry::Known(label) if label.0 > self.current.0 => {
                *self.direct_pops.entry(label).or_insert_with(|| self.asm.label())
            }
            _ => self.labels[bytecode::Label::BACKTRACK.index()],
        }
    }

    fn emit_backtrack(&mut self) {
        let fail = self.get_backtrack_label();
        self.asm.jump(fail);
    }

    fn get_failure_label(&mut self, label: bytecode::Label) -> Label {
        if label == bytecode::Label::BACKTRACK { self.get_backtrack_label() } else { self.labels[label.index()] }
    }

    fn emit_set(&mut self, target: Memory, source: Source, undo: Option<bytecode::Label>) {
        if let Some(restore) = undo {
            self.asm.load(MemType::I32, TEMPORARY, target);
            self.emit_push(TEMPORARY, restore);
        }
        let value: Operand = match source {
            Source::Position => POSITION.into(),
            Source::Unset => UNSET.into(),
            Source::Zero => 0.into(),
            Source::Increment => return self.asm.update(IntOp::Add, MemType::I32, target, 1),
            Source::StackHeight => {
                self.asm.mov(TEMPORARY, TOP);
                self.asm.int(IntOp::Sub, Repr::I64, TEMPORARY, state_field!(stack));
                TEMPORARY.into()
            }
        };
        self.asm.store(MemType::I32, target, value);
    }
}

/// Code that reads the input.
impl Translator<'_> {
    fn is_wide(&self) -> bool {
        self.encoding == Encoding::Utf16
    }

    fn unit_address(&self, offset: i32) -> Memory {
        let shift = u8::from(self.is_wide());
        Memory::indexed(INPUT, POSITION, shift, offset << shift)
    }

    fn load_unit(&mut self, offset: i32) {
        self.asm.load(if self.is_wide() { MemType::U16 } else { MemType::U8 }, CHAR, self.unit_address(offset));
    }

    fn advance(&mut self, units: i32) {
        self.asm.int(IntOp::Add, Repr::I64, POSITION, units);
    }

    fn branch_on_unit(&mut self, offset: i32, class: ClassId, expected: bool, target: Label) {
        let max = if self.is_wide() { 0xFFFF } else { 0xFF };
        self.load_unit(offset);
        self.class_tests.branch_on_class(&mut self.asm, &self.program.classes[class], max, expected, target);
    }

    /// Jumps to `fail` unless `count` code units remain in `direction`. Returns the offset of the lowest from the
    /// position.
    fn emit_bounds_check(&mut self, count: i32, direction: Direction, fail: Label) -> i32 {
        if direction == Direction::Backward {
            self.asm.branch(Test::Below, Repr::I64, POSITION, count, fail);
            return -count;
        }
        if count > 1 {
            self.asm.address_of(TEMPORARY, (POSITION, count - 1));
        }
        self.asm.branch(Test::AboveOrEqual, Repr::I64, if count > 1 { TEMPORARY } else { POSITION }, LENGTH, fail);
        0
    }

    /// Jumps to `target` if the result of [`Op::Peek`] is `expected`.
    fn emit_peek(&mut self, class: ClassId, edge: bool, direction: Direction, expected: bool, target: Label) {
        let done = self.asm.label();
        let offset = self.emit_bounds_check(1, direction, if edge == expected { target } else { done });
        self.branch_on_unit(offset, class, expected, target);
        self.asm.bind(done);
    }

    fn emit_text(&mut self, tests: &[bytecode::Test], direction: Direction, fail: Label) {
        let count = tests.len() as i32;
        let first = self.emit_bounds_check(count, direction, fail);
        if count > MAX_UNMETERED_TEXT {
            self.asm.int(IntOp::Sub, Repr::I64, FUEL, count);
        }
        let unit_bits = if self.is_wide() { 16 } else { 8 };
        let mut index = 0;
        while let Some(&test) = tests.get(index) {
            let offset = first + index as i32;
            if let bytecode::Test::Class(class) = test {
                self.branch_on_unit(offset, class, false, fail);
                index += 1;
                continue;
            }
            // Up to four bytes of literals are merged into one comparison.
            let literals = tests[index..].iter().map_while(|&test| match test {
                bytecode::Test::Unit { unit, ignored } => Some([unit, ignored].map(u32::from)),
                bytecode::Test::Class(_) => None,
            });
            let joined = 1 << literals.clone().take(32 / unit_bits).count().ilog2();
            let [expected, ignored] = literals
                .take(joined)
                .enumerate()
                .fold([0, 0], |sums, (lane, parts)| [0, 1].map(|half| sums[half] | parts[half] << (lane * unit_bits)));
            let width = [MemType::U8, MemType::U16, MemType::I32][(joined * unit_bits / 8).ilog2() as usize];
            self.asm.load(width, CHAR, self.unit_address(offset));
            if ignored != 0 {
                self.asm.int(IntOp::Or, Repr::I32, CHAR, ignored);
            }
            self.asm.branch(Test::NotEqual, Repr::I32, CHAR, expected, fail);
            index += joined;
        }
        self.advance(if direction == Direction::Forward { count } else { -count });
    }

    fn branch_unless_in_pair(&mut self, outside: Label) {
        for (direction, surrogates) in [(Direction::Forward, 0xDC00), (Direction::Backward, 0xD800)] {
            let offset = self.emit_bounds_check(1, direction, outside);
            self.load_unit(offset);
            branch_on_range(&mut self.asm, surrogates, surrogates + 0x3FF, false, outside);
        }
    }

    /// Consumes a code point of `class`. Clobbers the position if it jumps to `fail`.
    fn emit_code_point(&mut self, class: ClassId, direction: Direction, fail: Label) {
        let step = if direction == Direction::Forward { 1 } else { -1 };
        let (lone, decoded) = (self.asm.label(), self.asm.label());
        let offset = self.emit_bounds_check(1, direction, fail);
        self.load_unit(offset);
        self.advance(step);
        branch_on_range(&mut self.asm, 0xD800, 0xDFFF, false, decoded);
        self.branch_unless_in_pair(lone);
        // The lead surrogate was the last to be loaded.
        self.asm.int(IntOp::Shl, Repr::I32, CHAR, 10);
        self.asm.load(MemType::U16, TEMPORARY, self.unit_address(0));
        self.asm.int(IntOp::Add, Repr::I32, CHAR, TEMPORARY);
        self.asm.int(IntOp::Add, Repr::I32, CHAR, 0x10000 - (0xD800 << 10) - 0xDC00);
        self.advance(step);
        self.asm.jump(decoded);
        self.asm.bind(lone);
        self.load_unit(offset - step);
        self.asm.bind(decoded);
        self.class_tests.branch_on_class(&mut self.asm, &self.program.classes[class], MAX_CODE_POINT, false, fail);
    }

    fn emit_span(&mut self, class: ClassId, min: u32, max: u32) {
        self.asm.mov(START, POSITION);
        let limit = if max == UNBOUNDED { LENGTH } else { LIMIT };
        if max != UNBOUNDED {
            let within = self.asm.label();
            self.asm.address_of(LIMIT, (POSITION, max as i32));
            self.asm.branch(Test::BelowOrEqual, Repr::I64, LIMIT, LENGTH, within);
            self.asm.mov(LIMIT, LENGTH);
            self.asm.bind(within);
        }
        let members = &self.program.classes[class];
        if members.low == Bitmap::FULL && (!self.is_wide() || members.high.covers(256, 0xFFFF)) {
            self.asm.mov(POSITION, limit);
        } else {
            let done = self.asm.label();
            if max == UNBOUNDED && members.low.iter().count() >= MIN_LONG_SPAN_MEMBERS {
                self.emit_unrolled_span(class, done);
            }
            self.asm.branch(Test::AboveOrEqual, Repr::I64, POSITION, limit, done);
            let loop_start = self.asm.bind_new_label();
            self.branch_on_unit(0, class, false, done);
            self.advance(1);
            self.asm.branch(Test::Below, Repr::I64, POSITION, limit, loop_start);
            self.asm.bind(done);
        }
        self.asm.int(IntOp::Sub, Repr::I64, START, POSITION);
        self.asm.int(IntOp::Add, Repr::I64, FUEL, START);
        if min > 0 {
            let fail = self.get_backtrack_label();
            self.asm.branch(Test::Greater, Repr::I64, START, -i64::from(min), fail);
        }
    }

    /// Jumps to `done` at the first code unit outside `class`. Falls through when fewer than four are left.
    fn emit_unrolled_span(&mut self, class: ClassId, done: Label) {
        let [test, one, two, three] = std::array::from_fn(|_| self.asm.label());
        self.asm.address_of(LIMIT, (LENGTH, -3));
        self.asm.jump(test);
        for stop in [three, two, one] {
            self.asm.bind(stop);
            self.advance(1);
        }
        self.asm.jump(done);
        let loop_start = self.asm.bind_new_label();
        (0..).zip([done, one, two, three]).for_each(|(offset, stop)| self.branch_on_unit(offset, class, false, stop));
        self.advance(4);
        self.asm.bind(test);
        self.asm.branch(Test::Less, Repr::I64, POSITION, LIMIT, loop_start);
    }

    fn emit_backtrack_span(&mut self, class: ClassId, edge: bool) {
        let [test, at_minimum, done] = std::array::from_fn(|_| self.asm.label());
        self.asm.load(MemType::I32, LIMIT, (TOP, ENTRY_POSITION - ENTRY_SIZE));
        self.asm.jump(test);
        self.asm.bind(at_minimum);
        self.asm.int(IntOp::Sub, Repr::I64, TOP, ENTRY_SIZE);
        self.asm.jump(done);
        let earlier = self.asm.bind_new_label();
        self.advance(-1);
        self.asm.bind(test);
        self.asm.branch(Test::BelowOrEqual, Repr::I64, POSITION, LIMIT, at_minimum);
        self.emit_peek(class, edge, Direction::Forward, false, earlier);
        self.emit_push_position(-1, self.current);
        self.asm.bind(done);
    }

    fn emit_prefilter(&mut self, prefilter: &Prefilter) {
        let (short, found) = (self.asm.label(), self.asm.label());
        if let Some(length) = prefilter.min_accelerated_length() {
            self.emit_bounds_check(length as i32, Direction::Forward, short);
            self.call_execute_op(self.exits[ExitStatus::Rejected as usize]);
            self.asm.jump(found);
        }
        self.asm.bind(short);
        self.emit_shift_and(prefilter);
        self.asm.bind(found);
    }

    fn emit_shift_and(&mut self, prefilter: &Prefilter) {
        const MATCHED: Register = START;
        let offsets = self.class_tests.add_table(prefilter.table);
        self.asm.mov(MATCHED, 0);
        let loop_start = self.asm.bind_new_label();
        self.emit_bounds_check(1, Direction::Forward, self.exits[ExitStatus::Rejected as usize]);
        self.load_unit(0);
        if self.is_wide() {
            let (last_bucket, low) = (u32::from(FirstSet::bucket(u32::MAX)), self.asm.label());
            self.asm.branch(Test::BelowOrEqual, Repr::I32, CHAR, last_bucket, low);
            self.asm.mov(CHAR, last_bucket);
            self.asm.bind(low);
        }
        self.advance(1);
        if prefilter.width == 1 {
            self.asm.branch(Test::Equal, MemType::U8, offsets, 0, loop_start);
        } else {
            self.asm.load(MemType::U8, CHAR, offsets);
            self.asm.address_of(MATCHED, Memory::indexed(MATCHED, MATCHED, 0, 1));
            self.asm.int(IntOp::And, Repr::I32, MATCHED, CHAR);
            self.asm.branch(Test::Below, Repr::I32, MATCHED, 1 << (prefilter.width - 1), loop_start);
        }
        self.advance(-(prefilter.width as i32));
    }
}
