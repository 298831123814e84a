//! Instruction selection: covers the scheduled graph with target instructions, and produces a [`Lir`].
//!
//! Blocks and nodes are visited backwards, so a node's users come first. A user either requests the node's value, which
//! marks the node as used, or folds the node into its own instruction. An unused pure node emits no code.
//!
//! An `I32` in a register has a zero upper half, except for the few operators that [`Selector::is_zero_extended`]
//! lists. So truncations and most zero extensions are free: they are aliases of their input.
//!
//! This module has the traversal and the operand constructors. The target adds the methods that choose instructions.

mod control;

use rustc_hash::FxHashMap;

use crate::graph::{Block, Cfg, Graph, Kind, Node, Operator, Schedule};
use crate::index::Table;
use crate::inst::{Arg, Control, Instruction, OperandIndex};
use crate::lir::{
    BlockData, ConstantData, InstData, Lir, Operand, PhiInput, Reg, RegSet, Role, Span, SpillLocation, Value, ValueInfo,
};
use crate::machine::{Conversion, Function, MemType, Op, Repr};
use crate::options::Options;
use crate::target::{FRAME_POINTER, Features, Opcode, PINNED, RETURN_ADDRESS_SLOT_BYTES, STACK_POINTER};

#[derive(Clone, Copy, Default)]
pub(crate) struct NodeInfo {
    value: Option<Value>,
    /// The number of uses, saturating at 2.
    pub(crate) uses: u8,
    /// Whether this effectful node was folded into a user's instruction.
    pub(crate) is_folded: bool,
    /// Counts the preceding blocks and effects. A load may be folded into a user only if both have the same level.
    effect_level: u32,
}

pub(crate) struct Selector<'a> {
    function: &'a Function,
    pub(crate) graph: &'a Graph<Op>,
    pub(crate) features: Features,
    pub(crate) lir: Lir<'a, Instruction>,
    pub(crate) node_info: Table<Node, NodeInfo>,
    /// The node whose instructions are being selected.
    root: Node,
    /// The index in `lir.operands` of the first operand of the instruction being built.
    first_operand: usize,
    /// All instructions so far, in reverse order.
    reversed: Vec<InstData<Instruction>>,
    parameters: Vec<(u16, Value)>,
    constants: FxHashMap<(ConstantData, Repr), Value>,
    last_state: Option<(Node, Span)>,
    pending_states: Vec<Node>,
}

pub(crate) fn select<'a>(
    function: &'a Function,
    cfg: &'a Cfg,
    schedule: &Schedule,
    options: &Options,
) -> Lir<'a, Instruction> {
    let graph = &function.graph;
    let lir = Lir {
        graph,
        order: cfg.order(),
        blocks: Table::filled(graph.block_count(), BlockData::default()),
        insts: Table::new(),
        values: Table::with_capacity(graph.node_count() / 2),
        constants: Table::new(),
        guards: Table::new(),
        operands: Vec::with_capacity(graph.node_count() * 2),
        state_operands: Vec::new(),
        phis: Vec::new(),
        phi_inputs: Vec::new(),
        outgoing_bytes: 0,
        reserved_bytes: 0,
    };
    let mut selector = Selector {
        function,
        graph,
        features: options.features,
        lir,
        node_info: analyze_nodes(graph, cfg, schedule),
        root: Node::new(0),
        first_operand: 0,
        reversed: Vec::with_capacity(graph.node_count()),
        parameters: Vec::new(),
        constants: FxHashMap::default(),
        last_state: None,
        pending_states: Vec::new(),
    };
    let phi_inputs = graph.phi_inputs_by_predecessor(cfg.order());
    for &block in cfg.order().iter().rev() {
        selector.select_block(block, schedule.nodes(block), &phi_inputs[block]);
    }
    let Selector { mut lir, reversed, .. } = selector;
    for block in lir.blocks.values_mut() {
        block.insts = Span::new(reversed.len() - block.insts.end as usize, reversed.len() - block.insts.start as usize);
    }
    if !lir.guards.is_empty()
        && options.deoptimization.is_some_and(|deoptimization| deoptimization.exit_frame_offset.is_some())
    {
        lir.reserved_bytes = RETURN_ADDRESS_SLOT_BYTES;
    }
    lir.insts = reversed.into_iter().rev().collect();
    lir
}

fn analyze_nodes(graph: &Graph<Op>, cfg: &Cfg, schedule: &Schedule) -> Table<Node, NodeInfo> {
    let mut node_info = Table::filled(graph.node_count(), NodeInfo::default());
    let mut effect_level = 0;
    for &block in cfg.order() {
        effect_level += 1;
        let mut may_have_faulted = false;
        for &node in schedule.nodes(block) {
            node_info[node].effect_level = effect_level;
            graph.inputs(node).for_each(|input| node_info[input].uses = 2.min(node_info[input].uses + 1));
            match graph.op(node) {
                Op::Load(access) => may_have_faulted |= access.may_fault,
                Op::Store(_) | Op::Call(_) | Op::CallIf(_) | Op::SetPinned | Op::KeepAlive => effect_level += 1,
                op => effect_level += u32::from(may_have_faulted && op.deopt_exit().is_some()),
            }
        }
    }
    node_info
}

impl Selector<'_> {
    fn select_block(&mut self, block: Block, nodes: &[Node], phi_inputs: &[(Node, u32)]) {
        let start = self.reversed.len();
        for &node in nodes.iter().rev() {
            let (op, first) = (self.graph.op(node), self.reversed.len());
            self.root = node;
            match op.kind() {
                Kind::Leaf | Kind::Phi => continue,
                Kind::Pure | Kind::Read if self.node_info[node].value.is_none() => continue,
                Kind::Effect if self.node_info[node].is_folded && self.node_info[node].value.is_none() => continue,
                Kind::Terminator => {
                    self.lir.blocks[block].phi_inputs = self.select_phi_inputs(phi_inputs);
                    self.select_node(node, op);
                }
                _ => self.select_node(node, op),
            }
            self.reversed[first..].reverse();
        }
        if block == self.graph.entry() {
            let first = self.reversed.len();
            self.select_entry();
            self.reversed[first..].reverse();
        }
        let first_phi = self.lir.phis.len();
        for phi in self.graph.phis(block) {
            let value = self.value(phi);
            self.lir.phis.push(value);
        }
        self.lir.blocks[block].phis = Span::new(first_phi, self.lir.phis.len());
        self.lir.blocks[block].insts = Span::new(start, self.reversed.len());
    }

    fn select_phi_inputs(&mut self, inputs: &[(Node, u32)]) -> Span {
        let start = self.lir.phi_inputs.len();
        for &(phi, index) in inputs {
            let edge = PhiInput {
                phi: self.value(phi),
                input: self.zero_extended_value(self.graph.input(phi, index as usize)),
            };
            self.lir.phi_inputs.push(edge);
        }
        Span::new(start, self.lir.phi_inputs.len())
    }

    fn select_node(&mut self, node: Node, op: Op) {
        match op {
            Op::Int(op, repr) => self.select_int(node, op, repr),
            Op::IntUnary(op, repr) => self.select_int_unary(node, op, repr),
            Op::Divide(op, repr) => self.select_divide(node, op, repr),
            Op::Checked(op, repr, exit) => self.select_checked(node, op, repr, exit),
            Op::Float(op, repr) => self.select_float(node, op, repr),
            Op::FloatUnary(op, repr) => self.select_float_unary(node, op, repr),
            Op::Compare(..) | Op::Overflows(..) => self.materialize_condition(node),
            Op::Select(repr) => self.select_conditional(node, repr),
            Op::Convert(conversion, from, to) => self.select_conversion(node, conversion, from, to),
            Op::Vector(op) => self.select_vector(node, op),
            Op::Load(_) | Op::FloatingLoad(_) | Op::CodeWord => {
                let args = [self.define_node(node), self.address_operand(node, false)];
                self.emit(Opcode::Load(self.loaded_type(node).unwrap_or(MemType::I64)), args);
            }
            Op::Store(access) => self.select_store(node, access.ty),
            Op::KeepAlive => {
                self.use_node(self.graph.input(node, 0), Role::KeepAlive);
                self.emit(Control::KeepAlive, []);
            }
            _ => self.select_control(node, op),
        }
    }

    /// Whether the upper half of an `I32` node's register is zero.
    fn is_zero_extended(&self, node: Node) -> bool {
        !matches!(
            self.graph.op(node),
            Op::Convert(Conversion::Truncate, ..) | Op::Parameter(..) | Op::Call(_) | Op::Pin(_)
        )
    }

    /// The value of `node`; for an `I32`, with a zero upper half. May emit an instruction.
    fn zero_extended_value(&mut self, node: Node) -> Value {
        if self.graph.repr(node) != Repr::I32 || self.is_zero_extended(node) {
            return self.value(node);
        }
        let result = self.new_temporary(Repr::I32);
        self.clear_upper_half(result, node);
        result
    }

    /// Skips the operators whose result is an alias of their input.
    pub(crate) fn skip_aliases(&self, mut node: Node) -> Node {
        loop {
            match self.graph.op(node) {
                Op::Pin(_) | Op::Convert(Conversion::Truncate, ..) => {}
                Op::Convert(Conversion::ZeroExtend, ..) if self.is_zero_extended(self.graph.input(node, 0)) => {}
                _ => return node,
            }
            node = self.graph.input(node, 0);
        }
    }

    /// The virtual register of `node`. Requesting it marks `node` as used.
    #[inline]
    pub(crate) fn value(&mut self, node: Node) -> Value {
        self.node_info[node].value.unwrap_or_else(|| self.create_value(node))
    }

    fn create_value(&mut self, node: Node) -> Value {
        let node = self.skip_aliases(node);
        if let Some(value) = self.node_info[node].value {
            return value;
        }
        let repr = self.graph.repr(node);
        let spill_location = match self.graph.op(node) {
            Op::Const(_, bits) => SpillLocation::Constant(self.lir.constants.push(ConstantData::Scalar(bits))),
            Op::VectorConst(_, bytes) => SpillLocation::Constant(self.lir.constants.push(repeat_halves(bytes))),
            Op::SlotAddress(slot) => SpillLocation::Constant(self.lir.constants.push(ConstantData::SlotAddress(slot))),
            Op::Pinned => SpillLocation::Reserved(PINNED),
            Op::FramePointer => SpillLocation::Reserved(FRAME_POINTER),
            Op::StackPointer => SpillLocation::Reserved(STACK_POINTER),
            _ => SpillLocation::Stack,
        };
        let value = self.lir.values.push(ValueInfo { repr, spill_location });
        if let Op::Parameter(index, _) = self.graph.op(node) {
            self.parameters.push((index, value));
        }
        *self.node_info[node].value.insert(value)
    }

    pub(crate) fn new_temporary(&mut self, repr: Repr) -> Value {
        self.lir.values.push(ValueInfo { repr, spill_location: SpillLocation::Stack })
    }

    pub(crate) fn constant(&mut self, data: ConstantData, repr: Repr) -> Value {
        let Lir { values, constants, .. } = &mut self.lir;
        let make = || values.push(ValueInfo { repr, spill_location: SpillLocation::Constant(constants.push(data)) });
        *self.constants.entry((data, repr)).or_insert_with(make)
    }

    #[inline]
    pub(crate) fn add_operand(&mut self, mut operand: Operand) -> OperandIndex {
        // A slot's address is not stored in memory, so it cannot be a memory operand.
        if let (Role::Any, SpillLocation::Constant(constant)) =
            (operand.role, self.lir.values[operand.value].spill_location)
            && matches!(self.lir.constants[constant], ConstantData::SlotAddress(_))
        {
            operand.role = Role::Register;
        }
        self.lir.operands.push(operand);
        (self.lir.operands.len() - 1 - self.first_operand) as OperandIndex
    }

    pub(crate) fn use_value(&mut self, value: Value, role: Role) -> Arg {
        Arg::Operand(self.add_operand(Operand::new(value, role)))
    }

    pub(crate) fn define(&mut self, value: Value) -> Arg {
        self.use_value(value, Role::Result)
    }

    pub(crate) fn define_node(&mut self, node: Node) -> Arg {
        let value = self.value(node);
        self.define(value)
    }

    pub(crate) fn use_node(&mut self, node: Node, role: Role) -> Arg {
        let value = self.value(node);
        self.use_value(value, role)
    }

    /// An input that the instruction itself moves to `reg`.
    pub(crate) fn use_fixed(&mut self, node: Node, reg: Reg) -> Arg {
        let value = self.value(node);
        Arg::Operand(self.add_operand(Operand { fixed: Some(reg), ..Operand::new(value, Role::Argument) }))
    }

    pub(crate) fn define_fixed(&mut self, node: Node, reg: Reg) -> Arg {
        let value = self.value(node);
        Arg::Operand(self.add_operand(Operand { fixed: Some(reg), ..Operand::new(value, Role::Result) }))
    }

    /// Makes `result` the value of `node`: rewrites the last instruction if that defines `result`, and otherwise emits
    /// a move.
    pub(crate) fn bind_result(&mut self, node: Node, result: Value) {
        let value = self.value(node);
        let last = self.reversed.last().map_or(0..0, |inst| inst.operands.range());
        match self.lir.operands[last].iter_mut().find(|operand| operand.role == Role::Result && operand.value == result)
        {
            Some(operand) => operand.value = value,
            None => {
                let source = Operand { tied: true, ..Operand::new(result, Role::Any) };
                let args = [self.define(value), Arg::Operand(self.add_operand(source))];
                self.emit(Opcode::Load(self.lir.values[value].repr.into()), args);
            }
        }
    }

    /// A vector with `bits` in each lane of `bytes` bytes.
    pub(crate) fn splat_constant(&mut self, repr: Repr, bytes: u32, bits: u64) -> Value {
        self.constant(repeat_halves(std::array::from_fn(|byte| bits.to_le_bytes()[byte % bytes as usize])), repr)
    }

    /// The memory operand for the address of the load or store `node`.
    pub(crate) fn address_operand(&mut self, node: Node, late: bool) -> Arg {
        if self.graph.op(node) == Op::CodeWord {
            return Arg::CodeWord;
        }
        let address = self.graph.address(node);
        match (self.graph.op(address.base), address.index) {
            (Op::SlotAddress(slot), None) => Arg::Slot(slot, address.offset),
            _ => self.memory_operand(address.base, address.index, address.shift, address.offset, late),
        }
    }

    pub(crate) fn memory_operand(
        &mut self,
        base: Node,
        index: Option<Node>,
        shift: u8,
        offset: i32,
        late: bool,
    ) -> Arg {
        let mut register = |node| {
            let value = self.value(node);
            self.add_operand(Operand { late, ..Operand::new(value, Role::Register) })
        };
        Arg::Memory { base: register(base), index: index.map(register), shift, offset }
    }

    pub(crate) fn loaded_type(&self, node: Node) -> Option<MemType> {
        match self.graph.op(node) {
            Op::Load(access) | Op::FloatingLoad(access) => Some(access.ty),
            Op::CodeWord => Some(MemType::I64),
            _ => None,
        }
    }

    /// Whether `node` can be folded into the current instruction: it has one use, the same effect level, and no virtual
    /// register. A later instruction may have looked through that one user and requested the register.
    pub(crate) fn can_cover(&self, node: Node) -> bool {
        let node_info = &self.node_info[node];
        node_info.uses == 1
            && node_info.value.is_none()
            && node_info.effect_level == self.node_info[self.root].effect_level
    }

    /// Completes an instruction, whose operands are those created since the previous instruction.
    #[inline]
    pub(crate) fn emit<const N: usize>(
        &mut self,
        opcode: impl Into<Opcode>,
        args: [Arg; N],
    ) -> &mut InstData<Instruction> {
        let args = std::array::from_fn(|index| args.get(index).copied().unwrap_or(Arg::None));
        let operands = Span::new(self.first_operand, self.lir.operands.len());
        self.first_operand = self.lir.operands.len();
        self.reversed.push_mut(InstData {
            node: self.root,
            op: Instruction { opcode: opcode.into(), args },
            operands,
            clobbers: RegSet::EMPTY,
            guard: None,
        })
    }
}

pub(crate) fn repeat_halves(half: [u8; 16]) -> ConstantData {
    ConstantData::Vector(std::array::from_fn(|byte| half[byte % 16]))
}
