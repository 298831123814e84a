//! The time, heap and stack limits.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use propfan::{Context, ErrorKind, Function, Runtime};

/// Runs the command's limit scripts of one kind from a thread with a small stack. The runtime must work afterwards.
fn check_scripts(kind: &'static str, expected: Result<&'static str, ErrorKind>) {
    let check = move |text: String| {
        let output = Arc::new(Mutex::new(String::new()));
        let sink = output.clone();
        let builder = Runtime::builder().all_features().console(move |_, text| {
            sink.lock().unwrap().push_str(text);
            Ok(())
        });
        let mut runtime = if kind == "heap" { builder.max_heap(32 << 20) } else { builder }.build();
        runtime
            .set_deadline(Some(Instant::now() + Duration::from_millis(if kind == "timeout" { 50 } else { 180_000 })));
        let result = runtime.eval::<()>(&text).and_then(|()| runtime.finish_blocking()).map_err(|error| error.kind());
        runtime.set_deadline(None);
        let (printed, afterwards) = (output.lock().unwrap().clone(), runtime.eval::<i32>("[1, 2].length"));
        let outcome = result.map(|()| printed.as_str());
        (outcome != expected || afterwards.is_err()).then(|| format!("{outcome:?}, then {afterwards:?}"))
    };
    let (mut count, mut failures) = (0, Vec::new());
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("../cli/tests/limits").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let text = std::fs::read_to_string(&path).unwrap();
        if text.starts_with(&format!("// expect: {kind}")) {
            count += 1;
            let thread = std::thread::Builder::new().stack_size(256 << 10).spawn(move || check(text)).unwrap();
            failures.extend(
                thread.join().unwrap().map(|failure| format!("{}: {failure}", path.file_name().unwrap().display())),
            );
        }
    }
    assert!(count > 0 && failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn extreme_programs_finish_on_a_small_thread() {
    check_scripts("ok", Ok("ok\n"));
}

#[test]
fn endless_programs_reach_the_time_limit_on_a_small_thread() {
    check_scripts("timeout", Err(ErrorKind::TimeLimit));
}

#[test]
fn growing_programs_reach_the_heap_limit_on_a_small_thread() {
    check_scripts("heap", Err(ErrorKind::HeapLimit));
}

#[test]
fn a_script_can_release_a_full_heap_but_not_grow_past_the_limit() {
    const LIMIT: usize = 8 << 20;
    let runtime = Runtime::builder().max_heap(LIMIT).build();
    for _ in 0..30 {
        assert_eq!(runtime.eval::<()>("var list; for (;;) list = { list }").unwrap_err().kind(), ErrorKind::HeapLimit);
    }
    assert!(runtime.heap_size() < LIMIT * 3 / 2, "{} bytes", runtime.heap_size());

    let runtime = Runtime::builder().max_heap(LIMIT).build();
    for _ in 0..12 {
        assert_eq!(runtime.eval::<()>("var list; for (;;) list = { list }").unwrap_err().kind(), ErrorKind::HeapLimit);
        runtime.eval::<()>("list = null").unwrap();
        assert_eq!(runtime.eval::<usize>("new Array(500000).fill(0).length").unwrap(), 500_000);
    }
}

#[test]
fn a_host_function_cannot_swallow_a_limit() {
    let runtime = Runtime::builder().time_limit(Duration::from_millis(200)).build();
    runtime.set_function("attempt", |cx: &Context, work: Function| work.call::<()>(cx, ()).is_ok()).unwrap();
    let error = runtime.eval::<()>("attempt(() => { for (;;); }); globalThis.continued = true").unwrap_err();
    runtime.set_time_limit(None);
    assert_eq!((error.kind(), runtime.get::<Option<bool>>("continued").unwrap()), (ErrorKind::TimeLimit, None));
}

#[test]
fn an_expired_deadline_never_interrupts_a_later_call() {
    let runtime = Runtime::new();
    let spin: Function = runtime.eval("n => { while (n--); }").unwrap();
    for round in 0..2000 {
        runtime.set_time_limit(Some(Duration::from_micros(round % 100)));
        assert!(spin.call::<()>(&runtime, (round * 5,)).err().is_none_or(|error| error.kind() == ErrorKind::TimeLimit));
        runtime.set_time_limit(None);
        spin.call::<()>(&runtime, (100,)).unwrap();
    }
}

#[test]
fn recursion_through_the_host_overflows_as_an_exception() {
    let runtime = Runtime::builder().stack_size(256 << 10).build();
    runtime.set_function("again", |cx: &Context| cx.eval::<()>("again()")).unwrap();
    assert_eq!(runtime.eval::<()>("again()").unwrap_err().name(), "RangeError");
}

#[test]
fn a_limit_error_names_the_running_functions_in_every_tier() {
    let base = Runtime::builder().max_heap(16 << 20).time_limit(Duration::from_millis(300));
    let tiers =
        [base.clone().jit(false), base.clone().disable("optimizer").unwrap(), base.disable("background").unwrap()];
    for builder in tiers {
        for body in ["for (;;);", "for (var list; ; ) globalThis.kept = list = { list };"] {
            let source = format!("function inner() {{ {body} }} function outer() {{ inner(); }} outer()");
            let error = builder.build().eval::<()>(&source).unwrap_err();
            let names: Vec<_> = error.stack().iter().map(|frame| frame.function()).collect();
            assert_eq!((error.is_limit(), names), (true, vec!["inner", "outer", ""]), "{body}");
        }
    }
}
