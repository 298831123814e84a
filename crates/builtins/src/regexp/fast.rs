//! The fast paths of the `RegExp.prototype` methods, for an unmodified RegExp. They return the same results as
//! [`generic`](super::generic) without reading properties or creating an array for each match.

use std::ops::Range;

use propfan_regexp::{Captures, Flags};
use propfan_vm::{
    Array, Completion, Context, Intrinsic, JsString, List, Native, Protector, StringBuilder, Units, Value,
};
use smallvec::SmallVec;

use super::advance_string_index;
use super::exec::Search;
use super::object::RegExp;
use super::state::RegExpState;
use crate::string::search::index_of;
use crate::string::substitution::{GroupReference, Replacement, Template};

/// A RegExp that has the initial shape and an int32 `lastIndex`. Running a script invalidates this value.
#[derive(Clone, Copy)]
pub(crate) struct FastRegExp<'cx> {
    cx: &'cx Context,
    state: &'cx RegExpState,
    regexp: Native<RegExp>,
    last_index: usize,
}

impl<'cx> FastRegExp<'cx> {
    /// Checks only the shape and `lastIndex`. That suffices for `exec`, which looks up no method.
    #[inline(always)]
    pub(super) fn new(cx: &'cx Context, value: Value) -> Option<Self> {
        let (regexp, state) = (value.downcast::<Native<RegExp>>()?, RegExpState::of(cx));
        if regexp.object().shape() != state.shape {
            return None;
        }
        // SAFETY: `regexp` has the shape `state.shape`, whose only field, `lastIndex`, is in `state.shape.slot()`.
        let last_index = unsafe { regexp.object().read_slot(state.shape.slot()) };
        Some(FastRegExp { cx, state, regexp, last_index: last_index.as_int()?.max(0) as usize })
    }

    /// Like [`Self::new`], and also checks the RegExp protector, which guarantees the original methods and getters.
    #[inline(always)]
    pub(crate) fn new_unmodified(cx: &'cx Context, value: Value) -> Option<Self> {
        let regexp = FastRegExp::new(cx, value)?;
        Protector::RegExp.is_intact(cx).then_some(regexp)
    }

    /// The fast `split` scans for the next match, which the compiled code of a sticky pattern cannot do.
    pub(crate) fn can_split(self) -> bool {
        !self.regexp.flags().has(Flags::STICKY)
    }

    pub(crate) fn is_global(self) -> bool {
        self.regexp.flags().has(Flags::GLOBAL)
    }

    /// Returns the equivalent of `new RegExp(regexp)`, with the same `lastIndex`.
    pub(super) fn clone_regexp(self) -> Native<RegExp> {
        let regexp = RegExp::allocate(self.cx, self.regexp.pattern.get(), self.cx.prototype(Intrinsic::RegExp), true);
        if let Some(copy) = FastRegExp::new(self.cx, regexp.into()) {
            copy.set_last_index(self.last_index);
        }
        regexp
    }

    #[inline]
    fn create_search(self, input: JsString) -> Search<'cx> {
        Search::new(self.cx, self.state, self.regexp, input)
    }

    #[inline]
    fn set_last_index(self, index: usize) {
        // SAFETY: `FastRegExp::new` checked that `self.regexp` has the shape `self.state.shape`, so this slot is its
        // `lastIndex`. `RegExpState::new` recorded on the shape that the field holds int32 values and is overwritten.
        unsafe { self.regexp.object().write_slot(self.state.shape.slot(), Value::int(index as i32)) };
    }

    #[inline(always)]
    fn find_from_last_index<R>(self, search: Search, use_match: impl FnOnce(Captures) -> R) -> Completion<Option<R>> {
        let set_last_index = |index| {
            self.set_last_index(index);
            Ok(())
        };
        search.find_from_last_index(self.last_index, set_last_index, use_match)
    }

    /// Calls `visit` for every match of a global pattern, or for the one match of a non-global pattern. `visit` must
    /// not run a script.
    #[inline]
    fn for_each_match(self, search: Search, mut visit: impl FnMut(Captures) -> Completion<()>) -> Completion<()> {
        if !search.flags().has(Flags::GLOBAL) {
            return self.find_from_last_index(search, visit)?.unwrap_or(Ok(()));
        }
        self.set_last_index(0);
        let mut start = 0;
        while let Some(matched) = search.find(start, |captures| visit(captures).map(|()| captures.whole()))? {
            let Range { start: first, end } = matched?;
            start = if first == end {
                advance_string_index(search.input.units(search.cx), end, search.flags().is_unicode())
            } else {
                end
            };
            search.cx.poll()?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn exec(self, input: JsString) -> Completion {
        let search = self.create_search(input);
        Ok(self.find_from_last_index(search, |captures| search.create_result(captures))?.unwrap_or(Value::NULL))
    }

    #[inline]
    pub(super) fn test(self, input: JsString) -> Completion {
        Ok(self.find_from_last_index(self.create_search(input), |_| ())?.is_some().into())
    }

    pub(crate) fn search(self, input: JsString) -> Completion {
        Ok(self.create_search(input).find(0, |captures| captures.whole().start)?.map_or(Value::int(-1), Value::from))
    }

    pub(crate) fn match_(self, input: JsString) -> Completion {
        if !self.is_global() {
            return self.exec(input);
        }
        let (cx, search, mut matches) = (self.cx, self.create_search(input), None);
        self.for_each_match(search, |captures| {
            matches.get_or_insert_with(|| Array::new(cx)).push(cx, search.substring(Some(captures.whole())))
        })?;
        Ok(matches.map_or(Value::NULL, Value::from))
    }

    pub(crate) fn replace(self, input: JsString, replacement: Replacement) -> Completion {
        let (cx, search) = (self.cx, self.create_search(input));
        if let Replacement::Text(text) = replacement
            && index_of(text.units(cx), Units::Latin1(b"$"), 0).is_none()
        {
            return self.replace_with_literal(search, text).map(Value::from);
        }
        let mut splicer = Splicer::new(cx, input);
        match replacement {
            Replacement::Text(template) => self.replace_with_template(search, template, &mut splicer),
            Replacement::Function(function) => self.replace_with_function(search, function, &mut splicer),
        }?;
        Ok(splicer.finish(cx)?.into())
    }

    /// Replaces matches with `text`, which contains no `$`.
    fn replace_with_literal(self, search: Search, text: JsString) -> Completion<JsString> {
        let (cx, input) = (search.cx, search.input);
        if self.is_global() {
            let (mut splicer, text) = (Splicer::new(cx, input), text.units(cx));
            self.for_each_match(search, |captures| splicer.skip_range(captures.whole())?.push_units(text))?;
            return splicer.finish(cx);
        }
        let Some(range) = self.find_from_last_index(search, |captures| captures.whole())? else { return Ok(input) };
        let head = input.slice(cx, 0..range.start).concat(cx, text)?;
        head.concat(cx, input.slice(cx, range.end..input.len()))
    }

    fn replace_with_template(self, search: Search, text: JsString, splicer: &mut Splicer) -> Completion<()> {
        let (cx, input, pattern, mut template) = (search.cx, splicer.text, search.pattern, None);
        self.for_each_match(search, |captures| {
            let template = match &mut template {
                Some(template) => template,
                None => template.insert(Template::new(cx, text, captures.count(), !pattern.group_keys.is_empty())?),
            };
            template.expand(cx, splicer.skip_range(captures.whole())?, input, captures.whole(), |result, reference| {
                let group = match reference {
                    GroupReference::Numbered(number) => Some(number),
                    GroupReference::Named(name) => (pattern.regex.named_groups().iter())
                        .position(|group| Units::Utf16(&group.name) == name)
                        .and_then(|name| search.find_named_group(captures, name)),
                };
                result.push_units(input.slice(group.and_then(|group| captures.get(group)).unwrap_or(0..0)))
            })
        })
    }

    /// Finds all matches before the first call to `function`, because a script can observe that order.
    fn replace_with_function(self, search: Search, function: Value, splicer: &mut Splicer) -> Completion<()> {
        let (cx, mut matches, mut arguments) = (search.cx, CaptureOffsets::new(), List::new());
        self.for_each_match(search, |captures| {
            matches.extend_from_slice(captures.offsets());
            cx.allocator().ensure_available(matches.capacity() * size_of::<u32>())
        })?;
        let _reservation =
            matches.spilled().then(|| cx.allocator().reserve_external_unchecked(matches.capacity() * size_of::<u32>()));
        for captures in matches.chunks(search.pattern.regex.group_count() * 2).map(Captures::from_offsets) {
            cx.poll()?;
            arguments.truncate(0);
            arguments.extend(cx, (0..captures.count()).map(|group| search.substring(captures.get(group))))?;
            let groups = search.create_groups(captures, |group| arguments[group]).defined();
            arguments.extend(cx, [captures.whole().start.into(), search.input.into()].into_iter().chain(groups))?;
            let replacement = function.call(cx, Value::UNDEFINED, &arguments)?.to_js_string(cx)?;
            splicer.skip_range(captures.whole())?.push_string(replacement)?;
        }
        Ok(())
    }

    pub(crate) fn split(self, input: JsString, limit: usize) -> Completion {
        let (cx, search, pieces) = (self.cx, self.create_search(input), Array::new(self.cx));
        if limit == 0 || input.is_empty() && search.find(0, |_| ())?.is_some() {
            return Ok(pieces.into());
        }
        let push = |range| if pieces.len() < limit { pieces.push(cx, search.substring(range)) } else { Ok(()) };
        let (mut piece_start, mut from) = (0, 0);
        while from < input.len() && pieces.len() < limit {
            cx.poll()?;
            let next = search.find(from, |captures| {
                let separator = captures.whole();
                if separator.start < input.len() && separator.end > piece_start {
                    push(Some(piece_start..separator.start))?;
                    (1..captures.count()).try_for_each(|group| push(captures.get(group)))?;
                    piece_start = separator.end;
                    return Ok(separator.end);
                }
                Ok(advance_string_index(input.units(cx), separator.start, search.flags().is_unicode()))
            })?;
            from = next.unwrap_or(Ok(input.len()))?;
        }
        push(Some(piece_start..input.len()))?;
        Ok(pieces.into())
    }
}

/// Copies a string, leaving out the ranges that are replaced.
struct Splicer<'a> {
    input: JsString,
    text: Units<'a>,
    result: StringBuilder<'a>,
    /// The index up to which `input` has been consumed, or `None` before the first replacement.
    copied: Option<usize>,
}

impl<'a> Splicer<'a> {
    #[inline]
    fn new(cx: &'a Context, input: JsString) -> Self {
        Splicer { input, text: input.units(cx), result: StringBuilder::new(cx), copied: None }
    }

    /// Copies the input before `range` and skips `range`. Returns the builder to which the caller appends the
    /// replacement.
    #[inline(always)]
    fn skip_range(&mut self, range: Range<usize>) -> Completion<&mut StringBuilder<'a>> {
        let copied = self.copied.replace(range.end).unwrap_or(0);
        self.result.push_units(self.text.slice(copied.min(range.start)..range.start))?;
        Ok(&mut self.result)
    }

    /// A long tail is shared instead of copied, because some parsers consume their input by replacing its first token.
    fn finish(mut self, cx: &Context) -> Completion<JsString> {
        const LONG_TAIL: usize = 128;
        let Some(copied) = self.copied else { return Ok(self.input) };
        let tail = copied..self.text.len();
        if self.result.is_empty() || tail.len() > LONG_TAIL.max(self.result.len()) {
            return self.result.finish()?.concat(cx, self.input.slice(cx, tail));
        }
        self.result.push_units(self.text.slice(tail))?;
        self.result.finish()
    }
}

/// The capture offsets of several matches, copied so that they outlive the next search.
type CaptureOffsets = SmallVec<[u32; 32]>;
