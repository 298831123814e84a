//! Scalar replacement of phis: splits a phi of allocations into phis of their fields, so that escape analysis can
//! remove the allocations.
//!
//! ```js
//! for (const step of steps) at = at.plus(step);   // `at` is two numbers
//! return at;                                      // and an object only here
//! ```
//! The phi is replaced by a copy of the object, allocated at the start of the phi's block. The copy is unobservable as
//! long as no node writes to the original, stores it, or uses it after the merge; `uses` checks that. An object that
//! escapes after its loop is copied once more, outside the loop. The pass handles at most 128 phis and allocations.

mod groups;
mod uses;

use propfan_codegen::graph::{Block, Cfg, Inputs, Node};
use propfan_codegen::index::SideTable;
use propfan_vm::ShapeId;
use rustc_hash::FxHashMap;

use self::groups::{InitialFields, MemberSet, PhiGroup, PhiGroups};
use self::uses::Uses;
use super::elements::convert_element_access_to_field;
use super::escape::base_cell;
use crate::ir::{Field, JsGraph, MemoryRepresentation, Op, Range, Repr, Type, TypeBitset};

/// Splits every phi group that can be split. Returns whether any phi merges only allocations, split or not.
pub(super) fn split_phis(js_graph: &mut JsGraph, cfg: &Cfg) -> bool {
    let Some(phi_groups) = PhiGroups::find(js_graph, cfg) else { return false };
    let uses = Uses::analyze(js_graph, cfg, &phi_groups);
    let (mut contents, mut split) = (FxHashMap::default(), MemberSet::NONE);
    for phi_group in &phi_groups.groups {
        // A group with mixed shapes or field representations can be split only if its copy is never materialized.
        let ruled_out = if phi_group.is_uniform { uses.unsplittable } else { uses.unsplittable | uses.escaping };
        if !phi_group.members.intersects(ruled_out) {
            merge_fields(js_graph, &phi_groups, phi_group, &mut contents);
            split |= phi_group.members;
        }
    }
    if split == MemberSet::NONE {
        return true;
    }
    let mut originals = FxHashMap::default();
    for member in phi_groups.nodes_of(split) {
        if let (Op::Phi(_), Some(block)) = (js_graph.op(member), js_graph.graph.block_of(member)) {
            let copy = emit_copy(js_graph, block, &contents[&member]);
            js_graph.graph.replace(member, copy);
        }
        originals.insert(member, js_graph.skip_identities(member));
    }
    let mut copies = SideTable::<Block, Vec<(Node, Node)>>::default();
    for &block in cfg.order() {
        copies[block] = cfg.dominator(block).map(|dominator| copies[dominator].clone()).unwrap_or_default();
        for member in phi_groups.nodes_of(uses.copied_at[block] & split) {
            if copies[block].iter().all(|&(original, _)| original != originals[&member]) {
                let copy = emit_copy(js_graph, block, &contents[&member]);
                copies[block].push((originals[&member], copy));
            }
        }
        replace_uses_in_block(js_graph, block, &copies[block]);
    }
    for load in uses.element_loads {
        convert_element_access_to_field(js_graph, load);
    }
    js_graph.graph.clean_up();
    true
}

/// Adds the fields of each member of `phi_group` to `contents`. A phi gets a field phi for each field in which the
/// allocations differ.
fn merge_fields(
    js_graph: &mut JsGraph,
    phi_groups: &PhiGroups,
    phi_group: &PhiGroup,
    contents: &mut FxHashMap<Node, InitialFields>,
) {
    contents.extend(phi_group.cells.iter().cloned());
    let first_cell = &phi_group.cells[0].1;
    let phis: Vec<Node> =
        phi_groups.nodes_of(phi_group.members).filter(|member| !contents.contains_key(member)).collect();
    let mut pending = Vec::new();
    for &phi in &phis {
        let (block, mut merged) = (js_graph.graph.block_of(phi).expect("a phi is in a block"), first_cell.clone());
        for (position, (field, value)) in merged.fields.iter_mut().enumerate() {
            let mut all = phi_group.cells.iter().map(|(_, cell)| cell.fields[position]);
            if all.clone().any(|(other, _)| other.memory_repr != field.memory_repr) {
                *field = Field::immutable(field.offset as usize, MemoryRepresentation::Tagged, TypeBitset::ANY_OR_HOLE);
            }
            if *field != Field::ARRAY_DATA && all.any(|(_, other)| other != *value) {
                *value = js_graph.graph.add_phi(block, Op::Phi(Repr::Tagged), &[]);
                js_graph.set_type(*value, field_type(*field));
                pending.push((*value, phi, position));
            }
        }
        merged.shape = if phi_group.is_uniform { first_cell.shape } else { None };
        if let Some(store) = merged.get(Field::ARRAY_STORE).filter(|&it| Some(it) != first_cell.get(Field::ARRAY_STORE))
        {
            let data = js_graph.pure(Op::SlotsAddress, &[store]);
            merged.fields.iter_mut().filter(|(field, _)| *field == Field::ARRAY_DATA).for_each(|it| it.1 = data);
        }
        contents.insert(phi, merged);
    }
    for (value, phi, position) in pending {
        let inputs: Inputs = js_graph
            .graph
            .inputs(phi)
            .map(|input| contents[&js_graph.skip_identities(input)].fields[position].1)
            .collect();
        js_graph.graph.set_inputs(value, &inputs);
    }
}

fn field_type(field: Field) -> Type {
    match field.memory_repr {
        MemoryRepresentation::TaggedInt32 | MemoryRepresentation::Int32 | MemoryRepresentation::Byte => {
            Range::INT32.into()
        }
        MemoryRepresentation::TaggedDouble | MemoryRepresentation::Float64 => TypeBitset::NUMBER.into(),
        MemoryRepresentation::Word => TypeBitset::INTERNAL.into(),
        MemoryRepresentation::Tagged => TypeBitset::ANY_OR_HOLE.into(),
    }
}

/// Allocates a cell with `contents` at the start of `block`.
fn emit_copy(js_graph: &mut JsGraph, block: Block, contents: &InitialFields) -> Node {
    let first = js_graph.graph.first_in_chain(block).or(js_graph.graph.terminator(block)).expect("a block has an end");
    js_graph.insert_before(first, Op::BeginRegion, &[]);
    let cell = js_graph.insert_before(first, contents.allocation, &[]);
    for &(field, value) in &contents.fields {
        match contents.shape {
            Some(set) if field == Field::SHAPE => {
                js_graph.insert_before(first, Op::SetShape(ShapeId::NONE, set), &[cell])
            }
            _ => js_graph.insert_before(first, Op::Initialize(field), &[cell, value]),
        };
    }
    js_graph.insert_before(first, Op::FinishRegion, &[cell])
}

/// For each `(original, copy)` in `copies`, replaces the uses of `original` in `block`, and in its inputs to successor
/// phis, by `copy`.
fn replace_uses_in_block(js_graph: &mut JsGraph, block: Block, copies: &[(Node, Node)]) {
    fn substitute_copies(
        js_graph: &mut JsGraph,
        node: Node,
        copies: &[(Node, Node)],
        cache: &mut FxHashMap<Node, Node>,
    ) -> Node {
        let op = js_graph.op(node);
        if !op.is_state_value() && op != Op::SlotsAddress {
            return copies
                .iter()
                .find(|&&(original, _)| original == base_cell(js_graph, node))
                .map_or(node, |&(_, copy)| copy);
        }
        cache.get(&node).copied().unwrap_or_else(|| {
            let old = js_graph.graph.copy_inputs(node);
            let new: Inputs = old.iter().map(|&input| substitute_copies(js_graph, input, copies, cache)).collect();
            let result = if new == old { node } else { js_graph.pure(op, &new) };
            *cache.entry(node).or_insert(result)
        })
    }

    if copies.is_empty() {
        return;
    }
    let mut cache = FxHashMap::default();
    for node in js_graph.graph.chain(block).chain(js_graph.graph.terminator(block)).collect::<Vec<_>>() {
        let inputs = js_graph.graph.copy_inputs(node);
        let inputs: Inputs =
            inputs.iter().map(|&input| substitute_copies(js_graph, input, copies, &mut cache)).collect();
        js_graph.graph.set_inputs(node, &inputs);
    }
    for (edge, successor) in js_graph.graph.successors(block).to_vec().into_iter().enumerate() {
        let position = js_graph.graph.predecessor_index(block, edge);
        for phi in js_graph.graph.phis(successor).collect::<Vec<_>>() {
            let input = substitute_copies(js_graph, js_graph.graph.input(phi, position), copies, &mut cache);
            js_graph.graph.set_input(phi, position, input);
        }
    }
}
