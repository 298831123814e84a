//! Compiles a built graph to machine code: the passes, lowering and the back end. It does not access the heap, so it
//! can run on any thread.

use std::fmt::Write;

use propfan_codegen::index::Table;
use propfan_codegen::inspect::{GraphWatcher, PassView, View};
use propfan_codegen::machine::DeoptExitId;
use propfan_codegen::{CompiledCode, Deoptimization};
use propfan_vm::layout;

use crate::Options;
use crate::ir::{FrameId, FrameInfo, FrameStateInfo, JsGraph, LayoutId, ObjectLayout, Site, SiteId, StateId};
use crate::lower::{self, DeoptExit, Translation, TranslationId};
use crate::passes::PASSES;

/// The metadata that the deoptimizer and the stack walker need for one optimized function.
pub(crate) struct DeoptData {
    pub frames: Table<FrameId, FrameInfo>,
    pub sites: Table<SiteId, Site>,
    pub states: Table<StateId, FrameStateInfo>,
    pub layouts: Table<LayoutId, ObjectLayout>,
    pub translations: Table<TranslationId, Translation>,
    pub exits: Table<DeoptExitId, DeoptExit>,
}

impl DeoptData {
    /// An estimate of the memory used, which is charged to the heap limit.
    pub(super) fn size_in_bytes(&self) -> usize {
        let items: usize = self.translations.values().iter().map(|translation| size_of_val(&*translation.items)).sum();
        items
            + size_of_val(self.translations.values())
            + size_of_val(self.states.values()) * 2
            + size_of_val(self.exits.values())
    }
}

/// The destination for the dumps of each pass and of the machine code.
pub(crate) enum Listing<'a> {
    None,
    Text(&'a mut String),
    Views(&'a mut Vec<PassView>),
}

/// Optimizes and compiles `js_graph`. `token` is passed to the deopt handler. Returns `None` if the work budget
/// runs out, or the back end bails out.
pub(crate) fn compile(
    mut js_graph: JsGraph,
    options: &Options,
    token: u64,
    mut listing: Listing,
) -> Option<(CompiledCode, DeoptData)> {
    let mut watcher = GraphWatcher::default();
    let mut inspect = |js_graph: &JsGraph, name| {
        match &mut listing {
            Listing::None => {}
            Listing::Text(log) => _ = write!(log, "--- {name}\n{}", js_graph.print()),
            Listing::Views(views) => {
                let view =
                    watcher.view(&js_graph.graph, |node| js_graph.ty(node), |node, op| js_graph.format_node(node, op));
                views.push(PassView { name, view: View::Graph(view) });
            }
        }
        if cfg!(debug_assertions) {
            js_graph.verify().unwrap_or_else(|error| panic!("after {name}: {error}"));
        }
    };
    js_graph.graph.set_origin(None);
    inspect(&js_graph, "graph");
    for pass in PASSES.iter().filter(|pass| pass.required || options.is_enabled(pass.name)) {
        (pass.run)(&mut js_graph);
        if js_graph.budget.is_exhausted() {
            return None;
        }
        inspect(&js_graph, pass.name);
    }
    let lowered = lower::lower_graph(&mut js_graph);
    let record_exit = Some(layout::EXIT_STACK_POINTER as i32);
    let back_end = propfan_codegen::Options {
        deoptimization: Some(Deoptimization {
            handler: super::deoptimize::handle_deopt,
            token,
            exit_frame_offset: record_exit,
        }),
        disabled: options.disabled.clone(),
        features: options.features.unwrap_or_else(propfan_codegen::Features::detect),
        dump: matches!(listing, Listing::Text(_)),
        inspect: matches!(listing, Listing::Views(_)),
        host_call_record: options.host_call_record,
        memory_is_shared: Some(&propfan_vm::THREADS_SHARE_BYTES),
        verify: cfg!(debug_assertions),
        ..Default::default()
    };
    let mut code = propfan_codegen::compile(lowered.function, &back_end).ok()?;
    match listing {
        Listing::None => {}
        Listing::Text(log) => code.passes.iter().for_each(|pass| _ = write!(log, "--- {}\n{}", pass.name, pass.dump)),
        Listing::Views(views) => views.append(&mut code.views),
    }
    let JsGraph { frames, sites, states, layouts, .. } = js_graph;
    Some((code, DeoptData { frames, sites, states, layouts, translations: lowered.translations, exits: lowered.exits }))
}
