//! Tests the loading of modules, packages and TypeScript, and node's built-in modules.

mod identity;
#[cfg(feature = "typescript")]
mod typescript;

use crate::support::Project;

#[test]
fn a_js_file_is_a_global_script_by_default() {
    let kind = "var probe = 1; console.log(globalThis.probe ? 'script' : this === undefined ? 'module' : 'commonjs')";
    let files = [
        ("plain.js", kind),
        ("exports.js", &format!("{kind}; export {{}}")),
        ("named.cjs", kind),
        ("typed/package.json", "\u{feff}{ \"type\": \"module\" }"),
        ("typed/deep/file.js", kind),
        ("broken/package.json", "{"),
        ("broken/file.js", kind),
    ];
    let project = Project::new("kinds", &files);
    for (file, expected) in
        [("plain.js", "script"), ("exports.js", "module"), ("named.cjs", "commonjs"), ("typed/deep/file.js", "module")]
    {
        project.assert_prints(&[file], &format!("{expected}\n"));
    }
    project.assert_prints(&["-p", "typeof require"], "undefined\n");
    project.assert_fails(&["-e", "module.exports = 1"], 1, "name it .cjs");
    project.assert_fails(&["broken/file.js"], 1, "broken/package.json");
}

#[test]
fn json_files_are_named_in_errors_and_read_by_the_original_parser() {
    let files = [
        ("bad.json", "[1,]"),
        ("good.json", "21"),
        ("typed/package.json", r#"{ "type": "module" }"#),
        ("typed/file.js", "console.log(this)"),
    ];
    let project = Project::new("json", &files);
    project.assert_fails(&["-e", "import './bad.json'"], 1, "bad.json: Unexpected token ']'");
    project.assert_fails(&["-e", "require('./bad.json')"], 1, "bad.json: Unexpected token ']'");
    for (code, expected) in [
        ("console.log((await import('./good.json')).default)", "21\n"),
        ("console.log(require('./good.json'))", "21\n"),
        ("import('./typed/file.js')", "undefined\n"),
    ] {
        project.assert_prints(&["-e", &format!("JSON.parse = () => ({{}}); {code}")], expected);
    }
}

#[test]
fn es_modules_commonjs_and_json_interoperate() {
    let main = "import old, { twice } from './old.cjs'; import data from './data.json' with { type: 'json' };
        const { late } = await import(new URL('late%20one.js', import.meta.url));
        console.log(twice(data.n), old.cycle, late)";
    let files = [
        ("main.mjs", main),
        ("data.json", "{ \"n\": 21 }"),
        ("late one.js", "export const late = import.meta.filename.endsWith('/late one.js')"),
        ("old.cjs", "exports.twice = n => n * 2; exports.cycle = require('./other.cjs')"),
        ("other.cjs", "module.exports = [Object.keys(require('./old.cjs')), require('./data.json').n]"),
        ("throws.cjs", "\n  null.x"),
    ];
    let project = Project::new("meet", &files);
    project.assert_prints(&["main.mjs"], "42 [ [ 'twice' ], 21 ] true\n");
    project.assert_fails(&["-e", "require('./throws.cjs')"], 1, "throws.cjs:2:8\n2 |   null.x");
    project.assert_fails(&["-e", "require('./late one.js')"], 1, "is an ES module");
    project.assert_fails(&["-e", "import './gone.js'"], 1, "Cannot find module './gone.js'");
    project.assert_fails(&["-e", "import 'node:http'"], 1, "node:http is not available");
}

#[test]
#[cfg(feature = "packages")]
fn packages_are_found_in_node_modules() {
    let files = [
        (
            "node_modules/dual/package.json",
            r#"{ "exports": { ".": { "import": "./new.mjs", "require": "./old.js" } } }"#,
        ),
        ("node_modules/dual/new.mjs", "export default 'imported'"),
        ("node_modules/dual/old.js", "module.exports = 'required'"),
        ("node_modules/@scope/classic/package.json", r#"{ "main": "lib" }"#),
        ("node_modules/@scope/classic/lib/index.js", "exports.inner = require('dual') + require('./mark')"),
        ("node_modules/@scope/classic/lib/mark.json", "\"!\""),
        ("app/main.js", "import dual from 'dual'; import { inner } from '@scope/classic'; console.log(dual, inner)"),
    ];
    let project = Project::new("packages", &files);
    project.assert_prints(&["app/main.js"], "imported required!\n");
    project.assert_fails(&["-e", "import 'dual/old.js'"], 1, "not exported");
    project.assert_fails(&["-e", "require('http')"], 1, "node:http is not available");
}

#[test]
#[cfg(feature = "typescript")]
fn typescript_runs_and_its_errors_point_into_it() {
    let shapes = "export interface Sized { size: number }\n\nexport enum Color { Red, Green = 5 }\n\n\
        export class Box<T> {\n  constructor(private readonly item: T) {}\n\n  \
        open(/* é😀 */ strict: boolean): T { if (strict as boolean) throw new Error('locked'); return this.item }\n}";
    let files = [
        ("shapes.ts", shapes),
        (
            "main.TS",
            "import { Box, Color, Sized } from './shapes.ts';\nconsole.log(Color[new Box<Color>(5).open(!!process.argv[2])])",
        ),
        ("typo.ts", "let a: number = 1;\nlet b: = 2;"),
        ("deep.ts", &format!("let a = {}1{}", "(".repeat(3_000_000), ")".repeat(3_000_000))),
    ];
    let project = Project::new("typescript", &files);
    project.assert_prints(&["main.TS"], "Green\n");
    project.assert_fails(&["main.TS", "strict"], 1, "shapes.ts:8:69\n8 |   open(");
    project.assert_fails(&["typo.ts"], 1, "typo.ts:2:8\n2 | let b: = 2;");
    project.assert_fails(&["deep.ts"], 1, "nested too deeply");
}

#[test]
fn files_can_be_read_and_written() {
    let script = "const fs = require('fs'), failure = action => { try { action() } catch (error) { return error.code } };
        fs.mkdirSync('out/inner', { recursive: true });
        fs.writeFileSync('out/a.txt', fs.readFileSync(0, 'utf8'));
        fs.appendFileSync('out/a.txt', '21', 'hex');
        fs.copyFileSync('out/a.txt', 'out/inner/b.txt');
        const bytes = fs.readFileSync('out/inner/b.txt');
        process.stdout.write(`${bytes} ${bytes.length} ${bytes.toString('base64')} ${fs.statSync('out/inner').isDirectory()} `);
        console.log(fs.readdirSync('out', { recursive: true }).join(), failure(() => fs.rmdirSync('out')));
        fs.rmSync('out', { recursive: true });
        console.log(fs.existsSync('out'), failure(() => fs.readFileSync('out')), process.env.TZ, process.cwd() === __dirname)";
    let project = Project::new("files", &[("files.js", script)]);
    let outcome = project.run(&["files.js"], "é".as_bytes());
    assert_eq!(
        outcome.output, "é! 3 w6kh true a.txt,inner,inner/b.txt ENOTEMPTY\nfalse ENOENT UTC true\n",
        "{outcome:?}"
    );
    project.assert_fails(&["--max-heap", "8MiB", "-e", "require('fs').readFileSync('/dev/zero')"], 3, "heap limit");
}

#[test]
fn the_kind_of_a_dependency_is_decided_by_parsing() {
    let files = [
        ("shadows.js", "const module = 1;\nconsole.log(module);\nexport {}"),
        ("awaits.js", "console.log(await\n  Promise.resolve(2))"),
        ("word.js", "const s = 'export';  foo(;"),
        ("not-async.js", "function f() {\n  const x = await g();\n}"),
        ("sloppy.js", "with ({}) {}\nfoo(;"),
        ("broken.js", "export {};\nfoo(;"),
    ];
    let project = Project::new("parsed-kinds", &files);
    for (file, expected) in [("shadows.js", "1\n"), ("awaits.js", "2\n")] {
        project.assert_prints(&["-e", &format!("import './{file}'")], expected);
        project.assert_fails(&["-e", &format!("require('./{file}')")], 1, "is an ES module");
    }
    for (file, line) in [("word.js", 1), ("not-async.js", 2), ("sloppy.js", 2), ("broken.js", 2)] {
        for verb in ["import", "require"] {
            project.assert_fails(&["-e", &format!("{verb}('./{file}')")], 1, &format!("--> {file}:{line}:"));
        }
    }
    project.assert_prints(&["-p", "const required = 1; typeof required + typeof require('fs')"], "numberobject\n");
}

#[test]
fn a_missing_node_module_has_a_code() {
    let project = Project::new("missing-node-module", &[]);
    for call in ["require('os')", "require('node:os')", "require.resolve('node:zzz')"] {
        project
            .assert_prints(&["-p", &format!("try {{ {call} }} catch (error) {{ error.code }}")], "MODULE_NOT_FOUND\n");
    }
    project
        .assert_prints(&["-e", "import('node:os').catch(error => console.log(error.code))"], "ERR_MODULE_NOT_FOUND\n");
}

#[test]
fn loading_survives_a_script_that_declares_the_names_of_built_ins() {
    let project = Project::new("shadowed-built-ins", &[("a.cjs", "exports.a = 1"), ("b.cjs", "exports.b = 2")]);
    let uses = "const { a } = require('./a.cjs'); import('./b.cjs').then(({ b }) => console.log(a + b))";
    for declarations in ["class Object {} class Array {} class Map {}", "function Object() {} function Set() {}"] {
        project.assert_prints(&["-e", &format!("{declarations} {uses}")], "3\n");
    }
}

#[test]
#[cfg(feature = "packages")]
fn resolution_sees_newly_created_files() {
    let script = "try { require('./made') } catch (error) { console.log(error.code) }
        require('fs').writeFileSync('made.js', 'module.exports = 1');
        console.log(require('./made'))";
    let project = Project::new("fresh-search", &[("wide/a.js", "")]);
    project.assert_prints(&["-e", script], "MODULE_NOT_FOUND\n1\n");
    project.write("wide/package.json", b"\xff\xfe{\0}\0");
    project.assert_fails(&["-e", "require('./wide/a')"], 1, "wide/package.json is not JSON in UTF-8");
}

#[test]
#[cfg(feature = "packages")]
fn failed_resolutions_retain_no_memory() {
    let script = "for (let i = 0; i < 10000; i++) try { require('./' + i + 'x'.repeat(3000)) } catch {}";
    let outcome = Project::new("failed-searches", &[]).run(&["--max-heap", "16MiB", "-e", script], b"");
    assert!(outcome.status == Some(0) && outcome.peak_mib < 100, "{outcome:?}");
}

#[test]
fn a_path_past_the_limits_is_not_found() {
    let project = Project::new("long specifiers", &[]);
    let script = "for (const path of ['./' + 'a/'.repeat(2000), 'b/' + 'a/'.repeat(2e4), './' + 'a'.repeat(5000)]) {
        const show = (error) => console.log(error.code, error.message.includes('a path has at most'));
        try { require(path) } catch (error) { show(error) }
        import(path).catch(show);
    }";
    let expected = "MODULE_NOT_FOUND true\n".repeat(3) + &"ERR_MODULE_NOT_FOUND true\n".repeat(3);
    project.assert_prints(&["--stack-size", "128KiB", "-e", script], &expected);
}

#[test]
fn an_endless_file_reaches_the_heap_limit() {
    let project = Project::new("endless files", &[]);
    project.assert_fails(&["--max-heap", "8MiB", "/dev/zero"], 3, "heap limit");
    std::fs::File::create(project.path("large.json")).unwrap().set_len(1 << 30).unwrap();
    let outcome = project.run(&["--max-heap", "8MiB", "-e", "try { require('./large.json') } catch {}"], b"");
    assert!(outcome.status == Some(3) && outcome.peak_mib < 512, "{outcome:?}");
    std::fs::remove_file(project.path("large.json")).unwrap();
}

#[test]
#[cfg(feature = "packages")]
fn the_targets_of_a_package_have_limits() {
    let (long, longest) = ("a/".repeat(20_000), format!("{}*/*/*", "a/".repeat(28)));
    let files = [
        ("node_modules/main/package.json", &*format!(r#"{{ "main": "./{long}b" }}"#)),
        ("node_modules/main/index.js", ""),
        ("node_modules/exports/package.json", &format!(r#"{{ "exports": {{ ".": ["./{long}b"] }} }}"#)),
        ("node_modules/stars/package.json", &format!(r#"{{ "exports": {{ "./*": "./{}" }} }}"#, "*".repeat(999))),
        ("node_modules/good/package.json", &format!(r#"{{ "readme": "{long}" }}"#)),
        ("node_modules/good/index.js", "module.exports = 1"),
        ("node_modules/most/package.json", &format!(r#"{{ "exports": {{ "./*": "./{longest}" }} }}"#)),
        ("package.json", &format!(r##"{{ "imports": {{ "#a/*": "most/{longest}" }} }}"##)),
    ];
    let project = Project::new("long targets", &files);
    project.assert_fails(&["-e", "require('good'); require('main')"], 1, "main/package.json has a path in \"main\"");
    project.assert_fails(&["-e", "require('exports')"], 1, "exports/package.json has a path in \"exports\"");
    project.assert_fails(&["-e", "require('stars/a/a/a/a/a/a')"], 1, "3 stars");
    project.assert_fails(&["-e", "require('most/' + 'a/'.repeat(32))"], 1, "at most 32 components");
    project.assert_prints(&["-p", "try { require('main') } catch {} require('good')"], "1\n");
    let deepest = "require('#a/' + 'a/'.repeat(30) + 'b')";
    project.assert_fails(&["--stack-size", "128KiB", "-e", deepest], 1, "Cannot find module '#a/");
}

#[test]
fn commonjs_runs_at_its_position_among_the_imports() {
    let project = Project::new(
        "commonjs order",
        &[
            ("first.mjs", "globalThis.order = ['first']"),
            ("second.cjs", "order.push('second'); exports.a = 1"),
            ("third.cjs", "order.push('third'); exports.b = 2"),
            ("stars.mjs", "export * from './second.cjs'; export * from './third.cjs'; export const c = 3"),
            ("cycle.mjs", "import { getA } from './main.mjs'; order.push('cycle ' + getA())"),
            (
                "main.mjs",
                "import './first.mjs'; import { a } from './second.cjs'; import './cycle.mjs';
                 import { b, c } from './stars.mjs'; import * as all from './stars.mjs';
                 export function getA() { return a; }
                 console.log(order.join(), b, c, Object.keys(all).join())",
            ),
            ("missing.mjs", "import './first.mjs'; import { absent } from './second.cjs'; console.log('ran')"),
            ("json.mjs", "await import('./second.cjs', { with: { type: 'json' } })"),
        ],
    );
    project.assert_prints(&["main.mjs"], "first,second,cycle 1,third 2 3 a,b,c\n");
    project.assert_fails(&["missing.mjs"], 1, "does not provide an export named 'absent'");
    project.assert_fails(&["json.mjs"], 1, "is not JSON");
}
