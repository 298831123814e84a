//! Renders pages with React on several threads. The bundle is parsed once, and each thread runs it in its own runtime.
//!
//!     npm install --prefix crates/propfan/examples/render
//!     cargo run --release -p propfan --example render

use std::time::Instant;

use propfan::{Error, Function, Result, Runtime, Script, Serde};
use serde::Serialize;

const BUNDLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/render/node_modules/.bundle.js");
const THREADS: usize = 4;
const PAGES_EACH: usize = 250;

#[derive(Serialize)]
struct Product {
    name: String,
    cents: usize,
}

/// Returns the last page that it rendered.
fn render_pages(bundle: &Script, thread: usize) -> Result<String> {
    let runtime = Runtime::builder().all_features().build();
    runtime.run::<()>(bundle)?;
    let (render, mut html): (Function, _) = (runtime.get("renderPage")?, String::new());
    for page in thread * PAGES_EACH..(thread + 1) * PAGES_EACH {
        let products: Vec<_> =
            (0..20).map(|n| Product { name: format!("Tea & cake {n}"), cents: page * 7 + n }).collect();
        html = render.call(&runtime, (format!("Page {page}"), Serde(products)))?;
    }
    Ok(html)
}

fn main() -> Result<()> {
    let text = std::fs::read_to_string(BUNDLE)
        .map_err(|error| Error::new(format!("{BUNDLE}: {error}; run npm install first")))?;
    let start = Instant::now();
    let bundle = &Runtime::new().compile("bundle.js", text)?;
    let pages = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..THREADS).map(|thread| scope.spawn(move || render_pages(bundle, thread))).collect();
        workers.into_iter().map(|worker| worker.join().expect("no worker panics")).collect::<Result<Vec<_>>>()
    })?;
    println!("{:.200}...", pages[0]);
    println!("{} pages on {THREADS} threads in {:.0?}", THREADS * PAGES_EACH, start.elapsed());
    Ok(())
}
