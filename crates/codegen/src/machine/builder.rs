//! Writes a machine graph in program order, folding as it goes.
//!
//! ```
//! use propfan_codegen::machine::{Builder, Convention, Likelihood, Repr};
//!
//! // The sum of 1 to n.
//! let mut b = Builder::new(Convention::Generated, &[Repr::I32]);
//! let (n, zero) = (b.parameter(0), b.i32(0));
//! let (head, done) = (b.label(&[Repr::I32, Repr::I32]), b.label(&[Repr::I32]));
//! b.jump(head, &[n, zero]);
//! let [count, sum] = b.bind(head);
//! b.jump_unless(count, done, &[sum], Likelihood::Even);
//! let next = [b.add_immediate(count, -1), b.add(sum, count)];
//! b.jump(head, &next);
//! let [total] = b.bind(done);
//! b.ret(Some(total));
//! assert!(b.finish().verify().is_ok());
//! ```
//!
//! Code after a terminator, or at a label that nothing reaches, may be written as usual and is dropped.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{
    Access, Address, Alias, Call, CheckedOp, Condition, Convention, Conversion, DeoptExitId, DivideOp, FloatOp,
    FloatUnaryOp, Function, IntOp, IntUnaryOp, MemType, Op, Repr, StackSlot, VectorOp,
};
use crate::graph::{Block, Graph, Inputs, Node};
use crate::index::Table;

/// A block with parameters. A loop may be entered only at its header.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Label(Block);

impl Label {
    pub fn block(self) -> Block {
        self.0
    }
}

/// How often a branch is taken. The rare side becomes a deferred block.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Likelihood {
    Even,
    Likely,
    Unlikely,
}

/// Appends nodes to a [`Function`], at the end of a current block.
pub struct Builder {
    function: Function,
    current: Option<Block>,
}

/// Defines methods that apply one operator to two values of any fitting representation.
macro_rules! binary_methods {
    ($($name:ident => $method:ident($op:expr),)*) => {
        $(pub fn $name(&mut self, left: Node, right: Node) -> Node {
            self.$method($op, left, right)
        })*
    };
}

/// Defines methods that apply one integer operator to a value and a constant.
macro_rules! immediate_methods {
    ($($name:ident => $op:ident,)*) => {
        $(pub fn $name(&mut self, left: Node, right: i64) -> Node {
            self.function.graph.int_immediate(IntOp::$op, left, right as u64)
        })*
    };
}

/// The function, and its constants, parameters and stack slots.
impl Builder {
    pub fn new(convention: Convention, parameters: &[Repr]) -> Self {
        let graph = Graph::new();
        let current = Some(graph.entry());
        let (stack_slots, jump_tables) = (Table::new(), Table::new());
        Self {
            function: Function { graph, convention, parameters: parameters.to_vec(), stack_slots, jump_tables },
            current,
        }
    }

    /// Continues building `function` at the end of `block`, which has no terminator.
    pub fn resume(function: Function, block: Block) -> Self {
        Self { function, current: Some(block) }
    }

    /// Removes unreachable blocks, and returns the function.
    pub fn finish(mut self) -> Function {
        self.function.graph.remove_unreachable_blocks();
        self.function
    }

    pub fn graph(&self) -> &Graph<Op> {
        &self.function.graph
    }

    pub fn graph_mut(&mut self) -> &mut Graph<Op> {
        &mut self.function.graph
    }

    pub fn repr(&self, node: Node) -> Repr {
        self.graph().repr(node)
    }

    /// Finds or creates a node of any pure operator, after folding.
    pub fn pure(&mut self, op: Op, inputs: &[Node]) -> Node {
        self.function.graph.fold(op, inputs)
    }

    /// Appends a node of any chained operator to the current block.
    pub fn effect(&mut self, op: Op, inputs: &[Node]) -> Node {
        let block = self.current_block();
        self.function.graph.append(block, op, inputs)
    }

    pub fn parameter(&mut self, index: usize) -> Node {
        self.pure(Op::Parameter(index as u16, self.function.parameters[index]), &[])
    }

    pub fn constant(&mut self, repr: Repr, bits: u64) -> Node {
        self.function.graph.constant(repr, bits)
    }

    pub fn i32(&mut self, value: i32) -> Node {
        self.constant(Repr::I32, value as u64)
    }

    pub fn i64(&mut self, value: i64) -> Node {
        self.constant(Repr::I64, value as u64)
    }

    pub fn u64(&mut self, value: u64) -> Node {
        self.constant(Repr::I64, value)
    }

    pub fn f32(&mut self, value: f32) -> Node {
        self.constant(Repr::F32, value.to_bits().into())
    }

    pub fn f64(&mut self, value: f64) -> Node {
        self.constant(Repr::F64, value.to_bits())
    }

    pub fn zero(&mut self, repr: Repr) -> Node {
        if repr.is_vector() { self.pure(Op::VectorConst(repr, [0; 16]), &[]) } else { self.constant(repr, 0) }
    }

    pub fn pinned(&mut self) -> Node {
        self.pure(Op::Pinned, &[])
    }

    pub fn frame_pointer(&mut self) -> Node {
        self.pure(Op::FramePointer, &[])
    }

    pub fn stack_pointer(&mut self) -> Node {
        self.pure(Op::StackPointer, &[])
    }

    /// Reserves uninitialized bytes in the frame, aligned to 16.
    pub fn stack_slot(&mut self, bytes: u32) -> StackSlot {
        self.function.stack_slots.push(bytes)
    }

    /// Grows `slot` to at least `bytes`, for a slot that several calls share.
    pub fn grow_stack_slot(&mut self, slot: StackSlot, bytes: u32) {
        self.function.stack_slots[slot] = self.function.stack_slots[slot].max(bytes);
    }

    pub fn slot_address(&mut self, slot: StackSlot) -> Node {
        self.pure(Op::SlotAddress(slot), &[])
    }
}

/// Arithmetic. The representation is that of the first input.
impl Builder {
    pub fn int(&mut self, op: IntOp, left: Node, right: Node) -> Node {
        self.function.graph.int(op, left, right)
    }

    pub fn float(&mut self, op: FloatOp, left: Node, right: Node) -> Node {
        self.pure(Op::Float(op, self.repr(left)), &[left, right])
    }

    fn int_or_float(&mut self, (int, float): (IntOp, FloatOp), left: Node, right: Node) -> Node {
        if self.repr(left).is_int() { self.int(int, left, right) } else { self.float(float, left, right) }
    }

    pub fn compare(&mut self, condition: Condition, left: Node, right: Node) -> Node {
        self.pure(Op::Compare(condition, self.repr(left)), &[left, right])
    }

    binary_methods! {
        add => int_or_float((IntOp::Add, FloatOp::Add)),
        sub => int_or_float((IntOp::Sub, FloatOp::Sub)),
        mul => int_or_float((IntOp::Mul, FloatOp::Mul)),
        and => int(IntOp::And),
        or => int(IntOp::Or),
        xor => int(IntOp::Xor),
        shl => int(IntOp::Shl),
        shr => int(IntOp::Shr),
        sar => int(IntOp::Sar),
        equal => compare(Condition::Equal),
        not_equal => compare(Condition::NotEqual),
        less => compare(Condition::Less),
        less_or_equal => compare(Condition::LessOrEqual),
        below => compare(Condition::Below),
        below_or_equal => compare(Condition::BelowOrEqual),
    }

    immediate_methods! {
        add_immediate => Add,
        mul_immediate => Mul,
        and_immediate => And,
        or_immediate => Or,
        xor_immediate => Xor,
        shl_immediate => Shl,
        shr_immediate => Shr,
        sar_immediate => Sar,
    }

    pub fn compare_immediate(&mut self, condition: Condition, left: Node, right: i64) -> Node {
        let right = self.constant(self.repr(left), right as u64);
        self.compare(condition, left, right)
    }

    /// Compares `value` with zero. This also negates a condition.
    pub fn is_zero(&mut self, value: Node) -> Node {
        self.compare_immediate(Condition::Equal, value, 0)
    }

    pub fn is_nonzero(&mut self, value: Node) -> Node {
        self.compare_immediate(Condition::NotEqual, value, 0)
    }

    pub fn int_unary(&mut self, op: IntUnaryOp, value: Node) -> Node {
        self.pure(Op::IntUnary(op, self.repr(value)), &[value])
    }

    pub fn float_unary(&mut self, op: FloatUnaryOp, value: Node) -> Node {
        self.pure(Op::FloatUnary(op, self.repr(value)), &[value])
    }

    /// The caller must have excluded a zero `divisor` and, for a signed `op`, `MIN / -1`.
    pub fn divide(&mut self, op: DivideOp, dividend: Node, divisor: Node) -> Node {
        let (op, inputs) = (Op::Divide(op, self.repr(dividend)), [dividend, divisor]);
        self.function.graph.simplify(op, &inputs).unwrap_or_else(|| self.effect(op, &inputs))
    }

    pub fn select(&mut self, condition: Node, if_true: Node, if_false: Node) -> Node {
        self.pure(Op::Select(self.repr(if_true)), &[condition, if_true, if_false])
    }

    pub fn convert(&mut self, conversion: Conversion, value: Node, to: Repr) -> Node {
        self.pure(Op::Convert(conversion, self.repr(value), to), &[value])
    }

    pub fn truncate(&mut self, value: Node) -> Node {
        self.convert(Conversion::Truncate, value, Repr::I32)
    }

    pub fn zero_extend(&mut self, value: Node) -> Node {
        self.convert(Conversion::ZeroExtend, value, Repr::I64)
    }

    pub fn sign_extend(&mut self, value: Node) -> Node {
        self.convert(Conversion::SignExtend, value, Repr::I64)
    }

    pub fn bit_cast(&mut self, value: Node, to: Repr) -> Node {
        self.convert(Conversion::BitCast, value, to)
    }

    /// Converts the unsigned integer `value` to the float representation `to`.
    pub fn unsigned_to_float(&mut self, value: Node, to: Repr) -> Node {
        if self.repr(value) == Repr::I32 {
            let wide = self.zero_extend(value);
            return self.convert(Conversion::IntToFloat, wide, to);
        }
        // A value with its top bit set is halved first; keeping its lowest bit keeps the rounding right.
        let (half, lowest) = (self.shr_immediate(value, 1), self.and_immediate(value, 1));
        let half = self.or(half, lowest);
        let [small, half] = [value, half].map(|value| self.convert(Conversion::IntToFloat, value, to));
        let (is_large, large) = (self.compare_immediate(Condition::Less, value, 0), self.add(half, half));
        self.select(is_large, large, small)
    }

    pub fn vector(&mut self, op: VectorOp, inputs: &[Node]) -> Node {
        self.pure(Op::Vector(op), inputs)
    }
}

/// Memory, calls and guards.
impl Builder {
    fn lower_access(&mut self, ty: MemType, address: Address, alias: Alias, may_fault: bool) -> (Access, Inputs) {
        let Address { base, index, shift, offset } = self.function.graph.fold_address(address);
        (Access { ty, shift, offset, alias, may_fault }, std::iter::once(base).chain(index).collect())
    }

    pub fn load(&mut self, ty: MemType, address: impl Into<Address>, alias: Alias) -> Node {
        let (access, inputs) = self.lower_access(ty, address.into(), alias, false);
        self.effect(Op::Load(access), &inputs)
    }

    /// A load that may hit a guard page; see [`Access::may_fault`].
    pub fn guarded_load(&mut self, ty: MemType, address: Address, alias: Alias) -> Node {
        let (access, inputs) = self.lower_access(ty, address, alias, true);
        self.effect(Op::Load(access), &inputs)
    }

    /// See [`Op::FloatingLoad`]. If only a guard makes the load safe, [`pin`](Self::pin) the base after that guard.
    pub fn floating_load(&mut self, ty: MemType, address: impl Into<Address>) -> Node {
        let (access, inputs) = self.lower_access(ty, address.into(), Alias::Immutable, false);
        self.pure(Op::FloatingLoad(access), &inputs)
    }

    pub fn store(&mut self, ty: MemType, address: impl Into<Address>, value: Node, alias: Alias) {
        let (access, mut inputs) = self.lower_access(ty, address.into(), alias, false);
        inputs.insert(0, value);
        self.effect(Op::Store(access), &inputs);
    }

    /// A store that may hit a guard page; see [`Access::may_fault`].
    pub fn guarded_store(&mut self, ty: MemType, address: Address, value: Node, alias: Alias) {
        let (access, mut inputs) = self.lower_access(ty, address, alias, true);
        inputs.insert(0, value);
        self.effect(Op::Store(access), &inputs);
    }

    /// See [`Op::CodeWord`].
    pub fn code_word(&mut self) -> Node {
        self.effect(Op::CodeWord, &[])
    }

    /// See [`Op::Pin`].
    pub fn pin(&mut self, value: Node) -> Node {
        self.effect(Op::Pin(self.repr(value)), &[value])
    }

    /// See [`Op::KeepAlive`].
    pub fn keep_alive(&mut self, value: Node) {
        self.effect(Op::KeepAlive, &[value]);
    }

    /// Calls the address `target`. The returned node has a value only if `call.result` is set.
    pub fn call(&mut self, call: Call, target: Node, arguments: &[Node]) -> Node {
        self.effect(Op::Call(call), &prepend(target, arguments))
    }

    /// See [`Op::CallIf`].
    pub fn call_if(&mut self, condition: Node, call: Call, target: Node, arguments: &[Node]) {
        self.effect(Op::CallIf(call), &prepend(condition, &prepend(target, arguments)));
    }

    /// Creates a frame state. `values` may include other frame states.
    pub fn frame_state(&mut self, values: &[Node]) -> Node {
        self.function.graph.pure(Op::StateValues, values)
    }

    /// Takes the deopt exit `exit` with the frame state `state` if `condition` is nonzero.
    pub fn deopt_if(&mut self, condition: Node, exit: DeoptExitId, state: Node) {
        if self.graph().as_constant(condition) != Some(0) {
            self.effect(Op::DeoptIf(exit), &[condition, state]);
        }
    }

    /// Takes the deopt exit `exit` with the frame state `state` if `condition` is zero.
    pub fn deopt_unless(&mut self, condition: Node, exit: DeoptExitId, state: Node) {
        if matches!(self.graph().as_constant(condition), None | Some(0)) {
            self.effect(Op::DeoptUnless(exit), &[condition, state]);
        }
    }

    /// Signed arithmetic that takes the deopt exit `exit` on overflow.
    pub fn checked(&mut self, op: CheckedOp, left: Node, right: Node, exit: DeoptExitId, state: Node) -> Node {
        let op = Op::Checked(op, self.repr(left), exit);
        self.function.graph.simplify(op, &[left, right]).unwrap_or_else(|| self.effect(op, &[left, right, state]))
    }
}

fn prepend(first: Node, rest: &[Node]) -> Inputs {
    std::iter::once(first).chain(rest.iter().copied()).collect()
}

/// Control flow.
impl Builder {
    /// The block being built. After a terminator, this creates a new, unreachable block.
    pub fn current_block(&mut self) -> Block {
        *self.current.get_or_insert_with(|| self.function.graph.add_block())
    }

    /// False after a terminator, and at a label that nothing has jumped to.
    pub fn is_reachable(&self) -> bool {
        self.current.is_some_and(|block| block == self.graph().entry() || !self.graph().predecessors(block).is_empty())
    }

    /// Creates a label whose block has one phi for each of `parameters`.
    pub fn label(&mut self, parameters: &[Repr]) -> Label {
        let block = self.function.graph.add_block();
        for &repr in parameters {
            self.function.graph.add_phi(block, Op::Phi(repr), &[]);
        }
        Label(block)
    }

    /// Creates a label whose parameters have the representations of `values`.
    pub(crate) fn label_for(&mut self, values: &[Node]) -> Label {
        let reprs: Vec<_> = values.iter().map(|&value| self.repr(value)).collect();
        self.label(&reprs)
    }

    /// Creates a label whose block is deferred.
    pub fn deferred_label(&mut self, parameters: &[Repr]) -> Label {
        let label = self.label(parameters);
        self.function.graph.set_deferred(label.0, true);
        label
    }

    pub fn label_parameters(&self, label: Label) -> impl Iterator<Item = Node> + '_ {
        self.graph().phis(label.0)
    }

    /// Continues at `label`; the current block must be terminated or unreachable. Jumps to `label` may still be added
    /// later.
    pub fn switch_to(&mut self, label: Label) {
        debug_assert!(!self.is_reachable(), "the block before a label has no terminator");
        self.current = Some(label.0);
    }

    /// Continues at the end of `block`, which has no terminator. For passes that edit an existing function.
    pub(crate) fn continue_at(&mut self, block: Block) {
        self.current = Some(block);
    }

    /// [`switch_to`](Self::switch_to), returning the label's parameters.
    pub fn bind<const N: usize>(&mut self, label: Label) -> [Node; N] {
        self.switch_to(label);
        let mut parameters = self.label_parameters(label);
        std::array::from_fn(|_| parameters.next().expect("the label has this many parameters"))
    }

    /// [`bind`](Self::bind), for any number of parameters.
    pub(crate) fn bind_all(&mut self, label: Label) -> Vec<Node> {
        self.switch_to(label);
        self.label_parameters(label).collect()
    }

    /// Ends the current block with any terminator. If the block is reachable, the caller must add the inputs of the
    /// successors' phis.
    pub fn terminate(&mut self, op: Op, inputs: &[Node], successors: &[Block]) {
        if self.is_reachable() {
            let block = self.current_block();
            self.function.graph.terminate(block, op, inputs, successors);
        }
        self.current = None;
    }

    /// Ends the current block with a jump that passes `arguments` to the parameters of `label`.
    pub fn jump(&mut self, label: Label, arguments: &[Node]) {
        if self.is_reachable() {
            let phis: Inputs = self.label_parameters(label).collect();
            debug_assert_eq!(phis.len(), arguments.len());
            phis.iter().zip(arguments).for_each(|(&phi, &argument)| self.function.graph.push_input(phi, argument));
        }
        self.terminate(Op::Jump, &[], &[label.0]);
    }

    /// Branches to one of two labels without parameters. `likelihood` is that of `if_true`.
    pub fn branch(&mut self, condition: Node, if_true: Label, if_false: Label, likelihood: Likelihood) {
        if let Some(constant) = self.graph().as_constant(condition) {
            return self.jump(if constant != 0 { if_true } else { if_false }, &[]);
        }
        // Only the edge is known to be rare: its target may have other, hot predecessors.
        let (rare, edge, successors) = match likelihood {
            Likelihood::Even => return self.terminate(Op::Branch, &[condition], &[if_true.0, if_false.0]),
            Likelihood::Likely => {
                let edge = self.deferred_label(&[]);
                (if_false, edge, [if_true.0, edge.0])
            }
            Likelihood::Unlikely => {
                let edge = self.deferred_label(&[]);
                (if_true, edge, [edge.0, if_false.0])
            }
        };
        self.terminate(Op::Branch, &[condition], &successors);
        self.switch_to(edge);
        self.jump(rare, &[]);
    }

    /// Jumps if `condition` is nonzero, and otherwise falls through. `likelihood` is that of the jump.
    pub fn jump_if(&mut self, condition: Node, label: Label, arguments: &[Node], likelihood: Likelihood) {
        let (taken, next) = (self.label(&[]), self.label(&[]));
        let graph = &mut self.function.graph;
        graph.set_deferred(taken.0, likelihood == Likelihood::Unlikely || graph.is_deferred(label.0));
        graph.set_deferred(next.0, likelihood == Likelihood::Likely);
        self.branch(condition, taken, next, Likelihood::Even);
        self.switch_to(taken);
        self.jump(label, arguments);
        self.switch_to(next);
    }

    /// Jumps if `condition` is zero, and otherwise falls through. `likelihood` is that of the jump.
    pub fn jump_unless(&mut self, condition: Node, label: Label, arguments: &[Node], likelihood: Likelihood) {
        let negation = self.is_zero(condition);
        self.jump_if(negation, label, arguments, likelihood);
    }

    /// Jumps to `cases[index]`, or to `default` if the unsigned `index` is out of range. The labels must have no
    /// parameters.
    pub fn switch(&mut self, index: Node, cases: &[Label], default: Label) {
        if let Some(constant) = self.graph().as_constant(index).or(cases.is_empty().then_some(0)) {
            return self.jump(cases.get(constant as usize).copied().unwrap_or(default), &[]);
        }
        let mut successors: SmallVec<[Block; 8]> = SmallVec::new();
        let mut successor_indices = FxHashMap::default();
        for &case in cases.iter().filter(|&&case| case != default).chain([&default]) {
            successor_indices.entry(case).or_insert_with(|| {
                successors.push(case.0);
                successors.len() as u32 - 1
            });
        }
        let table = self.function.jump_tables.push(cases.iter().map(|case| successor_indices[case]).collect());
        self.terminate(Op::Switch(table), &[index], &successors);
    }

    pub fn ret(&mut self, value: Option<Node>) {
        self.terminate(Op::Return, value.as_slice(), &[]);
    }

    /// See [`Op::TailCall`].
    pub fn tail_call(&mut self, target: Node, arguments: &[Node]) {
        self.terminate(Op::TailCall, &prepend(target, arguments), &[]);
    }

    /// Ends the current block with an unconditional deopt exit.
    pub fn deopt(&mut self, exit: DeoptExitId, state: Node) {
        self.terminate(Op::Deopt(exit), &[state], &[]);
    }

    pub fn trap(&mut self) {
        self.terminate(Op::Trap, &[], &[]);
    }
}
