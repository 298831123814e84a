//! Errors, panics and misuse of the API.

use std::cell::OnceCell;
use std::error::Error as _;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use propfan::{
    Class, ClassBuilder, Context, Error, ErrorKind, Function, Mapping, Object, Runtime, SourceText, Stress, Tracer,
};

#[test]
fn a_syntax_error_has_a_location() {
    let error = Runtime::new().compile("bad.js", "let a;\nlet 😀 = 1").err().unwrap();
    let location = error.location().unwrap();
    assert_eq!(
        (error.name(), location.to_string(), location.source_line()),
        ("SyntaxError", "bad.js:2:5".into(), "let 😀 = 1".into())
    );
}

#[test]
fn a_thrown_value_passes_through_rust_unchanged() {
    let runtime = Runtime::new();
    runtime.set_function("relay", |cx: &Context, callback: Function| callback.call::<()>(cx, ())).unwrap();
    let source = "const token = {}; try { relay(() => { throw token }) } catch (caught) { caught === token }";
    assert!(runtime.eval::<bool>(source).unwrap());
    assert_eq!(runtime.eval::<()>("throw 'plain'").unwrap_err().to_string(), "plain");
}

#[test]
fn a_rust_error_passes_through_a_script_as_the_source() {
    let runtime = Runtime::new();
    runtime.set_function("parse", |text: String| text.parse::<u8>()).unwrap();
    runtime.set_function("fail", || Err::<(), _>(Error::named("RangeError", "no"))).unwrap();
    let error = runtime.eval::<()>("function load() { parse('x') }\nload()").unwrap_err();
    assert!(error.source().unwrap().is::<std::num::ParseIntError>());
    let stack = "\n    at parse (<anonymous>)\n    at load (<eval>:1:19)\n    at <eval>:2:1";
    assert_eq!(format!("{error:#}"), format!("Error: invalid digit found in string{stack}"));
    assert!(runtime.eval::<bool>("try { fail() } catch (error) { error instanceof RangeError }").unwrap());
}

#[test]
fn generated_code_reports_its_original_location() {
    let mappings = [Mapping { generated: (0, 0), original: (2, 4) }];
    let text = SourceText::generated("null.x".into(), "\n\n    original".into(), mappings);
    let runtime = Runtime::new();
    let location = runtime.run::<()>(&runtime.compile("it.ts", text).unwrap()).unwrap_err().location().unwrap();
    assert_eq!((location.to_string(), location.source_line()), ("it.ts:3:5".into(), "    original".into()));
}

#[test]
fn a_panic_under_optimized_code_is_an_error_that_no_script_catches() {
    let runtime = Runtime::builder().stress(Stress::Jit).build();
    runtime.set_function("check", |n: u32| assert!(n < 5000, "too many")).unwrap();
    let source = "function spin() { for (let n = 0; ; n++) try { check(n) } catch {} finally { last = n } } spin()";
    let error = runtime.eval::<()>(source).unwrap_err();
    assert_eq!((error.kind(), error.message()), (ErrorKind::Panic, "panicked: too many"));
    assert_eq!(runtime.eval::<i32>("1").unwrap_err().kind(), ErrorKind::Panic);
}

#[test]
fn exit_skips_finally_and_leaves_the_runtime_usable() {
    let runtime = Runtime::new();
    runtime.set_function("exit", |status: i32| Err::<(), _>(Error::exit(status))).unwrap();
    let error = runtime.eval::<()>("var ran = false; try { exit(7) } finally { ran = true }").unwrap_err();
    assert_eq!((error.kind(), runtime.get::<bool>("ran").unwrap()), (ErrorKind::Exit(7), false));
}

#[test]
fn a_handle_works_only_with_its_own_runtime_and_may_outlive_it() {
    let (first, second) = (Runtime::new(), Runtime::new());
    let object = Object::new(&first).unwrap();
    let interrupt = first.interrupt_handle();
    drop(first);
    interrupt.interrupt();
    assert_eq!(second.set("foreign", &object).unwrap_err().message(), "The value does not belong to this runtime");
}

#[test]
fn runtimes_nest_but_do_not_interleave() {
    thread_local!(static OUTER: OnceCell<Runtime> = const { OnceCell::new() });
    let through_another = || {
        let inner = Runtime::new();
        let back = || OUTER.with(|outer| format!("{:?}", outer.get().unwrap().eval::<()>("1").unwrap_err().kind()));
        inner.set_function("back", back).and_then(|()| inner.eval::<String>("back()"))
    };
    OUTER.with(|outer| {
        let outer = outer.get_or_init(Runtime::new);
        outer.set_function("throughAnother", through_another).unwrap();
        assert_eq!(outer.eval::<String>("throughAnother()").unwrap(), "Usage");
    });
}

/// A class that panics in `trace` if `in_trace` is set, and otherwise in its first destructor call.
struct Panicking {
    in_trace: bool,
    drops: Arc<AtomicU32>,
}

impl Drop for Panicking {
    fn drop(&mut self) {
        assert!(self.drops.fetch_add(1, Relaxed) > 0 || self.in_trace, "panicking");
    }
}

impl Class for Panicking {
    const NAME: &str = "Panicking";

    fn define(_: &mut ClassBuilder<Self>) -> propfan::Result<()> {
        Ok(())
    }

    fn trace(&self, _: &mut Tracer) {
        assert!(!self.in_trace, "panicking");
    }
}

#[test]
fn a_panic_during_a_collection_is_an_error_and_leaks_nothing() {
    // Each source uses a different allocation path. `list` retains every result, which forces a major collection.
    let sources = ["'' + (n + 0.5)", "String.fromCharCode(n % 999 + 256)", "new Pair(n)", "[n, n]"];
    for (source, in_trace) in sources.into_iter().flat_map(|source| [(source, false), (source, true)]) {
        for runtime in [Runtime::new(), Runtime::builder().stress(Stress::Jit).build()] {
            let fill = format!("function fill(count) {{ for (let n = 0; n < count; n++) list[n] = {source} }}");
            let warm_up = "var list = Array(2e6).fill(''); for (let n = 0; n < 99; n++) fill(9)";
            runtime.eval::<()>(&format!("function Pair(n) {{ this.n = n }} {fill} {warm_up}")).unwrap();
            runtime.collect_garbage().unwrap();
            let drops = Arc::<AtomicU32>::default();
            (0..50).for_each(|_| runtime.set("panicking", Panicking { in_trace, drops: drops.clone() }).unwrap());
            let error = runtime.eval::<()>("for (;;) fill(2e6)").unwrap_err();
            assert_eq!((error.kind(), error.message()), (ErrorKind::Panic, "panicked: panicking"), "{source}");
            drop(runtime);
            assert_eq!(drops.load(Relaxed), 50, "{source}");
        }
    }
}

#[test]
fn a_message_is_truncated_to_the_maximum_string_length() {
    let runtime = Runtime::builder().max_heap(16 << 20).build();
    runtime.set_function("fail", || Err::<(), _>(Error::new("x".repeat(9 << 20)))).unwrap();
    assert_eq!(runtime.eval::<u32>("try { fail() } catch (error) { error.message.length }").unwrap(), 8 << 20);
}

#[test]
fn panic_in_async_host_function_is_an_error() -> propfan::Result<()> {
    let mut runtime = Runtime::new();
    runtime.set_function("query", || async { std::hint::black_box(None::<i32>).expect("no row") })?;
    let promise: propfan::Promise = runtime.eval("query()")?;
    let result = runtime.wait_blocking::<i32>(promise).map_err(|error| error.kind());
    assert_eq!(result, Err(ErrorKind::Panic));
    Ok(())
}

#[test]
fn every_unhandled_rejection_is_reported_or_counted() {
    for count in [3, 1000, 50_000] {
        let mut runtime = Runtime::new();
        runtime.eval::<()>(&format!("for (let index = 0; index < {count}; index++) Promise.reject(index)")).unwrap();
        let errors = std::iter::from_fn(|| runtime.finish_blocking().err());
        let mut messages: Vec<String> = errors.map(|error| error.message().into()).collect();
        let summary = messages.pop_if(|last| last.ends_with("more promises were rejected without a handler"));
        assert_eq!(summary.is_some(), count == 50_000);
        assert!(messages.iter().enumerate().all(|(index, message)| *message == index.to_string()));
        let omitted_count = summary.map_or(0, |summary| summary.split(' ').next().unwrap().parse().unwrap());
        assert_eq!(messages.len() + omitted_count, count);
    }
}
