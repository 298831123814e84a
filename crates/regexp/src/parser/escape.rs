//! Escape sequences and group names. The escape parsers start after the backslash.

use icu_properties::{CodePointSetData, props};

use super::{END, MAX_PROPERTIES, Parsed, Parser, digit_value, to_ascii_byte};
use crate::ast::{Group, Node, Set};
use crate::property::{Property, StringProperty};
use crate::{Flags, SyntaxError, text};

impl Parser {
    pub(super) fn parse_atom_escape(&mut self) -> Parsed<Node> {
        if let Some(set) = self.parse_set_escape()? {
            return Ok(Node::Set(set));
        }
        if matches!(self.peek_byte(), b'1'..=b'9') {
            let start = self.position;
            if let Some(number) = self.parse_decimal().filter(|&number| number <= self.scan_captures().groups.into()) {
                self.has_back_references = true;
                return Ok(Node::BackReference(Group(number as u32)));
            }
            self.position = start;
        }
        if self.is_at("k") && (self.flags.is_unicode() || self.scan_captures().has_names) {
            if !self.eat("k<") {
                return Err(SyntaxError("Invalid named reference"));
            }
            let name = self.parse_group_name()?;
            self.referenced_names.push(name.clone());
            self.has_back_references = true;
            return Ok(Node::NamedReference(name));
        }
        self.parse_character_escape().map(Node::Char)
    }

    pub(super) fn parse_set_escape(&mut self) -> Parsed<Option<Set>> {
        let letter = self.peek_byte();
        let negated = letter.is_ascii_uppercase();
        let property = match letter.to_ascii_lowercase() {
            b'd' => Property::Digit,
            b's' => Property::Space,
            b'w' => Property::Word,
            b'p' if self.flags.is_unicode() => {
                self.position += 1;
                self.property_count += 1;
                if self.property_count > MAX_PROPERTIES {
                    return Err(SyntaxError("Regular expression too large"));
                }
                return self.parse_property_escape(negated).map(Some).ok_or(SyntaxError("Invalid property name"));
            }
            _ => return Ok(None),
        };
        self.position += 1;
        Ok(Some(Set::Escape { property, negated }))
    }

    fn parse_property_escape(&mut self, negated: bool) -> Option<Set> {
        if !self.eat("{") {
            return None;
        }
        let mut expression = String::new();
        while matches!(self.peek_byte(), b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'_' | b'=') {
            expression.push(to_ascii_byte(self.next()).into());
        }
        if !self.eat("}") {
            return None;
        }
        match StringProperty::parse(&expression) {
            Some(strings) => (self.flags.has(Flags::UNICODE_SETS) && !negated).then_some(Set::StringProperty(strings)),
            None => Some(Set::Escape { property: Property::parse(&expression)?, negated }),
        }
    }

    pub(super) fn parse_character_escape(&mut self) -> Parsed<u32> {
        let unicode = self.flags.is_unicode();
        let c = self.next();
        let after_letter = self.position;
        let value = match to_ascii_byte(c) {
            _ if c == END => return Err(SyntaxError("\\ at end of pattern")),
            b'f' => Some(0xC),
            b'n' => Some(0xA),
            b'r' => Some(0xD),
            b't' => Some(0x9),
            b'v' => Some(0xB),
            b'c' if self.peek_byte().is_ascii_alphabetic() => Some(self.next() % 32),
            b'c' if !unicode => {
                // Annex B: the backslash is a literal, and the `c` is parsed again.
                self.position -= 1;
                return Ok('\\'.into());
            }
            b'0' if !self.peek_byte().is_ascii_digit() => Some(0),
            b'0'..=b'7' if !unicode => Some(self.parse_legacy_octal(c - u32::from('0'))),
            b'x' => self.parse_hex_digits(2),
            b'u' => self.parse_unicode_escape(unicode),
            b'k' if self.scan_captures().has_names => return Err(SyntaxError("Invalid escape")),
            byte => b"^$\\.*+?()[]{}|/".contains(&byte).then_some(c),
        };
        match value {
            Some(value) => Ok(value),
            None if unicode && c == 'u'.into() => Err(SyntaxError("Invalid Unicode escape")),
            None if unicode => Err(SyntaxError("Invalid escape")),
            None => {
                self.position = after_letter;
                Ok(c)
            }
        }
    }

    fn parse_legacy_octal(&mut self, mut value: u32) -> u32 {
        for _ in 0..2 {
            let Some(digit) = digit_value(self.peek(), 8) else { break };
            if value >= 0o40 {
                break;
            }
            value = value * 8 + digit;
            self.position += 1;
        }
        value
    }

    fn parse_hex_digits(&mut self, count: usize) -> Option<u32> {
        (0..count).try_fold(0, |value, _| Some(value * 16 + digit_value(self.next(), 16)?))
    }

    /// Parses an escape after its `\u`.
    fn parse_unicode_escape(&mut self, unicode: bool) -> Option<u32> {
        if unicode && self.eat("{") {
            let mut value = self.parse_hex_digits(1)?;
            while !self.eat("}") {
                value = Some(value * 16 + self.parse_hex_digits(1)?).filter(|&value| value <= char::MAX.into())?;
            }
            return Some(value);
        }
        let unit = self.parse_hex_digits(4)?;
        let after_unit = self.position;
        if unicode
            && text::is_lead(unit)
            && self.eat("\\u")
            && let Some(trail) = self.parse_hex_digits(4).filter(|&trail| text::is_trail(trail))
        {
            return Some(text::combine(unit, trail));
        }
        self.position = after_unit;
        Some(unit)
    }

    /// Parses a group name after its `<`, through the closing `>`.
    pub(super) fn parse_group_name(&mut self) -> Parsed<Box<[u16]>> {
        let mut name = Vec::new();
        while name.is_empty() || !self.eat(">") {
            let c = if self.eat("\\u") {
                self.parse_unicode_escape(true).ok_or(SyntaxError("Invalid Unicode escape"))?
            } else if text::is_lead(self.peek()) && text::is_trail(self.peek_at(1)) {
                text::combine(self.next(), self.next())
            } else {
                self.next()
            };
            let allowed = match c {
                0x24 | 0x5F => true,
                END => false,
                _ if name.is_empty() => CodePointSetData::new::<props::IdStart>().contains32(c),
                0x200C | 0x200D => true,
                _ => CodePointSetData::new::<props::IdContinue>().contains32(c),
            };
            if !allowed {
                return Err(SyntaxError("Invalid capture group name"));
            }
            name.extend(text::encode(c));
        }
        Ok(name.into())
    }
}
