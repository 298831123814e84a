//! Blocks and control flow: pending edges, merges and phis, and the diamonds, dispatches and slow paths inside one
//! instruction.

use propfan_codegen::graph::{Block, Inputs, Node};
use propfan_vm::bytecode::{Instruction, Pc, Reg};

use super::{BuildResult, Builder, Edge, JoinInput, Unreachable};
use crate::ir::{Op, Repr};

/// A loop whose header is built, and whose `phis` still lack their back-edge inputs.
pub(super) struct OpenLoop {
    pub header: Pc,
    pub block: Block,
    pub phis: Vec<(Reg, Node)>,
}

impl Builder<'_> {
    /// Ends the current path with a jump to `target`: closes the open loop with that header, or else leaves a pending
    /// edge.
    pub(super) fn jump_to(&mut self, target: Pc) -> Unreachable {
        if let Some(open) = self.frame.loops.pop_if(|open| open.header == target) {
            let site = self.call_info().site;
            self.append(Op::InterruptCheck(site), &[]);
            self.js_graph.graph.terminate(self.block, Op::Jump, &[], &[open.block]);
            for (register, phi) in open.phis {
                self.js_graph.graph.push_input(phi, self.get_register(register));
            }
            return Unreachable;
        }
        if self.is_deferred {
            self.js_graph.graph.set_deferred(self.block, true);
        }
        self.copied_registers += self.frame.registers.len();
        let edge = Edge { block: self.block, registers: self.frame.registers.clone() };
        self.frame.pending_edges.entry(target).or_default().push(edge);
        Unreachable
    }

    pub(super) fn switch_to_block(&mut self, block: Block) {
        self.block = block;
        self.is_deferred = self.js_graph.graph.is_deferred(block);
    }

    /// Ends each of `blocks` with a jump to a new block, and continues there. A single block is continued directly.
    fn join_blocks(&mut self, blocks: impl ExactSizeIterator<Item = Block> + Clone) {
        if let (1, Some(only)) = (blocks.len(), blocks.clone().next()) {
            return self.switch_to_block(only);
        }
        let graph = &mut self.js_graph.graph;
        let joined = graph.add_block();
        graph.set_deferred(joined, blocks.clone().all(|block| graph.is_deferred(block)));
        blocks.for_each(|block| _ = graph.terminate(block, Op::Jump, &[], &[joined]));
        self.switch_to_block(joined);
    }

    /// A phi of `inputs` in the current block, or their common value if they are all equal.
    fn make_phi(&mut self, inputs: &[Node]) -> Node {
        if inputs.iter().all(|&input| input == inputs[0]) {
            return inputs[0];
        }
        let phi = self.js_graph.graph.add_phi(self.block, Op::Phi(Repr::Tagged), inputs);
        self.js_graph.assign_type(phi)
    }

    /// Merges the `edges` that lead to `pc`, with a phi for each live register that differs.
    pub(super) fn merge_edges(&mut self, pc: Pc, mut edges: Vec<Edge>) {
        // Discards the open loops that do not contain `pc`. Their back edges were never reached.
        let ops = &self.frame.code_block.ops;
        let is_past = |open: &mut OpenLoop| !matches!(ops[open.header.index()].instruction, Instruction::LoopHeader { back_edge } if (open.header..=back_edge).contains(&pc));
        while self.frame.loops.pop_if(is_past).is_some() {}
        self.join_blocks(edges.iter().map(|edge| edge.block));
        let mut registers = std::mem::take(&mut edges[0].registers);
        if edges.len() > 1 {
            for register in self.frame.liveness.clone().live_in(pc).iter().map(Reg::index) {
                let values =
                    std::iter::once(registers[register]).chain(edges[1..].iter().map(|edge| edge.registers[register]));
                let inputs: Inputs = values.map(|value| self.js_graph.graph.resolve(value)).collect();
                registers[register] = self.make_phi(&inputs);
            }
        }
        self.frame.registers = registers;
    }

    /// Pairs the current block with `value`, as one input of [`Self::join_values`].
    pub(super) fn join_input(&mut self, value: Node) -> JoinInput {
        if self.is_deferred {
            self.js_graph.graph.set_deferred(self.block, true);
        }
        (self.block, value)
    }

    /// Merges the blocks of `inputs`, and returns the phi of their values.
    pub(super) fn join_values(&mut self, inputs: &[JoinInput]) -> BuildResult {
        if inputs.is_empty() {
            return Err(Unreachable);
        }
        self.join_blocks(inputs.iter().map(|input| input.0));
        Ok(self.make_phi(&inputs.iter().map(|input| input.1).collect::<Inputs>()))
    }

    /// Branches on `condition`, continues in the true block, and returns the unterminated false block. If one outcome
    /// is `likely`, the other is deferred.
    pub(super) fn split_on(&mut self, mut condition: Node, likely: Option<bool>) -> Block {
        let graph = &mut self.js_graph.graph;
        let (yes, no) = (graph.add_block(), graph.add_block());
        graph.set_deferred(yes, self.is_deferred || likely == Some(false));
        graph.set_deferred(no, self.is_deferred || likely == Some(true));
        let mut successors = [yes, no];
        while graph.op(condition) == Op::Not {
            condition = graph.input(condition, 0);
            successors.reverse();
        }
        graph.terminate(self.block, Op::Branch, &[condition], &successors);
        self.switch_to_block(yes);
        no
    }

    /// Calls `build` for each outcome of `condition`, and merges the results.
    pub(super) fn build_diamond(
        &mut self,
        condition: Node,
        likely: Option<bool>,
        mut build: impl FnMut(&mut Self, bool) -> BuildResult,
    ) -> BuildResult {
        if let Some(constant) = self.js_graph.as_boolean(condition) {
            return build(self, constant);
        }
        let otherwise = self.split_on(condition, likely);
        let mut inputs = Vec::from_iter(build(self, true).map(|value| self.join_input(value)));
        self.switch_to_block(otherwise);
        inputs.extend(build(self, false).map(|value| self.join_input(value)));
        self.join_values(&inputs)
    }

    /// Builds a chain of branches with one case for each of `choices`, and merges the results. `test` builds the
    /// condition of a case. The last case has no test: `build` receives `true` for it, and must guard it.
    pub(super) fn build_dispatch<T>(
        &mut self,
        choices: &[T],
        mut test: impl FnMut(&mut Self, &T) -> Node,
        mut build: impl FnMut(&mut Self, &T, bool) -> BuildResult,
    ) -> BuildResult {
        let mut inputs = Vec::new();
        for (position, choice) in choices.iter().enumerate() {
            let is_last = position + 1 == choices.len();
            let otherwise = (!is_last).then(|| {
                let applies = test(self, choice);
                self.split_on(applies, None)
            });
            inputs.extend(build(self, choice, is_last).map(|value| self.join_input(value)));
            if let Some(block) = otherwise {
                self.switch_to_block(block);
            }
        }
        self.join_values(&inputs)
    }

    /// Builds `fast_path` with guards that branch to `slow_path` on failure instead of deoptimizing, and merges the
    /// results.
    pub(super) fn with_slow_path(
        &mut self,
        fast_path: impl FnOnce(&mut Self) -> BuildResult,
        slow_path: impl FnOnce(&mut Self) -> BuildResult,
    ) -> BuildResult {
        let outer = self.slow_path_edges.replace(Vec::new());
        let mut inputs = Vec::from_iter(fast_path(self).map(|value| self.join_input(value)));
        let failed = std::mem::replace(&mut self.slow_path_edges, outer).unwrap_or_default();
        if !failed.is_empty() {
            self.join_blocks(failed.into_iter());
            inputs.extend(slow_path(self).map(|value| self.join_input(value)));
        }
        self.join_values(&inputs)
    }

    /// Whether the current instruction lies in a loop, in this frame or a caller.
    pub(super) fn is_in_loop(&self) -> bool {
        self.callers.iter().chain([&self.frame]).any(|frame| !frame.loops.is_empty())
    }
}
