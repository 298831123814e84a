//! The state that the regular expressions of one runtime share.

use std::cell::{Cell, OnceCell, RefCell};

use propfan_regexp::Scratch;
use propfan_vm::{Attributes, Context, Intrinsic, JsString, Native, Realm, Shape, Trace, Value, names};

use super::RegExp;
use super::object::PatternCache;
use crate::state::LibraryState;

/// No script may run while a `RefCell` in this state is borrowed.
#[derive(Trace)]
pub(crate) struct RegExpState {
    pub scratch: RefCell<Scratch>,
    pub(super) patterns: PatternCache,
    pub(super) last_match: LastMatch,
    /// The initial shape of a RegExp of the main realm. Its only field is `lastIndex`.
    pub shape: Shape,
    result_shape: OnceCell<Shape>,
}

impl RegExpState {
    #[inline(always)]
    pub fn of(cx: &Context) -> &RegExpState {
        LibraryState::of(cx).regexp.get_or_init(|| RegExpState::new(cx))
    }

    #[cold]
    #[inline(never)]
    fn new(cx: &Context) -> Box<RegExpState> {
        cx.regexp_factory.set(Some(super::object::evaluate_literal));
        let root = Native::<RegExp>::root_shape(cx, Some(cx.main_realm().prototype(cx, Intrinsic::RegExp)));
        let shape = root.with_property(cx, names::lastIndex, Attributes::WRITABLE);
        // The fast paths write `lastIndex` directly.
        shape.record_value(cx, Value::int(0));
        shape.record_overwrite(cx);
        let scratch = RefCell::new(new_scratch(cx));
        Box::new(RegExpState {
            scratch,
            patterns: PatternCache::default(),
            last_match: LastMatch::default(),
            shape,
            result_shape: OnceCell::new(),
        })
    }

    /// Returns the shape of a match result: an array with `index`, `input` and `groups`.
    #[inline]
    pub fn result_shape(&self, cx: &Context) -> Shape {
        let make = || cx.realm().array_shape(cx).with_keys(cx, [names::index, names::input, names::groups]);
        if cx.realm() == cx.main_realm() { *self.result_shape.get_or_init(make) } else { make() }
    }
}

fn new_scratch(cx: &Context) -> Scratch {
    let mut scratch =
        Scratch::with_stack_limit((cx.heap_limit.get_upper_bound() / 2).min(Scratch::DEFAULT_STACK_BYTES));
    if let Some(create_compiler) = LibraryState::of(cx).create_regexp_compiler.get() {
        scratch.enable_jit(create_compiler(), false);
    }
    scratch
}

/// The last successful match. Its capture offsets stay in the matcher's scratch memory, and substrings are created on
/// access.
#[derive(Default, Trace)]
pub(super) struct LastMatch {
    /// The realm that owns this record. Any other realm sees no match.
    pub realm: Cell<Option<Realm>>,
    pub subject: Cell<Option<JsString>>,
    /// The value assigned to `RegExp.input` since the match.
    pub assigned_input: Cell<Option<JsString>>,
    /// Whether the last match was by an instance of a subclass.
    pub is_invalid: Cell<bool>,
}

impl LastMatch {
    #[inline]
    pub fn record_match(&self, regexp: &RegExp, subject: JsString) {
        self.realm.set(Some(regexp.realm));
        self.is_invalid.set(!regexp.has_legacy_features);
        self.assigned_input.set(None);
        self.subject.set(Some(subject));
    }
}
