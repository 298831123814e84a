//! Speculates on the entry values of loop phis, so that the phis can be unboxed.
//!
//! ```js
//! function count(n) { while (n > 0) n--; }   // n is an int32 on the back edge, but anything at the entry
//! ```
//! If a loop checks that a phi is a number, and only the loop's entry values may be non-numbers, those values are
//! checked at the `LoopEntry`. An extra check is always sound; after two deopts at the loop header it is omitted. The
//! search from each phi visits at most `MAX_PHIS` phis.

use propfan_codegen::graph::{Cfg, Node};
use rustc_hash::FxHashSet;

use crate::ir::{Guard, JsGraph, Op, Range, TypeBitset};

const MAX_PHIS: usize = 64;

pub(super) fn check_loop_inputs(js_graph: &mut JsGraph) {
    let cfg = Cfg::new(&js_graph.graph);
    let mut tried = FxHashSet::default();
    for &block in cfg.order().iter().filter(|&&block| cfg.loop_depth(block) > 0 && !cfg.is_deferred(block)) {
        for node in js_graph.graph.chain(block).collect::<Vec<_>>() {
            let Op::Check(
                guard @ (Guard::Int32 | Guard::Index | Guard::Number | Guard::Truncatable | Guard::MixedTruncatable),
            ) = js_graph.op(node)
            else {
                continue;
            };
            let phi = js_graph.graph.input(node, 0);
            if !matches!(js_graph.op(phi), Op::Phi(_)) || !tried.insert(phi) {
                continue;
            }
            let found = [true, false]
                .into_iter()
                .find_map(|through_merges| find_unchecked_entries(js_graph, &cfg, phi, through_merges));
            let Some((entries, all_int32)) = found else { continue };
            for (phi, loop_entry) in entries {
                let (value, state) = (js_graph.graph.input(phi, 0), js_graph.frame_state_input(loop_entry));
                let is_int32 = all_int32 && (guard == Guard::Int32 || js_graph.state_info(state).deopt_count == 0);
                let checked = js_graph.insert_before(
                    loop_entry,
                    Op::Check(if is_int32 { Guard::Int32 } else { Guard::Number }),
                    &[value, state],
                );
                js_graph.graph.set_input(phi, 0, checked);
            }
        }
    }
}

/// Searches the phis that feed `start`. Returns the loop phis whose entry value may not be a number, each with its
/// `LoopEntry`, and whether all other inputs are int32s. Returns `None` if any other input may not be a number. Unless
/// `through_merges` is set, a non-loop phi that enters a loop is treated as an opaque entry value.
fn find_unchecked_entries(
    js_graph: &JsGraph,
    cfg: &Cfg,
    start: Node,
    through_merges: bool,
) -> Option<(Vec<(Node, Node)>, bool)> {
    let (mut phis, mut next, mut entries, mut all_int32) = (vec![start], 0, Vec::new(), true);
    while next < MAX_PHIS
        && let Some(&phi) = phis.get(next)
    {
        next += 1;
        let block = js_graph.graph.block_of(phi)?;
        for (position, input) in js_graph.graph.inputs(phi).enumerate() {
            let ty = js_graph.ty(input);
            let is_loop = |block| cfg.loop_headed_by(block).is_some();
            let is_merged_entry =
                position == 0 && is_loop(block) && !js_graph.graph.block_of(input).is_some_and(is_loop);
            if matches!(js_graph.op(input), Op::Phi(_)) && (through_merges || !is_merged_entry) {
                if !phis.contains(&input) {
                    phis.push(input);
                }
            } else if ty.is(TypeBitset::NUMBER) {
                all_int32 &= ty.is(Range::INT32);
            } else {
                if !(is_loop(block) && position == 0 && ty.maybe(TypeBitset::NUMBER)) {
                    return None;
                }
                let loop_entry = js_graph
                    .graph
                    .last_in_chain(js_graph.graph.predecessors(block)[0])
                    .filter(|&node| js_graph.op(node) == Op::LoopEntry)?;
                if js_graph.state_info(js_graph.frame_state_input(loop_entry)).deopt_count >= 2 {
                    return None;
                }
                entries.push((phi, loop_entry));
            }
        }
    }
    (next == phis.len()).then_some((entries, all_int32))
}
