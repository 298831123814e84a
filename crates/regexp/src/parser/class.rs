//! Character classes, in the classic grammar and in that of the `v` flag.

use super::{END, Parsed, Parser, to_ascii_byte};
use crate::ast::Set;
use crate::{Flags, SyntaxError};

const UNTERMINATED: SyntaxError = SyntaxError("Unterminated character class");
const BAD_OPERATION: SyntaxError = SyntaxError("Invalid set operation in character class");
const BAD_CHARACTER: SyntaxError = SyntaxError("Invalid character in character class");

/// A member of a class. Only a `Char` can be an end of a range.
enum Operand {
    Char(u32),
    Set(Set),
}

impl From<Operand> for Set {
    fn from(operand: Operand) -> Set {
        match operand {
            Operand::Char(c) => Set::Range(c, c),
            Operand::Set(set) => set,
        }
    }
}

impl Parser {
    /// Parses a class after its `[`.
    pub(super) fn parse_class(&mut self) -> Parsed<Set> {
        let negated = self.eat("^");
        let has_unicode_sets = self.flags.has(Flags::UNICODE_SETS);
        let set =
            if has_unicode_sets { self.parse_nested(Self::parse_set_expression)? } else { self.parse_class_ranges()? };
        if negated && set.may_contain_strings() {
            return Err(SyntaxError("Negated character class may contain strings"));
        }
        Ok(if negated { Set::Complement(Box::new(set)) } else { set })
    }

    fn parse_class_ranges(&mut self) -> Parsed<Set> {
        let mut members = Vec::new();
        while !self.eat("]") {
            let first = self.parse_class_atom()?;
            if self.is_at("-]") || !self.eat("-") {
                members.push(first.into());
                continue;
            }
            match (first, self.parse_class_atom()?) {
                (first @ Operand::Set(_), last) | (first, last @ Operand::Set(_)) if !self.flags.is_unicode() => {
                    members.extend([first, Operand::Char('-'.into()), last].map(Set::from));
                }
                (first, last) => members.push(create_range(first, last)?),
            }
        }
        Ok(Set::Union(members))
    }

    fn parse_class_atom(&mut self) -> Parsed<Operand> {
        if !self.eat("\\") {
            return Some(self.next()).filter(|&c| c != END).map(Operand::Char).ok_or(UNTERMINATED);
        }
        if let Some(set) = self.parse_set_escape()? {
            return Ok(Operand::Set(set));
        }
        Ok(Operand::Char(match (self.peek_byte(), to_ascii_byte(self.peek_at(1))) {
            (b'-', _) => self.next(),
            (b'c', b'0'..=b'9' | b'_') if !self.flags.is_unicode() => {
                self.position += 1;
                self.next() % 32
            }
            _ => self.parse_class_character_escape()?,
        }))
    }

    fn parse_class_character_escape(&mut self) -> Parsed<u32> {
        if self.eat("b") { Ok(0x8) } else { self.parse_character_escape() }
    }

    fn parse_set_expression(&mut self) -> Parsed<Set> {
        let mut members = Vec::new();
        while !self.eat("]") {
            let first = self.parse_set_operand()?;
            if self.is_at("&&") || self.is_at("--") {
                return match self.peek_byte() {
                    _ if !members.is_empty() => Err(BAD_OPERATION),
                    b'&' => self.parse_set_operation(first, "&&").map(Set::Intersection),
                    _ => self.parse_set_operation(first, "--").map(Set::Difference),
                };
            }
            members.push(if self.eat("-") { create_range(first, self.parse_set_operand()?)? } else { first.into() });
        }
        Ok(Set::Union(members))
    }

    fn parse_set_operation(&mut self, first: Operand, operator: &str) -> Parsed<Vec<Set>> {
        let mut operands = vec![first.into()];
        while !self.eat("]") {
            if self.is_at("&&&") || !self.eat(operator) {
                return Err(if self.peek() == END { UNTERMINATED } else { BAD_OPERATION });
            }
            operands.push(self.parse_set_operand()?.into());
        }
        Ok(operands)
    }

    fn parse_set_operand(&mut self) -> Parsed<Operand> {
        if self.eat("[") {
            return self.parse_class().map(Operand::Set);
        }
        if self.eat("\\q{") {
            return self.parse_class_strings().map(Operand::Set);
        }
        if self.eat("\\") {
            if let Some(set) = self.parse_set_escape()? {
                return Ok(Operand::Set(set));
            }
            self.position -= 1;
        }
        self.parse_set_character().map(Operand::Char)
    }

    fn parse_class_strings(&mut self) -> Parsed<Set> {
        let mut strings = Vec::new();
        loop {
            let mut string = Vec::new();
            while !matches!(self.peek_byte(), b'|' | b'}') {
                string.push(self.parse_set_character()?);
            }
            strings.push(string);
            if self.next() == '}'.into() {
                return Ok(Set::Strings(strings));
            }
        }
    }

    fn parse_set_character(&mut self) -> Parsed<u32> {
        let c = self.next();
        match to_ascii_byte(c) {
            _ if c == END => Err(UNTERMINATED),
            b'\\' if b"&-!#%,:;<=>@`~".contains(&self.peek_byte()) => Ok(self.next()),
            b'\\' => self.parse_class_character_escape(),
            byte if b"()[]{}/-|".contains(&byte) => Err(BAD_CHARACTER),
            byte if self.peek() == c && b"&!#$%*+,.:;<=>?@^`~".contains(&byte) => Err(BAD_OPERATION),
            _ => Ok(c),
        }
    }
}

fn create_range(first: Operand, last: Operand) -> Parsed<Set> {
    match (first, last) {
        (Operand::Char(first), Operand::Char(last)) if first <= last => Ok(Set::Range(first, last)),
        (Operand::Char(_), Operand::Char(_)) => Err(SyntaxError("Range out of order in character class")),
        _ => Err(SyntaxError("Invalid character class")),
    }
}
