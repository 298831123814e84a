//! `for-in`, `for-of` and the iterator protocol.

use propfan_syntax::{DeclarationKind, ExprId, ExprKind, ForEach, IterationKind};

use super::assembler::Label;
use super::control::{Jump, Labels};
use super::pattern::PatternMode;
use super::scope::AllocationHint;
use super::{Compiler, runtime};
use crate::{Comparison, Instruction, Literal, Reg, RuntimeFunction, TypeTest, WellKnownSymbol};

impl Compiler<'_> {
    pub(super) fn compile_for_each(&mut self, statement: ForEach, labels: &Labels) {
        if statement.binding.value.is_some() {
            self.compile_declarator(DeclarationKind::Var, statement.binding);
        }
        // The loop's variables are in their temporal dead zone while the iterable is evaluated.
        let subject = self.allocate_temporary();
        if let Some(scope) = statement.scope {
            self.enter_scope(scope);
        }
        self.compile_into(statement.subject, subject);
        if statement.scope.is_some() {
            self.leave_scope();
        }
        self.code.position = self.tree[statement.subject].start;
        self.with_jump_target(Jump::Break, labels, true, |this, exit| match statement.iteration {
            IterationKind::In => this.compile_for_in(statement, subject, labels, exit),
            IterationKind::Of | IterationKind::AwaitOf => this.compile_for_of(statement, subject, labels, exit),
        });
    }

    /// Compiles one iteration: binds `value` in a new scope, and runs the body.
    fn compile_iteration(&mut self, statement: ForEach, value: Reg) {
        let Some(scope) = statement.scope else {
            self.compile_destructuring(statement.binding.target, value, PatternMode::Assign);
            return self.compile_statement(statement.body);
        };
        let is_name = matches!(self.tree[statement.binding.target].kind, ExprKind::Identifier(_));
        self.enter_scope_with(scope, false, |_| {
            if is_name { AllocationHint::Register(value) } else { AllocationHint::Automatic }
        });
        self.with_disposal(scope, |this| {
            this.add_resource(statement.declaration, value);
            this.compile_destructuring(statement.binding.target, value, PatternMode::Initialize);
            this.compile_statement(statement.body);
        });
        self.leave_scope();
    }

    fn compile_for_in(&mut self, statement: ForEach, object: Reg, labels: &Labels, exit: Label) {
        let [keys, length, index, key] = [(); 4].map(|()| self.allocate_temporary());
        self.code.emit_jump_if_test(object, TypeTest::Nullish, true, exit);
        self.emit(Instruction::ToObject { dst: object, src: object });
        self.emit(Instruction::ForInPrepare { dst: keys, object });
        self.emit(Instruction::ForInLength { dst: length, keys });
        self.code.load_int(index, 0);
        let loop_header = self.code.open_loop();
        self.code.emit_jump_if_compare(Comparison::Less, index, length, false, exit);
        self.emit(Instruction::ForInNext { dst: key, object, keys, index });
        self.with_jump_target(Jump::Continue, labels, true, |this, next| {
            this.code.emit_jump_if_test(key, TypeTest::Undefined, true, next);
            this.compile_iteration(statement, key);
        });
        self.emit(Instruction::Increment { dst: index, src: index });
        self.code.close_loop(loop_header);
    }

    fn compile_for_of(&mut self, statement: ForEach, iterator: Reg, labels: &Labels, exit: Label) {
        let [next, cursor, value] = [(); 3].map(|()| self.allocate_temporary());
        let (is_async, position, bind) =
            (statement.iteration == IterationKind::AwaitOf, self.code.position, self.code.new_label());
        if is_async {
            self.open_async_iterator(iterator, next);
        } else {
            let started = self.code.new_label();
            let open = |this: &mut Self| {
                this.load_iterator_method(iterator, next, statement.subject);
                // A typed array is iterated by index too. `next` stays defined, which distinguishes it from a fast
                // array.
                runtime!(this, value = StartTypedIteration(iterator, next));
                this.emit_if_test(value, TypeTest::Undefined, false, |this| {
                    this.code.emit_jump_if(value, false, exit);
                    this.code.load_int(cursor, 0);
                    this.code.emit_jump(started);
                });
                this.call_iterator_method(iterator, next);
            };
            // Without this write, `next` would be live from the function's start.
            self.initialize_cursor(iterator, cursor, |this| this.code.load_literal(next, Literal::Undefined), open);
            self.code.bind_label(started);
        }
        let loop_header = self.code.open_loop();
        if !is_async {
            self.emit_if_test(cursor, TypeTest::Undefined, false, |this| {
                let has_length = this.code.new_label();
                this.emit_if_test(next, TypeTest::Undefined, false, |this| {
                    runtime!(this, value = IteratedTypedLength(iterator));
                    this.code.emit_jump(has_length);
                });
                this.emit_get_named(value, iterator, "length");
                this.code.bind_label(has_length);
                this.load_element_in_bounds(value, iterator, cursor, exit);
                this.code.emit_jump(bind);
            });
        }
        self.emit_call_with(value, next, iterator, &[]);
        if is_async {
            self.emit_await(value, value);
        }
        self.jump_if_done(value, exit);
        self.emit_get_named(value, value, "value");
        self.code.bind_label(bind);

        let close = |this: &mut Self, suppress_errors: bool| {
            this.code.position = position;
            match (is_async, suppress_errors) {
                (true, true) => this.compile_try_catch(|this| this.close_async_iterator(iterator), |_, _| {}),
                (true, false) => this.close_async_iterator(iterator),
                (false, _) => this.emit_if_test(cursor, TypeTest::Undefined, true, |this| {
                    let function = if suppress_errors {
                        RuntimeFunction::IteratorCloseOnThrow
                    } else {
                        RuntimeFunction::IteratorClose
                    };
                    this.call_runtime(None, function, &[iterator.into()]);
                }),
            }
        };
        self.compile_loop_with_cleanup(
            |this| {
                this.with_jump_target(Jump::Continue, labels, true, |this, _| this.compile_iteration(statement, value))
            },
            |this| this.code.close_loop(loop_header),
            |this| close(this, false),
            |this| close(this, true),
        );
    }

    /// Sets `cursor` to 0 and runs `on_array` if `iterable` is a fast array. Otherwise runs `otherwise` and sets
    /// `cursor` to undefined.
    pub(super) fn initialize_cursor(
        &mut self,
        iterable: Reg,
        cursor: Reg,
        on_array: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        let (slow_path, done) = (self.code.new_label(), self.code.new_label());
        self.code.emit_jump_if_fast_array(iterable, false, slow_path);
        self.code.load_int(cursor, 0);
        on_array(self);
        self.code.emit_jump(done);
        self.code.bind_label(slow_path);
        otherwise(self);
        self.code.load_literal(cursor, Literal::Undefined);
        self.code.bind_label(done);
    }

    pub(super) fn load_next_array_element(&mut self, dst: Reg, array: Reg, cursor: Reg, exhausted: Label) {
        self.emit_get_named(dst, array, "length");
        self.load_element_in_bounds(dst, array, cursor, exhausted);
    }

    /// On entry `dst` holds the length. Loads `array[cursor++]` into `dst`, or jumps to `exhausted`.
    fn load_element_in_bounds(&mut self, dst: Reg, array: Reg, cursor: Reg, exhausted: Label) {
        self.code.emit_jump_if_compare(Comparison::Less, cursor, dst, false, exhausted);
        self.emit(Instruction::GetKeyed { dst, object: array, key: cursor });
        self.emit(Instruction::Increment { dst: cursor, src: cursor });
    }

    /// Replaces the iterable in `iterator` by its iterator, and loads its `next` method.
    pub(super) fn open_iterator(&mut self, iterator: Reg, next: Reg, subject: ExprId) {
        self.load_iterator_method(iterator, next, subject);
        self.call_iterator_method(iterator, next);
    }

    /// Loads the `@@iterator` method of the value in `iterator` into `next`, or throws.
    fn load_iterator_method(&mut self, iterator: Reg, next: Reg, subject: ExprId) {
        let (name, is_iterable) = (self.code.add_symbol_constant(WellKnownSymbol::Iterator), self.code.new_label());
        self.emit_if_test(iterator, TypeTest::Nullish, false, |this| {
            this.emit(Instruction::GetNamed { dst: next, object: iterator, name });
            this.code.emit_jump_if_test(next, TypeTest::Callable, true, is_iterable);
        });
        match self.get_property_path(subject).map(|path| self.template.source.lossy_slice(path)) {
            Some(source_text) => self.throw_type_error(&format!("{source_text} is not iterable")),
            None => {
                let message = self.intern_string("is not iterable");
                self.emit_runtime_throw(RuntimeFunction::ThrowTypeErrorWithValue, &[iterator.into(), message.into()]);
            }
        }
        self.code.bind_label(is_iterable);
    }

    fn call_iterator_method(&mut self, iterator: Reg, next: Reg) {
        self.emit_call_with(iterator, next, iterator, &[]);
        self.require_object(iterator, "Result of the Symbol.iterator method is not an object");
        self.emit_get_named(next, iterator, "next");
    }

    pub(super) fn open_async_iterator(&mut self, iterator: Reg, next: Reg) {
        runtime!(self, iterator = GetAsyncIterator(iterator));
        self.emit_get_named(next, iterator, "next");
    }

    fn require_object(&mut self, value: Reg, message: &str) {
        self.emit_if_test(value, TypeTest::Object, false, |this| this.throw_type_error(message));
    }

    /// Checks that `result` is an object, and jumps to `label` if its `done` property is truthy.
    pub(super) fn jump_if_done(&mut self, result: Reg, label: Label) {
        self.require_object(result, RESULT_IS_NOT_OBJECT);
        self.with_register_scope(|this| {
            let done = this.allocate_temporary();
            this.emit_get_named(done, result, "done");
            this.code.emit_jump_if(done, true, label);
        });
    }

    pub(super) fn close_async_iterator(&mut self, iterator: Reg) {
        self.with_register_scope(|this| {
            let result = this.allocate_temporary();
            this.emit_get_named(result, iterator, "return");
            this.emit_if_test(result, TypeTest::Nullish, false, |this| {
                this.emit_call_with(result, result, iterator, &[]);
                this.emit_await(result, result);
                this.require_object(result, RESULT_IS_NOT_OBJECT);
            });
        });
    }
}

const RESULT_IS_NOT_OBJECT: &str = "Iterator result is not an object";
