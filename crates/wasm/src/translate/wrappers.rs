//! Generates the Rust-to-WebAssembly (entry) and WebAssembly-to-Rust (host) wrappers for a signature.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::{Alias, Builder, Call, Convention, Function, MemType, Repr};

use super::Nodes;
use super::call::{ParameterAssignment, call_descriptor, load_results, load_values, return_values, store_values};
use crate::abi::{self, Environment};
use crate::runtime::helpers;
use crate::types::Signature;

/// Calls the function reference `function`. The pinned register must already hold its memory.
pub(super) fn call_function(
    b: &mut Builder,
    environment: &Environment,
    function: Node,
    signature: &Signature,
    arguments: &[Node],
) -> Nodes {
    let [instance, slot] = [abi::function::INSTANCE, abi::function::SLOT]
        .map(|offset| b.load(MemType::I64, (function, offset), Alias::Any));
    let arguments = ParameterAssignment::new(&signature.parameters).pass_arguments(b, environment, instance, arguments);
    let target = b.load(MemType::I64, (slot, abi::slot::CODE), Alias::Any);
    let call = b.call(call_descriptor(signature), target, &arguments);
    load_results(b, environment, call, signature)
}

/// Builds a wrapper that takes a function reference and a buffer, calls the function with the arguments in the buffer,
/// and stores the results there. Unwinding stops at its call, and the buffer's contents are then unspecified.
pub(crate) fn entry_wrapper(signature: &Signature, environment: &Environment) -> Function {
    let mut b = Builder::new(Convention::Generated, &[Repr::I64; 2]);
    let (function, buffer) = (b.parameter(0), b.parameter(1));
    let arguments = load_values(&mut b, buffer, &signature.parameters);
    let results = call_function(&mut b, environment, function, signature, &arguments);
    store_values(&mut b, buffer, &results);
    b.ret(None);
    b.finish()
}

/// Builds the code of all host functions with `signature`. Its first argument is the function reference instead of an
/// instance.
pub(crate) fn host_wrapper(signature: &Signature, environment: &Environment) -> Function {
    let assignment = ParameterAssignment::new(&signature.parameters);
    let mut b = Builder::new(Convention::Generated, &assignment.register_reprs());
    let arguments = assignment.load_parameters(&mut b, environment);
    let buffer = b.stack_slot((arguments.len().max(signature.results.len()) * size_of::<abi::RawValue>()) as u32);
    let buffer = b.slot_address(buffer);
    store_values(&mut b, buffer, &arguments);
    let (helper, operands) =
        (b.u64(helpers::call_host as *const () as u64), [b.parameter(0), b.frame_pointer(), buffer]);
    b.call(Call::new(Convention::Host, None), helper, &operands);
    let results = load_values(&mut b, buffer, &signature.results);
    return_values(&mut b, environment, &results);
    b.finish()
}
