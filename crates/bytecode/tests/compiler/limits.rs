//! The stack, memory and interrupt limits, and the cost of large inputs.

use std::cell::Cell;

use propfan_bytecode::{CompileError, Limits, Source, compile_script};

use crate::{STACK_SIZE, compile_all};

#[test]
fn every_kind_of_nesting_stops_at_the_stack_limit() {
    let openings =
        ["(", "[", "{", "x={a:", "!", "new ", "a=>", "a=", "a?", "if(a)", "f(", "`${", "2**", "function f(){"];
    for opening in openings.into_iter().chain(["(class extends ", "var [...", "for(;;)"]) {
        let text =
            if opening == "var [..." { format!("var {}", "[...".repeat(200_000)) } else { opening.repeat(200_000) };
        assert_eq!(compile_all(&text).err(), Some(CompileError::TooDeep), "{opening}");
    }
    assert_eq!(compile_all(&format!("a{}", ".b".repeat(200_000))).err(), Some(CompileError::TooDeep));
}

#[test]
fn long_flat_code_compiles() {
    let count = 70_000;
    let variables: String = (0..count).map(|index| format!("var v{index} = 1;")).collect();
    for text in [
        format!("x{}", " + x".repeat(count)),
        format!("if (x{}) x", " && x".repeat(count)),
        format!("[{}]", "x,".repeat(count)),
        format!("f({})", "x,".repeat(count)),
        format!("function f() {{ {variables} }}"),
    ] {
        assert_eq!(compile_all(&text).err(), None, "{}", &text[..20]);
    }
}

#[test]
fn the_memory_budget_and_interrupts_stop_a_parse() {
    let source = Source::new("test.js", "a;".repeat(100_000));
    let unlimited = Limits::with_stack(STACK_SIZE);
    assert_eq!(
        compile_script(&source, &Limits { memory: 1 << 20, ..unlimited }).err(),
        Some(CompileError::OutOfMemory)
    );
    assert_eq!(
        compile_script(&source, &Limits { interrupted: &|_| true, ..unlimited }).err(),
        Some(CompileError::Interrupted)
    );
}

/// Polls happen once per fixed number of nodes, so their count measures the work.
#[test]
fn nested_functions_are_parsed_only_twice() {
    let polls = Cell::new(0);
    let interrupted = &|_| polls.replace(polls.get() + 1) == usize::MAX;
    let limits = Limits { interrupted, ..Limits::with_stack(STACK_SIZE) };
    let text = format!("{}{}{}", "f(function () {".repeat(100), "a;".repeat(50_000), "})".repeat(100));
    let mut template = compile_script(&Source::new("test.js", text), &limits).unwrap();
    let preparse_polls = polls.get();
    while let Some(inner) = template.body(&limits).unwrap().functions.first() {
        template = inner.clone();
    }
    assert!(preparse_polls > 10 && polls.get() < 5 * preparse_polls, "{preparse_polls} polls became {}", polls.get());
}
