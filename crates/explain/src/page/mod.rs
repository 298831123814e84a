//! Assembles the HTML report. All data from the program is stored in compressed Base64 blocks, so it can never be
//! parsed as markup, and the page decompresses a source or a graph only when it is shown.

mod graphs;

use std::sync::{Mutex, PoisonError};

use base64::Engine;
use serde::Serialize;

use crate::Explanation;
use crate::catalog::{CodePosition, SourceId};
use crate::recorder::CompilationId;
use crate::report::{Location, Report, Tier, milliseconds};

macro_rules! files {
    ($($name:literal),*) => { concat!($(include_str!(concat!("../../page/", $name))),*) };
}

const TEMPLATE: &str = files!("index.html");
const STYLE: &str = files!("base.css", "overview.css", "source.css", "compiler.css");
const SCRIPT: &str = files!(
    "dom.js",
    "data.js",
    "highlight.js",
    "findings.js",
    "overview.js",
    "listing.js",
    "source.js",
    "passes.js",
    "layout.js",
    "graph.js",
    "instructions.js",
    "machine-code.js",
    "compiler.js",
    "main.js"
);

/// Graphs are included for at most this many bytes of machine code, the hottest compilations first.
const MAX_DRAWN_BYTES: usize = 4 << 20;

const MAX_THREADS: usize = 8;

enum DataBlock<'a> {
    Index(Index<'a>),
    Source(SourceId),
    Compilation(CompilationId),
}

#[derive(Serialize)]
struct Index<'a> {
    report: &'a Report,
    compilations: Vec<Compilation>,
}

#[derive(Serialize)]
struct Compilation {
    id: usize,
    function: usize,
    tier: Tier,
    size: usize,
    entry: Option<Location>,
    inlined: Vec<usize>,
    time_ms: f64,
    is_drawn: bool,
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("the value has no fallible `Serialize` implementation")
}

fn encode_block(block: DataBlock, Explanation { catalog, profile, .. }: &Explanation) -> String {
    let (name, bytes) = match block {
        DataBlock::Index(index) => ("index".into(), to_json(&index)),
        DataBlock::Source(id) => (format!("source-{}", id.index()), catalog.sources[id].text().into_bytes()),
        DataBlock::Compilation(id) => {
            let code = &catalog.compilations[id];
            let passes = code.replay.as_ref().map_or(Vec::new(), |replay| replay());
            (
                format!("compilation-{}", id.index()),
                to_json(&graphs::CompilationData::new(catalog, code, &passes, &profile.code_times[id])),
            )
        }
    };
    let packed = base64::engine::general_purpose::STANDARD.encode(miniz_oxide::deflate::compress_to_vec(&bytes, 1));
    format!("<script type=\"text/plain\" id=\"{name}\">{packed}</script>\n")
}

/// Encodes `blocks` in parallel, and returns them in no particular order. Encoding replays compilations, so the threads
/// have the same stack size as the compiler thread.
fn encode_blocks(blocks: Vec<DataBlock>, explanation: &Explanation) -> Vec<String> {
    let pending = Mutex::new(blocks.into_iter());
    let next = || pending.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = || std::iter::from_fn(next).map(|block| encode_block(block, explanation)).collect::<Vec<_>>();
    let count = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    std::thread::scope(|scope| {
        let start = |_| std::thread::Builder::new().stack_size(16 << 20).spawn_scoped(scope, work).ok();
        let threads: Vec<_> = (0..count).filter_map(start).collect();
        let packed = threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        // Blocks remain for this thread only if no thread could be spawned.
        packed.chain(std::iter::once_with(work).flatten()).collect()
    })
}

/// Lists the compilations that have graphs, the hottest first.
fn list_compilations(Explanation { catalog, profile, .. }: &Explanation) -> Vec<Compilation> {
    let with_graphs = catalog.compilations.iter().filter(|(_, code)| code.replay.is_some());
    let timed =
        with_graphs.filter_map(|(id, code)| Some((profile.code_times[id].values().sum(), code.function()?, id, code)));
    let mut timed: Vec<_> = timed.collect();
    timed.sort_by_key(|&(time, function, ..)| std::cmp::Reverse((time, profile.total_times[function])));
    let mut remaining_bytes = MAX_DRAWN_BYTES;
    let listed = timed.into_iter().map(|(time, function, id, code)| Compilation {
        id: id.index(),
        function: function.index(),
        tier: code.tier,
        size: code.size,
        entry: code.osr_entry.and_then(|entry| catalog.location(CodePosition { function, instruction: Some(entry) })),
        inlined: code.functions.values()[1..].iter().map(|function| function.index()).collect(),
        time_ms: milliseconds(time),
        is_drawn: remaining_bytes.checked_sub(code.size).map(|rest| remaining_bytes = rest).is_some(),
    });
    listed.collect()
}

pub fn render(explanation: &Explanation) -> String {
    let index = Index { report: &explanation.report, compilations: list_compilations(explanation) };
    let drawn =
        index.compilations.iter().filter(|it| it.is_drawn).map(|it| DataBlock::Compilation(CompilationId::new(it.id)));
    let mut blocks: Vec<_> = explanation.catalog.sources.indices().map(DataBlock::Source).chain(drawn).collect();
    blocks.insert(0, DataBlock::Index(index));
    let page = TEMPLATE.replacen("/* style */", STYLE, 1).replacen("/* script */", SCRIPT, 1);
    page.replacen("<!-- data -->", &encode_blocks(blocks, explanation).concat(), 1)
}
