//! The legacy static properties, such as `RegExp.$1` and `RegExp.lastMatch`, which describe the last match.
//!
//! <https://github.com/tc39/proposal-regexp-legacy-features>

use std::ops::Range;

use propfan_regexp::Captures;
use propfan_vm::{Args, Completion, Context, Intrinsic, JsString};

use super::state::{LastMatch, RegExpState};

#[derive(Clone, Copy)]
pub(super) enum LegacyProperty {
    Input,
    /// 0 is the whole match.
    Group(usize),
    LastGroup,
    LeftContext,
    RightContext,
}

impl LegacyProperty {
    fn get_range(self, captures: Captures, length: usize) -> Option<Range<usize>> {
        match self {
            LegacyProperty::Input => Some(0..length),
            LegacyProperty::Group(number) => captures.get(number),
            LegacyProperty::LastGroup => captures.get(captures.count().max(2) - 1),
            LegacyProperty::LeftContext => Some(0..captures.whole().start),
            LegacyProperty::RightContext => Some(captures.whole().end..length),
        }
    }
}

/// Checks the receiver, and returns the last match. Clears the record if it belongs to another realm.
fn get_last_match<'cx>(cx: &'cx Context, args: &Args) -> Completion<&'cx LastMatch> {
    if args.this != cx.constructor(Intrinsic::RegExp).into() {
        return cx.throw_type_error("The legacy properties of RegExp need RegExp itself as their receiver");
    }
    let last = &RegExpState::of(cx).last_match;
    if last.realm.replace(Some(cx.realm())) != Some(cx.realm()) {
        (_, _, _) = (last.subject.take(), last.assigned_input.take(), last.is_invalid.take());
    }
    Ok(last)
}

pub(super) fn get_property(cx: &Context, args: &Args, part: LegacyProperty) -> Completion {
    let last = get_last_match(cx, args)?;
    if let (LegacyProperty::Input, Some(input)) = (part, last.assigned_input.get()) {
        return Ok(input.into());
    }
    if last.is_invalid.get() {
        return cx.throw_type_error("The legacy properties of RegExp are not available after a match by a subclass");
    }
    let text = last.subject.get().and_then(|subject| {
        let range = part.get_range(RegExpState::of(cx).scratch.borrow().last_captures()?, subject.len())?;
        Some(subject.slice(cx, range))
    });
    Ok(text.unwrap_or_else(JsString::empty).into())
}

pub(super) fn set_input(cx: &Context, args: &Args) -> Completion {
    get_last_match(cx, args)?.assigned_input.set(Some(args.get(0).to_js_string(cx)?));
    Ok(propfan_vm::Value::UNDEFINED)
}
