//! The settings of a runtime.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use propfan_vm as vm;

use crate::host::{ConsoleSink, Features};
use crate::{Feature, Runtime, Stream};

/// A stress mode, which makes rare events frequent in order to test the engine.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Stress {
    /// Optimize every function immediately.
    Jit,
    /// Deoptimize frequently.
    Deopt,
    /// Collect garbage very frequently, and poison freed memory.
    Gc,
}

/// Configures the limits and host features of runtimes. One builder can build any number of runtimes, on any thread.
///
/// ```
/// use std::time::Duration;
/// use propfan::{ErrorKind, Runtime};
///
/// let runtime = Runtime::builder().time_limit(Duration::from_millis(20)).max_heap(64 << 20).build();
/// assert_eq!(runtime.eval::<()>("for (;;) {}").unwrap_err().kind(), ErrorKind::TimeLimit);
/// ```
#[derive(Clone)]
pub struct Builder {
    pub(crate) vm: vm::Options,
    #[cfg(feature = "jit")]
    pub(crate) jit: propfan_jit::Options,
    #[cfg(feature = "wasm")]
    pub(crate) wasm: Option<propfan_wasm::Settings>,
    webassembly_enabled: bool,
    #[cfg(feature = "explain")]
    pub(crate) explain: propfan_explain::Settings,
    pub(crate) time_limit: Option<Duration>,
    pub(crate) features: Features,
    pub(crate) console: Option<ConsoleSink>,
}

fn library(intrinsic: vm::Intrinsic) -> Option<&'static vm::Class> {
    let class = propfan_builtins::library(intrinsic);
    #[cfg(feature = "wasm")]
    let class = class.or_else(|| propfan_wasm::library(intrinsic));
    class
}

impl Default for Builder {
    fn default() -> Self {
        Builder {
            vm: vm::Options::new(library),
            #[cfg(feature = "jit")]
            jit: Default::default(),
            #[cfg(feature = "wasm")]
            wasm: None,
            webassembly_enabled: true,
            #[cfg(feature = "explain")]
            explain: Default::default(),
            time_limit: None,
            features: Features::default(),
            console: None,
        }
    }
}

impl Builder {
    /// The heap limit unless [`Self::max_heap`] sets another, or half of the process's memory limit is less.
    pub const DEFAULT_MAX_HEAP: usize = vm::Options::DEFAULT_MAX_HEAP;
    /// The stack size unless [`Self::stack_size`] sets another.
    pub const DEFAULT_STACK_SIZE: usize = vm::Options::DEFAULT_STACK_SIZE;

    /// Creates a runtime with these settings.
    pub fn build(&self) -> Runtime {
        Runtime::from_builder(self)
    }

    /// Limits the wall time of each call into the runtime, including the promise jobs that it queues and any waiting.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = Some(limit);
        self
    }

    /// Limits the bytes that scripts may retain in objects, strings, buffers and code. The minimum is 2 MiB.
    pub fn max_heap(mut self, bytes: usize) -> Self {
        self.vm.max_heap = Some(bytes.max(vm::MIN_HEAP_LIMIT));
        self
    }

    /// Sets the stack size, which is clamped to between 128 KiB and 1 GiB. The runtime has its own stack, so the size
    /// of the calling thread's stack does not matter. A stack overflow throws a `RangeError`.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.vm.stack_size = bytes.min(1 << 30);
        self
    }

    /// Defines the globals of one host feature.
    pub fn feature(mut self, feature: Feature) -> Self {
        self.features.insert(feature);
        self
    }

    /// Turns on every [`Feature`].
    pub fn all_features(self) -> Self {
        Feature::ALL.iter().copied().fold(self, Self::feature)
    }

    /// Enables [`Feature::Console`], and sends its output to `write` instead of the process's streams. Each text ends
    /// in a newline. An error from `write` is thrown in the script, unless it wraps an
    /// [`Error::exit`](crate::Error::exit).
    pub fn console(mut self, write: impl Fn(Stream, &str) -> io::Result<()> + Send + Sync + 'static) -> Self {
        self.console = Some(Arc::new(write));
        self.feature(Feature::Console)
    }

    /// With `false`, no machine code is generated. Scripts and regular expressions are only interpreted, and WebAssembly,
    /// which has no interpreter, is absent.
    pub fn jit(mut self, enabled: bool) -> Self {
        self.vm.allow_generated_code = enabled;
        self.select_library()
    }

    fn select_library(mut self) -> Self {
        let has_webassembly = self.webassembly_enabled && self.vm.allow_generated_code;
        self.vm.library = if has_webassembly { library } else { propfan_builtins::library };
        self
    }

    /// Makes `Atomics.wait` throw a `TypeError`, as on a browser's main thread, instead of blocking the thread.
    pub fn without_blocking(mut self) -> Self {
        self.vm.can_block = false;
        self
    }

    /// Adds a stress mode.
    pub fn stress(mut self, mode: Stress) -> Self {
        self.vm.stress_gc |= mode == Stress::Gc;
        #[cfg(feature = "jit")]
        {
            self.jit.eager |= mode == Stress::Jit;
            self.jit.force_deopts |= mode == Stress::Deopt;
        }
        #[cfg(feature = "wasm")]
        if mode == Stress::Jit {
            self.wasm.get_or_insert_default().calls_before_optimizing = 0;
        }
        self
    }
}

#[cfg(feature = "jit")]
impl Builder {
    /// Returns the names of the passes and tiers that [`Self::disable`] accepts.
    pub fn pass_names() -> Vec<&'static str> {
        propfan_jit::pass_names()
    }

    /// Disables a compiler pass or tier. Fails if `name` is not one of [`Self::pass_names`].
    pub fn disable(mut self, name: &str) -> crate::Result<Self> {
        let names = Self::pass_names();
        if !names.contains(&name) {
            return Err(crate::Error::usage(format!("no pass is named '{name}'; there are: {}", names.join(", "))));
        }
        self.jit.disabled.push(name.into());
        #[cfg(feature = "wasm")]
        self.wasm.get_or_insert_default().disabled.push(name.into());
        Ok(self)
    }

    /// Prints the graph of the function with this name after each pass, and its machine code.
    pub fn print_graph(mut self, function: &str) -> Self {
        self.jit.print_graph = Some(function.into());
        #[cfg(feature = "wasm")]
        self.wasm.get_or_insert_default().print_graph.replace(function.into());
        self
    }
}

#[cfg(feature = "wasm")]
impl Builder {
    /// With `false`, scripts have no `WebAssembly` global.
    pub fn webassembly(mut self, enabled: bool) -> Self {
        self.webassembly_enabled = enabled;
        self.select_library()
    }

    /// With `false`, WebAssembly bounds-checks each memory access. That is slower, but it needs no `SIGSEGV` handler in
    /// the process, and reserves only each memory's maximum size instead of 12 GiB of address space.
    pub fn guard_pages(mut self, enabled: bool) -> Self {
        self.wasm.get_or_insert_default().guard_pages = enabled;
        self
    }
}
