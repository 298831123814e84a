//! A runtime's own stacks: one for native frames, with a guard page, and one for interpreted frames.
//!
//! [`Context::run`] switches to the native one, so the collector knows the bounds of every frame that can hold a value.

use std::cell::{Cell, RefCell};
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};

use propfan_os::{self as os, DefaultFloatMode, ForkSafeMutex, MAX_PAGE_BYTES, Mapping};

use crate::Context;

const GUARD_SIZE: usize = MAX_PAGE_BYTES;
/// The bytes below the stack limit, for the frames between two checks and for creating the RangeError.
const RESERVE_SIZE: usize = 512 << 10;
/// The bytes at the base of each stack that stay resident in the pool.
const RESIDENT_SIZE: usize = 64 << 10;
const MAX_POOLED: usize = 16;

/// The number of runtimes that keep their stacks between calls. The others borrow from the pool for each call, so that
/// thousands of idle runtimes hold neither stack pages nor two mappings each.
const MAX_OWNED: usize = 256;

static IN_USE: AtomicUsize = AtomicUsize::new(0);
static POOL: ForkSafeMutex<Vec<StackMemory>> = ForkSafeMutex::new(Vec::new());

/// One mapping, in address order: the guard page, the reserve, the native stack, which grows down from `middle`, and
/// the interpreter's stack, which grows up from there.
struct StackMemory {
    mapping: Mapping,
    size: usize,
}

impl StackMemory {
    fn acquire(size: usize) -> Option<StackMemory> {
        let size = size.max(2 * RESIDENT_SIZE).next_multiple_of(RESIDENT_SIZE);
        let mut pool = POOL.lock();
        let pooled = pool.iter().position(|memory| memory.size == size).map(|index| pool.swap_remove(index));
        let fresh = || {
            let mut mapping = Mapping::new(GUARD_SIZE + RESERVE_SIZE + 2 * size)?;
            mapping.protect_guard_pages(GUARD_SIZE)?;
            Some(StackMemory { mapping, size })
        };
        pooled.or_else(fresh)
    }

    fn middle(&self) -> usize {
        self.mapping.end() - self.size
    }

    fn release(self) {
        IN_USE.fetch_sub(1, Ordering::Relaxed);
        let (low, high) = (self.middle() - RESIDENT_SIZE, self.middle() + RESIDENT_SIZE);
        // SAFETY: `size` is at least twice `RESIDENT_SIZE`, so every range read or discarded lies in `self.mapping`
        // above its guard. No call is running on it.
        unsafe {
            let touched = |start: usize| std::slice::from_raw_parts(start as *const u64, 512).iter().any(|&w| w != 0);
            if touched(low - 4096) || touched(high) {
                os::discard_pages(self.mapping.start() + GUARD_SIZE, low - self.mapping.start() - GUARD_SIZE);
                os::discard_pages(high, self.mapping.end() - high);
            }
        }
        let mut pool = POOL.lock();
        if pool.len() < MAX_POOLED {
            pool.push(self);
        }
    }
}

struct NativeStack {
    base: NonZeroUsize,
    limit: NonZeroUsize,
}

// SAFETY: `limit..base` is an aligned part of the runtime's mapping, which is writable except for the guard page at
// `limit`.
unsafe impl corosensei::stack::Stack for NativeStack {
    fn base(&self) -> NonZeroUsize {
        self.base
    }

    fn limit(&self) -> NonZeroUsize {
        self.limit
    }
}

/// The stacks of one runtime. They are taken from the pool at its first call.
#[derive(Default)]
pub struct Stacks {
    memory: RefCell<Option<StackMemory>>,
    /// The start of the mapping, and the address that both stacks grow away from.
    bounds: Cell<(usize, usize)>,
    running: Cell<bool>,
    is_borrowed: Cell<bool>,
    /// The number of upcoming calls that must zero the stacks first. It does not count down while the heap limit has
    /// headroom.
    calls_to_zero: Cell<u8>,
}

impl Stacks {
    /// Whether some call of [`Context::run`] has not yet returned.
    pub fn is_running(&self) -> bool {
        self.running.get()
    }

    /// Whether the calling code runs on this runtime's native stack.
    pub fn is_on_own_stack(&self) -> bool {
        let (start, middle) = self.bounds.get();
        (start..middle).contains(&stack_pointer())
    }

    /// Makes the next few calls start on zeroed stacks.
    pub(crate) fn zero_before_next_calls(&self) {
        self.calls_to_zero.set(8);
    }

    /// Zeroes both stacks. Uninitialized slots of new frames would otherwise expose stale pointers to the conservative
    /// scan, and one of those can keep a full heap alive.
    #[cold]
    fn zero_stacks(&self, cx: &Context) {
        self.calls_to_zero.update(|left| left - u8::from(!cx.heap_limit.has_headroom()));
        let start = self.bounds.get().0 + GUARD_SIZE;
        // SAFETY: the range from `start` to `registers_end` is the mapping above its guard, and no call is running on
        // it.
        unsafe { os::discard_pages(start, cx.call_stack.registers_end.get() - start) };
    }

    #[cold]
    fn release_stacks(&self, cx: &Context) {
        // A copy of the stack limit is valid only for these stacks, so a runtime that has one keeps them.
        if !cx.stack_guard.has_stack_limit_copies() {
            self.bounds.take();
            if let Some(memory) = self.memory.take() {
                memory.release();
            }
        }
    }

    #[cold]
    fn set_up_stacks(&self, cx: &Context) -> bool {
        if !cx.heap_limit.system_has_memory(0, 0) {
            return false;
        }
        let Some(memory) = StackMemory::acquire(cx.options.stack_size) else {
            cx.heap_limit.record_system_exhaustion();
            return false;
        };
        self.is_borrowed.set(IN_USE.fetch_add(1, Ordering::Relaxed) >= MAX_OWNED);
        self.bounds.set((memory.mapping.start(), memory.middle()));
        cx.call_stack.registers_end.set(memory.mapping.end());
        cx.stack_guard.set_stack_limit(memory.middle() - memory.size);
        self.memory.replace(Some(memory));
        true
    }

    /// Gives the runtime its stacks for the next [`Context::run`]. Returns false if the system has no memory for them.
    #[inline]
    pub fn ensure_acquired(&self, cx: &Context) -> bool {
        self.bounds.get().0 != 0 || self.set_up_stacks(cx)
    }

    /// The used parts of the native stack, from `stack_pointer` up, and of the stack of interpreted frames.
    pub(crate) fn get_live_words(&self, cx: &Context, stack_pointer: usize) -> [&[usize]; 2] {
        assert!(self.is_on_own_stack(), "the heap was used outside of Context::run");
        let middle = self.bounds.get().1;
        // SAFETY: this thread is on the native stack, so `stack_pointer..middle` and `middle..registers_top` are
        // aligned ranges in the mapping.
        let words =
            |from: usize, to: usize| unsafe { std::slice::from_raw_parts(from as *const usize, (to - from) / 8) };
        [words(stack_pointer, middle), words(middle, cx.call_stack.registers_top.get())]
    }
}

impl Drop for Stacks {
    fn drop(&mut self) {
        if let Some(memory) = self.memory.take() {
            memory.release();
        }
    }
}

#[inline(always)]
pub(crate) fn stack_pointer() -> usize {
    let marker = std::mem::MaybeUninit::<u8>::uninit();
    (&raw const marker).addr()
}

impl Context {
    /// Runs `work` on this runtime's stack, where the collector can see its values. Values in its result, or in what it
    /// captures, are not roots. Calls may nest, but not through another runtime's stack.
    ///
    /// It panics if [`Stacks::ensure_acquired`] fails, so a host calls that first.
    #[inline]
    pub fn run<R>(&self, work: impl FnOnce() -> R) -> R {
        struct Running<'a>(&'a Cell<bool>);

        impl Drop for Running<'_> {
            fn drop(&mut self) {
                self.0.set(false);
            }
        }

        if self.stacks.running.replace(true) {
            assert!(self.stacks.is_on_own_stack(), "a runtime was entered again from inside another");
            return work();
        }
        let _running = Running(&self.stacks.running);
        assert!(self.stacks.ensure_acquired(self), "the system has no memory for a stack");
        let _float_mode = DefaultFloatMode::enter();
        // Only WebAssembly has copies of the stack limit, and its guard pages need the signal.
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        if self.stack_guard.has_stack_limit_copies() {
            os::fault::unblock_signal_once();
        }
        if self.stacks.calls_to_zero.get() > 0 {
            self.stacks.zero_stacks(self);
        }
        // The runtime may have installed code while it was on another thread.
        os::instruction_barrier();
        let (start, middle) = self.stacks.bounds.get();
        self.call_stack.registers_top.set(middle);
        self.call_stack.top_frame.set(std::ptr::null());
        let address = |address| NonZeroUsize::new(address).unwrap_or(NonZeroUsize::MIN);
        let result = corosensei::on_stack(NativeStack { base: address(middle), limit: address(start) }, work);
        if self.stacks.is_borrowed.get() {
            self.stacks.release_stacks(self);
        }
        result
    }

    /// Whether [`Self::run`] may be called while the runtime is already running. It may not from another stack, nor
    /// from a destructor that the collector runs.
    pub fn can_nest(&self) -> bool {
        self.stacks.is_on_own_stack() && self.observer.vm_state() != Some(crate::VmState::Collecting)
    }
}
