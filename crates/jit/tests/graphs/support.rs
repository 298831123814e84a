//! Runs a script until its function `f` is optimized, and returns the graph dump after a given pass.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use expect_test::Expect;
use propfan_codegen::Features;
use propfan_vm::bytecode::Source;
use propfan_vm::{Context, evaluate_script};

/// A script that defines `f`, and an expression that calls it. The expression is evaluated for each `n` below 9,000.
pub struct Case {
    script: String,
    disabled: Vec<String>,
}

pub fn optimize(source: &str, call: &str) -> Case {
    let script = format!("{source}\nfor (let n = 0; n < 9000; n++) {call};");
    Case { script, disabled: vec!["background".into(), "on-stack-replacement".into()] }
}

impl Case {
    /// Disables `passes`, so that they do not do the work of the pass under test.
    pub fn without(mut self, passes: &[&str]) -> Case {
        self.disabled.extend(passes.iter().map(|&pass| pass.into()));
        self
    }

    /// Asserts the graph after `pass`, and that `pass` is what made it so.
    #[track_caller]
    pub fn assert_fires(&self, pass: &str, expected: Expect) {
        let stage = get_stage(pass);
        let log = self.get_log(None);
        let (graph, before) = (get_dump(&log, stage), get_dump_before(&log, stage));
        expected.assert_eq(&graph);
        let graph_without = if stage == pass { before } else { get_dump(&self.get_log(Some(pass)), stage) };
        assert_ne!(graph, graph_without, "`{pass}` changed nothing");
    }

    /// Asserts the graph after `pass`.
    #[track_caller]
    pub fn assert_after(&self, pass: &str, expected: Expect) {
        expected.assert_eq(&get_dump(&self.get_log(None), get_stage(pass)));
    }

    /// The number of nodes that contain `text` in the final JavaScript graph, for one that is too large to list.
    pub fn count_nodes(&self, text: &str) -> usize {
        get_dump(&self.get_log(None), "barrier-removal").lines().filter(|line| line.contains(text)).count()
    }

    /// The dumps of the last compilation of `f`, with `also_disabled` skipped too.
    fn get_log(&self, also_disabled: Option<&str>) -> String {
        let log = Arc::new(Mutex::new(String::new()));
        let mut options = propfan_jit::Options::default();
        options.disabled = self.disabled.iter().cloned().chain(also_disabled.map(String::from)).collect();
        options.features = Some(Features::BASELINE);
        options.print_graph = Some("f".into());
        let sink = log.clone();
        options.printer = Some(Arc::new(move |text: &str| {
            if text.starts_with("=== ") {
                *sink.lock().unwrap() = text.into();
            }
        }));
        let cx = Context::new(propfan_vm::Options::new(propfan_builtins::library));
        propfan_jit::install(&cx, options, None);
        let source = Source::new("test.js", self.script.clone());
        assert!(cx.run(|| evaluate_script(&cx, &source).is_ok()), "the script threw");
        std::mem::take(&mut log.lock().unwrap())
    }
}

/// The name of the dump that shows the effect of `pass`.
fn get_stage(pass: &str) -> &str {
    match pass {
        "specialization" | "inlining" | "inline-builtins" | "constant-fields" | "for-in-unrolling" | "loop-peeling" => {
            "graph"
        }
        "splinter" => "allocate-registers",
        _ => pass,
    }
}

/// Splits `log` at the header of the first dump named `stage`.
fn split_log<'a>(log: &'a str, stage: &str) -> (&'a str, &'a str) {
    log.split_once(&format!("--- {stage}\n")).unwrap_or_else(|| panic!("`f` has no dump named `{stage}`"))
}

fn get_dump(log: &str, stage: &str) -> String {
    let rest = split_log(log, stage).1;
    normalize_dump(rest.split_once("--- ").map_or(rest, |(dump, _)| dump))
}

/// The last graph before the dump named `stage`. The dump named `loops` is a report, not a graph.
fn get_dump_before(log: &str, stage: &str) -> String {
    let dump = split_log(log, stage).0.rsplit("--- ").find(|dump| !dump.starts_with("loops\n"));
    normalize_dump(dump.and_then(|dump| dump.split_once('\n')).map_or("", |(_, graph)| graph))
}

/// Makes `dump` short and the same in every run: constants are written at their uses, addresses, shape ids and alias
/// classes are masked, frame states are left out, and the remaining values are numbered again.
fn normalize_dump(dump: &str) -> String {
    let mut names = HashMap::<&str, String>::new();
    let (mut lines, mut value_count) = (Vec::new(), 0);
    for line in dump.lines() {
        match line.trim_start().split_once(" = ") {
            Some((name, node))
                if ["FrameState", "StateValues", "VirtualObject"].iter().any(|op| node.starts_with(op)) =>
            {
                names.insert(name, String::new());
            }
            Some((name, node)) if let Some(constant) = format_constant(node) => _ = names.insert(name, constant),
            // The constant pool of an instruction listing, which holds addresses.
            Some((name, _)) if name.starts_with('c') => {}
            Some((name, _)) => {
                names.insert(name, format!("v{value_count}"));
                value_count += 1;
                lines.push(line);
            }
            None => lines.push(line),
        }
    }
    let rename = |word: &str| {
        // The alias class of a field or a global is a hash of an address.
        if word.starts_with("class") {
            return word.replace(char::is_numeric, "");
        }
        let name = word.trim_end_matches(',');
        names.get(name).map_or(word.into(), |new| {
            if new.is_empty() { "\0".into() } else { format!("{new}{}", &word[name.len()..]) }
        })
    };
    let format_line = |line: &&str| {
        let words: Vec<String> = line.split(' ').map(rename).collect();
        words.join(" ").replace(", \0", "").replace(" \0", "") + "\n"
    };
    lines.iter().map(format_line).collect()
}

/// The text that stands for `node` at its uses, if it is a constant.
fn format_constant(node: &str) -> Option<String> {
    if let Some(kind) = node.strip_prefix("Constant[") {
        return Some(kind.trim_end_matches(']').into());
    }
    if let Some(number) = node.strip_prefix("I64 ").or(node.strip_prefix("I32 ")) {
        // The scripts whose machine graphs are listed have no literal as large as a shape id.
        let is_shape_id = number.parse::<u32>().is_ok_and(|id| id > 32);
        let is_address = number.starts_with("0x") && !number.starts_with("0xfffe");
        return Some(
            if is_shape_id {
                "shape"
            } else if is_address {
                "address"
            } else {
                number
            }
            .into(),
        );
    }
    let is_literal = node.parse::<f64>().is_ok() || ["true", "false", "null", "Address"].contains(&node);
    is_literal.then(|| node.into())
}
