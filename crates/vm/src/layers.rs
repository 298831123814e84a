//! The per-runtime state of the crates above the VM, whose types this crate cannot name.
//!
//! Each of those crates defines one struct with all of its state, and keeps it in its own slot of [`Layers`].

use std::any::{Any, TypeId};
use std::cell::OnceCell;
use std::rc::Rc;

use crate::{Context, Managed, Marker, Trace};

/// One slot for each crate that keeps state in a runtime.
#[derive(Default, Trace)]
pub struct Layers {
    /// `propfan-explain`.
    pub profiler: LayerSlot,
    /// `propfan`.
    pub host: LayerSlot,
    /// `propfan-jit`. It is filled by [`Context::set_compiler`].
    pub compiler: LayerSlot,
    /// `propfan-builtins`.
    pub library: LayerSlot,
    /// `propfan-wasm`.
    pub wasm: LayerSlot,
}

impl Layers {
    /// Calls [`Managed::clear_dead`] on the state in each filled slot.
    pub(crate) fn clear_dead(&self, cx: &Context, marker: &Marker) {
        let Layers { profiler, host, compiler, library, wasm } = self;
        for (_, state) in [profiler, host, compiler, library, wasm].into_iter().filter_map(|slot| slot.0.get()) {
            state.clear_dead(cx, marker);
        }
    }
}

/// The part of [`Managed`] that a slot calls through a trait object.
trait LayerState: Any + Trace {
    fn clear_dead(&self, cx: &Context, marker: &Marker);
}

impl<T: Managed> LayerState for T {
    fn clear_dead(&self, cx: &Context, marker: &Marker) {
        Managed::clear_dead(self, cx, marker);
    }
}

/// A write-once slot. Its state is a root of every collection, so stores into it need no write barrier, and its
/// [`Managed::clear_dead`] runs in every collection.
///
/// Invariant: the `TypeId` is that of the state beside it.
#[derive(Default)]
pub struct LayerSlot(OnceCell<(TypeId, Rc<dyn LayerState>)>);

impl LayerSlot {
    /// Returns the state, or `None` if the slot is empty or holds another type than `T`.
    #[inline(always)]
    pub fn get<T: Managed>(&self) -> Option<&T> {
        let (type_id, state) = self.0.get()?;
        // SAFETY: by the invariant, `state` is a `T` if `type_id` says so.
        (*type_id == TypeId::of::<T>()).then(|| unsafe { &*Rc::as_ptr(state).cast::<T>() })
    }

    /// Returns the state, after filling an empty slot with `T::default()`.
    #[inline(always)]
    pub fn get_or_default<T: Managed + Default>(&self) -> &T {
        #[cold]
        #[inline(never)]
        fn insert_default<T: Managed + Default>(slot: &LayerSlot) -> &T {
            slot.insert(Rc::default())
        }
        self.get().unwrap_or_else(|| insert_default(self))
    }

    /// Fills the slot. It panics if the slot is already filled.
    pub fn insert<T: Managed>(&self, state: Rc<T>) -> &T {
        assert!(self.0.set((TypeId::of::<T>(), state)).is_ok(), "the layer's slot is already filled");
        self.get().expect("the slot was just filled with a `T`")
    }
}

// SAFETY: `trace` traces the state, which is all that the slot holds.
unsafe impl Trace for LayerSlot {
    fn trace(&self, marker: &mut Marker) {
        if let Some((_, state)) = self.0.get() {
            state.trace(marker);
        }
    }
}
