//! Function references, and calls between Rust and WebAssembly.

use std::cell::Cell;

use propfan_vm::{Boxed, Completion, Context, Field, Handle, Object, Throw, Trace, Value};

use super::adapters::AdapterKind;
use super::{Instance, MemoryHeader, Store, boxed_handle};
use crate::abi::{FunctionSlot, RawValue};
use crate::decode::FunctionIndex;
use crate::types::{Signature, TypePointer};

/// The implementation of a host function. It reads its arguments from `values`, and writes its results there.
///
/// # Safety
/// The caller must pass, and the implementation must return, valid values for the signature of `function`. `values`
/// must be on the stack, where the collector scans it.
pub type HostCall = unsafe fn(cx: &Context, function: Function, values: &mut [RawValue]) -> Completion<()>;

#[derive(Trace)]
#[repr(C)]
pub struct FunctionData {
    pub ty: TypePointer,
    /// The address of the instance, or of this cell for a host function or a JavaScript import.
    pub(crate) first_argument: Cell<usize>,
    #[unsafe_untraced("points outside the heap, into memory that `data` or the store owns")]
    pub(crate) slot: *const FunctionSlot,
    /// The value of the pinned register during a call: the base address of the first memory, or of the dummy memory.
    pub(crate) pinned: usize,
    /// The cached address of the entry wrapper for `ty`.
    entry_wrapper: Cell<Option<usize>>,
    /// `None` unless this is a host function.
    host_call: Option<HostCall>,
    /// The defining instance, the imported JavaScript function, or the data that was passed to [`Function::new_host`].
    pub(crate) data: Value,
    /// The cached exported function object.
    pub(crate) object: Field<Option<Object>>,
    /// The function's index in the module that defined or first imported it.
    pub(crate) index: FunctionIndex,
}

boxed_handle!(
    /// A function reference: a function of an instance, a host function or an imported JavaScript function.
    Function(FunctionData)
);

impl Function {
    fn new(
        cx: &Context,
        (ty, index): (TypePointer, FunctionIndex),
        slot: *const FunctionSlot,
        pinned: usize,
        host_call: Option<HostCall>,
        data: Value,
    ) -> Self {
        let (first_argument, entry_wrapper, object) = (Cell::new(0), Cell::new(None), Field::new(None));
        let data = FunctionData { ty, first_argument, slot, pinned, entry_wrapper, host_call, data, object, index };
        let function = Self(Boxed::new(cx, data));
        function.first_argument.set(function.address());
        function
    }

    pub(super) fn new_defined(instance: Instance, index: FunctionIndex) -> Self {
        let module = &instance.module;
        let (ty, slot) = (TypePointer::new(&module.info().functions[index].ty), &module.slots[index.index()]);
        let function = Self::new(instance.cx(), (ty, index), slot, instance.pinned.get(), None, instance.into());
        function.first_argument.set(instance.address());
        function
    }

    /// Creates a host function. `call` can read `data` with [`Function::host_data`].
    pub fn new_host(
        cx: &Context,
        ty: TypePointer,
        index: FunctionIndex,
        call: HostCall,
        data: Value,
    ) -> Completion<Self> {
        let store = Store::of(cx);
        Ok(Self::new(
            cx,
            (ty, index),
            store.adapter_slot(ty, AdapterKind::Host)?,
            store.dummy_memory_base()?,
            Some(call),
            data,
        ))
    }

    /// Creates a function that calls `callable` through the import stub. The signature must have stubs.
    pub(crate) fn new_import(
        cx: &Context,
        ty: TypePointer,
        index: FunctionIndex,
        callable: Object,
    ) -> Completion<Self> {
        let store = Store::of(cx);
        assert!(callable.is_callable() && store.has_stubs(ty.signature()));
        Ok(Self::new(
            cx,
            (ty, index),
            store.adapter_slot(ty, AdapterKind::Import)?,
            store.dummy_memory_base()?,
            None,
            callable.into(),
        ))
    }

    #[inline]
    pub fn host_data(self) -> Value {
        self.0.data
    }

    #[inline]
    pub fn signature(&self) -> &Signature {
        self.0.data().ty.signature()
    }

    /// The length of the `values` buffer that a call needs: the larger of the parameter and result counts.
    #[inline]
    pub fn value_count(self) -> usize {
        self.signature().parameters.len().max(self.signature().results.len())
    }

    pub(crate) fn store(&self) -> &Store {
        // SAFETY: `pinned` is the base of a reservation owned by the store, or by a memory that `data` keeps alive.
        unsafe { MemoryHeader::from_base(self.pinned) }.store()
    }

    /// Calls the function with the arguments in `values`, and writes the results there.
    ///
    /// # Safety
    /// `values` must start with valid arguments for the signature. The collector sees references in `values` only if
    /// the slice is on the stack; otherwise the caller must keep them alive.
    #[inline]
    pub unsafe fn call(self, cx: &Context, values: &mut [RawValue]) -> Completion<()> {
        assert!(values.len() >= self.value_count());
        cx.check_stack()?;
        let store = self.store();
        let wrapper = match self.entry_wrapper.get() {
            Some(wrapper) => wrapper,
            None => store
                .adapter_slot(self.ty, AdapterKind::Entry)
                .map(|slot| slot.code.get())
                .inspect(|&code| self.entry_wrapper.set(Some(code)))?,
        };
        let arguments = [self.address() as u64, values.as_mut_ptr() as u64, 0, 0, 0, 0];
        // SAFETY: `wrapper` is the entry wrapper for `self.ty`, `values` has `value_count()` elements, and the caller
        // guarantees that the arguments are valid.
        let enter = || unsafe { propfan_codegen::enter(wrapper, self.pinned as *mut (), arguments) };
        let _ = if store.observer.is_some() { cx.call_stack.enter_foreign(enter) } else { enter() };
        if store.has_unwound.take() { Err(Throw) } else { Ok(()) }
    }

    /// # Safety
    /// `values` must be the argument buffer that the host wrapper of this function filled.
    pub(super) unsafe fn run_host(self, cx: &Context, values: *mut RawValue) -> Completion<()> {
        let call = self.host_call.expect("only host functions have the host wrapper");
        // SAFETY: the wrapper reserved `value_count()` aligned values in its frame, and stored the arguments there.
        unsafe { call(cx, self, std::slice::from_raw_parts_mut(values, self.value_count())) }
    }
}
