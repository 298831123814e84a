//! Tests of the `propfan` command, run as a user runs it.

#[cfg(feature = "explain")]
mod explain;
mod modules;
mod node;
mod scripts;
mod streams;
mod support;
mod usage;
mod vectorizer;
mod wasi;
mod wasi_calls;
