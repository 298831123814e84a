//! Primary expressions: names, literals, parentheses, `new`, `super` and `import`.

use propfan_regexp as regexp;

use super::{In, ParseResult, Parser};
use crate::token::{Lexeme, Token};
use crate::{Atom, ExprId, ExprKind, List, ParseContext, Span, Text, Usage, literal};

fn validate_regexp(pattern: &[u8], flags: &[u8]) -> Result<(), regexp::SyntaxError> {
    let flags = regexp::Flags::parse(flags.iter().copied())?;
    match Text::from_wtf8(pattern) {
        Text::Latin1(units) => regexp::validate(regexp::Text::Latin1(&units), flags),
        Text::Utf16(units) => regexp::validate(regexp::Text::Utf16(&units), flags),
    }
}

impl Parser<'_> {
    pub(super) fn parse_primary(&mut self) -> ParseResult<ExprId> {
        let Lexeme { token, start, atom, operator, .. } = self.lexer.current;
        let kind = match token {
            Token::Identifier if self.at_async_function() => return self.parse_function_expression(),
            Token::Identifier => {
                self.advance();
                return self.create_checked_reference(atom, start);
            }
            Token::Number | Token::BigInt | Token::String => return self.parse_literal(),
            Token::This => {
                self.analysis.record_reference(Atom::THIS, Usage::USED);
                ExprKind::This
            }
            Token::True | Token::False => ExprKind::Boolean(token == Token::True),
            Token::Null => ExprKind::Null,
            Token::Function => return self.parse_function_expression(),
            Token::Class => return self.parse_class(),
            Token::LeftParen => {
                self.advance();
                let inner = self.parse_expression(In::Allowed)?;
                return self.close_parenthesis(inner);
            }
            Token::LeftBracket | Token::LeftBrace => {
                self.check_limits()?;
                let outer = self.cover_error.take();
                let literal =
                    if token == Token::LeftBrace { self.parse_object_literal()? } else { self.parse_array_literal()? };
                self.reject_cover_error()?;
                self.cover_error = outer;
                return Ok(literal);
            }
            Token::TemplateOpen | Token::TemplateClose => {
                let parts = self.parse_template_parts(false)?;
                return Ok(self.add_expression(ExprKind::Template(parts), start));
            }
            Token::Slash | Token::CompoundAssign if operator == Token::Slash => self.parse_regexp_literal()?,
            Token::New => return self.parse_new_expression(),
            Token::Super => return self.parse_super_expression(true),
            Token::Import => return self.parse_import_expression(true),
            Token::Percent if self.context.has(ParseContext::BUILTIN) => {
                self.advance();
                let name = self.parse_binding_name()?;
                let arguments = self.parse_arguments()?;
                return Ok(self.add_expression(ExprKind::Intrinsic { name, arguments }, start));
            }
            _ => return self.report_unexpected_token(),
        };
        self.advance();
        Ok(self.add_expression(kind, start))
    }

    pub(super) fn close_parenthesis(&mut self, inner: ExprId) -> ParseResult<ExprId> {
        self.expect(Token::RightParen)?;
        self.tree[inner].parenthesized = true;
        Ok(inner)
    }

    #[inline(always)]
    pub(super) fn create_reference(&mut self, name: Atom, start: u32) -> ExprId {
        self.analysis.record_reference(name, Usage::USED);
        self.add_expression(ExprKind::Identifier(name), start)
    }

    /// Checks that `name` may be referenced here, and adds the reference. The current token is the one after the name.
    pub(super) fn create_checked_reference(&mut self, name: Atom, start: u32) -> ParseResult<ExprId> {
        self.check_identifier(name, start)?;
        if name == Atom::ARGUMENTS {
            if self.context.has(ParseContext::NO_ARGUMENTS) {
                return self
                    .report_error(start, "'arguments' is not allowed in a class field initializer or static block");
            }
            if !matches!(self.token(), Token::Dot | Token::LeftBracket) {
                self.analysis.record_reference(name, Usage::ESCAPES);
            }
        }
        Ok(self.create_reference(name, start))
    }

    /// Parses a number, BigInt or string.
    #[inline]
    pub(super) fn parse_literal(&mut self) -> ParseResult<ExprId> {
        let Lexeme { token, start, end, has_irregular_syntax, .. } = self.lexer.current;
        if has_irregular_syntax && self.is_strict() {
            return self.report_error(start, "Legacy octal literals and escapes are not allowed in strict mode");
        }
        let kind = match token {
            Token::String => ExprKind::String(Span { start: start + 1, end: end - 1 }),
            Token::BigInt => ExprKind::BigInt(Span { start, end: end - 1 }),
            _ if self.is_preparsing => ExprKind::Number(0.0),
            _ => ExprKind::Number(literal::parse_number(self.lexer.slice(Span { start, end }))),
        };
        self.advance();
        Ok(self.add_expression(kind, start))
    }

    fn parse_regexp_literal(&mut self) -> ParseResult<ExprKind> {
        let start = self.token_start();
        let Some(slash) = self.lexer.rescan_as_regexp() else {
            return self.report_error(start, "Invalid regular expression: missing /");
        };
        let (pattern, flags_end) = (Span { start: start + 1, end: slash }, self.lexer.current.end);
        if self.replay.is_none() {
            let (text, flags) =
                (self.lexer.slice(pattern), self.lexer.slice(Span { start: slash + 1, end: flags_end }));
            if let Err(error) = validate_regexp(text, flags) {
                let literal = String::from_utf8_lossy(self.lexer.slice(Span { start, end: flags_end }));
                return self
                    .report_error(start, &format!("Invalid regular expression: {literal}: {}", error.message()));
            }
        }
        Ok(ExprKind::RegExp { pattern, flags_end })
    }

    pub(super) fn parse_template_parts(&mut self, tagged: bool) -> ParseResult<List<ExprId>> {
        let list = self.tree.expression_lists.open();
        loop {
            let Lexeme { token, start, end, has_irregular_syntax, .. } = self.lexer.current;
            if token == Token::Invalid {
                return self.report_unexpected_token();
            } else if has_irregular_syntax && !tagged {
                return self.report_error(start, "Invalid escape sequence in template");
            }
            let raw = Span { start: start + 1, end: end - if token == Token::TemplateOpen { 2 } else { 1 } };
            let text = self.add_expression(ExprKind::TemplateText { raw, valid: !has_irregular_syntax }, start);
            self.tree.expression_lists.push(text);
            self.advance();
            if token == Token::TemplateClose {
                return Ok(self.tree.expression_lists.close(list));
            }
            let substitution = self.parse_expression(In::Allowed)?;
            self.tree.expression_lists.push(substitution);
            if self.token() != Token::RightBrace {
                return self.report_unexpected_token();
            }
            self.lexer.rescan_as_template();
        }
    }

    fn parse_new_expression(&mut self) -> ParseResult<ExprId> {
        self.check_limits()?;
        let start = self.token_start();
        self.advance();
        if self.eat(Token::Dot) {
            self.expect_contextual_keyword(Atom::TARGET)?;
            if !self.context.has(ParseContext::NEW_TARGET) {
                return self.report_error(start, "new.target expression is not allowed here");
            }
            self.analysis.record_reference(Atom::NEW_TARGET, Usage::USED);
            return Ok(self.add_expression(ExprKind::NewTarget, start));
        }
        let callee_start = self.token_start();
        let callee = match self.token() {
            Token::Super => self.parse_super_expression(false)?,
            Token::Import => self.parse_import_expression(false)?,
            _ => self.parse_primary()?,
        };
        let callee = self.parse_member_chain(callee, callee_start, false)?;
        let position = self.lexer.previous_end;
        let arguments = if self.token() == Token::LeftParen { self.parse_arguments()? } else { List::EMPTY };
        Ok(self.add_expression_at(ExprKind::New { callee, arguments }, start, position))
    }

    fn parse_super_expression(&mut self, may_call: bool) -> ParseResult<ExprId> {
        let start = self.token_start();
        self.advance();
        let needed: &[Atom] = match self.token() {
            Token::LeftParen if may_call && self.context.has(ParseContext::SUPER_CALL) => {
                &[Atom::THIS, Atom::NEW_TARGET, Atom::CALLEE]
            }
            Token::Dot | Token::LeftBracket if self.context.has(ParseContext::SUPER_PROPERTY) => {
                &[Atom::THIS, Atom::HOME_OBJECT]
            }
            _ => return self.report_error(start, "'super' keyword unexpected here"),
        };
        needed.iter().for_each(|&name| self.analysis.record_reference(name, Usage::USED));
        Ok(self.add_expression(ExprKind::Super, start))
    }

    fn parse_import_expression(&mut self, may_call: bool) -> ParseResult<ExprId> {
        let start = self.token_start();
        self.advance();
        if self.eat(Token::Dot) {
            self.expect_contextual_keyword(Atom::META)?;
            if !self.context.has(ParseContext::MODULE) {
                return self.report_error(start, "Cannot use 'import.meta' outside a module");
            }
            self.analysis.record_reference(Atom::MODULE, Usage::USED);
            return Ok(self.add_expression(ExprKind::ImportMeta, start));
        }
        if !may_call {
            return self.report_error(start, "Cannot use new with import");
        }
        self.expect(Token::LeftParen)?;
        let specifier = self.parse_assignment(In::Allowed)?;
        let mut options = None;
        if self.eat(Token::Comma) && self.token() != Token::RightParen {
            options = Some(self.parse_assignment(In::Allowed)?);
            self.eat(Token::Comma);
        }
        self.expect(Token::RightParen)?;
        Ok(self.add_expression(ExprKind::Import { specifier, options }, start))
    }
}
