//! The JavaScript graph: its operators, types and side tables.
//!
//! A finished graph refers to heap cells only by their raw bits and never dereferences them, so any thread may optimize
//! it.

mod budget;
pub(crate) use budget::WorkBudget;
mod field;
mod op;
mod range;
mod type_bitset;
mod types;
mod verify;

pub(crate) use field::{Field, MemoryRepresentation, class};
pub(crate) use op::{
    Arithmetic, CallInfo, ElementsKindSet, ForInMode, GenericKind, Guard, MathFunction, Op, Parameter, Repr,
};
use propfan_codegen::define_index;
use propfan_codegen::graph::{Graph, Node, Origin, SourceFrameId};
use propfan_codegen::index::{SideTable, Table};
use propfan_vm::bytecode::{Pc, Reg};
use propfan_vm::{ShapeId, Value};
pub(crate) use range::Range;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
pub(crate) use type_bitset::TypeBitset;
pub(crate) use types::{TupleIndex, Type};

define_index!(pub(crate) FrameId, "frame");
define_index!(pub(crate) StateId, "state");
define_index!(pub(crate) SiteId, "site");
define_index!(pub(crate) ShapeSetId, "shapes");
define_index!(pub(crate) VirtualId, "virtual");
define_index!(pub(crate) LayoutId, "layout");
define_index!(pub(crate) SwitchId, "switch");

impl FrameId {
    /// The source position of the instruction at `pc` in this frame, for source maps.
    pub(crate) fn origin(self, pc: Pc) -> Origin {
        Origin { frame: SourceFrameId::new(self.index()), instruction: pc.0 }
    }
}

/// The function being compiled, or one inlined call.
#[derive(Clone, Copy)]
pub(crate) struct FrameInfo {
    /// The address of the function's `Code`, which the optimized code keeps alive.
    pub code: usize,
    /// The calling frame and its call instruction, if this frame is inlined.
    pub caller: Option<(FrameId, Pc)>,
    pub is_construct_call: bool,
}

/// One instruction in one frame.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub frame: FrameId,
    pub pc: Pc,
    /// The address of the instruction's `propfan_vm::Op`, which holds its feedback.
    pub op: usize,
}

/// How the interpreter resumes a frame after a deopt.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum ResumeMode {
    /// Executes the instruction.
    At,
    /// Completes the instruction with the result of the call that the instruction made.
    After,
    /// Like `After`, but a result that is not an object is replaced by the frame state's last value, the constructed
    /// `this`.
    AfterConstruct,
}

/// Where a frame state holds the actual arguments, while the function has yet to create its arguments object or rest
/// array.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum StateArguments {
    Unneeded,
    /// The frame state has this many argument values as inputs.
    Inline(u16),
    /// The frame state has the address and the count of the arguments that the caller passed.
    OnStack,
}

/// Describes the inputs of a `FrameState` node. They are, in order: the caller's frame state if the frame is inlined,
/// the callee, the `registers`, the `arguments`, and the constructed `this` for [`ResumeMode::AfterConstruct`].
#[derive(Clone)]
pub(crate) struct FrameStateInfo {
    pub frame: FrameId,
    pub pc: Pc,
    pub resume: ResumeMode,
    pub registers: Box<[Reg]>,
    pub arguments: StateArguments,
    /// This frame or one of its inlining callers has an exception handler that covers `pc`.
    pub has_handler: bool,
    /// The number of times that a speculation at `pc` has failed.
    pub deopt_count: u8,
}

/// The shapes that a shape guard accepts.
#[derive(Clone)]
pub(crate) struct ShapeSet {
    /// Sorted by id.
    pub shapes: SmallVec<[ShapeId; 4]>,
    /// No object transitions away from any of the shapes. The code has a dependency on that.
    pub is_stable: bool,
    pub bitset: TypeBitset,
    /// The shapes as dumps print them. Empty unless the graph is printed or observed.
    pub text: String,
}

/// The size in bytes of a virtual object, and the offset and representation of each of its fields.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct ObjectLayout {
    pub size: u32,
    pub fields: Vec<(u32, MemoryRepresentation)>,
}

/// The graph of one compilation, with its types and the tables that its operators index.
#[derive(Clone, Default)]
pub(crate) struct JsGraph {
    pub graph: Graph<Op>,
    pub types: Types,
    pub frames: Table<FrameId, FrameInfo>,
    pub states: Table<StateId, FrameStateInfo>,
    pub sites: Table<SiteId, Site>,
    pub shape_sets: Table<ShapeSetId, ShapeSet>,
    pub layouts: Table<LayoutId, ObjectLayout>,
    /// For each case index of a `Switch`, the position of the target among its successors. The last successor is the
    /// default.
    pub switches: Table<SwitchId, Vec<u32>>,
    /// The number of [`VirtualId`]s that escape analysis has assigned.
    pub virtual_count: usize,
    pub budget: WorkBudget,
    /// The known return types of constant functions, by the bits of the function value.
    pub signatures: FxHashMap<u64, TypeBitset>,
    /// Maps the first allocation of a folded group to the whole group, and every other member to an empty list.
    pub folded_allocations: FxHashMap<Node, Vec<Node>>,
    /// Addresses and internal cells that replaced a load. They have lost the dependency on the guards that made them
    /// safe to dereference, so accesses through them must not be hoisted.
    pub unguarded_pointers: Vec<Node>,
    /// The stores that need no write barrier, although the stored value may be a cell.
    pub barrier_free_stores: FxHashSet<Node>,
    /// Truncation will remove no more overflow checks, so types may rely on the ranges that those checks prove.
    pub is_truncation_done: bool,
    pub parameter_count: u16,
    /// The code is entered by on-stack replacement, from an interpreter frame at a loop header.
    pub is_osr: bool,
    /// Some double is loaded from a buffer, and may be a NaN whose bits look like a NaN-boxing tag.
    pub may_have_impure_nan: bool,
    /// The address of the megamorphic stub cache, if any site probes it.
    pub megamorphic_table: usize,
}

/// The type of each node.
#[derive(Clone)]
pub(crate) struct Types(SideTable<Node, Type>);

impl Default for Types {
    fn default() -> Self {
        Types(SideTable::new(Type::NONE))
    }
}

impl JsGraph {
    #[inline]
    pub(crate) fn op(&self, node: Node) -> Op {
        self.graph.op(node)
    }

    #[inline]
    pub(crate) fn ty(&self, node: Node) -> Type {
        self.types.0[node]
    }

    #[inline]
    pub(crate) fn set_type(&mut self, node: Node, ty: Type) {
        self.types.0[node] = ty;
    }

    /// Sets the type of the new `node` from its operator and its inputs' types, and returns `node`.
    #[inline]
    pub(crate) fn assign_type(&mut self, node: Node) -> Node {
        if self.op(node).repr() != Repr::None {
            self.types.0[node] = crate::passes::compute_type(self, node);
        }
        node
    }

    /// Returns the typed floating node for `op` and `inputs`, reusing an equal node if one exists.
    pub(crate) fn pure(&mut self, op: Op, inputs: &[Node]) -> Node {
        let count = self.graph.node_count();
        let node = self.graph.pure(op, inputs);
        if node.index() >= count { self.assign_type(node) } else { node }
    }

    /// Inserts a typed node into the effect chain before `next`.
    pub(crate) fn insert_before(&mut self, next: Node, op: Op, inputs: &[Node]) -> Node {
        let node = self.graph.insert_before(next, op, inputs);
        self.assign_type(node)
    }

    pub(crate) fn int(&mut self, value: i32) -> Node {
        self.pure(Op::Int(value), &[])
    }

    /// Returns the constant node for `value`, which must not be a cell.
    pub(crate) fn immediate(&mut self, value: Value) -> Node {
        let op = match value.as_number().map(Value::number) {
            Some(number) => number.as_int().map_or(Op::Float(number.as_number().unwrap_or(0.0).to_bits()), Op::Int),
            None => Op::Constant(value.bits(), Type::from_value(value).bitset()),
        };
        self.pure(op, &[])
    }

    /// Follows identity nodes (see [`Op::is_identity`]) from `node` to the value that they alias.
    #[inline]
    pub(crate) fn skip_identities(&self, mut node: Node) -> Node {
        node = self.graph.resolve(node);
        while self.op(node).is_identity() {
            node = self.graph.input(node, 0);
        }
        node
    }

    pub(crate) fn as_int(&self, node: Node) -> Option<i32> {
        if let Op::Int(value) = self.op(self.skip_identities(node)) { Some(value) } else { None }
    }

    pub(crate) fn as_boolean(&self, node: Node) -> Option<bool> {
        if let Op::Constant(word, TypeBitset::BOOLEAN) = self.op(node) {
            Some(word == Value::TRUE.bits())
        } else {
            None
        }
    }

    /// Returns `value`, the known content of `field` in `cell`, as the replacement of a load. If `value` is a pointer
    /// that later nodes dereference, it is added to `unguarded_pointers`.
    pub(crate) fn record_forwarded_load(&mut self, field: Field, cell: Node, value: Node) -> Node {
        let is_unguarded_pointer = match field {
            // A valid scope always has a valid parent, so the parent is unguarded only if `cell` is.
            Field::SCOPE_PARENT => {
                self.unguarded_pointers.iter().any(|&other| self.skip_identities(other) == self.skip_identities(cell))
            }
            _ => {
                field.memory_repr == MemoryRepresentation::Word
                    || field.bitset.is(TypeBitset::INTERNAL.or(TypeBitset::UNDEFINED))
            }
        };
        if is_unguarded_pointer {
            self.unguarded_pointers.push(value);
        }
        value
    }

    /// The frame state of `node`, whose operator must have one.
    pub(crate) fn frame_state_input(&self, node: Node) -> Node {
        self.graph.input(node, self.graph.input_count(node) - 1)
    }

    pub(crate) fn state_info(&self, state: Node) -> &FrameStateInfo {
        let Op::FrameState(id) = self.op(state) else { panic!("{:?} is not a frame state", self.op(state)) };
        &self.states[id]
    }

    /// Whether `a` and `b` may be the same cell. Both must be results of [`Self::skip_identities`].
    pub(crate) fn may_alias(&self, a: Node, b: Node) -> bool {
        let is_fresh = |node| matches!(self.op(node), Op::Allocate(..));
        let is_older = |node| matches!(self.op(node), Op::Constant(..) | Op::Parameter(_) | Op::Argument(_));
        let distinct = |a, b| is_fresh(a) && (is_fresh(b) || is_older(b));
        let constants = matches!((self.op(a), self.op(b)), (Op::Constant(..), Op::Constant(..)));
        a == b || !(distinct(a, b) || distinct(b, a) || constants)
    }

    /// The graph as text, for `--print-graph`.
    pub(crate) fn print(&self) -> String {
        self.graph.print(|node, op| self.format_node(node, op))
    }

    /// The text of `node` in graph dumps, without its inputs.
    pub(crate) fn format_node(&self, node: Node, op: Op) -> String {
        let shapes = |set: ShapeSetId| &self.shape_sets[set].text;
        let name = match op {
            Op::Constant(word, TypeBitset::BOOLEAN) => return (word == Value::TRUE.bits()).to_string(),
            Op::Constant(_, bits) => return format!("Constant[{bits:?}]"),
            Op::Int(value) => return value.to_string(),
            Op::Float(bits) => return format!("{:?}", f64::from_bits(bits)),
            Op::Address(address) => return if address == 0 { "null" } else { "Address" }.into(),
            Op::FrameState(id) => {
                format!("FrameState[{} {:?} {}]", self.states[id].frame, self.states[id].resume, self.states[id].pc.0)
            }
            Op::Check(Guard::Shape { set, .. }) => format!("CheckShape[{}]", shapes(set)),
            Op::Test(Guard::Shape { set, .. }) => format!("TestShape[{}]", shapes(set)),
            Op::TypeGuard(Guard::Shape { set, .. }) => format!("TypeGuardShape[{}]", shapes(set)),
            Op::SetShape(_, set) => format!("SetShape[{}]", shapes(set)),
            Op::Call(_) => "Call".into(),
            Op::InterruptCheck(_) => "InterruptCheck".into(),
            Op::Generic(call, _) | Op::CallRuntimeNoSideEffects(call, _) => {
                format!("Generic[{} {}]", self.sites[call.site].frame, self.sites[call.site].pc.0)
            }
            Op::ForInPrepare(_, mode) => format!("ForInPrepare[{mode:?}]"),
            Op::ForInNext(_, mode) => format!("ForInNext[{mode:?}]"),
            Op::ForInFilter(_) => "ForInFilter".into(),
            _ if self.barrier_free_stores.contains(&node) => format!("{op:?} without barrier"),
            _ if self.folded_allocations.get(&node).is_some_and(Vec::is_empty) => format!("{op:?} folded"),
            _ => format!("{op:?}"),
        };
        if matches!(op.repr(), Repr::None | Repr::Word) { name } else { format!("{name} <{:?}>", self.ty(node)) }
    }
}
