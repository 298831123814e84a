//! Register liveness analysis: computes the live-in set of each instruction of a [`Body`].
//!
//! One backward pass suffices for code without loops, because every other jump, switch and handler leads forward. The
//! pass is repeated while the set of a loop header changes. Sets only grow, so this terminates, usually after three
//! passes.

use crate::{Body, Handler, Instruction, Pc, Reg, SwitchTable};

pub struct Liveness {
    words_per_set: usize,
    /// A set for each instruction, and an empty one for the end.
    sets: Vec<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LiveSet<'a>(&'a [u64]);

impl<'a> LiveSet<'a> {
    pub fn contains(self, register: Reg) -> bool {
        self.0[register.index() / 64] >> (register.index() % 64) & 1 != 0
    }

    /// In ascending order.
    pub fn iter(self) -> impl Iterator<Item = Reg> + 'a {
        self.0.iter().enumerate().flat_map(|(index, &word)| {
            let nonzero = |bits: u64| (bits != 0).then_some(bits);
            std::iter::successors(nonzero(word), move |bits| nonzero(bits & (bits - 1)))
                .map(move |bits| Reg(index as u16 * 64 + bits.trailing_zeros() as u16))
        })
    }
}

impl Liveness {
    pub fn new(body: &Body) -> Liveness {
        Self::from_instructions(&body.instructions, &body.switch_tables, &body.handlers, body.register_count)
    }

    /// The memory that the analysis needs for a body of this size.
    pub fn size_in_bytes(instructions: usize, register_count: u16) -> usize {
        (instructions + 1) * usize::from(register_count).div_ceil(64) * size_of::<u64>()
    }

    pub(crate) fn from_instructions(
        code: &[Instruction],
        tables: &[SwitchTable],
        handlers: &[Handler],
        registers: u16,
    ) -> Self {
        let words_per_set = usize::from(registers).div_ceil(64);
        let mut liveness = Liveness { words_per_set, sets: vec![0; (code.len() + 1) * words_per_set] };
        let mut catches = vec![None; if handlers.is_empty() { 0 } else { code.len() }];
        for handler in handlers.iter().rev() {
            catches[handler.start.index()..handler.end.index()].fill(Some(handler.catch));
        }
        let mut live = vec![0; words_per_set];
        loop {
            let mut header_changed = false;
            for (index, instruction) in code.iter().enumerate().rev() {
                // `live` still holds the set of the next instruction.
                if !instruction.falls_through() {
                    live.fill(0);
                }
                if let Some(target) = instruction.target() {
                    liveness.add_live_in(&mut live, target);
                } else if let Instruction::Switch { table, .. } = instruction {
                    tables[table.index()].targets.iter().for_each(|&target| liveness.add_live_in(&mut live, target));
                }
                if let Some(output) = instruction.output() {
                    live[output.index() / 64] &= !(1 << (output.index() % 64));
                }
                instruction.for_each_input(|input| live[input.index() / 64] |= 1 << (input.index() % 64));
                if let Some(&Some(catch)) = catches.get(index) {
                    liveness.add_live_in(&mut live, catch);
                }
                let set = &mut liveness.sets[index * words_per_set..][..words_per_set];
                header_changed |= matches!(instruction, Instruction::LoopHeader { .. }) && *set != *live;
                set.copy_from_slice(&live);
            }
            if !header_changed {
                return liveness;
            }
        }
    }

    /// The registers that the instruction at `pc`, its handler, or whatever follows them may read before writing.
    pub fn live_in(&self, pc: Pc) -> LiveSet<'_> {
        LiveSet(&self.sets[pc.index() * self.words_per_set..][..self.words_per_set])
    }

    fn add_live_in(&self, live: &mut [u64], successor: Pc) {
        live.iter_mut().zip(self.live_in(successor).0).for_each(|(word, more)| *word |= more);
    }
}
