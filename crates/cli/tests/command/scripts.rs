//! Runs directories of test scripts. Set `PROPFAN_CASE` to run only the scripts whose names contain it.
//!
//! In tests/cases, NAME.js must print exactly NAME.out in every mode. In tests/limits, a script's first line declares
//! its expected outcome: `// expect: ok`, `// expect: timeout` or `// expect: heap`.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Outcome, run};

/// Calls `find_failure` for every script in `directory`, and reports all the failures that it returns.
fn check_directory(directory: &str, find_failure: impl Fn(&Path, &dyn Fn(&[&str]) -> Outcome) -> Option<String>) {
    let (directory, filter) = (Path::new(env!("CARGO_MANIFEST_DIR")).join(directory), std::env::var("PROPFAN_CASE"));
    let mut scripts: Vec<PathBuf> = directory.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    scripts.retain(|path| path.extension().is_some_and(|extension| extension == "js" || extension == "mjs"));
    assert!(!scripts.is_empty());
    scripts.sort();
    let failure = |script: &PathBuf| {
        let name = script.file_name()?.to_str().filter(|name| name.contains(filter.as_deref().unwrap_or("")))?;
        find_failure(script, &|flags| run(&directory, &[flags, &[name]].concat(), b""))
            .map(|reason| format!("{name}: {reason}"))
    };
    let failures: Vec<_> = scripts.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

fn find_mismatch(outcome: &Outcome, status: i32, expected: Option<&str>) -> Option<String> {
    if outcome.status != Some(status) {
        return Some(format!("status {:?}: {:.400}", outcome.status, outcome.errors));
    }
    let expected = expected.filter(|&expected| expected != outcome.output)?;
    let mut pairs = outcome.output.split('\n').chain(["(the end)"]).zip(expected.split('\n').chain(["(the end)"]));
    pairs
        .find(|(actual, expected)| actual != expected)
        .map(|(actual, expected)| format!("printed {actual:?}, not {expected:?}"))
}

fn check_outputs(directory: &str, flags: &[&str]) {
    check_directory(directory, |script, run| {
        find_mismatch(&run(flags), 0, Some(&fs::read_to_string(script.with_extension("out")).expect("NAME.out")))
    });
}

fn check_limits(kind: &str, find_failure: impl Fn(&dyn Fn(&[&str]) -> Outcome) -> Option<String>) {
    check_directory("tests/limits", |script, run| {
        let text = fs::read_to_string(script).unwrap();
        match text.strip_prefix("// expect: ").and_then(|rest| rest.split_whitespace().next()) {
            Some(expected @ ("ok" | "timeout" | "heap")) => (expected == kind).then(|| find_failure(run))?,
            _ => Some("its first line is not a valid `// expect:` comment".into()),
        }
    });
}

#[test]
fn cases_by_default() {
    check_outputs("tests/cases", &[]);
}

/// Without the compiler thread, optimization starts at the same point in every run.
#[test]
fn cases_without_the_compiler_thread() {
    check_outputs("tests/cases", &["--disable", "background"]);
}

#[test]
fn cases_in_the_interpreter() {
    check_outputs("tests/cases", &["--no-jit"]);
}

#[test]
fn cases_with_eager_optimization() {
    check_outputs("tests/cases", &["--stress", "jit"]);
}

#[test]
fn cases_with_forced_deoptimization() {
    check_outputs("tests/cases", &["--stress", "deopt"]);
}

#[test]
fn cases_with_gc_stress() {
    check_outputs("tests/cases", &["--stress", "gc"]);
}

#[test]
fn examples_print_their_expected_output() {
    check_outputs("../../examples", &[]);
}

#[test]
fn extreme_programs_finish() {
    check_limits("ok", |run| find_mismatch(&run(&[]), 0, Some("ok\n")));
}

#[test]
fn endless_programs_reach_the_time_limit() {
    check_limits("timeout", |run| {
        let outcome = run(&["--timeout", "300ms"]);
        find_mismatch(&outcome, 3, None).or((!outcome.errors.contains("time limit")).then_some(outcome.errors))
    });
}

#[test]
fn growing_programs_reach_the_heap_limit() {
    check_limits("heap", |run| {
        let outcome = run(&["--max-heap", "128MiB"]);
        find_mismatch(&outcome, 3, None)
            .or((outcome.peak_mib > 256).then(|| format!("{} MiB resident", outcome.peak_mib)))
    });
}

#[test]
fn a_new_realm_gives_primitives_its_own_prototypes() {
    const SCRIPT: &str = r#"
        const source = tag => `String.prototype.tag = "${tag}"; var read = (value, key) => value[key];
            for (let i = 0; i < ${tag === "main" ? 2000 : 1}; i++) read("s", "k" + i), read("s", "tag")`;
        print((0, eval)(source("main")), $262.createRealm().evalScript(source("other")));"#;
    assert_eq!(run(Path::new("."), &["--test262", "-"], SCRIPT.as_bytes()).output, "main other\n");
}
