//! Truncation analysis: turns `(a + b + c) | 0` into wrapping 32-bit arithmetic.
//!
//! ToInt32 distributes over sums and products of integers as long as those are exact in a double. So an overflow check
//! can be removed if every use truncates. Frame states do not count as uses: the deoptimizer recomputes the exact
//! result from the operands. The analysis is one backward pass, and treats phi inputs as exact uses.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::{FloatOp, FloatUnaryOp, IntOp};
use rustc_hash::FxHashMap;

use crate::ir::{Arithmetic, JsGraph, Op, Range};

/// A longer chain of additions keeps an overflow check, which bounds both the magnitude of the sum and the
/// deoptimizer's work.
const MAX_DEPTH: u8 = 8;

/// Replaces each checked operation whose uses all truncate by its float64 operation, which [`truncate_to_word32`] later
/// narrows. Must run before the typer, whose ranges would rely on the checks.
pub(super) fn drop_overflow_checks(js_graph: &mut JsGraph) {
    let nodes = js_graph.graph.live_nodes(&js_graph.graph.reverse_postorder());
    let (exact_use, wrapping_use) = classify_uses(js_graph, &nodes);
    for node in nodes.into_iter().filter(|node| wrapping_use[node.index()] && !exact_use[node.index()]) {
        let op = match js_graph.op(node) {
            Op::CheckedInt32Op(Arithmetic::Add, _) => FloatOp::Add,
            Op::CheckedInt32Op(Arithmetic::Subtract, _) => FloatOp::Sub,
            Op::CheckedInt32Op(Arithmetic::Multiply, _) => FloatOp::Mul,
            _ => continue,
        };
        let exact = js_graph.pure(Op::Float64(op), &js_graph.graph.input_array::<2>(node));
        js_graph.graph.replace(node, exact);
    }
}

/// Returns two tables by node index: whether some use needs the exact value, and whether some use needs only the low 32
/// bits.
fn classify_uses(js_graph: &JsGraph, nodes: &[Node]) -> (Vec<bool>, Vec<bool>) {
    let (mut exact, mut wrapping) =
        (vec![false; js_graph.graph.node_count()], vec![false; js_graph.graph.node_count()]);
    // The length of the longest chain of additions that uses each node.
    let mut depth = vec![0; js_graph.graph.node_count()];
    for &phi in nodes.iter().filter(|&&node| matches!(js_graph.op(node), Op::Phi(_))) {
        js_graph.graph.inputs(phi).for_each(|input| exact[input.index()] = true);
    }
    for &node in nodes.iter().rev() {
        let (op, index) = (js_graph.op(node), node.index());
        let range = |position| js_graph.ty(js_graph.graph.input(node, position)).range();
        // Such a product stays below 2^53 even if each of the additions that use it doubles it.
        let small_product = || range(0).max_magnitude().saturating_mul(range(1).max_magnitude()) < 1 << 44;
        if matches!(op, Op::CheckedInt32Op(Arithmetic::Multiply, _)) && !small_product() || depth[index] > MAX_DEPTH {
            wrapping[index] = false;
        }
        let propagates_truncation = matches!(op, Op::CheckedInt32Op(Arithmetic::Add | Arithmetic::Subtract, _))
            && !exact[index]
            && wrapping[index];
        for input in js_graph.graph.inputs(node).map(Node::index) {
            match op {
                Op::FrameState(_) => {}
                Op::TruncateToInt32 => wrapping[input] = true,
                _ if propagates_truncation => {
                    (wrapping[input], depth[input]) = (true, depth[input].max(depth[index] + 1))
                }
                _ => exact[input] = true,
            }
        }
    }
    (exact, wrapping)
}

/// Returns ToInt32 of the number `node`, computed by int32 operators where the types allow. `cache` holds earlier
/// results.
pub(super) fn truncate_to_word32(
    js_graph: &mut JsGraph,
    node: Node,
    cache: &mut FxHashMap<Node, Node>,
    depth: usize,
) -> Node {
    if let Some(&wrapped) = cache.get(&node) {
        return wrapped;
    }
    let is_exact = js_graph.ty(node).as_range_identifying_zeros().is_some() && depth < 64;
    let wrapped = match js_graph.op(node) {
        Op::Float64(op @ (FloatOp::Add | FloatOp::Sub | FloatOp::Mul)) if is_exact => {
            let inputs = js_graph
                .graph
                .input_array::<2>(node)
                .map(|input| truncate_to_word32(js_graph, input, cache, depth + 1));
            let op = match op {
                FloatOp::Add => IntOp::Add,
                FloatOp::Sub => IntOp::Sub,
                _ => IntOp::Mul,
            };
            js_graph.pure(Op::Int32(op), &inputs)
        }
        Op::Float64Unary(FloatUnaryOp::Neg) if is_exact => {
            let inputs =
                [js_graph.int(0), truncate_to_word32(js_graph, js_graph.graph.input(node, 0), cache, depth + 1)];
            js_graph.pure(Op::Int32(IntOp::Sub), &inputs)
        }
        Op::Float64Unary(FloatUnaryOp::Trunc) => {
            truncate_to_word32(js_graph, js_graph.graph.input(node, 0), cache, depth + 1)
        }
        Op::Float64(FloatOp::Div) if divides_by_positive_constant(js_graph, node) => {
            let inputs = js_graph.graph.input_array::<2>(node);
            js_graph.pure(Op::Int32DivideByConstant, &inputs)
        }
        _ => super::simplify(js_graph, Op::TruncateToInt32, &[node])
            .unwrap_or_else(|| js_graph.pure(Op::TruncateToInt32, &[node])),
    };
    cache.insert(node, wrapped);
    wrapped
}

fn divides_by_positive_constant(js_graph: &JsGraph, node: Node) -> bool {
    let [a, b] = js_graph.graph.input_array(node);
    js_graph.ty(a).is(Range::INT32) && js_graph.as_int(b).is_some_and(|divisor| divisor > 0)
}
