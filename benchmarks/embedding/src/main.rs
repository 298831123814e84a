//! The fixed costs of embedding, for propfan and for rquickjs. Each time is the best of interleaved rounds; each memory
//! figure is the growth of a fresh process's resident size. It needs Linux.

use std::hint::black_box;
use std::process::Command;
use std::time::{Duration, Instant};

const ROUNDS: usize = 15;
const CALLS: i32 = 200_000;
const IDLE_RUNTIMES: usize = 10_000;
const ADD: &str = "(a, b) => a + b";
const CALL_HOST: &str = "n => { let total = 0; for (let i = 0; i < n; i++) total = add(total, 1); return total }";

fn start_propfan() -> propfan::Runtime {
    let runtime = propfan::Runtime::new();
    assert_eq!(runtime.eval::<i32>("1+1").unwrap(), 2);
    runtime
}

fn start_quickjs() -> rquickjs::Context {
    let context = rquickjs::Context::full(&rquickjs::Runtime::new().unwrap()).unwrap();
    assert_eq!(context.with(|cx| cx.eval::<i32, _>("1+1")).unwrap(), 2);
    context
}

/// Nanoseconds for each of the `count` operations that one call of each engine's closure performs.
fn time_interleaved(count: i32, closures: [&dyn Fn(); 2]) -> [f64; 2] {
    let mut best = [Duration::MAX; 2];
    for _ in 0..ROUNDS {
        for (best, closure) in best.iter_mut().zip(closures) {
            let start = Instant::now();
            closure();
            *best = start.elapsed().min(*best);
        }
    }
    best.map(|time| time.as_secs_f64() * 1e9 / f64::from(count))
}

fn print_row(name: &str, unit: &str, [ours, theirs]: [f64; 2]) {
    println!("{name:44}{ours:9.1} {unit:4}{theirs:9.1} {unit:4}{:7.1}", theirs / ours);
}

fn resident_kib() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

fn idle_kib<T>(start: impl Fn() -> T) -> f64 {
    let before = resident_kib();
    let _alive: Vec<T> = black_box((0..IDLE_RUNTIMES).map(|_| start()).collect());
    (resident_kib() - before) / IDLE_RUNTIMES as f64
}

fn idle_kib_in_fresh_process(engine: &str) -> f64 {
    let output = Command::new(std::env::current_exe().unwrap()).arg(engine).output().unwrap();
    String::from_utf8_lossy(&output.stdout).trim().parse().unwrap()
}

fn compare_calls() {
    let (runtime, context) = (start_propfan(), start_quickjs());
    runtime.set_function("add", |a: i32, b: i32| a + b).unwrap();
    let [add, call_host] = [ADD, CALL_HOST].map(|source| runtime.eval::<propfan::Function>(source).unwrap());
    // rquickjs is entered once for all the calls, which is its fastest mode.
    context.with(|cx| {
        cx.globals().set("add", rquickjs::Function::new(cx.clone(), |a: i32, b: i32| a + b)).unwrap();
        let [their_add, their_call_host] = [ADD, CALL_HOST].map(|source| cx.eval::<rquickjs::Function, _>(source).unwrap());
        let into_script: [&dyn Fn(); 2] = [
            &|| assert_eq!((0..CALLS).fold(0, |total, _| add.call(&runtime, (total, 1)).unwrap()), CALLS),
            &|| assert_eq!((0..CALLS).fold(0, |total, _| their_add.call((total, 1)).unwrap()), CALLS),
        ];
        print_row("Rust to JavaScript call", "ns", time_interleaved(CALLS, into_script));
        let into_host: [&dyn Fn(); 2] = [
            &|| assert_eq!(call_host.call::<i32>(&runtime, (CALLS,)).unwrap(), CALLS),
            &|| assert_eq!(their_call_host.call::<_, i32>((CALLS,)).unwrap(), CALLS),
        ];
        print_row("JavaScript to Rust call", "ns", time_interleaved(CALLS, into_host));
        runtime.set_time_limit(Some(Duration::from_secs(60)));
        print_row("Rust to JavaScript, propfan with time limit", "ns", time_interleaved(CALLS, into_script));
    });
}

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("propfan") => return println!("{}", idle_kib(start_propfan)),
        Some("rquickjs") => return println!("{}", idle_kib(start_quickjs)),
        _ => println!("{:44}{:>14}{:>14}{:>7}", "", "propfan", "rquickjs", "ratio"),
    }
    let lifecycle_times = time_interleaved(200, [&|| (0..200).for_each(|_| drop(start_propfan())), &|| (0..200).for_each(|_| drop(start_quickjs()))]);
    print_row("create, evaluate 1+1, drop", "µs", lifecycle_times.map(|nanoseconds| nanoseconds / 1000.0));
    print_row(&format!("each of {IDLE_RUNTIMES} idle runtimes"), "KiB", ["propfan", "rquickjs"].map(idle_kib_in_fresh_process));
    compare_calls();

    let [early, late] = [10_000, 990_000].map(|count| {
        (0..count).for_each(|_| drop(start_propfan()));
        resident_kib()
    });
    println!("resident after 10,000 propfan runtimes are created and dropped: {early} KiB; after a million: {late} KiB");
}
