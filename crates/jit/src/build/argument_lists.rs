//! Calls whose arguments come from a list: spread calls, `apply` and bound functions. If the length of the list is
//! known, its elements become direct arguments, and escape analysis removes the list.

use propfan_codegen::graph::{Inputs, Node};
use propfan_vm::bytecode::{Instruction, Pc, SuspendKind};
use propfan_vm::{Array, BoundFunction, CellKind, ElementsKind, Protector, Slots, Value, layout, names};

use super::allocate;
use super::arguments;
use super::bytecode;
use super::call;
use super::call::MAX_ARGUMENTS;
use super::element;
use super::shapes::shape_of;
use super::{BuildResult, Builder, Unreachable};
use crate::ir::{ElementsKindSet, Field, Guard, MemoryRepresentation, Op, TypeBitset};

/// The number of instructions that are searched for the use of a newly created array.
pub(super) const MAX_LOOKAHEAD: usize = 32;
/// The number of distinct array lengths for which a spread call is duplicated.
const MAX_SPREAD_LENGTHS: usize = 3;

/// The packed int32 and tagged kinds, whose elements can be passed as arguments without conversion.
fn spreadable_kinds() -> ElementsKindSet {
    ElementsKindSet::dense(ElementsKind::DOUBLE | ElementsKind::HOLEY, 0)
}

/// The elements of `array`, an array or arguments object that this graph allocates, if all of them are known at
/// this point.
pub(super) fn known_elements(builder: &mut Builder, array: Node) -> Option<Inputs> {
    let length = builder.js_graph.as_int(builder.find_stored_value(Field::ARRAY_LENGTH, array)?)?;
    let kind =
        ElementsKind((builder.js_graph.as_int(builder.find_stored_value(Field::KIND_BYTES, array)?)? >> 8) as u8);
    let shape = shape_of(builder.inferred_shapes(array).filter(|it| it.checked_object.is_some())?.shapes[0])?;
    if shape.kind() == CellKind::Arguments {
        let field = shape.find_field(names::length)?;
        let length_property =
            builder.find_stored_value(Field::property(names::length, field.slot(), field.representation()), array)?;
        builder.js_graph.as_int(length_property).filter(|&length_property| length_property == length)?;
    }
    let (store, (memory_repr, bitset)) =
        (builder.find_stored_value(Field::ARRAY_STORE, array)?, ElementsKindSet::exactly(kind).encoding());
    let element = |index| builder.find_stored_value(Field::element(index, memory_repr, bitset), store);
    let mut elements: Inputs =
        (!kind.has(ElementsKind::HOLEY)).then(|| (0..length as usize).map(element).collect::<Option<_>>())??;
    if kind.has(ElementsKind::MAPPED) {
        let internal_slot = |slot| builder.find_stored_value(Field::unused_slot(CellKind::Arguments, slot), array);
        let (scope, map) = (internal_slot(Array::SCOPE_SLOT)?, builder.as_constant(internal_slot(Array::MAP_SLOT)?)?);
        for (element, scope_index) in elements.iter_mut().zip(map.downcast::<Slots>()?.values()) {
            *element = scope_index
                .as_int()
                .map_or(*element, |scope_index| builder.load(Field::scope_slot(scope_index as usize), scope));
        }
    }
    Some(elements)
}

/// Speculates that `length` equals `count`, and loads that many elements of `array`.
fn load_elements_with_length(builder: &mut Builder, array: Node, length: Node, count: u32) -> Inputs {
    builder.guard_value(length, count);
    let indices: Inputs = (0..count).map(|index| builder.int(index as i32)).collect();
    if let Some(([values, _], skip)) = arguments::as_elided_arguments(builder, array) {
        return indices.into_iter().map(|index| builder.emit(Op::LoadArgument(skip), &[values, index])).collect();
    }
    let array = builder.append(Op::TypeGuard(Guard::ControlDependency), &[array]);
    indices.into_iter().map(|index| element::load_dense(builder, array, index, spreadable_kinds(), false)).collect()
}

/// Replaces `list` in all registers by a new array of `items`. No script can observe an array that is still under
/// construction.
fn replace_list(builder: &mut Builder, list: Node, items: &[Node]) -> Node {
    let longer = allocate::new_array(builder, ElementsKind::VALUES, items);
    builder.frame.registers.iter_mut().filter(|register| **register == list).for_each(|register| *register = longer);
    builder.undefined()
}

/// Finds the spread call that takes `list`. Returns its distance in instructions, and the elements of `list` so
/// far.
fn find_spread_call(builder: &mut Builder, list: Node) -> Option<(usize, Inputs)> {
    let takes_list = |op: &propfan_vm::Op| {
        matches!(op.instruction,
            Instruction::CallSpread { arguments, .. } | Instruction::ConstructSpread { arguments, .. }
                if builder.get_register(arguments) == list)
    };
    let distance =
        builder.frame.code_block.ops[builder.frame.pc.index()..].iter().take(MAX_LOOKAHEAD).position(takes_list)?;
    Some((distance, known_elements(builder, list).filter(|items| items.len() < MAX_ARGUMENTS)?))
}

/// Appends `value` to the array literal `list`. Returns `None` if the slow path is needed.
pub(super) fn append_element(builder: &mut Builder, list: Node, value: Node) -> Option<Node> {
    // Appending a cell would transition the array to tagged elements anyway.
    let mut items = match find_spread_call(builder, list) {
        None if builder.ty(value).is(TypeBitset::CELL) => {
            known_elements(builder, list).filter(|it| it.len() < MAX_ARGUMENTS)?
        }
        pending => pending?.1,
    };
    items.push(value);
    Some(replace_list(builder, list, &items))
}

/// Appends the elements of the array `iterable` to the argument `list` of a call, if its length is known or the
/// feedback has few lengths. Returns `None` if the slow path is needed.
pub(super) fn append_spread(builder: &mut Builder, list: Node, iterable: Node) -> Option<BuildResult> {
    let (distance, first) = find_spread_call(builder, list)?;
    let shape = [builder.frame.code.realm().array_shape(builder.cx).id()];
    let has_initial_shape =
        builder.inferred_shapes(iterable).is_some_and(|it| it.checked_object.is_some() && it.shapes[..] == shape);
    let known_elements =
        has_initial_shape.then(|| known_elements(builder, iterable)).flatten().filter(|it| it.len() <= MAX_ARGUMENTS);
    let counts: Vec<u32> = builder.frame.op().type_feedback().spread_lengths().collect();
    let may_speculate =
        builder.deopt_count() == 0 && (1..=if distance == 1 { MAX_SPREAD_LENGTHS } else { 1 }).contains(&counts.len());
    if known_elements.is_none() && !may_speculate || !builder.depend_on_protector(Protector::ArrayIteration) {
        return None;
    }
    let finish = |b: &mut Builder, items: Inputs| replace_list(b, list, &[&first[..], &items].concat());
    if let Some(items) = known_elements {
        return Some(Ok(finish(builder, items)));
    }
    let (array, length) = match arguments::elided_rest_length(builder, iterable) {
        Some(length) => (iterable, length),
        None => {
            let array = builder.guard_shapes(iterable, &shape);
            let array = builder.guard(Guard::Elements(spreadable_kinds()), &[array]);
            (array, builder.load(Field::ARRAY_LENGTH, array))
        }
    };
    if let [count] = counts[..] {
        let items = load_elements_with_length(builder, array, length, count);
        return Some(Ok(finish(builder, items)));
    }
    // The call is the next instruction, and is built once for each length.
    let (start, registers, call) = (builder.frame.pc, builder.frame.registers.clone(), Pc(builder.frame.pc.0 + 1));
    let test = |b: &mut Builder, &count: &u32| {
        let count = b.constant(count);
        b.pure(Op::ReferenceEqual, &[length, count])
    };
    let unreachable = builder.build_dispatch(&counts, test, |b, &count, _| {
        (b.frame.pc, b.frame.registers) = (start, registers.clone());
        let items = load_elements_with_length(b, array, length, count);
        finish(b, items);
        bytecode::visit_range(b, call, call, Pc(call.0 + 1));
        Err(Unreachable)
    });
    builder.frame.pc = call;
    Some(unreachable)
}

/// Inlines `apply`, if the elements of `list` are known or `list` is an elided arguments object.
pub(super) fn inline_apply(builder: &mut Builder, callee: Node, this: Node, list: Node) -> Option<BuildResult> {
    let callee = call::guard_callable(builder, callee)?;
    match known_elements(builder, list) {
        Some(arguments) => Some(call::call_value(builder, callee, this, &arguments)),
        None => arguments::forward_arguments(builder, callee, this, list).map(Ok),
    }
}

/// Inlines `Function.prototype.bind` for a closure with its initial shape, whose `name` and `length` need not be
/// read.
pub(super) fn inline_bind(builder: &mut Builder, target: Node, this: Node, arguments: &[Node]) -> Option<Node> {
    let realm = builder.frame.code.realm();
    let shape = realm.function_shape(builder.cx, SuspendKind::Normal);
    let has_initial_shape = builder.as_object(target).is_none_or(|constant| constant.shape() == shape);
    if call::known_callee(builder, target).is_none()
        || !has_initial_shape
        || builder.deopt_count() > 0
        || arguments.len() > MAX_ARGUMENTS
    {
        return None;
    }
    builder.guard_shapes(target, &[shape.id()]);
    let parts = Inputs::from_vec([&[target, this], arguments].concat());
    let slots = allocate::new_slots(
        builder,
        CellKind::Values,
        (0..).map(Field::scope_slot).zip(parts.iter().copied()).collect(),
    );
    let fields = vec![
        allocate::kind_bytes_field(builder, CellKind::BuiltinFunction, 0, 0),
        (Field::OVERFLOW, builder.null_pointer()),
        (Field::FUNCTION_CODE, builder.pure(Op::Address(BoundFunction::builtin_address()), &[])),
        (Field::immutable(layout::BUILTIN_DATA, MemoryRepresentation::Tagged, TypeBitset::INTERNAL), slots),
        (
            Field::immutable(layout::BUILTIN_REALM, MemoryRepresentation::Tagged, TypeBitset::INTERNAL),
            builder.constant(Value::from(realm)),
        ),
    ];
    let bound = allocate::emit_allocation_region(builder, TypeBitset::CALLABLE, Some(shape), fields);
    builder.functions.bound_functions.insert(builder.js_graph.skip_identities(bound), parts);
    Some(bound)
}

/// The target, the bound `this` and the bound arguments of `callee`, if it is a known bound function.
pub(super) fn bound_function_parts(builder: &mut Builder, callee: Node) -> Option<Inputs> {
    builder.functions.bound_functions.get(&builder.js_graph.skip_identities(callee)).cloned().or_else(|| {
        let bound = builder.as_object(callee)?.as_bound_function()?;
        let is_simple = bound.arguments().len() < MAX_ARGUMENTS && bound.target().as_bound_function().is_none();
        let parts = [bound.target().into(), bound.this()].into_iter().chain(bound.arguments().iter().copied());
        is_simple.then(|| parts.map(|part| builder.constant(part)).collect())
    })
}
