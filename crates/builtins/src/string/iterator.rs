//! String iterators: <https://tc39.es/ecma262/#sec-string-iterator-objects>. The state is in private fields, so the
//! self-hosted `next` rarely calls into Rust.

use propfan_vm::{
    Args, Array, Class, Completion, Context, Intrinsic, IterableKind, JsString, Member, Value, self_hosted,
};

use super::patterns::split_into_units;
use super::{after_code_point, this_string};

pub(crate) static STRING_ITERATOR: Class = Class {
    parent: Some(Intrinsic::Iterator),
    members: &[Member::script("next", self_hosted!("iterator.js", next)), Member::ToStringTag("String Iterator")],
    ..Class::EMPTY
};

pub(super) fn create_string_iterator(cx: &Context, args: &Args) -> Completion {
    let fields = [this_string(cx, args)?.into(), Value::int(0), Value::int(0)];
    Ok(IterableKind::String.new_iterator(cx, fields))
}

fn slice_code_point(cx: &Context, string: JsString, start: usize) -> JsString {
    string.slice(cx, start..after_code_point(string.units(cx), start))
}

/// `$codePointSubstring(string, index)`: the code point at `index`, which is in bounds, as a string.
pub(crate) fn code_point_substring_helper(cx: &Context, args: &Args) -> Completion {
    Ok(slice_code_point(cx, args.get(0).to_js_string(cx)?, args.get(1).to_length(cx)? as usize).into())
}

/// Returns an array of the values that iterating `string` yields.
pub(crate) fn split_into_code_points(cx: &Context, string: JsString) -> Completion<Array> {
    if !string.is_wide() {
        return split_into_units(cx, string, string.len());
    }
    let (pieces, mut start) = (Array::new(cx), 0);
    while start < string.len() {
        let piece = cx.poll().map(|()| slice_code_point(cx, string, start))?;
        pieces.push(cx, piece.into())?;
        start += piece.len();
    }
    Ok(pieces)
}
