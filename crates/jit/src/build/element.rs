//! Keyed access: elements of arrays, typed arrays and strings, and property names that are computed at run time.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::IntOp;
use propfan_vm::bytecode::StoreMode;
use propfan_vm::cache::AccessFlags;
use propfan_vm::{
    CompilationDependency, ElementType, ElementsKind, Intrinsic, Protector, Representation, ShapeFlags, Value, symbols,
};

use super::arguments;
use super::bigints;
use super::for_in;
use super::property;
use super::shapes::{Shapes, shape_of};
use super::{BuildResult, Builder};
use crate::ir::{ElementsKindSet, Field, GenericKind, Guard, MemoryRepresentation, Op, Range, Repr, TypeBitset};

const INDEXED_ACCESSES: AccessFlags =
    AccessFlags::ELEMENTS.or(AccessFlags::OBJECT_ELEMENTS).or(AccessFlags::STRING_UNITS);
/// The bits of an elements kind that determine whether it is dense and can be read directly.
const READABLE_MASK: u8 = ElementsKind::DENSE | ElementsKind::MAPPED | ElementsKind::TYPED;
/// The bits of a dense elements kind that select int32, double or tagged elements.
const ENCODING_MASK: u8 = ElementsKind::DOUBLE | ElementsKind::TAGGED;

/// A kind of receiver that an indexed access is specialized for.
#[derive(Clone, Copy, PartialEq)]
enum IndexedReceiver {
    String,
    Typed(ElementType),
    Dense(ElementsKindSet),
}

impl ElementsKindSet {
    /// The dense elements kinds that agree with `bits` on the bits of `mask`.
    pub(super) fn dense(mask: u8, bits: u8) -> ElementsKindSet {
        ElementsKindSet { mask: READABLE_MASK | mask, pattern: ElementsKind::DENSE | bits & mask }
    }

    /// The memory representation of an element, and the type of a loaded element.
    pub(super) fn encoding(self) -> (MemoryRepresentation, TypeBitset) {
        let holey = self.may_have(ElementsKind::HOLEY);
        match () {
            () if self.may_have(ElementsKind::DOUBLE) => (MemoryRepresentation::Float64, TypeBitset::NUMBER),
            () if self.may_have(ElementsKind::TAGGED) || holey => {
                (MemoryRepresentation::Tagged, if holey { TypeBitset::ANY_OR_HOLE } else { TypeBitset::ANY })
            }
            () => (MemoryRepresentation::TaggedInt32, TypeBitset::NUMBER),
        }
    }
}

/// The sets of dense kinds in the site's feedback. If it has only int32 and double elements, the set is the double
/// kinds, and int32 arrays are transitioned.
fn dense_kinds(builder: &Builder) -> Vec<ElementsKindSet> {
    let Some((any, all)) = builder.property_site().kind_bits() else { return Vec::new() };
    let packed = !any & ElementsKind::HOLEY;
    match (any & ENCODING_MASK, all & ENCODING_MASK) {
        (ENCODING_MASK, _) => vec![
            ElementsKindSet::dense(ElementsKind::DOUBLE | packed, 0),
            ElementsKindSet::dense(ENCODING_MASK | packed, ElementsKind::DOUBLE),
        ],
        (ElementsKind::TAGGED, 0) => vec![ElementsKindSet::dense(ElementsKind::DOUBLE | packed, 0)],
        (encoding, _) => vec![ElementsKindSet::dense(ENCODING_MASK | packed, encoding)],
    }
}

/// The receiver kinds in the site's feedback, with `dense` as the dense kinds.
fn indexed_receivers(builder: &Builder, dense: Vec<ElementsKindSet>) -> Vec<IndexedReceiver> {
    let site = builder.property_site();
    let string = site.accesses().has(AccessFlags::STRING_UNITS).then_some(IndexedReceiver::String);
    string
        .into_iter()
        .chain(dense.into_iter().map(IndexedReceiver::Dense))
        .chain(site.element_types().map(IndexedReceiver::Typed))
        .collect()
}

/// Guards that `key` is an int32. An integral double is also accepted if the site may have one.
fn guard_index(builder: &mut Builder, key: Node) -> Node {
    let accepts_double = builder.property_site().accesses().has(AccessFlags::DOUBLE_INDEX)
        || builder.deopt_count() > 0
        || builder.ty(key).is(TypeBitset::NUMBER);
    builder.guard(if accepts_double && builder.slow_path_edges.is_none() { Guard::Index } else { Guard::Int32 }, &[key])
}

/// Guards that `object` has one of `shapes` (by default the initial array shape), with a dependency on their
/// prototype chains having no elements. Returns `None` if that does not hold.
fn guard_no_inherited_elements(builder: &mut Builder, object: Node, shapes: Option<Shapes>) -> Option<Node> {
    let initial_shapes = || Shapes::from_slice(&[builder.frame.code.realm().array_shape(builder.cx).id()]);
    let shapes = shapes.filter(|shapes| !shapes.is_empty()).unwrap_or_else(initial_shapes);
    for &id in &shapes {
        let shape = shape_of(id).filter(|shape| !shape.has(ShapeFlags::WATCHED.with(ShapeFlags::EXOTIC)))?;
        builder.add_dependency(CompilationDependency::CellRepresentation(
            shape.no_inherited_elements(builder.cx)?,
            Representation::ANY,
        ));
    }
    Some(builder.guard_shapes(object, &shapes))
}

fn site_shapes(builder: &Builder) -> Option<Shapes> {
    Some(builder.property_site().cases().map(|case| case.shape).filter(|shape| !shape.is_primitive()).collect())
}

/// Dispatches on `choices`, and builds `access` for each with the guarded holder of the elements of `object`. With
/// `converts`, the last choice transitions the elements kind instead of checking it.
fn for_each_indexed(
    builder: &mut Builder,
    object: Node,
    choices: &[IndexedReceiver],
    converts: bool,
    mut access: impl FnMut(&mut Builder, Node, IndexedReceiver) -> BuildResult,
) -> BuildResult {
    let accesses = builder.property_site().accesses();
    let cell = builder
        .guard_type(object, if choices == [IndexedReceiver::String] { TypeBitset::STRING } else { TypeBitset::CELL });
    let holder =
        if accesses.has(AccessFlags::OBJECT_ELEMENTS) { builder.emit(Op::ElementsHolder, &[cell]) } else { cell };
    let guard = |choice: &IndexedReceiver| match *choice {
        IndexedReceiver::String => Guard::Type(TypeBitset::STRING),
        IndexedReceiver::Typed(element) => Guard::Elements(ElementsKindSet::exactly(element.elements_kind())),
        IndexedReceiver::Dense(kinds) => Guard::Elements(kinds),
    };
    builder.build_dispatch(
        choices,
        |b, choice| b.emit(Op::Test(guard(choice)), &[holder]),
        |b, choice, is_last| {
            let guarded = match *choice {
                _ if !is_last => b.emit(Op::TypeGuard(guard(choice)), &[holder]),
                IndexedReceiver::Dense(kinds) if converts && b.slow_path_edges.is_none() => {
                    b.emit(Op::TransitionElementsKind(kinds), &[holder])
                }
                _ => b.guard(guard(choice), &[holder]),
            };
            access(b, guarded, *choice)
        },
    )
}

/// Builds `in_bounds` for `0 <= index < length`. Any other index gives `out_of_bounds_value`, or fails a guard if
/// that is `None`.
pub(super) fn build_bounds_checked(
    builder: &mut Builder,
    [index, length]: [Node; 2],
    out_of_bounds_value: Option<Node>,
    mut in_bounds: impl FnMut(&mut Builder, Node) -> BuildResult,
) -> BuildResult {
    let Some(out_of_bounds_value) = out_of_bounds_value else {
        let index = builder.guard(Guard::Bounds, &[index, length]);
        return in_bounds(builder, index);
    };
    let is_in_bounds = builder.emit(Op::Test(Guard::Bounds), &[index, length]);
    builder.build_diamond(is_in_bounds, None, |b, is_in_bounds| {
        if !is_in_bounds {
            return Ok(out_of_bounds_value);
        }
        let index = b.emit(Op::TypeGuard(Guard::Bounds), &[index]);
        in_bounds(b, index)
    })
}

/// Loads the length of the typed `array`, guarded to fit an int32.
pub(super) fn load_typed_length(builder: &mut Builder, array: Node) -> Node {
    let length = builder.load(Field::TYPED_LENGTH, array);
    let length = builder.pure(Op::LengthToInt32, &[length]);
    builder.guard(Guard::NonNegative, &[length])
}

/// Converts `raw`, loaded from a buffer with type `element`, to its JavaScript value.
pub(super) fn element_value(builder: &mut Builder, element: ElementType, raw: Node) -> Node {
    match element {
        ElementType::Uint32 => builder.pure(Op::Uint32ToFloat64, &[raw]),
        _ if element.is_bigint() => builder.emit(Op::BigIntFromWord(element == ElementType::BigInt64), &[raw]),
        _ => raw,
    }
}

/// Loads the code unit of `string` at the in-bounds `index`, flattening the string if necessary.
pub(super) fn load_code_unit(builder: &mut Builder, string: Node, index: Node) -> Node {
    let flat = if builder.as_constant(string).and_then(Value::as_string).is_some_and(|it| it.is_atom()) {
        string
    } else {
        builder.emit(Op::Flatten, &[string])
    };
    let (data, flags) = (builder.load(Field::STRING_DATA, flat), builder.load(Field::STRING_FLAGS, flat));
    builder.emit(Op::LoadCodeUnit, &[data, flags, index])
}

/// Loads the dense element at the in-bounds `index`. Returns the element, and whether it is the hole.
fn load_or_hole(builder: &mut Builder, array: Node, index: Node, kinds: ElementsKindSet) -> (Node, Node) {
    let ((memory_repr, bits), data) = (kinds.encoding(), builder.load(Field::ARRAY_DATA, array));
    let element = builder.emit(Op::LoadElement(memory_repr, bits), &[data, index]);
    let is_hole = match memory_repr {
        _ if !kinds.may_have(ElementsKind::HOLEY) => builder.constant(false),
        MemoryRepresentation::Tagged => builder.emit(Op::Test(Guard::Type(TypeBitset::HOLE)), &[element]),
        _ => builder.pure(Op::IsDoubleHole, &[element]),
    };
    (element, is_hole)
}

/// Loads the dense element at the in-bounds `index`. A hole becomes undefined if `holes_are_undefined`, and
/// otherwise fails a guard.
pub(super) fn load_dense(
    builder: &mut Builder,
    array: Node,
    index: Node,
    kinds: ElementsKindSet,
    holes_are_undefined: bool,
) -> Node {
    let (element, is_hole) = load_or_hole(builder, array, index, kinds);
    if !kinds.may_have(ElementsKind::HOLEY) {
        return element;
    }
    if kinds.encoding().0 == MemoryRepresentation::Tagged && !holes_are_undefined {
        return builder.guard(
            if kinds.may_have(ElementsKind::TAGGED) { Guard::Type(TypeBitset::ANY) } else { Guard::Int32 },
            &[element],
        );
    }
    if holes_are_undefined {
        let undefined = builder.undefined();
        let value = builder.pure(Op::Select(Repr::Tagged), &[is_hole, undefined, element]);
        return builder.emit(Op::TypeGuard(Guard::Type(TypeBitset::ANY)), &[value]);
    }
    let is_present = builder.pure(Op::Not, &[is_hole]);
    builder.guard(Guard::True, &[is_present]);
    element
}

/// Builds `object[index]` for one receiver kind. `holder` is the guarded cell that has the elements of `object`.
fn load_indexed(
    builder: &mut Builder,
    object: Node,
    holder: Node,
    index: Node,
    choice: IndexedReceiver,
) -> BuildResult {
    let accesses = builder.property_site().accesses();
    let out_of_bounds_value = accesses.has(AccessFlags::OUT_OF_BOUNDS).then(|| builder.undefined());
    match choice {
        IndexedReceiver::String => {
            let cell = builder.cx.prototype(Intrinsic::String).lookup_cell(builder.cx, symbols::any_element);
            let absent = out_of_bounds_value.and(cell);
            if let Some(cell) = absent {
                builder.add_dependency(CompilationDependency::CellRepresentation(cell, Representation::ANY));
            }
            let (index, length) = (
                if absent.is_some() { builder.guard(Guard::NonNegative, &[index]) } else { index },
                property::string_length(builder, holder),
            );
            build_bounds_checked(builder, [index, length], absent.and(out_of_bounds_value), |b, index| {
                let code_unit = load_code_unit(b, holder, index);
                Ok(b.emit(Op::StringFromCodeUnit, &[code_unit]))
            })
        }
        IndexedReceiver::Typed(element) => {
            let length = load_typed_length(builder, holder);
            builder.js_graph.may_have_impure_nan |= matches!(element, ElementType::Float32 | ElementType::Float64);
            build_bounds_checked(builder, [index, length], out_of_bounds_value, |b, index| {
                let data = b.load(Field::TYPED_DATA, holder);
                let raw = b.emit(Op::LoadTyped(element), &[data, index, holder]);
                Ok(element_value(b, element, raw))
            })
        }
        IndexedReceiver::Dense(kinds) => {
            let misses = accesses.has(AccessFlags::HOLE.or(AccessFlags::OUT_OF_BOUNDS))
                && !builder.property_site().is_megamorphic();
            let misses = misses && guard_no_inherited_elements(builder, object, site_shapes(builder)).is_some();
            let index = if misses && out_of_bounds_value.is_some() {
                builder.guard(Guard::NonNegative, &[index])
            } else {
                index
            };
            let length = builder.load(Field::ARRAY_LENGTH, holder);
            build_bounds_checked(
                builder,
                [index, length],
                if misses { out_of_bounds_value } else { None },
                |b, index| Ok(load_dense(b, holder, index, kinds, misses)),
            )
        }
    }
}

/// Chooses by the feedback between `fast_path` with deopt exits, `fast_path` with `slow_path` as its fallback, and
/// `slow_path` alone.
fn build_keyed_access(
    builder: &mut Builder,
    key: Node,
    fast_path: impl FnOnce(&mut Builder) -> BuildResult,
    slow_path: impl FnOnce(&mut Builder) -> BuildResult,
) -> BuildResult {
    let accesses = builder.property_site().accesses();
    let misses = accesses.has(AccessFlags::HOLE.or(AccessFlags::OUT_OF_BOUNDS).or(AccessFlags::APPEND));
    let is_mixed =
        accesses.has(AccessFlags::GENERIC.or(AccessFlags::NAMED)) || misses && builder.property_site().is_megamorphic();
    match () {
        () if !accesses.has(INDEXED_ACCESSES) || !builder.ty(key).maybe(Range::INT32) || builder.deopt_count() > 3 => {
            slow_path(builder)
        }
        () if is_mixed || builder.deopt_count() > 1 => builder.with_slow_path(fast_path, slow_path),
        () => fast_path(builder),
    }
}

pub(super) fn get_keyed(builder: &mut Builder, object: Node, key: Node) -> BuildResult {
    builder.prune_unless(builder.property_site().has_run())?;
    if let Some(name) = property::constant_key(builder, key) {
        return property::get_named(builder, object, object, name);
    }
    if let Some(value) =
        for_in::for_in_value(builder, object, key).or_else(|| arguments::load_elided_argument(builder, object, key))
    {
        return Ok(value);
    }
    let fast_path = |b: &mut Builder| {
        let (index, choices) = (guard_index(b, key), indexed_receivers(b, dense_kinds(b)));
        let converts = b.property_site().kind_bits().is_some_and(|(any, all)| {
            (any ^ all) & ENCODING_MASK == ElementsKind::DOUBLE && any & ElementsKind::TAGGED == 0
        });
        for_each_indexed(b, object, &choices, converts, |b, holder, choice| {
            load_indexed(b, object, holder, index, choice)
        })
    };
    build_keyed_access(builder, key, fast_path, |b| {
        Ok(b.emit_generic_with(megamorphic_if_named(b, GenericKind::MegamorphicLoad), &[object, key], TypeBitset::ANY))
    })
}

/// Returns `generic_kind` if the site has had property names as keys, and otherwise no inline probe.
fn megamorphic_if_named(builder: &Builder, generic_kind: GenericKind) -> GenericKind {
    if builder.property_site().accesses().has(AccessFlags::NAMED) { generic_kind } else { GenericKind::None }
}

/// Guards that `value` fits elements of `kinds`. Returns the value to store and its memory representation.
pub(super) fn guard_element(
    builder: &mut Builder,
    value: Node,
    kinds: ElementsKindSet,
) -> (Node, MemoryRepresentation) {
    match kinds.pattern & ENCODING_MASK {
        ElementsKind::TAGGED => (value, MemoryRepresentation::Tagged),
        ElementsKind::DOUBLE => {
            let number = builder.guard(Guard::Number, &[value]);
            (builder.pure(Op::CanonicalizeNaN, &[number]), MemoryRepresentation::Float64)
        }
        _ => (builder.guard(Guard::Int32, &[value]), MemoryRepresentation::TaggedInt32),
    }
}

/// Stores `value` at `index`, which is at most `length`, and grows `array` if necessary. Returns the new length.
pub(super) fn store_and_grow(
    builder: &mut Builder,
    array: Node,
    [index, length]: [Node; 2],
    value: Node,
    memory_repr: MemoryRepresentation,
) -> Node {
    builder.emit(Op::MaybeGrowElements(memory_repr), &[array, index]);
    let (data, one) = (builder.load(Field::ARRAY_DATA, array), builder.int(1));
    builder.emit(Op::StoreElement(memory_repr), &[data, index, value, array]);
    let next = builder.pure(Op::Int32(IntOp::Add), &[index, one]);
    let length = if index == length { next } else { builder.pure(Op::Int32Max, &[next, length]) };
    builder.emit(Op::Store(Field::ARRAY_LENGTH), &[array, length]);
    length
}

/// Builds `object[index] = value` for one receiver kind. `holder` is the guarded cell that has the elements of
/// `object`.
fn store_indexed(
    builder: &mut Builder,
    [object, holder, index, value]: [Node; 4],
    choice: IndexedReceiver,
    mode: StoreMode,
) -> BuildResult {
    let accesses = builder.property_site().accesses();
    match choice {
        IndexedReceiver::Typed(element) => {
            let guard = match element {
                _ if element.is_bigint() => Guard::Type(TypeBitset::BIGINT),
                _ if !accesses.has(AccessFlags::DOUBLE_VALUE)
                    && builder.deopt_count() == 0
                    && !builder.ty(value).is(TypeBitset::NUMBER) =>
                {
                    Guard::Int32
                }
                ElementType::Float32 | ElementType::Float64 | ElementType::Uint8Clamped => Guard::Number,
                _ => Guard::Truncatable,
            };
            let mut number = builder.guard(guard, &[value]);
            match element {
                ElementType::Uint8Clamped => number = builder.pure(Op::ClampToUint8, &[number]),
                ElementType::Float32 | ElementType::Float64 => {}
                _ if element.is_bigint() => number = bigints::build_low_word(builder, number),
                _ => number = builder.pure(Op::TruncateToInt32, &[number]),
            }
            let length = load_typed_length(builder, holder);
            build_bounds_checked(
                builder,
                [index, length],
                accesses.has(AccessFlags::OUT_OF_BOUNDS).then_some(value),
                |b, index| {
                    let data = b.load(Field::TYPED_DATA, holder);
                    b.emit(Op::StoreTyped(element), &[data, index, number, holder]);
                    Ok(value)
                },
            )
        }
        IndexedReceiver::Dense(kinds) => {
            let (element, memory_repr) = guard_element(builder, value, kinds);
            let fills = accesses.has(AccessFlags::HOLE.or(AccessFlags::APPEND));
            let by_shape = fills && !builder.property_site().is_megamorphic()
                || kinds.may_have(ElementsKind::HOLEY)
                    && builder.deopt_count() == 0
                    && !accesses.has(AccessFlags::OBJECT_ELEMENTS);
            let may_fill = by_shape && guard_no_inherited_elements(builder, object, site_shapes(builder)).is_some();
            let length = builder.load(Field::ARRAY_LENGTH, holder);
            if may_fill && accesses.has(AccessFlags::APPEND) {
                let one = builder.int(1);
                let limit = builder.pure(Op::Int32(IntOp::Add), &[length, one]);
                let index = builder.guard(Guard::Bounds, &[index, limit]);
                store_and_grow(builder, holder, [index, length], element, memory_repr);
                return Ok(value);
            }
            let index = builder.guard(Guard::Bounds, &[index, length]);
            if !may_fill && mode != StoreMode::Define {
                load_dense(builder, holder, index, kinds, false);
            }
            let data = builder.load(Field::ARRAY_DATA, holder);
            builder.emit(Op::StoreElement(memory_repr), &[data, index, element, holder]);
            Ok(value)
        }
        IndexedReceiver::String => unreachable!("a keyed store records no string feedback"),
    }
}

pub(super) fn set_keyed(builder: &mut Builder, object: Node, key: Node, value: Node, mode: StoreMode) -> BuildResult {
    builder.prune_unless(builder.property_site().has_run())?;
    if let Some(name) = property::constant_key(builder, key) {
        return property::set_named(builder, object, name, value, mode);
    }
    let fast_path = |b: &mut Builder| {
        let (accesses, mut dense) = (b.property_site().accesses(), dense_kinds(b));
        let mut converts = b.property_site().kind_bits().is_some_and(|(any, all)| (any ^ all) & ENCODING_MASK != 0);
        // Int32 values fit both int32 and tagged elements, so they need no transition.
        let only_ints = !accesses.has(AccessFlags::DOUBLE_VALUE.or(AccessFlags::OTHER_VALUE)) && b.deopt_count() == 0;
        if dense.first().is_some_and(|kinds| kinds.mask & ElementsKind::TAGGED == 0) {
            if only_ints {
                converts = false;
            } else {
                dense[0] = ElementsKindSet {
                    mask: dense[0].mask | ENCODING_MASK,
                    pattern: dense[0].pattern | ElementsKind::TAGGED,
                };
                dense.truncate(if accesses.has(AccessFlags::OTHER_VALUE) { 1 } else { 2 });
            }
        }
        dense.iter_mut().for_each(|kinds| kinds.mask |= ElementsKind::LOCKED);
        let (index, choices) = (guard_index(b, key), indexed_receivers(b, dense));
        for_each_indexed(b, object, &choices, converts, |b, holder, choice| {
            store_indexed(b, [object, holder, index, value], choice, mode)
        })
    };
    let slow_path = |b: &mut Builder| {
        let generic_kind = if mode == StoreMode::Define {
            GenericKind::None
        } else {
            megamorphic_if_named(b, GenericKind::MegamorphicStore)
        };
        b.emit_generic_with(generic_kind, &[object, key, value], TypeBitset::ANY);
        Ok(value)
    };
    build_keyed_access(builder, key, fast_path, slow_path)
}

pub(super) fn has_keyed(builder: &mut Builder, object: Node, key: Node) -> BuildResult {
    builder.prune_unless(builder.property_site().has_run())?;
    if let Some(name) = property::constant_key(builder, key) {
        return property::has_named(builder, object, name);
    }
    let fast_path = |b: &mut Builder| {
        let (index, choices) = (guard_index(b, key), indexed_receivers(b, dense_kinds(b)));
        for_each_indexed(b, object, &choices, false, |b, holder, choice| {
            let IndexedReceiver::Dense(kinds) = choice else { return Ok(b.emit_generic(TypeBitset::BOOLEAN)) };
            let misses = b.property_site().accesses().has(AccessFlags::HOLE)
                && guard_no_inherited_elements(b, object, None).is_some();
            let index = if misses { b.guard(Guard::NonNegative, &[index]) } else { index };
            let (length, out_of_bounds_value) =
                (b.load(Field::ARRAY_LENGTH, holder), misses.then(|| b.constant(false)));
            build_bounds_checked(b, [index, length], out_of_bounds_value, |b, index| {
                let (_, is_hole) = load_or_hole(b, holder, index, kinds);
                let is_present = b.pure(Op::Not, &[is_hole]);
                if misses {
                    return Ok(is_present);
                }
                b.guard(Guard::True, &[is_present]);
                Ok(b.constant(true))
            })
        })
    };
    build_keyed_access(builder, key, fast_path, |b| {
        Ok(b.emit_generic_with(
            megamorphic_if_named(b, GenericKind::MegamorphicHas),
            &[key, object],
            TypeBitset::BOOLEAN,
        ))
    })
}

/// Builds the condition of the jump that selects fast array iteration: whether `value` is an array with unmodified
/// iteration behavior.
pub(super) fn build_is_fast_array(builder: &mut Builder, value: Node, expect: bool) -> BuildResult {
    let [never, always] = [expect, !expect].map(|jumped| builder.frame.op().branch_count(jumped) == 0);
    builder.prune_unless(!(never && always))?;
    // The generic iteration protocol is correct for any value.
    if never || !builder.depend_on_protector(Protector::ArrayIteration) {
        return Ok(builder.constant(false));
    }
    if arguments::elided_rest_length(builder, value).is_some() {
        return Ok(builder.constant(true));
    }
    let shape = [builder.frame.code.realm().array_shape(builder.cx).id()];
    let is_array = |b: &mut Builder| {
        b.guard_shapes(value, &shape);
        Ok(b.constant(true))
    };
    if always && builder.deopt_count() == 0 {
        is_array(builder)
    } else {
        builder.with_slow_path(is_array, |b| Ok(b.constant(false)))
    }
}

/// Guards that `array` is an Array whose prototypes have no elements. Returns `None` unless its inferred shapes
/// show that.
pub(super) fn guard_fast_array(builder: &mut Builder, array: Node) -> Option<Node> {
    let shapes = builder.inferred_shapes(array)?.shapes;
    let is_array = |&id| shape_of(id).is_some_and(|shape| shape.kind() == propfan_vm::CellKind::Array);
    shapes.iter().all(is_array).then(|| guard_no_inherited_elements(builder, array, Some(shapes)))?
}
