//! Structured data about a compilation, for profilers and graph viewers.

mod graphs;
mod instructions;
mod source_map;

pub use self::graphs::{BlockView, GraphView, GraphWatcher, NodeView};
pub use self::instructions::{InstructionBlock, InstructionView, InstructionsView};
pub use self::source_map::SourceMap;
use crate::graph::Graph;
use crate::machine::{Access, Alias, Convention, MemType, Op, Repr};
pub use crate::regalloc::{LiveRange, RegisterSpan};

/// The result of one pass.
pub struct PassView {
    pub name: &'static str,
    pub view: View,
}

pub enum View {
    Graph(GraphView),
    Instructions(InstructionsView),
    /// A line for each instruction, which starts with its offset in hexadecimal.
    MachineCode(String),
}

/// Repeats a function's compilation with the same input, and returns the view of each pass.
pub type Replay = Box<dyn Fn() -> Vec<PassView> + Send + Sync>;

/// Inserts a store of the stack pointer to `address` before each host call that records no exit frame, so that a
/// profiler can walk the stack from Rust code.
pub(crate) fn record_host_calls(graph: &mut Graph<Op>, address: usize) {
    // On a target whose calls push no return address, Rust code keeps frame pointers, which the profiler follows
    // instead.
    if crate::target::RETURN_ADDRESS_SLOT_BYTES != 0 {
        return;
    }
    let is_unrecorded =
        |op| matches!(op, Op::Call(call) if call.convention == Convention::Host && call.exit_frame_offset.is_none());
    let chained = graph.reverse_postorder().into_iter().flat_map(|block| graph.chain(block));
    for call in chained.filter(|&node| is_unrecorded(graph.op(node))).collect::<Vec<_>>() {
        let inputs = [graph.pure(Op::StackPointer, &[]), graph.constant(Repr::I64, address as u64)];
        let access = Access { ty: MemType::I64, shift: 0, offset: 0, alias: Alias::Any, may_fault: false };
        graph.insert_before(call, Op::Store(access), &inputs);
    }
}
