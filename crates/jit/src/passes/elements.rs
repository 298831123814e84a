//! Queries about element accesses, based on the guard on the accessed array.
//!
//! Elements kinds only transition from int32 to double to tagged. So a store into an array of numbers never aliases a
//! load from an array with tagged elements, such as the outer array of a matrix.

use propfan_codegen::graph::Node;
use propfan_vm::ElementsKind;

use crate::ir::{ElementsKindSet, Field, Guard, JsGraph, Op, TypeBitset};

/// The elements kinds of `array`, if `array` is the result of an elements kind guard or transition.
fn guarded_kinds(js_graph: &JsGraph, array: Node) -> Option<ElementsKindSet> {
    match js_graph.op(array) {
        Op::Check(Guard::Elements(kinds))
        | Op::TypeGuard(Guard::Elements(kinds))
        | Op::TransitionElementsKind(kinds) => Some(kinds),
        _ => None,
    }
}

/// Whether `data` is the data pointer of an array whose elements kind had `bit` set when `data` was loaded.
pub(super) fn was_loaded_with_kind(js_graph: &JsGraph, data: Node, bit: u8) -> bool {
    js_graph.op(data) == Op::Load(Field::ARRAY_DATA)
        && guarded_kinds(js_graph, js_graph.graph.input(data, 0)).is_some_and(|kinds| kinds.pattern & bit != 0)
}

/// Whether `node` stores an element into an array that can hold only numbers.
pub(super) fn is_store_to_number_array(js_graph: &JsGraph, node: Node) -> bool {
    matches!(js_graph.op(node), Op::StoreElement(_))
        && guarded_kinds(js_graph, js_graph.graph.input(node, 3))
            .is_some_and(|kinds| !kinds.may_have(ElementsKind::TAGGED))
}

/// The index of the element `access`, if it is constant and within a backing store of `size` bytes.
pub(super) fn constant_index(js_graph: &JsGraph, access: Node, size: u32) -> Option<usize> {
    let index = js_graph.as_int(js_graph.graph.input(access, 1))?;
    (0..size as i32 / 8 - 1).contains(&index).then_some(index as usize)
}

/// If `node` accesses a constant index of a backing store that this graph allocates, rewrites it to a field access,
/// which load elimination and escape analysis can track.
pub(super) fn convert_element_access_to_field(js_graph: &mut JsGraph, node: Node) {
    let (Op::LoadElement(memory_repr, _) | Op::StoreElement(memory_repr)) = js_graph.op(node) else { return };
    let data = js_graph.graph.input(node, 0);
    if js_graph.op(data) != Op::SlotsAddress {
        return;
    }
    let store = js_graph.graph.input(data, 0);
    let Op::Allocate(size, _) = js_graph.op(js_graph.skip_identities(store)) else { return };
    let Some(index) = constant_index(js_graph, node, size) else { return };
    let (op, inputs): (_, &[Node]) = match js_graph.op(node) {
        Op::LoadElement(_, bitset) => (Op::Load(Field::element(index, memory_repr, bitset)), &[store]),
        _ => (Op::Store(Field::element(index, memory_repr, TypeBitset::ANY)), &[store, js_graph.graph.input(node, 2)]),
    };
    js_graph.graph.set_op(node, op);
    js_graph.graph.set_inputs(node, inputs);
}
