//! Optimization passes on the machine graph. Each requires a graph without unreachable blocks, and leaves none.

mod reduce;
mod redundancy;
mod split_conditions;
mod thread_jumps;

pub(crate) use self::reduce::reduce;
pub(crate) use self::redundancy::eliminate_redundancy;
pub(crate) use self::split_conditions::split_conditions;
pub(crate) use self::thread_jumps::thread_jumps;
