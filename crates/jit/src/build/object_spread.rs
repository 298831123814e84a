//! Object spread (`{ ...source }`) and object rest patterns. With known source shapes they become field loads and
//! stores.

use propfan_codegen::graph::{Inputs, Node};
use propfan_vm::cache::{AccessCase, AccessKind};
use propfan_vm::{CellKind, Intrinsic, PropertyKey, Representation, Shape, ShapeFlags, ShapeId};

use super::allocate;
use super::argument_lists;
use super::property;
use super::shapes::shape_of;
use super::{BuildResult, Builder};
use crate::ir::{Op, TypeBitset};

const MAX_SHAPES: usize = 4;
/// The limit on the total property count of all source shapes.
const MAX_FIELDS: usize = 40;

/// The shape with `id`, if it belongs to ordinary objects whose properties are all enumerable data properties.
fn as_simple_data_shape(id: ShapeId) -> Option<Shape> {
    shape_of(id).filter(|shape| shape.kind() == CellKind::Object && shape.flags() == ShapeFlags::NONE)
}

/// The shapes of `source`, if they are few, small, and have only enumerable data properties.
fn source_shapes(builder: &mut Builder, source: Node) -> Option<Vec<Shape>> {
    let ids = builder.receiver_shapes(source)?.shapes;
    if ids.len() > MAX_SHAPES || builder.deopt_count() >= 2 {
        return None;
    }
    let shapes: Vec<Shape> = ids.into_iter().map(as_simple_data_shape).collect::<Option<_>>()?;
    (shapes.iter().map(|shape| shape.property_count()).sum::<usize>() <= MAX_FIELDS).then_some(shapes)
}

/// Dispatches on the `shapes` of `source`, and builds `copy` for each with the keys and loaded values of `source`.
fn for_each_source(
    builder: &mut Builder,
    source: Node,
    shapes: &[Shape],
    mut copy: impl FnMut(&mut Builder, Shape, Vec<(PropertyKey, Node)>) -> BuildResult,
) -> BuildResult {
    let cell = builder.guard_type(source, TypeBitset::CELL);
    let test = |b: &mut Builder, shape: &Shape| {
        let guard = b.shape_guard(&[shape.id()]);
        b.emit(Op::Test(guard), &[cell])
    };
    builder.build_dispatch(shapes, test, |b, &shape, is_last| {
        let source = if is_last { b.guard_shapes(cell, &[shape.id()]) } else { b.assert_shapes(cell, &[shape.id()]) };
        let keys = shape.fields().into_iter().filter_map(Shape::key);
        let entries = keys
            .map(|key| (key, property::load_field(b, source, key, &[AccessCase::for_shape(b.cx, shape, key)])))
            .collect();
        copy(b, shape, entries)
    })
}

/// Inlines the runtime function `CloneObject`. Returns `None` if the slow path is needed.
pub(super) fn clone_object(builder: &mut Builder, source: Node) -> Option<BuildResult> {
    let prototype = builder.frame.code.realm().prototype(builder.cx, Intrinsic::Object);
    let shapes = source_shapes(builder, source).filter(|all| all.iter().all(|it| it.prototype() == Some(prototype)))?;
    Some(for_each_source(builder, source, &shapes, |b, shape, entries| {
        Ok(allocate::new_ordinary_object(b, shape, &entries.iter().map(|entry| entry.1).collect::<Inputs>()))
    }))
}

/// Inlines `CopyDataProperties`, or returns `None` if the slow path is needed. After a deopt in the middle, the
/// interpreter repeats the whole copy, which gives the same properties in the same order.
pub(super) fn copy_properties(builder: &mut Builder, [target, source, excluded]: [Node; 3]) -> Option<BuildResult> {
    let excluded = if builder.ty(excluded).is(TypeBitset::UNDEFINED) {
        Inputs::new()
    } else {
        argument_lists::known_elements(builder, excluded)?
    };
    let excluded: Vec<PropertyKey> =
        excluded.into_iter().map(|key| property::as_name(builder, key)).collect::<Option<_>>()?;
    let inferred = builder.inferred_shapes(target).filter(|inferred| inferred.shapes.len() == 1)?;
    let (target, start, shapes) = (inferred.checked_object?, inferred.shapes[0], source_shapes(builder, source)?);
    let mut plans = Vec::new();
    for shape in &shapes {
        let keys = shape.fields().into_iter().filter_map(Shape::key).filter(|key| !excluded.contains(key));
        plans.push(find_define_cases(builder, start, keys)?);
    }
    let mut plans = plans.into_iter();
    Some(for_each_source(builder, source, &shapes, |b, _, entries| {
        let included = entries.into_iter().filter(|(key, _)| !excluded.contains(key));
        for ((key, value), case) in included.zip(plans.next().unwrap_or_default()) {
            property::build_store_case(b, target, key, value, &[case])?;
        }
        Ok(target)
    }))
}

/// The IC handlers that define `keys` in order, starting from `shape`. Returns `None` unless each is a field store
/// or a shape transition.
fn find_define_cases(
    builder: &mut Builder,
    mut shape: ShapeId,
    keys: impl Iterator<Item = PropertyKey>,
) -> Option<Vec<AccessCase>> {
    let define = |key| {
        let case = property::write_case(builder, as_simple_data_shape(shape)?.id(), key, true, true);
        let field = case.field.filter(|field| field.representation() != Representation::default())?;
        shape = if case.kind == AccessKind::Transition { field.id() } else { shape };
        matches!(case.kind, AccessKind::Transition | AccessKind::Field).then_some(case)
    };
    keys.map(define).collect()
}
