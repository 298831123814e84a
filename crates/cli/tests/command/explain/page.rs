//! Tests the HTML report in headless Chromium. Any console message fails a test.

use serde_json::json;

use super::browser::Browser;
use super::{as_array, as_str, instantiation_script, run_deterministically};
use crate::support::Project;

const SHAPES: &str = r#"// </script><script>globalThis.escaped = true</script><!-- <img src=x onerror="globalThis.escaped = true">
function area(shape) {
  return shape.w * shape.h;
}
function total(shapes) {
  let sum = 0;
  for (let i = 0; i < shapes.length; i++) sum += area(shapes[i]) + [i].length;
  return [sum];
}
for (let n = 0; n < 4000; n++) globalThis.kept = total([{ w: n, h: 2 }]);
total([{ h: 1, w: 2, '</script><img src=x>': 3 }]);
"#;

fn open_report(name: &str, file: &str, source: &str) -> Option<Browser> {
    let project = Project::new(name, &[(file, source)]);
    run_deterministically(&project, &["--disable", "on-stack-replacement", "--explain", "report.html", file]);
    let mut browser = Browser::start(&project)?;
    browser.open(&project.path("report.html"));
    browser.run(include_str!("page.js"));
    Some(browser)
}

/// Clicks the first deoptimization, and returns the number and text of the line that it links to, and the note under
/// that line.
fn follow_deoptimization(browser: &mut Browser) -> serde_json::Value {
    browser.run(
        "await click('.pill', 'Deoptimization');
         await click('.finding-row', 'until here');
         const line = document.querySelector('.line.current');
         const note = line.parentElement.querySelector('[data-kind=deoptimization] .text');
         return isInSight(line) && [...texts('.current .number'), ...texts('.current code'), note.textContent];",
    )
}

/// Steps through the passes with the arrow key, and returns their names. Asserts that no block moves between passes
/// over the same graph.
fn step_through_passes(browser: &mut Browser) -> Vec<String> {
    let count = browser.run("await click('.pass'); return all('.pass').length").as_u64().unwrap();
    let (mut names, mut coordinates) = (Vec::new(), serde_json::Map::new());
    for index in 0..count {
        let pass = browser.run(&format!("return shownPass({index})"));
        assert!(pass["rows"].as_u64() > Some(0), "{pass}");
        if pass["name"] == "machine-graph" {
            coordinates.clear();
        }
        for (block, coordinate) in pass["blocks"].as_object().unwrap() {
            assert_eq!(
                coordinates.entry(block).or_insert(coordinate.clone()),
                coordinate,
                "b{block} moved in {}",
                pass["name"]
            );
        }
        names.push(as_str(&pass["name"]).to_owned());
        browser.press("ArrowRight");
    }
    names
}

#[test]
fn a_deoptimization_links_to_its_line_and_passes() {
    let source = format!("{}{SHAPES}", "// filler\n".repeat(5000));
    let Some(mut browser) = open_report("page-javascript", "shapes.js", &source) else { return };
    let note = "shape was {w, h} until here, then {h, w, </script><img src=x>}.";
    assert_eq!(follow_deoptimization(&mut browser), json!(["5003", "  return shape.w * shape.h;", note]));
    let lines = browser.run("return texts('.line code')");
    assert!(as_array(&lines).len() < 1000 && as_array(&lines).contains(&json!(SHAPES.lines().next())));
    assert_eq!(browser.run("return [globalThis.escaped ?? false, all('img').length]"), json!([false, 0]));

    browser.run("all('.function-heading').find((it) => it.firstChild.textContent === 'total').lastChild.click(); await settled()");
    let names = step_through_passes(&mut browser);
    let expected = ["graph", "escape-analysis", "typer", "machine-graph", "vectorize", "allocate-registers", "emit"];
    assert_eq!(names.iter().filter(|name| expected.contains(&name.as_str())).collect::<Vec<_>>(), expected);

    let (multiplied, product) =
        (json!("return shape.w * shape.h;"), if cfg!(target_arch = "x86_64") { "imul" } else { "mul" });
    assert_eq!(browser.run(&format!("return sourceOf('.instruction', '{product}')")), multiplied);
    assert_eq!(browser.run("await click('.pass', 'typer'); return sourceOf('.node', 'Mul')"), multiplied);
    let assert_drawn = |browser: &mut Browser, pass: &str, selectors: &[&str]| {
        let counts =
            browser.run(&format!("await click('.pass', '{pass}'); return {selectors:?}.map((it) => all(it).length)"));
        assert!(as_array(&counts).iter().all(|count| count != 0), "{selectors:?}: {counts}");
    };
    assert_drawn(
        &mut browser,
        "typer",
        &[".node .type", ".node.effect", ".block.loop", ".data-edges path", ".from-line"],
    );
    assert_drawn(&mut browser, "escape-analysis", &[".node.removed"]);
    assert_drawn(&mut browser, "schedule", &[".block.deferred"]);
    assert_drawn(&mut browser, "allocate-registers", &[".ranges .register", ".ranges .splinter", ".run.deferred"]);
}

#[test]
fn webassembly_has_graphs_that_lead_to_its_listing() {
    let source = instantiation_script() + "for (let n = 0; n < 50; n++) wasm.scale(4096);";
    let Some(mut browser) = open_report("page-wasm", "main.js", &source) else { return };
    browser.run("await click('.pill', 'Vectorized'); await click('.finding-row')");
    assert_eq!(browser.run("return texts('.current code')"), json!(["  loop"]));
    browser.run("await click('.function-heading a')");
    assert_eq!(step_through_passes(&mut browser)[0], "machine-graph");
    assert_eq!(browser.run("await click('.pass'); return sourceOf('.node', 'Below.I32')"), "i32.lt_u");
}

#[cfg(feature = "typescript")]
#[test]
fn typescript_shows_as_typescript() {
    let source = "interface Shape {\n  w: number;\n  h: number;\n}\n\nfunction area(shape: Shape): number { return (shape as Shape).w; }
for (let n = 0; n < 4000; n++) area({ w: n, h: 2 });\narea({ h: 1, w: 2 });";
    let Some(mut browser) = open_report("page-typescript", "shapes.ts", source) else { return };
    let expected = json!(["6", source.lines().nth(5), "shape was {w, h} until here, then {h, w}."]);
    assert_eq!(follow_deoptimization(&mut browser), expected);
    assert_eq!(browser.run("return texts('.current .marked')"), json!(["w"]));
}
