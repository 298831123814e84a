//! Adds nodes to the graph: constants, simplified operators, guards and loads, with the dependencies that they need.

use super::Builder;
use super::signatures;
use crate::ir::{Field, Guard, Op, ResumeMode, Type, TypeBitset};
use propfan_codegen::graph::{Inputs, Node, Operator};
use propfan_vm::bytecode::Reg;
use propfan_vm::{CompilationDependency, Object, Value};
use propfan_vm::{Protector, Representation};

impl Builder<'_> {
    pub(super) fn null_pointer(&mut self) -> Node {
        self.pure(Op::Address(0), &[])
    }

    /// Returns whether `protector` is intact for the current realm, and if so adds dependencies on its cells.
    pub(super) fn depend_on_protector(&mut self, protector: Protector) -> bool {
        let holds = self.frame.code.realm() == self.cx.main_realm() && protector.is_intact(self.cx);
        let cells = protector.cells(self.cx);
        if holds {
            for cell in cells.flatten() {
                self.add_dependency(CompilationDependency::CellValue(cell, cell.get()));
            }
        }
        holds
    }

    pub(super) fn get_register(&self, register: Reg) -> Node {
        self.js_graph.graph.resolve(self.frame.registers[register.index()])
    }

    pub(super) fn ty(&self, node: Node) -> Type {
        self.js_graph.ty(node)
    }

    /// The number of times that a speculation at the current instruction has failed.
    pub(super) fn deopt_count(&self) -> u8 {
        self.frame.profile.deopt_count(self.frame.pc)
    }

    /// Whether the current instruction may still speculate. Updated feedback usually fixes a failed speculation, so it
    /// gets two more attempts.
    pub(super) fn may_speculate(&self) -> bool {
        self.deopt_count() < 3
    }

    /// Keeps `value` alive for as long as the compiled code.
    pub(super) fn keep_alive(&mut self, value: impl Into<Value>) {
        self.dependencies.constants.borrow_mut().push(value.into());
    }

    /// Records a compilation dependency, which must hold now. The code is invalidated when it stops holding.
    pub(super) fn add_dependency(&mut self, dependency: CompilationDependency) {
        debug_assert!(dependency.is_valid(), "{dependency:?}");
        if self.recorded_dependencies.insert(dependency) {
            self.dependencies.list.borrow_mut().push(dependency);
        }
    }

    /// The constant node for `value`. A cell is kept alive for the compiled code.
    pub(super) fn constant(&mut self, value: impl Into<Value>) -> Node {
        let value = value.into();
        if !value.is_cell() {
            return self.js_graph.immediate(value);
        }
        self.js_graph
            .signatures
            .extend(signatures::builtin_return_type(self.cx, value).map(|results| (value.bits(), results)));
        let count = self.js_graph.graph.node_count();
        let node = self.js_graph.pure(Op::Constant(value.bits(), Type::from_value(value).bitset()), &[]);
        if node.index() >= count {
            self.keep_alive(value);
        }
        node
    }

    pub(super) fn undefined(&mut self) -> Node {
        self.constant(Value::UNDEFINED)
    }

    pub(super) fn int(&mut self, value: i32) -> Node {
        self.js_graph.int(value)
    }

    pub(super) fn as_constant(&self, node: Node) -> Option<Value> {
        match self.js_graph.op(self.js_graph.skip_identities(node)) {
            // SAFETY: `word` is the bits of a `Value`, from `Builder::constant` or `JsGraph::immediate`. If it is a
            // cell, `Builder::constant` added it to `dependencies.constants`, which keeps it alive.
            Op::Constant(word, _) => Some(unsafe { Value::from_bits(word) }),
            Op::Int(value) => Some(value.into()),
            Op::Float(bits) => Some(f64::from_bits(bits).into()),
            _ => None,
        }
    }

    pub(super) fn as_object(&self, node: Node) -> Option<Object> {
        self.as_constant(node)?.as_object()
    }

    /// Returns a floating node for `op` on `inputs`, or its simplification.
    pub(super) fn pure(&mut self, op: Op, inputs: &[Node]) -> Node {
        crate::passes::simplify(&mut self.js_graph, op, inputs).unwrap_or_else(|| self.js_graph.pure(op, inputs))
    }

    /// Appends `op` to the effect chain, unless it simplifies. If `op` can deoptimize, the frame state before the
    /// current instruction is added to `inputs`.
    pub(super) fn emit(&mut self, op: Op, inputs: &[Node]) -> Node {
        debug_assert!(!op.kind().floats());
        if let Some(simplified) = crate::passes::simplify(&mut self.js_graph, op, inputs) {
            return simplified;
        }
        let mut inputs = Inputs::from_slice(inputs);
        inputs.extend(op.has_frame_state().then(|| self.build_frame_state(ResumeMode::At, None)));
        self.append(op, &inputs)
    }

    /// Appends `op` to the effect chain with exactly `inputs`, without simplification.
    pub(super) fn append(&mut self, op: Op, inputs: &[Node]) -> Node {
        let node = self.js_graph.graph.append(self.block, op, inputs);
        self.js_graph.assign_type(node)
    }

    /// Speculates that `guard` holds for `inputs`, and returns the guarded value. A failure deoptimizes, or takes the
    /// slow path within [`Self::with_slow_path`].
    pub(super) fn guard(&mut self, guard: Guard, inputs: &[Node]) -> Node {
        if let Guard::Shape { .. } = guard {
            self.track_shape(inputs[0]);
        }
        if let Some(simplified) = crate::passes::simplify(&mut self.js_graph, Op::Check(guard), inputs) {
            return simplified;
        }
        let can_branch = !matches!(
            guard,
            Guard::Index | Guard::Number | Guard::NumberOrOddball | Guard::Truncatable | Guard::MixedTruncatable
        );
        if self.slow_path_edges.is_none() {
            return self.emit(Op::Check(guard), inputs);
        }
        if !can_branch {
            let number = self.guard(Guard::Type(TypeBitset::NUMBER), inputs);
            return self.emit(Op::Check(guard), &[number]);
        }
        let holds = if guard == Guard::True { inputs[0] } else { self.emit(Op::Test(guard), inputs) };
        let failed = self.split_on(holds, None);
        if let Some(edges) = &mut self.slow_path_edges {
            edges.push(failed);
        }
        self.emit(Op::TypeGuard(guard), &inputs[..1])
    }

    pub(super) fn guard_type(&mut self, value: Node, bitset: TypeBitset) -> Node {
        self.guard(Guard::Type(bitset), &[value])
    }

    /// Speculates that `value` is `expected`, and returns the constant node.
    pub(super) fn guard_value(&mut self, value: Node, expected: impl Into<Value>) -> Node {
        let expected = self.constant(expected);
        let same = self.pure(Op::ReferenceEqual, &[value, expected]);
        self.guard(Guard::True, &[same]);
        expected
    }

    /// Loads `field` of `cell`, or forwards the stored value if this graph allocates `cell`.
    pub(super) fn load(&mut self, field: Field, cell: Node) -> Node {
        match self.find_stored_value(field, cell) {
            Some(value) => self.js_graph.record_forwarded_load(field, cell, value),
            None => self.emit(Op::Load(field), &[cell]),
        }
    }

    /// The value in `field` of `cell`, if this graph allocates `cell` and a bounded backward walk finds the store
    /// before any merge or aliasing write.
    pub(super) fn find_stored_value(&self, field: Field, cell: Node) -> Option<Node> {
        const MAX_LOOKBACK: usize = 200;
        let (graph, root) = (&self.js_graph.graph, self.js_graph.skip_identities(cell));
        if !matches!(self.js_graph.op(root), Op::Allocate(..)) {
            return None;
        }
        let allocation_block = graph.block_of(root)?;
        let stores_field = |node: Node| matches!(self.js_graph.op(node), Op::Store(f) | Op::Initialize(f) if f.is_same_location(field));
        if field.is_constant {
            let mut region = std::iter::successors(Some(root), |&node| graph.next_in_chain(node));
            let initial = region
                .find(|&node| stores_field(node) || self.js_graph.op(node) == Op::FinishRegion)
                .filter(|&node| stores_field(node));
            if let Some(initial) = initial {
                return Some(graph.input(initial, 1));
            }
        }
        let mut block = self.block;
        let mut cursor = graph.last_in_chain(block);
        for _ in 0..MAX_LOOKBACK {
            let Some(node) = cursor else {
                let &[predecessor] = graph.predecessors(block) else { return None };
                if block == allocation_block || self.loop_headers.contains(&block) {
                    return None;
                }
                (block, cursor) = (predecessor, graph.last_in_chain(predecessor));
                continue;
            };
            if stores_field(node) && self.js_graph.skip_identities(graph.input(node, 0)) == root {
                return Some(graph.input(node, 1));
            }
            let op = self.js_graph.op(node);
            let is_unrelated_store = matches!(op, Op::Store(_))
                && !(stores_field(node)
                    && self.js_graph.may_alias(self.js_graph.skip_identities(graph.input(node, 0)), root));
            if op.writes().overlaps(field.class) && !is_unrelated_store {
                return None;
            }
            cursor = graph.previous_in_chain(node);
        }
        None
    }

    /// Guards that `value` fits a field or cell with `representation`.
    pub(super) fn guard_representation(&mut self, value: Node, representation: Representation) -> Node {
        match representation {
            Representation::INT => self.guard(Guard::Int32, &[value]),
            Representation::DOUBLE => self.guard(Guard::Number, &[value]),
            Representation::ANY => value,
            _ => self.guard_type(value, TypeBitset::from_representation(representation)),
        }
    }
}
