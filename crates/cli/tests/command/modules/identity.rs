//! Tests module identity, `import.meta` and the `module` object.

use crate::support::Project;

#[test]
fn a_query_or_fragment_gives_a_new_instance() {
    let main = "for (const end of ['', '?v=1', '?v=2', '?v=1', '#x', '%3Fv=1']) await import('./a%20b.mjs' + end);
        await import(new URL('a b.mjs?v=2', import.meta.url))";
    let files = [
        ("main.mjs", main),
        ("a b.mjs", "import './once.mjs'; console.log(import.meta.url.split('/').pop(), import.meta.filename.at(-1))"),
        ("a b.mjs?v=1", "console.log('another file')"),
        ("once.mjs", "console.log('once')"),
    ];
    let expected = "once\na%20b.mjs s\na%20b.mjs?v=1 s\na%20b.mjs?v=2 s\na%20b.mjs#x s\nanother file\n";
    Project::new("queries", &files).assert_prints(&["main.mjs"], expected);
}

#[test]
fn only_the_entry_point_is_the_main_module() {
    let files = [
        ("main.cjs", "console.log(module.id, module.parent, require('./child.cjs') === module)"),
        ("child.cjs", "module.exports = module.parent"),
        ("main.mjs", "import './child.mjs'; console.log(import.meta.main)"),
        ("child.mjs", "console.log(import.meta.main)"),
    ];
    let project = Project::new("main-module", &files);
    project.assert_prints(&["main.cjs"], ". null true\n");
    project.assert_prints(&["-p", "require('./child.cjs').id"], "[eval]\n");
    project.assert_prints(&["main.mjs"], "false\ntrue\n");
}

#[test]
fn commonjs_that_throws_is_imported_once_but_required_again() {
    let script = "var runs = 0; const attempt = () => import('./throws.cjs').catch(error => error);
        Promise.all([attempt(), attempt()]).then(([first, second]) => {
            console.log(first === second, runs);
            try { require('./throws.cjs') } catch { console.log(runs) }
        })";
    let project = Project::new("throws-once", &[("throws.cjs", "runs++; throw new Error('no')")]);
    project.assert_prints(&["-e", script], "true 1\n2\n");
}

#[test]
fn import_and_require_share_json() {
    let main = "import typed from './d.json' with { type: 'json' }; import plain from './d.json';
        await import('./bump.cjs');
        console.log(typed.n, typed === plain, (await import('./d.json?new')).default.n)";
    let files = [("main.mjs", main), ("d.json", r#"{ "n": 1 }"#), ("bump.cjs", "require('./d.json').n++")];
    Project::new("shared-json", &files).assert_prints(&["main.mjs"], "2 true 1\n");
}

#[test]
fn import_meta_resolve_needs_no_file() {
    let main = "const directory = import.meta.url.slice(0, -'in/main.mjs'.length);
        const specifiers = ['./no such.txt?q', './', '..', '../a/../b/', 'node:os'];
        console.log(specifiers.map(it => import.meta.resolve(it).replace(directory, '/')).join())";
    Project::new("meta-resolve", &[("in/main.mjs", main)])
        .assert_prints(&["in/main.mjs"], "/in/no%20such.txt?q,/in/,/,/b/,node:os\n");
}

#[test]
fn non_enumerable_commonjs_values_are_exports() {
    let hidden = "module.exports = function () {};
        Object.defineProperties(module.exports, { value: { value: 3 }, getter: { get() { console.log('read') } } })";
    let script = "import * as all from './hidden.cjs'; console.log(Object.keys(all).join(), all.value)";
    Project::new("hidden-exports", &[("hidden.cjs", hidden)]).assert_prints(&["-e", script], "default,value 3\n");
}
