//! The `machine-reduce` pass: repeats folding and value numbering for nodes whose inputs were replaced, and resolves
//! branches and guards on constants.

use crate::graph::{Kind, Node, Operator};
use crate::machine::{Function, Op};

/// A resolved branch removes phis, which can resolve more branches; later rounds find little.
const MAX_ROUNDS: usize = 3;

pub(crate) fn reduce(function: &mut Function) {
    for _ in 0..MAX_ROUNDS {
        for node in function.graph.live_nodes(&function.graph.reverse_postorder()) {
            reduce_node(function, node);
        }
        function.graph.remove_unreachable_blocks();
        if !function.graph.remove_redundant_phis() {
            break;
        }
    }
}

fn reduce_node(function: &mut Function, node: Node) {
    let graph = &mut function.graph;
    if graph.resolve(node) != node {
        return;
    }
    let op = graph.op(node);
    let constant = graph.inputs(node).next().and_then(|first| graph.as_constant(first));
    match (op, constant, graph.block_of(node)) {
        (Op::Branch, Some(condition), Some(block)) => graph.fold_to_jump(block, usize::from(condition == 0)),
        (Op::Switch(table), Some(index), Some(block)) => {
            let case = function.jump_tables[table].get(index as usize).map(|&successor| successor as usize);
            graph.fold_to_jump(block, case.unwrap_or(graph.successors(block).len() - 1));
        }
        (Op::DeoptIf(_) | Op::CallIf(_), Some(0), _) | (Op::DeoptUnless(_), Some(1..), _) => graph.remove(node),
        (Op::Divide(..) | Op::Checked(..), ..) => {
            if let Some(simpler) = graph.simplify(op, &graph.input_array::<2>(node)) {
                graph.replace(node, simpler);
            }
        }
        // Value-numbering frame states saves no code, and they are the largest nodes.
        (Op::StateValues, ..) => {}
        _ if op.kind() == Kind::Pure => match graph.simplify(op, &graph.copy_inputs(node)) {
            Some(simpler) => graph.replace(node, simpler),
            None => _ = graph.renumber(node),
        },
        _ => {}
    }
}
