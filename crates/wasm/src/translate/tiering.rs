//! Tier-up counters in baseline code, and on-stack replacement (OSR) of hot loops.
//!
//! The optimizing tier gains mostly from inlining and vectorization, so only code that may benefit from those has
//! counters. A hot loop stores its locals in the transfer buffer and tail-calls a version of the function that starts
//! at that loop. Only outermost loops do so, which keeps the graph of that version reducible.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::{Alias, Condition, Likelihood, MemType};
use wasmparser::{Operator, OperatorsReader};

use super::call::store_values;
use super::control::FrameKind;
use super::{Nodes, Tier, Translator};
use crate::abi;
use crate::runtime::helpers;
use crate::types::Signature;

/// An inner loop consumes the budget of this many iterations on entry, which is cheaper than counting them.
const ESTIMATED_INNER_ITERATIONS: i64 = 32;

impl<'a> Translator<'a> {
    /// Subtracts `amount` from the function's tier-up budget, and returns the condition that the budget is exhausted.
    fn consume_budget(&mut self, amount: i64) -> Node {
        let counter = self.slot_address(self.activation.function, abi::slot::BUDGET);
        let budget = self.b.load(MemType::I32, counter, Alias::Any);
        let remaining = self.b.add_immediate(budget, -amount);
        self.b.store(MemType::I32, counter, remaining, Alias::Any);
        self.b.compare_immediate(Condition::LessOrEqual, remaining, 0)
    }

    /// Consumes budget before an inner loop that may be vectorized. The outermost loop or the next call triggers the
    /// tier-up.
    pub(super) fn count_inner_loop(&mut self) {
        if self.tier == Tier::Baseline && self.activation.inlining_depth == 0 {
            self.consume_budget(ESTIMATED_INNER_ITERATIONS);
        }
    }

    /// Emits the tier-up check at function entry. Returns the nodes that it added to the effect chain, so that they can
    /// be removed.
    pub(super) fn emit_tier_up_check(&mut self) -> Nodes {
        let block = self.b.current_block();
        let previous_length = self.b.graph().chain(block).count();
        let (is_hot, frame, function) =
            (self.consume_budget(1), self.b.frame_pointer(), self.b.i32(self.activation.function.index() as i32));
        self.call_deferred_if(is_hot, helpers::tier_up as _, &[self.instance, frame, function]);
        self.b.graph().chain(block).skip(previous_length).collect()
    }

    /// Emits the OSR check at the header of an outermost loop whose body starts at `offset`.
    pub(super) fn emit_osr_check(&mut self, offset: u32) {
        let in_try = self.frames.iter().any(|frame| matches!(frame.kind, FrameKind::Try(_)));
        self.merge_work += self.frames.len();
        let supports_osr = self.stack.is_empty() && !in_try && self.locals.len() <= Signature::MAX_VALUES;
        if self.tier != Tier::Baseline || self.activation.inlining_depth > 0 || !supports_osr {
            return;
        }
        let (is_hot, next) = (self.consume_budget(1), self.b.label(&[]));
        self.b.jump_unless(is_hot, next, &[], Likelihood::Likely);
        let code =
            self.call_helper(helpers::request_osr_code as _, &[self.activation.function.index() as u32, offset], &[]);
        let (is_missing, transfer) =
            (self.b.is_zero(code), self.address_constant(self.module_environment.environment.transfer));
        self.b.jump_if(is_missing, next, &[], Likelihood::Even);
        store_values(&mut self.b, transfer, &self.locals);
        self.b.tail_call(code, &[self.instance]);
        self.b.switch_to(next);
    }

    /// Loads the locals from the transfer buffer, and skips to the `loop` whose body starts at `offset`, which it
    /// returns.
    pub(super) fn skip_to_loop(&mut self, reader: &mut OperatorsReader<'a>, offset: u32) -> Operator<'a> {
        let transfer = self.address_constant(self.module_environment.environment.transfer);
        for (local, position) in self.locals.iter_mut().zip(0..) {
            *local = self.b.load(
                self.b.repr(*local).into(),
                (transfer, position * size_of::<abi::RawValue>() as i32),
                Alias::Any,
            );
        }
        let mut open = Vec::new();
        loop {
            match reader.read().expect("the loop is in the function") {
                op if reader.original_position() == u64::from(offset) => {
                    // The operand stack is empty at an OSR entry, and no `else` of the enclosing blocks is reachable
                    // from the loop.
                    open.into_iter().for_each(|ty| self.begin_block_at(FrameKind::Block, ty, 0));
                    return op;
                }
                Operator::Block { blockty }
                | Operator::If { blockty }
                | Operator::Loop { blockty }
                | Operator::Try { blockty } => open.push(blockty),
                Operator::TryTable { try_table } => open.push(try_table.ty),
                Operator::End | Operator::Delegate { .. } => _ = open.pop(),
                _ => {}
            }
        }
    }
}
