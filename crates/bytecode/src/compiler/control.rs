//! Abrupt completions: `break`, `continue`, `return` and exceptions, and the cleanup code that they must run.
//!
//! A jump out of a region with a cleanup goes to a stub after the region instead. The stub runs the cleanup outside the
//! handler's range, and then continues the jump.

use propfan_syntax::{Atom, Disposal, ScopeId, StmtId, StmtKind};
use smallvec::SmallVec;

use super::assembler::Label;
use super::{Compiler, runtime};
use crate::{Instruction, Literal, Pc, Reg, TypeTest};

pub(super) type Labels = SmallVec<[Atom; 1]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Jump {
    Break,
    Continue,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Exit {
    /// A jump to a label, which leaves all control scopes from this index on.
    To(Label, usize),
    Return,
}

/// An entry of the stack of enclosing jump targets and cleanups.
pub(super) struct ControlScope(Kind);

enum Kind {
    /// If `implicit`, this is also the target of a jump without a label.
    Target { jump: Jump, labels: Labels, implicit: bool, label: Label },
    /// `value` holds the operand of a pending `return`. `exits` lists the stub of each jump that leaves the region.
    Cleanup { value: Reg, exits: Vec<(Exit, Label)> },
}

/// A compiled region whose cleanup code is still to be emitted.
struct ProtectedRegion {
    start: Pc,
    end: Pc,
    value: Reg,
    exits: Vec<(Exit, Label)>,
}

impl Compiler<'_> {
    /// Compiles `body` and binds the target of `break` or `continue` just after it.
    pub(super) fn with_jump_target(
        &mut self,
        jump: Jump,
        labels: &Labels,
        implicit: bool,
        body: impl FnOnce(&mut Self, Label),
    ) {
        let label = self.code.new_label();
        self.control_scopes.push(ControlScope(Kind::Target { jump, labels: labels.clone(), implicit, label }));
        body(self, label);
        self.control_scopes.pop();
        self.code.bind_label(label);
    }

    /// Returns the target of `statement` if it is a `break` or `continue`, possibly in a block of its own.
    fn resolve_jump(&self, statement: StmtId) -> Option<Exit> {
        let (expected, name) = match self.tree[statement].kind {
            StmtKind::Break(name) => (Jump::Break, name),
            StmtKind::Continue(name) => (Jump::Continue, name),
            StmtKind::Block(_, body)
                if let [only] = self.tree[body]
                    && !matches!(self.tree[only].kind, StmtKind::Block(..)) =>
            {
                return self.resolve_jump(only);
            }
            _ => return None,
        };
        self.control_scopes.iter().enumerate().rev().find_map(|(index, control)| match &control.0 {
            Kind::Target { jump, labels, implicit, label } if *jump == expected => {
                name.map_or(*implicit, |name| labels.contains(&name)).then_some(Exit::To(*label, index))
            }
            _ => None,
        })
    }

    pub(super) fn compile_jump_statement(&mut self, statement: StmtId) {
        if let Some(exit) = self.resolve_jump(statement) {
            self.emit_exit(exit, self.undefined);
        }
    }

    /// Returns the target of `statement` if it is a jump that needs no cleanup.
    pub(super) fn get_direct_jump_target(&self, statement: StmtId) -> Option<Label> {
        let Exit::To(label, first) = self.resolve_jump(statement)? else { return None };
        self.control_scopes[first..].iter().all(|control| matches!(control.0, Kind::Target { .. })).then_some(label)
    }

    pub(super) fn emit_return(&mut self, value: Reg) {
        self.emit_exit(Exit::Return, value);
    }

    fn emit_exit(&mut self, exit: Exit, value: Reg) {
        if !self.code.is_reachable() {
            return;
        }
        let first = if let Exit::To(_, index) = exit { index } else { 0 };
        let cleanup = self.control_scopes[first..].iter_mut().rev().find_map(|control| match &mut control.0 {
            Kind::Cleanup { value, exits } => Some((*value, exits)),
            Kind::Target { .. } => None,
        });
        let (label, return_register) = match (cleanup, exit, self.epilogue) {
            (Some((return_register, exits)), ..) => {
                let cached = exits.iter().find(|(other, _)| *other == exit).map(|&(_, stub)| stub);
                let stub = cached.unwrap_or_else(|| self.code.new_label());
                exits.extend(cached.is_none().then_some((exit, stub)));
                (stub, return_register)
            }
            (None, Exit::To(label, _), _) => (label, value),
            (None, Exit::Return, Some(epilogue)) => epilogue,
            (None, Exit::Return, None) => return self.emit(Instruction::Return { value }),
        };
        if exit == Exit::Return {
            self.code.emit_move(return_register, value);
        }
        self.code.emit_jump(label);
    }

    fn compile_protected_region(&mut self, body: impl FnOnce(&mut Self)) -> ProtectedRegion {
        let (value, start) = (self.allocate_temporary(), self.code.pin_position());
        self.control_scopes.push(ControlScope(Kind::Cleanup { value, exits: Vec::new() }));
        body(self);
        let Some(ControlScope(Kind::Cleanup { exits, .. })) = self.control_scopes.pop() else {
            unreachable!("controls nest")
        };
        ProtectedRegion { start, end: self.code.pin_position(), value, exits }
    }

    /// Runs `on_jump` before a jump leaves `body`, and `on_throw` before an exception does.
    pub(super) fn with_cleanup(
        &mut self,
        body: impl FnOnce(&mut Self),
        on_jump: impl Fn(&mut Self),
        on_throw: impl FnOnce(&mut Self),
    ) {
        let (top, done) = (self.code.next_register, self.code.new_label());
        let protected = self.compile_protected_region(body);
        self.code.emit_jump(done);
        self.emit_cleanups(protected, on_jump, on_throw);
        self.code.bind_label(done);
        self.code.next_register = top;
    }

    /// Like `with_cleanup`, for the body of a loop. The cleanups come after `loop_header`, which emits the back edge.
    pub(super) fn compile_loop_with_cleanup(
        &mut self,
        body: impl FnOnce(&mut Self),
        loop_header: impl FnOnce(&mut Self),
        on_jump: impl Fn(&mut Self),
        on_throw: impl FnOnce(&mut Self),
    ) {
        let protected = self.compile_protected_region(body);
        loop_header(self);
        self.emit_cleanups(protected, on_jump, on_throw);
    }

    fn emit_cleanups(
        &mut self,
        protected: ProtectedRegion,
        on_jump: impl Fn(&mut Self),
        on_throw: impl FnOnce(&mut Self),
    ) {
        let ProtectedRegion { start, end, value, exits } = protected;
        self.code.emit_catch(start, end, value);
        on_throw(self);
        self.emit(Instruction::Throw { value });
        for (exit, stub) in exits {
            self.code.bind_label(stub);
            on_jump(self);
            self.emit_exit(exit, value);
        }
    }

    /// `handler` receives the register that holds the exception.
    pub(super) fn compile_try_catch(&mut self, body: impl FnOnce(&mut Self), handler: impl FnOnce(&mut Self, Reg)) {
        let (start, done) = (self.code.pin_position(), self.code.new_label());
        body(self);
        let end = self.code.pin_position();
        self.code.emit_jump(done);
        self.with_register_scope(|this| {
            let exception = this.allocate_temporary();
            this.code.emit_catch(start, end, exception);
            handler(this, exception);
        });
        self.code.bind_label(done);
    }

    /// Emits `finalizer` once, followed by a switch on a token that identifies the continuation. `finalizer` receives a
    /// register that holds the exception, or a hole.
    pub(super) fn compile_try_finally(&mut self, body: impl FnOnce(&mut Self), finalizer: impl FnOnce(&mut Self, Reg)) {
        const FALLS_THROUGH: i32 = -1;
        let (top, finally) = (self.code.next_register, self.code.new_label());
        let ProtectedRegion { start, end, value, exits } = self.compile_protected_region(body);
        let (token, exception) = (self.allocate_temporary(), self.allocate_temporary());
        // Every entry path writes all three registers, or they would be live from the function's start.
        let enter = |this: &mut Self, continuation: i32, has_value: bool, has_exception: bool| {
            if !exits.is_empty() {
                this.code.load_int(token, continuation);
            }
            if !has_value && exits.iter().any(|&(exit, _)| exit == Exit::Return) {
                this.code.load_literal(value, Literal::Undefined);
            }
            if !has_exception {
                this.code.load_literal(exception, Literal::Hole);
            }
            this.code.emit_jump(finally);
        };
        enter(self, FALLS_THROUGH, false, false);
        for (continuation, &(exit, stub)) in (0..).zip(&exits) {
            self.code.bind_label(stub);
            enter(self, continuation, exit == Exit::Return, false);
        }
        self.code.emit_catch(start, end, exception);
        enter(self, FALLS_THROUGH, false, true);

        self.code.bind_label(finally);
        finalizer(self, exception);
        self.emit_if_test(exception, TypeTest::Hole, false, |this| this.emit(Instruction::Throw { value: exception }));
        if !exits.is_empty() {
            let (continuations, done): (Vec<_>, _) =
                (exits.iter().map(|_| self.code.new_label()).collect(), self.code.new_label());
            self.code.emit_switch(token, 0, &continuations);
            self.code.emit_jump(done);
            for (continuation, &(exit, _)) in continuations.into_iter().zip(&exits) {
                self.code.bind_label(continuation);
                self.emit_exit(exit, value);
            }
            self.code.bind_label(done);
        }
        self.code.next_register = top;
    }

    /// Disposes the resources that the `using` declarations of `scope` add, however `body` ends.
    pub(super) fn with_disposal(&mut self, scope: ScopeId, body: impl FnOnce(&mut Self)) {
        let Some(disposal) = self.parsed.scopes[scope].disposal else { return body(self) };
        let (top, resources) = (self.code.next_register, self.allocate_temporary());
        runtime!(self, resources = NewResources());
        let outer = self.resources.replace(resources);
        self.compile_try_finally(body, |this, exception| match disposal {
            Disposal::Sync => runtime!(this, DisposeResources(resources, exception)),
            Disposal::Async => {
                let (pending, done) = (this.allocate_temporary(), this.code.new_label());
                let loop_header = this.code.open_loop();
                runtime!(this, pending = DisposeResources(resources, exception));
                this.code.load_literal(exception, Literal::Hole);
                this.code.emit_jump_if_test(pending, TypeTest::Hole, true, done);
                this.compile_try_catch(
                    |this| this.emit_await(pending, pending),
                    |this, error| this.code.emit_move(exception, error),
                );
                this.code.close_loop(loop_header);
                this.code.bind_label(done);
            }
        });
        (self.resources, self.code.next_register) = (outer, top);
    }
}
