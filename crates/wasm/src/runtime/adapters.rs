//! The cache of adapters: generated functions that call into or out of WebAssembly. Each is compiled once per signature
//! and kind, and lives as long as the store.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use propfan_codegen::Options;
use propfan_vm::{Builtin, Completion, Entry};
use rustc_hash::FxHashMap;

use super::Store;
use super::store::InstalledCode;
use crate::abi::FunctionSlot;
use crate::translate::{entry_wrapper, export_stub, host_wrapper, import_stub};
use crate::types::{Signature, TypeId, TypePointer};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum AdapterKind {
    /// Calls WebAssembly from Rust.
    Entry,
    /// Calls a Rust host function from WebAssembly.
    Host,
    /// Calls WebAssembly from JavaScript.
    Export,
    /// Calls JavaScript from WebAssembly.
    Import,
}

struct Adapter {
    slot: FunctionSlot,
    /// The built-in whose entry is this adapter. Only an export adapter has one.
    builtin: OnceCell<Builtin>,
    _code: InstalledCode,
}

/// Invariant: no entry is removed or replaced, so an adapter stays at its address until the store is dropped. Adapters
/// are in an `Rc` because moving a `Box`, as a rehash does, would invalidate pointers into it.
#[derive(Default)]
pub(super) struct Adapters(RefCell<FxHashMap<(TypeId, AdapterKind), Rc<Adapter>>>);

impl Store {
    /// Whether calls between JavaScript and functions of `signature` use generated stubs. They do not under a profiler,
    /// which needs the frame headers that the Rust path pushes.
    pub(crate) fn has_stubs(&self, signature: &Signature) -> bool {
        signature.results.len() <= 1 && signature.is_representable() && self.observer.is_none()
    }

    fn get_or_compile_adapter(&self, ty: TypePointer, kind: AdapterKind) -> Completion<&Adapter> {
        if !self.adapters.0.borrow().contains_key(&(ty.id, kind)) {
            let (signature, environment) = (ty.signature(), &self.environment(false));
            let graph = match kind {
                AdapterKind::Entry => entry_wrapper(signature, environment),
                AdapterKind::Host => host_wrapper(signature, environment),
                AdapterKind::Export => export_stub(ty, environment),
                AdapterKind::Import => import_stub(ty, environment),
            };
            let options = Options { baseline: true, ..self.compiler_options() };
            let compiled = propfan_codegen::compile(graph, &options);
            let code = self.install(compiled.or_else(|error| self.throw_compile_error(error))?)?;
            if let Some(observer) = &self.observer {
                observer.wrapper_installed(&code.code);
            }
            let slot = FunctionSlot { code: Cell::new(code.code.address()), tier_up_budget: Cell::new(0) };
            let adapter = Rc::new(Adapter { slot, builtin: OnceCell::new(), _code: code });
            self.adapters.0.borrow_mut().insert((ty.id, kind), adapter);
        }
        // SAFETY: `Adapters` never removes an entry, so the adapter outlives the borrow of `self`.
        Ok(unsafe { &*Rc::as_ptr(&self.adapters.0.borrow()[&(ty.id, kind)]) })
    }

    pub(super) fn adapter_slot(&self, ty: TypePointer, kind: AdapterKind) -> Completion<&FunctionSlot> {
        Ok(&self.get_or_compile_adapter(ty, kind)?.slot)
    }

    /// Returns a copy of `generic` whose entry is the export stub for `ty`. The signature must satisfy
    /// [`Self::has_stubs`].
    ///
    /// # Safety
    /// The store owns the result, so it is not really `'static`. It may be stored only in a built-in function of this
    /// store's context whose data is a [`Function`](super::Function) of type `ty`.
    pub(crate) unsafe fn export_builtin(&self, ty: TypePointer, generic: Builtin) -> Completion<&'static Builtin> {
        let adapter = self.get_or_compile_adapter(ty, AdapterKind::Export)?;
        // SAFETY: an export stub has the `Entry` signature, and behaves as `generic` does for a function of type `ty`.
        let specialize = || unsafe { generic.with_entry(std::mem::transmute::<usize, Entry>(adapter.slot.code.get())) };
        // SAFETY: the caller stores the reference only in a cell, and no cell is called after the store is dropped.
        Ok(unsafe { &*std::ptr::from_ref(adapter.builtin.get_or_init(specialize)) })
    }
}
