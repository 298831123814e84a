//! Array buffers and typed arrays, as far as WebAssembly and hosts need them. Their methods are in the library.

mod buffer;
mod data_view;
mod element;
mod exotic;
mod lanes;
mod shared;
mod storage;
mod typed_array;
mod typed_view;
mod views;

pub use buffer::{ArrayBuffer, ExternalBytes};
pub use data_view::DataView;
pub use element::{ElementType, f16_from_bits, f16_to_bits};
pub use lanes::{Lane, Lanes, SharedCell};
pub use shared::{SharedBytes, Signal, THREADS_SHARE_BYTES, Waiter};
pub use typed_array::TypedArray;
pub(crate) use typed_view::TypedView;
