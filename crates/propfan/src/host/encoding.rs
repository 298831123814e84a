//! `TextEncoder` and `TextDecoder`. <https://encoding.spec.whatwg.org/#api>

use std::cell::Cell;

use encoding_rs::{Decoder, DecoderResult, Encoding};

use crate::{Bytes, Class, ClassBuilder, Context, Error, Object, Result, Value};

pub(super) struct TextEncoder;

fn string_or_default(cx: &Context, value: &Value, default: &str) -> Result<String> {
    if value.is_undefined() { Ok(default.into()) } else { value.coerce_to_string(cx) }
}

impl Class for TextEncoder {
    const NAME: &str = "TextEncoder";

    fn define(class: &mut ClassBuilder<Self>) -> Result<()> {
        class.constructor(|| TextEncoder)?;
        class.getter("encoding", |_: &Self| "utf-8")?;
        class.method("encode", |_: &Self, cx: &Context, text: Value| {
            Bytes::new(cx, string_or_default(cx, &text, "")?.into_bytes())
        })?;
        class.method("encodeInto", |_: &Self, cx: &Context, text: Value, target: Bytes| {
            let text = cx.enter(|cx| {
                let text = cx.raw(&text)?.to_js_string(cx)?;
                let capacity = propfan_vm::ArrayBuffer::bytes_of(&cx.raw(&target)?).map_or(0, |bytes| bytes.len());
                // Each unit takes at least one byte. One more unit keeps a surrogate pair at the boundary whole.
                Ok(text.slice(cx, 0..text.len().min(capacity + 1)).to_string_lossy())
            })?;
            let prefix = target.with_mut(cx, |target| {
                let prefix = &text[..text.floor_char_boundary(target.len())];
                target[..prefix.len()].copy_from_slice(prefix.as_bytes());
                prefix
            })?;
            let counts = [("read", prefix.encode_utf16().count()), ("written", prefix.len())];
            Ok::<_, Error>(std::collections::BTreeMap::from(counts))
        })
    }
}

pub(super) struct TextDecoder {
    encoding: &'static Encoding,
    fatal: bool,
    keeps_byte_order_mark: bool,
    /// The decoder of an unfinished stream. It is in a `Cell` because an option's getter may re-enter this object.
    decoder: Cell<Option<Decoder>>,
}

fn read_boolean_option(cx: &Context, options: &Option<Object>, name: &str) -> Result<bool> {
    options.as_ref().map_or(Ok(false), |options| options.get::<Value>(cx, name)?.is_truthy(cx))
}

impl TextDecoder {
    fn new(cx: &Context, label: Value, options: Option<Object>) -> Result<TextDecoder> {
        let label = string_or_default(cx, &label, "utf-8")?;
        let unknown = || Error::named("RangeError", format_args!("The encoding '{label:.40}' is not supported"));
        let encoding = Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(unknown)?;
        let (fatal, keeps_byte_order_mark) =
            (read_boolean_option(cx, &options, "fatal")?, read_boolean_option(cx, &options, "ignoreBOM")?);
        Ok(TextDecoder { encoding, fatal, keeps_byte_order_mark, decoder: Cell::new(None) })
    }

    fn decode(&self, cx: &Context, input: Option<Bytes>, options: Option<Object>) -> Result<String> {
        let is_last = !read_boolean_option(cx, &options, "stream")?;
        let mut decoder = self.decoder.take().unwrap_or_else(|| match self.keeps_byte_order_mark {
            true => self.encoding.new_decoder_without_bom_handling(),
            false => self.encoding.new_decoder_with_bom_removal(),
        });
        let input = input.map_or_else(|| Bytes::new(cx, Vec::new()), Ok)?;
        let length = input.len(cx)?;
        cx.enter(|cx| {
            propfan_vm::JsString::check_length(cx, length / 4).and_then(|()| cx.allocator().ensure_available(length))
        })?;
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(length).unwrap_or(0));
        let is_valid = input.with(cx, |bytes| match self.fatal {
            true => {
                decoder.decode_to_string_without_replacement(bytes, &mut text, is_last).0 == DecoderResult::InputEmpty
            }
            false => decoder.decode_to_string(bytes, &mut text, is_last).1 == bytes.len(),
        })?;
        if !is_valid {
            return Err(Error::named("TypeError", format_args!("The data is not valid {}", self.encoding.name())));
        }
        self.decoder.set((!is_last).then_some(decoder));
        Ok(text)
    }
}

impl Class for TextDecoder {
    const NAME: &str = "TextDecoder";

    fn define(class: &mut ClassBuilder<Self>) -> Result<()> {
        class.constructor(Self::new)?;
        class.getter("encoding", |decoder: &Self| decoder.encoding.name().to_lowercase())?;
        class.getter("fatal", |decoder: &Self| decoder.fatal)?;
        class.getter("ignoreBOM", |decoder: &Self| decoder.keeps_byte_order_mark)?;
        class.method("decode", Self::decode)
    }
}
