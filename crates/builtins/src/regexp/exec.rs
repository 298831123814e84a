//! Runs a compiled pattern, and builds the match result array.

use std::ops::Range;

use propfan_regexp::{Captures, Flags, MatchError, Text};
use propfan_vm::{Array, Attributes, Boxed, Completion, Context, JsString, Native, Object, Throw, Value, names};

use super::object::{Pattern, RegExp, throw_invalid_pattern, to_regexp_text};
use super::state::RegExpState;

/// One pattern applied to one string, any number of times.
#[derive(Clone, Copy)]
pub(super) struct Search<'cx> {
    pub cx: &'cx Context,
    pub pattern: Boxed<Pattern>,
    pub input: JsString,
    state: &'cx RegExpState,
    regexp: Native<RegExp>,
}

impl<'cx> Search<'cx> {
    #[inline]
    pub fn new(cx: &'cx Context, state: &'cx RegExpState, regexp: Native<RegExp>, input: JsString) -> Self {
        Search { cx, pattern: regexp.pattern.get(), input, state, regexp }
    }

    #[inline]
    pub fn flags(&self) -> Flags {
        self.pattern.regex.flags()
    }

    /// Calls `use_match` with the first match at or after `start`. `use_match` may allocate, but must not run a script,
    /// because the matcher's scratch memory is borrowed.
    #[inline(always)]
    pub fn find<R>(&self, start: usize, use_match: impl FnOnce(Captures) -> R) -> Completion<Option<R>> {
        let text = to_regexp_text(self.input.units(self.cx));
        let found = !self.pattern.regex.fails_quick_check(text, start) && self.run_matcher(text, start)?;
        Ok(found.then(|| self.state.scratch.borrow().last_captures().map(use_match)).flatten())
    }

    #[inline(always)]
    fn run_matcher(&self, text: Text, start: usize) -> Completion<bool> {
        match text {
            Text::Latin1(units) => self.run_specialized(|| Text::Latin1(units), start),
            Text::Utf16(units) => self.run_specialized(|| Text::Utf16(units), start),
        }
    }

    /// Monomorphized for each encoding through the closure type of `text`, so that the encoding is a constant.
    #[inline(never)]
    fn run_specialized<'a>(&self, text: impl FnOnce() -> Text<'a>, start: usize) -> Completion<bool> {
        let (cx, mut scratch) = (self.cx, self.state.scratch.borrow_mut());
        let result = self.pattern.regex.exec(text(), start, &mut scratch, &mut || cx.check_stack().is_ok());
        self.pattern.update_reservation(cx);
        let found = result.or_else(|error| self.throw_match_error(error))?.is_some();
        if found {
            self.state.last_match.record_match(&self.regexp, self.input);
        }
        Ok(found)
    }

    #[cold]
    fn throw_match_error<T>(&self, error: MatchError) -> Completion<T> {
        match error {
            MatchError::Interrupted => Err(Throw),
            MatchError::StackOverflow => self.cx.throw_range_error(error),
            MatchError::TooLarge => throw_invalid_pattern(self.cx, self.pattern.source, self.flags(), error),
        }
    }

    /// The part of <https://tc39.es/ecma262/#sec-regexpbuiltinexec> between reading `lastIndex` and making the result.
    #[inline(always)]
    pub fn find_from_last_index<R>(
        &self,
        last_index: usize,
        set_last_index: impl FnOnce(usize) -> Completion<()>,
        use_match: impl FnOnce(Captures) -> R,
    ) -> Completion<Option<R>> {
        let is_stateful = self.flags().has(Flags::GLOBAL | Flags::STICKY);
        let found = self
            .find(if is_stateful { last_index } else { 0 }, |captures| (captures.whole().end, use_match(captures)))?;
        if is_stateful {
            set_last_index(found.as_ref().map_or(0, |found| found.0))?;
        }
        Ok(found.map(|found| found.1))
    }

    #[inline(always)]
    pub fn substring(&self, range: Option<Range<usize>>) -> Value {
        let Some(range) = range else { return Value::UNDEFINED };
        self.input.slice(self.cx, range).into()
    }

    /// Returns the `groups` object, with `value_of(group index)` for each group name, or undefined if the pattern has
    /// no named groups.
    #[inline(always)]
    pub fn create_groups(&self, captures: Captures, value_of: impl Fn(usize) -> Value) -> Value {
        if self.pattern.group_keys.is_empty() {
            Value::UNDEFINED
        } else {
            self.create_groups_object(captures, value_of)
        }
    }

    #[inline(never)]
    fn create_groups_object(&self, captures: Captures, value_of: impl Fn(usize) -> Value) -> Value {
        let object = Object::with_prototype(self.cx, None);
        for (index, &key) in self.pattern.group_keys.iter().enumerate() {
            let value = self.find_named_group(captures, index).map_or(Value::UNDEFINED, &value_of);
            object.initialize_property(self.cx, key, value, Attributes::ALL);
        }
        object.into()
    }

    /// Returns the index of the group that participated in the match, among those that share the name at `name_index`.
    pub fn find_named_group(&self, captures: Captures, name_index: usize) -> Option<usize> {
        self.pattern.regex.named_groups()[name_index]
            .groups
            .iter()
            .copied()
            .find(|&group| captures.get(group).is_some())
    }

    /// Builds the array that `exec` returns.
    pub fn create_result(&self, captures: Captures) -> Value {
        let cx = self.cx;
        let shape = self.state.result_shape(cx);
        let element = |group| self.substring(captures.get(group));
        let fields = [captures.whole().start.into(), self.input.into(), self.create_groups(captures, element)];
        let result = Array::with_fields(cx, shape, fields, captures.count(), element);
        if self.flags().has(Flags::HAS_INDICES) {
            result.initialize_property(cx, names::indices, self.create_indices(captures), Attributes::ALL);
        }
        result.into()
    }

    /// <https://tc39.es/ecma262/#sec-makematchindicesindexpairarray>
    #[cold]
    fn create_indices(&self, captures: Captures) -> Value {
        let cx = self.cx;
        let pair = |group| {
            captures
                .get(group)
                .map_or(Value::UNDEFINED, |range| Array::from_slice(cx, &[range.start.into(), range.end.into()]).into())
        };
        let indices = Array::with_fields(cx, cx.realm().array_shape(cx), [], captures.count(), pair);
        let groups = self.create_groups(captures, |group| indices.element(group).unwrap_or_default());
        indices.initialize_property(cx, names::groups, groups, Attributes::ALL);
        indices.into()
    }
}

/// <https://tc39.es/ecma262/#sec-regexpbuiltinexec>
pub(super) fn builtin_exec(cx: &Context, regexp: Native<RegExp>, input: JsString) -> Completion {
    let last_index = regexp.object().get(cx, names::lastIndex)?.to_length(cx)? as usize;
    let search = Search::new(cx, RegExpState::of(cx), regexp, input);
    let set_last_index = |index: usize| regexp.object().set(cx, names::lastIndex, index.into());
    Ok(search
        .find_from_last_index(last_index, set_last_index, |captures| search.create_result(captures))?
        .unwrap_or(Value::NULL))
}
