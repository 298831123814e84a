//! Deopt exits, and the translations from which the deoptimizer rebuilds interpreter frames.
//!
//! A frame state becomes a list of machine values, which the register allocator keeps available at the exit, and a
//! [`Translation`] that says how to compute each interpreter value from them.

use propfan_codegen::define_index;
use propfan_codegen::graph::Node;
use propfan_codegen::index::SideTable;
use propfan_codegen::machine::{DeoptExitId, FloatOp};

use super::{Lowering, MachineNode};
use crate::ir::{JsGraph, LayoutId, Op, Repr, SiteId, StateId, VirtualId};

define_index!(pub(crate) TranslationId, "translation");

/// Why a deopt exit is taken.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum DeoptReason {
    /// A speculation failed. The text is shown to users.
    CheckFailed(&'static str),
    /// Execution reached code that had never run, and so was not compiled.
    InsufficientFeedback,
    /// The call threw, or the code was invalidated during the call. The last machine value is the call's result.
    AfterCall,
    /// `--stress deopt` forced the exit.
    Forced,
}

/// A deopt exit, with the translation of its innermost frame.
#[derive(Clone, Copy)]
pub(crate) struct DeoptExit {
    pub reason: DeoptReason,
    pub translation: TranslationId,
}

/// One node of the expression tree of a frame state value. The items are listed in prefix order.
#[derive(Clone, Copy)]
pub(crate) enum TranslationItem {
    /// The next machine value, in this representation.
    Machine(Repr),
    Constant(u64),
    Double(f64),
    /// The operator, applied to the two values that follow.
    Arithmetic(FloatOp),
    /// The int32 that follows, read as a uint32.
    Uint32ToFloat64,
    /// A cell to materialize. One value follows for each field of the layout.
    VirtualObject(VirtualId, LayoutId),
    VirtualObjectReference(VirtualId),
    /// An arguments object or rest array to create. The address of the arguments, their count and the callee follow.
    ArgumentsState(SiteId),
    /// An arguments object to map. The four inputs of the site's instruction follow.
    MappedArgumentsState(SiteId),
    /// The address of the first slot of the cell that follows.
    SlotsAddress,
}

/// How to compute the values of one interpreter frame. The machine values of its callers precede its own.
pub(crate) struct Translation {
    pub caller: Option<TranslationId>,
    pub state: StateId,
    pub items: Box<[TranslationItem]>,
}

/// Whether the deoptimizer can recompute `node` from its inputs, so that a use in a frame state does not need its
/// value.
fn is_recoverable(js_graph: &JsGraph, node: Node) -> bool {
    match js_graph.op(node) {
        Op::Float64(FloatOp::Add | FloatOp::Sub | FloatOp::Mul) => {
            js_graph.ty(node).as_range_identifying_zeros().is_some()
        }
        op => op == Op::Uint32ToFloat64,
    }
}

/// The nodes whose values the generated code needs. `nodes` must list definitions before uses, except for phi inputs.
pub(super) fn find_needed_nodes(
    js_graph: &JsGraph,
    nodes: impl DoubleEndedIterator<Item = Node> + Clone,
) -> SideTable<Node, bool> {
    let mut needed = SideTable::new(false);
    let phis = nodes.clone().filter(|&node| matches!(js_graph.op(node), Op::Phi(_)));
    for node in phis.chain(nodes.rev()) {
        let is_deopt_only = js_graph.op(node).is_state_value() || !needed[node] && is_recoverable(js_graph, node);
        if !is_deopt_only {
            js_graph.graph.inputs(node).for_each(|input| needed[input] = true);
        }
    }
    needed
}

impl Lowering<'_> {
    /// Adds a deopt exit with the current node's frame state. Returns its id and its machine state.
    pub(super) fn add_deopt_exit(&mut self, reason: DeoptReason) -> (DeoptExitId, MachineNode) {
        let (translation, values) = self.translate_frame_state(self.js_graph.frame_state_input(self.current_node));
        (self.exits.push(DeoptExit { reason, translation }), values)
    }

    pub(super) fn deoptimize_if(&mut self, condition: MachineNode, reason: DeoptReason) {
        if self.m.graph().as_constant(condition) != Some(0) {
            let (exit, state) = self.add_deopt_exit(reason);
            self.m.deopt_if(condition, exit, state);
        }
    }

    pub(super) fn deoptimize_unless(&mut self, condition: MachineNode, reason: DeoptReason) {
        let fails = self.m.is_zero(condition);
        self.deoptimize_if(fails, reason);
    }

    /// Returns the translation and the machine state of the frame `state`, creating them and those of its callers on
    /// first use.
    fn translate_frame_state(&mut self, state: Node) -> (TranslationId, MachineNode) {
        if let Some(translated) = self.states[state] {
            return translated;
        }
        let Op::FrameState(id) = self.js_graph.op(state) else {
            unreachable!("the verifier checks that `state` is a frame state")
        };
        let mut inputs = self.js_graph.graph.inputs(state);
        let caller = self.js_graph.frames[self.js_graph.states[id].frame]
            .caller
            .and_then(|_| inputs.next())
            .map(|caller| self.translate_frame_state(caller));
        let (mut items, mut values) = (Vec::new(), Vec::from_iter(caller.map(|(_, values)| values)));
        inputs.for_each(|input| self.translate_value(input, &mut items, &mut values, 0));
        let translation =
            Translation { caller: caller.map(|(translation, _)| translation), state: id, items: items.into() };
        let translated = (self.translations.push(translation), self.m.frame_state(&values));
        self.states[state] = Some(translated);
        translated
    }

    /// Appends the translation of `node` to `items`, and its machine values to `values`. `depth` counts the enclosing
    /// recovered operations.
    fn translate_value(
        &mut self,
        node: Node,
        items: &mut Vec<TranslationItem>,
        values: &mut Vec<MachineNode>,
        depth: usize,
    ) {
        const MAX_DEPTH: usize = 9;
        let is_recovered = !self.needed_nodes[node] && depth < MAX_DEPTH && is_recoverable(self.js_graph, node);
        let item = match self.js_graph.op(node) {
            Op::Constant(word, _) => TranslationItem::Constant(word),
            Op::Address(address) => TranslationItem::Constant(address as u64),
            Op::Int(value) => TranslationItem::Double(value.into()),
            Op::Float(bits) => TranslationItem::Double(f64::from_bits(bits)),
            Op::VirtualObject(id, layout) => TranslationItem::VirtualObject(id, layout),
            Op::VirtualObjectReference(id) => TranslationItem::VirtualObjectReference(id),
            Op::SlotsAddress => TranslationItem::SlotsAddress,
            Op::ArgumentsState(site, ..) => TranslationItem::ArgumentsState(site),
            Op::MappedArgumentsState(site) => TranslationItem::MappedArgumentsState(site),
            Op::Float64(op) if is_recovered => TranslationItem::Arithmetic(op),
            Op::Uint32ToFloat64 if is_recovered => TranslationItem::Uint32ToFloat64,
            op => {
                values.push(self.lowered_value(node));
                return items.push(TranslationItem::Machine(op.repr()));
            }
        };
        items.push(item);
        let depth = depth + usize::from(is_recovered);
        self.js_graph.graph.inputs(node).for_each(|input| self.translate_value(input, items, values, depth));
    }
}
