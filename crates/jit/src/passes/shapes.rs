//! Shape inference: derives the possible shapes of an object from the effect chain.
//!
//! The walk goes backwards to a shape check or a shape store on the object, including the store in its allocation
//! region. `FinishRegion` renames the object that it returns: from there on, the walk looks for the allocation. It
//! takes the union at merges, and fails at the object's definition or when `WALK_BUDGET` is
//! exhausted. Unless all shapes are stable, a possible shape write on the path, or in the body of a loop whose header
//! the walk passes, makes the result unreliable.

use propfan_codegen::graph::{Block, Cfg, Node};
use propfan_codegen::machine::AliasSet;
use propfan_vm::ShapeId;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::ir::{Guard, JsGraph, Op, class};

/// The cost limit of one query. A node costs 1, and a control edge 4.
const WALK_BUDGET: usize = 160;

/// The possible shapes of an object, sorted by id.
#[derive(Clone, Default)]
pub(crate) struct InferredShapes {
    pub shapes: SmallVec<[ShapeId; 4]>,
    /// If false, the object had one of `shapes` earlier, and a check is needed to prove that it still does.
    pub is_reliable: bool,
    /// The alias of the object that the check or store returned, if all paths lead to the same one.
    pub dominating_check: Option<Node>,
}

/// Infers the shapes of `object` just before the node `before`, or at the end of `block` if `before` is `None`.
/// `loop_writes` returns the alias classes that the loop with a given header may write, and `None` for any other block.
pub(crate) fn infer_shapes(
    js_graph: &JsGraph,
    object: Node,
    block: Block,
    before: Option<Node>,
    loop_writes: impl Fn(Block) -> Option<AliasSet>,
) -> Option<InferredShapes> {
    let graph = &js_graph.graph;
    let mut answer = InferredShapes { is_reliable: true, ..InferredShapes::default() };
    let (mut check_count, mut budget) = (0, WALK_BUDGET);
    let (mut clobbered, mut transition_sources) = (false, SmallVec::<[ShapeId; 8]>::new());
    let mut all_stable = true;
    let start = before.map_or(graph.last_in_chain(block), |node| graph.previous_in_chain(node));
    let mut pending =
        SmallVec::<[(Block, Option<Node>, Node); 8]>::from_slice(&[(block, start, skip_guards(js_graph, object))]);
    let mut visited = SmallVec::<[(Block, Node); 16]>::new();
    'paths: while let Some((block, mut cursor, mut object)) = pending.pop() {
        while let Some(node) = cursor {
            budget = budget.checked_sub(1)?;
            let op = js_graph.op(node);
            let receiver = || skip_guards(js_graph, graph.input(node, 0));
            match op {
                // `object` is the result of this region. Inside the region, its shape is stored to the `Allocate` node.
                Op::FinishRegion if node == object => object = receiver(),
                Op::Check(Guard::Shape { set, .. })
                | Op::TypeGuard(Guard::Shape { set, .. })
                | Op::SetShape(_, set)
                    if receiver() == object =>
                {
                    let set = &js_graph.shape_sets[set];
                    all_stable &= set.is_stable;
                    for shape in &set.shapes {
                        if !answer.shapes.contains(shape) {
                            answer.shapes.push(*shape);
                        }
                    }
                    if answer.dominating_check.replace(alias_outside_region(js_graph, node)) != answer.dominating_check
                    {
                        check_count += 1;
                    }
                    continue 'paths;
                }
                _ if node == object => return None,
                Op::SetShape(from, _) if may_alias(js_graph, receiver(), object) => transition_sources.push(from),
                Op::SetShape(..) => {}
                _ => clobbered |= op.writes().overlaps(class::SHAPE),
            }
            cursor = graph.previous_in_chain(node);
        }
        let is_own_phi = graph.block_of(object) == Some(block);
        let mut predecessors = graph.predecessors(block);
        if let Some(writes) = loop_writes(block) {
            clobbered |= writes.overlaps(class::SHAPE);
            if is_own_phi {
                return None;
            }
            predecessors = predecessors.get(..1)?;
        }
        if predecessors.is_empty() {
            return None;
        }
        check_count += usize::from(is_own_phi);
        for (position, &predecessor) in predecessors.iter().enumerate() {
            let object = if is_own_phi { skip_guards(js_graph, graph.input(object, position)) } else { object };
            if !visited.contains(&(predecessor, object)) {
                budget = budget.checked_sub(4)?;
                visited.push((predecessor, object));
                pending.push((predecessor, graph.last_in_chain(predecessor), object));
            }
        }
    }
    answer.shapes.sort_unstable();
    answer.is_reliable =
        all_stable || !clobbered && !transition_sources.iter().any(|shape| answer.shapes.contains(shape));
    if check_count != 1 {
        answer.dominating_check = None;
    }
    Some(answer)
}

/// Follows identity nodes from `node` to the value that they alias, but not into an allocation region.
fn skip_guards(js_graph: &JsGraph, node: Node) -> Node {
    let mut node = js_graph.graph.resolve(node);
    while js_graph.op(node).is_identity() && js_graph.op(node) != Op::FinishRegion {
        node = js_graph.graph.input(node, 0);
    }
    node
}

fn may_alias(js_graph: &JsGraph, a: Node, b: Node) -> bool {
    js_graph.may_alias(js_graph.skip_identities(a), js_graph.skip_identities(b))
}

/// Returns `node`, or its `FinishRegion` if `node` is in an allocation region, whose values must not be used outside
/// it.
fn alias_outside_region(js_graph: &JsGraph, node: Node) -> Node {
    let in_region = matches!(js_graph.op(node), Op::SetShape(ShapeId::NONE, _));
    let mut rest =
        std::iter::successors(Some(node), |&node| js_graph.graph.next_in_chain(node)).take_while(|_| in_region);
    rest.find(|&node| js_graph.op(node) == Op::FinishRegion).unwrap_or(node)
}

/// Removes the shape checks and tests that inference decides. Unlike the graph builder, this pass knows what each loop
/// writes.
pub(super) fn remove_checks(js_graph: &mut JsGraph) {
    let cfg = Cfg::new(&js_graph.graph);
    let writes = super::loop_writes(js_graph, &cfg);
    let mut visited_objects = FxHashSet::default();
    for &block in cfg.order() {
        for node in js_graph.graph.chain(block).collect::<Vec<_>>() {
            let op = js_graph.op(node);
            let (Op::Check(Guard::Shape { set, .. })
            | Op::Test(Guard::Shape { set, .. })
            | Op::TypeGuard(Guard::Shape { set, .. })
            | Op::SetShape(_, set)) = op
            else {
                continue;
            };
            let object = js_graph.graph.input(node, 0);
            let is_first = visited_objects.insert(js_graph.skip_identities(object))
                && !matches!(js_graph.op(js_graph.skip_identities(object)), Op::Phi(_));
            if is_first || !matches!(op, Op::Check(_) | Op::Test(_)) {
                continue;
            }
            let inferred = infer_shapes(js_graph, object, block, Some(node), |block| {
                cfg.loop_headed_by(block).map(|id| writes[id])
            });
            let Some(inferred) = inferred.filter(|inferred| inferred.is_reliable) else { continue };
            let matching_count =
                inferred.shapes.iter().filter(|shape| js_graph.shape_sets[set].shapes.contains(shape)).count();
            match (op, inferred.dominating_check) {
                (Op::Check(_), Some(dominating_check)) if matching_count == inferred.shapes.len() => {
                    js_graph.graph.replace(node, dominating_check)
                }
                (Op::Check(guard), None) if matching_count == inferred.shapes.len() => {
                    js_graph.graph.set_op(node, Op::TypeGuard(guard));
                    js_graph.graph.set_inputs(node, &[object]);
                }
                (Op::Test(_), _) if matching_count == 0 || matching_count == inferred.shapes.len() => {
                    let answer = js_graph.immediate((matching_count != 0).into());
                    js_graph.graph.replace(node, answer);
                }
                _ => {}
            }
        }
    }
}
