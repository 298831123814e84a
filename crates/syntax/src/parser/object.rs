//! Array and object literals, and the property heads that classes and patterns share with them.

use super::{In, ParseResult, Parser};
use crate::token::{Lexeme, Token};
use crate::{Atom, ExprId, ExprKind, FunctionKind, Key, MethodKind, Property, SuspendKind, Text, decode_cooked_string};

/// The modifiers and key of a property or class element.
pub(super) struct PropertyHead {
    pub start: u32,
    pub key: Key,
    pub suspend_kind: SuspendKind,
    pub kind: MethodKind,
}

impl PropertyHead {
    pub fn has_modifier(&self) -> bool {
        self.suspend_kind != SuspendKind::Normal || self.kind != MethodKind::Method
    }

    pub fn function_kind(&self) -> FunctionKind {
        match self.kind {
            MethodKind::Method => FunctionKind::Method,
            MethodKind::Getter => FunctionKind::Getter,
            MethodKind::Setter => FunctionKind::Setter,
        }
    }
}

pub(super) fn starts_key(token: Token) -> bool {
    use Token::*;
    token.is_name() || matches!(token, String | Number | BigInt | LeftBracket | PrivateName)
}

impl Parser<'_> {
    pub(super) fn parse_array_literal(&mut self) -> ParseResult<ExprId> {
        let start = self.token_start();
        let (list, mut last_comma) = (self.tree.expression_lists.open(), start);
        self.advance();
        while !self.eat(Token::RightBracket) {
            let element_start = self.token_start();
            let element = if self.token() == Token::Comma {
                self.check_limits()?;
                self.add_expression(ExprKind::Hole, element_start)
            } else if self.eat(Token::Ellipsis) {
                let operand = self.parse_assignment_or_pattern(In::Allowed)?;
                self.add_expression(ExprKind::Spread(operand), element_start)
            } else {
                self.parse_assignment_or_pattern(In::Allowed)?
            };
            self.tree.expression_lists.push(element);
            self.expect_separator_recording_comma(Token::RightBracket, &mut last_comma)?;
        }
        let elements = self.tree.expression_lists.close(list);
        Ok(self.add_expression_at(ExprKind::Array(elements), start, last_comma))
    }

    #[inline(always)]
    fn expect_separator_recording_comma(&mut self, end: Token, last_comma: &mut u32) -> ParseResult<()> {
        if self.token() == Token::Comma {
            *last_comma = self.token_start();
        }
        self.expect_separator(end)
    }

    pub(super) fn parse_object_literal(&mut self) -> ParseResult<ExprId> {
        let start = self.token_start();
        let (list, mut last_comma, mut has_prototype) = (self.tree.properties.open(), start, false);
        self.advance();
        while !self.eat(Token::RightBrace) {
            self.check_limits()?;
            let offset = self.token_start();
            let property = self.parse_property()?;
            if matches!(property, Property::Prototype(_)) && std::mem::replace(&mut has_prototype, true) {
                self.cover_error
                    .get_or_insert((offset, "Duplicate __proto__ fields are not allowed in object literals"));
            }
            self.tree.properties.push(property);
            self.expect_separator_recording_comma(Token::RightBrace, &mut last_comma)?;
        }
        let properties = self.tree.properties.close(list);
        Ok(self.add_expression_at(ExprKind::Object(properties), start, last_comma))
    }

    fn parse_property(&mut self) -> ParseResult<Property> {
        if self.eat(Token::Ellipsis) {
            return Ok(Property::Spread(self.parse_assignment_or_pattern(In::Allowed)?));
        }
        let head = self.parse_property_head()?;
        let PropertyHead { start, key, .. } = head;
        if let Key::Private(name) = key {
            return self.report_error_with_name(start, "Unexpected identifier '{}'", name);
        }
        if head.has_modifier() || self.token() == Token::LeftParen {
            let function = self.parse_function(start, head.function_kind(), head.suspend_kind, None)?;
            return Ok(Property::Method(head.kind, key, function));
        }
        if self.eat(Token::Colon) {
            let value = self.parse_assignment_or_pattern(In::Allowed)?;
            return Ok(if self.key_equals(key, Atom::PROTO) {
                Property::Prototype(value)
            } else {
                Property::Value(key, value)
            });
        }
        let Key::Name(name) = key else { return self.report_unexpected_token() };
        let target = self.create_checked_reference(name, start)?;
        let position = self.token_start();
        if !self.eat(Token::Assign) {
            return Ok(Property::Value(key, target));
        }
        let value = self.parse_assignment(In::Allowed)?;
        self.cover_error.get_or_insert((position, "Invalid shorthand property initializer"));
        Ok(Property::Value(key, self.add_expression_at(ExprKind::Assign { target, value }, start, position)))
    }

    /// Whether `key` is not computed and equals `name`.
    pub(super) fn key_equals(&self, key: Key, name: Atom) -> bool {
        match key {
            Key::Name(atom) => atom == name,
            Key::Literal(literal) if let ExprKind::String(span) = self.tree[literal].kind => {
                let (raw, name) = (self.lexer.slice(span), self.lexer.atoms.bytes(name));
                raw == name
                    || raw.len() > name.len()
                        && raw.contains(&b'\\')
                        && decode_cooked_string(raw) == Text::from_wtf8(name)
            }
            _ => false,
        }
    }

    pub(super) fn parse_property_head(&mut self) -> ParseResult<PropertyHead> {
        let Lexeme { token, start, atom, has_irregular_syntax, .. } = self.lexer.current;
        let (mut is_async, mut kind) = (false, MethodKind::Method);
        if token == Token::Identifier && !has_irregular_syntax && matches!(atom, Atom::ASYNC | Atom::GET | Atom::SET) {
            self.advance();
            let next = self.lexer.current;
            match atom {
                Atom::ASYNC if !next.after_newline && (starts_key(next.token) || next.token == Token::Star) => {
                    is_async = true;
                }
                Atom::GET if starts_key(next.token) => kind = MethodKind::Getter,
                Atom::SET if starts_key(next.token) => kind = MethodKind::Setter,
                _ => return Ok(PropertyHead { start, key: Key::Name(atom), suspend_kind: SuspendKind::Normal, kind }),
            }
        }
        let suspend_kind = SuspendKind::new(is_async, self.eat(Token::Star));
        Ok(PropertyHead { start, key: self.parse_property_key()?, suspend_kind, kind })
    }

    pub(super) fn parse_property_key(&mut self) -> ParseResult<Key> {
        let Lexeme { token, atom, .. } = self.lexer.current;
        let key = match token {
            Token::String | Token::Number | Token::BigInt => return Ok(Key::Literal(self.parse_literal()?)),
            Token::LeftBracket => {
                self.advance();
                let key = self.parse_assignment(In::Allowed)?;
                self.expect(Token::RightBracket)?;
                return Ok(Key::Computed(key));
            }
            Token::PrivateName => Key::Private(atom),
            _ if token.is_name() => Key::Name(atom),
            _ => return self.report_unexpected_token(),
        };
        self.advance();
        Ok(key)
    }
}
