//! The lifetime and isolation of runtimes, and their use from several threads.

use std::sync::Arc;

use propfan::{Error, Function, InterruptHandle, Promise, Runtime, Script, Stress, Value};

const _: () = {
    const fn is_send<T: Send>() {}
    const fn is_shareable<T: Send + Sync + 'static>() {}
    is_send::<Runtime>();
    is_shareable::<(Value, Script, Error, InterruptHandle, propfan::Builder)>();
};

#[test]
fn a_default_runtime_has_no_host_features() {
    let mut runtime = Runtime::new();
    let names =
        "console setTimeout queueMicrotask performance crypto URL TextEncoder atob structuredClone process require";
    names.split(' ').for_each(|name| assert!(runtime.get::<Value>(name).unwrap().is_undefined(), "{name}"));
    let import: Promise = runtime.eval("import('node:fs')").unwrap();
    assert!(runtime.wait_blocking::<()>(import).unwrap_err().message().contains("no module loader"));
}

#[test]
fn ten_thousand_runtimes_live_at_once() {
    let start = |n: i32| {
        let runtime = Runtime::new();
        runtime.set("n", n).map(|()| runtime)
    };
    let runtimes: Vec<_> = (0..10_000).map(|n| start(n).unwrap()).collect();
    assert!(runtimes.iter().zip(0..).all(|(runtime, n)| runtime.eval::<i32>("n").unwrap() == n));

    // With this many runtimes alive, these two take a pooled stack for each call, and nesting makes them swap stacks.
    let [outer, inner] = [(); 2].map(|()| Runtime::new());
    let overflows =
        "function deep() { return deep() + 1 } try { deep() } catch (error) { error instanceof RangeError }";
    assert!(inner.eval::<bool>(overflows).unwrap());
    outer.set_function("inner", move || inner.eval::<bool>(overflows)).unwrap();
    assert!(outer.eval::<bool>("inner()").unwrap() && outer.eval::<bool>(overflows).unwrap());
}

#[test]
fn dropping_a_runtime_drops_all_host_data() {
    let (mut runtime, token) = (Runtime::new(), Arc::new(()));
    let [in_closure, in_future] = [token.clone(), token.clone()];
    runtime.set_state(token.clone());
    let function = Function::new(&runtime, "count", move || Arc::strong_count(&in_closure)).unwrap();
    let promise = Promise::new(&runtime, async move { drop(in_future) }).unwrap();
    assert_eq!(function.call::<usize>(&runtime, ()).unwrap(), 4);
    drop(runtime);
    assert_eq!(Arc::strong_count(&token), 1);
    drop((function, promise));
}

#[test]
fn one_script_runs_optimized_on_several_threads_and_runtimes_move_between_them() {
    let source = "class Point { constructor(x) { this.x = x } }
        function sum(n) { let total = 0; for (let i = 0; i < n; i++) total += new Point(i).x + /\\d$/.test('n' + i); return total }";
    let script = Runtime::new().compile("sum.js", source).unwrap();
    let work = |runtime: Runtime| {
        assert_eq!(runtime.call::<u64>("sum", (20_000,)).unwrap(), 20_000 * 20_001 / 2);
        runtime
    };
    let builders = [Runtime::builder(), Runtime::builder().stress(Stress::Jit)];
    let mut runtimes: Vec<_> = builders.iter().cycle().take(6).map(|builder| builder.build()).collect();
    runtimes.iter().for_each(|runtime| runtime.run(&script).unwrap());
    for _ in 0..3 {
        let threads: Vec<_> = runtimes.into_iter().map(|runtime| std::thread::spawn(move || work(runtime))).collect();
        runtimes = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
    }
}

#[test]
fn a_static_string_that_one_runtime_uses_as_a_key_stays_valid_in_other_runtimes() {
    let source = "({ [Symbol.split.description]: 1 })['Symbol.split'] + String(Symbol.split)";
    for _ in 0..3 {
        let runtime = Runtime::builder().stress(Stress::Gc).build();
        runtime.eval::<()>("Reflect.has({}, Symbol.split.description)").unwrap();
        runtime.collect_garbage().unwrap();
        assert_eq!(runtime.eval::<String>(source).unwrap(), "1Symbol(Symbol.split)");
    }
}
