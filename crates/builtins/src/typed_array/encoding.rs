//! The `Uint8Array` methods that convert to and from base64 and hex.

use base64_simd::Base64;
use propfan_vm::{Args, Completion, Context, ElementType, JsString, Member, Object, PropertyKey, Units, Value};

use super::convert::create_with_element_type;
use super::{TypedArrayObject, require_in_bounds, this_typed_array};

pub(super) const STATICS: &[Member] = &[
    Member::method("fromBase64", 1, |cx, args| from_text(cx, args, Format::read_base64_options)),
    Member::method("fromHex", 1, |cx, args| from_text(cx, args, |_, _| Ok(Format::Hex))),
];

pub(super) const MEMBERS: &[Member] = &[
    Member::method("setFromBase64", 1, |cx, args| set_from_text(cx, args, Format::read_base64_options)),
    Member::method("setFromHex", 1, |cx, args| set_from_text(cx, args, |_, _| Ok(Format::Hex))),
    Member::method("toBase64", 0, to_base64),
    Member::method("toHex", 0, to_hex),
];

struct Alphabet {
    /// A codec that neither writes nor accepts padding.
    codec: Base64,
    /// The value of each byte as a digit, or [`NO_DIGIT`].
    values: [u8; 256],
}

const NO_DIGIT: u8 = 0xff;

impl Alphabet {
    const fn new(last_two: [u8; 2], codec: Base64) -> Alphabet {
        let mut digits = *b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789..";
        [digits[62], digits[63]] = last_two;
        let (mut values, mut value) = ([NO_DIGIT; 256], 0);
        while value < 64 {
            values[digits[value] as usize] = value as u8;
            value += 1;
        }
        Alphabet { codec, values }
    }

    fn from_options(cx: &Context, options: Value) -> Completion<&'static Alphabet> {
        static ALPHABETS: [Alphabet; 2] =
            [Alphabet::new(*b"+/", base64_simd::STANDARD_NO_PAD), Alphabet::new(*b"-_", base64_simd::URL_SAFE_NO_PAD)];
        get_choice_option(cx, options, "alphabet", &[("base64", &ALPHABETS[0]), ("base64url", &ALPHABETS[1])])
    }
}

#[derive(Clone, Copy, PartialEq)]
enum LastChunkHandling {
    Loose,
    Strict,
    StopBeforePartial,
}

#[derive(Clone, Copy)]
enum Format {
    Base64(&'static Alphabet, LastChunkHandling),
    Hex,
}

fn get_option(cx: &Context, options: Value, name: &str) -> Completion {
    options.defined().map_or(Ok(options), |options| options.require_object(cx)?.get(cx, PropertyKey::new(cx, name)))
}

/// Reads the string option `name`, and returns its value in `choices`. The first choice is the default.
fn get_choice_option<T: Copy>(cx: &Context, options: Value, name: &str, choices: &[(&str, T)]) -> Completion<T> {
    let Some(value) = get_option(cx, options, name)?.defined() else { return Ok(choices[0].1) };
    let equals =
        |text: &str| value.as_string().is_some_and(|string| string.units(cx) == Units::Latin1(text.as_bytes()));
    match choices.iter().find(|choice| equals(choice.0)) {
        Some(choice) => Ok(choice.1),
        None => cx.throw_type_error(format_args!("Invalid {name}: {}", value.describe())),
    }
}

/// The result of decoding up to the end of the input, the byte limit or the first error.
struct DecodeResult {
    bytes: Vec<u8>,
    /// The number of code units consumed, or `None` after an error.
    read: Option<usize>,
}

impl Format {
    fn read_base64_options(cx: &Context, options: Value) -> Completion<Format> {
        use LastChunkHandling::*;
        let handlings = [("loose", Loose), ("strict", Strict), ("stop-before-partial", StopBeforePartial)];
        Ok(Format::Base64(
            Alphabet::from_options(cx, options)?,
            get_choice_option(cx, options, "lastChunkHandling", &handlings)?,
        ))
    }

    fn decode(self, cx: &Context, text: JsString, limit: usize) -> Completion<DecodeResult> {
        cx.allocator().ensure_available(text.len() * 2)?;
        let narrowed: Vec<u8>;
        let text = match text.units(cx) {
            Units::Latin1(text) => text,
            wide => {
                narrowed = wide.iter().map(|unit| u8::try_from(unit).unwrap_or(NO_DIGIT)).collect();
                &narrowed
            }
        };
        let mut bytes = Vec::with_capacity(limit.min(text.len() / 4 * 3 + 2));
        let read = match self {
            Format::Base64(alphabet, last) => decode_base64(text, alphabet, last, limit, &mut bytes),
            Format::Hex => decode_hex(text, limit, &mut bytes),
        };
        Ok(DecodeResult { bytes, read })
    }

    fn throw_syntax_error<T>(self, cx: &Context) -> Completion<T> {
        let name = if matches!(self, Format::Hex) { "hex" } else { "base64" };
        cx.throw_syntax_error(format_args!("The string is not valid {name}"))
    }
}

fn decode_hex(text: &[u8], limit: usize, bytes: &mut Vec<u8>) -> Option<usize> {
    let (pairs, []) = text.as_chunks::<2>() else { return None };
    if hex_simd::decode_append(pairs[..pairs.len().min(limit)].as_flattened(), bytes).is_ok() {
        return Some(bytes.len() * 2);
    }
    // The bytes before the error are still written to the target, so decode them one by one.
    for pair in pairs.iter().take(limit) {
        let [high, low] = pair.map(|digit| char::from(digit).to_digit(16));
        bytes.push((high? << 4 | low?) as u8);
    }
    Some(bytes.len() * 2)
}

/// <https://tc39.es/ecma262/#sec-frombase64>
fn decode_base64(
    text: &[u8],
    alphabet: &Alphabet,
    last: LastChunkHandling,
    limit: usize,
    bytes: &mut Vec<u8>,
) -> Option<usize> {
    // Text without white space is decoded by one SIMD call, except for the last chunk.
    let bulk_length = (text.len().saturating_sub(1) / 4).min(limit / 3) * 4;
    let skipped = if alphabet.codec.decode_append(&text[..bulk_length], bytes).is_ok() { bulk_length } else { 0 };
    let (mut rest, mut read, mut bits, mut digits) = (&text[skipped..], skipped, 0u32, 0);
    while bytes.len() < limit {
        rest = rest.trim_ascii_start();
        let Some((&unit, tail)) = rest.split_first().filter(|(unit, _)| **unit != b'=') else {
            let complete = match (digits, rest.split_first().map(|(_, tail)| tail.trim_ascii_start())) {
                (0, None) => return Some(text.len()),
                (_, None) | (2, Some([])) if last == LastChunkHandling::StopBeforePartial => return Some(read),
                (2 | 3, None) => last == LastChunkHandling::Loose,
                (2, Some([b'=', tail @ ..])) | (3, Some(tail)) => tail.trim_ascii().is_empty(),
                _ => false,
            };
            if !complete {
                return None;
            }
            let chunk = (bits << (32 - digits * 6)).to_be_bytes();
            if last == LastChunkHandling::Strict && chunk[digits - 1] != 0 {
                return None;
            }
            bytes.extend(&chunk[..digits - 1]);
            return Some(text.len());
        };
        let value = Some(alphabet.values[usize::from(unit)]).filter(|&value| value != NO_DIGIT)?;
        if digits > limit - bytes.len() {
            break;
        }
        (rest, bits, digits) = (tail, bits << 6 | u32::from(value), digits + 1);
        if digits == 4 {
            bytes.extend(&bits.to_be_bytes()[1..]);
            (read, bits, digits) = (text.len() - rest.len(), 0, 0);
        }
    }
    Some(read)
}

fn require_string_argument(cx: &Context, args: &Args) -> Completion<JsString> {
    let throw_not_string = || cx.throw_type_error(format_args!("{} is not a string", args.get(0).describe()));
    args.get(0).as_string().map_or_else(throw_not_string, Ok)
}

fn this_uint8_array(cx: &Context, args: &Args) -> Completion<TypedArrayObject> {
    let array = this_typed_array(cx, args)?;
    if array.element_type() == ElementType::Uint8 { Ok(array) } else { args.throw_bad_receiver(cx, "Uint8Array") }
}

fn write_bytes(array: TypedArrayObject, bytes: &[u8]) {
    array.bytes().copy_from_slice(bytes);
}

fn from_text(cx: &Context, args: &Args, format: fn(&Context, Value) -> Completion<Format>) -> Completion {
    let (text, format) = (require_string_argument(cx, args)?, format(cx, args.get(1))?);
    let DecodeResult { bytes, read: Some(_) } = format.decode(cx, text, usize::MAX)? else {
        return format.throw_syntax_error(cx);
    };
    let array = create_with_element_type(cx, ElementType::Uint8, bytes.len())?;
    write_bytes(array, &bytes);
    Ok(array.into())
}

fn set_from_text(cx: &Context, args: &Args, format: fn(&Context, Value) -> Completion<Format>) -> Completion {
    let (array, text, format) =
        (this_uint8_array(cx, args)?, require_string_argument(cx, args)?, format(cx, args.get(1))?);
    let DecodeResult { bytes, read } = format.decode(cx, text, require_in_bounds(cx, args, array)?.length())?;
    write_bytes(array, &bytes);
    let Some(read) = read else { return format.throw_syntax_error(cx) };
    let entry = |name, count: usize| (PropertyKey::new(cx, name), count.into());
    Ok(Object::from_entries(cx, [entry("read", read), entry("written", bytes.len())]).into())
}

/// Returns a copy of the bytes of `array`, which another agent may be writing, and an empty output buffer with capacity
/// `length`.
fn prepare_encode_buffers(cx: &Context, array: TypedArrayObject, length: usize) -> Completion<(Vec<u8>, Vec<u8>)> {
    JsString::check_length(cx, length)?;
    cx.allocator().ensure_available(length * 3)?;
    Ok((array.bytes().to_vec(), Vec::with_capacity(length)))
}

fn to_base64(cx: &Context, args: &Args) -> Completion {
    let (array, alphabet) = (this_uint8_array(cx, args)?, Alphabet::from_options(cx, args.get(0))?);
    let has_padding = !get_option(cx, args.get(0), "omitPadding")?.to_boolean();
    let padded_length = require_in_bounds(cx, args, array)?.length().div_ceil(3) * 4;
    let (bytes, mut text) = prepare_encode_buffers(cx, array, padded_length)?;
    alphabet.codec.encode_append(bytes, &mut text);
    if has_padding {
        text.resize(padded_length, b'=');
    }
    Ok(JsString::from_latin1(cx, &text).into())
}

fn to_hex(cx: &Context, args: &Args) -> Completion {
    let array = require_in_bounds(cx, args, this_uint8_array(cx, args)?)?;
    let (bytes, mut text) = prepare_encode_buffers(cx, array, array.length() * 2)?;
    hex_simd::encode_append(bytes, &mut text, hex_simd::AsciiCase::Lower);
    Ok(JsString::from_latin1(cx, &text).into())
}
