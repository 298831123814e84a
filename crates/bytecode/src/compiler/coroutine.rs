//! Generators and async functions: their bodies, `await`, `yield` and `yield*`.

use propfan_syntax::ExprId;

use super::scope::Slot;
use super::state_machine::Coroutine;
use super::{Compiler, runtime};
use crate::{Constant, Instruction, Literal, Reg, ResumeMode, RuntimeFunction, SuspendKind, Text, TypeTest, frame};

impl Compiler<'_> {
    pub(super) fn coroutine(&self) -> Coroutine {
        self.coroutine.expect("the parser admits `await` and `yield` only in functions that can suspend")
    }

    /// Emits a suspension that returns `value` to the caller. On resumption, execution continues after it with the
    /// registers `sent` and `mode` set.
    pub(super) fn emit_suspend(&mut self, value: Reg) {
        if self.code.is_reachable() {
            self.suspensions.push(self.code.pin_position());
            self.emit(Instruction::Move { dst: self.coroutine().sent, src: value });
        }
    }

    /// Compiles `body` so that a `return` continues in `on_return` and an exception in `on_throw`.
    fn compile_coroutine_body(
        &mut self,
        body: impl FnOnce(&mut Self),
        on_return: impl FnOnce(&mut Self, Reg),
        on_throw: impl FnOnce(&mut Self, Reg),
    ) {
        let (epilogue, value) = (self.code.new_label(), self.allocate_temporary());
        self.epilogue = Some((epilogue, value));
        let start = self.code.pin_position();
        body(self);
        self.emit_return(self.undefined);
        let end = self.code.pin_position();
        self.code.bind_label(epilogue);
        on_return(self, value);
        self.code.emit_catch(start, end, value);
        on_throw(self, value);
    }

    pub(super) fn compile_async_function(&mut self, body: impl FnOnce(&mut Self)) {
        let promise = self.coroutine().owner;
        runtime!(self, promise = NewPromise());
        let settle = |this: &mut Self, function, value: Reg| {
            this.call_runtime(None, function, &[promise.into(), value.into()]);
            this.emit(Instruction::Return { value: promise });
        };
        self.compile_coroutine_body(
            body,
            |this, value| settle(this, RuntimeFunction::ResolvePromise, value),
            |this, reason| settle(this, RuntimeFunction::RejectPromise, reason),
        );
    }

    pub(super) fn compile_generator(&mut self, body: impl FnOnce(&mut Self)) {
        let Coroutine { frame, owner, .. } = self.coroutine();
        if self.template.suspend_kind == SuspendKind::AsyncGenerator {
            runtime!(self, owner = NewAsyncGenerator(Reg::CALLEE, frame));
            self.emit_suspend(owner);
            let finish = |this: &mut Self, function, value: Reg| {
                this.call_runtime(None, function, &[owner.into(), value.into()]);
                this.emit(Instruction::Return { value: this.undefined });
            };
            return self.compile_coroutine_body(
                body,
                |this, value| finish(this, RuntimeFunction::AsyncGeneratorResolve, value),
                |this, reason| finish(this, RuntimeFunction::AsyncGeneratorReject, reason),
            );
        }
        runtime!(self, owner = NewGenerator(Reg::CALLEE, frame));
        self.emit_suspend(owner);
        let finish = |this: &mut Self| {
            let state = this.allocate_temporary();
            this.code.load_int(state, frame::FINISHED);
            this.store_slot(Slot::fixed(frame, frame::STATE), state);
        };
        self.compile_coroutine_body(
            |this| {
                this.emit_resume_mode_dispatch();
                body(this);
            },
            |this, value| {
                finish(this);
                let value = this.emit_iterator_result(value, true);
                this.emit(Instruction::Return { value });
            },
            |this, value| {
                finish(this);
                this.emit(Instruction::Throw { value });
            },
        );
    }

    fn emit_iterator_result(&mut self, value: Reg, done: bool) -> Reg {
        let values = self.load_consecutive(&[value.into(), done.into()]);
        let keys = self.code.add_constant(Constant::Keys([Text::from("value"), Text::from("done")].into()));
        self.emit(Instruction::NewObject { dst: values.first, values, keys });
        values.first
    }

    pub(super) fn emit_await(&mut self, dst: Reg, value: Reg) {
        let (Coroutine { frame, owner, sent, mode, .. }, fulfilled) = (self.coroutine(), self.code.new_label());
        runtime!(self, Await(frame, value));
        self.emit_suspend(owner);
        self.code.emit_jump_if(mode, false, fulfilled);
        self.emit(Instruction::Throw { value: sent });
        self.code.bind_label(fulfilled);
        self.code.emit_move(dst, sent);
    }

    /// After a `yield`: throws or returns the sent value, if the resume mode is `Throw` or `Return`.
    fn emit_resume_mode_dispatch(&mut self) {
        let (Coroutine { sent, mode, .. }, next, returns) =
            (self.coroutine(), self.code.new_label(), self.code.new_label());
        self.code.emit_jump_if(mode, false, next);
        self.jump_if_int(mode, ResumeMode::Return as i32, true, returns);
        self.emit(Instruction::Throw { value: sent });
        self.code.bind_label(returns);
        if self.template.suspend_kind.is_async() {
            self.emit_await(sent, sent);
        }
        self.emit_return(sent);
        self.code.bind_label(next);
    }

    /// Yields `value` from an async generator. If another request is queued, continues without suspending.
    fn emit_async_yield(&mut self, value: Reg) {
        let Coroutine { owner, sent, mode, .. } = self.coroutine();
        runtime!(self, mode = AsyncGeneratorYield(owner, value));
        self.emit_if_defined(
            mode,
            |this| runtime!(this, sent = AsyncGeneratorSent(owner)),
            |this| this.emit_suspend(owner),
        );
    }

    pub(super) fn compile_yield_expression(&mut self, dst: Reg, operand: Option<ExprId>, position: u32) {
        let value = operand.map_or(self.undefined, |operand| self.compile_value(operand));
        self.code.position = position;
        if self.template.suspend_kind.is_async() {
            let awaited = self.allocate_temporary();
            self.emit_await(awaited, value);
            self.emit_async_yield(awaited);
        } else {
            let result = self.emit_iterator_result(value, false);
            self.emit_suspend(result);
        }
        self.emit_resume_mode_dispatch();
        self.code.emit_move(dst, self.coroutine().sent);
    }

    /// <https://tc39.es/ecma262/#sec-generator-function-definitions-runtime-semantics-evaluation>
    pub(super) fn compile_yield_star(&mut self, dst: Reg, operand: ExprId) {
        let is_async = self.template.suspend_kind.is_async();
        let iterator = self.compile_into_temporary(operand);
        let [next, received, resume_mode, result] = [(); 4].map(|()| self.allocate_temporary());
        let [on_throw, on_return, call, finished, returns, done] = [(); 6].map(|()| self.code.new_label());
        if is_async {
            self.open_async_iterator(iterator, next);
        } else {
            self.open_iterator(iterator, next, operand);
        }
        self.code.load_literal(received, Literal::Undefined);
        self.code.load_int(resume_mode, ResumeMode::Next as i32);

        let loop_header = self.code.open_loop();
        self.code.emit_switch(resume_mode, ResumeMode::Throw as i32, &[on_throw, on_return]);
        self.code.emit_move(result, next);
        self.code.emit_jump(call);

        self.code.bind_label(on_throw);
        self.emit_get_named(result, iterator, "throw");
        self.code.emit_jump_if_test(result, TypeTest::Nullish, false, call);
        if is_async {
            self.close_async_iterator(iterator);
        } else {
            runtime!(self, IteratorClose(iterator));
        }
        self.throw_type_error("The iterator does not provide a 'throw' method");

        self.code.bind_label(on_return);
        self.emit_get_named(result, iterator, "return");
        self.code.emit_jump_if_test(result, TypeTest::Nullish, false, call);
        if is_async {
            self.emit_await(received, received);
        }
        self.code.emit_jump(returns);

        self.code.bind_label(call);
        self.emit_call_with(result, result, iterator, &[received.into()]);
        if is_async {
            self.emit_await(result, result);
        }
        self.jump_if_done(result, finished);
        self.emit_delegated_yield(result, received, resume_mode);
        self.code.close_loop(loop_header);

        self.code.bind_label(finished);
        self.emit_get_named(received, result, "value");
        self.jump_if_int(resume_mode, ResumeMode::Return as i32, false, done);
        self.code.bind_label(returns);
        self.emit_return(received);
        self.code.bind_label(done);
        self.code.emit_move(dst, received);
    }

    /// Yields the inner iterator's `result`, and stores the sent value in `received` and the mode in `resume_mode`.
    fn emit_delegated_yield(&mut self, result: Reg, received: Reg, resume_mode: Reg) {
        let (Coroutine { sent, mode, .. }, is_async) = (self.coroutine(), self.template.suspend_kind.is_async());
        if is_async {
            self.emit_get_named(result, result, "value");
            self.emit_async_yield(result);
        } else {
            self.emit_suspend(result);
        }
        self.code.emit_move(received, sent);
        self.code.emit_move(resume_mode, mode);
        if is_async {
            let settled = self.code.new_label();
            self.jump_if_int(resume_mode, ResumeMode::Return as i32, false, settled);
            self.compile_try_catch(
                |this| this.emit_await(received, received),
                |this, reason| {
                    this.code.emit_move(received, reason);
                    this.code.load_int(resume_mode, ResumeMode::Throw as i32);
                },
            );
            self.code.bind_label(settled);
        }
    }
}
