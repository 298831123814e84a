//! Generates the JavaScript-to-WebAssembly (export) and WebAssembly-to-JavaScript (import) stubs, for signatures with
//! at most one result.
//!
//! Numbers and most references are converted inline, and other values by a helper. Each stub pushes the same frame
//! header as the Rust path that it replaces, so stack traces are identical. The code embeds the addresses of the
//! signature's value types, which the store keeps alive.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::{
    Alias, Builder, Call, Condition, Convention, Conversion, Function, Label, Likelihood, MemType, Op, Repr,
};
use propfan_vm::{CellKind, Value, layout};

use super::Nodes;
use super::call::ParameterAssignment;
use super::wrappers::call_function;
use crate::abi::{self, Environment};
use crate::runtime::conversions;
use crate::types::{Abstract, HeapType, RefType, TypePointer, ValType};

/// Builds the [`Entry`](propfan_vm::Entry) of all exported functions of type `ty`. Unwinding stops at its call.
pub(crate) fn export_stub(ty: TypePointer, environment: &Environment) -> Function {
    let signature = ty.signature();
    let mut stub = StubBuilder::new(Convention::Host, &[Repr::I64; 6], environment);
    let [_, callee, _, values, count, new_target] = std::array::from_fn(|position| stub.b.parameter(position));
    let header = stub.push_frame_header(layout::FRAME_KIND_BUILTIN, layout::BUILTIN_FRAME_SIZE);
    let (callers_pinned, pinned) = (stub.allocate_stack_slot(size_of::<usize>()), stub.b.pinned());
    stub.store(header, layout::BUILTIN_FRAME_CALLEE, callee);
    stub.store(header, layout::BUILTIN_FRAME_NEW_TARGET, new_target);
    stub.store(callers_pinned, 0, pinned);

    let convert = |(position, ty)| {
        let argument = stub.load_argument(values, count, position);
        stub.convert_from_javascript(ty, argument)
    };
    let arguments: Nodes = signature.parameters.iter().enumerate().map(convert).collect();
    let function = stub.load(callee, layout::BUILTIN_DATA);
    let pinned = stub.load(function, abi::function::PINNED as usize);
    stub.b.effect(Op::SetPinned, &[pinned]);
    let results = call_function(&mut stub.b, environment, function, signature, &arguments);
    stub.check_for_failure();
    let result = match signature.results.first() {
        Some(ty) => stub.convert_to_javascript(ty, results[0]),
        None => stub.b.u64(Value::UNDEFINED.bits()),
    };

    let emit_return = |stub: &mut StubBuilder, result| {
        stub.pop_frame_header(header);
        let pinned = stub.load(callers_pinned, 0);
        stub.b.effect(Op::SetPinned, &[pinned]);
        stub.b.ret(Some(result));
    };
    emit_return(&mut stub, result);
    stub.begin_failure();
    let thrown = stub.b.i64(0);
    emit_return(&mut stub, thrown);
    stub.b.finish()
}

/// Builds the code of all imported JavaScript functions of type `ty`. Its first argument is the import's function
/// reference instead of an instance.
pub(crate) fn import_stub(ty: TypePointer, environment: &Environment) -> Function {
    let signature = ty.signature();
    let assignment = ParameterAssignment::new(&signature.parameters);
    let mut stub = StubBuilder::new(Convention::Generated, &assignment.register_reprs(), environment);
    let (function, arguments) = (stub.b.parameter(0), assignment.load_parameters(&mut stub.b, environment));
    let values = stub.allocate_stack_slot(arguments.len().max(1) * size_of::<Value>());
    for (position, (ty, &argument)) in signature.parameters.iter().zip(&arguments).enumerate() {
        let value = stub.convert_to_javascript(ty, argument);
        stub.store(values, position * size_of::<Value>(), value);
    }

    let (cx, header) = (stub.cx, stub.push_frame_header(layout::FRAME_KIND_GENERATED, layout::ENTRY_FRAME_SIZE));
    let (outer_exit, no_exit) = (stub.load(cx, layout::EXIT_STACK_POINTER), stub.b.i64(0));
    stub.store(header, layout::ENTRY_FRAME_OUTER_EXIT, outer_exit);
    stub.store(cx, layout::EXIT_STACK_POINTER, no_exit);
    let callee = stub.load(function, abi::function::HOST_DATA as usize);
    let code = stub.load(callee, layout::FUNCTION_CODE);
    stub.b.effect(Op::SetPinned, &[cx]);
    let (undefined, count) = (stub.b.u64(Value::UNDEFINED.bits()), stub.b.u64(arguments.len() as u64));
    let (call, entry) = (Call::new(Convention::Generated, Some(Repr::I64)), stub.load(code, layout::CODE_ENTRY));
    let value = stub.b.call(call, entry, &[cx, callee, undefined, values, count, undefined]);
    stub.b.keep_alive(function);
    let outer_exit = stub.load(header, layout::ENTRY_FRAME_OUTER_EXIT);
    stub.store(cx, layout::EXIT_STACK_POINTER, outer_exit);
    stub.pop_frame_header(header);
    let has_thrown = stub.b.is_zero(value);
    stub.b.jump_if(has_thrown, stub.failed, &[], Likelihood::Unlikely);
    let result = signature.results.first().map(|ty| stub.convert_from_javascript(ty, value));
    stub.b.ret(result);

    stub.begin_failure();
    let (unwind, frame) = (stub.b.u64(conversions::unwind_from_import as *const () as u64), stub.b.frame_pointer());
    stub.b.call(Call::new(Convention::Host, None), unwind, &[function, frame]);
    stub.b.trap();
    stub.b.finish()
}

struct StubBuilder {
    b: Builder,
    cx: Node,
    has_unwound: Node,
    /// The block that handles a pending exception or termination.
    failed: Label,
}

impl StubBuilder {
    fn new(convention: Convention, parameters: &[Repr], environment: &Environment) -> Self {
        let mut b = Builder::new(convention, parameters);
        let [cx, has_unwound] = [environment.context, environment.has_unwound].map(|address| b.u64(address as u64));
        Self { failed: b.deferred_label(&[]), b, cx, has_unwound }
    }

    fn load(&mut self, base: Node, offset: usize) -> Node {
        self.b.load(MemType::I64, (base, offset as i32), Alias::Any)
    }

    fn store(&mut self, base: Node, offset: usize, word: Node) {
        self.b.store(MemType::I64, (base, offset as i32), word, Alias::Any);
    }

    /// Allocates a stack slot, which the collector scans conservatively, and returns its address.
    fn allocate_stack_slot(&mut self, bytes: usize) -> Node {
        let slot = self.b.stack_slot(bytes as u32);
        self.b.slot_address(slot)
    }

    fn push_frame_header(&mut self, kind: usize, bytes: usize) -> Node {
        let (header, kind, caller) =
            (self.allocate_stack_slot(bytes), self.b.u64(kind as u64), self.load(self.cx, layout::TOP_FRAME));
        self.store(header, layout::FRAME_CALLER, caller);
        self.store(header, layout::FRAME_KIND, kind);
        self.store(self.cx, layout::TOP_FRAME, header);
        header
    }

    fn pop_frame_header(&mut self, header: Node) {
        let caller = self.load(header, layout::FRAME_CALLER);
        self.store(self.cx, layout::TOP_FRAME, caller);
    }

    fn check_for_failure(&mut self) {
        let has_unwound = self.b.load(MemType::U8, (self.has_unwound, 0), Alias::Any);
        self.b.jump_if(has_unwound, self.failed, &[], Likelihood::Unlikely);
    }

    fn begin_failure(&mut self) {
        self.b.switch_to(self.failed);
        let no = self.b.i32(0);
        self.b.store(MemType::U8, (self.has_unwound, 0), no, Alias::Any);
    }

    fn load_argument(&mut self, values: Node, count: Node, position: usize) -> Node {
        let (done, undefined) = (self.b.label(&[Repr::I64]), self.b.u64(Value::UNDEFINED.bits()));
        let is_missing = self.b.compare_immediate(Condition::BelowOrEqual, count, position as i64);
        self.b.jump_if(is_missing, done, &[undefined], Likelihood::Unlikely);
        let value = self.load(values, position * size_of::<Value>());
        self.merge_result(done, value)
    }

    fn merge_result(&mut self, done: Label, last: Node) -> Node {
        self.b.jump(done, &[last]);
        self.b.bind::<1>(done)[0]
    }

    /// Calls a conversion `helper`. The address of `ty` is embedded in the code, so it must point into an interned
    /// type.
    fn call_conversion(&mut self, helper: *const (), ty: &ValType, word: Node) -> Node {
        let [helper, ty] = [helper, std::ptr::from_ref(ty).cast()].map(|address| self.b.u64(address as u64));
        let result = self.b.call(Call::new(Convention::Host, Some(Repr::I64)), helper, &[self.cx, ty, word]);
        self.check_for_failure();
        result
    }

    fn has_any_bit(&mut self, value: Node, mask: u64) -> Node {
        let bits = self.b.and_immediate(value, mask as i64);
        self.b.is_nonzero(bits)
    }

    /// Jumps to `done` with `value` unchanged, unless `value` is a cell of `kind`.
    fn pass_through_unless_kind(&mut self, value: Node, kind: CellKind, done: Label) {
        let is_immediate = self.has_any_bit(value, Value::NOT_CELL_MASK);
        self.b.jump_if(is_immediate, done, &[value], Likelihood::Even);
        let actual = self.b.load(MemType::U8, (value, abi::cell::KIND), Alias::Any);
        let differs = self.b.compare_immediate(Condition::NotEqual, actual, kind as i64);
        self.b.jump_if(differs, done, &[value], Likelihood::Likely);
    }

    fn convert_double_to(&mut self, repr: Repr, double: Node) -> Node {
        if repr == Repr::F64 { double } else { self.b.convert(Conversion::FloatToFloat, double, repr) }
    }

    /// Emits the equivalent of [`from_javascript`](crate::js::from_javascript).
    fn convert_from_javascript(&mut self, ty: &ValType, value: Node) -> Node {
        let (repr, done, tag) = (ty.repr(), self.b.label(&[ty.repr()]), self.b.u64(Value::NUMBER_TAG));
        let (is_int, int) = (self.b.below_or_equal(tag, value), self.b.truncate(value));
        let is_number = self.has_any_bit(value, Value::NUMBER_TAG);
        match *ty {
            ValType::I32 => self.b.jump_if(is_int, done, &[int], Likelihood::Likely),
            ValType::F32 | ValType::F64 => {
                let int_as_float = self.b.convert(Conversion::IntToFloat, int, repr);
                self.b.jump_if(is_int, done, &[int_as_float], Likelihood::Even);
                let bits = self.b.add_immediate(value, -(Value::DOUBLE_OFFSET as i64));
                let double = self.b.bit_cast(bits, Repr::F64);
                let float = self.convert_double_to(repr, double);
                self.b.jump_if(is_number, done, &[float], Likelihood::Likely);
            }
            // A number may need re-encoding, and a native object may wrap a struct or an array, so both take the slow
            // path.
            ValType::Ref(RefType { heap: HeapType::Abstract(Abstract::Extern), nullable }) => {
                let slow = self.b.deferred_label(&[]);
                self.b.jump_if(is_number, slow, &[], Likelihood::Unlikely);
                if !nullable {
                    let is_null = self.b.compare_immediate(Condition::Equal, value, abi::NULL as i64);
                    self.b.jump_if(is_null, slow, &[], Likelihood::Unlikely);
                }
                self.pass_through_unless_kind(value, CellKind::Native, done);
                self.b.jump(slow, &[]);
                self.b.switch_to(slow);
            }
            _ => {}
        }
        let word = self.call_conversion(conversions::from_javascript as _, ty, value);
        let bits = if repr.bytes() == 4 { self.b.truncate(word) } else { word };
        let converted = if repr.is_float() { self.b.bit_cast(bits, repr) } else { bits };
        self.merge_result(done, converted)
    }

    fn box_int(&mut self, int: Node) -> Node {
        let wide = self.b.zero_extend(int);
        self.b.or_immediate(wide, Value::NUMBER_TAG as i64)
    }

    /// Emits the equivalent of [`Value::number`].
    fn box_double(&mut self, double: Node) -> Node {
        let int = self.b.convert(Conversion::FloatToInt, double, Repr::I32);
        let int_as_float = self.b.convert(Conversion::IntToFloat, int, Repr::F64);
        let [bits, int_as_float] = [double, int_as_float].map(|float| self.b.bit_cast(float, Repr::I64));
        let (done, is_int, as_int) = (self.b.label(&[Repr::I64]), self.b.equal(bits, int_as_float), self.box_int(int));
        self.b.jump_if(is_int, done, &[as_int], Likelihood::Even);
        let (is_nan, nan) = (self.b.not_equal(double, double), self.b.u64(Value::NAN.bits()));
        self.b.jump_if(is_nan, done, &[nan], Likelihood::Unlikely);
        let boxed = self.b.add_immediate(bits, Value::DOUBLE_OFFSET as i64);
        self.merge_result(done, boxed)
    }

    /// Emits the equivalent of [`to_javascript`](crate::js::to_javascript).
    fn convert_to_javascript(&mut self, ty: &ValType, value: Node) -> Node {
        match ty {
            ValType::I32 => self.box_int(value),
            ValType::F64 => self.box_double(value),
            ValType::F32 => {
                let double = self.b.convert(Conversion::FloatToFloat, value, Repr::F64);
                self.box_double(double)
            }
            ValType::Ref(_) => {
                let done = self.b.label(&[Repr::I64]);
                self.pass_through_unless_kind(value, CellKind::Boxed, done);
                let object = self.call_conversion(conversions::to_javascript as _, ty, value);
                self.merge_result(done, object)
            }
            _ => self.call_conversion(conversions::to_javascript as _, ty, value),
        }
    }
}
