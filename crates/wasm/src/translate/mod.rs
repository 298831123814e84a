//! Translates a validated function into a machine graph, in one pass over its operators.
//!
//! The operand stack and the locals hold graph nodes. Every function takes its instance as its first parameter, and the
//! pinned register holds the base address of the first memory. Traps and throws are deopt exits whose handler unwinds.
//!
//! Each submodule has a `translate_*` method for one group of operators, which returns `false` for any other operator.

mod call;
mod control;
mod exception;
mod gc;
mod loops;
mod memory;
mod numeric;
mod simd;
mod storage;
mod stubs;
mod tiering;
mod wrappers;

use propfan_codegen::graph::{Node, Origin};
use propfan_codegen::machine::{Alias, AliasSet, Builder, Call, Convention, Function, MemType, Op, Repr};
use smallvec::SmallVec;
use wasmparser::{FunctionBody, Operator, OperatorsReader};

use self::call::ParameterAssignment;
use self::control::Frame;
use self::loops::LoopSummary;
pub(crate) use self::stubs::{export_stub, import_stub};
pub(crate) use self::wrappers::{entry_wrapper, host_wrapper};
use crate::abi::{self, Environment, InstanceLayout};
use crate::decode::{FunctionIndex, ModuleInfo};
use crate::runtime::helpers;
use crate::trap::{Exit, Trap};
use crate::types::ValType;

const MEMORY: Alias = Alias::Class(0);
const GLOBALS: Alias = Alias::Class(1);
const FIELDS: Alias = Alias::Class(2);
/// The alias class of memory lengths and of tables.
const GROWABLE: Alias = Alias::Class(3);

/// Each merge compares all locals, so the cost is the number of locals times the number of branches. This bounds that
/// product.
const MAX_MERGE_WORK: usize = 1 << 30;
/// Bounds the compiler's memory, in nodes and inputs of phis.
const MAX_GRAPH_SIZE: usize = 1 << 24;
/// The graph is further limited to one node or phi input for every this many bytes of the heap limit.
const HEAP_BYTES_PER_NODE: usize = 128;

type Nodes = SmallVec<[Node; 8]>;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Tier {
    /// Compiles quickly, and counts calls and iterations if the optimizing tier would produce faster code.
    Baseline,
    /// Inlines, runs the graph passes, and vectorizes.
    Optimized,
    /// Like `Optimized`, but entered at the loop whose body starts at this offset, with the locals in the transfer
    /// buffer.
    Osr(u32),
}

/// The function exceeds [`MAX_MERGE_WORK`] or [`MAX_GRAPH_SIZE`].
#[derive(Debug)]
pub(crate) struct TooComplex;

/// The inputs of translation that are common to all functions of a module.
#[derive(Clone, Copy)]
pub(crate) struct ModuleEnvironment<'a> {
    pub module: &'a ModuleInfo,
    pub layout: &'a InstanceLayout,
    pub environment: &'a Environment,
    /// The address of the module's [`abi::FunctionSlot`]s.
    pub slots_address: usize,
    pub tracks_origins: bool,
}

/// The function whose operators are being read: the one being compiled, or one inlined into it.
#[derive(Clone, Copy)]
struct Activation {
    function: FunctionIndex,
    first_local: usize,
    first_frame: usize,
    inlining_depth: u32,
}

struct Translator<'a> {
    b: Builder,
    module: &'a ModuleInfo,
    module_environment: ModuleEnvironment<'a>,
    tier: Tier,
    instance: Node,
    activation: Activation,
    stack: Vec<Node>,
    locals: Vec<Node>,
    frames: Vec<Frame>,
    /// The indices in `frames` of the active `try` blocks, innermost last.
    handlers: Vec<usize>,
    /// The indices in `frames` of the dispatch loops, innermost last.
    dispatch_loops: Vec<usize>,
    loop_depth: u32,
    /// The loops of the current nest that are not yet translated, in reverse order.
    pending_loops: Vec<LoopSummary>,
    inlined_bytes: usize,
    merge_work: usize,
    phi_inputs: usize,
    /// Whether the optimizing tier would inline a call that this tier does not, or may vectorize one of the loops.
    benefits_from_tier_up: bool,
    callees: Vec<FunctionIndex>,
}

/// Returns the graph, and the functions that it calls directly.
pub(crate) fn translate(
    unit: ModuleEnvironment,
    function: FunctionIndex,
    tier: Tier,
) -> Result<(Function, Vec<FunctionIndex>), TooComplex> {
    let info = &unit.module.functions[function];
    let assignment = ParameterAssignment::new(&info.ty.signature().parameters);
    let mut b = Builder::new(Convention::Generated, &assignment.register_reprs());
    if unit.tracks_origins {
        b.graph_mut().track_origins();
    }
    let mut translator = Translator {
        instance: b.parameter(0),
        locals: assignment.load_parameters(&mut b, unit.environment).into_vec(),
        b,
        module: unit.module,
        module_environment: unit,
        tier,
        activation: Activation { function, first_local: 0, first_frame: 0, inlining_depth: 0 },
        stack: Vec::new(),
        frames: Vec::new(),
        handlers: Vec::new(),
        dispatch_loops: Vec::new(),
        loop_depth: 0,
        pending_loops: Vec::new(),
        inlined_bytes: 0,
        merge_work: 0,
        phi_inputs: 0,
        benefits_from_tier_up: false,
        callees: Vec::new(),
    };
    // A leaf function needs no stack check: its frame fits in the reserve beyond the limit. OSR code starts with its
    // loop's check.
    if (info.summary.has_calls || info.summary.has_tail_calls) && !matches!(tier, Tier::Osr(_)) {
        translator.emit_stack_check();
    }
    let counter = (tier == Tier::Baseline && (info.summary.has_calls || info.summary.has_loops))
        .then(|| translator.emit_tier_up_check());
    translator.translate_body()?;
    translator.return_results();
    if !translator.benefits_from_tier_up
        && let Some(counter) = counter
    {
        for node in counter {
            translator.b.graph_mut().remove(node);
        }
    }
    Ok((translator.b.finish(), translator.callees))
}

impl<'a> Translator<'a> {
    /// Translates the body of the current activation, whose arguments are the last locals. Leaves its results on the
    /// stack.
    fn translate_body(&mut self) -> Result<(), TooComplex> {
        const VALID: &str = "the function was validated";
        let info = &self.module.functions[self.activation.function];
        let mut locals = FunctionBody::new(self.module.reader(&info.body)).get_locals_reader().expect(VALID);
        for _ in 0..locals.get_count() {
            let (count, ty) = locals.read().expect(VALID);
            let initial = self.default_value(self.module.val_type(ty));
            self.locals.resize(self.locals.len() + count as usize, initial);
        }
        let frame = self.b.graph_mut().add_source_frame(self.activation.function.index());
        self.begin_function(info.ty.signature().results.len());
        let mut reader = OperatorsReader::new(locals.get_binary_reader());
        if let (Tier::Osr(offset), 0) = (self.tier, self.activation.inlining_depth) {
            let op = self.skip_to_loop(&mut reader, offset);
            self.b.graph_mut().set_origin(Some(Origin { frame, instruction: offset - 1 }));
            self.translate_operator(op, &reader)?;
        }
        let mut dead_depth = 0;
        while !reader.eof() {
            self.b.graph_mut().set_origin(Some(Origin { frame, instruction: reader.original_position() as u32 }));
            let op = reader.read().expect(VALID);
            if self.b.is_reachable() || self.ends_dead_code(&op, &mut dead_depth) {
                self.translate_operator(op, &reader)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn translate_operator(&mut self, op: Operator<'a>, rest: &OperatorsReader<'a>) -> Result<(), TooComplex> {
        let first_local = self.activation.first_local;
        match op {
            Operator::LocalGet { local_index } => self.push(self.locals[first_local + local_index as usize]),
            Operator::LocalSet { local_index } => self.locals[first_local + local_index as usize] = self.pop(),
            Operator::LocalTee { local_index } => self.locals[first_local + local_index as usize] = self.peek(),
            Operator::I32Const { value } => self.push_with(|b| b.i32(value)),
            Operator::I64Const { value } => self.push_with(|b| b.i64(value)),
            Operator::F32Const { value } => self.push_with(|b| b.constant(Repr::F32, value.bits().into())),
            Operator::F64Const { value } => self.push_with(|b| b.constant(Repr::F64, value.bits())),
            Operator::Nop => {}
            Operator::Drop => _ = self.pop(),
            Operator::Select | Operator::TypedSelect { .. } => {
                let [if_true, if_false, condition] = self.pop_array();
                self.push_with(|b| b.select(condition, if_true, if_false));
            }
            _ if self.translate_numeric(&op) || self.translate_memory(&op) => {}
            _ => {
                let is_known = self.translate_control(&op, rest)
                    || self.translate_call(&op)?
                    || self.translate_global_or_table(&op)
                    || self.translate_simd(&op)
                    || self.translate_exception(&op)
                    || self.translate_gc(&op);
                assert!(is_known, "validation let {op:?} through");
                let max_size = MAX_GRAPH_SIZE.min(self.module_environment.environment.max_heap / HEAP_BYTES_PER_NODE);
                if self.merge_work > MAX_MERGE_WORK || self.b.graph().node_count() + self.phi_inputs > max_size {
                    return Err(TooComplex);
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn push(&mut self, node: Node) {
        self.stack.push(node);
    }

    #[inline]
    fn push_with(&mut self, make: impl FnOnce(&mut Builder) -> Node) {
        self.stack.push(make(&mut self.b));
    }

    #[inline]
    fn pop(&mut self) -> Node {
        self.stack.pop().expect("the function was validated")
    }

    fn peek(&self) -> Node {
        self.stack[self.stack.len() - 1]
    }

    /// Pops `N` operands, and returns them in the order in which they were pushed.
    #[inline]
    fn pop_array<const N: usize>(&mut self) -> [Node; N] {
        let first = self.stack.len() - N;
        let nodes = std::array::from_fn(|position| self.stack[first + position]);
        self.stack.truncate(first);
        nodes
    }

    fn pop_many(&mut self, count: usize) -> Nodes {
        self.stack.drain(self.stack.len() - count..).collect()
    }

    fn null_constant(&mut self) -> Node {
        self.b.u64(abi::NULL)
    }

    fn is_null(&mut self, reference: Node) -> Node {
        let null = self.null_constant();
        self.b.equal(reference, null)
    }

    fn default_value(&mut self, ty: ValType) -> Node {
        if ty.is_reference() { self.null_constant() } else { self.b.zero(ty.repr()) }
    }

    fn zero_extend_index(&mut self, index: Node) -> Node {
        if self.b.repr(index) == Repr::I32 { self.b.zero_extend(index) } else { index }
    }

    fn truncate_to(&mut self, value: Node, repr: Repr) -> Node {
        if repr == Repr::I32 { self.b.truncate(value) } else { value }
    }

    fn address_constant(&mut self, address: usize) -> Node {
        self.b.u64(address as u64)
    }

    /// Loads an immutable word of the instance.
    fn load_instance_word(&mut self, offset: i32) -> Node {
        self.b.floating_load(MemType::I64, (self.instance, offset))
    }

    fn trap_if(&mut self, condition: Node, trap: Trap) {
        let state = self.b.frame_state(&[]);
        self.b.deopt_if(condition, Exit::Trap(trap).into(), state);
    }

    fn trap_unless(&mut self, condition: Node, trap: Trap) {
        let state = self.b.frame_state(&[]);
        self.b.deopt_unless(condition, Exit::Trap(trap).into(), state);
    }

    fn trap(&mut self, trap: Trap) {
        self.emit_deopt_exit(Exit::Trap(trap), &[]);
    }

    fn emit_deopt_exit(&mut self, exit: Exit, values: &[Node]) {
        let (state, block) = (self.b.frame_state(values), self.b.current_block());
        if block != self.b.graph().entry() {
            self.b.graph_mut().set_deferred(block, true);
        }
        self.b.deopt(exit.into(), state);
    }

    /// Calls one of the [`helpers`] with the immediates `indices` and the operands `values`. A helper that fails
    /// unwinds instead of returning.
    fn call_helper(&mut self, helper: *const (), indices: &[u32], values: &[Node]) -> Node {
        let mut arguments: Nodes = [self.instance, self.b.frame_pointer()].into_iter().collect();
        arguments.extend(indices.iter().map(|&index| self.b.i32(index as i32)));
        arguments.extend(values.iter().map(|&value| self.zero_extend_index(value)));
        let target = self.address_constant(helper as usize);
        self.b.call(Call::new(Convention::Host, Some(Repr::I64)), target, &arguments)
    }

    /// Calls `helper` out of line if `condition` holds. The call preserves registers and is treated as writing no
    /// memory.
    fn call_deferred_if(&mut self, condition: Node, helper: *const (), arguments: &[Node]) {
        let target = self.address_constant(helper as usize);
        self.b.call_if(
            condition,
            Call::new(Convention::HostPreserving, None).with_writes(AliasSet::NONE),
            target,
            arguments,
        );
    }

    /// Checks for stack overflow and interrupts.
    fn emit_stack_check(&mut self) {
        let [pinned, stack, frame] = [Op::Pinned, Op::StackPointer, Op::FramePointer].map(|op| self.b.pure(op, &[]));
        let limit = self.b.load(MemType::I64, (pinned, abi::header::STACK_LIMIT), Alias::Any);
        let must_stop = self.b.below(stack, limit);
        self.call_deferred_if(must_stop, helpers::handle_stack_check as _, &[self.instance, frame]);
    }

    fn slot_address(&mut self, function: FunctionIndex, field: i32) -> (Node, i32) {
        (
            self.address_constant(self.module_environment.slots_address),
            (function.index() * size_of::<abi::FunctionSlot>()) as i32 + field,
        )
    }

    /// Emits the write barrier for a store of a reference into `cell`.
    fn write_barrier(&mut self, cell: Node) {
        let state = self.b.load(MemType::U8, (cell, abi::cell::STATE), Alias::Any);
        let is_old = self.b.and_immediate(state, abi::cell::NEEDS_BARRIER.into());
        self.call_deferred_if(is_old, helpers::write_barrier_slow as _, &[cell]);
    }
}
