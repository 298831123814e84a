//! Recognizes selects that compute a minimum or a maximum.

use crate::graph::{Graph, Node};
use crate::machine::{Condition, Op};

/// A minimum or maximum, as a select that yields `candidate` if that is less (or for `is_max`, greater) than `kept`.
#[derive(Clone, Copy)]
pub(crate) struct Extremum {
    pub(crate) is_max: bool,
    pub(crate) kept: Node,
    pub(crate) candidate: Node,
}

pub(crate) fn match_extremum(graph: &Graph<Op>, node: Node) -> Option<Extremum> {
    let Op::Select(_) = graph.op(node) else { return None };
    let [condition, candidate, kept] = graph.input_array(node);
    match graph.op(condition) {
        Op::Compare(Condition::Less, _) => {}
        Op::Compare(Condition::LessOrEqual, repr) if repr.is_int() => {}
        _ => return None,
    }
    let compared = graph.input_array(condition);
    let is_max = compared == [kept, candidate];
    (is_max || compared == [candidate, kept]).then_some(Extremum { is_max, kept, candidate })
}
