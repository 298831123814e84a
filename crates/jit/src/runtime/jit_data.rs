//! The compilers' data for one function: its compiled code, and a profile of its deopts that outlives that code.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use propfan_vm::bytecode::{Liveness, Pc};
use propfan_vm::{Boxed, Code, Context, ExternalMemoryReservation, Managed, Trace, Value};
use rustc_hash::FxHashMap;

use super::OptimizedCode;

/// After this many invalidations for reaching pruned code, the function is compiled without pruning.
const MAX_PRUNED_COMPILATIONS: u8 = 5;

/// The failed speculations of one function, which the graph builder avoids repeating. It also caches the function's
/// register liveness.
#[derive(Default)]
pub(crate) struct DeoptProfile {
    deopt_counts: RefCell<FxHashMap<Pc, u8>>,
    liveness: OnceCell<(Rc<Liveness>, ExternalMemoryReservation)>,
    /// The number of invalidations for reaching pruned code.
    pub(super) pruning_failures: Cell<u8>,
    pub(super) invalidations: Cell<u8>,
    /// The optimizer bailed out on this function, and will not try again.
    pub(super) is_optimization_disabled: Cell<bool>,
}

/// A function's [`Code::compiler_data`].
#[derive(Default, Trace)]
pub(crate) struct JitData {
    #[unsafe_untraced("counters and liveness, which hold no cell")]
    pub profile: Rc<DeoptProfile>,
    /// The function has exhausted its initial budget.
    pub reached_baseline_threshold: Cell<bool>,
    pub baseline: OnceCell<BaselineCode>,
    /// The optimized code for the function's entry and its OSR entries: being compiled, installed, or recently
    /// invalidated.
    pub optimized: RefCell<Vec<Boxed<OptimizedCode>>>,
}

/// Installed baseline code, with the cells that it embeds.
#[derive(Trace)]
pub(crate) struct BaselineCode {
    pub machine: propfan_codegen::Code,
    pub constants: Vec<Value>,
    pub _reservation: ExternalMemoryReservation,
}

impl Managed for JitData {}

impl JitData {
    pub(crate) fn get_or_create(cx: &Context, code: Code) -> Boxed<JitData> {
        JitData::get(code).unwrap_or_else(|| {
            let jit_data = Boxed::new(cx, JitData::default());
            code.set_compiler_data(jit_data.into());
            jit_data
        })
    }

    pub(crate) fn get(code: Code) -> Option<Boxed<JitData>> {
        code.compiler_data().downcast()
    }

    /// Sets the entry point of `code`, which must own `self`, to its baseline code, or to the interpreter if it has
    /// none.
    pub(super) fn install_unoptimized_entry(&self, code: Code) {
        // SAFETY: the baseline code was compiled from `code` with the `Entry` calling convention. `code` owns it
        // through `self`, so it outlives the entry point.
        unsafe {
            code.set_entry(
                self.baseline.get().map(|it| std::mem::transmute::<usize, propfan_vm::Entry>(it.machine.address())),
            )
        };
    }

    /// The valid optimized code for the OSR loop header `osr_pc`, or for the function's entry if that is `None`. The
    /// code may still be compiling.
    pub(super) fn find_optimized(&self, osr_pc: Option<Pc>) -> Option<Boxed<OptimizedCode>> {
        self.optimized.borrow().iter().copied().find(|optimized| optimized.osr_pc == osr_pc && optimized.is_valid.get())
    }
}

impl DeoptProfile {
    pub(crate) fn get_or_create(cx: &Context, code: Code) -> Rc<DeoptProfile> {
        JitData::get_or_create(cx, code).profile.clone()
    }

    /// The register liveness of `code`, which must be the function that owns `self`. It is computed on first use.
    pub(crate) fn liveness(&self, cx: &Context, code: Code) -> Rc<Liveness> {
        let reserve_memory = || {
            cx.allocator()
                .reserve_external_unchecked(Liveness::size_in_bytes(code.code_block().ops.len(), code.register_count()))
        };
        self.liveness.get_or_init(|| (Rc::new(Liveness::new(&code.code_block().body)), reserve_memory())).0.clone()
    }

    /// The number of times that a speculation at `pc` has failed.
    pub(crate) fn deopt_count(&self, pc: Pc) -> u8 {
        self.deopt_counts.borrow().get(&pc).copied().unwrap_or(0)
    }

    pub(super) fn record_deopt(&self, pc: Pc) {
        let mut counts = self.deopt_counts.borrow_mut();
        let count = counts.entry(pc).or_default();
        *count = count.saturating_add(1);
    }

    /// Whether code that has never run may be replaced by a deopt exit.
    pub(crate) fn may_prune(&self) -> bool {
        self.pruning_failures.get() < MAX_PRUNED_COMPILATIONS
    }
}
