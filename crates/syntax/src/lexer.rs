//! Converts source text to tokens, one at a time. Literals are validated but not evaluated, since most are only ever
//! preparsed. The zero padding of [`Source`] keeps lookahead in bounds.
//!
//! A `/` and a `}` are scanned as punctuators. Where the grammar expects a regular expression or the continuation of a
//! template, the parser has that token rescanned.

use icu_properties::CodePointSetData;
use icu_properties::props::{IdContinue, IdStart};

use crate::atom::{Atom, Atoms};
use crate::literal::{self, Escape};
use crate::source::PADDING;
use crate::text::{decode_wtf8, push_wtf8};
use crate::token::{Lexeme, Token};
use crate::{Source, Span};

pub(crate) struct Lexer<'s> {
    bytes: &'s [u8],
    pub current: Lexeme,
    pub previous_end: u32,
    pub atoms: Atoms<'s>,
    /// Why the current token is [`Token::Invalid`].
    error_message: &'static str,
    html_comments: bool,
}

const UNEXPECTED: &str = "Invalid or unexpected token";

static IDENTIFIER_PART: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
        byte += 1;
    }
    table
};

fn is_name_character(code_point: u32, first: bool) -> bool {
    match code_point {
        ..0x80 => IDENTIFIER_PART[code_point as usize] && !(first && (code_point as u8).is_ascii_digit()),
        _ if first => CodePointSetData::new::<IdStart>().contains32(code_point),
        _ => matches!(code_point, 0x200C | 0x200D) || CodePointSetData::new::<IdContinue>().contains32(code_point),
    }
}

impl<'s> Lexer<'s> {
    pub fn new(source: &'s Source, html_comments: bool) -> Lexer<'s> {
        let current = Lexeme {
            token: Token::End,
            operator: Token::End,
            after_newline: false,
            has_irregular_syntax: false,
            atom: Atom::PLACEHOLDER,
            start: 0,
            end: 0,
        };
        Lexer {
            bytes: source.padded(),
            current,
            previous_end: 0,
            atoms: Atoms::new(),
            error_message: "",
            html_comments,
        }
    }

    pub fn slice(&self, span: Span) -> &'s [u8] {
        &self.bytes[span.range()]
    }

    fn source_length(&self) -> usize {
        self.bytes.len() - PADDING
    }

    /// Reads the first token of the source, after any byte order mark and hashbang line.
    pub fn scan_first_token(&mut self) {
        let position = if self.bytes.starts_with("\u{FEFF}".as_bytes()) { 3 } else { 0 };
        self.seek(if self.bytes[position..].starts_with(b"#!") { self.find_line_end(position) as u32 } else { 0 });
    }

    /// Scans the next token as if the previous one had ended at `offset`.
    pub fn seek(&mut self, offset: u32) {
        self.current.end = offset;
        self.advance();
    }

    pub fn peek(&mut self) -> Lexeme {
        self.peek_after(self.current)
    }

    pub fn peek_after(&mut self, lexeme: Lexeme) -> Lexeme {
        let saved = (self.current, self.previous_end);
        self.seek(lexeme.end);
        let next = self.current;
        (self.current, self.previous_end) = saved;
        next
    }

    /// Whether the next token is a colon. Most statements start with a name, so this avoids a full lookahead where it
    /// can.
    #[inline]
    pub fn is_followed_by_colon(&mut self) -> bool {
        let end = self.current.end as usize;
        match self.bytes[end + usize::from(self.bytes[end] == b' ')] {
            b':' => true,
            b'.' | b'(' | b'[' | b'=' | b'+' | b'&' | b'|' => false,
            _ => self.peek().token == Token::Colon,
        }
    }

    /// Advances over a dot while preparsing. The property name that follows is not needed, so it is not interned.
    #[inline]
    pub fn advance_without_interning(&mut self) {
        let start = self.current.end as usize;
        let end = self.skip_ascii_name(start);
        if end == start || self.bytes[start].is_ascii_digit() || matches!(self.bytes[end], b'\\' | 0x80..) {
            return self.advance();
        }
        self.previous_end = start as u32;
        let (token, atom) = (Token::Identifier, Atom::PLACEHOLDER);
        self.current = Lexeme { token, atom, start: start as u32, end: end as u32, ..self.current };
    }

    pub fn advance(&mut self) {
        let bytes = self.bytes;
        let mut position = self.current.end as usize;
        self.previous_end = self.current.end;
        self.current.after_newline = false;
        self.current.has_irregular_syntax = false;
        let (token, end) = loop {
            let next = |offset: usize| bytes[position + offset];
            let (token, length) = match bytes[position] {
                b' ' | b'\t' | 0x0B | 0x0C => {
                    position += 1;
                    continue;
                }
                b'\n' | b'\r' => {
                    self.current.after_newline = true;
                    position = self.skip_indentation(position + 1);
                    continue;
                }
                b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' => break self.scan_name(position),
                b'0'..=b'9' => break self.scan_number(position),
                quote @ (b'"' | b'\'') => break self.scan_string(position, quote),
                b'`' => break self.scan_template(position),
                b'(' => (Token::LeftParen, 1),
                b')' => (Token::RightParen, 1),
                b'[' => (Token::LeftBracket, 1),
                b']' => (Token::RightBracket, 1),
                b'{' => (Token::LeftBrace, 1),
                b'}' => (Token::RightBrace, 1),
                b';' => (Token::Semicolon, 1),
                b',' => (Token::Comma, 1),
                b':' => (Token::Colon, 1),
                b'~' => (Token::Tilde, 1),
                b'.' => match next(1) {
                    b'0'..=b'9' => break self.scan_number(position),
                    b'.' if next(2) == b'.' => (Token::Ellipsis, 3),
                    _ => (Token::Dot, 1),
                },
                b'=' => match next(1) {
                    b'=' if next(2) == b'=' => (Token::StrictEqual, 3),
                    b'=' => (Token::Equal, 2),
                    b'>' => (Token::Arrow, 2),
                    _ => (Token::Assign, 1),
                },
                b'!' => match next(1) {
                    b'=' if next(2) == b'=' => (Token::StrictNotEqual, 3),
                    b'=' => (Token::NotEqual, 2),
                    _ => (Token::Bang, 1),
                },
                b'?' => match next(1) {
                    b'?' => break self.scan_operator(Token::Coalesce, position + 2),
                    b'.' if !next(2).is_ascii_digit() => (Token::QuestionDot, 2),
                    _ => (Token::Question, 1),
                },
                b'+' if next(1) == b'+' => (Token::PlusPlus, 2),
                b'+' => break self.scan_operator(Token::Plus, position + 1),
                b'-' if next(1) != b'-' => break self.scan_operator(Token::Minus, position + 1),
                b'-' if next(2) == b'>' && self.html_comments && self.at_line_start() => {
                    position = self.find_line_end(position);
                    continue;
                }
                b'-' => (Token::MinusMinus, 2),
                b'*' if next(1) == b'*' => break self.scan_operator(Token::StarStar, position + 2),
                b'*' => break self.scan_operator(Token::Star, position + 1),
                b'%' => break self.scan_operator(Token::Percent, position + 1),
                b'^' => break self.scan_operator(Token::Caret, position + 1),
                b'&' if next(1) == b'&' => break self.scan_operator(Token::And, position + 2),
                b'&' => break self.scan_operator(Token::Ampersand, position + 1),
                b'|' if next(1) == b'|' => break self.scan_operator(Token::Or, position + 2),
                b'|' => break self.scan_operator(Token::Bar, position + 1),
                b'<' => match next(1) {
                    b'<' => break self.scan_operator(Token::ShiftLeft, position + 2),
                    b'=' => (Token::LessOrEqual, 2),
                    b'!' if self.html_comments && next(2) == b'-' && next(3) == b'-' => {
                        position = self.find_line_end(position);
                        continue;
                    }
                    _ => (Token::Less, 1),
                },
                b'>' => match next(1) {
                    b'>' if next(2) == b'>' => break self.scan_operator(Token::ShiftRightUnsigned, position + 3),
                    b'>' => break self.scan_operator(Token::ShiftRight, position + 2),
                    b'=' => (Token::GreaterOrEqual, 2),
                    _ => (Token::Greater, 1),
                },
                b'/' => {
                    position = match next(1) {
                        b'/' => self.find_line_end(position),
                        b'*' => match self.skip_block_comment(position + 2) {
                            Some(end) => end,
                            None => break self.invalid_token(position, "Unterminated comment"),
                        },
                        _ => break self.scan_operator(Token::Slash, position + 1),
                    };
                    continue;
                }
                b'#' | b'\\' => break self.scan_name_slow(position),
                0x80.. => {
                    let (code_point, length) = decode_wtf8(&bytes[position..]);
                    match code_point {
                        0x2028 | 0x2029 => self.current.after_newline = true,
                        0xA0 | 0xFEFF | 0x1680 | 0x2000..=0x200A | 0x202F | 0x205F | 0x3000 => {}
                        _ => break self.scan_name_slow(position),
                    }
                    position += length;
                    continue;
                }
                b'@' => break self.invalid_token(position, "Decorators are not supported"),
                0 if position >= self.source_length() => (Token::End, 0),
                _ => break self.invalid_token(position, UNEXPECTED),
            };
            break (token, position + length);
        };
        self.current.token = token;
        self.current.start = position as u32;
        self.current.end = end as u32;
    }

    fn at_line_start(&self) -> bool {
        self.current.after_newline || self.previous_end == 0
    }

    #[inline(always)]
    fn skip_indentation(&self, mut position: usize) -> usize {
        while let Some(&word) = self.bytes[position..].first_chunk() {
            let spaces = (u64::from_le_bytes(word) ^ u64::from_le_bytes([b' '; 8])).trailing_zeros() as usize / 8;
            position += spaces;
            if spaces < 8 {
                break;
            }
        }
        position
    }

    #[inline(always)]
    fn scan_operator(&mut self, operator: Token, end: usize) -> (Token, usize) {
        self.current.operator = operator;
        if self.bytes[end] == b'=' { (Token::CompoundAssign, end + 1) } else { (operator, end) }
    }

    #[cold]
    fn invalid_token(&mut self, position: usize, message: &'static str) -> (Token, usize) {
        self.error_message = message;
        (Token::Invalid, position.min(self.source_length()))
    }

    /// Describes why the current token is invalid. A control or non-ASCII character is shown by its code point.
    pub fn describe_error(&self) -> String {
        match decode_wtf8(&self.bytes[self.current.start as usize..]) {
            (code_point @ (..0x20 | 0x7F..), _) if self.error_message == UNEXPECTED => {
                format!("{UNEXPECTED} U+{code_point:04X}")
            }
            _ => self.error_message.to_owned(),
        }
    }

    fn find_line_terminator(&self, start: usize, end: usize) -> Option<usize> {
        memchr::memchr3_iter(b'\n', b'\r', 0xE2, &self.bytes[start..end])
            .map(|offset| start + offset)
            .find(|&position| literal::starts_with_line_terminator(&self.bytes[position..]))
    }

    fn find_line_end(&self, position: usize) -> usize {
        self.find_line_terminator(position, self.source_length()).unwrap_or(self.source_length())
    }

    fn skip_block_comment(&mut self, start: usize) -> Option<usize> {
        let mut slashes = memchr::memchr_iter(b'/', &self.bytes[start + 1..]).map(|offset| start + 1 + offset);
        let slash = slashes.find(|&position| self.bytes[position - 1] == b'*')?;
        self.current.after_newline = self.current.after_newline || self.find_line_terminator(start, slash).is_some();
        Some(slash + 1)
    }

    #[inline(always)]
    fn skip_ascii_name(&self, start: usize) -> usize {
        start + self.bytes[start..].iter().take_while(|&&byte| IDENTIFIER_PART[usize::from(byte)]).count()
    }

    #[inline(always)]
    fn scan_name(&mut self, start: usize) -> (Token, usize) {
        let end = self.skip_ascii_name(start + 1);
        if matches!(self.bytes[end], b'\\' | 0x80..) {
            return self.scan_name_slow(start);
        }
        self.current.atom = self.atoms.intern_prefix(&self.bytes[start..], end - start);
        (self.current.atom.keyword().unwrap_or(Token::Identifier), end)
    }

    /// The slow path for a name that is private, or has escapes or non-ASCII characters.
    #[cold]
    fn scan_name_slow(&mut self, start: usize) -> (Token, usize) {
        let private = self.bytes[start] == b'#';
        let first = start + usize::from(private);
        let (mut name, mut position) = (self.bytes[start..first].to_vec(), first);
        loop {
            let escaped = self.bytes[position] == b'\\';
            let escape = if escaped { literal::parse_escape(&self.bytes[position..]) } else { None };
            let (code_point, length) = match escape {
                Some((Escape::CodePoint(code_point), length)) if self.bytes[position + 1] == b'u' => {
                    (code_point, length)
                }
                _ => decode_wtf8(&self.bytes[position..]),
            };
            if !is_name_character(code_point, position == first) {
                if escaped || position == first {
                    return self
                        .invalid_token(start, if escaped { "Invalid Unicode escape sequence" } else { UNEXPECTED });
                }
                break;
            }
            self.current.has_irregular_syntax |= escaped;
            push_wtf8(&mut name, code_point);
            position += length;
        }
        self.current.atom = self.atoms.intern_owned(name);
        let token = match self.current.atom.keyword() {
            _ if private => Token::PrivateName,
            Some(_) if self.current.has_irregular_syntax => Token::EscapedKeyword,
            keyword => keyword.unwrap_or(Token::Identifier),
        };
        (token, position)
    }

    /// Returns the end of one or more digits, which single underscores may separate.
    #[inline]
    fn skip_digits(&self, mut position: usize, radix: u32) -> Option<usize> {
        let is_digit = |position: usize| char::from(self.bytes[position]).is_digit(radix);
        loop {
            if !is_digit(position) {
                return None;
            }
            while is_digit(position) {
                position += 1;
            }
            if self.bytes[position] != b'_' {
                return Some(position);
            }
            position += 1;
        }
    }

    fn scan_number(&mut self, start: usize) -> (Token, usize) {
        match self.scan_number_text(start) {
            Some((token, end)) => {
                let next = decode_wtf8(&self.bytes[end..]).0;
                let touches_name = next == u32::from(b'\\') || is_name_character(next, next >= 0x80);
                if touches_name { self.invalid_token(start, UNEXPECTED) } else { (token, end) }
            }
            None => self.invalid_token(start, UNEXPECTED),
        }
    }

    fn scan_number_text(&mut self, start: usize) -> Option<(Token, usize)> {
        let bytes = self.bytes;
        let integer = |end: usize| if bytes[end] == b'n' { (Token::BigInt, end + 1) } else { (Token::Number, end) };
        let mut position = start;
        if let Some(radix) = literal::parse_radix_prefix(&bytes[start..]) {
            return Some(integer(self.skip_digits(start + 2, radix)?));
        } else if bytes[start] == b'0' {
            position += bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            self.current.has_irregular_syntax = position > start + 1;
            if literal::is_legacy_octal(&bytes[start..position]) {
                return Some((Token::Number, position));
            }
        } else if bytes[start] != b'.' {
            position = self.skip_digits(start, 10)?;
        }
        if bytes[position] == b'n' && !self.current.has_irregular_syntax {
            return Some(integer(position));
        }
        if bytes[position] == b'.' {
            position =
                if bytes[position + 1].is_ascii_digit() { self.skip_digits(position + 1, 10)? } else { position + 1 };
        }
        if bytes[position] | 0x20 == b'e' {
            position = self.skip_digits(position + 1 + usize::from(matches!(bytes[position + 1], b'+' | b'-')), 10)?;
        }
        Some((Token::Number, position))
    }

    fn scan_string(&mut self, start: usize, quote: u8) -> (Token, usize) {
        let mut position = start + 1;
        loop {
            position = self.find_string_delimiter(position, quote);
            match self.bytes[position] {
                byte if byte == quote => return (Token::String, position + 1),
                b'\\' => match literal::parse_escape(&self.bytes[position..]) {
                    Some((escape, length)) => {
                        self.current.has_irregular_syntax |= matches!(escape, Escape::Legacy(_));
                        position += length;
                    }
                    None => return self.invalid_token(start, "Invalid escape sequence"),
                },
                b'\n' | b'\r' => break,
                _ if position >= self.source_length() => break,
                _ => position += 1,
            }
        }
        self.invalid_token(start, "Unterminated string")
    }

    /// Returns the offset of the next `quote`, backslash or byte up to `\r`, searching eight bytes at a time.
    #[inline(always)]
    fn find_string_delimiter(&self, mut position: usize, quote: u8) -> usize {
        let splat = |byte: u8| u64::from_le_bytes([byte; 8]);
        // A borrow only propagates to higher bytes, so the lowest marked byte is never a false positive.
        let below = |word: u64, bound: u8| word.wrapping_sub(splat(bound)) & !word & splat(0x80);
        while let Some(&word) = self.bytes[position..].first_chunk() {
            let word = u64::from_le_bytes(word);
            let marked = below(word ^ splat(quote), 1) | below(word ^ splat(b'\\'), 1) | below(word, b'\r' + 1);
            if marked != 0 {
                return position + marked.trailing_zeros() as usize / 8;
            }
            position += 8;
        }
        position
    }

    fn scan_template(&mut self, start: usize) -> (Token, usize) {
        let mut position = start + 1;
        while let Some(offset) = memchr::memchr3(b'`', b'$', b'\\', &self.bytes[position..]) {
            position += offset;
            match self.bytes[position] {
                b'`' => return (Token::TemplateClose, position + 1),
                b'$' if self.bytes[position + 1] == b'{' => return (Token::TemplateOpen, position + 2),
                b'$' => position += 1,
                _ => {
                    self.current.has_irregular_syntax |=
                        matches!(literal::parse_escape(&self.bytes[position..]), None | Some((Escape::Legacy(_), _)));
                    position += 2;
                }
            }
        }
        self.invalid_token(start, "Unterminated template literal")
    }

    /// Rescans the current `}` as the start of a template's next span.
    pub fn rescan_as_template(&mut self) {
        let (token, end) = self.scan_template(self.current.start as usize);
        (self.current.token, self.current.end) = (token, end as u32);
    }

    /// Rescans the current `/` as a regular expression, and returns the offset of its closing slash.
    pub fn rescan_as_regexp(&mut self) -> Option<u32> {
        let (mut position, mut in_class, mut escaped) = (self.current.start as usize, false, false);
        loop {
            position += 1;
            if position >= self.source_length() || literal::starts_with_line_terminator(&self.bytes[position..]) {
                return None;
            }
            match self.bytes[position] {
                _ if escaped => escaped = false,
                b'\\' => escaped = true,
                b'[' => in_class = true,
                b']' => in_class = false,
                b'/' if !in_class => break,
                _ => {}
            }
        }
        self.current.end = self.skip_ascii_name(position + 1) as u32;
        Some(position as u32)
    }
}
