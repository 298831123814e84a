//! Tests the findings in the JSON report.

use super::{as_array, as_str, instantiation_script, read_json, run_deterministically};
use crate::support::Project;

/// Runs `source` as `file`, and formats each finding as `kind line:column message`.
#[track_caller]
fn collect_findings(file: &str, source: &str) -> Vec<String> {
    let project = Project::new(&format!("findings-{}", std::panic::Location::caller().line()), &[(file, source)]);
    run_deterministically(&project, &["--explain", "report.json", file]);
    let report = read_json(&project, "report.json");
    assert_eq!(report["version"], 1);
    let line = |it: &serde_json::Value| {
        format!(
            "{} {}:{} {}",
            as_str(&it["kind"]),
            it["location"]["line"],
            it["location"]["column"],
            as_str(&it["message"])
        )
    };
    as_array(&report["findings"]).iter().map(line).collect()
}

#[track_caller]
fn assert_contains(findings: &[String], expected: &str) {
    assert!(findings.iter().any(|it| it == expected), "no `{expected}` in {findings:#?}");
}

/// Optimizes `f` for the arguments `warm_up`, calls it with `trigger`, and asserts that the finding `expected` is
/// reported.
#[track_caller]
fn check_deoptimization(function: &str, warm_up: &str, trigger: &str, expected: &str) {
    let source = format!(
        "{function}\n{{ const many = () => [{warm_up}]; for (let n = 0; n < 4000; n++) f(...many()); }}\nf({trigger});"
    );
    assert_contains(&collect_findings("f.js", &source), expected);
}

#[test]
fn a_deoptimization_reports_the_expected_and_actual_values() {
    check_deoptimization(
        "function f(shape) { return shape.w * shape.h; }",
        "{ w: 1, h: 2 }",
        "{ h: 1, w: 2 }",
        "deoptimization 1:34 `shape` was {w, h} until here, then {h, w}.",
    );
    check_deoptimization(
        "function f(a) { return a[0].b.c; }",
        "[{ b: { c: 1 } }]",
        "[{ b: new Map() }]",
        "deoptimization 1:31 `a[0].b` was {c} until here, then Map.",
    );
    check_deoptimization(
        "function f(a, b) { return a + b; }",
        "1, 2",
        "1, 'secret'",
        "deoptimization 1:29 `+` met only 32-bit integers until here, then 1 and a string.",
    );
    check_deoptimization(
        "function f(a) { return a * a; }",
        "3",
        "65536",
        "deoptimization 1:26 `*` gave only 32-bit integers until here, but not for 65536 and 65536.",
    );
    check_deoptimization(
        "function f(a, i) { return a[i]; }",
        "[1, 2], 1",
        "[1, 2], 2",
        "deoptimization 1:28 `a` was indexed within its bounds until here, then at 2 with a length of 2.",
    );
    check_deoptimization(
        "function f(a) { return a[0]; }",
        "[1]",
        "new Uint8Array(1)",
        "deoptimization 1:25 `a` was an array of integers until here, then `Uint8Array`.",
    );
    check_deoptimization(
        "function f(g) { return g(); } function one() {} function two() {}",
        "one",
        "two",
        "deoptimization 1:24 `g` was `one` until here, then `two`.",
    );
}

#[test]
fn a_hoisted_check_is_reported_at_its_source_position() {
    let function = "function f(p) { let s = 0; for (let i = 0; i < 9; i++) s += p.x; return s; }";
    check_deoptimization(
        function,
        "{ x: 1 }",
        "{ y: 1, x: 2 }",
        "deoptimization 1:63 `p` was {x} until here, then {y, x}.",
    );
}

#[test]
fn an_invalidation_is_reported_at_the_mutation() {
    let source = "const o = { x: 1 }; function f(o) { return o.x + 1; }\nfor (let n = 0; n < 4000; n++) f({ x: n });\no.x = 'text';";
    let findings = collect_findings("f.js", source);
    assert!(
        findings
            .iter()
            .any(|it| it.starts_with("invalidation 3:") && it.contains("The field `x`") && it.contains("`f`")),
        "{findings:#?}"
    );
}

#[test]
fn sites_loops_and_inlined_calls_are_listed() {
    let source = "function get(o) { return o.x; }
function two(o) { return o.x; }
function half(x) { return x / 2; }
function map(a, b) { for (let i = 0; i < a.length; i++) b[i] = half(a[i]); }
function sum(a) { let s = 0; for (let i = 0; i < a.length; i++) s += a[i]; return s; }
const a = new Float64Array(99).fill(0.5), b = a.slice();
for (let n = 0; n < 3000; n++) get({ ['k' + n % 20]: 1, x: 1 }), two(n & 1 ? { x: 1 } : { y: 1 }), map(a, b), sum(a);";
    let findings = collect_findings("f.js", source);
    assert_contains(
        &findings,
        "megamorphic 1:28 `o` has more than 8 shapes here, so each read of `x` is a look-up in a table.",
    );
    assert_contains(&findings, "polymorphic 2:28 `o` has 2 shapes here, so each read of `x` first tests which it is.");
    assert_contains(&findings, "inlined 4:64 `half` was inlined here.");
    let on_line = |start: &str, part: &str| findings.iter().any(|it| it.starts_with(start) && it.contains(part));
    assert!(on_line("vectorized 4:", "at a time") && on_line("not-vectorized 5:", "carries a value"), "{findings:#?}");
}

#[test]
fn webassembly_has_findings_in_its_listing() {
    let findings =
        collect_findings("f.js", &(instantiation_script() + "for (let n = 0; n < 50; n++) wasm.scale(4096);"));
    assert_contains(&findings, "inlined 3:1 `twice` was inlined here.");
    assert!(findings.iter().any(|it| it.starts_with("vectorized 5:1")), "{findings:#?}");
}

const AREA: &str = "function f(p) { return p.w; } for (let n = 0; n < 4000; n++) f({ w: n }); f({ h: 1, w: 2 });";

#[test]
fn columns_are_right_in_commonjs_and_far_into_a_line() {
    assert_contains(&collect_findings("f.cjs", AREA), "deoptimization 1:26 `p` was {w} until here, then {h, w}.");
    let minified = format!("\n'{}';{AREA}", "é😀x".repeat(3000));
    assert_contains(
        &collect_findings("f.js", &minified),
        "deoptimization 2:12029 `p` was {w} until here, then {h, w}.",
    );
}

#[test]
fn the_report_is_written_however_the_program_ends() {
    let project = Project::new("findings-ends", &[]);
    for (end, status) in [("throw 1", 1), ("process.chdir('/'); process.exit(7)", 7), ("for (;;);", 3)] {
        let limit = if status == 3 { "2s" } else { "1h" };
        let arguments =
            ["--disable", "background", "--timeout", limit, "--explain", "r.json", "-e", &format!("{AREA} {end}")];
        assert_eq!(project.run(&arguments, b"").status, Some(status));
        assert!(
            as_array(&read_json(&project, "r.json")["findings"]).iter().any(|it| it["kind"] == "deoptimization"),
            "{end}"
        );
    }
}

#[test]
fn a_program_is_not_overwritten_for_a_missing_name() {
    let project = Project::new("findings-usage", &[("app.js", "1")]);
    project.assert_fails(&["--explain", "app.js"], 2, "a .html or .json file");
    project.assert_fails(&["--explain", "no/such/report.html", "app.js"], 2, "cannot write no/such/report.html");
    assert_eq!(std::fs::read(project.path("app.js")).unwrap(), b"1");
}
