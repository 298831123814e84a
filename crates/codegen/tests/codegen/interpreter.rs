//! Interprets a machine graph, as the reference for its compiled code.

use propfan_codegen::graph::{Cfg, Node, Schedule};
use propfan_codegen::index::Table;
use propfan_codegen::machine::*;

use crate::support::{Context, DEOPTIMIZED, MEMORY_BYTES};
use crate::vectors::{Vector, evaluate_vector};

/// The hash of its arguments that every test callee returns.
pub(crate) fn hash_arguments(arguments: impl IntoIterator<Item = u64>) -> u64 {
    arguments.into_iter().fold(7, |hash, argument| (hash ^ argument).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(9))
}

pub(crate) fn from_scalar(bits: u64) -> Vector {
    std::array::from_fn(|byte| bits.to_le_bytes().get(byte).copied().unwrap_or(0))
}

pub(crate) fn to_scalar(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// The context's memory is at address 0, and the one stack slot follows it.
pub(crate) fn interpret(function: &Function, context: &mut Context, arguments: [u64; 6]) -> u64 {
    let mut graph = function.graph.clone();
    let cfg = Cfg::new(&graph);
    let schedule = Schedule::new(&mut graph, &cfg);
    let graph = &graph;
    let mut values: Table<Node, Vector> = Table::filled(graph.node_count(), [0; 32]);
    let mut slot = [0; MEMORY_BYTES];
    let mut block = graph.entry();
    loop {
        let mut successor = 0;
        for &node in schedule.nodes(block) {
            let op = graph.op(node);
            let inputs: Vec<Vector> = graph.inputs(node).map(|input| values[input]).collect();
            let scalars: Vec<u64> = inputs.iter().map(|input| to_scalar(input)).collect();
            let (memory, slot) = (&mut context.memory, &mut slot);
            let mut bytes = |access: Access, address: &[u64]| {
                let index = address.get(1).map_or(0, |index| index << access.shift);
                let start = address[0].wrapping_add(index).wrapping_add(access.offset as u64) as usize;
                let area = if start < MEMORY_BYTES { &mut memory[start..] } else { &mut slot[start - MEMORY_BYTES..] };
                std::ptr::from_mut(&mut area[..access.ty.bytes() as usize])
            };
            let result = match op {
                Op::Phi(_) | Op::StateValues | Op::KeepAlive | Op::Jump => continue,
                Op::VectorConst(_, half) => Some(std::array::from_fn(|byte| half[byte % 16])),
                Op::Vector(op) => Some(evaluate_vector(op, &inputs)),
                Op::Select(_) => Some(inputs[if scalars[0] != 0 { 1 } else { 2 }]),
                Op::Pin(_) => Some(inputs[0]),
                Op::Parameter(position, repr) => Some(from_scalar(repr.wrap(arguments[usize::from(position)]))),
                Op::Pinned | Op::CodeWord => Some(from_scalar(0)),
                Op::SlotAddress(_) => Some(from_scalar(MEMORY_BYTES as u64)),
                Op::Load(access) => {
                    // SAFETY: `bytes` returns a pointer into `memory` or `slot`, neither of which is otherwise accessed
                    // while `loaded` is in use.
                    let loaded = unsafe { &*bytes(access, &scalars) };
                    Some(match access.ty {
                        MemType::I8 => from_scalar(u64::from(loaded[0] as i8 as u32)),
                        MemType::I16 => from_scalar(u64::from(to_scalar(loaded) as i16 as u32)),
                        _ => std::array::from_fn(|byte| loaded.get(byte).copied().unwrap_or(0)),
                    })
                }
                Op::Store(access) => {
                    // SAFETY: `bytes` returns a pointer into `memory` or `slot`, neither of which is otherwise accessed
                    // during the copy.
                    unsafe { &mut *bytes(access, &scalars[1..]) }
                        .copy_from_slice(&inputs[0][..access.ty.bytes() as usize]);
                    continue;
                }
                Op::Call(call) => Some(from_scalar(
                    call.result.map_or(0, |repr| repr.wrap(hash_arguments(scalars[1..].iter().copied()))),
                )),
                Op::DeoptIf(_) | Op::DeoptUnless(_) => {
                    ((scalars[0] == 0) == matches!(op, Op::DeoptIf(_))).then_some([0; 32])
                }
                Op::Checked(..) => evaluate(op, &scalars[..2]).map(from_scalar),
                Op::Deopt(_) => None,
                Op::Return => return scalars[0],
                Op::Branch => {
                    successor = usize::from(scalars[0] == 0);
                    continue;
                }
                Op::Switch(table) => {
                    let case = function.jump_tables[table].get(scalars[0] as usize);
                    successor = case.map_or(graph.successors(block).len() - 1, |&position| position as usize);
                    continue;
                }
                _ => evaluate(op, &scalars).map(from_scalar),
            };
            let Some(result) = result else {
                let (mut state_values, mut pending) = (Vec::new(), vec![graph.inputs(node).next_back().unwrap()]);
                while let Some(next) = pending.pop() {
                    match graph.op(next) {
                        Op::StateValues => pending.extend(graph.inputs(next).rev()),
                        _ => state_values.push(to_scalar(&values[next])),
                    }
                }
                context.deopt = Some((op.deopt_exit().unwrap(), state_values));
                return DEOPTIMIZED;
            };
            values[node] = result;
        }
        let position = graph.predecessor_index(block, successor);
        block = graph.successors(block)[successor];
        let carried: Vec<_> = graph.phis(block).map(|phi| (phi, values[graph.input(phi, position)])).collect();
        carried.into_iter().for_each(|(phi, value)| values[phi] = value);
    }
}
