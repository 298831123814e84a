//! The optimization pipeline of the JavaScript graph. Each pass rewrites a [`JsGraph`] in place, and none reads the
//! heap.

mod allocations;
mod elements;
mod escape;
mod for_in;
mod loop_inputs;
mod loop_invariant_motion;
mod phi_scalar_replacement;
mod range_constraints;
mod redundancy;
mod representation;
pub(crate) mod shapes;
mod truncation;
#[cfg(test)]
mod type_tests;
mod typed_lowering;
mod typer;
mod unsigned_phis;

pub(crate) use typed_lowering::simplify;
pub(crate) use typer::compute_type;

use propfan_codegen::graph::{Cfg, Loop};
use propfan_codegen::index::Table;
use propfan_codegen::machine::AliasSet;

use crate::ir::JsGraph;

/// One step of the pipeline. `name` appears in dumps, and `--disable` accepts it unless the pass is required.
pub(crate) struct Pass {
    pub name: &'static str,
    pub run: fn(&mut JsGraph),
    /// The generated code would be incorrect without the pass.
    pub required: bool,
}

const fn optional(name: &'static str, run: fn(&mut JsGraph)) -> Pass {
    Pass { name, run, required: false }
}

const fn required(name: &'static str, run: fn(&mut JsGraph)) -> Pass {
    Pass { name, run, required: true }
}

/// The passes, in the order in which they run.
pub(crate) const PASSES: &[Pass] = &[
    optional("shape-inference", shapes::remove_checks),
    optional("load-elimination", redundancy::eliminate_redundancy),
    optional("escape-analysis", escape::remove_allocations),
    optional("loop-inputs", loop_inputs::check_loop_inputs),
    optional("truncation", truncation::drop_overflow_checks),
    optional("typer", typer::type_graph),
    optional("typed-lowering", typed_lowering::lower_graph),
    optional("load-elimination", redundancy::eliminate_redundancy),
    optional("loop-invariant-motion", loop_invariant_motion::hoist_invariants),
    optional("unsigned-phis", unsigned_phis::add_shadow_phis),
    required("representation", representation::select_representations),
    optional("allocation-folding", allocations::fold_allocations),
    optional("barrier-removal", allocations::remove_barriers),
];

/// The alias classes that each loop may write, including the writes of its inner loops.
fn loop_writes(js_graph: &JsGraph, cfg: &Cfg) -> Table<Loop, AliasSet> {
    let mut writes = Table::filled(cfg.loop_count(), AliasSet::NONE);
    for &block in cfg.order() {
        if let Some(id) = cfg.innermost_loop(block) {
            writes[id] =
                js_graph.graph.chain(block).fold(writes[id], |all, node| all.union(js_graph.op(node).writes()));
        }
    }
    for id in cfg.loops() {
        if let Some(parent) = cfg.loop_info(id).parent {
            writes[parent] = writes[parent].union(writes[id]);
        }
    }
    writes
}
