//! Inlining of `push`, `pop` and `at` on arrays with dense elements.

use crate::build::element;
use crate::build::{BuildResult, Builder};
use crate::ir::{ElementsKindSet, Field, Guard, MemoryRepresentation, Op, Repr, TypeBitset};
use propfan_codegen::graph::Node;
use propfan_codegen::machine::IntOp;
use propfan_vm::{ElementsKind, Value};

/// Dispatches on the elements kind of the writable `array`, and builds `access` for each of `encodings`. An
/// encoding is the argument pair of [`ElementsKindSet::dense`].
fn for_each_encoding(
    builder: &mut Builder,
    array: Node,
    encodings: &[(u8, u8)],
    mut access: impl FnMut(&mut Builder, Node, ElementsKindSet) -> BuildResult,
) -> BuildResult {
    let choices: Vec<ElementsKindSet> =
        encodings.iter().map(|&(mask, bits)| ElementsKindSet::dense(mask | ElementsKind::LOCKED, bits)).collect();
    builder.build_dispatch(
        &choices,
        |b, &kinds| b.emit(Op::Test(Guard::Elements(kinds)), &[array]),
        |b, &kinds, is_last| {
            let array = if is_last {
                b.guard(Guard::Elements(kinds), &[array])
            } else {
                b.emit(Op::TypeGuard(Guard::Elements(kinds)), &[array])
            };
            access(b, array, kinds)
        },
    )
}

pub(super) fn inline_array_push(builder: &mut Builder, array: Node, value: Node) -> Option<BuildResult> {
    let (array, ty) = (element::guard_fast_array(builder, array)?, builder.ty(value));
    let (double, both) = (ElementsKind::DOUBLE, ElementsKind::DOUBLE | ElementsKind::TAGGED);
    let append = |b: &mut Builder, array: Node, value: Node, memory_repr: MemoryRepresentation| {
        let length = b.load(Field::ARRAY_LENGTH, array);
        element::store_and_grow(b, array, [length, length], value, memory_repr)
    };
    if !ty.maybe(TypeBitset::NUMBER) {
        let array = builder.emit(
            Op::TransitionElementsKind(ElementsKindSet::dense(both | ElementsKind::LOCKED, ElementsKind::TAGGED)),
            &[array],
        );
        return Some(Ok(append(builder, array, value, MemoryRepresentation::Tagged)));
    }
    let encodings: &[(u8, u8)] = match () {
        () if ty.is_int32() => &[(double, 0)],
        () if ty.is(TypeBitset::NUMBER) => &[(both, double)],
        () => &[(both, ElementsKind::TAGGED), (both, 0)],
    };
    let fast_path = |b: &mut Builder| {
        for_each_encoding(b, array, encodings, |b, array, kinds| {
            let (value, memory_repr) = element::guard_element(b, value, kinds);
            Ok(append(b, array, value, memory_repr))
        })
    };
    Some(builder.with_slow_path(fast_path, |b| {
        b.js_graph.graph.set_deferred(b.block, true);
        Ok(b.emit(Op::Push, &[array, value]))
    }))
}

pub(super) fn inline_array_at(builder: &mut Builder, array: Node, position: Node) -> Option<BuildResult> {
    let (array, position) = (element::guard_fast_array(builder, array)?, builder.guard(Guard::Int32, &[position]));
    let encodings = [(ElementsKind::DOUBLE, 0), (ElementsKind::DOUBLE, ElementsKind::DOUBLE)];
    Some(for_each_encoding(
        builder,
        array,
        &encodings[..1 + usize::from(builder.deopt_count() > 0)],
        |b, array, kinds| {
            let (length, sign_bit, undefined) = (b.load(Field::ARRAY_LENGTH, array), b.int(31), b.undefined());
            let sign = b.pure(Op::Int32(IntOp::Sar), &[position, sign_bit]);
            let base = b.pure(Op::Int32(IntOp::And), &[length, sign]);
            let index = b.pure(Op::Int32(IntOp::Add), &[base, position]);
            element::build_bounds_checked(b, [index, length], Some(undefined), |b, index| {
                Ok(element::load_dense(b, array, index, kinds, true))
            })
        },
    ))
}

pub(super) fn inline_array_pop(builder: &mut Builder, array: Node) -> Option<BuildResult> {
    let array = element::guard_fast_array(builder, array)?;
    let encodings = [(ElementsKind::DOUBLE, 0), (ElementsKind::DOUBLE, ElementsKind::DOUBLE)];
    Some(for_each_encoding(
        builder,
        array,
        &encodings[..if builder.deopt_count() == 0 { 1 } else { 2 }],
        |b, array, kinds| {
            let (length, minus_one, undefined) = (b.load(Field::ARRAY_LENGTH, array), b.int(-1), b.undefined());
            let last = b.pure(Op::Int32(IntOp::Add), &[length, minus_one]);
            element::build_bounds_checked(b, [last, length], Some(undefined), |b, index| {
                let (element, memory_repr) = (element::load_dense(b, array, index, kinds, true), kinds.encoding().0);
                let hole = if memory_repr.repr() == Repr::Float64 {
                    b.pure(Op::Float(ElementsKind::DOUBLE_HOLE), &[])
                } else {
                    b.constant(Value::HOLE)
                };
                let data = b.load(Field::ARRAY_DATA, array);
                b.emit(Op::StoreElement(memory_repr), &[data, index, hole, array]);
                b.emit(Op::Store(Field::ARRAY_LENGTH), &[array, index]);
                Ok(element)
            })
        },
    ))
}
