//! Keeps uint32 variables in integer registers.
//!
//! ```js
//! for (const byte of bytes) hash = (hash ^ byte) * 31 >>> 0;   // no double between iterations
//! ```
//! A phi that has a truncating use, and whose inputs are cheap to truncate, gets a shadow phi that holds its ToInt32.
//! The truncating uses read the shadow phi. If the phi's type is within uint32, the shadow phi determines its value,
//! and replaces it. Each phi gets at most one shadow phi, so the worklist is finite.

use propfan_codegen::graph::{Cfg, Node};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{JsGraph, Op, Range, Repr, TypeBitset};

pub(super) fn add_shadow_phis(js_graph: &mut JsGraph) {
    let nodes = js_graph.graph.live_nodes(&js_graph.graph.reverse_postorder());
    if !nodes.iter().any(|&node| js_graph.op(node) == Op::Uint32ToFloat64) {
        return;
    }
    let candidates = find_candidates(js_graph, &nodes);
    let mut shadow_phis = ShadowPhis::default();
    for node in nodes {
        if js_graph.op(node) == Op::TruncateToInt32 && candidates.contains(&js_graph.graph.input(node, 0)) {
            let shadow_phi = shadow_phis.get_or_create(js_graph, js_graph.graph.input(node, 0));
            js_graph.graph.replace(node, shadow_phi);
        }
    }
    let mut next = 0;
    while let Some(&(phi, shadow_phi)) = shadow_phis.in_order.get(next) {
        for input in js_graph.graph.copy_inputs(phi) {
            let low_bits = match super::simplify(js_graph, Op::TruncateToInt32, &[input]) {
                _ if candidates.contains(&input) => shadow_phis.get_or_create(js_graph, input),
                simplified => simplified.unwrap_or_else(|| js_graph.pure(Op::TruncateToInt32, &[input])),
            };
            js_graph.graph.push_input(shadow_phi, low_bits);
        }
        next += 1;
    }
    for (phi, shadow_phi) in shadow_phis.in_order {
        if js_graph.ty(phi).is(Range::UINT32) {
            let unsigned = js_graph.pure(Op::Uint32ToFloat64, &[shadow_phi]);
            js_graph.graph.replace(phi, unsigned);
        }
    }
}

/// The number phis whose inputs are all int32s, uint32s, constants or other such phis. The entry value of a loop phi
/// may be any number.
fn find_candidates(js_graph: &JsGraph, nodes: &[Node]) -> FxHashSet<Node> {
    let cfg = Cfg::new(&js_graph.graph);
    let is_wide_number = |node| js_graph.ty(node).is(TypeBitset::NUMBER) && !js_graph.ty(node).is_int32();
    let mut phis: Vec<Node> = nodes
        .iter()
        .copied()
        .filter(|&node| js_graph.op(node) == Op::Phi(Repr::Tagged) && is_wide_number(node))
        .collect();
    loop {
        let set: FxHashSet<Node> = phis.iter().copied().collect();
        phis.retain(|&phi| {
            let is_loop_phi = js_graph.graph.block_of(phi).is_some_and(|block| cfg.loop_headed_by(block).is_some());
            js_graph.graph.inputs(phi).skip(is_loop_phi.into()).all(|input| {
                set.contains(&input)
                    || matches!(js_graph.op(input), Op::Uint32ToFloat64 | Op::Float(_))
                    || js_graph.ty(input).is_int32()
            })
        });
        if phis.len() == set.len() {
            return set;
        }
    }
}

#[derive(Default)]
struct ShadowPhis {
    by_phi: FxHashMap<Node, Node>,
    in_order: Vec<(Node, Node)>,
}

impl ShadowPhis {
    /// The shadow phi of `phi`. A newly created shadow phi has no inputs yet.
    fn get_or_create(&mut self, js_graph: &mut JsGraph, phi: Node) -> Node {
        *self.by_phi.entry(phi).or_insert_with(|| {
            let block = js_graph.graph.block_of(phi).expect("a phi has its block");
            let shadow_phi = js_graph.graph.add_phi(block, Op::Phi(Repr::Int32), &[]);
            js_graph.set_type(shadow_phi, Range::INT32.into());
            self.in_order.push((phi, shadow_phi));
            shadow_phi
        })
    }
}
