//! Arguments objects and rest arrays. An inlined call allocates them inline from its known arguments.
//!
//! In the outermost function they are elided if the code only reads their length and elements, or forwards them to a
//! call. The reads then use the arguments that the caller passed, and the deoptimizer creates the object from an
//! `ArgumentsState`. If the finished graph has any other use, it is built again without elision.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::IntOp;
use propfan_vm::bytecode::{Instruction, Reg, Site};
use propfan_vm::cache::AccessFlags;
use propfan_vm::{Array, CompilationDependency, ElementsKind, Representation, Slots};

use super::Builder;
use super::allocate;
use super::call;
use super::element;
use crate::ir::{Field, GenericKind, Guard, JsGraph, Op, TypeBitset};

impl JsGraph {
    /// Whether an elided arguments object has a use other than a frame state.
    pub(super) fn has_escaping_arguments_state(&self) -> bool {
        let nodes = self.graph.live_nodes(&self.graph.reverse_postorder());
        let users = nodes.into_iter().filter(|&node| !self.op(node).is_state_value());
        users
            .flat_map(|node| self.graph.inputs(node))
            .any(|input| matches!(self.op(input), Op::ArgumentsState(..) | Op::MappedArgumentsState(_)))
    }
}

pub(super) fn new_arguments(builder: &mut Builder, sloppy: bool) -> Node {
    match builder.frame.inlined.clone() {
        Some((_, arguments)) => allocate_arguments_object(builder, &arguments, sloppy, &[]),
        None => create_outermost_arguments(builder, TypeBitset::ORDINARY),
    }
}

/// `mapping` is empty for an unmapped arguments object, and otherwise holds the scope and the parameter map.
fn allocate_arguments_object(builder: &mut Builder, arguments: &[Node], sloppy: bool, mapping: &[Node]) -> Node {
    let (code, kind) = (builder.frame.code, ElementsKind::VALUES);
    let (shape, [length, thrower, iterator]) =
        code.realm().arguments_template(builder.cx, arguments.len(), sloppy.then(|| code.into()));
    let callee = if sloppy { builder.get_register(Reg::CALLEE) } else { builder.constant(thrower) };
    let values = [&[builder.constant(length), callee, builder.constant(iterator)], mapping].concat();
    let fields = allocate::elements_fields(builder, kind, arguments, arguments.len());
    let kind = if mapping.is_empty() { kind } else { ElementsKind(kind.0 | ElementsKind::MAPPED) };
    allocate::new_cell(builder, shape, kind, fields, Array::ARGUMENTS_INLINE_SLOTS, &values)
}

/// Maps a new arguments object to the parameters. `inputs` are the arguments of the runtime function
/// `MapArguments`. Returns `None` if that function must be called.
pub(super) fn map_arguments(builder: &mut Builder, inputs: &[Node]) -> Option<Node> {
    let (&[_, site, scope, object], code_block) = (inputs, builder.frame.code_block) else { return None };
    let site = builder.js_graph.as_int(site)? as usize;
    let Some((_, arguments)) = builder.frame.inlined.clone() else {
        // If neither the parameters nor the object are written, the parameters equal the passed arguments.
        let is_unassigned = matches!(code_block.body.sites[site], Site::Parameters { any_assigned: false, .. });
        if as_elided_arguments(builder, object).is_none() || !is_unassigned {
            return None;
        }
        let site = builder.call_info().site;
        return Some(builder.pure(Op::MappedArgumentsState(site), inputs));
    };
    let scope_indices = code_block.site_values[site].get().downcast::<Slots>()?;
    let scope_indices = scope_indices.values();
    if arguments.is_empty() {
        return Some(object);
    }
    let map =
        builder.constant(Slots::from_slice(builder.cx, &scope_indices[..scope_indices.len().min(arguments.len())]));
    Some(allocate_arguments_object(builder, &arguments, true, &[scope, map]))
}

pub(super) fn new_rest(builder: &mut Builder, skip: u16) -> Node {
    match builder.frame.inlined.clone() {
        Some((_, arguments)) => {
            allocate::new_array(builder, ElementsKind::VALUES, arguments.get(skip.into()..).unwrap_or_default())
        }
        None => create_outermost_arguments(builder, TypeBitset::ARRAY),
    }
}

/// Creates the outermost frame's arguments object or rest array of type `bitset`: as an `ArgumentsState` if it is
/// elided, and otherwise by a runtime call.
fn create_outermost_arguments(builder: &mut Builder, bitset: TypeBitset) -> Node {
    let [values, count] = builder.stack_arguments();
    let inputs = [values, count, builder.get_register(Reg::CALLEE)];
    if !builder.elides_arguments {
        return builder.emit_side_effect_free_call(GenericKind::OwnArguments, &inputs, bitset);
    }
    let site = builder.call_info().site;
    let skip = if let Instruction::NewRest { skip, .. } = builder.frame.op().instruction { skip } else { 0 };
    builder.pure(Op::ArgumentsState(site, skip, bitset), &inputs)
}

/// If `list` is an elided arguments object or rest array, returns the address and count of the passed arguments,
/// and the number of leading arguments that `list` omits.
pub(super) fn as_elided_arguments(builder: &Builder, list: Node) -> Option<([Node; 2], u16)> {
    match builder.js_graph.op(list) {
        Op::ArgumentsState(_, skip, _) => Some((builder.js_graph.graph.input_array(list), skip)),
        Op::MappedArgumentsState(_) => as_elided_arguments(builder, builder.js_graph.graph.input(list, 3)),
        _ => None,
    }
}

/// The length of `list`, if it is an elided arguments object or rest array.
pub(super) fn elided_arguments_length(builder: &mut Builder, list: Node) -> Option<Node> {
    let ([_, count], skip) = as_elided_arguments(builder, list)?;
    let [count, skip, zero] = [builder.pure(Op::ArgumentCount, &[count]), builder.int(skip.into()), builder.int(0)];
    let rest = builder.pure(Op::Int32(IntOp::Sub), &[count, skip]);
    Some(builder.pure(Op::Int32Max, &[rest, zero]))
}

/// The length of `list`, if it is an elided rest array.
pub(super) fn elided_rest_length(builder: &mut Builder, list: Node) -> Option<Node> {
    builder.ty(list).is(TypeBitset::ARRAY).then(|| elided_arguments_length(builder, list))?
}

/// Builds `list[key]` as a load of a passed argument, if `list` is elided and the feedback shows only indices.
pub(super) fn load_elided_argument(builder: &mut Builder, list: Node, key: Node) -> Option<Node> {
    let (([values, _], skip), accesses) = (as_elided_arguments(builder, list)?, builder.property_site().accesses());
    if accesses.has(AccessFlags::NAMED.or(AccessFlags::GENERIC)) || builder.deopt_count() > 1 {
        return None;
    }
    let (length, mut index, mut out_of_bounds_value) =
        (elided_arguments_length(builder, list)?, builder.guard(Guard::Index, &[key]), None);
    if accesses.has(AccessFlags::OUT_OF_BOUNDS) {
        let realm = builder.frame.code.realm();
        for shape in [realm.array_shape(builder.cx), realm.literal_shape(builder.cx, 0)] {
            builder.add_dependency(CompilationDependency::CellRepresentation(
                shape.no_inherited_elements(builder.cx)?,
                Representation::ANY,
            ));
        }
        (index, out_of_bounds_value) = (builder.guard(Guard::NonNegative, &[index]), Some(builder.undefined()));
    }
    element::build_bounds_checked(builder, [index, length], out_of_bounds_value, |b, index| {
        Ok(b.emit(Op::LoadArgument(skip), &[values, index]))
    })
    .ok()
}

/// Like [`forward_arguments`], for a construct call, as in a default derived constructor.
pub(super) fn construct_forwarding(builder: &mut Builder, callee: Node, new_target: Node, list: Node) -> Option<Node> {
    let (_, skip) = as_elided_arguments(builder, list)?;
    let result = builder.emit_call(|info| Op::ConstructForwarding(info, skip), &[callee, new_target], None);
    Some(builder.emit(Op::TypeGuard(Guard::Type(TypeBitset::OBJECT)), &[result]))
}

/// Calls `callee` with this function's passed arguments, if `list` is an elided arguments object or rest array.
pub(super) fn forward_arguments(builder: &mut Builder, callee: Node, this: Node, list: Node) -> Option<Node> {
    let (_, skip) = as_elided_arguments(builder, list)?;
    let callee = call::guard_callable(builder, callee)?;
    let holder = builder.load(Field::FUNCTION_CODE, callee);
    Some(builder.emit_call(|info| Op::CallForwarding(info, skip), &[callee, holder, this], None))
}
