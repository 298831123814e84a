//! Static estimates of block execution frequencies, relative to the entry block.

use crate::graph::{Block, Cfg, Graph};
use crate::index::Table;
use crate::machine::Op;

/// The assumed trip count of every loop.
const LOOP_TRIP_COUNT: f32 = 8.0;
/// The weight of an edge from a hot block into a deferred block, where an ordinary edge has 1.
const DEFERRED_EDGE_WEIGHT: f32 = 0.001;

pub(crate) struct BlockFrequencies {
    pub(crate) frequency: Table<Block, f32>,
    /// Whether the block is deferred and splintering is on, so that it is allocated after the hot blocks.
    pub(crate) is_cold: Table<Block, bool>,
}

impl BlockFrequencies {
    pub(crate) fn estimate(graph: &Graph<Op>, cfg: &Cfg, splinter: bool) -> Self {
        let mut frequency = Table::filled(graph.block_count(), 0.0f32);
        let mut is_cold = Table::filled(graph.block_count(), false);
        cfg.order().iter().for_each(|&block| is_cold[block] = splinter && cfg.is_deferred(block));
        frequency[graph.entry()] = 1.0;
        for &block in cfg.order() {
            let repeats = if cfg.loop_headed_by(block).is_some() { LOOP_TRIP_COUNT } else { 1.0 };
            let block_frequency = (frequency[block] * repeats).clamp(1e-20, 1e20);
            frequency[block] = block_frequency;
            let weight = |next: Block| match cfg.innermost_loop(block) {
                _ if is_cold[next] && !is_cold[block] => DEFERRED_EDGE_WEIGHT,
                Some(id) if !cfg.loop_contains(id, next) => 1.0 / (LOOP_TRIP_COUNT - 1.0),
                _ => 1.0,
            };
            let total: f32 = graph.successors(block).iter().map(|&next| weight(next)).sum();
            for &next in graph.successors(block).iter().filter(|&&next| !cfg.is_back_edge(block, next)) {
                frequency[next] += block_frequency * weight(next) / total;
            }
        }
        Self { frequency, is_cold }
    }
}
