//! The graph builder: translates bytecode and type feedback to a [`JsGraph`], by abstract interpretation with inlining.
//!
//! This is the only part of the optimizer that reads the heap, so it runs on the main thread. Each speculation is
//! either a check with a frame state, or a compilation dependency whose violation invalidates the code. After a deopt,
//! an instruction gets a weaker speculation, and eventually none. The inlining and unrolling budgets and a limit on the
//! node count bound the work.
//!
//! [`Builder`] holds the graph under construction and the abstract interpreter's frames. Its methods know no
//! JavaScript operation: they add nodes (`assembler`), blocks (`control`), frame states (`frame_state`) and shape
//! guards (`shapes`). The operations are functions that take a `Builder`, in one module for each concern:
//!
//! | Modules | Concern |
//! | --- | --- |
//! | `bytecode`, `instruction` | the walk over the bytecode, and the dispatch on each instruction |
//! | `loops` | loop headers, peeling and for-in unrolling |
//! | `call`, `inlining`, `argument_lists`, `arguments` | calls, and which of them are inlined |
//! | `builtins`, `signatures` | calls of built-ins that become operators, and the result types of others |
//! | `property`, `element`, `dictionary`, `variable`, `for_in`, `object_spread`, `instance_of` | inline caches as guards and loads |
//! | `arithmetic`, `bigints`, `allocate` | operators, and inline allocation |

mod allocate;
mod argument_lists;
mod arguments;
mod arithmetic;
mod assembler;
mod bigints;
mod builtins;
mod bytecode;
mod call;
mod control;
mod dictionary;
mod element;
mod for_in;
mod frame_state;
mod inlining;
mod instance_of;
mod instruction;
mod loops;
mod object_spread;
mod property;
mod shapes;
mod signatures;
mod variable;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use propfan_codegen::graph::{Block, Inputs, Node};
use propfan_vm::bytecode::Instruction::{Call, Construct, NewArguments, NewRest};
use propfan_vm::bytecode::{Liveness, Pc};
use propfan_vm::{Code, CodeBlock, CompilationDependency, Context, Function, Handle, Value};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::bytecode::MAX_COLD_BRANCH_COUNT;
use crate::Options;
use crate::ir::{FrameId, FrameInfo, JsGraph, ResumeMode, StateId};
use crate::runtime::DeoptProfile;

/// The heap constants that the code embeds, and its compilation dependencies. The collector traces them from the start
/// of the build.
#[derive(Default, propfan_vm::Trace)]
pub(crate) struct Dependencies {
    pub constants: RefCell<Vec<Value>>,
    pub list: RefCell<Vec<CompilationDependency>>,
}

/// An unterminated block that jumps to a later-visited instruction, with the register values at its end.
struct Edge {
    block: Block,
    registers: Vec<Node>,
}

/// An unterminated block and its value, to be merged within one instruction.
type JoinInput = (Block, Node);

/// The abstract interpreter state of the outermost function or of one inlined call.
struct Frame<'a> {
    id: FrameId,
    code: Code,
    code_block: &'a CodeBlock,
    profile: Rc<DeoptProfile>,
    liveness: Rc<Liveness>,
    pc: Pc,
    registers: Vec<Node>,
    /// The edges to instructions that are yet to be visited, by target.
    pending_edges: BTreeMap<Pc, Vec<Edge>>,
    loops: Vec<control::OpenLoop>,
    peeling: Option<loops::Peeling>,
    returns: Vec<JoinInput>,
    /// For an inlined call, the caller's frame state and the arguments.
    inlined: Option<(Node, Inputs)>,
    /// The last instruction that creates an arguments object or a rest array.
    last_argument_use: Option<Pc>,
    /// The highest call count of any call site in this function.
    max_call_count: u32,
}

/// The current control path has ended in a jump, a return, a deopt or a throw, so the code that follows is unreachable.
struct Unreachable;

/// The value that a builder method produced, unless the control path ended.
type BuildResult<T = Node> = Result<T, Unreachable>;

/// The state of the abstract interpretation. Nodes are appended to `block`, for the instruction at `frame.pc`.
struct Builder<'a> {
    cx: &'a Context,
    options: &'a Options,
    dependencies: &'a Dependencies,
    js_graph: JsGraph,
    block: Block,
    /// The current path is rarely taken.
    is_deferred: bool,
    frame: Frame<'a>,
    callers: Vec<Frame<'a>>,
    /// If set, a failing guard branches to the slow path instead of deoptimizing, and its failure block is added here.
    slow_path_edges: Option<Vec<Block>>,
    /// Whether code that has never run is replaced by a deopt exit.
    prunes_unexecuted: bool,
    /// The number of registers copied into frame states and edges so far, which can grow faster than the node count.
    copied_registers: usize,
    state_ids: FxHashMap<(FrameId, Pc, ResumeMode), StateId>,
    recorded_dependencies: FxHashSet<CompilationDependency>,
    loop_headers: FxHashSet<Block>,
    shapes: shapes::ShapeTable,
    functions: call::KnownFunctions,
    inlining_budget: inlining::InliningBudget,
    unrolling_budget: loops::UnrollingBudget,
    /// Whether the outermost frame's arguments object or rest array is elided.
    elides_arguments: bool,
    /// The OSR entry, until the first loop header is visited.
    osr_entry: Option<OsrEntry<'a>>,
}

/// The loop header at which an interpreter frame requests on-stack replacement.
#[derive(Clone, Copy)]
pub(crate) struct OsrEntry<'a> {
    pub header: Pc,
    pub frame: &'a propfan_vm::Frame,
}

/// Builds the graph of `function`, from its start or from the OSR `entry`, and records what the code relies on in
/// `dependencies`.
pub(crate) fn build_graph(
    cx: &Context,
    options: &Options,
    dependencies: &Dependencies,
    function: Function,
    entry: Option<OsrEntry>,
) -> JsGraph {
    let attempt = |elides_arguments| build_once(cx, options, dependencies, function, entry, elides_arguments);
    let creates_arguments = |op: &propfan_vm::Op| matches!(op.instruction, NewArguments { .. } | NewRest { .. });
    let may_elide = entry.is_none()
        && options.is_enabled("escape-analysis")
        && function.code().code_block().ops.iter().any(creates_arguments);
    if may_elide {
        let js_graph = attempt(true);
        if !js_graph.has_escaping_arguments_state() {
            return js_graph;
        }
    }
    attempt(false)
}

fn build_once(
    cx: &Context,
    options: &Options,
    dependencies: &Dependencies,
    function: Function,
    entry: Option<OsrEntry>,
    elides_arguments: bool,
) -> JsGraph {
    let code = function.code();
    let mut js_graph =
        JsGraph { parameter_count: code.parameter_count(), is_osr: entry.is_some(), ..JsGraph::default() };
    if options.is_observed() {
        js_graph.graph.track_origins();
    }
    let frame = Frame::new(cx, &mut js_graph, code, None, false);
    let mut builder = Builder {
        cx,
        options,
        dependencies,
        block: js_graph.graph.entry(),
        js_graph,
        is_deferred: false,
        prunes_unexecuted: frame.profile.may_prune(),
        frame,
        callers: Vec::new(),
        slow_path_edges: None,
        copied_registers: 0,
        state_ids: FxHashMap::default(),
        recorded_dependencies: FxHashSet::default(),
        loop_headers: FxHashSet::default(),
        shapes: Default::default(),
        functions: Default::default(),
        inlining_budget: inlining::InliningBudget::new(options),
        unrolling_budget: Default::default(),
        elides_arguments,
        osr_entry: entry,
    };
    builder.keep_alive(code);
    let header = entry.map(|it| it.header);
    bytecode::initialize_registers(&mut builder, function, header);
    bytecode::visit_from(&mut builder, header.unwrap_or(Pc(0)));
    builder.js_graph.graph.clean_up();
    builder.js_graph
}

impl<'a> Frame<'a> {
    fn new(
        cx: &'a Context,
        js_graph: &mut JsGraph,
        code: Code,
        caller: Option<(FrameId, Pc)>,
        is_construct_call: bool,
    ) -> Self {
        let (profile, code_block) = (DeoptProfile::get_or_create(cx, code), code.code_block_in(cx));
        let calls = code_block.ops.iter().filter(|op| matches!(op.instruction, Call { .. } | Construct { .. }));
        let argument_use =
            code_block.ops.iter().rposition(|op| matches!(op.instruction, NewArguments { .. } | NewRest { .. }));
        Frame {
            id: js_graph.frames.push(FrameInfo { code: code.address(), caller, is_construct_call }),
            code,
            code_block,
            liveness: profile.liveness(cx, code),
            profile,
            pc: Pc(0),
            registers: vec![js_graph.immediate(Value::UNDEFINED); code.register_count().into()],
            pending_edges: BTreeMap::new(),
            loops: Vec::new(),
            peeling: None,
            returns: Vec::new(),
            inlined: None,
            last_argument_use: argument_use.map(|index| Pc(index as u32)),
            max_call_count: calls.map(|op| code_block.call_site(op).count.get()).max().unwrap_or(0),
        }
    }

    fn op(&self) -> &'a propfan_vm::Op {
        &self.code_block.ops[self.pc.index()]
    }
}
