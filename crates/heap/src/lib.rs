//! A generational, incremental mark-sweep collector that never moves a cell.
//!
//! Mark bits are sticky: a cell that survives one collection is old, and a minor collection traces only from the roots
//! and from old cells that were written since. Stacks are scanned conservatively, interior pointers included, so a
//! [`Gc`] in a local variable or a register needs no handle. The client traces the contents of cells.
//!
//! Major marking is incremental: it is spread over many minor collections. It starts by changing the color that counts
//! as marked. Each minor collection then also marks the old cells that it reaches, and ends with a step that traces
//! some of those. A cell that is written after it was traced is traced again by the next minor collection, so one write
//! barrier serves both. When the major worklist is empty, the next collection is the major one: it marks what remains,
//! and sweeps the whole heap.

mod block;
mod cell;
mod collection;
pub mod compact;
mod heap;
mod large;
mod marker;
mod policy;
mod pool;
mod size_class;

pub use cell::{CellPointer, Gc, Header, IsCell, keep_alive};
pub use collection::{Collection, CollectionKind, with_registers_on_stack};
pub use heap::{Heap, Region};
pub use marker::Marker;
pub use pool::unmap_free_blocks;
pub use size_class::{MAX_SMALL_SIZE, SizeClass};

#[cfg(test)]
mod tests;
