//! Evaluates the constant expressions of globals, tables and segments.

use propfan_vm::{List, Value};
use wasmparser::{Operator, OperatorsReader};

use super::{Aggregate, Failure, Instance};
use crate::abi::{self, RawValue};
use crate::decode::{FunctionIndex, GlobalIndex, Span};

impl Instance {
    pub(super) fn evaluate_constant(self, expression: &Span) -> Result<RawValue, Failure> {
        use Operator::*;
        let cx = self.cx();
        let mut stack = smallvec::SmallVec::<[RawValue; 4]>::new();
        // `stack` may spill to memory that the collector does not scan, so `allocated` roots the new cells. Every other
        // reference is reachable from the instance.
        let mut allocated: List = List::new();
        for op in OperatorsReader::new(self.module.info().reader(expression)).into_iter().map_while(Result::ok) {
            let mut pop = || stack.pop().expect("the expression was validated");
            let mut add_root = |aggregate: Aggregate| {
                allocated.push(cx, aggregate.into()).map(|()| RawValue::from(Value::from(aggregate).bits()))
            };
            let value = match op {
                I32Const { value } => (value as u32).into(),
                I64Const { value } => (value as u64).into(),
                F32Const { value } => value.bits().into(),
                F64Const { value } => value.bits().into(),
                V128Const { value } => RawValue::from_le_bytes(*value.bytes()),
                I32Add | I64Add => pop().wrapping_add(pop()),
                I32Sub | I64Sub => pop().wrapping_neg().wrapping_add(pop()),
                I32Mul | I64Mul => pop().wrapping_mul(pop()),
                GlobalGet { global_index } => self.global_value(GlobalIndex::new(global_index as usize)),
                RefNull { .. } => abi::NULL.into(),
                RefFunc { function_index } => {
                    Value::from(self.function(FunctionIndex::new(function_index as usize))).bits().into()
                }
                RefI31 => Value::int((pop() as i32) << 1 >> 1).bits().into(),
                AnyConvertExtern | ExternConvertAny | End => pop(),
                StructNew { struct_type_index } | StructNewDefault { struct_type_index } => {
                    let object = Aggregate::new_struct(cx, self.defined_type(struct_type_index));
                    for (index, field) in object.ty.fields().iter().enumerate().rev() {
                        let default = if field.ty.is_reference() { abi::NULL.into() } else { 0 };
                        object.set_field(index, if matches!(op, StructNew { .. }) { pop() } else { default });
                    }
                    add_root(object)?
                }
                ArrayNew { array_type_index } | ArrayNewDefault { array_type_index } => {
                    let length = u64::from(pop() as u32);
                    let array = Aggregate::new_array(cx, self.defined_type(array_type_index), length)?;
                    if matches!(op, ArrayNew { .. }) {
                        array.fill(0, pop(), length)?;
                    }
                    add_root(array)?
                }
                ArrayNewFixed { array_type_index, array_size } => {
                    let array = Aggregate::new_array(cx, self.defined_type(array_type_index), array_size.into())?;
                    (0..array_size.into()).rev().try_for_each(|index| array.fill(index, pop(), 1))?;
                    add_root(array)?
                }
                _ => unreachable!("{op:?} was validated as constant"),
            };
            stack.push(value);
            cx.poll()?;
        }
        propfan_vm::keep_alive(&allocated);
        Ok(stack[0])
    }
}
