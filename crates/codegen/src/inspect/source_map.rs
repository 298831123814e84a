//! Maps offsets in machine code to source positions.

use crate::graph::{Origin, Schedule, SourceFrame, SourceFrameId};
use crate::index::Table;
use crate::lir::{Inst, Lir};
use crate::machine::DeoptExitId;
use crate::{CompiledCode, VectorizationResult};

/// The source positions of one function's code, deopt exits and loops.
#[derive(Clone, Default, Debug)]
pub struct SourceMap {
    pub frames: Table<SourceFrameId, SourceFrame>,
    /// The start offset and the origin of each range of code, sorted by offset.
    pub spans: Vec<(u32, Option<Origin>)>,
    /// The origin of each deopt exit's check. For a hoisted check, this differs from the position at which execution
    /// resumes.
    pub deopt_exits: Vec<(DeoptExitId, Origin)>,
    pub loops: Vec<VectorizationResult>,
}

impl SourceMap {
    pub(crate) fn new<T>(lir: &Lir<T>, schedule: &Schedule, code: &CompiledCode) -> Option<Self> {
        let frames = lir.graph.origins.as_ref()?.frames.clone();
        let origin = |inst: Inst| lir.graph.origin(schedule.original(lir.insts[inst].node));
        // An instruction without an origin, which a pass created, is attributed to the instruction before it.
        let span = |&(inst, offset): &(Option<Inst>, u32)| match inst {
            Some(inst) => Some((offset, Some(origin(inst)?))),
            None => Some((offset, None)),
        };
        let mut spans: Vec<_> = code.instruction_starts.iter().filter_map(span).collect();
        spans.dedup_by_key(|&mut (_, origin)| origin);
        let exits = lir.insts.iter().filter_map(|(inst, data)| Some((lir.guards[data.guard?].exit, origin(inst)?)));
        Some(Self { frames, spans, deopt_exits: exits.collect(), loops: code.loops.clone() })
    }

    /// The origin of the instruction that contains the code `offset`.
    pub fn origin_at(&self, offset: u32) -> Option<Origin> {
        self.spans[..self.spans.partition_point(|&(start, _)| start <= offset)].last()?.1
    }

    /// Yields `origin`, then the call sites at which its function was inlined, innermost first.
    pub fn with_callers(&self, origin: Origin) -> impl Iterator<Item = Origin> {
        std::iter::successors(Some(origin), |origin| self.frames[origin.frame].call)
    }
}
