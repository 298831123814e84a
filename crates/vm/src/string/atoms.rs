//! The table that keeps one string for each text used as a property key or written in a program.

use std::cell::{Cell, RefCell};

use propfan_heap::Heap;

use super::names;
use crate::{Context, Handle, JsString, Marker, Units};

/// The atom table, with open addressing. Each atom's hash is stored beside it, so a probe touches no other string.
#[derive(Default)]
pub(crate) struct Atoms {
    table: RefCell<Vec<(u32, Option<JsString>)>>,
    count: Cell<usize>,
}

impl Atoms {
    #[inline]
    fn find(&self, units: Units, hash: u32) -> Option<JsString> {
        let table = self.table.borrow();
        let mask = table.len().wrapping_sub(1);
        let mut index = hash as usize & mask;
        while let Some(&(other_hash, Some(atom))) = table.get(index) {
            if other_hash == hash && atom.units_if_flat() == Some(units) {
                return Some(atom);
            }
            index = (index + 1) & mask;
        }
        names::find(units, hash)
    }

    fn insert_into(table: &mut [(u32, Option<JsString>)], hash: u32, atom: JsString) {
        let mask = table.len() - 1;
        let mut index = hash as usize & mask;
        while table[index].1.is_some() {
            index = (index + 1) & mask;
        }
        table[index] = (hash, Some(atom));
    }

    /// Rehashes into a table sized for `count`, which counts against the heap limit.
    fn rebuild(&self, heap: &Heap) {
        let old = self.table.replace(vec![(0, None); (self.count.get() * 3).next_power_of_two().max(256)]);
        let table = &mut *self.table.borrow_mut();
        old.iter()
            .filter_map(|&(hash, atom)| Some((hash, atom?)))
            .for_each(|(hash, atom)| Self::insert_into(table, hash, atom));
        heap.release_external_bytes(size_of_val(&*old));
        heap.add_external_bytes(size_of_val(&**table));
    }

    pub fn clear_dead(&self, heap: &Heap, marker: &Marker) {
        let mut table = self.table.borrow_mut();
        let dead = table.iter_mut().filter_map(|(_, atom)| atom.take_if(|atom| !marker.is_marked(atom.0))).count();
        drop(table);
        if dead > 0 {
            self.count.update(|count| count - dead);
            self.rebuild(heap);
        }
    }
}

impl JsString {
    /// Makes `string` an atom. It is flat and owns its text, and no atom has that text yet.
    fn add_atom(cx: &Context, string: JsString, hash: u32) -> JsString {
        let name = if string.units(cx).array_index().is_none() { JsString::NAME } else { 0 };
        string.0.header.flags.update(|flags| flags | JsString::ATOM | name);
        string.0.hash.set(hash);
        if cx.atoms.count.get() * 2 >= cx.atoms.table.borrow().len() {
            cx.atoms.rebuild(&cx.heap);
        }
        Atoms::insert_into(&mut cx.atoms.table.borrow_mut(), hash, string);
        cx.atoms.count.update(|count| count + 1);
        cx.gc.tenure(string);
        string
    }

    /// The atom with this text. It allocates only if there is none yet.
    #[inline]
    pub(crate) fn intern_units(cx: &Context, units: Units) -> JsString {
        let hash = units.hash();
        cx.atoms.find(units, hash).unwrap_or_else(|| JsString::add_atom(cx, JsString::copy_of(cx, units), hash))
    }

    /// The atom with this text, which is created if there is none.
    #[inline]
    pub fn intern(self, cx: &Context) -> JsString {
        self.find_atom(cx).unwrap_or_else(|| {
            let owns_text = self.flags() & Self::INLINE != 0 && !self.is_wide();
            let atom = JsString::add_atom(
                cx,
                if owns_text { self } else { JsString::copy_of(cx, self.units(cx)) },
                self.hash(cx),
            );
            self.forward_to(atom);
            atom
        })
    }

    /// The atom with this text, if there is one. If not, no object has such a property.
    #[inline]
    pub(crate) fn find_atom(self, cx: &Context) -> Option<JsString> {
        if let Some(atom) = self.cached_atom() {
            return Some(atom);
        }
        let atom = cx.atoms.find(self.units(cx), self.hash(cx))?;
        self.forward_to(atom);
        Some(atom)
    }

    /// The atom with this text, if this string is that atom or is forwarded to it.
    #[inline(always)]
    pub(crate) fn cached_atom(self) -> Option<JsString> {
        if self.flags() & Self::FORWARDED == 0 {
            return self.is_atom().then_some(self);
        }
        // SAFETY: `self` is forwarded, so its owner is its atom, which is a string.
        self.owner().map(|atom| unsafe { JsString::from_cell_unchecked(atom) })
    }

    fn forward_to(self, atom: JsString) {
        let (flags, data) = (Self::FORWARDED | atom.flags() & Self::WIDE, atom.0.data.get());
        if self.flags() & Self::INLINE == 0 {
            // An immortal string, such as `Symbol.split.description`, is shared by all runtimes and never traced, so it
            // must not point into a heap.
            if !self.0.header.is_immortal() {
                self.set_flat_data(flags, data, atom.cell());
            }
        } else if self != atom && atom.flags() & Self::INLINE != 0 && self.is_wide() == atom.is_wide() {
            // The inline units are left unchanged, since slices may point into them.
            self.0.header.flags.set(flags | Self::INLINE);
            self.0.data.set(data);
            self.write_barrier();
        }
    }
}
