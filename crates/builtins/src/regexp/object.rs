//! RegExp objects, and the compiled patterns that they share.

use std::cell::{Cell, RefCell};

use propfan_regexp::{Flags, Regex, Text};
use propfan_vm::{
    Attributes, Boxed, Completion, Context, ExternalMemoryReservation, Field, Handle, Intrinsic, JsString, List,
    Managed, Native, NativeData, Object, PropertyKey, Realm, Trace, Units, Value, names,
};
use rustc_hash::FxHashMap;

use super::state::RegExpState;

/// The cache starts a new generation when the patterns of the current one, measured when added, exceed this many bytes.
const GENERATION_SIZE: usize = 1 << 20;

#[inline(always)]
pub(super) fn to_regexp_text(units: Units<'_>) -> Text<'_> {
    match units {
        Units::Latin1(units) => Text::Latin1(units),
        Units::Utf16(units) => Text::Utf16(units),
    }
}

#[derive(Trace)]
pub(super) struct Pattern {
    pub(super) regex: Regex,
    /// An atom.
    pub(super) source: JsString,
    /// The key of each of [`Regex::named_groups`].
    pub(super) group_keys: List<PropertyKey>,
    reservation: RefCell<ExternalMemoryReservation>,
}

impl Managed for Pattern {}

/// A cached literal: its pattern, and the atom of its flags.
type CachedLiteral = (Boxed<Pattern>, Value);

/// The address of the source's atom, which the pattern keeps alive, and the flags.
type PatternKey = (usize, Flags);

/// A cache of compiled patterns. A literal creates a new object on each evaluation, and programs construct the same
/// pattern repeatedly. A pattern that is unused for a whole generation is evicted.
#[derive(Trace)]
pub(super) struct PatternCache {
    /// A direct-mapped cache of evaluated literals, indexed by the address of the source atom.
    literals: [Cell<Option<CachedLiteral>>; 127],
    /// The current generation, then the one before.
    generations: RefCell<[FxHashMap<PatternKey, Boxed<Pattern>>; 2]>,
    size: Cell<usize>,
}

impl Default for PatternCache {
    fn default() -> PatternCache {
        PatternCache { literals: [const { Cell::new(None) }; _], generations: RefCell::default(), size: Cell::new(0) }
    }
}

impl Pattern {
    #[inline]
    pub(super) fn get_or_parse(cx: &Context, source: JsString, flags: Flags) -> Completion<Boxed<Pattern>> {
        let (cache, source) = (&RegExpState::of(cx).patterns, source.intern(cx));
        let current = cache.generations.borrow()[0].get(&(source.address(), flags)).copied();
        current.map_or_else(|| Pattern::add_to_cache(cx, cache, source, flags), Ok)
    }

    #[inline(never)]
    fn add_to_cache(cx: &Context, cache: &PatternCache, source: JsString, flags: Flags) -> Completion<Boxed<Pattern>> {
        let key = (source.address(), flags);
        let previous = cache.generations.borrow()[1].get(&key).copied();
        let pattern = previous.map_or_else(|| Pattern::parse(cx, source, flags), Ok)?;
        cache.size.update(|size| size + size_of::<Pattern>() + pattern.regex.memory_use());
        let [current, previous] = &mut *cache.generations.borrow_mut();
        if cache.size.get() > GENERATION_SIZE {
            cache.size.set(0);
            *previous = std::mem::take(current);
            cache.literals.iter().for_each(|literal| literal.set(None));
        }
        current.insert(key, pattern);
        Ok(pattern)
    }

    fn parse(cx: &Context, source: JsString, flags: Flags) -> Completion<Boxed<Pattern>> {
        cx.check_stack()?;
        cx.allocator().ensure_available(Regex::parsed_size(source.len()))?;
        let regex = Regex::new(to_regexp_text(source.units(cx)), flags)
            .or_else(|error| throw_invalid_pattern(cx, source, flags, error))?;
        let mut group_keys = List::new();
        for group in regex.named_groups() {
            let key = PropertyKey::from_units(cx, Units::Utf16(&group.name));
            group_keys.push(cx, key)?;
        }
        let reservation = RefCell::new(cx.allocator().reserve_external(regex.memory_use())?);
        Ok(Boxed::new(cx, Pattern { regex, source, group_keys, reservation }))
    }

    /// Counts any code that the last match compiled against the heap limit.
    #[inline(always)]
    pub(super) fn update_reservation(&self, cx: &Context) {
        if self.regex.take_has_grown() {
            self.record_growth(cx);
        }
    }

    #[cold]
    fn record_growth(&self, cx: &Context) {
        self.reservation.replace(cx.allocator().reserve_external_unchecked(self.regex.memory_use()));
        if let Some(listener) = cx.observer.regexp_listener() {
            let text = format!("/{}/{}", self.source.to_string_lossy(), self.regex.flags());
            self.regex.native_code_ranges().for_each(|addresses| listener(addresses, &text));
        }
    }
}

#[cold]
pub(super) fn throw_invalid_pattern<T>(
    cx: &Context,
    source: JsString,
    flags: Flags,
    message: impl std::fmt::Display,
) -> Completion<T> {
    let excerpt = source.units(cx).slice(0..source.len().min(1000)).to_string_lossy();
    cx.throw_syntax_error(format_args!("Invalid regular expression: /{excerpt}/{flags}: {message}"))
}

#[derive(Trace)]
pub(super) struct RegExp {
    pub(super) pattern: Field<Boxed<Pattern>>,
    pub(super) realm: Realm,
    /// False in an instance of a subclass, which cannot use `compile` and invalidates `RegExp.$1` and the other legacy
    /// properties.
    pub(super) has_legacy_features: bool,
}

impl Managed for RegExp {}

impl NativeData for RegExp {
    const NAME: &'static str = "RegExp";
}

impl RegExp {
    #[inline]
    pub(super) fn allocate(
        cx: &Context,
        pattern: Boxed<Pattern>,
        prototype: Object,
        has_legacy_features: bool,
    ) -> Native<RegExp> {
        let data = RegExp { pattern: Field::new(pattern), realm: cx.realm(), has_legacy_features };
        let initial_shape = RegExpState::of(cx).shape;
        if initial_shape.prototype() == Some(prototype) {
            return Native::with_field(cx, initial_shape, Value::int(0), data);
        }
        let regexp = Native::new(cx, prototype, data);
        regexp.object().initialize_property(cx, names::lastIndex, Value::int(0), Attributes::WRITABLE);
        regexp
    }

    #[inline]
    pub fn flags(&self) -> Flags {
        self.pattern.get().regex.flags()
    }

    /// The pattern as it was given, without the escapes that the `source` property adds.
    pub fn original_source(&self) -> JsString {
        self.pattern.get().source
    }
}

/// The conversions of <https://tc39.es/ecma262/#sec-regexpinitialize>.
pub(super) fn to_pattern(cx: &Context, source: Value, flags: Value) -> Completion<Boxed<Pattern>> {
    let to_text = |value: Value| value.defined().map_or(Ok(JsString::empty()), |value| value.to_js_string(cx));
    let (source, flags) = (to_text(source)?, to_text(flags)?);
    match Flags::parse(flags.units(cx).iter()) {
        Ok(flags) => Pattern::get_or_parse(cx, source, flags),
        Err(_) => cx.throw_syntax_error(format_args!(
            "Invalid flags supplied to RegExp constructor '{}'",
            flags.to_string_lossy()
        )),
    }
}

/// Like [`regexp_create`], with a cache lookup. `source` and `flags` are atoms.
pub(super) fn evaluate_literal(cx: &Context, source: Value, flags: Value) -> Completion {
    let literals = &RegExpState::of(cx).patterns.literals;
    let cache_entry = &literals[source.bits() as u32 as usize % literals.len()];
    let pattern = match cache_entry.get() {
        Some((pattern, cached_flags)) if source == pattern.source.into() && flags == cached_flags => pattern,
        _ => to_pattern(cx, source, flags).inspect(|&pattern| cache_entry.set(Some((pattern, flags))))?,
    };
    Ok(RegExp::allocate(cx, pattern, cx.prototype(Intrinsic::RegExp), true).into())
}

/// <https://tc39.es/ecma262/#sec-regexpcreate>
pub(crate) fn regexp_create(cx: &Context, source: Value, flags: Value) -> Completion {
    Ok(RegExp::allocate(cx, to_pattern(cx, source, flags)?, cx.prototype(Intrinsic::RegExp), true).into())
}
