//! The interpreter. Its dispatch loop has the fast path of each instruction, and keeps interpreted calls inside the
//! loop. The slow paths are in [`execute()`], which compiled code calls too.

mod dispatch;
mod execute;
mod step;

pub use dispatch::run;
pub use execute::{MAX_INPUTS, call_runtime, construct_value, execute, execute_binary};
pub use step::step;

use propfan_bytecode::Pc;

use crate::{Completion, Context, Frame, Function, Object, Value};

/// The [`Entry`](crate::Entry) of a function that is not compiled.
///
/// # Safety
/// `callee` is a [`Function`], and `arguments` points to `count` values that stay valid until the call returns.
pub(crate) unsafe extern "C" fn interpret(
    cx: &Context,
    callee: Object,
    this: Value,
    arguments: *const Value,
    count: usize,
    new_target: Value,
) -> Completion {
    // SAFETY: the caller guarantees that `callee` is a `Function`, and that `arguments` points to `count` values.
    let (function, arguments) =
        unsafe { (Value::from(callee).downcast_unchecked::<Function>(), std::slice::from_raw_parts(arguments, count)) };
    cx.catch_panic(|| {
        cx.check_stack()?;
        let code = function.code();
        if !code.is_linked() {
            code.link(cx)?;
        }
        if code.record_call() {
            function.report_hot(cx);
            if code.is_compiled() {
                return callee.call_entry(cx, this, arguments, new_target);
            }
        }
        run(cx, cx.push_frame(function, this, arguments, new_target)?, Ok(()))
    })
}

/// An [`Entry`](crate::Entry) that interprets a linked function even if it is compiled. Compiled code calls it when a
/// stack check fails, by overflow or by a pending interrupt.
///
/// # Safety
/// `callee` is a linked [`Function`], and `arguments` points to `count` values that stay valid until the call returns.
pub unsafe extern "C" fn interpret_once(
    cx: &Context,
    callee: Object,
    this: Value,
    arguments: *const Value,
    count: usize,
    new_target: Value,
) -> Completion {
    // SAFETY: the caller guarantees that `callee` is a `Function`, and that `arguments` points to `count` values.
    let (function, arguments) =
        unsafe { (Value::from(callee).downcast_unchecked(), std::slice::from_raw_parts(arguments, count)) };
    cx.catch_panic(|| {
        cx.check_stack().and_then(|()| run(cx, cx.push_frame(function, this, arguments, new_target)?, Ok(())))
    })
}

impl Function {
    #[cold]
    fn report_hot(self, cx: &Context) {
        self.code().set_budget(i32::MAX);
        if let Some(compiler) = cx.compiler() {
            compiler.on_hot_function(cx, self);
        }
    }
}

impl Frame {
    /// Stores `result` and advances past the current instruction, which compiled code has executed.
    pub fn finish_instruction(&self, result: Value) {
        let instruction = self.code.code_block().ops[self.pc().index()].instruction;
        if let Some(dst) = instruction.output() {
            self.set(dst, result);
        }
        let jumps = instruction.jump_condition().is_some_and(|expect| result == expect.into());
        let target = if jumps { instruction.target() } else { None };
        self.set_pc(target.unwrap_or(Pc(self.pc().0 + 1)));
    }
}
