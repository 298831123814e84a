//! Emits the code that tests a character against a class: a comparison for a single range, otherwise a table lookup for
//! Latin-1 and a binary search beyond it.

use propfan_codegen::assembler::{Assembler, Label, Memory, Test};
use propfan_codegen::machine::{MemType, Repr};
use propfan_regexp::native::{Bitmap, CharSet, Class};
use rustc_hash::FxHashMap;

use super::registers::{CHAR, TABLES, TEMPORARY};

/// With more ranges than this, all tests of a class call one shared search subroutine.
const INLINE_RANGES: usize = 2;

#[derive(Default)]
pub(super) struct ClassTests<'a> {
    tables: Vec<[u8; 256]>,
    /// Eight bitmaps share a table, one in each bit.
    bitmaps: FxHashMap<Bitmap, (usize, u8)>,
    shared_table: usize,
    high_tests: Vec<HighTest<'a>>,
}

/// The out-of-line part of a test, for characters from 256 up.
struct HighTest<'a> {
    entry: Label,
    set: &'a CharSet,
    max: u32,
    member: Label,
    non_member: Label,
}

impl<'a> ClassTests<'a> {
    /// Adds a lookup table, and returns the address of its entry for [`CHAR`].
    pub fn add_table(&mut self, table: [u8; 256]) -> Memory {
        self.tables.push(table);
        table_entry_address(self.tables.len() - 1)
    }

    /// Jumps to `target` if the membership of [`CHAR`], which is at most `max`, is `expected`. Clobbers [`TEMPORARY`].
    pub fn branch_on_class(&mut self, asm: &mut Assembler, class: &'a Class, max: u32, expected: bool, target: Label) {
        let done = asm.label();
        let (member, non_member) = if expected { (target, done) } else { (done, target) };
        let (has_none, has_all) = (!class.high.overlaps(256, max), class.high.covers(256, max));
        let inside =
            if max < 256 || has_none { as_single_range(class.low).map(|range| (range, expected)) } else { None };
        let outside = if max < 256 || has_all { as_single_range(Bitmap::FULL.without(class.low)) } else { None };
        match inside.or(outside.map(|range| (range, !expected))) {
            Some(((first, last), jumps_inside)) => branch_on_range(asm, first, last, jumps_inside, target),
            None => {
                if max >= 256 {
                    let entry = if has_none {
                        non_member
                    } else if has_all {
                        member
                    } else {
                        asm.label()
                    };
                    if !has_none && !has_all {
                        self.high_tests.push(HighTest { entry, set: &class.high, max, member, non_member });
                    }
                    asm.branch(Test::Above, MemType::I32, CHAR, 255, entry);
                }
                self.branch_on_bitmap(asm, class.low, expected, target);
            }
        }
        asm.bind(done);
    }

    fn branch_on_bitmap(&mut self, asm: &mut Assembler, bitmap: Bitmap, expected: bool, target: Label) {
        if bitmap == Bitmap::EMPTY || bitmap == Bitmap::FULL {
            if (bitmap == Bitmap::FULL) == expected {
                asm.jump(target);
            }
            return;
        }
        let bit = self.bitmaps.len() % 8;
        let (table, mask) = *self.bitmaps.entry(bitmap).or_insert_with(|| {
            if bit == 0 {
                self.shared_table = self.tables.len();
                self.tables.push([0; 256]);
            }
            bitmap.iter().for_each(|unit| self.tables[self.shared_table][usize::from(unit)] |= 1 << bit);
            (self.shared_table, 1 << bit)
        });
        asm.branch(
            if expected { Test::AnyBits } else { Test::NoBits },
            MemType::U8,
            table_entry_address(table),
            u32::from(mask),
            target,
        );
    }

    /// Emits the out-of-line code, and returns the tables that [`TABLES`] must point to.
    pub fn finish(self, asm: &mut Assembler) -> Vec<[u8; 256]> {
        let mut searches: FxHashMap<*const CharSet, Label> = FxHashMap::default();
        for HighTest { entry, set, max, member, non_member } in self.high_tests {
            if set.ranges().len() <= INLINE_RANGES {
                asm.bind(entry);
                emit_binary_search(asm, set.clone().truncated(max).ranges(), member, non_member);
                continue;
            }
            let subroutine = *searches.entry(set).or_insert_with(|| {
                let (start, answers) = (asm.bind_new_label(), [asm.label(), asm.label()]);
                emit_binary_search(asm, set.ranges(), answers[1], answers[0]);
                for (answer, label) in answers.into_iter().enumerate() {
                    asm.bind(label);
                    asm.mov(TEMPORARY, answer);
                    asm.ret();
                }
                start
            });
            asm.bind(entry);
            asm.call_label(subroutine);
            asm.branch(Test::NotEqual, Repr::I32, TEMPORARY, 0, member);
            asm.jump(non_member);
        }
        self.tables
    }
}

fn table_entry_address(table: usize) -> Memory {
    Memory::indexed(TABLES, CHAR, 0, table as i32 * 256)
}

fn as_single_range(bitmap: Bitmap) -> Option<(u32, u32)> {
    let (first, last) = (u32::from(bitmap.iter().next()?), u32::from(bitmap.iter().last()?));
    (last - first + 1 == bitmap.len()).then_some((first, last))
}

pub(super) fn branch_on_range(asm: &mut Assembler, first: u32, last: u32, inside: bool, target: Label) {
    if first == last {
        return asm.branch(if inside { Test::Equal } else { Test::NotEqual }, Repr::I32, CHAR, first, target);
    }
    asm.address_of(TEMPORARY, (CHAR, -(first as i32)));
    asm.branch(if inside { Test::BelowOrEqual } else { Test::Above }, Repr::I32, TEMPORARY, last - first, target);
}

fn emit_binary_search(asm: &mut Assembler, ranges: &[(u32, u32)], member: Label, non_member: Label) {
    let (below, rest) = ranges.split_at(ranges.len() / 2);
    let [(first, last), above @ ..] = rest else { return asm.jump(non_member) };
    let lower = if below.is_empty() { non_member } else { asm.label() };
    asm.branch(Test::Below, Repr::I32, CHAR, *first, lower);
    asm.branch(Test::BelowOrEqual, Repr::I32, CHAR, *last, member);
    emit_binary_search(asm, above, member, non_member);
    if !below.is_empty() {
        asm.bind(lower);
        emit_binary_search(asm, below, member, non_member);
    }
}
