//! Computes the block order, dominator tree and loop tree of a reducible graph. The result is valid until an edge
//! changes.

use super::{Block, Graph, Operator};
use crate::define_index;
use crate::index::{Lists, Table};

define_index!(pub Loop, "loop");

#[derive(Clone, Debug)]
pub struct LoopInfo {
    pub header: Block,
    pub parent: Option<Loop>,
    /// 1 for an outermost loop.
    pub depth: u32,
    pub is_innermost: bool,
    /// The loop's blocks, those of inner loops included, as a range of [`Cfg::order`].
    pub positions: std::ops::Range<usize>,
}

const UNREACHABLE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct BlockInfo {
    position: u32,
    dominator: Block,
    /// A distant dominator, spaced as in a skew-binary list, so that an ancestor query takes logarithmic time.
    skip: Block,
    depth: u32,
    innermost_loop: Option<Loop>,
    deferred: bool,
}

/// The control-flow analysis of a [`Graph`]: block order, dominators and loops.
pub struct Cfg {
    order: Vec<Block>,
    blocks: Table<Block, BlockInfo>,
    loops: Table<Loop, LoopInfo>,
}

impl Cfg {
    pub fn new<O: Operator>(graph: &Graph<O>) -> Self {
        let entry = graph.entry();
        let unknown = BlockInfo {
            position: UNREACHABLE,
            dominator: entry,
            skip: entry,
            depth: 0,
            innermost_loop: None,
            deferred: false,
        };
        let info = Table::filled(graph.block_count(), unknown);
        let mut cfg = Self { order: graph.reverse_postorder(), blocks: info, loops: Table::new() };
        cfg.number_blocks();
        cfg.find_dominators(graph);
        cfg.find_loops(graph);
        if !cfg.loops.is_empty() {
            cfg.make_loops_contiguous();
        }
        cfg
    }

    /// The reachable blocks, each after its predecessors (ignoring back edges), with every loop contiguous.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The index of the reachable `block` in [`order`](Self::order).
    pub fn position(&self, block: Block) -> usize {
        self.blocks[block].position as usize
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.blocks.get(block).is_some_and(|info| info.position != UNREACHABLE)
    }

    /// Whether `block` is marked deferred, or is entered only from deferred blocks.
    pub fn is_deferred(&self, block: Block) -> bool {
        self.blocks[block].deferred
    }

    pub(crate) fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.position(from) >= self.position(to)
    }

    /// The immediate dominator of `block`; `None` for the entry block.
    pub fn dominator(&self, block: Block) -> Option<Block> {
        Some(self.blocks[block].dominator).filter(|&dominator| dominator != block)
    }

    /// Whether `above` dominates `below`. A block dominates itself.
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        self.ancestor_at(below, self.blocks[above].depth) == above
    }

    fn ancestor_at(&self, mut block: Block, depth: u32) -> Block {
        while self.blocks[block].depth > depth {
            let info = &self.blocks[block];
            block = if self.blocks[info.skip].depth >= depth { info.skip } else { info.dominator };
        }
        block
    }

    pub(crate) fn common_dominator(&self, a: Block, b: Block) -> Block {
        let depth = self.blocks[a].depth.min(self.blocks[b].depth);
        let (mut a, mut b) = (self.ancestor_at(a, depth), self.ancestor_at(b, depth));
        while a != b {
            let (left, right) = (&self.blocks[a], &self.blocks[b]);
            (a, b) = if left.skip == right.skip { (left.dominator, right.dominator) } else { (left.skip, right.skip) };
        }
        a
    }

    /// All loops, each before the loops that contain it.
    pub fn loops(&self) -> impl DoubleEndedIterator<Item = Loop> + use<> {
        self.loops.indices()
    }

    pub fn loop_count(&self) -> usize {
        self.loops.len()
    }

    pub fn loop_info(&self, id: Loop) -> &LoopInfo {
        &self.loops[id]
    }

    /// The blocks of a loop and its inner loops, starting with the header.
    pub fn loop_blocks(&self, id: Loop) -> &[Block] {
        &self.order[self.loops[id].positions.clone()]
    }

    pub fn loop_contains(&self, id: Loop, block: Block) -> bool {
        self.loops[id].positions.contains(&self.position(block))
    }

    pub fn innermost_loop(&self, block: Block) -> Option<Loop> {
        self.blocks[block].innermost_loop
    }

    /// The loop whose header is `block`.
    pub fn loop_headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost_loop(block).filter(|&id| self.loops[id].header == block)
    }

    /// The number of loops that contain `block`.
    pub fn loop_depth(&self, block: Block) -> u32 {
        self.innermost_loop(block).map_or(0, |id| self.loops[id].depth)
    }

    fn number_blocks(&mut self) {
        for (position, &block) in self.order.iter().enumerate() {
            self.blocks[block].position = position as u32;
        }
    }

    /// One pass is enough, because back edges of a reducible graph do not change dominators.
    fn find_dominators<O: Operator>(&mut self, graph: &Graph<O>) {
        for position in 1..self.order.len() {
            let block = self.order[position];
            let forward = graph.predecessors(block).iter().copied().filter(|&from| self.position(from) < position);
            let deferred = graph.is_deferred(block) || forward.clone().all(|from| self.is_deferred(from));
            let dominator = forward.reduce(|a, b| self.common_dominator(a, b)).expect("the block is reachable");
            let parent = self.blocks[dominator];
            let far = self.blocks[parent.skip];
            let evenly_spaced = parent.depth - far.depth == far.depth - self.blocks[far.skip].depth;
            let info = &mut self.blocks[block];
            info.skip = if evenly_spaced { far.skip } else { dominator };
            (info.dominator, info.depth, info.deferred) = (dominator, parent.depth + 1, deferred);
        }
    }

    /// Walks backwards from each back edge to its header, stepping over the inner loops already found.
    fn find_loops<O: Operator>(&mut self, graph: &Graph<O>) {
        let mut pending = Vec::new();
        let mut outermost: Table<Loop, Loop> = Table::new();
        for position in (0..self.order.len()).rev() {
            let header = self.order[position];
            let closes_loop = |from: &&Block| self.is_reachable(**from) && self.position(**from) >= position;
            pending.extend(graph.predecessors(header).iter().filter(closes_loop));
            if pending.is_empty() {
                continue;
            }
            let id = self.loops.push(LoopInfo { header, parent: None, depth: 1, is_innermost: true, positions: 0..0 });
            outermost.push(id);
            self.blocks[header].innermost_loop = Some(id);
            while let Some(mut block) = pending.pop() {
                if let Some(mut inner) = self.innermost_loop(block) {
                    while outermost[inner] != inner {
                        outermost[inner] = outermost[outermost[inner]];
                        inner = outermost[inner];
                    }
                    if inner == id {
                        continue;
                    }
                    outermost[inner] = id;
                    self.loops[inner].parent = Some(id);
                    self.loops[id].is_innermost = false;
                    block = self.loops[inner].header;
                } else {
                    self.blocks[block].innermost_loop = Some(id);
                }
                pending.extend(graph.predecessors(block).iter().filter(|&&from| self.is_reachable(from)));
            }
        }
        for id in self.loops.indices().rev() {
            self.loops[id].depth = self.loops[id].parent.map_or(1, |parent| self.loops[parent].depth + 1);
        }
    }

    fn make_loops_contiguous(&mut self) {
        // A header is listed as a member of the parent loop, where it represents its whole loop.
        let function = Loop::new(self.loops.len());
        let owner = |block| self.loop_headed_by(block).map_or(self.innermost_loop(block), |id| self.loops[id].parent);
        let pairs = self.order.iter().map(|&block| (owner(block).unwrap_or(function), block));
        let members = Lists::group(self.loops.len() + 1, pairs);
        self.order.clear();
        let mut open = vec![(function, members[function].iter())];
        while let Some((id, rest)) = open.last_mut() {
            if let Some(&block) = rest.next() {
                if let Some(inner) = self.loop_headed_by(block) {
                    self.loops[inner].positions.start = self.order.len();
                    open.push((inner, members[inner].iter()));
                }
                self.order.push(block);
            } else {
                if *id != function {
                    self.loops[*id].positions.end = self.order.len();
                }
                open.pop();
            }
        }
        self.number_blocks();
    }
}

impl<O: Operator> Graph<O> {
    /// The reachable blocks, each after its predecessors (ignoring back edges). A block's first successor tends to come
    /// first.
    pub fn reverse_postorder(&self) -> Vec<Block> {
        let mut visited = Table::filled(self.block_count(), false);
        let mut order = Vec::with_capacity(self.block_count());
        let mut stack = vec![(self.entry(), self.successors(self.entry()).iter())];
        visited[self.entry()] = true;
        while let Some((block, rest)) = stack.last_mut() {
            match rest.next_back() {
                Some(&next) if std::mem::replace(&mut visited[next], true) => {}
                Some(&next) => stack.push((next, self.successors(next).iter())),
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order.reverse();
        order
    }
}
