//! Replacement templates such as `"$2, $1"`, parsed once and expanded for each match.
//!
//! <https://tc39.es/ecma262/#sec-getsubstitution>

use std::ops::Range;

use propfan_vm::{Completion, Context, JsString, StringBuilder, Units};
use smallvec::SmallVec;

use super::search::index_of;

#[derive(Clone, Copy)]
pub(crate) enum GroupReference<'a> {
    /// 0 is the whole match.
    Numbered(usize),
    Named(Units<'a>),
}

enum TemplatePart {
    /// A range of the template text. The range in `NamedGroup` is one too.
    Literal(Range<usize>),
    Prefix,
    Suffix,
    Group(usize),
    NamedGroup(Range<usize>),
}

pub(crate) struct Template {
    text: JsString,
    parts: SmallVec<[TemplatePart; 4]>,
}

impl Template {
    /// `group_count` includes the whole match.
    #[inline]
    pub fn new(cx: &Context, template: JsString, group_count: usize, mut has_names: bool) -> Completion<Template> {
        let text = template.units(cx);
        let (mut parts, mut literal_start, mut from) = (SmallVec::new(), 0, 0);
        let byte_at = |index: usize| text.get(index).and_then(|unit| u8::try_from(unit).ok());
        let digit_at = |index: usize| byte_at(index).filter(u8::is_ascii_digit).map(|digit| usize::from(digit - b'0'));
        let group =
            |number: usize, length| (1..group_count).contains(&number).then_some((TemplatePart::Group(number), length));
        while let Some(dollar) = index_of(text, Units::Latin1(b"$"), from) {
            let reference = match byte_at(dollar + 1) {
                Some(b'$') => Some((TemplatePart::Literal(dollar..dollar + 1), 2)),
                Some(b'&') => Some((TemplatePart::Group(0), 2)),
                Some(b'`') => Some((TemplatePart::Prefix, 2)),
                Some(b'\'') => Some((TemplatePart::Suffix, 2)),
                Some(b'<') if has_names => {
                    let end = index_of(text, Units::Latin1(b">"), dollar);
                    has_names = end.is_some();
                    end.map(|end| (TemplatePart::NamedGroup(dollar + 2..end), end + 1 - dollar))
                }
                _ => digit_at(dollar + 1).and_then(|tens| {
                    digit_at(dollar + 2).and_then(|ones| group(tens * 10 + ones, 3)).or_else(|| group(tens, 2))
                }),
            };
            from = dollar + reference.as_ref().map_or(1, |&(_, length)| length);
            if let Some((part, _)) = reference {
                cx.allocator().ensure_available(size_of_val(&*parts) * 2)?;
                parts.extend((literal_start < dollar).then_some(TemplatePart::Literal(literal_start..dollar)));
                parts.push(part);
                literal_start = from;
            }
        }
        parts.extend((literal_start < text.len()).then_some(TemplatePart::Literal(literal_start..text.len())));
        Ok(Template { text: template, parts })
    }

    /// Appends the replacement for `matched`, a range of `input` whose end may be out of bounds. `push_group` appends a
    /// capture.
    #[inline]
    pub fn expand(
        &self,
        cx: &Context,
        result: &mut StringBuilder,
        input: Units,
        matched: Range<usize>,
        mut push_group: impl FnMut(&mut StringBuilder, GroupReference) -> Completion<()>,
    ) -> Completion<()> {
        let text = self.text.units(cx);
        self.parts.iter().try_for_each(|part| match part {
            TemplatePart::Literal(range) => result.push_units(text.slice(range.clone())),
            TemplatePart::Prefix => result.push_units(input.slice(0..matched.start)),
            TemplatePart::Suffix => result.push_units(input.slice(matched.end.min(input.len())..input.len())),
            TemplatePart::Group(number) => push_group(result, GroupReference::Numbered(*number)),
            TemplatePart::NamedGroup(name) => push_group(result, GroupReference::Named(text.slice(name.clone()))),
        })
    }
}

/// The second argument of `replace`: a replacer function or a template string.
#[derive(Clone, Copy)]
pub(crate) enum Replacement {
    Function(propfan_vm::Value),
    Text(JsString),
}

impl Replacement {
    pub fn new(cx: &Context, value: propfan_vm::Value) -> Completion<Replacement> {
        Ok(if value.is_callable() { Replacement::Function(value) } else { Replacement::Text(value.to_js_string(cx)?) })
    }
}
