//! Lowering of DataView accesses and of `ArrayBuffer.isView`.

use propfan_codegen::machine::{Alias, Condition, Conversion, IntUnaryOp, Likelihood, MemType, Repr};
use propfan_vm::{CellKind, ElementType, layout};

use super::memory::element_mem_type;
use super::{Lowering, MachineNode};
use crate::ir::{Op, class};

/// The integer memory type with the size of `element`. Bytes are swapped as integers.
fn integer_mem_type(element: ElementType) -> MemType {
    match element {
        ElementType::Float32 => MemType::I32,
        ElementType::Float64 => MemType::I64,
        _ => element_mem_type(element),
    }
}

impl Lowering<'_> {
    /// Loads the buffer, byte offset and byte length of the view that is the current node's first input.
    fn load_view_fields(&mut self) -> [MachineNode; 3] {
        let view = self.use_tagged(self.input(0));
        [layout::VIEW_BUFFER, layout::VIEW_OFFSET, layout::VIEW_LENGTH]
            .map(|offset| self.m.load(MemType::I64, (view, offset as i32), Alias::Immutable))
    }

    /// Reverses the low `element.size()` bytes of `bits`, and extends the result as a load of `element` would.
    fn swap_bytes(&mut self, bits: MachineNode, element: ElementType) -> MachineNode {
        let swapped = self.m.int_unary(IntUnaryOp::SwapBytes, bits);
        match element {
            ElementType::Int8 | ElementType::Uint8 => bits,
            ElementType::Int16 => self.m.sar_immediate(swapped, 16),
            ElementType::Uint16 => self.m.shr_immediate(swapped, 16),
            _ => swapped,
        }
    }

    /// Lowers `op` if it is a DataView operator or `IsView`. Returns `None` otherwise.
    pub(super) fn lower_view(&mut self, op: Op) -> Option<MachineNode> {
        Some(match op {
            Op::IsView => {
                let (value, no, done) = (self.use_tagged(self.input(0)), self.m.i32(0), self.m.label(&[Repr::I32]));
                let is_cell = self.is_cell(value);
                self.m.jump_unless(is_cell, done, &[no], Likelihood::Even);
                let kind = self.load_cell_kind(value);
                let is_native = self.m.compare_immediate(Condition::Equal, kind, CellKind::Native as i64);
                self.m.jump_unless(is_native, done, &[no], Likelihood::Even);
                let native_class = self.m.load(MemType::I64, (value, layout::NATIVE_CLASS as i32), class::RUNTIME);
                let is_view = self.m.load(MemType::U8, (native_class, layout::CLASS_IS_VIEW as i32), class::RUNTIME);
                self.m.jump(done, &[is_view]);
                self.m.bind::<1>(done)[0]
            }
            Op::DataViewAddress => {
                let [buffer, offset, _] = self.load_view_fields();
                let data = self.m.load(MemType::I64, (buffer, layout::BUFFER_DATA as i32), class::RUNTIME);
                self.m.add(data, offset)
            }
            Op::DataViewOffsetLimit(size) => {
                let [buffer, offset, length] = self.load_view_fields();
                let (end, available) = (
                    self.m.add(offset, length),
                    self.m.load(MemType::I64, (buffer, layout::BUFFER_LENGTH as i32), class::RUNTIME),
                );
                let limit = self.m.add_immediate(length, 1 - i64::from(size));
                let (is_inside, is_int32) = (
                    self.m.below_or_equal(end, available),
                    self.m.compare_immediate(Condition::BelowOrEqual, limit, i32::MAX.into()),
                );
                let (is_usable, limit, none) = (self.m.and(is_inside, is_int32), self.m.truncate(limit), self.m.i32(0));
                self.m.select(is_usable, limit, none)
            }
            Op::LoadDataViewElement(element, little_endian) => {
                let address = self.element_address(0);
                let bits = self.m.load(integer_mem_type(element), address, class::TYPED_DATA);
                self.keep_buffer_alive(self.input(2));
                let bits = if little_endian { bits } else { self.swap_bytes(bits, element) };
                match element {
                    ElementType::Float64 => self.m.bit_cast(bits, Repr::F64),
                    ElementType::Float32 => {
                        let narrow = self.m.bit_cast(bits, Repr::F32);
                        self.m.convert(Conversion::FloatToFloat, narrow, Repr::F64)
                    }
                    _ => bits,
                }
            }
            Op::StoreDataViewElement(element, little_endian) => {
                let bits = match element {
                    ElementType::Float64 => {
                        let double = self.use_float64(self.input(2));
                        self.m.bit_cast(double, Repr::I64)
                    }
                    ElementType::Float32 => {
                        let double = self.use_float64(self.input(2));
                        let narrow = self.m.convert(Conversion::FloatToFloat, double, Repr::F32);
                        self.m.bit_cast(narrow, Repr::I32)
                    }
                    _ => self.use_int32(self.input(2)),
                };
                let (bits, address) =
                    (if little_endian { bits } else { self.swap_bytes(bits, element) }, self.element_address(0));
                self.m.store(integer_mem_type(element), address, bits, class::TYPED_DATA);
                self.keep_buffer_alive(self.input(3));
                self.undefined()
            }
            _ => return None,
        })
    }
}
