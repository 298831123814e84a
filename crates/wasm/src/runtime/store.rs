//! The store: the types, code, adapters and unwinding state that all modules of one runtime share.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use propfan_codegen::{Code, CodeSpace, CompiledCode, Deoptimization, Features, Options};
use propfan_vm::{Completion, Context, ExternalMemoryReservation, Intrinsic, Managed, Marker, Trace, Value};

use super::adapters::Adapters;
use super::module::ModuleData;
use super::observer::Observer;
use super::reservation::{MemoryCounts, Reservation};
use super::{Exception, Tag, unwind};
use crate::abi::{self, Environment, RawValue};
use crate::decode::FunctionIndex;
use crate::types::{Composite, Signature, TypePointer, TypeRegistry};

/// The maximum frame size. It is well below the reserve that the runtime's stack has beyond its limit.
const MAX_FRAME_BYTES: u32 = 192 << 10;

/// The estimated size of the table entries for one piece of installed code.
const CODE_OVERHEAD_BYTES: usize = 512;

/// The WebAssembly settings of a runtime. Set them with [`Settings::apply`] before it first uses WebAssembly.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Detects out-of-bounds accesses with guard pages and a process-wide signal handler, instead of explicit bounds
    /// checks.
    pub guard_pages: bool,
    /// The number of calls after which a small function is optimized. With 0, the baseline tier is skipped.
    pub calls_before_optimizing: u32,
    pub features: Features,
    /// Passes of the back end to skip.
    pub disabled: Vec<String>,
    /// Prints the graphs and the code of the function with this name, or this `wasm-function[N]`.
    pub print_graph: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            guard_pages: true,
            calls_before_optimizing: 10_000,
            features: Features::detect(),
            disabled: Vec::new(),
            print_graph: None,
        }
    }
}

impl Settings {
    /// Does nothing if the runtime has used WebAssembly already.
    pub fn apply(self, cx: &Context) {
        WasmState::of(cx).settings.set(self);
    }
}

/// Registers `observer`. Call this before the runtime uses WebAssembly. WebAssembly frames can then be walked like
/// those of optimized JavaScript.
pub fn observe(cx: &Context, observer: Rc<dyn Observer>) {
    WasmState::of(cx).observer.set(Some(observer));
}

/// The state of WebAssembly in one runtime. `settings` and `observer` move into the store when it is first needed.
#[derive(Default)]
struct WasmState {
    observer: Cell<Option<Rc<dyn Observer>>>,
    settings: Cell<Settings>,
    store: OnceCell<Rc<Store>>,
}

// SAFETY: it traces every field of the store that holds a cell, except `transfer_buffer`, whose references are dead
// at any allocation.
unsafe impl Trace for WasmState {
    fn trace(&self, marker: &mut Marker) {
        let WasmState { observer: _, settings: _, store } = self;
        let Some(store) = store.get() else { return };
        let Store {
            pending_exception,
            uncatchable_error,
            javascript_tag,
            cx: _,
            settings: _,
            observer: _,
            types: _,
            type_reservations: _,
            code_space: _,
            functions: _,
            adapters: _,
            vectorized_loops: _,
            transfer_buffer: _,
            has_unwound: _,
            dummy_memory: _,
            memory_counts: _,
        } = &**store;
        pending_exception.trace(marker);
        uncatchable_error.trace(marker);
        javascript_tag.trace(marker);
    }
}

impl Managed for WasmState {}

impl WasmState {
    #[inline(always)]
    pub fn of(cx: &Context) -> &WasmState {
        cx.layers.wasm.get_or_default()
    }
}

/// Installed code, counted against the heap limit.
pub(super) struct InstalledCode {
    pub code: Code,
    _reservation: ExternalMemoryReservation,
}

/// The installed code of a function. Dropping the module removes it from the store.
pub(super) struct FunctionCode {
    pub installed: InstalledCode,
    pub module: std::rc::Weak<ModuleData>,
    pub function: FunctionIndex,
}

/// The WebAssembly state that all modules of one context share.
pub struct Store {
    cx: *const Context,
    pub(super) settings: Settings,
    pub(super) observer: Option<Rc<dyn Observer>>,
    pub(crate) types: RefCell<TypeRegistry>,
    /// The bytes of `types` that are already counted against the heap limit, and their reservations.
    type_reservations: RefCell<(usize, Vec<ExternalMemoryReservation>)>,
    code_space: CodeSpace,
    /// The code of all functions, keyed by start address.
    pub(super) functions: RefCell<BTreeMap<usize, FunctionCode>>,
    pub(super) adapters: Adapters,
    pub(super) vectorized_loops: Cell<u64>,
    /// The transfer buffer: it passes the values that do not fit in registers, and is read before anything else runs.
    pub(super) transfer_buffer: Box<[Cell<RawValue>]>,
    /// The exception that is being delivered to a catching call site.
    pub(super) pending_exception: Cell<Option<Exception>>,
    /// Set when unwinding reaches an entry wrapper or an export's stub, and when a stub's conversion fails.
    pub(super) has_unwound: Cell<bool>,
    /// The error of the latest trap or stack overflow. WebAssembly does not catch it, even after it has passed through
    /// JavaScript.
    pub(super) uncatchable_error: Cell<Value>,
    pub(super) javascript_tag: OnceCell<Tag>,
    /// An empty memory whose header the pinned register addresses in code that has no memory.
    dummy_memory: OnceCell<Reservation>,
    pub(super) memory_counts: Rc<MemoryCounts>,
}

impl Store {
    fn new(cx: &Context, settings: Settings) -> Rc<Self> {
        Rc::new(Self {
            cx,
            settings: Settings { guard_pages: settings.guard_pages && super::fault::install_handler(), ..settings },
            memory_counts: Rc::default(),
            observer: WasmState::of(cx).observer.take(),
            types: RefCell::default(),
            type_reservations: RefCell::default(),
            code_space: CodeSpace::new(),
            functions: RefCell::default(),
            adapters: Adapters::default(),
            vectorized_loops: Cell::new(0),
            transfer_buffer: vec![Cell::new(0); Signature::MAX_VALUES].into(),
            pending_exception: Cell::new(None),
            has_unwound: Cell::new(false),
            uncatchable_error: Cell::new(Value::HOLE),
            javascript_tag: OnceCell::new(),
            dummy_memory: OnceCell::new(),
        })
    }

    /// Returns the store of `cx`, creating it on first use.
    pub fn of(cx: &Context) -> &Rc<Self> {
        let state = WasmState::of(cx);
        state.store.get_or_init(|| Self::new(cx, state.settings.take()))
    }

    /// Returns the number of WebAssembly loops that have been vectorized.
    pub fn vectorized_loops(cx: &Context) -> u64 {
        WasmState::of(cx).store.get().map_or(0, |store| store.vectorized_loops.get())
    }

    pub(crate) fn cx(&self) -> &Context {
        // SAFETY: the context never moves, and the store is used only through the context, its cells and its modules,
        // which must not outlive it.
        unsafe { &*self.cx }
    }

    pub(super) fn environment(&self, has_guard_pages: bool) -> Environment {
        Environment {
            transfer: self.transfer_buffer.as_ptr() as usize,
            pending_exception: self.pending_exception.as_ptr() as usize,
            has_unwound: self.has_unwound.as_ptr() as usize,
            context: self.cx as usize,
            heap: std::ptr::from_ref(self.cx().heap()) as usize,
            has_guard_pages,
            max_heap: self.cx().heap_limit.get(),
        }
    }

    pub(super) fn dummy_memory_base(&self) -> Completion<usize> {
        if self.dummy_memory.get().is_none() {
            let _ = self.dummy_memory.set(Reservation::new(self, 0..=0, false)?);
        }
        Ok(self.dummy_memory.get().map_or(0, Reservation::base))
    }

    /// Counts the types interned since the previous call against the heap limit.
    pub(super) fn reserve_type_memory(&self) {
        let (size, (reserved_bytes, reservations)) =
            (self.types.borrow().size_in_bytes(), &mut *self.type_reservations.borrow_mut());
        if size > *reserved_bytes {
            reservations
                .push(self.cx().allocator().reserve_external_unchecked(size - std::mem::replace(reserved_bytes, size)));
        }
    }

    /// Interns a final function type without a supertype.
    pub fn intern_function_type(&self, signature: Signature) -> TypePointer {
        self.intern_type(Composite::Function(signature))
    }

    pub(crate) fn intern_type(&self, composite: Composite) -> TypePointer {
        let ty = self.types.borrow_mut().intern_singleton_group(composite);
        self.reserve_type_memory();
        TypePointer::new(&ty)
    }

    pub(super) fn compiler_options(&self) -> Options {
        let deoptimization = Deoptimization {
            handler: unwind::handle_deopt_exit,
            token: std::ptr::from_ref(self) as u64,
            exit_frame_offset: None,
        };
        let Settings { features, disabled, .. } = self.settings.clone();
        Options {
            features,
            deoptimization: Some(deoptimization),
            disabled,
            max_frame_bytes: MAX_FRAME_BYTES,
            host_call_record: self.observer.as_ref().map(|_| self.cx().call_stack.exit_stack_pointer().as_ptr().addr()),
            guarded_length: Some(abi::header::LENGTH),
            observes_nans: true,
            ..Options::default()
        }
    }

    pub(super) fn throw_compile_error<T>(&self, message: impl std::fmt::Display) -> Completion<T> {
        self.cx().throw_error(Intrinsic::WasmCompileError, &message)
    }

    /// Copies `code` into executable memory, where both of its mappings count as resident. It can trigger a collection
    /// only on failure, so references in the transfer buffer stay valid.
    pub(super) fn install(&self, code: CompiledCode) -> Completion<InstalledCode> {
        let code = self.code_space.install(code).or_else(|error| match error.kind() {
            std::io::ErrorKind::OutOfMemory => self.cx().terminate_for_system_memory(),
            _ => self.throw_compile_error(format!("cannot install code: {error}")),
        })?;
        Ok(InstalledCode {
            _reservation: self.cx().allocator().reserve_external_unchecked(
                2 * code.size_in_bytes() + code.metadata().size_in_bytes() + CODE_OVERHEAD_BYTES,
            ),
            code,
        })
    }
}
