//! The loop vectorizer: inserts vector loops before each innermost loop for which that is profitable.
//! `docs/vectorizer.md` has the design.
//!
//! The scalar loop's body is unchanged. A vector loop runs only groups of iterations in which no lane would leave the
//! hot path, and then passes the values of the loop's phis to the scalar loop. So only the scalar loop deoptimizes or
//! traps.

mod affine;
mod analyze;
mod body;
mod boundary_peeling;
mod conditional_reduction;
mod cost;
mod emit;
mod extremum;
mod paths;
mod plan;
mod range;
mod reduction;
mod reroll;
mod retry;
mod scalar_promotion;
mod speculation;
mod stage;
mod streams;
mod terms;
mod widen;

use std::fmt;
use std::sync::atomic::AtomicBool;

use self::paths::HotPaths;
use self::retry::Retry;
use self::terms::Terms;
use crate::graph::{Block, Cfg};
use crate::machine::{Builder, Function, Op, Repr};

/// The vector register type, and fields that are copied from [`Options`](crate::Options).
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub(crate) register: Repr,
    pub(crate) memory_is_shared: Option<&'static AtomicBool>,
    pub(crate) guarded_length: Option<i32>,
    pub(crate) observes_nans: bool,
}

/// Why the vectorizer bailed out of a loop.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum BailoutReason {
    TooLarge,
    ColdBackEdge,
    ControlFlow,
    Operator(Op),
    UnknownIterationCount,
    Address,
    Speculation,
    Dependence,
    CarriedValue,
    /// Some lane type would not fill a register at this width. A greater width avoids that.
    TooFewLanes,
    Unprofitable,
}

type Result<T> = std::result::Result<T, BailoutReason>;

impl fmt::Display for BailoutReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            BailoutReason::TooLarge => "it is too large",
            BailoutReason::ColdBackEdge => "it rarely runs more than one iteration",
            BailoutReason::ControlFlow => "it has several entries or back edges, or no hot path",
            BailoutReason::Operator(op) => return write!(f, "{op:?} has no vector form"),
            BailoutReason::UnknownIterationCount => "no counter bounds its iteration count",
            BailoutReason::Address => "an address does not advance by a constant",
            BailoutReason::Speculation => "an access may be safe only under a condition",
            BailoutReason::Dependence | BailoutReason::TooFewLanes => {
                "an iteration accesses memory that a nearby iteration writes"
            }
            BailoutReason::CarriedValue => {
                "it carries a value that is neither a counter nor an order-independent reduction"
            }
            BailoutReason::Unprofitable => "vectors would not be faster",
        })
    }
}

/// The vectorizer's result for one innermost loop.
#[derive(Clone, Copy, Debug)]
pub struct VectorizationResult {
    /// The number of iterations that one vector iteration runs, or the reason for the bailout.
    pub width: Result<u32>,
    /// The origin of the loop's header.
    pub origin: Option<crate::graph::Origin>,
}

impl fmt::Display for VectorizationResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.width {
            Ok(width) => write!(f, "vectorized, {width} iterations at a time"),
            Err(reason) => write!(f, "not vectorized: {reason}"),
        }
    }
}

/// Returns the function and one result for each innermost loop, in block order.
pub(crate) fn vectorize(mut function: Function, target: Target) -> (Function, Vec<VectorizationResult>) {
    let cfg = Cfg::new(&function.graph);
    let mut loops: Vec<_> = cfg.loops().filter(|&id| cfg.loop_info(id).is_innermost).collect();
    if loops.is_empty() {
        return (function, Vec::new());
    }
    loops.sort_by_key(|&id| cfg.loop_info(id).positions.start);
    function.graph.remove_dead_nodes();
    let entry = function.graph.entry();
    let mut builder = Builder::resume(function, entry);
    let try_vectorize = |id| {
        let is_cold = |block| cfg.is_deferred(block);
        let origin = builder.graph().block_origin(cfg.loop_info(id).header);
        builder.graph_mut().set_origin(origin);
        VectorizationResult { width: vectorize_loop(&mut builder, cfg.loop_blocks(id), is_cold, target), origin }
    };
    let results = loops.into_iter().map(try_vectorize).collect();
    (builder.finish(), results)
}

/// Vectorizes one loop and returns its width. If accesses are safe only under an invariant condition, unswitches on
/// that condition: each side gets a vector loop that runs only if the side is taken.
fn vectorize_loop(b: &mut Builder, blocks: &[Block], is_cold: impl Fn(Block) -> bool, target: Target) -> Result<u32> {
    let latches = b.graph().predecessors(blocks[0]).iter().filter(|block| blocks.contains(block));
    if !is_cold(blocks[0]) && latches.copied().all(&is_cold) {
        return Err(BailoutReason::ColdBackEdge);
    }
    if let Some(paths) = HotPaths::with_cold_work(b.graph(), blocks, &is_cold)
        && let Ok(width) = vectorize_without_unswitching(b, &paths, target)
    {
        return Ok(width);
    }
    let paths = HotPaths::new(b.graph(), blocks, &is_cold)?;
    let result = vectorize_without_unswitching(b, &paths, target);
    let may_unswitch = result == Err(BailoutReason::Speculation);
    let Some(branch_block) = may_unswitch.then(|| speculation::find_invariant_branch(b.graph(), &paths)).flatten()
    else {
        return result;
    };
    let sides = [0, 1].map(|side| b.graph_mut().split_outgoing_edge(branch_block, side));
    let with_sides =
        |&block: &Block| std::iter::once(block).chain((block == branch_block).then_some(sides).into_iter().flatten());
    let blocks: Vec<_> = blocks.iter().flat_map(with_sides).collect();
    // `Retry::close` changes the loop's blocks, so it runs after both versions are emitted.
    let (retry, mut last_delay) = (Retry::open(b, &paths), None);
    let [one, other] = sides.map(|excluded| {
        let is_cold = |block| if sides.contains(&block) { block == excluded } else { is_cold(block) };
        let paths = HotPaths::new(b.graph(), &blocks, is_cold)?;
        let mut terms = Terms::new(b, target.observes_nans);
        let body = analyze::analyze_loop(&mut terms, &paths, target, false)?;
        let stages = plan::choose_stages(&mut terms, &body, target)?;
        let delay = emit::insert_vector_loops(&mut terms, &paths, &body, &stages, body.is_search.then_some(&retry))?;
        last_delay = body.is_search.then_some(delay).or(last_delay);
        Ok(stages[0].width)
    });
    if let Some(delay) = last_delay {
        retry.close(b, &paths, delay);
    }
    one.or(other)
}

/// Vectorizes the loop along `paths`, with a [`Retry`] loop if it has a cold branch, peeled boundaries or is a search.
fn vectorize_without_unswitching(b: &mut Builder, paths: &HotPaths, target: Target) -> Result<u32> {
    let mut terms = Terms::new(b, target.observes_nans);
    let mut retry = paths.has_cold_branch(terms.graph()).then(|| Retry::open(terms.b, paths));
    let mut body = analyze::analyze_loop(&mut terms, paths, target, false);
    let peels_boundaries =
        terms.has_induction_select && matches!(body, Err(BailoutReason::Speculation | BailoutReason::Address));
    if peels_boundaries || retry.is_none() && body.as_ref().is_ok_and(|body| body.is_search) {
        retry.get_or_insert_with(|| Retry::open(terms.b, paths));
        body = analyze::analyze_loop(&mut terms, paths, target, peels_boundaries);
    }
    let body = body?;
    let stages = plan::choose_stages(&mut terms, &body, target)?;
    let delay = emit::insert_vector_loops(&mut terms, paths, &body, &stages, retry.as_ref())?;
    if let Some(retry) = retry {
        retry.close(terms.b, paths, delay);
    }
    Ok(stages[0].width)
}
