//! Escapes text for use in a pattern (`RegExp.escape`), and patterns for use in a literal (the `source` getter).

use propfan_vm::number::is_white_space;
use propfan_vm::{Args, Completion, Context, JsString, StringBuilder};

use crate::string::{code_points, is_surrogate};

/// <https://tc39.es/ecma262/#sec-regexp.escape>
pub(super) fn escape(cx: &Context, args: &Args) -> Completion {
    let Some(string) = args.get(0).as_string() else { return cx.throw_type_error("RegExp.escape takes a string") };
    let mut result = StringBuilder::new(cx);
    for (index, c) in code_points(string.units(cx)) {
        let needs_hex_escape = is_surrogate(c) || u16::try_from(c).is_ok_and(is_white_space);
        match u8::try_from(c) {
            Ok(byte) if b"^$\\.*+?()[]{}|/".contains(&byte) => result.push_latin1(&[b'\\', byte]),
            Ok(control @ 0x9..=0xD) => result.push_latin1(&[b'\\', b"tnvfr"[usize::from(control) - 0x9]]),
            // A leading letter or digit could continue an escape that comes before the text.
            Ok(byte)
                if needs_hex_escape
                    || b",-=<>#&!%:;@~'`\"".contains(&byte)
                    || index == 0 && byte.is_ascii_alphanumeric() =>
            {
                result.push_str(&format!("\\x{byte:02x}"))
            }
            _ if needs_hex_escape => result.push_str(&format!("\\u{c:04x}")),
            _ => result.push_code_point(c),
        }?;
    }
    Ok(result.finish()?.into())
}

/// <https://tc39.es/ecma262/#sec-escaperegexppattern>
pub(super) fn escape_pattern(cx: &Context, source: JsString) -> Completion<JsString> {
    if source.is_empty() {
        return Ok(JsString::new(cx, "(?:)"));
    }
    if !source.units(cx).iter().any(|unit| matches!(unit, 0xA | 0xD | 0x2028 | 0x2029 | 0x2F)) {
        return Ok(source);
    }
    let (mut result, mut in_class, mut escaped) = (StringBuilder::new(cx), false, false);
    for unit in source.units(cx).iter() {
        let escape_sequence = match unit {
            0xA => Some("n"),
            0xD => Some("r"),
            0x2028 => Some("u2028"),
            0x2029 => Some("u2029"),
            0x2F if !in_class => Some("/"),
            _ => None,
        };
        match escape_sequence {
            Some(escape_sequence) if escaped => result.push_str(escape_sequence),
            Some(escape_sequence) => result.push(b'\\'.into()).and_then(|()| result.push_str(escape_sequence)),
            None => result.push(unit),
        }?;
        if !escaped && matches!(unit, 0x5B | 0x5D) {
            in_class = unit == b'['.into();
        }
        escaped = !escaped && unit == b'\\'.into();
    }
    result.finish()
}
