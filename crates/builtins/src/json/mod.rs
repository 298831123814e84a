//! The `JSON` namespace (<https://tc39.es/ecma262/#sec-json-object>), and the string scanning that parsing and
//! serialization share.

mod parse;
mod revive;
mod stringify;

pub(crate) use self::stringify::JsonLayouts;
use propfan_vm::{
    Args, Attributes, Class, Completion, Context, JsString, Managed, Member, Native, NativeData, Object, Trace, Units,
    Value, names,
};

pub(crate) static JSON: Class = Class {
    members: &[
        Member::method("parse", 2, parse),
        Member::method("stringify", 3, |cx, args| stringify::stringify(cx, args.get(0), args.get(1), args.get(2))),
        Member::method("rawJSON", 1, raw_json),
        Member::method("isRawJSON", 1, |_, args| Ok(args.get(0).as_object().is_some_and(Object::is::<RawJson>).into())),
        Member::ToStringTag("JSON"),
    ],
    ..Class::EMPTY
};

/// The JSON text of an object from `JSON.rawJSON`.
#[derive(Trace)]
struct RawJson(JsString);

impl Managed for RawJson {}

impl NativeData for RawJson {
    const NAME: &'static str = "raw JSON";
}

/// `JSON.parse` without a reviver.
pub fn parse_json(cx: &Context, source: JsString) -> Completion {
    parse::parse(cx, source, None)
}

fn parse(cx: &Context, args: &Args) -> Completion {
    let (source, reviver) = (args.get(0).to_js_string(cx)?, args.get(1));
    if reviver.is_callable() { revive::parse_and_revive(cx, source, reviver) } else { parse_json(cx, source) }
}

/// <https://tc39.es/ecma262/#sec-json.rawjson>
fn raw_json(cx: &Context, args: &Args) -> Completion {
    let source = args.get(0).to_js_string(cx)?;
    let text = source.units(cx);
    let has_outer_space =
        [text.iter().next(), text.iter().next_back()].iter().any(|end| matches!(end, Some(0x9 | 0xA | 0xD | 0x20)));
    if parse_json(cx, source)?.is_object() || has_outer_space {
        return cx.throw_syntax_error("JSON.rawJSON takes the text of one primitive, with no space around it");
    }
    let object = Native::new(cx, None, RawJson(source)).object();
    object.initialize_property(cx, names::rawJSON, source.into(), Attributes::ENUMERABLE);
    object.prevent_extensions(cx)?;
    Ok(object.into())
}

/// Creates the wrapper object that is the holder of the root `value` in calls to a reviver or a replacer.
fn create_root_holder(cx: &Context, value: Value) -> Object {
    Object::from_entries(cx, [(names::EMPTY, value)])
}

#[inline(always)]
fn needs_escape(unit: u16) -> bool {
    (unit < 0x20) | (unit == 0x22) | (unit == 0x5C)
}

trait CodeUnit: Copy {
    /// Returns the code unit, saturated to 0xFF. That suffices because JSON's syntax is ASCII.
    fn to_saturated_byte(self) -> u8;

    fn as_units(text: &[Self]) -> Units<'_>;

    /// The number of units before the first that [`needs_escape`].
    fn unescaped_prefix_length(text: &[Self]) -> usize;
}

impl CodeUnit for u8 {
    #[inline(always)]
    fn to_saturated_byte(self) -> u8 {
        self
    }

    #[inline(always)]
    fn as_units(text: &[u8]) -> Units<'_> {
        Units::Latin1(text)
    }

    /// Tests eight bytes at a time. A borrow can cause a false positive only above a true match, so the lowest flagged
    /// byte is exact.
    #[inline(always)]
    fn unescaped_prefix_length(text: &[u8]) -> usize {
        const ONES: u64 = u64::MAX / 255;
        let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word;
        let (words, tail) = text.as_chunks::<8>();
        for (index, &word) in words.iter().enumerate() {
            let word = u64::from_le_bytes(word);
            let flagged =
                (below(word, 0x20) | below(word ^ (ONES * 0x22), 1) | below(word ^ (ONES * 0x5C), 1)) & (ONES << 7);
            if flagged != 0 {
                return index * 8 + flagged.trailing_zeros() as usize / 8;
            }
            if index == SIMD_THRESHOLD / 8 - 1 {
                return SIMD_THRESHOLD + unescaped_prefix_length_simd(&text[SIMD_THRESHOLD..]);
            }
        }
        words.len() * 8 + tail.iter().take_while(|&&byte| !needs_escape(byte.into())).count()
    }
}

impl CodeUnit for u16 {
    #[inline(always)]
    fn to_saturated_byte(self) -> u8 {
        self.min(0xFF) as u8
    }

    #[inline(always)]
    fn as_units(text: &[u16]) -> Units<'_> {
        Units::Utf16(text)
    }

    #[inline(always)]
    fn unescaped_prefix_length(text: &[u16]) -> usize {
        let prefix_length = text.iter().take(SIMD_THRESHOLD).take_while(|&&unit| !needs_escape(unit)).count();
        if prefix_length < SIMD_THRESHOLD {
            prefix_length
        } else {
            prefix_length + unescaped_prefix_length_simd(&text[prefix_length..])
        }
    }
}

/// After this many code units without an escape, the scan switches to a SIMD loop.
const SIMD_THRESHOLD: usize = 64;

#[inline(never)]
fn unescaped_prefix_length_simd<U: Copy + Into<u16>>(text: &[U]) -> usize {
    crate::simd::find_index(text, |&unit| needs_escape(unit.into())).unwrap_or(text.len())
}
