//! `for-in`. The builder emits `ForInPrepare` and `ForInNext`, with a [`ForInMode`] from the feedback and no control flow
//! of its own; typed lowering optimizes both. In the body, `object[key]` becomes a load by the slot in the enum cache,
//! and `hasOwnProperty(key)` folds. If the site has few shapes and the body is short, [`loops`] instead unrolls the loop
//! over each shape's constant keys.

use propfan_codegen::graph::Node;
use propfan_vm::TypeFeedback;
use propfan_vm::for_in::EnumCache;

use super::loops;
use super::{BuildResult, Builder};
use crate::ir::{Field, ForInMode, Guard, Op, TupleIndex};

pub(super) fn constant_keys(builder: &Builder, keys: Node) -> Option<EnumCache> {
    builder.as_constant(keys)?.downcast().map(EnumCache)
}

pub(super) fn for_in_prepare(builder: &mut Builder, object: Node) -> BuildResult {
    builder.prune_unless(builder.property_site().has_run())?;
    if let Some(unreachable) = loops::unroll_for_in(builder, object) {
        return Err(unreachable);
    }
    let is_cached =
        |case: propfan_vm::cache::AccessCase| case.receiver_shape().is_some_and(|shape| shape.for_in_keys().is_some());
    let prepared = if !builder.property_site().is_megamorphic()
        && builder.property_site().has_run()
        && builder.property_site().cases().all(is_cached)
        && builder.deopt_count() == 0
    {
        let info = builder.call_info();
        builder.emit(Op::ForInPrepare(info, ForInMode::UseEnumCache), &[object])
    } else {
        builder.emit_call(|info| Op::ForInPrepare(info, ForInMode::Generic), &[object], None)
    };
    Ok(builder.emit(Op::Projection(TupleIndex::First), &[prepared]))
}

pub(super) fn for_in_length(builder: &mut Builder, keys: Node) -> Node {
    match constant_keys(builder, keys) {
        Some(constant) => builder.constant(constant.len()),
        None if builder.js_graph.op(keys) == Op::Projection(TupleIndex::First) => {
            builder.emit(Op::Projection(TupleIndex::Second), &[builder.js_graph.graph.input(keys, 0)])
        }
        None => builder.load(Field::KEY_COUNT, keys),
    }
}

pub(super) fn for_in_next(builder: &mut Builder, object: Node, keys: Node, index: Node) -> Node {
    if let Some((keys, index)) = constant_keys(builder, keys).zip(builder.js_graph.as_int(index)) {
        builder.guard_shapes(object, &[keys.shape_id()]);
        return builder.constant(keys.key(index as usize));
    }
    let index = builder.guard(Guard::Int32, &[index]);
    if builder.frame.op().type_feedback() == TypeFeedback(0) && builder.deopt_count() == 0 {
        let info = builder.call_info();
        return builder.emit(Op::ForInNext(info, ForInMode::UseEnumCache), &[object, keys, index]);
    }
    builder.emit_call(|info| Op::ForInNext(info, ForInMode::Generic), &[object, keys, index], None)
}

/// If `key` is the current key of a for-in loop over `object`, checks that the enum cache is still valid. Returns
/// the checked object, the enum cache and the index.
fn guard_enumerated_key(builder: &mut Builder, object: Node, key: Node) -> Option<[Node; 3]> {
    let next = builder.js_graph.skip_identities(key);
    let [enumerated, keys, index] = matches!(builder.js_graph.op(next), Op::ForInNext(_, ForInMode::UseEnumCache))
        .then(|| builder.js_graph.graph.input_array(next))?;
    let same = builder.js_graph.skip_identities(enumerated) == builder.js_graph.skip_identities(object)
        && builder.deopt_count() == 0;
    same.then(|| [builder.emit(Op::CheckEnumCache, &[enumerated, keys]), keys, index])
}

/// Builds `object[key]` as a load from the slot that the enum cache lists, if `key` is enumerated from `object`.
pub(super) fn for_in_value(builder: &mut Builder, object: Node, key: Node) -> Option<Node> {
    guard_enumerated_key(builder, object, key).map(|inputs| builder.emit(Op::LoadFieldByIndex, &inputs))
}

/// Whether `key` is enumerated from `object`, and so is an own property. If so, adds the enum cache check.
pub(super) fn for_in_proves_own(builder: &mut Builder, object: Node, key: Node) -> bool {
    guard_enumerated_key(builder, object, key).is_some()
}
