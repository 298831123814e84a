//! `Date.parse`: the specification's ISO format, and the legacy formats that programs written for V8 rely on.

use propfan_vm::Units;
use propfan_vm::number::is_white_space;
use smallvec::SmallVec;

use super::calendar::Fields;
use super::format::MONTH_NAMES;

pub(super) struct ParsedDate {
    pub fields: Fields,
    /// In minutes east of Greenwich; `None` for local time.
    pub offset: Option<i64>,
}

pub(super) fn parse(text: Units) -> Option<ParsedDate> {
    match Reader::new(text).parse_iso() {
        Some(parsed) => parsed,
        None => LegacyParser::default().parse(Reader::new(text)),
    }
}

/// A run of digits.
#[derive(Clone, Copy)]
struct Numeral {
    /// Saturates at `i32::MAX`.
    value: i64,
    length: usize,
}

struct Reader<'a> {
    text: Units<'a>,
    position: usize,
}

impl<'a> Reader<'a> {
    fn new(text: Units<'a>) -> Self {
        Reader { text, position: 0 }
    }

    /// Returns the next character in lower case. White space reads as a space, and any other non-ASCII character as
    /// `q`, which no keyword contains.
    fn peek(&self) -> Option<u8> {
        self.text.get(self.position).map(|unit| match unit {
            _ if is_white_space(unit) => b' ',
            0..0x80 => (unit as u8).to_ascii_lowercase(),
            _ => b'q',
        })
    }

    fn next_if(&mut self, predicate: impl FnOnce(&u8) -> bool) -> Option<u8> {
        self.peek().filter(predicate).inspect(|_| self.position += 1)
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.next_if(|&next| next == byte).is_some()
    }

    fn read_digit(&mut self) -> Option<i64> {
        self.next_if(u8::is_ascii_digit).map(|digit| (digit - b'0').into())
    }

    fn read_sign(&mut self) -> Option<i64> {
        self.next_if(|next| b"+-".contains(next)).map(|sign| if sign == b'-' { -1 } else { 1 })
    }

    fn read_numeral(&mut self) -> Option<Numeral> {
        let mut numeral = Numeral { value: self.read_digit()?, length: 1 };
        while let Some(digit) = self.read_digit() {
            numeral = Numeral { value: (numeral.value * 10 + digit).min(i32::MAX.into()), length: numeral.length + 1 };
        }
        Some(numeral)
    }

    fn read_fixed_digits(&mut self, length: usize) -> Option<i64> {
        self.read_numeral().filter(|numeral| numeral.length == length).map(|numeral| numeral.value)
    }

    /// Reads the digits after the decimal point, and truncates them to milliseconds.
    fn read_milliseconds(&mut self) -> Option<i64> {
        let ms = self.read_digit()? * 100 + self.read_digit().unwrap_or(0) * 10 + self.read_digit().unwrap_or(0);
        self.read_numeral();
        Some(ms)
    }

    /// Returns `None` if the text is not in ISO format, and `Some(None)` if it is an ISO date and a `T` followed by an
    /// invalid remainder.
    fn parse_iso(&mut self) -> Option<Option<ParsedDate>> {
        let year = match self.read_sign() {
            Some(sign) => self.read_fixed_digits(6).filter(|&year| year != 0 || sign > 0)? * sign,
            None => self.read_fixed_digits(4)?,
        };
        let month = if self.eat(b'-') { self.read_fixed_digits(2)? } else { 1 };
        let day = if self.eat(b'-') { self.read_fixed_digits(2)? } else { 1 };
        if self.peek().is_none() {
            return validate_fields([year, month, day], [0; 4], Some(0)).map(Some);
        }
        self.eat(b't').then(|| self.parse_iso_time([year, month, day]))
    }

    fn parse_iso_time(&mut self, date: [i64; 3]) -> Option<ParsedDate> {
        let mut time = [self.read_fixed_digits(2)?, self.eat(b':').then(|| self.read_fixed_digits(2))??, 0, 0];
        if self.eat(b':') {
            time[2] = self.read_fixed_digits(2)?;
            time[3] = if self.eat(b'.') { self.read_milliseconds()? } else { 0 };
        }
        let offset = match self.read_sign() {
            Some(sign) => {
                let (hours, minutes) = match self.read_numeral()? {
                    Numeral { value, length: 4 } => (value / 100, value % 100),
                    Numeral { value, length: 2 } if self.eat(b':') => (value, self.read_fixed_digits(2)?),
                    _ => return None,
                };
                if hours >= 24 || minutes >= 60 {
                    return None;
                }
                Some(sign * (hours * 60 + minutes))
            }
            None => self.eat(b'z').then_some(0),
        };
        if self.peek().is_some() {
            return None;
        }
        validate_fields(date, time, offset)
    }

    /// Skips a parenthesized comment, which may nest. The opening `(` is already consumed.
    fn skip_comment(&mut self) {
        let mut depth = 1;
        while let Some(byte) = self.next_if(|_| depth > 0) {
            depth += i32::from(byte == b'(') - i32::from(byte == b')');
        }
    }
}

/// Returns `None` if a field is out of range. `month` is one-based.
fn validate_fields([year, month, day]: [i64; 3], time: [i64; 4], offset: Option<i64>) -> Option<ParsedDate> {
    let [hour, minute, second, ms] = time;
    let valid_time = hour < 24 && minute < 60 && second < 60 || time == [24, 0, 0, 0];
    let fields = Fields([year, month - 1, day, hour, minute, second, ms].map(|field| field as f64));
    ((1..=12).contains(&month) && (1..=31).contains(&day) && valid_time).then_some(ParsedDate { fields, offset })
}

/// The components of a legacy date string, such as `Aug 7, 2019 8:05 PM EST` or `8/7/19`, in source order.
#[derive(Default)]
struct LegacyParser {
    date: SmallVec<[Numeral; 3]>,
    named_month: Option<i64>,
    time: SmallVec<[i64; 4]>,
    /// 0 for AM, 12 for PM.
    meridiem_hours: Option<i64>,
    offset: Option<i64>,
    /// Words before the first number, such as a weekday, are skipped.
    has_number: bool,
}

impl LegacyParser {
    fn parse(mut self, mut reader: Reader) -> Option<ParsedDate> {
        while let Some(next) = reader.peek() {
            if let Some(numeral) = reader.read_numeral() {
                self.parse_number(numeral, &mut reader)?;
            } else if next.is_ascii_alphabetic() {
                self.parse_word(&mut reader)?;
            } else if let Some(sign) = reader.read_sign() {
                self.parse_signed_number(sign, &mut reader)?;
            } else if reader.eat(b'(') {
                reader.skip_comment();
            } else {
                reader.next_if(|&next| next != b')' || !self.has_number)?;
            }
        }
        self.finish()
    }

    /// Records `numeral` as a date or time component, and consumes its separator. Returns `None` if it is invalid here.
    fn parse_number(&mut self, numeral: Numeral, reader: &mut Reader) -> Option<()> {
        self.has_number = true;
        let continues_time = matches!((self.time.len(), numeral.value), (1 | 2, ..60) | (3, ..1000));
        if reader.eat(b':') {
            self.time.push(numeral.value);
            return (self.time.len() < 4).then_some(());
        }
        let has_point = reader.eat(b'.');
        if !continues_time {
            self.date.push(numeral);
            reader.eat(b'-');
            return (self.date.len() <= 3).then_some(());
        }
        self.time.push(numeral.value);
        if has_point {
            self.time.push(reader.read_milliseconds()?);
        }
        self.time.resize(4, 0);
        (has_point || reader.peek().is_none_or(|next| b" z+-".contains(&next))).then_some(())
    }

    /// Reads a month name, a zone name, `am` or `pm`. Other words are valid only before the first number.
    fn parse_word(&mut self, reader: &mut Reader) -> Option<()> {
        let word: SmallVec<[u8; 16]> = std::iter::from_fn(|| reader.next_if(u8::is_ascii_alphabetic)).collect();
        let month = MONTH_NAMES
            .iter()
            .position(|name| word.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(name.as_bytes())));
        let zone_hours = match &*word {
            b"z" | b"ut" | b"utc" | b"gmt" => Some(0),
            &[region, season @ (b's' | b'd'), b't'] => b"ecmp"
                .iter()
                .position(|&known| known == region)
                .map(|west| i64::from(season == b'd') - 5 - west as i64),
            _ => None,
        };
        match (&*word, month, zone_hours) {
            (b"am" | b"pm", ..) if !self.time.is_empty() => {
                self.meridiem_hours = Some(if word[0] == b'p' { 12 } else { 0 })
            }
            (_, Some(month), _) => {
                self.named_month = Some(month as i64 + 1);
                reader.eat(b'-');
            }
            (.., Some(hours)) if self.has_number => self.offset = Some(hours * 60),
            _ if self.has_number || reader.read_digit().is_some() => return None,
            _ => {}
        }
        Some(())
    }

    /// Reads the zone offset or the negative year that follows `sign`. A sign before the first number is skipped.
    fn parse_signed_number(&mut self, sign: i64, reader: &mut Reader) -> Option<()> {
        if self.offset == Some(0) || !self.time.is_empty() {
            let minutes = match reader.read_numeral()? {
                hours if reader.eat(b':') => {
                    hours.value * 60 + reader.read_numeral().map_or(0, |minutes| minutes.value)
                }
                Numeral { value, length: 1 | 2 } => value * 60,
                Numeral { value, length: 3 | 4 } => value / 100 * 60 + value % 100,
                _ => return None,
            };
            self.offset = Some(sign * minutes);
        } else if sign < 0 && self.named_month.is_some() && self.date.len() == 1 {
            // A negative year, as `toString` writes it.
            let year = reader.read_numeral().filter(|year| year.length >= 4)?;
            self.date.push(Numeral { value: -year.value, ..year });
        } else if self.has_number {
            return None;
        }
        Some(())
    }

    /// Assigns the date components to year, month and day, and applies the century and AM or PM.
    fn finish(mut self) -> Option<ParsedDate> {
        let year_first = self.date.first().map(|first| !(1..=31).contains(&first.value) || first.length >= 4)?;
        self.date.resize(3, Numeral { value: 1, length: 1 });
        let (a, b, c) = (self.date[0], self.date[1], self.date[2]);
        let (year, month, day) = match (self.named_month, year_first) {
            (None, true) => (a, b.value, c.value),
            (None, false) => (c, a.value, b.value),
            (Some(month), true) => (a, month, b.value),
            (Some(month), false) => (b, month, a.value),
        };
        let century = match year {
            Numeral { value: 0..50, length: ..4 } => 2000,
            Numeral { value: 50..100, length: ..4 } => 1900,
            _ => 0,
        };
        self.time.resize(4, 0);
        if let Some(half_day) = self.meridiem_hours {
            if self.time[0] > 12 {
                return None;
            }
            self.time[0] = self.time[0] % 12 + half_day;
        }
        validate_fields([century + year.value, month, day], self.time.into_inner().ok()?, self.offset)
    }
}
