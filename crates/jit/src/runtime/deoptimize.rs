//! The deoptimizer: finishes a call whose optimized code took a deopt exit.
//!
//! From the exit's translations and the saved machine state, it materializes the virtual objects, pushes an interpreter
//! frame for the function and for each inlined call, and runs those frames to completion. The optimized frame stays on
//! the native stack and returns their result, so no frame is rewritten. For OSR code, the outermost frame is the
//! original interpreter frame, which is updated and handed back to its interpreter loop. Garbage collection is deferred
//! until all frames are rebuilt.

use propfan_codegen::SavedState;
use propfan_codegen::machine::FloatOp;
use propfan_heap::SizeClass;
use propfan_vm::bytecode::Reg;
use propfan_vm::{Boxed, Completion, Context, Frame, Function, Representation, Slots, Throw, Value, interpreter};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::observer::{DeoptCause, DeoptInfo};
use super::{DeoptData, Jit, OptimizedCode};
use crate::ir::{FrameStateInfo, MemoryRepresentation, Repr, ResumeMode, SiteId, StateArguments, VirtualId};
use crate::lower::{DeoptReason, TranslationItem};

/// A value read from a translation: a tagged value or an address, or else an unboxed number.
#[derive(Clone, Copy)]
enum Word {
    Bits(u64),
    Number(f64),
}

impl Word {
    fn to_bits(self) -> u64 {
        match self {
            Word::Bits(bits) => bits,
            Word::Number(number) => Value::number(number).bits(),
        }
    }

    fn to_value(self) -> Value {
        // SAFETY: this is called only for items that translate a tagged value, and for materialized cells, so the bits
        // are a valid `Value`. A cell is kept alive by the saved machine state, the code's constants, or the deferral
        // of collection.
        unsafe { Value::from_bits(self.to_bits()) }
    }

    fn to_number(self) -> f64 {
        match self {
            Word::Bits(_) => self.to_value().as_number().unwrap_or(f64::NAN),
            Word::Number(number) => number,
        }
    }
}

/// Evaluates translation `items`, consuming `machine_values` in order.
struct TranslationReader<'a, 'v> {
    cx: &'a Context,
    deopt_data: &'a DeoptData,
    machine_values: &'v mut dyn Iterator<Item = u64>,
    items: std::slice::Iter<'a, TranslationItem>,
    /// The address of each virtual object that is already materialized.
    cells: FxHashMap<VirtualId, usize>,
    arguments_objects: FxHashMap<SiteId, Value>,
}

impl<'a> TranslationReader<'a, '_> {
    /// Evaluates the next item together with its operands.
    fn read_value(&mut self) -> Word {
        match *self.items.next().expect("the translation has an item for each value") {
            TranslationItem::Machine(repr) => {
                let bits = self.machine_values.next().expect("the exit has a location for each machine value");
                match repr {
                    Repr::Int32 => Word::Number((bits as i32).into()),
                    Repr::Float64 => Word::Number(f64::from_bits(bits)),
                    Repr::Bit => Word::Bits(Value::boolean(bits != 0).bits()),
                    _ => Word::Bits(bits),
                }
            }
            TranslationItem::Constant(bits) => Word::Bits(bits),
            TranslationItem::Double(number) => Word::Number(number),
            TranslationItem::Arithmetic(op) => {
                let (a, b) = (self.read_value().to_number(), self.read_value().to_number());
                Word::Number(if op == FloatOp::Add {
                    a + b
                } else if op == FloatOp::Sub {
                    a - b
                } else {
                    a * b
                })
            }
            TranslationItem::Uint32ToFloat64 => Word::Number((self.read_value().to_number() as i32 as u32).into()),
            TranslationItem::SlotsAddress => Word::Bits(self.read_value().to_bits() + Slots::DATA_OFFSET as u64),
            TranslationItem::ArgumentsState(site) => {
                let (arguments, callee) = (self.read_stack_arguments(), self.read_value().to_value());
                self.materialize_arguments(site, callee, arguments)
            }
            TranslationItem::MappedArgumentsState(site) => {
                let inputs = self.read_values(4);
                self.materialize_arguments(site, inputs[0], &inputs)
            }
            TranslationItem::VirtualObjectReference(id) => Word::Bits(self.cells[&id] as u64),
            TranslationItem::VirtualObject(id, layout) => {
                let layout = &self.deopt_data.layouts[layout];
                let class = SizeClass::of(layout.size as usize).expect("only small cells are allocated inline");
                let cell = *self.cells.entry(id).or_insert_with(|| self.cx.allocator().allocate_in(class));
                for &(offset, memory_repr) in &layout.fields {
                    let (word, address) = (self.read_value(), cell + offset as usize);
                    // SAFETY: `cell` is a new allocation of at least `layout.size` bytes, and `offset` is the aligned
                    // offset of a field with `memory_repr` inside it. Collection is deferred, so the collector never
                    // sees the partly initialized cell.
                    unsafe {
                        match memory_repr {
                            MemoryRepresentation::Int32 => (address as *mut i32).write(word.to_number() as i32),
                            MemoryRepresentation::Byte => (address as *mut u8).write(word.to_number() as u8),
                            MemoryRepresentation::Float64 => (address as *mut u64).write(word.to_number().to_bits()),
                            MemoryRepresentation::TaggedDouble => {
                                (address as *mut Value).write(Value::double(word.to_number()))
                            }
                            MemoryRepresentation::Tagged
                            | MemoryRepresentation::TaggedInt32
                            | MemoryRepresentation::Word => (address as *mut u64).write(word.to_bits()),
                        }
                    }
                }
                Word::Bits(cell as u64)
            }
        }
    }

    /// Executes the elided instruction at site `id`, which creates or maps an arguments object or rest array. The
    /// result is cached, so that all references to it get the same object.
    fn materialize_arguments(&mut self, id: SiteId, callee: Value, list: &[Value]) -> Word {
        let site = self.deopt_data.sites[id];
        let code = super::code_at(self.deopt_data.frames[site.frame].code);
        let run = || interpreter::execute(self.cx, code, &code.code_block().ops[site.pc.index()], [callee; 3], list);
        Word::Bits(self.arguments_objects.entry(id).or_insert_with(|| run().unwrap_or_default()).bits())
    }

    /// Reads an address and a count, and returns the actual arguments of the optimized call.
    fn read_stack_arguments(&mut self) -> &'a [Value] {
        // SAFETY: the next two items are the `Arguments` and `ArgumentCount` parameters of the optimized function. Its
        // caller keeps that many values at that address until the call returns, which is after the deopt.
        unsafe {
            std::slice::from_raw_parts(
                self.read_value().to_bits() as *const Value,
                self.read_value().to_bits() as usize,
            )
        }
    }

    /// Re-encodes the number fields of the materialized objects. A field that control paths stored with different
    /// representations is translated as a tagged value, but the object's shape may require an int32 or a double.
    fn restore_number_fields(&self) {
        for object in self.cells.values().filter_map(|&cell| Word::Bits(cell as u64).to_value().as_object()) {
            for field in object.shape().fields_backwards() {
                let encode = match field.representation() {
                    Representation::DOUBLE => Value::double,
                    Representation::INT => Value::number,
                    _ => continue,
                };
                // SAFETY: `field` belongs to the shape of `object`, so its slot exists. The written value is the same
                // number, in the representation that `field` requires.
                unsafe {
                    if let Some(number) = object.read_slot(field.slot()).as_number() {
                        object.write_slot(field.slot(), encode(number));
                    }
                }
            }
        }
    }

    fn read_values(&mut self, count: usize) -> Vec<Value> {
        (0..count).map(|_| self.read_value().to_value()).collect()
    }

    /// Reads the values of the frame `state` into `osr_frame` if given, and otherwise into a newly pushed frame.
    /// Returns the frame, and the object that it is constructing. Fails on stack overflow.
    fn read_frame(
        &mut self,
        state: &FrameStateInfo,
        osr_frame: Option<&'a Frame>,
    ) -> Completion<(&'a Frame, Option<Value>)> {
        let (callee, registers) = (self.read_value().to_value(), self.read_values(state.registers.len()));
        // The frame points to the copy, and the stack scan keeps that alive.
        let copy;
        let arguments = match state.arguments {
            StateArguments::Unneeded => &[],
            StateArguments::Inline(count) => {
                copy = Slots::from_slice(self.cx, &self.read_values(count.into()));
                copy.values()
            }
            StateArguments::OnStack => self.read_stack_arguments(),
        };
        let this = (state.resume == ResumeMode::AfterConstruct).then(|| self.read_value().to_value());
        let frame = match osr_frame {
            Some(frame) => frame,
            None => {
                let new_target =
                    if self.deopt_data.frames[state.frame].is_construct_call { callee } else { Value::UNDEFINED };
                let function: Function = callee.downcast().expect("a frame's callee is a closure");
                self.cx.push_frame(function, Value::UNDEFINED, arguments, new_target)?
            }
        };
        state.registers.iter().zip(registers).for_each(|(&register, value): (&Reg, _)| frame.set(register, value));
        frame.set_pc(state.pc);
        Ok((frame, this))
    }
}

/// The [`DeoptHandler`](propfan_codegen::DeoptHandler) of optimized code. Returns the bits of the call's result, or
/// zero if it threw.
///
/// # Safety
/// Only a deopt exit of running optimized code may call this function. `cx` must point to the code's `Context`, `token`
/// must be the bits of its `Boxed<OptimizedCode>`, and `saved` must be the machine state at its exit number `exit`.
pub(super) unsafe extern "C" fn handle_deopt(cx: *mut (), token: u64, exit: u32, saved: &SavedState) -> u64 {
    // SAFETY: by this function's contract, `cx` is the running context and `token` is a `Boxed<OptimizedCode>`. The
    // collector keeps that cell alive while its code is on the stack.
    let (cx, optimized) =
        unsafe { (&*cx.cast::<Context>(), Value::from_bits(token).downcast_unchecked::<Boxed<OptimizedCode>>()) };
    let result = cx.catch_panic(|| {
        let exit = optimized.data().installed().machine.metadata().deopt_exit(exit);
        // SAFETY: by this function's contract, `saved` is the machine state at `exit`.
        resume_in_interpreter(cx, optimized, exit.id, &mut unsafe { exit.values(saved) })
    });
    result.map_or(0, Value::bits)
}

/// Records the deopt, rebuilds the interpreter frames of `exit` from the `machine_values`, and runs them from the
/// innermost outward.
fn resume_in_interpreter(
    cx: &Context,
    optimized: Boxed<OptimizedCode>,
    exit: propfan_codegen::machine::DeoptExitId,
    machine_values: &mut impl Iterator<Item = u64>,
) -> Completion {
    let (jit, deopt_data) = (Jit::of(cx), &optimized.data().installed().deopt_data);
    let (id, exit) = (exit, deopt_data.exits[exit]);
    let innermost = &deopt_data.states[deopt_data.translations[exit.translation].state];
    let words: SmallVec<[u64; 32]> = machine_values.collect();
    // SAFETY: the last word of an `AfterCall` exit is the call's result: a valid `Value`, or zero if the call threw.
    // That is the layout of `Completion`.
    let mut outcome = (exit.reason == DeoptReason::AfterCall)
        .then(|| unsafe { std::mem::transmute::<u64, Completion>(words[words.len() - 1]) });
    if cx.stack_guard.is_terminating() || outcome == Some(Err(Throw)) && !innermost.has_handler {
        return Err(Throw);
    }
    let cause = match exit.reason {
        _ if !optimized.is_valid.get() => None,
        DeoptReason::CheckFailed(reason) => Some(DeoptCause::CheckFailed(reason)),
        DeoptReason::InsufficientFeedback => Some(DeoptCause::InsufficientFeedback),
        _ => (outcome == Some(Err(Throw))).then_some(DeoptCause::Threw),
    };
    jit.record_deopt(optimized, exit.reason, innermost, outcome == Some(Err(Throw)));

    let mut translations: SmallVec<[_; 12]> =
        std::iter::successors(Some(&deopt_data.translations[exit.translation]), |it| {
            Some(&deopt_data.translations[it.caller?])
        })
        .collect();
    translations.reverse();
    let osr_frame = optimized.osr_pc.map(|_| jit.current_osr_frame());
    // The inlining depth is below the inline capacity, so `frames` stays on the native stack, where the collector scans
    // it.
    let mut frames = SmallVec::<[(&Frame, Option<Value>); 16]>::new();
    let rebuilt: Completion<()> = cx.allocator().without_collection(|| {
        let mut reader = TranslationReader {
            cx,
            deopt_data,
            machine_values: &mut words.iter().copied(),
            items: [].iter(),
            cells: FxHashMap::default(),
            arguments_objects: FxHashMap::default(),
        };
        translations.iter().try_for_each(|translation| {
            reader.items = translation.items.iter();
            let target_frame = if frames.is_empty() { osr_frame } else { None };
            frames.push(reader.read_frame(&deopt_data.states[translation.state], target_frame)?);
            Ok(())
        })?;
        reader.restore_number_fields();
        Ok(())
    });
    if rebuilt.is_err() {
        // Pushing a frame overflowed the stack. The exception is delivered to the innermost rebuilt frame, as if its
        // call had overflowed.
        outcome = Some(Err(Throw));
    } else if let Some((cause, &(frame, _))) = cause.zip(frames.last()) {
        jit.notify_observer(|observer| {
            let (address, invalidates_code) = (optimized.installed().machine.address(), !optimized.is_valid.get());
            let (resumes_at, live) = (innermost.frame.origin(innermost.pc), &innermost.registers);
            observer.deoptimized(DeoptInfo { address, id, cause, resumes_at, frame, live, invalidates_code });
        });
    }
    while let Some((frame, this)) = frames.pop() {
        let start = outcome.map_or(Ok(()), |outcome| {
            outcome.map(|result| {
                frame.finish_instruction(if result.is_object() { result } else { this.unwrap_or(result) })
            })
        });
        if frames.is_empty() && osr_frame.is_some() {
            jit.mark_osr_frame_resumed();
            return start.map(|()| Value::UNDEFINED);
        }
        outcome = Some(interpreter::run(cx, frame, start));
    }
    outcome.unwrap_or(Err(Throw))
}
