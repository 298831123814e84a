//! Classes. Each field initializer and static block is a function of its own.

use super::object::starts_key;
use super::{ParseResult, Parser};
use crate::token::Token;
use crate::{
    Atom, Class, ClassElement, ClassId, ExprId, ExprKind, FunctionIndex, FunctionKind, Key, ParseContext, ScopeKind,
    Span, SuspendKind, Usage, VariableKind,
};

impl Parser<'_> {
    pub(super) fn parse_class(&mut self) -> ParseResult<ExprId> {
        self.check_limits()?;
        let (start, outer_context) = (self.token_start(), self.context);
        self.context = outer_context | ParseContext::STRICT;
        self.advance();
        let name = if matches!(self.token(), Token::Extends | Token::LeftBrace) {
            None
        } else {
            Some(self.parse_binding_name()?)
        };
        let scope = self.analysis.open_scope(ScopeKind::Block, start);
        let binding = name.map(|name| self.analysis.add_variable(scope, name, VariableKind::Const));
        let mut heritage = None;
        if self.eat(Token::Extends) {
            let heritage_start = self.token_start();
            let primary = self.parse_primary()?;
            heritage = Some(self.parse_member_chain(primary, heritage_start, true)?);
        }

        let body_scope = self.analysis.open_scope(ScopeKind::Block, self.token_start());
        let (list, first_use, mut constructor) = (self.tree.elements.open(), self.unresolved_private_names.len(), None);
        self.expect(Token::LeftBrace)?;
        while self.token() != Token::RightBrace {
            self.check_limits()?;
            if !self.eat(Token::Semicolon)
                && let Some(element) = self.parse_class_element(heritage.is_some(), &mut constructor)?
            {
                self.tree.elements.push(element);
            }
        }
        self.context = outer_context;
        self.advance();
        let elements = self.tree.elements.close(list);
        let analysis = &mut self.analysis;
        self.unresolved_private_names
            .extract_if(first_use.., |&mut (name, _)| analysis.find_in_scope(body_scope, name).is_some())
            .count();
        self.close_scope();

        let span = Span { start, end: self.lexer.previous_end };
        if let Some(binding) = binding {
            self.analysis.scopes[binding].initialized_at = span.end;
        }
        self.close_scope();
        self.tree.classes.push(Class { name, span, scope, body_scope, heritage, constructor, elements });
        Ok(self.add_expression(ExprKind::Class(ClassId(self.tree.classes.len() as u32 - 1)), start))
    }

    /// Returns `None` for the constructor, which it stores in `constructor`.
    fn parse_class_element(
        &mut self,
        derived: bool,
        constructor: &mut Option<FunctionIndex>,
    ) -> ParseResult<Option<ClassElement>> {
        let is_static = self.at_contextual_keyword(Atom::STATIC) && {
            let next = self.lexer.peek().token;
            starts_key(next) || matches!(next, Token::Star | Token::LeftBrace)
        };
        if is_static {
            self.advance();
            if self.token() == Token::LeftBrace {
                let block =
                    self.parse_function(self.token_start(), FunctionKind::StaticBlock, SuspendKind::Normal, None)?;
                return Ok(Some(ClassElement::StaticBlock(block)));
            }
        }
        let head = self.parse_property_head()?;
        let (start, key, kind) = (head.start, head.key, head.kind);
        let is_method = head.has_modifier() || self.token() == Token::LeftParen;
        if is_static && self.key_equals(key, Atom::PROTOTYPE) {
            return self.report_error(start, "Classes may not have a static property named 'prototype'");
        }
        if let Key::Private(name) = key {
            if name == Atom::PRIVATE_CONSTRUCTOR {
                return self.report_error(start, "Classes may not have a field named '#constructor'");
            }
            let kind =
                if is_method { VariableKind::PrivateMethod { is_static, kind } } else { VariableKind::PrivateField };
            let variable = self.declare_variable(name, kind, start)?;
            self.analysis.scopes[variable].usage |= Usage::USED | Usage::CAPTURED;
        }
        if self.key_equals(key, Atom::CONSTRUCTOR) && !(is_static && is_method) {
            if !is_method {
                return self.report_error(start, "Classes may not have a field named 'constructor'");
            } else if head.has_modifier() {
                return self.report_error(start, "Class constructor may not be an accessor, a generator or async");
            } else if constructor.is_some() {
                return self.report_error(start, "A class may only have one constructor");
            }
            let kind = if derived { FunctionKind::DerivedConstructor } else { FunctionKind::BaseConstructor };
            *constructor = Some(self.parse_function(start, kind, SuspendKind::Normal, None)?);
            return Ok(None);
        }
        if is_method {
            let function = self.parse_function(start, head.function_kind(), head.suspend_kind, None)?;
            return Ok(Some(ClassElement::Method { kind, is_static, key, function }));
        }
        let mut initializer = None;
        if self.eat(Token::Assign) {
            initializer = Some(self.parse_function(
                self.token_start(),
                FunctionKind::FieldInitializer,
                SuspendKind::Normal,
                None,
            )?);
        }
        self.expect_semicolon()?;
        Ok(Some(ClassElement::Field { is_static, key, initializer }))
    }
}
