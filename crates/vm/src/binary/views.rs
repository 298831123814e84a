//! The weak lists of the typed arrays over one buffer.
//!
//! A resize updates only the views that it can affect, and dead views are not visited without bound, so the cost of a
//! resize does not grow with the number of views that were ever created.

use std::cell::{Cell, RefCell};

use propfan_heap::CollectionKind;

use crate::{ArrayBuffer, Boxed, Context, Handle, Managed, Marker, Native, Trace, TypedArray};

/// The number of updates of young views that cost about as much as a minor collection.
const UPDATES_PER_MINOR_COLLECTION: usize = 4096;
/// One update costs about as much as the major collection of this many bytes.
const HEAP_BYTES_PER_UPDATE: usize = 8;

#[derive(Default)]
struct ViewList {
    views: RefCell<Vec<Native<TypedArray>>>,
    /// The number of views at the start of `views` that have survived a collection.
    old_count: Cell<usize>,
}

#[derive(Default, Trace)]
pub(super) struct Views {
    #[unsafe_untraced("weak: `clear_dead` removes dead views")]
    fixed_length: ViewList,
    #[unsafe_untraced("weak: `clear_dead` removes dead views")]
    length_tracking: ViewList,
    /// The greatest byte offset at which a view in `fixed_length` ends.
    max_fixed_end: Cell<usize>,
    /// The updates of young views since the last collection.
    young_update_count: Cell<usize>,
    /// The updates of old views since the last major collection.
    old_update_count: Cell<usize>,
}

impl Managed for Views {
    const HAS_WEAK_REFERENCES: bool = true;

    fn clear_dead(&self, _: &Context, marker: &Marker) {
        for list in [&self.fixed_length, &self.length_tracking] {
            let mut views = list.views.borrow_mut();
            let first = if marker.is_major() { 0 } else { list.old_count.get() };
            views.extract_if(first.., |view| !marker.is_marked(view.cell())).for_each(drop);
            list.old_count.set(views.len());
        }
        self.young_update_count.set(0);
        if marker.is_major() {
            self.old_update_count.set(0);
        }
    }
}

impl Boxed<Views> {
    pub(super) fn add_view(self, view: Native<TypedArray>) {
        let end = view.fixed_length().map(|length| view.byte_offset() + length * view.element_type().size());
        self.max_fixed_end.update(|max_end| max_end.max(end.unwrap_or(0)));
        match end {
            Some(_) => self.update(|all| &all.fixed_length.views, |views| views.push(view)),
            None => self.update(|all| &all.length_tracking.views, |views| views.push(view)),
        }
    }
}

impl Views {
    /// Updates the views after a change of `buffer` that left its first `unchanged_length` bytes where they were.
    pub fn update_views(&self, buffer: &ArrayBuffer, unchanged_length: Option<usize>) {
        let affects_fixed = unchanged_length.is_none_or(|length| length < self.max_fixed_end.get());
        for list in affects_fixed.then_some(&self.fixed_length).into_iter().chain([&self.length_tracking]) {
            let views = list.views.borrow();
            views.iter().for_each(|view| view.update_view(buffer));
            self.young_update_count.update(|count| count + views.len() - list.old_count.get());
            self.old_update_count.update(|count| count + list.old_count.get());
        }
    }

    /// Runs a collection once the updates, of views that may be dead, have cost as much as it does.
    pub fn collect_if_profitable(&self, cx: &Context) {
        if self.old_update_count.get() > cx.heap.footprint() / HEAP_BYTES_PER_UPDATE {
            cx.collector().collect_garbage();
        } else if self.young_update_count.get() > UPDATES_PER_MINOR_COLLECTION {
            cx.collector().collect(CollectionKind::Minor, &crate::Value::UNDEFINED);
        }
    }
}
