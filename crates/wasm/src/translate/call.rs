//! Calls, returns and inlining.
//!
//! Arguments that do not fit in registers, and all results but the first, pass through the store's transfer buffer. The
//! receiver reads them before anything else can run. No call therefore has stack arguments, and any call can be a tail
//! call.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::{Address, Alias, Builder, Call, Convention, MemType, Op, Repr};
use smallvec::SmallVec;
use wasmparser::Operator;

use super::{Activation, GROWABLE, Nodes, Tier, TooComplex, Translator};
use crate::abi::{self, Environment};
use crate::decode::{FunctionIndex, FunctionInfo, ModuleInfo, TableIndex};
use crate::trap::Trap;
use crate::types::{DefinedType, Signature, ValType};

/// The number of integer argument registers, excluding that of the instance.
const INT_REGISTERS: usize = 5;
const FLOAT_REGISTERS: usize = 8;

/// The size up to which a body costs about as much as a call. The baseline tier inlines such bodies in loops.
const MAX_TRIVIAL_INLINE_BYTES: usize = 40;
const MAX_INLINE_BYTES: usize = 120;
/// The size limit for inlining at a call site in a loop.
const MAX_LOOP_INLINE_BYTES: usize = 400;
const MAX_CUMULATIVE_INLINE_BYTES: usize = 6000;
const MAX_INLINING_DEPTH: u32 = 4;

/// For each parameter, its representation and whether it is passed in a register rather than the transfer buffer.
pub(crate) struct ParameterAssignment(SmallVec<[(Repr, bool); 8]>);

impl ParameterAssignment {
    pub(crate) fn new(parameters: &[ValType]) -> Self {
        let mut free_registers = [FLOAT_REGISTERS, INT_REGISTERS];
        let assign = |ty: &ValType| {
            let free_registers = &mut free_registers[usize::from(ty.repr().is_int())];
            (ty.repr(), std::mem::replace(free_registers, free_registers.saturating_sub(1)) > 0)
        };
        Self(parameters.iter().map(assign).collect())
    }

    /// Returns the representations of the register arguments, starting with the instance.
    pub(crate) fn register_reprs(&self) -> Vec<Repr> {
        let in_registers = self.0.iter().filter(|(_, in_register)| *in_register).map(|&(repr, _)| repr);
        std::iter::once(Repr::I64).chain(in_registers).collect()
    }

    pub(super) fn load_parameters(&self, b: &mut Builder, environment: &Environment) -> Nodes {
        let (transfer, mut registers) = (b.u64(environment.transfer as u64), 0);
        let receive = |(position, &(repr, in_register)): (usize, &(Repr, bool))| {
            registers += usize::from(in_register);
            if in_register {
                b.parameter(registers)
            } else {
                b.load(repr.into(), buffer_slot(transfer, position), Alias::Any)
            }
        };
        self.0.iter().enumerate().map(receive).collect()
    }

    /// Stores the overflow arguments in the transfer buffer, and returns the register arguments.
    pub(super) fn pass_arguments(
        &self,
        b: &mut Builder,
        environment: &Environment,
        instance: Node,
        arguments: &[Node],
    ) -> Nodes {
        let (transfer, mut in_registers) = (b.u64(environment.transfer as u64), smallvec::smallvec![instance]);
        for (position, (&argument, &(repr, in_register))) in arguments.iter().zip(&self.0).enumerate() {
            if in_register {
                Nodes::push(&mut in_registers, argument)
            } else {
                b.store(repr.into(), buffer_slot(transfer, position), argument, Alias::Any)
            }
        }
        in_registers
    }
}

fn buffer_slot(buffer: Node, position: usize) -> (Node, i32) {
    (buffer, (position * size_of::<abi::RawValue>()) as i32)
}

pub(super) fn store_values(b: &mut Builder, buffer: Node, values: &[Node]) {
    for (position, &value) in values.iter().enumerate() {
        // Rust reads at least 64 bits, and a load that is wider than the preceding store stalls store forwarding.
        let value = if b.repr(value) == Repr::I32 { b.zero_extend(value) } else { value };
        b.store(b.repr(value).into(), buffer_slot(buffer, position), value, Alias::Any);
    }
}

pub(super) fn load_values(b: &mut Builder, buffer: Node, types: &[ValType]) -> Nodes {
    types
        .iter()
        .enumerate()
        .map(|(position, ty)| b.load(ty.repr().into(), buffer_slot(buffer, position), Alias::Any))
        .collect()
}

pub(super) fn return_values(b: &mut Builder, environment: &Environment, results: &[Node]) {
    let transfer = b.u64(environment.transfer as u64);
    store_values(b, transfer, results.get(1..).unwrap_or_default());
    b.ret(results.first().copied());
}

pub(super) fn call_descriptor(signature: &Signature) -> Call {
    Call::new(Convention::Generated, signature.results.first().map(|ty| ty.repr()))
}

pub(super) fn load_results(b: &mut Builder, environment: &Environment, call: Node, signature: &Signature) -> Nodes {
    let Some((_, extra_results)) = signature.results.split_first() else { return Nodes::new() };
    let transfer = b.u64(environment.transfer as u64);
    std::iter::once(call).chain(load_values(b, transfer, extra_results)).collect()
}

fn is_worth_inlining(callee: &FunctionInfo, in_loop: bool) -> bool {
    let limit = if in_loop { MAX_LOOP_INLINE_BYTES } else { MAX_INLINE_BYTES };
    !callee.summary.has_tail_calls && callee.body.len() <= limit
}

/// Whether a call to `callee` in a loop is inlined by the optimizing tier but not by the baseline tier.
pub(super) fn inlines_only_when_optimized(module: &ModuleInfo, callee: FunctionIndex) -> bool {
    module.functions[callee].body.len() > MAX_TRIVIAL_INLINE_BYTES && is_worth_inlining(&module.functions[callee], true)
}

#[derive(Clone, Copy)]
enum Callee {
    Defined(FunctionIndex),
    /// A function reference that is not null.
    Reference(Node),
}

impl Translator<'_> {
    pub(super) fn translate_call(&mut self, op: &Operator) -> Result<bool, TooComplex> {
        let module = self.module;
        let is_tail = matches!(
            op,
            Operator::ReturnCall { .. } | Operator::ReturnCallIndirect { .. } | Operator::ReturnCallRef { .. }
        );
        let (callee, ty) = match *op {
            Operator::Call { function_index } | Operator::ReturnCall { function_index } => {
                let function = FunctionIndex::new(function_index as usize);
                let callee = if module.is_imported(function) {
                    Callee::Reference(
                        self.load_instance_word(self.module_environment.layout.imported_function_offset(function)),
                    )
                } else if !is_tail && self.should_inline(function) {
                    return self.inline_call(function).map(|()| true);
                } else {
                    self.callees.push(function);
                    Callee::Defined(function)
                };
                (callee, &module.functions[function].ty)
            }
            Operator::CallIndirect { type_index, table_index }
            | Operator::ReturnCallIndirect { type_index, table_index } => {
                let ty = &module.types[type_index as usize];
                (Callee::Reference(self.pop_indirect_callee(TableIndex::new(table_index as usize), ty)), ty)
            }
            Operator::CallRef { type_index } | Operator::ReturnCallRef { type_index } => {
                (Callee::Reference(self.pop_non_null()), &module.types[type_index as usize])
            }
            _ => return Ok(false),
        };
        self.emit_call(callee, ty.signature(), is_tail);
        Ok(true)
    }

    /// Pops an index and returns that element of `table`. Traps unless it is a function of type `ty`.
    fn pop_indirect_callee(&mut self, table: TableIndex, ty: &DefinedType) -> Node {
        let index = self.pop();
        let function = self.load_table_element(table, index, Trap::UndefinedElement);
        let is_null = self.is_null(function);
        self.trap_if(is_null, Trap::UninitializedElement);
        let matches = self.has_defined_type(function, ty);
        self.trap_unless(matches, Trap::SignatureMismatch);
        function
    }

    pub(super) fn load_table_element(&mut self, table: TableIndex, index: Node, out_of_bounds: Trap) -> Node {
        let (table, index) = (
            self.load_instance_word(self.module_environment.layout.table_offset(table)),
            self.zero_extend_index(index),
        );
        let length = self.b.load(MemType::I64, (table, abi::table::LENGTH), GROWABLE);
        let in_bounds = self.b.below(index, length);
        self.trap_unless(in_bounds, out_of_bounds);
        let elements = self.b.load(MemType::I64, (table, abi::table::ELEMENTS), GROWABLE);
        self.b.load(MemType::I64, Address::indexed(elements, index, 3, 0), GROWABLE)
    }

    /// Restores the pinned register to this instance's memory.
    pub(super) fn pin_own_memory(&mut self) {
        let own = self.b.load(MemType::I64, (self.instance, abi::instance::PINNED), Alias::Any);
        self.b.effect(Op::SetPinned, &[own]);
    }

    fn emit_call(&mut self, callee: Callee, signature: &Signature, is_tail: bool) {
        let (environment, arguments) = (self.module_environment.environment, self.pop_many(signature.parameters.len()));
        let (instance, slot) = match callee {
            Callee::Defined(function) => (self.instance, self.slot_address(function, abi::slot::CODE)),
            Callee::Reference(function) => {
                let mut field = |offset| self.b.load(MemType::I64, (function, offset), Alias::Any);
                let (instance, slot, pinned) =
                    (field(abi::function::INSTANCE), field(abi::function::SLOT), field(abi::function::PINNED));
                self.b.effect(Op::SetPinned, &[pinned]);
                (instance, (slot, abi::slot::CODE))
            }
        };
        let arguments = ParameterAssignment::new(&signature.parameters).pass_arguments(
            &mut self.b,
            environment,
            instance,
            &arguments,
        );
        let target = self.b.load(MemType::I64, slot, Alias::Any);
        if is_tail {
            return self.b.tail_call(target, &arguments);
        }
        let site = (!self.handlers.is_empty()).then_some(abi::CATCHING_SITE);
        let call = self.b.call(Call { site, ..call_descriptor(signature) }, target, &arguments);
        if site.is_some() {
            self.check_for_exception();
        }
        // A function of this instance may have tail-called into another instance, which changes the pinned register.
        if matches!(callee, Callee::Reference(_)) || self.module.has_tail_calls {
            self.pin_own_memory();
        }
        self.stack.extend(load_results(&mut self.b, environment, call, signature));
    }

    pub(super) fn return_results(&mut self) {
        if self.b.is_reachable() {
            let count = self.module.functions[self.activation.function].ty.signature().results.len();
            return_values(&mut self.b, self.module_environment.environment, &self.stack[self.stack.len() - count..]);
        }
    }

    fn should_inline(&mut self, function: FunctionIndex) -> bool {
        let (callee, in_loop) = (&self.module.functions[function], self.loop_depth > 0);
        let is_within_budget = self.inlined_bytes + callee.body.len() <= MAX_CUMULATIVE_INLINE_BYTES
            && self.activation.inlining_depth < MAX_INLINING_DEPTH;
        if !is_within_budget || !is_worth_inlining(callee, in_loop) {
            return false;
        }
        let inlines_now = self.tier != Tier::Baseline || in_loop && callee.body.len() <= MAX_TRIVIAL_INLINE_BYTES;
        self.benefits_from_tier_up |= !inlines_now;
        inlines_now
    }

    fn inline_call(&mut self, function: FunctionIndex) -> Result<(), TooComplex> {
        let callee = &self.module.functions[function];
        let (first_local, first_frame, inlining_depth) =
            (self.locals.len(), self.frames.len(), self.activation.inlining_depth + 1);
        let caller =
            std::mem::replace(&mut self.activation, Activation { function, first_local, first_frame, inlining_depth });
        let callers_loops = std::mem::take(&mut self.pending_loops);
        self.inlined_bytes += callee.body.len();
        self.locals.extend(self.stack.drain(self.stack.len() - callee.ty.signature().parameters.len()..));
        self.translate_body()?;
        self.locals.truncate(first_local);
        (self.activation, self.pending_loops) = (caller, callers_loops);
        Ok(())
    }
}
