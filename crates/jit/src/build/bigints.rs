//! Computes BigInt operations in machine words where the result is truncated to 64 bits.
//!
//! ```js
//! hash = BigInt.asUintN(64, (hash ^ byte) * prime);   // allocates one BigInt, not three
//! ```

use propfan_codegen::graph::Node;
use propfan_codegen::machine::IntOp;
use propfan_vm::BinaryOperator;

use super::Builder;
use crate::ir::{Field, Op, TypeBitset};

/// The depth of the expression tree whose low word is computed in machine words. Operands may be shared, so each level
/// can double the work.
const MAX_DEPTH: u8 = 5;

fn word_constant(builder: &mut Builder, bits: u64) -> Node {
    builder.pure(Op::Address(bits as usize), &[])
}

fn as_unsigned_word(builder: &Builder, bigint: Node) -> Option<u64> {
    builder.as_constant(bigint)?.as_bigint()?.as_i128()?.try_into().ok()
}

/// The machine operator for `operator`, if the low word of the result depends only on the low words of the
/// operands.
fn word_operator(builder: &Builder, operator: BinaryOperator, right: Node) -> Option<IntOp> {
    Some(match operator {
        BinaryOperator::Add => IntOp::Add,
        BinaryOperator::Subtract => IntOp::Sub,
        BinaryOperator::Multiply => IntOp::Mul,
        BinaryOperator::BitAnd => IntOp::And,
        BinaryOperator::BitOr => IntOp::Or,
        BinaryOperator::BitXor => IntOp::Xor,
        BinaryOperator::ShiftLeft if as_unsigned_word(builder, right)? < 64 => IntOp::Shl,
        _ => return None,
    })
}

/// The value of `bigint` modulo 2^64, as a word.
pub(super) fn build_low_word(builder: &mut Builder, bigint: Node) -> Node {
    build_low_word_to_depth(builder, bigint, MAX_DEPTH)
}

fn build_low_word_to_depth(builder: &mut Builder, bigint: Node, depth: u8) -> Node {
    if let Some(constant) = builder.as_constant(bigint).and_then(|it| it.as_bigint()) {
        return word_constant(builder, constant.to_u64_wrapping());
    }
    let root = builder.js_graph.skip_identities(bigint);
    match builder.js_graph.op(root) {
        Op::BigIntFromWord(_) => builder.js_graph.graph.input(root, 0),
        Op::BigIntBinary(operator) | Op::RemovableBigIntBinary(operator)
            if depth > 0
                && let operands = [0, 1].map(|position| builder.js_graph.graph.input(root, position))
                && let Some(op) = word_operator(builder, operator, operands[1]) =>
        {
            builder.js_graph.graph.set_op(root, Op::RemovableBigIntBinary(operator));
            let words = operands.map(|operand| build_low_word_to_depth(builder, operand, depth - 1));
            builder.pure(Op::Word64(op), &words)
        }
        _ => builder.load(Field::BIGINT_LOW_WORD, bigint),
    }
}

/// If `bigint` is known to equal its low word, returns whether that word is read as signed.
fn word_signedness(builder: &Builder, bigint: Node) -> Option<bool> {
    match builder.js_graph.op(builder.js_graph.skip_identities(bigint)) {
        Op::BigIntFromWord(signed) => Some(signed),
        _ => as_unsigned_word(builder, bigint).map(|_| false),
    }
}

pub(super) fn build_bigint_binary(builder: &mut Builder, operator: BinaryOperator, [left, right]: [Node; 2]) -> Node {
    let signs = [left, right].map(|operand| word_signedness(builder, operand));
    let in_one_word = match operator {
        BinaryOperator::BitAnd if signs.contains(&Some(false)) => Some((IntOp::And, false)),
        BinaryOperator::BitAnd | BinaryOperator::BitOr | BinaryOperator::BitXor if signs[0] == signs[1] => {
            word_operator(builder, operator, right).zip(signs[0])
        }
        BinaryOperator::ShiftRight if as_unsigned_word(builder, right).is_some_and(|count| count < 64) => {
            signs[0].map(|signed| (shift_right(signed), signed))
        }
        _ => None,
    };
    let Some((op, signed)) = in_one_word else { return builder.emit(Op::BigIntBinary(operator), &[left, right]) };
    let words = [left, right].map(|operand| build_low_word(builder, operand));
    let word = builder.pure(Op::Word64(op), &words);
    builder.emit(Op::BigIntFromWord(signed), &[word])
}

/// Inlines `BigInt.asIntN` or `BigInt.asUintN`, if `bits` is a constant from 1 to 64.
pub(super) fn inline_bigint_as_n(builder: &mut Builder, bits: Node, value: Node, signed: bool) -> Option<Node> {
    let bits = builder.js_graph.as_int(bits).filter(|bits| (1..=64).contains(bits))?;
    let (value, shift) = (builder.guard_type(value, TypeBitset::BIGINT), word_constant(builder, 64 - bits as u64));
    let word = build_low_word(builder, value);
    let high = builder.pure(Op::Word64(IntOp::Shl), &[word, shift]);
    let wrapped = builder.pure(Op::Word64(shift_right(signed)), &[high, shift]);
    Some(builder.emit(Op::BigIntFromWord(signed), &[wrapped]))
}

fn shift_right(signed: bool) -> IntOp {
    if signed { IntOp::Sar } else { IntOp::Shr }
}
