//! Allocation under the heap limit. The slow paths run the collections that are due, and terminate the script if a
//! major collection leaves the heap near its limit.

use propfan_heap::{IsCell, MAX_SMALL_SIZE, SizeClass};

use crate::{Completion, Context, Gc, Managed, Termination, Trace};

/// Scripts are terminated long before this, unless the host itself takes the reserve between two checks.
const OUT_OF_MEMORY: &str = "the system's memory reserve is exhausted";

/// Allocates cells, and reserves memory outside the heap, under the heap limit. Any allocation may collect.
#[derive(Clone, Copy)]
pub struct Allocator<'cx> {
    cx: &'cx Context,
}

impl Context {
    #[inline(always)]
    pub fn allocator(&self) -> Allocator<'_> {
        Allocator { cx: self }
    }
}

impl Allocator<'_> {
    #[inline(always)]
    pub(crate) fn allocate<T: IsCell>(self, cell: T) -> Gc<T> {
        self.allocate_with_tail(0, cell)
    }

    /// Allocates `cell` with `tail` bytes after it. The caller initializes those bytes before it allocates again.
    #[inline(always)]
    pub(crate) fn allocate_with_tail<T: IsCell>(self, tail: usize, cell: T) -> Gc<T> {
        self.allocate_with(size_of::<T>() + tail, || cell)
    }

    #[inline(always)]
    pub(crate) fn allocate_with<T: IsCell>(self, size: usize, build: impl FnOnce() -> T) -> Gc<T> {
        let initialize = |address: usize| {
            // SAFETY: `address` is a new, aligned cell of `size` bytes, which is at least the size of `T`.
            unsafe {
                (address as *mut T).write(build());
                Gc::from_raw(address as *const T)
            }
        };
        match SizeClass::of(size) {
            Some(class) => initialize(self.allocate_in(class)),
            None => {
                self.collect_if_due();
                let cell = self.cx.heap.allocate_large(size, |address| initialize(address).erase());
                // SAFETY: `initialize` wrote a `T` into `cell`.
                unsafe { cell.expect(OUT_OF_MEMORY).cast() }
            }
        }
    }

    /// Returns the address of an uninitialized cell of `class`, which must be initialized before the next allocation.
    #[inline(always)]
    pub fn allocate_in(self, class: SizeClass) -> usize {
        self.cx.heap.try_allocate(class).unwrap_or_else(|| self.allocate_slow(class))
    }

    #[inline(never)]
    fn allocate_slow(self, class: SizeClass) -> usize {
        self.cx.heap.allocate_in_next_gap(class).unwrap_or_else(|| self.allocate_in_next_block(class))
    }

    #[inline(never)]
    fn allocate_in_next_block(self, class: SizeClass) -> usize {
        self.collect_if_due();
        self.cx.heap.refill_and_allocate(class).expect(OUT_OF_MEMORY)
    }

    /// Moves `data` into a new cell. If `data` has a destructor, it is a root of any collection that this allocation
    /// runs, so the values that it holds in a `Vec` survive.
    #[inline(always)]
    pub(crate) fn allocate_managed<D: Managed, T: IsCell>(self, data: D, build: impl FnOnce(D) -> T) -> Gc<T> {
        self.allocate_managed_with_tail(0, data, build)
    }

    #[inline(always)]
    pub(crate) fn allocate_managed_with_tail<D: Managed, T: IsCell>(
        self,
        tail: usize,
        data: D,
        build: impl FnOnce(D) -> T,
    ) -> Gc<T> {
        if !std::mem::needs_drop::<D>() {
            return self.allocate_with_tail(tail, build(data));
        }
        self.collect_if_due_with_root(&data);
        let was_deferred = self.cx.gc.is_gc_deferred.replace(true);
        let cell = self.allocate_with(size_of::<T>() + tail, || build(data));
        self.cx.gc.is_gc_deferred.set(was_deferred);
        self.cx.gc.register_finalizer(cell.erase());
        cell
    }

    #[inline]
    pub fn collect_if_due(self) {
        self.collect_if_due_with_root(&crate::Value::UNDEFINED);
    }

    #[inline]
    fn collect_if_due_with_root(self, root: &dyn Trace) {
        if self.cx.gc.is_gc_deferred.get() {
            return;
        }
        let (heap, limit) = (&self.cx.heap, &self.cx.heap_limit);
        let fits = limit.system_has_memory(heap.footprint(), 0) && heap.footprint() <= limit.get_effective();
        if !fits && !self.cx.stack_guard.is_terminating() {
            self.cx.collector().collect_all(root);
            if !limit.system_has_memory(heap.footprint(), 0) || limit.is_near(heap.footprint()) {
                let _ = self.cx.terminate::<()>(Termination::HeapLimit);
            }
        } else if let Some(kind) = heap.due_collection() {
            self.cx.collector().collect(kind, root);
        }
    }

    /// Lets the next script drop the references that fill the heap, after the heap limit was reached.
    pub(crate) fn grant_heap_limit_headroom(self) {
        self.cx.stacks.zero_before_next_calls();
        self.cx.heap_limit.grant_headroom(self.cx.heap.footprint());
    }

    /// Runs `work`, which may allocate, with collections deferred. The heap may exceed its limit meanwhile.
    pub fn without_collection<R>(self, work: impl FnOnce() -> R) -> R {
        let was_deferred = self.cx.gc.is_gc_deferred.replace(true);
        let result = work();
        self.cx.gc.is_gc_deferred.set(was_deferred);
        result
    }

    /// Checks, before a large allocation of any kind, that `size` more bytes fit under the heap limit and in the
    /// system. If they do not even after a major collection, it terminates the script.
    #[inline]
    pub fn ensure_available(self, size: usize) -> Completion<()> {
        if size <= MAX_SMALL_SIZE { Ok(()) } else { self.ensure_available_large(size) }
    }

    #[inline]
    fn has_space_for(self, size: usize) -> bool {
        let fits_limit = || size <= self.available_bytes();
        // The check of the system's memory may lower the default limit.
        fits_limit() && self.cx.heap_limit.system_has_memory(self.cx.heap.footprint(), size) && fits_limit()
    }

    /// The bytes that can be allocated before the heap limit is reached.
    pub fn available_bytes(self) -> usize {
        self.cx.heap_limit.get_upper_bound().saturating_sub(self.cx.heap.footprint())
    }

    #[inline(never)]
    fn ensure_available_large(self, size: usize) -> Completion<()> {
        // One stale pointer to such a block could leave no space for the next.
        if size > self.cx.heap_limit.get_upper_bound() / 8 {
            self.cx.stacks.zero_before_next_calls();
        }
        if self.has_space_for(size) {
            return Ok(());
        }
        self.cx.collector().collect_garbage();
        if self.has_space_for(size) || self.cx.gc.is_gc_deferred.get() {
            Ok(())
        } else {
            self.cx.terminate(Termination::HeapLimit)
        }
    }

    /// Counts `size` bytes outside the heap against the heap limit, until the result is dropped. A large request that
    /// does not fit terminates the script at once; a small one exceeds the limit, and terminates it at a later poll.
    pub fn reserve_external(self, size: usize) -> Completion<ExternalMemoryReservation> {
        self.collect_if_due();
        self.ensure_available(size)?;
        Ok(self.reserve_external_unchecked(size))
    }

    /// As [`Self::reserve_external`], for memory that is already allocated. It never collects or fails.
    pub fn reserve_external_unchecked(self, size: usize) -> ExternalMemoryReservation {
        self.cx.heap.add_external_bytes(size);
        ExternalMemoryReservation { heap: &self.cx.heap, size }
    }
}

/// Counts memory outside the heap against the heap limit until it is dropped. Store it beside that memory, in a cell or
/// a layer's state: it must not outlive the context.
#[derive(Trace)]
pub struct ExternalMemoryReservation {
    #[unsafe_untraced("points to the heap, not to a cell")]
    heap: *const propfan_heap::Heap,
    size: usize,
}

impl Drop for ExternalMemoryReservation {
    fn drop(&mut self) {
        // SAFETY: `self.heap` points into the context, which outlives its reservations and drops its heap last.
        unsafe { &*self.heap }.release_external_bytes(self.size);
    }
}
