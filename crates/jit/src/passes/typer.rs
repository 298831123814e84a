//! The typer: computes each node's type from its operator and its inputs' types, up to a fixed point.
//!
//! Types only grow. A loop phi starts from the type of its entry value, and its range is widened to one of a few
//! limits, so the iteration terminates. No type depends on a branch condition, because the type of a floating node must
//! hold wherever the node is scheduled.

use propfan_codegen::graph::{Cfg, Node};
use propfan_codegen::machine::{FloatOp, FloatUnaryOp, IntOp};
use propfan_vm::{ElementType, JsString, Slots};

use crate::ir::{
    Arithmetic, Field, ForInMode, Guard, JsGraph, MathFunction, MemoryRepresentation, Op, Parameter, Range, Repr, Type,
    TypeBitset,
};

pub(super) fn type_graph(js_graph: &mut JsGraph) {
    js_graph.is_truncation_done = true;
    let cfg = Cfg::new(&js_graph.graph);
    let mut nodes = js_graph.graph.live_nodes(cfg.order());
    nodes.retain(|&node| js_graph.op(node).repr() != Repr::None && js_graph.graph.input_count(node) > 0);
    nodes.iter().for_each(|&node| js_graph.set_type(node, Type::NONE));
    let is_loop_phi = |js_graph: &JsGraph, node| {
        matches!(js_graph.op(node), Op::Phi(_))
            && js_graph.graph.block_of(node).is_some_and(|block| cfg.loop_headed_by(block).is_some())
    };
    // A node is retyped only if one of its inputs changed in this round or the previous one.
    let mut changed_in = vec![0u32; js_graph.graph.node_count()];
    for round in 1.. {
        let mut changed = false;
        for &node in &nodes {
            if round > 1 && js_graph.graph.inputs(node).all(|input| changed_in[input.index()] + 1 < round) {
                continue;
            }
            let old = js_graph.ty(node);
            let mut new = compute_type(js_graph, node).union(old);
            if is_loop_phi(js_graph, node) {
                new = new.widened(old);
            }
            if new != old {
                js_graph.set_type(node, new);
                changed_in[node.index()] = round;
                changed = true;
            }
        }
        if !changed || cfg.loop_count() == 0 {
            return;
        }
    }
}

/// The type of `node`, given the current types of its inputs.
pub(crate) fn compute_type(js_graph: &JsGraph, node: Node) -> Type {
    let input = |position| js_graph.ty(js_graph.graph.input(node, position));
    let range = |position| input(position).range().intersection(Range::INT32);
    let number = Type::from(TypeBitset::NUMBER);
    match js_graph.op(node) {
        Op::Constant(word, TypeBitset::CALLABLE) if let Some(&results) = js_graph.signatures.get(&word) => {
            Type::constant(word, TypeBitset::CALLABLE).with_return_type(results)
        }
        Op::Constant(word, bits) => Type::constant(word, bits),
        Op::Int(value) => Range::singleton(value.into()).into(),
        Op::Float(bits) => Type::from_number(f64::from_bits(bits)),
        Op::Parameter(Parameter::Callee) => TypeBitset::CALLABLE.into(),
        Op::Parameter(Parameter::NewTarget) => TypeBitset::CALLABLE.or(TypeBitset::UNDEFINED).into(),
        Op::Parameter(_) => TypeBitset::ANY_OR_HOLE.into(),
        Op::Argument(_) => if js_graph.is_osr { TypeBitset::ANY_OR_HOLE } else { TypeBitset::ANY }.into(),
        Op::Phi(_) => js_graph.graph.inputs(node).fold(Type::NONE, |all, input| all.union(js_graph.ty(input))),
        Op::Select(_) => input(1).union(input(2)),

        Op::Int32(op) => int32_op_range(op, range(0), range(1)).into(),
        Op::Int32Min => range(0).map_corners(range(1), i64::min).into(),
        Op::Int32Max => range(0).map_corners(range(1), i64::max).into(),
        Op::Int32DivideByConstant => arithmetic_range(Arithmetic::Divide, range(0), range(1)).into(),
        Op::LeadingZeros => Range::new(0, 32).into(),
        Op::CheckedInt32Op(op, _) if !js_graph.is_truncation_done => {
            let exact = arithmetic_range(op, range(0), range(1));
            if exact.is_within(Range::INT32) { exact } else { Range::INT32 }.into()
        }
        Op::CheckedInt32Op(op, _) | Op::UncheckedInt32Op(op) => {
            arithmetic_range(op, range(0), range(1)).intersection(Range::INT32).into()
        }
        Op::Float64(op) => float64_op_type(op, input(0), input(1)),
        Op::Float64Unary(op) => float64_unary_type(op, input(0)),
        Op::Math(MathFunction::Remainder) => match (input(0).as_integer_range(), input(1).as_integer_range()) {
            (Some(a), Some(b)) if !b.contains(0) => {
                Type::from(arithmetic_range(Arithmetic::Remainder, a, b)).union_if(TypeBitset::MINUS_ZERO, a.min < 0)
            }
            _ => number,
        },
        Op::CanonicalizeNaN => input(0).intersection(number),
        Op::Math(_) | Op::Round | Op::RoundToFloat32 => number,
        Op::Uint32ToFloat64 => {
            if range(0).is_within(Range::NON_NEGATIVE_INT32) { range(0) } else { Range::UINT32 }.into()
        }
        Op::TruncateToInt32 => truncated_range(input(0)).into(),
        Op::ClampToUint8 => Range::new(0, 255).into(),
        Op::ArgumentCount | Op::Push | Op::DataViewOffsetLimit(_) => Range::NON_NEGATIVE_INT32.into(),
        Op::LengthToInt32 => Range::INT32.into(),

        Op::Check(guard) | Op::TypeGuard(guard) => match guard {
            Guard::Type(bits) => input(0).intersection(bits),
            Guard::Int32 => range(0).into(),
            Guard::Index => range(0)
                .union(if input(0).maybe(TypeBitset::MINUS_ZERO) { Range::singleton(0) } else { Range::EMPTY })
                .into(),
            Guard::Number => input(0).intersection(number),
            Guard::NumberOrOddball => {
                let oddball = input(0).maybe(TypeBitset::BOOLEAN.or(TypeBitset::NULLISH));
                input(0).intersection(number).union(if oddball {
                    Type::from(Range::new(0, 1)).union(TypeBitset::NAN)
                } else {
                    Type::NONE
                })
            }
            Guard::Truncatable | Guard::MixedTruncatable => truncated_range(input(0).intersection(number)).into(),
            Guard::Shape { set, .. } => input(0).intersection(js_graph.shape_sets[set].bitset),
            Guard::Elements(kinds) => input(0).intersection(kinds.to_bitset()),
            Guard::Bounds => range(0).intersection(Range::new(0, i64::from(i32::MAX) - 1)).into(),
            Guard::NonNegative => range(0).intersection(Range::NON_NEGATIVE_INT32).into(),
            Guard::ControlDependency => input(0),
            Guard::True => TypeBitset::BOOLEAN.into(),
        },
        Op::SetShape(..)
        | Op::TransitionElementsKind(_)
        | Op::MaybeGrowElements(_)
        | Op::Flatten
        | Op::FinishRegion
        | Op::CheckEnumCache => input(0),

        Op::Load(Field::STRING_LENGTH) => Range::new(0, JsString::MAX_LENGTH as i64).into(),
        Op::Load(Field::ARRAY_LENGTH)
            if matches!(
                js_graph.op(js_graph.graph.input(node, 0)),
                Op::Check(Guard::Elements(_)) | Op::TransitionElementsKind(_)
            ) =>
        {
            Range::new(0, propfan_vm::Array::MAX_DENSE_LENGTH as i64).into()
        }
        Op::Load(Field { memory_repr, bitset, .. }) | Op::LoadElement(memory_repr, bitset) => match memory_repr {
            MemoryRepresentation::TaggedInt32 | MemoryRepresentation::Int32 => Range::INT32.into(),
            MemoryRepresentation::Byte => Range::new(0, 255).into(),
            _ => bitset.into(),
        },
        Op::LoadTyped(element) | Op::LoadDataViewElement(element, _) => match element {
            ElementType::Int8 => Range::new(-128, 127).into(),
            ElementType::Uint8 | ElementType::Uint8Clamped => Range::new(0, 255).into(),
            ElementType::Int16 => Range::new(-32768, 32767).into(),
            ElementType::Uint16 => Range::new(0, 65535).into(),
            ElementType::Int32 | ElementType::Uint32 => Range::INT32.into(),
            ElementType::BigInt64 | ElementType::BigUint64 => TypeBitset::INTERNAL.into(),
            _ => number,
        },
        Op::LoadCodeUnit => Range::new(0, 65535).into(),
        Op::StringFromCodeUnit | Op::Concatenate | Op::NumberToString | Op::TypeOf | Op::LoadEnumCacheKey => {
            TypeBitset::STRING.into()
        }
        Op::ForInNext(_, ForInMode::UseEnumCache) => TypeBitset::STRING.into(),
        Op::ForInNext(_, ForInMode::Generic) | Op::ForInFilter(_) => {
            TypeBitset::STRING.or(TypeBitset::UNDEFINED).into()
        }
        Op::LoadEnumCache => TypeBitset::INTERNAL.into(),
        Op::TryLoadEnumCache => TypeBitset::INTERNAL.or(TypeBitset::UNDEFINED).into(),
        Op::ForInPrepare(..) => {
            Type::tuple([TypeBitset::INTERNAL.into(), Range::new(0, Slots::MAX_LENGTH as i64).into()])
        }
        Op::Projection(index) => input(0).tuple_element(index),
        Op::Call(_) | Op::CallForwarding(..) => input(0).return_type(),
        Op::FindEntry(_) => Range::new(0, propfan_vm::Array::MAX_DENSE_LENGTH as i64).into(),
        Op::Allocate(_, bits) | Op::ArgumentsState(_, _, bits) => bits.into(),
        Op::NewHoleyArray(_) | Op::EntriesForIteration(_) => TypeBitset::ARRAY.into(),
        Op::ElementsHolder => TypeBitset::CELL.into(),
        Op::BigIntBinary(_) | Op::RemovableBigIntBinary(_) | Op::BigIntFromWord(_) => TypeBitset::BIGINT.into(),
        Op::FindElement | Op::FindInteger => Range::new(-1, range(1).max.max(0)).into(),
        Op::BigIntCompare => Range::new(-1, 1).into(),
        Op::CreateThis | Op::MappedArgumentsState(_) => TypeBitset::ORDINARY.into(),
        op if op.repr() == Repr::Bit => TypeBitset::BOOLEAN.into(),
        op if op.repr() == Repr::Word => TypeBitset::INTERNAL.into(),
        Op::Generic(..) | Op::CallRuntimeNoSideEffects(..) | Op::LoadCell => TypeBitset::ANY_OR_HOLE.into(),
        _ => TypeBitset::ANY.into(),
    }
}

/// The range of the exact results of `op` on `a` and `b`, before any overflow check and ignoring −0.
pub(super) fn arithmetic_range(op: Arithmetic, a: Range, b: Range) -> Range {
    match op {
        _ if a.is_empty() || b.is_empty() => Range::EMPTY,
        Arithmetic::Add => a.map_corners(b, i64::saturating_add),
        Arithmetic::Subtract => a.map_corners(b, i64::saturating_sub),
        Arithmetic::Multiply => a.map_corners(b, i64::saturating_mul),
        Arithmetic::Divide if b.min > 0 => a.map_corners(b, |a, b| a / b),
        Arithmetic::Divide => Range::new(-a.max_magnitude(), a.max_magnitude()),
        Arithmetic::Remainder => {
            let max_remainder = (b.max_magnitude() - 1).max(0);
            Range::new(a.min.clamp(-max_remainder, 0), a.max.clamp(0, max_remainder))
        }
    }
}

/// The range of ToInt32 of a number of type `ty`.
fn truncated_range(ty: Type) -> Range {
    ty.as_range_identifying_zeros().filter(|range| range.is_within(Range::INT32)).unwrap_or(Range::INT32)
}

/// The range of the wrapping `op` on int32s in `a` and `b`.
fn int32_op_range(op: IntOp, a: Range, b: Range) -> Range {
    if a.is_empty() || b.is_empty() {
        return Range::EMPTY;
    }
    let count = if b.is_within(Range::new(0, 31)) { b } else { Range::new(0, 31) };
    let span = |range: Range| (range.max.max(!range.min) as u64 + 1).next_power_of_two() as i64;
    let exact = match op {
        IntOp::Add => arithmetic_range(Arithmetic::Add, a, b),
        IntOp::Sub => arithmetic_range(Arithmetic::Subtract, a, b),
        IntOp::Mul => arithmetic_range(Arithmetic::Multiply, a, b),
        IntOp::And if a.min >= 0 || b.min >= 0 => {
            Range::new(0, [a, b].iter().filter(|range| range.min >= 0).map(|range| range.max).min().unwrap_or(0))
        }
        IntOp::And | IntOp::Or | IntOp::Xor => {
            let span = span(a).max(span(b));
            Range::new(if a.min >= 0 && b.min >= 0 { 0 } else { -span }, span - 1)
        }
        IntOp::Shl => a.map_corners(count, |a, count| a << count),
        IntOp::Sar => a.map_corners(count, |a, count| a >> count),
        IntOp::Shr => if a.min >= 0 { a } else { Range::UINT32 }.map_corners(count, |a, count| a >> count),
        _ => Range::INT32,
    };
    if exact.is_within(Range::INT32) { exact } else { Range::INT32 }
}

fn float64_op_type(op: FloatOp, a: Type, b: Type) -> Type {
    let (Some(x), Some(y)) = (a.as_range_identifying_zeros(), b.as_range_identifying_zeros()) else {
        return TypeBitset::NUMBER.into();
    };
    let signed_zero = a.maybe(TypeBitset::MINUS_ZERO) || b.maybe(TypeBitset::MINUS_ZERO);
    // A result just outside the safe integers may round to their bound.
    let rounded = |range: Range| {
        let clamp = |bound: i64| bound.clamp(Range::SAFE.min, Range::SAFE.max);
        if range.is_empty() {
            Type::NONE
        } else {
            Type::from(range).union(Range::new(clamp(range.min), clamp(range.max)))
        }
    };
    let (ty, minus_zero) = match op {
        FloatOp::Add => (rounded(arithmetic_range(Arithmetic::Add, x, y)), signed_zero),
        FloatOp::Sub => (rounded(arithmetic_range(Arithmetic::Subtract, x, y)), signed_zero),
        FloatOp::Mul => {
            (rounded(arithmetic_range(Arithmetic::Multiply, x, y)), signed_zero || may_multiply_to_minus_zero(x, y))
        }
        FloatOp::Min => (x.map_corners(y, i64::min).into(), signed_zero),
        FloatOp::Max => (x.map_corners(y, i64::max).into(), signed_zero),
        _ => (TypeBitset::NUMBER.into(), true),
    };
    ty.union_if(TypeBitset::MINUS_ZERO, minus_zero)
}

/// Whether the product of integers in `a` and `b` may be −0.
pub(super) fn may_multiply_to_minus_zero(a: Range, b: Range) -> bool {
    a.contains(0) && b.min < 0 || b.contains(0) && a.min < 0
}

fn float64_unary_type(op: FloatUnaryOp, a: Type) -> Type {
    match (op, a.as_range_identifying_zeros()) {
        (_, Some(Range::EMPTY)) => Type::NONE,
        (FloatUnaryOp::Neg, Some(x)) => {
            Type::from(Range::new(-x.max, -x.min)).union_if(TypeBitset::MINUS_ZERO, x.contains(0))
        }
        (FloatUnaryOp::Abs, Some(x)) => Range::new(0, x.max_magnitude()).into(),
        (FloatUnaryOp::Floor | FloatUnaryOp::Ceil | FloatUnaryOp::Trunc, Some(_)) => a,
        _ => TypeBitset::NUMBER.into(),
    }
}
