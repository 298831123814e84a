//! The root set: how the collector finds the values that the host's handles refer to.
//!
//! A handle shares a [`Root`] with its runtime's list, so cloning and dropping a handle need neither the runtime nor a
//! lock. A root that only the list references is removed.
//!
//! A major collection first counts the handles that class instances report. A root with no other handles is not marked
//! from the list, but only from live instances, so cycles through Rust data are collected. An incorrect report cannot
//! break memory safety: a root whose value dies is invalidated, and using it is then an error.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use propfan_vm::{self as vm, Marker, Trace};

/// Identifies a runtime. An id is never reused within a process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct RuntimeId(u64);

impl RuntimeId {
    const INVALID: RuntimeId = RuntimeId(0);
}

/// A value that the host's handles keep alive.
pub(crate) struct Root {
    value: vm::Value,
    /// The id of the owning runtime, or `RuntimeId::INVALID` after `value` has been collected.
    owner: AtomicU64,
    /// The number of handles that class instances have reported so far in this collection.
    reported_count: AtomicUsize,
}

// SAFETY: another thread can only compare the bits of `value`. Its cell is reached only after `belongs_to` has matched
// the runtime that the caller has entered, or by that runtime's collector.
unsafe impl Send for Root {}
// SAFETY: `value` is immutable and its cell is accessed only by the owning runtime; `owner` and `reported_count` are
// atomic.
unsafe impl Sync for Root {}

impl Root {
    #[inline]
    pub fn belongs_to(&self, runtime: RuntimeId) -> bool {
        self.owner.load(Relaxed) == runtime.0
    }

    pub fn is_same(&self, other: &Root) -> bool {
        self.value == other.value && self.owner.load(Relaxed) == other.owner.load(Relaxed)
    }

    pub(crate) fn count_reported_handle(&self) {
        self.reported_count.fetch_add(1, Relaxed);
    }

    pub fn mark(&self, marker: &mut Marker) {
        self.value.trace(marker);
    }
}

#[derive(Default)]
struct RootList {
    roots: RefCell<Vec<Arc<Root>>>,
    /// The length at which unreferenced roots are removed, unless a collection removes them first.
    prune_at: Cell<usize>,
}

fn has_handles(root: &Arc<Root>) -> bool {
    Arc::strong_count(root) > 1
}

impl RootList {
    fn push(&self, root: Arc<Root>) {
        let mut roots = self.roots.borrow_mut();
        if roots.len() >= self.prune_at.get() {
            roots.retain(has_handles);
            self.prune_at.set(roots.len() * 2 + 32);
        }
        roots.push(root);
    }
}

pub(crate) struct Roots {
    pub id: RuntimeId,
    /// The roots created since the last collection. The values of the `old` roots are already marked.
    young: RootList,
    old: RootList,
}

impl Default for Roots {
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Roots { id: RuntimeId(NEXT.fetch_add(1, Relaxed)), young: RootList::default(), old: RootList::default() }
    }
}

impl Roots {
    pub fn add(&self, value: vm::Value) -> Arc<Root> {
        let root = Arc::new(Root { value, owner: self.id.0.into(), reported_count: 0.into() });
        self.young.push(root.clone());
        root
    }

    /// Marks the roots. In a major collection, `Classes::trace` must already have counted the instances' handles.
    pub fn trace(&self, marker: &mut Marker) {
        for root in self.young.roots.borrow_mut().drain(..).filter(has_handles) {
            if !marker.is_major() {
                root.mark(marker);
            }
            self.old.push(root);
        }
        if marker.is_major() {
            let is_held_outside =
                |root: &&Arc<Root>| Arc::strong_count(root) - 1 > root.reported_count.swap(0, Relaxed);
            self.old.roots.borrow().iter().filter(is_held_outside).for_each(|root| root.mark(marker));
        }
    }

    pub fn clear_dead(&self, marker: &Marker) {
        if marker.is_major() {
            let is_dead = |root: &mut Arc<Root>| root.value.as_cell().is_some_and(|cell| !marker.is_marked(cell));
            let mut roots = self.old.roots.borrow_mut();
            roots.extract_if(.., is_dead).for_each(|root| root.owner.store(RuntimeId::INVALID.0, Relaxed));
        }
    }
}
