//! Machine lowering: converts the optimized JavaScript graph to a machine graph, with the concrete encodings of values,
//! objects and calls.
//!
//! The graph is scheduled first, and each node is then lowered once, in schedule order. Each use converts its input to
//! the representation that it needs. A conversion checks nothing, and is sound because the input's type guarantees it.
//! The output also has the deopt exits and their translations.

mod allocation;
mod calls;
mod collections;
mod data_views;
mod deopt_exits;
mod guards;
mod megamorphic;
mod memory;
mod numbers;
mod strings;
mod values;

pub(crate) use deopt_exits::{DeoptExit, DeoptReason, Translation, TranslationId, TranslationItem};
pub(crate) use memory::element_mem_type;
use propfan_codegen::graph::{Block, Cfg, Node, Schedule};
use propfan_codegen::index::{SideTable, Table};
use propfan_codegen::machine::{
    self, Alias, Builder, Condition, Convention, DeoptExitId, Label, Likelihood, MemType, StackSlot,
};
use propfan_vm::{Frame, Value, layout};

use crate::ir::{JsGraph, Op, Parameter, Repr, Type, class};
use crate::runtime::helpers;

/// A node of the machine graph. Both graphs use the same index type, so this alias only documents which is meant.
type MachineNode = Node;

/// A machine graph, with the tables that the deoptimizer needs for its exits.
pub(crate) struct Lowered {
    pub function: machine::Function,
    pub exits: Table<DeoptExitId, DeoptExit>,
    pub translations: Table<TranslationId, Translation>,
}

/// The state of lowering. `values` and `labels` map the nodes and blocks of `js_graph` to the machine graph.
struct Lowering<'a> {
    js_graph: &'a JsGraph,
    /// The builder of the machine graph.
    m: Builder,
    values: SideTable<Node, Option<MachineNode>>,
    labels: SideTable<Block, Option<Label>>,
    /// The nodes that have a use other than in a frame state.
    needed_nodes: SideTable<Node, bool>,
    /// The translation and the machine state of each frame state that is already lowered.
    states: SideTable<Node, Option<(TranslationId, MachineNode)>>,
    exits: Table<DeoptExitId, DeoptExit>,
    translations: Table<TranslationId, Translation>,
    /// The stack area for the arguments of calls, shared by all calls.
    outgoing_arguments: Option<StackSlot>,
    /// The address of the declared parameters, or of the interpreter frame's registers in OSR code.
    incoming_arguments: MachineNode,
    /// Whether some node allocates. A collection can then happen while a loaded buffer address is still in use.
    can_allocate: bool,
    /// The node being lowered.
    current_node: Node,
}

fn machine_repr(repr: Repr) -> machine::Repr {
    match repr {
        Repr::Int32 | Repr::Bit => machine::Repr::I32,
        Repr::Float64 => machine::Repr::F64,
        Repr::None | Repr::Tagged | Repr::Word => machine::Repr::I64,
    }
}

/// Schedules `js_graph`, and lowers it to a machine graph.
pub(crate) fn lower_graph(js_graph: &mut JsGraph) -> Lowered {
    js_graph.graph.split_critical_edges();
    let cfg = Cfg::new(&js_graph.graph);
    let schedule = Schedule::new(&mut js_graph.graph, &cfg);
    let nodes = || cfg.order().iter().flat_map(|&block| schedule.nodes(block)).copied();
    nodes().for_each(|node| js_graph.set_type(node, js_graph.ty(schedule.original(node))));
    let mut m = Builder::new(Convention::Generated, &[machine::Repr::I64; 6]);
    if js_graph.graph.tracks_origins() {
        m.graph_mut().track_origins();
        for frame in js_graph.frames.values() {
            m.graph_mut().set_origin(frame.caller.map(|(caller, pc)| caller.origin(pc)));
            m.graph_mut().add_source_frame(frame.code);
        }
        m.graph_mut().set_origin(None);
    }
    let mut lowering = Lowering {
        js_graph,
        incoming_arguments: m.parameter(Parameter::Arguments as usize),
        m,
        values: SideTable::new(None),
        labels: SideTable::new(None),
        needed_nodes: deopt_exits::find_needed_nodes(js_graph, nodes()),
        states: SideTable::new(None),
        exits: Table::new(),
        translations: Table::new(),
        outgoing_arguments: None,
        can_allocate: nodes().any(|node| js_graph.op(node).can_allocate()),
        current_node: Node::new(0),
    };
    lowering.emit_prologue(nodes().any(|node| js_graph.op(node).writes() == machine::AliasSet::ALL));
    for &block in &cfg.order()[1..] {
        lowering.m.graph_mut().set_origin(js_graph.graph.block_origin(block));
        let reprs: Vec<_> = js_graph.graph.phis(block).map(|phi| machine_repr(js_graph.op(phi).repr())).collect();
        let label = if js_graph.graph.is_deferred(block) {
            lowering.m.deferred_label(&reprs)
        } else {
            lowering.m.label(&reprs)
        };
        js_graph
            .graph
            .phis(block)
            .zip(lowering.m.label_parameters(label))
            .for_each(|(phi, value)| lowering.values[phi] = Some(value));
        lowering.labels[block] = Some(label);
    }
    for &block in cfg.order() {
        if let Some(label) = lowering.labels[block] {
            lowering.m.switch_to(label);
        }
        for &node in schedule.nodes(block).iter().filter(|&&node| !matches!(js_graph.op(node), Op::Phi(_))) {
            lowering.current_node = node;
            lowering.m.graph_mut().set_origin(js_graph.graph.origin(schedule.original(node)));
            lowering.values[node] = lowering.lower_node(node, block);
        }
    }
    Lowered { function: lowering.m.finish(), exits: lowering.exits, translations: lowering.translations }
}

impl Lowering<'_> {
    /// The input at `position` of the current node.
    fn input(&self, position: usize) -> Node {
        self.js_graph.graph.input(self.current_node, position)
    }

    fn ty(&self, node: Node) -> Type {
        self.js_graph.ty(node)
    }

    fn label(&self, block: Block) -> Label {
        self.labels[block].expect("only the entry has no label")
    }

    /// Checks the stack limit if the function `runs_scripts`, and sets `incoming_arguments`. If the caller passed too
    /// few arguments, they are copied and padded with undefined.
    fn emit_prologue(&mut self, runs_scripts: bool) {
        if runs_scripts {
            self.check_stack(helpers::check_stack as *const (), None);
        }
        if self.js_graph.is_osr {
            let frame = self.m.parameter(Parameter::Callee as usize);
            self.incoming_arguments = self.m.add_immediate(frame, Frame::REGISTERS_OFFSET as i64);
            return;
        }
        let (declared, count) = (self.js_graph.parameter_count, self.m.parameter(Parameter::ArgumentCount as usize));
        if declared == 0 {
            return;
        }
        let (ready, too_few) =
            (self.m.label(&[machine::Repr::I64]), self.m.compare_immediate(Condition::Below, count, declared.into()));
        self.m.jump_unless(too_few, ready, &[self.incoming_arguments], Likelihood::Likely);
        let slot = self.m.stack_slot(u32::from(declared) * 8);
        let (padded, missing) = (self.m.slot_address(slot), self.m.u64(std::ptr::from_ref(&helpers::UNDEFINED) as u64));
        for index in 0..i64::from(declared) {
            let (position, passed) = (self.m.i64(index), self.m.add_immediate(self.incoming_arguments, index * 8));
            let is_passed = self.m.below(position, count);
            let source = self.m.select(is_passed, passed, missing);
            let value = self.m.load(MemType::I64, (source, 0), class::ARGUMENTS);
            self.m.store(MemType::I64, (padded, index as i32 * 8), value, class::ARGUMENTS);
        }
        self.m.jump(ready, &[padded]);
        [self.incoming_arguments] = self.m.bind(ready);
    }

    /// Calls `helper` if the stack pointer is below the stack limit, which also signals interrupts. Returns from the
    /// function if `helper` throws.
    fn check_stack(&mut self, helper: *const (), site: Option<crate::ir::SiteId>) {
        let (cx, stack) = (self.m.pinned(), self.m.stack_pointer());
        let limit = self.m.load(MemType::I64, (cx, layout::STACK_LIMIT as i32), Alias::Any);
        let (done, is_low) = (self.m.label(&[]), self.m.below(stack, limit));
        self.m.jump_unless(is_low, done, &[], Likelihood::Likely);
        let result = self.call_preserving_at(helper, &[], machine::AliasSet::NONE, site);
        self.return_if_thrown(result);
        self.m.jump(done, &[]);
        self.m.switch_to(done);
    }

    fn return_if_thrown(&mut self, result: MachineNode) {
        let (resume, is_value) = (self.m.label(&[]), self.m.is_nonzero(result));
        self.m.jump_if(is_value, resume, &[], Likelihood::Likely);
        self.m.ret(Some(result));
        self.m.switch_to(resume);
    }

    fn parameter(&mut self, parameter: Parameter) -> MachineNode {
        let frame = self.m.parameter(Parameter::Callee as usize);
        match parameter {
            Parameter::Arguments if self.js_graph.is_osr => {
                self.m.load(MemType::I64, (frame, layout::FRAME_ARGUMENTS as i32), Alias::Immutable)
            }
            Parameter::ArgumentCount if self.js_graph.is_osr => {
                let count = self.m.load(MemType::I32, (frame, layout::FRAME_ARGUMENT_COUNT as i32), Alias::Immutable);
                self.m.zero_extend(count)
            }
            _ => self.m.parameter(parameter as usize),
        }
    }

    /// Lowers `node`, which is in `block`. Returns its machine value, if it has one.
    fn lower_node(&mut self, node: Node, block: Block) -> Option<MachineNode> {
        let op = self.js_graph.op(node);
        let successors = self.js_graph.graph.successors(block);
        match op {
            Op::Constant(word, _) => return Some(self.m.u64(word)),
            Op::Int(value) => return Some(self.m.i32(value)),
            Op::Float(bits) => return Some(self.m.f64(f64::from_bits(bits))),
            Op::Address(address) => return Some(self.m.u64(address as u64)),
            Op::Parameter(parameter) => return Some(self.parameter(parameter)),
            Op::Argument(index) => {
                return Some(self.m.load(
                    MemType::I64,
                    (self.incoming_arguments, i32::from(index) * 8),
                    class::ARGUMENTS,
                ));
            }
            Op::VirtualObjectReference(_) | Op::ArgumentsState(..) | Op::BeginRegion => {}
            _ if op.is_state_value() => {}
            Op::ArgumentCount => return Some(self.m.truncate(self.lowered_value(self.input(0)))),
            Op::LoadArgument(skip) => {
                let address = machine::Address { offset: i32::from(skip) * 8, ..self.element_address(3) };
                return Some(self.m.load(MemType::I64, address, class::ARGUMENTS));
            }
            Op::InterruptCheck(site) => self.check_stack(helpers::poll as *const (), Some(site)),
            Op::ForcedDeopt => {
                let should_deopt =
                    self.call_preserving(helpers::should_force_deopt as *const (), &[], machine::AliasSet::NONE);
                let should_deopt = self.m.is_nonzero(should_deopt);
                self.deoptimize_if(should_deopt, DeoptReason::Forced);
            }
            Op::Jump => {
                let position = self.js_graph.graph.predecessor_index(block, 0);
                let phis: Vec<_> = self.js_graph.graph.phis(successors[0]).collect();
                let arguments: Vec<_> = phis
                    .iter()
                    .map(|&phi| self.use_as(self.js_graph.graph.input(phi, position), self.js_graph.op(phi).repr()))
                    .collect();
                self.m.jump(self.label(successors[0]), &arguments);
            }
            Op::Branch => {
                let condition = self.use_bit(self.input(0));
                self.m.branch(condition, self.label(successors[0]), self.label(successors[1]), Likelihood::Even);
            }
            Op::Switch(table) => {
                let cases: Vec<_> = self.js_graph.switches[table]
                    .iter()
                    .map(|&position| self.label(successors[position as usize]))
                    .collect();
                let index = self.use_int32(self.input(0));
                self.m.switch(index, &cases, self.label(successors[successors.len() - 1]));
            }
            Op::Return => {
                let value = self.use_tagged(self.input(0));
                self.m.ret(Some(value));
            }
            Op::Rethrow => {
                let thrown = self.m.u64(0);
                self.m.ret(Some(thrown));
            }
            Op::Deoptimize => {
                let (exit, state) = self.add_deopt_exit(DeoptReason::InsufficientFeedback);
                self.m.deopt(exit, state);
            }
            Op::SetException => {
                let (cx, exception) = (self.m.pinned(), self.use_tagged(self.input(0)));
                self.m.store(MemType::I64, (cx, layout::EXCEPTION as i32), exception, class::RUNTIME);
            }
            Op::TakeException => {
                let exception = self.call_preserving(helpers::take_exception as *const (), &[], class::RUNTIME.into());
                self.return_if_thrown(exception);
                return Some(exception);
            }
            _ => {
                let groups = [
                    Self::lower_number,
                    Self::lower_guard,
                    Self::lower_memory,
                    Self::lower_view,
                    Self::lower_string,
                    Self::lower_table,
                    Self::lower_call,
                ];
                return Some(
                    groups
                        .iter()
                        .find_map(|lower| lower(self, op))
                        .unwrap_or_else(|| panic!("{op:?} cannot be lowered")),
                );
            }
        }
        None
    }

    /// The constant undefined, also used as the result of an operator that has none.
    fn undefined(&mut self) -> MachineNode {
        self.m.u64(Value::UNDEFINED.bits())
    }
}
