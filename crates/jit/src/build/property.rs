//! Named property access: translates the handlers of an inline cache to shape guards, loads and stores.

use propfan_codegen::graph::Node;
use propfan_vm::bytecode::{Instruction, StoreMode};
use propfan_vm::cache::{AccessCase, AccessFlags, AccessKind};
use propfan_vm::{
    Accessor, CellKind, CompilationDependency, Object, PropertyCell, PropertyKey, Representation, Shape, ShapeFlags,
    ShapeId, Slot, Value, names,
};
use smallvec::SmallVec;

use super::allocate;
use super::arguments;
use super::call;
use super::dictionary;
use super::shapes::{ReceiverShapes, Shapes, primitive_bitset, shape_of};
use super::variable;
use super::{BuildResult, Builder};
use crate::ir::{Field, GenericKind, Guard, Op, TypeBitset};

/// Shapes whose IC handlers compile to the same code.
struct CaseGroup {
    shapes: Shapes,
    cases: SmallVec<[AccessCase; 2]>,
}

/// The inline cache's handler for `shape`, if the site has only accessed `key` and the handler is still valid.
fn recorded_case(builder: &Builder, shape: ShapeId, key: PropertyKey) -> Option<AccessCase> {
    let site = builder.property_site();
    if site.key.get() != Some(key) || site.accesses().has(AccessFlags::MANY_NAMES) {
        return None;
    }
    site.cases().find(|case| case.shape == shape && !case.is_stale() && case.kind != AccessKind::Generic)
}

/// The IC handler that loads `key` from objects with shape `id`: the recorded one, or else a newly computed one.
fn read_case(builder: &mut Builder, id: ShapeId, key: PropertyKey) -> AccessCase {
    recorded_case(builder, id, key).unwrap_or_else(|| match shape_of(id) {
        Some(shape) => AccessCase::for_shape(builder.cx, shape, key),
        None if id == ShapeId::STRING => AccessCase::for_read(builder.cx, propfan_vm::JsString::empty().into(), key),
        None => AccessCase { shape: id, ..AccessCase::EMPTY },
    })
}

/// Groups the equivalent `cases`, dispatches on the shape of `object`, and calls `build` for each group with the
/// guarded object.
fn for_each_case(
    builder: &mut Builder,
    object: Node,
    receivers: ReceiverShapes,
    cases: Vec<AccessCase>,
    mut build: impl FnMut(&mut Builder, Node, &[AccessCase]) -> BuildResult,
) -> BuildResult {
    let mut groups: Vec<CaseGroup> = Vec::new();
    for case in cases {
        let is_equivalent = |other: &AccessCase| {
            let same_answer = other.cell.zip(case.cell).is_some_and(|(a, b)| {
                a.is_constant()
                    && b.is_constant()
                    && a.get() == b.get()
                    && a.property().is_some() == b.property().is_some()
            });
            let is_shared = other.cell == case.cell
                || same_answer && matches!(builder.frame.op().instruction, Instruction::GetNamed { .. });
            (other.kind, other.slot) == (case.kind, case.slot) && case.kind != AccessKind::Transition && is_shared
        };
        match groups.iter_mut().find(|group| {
            !case.shape.is_primitive() && !group.shapes[0].is_primitive() && is_equivalent(&group.cases[0])
        }) {
            Some(group) => {
                group.shapes.push(case.shape);
                group.cases.push(case);
            }
            None => groups
                .push(CaseGroup { shapes: Shapes::from_slice(&[case.shape]), cases: SmallVec::from_slice(&[case]) }),
        }
    }
    // Primitives come first, so that the remaining groups share one cell check.
    groups.sort_by_key(|group| !group.shapes[0].is_primitive());
    let (checked_object, is_monomorphic) = (receivers.checked_object, groups.len() == 1);
    let mut results = Vec::new();
    let test = |b: &mut Builder, group: &CaseGroup| match group.shapes[0] {
        id if id.is_primitive() => b.emit(Op::Test(Guard::Type(primitive_bitset(id))), &[object]),
        _ => {
            let (cell, guard) =
                (b.guard_type(checked_object.unwrap_or(object), TypeBitset::CELL), b.shape_guard(&group.shapes));
            b.emit(Op::Test(guard), &[cell])
        }
    };
    let result = builder.build_dispatch(&groups, test, |b, group, is_last| {
        let guarded = match (checked_object, group.shapes[0]) {
            (Some(name), _) if is_monomorphic => name,
            (None, id) if is_last && id.is_primitive() => b.guard_type(object, primitive_bitset(id)),
            (None, _) if is_last => b.guard_shapes(object, &group.shapes),
            (_, id) if id.is_primitive() => b.emit(Op::TypeGuard(Guard::Type(primitive_bitset(id))), &[object]),
            _ => b.assert_shapes(object, &group.shapes),
        };
        // A guard inside a handler must not branch to the slow path, because the handler may already have run a
        // script.
        let slow_path_edges = b.slow_path_edges.take();
        let result = build(b, guarded, &group.cases);
        b.slow_path_edges = slow_path_edges;
        results.extend(result.as_ref().ok().map(|&value| (value, b.shape_set(&group.shapes))));
        result
    })?;
    // Only a phi is specific to this access. A constant node is shared with code that never checked `object`.
    if matches!(builder.js_graph.op(result), Op::Phi(_))
        && results.iter().all(|&(value, _)| builder.as_constant(value).is_some_and(Value::is_callable))
    {
        builder.functions.polymorphic_methods.insert(result, (object, results));
    }
    Ok(result)
}

/// The cell that contains `slot`: `object` itself, or its overflow slots.
fn slot_holder(builder: &mut Builder, object: Node, slot: Slot) -> Node {
    if slot.is_inline() { object } else { builder.load(Field::OVERFLOW, object) }
}

/// Loads the own data property `key` of `object`, which must be guarded to have the shape of one of `cases`. All
/// `cases` have the same slot.
pub(super) fn load_field(builder: &mut Builder, object: Node, key: PropertyKey, cases: &[AccessCase]) -> Node {
    let (slot, fields) = (cases[0].slot, cases.iter().filter_map(|case| case.field));
    let is_constant = fields.clone().all(Shape::is_constant) && builder.options.is_enabled("constant-fields");
    let constant = builder
        .as_object(object)
        .filter(|constant| is_constant && cases.iter().any(|case| case.shape == constant.shape_id()));
    if let Some(constant) = constant {
        fields.for_each(|field| builder.add_dependency(CompilationDependency::ConstantField(field)));
        // SAFETY: the shape of `constant` is the shape of one of `cases`, and each of those shapes has a field at
        // `slot`.
        return builder.constant(unsafe { constant.read_slot(slot) });
    }
    let representation = match fields.clone().fold(0, |all, field| all | field.representation().0) {
        bits @ 1..=4 => Representation(bits),
        _ => Representation::ANY,
    };
    if representation != Representation::ANY {
        fields.for_each(|field| {
            builder.add_dependency(CompilationDependency::FieldRepresentation(field, representation))
        });
    }
    let holder = slot_holder(builder, object, slot);
    builder.load(Field::property(key, slot, representation), holder)
}

/// The accessor in the property cell of `cases`, with dependencies on the cells' values.
fn known_accessor(builder: &mut Builder, cases: &[AccessCase]) -> Option<Accessor> {
    let cells = cases.iter().filter_map(|case| case.cell);
    let accessor = cases[0].cell?.get().downcast()?;
    if !cells.clone().all(|cell| cell.reports_stores()) {
        return None;
    }
    cells.for_each(|cell| builder.add_dependency(CompilationDependency::CellValue(cell, cell.get())));
    Some(accessor)
}

/// Builds the load handler that all `cases` share, on the guarded `object`. `receiver` is the `this` of a getter.
fn build_load_case(
    builder: &mut Builder,
    object: Node,
    receiver: Node,
    key: PropertyKey,
    cases: &[AccessCase],
) -> BuildResult {
    let is_private = matches!(builder.frame.op().instruction, Instruction::GetPrivate { .. });
    match cases[0].kind {
        AccessKind::Field => Ok(load_field(builder, object, key, cases)),
        _ if is_private => Ok(builder.emit_generic(TypeBitset::ANY)),
        AccessKind::Cell => cases
            .iter()
            .filter_map(|case| case.cell)
            .map(|cell| variable::read_cell(builder, cell))
            .last()
            .ok_or(super::Unreachable),
        AccessKind::Dictionary if cases.len() == 1 => {
            dictionary::access_dictionary(builder, object, key, cases[0], None)
        }
        AccessKind::StringLength => Ok(string_length(builder, object)),
        AccessKind::ArrayLength if builder.deopt_count() < 2 => {
            let length = builder.load(Field::ARRAY_LENGTH, object);
            Ok(builder.guard(Guard::NonNegative, &[length]))
        }
        AccessKind::CellAccessor if let Some(accessor) = known_accessor(builder, cases) => {
            call_accessor(builder, accessor.getter(), receiver, &[])
        }
        AccessKind::FieldAccessor if builder.deopt_count() == 0 => {
            let getter = load_own_accessor(builder, object, key, cases, Field::GETTER);
            call::call_value(builder, getter, receiver, &[])
        }
        _ => Ok(builder.emit_generic(TypeBitset::ANY)),
    }
}

/// Loads `component`, the getter or setter field, of the own accessor property `key`, and guards that it is
/// callable.
fn load_own_accessor(
    builder: &mut Builder,
    object: Node,
    key: PropertyKey,
    cases: &[AccessCase],
    component: Field,
) -> Node {
    let accessor = load_field(builder, object, key, cases);
    let function = match builder.as_constant(accessor).and_then(Value::downcast::<Accessor>) {
        Some(constant) => {
            builder.constant(if component == Field::GETTER { constant.getter() } else { constant.setter() })
        }
        None => builder.load(component, accessor),
    };
    builder.guard_type(function, TypeBitset::CALLABLE)
}

fn call_accessor(builder: &mut Builder, function: Value, receiver: Node, arguments: &[Node]) -> BuildResult {
    match function.as_callable() {
        Some(function) => call::call_constant(builder, function, receiver, arguments),
        None => Ok(builder.emit_generic(TypeBitset::ANY)),
    }
}

pub(super) fn string_length(builder: &mut Builder, string: Node) -> Node {
    match builder.as_constant(string).and_then(Value::as_string) {
        Some(constant) => builder.constant(constant.len()),
        None => builder.load(Field::STRING_LENGTH, string),
    }
}

/// The IC handler for `key`, if `object` is a watched constant and the lookup gives a valid property cell. The
/// access then needs no check.
fn watched_case(builder: &mut Builder, object: Node, key: PropertyKey) -> Option<AccessCase> {
    let constant = builder.as_object(object).filter(|constant| constant.shape().has(ShapeFlags::WATCHED))?;
    Some(AccessCase::for_read(builder.cx, constant.into(), key))
        .filter(|case| case.cell.is_some_and(PropertyCell::is_valid))
}

/// Builds the load of `key` from `object`. `receiver` differs from `object` only for a `super` access.
pub(super) fn get_named(builder: &mut Builder, object: Node, receiver: Node, key: PropertyKey) -> BuildResult {
    let is_super = object != receiver;
    if let Some(length) = (key == names::length).then(|| arguments::elided_arguments_length(builder, object)).flatten()
    {
        return Ok(length);
    }
    if let Some(case) = watched_case(builder, object, key) {
        return build_load_case(builder, object, receiver, key, &[case]);
    }
    builder.prune_unless(builder.property_site().has_run())?;
    let is_ordinary =
        matches!(builder.frame.op().instruction, Instruction::GetNamed { .. } | Instruction::GetKeyed { .. });
    let slow_path = |b: &mut Builder| {
        let key = key_constant(b, key);
        Ok(if is_ordinary {
            b.emit_generic_with(GenericKind::MegamorphicLoad, &[object, key], TypeBitset::ANY)
        } else if matches!(b.frame.op().instruction, Instruction::GetPrivate { .. }) {
            b.emit_generic_with(GenericKind::MegamorphicPrivateLoad, &[object, key], TypeBitset::ANY)
        } else {
            b.emit_generic(TypeBitset::ANY)
        })
    };
    let Some(receivers) = builder.receiver_shapes(object) else {
        let fast_path = |b: &mut Builder| length_of_array(b, object);
        return if key == names::length && is_ordinary {
            builder.with_slow_path(fast_path, slow_path)
        } else {
            slow_path(builder)
        };
    };
    let cases = receivers.shapes.iter().map(|&shape| read_case(builder, shape, key)).collect();
    let build = |b: &mut Builder| {
        for_each_case(b, object, receivers, cases, |b, guarded, cases| {
            build_load_case(b, guarded, if is_super { receiver } else { guarded }, key, cases)
        })
    };
    if builder.deopt_count() < 2 { build(builder) } else { builder.with_slow_path(build, slow_path) }
}

fn length_of_array(builder: &mut Builder, object: Node) -> BuildResult {
    let array = builder.guard_type(object, TypeBitset::ARRAY);
    let length = builder.load(Field::ARRAY_LENGTH, array);
    Ok(builder.guard(Guard::NonNegative, &[length]))
}

fn key_constant(builder: &mut Builder, key: PropertyKey) -> Node {
    builder.constant(key.to_value(builder.cx))
}

/// The property name that `key` is, if `key` is a constant that is a name.
pub(super) fn as_name(builder: &Builder, key: Node) -> Option<PropertyKey> {
    let constant = builder.as_constant(key)?;
    PropertyKey::from_name(constant.as_string().map_or(constant, |string| string.intern(builder.cx).into()))
}

/// The property name that `key` is, as a constant or by speculation on the feedback.
pub(super) fn constant_key(builder: &mut Builder, key: Node) -> Option<PropertyKey> {
    if builder.as_constant(key).is_some() {
        return as_name(builder, key);
    }
    let site = builder.property_site();
    let name = site.key.get()?;
    if site.accesses() != AccessFlags::NAMED || builder.deopt_count() > 0 {
        return None;
    }
    builder.guard_value(key, name.to_value(builder.cx));
    Some(name)
}

/// The IC handler that stores or defines `key` on objects with shape `id`. `is_shape_proved` tells that the
/// receiver is known to have that shape.
pub(super) fn write_case(
    builder: &mut Builder,
    id: ShapeId,
    key: PropertyKey,
    define: bool,
    is_shape_proved: bool,
) -> AccessCase {
    let derived = || {
        let shape = shape_of(id)
            .filter(|shape| !shape.has(ShapeFlags::EXOTIC.with(ShapeFlags::DICTIONARY).with(ShapeFlags::LAZY)))?;
        let is_special = key == names::prototype || key == names::length && shape.kind() == CellKind::Array;
        // Computing a handler that no store has needed yet would make a field non-constant, or a shape unstable,
        // for no gain.
        let is_in_use = match shape.find_field(key) {
            Some(field) => is_shape_proved || !field.is_constant(),
            None => shape.existing_transition(key, propfan_vm::Attributes::ALL).is_some(),
        };
        (!is_special && is_in_use && !key.is_private())
            .then(|| AccessCase::for_shape_write(builder.cx, shape, key, define))
    };
    recorded_case(builder, id, key).or_else(derived).unwrap_or(AccessCase { shape: id, ..AccessCase::EMPTY })
}

/// Builds the store handler that all `cases` share, on the guarded `object`.
pub(super) fn build_store_case(
    builder: &mut Builder,
    object: Node,
    key: PropertyKey,
    value: Node,
    cases: &[AccessCase],
) -> BuildResult {
    let case = cases[0];
    let admitted = cases
        .iter()
        .filter_map(|case| case.field)
        .fold(Representation::ANY.0, |all, field| all & field.representation().0);
    let representation = Representation(admitted);
    let fits = admitted != 0 && (representation == Representation::ANY || builder.may_speculate());
    match case.kind {
        AccessKind::Field if fits => {
            let (value, holder) =
                (builder.guard_representation(value, representation), slot_holder(builder, object, case.slot));
            Ok(builder.emit(Op::Store(Field::property(key, case.slot, representation)), &[holder, value]))
        }
        AccessKind::Transition if fits && let Some((cell, child)) = case.cell.zip(case.field) => {
            builder.add_dependency(CompilationDependency::CellRepresentation(cell, Representation::ANY));
            let value = builder.guard_representation(value, representation);
            let holder = ensure_slot_capacity(builder, object, child);
            let store = builder.emit(Op::Store(Field::property(key, case.slot, representation)), &[holder, value]);
            let set = builder.shape_set(&[child.id()]);
            builder.track_shape(object);
            builder.append(Op::SetShape(case.shape, set), &[object]);
            Ok(store)
        }
        AccessKind::FieldAccessor if builder.deopt_count() == 0 => {
            let setter = load_own_accessor(builder, object, key, cases, Field::SETTER);
            call::call_value(builder, setter, object, &[value])
        }
        AccessKind::Dictionary if cases.len() == 1 => {
            dictionary::access_dictionary(builder, object, key, case, Some(value))
        }
        AccessKind::Cell if let Some(store) = case.cell.and_then(|cell| variable::write_cell(builder, cell, value)) => {
            Ok(store)
        }
        AccessKind::CellAccessor if let Some(accessor) = known_accessor(builder, cases) => {
            call_accessor(builder, accessor.setter(), object, &[value])
        }
        _ => Ok(builder.emit_generic(TypeBitset::ANY)),
    }
}

/// Returns the cell that will hold the field that the shape `child` adds to `object`, allocating or growing the
/// overflow slots if necessary.
fn ensure_slot_capacity(builder: &mut Builder, object: Node, child: Shape) -> Node {
    match child.slot() {
        slot if slot.is_inline() => object,
        Slot(-1) if !child.has(ShapeFlags::HAS_ELEMENTS) => {
            let overflow = allocate::new_overflow(builder, Vec::new());
            builder.emit(Op::Store(Field::OVERFLOW), &[object, overflow]);
            overflow
        }
        slot if (2..Object::MIN_OVERFLOW_LENGTH).contains(&slot.overflow_index()) => {
            builder.load(Field::OVERFLOW, object)
        }
        slot => builder.emit(Op::GrowOverflow(slot.overflow_index() as u32), &[object]),
    }
}

pub(super) fn set_named(
    builder: &mut Builder,
    object: Node,
    key: PropertyKey,
    value: Node,
    mode: StoreMode,
) -> BuildResult {
    builder.prune_unless(builder.property_site().has_run())?;
    let slow_path = |b: &mut Builder| {
        let key = key_constant(b, key);
        if mode == StoreMode::Define {
            b.emit_generic(TypeBitset::ANY)
        } else {
            b.emit_generic_with(GenericKind::MegamorphicStore, &[object, key, value], TypeBitset::ANY)
        };
        Ok(value)
    };
    allocate::materialize_closure(builder, object);
    let Some(receivers) = builder.receiver_shapes(object) else { return slow_path(builder) };
    let (define, is_shape_proved) = (mode == StoreMode::Define, receivers.checked_object.is_some());
    let cases =
        receivers.shapes.iter().map(|&shape| write_case(builder, shape, key, define, is_shape_proved)).collect();
    let build = |b: &mut Builder| {
        for_each_case(b, object, receivers, cases, |b, guarded, cases| {
            build_store_case(b, guarded, key, value, cases).map(|_| value)
        })
    };
    if builder.deopt_count() < 2 { build(builder) } else { builder.with_slow_path(build, slow_path) }
}

pub(super) fn has_named(builder: &mut Builder, object: Node, key: PropertyKey) -> BuildResult {
    let Some(receivers) =
        builder.receiver_shapes(object).filter(|it| !it.shapes.iter().any(|shape| shape.is_primitive()))
    else {
        let key = key_constant(builder, key);
        return Ok(builder.emit_generic_with(GenericKind::MegamorphicHas, &[key, object], TypeBitset::BOOLEAN));
    };
    // Only the presence of the property matters, so all field handlers are made equivalent.
    let answer = |case: AccessCase| {
        if case.field.is_some() { AccessCase { kind: AccessKind::Field, slot: Slot(0), ..case } } else { case }
    };
    let cases = receivers.shapes.iter().map(|&shape| answer(read_case(builder, shape, key))).collect();
    for_each_case(builder, object, receivers, cases, |b, _, cases| {
        let Some(found) = cases[0].finds_property() else { return Ok(b.emit_generic(TypeBitset::BOOLEAN)) };
        if let Some(cell) = cases[0].cell {
            b.add_dependency(CompilationDependency::CellRepresentation(cell, Representation::ANY));
        }
        Ok(b.constant(found))
    })
}

/// The prototype of `object`, if `object` is a constant ordinary object.
pub(super) fn known_prototype(builder: &mut Builder, object: Node) -> Option<Node> {
    let shape = builder.as_object(object).filter(|constant| constant.exotic().is_none())?.shape();
    let prototype = builder.constant(shape.prototype().map_or(Value::NULL, Value::from));
    if shape.has(ShapeFlags::WATCHED) {
        builder.add_dependency(CompilationDependency::Prototype(shape, shape.prototype()));
    } else if builder.deopt_count() == 0 {
        builder.guard_shapes(object, &[shape.id()]);
    } else {
        return None;
    }
    Some(prototype)
}
