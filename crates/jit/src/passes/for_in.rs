//! The part of typed lowering that optimizes both ends of a for-in loop, by using the shape's enum cache.
//!
//! ```text
//!                UseEnumCache                   Generic
//! ForInPrepare   LoadEnumCache, or deopt        TryLoadEnumCache, or a deferred call of the runtime
//! ForInNext      CheckEnumCache, or deopt;      LoadEnumCacheKey; TestEnumCache, or a deferred ForInFilter
//!                LoadEnumCacheKey
//! ```
//! An enum cache lists only own properties of the shape whose id it holds. So while the object has that shape, each key
//! is still present and needs no filter.

use propfan_codegen::graph::Node;

use crate::ir::{Field, ForInMode, GenericKind, Guard, JsGraph, Op, Repr, TupleIndex, Type, TypeBitset};

/// Whether [`lower_for_in`] rewrites `op`.
pub(super) fn is_for_in(op: Op) -> bool {
    matches!(op, Op::ForInPrepare(..) | Op::ForInNext(..) | Op::Projection(_))
}

/// Rewrites `node`, whose operator satisfies [`is_for_in`]. It may split the block of `node`.
pub(super) fn lower_for_in(js_graph: &mut JsGraph, node: Node) {
    js_graph.graph.set_origin(js_graph.graph.origin(node));
    match js_graph.op(node) {
        Op::ForInPrepare(_, ForInMode::UseEnumCache) => {
            js_graph.graph.set_op(node, Op::LoadEnumCache);
            js_graph.assign_type(node);
        }
        Op::ForInPrepare(call, ForInMode::Generic) => {
            let [object, state] = js_graph.graph.input_array(node);
            let keys = js_graph.insert_before(node, Op::TryLoadEnumCache, &[object]);
            let is_missing = js_graph.insert_before(node, Op::Test(Guard::Type(TypeBitset::UNDEFINED)), &[keys]);
            let is_cached = js_graph.pure(Op::Not, &[is_missing]);
            let slow_path = (Op::Generic(call, GenericKind::None), &[object, state][..]);
            replace_by_diamond(js_graph, node, is_cached, keys, slow_path, TypeBitset::INTERNAL.into());
        }
        Op::ForInNext(_, ForInMode::UseEnumCache) => {
            let [object, keys, index, state] = js_graph.graph.input_array(node);
            js_graph.insert_before(node, Op::CheckEnumCache, &[object, keys, state]);
            js_graph.graph.set_op(node, Op::LoadEnumCacheKey);
            js_graph.graph.set_inputs(node, &[keys, index]);
        }
        Op::ForInNext(call, ForInMode::Generic) => {
            let [object, keys, index, state] = js_graph.graph.input_array(node);
            let key = js_graph.insert_before(node, Op::LoadEnumCacheKey, &[keys, index]);
            let has_shape = js_graph.insert_before(node, Op::TestEnumCache, &[object, keys]);
            let slow_path = (Op::ForInFilter(call), &[object, key, state][..]);
            replace_by_diamond(js_graph, node, has_shape, key, slow_path, js_graph.ty(node));
        }
        // The tuple of `ForInPrepare` becomes the enum cache itself, which contains the key count.
        Op::Projection(TupleIndex::First) => {
            let keys = js_graph.graph.input(node, 0);
            js_graph.set_type(keys, TypeBitset::INTERNAL.into());
            js_graph.graph.replace(node, keys);
        }
        Op::Projection(TupleIndex::Second) => js_graph.graph.set_op(node, Op::Load(Field::KEY_COUNT)),
        op => unreachable!("{op:?} is not a for-in operator"),
    }
    js_graph.graph.set_origin(None);
}

/// Replaces `node` by a phi of type `ty`: `fast_value` if `condition` holds, and otherwise the result of the
/// `slow_path` operator on its inputs, in a deferred block.
fn replace_by_diamond(
    js_graph: &mut JsGraph,
    node: Node,
    condition: Node,
    fast_value: Node,
    (slow_op, slow_inputs): (Op, &[Node]),
    ty: Type,
) {
    let graph = &mut js_graph.graph;
    let head = graph.block_of(node).expect("a for-in operator is in the effect chain");
    let (tail, fast, slow) = (graph.split_block_before(node), graph.add_block(), graph.add_block());
    graph.set_deferred(fast, graph.is_deferred(head));
    graph.set_deferred(slow, true);
    graph.terminate(head, Op::Branch, &[condition], &[fast, slow]);
    let slow_value = graph.append(slow, slow_op, slow_inputs);
    graph.terminate(fast, Op::Jump, &[], &[tail]);
    graph.terminate(slow, Op::Jump, &[], &[tail]);
    let phi = graph.add_phi(tail, Op::Phi(Repr::Tagged), &[fast_value, slow_value]);
    graph.replace(node, phi);
    js_graph.set_type(slow_value, ty);
    js_graph.set_type(phi, ty);
}
