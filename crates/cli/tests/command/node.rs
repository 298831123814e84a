//! Tests `fs` and `process`, and that host features do not depend on a script's global bindings.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::Project;

#[test]
fn file_operations_honor_their_options() {
    let project = Project::new("file options", &[("files.cjs", include_str!("node/files.cjs"))]);
    project.assert_prints(&["files.cjs"], include_str!("node/files.out"));
}

#[test]
fn new_files_have_the_requested_mode() {
    let project = Project::new("modes", &[]);
    let script = "const fs = require('fs'); fs.writeFileSync('file', '', { mode: 0o600 });
        fs.mkdirSync('plain', '700'); fs.mkdirSync('outer/inner', { mode: 0o700, recursive: true })";
    project.assert_prints(&["-e", script], "");
    let mode = |name| fs::metadata(project.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!(["file", "plain", "outer", "outer/inner"].map(mode), [0o600, 0o700, 0o700, 0o700]);
}

#[test]
fn a_file_survives_a_copy_onto_a_link_to_it() {
    let project = Project::new("linked copy", &[("file", "kept")]);
    fs::hard_link(project.path("file"), project.path("link")).unwrap();
    project.assert_prints(&["-e", "require('fs').copyFileSync('file', 'link')"], "");
    assert_eq!(fs::read_to_string(project.path("file")).unwrap(), "kept");
}

#[test]
fn an_overlong_path_is_rejected_before_traversal() {
    let project = Project::new("long paths", &[]);
    let script = "const fs = require('fs');
        for (const call of [fs.mkdirSync, fs.realpathSync]) {
            try { call('a/'.repeat(1e6), { recursive: true }) } catch (error) { console.log(error.code, error.syscall) }
        }";
    project.assert_prints(&["-e", script], "ENAMETOOLONG mkdir\nENAMETOOLONG realpath\n");
}

#[test]
fn a_getter_may_exit_while_its_error_is_shown() {
    let script = "throw Object.defineProperty(new Error(), 'errors', { get() { process.exit(7) } })";
    Project::new("exit in a report", &[]).assert_fails(&["-e", script], 7, "");
}

#[test]
fn process_converts_what_is_assigned_to_it() {
    let project = Project::new("process", &[]);
    project.assert_prints(&["-p", "process.env.A = 1; process.env.A = 2; [process.env.A]"], "[ '2' ]\n");
    project.assert_fails(&["-e", "process.exitCode = '5'"], 5, "");
    project.assert_fails(&["-e", "process.exit('failed')"], 1, "must be an integer");
}

#[test]
fn host_features_work_when_every_global_is_overwritten() {
    let project = Project::new("taken names", &[("data", "hi")]);
    let script = r#"
        const kept = { console, require, structuredClone }, global = globalThis, { getOwnPropertyNames } = Object;
        const symbol = Symbol();
        const values = [
            new Map([[1, new Set([2])]]), new Date(0), /a/, new Uint8Array(1), new DataView(new ArrayBuffer(1)),
            Object(1), new RangeError("r"), [, 1], Array(30).fill(0),
        ];
        const others = [new Set([1]).values(), new WeakRef(values[2]), class A {}, new URL("a:b?c=d")];
        const { atob, btoa, crypto, process, setImmediate } = global;
        if (process.argv[1]) for (const name of getOwnPropertyNames(global)) global[name] = null;
        kept.console.log(kept.structuredClone(values), others, atob(btoa("a")), crypto.randomUUID().length);
        kept.console.log("%i %f %j %s %d", 1.5, "1.5", {}, {}, "2");
        try { kept.structuredClone(symbol) } catch (error) { kept.console.log(error.message, { get a() {} }) }
        kept.console.table([{ a: 1 }]);
        const fs = kept.require("fs"), bytes = fs.readFileSync("data");
        kept.console.log(bytes.toString("utf16le"), bytes.indexOf("i"), fs.readdirSync("."), fs.statSync("data").size);
        kept.console.log(fs.existsSync("none"), kept.require("path").join("a", "b"), process.hrtime().length);
        setImmediate(() => process.nextTick(() => process.stdout.write("0a", "hex")));
    "#;
    let baseline = project.run(&["-e", script], b"");
    assert!(baseline.output.ends_with("false a/b 2\n\n"), "{baseline:?}");
    project.assert_prints(&["-e", script, "take them"], &baseline.output);
    let declared = "class Map {}; function Set() {}; class Object {}; console.log(structuredClone([new Map, new Set]))";
    project.assert_prints(&["-e", declared], "[ {}, {} ]\n");
}

#[test]
fn an_option_that_is_not_a_boolean_is_rejected_before_anything_is_removed() {
    let project = Project::new("string option", &[("tree/file", "kept")]);
    project.assert_fails(&["-e", "require('fs').rmSync('tree', { recursive: 'false' })"], 1, "must be a boolean");
    assert!(project.path("tree/file").exists());
}
