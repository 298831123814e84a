//! Functions. The first parse preparses each one: it builds the tree, discards it, and saves a [`PreparsedFunction`]. A
//! later parse of the enclosing function skips it.
//!
//! An expression that starts with a parenthesis is parsed speculatively. If `=>` follows, the text is parsed again as
//! the parameters of an arrow function.

use std::num::NonZeroU32;

use super::{In, JumpTargets, ParseResult, Parser};
use crate::analysis::Speculation;
use crate::ast::TreeSize;
use crate::token::{Lexeme, Token};
use crate::{
    Atom, CompileError, Expr, ExprId, ExprKind, FunctionIndex, FunctionKind, FunctionLiteral, List, ParseContext,
    PreparseData, PreparsedFunction, ScopeId, ScopeKind, Scopes, Span, StmtId, StmtKind, SuspendKind, Usage,
    VariableId, VariableKind,
};

/// Each level of arrow functions within parameters is parsed once more than the enclosing level.
const MAX_PARAMETER_DEPTH: u32 = 200;
const MAX_PARAMETERS: usize = 30_000;

/// The sizes of the parser's arrays, for discarding what is added later.
#[derive(Clone, Copy)]
struct Checkpoint {
    tree: TreeSize,
    scopes: usize,
    variables: usize,
    usages: usize,
}

/// The name of a named function expression, and its source offset.
type FunctionName = Option<(Atom, u32)>;

impl<'s> Parser<'s> {
    fn create_checkpoint(&self) -> Checkpoint {
        let Scopes { scopes, variables } = &self.analysis.scopes;
        let usages = self.analysis.usages.len();
        Checkpoint { tree: self.tree.size(), scopes: scopes.len(), variables: variables.len(), usages }
    }

    fn restore_checkpoint(&mut self, checkpoint: Checkpoint) {
        self.tree.truncate(checkpoint.tree);
        self.analysis.scopes.scopes.truncate(checkpoint.scopes);
        self.analysis.usages.truncate(checkpoint.usages);
        self.analysis.scopes.variables.truncate(checkpoint.variables);
    }

    pub(super) fn at_async_function(&mut self) -> bool {
        self.at_contextual_keyword(Atom::ASYNC)
            && matches!(self.lexer.peek(), Lexeme { token: Token::Function, after_newline: false, .. })
    }

    /// Parses `async`, `function` and `*`.
    pub(super) fn parse_function_keywords(&mut self) -> ParseResult<SuspendKind> {
        let is_async = self.eat_contextual_keyword(Atom::ASYNC);
        self.expect(Token::Function)?;
        Ok(SuspendKind::new(is_async, self.eat(Token::Star)))
    }

    pub(super) fn parse_function_expression(&mut self) -> ParseResult<ExprId> {
        let start = self.token_start();
        let suspend_kind = self.parse_function_keywords()?;
        let mut function_name = None;
        if self.token() != Token::LeftParen {
            // The name is in the function's own scope, so its suspend kind decides whether it may be `yield` or
            // `await`.
            let (offset, inner) = (self.token_start(), self.get_inner_context(FunctionKind::Normal, suspend_kind));
            let outer = std::mem::replace(&mut self.context, inner);
            function_name = Some((self.parse_binding_name()?, offset));
            self.context = outer;
        }
        let function = self.parse_function(start, FunctionKind::Normal, suspend_kind, function_name)?;
        if let Some((name, offset)) = function_name {
            self.check_function_name(function, name, offset)?;
        }
        Ok(self.add_expression(ExprKind::Function { function, name: function_name.map(|(name, _)| name) }, start))
    }

    /// A "use strict" in a function also applies to its name.
    pub(super) fn check_function_name(&mut self, function: FunctionIndex, name: Atom, offset: u32) -> ParseResult<()> {
        let forbidden = name.is_eval_or_arguments() || name.is_reserved_in_strict_code();
        if forbidden && self.replay.is_none() && self.preparse_data[function].context.has(ParseContext::STRICT) {
            return self.report_error_with_name(offset, "'{}' cannot name a strict function", name);
        }
        Ok(())
    }

    pub(super) fn parse_dynamic_function(&mut self, body_start: u32) -> ParseResult<List<StmtId>> {
        let suspend_kind = self.parse_function_keywords()?;
        let name = self.parse_binding_name()?;
        let function = self.parse_function(0, FunctionKind::Normal, suspend_kind, None)?;
        if self.last_body_start != body_start {
            return self.report_error(body_start, "The parameters of a Function are not complete on their own");
        }
        self.expect(Token::End)?;
        let expression = self.add_expression(ExprKind::Function { function, name: Some(name) }, 0);
        let statement = self.add_statement(StmtKind::Expression(expression), 0);
        Ok(self.create_single_statement_list(statement))
    }

    /// Returns the context for the body of a function of this kind.
    fn get_inner_context(&self, kind: FunctionKind, suspend_kind: SuspendKind) -> ParseContext {
        let inherited = self.context & (ParseContext::STRICT | ParseContext::MODULE | ParseContext::BUILTIN)
            | ParseContext::NEW_TARGET;
        let initializer = inherited | ParseContext::SUPER_PROPERTY | ParseContext::NO_ARGUMENTS;
        let context = match kind {
            FunctionKind::Arrow => self.context.inherited_flags() | ParseContext::RETURN,
            FunctionKind::Normal => inherited | ParseContext::RETURN,
            FunctionKind::FieldInitializer => initializer,
            FunctionKind::StaticBlock => initializer | ParseContext::STATIC_BLOCK,
            FunctionKind::DerivedConstructor => {
                inherited | ParseContext::RETURN | ParseContext::SUPER_PROPERTY | ParseContext::SUPER_CALL
            }
            _ => inherited | ParseContext::RETURN | ParseContext::SUPER_PROPERTY,
        };
        context
            | ParseContext::YIELD.only_if(suspend_kind.is_generator())
            | ParseContext::AWAIT.only_if(suspend_kind.is_async())
    }

    /// Preparses a function, starting at its parameters. During a reparse, skips it.
    pub(super) fn parse_function(
        &mut self,
        start: u32,
        kind: FunctionKind,
        suspend_kind: SuspendKind,
        function_name: FunctionName,
    ) -> ParseResult<FunctionIndex> {
        self.preparse_or_skip(start, kind, suspend_kind, function_name, In::Allowed, None)
    }

    fn preparse_or_skip(
        &mut self,
        start: u32,
        kind: FunctionKind,
        suspend_kind: SuspendKind,
        function_name: FunctionName,
        allow_in: In,
        speculation: Option<Speculation>,
    ) -> ParseResult<FunctionIndex> {
        if let Some((preparse_data, next)) = &mut self.replay {
            let index = *next;
            *next = preparse_data[index].next;
            self.lexer.seek(preparse_data[index].span.end);
            return Ok(index);
        }
        self.check_limits()?;
        let index = FunctionIndex(self.preparse_data.functions.len() as u32);
        let mut function = PreparsedFunction {
            span: Span { start, end: start },
            kind,
            suspend_kind,
            context: self.get_inner_context(kind, suspend_kind),
            length: 0,
            uses_home_object: false,
            stops_at_in: allow_in == In::Forbidden,
            parameters_start: self.token_start(),
            function_name: function_name.and_then(|(_, offset)| NonZeroU32::new(offset)),
            first_usage: 0,
            next: index,
        };
        self.preparse_data.functions.push(function);
        let checkpoint = self.create_checkpoint();
        let targets = JumpTargets { first_label: self.labels.len(), ..JumpTargets::default() };
        let outer =
            (self.context, self.is_preparsing, self.cover_error.take(), std::mem::replace(&mut self.targets, targets));
        self.is_preparsing = true;
        self.parse_function_literal(&mut function, function_name.map(|(name, _)| name), speculation)?;
        (self.context, self.is_preparsing, self.cover_error, self.targets) = outer;

        function.span.end = self.lexer.previous_end;
        function.first_usage = self.preparse_data.usages.len() as u32;
        function.next = FunctionIndex(self.preparse_data.functions.len() as u32);
        self.preparse_data.usages.extend_from_slice(&self.analysis.usages[checkpoint.usages..]);
        self.preparse_data.functions[index.0 as usize] = function;
        self.restore_checkpoint(checkpoint);
        Ok(index)
    }

    /// Fully parses the preparsed function `index`.
    pub(super) fn reparse_function(
        &mut self,
        preparse_data: &'s PreparseData,
        index: FunctionIndex,
    ) -> ParseResult<FunctionLiteral> {
        let mut function = preparse_data[index];
        self.replay = Some((preparse_data, FunctionIndex(index.0 + 1)));
        self.analysis.replay = Some(&preparse_data.usages[function.first_usage as usize..]);
        let function_name = function.function_name.map(|offset| {
            self.lexer.seek(offset.get());
            self.lexer.current.atom
        });
        self.lexer.seek(function.parameters_start);
        self.context = function.context;
        self.parse_function_literal(&mut function, function_name, None)
    }

    /// Parses the parameters and the body, and completes `function`.
    fn parse_function_literal(
        &mut self,
        function: &mut PreparsedFunction,
        function_name: Option<Atom>,
        speculation: Option<Speculation>,
    ) -> ParseResult<FunctionLiteral> {
        let (kind, start) = (function.kind, self.token_start());
        let scope = self.analysis.open_scope(ScopeKind::Function, start);
        if let Some(speculation) = speculation {
            self.analysis.discard_speculation(speculation);
        }
        // An arrow's parameters treat `yield` and `await` as the enclosing code does.
        let keywords = self.context & (ParseContext::YIELD | ParseContext::AWAIT | ParseContext::STATIC_BLOCK);
        self.context = function.context | ParseContext::PARAMETERS | keywords.only_if(kind == FunctionKind::Arrow);
        let parameters = self.parse_parameters(kind)?;
        self.context = function.context;

        let list = &self.tree[parameters];
        let is_optional = |&it: &ExprId| matches!(self.tree[it].kind, ExprKind::Assign { .. } | ExprKind::Spread(_));
        function.length = list.iter().position(is_optional).unwrap_or(list.len()) as u16;
        let simple = list.iter().all(|&it| matches!(self.tree[it].kind, ExprKind::Identifier(_)));
        let has_duplicates =
            self.analysis.scopes.iter_variables(scope).any(|it| self.analysis.scopes[it].usage.has(Usage::ASSIGNED));
        if kind == FunctionKind::Arrow {
            if self.lexer.current.after_newline {
                return self.report_unexpected_token();
            }
            self.expect(Token::Arrow)?;
        }

        let (body_start, was_strict) = (self.token_start(), self.is_strict());
        let body_scope = (!simple).then(|| self.analysis.open_scope(ScopeKind::Body, body_start));
        let body = if kind == FunctionKind::FieldInitializer
            || kind == FunctionKind::Arrow && self.token() != Token::LeftBrace
        {
            let value = self.parse_assignment(if function.stops_at_in { In::Forbidden } else { In::Allowed })?;
            let statement = self.add_statement(StmtKind::Return(Some(value)), body_start);
            self.create_single_statement_list(statement)
        } else {
            self.expect(Token::LeftBrace)?;
            self.parse_body_statements(Token::RightBrace, simple)?
        };
        self.last_body_start = body_start;
        function.context = self.context;
        if has_duplicates && (self.is_strict() || !simple || kind != FunctionKind::Normal) {
            return self.report_error(start, "Duplicate parameter name not allowed in this context");
        }
        if self.is_strict() && !was_strict {
            for index in 0..parameters.len() {
                if let Expr { kind: ExprKind::Identifier(name), start, .. } = self.tree[self.tree[parameters][index]] {
                    self.check_binding_name(name, start)?;
                }
            }
        }

        if let Some(body_scope) = body_scope {
            self.close_body_scope(body_scope);
        }
        self.analysis.finish_declarations();
        if kind != FunctionKind::Arrow {
            self.declare_implicit_variables(scope, kind, function_name);
            function.uses_home_object = self.analysis.resolve_references(Atom::HOME_OBJECT).has(Usage::USED);
        }
        self.close_scope();
        Ok(FunctionLiteral { scope, body_scope, parameters, body })
    }

    /// A `var` in the body starts with the value of the parameter, or the arguments object, of the same name.
    fn close_body_scope(&mut self, scope: ScopeId) {
        self.analysis.finish_declarations();
        let scopes = &self.analysis.scopes;
        let is_parameter = |id: VariableId| scopes[id].kind == VariableKind::Parameter && scopes[id].scope.0 < scope.0;
        let copies =
            |&id: &VariableId| scopes[id].name == Atom::ARGUMENTS || scopes[id].shadowed.is_some_and(is_parameter);
        let copied: Vec<_> = scopes.iter_variables(scope).filter(copies).collect();
        copied.iter().for_each(|&id| self.analysis.scopes[id].usage |= Usage::ASSIGNED);
        let repeats_arguments = self
            .analysis
            .find_in_scope(scope, Atom::ARGUMENTS)
            .is_some_and(|id| self.analysis.scopes[id].kind.is_var());
        self.close_scope();
        if repeats_arguments {
            self.analysis.record_reference(Atom::ARGUMENTS, Usage::USED);
        }
    }

    fn declare_implicit_variables(&mut self, scope: ScopeId, kind: FunctionKind, function_name: Option<Atom>) {
        let analysis = &mut self.analysis;
        analysis.add_variable(scope, Atom::THIS, VariableKind::Implicit);
        analysis.add_variable(scope, Atom::NEW_TARGET, VariableKind::Implicit);
        if kind == FunctionKind::DerivedConstructor {
            analysis.add_variable(scope, Atom::CALLEE, VariableKind::Implicit);
        }
        match analysis.find_in_scope(scope, Atom::ARGUMENTS) {
            _ if self.context.has(ParseContext::NO_ARGUMENTS) => {}
            None => _ = analysis.add_variable(scope, Atom::ARGUMENTS, VariableKind::Arguments),
            Some(id) if analysis.scopes[id].kind == VariableKind::Var => {
                analysis.scopes[id].kind = VariableKind::Arguments;
                analysis.scopes[id].usage |= Usage::ASSIGNED;
            }
            Some(_) => {}
        }
        if let Some(name) = function_name.filter(|&name| analysis.find_in_scope(scope, name).is_none()) {
            analysis.add_variable(scope, name, VariableKind::FunctionName);
        }
    }

    fn parse_parameters(&mut self, kind: FunctionKind) -> ParseResult<List<ExprId>> {
        let (list, start) = (self.tree.expression_lists.open(), self.token_start());
        if matches!(kind, FunctionKind::FieldInitializer | FunctionKind::StaticBlock) {
            return Ok(List::EMPTY);
        } else if kind == FunctionKind::Arrow && self.token() != Token::LeftParen {
            let parameter = self.parse_binding_identifier(VariableKind::Parameter)?;
            self.tree.expression_lists.push(parameter);
            return Ok(self.tree.expression_lists.close(list));
        }
        self.parameter_depth += 1;
        if self.parameter_depth > MAX_PARAMETER_DEPTH {
            return self.abort_parse(CompileError::TooLarge("Functions nest too deeply within parameters"));
        }
        self.expect(Token::LeftParen)?;
        let mut has_rest = false;
        while !has_rest && self.token() != Token::RightParen {
            has_rest = self.token() == Token::Ellipsis;
            let parameter = self.parse_binding_element(VariableKind::Parameter, true)?;
            self.tree.expression_lists.push(parameter);
            self.mark_initialized(parameter, self.lexer.previous_end);
            if !has_rest {
                self.expect_separator(Token::RightParen)?;
            }
        }
        self.expect(Token::RightParen)?;
        self.parameter_depth -= 1;
        let parameters = self.tree.expression_lists.close(list);
        match kind {
            _ if parameters.len() > MAX_PARAMETERS => self.abort_parse(CompileError::TooLarge("Too many parameters")),
            FunctionKind::Getter if !parameters.is_empty() => {
                self.report_error(start, "Getter must not have any formal parameters")
            }
            FunctionKind::Setter if parameters.len() != 1 || has_rest => {
                self.report_error(start, "Setter must have exactly one formal parameter")
            }
            _ => Ok(parameters),
        }
    }

    /// Parses directives and statements up to and including `end`.
    pub(super) fn parse_body_statements(&mut self, end: Token, may_use_strict: bool) -> ParseResult<List<StmtId>> {
        let list = self.tree.statement_lists.open();
        let mut has_octal_escape = false;
        while self.token() == Token::String {
            let Lexeme { start, has_irregular_syntax, .. } = self.lexer.current;
            let statement = self.parse_statement_list_item()?;
            self.tree.statement_lists.push(statement);
            let StmtKind::Expression(expression) = self.tree[statement].kind else { break };
            let ExprKind::String(span) = self.tree[expression].kind else { break };
            has_octal_escape |= has_irregular_syntax;
            if self.lexer.slice(span) == b"use strict" {
                if !may_use_strict {
                    return self.report_error(
                        start,
                        "Illegal 'use strict' directive in function with non-simple parameter list",
                    );
                } else if has_octal_escape {
                    return self.report_error(start, "Octal escape sequences are not allowed in strict mode");
                }
                self.context = self.context | ParseContext::STRICT;
            }
        }
        self.parse_statements_until(list, end)
    }

    /// Rewinds the lexer to `start`, and parses an arrow function there.
    pub(super) fn parse_arrow_function(
        &mut self,
        start: u32,
        suspend_kind: SuspendKind,
        allow_in: In,
        speculation: Option<Speculation>,
    ) -> ParseResult<ExprId> {
        self.lexer.seek(start);
        if suspend_kind.is_async() {
            self.advance();
        }
        let function = self.preparse_or_skip(start, FunctionKind::Arrow, suspend_kind, None, allow_in, speculation)?;
        Ok(self.add_expression(ExprKind::Function { function, name: None }, start))
    }

    /// At a parenthesis or a contextual keyword, parses an arrow function or else a unary expression. The flag in the
    /// result is true for an arrow function.
    pub(super) fn parse_arrow_or_operand(&mut self, allow_in: In) -> ParseResult<(ExprId, bool)> {
        let Lexeme { token, start, .. } = self.lexer.current;
        if let Some((preparse_data, next)) = self.replay {
            return match preparse_data.functions.get(next.0 as usize) {
                Some(it) if it.kind == FunctionKind::Arrow && it.span.start == start => {
                    Ok((self.parse_arrow_function(start, it.suspend_kind, allow_in, None)?, true))
                }
                _ => Ok((self.parse_unary()?, false)),
            };
        }
        let mut suspend_kind = SuspendKind::Normal;
        if token == Token::Identifier {
            let next = self.lexer.peek();
            let is_async = self.at_contextual_keyword(Atom::ASYNC) && !next.after_newline;
            match next.token {
                Token::Arrow => return Ok((self.parse_arrow_function(start, suspend_kind, allow_in, None)?, true)),
                Token::Identifier if is_async && self.lexer.peek_after(next).token == Token::Arrow => {
                    return Ok((self.parse_arrow_function(start, SuspendKind::Async, allow_in, None)?, true));
                }
                Token::LeftParen if is_async => suspend_kind = SuspendKind::Async,
                _ => return Ok((self.parse_unary()?, false)),
            }
        }
        if !self.known_arrow_offsets.is_empty() && self.known_arrow_offsets.contains(&start) {
            return Ok((self.parse_arrow_function(start, suspend_kind, allow_in, None)?, true));
        }

        let (checkpoint, outer_error) = (self.create_checkpoint(), self.cover_error.take());
        let (functions, unresolved_private_names) =
            (self.preparse_data.functions.len(), self.unresolved_private_names.len());
        let speculation = self.analysis.begin_speculation();
        let expression = if suspend_kind.is_async() { self.parse_async_call()? } else { self.parse_parenthesized()? };
        self.analysis.end_speculation(speculation);
        if let Some(expression) = expression
            && self.token() != Token::Arrow
        {
            self.reject_cover_error()?;
            self.cover_error = outer_error;
            return Ok((self.parse_postfix(expression, start)?, false));
        }
        self.cover_error = outer_error;
        // Only an arrow with a function in its parameters can make the reparsing exponential.
        if self.preparse_data.functions.len() > functions {
            self.known_arrow_offsets.insert(start);
        }
        self.preparse_data.functions.truncate(functions);
        self.unresolved_private_names.truncate(unresolved_private_names);
        self.restore_checkpoint(checkpoint);
        Ok((self.parse_arrow_function(start, suspend_kind, allow_in, Some(speculation))?, true))
    }

    /// Returns `None` if the parentheses can only hold arrow parameters.
    fn parse_parenthesized(&mut self) -> ParseResult<Option<ExprId>> {
        self.advance();
        let (start, list, mut count) = (self.token_start(), self.tree.expression_lists.open(), 0);
        loop {
            if matches!(self.token(), Token::RightParen | Token::Ellipsis) {
                self.tree.expression_lists.abandon(list);
                return Ok(None);
            }
            let mut item = self.parse_assignment_or_pattern(In::Allowed)?;
            let is_last = !self.eat(Token::Comma);
            if !is_last || count > 0 {
                self.tree.expression_lists.push(item);
                count += 1;
            }
            if is_last {
                if count > 0 {
                    let items = self.tree.expression_lists.close(list);
                    item = self.add_expression(ExprKind::Sequence(items), start);
                }
                return self.close_parenthesis(item).map(Some);
            }
        }
    }

    /// Parses `async(...)`, whose arguments may turn out to be arrow parameters.
    fn parse_async_call(&mut self) -> ParseResult<Option<ExprId>> {
        let start = self.token_start();
        self.advance();
        let (callee, position) = (self.create_reference(Atom::ASYNC, start), self.token_start());
        let arguments = self.parse_arguments_with(Self::parse_assignment_or_pattern)?;
        Ok(Some(self.create_call(callee, arguments, start, position)))
    }
}
