//! Selects x86-64 instructions, most of which can fold a load as a memory operand.

mod condition;
mod float;
mod integer;
mod lanes;
mod shuffle;
mod vector;
mod vector_conversion;

use super::encode::{IntoRegister, Size};
use super::inst::Opcode;
use crate::graph::Node;
use crate::inst::Arg;
use crate::lir::{Operand, Role, Value};
use crate::machine::MemType;
use crate::select::{Selector, repeat_halves};

impl Selector<'_> {
    pub(crate) fn clear_upper_half(&mut self, result: Value, node: Node) {
        let args = [self.define(result), self.use_tied(node)];
        self.emit(Opcode::Int(IntoRegister::Mov, Size::B32), args);
    }

    /// The operand for a call target, or for another word that a [`Control`](crate::inst::Control) instruction reads
    /// once.
    pub(crate) fn word_operand(&mut self, node: Node) -> Arg {
        self.register_or_memory(node, false)
    }

    /// An input that a two-address instruction copies to its result and then modifies.
    fn use_tied(&mut self, node: Node) -> Arg {
        let value = self.value(node);
        Arg::Operand(self.add_operand(Operand { tied: true, ..Operand::new(value, Role::Any) }))
    }

    fn as_immediate(&self, node: Node) -> Option<i32> {
        self.graph.as_signed(node).and_then(|value| i32::try_from(value).ok())
    }

    /// The type of `node`, if it is a load that can be folded into the current instruction.
    fn foldable_load(&self, node: Node) -> Option<MemType> {
        if self.can_cover(node) { self.loaded_type(node) } else { None }
    }

    /// Whether `node` is a foldable load that needs no extension. Vector loads qualify only with AVX, since SSE memory
    /// operands must be aligned.
    fn is_foldable_full_load(&self, node: Node) -> bool {
        self.foldable_load(node)
            .is_some_and(|ty| ty == ty.repr().into() && (self.features.avx2() || !ty.repr().is_vector()))
    }

    fn fold_load(&mut self, load: Node, late: bool) -> Arg {
        self.node_info[load].is_folded = true;
        self.address_operand(load, late)
    }

    /// A register, a stack slot, a pooled constant, or a load that is folded in.
    fn register_or_memory(&mut self, node: Node, late: bool) -> Arg {
        if self.is_foldable_full_load(node) {
            return self.fold_load(node, late);
        }
        let value = self.value(node);
        Arg::Operand(self.add_operand(Operand { late, ..Operand::new(value, Role::Any) }))
    }

    fn immediate_or_register(&mut self, node: Node) -> Arg {
        self.as_immediate(node).map_or_else(|| self.use_node(node, Role::Register), Arg::Immediate)
    }
}
