//! The baseline compiler: one pass from bytecode to machine code that uses the interpreter's frames and inline caches.
//!
//! Each instruction gets an inline fast path for the cases that are already in its feedback, so the fast path records
//! nothing. Every other case calls the interpreter's slow path, which updates the feedback. Baseline code therefore
//! never deoptimizes. The interpreter finishes the call after an exception in a function with handlers, and after a
//! deopt from OSR code.

mod calls;
mod elements;
mod helpers;
mod operators;
mod properties;

use propfan_codegen::assembler::{Assembled, Assembler, Label, Memory, Register, Test as When};
use propfan_codegen::machine::{IntOp, MemType, Repr};
use propfan_heap::Header;
use propfan_vm::bytecode::{Instruction, Liveness, Pc, Reg};
use propfan_vm::{Code, Context, Frame, Handle, Op, Slots, Value, layout};

const CX: Register = Register::PINNED;
/// The interpreter frame; `OPS` is the address of the first instruction. A call to JavaScript clobbers both.
const FRAME: Register = Register::CALLEE_SAVED[0];
const OPS: Register = Register::CALLEE_SAVED[1];
/// `A` to `D` are scratch registers. None keeps its value from one instruction to the next.
const A: Register = Register::TEMPORARIES[0];
const B: Register = Register::TEMPORARIES[1];
const C: Register = Register::ARGUMENTS[3];
const D: Register = Register::ARGUMENTS[4];
/// The register in which a helper receives its instruction.
const OP: Register = Register::ARGUMENTS[1];

/// The offset, in the native frame, of the frame header that marks an entry into generated code. That header points to
/// the interpreter frame.
const FRAME_HEADER_OFFSET: i32 = 0;

/// An out-of-line path that calls `helper` to execute the whole instruction at `pc`, and then rejoins the main code.
struct SlowPath {
    start: Label,
    pc: Pc,
    helper: *const (),
}

struct BaselineCompiler<'a> {
    cx: &'a Context,
    code: Code,
    code_block: &'a propfan_vm::CodeBlock,
    asm: Assembler,
    /// The start of each instruction, by `Pc`.
    labels: Vec<Label>,
    slow_paths: Vec<SlowPath>,
    /// For each helper, the shared stub that calls it.
    stubs: Vec<(*const (), Label)>,
    exception_label: Label,
    /// Pops the interpreter frame and returns `Register::RESULT`.
    pop_frame_label: Label,
    /// Returns `Register::RESULT` when the interpreter frame is already popped.
    return_label: Label,
    pc: Pc,
    /// The cells that the code embeds, which must be kept alive.
    constants: Vec<Value>,
}

/// Compiles `code`. Returns the machine code, a label for the start of each instruction followed by one for the end of
/// the last, and the cells that the code embeds.
pub(crate) fn compile(
    cx: &Context,
    code: Code,
    liveness: &Liveness,
) -> (Assembled, impl Iterator<Item = Label> + use<>, Vec<Value>) {
    let mut asm = Assembler::new();
    let labels = code.code_block().ops.iter().map(|_| asm.label()).collect();
    let [exception_label, pop_frame_label, return_label] = [(); 3].map(|()| asm.label());
    let (slow_paths, stubs, constants) = (Vec::new(), Vec::new(), Vec::new());
    let mut baseline = BaselineCompiler {
        cx,
        code,
        code_block: code.code_block_in(cx),
        asm,
        labels,
        slow_paths,
        stubs,
        exception_label,
        pop_frame_label,
        return_label,
        pc: Pc(0),
        constants,
    };
    let cold_entry = baseline.emit_prologue(liveness);
    for (index, op) in code.code_block().ops.iter().enumerate() {
        baseline.pc = Pc(index as u32);
        baseline.asm.bind(baseline.labels[index]);
        baseline.emit_instruction(op.instruction);
    }
    baseline.emit_epilogue();
    cold_entry(&mut baseline);
    baseline.emit_out_of_line_code();
    (baseline.asm.finish(), baseline.labels.into_iter().chain([exception_label]), baseline.constants)
}

/// The location of the bytecode `register` in the interpreter frame.
fn slot(register: Reg) -> Memory {
    Memory::at(FRAME, (Frame::REGISTERS_OFFSET + register.index() * 8) as i32)
}

fn at(base: Register, offset: usize) -> Memory {
    Memory::at(base, offset as i32)
}

/// The field at `offset` of the frame header in the native frame.
fn native_slot(offset: usize) -> Memory {
    Memory::at(Register::STACK_POINTER, FRAME_HEADER_OFFSET + offset as i32)
}

impl<'a> BaselineCompiler<'a> {
    fn op(&self) -> &'a Op {
        &self.code_block.ops[self.pc.index()]
    }

    /// The field at `offset` of the current instruction's `Op`.
    fn op_field(&self, offset: usize) -> Memory {
        at(OPS, self.pc.index() * size_of::<Op>() + offset)
    }

    fn next_label(&self) -> Label {
        self.labels[self.pc.index() + 1]
    }

    /// Reloads `FRAME` and `OPS` after a call to JavaScript.
    fn reload_frame_registers(&mut self) {
        self.asm.mov(FRAME, native_slot(layout::FRAME_CALLER));
        self.asm.mov(OPS, self.code_block.ops.as_ptr() as usize);
    }

    /// Emits the code that checks the stack limits and pushes the interpreter frame. Returns a closure that emits the
    /// cold paths of that code.
    fn emit_prologue(&mut self, liveness: &Liveness) -> impl FnOnce(&mut BaselineCompiler) + use<> {
        let [_, callee, this, arguments, count, new_target] = Register::ARGUMENTS;
        let [stack_overflow, too_few, copied, hot] = [(); 4].map(|()| self.asm.label());
        let (asm, code) = (&mut self.asm, self.code);
        asm.branch(When::Below, Repr::I64, Register::STACK_POINTER, at(CX, layout::STACK_LIMIT), stack_overflow);
        asm.mov(FRAME, at(CX, layout::REGISTERS_TOP));
        asm.address_of(A, slot(Reg(code.register_count())));
        asm.branch(When::Above, Repr::I64, A, at(CX, layout::REGISTERS_END), stack_overflow);
        asm.store(MemType::I64, at(CX, layout::REGISTERS_TOP), A);
        asm.enter_frame(layout::ENTRY_FRAME_SIZE as u32);
        let copies = [
            (at(CX, layout::TOP_FRAME), at(FRAME, layout::FRAME_CALLER)),
            (at(CX, layout::EXIT_STACK_POINTER), native_slot(layout::ENTRY_FRAME_OUTER_EXIT)),
        ];
        for (from, to) in copies.into_iter().chain([
            (at(callee, layout::FUNCTION_SCOPE), slot(Reg::SCOPE)),
            (at(callee, layout::FUNCTION_CODE), at(FRAME, layout::FRAME_CODE)),
        ]) {
            asm.mov(A, from);
            asm.store(MemType::I64, to, A);
        }
        asm.store(MemType::I64, at(FRAME, layout::FRAME_KIND), layout::FRAME_KIND_INTERPRETED);
        asm.store(MemType::I64, native_slot(layout::FRAME_KIND), layout::FRAME_KIND_GENERATED);
        asm.store(MemType::I64, native_slot(layout::FRAME_CALLER), FRAME);
        asm.store(MemType::I64, at(CX, layout::TOP_FRAME), Register::STACK_POINTER);
        asm.store(MemType::I64, at(FRAME, layout::FRAME_ARGUMENTS), arguments);
        // This 64-bit store also clears the flags that follow the 32-bit count.
        asm.store(MemType::I64, at(FRAME, layout::FRAME_ARGUMENT_COUNT), count);
        for (to, from) in [(Reg::CALLEE, callee), (Reg::THIS, this), (Reg::NEW_TARGET, new_target)] {
            asm.store(MemType::I64, slot(to), from);
        }
        let parameters = || (0..code.parameter_count()).map(|index| (index, slot(Reg(Reg::FIRST_PARAMETER.0 + index))));
        if code.parameter_count() > 0 {
            asm.branch(When::Below, Repr::I64, count, u32::from(code.parameter_count()), too_few);
        }
        for (index, to) in parameters() {
            asm.mov(B, at(arguments, usize::from(index) * 8));
            asm.store(MemType::I64, to, B);
        }
        asm.bind(copied);
        for register in liveness
            .live_in(Pc(0))
            .iter()
            .filter(|register| register.0 >= Reg::FIRST_PARAMETER.0 + code.parameter_count())
        {
            asm.store(MemType::I64, slot(register), Value::UNDEFINED.bits());
        }
        asm.mov(OPS, code.code_block().ops.as_ptr() as usize);
        asm.count_down(at(A, layout::CODE_BUDGET), Code::CALL_COST, hot);
        let parameters: Vec<_> = parameters().collect();
        move |this| {
            let asm = &mut this.asm;
            asm.bind(stack_overflow);
            asm.jump_indirect(propfan_vm::interpreter::interpret_once as *const () as usize);
            asm.bind(too_few);
            parameters.iter().for_each(|&(_, to)| asm.store(MemType::I64, to, Value::UNDEFINED.bits()));
            for (index, to) in parameters {
                asm.branch(When::BelowOrEqual, Repr::I64, count, u32::from(index), copied);
                asm.mov(B, at(arguments, usize::from(index) * 8));
                asm.store(MemType::I64, to, B);
            }
            asm.jump(copied);
            asm.bind(hot);
            this.pc = Pc(0);
            this.call_helper(helpers::function_is_hot as *const ());
            this.asm.jump(this.labels[0]);
        }
    }

    /// Emits the shared exception and return paths.
    fn emit_epilogue(&mut self) {
        self.asm.bind(self.exception_label);
        if !self.code_block.body.handlers.is_empty() {
            self.finish_call_in_helper(helpers::unwind as *const ());
        }
        self.asm.bind(self.pop_frame_label);
        self.asm.mov(B, at(FRAME, layout::FRAME_CALLER));
        self.asm.store(MemType::I64, at(CX, layout::TOP_FRAME), B);
        self.asm.store(MemType::I64, at(CX, layout::REGISTERS_TOP), FRAME);
        self.asm.bind(self.return_label);
        self.asm.leave_frame();
        self.asm.ret();
    }

    /// Unlinks the native frame's header, and calls `helper(cx, frame)`, which finishes the call and pops the
    /// interpreter frame.
    fn finish_call_in_helper(&mut self, helper: *const ()) {
        self.asm.mov(B, native_slot(layout::ENTRY_FRAME_OUTER_EXIT));
        self.asm.store(MemType::I64, at(CX, layout::EXIT_STACK_POINTER), B);
        self.asm.store(MemType::I64, at(CX, layout::TOP_FRAME), FRAME);
        self.asm.mov(Register::ARGUMENTS[0], CX);
        self.asm.mov(Register::ARGUMENTS[1], FRAME);
        self.asm.call(helper as usize);
        self.asm.jump(self.return_label);
    }

    /// Registers a slow path that calls `helper` for the current instruction, and returns its label.
    fn add_slow_path(&mut self, helper: *const ()) -> Label {
        let start = self.asm.label();
        self.slow_paths.push(SlowPath { start, pc: self.pc, helper });
        start
    }

    fn add_generic_slow_path(&mut self) -> Label {
        self.add_slow_path(helpers::step as *const ())
    }

    /// Calls `helper(cx, op, frame)`, and jumps to `exception_label` if it throws. The result is left in
    /// `Register::RESULT` and in [`A`].
    fn call_helper(&mut self, helper: *const ()) {
        let existing = self.stubs.iter().find(|&&(other, _)| other == helper).map(|&(_, stub)| stub);
        let stub = existing.unwrap_or_else(|| self.asm.label());
        if existing.is_none() {
            self.stubs.push((helper, stub));
        }
        self.asm.address_of(OP, self.op_field(0));
        self.asm.call_label(stub);
        self.asm.branch(When::Equal, Repr::I64, Register::RESULT, 0, self.exception_label);
        self.asm.mov(A, Register::RESULT);
    }

    /// Records the instruction in [`OP`] as the frame's current one, records that no optimized frame is active inside
    /// this call, and passes the context as the first argument.
    fn prepare_call(&mut self) {
        self.asm.store(MemType::I64, at(FRAME, layout::FRAME_OP), OP);
        self.asm.store(MemType::I64, at(CX, layout::EXIT_STACK_POINTER), 0);
        self.asm.mov(Register::ARGUMENTS[0], CX);
    }

    /// Emits the registered slow paths, and then one call stub for each helper.
    fn emit_out_of_line_code(&mut self) {
        for SlowPath { start, pc, helper } in std::mem::take(&mut self.slow_paths) {
            self.pc = pc;
            self.asm.bind(start);
            self.call_helper(helper);
            self.emit_slow_path_return();
        }
        for (helper, stub) in std::mem::take(&mut self.stubs) {
            self.asm.bind(stub);
            self.prepare_call();
            self.asm.mov(Register::ARGUMENTS[2], FRAME);
            self.asm.jump_indirect(helper as usize);
        }
    }

    /// Emits the jump from a slow path back to the main code. The helper of a conditional jump returns whether to jump,
    /// and the helper of a loop header whether to enter OSR code.
    fn emit_slow_path_return(&mut self) {
        if let Instruction::LoopHeader { .. } = self.op().instruction {
            self.asm.branch(When::Equal, Repr::I64, Register::RESULT, Value::FALSE.bits(), self.next_label());
            return self.finish_call_in_helper(helpers::enter_osr as *const ());
        }
        if let Some(target) = self.op().instruction.target() {
            self.asm.branch(When::Equal, Repr::I64, Register::RESULT, Value::TRUE.bits(), self.labels[target.index()]);
        }
        self.asm.jump(self.next_label());
    }

    /// Emits an instruction that has no fast path, as a call to the interpreter's slow path.
    fn emit_generic(&mut self) {
        self.call_helper(helpers::step as *const ());
        if let Some(target) = self.op().instruction.target() {
            self.asm.branch(When::Equal, Repr::I64, Register::RESULT, Value::TRUE.bits(), self.labels[target.index()]);
        }
    }

    fn store_register(&mut self, dst: Reg, value: Register) {
        self.asm.store(MemType::I64, slot(dst), value);
    }

    fn jump_unless_cell(&mut self, value: Register, otherwise: Label) {
        self.asm.branch(When::AnyBits, Repr::I64, value, Value::NOT_CELL_MASK, otherwise);
    }

    fn jump_unless_int(&mut self, value: Register, otherwise: Label) {
        self.asm.branch(When::Below, Repr::I64, value, Value::NUMBER_TAG, otherwise);
    }

    /// Jumps to `slow` if storing `value` into `holder` needs the write barrier.
    fn jump_if_barrier_needed(&mut self, holder: Register, value: Register, slow: Label) {
        let no_barrier = self.asm.label();
        self.asm.branch(
            When::NoBits,
            MemType::U8,
            at(holder, layout::CELL_STATE),
            u32::from(Header::NEEDS_BARRIER),
            no_barrier,
        );
        self.asm.branch(When::NoBits, Repr::I64, value, Value::NOT_CELL_MASK, slow);
        self.asm.bind(no_barrier);
    }

    /// Loads the scope that is `depth` parents above `scope` into `A`, and returns the location of its variable
    /// `index`.
    fn scope_slot(&mut self, scope: Reg, depth: u16, index: usize) -> Memory {
        self.asm.mov(A, slot(scope));
        (0..depth).for_each(|_| self.asm.mov(A, at(A, Slots::DATA_OFFSET)));
        at(A, Slots::DATA_OFFSET + (index + 1) * 8)
    }

    fn emit_instruction(&mut self, instruction: Instruction) {
        use Instruction::*;
        match instruction {
            Move { dst, src } => {
                self.asm.mov(A, slot(src));
                self.store_register(dst, A);
            }
            LoadLiteral { dst, literal } => self.asm.store(MemType::I64, slot(dst), Value::literal(literal).bits()),
            LoadInt { dst, value } => self.asm.store(MemType::I64, slot(dst), Value::int(value).bits()),
            LoadConstant { dst, constant } => {
                self.asm.store(MemType::I64, slot(dst), self.code_block.constant(constant).bits())
            }
            LoadScope { dst, scope, depth, slot, .. } => {
                let variable = self.scope_slot(scope, depth, slot.index());
                self.asm.mov(A, variable);
                self.store_register(dst, A);
            }
            StoreScope { scope, value, depth, slot: variable } => {
                let (variable, slow) = (self.scope_slot(scope, depth, variable.index()), self.add_generic_slow_path());
                self.asm.mov(B, slot(value));
                self.jump_if_barrier_needed(A, B, slow);
                self.asm.store(MemType::I64, variable, B);
            }
            LoadCell { dst, cell } => {
                self.asm.mov(A, slot(cell));
                self.asm.mov(A, at(A, layout::PROPERTY_CELL_VALUE));
                self.store_register(dst, A);
            }
            CheckInitialized { value, .. } => {
                let slow = self.add_generic_slow_path();
                self.asm.branch(When::Equal, Repr::I64, slot(value), Value::HOLE.bits(), slow);
            }
            CoerceThis { dst, src } | ToObject { dst, src } => {
                let slow = self.add_generic_slow_path();
                self.asm.mov(A, slot(src));
                self.jump_unless_object(A, slow);
                self.store_register(dst, A);
            }
            ForInLength { dst, keys } => {
                self.asm.mov(A, slot(keys));
                self.asm.mov(A, at(A, Slots::DATA_OFFSET + propfan_vm::for_in::EnumCache::LENGTH * 8));
                self.store_register(dst, A);
            }
            Jump { target } => self.asm.jump(self.labels[target.index()]),
            Switch { value, table } => {
                let (table, is_int32) = (&self.code_block.body.switch_tables[table.index()], self.asm.label());
                self.asm.mov(A, slot(value));
                self.asm.branch(When::AboveOrEqual, Repr::I64, A, Value::NUMBER_TAG, is_int32);
                self.call_helper(helpers::switch_value as *const ());
                self.jump_unless_int(A, self.next_label());
                self.asm.bind(is_int32);
                self.asm.int(IntOp::Sub, Repr::I32, A, table.first);
                self.asm.branch(When::AboveOrEqual, Repr::I32, A, table.targets.len() as u32, self.next_label());
                self.asm.jump_table(A, table.targets.iter().map(|target| self.labels[target.index()]).collect());
            }
            LoopHeader { .. } => {
                let slow = self.add_slow_path(helpers::loop_header as *const ());
                self.asm.branch(When::Below, Repr::I64, Register::STACK_POINTER, at(CX, layout::STACK_LIMIT), slow);
                self.asm.mov(A, self.code.address());
                self.asm.count_down(at(A, layout::CODE_BUDGET), 1, slow);
            }
            // Exception handlers run in the interpreter.
            Catch { .. } => self.asm.trap(),
            Throw { .. } => {
                self.call_helper(helpers::step as *const ());
                self.asm.trap();
            }
            Return { value } => {
                self.asm.mov(Register::RESULT, slot(value));
                self.asm.jump(self.pop_frame_label);
            }
            Call { dst, callee, this, arguments } => self.emit_call(dst, callee, this, arguments),
            _ if self
                .try_emit_operator(instruction)
                .or_else(|| self.try_emit_property_access(instruction))
                .is_some() => {}
            _ => self.emit_generic(),
        }
    }
}
