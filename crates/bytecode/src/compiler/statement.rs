//! Statements: blocks, loops, `switch` and `try`, and the completion value of scripts and `eval`.

use propfan_syntax::{Atom, Case, Catch, ExprId, ExprKind, List, ScopeId, Stmt, StmtId, StmtKind, UnaryOperator};

use super::Compiler;
use super::assembler::{Label, as_int32};
use super::control::{Jump, Labels};
use super::pattern::PatternMode;
use crate::{Comparison, Instruction, Literal, Reg, SuspendKind};

const MIN_TABLE_CASES: usize = 4;
/// A table may have this many entries for each case.
const MAX_TABLE_SPARSENESS: usize = 8;

impl Compiler<'_> {
    pub(super) fn compile_statements(&mut self, list: List<StmtId>) {
        self.tree[list].iter().for_each(|&statement| self.compile_statement(statement));
    }

    pub(super) fn compile_statement(&mut self, id: StmtId) {
        self.compile_labelled_statement(id, Labels::new());
    }

    fn compile_labelled_statement(&mut self, id: StmtId, mut labels: Labels) {
        use StmtKind::*;
        if self.should_abort() || !self.code.is_reachable() {
            return;
        }
        let (top, Stmt { kind, start }) = (self.code.next_register, self.tree[id]);
        self.code.position = start;
        if matches!(
            kind,
            If { .. } | For { .. } | DoWhile { .. } | ForEach(_) | Switch { .. } | Try { .. } | With { .. }
        ) {
            self.reset_completion();
        }
        match kind {
            Labelled(label, body) => {
                labels.push(label);
                self.compile_labelled_statement(body, labels);
            }
            For { scope, init, test, update, body } => {
                self.compile_for_statement(scope, init, test, update, body, &labels)
            }
            DoWhile { body, test } => self.with_jump_target(Jump::Break, &labels, true, |this, exit| {
                let loop_header = this.code.open_loop();
                this.with_jump_target(Jump::Continue, &labels, true, |this, _| this.compile_statement(body));
                this.compile_branch(test, false, exit);
                this.code.close_loop(loop_header);
            }),
            ForEach(statement) => self.compile_for_each(statement, &labels),
            _ if !labels.is_empty() => {
                self.with_jump_target(Jump::Break, &labels, false, |this, _| this.compile_statement(id))
            }
            Empty => {}
            Expression(expression) => match self.completion {
                Some(completion) => self.compile_into(expression, completion),
                None => self.compile_for_effect(expression),
            },
            Declaration(kind, declarators) => {
                self.tree[declarators].iter().for_each(|&it| self.compile_declarator(kind, it))
            }
            Function { name, assigns_var: true, .. } => self.copy_block_function(name),
            Function { .. } => {}
            Block(scope, body) => {
                self.enter_scope(scope);
                self.compile_scope_body(scope, body);
                self.leave_scope();
            }
            If { test, consequent, alternate: None } if let Some(label) = self.get_direct_jump_target(consequent) => {
                self.compile_branch(test, true, label)
            }
            If { test, consequent, mut alternate } => {
                let done = self.code.new_label();
                self.compile_guarded(test, done, |this| this.compile_statement(consequent));
                // An `else if` chain is compiled in a loop, so that its length does not count against the stack.
                while let Some(Stmt { kind: If { test, consequent, alternate: next @ Some(_) }, start }) =
                    alternate.map(|id| self.tree[id])
                {
                    self.code.position = start;
                    self.compile_guarded(test, done, |this| this.compile_statement(consequent));
                    alternate = next;
                }
                if let Some(alternate) = alternate {
                    self.compile_statement(alternate);
                }
                self.code.bind_label(done);
            }
            Switch { scope, discriminant, cases } => self.compile_switch(scope, discriminant, &self.tree[cases]),
            Break(_) | Continue(_) => self.compile_jump_statement(id),
            Return(value) => self.compile_return_statement(value),
            Throw(value) => {
                let value = self.compile_value(value);
                self.emit_at(start, Instruction::Throw { value });
            }
            Try { block, catch, finally } => self.compile_try_statement(block, catch, finally),
            With { scope, object, body } => {
                let (src, dst) = (self.compile_value(object), self.allocate_temporary());
                self.emit(Instruction::ToObject { dst, src });
                self.enter_scope(scope);
                self.initialize_variable(Atom::WITH_OBJECT, dst);
                self.compile_statement(body);
                self.leave_scope();
            }
        }
        self.code.next_register = top;
    }

    fn reset_completion(&mut self) {
        if let Some(completion) = self.completion {
            self.code.load_literal(completion, Literal::Undefined);
        }
    }

    /// Compiles the statements of `scope`, which must already be entered.
    pub(super) fn compile_scope_body(&mut self, scope: ScopeId, body: List<StmtId>) {
        self.hoist_functions(scope, body);
        self.with_disposal(scope, |this| this.compile_statements(body));
    }

    fn compile_return_statement(&mut self, value: Option<ExprId>) {
        let Some(expression) = value else { return self.emit_return(self.undefined) };
        let mut value = self.compile_value(expression);
        if self.template.suspend_kind == SuspendKind::AsyncGenerator {
            let dst = self.allocate_temporary();
            self.emit_await(dst, value);
            value = dst;
        }
        self.emit_return(value);
    }

    fn compile_for_statement(
        &mut self,
        scope: Option<ScopeId>,
        init: Option<StmtId>,
        test: Option<ExprId>,
        update: Option<ExprId>,
        body: StmtId,
        labels: &Labels,
    ) {
        let per_iteration = init.is_some_and(|it| {
            matches!(self.tree[it].kind, StmtKind::Declaration(propfan_syntax::DeclarationKind::Let, _))
        });
        let run = |this: &mut Self| {
            let completion = this.completion.take();
            if let Some(init) = init {
                this.compile_statement(init);
            }
            this.completion = completion;
            // Only a closure in the initializer could distinguish the first copy of the scope from the original.
            if per_iteration && init.is_some_and(|init| this.may_create_closure(init)) {
                this.clone_scope();
            }
            this.with_jump_target(Jump::Break, labels, true, |this, exit| {
                let loop_header = this.code.open_loop();
                if let Some(test) = test {
                    this.compile_branch(test, false, exit);
                }
                this.with_jump_target(Jump::Continue, labels, true, |this, _| this.compile_statement(body));
                if per_iteration {
                    this.clone_scope();
                }
                if let Some(update) = update {
                    this.compile_for_effect(update);
                }
                this.code.close_loop(loop_header);
            });
        };
        let Some(scope) = scope else { return run(self) };
        self.enter_scope(scope);
        self.with_disposal(scope, run);
        self.leave_scope();
    }

    /// Whether a declaration does more than initialize identifiers with number literals.
    fn may_create_closure(&self, statement: StmtId) -> bool {
        let StmtKind::Declaration(_, declarators) = self.tree[statement].kind else { return false };
        self.tree[declarators].iter().any(|it| {
            !matches!(self.tree[it.target].kind, ExprKind::Identifier(_))
                || it.value.is_some_and(|value| !matches!(self.tree[value].kind, ExprKind::Number(_)))
        })
    }

    fn compile_try_statement(&mut self, block: StmtId, catch: Option<Catch>, finally: Option<StmtId>) {
        let compile_try_catch = |this: &mut Self| match catch {
            None => this.compile_statement(block),
            Some(Catch { scope, parameter, body }) => this.compile_try_catch(
                |this| this.compile_statement(block),
                |this, exception| {
                    this.reset_completion();
                    this.enter_scope(scope);
                    if let Some(parameter) = parameter {
                        this.compile_destructuring(parameter, exception, PatternMode::Initialize);
                    }
                    this.compile_statement(body);
                    this.leave_scope();
                },
            ),
        };
        let Some(finally) = finally else { return compile_try_catch(self) };
        self.compile_try_finally(compile_try_catch, |this, _| {
            // The completion value of a `finally` block counts only if it completes abruptly.
            let saved = this.completion.map(|completion| (completion, this.allocate_temporary()));
            if let Some((completion, copy)) = saved {
                this.code.emit_move(copy, completion);
            }
            this.reset_completion();
            this.compile_statement(finally);
            if let Some((completion, copy)) = saved {
                this.code.emit_move(completion, copy);
            }
        });
    }

    fn compile_switch(&mut self, scope: ScopeId, discriminant: ExprId, cases: &[Case]) {
        let runs_code = |&test: &ExprId| {
            !matches!(self.tree[test].kind, ExprKind::Number(_) | ExprKind::String(_) | ExprKind::Identifier(_))
        };
        let last_test = cases.iter().rev().filter_map(|case| case.test).find(runs_code).unwrap_or(discriminant);
        let value = self.compile_operand(discriminant, last_test.successor());
        self.enter_scope(scope);
        cases.iter().for_each(|case| self.hoist_functions(scope, case.body));
        self.with_jump_target(Jump::Break, &Labels::new(), true, |this, exit| {
            let labels: Vec<Label> = cases.iter().map(|_| this.code.new_label()).collect();
            let default = cases.iter().position(|case| case.test.is_none()).map_or(exit, |index| labels[index]);
            let tests: Vec<_> =
                cases.iter().zip(&labels).filter_map(|(case, &label)| Some((case.test?, label))).collect();
            let constants: Option<Vec<_>> =
                tests.iter().map(|&(test, label)| Some((this.as_int_literal(test)?, label))).collect();
            match constants {
                Some(constants) => this.emit_int_dispatch(value, constants, default),
                None => {
                    for (test, label) in tests {
                        this.with_register_scope(|this| {
                            let other = this.compile_value(test);
                            this.code.emit_jump_if_compare(Comparison::StrictEqual, value, other, true, label);
                        });
                    }
                }
            }
            this.code.emit_jump(default);
            for (case, label) in cases.iter().zip(labels) {
                this.code.bind_label(label);
                this.compile_statements(case.body);
            }
        });
        self.leave_scope();
    }

    fn as_int_literal(&self, id: ExprId) -> Option<i32> {
        match self.tree[id].kind {
            ExprKind::Number(number) => as_int32(number),
            ExprKind::Unary(UnaryOperator::Negate, operand)
                if let ExprKind::Number(number) = self.tree[operand].kind =>
            {
                as_int32(-number)
            }
            _ => None,
        }
    }

    /// Emits a jump table for each dense run of cases, and comparisons for the cases between runs.
    fn emit_int_dispatch(&mut self, value: Reg, mut cases: Vec<(i32, Label)>, default: Label) {
        cases.sort_by_key(|&(int, _)| int);
        cases.dedup_by_key(|&mut (int, _)| int);
        let mut rest = &cases[..];
        while let [(first, label), ..] = *rest {
            let offset = |int: i32| int.abs_diff(first) as usize;
            let is_dense =
                |&(count, &(int, _)): &(usize, &(i32, Label))| offset(int) < (count + 4) * MAX_TABLE_SPARSENESS;
            let run = &rest[..rest.iter().enumerate().take_while(is_dense).count()];
            if run.len() < MIN_TABLE_CASES {
                self.jump_if_int(value, first, true, label);
                rest = &rest[1..];
                continue;
            }
            let mut table = vec![default; offset(run[run.len() - 1].0) + 1];
            run.iter().for_each(|&(int, label)| table[offset(int)] = label);
            self.code.emit_switch(value, first, &table);
            rest = &rest[run.len()..];
        }
    }
}
