//! The runtime objects: the store, modules, and the instances, functions, tables, memories, globals, tags, structs and
//! arrays that are cells of the JavaScript heap.

mod adapters;
mod aggregate;
mod constant;
pub(crate) mod conversions;
mod exception;
mod fault;
mod function;
mod global;
pub(crate) mod helpers;
mod instance;
mod memory;
mod module;
pub mod observer;
mod reservation;
mod store;
mod table;
mod unwind;

use propfan_vm::{Marker, Trace, Value};

pub use self::aggregate::{Aggregate, AggregateData};
pub use self::exception::{Exception, ExceptionData, Tag};
pub use self::function::{Function, FunctionData, HostCall};
pub use self::global::{Global, GlobalData};
pub use self::instance::{Extern, Instance, InstanceData};
pub use self::memory::Memory;
pub use self::module::Module;
pub use self::reservation::MemoryHeader;
pub use self::store::{Settings, Store, observe};
pub use self::table::{Table, TableData};
use crate::abi::RawValue;
use crate::trap::Trap;

/// The reason why a runtime operation failed.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Failure {
    Trap(Trap),
    /// The context has an exception or a termination pending.
    Pending,
}

impl From<Trap> for Failure {
    fn from(trap: Trap) -> Self {
        Failure::Trap(trap)
    }
}

impl From<propfan_vm::Throw> for Failure {
    fn from(_: propfan_vm::Throw) -> Self {
        Failure::Pending
    }
}

/// Declares a newtype of `Boxed<$data>`, so that this crate can give the handle inherent methods.
macro_rules! boxed_handle {
    ($(#[$doc:meta])* $name:ident($data:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Trace)]
        #[repr(transparent)]
        pub struct $name(pub(crate) propfan_vm::Boxed<$data>);

        impl propfan_vm::Managed for $data {}

        impl std::ops::Deref for $name {
            type Target = $data;

            fn deref(&self) -> &$data {
                self.0.data()
            }
        }

        impl propfan_vm::Handle for $name {
            fn cell(self) -> propfan_vm::CellPointer {
                self.0.cell()
            }

            fn accepts(cell: propfan_vm::CellPointer) -> bool {
                propfan_vm::Boxed::<$data>::accepts(cell)
            }

            unsafe fn from_cell_unchecked(cell: propfan_vm::CellPointer) -> Self {
                // SAFETY: the caller guarantees `Self::accepts(cell)`, which is `Boxed::accepts(cell)`.
                Self(unsafe { propfan_vm::Boxed::from_cell_unchecked(cell) })
            }
        }

    };
}
use boxed_handle;

/// Returns `start..start + count`, or `trap` if the range exceeds `length`.
fn checked_range(start: u64, count: u64, length: usize, trap: Trap) -> Result<std::ops::Range<usize>, Trap> {
    let end = start.checked_add(count).filter(|&end| end <= length as u64).ok_or(trap)?;
    Ok(start as usize..end as usize)
}

/// Reinterprets `bits` as a reference.
///
/// # Safety
/// `bits` must be a value of a reference type that has been reachable by the collector since it was produced.
pub unsafe fn reference_from_raw(bits: RawValue) -> Value {
    // SAFETY: a WebAssembly reference is encoded as a `Value`, and the caller guarantees that `bits` is a live one.
    unsafe { Value::from_bits(bits as u64) }
}

/// # Safety
/// `bits` must be a live reference, or zero for a field that is not yet initialized.
unsafe fn trace_reference(bits: u64, marker: &mut Marker) {
    if bits != 0 {
        // SAFETY: `bits` is not zero, so the caller guarantees that it is a live reference.
        unsafe { reference_from_raw(bits.into()) }.trace(marker);
    }
}
