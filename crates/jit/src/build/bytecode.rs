//! The walk over a frame's bytecode. Instructions are visited in order, and each jump leaves a pending edge at its
//! target.

use super::instruction;
use super::{BuildResult, Builder, JoinInput, Unreachable};
use crate::ir::{Field, Parameter};
use crate::ir::{Guard, Op, Repr, TypeBitset};
use propfan_codegen::graph::{Block, Node};
use propfan_vm::CompilationDependency;
use propfan_vm::Function;
use propfan_vm::TypeFeedback;
use propfan_vm::bytecode::{Instruction, Pc, Reg, TableId};

/// A branch direction is deferred if it was taken at most this many times while the counter of the other direction
/// saturated.
pub(crate) const MAX_COLD_BRANCH_COUNT: u8 = 2;
/// Builds the current frame from `start` to the end of its bytecode.
pub(super) fn visit_from(builder: &mut Builder, start: Pc) {
    visit_range(builder, start, Pc(0), Pc(builder.frame.code_block.ops.len() as u32));
}

/// Continues at `start`, and follows all edges to instructions in `first..end`. Edges to other instructions stay
/// pending.
pub(super) fn visit_range(builder: &mut Builder, start: Pc, first: Pc, end: Pc) {
    builder.jump_to(start);
    let mut from = start;
    loop {
        // A pending edge behind `from` is the back edge of a peeled or unrolled iteration. It is visited before the
        // edges ahead, so that all iterations precede the code after the loop.
        let ahead = builder.frame.pending_edges.range(from..end).next().map(|(&pc, _)| pc);
        let behind = builder.frame.pending_edges.range(first..from).next_back().map(|(&pc, _)| pc);
        let Some(pc) = behind.or(ahead) else { return };
        let edges = builder.frame.pending_edges.remove(&pc).unwrap_or_default();
        builder.merge_edges(pc, edges);
        builder.frame.pc = pc;
        while instruction::visit_instruction(builder).is_ok() {
            let next = Pc(builder.frame.pc.0 + 1);
            if next == end || builder.frame.pending_edges.contains_key(&next) {
                builder.jump_to(next);
                break;
            }
            builder.frame.pc = next;
        }
        from = Pc(builder.frame.pc.0 + 1);
    }
}

/// Tail duplication: for each of `inputs`, takes its value as the result of the current instruction, and builds the
/// following instructions up to `end`.
pub(super) fn duplicate_tail(builder: &mut Builder, inputs: &[JoinInput], end: Pc) -> Unreachable {
    let (pc, registers, slow_path_edges) =
        (builder.frame.pc, builder.frame.registers.clone(), builder.slow_path_edges.take());
    let (next, result) = (Pc(pc.0 + 1), builder.frame.op().instruction.output());
    for &(block, value) in inputs {
        builder.switch_to_block(block);
        if let Some(register) = result {
            builder.frame.registers[register.index()] = value;
        }
        visit_range(builder, next, next, end);
        (builder.frame.pc, builder.frame.registers) = (pc, registers.clone());
    }
    builder.slow_path_edges = slow_path_edges;
    Unreachable
}

/// Jumps to `target` if `condition` equals `expect`, and otherwise falls through.
pub(super) fn build_branch(builder: &mut Builder, condition: Node, expect: bool, target: Pc) -> BuildResult<()> {
    if let Some(constant) = builder.js_graph.as_boolean(condition) {
        return if constant == expect { Err(builder.jump_to(target)) } else { Ok(()) };
    }
    let [fall_through_count, jump_count] = [false, true].map(|jumped| builder.frame.op().branch_count(jumped));
    let leaves_loop = builder.frame.loops.last().is_some_and(|open| {
        matches!(builder.frame.code_block.ops[open.header.index()].instruction, Instruction::LoopHeader { back_edge } if target > back_edge)
    });
    let is_rare = |this: u8, other: u8| this <= MAX_COLD_BRANCH_COUNT && other == u8::MAX || this == 0 && other > 0;
    let likely = [(fall_through_count, jump_count, false), (jump_count, fall_through_count, true)]
        .into_iter()
        .find(|&(this, other, _)| is_rare(this, other));
    let falls_through = if expect { builder.pure(Op::Not, &[condition]) } else { condition };
    let likely = if leaves_loop { None } else { likely.map(|(.., rarely_jumps)| rarely_jumps) };
    let jumping = builder.split_on(falls_through, likely);
    let (next, pc) = (builder.block, builder.frame.pc);

    // The comparison may have run a script and must not be repeated, so a direction that was never taken
    // deoptimizes at its first instruction.
    builder.switch_to_block(jumping);
    if jump_count == 0 && should_prune_branch(builder) && !leaves_loop {
        builder.frame.pc = target;
        builder.emit_deoptimize();
        builder.frame.pc = pc;
    } else {
        builder.jump_to(target);
    }
    builder.switch_to_block(next);
    if fall_through_count == 0 && jump_count > 0 && should_prune_branch(builder) {
        builder.frame.pc = Pc(pc.0 + 1);
        builder.emit_deoptimize();
        builder.frame.pc = pc;
        return Err(Unreachable);
    }
    Ok(())
}

/// Whether a never-taken direction of the current branch becomes a deopt exit. That applies only to the array and
/// type tests that select an iteration protocol. For other branches, keeping both directions is cheaper than
/// recompiling.
fn should_prune_branch(builder: &Builder) -> bool {
    let op = builder.frame.op();
    let selects_iteration =
        matches!(op.instruction, Instruction::JumpIfFastArray { .. } | Instruction::JumpIfTest { .. });
    builder.prunes_unexecuted && selects_iteration && op.branch_count(false).max(op.branch_count(true)) > 0
}

/// Builds a `Switch` on `value` with the jump `table`. A value that is not an int32 in the table's range falls
/// through.
pub(super) fn build_switch(builder: &mut Builder, value: Node, table: TableId) -> BuildResult<()> {
    let table = &builder.frame.code_block.body.switch_tables[table.index()];
    let next = Pc(builder.frame.pc.0 + 1);
    if let Some(constant) = builder.js_graph.as_int(value) {
        return Err(builder
            .jump_to(table.targets.get(constant.wrapping_sub(table.first) as u32 as usize).copied().unwrap_or(next)));
    }
    let int = if builder.frame.op().type_feedback() == TypeFeedback(0) && builder.deopt_count() == 0 {
        builder.guard(Guard::Int32, &[value])
    } else {
        let is_number = builder.emit(Op::Test(Guard::Type(TypeBitset::NUMBER)), &[value]);
        let out_of_range = builder.int(table.first.wrapping_sub(1));
        builder.build_diamond(is_number, None, |b, is_number| {
            if !is_number {
                return Ok(out_of_range);
            }
            let number = b.emit(Op::TypeGuard(Guard::Type(TypeBitset::NUMBER)), &[value]);
            let int = b.pure(Op::TruncateToInt32, &[number]);
            let exact = b.pure(Op::Float64Compare(propfan_codegen::machine::Condition::Equal), &[int, number]);
            Ok(b.pure(Op::Select(Repr::Int32), &[exact, int, out_of_range]))
        })?
    };
    let first = builder.int(table.first);
    let index = builder.pure(Op::Int32(propfan_codegen::machine::IntOp::Sub), &[int, first]);
    let mut targets: Vec<Pc> = table.targets.iter().copied().filter(|&target| target != next).collect();
    targets.sort_unstable();
    targets.dedup();
    let positions = table.targets.iter().map(|target| targets.binary_search(target).unwrap_or(targets.len()) as u32);
    let id = builder.js_graph.switches.push(positions.collect());
    targets.push(next);
    let blocks: Vec<Block> = targets.iter().map(|_| builder.js_graph.graph.add_block()).collect();
    builder.js_graph.graph.terminate(builder.block, Op::Switch(id), &[index], &blocks);
    for (block, target) in blocks.into_iter().zip(targets) {
        builder.block = block;
        builder.jump_to(target);
    }
    Err(Unreachable)
}

/// Sets the registers of the outermost frame from the parameters, or from the interpreter frame at the OSR `entry`.
pub(super) fn initialize_registers(builder: &mut Builder, function: Function, entry: Option<Pc>) {
    let code = function.code();
    if let Some(pc) = entry {
        for register in builder.frame.liveness.clone().live_in(pc).iter().chain([Reg::CALLEE]) {
            builder.frame.registers[register.index()] = builder.pure(Op::Argument(register.0), &[]);
        }
    } else {
        let fixed = [Parameter::Callee, Parameter::This, Parameter::NewTarget].map(Op::Parameter);
        for (register, op) in [Reg::CALLEE, Reg::THIS, Reg::NEW_TARGET].into_iter().zip(fixed) {
            builder.frame.registers[register.index()] = builder.pure(op, &[]);
        }
        builder.frame.registers[Reg::SCOPE.index()] =
            builder.load(Field::FUNCTION_SCOPE, builder.get_register(Reg::CALLEE));
        for index in 0..code.parameter_count() {
            builder.frame.registers[Reg::FIRST_PARAMETER.index() + usize::from(index)] =
                builder.pure(Op::Argument(index), &[]);
        }
    }
    if code.has_single_closure() && builder.options.is_enabled("specialization") {
        builder.add_dependency(CompilationDependency::SingleClosure(code));
        builder.frame.registers[Reg::CALLEE.index()] = builder.constant(function);
        builder.frame.registers[Reg::SCOPE.index()] = builder.constant(function.scope());
    }
}
