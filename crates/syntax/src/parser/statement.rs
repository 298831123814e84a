//! Statements.

use super::{In, ParseResult, Parser};
use crate::ast::OpenList;
use crate::token::{Lexeme, Token};
use crate::{
    Atom, Case, Catch, DeclarationKind, Declarator, ExprId, ExprKind, ForEach, IterationKind, List, ParseContext,
    ScopeId, ScopeKind, StmtId, StmtKind, Usage, VariableKind,
};

/// The syntactic position of a statement. Only in a statement list may it be a labelled function.
#[derive(Clone, Copy, PartialEq, Eq)]
enum StatementPosition {
    List,
    Nested,
}

impl Parser<'_> {
    /// Adds statements to `list` up to and including `end`.
    pub(super) fn parse_statements_until(&mut self, list: OpenList, end: Token) -> ParseResult<List<StmtId>> {
        while !self.eat(end) {
            let statement = self.parse_statement_list_item()?;
            self.tree.statement_lists.push(statement);
        }
        Ok(self.tree.statement_lists.close(list))
    }

    pub(super) fn parse_statement_list_item(&mut self) -> ParseResult<StmtId> {
        match self.token() {
            Token::Function => self.parse_function_declaration(false),
            Token::Class => self.parse_class_declaration(false),
            Token::Identifier if self.at_async_function() => self.parse_function_declaration(false),
            _ => match self.peek_declaration_kind(false) {
                Some(kind) => self.parse_variable_statement(kind),
                None => self.parse_statement(StatementPosition::List, 0),
            },
        }
    }

    /// `label_count` is the number of labels directly before the statement.
    fn parse_statement(&mut self, position: StatementPosition, label_count: usize) -> ParseResult<StmtId> {
        self.check_limits()?;
        let Lexeme { token, start, .. } = self.lexer.current;
        if matches!(token, Token::For | Token::While | Token::Do) {
            self.labels.iter_mut().rev().take(label_count).for_each(|(_, is_loop)| *is_loop = true);
        }
        let kind = match token {
            Token::LeftBrace => return self.parse_block(ScopeKind::Block),
            Token::Var => return self.parse_variable_statement(DeclarationKind::Var),
            Token::If => self.parse_if_statement()?,
            Token::For => self.parse_for_statement()?,
            Token::While => {
                self.advance();
                let test = Some(self.parse_condition()?);
                StmtKind::For { scope: None, init: None, test, update: None, body: self.parse_loop_body()? }
            }
            Token::Do => {
                self.advance();
                let body = self.parse_loop_body()?;
                self.expect(Token::While)?;
                let test = self.parse_condition()?;
                self.eat(Token::Semicolon);
                StmtKind::DoWhile { body, test }
            }
            Token::Switch => self.parse_switch_statement()?,
            Token::Try => self.parse_try_statement()?,
            Token::With => self.parse_with_statement()?,
            Token::Break | Token::Continue => self.parse_jump_statement()?,
            Token::Return => {
                if !self.context.has(ParseContext::RETURN) {
                    return self.report_error(start, "Illegal return statement");
                }
                self.advance();
                let value = if self.at_statement_end() { None } else { Some(self.parse_expression(In::Allowed)?) };
                self.expect_semicolon()?;
                StmtKind::Return(value)
            }
            Token::Throw => {
                self.advance();
                if self.lexer.current.after_newline {
                    return self.report_error(start, "Illegal newline after throw");
                }
                let value = self.parse_expression(In::Allowed)?;
                self.expect_semicolon()?;
                StmtKind::Throw(value)
            }
            Token::Semicolon => {
                self.advance();
                StmtKind::Empty
            }
            Token::Debugger => {
                self.advance();
                self.expect_semicolon()?;
                StmtKind::Empty
            }
            Token::Function | Token::Class => return self.report_error(start, MISPLACED_DECLARATION),
            Token::Import if !matches!(self.lexer.peek().token, Token::LeftParen | Token::Dot) => {
                return self
                    .report_error(start, "Cannot use import statement outside a module, or below its top level");
            }
            _ => self.parse_expression_or_labelled_statement(position, label_count)?,
        };
        Ok(self.add_statement(kind, start))
    }

    #[inline]
    fn parse_expression_or_labelled_statement(
        &mut self,
        position: StatementPosition,
        label_count: usize,
    ) -> ParseResult<StmtKind> {
        let Lexeme { token, start, atom, .. } = self.lexer.current;
        if token == Token::Identifier {
            if self.at_async_function()
                || self.at_contextual_keyword(Atom::LET) && self.lexer.peek().token == Token::LeftBracket
            {
                return self.report_error(start, MISPLACED_DECLARATION);
            }
            if self.lexer.is_followed_by_colon() {
                return self.parse_labelled_statement(atom, position, label_count);
            }
        }
        let expression = self.parse_expression(In::Allowed)?;
        self.expect_semicolon()?;
        Ok(StmtKind::Expression(expression))
    }

    fn parse_labelled_statement(
        &mut self,
        label: Atom,
        position: StatementPosition,
        label_count: usize,
    ) -> ParseResult<StmtKind> {
        let start = self.token_start();
        self.check_identifier(label, start)?;
        if self.find_label(label).is_some() {
            return self.report_error_with_name(start, "Label '{}' has already been declared", label);
        }
        self.advance();
        self.advance();
        self.labels.push((label, false));
        let body = if position == StatementPosition::List && self.at_annex_b_function() {
            self.parse_function_declaration(false)?
        } else {
            self.parse_statement(position, label_count + 1)?
        };
        self.labels.pop();
        Ok(StmtKind::Labelled(label, body))
    }

    /// Returns whether `label` labels a loop, or `None` if it is not in scope.
    fn find_label(&self, label: Atom) -> Option<bool> {
        self.labels[self.targets.first_label..].iter().rfind(|&&(name, _)| name == label).map(|&(_, is_loop)| is_loop)
    }

    /// Sloppy code may declare a non-generator function after a label, or as a branch of an `if`.
    fn at_annex_b_function(&mut self) -> bool {
        self.token() == Token::Function && !self.is_strict() && self.lexer.peek().token != Token::Star
    }

    fn parse_block(&mut self, kind: ScopeKind) -> ParseResult<StmtId> {
        let start = self.token_start();
        self.expect(Token::LeftBrace)?;
        let scope = self.analysis.open_scope(kind, start);
        let body = self.parse_statements_until(self.tree.statement_lists.open(), Token::RightBrace)?;
        self.close_scope();
        Ok(self.add_statement(StmtKind::Block(scope, body), start))
    }

    fn parse_condition(&mut self) -> ParseResult<ExprId> {
        self.expect(Token::LeftParen)?;
        let test = self.parse_expression(In::Allowed)?;
        self.expect(Token::RightParen)?;
        Ok(test)
    }

    /// Parses an `else if` chain in a loop, so that its length does not count against the stack.
    fn parse_if_statement(&mut self) -> ParseResult<StmtKind> {
        let (mut earlier_branches, mut start) = (Vec::new(), self.token_start());
        let mut kind = loop {
            self.advance();
            let test = self.parse_condition()?;
            let consequent = self.parse_if_branch()?;
            let has_alternate = self.eat(Token::Else);
            if !has_alternate || self.token() != Token::If {
                let alternate = if has_alternate { Some(self.parse_if_branch()?) } else { None };
                break StmtKind::If { test, consequent, alternate };
            }
            earlier_branches.push((std::mem::replace(&mut start, self.token_start()), test, consequent));
        };
        for (outer_start, test, consequent) in earlier_branches.into_iter().rev() {
            let alternate = self.add_statement(kind, std::mem::replace(&mut start, outer_start));
            kind = StmtKind::If { test, consequent, alternate: Some(alternate) };
        }
        Ok(kind)
    }

    fn parse_if_branch(&mut self) -> ParseResult<StmtId> {
        if !self.at_annex_b_function() {
            return self.parse_statement(StatementPosition::Nested, 0);
        }
        let start = self.token_start();
        let scope = self.analysis.open_scope(ScopeKind::Block, start);
        let function = self.parse_function_declaration(false)?;
        self.close_scope();
        let body = self.create_single_statement_list(function);
        Ok(self.add_statement(StmtKind::Block(scope, body), start))
    }

    fn parse_loop_body(&mut self) -> ParseResult<StmtId> {
        let outer = std::mem::replace(&mut self.targets.in_loop, true);
        let body = self.parse_statement(StatementPosition::Nested, 0)?;
        self.targets.in_loop = outer;
        Ok(body)
    }

    fn parse_for_statement(&mut self) -> ParseResult<StmtKind> {
        self.advance();
        let is_await = self.at_await();
        if is_await {
            self.record_await()?;
            self.advance();
        }
        self.expect(Token::LeftParen)?;
        let declaration = self.peek_declaration_kind(true);
        let is_lexical = declaration.is_some_and(|kind| kind != DeclarationKind::Var);
        let scope = is_lexical.then(|| self.analysis.open_scope(ScopeKind::Block, self.lexer.current.start));
        let statement = match declaration {
            Some(kind) => self.parse_for_with_declaration(kind, scope, is_await)?,
            None if self.token() == Token::Semicolon => self.parse_standard_for(None, None, is_await)?,
            None => self.parse_for_with_expression(is_await)?,
        };
        if is_lexical {
            self.close_scope();
        }
        Ok(statement)
    }

    fn peek_iteration_kind(&self, is_await: bool) -> Option<IterationKind> {
        match self.token() {
            Token::In if !is_await => Some(IterationKind::In),
            _ if self.at_contextual_keyword(Atom::OF) => {
                Some(if is_await { IterationKind::AwaitOf } else { IterationKind::Of })
            }
            _ => None,
        }
    }

    fn parse_for_with_declaration(
        &mut self,
        kind: DeclarationKind,
        scope: Option<ScopeId>,
        is_await: bool,
    ) -> ParseResult<StmtKind> {
        let start = self.token_start();
        let target = self.parse_declaration_start(kind)?;
        if let Some(iteration) = self.peek_iteration_kind(is_await) {
            if iteration == IterationKind::In && matches!(kind, DeclarationKind::Using | DeclarationKind::AwaitUsing) {
                return self.report_unexpected_token();
            }
            return self.parse_for_each(iteration, scope, Some(kind), Declarator { target, value: None });
        }
        let declarators = self.parse_declarators(kind, target, In::Forbidden)?;
        if let [binding] = self.tree[declarators]
            && self.peek_iteration_kind(is_await) == Some(IterationKind::In)
            && kind == DeclarationKind::Var
            && !self.is_strict()
            && matches!(self.tree[target].kind, ExprKind::Identifier(_))
        {
            return self.parse_for_each(IterationKind::In, scope, Some(kind), binding);
        }
        let init = self.add_statement(StmtKind::Declaration(kind, declarators), start);
        self.parse_standard_for(scope, Some(init), is_await)
    }

    fn parse_for_with_expression(&mut self, is_await: bool) -> ParseResult<StmtKind> {
        let (start, starts_with_let, starts_with_async) =
            (self.token_start(), self.at_contextual_keyword(Atom::LET), self.at_contextual_keyword(Atom::ASYNC));
        let mut first = self.parse_assignment_or_pattern(In::Forbidden)?;
        if let Some(iteration) = self.peek_iteration_kind(is_await) {
            let is_async = starts_with_async && matches!(self.tree[first].kind, ExprKind::Identifier(_));
            if iteration != IterationKind::In && starts_with_let || iteration == IterationKind::Of && is_async {
                return self
                    .report_error(start, "The left-hand side of a for-of loop may not start with 'let' or be 'async'");
            }
            self.cover_error = None;
            self.check_assignment_target(first)?;
            return self.parse_for_each(iteration, None, None, Declarator { target: first, value: None });
        }
        self.reject_cover_error()?;
        if self.token() == Token::Comma {
            first = self.parse_sequence(first, start, In::Forbidden)?;
        }
        let init = self.add_statement(StmtKind::Expression(first), start);
        self.parse_standard_for(None, Some(init), is_await)
    }

    fn parse_standard_for(
        &mut self,
        scope: Option<ScopeId>,
        init: Option<StmtId>,
        is_await: bool,
    ) -> ParseResult<StmtKind> {
        if is_await {
            return self.report_unexpected_token();
        }
        self.expect(Token::Semicolon)?;
        let test = self.parse_optional_expression(Token::Semicolon)?;
        let update = self.parse_optional_expression(Token::RightParen)?;
        Ok(StmtKind::For { scope, init, test, update, body: self.parse_loop_body()? })
    }

    fn parse_optional_expression(&mut self, end: Token) -> ParseResult<Option<ExprId>> {
        let expression = if self.token() == end { None } else { Some(self.parse_expression(In::Allowed)?) };
        self.expect(end)?;
        Ok(expression)
    }

    fn parse_for_each(
        &mut self,
        iteration: IterationKind,
        scope: Option<ScopeId>,
        declaration: Option<DeclarationKind>,
        binding: Declarator,
    ) -> ParseResult<StmtKind> {
        self.advance();
        let subject = if iteration == IterationKind::In {
            self.parse_expression(In::Allowed)?
        } else {
            self.parse_assignment(In::Allowed)?
        };
        match declaration {
            Some(DeclarationKind::Var) => self.mark_written(binding.target, true),
            Some(_) => self.mark_initialized(binding.target, self.lexer.previous_end),
            None => {}
        }
        self.expect(Token::RightParen)?;
        Ok(StmtKind::ForEach(ForEach {
            iteration,
            scope,
            declaration,
            binding,
            subject,
            body: self.parse_loop_body()?,
        }))
    }

    fn parse_switch_statement(&mut self) -> ParseResult<StmtKind> {
        self.advance();
        let discriminant = self.parse_condition()?;
        let scope = self.analysis.open_scope(ScopeKind::Switch, self.token_start());
        self.expect(Token::LeftBrace)?;
        let outer = std::mem::replace(&mut self.targets.in_switch, true);
        let (list, mut has_default) = (self.tree.cases.open(), false);
        while !self.eat(Token::RightBrace) {
            let (start, mut test) = (self.token_start(), None);
            if !self.eat(Token::Default) {
                self.expect(Token::Case)?;
                test = Some(self.parse_expression(In::Allowed)?);
            } else if std::mem::replace(&mut has_default, true) {
                return self.report_error(start, "More than one default clause in switch statement");
            }
            self.expect(Token::Colon)?;
            let body = self.tree.statement_lists.open();
            while !matches!(self.token(), Token::Case | Token::Default | Token::RightBrace) {
                let statement = self.parse_statement_list_item()?;
                self.tree.statement_lists.push(statement);
            }
            let body = self.tree.statement_lists.close(body);
            self.tree.cases.push(Case { test, body });
        }
        self.targets.in_switch = outer;
        self.close_scope();
        Ok(StmtKind::Switch { scope, discriminant, cases: self.tree.cases.close(list) })
    }

    fn parse_try_statement(&mut self) -> ParseResult<StmtKind> {
        self.advance();
        let block = self.parse_block(ScopeKind::Block)?;
        let mut catch = None;
        if self.eat(Token::Catch) {
            let scope = self.analysis.open_scope(ScopeKind::CatchParameter, self.token_start());
            let mut parameter = None;
            if self.eat(Token::LeftParen) {
                let kind =
                    if self.token() == Token::Identifier { VariableKind::CatchParameter } else { VariableKind::Let };
                let target = self.parse_binding_target(kind)?;
                self.mark_initialized(target, self.lexer.previous_end);
                self.expect(Token::RightParen)?;
                parameter = Some(target);
            }
            catch = Some(Catch { scope, parameter, body: self.parse_block(ScopeKind::CatchBody)? });
            self.close_scope();
        }
        let finally = if self.eat(Token::Finally) { Some(self.parse_block(ScopeKind::Block)?) } else { None };
        if catch.is_none() && finally.is_none() {
            return self.report_error(self.token_start(), "Missing catch or finally after try");
        }
        Ok(StmtKind::Try { block, catch, finally })
    }

    fn parse_with_statement(&mut self) -> ParseResult<StmtKind> {
        if self.is_strict() {
            return self.report_error(self.token_start(), "Strict mode code may not include a with statement");
        }
        self.advance();
        let object = self.parse_condition()?;
        let scope = self.analysis.open_scope(ScopeKind::With, self.token_start());
        let variable = self.analysis.add_variable(scope, Atom::WITH_OBJECT, VariableKind::Implicit);
        self.analysis.scopes[variable].usage |= Usage::USED | Usage::CAPTURED;
        let body = self.parse_statement(StatementPosition::Nested, 0)?;
        self.close_scope();
        Ok(StmtKind::With { scope, object, body })
    }

    fn parse_jump_statement(&mut self) -> ParseResult<StmtKind> {
        let (start, is_break) = (self.token_start(), self.token() == Token::Break);
        self.advance();
        let mut label = None;
        if self.token() == Token::Identifier && !self.at_statement_end() {
            let name = self.lexer.current.atom;
            match self.find_label(name) {
                None => return self.report_error_with_name(self.token_start(), "Undefined label '{}'", name),
                Some(false) if !is_break => {
                    return self.report_error_with_name(
                        start,
                        "Illegal continue statement: '{}' does not denote a loop",
                        name,
                    );
                }
                Some(_) => label = Some(name),
            }
            self.advance();
        } else if !(self.targets.in_loop || is_break && self.targets.in_switch) {
            return self
                .report_error(start, if is_break { "Illegal break statement" } else { "Illegal continue statement" });
        }
        self.expect_semicolon()?;
        Ok(if is_break { StmtKind::Break(label) } else { StmtKind::Continue(label) })
    }
}

const MISPLACED_DECLARATION: &str = "A declaration cannot be the body of a statement";
