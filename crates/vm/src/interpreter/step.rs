//! Executes one instruction on an interpreter frame, for compiled code that keeps its values in such a frame.

use propfan_bytecode::{Instruction, Reg};

use super::{MAX_INPUTS, execute};
use crate::{Completion, Context, Frame, Op, Slots, TypeFeedback, Value};

/// Executes `op`, the frame's current instruction, and stores its result. For a conditional jump, it returns whether to
/// jump, and records that in the branch counts.
pub fn step(cx: &Context, frame: &Frame, op: &Op) -> Completion {
    use Instruction::*;
    let (mut inputs, mut count) = ([frame.get(Reg::CALLEE); MAX_INPUTS], 0);
    let mut gather = |register| {
        inputs[count] = frame.get(register);
        count += 1;
    };
    let list = match op.instruction {
        NewObject { values, .. } | NewArray { values, .. } | Runtime { arguments: values, .. } => {
            frame.get_registers(values)
        }
        Call { callee: first, this: second, arguments, .. }
        | Construct { callee: first, new_target: second, arguments, .. } => {
            [first, second].into_iter().for_each(gather);
            frame.get_registers(arguments)
        }
        other => {
            other.for_each_input(&mut gather);
            frame.arguments()
        }
    };
    let truth = || {
        op.record_types(TypeFeedback::of(inputs[0]));
        inputs[0].to_boolean()
    };
    let result = match op.instruction {
        JumpIf { .. } => truth().into(),
        Not { .. } => (!truth()).into(),
        Throw { .. } => return cx.throw(inputs[0]),
        StoreScope { depth, slot, .. } => {
            let scope: Slots = super::dispatch::get_scope_at_depth(inputs[0], depth);
            scope.set(slot.index() + 1, inputs[1]);
            inputs[1]
        }
        _ => execute(cx, frame.code, op, inputs, list)?,
    };
    if let Some(dst) = op.instruction.output() {
        frame.set(dst, result);
    }
    Ok(match op.instruction.jump_condition() {
        Some(expect) => {
            op.record_branch(result == expect.into());
            (result == expect.into()).into()
        }
        None => Value::UNDEFINED,
    })
}
