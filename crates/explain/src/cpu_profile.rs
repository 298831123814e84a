//! Writes the samples as a `Profiler.Profile` of the Chrome DevTools Protocol. Times are the thread's CPU time, in
//! microseconds.

use std::collections::BTreeMap;

use propfan_codegen::index::{SideTable, Table};
use serde::Serialize;

use crate::catalog::{Catalog, CodePosition, FunctionId, SourceId};
use crate::profile::{NodeId, Profile};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CpuProfile<'a> {
    nodes: Vec<Node<'a>>,
    start_time: u64,
    end_time: u64,
    samples: Vec<usize>,
    time_deltas: Vec<u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Node<'a> {
    id: usize,
    call_frame: &'a CallFrame<'a>,
    hit_count: u32,
    children: Vec<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    position_ticks: Vec<LineTicks>,
}

/// Lines and columns count from 0, and are -1 if there is no source.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CallFrame<'a> {
    function_name: &'a str,
    script_id: String,
    url: String,
    line_number: i64,
    column_number: i64,
}

/// The line counts from 1.
#[derive(Serialize)]
struct LineTicks {
    line: u32,
    ticks: u32,
}

fn call_frame(catalog: &Catalog, function: FunctionId) -> CallFrame<'_> {
    let start = catalog.start_location(function);
    let name = start.map_or(String::new(), |location| catalog.sources[SourceId::new(location.source)].name());
    CallFrame {
        function_name: &catalog.functions[function].name,
        script_id: start.map_or(0, |location| location.source + 1).to_string(),
        url: if name.starts_with('/') { format!("file://{name}") } else { name },
        line_number: start.map_or(0, |location| i64::from(location.line)) - 1,
        column_number: start.map_or(0, |location| i64::from(location.column)) - 1,
    }
}

pub fn render(catalog: &Catalog, profile: &Profile) -> String {
    let number = |node: NodeId| node.index() + 1;
    let frames: Table<FunctionId, _> =
        catalog.functions.indices().map(|function| call_frame(catalog, function)).collect();
    let mut nodes: Vec<Node> = Vec::new();
    for (id, node) in profile.nodes.iter() {
        if let Some(caller) = node.caller {
            nodes[caller.index()].children.push(number(id));
        }
        let (children, position_ticks) = Default::default();
        nodes.push(Node { id: number(id), call_frame: &frames[node.function], hit_count: 0, children, position_ticks });
    }
    let mut ticks: SideTable<NodeId, BTreeMap<u32, u32>> = SideTable::default();
    for (top, _) in profile.samples.values() {
        nodes[top.node.index()].hit_count += 1;
        let position = CodePosition { function: profile.nodes[top.node].function, instruction: top.instruction };
        if let Some(location) = catalog.location(position) {
            *ticks[top.node].entry(location.line).or_default() += 1;
        }
    }
    for (id, node) in profile.nodes.indices().zip(&mut nodes) {
        node.position_ticks = ticks[id].iter().map(|(&line, &ticks)| LineTicks { line, ticks }).collect();
    }
    // A viewer treats a sample as lasting until the next one, so each delta is the duration of the previous sample.
    let times = profile.samples.values().iter().map(|(_, time)| time.as_micros() as u64);
    let profile = CpuProfile {
        nodes,
        start_time: 0,
        end_time: times.clone().sum(),
        samples: profile.samples.values().iter().map(|(top, _)| number(top.node)).collect(),
        time_deltas: std::iter::once(0).chain(times).take(profile.samples.len()).collect(),
    };
    serde_json::to_string(&profile).expect("the value has no fallible `Serialize` implementation")
}
