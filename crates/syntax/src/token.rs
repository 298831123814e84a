//! The tokens that the lexer produces.

use crate::Atom;

#[rustfmt::skip]
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Token {
    End, Invalid, PrivateName, Number, BigInt, String,
    /// A template span that ends in `${`.
    TemplateOpen,
    /// A template span that ends in a backquote.
    TemplateClose,
    LeftParen, RightParen, LeftBracket, RightBracket, LeftBrace, RightBrace,
    Dot, Ellipsis, Semicolon, Comma, Colon, Question, QuestionDot, Arrow, Bang, Tilde, PlusPlus, MinusMinus,
    Plus, Minus, Star, Slash, Percent, StarStar, Ampersand, Bar, Caret, ShiftLeft, ShiftRight, ShiftRightUnsigned,
    And, Or, Coalesce, Less, LessOrEqual, Greater, GreaterOrEqual, Equal, NotEqual, StrictEqual, StrictNotEqual,
    Assign,
    /// An operator followed by `=`; [`Lexeme::operator`] says which.
    CompoundAssign,
    // Everything from here on is an IdentifierName.
    Identifier,
    /// A reserved word spelled with an escape, which can only name a property.
    EscapedKeyword,
    Break, Case, Catch, Class, Const, Continue, Debugger, Default, Delete, Do, Else, Enum, Export, Extends, False,
    Finally, For, Function, If, Import, In, InstanceOf, New, Null, Return, Super, Switch, This, Throw, True, Try,
    TypeOf, Var, Void, While, With,
}

impl Token {
    pub fn is_name(self) -> bool {
        self as u8 >= Token::Identifier as u8
    }
}

/// A token with its source range and attributes.
#[derive(Clone, Copy)]
pub(crate) struct Lexeme {
    pub token: Token,
    pub operator: Token,
    pub after_newline: bool,
    /// Set for a name with an escape, a number or string with a legacy octal form, or a template with an invalid
    /// escape.
    pub has_irregular_syntax: bool,
    pub atom: Atom,
    pub start: u32,
    pub end: u32,
}
