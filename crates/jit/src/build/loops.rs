//! Loop headers, loop peeling and for-in unrolling.
//!
//! A backward jump to a header whose loop is not open makes the builder visit the body again. That implements peeling
//! and unrolling, both of which the [`UnrollingBudget`] bounds. The loops that enclose an OSR entry are all peeled in
//! the same way, once each, which keeps the graph reducible.

use super::bytecode;
use super::control::OpenLoop;
use super::for_in;
use super::inlining::InliningBudget;
use super::shapes::shape_of;
use super::{Builder, Unreachable};
use crate::ir::{Op, Repr, ResumeMode, TypeBitset};
use propfan_codegen::graph::Node;
use propfan_vm::bytecode::{Instruction, Pc};
use propfan_vm::for_in::EnumCache;
use propfan_vm::{CompilationDependency, Representation, ShapeId, TypeFeedback};

const MAX_UNROLLED_SHAPES: usize = 4;
/// The number of instructions that unrolling one loop may add.
const MAX_UNROLLED_SIZE: usize = 600;
/// The number of instructions that unrolling and peeling may add in one compilation.
const UNROLLING_BUDGET: usize = 1500;

/// The number of instructions that unrolling and peeling may still add.
#[derive(Clone, Copy)]
pub(super) struct UnrollingBudget(usize);

impl Default for UnrollingBudget {
    fn default() -> Self {
        UnrollingBudget(UNROLLING_BUDGET)
    }
}

/// In instructions.
const MAX_PEELED_SIZE: usize = 150;
/// A loop whose first iteration is being peeled.
pub(super) struct Peeling {
    header: Pc,
    /// The inlining and unrolling budgets before the peeled iteration.
    budgets: (InliningBudget, UnrollingBudget),
}

/// Decides whether to peel the first iteration of the loop at the current instruction. Only an innermost loop is
/// peeled, in two cases:
/// - A hoisted check has failed. The peeled iteration performs the checks in their original positions, which makes
///   them redundant in the loop.
/// - The loop is the OSR entry, and overwrites a live register that holds an object. After peeling, the phi merges
///   only new objects.
fn try_start_peeling(builder: &mut Builder, back_edge: Pc) -> bool {
    let header = builder.frame.pc;
    let body = &builder.frame.code_block.ops[header.index() + 1..back_edge.index()];
    if let Some(peeled) = builder.frame.peeling.take().filter(|peeled| peeled.header == header) {
        // Restores the budgets, so that the peeled iteration does not take them from the loop itself.
        (builder.inlining_budget, builder.unrolling_budget) = peeled.budgets;
        return false;
    }
    let replaces_object = builder.osr_entry.take().is_some_and(|entry| {
        let is_entered_here = entry.header == header && builder.callers.is_empty();
        let (live, outputs) =
            (builder.frame.liveness.live_in(header), body.iter().filter_map(|op| op.instruction.output()));
        is_entered_here && outputs.filter(|&it| live.contains(it)).any(|it| entry.frame.get(it).is_object())
    });
    let should_peel = (builder.deopt_count() > 0 || replaces_object)
        && body.len() <= MAX_PEELED_SIZE.min(builder.unrolling_budget.0)
        && builder.callers.iter().all(|frame| frame.peeling.is_none())
        && !body.iter().any(|op| matches!(op.instruction, Instruction::LoopHeader { .. }))
        && builder.options.is_enabled("loop-peeling");
    if should_peel {
        builder.unrolling_budget.0 -= body.len();
        builder.frame.peeling = Some(Peeling { header, budgets: (builder.inlining_budget, builder.unrolling_budget) });
    }
    should_peel
}

/// Builds a `LoopHeader` instruction: the `LoopEntry`, the header block, and a phi for each live register that the
/// loop assigns.
pub(super) fn open_loop(builder: &mut Builder, back_edge: Pc) {
    let (header, code_block) = (builder.frame.pc, builder.frame.code_block);
    if is_unrolled_loop(builder) || try_start_peeling(builder, back_edge) {
        return;
    }
    let state = builder.build_frame_state(ResumeMode::At, None);
    builder.append(Op::LoopEntry, &[state]);
    let block = builder.js_graph.graph.add_block();
    builder.js_graph.graph.terminate(builder.block, Op::Jump, &[], &[block]);
    // The header is not deferred even if the preheader is: a rarely entered loop may still be hot.
    builder.switch_to_block(block);
    builder.loop_headers.insert(block);
    let mut assigned = vec![false; builder.frame.registers.len()];
    let outputs = code_block.ops[header.index()..back_edge.index()].iter().filter_map(|op| op.instruction.output());
    outputs.for_each(|register| assigned[register.index()] = true);
    let mut phis = Vec::new();
    for register in builder.frame.liveness.clone().live_in(header).iter().filter(|register| assigned[register.index()])
    {
        let phi = builder.js_graph.graph.add_phi(block, Op::Phi(Repr::Tagged), &[builder.get_register(register)]);
        builder.js_graph.set_type(phi, TypeBitset::ANY_OR_HOLE.into());
        builder.frame.registers[register.index()] = phi;
        phis.push((register, phi));
    }
    builder.frame.loops.push(OpenLoop { header, block, phis });
}

/// Finds the loop that follows the current `ForInPrepare`. Returns its back edge, and whether it is simple: it has
/// no inner loop, and its `ForInNext` has never filtered a key or deoptimized.
fn for_in_loop(builder: &Builder) -> Option<(Pc, bool)> {
    let ops = &builder.frame.code_block.ops[builder.frame.pc.index()..];
    let back_edge = ops.iter().take(4).find_map(|op| {
        if let Instruction::LoopHeader { back_edge } = op.instruction { Some(back_edge) } else { None }
    })?;
    let body = &ops[..back_edge.index() - builder.frame.pc.index()];
    let next = body.iter().position(|op| matches!(op.instruction, Instruction::ForInNext { .. }))?;
    let has_inner_loop = body[next..].iter().any(|op| matches!(op.instruction, Instruction::LoopHeader { .. }));
    let has_failed = builder.frame.profile.deopt_count(Pc(builder.frame.pc.0 + next as u32)) > 0;
    Some((back_edge, body[next].type_feedback() == TypeFeedback(0) && !has_failed && !has_inner_loop))
}

/// Builds the whole loop, unrolled for each shape of `object`. Returns `None` if the loop cannot be unrolled.
pub(super) fn unroll_for_in(builder: &mut Builder, object: Node) -> Option<Unreachable> {
    let (back_edge, _) =
        for_in_loop(builder).filter(|&(_, is_simple)| is_simple && builder.options.is_enabled("for-in-unrolling"))?;
    let receivers = builder
        .receiver_shapes(object)
        .filter(|it| it.shapes.len() <= MAX_UNROLLED_SHAPES && builder.deopt_count() < 2 && !builder.is_deferred)?;
    let own_keys = |id: ShapeId| shape_of(id)?.for_in_keys().filter(|keys| keys.shape_id() == id);
    let lists: Vec<EnumCache> = receivers.shapes.iter().map(|&id| own_keys(id)).collect::<Option<_>>()?;
    let (start, end) = (builder.frame.pc, Pc(back_edge.0 + 1));
    let size = lists.iter().map(|keys| keys.len()).sum::<usize>() * (end.index() - start.index());
    if size > MAX_UNROLLED_SIZE {
        return None;
    }
    builder.unrolling_budget.0 = builder.unrolling_budget.0.checked_sub(size)?;
    let (registers, dst) = (builder.frame.registers.clone(), builder.frame.op().instruction.output()?);
    let test = |b: &mut Builder, keys: &EnumCache| {
        let guard = b.shape_guard(&[keys.shape_id()]);
        b.emit(Op::Test(guard), &[object])
    };
    let unreachable = builder.build_dispatch(&lists, test, |b, keys, is_last| {
        (b.frame.pc, b.frame.registers) = (start, registers.clone());
        if is_last && receivers.checked_object.is_none() {
            b.guard_shapes(object, &[keys.shape_id()])
        } else {
            b.assert_shapes(object, &[keys.shape_id()])
        };
        if let Some(guard) = keys.validity_cell() {
            b.add_dependency(CompilationDependency::CellRepresentation(guard, Representation::ANY));
        }
        b.frame.registers[dst.index()] = b.constant(keys.0);
        bytecode::visit_range(b, Pc(start.0 + 1), Pc(start.0 + 1), end);
        Err(Unreachable)
    });
    builder.frame.pc = back_edge;
    unreachable.err()
}

/// Whether the loop at the current header iterates over constant keys, so that each iteration is built separately.
fn is_unrolled_loop(builder: &Builder) -> bool {
    let ops = &builder.frame.code_block.ops[builder.frame.pc.index()..];
    matches!(ops.get(2).map(|op| op.instruction), Some(Instruction::ForInNext { keys, index, .. })
        if for_in::constant_keys(builder, builder.get_register(keys)).is_some() && builder.js_graph.as_int(builder.get_register(index)).is_some())
}
