//! Verifies that every input has the representation that its operator requires.

use super::{Convention, Conversion, Function, MemType, Op, Repr};
use crate::graph::Node;

impl Function {
    /// Returns a description of the first violation in the reachable part of the graph.
    pub fn verify(&self) -> Result<(), String> {
        let graph = &self.graph;
        graph.verify()?;
        match graph.live_nodes(&graph.reverse_postorder()).into_iter().find(|&node| !self.is_well_typed(node)) {
            None => Ok(()),
            Some(node) => {
                let inputs: Vec<Op> = graph.inputs(node).map(|input| graph.op(input)).collect();
                Err(format!("{node} = {:?} cannot take the inputs {inputs:?}", graph.op(node)))
            }
        }
    }

    fn is_well_typed(&self, node: Node) -> bool {
        use Repr::{I32, I64};
        let graph = &self.graph;
        let op = graph.op(node);
        let mut inputs: Vec<Option<Repr>> = graph.inputs(node).map(|input| graph.op(input).result()).collect();
        if op == Op::StateValues {
            let is_scalar = |op: Op| op.result().is_some_and(|repr| !repr.is_vector());
            return graph.inputs(node).all(|input| graph.op(input) == Op::StateValues || is_scalar(graph.op(input)));
        }
        if op.deopt_exit().is_some() {
            inputs.pop();
            if graph.inputs(node).next_back().map(|state| graph.op(state)) != Some(Op::StateValues) {
                return false;
            }
        }
        let Some(inputs) = inputs.into_iter().collect::<Option<Vec<Repr>>>() else { return false };
        let is_address = |inputs: &[Repr]| matches!(inputs, [I64] | [I64, I64]);
        match op {
            Op::Parameter(index, repr) => self.parameters.get(usize::from(index)) == Some(&repr),
            Op::Const(repr, bits) => !repr.is_vector() && repr.wrap(bits) == bits,
            Op::VectorConst(repr, _) => repr.is_vector(),
            Op::Pinned | Op::FramePointer | Op::StackPointer | Op::SlotAddress(_) | Op::CodeWord => inputs.is_empty(),
            Op::Jump | Op::Trap | Op::Deopt(_) | Op::StateValues => inputs.is_empty(),
            Op::Phi(repr) => inputs.iter().all(|&input| input == repr),
            Op::Int(op, repr) if op.is_shift() => repr.is_int() && (inputs == [repr, I32] || inputs == [repr, I64]),
            Op::Int(_, repr) | Op::Divide(_, repr) | Op::Overflows(_, repr) | Op::Checked(_, repr, _) => {
                repr.is_int() && inputs == [repr, repr]
            }
            Op::IntUnary(_, repr) => repr.is_int() && inputs == [repr],
            Op::Float(_, repr) => repr.is_float() && inputs == [repr, repr],
            Op::FloatUnary(_, repr) => repr.is_float() && inputs == [repr],
            Op::Compare(_, repr) => !repr.is_vector() && inputs == [repr, repr],
            Op::Select(repr) => inputs == [I32, repr, repr],
            Op::Convert(conversion, from, to) => inputs == [from] && is_valid_conversion(conversion, from, to),
            Op::Vector(op) => inputs == op.inputs().as_slice(),
            Op::Load(access) | Op::FloatingLoad(access) => is_address(&inputs) && access.shift <= 3,
            Op::Store(access) => inputs.split_first().is_some_and(|(&value, address)| {
                let fits = MemType::from(value) == access.ty || value.is_int() && access.ty.repr() == I32;
                fits && is_address(address) && access.shift <= 3
            }),
            Op::Pin(repr) => inputs == [repr],
            Op::SetPinned => inputs == [I64],
            Op::CallIf(call) => {
                let is_preserving = call.convention == Convention::HostPreserving && call.result.is_none();
                is_preserving
                    && inputs.starts_with(&[I32, I64])
                    && inputs.len() <= 8
                    && inputs.iter().all(|r| r.is_int())
            }
            Op::KeepAlive => inputs.len() == 1,
            Op::Call(call) if call.convention == Convention::HostPreserving => {
                inputs.first() == Some(&I64)
                    && inputs.len() <= 7
                    && inputs.iter().chain(&call.result).all(|r| r.is_int())
            }
            Op::Call(_) | Op::TailCall => inputs.first() == Some(&I64) && !inputs.contains(&Repr::V256),
            Op::DeoptIf(_) | Op::DeoptUnless(_) | Op::Branch | Op::Switch(_) => inputs == [I32],
            Op::Return => inputs.len() <= 1,
        }
    }
}

fn is_valid_conversion(conversion: Conversion, from: Repr, to: Repr) -> bool {
    match conversion {
        Conversion::Truncate => (from, to) == (Repr::I64, Repr::I32),
        Conversion::ZeroExtend | Conversion::SignExtend => (from, to) == (Repr::I32, Repr::I64),
        Conversion::IntToFloat => from.is_int() && to.is_float(),
        Conversion::FloatToInt => from.is_float() && to.is_int(),
        Conversion::FloatToFloat => from.is_float() && to.is_float() && from != to,
        Conversion::BitCast => from.bytes() == to.bytes() && from.is_int() != to.is_int(),
    }
}
