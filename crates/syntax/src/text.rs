//! JavaScript strings outside any heap, and their conversion from and to WTF-8.

use std::fmt;

/// The code units of a string. It is UTF-16 only if Latin-1 cannot hold it.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Text {
    Latin1(Box<[u8]>),
    Utf16(Box<[u16]>),
}

impl Text {
    pub fn from_wtf8(bytes: &[u8]) -> Text {
        if bytes.is_ascii() {
            return Text::Latin1(bytes.into());
        }
        let (mut units, mut position) = (Vec::with_capacity(bytes.len()), 0);
        while position < bytes.len() {
            let (code_point, length) = decode_wtf8(&bytes[position..]);
            push_utf16(&mut units, code_point);
            position += length;
        }
        Text::from_utf16(units)
    }

    pub fn from_utf16(units: Vec<u16>) -> Text {
        if units.iter().all(|&unit| unit <= 0xFF) {
            Text::Latin1(units.iter().map(|&unit| unit as u8).collect())
        } else {
            Text::Utf16(units.into())
        }
    }

    pub(crate) fn to_utf16(&self) -> Vec<u16> {
        match self {
            Text::Latin1(units) => units.iter().map(|&unit| unit.into()).collect(),
            Text::Utf16(units) => units.to_vec(),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Text::Latin1(units) => units.len(),
            Text::Utf16(units) => units.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Compares with an ASCII string.
    pub fn is(&self, ascii: &str) -> bool {
        matches!(self, Text::Latin1(units) if **units == *ascii.as_bytes())
    }

    pub fn with_prefix(&self, ascii: &str) -> Text {
        Text::from_utf16(ascii.encode_utf16().chain(self.to_utf16()).collect())
    }
}

impl Default for Text {
    fn default() -> Text {
        Text::Latin1(Box::default())
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Text {
        Text::from_wtf8(text.as_bytes())
    }
}

impl fmt::Display for Text {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&String::from_utf16_lossy(&self.to_utf16()))
    }
}

/// The first code point of well-formed WTF-8, and its length in bytes.
pub(crate) fn decode_wtf8(bytes: &[u8]) -> (u32, usize) {
    let length = match bytes[0] {
        first @ ..0x80 => return (first.into(), 1),
        0x80..0xE0 => 2,
        0xE0..0xF0 => 3,
        0xF0.. => 4,
    };
    let first = u32::from(bytes[0]) & (0x7F >> length);
    (bytes[1..length].iter().fold(first, |sum, &byte| sum << 6 | u32::from(byte & 0x3F)), length)
}

pub(crate) fn push_wtf8(bytes: &mut Vec<u8>, code_point: u32) {
    match char::from_u32(code_point) {
        Some(scalar) => bytes.extend_from_slice(scalar.encode_utf8(&mut [0; 4]).as_bytes()),
        None => bytes.extend([0xED, 0x80 | (code_point >> 6 & 0x3F) as u8, 0x80 | (code_point & 0x3F) as u8]),
    }
}

pub(crate) fn push_utf16(units: &mut Vec<u16>, code_point: u32) {
    match char::from_u32(code_point) {
        Some(scalar) => units.extend_from_slice(scalar.encode_utf16(&mut [0; 2])),
        None => units.push(code_point as u16),
    }
}

pub(crate) fn utf16_to_wtf8(units: &[u16]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(units.len());
    for decoded in char::decode_utf16(units.iter().copied()) {
        push_wtf8(&mut bytes, decoded.map_or_else(|lone| lone.unpaired_surrogate().into(), u32::from));
    }
    bytes
}
