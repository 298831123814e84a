//! Graphs as text. Nodes and blocks are numbered in the order shown, so that unrelated edits leave a dump unchanged.

use std::fmt::{self, Write};

use super::{Cfg, Graph, Kind, Node, Operator, Schedule};
use crate::index::SideTable;

impl<O: Operator> Graph<O> {
    /// Prints the graph as it would be scheduled. `describe` formats a node's operator, with any annotations.
    pub fn print(&self, describe: impl Fn(Node, O) -> String) -> String {
        let mut graph = self.clone();
        graph.remove_unreachable_blocks();
        let cfg = Cfg::new(&graph);
        let schedule = Schedule::new(&mut graph, &cfg);
        let nodes = || cfg.order().iter().flat_map(|&block| schedule.nodes(block));
        let mut used = SideTable::new(false);
        nodes().flat_map(|&node| graph.inputs(node)).for_each(|input| used[input] = true);
        let mut names: SideTable<Node, Option<usize>> = SideTable::new(None);
        nodes().filter(|&&node| used[node]).zip(0..).for_each(|(&node, name)| names[node] = Some(name));
        let name = |node: Node| names[node].map_or_else(|| "?".to_owned(), |name| format!("v{name}"));
        let list =
            |blocks: &[_]| blocks.iter().map(|&b| format!("b{}", cfg.position(b))).collect::<Vec<_>>().join(", ");

        let mut text = String::new();
        for &block in cfg.order() {
            text += &list(&[block]);
            text += if cfg.loop_headed_by(block).is_some() { " loop" } else { "" };
            text += if cfg.is_deferred(block) { " deferred" } else { "" };
            if graph.predecessors(block).len() > 1 {
                let _ = write!(text, " <- {}", list(graph.predecessors(block)));
            }
            text += ":\n";
            for &node in schedule.nodes(block) {
                let result = if used[node] { name(node) + " = " } else { String::new() };
                let op = describe(schedule.original(node), graph.op(node));
                let inputs = graph.inputs(node).map(name).collect::<Vec<_>>().join(", ");
                text += format!("  {result}{op} {inputs}").trim_end();
                if graph.op(node).kind() == Kind::Terminator && !graph.successors(block).is_empty() {
                    let _ = write!(text, " -> {}", list(graph.successors(block)));
                }
                text += "\n";
            }
        }
        text
    }
}

impl<O: Operator> fmt::Display for Graph<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.print(|_, op| format!("{op:?}")))
    }
}
