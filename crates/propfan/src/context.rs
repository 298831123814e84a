//! [`Runtime`], its [`Context`], and `Context::enter`, through which every call into the VM passes.
//!
//! `enter` switches to the runtime's stack, applies the limits, catches panics, and provides a [`ContextScope`].
//! Unrooted values exist only inside that scope, where the collector scans the stack conservatively.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Deref;
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use propfan_vm::{self as vm, Completion, Interrupt, Managed, Marker, Termination, Throw, Trace};

use crate::class::Classes;
use crate::host::{Features, Host};
use crate::module::Modules;
use crate::roots::Roots;
use crate::tasks::{Signal, Tasks};
use crate::watchdog::{Timestamp, WatchdogTimer};
use crate::{Builder, Error, FromJs, HostFunction, IntoArgs, IntoJs, Object, Result};

/// An isolated JavaScript environment: a heap, a global object and a job queue. It dereferences to its [`Context`].
///
/// It can move between threads, and any number can run at once. Dropping it frees all its memory.
///
/// ```
/// let runtime = propfan::Runtime::new();
/// runtime.eval::<()>("function greet(name) { return `Hello, ${name}` }")?;
/// let worker = std::thread::spawn(move || runtime.call::<String>("greet", ("world",)));
/// assert_eq!(worker.join().unwrap()?, "Hello, world");
/// # Ok::<(), propfan::Error>(())
/// ```
pub struct Runtime(NonNull<Context>);

// SAFETY: a `Runtime` uniquely owns its context, which has no thread affinity between calls. Everything that the host
// can store in it is `Send`, and its `Rc`s and cell pointers are reachable only through the `Runtime`.
unsafe impl Send for Runtime {}

impl Runtime {
    /// Creates a runtime with the default limits and no host features.
    pub fn new() -> Runtime {
        Builder::default().build()
    }

    /// Returns a builder for a runtime with other settings.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn from_builder(builder: &Builder) -> Runtime {
        let vm = vm::Context::new(builder.vm.clone());
        let runtime = Runtime(NonNull::from(Box::leak(Box::new(Context {
            #[cfg(feature = "explain")]
            session: propfan_explain::Session::start(&vm, &builder.explain),
            vm,
            roots: Roots::default(),
            classes: Classes::default(),
            modules: Modules::default(),
            tasks: Tasks::default(),
            host: Host::new(builder),
            time_limit: Cell::new(builder.time_limit),
            deadline: Cell::new(Timestamp::NEVER),
            watchdog: OnceCell::new(),
            exit_status: Cell::new(0),
            cause_key: OnceCell::new(),
            converted_bytes: Cell::new(None),
            checked_conversion_bytes: Cell::new(0),
            pending_features: Cell::new(None),
            is_buffer_borrowed: Cell::new(false),
            states: RefCell::default(),
        }))));
        runtime.vm.layers.host.insert(Rc::new(ContextPointer(runtime.0)));
        #[cfg(feature = "jit")]
        if builder.vm.allow_generated_code {
            #[cfg(feature = "explain")]
            let observer = runtime.session.as_ref().map(|session| session.jit_observer());
            #[cfg(not(feature = "explain"))]
            let observer = None;
            propfan_builtins::enable_regexp_compiler(&runtime.vm, propfan_regexp_jit::create_compiler);
            propfan_jit::install(&runtime.vm, builder.jit.clone(), observer);
        }
        #[cfg(feature = "wasm")]
        if let Some(settings) = &builder.wasm {
            settings.clone().apply(&runtime.vm);
        }
        if !builder.features.is_empty() {
            let _ = runtime.install_features(builder.features);
        }
        runtime
    }
}

impl Default for Runtime {
    fn default() -> Runtime {
        Runtime::new()
    }
}

impl Deref for Runtime {
    type Target = Context;

    #[inline]
    fn deref(&self) -> &Context {
        // SAFETY: `self.0` points to the context that `self` owns, which is freed only by `drop`.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        // SAFETY: `self.0` came from `Box::leak` in `from_builder`, and `&mut self` excludes any borrow of the context.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

/// The back pointer from the VM to the context that owns it. The VM traces the context's roots through it.
struct ContextPointer(NonNull<Context>);

impl ContextPointer {
    fn context(&self) -> &Context {
        // SAFETY: the context owns the VM, which owns this `ContextPointer`, so `self.0` outlives `self`.
        unsafe { self.0.as_ref() }
    }
}

// SAFETY: the fields that are not traced here hold cells only through handles, which `roots` traces, or report their
// own roots to the VM (`vm` itself and `session`).
unsafe impl Trace for ContextPointer {
    fn trace(&self, marker: &mut Marker) {
        let Context {
            classes,
            roots,
            cause_key,
            host,
            tasks: _,
            vm: _,
            #[cfg(feature = "explain")]
                session: _,
            modules: _,
            time_limit: _,
            deadline: _,
            watchdog: _,
            exit_status: _,
            converted_bytes: _,
            checked_conversion_bytes: _,
            pending_features: _,
            is_buffer_borrowed: _,
            states: _,
        } = self.context();
        // `classes` comes before `roots`, which reads the handle counts that `classes` records.
        classes.trace(marker);
        roots.trace(marker);
        cause_key.trace(marker);
        host.trace(marker);
    }
}

impl Managed for ContextPointer {
    fn clear_dead(&self, _: &vm::Context, marker: &Marker) {
        self.context().classes.clear_dead(marker);
        self.context().roots.clear_dead(marker);
    }
}

/// The operations of a [`Runtime`], available to its owner and to the host functions that it calls.
///
/// When an outermost call returns, the promise jobs that it queued have run. If the call reaches a limit, those jobs,
/// all timers and all host futures are dropped instead; the globals are kept, and the runtime can be used again.
pub struct Context {
    // `host` and `tasks` hold reservations against the heap of `vm`, so they are declared, and dropped, before it.
    pub(crate) host: Host,
    pub(crate) tasks: Tasks,
    pub(crate) vm: Rc<vm::Context>,
    #[cfg(feature = "explain")]
    pub(crate) session: Option<propfan_explain::Session>,
    pub(crate) roots: Roots,
    pub(crate) classes: Classes,
    pub(crate) modules: Modules,
    time_limit: Cell<Option<Duration>>,
    deadline: Cell<Timestamp>,
    watchdog: OnceCell<WatchdogTimer>,
    pub(crate) exit_status: Cell<i32>,
    /// The private symbol under which an error object stores the Rust error that caused it.
    pub(crate) cause_key: OnceCell<vm::PropertyKey>,
    /// The bytes of Rust data that the current conversion has produced, or `None` outside a conversion.
    converted_bytes: Cell<Option<usize>>,
    /// The size of the current conversion up to which the system is known to have memory.
    checked_conversion_bytes: Cell<usize>,
    /// The host features that the next call installs, because the system had no memory for them.
    pending_features: Cell<Option<Features>>,
    /// Whether the host is borrowing the bytes of a buffer, which forbids entering the runtime.
    is_buffer_borrowed: Cell<bool>,
    states: RefCell<Vec<Box<dyn Any + Send>>>,
}

/// Stops a runtime's script from another thread.
///
/// ```
/// let runtime = propfan::Runtime::new();
/// let handle = runtime.interrupt_handle();
/// std::thread::spawn(move || handle.interrupt());
/// assert_eq!(runtime.eval::<()>("for (;;) {}").unwrap_err().kind(), propfan::ErrorKind::Interrupted);
/// ```
#[derive(Clone)]
pub struct InterruptHandle(vm::InterruptHandle, Arc<Signal>);

impl InterruptHandle {
    /// Terminates the running call, or the next call if none is running. Does nothing if the runtime has been dropped.
    pub fn interrupt(&self) {
        self.0.request(Interrupt::Stop);
        self.1.raise();
    }
}

impl Context {
    /// Returns the global object.
    pub fn global(&self) -> Result<Object> {
        self.enter(|cx| Object::from_raw(cx, cx.global().into()))
    }

    /// Reads a global variable: a `let`, `const` or `class` declaration, or a property of the global object.
    pub fn get<T: FromJs>(&self, name: &str) -> Result<T> {
        self.enter(|cx| T::from_raw(cx, cx.get_global_variable(name)?))
    }

    /// Assigns a property of the global object.
    pub fn set(&self, name: &str, value: impl IntoJs) -> Result<()> {
        self.enter(|cx| cx.global().set(cx, name.into_key(cx)?, value.into_raw(cx)?))
    }

    /// Defines a global function. See [`HostFunction`] for what it may take and return.
    pub fn set_function<M>(&self, name: &str, function: impl HostFunction<M>) -> Result<()> {
        self.enter(|cx| cx.global().set(cx, name.into_key(cx)?, cx.named_function(name, function)?.into()))
    }

    /// Calls a global function. To call it often, [`get`](Self::get) it once as a [`Function`](crate::Function).
    pub fn call<T: FromJs>(&self, name: &str, arguments: impl IntoArgs) -> Result<T> {
        self.enter(|cx| {
            let function = cx.get_global_variable(name)?;
            if !function.is_callable() {
                return cx.throw_type_error(format_args!("{name} is not a function"));
            }
            T::from_raw(cx, arguments.with_raw(cx, |arguments| function.call(cx, vm::Value::UNDEFINED, arguments))?)
        })
    }

    /// Returns the value of type `T` that [`Runtime::set_state`] stored. Use a `Cell` or a `RefCell` for mutable state.
    ///
    /// ```
    /// use std::cell::Cell;
    ///
    /// let mut runtime = propfan::Runtime::new();
    /// runtime.set_state(Cell::new(0_u32));
    /// runtime.set_function("hit", |cx: &propfan::Context| cx.state::<Cell<u32>>().map(|hits| hits.update(|n| n + 1)))?;
    /// runtime.eval::<()>("hit(); hit()")?;
    /// assert_eq!(runtime.state::<Cell<u32>>().map(Cell::get), Some(2));
    /// # Ok::<(), propfan::Error>(())
    /// ```
    pub fn state<T: Any>(&self) -> Option<&T> {
        let state: *const T = self.states.borrow().iter().find_map(|state| state.downcast_ref())?;
        // SAFETY: `state` points into a box in `states`. Only `set_state` moves or drops those boxes, and it needs
        // `&mut Runtime`, which excludes the borrow of `self`.
        Some(unsafe { &*state })
    }

    /// Changes [`Builder::time_limit`] for subsequent calls.
    pub fn set_time_limit(&self, limit: Option<Duration>) {
        self.time_limit.set(limit);
    }

    /// Sets an absolute deadline for all subsequent calls.
    pub fn set_deadline(&self, deadline: Option<Instant>) {
        self.deadline.set(deadline.map_or(Timestamp::NEVER, Timestamp::at));
    }

    /// Returns a handle with which another thread can interrupt this runtime's script.
    pub fn interrupt_handle(&self) -> InterruptHandle {
        InterruptHandle(self.vm.stack_guard.interrupt_handle(), self.tasks.signal().clone())
    }

    /// Returns the bytes that currently count against the heap limit, including garbage.
    pub fn heap_size(&self) -> usize {
        self.vm.heap().footprint()
    }

    /// The heap limit, in bytes.
    pub fn max_heap(&self) -> usize {
        self.vm.heap_limit.get()
    }

    /// Runs a full garbage collection. The runtime also collects automatically.
    pub fn collect_garbage(&self) -> Result<()> {
        self.enter(|cx| {
            cx.collector().collect_garbage();
            Ok(())
        })
    }

    /// Returns the named counters of the collector and the compilers.
    pub fn statistics(&self) -> Vec<(&'static str, u64)> {
        let heap = [("collections", self.vm.heap().collection_count()), ("heap_bytes", self.heap_size() as u64)];
        #[cfg(feature = "jit")]
        let heap = propfan_jit::statistics(&self.vm).into_iter().chain(heap);
        #[cfg(feature = "wasm")]
        let heap = heap.into_iter().chain([("vectorized_wasm_loops", propfan_wasm::Store::vectorized_loops(&self.vm))]);
        Vec::from_iter(heap)
    }

    /// Returns the deadline of a call that starts now.
    #[inline]
    pub(crate) fn call_deadline(&self) -> Timestamp {
        self.time_limit
            .get()
            .map_or(self.deadline.get(), |limit| Timestamp::now().after(limit).min(self.deadline.get()))
    }

    /// Runs `work` on the runtime's stack and under its limits. The result must contain no unrooted value.
    #[inline]
    pub(crate) fn enter<T>(&self, work: impl FnOnce(&ContextScope) -> Completion<T>) -> Result<T> {
        self.enter_until(if self.vm.stacks.is_running() { Timestamp::NEVER } else { self.call_deadline() }, work)
    }

    /// Like [`Self::enter`], with an explicit `deadline`. An outermost call also runs the queued promise jobs.
    #[inline]
    pub(crate) fn enter_until<T>(
        &self,
        deadline: Timestamp,
        work: impl FnOnce(&ContextScope) -> Completion<T>,
    ) -> Result<T> {
        let is_outermost = !self.vm.stacks.is_running();
        if !is_outermost && (self.is_buffer_borrowed.get() || !self.vm.can_nest()) {
            return Err(Error::usage(
                "a runtime cannot be used while a buffer is borrowed, during garbage collection, or while it waits for another runtime",
            ));
        }
        if let Some(features) = self.pending_features.take() {
            self.install_features(features)?;
        }
        if deadline != Timestamp::NEVER && !self.arm_watchdog(deadline) {
            return Err(Error::out_of_memory());
        }
        if !self.vm.stacks.ensure_acquired(&self.vm) {
            self.watchdog.get().map(WatchdogTimer::cancel);
            return Err(Error::out_of_memory());
        }
        #[cfg(feature = "explain")]
        let _sampling = match &self.session {
            Some(session) if is_outermost => session.sample(&self.vm),
            _ => None,
        };
        let result = self.vm.run(|| {
            let cx = ContextScope::new(self);
            let attempt = || cx.check_stack().and_then(|()| work(cx)).map_err(|Throw| cx.take_error());
            let outcome = cx.catch_panic(|| {
                let result = attempt();
                if is_outermost { cx.jobs.run_all(cx).map(|()| result) } else { Ok(result) }
            });
            outcome.unwrap_or_else(|Throw| Err(cx.take_error()))
        });
        let timed_out = deadline != Timestamp::NEVER && self.watchdog.get().is_some_and(WatchdogTimer::cancel);
        if timed_out || self.vm.stack_guard.is_terminating() {
            return Err(self.handle_termination(is_outermost, timed_out));
        }
        result
    }

    /// If this fails, which takes a system without memory, the next call tries again.
    #[inline(never)]
    fn install_features(&self, features: Features) -> Result<()> {
        self.enter_until(Timestamp::NEVER, |cx| features.install(cx))
            .inspect_err(|_| self.pending_features.set(Some(features)))
    }

    /// Returns false if the system refused to create the watchdog thread.
    fn arm_watchdog(&self, deadline: Timestamp) -> bool {
        let watchdog = self.watchdog.get_or_init(|| {
            let handle = self.vm.stack_guard.interrupt_handle();
            WatchdogTimer::new(move || handle.request(Interrupt::TimeLimit))
        });
        if !watchdog.set(deadline) {
            return false;
        }
        if deadline == self.deadline.get() && deadline <= Timestamp::now() {
            self.vm.stack_guard.interrupt_handle().request(Interrupt::TimeLimit);
        }
        true
    }

    /// Returns the error for the pending termination. An outermost call also discards all queued work and clears the
    /// termination.
    #[cold]
    fn handle_termination(&self, is_outermost: bool, timed_out: bool) -> Error {
        if timed_out {
            let _ = self.vm.terminate::<()>(Termination::TimeLimit);
        }
        let error = self.termination_error();
        if is_outermost {
            self.vm.jobs.discard_all();
            self.host.timers.cancel_all();
            self.tasks.cancel_all();
            self.modules.cancel_fetches();
            self.vm.end_termination();
        }
        error
    }
}

impl Runtime {
    /// Stores the value that [`Context::state`] returns, replacing any previous value of the same type.
    pub fn set_state<T: Any + Send>(&mut self, state: T) {
        let mut states = self.states.borrow_mut();
        states.retain(|state| !state.is::<T>());
        states.push(Box::new(state));
    }
}

/// A context that has been entered: the code is running on the runtime's stack, so it may hold unrooted values.
#[repr(transparent)]
pub struct ContextScope(Context);

impl Deref for ContextScope {
    type Target = vm::Context;

    #[inline]
    fn deref(&self) -> &vm::Context {
        &self.0.vm
    }
}

impl ContextScope {
    #[inline]
    fn new(cx: &Context) -> &ContextScope {
        // SAFETY: `ContextScope` is a `repr(transparent)` wrapper of `Context`.
        unsafe { &*std::ptr::from_ref(cx).cast() }
    }

    /// Returns the scope of a running `vm`, for the built-ins that this crate defines.
    pub(crate) fn from_vm(vm: &vm::Context) -> &ContextScope {
        ContextScope::new(vm.layers.host.get::<ContextPointer>().expect("the VM belongs to a `Runtime`").context())
    }

    #[inline]
    pub(crate) fn context(&self) -> &Context {
        &self.0
    }

    /// Runs `work` with `is_buffer_borrowed` set, so that it cannot enter the runtime.
    pub(crate) fn with_buffer_borrowed<R>(&self, work: impl FnOnce() -> R) -> R {
        self.0.is_buffer_borrowed.set(true);
        let result = work();
        self.0.is_buffer_borrowed.set(false);
        result
    }

    fn get_global_variable(&self, name: &str) -> Completion {
        let key = name.into_key(self)?;
        match self.realm().global_lexicals(self).get_without_side_effects(key) {
            Some(value) if value.is_hole() => {
                self.throw_reference_error(format_args!("Cannot access '{name}' before initialization"))
            }
            Some(value) => Ok(value),
            None => self.global().get(self, key),
        }
    }

    /// Runs one level of a conversion to Rust. A small value can expand into a huge one if it is sparse or shares a
    /// part many times, so the [bytes of the whole conversion](Self::count_converted_bytes) are bounded by the heap
    /// limit.
    pub(crate) fn with_conversion_limit<T>(&self, convert: impl FnOnce() -> Completion<T>) -> Completion<T> {
        self.check_stack()?;
        let outer = self.0.converted_bytes.get();
        if outer.is_none() {
            self.0.checked_conversion_bytes.set(0);
        }
        self.0.converted_bytes.set(outer.or(Some(0)));
        let result = convert();
        self.0.converted_bytes.update(|total| outer.and(total));
        result
    }

    #[inline]
    fn has_memory_for_conversion(&self, total_bytes: usize) -> bool {
        total_bytes < vm::MIN_HEAP_LIMIT
            || total_bytes <= self.heap_limit.get() && self.0.checked_conversion_bytes.get() >= total_bytes
            || self.check_conversion_memory(total_bytes)
    }

    #[cold]
    fn check_conversion_memory(&self, total_bytes: usize) -> bool {
        self.0.checked_conversion_bytes.set(total_bytes + vm::MIN_HEAP_LIMIT);
        // A growing collection needs its old and its new buffer at once.
        total_bytes <= self.heap_limit.get()
            && self.heap_limit.system_has_memory(self.heap().footprint(), 2 * total_bytes)
    }

    /// Adds `bytes` to the size of the current conversion, and terminates the script if that exceeds the heap limit.
    #[inline]
    pub(crate) fn count_converted_bytes(&self, bytes: usize) -> Completion<()> {
        self.0.converted_bytes.update(|total| Some(total?.saturating_add(bytes)));
        let within_limit = self.0.converted_bytes.get().is_none_or(|total| self.has_memory_for_conversion(total));
        if within_limit { Ok(()) } else { self.terminate(Termination::HeapLimit) }
    }
}
