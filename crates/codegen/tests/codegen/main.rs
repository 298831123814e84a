//! Compiles and runs machine graphs, and compares the results with a reference.

mod allocation;
mod assembler;
mod calls;
mod distances;
mod graphs;
mod interpreter;
mod passes;
mod random;
mod support;
mod vectors;
