//! Caches the code that `eval` and `Function` compile, so that the same text is compiled once and can tier up.

use std::cell::Cell;

use crate::{Code, Completion, Context, Handle, JsString, Marker, Trace, Units};

/// The part of the cache key beside the text and the realm.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    IndirectEval,
    /// The calling code, and the index of its site.
    DirectEval(Code, usize),
    /// The length of the text before the body.
    Function(usize),
}

#[derive(Clone, Copy)]
struct Entry {
    text: JsString,
    origin: Origin,
    code: Code,
}

impl Entry {
    fn cells(self) -> impl Iterator<Item = crate::CellPointer> {
        let caller = if let Origin::DirectEval(caller, _) = self.origin { Some(caller.cell()) } else { None };
        [self.text.cell(), self.code.cell()].into_iter().chain(caller)
    }
}

/// Direct-mapped by the hash of the text. A major collection drops the entries that nothing else keeps alive.
pub(crate) struct EvalCache([Cell<Option<Entry>>; 128]);

impl Default for EvalCache {
    fn default() -> EvalCache {
        EvalCache([const { Cell::new(None) }; _])
    }
}

// SAFETY: a minor collection marks every entry. After a major one, `clear_dead` removes each entry with an unmarked
// cell.
unsafe impl Trace for EvalCache {
    fn trace(&self, marker: &mut Marker) {
        if !marker.is_major() {
            self.0.iter().filter_map(Cell::get).flat_map(Entry::cells).for_each(|cell| marker.mark(cell));
        }
    }
}

impl EvalCache {
    pub fn clear_dead(&self, marker: &Marker) {
        for slot in &self.0 {
            slot.update(|entry| entry.filter(|entry| entry.cells().all(|cell| marker.is_marked(cell))));
        }
    }
}

/// Code with a template literal is not cached: it keeps its template objects, and each evaluation needs new ones.
fn may_have_templates(text: Units) -> bool {
    match text {
        Units::Latin1(units) => units.contains(&b'`'),
        Units::Utf16(units) => units.contains(&b'`'.into()),
    }
}

pub(super) fn get_or_compile(
    cx: &Context,
    text: JsString,
    origin: Origin,
    compile: impl FnOnce() -> Completion<Code>,
) -> Completion<Code> {
    let cache = cx.caches.eval.get_or_init(Box::default);
    let slot = &cache.0[text.hash(cx) as usize % cache.0.len()];
    let is_match = |it: &Entry| it.origin == origin && it.code.realm() == cx.realm() && it.text.equals(cx, text);
    if let Some(entry) = slot.get().filter(is_match) {
        return Ok(entry.code);
    }
    let code = compile()?;
    if !may_have_templates(text.units(cx)) {
        slot.set(Some(Entry { text, origin, code }));
    }
    Ok(code)
}
