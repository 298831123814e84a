//! Tests of the public API.

mod asynchronous;
mod classes;
mod conversions;
mod errors;
mod fuzz;
mod limits;
mod retention;
mod runtimes;
