//! Representation selection for phis and selects, by type. Every other operator has a fixed representation.
//!
//! A number stays tagged unless some input is an unboxed double, because unboxing and boxing it again would turn an
//! int32 into a double. Each round removes a node from the worklist or ends the pass. The pass also removes the
//! `LoopEntry` nodes, which lowering does not handle.

use crate::ir::{JsGraph, Op, Repr, TypeBitset};

pub(super) fn select_representations(js_graph: &mut JsGraph) {
    for block in js_graph.graph.reverse_postorder() {
        let loop_entries: Vec<_> =
            js_graph.graph.chain(block).filter(|&node| js_graph.op(node) == Op::LoopEntry).collect();
        for loop_entry in loop_entries {
            js_graph.graph.remove(loop_entry);
        }
    }
    js_graph.graph.clean_up();
    let mut worklist = js_graph.graph.live_nodes(&js_graph.graph.reverse_postorder());
    worklist.retain(|&node| matches!(js_graph.op(node), Op::Phi(Repr::Tagged) | Op::Select(Repr::Tagged)));
    loop {
        let previous_count = worklist.len();
        worklist.retain(|&node| {
            let ty = js_graph.ty(node);
            let has_double = || js_graph.graph.inputs(node).any(|input| js_graph.op(input).repr() == Repr::Float64);
            let repr = match () {
                () if ty.is_int32() => Repr::Int32,
                () if ty.is(TypeBitset::BOOLEAN) => Repr::Bit,
                () if ty.is(TypeBitset::NUMBER) && has_double() => Repr::Float64,
                () => return true,
            };
            js_graph
                .graph
                .set_op(node, if matches!(js_graph.op(node), Op::Phi(_)) { Op::Phi(repr) } else { Op::Select(repr) });
            false
        });
        if worklist.len() == previous_count {
            return;
        }
    }
}
