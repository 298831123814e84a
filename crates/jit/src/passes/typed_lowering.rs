//! Typed lowering: simplifies the nodes whose outcome follows from their inputs' types and from the dominating
//! comparisons.
//!
//! ```js
//! for (let i = 0; i < a.length; i++) sum ^= a[i];   // no bounds check, and no overflow check on i
//! ```
//! A check that is proved by a comparison becomes a node that stays in the effect chain, so it cannot move above that
//! comparison. The pass visits each node once, in reverse postorder, and then lowers the [`for_in`] operators.

use propfan_codegen::graph::{Block, Cfg, Inputs, Node, Operator};
use propfan_codegen::index::SideTable;
use propfan_codegen::machine::{Condition, FloatOp, FloatUnaryOp, IntOp};
use propfan_vm::number::to_int32;
use propfan_vm::{BinaryOperator, Value};

use super::for_in;
use super::range_constraints::RangeConstraints;
use super::typer::{arithmetic_range, may_multiply_to_minus_zero};
use crate::ir::{Arithmetic, Guard, JsGraph, MathFunction, Op, Range, TypeBitset};

/// Returns a simpler node that is equivalent to `op` on `inputs`, using only the inputs' types and constants. The graph
/// builder also calls this for each node that it creates.
pub(crate) fn simplify(js_graph: &mut JsGraph, op: Op, inputs: &[Node]) -> Option<Node> {
    let &a = inputs.first()?;
    let b = inputs.get(1).copied().unwrap_or(a);
    let (ty, other) = (js_graph.ty(a), js_graph.ty(b));
    let number = |node| match js_graph.op(js_graph.skip_identities(node)) {
        Op::Int(value) => Some(f64::from(value)),
        Op::Float(bits) => Some(f64::from_bits(bits)),
        _ => None,
    };
    let numbers = number(a).zip(number(b));
    let both_int32 = ty.is_int32() && other.is_int32();
    let constant = |js_graph: &mut JsGraph, value: Value| Some(js_graph.immediate(value));
    let may_lose_check = |node| !js_graph.is_truncation_done && matches!(js_graph.op(node), Op::CheckedInt32Op(..));
    match op {
        Op::TruncateToInt32 if may_lose_check(a) => None,
        // Before truncation, a range may rely on an overflow check that would be removed once this comparison, its
        // exact use, is folded.
        Op::Int32Compare(_) if !js_graph.is_truncation_done && numbers.is_none() => None,
        Op::Check(guard) | Op::TypeGuard(guard) => match guard {
            Guard::Type(bits) if ty.is(bits) => Some(a),
            Guard::Elements(kinds) if kinds.is_typed() && ty.is(kinds.to_bitset()) => Some(a),
            Guard::Int32 | Guard::Index if ty.is_int32() => Some(a),
            Guard::Number | Guard::NumberOrOddball if ty.is(TypeBitset::NUMBER) => Some(a),
            Guard::Truncatable | Guard::MixedTruncatable if ty.is(TypeBitset::NUMBER) => {
                Some(simplify_or_add(js_graph, Op::TruncateToInt32, &[a]))
            }
            Guard::NonNegative if ty.is(Range::NON_NEGATIVE_INT32) => Some(a),
            Guard::Bounds
                if op == Op::Check(guard) && numbers.is_some_and(|(index, length)| 0.0 <= index && index < length) =>
            {
                Some(a)
            }
            Guard::True if js_graph.as_boolean(a) == Some(true) => Some(a),
            _ => None,
        },
        Op::Test(Guard::Type(bits)) if ty.is(bits) || !ty.maybe(bits) => constant(js_graph, ty.maybe(bits).into()),
        Op::Test(Guard::Elements(kinds))
            if kinds.is_typed() && ty.is(kinds.to_bitset()) || !ty.maybe(kinds.to_bitset()) =>
        {
            constant(js_graph, ty.maybe(kinds.to_bitset()).into())
        }
        Op::Test(Guard::Int32) if ty.is_int32() || !ty.maybe(Range::INT32) => constant(js_graph, ty.is_int32().into()),
        Op::Test(Guard::Bounds) if let Some((index, length)) = numbers => {
            constant(js_graph, (0.0 <= index && index < length).into())
        }
        Op::ToBoolean(_) if ty.is(TypeBitset::BOOLEAN) => Some(a),
        Op::ToBoolean(_) if ty.is(TypeBitset::NULLISH) => constant(js_graph, Value::FALSE),
        Op::ToBoolean(_) if ty.is(TypeBitset::OBJECT.or(TypeBitset::SYMBOL)) => constant(js_graph, Value::TRUE),
        Op::ToBoolean(_) if ty.is_int32() => {
            let zero = js_graph.int(0);
            Some(simplify_or_add(js_graph, Op::Int32Compare(Condition::NotEqual), &[a, zero]))
        }
        Op::Not if js_graph.op(a) == Op::Not => Some(js_graph.graph.input(a, 0)),
        Op::Not => constant(js_graph, (!js_graph.as_boolean(a)?).into()),
        Op::Select(_) => Some(if js_graph.as_boolean(a)? { b } else { inputs[2] }),
        Op::ReferenceEqual if js_graph.skip_identities(a) == js_graph.skip_identities(b) => {
            constant(js_graph, Value::TRUE)
        }
        Op::ReferenceEqual if !ty.maybe(other) || js_graph.as_boolean(a).and(js_graph.as_boolean(b)).is_some() => {
            constant(js_graph, Value::FALSE)
        }
        Op::ReferenceEqual if ty.is(TypeBitset::BOOLEAN) && js_graph.as_boolean(b) == Some(true) => Some(a),
        Op::StrictEqual if ty.is(TypeBitset::NUMBER) && other.is(TypeBitset::NUMBER) => {
            Some(simplify_or_add(js_graph, Op::Float64Compare(Condition::Equal), inputs))
        }
        Op::StrictEqual if ty.is(TypeBitset::UNIQUE) || other.is(TypeBitset::UNIQUE) => {
            Some(simplify_or_add(js_graph, Op::ReferenceEqual, inputs))
        }
        Op::StrictEqual if js_graph.skip_identities(a) == js_graph.skip_identities(b) && !ty.maybe(TypeBitset::NAN) => {
            constant(js_graph, Value::TRUE)
        }
        Op::StrictEqual
            if !(ty.bitset().maybe(other.bitset())
                || ty.maybe(TypeBitset::NUMBER) && other.maybe(TypeBitset::NUMBER)) =>
        {
            constant(js_graph, Value::FALSE)
        }
        Op::Float64Compare(condition) if both_int32 => {
            Some(simplify_or_add(js_graph, Op::Int32Compare(condition), inputs))
        }
        Op::Int32Compare(condition) => {
            constant(js_graph, fold_comparison(condition, ty.as_integer_range()?, other.as_integer_range()?)?.into())
        }
        Op::TruncateToInt32
        | Op::Round
        | Op::Float64Unary(FloatUnaryOp::Floor | FloatUnaryOp::Ceil | FloatUnaryOp::Trunc)
            if ty.is_int32() =>
        {
            Some(a)
        }
        Op::TruncateToInt32 if js_graph.op(a) == Op::Uint32ToFloat64 => Some(js_graph.graph.input(a, 0)),
        Op::TruncateToInt32 => constant(js_graph, to_int32(numbers?.0).into()),
        Op::Uint32ToFloat64 if ty.is(Range::NON_NEGATIVE_INT32) => Some(a),
        Op::Uint32ToFloat64 => constant(js_graph, (numbers?.0 as i32 as u32).into()),
        Op::CanonicalizeNaN
            if ty.is(TypeBitset::NUMBER)
                && (!ty.maybe(TypeBitset::NAN)
                    || numbers.is_some()
                    || js_graph.is_truncation_done && !js_graph.may_have_impure_nan) =>
        {
            Some(a)
        }
        Op::ClampToUint8 if ty.is(Range::new(0, 255)) => Some(a),
        Op::RoundToFloat32 if js_graph.op(a) == op => Some(a),
        Op::RoundToFloat32 => constant(js_graph, f64::from(numbers?.0 as f32).into()),
        Op::Int32(IntOp::Or | IntOp::Xor | IntOp::Shl | IntOp::Shr | IntOp::Sar | IntOp::Add)
            if js_graph.as_int(b) == Some(0) =>
        {
            Some(a)
        }
        Op::Int32(op) => {
            let (a, b) = numbers.map(|(a, b)| (a as i32, b as i32))?;
            let result = match op {
                IntOp::And => a & b,
                IntOp::Or => a | b,
                IntOp::Xor => a ^ b,
                IntOp::Shl => a.wrapping_shl(b as u32),
                IntOp::Sar => a.wrapping_shr(b as u32),
                _ => return None,
            };
            constant(js_graph, result.into())
        }
        Op::CheckedInt32Op(op, _) if let Some((a, b)) = numbers => {
            let result = Value::number(binary_operator(op).apply_to_numbers(a, b));
            result.is_int().then(|| js_graph.immediate(result))
        }
        Op::Float64(op) => {
            let (operator, int_op) = match op {
                FloatOp::Add => (BinaryOperator::Add, Op::Int32(IntOp::Add)),
                FloatOp::Sub => (BinaryOperator::Subtract, Op::Int32(IntOp::Sub)),
                FloatOp::Mul => (BinaryOperator::Multiply, Op::Int32(IntOp::Mul)),
                FloatOp::Div => return constant(js_graph, numbers.map(|(a, b)| a / b)?.into()),
                FloatOp::Min if both_int32 => return Some(simplify_or_add(js_graph, Op::Int32Min, inputs)),
                FloatOp::Max if both_int32 => return Some(simplify_or_add(js_graph, Op::Int32Max, inputs)),
                _ => return None,
            };
            if let Some((a, b)) = numbers {
                return constant(js_graph, operator.apply_to_numbers(a, b).into());
            }
            let exact = both_int32 && {
                let node = js_graph.pure(Op::Float64(op), inputs);
                js_graph.ty(node).is_int32()
            };
            exact.then(|| js_graph.pure(int_op, inputs))
        }
        _ => None,
    }
}

fn simplify_or_add(js_graph: &mut JsGraph, op: Op, inputs: &[Node]) -> Node {
    simplify(js_graph, op, inputs).unwrap_or_else(|| js_graph.pure(op, inputs))
}

fn binary_operator(op: Arithmetic) -> BinaryOperator {
    match op {
        Arithmetic::Add => BinaryOperator::Add,
        Arithmetic::Subtract => BinaryOperator::Subtract,
        Arithmetic::Multiply => BinaryOperator::Multiply,
        Arithmetic::Divide => BinaryOperator::Divide,
        Arithmetic::Remainder => BinaryOperator::Remainder,
    }
}

/// The outcome of `condition`, if it is the same for all values in `a` and `b`.
fn fold_comparison(condition: Condition, a: Range, b: Range) -> Option<bool> {
    let (always, never) = match condition {
        _ if a.is_empty() || b.is_empty() => return None,
        Condition::Equal => (a.min == b.max && a.max == b.min, a.intersection(b).is_empty()),
        Condition::NotEqual => return fold_comparison(Condition::Equal, a, b).map(|equal| !equal),
        Condition::Less => (a.max < b.min, a.min >= b.max),
        Condition::LessOrEqual => (a.max <= b.min, a.min > b.max),
        Condition::Below | Condition::BelowOrEqual => return None,
    };
    (always || never).then_some(always)
}

pub(crate) fn lower_graph(js_graph: &mut JsGraph) {
    js_graph.is_truncation_done = true;
    let cfg = Cfg::new(&js_graph.graph);
    let (mut constraints, mut latest_at_end) =
        (RangeConstraints::new(&cfg), SideTable::<Block, Option<usize>>::new(None));
    let (mut current, mut folded, mut wrapped) = (None, Vec::new(), rustc_hash::FxHashMap::default());
    let mut for_in_nodes = Vec::new();
    for node in js_graph.graph.live_nodes(cfg.order()) {
        if js_graph.graph.resolve(node) != node {
            continue;
        }
        if let Some(block) = js_graph.graph.block_of(node).filter(|&block| current != Some(block)) {
            if let Some(previous) = current.replace(block) {
                latest_at_end[previous] = constraints.latest;
            }
            constraints.latest = cfg.dominator(block).and_then(|dominator| latest_at_end[dominator]);
            constraints.enter_block(js_graph, block);
        }
        let op = js_graph.op(node);
        if op.is_state_value() {
            continue;
        }
        if for_in::is_for_in(op) {
            for_in_nodes.push(node);
            continue;
        }
        let inputs = js_graph.graph.copy_inputs(node);
        if let Some(mut simplified) = simplify(js_graph, op, &inputs) {
            if js_graph.op(simplified) == Op::TruncateToInt32 {
                simplified = super::truncation::truncate_to_word32(
                    js_graph,
                    js_graph.graph.input(simplified, 0),
                    &mut wrapped,
                    0,
                );
            }
            js_graph.graph.replace(node, simplified);
        } else if op == Op::TruncateToInt32 {
            let wrapped = super::truncation::truncate_to_word32(js_graph, inputs[0], &mut wrapped, 0);
            js_graph.graph.replace(node, wrapped);
        } else if op.kind().floats() {
            js_graph.graph.renumber(node);
        } else if let (Op::Branch, Some(block)) = (op, current) {
            folded.extend(js_graph.as_boolean(inputs[0]).map(|holds| (block, usize::from(!holds))));
        } else {
            // An unchecked node is never hoisted later, so first try to prove the check before the loop, and move it
            // there.
            if let Some((entry, loop_entry)) = entry_of_invariant_check(js_graph, &cfg, node) {
                let latest_in_loop = std::mem::replace(&mut constraints.latest, latest_at_end[entry]);
                lower_fixed_node(js_graph, &mut constraints, node, &inputs);
                constraints.latest = latest_in_loop;
                if !js_graph.op(node).has_frame_state() {
                    js_graph.graph.move_before(node, loop_entry);
                    continue;
                }
            }
            lower_fixed_node(js_graph, &mut constraints, node, &inputs);
        }
    }
    for (block, successor) in folded {
        js_graph.graph.fold_to_jump(block, successor);
    }
    // These split blocks, which makes `cfg` and `folded` stale.
    for node in for_in_nodes {
        for_in::lower_for_in(js_graph, node);
    }
    js_graph.graph.clean_up();
}

/// If `node` is an overflow or bounds check whose operands are defined outside its loop, returns the loop's preheader
/// and `LoopEntry`.
fn entry_of_invariant_check(js_graph: &JsGraph, cfg: &Cfg, node: Node) -> Option<(Block, Node)> {
    let graph = &js_graph.graph;
    if !matches!(js_graph.op(node), Op::CheckedInt32Op(..) | Op::Check(Guard::Bounds)) {
        return None;
    }
    let block = graph.block_of(node)?;
    let id = cfg.innermost_loop(block)?;
    let is_invariant = |input| {
        graph
            .block_of(input)
            .map_or(graph.input_count(input) == 0, |definition_block| !cfg.loop_contains(id, definition_block))
    };
    let entry = graph.predecessors(cfg.loop_info(id).header)[0];
    let loop_entry = graph.last_in_chain(entry).filter(|&last| js_graph.op(last) == Op::LoopEntry)?;
    graph.inputs(node).take(2).all(is_invariant).then_some((entry, loop_entry))
}

/// Lowers `node`, which is in the effect chain, using `constraints`. A bounds check that remains adds its own
/// constraints.
fn lower_fixed_node(js_graph: &mut JsGraph, constraints: &mut RangeConstraints, node: Node, inputs: &Inputs) {
    let rewrite = |js_graph: &mut JsGraph, op, count: usize| {
        js_graph.graph.set_op(node, op);
        js_graph.graph.set_inputs(node, &inputs[..count]);
    };
    match js_graph.op(node) {
        Op::CheckedInt32Op(op, check_minus_zero) => {
            let (a, b) =
                (constraints.narrowed_range(js_graph, inputs[0]), constraints.narrowed_range(js_graph, inputs[1]));
            let minus_zero = check_minus_zero
                && match op {
                    Arithmetic::Multiply => may_multiply_to_minus_zero(a, b),
                    Arithmetic::Remainder => a.min < 0,
                    _ => false,
                };
            let fits = match op {
                Arithmetic::Divide => false,
                Arithmetic::Remainder => b.min > 0,
                _ => arithmetic_range(op, a, b).is_within(Range::INT32),
            };
            if fits && !minus_zero {
                rewrite(js_graph, Op::UncheckedInt32Op(op), 2);
                // A check may still be hoisted above the branches that gave the constraints, so only the unchecked node
                // gets the narrower type.
                js_graph.set_type(node, js_graph.ty(node).intersection(arithmetic_range(op, a, b)));
            } else {
                js_graph.graph.set_op(node, Op::CheckedInt32Op(op, minus_zero));
            }
        }
        Op::Check(Guard::Bounds) => {
            let (index, length) =
                (constraints.narrowed_range(js_graph, inputs[0]), constraints.narrowed_range(js_graph, inputs[1]));
            if index.min >= 0 && (index.max < length.min || constraints.is_below(js_graph, inputs[0], inputs[1])) {
                rewrite(js_graph, Op::TypeGuard(Guard::Bounds), 1);
            } else {
                let minus_one = js_graph.int(-1);
                constraints.add(js_graph, inputs[0], inputs[1], 1);
                constraints.add(js_graph, minus_one, inputs[0], 1);
            }
        }
        Op::Check(Guard::Int32) if js_graph.op(inputs[0]) == Op::Math(MathFunction::Remainder) => {
            let [a, b] = js_graph.graph.input_array(inputs[0]);
            if js_graph.ty(a).is(Range::NON_NEGATIVE_INT32) && js_graph.ty(b).is(Range::new(1, i32::MAX.into())) {
                js_graph.graph.set_op(node, Op::UncheckedInt32Op(Arithmetic::Remainder));
                js_graph.graph.set_inputs(node, &[a, b]);
            }
        }
        _ => {}
    }
}
