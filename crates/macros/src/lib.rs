//! Procedural macros. `propfan-vm` re-exports them.

mod self_hosted;
mod trace;

use proc_macro::TokenStream;
use syn::{Error, parse_macro_input};

/// Implements `propfan_vm::Trace` by visiting every field. That trait has the rules, and their tests.
#[proc_macro_derive(Trace, attributes(unsafe_untraced))]
pub fn derive_trace(input: TokenStream) -> TokenStream {
    trace::expand_trace(parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}

/// `self_hosted!("file.js", name, CONSTANT = literal, ...)` is the text of a built-in, for `Member::script`.
///
/// The path is relative to the invoking file. The function starts with `export function name(` at the start of a line,
/// and ends at the first line that is `}`. In its text, each `$CONSTANT` becomes the literal, and any other `$Name`
/// becomes the intrinsic `%Name`. So the file itself is standard JavaScript, which linters and editors accept.
#[proc_macro]
pub fn self_hosted(input: TokenStream) -> TokenStream {
    self_hosted::expand_self_hosted(parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}
