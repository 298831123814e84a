//! Analyzes a loop's hot blocks into a [`Body`], or bails out.
//!
//! The blocks are if-converted into terms. Each guard and loop exit becomes a check before the loop, a limit on the
//! iteration count, a poll, or a per-lane side exit. No node is added to a block.

mod carried;
mod memory;
mod tables;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::affine::{InductionVariable, Limit};
use super::body::{Body, Poll, PreheaderStep, SideExit};
use super::boundary_peeling::holds_in_interior;
use super::cost::scalar_cost;
use super::paths::HotPaths;
use super::scalar_promotion::PromotedId;
use super::streams::SlotId;
use super::terms::{Terms, Variance};
use super::{BailoutReason, Result, Target};
use crate::graph::{Block, Inputs, Kind, Node, Operator};
use crate::machine::{Condition, Conversion, IntOp, Op, Repr};

/// Bounds the work for one loop, and the depth of every recursion over its terms.
const MAX_NODES: usize = 400;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Location {
    Slot(SlotId),
    Promoted(PromotedId),
}

#[derive(Clone, Copy, PartialEq)]
struct StoredValue {
    value: Node,
    /// Whether every path to this point stores to the location.
    is_unconditional: bool,
}

type Stores = BTreeMap<Location, StoredValue>;

/// A memory whose out-of-bounds accesses hit guard pages.
#[derive(Clone, Copy)]
struct GuardedRegion {
    base: Node,
    length: Node,
}

struct Analyzer<'a, 'b> {
    terms: &'a mut Terms<'b>,
    paths: &'a HotPaths,
    target: Target,
    body: Body,
    translated: FxHashMap<Node, Node>,
    budget: usize,
    conditions: FxHashMap<Block, Node>,
    /// The condition under which the current block runs.
    predicate: Node,
    stores: Stores,
    /// Keyed by the base address that the scalar loop uses.
    regions: FxHashMap<Node, GuardedRegion>,
    /// Pairs of a small table index and a length that bounds all values of that index.
    checked_tables: Vec<(Node, Node)>,
}

pub(crate) fn analyze_loop(
    terms: &mut Terms,
    paths: &HotPaths,
    target: Target,
    peels_boundaries: bool,
) -> Result<Body> {
    let (predicate, budget) = (terms.b.i32(1), MAX_NODES);
    let (body, translated, conditions, stores, regions, checked_tables) = Default::default();
    let mut analyzer = Analyzer {
        terms,
        paths,
        target,
        body,
        translated,
        budget,
        conditions,
        predicate,
        stores,
        regions,
        checked_tables,
    };
    analyzer.body.induction.peels_boundaries = peels_boundaries;
    let phis = analyzer.analyze_header()?;
    let mut stores_after: FxHashMap<Block, Stores> = FxHashMap::default();
    for &block in &paths.blocks {
        if block == paths.header() || analyzer.enter_block(block, &stores_after)? {
            analyzer.analyze_block(block)?;
            stores_after.insert(block, analyzer.stores.clone());
        }
    }
    if analyzer.body.induction.limits.iter().all(|limit| limit.slope >= 0) {
        return Err(BailoutReason::UnknownIterationCount);
    }
    analyzer.analyze_carried_values(&phis)?;
    analyzer.finish_memory()?;
    Ok(analyzer.body)
}

impl Analyzer<'_, '_> {
    /// Classifies the header's phis, and returns those that are neither invariant nor induction variables.
    fn analyze_header(&mut self) -> Result<Vec<Node>> {
        let mut carried = Vec::new();
        for phi in self.terms.graph().phis(self.paths.header()).collect::<Vec<_>>() {
            self.consume_budget()?;
            let [start, next] =
                [self.paths.entry, self.paths.back_edge].map(|index| self.terms.graph().input(phi, index));
            // Translating the initial value charges its nodes to the budget.
            let start = self.translate(start)?;
            if self.paths.is_invariant_on_hot_path(self.terms.graph(), phi) {
                self.translated.insert(phi, start);
                continue;
            }
            let counter = InductionVariable::recognize(self.terms.graph(), phi, start, next);
            self.terms.declare_leaf(phi, if counter.is_some() { Variance::INDUCTION } else { Variance::CARRIED });
            self.translated.insert(phi, phi);
            match counter {
                Some(counter) => self.body.induction.variables.push(counter),
                None => carried.push(phi),
            }
        }
        Ok(carried)
    }

    fn consume_budget(&mut self) -> Result<()> {
        self.budget = self.budget.checked_sub(1).ok_or(BailoutReason::TooLarge)?;
        Ok(())
    }

    fn translate(&mut self, node: Node) -> Result<Node> {
        if let Some(&cached) = self.translated.get(&node) {
            return Ok(cached);
        }
        let op = self.terms.op(node);
        if op.kind() != Kind::Pure {
            let is_in_loop =
                self.terms.graph().block_of(node).is_some_and(|owner| self.paths.all_blocks.contains(&owner));
            return if is_in_loop { Err(BailoutReason::Operator(op)) } else { Ok(node) };
        }
        self.consume_budget()?;
        let inputs = self.input_terms(node)?;
        let term = match op {
            _ if inputs.iter().all(|&input| self.terms.is_invariant(input)) => self.terms.b.pure(op, &inputs),
            // Vector conversions produce only 32-bit integers, so a larger value takes a side exit.
            Op::Convert(Conversion::FloatToInt, from, Repr::I64) => {
                let narrow = self.terms.build_term(Op::Convert(Conversion::FloatToInt, from, Repr::I32), &inputs);
                let failed = self.terms.b.compare_immediate(Condition::Equal, narrow, i32::MIN.into());
                self.body.side_exits.push(SideExit::If(failed));
                self.terms.b.sign_extend(narrow)
            }
            _ => self.terms.build_term(op, &inputs),
        };
        if !self.terms.is_invariant(term) {
            self.body.scalar_cost += scalar_cost(op);
        }
        self.translated.insert(node, term);
        Ok(term)
    }

    /// The terms of the inputs of `node`, without its frame state.
    fn input_terms(&mut self, node: Node) -> Result<Inputs> {
        let mut inputs = self.terms.graph().copy_inputs(node);
        inputs.truncate(inputs.len() - usize::from(self.terms.op(node).deopt_exit().is_some()));
        inputs.into_iter().map(|input| self.translate(input)).collect()
    }

    fn select_incoming(
        &mut self,
        block: Block,
        incoming: &[(Block, Node)],
        bypass_value: Option<Node>,
    ) -> Result<Node> {
        self.paths
            .select_incoming(self.terms, &self.conditions, block, incoming, bypass_value)
            .ok_or(BailoutReason::ControlFlow)
    }

    /// Computes the predicate and the phis of `block`, and merges the stores of its predecessors. Returns whether the
    /// block is reachable.
    fn enter_block(&mut self, block: Block, stores_after: &FxHashMap<Block, Stores>) -> Result<bool> {
        let edges = self.terms.graph().predecessors(block).iter().copied().enumerate();
        let edges: Vec<_> = edges.filter(|&(_, from)| stores_after.contains_key(&from)).collect();
        let (always, never) = (self.terms.b.i32(1), self.terms.b.i32(0));
        let incoming: Vec<_> = edges.iter().map(|&(_, from)| (from, always)).collect();
        self.predicate = if edges.is_empty() { never } else { self.select_incoming(block, &incoming, Some(never))? };
        if self.predicate == never {
            self.conditions.insert(block, never);
            return Ok(false);
        }

        for phi in self.terms.graph().phis(block).collect::<Vec<_>>() {
            self.consume_budget()?;
            let incoming =
                edges.iter().map(|&(index, from)| Ok((from, self.translate(self.terms.graph().input(phi, index))?)));
            let incoming = incoming.collect::<Result<Vec<_>>>()?;
            let value = self.select_incoming(block, &incoming, None)?;
            self.translated.insert(phi, value);
        }

        self.stores = edges.iter().flat_map(|(_, from)| stores_after[from].clone()).collect();
        for (slot, any) in self.stores.clone() {
            let unmodified = StoredValue { value: self.initial_value(slot), is_unconditional: false };
            let edge_stores =
                edges.iter().map(|&(_, from)| (from, *stores_after[&from].get(&slot).unwrap_or(&unmodified)));
            if edge_stores.clone().any(|(_, store)| store != any) {
                self.consume_budget()?;
                let incoming: Vec<_> = edge_stores.clone().map(|(from, store)| (from, store.value)).collect();
                let value = self.select_incoming(block, &incoming, None)?;
                self.stores.insert(
                    slot,
                    StoredValue {
                        value,
                        is_unconditional: edge_stores.clone().all(|(_, store)| store.is_unconditional),
                    },
                );
            }
        }
        Ok(true)
    }

    fn analyze_block(&mut self, block: Block) -> Result<()> {
        let graph = self.terms.graph();
        for node in graph.chain(block).chain(graph.terminator(block)).take(MAX_NODES + 1).collect::<Vec<_>>() {
            self.consume_budget()?;
            let op = self.terms.op(node);
            self.body.scalar_cost += scalar_cost(op);
            match op {
                // No garbage collection runs during the vector loop, and the scalar loop after it still keeps the value
                // alive.
                Op::Jump | Op::KeepAlive => {}
                Op::Branch => self.analyze_branch(block, node)?,
                Op::DeoptIf(_) | Op::DeoptUnless(_) | Op::CallIf(_) => {
                    let condition = self.translate(self.terms.graph().input(node, 0))?;
                    self.add_exit_condition(condition, !matches!(op, Op::DeoptUnless(_)))?;
                }
                Op::Checked(op, Repr::I32, _) => self.analyze_checked(node, op.wrapping())?,
                Op::Load(access) | Op::Store(access) if !access.ty.repr().is_vector() => {
                    self.analyze_access(node, access)?;
                }
                Op::Pin(_) | Op::Divide(..) => {
                    let inputs = self.input_terms(node)?;
                    let copy = self.hoist(op, &inputs)?;
                    self.translated.insert(node, copy);
                }
                _ => return Err(BailoutReason::Operator(op)),
            }
        }
        Ok(())
    }

    fn analyze_branch(&mut self, block: Block, branch: Node) -> Result<()> {
        let condition = self.input_terms(branch)?[0];
        self.conditions.insert(block, condition);
        if let Some(exit_successor) =
            self.terms.graph().successors(block).iter().position(|&next| !self.paths.contains(next))
        {
            let (side_exit_count, next) =
                (self.body.side_exits.len(), self.terms.graph().successors(block)[exit_successor]);
            let limit = self.add_exit_condition(condition, exit_successor == 0)?;
            let ends_loop = !self.paths.all_blocks.contains(&next) && !self.terms.graph().is_deferred(next);
            self.body.is_search |= ends_loop && self.body.side_exits.len() > side_exit_count;
            self.body.exit_limit = self.body.exit_limit.or(limit.filter(|limit| limit.slope < 0));
        } else if self.body.induction.peels_boundaries
            && self.terms.variance(condition) == Variance::INDUCTION
            && let Some(holds) = holds_in_interior(self.terms, condition)
        {
            self.add_exit_condition(condition, !holds)?;
            self.conditions.insert(block, self.terms.b.i32(holds.into()));
        }
        Ok(())
    }

    /// Ends the vector loop before any iteration in which `condition` equals `exit_value`. Returns the limit that the
    /// condition became, if any.
    ///
    /// Only a per-lane side exit takes the block's predicate into account. The other forms may end the vector loop
    /// early, which is always correct.
    fn add_exit_condition(&mut self, condition: Node, exit_value: bool) -> Result<Option<Limit>> {
        let (truth, negation) = (self.terms.normalize_boolean(condition), self.terms.b.is_zero(condition));
        let (exits, continues) = if exit_value { (truth, negation) } else { (negation, truth) };
        match self.terms.variance(exits) {
            Variance::INVARIANT => self.body.preheader.push(PreheaderStep::SkipIf(exits)),
            Variance::VOLATILE => {
                let inputs = self.terms.graph().copy_inputs(exits).into_iter();
                match inputs.filter(|&input| !self.terms.is_invariant(input)).collect::<Inputs>()[..] {
                    [load] if matches!(self.terms.op(load), Op::Load(_)) => {
                        self.body.polls.push(Poll { load, is_pending: exits });
                    }
                    _ => return Err(BailoutReason::Operator(self.terms.op(exits))),
                }
            }
            _ if self.hoist_table_bounds_check(continues).is_some() => {}
            // This condition may be what keeps a later iteration's accesses in bounds, so it must become a limit.
            variance if variance.depends_on(Variance::INDUCTION) => {
                return self
                    .body
                    .induction
                    .require_condition(self.terms, continues)
                    .map(Some)
                    .ok_or(BailoutReason::Speculation);
            }
            _ => {
                let exits = self.terms.b.and(self.predicate, exits);
                self.body.side_exits.push(SideExit::If(exits));
            }
        }
        Ok(None)
    }

    /// Hoists an invariant chained operator out of the loop, if the first iteration is certain to reach it.
    fn hoist(&mut self, op: Op, inputs: &[Node]) -> Result<Node> {
        if !inputs.iter().all(|&input| self.terms.is_invariant(input)) {
            return Err(BailoutReason::Operator(op));
        }
        if !self.always_runs() || self.body.side_exits.iter().any(|side_exit| matches!(side_exit, SideExit::If(_))) {
            return Err(BailoutReason::Speculation);
        }
        for limit in &self.body.induction.limits {
            let fails = self.terms.b.compare_immediate(Condition::Less, limit.slack, 0);
            self.body.preheader.push(PreheaderStep::SkipIf(fails));
        }
        Ok(self.add_to_preheader(op, inputs))
    }

    fn add_to_preheader(&mut self, op: Op, inputs: &[Node]) -> Node {
        let node = self.terms.b.graph_mut().add_detached(op, inputs);
        self.body.preheader.push(PreheaderStep::Hoist(node));
        node
    }

    fn always_runs(&self) -> bool {
        self.terms.graph().as_constant(self.predicate) == Some(1)
    }

    fn analyze_checked(&mut self, node: Node, op: IntOp) -> Result<()> {
        let inputs = self.input_terms(node)?;
        let (left, right) = (inputs[0], inputs[1]);
        if self.body.induction.require_no_overflow(self.terms, op, left, right).is_none() {
            self.body.side_exits.push(SideExit::Overflow { predicate: self.predicate, op, left, right });
        }
        self.translated.insert(node, self.terms.b.int(op, left, right));
        Ok(())
    }
}
