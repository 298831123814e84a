//! Determines which members of the phi groups can be copied unobservably, and in which blocks the escaping members must
//! be copied. It uses a backward liveness analysis over bitsets, which only grow and so reach a fixed point.

use propfan_codegen::graph::{Block, Cfg, Node, Operator};
use propfan_codegen::index::SideTable;
use propfan_vm::ShapeId;
use rustc_hash::FxHashMap;

use super::groups::{MemberSet, PhiGroups};
use crate::ir::{JsGraph, Op};
use crate::passes::elements::constant_index;
use crate::passes::escape::{base_cell, is_read_only_use};

type MembersByBlock = SideTable<Block, MemberSet>;

#[derive(Default)]
pub(super) struct Uses {
    /// The members whose copy would be observable, or would save no allocation.
    pub unsplittable: MemberSet,
    pub escaping: MemberSet,
    /// For each block, the members that a copy replaces from the start of that block on.
    pub copied_at: MembersByBlock,
    /// The element loads from members at constant indices.
    pub element_loads: Vec<Node>,
    used_in: MembersByBlock,
    escaping_in: MembersByBlock,
    /// The members that each block passes as inputs to the phis of the groups.
    passed_from: MembersByBlock,
}

impl Uses {
    pub(crate) fn analyze(js_graph: &JsGraph, cfg: &Cfg, phi_groups: &PhiGroups) -> Self {
        let mut uses = Uses::default();
        if !phi_groups.groups.is_empty() {
            uses.classify_uses(js_graph, cfg, phi_groups);
            let live_in = uses.compute_live_in(js_graph, cfg, phi_groups);
            uses.check_merges(js_graph, cfg, phi_groups, &live_in);
            uses.choose_copy_blocks(js_graph, cfg, phi_groups, &live_in);
        }
        uses
    }

    /// Records in which blocks each member is used, and in which it escapes.
    fn classify_uses(&mut self, js_graph: &JsGraph, cfg: &Cfg, phi_groups: &PhiGroups) {
        let mut state_members = FxHashMap::<Node, MemberSet>::default();
        let is_member = |node| phi_groups.member_set(node) != MemberSet::NONE;
        for node in js_graph.graph.live_nodes(cfg.order()) {
            let op = js_graph.op(node);
            if matches!(op, Op::Phi(_)) && is_member(node) {
                continue;
            }
            for (position, input) in js_graph.graph.inputs(node).enumerate() {
                let member = phi_groups.member_set(base_cell(js_graph, input));
                let referenced = member | state_members.get(&input).copied().unwrap_or_default();
                match js_graph.graph.block_of(node) {
                    _ if referenced == MemberSet::NONE => {}
                    _ if op.is_state_value() || op == Op::SlotsAddress => {
                        *state_members.entry(node).or_default() |= referenced
                    }
                    // The field phis of the containing object would still refer to the original.
                    _ if position == 1
                        && matches!(op, Op::Initialize(_))
                        && is_member(js_graph.graph.input(node, 0)) =>
                    {
                        self.unsplittable |= member;
                    }
                    Some(block) if !op.kind().floats() => {
                        let block =
                            if matches!(op, Op::Phi(_)) { js_graph.graph.predecessors(block)[position] } else { block };
                        self.used_in[block] |= referenced;
                        if !(position == 0 && self.is_non_escaping_use(js_graph, node, phi_groups, member)) {
                            self.escaping_in[block] |= member;
                            self.escaping |= member;
                        }
                    }
                    _ => self.unsplittable |= referenced,
                }
            }
        }
    }

    /// Whether `node` only initializes or reads `member`, its first input.
    fn is_non_escaping_use(
        &mut self,
        js_graph: &JsGraph,
        node: Node,
        phi_groups: &PhiGroups,
        member: MemberSet,
    ) -> bool {
        let Some(Op::Allocate(size, bitset)) =
            phi_groups.group_of(member).map(|phi_group| phi_group.cells[0].1.allocation)
        else {
            return true;
        };
        match js_graph.op(node) {
            Op::Initialize(_) | Op::SetShape(ShapeId::NONE, _) | Op::FinishRegion => true,
            Op::LoadElement(..) if constant_index(js_graph, node, size).is_some() => {
                self.element_loads.push(node);
                js_graph.op(js_graph.graph.input(node, 0)) == Op::SlotsAddress
            }
            op => is_read_only_use(op, bitset),
        }
    }

    /// The members that are live at the start of each block, not counting uses by the block's own phis.
    fn compute_live_in(&mut self, js_graph: &JsGraph, cfg: &Cfg, phi_groups: &PhiGroups) -> MembersByBlock {
        let (mut defined, mut live_in) = (MembersByBlock::default(), MembersByBlock::default());
        for &block in cfg.order() {
            js_graph.graph.fixed_nodes(block).for_each(|node| defined[block] |= phi_groups.member_set(node));
            for (predecessor, passed) in incoming_edges(js_graph, phi_groups, block) {
                passed.for_each(|member| self.passed_from[predecessor] |= member);
            }
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in cfg.order().iter().rev() {
                let own = self.used_in[block] | self.passed_from[block];
                let live = js_graph.graph.successors(block).iter().fold(own, |live, &next| live | live_in[next]);
                let live = live.without(defined[block]);
                changed |= std::mem::replace(&mut live_in[block], live) != live;
            }
        }
        live_in
    }

    /// Marks a member as unsplittable if it has two aliases after a merge: two phis, or a phi and the member itself.
    fn check_merges(&mut self, js_graph: &JsGraph, cfg: &Cfg, phi_groups: &PhiGroups, live_in: &MembersByBlock) {
        for &block in cfg.order() {
            for (_, passed) in incoming_edges(js_graph, phi_groups, block) {
                let mut aliased = live_in[block];
                for member in passed {
                    self.unsplittable |= member & aliased;
                    aliased |= member;
                }
            }
        }
    }

    /// For each escaping use, chooses a dominating block outside the group's deepest loop in which to copy the member.
    fn choose_copy_blocks(&mut self, js_graph: &JsGraph, cfg: &Cfg, phi_groups: &PhiGroups, live_in: &MembersByBlock) {
        let dominators = |block| std::iter::successors(Some(block), |&block| cfg.dominator(block));
        // For each block, the members that flow out of the blocks it dominates: into a phi, or into a block that a copy
        // would not dominate.
        let mut leaking = MembersByBlock::default();
        let blocks = if self.escaping == MemberSet::NONE { &[] } else { cfg.order() };
        for &block in blocks {
            if self.passed_from[block] != MemberSet::NONE {
                dominators(block).for_each(|it| leaking[it] |= self.passed_from[block]);
            }
            if live_in[block] == MemberSet::NONE {
                continue;
            }
            for &predecessor in js_graph.graph.predecessors(block) {
                let exited_blocks = dominators(predecessor).take_while(|&it| Some(it) != cfg.dominator(block));
                exited_blocks.for_each(|it| leaking[it] |= live_in[block]);
            }
        }
        for &block in cfg.order() {
            for node in phi_groups.nodes_of(self.escaping_in[block]) {
                let (member, definition_block) =
                    (phi_groups.member_set(node), js_graph.graph.block_of(node).expect("a member is in a block"));
                let depth_of = |node| js_graph.graph.block_of(node).map_or(0, |block| cfg.loop_depth(block));
                let deepest = phi_groups
                    .group_of(member)
                    .and_then(|phi_group| phi_groups.nodes_of(phi_group.members).map(depth_of).max());
                let is_profitable = |&it: &Block| Some(cfg.loop_depth(it)) < deepest && !leaking[it].intersects(member);
                // A split phi is already a copy.
                if !(matches!(js_graph.op(node), Op::Phi(_)) && is_profitable(&definition_block)) {
                    match dominators(block).take_while(|&it| it != definition_block).find(is_profitable) {
                        Some(copy_block) => self.copied_at[copy_block] |= member,
                        None => self.unsplittable |= member,
                    }
                }
            }
        }
    }
}

/// Each predecessor of `block`, with the members that it passes to the phis of the groups in `block`.
fn incoming_edges<'a>(
    js_graph: &'a JsGraph,
    phi_groups: &'a PhiGroups,
    block: Block,
) -> impl Iterator<Item = (Block, impl Iterator<Item = MemberSet> + 'a)> + 'a {
    js_graph.graph.predecessors(block).iter().enumerate().map(move |(position, &predecessor)| {
        let phis = js_graph.graph.phis(block).filter(|&phi| phi_groups.member_set(phi) != MemberSet::NONE);
        (
            predecessor,
            phis.map(move |phi| phi_groups.member_set(js_graph.skip_identities(js_graph.graph.input(phi, position)))),
        )
    })
}
