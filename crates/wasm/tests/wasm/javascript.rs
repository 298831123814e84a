//! The JavaScript API, and the limits.

use propfan_vm::bytecode::Source;
use propfan_vm::{Args, ArrayBuffer, Builtin, Completion, Context, Interrupt, Options, PropertyKey, Termination};

use crate::support::{self, Mode, assemble, take_error};

static WAT: Builtin = Builtin::new("wat", 1, wat);

fn wat(cx: &Context, args: &Args) -> Completion {
    ArrayBuffer::copy_of(cx, &assemble(&args.get(0).to_js_string(cx)?.to_string_lossy())).map(Into::into)
}

fn evaluate(cx: &Context, text: &str) -> Completion {
    cx.global().set(cx, PropertyKey::new(cx, "wat"), cx.realm().builtin_function(cx, &WAT).into())?;
    let prelude =
        "var load = (text, imports) => new WebAssembly.Instance(new WebAssembly.Module(wat(text)), imports).exports;";
    propfan_vm::evaluate_script(cx, &Source::new("test.js", format!("{prelude}{text}")))
}

#[test]
fn the_api_behaves_as_specified() {
    for mode in [Mode::Tiered, Mode::Optimized] {
        support::run(mode, support::options(), |cx| {
            let outcome = evaluate(cx, include_str!("api.js"))
                .and_then(|_| cx.jobs.run_all(cx))
                .and_then(|()| evaluate(cx, "testResult"));
            assert_eq!(
                outcome.map_or_else(|_| take_error(cx), |result| result.to_js_string(cx).unwrap().to_string_lossy()),
                "passed"
            );
        });
    }
}

#[test]
fn an_interrupt_stops_every_endless_computation() {
    let bodies = [
        "(loop (br 0))",
        "(return_call 0)",
        "(loop (block (try_table (catch_all 0) (loop (br 0)))) (br 0))",
        "(call $fork (i32.const 100))",
    ];
    for body in bodies {
        support::run(Mode::Tiered, support::options(), |cx| {
            let fork = "(func $fork (param i32) (if (local.get 0) (then
                (call $fork (i32.sub (local.get 0) (i32.const 1))) (call $fork (i32.sub (local.get 0) (i32.const 1))))))";
            evaluate(cx, &format!("var {{ f }} = load(`(module (memory 1) (func (export \"f\") {body}) {fork})`)"))
                .unwrap();
            let handle = cx.stack_guard.interrupt_handle();
            std::thread::spawn(move || {
                std::thread::sleep(std::time::Duration::from_millis(20));
                handle.request(Interrupt::TimeLimit);
            });
            assert!(evaluate(cx, "for (;;) try { f() } catch {}").is_err());
            assert_eq!(cx.end_termination(), Some(Termination::TimeLimit), "{body}");
        });
    }
}

#[test]
fn everything_that_grows_counts_against_the_heap_limit() {
    let modules = [
        "(memory 0) (func (export \"f\") (loop (drop (memory.grow (i32.const 1))) (br 0)))",
        "(table 0 funcref) (func (export \"f\") (loop (drop (table.grow (ref.null func) (i32.const 999))) (br 0)))",
        "(type $list (struct (field anyref)))
         (func (export \"f\") (local anyref) (loop (local.set 0 (struct.new $list (local.get 0))) (br 0)))",
        "(type $bytes (array i8)) (func (export \"f\") (drop (array.new_default $bytes (i32.const 100000000))))",
    ];
    for module in modules {
        support::run(Mode::Tiered, Options { max_heap: Some(16 << 20), ..support::options() }, |cx| {
            assert!(evaluate(cx, &format!("try {{ load(`(module {module})`).f() }} catch {{}}")).is_err());
            assert_eq!(cx.end_termination(), Some(Termination::HeapLimit), "{module}");
        });
    }
}

#[test]
fn a_large_module_gives_the_same_results_with_background_compilation() {
    let script = r#"
        var count = 400, padding = "(drop (i64.const 0x7fffffffffffffff))".repeat(5);
        var link = (n) => `(func (param i32) (result i32) ${padding} (i32.add (i32.const ${n}) (call ${n + 1} (local.get 0))))`;
        var chain = Array.from({ length: count }, (_, n) => link(n)).join("");
        var { f } = load(`(module ${chain} (func (param i32) (result i32) (local.get 0)) (export "f" (func 0)))`);
        var mismatches = 0;
        for (var i = 0; i < 5000; i++) mismatches += f(i) !== i + count * (count - 1) / 2;
        mismatches"#;
    support::run(Mode::Tiered, support::options(), |cx| {
        assert_eq!(evaluate(cx, script).map(|mismatches| mismatches.as_int()).map_err(|_| take_error(cx)), Ok(Some(0)));
    });
}

#[test]
fn a_vectorized_loop_traps_where_the_scalar_one_would_and_makes_nans_quiet() {
    let script = r#"
        var { memory, least } = load(`(module (memory (export "memory") 1) (func (export "least") (param $at i32) (loop
            (f32.store (local.get $at) (f32.min (f32.load (local.get $at)) (f32.const 1)))
            (f32.store offset=4 (local.get $at) (f32.min (f32.load offset=4 (local.get $at)) (f32.const 1)))
            (local.set $at (i32.add (local.get $at) (i32.const 8)))
            (br 0))))`);
        var words = new Int32Array(memory.buffer), mismatches = 0, [signalling, quiet] = [0x7f800001, 0x7fc00000];
        for (var count = 300; count >= 0; count--) {
            words.fill(signalling, -400);
            try { least(4 * (words.length - count)) } catch (error) { mismatches += !(error instanceof WebAssembly.RuntimeError) }
            mismatches += words.subarray(-400).some((word, at) => at < 400 - count ? word !== signalling : ~word & quiet);
        }
        mismatches"#;
    for mode in [Mode::Tiered, Mode::Optimized, Mode::Conservative] {
        support::run(mode, support::options(), |cx| {
            assert_eq!(
                evaluate(cx, script).map(|mismatches| mismatches.as_int()).map_err(|_| take_error(cx)),
                Ok(Some(0))
            );
            assert!(propfan_wasm::Store::vectorized_loops(cx) > 0, "{mode:?}");
        });
    }
}

#[test]
fn dead_modules_and_memories_are_freed() {
    support::run(Mode::Tiered, Options { max_heap: Some(16 << 20), ..support::options() }, |cx| {
        let churn = "for (var i = 0; i < 300; i++) load('(module (memory 16) (func (export \"f\")))').f(); i";
        assert_eq!(evaluate(cx, churn).map(|count| count.as_int()).map_err(|_| take_error(cx)), Ok(Some(300)));
    });
}
