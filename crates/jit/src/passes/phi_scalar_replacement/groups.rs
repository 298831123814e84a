//! Finds the phi groups: connected sets of phis whose inputs are only allocations and other such phis, together with
//! those allocations.

use std::ops::{BitAnd, BitOr, BitOrAssign};

use propfan_codegen::graph::{Cfg, Node};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Field, JsGraph, MemoryRepresentation, Op, ShapeSetId};
use crate::passes::escape::tracked_allocation;

/// A bitset of the phis and allocations of all groups, indexed like `PhiGroups::nodes`.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(super) struct MemberSet(u128);

impl MemberSet {
    pub(crate) const NONE: Self = Self(0);

    pub(super) fn intersects(self, other: Self) -> bool {
        self & other != Self::NONE
    }

    pub(crate) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitOr for MemberSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for MemberSet {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for MemberSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// The field values with which an allocation region initializes its cell.
#[derive(Clone)]
pub(super) struct InitialFields {
    pub allocation: Op,
    pub shape: Option<ShapeSetId>,
    /// Sorted by offset. The shape id is one of the fields, as an int32.
    pub fields: Vec<(Field, Node)>,
}

impl InitialFields {
    /// Reads the initializers from the region of the `Allocate` node `cell`.
    fn from_region(js_graph: &mut JsGraph, cell: Node) -> Self {
        let mut contents = InitialFields { allocation: js_graph.op(cell), shape: None, fields: Vec::new() };
        let mut node = cell;
        while let Some(next) = js_graph.graph.next_in_chain(node).filter(|&next| js_graph.op(next) != Op::FinishRegion)
        {
            match js_graph.op(next) {
                Op::SetShape(_, set) => {
                    contents.fields.push((Field::SHAPE, js_graph.int(js_graph.shape_sets[set].shapes[0].0 as i32)));
                    contents.shape = Some(set);
                }
                Op::Initialize(field) => contents.fields.push((field, js_graph.graph.input(next, 1))),
                op => unreachable!("{op:?} is in a region"),
            }
            node = next;
        }
        contents.fields.sort_by_key(|(field, _)| field.offset);
        contents
    }

    pub(crate) fn get(&self, expected: Field) -> Option<Node> {
        self.fields.iter().find(|&&(field, _)| field == expected).map(|&(_, value)| value)
    }

    /// Whether `self` and `other` have the same layout, and each field either has the same value in both or can be a
    /// phi.
    fn is_compatible_with(&self, other: &Self, js_graph: &JsGraph) -> bool {
        let is_value = |field: Field| {
            matches!(
                field.memory_repr,
                MemoryRepresentation::Tagged | MemoryRepresentation::TaggedInt32 | MemoryRepresentation::TaggedDouble
            )
        };
        let merges = |(&(field, a), &(other_field, b)): (&(Field, Node), &(Field, Node))| match field {
            _ if field.offset != other_field.offset => false,
            // The deoptimizer takes the field's representation from the shape.
            _ if field.memory_repr != other_field.memory_repr => {
                self.shape.is_some() && is_value(field) && is_value(other_field)
            }
            _ if a == b || is_value(field) || field.memory_repr == MemoryRepresentation::Float64 => true,
            Field::SHAPE => other_field == field,
            Field::ARRAY_STORE | Field::OVERFLOW => [a, b].iter().all(|&it| tracked_allocation(js_graph, it).is_some()),
            Field::ARRAY_DATA => [a, b].iter().all(|&it| js_graph.op(it) == Op::SlotsAddress),
            _ => false,
        };
        (self.allocation, self.fields.len()) == (other.allocation, other.fields.len())
            && self.fields.iter().zip(&other.fields).all(merges)
    }

    /// Whether `self` and `other` have the same shape and the same field representations.
    fn has_same_encoding(&self, other: &Self) -> bool {
        let encodings =
            |contents: &Self| contents.fields.iter().map(|(field, _)| field.memory_repr).collect::<Vec<_>>();
        self.get(Field::SHAPE) == other.get(Field::SHAPE) && encodings(self) == encodings(other)
    }
}

/// One connected set of phis and allocations.
pub(super) struct PhiGroup {
    pub members: MemberSet,
    /// The allocations, which all have compatible layouts.
    pub cells: Vec<(Node, InitialFields)>,
    /// All allocations have the same shape and the same field representations.
    pub is_uniform: bool,
}

#[derive(Default)]
pub(super) struct PhiGroups {
    pub groups: Vec<PhiGroup>,
    nodes: Vec<Node>,
    members: FxHashMap<Node, MemberSet>,
}

impl PhiGroups {
    /// Returns `None` if no phi merges only allocations, or if there are more than 128 members. A group with
    /// incompatible allocations is omitted, so the result may have no groups.
    pub(crate) fn find(js_graph: &mut JsGraph, cfg: &Cfg) -> Option<Self> {
        let (mut phi_groups, mut groups) = (PhiGroups::default(), Vec::<MemberSet>::new());
        for phi in find_allocation_phis(js_graph, cfg) {
            let nodes =
                std::iter::once(phi).chain(js_graph.graph.inputs(phi).map(|input| js_graph.skip_identities(input)));
            let mut group =
                nodes.map(|node| phi_groups.add_member(node)).try_fold(MemberSet::NONE, |all, it| Some(all | it?))?;
            let joined: Vec<_> = groups.extract_if(.., |other| other.intersects(group)).collect();
            joined.into_iter().for_each(|other| group |= other);
            groups.push(group);
        }
        for &members in &groups {
            let cells: Vec<Node> =
                phi_groups.nodes_of(members).filter(|&node| tracked_allocation(js_graph, node).is_some()).collect();
            let cells: Vec<_> =
                cells.into_iter().map(|cell| (cell, InitialFields::from_region(js_graph, cell))).collect();
            if cells
                .first()
                .is_some_and(|(_, first)| cells.iter().all(|(_, cell)| cell.is_compatible_with(first, js_graph)))
            {
                let is_uniform = cells.iter().all(|(_, cell)| cell.has_same_encoding(&cells[0].1));
                phi_groups.groups.push(PhiGroup { members, cells, is_uniform });
            }
        }
        (!groups.is_empty()).then_some(phi_groups)
    }

    /// Returns the singleton set of `node`, or `None` if a [`MemberSet`] has no bit left.
    fn add_member(&mut self, node: Node) -> Option<MemberSet> {
        if !self.members.contains_key(&node) {
            self.members.insert(node, MemberSet(1u128.checked_shl(self.nodes.len() as u32)?));
            self.nodes.push(node);
        }
        Some(self.members[&node])
    }

    /// The singleton set of `node`, or the empty set if `node` is not a member.
    pub(super) fn member_set(&self, node: Node) -> MemberSet {
        self.members.get(&node).copied().unwrap_or_default()
    }

    pub(super) fn group_of(&self, member: MemberSet) -> Option<&PhiGroup> {
        self.groups.iter().find(|phi_group| phi_group.members.intersects(member))
    }

    pub(super) fn nodes_of(&self, members: MemberSet) -> impl Iterator<Item = Node> {
        let count = (u128::BITS - members.0.leading_zeros()) as usize;
        (0..count).filter(move |position| members.0 >> position & 1 != 0).map(|position| self.nodes[position])
    }
}

/// The greatest set of phis whose inputs are all allocations or phis of the set.
fn find_allocation_phis(js_graph: &JsGraph, cfg: &Cfg) -> Vec<Node> {
    let mut phis: Vec<Node> = cfg.order().iter().flat_map(|&block| js_graph.graph.phis(block)).collect();
    let roots = |phi| js_graph.graph.inputs(phi).map(|input| js_graph.skip_identities(input));
    let is_cell = |root| tracked_allocation(js_graph, root) == Some(root);
    phis.retain(|&phi| roots(phi).all(|root| is_cell(root) || matches!(js_graph.op(root), Op::Phi(_))));
    if !phis.iter().any(|&phi| roots(phi).any(is_cell)) {
        return Vec::new();
    }
    let mut remaining: FxHashSet<Node> = phis.iter().copied().collect();
    loop {
        let count = phis.len();
        phis.retain(|&phi| {
            roots(phi).all(|root| is_cell(root) || remaining.contains(&root)) || !remaining.remove(&phi)
        });
        if phis.len() == count {
            return phis;
        }
    }
}
