//! The Rust functions that baseline code calls. Most execute the frame's current instruction, and store its result in
//! the frame.

use propfan_vm::bytecode::Instruction;
use propfan_vm::{Compiler, Completion, Context, Frame, Op, OsrOutcome, Throw, TypeFeedback, Value, interpreter};

use crate::runtime::Jit;

/// The generic slow path: executes `op` in `frame`. For a conditional jump, returns whether to jump.
pub(crate) extern "C" fn step(cx: &Context, op: &Op, frame: &Frame) -> Completion {
    cx.catch_panic(|| interpreter::step(cx, frame, op))
}

/// Defines a helper for one common instruction, which avoids the dispatch in [`step`].
macro_rules! helpers {
    ($($name:ident($cx:ident, $op:ident, $frame:ident): $instruction:pat => $body:expr;)*) => {$(
        pub(crate) extern "C" fn $name($cx: &Context, $op: &Op, $frame: &Frame) -> Completion {
            let $instruction = $op.instruction else { return step($cx, $op, $frame) };
            $cx.catch_panic(|| {
                $body;
                Ok(Value::UNDEFINED)
            })
        }
    )*};
}

helpers! {
    add(cx, op, frame): Instruction::Add { dst, lhs, rhs } => {
        frame.set(dst, interpreter::execute_binary(cx, op, propfan_vm::BinaryOperator::Add, frame.get(lhs), frame.get(rhs))?)
    };
    get_named(cx, op, frame): Instruction::GetNamed { dst, object, .. } => {
        let (site, object) = (frame.code().code_block_in(cx).property_site(op), frame.get(object));
        frame.set(dst, site.try_get_fast(object).map_or_else(|| site.get_named(cx, object), Ok)?)
    };
    set_named(cx, op, frame): Instruction::SetNamed { object, value, mode, .. } => {
        let (site, object, value) = (frame.code().code_block_in(cx).property_site(op), frame.get(object), frame.get(value));
        site.try_set_fast(cx, object, value).map_or_else(|| site.set_named(cx, object, site.name(), value, mode), Ok)?
    };
    get_keyed(cx, op, frame): Instruction::GetKeyed { dst, object, key } => {
        let (site, object, key) = (frame.code().code_block_in(cx).property_site(op), frame.get(object), frame.get(key));
        frame.set(dst, site.try_get_element_fast(object, key).map_or_else(|| site.get_keyed(cx, object, key), Ok)?)
    };
    set_keyed(cx, op, frame): Instruction::SetKeyed { object, key, value, mode } => {
        let (site, [object, key, value]) = (frame.code().code_block_in(cx).property_site(op), [object, key, value].map(|it| frame.get(it)));
        site.try_set_element_fast(object, key, value).map_or_else(|| site.set_keyed(cx, object, key, value, mode), Ok)?
    };
}

/// Records feedback for the operand of a `Switch`. Returns it as an int32 if it is an integral number in range, and
/// otherwise a value that is not an int32.
pub(super) extern "C" fn switch_value(_: &Context, op: &Op, frame: &Frame) -> Completion {
    let Instruction::Switch { value, .. } = op.instruction else { return Ok(Value::UNDEFINED) };
    op.record_types(TypeFeedback::of(frame.get(value)));
    Ok(frame.get(value).as_number().map_or(Value::UNDEFINED, |number| Value::number(number + 0.0)))
}

/// Called from the prologue when the function's budget is exhausted.
pub(crate) extern "C" fn function_is_hot(cx: &Context, _: &Op, frame: &Frame) -> Completion {
    frame.code().set_budget(i32::MAX);
    cx.catch_panic(|| {
        Jit::of(cx).on_hot_function(cx, frame.function());
        Ok(Value::UNDEFINED)
    })
}

/// Handles interrupts at a loop header, and returns whether optimized code is ready for on-stack replacement.
pub(super) extern "C" fn loop_header(cx: &Context, _: &Op, frame: &Frame) -> Completion {
    cx.catch_panic(|| {
        cx.poll()?;
        Ok((frame.code().consume_budget(0) && Jit::of(cx).get_or_request_osr_code(cx, frame, frame.pc()).is_some())
            .into())
    })
}

/// Finishes the call of `frame` by on-stack replacement, or else in the interpreter, and pops `frame`.
pub(crate) extern "C" fn enter_osr(cx: &Context, frame: &Frame) -> Completion {
    cx.catch_panic(|| match Jit::of(cx).on_hot_loop(cx, frame, frame.pc()) {
        OsrOutcome::NotEntered => interpreter::run(cx, frame, Ok(())),
        OsrOutcome::Resumed(start) => interpreter::run(cx, frame, start),
        OsrOutcome::Finished(result) => {
            cx.call_stack.pop_frame(frame);
            result
        }
    })
}

/// Finishes the call of `frame` in the interpreter, starting with the pending exception, and pops `frame`.
pub(super) extern "C" fn unwind(cx: &Context, frame: &Frame) -> Completion {
    cx.catch_panic(|| interpreter::run(cx, frame, Err(Throw)))
}
