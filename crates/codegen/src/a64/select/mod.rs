//! Selects AArch64 instructions. Nearly all are one word with register operands, so an operator becomes a short
//! sequence of [`Selector::emit_op`] calls, whose last result is bound to the node.

mod condition;
mod float;
mod integer;
mod shuffle;
mod vector;

use super::inst::Opcode;
use super::words::{ORR, Word};
use crate::graph::Node;
use crate::inst::Arg;
use crate::lir::{ConstantData, Operand, Role, Value};
use crate::machine::{Conversion, MemType, Op, Repr};
use crate::select::Selector;

/// A value in a register, or the zero register.
type Source = Option<Value>;

impl Selector<'_> {
    pub(crate) fn clear_upper_half(&mut self, result: Value, node: Node) {
        let args = [self.define(result), Arg::Immediate(0), self.use_node(node, Role::Register)];
        self.emit(Opcode::Word(ORR), args);
    }

    /// The operand for a call target, or for another word that a [`Control`](crate::inst::Control) instruction reads
    /// once.
    pub(crate) fn word_operand(&mut self, node: Node) -> Arg {
        self.use_node(node, Role::Argument)
    }

    fn input_values<const N: usize>(&mut self, node: Node) -> [Value; N] {
        self.graph.input_array(node).map(|input| self.value(input))
    }

    fn scalar_constant(&mut self, repr: Repr, bits: u64) -> Value {
        self.constant(ConstantData::Scalar(repr.wrap(bits)), repr)
    }

    /// The source operand for the integer `node`; the zero register for the constant 0.
    fn source(&mut self, node: Node) -> Source {
        (self.graph.as_constant(node) != Some(0)).then(|| self.value(node))
    }

    fn source_arg(&mut self, source: Source) -> Arg {
        source.map_or(Arg::Immediate(0), |value| self.use_value(value, Role::Register))
    }

    fn emit_with_sources(&mut self, opcode: Opcode, result: Option<Value>, sources: &[Source]) {
        let mut args = [result.map_or(Arg::None, |result| self.define(result)), Arg::None, Arg::None, Arg::None];
        sources.iter().zip(&mut args[1..]).for_each(|(&source, arg)| *arg = self.source_arg(source));
        self.emit(opcode, args);
    }

    /// Emits `word`, and returns a new value for its result.
    fn emit_op<const N: usize>(&mut self, word: Word, repr: Repr, sources: [impl Into<Source>; N]) -> Value {
        let result = self.new_temporary(repr);
        self.emit_with_sources(Opcode::Word(word), Some(result), &sources.map(Into::into));
        result
    }

    /// Emits an instruction that only sets the flags.
    fn set_flags<const N: usize>(&mut self, word: Word, sources: [Value; N]) {
        self.emit_with_sources(Opcode::Word(word), None, &sources.map(Some));
    }

    /// Emits an instruction that overwrites only part of the vector `old`.
    fn emit_merging<const N: usize>(&mut self, word: Word, old: Value, sources: [Value; N]) -> Value {
        let result = self.new_temporary(Repr::V128);
        let old = Arg::Operand(self.add_operand(Operand { tied: true, ..Operand::new(old, Role::Any) }));
        let mut args = [self.define(result), Arg::None, Arg::None, old];
        for (source, arg) in sources.into_iter().zip(&mut args[1..3]) {
            *arg = Arg::Operand(self.add_operand(Operand { late: true, ..Operand::new(source, Role::Register) }));
        }
        self.emit(Opcode::Merging(word), args);
        result
    }

    pub(crate) fn select_store(&mut self, node: Node, ty: MemType) {
        let mut value = self.graph.input(node, 0);
        // A narrow store ignores the bits that an extension adds.
        while let Op::Convert(Conversion::ZeroExtend | Conversion::SignExtend, ..) = self.graph.op(value)
            && ty.bytes() <= 4
        {
            value = self.graph.input(value, 0);
        }
        let may_fault = matches!(self.graph.op(node), Op::Store(access) if access.may_fault);
        let address = self.address_operand(node, false);
        self.store_value(address, ty, value, may_fault);
    }

    pub(crate) fn store_to(&mut self, address: Arg, ty: MemType, value: Node) {
        self.store_value(address, ty, value, false);
    }

    fn store_value(&mut self, address: Arg, ty: MemType, value: Node, may_fault: bool) {
        let value = if ty.repr().is_int() { self.source(value) } else { Some(self.value(value)) };
        let value = self.source_arg(value);
        self.emit(Opcode::Store { ty, may_fault }, [address, value]);
    }
}
