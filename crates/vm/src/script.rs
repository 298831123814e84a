//! Compiles and runs global code under a runtime's limits.

use std::sync::Arc;

use propfan_bytecode::{CompileError, FunctionTemplate, Limits, Source, compile_script};

use crate::{Code, Completion, Context, Function, MIN_HEAP_LIMIT, Realm, Termination, Throw, Value, VmState};

/// Runs `compile`, a call of the parser or the bytecode compiler, under the stack, heap and time limits of `cx`.
/// A syntax error is thrown with its location in `source`.
pub fn compile_with_limits<T>(
    cx: &Context,
    source: &Arc<Source>,
    compile: impl FnOnce(&Limits) -> Result<T, CompileError>,
) -> Completion<T> {
    let system_has_memory = |size| cx.heap_limit.system_has_memory(cx.heap.footprint(), size);
    // A growing table needs its old and its new buffer at once.
    let interrupted = |used_bytes: usize| {
        let fits =
            used_bytes < MIN_HEAP_LIMIT || system_has_memory(2 * used_bytes) && used_bytes <= cx.heap_limit.get();
        if fits { cx.poll() } else { cx.terminate(Termination::HeapLimit) }.is_err()
    };
    let memory = cx.allocator().available_bytes().max(cx.heap_limit.get_upper_bound() / 8);
    let limits = Limits { stack_limit: cx.stack_guard.stack_limit(), memory, interrupted: &interrupted };
    match cx.observer.with_vm_state(VmState::Parsing, || compile(&limits)) {
        Ok(compiled) => Ok(compiled),
        Err(CompileError::Syntax { message, offset }) => cx.throw_syntax_error_at(&message, source, offset),
        Err(CompileError::OutOfMemory) => cx.terminate(Termination::HeapLimit),
        Err(CompileError::Interrupted) => Err(Throw),
        Err(other) => cx.throw_range_error(other),
    }
}

/// Runs the compiled global code `script` in `realm`, and returns its completion value.
pub fn run_script(cx: &Context, realm: Realm, script: Arc<FunctionTemplate>) -> Completion {
    let function = Function::new(cx, Code::new(cx, realm, script), Value::UNDEFINED);
    function.object().call(cx, realm.global(cx).into(), &[])
}

/// Compiles `source` as global code, and runs it in the current realm.
pub fn evaluate_script(cx: &Context, source: &Arc<Source>) -> Completion {
    run_script(cx, cx.realm(), compile_with_limits(cx, source, |limits| compile_script(source, limits))?)
}
