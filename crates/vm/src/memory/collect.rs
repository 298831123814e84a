//! Drives a collection: marks the roots, traces each kind of cell, clears weak references and runs finalizers.
//!
//! The roots are both stacks, the traced fields of the [`Context`], and any value that the allocator is moving into a
//! cell. Sweeping starts only after all that they reach is marked.

use std::cell::{Cell, RefCell};

use propfan_heap::{Collection, CollectionKind, with_registers_on_stack};

use super::boxed::BoxedCell;
use crate::object::native::NativeCell;
use crate::{
    Accessor, BigInt, CellKind, CellPointer, Code, Context, Handle, JsString, ManagedClass, Marker, Object,
    PropertyCell, Shape, Slots, Symbol, Termination, Trace,
};

/// Tracing a function's inline caches takes as long as tracing this many cells.
const CELLS_PER_CODE: usize = 16;

/// The collector's state in a runtime, beside the heap.
#[derive(Default)]
pub(crate) struct GcState {
    young_finalizable: RefCell<Vec<CellPointer>>,
    old_finalizable: RefCell<Vec<CellPointer>>,
    /// Roots of the next minor collection. Weak tables hold only such cells, so only a major collection sweeps them.
    tenured: RefCell<Vec<CellPointer>>,
    /// The cells that incremental marking has traced, and that the major collection must trace again: see
    /// [`drain_worklist`].
    cells_to_retrace: RefCell<Vec<CellPointer>>,
    /// No collection may run: a cell is not yet initialized, or a value is where the collector cannot see it.
    pub is_gc_deferred: Cell<bool>,
}

impl GcState {
    /// Arranges for the destructor of `cell` to run when it dies. Call it once for a cell.
    pub fn register_finalizer(&self, cell: CellPointer) {
        self.young_finalizable.borrow_mut().push(cell);
    }

    /// Makes the cell survive the next minor collection, so that it can die only in a major one.
    pub fn tenure(&self, handle: impl Handle) {
        if handle.cell().is_young() {
            self.tenured.borrow_mut().push(handle.cell());
        }
    }

    pub fn finalize_all(&self) {
        self.young_finalizable.take().into_iter().chain(self.old_finalizable.take()).for_each(finalize);
    }
}

/// The class and the data of a cell that holds Rust data.
fn get_managed_data(cell: CellPointer) -> Option<(&'static ManagedClass, *const ())> {
    // SAFETY: the `CellKind` of `cell` gives its layout, and `class` and `data` have the same offsets for every type of
    // data.
    unsafe {
        match CellKind::of(cell) {
            CellKind::Boxed => {
                let boxed = cell.cast::<BoxedCell<()>>();
                Some((boxed.class, &raw const (*boxed.as_ptr()).data))
            }
            CellKind::Native | CellKind::CallableNative => {
                let native = cell.cast::<NativeCell<()>>();
                Some((&native.class.managed, &raw const (*native.as_ptr()).data))
            }
            _ => None,
        }
    }
}

fn finalize(cell: CellPointer) {
    // SAFETY: `cell` is unreachable but not yet swept, and was registered once, so it is dropped once. Each arm uses
    // the type that its `CellKind` stands for.
    unsafe {
        match CellKind::of(cell) {
            CellKind::Shape => Shape::from_cell_unchecked(cell).0.as_ptr().drop_in_place(),
            CellKind::Code => Code::from_cell_unchecked(cell).0.as_ptr().drop_in_place(),
            CellKind::BigInt => BigInt::from_cell_unchecked(cell).0.as_ptr().drop_in_place(),
            _ => {
                if let Some((class, data)) = get_managed_data(cell) {
                    (class.drop)(data);
                }
            }
        }
    }
}

/// Traces until the worklist is empty, or about `budget` cells are traced. It appends to `special` the traced cells
/// that have weak references, and during major marking also the shapes and code, which change without a write barrier.
fn drain_worklist(marker: &mut Marker, special: &mut Vec<CellPointer>, mut budget: usize) {
    let trace_values = |values: &[crate::Value], marker: &mut Marker, budget: usize| {
        Slots::trace_in_bulk(values.iter().copied(), marker);
        budget.saturating_sub(values.len() / 8)
    };
    while budget > 0 {
        budget -= 1;
        let Some(cell) = marker.next_to_trace() else {
            let Some((cell, offsets)) = marker.next_segment() else { return };
            if let Some(slots) = Slots::from_cell(cell)
                && CellKind::of(cell) == CellKind::Values
            {
                let indices = (offsets.start / 8).saturating_sub(1)..offsets.end / 8 - 1;
                budget = trace_values(&slots.values()[indices], marker, budget);
            }
            continue;
        };
        // SAFETY: each arm casts `cell` to the handle type of its `CellKind`, and `get_managed_data` pairs `data` with
        // its own `class`.
        unsafe {
            match CellKind::of(cell) {
                CellKind::Object
                | CellKind::Array
                | CellKind::Arguments
                | CellKind::Function
                | CellKind::BuiltinFunction => Object::from_cell_unchecked(cell).trace_contents(marker),
                CellKind::String => JsString::from_cell_unchecked(cell).trace_contents(marker),
                CellKind::Values => {
                    let slots = Slots::from_cell_unchecked(cell);
                    let values = slots.values();
                    if !marker.split_into_segments(cell, Slots::DATA_OFFSET + size_of_val(values)) {
                        budget = trace_values(values, marker, budget);
                    }
                }
                CellKind::Symbol => Symbol::from_cell_unchecked(cell).description().trace(marker),
                CellKind::Shape => {
                    Shape::from_cell_unchecked(cell).0.trace(marker);
                    special.extend(marker.is_major_marking().then_some(cell));
                }
                CellKind::Accessor => Accessor::from_cell_unchecked(cell).0.trace(marker),
                CellKind::PropertyCell => PropertyCell::from_cell_unchecked(cell).0.trace(marker),
                CellKind::Code => {
                    Code::from_cell_unchecked(cell).0.trace(marker);
                    special.extend(marker.is_major_marking().then_some(cell));
                    budget = budget.saturating_sub(CELLS_PER_CODE);
                }
                CellKind::BigInt | CellKind::Doubles | CellKind::TextBuffer => {}
                CellKind::Boxed | CellKind::Native | CellKind::CallableNative => {
                    if let Some(object) = Object::from_cell(cell) {
                        object.trace_contents(marker);
                    }
                    if let Some((class, data)) = get_managed_data(cell) {
                        (class.trace)(data, marker);
                        if class.has_weak_references {
                            special.push(cell);
                        }
                    }
                }
            }
        }
    }
}

/// Runs the collections of one runtime.
#[derive(Clone, Copy)]
pub struct Collector<'cx> {
    cx: &'cx Context,
}

impl Context {
    #[inline(always)]
    pub fn collector(&self) -> Collector<'_> {
        Collector { cx: self }
    }
}

impl Collector<'_> {
    /// Frees all unreachable cells in one pause.
    pub fn collect_garbage(self) {
        self.cx.run(|| self.collect_all(&crate::Value::UNDEFINED));
    }

    pub(super) fn collect_all(self, root: &dyn Trace) {
        if self.cx.heap.is_major_marking() {
            self.collect(CollectionKind::Major, root);
        }
        self.collect(CollectionKind::Major, root);
    }

    /// Runs one collection, with `root` as an extra root. The host's `trace` and `Drop` run in here, and may panic.
    /// That can leave marking incomplete, and any other panic loses the frame chain, so no collection runs after a
    /// panic.
    #[inline(never)]
    pub(crate) fn collect(self, kind: CollectionKind, root: &dyn Trace) {
        if !self.cx.gc.is_gc_deferred.get() && self.cx.stack_guard.termination() != Some(Termination::Panic) {
            self.cx.observer.with_vm_state(crate::VmState::Collecting, || {
                self.cx.catch_panic_and_continue(|| self.mark_and_sweep(kind, root))
            });
        }
    }

    fn mark_and_sweep(self, collection_kind: CollectionKind, root: &dyn Trace) {
        let mut collection = with_registers_on_stack(|stack_pointer| {
            let has_tail = |header: &crate::Header| {
                [CellKind::String, CellKind::TextBuffer, CellKind::Values, CellKind::Doubles]
                    .iter()
                    .any(|&kind| kind as u8 == header.kind.get())
            };
            self.cx.heap.begin_collection(
                collection_kind,
                &self.cx.stacks.get_live_words(self.cx, stack_pointer),
                has_tail,
            )
        });
        let marker = &mut collection.marker;
        root.trace(marker);
        self.cx.trace(marker);
        let tenured = self.cx.gc.tenured.take();
        if collection_kind == CollectionKind::Minor {
            tenured.into_iter().for_each(|cell| marker.mark(cell));
        } else {
            let mut cells_to_retrace = self.cx.gc.cells_to_retrace.take();
            cells_to_retrace.sort_unstable_by_key(|cell| cell.address());
            cells_to_retrace.dedup();
            cells_to_retrace.into_iter().for_each(|cell| marker.retrace(cell));
        }
        let mut special = self.mark_reachable(marker);
        if cfg!(debug_assertions)
            && self.cx.options.stress_gc
            && collection_kind == CollectionKind::Major
            && !collection.starts_marking
        {
            check_barriers(&mut collection);
        }
        self.clear_dead(&collection.marker, &special);
        if let Some(budget) = collection.begin_incremental_step() {
            if collection.starts_marking {
                self.cx.trace(&mut collection.marker);
            }
            drain_worklist(&mut collection.marker, &mut special, budget);
            self.cx.gc.cells_to_retrace.borrow_mut().append(&mut special);
        }
        // SAFETY: `mark_reachable` has marked all that the stacks and the roots reach, and weak references are cleared.
        unsafe { collection.sweep() };
        self.cx.heap_limit.update_after_collection(self.cx.heap.footprint(), collection_kind == CollectionKind::Major);
    }

    /// Traces all pending cells, through ephemerons too, and returns the cells that [`drain_worklist`] lists.
    fn mark_reachable(self, marker: &mut Marker) -> Vec<CellPointer> {
        /// The rounds before ephemeron tracking is turned on. Each follows a chain of ephemerons one step, and most
        /// chains are short.
        const FIXPOINT_ROUNDS: usize = 4;
        let (mut special, mut tracked_count) = (Vec::new(), 0);
        for round in 0.. {
            drain_worklist(marker, &mut special, usize::MAX);
            if round == FIXPOINT_ROUNDS {
                marker.set_ephemeron_tracking(true);
            }
            for (class, data) in special[tracked_count..].iter().copied().filter_map(get_managed_data) {
                // SAFETY: `get_managed_data` pairs `data` with its own `class`, and the cell is marked.
                unsafe { (class.mark_ephemerons)(data, marker) };
            }
            tracked_count = if round >= FIXPOINT_ROUNDS { special.len() } else { 0 };
            if !marker.has_pending() {
                break;
            }
        }
        marker.set_ephemeron_tracking(false);
        special
    }

    /// Clears the weak references to unmarked cells, and runs the finalizers of those cells.
    fn clear_dead(self, marker: &Marker, special: &[CellPointer]) {
        for (class, data) in special.iter().copied().filter_map(get_managed_data) {
            // SAFETY: `get_managed_data` pairs `data` with its own `class`, and the cell is marked.
            unsafe { (class.clear_dead)(data, self.cx, marker) };
        }
        self.cx.layers.clear_dead(self.cx, marker);
        if let Some(eval_cache) = self.cx.caches.eval.get() {
            eval_cache.clear_dead(marker);
        }
        self.cx.realms.clear_dead(marker);

        let mut candidates = self.cx.gc.young_finalizable.take();
        if marker.is_major() {
            candidates.append(&mut self.cx.gc.old_finalizable.borrow_mut());
            self.cx.atoms.clear_dead(&self.cx.heap, marker);
            self.cx.stub_cache.clear();
            self.cx.dependent_cells.clear_dead(marker);
            self.cx.protectors.require_recheck();
            special.iter().filter_map(|&cell| Shape::from_cell(cell)).for_each(|shape| shape.clear_dead(marker));
        }
        for cell in candidates {
            if marker.is_marked(cell) {
                self.cx.gc.old_finalizable.borrow_mut().push(cell)
            } else {
                self.cx.catch_panic_and_continue(|| finalize(cell))
            }
        }
    }
}

/// Panics if a marked cell refers to an unmarked one, which means that a store had no write barrier.
fn check_barriers(collection: &mut Collection) {
    for cell in collection.marked_cells() {
        let marker = &mut collection.marker;
        marker.retrace(cell);
        drain_worklist(marker, &mut Vec::new(), 1);
        let missed = marker.next_to_trace().map(CellKind::of);
        assert_eq!(missed, None, "the collector missed a store into {:?}", CellKind::of(cell));
        while marker.next_segment().is_some() {}
    }
}
