//! Compares vectorized loops with scalar ones. `PROPFAN_SEEDS` sets the number of random loops for each language.

use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use crate::support::{Outcome, Project, run};

/// Compiles each function on its second call, after the first has run its whole loop.
const EAGER_OPTIMIZATION: [&str; 4] = ["--stress", "jit", "--disable", "on-stack-replacement"];
/// The maximum number of loops in one process.
const MAX_BATCH: u32 = 1000;

fn parse_statistic(outcome: &Outcome, name: &str) -> u32 {
    let rest = outcome.errors.split_once(&format!("\"{name}\":")).expect("statistics").1;
    rest.trim_start().split(|c: char| !c.is_ascii_digit()).next().unwrap().parse().unwrap()
}

/// Compares the loops of `generator` under the flags `scalar` and `vector`. Batches alternate between the two vector
/// widths.
fn compare_random_loops(generator: &str, scalar: &[&str], vector: &[&str], statistic_name: &str) {
    let seeds = std::env::var("PROPFAN_SEEDS").map_or(400, |count| count.parse::<u32>().unwrap());
    let size = seeds.div_ceil(2).min(MAX_BATCH);
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vector");
    let source = ["support.js", generator].map(|name| std::fs::read_to_string(directory.join(name)).unwrap()).concat();
    let compare = |batch: u32| {
        let script = format!("const FIRST = {}, COUNT = {size};\n{source}", batch * size);
        let run_with = |flags: &[&str]| {
            let outcome = run(&directory, &[flags, &["--stats", "-"]].concat(), script.as_bytes());
            assert_eq!(outcome.status, Some(0), "batch {batch}, {flags:?}: {}", outcome.errors);
            outcome
        };
        let width: &[&str] = if batch.is_multiple_of(2) { &[] } else { &["--disable", "wide-vectors"] };
        let (expected, actual) = (run_with(scalar), run_with(&[vector, width].concat()));
        actual.output.lines().zip(expected.output.lines()).for_each(|(actual, expected)| assert_eq!(actual, expected));
        assert!(parse_statistic(&actual, statistic_name) > size / 4, "{}", actual.errors);
    };
    let next = AtomicU32::new(0);
    let batches = || std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|it| it * size < seeds);
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| batches().for_each(compare));
        }
    });
}

#[test]
fn random_loops_agree_with_the_interpreter() {
    compare_random_loops("random-loops.js", &["--no-jit"], &EAGER_OPTIMIZATION, "vectorized_loops");
}

#[test]
fn random_webassembly_loops_agree_with_scalar_code() {
    compare_random_loops("random-wasm-loops.js", &["--disable", "vectorize"], &[], "vectorized_wasm_loops");
}

#[test]
fn each_loop_has_the_expected_vectorization_result() {
    let cases = [
        ("a[i] = b[i] * 3 + 1", "loop 1: vectorized"),
        ("if (b[i] > 5) a[i] = 0", "loop 1: vectorized"),
        ("if (b[i] === 77) break", "loop 1: vectorized"),
        ("sum += b[i]", "loop 1: vectorized"),
        ("sum += b[i] * 1e8", "loop 1: vectorized"),
        ("a[i] ^= b[i & 3]", "loop 1: vectorized"),
        ("a[i] = (i > 0 ? b[i - 1] : 0) + b[Math.min(i + 1, n - 1)]", "loop 1: vectorized"),
        ("a[3] += b[i]", "loop 1: vectorized"),
        ("totals.sum += b[i]", "loop 1: vectorized"),
        ("if (b[i] > sum) { sum = b[i]; at = i }", "loop 1: vectorized"),
        ("if (n & 1) a[i] = b[i]; else a[i] = 7", "loop 1: vectorized"),
        ("i += 3; a[i >> 2] = b[i]", "loop 1: vectorized"),
        ("for (const x of b) sum += x", "loop 1: vectorized"),
        ("for (const x of plain) sum = Math.max(sum, x)", "loop 1: vectorized"),
        ("sum = sum + b[i] * 1e7 >>> 0", "loop 1: vectorized"),
        ("for (const [j, x] of ints.entries()) sum ^= x + j", "loop 1: vectorized"),
        ("for (const [k, v] of map) sum += v", "not vectorized: it rarely runs more than one iteration"),
        ("sum += b[i] * 0.1", "not vectorized: it carries a value"),
        ("a[i + 1] = a[i] + 1", "not vectorized: an iteration accesses memory that a nearby iteration writes"),
        ("a[b[i]] = 1", "not vectorized: an address does not advance"),
    ];
    for (statement, expected) in cases {
        let script = format!(
            "function f(a, b, n) {{ let sum = 0, at = 0; for (let i = 0; i < n; i++) {{ {statement}; }} return sum + at; }}
             const b = new Uint8Array(99).fill(9, 50), plain = [0.5, 2, 3], totals = {{ sum: 0 }};
             const ints = [...b], map = new Map(ints.entries());
             for (let call = 0; call < 6; call++) f(new Int32Array(99), b, 90 + call);"
        );
        let project = Project::new("vectorizer-results", &[("main.js", &script)]);
        let outcome = project.run(&[&EAGER_OPTIMIZATION[..], &["--print-graph", "f", "main.js"]].concat(), b"");
        assert!(outcome.errors.contains(expected), "{statement}: {}", outcome.errors);
    }
}

#[test]
fn a_conditional_store_preserves_concurrent_stores_to_other_lanes() {
    const SCRIPT: &str = r#"
        const cells = new Int32Array(new SharedArrayBuffer(4 * 256)), marks = new Int32Array(256).map((_, i) => i & 1);
        const mark = (cells, marks) => { for (let i = 0; i < cells.length; i++) if (marks[i] === 1) cells[i] = 7; };
        for (let iteration = 0; iteration < 10; iteration++) mark(cells, marks);
        $262.agent.start(`$262.agent.receiveBroadcast(buffer => {
            const cells = new Int32Array(buffer);
            for (let iteration = 0; iteration < 200000; iteration++) Atomics.add(cells, 100, 1);
            $262.agent.report("done");
        })`);
        $262.agent.broadcast(cells.buffer, 0);
        while ($262.agent.getReport() === null) mark(cells, marks);
        print(cells[100], cells[101]);"#;
    let outcome =
        run(Path::new("."), &[&EAGER_OPTIMIZATION[..], &["--test262", "--stats", "-"]].concat(), SCRIPT.as_bytes());
    assert_eq!(outcome.output, "200000 7\n", "{}", outcome.errors);
    assert!(parse_statistic(&outcome, "vectorized_loops") > 0);
}
