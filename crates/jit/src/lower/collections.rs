//! Inline key lookup in a Map or a Set, which must match [`propfan_vm::table`], and inline search in a short array.
//!
//! The inline code compares tagged words. It calls a helper for a double or BigInt key, and for a string key that may
//! equal a different cell.

use propfan_codegen::machine::{Address, Alias, AliasSet, Condition, Label, Likelihood, MemType, Repr};
use propfan_vm::table::{self, Width};
use propfan_vm::{CellKind, PropertyKey, Slots, Value, layout};

use super::{Lowering, MachineNode};
use crate::ir::{Field, Op, TypeBitset, class};
use crate::runtime::collection_helpers as helpers;

/// The cells that may equal a value with a different tagged word.
const COMPARED_BY_CONTENT: TypeBitset = TypeBitset::STRING.or(TypeBitset::BIGINT);

/// The state of one lookup.
struct Search {
    key: SearchKey,
    /// Whether the key is a string, so that a different cell may equal it.
    is_string: MachineNode,
    slow: Label,
    /// The exit label, whose parameter is the position.
    done: Label,
}

/// The value that a search compares elements with.
#[derive(Clone, Copy)]
struct SearchKey {
    word: MachineNode,
    /// For an integer key, the same number as a double.
    double: Option<MachineNode>,
}

impl Lowering<'_> {
    /// Lowers `op` if it is a Map, Set or array search operator. Returns `None` otherwise.
    pub(super) fn lower_table(&mut self, op: Op) -> Option<MachineNode> {
        let arguments =
            |this: &mut Self, count| (0..count).map(|at| this.use_tagged(this.input(at))).collect::<Vec<_>>();
        let writes = op.writes().with(class::STRING_FORM);
        Some(match op {
            Op::FindEntry(width) => self.find_entry(width),
            Op::FindElement => {
                let word = self.use_tagged(self.input(2));
                self.find_element(SearchKey { word, double: None })
            }
            Op::FindInteger => {
                let int = self.use_int32(self.input(2));
                let search_key = SearchKey { word: self.box_int(int), double: Some(self.int_to_double(int)) };
                self.find_element(search_key)
            }
            Op::AddEntry(width) => {
                let arguments = arguments(self, 3);
                self.call_or_deoptimize(helpers::add_entry(width), &arguments, writes)
            }
            Op::EntriesForIteration(width) => {
                let arguments = arguments(self, 1);
                self.call_or_deoptimize(helpers::iterated_entries(width), &arguments, op.writes())
            }
            Op::RemoveEntry(width) => {
                let arguments = arguments(self, 2);
                let removed = self.call_or_deoptimize(helpers::remove_entry(width), &arguments, writes);
                self.is_value(removed, Value::TRUE)
            }
            _ => return None,
        })
    }

    fn find_element(&mut self, search_key: SearchKey) -> MachineNode {
        let (data, length) = (self.lowered_value(self.input(0)), self.use_int32(self.input(1)));
        let (done, absent) = (self.m.label(&[Repr::I32]), self.m.i32(-1));
        self.scan_linearly(search_key, done, (data, length), (0, 1));
        self.m.jump(done, &[absent]);
        self.m.bind::<1>(done)[0]
    }

    /// Lowers `FindEntry`: probes the hash index, or scans the entries of a small table that has no index.
    fn find_entry(&mut self, width: Width) -> MachineNode {
        let [table, key] = [0, 1].map(|position| self.use_tagged(self.input(position)));
        let (slow, done, absent) = (self.m.deferred_label(&[]), self.m.label(&[Repr::I32]), self.m.i32(0));
        let entries = self.load_field(table, Field::TABLE_ENTRIES);
        let is_empty = self.m.is_zero(entries);
        self.m.jump_if(is_empty, done, &[absent], Likelihood::Even);
        let (bits, is_string) = self.hash_input(key, slow);
        let key_word = SearchKey { word: key, double: None };
        let (search, data) =
            (Search { key: key_word, is_string, slow, done }, self.load_field(entries, Field::ARRAY_DATA));
        let index = self.m.load(MemType::I64, (table, table::INDEX_OFFSET as i32), class::TABLE);
        let (unindexed, is_small) = (self.m.label(&[]), self.m.is_zero(index));
        self.m.jump_if(is_small, unindexed, &[], Likelihood::Even);
        self.probe_hash_index(&search, index, data, bits);
        self.m.switch_to(unindexed);
        let length = self.load_field(entries, Field::ARRAY_LENGTH);
        self.scan_linearly(search.key, done, (data, length), (table::FIRST as i32, width as i64));
        self.m.jump_if(is_string, slow, &[], Likelihood::Even);
        self.m.jump(done, &[absent]);
        self.m.switch_to(slow);
        let writes = AliasSet::from(class::STRING_FORM).with(class::COLLECTOR);
        let position = self.call_helper(helpers::find_entry(width), &[table, key], writes, None);
        let position = self.m.truncate(position);
        self.m.jump(done, &[position]);
        self.m.bind::<1>(done)[0]
    }

    /// Returns the word from which the hash of `key` is computed, and whether `key` is a string. Jumps to `slow` for a
    /// double, a BigInt, or a string whose hash is not yet computed.
    fn hash_input(&mut self, key: MachineNode, slow: Label) -> (MachineNode, MachineNode) {
        let (node, no) = (self.input(1), self.m.i32(0));
        let ty = self.ty(node);
        if ty.maybe(TypeBitset::NUMBER) && self.repr(node) != crate::ir::Repr::Int32 {
            let (tag, tagged) =
                (self.m.u64(Value::NUMBER_TAG - 1), self.m.and_immediate(key, Value::NUMBER_TAG as i64));
            // Only a double has some, but not all, of the bits of the number tag.
            let less_one = self.m.add_immediate(tagged, -1);
            let is_double = self.m.below(less_one, tag);
            self.m.jump_if(is_double, slow, &[], Likelihood::Unlikely);
        }
        let high = self.m.shr_immediate(key, 32);
        let folded = self.m.xor(key, high);
        if !ty.maybe(COMPARED_BY_CONTENT) {
            return (folded, no);
        }
        let has_hash_input = self.m.label(&[Repr::I64, Repr::I32]);
        if !ty.is(TypeBitset::STRING) {
            let is_cell = self.is_cell(key);
            self.m.jump_unless(is_cell, has_hash_input, &[folded, no], Likelihood::Even);
            let kind = self.load_cell_kind(key);
            let [is_bigint, is_string] = [CellKind::BigInt, CellKind::String]
                .map(|it| self.m.compare_immediate(Condition::Equal, kind, it as i64));
            self.m.jump_if(is_bigint, slow, &[], Likelihood::Unlikely);
            self.m.jump_unless(is_string, has_hash_input, &[folded, no], Likelihood::Even);
        }
        let hash = self.m.load(MemType::I32, (key, layout::STRING_HASH as i32), class::STRING_FORM);
        let (is_unknown, bits, yes) = (self.m.is_zero(hash), self.m.zero_extend(hash), self.m.i32(1));
        self.m.jump_if(is_unknown, slow, &[], Likelihood::Unlikely);
        self.m.jump(has_hash_input, &[bits, yes]);
        let [bits, is_string] = self.m.bind(has_hash_input);
        (bits, is_string)
    }

    /// Jumps to `done` with `position` if the element of `data` at `position` equals `key`.
    fn jump_if_key_matches(&mut self, key: SearchKey, done: Label, data: MachineNode, position: MachineNode) {
        let element = self.m.load(MemType::I64, Address::indexed(data, position, 3, 0), class::ELEMENTS);
        let is_same = self.m.equal(element, key.word);
        self.m.jump_if(is_same, done, &[position], Likelihood::Even);
        if let Some(double) = key.double {
            // A value that is not a double unboxes to a NaN, which equals nothing.
            let element = self.unbox_double(element);
            let is_equal = self.m.equal(element, double);
            self.m.jump_if(is_equal, done, &[position], Likelihood::Unlikely);
        }
    }

    /// Linear probing in the hash `index`. A bucket holds a hash in its upper half and a position in its lower half,
    /// and is zero if empty.
    fn probe_hash_index(&mut self, search: &Search, index: MachineNode, data: MachineNode, bits: MachineNode) {
        let mixed = self.m.mul_immediate(bits, PropertyKey::HASH_FACTOR as i64);
        let hash = self.m.shr_immediate(mixed, 32);
        let count = self.m.load(MemType::I32, (index, layout::CELL_WORD as i32), Alias::Immutable);
        let (wide_count, mask) = (self.m.zero_extend(count), self.m.add_immediate(count, -1));
        let scaled = self.m.mul(hash, wide_count);
        let first_bucket = self.m.shr_immediate(scaled, 32);
        let (first_bucket, next, absent) = (self.m.truncate(first_bucket), self.m.label(&[Repr::I32]), self.m.i32(0));
        self.m.jump(next, &[first_bucket]);
        let [bucket] = self.m.bind(next);
        let word =
            self.m.load(MemType::I64, Address::indexed(index, bucket, 3, Slots::DATA_OFFSET as i32), class::TABLE);
        let (is_free, bucket_hash) = (self.m.is_zero(word), self.m.shr_immediate(word, 32));
        self.m.jump_if(is_free, search.done, &[absent], Likelihood::Even);
        let (next_bucket, differs, position) =
            (self.m.label(&[]), self.m.not_equal(bucket_hash, hash), self.m.truncate(word));
        self.m.jump_if(differs, next_bucket, &[], Likelihood::Even);
        self.jump_if_key_matches(search.key, search.done, data, position);
        self.m.jump_if(search.is_string, search.slow, &[], Likelihood::Even);
        self.m.jump(next_bucket, &[]);
        self.m.switch_to(next_bucket);
        let following = self.m.add_immediate(bucket, 1);
        let following = self.m.and(following, mask);
        self.m.jump(next, &[following]);
    }

    /// Compares `key` with every `step`th element from `first`. Jumps to `done` with the position of a match, and
    /// otherwise falls through.
    fn scan_linearly(
        &mut self,
        key: SearchKey,
        done: Label,
        (data, length): (MachineNode, MachineNode),
        (first, step): (i32, i64),
    ) {
        let (next, end, first) = (self.m.label(&[Repr::I32]), self.m.label(&[]), self.m.i32(first));
        self.m.jump(next, &[first]);
        let [position] = self.m.bind(next);
        let is_inside = self.m.below(position, length);
        self.m.jump_unless(is_inside, end, &[], Likelihood::Even);
        self.jump_if_key_matches(key, done, data, position);
        let following = self.m.add_immediate(position, step);
        self.m.jump(next, &[following]);
        self.m.switch_to(end);
    }
}
