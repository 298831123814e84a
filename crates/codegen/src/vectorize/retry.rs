//! Lets the scalar loop re-enter the vector loops, after peeled boundary iterations, a cold branch, or the first
//! iterations of a search loop.

use super::boundary_peeling::MAX_PEELED_ITERATIONS;
use super::paths::{HotPaths, insert_on_edge};
use crate::graph::{Block, Node};
use crate::machine::{Builder, Condition, Likelihood, Op, Repr};

/// After a vector loop that completed no iteration, the scalar loop runs this many times the vector width before
/// retrying.
const BACKOFF_FACTOR: u32 = 4;

/// The scalar iterations that a search loop runs before its vector loops. Many searches end that early, and one vector
/// iteration with its checks takes about as long as ten scalar ones. Every longer search pays for these iterations.
const SEARCH_SCALAR_ITERATIONS: i32 = 4;

/// An outer loop around the run-time checks, the vector loops and the scalar loop.
pub(crate) struct Retry {
    header: Block,
    attempts: Node,
}

impl Retry {
    /// Creates the outer loop's header, whose phis become the initial values of the scalar loop's phis.
    pub(crate) fn open(b: &mut Builder, paths: &HotPaths) -> Self {
        let (zero, graph) = (b.i32(0), b.graph_mut());
        let header = graph.split_edge(paths.header(), paths.entry);
        for phi in graph.phis(paths.header()).collect::<Vec<_>>() {
            let start = graph.add_phi(header, graph.op(phi), &[graph.input(phi, paths.entry)]);
            graph.set_input(phi, paths.entry, start);
        }
        Self { header, attempts: graph.add_phi(header, Op::Phi(Repr::I32), &[zero]) }
    }

    /// Returns the condition that this is the first attempt, and the number of scalar iterations that a search loop
    /// then runs.
    pub(crate) fn search_prologue(&self, b: &mut Builder) -> (Node, Node) {
        (b.is_zero(self.attempts), b.i32(SEARCH_SCALAR_ITERATIONS))
    }

    /// The scalar iterations to run after a failed check: 1 in the first attempts, and then 0, which means all
    /// remaining ones.
    pub(crate) fn delay_after_failure(&self, b: &mut Builder) -> Node {
        b.compare_immediate(Condition::Less, self.attempts, MAX_PEELED_ITERATIONS)
    }

    /// The scalar iterations to run after vector loops of at least `width` have run `completed` of `count` iterations,
    /// both `I64`. 0 means all remaining ones.
    pub(crate) fn delay_after_side_exit(b: &mut Builder, [completed, count]: [Node; 2], width: u32) -> Node {
        let [no_retry, short_delay, long_delay] =
            [0, width, BACKOFF_FACTOR * width].map(|iterations| b.i32(iterations as i32));
        let (remaining, made_no_progress) = (b.sub(count, completed), b.is_zero(completed));
        let (is_near_end, delay) = (
            b.compare_immediate(Condition::Less, remaining, 2 * i64::from(width)),
            b.select(made_no_progress, long_delay, short_delay),
        );
        b.select(is_near_end, no_retry, delay)
    }

    /// Makes the scalar loop's back edge return to the run-time checks after `delay` iterations.
    pub(crate) fn close(&self, b: &mut Builder, paths: &HotPaths, delay: Node) {
        let graph = b.graph_mut();
        let mut values: Vec<_> = graph.phis(paths.header()).map(|phi| graph.input(phi, paths.back_edge)).collect();
        let countdown = graph.add_phi(paths.header(), Op::Phi(Repr::I32), &[delay; 2]);
        let remaining = b.add_immediate(countdown, -1);
        b.graph_mut().set_input(countdown, paths.back_edge, remaining);
        let scalar = insert_on_edge(b, paths.header(), paths.back_edge);
        let (is_expired, retry, proceed) = (b.is_zero(remaining), b.label(&[]), b.label(&[]));
        b.branch(is_expired, retry, proceed, Likelihood::Unlikely);
        b.switch_to(proceed);
        b.terminate(Op::Jump, &[], &[scalar]);
        b.switch_to(retry);
        values.push(b.add_immediate(self.attempts, 1));
        for (phi, value) in b.graph().phis(self.header).collect::<Vec<_>>().into_iter().zip(values) {
            b.graph_mut().push_input(phi, value);
        }
        b.terminate(Op::Jump, &[], &[self.header]);
    }
}
