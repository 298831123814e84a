//! Text to syntax tree, with every early error. Without `u` or `v` the grammar is that of Annex B.
//!
//! <https://tc39.es/ecma262/#sec-patterns>

mod class;
mod escape;

use rustc_hash::FxHashMap;

use crate::ast::{Group, NamedGroup, Node, Pattern, UNBOUNDED};
use crate::text::{Direction, Text};
use crate::{Flags, SyntaxError};

/// Parsing takes under a kilobyte of stack for each level.
const MAX_DEPTH: usize = 256;
/// Validating some property escapes searches the Unicode data, and parsing cannot be interrupted.
const MAX_PROPERTIES: usize = 1 << 12;
const MAX_GROUPS: u32 = 1 << 15;
pub(crate) const MAX_LENGTH: usize = 1 << 22;

/// The sentinel that the parser reads past the end of the pattern.
const END: u32 = u32::MAX;

type Parsed<T> = Result<T, SyntaxError>;

pub(crate) fn parse(text: Text<'_>, flags: Flags) -> Parsed<Pattern> {
    let source: Vec<u32> = match text {
        Text::Latin1(units) if units.len() <= MAX_LENGTH => units.iter().map(|&unit| unit.into()).collect(),
        Text::Utf16(units) if units.len() > MAX_LENGTH => return Err(SyntaxError("Regular expression too large")),
        Text::Utf16(units) if flags.is_unicode() => char::decode_utf16(units.iter().copied())
            .map(|decoded| decoded.map_or_else(|lone| lone.unpaired_surrogate().into(), u32::from))
            .collect(),
        Text::Utf16(units) => units.iter().map(|&unit| unit.into()).collect(),
        Text::Latin1(_) => return Err(SyntaxError("Regular expression too large")),
    };
    let mut parser = Parser { source, flags, group_count: 1, ..Parser::default() };
    let root = parser.parse_disjunction()?;
    if parser.peek() != END {
        return Err(SyntaxError("Unmatched ')'"));
    }
    if !parser.referenced_names.iter().all(|name| parser.name_uses.contains_key(name)) {
        return Err(SyntaxError("Invalid named capture referenced"));
    }
    let Parser { source, group_count, names, has_back_references, .. } = parser;
    Ok(Pattern { root, flags, length: source.len(), group_count, names, has_back_references })
}

#[derive(Default)]
struct Parser {
    source: Vec<u32>,
    position: usize,
    flags: Flags,
    depth: usize,
    group_count: u32,
    property_count: usize,
    names: Vec<NamedGroup>,
    name_uses: FxHashMap<Box<[u16]>, NameUse>,
    referenced_names: Vec<Box<[u16]>>,
    has_back_references: bool,
    /// For each open disjunction, the part of it that precedes its current alternative.
    closed_alternatives: Vec<std::ops::Range<usize>>,
    capture_scan: Option<CaptureScan>,
}

struct NameUse {
    index_in_names: usize,
    last_position: usize,
}

/// The result of a pre-scan for capture groups, which decides what `\2` and `\k` mean even before their groups.
#[derive(Clone, Copy)]
struct CaptureScan {
    groups: u32,
    has_names: bool,
}

impl Parser {
    fn peek_at(&self, distance: usize) -> u32 {
        self.source.get(self.position + distance).copied().unwrap_or(END)
    }

    fn peek(&self) -> u32 {
        self.peek_at(0)
    }

    /// Returns the next character as a byte to `match` on; any non-ASCII character becomes 0xFF.
    fn peek_byte(&self) -> u8 {
        to_ascii_byte(self.peek())
    }

    fn next(&mut self) -> u32 {
        self.position += 1;
        self.source.get(self.position - 1).copied().unwrap_or(END)
    }

    fn is_at(&self, text: &str) -> bool {
        text.bytes().enumerate().all(|(distance, byte)| self.peek_at(distance) == byte.into())
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.is_at(text);
        if found {
            self.position += text.len();
        }
        found
    }

    fn parse_nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_DEPTH {
            return Err(SyntaxError("Regular expression is nested too deeply"));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn scan_captures(&mut self) -> CaptureScan {
        let (source, has_unicode_sets) = (&self.source, self.flags.has(Flags::UNICODE_SETS));
        *self.capture_scan.get_or_insert_with(|| {
            let at = |index: usize| source.get(index).map_or(0, |&c| to_ascii_byte(c));
            let mut capture_scan = CaptureScan { groups: 0, has_names: false };
            let (mut index, mut class_depth) = (0, 0);
            while index < source.len() {
                match at(index) {
                    b'\\' => index += 1,
                    b'[' if has_unicode_sets || class_depth == 0 => class_depth += 1,
                    b']' if class_depth > 0 => class_depth -= 1,
                    b'(' if class_depth == 0 => {
                        let special = at(index + 1) == b'?';
                        let named = special && at(index + 2) == b'<' && !matches!(at(index + 3), b'=' | b'!');
                        capture_scan.groups += u32::from(named || !special);
                        capture_scan.has_names |= named;
                    }
                    _ => {}
                }
                index += 1;
            }
            capture_scan
        })
    }

    fn parse_disjunction(&mut self) -> Parsed<Node> {
        let start = self.position;
        let first = self.parse_alternative()?;
        if !self.is_at("|") {
            return Ok(first);
        }
        let mut alternatives = vec![first];
        while self.eat("|") {
            self.closed_alternatives.push(start..self.position);
            alternatives.push(self.parse_alternative()?);
            self.closed_alternatives.pop();
        }
        Ok(Node::Alternatives(alternatives))
    }

    fn parse_alternative(&mut self) -> Parsed<Node> {
        let mut terms = Vec::new();
        while self.peek() != END && !matches!(self.peek_byte(), b'|' | b')') {
            terms.push(self.parse_term()?);
        }
        Ok(Node::Sequence(terms))
    }

    fn parse_term(&mut self) -> Parsed<Node> {
        let unicode = self.flags.is_unicode();
        if self.parse_quantifier()?.is_some() {
            return Err(SyntaxError("Nothing to repeat"));
        }
        let c = self.next();
        let atom = match to_ascii_byte(c) {
            b'^' => return Ok(Node::LineStart),
            b'$' => return Ok(Node::LineEnd),
            b'\\' if self.eat("b") => return Ok(Node::WordBoundary { expected: true }),
            b'\\' if self.eat("B") => return Ok(Node::WordBoundary { expected: false }),
            b'\\' => self.parse_atom_escape()?,
            b'.' => Node::Dot,
            b'[' => Node::Set(self.parse_class()?),
            b'(' => match self.parse_nested(Self::parse_group)? {
                look @ Node::Lookaround { direction, .. } if unicode || direction == Direction::Backward => {
                    return Ok(look);
                }
                group => group,
            },
            b'{' | b'}' | b']' if unicode => return Err(SyntaxError("Lone quantifier brackets")),
            _ => Node::Char(c),
        };
        Ok(match self.parse_quantifier()? {
            Some((min, max)) => Node::Repeat { min, max, greedy: !self.eat("?"), body: Box::new(atom) },
            None => atom,
        })
    }

    #[inline]
    fn parse_quantifier(&mut self) -> Parsed<Option<(u32, u32)>> {
        let bounds = match self.peek_byte() {
            b'*' => (0, UNBOUNDED),
            b'+' => (1, UNBOUNDED),
            b'?' => (0, 1),
            b'{' => return self.parse_braced_quantifier(),
            _ => return Ok(None),
        };
        self.position += 1;
        Ok(Some(bounds))
    }

    fn parse_braced_quantifier(&mut self) -> Parsed<Option<(u32, u32)>> {
        let start = self.position;
        self.position += 1;
        if let Some(min) = self.parse_decimal() {
            let max = if self.eat(",") { self.parse_decimal().unwrap_or(u64::MAX) } else { min };
            if self.eat("}") {
                if min > max {
                    return Err(SyntaxError("numbers out of order in {} quantifier"));
                }
                let saturate = |count: u64| count.min(UNBOUNDED.into()) as u32;
                return Ok(Some((saturate(min), saturate(max))));
            }
        }
        self.position = start;
        if self.flags.is_unicode() { Err(SyntaxError("Incomplete quantifier")) } else { Ok(None) }
    }

    fn parse_decimal(&mut self) -> Option<u64> {
        let mut value = None;
        while let Some(digit) = digit_value(self.peek(), 10) {
            value = Some(value.unwrap_or(0u64).saturating_mul(10).saturating_add(digit.into()));
            self.position += 1;
        }
        value
    }

    /// Parses a group after its `(`.
    fn parse_group(&mut self) -> Parsed<Node> {
        if !self.eat("?") {
            return self.parse_capture();
        }
        let direction = if self.eat("<") { Direction::Backward } else { Direction::Forward };
        if matches!(self.peek_byte(), b'=' | b'!') {
            let expected = self.next() == '='.into();
            return Ok(Node::Lookaround { direction, expected, body: self.parse_group_body()? });
        }
        if direction == Direction::Backward {
            let name = self.parse_group_name()?;
            self.declare_name(name)?;
            return self.parse_capture();
        }
        let add = self.parse_modifiers(Flags::NONE)?;
        let has_dash = self.eat("-");
        let remove = self.parse_modifiers(add)?;
        if !self.eat(":") || has_dash && (add | remove) == Flags::NONE {
            return Err(SyntaxError("Invalid group"));
        }
        Ok(Node::Modified { add, remove, body: self.parse_group_body()? })
    }

    fn parse_modifiers(&mut self, taken: Flags) -> Parsed<Flags> {
        let allowed = Flags::IGNORE_CASE | Flags::MULTILINE | Flags::DOT_ALL;
        let mut flags = Flags::NONE;
        while let Some(flag) = Flags::from_letter(self.peek()).filter(|&flag| allowed.has(flag)) {
            if (flags | taken).has(flag) {
                return Err(SyntaxError("Repeated flag in flag group"));
            }
            flags = flags | flag;
            self.position += 1;
        }
        Ok(flags)
    }

    fn parse_capture(&mut self) -> Parsed<Node> {
        if self.group_count == MAX_GROUPS {
            return Err(SyntaxError("Too many captures"));
        }
        let group = Group(self.group_count);
        self.group_count += 1;
        Ok(Node::Capture(group, self.parse_group_body()?))
    }

    fn parse_group_body(&mut self) -> Parsed<Box<Node>> {
        let body = self.parse_disjunction()?;
        if self.eat(")") { Ok(Box::new(body)) } else { Err(SyntaxError("Unterminated group")) }
    }

    /// Names the group about to be opened. A name may recur only where the two groups cannot both participate in a
    /// match. Checking against the last use suffices, since the earlier ones were checked against that.
    fn declare_name(&mut self, name: Box<[u16]>) -> Parsed<()> {
        let (group, position) = (self.group_count as usize, self.position - 1);
        if let Some(earlier) = self.name_uses.get_mut(&name) {
            if !self.closed_alternatives.iter().any(|closed| closed.contains(&earlier.last_position)) {
                return Err(SyntaxError("Duplicate capture group name"));
            }
            earlier.last_position = position;
            self.names[earlier.index_in_names].groups.push(group);
        } else {
            self.name_uses.insert(name.clone(), NameUse { index_in_names: self.names.len(), last_position: position });
            self.names.push(NamedGroup { name, groups: vec![group] });
        }
        Ok(())
    }
}

fn to_ascii_byte(c: u32) -> u8 {
    if c < 0x80 { c as u8 } else { 0xFF }
}

fn digit_value(c: u32, radix: u32) -> Option<u32> {
    char::from(to_ascii_byte(c)).to_digit(radix)
}
