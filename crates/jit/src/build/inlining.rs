//! Inlining of JavaScript functions: decides by size and call frequency, and builds the callee in a new frame.
//!
//! It terminates because `MAX_INLINE_DEPTH` and the [`InliningBudget`] limit it.

use super::bytecode;
use super::call;
use super::call::{KnownCallee, MAX_ARGUMENTS, MAX_TARGETS};
use super::{BuildResult, Builder, Frame};
use crate::ir::{Field, ResumeMode, TypeBitset};
use propfan_codegen::graph::{Inputs, Node};
use propfan_vm::bytecode::{Instruction, Pc, Reg};
use propfan_vm::{Code, names};

/// The total number of bytecode instructions that one compilation may inline.
const INLINING_BUDGET: usize = 720;
/// In instructions. A function of this size is about as large as the call that it replaces.
const MAX_TRIVIAL_INLINE_SIZE: usize = 24;
/// In instructions. The limit is doubled for a call in a loop.
const MAX_INLINE_SIZE: usize = 120;
pub(super) const MAX_INLINE_DEPTH: usize = 8;

/// The number of bytecode instructions that the compilation may still inline.
#[derive(Clone, Copy)]
pub(super) struct InliningBudget(usize);

impl InliningBudget {
    pub(super) fn new(options: &crate::Options) -> Self {
        InliningBudget(if options.is_enabled("inlining") { INLINING_BUDGET } else { 0 })
    }
}

/// Decides whether to inline `code` at the current instruction, and if so charges it to the inlining budget.
pub(super) fn should_inline(builder: &mut Builder, code: Code, argument_count: usize) -> bool {
    let frames = || builder.callers.iter().chain([&builder.frame]);
    if !code.is_linked()
        || code.realm() != builder.frame.code.realm()
        || argument_count > MAX_ARGUMENTS
        || frames().count() > MAX_INLINE_DEPTH
    {
        return false;
    }
    let (size, recursions) = (code.code_block().ops.len(), frames().filter(|frame| frame.code == code).count());
    let count = call::call_feedback(builder).map_or(u32::MAX, |site| site.count.get());
    let max_size = MAX_INLINE_SIZE << u8::from(builder.is_in_loop());
    let is_frequent = !builder.is_deferred && count >= builder.frame.max_call_count / 8;
    let is_profitable = if size <= MAX_TRIVIAL_INLINE_SIZE {
        !builder.is_deferred && recursions < 3
    } else {
        is_frequent && size <= max_size && recursions < 2 && (recursions == 0 || size <= MAX_INLINE_SIZE / 2)
    };
    let cost = if size <= MAX_TRIVIAL_INLINE_SIZE { size / 4 + 1 } else { size };
    // Large functions must leave part of the budget for small ones, which gain the most from inlining.
    let reserve = if size <= MAX_TRIVIAL_INLINE_SIZE { 0 } else { INLINING_BUDGET / 8 };
    let inlines = is_profitable && cost + reserve <= builder.inlining_budget.0;
    builder.inlining_budget.0 -= if inlines { cost } else { 0 };
    inlines
}

/// Builds the body of `target` in a new frame, and returns its result. `constructed` is the receiver of a base
/// constructor.
pub(super) fn inline_call(
    builder: &mut Builder,
    target: KnownCallee,
    [this, new_target]: [Node; 2],
    arguments: &[Node],
    constructed: Option<Node>,
) -> BuildResult {
    let state = builder.build_frame_state(
        if constructed.is_some() { ResumeMode::AfterConstruct } else { ResumeMode::After },
        constructed,
    );
    let scope = target.scope.unwrap_or_else(|| builder.load(Field::FUNCTION_SCOPE, target.closure));
    builder.keep_alive(target.code);
    let is_construct_call = !builder.ty(new_target).is(TypeBitset::UNDEFINED);
    let mut frame = Frame::new(
        builder.cx,
        &mut builder.js_graph,
        target.code,
        Some((builder.frame.id, builder.frame.pc)),
        is_construct_call,
    );
    frame.inlined = Some((state, Inputs::from_slice(arguments)));
    let parameters = arguments.iter().copied().take(target.code.parameter_count().into());
    for (register, value) in frame.registers[Reg::CALLEE.index()..]
        .iter_mut()
        .zip([target.closure, this, new_target, scope].into_iter().chain(parameters))
    {
        *register = value;
    }
    builder.callers.push(std::mem::replace(&mut builder.frame, frame));
    let slow_path_edges = builder.slow_path_edges.take();
    bytecode::visit_from(builder, Pc(0));
    builder.slow_path_edges = slow_path_edges;
    let callee = std::mem::replace(&mut builder.frame, builder.callers.pop().expect("it was just pushed"));
    match end_of_iteration_step(builder) {
        Some(end) if (2..=MAX_TARGETS).contains(&callee.returns.len()) => {
            Err(bytecode::duplicate_tail(builder, &callee.returns, end))
        }
        _ => builder.join_values(&callee.returns),
    }
}

/// If the current instruction calls an iterator's `next`, returns the end of the bytecode that reads `done` and
/// `value` from the result. Duplicating that code for each `return` avoids a phi of result objects, so escape
/// analysis can remove the result and its value.
fn end_of_iteration_step(builder: &Builder) -> Option<Pc> {
    use Instruction::*;
    const MAX_LOOKAHEAD: usize = 12;
    let (code_block, Call { dst: result, .. }) = (builder.frame.code_block, builder.frame.op().instruction) else {
        return None;
    };
    let is_simple = |op: &&propfan_vm::Op| {
        matches!(
            op.instruction,
            GetNamed { .. }
                | JumpIf { .. }
                | JumpIfTest { .. }
                | Move { .. }
                | LoadConstant { .. }
                | Runtime { .. }
                | Throw { .. }
        )
    };
    let following_ops = code_block.ops[builder.frame.pc.index() + 1..].iter().take(MAX_LOOKAHEAD).take_while(is_simple);
    let position = |key| {
        following_ops.clone().position(|op| {
            matches!(op.instruction, GetNamed { object, .. } if object == result)
                && code_block.property_site(op).name() == key
        })
    };
    let last = position(names::done)?.max(position(names::value)?);
    Some(Pc(builder.frame.pc.0 + last as u32 + 2))
}
