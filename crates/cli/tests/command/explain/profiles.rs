//! Tests the sampler, through `--cpu-prof`, and the perf map. Each workload runs long enough for dozens of samples.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::{as_array, as_str, instantiation_script, read_json, run_deterministically};
use crate::support::{Project, command};

/// Every sampled stack, as `outer > inner`.
fn sampled_stacks(profile: &Value) -> BTreeSet<String> {
    let nodes: HashMap<_, _> = as_array(&profile["nodes"]).iter().map(|node| (&node["id"], node)).collect();
    let parents: HashMap<_, _> =
        nodes.values().flat_map(|node| as_array(&node["children"]).iter().map(|child| (child, &node["id"]))).collect();
    assert_eq!(parents.len() + 1, nodes.len());
    assert_eq!(as_array(&profile["samples"]).len(), as_array(&profile["timeDeltas"]).len());
    let stack = |leaf| {
        let path = std::iter::successors(Some(leaf), |id| parents.get(id).copied());
        let mut names: Vec<_> = path.map(|id| as_str(&nodes[id]["callFrame"]["functionName"])).collect();
        names.reverse();
        names.join(" > ")
    };
    as_array(&profile["samples"]).iter().map(stack).collect()
}

/// Asserts that some sample has this whole stack, and that its innermost function has time in this tier.
#[track_caller]
fn check_sampled_stack(options: &[&str], source: &str, stack: &str, tier: &str) {
    let project = Project::new(&format!("profile-{}", std::panic::Location::caller().line()), &[("f.js", source)]);
    run_deterministically(
        &project,
        &[options, &["--cpu-prof", "f.cpuprofile", "--explain", "f.json", "f.js"]].concat(),
    );
    let stacks = sampled_stacks(&read_json(&project, "f.cpuprofile"));
    assert!(stacks.contains(&format!("(root) > (top level) > {stack}")), "{stacks:#?}");
    let (report, name) = (read_json(&project, "f.json"), stack.rsplit(" > ").next().unwrap());
    let function = as_array(&report["functions"]).iter().find(|it| it["name"] == name).unwrap();
    assert!(function["tiers_ms"][tier].is_number(), "{function}");
}

/// `leaf` has neither a loop nor a call, so it never polls. It has a bounds check, because qemu delivers a signal only
/// after a jump.
fn nested_calls_script(iterations: u32) -> String {
    format!(
        "function leaf(x) {{ return (table[x * 7 % 1013] + x % 1021) % 1031 % 103 % 17 | 0; }}
         const table = new Uint8Array(1013);
         function middle(x) {{ return leaf(x) + 1 | 0; }}
         function outer() {{ let s = 0; for (let i = 0; i < 1000; i++) s = middle(s + i & 1023); return s; }}
         for (let n = 0; n < {iterations}; n++) outer();"
    )
}

#[test]
fn each_tier_of_javascript_is_sampled_with_its_callers() {
    check_sampled_stack(&["--no-jit"], &nested_calls_script(1000), "outer > middle > leaf", "interpreter");
    check_sampled_stack(&["--disable", "optimizer"], &nested_calls_script(2000), "outer > middle > leaf", "baseline");
    check_sampled_stack(&["--disable", "inlining"], &nested_calls_script(5000), "outer > middle > leaf", "optimized");
    check_sampled_stack(&[], &nested_calls_script(8000), "outer > middle > leaf", "optimized");
}

#[test]
fn runtime_work_is_attributed_to_its_caller() {
    let hot = |body: &str, iterations: u32| {
        format!(
            "const text = 'ab'.repeat(3000); function f(n) {{ {body} }} for (let n = 0; n < {iterations}; n++) f(n);"
        )
    };
    check_sampled_stack(&[], &hot("return Math.pow(n, 0.3) + Math.sin(n);", 3_000_000), "f", "optimized");
    check_sampled_stack(&[], &hot("return text.toUpperCase();", 100_000), "f > toUpperCase", "builtin");
    check_sampled_stack(&[], &hot("return /^(?:a|b)*c?$/.test(text);", 5000), "f > test > /^(?:a|b)*c?$/", "regexp");
    check_sampled_stack(
        &[],
        &format!("const kept = []; {}", hot("kept[n % 500000] = { n };", 3_000_000)),
        "f > (garbage collector)",
        "collector",
    );
}

#[test]
fn webassembly_is_sampled_among_javascript() {
    check_sampled_stack(
        &["--disable", "vectorize"],
        &(instantiation_script() + "for (let n = 0; n < 20000; n++) wasm.scale(32768);"),
        "scale",
        "wasm-optimized",
    );
    let callback = "function callback() { let s = 0; for (let i = 0; i < 9999; i++) s = s * 3 + i | 0; return s; } wasm.outer(9000);";
    check_sampled_stack(&[], &(instantiation_script() + callback), "outer > inner > call > callback", "optimized");
}

#[test]
fn sampled_functions_outlive_collections() {
    let source = "for (let n = 0; n < 300; n++) eval(`(function short${n}() { for (let i = 0, a; i < 3000; i++) a = [i]; })`)();";
    let project = Project::new("profile-collections", &[("f.js", source)]);
    run_deterministically(&project, &["--stress", "gc", "--cpu-prof=f.cpuprofile", "f.js"]);
    assert!(sampled_stacks(&read_json(&project, "f.cpuprofile")).iter().any(|stack| stack.contains("> short")));
}

#[test]
fn the_perf_map_names_code_in_anonymous_memory() {
    let end = "wasm.scale(4); for (let n = 0; n < 99; n++) /a+b/.test('aab'); console.log(require('fs').readFileSync('/proc/self/maps', 'utf8'));";
    let project =
        Project::new("perf-map", &[("f.js", &format!("{}\n{}{end}", nested_calls_script(9), instantiation_script()))]);
    let child = command(&project.path("")).args(["--disable", "background", "--perf-map", "f.js"]).spawn().unwrap();
    let path = format!("/tmp/perf-{}.map", child.id());
    let memory = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    let map = std::fs::read_to_string(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    let number = |text: &str| usize::from_str_radix(text, 16).unwrap();
    // These are the two names of shared memory for which `perf` reads the map.
    let anonymous =
        memory.lines().filter(|line| line.contains(" r-xs ") && (line.contains("/dev/zero") || line.contains("/SYSV")));
    let ranges: Vec<_> = anonymous
        .filter_map(|line| line.split_once(' ')?.0.split_once('-'))
        .map(|(start, end)| number(start)..number(end))
        .collect();
    for name in ["f.js:1 [baseline]", "f.js:1 [optimized]", "scale [wasm]", "/a+b/ [regexp]"] {
        let line = map.lines().find(|line| line.ends_with(name)).unwrap_or_else(|| panic!("no {name} in {map}"));
        assert!(
            ranges.iter().any(|range| range.contains(&number(line.split(' ').next().unwrap()))),
            "{line} in {memory}"
        );
    }
}
