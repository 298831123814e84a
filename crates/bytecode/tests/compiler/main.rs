//! The parser and the compiler, from source to bytecode. What the bytecode does is tested where it can run.

mod code;
mod errors;
mod limits;
mod random;

use std::sync::Arc;

use propfan_bytecode::{Body, CompileError, FunctionTemplate, Limits, Source, compile_script};

const STACK_SIZE: usize = 1 << 20;

type Compiled = (Arc<FunctionTemplate>, Arc<Body>);

/// Compiles a script and every function in it, outermost first, and verifies each.
fn compile_all(text: &str) -> Result<Vec<Compiled>, CompileError> {
    let limits = Limits::with_stack(STACK_SIZE);
    let (mut pending, mut compiled) = (vec![compile_script(&Source::new("test.js", text), &limits)?], Vec::new());
    while let Some(template) = pending.pop() {
        let body = template.body(&limits)?;
        assert_eq!(body.verify(), Ok(()), "in {text}\n{body}");
        pending.extend(body.functions.iter().rev().cloned());
        compiled.push((template, body));
    }
    Ok(compiled)
}
