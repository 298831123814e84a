//! The instructions on globals and tables.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::{Alias, MemType};
use wasmparser::Operator;

use super::{GLOBALS, GROWABLE, Translator};
use crate::abi;
use crate::decode::{GlobalIndex, TableIndex};
use crate::runtime::helpers;
use crate::trap::Trap;

impl Translator<'_> {
    pub(super) fn translate_global_or_table(&mut self, op: &Operator) -> bool {
        let table_at = |index: u32| TableIndex::new(index as usize);
        match *op {
            Operator::GlobalGet { global_index } => {
                let global = GlobalIndex::new(global_index as usize);
                let (ty, address) = (self.module.globals[global].ty, self.global_address(global));
                self.push_with(|b| {
                    b.load(ty.ty.repr().into(), address, if ty.mutable { GLOBALS } else { Alias::Immutable })
                });
            }
            Operator::GlobalSet { global_index } => {
                let global = GlobalIndex::new(global_index as usize);
                let (ty, address, value) = (self.module.globals[global].ty.ty, self.global_address(global), self.pop());
                self.b.store(ty.repr().into(), address, value, GLOBALS);
                if ty.is_reference() {
                    self.write_barrier(address.0);
                }
            }
            Operator::TableGet { table } => {
                let index = self.pop();
                let element = self.load_table_element(table_at(table), index, Trap::TableOutOfBounds);
                self.push(element);
            }
            Operator::TableSet { table } => {
                let ([index, value], one) = (self.pop_array(), self.b.i64(1));
                self.call_helper(helpers::table_fill as _, &[table], &[index, value, one]);
            }
            Operator::TableSize { table } => {
                let cell = self.load_instance_word(self.module_environment.layout.table_offset(table_at(table)));
                let length = self.b.load(MemType::I64, (cell, abi::table::LENGTH), GROWABLE);
                self.push_table_size(table_at(table), length);
            }
            Operator::TableGrow { table } => {
                let old = self.call_helper_with_operands::<2>(helpers::table_grow as _, &[table]);
                self.push_table_size(table_at(table), old);
            }
            Operator::TableFill { table } => {
                _ = self.call_helper_with_operands::<3>(helpers::table_fill as _, &[table])
            }
            Operator::TableCopy { dst_table, src_table } => {
                _ = self.call_helper_with_operands::<3>(helpers::table_copy as _, &[dst_table, src_table])
            }
            Operator::TableInit { elem_index, table } => {
                _ = self.call_helper_with_operands::<3>(helpers::table_init as _, &[table, elem_index])
            }
            Operator::ElemDrop { elem_index } => _ = self.call_helper(helpers::element_drop as _, &[elem_index], &[]),
            _ => return false,
        }
        true
    }

    /// Calls a helper with the top `N` operands.
    pub(super) fn call_helper_with_operands<const N: usize>(&mut self, helper: *const (), indices: &[u32]) -> Node {
        let operands = self.pop_array::<N>();
        self.call_helper(helper, indices, &operands)
    }

    fn push_table_size(&mut self, table: TableIndex, size: Node) {
        let size = self.truncate_to(size, self.module.tables[table].ty.limits.index_repr());
        self.push(size);
    }

    fn global_address(&mut self, global: GlobalIndex) -> (Node, i32) {
        let offset = self.module_environment.layout.global_offset(global);
        if self.module.globals[global].is_boxed {
            (self.load_instance_word(offset), abi::global::VALUE)
        } else {
            (self.instance, offset)
        }
    }
}
