//! Operators, from the comma down to member access and calls.

use super::{In, ParseResult, Parser};
use crate::token::{Lexeme, Token};
use crate::{
    Atom, BinaryOperator, Expr, ExprId, ExprKind, List, LogicalOperator, ParseContext, Property, SuspendKind,
    UnaryOperator, Usage,
};

#[derive(Clone, Copy)]
enum Infix {
    Binary(BinaryOperator),
    Logical(LogicalOperator),
}

const RELATIONAL: u8 = 8;

/// Returns the infix operator for `token`, and its precedence.
#[inline(always)]
fn get_infix_operator(token: Token) -> Option<(Infix, u8)> {
    use BinaryOperator as B;
    use Infix::{Binary, Logical};
    Some(match token {
        Token::Coalesce => (Logical(LogicalOperator::Coalesce), 1),
        Token::Or => (Logical(LogicalOperator::Or), 2),
        Token::And => (Logical(LogicalOperator::And), 3),
        Token::Bar => (Binary(B::BitOr), 4),
        Token::Caret => (Binary(B::BitXor), 5),
        Token::Ampersand => (Binary(B::BitAnd), 6),
        Token::Equal => (Binary(B::Equal), 7),
        Token::NotEqual => (Binary(B::NotEqual), 7),
        Token::StrictEqual => (Binary(B::StrictEqual), 7),
        Token::StrictNotEqual => (Binary(B::StrictNotEqual), 7),
        Token::Less => (Binary(B::Less), RELATIONAL),
        Token::LessOrEqual => (Binary(B::LessOrEqual), RELATIONAL),
        Token::Greater => (Binary(B::Greater), RELATIONAL),
        Token::GreaterOrEqual => (Binary(B::GreaterOrEqual), RELATIONAL),
        Token::In => (Binary(B::In), RELATIONAL),
        Token::InstanceOf => (Binary(B::InstanceOf), RELATIONAL),
        Token::ShiftLeft => (Binary(B::ShiftLeft), 9),
        Token::ShiftRight => (Binary(B::ShiftRight), 9),
        Token::ShiftRightUnsigned => (Binary(B::ShiftRightUnsigned), 9),
        Token::Plus => (Binary(B::Add), 10),
        Token::Minus => (Binary(B::Subtract), 10),
        Token::Star => (Binary(B::Multiply), 11),
        Token::Slash => (Binary(B::Divide), 11),
        Token::Percent => (Binary(B::Remainder), 11),
        Token::StarStar => (Binary(B::Power), 12),
        _ => return None,
    })
}

impl Parser<'_> {
    #[inline]
    pub(super) fn parse_expression(&mut self, allow_in: In) -> ParseResult<ExprId> {
        let start = self.token_start();
        let first = self.parse_assignment(allow_in)?;
        if self.token() == Token::Comma { self.parse_sequence(first, start, allow_in) } else { Ok(first) }
    }

    pub(super) fn parse_sequence(&mut self, first: ExprId, start: u32, allow_in: In) -> ParseResult<ExprId> {
        let list = self.tree.expression_lists.open();
        self.tree.expression_lists.push(first);
        while self.eat(Token::Comma) {
            let next = self.parse_assignment(allow_in)?;
            self.tree.expression_lists.push(next);
        }
        let items = self.tree.expression_lists.close(list);
        Ok(self.add_expression(ExprKind::Sequence(items), start))
    }

    #[inline]
    pub(super) fn parse_assignment(&mut self, allow_in: In) -> ParseResult<ExprId> {
        if self.cover_error.is_some() {
            return self.parse_assignment_inside_pattern(allow_in);
        }
        let expression = self.parse_assignment_or_pattern(allow_in)?;
        self.reject_cover_error()?;
        Ok(expression)
    }

    #[cold]
    fn parse_assignment_inside_pattern(&mut self, allow_in: In) -> ParseResult<ExprId> {
        let outer = self.cover_error.take();
        let expression = self.parse_assignment(allow_in)?;
        self.cover_error = outer;
        Ok(expression)
    }

    #[inline(always)]
    pub(super) fn reject_cover_error(&mut self) -> ParseResult<()> {
        match self.cover_error {
            Some((offset, message)) => self.report_error(offset, message),
            None => Ok(()),
        }
    }

    /// Like `parse_assignment`, but an array or object literal may still become a pattern, so `cover_error` is left
    /// pending.
    pub(super) fn parse_assignment_or_pattern(&mut self, allow_in: In) -> ParseResult<ExprId> {
        self.parse_assignment_with(allow_in, |parser, test, start| parser.parse_conditional(test, start, allow_in))
    }

    /// Parses an assignment expression. If it is a conditional, `on_question` gets its test and start, at the `?`.
    #[inline(always)]
    fn parse_assignment_with(
        &mut self,
        allow_in: In,
        on_question: impl FnOnce(&mut Self, ExprId, u32) -> ParseResult<ExprId>,
    ) -> ParseResult<ExprId> {
        self.check_limits()?;
        let Lexeme { token, start, atom, .. } = self.lexer.current;
        let outer_error = self.cover_error;
        let mut left = match token {
            Token::Identifier if !atom.is_contextual() => {
                self.advance();
                if self.token() == Token::Arrow {
                    return self.parse_arrow_function(start, SuspendKind::Normal, allow_in, None);
                }
                let name = self.create_reference(atom, start);
                self.parse_postfix(name, start)?
            }
            Token::Identifier | Token::LeftParen => {
                if self.at_contextual_keyword(Atom::YIELD) && self.context.has(ParseContext::YIELD) {
                    return self.parse_yield_expression(allow_in);
                }
                match self.parse_arrow_or_operand(allow_in)? {
                    (arrow, true) => return Ok(arrow),
                    (operand, false) => operand,
                }
            }
            Token::LeftBracket | Token::LeftBrace => {
                self.cover_error = None;
                let literal =
                    if token == Token::LeftBrace { self.parse_object_literal()? } else { self.parse_array_literal()? };
                if self.token() == Token::Assign {
                    self.cover_error = None;
                } else if !matches!(self.token(), Token::Comma | Token::RightBracket | Token::RightBrace)
                    && !matches!(self.token(), Token::RightParen | Token::In | Token::Identifier)
                    || self.token() == Token::In && allow_in == In::Allowed
                {
                    self.reject_cover_error()?;
                }
                self.cover_error = outer_error.or(self.cover_error);
                self.parse_postfix(literal, start)?
            }
            _ => self.parse_operand(0, allow_in)?,
        };
        if get_infix_operator(self.token()).is_some() {
            left = self.parse_binary(left, start, 0, allow_in)?;
        }
        match self.token() {
            Token::Question => on_question(self, left, start),
            Token::Assign | Token::CompoundAssign => self.parse_assignment_operator(left, start, allow_in),
            _ => Ok(left),
        }
    }

    /// Parses a chain `a ? b : c ? d : e` in a loop, so that its length does not count against the stack.
    #[inline(never)]
    fn parse_conditional(&mut self, mut test: ExprId, mut start: u32, allow_in: In) -> ParseResult<ExprId> {
        let (outer_error, mut earlier_branches) = (self.cover_error.take(), Vec::new());
        let mut conditional = loop {
            self.advance();
            let consequent = self.parse_assignment(In::Allowed)?;
            self.expect(Token::Colon)?;
            let mut next_start = None;
            let alternate = self.parse_assignment_with(allow_in, |_, next_test, start| {
                next_start = Some(start);
                Ok(next_test)
            })?;
            self.reject_cover_error()?;
            let Some(next_start) = next_start else {
                break self.add_expression(ExprKind::Conditional { test, consequent, alternate }, start);
            };
            earlier_branches.push((start, test, consequent));
            (test, start) = (alternate, next_start);
        };
        for (start, test, consequent) in earlier_branches.into_iter().rev() {
            conditional =
                self.add_expression(ExprKind::Conditional { test, consequent, alternate: conditional }, start);
        }
        self.cover_error = outer_error;
        Ok(conditional)
    }

    fn parse_assignment_operator(&mut self, target: ExprId, start: u32, allow_in: In) -> ParseResult<ExprId> {
        let Lexeme { token, operator, start: position, .. } = self.lexer.current;
        let operator = if token == Token::CompoundAssign {
            get_infix_operator(operator).map(|(operator, _)| operator)
        } else {
            None
        };
        self.advance();
        let value = self.parse_assignment(allow_in)?;
        // The assignment is recorded after `value` is parsed, since that is when `target` is written.
        let kind = match operator {
            None => {
                self.check_assignment_target(target)?;
                ExprKind::Assign { target, value }
            }
            Some(Infix::Binary(operator)) => {
                self.check_simple_target(target, true)?;
                ExprKind::BinaryAssign(operator, target, value)
            }
            Some(Infix::Logical(operator)) => {
                self.check_simple_target(target, false)?;
                ExprKind::LogicalAssign(operator, target, value)
            }
        };
        Ok(self.add_expression_at(kind, start, position))
    }

    fn parse_yield_expression(&mut self, allow_in: In) -> ParseResult<ExprId> {
        use Token::*;
        let start = self.token_start();
        if self.context.has(ParseContext::PARAMETERS) {
            return self.report_error(start, "Yield expression not allowed in formal parameter");
        }
        self.advance();
        let ends = matches!(self.token(), RightParen | RightBracket | Comma | Colon | In);
        let kind = if ends || self.at_statement_end() {
            ExprKind::Yield(None)
        } else if self.eat(Star) {
            ExprKind::YieldStar(self.parse_assignment(allow_in)?)
        } else {
            ExprKind::Yield(Some(self.parse_assignment(allow_in)?))
        };
        Ok(self.add_expression(kind, start))
    }

    /// Extends `left` with the operators whose precedence is above `outer_precedence`.
    fn parse_binary(
        &mut self,
        mut left: ExprId,
        start: u32,
        outer_precedence: u8,
        allow_in: In,
    ) -> ParseResult<ExprId> {
        while let Some((operator, precedence)) = get_infix_operator(self.token()) {
            if precedence <= outer_precedence || self.token() == Token::In && allow_in == In::Forbidden {
                break;
            }
            self.check_limits()?;
            let (position, is_power) = (self.token_start(), self.token() == Token::StarStar);
            if is_power && matches!(self.unparenthesized_kind(left), Some(ExprKind::Unary(..) | ExprKind::Await(_))) {
                return self.report_error(position, "Unary operator used immediately before exponentiation expression");
            }
            self.advance();
            let (right_start, right_precedence) = (self.token_start(), precedence - u8::from(is_power));
            let mut right = self.parse_operand(right_precedence, allow_in)?;
            if get_infix_operator(self.token()).is_some_and(|(_, next)| next > right_precedence) {
                right = self.parse_binary(right, right_start, right_precedence, allow_in)?;
            }
            let kind = match operator {
                Infix::Binary(operator) => ExprKind::Binary(operator, left, right),
                Infix::Logical(operator) => {
                    let is_coalesce = |operator| operator == LogicalOperator::Coalesce;
                    let mixes = |side| match self.unparenthesized_kind(side) {
                        Some(ExprKind::Logical(inner, ..)) => is_coalesce(inner) != is_coalesce(operator),
                        _ => false,
                    };
                    if mixes(left) || mixes(right) {
                        return self.report_error(position, "Cannot mix ?? with && or || without parentheses");
                    }
                    ExprKind::Logical(operator, left, right)
                }
            };
            left = self.add_expression_at(kind, start, position);
        }
        Ok(left)
    }

    /// Returns the kind of `expression`, or `None` if it is parenthesized.
    #[inline(always)]
    pub(super) fn unparenthesized_kind(&self, expression: ExprId) -> Option<ExprKind> {
        Some(&self.tree[expression]).filter(|it| !it.parenthesized).map(|it| it.kind)
    }

    /// Parses a unary expression, or `#name in object` where `outer_precedence` allows it.
    #[inline(always)]
    fn parse_operand(&mut self, outer_precedence: u8, allow_in: In) -> ParseResult<ExprId> {
        if self.token() == Token::PrivateName && outer_precedence < RELATIONAL && allow_in == In::Allowed {
            return self.parse_private_in();
        }
        self.parse_unary()
    }

    fn parse_private_in(&mut self) -> ParseResult<ExprId> {
        let start = self.token_start();
        let name = self.parse_private_name();
        self.expect(Token::In)?;
        let object_start = self.token_start();
        let object = self.parse_unary()?;
        let object = self.parse_binary(object, object_start, RELATIONAL, In::Allowed)?;
        Ok(self.add_expression(ExprKind::PrivateIn(name, object), start))
    }

    fn parse_private_name(&mut self) -> Atom {
        let Lexeme { atom, start, .. } = self.lexer.current;
        self.unresolved_private_names.push((atom, start));
        self.advance();
        atom
    }

    pub(super) fn parse_unary(&mut self) -> ParseResult<ExprId> {
        let Lexeme { token, start, atom, .. } = self.lexer.current;
        let operator = match token {
            Token::Identifier if !atom.is_contextual() => {
                self.advance();
                let name = self.create_reference(atom, start);
                return self.parse_postfix(name, start);
            }
            Token::Bang => UnaryOperator::Not,
            Token::Minus => UnaryOperator::Negate,
            Token::Plus => UnaryOperator::Plus,
            Token::Tilde => UnaryOperator::BitNot,
            Token::TypeOf => UnaryOperator::TypeOf,
            Token::Void => UnaryOperator::Void,
            Token::Delete => UnaryOperator::Delete,
            Token::PlusPlus | Token::MinusMinus => {
                let target = self.parse_prefix_operand()?;
                return self.create_update(target, token, true, start);
            }
            Token::Identifier if self.at_await() => {
                self.record_await()?;
                let operand = self.parse_prefix_operand()?;
                return Ok(self.add_expression(ExprKind::Await(operand), start));
            }
            _ => {
                let primary = self.parse_primary()?;
                return self.parse_postfix(primary, start);
            }
        };
        let operand = self.parse_prefix_operand()?;
        if operator == UnaryOperator::Delete {
            self.check_delete_operand(operand)?;
        }
        Ok(self.add_expression(ExprKind::Unary(operator, operand), start))
    }

    fn parse_prefix_operand(&mut self) -> ParseResult<ExprId> {
        self.check_limits()?;
        self.advance();
        self.parse_unary()
    }

    pub(super) fn at_await(&self) -> bool {
        self.at_contextual_keyword(Atom::AWAIT) && self.context.has(ParseContext::AWAIT)
    }

    pub(super) fn record_await(&mut self) -> ParseResult<()> {
        if self.context.has(ParseContext::PARAMETERS) {
            return self.report_error(self.token_start(), "Await expression not allowed in formal parameter");
        }
        self.awaits_at_top_level |= !self.is_preparsing;
        Ok(())
    }

    fn check_delete_operand(&mut self, operand: ExprId) -> ParseResult<()> {
        let Expr { mut kind, start, .. } = self.tree[operand];
        if let ExprKind::OptionalChain(chain) = kind {
            kind = self.tree[chain].kind;
        }
        self.record_arguments_escape(operand);
        match kind {
            ExprKind::Identifier(_) if self.is_strict() => {
                self.report_error(start, "Delete of an unqualified identifier in strict mode")
            }
            ExprKind::PrivateMember { .. } => self.report_error(start, "Private fields cannot be deleted"),
            _ => Ok(()),
        }
    }

    /// Marks `arguments` as escaping if it is the object of `member`, which is being assigned, deleted or called.
    #[inline]
    pub(super) fn record_arguments_escape(&mut self, member: ExprId) {
        if let ExprKind::Member { object, .. } | ExprKind::Index { object, .. } | ExprKind::PrivateMember { object, .. } =
            self.tree[member].kind
            && let ExprKind::Identifier(Atom::ARGUMENTS) = self.tree[object].kind
        {
            self.analysis.record_reference(Atom::ARGUMENTS, Usage::ESCAPES);
        }
    }

    fn create_update(&mut self, target: ExprId, token: Token, prefix: bool, start: u32) -> ParseResult<ExprId> {
        self.check_simple_target(target, true)?;
        Ok(self.add_expression(ExprKind::Update { increment: token == Token::PlusPlus, prefix, target }, start))
    }

    /// Parses the member accesses, calls and `++` or `--` after a primary expression.
    #[inline(always)]
    pub(super) fn parse_postfix(&mut self, mut operand: ExprId, start: u32) -> ParseResult<ExprId> {
        use Token::*;
        if matches!(self.token(), Dot | LeftBracket | LeftParen | QuestionDot | TemplateOpen | TemplateClose) {
            operand = self.parse_member_chain(operand, start, true)?;
        }
        let token = self.token();
        if matches!(token, PlusPlus | MinusMinus) && !self.lexer.current.after_newline {
            self.advance();
            return self.create_update(operand, token, false, start);
        }
        Ok(operand)
    }

    /// Parses member accesses and calls. Without `allow_calls`, this is the callee of `new`, and ends before the
    /// arguments.
    pub(super) fn parse_member_chain(
        &mut self,
        mut object: ExprId,
        start: u32,
        allow_calls: bool,
    ) -> ParseResult<ExprId> {
        let mut in_chain = false;
        loop {
            let position = self.token_start();
            object = match self.token() {
                Token::Dot => {
                    if self.is_preparsing {
                        self.lexer.advance_without_interning()
                    } else {
                        self.advance()
                    }
                    self.parse_member(object, start)?
                }
                Token::LeftBracket => {
                    self.advance();
                    let key = self.parse_expression(In::Allowed)?;
                    self.expect(Token::RightBracket)?;
                    self.add_expression_at(ExprKind::Index { object, key }, start, position)
                }
                Token::LeftParen if allow_calls => {
                    let arguments = self.parse_arguments()?;
                    self.create_call(object, arguments, start, position)
                }
                Token::QuestionDot if allow_calls => {
                    in_chain = true;
                    self.record_arguments_escape(object);
                    self.advance();
                    let optional = self.add_expression(ExprKind::Optional(object), start);
                    match self.token() {
                        Token::LeftParen | Token::LeftBracket => optional,
                        _ => self.parse_member(optional, start)?,
                    }
                }
                Token::QuestionDot => return self.report_error(position, "Invalid optional chain from new expression"),
                Token::TemplateOpen | Token::TemplateClose => {
                    if in_chain {
                        return self.report_error(position, "Invalid tagged template on optional chain");
                    }
                    self.record_arguments_escape(object);
                    let parts = self.parse_template_parts(true)?;
                    self.add_expression_at(ExprKind::TaggedTemplate { tag: object, parts }, start, position)
                }
                _ => {
                    return Ok(if in_chain {
                        self.add_expression(ExprKind::OptionalChain(object), start)
                    } else {
                        object
                    });
                }
            };
            self.check_limits()?;
        }
    }

    #[inline(always)]
    fn parse_member(&mut self, object: ExprId, start: u32) -> ParseResult<ExprId> {
        let Lexeme { token, atom: name, start: position, .. } = self.lexer.current;
        let kind = if token.is_name() {
            self.advance();
            ExprKind::Member { object, name }
        } else if token == Token::PrivateName && !matches!(self.tree[object].kind, ExprKind::Super) {
            ExprKind::PrivateMember { object, name: self.parse_private_name() }
        } else {
            return self.report_unexpected_token();
        };
        Ok(self.add_expression_at(kind, start, position))
    }

    #[inline]
    pub(super) fn create_call(&mut self, callee: ExprId, arguments: List<ExprId>, start: u32, position: u32) -> ExprId {
        match self.tree[callee].kind {
            ExprKind::Identifier(Atom::EVAL) => self.analysis.record_direct_eval(self.is_strict()),
            _ => self.record_arguments_escape(callee),
        }
        self.add_expression_at(ExprKind::Call { callee, arguments }, start, position)
    }

    pub(super) fn parse_arguments(&mut self) -> ParseResult<List<ExprId>> {
        self.parse_arguments_with(Self::parse_assignment)
    }

    #[inline(always)]
    pub(super) fn parse_arguments_with(
        &mut self,
        item: impl Fn(&mut Self, In) -> ParseResult<ExprId>,
    ) -> ParseResult<List<ExprId>> {
        self.expect(Token::LeftParen)?;
        let list = self.tree.expression_lists.open();
        while !self.eat(Token::RightParen) {
            let start = self.token_start();
            let spread = self.eat(Token::Ellipsis);
            let mut argument = item(self, In::Allowed)?;
            if spread {
                argument = self.add_expression(ExprKind::Spread(argument), start);
            }
            self.tree.expression_lists.push(argument);
            self.expect_separator(Token::RightParen)?;
        }
        Ok(self.tree.expression_lists.close(list))
    }

    /// Validates the left side of `=`, or of `in` or `of` in a `for`, and records the assignment.
    pub(super) fn check_assignment_target(&mut self, target: ExprId) -> ParseResult<()> {
        match self.unparenthesized_kind(target) {
            Some(ExprKind::Array(_) | ExprKind::Object(_)) => self.check_pattern_target(target),
            _ => self.check_simple_target(target, true),
        }
    }

    /// With `allow_call`, sloppy code may assign to a call, which throws only at run time.
    fn check_simple_target(&mut self, target: ExprId, allow_call: bool) -> ParseResult<()> {
        let Expr { kind, start, .. } = self.tree[target];
        match kind {
            ExprKind::Identifier(name) => {
                self.analysis.record_reference(name, Usage::ASSIGNED | Usage::ESCAPES);
                self.record_assignment(name);
                self.check_binding_name(name, start)
            }
            ExprKind::Member { .. } | ExprKind::Index { .. } | ExprKind::PrivateMember { .. } => {
                self.record_arguments_escape(target);
                Ok(())
            }
            ExprKind::Call { callee, .. }
                if allow_call && !self.is_strict() && !matches!(self.tree[callee].kind, ExprKind::Super) =>
            {
                Ok(())
            }
            _ => self.report_error(start, "Invalid assignment target"),
        }
    }

    #[inline]
    fn record_assignment(&mut self, name: Atom) {
        if !self.is_preparsing {
            self.tree.assignments.push((ExprId(self.tree.expressions.len() as u32), name));
        }
    }

    /// Checks that an array or object literal is also a valid assignment pattern.
    fn check_pattern_target(&mut self, target: ExprId) -> ParseResult<()> {
        const INVALID: &str = "Invalid destructuring assignment target";
        self.check_limits()?;
        let Expr { start, position: last_comma, .. } = self.tree[target];
        // A literal's `position` is its last comma, which reveals a comma after a rest element.
        let check_rest = |parser: &mut Self, rest: ExprId| match parser.tree[rest].start {
            offset if offset < last_comma => parser.report_error(offset, "Rest element must be last element"),
            _ => Ok(()),
        };
        match self.unparenthesized_kind(target) {
            Some(ExprKind::Array(elements)) => (0..elements.len()).try_for_each(|index| {
                let element = self.tree[elements][index];
                match self.tree[element].kind {
                    ExprKind::Hole => Ok(()),
                    ExprKind::Spread(rest) => check_rest(self, rest).and_then(|()| self.check_pattern_target(rest)),
                    _ => self.check_pattern_element(element),
                }
            }),
            Some(ExprKind::Object(properties)) => {
                (0..properties.len()).try_for_each(|index| match self.tree[properties][index] {
                    Property::Value(_, value) | Property::Prototype(value) => self.check_pattern_element(value),
                    Property::Spread(rest) => {
                        check_rest(self, rest).and_then(|()| self.check_simple_target(rest, false))
                    }
                    Property::Method(..) => self.report_error(start, INVALID),
                })
            }
            _ => self.check_simple_target(target, false),
        }
    }

    fn check_pattern_element(&mut self, element: ExprId) -> ParseResult<()> {
        match self.unparenthesized_kind(element) {
            // A nested pattern was checked when its `=` was parsed.
            Some(ExprKind::Assign { target, .. }) => match self.tree[target].kind {
                ExprKind::Array(_) | ExprKind::Object(_) => Ok(()),
                _ => self.check_simple_target(target, false),
            },
            _ => self.check_pattern_target(element),
        }
    }
}
