//! The execution state of a runtime: the calling convention, the chain of frames, the stacks that hold them, and the
//! stack guard that delivers interrupts and termination.

pub(crate) mod call;
pub(crate) mod frame;
pub(crate) mod observer;
pub(crate) mod stack;
pub(crate) mod stack_guard;
