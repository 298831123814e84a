//! Declarations of variables, functions and classes, and binding patterns.

use super::{In, ParseResult, Parser, is_contextual_keyword};
use crate::token::{Lexeme, Token};
use crate::{
    Atom, DeclarationKind, Declarator, Disposal, ExprId, ExprKind, FunctionKind, Key, List, Property, ScopeKind,
    StmtId, StmtKind, SuspendKind, Usage, VariableId, VariableKind,
};

impl Parser<'_> {
    pub(super) fn declare_variable(&mut self, name: Atom, kind: VariableKind, offset: u32) -> ParseResult<VariableId> {
        let scope = self.analysis.current_scope();
        let declared = match kind {
            VariableKind::Var | VariableKind::TopLevelFunction => self.analysis.declare_var(name, kind),
            VariableKind::Parameter => {
                let variable = self
                    .analysis
                    .find_in_scope(scope, name)
                    .unwrap_or_else(|| self.analysis.add_variable(scope, name, kind));
                self.analysis.record_initialization(variable);
                Ok(variable)
            }
            _ => self.analysis.declare_lexical(name, kind),
        };
        declared.or_else(|_| self.report_error_with_name(offset, "Identifier '{}' has already been declared", name))
    }

    pub(super) fn parse_binding_identifier(&mut self, kind: VariableKind) -> ParseResult<ExprId> {
        let start = self.token_start();
        let name = self.parse_binding_name()?;
        self.bind_identifier(name, kind, start)
    }

    fn bind_identifier(&mut self, name: Atom, kind: VariableKind, start: u32) -> ParseResult<ExprId> {
        let in_catch = self.analysis.current_scope_kind() == ScopeKind::CatchParameter;
        if name == Atom::LET && matches!(kind, VariableKind::Let | VariableKind::Const) && !in_catch {
            return self.report_error(start, "let is disallowed as a lexically bound name");
        }
        self.declare_variable(name, kind, start)?;
        Ok(self.add_expression(ExprKind::Identifier(name), start))
    }

    pub(super) fn parse_binding_target(&mut self, kind: VariableKind) -> ParseResult<ExprId> {
        self.check_limits()?;
        match self.token() {
            Token::LeftBracket => self.parse_array_pattern(kind),
            Token::LeftBrace => self.parse_object_pattern(kind),
            _ => self.parse_binding_identifier(kind),
        }
    }

    /// Parses a target with an optional default value or, if `may_be_rest`, a rest element.
    pub(super) fn parse_binding_element(&mut self, kind: VariableKind, may_be_rest: bool) -> ParseResult<ExprId> {
        let start = self.token_start();
        if may_be_rest && self.eat(Token::Ellipsis) {
            let target = self.parse_binding_target(kind)?;
            return Ok(self.add_expression(ExprKind::Spread(target), start));
        }
        let target = self.parse_binding_target(kind)?;
        self.parse_default_value(target, start)
    }

    fn parse_default_value(&mut self, target: ExprId, start: u32) -> ParseResult<ExprId> {
        if !self.eat(Token::Assign) {
            return Ok(target);
        }
        let value = self.parse_assignment(In::Allowed)?;
        Ok(self.add_expression(ExprKind::Assign { target, value }, start))
    }

    fn parse_array_pattern(&mut self, kind: VariableKind) -> ParseResult<ExprId> {
        let (start, list) = (self.token_start(), self.tree.expression_lists.open());
        self.advance();
        while self.token() != Token::RightBracket {
            self.check_limits()?;
            let token = self.token();
            let element = match token {
                Token::Comma => self.add_expression(ExprKind::Hole, self.token_start()),
                _ => self.parse_binding_element(kind, true)?,
            };
            self.tree.expression_lists.push(element);
            if token == Token::Ellipsis {
                break;
            }
            self.expect_separator(Token::RightBracket)?;
        }
        self.expect(Token::RightBracket)?;
        let elements = self.tree.expression_lists.close(list);
        Ok(self.add_expression(ExprKind::Array(elements), start))
    }

    fn parse_object_pattern(&mut self, kind: VariableKind) -> ParseResult<ExprId> {
        let (start, list) = (self.token_start(), self.tree.properties.open());
        self.advance();
        while self.token() != Token::RightBrace {
            if self.eat(Token::Ellipsis) {
                let rest = self.parse_binding_identifier(kind)?;
                self.tree.properties.push(Property::Spread(rest));
                break;
            } else if self.token() == Token::PrivateName {
                return self.report_unexpected_token();
            }
            let key_start = self.token_start();
            let key = self.parse_property_key()?;
            let value = match key {
                Key::Name(name) if self.token() != Token::Colon => {
                    self.check_binding_name(name, key_start)?;
                    let target = self.bind_identifier(name, kind, key_start)?;
                    self.parse_default_value(target, key_start)?
                }
                _ => {
                    self.expect(Token::Colon)?;
                    self.parse_binding_element(kind, false)?
                }
            };
            self.tree.properties.push(Property::Value(key, value));
            self.expect_separator(Token::RightBrace)?;
        }
        self.expect(Token::RightBrace)?;
        let properties = self.tree.properties.close(list);
        Ok(self.add_expression(ExprKind::Object(properties), start))
    }

    /// Visits the names that `pattern` binds. It recurses no deeper than parsing the pattern did.
    pub(super) fn for_each_bound_name(&mut self, pattern: ExprId, visit: &mut impl FnMut(&mut Self, Atom)) {
        match self.tree[pattern].kind {
            ExprKind::Identifier(name) => visit(self, name),
            ExprKind::Assign { target, .. } | ExprKind::Spread(target) => self.for_each_bound_name(target, visit),
            ExprKind::Array(elements) => {
                (0..elements.len()).for_each(|index| self.for_each_bound_name(self.tree[elements][index], visit));
            }
            ExprKind::Object(properties) => {
                for index in 0..properties.len() {
                    if let Property::Value(_, target) | Property::Spread(target) = self.tree[properties][index] {
                        self.for_each_bound_name(target, visit);
                    }
                }
            }
            _ => {}
        }
    }

    /// Records that the temporal dead zone of the variables in `pattern` ends at `offset`.
    pub(super) fn mark_initialized(&mut self, pattern: ExprId, offset: u32) {
        if !self.is_preparsing {
            self.for_each_bound_name(pattern, &mut |parser, name| {
                if let Some(variable) = parser.analysis.lookup_variable(name) {
                    parser.analysis.scopes[variable].initialized_at = offset;
                }
            });
        }
    }

    /// Records that a `var` declaration writes the variables in `pattern`; `repeatedly` if it is in a loop.
    pub(super) fn mark_written(&mut self, pattern: ExprId, repeatedly: bool) {
        self.for_each_bound_name(pattern, &mut |parser, name| {
            if let Some(variable) = parser.analysis.lookup_variable(name) {
                parser.analysis.record_initialization(variable);
                if repeatedly || !parser.analysis.scopes[variable].kind.is_var() {
                    parser.analysis.scopes[variable].usage |= Usage::ASSIGNED;
                }
            }
        });
    }

    /// Returns the kind of the variable declaration that starts at the current token, if any.
    #[inline]
    pub(super) fn peek_declaration_kind(&mut self, in_for_head: bool) -> Option<DeclarationKind> {
        match self.token() {
            Token::Var => Some(DeclarationKind::Var),
            Token::Const => Some(DeclarationKind::Const),
            Token::Identifier if matches!(self.lexer.current.atom, Atom::LET | Atom::USING | Atom::AWAIT) => {
                self.peek_contextual_declaration_kind(in_for_head)
            }
            _ => None,
        }
    }

    fn peek_contextual_declaration_kind(&mut self, in_for_head: bool) -> Option<DeclarationKind> {
        let names_resource = |it: Lexeme| it.token == Token::Identifier && !it.after_newline;
        let next = self.lexer.peek();
        if self.at_contextual_keyword(Atom::LET) {
            let binds =
                matches!(next.token, Token::Identifier | Token::EscapedKeyword | Token::LeftBracket | Token::LeftBrace);
            binds.then_some(DeclarationKind::Let)
        } else if self.at_contextual_keyword(Atom::USING) && names_resource(next) {
            // `for (using of list)` assigns to a variable named `using`.
            let is_target = in_for_head
                && is_contextual_keyword(next, Atom::OF)
                && self.lexer.peek_after(next).token != Token::Assign;
            (!is_target).then_some(DeclarationKind::Using)
        } else if self.at_await() && is_contextual_keyword(next, Atom::USING) && !next.after_newline {
            names_resource(self.lexer.peek_after(next)).then_some(DeclarationKind::AwaitUsing)
        } else {
            None
        }
    }

    /// Parses a declaration's keyword and its first target.
    pub(super) fn parse_declaration_start(&mut self, kind: DeclarationKind) -> ParseResult<ExprId> {
        if matches!(kind, DeclarationKind::Using | DeclarationKind::AwaitUsing) {
            if matches!(self.analysis.current_scope_kind(), ScopeKind::Script | ScopeKind::Eval | ScopeKind::Switch) {
                return self.report_error(
                    self.token_start(),
                    "A using declaration is not allowed at the top level of a script or case",
                );
            }
            self.analysis.record_disposal(if kind == DeclarationKind::Using {
                Disposal::Sync
            } else {
                Disposal::Async
            });
        }
        if kind == DeclarationKind::AwaitUsing {
            self.record_await()?;
            self.advance();
        }
        self.advance();
        self.parse_declarator_target(kind)
    }

    fn parse_declarator_target(&mut self, kind: DeclarationKind) -> ParseResult<ExprId> {
        match kind {
            DeclarationKind::Var => self.parse_binding_target(VariableKind::Var),
            DeclarationKind::Let => self.parse_binding_target(VariableKind::Let),
            DeclarationKind::Const => self.parse_binding_target(VariableKind::Const),
            DeclarationKind::Using | DeclarationKind::AwaitUsing => self.parse_binding_identifier(VariableKind::Const),
        }
    }

    /// Parses the rest of a declaration after its first `target`, but not the semicolon.
    pub(super) fn parse_declarators(
        &mut self,
        kind: DeclarationKind,
        mut target: ExprId,
        allow_in: In,
    ) -> ParseResult<List<Declarator>> {
        let list = self.tree.declarators.open();
        loop {
            let value = if self.eat(Token::Assign) { Some(self.parse_assignment(allow_in)?) } else { None };
            let may_lack_value = matches!(kind, DeclarationKind::Var | DeclarationKind::Let)
                && matches!(self.tree[target].kind, ExprKind::Identifier(_));
            if value.is_none() && !may_lack_value {
                return self.report_error(self.tree[target].start, "Missing initializer in declaration");
            }
            if kind != DeclarationKind::Var {
                self.mark_initialized(target, self.lexer.previous_end);
            } else if value.is_some() {
                self.mark_written(target, self.targets.in_loop);
            }
            self.tree.declarators.push(Declarator { target, value });
            if !self.eat(Token::Comma) {
                return Ok(self.tree.declarators.close(list));
            }
            target = self.parse_declarator_target(kind)?;
        }
    }

    pub(super) fn parse_variable_statement(&mut self, kind: DeclarationKind) -> ParseResult<StmtId> {
        let start = self.token_start();
        let first = self.parse_declaration_start(kind)?;
        let declarators = self.parse_declarators(kind, first, In::Allowed)?;
        self.expect_semicolon()?;
        Ok(self.add_statement(StmtKind::Declaration(kind, declarators), start))
    }

    /// After `export default`, the name may be missing.
    pub(super) fn parse_function_declaration(&mut self, is_default_export: bool) -> ParseResult<StmtId> {
        let start = self.token_start();
        let suspend_kind = self.parse_function_keywords()?;
        let offset = self.token_start();
        let anonymous = is_default_export && self.token() == Token::LeftParen;
        let name = if anonymous { Atom::DEFAULT_EXPORT } else { self.parse_binding_name()? };
        let scope = self.analysis.current_scope_kind();
        let kind = if scope.is_declaration_scope() && scope != ScopeKind::Module {
            VariableKind::TopLevelFunction
        } else {
            VariableKind::LexicalFunction { redeclarable: !self.is_strict() && suspend_kind == SuspendKind::Normal }
        };
        let variable = self.declare_variable(name, kind, offset)?;
        self.analysis.record_initialization(variable);
        let function = self.parse_function(start, FunctionKind::Normal, suspend_kind, None)?;
        self.check_function_name(function, name, offset)?;
        let statement = self.add_statement(StmtKind::Function { name, function, assigns_var: false }, start);
        if kind == (VariableKind::LexicalFunction { redeclarable: true }) {
            self.analysis.record_block_function(name, statement);
        }
        Ok(statement)
    }

    /// `class C {}` is desugared to `let C = class C {}`.
    pub(super) fn parse_class_declaration(&mut self, is_default_export: bool) -> ParseResult<StmtId> {
        let start = self.token_start();
        let value = self.parse_class()?;
        match self.tree.classes.last().and_then(|class| class.name) {
            Some(name) => self.create_let_statement(name, value, start),
            None if is_default_export => self.create_let_statement(Atom::DEFAULT_EXPORT, value, start),
            None => self.report_error(start, "A class declaration needs a name"),
        }
    }

    pub(super) fn create_let_statement(&mut self, name: Atom, value: ExprId, start: u32) -> ParseResult<StmtId> {
        let target = self.bind_identifier(name, VariableKind::Let, start)?;
        self.mark_initialized(target, self.lexer.previous_end);
        let list = self.tree.declarators.open();
        self.tree.declarators.push(Declarator { target, value: Some(value) });
        let declarators = self.tree.declarators.close(list);
        Ok(self.add_statement(StmtKind::Declaration(DeclarationKind::Let, declarators), start))
    }
}
