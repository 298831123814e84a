//! A recursive-descent JSON parser for Latin-1 and UTF-16 text.
//!
//! The members of an object or array are collected on a stack, so each container is allocated once, at its final size.

use std::ops::Range;

use propfan_vm::{
    Array, Attributes, Completion, Context, JsString, List, Object, PropertyKey, StringBuilder, Units, Value, names,
};

use super::CodeUnit;
use crate::global::parse_decimal;

/// An object with more keys is probably used as a hash table, and is created in dictionary mode.
const MAX_SHAPED_KEYS: usize = 128;
const PREDICTION_TABLE_LENGTH: usize = 128;

/// Every parsed value with its source range, in preorder. It provides the `source` that a reviver receives.
#[derive(Default)]
pub(super) struct ParseRecords {
    pub nodes: Vec<ParseRecord>,
    /// The value of each node, and its key if its parent is an object.
    pub values: List,
    pub keys: List<PropertyKey>,
}

pub(super) struct ParseRecord {
    pub source: Range<usize>,
    /// The index of the first node that is not a descendant of this node.
    pub end: usize,
}

pub(super) fn parse(cx: &Context, source: JsString, records: Option<&mut ParseRecords>) -> Completion {
    propfan_vm::with_units!(source.units(cx), text => Parser::new(cx, text, records).parse_document())
}

struct Parser<'a, U> {
    cx: &'a Context,
    text: &'a [U],
    position: usize,
    values: List,
    keys: List<PropertyKey>,
    /// Indexed by the hash of a key: the key that last followed it. Only keys without escapes are stored.
    predicted_keys: [Option<JsString>; PREDICTION_TABLE_LENGTH],
    records: Option<&'a mut ParseRecords>,
}

impl<'a, U: CodeUnit> Parser<'a, U> {
    fn new(cx: &'a Context, text: &'a [U], records: Option<&'a mut ParseRecords>) -> Self {
        Parser { cx, text, position: 0, values: List::new(), keys: List::new(), predicted_keys: [None; _], records }
    }

    fn parse_document(&mut self) -> Completion {
        let value = self.parse_value(names::EMPTY)?;
        self.skip_space();
        if self.position < self.text.len() {
            self.throw_syntax_error("Unexpected non-whitespace character after JSON")
        } else {
            Ok(value)
        }
    }

    #[cold]
    fn throw_syntax_error<T>(&self, message: &str) -> Completion<T> {
        let (before, position) = (&self.text[..self.position.min(self.text.len())], self.position);
        let mut lines = before.split(|unit| unit.to_saturated_byte() == b'\n');
        let column = lines.next_back().map_or(0, <[U]>::len) + 1;
        let line = lines.count() + 1;
        self.cx.throw_syntax_error(format_args!("{message} at position {position} (line {line} column {column})"))
    }

    #[cold]
    fn throw_unexpected_token<T>(&self) -> Completion<T> {
        let Some(token) = self.text.get(self.position..=self.position) else {
            return self.cx.throw_syntax_error("Unexpected end of JSON input");
        };
        let token = U::as_units(token).to_string_lossy();
        if self.text.len() > 40 {
            return self.throw_syntax_error(&format!("Unexpected token '{token}' in JSON"));
        }
        let text = U::as_units(self.text).to_string_lossy();
        self.cx.throw_syntax_error(format_args!("Unexpected token '{token}', \"{text}\" is not valid JSON"))
    }

    /// Returns the next character, or zero at the end of the text.
    #[inline(always)]
    fn peek(&self) -> u8 {
        self.text.get(self.position).map_or(0, |unit| unit.to_saturated_byte())
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.position += 1;
        }
        found
    }

    /// Skips white space, and returns the next character without consuming it.
    #[inline(always)]
    fn skip_space(&mut self) -> u8 {
        loop {
            match self.peek() {
                b' ' | b'\t' | b'\n' | b'\r' => self.position += 1,
                next => return next,
            }
        }
    }

    /// `key` is the key of the innermost property that contains the value.
    #[inline]
    fn parse_value(&mut self, key: PropertyKey) -> Completion {
        if self.records.is_some() { self.parse_and_record_value(key) } else { self.parse_unrecorded_value(key) }
    }

    #[inline(never)]
    fn parse_and_record_value(&mut self, key: PropertyKey) -> Completion {
        self.skip_space();
        let (start, mut index) = (self.position, 0);
        if let Some(records) = &mut self.records {
            index = records.nodes.len();
            self.cx.allocator().ensure_available(size_of_val(&*records.nodes))?;
            records.nodes.push(ParseRecord { source: start..start, end: index });
            records.keys.push(self.cx, key)?;
            records.values.push(self.cx, Value::UNDEFINED)?;
        }
        let value = self.parse_unrecorded_value(key)?;
        if let Some(records) = &mut self.records {
            records.nodes[index] = ParseRecord { source: start..self.position, end: records.nodes.len() };
            records.values.set(index, value);
        }
        Ok(value)
    }

    #[inline(always)]
    fn parse_unrecorded_value(&mut self, key: PropertyKey) -> Completion {
        match self.skip_space() {
            b'"' => self.parse_string().map(Value::from),
            b'-' | b'0'..=b'9' => self.parse_number(),
            b'{' => self.parse_object(key),
            b'[' => self.parse_array(key),
            b't' => self.parse_keyword(b"true", Value::TRUE),
            b'f' => self.parse_keyword(b"false", Value::FALSE),
            b'n' => self.parse_keyword(b"null", Value::NULL),
            _ => self.throw_unexpected_token(),
        }
    }

    #[inline(always)]
    fn parse_keyword(&mut self, word: &[u8], value: Value) -> Completion {
        if word.iter().all(|&byte| self.eat(byte)) { Ok(value) } else { self.throw_unexpected_token() }
    }

    /// Appends the next decimal digits to `value` with wrapping arithmetic, and returns their count. Throws `message`
    /// if there are none.
    #[inline(always)]
    fn parse_digits(&mut self, value: &mut u64, message: &str) -> Completion<usize> {
        let mut count = 0;
        for digit in self.text[self.position..]
            .iter()
            .map(|unit| unit.to_saturated_byte().wrapping_sub(b'0'))
            .take_while(|&digit| digit < 10)
        {
            *value = value.wrapping_mul(10).wrapping_add(digit.into());
            count += 1;
        }
        self.position += count;
        if count == 0 { self.throw_syntax_error(message) } else { Ok(count) }
    }

    fn parse_number(&mut self) -> Completion {
        const POWERS_OF_TEN: [f64; 16] =
            [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
        let (start, negative, mut mantissa) = (self.position, self.eat(b'-'), 0);
        let integer_digits =
            if self.eat(b'0') { 1 } else { self.parse_digits(&mut mantissa, "No number after minus sign in JSON")? };
        let fraction_digits = if self.eat(b'.') {
            self.parse_digits(&mut mantissa, "Unterminated fractional number in JSON")?
        } else {
            0
        };
        if self.peek() | 0x20 == b'e' {
            self.position += 1;
            let _ = self.eat(b'+') || self.eat(b'-');
            self.parse_digits(&mut mantissa, "Exponent part is missing a number in JSON")?;
        } else if integer_digits < 10 && fraction_digits == 0 && !negative {
            return Ok(Value::int(mantissa as i32));
        } else if integer_digits + fraction_digits < POWERS_OF_TEN.len() {
            // Both operands are exact, so the quotient is correctly rounded.
            let magnitude = mantissa as f64 / POWERS_OF_TEN[fraction_digits];
            return Ok(if negative { -magnitude } else { magnitude }.into());
        }
        Ok(parse_decimal(U::as_units(&self.text[start..self.position])).into())
    }

    /// Consumes and returns the text up to the next quote, backslash or control character.
    #[inline(always)]
    fn scan_unescaped_run(&mut self) -> Units<'a> {
        let rest = &self.text[self.position..];
        let run = &rest[..U::unescaped_prefix_length(rest)];
        self.position += run.len();
        U::as_units(run)
    }

    #[inline]
    fn parse_string(&mut self) -> Completion<JsString> {
        self.position += 1;
        let run = self.scan_unescaped_run();
        if self.eat(b'"') { Ok(JsString::from_units(self.cx, run)) } else { self.parse_escaped_string(run) }
    }

    #[inline(never)]
    fn parse_escaped_string(&mut self, mut run: Units<'a>) -> Completion<JsString> {
        let mut result = StringBuilder::new(self.cx);
        loop {
            result.push_units(run)?;
            if self.eat(b'"') {
                return result.finish();
            }
            if !self.eat(b'\\') {
                let ended = self.position == self.text.len();
                return self.throw_syntax_error(if ended {
                    "Unterminated string in JSON"
                } else {
                    "Bad control character in string literal in JSON"
                });
            }
            result.push(match self.peek() {
                byte @ (b'"' | b'\\' | b'/') => byte.into(),
                b'b' => 0x8,
                b't' => 0x9,
                b'n' => 0xA,
                b'f' => 0xC,
                b'r' => 0xD,
                b'u' => (0..4).try_fold(0, |unit, _| {
                    self.position += 1;
                    let digit = char::from(self.peek()).to_digit(16);
                    digit.map_or_else(
                        || self.throw_syntax_error("Bad Unicode escape in JSON"),
                        |digit| Ok(unit * 16 + digit as u16),
                    )
                })?,
                _ => return self.throw_syntax_error("Bad escaped character in JSON"),
            })?;
            self.position += 1;
            run = self.scan_unescaped_run();
        }
    }

    /// Parses a property key. Records repeat their keys in order, so `previous_hash`, derived from the preceding key,
    /// usually predicts the key and saves the atom table lookup.
    #[inline(always)]
    fn parse_key(&mut self, previous_hash: usize) -> Completion<PropertyKey> {
        self.position += 1;
        let prediction = previous_hash % PREDICTION_TABLE_LENGTH;
        if let Some(atom) = self.predicted_keys[prediction]
            && let Some((quote, written)) = self.text[self.position..].get(..=atom.len()).and_then(<[U]>::split_last)
            && quote.to_saturated_byte() == b'"'
            && U::as_units(written) == atom.units(self.cx)
        {
            self.position += written.len() + 1;
            return Ok(PropertyKey::from_string(self.cx, atom));
        }
        let run = self.scan_unescaped_run();
        if !self.eat(b'"') {
            return Ok(PropertyKey::from_string(self.cx, self.parse_escaped_string(run)?));
        }
        let key = PropertyKey::from_units(self.cx, run);
        self.predicted_keys[prediction] = key.as_string();
        Ok(key)
    }

    /// Consumes the opening bracket. Returns true, and consumes `close` too, if the container is empty.
    #[inline(always)]
    fn parse_opening_bracket(&mut self, close: u8) -> Completion<bool> {
        self.cx.check_stack()?;
        self.position += 1;
        self.skip_space();
        Ok(self.eat(close))
    }

    /// Consumes the comma or the `close` bracket after a member. Returns whether it was `close`.
    #[inline(always)]
    fn parse_separator(&mut self, close: u8, message: &str) -> Completion<bool> {
        let next = self.skip_space();
        if next != b',' && next != close {
            return self.throw_syntax_error(message);
        }
        self.position += 1;
        self.cx.poll()?;
        Ok(next == close)
    }

    fn parse_array(&mut self, key: PropertyKey) -> Completion {
        let (base, mut closed) = (self.values.len(), self.parse_opening_bracket(b']')?);
        while !closed {
            let element = self.parse_value(key)?;
            self.values.push(self.cx, element)?;
            closed = self.parse_separator(b']', "Expected ',' or ']' after array element in JSON")?;
        }
        let array = Array::from_slice(self.cx, &self.values[base..]);
        self.values.truncate(base);
        Ok(array.into())
    }

    fn parse_object(&mut self, parent_key: PropertyKey) -> Completion {
        let (value_base, key_base, mut closed) =
            (self.values.len(), self.keys.len(), self.parse_opening_bracket(b'}')?);
        let mut previous_hash = !parent_key.hash_code();
        while !closed {
            if self.skip_space() != b'"' {
                let is_first = self.keys.len() == key_base;
                return self.throw_syntax_error(if is_first {
                    "Expected property name or '}' in JSON"
                } else {
                    "Expected double-quoted property name in JSON"
                });
            }
            let key = self.parse_key(previous_hash)?;
            previous_hash = key.hash_code();
            if self.skip_space() != b':' {
                return self.throw_syntax_error("Expected ':' after property name in JSON");
            }
            self.position += 1;
            let value = self.parse_value(key)?;
            self.keys.push(self.cx, key)?;
            self.values.push(self.cx, value)?;
            closed = self.parse_separator(b'}', "Expected ',' or '}' after property value in JSON")?;
        }
        let object = build_object(self.cx, &self.keys[key_base..], &self.values[value_base..])?;
        self.keys.truncate(key_base);
        self.values.truncate(value_base);
        Ok(object.into())
    }
}

/// Creates an object with `keys` and `values`, directly in its final shape if possible.
fn build_object(cx: &Context, keys: &[PropertyKey], values: &[Value]) -> Completion<Object> {
    let root = (keys.len() <= MAX_SHAPED_KEYS).then(|| cx.realm().literal_shape(cx, keys.len()));
    let shape = root.and_then(|root| {
        keys.iter().try_fold(root, |shape, &key| {
            shape.existing_transition(key, Attributes::ALL).or_else(|| {
                let is_new_name = key.as_index().is_none() && shape.find_field(key).is_none();
                (is_new_name && shape.can_add_transition()).then(|| shape.with_property(cx, key, Attributes::ALL))
            })
        })
    });
    if let Some(shape) = shape {
        return Ok(Object::with_shape(cx, shape, values));
    }
    let object = Object::new(cx);
    if root.is_none() {
        object.make_dictionary(cx, keys.iter().filter(|key| key.as_index().is_none()).count());
    }
    object.prepare_for_elements(cx, keys.iter().filter_map(|key| key.as_index()))?;
    keys.iter()
        .zip(values)
        .try_for_each(|(&key, &value)| cx.poll().and_then(|()| object.create_data_property(cx, key, value)))?;
    Ok(object)
}
