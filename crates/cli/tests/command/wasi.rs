//! Tests running WebAssembly files as WASI programs.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::support::{Outcome, command, run};

fn program_path(name: &str) -> String {
    format!("{}/tests/wasi/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn create_test_directory(name: &str) -> PathBuf {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let _ = fs::remove_dir_all(&directory);
    fs::create_dir_all(directory.join("open")).unwrap();
    directory
}

#[test]
fn a_program_reaches_its_streams_and_only_the_files_that_it_is_given() {
    const BAD_DESCRIPTOR: i32 = 8;
    const NOT_FOUND: i32 = 44;
    const NOT_CAPABLE: i32 = 76;
    let (directory, cat) = (create_test_directory("wasi-files"), program_path("cat.wat"));
    fs::write(directory.join("open/note"), "within the directory").unwrap();
    fs::write(directory.join("outside"), "beyond it").unwrap();
    std::os::unix::fs::symlink("../outside", directory.join("open/link")).unwrap();
    let result = |outcome: Outcome| (outcome.status.unwrap(), outcome.output);
    assert_eq!(result(run(&directory, &[&cat], b"from standard input")), (0, "from standard input".into()));
    assert_eq!(result(run(&directory, &[&cat, "open/note"], b"")), (BAD_DESCRIPTOR, String::new()));
    let read = |path: &str| result(run(&directory, &["--dir", "open::/data", &cat, path], b""));
    assert_eq!(read("note"), (0, "within the directory".into()));
    assert_eq!(read("missing").0, NOT_FOUND);
    for path in ["../outside", "link", directory.join("outside").to_str().unwrap()] {
        assert_eq!(read(path), (NOT_CAPABLE, String::new()), "{path}");
    }
}

#[test]
fn a_large_input_is_copied_completely_until_the_output_closes() {
    let (directory, bytes) =
        (create_test_directory("wasi-large"), Vec::from_iter((0..2_500_000).map(|index| (index % 251) as u8)));
    fs::write(directory.join("input"), &bytes).unwrap();
    let input = fs::File::open(directory.join("input")).unwrap();
    let mut child =
        command(&directory).args(["--timeout", "60s", &program_path("large.wat")]).stdin(input).spawn().unwrap();
    let mut output = vec![0; 2 * bytes.len()];
    child.stdout.take().unwrap().read_exact(&mut output).unwrap();
    assert!(output == bytes.repeat(2));
    const BROKEN_PIPE: i32 = 64;
    assert_eq!(child.wait().unwrap().code(), Some(BROKEN_PIPE));
}

#[test]
fn the_time_limit_ends_a_sleeping_program() {
    assert_eq!(run(Path::new("."), &["--timeout", "100ms", &program_path("sleep.wat")], b"").status, Some(3));
}

#[test]
fn without_generated_code_there_is_no_webassembly() {
    assert_eq!(run(Path::new("."), &["--no-jit", "-p", "typeof WebAssembly"], b"").output, "undefined\n");
    let outcome = run(Path::new("."), &["--no-jit", &program_path("cat.wat")], b"");
    assert!(outcome.status == Some(1) && outcome.errors.contains("needs generated code"), "{outcome:?}");
}

#[test]
fn a_small_function_with_a_huge_graph_is_rejected_under_a_small_heap() {
    let (directory, many) = (create_test_directory("wasi-huge-graph"), " i32".repeat(1000));
    let (values, calls) = ("i32.const 0 ".repeat(1000), "call $many ".repeat(1500));
    let module = format!(
        r#"(module (func $many (param {many}) (result {many}) unreachable) (func (export "_start") {values} {calls} return))"#
    );
    fs::write(directory.join("huge.wat"), module).unwrap();
    let outcome = run(&directory, &["--max-heap", "32MiB", "huge.wat"], b"");
    assert!(outcome.errors.contains("it is too complex"), "{outcome:?}");
}

#[test]
fn an_invalid_module_gets_a_message_that_names_the_cause() {
    let directory = create_test_directory("wasi-invalid-modules");
    let cases = [
        ("cut.wasm", "\0asm\x01\0\0\0\x01", "CompileError: unexpected end-of-file (at offset 0x9)"),
        ("typo.wat", "\u{feff}(module\r\n  (fun))", "typo.wat:2:4"),
        ("library.wat", "(module)", "no function '_start'"),
        (
            "foreign.wat",
            r#"(module (import "env" "log" (func)))"#,
            r#"function import "env" "log" is not part of WASI"#,
        ),
        ("trap.wat", r#"(module (func $main (export "_start") unreachable))"#, "at main wasm-function[0]"),
    ];
    for (name, contents, message) in cases {
        fs::write(directory.join(name), contents).unwrap();
        let outcome = run(&directory, &[name], b"");
        assert!(outcome.status == Some(1) && outcome.errors.contains(message), "{name}: {outcome:?}");
    }
}
