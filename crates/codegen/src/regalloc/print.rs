//! Prints the low-level IR, before or after register allocation.

use std::fmt::{Debug, Write};

use super::Allocation;
use crate::lir::{Lir, Operand, PhiInput, Role, Value};

impl<T: Debug> Lir<'_, T> {
    /// The instructions as text; with an allocation, also locations, moves and splinters.
    pub(crate) fn print(&self, allocation: Option<&Allocation>) -> String {
        let mut text = String::new();
        for (constant, data) in self.constants.iter() {
            let _ = writeln!(text, "{constant} = {data:x?}");
        }
        for &block in self.order {
            let _ = write!(text, "{block}{:?} -> {:?}", self.block_phis(block), self.graph.successors(block));
            let splinters = allocation.map_or(&[][..], |allocation| &allocation.splinters[block]);
            let _ = if splinters.is_empty() { writeln!(text) } else { writeln!(text, " splinters {splinters:?}") };
            for inst in self.block_insts(block) {
                for step in allocation.into_iter().flat_map(|allocation| &allocation.steps[inst]) {
                    let _ = writeln!(text, "      {step:?}");
                }
                let _ = write!(text, "  {inst}: {:?}", self.insts[inst].op);
                for index in self.insts[inst].operands.range() {
                    let Operand { value, role, .. } = self.operands[index];
                    let _ = write!(text, " {}{value}", if role == Role::Result { "=" } else { "" });
                    if let Some(allocation) = allocation {
                        let _ = write!(text, ":{:?}", allocation.operands[index]);
                    }
                }
                if let Some(guard) = self.insts[inst].guard {
                    let state_values: Vec<Value> =
                        self.guard_operands(guard).iter().map(|operand| operand.value).collect();
                    let _ = write!(text, " {} {state_values:?}", self.guards[guard].exit);
                }
                text.push('\n');
            }
            for PhiInput { phi, input } in self.block_phi_inputs(block) {
                let _ = writeln!(text, "      {phi} <- {input}");
            }
        }
        text
    }
}
