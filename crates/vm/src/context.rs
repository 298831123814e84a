//! The state of one runtime. [`Context`] owns the subsystems, and each subsystem has its own type and methods.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use propfan_heap::Heap;

use crate::cache::StubCache;
use crate::execution::frame::CallStack;
use crate::execution::observer::Observer;
use crate::execution::stack::Stacks;
use crate::execution::stack_guard::StackGuard;
use crate::language::{EvalCache, Jobs, ModuleRegistry, RegExpFactory};
use crate::layers::Layers;
use crate::memory::{GcState, HeapLimit};
use crate::object::DependentCells;
use crate::protector::ProtectorStates;
use crate::realm::Realms;
use crate::string::Atoms;
use crate::{Class, Compiler, Intrinsic, PropertyCell, Shape, Slots, Trace, Value};

/// The limits and features of a runtime.
#[derive(Clone)]
pub struct Options {
    /// The heap limit in bytes, or `None` for the default: see [`HeapLimit::get`].
    pub max_heap: Option<usize>,
    /// The bytes of stack for interpreted frames, and as many again for native ones.
    pub stack_size: usize,
    /// Collect every few allocations, and poison what is freed.
    pub stress_gc: bool,
    /// Whether any machine code may be generated, for regular expressions too.
    pub allow_generated_code: bool,
    /// Whether `Atomics.wait` may put the thread to sleep.
    pub can_block: bool,
    /// Describes each intrinsic, or returns `None` for one that this runtime lacks.
    pub library: fn(Intrinsic) -> Option<&'static Class>,
}

impl Options {
    pub const DEFAULT_MAX_HEAP: usize = 4 << 30;
    pub const DEFAULT_STACK_SIZE: usize = 2 << 20;

    pub fn new(library: fn(Intrinsic) -> Option<&'static Class>) -> Options {
        Options {
            max_heap: None,
            stack_size: Self::DEFAULT_STACK_SIZE,
            stress_gc: false,
            allow_generated_code: true,
            can_block: true,
            library,
        }
    }
}

/// One runtime, like V8's `Isolate`. Its traced fields are the roots of every collection.
///
/// Code that allocates or runs a script must do so inside [`Context::run`]. The methods of this type are those that
/// nearly all engine code needs: throwing, polling, and finding the current realm. All else is on a subsystem.
///
/// The fields that generated code reads come first, so that their offsets are short. `heap` is dropped last.
#[derive(Trace)]
#[repr(C)]
pub struct Context {
    pub stack_guard: StackGuard,
    #[unsafe_untraced("frames are on the stacks, which are scanned conservatively")]
    pub call_stack: CallStack,
    /// The pending exception, after a [`Throw`](crate::Throw).
    pub(crate) exception: Cell<Value>,
    #[unsafe_untraced("weak: its shapes, keys and cells die only in a major collection, which clears it")]
    pub stub_cache: StubCache,
    /// The length up to which a new string needs no check: see [`JsString::check_length`].
    pub(crate) checked_string_length: Cell<usize>,
    pub(crate) options: Options,
    pub heap_limit: HeapLimit,
    pub stacks: Stacks,
    #[unsafe_untraced("the collector's own lists of cells")]
    pub(crate) gc: GcState,
    #[unsafe_untraced("weak: atoms die only in a major collection, which sweeps the table")]
    pub(crate) atoms: Atoms,
    pub jobs: Jobs,
    pub modules: ModuleRegistry,
    #[unsafe_untraced("weak: property cells die only in a major collection, which sweeps the table")]
    pub(crate) dependent_cells: DependentCells,
    pub(crate) protectors: ProtectorStates,
    pub(crate) realms: Realms,
    pub(crate) caches: Caches,
    /// Lets a regular expression literal skip the call of the `RegExp` constructor. The library sets it.
    pub regexp_factory: Cell<Option<RegExpFactory>>,
    /// Set while `Error.prepareStackTrace` runs, so that it can read a stack in the default format.
    pub(crate) is_preparing_stack_trace: Cell<bool>,
    #[unsafe_untraced("its listener belongs to the profiler, which traces its own cells")]
    pub observer: Observer,
    pub layers: Layers,
    #[unsafe_untraced("`layers.compiler` traces the same object")]
    pub(crate) compiler: OnceCell<Rc<dyn Compiler>>,
    #[unsafe_untraced("the heap holds the cells, and is not a root")]
    pub(crate) heap: Heap,
}

/// Values that are created on first use and then reused.
#[derive(Default, Trace)]
pub(crate) struct Caches {
    /// The lookup result for a property that no prototype can have.
    pub absent_cell: OnceCell<PropertyCell>,
    /// Holds the root shapes of the objects that have no prototype.
    pub null_prototype_roots: OnceCell<Shape>,
    /// The strings of the small integers that have been converted.
    pub integer_strings: Cell<Option<Slots>>,
    /// The buffer of the last [`StringBuilder`](crate::StringBuilder), for the next one.
    pub string_builder_buffer: Cell<Vec<u8>>,
    pub eval: OnceCell<Box<EvalCache>>,
    /// The deletions of dense elements since the density of an array was last measured.
    pub element_deletion_count: Cell<usize>,
}

impl Context {
    /// The most arguments that `apply` or a spread passes.
    pub(crate) const MAX_ARGUMENTS: usize = 1 << 22;

    /// Creates a runtime. Cells and generated code keep raw pointers to the context, so it is in an `Rc`: moving a
    /// `Box` would assert exclusive access, and invalidate them.
    pub fn new(options: Options) -> Rc<Context> {
        Rc::new(Context {
            stack_guard: StackGuard::default(),
            call_stack: CallStack::default(),
            exception: Cell::default(),
            stub_cache: StubCache::default(),
            checked_string_length: Cell::new(crate::MIN_HEAP_LIMIT / 2),
            heap_limit: HeapLimit::new(options.max_heap),
            stacks: Stacks::default(),
            gc: GcState::default(),
            atoms: Atoms::default(),
            jobs: Jobs::default(),
            modules: ModuleRegistry::default(),
            dependent_cells: DependentCells::default(),
            protectors: ProtectorStates::default(),
            realms: Realms::default(),
            caches: Caches::default(),
            regexp_factory: Cell::new(None),
            is_preparing_stack_trace: Cell::new(false),
            observer: Observer::default(),
            layers: Layers::default(),
            compiler: OnceCell::new(),
            heap: Heap::new(options.stress_gc),
            options,
        })
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn heap(&self) -> &Heap {
        &self.heap
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.gc.finalize_all();
    }
}
