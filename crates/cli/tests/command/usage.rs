//! Tests options, error reports and exit statuses.

use crate::support::{Project, command};

#[test]
fn code_comes_from_the_command_line_or_standard_input() {
    let project = Project::new("inline", &[("first.js", "var base = 40")]);
    project.assert_prints(&["--include", "first.js", "-p", "base + 2"], "42\n");
    project.assert_prints(&["-p", "({ text: 'quoted' })"], "{ text: 'quoted' }\n");
    project.assert_prints(&["-e", "console.log(process.argv.slice(1))", "one", "--two"], "[ 'one', '--two' ]\n");
    project.assert_prints(&["--input-type", "module", "-e", "console.log(this)"], "undefined\n");
    for arguments in [&["-"][..], &[]] {
        assert_eq!(project.run(arguments, b"console.log(await 1)").output, "1\n");
    }
}

#[test]
fn bad_usage_exits_with_2_and_names_the_cause() {
    let project = Project::new("usage", &[]);
    project.assert_fails(&["missing.js"], 2, "cannot read missing.js: No such file");
    project.assert_fails(&["--frobnicate"], 2, "--frobnicate");
    project.assert_fails(&["--timeout", "5", "-e", ""], 2, "with its unit");
    project.assert_fails(&["--max-heap", "lots", "-e", ""], 2, "128MiB");
    project.assert_fails(&["--disable", "nonsense", "-e", ""], 2, "no pass is named 'nonsense'");
}

#[test]
fn an_uncaught_error_shows_its_location_and_stack() {
    let project =
        Project::new("report", &[("shop.js", "function total(cart) {\n\treturn cart.items.length;\n}\ntotal({});")]);
    let expected = "TypeError: Cannot read properties of undefined (reading 'length')\n --> shop.js:2:20\n\
        2 | \treturn cart.items.length;\n  | \t                  ^\n    at total (shop.js:2:20)\n    at shop.js:4:1\n";
    project.assert_fails(&["shop.js"], 1, expected);
    project.assert_fails(
        &["-e", "let a = ;"],
        1,
        "SyntaxError: Unexpected token ';'\n --> [eval]:1:9\n1 | let a = ;\n",
    );
    project.assert_fails(&["-e", "import 'node:fs'; let b = ;"], 1, "[eval]:1:27");
    let endless = "throw { [Symbol.for('nodejs.util.inspect.custom')]() { for (;;); } }";
    project.assert_fails(&["--timeout", "100ms", "-e", endless], 3, "time limit");
    project.assert_fails(&["-e", "throw { code: 5 }"], 1, "Uncaught { code: 5 }");
}

#[test]
fn an_uncaught_error_shows_its_causes() {
    let project = Project::new("reasons", &[]);
    project.assert_fails(
        &["-e", "throw new Error('outer', { cause: new TypeError('inner') })"],
        1,
        "[cause]: TypeError: inner",
    );
    project.assert_fails(&["-e", "await Promise.any([Promise.reject('why')])"], 1, "[errors]: [ 'why' ]");
    project.assert_fails(&["-e", "throw new SuppressedError(1, 2, 'both')"], 1, "[error]: 1\n  [suppressed]: 2");
}

#[test]
fn print_shows_an_awaited_value() {
    let project = Project::new("print", &[]);
    project.assert_prints(&["-p", "await 1"], "1\n");
    project.assert_fails(&["-p", "await Promise.reject(new Error('no'))"], 1, "Error: no\n --> [eval]:1:");
    project.assert_fails(&["-p", "const one = await 1; one"], 1, "must be one expression");
    project.assert_fails(&["-p", "1 +"], 1, "SyntaxError: Unexpected end of input");
}

#[test]
fn asynchronous_failures_exit_with_1() {
    let project = Project::new("late", &[]);
    project.assert_fails(
        &["-e", "setInterval(() => {}, 1); Promise.reject(new Error('unheard'))"],
        1,
        "Error: unheard",
    );
    project.assert_fails(&["-e", "setTimeout(() => { throw new Error('in a timer') })"], 1, "Error: in a timer");
    project.assert_fails(&["-e", "await new Promise(() => {})"], 1, "never settled");
    project
        .assert_prints(&["-e", "const late = Promise.reject(1); queueMicrotask(() => late.catch(console.log))"], "1\n");
}

#[test]
fn the_script_chooses_the_status() {
    let project = Project::new("status", &[]);
    project.assert_fails(&["-e", "process.exitCode = 5"], 5, "");
    let outcome = project.run(&["-e", "try { process.exit(7) } finally { console.log('finally') }"], b"");
    assert_eq!((outcome.status, outcome.output.as_str()), (Some(7), ""));
}

#[test]
fn statistics_are_one_line_of_json() {
    let project = Project::new("statistics", &[]);
    let line = project.run(&["--stats", "-e", ""], b"").errors;
    project.assert_prints(&["-p", "typeof JSON.parse(process.argv[1]).collections", &line], "number\n");
}

#[test]
#[cfg(feature = "explain")]
fn a_report_is_replaced_only_by_a_report() {
    let project = Project::new("kept report", &[("old.json", "earlier")]);
    let report = || std::fs::read_to_string(project.path("old.json")).unwrap();
    project.assert_fails(&["--explain", "old.json", "--cpu-prof=new.cpuprofile", "missing.js"], 2, "cannot read");
    assert_eq!((report().as_str(), project.path("new.cpuprofile").exists()), ("earlier", false));

    let arguments = ["--explain", "old.json", "-e", "for (let i = 0; i < 1e5; i++) console.log('y')"];
    let mut child = command(&project.path("")).args(arguments).spawn().unwrap();
    drop(child.stdout.take());
    assert_eq!(child.wait().unwrap().code(), Some(0));
    serde_json::from_str::<serde_json::Value>(&report()).unwrap();
}

#[test]
fn the_time_limit_ends_a_script_that_is_blocked_on_its_input() {
    let mut child = command(".".as_ref()).args(["--timeout", "1ms", "-"]).spawn().unwrap();
    let _open = child.stdin.take();
    assert_eq!(child.wait().unwrap().code(), Some(3));
}

#[test]
fn a_batch_gives_each_command_line_its_own_runtime_and_status() {
    let project = Project::new("batch", &[("inner/file.js", "console.log(typeof left)")]);
    let request = |words: &[&str]| {
        words.iter().map(|word| format!("{} ", word.len())).collect::<String>() + "\n" + &words.concat()
    };
    let requests = [
        request(&[".", "-p", "var left = 'é';\nleft"]),
        request(&[".", "--timeout=1ms", "-e", "for (;;);"]),
        // This run lasts longer than the previous run's watchdog grace period.
        request(&[".", "-e", "setTimeout(() => { throw 1 }, 2100)"]),
        request(&["inner", "file.js"]),
    ];
    let outcome = project.run(&["--batch"], requests.concat().as_bytes());
    let responses: Vec<_> = outcome.output.split(char::REPLACEMENT_CHARACTER).collect();
    assert_eq!((outcome.status, responses), (Some(0), vec!["é\n", "0\n", "3\n", "1\nundefined\n", "0\n"]));
}

#[test]
fn files_run_with_any_supported_encoding_and_line_ending() {
    let text = "#!/usr/bin/env propfan\r\nconsole.log(`é\r\n€`, typeof this);\r\n";
    let utf16 =
        |order: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(order).collect::<Vec<_>>();
    let project = Project::new("saved files", &[]);
    for (name, bytes, this) in [
        ("with mark.js", format!("\u{feff}{text}").into_bytes(), "object"),
        ("little.cjs", utf16(u16::to_le_bytes), "object"),
        ("BIG.MJS", utf16(u16::to_be_bytes), "undefined"),
        ("stray.js", [text.as_bytes(), b"// caf\xe9\n"].concat(), "object"),
    ] {
        project.write(name, &bytes);
        project.assert_prints(&[name], &format!("é\n€ {this}\n"));
    }
}
