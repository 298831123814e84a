//! Matches byte shuffles to the cheapest instruction that does them.

use super::vector::with_width;
use super::{Selector, repeat_halves};
use crate::graph::Node;
use crate::lir::Value;
use crate::machine::{Op, Repr};
use crate::x64::inst::SimdInst;
use crate::x64::simd::*;

/// For each byte of the result, one of the 32 bytes of two inputs.
type ShuffleIndices = [u8; 16];

/// An index for which `pshufb` writes zero.
const ZEROING_INDEX: u8 = 0x80;

/// Converts byte indices to the indices of `N` lanes, if they move whole lanes.
fn as_lane_indices<const N: usize>(indices: ShuffleIndices) -> Option<[u8; N]> {
    let size = (16 / N) as u8;
    let lanes: [u8; N] = std::array::from_fn(|lane| indices[lane * usize::from(size)] / size);
    (0..16)
        .all(|byte| indices[usize::from(byte)] == lanes[usize::from(byte / size)] * size + byte % size)
        .then_some(lanes)
}

/// Four two-bit fields, as `pshufd` and `shufps` take them.
fn pack_shuffle_immediate(lanes: [u8; 4]) -> u8 {
    lanes.iter().rev().fold(0, |bits, lane| bits << 2 | lane & 3)
}

/// The single instruction that implements `indices` under `mask`, which is 15 if both inputs are the same and otherwise
/// 31. Returns the instruction, its immediate, and whether it takes its inputs in reverse order.
fn match_single_instruction(indices: ShuffleIndices, mask: u8) -> Option<(Simd, Option<u8>, bool)> {
    let matches_pattern =
        |pattern: &dyn Fn(u8) -> u8| (0..16).all(|byte| indices[usize::from(byte)] == pattern(byte) & mask);
    let unpacks = [[PUNPCKLBW, PUNPCKHBW], [PUNPCKLWD, PUNPCKHWD], [PUNPCKLDQ, PUNPCKHDQ], [PUNPCKLQDQ, PUNPCKHQDQ]];
    for (pair, size) in unpacks.into_iter().zip([1, 2, 4, 8]) {
        for (unpack, start) in pair.into_iter().zip([0, 8]) {
            if matches_pattern(&|byte| start + byte / (2 * size) * size + byte % size + byte / size % 2 * 16) {
                return Some((unpack, None, false));
            }
        }
    }
    if indices[0] < 16 && matches_pattern(&|byte| indices[0] + byte) {
        return Some((PALIGNR, Some(indices[0]), true));
    }
    if let Some(words) = as_lane_indices::<8>(indices)
        .filter(|words| words.iter().zip(0..).all(|(word, lane_index)| word % 8 == lane_index))
    {
        return Some((PBLENDW, Some(words.iter().rev().fold(0, |bits, word| bits << 1 | (word / 8))), false));
    }
    let words = as_lane_indices::<4>(indices).filter(|words| words.map(|word| word / 4) == [0, 0, 1, 1])?;
    Some((SHUFPS, Some(pack_shuffle_immediate(words)), false))
}

impl Selector<'_> {
    pub(super) fn select_shuffle(&mut self, repr: Repr, indices: ShuffleIndices, left: Node, right: Node) -> Value {
        let indices = indices.map(|index| index % 32);
        let swapped = indices.map(|index| index ^ 16);
        let orders = [(indices, left, right), (swapped, right, left)];
        if let Some((indices, only, _)) =
            orders.into_iter().find(|(indices, ..)| left == right || indices.iter().all(|&index| index < 16))
        {
            return self.select_permute(repr, indices.map(|index| index % 16), only);
        }
        for (indices, first, second) in orders {
            if let Some((op, immediate, reversed)) = match_single_instruction(indices, 31) {
                let (first, second) = if reversed { (second, first) } else { (first, second) };
                return self.simd_binary(with_width(op, repr).with_immediate(immediate), first, second);
            }
        }
        let [first, second] = orders.map(|(indices, input, _)| {
            let is_zero = self.graph.op(input) == Op::VectorConst(repr, [0; 16]);
            (!is_zero).then(|| self.emit_pshufb(repr, indices, input))
        });
        match (first, second) {
            (Some(first), Some(second)) => self.simd_commutative(with_width(POR, repr), first, second),
            _ => first.or(second).unwrap_or_else(|| self.value(left)),
        }
    }

    fn select_permute(&mut self, repr: Repr, indices: ShuffleIndices, input: Node) -> Value {
        if let Some(words) = as_lane_indices::<4>(indices) {
            return self.simd_unary(with_width(PSHUFD, repr).with_immediate(pack_shuffle_immediate(words)), input);
        }
        if let Some([a, b, c, d, 4, 5, 6, 7]) =
            as_lane_indices::<8>(indices).filter(|words| words[..4].iter().all(|&word| word < 4))
        {
            return self
                .simd_unary(with_width(PSHUFLW, repr).with_immediate(pack_shuffle_immediate([a, b, c, d])), input);
        }
        let Some((op, immediate, _)) = match_single_instruction(indices, 15) else {
            return self.emit_pshufb(repr, indices, input);
        };
        let value = self.value(input);
        self.simd_binary(SimdInst { immediate, ..with_width(op, repr) }, value, value)
    }

    /// Shuffles `input` with `pshufb`. An index above 15 yields zero.
    fn emit_pshufb(&mut self, repr: Repr, indices: ShuffleIndices, input: Node) -> Value {
        let indices =
            self.constant(repeat_halves(indices.map(|index| if index < 16 { index } else { ZEROING_INDEX })), repr);
        self.simd_binary(with_width(PSHUFB, repr), input, indices)
    }

    pub(super) fn swizzle(&mut self, repr: Repr, input: Node, indices: Node) -> Value {
        if let Op::VectorConst(_, indices) = self.graph.op(indices) {
            return self.emit_pshufb(repr, indices, input);
        }
        // The saturating addition sets the top bit of exactly the indices above 15.
        let bias = self.splat_constant(repr, 1, 0x70);
        let indices = self.simd_commutative(with_width(PADDUSB, repr), indices, bias);
        self.simd_binary(with_width(PSHUFB, repr), input, indices)
    }
}
