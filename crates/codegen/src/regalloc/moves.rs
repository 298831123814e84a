//! Resolves a parallel move into a sequence of moves and swaps.

use std::fmt;

use smallvec::{SmallVec, smallvec};

use super::Location;
use crate::lir::Reg;
use crate::machine::Repr;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Move {
    pub(crate) from: Location,
    pub(crate) to: Location,
    pub(crate) repr: Repr,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    Move(Move),
    /// Exchanges two whole registers of one class.
    Swap(Reg, Reg),
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Step::Move(Move { from, to, .. }) => write!(f, "{to:?} <- {from:?}"),
            Step::Swap(a, b) => write!(f, "{a:?} <-> {b:?}"),
        }
    }
}

/// Up to this many moves are first compared pairwise, since they are usually independent.
const MAX_PAIRWISE_MOVES: usize = 8;

/// Emits steps with the effect of the parallel `moves`, whose destinations are distinct. A cycle that includes a stack
/// slot is broken through the location that `temporary` returns.
pub(crate) fn resolve_parallel_moves(
    moves: &mut [Move],
    mut temporary: impl FnMut() -> Location,
    mut emit: impl FnMut(Step),
) {
    if moves.len() <= MAX_PAIRWISE_MOVES
        && moves.iter().all(|step| {
            step.from == step.to || moves.iter().all(|other| other.to != step.from || other.from == other.to)
        })
    {
        return moves.iter().filter(|step| step.from != step.to).for_each(|&step| emit(Step::Move(step)));
    }
    moves.sort_unstable_by_key(|step| step.to);
    let overwriter = |index: usize| {
        moves
            .binary_search_by_key(&moves[index].from, |step| step.to)
            .ok()
            .filter(|&other| moves[other].from != moves[other].to)
    };
    let mut done: SmallVec<[bool; 32]> = moves.iter().map(|step| step.from == step.to).collect();
    let mut readers: SmallVec<[u32; 32]> = smallvec![0; moves.len()];
    (0..moves.len()).filter_map(overwriter).for_each(|index| readers[index] += 1);

    // A move whose destination no pending move reads can be emitted, which may unblock the move that overwrites its
    // source.
    for first in 0..moves.len() {
        let mut next = Some(first);
        while let Some(index) = next.filter(|&index| !done[index] && readers[index] == 0) {
            emit(Step::Move(moves[index]));
            done[index] = true;
            next = overwriter(index).inspect(|&freed| readers[freed] -= 1);
        }
    }
    // Only cycles are left.
    for first in 0..moves.len() {
        let rest = std::iter::successors(Some(first), |&index| overwriter(index));
        let cycle: SmallVec<[Move; 4]> =
            rest.take_while(|&index| !std::mem::replace(&mut done[index], true)).map(|index| moves[index]).collect();
        let Some((&last, others)) = cycle.split_last() else { continue };
        if cycle.iter().all(|step| matches!(step.to, Location::Register(_))) {
            for step in others {
                if let (Location::Register(to), Location::Register(from)) = (step.to, step.from) {
                    emit(Step::Swap(to, from));
                }
            }
        } else {
            let saved = temporary();
            emit(Step::Move(Move { to: saved, ..last }));
            others.iter().for_each(|&step| emit(Step::Move(step)));
            emit(Step::Move(Move { from: saved, ..last }));
        }
    }
}
