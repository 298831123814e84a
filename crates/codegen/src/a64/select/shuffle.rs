//! Matches byte shuffles to the cheapest instruction that does them.

use crate::a64::words::*;
use crate::lir::Value;
use crate::machine::{Lane, Repr};
use crate::select::{Selector, repeat_halves};

/// For each byte of the result, one of the 32 bytes of two inputs.
type ShuffleIndices = [u8; 16];

/// The index, among the lanes of both inputs, that a result `lane` takes. Each input has `count` lanes.
type Pattern = fn(lane: u8, count: u8) -> u8;

const PERMUTATIONS: [(Word, Pattern); 6] = [
    (ZIP1, |lane, count| lane / 2 + lane % 2 * count),
    (ZIP2, |lane, count| lane / 2 + lane % 2 * count + count / 2),
    (UZP1, |lane, _| lane * 2),
    (UZP2, |lane, _| lane * 2 + 1),
    (TRN1, |lane, count| lane / 2 * 2 + lane % 2 * count),
    (TRN2, |lane, count| lane / 2 * 2 + lane % 2 * count + 1),
];

/// The instruction that implements `indices` modulo `bytes`, which is 16 if both inputs are the same and otherwise 32.
fn match_permutation(indices: ShuffleIndices, bytes: u8) -> Option<Word> {
    let matches_pattern =
        |index: &dyn Fn(u8) -> u8| (0..16).all(|byte| index(byte) % bytes == indices[usize::from(byte)]);
    if indices[0] < 16 && matches_pattern(&|byte| indices[0] + byte) {
        return Some(EXT.with_field(indices[0].into(), 11));
    }
    [Lane::I64, Lane::I32, Lane::I16, Lane::I8].into_iter().find_map(|lane| {
        let size = lane.bytes() as u8;
        let fits = |pattern: Pattern| matches_pattern(&|byte| pattern(byte / size, 16 / size) * size + byte % size);
        PERMUTATIONS.into_iter().find(|&(_, pattern)| fits(pattern)).map(|(word, _)| word.lanes(lane))
    })
}

impl Selector<'_> {
    pub(super) fn select_shuffle(&mut self, indices: ShuffleIndices, [left, right]: [Value; 2]) -> Value {
        if left == right || indices.iter().all(|index| index / 16 == indices[0] / 16) {
            return self.select_permute(indices.map(|index| index % 16), if indices[0] < 16 { left } else { right });
        }
        let swapped = indices.map(|index| index ^ 16);
        for (indices, inputs) in [(indices, [left, right]), (swapped, [right, left])] {
            if let Some(word) = match_permutation(indices, 32) {
                return self.emit_op(word, Repr::V128, inputs);
            }
        }
        // A two-register `tbl` needs consecutive registers, so each input gets its own lookup.
        let [from_left, from_right] =
            [indices, swapped].map(|indices| self.constant(repeat_halves(indices), Repr::V128));
        let partial = self.emit_op(TBL, Repr::V128, [left, from_left]);
        self.emit_merging(TBX, partial, [right, from_right])
    }

    fn select_permute(&mut self, indices: ShuffleIndices, input: Value) -> Value {
        let repeats = |lane: &Lane| {
            let size = lane.bytes() as u8;
            indices.iter().zip(0..).all(|(&index, byte): (_, u8)| index == indices[0] / size * size + byte % size)
        };
        if let Some(lane) = [Lane::I64, Lane::I32, Lane::I16, Lane::I8].into_iter().find(repeats) {
            return self.emit_op(DUP_LANE.lane(lane, indices[0] / lane.bytes() as u8), Repr::V128, [input]);
        }
        let (word, second) = match match_permutation(indices, 16) {
            Some(word) => (word, input),
            None => (TBL, self.constant(repeat_halves(indices), Repr::V128)),
        };
        self.emit_op(word, Repr::V128, [input, second])
    }
}
