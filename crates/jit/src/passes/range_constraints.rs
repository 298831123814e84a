//! Path-sensitive constraints between int32 values, from the comparisons and bounds checks that dominate a block.
//!
//! The constraints form a tree of linked lists that follows the dominator tree, so every constraint reachable from
//! `latest` holds at the current node. Typed lowering uses them to remove overflow and bounds checks.

use propfan_codegen::graph::{Block, Cfg, Loop, Node, Operator};
use propfan_codegen::machine::Condition;

use crate::ir::{Arithmetic, Field, JsGraph, Op, Range};

/// The inequality `low + gap <= high` between two int32s.
#[derive(Clone, Copy)]
struct Constraint {
    low: Node,
    high: Node,
    gap: i64,
    /// Whether the range of `high` may narrow the range of `low`, and the reverse.
    narrows: [bool; 2],
    previous: Option<usize>,
}

pub(super) struct RangeConstraints<'a> {
    cfg: &'a Cfg,
    enclosing_loop: Option<Loop>,
    entries: Vec<Constraint>,
    /// The index in `entries` of the newest constraint that holds at the current node.
    pub latest: Option<usize>,
}

impl<'a> RangeConstraints<'a> {
    /// The number of constraints that a query examines. Older ones rarely help, and examining all would take quadratic
    /// time.
    const MAX_LOOKBACK: usize = 24;

    pub(crate) fn new(cfg: &'a Cfg) -> Self {
        RangeConstraints { cfg, enclosing_loop: None, entries: Vec::new(), latest: None }
    }

    /// Records that `low + gap <= high`.
    pub(crate) fn add(&mut self, js_graph: &JsGraph, low: Node, high: Node, gap: i64) {
        let narrows = [self.may_narrow(js_graph, low, high), self.may_narrow(js_graph, high, low)];
        self.entries.push(Constraint {
            low: js_graph.skip_identities(low),
            high: js_graph.skip_identities(high),
            gap,
            narrows,
            previous: self.latest,
        });
        self.latest = Some(self.entries.len() - 1);
    }

    /// Whether the range of `by` may narrow the range of `node`. A vectorized loop performs its loads before it
    /// evaluates comparisons of elements, so a comparison between an element and a loop invariant must not remove a
    /// bounds check. The vectorizer does respect comparisons with the loop's induction variables.
    fn may_narrow(&self, js_graph: &JsGraph, node: Node, by: Node) -> bool {
        self.enclosing_loop.is_none_or(|id| {
            let base = split_offset(js_graph, node).0;
            matches!(js_graph.op(base), Op::Phi(_))
                && js_graph.graph.block_of(base) == Some(self.cfg.loop_info(id).header)
                || self.is_independent_of_elements(js_graph, id, by, 0)
        })
    }

    /// Whether `node` certainly does not depend on the elements that loop `id` reads.
    fn is_independent_of_elements(&self, js_graph: &JsGraph, id: Loop, node: Node, depth: usize) -> bool {
        const MAX_DEPTH: usize = 4;
        let op = js_graph.op(node);
        match op {
            _ if js_graph.graph.block_of(node).is_some_and(|block| !self.cfg.loop_contains(id, block)) => true,
            Op::Load(Field::ARRAY_LENGTH | Field::TYPED_LENGTH | Field::STRING_LENGTH) | Op::FrameState(_) => true,
            _ if op.kind().floats()
                || matches!(op, Op::Check(_) | Op::TypeGuard(_) | Op::CheckedInt32Op(..) | Op::UncheckedInt32Op(_)) =>
            {
                js_graph
                    .graph
                    .inputs(node)
                    .all(|input| depth < MAX_DEPTH && self.is_independent_of_elements(js_graph, id, input, depth + 1))
            }
            _ => false,
        }
    }

    fn iter(&self) -> impl Iterator<Item = Constraint> {
        std::iter::successors(self.latest, |&index| self.entries[index].previous)
            .take(Self::MAX_LOOKBACK)
            .map(|index| self.entries[index])
    }

    /// Adds the constraint implied by the branch that leads to `block`, if `block` has a single predecessor.
    pub(super) fn enter_block(&mut self, js_graph: &JsGraph, block: Block) {
        self.enclosing_loop = self.cfg.innermost_loop(block);
        let &[predecessor] = js_graph.graph.predecessors(block) else { return };
        let Some(branch) = js_graph.graph.terminator(predecessor).filter(|&node| js_graph.op(node) == Op::Branch)
        else {
            return;
        };
        let (condition, holds) = (js_graph.graph.input(branch, 0), js_graph.graph.successors(predecessor)[0] == block);
        if let Op::Int32Compare(comparison @ (Condition::Less | Condition::LessOrEqual)) = js_graph.op(condition) {
            let ([a, b], strict) = (js_graph.graph.input_array(condition), comparison == Condition::Less);
            if holds { self.add(js_graph, a, b, strict.into()) } else { self.add(js_graph, b, a, (!strict).into()) }
        }
    }

    /// The int32 range of `node`, narrowed by the constraints.
    pub(super) fn narrowed_range(&self, js_graph: &JsGraph, node: Node) -> Range {
        let (root, int32) =
            (js_graph.skip_identities(node), |node| js_graph.ty(node).range().intersection(Range::INT32));
        self.iter().fold(int32(node), |range, constraint| match constraint {
            _ if constraint.low == root && constraint.narrows[0] => {
                range.intersection(Range::new(i64::MIN, int32(constraint.high).max.saturating_sub(constraint.gap)))
            }
            _ if constraint.high == root && constraint.narrows[1] => {
                range.intersection(Range::new(int32(constraint.low).min.saturating_add(constraint.gap), i64::MAX))
            }
            _ => range,
        })
    }

    /// Whether the constraints prove that `index < length`.
    pub(crate) fn is_below(&self, js_graph: &JsGraph, index: Node, length: Node) -> bool {
        let ((index, index_offset), length_root) = (split_offset(js_graph, index), js_graph.skip_identities(length));
        self.iter().any(|constraint| {
            let ((low, low_offset), (high, high_offset)) =
                (split_offset(js_graph, constraint.low), split_offset(js_graph, constraint.high));
            low == index && high == length_root && index_offset - low_offset + high_offset < constraint.gap
        })
    }
}

/// Decomposes the int32 `node` into a base node and a constant offset.
fn split_offset(js_graph: &JsGraph, node: Node) -> (Node, i64) {
    let node = js_graph.skip_identities(node);
    let sign = match js_graph.op(node) {
        Op::CheckedInt32Op(Arithmetic::Add, _) | Op::UncheckedInt32Op(Arithmetic::Add) => 1,
        Op::CheckedInt32Op(Arithmetic::Subtract, _) | Op::UncheckedInt32Op(Arithmetic::Subtract) => -1,
        _ => return (node, 0),
    };
    let [base, offset] = js_graph.graph.input_array(node);
    js_graph.as_int(offset).map_or((node, 0), |offset| (js_graph.skip_identities(base), sign * i64::from(offset)))
}
