//! A module and its code, which all its instances share. Each function is compiled on its first call.

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use propfan_codegen::assembler::{Assembler, FloatRegister, Label, Register};
use propfan_codegen::machine::MemType;
use propfan_vm::{Completion, Context, ExternalMemoryReservation, Termination, VmState};

use super::observer::CompiledFunction;
use super::store::{FunctionCode, InstalledCode};
use super::{Store, helpers};
use crate::abi::FunctionSlot;
use crate::compiler::{CompileOutput, Compiler};
use crate::decode::{FunctionIndex, FunctionInfo, ModuleInfo};
use crate::translate::Tier;
use crate::validate::{DecodeError, ValidationLimits, estimate_table_bytes};

/// The number of calls or iterations between polls for the compiler thread's optimized code.
const TIER_UP_POLL_INTERVAL: u32 = 500;
/// A larger function costs more to recompile, so its tier-up budget grows by the base budget for every this many bytes.
const BYTES_PER_BUDGET: usize = 256;
/// The estimated bytes of compiler memory per byte of a function body.
const COMPILER_BYTES_PER_BODY_BYTE: usize = 200;

/// The estimated size of the structures and the smallest tables of a module.
const MODULE_OVERHEAD_BYTES: usize = 2048;
/// The bounds on the memory that the operand and control stacks of one function may take during validation.
const MIN_VALIDATION_STACK_BYTES: usize = 256 << 10;
const MAX_VALIDATION_STACK_BYTES: usize = 16 << 20;

pub struct ModuleData {
    pub(crate) store: Rc<Store>,
    pub(super) compiler: Arc<Compiler>,
    /// Generated code embeds the slots' addresses, so this is never resized. It is a `Vec` because moving a `Box`
    /// would invalidate the pointer that `compiler` holds.
    pub(super) slots: Vec<FunctionSlot>,
    /// The address of each finished optimized compilation, or `None` if it failed.
    optimized_addresses: RefCell<rustc_hash::FxHashMap<(FunctionIndex, Tier), Option<usize>>>,
    /// The keys of this module's code in `Store::functions`. Replaced code is kept, since it may still be running.
    code_addresses: RefCell<Vec<usize>>,
    /// The code relies on guard pages, instead of checking the accesses to 32-bit memories.
    pub(super) has_guard_pages: bool,
    /// The same module with bounds checks, for the instances that have a memory without guard pages.
    bounds_checked: OnceCell<Module>,
    _stubs: InstalledCode,
    _reservation: ExternalMemoryReservation,
}

impl Drop for ModuleData {
    fn drop(&mut self) {
        let mut functions = self.store.functions.borrow_mut();
        self.code_addresses.get_mut().iter().for_each(|address| _ = functions.remove(address));
    }
}

/// A validated module and its code. It must not outlive its context.
#[derive(Clone, propfan_vm::Trace)]
pub struct Module(#[unsafe_untraced("a module holds cells only through the store, which is a root")] Rc<ModuleData>);

impl Deref for Module {
    type Target = ModuleData;

    fn deref(&self) -> &ModuleData {
        &self.0
    }
}

impl Module {
    /// Validates a binary module, or throws a `CompileError`.
    pub fn new(cx: &Context, bytes: Vec<u8>) -> Completion<Self> {
        Self::with_guard_pages(cx, bytes, Store::of(cx).settings.guard_pages)
    }

    /// Returns the variant of this module that checks the bounds of every memory access.
    pub(super) fn get_bounds_checked(&self, cx: &Context) -> Completion<&Module> {
        if let Some(module) = self.bounds_checked.get() {
            return Ok(module);
        }
        cx.allocator().ensure_available(self.info().bytes.len())?;
        let module = Self::with_guard_pages(cx, self.info().bytes.clone(), false)?;
        Ok(self.bounds_checked.get_or_init(|| module))
    }

    fn with_guard_pages(cx: &Context, bytes: Vec<u8>, has_guard_pages: bool) -> Completion<Self> {
        let store = Store::of(cx).clone();
        let table_bytes = bytes.len() + estimate_table_bytes(&bytes);
        cx.allocator().ensure_available(table_bytes)?;
        // Two threads may validate, and a stack that grows needs its old and its new buffer at once.
        let spare_bytes = cx.allocator().available_bytes().saturating_sub(table_bytes);
        let max_stack_bytes = (spare_bytes / 4).clamp(MIN_VALIDATION_STACK_BYTES, MAX_VALIDATION_STACK_BYTES);
        let limits = ValidationLimits { max_stack_bytes, should_stop: &cx.stack_guard.get_stop_test() };
        let info = ModuleInfo::decode(bytes, &mut store.types.borrow_mut(), &limits);
        store.reserve_type_memory();
        let info = info.or_else(|error| match error {
            DecodeError::Invalid(error) => store.throw_compile_error(error),
            DecodeError::StackTooLarge if max_stack_bytes < MAX_VALIDATION_STACK_BYTES => {
                cx.terminate(Termination::HeapLimit)
            }
            DecodeError::StackTooLarge => {
                store.throw_compile_error("a function has too many operands or blocks at once")
            }
            DecodeError::Stopped => cx.poll().and_then(|()| cx.terminate(Termination::Interrupted)),
        })?;
        let (reservation, (asm, entries)) = (
            cx.allocator().reserve_external(
                MODULE_OVERHEAD_BYTES + info.size_in_bytes() + Compiler::max_speculative_code_bytes(&info),
            )?,
            generate_lazy_compile_stubs(&info),
        );
        let assembled = asm.finish();
        let offsets: Vec<usize> = entries.into_iter().map(|label| assembled.offset(label)).collect();
        let stubs = store.install(assembled.code)?;
        let slot = |(offset, function): (usize, &FunctionInfo)| {
            let budget = store.settings.calls_before_optimizing as usize * (1 + function.body.len() / BYTES_PER_BUDGET);
            FunctionSlot {
                code: Cell::new(stubs.code.address() + offset),
                tier_up_budget: Cell::new(budget.min(i32::MAX as usize) as u32),
            }
        };
        let slots: Vec<FunctionSlot> = offsets.into_iter().zip(info.functions.values()).map(slot).collect();
        let (options, print_graph) = (store.compiler_options(), store.settings.print_graph.clone());
        let compiler =
            Compiler::new(info, store.environment(has_guard_pages), slots.as_ptr() as usize, options, print_graph);
        Ok(Self(Rc::new(ModuleData {
            store,
            compiler,
            slots,
            optimized_addresses: RefCell::default(),
            code_addresses: RefCell::default(),
            has_guard_pages,
            bounds_checked: OnceCell::new(),
            _stubs: stubs,
            _reservation: reservation,
        })))
    }

    pub fn info(&self) -> &ModuleInfo {
        &self.compiler.info
    }

    /// Compiles `function` for its first call, installs the code in its slot, and returns the code's address.
    pub(super) fn compile_lazily(&self, function: FunctionIndex) -> Completion<usize> {
        let cx = self.store.cx();
        let compiler_bytes = self.info().functions[function].body.len() * COMPILER_BYTES_PER_BODY_BYTE;
        if compiler_bytes > cx.heap_limit.get()
            || !cx.heap_limit.system_has_memory(cx.heap().footprint(), compiler_bytes)
        {
            return cx.terminate(Termination::HeapLimit);
        }
        let optimized = (self.store.settings.calls_before_optimizing == 0)
            .then(|| self.compiler.compile(function, Tier::Optimized));
        match optimized.filter(Result::is_ok).unwrap_or_else(|| {
            cx.observer.with_vm_state(VmState::Compiling, || self.compiler.take_baseline_code(function))
        }) {
            Ok(compiled) => self
                .install_function(function, compiled)
                .inspect(|&address| self.slots[function.index()].code.set(address)),
            Err(reason) => {
                self.store.throw_compile_error(format!("cannot compile function {}: {reason}", function.index()))
            }
        }
    }

    /// Returns the address of the code of `function` in the optimizing `tier`, if it is ready. A failed compilation is
    /// not retried.
    fn poll_optimized(&self, function: FunctionIndex, tier: Tier) -> Completion<Option<usize>> {
        self.slots[function.index()].tier_up_budget.set(TIER_UP_POLL_INTERVAL);
        if let Some(&address) = self.optimized_addresses.borrow().get(&(function, tier)) {
            return Ok(address);
        }
        let Some(outcome) = self.compiler.poll_optimized_code(function, tier) else { return Ok(None) };
        let address = outcome.ok().map(|compiled| self.install_function(function, compiled)).transpose()?;
        self.optimized_addresses.borrow_mut().insert((function, tier), address);
        Ok(address)
    }

    /// Requests optimized code for `function`, and installs it in the function's slot if it is ready.
    pub(super) fn optimize(&self, function: FunctionIndex) -> Completion<()> {
        if let Some(address) = self.poll_optimized(function, Tier::Optimized)? {
            self.slots[function.index()].code.set(address);
        }
        Ok(())
    }

    /// Returns the OSR code for the loop at `offset`, which has exhausted the tier-up budget. Optimizing the whole
    /// function suffices if it is merely called often, so OSR code is requested only if the loop is still running after
    /// that.
    pub(super) fn poll_osr_code(&self, function: FunctionIndex, offset: u32) -> Completion<Option<usize>> {
        if self.optimized_addresses.borrow().contains_key(&(function, Tier::Optimized)) {
            return self.poll_optimized(function, Tier::Osr(offset));
        }
        self.optimize(function).map(|()| None)
    }

    /// Installs compiled code, registers it for unwinding and with the observer, and returns its address.
    fn install_function(
        &self,
        function: FunctionIndex,
        CompileOutput { code, tier, .. }: CompileOutput,
    ) -> Completion<usize> {
        let vectorized = code.loops.iter().filter(|result| result.width.is_ok()).count();
        self.store.vectorized_loops.update(|count| count + vectorized as u64);
        let installed = self.store.install(code)?;
        if let Some(observer) = &self.store.observer {
            observer.function_installed(
                &installed.code,
                CompiledFunction { compiler: self.compiler.clone(), index: function, tier },
            );
        }
        let address = installed.code.address();
        self.store
            .functions
            .borrow_mut()
            .insert(address, FunctionCode { installed, module: Rc::downgrade(&self.0), function });
        self.code_addresses.borrow_mut().push(address);
        Ok(address)
    }
}

/// Generates a lazy compilation stub for each function. It saves the argument registers, compiles the function,
/// restores them and jumps to the new code.
fn generate_lazy_compile_stubs(info: &ModuleInfo) -> (Assembler, Vec<Label>) {
    const SAVED_BYTES: i32 = 16;
    let mut asm = Assembler::new();
    let ([_, scratch], [_, frame, index, ..]) = (Register::TEMPORARIES, Register::ARGUMENTS);
    let save_slots = || (0..).map(|position| (Register::STACK_POINTER, position * SAVED_BYTES));
    let ints = || Register::all_arguments().zip(save_slots().skip(FloatRegister::ALL.len()));
    let floats = || FloatRegister::ALL.into_iter().zip(save_slots());

    let common = asm.bind_new_label();
    asm.enter_frame((ints().count() + floats().count()) as u32 * SAVED_BYTES as u32);
    ints().for_each(|(register, save_slot)| asm.store(MemType::I64, save_slot, register));
    floats().for_each(|(register, save_slot)| asm.store_v128(save_slot, register));
    asm.mov(frame, Register::FRAME_POINTER);
    asm.mov(index, scratch);
    asm.call(helpers::compile_lazily as *const () as usize);
    asm.mov(scratch, Register::RESULT);
    ints().for_each(|(register, save_slot)| asm.load(MemType::I64, register, save_slot));
    floats().for_each(|(register, save_slot)| asm.load_v128(register, save_slot));
    asm.leave_frame();
    asm.jump_indirect(scratch);

    let entry = |function: usize| {
        let label = asm.bind_new_label();
        asm.mov(scratch, function);
        asm.jump(common);
        label
    };
    let entries = (0..info.functions.len()).map(entry).collect();
    (asm, entries)
}
