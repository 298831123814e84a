//! The verifier for the invariants that the JavaScript graph adds to those of every graph.

use propfan_codegen::graph::{Kind, Operator};

use super::{JsGraph, Op, Repr};

impl JsGraph {
    /// Checks the use of frame states and the nesting of allocation regions. The error names the first invalid node.
    pub(crate) fn verify(&self) -> Result<(), String> {
        self.graph.verify()?;
        let blocks = self.graph.reverse_postorder();
        for node in self.graph.live_nodes(&blocks) {
            let (op, count) = (self.op(node), self.graph.input_count(node));
            // A `Read` node is removed if unused. But what the interpreter does after the deopt, such as calling a
            // getter, is observable even then.
            if op.has_frame_state() && op.kind() == Kind::Read && !matches!(op, super::Op::RemovableBigIntBinary(_)) {
                return Err(format!("{node} {op:?} can deoptimize, but is removable when unused"));
            }
            for (position, input) in self.graph.inputs(node).enumerate() {
                let is_valid_input = match self.op(input) {
                    _ if op.has_frame_state() && position + 1 == count => matches!(self.op(input), Op::FrameState(_)),
                    Op::FrameState(_) => matches!(op, Op::FrameState(_)) && position == 0,
                    Op::VirtualObject(..) | Op::VirtualObjectReference(_) => {
                        op.is_state_value() || op == Op::SlotsAddress
                    }
                    other => other.repr() != Repr::None,
                };
                if !is_valid_input {
                    return Err(format!("input {position} of {node} {op:?} is {:?}", self.op(input)));
                }
            }
        }
        for block in blocks {
            let mut in_region = false;
            for node in self.graph.fixed_nodes(block) {
                let op = self.op(node);
                let only_in_region = matches!(op, Op::Allocate(..) | Op::Initialize(_) | Op::FinishRegion);
                if only_in_region != in_region && !matches!(op, Op::SetShape(..)) {
                    return Err(format!("{node} {op:?} is on the wrong side of a region"));
                }
                in_region = op == Op::BeginRegion || in_region && op != Op::FinishRegion;
            }
        }
        Ok(())
    }
}
