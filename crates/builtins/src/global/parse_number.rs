//! The parsers of `parseInt` and `parseFloat`, which read the longest prefix that is a number.

use propfan_vm::number::is_white_space;
use propfan_vm::{UBig, Units};

/// An integer with more significant digits than this converts to infinity in any radix.
const MAX_FINITE_DIGITS: usize = 1024;

struct Reader<'a> {
    text: Units<'a>,
    position: usize,
}

impl<'a> Reader<'a> {
    /// Returns a reader positioned after the leading white space and the sign, and the sign as 1 or -1.
    fn after_sign(text: Units<'a>) -> (Reader<'a>, f64) {
        let mut reader = Reader { text, position: text.iter().take_while(|&unit| is_white_space(unit)).count() };
        let negative = reader.eat(b"-");
        let _ = negative || reader.eat(b"+");
        (reader, if negative { -1.0 } else { 1.0 })
    }

    fn peek(&self) -> u8 {
        self.text.get(self.position).and_then(|unit| u8::try_from(unit).ok()).unwrap_or(0)
    }

    fn eat(&mut self, word: &[u8]) -> bool {
        let found =
            word.iter().enumerate().all(|(offset, &byte)| self.text.get(self.position + offset) == Some(byte.into()));
        self.position += if found { word.len() } else { 0 };
        found
    }

    fn read_digit(&mut self, radix: u32) -> Option<u32> {
        char::from(self.peek()).to_digit(radix).inspect(|_| self.position += 1)
    }

    fn skip_decimal_digits(&mut self) -> usize {
        std::iter::from_fn(|| self.read_digit(10)).count()
    }
}

/// <https://tc39.es/ecma262/#sec-parseint-string-radix>
pub(super) fn parse_int(text: Units, radix: i32) -> f64 {
    let (mut reader, sign) = Reader::after_sign(text);
    let radix = match radix {
        0 | 16 if reader.eat(b"0x") || reader.eat(b"0X") => 16,
        0 => 10,
        2..=36 => radix as u32,
        _ => return f64::NAN,
    };
    let Some(mut small) = reader.read_digit(radix).map(u64::from) else { return f64::NAN };
    while small < 1 << 58 {
        let Some(digit) = reader.read_digit(radix) else { return sign * small as f64 };
        small = small * u64::from(radix) + u64::from(digit);
    }
    let digits = std::iter::from_fn(|| reader.read_digit(radix)).take(MAX_FINITE_DIGITS);
    sign * digits.fold(UBig::from(small), |value, digit| value * radix + digit).to_f64().value()
}

/// <https://tc39.es/ecma262/#sec-parsefloat-string>
pub(super) fn parse_float(text: Units) -> f64 {
    let (mut reader, sign) = Reader::after_sign(text);
    if reader.eat(b"Infinity") {
        return sign * f64::INFINITY;
    }
    let start = reader.position;
    reader.skip_decimal_digits();
    if reader.eat(b".") {
        reader.skip_decimal_digits();
    }
    let mut end = reader.position;
    if reader.eat(b"e") || reader.eat(b"E") {
        let _ = reader.eat(b"+") || reader.eat(b"-");
        if reader.skip_decimal_digits() > 0 {
            end = reader.position;
        }
    }
    sign * parse_decimal(text.slice(start..end))
}

/// Returns the value of `literal`, or NaN if it is not a decimal literal.
pub(crate) fn parse_decimal(literal: Units) -> f64 {
    match literal {
        Units::Latin1(bytes) => str::from_utf8(bytes).ok().and_then(|text| text.parse().ok()),
        wide => wide.to_string_lossy().parse().ok(),
    }
    .unwrap_or(f64::NAN)
}
