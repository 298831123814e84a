//! Inline allocation of objects, arrays, scopes and closures. Each cell is allocated in a region that initializes all
//! its words, so neither the collector nor the deoptimizer sees a partial cell.

use propfan_codegen::graph::Node;
use propfan_heap::SizeClass;
use propfan_vm::bytecode::{ConstantId, FunctionId, Instruction};
use propfan_vm::{
    Array, Attributes, CellKind, ElementsKind, Intrinsic, IterableKind, IterationKind, Object, Representation, Shape,
    ShapeFlags, ShapeId, Slots, Value, layout, names,
};

use super::argument_lists::MAX_LOOKAHEAD;
use super::element;
use super::{BuildResult, Builder};
use crate::ir::{ElementsKindSet, Field, GenericKind, Guard, MemoryRepresentation, Op, TypeBitset};

/// An array literal or scope with more slots is allocated by the runtime.
const MAX_INLINE_SLOTS: usize = 72;

/// The fields of a cell, each with its initial value.
type Fields = Vec<(Field, Node)>;

/// Allocates a cell of type `bitset` that is just large enough for `fields`, and initializes `shape` and `fields`.
pub(super) fn emit_allocation_region(
    builder: &mut Builder,
    bitset: TypeBitset,
    shape: Option<Shape>,
    fields: Fields,
) -> Node {
    let size = fields.iter().map(|(field, _)| field.offset / 8 * 8 + 8).max().unwrap_or(8);
    debug_assert!(SizeClass::of(size as usize).is_some());
    builder.append(Op::BeginRegion, &[]);
    let cell = builder.append(Op::Allocate(size, bitset), &[]);
    if let Some(shape) = shape {
        let set = builder.shape_set(&[shape.id()]);
        builder.track_shape(cell);
        builder.append(Op::SetShape(ShapeId::NONE, set), &[cell]);
    }
    for (field, value) in fields {
        builder.append(Op::Initialize(field), &[cell, value]);
    }
    builder.append(Op::FinishRegion, &[cell])
}

/// The initializer of the upper half of a cell header.
pub(super) fn kind_bytes_field(builder: &mut Builder, kind: CellKind, variant: u8, flags: u8) -> (Field, Node) {
    (Field::KIND_BYTES, builder.int((kind.header(0, variant, flags).to_bits() >> 32) as i32))
}

/// Allocates a `Slots` cell of `kind` that holds `slots`.
pub(super) fn new_slots(builder: &mut Builder, kind: CellKind, slots: Fields) -> Node {
    let mut fields = vec![(Field::SLOT_COUNT, builder.int(slots.len() as i32)), kind_bytes_field(builder, kind, 0, 0)];
    fields.extend(slots);
    emit_allocation_region(builder, TypeBitset::INTERNAL, None, fields)
}

/// Allocates the overflow slots that hold `properties`, for an object without elements. Slot 0 is reserved for the
/// elements.
pub(super) fn new_overflow(builder: &mut Builder, properties: Fields) -> Node {
    let (undefined, end) = (builder.undefined(), properties.len() + 1);
    let unused = (0..1).chain(end..Slots::rounded_length(end).max(Object::MIN_OVERFLOW_LENGTH));
    let slots = unused.map(|index| (Field::scope_slot(index), undefined)).chain(properties).collect();
    new_slots(builder, CellKind::Values, slots)
}

/// Guards that `value` fits the representation of the property that the shape `field` adds. Returns the property's
/// location and the guarded value.
fn guard_property_value(builder: &mut Builder, field: Shape, value: Node) -> Option<(Field, Node)> {
    let representation = field.representation();
    let value = builder.guard_representation(value, representation);
    Some((Field::property(field.key()?, field.slot(), representation), value))
}

/// Allocates an object whose cell has the `own` fields after the overflow pointer, followed by `inline_slots`
/// slots. `values` has the values of all properties of `shape`, optionally followed by values for the unused inline
/// slots.
pub(super) fn new_cell(
    builder: &mut Builder,
    shape: Shape,
    elements: ElementsKind,
    own: Fields,
    inline_slots: usize,
    values: &[Node],
) -> Node {
    let (mut fields, mut overflowing) = (own, Fields::new());
    for (field, &value) in shape.fields().into_iter().zip(values) {
        let destination = if field.slot().is_inline() { &mut fields } else { &mut overflowing };
        destination.extend(guard_property_value(builder, field, value));
    }
    let (undefined, used) = (builder.undefined(), shape.property_count() - overflowing.len());
    let unused_slot_value =
        |slot| if overflowing.is_empty() { values.get(slot).copied().unwrap_or(undefined) } else { undefined };
    fields.extend((used..inline_slots).map(|slot| (Field::unused_slot(shape.kind(), slot), unused_slot_value(slot))));
    let overflow = if overflowing.is_empty() { builder.null_pointer() } else { new_overflow(builder, overflowing) };
    fields.splice(
        ..0,
        [kind_bytes_field(builder, shape.kind(), elements.0, inline_slots as u8), (Field::OVERFLOW, overflow)],
    );
    emit_allocation_region(builder, TypeBitset::from_shape(shape), Some(shape), fields)
}

/// Allocates an object with `shape`, no elements, and the property `values`.
pub(super) fn new_ordinary_object(builder: &mut Builder, shape: Shape, values: &[Node]) -> Node {
    new_cell(builder, shape, ElementsKind::NONE, Vec::new(), shape.inline_capacity().into(), values)
}

/// Builds an object literal. The constant `keys` holds the literal's shape once the instruction has run.
pub(super) fn new_object(builder: &mut Builder, keys: ConstantId, values: &[Node]) -> BuildResult {
    let shape = builder.frame.code_block.constant(keys).downcast::<Shape>();
    builder.prune_unless(shape.is_some())?;
    let is_usable = |shape: &Shape| {
        shape.overflow_count() == 0
            && shape.fields_backwards().all(|field| field.representation() != Representation::default())
    };
    Ok(match shape.filter(is_usable) {
        Some(shape) if builder.deopt_count() < 6 => new_ordinary_object(builder, shape, values),
        _ => builder.emit_generic_with(GenericKind::ValueList, values, TypeBitset::OTHER_OBJECT),
    })
}

/// Allocates a backing store of `capacity` elements, and returns the fields of an array or arguments object that
/// owns it. Each of `values` is a hole or is guarded to fit `kind`.
pub(super) fn elements_fields(builder: &mut Builder, kind: ElementsKind, values: &[Node], capacity: usize) -> Fields {
    let (memory_repr, bitset) = ElementsKindSet::exactly(kind).encoding();
    let hole = if memory_repr == MemoryRepresentation::Float64 {
        builder.pure(Op::Float(ElementsKind::DOUBLE_HOLE), &[])
    } else {
        builder.constant(Value::HOLE)
    };
    let mut slots = Fields::new();
    for index in 0..capacity {
        slots.push(match values.get(index).filter(|&&value| !builder.ty(value).is(TypeBitset::HOLE)) {
            Some(&value) => (
                Field::element(index, memory_repr, bitset),
                element::guard_element(builder, value, ElementsKindSet::exactly(kind)).0,
            ),
            None => (
                Field::element(
                    index,
                    if memory_repr == MemoryRepresentation::Float64 {
                        memory_repr
                    } else {
                        MemoryRepresentation::Tagged
                    },
                    TypeBitset::ANY_OR_HOLE,
                ),
                hole,
            ),
        });
    }
    let store = (capacity > 0).then(|| new_slots(builder, Array::store_kind(kind), slots));
    let data = store
        .map(|store| builder.pure(Op::SlotsAddress, &[store]))
        .unwrap_or_else(|| builder.pure(Op::Address(8), &[]));
    vec![
        (Field::ARRAY_DATA, data),
        (Field::ARRAY_LENGTH, builder.int(values.len() as i32)),
        (Field::ARRAY_CAPACITY, builder.int(capacity as i32)),
        (Field::ARRAY_STORE, store.unwrap_or_else(|| builder.null_pointer())),
    ]
}

/// Allocates an array of `values`, each of which is a hole or is guarded to fit `kind`.
pub(super) fn new_array(builder: &mut Builder, kind: ElementsKind, values: &[Node]) -> Node {
    let capacity = if values.is_empty() { 0 } else { Slots::rounded_length(values.len()) };
    let fields = elements_fields(builder, kind, values, capacity);
    new_cell(builder, builder.frame.code.realm().array_shape(builder.cx), kind, fields, 0, &[])
}

/// Predicts the elements kind of a new array from the feedback of the next keyed store, if that stores into the
/// array. Most arrays are filled right after their creation.
fn predict_elements_kind(builder: &Builder) -> ElementsKind {
    let code_block = builder.frame.code_block;
    let mut following_ops = code_block.ops[builder.frame.pc.index()..].iter().take(MAX_LOOKAHEAD);
    let store = following_ops.find(|op| matches!(op.instruction, Instruction::SetKeyed { .. }));
    let store_into_array = store.filter(|op| matches!(op.instruction, Instruction::SetKeyed { object, .. } if Some(object) == builder.frame.op().instruction.output()));
    match store_into_array.and_then(|op| code_block.property_site(op).kind_bits()) {
        Some((any, _)) if any & ElementsKind::TAGGED != 0 => ElementsKind::VALUES,
        Some((any, _)) if any & ElementsKind::DOUBLE != 0 => ElementsKind::DOUBLES,
        _ => ElementsKind::INTS,
    }
}

/// Inlines `new Array()` and `new Array(length)`. Returns `None` if the constructor must be called.
pub(super) fn construct_array(builder: &mut Builder, arguments: &[Node]) -> Option<Node> {
    let kind = predict_elements_kind(builder);
    let &[length] = arguments else { return arguments.is_empty().then(|| new_array(builder, kind, &[])) };
    if let Some(length @ 1..=16) = builder.js_graph.as_int(length) {
        let holes = vec![builder.constant(Value::HOLE); length as usize];
        return Some(new_array(builder, ElementsKind(kind.0 | ElementsKind::HOLEY), &holes));
    }
    if builder.deopt_count() > 0 {
        return None;
    }
    let bounds = [builder.guard(Guard::Index, &[length]), builder.constant(Array::MAX_PREALLOCATED)];
    let (length, realm) = (builder.guard(Guard::Bounds, &bounds), builder.constant(builder.frame.code.realm()));
    let array = builder.emit(Op::NewHoleyArray(kind.0), &[length, realm]);
    Some(builder.assert_shapes(array, &[builder.frame.code.realm().array_shape(builder.cx).id()]))
}

pub(super) fn new_array_literal(builder: &mut Builder, values: &[Node]) -> BuildResult {
    let site = builder.frame.code_block.array_site(builder.frame.op());
    builder.prune_unless(site.has_run())?;
    if values.len() > MAX_INLINE_SLOTS || !site.has_run() {
        return Ok(builder.emit_side_effect_free_call(GenericKind::ValueList, values, TypeBitset::ARRAY));
    }
    let holey = values.iter().any(|&value| builder.ty(value).is(TypeBitset::HOLE));
    let kind = if builder.deopt_count() > 1 { ElementsKind::VALUES } else { site.kind(builder.cx) };
    Ok(new_array(builder, ElementsKind(kind.0 | u8::from(holey)), values))
}

/// Allocates a scope of `size` uninitialized variables.
pub(super) fn new_scope(builder: &mut Builder, parent: Node, size: u32) -> Node {
    if size as usize > MAX_INLINE_SLOTS {
        return builder.emit_side_effect_free_call(GenericKind::None, &[parent], TypeBitset::INTERNAL);
    }
    let hole = builder.constant(Value::HOLE);
    let variables = (1..=size as usize).map(|index| (Field::scope_slot(index), hole));
    new_slots(builder, CellKind::Values, std::iter::once((Field::SCOPE_PARENT, parent)).chain(variables).collect())
}

pub(super) fn clone_scope(builder: &mut Builder, scope: Node, size: u32) -> Node {
    if size as usize > MAX_INLINE_SLOTS {
        return builder.emit_side_effect_free_call(GenericKind::None, &[scope], TypeBitset::INTERNAL);
    }
    let fields = std::iter::once(Field::SCOPE_PARENT).chain((1..=size as usize).map(Field::scope_slot));
    let slots = fields.map(|field| (field, builder.load(field, scope))).collect();
    new_slots(builder, CellKind::Values, slots)
}

pub(super) fn new_closure(builder: &mut Builder, scope: Node, function: FunctionId) -> Node {
    let code = builder.frame.code.get_inner_function(builder.cx, function);
    // Only the runtime records that a function has a second closure.
    if code.has_single_closure() {
        return builder.emit_generic(TypeBitset::CALLABLE);
    }
    let own = vec![
        (Field::FUNCTION_CODE, builder.constant(code)),
        (Field::FUNCTION_SCOPE, scope),
        (Field::INSTANCE_SHAPE, builder.null_pointer()),
    ];
    let closure = new_cell(builder, code.closure_shape(), ElementsKind::NONE, own, 0, &[]);
    builder.functions.closures.insert(builder.js_graph.skip_identities(closure), (code, scope));
    closure
}

/// If `closure` is allocated in this graph and still has its lazy shape, stores its standard properties, which must
/// precede any other store to it.
pub(super) fn materialize_closure(builder: &mut Builder, closure: Node) -> Option<()> {
    let &(code, _) = builder.functions.closures.get(&builder.js_graph.skip_identities(closure))?;
    let (lazy, inferred) = (code.closure_shape(), builder.inferred_shapes(closure)?);
    if inferred.shapes[..] != [lazy.id()] || !builder.may_speculate() {
        return None;
    }
    let closure = inferred.checked_object?;
    let shape = code.materialized_shape(builder.cx);
    // A case for `shape` shows that such a closure was materialized before, so the field representations already
    // admit these values.
    builder.property_site().cases().find(|case| case.shape == shape.id())?;
    let mut values = vec![builder.int(code.template().length.into()), builder.constant(code.name_atom(builder.cx))];
    if let Some(parent) = code.prototype_parent() {
        let empty = Object::empty_shape(builder.cx, Some(code.realm().prototype(builder.cx, parent)));
        values.push(match parent {
            Intrinsic::Object => {
                let shape = empty.existing_transition(names::constructor, Attributes::NON_ENUMERABLE)?;
                new_ordinary_object(builder, shape, &[closure])
            }
            _ => new_ordinary_object(builder, empty, &[]),
        });
    }
    let fields =
        shape.fields().into_iter().zip(values).filter_map(|(field, value)| guard_property_value(builder, field, value));
    let fields = fields.collect();
    let (overflow, set) = (new_overflow(builder, fields), builder.shape_set(&[shape.id()]));
    builder.emit(Op::Store(Field::OVERFLOW), &[closure, overflow]);
    builder.append(Op::SetShape(lazy.id(), set), &[closure]);
    Some(())
}

/// Allocates a built-in iterator over `source`, starting at `position`.
pub(super) fn new_iterator(
    builder: &mut Builder,
    iterated: IterableKind,
    [source, position]: [Node; 2],
    kind: IterationKind,
) -> Node {
    let (shape, kind) = (iterated.iterator_shape(builder.cx, builder.frame.code.realm()), builder.int(kind as i32));
    new_ordinary_object(builder, shape, &[source, position, kind])
}

/// Inlines `Object.create(prototype)` if `prototype` is null, or a constant that is already used as a prototype.
pub(super) fn create_object(builder: &mut Builder, prototype: Node) -> Option<Node> {
    let is_usable = |it: &Value| it.as_object().map_or(it.is_null(), |it| it.shape().has(ShapeFlags::WATCHED));
    let prototype = builder.as_constant(prototype).filter(is_usable)?;
    Some(new_ordinary_object(builder, Object::empty_shape(builder.cx, prototype.as_object()), &[]))
}

const _: () = assert!(layout::OBJECT_SIZE == 16, "an object's fixed part is its header and its overflow pointer");
