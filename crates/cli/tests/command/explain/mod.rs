//! Tests `--explain`, `--cpu-prof` and `--perf-map`.

mod browser;
mod findings;
mod page;
mod profiles;

use serde_json::Value;

use crate::support::Project;

/// Runs the command without the compiler thread, so that optimization does not depend on timing.
#[track_caller]
fn run_deterministically(project: &Project, arguments: &[&str]) {
    let outcome = project.run(&[&["--disable", "background"], arguments].concat(), b"");
    assert_eq!(outcome.status, Some(0), "{}", outcome.errors);
}

fn read_json(project: &Project, name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(project.path(name)).unwrap()).unwrap()
}

fn as_array(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}

fn as_str(string: &Value) -> &str {
    string.as_str().unwrap()
}

/// `scale` inlines `twice`, and has a loop to vectorize; `outer` calls the host by way of `inner`.
const MODULE: &str = r#"(module
  (import "host" "call" (func $host))
  (memory 1)
  (func $twice (param i32) (result i32) (i32.add (local.get 0) (local.get 0)))
  (func $scale (export "scale") (param $end i32) (local $at i32)
    (local.set $end (call $twice (local.get $end)))
    (loop $next
      (i32.store (local.get $at) (i32.mul (i32.load (local.get $at)) (i32.const 7)))
      (br_if $next (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 4))) (local.get $end)))))
  (func $inner (param $n i32) (loop $next (call $host) (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
  (func $outer (export "outer") (param i32) (call_indirect (param i32) (local.get 0) (i32.const 0)))
  (table funcref (elem $inner)))"#;

/// Returns a script that instantiates [`MODULE`] and stores its exports in `wasm`. The module's import calls
/// `callback`.
fn instantiation_script() -> String {
    let bytes = wat::parse_str(MODULE).unwrap();
    format!(
        "const wasm = new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array({bytes:?})), \
         {{ host: {{ call: () => callback() }} }}).exports;\n"
    )
}
