//! References, casts, structs and arrays.
//!
//! A reference is a JavaScript value: an `i31` is an int32, and structs, arrays and functions are cells that begin
//! with their type. So converting to and from `externref` is free.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::*;
use propfan_heap::{Heap, Region, SizeClass};
use wasmparser::{AbstractHeapType as Abstract, HeapType, Operator};

use super::{FIELDS, Translator};
use crate::abi;
use crate::runtime::helpers;
use crate::trap::Trap;
use crate::types::{DefinedType, Field};

fn load_type(field: &Field, sign: Sign) -> MemType {
    match (field.storage, sign) {
        (MemType::U8, Sign::Signed) => MemType::I8,
        (MemType::U16, Sign::Signed) => MemType::I16,
        (storage, _) => storage,
    }
}

impl<'a> Translator<'a> {
    pub(super) fn translate_gc(&mut self, op: &Operator) -> bool {
        use Operator::*;
        let sign = if matches!(op, StructGetS { .. } | ArrayGetS { .. }) { Sign::Signed } else { Sign::Unsigned };
        let result = match *op {
            RefNull { .. } => self.null_constant(),
            RefIsNull => {
                let reference = self.pop();
                self.is_null(reference)
            }
            RefAsNonNull => self.pop_non_null(),
            RefFunc { function_index } => self.call_helper(helpers::function_reference as _, &[function_index], &[]),
            AnyConvertExtern | ExternConvertAny => self.pop(),
            RefI31 => {
                let value = self.pop();
                let value = self.b.shl_immediate(value, 1);
                let value = self.b.sar_immediate(value, 1);
                let value = self.b.zero_extend(value);
                self.b.or_immediate(value, abi::INT_TAG as i64)
            }
            I31GetS | I31GetU => {
                let reference = self.pop_non_null();
                let value = self.b.truncate(reference);
                self.b.and_immediate(value, if matches!(op, I31GetU) { 0x7fff_ffff } else { -1 })
            }
            RefTestNonNull { hty } | RefTestNullable { hty } => {
                let reference = self.pop();
                self.has_type(reference, hty, matches!(op, RefTestNullable { .. }))
            }
            RefCastNonNull { hty } | RefCastNullable { hty } => {
                let matches = self.has_type(self.peek(), hty, matches!(op, RefCastNullable { .. }));
                self.trap_unless(matches, Trap::CastFailure);
                self.pop()
            }
            StructNew { struct_type_index: ty } => {
                let values = self.pop_many(self.defined_type(ty).fields().len());
                self.new_struct(ty, &values)
            }
            StructNewDefault { struct_type_index: ty } => {
                let values: Vec<Node> =
                    self.defined_type(ty).fields().iter().map(|field| self.default_value(field.ty)).collect();
                self.new_struct(ty, &values)
            }
            StructGet { struct_type_index, field_index }
            | StructGetS { struct_type_index, field_index }
            | StructGetU { struct_type_index, field_index } => {
                let (field, object) =
                    (&self.defined_type(struct_type_index).fields()[field_index as usize], self.pop_non_null());
                let alias = if field.mutable { FIELDS } else { Alias::Immutable };
                self.b.load(load_type(field, sign), (object, abi::aggregate::FIELDS + field.offset as i32), alias)
            }
            ArrayNew { array_type_index: ty } => {
                let [value, length] = self.pop_array();
                let (array, start) = (self.call_helper(helpers::array_new as _, &[ty], &[length]), self.b.i32(0));
                self.fill_array([array, start, value, length]);
                array
            }
            ArrayNewDefault { array_type_index } => {
                self.call_helper_with_operands::<1>(helpers::array_new as _, &[array_type_index])
            }
            ArrayNewFixed { array_type_index, array_size } => self.new_fixed_array(array_type_index, array_size),
            ArrayNewData { array_type_index: ty, array_data_index: segment }
            | ArrayNewElem { array_type_index: ty, array_elem_index: segment } => {
                self.call_helper_with_operands::<2>(helpers::array_from_segment as _, &[ty, segment])
            }
            ArrayGet { array_type_index } | ArrayGetS { array_type_index } | ArrayGetU { array_type_index } => {
                let element = &self.defined_type(array_type_index).fields()[0];
                let address = self.pop_element_address(element);
                self.b.load(load_type(element, sign), address, FIELDS)
            }
            ArrayLen => {
                let array = self.pop_non_null();
                self.array_length(array)
            }
            _ => return self.translate_gc_statement(op),
        };
        self.push(result);
        true
    }

    /// Translates the GC operators that push no new result.
    fn translate_gc_statement(&mut self, op: &Operator) -> bool {
        use Operator::*;
        match *op {
            BrOnNull { relative_depth } => {
                let reference = self.pop();
                let is_null = self.is_null(reference);
                self.branch_if(is_null, relative_depth);
                self.push(reference);
            }
            BrOnNonNull { relative_depth } => {
                let null = self.null_constant();
                let is_some = self.b.not_equal(self.peek(), null);
                self.branch_if(is_some, relative_depth);
                self.pop();
            }
            BrOnCast { relative_depth, to_ref_type, .. } | BrOnCastFail { relative_depth, to_ref_type, .. } => {
                let matches = self.has_type(self.peek(), to_ref_type.heap_type(), to_ref_type.is_nullable());
                let condition = if matches!(op, BrOnCast { .. }) { matches } else { self.b.is_zero(matches) };
                self.branch_if(condition, relative_depth);
            }
            StructSet { struct_type_index, field_index } => {
                let (field, value) = (&self.defined_type(struct_type_index).fields()[field_index as usize], self.pop());
                let object = self.pop_non_null();
                self.set_field(field, (object, abi::aggregate::FIELDS + field.offset as i32).into(), value);
            }
            ArraySet { array_type_index } => {
                let (element, value) = (&self.defined_type(array_type_index).fields()[0], self.pop());
                let address = self.pop_element_address(element);
                self.set_field(element, address, value);
            }
            ArrayFill { .. } => {
                let operands = self.pop_array();
                self.fill_array(operands);
            }
            ArrayCopy { .. } => _ = self.call_helper_with_operands::<5>(helpers::array_copy as _, &[]),
            ArrayInitData { array_data_index: segment, .. } | ArrayInitElem { array_elem_index: segment, .. } => {
                self.call_helper_with_operands::<4>(helpers::array_init as _, &[segment]);
            }
            _ => return false,
        }
        true
    }

    fn defined_type(&self, index: u32) -> &'a DefinedType {
        &self.module.types[index as usize]
    }

    pub(super) fn pop_non_null(&mut self) -> Node {
        let is_null = self.is_null(self.peek());
        self.trap_if(is_null, Trap::NullReference);
        self.pop()
    }

    fn set_field(&mut self, field: &Field, address: Address, value: Node) {
        self.b.store(field.storage, address, value, FIELDS);
        if field.ty.is_reference() && self.b.graph().as_constant(value).is_none() {
            self.write_barrier(address.base);
        }
    }

    fn array_length(&mut self, array: Node) -> Node {
        self.b.load(MemType::I32, (array, abi::aggregate::LENGTH), Alias::Immutable)
    }

    fn pop_element_address(&mut self, element: &Field) -> Address {
        let (index, array) = (self.pop(), self.pop_non_null());
        let length = self.array_length(array);
        let in_bounds = self.b.below(index, length);
        self.trap_unless(in_bounds, Trap::ArrayOutOfBounds);
        Address::indexed(array, index, element.storage.bytes().ilog2() as u8, abi::aggregate::FIELDS)
    }

    fn fill_array(&mut self, [array, start, value, count]: [Node; 4]) {
        let transfer = self.address_constant(self.module_environment.environment.transfer);
        super::call::store_values(&mut self.b, transfer, &[value]);
        self.call_helper(helpers::array_fill as _, &[], &[array, start, count]);
    }

    fn new_fixed_array(&mut self, ty: u32, length: u32) -> Node {
        let (storage, values) = (self.defined_type(ty).fields()[0].storage, self.pop_many(length as usize));
        let length = self.b.i32(length as i32);
        let array = self.call_helper(helpers::array_new as _, &[ty], &[length]);
        for (&value, position) in values.iter().zip(0..) {
            self.b.store(storage, (array, abi::aggregate::FIELDS + position * storage.bytes() as i32), value, FIELDS);
        }
        array
    }

    fn new_struct(&mut self, index: u32, values: &[Node]) -> Node {
        let ty = self.defined_type(index);
        let object = match SizeClass::of(abi::aggregate::FIELDS as usize + ty.field_bytes()) {
            Some(class) => self.allocate_inline(class, ty),
            None => self.call_helper(helpers::struct_new as _, &[index], &[]),
        };
        for (field, &value) in ty.fields().iter().zip(values) {
            self.b.store(field.storage, (object, abi::aggregate::FIELDS + field.offset as i32), value, FIELDS);
        }
        object
    }

    /// Allocates a struct inline by bumping the cursor of `class`. The caller must initialize the fields before the
    /// next allocation.
    fn allocate_inline(&mut self, class: SizeClass, ty: &DefinedType) -> Node {
        let environment = self.module_environment.environment;
        let (region, done, refill) = (
            self.address_constant(environment.heap + Heap::region_offset(class)),
            self.b.label(&[Repr::I64]),
            self.b.deferred_label(&[]),
        );
        let [cursor, limit] = [std::mem::offset_of!(Region, cursor), std::mem::offset_of!(Region, limit)]
            .map(|offset| (region, offset as i32));
        let cell = self.b.load(MemType::I64, cursor, Alias::Any);
        let (next, limit) =
            (self.b.add_immediate(cell, class.cell_size() as i64), self.b.load(MemType::I64, limit, Alias::Any));
        let is_full = self.b.below(limit, next);
        self.b.jump_if(is_full, refill, &[], Likelihood::Unlikely);
        self.b.store(MemType::I64, cursor, next, Alias::Any);
        self.b.jump(done, &[cell]);

        self.b.switch_to(refill);
        let (helper, size) =
            (self.address_constant(helpers::allocate_slow as *const () as usize), self.b.i64(class.cell_size() as i64));
        let call = Call::new(Convention::HostPreserving, Some(Repr::I64)).with_writes(AliasSet::NONE);
        let cell = self.b.call(call, helper, &[self.instance, size]);
        self.b.jump(done, &[cell]);

        let [cell] = self.b.bind(done);
        for (word, position) in abi::aggregate::header_words(ty).into_iter().zip(0..) {
            let word = self.b.u64(word);
            self.b.store(MemType::I64, (cell, position * 8), word, Alias::Any);
        }
        cell
    }

    /// Tests whether `cell` has type `ty` or a subtype. `cell` must be a function if `ty` is a function type, and
    /// otherwise a struct or an array.
    pub(super) fn has_defined_type(&mut self, cell: Node, ty: &DefinedType) -> Node {
        let actual = self.b.load(MemType::I64, (cell, abi::cell::TYPE), Alias::Immutable);
        if ty.is_final {
            let expected = self.address_constant(std::ptr::from_ref(ty) as usize);
            return self.b.equal(actual, expected);
        }
        let entry = std::mem::offset_of!(DefinedType, ancestors) + ty.depth * size_of::<u32>();
        let ancestor = self.b.load(MemType::I32, (actual, entry as i32), Alias::Immutable);
        self.b.compare_immediate(Condition::Equal, ancestor, ty.display_entry().into())
    }

    fn has_type(&mut self, reference: Node, ty: HeapType, nullable: bool) -> Node {
        let (is_null, done, [no, yes]) =
            (self.is_null(reference), self.b.label(&[Repr::I32]), [0, 1].map(|truth| self.b.i32(truth)));
        self.b.jump_if(is_null, done, &[if nullable { yes } else { no }], Likelihood::Even);
        let (kind, defined) = match ty {
            HeapType::Abstract { ty, .. } => (ty, None),
            HeapType::Concrete(index) | HeapType::Exact(index) => {
                let ty = self.defined_type(index.as_module_index().expect("the reader gives module indices"));
                (ty.kind(), Some(ty))
            }
        };
        if matches!(kind, Abstract::I31 | Abstract::Eq) {
            let tag = self.b.u64(abi::INT_TAG);
            let is_i31 = self.b.below_or_equal(tag, reference);
            self.b.jump_if(is_i31, done, &[yes], Likelihood::Even);
        }
        if matches!(kind, Abstract::Eq | Abstract::Struct | Abstract::Array) {
            let tag_bits = self.b.and_immediate(reference, abi::NOT_CELL_MASK as i64);
            let is_primitive = self.b.is_nonzero(tag_bits);
            self.b.jump_if(is_primitive, done, &[no], Likelihood::Even);
            let cell_kind = self.b.load(MemType::U8, (reference, abi::cell::KIND), Alias::Immutable);
            let is_foreign = self.b.compare_immediate(Condition::NotEqual, cell_kind, abi::aggregate::KIND.into());
            self.b.jump_if(is_foreign, done, &[no], Likelihood::Even);
        }
        let matches = match (defined, kind) {
            (Some(ty), _) => self.has_defined_type(reference, ty),
            (_, Abstract::Struct | Abstract::Array) => {
                let variant = self.b.load(MemType::U8, (reference, abi::cell::VARIANT), Alias::Immutable);
                self.b.compare_immediate(Condition::Equal, variant, abi::aggregate::variant(kind).into())
            }
            (_, Abstract::Any | Abstract::Eq | Abstract::Func | Abstract::Extern | Abstract::Exn) => yes,
            _ => no,
        };
        self.b.jump(done, &[matches]);
        let [matches] = self.b.bind(done);
        matches
    }
}
